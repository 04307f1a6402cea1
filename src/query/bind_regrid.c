/* bind_regrid.c: regrid, which resamples by coordinates. */
#include "resample.h"

#include <math.h>

#define REGRID_TURN 360.0
#define REGRID_POLE 90.0
#define REGRID_RADIANS_IN_DEGREE 0.017453292519943295

/* Places that are this share of a cell apart are one: they differ only by rounding. */
#define REGRID_SLACK 1e-7

/* Longitudes go all the way round if their ends are at most so many cells apart. */
#define REGRID_WIDEST_SEAM 1.5

/* The cells of one axis, counted from 0. A cell reaches half way to each neighbour, and an outer
 * one as far outward. Coordinates are multiplied by `sign`, to make those of the operand rise. */
typedef struct regrid_ruler {
    int64_t count;
    double first;
    double step;
    double *listed;
    double sign;
    bool meets_poles; /* an outer cell goes on to the pole if no other would fit, as in area.c */
    bool repeats;     /* the cells come again a turn later, from `count` on */
    bool is_closed;   /* and the last is a neighbour of the first */
} regrid_ruler;

typedef struct regrid_map {
    resample_map base;
    resample_method method;
    bool is_latitude;
    int64_t first; /* the operand's first index */
    regrid_ruler from;
    regrid_ruler to;
} regrid_map;

static int64_t regrid_count(const regrid_ruler *r) {
    return r->repeats ? 2 * r->count + 1 : r->count;
}

static double regrid_centre(const regrid_ruler *r, int64_t i) {
    double turns = 0;
    for (; i >= r->count; i -= r->count) {
        turns += REGRID_TURN;
    }
    return turns + r->sign * (r->listed ? r->listed[i] : r->first + (double)i * r->step);
}

/* The edge of a cell on the side of cell i + side. */
static double regrid_edge(const regrid_ruler *r, int64_t i, int side) {
    double centre = regrid_centre(r, i);
    int64_t own = i < r->count ? i : i % r->count;
    bool is_outer = own == (side < 0 ? 0 : r->count - 1);
    if (!is_outer) return (centre + regrid_centre(r, i + side)) / 2;
    if (r->is_closed && i == 0) return (centre + regrid_centre(r, r->count - 1) - REGRID_TURN) / 2;
    if (r->is_closed) return (centre + regrid_centre(r, i + side)) / 2;
    if (r->count == 1) return centre + side * r->sign * r->step / 2;
    double reach = centre - regrid_centre(r, i - side);
    bool is_polar = r->meets_poles && fabs(centre + reach) > REGRID_POLE + 1e-3;
    return is_polar ? copysign(REGRID_POLE, reach) : centre + reach / 2;
}

/* The last cell whose centre is at or below a place, or -1. It is quick if `near` is. */
static int64_t regrid_search(const regrid_ruler *r, double place, int64_t near) {
    int64_t count = regrid_count(r);
    int64_t below = BASE_MAX(near, 0);
    int64_t above = below + 1;
    for (int64_t reach = 1; below >= 0 && regrid_centre(r, below) > place; reach *= 2) {
        above = below;
        below = BASE_MAX(below - reach, -1);
    }
    for (int64_t reach = 1; above < count && regrid_centre(r, above) <= place; reach *= 2) {
        below = above;
        above = BASE_MIN(above + reach, count);
    }
    while (above - below > 1) {
        int64_t middle = below + (above - below) / 2;
        *(regrid_centre(r, middle) <= place ? &below : &above) = middle;
    }
    return below;
}

/* What must be added to a place to bring it into the operand's first turn. */
static double regrid_turns(const regrid_ruler *r, double place) {
    if (!r->repeats) return 0;
    double start = r->is_closed ? regrid_centre(r, 0) : regrid_edge(r, 0, -1);
    return -REGRID_TURN * floor((place - start) / REGRID_TURN);
}

static double regrid_slack(const regrid_ruler *r, int64_t i) {
    return REGRID_SLACK * (regrid_edge(r, i, 1) - regrid_edge(r, i, -1));
}

