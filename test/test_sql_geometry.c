/* test_sql_geometry.c: the ST_ functions. Expected values are worked by hand, or are examples in
 * the manual of PostGIS, unless a test says otherwise. */
#include "sql_support.h"

#define SQUARE "'POLYGON((0 0,4 0,4 4,0 4,0 0))'"
#define FRAME "'POLYGON((0 0,4 0,4 4,0 4,0 0),(1 1,1 2,2 2,2 1,1 1))'"
#define BOW_TIE "'POLYGON((0 0,4 4,4 0,0 4,0 0))'"

#define assert_select(t, expected, columns) assert_rows(t, expected, "SELECT %s", columns)
#define assert_shape(t, expected, value) assert_rows(t, expected, "SELECT ST_AsEWKT(%s)", value)
#define assert_refused(t, part, value) assert_sql_fails(t, part, "SELECT %s", value)

static void text_round_trips_in_every_form(void **state) {
    static const char *const texts[] = {
        "POINT(1 2)",
        "POINT EMPTY",
        "POINT Z (1 2 3)",
        "POINT(0.30000000000000004 -1e+300)",
        "LINESTRING(0 0,1.5 2)",
        "LINESTRING EMPTY",
        "POLYGON((0 0,4 0,4 4,0 0),(2 1,3 1,3 2,2 1))",
        "POLYGON Z ((0 0 1,4 0 2,4 4 3,0 0 1))",
        "MULTIPOINT((1 2),EMPTY,(3 4))",
        "MULTILINESTRING((0 0,1 1),(2 2,3 3))",
        "MULTIPOLYGON(((0 0,1 0,1 1,0 0)),EMPTY)",
        "GEOMETRYCOLLECTION EMPTY",
        "GEOMETRYCOLLECTION Z (POINT Z (1 2 3),GEOMETRYCOLLECTION Z (LINESTRING Z (0 0 0,1 1 1)))"};
    test_sql *t = *state;
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        const char *text = texts[i];
        assert_rows(t, text, "SELECT ST_AsText(ST_GeomFromText(%Q))", text);
        assert_rows(t, text, "SELECT ST_AsText(ST_AsEWKT(%Q))", text);
        assert_rows(t, text, "SELECT ST_AsText(ST_GeomFromWKB(ST_AsBinary(%Q)))", text);
        assert_rows(t, text, "SELECT ST_AsText(hex(ST_AsEWKB(%Q)))", text);
        if (strstr(text, "e+300")) continue; /* GeoJSON is in degrees */
        assert_rows(t, text, "SELECT ST_AsText(ST_GeomFromGeoJSON(ST_AsGeoJSON(%Q)))", text);
    }
}

static void text_and_bytes_are_spelled_as_in_postgis(void **state) {
    test_sql *t = *state;
    assert_shape(t, "SRID=4326;MULTIPOINT((1 2 3),(4 5 6))",
                 "' srid=4326;multipointz(1 2 3,\n4 5 6)'");
    assert_select(t, "POINT(111.11 1.11)", "ST_AsText('POINT(111.1111111 1.1111111)', 2)");
    assert_select(t, "0101000020E6100000000000000000F03F0000000000000040",
                  "hex(ST_Point(1, 2, 4326))");
    assert_select(t, "01E9030000000000000000F03F00000000000000400000000000000840",
                  "hex(ST_AsBinary(ST_PointZ(1, 2, 3, 4326)))");
    assert_select(t, "POINT Z (1 2 3)|3.0",
                  "ST_AsText(g), ST_Z(g) FROM (SELECT "
                  "x'00000003E93FF000000000000040000000000000004008000000000000' g)");
    assert_select(t, "{\"type\":\"LineString\",\"coordinates\":[[1,2,3],[4,5,6]]}",
                  "ST_AsGeoJSON('SRID=4326;LINESTRING(1 2 3, 4 5 6)')");
    assert_shape(t, "SRID=3857;POINT(500 700)",
                 "ST_GeomFromGeoJSON(ST_AsGeoJSON(ST_Point(500, 700, 3857)))");
    assert_shape(t, "SRID=4326;POINT(-48.2 20.1)",
                 "ST_GeomFromGeoJSON('{\"geometry\": {\"coordinates\": [-48.2, 20.1], \"type\": "
                 "\"Point\"}, \"type\": \"Feature\"}')");
}

