/* Records joined with arrays: answers worked out by hand, other systems, and what is refused. */
#include "failing_allocator.h"
#include "language.h"
#include "sql_file.h"

#include "../src/analysis/contour.h"
#include "../src/analysis/outline.h"
#include "../src/analysis/sample.h"
#include "../src/analysis/zonal.h"
#include "../src/api/handle.h"
#include "../src/array/tally.h"
#include "../src/format/projection.h"
#include "../src/query/query.h"
#include "../src/records/search.h"

#define assert_answer(t, expected, text) \
    assert_string_equal(language_answer((t)->db, text), expected)
#define assert_refused(t, part, text) assert_contains(language_answer((t)->db, text), part)

#define SPHERE                                                                         \
    "GEOGCS[\"model\",DATUM[\"d\",SPHEROID[\"s\",6371229,0]],PRIMEM[\"Greenwich\",0]," \
    "UNIT[\"degree\",0.0174532925199433]]"

#define STATS "round(count, 9), round(sum, 9), round(mean, 3), min, max, round(weight, 9)"

static void run(test_sql *t, const char *statements) {
    assert_ok(t->db, arraydb_exec(t->db, statements));
}

/* The rows are (geom, n, time). */
static void fill(test_sql *t, const char *name, int srid, const char *rows) {
    assert_rows(t, "",
                "create virtual table %s using arraydb_records(geom geometry, n integer, time time,"
                " srid=%d); insert into %s values %s",
                name, srid, name, rows);
}

/* Unit cells on [0,2] x [0,2], north up. */
static void make_squares(test_sql *t) {
    run(t, "create array a as <[0:1, 0:1] 30, null; 10, 20>;"
           "alter array a axis 0 set name = 'y', origin = 1.5, step = -1;"
           "alter array a axis 1 set name = 'x', origin = 0.5, step = 1");
}

/* Cells of 90 degrees from 0 to 360, and a column that repeats the first. */
static void make_world(test_sql *t) {
    run(t, "create array world as <[0:1, 0:4] 1, 2, 3, 4, 1; 5, 6, 7, 8, 5>;"
           "alter array world axis 0 set role = 'latitude', origin = 45, step = -90;"
           "alter array world axis 1 set role = 'longitude', origin = 45, step = 90;"
           "alter array world set crs = '" SPHERE "'");
}

static void test_a_zone_takes_its_share_of_each_cell(void **state) {
    test_sql *t = *state;
    make_squares(t);
    fill(t, "z", 0,
         "(ST_MakeEnvelope(0.6, 0.1, 1.2, 0.4), 0, null),"
         "('POLYGON((0 0,2 2,2 0,0 2,0 0))', 0, null), (ST_MakeEnvelope(1, 1, 9, 9), 0, null),"
         "(null, 0, null), ('LINESTRING(0 0,2 2)', 0, null)");
    assert_rows(t,
                "1|0.18|2.4|13.333|10.0|20.0|0.18 2|1.5|30.0|20.0|10.0|30.0|1.5 3|0.0|||||0.0"
                " 4|0.0|||||0.0 5|0.0|||||0.0",
                "select zone_id, " STATS " from zonal_stats('a', 'z')");
    assert_rows(t, "1|4.8",
                "select zone_id, round(sum, 9) from zonal_stats('2 * a', 'z where rowid = 1')");
    assert_sql_fails(t, "pick one field", "select * from zonal_stats('{a as u, a as v}', 'z')");
    assert_sql_fails(t, "not a map", "select * from zonal_stats('a[0, *:*]', 'z')");
    assert_sql_fails(t, "more than one axis",
                     "select * from zonal_stats('marray p in [0:1, 0:1] values a', 'z')");
    assert_sql_fails(t, "must be polygons",
                     "select * from zonal_stats('a', 'select ST_Point(1, 1) as geom')");
}

