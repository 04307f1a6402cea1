/* bind_group.c: weights and groups, and the axes that groups give a result. */
#include "bind_group.h"

#include "area.h"

#define BIND_MAX_GROUPS (1 << 24) /* values from the least label to the greatest */
#define BIND_MAX_MONTHS (1 << 20) /* or seasons or years, whose coordinates are listed */

/* ---- Periods: by month, by month of year ---- */

static period_unit bind_period_unit(const syntax *s) {
    return s->kind == SYNTAX_NAME ? period_unit_named(s->text) : PERIOD_UNITS;
}

/* The reduced axis that has times; or the first, which then cannot be read as dates. */
static int bind_find_time_axis(const frame *f, unsigned along) {
    for (int axis = 0; axis < f->domain.rank; axis++) {
        if (along >> axis & 1 && f->axes[axis].role == ARRAYDB_ROLE_TIME) return axis;
    }
    return __builtin_ctz(along);
}

static void bind_set_regular(frame *f, int axis, double origin, double step) {
    f->axes[axis].coordinates = ARRAYDB_COORDINATES_REGULAR;
    f->axes[axis].origin = origin;
    f->axes[axis].step = step;
    f->listed[axis] = NULL;
}

static void bind_set_listed(frame *f, int axis, node *listed) {
    bind_set_regular(f, axis, 0, 0);
    f->axes[axis].coordinates = ARRAYDB_COORDINATES_LISTED;
    f->listed[axis] = listed;
}

/* Each period has the coordinate of its start. */
static void bind_date_periods(graph *g, frame *f, int axis, const cf_time_units *units,
                              period_unit unit, int64_t first, int64_t count) {
    cf_instant start = period_start(units->calendar, unit, first);
    if (unit >= PERIOD_DAY) {
        double length = cf_time_between(period_start(units->calendar, unit, first + 1), start);
        bind_set_regular(f, axis, cf_time_number(units, start), length / units->nanoseconds);
        return;
    }
    if (count > BIND_MAX_MONTHS) {
        graph_fail(g, ARRAYDB_TOOBIG,
                   "the times of %s span %" PRId64 " periods, and the limit is %d",
                   frame_axis_label(g, f, axis), count, BIND_MAX_MONTHS);
    }
    double *starts = graph_allocate(g, (uint64_t)count * sizeof *starts);
    if (g->status != ARRAYDB_OK) return;
    for (int64_t i = 0; i < count; i++) {
        starts[i] = cf_time_number(units, period_start(units->calendar, unit, first + i));
    }
    const source *listed = NULL;
    box indexes = {1, {0}, {count - 1}};
    graph_check(g,
                source_of_memory(g->w, g->arena, ARRAYDB_FLOAT64, &indexes, starts, NULL, &listed));
    bind_set_listed(f, axis, node_cells(g, stage_of_source(g, "periods", listed), NULL));
}

/* Numbers the periods from 0, and returns the calendar's number of the first. */
static int64_t bind_number_periods(group_axis *a) {
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < a->runs.count; i++) {
        int64_t label = a->runs.items[i].label;
        if (label != PERIOD_NO_LABEL) first = BASE_MIN(first, label);
    }
    a->hi = -1;
    for (size_t i = 0; i < a->runs.count; i++) {
        int64_t *label = &a->runs.items[i].label;
        if (*label != PERIOD_NO_LABEL) *label -= first;
        a->hi = BASE_MAX(a->hi, *label);
    }
    return a->hi >= 0 ? first : 0;
}

