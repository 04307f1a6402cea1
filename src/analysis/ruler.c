/* ruler.c: edges from coordinates, and finding cells between them. */
#include "ruler.h"

#include "../base/memory.h"

#include <float.h>

#define RULER_LEAST_SLACK 1e-9
#define RULER_BUDGET_SHARE 4
#define RULER_POLE_SLACK 1e-3

static double ruler_rounding(const ruler *r) {
    return 4 * DBL_EPSILON * BASE_MAX(fabs(r->least), fabs(r->greatest));
}

static int ruler_refuse(worker *w, const view *v, int axis, int code, const char *cause) {
    const char *name = v->schema.axes[axis].name;
    if (name) return worker_fail(w, code, "the axis %s %s", name, cause);
    return worker_fail(w, code, "axis %d %s", axis, cause);
}

/* Makes the centres rise, and returns whether they do so strictly. */
static bool ruler_sort_out(ruler *r, double *centres, ruler_kind kind) {
    for (int32_t i = 1; kind == RULER_LONGITUDE && i < r->count; i++) {
        centres[i] -= RULER_TURN * rint((centres[i] - centres[i - 1]) / RULER_TURN);
    }
    r->direction = centres[1] < centres[0] ? -1 : 1;
    for (int32_t i = 0, k = r->count - 1; r->direction < 0 && i < k; i++, k--) {
        double swapped = centres[i];
        centres[i] = centres[k];
        centres[k] = swapped;
    }
    bool rises = isfinite(centres[0] - centres[r->count - 1]);
    for (int32_t i = 1; i < r->count; i++) {
        rises &= centres[i] > centres[i - 1];
    }
    return rises;
}

/* The last row of a Gaussian grid goes on to the pole, since there is no room for another. */
static double ruler_outer_edge(double centre, double neighbour, ruler_kind kind) {
    double next = centre + (centre - neighbour);
    bool is_polar = kind == RULER_LATITUDE && fabs(next) > RULER_POLE + RULER_POLE_SLACK;
    return is_polar ? next : (centre + next) / 2;
}

static int ruler_list(worker *w, arena *a, const view *v, ruler_kind kind, ruler *r) {
    size_t count = (size_t)r->count;
    if (count == 1) {
        return ruler_refuse(w, v, r->axis, ARRAYDB_ERROR,
                            "lists a single coordinate, so its cells have no size");
    }
    if (count > w->runtime->budget / RULER_BUDGET_SHARE / (2 * sizeof(double))) {
        return ruler_refuse(w, v, r->axis, ARRAYDB_TOOBIG,
                            "lists too many coordinates for the memory budget");
    }
    double *centres = arena_allocate(w, a, 2 * count * sizeof *centres);
    if (!centres) return ARRAYDB_NOMEM;
    const box *domain = &v->schema.domain;
    int rc =
        view_read_coordinates(w, v, r->axis, domain->lo[r->axis], domain->hi[r->axis], centres);
    if (rc != ARRAYDB_OK) return rc;
    if (!ruler_sort_out(r, centres, kind))
        return ruler_refuse(w, v, r->axis, ARRAYDB_ERROR, "has coordinates that are out of order");
    double *edges = centres + count;
    for (size_t i = 0; i < count; i++) {
        if (kind == RULER_KILOMETRES) centres[i] *= 1000;
        if (i > 0) edges[i] = (centres[i - 1] + centres[i]) / 2;
    }
    r->centres = centres;
    r->edges = edges;
    r->start = r->least = ruler_outer_edge(centres[0], centres[1], kind);
    r->greatest = ruler_outer_edge(centres[count - 1], centres[count - 2], kind);
    r->step = (r->greatest - r->least) / r->count;
    return ARRAYDB_OK;
}

static void ruler_space(const view *v, ruler_kind kind, ruler *r) {
    const arraydb_axis *a = &v->schema.axes[r->axis];
    bool is_bare = a->coordinates == ARRAYDB_COORDINATES_NONE;
    double unit = kind == RULER_KILOMETRES ? 1000 : 1;
    double step = is_bare ? 1 : a->step * unit;
    double origin = is_bare ? 0 : a->origin * unit;
    r->direction = step < 0 ? -1 : 1;
    int64_t first = step < 0 ? v->schema.domain.hi[r->axis] : v->schema.domain.lo[r->axis];
    r->step = fabs(step);
    r->start = r->least = origin + (double)first * step - r->step / 2;
    r->greatest = r->start + r->count * r->step;
}

