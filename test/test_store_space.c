/* test_store_space.c: the size of the file, and the cost of keeping it small. */
#include "../src/base/pool.h"
#include "../src/store/store.h"
#include "store_twin.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

static const uint8_t zeros[MIB];

static store_extent write_zeros(rig *r, store_txn *txn, size_t size, store_lifetime lifetime) {
    store_extent extent;
    assert_done(r->w, store_write_extent(r->w, txn, (span){zeros, size}, lifetime, &extent));
    return extent;
}

static void put_number(rig *r, store_txn *txn, const char *prefix, int number, size_t size) {
    char key[32];
    snprintf(key, sizeof key, "%s%08d", prefix, number);
    assert_done(r->w, store_put(r->w, txn, text_span(key), (span){zeros, size}));
}

static void replace_extent(rig *r, store_extent *extent, size_t size) {
    store_txn *txn = rig_begin(r, true);
    assert_done(r->w, store_free_extent(r->w, txn, *extent));
    *extent = write_zeros(r, txn, size, STORE_LASTING);
    put_number(r, txn, "array", 0, 100);
    assert_done(r->w, store_commit(r->w, txn));
}

static void a_small_database_is_five_pages(void **state) {
    fixture *f = *state;
    assert_int_equal(rig_file_size(f->disk), 4 * STORE_PAGE_SIZE);
    store_txn *txn = rig_begin(&f->rig, true);
    put_number(&f->rig, txn, "a", 0, STORE_MAX_INLINE);
    put_number(&f->rig, txn, "a", 1, STORE_MAX_INLINE);
    assert_done(f->w, store_commit(f->w, txn));
    assert_int_equal(rig_file_size(f->disk), 5 * STORE_PAGE_SIZE);
}

static void replacing_across_reopens_reuses_space(void **state) {
    fixture *f = *state;
    store_extent extent = {0};
    for (int i = 0; i < 200; i++) {
        replace_extent(&f->rig, &extent, MIB - (size_t)test_random_between(&f->random, 0, 20000));
        rig_stop(&f->rig);
        rig_open(&f->rig, f->disk, TWIN_PATH);
        assert_in_range(rig_file_size(f->disk), 0, 3 * MIB + 100 * KIB);
    }
}

static void an_idle_reader_keeps_only_what_it_sees(void **state) {
    fixture *f = *state;
    store_extent extent = {0};
    replace_extent(&f->rig, &extent, 100 * KIB);
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    store_txn *reader = rig_begin(&other, false);
    store_extent seen = extent;
    for (int i = 0; i < 1000; i++) {
        replace_extent(&f->rig, &extent, 100 * KIB);
        assert_int_not_equal(extent.offset, seen.offset);
    }
    assert_in_range(rig_file_size(f->disk), 0, 350 * KIB);
    store_end(other.w, reader);
    rig_stop(&other);
    replace_extent(&f->rig, &extent, 100 * KIB);
    assert_int_equal(extent.offset, seen.offset);
}

static void a_transaction_reuses_what_no_view_sees(void **state) {
    fixture *f = *state;
    rig *r = &f->rig;
    store_txn *txn = rig_begin(r, true);
    store_extent first = write_zeros(r, txn, 8 * KIB, STORE_LASTING);
    store_txn *fork;
    int level;
    assert_done(f->w, store_fork(f->w, txn, &fork));
    assert_done(f->w, store_savepoint(f->w, txn, &level));
    assert_done(f->w, store_free_extent(f->w, txn, first));
    store_extent second = write_zeros(r, txn, 8 * KIB, STORE_LASTING);
    assert_int_not_equal(second.offset, first.offset);
    assert_done(f->w, store_free_extent(f->w, txn, second));
    assert_int_equal(write_zeros(r, txn, 8 * KIB, STORE_LASTING).offset, second.offset);
    assert_done(f->w, store_release(f->w, txn, level));
    assert_int_not_equal(write_zeros(r, txn, 8 * KIB, STORE_LASTING).offset, first.offset);
    store_end(f->w, fork);
    assert_int_equal(write_zeros(r, txn, 8 * KIB, STORE_LASTING).offset, first.offset);
    store_end(f->w, txn);
    assert_int_equal(rig_file_size(f->disk), 4 * STORE_PAGE_SIZE);
}

