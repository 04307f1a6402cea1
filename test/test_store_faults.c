/* test_store_faults.c: losses of power, failing calls and a full disk. */
#include "../src/store/store.h"
#include "store_twin.h"

#include <errno.h>

#define HOUR 3600000
#define MAX_UNSYNCED 4

/* A workload, with every state in which a crash or a failure may leave its file. */
typedef struct trial {
    test_random random;
    test_random crash_random;
    simulated_disk *disk;
    rig rig;
    int keys;
    twin allowed[MAX_UNSYNCED + 1]; /* the durable commit, then those after it */
    int allowed_count;
    int crashes;
    int bad_crashes;
} trial;

static trial *trial_new(uint64_t seed, int keys) {
    trial *t = calloc(1, sizeof *t);
    assert_non_null(t);
    t->random.state = seed;
    t->crash_random.state = ~seed;
    t->keys = keys;
    t->disk = simulated_disk_new();
    t->allowed_count = 1;
    rig_start(&t->rig, t->disk);
    return t;
}

static void trial_free(trial *t) {
    rig_stop(&t->rig);
    simulated_disk_free(t->disk);
    free(t);
}

static void trial_synced(trial *t) {
    t->allowed[0] = t->allowed[t->allowed_count - 1];
    t->allowed_count = 1;
}

/* Changes under a savepoint, with a fork that reads what was there before. */
static int change_in_savepoint(trial *t, store_txn *txn, twin *m) {
    worker *w = t->rig.w;
    twin before = *m;
    twin seen;
    store_txn *fork = NULL;
    int level;
    int rc = store_savepoint(w, txn, &level);
    if (rc != ARRAYDB_OK) return rc;
    rc = store_fork(w, txn, &fork);
    if (rc == ARRAYDB_OK) rc = twin_change(w, txn, m, &t->random, t->keys, t->keys / 4);
    if (rc == ARRAYDB_OK) rc = twin_read(w, fork, &seen);
    if (rc == ARRAYDB_OK) assert_memory_equal(&seen, &before, sizeof seen);
    store_end(w, fork);
    if (rc != ARRAYDB_OK || test_random_between(&t->random, 0, 2) == 0) {
        assert_done(w, store_rollback_to(w, txn, level));
        *m = before;
    }
    assert_done(w, store_release(w, txn, level));
    /* After a failed allocation, the transaction goes on from the savepoint. */
    return rc == ARRAYDB_NOMEM && !t->rig.memory.keeps_failing ? ARRAYDB_OK : rc;
}

static int run_transaction(trial *t) {
    worker *w = t->rig.w;
    twin *m = &t->allowed[t->allowed_count];
    *m = m[-1];
    store_txn *txn;
    int rc = store_begin(w, t->rig.store, true, &txn);
    if (rc == ARRAYDB_OK) rc = twin_change(w, txn, m, &t->random, t->keys, t->keys / 2);
    if (rc == ARRAYDB_OK) rc = change_in_savepoint(t, txn, m);
    if (rc != ARRAYDB_OK || test_random_between(&t->random, 0, 7) == 0) {
        store_end(w, txn);
        return rc;
    }
    t->allowed_count++;
    return store_commit(w, txn);
}

static int run_group(trial *t) {
    worker *w = t->rig.w;
    int rc = store_set_group_commit(w, t->rig.store, HOUR);
    for (int i = 0; i < MAX_UNSYNCED && rc == ARRAYDB_OK; i++) {
        rc = run_transaction(t);
    }
    return rc == ARRAYDB_OK ? store_set_group_commit(w, t->rig.store, 0) : rc;
}

static int run_beside_reader(trial *t) {
    store_txn *reader;
    int rc = store_begin(t->rig.w, t->rig.store, false, &reader);
    for (int i = 0; i < 2 && rc == ARRAYDB_OK; i++) {
        rc = run_transaction(t);
        if (rc == ARRAYDB_OK) trial_synced(t);
    }
    store_end(t->rig.w, reader);
    return rc;
}

