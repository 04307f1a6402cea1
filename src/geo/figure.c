/* figure.c: checks geometry values, and takes them to and from flat lists of paths. */
#include "wkb.h"

#define GEO_LEAST_RING 3 /* points: GEOS holds such a ring, and calls it invalid */

const char *geo_shape_name(arraydb_shape shape) {
    static const char *const names[] = {
        "GEOMETRY",   "POINT",           "LINESTRING",   "POLYGON",
        "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"};
    return names[shape];
}

/* ---- Points ---- */

bool geo_read_point(span wkb, double xyz[3], int *srid) {
    if (wkb.size < 21 || wkb.bytes[0] != 1) return false;
    uint32_t type = bytes_load32(wkb.bytes + 1);
    if ((type & ~(WKB_HAS_Z | WKB_HAS_SRID)) != ARRAYDB_POINT) return false;
    size_t header = type & WKB_HAS_SRID ? 9 : 5;
    wkb_points p = {.has_z = type & WKB_HAS_Z, .bytes = wkb.bytes + header};
    if (wkb.size != header + (p.has_z ? 3 : 2) * sizeof(double)) return false;
    *srid = type & WKB_HAS_SRID ? (int32_t)bytes_load32(wkb.bytes + 5) : 0;
    wkb_position(&p, 0, xyz);
    return *srid >= 0 && isfinite(xyz[0]) && isfinite(xyz[1]) && (!p.has_z || isfinite(xyz[2]));
}

size_t geo_write_point(double x, double y, double z, int srid, uint8_t out[GEO_POINT_SIZE_MAX]) {
    size_t size = srid ? 9 : 5;
    out[0] = 1;
    bytes_store32(out + 1, ARRAYDB_POINT | (isnan(z) ? 0 : WKB_HAS_Z) | (srid ? WKB_HAS_SRID : 0));
    bytes_store32(out + 5, (uint32_t)srid);
    memcpy(out + size, &x, sizeof x);
    memcpy(out + size + sizeof x, &y, sizeof y);
    size += sizeof x + sizeof y;
    if (isnan(z)) return size;
    memcpy(out + size, isnan(x) ? &x : &z, sizeof z);
    return size + sizeof z;
}

/* ---- Inspecting ---- */

typedef struct geo_inspection {
    geo_facts facts;
    size_t path_count;
    bool has_shell; /* the polygon at hand */
} geo_inspection;

static int geo_inspect_node(worker *w, void *context, const wkb_node *node) {
    (void)w;
    geo_facts *facts = &((geo_inspection *)context)->facts;
    if (node->parent) return ARRAYDB_OK;
    facts->shape = node->shape;
    facts->srid = node->srid;
    facts->has_z = node->has_z;
    return ARRAYDB_OK;
}

/* Returns whether all coordinates are finite. */
static inline bool geo_extend_by_points(geo_box *box, wkb_points p) {
    geo_box b = *box;
    bool is_finite = true;
    for (uint32_t i = 0; i < p.count; i++) {
        double x = wkb_coordinate(&p, i, 0);
        double y = wkb_coordinate(&p, i, 1);
        is_finite &= x * 0 + y * 0 == 0;
        if (p.has_z) is_finite &= isfinite(wkb_coordinate(&p, i, 2)) != 0;
        geo_box_extend(&b, &(geo_box){x, y, x, y});
    }
    *box = b;
    return is_finite;
}

static const char *geo_fault_of_path(const geo_inspection *seen, const wkb_points *p) {
    if (p->has_z != seen->facts.has_z) return "only some of its parts have Z";
    if (p->kind == GEO_PATH_POINT) return NULL;
    if (p->kind == GEO_PATH_LINE) return p->count < 2 ? "a line has only one point" : NULL;
    if (!seen->has_shell) return "an empty polygon has a hole";
    if (wkb_coordinate(p, 0, 0) != wkb_coordinate(p, p->count - 1, 0) ||
        wkb_coordinate(p, 0, 1) != wkb_coordinate(p, p->count - 1, 1)) {
        return "a ring is not closed: it must end with its first point";
    }
    return p->count < GEO_LEAST_RING ? "a ring has too few points" : NULL;
}

