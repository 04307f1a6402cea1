/* test_optimizer.c: what summaries and rewrites spare a query, as `explain` tells it. */
#include "language.h"

#include <math.h>

/* Sixteen tiles of 100 x 100. Each cell of `steps` and `ramp` is its row, over 100 in `steps`. */
static int open_database(void **state) {
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    static int16_t ramp[400][400];
    static uint8_t steps[400][400];
    static float sea[400][400];
    for (int row = 0; row < 400; row++) {
        for (int column = 0; column < 400; column++) {
            ramp[row][column] = (int16_t)row;
            steps[row][column] = (uint8_t)(row / 100);
            sea[row][column] = column % 4 ? (float)row : __builtin_nanf("");
        }
    }
    arraydb_field field;
    arraydb_schema schema = {
        {2, {0, 0}, {399, 399}}, {{.tile = 100}, {.tile = 100}}, 1, .fields = &field};
    field = (arraydb_field){.type = ARRAYDB_INT16};
    assert_ok(db, arraydb_create(db, "ramp", &schema));
    assert_ok(db, arraydb_write(db, "ramp", NULL, ramp, sizeof ramp, NULL));
    field.type = ARRAYDB_UINT8;
    assert_ok(db, arraydb_create(db, "steps", &schema));
    assert_ok(db, arraydb_write(db, "steps", NULL, steps, sizeof steps, NULL));
    field.type = ARRAYDB_FLOAT32;
    assert_ok(db, arraydb_create(db, "sea", &schema));
    assert_ok(db, arraydb_write(db, "sea", NULL, sea, sizeof sea, NULL));
    *state = db;
    return 0;
}

static int close_database(void **state) {
    return arraydb_close(*state);
}

/* The answer must be the same with nothing spared. */
static void check(arraydb *db, const char *expression, const char *answer, const char *tiles) {
    char text[300];
    snprintf(text, sizeof text, "explain select %s", expression);
    assert_contains(language_answer(db, text), tiles);
    assert_string_equal(language_answer(db, expression), answer);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, 0));
    assert_string_equal(language_answer(db, expression), answer);
    assert_contains(language_answer(db, text), "answered from summaries 0");
    assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, 1));
}

static void test_subsets_are_pushed_down(void **state) {
    check(*state, "add_cells((sea * 2)[0:0, 0:199])", "0.0",
          "sea: tiles read 2, answered from summaries 0, skipped 14");
    check(*state, "sqrt(ramp)[144, 5]", "12.0",
          "ramp: tiles read 1, answered from summaries 0, skipped 15");
    check(*state, "sdom(ramp)", "[0:399,0:399]",
          "ramp: tiles read 0, answered from summaries 0, skipped 16");
}

static void test_summaries_answer_whole_tiles(void **state) {
    check(*state, "avg_cells(sea)", "199.5",
          "sea: tiles read 0, answered from summaries 16, skipped 0");
    check(*state, "max_cells(ramp[0:149, *:*])", "149",
          "ramp: tiles read 4, answered from summaries 4, skipped 8");
}

static void test_ranges_settle_comparisons(void **state) {
    check(*state, "count_cells(ramp > 349)", "20000",
          "ramp: tiles read 4, answered from summaries 12");
    check(*state, "count_cells(sea * 0.5 <= 74.5)", "45000",
          "sea: tiles read 4, answered from summaries 12");
    check(*state, "count_cells(sea = 6)", "300", "sea: tiles read 4, answered from summaries 12");
    check(*state, "count_cells(sea is null)", "40000",
          "sea: tiles read 0, answered from summaries 16");
    check(*state, "count_cells(sea is not null)", "120000",
          "sea: tiles read 0, answered from summaries 16");
    check(*state, "count_cells(steps = 1 and ramp > 189)", "4000", "ramp: tiles read 4,");
}

static void test_branches_that_no_cell_takes_are_not_read(void **state) {
    check(*state, "add_cells(case when steps = 3 then sea else null end)", "10485000.0",
          "sea: tiles read 4,");
    check(*state, "max_cells(case when steps > 0 then div(ramp, steps) else 0 end)", "199",
          "steps: tiles read 0,");
}

static void test_integer_sums_are_distributed(void **state) {
    check(*state, "add_cells(ramp * 3 - steps + 1)", "95680000",
          "ramp: tiles read 0, answered from summaries 16");
    check(*state, "add_cells(ramp + sea)", "47880000.0", "ramp: tiles read 16,");
    assert_contains(language_answer(*state, "add_cells(ramp * 6000000)"), "overflows int32");
}

static void test_plan_shows_what_is_shared(void **state) {
    const char *plan =
        language_answer(*state, "explain (ramp - avg_cells(ramp)) / avg_cells(ramp) + 2 * 3");
    assert_contains(plan, "add(divide(subtract(float64(ramp[i, j]), mean), mean), 6.0)");
    const char *first = strstr(plan, "mean: float64");
    assert_non_null(first);
    assert_null(strstr(first + 1, "mean: float64"));
}

/* Each step reads the last twice, so 24 of them would make 2^24 passes. */
static void test_iterated_filters_do_not_double_the_work(void **state) {
    assert_ok((arraydb *)*state,
              arraydb_exec(*state, "create function twice(x) as x + convolve(x, <[0:0] 1.0>);"
                                   "create function times16(x) as twice(twice(twice(twice(x))));"
                                   "create function times4096(x) as times16(times16(times16(x)))"));
    assert_string_equal(language_answer(*state, "times4096(times4096(<[0:1] 1.0, 3.0>))"),
                        "[16777216.0,50331648.0]");
    assert_contains(language_answer(*state, "explain times4096(<[0:1] 1.0, 3.0>)"),
                    "is computed once");
}

