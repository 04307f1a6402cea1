/* test_array.c: stored arrays against a plain model, and what their sources know. */
#include "support.h"

#include "../src/api/handle.h"
#include "../src/array/run.h"
#include "../src/catalog/catalog.h"
#include "../src/catalog/schema.h"
#include "array_model.h"

#include <math.h>

static summary scan(worker *w, const source *s, const box *b) {
    summary result;
    w->runtime->use_summaries = false;
    assert_int_equal(source_summarise(w, s, b, SUMMARY_ALL, &result), ARRAYDB_OK);
    w->runtime->use_summaries = true;
    return result;
}

/* Narrowing leaves out only nulls, and what is known of a box is what a scan of it finds. */
static void check_knowledge(worker *w, const source *s, const box *b) {
    summary scanned = scan(w, s, b);
    box narrowed = *b;
    bool occupied;
    assert_int_equal(source_narrow(w, s, &narrowed, &occupied), ARRAYDB_OK);
    assert_true(box_contains(b, &narrowed));
    assert_int_equal(occupied ? scan(w, s, &narrowed).count : 0, scanned.count);
    for (int parts = 0; parts <= SUMMARY_ALL; parts++) {
        summary known;
        assert_int_equal(source_summarise(w, s, b, parts, &known), ARRAYDB_OK);
        assert_int_equal(known.count, scanned.count);
        if ((parts & SUMMARY_RANGE) && known.count > 0) {
            assert_int_equal(known.min.u, scanned.min.u);
            assert_int_equal(known.max.u, scanned.max.u);
        }
        if (parts & SUMMARY_SUM) {
            assert_memory_equal(&known.sum, &scanned.sum, type_is_float(s->type) ? 8 : 16);
        }
    }
}

static void check_source(const array_model *m, test_random *random, arraydb *db) {
    api_call call;
    view v;
    assert_ok(db, api_enter(db, ARRAYDB_READ, &call));
    assert_ok(db, array_open(call.worker, call.txn, &call.arena, m->name, &v));
    const source *s = v.fields[test_random_between(random, 0, v.schema.field_count - 1)];
    uint64_t count = grid_part_count(&s->tiles, &s->domain);
    if (count > 0) {
        box part = model_random_box(random, &s->domain);
        check_knowledge(call.worker, s, &part);
        grid_part(&s->tiles, &s->domain, test_random_bits(random) % count, &part);
        check_knowledge(call.worker, s, &part);
        bool occupied;
        assert_ok(db, source_narrow(call.worker, s, &part, &occupied));
        check_knowledge(call.worker, s, &part);
    }
    assert_ok(db, api_leave(&call, ARRAYDB_OK));
}

/* Copies an array through its view, as `create array ... as` does. */
static void copy_array(arraydb *db, const char *from, const char *to, bool create) {
    api_call call;
    view v;
    assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
    assert_ok(db, array_open(call.worker, call.txn, &call.arena, from, &v));
    assert_ok(db, (create ? array_create_as : array_write)(call.worker, call.txn, to, &v));
    assert_ok(db, api_leave(&call, ARRAYDB_OK));
}

static void random_changes_match_the_model(void **state) {
    (void)state;
    test_random random = test_random_start();
    arraydb *db = model_open("model.adb");
    for (int round = 0; round < test_rounds(250); round++) {
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1 + round % 2));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_INSTRUCTION_SET, round / 6 % 3));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, round % 3 ? 256 << 20 : 8 << 20));
        assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
        bool large = round % 25 == 0;
        array_model m;
        model_create(&m, &random, db, "a", large ? 200000 : 3000);
        for (int step = 0; step < (large ? 10 : 50); step++) {
            model_change(&m, &random, db);
            box b = model_random_box(&random, &m.schema.domain);
            model_check_box(&m, db, &b);
            check_source(&m, &random, db);
        }
        copy_array(db, "a", "copy", true);
        assert_ok(db, arraydb_commit(db));
        model_check(&m, db);
        m.name = "copy";
        model_check(&m, db);
        assert_ok(db, arraydb_check(db, NULL, NULL));
        assert_ok(db, arraydb_drop(db, "a"));
        assert_ok(db, arraydb_drop(db, "copy"));
        model_free(&m);
    }
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

static void write_cell(arraydb *db, const char *name, int64_t y, int64_t x, int32_t value) {
    box cell = {2, {y, x}, {y, x}};
    assert_ok(db, arraydb_write(db, name, &cell, &value, sizeof value, NULL));
}

