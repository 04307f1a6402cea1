/* stream_shapes.c: convex_hull(), skyline(), closest_pair(), farthest_pair(), polygon_union(),
 * delaunay(), voronoi() and tube(). The first argument of each names its rows. */
#include "stream_shapes.h"

#include "../analysis/dissolve.h"
#include "../analysis/hull.h"
#include "../analysis/mesh.h"
#include "../analysis/pair.h"
#include "../analysis/skyline.h"
#include "../analysis/tube.h"

#define STREAM_TRIANGLE_SHAPE (1U << 3) /* the column `geom` of delaunay() */

typedef struct stream_analysis {
    int (*open)(const stream_call *call, const row_source *rows, row_stream **out);
} stream_analysis;

static int stream_shapes_open(const stream_call *call, row_stream **out) {
    const stream_analysis *analysis = call->function->context;
    const row_source *rows = NULL;
    int rc = stream_argument_rows(call, 0, &rows);
    return rc == ARRAYDB_OK ? analysis->open(call, rows, out) : rc;
}

static int stream_hull(const stream_call *call, const row_source *rows, row_stream **out) {
    return hull_stream(call->worker, call->arena, rows, out);
}

static int stream_skyline(const stream_call *call, const row_source *rows, row_stream **out) {
    static const char *const directions[] = {"sw", "se", "nw", "ne"};
    const char *direction = "ne";
    int rc = stream_argument_text(call, 1, &direction);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < BASE_COUNT(directions); i++) {
        if (sqlite3_stricmp(direction, directions[i]) != 0) continue;
        return skyline_stream(call->worker, call->arena, rows, i / 2, i % 2, out);
    }
    return worker_fail(call->worker, ARRAYDB_ERROR,
                       "skyline() has no direction '%.60s'; it has ne, nw, se and sw", direction);
}

static int stream_closest(const stream_call *call, const row_source *rows, row_stream **out) {
    return pair_stream(call->worker, call->arena, rows, false, out);
}

static int stream_farthest(const stream_call *call, const row_source *rows, row_stream **out) {
    return pair_stream(call->worker, call->arena, rows, true, out);
}

static int stream_union(const stream_call *call, const row_source *rows, row_stream **out) {
    return dissolve_stream(call->worker, call->arena, rows, out);
}

static int stream_delaunay(const stream_call *call, const row_source *rows, row_stream **out) {
    return mesh_delaunay(call->worker, call->arena, rows, call->used & STREAM_TRIANGLE_SHAPE, out);
}

static int stream_voronoi(const stream_call *call, const row_source *rows, row_stream **out) {
    worker *w = call->worker;
    span extent = {0};
    geo_facts facts = {0};
    int rc = stream_argument_geometry(call, 1, &extent);
    if (rc == ARRAYDB_OK && extent.bytes) rc = geo_inspect(w, extent, &facts);
    if (rc == ARRAYDB_OK) rc = geo_common_srid(w, rows->table.srid, facts.srid, &facts.srid);
    if (rc != ARRAYDB_OK) return rc;
    return mesh_voronoi(w, call->arena, rows, extent.bytes ? &facts.box : NULL, out);
}

static int stream_tube(const stream_call *call, const row_source *rows, row_stream **out) {
    const row_source *track = NULL;
    double radius = 0;
    double seconds = 0;
    int rc = stream_argument_rows(call, 1, &track);
    if (rc == ARRAYDB_OK) rc = stream_argument_real(call, 2, &radius);
    if (rc == ARRAYDB_OK) rc = stream_argument_real(call, 3, &seconds);
    if (rc != ARRAYDB_OK) return rc;
    if (!(radius >= 0 && seconds >= 0)) {
        return worker_fail(call->worker, ARRAYDB_ERROR,
                           "the radius and the slack of tube() cannot be negative");
    }
    double slack = round(seconds * 1e6);
    return tube_stream(call->worker, call->arena, rows, track, radius,
                       slack < 0x1p63 ? (int64_t)slack : INT64_MAX, out);
}

#define STREAM_SHAPES(name, columns, open, required, ...)                                \
    {                                                                                    \
        name, {__VA_ARGS__}, required, columns, BASE_COUNT(columns), stream_shapes_open, \
            &(const stream_analysis) {                                                   \
            open                                                                         \
        }                                                                                \
    }

static const arraydb_column stream_shape_columns[] = {{"geom", ARRAYDB_GEOMETRY}};
static const arraydb_column stream_skyline_columns[] = {{"id", ARRAYDB_INT64},
                                                        {"geom", ARRAYDB_GEOMETRY}};
static const arraydb_column stream_pair_columns[] = {
    {"left_id", ARRAYDB_INT64}, {"right_id", ARRAYDB_INT64}, {"distance", ARRAYDB_FLOAT64}};
static const arraydb_column stream_triangle_columns[] = {{"id1", ARRAYDB_INT64},
                                                         {"id2", ARRAYDB_INT64},
                                                         {"id3", ARRAYDB_INT64},
                                                         {"geom", ARRAYDB_GEOMETRY}};
static const arraydb_column stream_voronoi_columns[] = {
    {"id", ARRAYDB_INT64}, {"count", ARRAYDB_INT64}, {"geom", ARRAYDB_GEOMETRY}};
static const arraydb_column stream_tube_columns[] = {
    {"id", ARRAYDB_INT64}, {"distance", ARRAYDB_FLOAT64}, {"time", ARRAYDB_TIME}};

static const stream_function stream_shapes[] = {
    STREAM_SHAPES("convex_hull", stream_shape_columns, stream_hull, 1, "rows"),
    STREAM_SHAPES("skyline", stream_skyline_columns, stream_skyline, 1, "rows", "direction"),
    STREAM_SHAPES("closest_pair", stream_pair_columns, stream_closest, 1, "rows"),
    STREAM_SHAPES("farthest_pair", stream_pair_columns, stream_farthest, 1, "rows"),
    STREAM_SHAPES("polygon_union", stream_shape_columns, stream_union, 1, "rows"),
    STREAM_SHAPES("delaunay", stream_triangle_columns, stream_delaunay, 1, "rows"),
    STREAM_SHAPES("voronoi", stream_voronoi_columns, stream_voronoi, 1, "rows", "extent"),
    STREAM_SHAPES("tube", stream_tube_columns, stream_tube, 3, "rows", "track", "radius", "slack"),
};

#undef STREAM_SHAPES

int stream_shapes_register(sql_connection *connection) {
    int rc = stream_census_register(connection);
    for (size_t i = 0; i < BASE_COUNT(stream_shapes) && rc == SQLITE_OK; i++) {
        rc = stream_function_register(connection, &stream_shapes[i]);
    }
    return rc;
}
