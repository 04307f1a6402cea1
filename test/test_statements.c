/* Statements that change a file: update, alter, collections, types and functions. */
#include "failing_allocator.h"
#include "language.h"

static arraydb *open_file(const char *path) {
    arraydb *db;
    assert_int_equal(arraydb_open(path, ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    return db;
}

static void test_update_writes_boxes(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array a (t(0:*), x(0:2)) of uint16", ""},
        {"update a set a[0, *:*] assign <[0:2] 1,2,3>; a", "[[1,2,3]]"},
        {"update a set a[2, *:*] assign 7; a", "[[1,2,3],[null,null,null],[7,7,7]]"},
        {"update a as v set v[t(1), x(1:2)] assign <[1:2] 5,null>; a[1, *:*]", "[null,5,null]"},
        {"update a set a assign a + 1; a", "[[2,3,4],[null,6,null],[8,8,8]]"},
        {"update a set a[0, 1] assign null; a[0, *:*]", "[2,null,4]"},
        {"update a set a[0, *:*] assign coalesce(<[0:2] null,9,null>, a[0, *:*]); a[0, *:*]",
         "[2,9,4]"},
        {"update a set a[*:*, 0] assign a[*:*, 2]; a[*:*, 0]", "[4,null,8]"},
        {"update a set a assign 0 where max_cells(a) > 100; max_cells(a)", "9"},
        {"update a set a[sdom(a)[0].hi + 1, *:*] assign 1; sdom(a)", "[0:3,0:2]"},
        {"update a set a[-1, *:*] assign 1", "error: not open at that end"},
        {"update a set a[0, 0:3] assign 1", "error: not open at that end"},
        {"update a set a[0, 2:1] assign 1", "error: runs backwards"},
        {"update a set a[0, 1:2] assign <[0:1] 1,2>", "error: move them with shift()"},
        {"update a set a assign <[0:1] 1,2>", "error: have 1 axes, but their place has 2"},
        {"update a set a[0] assign 1", "error: the subset has 1 axes"},
        {"update a set b assign 1", "error: column 14: expected a, or a subset"},
        {"update b set b assign 1", "error: column 8: no such array or collection: 'b'"},
        {"update a set a assign \"text\"", "error: not text"},
        {"update a set a assign {1, 2}", "error: of 2 fields does not fit a type of 1"});
}

static void test_a_stored_value_never_changes(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array c (0:1) of uint8; create array f (0:1) of float32", ""},
        {"update c set c assign <[0:1] 1,255>; c", "[1,255]"},
        {"update c set c assign c + 1", "error: would change a value; if that is meant, cast"},
        {"update c set c assign -1", "error: would change a value"},
        {"update c set c assign 0.5", "error: would change a value"},
        {"update c set c assign c / 2", "error: cast them with (uint8)"}, {"c", "[1,255]"},
        {"update c set c assign (uint8) (c + 1); c", "[2,255]"},
        {"update c set c[0] assign 3.0; c", "[3,255]"}, {"update f set f assign c; f = c", "[1,1]"},
        {"update f set f assign 0.5; f", "[0.5,0.5]"},
        {"update f set f assign 0.1", "error: cast it with (float32)"},
        {"update f set f assign 16777217", "error: would change a value"},
        {"update f set f assign 2147483647", "error: would change a value"},
        {"update f set f assign nan; f is null", "[1,1]"},
        {"create array s (0:1) of (n int8, w float64); update s set s assign {c > 3, c}; s.n",
         "[0,1]"},
        {"update s set s[0] assign null; s.w is null", "[1,0]"});
}

