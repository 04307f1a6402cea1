/* test_sql_courses.c: bearings, places along lines and closest points. Expected values are worked
 * by hand, are examples in the manual of PostGIS, or come from sampling. A degree of a great circle
 * is 111,195.08 m. */
#include "sql_support.h"

#include <stdio.h>

static void check_values(test_sql *t, const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_rows(t, cases[i][0],
                    "SELECT iif(typeof(v) = 'blob', ST_AsEWKT(v, 5), round(v, 5)) FROM "
                    "(SELECT %s AS v)",
                    cases[i][1]);
    }
}

static void bearings(void **state) {
    static const char *const cases[][2] = {
        {"42.27369", "degrees(ST_Azimuth(ST_Point(25, 45), ST_Point(75, 100)))"},
        {"222.27369", "degrees(ST_Azimuth(ST_Point(75, 100), ST_Point(25, 45)))"},
        {"90.0", "degrees(ST_Azimuth(ST_Point(179, 0, 4326), ST_Point(-179, 0)))"},
        {"45.0", "degrees(ST_Azimuth(ST_Point(0, 0, 4326), ST_Point(90, 45)))"},
        {"", "ST_Azimuth(ST_Point(180, 5, 4326), ST_Point(-180, 5))"},
        {"0.0", "ST_Azimuth(ST_Point(-180, 0, 4326), ST_Point(180, 10))"},
        {"0.0", "atan2(ST_Azimuth(ST_Point(0, 0), ST_Point(-0.0, 1)), -1) - pi()"},
        {"1.0", "ST_Y(ST_Project(ST_Point(1, 52.3, 4326), 0, 1)) = 52.3"},
        {"", "ST_Azimuth('POINT EMPTY', ST_Point(1, 2))"},
        {"POINT(4 6 7)", "ST_Project('POINT(1 2 7)', 5, atan2(3, 4))"},
        {"SRID=4326;POINT(90 45)", "ST_Project(ST_Point(0, 0, 4326), 90 * 111195.08, pi() / 4)"},
        {"SRID=4326;POINT(-179 0)", "ST_Project(ST_Point(179, 0, 4326), 2 * 111195.08, pi() / 2)"},
        {"SRID=4326;POINT(-170 89)", "ST_Project(ST_Point(10, 89, 4326), -2 * 111195.08, pi())"}};
    check_values(*state, cases, BASE_COUNT(cases));
}

static void places_along_lines(void **state) {
    static const char *const cases[][2] = {
        {"POINT(51.59741 76.59741)",
         "ST_LineInterpolatePoint('LINESTRING(25 50,100 125,150 190)', 0.2)"},
        {"POINT(3.5 4.5 5.5)", "ST_LineInterpolatePoint('LINESTRING(1 2 3,4 5 6,6 7 8)', 0.5)"},
        {"POINT(4 0)", "ST_LineInterpolatePoint('LINESTRING(0 0,0 0,4 0,4 0)', 1)"},
        {"POINT(1 1)", "ST_LineInterpolatePoint('LINESTRING(1 1,1 1)', 0.5)"},
        {"POINT EMPTY", "ST_LineInterpolatePoint('LINESTRING EMPTY', 0.5)"},
        /* Twenty degrees of the parallel at 60 are as long as ten of a meridian. */
        {"SRID=4326;POINT(20 60)",
         "ST_LineInterpolatePoint('SRID=4326;LINESTRING(0 60,20 60,20 50)', 0.5)"},
        {"0.75", "ST_LineLocatePoint('SRID=4326;LINESTRING(0 60,20 60,20 50)', ST_Point(20, 55))"},
        {"0.25", "ST_LineLocatePoint('LINESTRING(0 0,4 0,0 0)', ST_Point(2, 1))"},
        {"1.0", "ST_LineLocatePoint('LINESTRING(0 0,4 0)', ST_Point(9, 9))"},
        {"0.0", "ST_LineLocatePoint('LINESTRING(1 1,1 1)', ST_Point(9, 9))"},
        {"LINESTRING(2 0 1,4 0 2,4 2 4)",
         "ST_LineSubstring('LINESTRING(0 0 0,4 0 2,4 4 6)', .25, .75)"},
        {"LINESTRING(4 0,4 4)", "ST_LineSubstring('LINESTRING(0 0,4 0,4 4)', 0.5, 1)"},
        {"POINT(1 1 9)", "ST_LineInterpolatePoint('LINESTRING(1 1 0,1 1 9)', 1)"},
        {"LINESTRING(0 0 -5,0 0 0,1 1 0,1 1 9)",
         "ST_LineSubstring('LINESTRING(0 0 -5,0 0 0,1 1 0,1 1 9)', 0, 1)"},
        {"POINT(2 0)", "ST_LineSubstring('LINESTRING(0 0,4 0)', 0.5, 0.5)"},
        {"MULTILINESTRING((0 0,0 1,0 5,0 9),(1 10,1 14,1 18))",
         "ST_Segmentize('MULTILINESTRING((0 0,0 1,0 9),(1 10,1 18))', 5)"},
        {"GEOMETRYCOLLECTION(POINT(1 1),POLYGON((0 0,0 3,2 3,4 3,2 1.5,0 0)))",
         "ST_Segmentize('GEOMETRYCOLLECTION(POINT(1 1),POLYGON((0 0,0 3,4 3,0 0)))', 3)"},
        {"SRID=4326;LINESTRING(0 60,2 60,4 60)",
         "ST_Segmentize('SRID=4326;LINESTRING(0 60,4 60)', 112000)"}};
    check_values(*state, cases, BASE_COUNT(cases));
}

