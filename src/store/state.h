/* state.h: what a store and a transaction hold. Only this folder includes it. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "btree.h"
#include "foresight.h"
#include "publish.h"
#include "scan.h"

typedef enum store_health {
    STORE_SOUND,
    STORE_HALF_CHANGED, /* until it is rolled back to a savepoint */
    STORE_DOOMED
} store_health;

struct store_txn {
    store *store;
    btree tree;
    uint64_t stamp;
    uint64_t snapshot; /* the commit that it started from */
    int lock_count;    /* the snapshots that it holds from there on: 2 for a fork with changes */
    bool unreadable;   /* a fork that was rolled back, or a writer whose tree is half changed */
    bool is_view;      /* a fork of the present writer, which keeps space for it */
    uint64_t moment;   /* of that writer when it forked */
    store_txn *next_view;
    const scan *scan; /* during store_salvage() */
};

/* All that belongs to the one write transaction. */
typedef struct store_writer {
    store_txn *txn; /* NULL if there is none */
    store_txn *views;
    buffer savepoints;
    size_t nodes_after_spill; /* which only savepoints and forks hold */
    bool spilled;
    atomic_size_t expected; /* bytes that the tree is about to grow by */
    thread_mutex mutex;     /* guards the space and what follows while workers write extents */
    store_health health;
    int failure;
    char cause[WORKER_MESSAGE_SIZE];
} store_writer;

struct store {
    arraydb_allocator allocator;
    arraydb_os os;
    long process; /* that opened it */
    bool read_only;
    bool in_memory;
    bool frozen; /* opened for salvage, or sealed: `head` is never read again */
    int64_t busy_timeout;
    pager pager;
    foresight foresight;
    publisher publisher;
    space space;
    store_writer writer;
    size_t node_count;
    buffer holds; /* see lock_snapshot() */

    meta_record head; /* the newest commit known */
    meta_survey survey;
    uint64_t head_stamp;
    uint64_t last_stamp;
    uint64_t seen; /* the commit that store_wait() waits to be passed */
    char path[];
};

/* Whether this is a forked child's copy of its parent's store, whose locks it shares. */
static inline bool store_is_inherited(const store *s) {
    return s->process != thread_process() && !s->in_memory;
}

/* Refuses a store that is inherited. */
INTERNAL int store_check_process(worker *w, const store *s);

/* Brings `head` up to date. The caller knows that another handle may have committed. */
INTERNAL int store_refresh(worker *w, store *s);

INTERNAL int store_check_readable(worker *w, const store_txn *txn);

/* Looks in a salvage's scan for a key whose place in the tree gave `failure`. */
INTERNAL int store_find_scanned(worker *w, const store_txn *txn, span key, int failure, span *cell);

/* Fails unless the transaction is a writer that can go on. */
INTERNAL int store_check_writer(worker *w, const store_txn *txn);

/* Remembers a failure of the writer, and returns `rc`. */
INTERNAL int store_note_failure(const worker *w, store *s, int rc);

/* Ends a change to the writer's tree that had the status `rc`, and spills pages if need be. */
INTERNAL int store_changed(worker *w, store_txn *txn, int rc);

#endif
