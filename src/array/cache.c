/* cache.c: parsed schemas, decoded blocks and spare buffers. */
#include "cache.h"

#define CACHE_SCHEMAS 64
#define CACHE_WAYS 4              /* the slots in which one block may lie */
#define CACHE_BYTES_PER_SLOT 4096 /* about the smallest of usual blocks */
#define CACHE_MOST_SLOTS (1U << 18)
#define CACHE_MIXER 0x9e3779b97f4a7c15 /* 2^64 over the golden ratio */

/* Decoding into a slot, which is cold memory, costs half as much again as into the spare block. So
 * a block gets one only while slots are hit more often than filled, or if it was wanted lately. */
#define CACHE_MOST_CREDIT 256

typedef struct cache_slot {
    cache_block *block;
    uint32_t hash;
    uint32_t passed_over; /* the hash of a block that was given the spare */
} cache_slot;

typedef struct cache_lane {
    buffer buffers[CACHE_BUFFERS];
    cache_block *recent; /* the last that was given, or NULL */
    cache_block *spare;
    int credit; /* hits less fills */
    cache_slot *slots;
    size_t slot_count; /* a power of two */
    size_t hand;       /* where eviction goes on */
    size_t size;       /* of all blocks */
} cache_lane;

struct array_cache {
    cache_schema *schemas[CACHE_SCHEMAS];
    cache_lane *lanes[WORKER_MAX_THREADS];
    cache_external external;
    cache_guest guest;
    const atomic_size_t *sharers; /* or NULL */
};

cache_external *cache_external_of(array_cache *cache) {
    return &cache->external;
}

static uint64_t cache_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * CACHE_MIXER;
    return hash ^ hash >> 32;
}

static void cache_evict(worker *w, cache_lane *lane, cache_block **place) {
    if (!*place) return;
    lane->size -= (*place)->size;
    memory_free(w, *place);
    *place = NULL;
}

