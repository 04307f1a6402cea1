/* zonal.c: zones are taken in batches that fit the budget, and steps likewise. For each batch, a
 * round cuts the zones into the tiles of a few bands of rows, and then reads each of those once. */
#include "zonal.h"

#include "../base/pool.h"
#include "zonal_tile.h"

#include <stdlib.h>

#define ZONAL_BUDGET_SHARE 16 /* for each of: zones, results, and the states of a round */
#define ZONAL_BANDS_PER_THREAD 16
#define ZONAL_MOST_STEPS 4096
#define ZONAL_BYTES_PER_CELL 64 /* of a zone's outline, while it is cut */

/* The zones of one block. */
typedef struct zonal_block {
    footprint_browser base;
    const row_node *node;
    arena arena;
    buffer zones; /* footprint */
    uint64_t size;
} zonal_block;

/* The rows of a tile, all across the grid. */
typedef struct zonal_band {
    atlas_span rows;
    size_t first_zone; /* if bands are few, several tasks cut one, each for some of the zones */
    size_t end_zone;
    buffer runs;    /* cover_run */
    buffer patches; /* zonal_patch, by tile and zone */
} zonal_band;

struct zonal {
    zonal_grid grid;
    const row_source *rows;
    geo_box reach;
    buffer nodes; /* row_node, of all blocks */
    size_t next_node;
    buffer blocks; /* zonal_block, of the batch */
    buffer zones;  /* their footprints, by id */
    buffer ids;
    atlas_span steps;
    buffer states; /* for each zone, for each of those steps */
    zonal_band *bands;
    size_t band_capacity;
    size_t band_count; /* of the round */
    size_t task_count;
    buffer tiles; /* zonal_tile, that wait to be summed */
    size_t tile_states;
};

static size_t zonal_room(const worker *w) {
    return w->runtime->budget / ZONAL_BUDGET_SHARE;
}

static size_t zonal_zone_count(const zonal *z) {
    return z->zones.size / sizeof(footprint);
}

static size_t zonal_length(atlas_span s) {
    return (size_t)(s.last - s.first + 1);
}

/* ---- Batches of zones ---- */

static int zonal_take_zone(worker *w, footprint_browser *b, const footprint *f,
                           const row_value *value) {
    (void)value;
    zonal_block *block = (zonal_block *)b;
    const placing *p = b->placing;
    double across = fmin((f->box.xmax - f->box.xmin) * p->x.inverse, p->x.count);
    double up = fmin((f->box.ymax - f->box.ymin) * p->y.inverse, p->y.count);
    block->size += f->size + (uint64_t)(fmax(across + up, 0) + 4) * ZONAL_BYTES_PER_CELL;
    buffer_append(w, &block->zones, f, sizeof *f);
    return buffer_status(&block->zones);
}

static int zonal_load_block(worker *w, void *job, size_t index) {
    zonal_block *block = (zonal_block *)job + index;
    block->base.arena = &block->arena;
    block->base.take = zonal_take_zone;
    return browse_block(w, &block->base.base, block->node);
}

static void zonal_drop_batch(worker *w, zonal *z) {
    zonal_block *blocks = (zonal_block *)z->blocks.bytes;
    for (size_t i = 0; i < z->blocks.size / sizeof *blocks; i++) {
        arena_free(w, &blocks[i].arena);
        buffer_free(w, &blocks[i].zones);
    }
    z->blocks.size = z->zones.size = z->ids.size = 0;
}

static int zonal_compare_ids(const void *a, const void *b) {
    int64_t first = ((const footprint *)a)->id;
    int64_t second = ((const footprint *)b)->id;
    return (first > second) - (first < second);
}

/* Loads a block for each thread, and adds to *size what they take. */
static int zonal_load_more(worker *w, zonal *z, uint64_t *size) {
    size_t left = z->nodes.size / sizeof(row_node) - z->next_node;
    size_t count = BASE_MIN(left, (size_t)pool_available(w));
    zonal_block *blocks = buffer_extend(w, &z->blocks, count * sizeof *blocks);
    if (!blocks) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = (zonal_block){
            .base = footprint_browser_of(z->rows, &z->grid.atlas.placing, &z->reach, NULL),
            .node = (const row_node *)z->nodes.bytes + z->next_node++};
    }
    int rc = pool_run(w, count, zonal_load_block, blocks);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        *size += blocks[i].size;
        if (blocks[i].zones.size)
            buffer_append(w, &z->zones, blocks[i].zones.bytes, blocks[i].zones.size);
        buffer_free(w, &blocks[i].zones);
    }
    return rc == ARRAYDB_OK ? buffer_status(&z->zones) : rc;
}

