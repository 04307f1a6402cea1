/* canvas.h: a plane of cells, reduced to pixels that each hold the mean of a block. */
#ifndef PLOT_CANVAS_H
#define PLOT_CANVAS_H

#include "../array/source.h"

/* Sizes are along the plane's own axes. The last pixel of each may cover fewer cells. */
typedef struct canvas {
    const source *cells;
    int64_t block[2]; /* cells in a pixel */
    int64_t size[2];  /* pixels */
} canvas;

/* Computes a box of pixels, which count from 0, on all cores. A pixel with only nulls is NaN. */
INTERNAL int canvas_fill(worker *w, const canvas *c, const box *pixels, double *means);

#endif
