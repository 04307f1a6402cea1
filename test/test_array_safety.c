/* test_array_safety.c: killed writers, full disks, reused space and live readers. */
#include "support.h"

#include "array_model.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEGABYTE ((size_t)1 << 20)

static const arraydb_box empty_line = {1, {0}, {-1}};

static uint8_t *make_noise(test_random *random, size_t size) {
    uint8_t *bytes = test_malloc(size);
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t bits = test_random_bits(random);
        memcpy(bytes + i, &bits, sizeof bits);
    }
    return bytes;
}

static int append_bytes(arraydb *db, const char *name, const uint8_t *bytes, size_t count) {
    return arraydb_append(db, name, 0, (int64_t)count, bytes, count, NULL, NULL);
}

static void assert_holds(arraydb *db, const char *name, const uint8_t *bytes, size_t count) {
    uint8_t *got = test_malloc(count);
    assert_ok(db, arraydb_read(db, name, NULL, got, count, NULL));
    assert_true(memcmp(got, bytes, count) == 0);
    test_free(got);
}

/* Tells the parent when the first commit is over, then appends and cuts back until it is killed. */
static void run_doomed_writer(const char *path, const uint8_t *values, int ready) {
    arraydb *db;
    arraydb_box three = {1, {0}, {2}};
    int rc = arraydb_open(path, ARRAYDB_OPEN_READWRITE, &db);
    if (rc == ARRAYDB_OK) rc = arraydb_resize(db, "a", &three);
    if (write(ready, "", 1) != 1) _exit(1);
    while (rc == ARRAYDB_OK) {
        rc = append_bytes(db, "a", values + 3, 2);
        if (rc == ARRAYDB_OK) rc = arraydb_resize(db, "a", &three);
    }
    _exit(1);
}

static void a_killed_writer_leaves_a_whole_commit(void **state) {
    (void)state;
    test_random random = test_random_start();
    const uint8_t values[] = {1, 2, 3, 4, 5};
    const char *path = test_path("killed.adb");
    arraydb *db = model_open("killed.adb");
    model_create_plain(db, "a", ARRAYDB_UINT8, empty_line, ARRAYDB_OPEN_HI);
    assert_ok(db, append_bytes(db, "a", values, 3));
    for (int round = 0; round < test_rounds(20); round++) {
        assert_ok(db, arraydb_close(db));
        int ready[2];
        assert_int_equal(pipe(ready), 0);
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) run_doomed_writer(path, values, ready[1]);
        close(ready[1]);
        assert_int_equal(read(ready[0], &(char){0}, 1), 1);
        close(ready[0]);
        usleep((useconds_t)test_random_between(&random, 0, 3000));
        int status;
        kill(child, SIGKILL);
        assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));

        assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_READONLY, &db));
        assert_holds(db, "a", values, model_length(db, "a") == 3 ? 3 : 5);
        assert_ok(db, arraydb_check(db, NULL, NULL));
    }
    assert_ok(db, arraydb_close(db));
}

static int store_bytes(arraydb *db, const char *name, const uint8_t *bytes, size_t count) {
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    int rc = arraydb_drop(db, name);
    assert_true(rc == ARRAYDB_OK || rc == ARRAYDB_NOTFOUND);
    model_create_plain(db, name, ARRAYDB_UINT8, empty_line, ARRAYDB_OPEN_HI);
    rc = append_bytes(db, name, bytes, count);
    if (rc == ARRAYDB_OK) return arraydb_commit(db);
    assert_ok(db, arraydb_rollback(db));
    return rc;
}

