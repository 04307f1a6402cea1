/* widen.c: buffers, which on the sphere are in metres.
 *
 * GEOS buffers only in a plane. So a figure is drawn on an azimuthal equidistant map about itself,
 * buffered there, and drawn back, cut at the antimeridian and closed over a pole. At a radius r
 * such a map errs by r^2 / 6R^2, whatever the distance. So a large figure is buffered as short
 * stretches of its paths, each on a map of its own, and those are merged. */
#include "bridge.h"

#include "edges.h"
#include "sphere.h"
#include "wkb.h"

#define WIDEN_RADIUS 350e3     /* metres of a map that a figure may take: an error of 0.05% */
#define WIDEN_STEP 1.0         /* degrees: the longest edge of a stretch */
#define WIDEN_TOLERANCE 5e-4   /* of the distance, by which a drawn edge may stray */
#define WIDEN_LEAST_STRAY 1e-3 /* metres */
#define WIDEN_WIDEST_EDGE 20   /* degrees of longitude */
#define WIDEN_FARTHEST ((GEO_PI - 1e-6) * GEO_EARTH_RADIUS) /* short of the antipode */
#define WIDEN_MAX_HALVINGS 16
#define WIDEN_TURNS 2 /* by which a ring round a pole is repeated either way */

/* The first failure stays in `rc`, and later steps do nothing. Drawn values have no system. */
typedef struct widen_job {
    worker *w;
    int rc;
    arena arena;
    buffer value; /* EWKB, while it is written */
    buffer xy;    /* a path, while it is drawn */
    double distance;
    const bridge_style *style;
    sphere_map map;
} widen_job;

static void *widen_copy(widen_job *j, buffer *from) {
    if (j->rc == ARRAYDB_OK) j->rc = buffer_status(from);
    void *copy = j->rc == ARRAYDB_OK ? arena_copy(j->w, &j->arena, from->bytes, from->size) : NULL;
    if (!copy && j->rc == ARRAYDB_OK) j->rc = ARRAYDB_NOMEM;
    from->size = 0;
    return copy;
}

/* ---- Steps from value to value ---- */

static span widen_keep(widen_job *j) {
    size_t size = j->value.size;
    return (span){widen_copy(j, &j->value), size};
}

static span widen_write(widen_job *j, arraydb_shape shape, const geo_path *paths, size_t count) {
    if (j->rc == ARRAYDB_OK) j->rc = geo_write_paths(j->w, shape, paths, count, 0, &j->value);
    return widen_keep(j);
}

static span widen_flat(widen_job *j, span wkb, double distance) {
    if (j->rc == ARRAYDB_OK) j->rc = bridge_buffer_flat(j->w, wkb, distance, j->style, &j->value);
    return widen_keep(j);
}

static span widen_derive(widen_job *j, bridge_derivation kind, span wkb) {
    if (j->rc == ARRAYDB_OK) j->rc = bridge_derive(j->w, kind, wkb, 0, &j->value);
    return widen_keep(j);
}

static span widen_overlay(widen_job *j, bridge_overlay_kind kind, span a, span b) {
    if (j->rc == ARRAYDB_OK) j->rc = bridge_overlay(j->w, kind, a, b, &j->value);
    return widen_keep(j);
}

static span widen_world(widen_job *j) {
    const geo_box world = {-180, -90, 180, 90};
    if (j->rc == ARRAYDB_OK) j->rc = geo_write_envelope(j->w, &world, 0, &j->value);
    return widen_keep(j);
}

/* A buffer of 0 drops the lines and points that a repair or a cut leaves. */
static span widen_repair(widen_job *j, span wkb) {
    char reason[BRIDGE_MESSAGE_SIZE] = "";
    if (j->rc == ARRAYDB_OK) j->rc = bridge_validity(j->w, wkb, reason);
    return reason[0] ? widen_flat(j, widen_derive(j, BRIDGE_MAKE_VALID, wkb), 0) : wkb;
}

/* ---- The map ---- */

typedef struct widen_point {
    double degrees[2];
    double metres[2];
} widen_point;

static widen_point widen_from_degrees(const widen_job *j, double x, double y) {
    widen_point p = {.degrees = {x, y}};
    sphere_to_map(&j->map, p.degrees, p.metres);
    return p;
}

