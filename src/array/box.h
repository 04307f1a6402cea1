/* box.h: boxes of cells, and the grids that cut them up.
 *
 * A box of rank 0 holds one cell. Bounds lie within ARRAYDB_MAX_INDEX of 0, so an extent always
 * fits an int64_t; a count of cells may not, and saturates. */
#ifndef ARRAY_BOX_H
#define ARRAY_BOX_H

#include "../base/worker.h"

typedef arraydb_box box;

static inline int64_t box_extent(const box *b, int axis) {
    return b->hi[axis] - b->lo[axis] + 1;
}

INTERNAL uint64_t box_cells(const box *b);
INTERNAL bool box_is_empty(const box *b);
INTERNAL bool box_equal(const box *a, const box *b);
INTERNAL bool box_contains(const box *outer, const box *inner);

/* Returns whether they share a cell. `out` may be either of them. */
INTERNAL bool box_intersect(const box *a, const box *b, box *out);

/* Grows `b` to hold `other`. Neither may be empty. */
INTERNAL void box_include(box *b, const box *other);

/* The place of a point among the cells of `frame`. */
INTERNAL size_t box_offset(const box *frame, const int64_t *point);

/* Copy or fill the cells of `part`, in memory that holds the cells of a frame around it. */
INTERNAL void box_copy(const box *part, size_t cell_size, const box *from_frame, const void *from,
                       const box *to_frame, void *to);
INTERNAL void box_fill(const box *part, size_t cell_size, const void *cell, const box *frame,
                       void *to);

/* box_copy() for one field of struct cells: a pitch is the bytes from one cell to the next. */
INTERNAL void box_copy_field(const box *part, size_t size, const box *from_frame, const void *from,
                             size_t from_pitch, const box *to_frame, void *to, size_t to_pitch);

/* Steps to the next point of a box, last axis fastest. After the last it returns false. */
static inline bool box_next_point(const box *b, int64_t *point) {
    for (int axis = b->rank - 1; axis >= 0; axis--) {
        if (point[axis] < b->hi[axis]) {
            point[axis]++;
            return true;
        }
        point[axis] = b->lo[axis];
    }
    return false;
}

static inline uint64_t box_hash_point(const int64_t *point, int rank) {
    uint64_t hash = 0;
    for (int axis = 0; axis < rank; axis++) {
        hash = (hash ^ (uint64_t)point[axis]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

/* Checks the rank and bounds of a box that a user gave. */
INTERNAL int box_check(worker *w, const box *b);

/* As "[0:9,-2:2]". */
typedef struct box_text {
    char text[ARRAYDB_MAX_RANK * 42 + 3];
} box_text;

INTERNAL box_text box_format(const box *b);

/* On each axis, cuts at origin + k * step for every integer k. The parts are called tiles. */
typedef struct grid {
    int64_t origin[ARRAYDB_MAX_RANK];
    int64_t step[ARRAYDB_MAX_RANK];
} grid;

/* The indexes of the tiles that a box touches. The box may not be empty. */
INTERNAL void grid_cover(const grid *g, const box *cells, box *tiles);

/* The cells of a range of tiles that lie inside `within`. */
INTERNAL void grid_cells(const grid *g, const box *tiles, const box *within, box *cells);

/* The part of `within` in the n-th of the tiles that it touches, last axis fastest. */
INTERNAL void grid_part(const grid *g, const box *within, uint64_t n, box *part);
INTERNAL uint64_t grid_part_count(const grid *g, const box *within);

/* The cells in a whole tile, as far as `within` reaches. */
INTERNAL uint64_t grid_tile_cells(const grid *g, const box *within);

/* Double the steps from the last axis on until a tile has at least so many cells, or halve them
 * from the first until it has at most so many. */
INTERNAL void grid_coarsen(grid *g, const box *within, uint64_t least);
INTERNAL void grid_refine(grid *g, const box *within, uint64_t most);

/* Z-order interleaves the bits of a point's indexes, highest first and axis 0 first, with the
 * sign bit inverted. This cuts a box of several points into the two boxes that its highest
 * differing bit tells apart, so all of `low` comes before all of `high`. Either may be `b`. */
INTERNAL void box_bisect(const box *b, box *low, box *high);

#endif