static void a_full_disk_loses_nothing(void **state) {
    (void)state;
    test_random random = test_random_start();
    uint8_t *noise = make_noise(&random, 3 * MEGABYTE);
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a.adb", NULL);
    assert_ok(db, store_bytes(db, "a", noise, MEGABYTE));
    simulated_disk_controls(disk)->capacity = 3 * MEGABYTE;
    assert_int_equal(store_bytes(db, "b", noise, 3 * MEGABYTE), ARRAYDB_FULL);
    assert_holds(db, "a", noise, MEGABYTE);
    assert_int_equal(arraydb_drop(db, "b"), ARRAYDB_NOTFOUND);
    simulated_disk_controls(disk)->capacity = 0;
    assert_ok(db, store_bytes(db, "b", noise, 3 * MEGABYTE));
    assert_holds(db, "b", noise, 3 * MEGABYTE);
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
    simulated_disk_free(disk);
    test_free(noise);
}

static void replacing_an_array_reuses_its_space(void **state) {
    (void)state;
    test_random random = test_random_start();
    uint8_t *noise = make_noise(&random, 2 * MEGABYTE);
    simulated_disk *disk = simulated_disk_new();
    for (size_t round = 0; round < 200; round++) {
        arraydb *db = model_open_on(disk, "a.adb", NULL);
        assert_ok(db, store_bytes(db, "a", noise + round, MEGABYTE));
        assert_ok(db, arraydb_close(db));
        assert_in_range(model_size_on(disk, "a.adb"), MEGABYTE, 4000000);
    }
    simulated_disk_free(disk);
    test_free(noise);
}

static void an_idle_reader_does_not_make_the_file_grow(void **state) {
    (void)state;
    enum {
        SIZE = 100000
    };
    test_random random = test_random_start();
    uint8_t *noise = make_noise(&random, 2 * (size_t)SIZE);
    simulated_disk *disk = simulated_disk_new();
    arraydb *writer = model_open_on(disk, "a.adb", NULL);
    arraydb *reader = model_open_on(disk, "a.adb", NULL);
    assert_ok(writer, store_bytes(writer, "a", noise, SIZE));
    assert_ok(reader, arraydb_begin(reader, ARRAYDB_READ));
    for (size_t round = 1; round <= 1000; round++) {
        assert_ok(writer, store_bytes(writer, "a", noise + round, SIZE));
        assert_in_range(model_size_on(disk, "a.adb"), SIZE, 6 * SIZE);
    }
    assert_holds(reader, "a", noise, SIZE);
    assert_ok(reader, arraydb_close(reader));
    assert_ok(writer, arraydb_close(writer));
    simulated_disk_free(disk);
    test_free(noise);
}

enum {
    FOLLOWED_FRAMES = 300
};

typedef struct follower {
    arraydb *db;
    int wrong_sums;
    int status;
} follower;

static int follow_once(follower *f, int64_t *frames) {
    int32_t cells[4 * FOLLOWED_FRAMES];
    arraydb_schema *schema;
    int rc = arraydb_begin(f->db, ARRAYDB_READ);
    if (rc == ARRAYDB_OK) rc = arraydb_describe(f->db, "a", &schema);
    if (rc != ARRAYDB_OK) return rc;
    int64_t n = schema->domain.hi[0] + 1;
    arraydb_free(f->db, schema);
    rc = arraydb_read(f->db, "a", NULL, cells, 4 * (size_t)n * sizeof cells[0], NULL);
    if (rc != ARRAYDB_OK) return rc;
    int64_t sum = 0;
    for (int64_t i = 0; i < 4 * n; i++) {
        sum += cells[i];
    }
    f->wrong_sums += sum != 2 * n * (n + 1);
    *frames = n;
    return arraydb_commit(f->db);
}

static void *follow(void *argument) {
    follower *f = argument;
    for (int64_t frames = 0; f->status == ARRAYDB_OK;) {
        f->status = follow_once(f, &frames);
        if (frames == FOLLOWED_FRAMES) break;
        if (f->status == ARRAYDB_OK) f->status = arraydb_wait(f->db, 60000);
    }
    return NULL;
}

