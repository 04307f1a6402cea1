/* tiling.c: chooses tile and block sizes, and finds the blocks between cuts. */
#include "tiling.h"

#include "../codec/codec.h"
#include "source.h"

#define TILING_BLOCK_CELLS 4096
#define TILING_LEAST_BLOCK_CELLS 512 /* parts between regular cuts are joined up to this */
#define TILING_LEAST_ROW_CELLS 16
#define TILING_MOST_DEPTH 16
/* A tile ends at a cut, if that comes within so many blocks. */
#define TILING_MOST_ALIGNED_BLOCKS 4
#define TILING_UNBOUNDED INT64_MAX

/* The sizes of a tile or block, while they are being chosen. */
typedef struct tiling_shape {
    int rank;
    int64_t size[ARRAYDB_MAX_RANK];
    int64_t unit[ARRAYDB_MAX_RANK];   /* a size is a multiple of this, unless it is the length */
    int64_t length[ARRAYDB_MAX_RANK]; /* what there is to cut */
    bool given[ARRAYDB_MAX_RANK];
} tiling_shape;

static uint64_t tiling_cells(const tiling_shape *shape) {
    uint64_t cells = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        cells = size_multiply(cells, (uint64_t)shape->size[axis]);
    }
    return cells;
}

static void tiling_set(tiling_shape *shape, int axis, int64_t size) {
    int64_t unit = BASE_MAX(shape->unit[axis], 1);
    if (shape->given[axis]) return;
    shape->size[axis] = BASE_MAX(BASE_MIN((size + unit - 1) / unit * unit, shape->length[axis]), 1);
}

/* Halves the longest side until at most `most` cells are left, or none can be halved. */
static void tiling_shrink(tiling_shape *shape, uint64_t most) {
    while (tiling_cells(shape) > most) {
        int longest = -1;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->given[axis] || shape->size[axis] <= shape->unit[axis]) continue;
            if (longest < 0 || shape->size[axis] > shape->size[longest]) longest = axis;
        }
        if (longest < 0) return;
        tiling_set(shape, longest, (shape->size[longest] + 1) / 2);
    }
}

/* Doubles sides, the last first, while the cells stay within `most`. */
static void tiling_grow(tiling_shape *shape, uint64_t most) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        while (!shape->given[axis] && shape->size[axis] < shape->length[axis] &&
               tiling_cells(shape) <= most / 2) {
            tiling_set(shape, axis, 2 * shape->size[axis]);
        }
    }
}

/* Where a few parts would leave a sliver, widens them to take it in. */
static void tiling_absorb_slivers(tiling_shape *shape, uint64_t most) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = shape->size[axis];
        int64_t parts = shape->length[axis] / size;
        int64_t rest = shape->length[axis] % size;
        if (parts == 0 || parts > 3 || rest == 0 || rest > size / 3) continue;
        tiling_set(shape, axis, (shape->length[axis] + parts - 1) / parts);
        if (tiling_cells(shape) > most) shape->size[axis] = size;
    }
}

/* Starts from the pattern for the number of axes that are worth cutting, and returns that. */
static int tiling_apply_pattern(tiling_shape *shape, const int64_t patterns[3][3]) {
    int last = shape->rank - 1;
    for (; last >= 0 && shape->length[last] <= TILING_MAX_CHANNELS; last--) {
        tiling_set(shape, last, shape->length[last]);
    }
    int cut[3];
    int count = 0;
    for (int axis = last; axis >= 0 && count < 3; axis--) {
        if (shape->length[axis] > 1) cut[count++] = axis;
    }
    for (int i = 0; i < count; i++) {
        tiling_set(shape, cut[i], patterns[count - 1][i]);
    }
    return count;
}

bool tiling_holds_colours(const box *domain, int axis) {
    int64_t extent = box_extent(domain, axis);
    return axis >= 2 && axis == domain->rank - 1 && extent > 1 && extent <= TILING_MAX_CHANNELS &&
           BASE_MIN(box_extent(domain, axis - 1), box_extent(domain, axis - 2)) > 4 * extent;
}

/* The cells that a tile must span to hold a whole axis. */
static int64_t tiling_length(const box *domain, const arraydb_axis *axes, int axis) {
    int64_t extent = box_extent(domain, axis);
    bool grows = axes && axes[axis].open && !tiling_holds_colours(domain, axis);
    if (extent == 0 || grows) return TILING_UNBOUNDED;
    bool starts_near_zero = domain->lo[axis] > 0 && domain->lo[axis] < extent;
    return starts_near_zero ? domain->hi[axis] + 1 : extent;
}

