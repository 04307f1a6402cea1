/* The analyses of whole tables, with answers worked out by hand, and what they refuse. */
#include "sql_file.h"

#define HULL "select ST_AsText(geom) from convex_hull('p')"
#define FARTHEST "select left_id, right_id, round(distance, 6) from farthest_pair('p')"
#define TUBE "select id, round(distance, 3), time from tube('p', 'track', %s) order by 1"

/* Rows are a geometry and a time in seconds. */
static void fill(test_sql *t, const char *name, int srid, const char *rows) {
    assert_rows(t, "",
                "drop table if exists %s;"
                "create virtual table %s using arraydb_records(geom geometry, time time, srid=%d);"
                "insert into %s select column1, datetime(column2, 'unixepoch') from (values %s)",
                name, name, srid, name, rows);
}

static void fill_points(test_sql *t, int srid, const char *points) {
    assert_rows(t, "",
                "drop table if exists p;"
                "create virtual table p using arraydb_records(geom point, srid=%d);"
                "insert into p select ST_Point(column1, column2) from (values %s)",
                srid, points);
}

static void test_a_hull_has_the_least_dimension_that_fits(void **state) {
    test_sql *t = *state;
    fill_points(t, 0, "(0, 0), (2, 1), (4, 2)");
    assert_rows(t, "LINESTRING(0 0,4 2)", HULL);
    fill_points(t, 0, "(3, 4), (3, 4), (3, 4)");
    assert_rows(t, "POINT(3 4)", HULL);
    assert_rows(t, "1", "delete from p; select geom is null from convex_hull('p')");
    fill(t, "p", 0,
         "('LINESTRING(0 0, 1 1, 4 0)', 0), ('POLYGON((1 1, 2 5, 3 1, 1 1))', 0), ('POINT EMPTY', "
         "0), (null, 0)");
    assert_rows(t, "POLYGON((0 0,4 0,2 5,0 0))", HULL);
    fill_points(t, 0, "(0.5 + 1.0 / (1 << 53), 0.5), (12, 12), (24, 24)");
    assert_rows(t, "4", "select ST_NPoints(geom) from convex_hull('p')");
}

static void test_the_results_of_parts_merge(void **state) {
    test_sql *t = *state;
    fill_points(t, 0, "(0, 5), (1, 1), (3, 3), (2, 2), (5, 0), (3, 3), (0, 0), (3, 1)");
    assert_rows(t, "1 3 6 5", "select id from skyline('p')");
    assert_rows(t, "7", "select id from skyline('p', 'SW')");
    const char *parts = "select ST_AsText(geom) from %s('select geom from %s(''p where rowid < 5'')"
                        " union all select geom from %s(''p where rowid >= 5'')')";
    assert_rows(t, "POINT(0 5) POINT(3 3) POINT(3 3) POINT(5 0)", parts, "skyline", "skyline",
                "skyline");
    assert_rows(t, "POLYGON((0 0,5 0,3 3,0 5,0 0))", parts, "convex_hull", "convex_hull",
                "convex_hull");
}

static void test_pairs_on_the_sphere_and_of_shapes(void **state) {
    test_sql *t = *state;
    fill_points(
        t, 4326,
        "(179.5, 60), (-179.5, 60), (179.5, -60), (-179.5, -62), (-90, 1), (90, -1), (0, 0)");
    assert_rows(t, "1|2|55597.0",
                "select left_id, right_id, round(distance) from closest_pair('p')");
    assert_rows(t, "5|6|20015114.0",
                "select left_id, right_id, round(distance) from farthest_pair('p')");
    fill(t, "p", 0,
         "('LINESTRING(0 0, 10 0)', 0), ('POINT(0 3)', 0), ('POLYGON((4 2, 6 2, 5 9, 4 2))', 0)");
    assert_rows(t, "1|3|2.0", "select * from closest_pair('p')");
    assert_rows(t, "1|2|10.440307", FARTHEST);
    assert_rows(t, "3|POINT(5 9) 3|POINT(6 2) 1|POINT(10 0)",
                "select id, ST_AsText(geom) from skyline('p')");
    assert_sql_fails(t, "delaunay() takes points, and row", "select * from delaunay('p')");
    /* One row has the whole hull, and the pair lies within it. */
    fill(t, "p", 0, "('LINESTRING(-50 0, 50 0)', 0), ('POINT(1 0)', 0), ('POINT(-3 0)', 0)");
    assert_rows(t, "1|3|53.0", FARTHEST);
    assert_sql_fails(t, "no direction 'up'", "select * from skyline('p', 'up')");
}