static void a_live_reader_sees_whole_frames(void **state) {
    (void)state;
    const char *path = test_path("live.adb");
    arraydb *db = model_open("live.adb");
    model_create_plain(db, "a", ARRAYDB_INT32, (arraydb_box){3, {0}, {-1, 1, 1}}, ARRAYDB_OPEN_HI);
    follower f = {0};
    assert_ok(f.db, arraydb_open(path, ARRAYDB_OPEN_READONLY, &f.db));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, follow, &f), 0);
    for (int32_t k = 1; k <= FOLLOWED_FRAMES; k++) {
        assert_ok(db, arraydb_append(db, "a", 0, 1, (int32_t[]){k, k, k, k}, 16, NULL, NULL));
    }
    pthread_join(thread, NULL);
    assert_ok(f.db, f.status);
    assert_int_equal(f.wrong_sums, 0);
    assert_ok(f.db, arraydb_close(f.db));
    assert_ok(db, arraydb_close(db));
}

static void a_transaction_extends_both_arrays_or_neither(void **state) {
    (void)state;
    const uint8_t values[] = {1, 2};
    arraydb *db = model_open("both.adb");
    assert_ok(db, store_bytes(db, "temp", values, 1));
    model_create_plain(db, "time", ARRAYDB_UINT8, (arraydb_box){1, {0}, {0}}, 0);
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_ok(db, append_bytes(db, "temp", values + 1, 1));
    assert_int_equal(append_bytes(db, "time", values + 1, 1), ARRAYDB_RANGE);
    assert_ok(db, arraydb_rollback(db));
    assert_int_equal(model_length(db, "temp"), 1);
    assert_int_equal(model_length(db, "time"), 1);
    assert_ok(db, arraydb_close(db));
}

/* The cells do not compress, so the bytes that are read tell how many are decoded. */
static void maps_written_one_by_one_serve_series_too(void **state) {
    (void)state;
    enum {
        MAPS = 512,
        SIDE = 256,
        MAP = SIDE * SIDE
    };
    test_random random = test_random_start();
    uint8_t *noise = make_noise(&random, MAP + MAPS);
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a.adb", NULL);
    model_create_plain(db, "a", ARRAYDB_UINT8, (arraydb_box){3, {0}, {MAPS - 1, 255, 255}}, 0);
    for (int64_t t = 0; t < MAPS; t++) {
        arraydb_box map = {3, {t, 0, 0}, {t, SIDE - 1, SIDE - 1}};
        assert_ok(db, arraydb_write(db, "a", &map, noise + t, MAP, NULL));
    }
    static uint8_t got[MAP];
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1)); /* each reads the tree for itself */
    simulated_controls *counts = simulated_disk_controls(disk);
    counts->bytes_read = 0;
    assert_ok(db,
              arraydb_read(db, "a", &(arraydb_box){3, {0, 9, 9}, {511, 9, 9}}, got, MAPS, NULL));
    assert_memory_equal(got, noise + 9 * SIDE + 9, MAPS);
    assert_ok(db, arraydb_read(db, "a", &(arraydb_box){3, {9}, {9, 255, 255}}, got, MAP, NULL));
    assert_memory_equal(got, noise + 9, MAP);
    assert_in_range(counts->bytes_read, MAP, MAPS * MAP / 30);
    assert_in_range(model_size_on(disk, "a.adb"), MAPS * MAP, MAPS * MAP / 100 * 106);
    assert_ok(db, arraydb_close(db));
    simulated_disk_free(disk);
    test_free(noise);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_writer_leaves_a_whole_commit),
        cmocka_unit_test(a_full_disk_loses_nothing),
        cmocka_unit_test(replacing_an_array_reuses_its_space),
        cmocka_unit_test(an_idle_reader_does_not_make_the_file_grow),
        cmocka_unit_test(a_live_reader_sees_whole_frames),
        cmocka_unit_test(a_transaction_extends_both_arrays_or_neither),
        cmocka_unit_test(maps_written_one_by_one_serve_series_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
