/* test_search_where.c: a condition means what SQLite makes of it on an ordinary table. */
#include "sql_file.h"

#include "../src/records/search_clause.h"
#include "search_twin.h"

#define PICK(random, list) list[test_random_between(random, 0, BASE_COUNT(list) - 1)]

static const char *const names[] = {"i", "\"R\"", "[f]",   "`u`",        "b",
                                    "s", "t",     "rowid", "\"a \"\"b\""};

static const char *const literals[] = {"0",
                                       "-0.0",
                                       "1",
                                       "+2",
                                       "- 3",
                                       "2.5",
                                       "-2.5",
                                       ".1",
                                       "0.1",
                                       "1e2",
                                       "255",
                                       "256",
                                       "9007199254740992",
                                       "9007199254740993",
                                       "9007199254740992.0",
                                       "9223372036854775807",
                                       "9223372036854775808",
                                       "-9223372036854775808",
                                       "-9223372036854775807",
                                       "9.223372036854775808e18",
                                       "-1e19",
                                       "1e999",
                                       "-1e999",
                                       "0x10",
                                       "NULL",
                                       "'2'",
                                       "''",
                                       "'it''s'",
                                       "'a and b'",
                                       "'2020'",
                                       "'2020-02'",
                                       "'2020-02-29T23:30:00Z'",
                                       "'2020-03-01T01:30:00+02:00'",
                                       "'2020-02-29 23:30:00.0000005'",
                                       "'2020-13-01'",
                                       "x'00'",
                                       "1 + 1",
                                       "2 < 3"};

static const char *const comparisons[] = {
    "=", "==", "<", "<=", ">", ">=", "<", ">", "<>", "IS", "<<"};

static void fill(test_sql *t) {
    assert_rows(
        t, "",
        "create virtual table a_table using arraydb_records(i integer, r real, f float32,"
        " u uint64, b uint8, s text, t time, \"a \"\"b\" int8, geom point);"
        "insert into a_table values"
        " (0, 0.0, 0.1, 0, 0, '', '2020-02-01', -3, 'POINT(0 0)'),"
        " (1, 0.1, 2.5, 1, 1, '2', '2020-02-29T23:30:00Z', 2, 'POINT(1 1)'),"
        " (-3, -2.5, -2.5, 255, 255, 'it''s', '2020-02-29T23:30:00.000001Z', 0, 'POINT(2 0.5)'),"
        " (9007199254740993, 9007199254740992.0, 100, 9007199254740993, 2, 'a and b', "
        "'1906-04-18', 100, 'POINT(5 5)'),"
        " (9223372036854775807, 9.223372036854775808e18, 1e999, 9223372036854775807, 100, 'A', "
        "'2020-01-01', 1, 'POINT EMPTY'),"
        " (-9223372036854775808, -1e999, 0, 3, 3, '2020', '2021-01-01', -128, 'POINT(-1 0)'),"
        " (null, null, null, null, null, null, null, null, null);"
        "create table plain(i integer, r real, f real, u integer, b integer, s text,"
        " t text collate instant_proleptic, \"a \"\"b\" integer, geom);"
        "insert into plain select * from a_table order by rowid");
}

static void add_term(test_random *random, sqlite3_str *text, int depth);

static void add_terms(test_random *random, sqlite3_str *text, int depth) {
    static const char *const joints[] = {" AND ", " and/* or */", " AND ", " -- or\nAnd ", " OR "};
    add_term(random, text, depth);
    while (test_random_between(random, 0, 2) == 0) {
        sqlite3_str_appendall(text, PICK(random, joints));
        add_term(random, text, depth);
    }
}

static void add_term(test_random *random, sqlite3_str *text, int depth) {
    static const char *const wrappers[][2] = {{"(", ")"},
                                              {"(", ") = 0"},
                                              {"NOT ", ""},
                                              {"CASE WHEN ", " THEN 0 ELSE 1 END"},
                                              {"(SELECT 1 AND ", ") IS NOT 1"},
                                              {"i BETWEEN 0 AND (", ")"}};
    static const char *const others[] = {
        "ST_Intersects(geom, ST_MakeEnvelope(0, 0, 2, 1))",
        "st_within(GEOM, ST_MakeEnvelope(0, 0, 2, 2))",
        "ST_Contains('POLYGON((0 0,9 0,0 9,0 0))', geom)",
        "ST_DWithin(geom, ST_Point(0, 0), 1)",
        "ST_Disjoint(geom, ST_GeomFromText('LINESTRING(0 0,9 9)'))",
        "ST_Touches(geom, ST_Point(1, 1)) = 0",
        "ST_Intersects(geom, ST_MakeEnvelope(4, -1, 0, 9))",
        "geom IS NULL",
        "lower(s) = 'a'"};
    const char *name = PICK(random, names);
    const char *literal = PICK(random, literals);
    const char *comparison = PICK(random, comparisons);
    int64_t form = test_random_between(random, 0, depth < 2 ? 8 : 6);
    if (form < 3) sqlite3_str_appendf(text, "%s %s %s", name, comparison, literal);
    if (form == 3) sqlite3_str_appendf(text, "%s %s %s", literal, comparison, name);
    if (form == 4)
        sqlite3_str_appendf(text, "%s between %s and %s", name, literal, PICK(random, literals));
    if (form == 5)
        sqlite3_str_appendf(text, "%s IS %sNULL", name, *comparison == '<' ? "NOT " : "");
    if (form == 6) sqlite3_str_appendall(text, PICK(random, others));
    if (form > 6) {
        const char *const *wrapper = PICK(random, wrappers);
        sqlite3_str_appendall(text, wrapper[0]);
        add_terms(random, text, depth + 1);
        sqlite3_str_appendall(text, wrapper[1]);
    }
}

