/* test_filters.c: windows and convolution. Known cases follow xarray and SciPy. */
#include "language.h"
#include "trial.h"

#include <math.h>

static void prepare(arraydb *db) {
    assert_ok(db,
              arraydb_exec(db, "create array s as <[-2:3] 1, 2, null, 4, 5, 6>;"
                               "create array r as <[0:4] 2, 8, 0, 4, 1>;"
                               "create array m as <[0:1, 0:2] 1, 2, 3; 4, 5, 6>;"
                               "create array far (y(0:999999999999), x(0:999999999999)) of int16"));
    static const int16_t cells[] = {5, -3, 8, 5};
    box corner = {2, {70000000000, 255}, {70000000001, 256}};
    assert_ok(db, arraydb_write(db, "far", &corner, cells, sizeof cells, NULL));
}

static void test_known_windows(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare,
        {"select running_sum(s), running_mean(s)",
         "[1,3,3,7,12,18]|[1.0,1.5,1.5,2.3333333333333335,3.0,3.6]"},
        {"select rolling_sum(s, 2), rolling_sum(s, 2, 1)",
         "[null,3,null,null,9,11]|[1,3,2,4,9,11]"},
        {"select rolling_mean(s, 3, 2)", "[null,1.5,1.5,3.0,4.5,5.0]"},
        {"select rolling_sum(r, 3, 'centered'), rolling_sum(r, 4, 1, 'centered')",
         "[null,10,12,5,null]|[10,10,14,13,5]"},
        {"select rolling_sum(r, 9), rolling_sum(r, 4000000000000000000, 5)",
         "[null,null,null,null,null]|[null,null,null,null,15]"},
        {"select running_sum(m along 0), running_sum({m, -m} along 1)[1, 2]",
         "[[1,2,3],[5,7,9]]|{15,-15}"},
        {"select running_sum(<[0:2] null, -0.0, 1.0>)", "[null,0.0,1.0]"},
        {"select rolling_sum(<[0:5] 1e300, 1.0, 2.0, inf, 3.0, 4.0>, 2)[2:5]", "[3.0,inf,inf,7.0]"},
        {"select rolling_sum(marray i in [0:9999] values case when i = 70 then inf else 1.0 end, "
         "9000)[9069:9070]",
         "[inf,9000.0]"},
        {"select running_sum(<[0:2] 9007199254740993, 1, -9007199254740993>)",
         "[9007199254740993,9007199254740994,1]"},
        {"select running_sum(<[0:1] 9223372036854775807, 1>)", "error: overflows int64"},
        {"select marray i in [0:1] values running_sum(m[i, *:*])", "[[1,3,6],[4,9,15]]"},
        {"select add_cells(rolling_mean(far, 2, 1 along 1))", "22.5"},
        {"select running_sum(marray i in [0:-1] values i)", "[]"},
        {"select running_sum(marray i in [0:999999999999] values i)[100000]", "5000050000"},
        {"select running_sum(marray i in [0:999] values div(1, 500 - i))[499]", "1"},
        {"select running_sum(marray i in [0:999] values div(1, 500 - i))[900]",
         "error: division by zero"},
        {"select running_sum(m)", "error: running_sum needs `along` and one axis"},
        {"select rolling_sum(s, 0)", "error: at least 1, not 0"},
        {"select rolling_sum(s, 2, 3)", "error: from 1 to the window's length, not 3"},
        {"select rolling_sum(s, 2, 'left')", "error: \"trailing\" or \"centered\", not \"left\""});
}