static int geo_inspect_points(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    (void)node;
    geo_inspection *seen = context;
    if (p->kind == GEO_PATH_SHELL) seen->has_shell = p->count > 0;
    if (p->count == 0) return ARRAYDB_OK;
    seen->path_count++;
    seen->facts.point_count += p->count;
    wkb_points plain = {.count = p->count, .bytes = p->bytes}; /* a loop with nothing to decide */
    bool is_finite = p->has_z || p->is_swapped ? geo_extend_by_points(&seen->facts.box, *p)
                                               : geo_extend_by_points(&seen->facts.box, plain);
    const char *fault = is_finite ? geo_fault_of_path(seen, p) : "a coordinate is not finite";
    return fault ? worker_fail(w, ARRAYDB_ERROR, "malformed geometry: %s", fault) : ARRAYDB_OK;
}

static int geo_inspect_paths(worker *w, span wkb, geo_inspection *out) {
    static const wkb_visitor visitor = {geo_inspect_node, geo_inspect_points, NULL};
    *out = (geo_inspection){.facts.box = GEO_NO_BOX};
    return wkb_walk(w, wkb, &visitor, out);
}

int geo_inspect(worker *w, span wkb, geo_facts *out) {
    double xyz[3];
    int srid;
    if (geo_read_point(wkb, xyz, &srid)) {
        *out = (geo_facts){ARRAYDB_POINT, srid, !isnan(xyz[2]), geo_box_of(xyz, xyz), 1};
        return ARRAYDB_OK;
    }
    geo_inspection seen;
    int rc = geo_inspect_paths(w, wkb, &seen);
    *out = seen.facts;
    return rc;
}

int geo_write_canonical(worker *w, span wkb, int srid, buffer *out) {
    geo_facts facts;
    int rc = geo_inspect(w, wkb, &facts);
    if (rc != ARRAYDB_OK) return rc;
    return wkb_rewrite(w, wkb, (wkb_form){.srid = srid, .has_z = facts.has_z}, out);
}

/* ---- Figures ---- */

typedef struct geo_filling {
    geo_path *path;
    double *xy;
} geo_filling;

static int geo_fill_path(worker *w, void *context, const wkb_node *node, const wkb_points *p) {
    (void)w;
    (void)node;
    geo_filling *next = context;
    if (p->count == 0) return ARRAYDB_OK;
    *next->path++ = (geo_path){p->kind, p->count, next->xy};
    if (p->has_z || p->is_swapped) {
        for (size_t i = 0; i < p->count; i++) {
            next->xy[2 * i] = wkb_coordinate(p, i, 0);
            next->xy[2 * i + 1] = wkb_coordinate(p, i, 1);
        }
    } else {
        memcpy(next->xy, p->bytes, 2 * sizeof(double) * p->count);
    }
    next->xy += 2 * (size_t)p->count;
    return ARRAYDB_OK;
}

int geo_parse(worker *w, arena *a, span wkb, geo_figure *out) {
    static const wkb_visitor visitor = {.points = geo_fill_path};
    geo_inspection seen;
    *out = (geo_figure){.facts.box = GEO_NO_BOX, .wkb = wkb};
    int rc = geo_inspect_paths(w, wkb, &seen);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t size = (uint64_t)seen.facts.point_count * 2 * sizeof(double) +
                    (uint64_t)seen.path_count * sizeof(geo_path);
    double *xy = a ? arena_allocate(w, a, size) : scratch_allocate(w, size);
    if (!xy) return ARRAYDB_NOMEM;
    geo_path *paths = (geo_path *)(xy + 2 * seen.facts.point_count);
    *out = (geo_figure){seen.facts, wkb, seen.path_count, paths};
    return wkb_walk(w, wkb, &visitor, &(geo_filling){paths, xy});
}