/* The sum of 2 to the power of each rowid. */
static int64_t find(test_sql *t, const char *condition) {
    arraydb_cursor *cursor;
    arraydb_rows rows;
    int64_t found = 0;
    assert_ok(t->db, arraydb_records_search(t->db, "a_table", &(arraydb_search){.where = condition},
                                            &cursor));
    while (arraydb_cursor_next(cursor, &rows) == ARRAYDB_ROW) {
        for (size_t i = 0; i < rows.count; i++) {
            found += INT64_C(1) << rows.ids[i];
        }
    }
    assert_ok(t->db, arraydb_cursor_close(cursor));
    return found;
}

static bool needs_no_sql(test_sql *t, const char *condition) {
    api_call call;
    buffer conditions = {0};
    bool is_complete;
    assert_ok(t->db, api_enter(t->db, ARRAYDB_READ, &call));
    const row_source *rows = search_twin_open(&call, "a_table");
    int rc = clause_parse(call.worker, &call.arena, rows, condition, &conditions, &is_complete);
    buffer_free(call.worker, &conditions);
    assert_ok(t->db, api_leave(&call, rc));
    return is_complete;
}

static void random_conditions_agree_with_sqlite(void **state) {
    test_sql *t = *state;
    test_random random = test_random_start();
    fill(t);
    int rounds = test_rounds(6000);
    int without_sql = 0;
    for (int round = 0; round < rounds; round++) {
        sqlite3_str *text = sqlite3_str_new(NULL);
        add_terms(&random, text, 0);
        char *condition = sqlite3_str_finish(text);
        const char *expected =
            test_sql_run(t, "select coalesce(sum(1 << rowid), 0) from plain where %s", condition);
        int64_t found = find(t, condition);
        if (*expected == 'e' || found != strtoll(expected, NULL, 10)) {
            fail_msg("%s gives %" PRId64 ", not %s", condition, found, expected);
        }
        without_sql += needs_no_sql(t, condition);
        sqlite3_free(condition);
    }
    assert_true(without_sql > rounds / 5);
}

static void the_usual_forms_need_no_sql(void **state) {
    test_sql *t = *state;
    fill(t);
    assert_true(needs_no_sql(
        t, "i between -1 and 2.5 and (4 < r) and s = 'x' and t >= '2020-02' and u is not null"));
    assert_true(
        needs_no_sql(t, "ST_Within(geom, 'POINT(1 1)') and ST_DWithin(ST_Point(1, 2), geom, 5)"));
    assert_false(needs_no_sql(t, "i = 1 or i = 2"));
}

static void no_filter_starves_a_nearest_search(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table shops using arraydb_records(kind text, geom point);"
                "insert into shops values ('Bar', 'POINT(1 0)'), ('cafe', 'POINT(2 0)'), ('CAFE', "
                "'POINT(3 0)'), ('Cafe', 'POINT(4 0)')");
    arraydb_search search = {
        .where = "lower(kind) = 'cafe' -- any", .around = (double[]){0, 0}, .limit = 2};
    arraydb_cursor *cursor;
    arraydb_rows rows;
    assert_ok(t->db, arraydb_records_search(t->db, "shops", &search, &cursor));
    assert_int_equal(arraydb_cursor_next(cursor, &rows), ARRAYDB_ROW);
    assert_true(rows.count == 2 && rows.ids[0] == 2 && rows.ids[1] == 3);
    assert_memory_equal(rows.columns[0].values, "cafeCAFE", 8);
    assert_int_equal(arraydb_cursor_next(cursor, &rows), ARRAYDB_DONE);
    assert_ok(t->db, arraydb_cursor_close(cursor));
    search.where = "colour = 'red'";
    assert_int_equal(arraydb_records_search(t->db, "shops", &search, &cursor), ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(t->db), "no such column: colour");
}

/* Ids close together become bits, and the last step adds two that leave them too sparse for that.
 */
static void many_rowids_are_kept_however_they_lie(void **state) {
    test_sql *t = *state;
    static const char *const steps[] = {
        "with recursive s(n) as (select -20000 union all select n + 1 from s where n < 20000)"
        "insert into many(rowid, geom) select n, ST_Point(n * 7 % 1000, n) from s",
        "insert into many(rowid, geom) values (-9000000000000000000, null), (9000000000000, null)"};
    assert_rows(t, "", "create virtual table many using arraydb_records(geom point)");
    for (size_t step = 0; step < BASE_COUNT(steps); step++) {
        assert_rows(t, "", "%s", steps[step]);
        arraydb_search search = {.where = "rowid % 3 = 0"};
        arraydb_cursor *cursor;
        arraydb_rows rows;
        size_t count = 0;
        assert_ok(t->db, arraydb_records_search(t->db, "many", &search, &cursor));
        for (; arraydb_cursor_next(cursor, &rows) == ARRAYDB_ROW; count += rows.count) {
            for (size_t i = 0; i < rows.count; i++) {
                assert_int_equal(rows.ids[i] % 3, 0);
            }
        }
        assert_ok(t->db, arraydb_cursor_close(cursor));
        assert_int_equal(count, 13333 + 2 * step);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(random_conditions_agree_with_sqlite),
        TEST_IN_SQL_FILE(the_usual_forms_need_no_sql),
        TEST_IN_SQL_FILE(many_rowids_are_kept_however_they_lie),
        TEST_IN_SQL_FILE(no_filter_starves_a_nearest_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
