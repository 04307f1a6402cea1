/* reduction.h: one layer of a pyramid as it should be, computed from the level before. */
#ifndef ARRAY_REDUCTION_H
#define ARRAY_REDUCTION_H

#include "pyramid.h"

typedef struct reduction {
    source base;
    const source *finer; /* stored, so that it reads 0 under a null */
    unsigned axes;
    pyramid_part part;
    bool counts_cells; /* rather than adding up counts */
} reduction;

INTERNAL reduction reduction_make(const stored_field *field, int layer);

/* The cells of the next level that stand for those of a box. */
INTERNAL box reduction_coarsen(const box *b, unsigned axes);

#endif