static void bad_values_are_refused_by_cause(void **state) {
    static const char *const cases[][2] = {
        {"M coordinates", "ST_AsText('POINT M (1 2 3)')"},
        {"M coordinates", "ST_AsText('LINESTRINGM(1 2 3,4 5 6)')"},
        {"M coordinates", "ST_AsText('POINT ZM (1 2 3 4)')"},
        {"M coordinates", "ST_AsText('POINT(1 2 3 4)')"},
        {"M coordinates", "ST_MakePoint(1, 2, 3, 4)"},
        {"M coordinates", "ST_X(x'01D1070000000000000000F03F00000000000000400000000000000840')"},
        {"M coordinates", "ST_X(x'0101000040000000000000F03F00000000000000400000000000000840')"},
        {"M coordinates", "ST_GeomFromGeoJSON('{\"type\":\"Point\",\"coordinates\":[1,2,3,4]}')"},
        {"CIRCULARSTRING is not supported", "ST_AsText(x'010800000000000000')"},
        {"'CIRCULARSTRING(0 0", "ST_AsText('CIRCULARSTRING(0 0,1 1,2 0)')"},
        {"not closed", "ST_Area('POLYGON((0 0,1 0,1 1,0 1))')"},
        {"not closed", "ST_MakePolygon('LINESTRING(0 0,1 0,1 1,0 1)')"},
        {"only one point", "ST_Length('LINESTRING(0 0)')"},
        {"not finite", "ST_X('POINT(1 inf)')"},
        {"only some of its points have Z", "ST_AsText('LINESTRING(0 0,1 1 1)')"},
        {"needs a number at character 8", "ST_X('POINT(1,2)')"},
        {"needs to end", "ST_X('POINT(1 2) x')"},
        {"ends too soon", "ST_Intersects(x'', 'POINT(1 2)')"},
        {"nested more than 32",
         "ST_AsText(replace(hex(zeroblob(40)), '00', 'GEOMETRYCOLLECTION('))"},
        {"ST_Within: a geometry is WKB or WKT, not a number", "ST_Within(1, " SQUARE ")"},
        {"argument 2 must be a finite number, not 'north'", "ST_Point(1, 'north')"},
        {"argument 3 must be an integer", "ST_Point(1, 2, 4326.5)"},
        {"needs a POINT, not a POLYGON", "ST_X(" SQUARE ")"},
        {"'FeatureCollection' is not a geometry",
         "ST_GeomFromGeoJSON('{\"type\":\"FeatureCollection\"}')"},
        {"swapped", "ST_GeomFromText('POINT(35 139)', 4326)"},
        {"swapped", "ST_Distance(ST_Point(35, 139), ST_Point(0, 0, 4326))"},
        {"subtract 360", "ST_Point(200, 10, 4326)"},
        {"SRID 4326 and SRID 3857", "ST_Intersects(ST_Point(0, 0, 4326), ST_Point(0, 0, 3857))"},
        {"SRID 4326 and SRID 3857",
         "ST_Within(ST_Point(0, 0, 4326), ST_SetSRID(" SQUARE ", 3857))"},
        {"SRID 4326 and SRID 3857",
         "ST_Distance(ST_SetSRID(" SQUARE ", 4326), ST_Point(0, 0, 3857))"},
        {"SRID 4326 and SRID 3857", "ST_Union(ST_Point(0, 0, 4326), ST_Point(0, 0, 3857))"},
        {"'side=left' is not a setting", "ST_Buffer('POINT(0 0)', 1, 'side=left')"},
        {"a pattern is nine", "ST_Relate('POINT(0 0)', 'POINT(0 0)', 'T')"}};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_refused((test_sql *)*state, cases[i][0], cases[i][1]);
    }
}

