/* test_sql_functions.c: array_open() and array_value(), and who may call them. */
#include "sql_support.h"

static test_sql *with_grid(void **state) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_exec(t->db, "create array grid as <[0:1,0:2] 1,2,3; 4,5,6>"));
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    return t;
}

static void test_results_keep_their_types(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "21|3.5|NULL|1|'[0:1,0:2]'",
                "SELECT quote(array_value('add_cells(grid)')), "
                "quote(array_value('select avg_cells(grid);')), quote(array_value('grid[5, 5]')), "
                "quote(array_value('grid[0, 0] = 1')), quote(array_value('sdom(grid)'))");
    assert_rows(t, "9223372036854775807|-9223372036854775808|1.84467440737096e+19",
                "SELECT array_value('(uint64) $1', 9223372036854775807), "
                "array_value('$1', -9223372036854775808), "
                "array_value('(uint64) $1 + (uint64) $1', 9223372036854775807)");
}

static void test_parameters_come_from_the_row(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "2|1.0 6|3.0 | |",
                "WITH p(y, x) AS (VALUES (0, 1), (1, 2), (NULL, 0), (7, 0)) "
                "SELECT array_value('grid[$1, $2]', y, x), "
                "array_value('grid[$1, $2] * $3', y, x, 0.5) FROM p");
    assert_rows(t, "1 6 größe",
                "WITH q(text) AS (VALUES ('min_cells(grid)'), ('max_cells(grid)')) "
                "SELECT array_value(text) FROM q UNION ALL SELECT array_value('$1', 'größe')");
}

static void test_arrays_travel_as_npy(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "934E554D5059|040000000500000006000000",
                "SELECT hex(substr(a, 1, 6)), hex(substr(a, -12)) "
                "FROM (SELECT array_value('grid[1, *:*]') AS a)");
    assert_rows(t, "15", "SELECT array_value('add_cells($1)', array_value('grid[1, *:*]'))");
    assert_ok(t->db, arraydb_exec(t->db, "create array huge (x(0:999999999999)) of float32"));
    assert_sql_fails(t, "larger than a blob", "SELECT array_value('huge')");
}

static void test_mistakes_are_named(void **state) {
    assert_sql_fails((test_sql *)*state, "array_open()", "SELECT array_value('1')");
    test_sql *t = with_grid(state);
    assert_sql_fails(t, "column 5", "SELECT array_value('1 + nothing')");
    assert_sql_fails(t, "as text", "SELECT array_value()");
    assert_sql_fails(t, "as text", "SELECT array_value(NULL)");
    assert_sql_fails(t, "as text", "SELECT array_value('1' || char(0) || '+ 1')");
    assert_sql_fails(t, "one expression", "SELECT array_value('')");
    assert_sql_fails(t, "one expression", "SELECT array_value('select 1; select 2')");
    assert_sql_fails(t, "one expression", "SELECT array_value('drop array grid')");
    assert_sql_fails(t, "one expression", "SELECT array_value('rollback')");
    assert_sql_fails(t, "more than one value", "SELECT array_value('select 1, 2')");
    assert_sql_fails(t, "in the query: 2, values after it: 1", "SELECT array_value('$1 + $2', 1)");
    assert_sql_fails(t, "path of a file", "SELECT array_open(NULL)");
    assert_sql_fails(t, "absent.adb", "SELECT array_open(%Q)", test_path("absent.adb"));
    assert_sql_fails(t, "array_open()", "SELECT array_value('grid[0, 0]')");
}

static void test_a_statement_sees_one_snapshot(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "", "CREATE VIRTUAL TABLE cells USING arraydb(%Q, grid)", t->path);
    sqlite3_stmt *stmt = NULL;
    assert_int_equal(SQLITE_OK,
                     sqlite3_prepare_v2(t->connection,
                                        "WITH p(x) AS (VALUES (0), (1), (2)) SELECT "
                                        "array_value('grid[0, $1]', x) + "
                                        "(SELECT value FROM cells WHERE i0 = 1 AND i1 = x) FROM p",
                                        -1, &stmt, NULL));
    for (int sum = 5; sum <= 9; sum += 2) {
        assert_int_equal(sqlite3_step(stmt), SQLITE_ROW);
        assert_int_equal(sqlite3_column_int(stmt, 0), sum);
        assert_ok(t->db, arraydb_exec(t->db, "drop array grid;"
                                             "create array grid as <[0:1,0:2] 0,0,0; 0,0,0>"));
    }
    assert_int_equal(sqlite3_step(stmt), SQLITE_DONE);
    assert_int_equal(sqlite3_step(stmt), SQLITE_ROW);
    assert_int_equal(sqlite3_column_int(stmt, 0), 0);
    sqlite3_finalize(stmt);
}

static void test_a_replaced_file_is_opened_anew(void **state) {
    test_sql *t = with_grid(state);
    assert_int_equal(arraydb_close(t->db), ARRAYDB_OK);
    assert_int_equal(remove(t->path), 0);
    assert_int_equal(arraydb_open(t->path, ARRAYDB_OPEN_CREATE, &t->db), ARRAYDB_OK);
    assert_ok(t->db, arraydb_exec(t->db, "create array grid as <[0:0] 7>"));
    assert_rows(t, "1 7", "SELECT array_open(%Q) NOTNULL; SELECT array_value('grid[0]')", t->path);
}

static void test_a_stored_schema_cannot_read_files(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "", "CREATE VIRTUAL TABLE cells USING arraydb(%Q, grid)", t->path);
    assert_rows(t, "", "CREATE TABLE log(n)");
    const char *uses[] = {"array_open('x')", "array_value('grid[0, 0]')"};
    for (size_t i = 0; i < BASE_COUNT(uses); i++) {
        assert_sql_fails(t, "unsafe use", "CREATE VIEW v%d AS SELECT %s; SELECT * FROM v%d", (int)i,
                         uses[i], (int)i);
        assert_sql_fails(t, "unsafe use", "CREATE TABLE c(n CHECK (%s)); INSERT INTO c VALUES (1)",
                         uses[i]);
        assert_sql_fails(t, "unsafe use", "CREATE INDEX i ON log(%s)", uses[i]);
    }
    assert_sql_fails(t, "unsafe use", "CREATE VIEW v AS SELECT * FROM cells; SELECT * FROM v");
    assert_sql_fails(t, "unsafe use",
                     "CREATE TRIGGER g AFTER INSERT ON log BEGIN SELECT sum(value) FROM cells; END;"
                     "INSERT INTO log VALUES (1)");
    assert_rows(t, "21|1",
                "CREATE TEMP VIEW own AS SELECT sum(value), array_value('grid[0, 0]') FROM cells;"
                "SELECT * FROM own");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(test_results_keep_their_types),
        TEST_WITH_SQL(test_parameters_come_from_the_row),
        TEST_WITH_SQL(test_arrays_travel_as_npy),
        TEST_WITH_SQL(test_mistakes_are_named),
        TEST_WITH_SQL(test_a_statement_sees_one_snapshot),
        TEST_WITH_SQL(test_a_replaced_file_is_opened_anew),
        TEST_WITH_SQL(test_a_stored_schema_cannot_read_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
