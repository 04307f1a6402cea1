/* test_sql_cells.c: the cells table, against an ordinary table with the same cells. */
#include "../src/api/handle.h"
#include "../src/array/tally.h"
#include "sql_support.h"

#include <math.h>

#define PICK(random, list) (list)[test_random_between(random, 0, (int64_t)BASE_COUNT(list) - 1)]

static void create(test_sql *t, const char *name, arraydb_schema schema) {
    assert_ok(t->db, arraydb_create(t->db, name, &schema));
    assert_rows(t, "", "CREATE VIRTUAL TABLE \"%w\" USING arraydb(%Q, %Q)", name, t->path, name);
}

static const char *columns_of(test_sql *t, const char *table) {
    return test_sql_run(t, "SELECT name, type FROM pragma_table_info(%Q)", table);
}

static void test_columns_and_coordinates(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_FLOAT32};
    create(t, "it's \"größe\"",
           (arraydb_schema){.domain = {3, {0, -1, 5}, {1, 0, 5}},
                            .axes = {{.name = "depth", .coordinates = ARRAYDB_COORDINATES_LISTED},
                                     {.name = "Y 1",
                                      .coordinates = ARRAYDB_COORDINATES_REGULAR,
                                      .origin = 10,
                                      .step = -2.5,
                                      .role = ARRAYDB_ROLE_LATITUDE}},
                            .field_count = 1,
                            .fields = &field});
    const char *name = "it's \"größe\"";
    const float cells[] = {0.5f, NAN, 2, 3};
    assert_ok(t->db, arraydb_write(t->db, name, NULL, cells, sizeof cells, NULL));
    assert_ok(t->db, arraydb_write_coordinates(t->db, name, 0, 0, 1, (double[]){7, 70}));
    assert_string_equal(columns_of(t, name), "depth|REAL depth_index|INTEGER Y 1|REAL "
                                             "Y 1_index|INTEGER c2|INTEGER i2|INTEGER value|REAL");
    assert_rows(t, "7.0|0|12.5|-1|5|5|0.5 70.0|1|12.5|-1|5|5|2.0 70.0|1|10.0|0|5|5|3.0",
                "SELECT * FROM \"%w\" ORDER BY value", name);
    assert_rows(t, "3.0", "SELECT value FROM \"%w\" WHERE lat < 11 AND lat_index = 0", name);
}

static void test_names_that_clash_are_numbered(void **state) {
    test_sql *t = *state;
    const arraydb_field fields[] = {{.name = "T", .type = ARRAYDB_UINT64},
                                    {.name = "t_index", .type = ARRAYDB_BOOL}};
    create(t, "a",
           (arraydb_schema){
               .domain = {.rank = 1}, .axes = {{.name = "t"}}, .field_count = 2, .fields = fields});
    assert_string_equal(columns_of(t, "a"),
                        "t|INTEGER t_index|INTEGER T_2|INTEGER t_index_2|INTEGER");
    const uint8_t cell[9] = {255, 255, 255, 255, 255, 255, 255, 255, 1};
    assert_ok(t->db, arraydb_write(t->db, "a", NULL, cell, sizeof cell, NULL));
    assert_rows(t, "1|1", "SELECT T_2 = 18446744073709551615, t_index_2 FROM a");
}

static void test_a_huge_sparse_domain(void **state) {
    test_sql *t = *state;
    const int64_t most = ARRAYDB_MAX_INDEX;
    const arraydb_field field = {.type = ARRAYDB_INT8};
    create(t, "a",
           (arraydb_schema){
               .domain = {2, {-most, -most}, {most, most}}, .field_count = 1, .fields = &field});
    assert_rows(t, "0", "SELECT count(*) FROM a");
    for (int8_t sign = -1; sign <= 1; sign++) {
        arraydb_box corner = {2, {sign * most, -sign * most}, {sign * most, -sign * most}};
        assert_ok(t->db, arraydb_write(t->db, "a", &corner, &sign, 1, NULL));
    }
    assert_rows(t, "-4611686018427387903|-1 0|0 4611686018427387903|1",
                "SELECT i0, value FROM a ORDER BY value");
    /* As a double, that index would round to 2^62. */
    assert_rows(t, "3|0|1",
                "SELECT (SELECT count(*) FROM a WHERE i0 < 4611686018427387904.0),"
                "(SELECT count(*) FROM a WHERE i0 = 4611686018427387904.0),"
                "(SELECT value FROM a WHERE i0 > 4611686018427387902)");
}

