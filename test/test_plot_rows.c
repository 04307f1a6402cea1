/* test_plot_rows.c: the pixels of points, lines, polygons and charts. */
#include "picture_file.h"
#include "sql_file.h"

#define RED 0xff0000ff
#define BLUE 0x2f6fb0ff /* of the first series, and then the second's */
#define ORANGE 0xe8862aff

static void plot(const test_sql *t, const char *text) {
    picture_file_plot(t->db, text);
}

static void make_table(test_sql *t, int srid) {
    assert_rows(
        t, "",
        "CREATE VIRTUAL TABLE s USING arraydb_records(geom GEOMETRY, v REAL, k TEXT, srid=%d)",
        srid);
}

static void add(test_sql *t, const char *wkt, const char *value, const char *kind) {
    assert_rows(t, "", "INSERT INTO s VALUES (ST_GeomFromText(%Q), %s, %Q)", wkt, value, kind);
}

static void polygons_have_holes_and_soft_edges(void **state) {
    test_sql *t = *state;
    make_table(t, 0);
    add(t, "POLYGON((0 0, 10 0, 10 8, 0 8, 0 0), (4 4, 6 4, 6 6, 4 6, 4 4))", "1", "a");
    plot(t, "--bare --size 300 --extent 0:10,0:10 --colours #ff0000 s");
    assert_int_equal(picture_file_at(0.1, 0.5), CLEAR);
    assert_int_equal(picture_file_at(0.3, 0.5), RED);
    assert_int_equal(picture_file_at(0.5, 0.5), CLEAR);
    assert_int_equal(picture_file_at(0.9, 0.9), RED);

    /* No seam shows between patches, and far vertices do no harm. */
    int ends[4];
    plot(t, "--bare --size 300 --extent 1:1.000001,1:1.000001 --colours #ff0000 s");
    assert_int_equal(picture_file_find(RED, ends), 300 * 300);

    /* A line one pixel wide, between two rows of pixels, covers half of each. */
    plot(t, "--bare --size 100 --extent 0:100,0:100 --colours #ff0000 "
            "SELECT ST_GeomFromText('LINESTRING(-1e9 80, 1e9 80)')");
    assert_in_range(picture_file_at(0.195, 0.5), 0xff000070, 0xff000090);
    assert_in_range(picture_file_at(0.205, 0.5), 0xff000070, 0xff000090);
    assert_int_equal(picture_file_at(0.215, 0.5), CLEAR);
}

static void an_outline_shows_on_dark_cells(void **state) {
    test_sql *t = *state;
    plot(t, "--bare --size 100 --colours greys --range 0:1 marray i in [0:99, 0:99] values 0; "
            "SELECT ST_GeomFromText('POLYGON((20 20, 80 20, 80 80, 20 80, 20 20))')");
    uint32_t lightest = 0;
    for (size_t x = 15; x < 25; x++) {
        uint32_t red = test_picture.pixels[(size_t)50 * 100 + x] >> 24;
        if (red > lightest) lightest = red;
    }
    assert_true(lightest > 0x38);
    assert_int_equal(picture_file_at(0.5, 0.5), 0x000000ff);
}

static void a_column_gives_the_colours(void **state) {
    test_sql *t = *state;
    make_table(t, 0);
    add(t, "LINESTRING(1 0, 1 8)", "10", "b");
    add(t, "POINT(3 4)", "20", "a");
    add(t, "LINESTRING(5 0, 5 8)", "30", "b");
    add(t, "POINT(7 4)", "NULL", NULL);
    const uint32_t expected[2][4] = {{LOWEST, MIDDLE, HIGHEST, 0xbdbdbdff},
                                     {ORANGE, BLUE, ORANGE, 0xbdbdbdff}};
    for (int i = 0; i < 2; i++) {
        plot(t, i ? "--bare --size 80 --extent 0:8,0:8 --width 6 --by k s"
                  : "--bare --size 80 --extent 0:8,0:8 --width 6 --by v s");
        for (int k = 0; k < 4; k++) {
            assert_int_equal(picture_file_at(0.5, (2 * k + 1) / 8.0), expected[i][k]);
        }
    }
    plot(t, "--bare --size 80 --extent 0:8,0:8 --width 6 s WHERE v > 25; --colours #ff0000 s WHERE "
            "k = 'a'");
    assert_int_equal(picture_file_at(0.5, 1 / 8.0), CLEAR);
    assert_int_equal(picture_file_at(0.5, 3 / 8.0), RED);
    assert_int_equal(picture_file_at(0.5, 5 / 8.0), BLUE);
    assert_refused(t->db, arraydb_plot(t->db, test_path("no.png"), "--by w s"), "has no \"w\"");
    assert_refused(t->db, arraydb_plot(t->db, test_path("no.png"), "SELECT w FROM s"),
                   "no such column");
    assert_refused(t->db, arraydb_plot(t->db, test_path("no.png"), "SELECT v FROM r"),
                   "no such table");
}

