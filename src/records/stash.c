/* stash.c: a shelf is a ring of chunks, in which new entries overwrite the oldest. So a miss costs
 * no allocation, and nothing is ever evicted by hand.
 *
 * S1. A position counts all bytes ever added. An entry is whole until the ring enters its chunk
 *     again. */
#include "stash.h"

#include "../array/cache.h"

#define STASH_TABLES 32
#define STASH_CHUNK ((size_t)128 << 10)
#define STASH_MOST_CHUNKS 4096
#define STASH_WAYS 4
#define STASH_BYTES_PER_SLOT 2048
#define STASH_SCAN_STEP 16 /* heads that are at most so far on from the last, */
#define STASH_SCAN_HEADS 3 /* so many times in a row, are those of a scan */
#define STASH_MIXER 0x9e3779b97f4a7c15

typedef struct stash_slot {
    uint64_t hash;
    uint64_t position; /* 0 for a key that was only offered */
} stash_slot;

typedef struct stash_ring {
    uint64_t position;
    size_t chunk_mask;
    size_t slot_mask;
    stash_slot *slots;
    uint8_t *chunks[];
} stash_ring;

/* What one worker keeps. */
typedef struct stash_lane {
    stash_ring *rings[STASH_SHELVES];
    void *desk;
    uint64_t last_head;
    uint64_t rising_heads;
} stash_lane;

typedef struct stash {
    stash_table *tables[STASH_TABLES];
    stash_lane lanes[WORKER_MAX_THREADS];
} stash;

static stash *stash_of(array_txn txn) {
    return txn.cache ? cache_guest_of(txn.cache)->object : NULL;
}

static void stash_free_ring(worker *w, stash_ring *ring) {
    if (!ring) return;
    for (size_t i = 0; i <= ring->chunk_mask; i++) {
        memory_free(w, ring->chunks[i]);
    }
    memory_free(w, ring->slots);
    memory_free(w, ring);
}

static void stash_free(worker *w, void *object) {
    stash *s = object;
    for (size_t i = 0; i < STASH_TABLES; i++) {
        stash_release_table(w, s->tables[i]);
    }
    for (size_t i = 0; i < WORKER_MAX_THREADS; i++) {
        for (size_t shelf = 0; shelf < STASH_SHELVES; shelf++) {
            stash_free_ring(w, s->lanes[i].rings[shelf]);
        }
        memory_free(w, s->lanes[i].desk);
    }
    memory_free(w, s);
}

/* ---- Tables ---- */

static stash_table **stash_table_slot(stash *s, const char *name) {
    uint64_t hash = 0;
    for (; *name; name++) {
        hash = (hash ^ (uint8_t)*name) * STASH_MIXER;
    }
    return &s->tables[(hash >> 32) % STASH_TABLES];
}

stash_table *stash_find_table(array_txn txn, const char *name) {
    stash *s = stash_of(txn);
    stash_table *table = s ? *stash_table_slot(s, name) : NULL;
    if (!table || table->stamp != store_stamp(txn.store) || strcmp(table->name, name) != 0) {
        return NULL;
    }
    table->references++;
    return table;
}

int stash_add_table(worker *w, array_txn txn, stash_table *table) {
    if (!txn.cache) return ARRAYDB_OK;
    cache_guest *guest = cache_guest_of(txn.cache);
    if (!guest->object)
        *guest = (cache_guest){memory_allocate_zeroed(w, sizeof(stash)), stash_free};
    if (!guest->object) return ARRAYDB_NOMEM;
    stash_table **slot = stash_table_slot(guest->object, table->name);
    stash_release_table(w, *slot);
    *slot = table;
    table->stamp = store_stamp(txn.store);
    table->references++;
    return ARRAYDB_OK;
}

void stash_release_table(worker *w, void *table) {
    stash_table *shared = table;
    if (!shared || --shared->references > 0) return;
    arena memory = shared->memory;
    arena_free(w, &memory);
}

/* ---- Bytes ---- */

static int stash_new_ring(worker *w, size_t budget, stash_ring **out) {
    size_t chunks = 2;
    while (chunks < STASH_MOST_CHUNKS && 2 * chunks * STASH_CHUNK <= budget) {
        chunks *= 2;
    }
    size_t slot_count = chunks * (STASH_CHUNK / STASH_BYTES_PER_SLOT);
    stash_ring *ring = memory_allocate_zeroed(w, sizeof *ring + chunks * sizeof *ring->chunks);
    stash_slot *slots = ring ? memory_allocate_zeroed(w, slot_count * sizeof *slots) : NULL;
    if (!slots) {
        memory_free(w, ring);
        return ARRAYDB_NOMEM;
    }
    ring->position = chunks * STASH_CHUNK; /* so that position 0 is already overwritten */
    ring->chunk_mask = chunks - 1;
    ring->slot_mask = slot_count - STASH_WAYS;
    ring->slots = slots;
    *out = ring;
    return ARRAYDB_OK;
}

