/* test_pyramid.c: scale gives the same bits from a pyramid as from the cells, after any writes. */
#include "array_model.h"
#include "language.h"

#include "../src/api/handle.h"
#include "../src/array/write.h"

#define QUERY_SIZE 512

typedef struct result {
    size_t size;
    uint8_t *cells; /* and then the nulls */
} result;

static result run(arraydb *db, const char *query, bool with_rewrites) {
    assert_ok(db, arraydb_set_option(db, ARRAYDB_REWRITES, with_rewrites));
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, query, &stmt, NULL));
    if (arraydb_step(stmt) != ARRAYDB_ROW) fail_msg("%s: %s", query, arraydb_errmsg(db));
    const arraydb_schema *schema = arraydb_column_schema(stmt, 0);
    size_t count = model_box_cells(&schema->domain);
    size_t size = count * view_cell_size(schema);
    result r = {.size = size + count * (size_t)schema->field_count};
    r.cells = test_malloc(r.size);
    assert_ok(db, arraydb_column_read(stmt, 0, NULL, r.cells, size, r.cells + size));
    arraydb_finalize(stmt);
    return r;
}

/* Returns whether the pyramid was used. */
static bool compare(arraydb *db, const char *query) {
    result plain = run(db, query, false);
    result quick = run(db, query, true);
    if (plain.size != quick.size || memcmp(plain.cells, quick.cells, plain.size) != 0) {
        fail_msg("%s differs with the pyramid", query);
    }
    test_free(plain.cells);
    test_free(quick.cells);
    char explain[QUERY_SIZE + 32];
    snprintf(explain, sizeof explain, "explain select %s", query);
    return strstr(language_answer(db, explain), "pyramid") != NULL;
}

/* Smooth, extreme or zero cells, with no nulls, some, or nothing else. */
static void write_randomly(arraydb *db, test_random *random, arraydb_type type, arraydb_box b) {
    size_t count = model_box_cells(&b);
    size_t size = arraydb_type_size(type);
    uint8_t *cells = test_malloc(count * size);
    uint8_t *nulls = test_malloc(count);
    uint64_t masks[] = {UINT64_MAX, UINT64_MAX, 3, 0};
    uint64_t mask = masks[test_random_between(random, 0, 3)];
    uint64_t base = test_random_between(random, 0, 2) ? 0 : UINT64_MAX;
    uint64_t null_share = (uint64_t)test_random_between(random, 0, 4);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = test_random_bits(random);
        nulls[i] = (bits >> 20 & 15) < null_share * null_share;
        bits = base ^ (bits & mask);
        memcpy(cells + i * size, &bits, size);
    }
    assert_ok(db, arraydb_write(db, "a", &b, cells, count * size, nulls));
    test_free(cells);
    test_free(nulls);
}

/* An interval of whole steps inside an axis, usually on the pyramid's grid. */
static int64_t choose_interval(test_random *random, const arraydb_box *domain, int axis,
                               int64_t step, char *text, size_t size) {
    int64_t unit = test_random_between(random, 0, 9) ? step & -step : 1;
    int64_t lo = -floor_divide(-domain->lo[axis], unit) * unit;
    lo += unit * test_random_between(random, 0, 1);
    int64_t count = (domain->hi[axis] - lo + 1) / step;
    snprintf(text, size, "%" PRId64 ":%" PRId64, lo, lo + count * step - 1);
    return count;
}

/* Returns whether the pyramid was used. Axis 0 is time. */
static bool scale_randomly(arraydb *db, test_random *random, const arraydb_box *domain,
                           const char *method) {
    static const int64_t steps[] = {4, 4, 8, 12, 16, 16, 48, 64, 64, 6};
    char bounds[2][64];
    int64_t counts[2];
    int64_t step = 0;
    for (int i = 0; i < 2; i++) {
        if (i == 0 || test_random_between(random, 0, 2) == 0) {
            step = steps[test_random_between(random, 0, BASE_COUNT(steps) - 1)];
        }
        counts[i] = choose_interval(random, domain, i + 1, step, bounds[i], sizeof bounds[i]);
        if (counts[i] < 1) return false;
    }
    char query[QUERY_SIZE];
    static const char *const forms[] = {
        "scale(a[*:*, %s, %s], [0:0, 1:%d, 1:%d], '%s')",
        "scale(a[*:*, %s, %s], [0:1, 1:%d, 1:%d], '%s')",
        "scale(shift(a[0, %s, %s], [3, -7]), [1:%d, 1:%d], '%s')",
        "scale(flip a[0, %s, %s] along 1, [1:%d, 1:%d], '%s')",
        "scale((a > 1 or a is null)[0, %s, %s], [1:%d, 1:%d], '%s')",
        "condense max over t in [0:0] using scale(a[t[0], %s, %s], [1:%d, 1:%d], '%s')",
    };
    snprintf(query, sizeof query, forms[test_random_between(random, 0, BASE_COUNT(forms) - 1)],
             bounds[0], bounds[1], (int)counts[0], (int)counts[1], method);
    return compare(db, query);
}