static void constructors_and_accessors(void **state) {
    static const char *const shapes[][2] = {
        {"SRID=4326;POINT(180.00000000000006 0)", "'SRID=4326;POINT(180.00000000000006 0)'"},
        {"SRID=4326;POLYGON((10 10,10 11,11 11,11 10,10 10))",
         "ST_MakeEnvelope(10, 10, 11, 11, 4326)"},
        {"MULTIPOLYGON(((170 -6,170 6,180 6,180 -6,170 -6)),((-180 -6,-180 6,-170 6,-170 -6,-180 "
         "-6)))",
         "ST_MakeEnvelope(170, -6, -170, 6)"},
        {"SRID=3857;POLYGON((1 1,1 2,2 2,2 1,1 1))", "ST_MakeEnvelope(2, 2, 1, 1, 3857)"},
        {"LINESTRING(1 2 3,3 4 5)", "ST_MakeLine(ST_MakePoint(1, 2, 3), ST_MakePoint(3, 4, 5))"},
        {"LINESTRING(0 0,1 1,3 3)", "ST_MakeLine('LINESTRING(0 0,1 1)', 'LINESTRING(1 1,3 3)')"},
        {"MULTIPOINT((1 2),(-2 3))", "ST_Collect('POINT(1 2)', 'POINT(-2 3)')"},
        {"POINT(1 2)", "ST_Collect(NULL, 'POINT(1 2)')"},
        {"SRID=3857;MULTIPOINT((1 2))", "ST_Multi(ST_Point(1, 2, 3857))"},
        {"POINT(1 2)", "ST_Force2D('POINT(1 2 3)')"},
        {"POINT(1 2 0)", "ST_Force3D('POINT(1 2)')"},
        {"POINT(2 1 3)", "ST_FlipCoordinates('POINT(1 2 3)')"},
        {"LINESTRING(1 2,2 3)", "ST_Translate('LINESTRING(0 0,1 1)', 1, 2)"},
        {"POLYGON((0 0,0 3,1 3,1 0,0 0))", "ST_Envelope('LINESTRING(0 0,1 3)')"},
        {"LINESTRING(0 0,0 3)", "ST_Envelope('LINESTRING(0 3,0 0)')"},
        {"SRID=3857;POINT(3 4)", "ST_GeometryN('SRID=3857;MULTIPOINT(1 2,3 4)', 2)"},
        {"POINT(1 2)", "ST_GeometryN('POINT(1 2)', 1)"},
        {"POINT(1 1 5)", "ST_PointN('LINESTRING(0 0 4,1 1 5,2 2 6)', -2)"},
        {"POINT(2 2)", "ST_EndPoint('LINESTRING(0 0,1 1,2 2)')"},
        {"POINT(0 0)", "ST_StartPoint(" FRAME ")"},
        {"LINESTRING(0 0,4 0,4 4,0 4,0 0)", "ST_ExteriorRing(" FRAME ")"},
        {"POLYGON((1 1,1 2,2 2,2 1,1 1))", "ST_MakePolygon(ST_InteriorRingN(" FRAME ", 1))"},
        {"MULTILINESTRING((1 1,2 2))",
         "ST_CollectionExtract('GEOMETRYCOLLECTION(POINT(0 0),LINESTRING(1 1,2 2))')"}};
    test_sql *t = *state;
    for (size_t i = 0; i < BASE_COUNT(shapes); i++) {
        assert_shape(t, shapes[i][0], shapes[i][1]);
    }
    assert_select(
        t, "ST_Polygon|POLYGON|2|2|10|2|1|1|1|0|0.0|4.0|15.0|20.0|0.0",
        "ST_GeometryType(g), GeometryType(g), ST_Dimension(g), ST_NDims(g), ST_NPoints(g), "
        "ST_NRings(g), ST_NumInteriorRings(g), ST_NumGeometries(g), ST_IsClosed(g), "
        "ST_IsEmpty(g), ST_XMin(g), ST_YMax(g), ST_Area(g), ST_Perimeter(g), ST_Length(g) "
        "FROM (SELECT " FRAME " g)");
    assert_select(
        t, "|||||||",
        "ST_X('POINT EMPTY'), ST_Z('POINT(1 2)'), ST_X(NULL), ST_NumPoints('POINT(1 2)'), "
        "ST_GeometryN('MULTIPOINT(1 2)', 2), ST_InteriorRingN(" FRAME ", 0), "
        "ST_PointN('LINESTRING(0 0,1 1)', 0), ST_Distance('POINT EMPTY', 'POINT(1 2)')");
    assert_select(
        t, "c0w3hf1s70w3hf1s70w3|c0w3h|c0w3|wx47x9u8gumnhzp791zb",
        "ST_GeoHash(ST_Point(-126, 48)), ST_GeoHash(ST_Point(-126, 48), 5), "
        "ST_GeoHash('LINESTRING(-126 48, -126.1 48.1)'), ST_GeoHash(ST_Point(116, 40, 4326))");
}