static void test_an_edge_that_misses_by_rounding_adds_no_cell(void **state) {
    test_sql *t = *state;
    run(t, "create array a as marray p in [0:9, 0:9] values p[1];"
           "alter array a axis 0 set origin = 5000000.05, step = 0.1;"
           "alter array a axis 1 set origin = 5000000.05, step = 0.1");
    fill(t, "z", 0, "(ST_MakeEnvelope(5000000.3, 5000000.1, 5000000.7, 5000000.6), 0, null)");
    assert_rows(t, "20.0|3.0|6.0", "select count, min, max from zonal_stats('a', 'z')");
}

static void test_longitudes_meet_across_the_seam(void **state) {
    test_sql *t = *state;
    make_world(t);
    fill(t, "z", 4326,
         "(ST_MakeEnvelope(-180, -90, 180, 90), 0, null), (ST_MakeEnvelope(135, 0, -135, 90), 0, "
         "null)");
    assert_rows(t, "8.0|4.5|1.0 1.0|2.5|0.125",
                "select count, mean, round(weight / (4 * pi() * 6371008.8 * 6371008.8), 12)"
                " from zonal_stats('world', 'z')");
    assert_rows(t, "3|4326",
                "select value, ST_SRID(geom) from polygonize('world') where value = 3"
                " and ST_Equals(geom, ST_MakeEnvelope(-180, 0, -90, 90))");
    fill(t, "p", 4326, "('POINT(0 45)', 0, null), ('POINT(-135 0)', 0, null)");
    assert_rows(t, "1|2.5 2|5.0",
                "select id, value from array_sample('world', 'p', 'bilinear') order by 1");
    assert_answer(t, "[[1,0,1,0,0],[0,0,0,0,0]]", "select density(p, world)");

    /* A step that was rounded leaves no crack at the seam. */
    run(t, "alter array world axis 1 set step = 89.9999");
    fill(t, "seam", 4326, "('POINT(-0.0002 45)', 0, null)");
    assert_rows(t, "4", "select value from array_sample('world', 'seam')");
}

static void test_each_step_of_a_cube_has_its_row(void **state) {
    test_sql *t = *state;
    make_squares(t);
    run(t, "create array c as marray k in [3:4] values a + k;"
           "alter array c axis 0 set role = 'time', origin = 56, step = 1,"
           " units = 'days since 2001-01-01', calendar = '360_day'");
    fill(t, "z", 0, "(ST_MakeEnvelope(0, 0, 2, 1), 0, null)");
    assert_rows(t, "3|2001-02-30T00:00:00Z|18.0 4|2001-03-01T00:00:00Z|19.0",
                "select step, time, mean from zonal_stats('c', 'z')");
    fill(t, "p", 0,
         "('POINT(0.5 0.5)', 0, '2001-02-28T12:00'), ('POINT(0.5 0.5)', 0, '2001-03-01'),"
         "('POINT(0.5 0.5)', 0, null)");
    assert_rows(t, "1| 2|14 3|", "select id, value from array_sample('c', 'p') order by 1");
    assert_rows(t, "3|2001-02-30T00:00:00Z|23 4|2001-03-01T00:00:00Z|24",
                "select step, time, value from array_sample('c', 'select ST_Point(1, 0) as geom')");
    assert_rows(t, "", "update p set time = '2001-03-31'");
    run(t, "alter array c axis 0 set origin = -15, step = 30");
    assert_rows(t, "13", "select distinct value from array_sample('c', 'p')");
    assert_sql_fails(t, "'nearest' or 'bilinear'", "select * from array_sample('c', 'p', 'cubic')");
    assert_sql_fails(t, "takes one map", "select * from polygonize('c')");
}

static void test_a_climatology_serves_any_year(void **state) {
    test_sql *t = *state;
    run(t, "create array c as marray p in [0:11, 0:1, 0:3] values 100 * p[0] + p[2];"
           "alter array c axis 0 set role = 'time', origin = 15, step = 30,"
           " units = 'days since 0000-01-01', calendar = '360_day';"
           "alter array c axis 1 set role = 'latitude', origin = 45, step = -90;"
           "alter array c axis 2 set role = 'longitude', origin = 45, step = 90");
    fill(t, "p", 4326,
         "('POINT(45 0)', 0, '2005-08-16'), ('POINT(0 0)', 0, '1990-01-01'),"
         "('POINT(45 0)', 0, '1960-12-22')");
    assert_rows(t, "700 0 1100", "select value from array_sample('c', 'p') order by id");
    assert_rows(t, "700.0 551.5 880.0",
                "select round(value, 9) from array_sample('c', 'p', 'bilinear') order by id");
}

