/* bind_arrange.c: shift, flip, transpose, extend and concat, which put cells in other places. */
#include "geometry.h"

#include <limits.h>
#include <math.h>

/* Pieces continue a regular axis if they keep to it within this share of a cell. */
#define ARRANGE_REGULAR_TOLERANCE 1e-6

/* Fails if the axis would leave the range of indexes. */
static bool arrange_shift_axis(graph *g, frame *f, int axis, int64_t distance) {
    if (distance > ARRAYDB_MAX_INDEX - BASE_MAX(f->domain.lo[axis], f->domain.hi[axis]) ||
        distance < -ARRAYDB_MAX_INDEX - f->domain.lo[axis]) {
        graph_fail(g, ARRAYDB_TOOBIG, "the result's indexes must lie within 2^62 of 0");
        return false;
    }
    frame_shift_axis(g, f, axis, distance);
    return true;
}

static const value *bind_shift(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array = geometry_array(b, call, 0);
    const value *vector = bind_expression(b, call->items[1]);
    frame *f = array && vector ? frame_copy(g, array->frame) : NULL;
    if (!f) return NULL;
    bool is_list = vector->kind == VALUE_LIST;
    bool fits = (is_list || value_is_number(vector)) && vector->count == f->domain.rank;
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (!fits || (is_list && vector->bounds[axis].is_range)) {
            return graph_fail(g, ARRAYDB_ERROR,
                              "shift needs a point with a number for each axis of %s",
                              frame_describe(g, array->frame));
        }
        int64_t distance;
        node *entry = is_list ? vector->bounds[axis].lo : vector->fields[0].node;
        if (!bind_node_to_index(b, entry, "a distance", &distance)) return NULL;
        if (!arrange_shift_axis(g, f, axis, distance)) return NULL;
        s.of[axis].constant = -distance;
    }
    return value_substitute(g, array, f, &s);
}

static const value *bind_flip(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array;
    frame *f;
    int axis = geometry_along(b, call, &array, &f);
    if (axis < 0) return NULL;
    int64_t ends = f->domain.lo[axis] + f->domain.hi[axis];
    substitution s;
    substitution_reset(&s);
    s.of[axis].constant = ends;
    s.of[axis].factor[axis] = -1;
    f->axes[axis].origin += (double)ends * f->axes[axis].step;
    f->axes[axis].step = 0 - f->axes[axis].step;
    f->listed[axis] = geometry_replace(g, f->listed[axis], 0, (affine){ends, {-1}});
    return value_substitute(g, array, f, &s);
}

/* transpose(a), transpose(a, x, y) or transpose(a, [1, 0]) */
static const value *bind_transpose(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array = geometry_array(b, call, 0);
    if (!array) return NULL;
    if (call->count == 1) return geometry_permute(g, array, NULL);
    bool is_list = call->count == 2 && call->items[1]->kind == SYNTAX_LIST;
    syntax *const *axes = is_list ? call->items[1]->items : call->items + 1;
    int count = is_list ? call->items[1]->count : call->count - 1;
    int order[ARRAYDB_MAX_RANK];
    unsigned taken = 0;
    for (int place = 0; place < count && count == value_rank(array); place++) {
        order[place] = bind_axis(b, axes[place], array->frame);
        if (order[place] < 0) return NULL;
        taken |= 1u << order[place];
    }
    if (__builtin_popcount(taken) == value_rank(array)) return geometry_permute(g, array, order);
    return graph_fail(g, ARRAYDB_ERROR, "transpose needs each axis of %s once",
                      frame_describe(g, array->frame));
}

/* ---- extend ---- */

static box arrange_line(int64_t lo, int64_t hi) {
    return (box){1, {lo}, {hi}};
}

/* The line through the coordinates at an end and at its neighbour. */
static node *arrange_continue(graph *g, node *listed, int64_t end, int64_t inward,
                              const box *line) {
    node *last = geometry_replace(g, listed, 0, (affine){.constant = end});
    node *before = geometry_replace(g, listed, 0, (affine){.constant = end + inward});
    node *step = cellwise_arithmetic(g, OPERATION_SUBTRACT, last, before);
    node *index = cellwise_cast(g, node_variable(g, 0, line->lo[0], line->hi[0]), ARRAYDB_FLOAT64);
    node *past = cellwise_arithmetic(g, OPERATION_SUBTRACT, node_real(g, (double)end), index);
    past = cellwise_arithmetic(g, OPERATION_MULTIPLY, past, node_real(g, (double)inward));
    return cellwise_arithmetic(g, OPERATION_ADD, last,
                               cellwise_arithmetic(g, OPERATION_MULTIPLY, past, step));
}