static void scale_is_the_same_after_random_writes(void **state) {
    (void)state;
    test_random random = test_random_start();
    int used[2] = {0};
    for (int round = 0; round < test_rounds(22); round++) {
        arraydb_field field = {.type = (arraydb_type)(ARRAYDB_BOOL + round % ARRAYDB_FLOAT64)};
        arraydb_box world = {3, {0, -70, -3}, {2, 100, 280}};
        arraydb_schema schema = {.domain = world, .field_count = 1, .fields = &field};
        schema.domain.hi[0] = 0;
        schema.pyramid_axes = round % 7 ? 6 : 4;
        for (int axis = 0; axis < 3; axis++) {
            schema.axes[axis].open = ARRAYDB_OPEN_LO | ARRAYDB_OPEN_HI;
            if (round % 3 == 0) schema.axes[axis].tile = test_random_between(&random, 9, 40);
        }
        arraydb *db;
        assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
        assert_ok(db, arraydb_create(db, "a", &schema));
        for (int step = 0; step < 6; step++) {
            arraydb_box b = step ? model_random_box(&random, &world) : schema.domain;
            write_randomly(db, &random, field.type, b);
            box_include(&schema.domain, &b);
            if (step == 3) {
                schema.domain.lo[1] += test_random_between(&random, 0, 9);
                schema.domain.hi[2] -= test_random_between(&random, 0, 30);
                assert_ok(db, arraydb_resize(db, "a", &schema.domain));
            }
            used[0] += scale_randomly(db, &random, &schema.domain, "nearest");
            used[1] += scale_randomly(db, &random, &schema.domain, "mean");
        }
        assert_ok(db, arraydb_check(db, NULL, NULL));
        arraydb_close(db);
    }
    assert_true(used[0] > 30 && used[1] > 10);
}

static void create_ramp(arraydb *db) {
    assert_ok(db, arraydb_exec(db, "create array a as marray p in [0:127, 0:127] "
                                   "values (int16) (128 * p[0] + p[1]) pyramid"));
}

static void known_reductions_come_out(void **state) {
    (void)state;
    LANGUAGE_CHECK(create_ramp, {"scale(a, [0:1, 0:1])[1, 1]", "8256"},
                   {"scale(a, [0:1, 0:1], 'mean')[1, 0]", "12255.5"},
                   {"update a set a[64, 0] assign (int16) 12288", ""},
                   {"scale(a, [0:1, 0:1])[1, 0]", "12288"},
                   {"scale(a, [0:1, 0:1], 'mean')[1, 0]", "12256.5"});
}

static void the_coarsest_level_that_serves_is_used(void **state) {
    (void)state;
    arraydb *db = model_open("levels.adb");
    create_ramp(db);
    assert_ok(db, arraydb_exec(db, "create array c as {a as r, (uint8) (a > 9) as g} pyramid"));
    assert_contains(language_answer(db, "explain select scale(a, [0:1, 0:1])"), "1 in 64");
    assert_contains(language_answer(db, "explain select scale(a, [0:3, 0:1], 'mean')"), "1 in 16");
    assert_true(compare(db, "scale(c, 0.125, 'mean')"));
    assert_true(compare(db, "scale((a - c.g) / (a + c.r), 0.25)"));
    assert_true(compare(db, "scale(transpose(a), [0:31, 0:7], 'mean')"));
    assert_false(compare(db, "scale(a, 0.5)"));
    assert_false(compare(db, "scale(a, 0.25, 'bilinear')"));
    assert_false(compare(db, "scale(a[1:64, 0:63], [0:3, 0:3])"));
    assert_false(compare(db, "scale(a + 1, 0.25, 'mean')"));
    arraydb_close(db);
}