static void test_a_shape_is_at_a_point_on_it(void **state) {
    test_sql *t = *state;
    make_squares(t);
    /* The centroid of these two parts lies in the cell between them. */
    fill(t, "z", 0,
         "('MULTIPOLYGON(((0 0,0.9 0,0.9 0.9,0 0.9,0 0)),((2 0,2.8 0,2.8 0.8,2 0.8,2 0)))', 0, "
         "null),"
         "('LINESTRING(0 1.2,0.5 1.5,1.5 1.5)', 0, null), ('POLYGON EMPTY', 0, null)");
    assert_rows(t, "10 30 ", "select value from array_sample('a', 'z') order by id");
    assert_answer(t, "[[1,0],[1,0]]", "select density(z, a)");
}

static void test_functions_take_values_for_their_array(void **state) {
    test_sql *t = *state;
    make_squares(t);
    assert_rows(t, "1|30.0 2|60.0",
                "select column1, sum from (values (1), (2)),"
                " zonal_stats('a * $1', ST_MakeEnvelope(0, 0, 2, 1), column1)");
    assert_rows(t, "15.5",
                "select value from array_sample('a + coalesce($1, $2)', ST_Point(0.5, 0.5), null, "
                "null, 5.5)");
    assert_rows(t, "20",
                "select value from polygonize('clip(a, $1)', ST_MakeEnvelope(1.1, 0, 2, 0.9))");
    assert_rows(t, "1", "select count(*) from contours('coalesce(a, $1)', '[35]', null, 40)");
    assert_sql_fails(t, "parameters in the query: 1, values for them: 0",
                     "select * from polygonize('a > $1')");
    assert_sql_fails(t, "parameters in the query: 0, values for them: 1",
                     "select * from polygonize('a', 1)");
}

/* This WKT would mean nothing to the plug-in. */
static void test_a_system_that_names_its_code_is_not_looked_up(void **state) {
    test_sql *t = *state;
    make_squares(t);
    fill(t, "p", 32616, "('POINT(0.5 0.5)', 0, null)");
    static const char *const statements[] = {
        "alter array a set crs = "
        "'PROJCRS[\"x\",BASEGEOGCRS[ID[\"EPSG\",4326]],ID[\"EPSG\",32616]]'",
        "alter array a set crs = 'PROJCS[\"x\",AUTHORITY[\"EPSG\",\"32616\"]]'"};
    for (size_t i = 0; i < BASE_COUNT(statements); i++) {
        run(t, statements[i]);
        assert_rows(t, "10", "select value from array_sample('a', 'p')");
        assert_rows(t, "32616", "select distinct ST_SRID(geom) from polygonize('a')");
    }
    assert_int_equal(
        projection_named_code("PROJCS[\"x\",UNIT[\"m\",1,AUTHORITY[\"EPSG\",\"9001\"]]]"), 0);
}

