/* cache.h: what a handle remembers between calls. All of it is valid for one store_stamp(). */
#ifndef ARRAY_CACHE_H
#define ARRAY_CACHE_H

#include "array.h"
#include "order.h"

/* A parsed schema, shared by the cache and the views that use it. Only worker 0 handles these. */
typedef struct cache_schema {
    int references;
    uint64_t stamp;
    uint64_t id;
    arraydb_schema *schema;
    order_kind orders[ARRAYDB_MAX_RANK]; /* of listed coordinates, once they are known */
    char name[];
} cache_schema;

/* Both give a reference for the caller to release, or NULL. Adding takes over `schema`. */
INTERNAL cache_schema *cache_find_schema(array_txn txn, const char *name);
INTERNAL cache_schema *cache_add_schema(worker *w, array_txn txn, const char *name, uint64_t id,
                                        arraydb_schema *schema);
INTERNAL void cache_release_schema(worker *w, void *entry); /* accepts NULL */

struct row_source;

/* How a handle opens sharded data sets. It is the first member of what shard/ keeps for one. */
typedef struct cache_shards {
    int (*open_array)(worker *w, array_txn txn, arena *a, const char *name, view *out);
    int (*open_rows)(worker *w, array_txn txn, arena *a, const char *name,
                     const struct row_source **out);
    void (*release)(worker *w, struct cache_shards *self);
} cache_shards;

/* How a handle reads arrays whose cells lie in other files. `open` may be NULL. */
typedef struct cache_external {
    /* Replaces the view of such an array by one of its file. */
    int (*open)(worker *w, arena *a, const struct cache_external *self, view *v);
    /* Fails unless a file may be read by a reference that starts with these three texts. */
    int (*check)(worker *w, arena *a, const struct cache_external *self, const char *const *origin);
    char home[64];        /* tells the database's own file from any copy */
    cache_shards *shards; /* or NULL */
} cache_external;

INTERNAL cache_external *cache_external_of(array_cache *cache);

/* The cells of one block of a field, with all runs applied. Each worker has its own. */
typedef struct cache_block {
    uint64_t stamp;
    uint64_t array_id;
    int field;
    box cells;
    size_t size;
    bool filled; /* for the caller to set, once `decoded` is */
    cell_buffer decoded;
} cache_block;

/* Finds a block, or makes room for it. It lives until this worker's next call. */
INTERNAL int cache_get_block(worker *w, array_txn txn, uint64_t array_id, int field,
                             arraydb_type type, const box *cells, cache_block **out);

/* The block that this worker got last, if it is filled and of this field, and else NULL. */
INTERNAL const cache_block *cache_recent_block(const worker *w, array_txn txn, uint64_t array_id,
                                               int field);

/* The worker's CACHE_BUFFERS buffers for encoded bytes. They outlive a write, since new ones
 * would cost each append a page fault for every 4 KiB. */
#define CACHE_BUFFERS 2
INTERNAL int cache_borrow_buffers(worker *w, array_cache *cache, buffer **out);

/* The bytes of blocks that a cache may hold for one worker. */
INTERNAL size_t cache_budget(const worker *w, const array_cache *cache);

/* Makes this one of several that together hold half as much as a cache by itself. Their number,
 * which counts this one, may change, and must outlive the cache. */
INTERNAL void cache_share(array_cache *cache, const atomic_size_t *sharers);

/* What a higher layer keeps in the cache, and how clearing the cache frees it. */
typedef struct cache_guest {
    void *object;
    void (*release)(worker *w, void *object);
} cache_guest;

INTERNAL cache_guest *cache_guest_of(array_cache *cache);

#endif
