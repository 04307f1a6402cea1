/* test_store_sharing.c: handles, threads and processes that share a file. */
#include "../src/store/store.h"
#include "store_twin.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOUR 3600000
#define LONG_WAIT 60000
#define KEYS 24

/* Gives every key the version after that of key 0, so that a torn snapshot shows. */
static uint32_t advance(rig *r) {
    store_txn *txn = rig_begin(r, true);
    twin m;
    assert_done(r->w, twin_read(r->w, txn, &m));
    uint32_t version = m.versions[0] + 1;
    for (int id = 0; id < KEYS; id++) {
        assert_done(r->w, twin_set(r->w, txn, &m, id, version));
    }
    assert_done(r->w, store_commit(r->w, txn));
    return version;
}

static uint32_t version_in(rig *r, store_txn *txn) {
    twin m;
    assert_done(r->w, twin_read(r->w, txn, &m));
    for (int id = 1; id < KEYS; id++) {
        assert_int_equal(m.versions[id], m.versions[0]);
    }
    return m.versions[0];
}

static uint32_t newest_version(rig *r) {
    store_txn *txn = rig_begin(r, false);
    uint32_t version = version_in(r, txn);
    store_end(r->w, txn);
    return version;
}

static void a_second_writer_is_busy(void **state) {
    fixture *f = *state;
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    store_txn *writer = rig_begin(&f->rig, true);
    store_txn *txn;
    assert_fails(f->w, store_begin(f->w, f->rig.store, true, &txn), ARRAYDB_BUSY,
                 "already writing");
    store_set_busy_timeout(other.store, 3);
    assert_fails(other.w, store_begin(other.w, other.store, true, &txn), ARRAYDB_BUSY,
                 "another handle is writing");
    store_set_busy_timeout(other.store, HOUR);
    other.runtime.interrupted = true;
    assert_int_equal(store_begin(other.w, other.store, true, &txn), ARRAYDB_INTERRUPT);
    other.runtime.interrupted = false;
    assert_int_equal(newest_version(&other), 0);
    store_end(f->w, writer);
    assert_int_equal(advance(&other), 1);
    rig_stop(&other);
}

static uint64_t newest_stamp(rig *r) {
    store_txn *txn = rig_begin(r, false);
    uint64_t stamp = store_stamp(txn);
    assert_done(r->w, store_commit(r->w, txn));
    return stamp;
}

static void stamps_follow_the_content(void **state) {
    fixture *f = *state;
    uint64_t empty = newest_stamp(&f->rig);
    store_txn *txn = rig_begin(&f->rig, true);
    int level;
    assert_done(f->w, store_savepoint(f->w, txn, &level));
    assert_int_equal(store_stamp(txn), empty);
    assert_done(f->w, store_put(f->w, txn, text_span("a"), text_span("1")));
    uint64_t undone = store_stamp(txn);
    assert_done(f->w, store_rollback_to(f->w, txn, level));
    assert_int_equal(store_stamp(txn), empty);
    assert_done(f->w, store_put(f->w, txn, text_span("a"), text_span("2")));
    uint64_t kept = store_stamp(txn);
    assert_done(f->w, store_commit(f->w, txn));
    assert_true(undone != empty && kept != empty && kept != undone);
    assert_int_equal(newest_stamp(&f->rig), kept);
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    txn = rig_begin(&other, true);
    assert_done(other.w, store_delete(other.w, txn, text_span("a")));
    assert_done(other.w, store_commit(other.w, txn));
    rig_stop(&other);
    assert_int_not_equal(newest_stamp(&f->rig), kept);
}

static void waiting_ends_at_each_unseen_commit(void **state) {
    fixture *f = *state;
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    assert_fails(other.w, store_wait(other.w, other.store, 2), ARRAYDB_BUSY, "within 2 ms");
    advance(&f->rig);
    assert_int_equal(store_wait(f->w, f->rig.store, 0), ARRAYDB_BUSY);
    assert_done(other.w, store_wait(other.w, other.store, 0));
    assert_int_equal(store_wait(other.w, other.store, 0), ARRAYDB_BUSY);
    advance(&f->rig);
    assert_int_equal(newest_version(&other), 2);
    other.runtime.interrupted = true;
    assert_int_equal(store_wait(other.w, other.store, -1), ARRAYDB_INTERRUPT);
    rig_stop(&other);
}