/* Its longitude is the one within 180 degrees of `near`. */
static widen_point widen_from_metres(const widen_job *j, double x, double y, double near) {
    widen_point p = {.metres = {x, y}};
    double kept = fmin(WIDEN_FARTHEST / hypot(x, y), 1);
    sphere_from_map(&j->map, (double[]){x * kept, y * kept}, p.degrees);
    p.degrees[0] -= 360 * round((p.degrees[0] - near) / 360);
    return p;
}

static widen_point widen_place(const widen_job *j, bool onto_map, const double xy[2], double near) {
    return onto_map ? widen_from_degrees(j, xy[0], xy[1])
                    : widen_from_metres(j, xy[0], xy[1], near);
}

/* Draws from `at` to `end`, with as many points as keep the edges of both forms together. */
static void widen_draw_edge(widen_job *j, bool onto_map, widen_point *at, const double end[2],
                            int halvings) {
    widen_point to = widen_place(j, onto_map, end, at->degrees[0]);
    widen_point half = widen_from_degrees(j, (at->degrees[0] + to.degrees[0]) / 2,
                                          (at->degrees[1] + to.degrees[1]) / 2);
    double middle[] = {(at->metres[0] + to.metres[0]) / 2, (at->metres[1] + to.metres[1]) / 2};
    double stray = hypot(half.metres[0] - middle[0], half.metres[1] - middle[1]);
    bool strays = stray > fmax(fabs(j->distance) * WIDEN_TOLERANCE, WIDEN_LEAST_STRAY) ||
                  fabs(to.degrees[0] - at->degrees[0]) > WIDEN_WIDEST_EDGE;
    if (strays && halvings < WIDEN_MAX_HALVINGS) {
        widen_draw_edge(j, onto_map, at, onto_map ? half.degrees : middle, halvings + 1);
        widen_draw_edge(j, onto_map, at, end, halvings + 1);
        return;
    }
    buffer_append(j->w, &j->xy, onto_map ? to.metres : to.degrees, sizeof to.metres);
    *at = to;
}

static geo_path widen_keep_path(widen_job *j, geo_path_kind kind) {
    size_t count = j->xy.size / (2 * sizeof(double));
    return (geo_path){kind, count, widen_copy(j, &j->xy)};
}

/* Longitudes that are drawn back run on past 180 instead of jumping. */
static geo_path *widen_draw(widen_job *j, bool onto_map, const geo_path *paths, size_t count) {
    geo_path *drawn = arena_allocate(j->w, &j->arena, (uint64_t)count * sizeof *drawn);
    if (!drawn) j->rc = ARRAYDB_NOMEM;
    for (size_t i = 0; j->rc == ARRAYDB_OK && i < count; i++) {
        widen_point at = widen_place(j, onto_map, paths[i].xy, j->map.longitude);
        buffer_append(j->w, &j->xy, onto_map ? at.metres : at.degrees, sizeof at.metres);
        for (size_t k = 1; k < paths[i].count; k++) {
            widen_draw_edge(j, onto_map, &at, paths[i].xy + 2 * k, 0);
        }
        drawn[i] = widen_keep_path(j, paths[i].kind);
        if (j->rc == ARRAYDB_OK) j->rc = worker_check_interrupt(j->w);
    }
    return drawn;
}

/* ---- From rings on the map to regions on the Earth ---- */

static bool widen_holds_pole(const widen_job *j, const geo_path *ring, double latitude) {
    geo_path shell = {GEO_PATH_SHELL, ring->count, ring->xy};
    geo_figure f = {
        .facts.box = {-INFINITY, -INFINITY, INFINITY, INFINITY}, .path_count = 1, .paths = &shell};
    geo_index index;
    edges_borrow(&f, &index);
    double rise = latitude * GEO_DEGREE - atan2(j->map.sine, j->map.cosine);
    return geo_locate(&index, 0, rise * GEO_EARTH_RADIUS) != GEO_OUTSIDE;
}

static int widen_turns(const geo_path *ring) {
    return (int)lround((ring->xy[2 * ring->count - 2] - ring->xy[0]) / 360);
}

static void widen_add_shifted(widen_job *j, const geo_path *ring, size_t count, int turns) {
    for (size_t i = 0; i < count; i++) {
        double xy[] = {ring->xy[2 * i] + 360 * turns, ring->xy[2 * i + 1]};
        buffer_append(j->w, &j->xy, xy, sizeof xy);
    }
}

