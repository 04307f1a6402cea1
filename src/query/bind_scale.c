/* bind_scale.c: scale, which resamples by index. */
#include "level.h"
#include "resample.h"

#include <math.h>

/* rasql's allowance for a factor that was rounded. */
#define SCALE_SLACK 0.000001

/* Result cell k covers the operand's cells from k * from / to up to (k + 1) * from / to. */
typedef struct scale_map {
    resample_map base;
    resample_method method;
    bool extrapolates; /* past the outer centres, where cells would be held at the outer value */
    int64_t first;     /* the operand's first index */
    int64_t from;
    int64_t to;
    double unit; /* what an overlap, counted in parts of which a cell has `to`, is divided by */
} scale_map;

/* whole + rest / to, in the operand's cells. */
typedef struct scale_place {
    int64_t whole;
    uint64_t rest;
} scale_place;

static inline scale_place scale_add(const scale_map *map, scale_place a, scale_place b) {
    uint64_t rest = a.rest + b.rest;
    bool carries = rest >= (uint64_t)map->to;
    return (scale_place){a.whole + b.whole + carries, carries ? rest - (uint64_t)map->to : rest};
}

/* By doubling, since the product may not fit in 64 bits. */
static scale_place scale_multiply(const scale_map *map, scale_place step, int64_t count) {
    scale_place product = {0};
    for (; count > 0; count >>= 1) {
        if (count & 1) product = scale_add(map, product, step);
        if (count > 1) step = scale_add(map, step, step);
    }
    return product;
}

static inline resample_taps scale_bilinear_taps(const scale_map *map, scale_place start) {
    double centre = ((double)start.rest + (double)(map->from - map->to) / 2) / (double)map->to;
    int64_t offset = (int64_t)(centre + 1) - 1; /* it is above -1 */
    int64_t below = start.whole + offset;
    double share = centre - (double)offset;
    int64_t inside = BASE_MAX(BASE_MIN(below, map->from - 2), 0);
    share += (double)(below - inside);
    if (!map->extrapolates) share = BASE_MAX(BASE_MIN(share, 1), 0);
    if (share == 0 || map->from == 1) return (resample_taps){inside, inside, 1, 1};
    if (share == 1) return (resample_taps){inside + 1, inside + 1, 1, 1};
    return (resample_taps){inside, inside + 1, 1 - share, share};
}

static inline resample_taps scale_mean_taps(const scale_map *map, scale_place start,
                                            scale_place end) {
    int64_t last = end.whole - (end.rest == 0);
    if (last == start.whole) return (resample_taps){last, last, 1, 1};
    int64_t first_parts = map->to - (int64_t)start.rest;
    int64_t last_parts = end.rest ? (int64_t)end.rest : map->to;
    return (resample_taps){start.whole, last, (double)first_parts / map->unit,
                           (double)last_parts / map->unit};
}

static double scale_weight(const resample_map *base, int64_t index) {
    (void)index;
    const scale_map *map = (const scale_map *)base;
    return (double)map->to / map->unit;
}

/* It makes each weight a whole number over a power of two, so that weights add up exactly. */
static double scale_choose_unit(int64_t from, int64_t to) {
    int64_t divisor = to;
    for (int64_t rest = from; rest != 0;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    double unit = (double)divisor;
    while (unit < (double)to) {
        unit *= 2;
    }
    return unit;
}

static int scale_find(worker *w, const resample_map *base, int64_t lo, size_t count,
                      resample_taps *out) {
    (void)w;
    const scale_map *map = (const scale_map *)base;
    scale_place step = {map->from / map->to, (uint64_t)(map->from % map->to)};
    scale_place start = scale_multiply(map, step, lo - base->lo);
    for (size_t i = 0; i < count; i++) {
        scale_place end = scale_add(map, start, step);
        resample_taps taps = {start.whole, start.whole, 1, 1};
        if (map->method == RESAMPLE_BILINEAR) taps = scale_bilinear_taps(map, start);
        if (map->method >= RESAMPLE_MEAN) taps = scale_mean_taps(map, start, end);
        taps.first += map->first;
        taps.last += map->first;
        out[i] = taps;
        start = end;
    }
    return ARRAYDB_OK;
}

static scale_map scale_map_of(const box *from, const box *to, int axis, resample_method method) {
    scale_map map = {.method = method, .first = from->lo[axis]};
    map.from = box_extent(from, axis);
    map.to = box_extent(to, axis);
    map.base =
        (resample_map){to->lo[axis],       to->hi[axis],       (double)map.from / (double)map.to,
                       .is_ordered = true, .find = scale_find, .weight = scale_weight};
    map.unit = scale_choose_unit(map.from, map.to);
    return map;
}

/* `f` is the result's frame. */
static const value *scale_resample(binder *b, const value *array, frame *f,
                                   resample_method method) {
    graph *g = b->graph;
    const resample_map *maps[ARRAYDB_MAX_RANK] = {0};
    frame *moved = frame_copy(g, array->frame);
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; moved && axis < f->domain.rank; axis++) {
        scale_map map = scale_map_of(&moved->domain, &f->domain, axis, method);
        if (map.from != map.to) {
            maps[axis] = graph_copy(g, &map, sizeof map);
            continue;
        }
        s.of[axis].constant = moved->domain.lo[axis] - f->domain.lo[axis];
        frame_shift_axis(g, moved, axis, -s.of[axis].constant);
    }
    array = value_substitute(g, array, moved, &s);
    return array ? resample_value(b, array, f, maps, method) : NULL;
}