static void test_lookups_drive_a_join(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_INT8};
    create(t, "a",
           (arraydb_schema){.domain = {2, {0}, {9999, 9999}}, .field_count = 1, .fields = &field});
    assert_rows(t, "", "CREATE TABLE places(y, x)");
    const char *plan =
        test_sql_run(t, "EXPLAIN QUERY PLAN SELECT value FROM a, places WHERE i0 = y AND i1 = x");
    assert_contains(plan, "SCAN places ");
    assert_contains(strstr(plan, "SCAN places "), "SCAN a VIRTUAL TABLE INDEX 1:i0=i1=");
}

/* SQLite 3.40 offers LIMIT and OFFSET in each of these, where taking them gives wrong rows. */
static void test_limits_and_orders(void **state) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_exec(t->db, "create array a as <[0:1,0:2] 6,5,4; 3,2,1>"));
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    assert_rows(t, "5 3", "SELECT value FROM a_cells WHERE value %% 2 LIMIT 2");
    assert_rows(t, "2 3", "SELECT value FROM a_cells ORDER BY value LIMIT 2 OFFSET 1");
    assert_rows(t, "1 6",
                "SELECT value FROM a_cells UNION ALL SELECT value FROM a_cells "
                "LIMIT 2 OFFSET 5");
    const char *plan = "EXPLAIN QUERY PLAN SELECT value FROM a_cells %s";
    assert_null(strstr(test_sql_run(t, plan, "ORDER BY i0 DESC, i1 DESC"), "B-TREE"));
    assert_null(strstr(test_sql_run(t, plan, "WHERE i0 = 1 ORDER BY i1"), "B-TREE"));
    assert_contains(test_sql_run(t, plan, "ORDER BY i1"), "B-TREE");
}

/* The tiles of the array `a` that a query decodes. */
static int tiles_read(test_sql *t, const char *expected, const char *query) {
    arraydb *db = NULL;
    assert_int_equal(arraydb_from_sqlite(t->connection, "lab", &db), SQLITE_OK);
    tally uses;
    tally_start(&db->runtime.caller, &uses);
    assert_rows(t, expected, query);
    api_call call;
    view v;
    uint64_t counts[TALLY_USE_COUNT] = {0};
    assert_ok(db, api_enter(db, ARRAYDB_READ, &call));
    assert_ok(db, array_open(call.worker, call.txn, &call.arena, "a", &v));
    assert_ok(db, tally_count(call.worker, v.fields[0], counts));
    tally_stop(call.worker, &uses);
    assert_ok(db, api_leave(&call, ARRAYDB_OK));
    arraydb_close(db);
    return (int)counts[TALLY_READ];
}

static void test_bounds_and_limits_spare_tiles(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_INT32};
    const arraydb_schema schema = {.domain = {1, {0}, {99999}},
                                   .axes = {{.name = "x",
                                             .tile = 1000,
                                             .coordinates = ARRAYDB_COORDINATES_REGULAR,
                                             .step = -1}},
                                   .field_count = 1,
                                   .fields = &field};
    assert_ok(t->db, arraydb_create(t->db, "a", &schema));
    assert_ok(t->db, arraydb_exec(
                         t->db, "update a set a assign (int32) (marray i in [0:99999] values i)"));
    assert_rows(t, "", "ATTACH 'file:%q?vfs=arraydb' AS lab; SELECT arraydb_refresh()", t->path);
    assert_int_equal(tiles_read(t, "100000", "SELECT count(*) FROM a_cells"), 100);
    assert_int_equal(tiles_read(t, "2499", "SELECT count(*) FROM a_cells WHERE value > 97500"), 3);
    assert_int_equal(tiles_read(t, "0", "SELECT count(*) FROM a_cells WHERE value <= -1"), 0);
    assert_int_equal(tiles_read(t, "1500", "SELECT count(*) FROM a_cells WHERE x > -1500"), 2);
    assert_int_equal(tiles_read(t, "0 1", "SELECT value FROM a_cells LIMIT 2"), 1);
    assert_int_equal(tiles_read(t, "99999", "SELECT value FROM a_cells ORDER BY x LIMIT 1"), 1);
}