static void predicates_and_distances(void **state) {
    test_sql *t = *state;
    assert_select(
        t, "0|2|2|2",
        "sum(ST_Within(p, g)), sum(ST_Intersects(p, g)), sum(ST_DWithin(p, g, 0)), "
        "sum(ST_Touches(g, p)) FROM (SELECT ST_Point(1, 0.5) p), (SELECT ST_MakeEnvelope(0, "
        "0, 1, 1) g UNION ALL SELECT ST_MakeEnvelope(1, 0, 2, 1))");
    assert_select(t, "5.0|6.364",
                  "ST_Distance('POINT(0 0)', ST_Point(3, 4)), "
                  "round(ST_Distance(ST_Point(0, 0), 'LINESTRING(-1 10, 10 -1)'), 3)");
    assert_select(t, "55597.0|55597.0|0|1",
                  "round(ST_Distance(a, b), 1), round(ST_DistanceSphere('POINT(10 60)', b), 1), "
                  "ST_DWithin(a, b, 55596), ST_DWithin(a, b, 55598) "
                  "FROM (SELECT ST_Point(10, 60, 4326) a, ST_Point(11, 60) b)");
    assert_select(t, "FF1FF0102|1|0|1|0",
                  "ST_Relate(a, b), ST_Relate(a, b, 'FF*FFt***'), ST_Relate(a, b, 'T********'), "
                  "ST_ContainsProperly(" SQUARE ", 'POINT(1 1)'), "
                  "ST_ContainsProperly(" SQUARE ", " SQUARE ") "
                  "FROM (SELECT 'LINESTRING(1 2,3 4)' a, 'LINESTRING(5 6,7 8)' b)");
    assert_select(t, "1|0|1|1",
                  "ST_Contains(g, 'LINESTRING(1 1,5 1)'), ST_Touches(g, 'LINESTRING(4 1,4 2)'), "
                  "ST_Equals(g, ST_MakeEnvelope(0, 0, 6, 4)), ST_Intersects(g, ST_Point(3.5, 1)) "
                  "FROM (SELECT ST_Collect(ST_Multi(" SQUARE "), ST_MakeEnvelope(3, 0, 6, 4)) g)");
}

/* Enough rows for every refinement of an index, and enough shapes for all to be forgotten. */
static void repeated_arguments_keep_their_answers(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "CREATE TABLE n AS WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM r "
                "WHERE i < 4999) SELECT i, ST_Point(i %% 50, i / 50) p, "
                "ST_MakeEnvelope(0, 0, i + 1, 3) box FROM r");
    assert_select(t, "3626|49",
                  "sum(ST_Within(p, ST_MakeEnvelope(0, 0, 50, 75))), "
                  "sum(ST_Contains('POLYGON((0 0,50 0,50 2,0 2,0 0))', p)) FROM n");
    /* The box of row i holds the points of two rows of the grid, from 1 to i. */
    assert_select(t, "90",
                  "count(*) FROM n a CROSS JOIN n b WHERE a.i < 10 AND ST_Contains(a.box, b.p)");
    assert_select(
        t, "14994",
        "count(*) FROM n a CROSS JOIN n b WHERE a.i IN (51, 52, 53) AND ST_Within(a.p, b.box)");
}

