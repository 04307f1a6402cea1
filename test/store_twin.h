/* store_twin.h: a plain map that the store's tests compare it with, and their common setting.
 *
 * Keys are numbered, and all about a value follows from its key and version: its size, its bytes,
 * and the extent that it may own. So a twin is just a version for each key. */
#ifndef TEST_STORE_TWIN_H
#define TEST_STORE_TWIN_H

#include "../src/store/store.h"
#include "failing_allocator.h"
#include "simulated_disk.h"

#define TWIN_KEYS 2048
#define TWIN_PATH "twin.adb"

typedef struct twin {
    uint32_t versions[TWIN_KEYS]; /* 0 for a missing key */
} twin;

/* A runtime of its own, which counts its memory. It must not move. */
typedef struct rig {
    failing_allocator memory;
    runtime runtime;
    worker *w;
    store *store;
} rig;

/* Fails with the worker's message. */
#define assert_done(w, call)                                               \
    do {                                                                   \
        if ((call) != ARRAYDB_OK) fail_msg("%s: %s", #call, (w)->message); \
    } while (0)

#define assert_fails(w, call, code, part)    \
    do {                                     \
        assert_int_equal(call, code);        \
        assert_contains((w)->message, part); \
    } while (0)

/* With no disk it uses real files. */
void rig_start(rig *r, simulated_disk *disk);
void rig_open(rig *r, simulated_disk *disk, const char *path); /* starts it too */
store_txn *rig_begin(rig *r, bool write);
void rig_stop(rig *r); /* closes the store, and asserts that no memory is left */

/* Asserts that the newest commit is `expected`, and that it passes the check. */
store_usage rig_verify(rig *r, const twin *expected);

/* Commits random changes to the first `keys` keys. */
void rig_commit_changes(rig *r, twin *m, test_random *random, int keys, int count);

size_t rig_file_size(simulated_disk *disk); /* of TWIN_PATH */

/* The state of a fixture_test(): a new database, open on a disk of its own. */
typedef struct fixture {
    test_random random;
    simulated_disk *disk;
    rig rig;
    worker *w;
} fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

span text_span(const char *text);

/* Keys ascend with their numbers. `bytes` has room for STORE_MAX_KEY. */
span twin_key(int id, uint8_t *bytes);

/* Gives a key a version, or with 0 deletes it. */
int twin_set(worker *w, store_txn *txn, twin *m, int id, uint32_t version);
int twin_change(worker *w, store_txn *txn, twin *m, test_random *random, int keys, int count);

/* Verifies a value and its extent. Only an extent that fails its checksum is an error that is
 * returned: any other wrong byte fails the test. */
int twin_identify(worker *w, store_txn *txn, span key, span value, int *id, uint32_t *version);

/* Reads every key in that way. */
int twin_read(worker *w, store_txn *txn, twin *out);
void twin_assert(worker *w, store_txn *txn, const twin *expected);

/* The most pages that the extents of a twin lie in. */
uint64_t twin_extent_pages(const twin *m);

typedef struct twin_findings {
    store_usage usage;
    int problems;
    char last_problem[WORKER_MESSAGE_SIZE];
} twin_findings;

int twin_check(worker *w, store *s, twin_findings *out);
int twin_compact(worker *w, store *s);

#endif
