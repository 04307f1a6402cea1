/* pen.h: lines in a plot's coordinates, drawn on a canvas of ink. */
#ifndef PLOT_PEN_H
#define PLOT_PEN_H

#include "layer.h"

typedef struct pen {
    const draw_table *draw;
    draw_surface *surface;
    viewport viewport; /* from the corner of the canvas */
    geo_box reach;     /* the window, with a margin that no stroke crosses */
    buffer x;          /* the line that was cut last, as doubles */
    buffer y;
} pen;

/* pen_end() must follow. It returns rc, unless something failed in between. */
INTERNAL void pen_start(const layer *l, const viewport *v, canvas *c, double margin, pen *out);
INTERNAL int pen_end(worker *w, pen *p, int rc);

/* Takes a line or a ring, moved by `shift` in x, with what lies outside a box pressed onto its
 * sides. A step that is longer than `longest` is divided. Returns the number of points. */
INTERNAL size_t pen_cut(worker *w, pen *p, const double *xy, size_t count, double shift,
                        const geo_box *b, double longest);

/* Adds those points to the surface, but for any that have become NaN. */
INTERNAL void pen_add(pen *p, size_t count);

/* Closes a surface, and turns its failure into ours. */
INTERNAL int pen_close_surface(worker *w, const draw_table *draw, draw_surface *surface, int rc);

#endif