static void shapes_meet_across_the_antimeridian(void **state) {
    test_sql *t = *state;
    make_table(t, 4326);
    add(t,
        "MULTIPOLYGON(((170 -5, 180 -5, 180 5, 170 5, 170 -5)), "
        "((-180 -5, -175 -5, -175 5, -180 5, -180 -5)))",
        "1", "a");
    plot(t, "--bare --size 200 --extent 160:200,-20:20 --colours #ff0000 s");
    for (int x = 0; x < 200; x++) {
        if (abs(x - 50) <= 1 || abs(x - 125) <= 1) continue;
        assert_int_equal(test_picture.pixels[100 * 200 + x], x > 50 && x < 125 ? RED : CLEAR);
    }
    plot(t, "--bare --size 200 --colours #ff0000 s");
    assert_int_equal(picture_file_at(0.5, 0.1), RED);
    assert_int_equal(picture_file_at(0.5, 0.5), RED);
    assert_int_equal(picture_file_at(0.5, 0.9), RED);
}

/* In EPSG:3857, 10 degrees east is x = 1,113,195 and 45 degrees north is y = 5,621,521. */
static void layers_in_other_systems_line_up(void **state) {
    test_sql *t = *state;
    make_table(t, 3857);
    add(t, "POLYGON((0 0, 1113195 0, 1113195 5621521, 0 5621521, 0 0))", "1", "a");
    int ends[4];
    plot(t, "--bare --size 200x200 --extent -50:50,-50:50 "
            "SELECT ST_SetSRID(ST_Point(-40, -40), 4326); --colours #ff0000 s");
    picture_file_find(RED, ends);
    assert_memory_equal(ends, ((int[]){101, 11, 118, 98}), sizeof ends); /* inside the outline */

    arraydb_schema schema = {.domain = {2, {0, 0}, {0, 0}},
                             .field_count = 1,
                             .fields = &(arraydb_field){.type = ARRAYDB_FLOAT64}};
    for (int i = 0; i < 2; i++) {
        schema.axes[i] = (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR,
                                        .origin = i ? 5 : 22.5,
                                        .step = i ? 10 : 45,
                                        .role = i ? ARRAYDB_ROLE_LONGITUDE : ARRAYDB_ROLE_LATITUDE};
    }
    assert_ok(t->db, arraydb_create(t->db, "a", &schema));
    assert_ok(t->db, arraydb_write(t->db, "a", NULL, &(double){1}, sizeof(double), NULL));
    plot(t, "--bare --size 100x100 --extent -5e6:5e6,0:1e7 s; a");
    picture_file_find(MIDDLE, ends);
    assert_memory_equal(ends, ((int[]){50, 44, 60, 99}), sizeof ends);
}

static void many_points_are_a_heat_map(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "CREATE VIRTUAL TABLE p USING arraydb_records(geom POINT, v REAL, srid=4326);"
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000) "
                "INSERT INTO p SELECT ST_Point(iif(i <= 10000, -179.5, 179.5), iif(i <= 10000, "
                "10.5, -10.5)), "
                "iif(i <= 10000, 2 * (i %% 2), 3) FROM n");
    const char *texts[] = {
        "--bare --size 40 --extent 160:200,-20:20 --colours viridis --range 0:20000 p",
        "--bare --size 40 --extent 160:200,-20:20 --range -1:3 --colours viridis --by v p"};
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        int ends[4];
        plot(t, texts[i]);
        assert_int_equal(test_picture.pixels[9 * 40 + 20], MIDDLE);
        assert_int_equal(test_picture.pixels[30 * 40 + 19], HIGHEST);
        assert_int_equal(picture_file_find(CLEAR, ends), 40 * 40 - 2);
    }
}

