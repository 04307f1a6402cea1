/* test_sql_writes.c: writing through a cells table, against an ordinary table with that key. */
#include "sql_support.h"

static test_sql *with_array(void **state, const char *definition) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_exec(t->db, definition));
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    return t;
}

static test_sql *with_line(void **state) {
    return with_array(state, "create array a (x(0:9)) of int8");
}

#define ROWS "SELECT x, value FROM a_cells ORDER BY x"

static void test_bad_rows_are_named_and_change_nothing(void **state) {
    test_sql *t = with_line(state);
    assert_rows(t, "", "BEGIN; INSERT INTO a_cells(x, value) VALUES (1, 5)");
    const char *insert = "INSERT INTO a_cells(x, value) VALUES (2, 2), (%s)";
    assert_sql_fails(t, "column value: '128' is not a valid int8", insert, "3, 128");
    assert_sql_fails(t, "'1.5' is not a valid int8", insert, "3, 1.5");
    assert_sql_fails(t, "'n/a' is not a valid int8", insert, "3, 'n/a'");
    assert_sql_fails(t, "'0.5' is not a valid index", insert, "0.5, 1");
    assert_sql_fails(t, "outside the domain [0:9]", insert, "10, 1");
    assert_sql_fails(t, "needs its x", insert, "NULL, 1");
    assert_sql_fails(t, "OR REPLACE", insert, "1, 1");
    assert_sql_fails(t, "OR REPLACE", insert, "2, 1");
    assert_sql_fails(t, "another place", "INSERT INTO a_cells VALUES (3, 4, 1)");
    assert_sql_fails(t, "valid int8", "UPDATE a_cells SET x = 2, value = 999");
    assert_rows(t, "1|5", "COMMIT; " ROWS);
}

static void test_others_see_only_what_is_committed(void **state) {
    test_sql *t = with_line(state);
    int8_t cell = 0;
    uint8_t null = 0;
    const arraydb_box point = {1, {3}, {3}};
    assert_rows(t, "7",
                "BEGIN; INSERT INTO a_cells(x, value) VALUES (3, 7);"
                "SELECT array_value('a[3]')");
    assert_ok(t->db, arraydb_read(t->db, "a", &point, &cell, 1, &null));
    assert_true(null);
    assert_rows(t, "", "UPDATE a_cells SET value = value + 1; COMMIT");
    assert_ok(t->db, arraydb_read(t->db, "a", &point, &cell, 1, &null));
    assert_int_equal(cell, 8);
}

static void test_a_table_that_joins_late_is_rolled_back(void **state) {
    test_sql *t = with_line(state);
    assert_rows(t, "2|2",
                "CREATE TABLE log(n); BEGIN; INSERT INTO log VALUES (1); SAVEPOINT s; SAVEPOINT u;"
                "INSERT INTO a_cells(x, value) VALUES (1, 1); ROLLBACK TO s;"
                "INSERT INTO a_cells(x, value) VALUES (2, 2); COMMIT; " ROWS);
}

static void test_dropping_a_table_keeps_its_writes(void **state) {
    test_sql *t = with_line(state);
    assert_rows(t, "1|1",
                "BEGIN; CREATE VIRTUAL TABLE c USING arraydb(%Q, a);"
                "INSERT INTO c(x, value) VALUES (1, 1); DROP TABLE c; COMMIT; " ROWS,
                t->path);
}

static void test_fields_that_are_not_set_keep_their_bits(void **state) {
    test_sql *t = with_array(state, "create array a (x(0:0)) of (big uint64, n int8)");
    const uint8_t cell[9] = {1, 255, 255, 255, 255, 255, 255, 255, 1};
    uint8_t after[9];
    assert_ok(t->db, arraydb_write(t->db, "a", NULL, cell, sizeof cell, NULL));
    assert_rows(t, "", "UPDATE a_cells SET n = 2");
    assert_ok(t->db, arraydb_read(t->db, "a", NULL, after, sizeof after, NULL));
    assert_memory_equal(after, cell, 8);
    assert_int_equal(after[8], 2);
}

static void test_coordinates_place_a_row(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_FLOAT32};
    arraydb_schema schema = {.domain = {2, {0, 0}, {-1, 2}}, .field_count = 1, .fields = &field};
    schema.axes[0] = (arraydb_axis){.name = "time",
                                    .open = ARRAYDB_OPEN_HI,
                                    .coordinates = ARRAYDB_COORDINATES_REGULAR,
                                    .step = 1,
                                    .units = "days since 2000-02-29",
                                    .calendar = "360_day"};
    schema.axes[1] = (arraydb_axis){.name = "lat", .coordinates = ARRAYDB_COORDINATES_LISTED};
    assert_ok(t->db, arraydb_create(t->db, "a", &schema));
    assert_ok(t->db, arraydb_write_coordinates(t->db, "a", 1, 0, 2, (double[]){9, 0.1f, -4}));
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    const char *insert = "INSERT INTO a_cells(time, lat, value) VALUES (%s)";
    assert_rows(t, "", insert, "'2000-02-30', '0.1', '2.5'), ('2000-03-01T02:00+02:00', -4, 1");
    assert_rows(t, "2000-02-30T00:00:00Z|1|1|2.5 2000-03-01T00:00:00Z|2|2|1.0",
                "SELECT time, time_index, lat_index, value FROM a_cells ORDER BY time");
    assert_sql_fails(t, "no cell has the coordinate '5'", insert, "'2000-02-30', 5, 1");
    assert_sql_fails(t, "no cell has", insert, "'2000-02-30T00:00:01', 9, 1");
    assert_rows(t, "0",
                "UPDATE a_cells SET lat = 9 WHERE time = '2000-03';"
                "SELECT lat_index FROM a_cells WHERE value = 1");
}

