/* test_statistics.c: histograms, quantiles and places of extremes. Known cases follow NumPy. */
#include "language.h"
#include "trial.h"

#include <math.h>

static void prepare(arraydb *db) {
    assert_ok(db, arraydb_exec(
                      db, "create array m as <[-1:1, 2:5] 3, 9, 1, 9; 7, null, 1, 2; 9, 4, 8, 5>;"
                          "create array far (y(0:999999999999), x(0:999999999999)) of int16"));
    static const int16_t cells[] = {5, -3, 8, 5};
    box corner = {2, {70000000000, 123}, {70000000001, 124}};
    assert_ok(db, arraydb_write(db, "far", &corner, cells, sizeof cells, NULL));
}

static void test_known_histograms(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"select histogram(m, 4), histogram(m, 2, 2, 8)", "[3,2,1,5]|[3,3]"},
        {"select histogram(m, 4)[bin(2.5)], histogram(m, 4)[bin(7.9:8.1)]", "3|[5]"},
        {"select histogram(<[0:2] 0.3, 0.6, 0.7>, 10, 0, 1)", "[0,0,1,0,0,1,1,0,0,0]"},
        {"select histogram(<[0:2] 0.3f, 0.6f, 0.7f>, 10, 0, 1)", "[0,0,0,1,0,0,1,1,0,0]"},
        {"select histogram(<[0:1] 5, 5>, 3), histogram(m / 0, 2)", "[0,2,0]|[0,0]"},
        {"select histogram(<[0:2] inf, 1.0, inf> * <[0:2] -1, 1, 1>, 2, 0, 2)", "[0,1]"},
        {"select sdom(histogram((int8) m)), histogram((uint16) m)[8:10]", "[-128:127]|[1,3,0]"},
        {"select histogram(m > 4), histogram({m, m + 8}, 2)", "[5,6]|[{8,0},{3,11}]"},
        {"select histogram(far, 2), histogram(far)[5]", "[1,3]|2"},
        {"select marray n in [0:4] values count_cells(2 * n + 1 = m)", "[2,1,1,1,3]"},
        {"select marray n in [0:2] values count_cells(m / 2 = n)", "[0,1,1]"},
        {"select marray n in [8:9] values condense + over p in sdom(m) where m[p] = n using 1",
         "[1,3]"},
        {"select marray i in [-1:1] values histogram(m[i, *:*], 2, 0, 10)[1]", "[2,1,3]"},
        {"select histogram(m)", "error: a histogram of int32 needs a number of bins"},
        {"select histogram(m, 0)", "error: from 1 to 16777216 bins, not 0"},
        {"select histogram(m, 2, 1)", "error: both ends"},
        {"select histogram(m, 2, 3, 1)", "error: a finite range that rises, not 3 to 1"},
        {"select histogram(m * inf, 2)", "error: give one"},
        {"select histogram(m, 9, 1, 1.0000000000000002)", "error: too narrow for 9 bins"});
}

static void test_known_quantiles(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"select median_cells(m), quantile_cells(m, 0.25)", "5.0|2.5"},
        {"select median_cells(m along 0), median_cells(m along 1)",
         "[7.0,6.5,1.0,5.0]|[6.0,2.0,6.5]"},
        {"select quantile_cells(m, [1, 0] along 1)", "[[9.0,7.0,9.0],[1.0,1.0,4.0]]"},
        {"select quantile_cells(m, <[3:4] 0.25, 0.75>)[quantile(0.75)]", "8.5"},
        {"select median_cells({m, -m}), median_cells(m / 0), median_cells(far)",
         "{5.0,-5.0}|null|5.0"},
        {"select median_cells(<[0:1] 1.0, inf>), median_cells(<[0:1] -1e308, 1e308>)", "inf|0.0"},
        {"select median_cells(<[0:1] 9223372036854775807, null>) > 9e18", "1"},
        {"select marray i in [-1:1] values median_cells(m[i, *:*])", "[6.0,2.0,6.5]"},
        {"select median_cells(marray i in [0:-1] values i)", "null"},
        {"select quantile_cells(m, 50)", "error: between 0 and 1, not 50"},
        {"select quantile_cells(m, m)", "error: a list or 1-D array"});
}

