/* test_read_paths.c: the shortcuts of a read, which are hints to a slow disk and short last axes.
 */
#include "support.h"

#include "array_model.h"

#include <math.h>
#include <stdatomic.h>

#define CELLS (1 << 22)
#define MOST_HINTS 1024

/* Real files, with a clock that only reads advance. */
static struct {
    uint64_t time;
    uint64_t read_time;
    uint64_t hints[MOST_HINTS][2];
    size_t hint_count;
    size_t unhinted_bytes;
} disk;

static uint64_t tell_time(void *context) {
    (void)context;
    return disk.time;
}

static void note_hint(void *file, uint64_t offset, uint64_t size) {
    (void)file;
    assert_true(disk.hint_count < MOST_HINTS);
    disk.hints[disk.hint_count][0] = offset;
    disk.hints[disk.hint_count++][1] = offset + size;
}

static int read_slowly(void *file, void *bytes, size_t size, uint64_t offset, size_t *done) {
    bool is_hinted = false;
    for (size_t i = 0; i < disk.hint_count; i++) {
        is_hinted = is_hinted || (disk.hints[i][0] <= offset && offset + size <= disk.hints[i][1]);
    }
    if (!is_hinted) {
        disk.time += disk.read_time;
        disk.unhinted_bytes += size;
    }
    return arraydb_default_os()->read(file, bytes, size, offset, done);
}

static uint8_t written[CELLS];
static uint8_t found[CELLS];

/* Noise of 5 bits, which packs. */
static int make_cells(void **state) {
    (void)state;
    uint32_t noise = 1;
    for (size_t i = 0; i < CELLS; i++) {
        noise = noise * 1664525 + 1013904223;
        written[i] = (uint8_t)(noise >> 27);
    }
    return 0;
}

static void read_from_disk(const char *path, uint64_t read_time) {
    arraydb_os os = *arraydb_default_os();
    os.now = tell_time;
    os.read = read_slowly;
    os.read_ahead = note_hint;
    memset(&disk, 0, sizeof disk);
    disk.read_time = read_time;
    arraydb *db;
    assert_ok(db, arraydb_open_with(path, ARRAYDB_OPEN_READONLY, NULL, &os, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    memset(found, 0, CELLS);
    assert_ok(db, arraydb_read(db, "a", NULL, found, CELLS, NULL));
    assert_memory_equal(found, written, CELLS);
    assert_ok(db, arraydb_close(db));
}

static void only_a_slow_disk_is_told_what_is_coming(void **state) {
    (void)state;
    const char *path = test_path("cold.adb");
    arraydb *db;
    assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_CREATE, &db));
    model_create_plain(db, "a", ARRAYDB_UINT8, (arraydb_box){2, {0, 0}, {2047, 2047}}, 0);
    assert_ok(db, arraydb_write(db, "a", NULL, written, CELLS, NULL));
    assert_ok(db, arraydb_close(db));
    read_from_disk(path, 1);
    assert_int_equal(disk.hint_count, 0);
    size_t all_bytes = disk.unhinted_bytes;
    read_from_disk(path, 1000);
    assert_true(disk.unhinted_bytes < all_bytes / 10);
}

#define REGION ((uint64_t)2 << 20)
#define SIDE 512
#define FRAMES 64

/* The same for any threads. All reads are slow, and the hints go on to the system. */
static _Atomic uint64_t shared_time;
static _Atomic int region_hints;
static _Atomic int page_hints;
static _Atomic int waiting_hints;

static uint64_t tell_late_time(void *context) {
    (void)context;
    return atomic_fetch_add(&shared_time, 1000);
}

static void count_hint(void *file, uint64_t offset, uint64_t size) {
    const arraydb_os *os = arraydb_default_os();
    bool is_region = size == REGION && offset % REGION == 0;
    region_hints += is_region;
    page_hints += size < REGION && (offset | size) % 4096 == 0;
    waiting_hints++;
    if (is_region) os->sleep(os->context, 3000);
    if (os->read_ahead) os->read_ahead(file, offset, size);
    waiting_hints--;
}

static void close_unhinted(void *file) {
    assert_int_equal(waiting_hints, 0);
    arraydb_default_os()->close(file);
}

