/* test_sql_lookups.c: the quick ways to one cell for each row, against the language's own. */
#include "../src/api/handle.h"
#include "../src/store/store.h"
#include "sql_support.h"

#define COUNTING(most) "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < " most ") "

/* The array `a`, with holes, and fields u and v. Its axes are time, lat and lon. */
static void create_cube(test_sql *t, test_random *random) {
    const arraydb_field fields[] = {{.name = "u", .type = ARRAYDB_INT16},
                                    {.name = "v", .type = ARRAYDB_FLOAT32}};
    arraydb_schema schema = {.domain = {3, {0, -4, -7}, {5, 4, 4}},
                             .axes = {{.name = "t",
                                       .coordinates = ARRAYDB_COORDINATES_REGULAR,
                                       .step = 1,
                                       .units = "days since 2000-01-01",
                                       .role = ARRAYDB_ROLE_TIME},
                                      {.name = "y",
                                       .coordinates = ARRAYDB_COORDINATES_LISTED,
                                       .role = ARRAYDB_ROLE_LATITUDE},
                                      {.name = "x",
                                       .coordinates = ARRAYDB_COORDINATES_REGULAR,
                                       .step = 30,
                                       .role = ARRAYDB_ROLE_LONGITUDE}},
                             .field_count = 2,
                             .fields = fields};
    for (int axis = 0; axis < 3; axis++) {
        schema.axes[axis].tile = test_random_between(random, 1, 8);
        schema.axes[axis].block = test_random_between(random, 1, schema.axes[axis].tile);
    }
    assert_ok(t->db, arraydb_create(t->db, "a", &schema));
    const double lats[] = {80, 50, 30, 10, 0, -10, -35, -60, -70};
    assert_ok(t->db, arraydb_write_coordinates(t->db, "a", 1, -4, 4, lats));
    assert_rows(t, t->path,
                "SELECT array_open(%Q);" COUNTING(
                    "647") "INSERT INTO a_cells(t_index, y_index, "
                           "x_index, u, v) SELECT i / 108, i / 12 %% 9 - 4, i %% 12 - 7, nullif(i "
                           "%% 11, 0) * i, "
                           "nullif(i %% 13, 0) + i / 4.0 FROM n WHERE i %% 200 > 30",
                t->path);
}

static void create_places(test_sql *t, test_random *random) {
    assert_rows(t, "", "CREATE TABLE p(id INTEGER PRIMARY KEY, t, y, x, day, lat, lon)");
    for (int64_t id = test_random_between(random, 20, 200); id >= 0; id--) {
        int day = (int)test_random_between(random, 0, 7);
        int y = (int)test_random_between(random, -5, 5);
        int x = (int)test_random_between(random, -8, 5);
        assert_rows(t, "",
                    "INSERT INTO p VALUES (%d, %d, nullif(%d, 2), %d.0, '2000-01-0%dT05:00', "
                    "nullif(%d * 17.5, 0), %d * 47)",
                    (int)id, day - 1, y, x, day + 1, y, x);
    }
}

static void test_random_lookups_match_the_language(void **state) {
    static const char *const lookups[][2] = {
        {"a.u[$1, $2, $3]", "t, y, x"},
        {"a[$3, 1, $1].v", "x, y, t"},
        {"a[lon($3), time($1), lat($2)].v", "day, lat, lon"},
        {"a.u[t(index $1), y($2), x(200.5)]", "t, lat"},
        {"a.v[time(''2000-01-03''), lat($1), x(index $2)]", "lat, x"}};
    test_sql *t = *state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(12); round++) {
        create_cube(t, &random);
        create_places(t, &random);
        for (size_t i = 0; i < BASE_COUNT(lookups); i++) {
            const char *query = lookups[i][0];
            const char *values = lookups[i][1];
            const char *each = "SELECT id, v * 1.0 FROM (SELECT id, array_value('%s%s', %s) AS v "
                               "FROM p) WHERE v NOTNULL";
            char *expected = sqlite3_mprintf("%s", test_sql_run(t, each, query, " + 0", values));
            assert_null(strstr(expected, "error: "));
            assert_rows(t, expected, each, query, "", values);
            assert_rows(
                t, expected,
                "SELECT i0, value * 1.0 FROM array_cells((SELECT array_gather('%s', %s) FROM p))",
                query, values);
            sqlite3_free(expected);
        }
        assert_rows(t, "", "DROP TABLE p");
        assert_ok(t->db, arraydb_drop(t->db, "a"));
    }
}

