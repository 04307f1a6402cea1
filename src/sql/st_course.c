/* st_course.c: bearings between points, and places along lines. Z is interpolated, but adds nothing
 * to a length. */
#include "st_call.h"

#include "../geo/sphere.h"
#include "../geo/wkb.h"

#define ST_MOST_NEW_VERTICES 10000000

/* The metric of the first `count` arguments, which must fit their common system. */
static int st_metric_of_arguments(st_call *c, int count, geo_metric *metric) {
    int srid;
    int rc = geo_common_srid(c->w, c->geometries[0].facts.srid, c->geometries[count - 1].facts.srid,
                             &srid);
    for (int i = 0; rc == ARRAYDB_OK && i < count; i++) {
        rc = geo_check_bounds(c->w, srid, &c->geometries[i].facts.box);
    }
    if (rc == ARRAYDB_OK) *metric = geo_metric_of(srid);
    return rc;
}

static int st_keep_positions(worker *w, void *out, const wkb_node *node, const wkb_points *points) {
    (void)w;
    (void)node;
    *(wkb_points *)out = *points;
    return ARRAYDB_OK;
}

/* Those of an argument that must be a point, or a line. */
static int st_read_positions(st_call *c, int argument, arraydb_shape shape, wkb_points *out) {
    static const wkb_visitor visitor = {.points = st_keep_positions};
    *out = (wkb_points){0};
    int rc = st_require_shape(c, argument, shape);
    return rc == ARRAYDB_OK ? wkb_walk(c->w, c->geometries[argument].wkb, &visitor, out) : rc;
}

/* ---- Bearings, in radians clockwise from north ---- */

static int st_azimuth(st_call *c) {
    geo_metric metric = GEO_PLANE;
    double xyz[2][3];
    int rc = st_metric_of_arguments(c, 2, &metric);
    for (int i = 0; i < 2; i++) {
        wkb_points point = {0};
        if (rc == ARRAYDB_OK) rc = st_read_positions(c, i, ARRAYDB_POINT, &point);
        if (rc != ARRAYDB_OK || point.count == 0) return rc;
        wkb_position(&point, 0, xyz[i]);
    }
    if (geo_distance_points(metric, xyz[0][0], xyz[0][1], xyz[1][0], xyz[1][1]) == 0) return rc;
    double way[] = {xyz[1][0] - xyz[0][0], xyz[1][1] - xyz[0][1]};
    if (metric == GEO_SPHERE) {
        sphere_map map = sphere_map_about(xyz[0]);
        sphere_to_map(&map, xyz[1], way);
    }
    double azimuth = atan2(way[0], way[1]);
    sqlite3_result_double(c->context,
                          signbit(azimuth) ? fmod(azimuth + 2 * GEO_PI, 2 * GEO_PI) : azimuth);
    return rc;
}

static int st_project(st_call *c) {
    geo_metric metric = GEO_PLANE;
    wkb_points point;
    int rc = st_read_positions(c, 0, ARRAYDB_POINT, &point);
    if (rc == ARRAYDB_OK) rc = st_metric_of_arguments(c, 1, &metric);
    if (rc != ARRAYDB_OK || point.count == 0) return rc;
    double xyz[3];
    wkb_position(&point, 0, xyz);
    double way[] = {c->numbers[1] * sin(c->numbers[2]), c->numbers[1] * cos(c->numbers[2])};
    double to[] = {xyz[0] + way[0], xyz[1] + way[1]};
    if (metric == GEO_SPHERE && c->numbers[1] != 0) {
        sphere_map map = sphere_map_about(xyz);
        sphere_from_map(&map, way, to);
        to[0] = sphere_wrap(to[0]);
    }
    uint8_t bytes[GEO_POINT_SIZE_MAX];
    size_t size = geo_write_point(to[0], to[1], xyz[2], c->geometries[0].facts.srid, bytes);
    buffer_append(c->w, c->out, bytes, size);
    return st_give_checked(c, ARRAYDB_OK);
}

/* ---- Edges ---- */

typedef struct st_edge {
    double from[3];
    double to[3];
} st_edge;

static st_edge st_edge_of(const wkb_points *points, size_t index) {
    st_edge edge;
    wkb_position(points, index, edge.from);
    wkb_position(points, index + 1, edge.to);
    return edge;
}

