/* histogram_rewrite.c: `marray n in [0:255] values count_cells(a = n)` in one pass over `a`. */
#include "statistics.h"

#include <math.h>

/* Below this an integer and its halves are exact as doubles. */
#define HISTOGRAM_LARGEST_KEY 0x1p51

static bool histogram_is_operation(const node *n, operation op) {
    return n->kind == NODE_APPLY && n->op == op;
}

static bool histogram_is_integer(const node *n, int64_t wanted) {
    affine value;
    return n->kind == NODE_CONSTANT && node_as_affine(n, &value) && value.constant == wanted;
}

/* An integer as it was before the casts that kept its value. */
static node *histogram_uncast(node *n) {
    while (histogram_is_operation(n, OPERATION_CAST) && !type_is_float(n->operands[0]->type)) {
        node_range from = n->operands[0]->range;
        double exact = n->type == ARRAYDB_FLOAT32 ? 0x1p24 : 0x1p53;
        bool keeps = type_is_float(n->type) ? fmax(-from.least, from.greatest) <= exact
                                            : node_range_fits(from, n->type);
        if (!keeps) break;
        n = n->operands[0];
    }
    return n;
}

/* The condition whose true cells an aggregate counts, or NULL. */
static const node *histogram_condition(aggregate_kind kind, const node *cells) {
    if (kind == AGGREGATE_COUNT) return cells;
    bool counts = kind == AGGREGATE_SUM && histogram_is_operation(cells, OPERATION_SELECT) &&
                  histogram_is_integer(cells->operands[1], 1) &&
                  histogram_is_integer(cells->operands[2], 0);
    return counts ? cells->operands[0] : NULL;
}

/* Whether it is an index that only the loops around the aggregate move, over a modest range. */
static bool histogram_is_key(const node *n, unsigned reduced) {
    return n->kind == NODE_INDEX && n->variables && !(n->variables & reduced) &&
           n->range.least > -HISTOGRAM_LARGEST_KEY && n->range.greatest < HISTOGRAM_LARGEST_KEY &&
           n->range.greatest >= n->range.least &&
           n->range.greatest - n->range.least < 4 * SOURCE_TILE_CELLS;
}

node *histogram_rewrite(binder *b, aggregate_kind kind, node *cells, const box *domain,
                        unsigned reduced) {
    graph *g = b->graph;
    const node *condition = cells ? histogram_condition(kind, cells) : NULL;
    bool keeps_axes = ~reduced & ((1u << domain->rank) - 1);
    if (!condition || keeps_axes || !histogram_is_operation(condition, OPERATION_EQUAL))
        return NULL;
    bool key_first = histogram_is_key(histogram_uncast(condition->operands[0]), reduced);
    const node *key = histogram_uncast(condition->operands[!key_first]);
    node *x = histogram_uncast(condition->operands[key_first]);
    if (!histogram_is_key(key, reduced) || (x->variables & ~reduced)) return NULL;
    bind_lifted lifted;
    if (!bind_lift(b, reduced, domain, &lifted) || box_is_empty(&lifted.domain)) return NULL;
    if (type_is_float(x->type)) {
        node *whole = cellwise_function(g, OPERATION_FLOOR, x);
        x = cellwise_null_unless(g, cellwise_compare(g, OPERATION_EQUAL, x, whole), x);
    }
    operand input = {.node = node_substitute(g, x, &lifted.substitution), .domain = lifted.domain};
    histogram_bins bins = histogram_of_integers(key->range);
    node *count = node_cells(g, histogram_stage(g, input, &bins), key->index);
    return cellwise_cast(g, count, aggregate_result_type((aggregate){kind, cells->type}));
}