/* Sums an array by walking it, and counts the parts that the walk gave. */
static int64_t walk_sum(arraydb *db, const char *name, size_t *count) {
    api_call call;
    view v;
    source_walk *walk;
    box parts[256];
    assert_ok(db, api_enter(db, ARRAYDB_READ, &call));
    worker *w = call.worker;
    assert_ok(db, array_open(w, call.txn, &call.arena, name, &v));
    assert_ok(db, source_walk_start(w, v.fields, 1, &v.fields[0]->tiles, &v.schema.domain, &walk));
    assert_ok(db, source_walk_next(w, walk, parts, BASE_COUNT(parts), count));
    int64_t sum = 0;
    for (size_t i = 0; i < *count; i++) {
        sum += (int64_t)scan(w, v.fields[0], &parts[i]).sum.integer.low;
    }
    assert_ok(db, api_leave(&call, ARRAYDB_OK));
    return sum;
}

static void far_apart_cells_cost_only_their_tiles(void **state) {
    (void)state;
    arraydb *db = model_open("sparse.adb");
    box all = {2, {-ARRAYDB_MAX_INDEX, -ARRAYDB_MAX_INDEX}, {ARRAYDB_MAX_INDEX, ARRAYDB_MAX_INDEX}};
    model_create_plain(db, "a", ARRAYDB_INT32, all, 0);
    model_create_plain(db, "b", ARRAYDB_INT32, all, 0);
    write_cell(db, "a", 0, 0, 3);
    write_cell(db, "a", 1000000000, 1000000000, 4);
    size_t count;
    assert_int_equal(walk_sum(db, "a", &count), 7);
    assert_int_equal(count, 2);

    write_cell(db, "a", -ARRAYDB_MAX_INDEX, ARRAYDB_MAX_INDEX, 10);
    write_cell(db, "b", 5, -1000000000, 100);
    write_cell(db, "b", 1, 1, 1000);
    copy_array(db, "a", "b", false);
    assert_int_equal(walk_sum(db, "b", &count), 17);
    assert_int_equal(count, 3);
    assert_ok(db, arraydb_close(db));
}

/* What the tiles of an array are like. */
typedef struct layout {
    int tiles;
    int most_runs;
    int without_sum;
    uint32_t directories; /* a sum of their checksums, which cover every block */
    uint64_t used;
    uint64_t padding;
} layout;

static layout find_layout(arraydb *db, const char *name) {
    api_call call;
    view v;
    assert_ok(db, api_enter(db, ARRAYDB_READ, &call));
    assert_ok(db, array_open(call.worker, call.txn, &call.arena, name, &v));
    tile_search search;
    tile_search_start(&search, (const stored_field *)v.fields[0], &v.schema.domain);
    layout found = {0};
    while (!search.finished) {
        tile t;
        assert_ok(db, tile_search_step(call.worker, &search, &t));
        if (t.run_count == 0) continue;
        found.tiles++;
        found.most_runs = BASE_MAX(found.most_runs, t.run_count);
        found.without_sum += !t.has_sum;
        found.used += run_used_size(&t.runs[0]);
        found.padding += t.runs[0].extent.size - run_used_size(&t.runs[0]);
        span directory = t.runs[0].directory;
        found.directories += store_checksum(call.worker, directory.bytes, directory.size);
    }
    assert_ok(db, api_leave(&call, ARRAYDB_OK));
    return found;
}

static void appends_end_in_the_layout_of_a_bulk_load(void **state) {
    (void)state;
    enum {
        FRAMES = 12,
        ROWS = 200,
        COLUMNS = 256,
        FRAME = ROWS * COLUMNS
    };
    float *cells = test_malloc(sizeof(float) * FRAMES * FRAME);
    for (int i = 0; i < FRAMES * FRAME; i++) {
        cells[i] = i / FRAME == 4 ? NAN : sinf((float)i / 1000);
    }
    arraydb *db = model_open("layout.adb");
    box empty = {3, {0}, {-1, ROWS - 1, COLUMNS - 1}};
    model_create_plain(db, "bulk", ARRAYDB_FLOAT32, empty, ARRAYDB_OPEN_HI);
    model_create_plain(db, "grown", ARRAYDB_FLOAT32, empty, ARRAYDB_OPEN_HI);
    size_t size = sizeof(float) * FRAME;
    assert_ok(db, arraydb_append(db, "bulk", 0, FRAMES, cells, FRAMES * size, NULL, NULL));
    for (size_t frame = 0; frame < FRAMES; frame++) {
        assert_ok(db, arraydb_append(db, "grown", 0, 1, cells + frame * FRAME, size, NULL, NULL));
        if (frame == 2) assert_int_equal(find_layout(db, "grown").most_runs, 3);
    }
    layout bulk = find_layout(db, "bulk");
    layout grown = find_layout(db, "grown");
    assert_true(bulk.tiles == 3 * 2 * 2 && bulk.most_runs == 1 && bulk.without_sum == 0);
    assert_memory_equal(&grown, &bulk, offsetof(layout, padding));
    assert_ok(db, arraydb_close(db));
    test_free(cells);
}

