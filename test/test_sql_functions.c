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
    assert_rows(
        t, "9223372036854775807|-9223372036854775808|1",
        "SELECT array_value('(uint64) $1', 9223372036854775807), "
        "array_value('$1', -9223372036854775808), "
        "array_value('(uint64) $1 + (uint64) $1', 9223372036854775807) = 18446744073709551614");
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

static void test_array_cells(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "0|0||2.0 1|1||5.0",
                "SELECT i0, c0, i1, value FROM array_cells('avg_cells(grid along 1)')");
    assert_rows(t, "10|60 100|600",
                "WITH p(k) AS (VALUES (10), (100)) SELECT k, value "
                "FROM array_cells('grid * $1', k), p WHERE i0 = 1 AND i1 > 1");
    assert_rows(t, "15", "SELECT sum(value) FROM array_cells(array_value('grid[1, *:*]'))");
    assert_rows(t, "0|6",
                "SELECT sum(i2 = 0) IS 1, count(*) FROM array_cells('grid') WHERE i2 IS NULL");
    assert_rows(t, "", "SELECT * FROM array_cells('grid') WHERE i2 = 0");
    assert_sql_fails(t, "one array", "SELECT * FROM array_cells('1')");
    assert_sql_fails(t, "as text", "SELECT * FROM array_cells");
    assert_sql_fails(t, "one expression", "SELECT * FROM array_cells('drop array grid')");
}

static void test_an_array_from_rows(void **state) {
    test_sql *t = with_grid(state);
    assert_rows(t, "1",
                "SELECT array_value('all_cells($1 = grid)', array_agg(i0, i1, value)) "
                "FROM (SELECT * FROM grid_cells ORDER BY value %% 4)");
    assert_rows(t, "1|2.0 3|0.5",
                "SELECT i0, value FROM array_cells((SELECT "
                "array_agg(column1, column2) FROM (VALUES (3, 0.5), (1, 2))))");
    assert_rows(t, "1", "SELECT array_agg(1, 1) IS NULL WHERE 0");
    assert_sql_fails(t, "two rows", "SELECT array_agg(i0, value) FROM grid_cells");
    assert_sql_fails(t, "whole number", "SELECT array_agg(-1, 1)");
    assert_sql_fails(t, "a number or NULL", "SELECT array_agg(1, 'x')");
    assert_sql_fails(t, "larger than a blob", "SELECT array_agg(1e9, 1e9, 1)");
}

static void test_statements_and_commands(void **state) {
    test_sql *t = with_grid(state);
    const char *path = test_path("a b.npy");
    assert_rows(t, "1|21 1|x",
                "SELECT row, value FROM arraydb_exec('select add_cells(grid), $1', 'x')");
    assert_rows(
        t, "42",
        "SELECT * FROM arraydb_exec('.export \"%q\" grid * 2');"
        "SELECT * FROM arraydb_exec('.import \"%q\" twice'); SELECT sum(value) FROM twice_cells",
        path, path);
    assert_rows(t, "grid twice",
                "BEGIN; SELECT * FROM arraydb_exec('drop array twice'); ROLLBACK;"
                "SELECT name FROM arraydb_arrays");
    const char *picture = test_path("grid.png");
    assert_rows(t, "", "SELECT * FROM arraydb_exec('.plot \"%q\" grid')", picture);
    char start[4] = "";
    FILE *file = fopen(picture, "rb");
    assert_non_null(file);
    assert_int_equal(fread(start, 1, sizeof start, file), sizeof start);
    assert_int_equal(fclose(file), 0);
    assert_memory_equal(start, "\x89PNG", sizeof start);
    assert_sql_fails(t, "those of SQL", "SELECT * FROM arraydb_exec('commit')");
    assert_sql_fails(t, "needs a file and a name", "SELECT * FROM arraydb_exec('.import x')");
}

static void test_the_catalogue(void **state) {
    test_sql *t = with_grid(state);
    assert_ok(t->db, arraydb_exec(t->db, "alter array grid set units = 'K'"));
    assert_rows(t, "grid|int32|2|[0:1,0:2]|6", "SELECT * FROM arraydb_arrays");
    assert_rows(t, "grid|0||int32", "SELECT * FROM arraydb_fields");
    assert_rows(t, "0|0|1 1|0|2", "SELECT axis, lo, hi FROM arraydb_axes WHERE array = 'grid'");
    assert_rows(t, "grid|units|0|K", "SELECT * FROM arraydb_attributes");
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
    const char *uses[] = {"array_open('x')", "array_value('grid[0, 0]')", "arraydb_refresh()"};
    for (size_t i = 0; i < BASE_COUNT(uses); i++) {
        assert_sql_fails(t, "unsafe use", "CREATE VIEW v%d AS SELECT %s; SELECT * FROM v%d", (int)i,
                         uses[i], (int)i);
        assert_sql_fails(t, "unsafe use", "CREATE TABLE c(n CHECK (%s)); INSERT INTO c VALUES (1)",
                         uses[i]);
        assert_sql_fails(t, "unsafe use", "CREATE INDEX i ON log(%s)", uses[i]);
    }
    assert_sql_fails(t, "unsafe use",
                     "CREATE VIEW u AS SELECT array_gather('grid[0, 0]'); SELECT * FROM u");
    assert_sql_fails(t, "unsafe use", "CREATE VIEW v AS SELECT * FROM cells; SELECT * FROM v");
    assert_sql_fails(t, "unsafe use",
                     "CREATE TRIGGER g AFTER INSERT ON log BEGIN SELECT sum(value) FROM cells; END;"
                     "INSERT INTO log VALUES (1)");
    const char *tables[] = {"grid_cells", "array_cells('grid')", "arraydb_exec('select 1')",
                            "arraydb_axes", "arraydb_functions"};
    for (int i = 0; i < (int)BASE_COUNT(tables); i++) {
        assert_sql_fails(t, "unsafe use", "CREATE VIEW w%d AS SELECT * FROM %s; SELECT * FROM w%d",
                         i, tables[i], i);
    }
    assert_sql_fails(t, "unsafe use",
                     "CREATE TRIGGER h AFTER DELETE ON log BEGIN DELETE FROM grid_cells; END;"
                     "DELETE FROM log");
    assert_rows(t, "21|1",
                "CREATE TEMP VIEW own AS SELECT sum(value), array_value('grid[0, 0]') FROM cells;"
                "SELECT * FROM own");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(test_results_keep_their_types),
        TEST_WITH_SQL(test_parameters_come_from_the_row),
        TEST_WITH_SQL(test_arrays_travel_as_npy),
        TEST_WITH_SQL(test_array_cells),
        TEST_WITH_SQL(test_an_array_from_rows),
        TEST_WITH_SQL(test_statements_and_commands),
        TEST_WITH_SQL(test_the_catalogue),
        TEST_WITH_SQL(test_mistakes_are_named),
        TEST_WITH_SQL(test_a_statement_sees_one_snapshot),
        TEST_WITH_SQL(test_a_replaced_file_is_opened_anew),
        TEST_WITH_SQL(test_a_stored_schema_cannot_read_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
