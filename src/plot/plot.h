/* plot.h: an array as a picture. */
#ifndef PLOT_PLOT_H
#define PLOT_PLOT_H

#include "../array/view.h"
#include "../format/sink.h"

/* Draws a view of one field, with two axes longer than one cell, as a PNG. */
INTERNAL int plot_png(worker *w, arena *a, const view *v, sink out);

#endif
