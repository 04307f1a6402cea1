/* shard_index.h: what the code that makes and reads shards shares: the handle's state, paths, and
 * the index in the catalogue. */
#ifndef SHARD_SHARD_INDEX_H
#define SHARD_SHARD_INDEX_H

#include "../array/cache.h"
#include "shard.h"

/* ---- shard_handle.c ---- */

typedef struct shard_limit {
    struct shard_limit *next;
    const char *name;
    const bool *chosen;
    size_t count;
} shard_limit;

typedef struct shard_handle {
    cache_shards hooks;
    arena arena;
    const char *folder; /* empty for a database in memory */
    const char *file;   /* its name there */
    bool is_trusting;
    shard_limit *limits;            /* latest first */
    atomic_uint_least64_t openings; /* of shards to read their data, by which pruning is tested */
    atomic_size_t pool_count;
} shard_handle;

static inline shard_handle *shard_handle_of(array_cache *cache) {
    return (shard_handle *)cache_external_of(cache)->shards;
}

/* The shards that shard_confine() has left to the handle, or NULL for all. */
INTERNAL int shard_confinement(worker *w, const shard_set *set, const bool **chosen);

static inline bool shard_is_chosen(const bool *chosen, size_t shard) {
    return !chosen || chosen[shard];
}

/* ---- shard_path.c. Texts are NULL if memory ran out. ---- */

/* Sets the handle's folder and file. */
INTERNAL int shard_locate(worker *w, shard_handle *handle, const char *database);

/* A user's path as the index stores it. */
INTERNAL const char *shard_stored_path(worker *w, arena *a, const shard_set *set, const char *path);

/* Makes a folder and those above it, durably, where they are missing. */
INTERNAL int shard_make_folder(worker *w, arena *a, const char *path);

/* Refuses a path that D3 forbids. */
INTERNAL int shard_check_path(worker *w, const shard_set *set, size_t shard);

/* ---- shard_index.c ---- */

/* An index with no shards, and room for `capacity`. */
INTERNAL int shard_new(worker *w, array_txn txn, arena *a, shard_kind kind, const char *name,
                       size_t capacity, shard_set **out);

/* Makes room for `more` entries. */
INTERNAL int shard_reserve(worker *w, arena *a, shard_set *set, size_t more);

INTERNAL int shard_encode(worker *w, const shard_set *set, const char *home, buffer *out);

/* The set points into the bytes. */
INTERNAL int shard_decode(worker *w, array_txn txn, arena *a, const char *name, span bytes,
                          shard_set **out);

/* Stores the index, as made by this file. An array or a record table of its name must exist, and
 * hold no data. */
INTERNAL int shard_save(worker *w, array_txn txn, const shard_set *set);

/* Forgets the index of an ordinary table, if it has one. */
INTERNAL int shard_drop_table(worker *w, array_txn txn, const char *name);

/* ---- shard_rows.c ---- */

/* Refuses a record table that cannot be a shard of one with the definition `own`. */
INTERNAL int shard_match_tables(worker *w, const arraydb_table *own, const arraydb_table *given);

#endif
