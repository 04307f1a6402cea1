/* Record tables in SQL: searches with answers worked out by hand, plans, and joins. */
#include "sql_file.h"

#define NEAREST "select name from p where _near = ST_Point(%s) order by _distance limit 1"

static void fill(test_sql *t, const char *name, int srid, const char *rows) {
    assert_rows(t, "",
                "create virtual table %s using arraydb_records(name text, geom geometry, srid=%d);"
                "insert into %s values %s",
                name, srid, name, rows);
}

static void test_a_window_spans_the_antimeridian(void **state) {
    test_sql *t = *state;
    fill(t, "p", 4326, "('A', 'POINT(179 0)'), ('B', 'POINT(-179 0)'), ('C', 'POINT(0 0)')");
    assert_rows(t, "A B A B",
                "select name from p where ST_Intersects(geom, ST_MakeEnvelope(170, -9, -170, 9))"
                " order by 1; select name from p where"
                " ST_Intersects(ST_MakeEnvelope(170, -9, -170, 9), geom) order by 1");
}

static void test_longitude_and_latitude_are_on_the_sphere(void **state) {
    test_sql *t = *state;
    fill(t, "p", 4326,
         "('east', 'POINT(1.5 60)'), ('north', 'POINT(0 61)'), ('across', 'POINT(-179.9 0)'),"
         "('beside', 'POINT(179 0)'), ('over', 'POINT(180 89.9)'), ('below', 'POINT(0 89.5)'),"
         "('eleven', 'POINT(11 60)')");
    assert_rows(t, "east", NEAREST, "0, 60");
    assert_rows(t, "across", NEAREST, "179.9, 0");
    assert_rows(t, "over", NEAREST, "0, 89.9");
    assert_rows(t, "eleven|55597.0",
                "select name, round(_distance, 1) from p where _near = 'POINT(10 60)' and"
                " _radius = 60000");
    assert_sql_fails(t, "swapped", "insert into p values ('Tokyo', ST_Point(35, 139))");
    assert_rows(t, "", "insert into p values ('edge', ST_Point(180.00000000000006, 0))");
}

static void test_the_nearest_is_exact_and_no_filter_starves_it(void **state) {
    test_sql *t = *state;
    fill(t, "p", 0, "('line', 'LINESTRING(-1 10, 10 -1)'), ('point', 'POINT(3 4)')");
    assert_rows(t, "point", NEAREST, "0, 0");
    fill(t, "shops", 0,
         "('bar', 'POINT(1 0)'), ('Cafe', 'POINT(2 0)'), ('CAFE', 'POINT(3 0)'),"
         "('inn', 'POINT(-1 0)')");
    const char *query = "select rowid from shops where _near = ST_Point(0, 0) %s";
    assert_rows(t, "2 3", query, "and lower(name) = 'cafe' order by _distance limit 2");
    assert_rows(t, "1 4 2 3", query, "order by _distance limit 99");
    assert_rows(t, "3 2 4 1", query, "order by _distance desc, rowid desc");
    assert_rows(t, "1 4", query, "and _distance < 2");
    assert_rows(t, "1 3", query, "and (name = 'CAFE' or rowid = 1) order by _distance");
    assert_rows(t, "4 3", query, "and (rowid = 3 or rowid = 4 or rowid > 8)");
    assert_rows(t, "", query, "and _radius = null");
    assert_rows(t, "2|3|4.0 2|2|4.123",
                "select left_id, right_id, round(distance, 3) from"
                " nearest_join('p where rowid = 2', 'shops where lower(name) = ''cafe''', 5)");
    assert_sql_fails(t, "need WHERE _near", "select * from shops where _radius = 5");
    assert_sql_fails(t, "need WHERE _near", "select * from shops order by _distance");
    assert_sql_fails(t, "must be a number", query, "and _radius = 'far'");
}

