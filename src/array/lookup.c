/* lookup.c: single cells from decoded blocks, and lists of points sorted by tile. */
#include "lookup.h"

#include "../base/pool.h"
#include "cache.h"
#include "stored.h"

#define LOOKUP_LEAST_SLOTS 64
#define LOOKUP_MOST_POINTS (UINT32_MAX - 1)
#define LOOKUP_FIRST_CHUNK 2
#define LOOKUP_LARGEST_CHUNK 256
#define LOOKUP_AHEAD 8                  /* the places in a cache line */
#define LOOKUP_MIXER 0x9e3779b97f4a7c15 /* 2^64 over the golden ratio */

/* ---- One cell ---- */

/* Loops over a point end early here. That keeps the compiler from loading two indexes at once,
 * which stalls when they have just been stored one by one. */
static inline bool lookup_find_offset(const box *b, const int64_t *point, size_t *out) {
    size_t offset = 0;
    for (int axis = 0; axis < b->rank; axis++) {
        if (point[axis] < b->lo[axis] || point[axis] > b->hi[axis]) return false;
        offset = offset * (size_t)box_extent(b, axis) + (size_t)(point[axis] - b->lo[axis]);
    }
    *out = offset;
    return true;
}

static box lookup_box_of(int rank, const int64_t *point) {
    box b = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        b.lo[axis] = b.hi[axis] = point[axis];
    }
    return b;
}

static int lookup_by_reading(worker *w, const source *s, const int64_t *point, lookup_value *out) {
    box b = lookup_box_of(s->domain.rank, point);
    scratch_mark mark = scratch_save(w);
    cell_buffer cell;
    int rc = cell_buffer_allocate(w, s->type, 1, &cell);
    if (rc == ARRAYDB_OK) rc = source_read(w, s, &b, &cell);
    if (rc == ARRAYDB_OK) *out = lookup_value_at(s->type, &cell, 0);
    scratch_restore(w, mark);
    return rc;
}

int lookup_cell(worker *w, const source *s, const int64_t *point, lookup_value *out) {
    const cache_block *block = field_recent_block(w, s);
    size_t offset = 0;
    if (!block || !lookup_find_offset(&block->cells, point, &offset)) {
        *out = (lookup_value){.is_null = true};
        if (!lookup_find_offset(&s->domain, point, &offset)) return ARRAYDB_OK;
        int rc = field_block_at(w, s, point, &block);
        if (rc != ARRAYDB_OK) return rc;
        if (!block) return lookup_by_reading(w, s, point, out);
        (void)lookup_find_offset(&block->cells, point, &offset);
    }
    *out = lookup_value_at(s->type, &block->decoded, offset);
    return ARRAYDB_OK;
}

/* ---- Listing points ---- */

typedef struct lookup_place {
    uint32_t point; /* its number in the list */
    uint32_t cell;  /* in the whole tile */
} lookup_place;

/* Some of a tile's places. It is filled from its end. */
typedef struct lookup_chunk {
    const struct lookup_chunk *earlier;
    uint32_t size;
    lookup_place places[];
} lookup_chunk;

typedef struct lookup_tile {
    lookup_chunk *chunk;
    uint32_t room; /* in the chunk */
    uint32_t count;
    int64_t index[ARRAYDB_MAX_RANK];
} lookup_tile;

static lookup_tile *lookup_tiles(const lookup_list *list) {
    return (lookup_tile *)(void *)list->tiles.bytes;
}

static size_t lookup_tile_count(const lookup_list *list) {
    return list->tiles.size / sizeof(lookup_tile);
}

/* The slot that has a tile, or else the empty one where it belongs. Tiles are hashed by their
 * number in the domain, since the multiples of the mixer hardly ever collide. */
CPU_INLINE uint32_t *lookup_slot(const lookup_list *list, int rank, const int64_t *index) {
    uint64_t number = 0;
#pragma GCC unroll 3
    for (int axis = 0; axis < rank; axis++) {
        number = number * list->tiles_along[axis] + (uint64_t)index[axis];
    }
    int shift = __builtin_clzll(list->slot_count) + 1;
    for (size_t at = (size_t)(number * LOOKUP_MIXER >> shift);; at++) {
        uint32_t *slot = &list->slots[at & (list->slot_count - 1)];
        if (!*slot) return slot;
        const int64_t *known = lookup_tiles(list)[*slot - 1].index;
        bool is_same = true;
#pragma GCC unroll 3
        for (int axis = 0; axis < rank; axis++) {
            is_same = is_same && known[axis] == index[axis];
        }
        if (is_same) return slot;
    }
}

