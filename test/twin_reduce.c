/* twin_reduce.c: condensers, and the `condense` loop. */
#include "twin.h"

#include <float.h>
#include <math.h>

/* Sums of multiples of the first that stay below the second are exact in any order. */
#define EXACT_GRAIN 0x1p-12
#define EXACT_SIZE 0x1p40
#define SAFE_SIZE 0x1p400 /* past this, the order of the steps decides whether one overflows */

/* The cells of one result that are not null. */
typedef struct group {
    arraydb_type type;
    twin_cell *cells;
    double *weights; /* may be NULL */
    size_t count;
} group;

static bool is_extreme(twin_reduction r) {
    return r == TWIN_LEAST || r == TWIN_GREATEST || r == TWIN_SOME || r == TWIN_ALL;
}

static arraydb_type reduced_type(twin_reduction r, arraydb_type type, bool is_weighted) {
    if (is_extreme(r) || r == TWIN_PARITY) return type;
    bool is_exact = r == TWIN_COUNT || r == TWIN_SUM || r == TWIN_PRODUCT;
    if (!is_exact || is_weighted || type_is_float(type)) return ARRAYDB_FLOAT64;
    return type_is_signed(type) ? ARRAYDB_INT64 : ARRAYDB_UINT64;
}

static twin_cell extreme(const group *g, int sign) {
    twin_cell best = g->cells[0];
    for (size_t i = 1; i < g->count; i++) {
        twin_cell x = g->cells[i];
        if (twin_compare(g->type, x.value, g->type, best.value) == sign) best.value = x.value;
        best.slack = fmax(best.slack, x.slack);
    }
    return best;
}

static twin_cell integer_sum(const group *g) {
    bool is_signed = type_is_signed(g->type);
    number low = {0};
    int64_t high = 0;
    for (size_t i = 0; i < g->count; i++) {
        number x = g->cells[i].value;
        high += __builtin_add_overflow(low.u, x.u, &low.u) - (is_signed && x.i < 0);
    }
    bool fits = high == (is_signed && low.i < 0 ? -1 : 0);
    return (twin_cell){.value = low, .marks = fits ? 0 : TWIN_OVERFLOW};
}

static twin_cell integer_product(const group *g) {
    bool is_signed = type_is_signed(g->type);
    bool is_negative = false;
    bool overflows = false;
    uint64_t size = 1;
    for (size_t i = 0; i < g->count; i++) {
        number x = g->cells[i].value;
        if (x.u == 0) return (twin_cell){0};
        is_negative ^= is_signed && x.i < 0;
        overflows |= __builtin_mul_overflow(size, is_signed && x.i < 0 ? 0 - x.u : x.u, &size);
    }
    overflows |= is_signed && size > (uint64_t)INT64_MAX + is_negative;
    return (twin_cell){.value.u = is_negative ? 0 - size : size,
                       .marks = overflows ? TWIN_OVERFLOW : 0};
}

static twin_cell real_product(twin *t, const group *g) {
    double product = 1;
    double exponents = 0;
    for (size_t i = 0; i < g->count; i++) {
        double x = g->cells[i].value.f;
        product *= x;
        if (x != 0 && isfinite(x)) exponents += fabs(log2(fabs(x)));
        t->gave_up |= g->cells[i].slack > 0 || exponents > log2(SAFE_SIZE);
    }
    return twin_real(ARRAYDB_FLOAT64, product, (double)g->count * DBL_EPSILON * fabs(product));
}

typedef struct real_sum {
    double value;
    double slack;
    double weight;
} real_sum;

static double weight_of(const group *g, size_t i) {
    return g->weights ? g->weights[i] : 1;
}

static real_sum add_reals(twin *t, const group *g) {
    real_sum sum = {0};
    double size = 0;
    bool is_exact = !g->weights;
    for (size_t i = 0; i < g->count; i++) {
        double x = twin_double(g->type, g->cells[i].value);
        double term = x * weight_of(g, i);
        t->gave_up |= g->weights && !(fabs(x) < SAFE_SIZE && fabs(g->weights[i]) < SAFE_SIZE);
        sum.value += term;
        sum.slack += g->cells[i].slack * fabs(weight_of(g, i));
        sum.weight += weight_of(g, i);
        if (isinf(term)) continue;
        size += fabs(term);
        is_exact &= term / EXACT_GRAIN == floor(term / EXACT_GRAIN);
    }
    t->gave_up |= size > SAFE_SIZE;
    if (!is_exact || size > EXACT_SIZE) {
        sum.slack += (double)(g->count + 1) * fmax(2 * DBL_EPSILON * size, DBL_TRUE_MIN);
    }
    return sum;
}