static void test_frames_are_appended_by_their_time(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array f (t(0:*) coordinates time, x(0:1)) of int16", ""},
        {"update f set f[t(\"1970-01-01T00:01:00Z\")] assign <[0:1] 1,2>", ""},
        {"update f set f[time(90)] assign 3; f", "[[1,2],[3,3]]"},
        {"update f set f[t(\"1970-01-02\"), x(1)] assign 4; f[2, *:*]", "[null,4]"},
        {"(int64) coord(f, t)", "[60,90,86400]"},
        {"update f set f[t(90)] assign 5; f[*:*, 1]", "[2,5,4]"},
        {"update f set f[t(91)] assign 6", "error: a new one must come after its last"},
        {"update f set f[t(0)] assign 6", "error: a new one must come after its last"},
        {"update f set f[t(null)] assign 6", "error: finite"},
        {"update f set f[t(\"1970-02-30\")] assign 6", "error: 1970-02-30"},
        {"update f set f[t(50:100)] assign 0; f[*:*, 1]", "[0,0,4]"},
        {"update f set f[500, *:*] assign 8; update f set f[t(100)] assign 1",
         "error: must come after"},
        {"update f set f[t(86401)] assign 9; (int64) coord(f, t)[500:501]", "[null,86401]"},
        {"create array g (t(0:*) coordinates time, x(0:1)) of int16", ""},
        {"update g set g assign f[0:1, *:*]; update g set g assign f[1:2, *:*]", ""},
        {"(int64) coord(g, t)", "[60,90,86400]"},
        {"update g set g assign shift(f[0:1, *:*], [2, 0])", "error: 90 does not come after 86400"},
        {"update g set g assign shift(f[0:1, *:*], [9, 0])", "error: 60 does not come after 86400"},
        {"create array d (z(0:*) coordinates) of int8; update d set d[z(9)] assign 1;"
         "update d set d[z(5)] assign 2; update d set d[z(1)] assign 3; d",
         "[1,2,3]"},
        {"update d set d[z(10)] assign 1", "error: must come after"});
}

static void test_regular_axes_grow_by_their_step(void **state) {
    (void)state;
    LANGUAGE_CHECK(NULL, {"create array a (x(0:*)) of int8", ""},
                   {"alter array a axis x set origin = 10, step = 5", ""},
                   {"update a set a[x(21)] assign 1; a", "[null,null,1]"},
                   {"update a set a[x(14)] assign 2; a", "[null,2,1]"},
                   {"update a set a[x(0)] assign 2", "error: not open"},
                   {"alter array a axis x set role = 'time', units = 'days since 2000-01-01'", ""},
                   {"update a set a[time('2000-01-26')] assign 3; a", "[null,2,1,3]"},
                   {"update a set a[time(32)] assign 4", "error: between the regular steps"});
}

static void test_cells_stay_on_their_grid(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL,
        {"create array m as <[0:1,0:1] 1,2; 3,4>;"
         "alter array m axis 0 set name = 'y', role = 'northing', origin = 10, step = -1;"
         "alter array m axis 1 set name = 'x', role = 'easting', coordinates = <[0:1] 5,7>;"
         "update m set m[y(9:9)] assign m[y(9:9)] * 2; m",
         "[[1,2],[6,8]]"},
        {"update m set m assign shift(m[0:0, *:*], [1,0])", "error: different grids along y"},
        {"update m set m assign shift(m[*:*, 0:0], [0,1])", "error: different grids along x"},
        {"update m set m assign transpose(m)", "error: axis x would go along the array's axis y"},
        {"update m set m[x(99)] assign 0", "error: outside axis x"},
        {"create collection c LongSet; insert into c values m; c[x(7)]", "[2,8]"});
}