/* A prepared statement must not rely on the order that the coordinates had. */
static void test_order_by_a_listed_coordinate(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_INT8};
    create(t, "a",
           (arraydb_schema){.domain = {1, {0}, {3}},
                            .axes = {{.name = "z", .coordinates = ARRAYDB_COORDINATES_LISTED}},
                            .field_count = 1,
                            .fields = &field});
    assert_ok(t->db, arraydb_write(t->db, "a", NULL, "\1\2\3\4", 4, NULL));
    const char *query = "SELECT group_concat(value, '') FROM (SELECT value FROM a ORDER BY z DESC)";
    assert_null(strstr(test_sql_run(t, "EXPLAIN QUERY PLAN %s", query), "B-TREE"));
    sqlite3_stmt *stmt = NULL;
    assert_int_equal(sqlite3_prepare_v2(t->connection, query, -1, &stmt, NULL), SQLITE_OK);
    const double places[][4] = {{1, 2, 3, 4}, {9, 7, 5, 0}, {5, NAN, 8, -1}};
    const char *orders[] = {"4321", "1234", "3142"};
    for (size_t i = 0; i < BASE_COUNT(orders); i++) {
        assert_ok(t->db, arraydb_write_coordinates(t->db, "a", 0, 0, 3, places[i]));
        assert_int_equal(sqlite3_step(stmt), SQLITE_ROW);
        assert_string_equal((const char *)sqlite3_column_text(stmt, 0), orders[i]);
        sqlite3_reset(stmt);
    }
    sqlite3_finalize(stmt);
}

/* SQLite has one bit for all the columns from the 64th on. */
static void test_a_field_past_the_mask_of_used_columns(void **state) {
    test_sql *t = *state;
    char names[70][8];
    arraydb_field fields[70];
    for (int i = 0; i < 70; i++) {
        sqlite3_snprintf(sizeof names[i], names[i], "f%d", i);
        fields[i] = (arraydb_field){.name = names[i], .type = ARRAYDB_INT8};
    }
    create(t, "a", (arraydb_schema){.domain = {1, {0}, {1}}, .field_count = 70, .fields = fields});
    int8_t cells[2][70] = {{[69] = 9}, {1}};
    uint8_t nulls[2][70];
    memset(nulls, 1, sizeof nulls);
    nulls[0][69] = nulls[1][0] = 0;
    assert_ok(t->db, arraydb_write(t->db, "a", NULL, cells, sizeof cells, nulls[0]));
    assert_rows(t, "2|9|1", "SELECT count(*), sum(f69), sum(f69 IS NULL) FROM a");
}

static void test_times_compare_as_instants(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_INT8};
    create(t, "a",
           (arraydb_schema){.domain = {1, {0}, {2}},
                            .axes = {{.name = "t",
                                      .coordinates = ARRAYDB_COORDINATES_LISTED,
                                      .units = "days since 1999-12-31"}},
                            .field_count = 1,
                            .fields = &field});
    assert_ok(t->db, arraydb_write(t->db, "a", NULL, "\1\2\3", 3, NULL));
    assert_ok(t->db, arraydb_write_coordinates(t->db, "a", 0, 0, 2, (double[]){5.0 / 24, 1, 1.5}));
    assert_rows(t, "1999-12-31T05:00:00Z", "SELECT min(t) FROM a");
    const char *query = "SELECT value FROM a WHERE %s";
    assert_rows(t, "1", query, "t = '1999-12-31 07:00+02:00'");
    assert_rows(t, "2 3", query, "t >= 2000");
    assert_rows(t, "1 2", query, "t <= '2000-01-01'");
    assert_rows(t, "1", query, "t <= '2000-01-01' COLLATE BINARY");
    assert_rows(t, "2", query, "t IN ('2000', '2000-01-01T00:00Z', 'soon')");
    assert_rows(t, "1 2 3", query, "t < 'soon'");
}