/* The part of the world inside the ring that has been drawn. */
static span widen_cut(widen_job *j) {
    geo_path shell = widen_keep_path(j, GEO_PATH_SHELL);
    span polygon = widen_repair(j, widen_write(j, ARRAYDB_POLYGON, &shell, 1));
    return widen_flat(j, widen_overlay(j, BRIDGE_INTERSECTION, polygon, widen_world(j)), 0);
}

static span widen_region(widen_job *j, const geo_path *on_map, const geo_path *ring) {
    int turns = widen_turns(ring);
    bool holds_north = widen_holds_pole(j, on_map, 90);
    if (turns != 0) {
        for (int k = -WIDEN_TURNS; k <= WIDEN_TURNS; k++) {
            widen_add_shifted(j, ring, ring->count - 1, k * turns);
        }
        double pole = holds_north ? 90 : -90;
        double first = ring->xy[0] - 360 * turns * WIDEN_TURNS;
        double last = ring->xy[2 * ring->count - 4] + 360 * turns * WIDEN_TURNS;
        double closing[] = {last, pole, first, pole, first, ring->xy[1]};
        buffer_append(j->w, &j->xy, closing, sizeof closing);
        return widen_cut(j);
    }
    bool holds_both = holds_north && widen_holds_pole(j, on_map, -90);
    span region = holds_both ? widen_world(j) : widen_write(j, ARRAYDB_POLYGON, NULL, 0);
    for (int k = -1; k <= 1; k++) {
        widen_add_shifted(j, ring, ring->count, k);
        region =
            widen_overlay(j, holds_both ? BRIDGE_DIFFERENCE : BRIDGE_UNION, region, widen_cut(j));
    }
    return region;
}

static bool widen_needs_cut(const widen_job *j, const geo_path *on_map, const geo_path *ring) {
    for (size_t i = 0; i < ring->count; i++) {
        if (fabs(ring->xy[2 * i]) > 180) return true;
    }
    return widen_turns(ring) != 0 || widen_holds_pole(j, on_map, 90);
}

/* The buffer of paths that lie near a centre. */
static span widen_near(widen_job *j, const double centre[2], const geo_path *paths, size_t count,
                       double distance) {
    j->map = sphere_map_about(centre);
    const geo_path *drawn = widen_draw(j, true, paths, count);
    span flat = widen_flat(j, widen_write(j, ARRAYDB_GEOMETRYCOLLECTION, drawn, count), distance);
    geo_figure f = {0};
    if (j->rc == ARRAYDB_OK) j->rc = geo_parse(j->w, &j->arena, flat, &f);
    const geo_path *rings = widen_draw(j, false, f.paths, f.path_count);
    bool needs_cut = false;
    for (size_t i = 0; j->rc == ARRAYDB_OK && i < f.path_count; i++) {
        needs_cut |= widen_needs_cut(j, &f.paths[i], &rings[i]);
    }
    if (!needs_cut) return widen_repair(j, widen_write(j, f.facts.shape, rings, f.path_count));
    span region = widen_region(j, f.paths, rings);
    for (size_t i = 1; j->rc == ARRAYDB_OK && i < f.path_count; i++) {
        span next = widen_region(j, &f.paths[i], &rings[i]);
        region = widen_overlay(j, BRIDGE_SYMMETRIC_DIFFERENCE, region, next);
    }
    return region;
}

/* ---- Large figures ---- */

static geo_path widen_shorten_edges(widen_job *j, const geo_path *path) {
    for (const double *a = path->xy; a < path->xy + 2 * (path->count - 1); a += 2) {
        int steps = 1 + (int)(fmax(fabs(a[2] - a[0]), fabs(a[3] - a[1])) / WIDEN_STEP);
        for (int i = 0; i < steps; i++) {
            double xy[] = {a[0] + (a[2] - a[0]) * i / steps, a[1] + (a[3] - a[1]) * i / steps};
            buffer_append(j->w, &j->xy, xy, sizeof xy);
        }
    }
    buffer_append(j->w, &j->xy, path->xy + 2 * (path->count - 1), 2 * sizeof(double));
    return widen_keep_path(j, path->count == 1 ? GEO_PATH_POINT : GEO_PATH_LINE);
}