static void test_the_farthest_shapes_are_those_of_a_loop(void **state) {
    test_sql *t = *state;
    assert_rows(
        t, "",
        "create table v(id, x, y); with n(i) as (select 0 union all select i + 1 from n"
        " where i < 449) insert into v select min(i / 3, 130), sin(i * i), cos(i * 7.7) from n;"
        "update v set x = x / 4 + sin(id) / 2, y = y / 4 + cos(id * id) / 2 where id < 130");
    for (int srid = 0; srid <= 4326; srid += 4326) {
        assert_rows(
            t, "1",
            "drop table if exists w; create table w as select id, ST_Point(170 * x, 80 * y, %d) g "
            "from v;"
            "select distance = (select max(ST_Distance(a.g, b.g)) from w a, w b where a.id < b.id)"
            " from farthest_pair('select ST_MakeLine(g) from w group by id')",
            srid);
    }
}

static void test_results_keep_z(void **state) {
    test_sql *t = *state;
    const char *square = "POLYGON Z ((0 0 1,1 0 2,1 1 3,0 1 5,0 0 1))";
    fill(
        t, "p", 0,
        "('POLYGON Z((0 0 1,1 0 2,1 1 3,0 0 1))', 0), ('POLYGON Z((0 0 1,1 1 3,0 1 5,0 0 1))', 0)");
    assert_rows(t, square, HULL);
    assert_rows(t, square, "select ST_AsText(ST_ConvexHullAgg(geom)) from p");
    const char *merged = "select ST_AsText(ST_Reverse(ST_Normalize(%s";
    assert_rows(t, square, merged, "geom))) from polygon_union('p')");
    assert_rows(t, square, merged, "ST_Union(geom)))) from p");
    assert_rows(t, "POINT Z (1 1 3) POINT Z (1 1 3)", "select ST_AsText(geom) from skyline('p')");
    assert_rows(t, "", "insert into p(geom) values (ST_MakeEnvelope(1, 0, 2, 1))");
    assert_rows(t, "POLYGON((0 0,2 0,2 1,0 1,0 0))", HULL);
    assert_rows(t, "POLYGON((0 0,1 0,2 0,2 1,1 1,0 1,0 0))", merged,
                "geom))) from polygon_union('p')");
    fill(t, "p", 0,
         "('POINT Z(0 0 7)', 0), ('POINT Z(0 1 8)', 0), ('POINT Z(1 0 9)', 0), ('POINT Z(0 0 6)', "
         "0)");
    assert_rows(t, "POLYGON Z ((0 0 7,1 0 9,0 1 8,0 0 7))",
                "select ST_AsText(geom) from delaunay('p')");
}

static void test_a_union_names_the_row_that_it_refuses(void **state) {
    test_sql *t = *state;
    fill(t, "p", 0,
         "(ST_MakeEnvelope(0, 0, 4, 4), 0), (ST_MakeEnvelope(0, 0, 4, 4), 0), (ST_MakeEnvelope(4, "
         "0, 8, 4), 0), (ST_MakeEnvelope(1, 1, 2, 2), 0),"
         "('POLYGON((0 0, 4 4, 4 0, 0 4, 0 0))', 0), ('POINT(1 1)', 0)");
    assert_rows(t, "32.0|24.0",
                "select ST_Area(geom), ST_Perimeter(geom) from polygon_union('p where rowid < 5')");
    assert_rows(t, "32.0", "select ST_Area(geom) from polygon_union('p where rowid in (2, 3, 4)')");
    assert_rows(t, "1", "select geom is null from polygon_union('p where rowid > 9')");
    assert_sql_fails(t, "row 5 of p: a polygon is not valid: Self-intersection[2 2]",
                     "select * from polygon_union('p where rowid < 6')");
    assert_sql_fails(t, "row 6 of p: polygon_union() takes polygons",
                     "select * from polygon_union('p where rowid = 6')");
}