static void test_what_is_no_single_cell(void **state) {
    test_sql *t = *state;
    test_random random = test_random_start();
    create_cube(t, &random);
    const char *dated = "SELECT typeof(%s('a.v[time($1), lat(0), lon(0)]', %Q))";
    assert_rows(t, "blob", dated, "array_value", "2000-01");
    assert_sql_fails(t, "takes one cell", dated, "array_gather", "2000-01");
    for (int i = 0; i < 2; i++) {
        const char *function = i ? "array_gather" : "array_value";
        assert_sql_fails(t, "soon", dated, function, "soon");
        assert_sql_fails(t, "whole number", "SELECT %s('a.u[$1, 0, 0]', 0.5)", function);
        assert_sql_fails(t, "within 2^62", "SELECT %s('a.u[$1, 0, 0]', 1 << 62)", function);
        assert_sql_fails(t, "values after it: 0", "SELECT %s('a.u[$1, 0, 0]')", function);
        assert_sql_fails(t, "has 2 axes", "SELECT %s('a.u[$1, 0]', 0)", function);
        assert_sql_fails(t, "absent", "SELECT %s('absent[$1]', 0)", function);
        assert_sql_fails(t, "as text", "SELECT %s()", function);
    }
    assert_sql_fails(t, "takes one cell", "SELECT array_gather('a[$1, 0, 0]', 0)");
    assert_sql_fails(t, "same query",
                     COUNTING("1") "SELECT array_gather('a.u[0,0,' || i || ']') FROM n");
    assert_rows(t, "1", "SELECT array_gather('a.u[0, 0, 0]') IS NULL WHERE 0");
}

/* Many more blocks than the cache holds, and more queries than a statement keeps. */
static void test_lookups_outrun_the_caches(void **state) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_exec(t->db, "create array a as marray i in [0:1999999] values i"));
    assert_rows(t, "", "ATTACH 'file:%q?vfs=arraydb' AS lab; SELECT arraydb_refresh()", t->path);
    arraydb *db = NULL;
    assert_int_equal(arraydb_from_sqlite(t->connection, "lab", &db), SQLITE_OK);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
    assert_rows(
        t, "5000|5000",
        COUNTING("4999") "SELECT sum(value = i0), sum(array_value('a[' || (i %% 70) || ']') "
                         "= i %% 70) FROM n JOIN a_cells ON i0 = i / 2 * 1299709 %% 2000000");
    arraydb_close(db);
}

/* Enough rows for many batches and chunks, some of them outside the domain. */
static void test_gathering_many_rows(void **state) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_exec(t->db, "create array a as marray p in [0:599, -300:299] "
                                         "values p[0] * 1000 + p[1]"));
    const char *check = COUNTING("69999") "SELECT count(*), sum(value = i0 * 7 %% %d * 1000 + i0 "
                                          "%% 599 - 300) FROM array_cells((SELECT "
                                          "array_gather('a[$1, $2]', i * 7 %% %d, %s) FROM n))";
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    assert_rows(t, "70000|70000", check, 600, 600, "i % 599 - 300");
    assert_rows(t, "60200|60200", check, 700, 700, "i % 599 - 300");
    assert_sql_fails(t, "whole number", check, 600, 600, "iif(i = 49200, 0.5, 0)");
}

/* The changes that the store sees while a statement writes 500 cells of `b`. */
static uint64_t count_changes(test_sql *t, arraydb *db, const char *value) {
    assert_rows(t, "", "BEGIN IMMEDIATE");
    uint64_t before = store_stamp(db->txn);
    assert_rows(t, "", COUNTING("499") "REPLACE INTO b_cells(x, value) SELECT i, %s FROM n", value);
    assert_rows(t, "3500", "SELECT sum(value) FROM b_cells");
    uint64_t changes = store_stamp(db->txn) - before;
    assert_rows(t, "", "COMMIT");
    return changes;
}

static void test_reading_while_writing(void **state) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_exec(t->db, "create array a as marray i in [0:499] values 7;"
                                         "create array b (x(0:499)) of int32;"
                                         "create function before(i) as b[i - 1]"));
    assert_rows(t, "", "ATTACH 'file:%q?vfs=arraydb' AS lab; SELECT arraydb_refresh()", t->path);
    arraydb *db = NULL;
    assert_int_equal(arraydb_from_sqlite(t->connection, "lab", &db), SQLITE_OK);
    assert_true(count_changes(t, db, "array_value('a[$1]', i)") < 20);
    assert_true(count_changes(t, db, "array_value('max_cells(a[0:$1])', i)") < 20);
    assert_true(count_changes(t, db, "(SELECT value FROM a_cells WHERE i0 = i)") < 20);
    /* Each row sees the one before it. */
    const char *chains[] = {"array_value('b[$1]', i - 1)", "array_value('b[$1 - 1]', i)",
                            "array_value('before($1)', i)"};
    for (size_t i = 0; i < BASE_COUNT(chains); i++) {
        assert_rows(t, "55",
                    "DELETE FROM b_cells;" COUNTING(
                        "9") "INSERT INTO b_cells(x, value) "
                             "SELECT i, coalesce(%s, 0) + 1 FROM n; SELECT sum(value) FROM b_cells",
                    chains[i]);
    }
    arraydb_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(test_random_lookups_match_the_language),
        TEST_WITH_SQL(test_what_is_no_single_cell),
        TEST_WITH_SQL(test_lookups_outrun_the_caches),
        TEST_WITH_SQL(test_gathering_many_rows),
        TEST_WITH_SQL(test_reading_while_writing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
