/* test_sphere.c: distances, measures and buffers on the sphere, beside dense sampling with vectors
 * in three dimensions, and beside formulas. */
#include "support.h"

#include "../src/format/wkt.h"
#include "../src/geo/bridge.h"
#include "failing_allocator.h"

#define METRES_PER_DEGREE (GEO_EARTH_RADIUS * GEO_DEGREE)
#define SAMPLES 400

static runtime the_runtime;
static worker *const w = &the_runtime.caller;
static arena the_arena;
static test_random dice;

#define assert_near(value, expected, error)                                      \
    do {                                                                         \
        if (!(fabs((value) - (expected)) <= (error))) {                          \
            fail_msg("%s is %.9f, not %.9f", #value, value, (double)(expected)); \
        }                                                                        \
    } while (0)

static int start(void **state) {
    (void)state;
    dice = test_random_start();
    runtime_init(&the_runtime, NULL, NULL);
    return 0;
}

static int stop(void **state) {
    (void)state;
    arena_free(w, &the_arena);
    runtime_destroy(&the_runtime);
    return 0;
}

static const geo_index *index_of(buffer *b) {
    span wkb = {arena_copy(w, &the_arena, b->bytes, b->size), b->size};
    buffer_free(w, b);
    geo_figure *f = arena_allocate(w, &the_arena, sizeof *f);
    const geo_index *index;
    assert_int_equal(geo_parse(w, &the_arena, wkb, f), ARRAYDB_OK);
    assert_int_equal(geo_index_new(w, &the_arena, f, 1, &index), ARRAYDB_OK);
    return index;
}

static const geo_index *from_text(const char *text) {
    buffer b = {0};
    assert_int_equal(wkt_read(w, (span){(const uint8_t *)text, strlen(text)}, 4326, &b),
                     ARRAYDB_OK);
    return index_of(&b);
}

static const geo_index *from_edge(const double xy[4]) {
    buffer b = {0};
    geo_write_paths(w, ARRAYDB_LINESTRING, &(geo_path){GEO_PATH_LINE, 2, xy}, 1, 4326, &b);
    return index_of(&b);
}

static double plain_distance(double x0, double y0, double x1, double y1) {
    double turn = (x1 - x0) * GEO_DEGREE;
    double a[] = {cos(y0 * GEO_DEGREE), 0, sin(y0 * GEO_DEGREE)};
    double b[] = {cos(y1 * GEO_DEGREE) * cos(turn), cos(y1 * GEO_DEGREE) * sin(turn),
                  sin(y1 * GEO_DEGREE)};
    return GEO_EARTH_RADIUS *
           atan2(hypot(b[1], a[2] * b[0] - a[0] * b[2]), a[0] * b[0] + a[2] * b[2]);
}

/* The least of a function on [0, 1]: samples, and a ternary search about each dip among them. */
static double plain_least(double (*f)(const double *given, double t), const double *given,
                          int samples) {
    double least = INFINITY;
    double before = INFINITY;
    double here = f(given, 0);
    for (int i = 0; i <= samples; i++) {
        double after = i < samples ? f(given, (i + 1.0) / samples) : INFINITY;
        double low = fmax(i - 1, 0) / samples;
        double high = fmin(i + 1, samples) / samples;
        for (int step = 0; here < before - 1e-6 && here <= after + 1e-6 && step < 55; step++) {
            double third = (high - low) / 3;
            bool rises = f(given, low + third) < f(given, high - third);
            low += rises ? 0 : third;
            high -= rises ? third : 0;
        }
        least = fmin(least, fmin(here, f(given, low)));
        before = here;
        here = after;
    }
    return least;
}

/* Given an edge and a point. */
static double edge_to_point(const double *g, double t) {
    return plain_distance(g[0] + t * (g[2] - g[0]), g[1] + t * (g[3] - g[1]), g[4], g[5]);
}

/* Given two edges. */
static double edge_to_edge(const double *g, double t) {
    double inner[] = {g[0], g[1], g[2], g[3], g[4] + t * (g[6] - g[4]), g[5] + t * (g[7] - g[5])};
    return plain_least(edge_to_point, inner, 12);
}

/* Often at a pole or on the antimeridian. */
static void random_positions(double *xy, size_t count, double spread) {
    for (size_t axis = 0; axis < 2; axis++) {
        double limit = axis ? 90 : 180;
        double centre = (test_random_unit(&dice) - 0.5) * 2.4 * limit;
        centre = fmin(fmax(centre, -limit), limit);
        for (size_t i = 0; i < count; i++) {
            double value = centre + (test_random_unit(&dice) - 0.5) * spread;
            xy[2 * i + axis] = fmin(fmax(value, -limit), limit);
        }
    }
}

static double random_spread(void) {
    return 400 * pow(10, -4 * test_random_unit(&dice));
}

static void points_are_as_far_apart_as_is_known(void **state) {
    (void)state;
    assert_near(geo_distance_points(GEO_SPHERE, 10, 60, 11, 60), 55597.0, 0.05);
    assert_near(geo_distance_points(GEO_SPHERE, 179.9, 0, -179.9, 0), 0.2 * METRES_PER_DEGREE,
                1e-6);
    assert_near(geo_distance_points(GEO_SPHERE, 0, 89.9, 180, 89.9), 0.2 * METRES_PER_DEGREE, 1e-6);
    assert_near(geo_distance_points(GEO_SPHERE, 0, 1e-7, 180, 0), (180 - 1e-7) * METRES_PER_DEGREE,
                1e-6);
    assert_near(geo_distance_points(GEO_SPHERE, 180, 5, -180, 5), 0, 0);
    assert_near(geo_distance_points(GEO_SPHERE, 12, 90, -77, 90), 0, 0);
    /* Nashville to Los Angeles, which Rosetta Code gives as 2887.2599506 km at 6372.8 km. */
    assert_near(geo_distance_points(GEO_SPHERE, -86.67, 36.12, -118.40, 33.94),
                2887259.9506 * GEO_EARTH_RADIUS / 6372800, 1e-3);
}

static void distances_to_edges_agree_with_sampling(void **state) {
    (void)state;
    for (int round = 0; round < test_rounds(1500); round++) {
        double g[6];
        random_positions(g, 3, random_spread());
        if (round % 3 == 0) random_positions(g + 4, 1, 0);
        if (round % 7 == 0) g[4] = -g[4];
        double distance = geo_distance_to_point(GEO_SPHERE, from_edge(g), g[4], g[5]);
        assert_near(distance, plain_least(edge_to_point, g, SAMPLES), 1e-3 + 1e-8 * distance);
        geo_box edge = geo_box_of(g, g + 2);
        geo_box point = geo_box_of(g + 4, g + 4);
        assert_true(geo_least_distance(GEO_SPHERE, &edge, &point) <= distance);
        assert_true(geo_greatest_distance(GEO_SPHERE, &edge, &point) >= distance);
        arena_free(w, &the_arena);
    }
}

static void distances_between_edges_agree_with_sampling(void **state) {
    (void)state;
    for (int round = 0; round < test_rounds(120); round++) {
        double g[8];
        random_positions(g, 4, random_spread() / 4);
        if (round % 2) { /* side by side, so that they may be nearest between their ends */
            random_positions(g + 4, 1, 0);
            g[6] = fmin(fmax(g[4] + g[2] - g[0], -180), 180);
            g[7] = fmin(fmax(g[5] + g[3] - g[1], -90), 90);
        }
        const geo_figure *other = geo_index_figure(from_edge(g + 4));
        double distance = geo_distance(GEO_SPHERE, from_edge(g), other);
        assert_near(distance, plain_least(edge_to_edge, g, 12), 0.01 + 1e-8 * distance);
        assert_true(geo_is_within_distance(GEO_SPHERE, from_edge(g), other, distance));
    }
    /* Across the antimeridian. */
    const geo_figure *south = geo_index_figure(from_text("LINESTRING(179.5 -80, 180 -80)"));
    assert_near(
        geo_distance(GEO_SPHERE, from_text("LINESTRING(-180 -81, -179 -79)"), south),
        plain_least(edge_to_edge, (double[]){-180, -81, -179, -79, 179.5, -80, 180, -80}, 12),
        0.01);
}

static void bounds_of_boxes_are_true_and_tight(void **state) {
    (void)state;
    for (int round = 0; round < test_rounds(300); round++) {
        double xy[8];
        random_positions(xy, 2, random_spread());
        random_positions(xy + 4, 2, round % 2 ? 0 : random_spread());
        geo_box a = geo_box_of(xy, xy + 2);
        geo_box b = geo_box_of(xy + 4, xy + 6);
        double least = geo_least_distance(GEO_SPHERE, &a, &b);
        double greatest = geo_greatest_distance(GEO_SPHERE, &a, &b);
        buffer first = {0};
        buffer second = {0};
        geo_write_envelope(w, &a, 4326, &first);
        geo_write_envelope(w, &b, 4326, &second);
        double distance =
            geo_distance(GEO_SPHERE, index_of(&first), geo_index_figure(index_of(&second)));
        assert_true(least <= distance);
        assert_near(least, distance, 1e-3 + 1e-8 * distance);
        for (int i = 0; i < 16; i++) {
            double x = xy[4 + (i & 2)];
            double y = xy[5 + (i & 1) * 2];
            double apart =
                geo_distance_points(GEO_SPHERE, xy[(i & 4) / 2], xy[1 + (i & 8) / 4], x, y);
            assert_true(least <= apart && apart <= greatest);
            geo_box reach[2];
            geo_box point = {x, y, x, y};
            int count = geo_box_reach(GEO_SPHERE, &a, apart, reach);
            assert_int_equal(geo_box_holds(&reach[0], &point) +
                                 (count > 1 && geo_box_holds(&reach[1], &point)),
                             1);
        }
        arena_free(w, &the_arena);
    }
}

static void measures_agree_with_formulas(void **state) {
    (void)state;
    const double square = GEO_EARTH_RADIUS * GEO_EARTH_RADIUS;
    const geo_figure *world =
        geo_index_figure(from_text("POLYGON((-180 -90,180 -90,180 90,-180 90,-180 -90))"));
    assert_near(geo_area(GEO_SPHERE, world) / square, 4 * GEO_PI, 1e-13);
    assert_near(geo_perimeter(GEO_SPHERE, world), 360 * METRES_PER_DEGREE, 1e-5);
    /* The integral of (pi/2 - y) cos y is 1. */
    assert_near(geo_area(GEO_SPHERE, geo_index_figure(from_text("POLYGON((0 0,90 0,0 90,0 0))"))) /
                    square,
                1, 1e-13);
    const geo_figure *plot =
        geo_index_figure(from_text("POLYGON((0 60,1e-5 60,1e-5 60.00001,0 60.00001,0 60))"));
    assert_near(geo_area(GEO_SPHERE, plot), pow(1e-5 * METRES_PER_DEGREE, 2) / 2, 1e-6);
    for (int round = 0; round < 30; round++) {
        double g[4];
        random_positions(g, 2, random_spread());
        double sum = 0;
        const int steps = 10000;
        for (int i = 0; i < steps; i++) {
            double dy = (g[3] - g[1]) / steps;
            sum += plain_distance(0, g[1] + i * dy, (g[2] - g[0]) / steps, g[1] + (i + 1) * dy);
        }
        assert_near(geo_length(GEO_SPHERE, geo_index_figure(from_edge(g))), sum, 1e-3 + 1e-7 * sum);
    }
}

static void check_buffer(const char *text, double distance) {
    const geo_index *source = from_text(text);
    buffer b = {0};
    char reason[BRIDGE_MESSAGE_SIZE];
    if (bridge_buffer(w, geo_index_figure(source)->wkb, distance, &BRIDGE_ROUND_STYLE, &b) !=
        ARRAYDB_OK) {
        fail_msg("%s by %g: %s", text, distance, w->message);
    }
    const geo_index *wide = index_of(&b);
    const geo_figure *f = geo_index_figure(wide);
    assert_true(f->facts.srid == 4326 && geo_box_fits_sphere(&f->facts.box));
    assert_int_equal(bridge_validity(w, f->wkb, reason), ARRAYDB_OK);
    assert_string_equal(reason, "");
    assert_int_equal(bridge_derive(w, BRIDGE_BOUNDARY, geo_index_figure(source)->wkb, 0, &b),
                     ARRAYDB_OK);
    const geo_index *outline = index_of(&b);
    geo_box reach[2];
    int count = geo_box_reach(GEO_SPHERE, &geo_index_figure(source)->facts.box,
                              1.2 * fabs(distance), reach);
    for (int i = 0; i < 600; i++) {
        const geo_box *r = &reach[i % count];
        double x = r->xmin + test_random_unit(&dice) * (r->xmax - r->xmin);
        double y = r->ymin + test_random_unit(&dice) * (r->ymax - r->ymin);
        if (fabs(x) >= 180 || fabs(y) >= 90) continue;
        double apart = geo_distance_to_point(GEO_SPHERE, source, x, y);
        if (apart == 0 && distance < 0) apart = -geo_distance_to_point(GEO_SPHERE, outline, x, y);
        if (fabs(apart - distance) < 0.012 * fabs(distance)) continue; /* chords of its arcs */
        if ((geo_locate(wide, x, y) == GEO_INSIDE) == (apart < distance)) continue;
        fail_msg("%s by %g errs at (%g %g), which is %g away", text, distance, x, y, apart);
    }
}

static void buffers_hold_what_is_within_their_metres(void **state) {
    (void)state;
    static const char *const texts[] = {"POINT(10 60)",
                                        "POINT(179.99 -20)",
                                        "POINT(-180 0)",
                                        "POINT(40 89.9)",
                                        "POINT(0 -90)",
                                        "MULTIPOINT(179 10,-179 10,0 0)",
                                        "LINESTRING(10 60,11 61,12 60)",
                                        "LINESTRING(140 50,180 70)",
                                        "LINESTRING(-180 88,180 88)",
                                        "POLYGON((0 0,3 0,3 3,0 3,0 0),(1 1,2 1,2 2,1 2,1 1))",
                                        "POLYGON((160 60,180 60,180 75,160 60))"};
    static const double distances[] = {10, 30e3, 900e3, -30e3};
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        for (size_t k = 0; k < BASE_COUNT(distances); k++) {
            check_buffer(texts[i], distances[k]);
        }
    }
    check_buffer("POINT(30 10)", 9.5e6);
    check_buffer("POINT(30 10)", 15e6);
    check_buffer("POINT(0 0)", 15e6);
    check_buffer("POINT(30 10)", 25e6);
}