static void parts_of_pages_are_reused_once_they_join(void **state) {
    fixture *f = *state;
    store_txn *txn = rig_begin(&f->rig, true);
    store_extent whole = write_zeros(&f->rig, txn, 3 * STORE_PAGE_SIZE, STORE_LASTING);
    store_extent left = {whole.offset + 100, 5000, whole.birth};
    store_extent right = {whole.offset + 5100, 5000, whole.birth};
    assert_done(f->w, store_free_extent(f->w, txn, left));
    assert_true(write_zeros(&f->rig, txn, 1, STORE_LASTING).offset >= whole.offset + whole.size);
    assert_done(f->w, store_free_extent(f->w, txn, right));
    assert_int_equal(write_zeros(&f->rig, txn, 1, STORE_LASTING).offset,
                     whole.offset + STORE_PAGE_SIZE);
    assert_fails(f->w, store_free_extent(f->w, txn, left), ARRAYDB_CORRUPT, "both used and free");
    store_end(f->w, txn);
}

static void a_free_tail_is_given_back(void **state) {
    fixture *f = *state;
    store_extent extent = {0};
    replace_extent(&f->rig, &extent, 0);
    replace_extent(&f->rig, &extent, 0);
    replace_extent(&f->rig, &extent, MIB);
    replace_extent(&f->rig, &extent, 0);
    assert_true(rig_file_size(f->disk) > MIB); /* the commit before must survive a crash */
    replace_extent(&f->rig, &extent, 0);
    assert_in_range(rig_file_size(f->disk), 0, 6 * STORE_PAGE_SIZE);
}

static void lasting_data_leaves_short_lived_holes_alone_until_they_are_large(void **state) {
    fixture *f = *state;
    rig *r = &f->rig;
    store_txn *txn = rig_begin(r, true);
    store_extent small = write_zeros(r, txn, 100 * KIB, STORE_SHORT_LIVED);
    store_extent large = write_zeros(r, txn, MIB, STORE_SHORT_LIVED);
    store_extent last = write_zeros(r, txn, MIB, STORE_LASTING);
    assert_done(f->w, store_free_extent(f->w, txn, small));
    assert_true(write_zeros(r, txn, 8 * KIB, STORE_LASTING).offset > last.offset);
    assert_int_equal(write_zeros(r, txn, 100 * KIB, STORE_SHORT_LIVED).offset, small.offset);
    assert_done(f->w, store_free_extent(f->w, txn, large));
    assert_int_equal(write_zeros(r, txn, 8 * KIB, STORE_LASTING).offset, large.offset);
    store_end(f->w, txn);
}

/* Each frame is a short-lived extent, until four become lasting ones of about that size. */
static void appending_leaves_no_trail_of_holes(void **state) {
    fixture *f = *state;
    store_extent frames[4];
    size_t lasting = 0;
    for (int frame = 0; frame < 800; frame++) {
        store_txn *txn = rig_begin(&f->rig, true);
        bool merges = frame % 4 == 3;
        for (int i = 0; i < (merges ? 4 : 1); i++) {
            size_t size = (size_t)test_random_between(&f->random, 40 * KIB, 60 * KIB);
            store_extent extent =
                write_zeros(&f->rig, txn, size, merges ? STORE_LASTING : STORE_SHORT_LIVED);
            if (merges) {
                lasting += (size_t)extent.size;
                if (i < 3) assert_done(f->w, store_free_extent(f->w, txn, frames[i]));
            } else {
                frames[frame % 4] = extent;
            }
        }
        put_number(&f->rig, txn, "tile", frame / 4, 500);
        assert_done(f->w, store_commit(f->w, txn));
    }
    assert_in_range(rig_file_size(f->disk), lasting, lasting + lasting / 60);
}