/* Doubles the shortest side until there are `least` cells, or none can grow. */
static void tiling_join(tiling_shape *shape, uint64_t least) {
    while (tiling_cells(shape) < least) {
        int shortest = -1;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->given[axis] || shape->size[axis] >= shape->length[axis]) continue;
            if (shortest < 0 || shape->size[axis] <= shape->size[shortest]) shortest = axis;
        }
        if (shortest < 0) return;
        tiling_set(shape, shortest, 2 * shape->size[shortest]);
    }
}

/* Joins parts that are so narrow that each row of a block would be a few scattered bytes. */
static void tiling_widen_rows(tiling_shape *block, const tiling_shape *uncut) {
    int64_t row = 1;
    for (int axis = block->rank - 1; axis >= 0 && row < TILING_LEAST_ROW_CELLS; axis--) {
        int64_t *length = &block->length[axis];
        while (*length < uncut->length[axis] && *length < TILING_LEAST_ROW_CELLS / row) {
            *length = BASE_MIN(2 * *length, uncut->length[axis]);
        }
        row *= BASE_MIN(*length, TILING_LEAST_ROW_CELLS);
    }
}

/* The blocks that cover the axes after one. */
static uint64_t tiling_blocks_after(const tiling_shape *block, int first) {
    uint64_t count = 1;
    for (int axis = first + 1; axis < block->rank; axis++) {
        count *= (uint64_t)((block->length[axis] - 1) / block->size[axis] + 1);
    }
    return count;
}

/* In a long row of small frames a series crosses far more blocks than a frame does. Deeper blocks
 * even that out. An axis that grows keeps them shallow, since appended frames wait to fill them. */
static void tiling_deepen(tiling_shape *block) {
    int longest = 0;
    uint64_t frame = 1;
    for (int axis = 1; axis < block->rank; axis++) {
        frame = size_multiply(frame, (uint64_t)block->length[axis]);
        if (block->length[axis] <= block->length[longest]) continue;
        longest = axis;
        frame = 1;
    }
    int64_t length = block->length[longest];
    int64_t *depth = &block->size[longest];
    if (length == TILING_UNBOUNDED || frame > SOURCE_TILE_CELLS / 2) return;
    for (int axis = longest + 1; axis < block->rank - 1;) {
        bool is_even = (uint64_t)(length / *depth) <= 2 * tiling_blocks_after(block, longest);
        if (is_even || *depth >= TILING_MOST_DEPTH) return;
        if (block->size[axis] == 1) {
            axis++;
            continue;
        }
        int64_t half = (block->size[axis] + 1) / 2;
        uint64_t cells = tiling_cells(block) / (uint64_t)block->size[axis] * 2 * (uint64_t)half;
        if (cells > CODEC_MAX_CELLS) return;
        block->size[axis] = half;
        *depth *= 2;
    }
}

/* Chooses a block inside the regular cuts, or of several of the parts that they leave. */
static void tiling_choose_block(tiling_shape *block, const arraydb_axis *axes, size_t value_size) {
    /* With three axes a series or a map crosses many blocks, so they are small: but not so few
     * bytes that their overhead outweighs them. */
    int64_t rows = value_size <= 2 ? 32 : 16;
    int64_t columns = value_size <= 4 ? 32 : 16;
    int64_t channels = block->rank > 0 ? block->length[block->rank - 1] : 1;
    bool is_film = value_size == 1 && (channels == 3 || channels == 4); /* read frame by frame */
    const int64_t patterns[3][3] = {
        {value_size <= 4 ? 4096 : 2048}, {64, 64}, {columns, rows, is_film ? 1 : 4}};
    tiling_shape uncut = *block;
    bool is_free = true; /* of the user's wishes */
    for (int axis = 0; axes && axis < block->rank; axis++) {
        int64_t step = axes[axis].cut_step;
        if (step > 0 || axes[axis].cut_count > 0 || axes[axis].tile > 0 || axes[axis].block > 0)
            is_free = false;
        if (step > 0) block->length[axis] = BASE_MIN(block->length[axis], step);
    }
    tiling_widen_rows(block, &uncut);
    int cut_count = tiling_apply_pattern(block, patterns);
    bool deep = cut_count == 3;
    uint64_t most = cut_count == 1 ? (uint64_t)patterns[0][0] : TILING_BLOCK_CELLS;
    tiling_shrink(block, most);
    tiling_grow(block, deep ? (uint64_t)(columns * rows * 4) : most);
    tiling_absorb_slivers(block, CODEC_MAX_CELLS);
    if (is_free && deep && !is_film) tiling_deepen(block);
    memcpy(block->length, uncut.length, sizeof block->length);
    tiling_join(block, TILING_LEAST_BLOCK_CELLS);
}