static int zonal_load_batch(worker *w, zonal *z) {
    zonal_drop_batch(w, z);
    uint64_t size = 0;
    uint64_t least_steps = zonal_length(atlas_steps_at(&z->grid.atlas, 0));
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && z->next_node < z->nodes.size / sizeof(row_node) &&
           size + zonal_zone_count(z) * least_steps * sizeof(zonal_state) < zonal_room(w)) {
        rc = zonal_load_more(w, z, &size);
    }
    size_t count = zonal_zone_count(z);
    if (rc != ARRAYDB_OK || count == 0) return rc;
    footprint *zones = (footprint *)z->zones.bytes;
    qsort(zones, count, sizeof *zones, zonal_compare_ids);
    for (size_t i = 0; i < count; i++) {
        buffer_append(w, &z->ids, &zones[i].id, sizeof zones[i].id);
    }
    return buffer_status(&z->ids);
}

/* ---- Cutting zones into the tiles of a band ---- */

/* Makes the parts of some runs that lie in one tile a patch, and leaves the rest of each. Returns
 * the first position that is left in any. */
static int32_t zonal_add_patch(worker *w, zonal_band *band, size_t zone, atlas_span tile,
                               cover_run *runs, size_t *count) {
    zonal_patch patch = {zone, (int32_t)tile.first, band->runs.size / sizeof *runs, 0};
    cover_run *parts = buffer_extend(w, &band->runs, *count * sizeof *runs);
    int32_t next = INT32_MAX;
    size_t left = 0;
    for (size_t i = 0; parts && i < *count; i++) {
        cover_run run = runs[i];
        if (run.x0 <= tile.last) {
            int32_t end = (int32_t)BASE_MIN(run.x1, tile.last);
            parts[patch.run_count++] = (cover_run){run.share, run.y, run.x0, end};
            run.x0 = end + 1;
        }
        if (run.x0 > run.x1) continue;
        next = BASE_MIN(next, run.x0);
        runs[left++] = run;
    }
    band->runs.size = (patch.first_run + patch.run_count) * sizeof *runs;
    if (patch.run_count > 0) buffer_append(w, &band->patches, &patch, sizeof patch);
    *count = left;
    return next;
}

static int zonal_compare_patches(const void *a, const void *b) {
    const zonal_patch *first = a;
    const zonal_patch *second = b;
    if (first->x != second->x) return first->x < second->x ? -1 : 1;
    return (first->zone > second->zone) - (first->zone < second->zone);
}

