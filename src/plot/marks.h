/* marks.h: records as a layer, for the files that open and draw it. */
#ifndef PLOT_MARKS_H
#define PLOT_MARKS_H

#include "layer.h"

typedef struct marks {
    layer base;
    const row_source *rows;
    uint64_t count;
    int by; /* the column that gives the colours, or -1 */
    bool has_own_ink;
    bool has_polygons;            /* as far as the first shape tells */
    span categories[COLOUR_INKS]; /* for each swatch */
    placing placing;              /* from the rows' system to the scene's */

    /* For a heat map: its grid, and what density.h gives on that. */
    placing bins;
    const source *counts;
    const source *sums;
} marks;

/* The width of the lines or the dots, with room for an outline. */
static inline double marks_margin(const marks *m) {
    return BASE_MAX(m->base.style.width, 8) + 2;
}

/* Large areas are better a little paler. */
static inline uint32_t marks_category_colour(const marks *m, size_t index) {
    return colour_mix(colour_ink(index), COLOUR_WHITE, m->has_polygons ? 0.3 : 0);
}

/* Sets the frame to `given`, or with NULL to that of the rows' system, and measures its bounds. */
INTERNAL int marks_make_frame(worker *w, marks *m, const layer_frame *given);

/* What rows must meet, in their own system, to show in a window. */
INTERNAL int marks_reach(worker *w, const marks *m, const viewport *v, draw_window window,
                         geo_box *out);

/* The value that colours a row: its number or NaN, or else its text, which is NULL for a null. */
INTERNAL double marks_value(const marks *m, const arraydb_values *column, size_t row, span *text);

/* Draws dots, lines and polygons. */
INTERNAL int marks_draw(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c);

#endif