static void invalid_polygons_take_point_tests_but_no_overlay(void **state) {
    test_sql *t = *state;
    assert_select(t, "0|Self-intersection[2 2]|1|0|1|8.0|Valid Geometry",
                  "ST_IsValid(g), ST_IsValidReason(g), ST_Contains(g, ST_Point(1, 2)), "
                  "ST_Contains(g, ST_Point(2, 1)), ST_Within(g, " SQUARE
                  "), ST_Area(ST_MakeValid(g)), "
                  "ST_IsValidReason(ST_MakeValid(g)) FROM (SELECT " BOW_TIE " g)");
    assert_refused(t, "not valid: Self-intersection[2 2]",
                   "ST_Intersection(" SQUARE ", " BOW_TIE ")");
    assert_refused(t, "ST_MakeValid", "ST_Union(" BOW_TIE ")");
    assert_refused(t, "ST_MakeValid", "ST_Buffer(" BOW_TIE ", 1)");
}

static void overlays_and_their_kin(void **state) {
    test_sql *t = *state;
    assert_select(
        t, "4.0|28.0|12.0|24.0|3857",
        "ST_Area(ST_Intersection(a, b)), ST_Area(ST_Union(a, b)), ST_Area(ST_Difference(a, "
        "b)), ST_Area(ST_SymDifference(a, b)), ST_SRID(ST_Union(a, b)) "
        "FROM (SELECT " SQUARE " a, ST_MakeEnvelope(2, 2, 6, 6, 3857) b)");
    assert_select(
        t, "24.0|8.0",
        "ST_Area(ST_Intersection(g, ST_MakeEnvelope(0, 0, 9, 9))), ST_Area(ST_Buffer(g, -1)) "
        "FROM (SELECT ST_Collect(" SQUARE ", ST_MakeEnvelope(3, 0, 6, 4)) g)");
    assert_shape(t, "POINT(2 2)", "ST_Centroid(" SQUARE ")");
    assert_shape(t, "POINT EMPTY", "ST_Intersection('POINT(9 9)', " SQUARE ")");
    assert_shape(t, "POINT(1 1 5)", "ST_Intersection('POINT(1 1 5)', " SQUARE ")");
    assert_shape(t, "LINESTRING(0 0,4 0)", "ST_Simplify('LINESTRING(0 0,2 0.1,4 0)', 0.2)");
    assert_shape(t, "MULTIPOINT((0 0),(1 1))", "ST_Boundary('LINESTRING(0 0,1 1)')");
    assert_select(t, "3|2",
                  "ST_NPoints(ST_Simplify(g, 11000)), ST_NPoints(ST_Simplify(g, 11200)) "
                  "FROM (SELECT 'SRID=4326;LINESTRING(0 0,2 0.1,4 0)' g)");
    assert_select(t, "1|33|9|20.0",
                  "ST_Contains(" FRAME ", ST_PointOnSurface(" FRAME ")), "
                  "ST_NPoints(ST_Buffer('POINT(100 90)', 50)), "
                  "ST_NPoints(ST_Buffer('POINT(100 90)', 50, 2)), "
                  "ST_Area(ST_Buffer('LINESTRING(0 0,10 0)', 1, 'endcap=flat join=mitre'))");
}