tiling tiling_choose(const box *domain, const arraydb_axis *axes, size_t value_size) {
    static const int64_t tile_patterns[3][3] = {{65536}, {256, 256}, {128, 128, 4}};
    tiling_shape block = {.rank = domain->rank};
    tiling_shape tile = {.rank = domain->rank};
    for (int axis = 0; axis < domain->rank; axis++) {
        int64_t tile_size = axes ? axes[axis].tile : 0;
        int64_t block_size = axes ? axes[axis].block : 0;
        tile.given[axis] = tile_size > 0;
        tile.size[axis] = tile_size;
        tile.length[axis] = tiling_length(domain, axes, axis);
        block.given[axis] = block_size > 0;
        block.size[axis] = BASE_MAX(tile_size ? BASE_MIN(block_size, tile_size) : block_size, 1);
        block.unit[axis] = 1;
        block.length[axis] = tile_size ? BASE_MIN(tile_size, tile.length[axis]) : tile.length[axis];
    }
    tiling_choose_block(&block, axes, value_size);

    for (int axis = 0; axis < domain->rank; axis++) {
        tile.unit[axis] = block.size[axis];
        tiling_set(&tile, axis, 1);
    }
    for (int axis = domain->rank - 1; axes && axis >= 0; axis--) {
        int64_t step = axes[axis].cut_step;
        if (step <= block.size[axis] || step > TILING_MOST_ALIGNED_BLOCKS * block.size[axis])
            continue;
        if (tiling_cells(&tile) > SOURCE_TILE_CELLS / TILING_MOST_ALIGNED_BLOCKS) break;
        tile.unit[axis] = step;
        tiling_set(&tile, axis, 1);
    }
    tiling_apply_pattern(&tile, tile_patterns);
    tiling_shrink(&tile, SOURCE_TILE_CELLS + SOURCE_TILE_CELLS / 4);
    tiling_grow(&tile, SOURCE_TILE_CELLS);
    tiling_absorb_slivers(&tile, 2 * (uint64_t)SOURCE_TILE_CELLS);

    tiling chosen = {0};
    for (int axis = 0; axis < domain->rank; axis++) {
        chosen.tiles.step[axis] = tile.size[axis];
        chosen.block[axis] = BASE_MIN(block.size[axis], tile.size[axis]);
    }
    return chosen;
}

size_t tiling_value_size(const arraydb_schema *schema) {
    size_t widest = 1;
    for (int i = 0; i < schema->field_count; i++) {
        widest = BASE_MAX(widest, type_size(schema->fields[i].type));
    }
    return widest;
}

int tiling_check(worker *w, int rank, const arraydb_axis *axes) {
    uint64_t tile_cells = 1;
    uint64_t block_cells = 1;
    for (int axis = 0; axis < rank; axis++) {
        int64_t tile = axes[axis].tile;
        int64_t block = axes[axis].block;
        if (tile < 0 || block < 0) {
            return worker_fail(w, ARRAYDB_ERROR, "axis %d has a negative tile or block size", axis);
        }
        if (tile > 0) block = BASE_MIN(block, tile);
        tile_cells = size_multiply(tile_cells, (uint64_t)BASE_MAX(BASE_MAX(tile, block), 1));
        block_cells = size_multiply(block_cells, (uint64_t)BASE_MAX(block, 1));
    }
    if (block_cells > CODEC_MAX_CELLS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "a block of %" PRIu64 " cells: the limit is %d",
                           block_cells, CODEC_MAX_CELLS);
    }
    if (tile_cells > TILING_MAX_TILE_CELLS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "a tile of %" PRIu64 " cells: the limit is %" PRId64,
                           tile_cells, TILING_MAX_TILE_CELLS);
    }
    return ARRAYDB_OK;
}

bool tiling_is_oversized(const tiling *t, int rank) {
    uint64_t cells = 1;
    for (int axis = 0; axis < rank; axis++) {
        cells = size_multiply(cells, (uint64_t)t->tiles.step[axis]);
    }
    return cells > 2 * (uint64_t)SOURCE_TILE_CELLS;
}