static void test_known_places(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare,
        {"select argmax(m), argmin(m), m[argmax(m)], argmax(m[1, *:*])", "[-1,3]|[-1,4]|9|2"},
        {"select argmax(m along 0), argmin(m along 1)", "[1,-1,1,-1]|[4,4,3]"},
        {"select argmax(far), argmin(m / 0)", "[70000000001,123]|[null,null]"},
        {"select argmin(<[0:2] 1.0, 0.0, -0.0>), argmax(-<[0:1] null, inf>)", "1|1"},
        {"select marray j in [2:4] values argmin(m[-1, j:j + 1])", "[2,4,4]"},
        {"select marray j in [2:4] values argmin(m[*:*, j:j + 1])[1]", "[2,4,4]"},
        {"select argmax({m, -m} along 1)", "[{3,4},{2,4},{2,3}]"},
        {"select argmax({m, m})", "error: needs one field"},
        {"select argmax(marray p in [0:1, 0:1, 0:1] values 1 along 0, 1)",
         "error: one axis, or all"});
}

/* ---- Against twins ---- */

/* Usually small, and now and then more than a small budget holds. */
static arraydb *random_database(test_random *random, int round, trial_array *a) {
    box domain =
        trial_random_domain(random, round % 8 ? test_random_between(random, 1, 6000) : 90000);
    return trial_random_database(random, &domain, a);
}

static void test_histograms(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(60); round++) {
        trial_array a;
        arraydb *db = random_database(&random, round, &a);
        int bins = (int)test_random_between(&random, 1, 40);
        int lo = (int)test_random_between(&random, -20, 5);
        int hi = lo + (int)test_random_between(&random, 1, 200);
        trial_array binned = trial_select(&random, db, "histogram(a, %d, %d, %d)", bins, lo, hi);
        trial_array equal = trial_select(
            &random, db, "marray n in [%d:%d] values count_cells(a = n)", lo, lo + bins - 1);
        for (int bin = 0; bin < bins; bin++) {
            double from = bin * ((double)(hi - lo) / bins) + lo;
            double to = bin + 1 < bins ? (bin + 1) * ((double)(hi - lo) / bins) + lo : hi + 0.001;
            if (a.type == ARRAYDB_FLOAT32) from = (float)from, to = (float)to;
            double inside = 0;
            double same = 0;
            for (size_t i = 0; i < a.count; i++) {
                inside += a.cells[i] >= from && a.cells[i] < to;
                same += a.cells[i] == lo + bin;
            }
            trial_check(&binned, (size_t)bin, inside, 0);
            trial_check(&equal, (size_t)bin, same, 0);
        }
        free(binned.cells);
        free(equal.cells);
        free(a.cells);
        assert_ok(db, arraydb_close(db));
    }
}

static box collapse(box b, unsigned axes) {
    for (int axis = 0; axis < b.rank; axis++) {
        if (axes >> axis & 1) b.hi[axis] = b.lo[axis];
    }
    return b;
}