int array_cache_new(worker *w, array_cache **out) {
    *out = memory_allocate_zeroed(w, sizeof **out);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

void array_cache_clear(worker *w, array_cache *cache) {
    for (size_t i = 0; i < CACHE_SCHEMAS; i++) {
        cache_release_schema(w, cache->schemas[i]);
    }
    for (size_t i = 0; i < WORKER_MAX_THREADS; i++) {
        cache_lane *lane = cache->lanes[i];
        if (!lane) continue;
        for (size_t slot = 0; slot < lane->slot_count; slot++) {
            cache_evict(w, lane, &lane->slots[slot].block);
        }
        cache_evict(w, lane, &lane->spare);
        for (size_t slot = 0; slot < CACHE_BUFFERS; slot++) {
            buffer_free(w, &lane->buffers[slot]);
        }
        memory_free(w, lane->slots);
        memory_free(w, lane);
    }
    if (cache->guest.object) cache->guest.release(w, cache->guest.object);
    *cache = (array_cache){.external = cache->external, .sharers = cache->sharers};
}

void cache_share(array_cache *cache, const atomic_size_t *sharers) {
    cache->sharers = sharers;
}

size_t cache_budget(const worker *w, const array_cache *cache) {
    size_t own = worker_budget(w) / 2;
    if (!cache->sharers) return own;
    return own / 2 / atomic_load_explicit(cache->sharers, memory_order_relaxed);
}

cache_guest *cache_guest_of(array_cache *cache) {
    return &cache->guest;
}

void array_cache_free(worker *w, array_cache *cache) {
    if (!cache) return;
    array_cache_clear(w, cache);
    if (cache->external.shards) cache->external.shards->release(w, cache->external.shards);
    memory_free(w, cache);
}

/* ---- Schemas ---- */

static cache_schema **cache_schema_slot(array_cache *cache, const char *name) {
    uint64_t hash = 0;
    for (; *name; name++) {
        hash = cache_mix(hash, (uint8_t)*name);
    }
    return &cache->schemas[hash % CACHE_SCHEMAS];
}

cache_schema *cache_find_schema(array_txn txn, const char *name) {
    cache_schema *entry = *cache_schema_slot(txn.cache, name);
    if (!entry || entry->stamp != store_stamp(txn.store) || strcmp(entry->name, name) != 0) {
        return NULL;
    }
    entry->references++;
    return entry;
}

cache_schema *cache_add_schema(worker *w, array_txn txn, const char *name, uint64_t id,
                               arraydb_schema *schema) {
    size_t name_size = strlen(name) + 1;
    cache_schema *entry = memory_allocate(w, sizeof *entry + name_size);
    if (!entry) {
        memory_free(w, schema);
        return NULL;
    }
    *entry = (cache_schema){2, store_stamp(txn.store), id, schema, {ORDER_UNKNOWN}};
    memcpy(entry->name, name, name_size);
    cache_schema **slot = cache_schema_slot(txn.cache, name);
    cache_release_schema(w, *slot);
    *slot = entry;
    return entry;
}

void cache_release_schema(worker *w, void *entry) {
    cache_schema *shared = entry;
    if (!shared || --shared->references > 0) return;
    memory_free(w, shared->schema);
    memory_free(w, shared);
}

/* ---- Blocks ---- */

static int cache_open_lane(worker *w, array_cache *cache, cache_lane **out) {
    if (!cache->lanes[w->index]) cache->lanes[w->index] = memory_allocate_zeroed(w, sizeof **out);
    *out = cache->lanes[w->index];
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int cache_make_slots(worker *w, cache_lane *lane, size_t budget) {
    size_t count = CACHE_WAYS;
    while (count < CACHE_MOST_SLOTS && count * CACHE_BYTES_PER_SLOT < budget) {
        count *= 2;
    }
    lane->slots = memory_allocate_zeroed(w, count * sizeof *lane->slots);
    if (!lane->slots) return ARRAYDB_NOMEM;
    lane->slot_count = count;
    lane->credit = CACHE_MOST_CREDIT;
    return ARRAYDB_OK;
}

static bool cache_block_is_of(const cache_block *block, uint64_t array_id, int field) {
    return block && block->array_id == array_id && block->field == field;
}

/* The place that has this block under any stamp, or else the one to put it in. */
static cache_block **cache_choose_place(cache_lane *lane, uint64_t array_id, int field,
                                        const box *cells) {
    if (cache_block_is_of(lane->spare, array_id, field) && box_equal(&lane->spare->cells, cells)) {
        return &lane->spare;
    }
    uint64_t mixed =
        cache_mix(box_hash_point(cells->lo, cells->rank), array_id << 24 ^ (uint64_t)field);
    uint32_t hash = (uint32_t)(mixed >> 32);
    cache_slot *set = lane->slots + ((size_t)mixed & (lane->slot_count - CACHE_WAYS));
    cache_slot *own = set + hash % CACHE_WAYS;
    cache_slot *chosen = own;
    for (cache_slot *slot = set; slot < set + CACHE_WAYS; slot++) {
        if (!slot->block) {
            chosen = slot;
        } else if (slot->hash == hash && cache_block_is_of(slot->block, array_id, field) &&
                   box_equal(&slot->block->cells, cells)) {
            lane->credit = BASE_MIN(lane->credit + 1, CACHE_MOST_CREDIT);
            return &slot->block;
        }
    }
    if (lane->credit <= 0 && own->passed_over != hash) {
        own->passed_over = hash;
        return &lane->spare;
    }
    lane->credit = BASE_MAX(lane->credit - 1, -CACHE_MOST_CREDIT);
    chosen->hash = hash;
    return &chosen->block;
}

static int cache_make_room(worker *w, cache_lane *lane, cache_block **place, size_t size,
                           size_t budget) {
    if (*place && (*place)->size == size) return ARRAYDB_OK;
    cache_evict(w, lane, place);
    size_t least = lane->spare ? lane->spare->size : 0;
    while (lane->size > least && lane->size + size > budget) {
        cache_evict(w, lane, &lane->slots[lane->hand++ % lane->slot_count].block);
    }
    *place = memory_allocate(w, size);
    if (!*place) return ARRAYDB_NOMEM;
    lane->size += size;
    return ARRAYDB_OK;
}

int cache_get_block(worker *w, array_txn txn, uint64_t array_id, int field, arraydb_type type,
                    const box *cells, cache_block **out) {
    cache_lane *lane;
    int rc = cache_open_lane(w, txn.cache, &lane);
    if (rc == ARRAYDB_OK && !lane->slots)
        rc = cache_make_slots(w, lane, cache_budget(w, txn.cache));
    if (rc != ARRAYDB_OK) return rc;
    cache_block **place = cache_choose_place(lane, array_id, field, cells);
    uint64_t stamp = store_stamp(txn.store);
    lane->recent = NULL;
    if (!cache_block_is_of(*place, array_id, field) || (*place)->stamp != stamp ||
        !box_equal(&(*place)->cells, cells)) {
        size_t count = (size_t)box_cells(cells);
        size_t size = sizeof **place + count * (type_size(type) + !type_is_float(type));
        rc = cache_make_room(w, lane, place, size, cache_budget(w, txn.cache));
        if (rc != ARRAYDB_OK) return rc;
        uint8_t *values = (uint8_t *)(*place + 1);
        uint8_t *nulls = type_is_float(type) ? NULL : values + count * type_size(type);
        **place =
            (cache_block){stamp, array_id, field, *cells, size, false, {values, nulls, false}};
    }
    *out = lane->recent = *place;
    return ARRAYDB_OK;
}

const cache_block *cache_recent_block(const worker *w, array_txn txn, uint64_t array_id,
                                      int field) {
    const cache_lane *lane = txn.cache->lanes[w->index];
    const cache_block *block = lane ? lane->recent : NULL;
    bool holds = cache_block_is_of(block, array_id, field) && block->filled &&
                 block->stamp == store_stamp(txn.store);
    return holds ? block : NULL;
}

/* ---- Buffers ---- */

int cache_borrow_buffers(worker *w, array_cache *cache, buffer **out) {
    cache_lane *lane;
    int rc = cache_open_lane(w, cache, &lane);
    *out = rc == ARRAYDB_OK ? lane->buffers : NULL;
    return rc;
}