/* Three runs of keys ascend in turn, two of them in the middle of the tree. */
static void ascending_keys_fill_their_pages(void **state) {
    fixture *f = *state;
    const int count = 3000;
    store_txn *txn = rig_begin(&f->rig, true);
    for (int i = 0; i < count; i++) {
        put_number(&f->rig, txn, "a", i, 300);
        put_number(&f->rig, txn, "b", i, 300);
        put_number(&f->rig, txn, "c", i, 300);
    }
    assert_done(f->w, store_commit(f->w, txn));
    size_t payload = (size_t)count * 3 * 309;
    assert_in_range(rig_file_size(f->disk), payload, payload + payload / 10);
}

static void deleting_merges_pages(void **state) {
    fixture *f = *state;
    twin m = {0};
    store_txn *txn = rig_begin(&f->rig, true);
    for (int id = 0; id < TWIN_KEYS; id++) {
        assert_done(f->w, twin_set(f->w, txn, &m, id, 1));
    }
    assert_done(f->w, store_commit(f->w, txn));
    uint64_t full = rig_verify(&f->rig, &m).tree;
    for (int step = 64; step <= TWIN_KEYS; step *= 32) {
        txn = rig_begin(&f->rig, true);
        for (int id = 0; id < TWIN_KEYS; id++) {
            if (id % step != 64 - 1 || step == TWIN_KEYS)
                assert_done(f->w, twin_set(f->w, txn, &m, id, 0));
        }
        assert_done(f->w, store_commit(f->w, txn));
        assert_in_range(rig_verify(&f->rig, &m).tree, 0, step == TWIN_KEYS ? 0 : full / 32);
    }
}

/* Two handles take turns, so each also has to learn of the other's changes. */
static void a_commit_costs_the_same_with_many_free_ranges(void **state) {
    fixture *f = *state;
    const uint64_t ranges = 20000;
    const uint64_t commits = 400;
    store_txn *txn = rig_begin(&f->rig, true);
    store_extent whole = write_zeros(&f->rig, txn, MIB, STORE_LASTING);
    for (uint64_t i = 0; i < ranges; i++) {
        assert_done(f->w, store_free_extent(f->w, txn,
                                            (store_extent){whole.offset + 8 * i, 4, whole.birth}));
    }
    assert_done(f->w, store_commit(f->w, txn));
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    simulated_controls *controls = simulated_disk_controls(f->disk);
    controls->bytes_read = 0;
    controls->bytes_written = 0;
    store_extent extent = {0};
    for (uint64_t i = 0; i < commits; i++) {
        replace_extent(i % 2 ? &other : &f->rig, &extent, 1);
    }
    assert_in_range(controls->bytes_written / commits, 0, 17 * KIB); /* extent, leaf and slot */
    assert_in_range(controls->bytes_read / commits, 0, 22 * KIB);    /* header and leaf */
    rig_stop(&other);
}

static void a_transaction_may_be_larger_than_memory(void **state) {
    fixture *f = *state;
    store_txn *txn = rig_begin(&f->rig, true);
    for (int i = 0; i < 12000; i++) {
        int level;
        assert_done(f->w, store_savepoint(f->w, txn, &level));
        put_number(&f->rig, txn, "k", (int)test_random_between(&f->random, 0, 99999999), 1000);
        assert_done(f->w, store_release(f->w, txn, level));
    }
    assert_done(f->w, store_commit(f->w, txn));
    assert_in_range(rig_file_size(f->disk), 12000000, 20000000);
    assert_in_range(f->rig.memory.peak_bytes, 0,
                    WORKER_LEAST_BUDGET / 8 + 256 * KIB); /* and scratch */
}

