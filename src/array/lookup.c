/* lookup.c: single cells from decoded blocks, and lists of points sorted by tile. */
#include "lookup.h"

#include "../base/pool.h"
#include "cache.h"
#include "stored.h"

#define LOOKUP_LEAST_SLOTS 64
#define LOOKUP_MOST_POINTS (UINT32_MAX - 1)
#define LOOKUP_NO_TILE UINT32_MAX

/* ---- One cell ---- */

static bool lookup_is_inside(const box *b, const int64_t *point) {
    bool is_inside = true;
    for (int axis = 0; axis < b->rank; axis++) {
        is_inside &= (point[axis] >= b->lo[axis]) & (point[axis] <= b->hi[axis]);
    }
    return is_inside;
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
    if (!block || !lookup_is_inside(&block->cells, point)) {
        *out = (lookup_value){.is_null = true};
        if (!lookup_is_inside(&s->domain, point)) return ARRAYDB_OK;
        int rc = field_block_at(w, s, point, &block);
        if (rc != ARRAYDB_OK) return rc;
        if (!block) return lookup_by_reading(w, s, point, out);
    }
    *out = lookup_value_at(s->type, &block->decoded, box_offset(&block->cells, point));
    return ARRAYDB_OK;
}

/* ---- Listing points ---- */

typedef struct lookup_place {
    uint32_t tile; /* its number in the list */
    uint32_t cell; /* in the whole tile */
} lookup_place;

typedef struct lookup_tile {
    size_t count;
    size_t end; /* of its points, once they are sorted */
    int64_t index[ARRAYDB_MAX_RANK];
} lookup_tile;

static lookup_tile *lookup_tiles(const lookup_list *list) {
    return (lookup_tile *)(void *)list->tiles.bytes;
}

static size_t lookup_tile_count(const lookup_list *list) {
    return list->tiles.size / sizeof(lookup_tile);
}

/* The slot that has a tile, or else the empty one where it belongs. */
static inline uint32_t *lookup_slot(const lookup_list *list, const int64_t *index) {
    int rank = list->field->domain.rank;
    for (size_t at = (size_t)box_hash_point(index, rank);; at++) {
        uint32_t *slot = &list->slots[at & (list->slot_count - 1)];
        if (!*slot) return slot;
        const int64_t *known = lookup_tiles(list)[*slot - 1].index;
        int64_t differences = 0;
        for (int axis = 0; axis < rank; axis++) {
            differences |= known[axis] ^ index[axis];
        }
        if (!differences) return slot;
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
        *lookup_slot(list, lookup_tiles(list)[i].index) = (uint32_t)i + 1;
    }
    return ARRAYDB_OK;
}

static int lookup_find_place(worker *w, lookup_list *list, const int64_t *point,
                             lookup_place *out) {
    const source *s = list->field;
    int64_t index[ARRAYDB_MAX_RANK];
    int64_t cell = 0;
    for (int axis = 0; axis < s->domain.rank; axis++) {
        int64_t step = s->tiles.step[axis];
        index[axis] = tiling_index(point[axis], step);
        cell = cell * step + (point[axis] - index[axis] * step);
    }
    if (4 * lookup_tile_count(list) >= list->slot_count) {
        int rc = lookup_grow_slots(w, list);
        if (rc != ARRAYDB_OK) return rc;
    }
    uint32_t *slot = lookup_slot(list, index);
    if (!*slot) {
        lookup_tile *added = buffer_extend(w, &list->tiles, sizeof *added);
        if (!added) return ARRAYDB_NOMEM;
        added->count = 0;
        memcpy(added->index, index, (size_t)s->domain.rank * sizeof *index);
        *slot = (uint32_t)lookup_tile_count(list);
    }
    lookup_tiles(list)[*slot - 1].count++;
    *out = (lookup_place){*slot - 1, (uint32_t)cell};
    return ARRAYDB_OK;
}

int lookup_add(worker *w, lookup_list *list, const int64_t *point) {
    if (list->count == LOOKUP_MOST_POINTS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "too many points to look up at once");
    }
    lookup_place *place = buffer_extend(w, &list->places, sizeof *place);
    if (!place) return ARRAYDB_NOMEM;
    list->count++;
    *place = (lookup_place){LOOKUP_NO_TILE, 0};
    if (!lookup_is_inside(&list->field->domain, point)) return ARRAYDB_OK;
    return lookup_find_place(w, list, point, place);
}

