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

static void attach_lab(test_sql *t) {
    assert_ok(t->db, arraydb_exec(t->db, "create array a as <[0:2] 7, 8, 9>;"
                                         "create array `面 \"b` as <[0:0] 5>"));
    assert_rows(t, "", "ATTACH 'file:%q?vfs=arraydb' AS lab; SELECT arraydb_refresh()", t->path);
}

static void test_functions_read_their_own_arrays(void **state) {
    test_sql *t = *state;
    attach_lab(t);
    assert_rows(t, "", "PRAGMA trusted_schema = OFF; CREATE TABLE lab.runs AS SELECT 2 AS n_cells");
    const char *body = "SELECT (A_cells.value + Array_Value ('a[$1]', i)) /* it's a_cells */ || "
                       "' a_cells' FROM [a_cells] WHERE i0 = i";
    define(t, "twice", "i", body);
    define(t, "odd", "", "SELECT value * n_cells FROM runs, \"面 \"\"b_cells\"");
    assert_rows(t, "14 a_cells|10 18 a_cells|10",
                "SELECT twice(column1), odd() FROM (VALUES (0), (2))");
    assert_rows(t, body, "SELECT body FROM arraydb_functions WHERE name = 'twice'");
    assert_rows(t, "2 a_cells", "BEGIN; UPDATE a_cells SET value = 1; SELECT twice(1); ROLLBACK");
    assert_ok(t->db, arraydb_exec(t->db, "drop array a; create array a as <[0:0] 0.25>"));
    assert_sql_fails(t, "arraydb_refresh()", "SELECT twice(0)");
    assert_rows(t, "0.5 a_cells", "SELECT arraydb_refresh(); SELECT twice(0)");
}

/* SQLite looks into every view before it renames anything. */
static void test_tables_are_altered_beside_functions(void **state) {
    test_sql *t = *state;
    attach_lab(t);
    assert_rows(t, "", "CREATE TABLE lab.runs AS SELECT 2 AS n, 0 AS spare");
    define(t, "own", "", "SELECT value FROM runs JOIN a_cells ON i0 = n");
    assert_rows(t, "9", "ALTER TABLE runs RENAME TO trials; SELECT own()");
    assert_rows(t, "", "SELECT 1 WHERE arraydb_refresh(); ALTER TABLE trials RENAME n TO k");
    assert_sql_fails(t, "stored functions", "SELECT * FROM arraydb_own_a_cells");
    assert_rows(t, "9", "ALTER TABLE trials DROP spare; SELECT own()");
    assert_rows(t, "SELECT value FROM \"trials\" JOIN a_cells ON i0 = k",
                "SELECT body FROM arraydb_functions");
}

static void test_own_arrays_are_for_no_other_file(void **state) {
    test_sql *t = *state;
    attach_lab(t);
    define(t, "own", "", "SELECT sum(value) + array_value('a[0]') FROM a_cells");
    assert_rows(t, "31", "SELECT own()");
    assert_rows(t, "", "ATTACH 'file:%q?vfs=arraydb' AS other; CREATE TABLE other.log(n)",
                test_path("other.adb"));
    static const char *const uses[][3] = {
        {"arraydb_own_array_value('a[0]')", "only a stored function", "no such array"},
        {"(SELECT value FROM arraydb_own_a_cells)", "another file", "another file"}};
    assert_sql_fails(t, "another database",
                     "CREATE VIEW other.\"arraydb_function spy\" AS SELECT own(), 0;"
                     "SELECT arraydb_refresh(); SELECT spy()");
    for (int i = 0; i < (int)BASE_COUNT(uses); i++) {
        assert_sql_fails(t, uses[i][1], "CREATE VIEW other.v%d AS SELECT %s; SELECT * FROM v%d", i,
                         uses[i][0], i);
        assert_sql_fails(t, uses[i][2],
                         "CREATE VIEW other.\"arraydb_function f%d\" AS SELECT %s, 0;"
                         "SELECT arraydb_refresh(); SELECT own(); SELECT f%d()",
                         i, uses[i][0], i);
    }
    assert_sql_fails(t, "may not be modified",
                     "CREATE TRIGGER other.g AFTER INSERT ON log BEGIN "
                     "DELETE FROM arraydb_own_a_cells; END; INSERT INTO log VALUES (1)");
    assert_rows(t, "1 31", "SELECT array_open(%Q) NOTNULL; SELECT own()",
                sqlite3_db_filename(t->connection, "other"));
}

static void test_other_files_cannot_call_them(void **state) {
    test_sql *t = *state;
    attach_lab(t);
    define(t, "secret", "", "SELECT sum(value) FROM a_cells");
    assert_rows(t, "24",
                "ATTACH ':memory:' AS other; CREATE TABLE other.secret(secret, b topsecret(9));"
                "CREATE VIEW other.\"arraydb_function spy\" AS SELECT secret(), 0;"
                "CREATE TEMP VIEW mine AS SELECT secret(); SELECT * FROM mine");
    static const char *const calls[] = {"secret()", "[SECRET] ()", "\"secret\"/**/()",
                                        "\xef\xbb\xbfsecret--\n()",
                                        "* FROM 'Arraydb_function spy'"};
    for (size_t i = 0; i < BASE_COUNT(calls); i++) {
        assert_sql_fails(t, "other.v, which is in another database",
                         "CREATE VIEW other.v AS SELECT %s; SELECT * FROM v", calls[i]);
        assert_rows(t, "24", "DROP VIEW v; SELECT secret()");
    }
    assert_sql_fails(
        t, "other.g, which",
        "CREATE TRIGGER other.g AFTER DELETE ON secret BEGIN INSERT INTO secret "
        "VALUES (secret(), 0); END; INSERT INTO secret VALUES (1, 1); DELETE FROM secret");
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
        TEST_WITH_SQL(test_functions_read_their_own_arrays),
        TEST_WITH_SQL(test_tables_are_altered_beside_functions),
        TEST_WITH_SQL(test_own_arrays_are_for_no_other_file),
        TEST_WITH_SQL(test_other_files_cannot_call_them),
        TEST_WITH_SQL(test_another_connection_finds_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
