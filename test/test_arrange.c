/* test_arrange.c: shift, flip, transpose, extend, concat and sort. */
#include "trial.h"

#include <math.h>

static void add_line(arraydb *db, const char *name, arraydb_axis axis, const double *listed) {
    static const int32_t cells[] = {1, 2, 3};
    arraydb_field field = {.type = ARRAYDB_INT32};
    axis.coordinates = listed ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_REGULAR;
    arraydb_schema schema = {{1, {0}, {2}}, {axis}, 1, .fields = &field};
    assert_ok(db, arraydb_create(db, name, &schema));
    assert_ok(db, arraydb_write(db, name, NULL, cells, sizeof cells, NULL));
    if (listed) assert_ok(db, arraydb_write_coordinates(db, name, 0, 0, 2, listed));
}

static void add_arrays(arraydb *db) {
    arraydb_axis x = {.name = "x", .role = ARRAYDB_ROLE_EASTING};
    add_line(db, "uneven", x, (const double[]){0, 1, 5});
    x.origin = 10;
    x.step = 2;
    add_line(db, "west", x, NULL);
    x.origin = 16;
    add_line(db, "east", x, NULL);
    arraydb_axis t = {.name = "t", .role = ARRAYDB_ROLE_TIME, .units = "days since 2000-01-01"};
    add_line(db, "days", t, (const double[]){0, 1, 2});
    t.units = "hours since 2000-01-04";
    add_line(db, "hours", t, (const double[]){0, 12, 48});
    t.calendar = "360_day";
    add_line(db, "model", t, (const double[]){0, 12, 48});
    assert_string_equal(language_answer(db, "create array m as <[1:2, 0:2] 1, 2, 3; 4, null, 6>"),
                        "");
}

static void test_shift_flip_and_transpose(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays, {"select sdom(shift(m, [5, -2])), shift(m, [5, -2])[7, 0]", "[6:7,-2:0]|6"},
        {"select coord(shift(west, 7), x), shift(uneven, [-9])[x(5)]", "[10.0,12.0,14.0]|3"},
        {"select shift(m, [1])", "error: a number for each axis"},
        {"select shift(m, [4611686018427387903, 0])", "error: within 2^62"},
        {"select flip m along 0, flip (m) along 1", "[[4,null,6],[1,2,3]]|[[3,2,1],[6,null,4]]"},
        {"select coord(flip west along x, x), coord(flip uneven along 0, x)",
         "[14.0,12.0,10.0]|[5.0,1.0,0.0]"},
        {"select flip m along 2", "error: there is no axis 2"},
        {"select transpose(m), sdom(transpose(m, [1, 0]))", "[[1,4],[2,null],[3,6]]|[0:2,1:2]"},
        {"select coord(transpose(marray i in [0:1] values west, x, 0), 0)", "[10.0,12.0,14.0]"},
        {"select transpose(m, 1, 1)", "error: each axis"},
        {"select transpose(m, 1)", "error: each axis"});
}

static void test_extend(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays, {"select extend(m, [2:3, -1:0])", "[[null,4],[null,null]]"},
        {"select extend(m, [7:7, 0:1]), extend(m, [1:1, 1:2])", "[[null,null]]|[[2,3]]"},
        {"select coord(extend(west, [-1:3]), x)", "[8.0,10.0,12.0,14.0,16.0]"},
        {"select coord(extend(uneven, [-2:3]), x)", "[-2.0,-1.0,0.0,1.0,5.0,9.0]"},
        {"select add_cells(extend(m, [-1000000000:1000000000, 0:1000000000]))", "16"},
        {"select marray i in [1:2] values extend(m[i, *:*], [2:3])", "[[3,null],[6,null]]"},
        {"select extend(m, [0:*, 0:1])", "error: needs both bounds"},
        {"select extend(m, [0:1])", "error: the target has 1 axes"});
}

