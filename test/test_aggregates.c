/* test_aggregates.c: summaries and aggregates, on every instruction set, against plain loops. */
#include "edge_values.h"

#include "../src/base/memory.h"
#include "../src/query/aggregate.h"

#include <float.h>
#include <math.h>

#define MOST_CELLS ((size_t)8 * AGGREGATE_MOST_ROWS)
#define MOST_STATES ((size_t)2 * AGGREGATE_BLOCK + 50)

/* ---- Cells ---- */

typedef struct sample {
    arraydb_type type;
    cell_buffer buffer;
    aggregate_cells shape;
} sample;

static void fill_sample(test_random *random, sample *s, size_t count) {
    static _Alignas(64) number values[MOST_CELLS];
    static uint8_t nulls[MOST_CELLS];
    static const double null_shares[] = {0, 0, 0.002, 0.3, 0.97, 1};
    assert_true(count <= MOST_CELLS);
    double null_share = null_shares[test_random_bits(random) % BASE_COUNT(null_shares)];
    edge_style style = (edge_style)test_random_between(random, 0, EDGE_STYLE_COUNT - 1);
    /* One extreme value throughout is what overflows a narrow accumulator. */
    bool is_constant = test_random_between(random, 0, 3) == 0;
    number constant = edge_value(random, s->type, EDGE_WILD);
    s->buffer = (cell_buffer){values, nulls, !type_is_float(s->type) && null_share > 0};
    for (size_t i = 0; i < count; i++) {
        number value = is_constant ? constant : edge_value(random, s->type, style);
        nulls[i] = null_share == 0 ? 1 : test_random_unit(random) < null_share;
        if (type_is_float(s->type) && null_share > 0 && nulls[i]) value.f = NAN;
        number_store(s->type, value, (uint8_t *)values + i * type_size(s->type));
    }
}

static size_t random_size(test_random *random, size_t most) {
    return (size_t)test_random_between(random, 1, (int64_t)most);
}

/* `by_rows` makes a state of each row, rather than of each column. */
static void make_sample(test_random *random, arraydb_type type, bool by_rows, sample *s) {
    int64_t kind = test_random_between(random, 0, 39);
    size_t states = random_size(random, kind < 6 ? MOST_STATES : kind < 20 ? 70 : 2);
    size_t length = random_size(random, kind < 20 ? 24 : 700);
    if (kind == 39) length += (size_t)2 * AGGREGATE_MOST_ROWS;
    s->type = type;
    s->shape = (aggregate_cells){.buffer = &s->buffer,
                                 .first = random_size(random, 16) - 1,
                                 .rows = by_rows ? states : length,
                                 .columns = by_rows ? length : states};
    s->shape.row_stride = s->shape.columns + random_size(random, 2) - 1;
    fill_sample(random, s, s->shape.first + s->shape.rows * s->shape.row_stride);
}

static const void *sample_values(const sample *s, size_t i) {
    return (const uint8_t *)s->buffer.values + i * type_size(s->type);
}

static summary summarise(const worker *w, const sample *s, size_t first, size_t count, int parts) {
    const uint8_t *nulls = s->buffer.has_nulls ? s->buffer.nulls + first : NULL;
    return summary_of_cells(w, s->type, sample_values(s, first), nulls, count, parts);
}

/* ---- The twin ---- */

typedef struct tally {
    uint64_t count;
    number min;
    number max;
    uint64_t sum_low; /* of integers */
    uint64_t sum_high;
    number product; /* of integers */
    bool product_overflows;
    bool has_zero;
    double sum;
    double real_product;
    double deviations; /* the sum of their squares */
    double magnitude;  /* the sum of the finite cells' sizes, which bounds the rounding errors */
    double exponents;  /* likewise for products */
} tally;

static bool sorts_before(arraydb_type type, number a, number b) {
    if (type_is_float(type)) return a.f < b.f || (a.f == b.f && signbit(a.f) && !signbit(b.f));
    return type_is_signed(type) ? a.i < b.i : a.u < b.u;
}

