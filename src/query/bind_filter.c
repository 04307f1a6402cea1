/* bind_filter.c: running and rolling sums and means, and convolve. */
#include "bind.h"

#include "filter.h"

#include <math.h>

#define FILTER_EXACT_BITS 53 /* of the integers that a float64 adds without rounding */

enum {
    FILTER_MEAN = 1,
    FILTER_ROLLING = 2
};

/* A node with the loops that it uses as its first axes. */
static operand filter_lift(binder *b, node *cells, const box *domain, bind_lifted *lifted) {
    *lifted = (bind_lifted){0};
    if (!cells || !bind_lift(b, cells->variables, domain, lifted)) return (operand){0};
    return (operand){.node = node_substitute(b->graph, cells, &lifted->substitution),
                     .domain = lifted->domain};
}

/* ---- Windows ---- */

static node *filter_real_sum(binder *b, node *cells, const box *domain, rolling_window window) {
    graph *g = b->graph;
    bind_lifted lifted;
    operand input = filter_lift(b, cellwise_cast(g, cells, ARRAYDB_FLOAT64), domain, &lifted);
    if (!input.node) return NULL;
    window.axis += lifted.loop_count;
    substitution back;
    substitution_reset(&back);
    memcpy(back.of, lifted.index, (size_t)lifted.domain.rank * sizeof *back.of);
    return node_substitute(g, rolling_node(g, input, window), &back);
}

/* Integers that are too large to add up exactly in float64 are cut into digits. */
static node *filter_sum(binder *b, node *cells, const box *domain, rolling_window window) {
    graph *g = b->graph;
    if (!cells || type_is_float(cells->type)) return filter_real_sum(b, cells, domain, window);
    arraydb_type type = aggregate_result_type((aggregate){AGGREGATE_SUM, cells->type});
    int64_t terms = BASE_MIN(window.before + window.after + 1, box_extent(domain, window.axis));
    int bits = BASE_MAX(FILTER_EXACT_BITS - (64 - __builtin_clzll((uint64_t)terms | 1)), 1);
    if (fmax(-cells->range.least, cells->range.greatest) <= ldexp(1, bits))
        return cellwise_cast(g, filter_real_sum(b, cells, domain, window), type);
    cells = cellwise_cast(g, cells, type);
    node *base = node_constant(g, type, (number){.i = INT64_C(1) << bits});
    node *digit = cellwise_arithmetic(g, OPERATION_REMAINDER, cells, base);
    if (!digit) return NULL;
    node_range range = {floor(ldexp(cells->range.least, -bits)),
                        ceil(ldexp(cells->range.greatest, -bits))};
    node *rest = node_apply(g, OPERATION_QUOTIENT, type, 2, (node *[]){cells, base}, &range, NULL);
    node *upper =
        cellwise_arithmetic(g, OPERATION_MULTIPLY, filter_sum(b, rest, domain, window), base);
    node *lower = cellwise_cast(g, filter_real_sum(b, digit, domain, window), type);
    return cellwise_arithmetic(g, OPERATION_ADD, upper, lower);
}

/* `least` is the count of cells that a result needs. */
static node *filter_window_node(binder *b, node *cells, const box *domain, rolling_window window,
                                int64_t least, bool is_mean) {
    graph *g = b->graph;
    node *result = (is_mean ? filter_real_sum : filter_sum)(b, cells, domain, window);
    node *count = node_real(g, (double)least);
    if (window.skips_nulls && (is_mean || least > 1)) {
        node *ones = cellwise_compare(g, OPERATION_EQUAL, cells, cells); /* or nulls */
        node *found = filter_real_sum(b, ones, domain, window);
        if (least > 1) {
            node *suffices = cellwise_compare(g, OPERATION_LESS_EQUAL, count, found);
            result = cellwise_null_unless(g, suffices, result);
        }
        count = found;
    }
    return is_mean ? cellwise_arithmetic(g, OPERATION_DIVIDE, result, count) : result;
}