static void bind_periods(graph *g, period_unit unit, const syntax *of, frame *f,
                         bind_groups *groups) {
    const period_cycle *cycle = of ? period_find_cycle(unit, bind_period_unit(of)) : NULL;
    if (of && !cycle) {
        graph_fail(g, ARRAYDB_ERROR,
                   "the cycles are: month of year, day of year, season of year and hour of day");
    }
    int axis = bind_find_time_axis(f, groups->along);
    group_axis *a = &groups->by.axes[axis];
    cf_time_units units;
    if (!period_units_of_axis(g, f, axis, &units)) return;
    if (!period_label_axis(g, f, axis, &units, unit, &a->runs)) return;
    a->role = cycle ? GROUP_CYCLE : GROUP_PERIODS;
    if (!cycle) {
        int64_t first = bind_number_periods(a);
        bind_date_periods(g, f, axis, &units, unit, first, a->hi + 1);
        return;
    }
    period_fold(units.calendar, cycle, a->runs);
    a->lo = cycle->least;
    a->hi = cycle->greatest;
    const char *calendar = f->axes[axis].calendar ? f->axes[axis].calendar : "standard";
    f->axes[axis] = (arraydb_axis){.name = cycle->axis};
    bind_set_regular(f, axis, 0, 1);
    if (unit != PERIOD_DAY) return;
    f->axes[axis].calendar = calendar;
    /* The year 0 is a leap year wherever there are any. */
    int64_t last = period_start(units.calendar, PERIOD_YEAR, 1).day - 1;
    a->hi = period_place(units.calendar, cycle, last);
}

/* ---- Blocks: by 5 ---- */

/* A block has the mean of its cells' coordinates, and a regular axis stays so. */
static void bind_block_axis(graph *g, int64_t block, frame *f, int axis, group_axis *a) {
    int64_t extent = box_extent(&f->domain, axis);
    *a = (group_axis){.role = GROUP_BLOCKS, .hi = floor_divide(extent - 1, block), .block = block};
    const arraydb_axis *own = &f->axes[axis];
    if (own->coordinates == ARRAYDB_COORDINATES_REGULAR) {
        double middle = (double)f->domain.lo[axis] + (double)(block - 1) / 2;
        bind_set_regular(f, axis, own->origin + middle * own->step, (double)block * own->step);
    } else if (f->listed[axis]) {
        operand line = {f->listed[axis], {1, {f->domain.lo[axis]}, {f->domain.hi[axis]}}, NULL};
        stage *means = group_stage(g, AGGREGATE_MEAN, line, &(grouping){.axes = {*a}});
        bind_set_listed(f, axis, node_cells(g, means, NULL));
    }
}

static void bind_blocks(binder *b, const value *size, frame *f, bind_groups *groups) {
    graph *g = b->graph;
    const char *what = "the size of a block";
    int64_t block = 0;
    if (!bind_node_to_index(b, value_need_number(g, size, what), what, &block)) return;
    if (block < 1) graph_fail(g, ARRAYDB_ERROR, "%s must be at least 1, not %" PRId64, what, block);
    for (int axis = 0; axis < f->domain.rank && g->status == ARRAYDB_OK; axis++) {
        if (groups->along >> axis & 1) bind_block_axis(g, block, f, axis, &groups->by.axes[axis]);
    }
}

/* ---- Labels: by ring ---- */

/* Finds the least and greatest label, before the labels are broadcast. */
static bool bind_label_range(binder *b, const value *labels, group_axis *out) {
    graph *g = b->graph;
    node *cells = labels->fields[0].node;
    if (value_is_struct(labels) || type_is_float(cells->type)) {
        graph_fail(g, ARRAYDB_ERROR,
                   "groups need an array of integers, not %s; cast it with (int32)",
                   value_describe(g, labels));
    }
    if (!bind_need_fixed(b, value_variables(labels))) return false;
    const box *domain = &labels->frame->domain;
    unsigned all = (1u << domain->rank) - 1;
    node *least = plan_constant(g, bind_reduce(b, AGGREGATE_MIN, cells, domain, all));
    node *greatest = plan_constant(g, bind_reduce(b, AGGREGATE_MAX, cells, domain, all));
    if (!least || !greatest) return false;
    double lo = least->is_null ? 0 : number_to_double(least->type, least->value);
    double hi = least->is_null ? -1 : number_to_double(greatest->type, greatest->value);
    if (hi - lo >= BIND_MAX_GROUPS || lo < INT32_MIN || hi > INT32_MAX) {
        graph_fail(
            g, ARRAYDB_TOOBIG,
            "the groups run from %.0f to %.0f; they must fit int32 and span at most %d values", lo,
            hi, BIND_MAX_GROUPS);
        return false;
    }
    *out = (group_axis){.role = GROUP_LABELS, .lo = (int64_t)lo, .hi = (int64_t)hi};
    return true;
}

