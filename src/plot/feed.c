/* feed.c: reads rows or tiles, and converts their values. */
#include "feed.h"

#include "../analysis/atlas.h"
#include "../format/slab.h"

#define FEED_MAX_NAMES 500
#define FEED_MICROSECONDS 1e6

typedef struct feed_reader {
    feed base;
    arena *arena;
    layer_input input;
    buffer values;

    /* Of an array. */
    int axis;
    cf_time_units axis_time;
    grid tiles;
    uint64_t next_tile;

    /* Of a SELECT. */
    arena run;
    int sources[FEED_MAX_COLUMNS];
    int by_source;
    bool has_kind[FEED_MAX_COLUMNS]; /* a column of text has shown whether it holds times */
    span *keys;                      /* the texts behind the first column's names */
    const char **names;
} feed_reader;

static int feed_make_room(worker *w, feed_reader *r, size_t count) {
    r->values.size = 0;
    size_t columns = (size_t)r->base.column_count;
    double *values = buffer_extend(w, &r->values, size_multiply(count, columns * sizeof *values));
    if (!values) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < columns; i++) {
        r->base.columns[i] = values + i * count;
    }
    r->base.count = count;
    return ARRAYDB_OK;
}

static int feed_refuse_columns(worker *w) {
    return worker_fail(w, ARRAYDB_ERROR, "a chart takes a column for x and at most %d for y",
                       FEED_MAX_COLUMNS - 1);
}

/* ---- Arrays ---- */

static int feed_read_coordinates(worker *w, const feed_reader *r, const box *part) {
    const feed *f = &r->base;
    const view *v = r->input.array;
    bool is_bare = v->schema.axes[r->axis].coordinates == ARRAYDB_COORDINATES_NONE;
    double *x = f->columns[0];
    int rc = is_bare
                 ? ARRAYDB_OK
                 : view_read_coordinates(w, v, r->axis, part->lo[r->axis], part->hi[r->axis], x);
    bool is_time = f->axes[0].kind == TICKS_TIMES;
    double start = is_time ? cf_time_number(&f->axes[0].time, r->axis_time.origin) : 0;
    double unit = r->axis_time.nanoseconds / (double)CF_TIME_SECOND;
    for (size_t i = 0; i < f->count && rc == ARRAYDB_OK; i++) {
        if (is_bare) x[i] = (double)(part->lo[r->axis] + (int64_t)i);
        if (is_time) x[i] = start + x[i] * unit;
    }
    return rc;
}

static int feed_next_tile(worker *w, feed_reader *r) {
    const view *v = r->input.array;
    feed *f = &r->base;
    uint64_t count = grid_part_count(&r->tiles, &v->schema.domain);
    if (r->next_tile == count) {
        r->next_tile = 0;
        return ARRAYDB_OK;
    }
    box part;
    grid_part(&r->tiles, &v->schema.domain, r->next_tile++, &part);
    int rc = feed_make_room(w, r, (size_t)box_cells(&part));
    if (rc == ARRAYDB_OK && f->has_coordinates) rc = feed_read_coordinates(w, r, &part);
    for (int i = 0; i < v->schema.field_count && rc == ARRAYDB_OK; i++) {
        rc = atlas_read_doubles(w, &(atlas){.cells = v->fields[i]}, &part,
                                f->columns[f->has_coordinates + i]);
    }
    return rc == ARRAYDB_OK ? worker_report_progress(w, (double)r->next_tile / (double)count) : rc;
}