static void test_every_array_has_a_table(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_INT8};
    const arraydb_schema schema = {.domain.rank = 1, .field_count = 1, .fields = &field};
    const char *odd = "it's \"面\"";
    assert_ok(t->db, arraydb_create(t->db, odd, &schema));
    assert_rows(t, t->path, "SELECT array_open(%Q)", t->path);
    assert_rows(t, "0|0|4", "INSERT INTO \"%w_cells\" VALUES (0, 0, 4); SELECT * FROM \"%w_cells\"",
                odd, odd);
    const char *exec = "SELECT * FROM arraydb_exec(%Q); %s";
    assert_rows(t, "0|0|1", exec, "create array b as <[0:0] 1>", "SELECT * FROM b_cells");
    assert_ok(t->db, arraydb_exec(t->db, "drop array b; create array b as <[0:0,1:1] 2>"));
    assert_sql_fails(t, "arraydb_refresh()", "SELECT * FROM b_cells");
    assert_rows(t, "0|0|1|1|2", "SELECT arraydb_refresh(); SELECT * FROM b_cells");
    assert_sql_fails(t, "no such table", exec, "drop array b", "SELECT * FROM b_cells");
}

static void test_changes_to_the_array(void **state) {
    test_sql *t = *state;
    const arraydb_field field = {.type = ARRAYDB_INT8};
    arraydb_schema schema = {.domain = {1, {0}, {-1}},
                             .axes = {{.name = "t", .open = ARRAYDB_OPEN_HI}},
                             .field_count = 1,
                             .fields = &field};
    create(t, "a", schema);
    assert_rows(t, "", "SELECT * FROM a");
    assert_ok(t->db, arraydb_write(t->db, "a", &(arraydb_box){1, {3}, {3}}, "\7", 1, NULL));
    assert_rows(t, "3|3|7", "SELECT * FROM a");
    assert_ok(t->db, arraydb_drop(t->db, "a"));
    assert_sql_fails(t, "arraydb: ", "SELECT * FROM a");
    schema.domain.rank = 2;
    assert_ok(t->db, arraydb_create(t->db, "a", &schema));
    assert_sql_fails(t, "other axes or fields", "SELECT * FROM a");
}

static void test_wrong_arguments(void **state) {
    test_sql *t = *state;
    assert_sql_fails(t, "arraydb(FILE, ARRAY)", "CREATE VIRTUAL TABLE a USING arraydb('x')");
    assert_sql_fails(t, "absent", "CREATE VIRTUAL TABLE a USING arraydb(%Q, absent)", t->path);
    assert_sql_fails(t, "no.adb", "CREATE VIRTUAL TABLE a USING arraydb(%Q, a)",
                     test_path("no.adb"));
}

/* ---- Random queries ---- */