static void bind_labels(graph *g, const syntax *by, const value *labels, group_axis range, frame *f,
                        bind_groups *groups) {
    int axis = __builtin_ctz(groups->along);
    const char *name = by->kind == SYNTAX_NAME ? by->text : "group";
    f->axes[axis] = (arraydb_axis){0};
    f->listed[axis] = NULL;
    int taken = frame_find_axis(f, name);
    if (taken < 0 || groups->along >> taken & 1) f->axes[axis].name = name;
    groups->by.axes[axis] = range;
    groups->by.labels = cellwise_cast(g, labels->fields[0].node, ARRAYDB_INT32);
}

/* ---- Clauses ---- */

/* `area` stands for the cells' areas, unless something has that name. */
static const value *bind_weights(binder *b, const syntax *s, const frame *f) {
    graph *g = b->graph;
    const value *weights = bind_expression(b, s);
    bool is_area = s->kind == SYNTAX_NAME && syntax_same_word(s->text, "area");
    if (is_area && g->status == ARRAYDB_NOTFOUND) {
        g->status = ARRAYDB_OK;
        return value_of_node(g, f, area_of_cells(g, f));
    }
    if (!value_need_cells(g, weights, "the weights")) return NULL;
    if (!value_is_struct(weights)) return weights;
    return graph_fail(g, ARRAYDB_ERROR, "the weights cannot be structs; pick a field");
}

static const syntax *bind_clause_item(const syntax *call, const char *keyword) {
    const syntax *clause = syntax_clause(call, keyword);
    return clause ? clause->items[0] : NULL;
}

/* What follows `by`, unless it names a period: the size of a block, or labels. */
static const value *bind_grouper(binder *b, const syntax *by, const syntax *of) {
    graph *g = b->graph;
    if (!of) return value_need_cells(g, bind_expression(b, by), "what follows \"by\"");
    if (by->kind != SYNTAX_NAME || !syntax_same_word(by->text, "block"))
        return graph_fail(g, ARRAYDB_ERROR, "\"of\" follows a period such as month, or \"block\"");
    return value_of_node(g, NULL,
                         value_need_number(g, bind_expression(b, of), "the size of a block"));
}

/* `grouped` is the operand's frame, but for the names and coordinates of the groups' axes. */
static frame *bind_grouped_frame(graph *g, frame *grouped, const frame *own, bool keep_units,
                                 const grouping *by) {
    unsigned reduced = 0;
    for (int axis = 0; axis < grouped->domain.rank; axis++) {
        const group_axis *a = &by->axes[axis];
        if (a->role == GROUP_REDUCED) reduced |= 1u << axis;
        if (a->role == GROUP_KEPT) continue;
        grouped->domain.lo[axis] = a->lo;
        grouped->domain.hi[axis] = a->hi;
        grouped->moving_lo[axis] = NULL;
    }
    frame *result = bind_reduced_frame(g, grouped, reduced, keep_units);
    if (result) frame_inherit_attributes(g, result, own);
    frame_keep_attributes(g, result, keep_units);
    return result;
}

