/* quilt.h: a mosaic of files, each placed by the coordinates of its last two axes. */
#ifndef TRANSFER_QUILT_H
#define TRANSFER_QUILT_H

#include "../array/array.h"

/* Where one file lies, north first and then east. */
typedef struct quilt_patch {
    bool is_placed; /* its last two axes are those of a map, with even coordinates */
    double origin[2];
    double step[2]; /* 0 if one listed coordinate does not tell */
    int64_t length[2];
} quilt_patch;

/* All zero is an empty one. Its boxes have rank 2, and count from the first patch's first cell. */
typedef struct quilt {
    quilt_patch first;
    box whole;
    size_t count;
    struct quilt_piece *pieces;
} quilt;

INTERNAL int quilt_measure(worker *w, const view *v, quilt_patch *out);
INTERNAL bool quilt_lies_apart(const quilt_patch *a, const quilt_patch *b);

/* Refuses a patch that is not on the grid of the first, or that repeats another. */
INTERNAL int quilt_add(worker *w, arena *a, quilt *q, const quilt_patch *patch, const char *path);

/* Writes the cells of a patch. That of index 0 creates the array. Where patches overlap, the later
 * one counts unless it is null. */
INTERNAL int quilt_store(worker *w, arena *a, array_txn txn, const quilt *q, size_t index,
                         const char *name, const view *v);

#endif