/* Listed coordinates run on at the spacing of each end. NULL if there is none to go by. */
static node *arrange_extend_listed(binder *b, const frame *f, int axis, const box *target) {
    int64_t lo = f->domain.lo[axis];
    int64_t hi = f->domain.hi[axis];
    box own = arrange_line(lo, hi);
    box line = arrange_line(target->lo[axis], target->hi[axis]);
    if (box_contains(&own, &line) || box_is_empty(&line)) return f->listed[axis];
    if (hi <= lo) return NULL;
    box parts[3] = {arrange_line(-ARRAYDB_MAX_INDEX, lo - 1), own,
                    arrange_line(hi + 1, ARRAYDB_MAX_INDEX)};
    operand pieces[3] = {0};
    int count = 0;
    for (int i = 0; i < 3; i++) {
        box *part = &parts[i];
        if (!box_intersect(part, &line, part)) continue;
        node *cells = f->listed[axis];
        if (i != 1) cells = arrange_continue(b->graph, cells, i ? hi : lo, 1 - i, part);
        pieces[count++] = (operand){.node = cells, .domain = *part};
    }
    return geometry_mosaic(b, &line, pieces, count);
}

static const value *bind_extend(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array = geometry_array(b, call, 0);
    frame *f = array ? frame_copy(g, array->frame) : NULL;
    if (!f || !geometry_domain(b, call->items[1], array->frame, &f->domain)) return NULL;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (!f->listed[axis]) continue;
        geometry_set_listed(f, axis, arrange_extend_listed(b, array->frame, axis, &f->domain));
    }
    value *v = geometry_like(g, array, f);
    if (box_contains(&array->frame->domain, &f->domain)) return v;
    box kept;
    bool meets = box_intersect(&array->frame->domain, &f->domain, &kept);
    for (int i = 0; v && i < v->count; i++) {
        operand piece = {.node = array->fields[i].node, .domain = kept};
        v->fields[i].node =
            meets ? geometry_mosaic(b, &f->domain, &piece, 1) : node_null(g, piece.node->type);
    }
    return value_done(g, v);
}

/* ---- concat ---- */

static bool arrange_check_cells(graph *g, const value *first, const value *v) {
    bool same = v->count == first->count && value_is_struct(v) == value_is_struct(first);
    for (int i = 0; same && i < v->count; i++) {
        same = v->fields[i].node->type == first->fields[i].node->type;
    }
    if (same) return true;
    graph_fail(g, ARRAYDB_ERROR, "concat needs cells of one type, not %s and %s; cast one of them",
               value_describe(g, first), value_describe(g, v));
    return false;
}

static bool arrange_check_shape(graph *g, const frame *whole, const frame *f, int along) {
    bool fits = f->domain.rank == whole->domain.rank;
    for (int axis = 0; fits && axis < f->domain.rank; axis++) {
        int twin = f->axes[axis].name ? frame_find_axis(whole, f->axes[axis].name) : -1;
        fits = (twin < 0 || twin == axis) &&
               (axis == along || box_extent(&f->domain, axis) == box_extent(&whole->domain, axis));
    }
    if (fits) return geometry_check_crs(g, whole, f);
    graph_fail(g, ARRAYDB_ERROR,
               "concat needs the other axes to match, and these do not: %s and %s",
               frame_describe(g, whole), frame_describe(g, f));
    return false;
}

/* Moves an operand to follow what `whole` has so far, and grows that to hold it. */
static const value *arrange_append(graph *g, frame *whole, const value *v, int along) {
    frame *f = frame_copy(g, v->frame);
    if (!f || !arrange_check_shape(g, whole, f, along)) return NULL;
    substitution s;
    substitution_reset(&s);
    for (int axis = 0; axis < f->domain.rank; axis++) {
        int64_t start = axis == along ? whole->domain.hi[axis] + 1 : whole->domain.lo[axis];
        s.of[axis].constant = f->domain.lo[axis] - start;
        if (!arrange_shift_axis(g, f, axis, -s.of[axis].constant)) return NULL;
        if (!f->axes[axis].coordinates || !whole->axes[axis].coordinates) continue;
        if (!geometry_match_units(g, f, axis, &whole->axes[axis])) return NULL;
        if (axis == along || align_coordinates_agree(g, whole, axis, f, axis)) continue;
        return graph_fail(g, ARRAYDB_ERROR,
                          "the operands of concat lie on different grids along %s; use regrid() to "
                          "bring one onto the other's",
                          frame_axis_label(g, whole, axis));
    }
    whole->domain.hi[along] = f->domain.hi[along];
    return value_substitute(g, v, f, &s);
}

