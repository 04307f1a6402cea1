/* random_loops.c: random condensers, and loops of the kinds that the binder tells apart. */
#include "random_query.h"

#define MOST_SORTED 300
#define MOST_DEEP_POINTS 100

/* ---- Condensers ---- */

static bool takes_bools(twin_reduction reduction) {
    return reduction <= TWIN_ALL || reduction == TWIN_PARITY;
}

static twin_reduction pick_condenser(const request *r) {
    if (r->kind == WANT_BOOL && chance(r, 50)) return chance(r, 50) ? TWIN_SOME : TWIN_ALL;
    if (r->kind != WANT_STRUCT && chance(r, 30))
        return chance(r, 65) ? TWIN_COUNT : (twin_reduction)pick(r, TWIN_SOME, TWIN_ALL);
    if (chance(r, 25)) return TWIN_SUM;
    return (twin_reduction)pick(r, TWIN_SUM, chance(r, 80) ? TWIN_MEAN : TWIN_STDDEV_SAMP);
}

static wanted operand_kind(const request *r, twin_reduction reduction) {
    if (takes_bools(reduction)) return WANT_BOOL;
    return r->kind == WANT_BOOL ? WANT_NUMBER : r->kind;
}

static bool takes_weights(twin_reduction reduction) {
    return reduction == TWIN_COUNT || reduction == TWIN_SUM || reduction == TWIN_MEAN ||
           reduction == TWIN_VAR_POP || reduction == TWIN_STDDEV_POP;
}

/* `is_reduced` may be NULL for all axes. */
static const twin_node *build_condenser(const request *r, twin_reduction reduction,
                                        const twin_node *x, const int64_t *is_reduced) {
    static const char *const names[] = {"count_cells", "some_cells", "all_cells",  "add_cells",
                                        "min_cells",   "max_cells",  "avg_cells",  "var_pop",
                                        "var_samp",    "stddev_pop", "stddev_samp"};
    if (!x) return NULL;
    const box *domain = &x->sample->domain;
    twin_node n = {TWIN_CONDENSER, 1, {x}, .reduction = reduction};
    const char *clauses = "";
    int reduced = 0;
    for (int axis = 0; axis < domain->rank; axis++) {
        n.list[axis] = !is_reduced || is_reduced[axis];
        if (!n.list[axis]) continue;
        clauses =
            format_text(r, "%s%s %s", clauses, reduced++ ? "," : " along", axis_text(r, x, axis));
    }
    if (reduced == 0) return NULL;
    if (reduced == domain->rank && chance(r, 90)) clauses = "";
    box shape = partner_shape(r, domain);
    if (takes_weights(reduction) && shape.rank > 0 && chance(r, 12)) {
        const twin_node *weights = generate(r, &shape, WANT_NUMBER);
        if (reduction >= TWIN_MEAN)
            weights = build_binary(r, TWIN_MAX, weights, build_integer(r, 0));
        n.operands[n.count++] = weights;
        clauses = format_text(r, "%s weighted by @", clauses);
    }
    return build(r, n, format_text(r, "%s(@%s)", names[reduction], clauses));
}

/* Sums, differences and multiples of stored integers, which summaries may answer. */
static const twin_node *make_linear(const request *r, const box *shape) {
    request leaf = *r;
    leaf.depth = 1;
    const twin_node *sum = generate(&leaf, shape, WANT_INTEGER);
    do {
        twin_op op = (twin_op)pick(r, TWIN_ADD, TWIN_MULTIPLY);
        bool is_single = op == TWIN_MULTIPLY || chance(r, 30);
        const twin_node *term = generate(&leaf, is_single ? &(box){0} : shape, WANT_INTEGER);
        sum = chance(r, 70) ? build_binary(r, op, sum, term) : build_binary(r, op, term, sum);
    } while (chance(r, 35));
    return sum;
}

const twin_node *make_condenser(const request *r) {
    int64_t is_added[ARRAYDB_MAX_RANK];
    box shape = enclosing_shape(r, is_added);
    request inner = affords(r, box_cells(&shape)) ? *r : outside_loops(r);
    if (!affords(&inner, box_cells(&shape))) return NULL;
    if (r->kind != WANT_STRUCT && chance(r, 15)) {
        twin_reduction linear = chance(r, 70) ? TWIN_SUM : TWIN_MEAN;
        return build_condenser(&inner, linear, make_linear(&inner, &shape), is_added);
    }
    twin_reduction reduction = pick_condenser(r);
    const twin_node *x = generate(&inner, &shape, operand_kind(r, reduction));
    return build_condenser(&inner, reduction, x, is_added);
}

/* An array less a condenser of itself. Only named axes can be matched out of the middle. */
const twin_node *make_anomaly(const request *r) {
    if (r->shape.rank == 0) return NULL;
    const twin_node *x = generate(r, &r->shape, operand_kind(r, TWIN_SUM));
    int64_t is_reduced[ARRAYDB_MAX_RANK] = {0};
    is_reduced[x->sample->names[0] ? pick_below(r, r->shape.rank) : 0] = true;
    twin_reduction reduction = (twin_reduction)pick(r, TWIN_SUM, TWIN_MEAN);
    return build_binary(r, TWIN_SUBTRACT, x, build_condenser(r, reduction, x, is_reduced));
}

