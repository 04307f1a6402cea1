/* field.c: one stored field as a box source. */
#include "stored.h"

#include "cache.h"
#include "run.h"
#include "tally.h"

#include <limits.h>

/* A read of up to so many cells in one block is a lookup, which others near it may follow. */
#define FIELD_MOST_LOOKED_UP 16

/* Narrowing gives up after so many tiles, or so many seeks that landed outside the box. */
#define FIELD_MOST_NARROWED_TILES 2
#define FIELD_MOST_NARROWING_SEEKS 32

/* Clears *is_full unless the tiles' counts show that no cell is null. */
static int field_read_tiles(worker *w, const stored_field *field, const run_target *target,
                            bool *is_full) {
    box tiles;
    tiling_cover(&field->tiling, target->whole, &tiles);
    int64_t index[ARRAYDB_MAX_RANK];
    memcpy(index, tiles.lo, sizeof index);
    target->cells->has_nulls = false;
    int rc;
    do {
        scratch_mark mark = scratch_save(w);
        tile t;
        rc = tile_load(w, field, index, &t);
        if (rc == ARRAYDB_OK) rc = tally_note(w, field, &t, TALLY_READ);
        if (rc == ARRAYDB_OK) {
            box part;
            box_intersect(&t.frame, target->whole, &part);
            *is_full = *is_full && t.run_count > 0 && box_contains(&t.bounds, &part) &&
                       t.summary.count == box_cells(&t.bounds);
            rc = run_read_tile(w, field, &t, &part, target);
        }
        scratch_restore(w, mark);
    } while (rc == ARRAYDB_OK && box_next_point(&tiles, index));
    return rc;
}

int field_foresee(worker *w, const source *s, const box *b, field_stage stage, store_hints *hints) {
    if (s->methods != field_methods()) return ARRAYDB_OK;
    const stored_field *field = (const stored_field *)s;
    box tiles;
    tiling_cover(&field->tiling, b, &tiles);
    int64_t index[ARRAYDB_MAX_RANK];
    memcpy(index, tiles.lo, sizeof index);
    int rc;
    do {
        scratch_mark mark = scratch_save(w);
        if (stage == FIELD_RECORDS) {
            tile_key key;
            rc = store_hint_get(w, field->txn.store, tile_make_key(field, index, &key), hints);
        } else {
            tile t;
            rc = tile_load(w, field, index, &t);
            if (rc == ARRAYDB_OK) rc = run_foresee_tile(w, field, &t, b, hints);
        }
        scratch_restore(w, mark);
    } while (rc == ARRAYDB_OK && box_next_point(&tiles, index));
    return rc;
}

/* Finds the block around a box, clipped to the domain, if there is just one. */
static bool field_find_block(const stored_field *field, const box *b, box *block) {
    box index;
    box frame;
    tiling_cover(&field->tiling, b, &index);
    tiling_frame(&field->tiling, b->rank, index.lo, &frame);
    if (!box_contains(&frame, b)) return false;
    box_intersect(&frame, &field->base.domain, block);
    for (int axis = 0; axis < b->rank; axis++) {
        int64_t lo;
        tiling_find_block(&field->tiling, &frame, axis, b->lo[axis], &lo);
        int64_t hi = tiling_block_end(&field->tiling, axis, lo);
        block->lo[axis] = BASE_MAX(block->lo[axis], lo);
        block->hi[axis] = BASE_MIN(block->hi[axis], hi);
    }
    return box_contains(block, b);
}

static int field_cache_id(const stored_field *field) {
    return field->number << CHAR_BIT | field->layer;
}

const cache_block *field_recent_block(const worker *w, const source *s) {
    if (s->methods != field_methods() || w->runtime->tally) return NULL;
    const stored_field *field = (const stored_field *)s;
    return cache_recent_block(w, field->txn, field->array_id, field_cache_id(field));
}

static int field_load_block(worker *w, const stored_field *field, const box *block,
                            const cache_block **out) {
    cache_block *cached;
    int rc = cache_get_block(w, field->txn, field->array_id, field_cache_id(field),
                             field->base.type, block, &cached);
    if (rc == ARRAYDB_OK && !cached->filled) {
        bool is_full = false;
        rc = field_read_tiles(w, field, &(run_target){block, block, &cached->decoded}, &is_full);
    }
    if (rc != ARRAYDB_OK) return rc;
    cached->filled = true;
    *out = cached;
    return ARRAYDB_OK;
}