static void colours_and_times_are_not_reduced(void **state) {
    (void)state;
    arraydb *db = model_open("colours.adb");
    assert_ok(db,
              arraydb_exec(db, "create array a (0:*, 0:*, 0:*) of uint8;"
                               "update a set a assign marray p in [0:63, 0:299, 0:2] "
                               "values (uint8) mod(p[0] * p[1] + 50 * p[2], 251);"
                               "alter array a pyramid;"
                               "create array b (0:99, t(0:*) coordinates time) of int8 pyramid"));
    assert_true(compare(db, "scale(a, [0:15, 0:24, 0:2])"));
    assert_true(compare(db, "scale(a, [0:15, 0:24, 0:0], 'mean')"));
    assert_contains(language_answer(db, "dbinfo(b)"), "pyramid along 0\"");
    arraydb_close(db);
}

static void upkeep_costs_what_the_change_does(void **state) {
    (void)state;
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a", NULL);
    assert_ok(db, arraydb_exec(db, "create array a (*:*, *:*) of int32 pyramid;"
                                   "update a set a assign marray p in [0:1535, 0:1535] "
                                   "values (int32) mod(p[0] * p[1] * 7919, 1000003)"));
    simulated_controls *counts = simulated_disk_controls(disk);
    uint64_t whole = counts->bytes_written;
    counts->bytes_read = counts->bytes_written = 0;
    assert_ok(db, arraydb_exec(db, "update a set a[700, 700] assign 5"));
    assert_in_range(counts->bytes_written, 1, whole / 50);
    assert_in_range(counts->bytes_read, 1, whole / 4);

    /* Holes cost nothing. */
    assert_ok(db, arraydb_exec(db, "update a set a[1099511627775, 1099511627775] assign 9;"
                                   "alter array a no pyramid; alter array a pyramid"));
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_string_equal(language_answer(db, "scale(a, [0:1048575, 0:1048575], 'mean')"
                                            "[1048575, 1048575]"),
                        "9.0");
    arraydb_close(db);
    simulated_disk_free(disk);
}

/* Writes a cell as nothing in the library does: without the pyramid. */
static void write_behind_the_pyramid(arraydb *db) {
    static const int16_t cell = -1;
    api_call call;
    view array;
    const source *cells;
    assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
    assert_ok(db, array_open(call.worker, call.txn, &call.arena, "a", &array));
    assert_ok(db, source_of_memory(call.worker, &call.arena, ARRAYDB_INT16,
                                   &(box){2, {5, 5}, {5, 5}}, &cell, NULL, &cells));
    assert_ok(db, api_leave(&call, write_field(call.worker, array.fields[0], cells)));
}

static int expect_stale(void *context, const char *text) {
    assert_contains(text, "in the pyramid of field 0: it does not agree with the cells");
    ++*(int *)context;
    return 0;
}

static void check_finds_a_stale_pyramid_and_recover_mends_it(void **state) {
    (void)state;
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a", NULL);
    arraydb *copy = model_open_on(disk, "copy", NULL);
    create_ramp(db);
    write_behind_the_pyramid(db);
    int reports = 0;
    assert_int_equal(arraydb_check(db, expect_stale, &reports), ARRAYDB_CORRUPT);
    assert_int_equal(reports, 1);
    assert_ok(copy, arraydb_recover(copy, "a", NULL, NULL));
    assert_ok(copy, arraydb_check(copy, NULL, NULL));
    assert_true(compare(copy, "scale(a, 0.25, 'mean')"));
    arraydb_close(copy);
    arraydb_close(db);
    simulated_disk_free(disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scale_is_the_same_after_random_writes),
        cmocka_unit_test(known_reductions_come_out),
        cmocka_unit_test(the_coarsest_level_that_serves_is_used),
        cmocka_unit_test(colours_and_times_are_not_reduced),
        cmocka_unit_test(upkeep_costs_what_the_change_does),
        cmocka_unit_test(check_finds_a_stale_pyramid_and_recover_mends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