static void read_result(arraydb *db, const char *text, const arraydb_box *b, void *cells,
                        size_t size) {
    arraydb_stmt *statement;
    assert_ok(db, arraydb_prepare(db, text, &statement, NULL));
    assert_int_equal(arraydb_step(statement), ARRAYDB_ROW);
    assert_ok(db, arraydb_column_read(statement, 0, b, cells, size, NULL));
    arraydb_finalize(statement);
}

/* The boxes cut tiles into rows of 1, 31, 32, 33 and 100 cells. */
static void test_float_results_reach_their_places(void **state) {
    static const arraydb_box boxes[] = {
        {2, {0, 0}, {399, 399}}, {2, {7, 99}, {290, 230}}, {2, {50, 68}, {399, 232}}};
    static float cells[400 * 400];
    for (const arraydb_box *b = boxes; b < boxes + BASE_COUNT(boxes); b++) {
        int64_t columns = b->hi[1] - b->lo[1] + 1;
        int64_t count = (b->hi[0] - b->lo[0] + 1) * columns;
        read_result(*state, "select sea * 2f + ramp", b, cells, (size_t)count * sizeof *cells);
        for (int64_t i = 0; i < count; i++) {
            bool is_null = (b->lo[1] + i % columns) % 4 == 0;
            int64_t row = b->lo[0] + i / columns;
            assert_true(is_null ? isnan(cells[i]) : cells[i] == (float)(3 * row));
        }
    }
}

/* All pairs of 256 levels, so that many lie on each threshold. The pair of zeros is null. */
static void test_normalised_differences_need_no_division(void **state) {
    assert_ok((arraydb *)*state,
              arraydb_exec(
                  *state,
                  "create function ndvi(n, r) as (n - r) / (r + n);"
                  "create array nir as marray p in [0:255, 0:255] values (uint16) (p[0] * 257);"
                  "create array red as marray p in [0:255, 0:255] values (uint16) (p[1] * 257)"));
    assert_contains(language_answer(*state, "explain ndvi(nir, red) > 0.2"), "contrast_above");
    for (int quarters = -4; quarters <= 4; quarters++) {
        int counts[3] = {0}; /* below, at and above the threshold */
        for (int pair = 1; pair < 256 * 256; pair++) {
            int gap = 4 * (pair / 256 - pair % 256) - quarters * (pair / 256 + pair % 256);
            counts[1 + (gap > 0) - (gap < 0)]++;
        }
        static const char *const operators[] = {"<", "<=", ">=", ">"};
        int wanted[] = {counts[0], counts[0] + counts[1], counts[1] + counts[2], counts[2]};
        for (size_t i = 0; i < BASE_COUNT(operators); i++) {
            char text[100];
            snprintf(text, sizeof text, "count_cells(ndvi(nir, red) %s %.2f)", operators[i],
                     quarters / 4.0);
            assert_int_equal(strtol(language_answer(*state, text), NULL, 10), wanted[i]);
        }
    }
}

/* The tiles of an operator order the float sums of its cells. */
static void test_sums_of_operators_ignore_the_budget(void **state) {
    (void)state;
    static const char *const operators[] = {"sort a along 0 as i by a[i, 7]",
                                            "sort a along 1 as i by a[3, i]",
                                            "rolling_sum(a, 7 along 0)",
                                            "running_sum(a along 1)",
                                            "convolve(a, <[0:1, 0:1] 1, 2; 3, 4>)",
                                            "median_cells(marray t in [0:2] values a + t along 0)",
                                            "sqrt(histogram(ln(a), 300000))"};
    arraydb *db;
    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    assert_string_equal(language_answer(db, "create array a as marray y in [0:599], x in [0:499] "
                                            "values exp(9 * sin(y * 500 + x))"),
                        "");
    for (size_t i = 0; i < BASE_COUNT(operators); i++) {
        char query[256];
        snprintf(query, sizeof query, "select var_pop(%s), add_cells(%s), add_cells(sin(%s))",
                 operators[i], operators[i], operators[i]);
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 256 << 20));
        char usual[128];
        snprintf(usual, sizeof usual, "%s", language_answer(db, query));
        assert_null(strstr(usual, "error"));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 4));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
        assert_string_equal(language_answer(db, query), usual);
    }
    assert_int_equal(arraydb_close(db), ARRAYDB_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_subsets_are_pushed_down),
        cmocka_unit_test(test_summaries_answer_whole_tiles),
        cmocka_unit_test(test_ranges_settle_comparisons),
        cmocka_unit_test(test_branches_that_no_cell_takes_are_not_read),
        cmocka_unit_test(test_integer_sums_are_distributed),
        cmocka_unit_test(test_plan_shows_what_is_shared),
        cmocka_unit_test(test_iterated_filters_do_not_double_the_work),
        cmocka_unit_test(test_float_results_reach_their_places),
        cmocka_unit_test(test_normalised_differences_need_no_division),
        cmocka_unit_test(test_sums_of_operators_ignore_the_budget),
    };
    return cmocka_run_group_tests(tests, open_database, close_database);
}