/* Fills the array `a` and the table `twin` alike: fields u and v, with holes and nulls. */
static void create_twins(test_sql *t, test_random *random) {
    const arraydb_field fields[] = {{.name = "u", .type = ARRAYDB_INT16},
                                    {.name = "v", .type = ARRAYDB_FLOAT64}};
    arraydb_schema schema = {.domain = {.rank = 2}, .field_count = 2, .fields = fields};
    for (int axis = 0; axis < 2; axis++) {
        schema.domain.lo[axis] = test_random_between(random, -9, 0);
        schema.domain.hi[axis] = test_random_between(random, 0, 9);
        int64_t tile = test_random_between(random, 1, 6);
        schema.axes[axis] = (arraydb_axis){.name = axis ? "x" : "y", .tile = tile, .block = tile};
    }
    bool is_listed = test_random_unit(random) < 0.6;
    bool is_shuffled = is_listed && test_random_unit(random) < 0.5;
    double step = test_random_unit(random) < 0.5 ? -0.5 : 0.5;
    double places[19];
    for (int i = 0; i < 19; i++) {
        places[i] = step * (is_shuffled ? i * 7 % 13 - 6 : i - 9);
    }
    schema.axes[1].coordinates =
        is_listed ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_REGULAR;
    schema.axes[1].step = is_listed ? 0 : step;
    create(t, "a", schema);
    if (is_listed) {
        int64_t lo = schema.domain.lo[1];
        assert_ok(t->db, arraydb_write_coordinates(t->db, "a", 1, lo, schema.domain.hi[1],
                                                   places + 9 + lo));
    }
    assert_rows(t, "",
                "CREATE TABLE twin(y INTEGER, y_index INTEGER, x REAL, x_index INTEGER, "
                "u INTEGER, v REAL)");
    assert_ok(t->db, arraydb_begin(t->db, ARRAYDB_WRITE));
    for (int64_t y = schema.domain.lo[0]; y <= schema.domain.hi[0]; y++) {
        for (int64_t x = schema.domain.lo[1]; x <= schema.domain.hi[1]; x++) {
            if (y % 7 == 3 || test_random_unit(random) < 0.2) continue;
            int16_t u = (int16_t)test_random_between(random, -9, 9);
            double v = (double)test_random_between(random, -20, 20) / 4;
            uint8_t nulls[] = {test_random_unit(random) < 0.3, test_random_unit(random) < 0.3};
            uint8_t cell[sizeof u + sizeof v];
            memcpy(cell, &u, sizeof u);
            memcpy(cell + sizeof u, &v, sizeof v);
            arraydb_box point = {2, {y, x}, {y, x}};
            assert_ok(t->db, arraydb_write(t->db, "a", &point, cell, sizeof cell, nulls));
            if (nulls[0] && nulls[1]) continue;
            assert_rows(t, "",
                        "INSERT INTO twin VALUES (%d, %d, %f, %d, iif(%d, NULL, %d), "
                        "iif(%d, NULL, %f))",
                        (int)y, (int)y, places[x + 9], (int)x, nulls[0], u, nulls[1], v);
        }
    }
    assert_ok(t->db, arraydb_commit(t->db));
}

static void add_operand(sqlite3_str *text, test_random *random) {
    static const char *const odd[] = {"NULL",
                                      "'abc'",
                                      "''",
                                      "x'31'",
                                      "'2'",
                                      "' 1 '",
                                      "'1.5'",
                                      "'2e0'",
                                      "'1x'",
                                      "9e999",
                                      "-9e999",
                                      "1e30",
                                      "-1e-30",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "p.text",
                                      "p.any",
                                      "p.real",
                                      "+p.text",
                                      "CAST(1 AS TEXT)"};
    double kind = test_random_unit(random);
    if (kind < 0.3) {
        sqlite3_str_appendall(text, PICK(random, odd));
    } else if (kind < 0.5) {
        sqlite3_str_appendf(text, "%f", (double)test_random_between(random, -20, 20) / 2);
    } else {
        sqlite3_str_appendf(text, "%d", (int)test_random_between(random, -10, 10));
    }
}

static void add_condition(sqlite3_str *text, test_random *random) {
    static const char *const columns[] = {"y", "y_index", "y_index", "x", "x_index", "x", "u", "v"};
    static const char *const forms[] = {"= ?",
                                        "< ?",
                                        "<= ?",
                                        "> ?",
                                        ">= ?",
                                        "!= ?",
                                        "IS ?",
                                        "IS NOT ?",
                                        "IN (?, ?, ?)",
                                        "BETWEEN ? AND ?",
                                        "IN (SELECT text FROM p)",
                                        "IN (SELECT any FROM p)"};
    sqlite3_str_appendf(text, "c.%s ", PICK(random, columns));
    for (const char *form = PICK(random, forms); *form; form++) {
        if (*form == '?') {
            add_operand(text, random);
        } else {
            sqlite3_str_appendchar(text, 1, *form);
        }
    }
}

