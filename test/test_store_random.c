/* test_store_random.c: random work by two handles, against a plain map. */
#include "../src/store/store.h"
#include "store_twin.h"

#define MAX_SAVEPOINTS 5
#define MAX_READERS 6

typedef struct reader {
    store_txn *txn;
    rig *rig;
    twin seen;
    int seen_changes; /* of the open writer, which a rollback could take from it */
} reader;

typedef struct world {
    test_random random;
    simulated_disk *disk;
    rig rigs[2];
    int rig_count;
    int keys;
    twin committed;
    reader readers[MAX_READERS];

    rig *writer;
    store_txn *txn;
    twin present;
    int changes;
    int savepoint_count;
    twin saved[MAX_SAVEPOINTS];
    int saved_changes[MAX_SAVEPOINTS];
} world;

static int pick(world *x, int count) {
    return (int)test_random_between(&x->random, 0, count - 1);
}

static void end_reader(reader *r) {
    if (!r->txn) return;
    twin_assert(r->rig->w, r->txn, &r->seen);
    store_end(r->rig->w, r->txn);
    r->txn = NULL;
}

static void abort_readers(world *x, int kept_changes) {
    for (reader *r = x->readers; r < x->readers + MAX_READERS; r++) {
        if (!r->txn || r->seen_changes <= kept_changes) continue;
        span value;
        assert_fails(r->rig->w, store_get(r->rig->w, r->txn, text_span("a"), &value), ARRAYDB_ABORT,
                     "rolled back");
        store_end(r->rig->w, r->txn);
        r->txn = NULL;
    }
}

/* Replaces a reader by a new one, a fork of the writer, or a fork of another reader. */
static void replace_reader(world *x) {
    reader *r = &x->readers[pick(x, MAX_READERS)];
    const reader *other = &x->readers[pick(x, MAX_READERS)];
    end_reader(r);
    int kind = pick(x, 5);
    if (kind == 0) {
        *r = (reader){NULL, &x->rigs[pick(x, x->rig_count)], x->committed, 0};
        if (r->rig != x->writer)
            assert_done(x->writer->w, store_sync(x->writer->w, x->writer->store));
        r->txn = rig_begin(r->rig, false);
    } else if (kind == 1) {
        *r = (reader){NULL, x->writer, x->present, x->changes};
        assert_done(r->rig->w, store_fork(r->rig->w, x->txn, &r->txn));
        assert_int_equal(store_stamp(r->txn), store_stamp(x->txn));
    } else if (kind == 2 && other->txn) {
        *r = *other;
        assert_done(r->rig->w, store_fork(r->rig->w, other->txn, &r->txn));
    }
}

static void change(world *x) {
    worker *w = x->writer->w;
    int count = pick(x, 8) ? pick(x, 8) : pick(x, x->keys / 3);
    assert_done(w, twin_change(w, x->txn, &x->present, &x->random, x->keys, count));
    assert_done(w, twin_set(w, x->txn, &x->present, pick(x, x->keys), 1)); /* a sure change */
    x->changes++;
}

static void use_savepoint(world *x) {
    worker *w = x->writer->w;
    int level = pick(x, x->savepoint_count + 2);
    if (level >= x->savepoint_count) {
        if (x->savepoint_count == MAX_SAVEPOINTS) return;
        assert_done(w, store_savepoint(w, x->txn, &level));
        assert_int_equal(level, x->savepoint_count++);
        x->saved[level] = x->present;
        x->saved_changes[level] = x->changes;
    } else if (pick(x, 2)) {
        assert_done(w, store_release(w, x->txn, level));
        x->savepoint_count = level;
    } else {
        assert_done(w, store_rollback_to(w, x->txn, level));
        x->savepoint_count = level + 1;
        x->present = x->saved[level];
        x->changes = x->saved_changes[level];
        abort_readers(x, x->changes);
    }
}

static void run_transaction(world *x) {
    worker *w = x->writer->w;
    x->txn = rig_begin(x->writer, true);
    x->present = x->committed;
    x->changes = 0;
    x->savepoint_count = 0;
    static void (*const steps[])(world *) = {change, change, use_savepoint, use_savepoint,
                                             replace_reader};
    for (int left = pick(x, 16); left > 0; left--) {
        steps[pick(x, BASE_COUNT(steps))](x);
    }
    if (pick(x, 5) == 0) {
        twin_assert(w, x->txn, &x->present);
        store_end(w, x->txn);
        abort_readers(x, 0);
        return;
    }
    assert_done(w, store_commit(w, x->txn));
    x->committed = x->present;
    for (int i = 0; i < MAX_READERS; i++) {
        x->readers[i].seen_changes = 0;
    }
}

static void end_readers(world *x) {
    for (int i = 0; i < MAX_READERS; i++) {
        end_reader(&x->readers[i]);
    }
}

static void do_upkeep(world *x, const char *path) {
    rig *r = x->writer;
    int chore = pick(x, 24);
    if (chore == 0) {
        end_readers(x);
        assert_done(r->w, twin_compact(r->w, r->store));
    } else if (chore == 1 && x->disk) {
        end_readers(x);
        rig_stop(r);
        rig_open(r, x->disk, path);
    } else if (chore == 2) {
        assert_done(r->w, store_set_group_commit(r->w, r->store, pick(x, 2) ? 3600000 : 0));
    }
    if (chore < 6) rig_verify(r, &x->committed);
    if (chore % 4 == 3) {
        assert_done(r->w, store_sync(r->w, r->store));
        x->writer = &x->rigs[pick(x, x->rig_count)];
    }
}

static void run_world(const char *path, int keys, int rounds) {
    world *x = calloc(1, sizeof *x);
    assert_non_null(x);
    x->random = test_random_start();
    x->keys = keys;
    x->disk = strcmp(path, ":memory:") == 0 ? NULL : simulated_disk_new();
    x->rig_count = x->disk ? 2 : 1;
    for (int i = 0; i < x->rig_count; i++) {
        rig_open(&x->rigs[i], x->disk, path);
    }
    x->writer = &x->rigs[0];
    for (int round = 0; round < test_rounds(rounds); round++) {
        run_transaction(x);
        do_upkeep(x, path);
    }
    end_readers(x);
    rig_verify(x->writer, &x->committed);
    for (int i = 0; i < x->rig_count; i++) {
        rig_stop(&x->rigs[i]);
    }
    if (x->disk) simulated_disk_free(x->disk);
    free(x);
}

static void a_tree_of_a_few_keys(void **state) {
    (void)state;
    run_world(TWIN_PATH, 6, 1000);
}

static void a_shallow_tree(void **state) {
    (void)state;
    run_world(TWIN_PATH, 150, 600);
}

static void a_deep_tree_that_spills(void **state) {
    (void)state;
    run_world(TWIN_PATH, TWIN_KEYS, 120);
}

static void a_database_in_memory(void **state) {
    (void)state;
    run_world(":memory:", 600, 150);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_of_a_few_keys),
        cmocka_unit_test(a_shallow_tree),
        cmocka_unit_test(a_deep_tree_that_spills),
        cmocka_unit_test(a_database_in_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
