/* tiling.h: how a stored array is cut into tiles, and its tiles into blocks.
 *
 * Tiles are anchored at 0, and blocks at the first cell of their tile. The default does not depend
 * on the cell type, so that arrays of one shape line up. */
#ifndef ARRAY_TILING_H
#define ARRAY_TILING_H

#include "box.h"

#define TILING_MAX_TILE_CELLS (INT64_C(1) << 22)
#define TILING_MAX_CHANNELS 8 /* last axes this short, such as colours, are not cut */

typedef struct tiling {
    grid tiles;
    int64_t block[ARRAYDB_MAX_RANK];
} tiling;

/* The axes' own tile and block sizes, and the defaults where they are 0. `axes` may be NULL for
 * closed ones. The sizes that are given must have passed tiling_check(). */
INTERNAL tiling tiling_choose(const box *domain, const arraydb_axis *axes);
INTERNAL int tiling_check(worker *w, int rank, const arraydb_axis *axes);

/* The indexes of the tiles that a box touches. */
INTERNAL void tiling_cover(const tiling *t, const box *cells, box *tiles);

/* All the cells of one tile, inside the domain or not. False if no index lies in such a tile. */
INTERNAL bool tiling_frame(const tiling *t, int rank, const int64_t *index, box *frame);

/* The grid of the blocks in the tile with this frame. */
INTERNAL grid tiling_blocks(const tiling *t, const box *frame);

#endif
