/* bind_statistics.c: histogram, quantile_cells, median_cells, argmin and argmax. */
#include "statistics.h"

#include <math.h>

static const value *statistics_operand(binder *b, const syntax *call, const bind_function *f) {
    const char *what = graph_format(b->graph, "the operand of %s", f->name);
    const value *array = value_need_array(b->graph, bind_expression(b, call->items[0]), what);
    return complex_need_real(b->graph, array, f->name);
}

static const char *statistics_units(const frame *f) {
    for (int i = 0; i < f->attribute_count; i++) {
        const arraydb_attribute *a = &f->attributes[i];
        if (a->type == ARRAYDB_TEXT && strcmp(a->name, "units") == 0) return a->value;
    }
    return NULL;
}

/* ---- histogram ---- */

/* The range of all fields. With no cell it is NumPy's: 0 to 1. */
static bool statistics_find_range(binder *b, const value *array, histogram_bins *bins) {
    const box *domain = &array->frame->domain;
    bins->lo = INFINITY;
    bins->hi = -INFINITY;
    for (int i = 0; i < 2 * array->count; i++) {
        node *end = bind_reduce(b, i % 2 ? AGGREGATE_MAX : AGGREGATE_MIN, array->fields[i / 2].node,
                                domain, (1u << domain->rank) - 1);
        end = plan_constant(b->graph, end);
        if (!end) return false;
        if (end->is_null) continue;
        bins->lo = fmin(bins->lo, number_to_double(end->type, end->value));
        bins->hi = fmax(bins->hi, number_to_double(end->type, end->value));
    }
    if (bins->lo <= bins->hi) return true;
    bins->lo = 0;
    bins->hi = 1;
    return true;
}

static arraydb_type statistics_common_type(const value *array) {
    arraydb_type type = array->fields[0].node->type;
    for (int i = 1; i < array->count; i++) {
        type = cellwise_common_type(type, array->fields[i].node->type);
    }
    return type;
}

static bool statistics_bind_range(binder *b, const syntax *call, const value *array,
                                  histogram_bins *bins) {
    bool is_given = call->count == 4;
    bool is_known = is_given ? bind_real(b, call->items[2], "the lower edge", &bins->lo) &&
                                   bind_real(b, call->items[3], "the upper edge", &bins->hi)
                             : statistics_find_range(b, array, bins);
    if (!is_known) return false;
    bins->has_float32_edges = statistics_common_type(array) == ARRAYDB_FLOAT32;
    bins->has_float32_steps = bins->has_float32_edges && !is_given;
    if (bins->lo == bins->hi) {
        bins->lo = bins->has_float32_steps ? (float)(bins->lo - 0.5) : bins->lo - 0.5;
        bins->hi = bins->has_float32_steps ? (float)(bins->hi + 0.5) : bins->hi + 0.5;
    }
    if (bins->lo <= bins->hi && isfinite(bins->hi - bins->lo)) return true;
    graph_fail(b->graph, ARRAYDB_ERROR,
               "a histogram needs a finite range that rises, not %g to %g%s", bins->lo, bins->hi,
               is_given ? "" : "; give one, as in histogram(a, 10, 0, 1)");
    return false;
}

static bool statistics_bind_bins(binder *b, const syntax *call, const value *array,
                                 histogram_bins *bins) {
    graph *g = b->graph;
    arraydb_type type = statistics_common_type(array);
    if (call->count == 1 && type_size(type) <= 2) {
        *bins = histogram_of_integers(node_type_range(type));
    } else if (call->count == 1) {
        graph_fail(g, ARRAYDB_ERROR,
                   "a histogram of %s needs a number of bins, as in histogram(a, 100)",
                   type_name(type));
    } else if (call->count == 3) {
        graph_fail(g, ARRAYDB_ERROR, "a histogram takes both ends of its range, or neither");
    } else if (bind_index(b, call->items[1], "the number of bins", &bins->count)) {
        if (bins->count >= 1 && bins->count <= HISTOGRAM_MOST_BINS)
            return statistics_bind_range(b, call, array, bins);
        graph_fail(g, bins->count < 1 ? ARRAYDB_ERROR : ARRAYDB_TOOBIG,
                   "a histogram has from 1 to %d bins, not %" PRId64, HISTOGRAM_MOST_BINS,
                   bins->count);
    }
    return g->status == ARRAYDB_OK;
}

