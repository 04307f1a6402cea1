/* shard_handle.c: what a handle keeps for sharded data sets, and how their names are opened. */
#include "shard_index.h"

int shard_confinement(worker *w, const shard_set *set, const bool **chosen) {
    const shard_limit *limit = set->handle->limits;
    while (limit && strcmp(limit->name, set->name) != 0) {
        limit = limit->next;
    }
    *chosen = limit ? limit->chosen : NULL;
    if (!*chosen || limit->count == set->count) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_MISUSE, "'%s' has %zu shards, but the choice is among %zu",
                       set->name, set->count, limit->count);
}

static int shard_open_array(worker *w, array_txn txn, arena *a, const char *name, view *out) {
    shard_set *set = NULL;
    const bool *chosen = NULL;
    int rc = shard_load(w, txn, a, name, &set);
    if (rc == ARRAYDB_OK) rc = shard_confinement(w, set, &chosen);
    return rc == ARRAYDB_OK ? shard_view(w, txn, a, set, chosen, out) : rc;
}

static int shard_open_rows(worker *w, array_txn txn, arena *a, const char *name,
                           const row_source **out) {
    shard_set *set = NULL;
    const bool *chosen = NULL;
    int rc = shard_load(w, txn, a, name, &set);
    if (rc == ARRAYDB_OK) rc = shard_confinement(w, set, &chosen);
    return rc == ARRAYDB_OK ? shard_rows(w, txn, a, set, chosen, out) : rc;
}

static void shard_release_handle(worker *w, cache_shards *hooks) {
    arena_free(w, &((shard_handle *)hooks)->arena);
    memory_free(w, hooks);
}

int shard_enable(worker *w, array_cache *cache, const char *database) {
    shard_handle *handle = memory_allocate_zeroed(w, sizeof *handle);
    if (!handle) return ARRAYDB_NOMEM;
    handle->hooks = (cache_shards){shard_open_array, shard_open_rows, shard_release_handle};
    cache_external_of(cache)->shards = &handle->hooks;
    return shard_locate(w, handle, database);
}

void shard_trust(array_cache *cache) {
    shard_handle_of(cache)->is_trusting = true;
}

int shard_confine(worker *w, array_cache *cache, const char *name, const bool *chosen,
                  size_t count) {
    shard_handle *handle = shard_handle_of(cache);
    arena *a = &handle->arena;
    shard_limit *limit = arena_allocate(w, a, sizeof *limit);
    if (!limit) return ARRAYDB_NOMEM;
    *limit = (shard_limit){handle->limits, arena_text(w, a, name),
                           chosen ? arena_copy(w, a, chosen, count * sizeof *chosen) : NULL, count};
    if (!limit->name || (chosen && !limit->chosen)) return ARRAYDB_NOMEM;
    handle->limits = limit;
    return ARRAYDB_OK;
}