int tiling_of_schema(worker *w, arena *a, const arraydb_schema *schema, tiling *out) {
    tiling_cuts cuts[ARRAYDB_MAX_RANK];
    bool is_cut = false;
    *out = (tiling){0};
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        const arraydb_axis *own = &schema->axes[axis];
        out->tiles.step[axis] = own->tile;
        out->block[axis] = own->block;
        bool is_joined = own->cut_step < own->block;
        bool is_aligned = own->cut_step % own->block == 0 && own->tile % own->block == 0;
        cuts[axis] = (tiling_cuts){own->cut_step, own->cut_count, own->cuts};
        if (is_joined || (is_aligned && own->cut_count == 0)) cuts[axis].step = 0;
        is_cut = is_cut || cuts[axis].step > 0 || cuts[axis].count > 0;
    }
    if (!is_cut) return ARRAYDB_OK;
    out->cuts = arena_copy(w, a, cuts, (size_t)schema->domain.rank * sizeof *cuts);
    return out->cuts ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

void tiling_cover(const tiling *t, const box *cells, box *tiles) {
    grid_cover(&t->tiles, cells, tiles);
}

bool tiling_frame(const tiling *t, int rank, const int64_t *index, box *frame) {
    frame->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t step = t->tiles.step[axis];
        int64_t lo;
        if (__builtin_mul_overflow(index[axis], step, &lo)) return false;
        if (lo > ARRAYDB_MAX_INDEX || lo <= -ARRAYDB_MAX_INDEX - step) return false;
        frame->lo[axis] = lo;
        frame->hi[axis] = lo + step - 1;
    }
    return true;
}

/* ---- Blocks ---- */

/* The first cut after a cell, or a number beyond all indexes. */
static int64_t tiling_next_cut(const tiling_cuts *cuts, int64_t cell) {
    int lo = 0;
    for (int hi = cuts->count; lo < hi;) {
        int middle = (lo + hi) / 2;
        if (cuts->at[middle] > cell) {
            hi = middle;
        } else {
            lo = middle + 1;
        }
    }
    int64_t next = lo < cuts->count ? cuts->at[lo] : INT64_MAX;
    if (cuts->step == 0) return next;
    return BASE_MIN(next, (floor_divide(cell, cuts->step) + 1) * cuts->step);
}

int64_t tiling_block_end(const tiling *t, int axis, int64_t lo) {
    int64_t end = lo + t->block[axis];
    if (!t->cuts) return end - 1;
    int64_t cut = tiling_next_cut(&t->cuts[axis], lo);
    return BASE_MIN(end, cut) - 1;
}

int64_t tiling_find_block(const tiling *t, const box *frame, int axis, int64_t cell, int64_t *lo) {
    uint32_t size = (uint32_t)t->block[axis];
    int64_t start = frame->lo[axis];
    int64_t before = 0;
    while (t->cuts) {
        int64_t cut = tiling_next_cut(&t->cuts[axis], start);
        if (cut > cell) break;
        before += ((uint32_t)(cut - start) + size - 1) / size;
        start = cut;
    }
    int64_t after = (uint32_t)(cell - start) / size;
    *lo = start + after * size;
    return before + after;
}

uint64_t tiling_most_blocks(const tiling *t, int rank) {
    uint64_t blocks = 1;
    for (int axis = 0; axis < rank; axis++) {
        int64_t side = t->tiles.step[axis];
        int64_t count = (side + t->block[axis] - 1) / t->block[axis];
        if (t->cuts) count += t->cuts[axis].count;
        if (t->cuts && t->cuts[axis].step) count += side / t->cuts[axis].step + 1;
        blocks *= (uint64_t)BASE_MIN(count, side);
    }
    return blocks;
}

void tiling_cursor_start(tiling_cursor *c, const tiling *t, const box *frame, const box *run,
                         const box *part) {
    c->tiling = t;
    c->run = run;
    c->all.rank = c->wanted.rank = c->first.rank = run->rank;
    for (int axis = 0; axis < run->rank; axis++) {
        int64_t lo;
        c->all.lo[axis] = tiling_find_block(t, frame, axis, run->lo[axis], &lo);
        c->all.hi[axis] = tiling_find_block(t, frame, axis, run->hi[axis], &lo);
        c->wanted.hi[axis] = tiling_find_block(t, frame, axis, part->hi[axis], &lo);
        c->wanted.lo[axis] = tiling_find_block(t, frame, axis, part->lo[axis], &lo);
        c->index[axis] = c->wanted.lo[axis];
        int64_t end = tiling_block_end(t, axis, lo);
        c->first.lo[axis] = BASE_MAX(lo, run->lo[axis]);
        c->first.hi[axis] = BASE_MIN(end, run->hi[axis]);
    }
    c->block = c->first;
}
