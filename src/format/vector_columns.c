/* vector_columns.c: gives columns distinct names, and converts rows from one table to another. */
#include "vector.h"

#include "csv.h"
#include "projection.h"
#include "text.h"
#include "wkt.h"

#define VECTOR_SHOWN 40 /* bytes of a value in a message */
#define VECTOR_DEGREES 4326

/* ---- Names ---- */

static bool vector_is_named_before(const arraydb_column *columns, int index, const char *name) {
    return row_column_named(&(arraydb_table){.column_count = index, .columns = columns}, name) >= 0;
}

int vector_settle_names(worker *w, arena *a, arraydb_column *columns, int count, int favoured) {
    int geometry = row_column_of_type(&(arraydb_table){.column_count = count, .columns = columns},
                                      ARRAYDB_GEOMETRY);
    int suffix = 1;
    for (int i = 0; i < count; i++) {
        if (!columns[i].name[0]) columns[i].name = arena_format(w, a, "c%d", i + 1);
        const char *name = columns[i].name;
        if (!name) return ARRAYDB_NOMEM;
        bool is_taken = vector_is_named_before(columns, i, name) ||
                        (geometry > i && vector_is_named_before(columns + geometry, 1, name)) ||
                        (favoured > i && vector_is_named_before(columns + favoured, 1, name));
        if (!is_taken) continue;
        /* Counting on from the last, where there were many, keeps a thousand repeats quick. */
        suffix = suffix < 16 ? 1 : suffix;
        const char *free_name;
        do {
            free_name = arena_format(w, a, "%s_%d", name, ++suffix);
            if (!free_name) return ARRAYDB_NOMEM;
        } while (vector_is_named_before(columns, count, free_name));
        columns[i].name = free_name;
        worker_notice(w, "a second column '%s' is now named %s", name, free_name);
    }
    return ARRAYDB_OK;
}

/* ---- Values ---- */

static void vector_append_hexadecimal(worker *w, span bytes, buffer *out) {
    char *at = buffer_extend(w, out, 2 * (uint64_t)bytes.size);
    for (size_t i = 0; at && i < bytes.size; i++) {
        *at++ = "0123456789ABCDEF"[bytes.bytes[i] >> 4];
        *at++ = "0123456789ABCDEF"[bytes.bytes[i] & 15];
    }
}

int vector_append_text(worker *w, arraydb_type type, const row_value *value, buffer *out) {
    char text[BASE_MAX(TEXT_NUMBER_SIZE, ROW_TIME_SIZE)];
    if (type == ARRAYDB_GEOMETRY) return wkt_write(w, value->bytes, false, WKT_ALL_DIGITS, out);
    if (type == ARRAYDB_TEXT) {
        buffer_append(w, out, value->bytes.bytes, value->bytes.size);
    } else if (type == ARRAYDB_BLOB) {
        vector_append_hexadecimal(w, value->bytes, out);
    } else if (type == ARRAYDB_TIME) {
        buffer_append(w, out, text, row_time_write(value->number.i, text));
    } else if (type == ARRAYDB_BOOL) {
        buffer_append(w, out, value->number.u ? "true" : "false", value->number.u ? 4 : 5);
    } else {
        buffer_append(w, out, text, text_of_number(type, value->number, text));
    }
    return buffer_status(out);
}

/* The usual conversions between numbers, which need no detour through text. */
static bool vector_widens(arraydb_type from, arraydb_type to, number *n) {
    const int64_t exact = INT64_C(1) << 53;
    if (!type_is_cell(from) || type_is_float(from)) {
        return from == ARRAYDB_FLOAT32 && to == ARRAYDB_FLOAT64;
    }
    if (from == ARRAYDB_UINT64 && n->i < 0) return false;
    if (to == ARRAYDB_INT32) return n->i == (int32_t)n->i;
    if (to != ARRAYDB_FLOAT64) return to == ARRAYDB_INT64;
    if (n->i > exact || n->i < -exact) return false;
    n->f = (double)n->i;
    return true;
}

/* `text` is room that the new value may lie in. */
static int vector_convert(worker *w, arraydb_type from, arraydb_type to, row_value *value,
                          buffer *text) {
    if (from == ARRAYDB_TEXT && csv_is_missing(value->bytes)) value->is_null = true;
    if (value->is_null || vector_widens(from, to, &value->number)) return ARRAYDB_OK;
    text->size = 0;
    int rc = vector_append_text(w, from, value, text);
    span word = {text->bytes, text->size};
    value->bytes = word;
    if (rc != ARRAYDB_OK || to == ARRAYDB_TEXT) return rc;
    if (to == ARRAYDB_TIME && from == ARRAYDB_TEXT) return row_time_read(w, word, &value->number.i);
    bool is_rounded = type_is_cell(from) && !type_is_float(from) && to == ARRAYDB_FLOAT64;
    if (type_is_cell(to) && from != ARRAYDB_BLOB && !is_rounded &&
        text_to_number(word, to, &value->number)) {
        return ARRAYDB_OK;
    }
    word.size = csv_valid_size((span){word.bytes, BASE_MIN(word.size, VECTOR_SHOWN)});
    return worker_fail(w, ARRAYDB_ERROR, "\"%.*s\" does not fit the type %s", (int)word.size,
                       word.bytes, type_name(to));
}