static void a_group_is_synced_once_and_then_seen(void **state) {
    fixture *f = *state;
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    uint64_t syncs = simulated_disk_controls(f->disk)->syncs;
    assert_done(f->w, store_set_group_commit(f->w, f->rig.store, HOUR));
    for (int i = 0; i < 50; i++) {
        advance(&f->rig);
    }
    assert_int_equal(newest_version(&f->rig), 50);
    assert_int_equal(store_wait(f->w, f->rig.store, 0), ARRAYDB_BUSY);
    assert_int_equal(newest_version(&other), 0);
    rig_stop(&f->rig);
    assert_int_equal(simulated_disk_controls(f->disk)->syncs, syncs + 2);
    assert_int_equal(newest_version(&other), 50);
    rig_open(&f->rig, f->disk, TWIN_PATH);
    rig_stop(&other);
}

static void an_idle_writer_syncs_its_group_and_yields(void **state) {
    fixture *f = *state;
    rig other;
    rig_open(&other, f->disk, TWIN_PATH);
    assert_done(f->w, store_set_group_commit(f->w, f->rig.store, 5));
    advance(&f->rig);
    assert_done(other.w, store_wait(other.w, other.store, LONG_WAIT));
    assert_done(f->w, store_set_group_commit(f->w, f->rig.store, HOUR));
    advance(&f->rig);
    store_set_busy_timeout(other.store, LONG_WAIT);
    assert_int_equal(advance(&other), 3);
    assert_int_equal(advance(&f->rig), 4);
    rig_stop(&other);
}

static void a_group_that_is_lost_is_reported(void **state) {
    fixture *f = *state;
    advance(&f->rig);
    assert_done(f->w, store_set_group_commit(f->w, f->rig.store, HOUR));
    advance(&f->rig);
    store_txn *txn = rig_begin(&f->rig, true);
    assert_done(f->w, store_put(f->w, txn, text_span("a"), text_span("1")));
    simulated_disk_arm(f->disk, 1, EIO, true);
    assert_fails(f->w, store_sync(f->w, f->rig.store), ARRAYDB_IOERR, "last commits may be lost");
    simulated_disk_arm(f->disk, 0, 0, false);
    assert_fails(f->w, store_commit(f->w, txn), ARRAYDB_IOERR, "cannot sync");
    assert_int_equal(store_set_group_commit(f->w, f->rig.store, 0), ARRAYDB_IOERR);
    assert_int_equal(store_wait(f->w, f->rig.store, 0), ARRAYDB_IOERR);
    assert_fails(f->w, store_close(f->w, f->rig.store), ARRAYDB_IOERR, "last commits may be lost");
    assert_done(f->w, store_open(f->w, TWIN_PATH, ARRAYDB_OPEN_READWRITE, &f->rig.store));
    assert_int_equal(newest_version(&f->rig), 1);
}

typedef struct party {
    const char *path;
    int64_t group_commit;
    int rounds;
    atomic_bool *stop;
    pthread_t thread;
} party;

static void *write_rounds(void *argument) {
    const party *p = argument;
    rig r;
    rig_open(&r, NULL, p->path);
    store_set_busy_timeout(r.store, LONG_WAIT);
    assert_done(r.w, store_set_group_commit(r.w, r.store, p->group_commit));
    for (int i = 0; i < p->rounds; i++) {
        advance(&r);
    }
    rig_stop(&r);
    return NULL;
}

/* Reads each snapshot twice, with commits of others between. */
static void *follow(void *argument) {
    const party *p = argument;
    rig r;
    rig_open(&r, NULL, p->path);
    uint32_t last = 0;
    while (!*p->stop) {
        store_txn *txn = rig_begin(&r, false);
        uint32_t version = version_in(&r, txn);
        assert_true(version >= last);
        last = version;
        for (int i = 0; i < p->rounds; i++) {
            int rc = store_wait(r.w, r.store, 2);
            if (rc != ARRAYDB_BUSY) assert_done(r.w, rc);
        }
        assert_int_equal(version_in(&r, txn), version);
        store_end(r.w, txn);
    }
    rig_stop(&r);
    return NULL;
}