static void padding_is_small_after_a_bulk_load_or_compaction(void **state) {
    (void)state;
    enum {
        TILES = 600,
        TILE = 65536
    };
    test_random random = test_random_start();
    uint8_t *cells = test_calloc(TILES, TILE);
    for (size_t i = 0; i < (size_t)TILES * TILE; i += 97) {
        cells[i] = (uint8_t)test_random_bits(&random);
    }
    arraydb *db = model_open("padding.adb");
    model_create_plain(db, "a", ARRAYDB_UINT8, (box){1, {0}, {TILES * TILE - 1}}, 0);
    assert_ok(db, arraydb_write(db, "a", NULL, cells, (size_t)TILES * TILE, NULL));
    layout bulk = find_layout(db, "a");
    /* However the threads share the tiles, an extent but the last has 64 pages, and pads one. */
    uint64_t little = bulk.used / 64 + 2 * STORE_PAGE_SIZE;
    assert_true(bulk.used < TILES * TILE / 10 && bulk.padding < little);

    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    for (int64_t first = 0; first < (int64_t)TILES * TILE; first += TILE) {
        box one = {1, {first}, {first + TILE - 1}};
        assert_ok(db, arraydb_write(db, "a", &one, cells + first, TILE, NULL));
    }
    assert_ok(db, arraydb_commit(db));
    assert_true(find_layout(db, "a").padding > bulk.used / 20);
    assert_ok(db, arraydb_compact(db));
    assert_true(find_layout(db, "a").padding < little);
    assert_ok(db, arraydb_close(db));
    test_free(cells);
}

typedef struct forgery {
    test_random *random;
    store_txn *txn;
} forgery;

static int forge_value(worker *w, void *context, span key, span value) {
    const forgery *f = context;
    if (test_random_between(f->random, 0, 7) != 0) return ARRAYDB_OK;
    uint8_t *bytes = scratch_allocate(w, value.size);
    assert_non_null(bytes);
    memcpy(bytes, value.bytes, value.size);
    uint64_t reach = test_random_bits(f->random) % value.size + 1; /* favours the first bytes */
    uint64_t bit = test_random_bits(f->random) % (8 * reach);
    bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
    return store_put(w, f->txn, key, (span){bytes, value.size});
}

/* Values that are wrong under a right checksum must reach no assertion and no stray pointer. */
static void forged_records_are_survived(void **state) {
    (void)state;
    test_random random = test_random_start();
    int found = 0;
    for (int round = 0; round < test_rounds(300); round++) {
        arraydb *db;
        assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
        array_model m;
        model_create(&m, &random, db, "a", 1000);
        for (int step = 0; step < 6; step++) {
            model_change(&m, &random, db);
        }
        api_call call;
        assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
        forgery f = {&random, call.txn.store};
        span any_key = {(const uint8_t *)"", 0};
        assert_ok(db, api_leave(&call, catalog_scan(call.worker, f.txn, any_key, forge_value, &f)));

        box b = model_random_box(&random, &m.schema.domain);
        size_t size = model_box_cells(&b) * m.cell_size;
        int checked = arraydb_check(db, NULL, NULL);
        assert_true(checked == ARRAYDB_OK || checked == ARRAYDB_CORRUPT);
        found += checked == ARRAYDB_CORRUPT;
        if (arraydb_read(db, "a", &b, m.cells, size, m.nulls) == ARRAYDB_CORRUPT) {
            assert_int_equal(checked, ARRAYDB_CORRUPT);
        }
        arraydb_write(db, "a", &b, m.cells, size, NULL);
        arraydb_compact(db);
        arraydb_drop(db, "a");
        assert_ok(db, arraydb_close(db));
        model_free(&m);
    }
    assert_true(found > 0);
}

static void nulls_take_no_tiles_but_odd_nans_keep_their_bits(void **state) {
    (void)state;
    arraydb *db = model_open("nan.adb");
    model_create_plain(db, "a", ARRAYDB_FLOAT32, (box){1, {0}, {2}}, 0);
    const uint32_t odd[3] = {0x7fc00123, 0xffc00000, 0x7f800001};
    uint32_t got[3];
    assert_ok(db, arraydb_write(db, "a", NULL, odd, sizeof odd, NULL));
    assert_ok(db, arraydb_read(db, "a", NULL, got, sizeof got, NULL));
    assert_memory_equal(got, odd, sizeof odd);
    assert_ok(db, arraydb_write(db, "a", NULL, (float[]){NAN, NAN, NAN}, sizeof got, NULL));
    assert_int_equal(find_layout(db, "a").tiles, 0);
    assert_ok(db, arraydb_close(db));
}

