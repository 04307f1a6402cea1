/* st_accessor.c: the facts, parts and measures of one geometry. */
#include "st_call.h"

#include "../geo/wkb.h"

#define ST_GEOHASH_LONGEST 20
#define ST_GEOHASH_BITS 5

/* ---- Facts ---- */

static int st_coordinate(st_call *c) {
    const st_geometry *g = &c->geometries[0];
    int rc = st_require_shape(c, 0, ARRAYDB_POINT);
    if (rc != ARRAYDB_OK) return rc;
    double xyz[3] = {g->facts.box.xmin, g->facts.box.ymin, NAN};
    if (g->facts.point_count == 0) return ARRAYDB_OK;
    if (c->option == 2 && g->facts.has_z) {
        wkb_points last = {.is_swapped = g->wkb.bytes[0] == 0,
                           .bytes = g->wkb.bytes + g->wkb.size - sizeof xyz};
        xyz[2] = wkb_coordinate(&last, 0, 2);
    }
    sqlite3_result_double(c->context, xyz[c->option]); /* NaN is NULL */
    return ARRAYDB_OK;
}

static int st_bound(st_call *c) {
    const geo_box *b = &c->geometries[0].facts.box;
    const double bounds[] = {b->xmin, b->ymin, b->xmax, b->ymax};
    if (!geo_box_is_empty(b)) sqlite3_result_double(c->context, bounds[c->option]);
    return ARRAYDB_OK;
}

static int st_geometry_type(st_call *c) {
    static const char *const names[] = {
        "ST_Geometry",   "ST_Point",           "ST_LineString",   "ST_Polygon",
        "ST_MultiPoint", "ST_MultiLineString", "ST_MultiPolygon", "ST_GeometryCollection"};
    arraydb_shape shape = c->geometries[0].facts.shape;
    sqlite3_result_text(c->context, c->option ? names[shape] : geo_shape_name(shape), -1,
                        SQLITE_STATIC);
    return ARRAYDB_OK;
}

typedef enum st_fact {
    ST_FACT_SRID,
    ST_FACT_AXES,
    ST_FACT_IS_EMPTY,
    ST_FACT_POINTS,
    ST_FACT_LINE_POINTS,
    ST_FACT_DIMENSION, /* this and the rest need a walk */
    ST_FACT_MEMBERS,
    ST_FACT_RINGS,
    ST_FACT_HOLES,
    ST_FACT_IS_CLOSED
} st_fact;

typedef struct st_census {
    int dimension;
    uint32_t members;
    int64_t rings;
    bool is_open;
} st_census;

static int st_count_node(worker *w, void *context, const wkb_node *node) {
    (void)w;
    st_census *census = context;
    arraydb_shape simple = wkb_member_shape(node->shape);
    if (!wkb_has_members(simple)) census->dimension = BASE_MAX(census->dimension, (int)simple - 1);
    if (!node->parent)
        census->members = wkb_has_members(node->shape) ? node->count : node->count > 0;
    if (node->shape == ARRAYDB_POLYGON) census->rings += node->count;
    return ARRAYDB_OK;
}

static int st_count_points(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    (void)w;
    (void)node;
    st_census *census = context;
    for (size_t axis = 0; p->count > 0 && axis < (p->has_z ? 3u : 2u); axis++) {
        census->is_open |= wkb_coordinate(p, 0, axis) != wkb_coordinate(p, p->count - 1, axis);
    }
    return ARRAYDB_OK;
}

static int st_give_fact(st_call *c) {
    static const wkb_visitor visitor = {st_count_node, st_count_points, NULL};
    const geo_facts *facts = &c->geometries[0].facts;
    if (c->option == ST_FACT_LINE_POINTS && facts->shape != ARRAYDB_LINESTRING) return ARRAYDB_OK;
    if (c->option == ST_FACT_HOLES && facts->shape != ARRAYDB_POLYGON) return ARRAYDB_OK;
    st_census census = {0};
    int rc = ARRAYDB_OK;
    if (c->option >= ST_FACT_DIMENSION)
        rc = wkb_walk(c->w, c->geometries[0].wkb, &visitor, &census);
    const int64_t values[] = {
        [ST_FACT_SRID] = facts->srid,
        [ST_FACT_AXES] = facts->has_z ? 3 : 2,
        [ST_FACT_IS_EMPTY] = facts->point_count == 0,
        [ST_FACT_POINTS] = (int64_t)facts->point_count,
        [ST_FACT_LINE_POINTS] = (int64_t)facts->point_count,
        [ST_FACT_DIMENSION] = census.dimension,
        [ST_FACT_MEMBERS] = census.members,
        [ST_FACT_RINGS] = census.rings,
        [ST_FACT_HOLES] = BASE_MAX(census.rings - 1, 0),
        [ST_FACT_IS_CLOSED] = !census.is_open && facts->point_count > 0,
    };
    sqlite3_result_int64(c->context, values[c->option]);
    return rc;
}