/* They are read back in order from many parts. */
static void test_many_rows(void **state) {
    test_sql *t = with_array(state, "create array a (y(0:*), x(0:99999)) of int32");
    assert_rows(t, "[0:2999,0:99999]|3000|4498500",
                "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 2999) "
                "INSERT INTO a_cells(y, x, value) SELECT i, i * 7919 %% 1000, i FROM n;"
                "SELECT array_value('sdom(a)'), count(*), sum(value) FROM a_cells");
    assert_rows(t, "2999 2998 0 1",
                "SELECT value FROM a_cells ORDER BY y DESC, x DESC LIMIT 2;"
                "SELECT value FROM a_cells ORDER BY y, x LIMIT 2");
}

/* The table is %s, and each %d a small number. */
static const char *const changes[] = {
    "INSERT INTO %s(y, x, u, v) VALUES (%d, %d, %d, 1)",
    "INSERT INTO %s(y, x, u, v) VALUES (%d, 1, 1, NULL), (2, %d, NULL, 2), (%d, 3, 3, 3)",
    "INSERT OR IGNORE INTO %s(y, x, u, v) VALUES (%d, 1, 4, 4), (2, %d, 5, 5), (%d, 3, 6, 6)",
    "INSERT OR REPLACE INTO %s(y, x, u, v) VALUES (%d, %d, %d, NULL)",
    "INSERT OR FAIL INTO %s(y, x, u, v) VALUES (%d, 0, 7, 7), (%d, %d, 8, 8)",
    "UPDATE %s SET u = coalesce(u, 0) + 1 WHERE y = %d OR x > %d OR u = %d",
    "UPDATE %s SET x = %d, v = 9 WHERE y = %d AND x = %d",
    "UPDATE %s SET v = n FROM (SELECT %d AS n) WHERE y < %d AND x != %d",
    "DELETE FROM %s WHERE y = %d AND x BETWEEN %d AND %d",
    "DELETE FROM %s WHERE v = %d OR (y = %d AND x = %d)"};

static void test_random_changes_match_an_ordinary_table(void **state) {
    static const char *const controls[] = {"SAVEPOINT s", "SAVEPOINT s",   "ROLLBACK TO s",
                                           "RELEASE s",   "COMMIT; BEGIN", "ROLLBACK; BEGIN"};
    test_sql *t = *state;
    const arraydb_field fields[] = {{.name = "u", .type = ARRAYDB_INT32},
                                    {.name = "v", .type = ARRAYDB_INT8}};
    arraydb_schema schema = {.domain = {2, {0, 0}, {0, 6}}, .field_count = 2, .fields = fields};
    schema.axes[0] = (arraydb_axis){.name = "y", .open = ARRAYDB_OPEN_HI, .tile = 4, .block = 2};
    schema.axes[1] = (arraydb_axis){.name = "x", .tile = 3, .block = 3};
    assert_ok(t->db, arraydb_create(t->db, "a", &schema));
    assert_rows(t, t->path,
                "SELECT array_open(%Q); CREATE TABLE twin(y, x, u, v, PRIMARY KEY(y, x)); BEGIN",
                t->path);
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(1500); round++) {
        const char *change = changes[test_random_between(&random, 0, BASE_COUNT(changes) - 1)];
        int n[3];
        for (int i = 0; i < 3; i++) {
            n[i] = (int)test_random_between(&random, 0, 6);
        }
        bool fails = test_sql_run(t, change, "twin", n[0], n[1], n[2])[0] != '\0';
        assert_int_equal(test_sql_run(t, change, "a_cells", n[0], n[1], n[2])[0] != '\0', fails);
        if (test_random_unit(&random) < 0.1) {
            test_sql_run(t, controls[test_random_between(&random, 0, BASE_COUNT(controls) - 1)]);
        }
        if (test_random_unit(&random) < 0.7) continue;
        const char *all = "SELECT y, x, u, v FROM %s ORDER BY y, x";
        char *expected = sqlite3_mprintf("%s", test_sql_run(t, all, "twin"));
        assert_rows(t, expected, all, "a_cells");
        sqlite3_free(expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(test_bad_rows_are_named_and_change_nothing),
        TEST_WITH_SQL(test_others_see_only_what_is_committed),
        TEST_WITH_SQL(test_a_table_that_joins_late_is_rolled_back),
        TEST_WITH_SQL(test_dropping_a_table_keeps_its_writes),
        TEST_WITH_SQL(test_fields_that_are_not_set_keep_their_bits),
        TEST_WITH_SQL(test_coordinates_place_a_row),
        TEST_WITH_SQL(test_many_rows),
        TEST_WITH_SQL(test_random_changes_match_an_ordinary_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