static arraydb *open_cold(const char *path, int flags, int threads) {
    arraydb_os os = *arraydb_default_os();
    os.now = tell_late_time;
    os.read_ahead = count_hint;
    os.close = close_unhinted;
    region_hints = page_hints = 0;
    arraydb *db;
    assert_ok(db, arraydb_open_with(path, flags, NULL, &os, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, threads));
    return db;
}

static void read_cold(const char *path, int threads, const arraydb_box *box, uint8_t *out) {
    arraydb *db = open_cold(path, ARRAYDB_OPEN_READONLY, threads);
    assert_ok(db, arraydb_read(db, "a", box, out, model_box_cells(box), NULL));
    assert_ok(db, arraydb_close(db));
}

static const arraydb_box whole = {3, {0}, {FRAMES - 1, SIDE - 1, SIDE - 1}};

/* Stores the array "a", and gives its cells. */
static uint8_t *store_noise(arraydb *db) {
    size_t size = model_box_cells(&whole);
    uint8_t *noise = test_malloc(size);
    test_random random = test_random_start();
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        memcpy(noise + i, &(uint64_t){test_random_bits(&random)}, sizeof(uint64_t));
    }
    model_create_plain(db, "a", ARRAYDB_UINT8, whole, 0);
    assert_ok(db, arraydb_write(db, "a", NULL, noise, size, NULL));
    return noise;
}

static void only_dense_reading_fetches_whole_regions(void **state) {
    (void)state;
    size_t size = model_box_cells(&whole);
    uint8_t *out = test_malloc(size);
    const char *path = test_path("regions.adb");
    arraydb *db;
    assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    uint8_t *noise = store_noise(db);
    assert_ok(db, arraydb_close(db));
    for (int threads = 1; threads <= 4; threads += 3) {
        read_cold(path, threads, &whole, out);
        assert_true(memcmp(out, noise, size) == 0);
        if (threads == 1) assert_in_range(region_hints, 2, size / REGION + 1);
        read_cold(path, threads, &(arraydb_box){3, {0, 7, 9}, {FRAMES - 1, 7, 9}}, out);
        for (size_t frame = 0; frame < FRAMES; frame++) {
            assert_int_equal(out[frame], noise[(frame * SIDE + 7) * SIDE + 9]);
        }
        assert_int_equal(region_hints, 0);
        if (threads == 1) assert_true(page_hints > 0);
    }
    test_free(noise);
    test_free(out);
}