static void test_bounds_are_exact(void **state) {
    test_sql *t = *state;
    fill(t, "p", 0, "('in', ST_Point(0, 5000000.1)), ('out', ST_Point(0, 5000000.3))");
    assert_rows(t, "in",
                "select name from p where"
                " ST_Intersects(geom, ST_MakeEnvelope(-1, 5000000.0, 1, 5000000.2))");
    fill(t, "dot", 0, "('', 'POINT(1 0.5)')");
    fill(t, "squares", 0, "('', ST_MakeEnvelope(0, 0, 1, 1)), ('', ST_MakeEnvelope(1, 0, 2, 1))");
    const char *query = "select count(*) from spatial_join('dot', 'squares', %s)";
    assert_rows(t, "0", query, "'within'");
    assert_rows(t, "2", query, "'ST_Intersects'");
    assert_rows(t, "2", query, "'dwithin', 0");
    assert_rows(t, "0|2",
                "select (select count(*) from dot a join squares b on ST_Within(a.geom, b.geom)),"
                " (select count(*) from dot a join squares b on ST_Touches(b.geom, a.geom))");
    assert_sql_fails(t, "no predicate 'near'", query, "'near'");
    assert_sql_fails(t, "takes a distance", query, "'dwithin'");
    assert_sql_fails(t, "radius: 'x'", query, "'dwithin', 'x'");
    assert_sql_fails(t, "needs its argument 2", "select * from spatial_join('dot')");
    assert_sql_fails(t, "nothing", "select * from spatial_join('dot', 'nothing')");
    assert_rows(t, "", "select * from spatial_join('dot', null)");
}

static void test_empty_null_and_invalid_geometry(void **state) {
    test_sql *t = *state;
    fill(t, "p", 4326, "('a', 'POINT(5 5)'), ('b', 'POINT EMPTY'), ('c', null)");
    assert_rows(t, "3|2 a a a|POINT(5 5) b|POINT EMPTY c|",
                "select count(*), count(geom) from p;"
                "select name from p where ST_Intersects(geom, ST_MakeEnvelope(-180, -90, 180, 90));"
                "select name from p where _near = ST_Point(0, 0) limit 3;"
                "select name, ST_AsText(geom) from p order by 1");
    fill(t, "ties", 4326, "('bow', 'POLYGON((0 0,4 4,4 0,0 4,0 0))')");
    assert_rows(t, "0 bow",
                "select ST_IsValid(geom) from ties;"
                "select name from ties where ST_Contains(geom, ST_Point(1, 2))");
    assert_rows(t, "", "insert into ties(rowid, geom) values (0, ST_MakeEnvelope(0, 0, 1, 1))");
    assert_rows(t, "0|1 1|0",
                "select a.rowid, b.rowid from ties a, ties b where ST_Overlaps(a.geom, b.geom)"
                " order by 1");
    const char *const refused[] = {"ST_Buffer(geom, 1)", "ST_Union(geom)",
                                   "ST_Intersection('POINT(1 1)', geom)"};
    for (size_t i = 0; i < BASE_COUNT(refused); i++) {
        assert_sql_fails(t, "row 1 of ties: a polygon is not valid: Self-intersection[2 2]",
                         "select %s from ties", refused[i]);
    }
}

static void test_an_empty_point_keeps_its_z(void **state) {
    test_sql *t = *state;
    const char *query = "select distinct ST_AsText(geom) from z order by 1";
    assert_rows(t, "",
                "create virtual table z using arraydb_records(geom point);"
                "insert into z values ('POINT Z EMPTY'), ('POINT EMPTY'), ('POINT Z (1 2 3)')");
    for (int doubling = 0; doubling < 9; doubling++) { /* from the tail into a run */
        assert_rows(t, "POINT EMPTY POINT Z (1 2 3) POINT Z EMPTY", query);
        assert_rows(t, "", "insert into z select * from z");
    }
}

