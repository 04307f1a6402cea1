/* cache.c: parsed schemas, decoded blocks and spare buffers. */
#include "cache.h"

#define CACHE_SCHEMAS 64
#define CACHE_WAYS 4              /* the slots in which one block may lie */
#define CACHE_BYTES_PER_SLOT 4096 /* about the smallest of usual blocks */
#define CACHE_MOST_SLOTS (1U << 18)
#define CACHE_MIXER 0x9e3779b97f4a7c15 /* 2^64 over the golden ratio */

typedef struct cache_lane {
    buffer buffers[CACHE_BUFFERS];
    cache_block **slots;
    size_t slot_count; /* a power of two */
    size_t hand;       /* where eviction goes on */
    size_t size;       /* of all blocks */
} cache_lane;

struct array_cache {
    cache_schema *schemas[CACHE_SCHEMAS];
    cache_lane *lanes[WORKER_MAX_THREADS];
    cache_external external;
};

cache_external *cache_external_of(array_cache *cache) {
    return &cache->external;
}

static uint64_t cache_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * CACHE_MIXER;
    return hash ^ hash >> 32;
}

static void cache_evict(worker *w, cache_lane *lane, size_t slot) {
    if (!lane->slots[slot]) return;
    lane->size -= lane->slots[slot]->size;
    memory_free(w, lane->slots[slot]);
    lane->slots[slot] = NULL;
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
            cache_evict(w, lane, slot);
        }
        for (size_t slot = 0; slot < CACHE_BUFFERS; slot++) {
            buffer_free(w, &lane->buffers[slot]);
        }
        memory_free(w, (void *)lane->slots);
        memory_free(w, lane);
    }
    memset(cache, 0, sizeof *cache);
}

void array_cache_free(worker *w, array_cache *cache) {
    if (cache) array_cache_clear(w, cache);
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

static size_t cache_block_budget(const worker *w) {
    return worker_budget(w) / 2;
}

static int cache_open_lane(worker *w, array_cache *cache, cache_lane **out) {
    if (!cache->lanes[w->index]) cache->lanes[w->index] = memory_allocate_zeroed(w, sizeof **out);
    *out = cache->lanes[w->index];
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int cache_make_slots(worker *w, cache_lane *lane) {
    size_t count = CACHE_WAYS;
    while (count < CACHE_MOST_SLOTS && count * CACHE_BYTES_PER_SLOT < cache_block_budget(w)) {
        count *= 2;
    }
    lane->slots = (cache_block **)memory_allocate_zeroed(w, count * sizeof(cache_block *));
    if (!lane->slots) return ARRAYDB_NOMEM;
    lane->slot_count = count;
    return ARRAYDB_OK;
}

/* The slot that has this block under any stamp, or else the one to put it in. */
static size_t cache_choose_slot(cache_lane *lane, uint64_t array_id, int field, const box *cells) {
    uint64_t hash = cache_mix(array_id << 16, (uint64_t)field);
    for (int axis = 0; axis < cells->rank; axis++) {
        hash = cache_mix(hash, (uint64_t)cells->lo[axis]);
    }
    size_t first = (size_t)hash & (lane->slot_count - CACHE_WAYS);
    size_t chosen = first + (size_t)(hash >> 40) % CACHE_WAYS;
    for (size_t slot = first; slot < first + CACHE_WAYS; slot++) {
        const cache_block *block = lane->slots[slot];
        if (!block) {
            chosen = slot;
        } else if (block->array_id == array_id && block->field == field &&
                   box_equal(&block->cells, cells)) {
            return slot;
        }
    }
    return chosen;
}

int cache_get_block(worker *w, array_txn txn, uint64_t array_id, int field, arraydb_type type,
                    const box *cells, cache_block **out) {
    cache_lane *lane;
    int rc = cache_open_lane(w, txn.cache, &lane);
    if (rc == ARRAYDB_OK && !lane->slots) rc = cache_make_slots(w, lane);
    if (rc != ARRAYDB_OK) return rc;
    size_t slot = cache_choose_slot(lane, array_id, field, cells);
    uint64_t stamp = store_stamp(txn.store);
    cache_block *block = lane->slots[slot];
    *out = block;
    if (block && block->stamp == stamp && block->array_id == array_id && block->field == field &&
        box_equal(&block->cells, cells)) {
        return ARRAYDB_OK;
    }

    size_t count = (size_t)box_cells(cells);
    size_t size = sizeof *block + count * (type_size(type) + !type_is_float(type));
    if (!block || block->size != size) {
        cache_evict(w, lane, slot);
        while (lane->size > 0 && lane->size + size > cache_block_budget(w)) {
            cache_evict(w, lane, lane->hand++ % lane->slot_count);
        }
        block = memory_allocate(w, size);
        if (!block) return ARRAYDB_NOMEM;
        lane->slots[slot] = block;
        lane->size += size;
    }
    uint8_t *values = (uint8_t *)(block + 1);
    uint8_t *nulls = type_is_float(type) ? NULL : values + count * type_size(type);
    *block = (cache_block){stamp, array_id, field, *cells, size, false, {values, nulls, false}};
    *out = block;
    return ARRAYDB_OK;
}

/* ---- Buffers ---- */

int cache_borrow_buffers(worker *w, array_cache *cache, buffer **out) {
    cache_lane *lane;
    int rc = cache_open_lane(w, cache, &lane);
    *out = rc == ARRAYDB_OK ? lane->buffers : NULL;
    return rc;
}