static void test_records_in_another_system_are_transformed(void **state) {
    test_sql *t = *state;
    /* 100 km cells of Mercator around longitude and latitude 0, numbered by column. */
    run(t, "create array m as marray p in [0:39, 0:39] values p[1];"
           "alter array m axis 0 set role = 'northing', origin = 1950, step = -100, units = 'km';"
           "alter array m axis 1 set role = 'easting', origin = -1950, step = 100, units = 'km'");
    fill(
        t, "z", 4326,
        "(ST_MakeEnvelope(0, 0, 10, 15), 0, null), (ST_MakeEnvelope(-180, -90, 180, 90), 0, null)");
    assert_sql_fails(t, "has no crs", "select * from zonal_stats('m', 'z')");
    run(t, "alter array m set crs = 'EPSG:3857'");
    assert_rows(
        t, "1.0|20.0|31.0",
        "select round(weight / 6378137.0 / 6378137 / radians(10) / ln(tan(radians(52.5))), 9),"
        " min, max from zonal_stats('m', 'z where rowid = 1')");
    assert_rows(t, "1600.0", "select count from zonal_stats('m', 'z where rowid = 2')");
    assert_answer(t, "187", "select count_cells(rasterize(z where rowid = 1, m) = 1)");
    fill(t, "p", 4326, "('POINT(9 1)', 0, null), ('POINT(0 90)', 0, null)");
    assert_rows(t, "1|30 2|", "select id, value from array_sample('m', 'p') order by 1");
    assert_answer(t, "1|1", "select add_cells(density(p, m)), density(p, m)[18, 30]");

    /* In the polar stereographic system, a cap is a disc of radius 2 R tan(5 degrees). */
    run(t,
        "alter array m set crs = 'PROJCS[\"polar\"," SPHERE ",PROJECTION[\"Polar_Stereographic\"],"
        "PARAMETER[\"latitude_of_origin\",90],UNIT[\"metre\",1]]'");
    fill(t, "cap", 4326, "(ST_MakeEnvelope(-180, 80, 180, 90), 0, null)");
    assert_rows(t, "1.0|19.5",
                "select round(weight / pi() / pow(2 * 6371229 * tan(radians(5)), 2), 3), mean"
                " from (select weight, round(mean, 3) as mean from zonal_stats('m', 'cap'))");

    /* A square around the north pole, and one across the antimeridian. */
    make_world(t);
    fill(t, "ice", 3995,
         "(ST_MakeEnvelope(-1e6, -1e6, 1e6, 1e6), 0, null), (ST_MakeEnvelope(-1e6, 1e6, 1e6, 2e6), "
         "0, null)");
    assert_rows(t, "2.5|1.0|4.0 2.5|2.0|3.0",
                "select round(mean, 6), min, max from zonal_stats('world', 'ice')");
    assert_sql_fails(t, "no coordinates", "select * from zonal_stats('<[0:0, 0:0] 1>', 'ice')");
}

/* The tiles of `big` that a query reads, rather than answer from their summaries. */
static uint64_t tiles_read(test_sql *t, const char *expected, const char *columns) {
    worker *w = &t->db->runtime.caller;
    tally counter;
    tally_start(w, &counter);
    assert_rows(t, expected, "select %s from zonal_stats('big', 'z')", columns);
    api_call call;
    view big;
    uint64_t counts[TALLY_USE_COUNT] = {0};
    assert_ok(t->db, api_enter(t->db, ARRAYDB_READ, &call));
    assert_ok(t->db, array_open(w, call.txn, &call.arena, "big", &big));
    assert_ok(t->db, tally_count(w, big.fields[0], counts));
    assert_ok(t->db, api_leave(&call, ARRAYDB_OK));
    tally_stop(w, &counter);
    return counts[TALLY_READ];
}

static void test_summaries_answer_only_what_they_can(void **state) {
    test_sql *t = *state;
    run(t, "create array big as marray p in [0:511, 0:767] values (int16) min(p[0], 256);"
           "alter array big axis 0 set origin = 0.0625, step = 0.125;"
           "alter array big axis 1 set origin = 0.0625, step = 0.125");
    fill(t, "z", 0, "(ST_MakeEnvelope(0, 0, 65, 64), 0, null)");
    assert_int_equal(tiles_read(t, "191.75", "mean"), 2);
    run(t, "alter array big axis 0 set role = 'latitude'; alter array big axis 1 set role = "
           "'longitude'");
    assert_int_equal(tiles_read(t, "51051520.0", "sum"), 2);
    /* The northern tiles are constant. The mean is NumPy's, with the cosines as weights. */
    assert_int_equal(tiles_read(t, "178.212931", "round(mean, 6)"), 4);
    /* The radius squared, times 65 degrees, times the sine of 64. */
    assert_int_equal(tiles_read(t, "41387.0", "round(weight / 1e9)"), 2);
}