static int run_upkeep(trial *t) {
    twin_findings findings;
    int rc = twin_compact(t->rig.w, t->rig.store);
    if (rc == ARRAYDB_OK) rc = twin_check(t->rig.w, t->rig.store, &findings);
    if (rc == ARRAYDB_OK) assert_int_equal(findings.problems, 0);
    return rc;
}

static int run_reopen(trial *t) {
    int rc = store_close(t->rig.w, t->rig.store);
    t->rig.store = NULL;
    return rc == ARRAYDB_OK ? store_open(t->rig.w, TWIN_PATH, ARRAYDB_OPEN_CREATE, &t->rig.store)
                            : rc;
}

/* Stops at the first failure, and always closes the store. */
static int run_workload(trial *t) {
    static int (*const steps[])(trial *) = {run_reopen, run_transaction, run_beside_reader,
                                            run_group,  run_reopen,      run_transaction,
                                            run_upkeep, run_transaction};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < BASE_COUNT(steps) && rc == ARRAYDB_OK; i++) {
        rc = steps[i](t);
        if (rc == ARRAYDB_OK) trial_synced(t);
    }
    if (rc != ARRAYDB_OK) assert_true(t->rig.w->message[0] != '\0');
    store_close(t->rig.w, t->rig.store);
    t->rig.store = NULL;
    return rc;
}

/* Whether a disk holds an allowed state that passes the check, and can be written to again. */
static bool holds_allowed_state(trial *t, simulated_disk *disk) {
    rig r;
    rig_start(&r, disk);
    twin found;
    twin_findings findings;
    store_txn *txn = NULL;
    int rc = store_open(r.w, TWIN_PATH, ARRAYDB_OPEN_CREATE, &r.store);
    if (rc == ARRAYDB_OK) rc = store_begin(r.w, r.store, true, &txn);
    if (rc == ARRAYDB_OK) rc = twin_read(r.w, txn, &found);
    bool allowed = false;
    for (int i = 0; i < t->allowed_count && rc == ARRAYDB_OK; i++) {
        allowed |= memcmp(&found, &t->allowed[i], sizeof found) == 0;
    }
    if (rc == ARRAYDB_OK) rc = twin_set(r.w, txn, &found, 0, 1);
    if (rc == ARRAYDB_OK) {
        rc = store_commit(r.w, txn);
    } else {
        store_end(r.w, txn);
    }
    if (rc == ARRAYDB_OK) rc = twin_check(r.w, r.store, &findings);
    rig_stop(&r);
    return allowed && rc == ARRAYDB_OK && findings.problems == 0;
}

static void crash_here(void *context, simulated_disk *disk) {
    trial *t = context;
    simulated_disk *after = simulated_disk_crash(disk, &t->crash_random);
    t->crashes++;
    t->bad_crashes += !holds_allowed_state(t, after);
    simulated_disk_free(after);
}

static trial *run_with_crashes(uint64_t seed, int keys, uint64_t skip_sync) {
    trial *t = trial_new(seed, keys);
    *simulated_disk_controls(t->disk) =
        (simulated_controls){.before_change = crash_here, .context = t, .skip_sync = skip_sync};
    run_workload(t);
    return t;
}

static void a_crash_leaves_an_acknowledged_commit_or_one_in_flight(void **state) {
    (void)state;
    test_random random = test_random_start();
    int crashes = 0;
    while (crashes < test_rounds(4000)) {
        int keys = (int)test_random_between(&random, 4, 32);
        trial *t = run_with_crashes(test_random_bits(&random), keys, 0);
        assert_string_equal(t->rig.w->message, "");
        assert_int_equal(t->bad_crashes, 0);
        crashes += t->crashes;
        trial_free(t);
    }
    print_message("%d crash points\n", crashes);
}

/* Creation takes syncs 1 and 2. The first commit syncs its data by 3, and its record by 4. */
static void the_crash_test_fails_without_any_one_sync(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (uint64_t skipped = 1; skipped <= 4; skipped++) {
        int bad_crashes = 0;
        for (int round = 0; round < 500 && bad_crashes == 0; round++) {
            trial *t = run_with_crashes(test_random_bits(&random), 4, skipped);
            bad_crashes = t->bad_crashes;
            trial_free(t);
        }
        assert_true(bad_crashes > 0);
    }
}

