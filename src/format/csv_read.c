/* csv_read.c: opens a file, and makes the second pass, which gives its rows as a stream. */
#include "csv_parts.h"

#include "wkt.h"

/* A column of one chunk, while it is filled. */
typedef struct csv_cells {
    buffer fixed; /* its numbers, offsets or coordinates, and then its nulls */
    buffer bytes;
    number *numbers;
    uint8_t *nulls;
    bool has_nulls;
} csv_cells;

typedef struct csv_output {
    csv_cells *cells;
    arraydb_values *values;
    size_t capacity;
    size_t count;
} csv_output;

/* One row on its way. */
typedef struct csv_row {
    worker *w;
    const csv_file *file;
    const csv_cursor *cursor;
    const csv_field *fields;
    csv_output *output;
} csv_row;

static int csv_locate_fault(const csv_row *r, int field, int rc) {
    const char *name = r->file->names[field];
    if (rc == ARRAYDB_NOMEM) return rc;
    worker_add_context(r->w, "line %" PRIu64 ", column '%s'",
                       csv_line_at(r->cursor, r->cursor->row), name ? name : "");
    return rc;
}

static int csv_refuse_field(const csv_row *r, int field, const char *kind) {
    span text = r->fields[field].text;
    worker_describe(r->w, "\"%.*s\" is not %s", csv_shown(text), text.bytes, kind);
    return csv_locate_fault(r, field, ARRAYDB_ERROR);
}

static int csv_convert_text(const csv_row *r, int index, arraydb_type type, csv_cells *cells,
                            bool *is_null) {
    const csv_field *field = &r->fields[index];
    int rc = ARRAYDB_OK;
    if (type == ARRAYDB_TEXT) {
        *is_null = field->text.size == 0 && (!field->is_quoted || r->file->quotes_all);
        csv_append_text(r->w, field, &cells->bytes);
    } else {
        *is_null = csv_is_missing(field->text);
        if (!*is_null) rc = wkt_read(r->w, field->text, 0, &cells->bytes);
    }
    cells->numbers[r->output->count + 1].u = cells->bytes.size;
    return rc == ARRAYDB_OK ? rc : csv_locate_fault(r, index, rc);
}

static int csv_convert_field(const csv_row *r, const csv_recipe *recipe, arraydb_type type,
                             csv_cells *cells, bool *is_null) {
    span text = r->fields[recipe->field].text;
    number *value = &cells->numbers[r->output->count];
    bool truth = false;
    switch (type) {
    case ARRAYDB_FLOAT64:
        *is_null = !csv_read_real(text, r->file->mark, &value->f);
        if (*is_null) value->f = NAN;
        break;
    case ARRAYDB_INT64:
        value->i = 0;
        *is_null = !csv_read_whole(text, r->file->mark, &value->i);
        break;
    case ARRAYDB_TIME:
        value->i = 0;
        *is_null = !csv_read_time(text, recipe->order, &value->i);
        break;
    case ARRAYDB_BOOL:
        *is_null = !csv_read_truth(text, &truth);
        cells->fixed.bytes[r->output->count] = truth && !*is_null;
        break;
    default:
        return csv_convert_text(r, recipe->field, type, cells, is_null);
    }
    if (!*is_null || csv_is_missing(text)) return ARRAYDB_OK;
    return csv_refuse_field(r, recipe->field, type == ARRAYDB_TIME ? "a time" : "a number");
}

/* The columns of the coordinates come before this one, and have been converted. */
static int csv_convert_point(const csv_row *r, const csv_cells *from[2], csv_cells *cells,
                             bool *is_null) {
    size_t row = r->output->count;
    double x = from[0]->numbers[row].f;
    double y = from[1]->numbers[row].f;
    if (isinf(x)) return csv_refuse_field(r, r->file->x, "a coordinate");
    if (isinf(y)) return csv_refuse_field(r, r->file->y, "a coordinate");
    *is_null = isnan(x) || isnan(y);
    cells->numbers[row].f = *is_null ? (double)NAN : x;
    cells->numbers[r->output->capacity + row].f = *is_null ? (double)NAN : y;
    return ARRAYDB_OK;
}

