/* footprint_bend.c: a path in another system. It is first cut to the surroundings of the grid,
 * since a projection makes nonsense of places far from its own. */
#include "footprint.h"

#define BEND_TOLERANCE 1e-3 /* in cells */
#define BEND_LONGEST 32     /* cells; the middle of a longer edge may be in line by chance */
#define BEND_MOST_HALVINGS 20

typedef struct bend_vertex {
    double from[2];
    double to[2];
    bool is_settled; /* the edge that ends here */
} bend_vertex;

/* Vertices in scratch memory. */
typedef struct bend_path {
    bend_vertex *vertices;
    size_t count;
} bend_path;

/* Keeps what lies on one side of a line. What it cuts off is replaced by edges along that line. */
static int bend_cut(worker *w, bend_path *path, bool is_ring, int axis, double limit, double side) {
    bend_vertex *kept = scratch_allocate(w, (2 * path->count + 1) * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    size_t count = 0;
    bool was_inside = false;
    for (size_t i = 0; i < path->count; i++) {
        const double *at = path->vertices[i].from;
        bool is_inside = (at[axis] - limit) * side >= 0;
        if (i > 0 && is_inside != was_inside) {
            const double *before = path->vertices[i - 1].from;
            double share = (limit - before[axis]) / (at[axis] - before[axis]);
            kept[count] = (bend_vertex){0};
            kept[count].from[axis] = limit;
            kept[count++].from[!axis] = before[!axis] + share * (at[!axis] - before[!axis]);
        }
        if (is_inside) kept[count++] = path->vertices[i];
        was_inside = is_inside;
    }
    if (is_ring && count > 0 && !was_inside) kept[count++] = kept[0];
    *path = (bend_path){kept, count};
    return ARRAYDB_OK;
}

static int bend_transform(worker *w, const placing *p, bend_vertex *vertices, size_t count) {
    double *x = scratch_allocate(w, 2 * count * sizeof *x);
    if (!x) return ARRAYDB_NOMEM;
    double *y = x + count;
    for (size_t i = 0; i < count; i++) {
        x[i] = vertices[i].from[0];
        y[i] = vertices[i].from[1];
    }
    int rc = placing_transform(w, p, x, y, count);
    for (size_t i = 0; i < count; i++) {
        vertices[i].to[0] = x[i];
        vertices[i].to[1] = y[i];
    }
    return rc;
}

/* From a to b in the grid's system, in cells. */
static void bend_offset(const placing *p, const double *a, const double *b, double out[2]) {
    double dx = b[0] - a[0];
    out[0] = (p->in_degrees ? remainder(dx, RULER_TURN) : dx) * p->x.inverse;
    out[1] = (b[1] - a[1]) * p->y.inverse;
}

static bool bend_is_settled(const placing *p, const double *a, const double *middle,
                            const double *b) {
    double first[2];
    double second[2];
    bend_offset(p, a, middle, first);
    bend_offset(p, middle, b, second);
    double length = hypot(first[0], first[1]) + hypot(second[0], second[1]);
    double dx = length * p->x.step;
    double dy = length * p->y.step;
    geo_box nearby = {middle[0] - dx, middle[1] - dy, middle[0] + dx, middle[1] + dy};
    geo_box bounds = placing_bounds(p);
    int turns[2];
    if (!placing_turns(p->in_degrees, &nearby, &bounds, &turns[0], &turns[1])) return true;
    double bulge = hypot(first[0] - second[0], first[1] - second[1]) / 2;
    return bulge <= BEND_TOLERANCE && length <= BEND_LONGEST;
}

/* Puts a vertex in the middle of each edge that needs one. */
static int bend_halve(worker *w, const placing *p, bend_path *path) {
    const bend_vertex *old = path->vertices;
    bend_vertex *middles = scratch_allocate(w, path->count * sizeof *middles);
    bend_vertex *all = scratch_allocate(w, 2 * path->count * sizeof *all);
    if (!middles || !all) return ARRAYDB_NOMEM;
    size_t count = 0;
    for (size_t i = 1; i < path->count; i++) {
        if (old[i].is_settled) continue;
        middles[count++] = (bend_vertex){.from = {(old[i - 1].from[0] + old[i].from[0]) / 2,
                                                  (old[i - 1].from[1] + old[i].from[1]) / 2}};
    }
    int rc = bend_transform(w, p, middles, count);
    all[0] = old[0];
    count = 1;
    for (size_t i = 1; rc == ARRAYDB_OK && i < path->count; i++) {
        bend_vertex end = old[i];
        if (!end.is_settled) {
            end.is_settled = bend_is_settled(p, old[i - 1].to, middles->to, end.to);
            if (!end.is_settled) all[count++] = *middles;
            middles++;
        }
        all[count++] = end;
    }
    *path = (bend_path){all, count};
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

/* Longitudes go on across the antimeridian, and a ring around a pole is closed by way of that. */
static void bend_write(worker *w, const placing *p, const bend_path *path, bool is_ring,
                       buffer *out) {
    const double *start = path->vertices[0].to;
    double at[2] = {start[0], start[1]};
    for (size_t i = 0; i < path->count; i++) {
        const double *to = path->vertices[i].to;
        double turns = p->in_degrees ? round((at[0] - to[0]) / RULER_TURN) : 0;
        at[0] = to[0] + turns * RULER_TURN;
        at[1] = to[1];
        buffer_append(w, out, at, sizeof at);
    }
    if (!is_ring || at[0] == start[0]) return;
    double pole = copysign(RULER_POLE, start[1]);
    const double rest[] = {at[0], pole, start[0], pole, start[0], start[1]};
    buffer_append(w, out, rest, sizeof rest);
}

static int bend_check(worker *w, const bend_path *path) {
    for (size_t i = 0; i < path->count; i++) {
        const bend_vertex *v = &path->vertices[i];
        if (!isnan(v->to[0])) continue;
        return worker_fail(w, ARRAYDB_ERROR, "the array's crs cannot hold the point (%.10g %.10g)",
                           v->from[0], v->from[1]);
    }
    return ARRAYDB_OK;
}

static int bend_all(worker *w, const placing *p, const geo_box *reach, const geo_path *path,
                    double shift, buffer *out) {
    bend_path own = {scratch_allocate(w, path->count * sizeof *own.vertices), path->count};
    if (!own.vertices) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < path->count; i++) {
        own.vertices[i] = (bend_vertex){.from = {path->xy[2 * i] + shift, path->xy[2 * i + 1]}};
    }
    bool is_ring = path->kind == GEO_PATH_SHELL || path->kind == GEO_PATH_HOLE;
    const double limits[] = {reach->xmin, reach->ymin, reach->xmax, reach->ymax};
    int rc = ARRAYDB_OK;
    for (int i = 0; rc == ARRAYDB_OK && i < 4; i++) {
        rc = bend_cut(w, &own, is_ring, i % 2, limits[i], i < 2 ? 1 : -1);
    }
    if (rc != ARRAYDB_OK || own.count == 0) return rc;
    rc = bend_transform(w, p, own.vertices, own.count);
    if (path->kind == GEO_PATH_POINT && isnan(own.vertices->to[0])) return rc;
    if (rc == ARRAYDB_OK) rc = bend_check(w, &own);
    size_t before = 1;
    for (int i = 0; rc == ARRAYDB_OK && own.count > before && i < BEND_MOST_HALVINGS; i++) {
        before = own.count;
        rc = bend_halve(w, p, &own);
    }
    if (rc == ARRAYDB_OK) bend_write(w, p, &own, is_ring, out);
    return rc == ARRAYDB_OK ? buffer_status(out) : rc;
}

int footprint_bend(worker *w, const placing *p, const geo_box *reach, const geo_path *path,
                   double shift, buffer *out) {
    scratch_mark mark = scratch_save(w);
    int rc = bend_all(w, p, reach, path, shift, out);
    scratch_restore(w, mark);
    return rc;
}
