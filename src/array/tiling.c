/* tiling.c: chooses tile and block sizes. */
#include "tiling.h"

#include "../codec/codec.h"
#include "source.h"

#define TILING_BLOCK_CELLS 4096
#define TILING_DEEP_BLOCK_CELLS 1024 /* with three axes, a series or a map crosses many blocks */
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

/* The cells that a tile must span to hold a whole axis. */
static int64_t tiling_length(const box *domain, const arraydb_axis *axes, int axis) {
    int64_t extent = box_extent(domain, axis);
    if (extent == 0 || (axes && axes[axis].open)) return TILING_UNBOUNDED;
    bool starts_near_zero = domain->lo[axis] > 0 && domain->lo[axis] < extent;
    return starts_near_zero ? domain->hi[axis] + 1 : extent;
}

tiling tiling_choose(const box *domain, const arraydb_axis *axes) {
    static const int64_t block_patterns[3][3] = {{4096}, {64, 64}, {16, 16, 4}};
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
    bool deep = tiling_apply_pattern(&block, block_patterns) == 3;
    tiling_shrink(&block, TILING_BLOCK_CELLS);
    tiling_grow(&block, deep ? TILING_DEEP_BLOCK_CELLS : TILING_BLOCK_CELLS);
    tiling_absorb_slivers(&block, CODEC_MAX_CELLS);

    for (int axis = 0; axis < domain->rank; axis++) {
        tile.unit[axis] = block.size[axis];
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

grid tiling_blocks(const tiling *t, const box *frame) {
    grid blocks;
    memcpy(blocks.origin, frame->lo, sizeof blocks.origin);
    memcpy(blocks.step, t->block, sizeof blocks.step);
    return blocks;
}