static const value *bind_histogram(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    const value *array = bind_fixed_array(b, call->items[0], "the operand of histogram");
    array = complex_need_real(g, array, self->name);
    histogram_bins bins = {0};
    if (!array || !statistics_bind_bins(b, call, array, &bins)) return NULL;
    frame *f = frame_of_domain(g, &(box){1, {bins.first}, {bins.first + bins.count - 1}});
    if (!f) return NULL;
    double width = (bins.hi - bins.lo) / (double)bins.count;
    f->axes[0] = (arraydb_axis){.name = "bin",
                                .coordinates = ARRAYDB_COORDINATES_REGULAR,
                                .origin = bins.lo + (0.5 - (double)bins.first) * width,
                                .step = width,
                                .units = statistics_units(array->frame)};
    value *v = value_like(g, array, f);
    for (int i = 0; v && i < v->count; i++) {
        operand input = {.node = array->fields[i].node, .domain = array->frame->domain};
        v->fields[i].node = node_cells(g, histogram_stage(g, input, &bins), NULL);
    }
    return value_done(g, v);
}

/* ---- Quantiles ---- */

typedef struct statistics_shares {
    double *values;
    int count;
    bool is_listed;
} statistics_shares;

static node *statistics_share_at(graph *g, const value *v, int place) {
    if (v->kind == VALUE_LIST) return v->bounds[place].lo;
    substitution s;
    substitution_reset(&s);
    s.of[0] = (affine){.constant = v->frame->domain.lo[0] + place};
    return node_substitute(g, v->fields[0].node, &s);
}

static uint64_t statistics_count_shares(const value *v) {
    if (v->kind == VALUE_CELLS)
        return value_rank(v) <= 1 && !value_is_struct(v) ? box_cells(&v->frame->domain) : 0;
    for (int i = 0; v->kind == VALUE_LIST && i < v->count; i++) {
        if (v->bounds[i].is_range) return 0;
    }
    return v->kind == VALUE_LIST ? (uint64_t)v->count : 0;
}

static bool statistics_bind_shares(binder *b, const syntax *s, statistics_shares *out) {
    graph *g = b->graph;
    const value *v = s ? bind_expression(b, s) : value_of_node(g, NULL, node_real(g, 0.5));
    if (!v || !bind_need_fixed(b, value_variables(v))) return false;
    uint64_t count = statistics_count_shares(v);
    if (count == 0 || count > QUANTILE_MOST_SHARES) {
        graph_fail(g, count ? ARRAYDB_TOOBIG : ARRAYDB_ERROR,
                   "quantile_cells takes a number, or a list or 1-D array of 1 to %d numbers",
                   QUANTILE_MOST_SHARES);
        return false;
    }
    *out = (statistics_shares){graph_allocate(g, count * sizeof(double)), (int)count,
                               !value_is_number(v)};
    for (int i = 0; i < out->count && g->status == ARRAYDB_OK; i++) {
        const node *share = plan_constant(g, statistics_share_at(g, v, i));
        if (!share) break;
        out->values[i] = share->is_null ? NAN : number_to_double(share->type, share->value);
        if (out->values[i] >= 0 && out->values[i] <= 1) continue;
        graph_fail(g, ARRAYDB_ERROR, "a quantile must lie between 0 and 1, not %s",
                   share->is_null ? "null" : graph_format(g, "%g", out->values[i]));
    }
    return g->status == ARRAYDB_OK;
}

