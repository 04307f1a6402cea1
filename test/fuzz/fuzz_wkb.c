/* fuzz_wkb.c: any bytes as WKB, WKT and GeoJSON. What is taken must survive a round trip as text,
 * and its index must find its own vertices. */
#include "harness.h"

#include "../../src/format/wkt.h"

#define MOST_POINTS 2000

static runtime the_runtime;
static worker *const w = &the_runtime.caller;

void fuzz_make_seeds(void) {
    static const char *const texts[] = {
        "SRID=4326;POINT(1 2)", "LINESTRING Z (0 0 1,1 1 2,2 0 3)",
        "POLYGON((0 0,9 0,9 9,0 9,0 0),(1 1,2 1,2 2,1 1))",
        "GEOMETRYCOLLECTION(MULTIPOINT(1 2,EMPTY),MULTIPOLYGON(((0 0,4 4,4 0,0 4,0 0))))"};
    runtime_init(&the_runtime, NULL, NULL);
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        buffer wkb = {0};
        buffer json = {0};
        span text = {(const uint8_t *)texts[i], strlen(texts[i])};
        harness_require(wkt_read(w, text, 0, &wkb) == ARRAYDB_OK);
        geojson_write(w, (span){wkb.bytes, wkb.size}, WKT_ALL_DIGITS, &json);
        harness_add_seed(text.bytes, text.size);
        harness_add_seed(wkb.bytes, wkb.size);
        harness_add_seed(json.bytes, json.size);
        buffer_free(w, &wkb);
        buffer_free(w, &json);
    }
    runtime_destroy(&the_runtime);
}

static void check_round_trip(span wkb) {
    buffer text = {0};
    buffer again = {0};
    buffer text_again = {0};
    harness_require(wkt_write(w, wkb, true, WKT_ALL_DIGITS, &text) == ARRAYDB_OK);
    harness_require(wkt_read(w, (span){text.bytes, text.size}, 0, &again) == ARRAYDB_OK);
    wkt_write(w, (span){again.bytes, again.size}, true, WKT_ALL_DIGITS, &text_again);
    harness_require(strcmp((char *)text.bytes, (char *)text_again.bytes) == 0);
    buffer_free(w, &text);
    buffer_free(w, &again);
    buffer_free(w, &text_again);
}

static void check_value(span wkb) {
    geo_figure f;
    const geo_index *index;
    if (geo_parse(w, NULL, wkb, &f) != ARRAYDB_OK || f.facts.point_count > MOST_POINTS) return;
    check_round_trip(wkb);
    harness_require(geo_index_new(w, NULL, &f, 1000, &index) == ARRAYDB_OK);
    for (const geo_path *path = f.paths; path < f.paths + f.path_count; path++) {
        for (size_t i = 0; i < path->count; i++) {
            harness_require(geo_locate(index, path->xy[2 * i], path->xy[2 * i + 1]) != GEO_OUTSIDE);
        }
    }
    harness_require(!(geo_distance_to_point(GEO_PLANE, index, 3, 4) < 0));
    harness_require(!(geo_distance_to_point(GEO_SPHERE, index, 3, 4) < 0));
    harness_require(!(geo_length(GEO_SPHERE, &f) < 0));
}

void fuzz_run(span input) {
    runtime_init(&the_runtime, NULL, NULL);
    arena a = {0};
    buffer read = {0};
    check_value(input);
    if (wkt_read(w, input, 0, &read) == ARRAYDB_OK ||
        geojson_read(w, arena_copy(w, &a, input.bytes, input.size), &read) == ARRAYDB_OK) {
        check_value((span){read.bytes, read.size});
    }
    buffer_free(w, &read);
    arena_free(w, &a);
    runtime_destroy(&the_runtime);
}