static void compare_random_query(test_sql *t, test_random *random) {
    static const char *const results[] = {"count(*)", "c.u", "c.v, c.x",
                                          "c.y, c.x_index, c.v, c.u"};
    static const char *const joins[] = {"JOIN", "CROSS JOIN", "LEFT JOIN", "FULL JOIN"};
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (int64_t more = test_random_between(random, 0, 3); more >= 0; more--) {
        add_condition(text, random);
        if (more) sqlite3_str_appendall(text, test_random_unit(random) < 0.25 ? " OR " : " AND ");
    }
    char *condition = sqlite3_str_finish(text);
    const char *result = PICK(random, results);
    const char *join = PICK(random, joins);
    static const char *const endings[] = {"ORDER BY p.rowid, c.y, c.x_index",
                                          "WHERE p.rowid = 1 ORDER BY c.y, c.x_index LIMIT 9",
                                          "WHERE p.rowid = 2 ORDER BY c.y DESC, c.x_index DESC",
                                          "WHERE p.rowid = 1 ORDER BY c.y DESC, c.x, c.x_index",
                                          "WHERE p.rowid = 2 ORDER BY c.y, c.x_index DESC"};
    const char *ending = PICK(random, endings);
    const char *query = "SELECT 'row', %s FROM p %s %s c ON %s %s";
    char *expected =
        sqlite3_mprintf("%s", test_sql_run(t, query, result, join, "twin", condition, ending));
    assert_null(strstr(expected, "error: "));
    if (strcmp(test_sql_run(t, query, result, join, "a", condition, ending), expected) != 0) {
        fail_msg("%s by %s on %s:\n%s\ninstead of\n%s", result, join, condition, t->rows, expected);
    }
    sqlite3_free(expected);
    sqlite3_free(condition);
}

/* Without a join, where the table's own order is used. Ties are left out of the results. */
static void compare_orders_and_points(test_sql *t) {
    static const char *const queries[] = {
        "SELECT y, x FROM %s ORDER BY y DESC, x",
        "SELECT y, x FROM %s ORDER BY y, x DESC",
        "SELECT y, x_index FROM %s ORDER BY y, x_index DESC",
        "SELECT x FROM %s WHERE y = 0 ORDER BY x",
        "SELECT x FROM %s WHERE y = 1 ORDER BY x DESC",
        ("WITH n(i) AS (SELECT -10 UNION ALL SELECT i + 1 FROM n WHERE i < 10) SELECT x, v, u "
         "FROM n, n m LEFT JOIN %s ON x_index = n.i AND y = m.i ORDER BY n.i, m.i")};
    for (size_t i = 0; i < BASE_COUNT(queries); i++) {
        char *expected = sqlite3_mprintf("%s", test_sql_run(t, queries[i], "twin"));
        assert_null(strstr(expected, "error: "));
        assert_rows(t, expected, queries[i], "a");
        sqlite3_free(expected);
    }
}

static void test_random_queries_match_an_ordinary_table(void **state) {
    test_sql *t = *state;
    test_random random = test_random_start();
    assert_rows(t, "",
                "CREATE TABLE p(text TEXT, any, real REAL);"
                "INSERT INTO p VALUES ('1', '2', 0.5), ('1.0', 2.0, -3), ('x', NULL, NULL)");
    for (int round = 0; round < test_rounds(12); round++) {
        create_twins(t, &random);
        compare_orders_and_points(t);
        for (int query = 0; query < 200; query++) {
            compare_random_query(t, &random);
        }
        assert_rows(t, "", "DROP TABLE a; DROP TABLE twin");
        assert_ok(t->db, arraydb_drop(t->db, "a"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(test_columns_and_coordinates),
        TEST_WITH_SQL(test_names_that_clash_are_numbered),
        TEST_WITH_SQL(test_a_huge_sparse_domain),
        TEST_WITH_SQL(test_lookups_drive_a_join),
        TEST_WITH_SQL(test_limits_and_orders),
        TEST_WITH_SQL(test_bounds_and_limits_spare_tiles),
        TEST_WITH_SQL(test_order_by_a_listed_coordinate),
        TEST_WITH_SQL(test_a_field_past_the_mask_of_used_columns),
        TEST_WITH_SQL(test_times_compare_as_instants),
        TEST_WITH_SQL(test_every_array_has_a_table),
        TEST_WITH_SQL(test_changes_to_the_array),
        TEST_WITH_SQL(test_wrong_arguments),
        TEST_WITH_SQL(test_random_queries_match_an_ordinary_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