static void test_two_systems_are_an_error(void **state) {
    test_sql *t = *state;
    fill(t, "a", 4326, "('', 'POINT(1 1)')");
    fill(t, "b", 3857, "('', 'POINT(9999 9999)')");
    const char *const queries[] = {
        "select * from spatial_join('a', 'b')", "select * from nearest_join('a', 'b')",
        "select * from a join b on ST_Within(a.geom, b.geom)",
        "select * from a join b on b._near = a.geom", "insert into a select * from b"};
    for (size_t i = 0; i < BASE_COUNT(queries); i++) {
        assert_sql_fails(t, "4326", queries[i]);
        assert_contains(t->rows, "3857");
    }
}

static void test_times_are_instants(void **state) {
    test_sql *t = *state;
    assert_rows(t, "2024-02-29T23:30:00Z 1906-04-18T13:12:00Z 2024-02-29T23:30:49.250Z",
                "create virtual table q using arraydb_records(geom point, time time);"
                "insert into q(time) values ('2024-03-01T01:30:00+02:00'), ('1906-04-18 13:12'),"
                " ('2024-02-29T23:30:49.25Z'); select time from q order by rowid");
    assert_rows(t, "1", "select rowid from q where time = '2024-02-29T23:30:00Z'");
    assert_rows(t, "1", "select n from (select rowid n, time from q limit 9) where time = '%s'",
                "2024-02-29 23:30:00");
    assert_rows(t, "1", "select rowid from q where time in (select '2024-02-29 23:30:00')");
    assert_rows(t, "2", "select rowid from q where time between '1906' and '1907'");
    assert_rows(t, "3", "select rowid from q where time > '2024-02-29T23:30:00.000000001Z'");
    assert_rows(t, "2 1 3", "select rowid from q order by time");
    assert_rows(t, "", "create table log(t text); insert into log values ('2024-02-29 23:30:00')");
    assert_rows(t, "1", "select q.rowid from q cross join log on q.time = log.t");
    assert_rows(t, "1",
                "with m as materialized (select rowid n, time from q)"
                " select n from log cross join m on m.time = log.t");
}

static void add_grid(test_sql *t) {
    assert_rows(t, "",
                "create virtual table g using arraydb_records(n integer, tag text, geom point, time"
                " time); with recursive c(i) as (select 0 union all select i + 1 from c where i <"
                " 9999) insert into g select i, 't' || (i %% 7), ST_Point(i / 100, i %% 100),"
                " datetime(i * 3600, 'unixepoch') from c");
    fill(t, "zones", 0, "('low', ST_MakeEnvelope(-1, -1, 9.5, 9.5)), ('high', 'POINT(99 99)')");
}

static void assert_plan(test_sql *t, const char *query, const char *first, const char *second) {
    const char *plan = test_sql_run(t, "explain query plan %s", query);
    assert_contains(plan, first);
    assert_contains(strstr(plan, first), second);
}

static void test_plans_say_what_the_index_does(void **state) {
    test_sql *t = *state;
    add_grid(t);
    assert_plan(t, "select count(*) from g", "all rows", "read no column");
    assert_plan(t, "select n from g where st_within(geom, 'POINT(1 1)') and time >= '1971'",
                "search time >= ? and ST_Within(geom, ?)", "read n, geom, time");
    assert_plan(t, "select 1 from g where tag in ('a', 'b') and rowid < 5", "tag in (?)",
                "rowid < ?");
    assert_plan(t, "select n from g where _near = 'POINT(1 1)' and _radius = 2 order by _distance",
                "nearest first", "within a radius");
    assert_null(strstr(t->rows, "TEMP B-TREE"));
    assert_plan(t, "select 1 from g where ST_Within('POINT(1 1)', geom)", "all rows", "read geom");
}