static void st_go_along(geo_metric metric, const st_edge *e, double length, double whole,
                        double xyz[3]) {
    double share = geo_edge_share(metric, e->from, e->to, length, whole);
    for (int axis = 0; axis < 3; axis++) {
        xyz[axis] = geo_between(e->from[axis], e->to[axis], share);
    }
}

static void st_put_position(st_call *c, const double xyz[3], bool has_z) {
    buffer_append(c->w, c->out, xyz, (has_z ? 3 : 2) * sizeof *xyz);
}

/* ---- Shares of a line ---- */

typedef struct st_line {
    geo_metric metric;
    wkb_points points;
    double *reached; /* the length up to each vertex */
    double length;
} st_line;

/* The first of `geometries` arguments. Those after them are shares. */
static int st_read_line(st_call *c, int geometries, st_line *line) {
    *line = (st_line){0};
    for (int i = geometries; i < c->count; i++) {
        if (c->numbers[i] >= 0 && c->numbers[i] <= 1) continue;
        return worker_fail(c->w, ARRAYDB_ERROR, "a fraction lies from 0 to 1, unlike %g",
                           c->numbers[i]);
    }
    int rc = st_read_positions(c, 0, ARRAYDB_LINESTRING, &line->points);
    if (rc == ARRAYDB_OK) rc = st_metric_of_arguments(c, geometries, &line->metric);
    if (rc != ARRAYDB_OK || line->points.count == 0) return rc;
    line->reached = scratch_allocate(c->w, (uint64_t)line->points.count * sizeof *line->reached);
    if (!line->reached) return ARRAYDB_NOMEM;
    line->reached[0] = 0;
    for (size_t i = 1; i < line->points.count; i++) {
        st_edge e = st_edge_of(&line->points, i - 1);
        line->length += geo_edge_length(line->metric, e.from, e.to);
        line->reached[i] = line->length;
    }
    if (isfinite(line->length)) return ARRAYDB_OK;
    return worker_fail(c->w, ARRAYDB_ERROR, "the line is too long to measure");
}

/* Edges of no length, which may still rise, come after the share 0 and before the share 1. */
static void st_place_on_line(const st_line *line, double share, double xyz[3]) {
    if (share == 1) {
        wkb_position(&line->points, line->points.count - 1, xyz);
        return;
    }
    double length = share * line->length;
    size_t i = 0;
    while (i + 2 < line->points.count && line->reached[i + 1] < length) {
        i++;
    }
    st_edge e = st_edge_of(&line->points, i);
    double before = line->reached[i];
    st_go_along(line->metric, &e, length - before, line->reached[i + 1] - before, xyz);
}

static int st_interpolate_point(st_call *c) {
    st_line line;
    int rc = st_read_line(c, 1, &line);
    if (rc != ARRAYDB_OK) return rc;
    double xyz[] = {NAN, NAN, NAN};
    if (line.reached) st_place_on_line(&line, c->numbers[1], xyz);
    st_result_point(c->context, xyz[0], xyz[1], xyz[2], c->geometries[0].facts.srid);
    return ARRAYDB_OK;
}

static int st_substring(st_call *c) {
    double from = c->numbers[1];
    double to = c->numbers[2];
    if (from == to) return st_interpolate_point(c);
    st_line line;
    int rc = st_read_line(c, 1, &line);
    if (rc != ARRAYDB_OK || !line.reached) return rc;
    if (from > to)
        return worker_fail(c->w, ARRAYDB_ERROR, "the start %g lies past the end %g", from, to);
    bool has_z = line.points.has_z;
    wkb_put_header(c->w, c->out, ARRAYDB_LINESTRING, has_z, c->geometries[0].facts.srid);
    size_t count_offset = wkb_put_count(c->w, c->out, 0);
    size_t count = 2;
    double xyz[3];
    st_place_on_line(&line, from, xyz);
    st_put_position(c, xyz, has_z);
    for (size_t i = 1; i + 1 < line.points.count; i++) {
        if (from > 0 && line.reached[i] <= from * line.length) continue;
        if (to < 1 && line.reached[i] >= to * line.length) break;
        wkb_position(&line.points, i, xyz);
        st_put_position(c, xyz, has_z);
        count++;
    }
    st_place_on_line(&line, to, xyz);
    st_put_position(c, xyz, has_z);
    wkb_set_count(c->out, count_offset, count);
    return st_give_geometry(c, ARRAYDB_OK);
}