/* LENGTH [, LEAST] [, "centered"] */
static bool filter_bind_window(binder *b, const syntax *call, rolling_window *window,
                               int64_t *least) {
    graph *g = b->graph;
    int64_t length;
    if (!bind_index(b, call->items[1], "the length of a window", &length)) return false;
    *least = length;
    bool is_centred = false;
    int count = syntax_argument_count(call);
    for (int i = 2; i < count && g->status == ARRAYDB_OK; i++) {
        const value *option = bind_expression(b, call->items[i]);
        const char *what = "the least count of cells";
        if (option && option->kind != VALUE_TEXT && i == 2) {
            bind_node_to_index(b, value_need_number(g, option, what), what, least);
            continue;
        }
        const char *place = value_need_text(g, option, "the place of a window");
        if (!place) break;
        is_centred = syntax_same_word(place, "centered") || syntax_same_word(place, "centred");
        if (is_centred || syntax_same_word(place, "trailing")) continue;
        graph_fail(g, ARRAYDB_ERROR, "a window is \"trailing\" or \"centered\", not \"%s\"", place);
    }
    if (g->status != ARRAYDB_OK) return false;
    if (length < 1) {
        graph_fail(g, ARRAYDB_ERROR, "the length of a window must be at least 1, not %" PRId64,
                   length);
    } else if (*least < 1 || *least > length) {
        graph_fail(g, ARRAYDB_ERROR,
                   "the least count of cells must be from 1 to the window's length, not %" PRId64,
                   *least);
    }
    window->after = is_centred ? (length - 1) / 2 : 0;
    window->before = length - 1 - window->after;
    window->skips_nulls = *least < length;
    return g->status == ARRAYDB_OK;
}

static const value *bind_window(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    const char *what = graph_format(g, "the operand of %s", self->name);
    const value *array = value_need_array(g, bind_expression(b, call->items[0]), what);
    unsigned along = array ? bind_along(b, call, array->frame) : 0;
    if (!along) return NULL;
    if (__builtin_popcount(along) > 1) {
        return graph_fail(g, ARRAYDB_ERROR, "%s needs `along` and one axis of %s", self->name,
                          frame_describe(g, array->frame));
    }
    rolling_window window = {__builtin_ctz(along), ARRAYDB_MAX_INDEX, 0, true};
    int64_t least = 1;
    if ((self->variant & FILTER_ROLLING) && !filter_bind_window(b, call, &window, &least))
        return NULL;
    bool is_mean = self->variant & FILTER_MEAN;
    value *v = value_like(g, array, bind_reduced_frame(g, array->frame, 0, is_mean));
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node = filter_window_node(b, array->fields[i].node, &array->frame->domain,
                                               window, least, is_mean);
    }
    return value_done(g, v);
}

/* ---- convolve ---- */

static bool filter_bind_edge(binder *b, const syntax *s, convolve_kernel *k) {
    static const char *const names[] = {[CONVOLVE_REFLECT] = "reflect",
                                        [CONVOLVE_MIRROR] = "mirror",
                                        [CONVOLVE_NEAREST] = "nearest",
                                        [CONVOLVE_WRAP] = "wrap"};
    graph *g = b->graph;
    const value *v = bind_expression(b, s);
    if (!v || !bind_need_fixed(b, value_variables(v))) return false;
    if (value_is_number(v)) {
        const node *known = plan_constant(g, v->fields[0].node);
        if (!known) return false;
        k->edge = CONVOLVE_CONSTANT;
        k->beyond = known->is_null ? NAN : number_to_double(known->type, known->value);
        return true;
    }
    for (size_t i = 0; v->kind == VALUE_TEXT && i < BASE_COUNT(names); i++) {
        k->edge = (convolve_edge)i;
        if (syntax_same_word((const char *)v->bytes.bytes, names[i])) return true;
    }
    graph_fail(
        g, ARRAYDB_ERROR,
        "the edge rule must be \"reflect\", \"mirror\", \"nearest\", \"wrap\", a number or null");
    return false;
}