static void test_states_merge(void **state) {
    (void)state;
    zonal_state all = {0};
    zonal_state part = {0.5, -2, 5, -20, -4, -4};
    zonal_merge(&all, &part);
    zonal_merge(&all, &(zonal_state){0});
    zonal_merge(&all, &(zonal_state){1, -3, 8, -24, -3, -3});
    assert_memory_equal(&all, (&(zonal_state){1.5, -5, 13, -44, -4, -3}), sizeof all);
}

static void test_density_spans_an_extent(void **state) {
    test_sql *t = *state;
    fill(t, "p", 0,
         "('POINT(0 0)', 1, '2020-01-31'), ('POINT(1 1)', 2, '2020-02-02T23:59'),"
         "('POINT(2 2)', 4, '2020-04-06'), (null, 8, '1999-01-01')");
    assert_answer(t, "[[0,2],[1,0]]|3",
                  "select density(p, [0:1, 0:1]), add_cells(density(p, [0:1, 0:1]))");
    assert_answer(t, "[1.5,0.5]", "select coord(density(p, [0:1, 0:1]), y)");
    assert_answer(t, "[[1.5,4.0,null]]", "select density(p, [0:0, 0:2], avg(n), x(0:6))");
    assert_answer(t, "[[0,1,0]]", "select density(p where n = 2 /* , ) */, [0:0, 0:2])");
    assert_answer(t, "[[0]]|[0:-1,0:0,0:0]",
                  "select density(p where n in (0, 9), [0:0, 0:0]),"
                  " sdom(density(p where n || ')' = '', [0:0, 0:0] by day))");
    assert_answer(t, "[1,1,0,1]", "select density(p, [0:0, 0:0] by month)[*:*, 0, 0]");
    assert_answer(t, "2|[0:10]",
                  "select density(p, [0:0, 0:0] by week)[time('2020-02-02'), y(1), x(1)],"
                  " sdom(density(p, [0:0, 0:0] by week)[*:*, 0, 0])");
    assert_answer(t, "[1,0,1]",
                  "select density(p where n < 3, [0:0, 0:0] by '36 hours')[*:*, 0, 0]");
    assert_answer(t, "[[1]]", "select density('select ST_Point(3, 4) as geom', [0:0, 0:0])");
    assert_refused(t, "a time step is", "select density(p, [0:0, 0:0] by fortnight)");
    assert_refused(t, "the limit is", "select density(p, [0:0, 0:0] by '1 second')");
    assert_refused(t, "has no column m", "select density(p, [0:0, 0:0], sum(m))");
    assert_refused(t, "does not hold numbers", "select density(p, [0:0, 0:0], sum(geom))");
    assert_refused(t, "rows and columns", "select density(p, [0:9])");
    assert_refused(t, "bounds that differ", "select density(p, [0:0, 0:0], x(1:1))");
    assert_refused(t, "never closed", "select density(p where n = ', [0:0, 0:0])");
    assert_refused(t, "take records", "select abs(p where n = 1)");
    fill(t, "q", 4326, "('POINT(175 0.3)', 0, null), ('POINT(-175 0.3)', 0, null)");
    assert_answer(t, "[1,1]", "select density(q, [0:9, 0:1], lon(170:-170), lat(0:1))[6, *:*]");
}

static void test_a_condition_takes_parameters_as_values(void **state) {
    test_sql *t = *state;
    make_squares(t);
    fill(t, "z", 0,
         "(ST_MakeEnvelope(0, 0, 1, 2), -1, null), (ST_MakeEnvelope(0, 0, 2, 1), 2, null)");
    assert_rows(
        t, "40|30|",
        "select array_value('add_cells(clip(a, z where -n=-$1))', -1),"
        " array_value('add_cells(clip(a, z where ST_Contains(geom, $1)))', ST_Point(1.5, 0.5)),"
        " array_value('add_cells(rasterize(z where n = $1, a))', ''' or ''1')");
    assert_rows(
        t, "[1:1,0:1]|20",
        "select array_value('sdom(clip(a, $1))', g), array_value('add_cells(clip(a, $1))', g)"
        " from (select ST_GeomFromText('POLYGON((0.9 0,2 0,2 1,0.9 0))') as g)");
    assert_answer(t, "[[[30],[10]],[[31],[11]]]",
                  "select clip(marray k in [0:1] values a + k, z where n < 0)");
    assert_answer(t, "[[-1,null],[2,2]]", "select rasterize(z, [0:1, 0:1], n)");
    assert_refused(t, "no geometry of z reaches", "select clip(a, z where n = 7)");
}