static void test_known_convolutions(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"select convolve(r, <[0:1] 1, 3>)", "[14.0,24.0,4.0,13.0,4.0]"},
        {"select convolve(r, <[0:2] 0, 0, 1>, 'mirror')", "[8.0,2.0,8.0,0.0,4.0]"},
        {"select convolve(r, <[0:2] 1, 0, 0>, 'wrap')", "[8.0,0.0,4.0,1.0,2.0]"},
        {"select convolve(s, <[0:2] 1, 0, 1>, null)", "[null,null,6.0,null,10.0,null]"},
        {"select convolve(m, <[0:2] 1, 1, 1>, 0)", "[[3.0,6.0,5.0],[9.0,15.0,11.0]]"},
        {"select convolve(m, <[0:2] 1, 1, 1>, 'nearest' along 0)",
         "[[6.0,9.0,12.0],[9.0,12.0,15.0]]"},
        {"select marray i in [0:1] values convolve({m, -m}[i, *:*], <[0:0] 2>)[2]",
         "[{6.0,-6.0},{12.0,-12.0}]"},
        {"select add_cells(convolve(far, <[0:1] 1, 1>))", "15.0"},
        {"select convolve(r, m)", "error: the kernel has 2 axes, but the array has 1"},
        {"select convolve(m, m along 1, 0)", "error: in the array's order"},
        {"select convolve(r, s)", "error: cannot hold a null"},
        {"select convolve(r, marray i in [0:999999] values 1)", "error: from 1 to 262144 cells"},
        {"select convolve(r, r, 'same')", "error: the edge rule must be"});
}

/* ---- Against twins ---- */

typedef struct window {
    int axis;
    int64_t before;
    int64_t after;
    int64_t least;
    bool is_mean;
} window;

/* The cells' sums are exact, so those of windows are differences of running ones. */
static void check_series(const trial_array *a, const trial_array *got, const window *w, box at) {
    int64_t extent = box_extent(&a->domain, w->axis);
    double(*running)[2] = calloc((size_t)extent + 1, sizeof *running);
    assert_non_null(running);
    for (int64_t i = 0; i < extent; i++, at.lo[w->axis]++) {
        double cell = a->cells[box_offset(&a->domain, at.lo)];
        running[i + 1][0] = running[i][0] + (isnan(cell) ? 0 : cell);
        running[i + 1][1] = running[i][1] + !isnan(cell);
    }
    for (int64_t i = 0; i < extent; i++) {
        const double *from = running[BASE_MAX(i - w->before, 0)];
        const double *to = running[BASE_MIN(i + w->after + 1, extent)];
        double count = to[1] - from[1];
        double wanted = (to[0] - from[0]) / (w->is_mean ? count : 1);
        at.lo[w->axis] = a->domain.lo[w->axis] + i;
        trial_check(got, box_offset(&a->domain, at.lo), count < (double)w->least ? NAN : wanted, 0);
    }
    free(running);
}

static void test_windows(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(200); round++) {
        trial_array a;
        box domain = trial_random_domain(&random, round % 16 ? test_random_between(&random, 1, 5000)
                                                             : 70000);
        arraydb *db = trial_random_database(&random, &domain, &a);
        window w = {.axis = (int)test_random_between(&random, 0, domain.rank - 1),
                    .is_mean = test_random_bits(&random) & 1};
        double longest = 2.0 * (double)box_extent(&domain, w.axis);
        int64_t length = (int64_t)pow(longest, test_random_unit(&random));
        bool is_centred = test_random_bits(&random) & 1;
        bool is_running = round % 5 == 0;
        w.least = is_running                      ? 1
                  : test_random_bits(&random) & 1 ? length
                                                  : test_random_between(&random, 1, length);
        w.after = is_centred && !is_running ? length - 1 - length / 2 : 0;
        w.before = is_running ? INT32_MAX : length - 1 - w.after;
        char call[200];
        const char *name = w.is_mean ? "mean" : "sum";
        snprintf(call, sizeof call, "rolling_%s(@, %d, %d, '%s'", name, (int)length, (int)w.least,
                 is_centred ? "centered" : "trailing");
        if (is_running) snprintf(call, sizeof call, "running_%s(@", name);
        int split = (int)strcspn(call, "@");
        /* Thirds are rounded, which shows whether the order of additions is always the same. */
        free(trial_select(&random, db, "%.*sa / 3.0%s along %d)", split, call, call + split + 1,
                          w.axis)
                 .cells);
        trial_array got =
            trial_select(&random, db, "%.*sa%s along %d)", split, call, call + split + 1, w.axis);
        box starts = domain;
        starts.hi[w.axis] = starts.lo[w.axis];
        box at = starts;
        do {
            check_series(&a, &got, &w, at);
        } while (box_next_point(&starts, at.lo));
        free(got.cells);
        free(a.cells);
        assert_ok(db, arraydb_close(db));
    }
}