bool bind_condenser_clauses(binder *b, const syntax *call, const value *array, bool keep_units,
                            bind_groups *out) {
    graph *g = b->graph;
    const syntax *weighted = bind_clause_item(call, "weighted by");
    const syntax *by = bind_clause_item(call, "by");
    const syntax *of = bind_clause_item(call, "of");
    period_unit unit = by ? bind_period_unit(by) : PERIOD_UNITS;
    const value *weights = weighted ? bind_weights(b, weighted, array->frame) : array;
    const value *grouper = by && unit == PERIOD_UNITS ? bind_grouper(b, by, of) : array;
    if (!weights || !grouper) return false;
    bool has_labels = by && unit == PERIOD_UNITS && value_rank(grouper) > 0;
    group_axis range = {0};
    if (has_labels && !bind_label_range(b, grouper, &range)) return false;

    const value *operands[3] = {array, weights, grouper};
    const frame *shared = weighted || has_labels ? align_values(g, operands, 3) : array->frame;
    frame *f = shared ? frame_copy(g, shared) : NULL;
    if (!f) return false;
    *out = (bind_groups){value_like(g, operands[0], shared), bind_along(b, call, f), by != NULL,
                         .result = NULL};
    if (!out->array || !out->along) return false;
    for (int axis = 0; axis < f->domain.rank; axis++) {
        out->by.axes[axis].role = out->along >> axis & 1 ? GROUP_REDUCED : GROUP_KEPT;
    }
    if (weighted) out->by.weights = cellwise_cast(g, operands[1]->fields[0].node, ARRAYDB_FLOAT64);
    if (unit != PERIOD_UNITS) {
        bind_periods(g, unit, of, f, out);
    } else if (has_labels) {
        bind_labels(g, by, operands[2], range, f, out);
    } else if (by) {
        bind_blocks(b, grouper, f, out);
    }
    out->result = bind_grouped_frame(g, f, array->frame, keep_units, &out->by);
    return g->status == ARRAYDB_OK;
}

/* ---- The stage ---- */

static node *bind_group_stage(binder *b, aggregate_kind kind, node *cells, const box *domain,
                              const grouping *by) {
    graph *g = b->graph;
    if (g->status != ARRAYDB_OK) return NULL;
    bind_lifted lifted;
    unsigned variables = cells->variables | (by->weights ? by->weights->variables : 0);
    if (!bind_lift(b, variables, domain, &lifted)) return NULL;
    grouping own = {.labels = node_substitute(g, by->labels, &lifted.substitution),
                    .weights = node_substitute(g, by->weights, &lifted.substitution)};
    for (int axis = 0, kept = 0; axis < domain->rank; axis++) {
        own.axes[lifted.loop_count + axis] = by->axes[axis];
        if (by->axes[axis].role == GROUP_REDUCED) continue;
        lifted.index[lifted.loop_count + kept] = affine_variable(kept, 0);
        kept++;
    }
    operand input = {node_substitute(g, cells, &lifted.substitution), lifted.domain, NULL};
    return node_cells(g, group_stage(g, kind, input, &own), lifted.index);
}

node *bind_reduce_groups(binder *b, aggregate_kind kind, node *cells, const bind_groups *groups) {
    graph *g = b->graph;
    const box *domain = &groups->array->frame->domain;
    grouping by = groups->by;
    bool is_variance = kind == AGGREGATE_VARIANCE || kind == AGGREGATE_SAMPLE_VARIANCE;
    bool is_weighted_count = by.weights && kind == AGGREGATE_COUNT;
    if (by.weights || is_variance) cells = cellwise_cast(g, cells, ARRAYDB_FLOAT64);
    if (by.weights && is_variance) {
        node *is_fit = cellwise_compare(g, OPERATION_LESS_EQUAL, node_real(g, 0), by.weights);
        by.weights = cellwise_require(g, by.weights, is_fit, "a variance has a negative weight");
    } else if (by.weights && kind != AGGREGATE_MEAN) {
        cells = cellwise_arithmetic(g, OPERATION_MULTIPLY, cells, by.weights);
        by.weights = NULL;
        kind = AGGREGATE_SUM;
    }
    node *result = groups->is_grouped || by.weights
                       ? bind_group_stage(b, kind, cells, domain, &by)
                       : bind_reduce(b, kind, cells, domain, groups->along);
    return is_weighted_count ? cellwise_coalesce(g, result, node_real(g, 0)) : result;
}