static void ordered_columns_are_a_line_and_others_a_scatter(void **state) {
    test_sql *t = *state;
    assert_rows(
        t, "",
        "CREATE TABLE c(x, y); INSERT INTO c VALUES (1, 1), (3, 3), (5, NULL), (7, 7), (9, 3)");
    plot(t, "--bare --size 100x100 --extent 0:10,0:10 --width 4 c");
    assert_int_equal(picture_file_at(0.8, 0.2), BLUE);
    assert_int_equal(picture_file_at(0.5, 0.5), CLEAR); /* the null is a gap */
    assert_int_equal(picture_file_at(0.5, 0.8), BLUE);
    plot(t, "--bare --size 100x100 --extent 0:10,0:10 SELECT x, y, 9 FROM c ORDER BY y");
    assert_int_equal(picture_file_at(0.8, 0.2), CLEAR);
    assert_int_equal(picture_file_at(0.3, 0.7), BLUE);
    assert_int_equal(picture_file_at(0.1, 0.5), ORANGE);
    plot(t, "--bare --size 100x100 --extent 0:10,1:100 --log --scatter SELECT 5, 10");
    assert_int_equal(picture_file_at(0.5, 0.5), BLUE);

    /* 1 February lies 31 of 91 days along. */
    plot(t, "--bare --size 200x100 --width 4 VALUES ('2020-01-01', 0), ('2020-02-01', 1), "
            "('2020-04-01', 0)");
    assert_int_equal(picture_file_at(0.06, (0.015 + 31 / 91.0) / 1.03), BLUE);
}

static void a_long_series_keeps_its_spikes(void **state) {
    plot(*state, "--bare --size 200x100 --extent 0:1000000,0:10 --width 3 "
                 "marray i in [0:999999] values case when i = 752500 then 9 else 1 end");
    assert_int_equal(picture_file_at(0.15, 0.7525), BLUE);
    assert_int_equal(picture_file_at(0.15, 0.7), CLEAR);
    assert_int_equal(picture_file_at(0.9, 0.1), BLUE);
}

static void one_column_is_a_histogram(void **state) {
    static const char *const texts[] = {
        "--bare --size 90x40 --extent 0.5:3.5,0:4 VALUES (1), (3), (3), (3), (NULL)",
        ("--bare --size 90x40 --extent 0:3,0:4 --histogram --bins 3 --range 0:3 "
         "<[0:1, 0:1] 0.5, 2, 2.5, 3>"),
        "--bare --size 90x40 --extent -0.5:2.5,0:4 VALUES ('a', 1), ('b', 0), ('c', 3)"};
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        plot(*state, texts[i]);
        for (int y = 0; y < 40; y++) {
            assert_int_equal(test_picture.pixels[y * 90 + 15], y >= 30 ? BLUE : CLEAR);
            assert_int_equal(test_picture.pixels[y * 90 + 45], CLEAR);
            assert_int_equal(test_picture.pixels[y * 90 + 75], y >= 10 ? BLUE : CLEAR);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(polygons_have_holes_and_soft_edges),
        TEST_IN_SQL_FILE(an_outline_shows_on_dark_cells),
        TEST_IN_SQL_FILE(a_column_gives_the_colours),
        TEST_IN_SQL_FILE(shapes_meet_across_the_antimeridian),
        TEST_IN_SQL_FILE(layers_in_other_systems_line_up),
        TEST_IN_SQL_FILE(many_points_are_a_heat_map),
        TEST_IN_SQL_FILE(ordered_columns_are_a_line_and_others_a_scatter),
        TEST_IN_SQL_FILE(a_long_series_keeps_its_spikes),
        TEST_IN_SQL_FILE(one_column_is_a_histogram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
