/* stream_census.c: column_stats() and column_histogram(). */
#include "stream_shapes.h"

#include "../analysis/browse.h"
#include "../analysis/census.h"
#include "../analysis/harvest.h"

enum {
    STREAM_STATS_NAME,
    STREAM_STATS_COUNT,
    STREAM_STATS_NULLS,
    STREAM_STATS_MIN,
    STREAM_STATS_MAX,
    STREAM_STATS_BOX,
    STREAM_STATS_COLUMNS = STREAM_STATS_BOX + 4
};

/* SQLite converts nothing that is declared a blob. */
static const arraydb_column stream_stats_columns[STREAM_STATS_COLUMNS] = {
    {"name", ARRAYDB_TEXT},    {"count", ARRAYDB_INT64},  {"nulls", ARRAYDB_INT64},
    {"min", ARRAYDB_BLOB},     {"max", ARRAYDB_BLOB},     {"xmin", ARRAYDB_FLOAT64},
    {"ymin", ARRAYDB_FLOAT64}, {"xmax", ARRAYDB_FLOAT64}, {"ymax", ARRAYDB_FLOAT64}};

/* It gives one row at a time, in which `min` and `max` have the type of the column described. */
typedef struct stream_stats {
    row_stream stream;
    const row_source *rows;
    arena *arena;
    int next;
    int end;
    arraydb_column columns[STREAM_STATS_COLUMNS];
} stream_stats;

static int stream_census_column(const stream_call *call, const row_source **rows, int *column) {
    const char *name = NULL;
    int rc = stream_argument_rows(call, 0, rows);
    if (rc == ARRAYDB_OK) rc = stream_argument_text(call, 1, &name);
    if (rc != ARRAYDB_OK || !name) return rc;
    *column = row_column_named(&(*rows)->table, name);
    if (*column >= 0) return ARRAYDB_OK;
    return worker_fail(call->worker, ARRAYDB_ERROR, "%s has no column '%.60s'", (*rows)->name,
                       name);
}

static int stream_stats_next(worker *w, row_stream *stream, arraydb_rows *out) {
    stream_stats *s = (stream_stats *)stream;
    *out = (arraydb_rows){0};
    if (s->next == s->end) return ARRAYDB_OK;
    const arraydb_column *column = &s->rows->table.columns[s->next];
    bool is_number = row_number_type(column->type) != ARRAYDB_NULL;
    s->columns[STREAM_STATS_MIN].type = is_number ? column->type : ARRAYDB_INT64;
    s->columns[STREAM_STATS_MAX].type = s->columns[STREAM_STATS_MIN].type;
    census_tally tally;
    browse_extent extent = {.box = GEO_NO_BOX};
    row_builder *b;
    int rc = census_count(w, s->rows, s->next++, &tally);
    if (rc == ARRAYDB_OK && column->type == ARRAYDB_GEOMETRY)
        rc = browse_measure(w, s->rows, true, false, &extent);
    if (rc == ARRAYDB_OK) rc = row_builder_new(w, s->arena, &stream->table, &b);
    if (rc != ARRAYDB_OK) return rc;
    span name = {(const uint8_t *)column->name, strlen(column->name)};
    row_add(w, b, STREAM_STATS_NAME, &(row_value){.bytes = name});
    harvest_integer(w, b, STREAM_STATS_COUNT, (int64_t)tally.count);
    harvest_integer(w, b, STREAM_STATS_NULLS, (int64_t)tally.nulls);
    bool lacks_range = !is_number || tally.count == 0;
    row_add(w, b, STREAM_STATS_MIN,
            &(row_value){.is_null = lacks_range, .number = tally.range.min});
    row_add(w, b, STREAM_STATS_MAX,
            &(row_value){.is_null = lacks_range, .number = tally.range.max});
    const geo_box *box = &extent.box;
    const double edges[] = {box->xmin, box->ymin, box->xmax, box->ymax};
    for (int i = 0; i < 4; i++) {
        row_add(w, b, STREAM_STATS_BOX + i,
                &(row_value){.is_null = geo_box_is_empty(box), .number.f = edges[i]});
    }
    return row_builder_rows(w, b, out);
}

static int stream_stats_open(const stream_call *call, row_stream **out) {
    stream_stats *s = arena_allocate(call->worker, call->arena, sizeof *s);
    int column = -1;
    int rc = s ? stream_census_column(call, &s->rows, &column) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    memcpy(s->columns, stream_stats_columns, sizeof s->columns);
    s->stream.table = (arraydb_table){.column_count = STREAM_STATS_COLUMNS, .columns = s->columns};
    s->stream.next = stream_stats_next;
    s->arena = call->arena;
    s->next = BASE_MAX(column, 0);
    s->end = column < 0 ? s->rows->table.column_count : column + 1;
    *out = &s->stream;
    return ARRAYDB_OK;
}

static int stream_histogram_open(const stream_call *call, row_stream **out) {
    const row_source *rows = NULL;
    int column = 0;
    int64_t bins = 10;
    double ends[] = {NAN, NAN};
    int rc = stream_census_column(call, &rows, &column);
    if (rc == ARRAYDB_OK) rc = stream_argument_integer(call, 2, &bins);
    for (int side = 0; side < 2 && rc == ARRAYDB_OK; side++) {
        int64_t time = 0;
        if (call->arguments[3 + side] && rows->table.columns[column].type == ARRAYDB_TIME) {
            rc = stream_argument_time(call, 3 + side, &time);
            ends[side] = (double)time;
        } else {
            rc = stream_argument_real(call, 3 + side, &ends[side]);
        }
    }
    if (rc != ARRAYDB_OK) return rc;
    return census_histogram(call->worker, call->arena, rows, column, bins, ends, out);
}

int stream_census_register(sql_connection *connection) {
    static const arraydb_column bins[] = {{"bin", ARRAYDB_INT64},
                                          {"low", ARRAYDB_FLOAT64},
                                          {"high", ARRAYDB_FLOAT64},
                                          {"count", ARRAYDB_INT64}};
    static const stream_function stats = {.name = "column_stats",
                                          .arguments = {"rows", "column"},
                                          .required = 1,
                                          .columns = stream_stats_columns,
                                          .column_count = STREAM_STATS_COLUMNS,
                                          .open = stream_stats_open};
    static const stream_function histogram = {
        .name = "column_histogram",
        .arguments = {"rows", "column", "bins", "low", "high"},
        .required = 2,
        .columns = bins,
        .column_count = BASE_COUNT(bins),
        .open = stream_histogram_open};
    int rc = stream_function_register(connection, &stats);
    return rc == SQLITE_OK ? stream_function_register(connection, &histogram) : rc;
}