static void test_alter_array(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array a as <[0:1,0:2] 1,2,3; 4,5,6>", ""},
        {"alter array a resize [*:*, 1:3]; a", "[[2,3,null],[5,6,null]]"},
        {"alter array a resize [0:1, 0:*]; a[0, *:*]", "[null,2,3,null]"},
        {"alter array a resize [0:1]", "error: an interval for each axis"},
        {"alter array a axis 0 set name = 'y', coordinates = <[5:6] 60,30>, role = 'latitude'", ""},
        {"a[lat(30)]", "[null,5,6,null]"},
        {"alter array a axis 1 set name = 'y'", "error: more than one axis is named"},
        {"alter array a axis y set coordinates = <[0:0] 1>", "error: a row of 2 numbers"},
        {"alter array a axis y set role = 'up'", "error: \"northing\""},
        {"alter array a axis y set calendar = 'lunar'", "error: calendars"},
        {"alter array a axis y set colour = 1", "error: but no colour"},
        {"alter array a axis y set origin = 1", "error: step 0"},
        {"alter array a axis y set coordinates = null, open = 'hi'; coord(a, y)", "[0,1]"},
        {"update a set a[2, 0] assign 7; sdom(a)", "[0:2,0:3]"},
        {"alter array a tiling regular [0:1,0:1]; a[2, 0]", "7"},
        {"alter array a rename to b; b[2, 0]", "7"}, {"a", "error: no such array"},
        {"create array a as b; alter array a rename to b", "error: already in use"});
}

static void test_attributes_are_set_and_removed(void **state) {
    (void)state;
    arraydb *db = open_file(":memory:");
    assert_ok(db, arraydb_exec(db, "create array a (x(0:1) coordinates) of int8;"
                                   "alter array a axis x set coordinates = <[0:1] 3,4>;"
                                   "alter array a axis x set origin = 1, step = 2;"
                                   "alter array a set gone = 1, units = 'K', range = [0, 2.5];"
                                   "alter array a set gone = null, flags = <[0:2] 1c,2c,4c>"));
    arraydb_schema *schema;
    assert_ok(db, arraydb_describe(db, "a", &schema));
    assert_int_equal(schema->attribute_count, 3);
    assert_string_equal(schema->attributes[0].value, "K");
    assert_int_equal(schema->attributes[1].type, ARRAYDB_FLOAT64);
    assert_memory_equal(schema->attributes[1].value, ((double[]){0, 2.5}), 2 * sizeof(double));
    assert_int_equal(schema->attributes[2].count, 3);
    assert_memory_equal(schema->attributes[2].value, "\1\2\4", 3);
    arraydb_free(db, schema);
    assert_contains(language_answer(db, "alter array a set b = {1, 2}"), "not a struct");
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

static void test_collections(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create collection c LongSet1; create array one as <[0:0] 5>", ""},
        {"select c from c", ""}, {"c", "error: holds no array"},
        {"insert into c values <[0:1] 1,2>; c", "[1,2]"},
        {"insert into c values <[5:5] 3>; c", "error: holds several arrays"},
        {"select sdom(x), add_cells(x) + y[0] from c x, one y", "[0:1]|8\n[5:5]|8"},
        {"create array `c#1` as one; create array `c#x` as one; select x from c x", "[1,2]\n[3]"},
        {"create array `c#0000000099` as one", "error: kept for a collection's member"},
        {"alter array one rename to `later#0000000099`", "error: kept for a collection's member"},
        {"select x from c x, c y where oid(x) < oid(y)", "[1,2]"},
        {"select c from c, c", "error: two variables are named c"},
        {"select c from c where c > 1", "error: use some_cells()"}, {"select 1 where null", ""},
        {"select 1 from nothing", "error: no such array or collection"},
        {"create array c as one", "error: already in use"},
        {"create collection one LongSet1", "error: already in use"},
        {"insert into one values one", "error: not a collection"},
        {"create array two as select c * 2 from c where c[0] = 1; two", "[2,4]"},
        {"create array many as select c from c", "error: several rows"},
        {"select c + 1 into c from c; select c from c", "[1,2]\n[3]\n[2,3]\n[4]"},
        {"update c set c assign div(6, c - 4)", "error: division by zero"},
        {"select c from c where c[5] < 4 or c[0] = 1", "[1,2]\n[3]"},
        {"create array sum (*:*) of int32; update sum set sum assign c from c; sum",
         "[2,3,null,null,null,4]"},
        {"drop array c", "error: use drop collection"},
        {"delete from one; one", "error: no such array"},
        {"drop collection c; select n from RAS_COLLECTIONNAMES n", "c#1\nc#x\nsum\ntwo"},
        {"drop collection if exists c; drop collection c", "error: no such collection"},
        {"select {two as `a b`, two} into d; d.`a b`", "[2,4]"});
}