static int feed_open_array(worker *w, arena *a, const layer *base, feed_reader *r) {
    const arraydb_schema *schema = &r->input.array->schema;
    feed *f = &r->base;
    style_form form = base->style.form;
    int axes[ARRAYDB_MAX_RANK] = {0};
    f->has_coordinates =
        form != STYLE_HISTOGRAM && (form != STYLE_SCATTER || schema->field_count == 1);
    if (layer_long_axes(r->input.array, axes) > 1 && f->has_coordinates) {
        return worker_fail(w, ARRAYDB_ERROR, "a series has one axis, and the domain is %s",
                           box_format(&schema->domain).text);
    }
    f->column_count = f->has_coordinates + schema->field_count;
    if (f->column_count > FEED_MAX_COLUMNS) return feed_refuse_columns(w);
    r->axis = axes[0];
    r->tiles = slab_tiles(w, r->input.array->fields[0]);
    int rc = ARRAYDB_OK;
    if (f->has_coordinates) rc = layer_describe_axis(w, a, &schema->axes[r->axis], &f->axes[0]);
    r->axis_time = f->axes[0].time;
    if (f->axes[0].kind == TICKS_TIMES) f->axes[0].time = ticks_seconds(r->axis_time.calendar);
    bool has_legend = schema->field_count > 1 && form != STYLE_SCATTER; /* an axis has the units */
    for (int i = 0; i < schema->field_count && rc == ARRAYDB_OK; i++) {
        rc = layer_title(w, a, schema->fields[i].name, has_legend ? NULL : base->units,
                         &f->axes[f->has_coordinates + i].title);
    }
    return rc;
}

/* ---- Rows ---- */

static int feed_number_name(worker *w, feed_reader *r, span text, double *out) {
    ticks_axis *axis = &r->base.axes[0];
    size_t i = 0;
    while (i < axis->name_count &&
           (r->keys[i].size != text.size || memcmp(r->keys[i].bytes, text.bytes, text.size) != 0)) {
        i++;
    }
    *out = (double)i;
    if (i < axis->name_count) return ARRAYDB_OK;
    if (i == FEED_MAX_NAMES)
        return worker_fail(w, ARRAYDB_TOOBIG, "a chart has at most %d names", FEED_MAX_NAMES);
    r->keys[i] = (span){arena_copy(w, r->arena, text.bytes, text.size), text.size};
    r->names[i] = style_caption(w, r->arena, text.bytes, text.size);
    axis->name_count++;
    return r->keys[i].bytes && r->names[i] ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* The first text of a column tells whether it holds dates, as strftime() gives them. */
static int feed_read_text(worker *w, feed_reader *r, int column, span text, double *out) {
    ticks_axis *axis = &r->base.axes[column];
    int64_t time = 0;
    if (text.size == 0) text.bytes = (const uint8_t *)"";
    if (!r->has_kind[column]) {
        bool is_time =
            memchr(text.bytes, '-', text.size) && row_time_read(w, text, &time) == ARRAYDB_OK;
        axis->kind = is_time ? TICKS_TIMES : TICKS_NAMES;
        r->has_kind[column] = true;
    }
    if (axis->kind == TICKS_TIMES) {
        int rc = row_time_read(w, text, &time);
        *out = (double)time / FEED_MICROSECONDS;
        return rc;
    }
    if (column == 0) return feed_number_name(w, r, text, out);
    return worker_fail(w, ARRAYDB_ERROR,
                       "the column %s holds text, which can be the first column or that of --by",
                       axis->title);
}

static int feed_convert(worker *w, feed_reader *r, int column, const arraydb_rows *rows) {
    const arraydb_table *table = &r->input.rows->table;
    int from = r->sources[column];
    arraydb_type type = table->columns[from].type;
    double *out = r->base.columns[column];
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < rows->count && rc == ARRAYDB_OK; i++) {
        row_value value;
        row_get(table, from, &rows->columns[from], i, &value);
        if (value.is_null) {
            out[i] = NAN;
        } else if (type == ARRAYDB_TIME) {
            out[i] = (double)value.number.i / FEED_MICROSECONDS;
        } else if (type_is_cell(type)) {
            out[i] = number_to_double(type, value.number);
        } else if (type == ARRAYDB_TEXT) {
            rc = feed_read_text(w, r, column, value.bytes, &out[i]);
        } else {
            rc = worker_fail(w, ARRAYDB_ERROR, "the column %s holds no numbers, times or text",
                             r->base.axes[column].title);
        }
    }
    return rc;
}