int field_block_at(worker *w, const source *s, const int64_t *point, const cache_block **out) {
    *out = NULL;
    if (s->methods != field_methods() || w->runtime->tally) return ARRAYDB_OK;
    const stored_field *field = (const stored_field *)s;
    box frame = s->domain;
    box block = s->domain;
    for (int axis = 0; axis < block.rank; axis++) {
        int64_t step = s->tiles.step[axis];
        frame.lo[axis] = tiling_index(point[axis], step) * step;
        int64_t lo;
        tiling_find_block(&field->tiling, &frame, axis, point[axis], &lo);
        int64_t hi =
            BASE_MIN(tiling_block_end(&field->tiling, axis, lo), frame.lo[axis] + step - 1);
        block.lo[axis] = BASE_MAX(lo, s->domain.lo[axis]);
        block.hi[axis] = BASE_MIN(hi, s->domain.hi[axis]);
    }
    return field_load_block(w, field, &block, out);
}

static int field_look_up(worker *w, const stored_field *field, const box *block,
                         const run_target *target) {
    arraydb_type type = field->base.type;
    const cache_block *cached = NULL;
    int rc = field_load_block(w, field, block, &cached);
    if (rc != ARRAYDB_OK) return rc;
    const box *b = target->whole;
    cell_buffer *out = target->cells;
    box_copy(b, type_size(type), block, cached->decoded.values, target->frame, out->values);
    out->has_nulls = false;
    if (!cached->decoded.has_nulls) return ARRAYDB_OK;
    uint8_t nulls[FIELD_MOST_LOOKED_UP];
    box_copy(b, 1, block, cached->decoded.nulls, b, nulls);
    out->has_nulls = memchr(nulls, 1, (size_t)box_cells(b)) != NULL;
    if (out->nulls) box_copy(b, 1, b, nulls, target->frame, out->nulls);
    return ARRAYDB_OK;
}

int field_place_counted(worker *w, const source *s, const box *b, const box *frame,
                        cell_buffer *out, bool *is_full) {
    *is_full = false;
    if (s->methods != field_methods()) return s->methods->place(w, s, b, frame, out);
    const stored_field *field = (const stored_field *)s;
    run_target target = {b, frame, out};
    box block;
    bool may_use_cache = box_cells(frame) <= FIELD_MOST_LOOKED_UP && !w->runtime->tally;
    if (may_use_cache && field_find_block(field, b, &block)) {
        return field_look_up(w, field, &block, &target);
    }
    *is_full = true;
    return field_read_tiles(w, field, &target, is_full);
}

static int field_place(worker *w, const source *s, const box *b, const box *frame,
                       cell_buffer *out) {
    bool is_full;
    return field_place_counted(w, s, b, frame, out, &is_full);
}

static int field_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return field_place(w, s, b, b, out);
}

static int field_narrow(worker *w, const source *s, box *b, bool *occupied) {
    tile_search search;
    tile_search_start(&search, (const stored_field *)s, b);
    box needed = {0};
    int found = 0;
    for (int seeks = 0; !search.finished; seeks++) {
        if (seeks == FIELD_MOST_NARROWING_SEEKS) return ARRAYDB_OK;
        scratch_mark mark = scratch_save(w);
        tile t;
        int rc = tile_search_step(w, &search, &t);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK) return rc;
        box own;
        if (t.run_count == 0 || !box_intersect(&t.bounds, b, &own)) continue;
        if (found == FIELD_MOST_NARROWED_TILES) return ARRAYDB_OK;
        if (found++ == 0) needed = own;
        box_include(&needed, &own);
    }
    *occupied = found > 0;
    if (found > 0) *b = needed;
    return ARRAYDB_OK;
}

static int field_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                           bool *known) {
    const stored_field *field = (const stored_field *)s;
    box index;
    tiling_cover(&field->tiling, b, &index);
    if (box_cells(&index) > 1) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    tile t;
    int rc = tile_load(w, field, index.lo, &t);
    if (rc == ARRAYDB_OK) rc = tally_note(w, field, &t, TALLY_SUMMARISED);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    box both;
    if (t.run_count == 0 || t.summary.count == 0 || !box_intersect(&t.bounds, b, &both)) {
        *out = (summary){0};
        *known = true;
        return ARRAYDB_OK;
    }

    /* Nulls around the cells would move them to other lanes of a float sum. */
    bool sum_holds = t.has_sum && (!type_is_float(s->type) || box_equal(b, &t.bounds));
    *known = box_equal(&both, &t.bounds) && (sum_holds || !(parts & SUMMARY_SUM));
    if (!*known) return ARRAYDB_OK;
    *out = (summary){.count = t.summary.count};
    if (parts & SUMMARY_RANGE) out->min = t.summary.min;
    if (parts & SUMMARY_RANGE) out->max = t.summary.max;
    if (parts & SUMMARY_SUM) out->sum = t.summary.sum;
    return ARRAYDB_OK;
}

const source_methods *field_methods(void) {
    static const source_methods methods = {field_read, field_narrow, field_summarise, field_place};
    return &methods;
}
