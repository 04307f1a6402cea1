/* curve.h: a series of any length, kept in a fixed room and drawn as a line or as bars. */
#ifndef PLOT_CURVE_H
#define PLOT_CURVE_H

#include "layer.h"

typedef struct curve curve;

/* Each of these makes a layer, whose frame has no bounds until curve_finish(). */
INTERNAL int curve_new_line(worker *w, arena *a, const layer *base, curve **out);
INTERNAL int curve_new_bars(worker *w, arena *a, const layer *base, double start, double step,
                            size_t count, curve **out);

/* Goes on with a line. Where x or y is NaN it has a gap. */
INTERNAL void curve_add_points(curve *c, const double *x, const double *y, size_t count);

/* Adds each y, or with NULL 1, to the bar that holds its x. */
INTERNAL void curve_add_to_bars(curve *c, const double *x, const double *y, size_t count);

INTERNAL layer *curve_finish(curve *c);

#endif