static resample_taps regrid_point_taps(const regrid_map *map, double place, int64_t *near) {
    const regrid_ruler *r = &map->from;
    place += regrid_turns(r, place);
    int64_t below = *near = regrid_search(r, place, *near);
    int64_t above = below + 1;
    bool has_above = above < regrid_count(r);
    if (below < 0 || !has_above || (above == r->count && !r->is_closed)) {
        bool in_below = below >= 0 && place <= regrid_edge(r, below, 1) + regrid_slack(r, below);
        bool in_above = has_above && place >= regrid_edge(r, above, -1) - regrid_slack(r, above);
        return (resample_taps){in_below ? below : above, in_above && !in_below ? above : below, 1,
                               1};
    }
    double start = regrid_centre(r, below);
    double share = (place - start) / (regrid_centre(r, above) - start);
    if (map->method == RESAMPLE_BILINEAR && share > REGRID_SLACK && share < 1 - REGRID_SLACK)
        return (resample_taps){below, above, 1 - share, share};
    /* A tie goes to the greater coordinate. */
    int64_t nearest = share + r->sign * REGRID_SLACK > 0.5 ? above : below;
    return (resample_taps){nearest, nearest, 1, 1};
}

/* The size of the part of a cell that lies between two places. */
static double regrid_overlap(const regrid_map *map, int64_t i, double lo, double hi) {
    lo = fmax(lo, regrid_edge(&map->from, i, -1));
    hi = fmin(hi, regrid_edge(&map->from, i, 1));
    if (hi - lo <= regrid_slack(&map->from, i)) return 0;
    if (!map->is_latitude) return hi - lo;
    lo = fmax(lo, -REGRID_POLE) * REGRID_RADIANS_IN_DEGREE;
    hi = fmin(hi, REGRID_POLE) * REGRID_RADIANS_IN_DEGREE;
    return fmax(2 * cos((hi + lo) / 2) * sin((hi - lo) / 2), 0); /* sin(hi) - sin(lo) */
}

static double regrid_weight(const resample_map *base, int64_t index) {
    const regrid_map *map = (const regrid_map *)base;
    return regrid_overlap(map, index - map->first, -INFINITY, INFINITY);
}

static resample_taps regrid_mean_taps(const regrid_map *map, int64_t k, int64_t *near) {
    const regrid_ruler *r = &map->from;
    double a = regrid_edge(&map->to, k, -1);
    double b = regrid_edge(&map->to, k, 1);
    double turns = regrid_turns(r, fmin(a, b));
    double lo = fmin(a, b) + turns;
    double hi = fmin(fmax(a, b) + turns, r->repeats ? lo + REGRID_TURN : INFINITY);
    *near = regrid_search(r, lo, *near);
    resample_taps taps = {BASE_MAX(*near, 0), regrid_search(r, hi, *near) + 1, 0, 0};
    taps.last = BASE_MIN(taps.last, regrid_count(r) - 1);
    for (; taps.first <= taps.last; taps.first++) {
        taps.first_weight = regrid_overlap(map, taps.first, lo, hi);
        if (taps.first_weight > 0) break;
    }
    for (; taps.first < taps.last; taps.last--) {
        taps.last_weight = regrid_overlap(map, taps.last, lo, hi);
        if (taps.last_weight > 0) break;
    }
    /* A cell with no width is a point. */
    bool is_point = hi - lo <= 2 * regrid_slack(r, BASE_MAX(*near, 0)) || regrid_slack(r, 0) == 0;
    return is_point ? regrid_point_taps(map, regrid_centre(&map->to, k), near) : taps;
}

static int regrid_find(worker *w, const resample_map *base, int64_t lo, size_t count,
                       resample_taps *out) {
    (void)w;
    const regrid_map *map = (const regrid_map *)base;
    int64_t near = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t k = lo - base->lo + (int64_t)i;
        out[i] = map->method == RESAMPLE_MEAN
                     ? regrid_mean_taps(map, k, &near)
                     : regrid_point_taps(map, regrid_centre(&map->to, k), &near);
        out[i].first += map->first;
        out[i].last += map->first;
    }
    return ARRAYDB_OK;
}