static bool arrange_continues(const arraydb_axis *line, const frame *f, int axis) {
    const arraydb_axis *a = &f->axes[axis];
    double first = a->origin - line->origin + (double)f->domain.lo[axis] * (a->step - line->step);
    double last = a->origin - line->origin + (double)f->domain.hi[axis] * (a->step - line->step);
    return a->coordinates == ARRAYDB_COORDINATES_REGULAR &&
           fmax(fabs(first), fabs(last)) <= ARRANGE_REGULAR_TOLERANCE * fabs(line->step);
}

static void arrange_join_coordinates(binder *b, frame *whole, int axis, const value **parts,
                                     operand *pieces, int count) {
    bool is_regular = whole->axes[axis].coordinates == ARRAYDB_COORDINATES_REGULAR;
    bool all_have_some = true;
    for (int i = 0; i < count; i++) {
        const frame *f = parts[i]->frame;
        pieces[i] = (operand){.node = frame_coordinate(b->graph, f, axis, 0),
                              .domain = arrange_line(f->domain.lo[axis], f->domain.hi[axis])};
        all_have_some = all_have_some && pieces[i].node;
        is_regular = is_regular && arrange_continues(&whole->axes[axis], f, axis);
    }
    if (is_regular || !whole->axes[axis].coordinates) return;
    box line = arrange_line(whole->domain.lo[axis], whole->domain.hi[axis]);
    geometry_set_listed(whole, axis,
                        all_have_some ? geometry_mosaic(b, &line, pieces, count) : NULL);
}

/* Attributes other than the CRS and the units may be true of only one operand. */
static void arrange_join_attributes(graph *g, frame *whole, const value **parts, int count) {
    const char *units = frame_attribute_text(g, whole, "units");
    bool same_units = units != NULL;
    for (int i = 1; i < count && same_units; i++) {
        const char *other = frame_attribute_text(g, parts[i]->frame, "units");
        same_units = other && strcmp(units, other) == 0;
    }
    frame_keep_attributes(g, whole, same_units);
}

static const value *bind_concat(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    int count = syntax_argument_count(call);
    const value **parts = graph_allocate(g, (size_t)count * sizeof(const value *));
    operand *pieces = graph_allocate(g, (size_t)count * sizeof *pieces);
    const value *first;
    frame *f;
    int along = geometry_along(b, call, &first, &f);
    if (along < 0 || !parts || !pieces) return NULL;
    parts[0] = first;
    for (int i = 1; i < count; i++) {
        const value *next = geometry_array(b, call, i);
        if (!next || !arrange_check_cells(g, first, next)) return NULL;
        parts[i] = arrange_append(g, f, next, along);
        if (!parts[i]) return NULL;
    }
    arrange_join_coordinates(b, f, along, parts, pieces, count);
    arrange_join_attributes(g, f, parts, count);
    value *v = geometry_like(g, first, f);
    for (int field = 0; v && field < v->count; field++) {
        for (int i = 0; i < count; i++) {
            pieces[i] = (operand){parts[i]->fields[field].node, parts[i]->frame->domain, NULL};
        }
        v->fields[field].node = geometry_mosaic(b, &f->domain, pieces, count);
    }
    return value_done(g, v);
}

const bind_function *bind_arrange_functions(void) {
    static const bind_function table[] = {
        {"shift", 2, 2, NULL, bind_shift, 0},
        {"flip", 1, 1, "along,", bind_flip, 0},
        {"transpose", 1, 1 + ARRAYDB_MAX_RANK, NULL, bind_transpose, 0},
        {"extend", 2, 2, NULL, bind_extend, 0},
        {"concat", 2, INT_MAX, "along,", bind_concat, 0},
        {0},
    };
    return table;
}