typedef struct parallel_job {
    store_txn *txn;
    twin *keys;
} parallel_job;

static int write_and_read(worker *w, void *argument, size_t index) {
    const parallel_job *job = argument;
    uint8_t written[5000];
    uint8_t read[sizeof written];
    memset(written, (int)index, sizeof written);
    store_extent extent;
    twin seen;
    int rc =
        store_write_extent(w, job->txn, (span){written, sizeof written}, STORE_LASTING, &extent);
    if (rc == ARRAYDB_OK) rc = twin_read(w, job->txn, &seen);
    if (rc == ARRAYDB_OK) rc = store_read(w, job->txn, extent.offset, sizeof read, read);
    if (rc != ARRAYDB_OK) return rc;
    bool right =
        memcmp(&seen, job->keys, sizeof seen) == 0 && memcmp(read, written, sizeof read) == 0;
    return right ? ARRAYDB_OK : worker_fail(w, ARRAYDB_ERROR, "task %zu read wrong bytes", index);
}

static void workers_read_and_write_extents_at_once(void **state) {
    fixture *f = *state;
    const char *paths[] = {":memory:", test_path("parallel.adb")};
    for (size_t i = 0; i < BASE_COUNT(paths); i++) {
        rig r;
        twin m = {0};
        rig_open(&r, NULL, paths[i]);
        r.runtime.threads = 4;
        r.runtime.budget = 32 * MIB;
        parallel_job job = {rig_begin(&r, true), &m};
        for (int round = 0; round < 3; round++) {
            assert_done(r.w, twin_change(r.w, job.txn, &m, &f->random, 200, 100));
            assert_done(r.w, pool_run(r.w, 200, write_and_read, &job));
            assert_done(r.w, store_commit(r.w, job.txn));
            job.txn = rig_begin(&r, true);
        }
        store_end(r.w, job.txn);
        rig_stop(&r);
    }
}

static void compaction_leaves_little_unused(void **state) {
    fixture *f = *state;
    twin m = {0};
    for (int round = 0; round < 30; round++) {
        rig_commit_changes(&f->rig, &m, &f->random, TWIN_KEYS, 300);
    }
    store_usage before = rig_verify(&f->rig, &m);
    store_txn *reader = rig_begin(&f->rig, false);
    store_set_busy_timeout(f->rig.store, 1);
    assert_fails(f->w, twin_compact(f->w, f->rig.store), ARRAYDB_BUSY, "a reader keeps");
    assert_in_range(rig_file_size(f->disk), 0, before.size + 8 * STORE_PAGE_SIZE);
    twin_assert(f->w, reader, &m);
    store_end(f->w, reader);
    assert_done(f->w, twin_compact(f->w, f->rig.store));
    store_usage after = rig_verify(&f->rig, &m);
    uint64_t needed = after.tree + twin_extent_pages(&m) * STORE_PAGE_SIZE;
    assert_in_range(rig_file_size(f->disk), 0, needed + needed / 25);
    assert_int_equal(rig_file_size(f->disk), after.size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(a_small_database_is_five_pages),
        fixture_test(replacing_across_reopens_reuses_space),
        fixture_test(an_idle_reader_keeps_only_what_it_sees),
        fixture_test(a_transaction_reuses_what_no_view_sees),
        fixture_test(parts_of_pages_are_reused_once_they_join),
        fixture_test(a_free_tail_is_given_back),
        fixture_test(lasting_data_leaves_short_lived_holes_alone_until_they_are_large),
        fixture_test(appending_leaves_no_trail_of_holes),
        fixture_test(ascending_keys_fill_their_pages),
        fixture_test(deleting_merges_pages),
        fixture_test(a_commit_costs_the_same_with_many_free_ranges),
        fixture_test(a_transaction_may_be_larger_than_memory),
        fixture_test(workers_read_and_write_extents_at_once),
        fixture_test(compaction_leaves_little_unused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