static void test_types(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create type Wind as (u float, v float); create type Air as (w Wind, n char)", ""},
        {"create array a (0:0) of Air; update a set a assign {1, 2, 3}; (int8) a.w_v", "[2]"},
        {"create type Line as Wind mdarray [x(1:3)]; create array b of Line; sdom(b)", "[1:3]"},
        {"create array c (0:0) of Line", "error: a cell type is needed here, not an array type"},
        {"(Line) 1", "error: a cell type is needed"}, {"(Nope) 1", "error: no type named Nope"},
        {"(Wind) {1, 2, 3}", "error: a struct of 3 fields"},
        {"(int8) ((CFloat32) <[0:1] 3,null>).im", "[0,null]"},
        {"create type Wind as (u float)", "error: already a type"},
        {"create type float as (u float)", "error: already a type"},
        {"create type T as (u float, u float)", "error: more than one field"},
        {"create type T as (u T)", "error: no type named T"},
        {"create type T as float mdarray [x(0:sdom(b)[0].hi)]", "error: plain numbers"},
        {"create type T as float mdarray [x(0:$1)]", "error: cannot use parameters"},
        {"drop type GreySet", "error: built in"},
        {"drop type Air; drop type Wind", "error: in use by the type Line"},
        {"drop type Line; create function w(a) as (Wind) a; drop type Wind",
         "error: in use by the function w"},
        {"drop function w; drop type Wind; drop type if exists Wind; drop type Wind",
         "error: no type named Wind"});
}

static void test_functions(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create function ratio(n, r) as div(n - r, n + r); ratio(3, -1)", "2"},
        {"create array a as <[0:2] 3,5,0>; create function last() as sdom(a)[0].hi; last()", "2"},
        {"create function before(i) as i - 1; a[before(last())]", "5"},
        {"marray i in [1:2] values a[before(i)]", "[3,5]"},
        {"create function total(v) as condense + over i in sdom(v) using v[i];"
         "marray i in [0:1] values total(a[0:i]) + i",
         "[3,9]"},
        {"create function peek() as i; marray i in [0:1] values peek()",
         "error: column 27: in function peek: no such array"},
        {"1 + ratio(a, 0)", "error: line 1, column 5: in function ratio: integer division by zero"},
        {"ratio(1)", "error: ratio takes 2 arguments, not 1"},
        {"ratio(nothing, 1)", "error: column 7: no such array"},
        {"create function ratio(a) as a", "error: already a function"},
        {"create or replace function SIN(a) as a", "error: already a function"},
        {"create or replace function ratio(a) as -a; ratio(2)", "-2"},
        {"create function f(a, a) as a", "error: two arguments are named a"},
        {"create function f(a) as f(a - 1)", "error: calls itself"},
        {"create function f(a) as g(a); create function g(a) as f(a)", "error: calls itself"},
        {"f(1)", "error: in function f: there is no function named g"},
        {"drop function f; drop function if exists f; f(1)", "error: no function named f"});
}

static void test_functions_cannot_blow_up(void **state) {
    (void)state;
    static const char *const causes[] = {"more than 100000 parts", "nested more than 500 deep"};
    for (size_t i = 0; i < BASE_COUNT(causes); i++) {
        arraydb *db = open_file(":memory:");
        int rc = arraydb_exec(db, "create function f0(x) as x");
        for (int n = 1; n < 1000 && rc == ARRAYDB_OK; n++) {
            char body[64];
            char text[128];
            snprintf(body, sizeof body, i ? "f%d(x + %d)" : "f%d(x) + f%d(x + 1)", n - 1, n - 1);
            snprintf(text, sizeof text, "create function f%d(x) as %s", n, body);
            rc = arraydb_exec(db, text);
        }
        assert_int_equal(rc, ARRAYDB_TOOBIG);
        assert_contains(arraydb_errmsg(db), causes[i]);
        assert_ok(db, arraydb_close(db));
    }
}