static void boxes_and_closest_points(void **state) {
    static const char *const cases[][2] = {
        {"POLYGON((-1 0,-1 6,5 6,5 0,-1 0))", "ST_Expand('LINESTRING(1 2,3 4)', 2)"},
        {"SRID=4326;MULTIPOLYGON(((178.5 -1,178.5 1,180 1,180 -1,178.5 -1)),"
         "((-180 -1,-180 1,-179.5 1,-179.5 -1,-180 -1)))",
         "ST_Expand(ST_Point(179.5, 0, 4326), 111195.08)"},
        {"SRID=4326;POLYGON((-180 87,-180 90,180 90,180 87,-180 87))",
         "ST_Expand(ST_Point(0, 89, 4326), 2 * 111195.08)"},
        {"POINT(2 0)", "ST_ClosestPoint('LINESTRING(0 0,4 0)', 'POINT(2 3)')"},
        {"POINT(2 3)", "ST_ClosestPoint('POINT(2 3)', 'LINESTRING(0 0,4 0)')"},
        {"POINT(1 1)", "ST_ClosestPoint('POLYGON((0 0,4 0,4 4,0 4,0 0))', 'POINT(1 1)')"},
        {"LINESTRING(1 1,1 1)", "ST_ShortestLine('LINESTRING(0 0,4 4)', 'LINESTRING(0 2,2 0)')"},
        {"SRID=4326;LINESTRING(179 0,-178 0)",
         "ST_ShortestLine('LINESTRING(179 -9,179 9)', ST_Point(-178, 0, 4326))"},
        {"1.0", "ST_X(ST_ClosestPoint('LINESTRING(0 0,4e200 0)', 'POINT(1e200 3e200)')) / 1e200"},
        {"3.0", "ST_Distance('LINESTRING(0 0,4e-200 0)', 'POINT(1e-200 3e-200)') / 1e-200"},
        {"", "ST_ClosestPoint('POINT EMPTY', 'POINT(1 1)')"}};
    check_values(*state, cases, BASE_COUNT(cases));
}

static void bad_arguments_are_refused_by_cause(void **state) {
    static const char *const cases[][2] = {
        {"needs a POINT, not a LINESTRING", "ST_Azimuth('POINT(0 0)', 'LINESTRING(0 0,1 1)')"},
        {"needs a LINESTRING, not a POINT", "ST_LineInterpolatePoint('POINT(0 0)', 0.5)"},
        {"from 0 to 1, unlike 50", "ST_LineInterpolatePoint('LINESTRING(0 0,1 1)', 50)"},
        {"start 0.6 lies past the end 0.4", "ST_LineSubstring('LINESTRING(0 0,1 1)', 0.6, 0.4)"},
        {"too long", "ST_LineInterpolatePoint('LINESTRING(-1e308 0,1e308 0)', 0.5)"},
        {"not finite", "ST_Project(ST_Point(1e308, 0), 1e308, 1.5)"},
        {"swapped", "ST_Azimuth(ST_Point(35, 139), ST_Point(0, 0, 4326))"},
        {"SRID 4326 and SRID 3857", "ST_ClosestPoint(ST_Point(0, 0, 4326), ST_Point(0, 0, 3857))"},
        {"not positive", "ST_Segmentize('LINESTRING(0 0,1 1)', 0)"},
        {"more than 10000000 vertices", "ST_Segmentize('LINESTRING(0 0,1 1)', 1e-9)"},
        {"negative", "ST_Expand('POINT(0 0)', -1)"}};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_sql_fails((test_sql *)*state, cases[i][0], "SELECT %s", cases[i][1]);
    }
}

