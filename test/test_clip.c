/* test_clip.c: every form of clip. */
#include "trial.h"

#include <math.h>

#define MOST_VERTICES 8

static void add_arrays(arraydb *db) {
    const char *text =
        "create array m as marray y in [0:4], x in [0:4] values (int32) (10 * y + x);"
        "create array c as marray p in [0:3, 0:3, 0:3] values 100 * p[0] + 10 * p[1] + p[2]";
    assert_string_equal(language_answer(db, text), "");
}

static void test_polygons(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select clip(m, polygon((1 1, 1 3, 3 1)))", "[[11,12,13],[21,22,null],[31,null,null]]"},
        {"select sdom(clip(m, polygon((-2 1, 1 (4 + 5), 3 1))))", "[0:3,1:4]"},
        {"select count_cells(clip(m, polygon((0 0, 0 4, 4 4, 4 0), (1 1, 1 3, 3 3, 3 1))) is null)",
         "1"},
        {"select clip(m, multipolygon(((0 0, 0 1)), ((1 2, 1 2)), ((9 9, 9 8))))",
         "[[0,1,null],[null,null,12]]"},
        {"select clip({m, m / 2f}, polygon((0 0, 1 1)))",
         "[[{0,0.0},{null,null}],[{null,null},{11,5.5}]]"},
        {"select marray t in [1:2] values add_cells(clip(c[t, *:*, *:*], polygon((0 0, 1 1))))",
         "[211,411]"},
        {"select clip(m, polygon((0 0, 0 2, 2 0), (1 1, 2 2, 0 1)))",
         "error: a hole must lie inside"},
        {"select clip(m, polygon((7 7, 8 8)))", "error: lies outside [0:4,0:4]"},
        {"select clip(m, polygon((1 1)))", "error: at least two vertices"},
        {"select clip(m, polygon((1 1, 2 2 2)))", "error: has 3 coordinates, and needs 2"},
        {"select clip(m, polygon((0 0, 0 3000000000)))", "error: less than 2^31 apart"},
        {"select clip(c, polygon((1 1, 2 2)))", "error: use a curtain"},
        {"select clip(m, abs(m))", "error: clip takes a polygon"},
        {"select clip(m, m)", "error: is an array, not a record table"});
}

static void test_cells_outside_raise_no_error(void **state) {
    (void)state;
    LANGUAGE_CHECK(NULL, {"select add_cells(clip(marray y in [0:999], x in [0:999] values "
                          "div(1, (int32) (y + x <= 999)), polygon((0 0, 0 999, 999 0))))",
                          "500500"});
}

static void test_lines(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select clip(m, linestring(0 0, 4 2, 4 2, 4 5))", "[0,10,21,31,42,43,44,null]"},
        {"select clip(m, linestring(4 2, 0 0)), clip(m, linestring(1 1, 1 1))",
         "[42,32,21,11,0]|[11]"},
        {"select clip(c, linestring(0 0 3, 1 1 2)) with coordinates", "[{0,0,3,3},{1,1,2,112}]"},
        {"select (clip(m, linestring(0 0, 0 2)) with coordinates).d2", "[0,1,2]"},
        {"select clip(c, linestring(0 0, 1 1))", "error: has 2 coordinates, and needs 3"});
}

static void test_curtains_corridors_and_subspaces(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select clip(c[0:1, *:*, *:*], curtain(projection(2, 1), polygon((0 0, 1 0, 1 1))))",
         "[[[0,1],[null,11]],[[100,101],[null,111]]]"},
        {"select clip(c[*:*, 3:3, *:*], curtain(projection(0, 2), linestring(2 1, 0 0)))",
         "[[[30,null]],[[null,131]],[[null,231]]]"},
        {"select clip(c, corridor(projection(1, 2), linestring(0 1 1, 2 3 1), polygon((1 1, 2 1, 1 "
         "2))))",
         "[[[11,12],[21,null]],[[121,122],[131,null]],[[231,232],[null,null]]]"},
        {"select clip(c, corridor(projection(1, 2), linestring(0 1 1, 2 3 1), polygon((1 1, 1 2)), "
         "discrete))",
         "[[[11,12]],[[231,232]]]"},
        {"select clip(c, corridor(projection(1, 2), linestring(0 0 0, 2 3 1), polygon((1 1, 1 "
         "2))))",
         "error: must start inside"},
        {"select clip(c, curtain(projection(1, 1), polygon((1 1, 1 2))))", "error: two axes"},
        {"select clip(c, subspace(0 0 0, 1 1 1, 3 3 3))", "[0,111,222,333]"},
        {"select clip(c, subspace(0 0 0, 2 0 1, 0 1 0))", "[[0,10],[101,111],[201,211]]"},
        {"select clip(c, subspace(1 1 1, 1 1 1))", "error: two different points"});
}

