/* spool.c: each worker's unwritten runs, and the changes to the tree that wait for a round's end.
 */
#include "spool.h"

#include "../base/pool.h"
#include "cache.h"

#include <stdlib.h>

/* An extent ends with half a page of padding on average, which is 0.2% of this. */
#define SPOOL_EXTENT_SIZE ((size_t)1 << 20)
#define SPOOL_LEAST_EXTENT (SPOOL_EXTENT_SIZE / 8)
#define SPOOL_LONG_REST (SPOOL_EXTENT_SIZE / 4)
#define SPOOL_MOST_TILES 4096
#define SPOOL_POINTER_SIZE 9 /* about what tile_put_extent() adds to a value */
#define SPOOL_LIFETIMES CACHE_BUFFERS

/* In a buffer of changes, this is followed by the key and the value. No value is a deletion. */
typedef struct spool_change {
    size_t key_size;
    size_t value_size;
    size_t run_size; /* while the run is unwritten */
} spool_change;

typedef struct spool_lane {
    _Alignas(SCRATCH_ALIGNMENT) buffer *bytes; /* for each lifetime; NULL until the lane is used */
    buffer unwritten[SPOOL_LIFETIMES];         /* changes whose last runs are in `bytes` */
    buffer ready;                              /* changes that are whole */
    size_t ready_count;
    buffer freed; /* extents */
    buffer value;
    buffer directory;
} spool_lane;

struct spool {
    array_txn txn;
    size_t extent_size;
    atomic_int writers; /* the lanes that are writing an extent now */
    int lane_count;
    spool_lane lanes[];
};

int spool_start(worker *w, array_txn txn, spool **out) {
    int lane_count = pool_width(w->runtime);
    size_t size = sizeof **out + (size_t)lane_count * sizeof(spool_lane);
    spool *s = scratch_allocate(w, size);
    *out = s;
    if (!s) return ARRAYDB_NOMEM;
    memset(s, 0, size);
    s->txn = txn;
    s->extent_size = BASE_MIN(SPOOL_EXTENT_SIZE, worker_budget(w) / 5);
    s->lane_count = lane_count;
    return ARRAYDB_OK;
}

/* The buffers are kept for the next write, unless a query would miss their share of the budget. */
void spool_end(worker *w, spool *s) {
    size_t most_kept = BASE_MIN(3 * SPOOL_EXTENT_SIZE, worker_budget(w) / 16);
    for (int i = 0; s && i < s->lane_count; i++) {
        spool_lane *lane = &s->lanes[i];
        for (int lifetime = 0; lane->bytes && lifetime < SPOOL_LIFETIMES; lifetime++) {
            buffer *bytes = &lane->bytes[lifetime];
            if (bytes->failed || bytes->capacity > most_kept) buffer_free(w, bytes);
            bytes->size = 0;
            buffer_free(w, &lane->unwritten[lifetime]);
        }
        buffer_free(w, &lane->ready);
        buffer_free(w, &lane->freed);
        buffer_free(w, &lane->value);
        buffer_free(w, &lane->directory);
    }
}

size_t spool_round_size(const worker *w, const stored_field *field) {
    uint64_t blocks = tiling_most_blocks(&field->tiling, field->base.domain.rank);
    uint64_t per_tile = sizeof(box) + sizeof(spool_change) + TILE_MAX_INLINE + 8 * blocks;
    return (size_t)BASE_MIN(worker_budget(w) / 4 / per_tile + 1, SPOOL_MOST_TILES);
}

static int spool_add_change(worker *w, buffer *changes, span key, span value, size_t run_size) {
    spool_change change = {key.size, value.size, run_size};
    buffer_append(w, changes, &change, sizeof change);
    buffer_append(w, changes, key.bytes, key.size);
    buffer_append(w, changes, value.bytes, value.size);
    return buffer_status(changes);
}

static int spool_add_ready(worker *w, spool_lane *lane, span key, const buffer *value) {
    lane->ready_count++;
    if (value->failed) return ARRAYDB_NOMEM;
    return spool_add_change(w, &lane->ready, key, (span){value->bytes, value->size}, 0);
}

/* Reads the change at *at, and moves past it. Returns the size of its unwritten run. */
static size_t spool_next_change(const buffer *changes, size_t *at, span *key, span *value) {
    spool_change change;
    memcpy(&change, changes->bytes + *at, sizeof change);
    *key = (span){changes->bytes + *at + sizeof change, change.key_size};
    *value = (span){key->bytes + key->size, change.value_size};
    *at += sizeof change + change.key_size + change.value_size;
    return change.run_size;
}

static size_t spool_padding(size_t size) {
    return (STORE_PAGE_SIZE - size % STORE_PAGE_SIZE) % STORE_PAGE_SIZE;
}