static const char *const edges[] = {"'reflect'", "'mirror'", "'nearest'", "'wrap'", "7", "null"};

static double cell_beyond(const trial_array *a, int64_t *point, size_t edge) {
    for (int axis = 0; axis < a->domain.rank; axis++) {
        int64_t n = box_extent(&a->domain, axis);
        int64_t i = point[axis] - a->domain.lo[axis];
        if (i >= 0 && i < n) continue;
        if (edge >= 4) return edge == 4 ? 7 : NAN;
        int64_t period = edge == 0 ? 2 * n : edge == 1 ? BASE_MAX(2 * n - 2, 1) : n;
        int64_t turned = (i % period + period) % period;
        if (turned >= n) turned = period - turned - (edge == 0);
        point[axis] = a->domain.lo[axis] + (edge == 2 ? (i < 0 ? 0 : n - 1) : turned);
    }
    return a->cells[box_offset(&a->domain, point)];
}

static void check_convolved_cell(const trial_array *a, const trial_array *got, const trial_array *k,
                                 size_t edge, const int64_t *cell) {
    double sum = 0;
    double size = 0;
    box at = k->domain;
    for (size_t i = 0; i < k->count; i++, box_next_point(&k->domain, at.lo)) {
        int64_t point[ARRAYDB_MAX_RANK];
        memcpy(point, cell, sizeof point);
        for (int axis = 0; axis < at.rank; axis++) {
            point[a->domain.rank - at.rank + axis] +=
                box_extent(&k->domain, axis) / 2 - at.lo[axis];
        }
        double term = k->cells[i] == 0 ? 0 : k->cells[i] * cell_beyond(a, point, edge);
        sum += term;
        size += fabs(term);
    }
    trial_check(got, box_offset(&a->domain, cell), sum,
                got->type == ARRAYDB_FLOAT32 ? 1e-6 * size : 0);
}

static void test_convolutions(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(120); round++) {
        trial_array a;
        box domain = trial_random_domain(&random, round % 30 ? test_random_between(&random, 1, 2000)
                                                             : 80000);
        arraydb *db = trial_random_database(&random, &domain, &a);
        double weights[64];
        trial_array k = {.domain.rank = (int)test_random_between(&random, 1, domain.rank),
                         .cells = weights};
        for (int axis = 0; axis < k.domain.rank; axis++) {
            k.domain.hi[axis] = test_random_between(&random, 0, 11 / k.domain.rank);
        }
        k.count = (size_t)box_cells(&k.domain);
        char text[1000];
        int used = snprintf(text, sizeof text, "%s", box_format(&k.domain).text);
        for (size_t i = 0; i < k.count; i++) {
            weights[i] = (double)test_random_between(&random, -4, 4) / 4;
            used += snprintf(text + used, sizeof text - (size_t)used, "%s %.2f", i ? "," : "",
                             weights[i]);
        }
        size_t edge = (size_t)test_random_between(&random, 0, BASE_COUNT(edges) - 1);
        trial_array got = trial_select(&random, db, "convolve(a, <%s>, %s)", text, edges[edge]);
        box at = domain;
        do {
            check_convolved_cell(&a, &got, &k, edge, at.lo);
        } while (box_next_point(&domain, at.lo));
        free(got.cells);
        free(a.cells);
        assert_ok(db, arraydb_close(db));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_windows),
        cmocka_unit_test(test_known_convolutions),
        cmocka_unit_test(test_windows),
        cmocka_unit_test(test_convolutions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