/* ---- Against a twin that tests each cell on its own ---- */

typedef struct twin {
    trial_array a;
    int axes[2];
    int count;
    int64_t ring[MOST_VERTICES][2];
} twin;

static bool twin_on_edge(const int64_t *p, const int64_t *q, const int64_t *point) {
    int longer = llabs(q[1] - p[1]) > llabs(q[0] - p[0]);
    if (q[longer] < p[longer]) return twin_on_edge(q, p, point);
    int64_t n = q[longer] - p[longer];
    int64_t k = point[longer] - p[longer];
    if (k < 0 || k > n) return false;
    double exact = n ? (double)(k * llabs(q[!longer] - p[!longer])) / (double)n : 0;
    return (double)(point[!longer] - p[!longer]) ==
           (q[!longer] < p[!longer] ? -1 : 1) * ceil(exact - 0.5);
}

static double twin_cell(const void *context, const int64_t *point) {
    const twin *t = context;
    const int64_t at[2] = {point[t->axes[0]], point[t->axes[1]]};
    bool is_inside = false;
    for (int i = 0; i < t->count; i++) {
        const int64_t *p = t->ring[i];
        const int64_t *q = t->ring[(i + 1) % t->count];
        if (twin_on_edge(p, q, at)) return trial_at(&t->a, point);
        if ((p[1] > at[1]) == (q[1] > at[1])) continue;
        double crossing = (double)((at[1] - p[1]) * (q[0] - p[0])) / (double)(q[1] - p[1]);
        is_inside ^= (double)(at[0] - p[0]) < crossing;
    }
    return is_inside ? trial_at(&t->a, point) : NAN;
}

static void test_against_twin(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (int round = 0; round < test_rounds(60); round++) {
        box domain = trial_domain_of_rank(&random, round % 3 ? 2 : 3, 40000);
        twin t = {.a = trial_store(db, "a", &random, &domain, NULL)};
        t.axes[0] = (int)test_random_between(&random, 0, domain.rank - 1);
        t.axes[1] = (t.axes[0] + 1) % domain.rank;
        t.count = (int)test_random_between(&random, 2, MOST_VERTICES);
        char text[TRIAL_TEXT_SIZE] = "";
        trial_print(text, "clip(a, curtain(projection(%d, %d), polygon((", t.axes[0], t.axes[1]);
        box bounds = domain;
        for (int i = 0; i < 2 * t.count; i++) {
            int axis = t.axes[i % 2];
            int64_t margin = i < 2 ? 0 : 30;
            int64_t index =
                test_random_between(&random, domain.lo[axis] - margin, domain.hi[axis] + margin);
            t.ring[i / 2][i % 2] = index;
            bounds.lo[axis] = i < 2 ? index : BASE_MIN(bounds.lo[axis], index);
            bounds.hi[axis] = i < 2 ? index : BASE_MAX(bounds.hi[axis], index);
            trial_print(text, "%s %" PRId64, i > 0 && i % 2 == 0 ? "," : "", index);
        }
        trial_print(text, "))))");
        box_intersect(&bounds, &domain, &bounds);
        trial_compare(db, &random, text, &bounds, twin_cell, &t, 0);
        free(t.a.cells);
    }
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_polygons),
        cmocka_unit_test(test_cells_outside_raise_no_error),
        cmocka_unit_test(test_lines),
        cmocka_unit_test(test_curtains_corridors_and_subspaces),
        cmocka_unit_test(test_against_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
