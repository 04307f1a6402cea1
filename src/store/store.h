/* store.h: one crash-safe file of ordered keys with values, and of extents. It knows bytes only.
 *
 * Threads: any worker may call store_get(), store_seek() and store_read() at the same time as
 * others, without a shared lock, and store_write_extent() too. All else is for worker 0, while
 * no other worker is in the store. All workers that use one store must have the same allocator.
 *
 * After a change fails, the writer gives ARRAYDB_ABORT until it is rolled back, to a savepoint or
 * wholly. After a failed write only the whole will do, and after a failed sync only reopening. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "../base/memory.h"

#define STORE_MAGIC "arraydb" /* with its zero, the first bytes of a file */
#define STORE_PAGE_SIZE 4096
#define STORE_MAX_KEY 512
#define STORE_MAX_VALUE ((size_t)1 << 30)
/* With a key of up to 136 bytes, this much lies in the tree. A value that does not fit there takes
 * whole pages, and a read of its own. */
#define STORE_MAX_INLINE 1900

typedef struct store store;
typedef struct store_txn store_txn;

/* `flags` are those of arraydb_open(). The path ":memory:" makes a private database, and NULL
 * makes one in a temporary file. */
INTERNAL int store_open(worker *w, const char *path, int flags, store **out);

/* All transactions must have ended. Accepts NULL. Fails if grouped commits could not be synced. */
INTERNAL int store_close(worker *w, store *s);

typedef enum store_occupant {
    STORE_NOTHING, /* or an empty file */
    STORE_OTHER_FILE,
    STORE_DATABASE,
    STORE_DATABASE_IN_USE /* a handle is reading it, or has it open for writing */
} store_occupant;

/* What a new file at a path would replace. It goes by content and locks, so it holds through links
 * and for other processes. */
INTERNAL int store_inspect(worker *w, const char *path, store_occupant *out);

INTERNAL const char *store_path(const store *s);
INTERNAL bool store_is_read_only(const store *s);

/* Both in milliseconds, as ARRAYDB_BUSY_TIMEOUT and ARRAYDB_GROUP_COMMIT. */
INTERNAL void store_set_busy_timeout(store *s, int64_t milliseconds);
INTERNAL int store_set_group_commit(worker *w, store *s, int64_t milliseconds);

/* Makes grouped commits durable, and visible to other handles, now. */
INTERNAL int store_sync(worker *w, store *s);

/* Blocks until there is a commit newer than the last that this store has seen: by opening,
 * beginning, committing or waiting. ARRAYDB_BUSY after `milliseconds`; negative is no limit. */
INTERNAL int store_wait(worker *w, store *s, int64_t milliseconds);

/* ---- Transactions ---- */

/* Starts on the newest commit. A store has any number of readers, and at most one writer. */
INTERNAL int store_begin(worker *w, store *s, bool write, store_txn **out);

/* A reader of exactly what `txn` sees now, uncommitted changes included, whatever `txn` does
 * next. It lets a statement read the array that it overwrites. A fork of a reader is independent
 * of it. A fork of a writer fails with ARRAYDB_ABORT once what it saw is rolled back, and
 * survives a commit. */
INTERNAL int store_fork(worker *w, store_txn *txn, store_txn **out);

/* Ends the transaction, whether it fails or not. */
INTERNAL int store_commit(worker *w, store_txn *txn);

/* Ends a reader, or rolls a writer back. Accepts NULL and leaves the worker's message alone. */
INTERNAL void store_end(worker *w, store_txn *txn);

/* Savepoints nest, and are cheap enough to put around every call. *level counts from 0. Rolling
 * back keeps that savepoint and drops later ones; releasing drops it too. */
INTERNAL int store_savepoint(worker *w, store_txn *txn, int *level);
INTERNAL int store_rollback_to(worker *w, store_txn *txn, int level);
INTERNAL int store_release(worker *w, store_txn *txn, int level);

/* Two transactions of one store that return the same stamp see the same keys and values. */
INTERNAL uint64_t store_stamp(const store_txn *txn);

/* Tells one commit of one file from any other, and is the same in a copy of the file. The checksum
 * is that of the tree's root, and so follows from every byte of data. */
typedef struct store_identity {
    uint64_t commit;
    uint64_t size; /* of the file */
    uint32_t checksum;
} store_identity;

/* Of the commit that a reader sees. */
INTERNAL store_identity store_identify(const store_txn *txn);

/* Opens a file as of its newest commit, for reading without locks and with a small cache. What a
 * writer overwrites meanwhile reads as damage. Its transactions have the stamp that is given. Any
 * one worker at a time may open, begin, end and close it. */
INTERNAL int store_open_sealed(worker *w, const char *path, uint64_t stamp, store **out);

/* A table of calls like `os`, whose locks do nothing. */
INTERNAL arraydb_os store_os_without_locks(const arraydb_os *os);

/* ---- Keys and values. Keys sort as by memcmp, with a prefix before what extends it. ---- */

/* The value is in the worker's scratch memory. value->bytes is NULL if the key is missing. */
INTERNAL int store_get(worker *w, store_txn *txn, span key, span *value);

/* Finds the first key that is not less than `key`, likewise. `value` may be NULL. */
INTERNAL int store_seek(worker *w, store_txn *txn, span key, span *found, span *value);

INTERNAL int store_put(worker *w, store_txn *txn, span key, span value);

/* Where a value of one page lies, so that a transaction with the same stamp can read it again
 * without a search. The offset is 0 if the key has no such value. */
typedef struct store_page_place {
    uint64_t offset;
    uint32_t checksum;
} store_page_place;

INTERNAL int store_find_page(worker *w, store_txn *txn, span key, store_page_place *out);
INTERNAL int store_read_page(worker *w, store_txn *txn, store_page_place place, uint8_t *out);