/* The fetching runs ahead of the scan, which ends in the middle. */
static void a_file_may_shrink_and_close_while_it_is_fetched(void **state) {
    (void)state;
    arraydb *db = open_cold(test_path("shrinking.adb"), ARRAYDB_OPEN_CREATE, 4);
    test_free(store_noise(db));
    assert_ok(db, arraydb_exec(db, "select add_cells(a[0:39, *:*, *:*] / 3)"));
    assert_ok(db, arraydb_drop(db, "a"));
    assert_ok(db, arraydb_compact(db));
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

static void memory_is_not_taken_for_the_slow_disk_that_filled_it(void **state) {
    (void)state;
    const char *path = test_path("slow.npy");
    size_t size = model_box_cells(&whole);
    uint8_t *out = test_malloc(size);
    arraydb *db = open_cold(":memory:", ARRAYDB_OPEN_CREATE, 1);
    uint8_t *noise = store_noise(db);
    assert_ok(db, arraydb_export(db, path, "a"));
    assert_ok(db, arraydb_import(db, path, "b", NULL));
    assert_ok(db, arraydb_read(db, "b", NULL, out, size, NULL));
    assert_true(memcmp(out, noise, size) == 0);
    assert_ok(db, arraydb_close(db));
    test_free(noise);
    test_free(out);
}

static int select_given(void *context, const arraydb_schema *schema, arraydb_selection *out) {
    (void)schema;
    *out = *(const arraydb_selection *)context;
    return 0;
}

/* Whether the library knows that some rows of "a" have no null at every `step`th of 300 cells. */
static bool is_known_full(arraydb *db, int64_t first_row, int64_t rows, int64_t step) {
    int is_full = -1;
    arraydb_selection s = {.axes = {{first_row, 1, rows, NULL}, {0, step, 300 / step, NULL}},
                           .cells = found,
                           .size = (size_t)(rows * (300 / step)) * sizeof(float),
                           .is_full = &is_full};
    assert_ok(db, arraydb_gather(db, "a", select_given, &s));
    assert_in_range(is_full, 0, 1);
    return is_full;
}

static void a_selection_knows_when_it_met_no_null(void **state) {
    (void)state;
    arraydb *db = model_open("full.adb");
    assert_ok(db, arraydb_exec(db, "create array a (0:899, 0:299) of float32;"
                                   "update a set a[0:599, *:*] assign "
                                   "marray p in [0:599, 0:299] values (float32) p[1]"));
    assert_ok(db, arraydb_write(db, "a", &(arraydb_box){2, {300, 6}, {300, 6}}, &(float){NAN},
                                sizeof(float), NULL));
    for (int64_t step = 1; step <= 3; step++) {
        assert_true(is_known_full(db, 0, 200, step));
        assert_false(is_known_full(db, 0, 400, step));
        assert_false(is_known_full(db, 590, 20, step));
    }
    assert_ok(db, arraydb_close(db));
}

#define HEIGHT 37
#define WIDTH 75

static void check_channels(arraydb *db, size_t size, size_t channels, const uint8_t *nulls,
                           arraydb_box box) {
    static uint8_t found_nulls[HEIGHT * WIDTH * 8];
    size_t bytes = model_box_cells(&box) * size;
    assert_ok(db, arraydb_read(db, "a", &box, found, bytes, found_nulls));
    size_t at = 0;
    for (int64_t y = box.lo[0]; y <= box.hi[0]; y++) {
        for (int64_t x = box.lo[1]; x <= box.hi[1]; x++) {
            for (int64_t channel = box.lo[2]; channel <= box.hi[2]; channel++, at++) {
                size_t cell = (size_t)(y * WIDTH + x) * channels + (size_t)channel;
                assert_int_equal(found_nulls[at], nulls[cell]);
                if (nulls[cell]) continue;
                assert_memory_equal(found + at * size, written + cell * size, size);
            }
        }
    }
}

static void any_of_a_few_channels_can_be_read(void **state) {
    (void)state;
    static const arraydb_type types[] = {ARRAYDB_UINT8, ARRAYDB_INT16, ARRAYDB_INT32,
                                         ARRAYDB_INT64};
    static uint8_t nulls[HEIGHT * WIDTH * 8];
    for (size_t i = 0; i < sizeof nulls / 8; i += 13) {
        nulls[i] = 1;
    }
    arraydb *db = model_open("channels.adb");
    assert_ok(db, arraydb_exec(db, "begin"));
    for (size_t type = 0; type < 4; type++) {
        size_t size = (size_t)1 << type;
        for (int64_t last = 1; last < 8; last++) {
            size_t channels = (size_t)last + 1;
            arraydb_box all = {3, {0, 0, 0}, {HEIGHT - 1, WIDTH - 1, last}};
            model_create_plain(db, "a", types[type], all, 0);
            assert_ok(db,
                      arraydb_write(db, "a", NULL, written, model_box_cells(&all) * size, nulls));
            check_channels(db, size, channels, nulls, all);
            check_channels(db, size, channels, nulls, (arraydb_box){3, {2, 5, 0}, {35, 70, last}});
            check_channels(db, size, channels, nulls, (arraydb_box){3, {2, 5, 1}, {35, 70, last}});
            check_channels(db, size, channels, nulls, (arraydb_box){3, {0, 3, 0}, {36, 74, 0}});
            assert_ok(db, arraydb_exec(db, "drop array a"));
        }
    }
    assert_ok(db, arraydb_exec(db, "commit"));
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_slow_disk_is_told_what_is_coming),
        cmocka_unit_test(only_dense_reading_fetches_whole_regions),
        cmocka_unit_test(a_file_may_shrink_and_close_while_it_is_fetched),
        cmocka_unit_test(memory_is_not_taken_for_the_slow_disk_that_filled_it),
        cmocka_unit_test(a_selection_knows_when_it_met_no_null),
        cmocka_unit_test(any_of_a_few_channels_can_be_read),
    };
    return cmocka_run_group_tests(tests, make_cells, NULL);
}