static int lookup_grow_slots(worker *w, lookup_list *list) {
    size_t slot_count = BASE_MAX(2 * list->slot_count, LOOKUP_LEAST_SLOTS);
    uint32_t *slots = memory_allocate_zeroed(w, (uint64_t)slot_count * sizeof *slots);
    if (!slots) return ARRAYDB_NOMEM;
    memory_free(w, list->slots);
    list->slots = slots;
    list->slot_count = slot_count;
    for (size_t i = 0; i < lookup_tile_count(list); i++) {
        *lookup_slot(list, list->field->domain.rank, lookup_tiles(list)[i].index) = (uint32_t)i + 1;
    }
    return ARRAYDB_OK;
}

int lookup_start(worker *w, const source *field, lookup_list *list) {
    *list = (lookup_list){.field = field};
    for (int axis = 0; axis < field->domain.rank; axis++) {
        int64_t whole = box_extent(&field->domain, axis) / field->tiles.step[axis];
        list->tiles_along[axis] = (uint64_t)(whole + 2) | 1; /* odd, so that it loses no bits */
    }
    return lookup_grow_slots(w, list);
}

static int lookup_add_tile(worker *w, lookup_list *list, const int64_t *index, uint32_t *slot) {
    lookup_tile *added = buffer_extend(w, &list->tiles, sizeof *added);
    if (!added) return ARRAYDB_NOMEM;
    *added = (lookup_tile){0};
    memcpy(added->index, index, (size_t)list->field->domain.rank * sizeof *index);
    *slot = (uint32_t)lookup_tile_count(list);
    return 4 * lookup_tile_count(list) > list->slot_count ? lookup_grow_slots(w, list) : ARRAYDB_OK;
}

static int lookup_add_chunk(worker *w, lookup_list *list, lookup_tile *own) {
    uint32_t size = BASE_MIN(own->count + LOOKUP_FIRST_CHUNK, LOOKUP_LARGEST_CHUNK);
    lookup_chunk *chunk =
        arena_allocate(w, &list->chunks, sizeof *chunk + size * sizeof(lookup_place));
    if (!chunk) return ARRAYDB_NOMEM;
    chunk->earlier = own->chunk;
    chunk->size = own->room = size;
    own->chunk = chunk;
    return ARRAYDB_OK;
}

CPU_INLINE int lookup_file_point(worker *w, lookup_list *list, int rank, const int64_t *point,
                                 uint32_t number) {
    const source *s = list->field;
    int64_t index[ARRAYDB_MAX_RANK];
    int64_t cell = 0;
#pragma GCC unroll 3
    for (int axis = 0; axis < rank; axis++) {
        if (point[axis] < s->domain.lo[axis] || point[axis] > s->domain.hi[axis]) {
            list->has_outside = true;
            return ARRAYDB_OK;
        }
        int64_t step = s->tiles.step[axis];
        index[axis] = tiling_index(point[axis], step);
        cell = cell * step + (point[axis] - index[axis] * step);
    }
    uint32_t *slot = lookup_slot(list, rank, index);
    size_t n = *slot ? *slot - 1 : lookup_tile_count(list);
    int rc = *slot ? ARRAYDB_OK : lookup_add_tile(w, list, index, slot);
    if (rc != ARRAYDB_OK) return rc;
    lookup_tile *own = &lookup_tiles(list)[n];
    if (own->room == 0) rc = lookup_add_chunk(w, list, own);
    if (rc != ARRAYDB_OK) return rc;
    own->chunk->places[--own->room] = (lookup_place){number, (uint32_t)cell};
    __builtin_prefetch(&own->chunk->places[own->room - BASE_MIN(own->room, LOOKUP_AHEAD)], 1);
    own->count++;
    return ARRAYDB_OK;
}