static void test_savepoints(void **state) {
    (void)state;
    LANGUAGE_CHECK(NULL, {"savepoint s", "error: no transaction is open"},
                   {"begin transaction; create array a as <[0:0] 1>; savepoint s;"
                    "update a set a assign 2; savepoint t; update a set a assign 3; savepoint s;"
                    "update a set a assign 4; rollback to s; a",
                    "[3]"},
                   {"release savepoint t; a", "[3]"},
                   {"rollback to t", "error: no savepoint named t"},
                   {"rollback to savepoint s; a", "[1]"},
                   {"commit; begin; release s", "error: no savepoint named s"});
}

/* ---- Against a plain twin ---- */

#define TWIN_SIDE 24
#define TWIN_NULL (-1)

static void test_random_updates_match_a_plain_array(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db = open_file(":memory:");
    assert_ok(db,
              arraydb_exec(db, "create array a (0:23, 0:23) of int16 tiling regular [0:4,0:6]"));
    int16_t twin[TWIN_SIDE][TWIN_SIDE];
    memset(twin, TWIN_NULL, sizeof twin);
    for (int round = 0; round < test_rounds(200); round++) {
        int y0 = (int)test_random_between(&random, 0, TWIN_SIDE - 1);
        int y1 = (int)test_random_between(&random, y0, TWIN_SIDE - 1);
        int x0 = (int)test_random_between(&random, 0, TWIN_SIDE - 1);
        int x1 = (int)test_random_between(&random, x0, TWIN_SIDE - 1);
        int kind = (int)test_random_between(&random, 0, 3);
        char cells[128];
        snprintf(cells, sizeof cells, "marray y in [%d:%d], x in [%d:%d] values %s", y0, y1, x0, x1,
                 kind == 2 ? "y * 100 + x" : "a[x, y]");
        char text[256];
        snprintf(text, sizeof text, "update a set a[%d:%d, %d:%d] assign %s", y0, y1, x0, x1,
                 kind < 2 ? (kind ? "7" : "null") : cells);
        assert_ok(db, arraydb_exec(db, text));
        int16_t old[TWIN_SIDE][TWIN_SIDE];
        memcpy(old, twin, sizeof old);
        for (int y = y0; y <= y1; y++) {
            for (int x = x0; x <= x1; x++) {
                twin[y][x] = (int16_t[]){TWIN_NULL, 7, (int16_t)(y * 100 + x), old[x][y]}[kind];
            }
        }
        int16_t got[TWIN_SIDE * TWIN_SIDE];
        uint8_t nulls[TWIN_SIDE * TWIN_SIDE];
        assert_ok(db, arraydb_read(db, "a", NULL, got, sizeof got, nulls));
        for (int i = 0; i < TWIN_SIDE * TWIN_SIDE; i++) {
            assert_int_equal(nulls[i] ? TWIN_NULL : got[i], twin[i / TWIN_SIDE][i % TWIN_SIDE]);
        }
    }
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

/* ---- Files and memory ---- */

static const char workload[] =
    "create type P as (a char, b float); create type S as set (P mdarray [x] null values [9]);"
    "create collection c S; create function twice(v) as v * 2;"
    "insert into c values <[0:1] {1c, 2f}, {9c, 3f}>; insert into c values <[4:4] {5c, 6f}>;"
    "select c.a into d from c; update d set d[7] assign 3 where d[0] = 1;"
    "delete from d where d[4] = 5; alter array d set units = 'm';";

static void assert_holds_workload(arraydb *db) {
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_string_equal(language_answer(db, "select twice(c.a), ((P) 4).a, d[7] from c"),
                        "[2,null]|4|3\n[10]|4|3");
    assert_string_equal(language_answer(db, "insert into c values <[0:0] {7c, 0f}>;"
                                            "select c.a from c"),
                        "[1,null]\n[5]\n[7]");
}

static void test_backup_compact_and_recover_keep_everything(void **state) {
    (void)state;
    const char *path = test_path("first.adb");
    const char *copy = test_path("copy.adb");
    arraydb *db = open_file(path);
    assert_ok(db, arraydb_exec(db, workload));
    assert_ok(db, arraydb_backup(db, copy));
    arraydb *other = open_file(":memory:");
    assert_ok(other, arraydb_recover(other, path, NULL, NULL));
    assert_holds_workload(other);
    assert_ok(other, arraydb_close(other));
    other = open_file(copy);
    assert_holds_workload(other);
    assert_ok(other, arraydb_close(other));
    assert_ok(db, arraydb_compact(db));
    assert_holds_workload(db);

    char **names;
    assert_ok(db, arraydb_list(db, &names));
    assert_string_equal(names[0], "c#0000000002");
    arraydb_free(db, (void *)names);
    const char *file = test_path("rows.npy");
    assert_int_equal(arraydb_export(db, file, "select c.b from c"), ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(db), "several rows");
    assert_ok(db, arraydb_export(db, file, "select c.b from c where c.a[0] = 1"));
    assert_ok(db, arraydb_close(db));
}

static arraydb *open_counted(failing_allocator *counter) {
    arraydb_allocator table = failing_allocator_table(counter);
    arraydb *db;
    assert_int_equal(arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, &table, NULL, &db), 0);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    return db;
}