static const value *scale_mean_of_sums(binder *b, const value *array, const value *sums,
                                       const value *counts, frame *f) {
    graph *g = b->graph;
    sums = scale_resample(b, sums, f, RESAMPLE_SUM);
    counts = scale_resample(b, counts, f, RESAMPLE_SUM);
    value *v = sums && counts ? value_like(g, array, f) : NULL;
    for (int i = 0; v && i < v->count; i++) {
        node *sum = cellwise_coalesce(g, sums->fields[i].node, node_real(g, 0));
        node *mean = cellwise_arithmetic(g, OPERATION_DIVIDE, sum, counts->fields[i].node);
        arraydb_type type = resample_result_type(array->fields[i].node->type, RESAMPLE_MEAN);
        v->fields[i].node = cellwise_cast(g, mean, type);
    }
    return value_done(g, v);
}

/* The one place that chooses what a scaled array is computed from. */
static const value *scale_cells(binder *b, const value *array, frame *f, resample_method method) {
    const value *counts = NULL;
    const value *level = NULL;
    if (method == RESAMPLE_NEAREST) level = level_samples(b->graph, array, &f->domain);
    if (method == RESAMPLE_MEAN) level = level_sums(b->graph, array, &f->domain, &counts);
    if (level && counts) return scale_mean_of_sums(b, array, level, counts, f);
    return scale_resample(b, level ? level : array, f, method);
}

/* Gives an axis its new indexes, and the centres of cells that divide the same extent. */
static void scale_axis(binder *b, frame *f, int axis, const box *target) {
    graph *g = b->graph;
    scale_map map = scale_map_of(&f->domain, target, axis, RESAMPLE_BILINEAR);
    if (map.from == map.to || map.from == 0 || map.to == 0) {
        frame_shift_axis(g, f, axis, target->lo[axis] - f->domain.lo[axis]);
    } else if (f->listed[axis]) {
        map.extrapolates = true;
        const resample_map *kept = graph_copy(g, &map, sizeof map);
        box line = {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}};
        f->listed[axis] = resample_node(b, f->listed[axis], &line, &kept, RESAMPLE_BILINEAR);
    } else {
        arraydb_axis *a = &f->axes[axis];
        double edge = a->origin + ((double)map.first - 0.5) * a->step;
        a->step = a->step * (double)map.from / (double)map.to;
        a->origin = edge - ((double)target->lo[axis] - 0.5) * a->step;
    }
    f->domain.lo[axis] = target->lo[axis];
    f->domain.hi[axis] = target->hi[axis];
}

static bool scale_by_factor(binder *b, node *n, int axis, box *domain) {
    graph *g = b->graph;
    const node *known = bind_need_fixed(b, n->variables) ? plan_constant(g, n) : NULL;
    if (!known) return false;
    double factor = known->is_null ? NAN : number_to_double(known->type, known->value);
    double lo = floor(factor * (double)domain->lo[axis]);
    double end = floor(factor * (double)(domain->hi[axis] + 1) + SCALE_SLACK);
    if (!(factor > 0)) {
        graph_fail(g, ARRAYDB_ERROR, "a factor of scale must be above 0");
    } else if (!(fabs(lo) < 0x1p62 && fabs(end) < 0x1p62)) {
        graph_fail(g, ARRAYDB_TOOBIG, "the result's indexes must lie within 2^62 of 0");
    } else if (factor != 1 && box_extent(domain, axis) > 0) {
        int64_t first = (int64_t)lo;
        int64_t last = (int64_t)end - 1;
        domain->lo[axis] = last < first && last <= 0 ? last : first;
        domain->hi[axis] = BASE_MAX(last, domain->lo[axis]);
    }
    return g->status == ARRAYDB_OK;
}

/* From one factor, a factor for each axis, or a domain. */
static bool scale_bind_target(binder *b, const syntax *s, const frame *f, box *out) {
    graph *g = b->graph;
    const value *v = bind_expression(b, s);
    if (!v) return false;
    bool is_list = v->kind == VALUE_LIST || v->kind == VALUE_INTERVAL;
    if (is_list && v->bounds[0].is_range) return geometry_domain(b, s, f, out);
    *out = f->domain;
    bool fits = is_list ? v->count == out->rank : value_is_number(v);
    for (int axis = 0; axis < out->rank; axis++) {
        if (!fits || (is_list && v->bounds[axis].is_range)) {
            graph_fail(g, ARRAYDB_ERROR,
                       "scale needs a factor, a domain, or a factor for each axis of %s",
                       frame_describe(g, f));
            return false;
        }
        if (!scale_by_factor(b, is_list ? v->bounds[axis].lo : v->fields[0].node, axis, out))
            return false;
    }
    return true;
}

static const value *bind_scale(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array = geometry_array(b, call, 0);
    box target;
    if (!array || !scale_bind_target(b, call->items[1], array->frame, &target)) return NULL;
    resample_method method = resample_bind_method(b, call, RESAMPLE_NEAREST);
    frame *f = frame_copy(g, array->frame);
    if (!f) return NULL;
    if (box_is_empty(&f->domain) && !box_is_empty(&target)) {
        return graph_fail(g, ARRAYDB_ERROR, "the array %s has no cells to scale",
                          frame_describe(g, f));
    }
    for (int axis = 0; axis < target.rank; axis++) {
        scale_axis(b, f, axis, &target);
    }
    return scale_cells(b, array, f, method);
}

const bind_function *bind_scale_functions(void) {
    static const bind_function table[] = {
        {"scale", 2, 3, NULL, bind_scale, 0},
        {0},
    };
    return table;
}