int geo_dimension(const geo_figure *f) {
    int dimension = -1;
    for (size_t i = 0; i < f->path_count && dimension < 2; i++) {
        dimension = BASE_MAX(dimension, (int)f->paths[i].kind); /* a shell precedes its holes */
    }
    return dimension;
}

/* Writes the point, line or polygon that starts the paths, and returns how many it took. */
static size_t geo_write_member(worker *w, const geo_path *paths, size_t count, int srid,
                               buffer *out) {
    static const arraydb_shape shapes[] = {ARRAYDB_POINT, ARRAYDB_LINESTRING, ARRAYDB_POLYGON,
                                           ARRAYDB_POLYGON};
    size_t taken = 1;
    wkb_put_header(w, out, shapes[paths->kind], false, srid);
    if (paths->kind >= GEO_PATH_SHELL) {
        while (taken < count && paths[taken].kind == GEO_PATH_HOLE) {
            taken++;
        }
        wkb_put_count(w, out, taken);
    }
    for (size_t i = 0; i < taken; i++) {
        wkb_points points = {.kind = paths[i].kind,
                             .count = (uint32_t)paths[i].count,
                             .bytes = (const uint8_t *)paths[i].xy};
        wkb_put_points(w, out, &points, false);
    }
    return taken;
}

int geo_write_paths(worker *w, arraydb_shape shape, const geo_path *paths, size_t count, int srid,
                    buffer *out) {
    if (count == 0) {
        wkb_put_empty(w, out, shape, false, srid);
    } else if (!wkb_has_members(shape)) {
        geo_write_member(w, paths, count, srid, out);
    } else {
        wkb_put_header(w, out, shape, false, srid);
        size_t offset = wkb_put_count(w, out, 0);
        size_t members = 0;
        for (size_t i = 0; i < count; members++) {
            i += geo_write_member(w, paths + i, count - i, 0, out);
        }
        wkb_set_count(out, offset, members);
    }
    return buffer_status(out);
}

static geo_path geo_ring_of_box(double west, double south, double east, double north,
                                double xy[10]) {
    const double corners[] = {west, south, west, north, east, north, east, south, west, south};
    memcpy(xy, corners, sizeof corners);
    return (geo_path){GEO_PATH_SHELL, 5, xy};
}

int geo_write_envelope(worker *w, const geo_box *b, int srid, buffer *out) {
    if (b->xmin == INFINITY) return geo_write_paths(w, ARRAYDB_POLYGON, NULL, 0, srid, out);
    geo_box upright = geo_box_of((double[]){b->xmin, b->ymin}, (double[]){b->xmax, b->ymax});
    bool wraps = b->xmin > b->xmax &&
                 (srid ? geo_metric_of(srid) == GEO_SPHERE : geo_box_fits_sphere(&upright));
    double xy[2][10];
    geo_path rings[2];
    if (!wraps) {
        rings[0] = geo_ring_of_box(upright.xmin, upright.ymin, upright.xmax, upright.ymax, xy[0]);
        return geo_write_paths(w, ARRAYDB_POLYGON, rings, 1, srid, out);
    }
    rings[0] = geo_ring_of_box(b->xmin, upright.ymin, 180, upright.ymax, xy[0]);
    rings[1] = geo_ring_of_box(-180, upright.ymin, b->xmax, upright.ymax, xy[1]);
    return geo_write_paths(w, ARRAYDB_MULTIPOLYGON, rings, 2, srid, out);
}

bool geo_path_is_rectangle(const geo_path *path, geo_box *out) {
    if (path->kind != GEO_PATH_SHELL || path->count != 5) return false;
    const double *p = path->xy;
    bool starts_level = p[1] == p[3] && p[2] == p[4] && p[5] == p[7] && p[6] == p[0];
    bool starts_upright = p[0] == p[2] && p[3] == p[5] && p[4] == p[6] && p[7] == p[1];
    *out = geo_box_of(&p[0], &p[4]);
    return (starts_level || starts_upright) && out->xmin < out->xmax && out->ymin < out->ymax;
}