static twin_cell variance(twin *t, twin_reduction r, const group *g, real_sum sum) {
    double mean = sum.value / sum.weight;
    double squares = 0;
    double largest = 0;
    for (size_t i = 0; i < g->count; i++) {
        double x = twin_double(g->type, g->cells[i].value);
        squares += weight_of(g, i) * (x - mean) * (x - mean);
        largest = fmax(largest, fabs(x));
        t->gave_up |= g->cells[i].slack > 0;
    }
    bool is_sample = r == TWIN_VAR_SAMP || r == TWIN_STDDEV_SAMP;
    double n = (double)g->count;
    double value = squares / (sum.weight - (is_sample && n > 1));
    double drift = 4 * n * DBL_EPSILON * largest; /* of any running mean */
    double slack = 8 * n * DBL_EPSILON * value + 4 * drift * (sqrt(value) + drift) + DBL_MIN;
    if (r == TWIN_VAR_POP || r == TWIN_VAR_SAMP) return twin_real(ARRAYDB_FLOAT64, value, slack);
    return twin_real(ARRAYDB_FLOAT64, sqrt(value), fmin(sqrt(slack), slack / sqrt(value)));
}

static twin_cell reduce_present(twin *t, twin_reduction r, const group *g) {
    bool is_exact = !type_is_float(g->type) && !g->weights;
    if (g->count == 0) return (twin_cell){.marks = r == TWIN_COUNT ? 0 : TWIN_NULL};
    if (is_extreme(r)) return extreme(g, r == TWIN_GREATEST || r == TWIN_SOME ? 1 : -1);
    if (r == TWIN_PARITY) return (twin_cell){.value.u = integer_sum(g).value.u % 2};
    if (r == TWIN_PRODUCT) return is_exact ? integer_product(g) : real_product(t, g);
    if (is_exact && r <= TWIN_SUM) return integer_sum(g);
    real_sum sum = add_reals(t, g);
    if (r <= TWIN_SUM) return twin_real(ARRAYDB_FLOAT64, sum.value, sum.slack);
    for (size_t i = 0; g->weights && i < g->count; i++) {
        t->gave_up |= g->weights[i] != 0 && g->weights[i] < 1 / SAFE_SIZE;
    }
    if (r != TWIN_MEAN) return variance(t, r, g, sum);
    return twin_real(ARRAYDB_FLOAT64, sum.value / sum.weight, 2 * sum.slack / sum.weight);
}

/* Rearranges the group. */
static twin_cell reduce(twin *t, twin_reduction r, group g) {
    unsigned marks = 0;
    size_t count = g.count;
    g.count = 0;
    for (size_t i = 0; i < count; i++) {
        marks |= g.cells[i].marks;
        if (g.cells[i].marks & TWIN_ABSENT) continue;
        if (g.weights) g.weights[g.count] = g.weights[i];
        g.cells[g.count++] = g.cells[i];
    }
    twin_cell result = {.marks = marks & TWIN_FAULTS};
    if (!result.marks) result = reduce_present(t, r, &g);
    result.marks |= (marks & TWIN_INHERITED) | TWIN_LOOSE_ZERO;
    return result;
}

/* ---- Condensers ---- */

static void weigh(twin *t, twin_cell *x, twin_cell weight) {
    t->gave_up |= weight.slack > 0;
    x->marks |= weight.marks;
    if ((x->marks & TWIN_NULL) && (x->marks & TWIN_FAULTS)) {
        x->marks = TWIN_NULL | TWIN_RISK;
    }
}

static twin_cell condense_part(twin *t, const twin_node *n, const twin_array *const *in, int field,
                               const box *part) {
    scratch_mark mark = scratch_save(t->w);
    size_t count = (size_t)box_cells(part);
    group g = {in[0]->types[field], twin_allocate(t, count * sizeof(twin_cell)), NULL, 0};
    if (n->count > 1) g.weights = twin_allocate(t, count * sizeof(double));
    TWIN_EACH_POINT(point, part) {
        g.cells[g.count] = in[0]->cells[field][box_offset(&in[0]->domain, point)];
        if (g.weights) {
            twin_cell weight = in[1]->cells[0][twin_pair(t, in[1], in[0], point)];
            weigh(t, &g.cells[g.count], weight);
            g.weights[g.count] = twin_double(in[1]->types[0], weight.value);
        }
        g.count++;
    }
    twin_cell result = reduce(t, n->reduction, g);
    scratch_restore(t->w, mark);
    return result;
}

