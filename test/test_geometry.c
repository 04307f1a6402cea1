/* test_geometry.c: WKB, locations, relations and distances in the plane, beside plain GEOS. */
#include "support.h"

#include "../src/format/projection.h"
#include "../src/format/wkt.h"
#include "../src/geo/bridge.h"
#include "../src/geo/matrix.h"
#include "../src/geo/relation.h"

#define MOST_POINTS 200
#define LOCATED 300

static runtime the_runtime;
static worker *const w = &the_runtime.caller;
static bridge the_bridge;
static arena the_arena;
static test_random dice;

#define assert_works(call)                                               \
    do {                                                                 \
        if ((call) != ARRAYDB_OK) fail_msg("%s: %s", #call, w->message); \
    } while (0)

static int start(void **state) {
    (void)state;
    dice = test_random_start();
    runtime_init(&the_runtime, NULL, NULL);
    return bridge_begin(w, &the_bridge);
}

static int stop(void **state) {
    (void)state;
    arena_free(w, &the_arena);
    bridge_end(&the_bridge);
    runtime_destroy(&the_runtime);
    return 0;
}

static span keep(buffer *b) {
    span kept = {arena_copy(w, &the_arena, b->bytes, b->size), b->size};
    buffer_free(w, b);
    return kept;
}

static span from_text(const char *text) {
    buffer b = {0};
    assert_works(wkt_read(w, (span){(const uint8_t *)text, strlen(text)}, 0, &b));
    return keep(&b);
}

static const char *as_text(span wkb) {
    buffer b = {0};
    assert_works(wkt_write(w, wkb, true, WKT_ALL_DIGITS, &b));
    return (const char *)keep(&b).bytes;
}

/* ---- Random shapes, on a lattice so that they often touch ---- */

typedef struct sample {
    geo_figure figure;
    const geo_index *index;
    GEOSGeometry *geos;
} sample;

static void free_geos(worker *owner, void *geometry) {
    (void)owner;
    bridge_free(&the_bridge, geometry);
}

static const sample *sample_of(span wkb) {
    static const uint64_t tests[] = {1, 100, 1000000};
    sample *s = arena_allocate(w, &the_arena, sizeof *s);
    assert_works(geo_parse(w, &the_arena, wkb, &s->figure));
    assert_works(geo_index_new(w, &the_arena, &s->figure, tests[test_random_between(&dice, 0, 2)],
                               &s->index));
    assert_works(bridge_read(&the_bridge, wkb, &s->geos));
    assert_works(arena_defer(w, &the_arena, free_geos, s->geos));
    return s;
}

static geo_path random_path(geo_path_kind kind, int64_t extent, int64_t most) {
    size_t count = kind == GEO_PATH_POINT ? 1 : (size_t)test_random_between(&dice, 1 + kind, most);
    double *xy = arena_allocate(w, &the_arena, 2 * (count + 1) * sizeof *xy);
    int64_t reach = test_random_between(&dice, 1, extent);
    for (size_t axis = 0; axis < 2; axis++) {
        int64_t low = test_random_between(&dice, 0, extent - reach);
        for (size_t i = 0; i < count; i++) {
            xy[2 * i + axis] = (double)test_random_between(&dice, low, low + reach);
        }
        xy[2 * count + axis] = xy[axis];
    }
    return (geo_path){kind, count + (kind >= GEO_PATH_SHELL), xy};
}

/* Its rings may cross, double back and have no area. */
static span random_value(geo_path_kind kind, int64_t extent, size_t count, int64_t most) {
    geo_path paths[MOST_POINTS];
    for (size_t i = 0; i < count; i++) {
        paths[i] = random_path(kind, extent, most);
    }
    buffer b = {0};
    arraydb_shape shape = (arraydb_shape)(kind + (count > 1 ? ARRAYDB_MULTIPOINT : ARRAYDB_POINT));
    assert_works(geo_write_paths(w, shape, paths, count, 0, &b));
    return keep(&b);
}

/* A union of cells of the lattice, which has holes, islands and exact corners. */
static span random_region(int64_t extent, size_t count) {
    geo_path cells[MOST_POINTS];
    double xy[MOST_POINTS][10];
    for (size_t i = 0; i < count; i++) {
        double x = (double)test_random_between(&dice, 0, extent - 1);
        double y = (double)test_random_between(&dice, 0, extent - 1);
        double side = (double)test_random_between(&dice, 1, count < 8 ? extent : 3);
        double ring[] = {x, y, x + side, y, x + side, y + side, x, y + side, x, y};
        cells[i] = (geo_path){GEO_PATH_SHELL, 5, memcpy(xy[i], ring, sizeof ring)};
    }
    buffer parts = {0};
    buffer merged = {0};
    assert_works(geo_write_paths(w, ARRAYDB_GEOMETRYCOLLECTION, cells, count, 0, &parts));
    assert_works(bridge_derive(w, BRIDGE_UNARY_UNION, keep(&parts), 0, &merged));
    return keep(&merged);
}

static const sample *random_valid_sample(int64_t extent) {
    for (;;) {
        int64_t kind = test_random_between(&dice, 0, 3);
        bool is_large = test_random_between(&dice, 0, 7) == 0;
        size_t count = (size_t)test_random_between(&dice, 1, is_large ? 90 : 2);
        if (kind == GEO_PATH_LINE || kind == GEO_PATH_SHELL) count = count % 3 + (count % 3 == 0);
        const sample *s =
            sample_of(kind == 3 ? random_region(extent, count)
                                : random_value((geo_path_kind)kind, extent, count, kind + 2));
        /* GEOS rounds the crossings of a line with itself, and then errs in relations. */
        bool is_plain = kind != GEO_PATH_LINE || GEOSisSimple_r(the_bridge.geos, s->geos) == 1;
        if (is_plain && GEOSisValid_r(the_bridge.geos, s->geos) == 1) return s;
    }
}

/* ---- WKB ---- */

static void wkb_that_is_cut_or_changed_is_never_misread(void **state) {
    (void)state;
    span whole =
        from_text("SRID=3857;GEOMETRYCOLLECTION(POINT(1 2 3),MULTILINESTRING((0 0 0,1 1 1)),"
                  "POLYGON((0 0 0,1 0 0,1 1 0,0 0 0)),MULTIPOINT(EMPTY))");
    geo_facts facts;
    for (size_t size = 0; size < whole.size; size++) {
        uint8_t *cut = memcpy(malloc(size + 1), whole.bytes, size);
        assert_int_equal(geo_inspect(w, (span){cut, size}, &facts), ARRAYDB_ERROR);
        assert_contains(w->message, "ends too soon");
        free(cut);
    }
    assert_int_equal(geo_inspect(w, (span){whole.bytes, whole.size + 1}, &facts), ARRAYDB_ERROR);
    for (size_t bit = 0; bit < 8 * whole.size; bit++) {
        uint8_t *changed = arena_copy(w, &the_arena, whole.bytes, whole.size);
        changed[bit / 8] ^= (uint8_t)(1 << bit % 8);
        span wkb = {changed, whole.size};
        if (geo_inspect(w, wkb, &facts) != ARRAYDB_OK) continue;
        assert_int_equal(GEOSGetNumCoordinates_r(the_bridge.geos, sample_of(wkb)->geos),
                         facts.point_count);
    }
}

static void wkb_agrees_with_geos_in_both_byte_orders(void **state) {
    (void)state;
    GEOSContextHandle_t geos = the_bridge.geos;
    GEOSWKBWriter *writer = GEOSWKBWriter_create_r(geos);
    for (int round = 0; round < 100; round++) {
        const sample *s = random_valid_sample(20);
        GEOSWKBWriter_setByteOrder_r(geos, writer, round % 2);
        span theirs;
        uint8_t *bytes = GEOSWKBWriter_write_r(geos, writer, s->geos, &theirs.size);
        theirs.bytes = bytes;
        buffer ours = {0};
        assert_works(geo_write_canonical(w, theirs, 0, &ours));
        assert_int_equal(ours.size, s->figure.wkb.size);
        assert_memory_equal(keep(&ours).bytes, s->figure.wkb.bytes, s->figure.wkb.size);
        assert_true(geo_area(GEO_PLANE, &sample_of(theirs)->figure) ==
                    geo_area(GEO_PLANE, &s->figure));
        GEOSFree_r(geos, bytes);
    }
    GEOSWKBWriter_destroy_r(geos, writer);
}

static void systems_in_degrees_are_known_by_code(void **state) {
    (void)state;
    static const int codes[] = {4326, 4269, 4258, 4283, 4490, 7844, 4979, 4267, 4674, 5498,
                                3857, 4087, 4978, 4026, 4217, 4647, 4839, 4807, 4499, 32632};
    for (size_t i = 0; i < BASE_COUNT(codes); i++) {
        char name[32]; /* in a form that only the plug-in reads */
        bool is_lonlat;
        int srid;
        assert_int_equal(geo_metric_of(codes[i]), i < 10 ? GEO_SPHERE : GEO_PLANE);
        snprintf(name, sizeof name, "epsg:%d", codes[i]);
        assert_works(projection_is_lonlat(w, name, &is_lonlat));
        assert_works(projection_srid_of(w, name, &srid));
        assert_int_equal(is_lonlat, i < 10);
        assert_int_equal(srid, codes[i]);
    }
}

static void systems_are_known_by_their_wkt(void **state) {
    (void)state;
    const char *esri =
        "GEOGCS[\"GCS_WGS_1984\",DATUM[\"D_WGS_1984\",SPHEROID[\"WGS_1984\",6378137.0,"
        "298.257223563]],PRIMEM[\"Greenwich\",0.0],UNIT[\"Degree\",0.0174532925199433]]";
    const char *model = "GEOGCS[\"unknown\",DATUM[\"unnamed\",SPHEROID[\"Sphere\",6371229,0]],"
                        "PRIMEM[\"Greenwich\",0],UNIT[\"degree\",0.0174532925199433]]";
    int srid;
    bool is_lonlat;
    assert_works(projection_srid_of(w, esri, &srid));
    assert_int_equal(srid, 4326);
    assert_works(projection_srid_of(w, model, &srid));
    assert_int_equal(srid, 0);
    assert_works(projection_is_lonlat(w, model, &is_lonlat));
    assert_true(is_lonlat);

    projection *p;
    double x[] = {180, NAN, 0};
    double y[] = {0, NAN, 100};
    assert_works(projection_new(w, &the_arena, esri, "EPSG:3857", &p));
    assert_works(projection_apply(w, p, x, y, 3));
    assert_true(fabs(x[0] - GEO_PI * 6378137) < 1e-6 && isnan(x[1]) && isnan(x[2]) && isnan(y[2]));
}

/* ---- Locations ---- */

/* Points a few units in the last place from the diagonal, where rounded arithmetic is noise. */
static void orientation_is_exact_at_every_scale(void **state) {
    (void)state;
    for (int exponent = -1000; exponent <= 1000; exponent += 250) {
        double b[] = {ldexp(12, exponent), ldexp(12, exponent)};
        double c[] = {ldexp(24, exponent), ldexp(24, exponent)};
        for (int i = 0; i < 32 * 32; i++) {
            int east = i % 32;
            int north = i / 32;
            double a[] = {ldexp(0.5 + east * 0x1p-53, exponent),
                          ldexp(0.5 + north * 0x1p-53, exponent)};
            assert_int_equal(geo_orientation(a, b, c), (north > east) - (north < east));
        }
    }
}

/* By the even-odd rule in each polygon, in whole numbers: the point is in quarters. */
static geo_place plain_place(const geo_figure *f, int64_t x, int64_t y) {
    geo_place place = GEO_OUTSIDE;
    for (const geo_path *ring = f->paths; ring < f->paths + f->path_count; ring++) {
        bool is_odd = false;
        bool is_on = false;
        for (const double *p = ring->xy; p < ring->xy + 2 * ring->count - 2; p += 2) {
            int64_t ax = (int64_t)(4 * p[0]) - x;
            int64_t ay = (int64_t)(4 * p[1]) - y;
            int64_t bx = (int64_t)(4 * p[2]) - x;
            int64_t by = (int64_t)(4 * p[3]) - y;
            is_on |= ax * by == ay * bx && ax * bx + ay * by <= 0;
            is_odd ^= (ay > 0) != (by > 0) && (ax * by > ay * bx) == (by > ay);
        }
        if (is_odd && !is_on) return GEO_INSIDE;
        if (is_on) place = GEO_BOUNDARY;
    }
    return place;
}

static void points_are_located_in_any_rings(void **state) {
    (void)state;
    for (int round = 0; round < test_rounds(300); round++) {
        int64_t extent = test_random_between(&dice, 2, 60);
        size_t count = round % 10 ? (size_t)test_random_between(&dice, 1, 3) : 100;
        const sample *s =
            sample_of(random_value(GEO_PATH_SHELL, extent, count, round % 3 ? 6 : 60));
        double x[LOCATED];
        double y[LOCATED];
        uint8_t places[LOCATED];
        for (size_t i = 0; i < LOCATED; i++) {
            x[i] = (double)test_random_between(&dice, -2, 4 * extent + 2) / 4;
            y[i] = (double)test_random_between(&dice, -2, 4 * extent + 2) / 4;
        }
        x[0] = round % 2 ? NAN : -INFINITY;
        the_runtime.isa = (cpu_isa)(round % ((int)cpu_detect() + 1));
        geo_locate_points(w, s->index, x, y, LOCATED, places);
        assert_int_equal(places[0], GEO_OUTSIDE);
        for (size_t i = 1; i < LOCATED; i++) {
            assert_int_equal(places[i],
                             plain_place(&s->figure, (int64_t)(4 * x[i]), (int64_t)(4 * y[i])));
            assert_int_equal(places[i], geo_locate(s->index, x[i], y[i]));
        }
        arena_free(w, &the_arena);
    }
}

/* Far from the origin, a cell of the grid is finer than doubles are. */
static void tiny_figures_far_away_are_located(void **state) {
    (void)state;
    const double base = 0x1p52;
    const double xy[] = {base, base, base + 8, base, base, base + 8, base, base};
    geo_figure f = {{.box = {base, base, base + 8, base + 8}, .point_count = 4},
                    .path_count = 1,
                    .paths = &(geo_path){GEO_PATH_SHELL, 4, xy}};
    const geo_index *index;
    assert_works(geo_index_new(w, &the_arena, &f, 1000000, &index));
    for (int x = 1; x < 10; x++) {
        for (int y = 1; y < 10; y++) {
            geo_place expected = x + y < 8 ? GEO_INSIDE : x + y == 8 ? GEO_BOUNDARY : GEO_OUTSIDE;
            assert_int_equal(geo_locate(index, base + x, base + y), expected);
        }
    }
}

static void boxes_are_located_as_geos_relates_them(void **state) {
    (void)state;
    GEOSContextHandle_t geos = the_bridge.geos;
    for (int round = 0; round < test_rounds(200); round++) {
        const sample *s = random_valid_sample(16);
        for (int i = 0; i < 20; i++) {
            double x = (double)test_random_between(&dice, -4, 64) / 4;
            double y = (double)test_random_between(&dice, -4, 64) / 4;
            geo_box b = {x, y, x + (double)test_random_between(&dice, 1, 12) / 4,
                         y + (double)test_random_between(&dice, 1, 12) / 4};
            GEOSGeometry *box = GEOSGeom_createRectangle_r(geos, b.xmin, b.ymin, b.xmax, b.ymax);
            geo_place expected = !GEOSIntersects_r(geos, s->geos, box) ? GEO_OUTSIDE
                                 : GEOSRelatePattern_r(geos, s->geos, box, "T**FF*FF*")
                                     ? GEO_INSIDE
                                     : GEO_BOUNDARY;
            assert_int_equal(geo_locate_box(s->index, &b), expected);
            bridge_free(&the_bridge, box);
        }
        arena_free(w, &the_arena);
    }
}

/* ---- Pairs ---- */

static void check_relations(const sample *probed, const sample *other) {
    static char (*const theirs[])(GEOSContextHandle_t, const GEOSGeometry *,
                                  const GEOSGeometry *) = {
        GEOSIntersects_r, GEOSDisjoint_r, GEOSWithin_r,  GEOSContains_r, GEOSCoveredBy_r,
        GEOSCovers_r,     GEOSTouches_r,  GEOSCrosses_r, GEOSOverlaps_r, GEOSEquals_r};
    const geo_facts *facts = &other->figure.facts;
    char matrix[MATRIX_SIZE + 1];
    assert_works(matrix_write(w, other->index, probed->index, matrix));
    if (!GEOSRelatePattern_r(the_bridge.geos, other->geos, probed->geos, matrix)) {
        fail_msg("%s and %s are not %s", as_text(other->figure.wkb), as_text(probed->figure.wkb),
                 matrix);
    }
    for (int i = 0; i < RELATION_COUNT; i++) {
        relation_kind kind = (relation_kind)i;
        bool holds;
        assert_works(relation_test(w, probed->index, kind, other->figure.wkb, &holds));
        if (holds != theirs[kind](the_bridge.geos, other->geos, probed->geos)) {
            fail_msg("%s(%s, %s) is not %d", relation_name(kind), as_text(other->figure.wkb),
                     as_text(probed->figure.wkb), holds);
        }
        if (facts->point_count == 0) continue;
        assert_int_not_equal(relation_test_box(probed->index, kind, &facts->box),
                             holds ? RELATION_NONE : RELATION_ALL);
        if (facts->shape != ARRAYDB_POINT) continue;
        uint64_t bits;
        assert_works(relation_test_points(w, probed->index, kind, &facts->box.xmin,
                                          &facts->box.ymin, 1, &bits));
        assert_int_equal(bits, holds);
    }
}

static void check_distance(const sample *a, const sample *b) {
    double expected;
    assert_true(GEOSDistance_r(the_bridge.geos, a->geos, b->geos, &expected));
    double distance = geo_distance(GEO_PLANE, a->index, &b->figure);
    assert_true(fabs(distance - expected) <= 1e-13 * (1 + expected));
    assert_true(geo_is_within_distance(GEO_PLANE, a->index, &b->figure, distance));
    assert_false(geo_is_within_distance(GEO_PLANE, a->index, &b->figure, nextafter(distance, -1)));
    const geo_box *box = &b->figure.facts.box;
    assert_true(geo_least_distance(GEO_PLANE, &a->figure.facts.box, box) <= distance);
    assert_true(geo_greatest_distance(GEO_PLANE, &a->figure.facts.box, box) >= distance);
    if (b->figure.facts.point_count > 1) return;
    assert_true(geo_distance_to_point(GEO_PLANE, a->index, box->xmin, box->ymin) == distance);
}

static void relations_and_distances_agree_with_geos(void **state) {
    (void)state;
    for (int round = 0; round < test_rounds(1500); round++) {
        int64_t extent = round % 2 ? 4 : 24;
        const sample *a = random_valid_sample(extent);
        const sample *b = round % 50 ? random_valid_sample(extent) : a;
        check_relations(a, b);
        check_relations(b, a);
        check_distance(a, b);
        arena_free(w, &the_arena);
    }
}

static void holes_and_empty_values_relate_as_in_geos(void **state) {
    (void)state;
    static const char *const texts[] = {
        "POINT EMPTY",
        "POLYGON EMPTY",
        "POINT(5 5)",
        "LINESTRING(1 1,9 1,9 9,1 9,1 1)",
        "POLYGON((0 0,10 0,10 10,0 10,0 0),(4 4,6 4,6 6,4 6,4 4))",
        "POLYGON((2 2,8 2,8 8,2 8,2 2))",
        "POLYGON((4 4,6 4,6 6,4 6,4 4))",
        "POLYGON((2 2,8 2,8 8,2 8,2 2),(3 3,7 3,7 7,3 7,3 3))",
        "MULTIPOLYGON(((1 1,2 1,2 2,1 1)),((20 20,21 20,21 21,20 20)))"};
    for (size_t i = 0; i < BASE_COUNT(texts) * BASE_COUNT(texts); i++) {
        check_relations(sample_of(from_text(texts[i / BASE_COUNT(texts)])),
                        sample_of(from_text(texts[i % BASE_COUNT(texts)])));
    }
}

static void an_interruption_stops_geos(void **state) {
    (void)state;
    span tangle = random_value(GEO_PATH_LINE, 1000, 20, 20);
    buffer out = {0};
    the_runtime.interrupted = true;
    assert_int_equal(bridge_derive(w, BRIDGE_UNARY_UNION, tangle, 0, &out), ARRAYDB_INTERRUPT);
    the_runtime.interrupted = false;
    assert_works(bridge_derive(w, BRIDGE_UNARY_UNION, tangle, 0, &out));
    buffer_free(w, &out);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(wkb_that_is_cut_or_changed_is_never_misread),
        TEST(wkb_agrees_with_geos_in_both_byte_orders),
        TEST(systems_in_degrees_are_known_by_code),
        TEST(systems_are_known_by_their_wkt),
        TEST(orientation_is_exact_at_every_scale),
        TEST(points_are_located_in_any_rings),
        TEST(tiny_figures_far_away_are_located),
        TEST(boxes_are_located_as_geos_relates_them),
        TEST(relations_and_distances_agree_with_geos),
        TEST(holes_and_empty_values_relate_as_in_geos),
        TEST(an_interruption_stops_geos),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
