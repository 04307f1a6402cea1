/* test_records_safety.c: record tables under crashes, failing memory and disks, and damage. */
#include "record_model.h"

#include "../src/api/handle.h"
#include "../src/records/ledger.h"
#include "failing_allocator.h"
#include "simulated_disk.h"

#define PATH "t.adb"

/* What a step adds: to the tail, as runs, and enough to merge them. 0 deletes, and -1 compacts. */
static const int script[] = {3, 700, 1, 0, 260, 40, 0, -1, 5};

#define STEPS BASE_COUNT(script)

/* The script with its rows, and the table's rows before each step and after the last. */
typedef struct story {
    test_random *random;
    random_table t;
    arraydb_rows rows[STEPS];
    int64_t doomed[STEPS][100];
    record_model models[STEPS + 1];
    size_t step;
} story;

static void story_start(story *s, test_random *random, int round) {
    *s = (story){.random = random};
    random_table_make(random, round % 2 ? ARRAYDB_ANY_SHAPE : ARRAYDB_POINT, 4326, true, &s->t);
    for (size_t step = 0; step < STEPS; step++) {
        record_model *m = &s->models[step + 1];
        *m = record_model_copy(&s->models[step]);
        s->rows[step] = random_rows_make(random, &s->t, (size_t)BASE_MAX(script[step], 0));
        record_model_append(m, &s->t.table, &s->rows[step]);
        for (size_t i = 0; i < BASE_COUNT(s->doomed[0]); i++) {
            s->doomed[step][i] = i ? test_random_between(random, 1, m->last_id) : m->last_id;
        }
        if (script[step] == 0) record_model_delete(m, s->doomed[step], BASE_COUNT(s->doomed[0]));
    }
}

static void story_end(story *s) {
    for (size_t step = 0; step < STEPS; step++) {
        random_rows_free(&s->t, &s->rows[step]);
        record_model_free(&s->models[step + 1]);
    }
}

static int story_take_step(story *s, arraydb *db) {
    if (script[s->step] < 0) return arraydb_compact(db);
    if (script[s->step] > 0) return arraydb_records_append(db, "t", &s->rows[s->step], NULL);
    return arraydb_records_delete(db, "t", s->doomed[s->step], BASE_COUNT(s->doomed[0]));
}

static int open_on(simulated_disk *disk, const char *path, failing_allocator *memory,
                   arraydb **db) {
    arraydb_os os = simulated_disk_os(disk);
    arraydb_allocator allocator =
        memory ? failing_allocator_table(memory) : runtime_default_allocator();
    return arraydb_open_with(path, ARRAYDB_OPEN_CREATE, &allocator, &os, db);
}

static arraydb *story_open(story *s, simulated_disk *disk, failing_allocator *memory,
                           size_t steps) {
    arraydb *db;
    assert_ok(db, open_on(disk, PATH, memory, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    assert_ok(db, arraydb_records_create(db, "t", &s->t.table));
    for (s->step = 0; s->step < steps; s->step++) {
        assert_ok(db, story_take_step(s, db));
    }
    return db;
}

/* Fails unless the table is sound, and as before the present step or after it. Says which. */
static bool story_has_stepped(story *s, arraydb *db) {
    record_model found;
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, record_model_read(db, "t", s->random, &found));
    bool is_before = record_model_equal(&found, &s->models[s->step]);
    assert_true(is_before || record_model_equal(&found, &s->models[s->step + 1]));
    record_model_free(&found);
    return !is_before;
}

/* ---- Crashes ---- */

static void crash_now(void *context, simulated_disk *disk) {
    story *s = context;
    simulated_disk *left = simulated_disk_crash(disk, s->random);
    arraydb *db;
    assert_ok(db, open_on(left, PATH, NULL, &db));
    story_has_stepped(s, db);
    assert_ok(db, arraydb_close(db));
    simulated_disk_free(left);
}

static void a_crash_leaves_a_whole_commit(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(2); round++) {
        story s;
        story_start(&s, &random, round);
        simulated_disk *disk = simulated_disk_new();
        arraydb *db = story_open(&s, disk, NULL, 0);
        simulated_disk_controls(disk)->before_change = crash_now;
        simulated_disk_controls(disk)->context = &s;
        for (; s.step < STEPS; s.step++) {
            assert_ok(db, story_take_step(&s, db));
        }
        simulated_disk_controls(disk)->before_change = NULL;
        assert_ok(db, arraydb_close(db));
        simulated_disk_free(disk);
        story_end(&s);
    }
}

/* ---- Failures ---- */

typedef struct saboteur {
    simulated_disk *disk;
    failing_allocator memory;
    bool hits_disk;
} saboteur;

static void arm(saboteur *b, uint64_t nth) {
    if (b->hits_disk) {
        simulated_disk_arm(b->disk, nth, 0, false);
    } else {
        failing_allocator_arm(&b->memory, (size_t)nth, false);
    }
}