static void tally_add(tally *t, arraydb_type type, number x) {
    bool is_signed = type_is_signed(type);
    double real = type_is_float(type) ? x.f : is_signed ? (double)x.i : (double)x.u;
    if (t->count == 0 || sorts_before(type, x, t->min)) t->min = x;
    if (t->count == 0 || sorts_before(type, t->max, x)) t->max = x;
    t->count++;
    t->sum_high += __builtin_add_overflow(t->sum_low, x.u, &t->sum_low);
    t->sum_high -= is_signed && x.i < 0;
    t->has_zero |= real == 0;
    t->sum += real;
    t->real_product *= real;
    t->product.u *= x.u;
    if (isfinite(real)) t->magnitude += fabs(real);
    if (isfinite(real) && real != 0) t->exponents += fabs(log2(fabs(real)));
}

static bool is_present(const sample *s, size_t i, number *value) {
    *value = number_load(s->type, sample_values(s, i));
    if (type_is_float(s->type)) return !isnan(value->f);
    return !s->buffer.has_nulls || !s->buffer.nulls[i];
}

static tally tally_cells(const sample *s, size_t first, size_t count, size_t stride) {
    tally t = {.product.u = 1, .real_product = 1};
    uint64_t size = 1; /* of the product of integers */
    number x;
    for (size_t i = 0; i < count; i++) {
        if (!is_present(s, first + i * stride, &x)) continue;
        tally_add(&t, s->type, x);
        uint64_t factor = type_is_signed(s->type) && x.i < 0 ? 0 - x.u : x.u;
        t.product_overflows |= __builtin_mul_overflow(size, factor, &size);
    }
    if (type_is_signed(s->type)) {
        t.product_overflows |= size > (uint64_t)INT64_MAX + (t.real_product < 0);
    }
    for (size_t i = 0; s->type == ARRAYDB_FLOAT64 && i < count; i++) {
        if (!is_present(s, first + i * stride, &x)) continue;
        t.deviations += (x.f - t.sum / (double)t.count) * (x.f - t.sum / (double)t.count);
    }
    return t;
}

static void assert_near(double got, double wanted, double error) {
    bool is_near = isfinite(wanted) ? fabs(got - wanted) <= error
                                    : got == wanted || (isnan(got) && isnan(wanted));
    if (!is_near) fail_msg("%.17g is not within %g of %.17g", got, error, wanted);
}

/* Where partial sums may overflow, the order of adding decides the result. */
static void assert_sum(const tally *t, double got, double divisor) {
    if (t->magnitude > DBL_MAX / 4) return;
    double error = (double)t->count * DBL_EPSILON * t->magnitude;
    assert_near(got, t->sum / divisor, error / divisor + DBL_MIN);
}

/* ---- Summaries ---- */

static void check_summary(arraydb_type type, const summary *s, const tally *t, int parts) {
    assert_int_equal(s->count, t->count);
    if (t->count > 0) {
        assert_int_equal(s->min.u, parts & SUMMARY_RANGE ? t->min.u : 0);
        assert_int_equal(s->max.u, parts & SUMMARY_RANGE ? t->max.u : 0);
    }
    if (!(parts & SUMMARY_SUM)) {
        assert_int_equal(s->sum.integer.low, 0);
    } else if (type_is_float(type)) {
        assert_sum(t, s->sum.real, 1);
    } else {
        assert_int_equal(s->sum.integer.low, t->sum_low);
        assert_int_equal(s->sum.integer.high, t->sum_high);
    }
}

static void check_summaries(test_random *random, runtime *rt, const sample *s) {
    size_t first = s->shape.first;
    size_t count = s->shape.columns;
    size_t cut = random_size(random, count + 1) - 1;
    tally t = tally_cells(s, first, count, 1);
    for (int parts = 0; parts <= SUMMARY_ALL; parts++) {
        number baseline_sum = {0};
        for (rt->isa = CPU_BASELINE; rt->isa <= cpu_detect(); rt->isa++) {
            summary all = summarise(&rt->caller, s, first, count, parts);
            check_summary(s->type, &all, &t, parts);
            number sum = {.u = all.sum.integer.low};
            if (rt->isa == CPU_BASELINE) baseline_sum = sum;
            assert_true(edge_same(s->type, sum, baseline_sum));

            summary head = summarise(&rt->caller, s, first, cut, parts);
            summary tail = summarise(&rt->caller, s, first + cut, count - cut, parts);
            summary_merge(s->type, &head, &tail);
            check_summary(s->type, &head, &t, parts);
        }
    }
}