int lookup_add(worker *w, lookup_list *list, const int64_t *points, size_t count) {
    if (count > LOOKUP_MOST_POINTS - list->count) {
        return worker_fail(w, ARRAYDB_TOOBIG, "too many points to look up at once");
    }
    int rank = list->field->domain.rank;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++, points += rank) {
        uint32_t number = (uint32_t)list->count++;
        if (rank == 2) { /* the usual ranks get loops of their own */
            rc = lookup_file_point(w, list, 2, points, number);
        } else if (rank == 3) {
            rc = lookup_file_point(w, list, 3, points, number);
        } else {
            rc = lookup_file_point(w, list, rank, points, number);
        }
    }
    return rc;
}

void lookup_free(worker *w, lookup_list *list) {
    arena_free(w, &list->chunks);
    buffer_free(w, &list->tiles);
    memory_free(w, list->slots);
    *list = (lookup_list){0};
}

/* ---- Reading them ---- */

typedef struct lookup_job {
    const lookup_list *list;
    const cell_buffer *out;
} lookup_job;

#define LOOKUP_COPY(T)                                                                    \
    for (size_t i = 0; i < count; i++) {                                                  \
        ((T *)out->values)[places[i].point] = ((const T *)cells->values)[places[i].cell]; \
    }

/* Puts cells of a buffer at their points' places in the result. */
static void lookup_copy(const cell_buffer *out, size_t size, const cell_buffer *cells,
                        const lookup_place *places, size_t count) {
    if (size == sizeof(uint8_t)) {
        LOOKUP_COPY(uint8_t)
    } else if (size == sizeof(uint16_t)) {
        LOOKUP_COPY(uint16_t)
    } else if (size == sizeof(uint32_t)) {
        LOOKUP_COPY(uint32_t)
    } else {
        LOOKUP_COPY(uint64_t)
    }
    for (size_t i = 0; out->nulls && i < count; i++) {
        out->nulls[places[i].point] = cells->has_nulls && cells->nulls[places[i].cell];
    }
}

static int lookup_read_each(worker *w, const lookup_job *job, const box *frame, cell_buffer *cell,
                            const lookup_place *places, size_t count) {
    static const grid single_cells = {.step = {1, 1, 1, 1, 1, 1, 1, 1}};
    const source *s = job->list->field;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        box b;
        grid_part(&single_cells, frame, places[i].cell, &b);
        rc = source_read(w, s, &b, cell);
        lookup_place only = {places[i].point, 0};
        if (rc == ARRAYDB_OK) lookup_copy(job->out, type_size(s->type), cell, &only, 1);
    }
    return rc;
}

static int lookup_read_tile(worker *w, void *argument, size_t n) {
    const lookup_job *job = argument;
    const source *s = job->list->field;
    const lookup_tile *own = &lookup_tiles(job->list)[n];
    box frame = {.rank = s->domain.rank};
    for (int axis = 0; axis < frame.rank; axis++) {
        frame.lo[axis] = own->index[axis] * s->tiles.step[axis];
        frame.hi[axis] = frame.lo[axis] + s->tiles.step[axis] - 1;
    }
    box part;
    box_intersect(&frame, &s->domain, &part);
    bool is_whole =
        own->count >= tiling_most_blocks(&((const stored_field *)s)->tiling, frame.rank);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, s->type, is_whole ? box_cells(&frame) : 1, &cells);
    if (rc == ARRAYDB_OK && is_whole) rc = s->methods->place(w, s, &part, &frame, &cells);
    size_t first = own->room;
    for (const lookup_chunk *c = own->chunk; c && rc == ARRAYDB_OK; c = c->earlier, first = 0) {
        if (is_whole) {
            lookup_copy(job->out, type_size(s->type), &cells, c->places + first, c->size - first);
        } else {
            rc = lookup_read_each(w, job, &frame, &cells, c->places + first, c->size - first);
        }
    }
    return rc;
}

int lookup_read(worker *w, const lookup_list *list, cell_buffer *out) {
    if (list->has_outside) cell_buffer_set_null(list->field->type, list->count, out);
    int rc = pool_run(w, lookup_tile_count(list), lookup_read_tile, &(lookup_job){list, out});
    out->has_nulls = rc == ARRAYDB_OK && out->nulls && memchr(out->nulls, 1, list->count);
    return rc;
}