void lookup_free(worker *w, lookup_list *list) {
    buffer_free(w, &list->places);
    buffer_free(w, &list->tiles);
    memory_free(w, list->slots);
    *list = (lookup_list){0};
}

/* ---- Reading them ---- */

typedef struct lookup_job {
    const lookup_list *list;
    lookup_place *places;
    const uint32_t *sorted; /* the numbers of the points, tile after tile */
    const cell_buffer *out;
} lookup_job;

/* Puts a cell of a buffer at a point's place in the result. */
static inline void lookup_copy(const lookup_job *job, size_t size, const cell_buffer *cells,
                               size_t from, size_t to) {
    uint8_t *values = job->out->values;
    if (size == sizeof(uint32_t)) {
        ((uint32_t *)job->out->values)[to] = ((const uint32_t *)cells->values)[from];
    } else {
        memcpy(values + to * size, (const uint8_t *)cells->values + from * size, size);
    }
    if (job->out->nulls) job->out->nulls[to] = cells->has_nulls && cells->nulls[from];
}

static int lookup_read_whole(worker *w, const lookup_job *job, const box *frame,
                             const uint32_t *points, size_t count) {
    const source *s = job->list->field;
    box part;
    box_intersect(frame, &s->domain, &part);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, s->type, box_cells(frame), &cells);
    if (rc == ARRAYDB_OK) rc = s->methods->place(w, s, &part, frame, &cells);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        lookup_copy(job, type_size(s->type), &cells, job->places[points[i]].cell, points[i]);
    }
    return rc;
}

static int lookup_read_each(worker *w, const lookup_job *job, const box *frame,
                            const uint32_t *points, size_t count) {
    static const grid single_cells = {.step = {1, 1, 1, 1, 1, 1, 1, 1}};
    const source *s = job->list->field;
    cell_buffer cell;
    int rc = cell_buffer_allocate(w, s->type, 1, &cell);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        box b;
        grid_part(&single_cells, frame, job->places[points[i]].cell, &b);
        rc = source_read(w, s, &b, &cell);
        if (rc == ARRAYDB_OK) lookup_copy(job, type_size(s->type), &cell, 0, points[i]);
    }
    return rc;
}

static int lookup_read_tile(worker *w, void *argument, size_t n) {
    const lookup_job *job = argument;
    const stored_field *field = (const stored_field *)job->list->field;
    const lookup_tile *own = &lookup_tiles(job->list)[n];
    const uint32_t *points = job->sorted + own->end - own->count;
    box frame = {.rank = field->base.domain.rank};
    for (int axis = 0; axis < frame.rank; axis++) {
        frame.lo[axis] = own->index[axis] * field->base.tiles.step[axis];
        frame.hi[axis] = frame.lo[axis] + field->base.tiles.step[axis] - 1;
    }
    return own->count >= tiling_most_blocks(&field->tiling, frame.rank)
               ? lookup_read_whole(w, job, &frame, points, own->count)
               : lookup_read_each(w, job, &frame, points, own->count);
}

int lookup_read(worker *w, lookup_list *list, cell_buffer *out) {
    uint32_t *sorted = memory_allocate(w, (uint64_t)list->count * sizeof *sorted);
    if (!sorted) return ARRAYDB_NOMEM;
    lookup_tile *tiles = lookup_tiles(list);
    size_t placed = 0;
    for (size_t i = 0; i < lookup_tile_count(list); i++) {
        tiles[i].end = placed;
        placed += tiles[i].count;
    }
    lookup_job job = {list, (lookup_place *)(void *)list->places.bytes, sorted, out};
    for (size_t i = 0; i < list->count; i++) {
        uint32_t n = job.places[i].tile;
        if (n != LOOKUP_NO_TILE) sorted[tiles[n].end++] = (uint32_t)i;
    }
    if (placed < list->count) cell_buffer_set_null(list->field->type, list->count, out);
    int rc = pool_run(w, lookup_tile_count(list), lookup_read_tile, &job);
    out->has_nulls = rc == ARRAYDB_OK && out->nulls && memchr(out->nulls, 1, list->count);
    memory_free(w, sorted);
    return rc;
}