/* ---- Binding ---- */

static bool regrid_read_ruler(graph *g, const frame *f, int axis, bool must_be_ordered,
                              regrid_ruler *r) {
    const arraydb_axis *a = &f->axes[axis];
    *r = (regrid_ruler){box_extent(&f->domain, axis),
                        a->origin + (double)f->domain.lo[axis] * a->step, a->step, .sign = 1};
    cell_buffer cells = {0};
    if (f->listed[axis] && r->count > 0 &&
        !plan_read_all(g, frame_coordinate_source(g, f, axis), "a list of coordinates", &cells)) {
        return false;
    }
    double *listed = r->listed = cells.values;
    r->meets_poles = listed && a->role == ARRAYDB_ROLE_LATITUDE;
    bool is_good = isfinite(r->first + (double)r->count * r->step);
    for (int64_t i = 0; listed && is_good && i < r->count; i++) {
        /* As in 170, 180, -170. */
        if (a->role == ARRAYDB_ROLE_LONGITUDE && i > 0 && r->count > 2)
            listed[i] -= REGRID_TURN * rint((listed[i] - listed[i - 1]) / REGRID_TURN);
        bool keeps_on = i == 0 || (listed[i] - listed[i - 1]) * (listed[1] - listed[0]) > 0;
        is_good = isfinite(listed[i]) && (keeps_on || !must_be_ordered);
    }
    if (is_good) return true;
    graph_fail(g, ARRAYDB_ERROR,
               "regrid needs coordinates that rise or fall, and those of %s do not",
               frame_axis_label(g, f, axis));
    return false;
}

/* Keeps one turn of longitudes, since some files repeat the first at the end. */
static void regrid_wrap_ruler(regrid_ruler *r) {
    double width = regrid_edge(r, 0, 1) - regrid_edge(r, 0, -1);
    double end = regrid_centre(r, 0) + REGRID_TURN;
    r->count = BASE_MAX(regrid_search(r, end - width / 100, 0) + 1, 1);
    double last_width = regrid_edge(r, r->count - 1, 1) - regrid_edge(r, r->count - 1, -1);
    r->is_closed =
        end - regrid_centre(r, r->count - 1) <= REGRID_WIDEST_SEAM * fmax(width, last_width);
    r->repeats = true;
}

/* The array with an axis repeated, as its ruler has it. */
static const value *regrid_repeat(binder *b, const value *array, int axis, const regrid_ruler *r) {
    graph *g = b->graph;
    frame *f = frame_copy(g, array->frame);
    value *v = geometry_like(g, array, f);
    if (!v) return NULL;
    int64_t lo = f->domain.lo[axis];
    if (r->count > (ARRAYDB_MAX_INDEX - lo) / 2)
        return graph_fail(g, ARRAYDB_TOOBIG, "the longitudes' indexes are too near 2^62");
    f->domain.hi[axis] = lo + regrid_count(r) - 1;
    for (int i = 0; i < v->count; i++) {
        operand pieces[3];
        for (int turn = 0; turn < 3; turn++) {
            int64_t distance = turn * r->count;
            node *cells =
                geometry_replace(g, array->fields[i].node, axis, affine_variable(axis, -distance));
            pieces[turn] = (operand){.node = cells, .domain = f->domain};
            pieces[turn].domain.lo[axis] = lo + distance;
            pieces[turn].domain.hi[axis] = lo + distance + (turn < 2 ? r->count - 1 : 0);
        }
        v->fields[i].node = geometry_mosaic(b, &f->domain, pieces, 3);
    }
    return value_done(g, v);
}

static double regrid_spacing(const regrid_ruler *r) {
    return fabs(regrid_edge(r, r->count - 1, 1) - regrid_edge(r, 0, -1)) / (double)r->count;
}