/* A file takes one write at a time, so a lane goes on encoding while another writes. It writes as
 * early as its padding allows, so that little is left for the end, where all would wait. */
static bool spool_is_due(const spool *s, size_t size, store_lifetime lifetime) {
    if (size >= s->extent_size) return true;
    if (size < SPOOL_LEAST_EXTENT || s->writers > 0) return false;
    return lifetime == STORE_SHORT_LIVED ||
           spool_padding(size) <= size / (SPOOL_EXTENT_SIZE / STORE_PAGE_SIZE);
}

/* Writes a lane's bytes as one extent and cuts it into their runs. The last owns the padding. */
static int spool_write(worker *w, spool *s, spool_lane *lane, store_lifetime lifetime) {
    buffer *bytes = &lane->bytes[lifetime];
    buffer *changes = &lane->unwritten[lifetime];
    if (bytes->size == 0) return ARRAYDB_OK;
    size_t padding = spool_padding(bytes->size); /* here, it takes no write of its own */
    uint8_t *end = buffer_extend(w, bytes, padding);
    if (!end) return ARRAYDB_NOMEM;
    memset(end, 0, padding);
    store_extent rest;
    s->writers++;
    int rc =
        store_write_extent(w, s->txn.store, (span){bytes->bytes, bytes->size}, lifetime, &rest);
    s->writers--;
    for (size_t at = 0; at < changes->size && rc == ARRAYDB_OK;) {
        span key;
        span value;
        size_t run_size = spool_next_change(changes, &at, &key, &value);
        store_extent own = {rest.offset, at < changes->size ? run_size : rest.size, rest.birth};
        rest.offset += own.size;
        rest.size -= own.size;
        lane->value.size = 0;
        buffer_append(w, &lane->value, value.bytes, value.size);
        tile_put_extent(w, own, &lane->value);
        rc = spool_add_ready(w, lane, key, &lane->value);
    }
    bytes->size = 0;
    changes->size = 0;
    return rc;
}

int spool_open_tile(worker *w, spool *s, store_lifetime lifetime, spool_tile *out) {
    spool_lane *lane = &s->lanes[w->index];
    int rc = lane->bytes ? ARRAYDB_OK : cache_borrow_buffers(w, s->txn.cache, &lane->bytes);
    if (rc != ARRAYDB_OK) return rc;
    lane->value.size = 0;
    lane->directory.size = 0;
    buffer *bytes = &lane->bytes[lifetime];
    *out = (spool_tile){bytes, &lane->value, &lane->directory, bytes->size, lifetime};
    return ARRAYDB_OK;
}

int spool_close_tile(worker *w, spool *s, const spool_tile *opened, span key) {
    spool_lane *lane = &s->lanes[w->index];
    buffer *bytes = opened->bytes;
    buffer *value = opened->value;
    size_t run_size = bytes->size - opened->start;
    if (run_size <= TILE_MAX_INLINE) {
        tile_put_inline(w, (span){run_size ? bytes->bytes + opened->start : NULL, run_size}, value);
        bytes->size = opened->start;
        return spool_add_ready(w, lane, key, value);
    }
    if (value->failed) return ARRAYDB_NOMEM;
    store_expect_put(s->txn.store, key.size, value->size + SPOOL_POINTER_SIZE);
    int rc = spool_add_change(w, &lane->unwritten[opened->lifetime], key,
                              (span){value->bytes, value->size}, run_size);
    if (rc != ARRAYDB_OK || !spool_is_due(s, bytes->size, opened->lifetime)) return rc;
    return spool_write(w, s, lane, opened->lifetime);
}

int spool_delete_tile(worker *w, spool *s, span key) {
    return spool_add_ready(w, &s->lanes[w->index], key, &(buffer){0});
}

int spool_free_run(worker *w, spool *s, const tile_run *run) {
    buffer *freed = &s->lanes[w->index].freed;
    if (!run->bytes) buffer_append(w, freed, &run->extent, sizeof run->extent);
    return buffer_status(freed);
}

/* A lasting run that would have a page to itself goes into its value, if that fits the tree. */
static int spool_write_last(worker *w, spool *s, spool_lane *lane, store_lifetime lifetime) {
    buffer *bytes = &lane->bytes[lifetime];
    buffer *changes = &lane->unwritten[lifetime];
    size_t end = 0;
    span key;
    span value;
    size_t size = spool_next_change(changes, &end, &key, &value);
    bool fits = value.size + SPOOL_POINTER_SIZE + size <= STORE_MAX_INLINE;
    if (lifetime != STORE_LASTING || end < changes->size || !fits) {
        return spool_write(w, s, lane, lifetime);
    }
    lane->value.size = 0;
    buffer_append(w, &lane->value, value.bytes, value.size);
    tile_put_inline(w, (span){bytes->bytes, size}, &lane->value);
    bytes->size = 0;
    changes->size = 0;
    return spool_add_ready(w, lane, key, &lane->value);
}