/* Nothing that was acknowledged is lost: at a crash now, or after the next writer's commit. */
static void assert_survives(trial *t) {
    simulated_disk_arm(t->disk, 0, 0, false);
    simulated_disk_controls(t->disk)->capacity = 0;
    crash_here(t, t->disk);
    assert_int_equal(t->bad_crashes, 0);
    assert_true(holds_allowed_state(t, t->disk));
    rig r;
    rig_open(&r, t->disk, TWIN_PATH);
    store_txn *txn = rig_begin(&r, false);
    assert_done(r.w, twin_read(r.w, txn, &t->allowed[0]));
    store_end(r.w, txn);
    rig_stop(&r);
    t->allowed_count = 1;
    crash_here(t, t->disk);
    assert_int_equal(t->bad_crashes, 0);
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    uint64_t seed = test_random_start().state;
    bool failed = true;
    for (size_t nth = 2; failed; nth++) {
        trial *t = trial_new(seed, 24);
        failing_allocator_arm(&t->rig.memory, nth / 2, nth % 2);
        int rc = run_workload(t);
        failed = t->rig.memory.failures > 0;
        assert_true(rc == ARRAYDB_OK || (rc == ARRAYDB_NOMEM && failed));
        assert_survives(t);
        trial_free(t);
    }
}

/* The tree here is deep, and the file itself takes memory. */
static void every_allocation_may_fail_in_memory(void **state) {
    (void)state;
    int rc = ARRAYDB_NOMEM;
    for (size_t nth = 1; rc == ARRAYDB_NOMEM; nth++) {
        rig r;
        twin m = {0};
        store_txn *txn = NULL;
        rig_start(&r, NULL);
        failing_allocator_arm(&r.memory, nth, false);
        rc = store_open(r.w, ":memory:", ARRAYDB_OPEN_CREATE, &r.store);
        if (rc == ARRAYDB_OK) rc = store_begin(r.w, r.store, true, &txn);
        for (int i = 0; i < 200 && rc == ARRAYDB_OK; i++) {
            rc = twin_set(r.w, txn, &m, 256 + i % 64 + (i < 128 ? i / 64 * 192 : 0), i < 128);
        }
        if (rc != ARRAYDB_OK) store_end(r.w, txn);
        if (rc == ARRAYDB_OK) rc = store_commit(r.w, txn);
        failing_allocator_arm(&r.memory, 0, false);
        if (rc != ARRAYDB_OK) m = (twin){0};
        if (r.store) rig_verify(&r, &m);
        rig_stop(&r);
    }
    assert_int_equal(rc, ARRAYDB_OK);
}

static void every_call_to_the_disk_may_fail(void **state) {
    (void)state;
    uint64_t seed = test_random_start().state;
    bool failed = true;
    for (uint64_t nth = 2; failed; nth++) {
        trial *t = trial_new(seed, 12);
        simulated_disk_arm(t->disk, nth / 2, EIO, nth % 2);
        int rc = run_workload(t);
        failed = simulated_disk_controls(t->disk)->failures > 0;
        assert_true(rc == ARRAYDB_OK || (rc == ARRAYDB_IOERR && failed));
        assert_survives(t);
        trial_free(t);
    }
}

static void the_disk_may_fill_at_any_size(void **state) {
    (void)state;
    uint64_t seed = test_random_start().state;
    int rc = ARRAYDB_FULL;
    for (uint64_t capacity = 1; rc == ARRAYDB_FULL; capacity += STORE_PAGE_SIZE) {
        trial *t = trial_new(seed, 24);
        simulated_disk_controls(t->disk)->capacity = capacity;
        rc = run_workload(t);
        assert_survives(t);
        trial_free(t);
    }
    assert_int_equal(rc, ARRAYDB_OK);
}