/* ---- Loops ---- */

typedef struct loop {
    twin_node node;
    request body;
    const char *head; /* as in "p0 in [0:9]" */
} loop;

/* Past the most axes of an array, the outer loops are planned anew for each point. */
static bool is_too_deep(const request *r, int rank) {
    double points = 1;
    for (int k = 0; k < r->variable_count; k++) {
        points *= (double)r->steps[k];
    }
    int count = r->variable_count + rank;
    return count >= TWIN_MAX_VARIABLES || (count > ARRAYDB_MAX_RANK && points > MOST_DEEP_POINTS);
}

/* Fails if the loop is too long or too deep. */
static bool open_loop(const request *r, twin_op op, const box *domain, loop *l) {
    int first = r->variable_count;
    if (is_too_deep(r, domain->rank) || !affords(r, box_cells(domain))) return false;
    bool is_split = op == TWIN_MARRAY && chance(r, 40);
    *l = (loop){{.op = op, .index = first, .domain = *domain}, *r, ""};
    l->body.repeats *= (int64_t)box_cells(domain);
    for (int axis = 0; axis < domain->rank; axis++) {
        const char *name =
            is_split ? format_text(r, "p%d", first + axis) : format_text(r, "p%d[%d]", first, axis);
        twin_array *start =
            twin_make(r->twin, (twin_array){.field_count = 1, .types = {ARRAYDB_INT64}});
        start->cells[0][0].value.i = domain->lo[axis];
        twin_node variable = {.op = TWIN_VARIABLE,
                              .index = first + axis,
                              .free_variables = UINT32_C(1) << (first + axis),
                              .sample = start};
        l->body.variables[first + axis] = build(r, variable, name);
        l->body.steps[first + axis] = box_extent(domain, axis);
        l->head = format_text(r, "%s%s%s in [%" PRId64 ":%" PRId64 "]", l->head,
                              axis > 0 ? ", " : "", name, domain->lo[axis], domain->hi[axis]);
    }
    l->body.variable_count += domain->rank;
    if (!is_split) l->head = format_text(r, "p%d in %s", first, box_format(domain).text);
    return true;
}

static bool open_marray(const request *r, loop *l) {
    if (r->shape.rank == 0 || !open_loop(r, TWIN_MARRAY, &r->shape, l)) return false;
    l->body.shape.rank = 0;
    return true;
}

static const twin_node *close_marray(const request *r, loop *l, const twin_node *body) {
    l->node.operands[l->node.count++] = body;
    return build(r, l->node, format_text(r, "(marray %s values @)", l->head));
}

const twin_node *make_marray(const request *r) {
    loop l;
    if (!open_marray(r, &l)) return NULL;
    return close_marray(r, &l, generate(&l.body, &(box){0}, r->kind));
}

static const twin_node *condense_over(const request *r, const box *domain) {
    static const struct {
        twin_reduction reduction;
        const char *text;
    } operators[] = {{TWIN_SUM, "+"},     {TWIN_SUM, "+"},        {TWIN_SUM, "+"},
                     {TWIN_LEAST, "min"}, {TWIN_GREATEST, "max"}, {TWIN_PRODUCT, "*"},
                     {TWIN_ALL, "and"},   {TWIN_SOME, "or"},      {TWIN_PARITY, "xor"}};
    loop l;
    if (domain->rank + r->shape.rank > ARRAYDB_MAX_RANK) return NULL;
    if (!open_loop(r, TWIN_CONDENSE, domain, &l) || !affords(&l.body, box_cells(&r->shape)))
        return NULL;
    int k = r->kind == WANT_BOOL ? (int)pick(r, 3, 8) : pick_below(r, 6);
    l.node.reduction = operators[k].reduction;
    bool has_where = chance(r, 30);
    if (has_where) l.node.operands[l.node.count++] = generate(&l.body, &(box){0}, WANT_BOOL);
    l.node.operands[l.node.count++] =
        generate(&l.body, &r->shape, operand_kind(r, l.node.reduction));
    return build(r, l.node,
                 format_text(r, "(condense %s over %s %susing @)", operators[k].text, l.head,
                             has_where ? "where @ " : ""));
}

static box small_domain(const request *r, int rank) {
    box b = {.rank = rank};
    for (int axis = 0; axis < rank && axis < 3; axis++) {
        b.lo[axis] = pick(r, -1, 0);
        b.hi[axis] = pick(r, 0, rank == 1 && chance(r, 30) ? 12 : 1);
    }
    return b;
}