static void aggregates_pass_over_null(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "CREATE TABLE p(g); INSERT INTO p VALUES (ST_Point(0, 0, 3857)), (NULL), "
                "('POINT(2 1)'), (ST_Point(4, 2)), (ST_Point(4, 2))");
    assert_select(t, "SRID=3857;MULTIPOINT((0 0),(2 1),(4 2),(4 2))",
                  "ST_AsEWKT(ST_Collect(g)) FROM p");
    assert_select(t, "MULTIPOINT((0 0),(2 1),(4 2))", "ST_AsText(ST_Union(g)) FROM p");
    assert_select(t, "LINESTRING(0 0,2 1,4 2,4 2)", "ST_AsText(ST_MakeLine(g)) FROM p");
    assert_select(t, "LINESTRING(0 0,4 2)", "ST_AsText(ST_ConvexHullAgg(g)) FROM p");
    assert_select(t, "POINT(4 2)", "ST_AsText(ST_ConvexHullAgg(g)) FROM p WHERE ST_X(g) = 4");
    assert_select(t, "POLYGON((0 0,0 2,4 2,4 0,0 0))", "ST_AsText(ST_Extent(g)) FROM p");
    assert_select(t, "||||",
                  "ST_Collect(g), ST_Union(g), ST_MakeLine(g), ST_ConvexHullAgg(g), "
                  "ST_Extent(g) FROM p WHERE g IS NULL");
    assert_refused(t, "only some of the geometries have Z",
                   "ST_Collect(g) FROM (SELECT g FROM p UNION ALL SELECT 'POINT(1 2 3)')");
    assert_select(
        t, "19701.0|5|40.0",
        "ST_Area(hull), ST_NPoints(hull), ST_Area(merged) FROM (WITH RECURSIVE r(i) AS "
        "(SELECT 0 UNION ALL SELECT i + 1 FROM r WHERE i < 19999) SELECT "
        "ST_ConvexHullAgg(ST_Point(i * 7 % 100, i / 100)) hull, ST_Union(ST_MakeEnvelope(i, "
        "0, i + 2, 1)) FILTER (WHERE i < 39) merged FROM r)");
}

/* Web Mercator by its formula, and the central meridian of a UTM zone. */
static void transforms_keep_longitude_first(void **state) {
    test_sql *t = *state;
    assert_select(t, "SRID=3857;POINT(1113194.91 8399737.89 7)",
                  "ST_AsEWKT(ST_Transform(ST_PointZ(10, 60, 7, 4326), 3857), 2)");
    assert_select(
        t, "SRID=4326;LINESTRING(9 0,9 0)",
        "ST_AsEWKT(ST_Transform('LINESTRING(500000 0,500000 0)', 'EPSG:32632', 4326), 7)");
    assert_shape(t, "SRID=3857;POINT EMPTY", "ST_Transform('SRID=4326;POINT EMPTY', 3857)");
    assert_refused(t, "has no SRID", "ST_Transform(ST_Point(1, 2), 3857)");
    assert_refused(t, "'EPSG:99999' is neither", "ST_Transform(ST_Point(1, 2, 4326), 99999)");
    assert_refused(t, "(-170 -52) has no place", "ST_Transform(ST_Point(-170, -52, 4326), 3035)");
}

static void functions_serve_in_schemas_that_are_not_trusted(void **state) {
    assert_rows(
        (test_sql *)*state, "1",
        "PRAGMA trusted_schema = off; CREATE TABLE p(g CHECK (ST_IsValid(g)));"
        "CREATE INDEX by_hash ON p(ST_GeoHash(g, 5)); INSERT INTO p VALUES (ST_Point(-126, 48));"
        "SELECT count(*) FROM p WHERE ST_GeoHash(g, 5) = 'c0w3h'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(text_round_trips_in_every_form),
        TEST_WITH_SQL(text_and_bytes_are_spelled_as_in_postgis),
        TEST_WITH_SQL(bad_values_are_refused_by_cause),
        TEST_WITH_SQL(constructors_and_accessors),
        TEST_WITH_SQL(predicates_and_distances),
        TEST_WITH_SQL(repeated_arguments_keep_their_answers),
        TEST_WITH_SQL(invalid_polygons_take_point_tests_but_no_overlay),
        TEST_WITH_SQL(overlays_and_their_kin),
        TEST_WITH_SQL(aggregates_pass_over_null),
        TEST_WITH_SQL(transforms_keep_longitude_first),
        TEST_WITH_SQL(functions_serve_in_schemas_that_are_not_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
