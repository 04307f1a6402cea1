/* shard_pool.c: opens shards as they are needed, and holds them to their identity. */
#include "shard_pool.h"

#include "../base/thread.h"

struct shard_pool {
    const shard_set *set;
    atomic_size_t *pool_count; /* P3 */
    shard_preparer prepare;
    const void *context;
    thread_mutex mutex; /* guards the rest */
    array_cache *cache;
    uint64_t clock;
    size_t count;
    shard_file *files[SHARD_MOST_OPEN + WORKER_MAX_THREADS];
};

/* ---- One file ---- */

int shard_file_open(worker *w, const char *path, array_cache *cache, uint64_t stamp,
                    shard_file *out) {
    out->txn.cache = cache;
    int rc = store_open_sealed(w, path, stamp, &out->store);
    return rc == ARRAYDB_OK ? store_begin(w, out->store, false, &out->txn.store) : rc;
}

void shard_file_close(worker *w, shard_file *file) {
    arena_free(w, &file->arena);
    store_end(w, file->txn.store);
    (void)store_close(w, file->store); /* it has nothing to sync */
    *file = (shard_file){0};
}

int shard_check_identity(worker *w, const shard_set *set, size_t shard, store_identity found) {
    const shard_entry *e = &set->entries[shard];
    if (found.commit == e->identity.commit && found.size == e->identity.size &&
        found.checksum == e->identity.checksum) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "the shard '%s' of '%s' has changed since it was indexed; .shard --refresh "
                       "indexes it anew",
                       e->path, set->name);
}

int shard_file_open_indexed(worker *w, const shard_set *set, size_t shard, array_cache *cache,
                            shard_file *out) {
    int rc = shard_check_path(w, set, shard);
    if (rc != ARRAYDB_OK) return rc;
    const char *path = shard_path(w, &out->arena, set, shard);
    if (!path) return ARRAYDB_NOMEM;
    out->shard = shard;
    rc = shard_file_open(w, path, cache, shard + 1, out); /* P2 */
    if (rc == ARRAYDB_OK)
        return shard_check_identity(w, set, shard, store_identify(out->txn.store));
    worker_add_context(w, "a shard of '%s'", set->name);
    return rc;
}

static int shard_verify_one(worker *w, const shard_set *set, size_t shard) {
    shard_file file = {0};
    int rc = shard_file_open_indexed(w, set, shard, NULL, &file);
    shard_file_close(w, &file);
    return rc;
}

int shard_verify(worker *w, const shard_set *set, const bool *chosen) {
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < set->count && rc == ARRAYDB_OK; i++) {
        rc = worker_check_interrupt(w);
        if (rc == ARRAYDB_OK && shard_is_chosen(chosen, i)) rc = shard_verify_one(w, set, i);
    }
    return rc;
}

int shard_blame(worker *w, const shard_set *set, size_t shard, int rc) {
    if (rc == ARRAYDB_OK || rc == ARRAYDB_NOMEM || rc == ARRAYDB_INTERRUPT) return rc;
    worker_add_context(w, "the shard '%s' of '%s'", set->entries[shard].path, set->name);
    int cause = shard_verify_one(w, set, shard);
    if (cause != ARRAYDB_OK) return cause;
    return rc == ARRAYDB_NOTFOUND ? ARRAYDB_ERROR
                                  : rc; /* it is not the user's name that is missing */
}

/* ---- The pool ---- */

static void shard_pool_free(worker *w, void *object) {
    shard_pool *p = object;
    for (size_t i = 0; i < p->count; i++) {
        shard_file_close(w, p->files[i]);
        memory_free(w, p->files[i]);
    }
    array_cache_free(w, p->cache);
    (*p->pool_count)--;
    thread_mutex_destroy(&p->mutex);
}

int shard_pool_new(worker *w, arena *a, const shard_set *set, shard_preparer prepare,
                   const void *context, shard_pool **out) {
    shard_pool *p = arena_allocate(w, a, sizeof *p);
    if (!p) return ARRAYDB_NOMEM;
    p->set = set;
    p->pool_count = &set->handle->pool_count;
    (*p->pool_count)++;
    p->prepare = prepare;
    p->context = context;
    thread_mutex_init(&p->mutex);
    *out = p;
    return arena_defer(w, a, shard_pool_free, p);
}

/* Gives a closed file. P1 */
static shard_file *shard_pool_make_room(worker *w, shard_pool *p) {
    shard_file *oldest = NULL;
    for (size_t i = 0; i < p->count; i++) {
        shard_file *file = p->files[i];
        if (file->holders == 0 && (!oldest || file->last_use < oldest->last_use)) oldest = file;
    }
    if (oldest && (p->count >= SHARD_MOST_OPEN || !oldest->store)) {
        shard_file_close(w, oldest);
        return oldest;
    }
    assert(p->count < BASE_COUNT(p->files)); /* as each worker holds one at a time */
    shard_file *added = memory_allocate_zeroed(w, sizeof *added);
    if (added) p->files[p->count++] = added;
    return added;
}

static int shard_pool_find(worker *w, shard_pool *p, size_t shard, shard_file **out) {
    for (size_t i = 0; i < p->count; i++) {
        *out = p->files[i];
        if ((*out)->store && (*out)->shard == shard) return ARRAYDB_OK;
    }
    int rc = p->cache ? ARRAYDB_OK : array_cache_new(w, &p->cache);
    shard_file *file = rc == ARRAYDB_OK ? shard_pool_make_room(w, p) : NULL;
    if (!file) return ARRAYDB_NOMEM;
    cache_share(p->cache, p->pool_count);
    p->set->handle->openings++;
    scratch_mark mark = scratch_save(w);
    rc = shard_file_open_indexed(w, p->set, shard, p->cache, file);
    if (rc == ARRAYDB_OK) rc = shard_blame(w, p->set, shard, p->prepare(w, p->context, file));
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) shard_file_close(w, file);
    *out = file;
    return rc;
}

int shard_pool_hold(worker *w, shard_pool *p, size_t shard, shard_file **out) {
    thread_lock(&p->mutex);
    int rc = shard_pool_find(w, p, shard, out);
    if (rc == ARRAYDB_OK) {
        (*out)->holders++;
        (*out)->last_use = ++p->clock;
    }
    thread_unlock(&p->mutex);
    return rc;
}

int shard_pool_let_go(worker *w, shard_pool *p, shard_file *file, int rc) {
    size_t shard = file->shard;
    thread_lock(&p->mutex);
    file->holders--;
    thread_unlock(&p->mutex);
    return shard_blame(w, p->set, shard, rc);
}
