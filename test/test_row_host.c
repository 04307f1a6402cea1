/* Rows in columns, their times, and the host through which they go to SQL and come from it. */
#include "../src/format/cf_time.h"
#include "../src/format/row.h"
#include "sql_file.h"

static span span_of(const char *text) {
    return (span){(const uint8_t *)text, strlen(text)};
}

static worker *worker_of(const test_sql *t) {
    return &t->db->runtime.caller;
}

/* ---- Times. The seconds are those of GNU date. ---- */

static void test_times_are_read_in_each_form(void **state) {
    worker *w = worker_of(*state);
    static const struct {
        const char *text;
        int64_t time;
    } cases[] = {{"1970-01-01", 0},
                 {"2024-03-01T01:30:00+02:00", INT64_C(1709249400000000)},
                 {"2024-02-29 23:30:00", INT64_C(1709249400000000)},
                 {"2024-02-29T18:00-0530", INT64_C(1709249400000000)},
                 {"1969-12-31T23:59:59.9999999Z", -1},
                 {"2001-09-09T01:46:40.25Z", INT64_C(1000000000250000)},
                 {"2000", INT64_C(946684800000000)}};
    int64_t time;
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_int_equal(row_time_read(w, span_of(cases[i].text), &time), ARRAYDB_OK);
        assert_int_equal(time, cases[i].time);
    }
    static const char *const bad[] = {"",
                                      "2023-02-29",
                                      "2023-00-10",
                                      "2023-04-31T00:00:00Z",
                                      "2023-01-01T25:00:00Z",
                                      "2023-01-01T00:00:00+24:00",
                                      "2023-01-01T00:00:00Zx",
                                      "20230101",
                                      "400000-01-01"};
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        assert_int_equal(row_time_read(w, span_of(bad[i]), &time), ARRAYDB_ERROR);
    }
}

static void test_times_are_written_as_those_of_axes(void **state) {
    test_random random = test_random_start();
    cf_time_units units;
    assert_true(cf_time_parse("microseconds since 1970-01-01", CF_CALENDAR_PROLEPTIC, &units));
    for (int round = 0; round < test_rounds(20000); round++) {
        int64_t time = (int64_t)test_random_bits(&random) / (INT64_C(2) << round % 40);
        if (round % 3 > 0) time -= time % (round % 3 == 1 ? 1000 : 1000000);
        char text[ROW_TIME_SIZE];
        size_t size = row_time_write(time, text);
        if (llabs(time) < INT64_C(1) << 50)
            assert_string_equal(text, cf_time_format(&units, (double)time).text);
        int64_t back;
        assert_int_equal(row_time_read(worker_of(*state), (span){(uint8_t *)text, size}, &back), 0);
        assert_int_equal(back, time);
    }
}

/* ---- The builder ---- */

static void test_points_are_coordinates_until_another_shape_comes(void **state) {
    worker *w = worker_of(*state);
    const arraydb_table table = {
        2, (arraydb_column[]){{"g", ARRAYDB_GEOMETRY}, {"n", ARRAYDB_INT16}}, 0, 4326, NULL};
    arena a = {0};
    row_builder *b;
    assert_int_equal(row_builder_new(w, &a, &table, &b), ARRAYDB_OK);
    row_value value = {0};
    value.bytes = (span){value.point, geo_write_point(1, 2, NAN, 4326, value.point)};
    row_add(w, b, 0, &value);
    value.bytes = (span){value.point, geo_write_point(3, 4, 5, 4326, value.point)};
    row_add(w, b, 0, &(row_value){.is_null = true});
    row_add(w, b, 0, &value);
    const arraydb_values numbers = {.values = (int16_t[]){10, 11, 12},
                                    .nulls = (uint8_t[]){0, 1, 0}};
    row_add(w, b, 1, &(row_value){.number.i = -7});
    row_add_picked(w, b, 1, &numbers, (uint32_t[]){2, 1}, 2);
    arraydb_rows rows;
    assert_int_equal(row_builder_rows(w, b, &rows), ARRAYDB_OK);
    assert_int_equal(rows.count, 3);
    assert_true(rows.columns[0].x[2] == 3 && isnan(rows.columns[0].z[0]) &&
                rows.columns[0].z[2] == 5);
    assert_memory_equal(rows.columns[1].values, ((int16_t[]){-7, 12}), 2 * sizeof(int16_t));
    assert_memory_equal(rows.columns[1].nulls, "\0\0\1", 3);

    row_add(w, b, 0, &(row_value){.bytes = {(const uint8_t *)"\1\2\0\0\0\0\0\0\0", 9}});
    assert_int_equal(row_builder_rows(w, b, &rows), ARRAYDB_OK);
    assert_null(rows.columns[0].x);
    assert_memory_equal(rows.columns[0].offsets, ((uint64_t[]){0, 25, 25, 58, 67}),
                        5 * sizeof(uint64_t));
    assert_memory_equal(rows.columns[0].nulls, "\0\1\0\0", 4);
    row_builder_clear(b);
    assert_int_equal(row_builder_size(b), 0);
    arena_free(w, &a);
}