static void test_cells_of_few_sites(void **state) {
    test_sql *t = *state;
    const char *cells = "select id, count, ST_AsText(geom) from voronoi('p', %s) order by 1";
    fill_points(t, 0, "(0, 0), (4, 0), (0, 0)");
    assert_rows(t, "1|2|POLYGON((-2 -2,2 -2,2 2,-2 2,-2 -2)) 2|1|POLYGON((2 -2,6 -2,6 2,2 2,2 -2))",
                cells, "null");
    assert_rows(t, "2|1|POLYGON((8 0,9 0,9 1,8 1,8 0))", cells, "ST_MakeEnvelope(8, 0, 9, 1)");
    assert_sql_fails(t, "has no area", cells, "ST_Point(1, 1)");
    assert_rows(t, "", "select * from delaunay('p')");
    fill_points(t, 4326, "(179.5, 89.5)");
    assert_rows(t, "1|1|POLYGON((178.5 88.5,180 88.5,180 90,178.5 90,178.5 88.5))", cells, "null");
    fill_points(t, 0, "(1e-200, 0), (4, 0), (0, 1)");
    assert_sql_fails(t, "cannot be exact", "select * from delaunay('p')");
}

/* Tenths are not exact, so circles pass through corners but for the last bit. */
static void test_a_grid_of_any_scale_is_triangulated(void **state) {
    test_sql *t = *state;
    static const char *const scales[] = {"0.1", "1e-200", "1e200"};
    for (size_t i = 0; i < BASE_COUNT(scales); i++) {
        assert_rows(
            t, "722|400|1",
            "drop table if exists p; create virtual table p using arraydb_records(geom point);"
            "with n(i) as (select 0 union all select i + 1 from n where i < 399)"
            " insert into p select ST_Point((i %% 20) * %s, (i / 20) * %s) from n;"
            "select (select count(*) from delaunay('p')), count(*), min(ST_NPoints(geom)) >= 5 "
            "from voronoi('p')",
            scales[i], scales[i]);
    }
}

/* Enough points for several parts, and each twice. The sums are of scipy.spatial.Delaunay. */
static void test_parts_are_triangulated_as_a_whole(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table p using arraydb_records(geom point);"
                "with n(i) as (select 0 union all select i + 1 from n where i < 39999),"
                " k(j) as (select i %% 20000 from n) insert into p"
                " select ST_Point(j * j * 7919 %% 1000003, j * j * j %% 999983) from k");
    for (int threads = 1; threads <= 3; threads += 2) {
        assert_ok(t->db, arraydb_set_option(t->db, ARRAYDB_THREADS, threads));
        assert_rows(t, "39980|20043216477",
                    "select count(*), sum(id1 * id2 * id3 %% 1000003) from delaunay('p')");
    }
}

static void test_a_tube_is_where_the_track_is_at_that_time(void **state) {
    test_sql *t = *state;
    fill(t, "track", 0, "('POINT(100 0)', 100), ('POINT(0 0)', 0)");
    fill(t, "p", 0,
         "('POINT(90 0)', 10), ('POINT(90 0)', 90), ('POINT(30 4)', null), ('POINT(50 3)', 60), "
         "('POINT(100 0)', 101)");
    assert_rows(t, "2|0.0|1970-01-01T00:01:30Z 3|4.0|1970-01-01T00:00:30Z", TUBE, "5");
    assert_rows(t,
                "2|0.0|1970-01-01T00:01:30Z 3|4.0|1970-01-01T00:00:30Z 4|5.0|1970-01-01T00:00:54Z "
                "5|0.0|1970-01-01T00:01:40Z",
                TUBE, "5, 6");
    fill(t, "p", 0, "(ST_MakeEnvelope(20, -1, 60, 1), null), ('LINESTRING(70 9, 75 2, 80 9)', 75)");
    assert_rows(t, "1|0.0|1970-01-01T00:00:20Z 2|2.0|1970-01-01T00:01:15Z", TUBE, "5, 9");
    assert_sql_fails(t, "cannot be negative", TUBE, "-1");
    assert_sql_fails(t, "needs a column of times",
                     "select * from tube('p', 'select geom from track', 1)");
    assert_rows(t, "", "select * from tube('p', 'track where rowid > 5', 1e9)");
}

