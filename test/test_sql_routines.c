/* test_sql_routines.c: stored SQL functions. */
#include "sql_support.h"

static void define(test_sql *t, const char *name, const char *args, const char *body) {
    assert_rows(t, "", "INSERT OR REPLACE INTO arraydb_functions VALUES (%Q, %Q, %Q)", name, args,
                body);
}

static void test_bodies_hold_subqueries_and_calls(void **state) {
    test_sql *t = *state;
    assert_rows(t, "", "CREATE TABLE hits(id, pt); INSERT INTO hits VALUES (1, 5), (1, 9), (2, 7)");
    assert_rows(t, "", "PRAGMA trusted_schema = OFF");
    define(t, "busy", "event", "hard(event, 6) + hard(event, 0) > 2");
    define(t, "hard", "id, cut",
           "SELECT count(*) FROM hits WHERE id = hard.id AND pt > cut -- GeV");
    define(t, "answer", NULL, "42");
    assert_rows(t, "1|1|42 2|0|42", "SELECT DISTINCT id, BUSY(id), answer() FROM hits");
    assert_rows(t, "answer||42 busy|event|hard(event, 6) + hard(event, 0) > 2",
                "SELECT * FROM arraydb_functions WHERE name != 'hard' ORDER BY name");
}

static void test_recursion_is_bounded(void **state) {
    test_sql *t = *state;
    define(t, "triangle", "n", "iif(n = 0, 0, triangle(n - 1) + n)");
    assert_rows(t, "4950", "SELECT triangle(99)");
    assert_sql_fails(t, "in the function triangle: calls are nested", "SELECT triangle(100)");
}

static void test_changes_follow_the_transaction(void **state) {
    test_sql *t = *state;
    define(t, "f", "x", "x + 1");
    sqlite3_stmt *running = NULL;
    assert_int_equal(sqlite3_prepare_v2(t->connection, "VALUES (1), (2)", -1, &running, NULL), 0);
    assert_int_equal(sqlite3_step(running), SQLITE_ROW);
    assert_rows(t, "10", "BEGIN; UPDATE arraydb_functions SET body = 'x * 10'; SELECT f(1)");
    sqlite3_finalize(running);
    assert_rows(t, "2", "ROLLBACK; SELECT f(1)");
    assert_sql_fails(t, "syntax error",
                     "BEGIN; REPLACE INTO arraydb_functions VALUES ('f', '', '+')");
    assert_sql_fails(t, "OR REPLACE", "INSERT INTO arraydb_functions VALUES ('F', '', '1')");
    assert_rows(t, "2", "COMMIT; SELECT f(1)");
    assert_sql_fails(t, "wrong number of arguments", "SELECT f(1, 2)");
    assert_sql_fails(t, "in the function f: it no longer exists",
                     "DELETE FROM arraydb_functions; SELECT f(1)");
}

static void test_odd_names_stay_names(void **state) {
    test_sql *t = *state;
    define(t, "it's \"größe\"", "\"a, b\", [面]", "\"a, b\" || 面");
    assert_rows(t, "12", "SELECT \"%w\"(1, 2)", "it's \"größe\"");
    assert_sql_fails(t, "one expression",
                     "INSERT INTO arraydb_functions VALUES ('f', '', '1); CREATE TABLE t(x); --')");
    assert_rows(t, "1", "SELECT count(*) FROM sqlite_schema");
}

static void test_someone_elses_functions_reach_no_file(void **state) {
    test_sql *t = *state;
    static const char *const bodies[] = {"array_open('x')",
                                         "array_value('1')",
                                         "arraydb_refresh()",
                                         "load_extension('x')",
                                         "SELECT count(*) FROM a_cells",
                                         "SELECT count(*) FROM array_cells('a')",
                                         "SELECT count(*) FROM arraydb_arrays",
                                         "SELECT count(*) FROM arraydb_exec('drop array a')"};
    assert_ok(t->db, arraydb_exec(t->db, "create array a as <[0:0] 7>"));
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    for (size_t i = 0; i < BASE_COUNT(bodies); i++) {
        define(t, "f", "", bodies[i]);
        assert_sql_fails(t, "unsafe use", "SELECT f()");
    }
    assert_sql_fails(t, "not free", "INSERT INTO arraydb_functions VALUES ('abs', 'x', '0')");
    assert_rows(t, " 3",
                "CREATE VIEW \"arraydb_function abs\" AS SELECT 0, 1;"
                "SELECT coalesce(arraydb_refresh(), '') || ' ' || abs(-3)");
}

static void test_another_connection_finds_them(void **state) {
    test_sql *t = *state;
    const char *path = test_path("functions.db");
    define(t, "twice", "x", "2 * x");
    assert_rows(t, "", "VACUUM INTO %Q", path);
    assert_int_equal(sqlite3_close(t->connection), SQLITE_OK);
    assert_int_equal(sqlite3_open(path, &t->connection), SQLITE_OK);
    for (int loads = 0; loads < 2; loads++) {
        assert_int_equal(arraydb_sqlite_register(t->connection), SQLITE_OK);
        assert_rows(t, "12", "SELECT twice(twice(3))");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(test_bodies_hold_subqueries_and_calls),
        TEST_WITH_SQL(test_recursion_is_bounded),
        TEST_WITH_SQL(test_changes_follow_the_transaction),
        TEST_WITH_SQL(test_odd_names_stay_names),
        TEST_WITH_SQL(test_someone_elses_functions_reach_no_file),
        TEST_WITH_SQL(test_another_connection_finds_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