static int feed_next_rows(worker *w, feed_reader *r) {
    const row_host *host = w->runtime->host;
    int rc = ARRAYDB_OK;
    if (!r->input.rows) {
        arena_free(w, &r->run);
        rc = host->select(w, host, &r->run, r->input.sql, &r->input.rows);
    }
    arraydb_rows rows = {0};
    if (rc == ARRAYDB_OK) rc = r->input.rows->next(w, r->input.rows, &rows);
    if (rc != ARRAYDB_OK || rows.count == 0) {
        r->input.rows = NULL;
        return rc;
    }
    rc = feed_make_room(w, r, rows.count);
    for (int i = 0; i < r->base.column_count && rc == ARRAYDB_OK; i++) {
        rc = feed_convert(w, r, i, &rows);
    }
    if (r->by_source < 0 || rc != ARRAYDB_OK) return rc;
    r->base.by = rows.columns[r->by_source];
    if (r->input.rows->table.columns[r->by_source].type == r->base.by_column.type)
        return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "the column %s changed its type between two runs",
                       r->base.by_column.name);
}

static int feed_open_rows(worker *w, arena *a, const layer *base, feed_reader *r) {
    const arraydb_table *table = &r->input.rows->table;
    feed *f = &r->base;
    r->by_source = base->style.by ? row_column_named(table, base->style.by) : -1;
    if (r->by_source >= 0)
        f->by_column = (arraydb_column){base->style.by, table->columns[r->by_source].type};
    r->keys = arena_allocate(w, a, FEED_MAX_NAMES * sizeof *r->keys);
    r->names = (const char **)arena_allocate(w, a, FEED_MAX_NAMES * sizeof *r->names);
    int rc = r->keys && r->names ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (int i = 0; i < table->column_count && rc == ARRAYDB_OK; i++) {
        arraydb_type type = table->columns[i].type;
        if (i == r->by_source && table->column_count > 2) continue;
        if (f->column_count == FEED_MAX_COLUMNS) return feed_refuse_columns(w);
        ticks_axis *axis = &f->axes[f->column_count];
        r->sources[f->column_count++] = i;
        axis->kind = type == ARRAYDB_TIME  ? TICKS_TIMES
                     : type_is_float(type) ? TICKS_NUMBERS
                                           : TICKS_WHOLE;
        axis->time = ticks_seconds(CF_CALENDAR_PROLEPTIC);
        axis->names = r->names;
        rc = layer_title(w, a, table->columns[i].name, NULL, &axis->title);
    }
    return rc;
}

/* ---- Both ---- */

static void feed_close(worker *w, void *object) {
    feed_reader *r = object;
    buffer_free(w, &r->values);
    arena_free(w, &r->run);
}

int feed_open(worker *w, arena *a, const layer *base, const layer_input *input, feed **out) {
    feed_reader *r = arena_allocate(w, a, sizeof *r);
    int rc = r ? arena_defer(w, a, feed_close, r) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    r->arena = a;
    r->input = *input;
    *out = &r->base;
    rc = input->array ? feed_open_array(w, a, base, r) : feed_open_rows(w, a, base, r);
    if (rc != ARRAYDB_OK || !base->style.by || r->base.by_column.name) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "--by names a column, and the query has no \"%s\"",
                       base->style.by);
}

int feed_next(worker *w, feed *f) {
    feed_reader *r = (feed_reader *)f;
    f->count = 0;
    int rc = r->input.array ? feed_next_tile(w, r) : feed_next_rows(w, r);
    double *values = f->columns[0];
    for (size_t i = 0; rc == ARRAYDB_OK && i < f->count * (size_t)f->column_count; i++) {
        if (isinf(values[i])) values[i] = NAN;
    }
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}