static void test_joins_take_the_right_order(void **state) {
    test_sql *t = *state;
    add_grid(t);
    const char *query = "select name, count(*) from g join zones z on ST_Intersects(g.geom, z.geom)"
                        " group by 1";
    assert_plan(t, query, "SCAN z", "SCAN g VIRTUAL TABLE INDEX 0:search ST_Intersects");
    assert_rows(t, "high|1 low|100", query);
    query = "select name, sum(n) from g, zones z, spatial_join('g', 'zones') j"
            " where g.rowid = left_id and z.rowid = right_id group by 1";
    assert_plan(t, query, "SCAN j", "SCAN g VIRTUAL TABLE INDEX 0:search rowid = ?");
    assert_rows(t, "high|9999 low|45450", query);
    query = "select count(*) from g a join g b on a.time = b.time where b.n >= 9998";
    assert_plan(t, query, "SCAN b", "SCAN a VIRTUAL TABLE INDEX 0:search time = ?");
    assert_rows(t, "2", query);
    assert_rows(t, "high|3 low|120",
                "select name, count(*) from g join zones z on g._near = z.geom and g._radius = 1"
                " where n <> 1010 group by 1");
}

static void test_many_searches_of_a_table_with_a_time(void **state) {
    test_sql *t = *state;
    add_grid(t);
    assert_rows(t, "",
                "insert into g select n, tag, ST_Translate(geom, 100 * value, 0), time"
                " from g, json_each('[1, 2, 3]'); delete from g where rowid = 1");
    assert_rows(
        t, "39999|39999|0.0",
        "select count(*), sum(left_id = right_id), max(distance) from nearest_join('g', 'g')");
}

static void test_texts_that_share_their_ends(void **state) {
    test_sql *t = *state;
    const char *text = "case n % 9 when 0 then null when 1 then '' else printf('%.*c%d%.*c',"
                       " n % 5 * 70, 'a', n, n % 7 * 50, 'a') end";
    add_grid(t);
    assert_rows(t, "10000",
                "update g set tag = %s; select count(*) from g where tag is %s and n = rowid - 1",
                text, text);
}

static void test_a_tested_column_may_be_shown_late(void **state) {
    test_sql *t = *state;
    add_grid(t);
    assert_rows(t, "9000|POINT(90 0) 9999|POINT(99 99)",
                "select n, ST_AsText(geom) from g where ST_Disjoint(geom, 'POINT(1 1)') and"
                " rowid + 0 in (9001, 10000) order by 1");
    assert_rows(t, "1970-01-01T05:00:00Z",
                "select time from g where time >= '1970' and tag in ('t1', 't5') and n + 0 = 5");
}

static void test_a_table_may_have_more_columns_than_sqlite_counts(void **state) {
    test_sql *t = *state;
    char columns[1000] = "";
    char values[1000] = "";
    for (int i = 0; i < 80; i++) {
        sqlite3_snprintf(12, columns + strlen(columns), "c%d int, ", i);
        sqlite3_snprintf(12, values + strlen(values), "n + %d, ", i);
    }
    assert_rows(
        t, "",
        "create virtual table w using arraydb_records(%s geom point); insert into w select %s"
        " ST_Point(n, 0) from (select 0 n union all select 100)",
        columns, values);
    assert_rows(t, "101|179 1|79", "select c1, c79 from w where _near = 'POINT(99 0)' and c70 > 0");
    assert_rows(
        t, "100 0",
        "select c0 from w where _near = 'POINT(99 0)' and (rowid = 1 or rowid = 2 or c0 = 7)");
    assert_rows(t, "1695",
                "select c65 + c66 + c67 + c68 + c69 + c70 + c71 + c72 + c73 + c74 from w"
                " where ST_Equals(geom, 'POINT(100 0)')");
    assert_rows(
        t, "-1|79|0.0",
        "update w set c64 = -1 where c64 = 64; select c64, c79, ST_X(geom) from w where rowid = 1");
}