static const regrid_map *regrid_map_axis(graph *g, const frame *own, int axis, const frame *other,
                                         int twin, resample_method method) {
    regrid_map *map = graph_allocate(g, sizeof *map);
    frame *f = frame_copy(g, own);
    if (!map || !f || !geometry_match_units(g, f, axis, &other->axes[twin])) return NULL;
    if (!regrid_read_ruler(g, f, axis, true, &map->from)) return NULL;
    if (!regrid_read_ruler(g, other, twin, method == RESAMPLE_MEAN, &map->to)) return NULL;
    arraydb_role role = f->axes[axis].role ? f->axes[axis].role : other->axes[twin].role;
    map->base = (resample_map){other->domain.lo[twin], other->domain.hi[twin], 1,
                               .find = regrid_find, .weight = regrid_weight};
    map->method = method;
    map->is_latitude = role == ARRAYDB_ROLE_LATITUDE;
    map->first = f->domain.lo[axis];
    if (map->from.count == 0 || map->to.count == 0) return map;
    if (regrid_edge(&map->from, 0, 1) < regrid_edge(&map->from, 0, -1))
        map->from.sign = map->to.sign = -1;
    double stride = regrid_spacing(&map->to) / regrid_spacing(&map->from);
    if (stride > 0 && isfinite(stride)) map->base.stride = stride;
    if (role == ARRAYDB_ROLE_LONGITUDE) regrid_wrap_ruler(&map->from);
    return map;
}

/* Finds each axis's twin in the other frame, or -1. Time counts only if nothing else is shared. */
static bool regrid_pair_axes(graph *g, const frame *f, const frame *other, int *twins) {
    align_by_name(f, other, twins);
    int pairs = 0;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        bool placed =
            twins[axis] >= 0 && f->axes[axis].coordinates && other->axes[twins[axis]].coordinates;
        if (!placed) twins[axis] = -1;
        pairs += placed;
    }
    for (int axis = 0; axis < f->domain.rank && pairs > 1; axis++) {
        if (f->axes[axis].role == ARRAYDB_ROLE_TIME) twins[axis] = -1;
    }
    if (pairs > 0) return true;
    graph_fail(g, ARRAYDB_ERROR, "regrid needs an axis that both have, with coordinates: %s and %s",
               frame_describe(g, f), frame_describe(g, other));
    return false;
}

/* The axis takes the twin's place, and keeps its name only if the twin's is in use. */
static void regrid_adopt_axis(frame *f, int axis, const frame *other, int twin) {
    const char *name = other->axes[twin].name;
    int user = name ? frame_find_axis(f, name) : -1;
    if (!name || (user >= 0 && user != axis)) name = f->axes[axis].name;
    int rank = f->domain.rank;
    f->domain.rank = axis;
    frame_add_axis(f, other, twin);
    f->domain.rank = rank;
    f->axes[axis].name = name;
}

static const value *bind_regrid(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array = geometry_array(b, call, 0);
    const value *other = geometry_array(b, call, 1);
    resample_method method = resample_bind_method(b, call, RESAMPLE_BILINEAR);
    frame *f = array && other ? frame_copy(g, array->frame) : NULL;
    int twins[ARRAYDB_MAX_RANK];
    if (!f || !geometry_check_crs(g, f, other->frame)) return NULL;
    if (!regrid_pair_axes(g, f, other->frame, twins)) return NULL;
    const frame *own = array->frame;
    const resample_map *maps[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis < own->domain.rank; axis++) {
        if (twins[axis] < 0) continue;
        const regrid_map *map = regrid_map_axis(g, own, axis, other->frame, twins[axis], method);
        if (map && map->from.repeats) array = regrid_repeat(b, array, axis, &map->from);
        if (!map || !array) return NULL;
        maps[axis] = &map->base;
        regrid_adopt_axis(f, axis, other->frame, twins[axis]);
    }
    return resample_value(b, array, f, maps, method);
}

const bind_function *bind_regrid_functions(void) {
    static const bind_function table[] = {
        {"regrid", 2, 3, NULL, bind_regrid, 0},
        {0},
    };
    return table;
}
