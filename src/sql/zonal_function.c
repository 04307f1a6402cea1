/* zonal_function.c: zonal_stats(), array_sample(), polygonize() and contours(). */
#include "stream_function.h"

#include "../analysis/contour.h"
#include "../analysis/outline.h"
#include "../analysis/sample.h"
#include "../analysis/zonal.h"
#include "../format/text.h"
#include "../query/query.h"
#include "record_value.h"

#include <stdlib.h>

/* The last arguments of each function are the values of $1 and so on in its array. */
#define MAP_PARAMETERS "1", "2", "3", "4", "5", "6", "7", "8", "9"
#define MAP_PARAMETER_COUNT 9

enum { /* arguments */
    MAP_ARRAY,
    MAP_ROWS,
    MAP_METHOD,
    MAP_LEVELS = MAP_ROWS,
    MAP_BASE
};

static int map_argument_value(const stream_call *call, int n, query_value *out) {
    record_cell cell = {.kind = SQLITE_NULL};
    int rc =
        call->arguments[n] ? record_cell_of(call->worker, call->arguments[n], &cell) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK || cell.kind == SQLITE_NULL) return rc;
    if (cell.kind == SQLITE_INTEGER || cell.kind == SQLITE_FLOAT) {
        *out = (query_value){.type = cell.kind == SQLITE_FLOAT ? ARRAYDB_FLOAT64 : ARRAYDB_INT64,
                             .number = cell.number};
        return ARRAYDB_OK;
    }
    if (cell.kind == SQLITE_TEXT && memchr(cell.bytes.bytes, 0, cell.bytes.size))
        return worker_fail(call->worker, ARRAYDB_ERROR, "a parameter has a zero in its text");
    const uint8_t *copy = arena_copy(call->worker, call->arena, cell.bytes.bytes, cell.bytes.size);
    *out = (query_value){.type = cell.kind == SQLITE_TEXT ? ARRAYDB_TEXT : ARRAYDB_BLOB,
                         .bytes = {copy, cell.bytes.size}};
    return copy ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int map_argument_array(const stream_call *call, const view **out) {
    int first = 0;
    while (strcmp(call->function->arguments[first], "1") != 0) {
        first++;
    }
    const char *text = "";
    query_value *values =
        arena_allocate(call->worker, call->arena, MAP_PARAMETER_COUNT * sizeof *values);
    int rc = values ? stream_argument_text(call, MAP_ARRAY, &text) : ARRAYDB_NOMEM;
    int count = 0;
    for (; rc == ARRAYDB_OK && call->given >> (first + count); count++) {
        values[count].type = ARRAYDB_NULL;
        rc = map_argument_value(call, first + count, &values[count]);
    }
    if (rc != ARRAYDB_OK) return rc;
    return query_array_with(call->worker, call->arena, call->txn, text, values, count, out);
}

static int map_open_zonal(const stream_call *call, row_stream **out) {
    const view *cells = NULL;
    const row_source *zones = NULL;
    zonal *run = NULL;
    zonal_needs needs = call->used & 1u << ZONAL_WEIGHT ? ZONAL_ONLY_WEIGHT : ZONAL_NO_WEIGHT;
    if (call->used & 1u << ZONAL_MEAN) needs = ZONAL_WEIGHTED_TOO;
    int rc = map_argument_array(call, &cells);
    if (rc == ARRAYDB_OK) rc = stream_argument_rows(call, MAP_ROWS, &zones);
    if (rc == ARRAYDB_OK) rc = zonal_start(call->worker, call->arena, cells, zones, needs, &run);
    return rc == ARRAYDB_OK ? zonal_stream(call->worker, call->arena, run, out) : rc;
}

static int map_open_sample(const stream_call *call, row_stream **out) {
    const char *method = "nearest";
    int rc = stream_argument_text(call, MAP_METHOD, &method);
    bool is_linear = sqlite3_stricmp(method, "bilinear") == 0;
    if (rc == ARRAYDB_OK && !is_linear && sqlite3_stricmp(method, "nearest") != 0) {
        return worker_fail(call->worker, ARRAYDB_ERROR,
                           "the method of array_sample() is 'nearest' or 'bilinear', not '%.60s'",
                           method);
    }
    const view *cells = NULL;
    const row_source *points = NULL;
    if (rc == ARRAYDB_OK) rc = map_argument_array(call, &cells);
    if (rc == ARRAYDB_OK) rc = stream_argument_rows(call, MAP_ROWS, &points);
    if (rc != ARRAYDB_OK) return rc;
    return sample_stream(call->worker, call->arena, cells, points,
                         is_linear ? SAMPLE_LINEAR : SAMPLE_NEAREST, out);
}