/* The cells of the series that starts at a point. */
static box series_at(const trial_array *a, const int64_t *point, unsigned along) {
    box series = a->domain;
    memcpy(series.lo, point, sizeof series.lo);
    return collapse(series, ~along);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static size_t sort_series(const trial_array *a, const box *series, double *sorted) {
    size_t count = 0;
    box at = *series;
    do {
        sorted[count] = a->cells[box_offset(&a->domain, at.lo)];
        if (!isnan(sorted[count])) count++;
    } while (box_next_point(series, at.lo));
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return count;
}

static void test_quantiles(void **state) {
    (void)state;
    static const char *const axes[] = {"", "0", "1", "0, 1", "2", "0, 2", "1, 2", "0, 1, 2"};
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(160); round++) {
        trial_array a;
        arraydb *db = random_database(&random, round, &a);
        unsigned along = (unsigned)test_random_between(&random, 1, (1 << a.domain.rank) - 1);
        if (round % 16 == 0) along = (1u << a.domain.rank) - 1;
        double shares[] = {test_random_unit(&random), 0.5, (double)(round % 2)};
        trial_array got =
            trial_select(&random, db, "quantile_cells(%s, [%.17g, 0.5, %g] along %s)",
                         round % 3 ? "a" : "(float64) a", shares[0], shares[2], axes[along]);
        double *sorted = malloc(a.count * sizeof *sorted);
        assert_non_null(sorted);
        box starts = collapse(a.domain, along);
        box at = starts;
        do {
            box series = series_at(&a, at.lo, along);
            size_t count = sort_series(&a, &series, sorted);
            for (size_t i = 0; i < BASE_COUNT(shares); i++) {
                double place = shares[i] * ((double)count - 1);
                double below = count ? sorted[(size_t)floor(place)] : NAN;
                double above = count ? sorted[(size_t)ceil(place)] : NAN;
                double precision = got.type == ARRAYDB_FLOAT32 ? 1e-7 : 1e-15;
                trial_check(&got, i * got.count / 3 + box_offset(&starts, at.lo),
                            below + (above - below) * (place - floor(place)),
                            precision * (fabs(below) + fabs(above)));
            }
        } while (box_next_point(&starts, at.lo));
        free(sorted);
        free(got.cells);
        free(a.cells);
        assert_ok(db, arraydb_close(db));
    }
}

/* 0 to 199,999 in a scrambled order, so that many groups are followed through several passes. */
static void test_many_quantiles_of_a_long_series(void **state) {
    (void)state;
    static const char *const types[] = {"uint32", "int64", "float32", "float64"};
    test_random random = test_random_start();
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (size_t type = 0; type < BASE_COUNT(types); type++) {
        trial_array got =
            trial_select(&random, db,
                         "quantile_cells(marray i in [0:199999] values (%s) mod(i * 7919, 200000), "
                         "marray i in [0:64] values 1 - i / 64)",
                         types[type]);
        for (size_t i = 0; i <= 64; i++) {
            trial_check(&got, i, 199999 * (1 - (double)i / 64), 0);
        }
        free(got.cells);
    }
    assert_ok(db, arraydb_close(db));
}

static double place_of_extreme(const trial_array *a, const box *series, int axis, double sign) {
    double best = -INFINITY;
    double place = NAN;
    box at = *series;
    do {
        double cell = sign * a->cells[box_offset(&a->domain, at.lo)];
        if (cell > best) place = (double)at.lo[axis];
        best = fmax(best, cell);
    } while (box_next_point(series, at.lo));
    return place;
}

static void test_places(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(100); round++) {
        trial_array a;
        arraydb *db = random_database(&random, round, &a);
        double sign = test_random_bits(&random) & 1 ? 1 : -1;
        const char *name = sign > 0 ? "argmax" : "argmin";
        int axis = (int)test_random_between(&random, 0, a.domain.rank - 1);
        trial_array along = trial_select(&random, db, "%s(a along %d)", name, axis);
        box starts = collapse(a.domain, 1u << axis);
        box at = starts;
        do {
            box series = series_at(&a, at.lo, 1u << axis);
            trial_check(&along, box_offset(&starts, at.lo),
                        place_of_extreme(&a, &series, axis, sign), 0);
        } while (box_next_point(&starts, at.lo));
        trial_array whole = a.domain.rank > 1 ? trial_select(&random, db, "%s(a)[%d]", name, axis)
                                              : trial_select(&random, db, "%s(a)", name);
        trial_check(&whole, 0, place_of_extreme(&a, &a.domain, axis, sign), 0);
        free(whole.cells);
        free(along.cells);
        free(a.cells);
        assert_ok(db, arraydb_close(db));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_histograms),
        cmocka_unit_test(test_known_quantiles),
        cmocka_unit_test(test_known_places),
        cmocka_unit_test(test_histograms),
        cmocka_unit_test(test_quantiles),
        cmocka_unit_test(test_many_quantiles_of_a_long_series),
        cmocka_unit_test(test_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
