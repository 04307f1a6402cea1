/* tiling.h: how a stored array is cut into tiles, and its tiles into blocks.
 *
 * Tiles are regular, anchored at 0 and of about one size, whatever the user's tiling: that gives
 * the cuts. Blocks start anew at each tile and each cut. The default tile does not depend on the
 * cell type, so that arrays of one shape line up. */
#ifndef ARRAY_TILING_H
#define ARRAY_TILING_H

#include "../base/memory.h"
#include "box.h"

#define TILING_MAX_TILE_CELLS (INT64_C(1) << 22)
#define TILING_MAX_CHANNELS 8 /* last axes this short, such as colours, are not cut */

/* The cuts on one axis, as in arraydb_axis. */
typedef struct tiling_cuts {
    int64_t step;
    int count;
    const int64_t *at;
} tiling_cuts;

typedef struct tiling {
    grid tiles;
    int64_t block[ARRAYDB_MAX_RANK];
    const tiling_cuts *cuts; /* for each axis, or NULL if none cuts a block short */
} tiling;

/* The axes' own tile and block sizes, and the defaults where they are 0. `axes` may be NULL for
 * closed ones. The sizes that are given must have passed tiling_check(). */
INTERNAL tiling tiling_choose(const box *domain, const arraydb_axis *axes, size_t value_size);

/* The size of the widest field, which is what tiling_choose() wants. */
INTERNAL size_t tiling_value_size(const arraydb_schema *schema);
INTERNAL int tiling_check(worker *w, int rank, const arraydb_axis *axes);

/* Whether it is a last axis of a few cells after two far longer ones, and so unlikely to grow. */
INTERNAL bool tiling_holds_colours(const box *domain, int axis);

/* Whether the tiles are too large to work on within the least budget, and should be cuts. */
INTERNAL bool tiling_is_oversized(const tiling *t, int rank);

/* For a schema whose sizes have been chosen, and whose cuts outlive the arena. */
INTERNAL int tiling_of_schema(worker *w, arena *a, const arraydb_schema *schema, tiling *out);

/* The index of the tile that holds a cell, along an axis whose tiles have `step` cells. */
static inline int64_t tiling_index(int64_t cell, int64_t step) {
    if ((step & (step - 1)) == 0) return cell >> __builtin_ctzll((uint64_t)step);
    return cell / step - (cell % step < 0);
}

/* The indexes of the tiles that a box touches. */
INTERNAL void tiling_cover(const tiling *t, const box *cells, box *tiles);

/* All the cells of one tile, inside the domain or not. False if no index lies in such a tile. */
INTERNAL bool tiling_frame(const tiling *t, int rank, const int64_t *index, box *frame);

/* The block that holds a cell of the tile with this frame: its number along an axis, and in *lo its
 * first cell there. */
INTERNAL int64_t tiling_find_block(const tiling *t, const box *frame, int axis, int64_t cell,
                                   int64_t *lo);

/* The last cell along an axis of the block that starts at `lo`, unless its tile ends sooner. */
INTERNAL int64_t tiling_block_end(const tiling *t, int axis, int64_t lo);

/* The most blocks that a tile can have. */
INTERNAL uint64_t tiling_most_blocks(const tiling *t, int rank);

/* Steps through the blocks of a run that touch a part of it, last axis fastest. */
typedef struct tiling_cursor {
    const tiling *tiling;
    const box *run;
    box all; /* the numbers of the run's blocks */
    box wanted;
    int64_t index[ARRAYDB_MAX_RANK];
    box block; /* the cells of the one at `index`, clipped to the run */
    box first;
} tiling_cursor;

INTERNAL void tiling_cursor_start(tiling_cursor *c, const tiling *t, const box *frame,
                                  const box *run, const box *part);

static inline bool tiling_cursor_next(tiling_cursor *c) {
    for (int axis = c->block.rank - 1; axis >= 0; axis--) {
        if (c->index[axis] < c->wanted.hi[axis]) {
            c->index[axis]++;
            c->block.lo[axis] = c->block.hi[axis] + 1;
            int64_t end = tiling_block_end(c->tiling, axis, c->block.lo[axis]);
            c->block.hi[axis] = BASE_MIN(end, c->run->hi[axis]);
            return true;
        }
        c->index[axis] = c->wanted.lo[axis];
        c->block.lo[axis] = c->first.lo[axis];
        c->block.hi[axis] = c->first.hi[axis];
    }
    return false;
}

#endif