static void test_many_rows_are_burnt_through_the_index(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table p using arraydb_records(geom point);"
                "with recursive n(i) as (select 0 union all select i + 1 from n where i < 5999)"
                " insert into p select ST_Point(i %% 600, i / 600) from n");
    assert_answer(t, "1",
                  "select all_cells(coalesce(rasterize(p, [0:9, 0:599]), 0) ="
                  " marray c in [0:9, 0:599] values (9 - c[0]) * 600 + c[1] + 1)");
}

static void test_shapes_of_an_array(void **state) {
    test_sql *t = *state;
    assert_rows(
        t, "0|1.0|0 0|1.0|0 1|7.0|1",
        "select value, ST_Area(geom), ST_NumInteriorRings(geom) from"
        " polygonize('<[0:2, 0:2] 1, 1, 1; 1, 0, 1; 1, 1, 0>') where ST_IsValid(geom) order by 1");
    const char *peak = "select level, ST_Area(ST_MakePolygon(geom)) from"
                       " contours('<[0:2, 0:2] 0, 0, 0; 0, 4, 0; 0, 0, 0>', %s) order by 1";
    assert_rows(t, "1.0|1.125 3.0|0.125", peak, "'[3, 4, 1, 3]'");
    assert_rows(t, "1.0|1.125 3.0|0.125", peak, "2, 1");
    assert_sql_fails(t, "a list such as", "select * from contours('<[0:0, 0:0] 0>', '[1,]')");
    assert_sql_fails(t, "above 0", "select * from contours('<[0:0, 0:0] 0>', 0)");
    assert_sql_fails(t, "too close", "select * from contours('<[0:1, 0:1] 0, 1e300; 0, 0>', 1)");
    assert_sql_fails(t, "below 2^53", "select * from polygonize('<[0:0, 0:0] 9007199254740993>')");
}

/* 100 stripes that shift by a cell in each of 400 rows, and so all end in the last. */
static void test_unfinished_shapes_wait_in_a_file(void **state) {
    test_sql *t = *state;
    run(t, "create array z as marray p in [0:399, 0:399] values"
           " (int16) mod(floor(min(max(p[1] - mod(p[0], 2), 0), 398) / 4.0), 2)");
    assert_ok(t->db, arraydb_set_option(t->db, ARRAYDB_MEMORY, WORKER_LEAST_BUDGET));
    /* A side that shifts has 800 corners, and one on the edge of the map has 2. */
    assert_rows(t, "100|160000.0|158504",
                "select count(*), sum(ST_Area(geom)), sum(ST_NPoints(geom)) from polygonize('z')");
    assert_rows(t, "99|799|799|564.271211|564.271211",
                "select count(*), min(n), max(n), min(l), max(l) from (select ST_NPoints(geom) n,"
                " round(ST_Length(geom), 6) l from contours('z', '[0.5]'))");
}

/* The answers are those of scipy.ndimage.gaussian_filter, of the cells over that of their mask. */
static void test_smoothing_leaves_out_nulls(void **state) {
    (void)state;
    LANGUAGE_CHECK(NULL,
                   {"select round(1000 * smooth(<[0:1, 0:2] 1, null, 4; 0, 9, 2>, 0.8))",
                    "[[1792.0,null,3954.0],[2398.0,4696.0,4027.0]]"},
                   {"select fill_holes(<[0:5] 1.0, null, 3, null, null, 8> along 0) max 0",
                    "[1.0,2.0,3.0,3.0,8.0,8.0]"},
                   {"select fill_holes(<[0:3] 2f, null, null, null>, 2)", "[2.0,2.0,2.0,null]"},
                   {"select smooth(<[0:0] 1>, 0)", "error: must be above 0"},
                   {"select fill_holes(<[0:0] 1>, 5000)", "error: at most 4096"});
}