static void write_random_line(test_random *random, int srid, char *text, size_t size) {
    int used = snprintf(text, size, "SRID=%d;LINESTRING", srid);
    double x = (double)test_random_between(random, -140, 140);
    for (int i = 0; i < 3; i++) {
        used += snprintf(text + used, size - (size_t)used, "%c%g %g%s", i ? ',' : '(',
                         x + (double)test_random_between(random, -40, 40),
                         (double)test_random_between(random, -89, 89), i == 2 ? ")" : "");
    }
}

/* The ends lie on the lines, and no pair of sampled points is nearer. */
static void shortest_lines_beat_sampling(void **state) {
    test_sql *t = *state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(100); round++) {
        char lines[2][128];
        write_random_line(&random, round % 2 ? 4326 : 0, lines[0], sizeof lines[0]);
        write_random_line(&random, round % 2 ? 4326 : 0, lines[1], sizeof lines[1]);
        assert_rows(
            t, "1|1|1",
            "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 20),"
            "g(a, b) AS (VALUES (%Q, %Q)),"
            "s(p, q) AS MATERIALIZED (SELECT ST_LineInterpolatePoint(a, i / 20.0),"
            " ST_LineInterpolatePoint(b, i / 20.0) FROM g, n),"
            "e(p, q) AS (SELECT ST_ClosestPoint(a, b), ST_EndPoint(ST_ShortestLine(a, b)) FROM g)"
            "SELECT ST_DWithin(a, p, 1e-4), ST_DWithin(b, q, 1e-4), ST_Distance(p, q) <= 1e-4 +"
            " (SELECT min(ST_Distance(u.p, v.q)) FROM s u, s v) FROM g, e",
            lines[0], lines[1]);
    }
}

/* The length is summed over 2,000 great-circle steps of the cut edge. */
static void fractions_of_slanted_edges_are_of_their_length(void **state) {
    test_sql *t = *state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(10); round++) {
        double fraction = test_random_unit(&random);
        int64_t east = test_random_between(&random, 1, 180);
        int64_t north = test_random_between(&random, -90, 90);
        assert_rows(t, "1",
                    "WITH n(i) AS (SELECT 0.0 UNION ALL SELECT i + 1 FROM n WHERE i < 1999),"
                    "g(line) AS (VALUES ('SRID=4326;LINESTRING(0 0,%lld %lld)')),"
                    "e(k, p) AS (SELECT 0, ST_EndPoint(line) FROM g UNION ALL"
                    " SELECT 1, ST_LineInterpolatePoint(line, %!.17g) FROM g),"
                    "d(k, x, y) AS MATERIALIZED (SELECT k, ST_X(p) / 2000, ST_Y(p) / 2000 FROM e),"
                    "s(k, length) AS (SELECT k, sum(ST_DistanceSphere(ST_Point(i * x, i * y),"
                    " ST_Point(i * x + x, i * y + y))) FROM d, n GROUP BY k)"
                    "SELECT abs(sum(k * length) / sum((1 - k) * length) - %!.17g) < 1e-6 FROM s",
                    (long long)east, (long long)north, fraction, fraction);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(bearings),
        TEST_WITH_SQL(places_along_lines),
        TEST_WITH_SQL(boxes_and_closest_points),
        TEST_WITH_SQL(bad_arguments_are_refused_by_cause),
        TEST_WITH_SQL(shortest_lines_beat_sampling),
        TEST_WITH_SQL(fractions_of_slanted_edges_are_of_their_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