static void test_concat(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select concat m with m[*:*, 2:2] with m[*:*, 0:0] along 1",
         "[[1,2,3,3,1],[4,null,6,6,4]]"},
        {"select sdom(concat m with shift(m, [9, 9]) along 0)", "[1:4,0:2]"},
        {"select concat {west, 1c} with {east[0:0], 2c} along x", "[{1,1},{2,1},{3,1},{1,2}]"},
        {"select coord(concat west with east along x, x)", "[10.0,12.0,14.0,16.0,18.0,20.0]"},
        {"select coord(concat west with east[1:2] along x, x)", "[10.0,12.0,14.0,18.0,20.0]"},
        {"select coord(concat days with hours along t, t)", "[0.0,1.0,2.0,3.0,3.5,5.0]"},
        {"select coord(concat west with <[0:0] 9> along x, x)", "[0,1,2,3]"},
        {"select concat days with model along t", "error: (360_day)"},
        {"select concat (marray i in [0:0] values west) with (marray i in [0:0] values east) along "
         "0",
         "error: different grids along x"},
        {"select concat m with m * 1.0 along 0", "error: cells of one type"},
        {"select concat m with transpose(m) along 0", "error: the other axes to match"});
}

static void test_concat_stays_regular_only_where_it_is(void **state) {
    (void)state;
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    add_arrays(db);
    arraydb_stmt *stmt;
    const char *text = "select concat west with east along x, concat east with west along x";
    assert_ok(db, arraydb_prepare(db, text, &stmt, NULL));
    assert_int_equal(arraydb_step(stmt), ARRAYDB_ROW);
    assert_int_equal(arraydb_column_schema(stmt, 0)->axes[0].coordinates,
                     ARRAYDB_COORDINATES_REGULAR);
    assert_int_equal(arraydb_column_schema(stmt, 1)->axes[0].coordinates,
                     ARRAYDB_COORDINATES_LISTED);
    arraydb_finalize(stmt);
    assert_ok(db, arraydb_close(db));
}

static void test_sort(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select sort m along 0 as r desc by add_cells(m[r[0], *:*])", "[[4,null,6],[1,2,3]]"},
        {"select sort m along 1 as r desc by m[2, r]", "[[3,1,2],[6,4,null]]"},
        {"select sort m along 1 as r asc by -m[2, r]", "[[3,1,2],[6,4,null]]"},
        {"select sort west along x as r by <[0:2] 0.0, -0.0, -1e300>[r]", "[3,1,2]"},
        {"select sort west along x as r desc by add_cells(west[0:r])", "[3,2,1]"},
        {"select coord(sort west along x as r by mod(r, 2), x)", "[10.0,14.0,12.0]"},
        {"select sort m along 0 as r by m[r, *:*]", "error: must be a single number"},
        {"select sort extend(west, [0:999999999]) along 0 as r by r", "error: has room to sort"});
}

/* ---- Against twins ---- */

typedef struct twin {
    trial_array a;
    trial_array b;
    int axis;
    int order[ARRAYDB_MAX_RANK];
    int64_t *places;
} twin;

static double twin_extend(const void *context, const int64_t *point) {
    return trial_at(&((const twin *)context)->a, point);
}

/* The transpose of a flip. */
static double twin_turn(const void *context, const int64_t *point) {
    const twin *t = context;
    int64_t at[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis < t->a.domain.rank; axis++) {
        at[t->order[axis]] = point[axis];
    }
    at[t->axis] = t->a.domain.lo[t->axis] + t->a.domain.hi[t->axis] - at[t->axis];
    return trial_at(&t->a, at);
}

static double twin_concat(const void *context, const int64_t *point) {
    const twin *t = context;
    if (point[t->axis] <= t->a.domain.hi[t->axis]) return trial_at(&t->a, point);
    int64_t at[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis < t->a.domain.rank; axis++) {
        int64_t start = axis == t->axis ? t->a.domain.hi[axis] + 1 : t->a.domain.lo[axis];
        at[axis] = point[axis] - start + t->b.domain.lo[axis];
    }
    return trial_at(&t->b, at);
}

