/* test_write_threads.c: a write at steps on several threads is whole or absent, whichever of its
 * calls to the disk fails and wherever it is interrupted. */
#include "support.h"

#include "array_model.h"

#include <errno.h>
#include <stdatomic.h>

#define HEIGHT 1024
#define WIDTH 1536

static uint8_t before[HEIGHT][WIDTH];
static uint8_t after[HEIGHT][WIDTH];
static uint8_t found[HEIGHT][WIDTH];
static uint8_t given[HEIGHT / 2][WIDTH / 3];

static arraydb *db;

/* The calls that are left, up to the one that fails. */
static atomic_int writes_left;
static atomic_int reads_left;

static int write_until_full(void *file, const void *bytes, size_t size, uint64_t offset) {
    if (atomic_fetch_sub(&writes_left, 1) == 1) return ENOSPC;
    return arraydb_default_os()->write(file, bytes, size, offset);
}

/* So that the file seems cold. */
static uint64_t tell_late_time(void *context) {
    static _Atomic uint64_t microseconds;
    (void)context;
    return atomic_fetch_add(&microseconds, 1000000);
}

static int read_until_interrupted(void *file, void *bytes, size_t size, uint64_t offset,
                                  size_t *done) {
    if (atomic_fetch_sub(&reads_left, 1) == 1) arraydb_interrupt(db);
    return arraydb_default_os()->read(file, bytes, size, offset, done);
}

static int select_steps(void *context, const arraydb_schema *schema, arraydb_selection *out) {
    (void)context;
    (void)schema;
    *out = (arraydb_selection){.axes = {{0, 2, HEIGHT / 2, NULL}, {0, 3, WIDTH / 3, NULL}},
                               .cells = given,
                               .size = sizeof given};
    return 0;
}

static int make_cells(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            after[y][x] = before[y][x] = (uint8_t)test_random_bits(&random);
            if (y % 2 || x % 3) continue;
            after[y][x] = given[y / 2][x / 3] = (uint8_t)test_random_bits(&random);
        }
    }
    return 0;
}

/* Fails the 1st, 2nd, 4th... call, until there are not so many. */
static void fail_ever_later(atomic_int *calls_left, int expected) {
    arraydb_os os = *arraydb_default_os();
    os.write = write_until_full;
    os.read = read_until_interrupted;
    os.now = tell_late_time;
    assert_ok(db, arraydb_open_with(test_path("steps.adb"), ARRAYDB_OPEN_CREATE, NULL, &os, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 4));
    model_create_plain(db, "a", ARRAYDB_UINT8, (arraydb_box){2, {0}, {HEIGHT - 1, WIDTH - 1}}, 0);
    assert_ok(db, arraydb_write(db, "a", NULL, before, sizeof before, NULL));
    int rc = expected;
    for (int call = 1; rc != ARRAYDB_OK; call *= 2) {
        assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
        *calls_left = call;
        rc = arraydb_scatter(db, "a", select_steps, NULL);
        *calls_left = 0;
        if (rc != ARRAYDB_OK || call == 1) assert_int_equal(rc, expected);
        assert_ok(db, rc == ARRAYDB_OK ? arraydb_commit(db) : arraydb_rollback(db));
        assert_ok(db, arraydb_read(db, "a", NULL, found, sizeof found, NULL));
        assert_true(memcmp(found, rc == ARRAYDB_OK ? after : before, sizeof found) == 0);
        assert_ok(db, arraydb_check(db, NULL, NULL));
    }
    assert_ok(db, arraydb_close(db));
}

static void a_full_disk_stops_all_workers(void **state) {
    (void)state;
    fail_ever_later(&writes_left, ARRAYDB_FULL);
}

static void an_interruption_stops_all_workers(void **state) {
    (void)state;
    fail_ever_later(&reads_left, ARRAYDB_INTERRUPT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_disk_stops_all_workers),
        cmocka_unit_test(an_interruption_stops_all_workers),
    };
    return cmocka_run_group_tests(tests, make_cells, NULL);
}