static int csv_convert_time(const csv_row *r, const csv_recipe *recipe, csv_cells *cells,
                            bool *is_null) {
    const csv_file *file = r->file;
    span parts[CSV_TIME_PARTS];
    int64_t *time = &cells->numbers[r->output->count].i;
    *time = 0;
    for (int i = 0; i < file->time_part_count; i++) {
        parts[i] = r->fields[file->time_parts[i]].text;
        *is_null |= csv_is_missing(parts[i]);
    }
    if (*is_null || csv_join_time(parts, file->time_part_count, recipe->order, file->mark, time)) {
        return ARRAYDB_OK;
    }
    if (file->time_part_count == 1) return csv_refuse_field(r, recipe->field, "a time");
    return worker_fail(r->w, ARRAYDB_ERROR, "line %" PRIu64 ": the columns %s do not make a time",
                       csv_line_at(r->cursor, r->cursor->row), file->options->time);
}

static int csv_convert_row(const csv_row *r) {
    const csv_file *file = r->file;
    const csv_cells *coordinates[2] = {r->output->cells, r->output->cells};
    int rc = ARRAYDB_OK;
    for (int i = 0; i < file->stream.table.column_count && rc == ARRAYDB_OK; i++) {
        const csv_recipe *recipe = &file->recipes[i];
        csv_cells *cells = &r->output->cells[i];
        bool is_null = false;
        if (recipe->origin == CSV_FROM_FIELD) {
            if (recipe->field == file->x) coordinates[0] = cells;
            if (recipe->field == file->y) coordinates[1] = cells;
            rc = csv_convert_field(r, recipe, file->columns[i].type, cells, &is_null);
        } else if (recipe->origin == CSV_FROM_COORDINATES) {
            rc = csv_convert_point(r, coordinates, cells, &is_null);
        } else {
            rc = csv_convert_time(r, recipe, cells, &is_null);
        }
        cells->nulls[r->output->count] = is_null;
        cells->has_nulls |= is_null;
    }
    return rc;
}

static int csv_prepare_output(worker *w, const csv_file *file, span text, csv_output *out) {
    uint64_t most = text.size / (size_t)file->width;
    out->capacity = (size_t)BASE_MIN(csv_count_lines(text), most) + 1;
    out->count = 0;
    for (int i = 0; i < file->stream.table.column_count; i++) {
        csv_cells *cells = &out->cells[i];
        size_t count = out->capacity * (file->recipes[i].origin == CSV_FROM_COORDINATES ? 2 : 1);
        cells->fixed.size = cells->bytes.size = 0;
        cells->numbers = buffer_extend(w, &cells->fixed, count * sizeof(number) + out->capacity);
        if (!cells->numbers) return ARRAYDB_NOMEM;
        cells->numbers[0].u = 0;
        cells->nulls = (uint8_t *)(cells->numbers + count);
        cells->has_nulls = false;
    }
    return ARRAYDB_OK;
}

static int csv_finish_output(const csv_file *file, csv_output *out) {
    for (int i = 0; i < file->stream.table.column_count; i++) {
        const csv_cells *cells = &out->cells[i];
        arraydb_values *values = &out->values[i];
        *values = (arraydb_values){.nulls = cells->has_nulls ? cells->nulls : NULL};
        if (cells->bytes.failed) return ARRAYDB_NOMEM;
        if (file->recipes[i].origin == CSV_FROM_COORDINATES) {
            values->x = &cells->numbers[0].f;
            values->y = &cells->numbers[out->capacity].f;
        } else if (row_number_type(file->columns[i].type) == ARRAYDB_NULL) {
            values->values = cells->bytes.bytes ? cells->bytes.bytes : cells->fixed.bytes;
            values->offsets = &cells->numbers[0].u;
        } else {
            values->values = cells->numbers;
        }
    }
    return ARRAYDB_OK;
}

static int csv_convert_chunk(worker *w, void *job, size_t slot, csv_cursor *rows) {
    const csv_file *file = job;
    csv_field *fields = scratch_allocate(w, (size_t)file->width * sizeof *fields);
    if (!fields) return ARRAYDB_NOMEM;
    csv_row row = {w, file, rows, fields, &file->outputs[slot]};
    int rc = csv_prepare_output(w, file, rows->text, row.output);
    while (rc == ARRAYDB_OK) {
        bool found;
        rc = csv_split_exactly(w, rows, fields, (size_t)file->width, &found);
        if (rc != ARRAYDB_OK || !found) break;
        rc = csv_convert_row(&row);
        row.output->count++;
    }
    return rc == ARRAYDB_OK ? csv_finish_output(file, row.output) : rc;
}