static void test_texts_may_hold_any_select(void **state) {
    test_sql *t = *state;
    add_grid(t);
    assert_rows(t, "", "create table plain(x, y); insert into plain values (5, 5), (50, 50)");
    assert_rows(t, "1|1",
                "select left_id, right_id from"
                " spatial_join('SELECT ST_Point(x, y) FROM plain', 'zones', 'within')");
    assert_rows(t, "15",
                "select count(*) from spatial_join('g WHERE n %% 7 = 3', 'zones', 'within')");
    const char *query = "select * from spatial_join(%Q, 'zones')";
    assert_sql_fails(t, "cannot call array_open()", query, "g WHERE array_open('other.adb')");
    assert_sql_fails(t, "cannot call load_extension()", query, "g WHERE load_extension('x')");
    assert_sql_fails(t, "cannot use arraydb_exec", query,
                     "g WHERE n IN (SELECT value FROM arraydb_exec('select 1'))");
    assert_sql_fails(t, "one SELECT", query, "SELECT geom FROM g; PRAGMA query_only = 1");
    assert_rows(t, "0", "pragma query_only");
    assert_rows(t, "", "create view v as select * from spatial_join('g', 'zones')");
    assert_sql_fails(t, "unsafe use", "select * from v");
    assert_rows(t, "",
                "create temp view loop as select ST_Point(left_id, 0) from"
                " spatial_join('SELECT * FROM loop', 'zones')");
    assert_sql_fails(t, "", "select * from loop");
}

static void interrupt(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    sqlite3_result_value(context, values[0]);
    sqlite3_interrupt(sqlite3_context_db_handle(context));
}

/* The message names the function or the table only if that has noticed, and not SQLite after it. */
static void test_an_interruption_reaches_into_geos(void **state) {
    test_sql *t = *state;
    sqlite3_create_function(t->connection, "stop", 1, SQLITE_UTF8, NULL, interrupt, NULL, NULL);
    assert_sql_fails(t, "ST_UnaryUnion: interrupted",
                     "select ST_UnaryUnion(stop('LINESTRING(0 0,2 2,2 0,0 2)'))");
    assert_rows(t, "3", "select ST_NumGeometries(ST_UnaryUnion('LINESTRING(0 0,2 2,2 0,0 2)'))");
    add_grid(t);
    sqlite3_sleep(110); /* a handle looks ten times a second */
    assert_sql_fails(t, "arraydb: interrupted", "select * from spatial_join('g', stop('g'))");
    assert_rows(t, "10000", "select count(*) from spatial_join('g', 'g')");
}

/* The counts are those that come with the file. */
static void test_real_earthquakes_across_the_antimeridian(void **state) {
    test_sql *t = *state;
    const char *path = test_data_path("vector/usgs_earthquakes_2020_02.csv");
    assert_ok(t->db, arraydb_import(t->db, path, "quakes", NULL));
    assert_rows(t, "11413|11412|2020-01-27T21:06:44.690Z 888|44",
                "select arraydb_refresh(); select count(*), count(mag), min(time) from quakes;"
                "select count(*), sum(ST_X(geom) > 0) from quakes"
                " where ST_Intersects(geom, ST_MakeEnvelope(170, -60, -170, 60))");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_a_window_spans_the_antimeridian),
        TEST_IN_SQL_FILE(test_longitude_and_latitude_are_on_the_sphere),
        TEST_IN_SQL_FILE(test_the_nearest_is_exact_and_no_filter_starves_it),
        TEST_IN_SQL_FILE(test_bounds_are_exact),
        TEST_IN_SQL_FILE(test_empty_null_and_invalid_geometry),
        TEST_IN_SQL_FILE(test_an_empty_point_keeps_its_z),
        TEST_IN_SQL_FILE(test_an_interruption_reaches_into_geos),
        TEST_IN_SQL_FILE(test_two_systems_are_an_error),
        TEST_IN_SQL_FILE(test_times_are_instants),
        TEST_IN_SQL_FILE(test_plans_say_what_the_index_does),
        TEST_IN_SQL_FILE(test_joins_take_the_right_order),
        TEST_IN_SQL_FILE(test_many_searches_of_a_table_with_a_time),
        TEST_IN_SQL_FILE(test_texts_that_share_their_ends),
        TEST_IN_SQL_FILE(test_a_tested_column_may_be_shown_late),
        TEST_IN_SQL_FILE(test_a_table_may_have_more_columns_than_sqlite_counts),
        TEST_IN_SQL_FILE(test_texts_may_hold_any_select),
        TEST_IN_SQL_FILE(test_real_earthquakes_across_the_antimeridian),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
