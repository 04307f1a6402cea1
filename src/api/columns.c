/* columns.c: the columns of a statement's present row. */
#include "statement.h"

#include "../format/npy.h"
#include "../format/text.h"

#include <math.h>

/* A column that does not exist is null, as in SQLite. */
static const query_value *api_column(arraydb_stmt *stmt, int column) {
    static const query_value null = {.type = ARRAYDB_NULL};
    return stmt && column >= 0 && column < stmt->row.count ? &stmt->row.values[column] : &null;
}

int arraydb_column_count(arraydb_stmt *stmt) {
    return stmt ? stmt->row.count : 0;
}

const char *arraydb_column_name(arraydb_stmt *stmt, int column) {
    return column >= 0 && column < arraydb_column_count(stmt) ? stmt->row.names[column] : NULL;
}

arraydb_type arraydb_column_type(arraydb_stmt *stmt, int column) {
    return api_column(stmt, column)->type;
}

int64_t arraydb_column_int64(arraydb_stmt *stmt, int column) {
    const query_value *v = api_column(stmt, column);
    if (!type_is_cell(v->type)) return 0;
    if (type_is_signed(v->type)) return v->number.i;
    if (!type_is_float(v->type)) return (int64_t)BASE_MIN(v->number.u, INT64_MAX);
    return v->number.f >= 0x1p63 ? INT64_MAX : (int64_t)fmax(v->number.f, -0x1p63);
}

double arraydb_column_double(arraydb_stmt *stmt, int column) {
    const query_value *v = api_column(stmt, column);
    return type_is_cell(v->type) ? number_to_double(v->type, v->number) : NAN;
}

/* ---- As text and bytes ---- */

static int api_print(worker *w, const query_value *v, sink out) {
    if (v->type == ARRAYDB_ARRAY) {
        scratch_mark mark = scratch_save(w);
        int rc = text_write_view(w, v->array, out);
        scratch_restore(w, mark);
        return rc;
    }
    if (!type_is_cell(v->type))
        return v->bytes.size ? out.write(w, out.context, v->bytes.bytes, v->bytes.size)
                             : ARRAYDB_OK;
    char text[TEXT_NUMBER_SIZE];
    return out.write(w, out.context, text, text_of_number(v->type, v->number, text));
}

static void api_free_conversion(worker *w, void *bytes) {
    memory_free(w, bytes);
}

/* The column's bytes with a zero after them, which last as long as the row. */
static span api_convert(arraydb_stmt *stmt, int column, bool as_npy) {
    const query_value *v = api_column(stmt, column);
    if (!stmt) return (span){0};
    worker *w = api_start(stmt->db);
    if (v->type == ARRAYDB_NULL || v->type == ARRAYDB_TEXT) return v->bytes;
    buffer out = {0};
    scratch_mark mark = scratch_save(w);
    bool is_npy = as_npy && v->type == ARRAYDB_ARRAY;
    int rc = is_npy ? npy_write_buffer(w, v->array, &out) : api_print(w, v, sink_to_buffer(&out));
    scratch_restore(w, mark);
    if (rc == ARRAYDB_OK) buffer_append(w, &out, "", 1);
    if (rc != ARRAYDB_OK || out.failed) {
        buffer_free(w, &out);
        return (span){0};
    }
    rc = arena_defer(w, &stmt->conversions, api_free_conversion, out.bytes);
    return rc == ARRAYDB_OK ? (span){out.bytes, out.size - 1} : (span){0};
}

const char *arraydb_column_text(arraydb_stmt *stmt, int column) {
    return (const char *)api_convert(stmt, column, false).bytes;
}

const void *arraydb_column_blob(arraydb_stmt *stmt, int column, size_t *size) {
    span bytes = api_convert(stmt, column, true);
    if (size) *size = bytes.size;
    return bytes.bytes;
}

typedef struct api_printer {
    int (*write)(void *context, const char *text, size_t size);
    void *context;
} api_printer;

static int api_print_piece(worker *w, void *context, const void *bytes, size_t size) {
    const api_printer *printer = context;
    if (printer->write(printer->context, bytes, size) == 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_INTERRUPT, "the output was stopped");
}

int arraydb_column_print(arraydb_stmt *stmt, int column,
                         int (*write)(void *context, const char *text, size_t size),
                         void *context) {
    if (!stmt || !write) return ARRAYDB_MISUSE;
    api_printer printer = {write, context};
    return api_print(api_start(stmt->db), api_column(stmt, column),
                     (sink){api_print_piece, &printer});
}

/* ---- Arrays ---- */

const arraydb_schema *arraydb_column_schema(arraydb_stmt *stmt, int column) {
    const query_value *v = api_column(stmt, column);
    return v->type == ARRAYDB_ARRAY ? &v->array->schema : NULL;
}

static int api_start_on_array(arraydb_stmt *stmt, int column) {
    if (!stmt) return ARRAYDB_MISUSE;
    worker *w = api_start(stmt->db);
    if (arraydb_column_schema(stmt, column)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_RANGE, "there is no array in column %d", column);
}

int arraydb_column_read(arraydb_stmt *stmt, int column, const arraydb_box *part, void *cells,
                        size_t size, uint8_t *nulls) {
    int rc = api_start_on_array(stmt, column);
    if (rc != ARRAYDB_OK) return rc;
    worker *w = &stmt->db->runtime.caller;
    scratch_mark mark = scratch_save(w);
    rc = view_read(w, api_column(stmt, column)->array, part, cells, size, nulls);
    scratch_restore(w, mark);
    return rc;
}

int arraydb_column_coordinates(arraydb_stmt *stmt, int column, int axis, int64_t lo, int64_t hi,
                               double *coordinates) {
    int rc = api_start_on_array(stmt, column);
    if (rc != ARRAYDB_OK) return rc;
    const view *array = api_column(stmt, column)->array;
    return view_read_coordinates(&stmt->db->runtime.caller, array, axis, lo, hi, coordinates);
}
