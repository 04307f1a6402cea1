/* state.h: what a store and a transaction hold. Only this folder includes it. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "btree.h"
#include "publish.h"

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
};

/* All that belongs to the one write transaction. */
typedef struct store_writer {
    store_txn *txn; /* NULL if there is none */
    store_txn *views;
    buffer savepoints;
    size_t nodes_after_spill; /* which only savepoints and forks hold */
    bool spilled;
    thread_mutex mutex; /* guards the space and what follows while workers write extents */
    store_health health;
    int failure;
    char cause[WORKER_MESSAGE_SIZE];
} store_writer;

struct store {
    arraydb_allocator allocator;
    arraydb_os os;
    bool read_only;
    bool in_memory;
    bool frozen; /* opened for salvage: `head` is never read again */
    int64_t busy_timeout;
    pager pager;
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

/* Whether a status means that some bytes of the file cannot be had. */
static inline bool store_is_damage(int rc) {
    return rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR;
}

/* Brings `head` up to date. The caller knows that another handle may have committed. */
INTERNAL int store_refresh(worker *w, store *s);

/* Lists as uint64_t, in order, the snapshots that the writer must keep. */
INTERNAL int store_list_snapshots(worker *w, store *s, buffer *list);

INTERNAL int store_check_readable(worker *w, const store_txn *txn);

/* Fails unless the transaction is a writer that can go on. */
INTERNAL int store_check_writer(worker *w, const store_txn *txn);

/* Remembers a failure of the writer, and returns `rc`. */
INTERNAL int store_note_failure(const worker *w, store *s, int rc);

/* Ends a change to the writer's tree that had the status `rc`, and spills pages if need be. */
INTERNAL int store_changed(worker *w, store_txn *txn, int rc);

#endif
