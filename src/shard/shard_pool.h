/* shard_pool.h: the open files of one data set. Any number of workers may use it at once.
 *
 * P1. A file that a worker holds stays open. Others are closed, the longest unused first, so that
 *     no more than SHARD_MOST_OPEN are open unless all are held.
 * P2. The files share one cache, in which a shard's number is its stamp. By D2 that stays good when
 *     a file is opened again.
 * P3. The pools of a handle divide one budget among their caches. */
#ifndef SHARD_SHARD_POOL_H
#define SHARD_SHARD_POOL_H

#include "shard_index.h"

/* A file that is read without locks. All zero is a closed one. */
typedef struct shard_file {
    store *store;
    array_txn txn;
    arena arena;
    view cells; /* these two are for the pool's `prepare` to set */
    const row_source *rows;
    size_t shard;
    int holders;
    uint64_t last_use;
} shard_file;

/* Any file, as of its newest commit. shard_file_close() must follow either way. */
INTERNAL int shard_file_open(worker *w, const char *path, array_cache *cache, uint64_t stamp,
                             shard_file *out);
INTERNAL void shard_file_close(worker *w, shard_file *file);

/* The same for a shard, which must be as it was indexed. */
INTERNAL int shard_file_open_indexed(worker *w, const shard_set *set, size_t shard,
                                     array_cache *cache, shard_file *out);

INTERNAL int shard_check_identity(worker *w, const shard_set *set, size_t shard,
                                  store_identity found);

/* Names the shard in the message of a failure to read it, and tells a change from damage. */
INTERNAL int shard_blame(worker *w, const shard_set *set, size_t shard, int rc);

typedef struct shard_pool shard_pool;

/* Opens a file's array or table, and checks it against the data set's. One runs at a time. */
typedef int (*shard_preparer)(worker *w, const void *context, shard_file *file);

INTERNAL int shard_pool_new(worker *w, arena *a, const shard_set *set, shard_preparer prepare,
                            const void *context, shard_pool **out);

/* shard_pool_let_go() must follow a success. It passes `rc` through shard_blame(). */
INTERNAL int shard_pool_hold(worker *w, shard_pool *p, size_t shard, shard_file **out);
INTERNAL int shard_pool_let_go(worker *w, shard_pool *p, shard_file *file, int rc);

#endif
