/* tally.c: a set of tiles, by hashes of their keys that are too long to collide. */
#include "tally.h"

#include "stored.h"

#define TALLY_USE_BITS UINT64_C(3)
#define TALLY_FIRST_CAPACITY 64

void tally_start(worker *w, tally *t) {
    *t = (tally){.slots = NULL};
    thread_mutex_init(&t->mutex);
    w->runtime->tally = t;
}

void tally_stop(worker *w, tally *t) {
    w->runtime->tally = NULL;
    thread_mutex_destroy(&t->mutex);
    memory_free(w, t->slots);
}

static uint64_t tally_hash(const stored_field *field, const tile *t) {
    tile_key room;
    span key = tile_make_key(field, t->index, &room);
    uint64_t hash = key.size;
    for (size_t i = 0; i < key.size; i++) {
        hash = (hash ^ key.bytes[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash & ~TALLY_USE_BITS;
}

static uint64_t *tally_slot(const tally *t, uint64_t hash) {
    size_t place = (size_t)(hash >> 2) & (t->capacity - 1);
    while (t->slots[place] && (t->slots[place] & ~TALLY_USE_BITS) != hash) {
        place = (place + 1) & (t->capacity - 1);
    }
    return &t->slots[place];
}

static int tally_grow(worker *w, tally *t) {
    size_t capacity = BASE_MAX(2 * t->capacity, TALLY_FIRST_CAPACITY);
    uint64_t *slots = memory_allocate_zeroed(w, size_multiply(capacity, sizeof *slots));
    if (!slots) return ARRAYDB_NOMEM;
    uint64_t *old = t->slots;
    size_t old_capacity = t->capacity;
    t->slots = slots;
    t->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i]) *tally_slot(t, old[i] & ~TALLY_USE_BITS) = old[i];
    }
    memory_free(w, old);
    return ARRAYDB_OK;
}

int tally_note(worker *w, const stored_field *field, const tile *t, tally_use use) {
    tally *all = w->runtime->tally;
    if (!all || t->run_count == 0) return ARRAYDB_OK;
    uint64_t hash = tally_hash(field, t);
    thread_lock(&all->mutex);
    int rc = 2 * all->count >= all->capacity ? tally_grow(w, all) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) {
        uint64_t *slot = tally_slot(all, hash);
        all->count += *slot == 0;
        *slot = BASE_MAX(*slot, hash | use);
    }
    thread_unlock(&all->mutex);
    return rc;
}

int tally_count(worker *w, const source *s, uint64_t counts[TALLY_USE_COUNT]) {
    if (s->methods != field_methods() || box_is_empty(&s->domain)) return ARRAYDB_OK;
    const stored_field *field = (const stored_field *)s;
    const tally *all = w->runtime->tally;
    tile_search search;
    tile_search_start(&search, field, &s->domain);
    int rc = ARRAYDB_OK;
    while (!search.finished && rc == ARRAYDB_OK) {
        scratch_mark mark = scratch_save(w);
        tile t;
        rc = tile_search_step(w, &search, &t);
        if (rc == ARRAYDB_OK && t.run_count > 0) {
            counts[all->count ? *tally_slot(all, tally_hash(field, &t)) & TALLY_USE_BITS
                              : TALLY_SKIPPED]++;
        }
        scratch_restore(w, mark);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    return rc;
}
