/* rewrite_compare.c: thresholds in the narrowest lanes that give the very same answer. */
#include "cellwise.h"

#include <math.h>

/* A comparison as `x > threshold`, or as `x >= threshold`; or the negation of either. */
typedef struct rewrite_test {
    node *x;
    double threshold;
    bool or_equal;
    bool negated;
} rewrite_test;

static bool rewrite_passes(const rewrite_test *test, double x) {
    return test->or_equal ? x >= test->threshold : x > test->threshold;
}

/* The test as `x > bound`, for a bound that x's own type holds. */
static node *rewrite_with_bound(graph *g, const rewrite_test *test, node *x, node *bound) {
    if (!x || !bound) return NULL;
    node *operands[2] = {test->negated ? x : bound, test->negated ? bound : x};
    operation op = test->negated ? OPERATION_LESS_EQUAL : OPERATION_LESS;
    return node_apply(g, op, ARRAYDB_BOOL, 2, operands, NULL, NULL);
}

/* The greatest float32 that fails the test divides the float32s as the threshold does. */
static node *rewrite_float32(graph *g, const rewrite_test *test) {
    float bound = (float)test->threshold;
    if (rewrite_passes(test, bound)) bound = nextafterf(bound, -INFINITY);
    return rewrite_with_bound(g, test, test->x,
                              node_constant(g, ARRAYDB_FLOAT32, (number){.f = bound}));
}

static node *rewrite_integer(graph *g, const rewrite_test *test) {
    double bound = test->or_equal ? ceil(test->threshold) - 1 : floor(test->threshold);
    if (!node_range_fits((node_range){bound, bound}, test->x->type)) return NULL;
    number value = {.i = (int64_t)bound};
    return rewrite_with_bound(g, test, test->x, node_constant(g, test->x->type, value));
}

/* ---- A ratio of small integers, such as a vegetation index ---- */

typedef struct rewrite_fraction {
    int64_t numerator;
    int64_t denominator;
} rewrite_fraction;

static rewrite_fraction rewrite_towards(rewrite_fraction from, rewrite_fraction to, int64_t steps) {
    return (rewrite_fraction){from.numerator + steps * to.numerator,
                              from.denominator + steps * to.denominator};
}

static bool rewrite_fraction_passes(const rewrite_test *test, rewrite_fraction f) {
    double quotient = (double)f.numerator / (double)f.denominator;
    return rewrite_passes(test, test->x->type == ARRAYDB_FLOAT32 ? (float)quotient : quotient);
}

/* Moves a fraction towards its neighbour for as long as it stays on its side of the threshold. */
static bool rewrite_approach(const rewrite_test *test, rewrite_fraction *from, rewrite_fraction to,
                             int64_t most_denominator) {
    bool side = rewrite_fraction_passes(test, *from);
    int64_t least = 0;
    int64_t most = (most_denominator - from->denominator) / to.denominator;
    while (least < most) {
        int64_t steps = (least + most + 1) / 2;
        if (rewrite_fraction_passes(test, rewrite_towards(*from, to, steps)) == side) {
            least = steps;
        } else {
            most = steps - 1;
        }
    }
    *from = rewrite_towards(*from, to, least);
    return least > 0;
}

/* The integer that a float was cast from, if it is small enough to have been exact. */
static node *rewrite_small_integer(node *n) {
    if (n->kind != NODE_APPLY || n->op != OPERATION_CAST) return NULL;
    node *from = n->operands[0];
    bool is_small = from->range.least >= -0x1p24 && from->range.greatest <= 0x1p24;
    return !type_is_float(from->type) && is_small ? from : NULL;
}

static node *rewrite_fraction_node(graph *g, int64_t numerator, int64_t denominator) {
    number packed = {.u = (uint64_t)denominator << 32 | (uint32_t)numerator};
    return node_constant(g, ARRAYDB_UINT64, packed);
}

/* Whether a and b are x - y and x + y, for an x and a y that uint16 holds. */
static bool rewrite_is_contrast(const node *a, const node *b) {
    if (a->kind != NODE_APPLY || a->op != OPERATION_SUBTRACT) return false;
    if (b->kind != NODE_APPLY || b->op != OPERATION_ADD) return false;
    const node *x = a->operands[0];
    const node *y = a->operands[1];
    bool is_swapped = b->operands[0] != x;
    return b->operands[is_swapped] == x && b->operands[!is_swapped] == y &&
           node_range_fits(x->range, ARRAYDB_UINT16) && node_range_fits(y->range, ARRAYDB_UINT16);
}