/* Writes all the lanes' last bytes through one of them, so that they share their padding. */
static int spool_write_rest(worker *w, spool *s, store_lifetime lifetime) {
    spool_lane *first = NULL;
    int rc = ARRAYDB_OK;
    for (int i = 0; i < s->lane_count && rc == ARRAYDB_OK; i++) {
        spool_lane *lane = &s->lanes[i];
        if (!lane->bytes || lane->bytes[lifetime].size == 0) continue;
        buffer *bytes = &lane->bytes[lifetime];
        buffer *changes = &lane->unwritten[lifetime];
        if (!first || first->bytes[lifetime].size + bytes->size > s->extent_size) {
            if (first) rc = spool_write(w, s, first, lifetime);
            first = lane;
            continue;
        }
        buffer_append(w, &first->bytes[lifetime], bytes->bytes, bytes->size);
        buffer_append(w, &first->unwritten[lifetime], changes->bytes, changes->size);
        if (first->bytes[lifetime].failed || first->unwritten[lifetime].failed) rc = ARRAYDB_NOMEM;
        bytes->size = 0;
        changes->size = 0;
    }
    return first && rc == ARRAYDB_OK ? spool_write_last(w, s, first, lifetime) : rc;
}

typedef struct spool_pair {
    span key;
    span value;
} spool_pair;

static int spool_compare_pairs(const void *a, const void *b) {
    return key_compare(((const spool_pair *)a)->key, ((const spool_pair *)b)->key);
}

/* In the order of the keys, which fills the tree's pages. */
static int spool_apply_changes(worker *w, spool *s) {
    size_t count = 0;
    for (int i = 0; i < s->lane_count; i++) {
        count += s->lanes[i].ready_count;
    }
    spool_pair *pairs = scratch_allocate(w, count * sizeof *pairs);
    if (!pairs) return ARRAYDB_NOMEM;
    spool_pair *next = pairs;
    for (int i = 0; i < s->lane_count; i++) {
        spool_lane *lane = &s->lanes[i];
        for (size_t at = 0; at < lane->ready.size; next++) {
            spool_next_change(&lane->ready, &at, &next->key, &next->value);
        }
        lane->ready.size = 0;
        lane->ready_count = 0;
    }
    qsort(pairs, count, sizeof *pairs, spool_compare_pairs);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = pairs[i].value.size ? store_put(w, s->txn.store, pairs[i].key, pairs[i].value)
                                 : store_delete(w, s->txn.store, pairs[i].key);
    }
    return rc;
}

/* A lane whose last bytes are many writes them itself: their padding is not worth a copy. */
static int spool_write_long_rest(worker *w, void *argument, size_t index) {
    spool *s = argument;
    spool_lane *lane = &s->lanes[index];
    int rc = ARRAYDB_OK;
    for (int lifetime = 0; lane->bytes && lifetime < SPOOL_LIFETIMES && rc == ARRAYDB_OK;
         lifetime++) {
        size_t enough = lifetime == STORE_LASTING ? SPOOL_LONG_REST : SPOOL_LONG_REST / 4;
        if (lane->bytes[lifetime].size >= enough)
            rc = spool_write(w, s, lane, (store_lifetime)lifetime);
    }
    return rc;
}

int spool_finish_round(worker *w, spool *s) {
    scratch_mark mark = scratch_save(w);
    size_t busy_lanes = 0;
    for (int i = 0; i < s->lane_count; i++) {
        if (s->lanes[i].bytes) busy_lanes = (size_t)i + 1;
    }
    int rc = pool_run(w, busy_lanes, spool_write_long_rest, s);
    if (rc == ARRAYDB_OK) rc = spool_write_rest(w, s, STORE_LASTING);
    if (rc == ARRAYDB_OK) rc = spool_write_rest(w, s, STORE_SHORT_LIVED);
    if (rc == ARRAYDB_OK) rc = spool_apply_changes(w, s);
    for (int i = 0; i < s->lane_count; i++) {
        buffer *freed = &s->lanes[i].freed;
        for (size_t at = 0; at < freed->size && rc == ARRAYDB_OK; at += sizeof(store_extent)) {
            store_extent extent;
            memcpy(&extent, freed->bytes + at, sizeof extent);
            rc = store_free_extent(w, s->txn.store, extent);
        }
        freed->size = 0;
    }
    scratch_restore(w, mark);
    return rc;
}
