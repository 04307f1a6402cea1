/* stash.h: what a handle remembers of its record tables. All of it is valid for one store_stamp(),
 * and a transaction with no cache remembers nothing. */
#ifndef RECORDS_STASH_H
#define RECORDS_STASH_H

#include "ledger.h"

/* ---- Opened tables, for worker 0 ---- */

/* The first member of what is shared. It lies in its own arena. */
typedef struct stash_table {
    arena memory;
    int references;
    uint64_t stamp;
    const char *name;
} stash_table;

/* Gives a reference for the caller to release, or NULL. */
INTERNAL stash_table *stash_find_table(array_txn txn, const char *name);
INTERNAL int stash_add_table(worker *w, array_txn txn, stash_table *table);
INTERNAL void stash_release_table(worker *w, void *table);

/* ---- Bytes, which each worker keeps for itself ---- */

/* Each has its own memory, so that a flood of rows does not wash out the index. */
typedef enum stash_shelf {
    STASH_INDEX,
    STASH_ROWS,
    STASH_PASSING, /* small, for the heads of the blocks that a scan is at */
    STASH_SHELVES
} stash_shelf;

typedef struct stash_key {
    uint64_t stamp;
    uint64_t table;
    uint64_t run;
    uint64_t item;
    uint64_t detail;
} stash_key;

static inline stash_key stash_key_of(const ledger *t, uint64_t run, uint64_t item,
                                     uint64_t detail) {
    return (stash_key){store_stamp(t->txn.store), t->id, run, item, detail};
}

/* What these give is aligned to 8, and lasts until this worker next adds to the shelf. */
INTERNAL const void *stash_find(const worker *w, const ledger *t, stash_shelf shelf,
                                const stash_key *key);

/* Gives room that the caller must fill, or NULL for what is not worth keeping: rows are kept only
 * when they are offered a second time. */
INTERNAL int stash_add(worker *w, const ledger *t, stash_shelf shelf, const stash_key *key,
                       size_t size, void **room);

/* The same two for the head of a block, which is the key's item. A first scan leaves none in the
 * index, since fresh memory for them would cost it a tenth of its time. */
INTERNAL const void *stash_find_head(const worker *w, const ledger *t, const stash_key *key);
INTERNAL int stash_add_head(worker *w, const ledger *t, const stash_key *key, size_t size,
                            void **room);

/* Memory in which a worker finds what it left there, always of one size. It starts with `cleared`
 * zeros. Where there is no cache it is new scratch memory. */
INTERNAL void *stash_desk(worker *w, const ledger *t, size_t size, size_t cleared);

#endif