static void test_summaries(void **state) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(80); round++) {
        for (arraydb_type type = ARRAYDB_BOOL; type < TYPE_LIMIT; type++) {
            sample s;
            make_sample(&random, type, true, &s);
            check_summaries(&random, *state, &s);
        }
    }
}

/* ---- Aggregates ---- */

typedef enum feeding {
    BY_COLUMNS,
    ON_CREDIT,
    BY_ROWS,
    BY_SUMMARIES,
    FEEDING_COUNT
} feeding;

static void feed(const worker *w, aggregate a, feeding how, const sample *s,
                 const aggregate_cells *cells, aggregate_states into) {
    int parts = aggregate_summary_parts(a);
    if (how == BY_SUMMARIES && parts) {
        for (size_t k = 0; k < cells->rows; k++) {
            size_t first = cells->first + k * cells->row_stride;
            summary row = summarise(w, s, first, cells->columns, parts);
            aggregate_add_summary(w, a, aggregate_states_at(into, k), &row);
        }
    } else if (how >= BY_ROWS) {
        aggregate_add_rows(w, a, into, cells);
    } else if (how == ON_CREDIT && aggregate_add_columns_on_credit(w, a, into, cells)) {
        aggregate_pay_rows(into, cells->columns, cells->rows);
    } else {
        aggregate_add_columns(w, a, into, cells);
    }
}

typedef struct results {
    int rc;
    number values[MOST_STATES];
    uint8_t nulls[MOST_STATES];
} results;

/* Feeds the cells before `cut` and those after it to separate states, and merges them. */
static void compute(worker *w, aggregate a, feeding how, const sample *s, size_t cut,
                    results *out) {
    aggregate_cells head = s->shape;
    aggregate_cells tail = s->shape;
    *(how >= BY_ROWS ? &head.columns : &head.rows) = cut;
    *(how >= BY_ROWS ? &tail.columns : &tail.rows) -= cut;
    tail.first += how >= BY_ROWS ? cut : cut * tail.row_stride;
    size_t count = how >= BY_ROWS ? head.rows : head.columns;
    aggregate_states states[2];
    assert_int_equal(aggregate_allocate(w, a, count, &states[0]), ARRAYDB_OK);
    assert_int_equal(aggregate_allocate(w, a, count, &states[1]), ARRAYDB_OK);
    feed(w, a, how, s, &head, states[0]);
    if (tail.rows > 0 && tail.columns > 0) feed(w, a, how, s, &tail, states[1]);
    aggregate_merge(w, a, states[0], states[1], count);

    arraydb_type type = aggregate_result_type(a);
    number packed[MOST_STATES];
    cell_buffer buffer = {packed, out->nulls, false};
    out->rc = aggregate_finish(w, a, states[0], count, &buffer);
    for (size_t k = 0; k < count && out->rc == ARRAYDB_OK; k++) {
        out->values[k] = number_load(type, (uint8_t *)packed + k * type_size(type));
        if (!buffer.has_nulls) out->nulls[k] = type_is_float(type) && isnan(out->values[k].f);
    }
    scratch_free(w);
}

static bool overflows(aggregate a, const tally *t) {
    if (type_is_float(a.type)) return false;
    if (a.kind == AGGREGATE_PRODUCT) return t->product_overflows && !t->has_zero;
    bool is_negative = type_is_signed(a.type) && (int64_t)t->sum_low < 0;
    return a.kind == AGGREGATE_SUM && t->sum_high != (is_negative ? UINT64_MAX : 0);
}

static void check_variance(aggregate a, const tally *t, double got) {
    if (t->magnitude > sqrt(DBL_MAX) / 4) return;
    double n = (double)t->count;
    double divisor = a.kind == AGGREGATE_SAMPLE_VARIANCE && n > 1 ? n - 1 : n;
    double mean_error = 4 * DBL_EPSILON * t->magnitude;
    double error = 4 * n * DBL_EPSILON * t->deviations + n * mean_error * mean_error +
                   2 * mean_error * sqrt(n * t->deviations);
    assert_near(got, t->deviations / divisor, error / divisor + DBL_MIN);
}