/* Says whether anything failed, and checks that the call's status says no more. */
static bool disarm(saboteur *b, int rc) {
    bool struck = b->memory.failures + simulated_disk_controls(b->disk)->failures > 0;
    arm(b, 0);
    if (rc != ARRAYDB_OK) assert_int_equal(rc, b->hits_disk ? ARRAYDB_IOERR : ARRAYDB_NOMEM);
    assert_true(struck || rc == ARRAYDB_OK);
    return struck;
}

/* A failed sync needs a new handle, and may have committed. */
static void step_through_failures(story *s, saboteur *b, arraydb **db) {
    for (uint64_t nth = 1;; nth += 1 + test_random_bits(s->random) % (nth / 16 + 1)) {
        arm(b, nth);
        int rc = story_take_step(s, *db);
        disarm(b, rc);
        if (rc == ARRAYDB_OK) return;
        if (b->hits_disk) {
            (void)arraydb_close(*db);
            assert_ok(*db, open_on(b->disk, PATH, &b->memory, db));
        }
        if (story_has_stepped(s, *db)) {
            assert_true(b->hits_disk);
            return;
        }
    }
}

static int read_table(story *s, arraydb *db) {
    record_model found;
    int rc = record_model_read(db, "t", s->random, &found);
    assert_true(rc != ARRAYDB_OK || record_model_equal(&found, &s->models[STEPS]));
    record_model_free(&found);
    return rc;
}

static int check_and_copy(story *s, arraydb *db) {
    (void)s;
    int rc = arraydb_check(db, NULL, NULL);
    return rc == ARRAYDB_OK ? arraydb_backup(db, "copy.adb") : rc;
}

static void read_through_failures(story *s, saboteur *b, int (*read)(story *s, arraydb *db)) {
    bool struck = true;
    for (uint64_t nth = 1; struck; nth += 1 + nth / 16) {
        arraydb *db;
        assert_ok(db, open_on(b->disk, PATH, &b->memory, &db));
        arm(b, nth);
        struck = disarm(b, read(s, db));
        assert_ok(db, read_table(s, db));
        assert_ok(db, arraydb_close(db));
    }
}

static void failures_lose_and_leak_nothing(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(3); round++) {
        story s;
        story_start(&s, &random, round);
        saboteur b = {.disk = simulated_disk_new(), .hits_disk = round % 3 == 2};
        arraydb *db = story_open(&s, b.disk, &b.memory, 0);
        for (; s.step < STEPS; s.step++) {
            step_through_failures(&s, &b, &db);
        }
        assert_ok(db, arraydb_close(db));
        read_through_failures(&s, &b, read_table);
        read_through_failures(&s, &b, check_and_copy);
        assert_int_equal(b.memory.live_blocks, 0);
        simulated_disk_free(b.disk);
        story_end(&s);
    }
}

static void failures_out_of_core_change_nothing(void **state) {
    (void)state;
    test_random random = test_random_start();
    story s;
    story_start(&s, &random, 0);
    arraydb_rows rows = random_rows_make(&random, &s.t, 25000);
    for (int round = 0; round < test_rounds(2); round++) {
        saboteur b = {.disk = simulated_disk_new(), .hits_disk = round % 2};
        arraydb *db = story_open(&s, b.disk, &b.memory, 2);
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, WORKER_LEAST_BUDGET));
        bool struck = true;
        for (uint64_t nth = 1; struck; nth += 1 + test_random_bits(&random) % (nth / 2 + 1)) {
            assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
            arm(&b, nth);
            struck = disarm(&b, arraydb_records_append(db, "t", &rows, NULL));
            assert_ok(db, arraydb_rollback(db));
        }
        assert_false(story_has_stepped(&s, db));
        assert_ok(db, arraydb_close(db));
        assert_int_equal(b.memory.live_blocks, 0);
        simulated_disk_free(b.disk);
    }
    random_rows_free(&s.t, &rows);
    story_end(&s);
}

/* ---- Damage ---- */

typedef struct hearing {
    int count;
    bool is_in_doubt;
} hearing;

static int hear(void *context, const char *text) {
    hearing *h = context;
    h->count++;
    h->is_in_doubt |= strstr(text, "perhaps") != NULL;
    return 0;
}

/* No recovered row is wrong, and none is lost or brought back unannounced. Gives their number. */
static size_t recover(story *s, simulated_disk *disk) {
    arraydb *db;
    hearing h = {0};
    assert_ok(db, open_on(disk, "new.adb", NULL, &db));
    assert_ok(db, arraydb_recover(db, PATH, hear, &h));
    assert_ok(db, arraydb_check(db, NULL, NULL));
    record_model found;
    int rc = record_model_read(db, "t", s->random, &found);
    assert_true(rc == ARRAYDB_OK || rc == ARRAYDB_NOTFOUND);
    assert_true(h.count > 0 || record_model_equal(&found, &s->models[s->step]));
    for (size_t i = 0; i < found.count; i++) {
        const record_model_row *known = NULL;
        for (size_t step = h.is_in_doubt ? 0 : s->step; !known && step <= s->step; step++) {
            known = record_model_find(&s->models[step], found.rows[i].id);
        }
        assert_true(known && known->hash == found.rows[i].hash);
    }
    size_t count = found.count;
    record_model_free(&found);
    assert_ok(db, arraydb_close(db));
    return count;
}