static double twin_sort(const void *context, const int64_t *point) {
    const twin *t = context;
    int64_t at[ARRAYDB_MAX_RANK] = {0};
    memcpy(at, point, (size_t)t->a.domain.rank * sizeof *at);
    at[t->axis] = t->places[point[t->axis] - t->a.domain.lo[t->axis]];
    return trial_at(&t->a, at);
}

static void check_turn(arraydb *db, test_random *random, twin *t) {
    box turned = t->a.domain;
    char text[TRIAL_TEXT_SIZE] = "";
    trial_print(text, "transpose(flip a along %d", t->axis);
    for (int i = 0; i < turned.rank; i++) {
        int other = (int)test_random_between(random, 0, i);
        t->order[i] = t->order[other];
        t->order[other] = i;
    }
    for (int i = 0; i < turned.rank; i++) {
        turned.lo[i] = t->a.domain.lo[t->order[i]];
        turned.hi[i] = t->a.domain.hi[t->order[i]];
        trial_print(text, ", %d%s", t->order[i], i + 1 == turned.rank ? ")" : "");
    }
    trial_compare(db, random, text, &turned, twin_turn, t, 0);
}

static void check_concat(arraydb *db, test_random *random, twin *t) {
    box whole = t->a.domain;
    box other = trial_domain_of_rank(random, whole.rank, 5000);
    for (int axis = 0; axis < whole.rank; axis++) {
        if (axis != t->axis) other.hi[axis] = other.lo[axis] + box_extent(&whole, axis) - 1;
    }
    whole.hi[t->axis] += box_extent(&other, t->axis);
    t->b = trial_store(db, "b", random, &other, NULL);
    char text[TRIAL_TEXT_SIZE] = "";
    trial_print(text, "concat (float) a with (float) b along %d", t->axis);
    trial_compare(db, random, text, &whole, twin_concat, t, 0);
    free(t->b.cells);
}

/* Ranks are few and whole, so each is looked for in turn; the last stands for null. */
static void check_sort(arraydb *db, test_random *random, twin *t) {
    box line = {1, {t->a.domain.lo[t->axis]}, {t->a.domain.hi[t->axis]}};
    trial_array ranks = trial_store(db, "ranks", random, &line, NULL);
    bool descends = test_random_between(random, 0, 1);
    size_t count = (size_t)box_cells(&line);
    t->places = malloc(count * sizeof *t->places);
    size_t placed = 0;
    for (int rank = -100; rank <= 101; rank++) {
        for (size_t i = 0; i < count; i++) {
            double own = isnan(ranks.cells[i]) ? 101 : floor(ranks.cells[i]) * (descends ? -1 : 1);
            if (own == rank) t->places[placed++] = line.lo[0] + (int64_t)i;
        }
    }
    char text[TRIAL_TEXT_SIZE] = "";
    trial_print(text, "sort a along %d as r %s by floor(ranks[r])", t->axis,
                descends ? "desc" : "");
    trial_compare(db, random, text, &t->a.domain, twin_sort, t, 0);
    free(t->places);
    free(ranks.cells);
}

static void test_against_twins(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (int round = 0; round < test_rounds(40); round++) {
        box domain = trial_domain_of_rank(&random, 1 + round % 4, round % 4 ? 30000 : 3000);
        twin t = {.a = trial_store(db, "a", &random, &domain, NULL)};
        t.axis = (int)test_random_between(&random, 0, domain.rank - 1);
        box target = trial_domain_of_rank(&random, domain.rank, 30000);
        char text[TRIAL_TEXT_SIZE] = "";
        trial_print(text, "extend(a, %s)", box_format(&target).text);
        trial_compare(db, &random, text, &target, twin_extend, &t, 0);
        check_turn(db, &random, &t);
        check_concat(db, &random, &t);
        check_sort(db, &random, &t);
        free(t.a.cells);
    }
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shift_flip_and_transpose),
        cmocka_unit_test(test_extend),
        cmocka_unit_test(test_concat),
        cmocka_unit_test(test_concat_stays_regular_only_where_it_is),
        cmocka_unit_test(test_sort),
        cmocka_unit_test(test_against_twins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