/* store_put() for several values of one page each, which follow each other in memory. Those that
 * come to lie together in the file are written at once. */
#define STORE_MOST_PUT_PAGES 64
INTERNAL int store_put_pages(worker *w, store_txn *txn, const span *keys, size_t count,
                             const uint8_t *pages);
INTERNAL int store_delete(worker *w, store_txn *txn, span key); /* a missing key is no error */

/* ---- Extents: bytes outside the tree. Their owner keeps the pointer and the checksums. ---- */

typedef struct store_extent {
    uint64_t offset;
    uint64_t size;
    uint64_t birth; /* twice the commit that wrote it, plus its store_lifetime */
} store_extent;

typedef enum store_lifetime {
    STORE_LASTING,
    STORE_SHORT_LIVED /* soon replaced, so kept apart lest it leave holes in lasting data */
} store_lifetime;

/* Writes bytes to new space. out->size is their size rounded up to whole pages. The owner may
 * cut the extent at any byte into parts that keep its birth, and must free each part once.
 * Offset and birth can recur within a transaction and after a rollback: they are no cache key. */
INTERNAL int store_write_extent(worker *w, store_txn *txn, span bytes, store_lifetime lifetime,
                                store_extent *out);
INTERNAL int store_free_extent(worker *w, store_txn *txn, store_extent extent);

/* Announces a store_put() that will follow the next extents, so that the file keeps room for it
 * before them. A cut then spares the keys of the data that it spares. Any worker may call it. */
INTERNAL void store_expect_put(store_txn *txn, size_t key_size, size_t value_size);

/* Reads from an extent. A range outside the snapshot's file is ARRAYDB_CORRUPT. */
INTERNAL int store_read(worker *w, store_txn *txn, uint64_t offset, size_t size, void *out);

typedef struct store_range {
    uint64_t start;
    uint64_t end;
} store_range;

/* What will soon be read from a cold file, gathered so that neighbours make one request. Any
 * worker may keep some. They start as all zero. */
typedef struct store_hints {
    store_txn *txn;
    size_t count;
    store_range ranges[128];
} store_hints;

/* Announce a store_read() and a store_get(). The system hears of them once they are sent. */
INTERNAL void store_hint_read(worker *w, store_txn *txn, uint64_t offset, size_t size,
                              store_hints *hints);
INTERNAL int store_hint_get(worker *w, store_txn *txn, span key, store_hints *hints);
INTERNAL void store_send_hints(worker *w, store_hints *hints);

/* CRC-32C. */
INTERNAL uint32_t store_checksum(const worker *w, const void *bytes, size_t size);

/* ---- Checking, salvage and compaction ---- */

typedef struct store_checker store_checker;

typedef struct store_check_hooks {
    void *context;
    /* Called for each readable key in order. It passes every part of an extent that the value
     * owns to store_claim(), padding included. If it returns ARRAYDB_CORRUPT, its message is
     * reported as a problem and the check goes on. Its scratch memory is released after it. */
    int (*visit)(worker *w, void *context, store_txn *txn, store_checker *checker, span key,
                 span value);
    /* Hears of each problem. Anything but ARRAYDB_OK ends the check with that status. */
    int (*problem)(worker *w, void *context, const char *text);
} store_check_hooks;

typedef struct store_usage {
    uint64_t size;   /* of the file, as of the commit; the sum of the rest and the header */
    uint64_t tree;   /* bytes in pages, long values and the log of free space */
    uint64_t owned;  /* bytes claimed by store_claim() */
    uint64_t unused; /* free, or waiting for readers to end */
} store_usage;

/* Reads all of the newest commit, past the cache, and verifies that each byte of the file is used
 * or free exactly once. Returns ARRAYDB_OK if it ran to the end, whatever it found. A bad copy
 * of the header, which a crash may leave and which loses nothing, is a notice. `usage` may be
 * NULL. */
INTERNAL int store_check(worker *w, store *s, const store_check_hooks *hooks, store_usage *usage);
INTERNAL int store_claim(worker *w, store_checker *checker, store_extent extent);

/* Opens for reading a file that store_open() may refuse as truncated or damaged. *older is set
 * if half of the header is lost, so that what is served may be the commit before the newest. */
INTERNAL int store_open_damaged(worker *w, const char *path, store **out, bool *older);

typedef struct store_salvage_hooks {
    void *context;
    /* A doubtful key is from an old page: it may have been changed, deleted or never committed. */
    int (*visit)(worker *w, void *context, span key, span value, bool doubtful);
    /* Any keys from `first` up to but without `end` are lost; end.bytes is NULL for no bound.
     * `cause` says why. */
    int (*lost)(worker *w, void *context, span first, span end, const char *cause);
} store_salvage_hooks;

/* Visits what is readable and names the rest, all in key order. A hook that returns anything but
 * ARRAYDB_OK ends it with that status. Their scratch memory is released after them. If a page is
 * unreadable, the file is scanned for leaves, in which the hooks' store_get() looks too. */
INTERNAL int store_salvage(worker *w, store_txn *txn, const store_salvage_hooks *hooks);

/* Writes anew, and frees, every part of an extent that ends past byte `limit`. The store chooses
 * where they go. Parts that are written together in one extent waste no padding. */
typedef int (*store_mover)(worker *w, void *context, store_txn *txn, uint64_t limit);

/* Shrinks the file in place by a few commits, calling `move` in some. No transaction of this store
 * may be open. The file may grow meanwhile, by no more than twice what it holds. ARRAYDB_BUSY if
 * a reader keeps an old snapshot for longer than the busy timeout. */
INTERNAL int store_compact(worker *w, store *s, store_mover move, void *context);

#endif