/* Puts an axis for the shares before the others. */
static const frame *statistics_listed_frame(graph *g, const frame *kept,
                                            const statistics_shares *shares) {
    frame *f = frame_of_domain(g, &(box){1, {0}, {shares->count - 1}});
    if (!f || !kept) return NULL;
    const source *listed = NULL;
    graph_check(g, source_of_memory(g->w, g->arena, ARRAYDB_FLOAT64, &f->domain, shares->values,
                                    NULL, &listed));
    f->axes[0] = (arraydb_axis){.name = frame_find_axis(kept, "quantile") < 0 ? "quantile" : NULL,
                                .coordinates = ARRAYDB_COORDINATES_LISTED};
    f->listed[0] = node_cells(g, stage_of_source(g, "coordinates", listed), NULL);
    for (int axis = 0; axis < kept->domain.rank; axis++) {
        frame_add_axis(f, kept, axis);
    }
    f->attributes = kept->attributes;
    f->attribute_count = kept->attribute_count;
    return f;
}

static const value *bind_quantile(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    const value *array = statistics_operand(b, call, self);
    unsigned reduced = array ? bind_along(b, call, array->frame) : 0;
    const syntax *wanted = self->least_arguments > 1 ? call->items[1] : NULL;
    statistics_shares shares;
    if (!reduced || !statistics_bind_shares(b, wanted, &shares)) return NULL;
    const frame *f = bind_reduced_frame(g, array->frame, reduced, true);
    value *v = value_like(g, array, shares.is_listed ? statistics_listed_frame(g, f, &shares) : f);
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node = quantile_node(b, array->fields[i].node, &array->frame->domain, reduced,
                                          shares.values, shares.count, shares.is_listed);
    }
    return value_done(g, v);
}

/* ---- argmin and argmax ---- */

static const value *statistics_bind_point(binder *b, const value *array, const bind_function *f) {
    graph *g = b->graph;
    if (value_is_struct(array))
        return graph_fail(g, ARRAYDB_ERROR, "%s of structs needs one field, or `along`", f->name);
    if (!bind_need_fixed(b, value_variables(array))) return NULL;
    operand input = {.node = array->fields[0].node, .domain = array->frame->domain};
    stage *point = extreme_point(g, input, f->variant == AGGREGATE_MAX);
    value *v = value_list(g, VALUE_LIST, value_rank(array));
    for (int axis = 0; v && axis < v->count; axis++) {
        v->bounds[axis].lo = node_cells(g, point, &(affine){.constant = axis});
    }
    return v && v->count == 1 ? value_of_node(g, NULL, v->bounds->lo) : value_done(g, v);
}

static const value *bind_place(binder *b, const syntax *call, const bind_function *self) {
    graph *g = b->graph;
    const value *array = statistics_operand(b, call, self);
    unsigned reduced = array ? bind_along(b, call, array->frame) : 0;
    if (!reduced) return NULL;
    bool is_one_axis = __builtin_popcount(reduced) == 1;
    bool is_all = __builtin_popcount(reduced) == value_rank(array);
    bool is_plain = !value_is_struct(array) && !(value_variables(array) & ~NODE_AXIS_VARIABLES);
    if (is_all && (is_plain || !is_one_axis)) return statistics_bind_point(b, array, self);
    if (!is_one_axis)
        return graph_fail(g, ARRAYDB_ERROR, "%s goes along one axis, or all of them", self->name);
    int axis = __builtin_ctz(reduced);
    node *moving_lo = array->frame->moving_lo[axis];
    value *v = value_like(g, array, bind_reduced_frame(g, array->frame, reduced, false));
    for (int i = 0; v && i < v->count; i++) {
        node *place = extreme_along(b, array->fields[i].node, &array->frame->domain, axis,
                                    self->variant == AGGREGATE_MAX);
        v->fields[i].node =
            moving_lo ? cellwise_arithmetic(g, OPERATION_ADD, place, moving_lo) : place;
    }
    return value_done(g, v);
}

const bind_function *bind_statistics_functions(void) {
    static const bind_function table[] = {
        {"histogram", 1, 4, NULL, bind_histogram, 0},
        {"quantile_cells", 2, 2, "along,", bind_quantile, 0},
        {"median_cells", 1, 1, "along,", bind_quantile, 0},
        {"argmin", 1, 1, "along,", bind_place, AGGREGATE_MIN},
        {"argmax", 1, 1, "along,", bind_place, AGGREGATE_MAX},
        {0},
    };
    return table;
}