static int zonal_cut_band(worker *w, void *job, size_t index) {
    const zonal *z = job;
    const atlas *m = &z->grid.atlas;
    const placing *p = &m->placing;
    zonal_band *band = &z->bands[index];
    band->runs.size = band->patches.size = 0;
    int32_t y0 = (int32_t)band->rows.first;
    int32_t y1 = (int32_t)band->rows.last;
    double south = ruler_edge(&p->y, y0);
    double north = ruler_edge(&p->y, y1 + 1);
    const footprint *zones = (const footprint *)z->zones.bytes;
    buffer runs = {0};
    int rc = ARRAYDB_OK;
    for (size_t zone = band->first_zone; rc == ARRAYDB_OK && zone < band->end_zone; zone++) {
        if (zones[zone].box.ymax <= south || zones[zone].box.ymin >= north) continue;
        runs.size = 0;
        rc = cover_rows(w, p, &zones[zone], y0, y1, &runs);
        size_t count = runs.size / sizeof(cover_run);
        int32_t x = ruler_find(&p->x, BASE_MAX(zones[zone].box.xmin, p->x.least));
        while (rc == ARRAYDB_OK && count > 0) {
            atlas_span tile = atlas_tile_at(m, &p->x, x);
            x = zonal_add_patch(w, band, zone, tile, (cover_run *)runs.bytes, &count);
        }
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    buffer_free(w, &runs);
    return band->runs.failed || band->patches.failed ? ARRAYDB_NOMEM : rc;
}

/* Gives a band what the other tasks cut of it, and sorts its patches. */
static int zonal_gather_band(worker *w, void *job, size_t index) {
    const zonal *z = job;
    zonal_band *band = &z->bands[index];
    for (size_t task = index + z->band_count; task < z->task_count; task += z->band_count) {
        const zonal_band *other = &z->bands[task];
        zonal_patch *patches = (zonal_patch *)other->patches.bytes;
        if (other->patches.size == 0) continue;
        for (size_t i = 0; i < other->patches.size / sizeof *patches; i++) {
            patches[i].first_run += band->runs.size / sizeof(cover_run);
        }
        buffer_append(w, &band->patches, patches, other->patches.size);
        buffer_append(w, &band->runs, other->runs.bytes, other->runs.size);
    }
    if (band->runs.failed || band->patches.failed) return ARRAYDB_NOMEM;
    size_t count = band->patches.size / sizeof(zonal_patch);
    if (count > 1) qsort(band->patches.bytes, count, sizeof(zonal_patch), zonal_compare_patches);
    return ARRAYDB_OK;
}

static int zonal_cut_bands(worker *w, zonal *z) {
    assert(z->band_count > 0);
    size_t zones = zonal_zone_count(z);
    size_t slices = BASE_MIN(z->band_capacity / z->band_count, zones);
    z->task_count = slices * z->band_count;
    for (size_t task = 0; task < z->task_count; task++) {
        uint64_t slice = task / z->band_count;
        zonal_band *band = &z->bands[task];
        band->rows = z->bands[task % z->band_count].rows;
        band->first_zone = (size_t)(zones * slice / slices);
        band->end_zone = (size_t)(zones * (slice + 1) / slices);
    }
    int rc = pool_run(w, z->task_count, zonal_cut_band, z);
    return rc == ARRAYDB_OK ? pool_run(w, z->band_count, zonal_gather_band, z) : rc;
}

/* ---- Summing tiles ---- */

static int zonal_tile_task(worker *w, void *job, size_t index) {
    const zonal *z = job;
    return zonal_sum_tile(w, &z->grid, (const zonal_tile *)z->tiles.bytes + index);
}

static void zonal_merge_tile(zonal *z, const zonal_tile *t) {
    size_t steps = zonal_length(t->steps);
    for (size_t i = 0; i < t->patch_count; i++) {
        zonal_state *into = (zonal_state *)z->states.bytes +
                            t->patches[i].zone * zonal_length(z->steps) +
                            (t->steps.first - z->steps.first);
        for (size_t step = 0; step < steps; step++) {
            zonal_merge(&into[step], &t->states[i * steps + step]);
        }
    }
}

static int zonal_sum_tiles(worker *w, zonal *z) {
    zonal_tile *tiles = (zonal_tile *)z->tiles.bytes;
    size_t count = z->tiles.size / sizeof *tiles;
    int rc = buffer_status(&z->tiles);
    if (rc != ARRAYDB_OK || count == 0) return rc;
    zonal_state *states = memory_allocate(w, size_multiply(z->tile_states, sizeof *states));
    if (!states) return ARRAYDB_NOMEM;
    for (size_t i = 0, at = 0; i < count; i++) {
        tiles[i].states = states + at;
        at += tiles[i].patch_count * zonal_length(tiles[i].steps);
    }
    rc = pool_run(w, count, zonal_tile_task, z);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        zonal_merge_tile(z, &tiles[i]);
    }
    memory_free(w, states);
    z->tiles.size = z->tile_states = 0;
    return rc;
}

static int zonal_queue_band(worker *w, zonal *z, const zonal_band *band) {
    const zonal_patch *patches = (const zonal_patch *)band->patches.bytes;
    size_t count = band->patches.size / sizeof *patches;
    int rc = ARRAYDB_OK;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && patches[end].x == patches[first].x) {
            end++;
        }
        zonal_tile t = {.y = (int32_t)band->rows.first,
                        .steps.last = z->steps.first - 1,
                        .patches = patches + first,
                        .patch_count = end - first,
                        .runs = (const cover_run *)band->runs.bytes};
        while (rc == ARRAYDB_OK && t.steps.last < z->steps.last) {
            t.steps = atlas_steps_at(&z->grid.atlas, t.steps.last + 1);
            buffer_append(w, &z->tiles, &t, sizeof t);
            z->tile_states += t.patch_count * zonal_length(t.steps);
            if (z->tile_states * sizeof(zonal_state) + z->tiles.size > zonal_room(w))
                rc = zonal_sum_tiles(w, z);
        }
    }
    return rc;
}

/* The first row from `y` on that some zone reaches, or the number of rows. */
static int32_t zonal_next_row(const zonal *z, int32_t y) {
    const ruler *rows = &z->grid.atlas.placing.y;
    if (y == rows->count) return y;
    const footprint *zones = (const footprint *)z->zones.bytes;
    double edge = ruler_edge(rows, y);
    double south = INFINITY;
    for (size_t i = 0; i < zonal_zone_count(z) && south > edge; i++) {
        if (zones[i].box.ymax > edge) south = BASE_MIN(south, zones[i].box.ymin);
    }
    return south <= edge ? y : ruler_find(rows, south);
}

static int zonal_sum_batch(worker *w, zonal *z) {
    const atlas *m = &z->grid.atlas;
    const ruler *rows = &m->placing.y;
    int rc = ARRAYDB_OK;
    for (int32_t y = zonal_next_row(z, 0); rc == ARRAYDB_OK && y < rows->count;) {
        size_t count = 0;
        for (; count < z->band_capacity && y < rows->count; count++) {
            z->bands[count].rows = atlas_tile_at(m, rows, y);
            y = zonal_next_row(z, (int32_t)z->bands[count].rows.last + 1);
        }
        z->band_count = count;
        rc = zonal_cut_bands(w, z);
        for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
            rc = zonal_queue_band(w, z, &z->bands[i]);
        }
        if (rc == ARRAYDB_OK) rc = zonal_sum_tiles(w, z);
    }
    return rc;
}