static void a_buffer_survives_every_failed_allocation(void **state) {
    (void)state;
    span line = geo_index_figure(from_text("LINESTRING(175 85,180 89)"))->wkb;
    int rc = ARRAYDB_NOMEM;
    for (size_t nth = 1; rc != ARRAYDB_OK; nth++) {
        failing_allocator counts = {0};
        arraydb_allocator allocator = failing_allocator_table(&counts);
        runtime rt;
        buffer out = {0};
        runtime_init(&rt, &allocator, NULL);
        failing_allocator_arm(&counts, nth, false);
        rc = bridge_buffer(&rt.caller, line, 200e3, &BRIDGE_ROUND_STYLE, &out);
        assert_int_equal(rc, counts.failures ? ARRAYDB_NOMEM : ARRAYDB_OK);
        buffer_free(&rt.caller, &out);
        runtime_destroy(&rt);
        assert_int_equal(counts.live_blocks, 0);
    }
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(points_are_as_far_apart_as_is_known),
        TEST(distances_to_edges_agree_with_sampling),
        TEST(distances_between_edges_agree_with_sampling),
        TEST(bounds_of_boxes_are_true_and_tight),
        TEST(measures_agree_with_formulas),
        TEST(buffers_hold_what_is_within_their_metres),
        TEST(a_buffer_survives_every_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