static uint64_t stash_hash(const stash_key *key) {
    uint64_t hash = (key->stamp ^ key->table << 40 ^ key->run << 20) * STASH_MIXER;
    hash = (hash ^ hash >> 32 ^ key->item) * STASH_MIXER;
    hash = (hash ^ hash >> 32 ^ key->detail) * STASH_MIXER;
    return hash ^ hash >> 32;
}

static uint8_t **stash_chunk_at(stash_ring *ring, uint64_t position) {
    return &ring->chunks[position / STASH_CHUNK & ring->chunk_mask];
}

const void *stash_find(const worker *w, const ledger *t, stash_shelf shelf, const stash_key *key) {
    stash *s = stash_of(t->txn);
    stash_ring *ring = s ? s->lanes[w->index].rings[shelf] : NULL;
    if (!ring) return NULL;
    uint64_t hash = stash_hash(key);
    const stash_slot *slots = &ring->slots[hash & ring->slot_mask];
    for (size_t way = 0; way < STASH_WAYS; way++) {
        uint64_t position = slots[way].position;
        if (slots[way].hash != hash) continue;
        if (ring->position / STASH_CHUNK - position / STASH_CHUNK > ring->chunk_mask)
            break; /* S1 */
        const uint8_t *entry = *stash_chunk_at(ring, position) + position % STASH_CHUNK;
        if (memcmp(entry, key, sizeof *key) == 0) return entry + sizeof *key;
    }
    return NULL;
}

/* The slot that has this hash, or else the oldest. */
static stash_slot *stash_choose_slot(stash_ring *ring, uint64_t hash) {
    stash_slot *slots = &ring->slots[hash & ring->slot_mask];
    stash_slot *chosen = &slots[(hash >> 48) % STASH_WAYS];
    for (size_t way = 0; way < STASH_WAYS; way++) {
        if (slots[way].hash == hash) return &slots[way];
        if (slots[way].position < chosen->position || !slots[way].hash) chosen = &slots[way];
    }
    return chosen;
}

static int stash_offer(worker *w, const ledger *t, stash_shelf shelf, const stash_key *key,
                       size_t size, bool keeps_at_once, void **room) {
    *room = NULL;
    stash *s = stash_of(t->txn);
    size = (sizeof *key + size + 7) / 8 * 8;
    if (!s || size > STASH_CHUNK) return ARRAYDB_OK;
    stash_ring **own = &s->lanes[w->index].rings[shelf];
    if (!*own) {
        int rc =
            stash_new_ring(w, shelf == STASH_PASSING ? 0 : cache_budget(w, t->txn.cache) / 2, own);
        if (rc != ARRAYDB_OK) return rc;
    }
    stash_ring *ring = *own;
    uint64_t hash = stash_hash(key);
    stash_slot *slot = stash_choose_slot(ring, hash);
    if (!keeps_at_once && slot->hash != hash) {
        *slot = (stash_slot){hash, 0};
        return ARRAYDB_OK;
    }
    size_t left = STASH_CHUNK - (size_t)(ring->position % STASH_CHUNK);
    if (size > left) ring->position += left;
    uint8_t **chunk = stash_chunk_at(ring, ring->position);
    if (!*chunk) *chunk = memory_allocate(w, STASH_CHUNK);
    if (!*chunk) return ARRAYDB_NOMEM;
    uint8_t *entry = memcpy(*chunk + ring->position % STASH_CHUNK, key, sizeof *key);
    *slot = (stash_slot){hash, ring->position};
    ring->position += size;
    *room = entry + sizeof *key;
    return ARRAYDB_OK;
}

int stash_add(worker *w, const ledger *t, stash_shelf shelf, const stash_key *key, size_t size,
              void **room) {
    return stash_offer(w, t, shelf, key, size, shelf != STASH_ROWS, room);
}

const void *stash_find_head(const worker *w, const ledger *t, const stash_key *key) {
    const void *kept = stash_find(w, t, STASH_INDEX, key);
    return kept ? kept : stash_find(w, t, STASH_PASSING, key);
}

int stash_add_head(worker *w, const ledger *t, const stash_key *key, size_t size, void **room) {
    *room = NULL;
    stash *s = stash_of(t->txn);
    if (!s) return ARRAYDB_OK;
    stash_lane *lane = &s->lanes[w->index];
    lane->rising_heads =
        key->item - lane->last_head <= STASH_SCAN_STEP ? lane->rising_heads + 1 : 0;
    lane->last_head = key->item;
    int rc = stash_offer(w, t, STASH_INDEX, key, size, lane->rising_heads < STASH_SCAN_HEADS, room);
    return rc != ARRAYDB_OK || *room ? rc : stash_add(w, t, STASH_PASSING, key, size, room);
}

void *stash_desk(worker *w, const ledger *t, size_t size, size_t cleared) {
    stash *s = stash_of(t->txn);
    if (s && s->lanes[w->index].desk) return s->lanes[w->index].desk;
    void *desk = s ? memory_allocate(w, size) : scratch_allocate(w, size);
    if (s) s->lanes[w->index].desk = desk;
    return desk ? memset(desk, 0, cleared) : NULL;
}