/* (x - y) * q > (x + y) * p is x * (q - p) > y * (q + p), with no sum or difference to compute. */
static node *rewrite_contrast(graph *g, const rewrite_test *test, const node *difference,
                              rewrite_fraction edge) {
    int64_t p = test->negated ? -edge.numerator : edge.numerator;
    node *operands[3] = {cellwise_cast(g, difference->operands[test->negated], ARRAYDB_UINT16),
                         cellwise_cast(g, difference->operands[!test->negated], ARRAYDB_UINT16),
                         rewrite_fraction_node(g, edge.denominator + p, edge.denominator - p)};
    operation op =
        test->or_equal != test->negated ? OPERATION_CONTRAST_FROM : OPERATION_CONTRAST_ABOVE;
    return node_apply(g, op, ARRAYDB_BOOL, 3, operands, NULL, NULL);
}

/* Rounding keeps order, so the rounded a / b passes if and only if a / b exceeds p / q, the
 * greatest fraction that fails among those with a denominator that b can have. Neighbours in the
 * Stern-Brocot tree close in on it. That leaves a * q > p * b, which needs no division. */
static node *rewrite_ratio(graph *g, const rewrite_test *test) {
    if (test->x->kind != NODE_APPLY || test->x->op != OPERATION_DIVIDE) return NULL;
    node *a = rewrite_small_integer(test->x->operands[0]);
    node *b = rewrite_small_integer(test->x->operands[1]);
    if (!a || !b || b->range.least < 0 || b->range.greatest < 1 || fabs(test->threshold) > 0x1p20)
        return NULL;
    rewrite_fraction fails = {(int64_t)floor(test->threshold), 1};
    if (rewrite_fraction_passes(test, fails)) fails.numerator--;
    rewrite_fraction passes = {fails.numerator + 1, 1};
    int64_t most = (int64_t)b->range.greatest;
    for (bool moved = true; moved;) {
        moved = rewrite_approach(test, &fails, passes, most);
        moved = rewrite_approach(test, &passes, fails, most) || moved;
    }
    /* With `>=` the fraction that passes is the simple one: then a * q >= p * b. */
    rewrite_fraction edge = test->or_equal ? passes : fails;
    int64_t size = BASE_MAX(edge.numerator, -edge.numerator);
    if (size <= edge.denominator && size + edge.denominator <= UINT16_MAX &&
        rewrite_is_contrast(a, b)) {
        return rewrite_contrast(g, test, a, edge);
    }
    double widest_gap = fmax(-a->range.least, a->range.greatest) * (double)edge.denominator +
                        b->range.greatest * fabs((double)edge.numerator);
    if (fmax(widest_gap, (double)edge.denominator) > INT32_MAX) return NULL;
    int64_t sign = test->negated ? -1 : 1;
    node *operands[3] = {cellwise_cast(g, a, ARRAYDB_INT32), cellwise_cast(g, b, ARRAYDB_INT32),
                         rewrite_fraction_node(g, sign * edge.numerator, sign * edge.denominator)};
    operation op = test->or_equal != test->negated ? OPERATION_RATIO_FROM : OPERATION_RATIO_ABOVE;
    return node_apply(g, op, ARRAYDB_BOOL, 3, operands, NULL, NULL);
}

node *rewrite_comparison(graph *g, operation op, node *x, node *y) {
    if (op != OPERATION_LESS && op != OPERATION_LESS_EQUAL) return NULL;
    bool bound_first = x->kind == NODE_CONSTANT;
    const node *bound = bound_first ? x : y;
    if (bound->kind != NODE_CONSTANT || bound->is_null) return NULL;
    rewrite_test test = {
        .x = bound_first ? y : x,
        .threshold = number_to_double(bound->type, bound->value),
        .or_equal = (op == OPERATION_LESS_EQUAL) == bound_first,
        .negated = !bound_first,
    };
    if (!(fabs(test.threshold) < 0x1p52)) return NULL;
    if (!type_is_float(test.x->type)) {
        return type_is_float(bound->type) && test.x->type != ARRAYDB_BOOL
                   ? rewrite_integer(g, &test)
                   : NULL;
    }
    node *ratio = rewrite_ratio(g, &test);
    return ratio || test.x->type != ARRAYDB_FLOAT32 ? ratio : rewrite_float32(g, &test);
}