static void start_followers(party *followers, int count, const char *path, atomic_bool *stop) {
    for (int i = 0; i < count; i++) {
        followers[i] = (party){.path = path, .rounds = 2 * i + 1, .stop = stop};
        assert_int_equal(pthread_create(&followers[i].thread, NULL, follow, &followers[i]), 0);
    }
}

static uint32_t verify_file(const char *path) {
    rig r;
    twin m = {0};
    rig_open(&r, NULL, path);
    uint32_t version = newest_version(&r);
    for (int id = 0; id < KEYS; id++) {
        m.versions[id] = version;
    }
    rig_verify(&r, &m);
    rig_stop(&r);
    return version;
}

/* They also race to create the file. */
static void threads_write_and_follow(void **state) {
    (void)state;
    const char *path = test_path("threads.adb");
    atomic_bool stop = false;
    party followers[2];
    party writers[3];
    start_followers(followers, 2, path, &stop);
    for (int i = 0; i < 3; i++) {
        writers[i] = (party){.path = path, .group_commit = i, .rounds = test_rounds(50) * (i + 1)};
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_rounds, &writers[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(writers[i].thread, NULL);
    }
    stop = true;
    pthread_join(followers[0].thread, NULL);
    pthread_join(followers[1].thread, NULL);
    assert_int_equal(verify_file(path), test_rounds(50) * 6);
}

/* Tells the parent of each commit, until it is killed. */
static void write_until_killed(const char *path, int64_t group_commit, int pipe_end) {
    rig r;
    rig_open(&r, NULL, path);
    assert_done(r.w, store_set_group_commit(r.w, r.store, group_commit));
    for (;;) {
        uint32_t version = advance(&r);
        if (write(pipe_end, &version, sizeof version) != sizeof version) _exit(1);
    }
}

static void kill_a_writer(const char *path, int64_t group_commit, test_random *random) {
    uint32_t before = verify_file(path);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        write_until_killed(path, group_commit, ends[1]);
    }
    close(ends[1]);
    uint32_t acknowledged = 0;
    assert_int_equal(read(ends[0], &acknowledged, sizeof acknowledged), sizeof acknowledged);
    usleep((useconds_t)test_random_between(random, 0, 5000));
    kill(child, SIGKILL);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    while (read(ends[0], &acknowledged, sizeof acknowledged) > 0) {
    }
    close(ends[0]);
    assert_in_range(verify_file(path), group_commit ? before : acknowledged, acknowledged + 1);
}

/* The readers run in a process of their own, until its pipe closes. */
static void writers_are_killed_while_four_read(void **state) {
    (void)state;
    test_random random = test_random_start();
    const char *path = test_path("processes.adb");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t readers = fork();
    if (readers == 0) {
        atomic_bool stop = false;
        party followers[4];
        char byte;
        close(ends[1]);
        start_followers(followers, 4, path, &stop);
        stop = read(ends[0], &byte, 1) <= 0;
        for (int i = 0; i < 4; i++) {
            pthread_join(followers[i].thread, NULL);
        }
        _exit(0);
    }
    for (int round = 0; round < test_rounds(40); round++) {
        kill_a_writer(path, round % 2, &random);
    }
    close(ends[0]);
    close(ends[1]);
    int status;
    assert_int_equal(waitpid(readers, &status, 0), readers);
    assert_int_equal(status, 0);
}

int main(void) {
    /* Outside the main thread and process, a failure cannot return to the runner. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    const struct CMUnitTest tests[] = {
        fixture_test(a_second_writer_is_busy),
        fixture_test(stamps_follow_the_content),
        fixture_test(waiting_ends_at_each_unseen_commit),
        fixture_test(a_group_is_synced_once_and_then_seen),
        fixture_test(an_idle_writer_syncs_its_group_and_yields),
        fixture_test(a_group_that_is_lost_is_reported),
        cmocka_unit_test(writers_are_killed_while_four_read),
        cmocka_unit_test(threads_write_and_follow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