static void damaged_bytes_give_an_error_and_never_a_wrong_row(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(2); round++) {
        story s;
        story_start(&s, &random, round);
        simulated_disk *whole = simulated_disk_new();
        assert_int_equal(arraydb_close(story_open(&s, whole, NULL, STEPS - 2)), ARRAYDB_OK);
        size_t size;
        const uint8_t *bytes = simulated_disk_bytes(whole, PATH, &size);
        size_t kept = 0;
        size_t trials = 0;
        for (size_t page = 0; page < size; page += STORE_PAGE_SIZE, trials++) {
            simulated_disk *disk = simulated_disk_new();
            simulated_disk_put(disk, PATH, bytes, size);
            size_t at = page + test_random_bits(&random) % STORE_PAGE_SIZE;
            simulated_disk_bytes(disk, PATH, &size)[at] ^= (uint8_t)(1 << at % 8);
            arraydb *db;
            record_model found;
            assert_ok(db, open_on(disk, PATH, NULL, &db));
            int rc = record_model_read(db, "t", &random, &found);
            assert_true(rc == ARRAYDB_OK
                            ? record_model_equal(&found, &s.models[s.step])
                            : rc == ARRAYDB_CORRUPT && arraydb_check(db, NULL, NULL) == rc);
            record_model_free(&found);
            assert_ok(db, arraydb_close(db));
            kept += recover(&s, disk);
            simulated_disk_free(disk);
        }
        assert_true(kept > trials * s.models[s.step].count * 3 / 4);
        simulated_disk_free(whole);
        story_end(&s);
    }
}

/* Changes a bit of a value through the store, so that the store's checksums hold. */
static void falsify(story *s, arraydb *db, key_kind kind) {
    api_call call;
    span key;
    span value;
    assert_ok(db, api_enter(db, ARRAYDB_WRITE, &call));
    assert_ok(db, store_seek(call.worker, call.txn.store, (span){&(uint8_t){(uint8_t)kind}, 1},
                             &key, &value));
    assert_int_equal(key.bytes[0], kind);
    uint64_t bits = test_random_bits(s->random);
    ((uint8_t *)value.bytes)[bits / 8 % value.size] ^= (uint8_t)(1 << bits % 8);
    assert_ok(db, api_leave(&call, store_put(call.worker, call.txn.store, key, value)));
}

static void false_values_with_good_checksums_are_survived(void **state) {
    (void)state;
    static const key_kind kinds[] = {KEY_NAME,        KEY_DEFINITION, KEY_RECORD_BLOCK,
                                     KEY_RECORD_NODE, KEY_RECORD_IDS, KEY_RECORD_DEAD,
                                     KEY_RECORD_TAIL};
    test_random random = test_random_start();
    story s;
    story_start(&s, &random, 1);
    int noticed = 0;
    for (int round = 0; round < test_rounds(100); round++) {
        simulated_disk *disk = simulated_disk_new();
        arraydb *db = story_open(&s, disk, NULL, 4);
        assert_ok(db, arraydb_records_append(db, "t", &s.rows[0], NULL));
        falsify(&s, db, kinds[(size_t)round % BASE_COUNT(kinds)]);
        int rc = arraydb_check(db, NULL, NULL);
        assert_true(rc == ARRAYDB_OK || rc == ARRAYDB_CORRUPT);
        noticed += rc == ARRAYDB_CORRUPT;
        arraydb_cursor *cursor = NULL;
        arraydb_rows rows;
        rc = arraydb_records_search(db, "t", &(arraydb_search){0}, &cursor);
        while (rc == ARRAYDB_OK || rc == ARRAYDB_ROW) {
            rc = arraydb_cursor_next(cursor, &rows);
        }
        (void)arraydb_cursor_close(cursor);
        (void)arraydb_records_delete(db, "t", s.doomed[6], BASE_COUNT(s.doomed[0]));
        (void)arraydb_compact(db);
        (void)arraydb_close(db);
        simulated_disk_free(disk);
    }
    assert_true(noticed > test_rounds(100) / 2);
    story_end(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_leaves_a_whole_commit),
        cmocka_unit_test(failures_lose_and_leak_nothing),
        cmocka_unit_test(failures_out_of_core_change_nothing),
        cmocka_unit_test(damaged_bytes_give_an_error_and_never_a_wrong_row),
        cmocka_unit_test(false_values_with_good_checksums_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