static void a_full_disk_dooms_only_the_transaction(void **state) {
    (void)state;
    test_random random = test_random_start();
    simulated_disk *disk = simulated_disk_new();
    rig r;
    twin m = {0};
    rig_open(&r, disk, TWIN_PATH);
    rig_commit_changes(&r, &m, &random, 50, 50);
    size_t size = rig_file_size(disk);
    simulated_disk_controls(disk)->capacity = size + 100000;
    store_txn *txn = rig_begin(&r, true);
    int level;
    assert_done(r.w, store_savepoint(r.w, txn, &level));
    static const uint8_t zeros[60000];
    span data = {zeros, sizeof zeros};
    store_extent extent;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK) {
        rc = store_write_extent(r.w, txn, data, STORE_LASTING, &extent);
    }
    assert_fails(r.w, rc, ARRAYDB_FULL, "cannot write '" TWIN_PATH "'");
    assert_fails(r.w, store_write_extent(r.w, txn, data, STORE_LASTING, &extent), ARRAYDB_FULL,
                 "cannot write");
    assert_done(r.w, store_rollback_to(r.w, txn, level));
    assert_fails(r.w, store_put(r.w, txn, text_span("b"), data), ARRAYDB_ABORT, "cannot write");
    assert_fails(r.w, store_commit(r.w, txn), ARRAYDB_ABORT, "can only be rolled back");
    assert_int_equal(rig_file_size(disk), size);
    rig_verify(&r, &m);
    simulated_disk_controls(disk)->capacity = 0;
    rig_commit_changes(&r, &m, &random, 200, 200);
    rig_verify(&r, &m);
    rig_stop(&r);
    simulated_disk_free(disk);
}

typedef struct sync_trap {
    uint64_t syncs; /* the count after which the call behind the next write fails */
} sync_trap;

static void fail_after_record(void *context, simulated_disk *disk) {
    const sync_trap *trap = context;
    if (simulated_disk_controls(disk)->syncs != trap->syncs) return;
    simulated_disk_arm(disk, 2, EIO, false);
    simulated_disk_controls(disk)->before_change = NULL;
}

/* The record can be read but is not on the disk, and the next writer builds on it. */
static void a_failed_sync_dooms_the_handle_but_not_the_file(void **state) {
    (void)state;
    trial *t = trial_new(test_random_start().state, 20);
    simulated_controls *controls = simulated_disk_controls(t->disk);
    worker *w = t->rig.w;
    assert_done(w, run_reopen(t));
    for (uint32_t version = 1; version <= 2; version++) {
        trial_synced(t);
        twin *m = &t->allowed[t->allowed_count++];
        *m = m[-1];
        store_txn *txn = rig_begin(&t->rig, true);
        for (int id = 0; id < t->keys; id++) {
            assert_done(w, twin_set(w, txn, m, id, version));
        }
        sync_trap trap = {controls->syncs + 1};
        controls->context = &trap;
        controls->before_change = version == 2 ? fail_after_record : NULL;
        assert_int_equal(store_commit(w, txn), version == 2 ? ARRAYDB_IOERR : ARRAYDB_OK);
    }
    store_txn *txn;
    assert_fails(w, store_begin(w, t->rig.store, true, &txn), ARRAYDB_IOERR, "must be reopened");
    assert_fails(w, store_begin(w, t->rig.store, false, &txn), ARRAYDB_IOERR, "cannot sync");
    controls->before_change = crash_here;
    controls->context = t;
    assert_done(w, run_reopen(t));
    assert_done(w, run_transaction(t));
    assert_int_equal(t->bad_crashes, 0);
    trial_free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_leaves_an_acknowledged_commit_or_one_in_flight),
        cmocka_unit_test(the_crash_test_fails_without_any_one_sync),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(every_allocation_may_fail_in_memory),
        cmocka_unit_test(every_call_to_the_disk_may_fail),
        cmocka_unit_test(the_disk_may_fill_at_any_size),
        cmocka_unit_test(a_full_disk_dooms_only_the_transaction),
        cmocka_unit_test(a_failed_sync_dooms_the_handle_but_not_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