/* ---- Parts. One that is not there is NULL. ---- */

typedef struct st_pick {
    st_call *call;
    int64_t position; /* from 0 */
} st_pick;

static int st_give_part(st_call *c, wkb_visitor visitor, int64_t position) {
    int rc = wkb_walk(c->w, c->geometries[0].wkb, &visitor, &(st_pick){c, position});
    return c->out->size > 0 || c->out->failed ? st_give_geometry(c, rc) : rc;
}

static int st_pick_member(worker *w, void *context, const wkb_node *node) {
    const st_pick *pick = context;
    bool is_member =
        node->parent ? !node->parent->parent : !wkb_has_members(node->shape) && node->count > 0;
    if (!is_member || node->position != pick->position) return ARRAYDB_OK;
    return geo_write_canonical(w, node->bytes, pick->call->geometries[0].facts.srid,
                               pick->call->out);
}

static int st_geometry_n(st_call *c) {
    return st_give_part(c, (wkb_visitor){.leave = st_pick_member}, (int64_t)c->numbers[1] - 1);
}

static int st_pick_point(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    (void)w;
    st_pick *pick = context;
    if (pick->position >= 0 && pick->position < p->count) {
        double xyz[3];
        wkb_position(p, (size_t)pick->position, xyz);
        while (node->parent) {
            node = node->parent;
        }
        st_result_point(pick->call->context, xyz[0], xyz[1], xyz[2], node->srid);
    }
    pick->position -= p->count;
    return ARRAYDB_OK;
}

/* The option is the number, from 1 or back from -1; or 0 to take it from the argument. */
static int st_point_n(st_call *c) {
    const geo_facts *facts = &c->geometries[0].facts;
    if (facts->shape != ARRAYDB_LINESTRING && c->option != 1) return ARRAYDB_OK;
    int64_t n = c->option ? c->option : (int64_t)c->numbers[1];
    int64_t position = n < 0 ? (int64_t)facts->point_count + n : n - 1;
    return st_give_part(c, (wkb_visitor){.points = st_pick_point}, position);
}

static int st_pick_ring(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    st_pick *pick = context;
    if (pick->position-- != 0) return ARRAYDB_OK;
    wkb_put_header(w, pick->call->out, ARRAYDB_LINESTRING, node->has_z, node->srid);
    wkb_put_points(w, pick->call->out, p, node->has_z);
    return ARRAYDB_OK;
}

static int st_ring_n(st_call *c) {
    bool is_missing = c->count > 1 && c->numbers[1] < 1;
    if (c->geometries[0].facts.shape != ARRAYDB_POLYGON || is_missing) return ARRAYDB_OK;
    return st_give_part(c, (wkb_visitor){.points = st_pick_ring}, (int64_t)c->numbers[1]);
}

/* ---- Measures ---- */

static int st_measure(st_call *c) {
    static double (*const measures[])(geo_metric, const geo_figure *) = {geo_length, geo_perimeter,
                                                                         geo_area};
    geo_figure f;
    int rc = geo_parse(c->w, NULL, c->geometries[0].wkb, &f);
    if (rc == ARRAYDB_OK) rc = geo_check_bounds(c->w, f.facts.srid, &f.facts.box);
    if (rc != ARRAYDB_OK) return rc;
    sqlite3_result_double(c->context, measures[c->option](geo_metric_of(f.facts.srid), &f));
    return ARRAYDB_OK;
}

int st_write_extent(worker *w, const geo_box *b, int srid, buffer *out) {
    if (b->xmin != b->xmax && b->ymin != b->ymax) return geo_write_envelope(w, b, srid, out);
    const double xy[] = {b->xmin, b->ymin, b->xmax, b->ymax};
    if (b->xmin == b->xmax && b->ymin == b->ymax) {
        return geo_write_paths(w, ARRAYDB_POINT, &(geo_path){GEO_PATH_POINT, 1, xy}, 1, srid, out);
    }
    return geo_write_paths(w, ARRAYDB_LINESTRING, &(geo_path){GEO_PATH_LINE, 2, xy}, 1, srid, out);
}

static int st_envelope(st_call *c) {
    const geo_facts *facts = &c->geometries[0].facts;
    if (facts->point_count > 0) {
        return st_give_geometry(c, st_write_extent(c->w, &facts->box, facts->srid, c->out));
    }
    wkb_put_empty(c->w, c->out, facts->shape, false, facts->srid);
    return st_give_geometry(c, ARRAYDB_OK);
}