int ruler_of_axis(worker *w, arena *a, const view *v, int axis, ruler_kind kind, ruler *out) {
    const box *domain = &v->schema.domain;
    int64_t count = box_extent(domain, axis);
    if (count == 0) return ruler_refuse(w, v, axis, ARRAYDB_ERROR, "has no cells");
    if (count > RULER_MAX_CELLS)
        return ruler_refuse(w, v, axis, ARRAYDB_TOOBIG, "has 2^31 cells or more");
    *out = (ruler){.axis = axis, .count = (int32_t)count};
    if (v->schema.axes[axis].coordinates == ARRAYDB_COORDINATES_LISTED) {
        int rc = ruler_list(w, a, v, kind, out);
        if (rc != ARRAYDB_OK) return rc;
    } else {
        ruler_space(v, kind, out);
    }
    out->first = out->direction < 0 ? domain->hi[axis] : domain->lo[axis];
    out->inverse = 1 / out->step;
    out->slack = RULER_LEAST_SLACK + ruler_rounding(out) * out->inverse;
    if (!(out->slack < 0.25))
        return ruler_refuse(w, v, axis, ARRAYDB_ERROR, "has cells too small to tell apart");
    if (kind == RULER_LATITUDE && ruler_centre(out, 0) > -RULER_POLE - RULER_POLE_SLACK)
        out->least = BASE_MAX(out->least, -RULER_POLE);
    if (kind == RULER_LATITUDE && ruler_centre(out, out->count - 1) < RULER_POLE + RULER_POLE_SLACK)
        out->greatest = BASE_MIN(out->greatest, RULER_POLE);
    /* Longitudes that were float32 would leave a crack at the seam. */
    bool nearly_closes = fabs(out->greatest - out->least - RULER_TURN) < out->step / 1000;
    if (kind == RULER_LONGITUDE && nearly_closes) out->greatest = out->least + RULER_TURN;
    return ARRAYDB_OK;
}

/* The last of `count` rising marks that is at most x. The mean step nearly always tells. */
CPU_INLINE int32_t ruler_search(const ruler *r, double x, double (*mark)(const ruler *, int32_t),
                                int32_t count, double offset) {
    if (!(x >= mark(r, 0))) return -1;
    double estimate = (x - r->start) * r->inverse - offset;
    int32_t guess = estimate < count - 1 ? (int32_t)BASE_MAX(estimate, 0) : count - 1;
    int32_t low = 0;
    int32_t end = count;
    for (int probes = 0; end - low > 1; probes++) {
        if (probes >= 3 || guess < low || guess >= end) guess = low + (end - low) / 2;
        if (mark(r, guess) <= x) {
            low = guess++;
        } else {
            end = guess--;
        }
    }
    return low;
}

int32_t ruler_search_edges(const ruler *r, double x) {
    return ruler_search(r, x, ruler_edge, r->count + 1, 0);
}

int32_t ruler_find_centre(const ruler *r, double x) {
    return ruler_search(r, x, ruler_centre, r->count, 0.5);
}

int32_t ruler_cell(const ruler *r, double x) {
    int32_t last = r->count - 1;
    if (r->edges) {
        double slack = r->slack * r->step;
        int32_t found = ruler_find(r, x + slack);
        return found > last && x <= r->greatest + slack ? last : found;
    }
    double scaled = ruler_scale(r, x);
    if (!(scaled >= 0)) return -1;
    return scaled < ruler_scale_end(r, last) ? (int32_t)BASE_MIN(scaled, last) : r->count;
}

double ruler_snap(const ruler *r, double x) {
    double rounding = ruler_rounding(r);
    int32_t position = ruler_find(r, x + rounding);
    if (position < 0) return x;
    double edge = ruler_edge(r, position);
    return edge >= x - rounding ? edge : x;
}

void ruler_keep_one_turn(ruler *r) {
    double end = r->least + RULER_TURN;
    if (r->greatest <= end) return;
    int32_t last = ruler_find(r, end - r->step / 100);
    r->count = BASE_MIN(BASE_MAX(last, 0) + 1, r->count);
    r->greatest = end;
}