/* ---- The host ---- */

/* Copies the rows of a SELECT to a table, and writes their types. */
static int copy(test_sql *t, const char *query, const char *name, bool append, char types[200]) {
    api_call call;
    row_stream *rows = NULL;
    const row_host *host = t->db->runtime.host;
    int rc = api_enter(t->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = host->select(call.worker, host, &call.arena, query, &rows);
    types[0] = '\0';
    for (int i = 0; rc == ARRAYDB_OK && i < rows->table.column_count; i++) {
        sqlite3_snprintf(20, types + strlen(types), i ? " %s" : "%s",
                         type_name(rows->table.columns[i].type));
    }
    if (rc == ARRAYDB_OK) rc = host->store(call.worker, host, name, rows, append);
    return api_leave(&call, rc);
}

static void test_a_column_takes_the_type_that_holds_its_values(void **state) {
    test_sql *t = *state;
    char types[200];
    assert_rows(t, "",
                "create table s(a int16, b int16, c, d, e, f datetime, g text, h, i, j real, k);"
                "insert into s values (1, 1, 1, 1, 9007199254740993, '2020-01-01 10:00',"
                " '2020-01-01', '2020-01-01T00:00:00Z', ST_Point(1, 2), null, x'01'),"
                " (2, 99999, 0.5, 'x', 0.1, null, '2020-01-02', null, null, null, 2)");
    assert_ok(t->db, copy(t, "select * from s", "copy \"1\"", false, types));
    assert_string_equal(types,
                        "int16 int64 float64 text text time text time geometry float64 blob");
    assert_rows(t, "1|1.0|1|9007199254740993|2020-01-01T10:00:00Z|2020-01-01|POINT(1 2)",
                "select b, c, d, e, f, g, ST_AsText(i) from [copy \"1\"] where f = '2020-01-01 "
                "12:00+02:00'");
    assert_int_equal(copy(t,
                          "select ST_GeomFromText('POINT(1 1)', 4326) union all select"
                          " ST_GeomFromText('POINT(1 1)', 3857)",
                          "two", false, types),
                     ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(t->db), "3857");
    assert_int_equal(copy(t, "with x as (select 1) delete from s returning a", "x", false, types),
                     ARRAYDB_ERROR);
    assert_rows(t, "2", "select count(*) from s");
}

static void test_a_table_is_stored_whole_or_not_at_all(void **state) {
    test_sql *t = *state;
    char types[200];
    assert_rows(t, "", "create table log(m, n unique); begin; insert into log values (0, 3)");
    assert_int_equal(copy(t, "select 1 n", "log", false, types), ARRAYDB_ERROR);
    assert_int_equal(copy(t, "select 1 n union all select 3", "log", true, types), ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(t->db), "row 2: UNIQUE");
    assert_ok(t->db, copy(t, "select 5 n, 4 m", "log", true, types));
    assert_ok(t->db, copy(t, "select * from log", "new", true, types));
    assert_rows(t, "0|3 4|5", "select * from new");
    assert_sql_fails(t, "no such table", "rollback; select * from new");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_times_are_read_in_each_form),
        TEST_IN_SQL_FILE(test_times_are_written_as_those_of_axes),
        TEST_IN_SQL_FILE(test_points_are_coordinates_until_another_shape_comes),
        TEST_IN_SQL_FILE(test_a_column_takes_the_type_that_holds_its_values),
        TEST_IN_SQL_FILE(test_a_table_is_stored_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
