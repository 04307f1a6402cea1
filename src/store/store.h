/* store.h: one crash-safe file of ordered keys with values, and of extents. It knows bytes only.
 *
 * Threads: any worker may call store_get(), store_seek() and store_read() at the same time as
 * others, without a shared lock, and store_write_extent() too. All else is for worker 0, while
 * no other worker is in the store. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "../base/memory.h"

#define STORE_PAGE_SIZE 4096
#define STORE_MAX_KEY 512
#define STORE_MAX_INLINE 1900 /* a longer value costs a read of its own */

typedef struct store store;
typedef struct store_txn store_txn;

/* `flags` are those of arraydb_open(). The path ":memory:" makes a private database. */
INTERNAL int store_open(worker *w, const char *path, int flags, store **out);

/* All transactions must have ended. Accepts NULL. Fails if grouped commits could not be synced. */
INTERNAL int store_close(worker *w, store *s);

/* Both in milliseconds, as ARRAYDB_BUSY_TIMEOUT and ARRAYDB_GROUP_COMMIT. */
INTERNAL void store_set_busy_timeout(store *s, int64_t milliseconds);
INTERNAL int store_set_group_commit(worker *w, store *s, int64_t milliseconds);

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

/* ---- Keys and values. Keys sort as by memcmp, with a prefix before what extends it. ---- */

/* The value is in the worker's scratch memory. value->bytes is NULL if the key is missing. */
INTERNAL int store_get(worker *w, store_txn *txn, span key, span *value);

/* Finds the first key that is not less than `key`, likewise. `value` may be NULL. */
INTERNAL int store_seek(worker *w, store_txn *txn, span key, span *found, span *value);

INTERNAL int store_put(worker *w, store_txn *txn, span key, span value);
INTERNAL int store_delete(worker *w, store_txn *txn, span key); /* a missing key is no error */

/* ---- Extents: bytes outside the tree. Their owner keeps the pointer and the checksums. ---- */

typedef struct store_extent {
    uint64_t offset;
    uint64_t size;
    uint64_t birth; /* the commit that wrote it */
} store_extent;

typedef enum store_lifetime {
    STORE_LASTING,
    STORE_SHORT_LIVED /* soon replaced, so kept apart lest it leave holes in lasting data */
} store_lifetime;

/* Writes bytes to new space. out->size is their size rounded up to whole pages. The owner may
 * cut the extent at any byte into parts that keep its birth, and must free each part once. */
INTERNAL int store_write_extent(worker *w, store_txn *txn, span bytes, store_lifetime lifetime,
                                store_extent *out);
INTERNAL int store_free_extent(worker *w, store_txn *txn, store_extent extent);

/* Reads from an extent. A range outside the snapshot's file is ARRAYDB_CORRUPT. */
INTERNAL int store_read(worker *w, store_txn *txn, uint64_t offset, size_t size, void *out);

/* CRC-32C. */
INTERNAL uint32_t store_checksum(const worker *w, const void *bytes, size_t size);

#endif
