/* stream_join.c: spatial_join() and nearest_join(). */
#include "stream_function.h"

#include "../records/search.h"

enum {
    STREAM_JOIN_LEFT,
    STREAM_JOIN_RIGHT,
    STREAM_JOIN_HOW, /* the predicate, or k */
    STREAM_JOIN_DISTANCE
};

static int stream_join_sides(const stream_call *call, const row_source **left,
                             const row_source **right) {
    int rc = stream_argument_rows(call, STREAM_JOIN_LEFT, left);
    return rc == ARRAYDB_OK ? stream_argument_rows(call, STREAM_JOIN_RIGHT, right) : rc;
}

static int stream_join_spatial(const stream_call *call, row_stream **out) {
    worker *w = call->worker;
    const char *predicate = "intersects";
    double distance = 0;
    int rc = stream_argument_text(call, STREAM_JOIN_HOW, &predicate);
    if (rc == ARRAYDB_OK) rc = stream_argument_real(call, STREAM_JOIN_DISTANCE, &distance);
    if (rc != ARRAYDB_OK) return rc;
    relation_kind relation = RELATION_INTERSECTS;
    bool measures =
        sqlite3_stricmp(predicate, "dwithin") == 0 || sqlite3_stricmp(predicate, "ST_DWithin") == 0;
    if (!measures && !relation_parse(predicate, &relation)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "spatial_join() has no predicate '%.60s'; it has intersects, within, "
                           "contains, covers, coveredby, touches, crosses, overlaps, equals, "
                           "disjoint and dwithin",
                           predicate);
    }
    if (measures != (call->arguments[STREAM_JOIN_DISTANCE] != NULL)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "spatial_join() takes a distance after 'dwithin', and only there");
    }
    const row_source *left = NULL;
    const row_source *right = NULL;
    rc = stream_join_sides(call, &left, &right);
    if (rc != ARRAYDB_OK) return rc;
    return measures ? join_distance(w, call->arena, left, right, distance, out)
                    : join_relation(w, call->arena, left, right, relation, out);
}

static int stream_join_nearest(const stream_call *call, row_stream **out) {
    int64_t k = 1;
    double radius = INFINITY;
    const row_source *left = NULL;
    const row_source *right = NULL;
    int rc = stream_argument_integer(call, STREAM_JOIN_HOW, &k);
    if (rc == ARRAYDB_OK) rc = stream_argument_real(call, STREAM_JOIN_DISTANCE, &radius);
    if (rc == ARRAYDB_OK) rc = stream_join_sides(call, &left, &right);
    if (rc != ARRAYDB_OK) return rc;
    return join_nearest(call->worker, call->arena, left, right, k, radius, out);
}

int stream_join_register(sql_connection *connection) {
    static const arraydb_column pairs[] = {
        {"left_id", ARRAYDB_INT64}, {"right_id", ARRAYDB_INT64}, {"distance", ARRAYDB_FLOAT64}};
    static const stream_function spatial = {.name = "spatial_join",
                                            .arguments = {"left", "right", "predicate", "radius"},
                                            .required = 2,
                                            .columns = pairs,
                                            .column_count = BASE_COUNT(pairs),
                                            .open = stream_join_spatial};
    static const stream_function nearest = {.name = "nearest_join",
                                            .arguments = {"left", "right", "k", "radius"},
                                            .required = 2,
                                            .columns = pairs,
                                            .column_count = BASE_COUNT(pairs),
                                            .open = stream_join_nearest};
    int rc = stream_function_register(connection, &spatial);
    return rc == SQLITE_OK ? stream_function_register(connection, &nearest) : rc;
}