static void test_a_track_jumps_and_crosses_the_antimeridian(void **state) {
    test_sql *t = *state;
    fill(t, "track", 4326, "('POINT(178 0)', 0), ('POINT(-178 0)', 40), ('POINT(-178 10)', 40)");
    fill(t, "p", 4326,
         "('POINT(-179 0)', 30), ('POINT(0 0)', null), ('POINT(-178 5)', 40), ('POINT(-178 5)', "
         "39), ('POINT(180 1)', null)");
    assert_rows(
        t, "1|0.0|1970-01-01T00:00:30Z 3|0.0|1970-01-01T00:00:40Z 5|111195.08|1970-01-01T00:00:20Z",
        TUBE, "120000");
    assert_rows(t, "5", "select id from tube('p', 'track where rowid = 1', 260000)");
    fill(t, "track", 3857, "('POINT(0 0)', 0)");
    assert_sql_fails(t, "3857", TUBE, "1");
}

static void test_statistics_keep_the_types_of_columns(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table p using arraydb_records(geom point, time time, n integer, v "
                "real, s text);"
                "insert into p values ('POINT(1 2)', '2020-01-01', 9007199254740993, 0, 'a'),"
                " ('POINT(3 0)', '2020-01-05', -1, 1, null), (null, null, null, 2.5, null), (null, "
                "null, 0, 4, '')");
    assert_rows(t,
                "geom|2|2|||1.0|0.0|3.0|2.0 time|2|2|2020-01-01T00:00:00Z|2020-01-05T00:00:00Z||||"
                " n|3|1|-1|9007199254740993|||| v|4|0|0.0|4.0|||| s|2|2||||||",
                "select * from column_stats('p')");
    const char *bins = "select * from column_histogram('p', %s)";
    assert_rows(t, "0|0.0|2.0|2 1|2.0|4.0|2", bins, "'v', 2");
    assert_rows(t, "0|1.0|2.0|1 1|2.0|3.0|1", bins, "'v', 2, 1, 3");
    assert_rows(t, "0|2020-01-02T00:00:00Z|2020-01-05T00:00:00Z|1", bins,
                "'time', 1, '2020-01-02'");
    assert_sql_fails(t, "p has no column 'w'", bins, "'w'");
    assert_sql_fails(t, "of numbers or times", bins, "'s'");
    assert_sql_fails(t, "1 to 65536 bins", bins, "'v', 0");
    assert_sql_fails(t, "from 3 to 1", bins, "'v', 2, 3, 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_a_hull_has_the_least_dimension_that_fits),
        TEST_IN_SQL_FILE(test_the_results_of_parts_merge),
        TEST_IN_SQL_FILE(test_pairs_on_the_sphere_and_of_shapes),
        TEST_IN_SQL_FILE(test_the_farthest_shapes_are_those_of_a_loop),
        TEST_IN_SQL_FILE(test_results_keep_z),
        TEST_IN_SQL_FILE(test_a_union_names_the_row_that_it_refuses),
        TEST_IN_SQL_FILE(test_cells_of_few_sites),
        TEST_IN_SQL_FILE(test_a_grid_of_any_scale_is_triangulated),
        TEST_IN_SQL_FILE(test_parts_are_triangulated_as_a_whole),
        TEST_IN_SQL_FILE(test_a_tube_is_where_the_track_is_at_that_time),
        TEST_IN_SQL_FILE(test_a_track_jumps_and_crosses_the_antimeridian),
        TEST_IN_SQL_FILE(test_statistics_keep_the_types_of_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
