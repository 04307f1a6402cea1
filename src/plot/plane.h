/* plane.h: the cells of a map, summed into the pixels of a window.
 *
 * A pixel takes the cells whose centres it holds, or if there is none the cell that holds its own
 * centre. From another coordinate system it takes just the latter. */
#ifndef PLOT_PLANE_H
#define PLOT_PLANE_H

#include "../analysis/placing.h"
#include "canvas.h"

typedef struct plane {
    const source *cells;
    const placing *placing; /* its transforms, if any, start from the viewport's system */
    box at;                 /* the one index of each axis but the map's */
} plane;

/* Adds the cells that are not null to `sums`, and counts them in `weights`, which may be NULL. */
INTERNAL int plane_fill(worker *w, const plane *p, const viewport *v, draw_window window,
                        double *sums, double *weights);

/* Clears *is_reached if the window would get no cell. */
INTERNAL int plane_probe(worker *w, const plane *p, const viewport *v, draw_window window,
                         bool *is_reached);

#endif