static const double *filter_read_weights(graph *g, const value *weights) {
    const box *domain = &weights->frame->domain;
    if (value_is_struct(weights))
        return graph_fail(g, ARRAYDB_ERROR, "a kernel cannot hold structs");
    if (box_is_empty(domain) || box_cells(domain) > CONVOLVE_MOST_WEIGHTS) {
        return graph_fail(g, box_is_empty(domain) ? ARRAYDB_ERROR : ARRAYDB_TOOBIG,
                          "a kernel has from 1 to %d cells, and %s does not", CONVOLVE_MOST_WEIGHTS,
                          box_format(domain).text);
    }
    node *reals = cellwise_cast(g, weights->fields[0].node, ARRAYDB_FLOAT64);
    cell_buffer cells;
    if (!plan_read_all(g, plan_node(g, reals, domain), "the kernel", &cells)) return NULL;
    const double *values = cells.values;
    for (size_t i = (size_t)box_cells(domain); i-- > 0;) {
        if (!isfinite(values[i]))
            return graph_fail(g, ARRAYDB_ERROR, "a kernel cannot hold a null or an infinity");
    }
    return values;
}

/* The axes that those of a kernel lie along: the last ones, unless they are named. */
static unsigned filter_kernel_axes(binder *b, const syntax *call, const frame *f, int rank) {
    const syntax *along = syntax_clause(call, "along");
    if (along ? along->count != rank : rank > f->domain.rank) {
        graph_fail(b->graph, ARRAYDB_ERROR, "the kernel has %d %s, but %s %d", rank,
                   rank == 1 ? "axis" : "axes", along ? "`along` names" : "the array has",
                   along ? along->count : f->domain.rank);
        return 0;
    }
    if (!along) return ((1u << rank) - 1) << (f->domain.rank - rank);
    unsigned axes = bind_along(b, call, f);
    for (int i = 1; axes && i < rank; i++) {
        if (bind_axis(b, along->items[i - 1], f) < bind_axis(b, along->items[i], f)) continue;
        graph_fail(b->graph, ARRAYDB_ERROR, "name the axes in the array's order: %s",
                   frame_describe(b->graph, f));
        return 0;
    }
    return axes;
}

static node *filter_convolve(binder *b, node *cells, const box *domain, convolve_kernel k,
                             const box *shape, unsigned axes) {
    graph *g = b->graph;
    arraydb_type type = cellwise_common_type(cells->type, ARRAYDB_FLOAT32);
    bind_lifted lifted;
    operand input = filter_lift(b, cellwise_cast(g, cells, type), domain, &lifted);
    k.offsets = (box){.rank = lifted.domain.rank};
    for (int i = 0; i < shape->rank; i++, axes &= axes - 1) {
        int axis = lifted.loop_count + __builtin_ctz(axes);
        k.offsets.lo[axis] = -(box_extent(shape, i) / 2);
        k.offsets.hi[axis] = (box_extent(shape, i) - 1) / 2;
    }
    return node_cells(g, convolve_stage(g, input, &k), lifted.index);
}

static const value *bind_convolve(binder *b, const syntax *call, const bind_function *self) {
    (void)self;
    graph *g = b->graph;
    const value *array =
        value_need_array(g, bind_expression(b, call->items[0]), "the operand of convolve");
    const value *weights = bind_fixed_array(b, call->items[1], "a kernel");
    unsigned axes =
        array && weights ? filter_kernel_axes(b, call, array->frame, value_rank(weights)) : 0;
    convolve_kernel k = {.weights = axes ? filter_read_weights(g, weights) : NULL};
    if (!k.weights) return NULL;
    if (syntax_argument_count(call) == 3 && !filter_bind_edge(b, call->items[2], &k)) return NULL;
    value *v = value_like(g, array, bind_reduced_frame(g, array->frame, 0, false));
    for (int i = 0; v && i < v->count && g->status == ARRAYDB_OK; i++) {
        v->fields[i].node = filter_convolve(b, array->fields[i].node, &array->frame->domain, k,
                                            &weights->frame->domain, axes);
    }
    return value_done(g, v);
}

const bind_function *bind_filter_functions(void) {
    static const bind_function table[] = {
        {"running_sum", 1, 1, "along,", bind_window, 0},
        {"running_mean", 1, 1, "along,", bind_window, FILTER_MEAN},
        {"rolling_sum", 2, 4, "along,", bind_window, FILTER_ROLLING},
        {"rolling_mean", 2, 4, "along,", bind_window, FILTER_ROLLING | FILTER_MEAN},
        {"convolve", 2, 3, "along,", bind_convolve, 0},
        {0},
    };
    return table;
}