static void csv_free_cells(worker *w, void *object) {
    csv_cells *cells = object;
    buffer_free(w, &cells->fixed);
    buffer_free(w, &cells->bytes);
}

static int csv_start_reading(worker *w, csv_file *file) {
    arena *a = &file->reading;
    int rc = csv_pass_start(w, a, file, &file->pass);
    if (rc != ARRAYDB_OK) return rc;
    size_t columns = (size_t)file->stream.table.column_count;
    file->outputs = arena_allocate(w, a, csv_pass_slots(file->pass) * sizeof *file->outputs);
    if (!file->outputs) return ARRAYDB_NOMEM;
    for (size_t slot = 0; slot < csv_pass_slots(file->pass); slot++) {
        csv_output *out = &file->outputs[slot];
        out->cells = arena_allocate(w, a, columns * sizeof *out->cells);
        out->values = arena_allocate(w, a, columns * sizeof *out->values);
        if (!out->cells || !out->values) return ARRAYDB_NOMEM;
        for (size_t i = 0; i < columns && rc == ARRAYDB_OK; i++) {
            rc = arena_defer(w, a, csv_free_cells, &out->cells[i]);
        }
    }
    return rc;
}

static void csv_stop_reading(worker *w, void *object) {
    csv_file *file = object;
    arena_free(w, &file->reading);
    file->has_ended = true;
}

static int csv_next(worker *w, row_stream *s, arraydb_rows *out) {
    csv_file *file = (csv_file *)s;
    *out = (arraydb_rows){0};
    int rc = file->pass ? ARRAYDB_OK : csv_start_reading(w, file);
    while (rc == ARRAYDB_OK && out->count == 0 && !file->has_ended) {
        if (file->next_output < file->output_count) {
            const csv_output *ready = &file->outputs[file->next_output++];
            *out = (arraydb_rows){.count = ready->count, .columns = ready->values};
            continue;
        }
        file->next_output = 0;
        rc = csv_pass_run(w, file->pass, csv_convert_chunk, file, &file->output_count);
        s->progress = csv_pass_progress(file->pass);
        if (file->output_count == 0) csv_stop_reading(w, file);
    }
    return rc;
}

int csv_open(worker *w, arena *a, const char *path, const char *name,
             const arraydb_import_options *options, csv_file **out) {
    csv_file *file = arena_allocate(w, a, sizeof *file);
    if (!file) return ARRAYDB_NOMEM;
    *file = (csv_file){.stream.next = csv_next,
                       .path = path,
                       .name = name,
                       .options = options,
                       .size = UINT64_MAX};
    *out = file;
    int rc = arena_defer(w, a, csv_stop_reading, file);
    if (rc == ARRAYDB_OK) rc = csv_read_header(w, a, file);
    if (rc == ARRAYDB_OK) rc = csv_find_roles(w, file);
    if (rc == ARRAYDB_OK) rc = csv_survey(w, a, file);
    return rc == ARRAYDB_OK ? csv_plan(w, a, file) : rc;
}

row_stream *csv_rows(csv_file *file) {
    return &file->stream;
}

geo_box csv_bounds(const csv_file *file) {
    return file->bounds;
}

bool csv_is_vacant(const csv_file *file, int column) {
    const csv_tally *t = &file->tallies[file->recipes[column].field];
    return file->columns[column].type == ARRAYDB_TEXT && t->meaning.readings == CSV_ANY_READING;
}

void csv_keep_text(csv_file *file, int column) {
    const csv_recipe *recipe = &file->recipes[column];
    bool is_needed = recipe->field == file->x || recipe->field == file->y ||
                     file->columns[column].type == ARRAYDB_GEOMETRY;
    if (recipe->origin == CSV_FROM_FIELD && !is_needed) file->columns[column].type = ARRAYDB_TEXT;
}

void csv_expect_numbers(csv_file *file, int column) {
    if (csv_is_vacant(file, column)) file->columns[column].type = ARRAYDB_FLOAT64;
}