static int set_attribute(arraydb *db, arraydb_attribute attribute) {
    api_call call;
    assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
    return api_leave(&call, array_set_attribute(call.worker, call.txn, "a", &attribute));
}

static void attributes_are_added_replaced_and_removed(void **state) {
    (void)state;
    arraydb *db = model_open("attributes.adb");
    model_create_plain(db, "a", ARRAYDB_UINT8, (box){1, {0}, {2}}, 0);
    assert_ok(db, set_attribute(db, (arraydb_attribute){"gone", ARRAYDB_TEXT, 1, "x"}));
    assert_ok(db, set_attribute(db, (arraydb_attribute){"units", ARRAYDB_TEXT, 1, "K"}));
    assert_ok(db, set_attribute(db, (arraydb_attribute){"units", ARRAYDB_TEXT, 4, "degC"}));
    assert_ok(db, set_attribute(db, (arraydb_attribute){"gone", ARRAYDB_NULL, 0, NULL}));
    assert_int_equal(set_attribute(db, (arraydb_attribute){"x", ARRAYDB_BLOB, 1, "x"}),
                     ARRAYDB_ERROR);
    arraydb_schema *schema;
    assert_ok(db, arraydb_describe(db, "a", &schema));
    assert_int_equal(schema->attribute_count, 1);
    assert_string_equal(schema_attribute(schema, "units")->value, "degC");
    arraydb_free(db, schema);
    assert_ok(db, arraydb_close(db));
}

/* Appends a row of three cells, on a grid that starts at `x`. With no units it has no time. */
static int append_view(arraydb *db, double time, const char *units, double x) {
    static const int16_t cells[3] = {1, 2, 3};
    arraydb_field field = {.type = ARRAYDB_INT16};
    arraydb_schema schema = {.domain = {2, {7, 7}, {7, 9}}, .field_count = 1, .fields = &field};
    schema.axes[0] = (arraydb_axis){.origin = time - 7, .step = 1, .units = units};
    if (units) schema.axes[0].coordinates = ARRAYDB_COORDINATES_REGULAR;
    schema.axes[1] =
        (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR, .origin = x - 7, .step = 1};
    api_call call;
    view v;
    assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
    assert_ok(db, view_of_memory(call.worker, &call.arena, &schema, cells, NULL, &v));
    return api_leave(&call, array_append(call.worker, call.txn, "a", 0, &v));
}

static void views_are_appended_only_where_they_fit(void **state) {
    (void)state;
    arraydb *db = model_open("views.adb");
    arraydb_field field = {.type = ARRAYDB_INT16};
    arraydb_schema schema = {.domain = {2, {0, 0}, {0, 2}}, .field_count = 1, .fields = &field};
    schema.axes[0] =
        (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR, .step = 10, .units = "days"};
    schema.axes[1] = (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR, .step = 1};
    assert_ok(db, arraydb_create(db, "a", &schema));
    assert_ok(db, append_view(db, 10, "days", 0));
    assert_ok(db, append_view(db, 0, NULL, 0));
    assert_int_equal(append_view(db, 30, "hours", 0), ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(db), "'days' in the array, but 'hours'");
    assert_int_equal(append_view(db, 30, "days", 0.5), ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(db), "another grid");
    assert_ok(db, append_view(db, 31, "days", 0));
    assert_int_equal(append_view(db, 0, NULL, 0), ARRAYDB_ERROR);

    double times[4];
    int16_t cells[9];
    assert_ok(db, arraydb_read_coordinates(db, "a", 0, 0, 3, times));
    assert_memory_equal(times, ((double[]){0, 10, 20, 31}), sizeof times);
    assert_ok(db, arraydb_read(db, "a", &(box){2, {1, 0}, {3, 2}}, cells, sizeof cells, NULL));
    assert_memory_equal(cells, ((int16_t[]){1, 2, 3, 1, 2, 3, 1, 2, 3}), sizeof cells);
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_match_the_model),
        cmocka_unit_test(far_apart_cells_cost_only_their_tiles),
        cmocka_unit_test(appends_end_in_the_layout_of_a_bulk_load),
        cmocka_unit_test(padding_is_small_after_a_bulk_load_or_compaction),
        cmocka_unit_test(forged_records_are_survived),
        cmocka_unit_test(nulls_take_no_tiles_but_odd_nans_keep_their_bits),
        cmocka_unit_test(attributes_are_added_replaced_and_removed),
        cmocka_unit_test(views_are_appended_only_where_they_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