/* On the sphere it holds all that lies within that many metres. */
static int st_expand(st_call *c) {
    const geo_facts *facts = &c->geometries[0].facts;
    double by = c->numbers[1];
    if (by < 0) return worker_fail(c->w, ARRAYDB_ERROR, "the distance is negative");
    if (facts->point_count == 0) return st_envelope(c);
    const geo_box *b = &facts->box;
    geo_box wider = {b->xmin - by, b->ymin - by, b->xmax + by, b->ymax + by};
    int rc = geo_check_bounds(c->w, facts->srid, b);
    if (rc != ARRAYDB_OK) return rc;
    if (geo_metric_of(facts->srid) == GEO_SPHERE) {
        geo_box reach[2];
        const geo_box *last = &reach[geo_box_reach(GEO_SPHERE, b, by, reach) - 1];
        wider = (geo_box){fmin(fmax(reach->xmin, -180), 180), fmax(reach->ymin, -90),
                          fmax(fmin(last->xmax, 180), -180), fmin(reach->ymax, 90)};
    }
    return st_give_checked(c, geo_write_envelope(c->w, &wider, facts->srid, c->out));
}

/* The cell of the box's centre. Without a length, it is the smallest that holds the box. */
static int st_geohash(st_call *c) {
    const geo_facts *facts = &c->geometries[0].facts;
    const geo_box *b = &facts->box;
    if (facts->point_count == 0) return ARRAYDB_OK;
    if ((facts->srid && geo_metric_of(facts->srid) == GEO_PLANE) || !geo_box_fits_sphere(b)) {
        return worker_fail(c->w, ARRAYDB_ERROR, "it needs longitude and latitude");
    }
    const double low[] = {b->xmin, b->ymin};
    const double high[] = {b->xmax, b->ymax};
    double cell[2][2] = {{-180, 180}, {-90, 90}};
    bool must_hold = c->numbers[1] <= 0;
    int length = must_hold ? ST_GEOHASH_LONGEST : (int)fmin(c->numbers[1], ST_GEOHASH_LONGEST);
    char text[ST_GEOHASH_LONGEST];
    unsigned bits = 0;
    for (int i = 0; i < length * ST_GEOHASH_BITS; i++) {
        int axis = i % 2;
        double middle = (cell[axis][0] + cell[axis][1]) / 2;
        bool is_above = (low[axis] + high[axis]) / 2 >= middle;
        if (must_hold && low[axis] < middle && high[axis] > middle) length = i / ST_GEOHASH_BITS;
        cell[axis][!is_above] = middle;
        bits = (bits << 1 | is_above) % (1u << ST_GEOHASH_BITS);
        text[i / ST_GEOHASH_BITS] = "0123456789bcdefghjkmnpqrstuvwxyz"[bits];
    }
    sqlite3_result_text(c->context, length ? text : "", length, SQLITE_TRANSIENT);
    return ARRAYDB_OK;
}

const st_function *st_accessors(void) {
    static const st_function functions[] = {
        {"ST_X", "g", st_coordinate, 0},
        {"ST_Y", "g", st_coordinate, 1},
        {"ST_Z", "g", st_coordinate, 2},
        {"ST_XMin", "g", st_bound, 0},
        {"ST_YMin", "g", st_bound, 1},
        {"ST_XMax", "g", st_bound, 2},
        {"ST_YMax", "g", st_bound, 3},
        {"GeometryType", "g", st_geometry_type, false},
        {"ST_GeometryType", "g", st_geometry_type, true},
        {"ST_SRID", "g", st_give_fact, ST_FACT_SRID},
        {"ST_NDims", "g", st_give_fact, ST_FACT_AXES},
        {"ST_CoordDim", "g", st_give_fact, ST_FACT_AXES},
        {"ST_IsEmpty", "g", st_give_fact, ST_FACT_IS_EMPTY},
        {"ST_NPoints", "g", st_give_fact, ST_FACT_POINTS},
        {"ST_NumPoints", "g", st_give_fact, ST_FACT_LINE_POINTS},
        {"ST_Dimension", "g", st_give_fact, ST_FACT_DIMENSION},
        {"ST_NumGeometries", "g", st_give_fact, ST_FACT_MEMBERS},
        {"ST_NRings", "g", st_give_fact, ST_FACT_RINGS},
        {"ST_NumInteriorRings", "g", st_give_fact, ST_FACT_HOLES},
        {"ST_IsClosed", "g", st_give_fact, ST_FACT_IS_CLOSED},
        {"ST_GeometryN", "gi", st_geometry_n, 0},
        {"ST_PointN", "gi", st_point_n, 0},
        {"ST_StartPoint", "g", st_point_n, 1},
        {"ST_EndPoint", "g", st_point_n, -1},
        {"ST_ExteriorRing", "g", st_ring_n, 0},
        {"ST_InteriorRingN", "gi", st_ring_n, 0},
        {"ST_Length", "g", st_measure, 0},
        {"ST_Perimeter", "g", st_measure, 1},
        {"ST_Area", "g", st_measure, 2},
        {"ST_Envelope", "g", st_envelope, 0},
        {"ST_Expand", "gn", st_expand, 0},
        {"ST_GeoHash", "g|i", st_geohash, 0},
        {0}};
    return functions;
}