static void check_result(aggregate a, const tally *t, number got, bool is_null) {
    bool is_float = type_is_float(a.type);
    if (t->count == 0 && a.kind != AGGREGATE_COUNT) {
        assert_true(is_null);
        return;
    }
    if (!is_float) assert_false(is_null);
    switch (a.kind) {
    case AGGREGATE_COUNT:
    case AGGREGATE_SUM:
        if (is_float) assert_sum(t, got.f, 1);
        if (!is_float) assert_int_equal(got.u, t->sum_low);
        break;
    case AGGREGATE_MEAN:
        assert_sum(t, got.f, (double)t->count);
        break;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
        assert_int_equal(got.u, a.kind == AGGREGATE_MIN ? t->min.u : t->max.u);
        break;
    case AGGREGATE_PRODUCT:
        if (!is_float) assert_int_equal(got.u, t->product.u);
        if (is_float && t->exponents < 1000) {
            double error = (double)t->count * DBL_EPSILON * fabs(t->real_product);
            assert_near(got.f, t->real_product, error);
        }
        break;
    case AGGREGATE_VARIANCE:
    case AGGREGATE_SAMPLE_VARIANCE:
        check_variance(a, t, got.f);
        break;
    }
}

static void check_aggregate(test_random *random, runtime *rt, aggregate a, feeding how) {
    static results baseline;
    static results other;
    sample s;
    bool by_rows = how >= BY_ROWS;
    make_sample(random, a.type, by_rows, &s);
    size_t count = by_rows ? s.shape.rows : s.shape.columns;
    size_t length = by_rows ? s.shape.columns : s.shape.rows;
    size_t cut = test_random_between(random, 0, 1) ? length : random_size(random, length);
    size_t step = by_rows ? s.shape.row_stride : 1;

    rt->isa = CPU_BASELINE;
    compute(&rt->caller, a, how, &s, cut, &baseline);
    bool any_overflows = false;
    for (size_t k = 0; k < count; k++) {
        tally t =
            tally_cells(&s, s.shape.first + k * step, length, by_rows ? 1 : s.shape.row_stride);
        any_overflows |= overflows(a, &t);
        if (baseline.rc == ARRAYDB_OK) check_result(a, &t, baseline.values[k], baseline.nulls[k]);
    }
    assert_int_equal(baseline.rc, any_overflows ? ARRAYDB_ERROR : ARRAYDB_OK);

    for (rt->isa = CPU_BASELINE; rt->isa <= cpu_detect(); rt->isa++) {
        compute(&rt->caller, a, how == BY_SUMMARIES ? BY_ROWS : how, &s, cut, &other);
        assert_int_equal(other.rc, baseline.rc);
        for (size_t k = 0; k < count && other.rc == ARRAYDB_OK; k++) {
            assert_int_equal(other.nulls[k], baseline.nulls[k]);
            assert_true(other.nulls[k] ||
                        edge_same(aggregate_result_type(a), other.values[k], baseline.values[k]));
        }
    }
}

static bool is_defined(aggregate a) {
    if (a.kind == AGGREGATE_COUNT) return a.type == ARRAYDB_BOOL;
    return a.kind < AGGREGATE_VARIANCE || a.type == ARRAYDB_FLOAT64;
}

static void test_aggregates(void **state) {
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(6) * FEEDING_COUNT; round++) {
        for (aggregate a = {0}; a.kind <= AGGREGATE_SAMPLE_VARIANCE; a.kind++) {
            for (a.type = ARRAYDB_BOOL; a.type < TYPE_LIMIT; a.type++) {
                if (!is_defined(a)) continue;
                check_aggregate(&random, *state, a, (feeding)(round % FEEDING_COUNT));
            }
        }
    }
}

int main(void) {
    runtime rt;
    runtime_init(&rt, NULL, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_summaries, &rt),
        cmocka_unit_test_prestate(test_aggregates, &rt),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    runtime_destroy(&rt);
    return failures;
}