const twin_node *make_condense(const request *r) {
    box domain = r->world->domain;
    if (r->shape.rank > 0 || chance(r, 40))
        domain.rank = (int)pick(r, 1, BASE_MAX(domain.rank - r->shape.rank, 1));
    const twin_node *n = chance(r, 60) ? condense_over(r, &domain) : NULL;
    if (n) return n;
    domain = small_domain(r, (int)pick(r, 1, 2));
    return condense_over(r, &domain);
}

const twin_node *make_stencil(const request *r) {
    loop l;
    if (!open_marray(r, &l)) return NULL;
    box domain = small_domain(r, chance(r, 75) ? r->shape.rank : 1);
    return close_marray(r, &l, condense_over(&l.body, &domain));
}

/* The window from the start of the first axis to the loop's first variable. */
static const twin_node *build_growing_window(const loop *l, const twin_node *array) {
    const request *r = &l->body;
    const box *from = &array->sample->domain;
    const twin_node *shift = build_integer(r, from->lo[0] - l->node.domain.lo[0]);
    const twin_node *end = build_binary(r, TWIN_ADD, r->variables[l->node.index], shift);
    twin_node n = {
        TWIN_SUBSET, 3, {array, build_integer(r, from->lo[0]), end}, .list = {TWIN_TRIM}};
    const char *form = "(@)[@:@";
    for (int axis = 1; axis < from->rank; axis++) {
        form = format_text(r, "%s, *:*", form);
    }
    return build(r, n, format_text(r, "%s]", form));
}

const twin_node *make_windows(const request *r) {
    loop l;
    if (!open_marray(r, &l)) return NULL;
    box window = small_domain(r, r->shape.rank);
    box padded = r->shape;
    for (int axis = 0; axis < padded.rank; axis++) {
        padded.hi[axis] += box_extent(&window, axis) - 1;
    }
    twin_reduction reduction = pick_condenser(r);
    request outside = outside_loops(r);
    const twin_node *array = generate(&outside, &padded, operand_kind(r, reduction));
    bool grows = affords(&l.body, box_cells(&padded)) && chance(r, 25);
    l.body.first_variable = l.node.index;
    l.body.shape = window;
    const twin_node *part = grows ? build_growing_window(&l, array) : cut_to_shape(&l.body, array);
    return close_marray(r, &l, build_condenser(&l.body, reduction, part, NULL));
}

const twin_node *make_histogram(const request *r) {
    if (r->shape.rank != 1) return NULL;
    request bins = *r;
    bins.shape.lo[0] = pick(r, -9, 2);
    bins.shape.hi[0] = bins.shape.lo[0] + box_extent(&r->shape, 0) - 1;
    loop l;
    if (!open_marray(&bins, &l) || !affords(&l.body, box_cells(&r->world->domain) / 4)) return NULL;
    request outside = outside_loops(r);
    const twin_node *x = generate(&outside, &r->world->domain, WANT_NUMBER);
    const twin_node *bin = l.body.variables[l.node.index];
    const twin_node *hits = chance(r, 75) ? build_binary(&l.body, TWIN_EQUAL, x, bin)
                                          : build_binary(&l.body, TWIN_EQUAL, bin, x);
    return close_marray(r, &l, build_condenser(&l.body, TWIN_COUNT, hits, NULL));
}

static const twin_node *build_slice(const request *r, const twin_node *x, int axis,
                                    const twin_node *index) {
    twin_node n = {TWIN_SUBSET, 2, .operands = {x, index}};
    n.list[axis] = TWIN_SLICE;
    const char *form = "(@)[";
    for (int k = 0; k < x->sample->domain.rank; k++) {
        form = format_text(r, "%s%s%s", form, k > 0 ? ", " : "", k == axis ? "@" : "*:*");
    }
    return build(r, n, format_text(r, "%s]", form));
}

const twin_node *make_sort(const request *r) {
    if (r->shape.rank == 0) return NULL;
    int axis = pick_below(r, r->shape.rank);
    if (box_extent(&r->shape, axis) > MOST_SORTED) return NULL;
    request outside = outside_loops(r);
    const twin_node *x = generate(&outside, &r->shape, r->kind);
    const box *domain = &x->sample->domain;
    loop l;
    if (!open_loop(&outside, TWIN_SORT, &(box){1, {domain->lo[axis]}, {domain->hi[axis]}}, &l))
        return NULL;
    const twin_node *key;
    if (r->kind == WANT_STRUCT || chance(r, 40)) {
        key = generate(&l.body, &(box){0}, WANT_NUMBER);
    } else {
        key = build_slice(&l.body, x, axis, l.body.variables[l.node.index]);
        twin_reduction reduction = (twin_reduction)pick(r, TWIN_SUM, TWIN_MEAN);
        if (domain->rank > 1) key = build_condenser(&l.body, reduction, key, NULL);
    }
    twin_node n = {
        TWIN_SORT, 2, {x, key}, .index = l.node.index, .list = {axis}, .domain = l.node.domain};
    n.descend = chance(r, 50);
    return build(r, n,
                 format_text(r, "(sort @ along %s as p%d %s by @)", axis_text(r, x, axis), n.index,
                             n.descend ? "desc" : "asc"));
}