/* ---- When memory runs out ---- */

static int drain(api_call *call, int operation) {
    static const char *const arrays[] = {"a", "a", "rasterize(z, a)", "density(p, a)"};
    worker *w = call->worker;
    const view *v = NULL;
    const row_source *rows = NULL;
    zonal *z = NULL;
    row_stream *stream = NULL;
    int rc = query_array(w, &call->arena, call->txn, arrays[operation], &v);
    if (rc == ARRAYDB_OK)
        rc = search_open(w, call->txn, &call->arena, operation ? "p" : "z", &rows);
    if (rc == ARRAYDB_OK && operation == 0) rc = zonal_start(w, &call->arena, v, rows, true, &z);
    if (rc != ARRAYDB_OK) return rc;
    rc = operation == 0   ? zonal_stream(w, &call->arena, z, &stream)
         : operation == 1 ? sample_stream(w, &call->arena, v, rows, SAMPLE_LINEAR, &stream)
         : operation == 2
             ? outline_stream(w, &call->arena, v, &stream)
             : contour_stream(w, &call->arena, v, &(contour_levels){.interval = 0.3}, &stream);
    for (arraydb_rows some = {.count = 1}; rc == ARRAYDB_OK && some.count > 0;) {
        rc = stream->next(w, stream, &some);
    }
    return rc;
}

static void test_any_allocation_may_fail(void **state) {
    (void)state;
    test_sql t = test_sql_join(test_path("maps.adb"), "arraydb");
    make_squares(&t);
    fill(&t, "z", 0, "('POLYGON((0 0,2 2,2 0,0 2,0 0))', 0, null)");
    fill(&t, "p", 0, "('POINT(0.6 0.5)', 0, null)");
    test_sql_leave(&t);
    failing_allocator counter = {0};
    arraydb_allocator table = failing_allocator_table(&counter);
    for (int operation = 0; operation < 4; operation++) {
        for (size_t nth = 1, failures = 1; failures > 0; nth++) {
            arraydb *db;
            assert_ok(db, arraydb_open_with(t.path, ARRAYDB_OPEN_READONLY, &table, NULL, &db));
            api_call call;
            assert_ok(db, api_enter(db, ARRAYDB_READ, &call));
            failing_allocator_arm(&counter, nth, true);
            int rc = drain(&call, operation);
            failures = counter.failures;
            failing_allocator_arm(&counter, 0, false);
            assert_true(rc == ARRAYDB_OK || (failures > 0 && rc == ARRAYDB_NOMEM));
            assert_int_equal(api_leave(&call, rc), rc);
            assert_ok(db, arraydb_close(db));
            assert_int_equal(counter.live_blocks, 0);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_a_zone_takes_its_share_of_each_cell),
        TEST_IN_SQL_FILE(test_an_edge_that_misses_by_rounding_adds_no_cell),
        TEST_IN_SQL_FILE(test_longitudes_meet_across_the_seam),
        TEST_IN_SQL_FILE(test_each_step_of_a_cube_has_its_row),
        TEST_IN_SQL_FILE(test_a_climatology_serves_any_year),
        TEST_IN_SQL_FILE(test_a_shape_is_at_a_point_on_it),
        TEST_IN_SQL_FILE(test_functions_take_values_for_their_array),
        TEST_IN_SQL_FILE(test_a_system_that_names_its_code_is_not_looked_up),
        TEST_IN_SQL_FILE(test_unfinished_shapes_wait_in_a_file),
        TEST_IN_SQL_FILE(test_records_in_another_system_are_transformed),
        TEST_IN_SQL_FILE(test_summaries_answer_only_what_they_can),
        cmocka_unit_test(test_states_merge),
        TEST_IN_SQL_FILE(test_density_spans_an_extent),
        TEST_IN_SQL_FILE(test_a_condition_takes_parameters_as_values),
        TEST_IN_SQL_FILE(test_many_rows_are_burnt_through_the_index),
        TEST_IN_SQL_FILE(test_shapes_of_an_array),
        cmocka_unit_test(test_smoothing_leaves_out_nulls),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