/* ---- Streams that change some columns of another ---- */

typedef struct vector_filter {
    row_stream stream;
    row_stream *source;
    const int *origins;     /* NULL for the same columns */
    projection *projection; /* may be NULL */
    row_builder *builder;
    arraydb_values *values;
    buffer room;
    uint64_t passed; /* rows */
} vector_filter;

static int vector_filter_origin(const vector_filter *f, int column) {
    return f->origins ? f->origins[column] : column;
}

static bool vector_filter_changes(const vector_filter *f, int column) {
    arraydb_type type = f->stream.table.columns[column].type;
    if (!f->origins) return type == ARRAYDB_GEOMETRY;
    return f->origins[column] < 0 || f->source->table.columns[f->origins[column]].type != type;
}

static int vector_move_geometry(worker *w, vector_filter *f, row_value *value) {
    f->room.size = 0;
    int rc = f->projection ? projection_apply_wkb(w, f->projection, value->bytes, 0, &f->room)
                           : geo_write_canonical(w, value->bytes, 0, &f->room);
    value->bytes = (span){f->room.bytes, f->room.size};
    return rc;
}

static int vector_filter_column(worker *w, vector_filter *f, const arraydb_rows *rows, int column) {
    const arraydb_table *from = &f->source->table;
    const arraydb_column *to = &f->stream.table.columns[column];
    int origin = vector_filter_origin(f, column);
    for (size_t i = 0; i < rows->count; i++) {
        row_value value = {.is_null = true};
        if (origin >= 0) row_get(from, origin, &rows->columns[origin], i, &value);
        int rc = ARRAYDB_OK;
        if (!value.is_null) {
            rc = f->origins
                     ? vector_convert(w, from->columns[origin].type, to->type, &value, &f->room)
                     : vector_move_geometry(w, f, &value);
        }
        if (rc != ARRAYDB_OK) {
            worker_add_context(w, "row %" PRIu64 ", column '%s'", f->passed + i + 1, to->name);
            return rc;
        }
        row_add(w, f->builder, column, &value);
    }
    return ARRAYDB_OK;
}

static int vector_filter_next(worker *w, row_stream *s, arraydb_rows *out) {
    vector_filter *f = (vector_filter *)s;
    int rc = f->source->next(w, f->source, out);
    s->progress = f->source->progress;
    if (rc != ARRAYDB_OK || out->count == 0) return rc;
    row_builder_clear(f->builder);
    for (int i = 0; i < s->table.column_count && rc == ARRAYDB_OK; i++) {
        if (vector_filter_changes(f, i)) rc = vector_filter_column(w, f, out, i);
    }
    arraydb_rows changed;
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, f->builder, &changed);
    if (rc != ARRAYDB_OK) return rc;
    for (int i = 0; i < s->table.column_count; i++) {
        f->values[i] = vector_filter_changes(f, i) ? changed.columns[i]
                                                   : out->columns[vector_filter_origin(f, i)];
    }
    out->columns = f->values;
    f->passed += out->count;
    return ARRAYDB_OK;
}

static void vector_filter_free(worker *w, void *object) {
    buffer_free(w, &((vector_filter *)object)->room);
}

int vector_recast(worker *w, arena *a, row_stream *rows, const arraydb_table *table,
                  const int *origins, row_stream **out) {
    vector_filter *f = arena_allocate(w, a, sizeof *f);
    arraydb_values *values = arena_allocate(w, a, (size_t)table->column_count * sizeof *values);
    if (!f || !values) return ARRAYDB_NOMEM;
    *f = (vector_filter){.stream = {.table = *table, .next = vector_filter_next},
                         .source = rows,
                         .origins = origins,
                         .values = values};
    *out = &f->stream;
    int rc = arena_defer(w, a, vector_filter_free, f);
    return rc == ARRAYDB_OK ? row_builder_new(w, a, &f->stream.table, &f->builder) : rc;
}

int vector_reproject(worker *w, arena *a, row_stream *rows, bool to_degrees, row_stream **out) {
    const arraydb_table *from = &rows->table;
    arraydb_table table = *from;
    table.srid = 0;
    table.crs = NULL;
    int rc = vector_recast(w, a, rows, &table, NULL, out);
    bool has_geometry = row_column_of_type(from, ARRAYDB_GEOMETRY) >= 0;
    if (rc != ARRAYDB_OK || !to_degrees || !has_geometry || from->srid == VECTOR_DEGREES) return rc;
    if (from->srid == 0 && !from->crs) {
        worker_notice(w, "the geometry has no coordinate system, and readers of this format will "
                         "take it for longitude and latitude");
        return ARRAYDB_OK;
    }
    char name[PROJECTION_NAME_SIZE];
    worker_notice(w, "the geometry is transformed to longitude and latitude, as the format asks");
    return projection_new(w, a, from->srid ? projection_name(from->srid, name) : from->crs,
                          "EPSG:4326", &((vector_filter *)*out)->projection);
}