static int map_open_outline(const stream_call *call, row_stream **out) {
    const view *cells = NULL;
    int rc = map_argument_array(call, &cells);
    return rc == ARRAYDB_OK ? outline_stream(call->worker, call->arena, cells, out) : rc;
}

/* ---- Levels ---- */

static int map_compare_levels(const void *a, const void *b) {
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

/* As '[0, 200, 1000]', in any order. */
static int map_read_levels(const stream_call *call, const char *list, contour_levels *out) {
    static const char blanks[] = " \t\r\n";
    double *values = arena_allocate(call->worker, call->arena, strlen(list) * sizeof *values + 1);
    if (!values) return ARRAYDB_NOMEM;
    size_t count = 0;
    const char *at = list + strspn(list, blanks);
    while (*at == (count == 0 ? '[' : ',')) {
        at += 1 + strspn(at + 1, blanks);
        size_t size = strspn(at, "0123456789+-.eE");
        if (!text_to_double(at, size, &values[count]) || !isfinite(values[count])) break;
        at += size + strspn(at + size, blanks);
        count++;
        if (*at != ']' || at[1 + strspn(at + 1, blanks)]) continue;
        qsort(values, count, sizeof *values, map_compare_levels);
        *out = (contour_levels){values, 1, 0, 0};
        for (size_t i = 1; i < count; i++) {
            if (values[i] > values[out->count - 1]) values[out->count++] = values[i];
        }
        return ARRAYDB_OK;
    }
    return worker_fail(call->worker, ARRAYDB_ERROR,
                       "the levels of contours() are an interval, or a list such as '[0, 200]', "
                       "not '%.60s'",
                       list);
}

static int map_argument_levels(const stream_call *call, contour_levels *out) {
    *out = (contour_levels){0};
    if (sqlite3_value_type(call->arguments[MAP_LEVELS]) == SQLITE_TEXT) {
        if (call->arguments[MAP_BASE])
            return worker_fail(call->worker, ARRAYDB_ERROR, "a list of levels takes no base");
        const char *list = "";
        int rc = stream_argument_text(call, MAP_LEVELS, &list);
        return rc == ARRAYDB_OK ? map_read_levels(call, list, out) : rc;
    }
    int rc = stream_argument_real(call, MAP_LEVELS, &out->interval);
    if (rc == ARRAYDB_OK) rc = stream_argument_real(call, MAP_BASE, &out->base);
    if (rc != ARRAYDB_OK || (out->interval > 0 && isfinite(out->interval + out->base))) return rc;
    return worker_fail(call->worker, ARRAYDB_ERROR,
                       "the interval of contours() must be above 0, and its base finite");
}

static int map_open_contours(const stream_call *call, row_stream **out) {
    contour_levels levels;
    const view *cells = NULL;
    int rc = map_argument_levels(call, &levels);
    if (rc == ARRAYDB_OK) rc = map_argument_array(call, &cells);
    return rc == ARRAYDB_OK ? contour_stream(call->worker, call->arena, cells, &levels, out) : rc;
}

int zonal_function_register(sql_connection *connection) {
    static const stream_function functions[] = {
        {"zonal_stats",
         {"array", "zones", MAP_PARAMETERS},
         2,
         zonal_columns,
         ZONAL_COLUMNS,
         map_open_zonal,
         NULL},
        {"array_sample",
         {"array", "points", "method", MAP_PARAMETERS},
         2,
         sample_columns,
         SAMPLE_COLUMNS,
         map_open_sample,
         NULL},
        {"polygonize",
         {"array", MAP_PARAMETERS},
         1,
         outline_columns,
         BASE_COUNT(outline_columns),
         map_open_outline,
         NULL},
        {"contours",
         {"array", "levels", "base", MAP_PARAMETERS},
         2,
         contour_columns,
         BASE_COUNT(contour_columns),
         map_open_contours,
         NULL},
    };
    int rc = SQLITE_OK;
    for (size_t i = 0; rc == SQLITE_OK && i < BASE_COUNT(functions); i++) {
        rc = stream_function_register(connection, &functions[i]);
    }
    return rc;
}