/* Appends the buffers of a path's stretches, and returns how many there are. */
static size_t widen_stretches(widen_job *j, const geo_path *path, buffer *members) {
    geo_path line = widen_shorten_edges(j, path);
    size_t count = 0;
    for (size_t first = 0; j->rc == ARRAYDB_OK && (count == 0 || first + 1 < line.count); count++) {
        geo_path stretch = {line.kind, 1, line.xy + 2 * first};
        while (first + stretch.count < line.count &&
               sphere_distance(stretch.xy, stretch.xy + 2 * stretch.count) <= WIDEN_RADIUS) {
            stretch.count++;
        }
        span piece = widen_near(j, stretch.xy, &stretch, 1, fabs(j->distance));
        if (j->rc == ARRAYDB_OK) buffer_append(j->w, members, piece.bytes, piece.size);
        first += stretch.count - 1;
    }
    return count;
}

static span widen_large(widen_job *j, const geo_figure *f) {
    buffer members = {0};
    wkb_put_header(j->w, &members, ARRAYDB_GEOMETRYCOLLECTION, false, 0);
    size_t offset = wkb_put_count(j->w, &members, 0);
    size_t count = 0;
    for (size_t i = 0; i < f->path_count; i++) {
        count += widen_stretches(j, &f->paths[i], &members);
    }
    wkb_set_count(&members, offset, count);
    if (j->rc == ARRAYDB_OK) j->rc = buffer_status(&members);
    span margin = widen_derive(j, BRIDGE_UNARY_UNION, (span){members.bytes, members.size});
    buffer_free(j->w, &members);
    span areas = widen_flat(j, widen_write(j, f->facts.shape, f->paths, f->path_count), 0);
    return widen_overlay(j, j->distance > 0 ? BRIDGE_UNION : BRIDGE_DIFFERENCE, areas, margin);
}

static span widen_figure(widen_job *j, const geo_figure *f) {
    const geo_box *b = &f->facts.box;
    const double centre[] = {(b->xmin + b->xmax) / 2, (b->ymin + b->ymax) / 2};
    geo_box middle = geo_box_of(centre, centre);
    if (j->distance >= SPHERE_HALF_CIRCLE) return widen_world(j);
    if (geo_greatest_distance(GEO_SPHERE, &middle, b) <= WIDEN_RADIUS) {
        return widen_near(j, centre, f->paths, f->path_count, j->distance);
    }
    if (j->style->cap != BRIDGE_ROUND_STYLE.cap || j->style->join != BRIDGE_ROUND_STYLE.join) {
        j->rc = worker_fail(j->w, ARRAYDB_ERROR,
                            "on the sphere, a geometry over %.0f km across takes only round caps "
                            "and joins; use ST_Transform to buffer it in a plane",
                            2 * WIDEN_RADIUS / 1000);
    }
    return widen_large(j, f);
}

/* Merges polygons that overlap, which refuses one that is not valid by itself. */
static void widen_merge(widen_job *j, geo_figure *f) {
    char reason[BRIDGE_MESSAGE_SIZE] = "";
    j->rc = bridge_validity(j->w, f->wkb, reason);
    if (!reason[0] && f->facts.shape != ARRAYDB_GEOMETRYCOLLECTION) return;
    span merged = widen_derive(j, BRIDGE_UNARY_UNION, f->wkb);
    if (j->rc == ARRAYDB_OK) j->rc = geo_parse(j->w, &j->arena, merged, f);
}

int bridge_buffer(worker *w, span wkb, double distance, const bridge_style *style, buffer *out) {
    widen_job j = {.w = w, .distance = distance, .style = style};
    geo_figure f;
    j.rc = geo_parse(w, &j.arena, wkb, &f);
    bool is_idle = distance == 0 || f.path_count == 0;
    if (j.rc == ARRAYDB_OK && !is_idle && geo_dimension(&f) == 2) widen_merge(&j, &f);
    if (j.rc == ARRAYDB_OK) j.rc = geo_check_bounds(w, f.facts.srid, &f.facts.box);
    if (j.rc == ARRAYDB_OK && (is_idle || geo_metric_of(f.facts.srid) == GEO_PLANE)) {
        j.rc = bridge_buffer_flat(w, f.wkb, distance, style, out);
    } else if (j.rc == ARRAYDB_OK) {
        span result = widen_figure(&j, &f);
        if (j.rc == ARRAYDB_OK) j.rc = geo_write_canonical(w, result, f.facts.srid, out);
    }
    buffer_free(w, &j.value);
    buffer_free(w, &j.xy);
    arena_free(w, &j.arena);
    return j.rc;
}