const twin_array *twin_condenser(twin *t, const twin_node *n, const twin_array *const *in) {
    const twin_array *a = in[0];
    twin_array like = {.field_count = a->field_count};
    box firsts = a->domain;
    for (int axis = 0; axis < a->domain.rank; axis++) {
        if (n->list[axis]) firsts.hi[axis] = firsts.lo[axis];
        if (!n->list[axis]) twin_add_axis(&like, a, axis, a->domain.lo[axis], a->domain.hi[axis]);
    }
    if (n->count > 1 && in[1]->names[0] && !a->names[0]) {
        memset(like.names, TWIN_UNKNOWN_NAME, sizeof like.names);
    }
    for (int f = 0; f < a->field_count; f++) {
        like.types[f] = reduced_type(n->reduction, a->types[f], n->count > 1);
    }
    twin_array *out = twin_make(t, like);
    t->work_left -= (int64_t)box_cells(&a->domain);
    TWIN_EACH_POINT(first, &firsts) {
        box part = a->domain;
        for (int axis = 0; axis < part.rank; axis++) {
            if (!n->list[axis]) part.lo[axis] = part.hi[axis] = first[axis];
        }
        for (int f = 0; f < a->field_count; f++) {
            out->cells[f][box_offset(&firsts, first)] = condense_part(t, n, in, f, &part);
        }
    }
    return out;
}

/* ---- The loop ---- */

static twin_cell apply_where(twin_reduction r, arraydb_type type, twin_cell test, twin_cell x) {
    twin_cell neutral = {.marks = r == TWIN_LEAST || r == TWIN_GREATEST ? TWIN_NULL : 0};
    neutral.value =
        edge_cast(ARRAYDB_BOOL, type, (number){.u = r == TWIN_PRODUCT || r == TWIN_ALL});
    if (test.marks & TWIN_FAULTS) return test;
    twin_cell kept = !(test.marks & TWIN_NULL) && test.value.u ? x : neutral;
    kept.marks |= (test.marks | x.marks) & TWIN_INHERITED;
    return kept;
}

/* Stores the body's cells at one point, with the loop's points as the last axis of `all`. */
static void collect(twin *t, const twin_node *n, twin_array *all, size_t step) {
    const twin_array *where = n->count > 1 ? twin_evaluate(t, n->operands[0]) : NULL;
    const twin_array *body = twin_evaluate(t, n->operands[n->count - 1]);
    if (t->gave_up) return;
    size_t steps = (size_t)box_cells(&n->domain);
    size_t count = (size_t)box_cells(&body->domain);
    t->gave_up |= count * steps != box_cells(&all->domain);
    for (int f = 0; f < body->field_count; f++) {
        for (size_t i = 0; i < count && !t->gave_up; i++) {
            twin_cell x = body->cells[f][i];
            if (where) x = apply_where(n->reduction, body->types[f], where->cells[0][0], x);
            all->cells[f][i * steps + step] = x;
        }
    }
}

/* Keeps only the least or greatest of some structs. Their order is left open if one has a null. */
static void keep_best_struct(twin *t, twin_array *all, size_t first, size_t count, int sign) {
    size_t best = first;
    for (size_t i = first; i < first + count; i++) {
        int order = 0;
        for (int f = 0; f < all->field_count; f++) {
            const twin_cell *cells = all->cells[f];
            arraydb_type type = all->types[f];
            t->gave_up |= (cells[i].marks & (TWIN_ABSENT | TWIN_RISK)) || cells[i].slack > 0;
            if (order == 0) order = twin_compare(type, cells[i].value, type, cells[best].value);
        }
        if (order == sign) best = i;
    }
    for (int f = 0; f < all->field_count; f++) {
        for (size_t i = first; i < first + count; i++) {
            if (i != best) all->cells[f][i].marks |= TWIN_NULL;
        }
    }
}

const twin_array *twin_condense(twin *t, const twin_node *n) {
    twin_enter(t, n, n->domain.lo);
    const twin_array *first = twin_evaluate(t, n->operands[n->count - 1]);
    if (!first) return NULL;
    size_t steps = (size_t)box_cells(&n->domain);
    size_t count = (size_t)box_cells(&first->domain);
    twin_array like = *first;
    like.domain = (box){1, {1}, {(int64_t)(count * steps)}};
    twin_array *all = twin_make(t, like);
    TWIN_EACH_POINT(point, &n->domain) {
        scratch_mark mark = scratch_save(t->w);
        twin_enter(t, n, point);
        collect(t, n, all, box_offset(&n->domain, point));
        scratch_restore(t->w, mark);
        if (t->gave_up) return NULL;
    }
    twin_array *out = twin_make(t, *first);
    for (size_t i = 0; i < count; i++) {
        if (all->field_count > 1 && (n->reduction == TWIN_LEAST || n->reduction == TWIN_GREATEST)) {
            keep_best_struct(t, all, i * steps, steps, n->reduction == TWIN_LEAST ? -1 : 1);
        }
        for (int f = 0; f < all->field_count; f++) {
            group g = {all->types[f], all->cells[f] + i * steps, NULL, steps};
            out->types[f] = reduced_type(n->reduction, g.type, false);
            out->cells[f][i] = reduce(t, n->reduction, g);
        }
    }
    return out;
}