static void test_memory_does_not_grow_with_the_rows(void **state) {
    (void)state;
    failing_allocator counter = {0};
    arraydb *db = open_counted(&counter);
    assert_ok(db,
              arraydb_exec(db, "create collection c LongSet1; insert into c values <[0:1] 1,2>"));
    for (int i = 0; i < 6; i++) {
        assert_ok(db, arraydb_exec(db, "select c + 1 into c from c"));
    }
    assert_ok(db, arraydb_exec(db, "select add_cells(a + b) from c a, c b where oid(a) = oid(b)"));
    size_t before = counter.live_bytes;
    counter.peak_bytes = before;
    assert_ok(db, arraydb_exec(db, "select add_cells(a + b) from c a, c b where a[0] >= b[0]"));
    assert_in_range(counter.peak_bytes - before, 0, 1 << 20);
    assert_ok(db, arraydb_close(db));
}

static void test_any_allocation_may_fail(void **state) {
    (void)state;
    char text[sizeof workload + 256];
    snprintf(text, sizeof text,
             "%s show objects; select t from RAS_STRUCT_TYPES t; select dbinfo(c), twice(c) from c;"
             "alter collection c set type S; drop collection c; drop type S",
             workload);
    failing_allocator counter = {0};
    for (size_t nth = 1;; nth++) {
        arraydb *db = open_counted(&counter);
        failing_allocator_arm(&counter, nth, false);
        int rc = arraydb_exec(db, text);
        bool has_failed = counter.failures > 0;
        failing_allocator_arm(&counter, 0, false);
        if (rc != ARRAYDB_OK && (!has_failed || rc != ARRAYDB_NOMEM))
            fail_msg("allocation %zu: %s", nth, arraydb_errmsg(db));
        assert_ok(db, arraydb_close(db));
        assert_int_equal(counter.live_blocks, 0);
        if (!has_failed) break;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_update_writes_boxes),
        cmocka_unit_test(test_a_stored_value_never_changes),
        cmocka_unit_test(test_frames_are_appended_by_their_time),
        cmocka_unit_test(test_regular_axes_grow_by_their_step),
        cmocka_unit_test(test_cells_stay_on_their_grid),
        cmocka_unit_test(test_alter_array),
        cmocka_unit_test(test_attributes_are_set_and_removed),
        cmocka_unit_test(test_collections),
        cmocka_unit_test(test_types),
        cmocka_unit_test(test_functions),
        cmocka_unit_test(test_functions_cannot_blow_up),
        cmocka_unit_test(test_savepoints),
        cmocka_unit_test(test_random_updates_match_a_plain_array),
        cmocka_unit_test(test_backup_compact_and_recover_keep_everything),
        cmocka_unit_test(test_memory_does_not_grow_with_the_rows),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