static int st_locate_point(st_call *c) {
    st_line line;
    wkb_points point = {0};
    int rc = st_read_line(c, 2, &line);
    if (rc == ARRAYDB_OK) rc = st_read_positions(c, 1, ARRAYDB_POINT, &point);
    if (rc != ARRAYDB_OK || !line.reached || point.count == 0) return rc;
    double xyz[3];
    wkb_position(&point, 0, xyz);
    geo_gap least = {.distance = INFINITY};
    double length = 0;
    for (size_t i = 0; i + 1 < line.points.count; i++) {
        st_edge e = st_edge_of(&line.points, i);
        double before = least.distance;
        geo_narrow_gap(line.metric, e.from, e.to, xyz, xyz, &least);
        if (least.distance == before) continue;
        length = line.reached[i] + geo_edge_length(line.metric, e.from, least.ends[0]);
    }
    sqlite3_result_double(c->context, line.length > 0 ? fmin(length / line.length, 1) : 0);
    return ARRAYDB_OK;
}

/* ---- Shorter edges ---- */

typedef struct st_division {
    st_call *call;
    geo_metric metric;
    double longest;
} st_division;

static int st_divide_node(worker *w, void *context, const wkb_node *node) {
    buffer *out = ((const st_division *)context)->call->out;
    wkb_put_header(w, out, node->shape, node->has_z, node->parent ? 0 : node->srid);
    if (node->shape >= ARRAYDB_POLYGON) wkb_put_count(w, out, node->count);
    return buffer_status(out);
}

static int st_divide_points(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    const st_division *d = context;
    buffer *out = d->call->out;
    if (p->count < 2) {
        wkb_put_points(w, out, p, node->has_z);
        return buffer_status(out);
    }
    size_t count_offset = wkb_put_count(w, out, 0);
    size_t count = 1;
    double xyz[3];
    wkb_position(p, 0, xyz);
    st_put_position(d->call, xyz, node->has_z);
    for (size_t i = 0; i + 1 < p->count; i++) {
        st_edge e = st_edge_of(p, i);
        double whole = geo_edge_length(d->metric, e.from, e.to);
        size_t parts = (size_t)fmax(ceil(whole / d->longest), 1);
        for (size_t part = 1; part < parts; part++) {
            st_go_along(d->metric, &e, whole * (double)part / (double)parts, whole, xyz);
            st_put_position(d->call, xyz, node->has_z);
            int rc = part % 1024 == 0 ? worker_check_interrupt(w) : ARRAYDB_OK;
            if (rc != ARRAYDB_OK) return rc;
        }
        st_put_position(d->call, e.to, node->has_z);
        count += parts;
    }
    wkb_set_count(out, count_offset, count);
    return buffer_status(out);
}

static int st_segmentize(st_call *c) {
    static const wkb_visitor visitor = {st_divide_node, st_divide_points, NULL};
    st_division d = {c, GEO_PLANE, c->numbers[1]};
    if (d.longest <= 0) return worker_fail(c->w, ARRAYDB_ERROR, "the length is not positive");
    geo_figure f;
    int rc = st_metric_of_arguments(c, 1, &d.metric);
    if (rc == ARRAYDB_OK) rc = geo_parse(c->w, NULL, c->geometries[0].wkb, &f);
    if (rc != ARRAYDB_OK) return rc;
    double added = (geo_length(d.metric, &f) + geo_perimeter(d.metric, &f)) / d.longest;
    if (!(added <= ST_MOST_NEW_VERTICES)) {
        return worker_fail(c->w, ARRAYDB_ERROR, "edges of %g would add more than %d vertices",
                           d.longest, ST_MOST_NEW_VERTICES);
    }
    return st_give_geometry(c, wkb_walk(c->w, f.wkb, &visitor, &d));
}

const st_function *st_courses(void) {
    static const st_function functions[] = {
        {"ST_Azimuth", "gg", st_azimuth, 0},
        {"ST_Project", "gnn", st_project, 0},
        {"ST_LineInterpolatePoint", "gn", st_interpolate_point, 0},
        {"ST_LineSubstring", "gnn", st_substring, 0},
        {"ST_LineLocatePoint", "gg", st_locate_point, 0},
        {"ST_Segmentize", "gn", st_segmentize, 0},
        {0}};
    return functions;
}