/* ---- The run ---- */

/* Moves on to as many whole tiles of steps as there is room for. */
static int zonal_start_steps(worker *w, zonal *z, int64_t first) {
    const atlas *m = &z->grid.atlas;
    size_t size = zonal_zone_count(z) * sizeof(zonal_state);
    int64_t room = (int64_t)BASE_MAX(BASE_MIN(zonal_room(w) / size, ZONAL_MOST_STEPS), 1);
    z->steps.first = first;
    z->steps.last = atlas_steps_at(m, BASE_MIN(first + room, m->step_count) - 1).last;
    z->states.size = 0;
    if (!buffer_extend(w, &z->states, size_multiply(size, zonal_length(z->steps))))
        return ARRAYDB_NOMEM;
    memset(z->states.bytes, 0, z->states.size);
    return ARRAYDB_OK;
}

int zonal_next(worker *w, zonal *z, zonal_results *out) {
    *out = (zonal_results){0};
    int64_t step_count = z->grid.atlas.step_count;
    int64_t first = z->steps.last + 1;
    if (step_count == 0) return ARRAYDB_OK;
    if (zonal_zone_count(z) == 0 || first == step_count) {
        first = 0;
        int rc = zonal_load_batch(w, z);
        if (rc != ARRAYDB_OK || zonal_zone_count(z) == 0) return rc;
    }
    int rc = zonal_start_steps(w, z, first);
    if (rc == ARRAYDB_OK) rc = zonal_sum_batch(w, z);
    if (rc != ARRAYDB_OK) return rc;
    *out = (zonal_results){zonal_zone_count(z), (const int64_t *)z->ids.bytes, z->steps,
                           (const zonal_state *)z->states.bytes};
    return ARRAYDB_OK;
}

static void zonal_free(worker *w, void *object) {
    zonal *z = object;
    zonal_drop_batch(w, z);
    buffer *buffers[] = {&z->nodes, &z->blocks, &z->zones, &z->ids, &z->states, &z->tiles};
    for (size_t i = 0; i < BASE_COUNT(buffers); i++) {
        buffer_free(w, buffers[i]);
    }
    for (size_t i = 0; i < z->band_capacity; i++) {
        buffer_free(w, &z->bands[i].runs);
        buffer_free(w, &z->bands[i].patches);
    }
}

int zonal_start(worker *w, arena *a, const view *v, const row_source *zones, zonal_needs needs,
                zonal **out) {
    arraydb_shape shape = zones->table.shape;
    if (shape != ARRAYDB_ANY_SHAPE && shape != ARRAYDB_POLYGON && shape != ARRAYDB_MULTIPOLYGON &&
        shape != ARRAYDB_GEOMETRYCOLLECTION) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "zones must be polygons, and %s holds the shape %s; buffer them, or use "
                           "array_sample",
                           zones->name, geo_shape_name(shape));
    }
    size_t capacity = (size_t)pool_available(w) * ZONAL_BANDS_PER_THREAD;
    zonal *z = *out = arena_allocate(w, a, sizeof *z);
    zonal_band *bands = arena_allocate(w, a, capacity * sizeof *bands);
    if (!z || !bands) return ARRAYDB_NOMEM;
    *z = (zonal){.grid.needs = needs, .rows = zones, .bands = bands, .band_capacity = capacity};
    const placing *p = &z->grid.atlas.placing;
    int rc = arena_defer(w, a, zonal_free, z);
    if (rc == ARRAYDB_OK) rc = atlas_open(w, a, v, &zones->table, "zonal_stats", &z->grid.atlas);
    if (rc == ARRAYDB_OK) rc = zonal_measure_grid(w, a, &z->grid);
    if (rc == ARRAYDB_OK) rc = placing_reach(w, p, &p->domain, &z->reach);
    return rc == ARRAYDB_OK ? row_source_blocks(w, zones, NULL, NULL, &z->nodes) : rc;
}

const atlas *zonal_atlas(const zonal *z) {
    return &z->grid.atlas;
}

double zonal_progress(const zonal *z) {
    size_t count = z->nodes.size / sizeof(row_node);
    size_t in_batch = z->blocks.size / sizeof(zonal_block);
    if (in_batch == 0) return 1;
    double steps_done = (double)(z->steps.last + 1) / (double)z->grid.atlas.step_count;
    return ((double)(z->next_node - in_batch) + (double)in_batch * steps_done) / (double)count;
}
