/* decor.h: the layout of a picture, and all that stands around its data: title, axes and legend. */
#ifndef PLOT_DECOR_H
#define PLOT_DECOR_H

#include "scene.h"

#define DECOR_TEXT 0xff262626U
#define DECOR_LINE 0xff5a5a5aU
#define DECOR_SMALL 12 /* sizes of text */
#define DECOR_MEDIUM 13
#define DECOR_GAP 16

typedef struct decor {
    const scene *scene;
    bool is_bare;
    double zoom; /* of text and margins, in a large picture */
    int32_t width;
    int32_t height;
    draw_window area; /* of the data */
    viewport viewport;
    ticks x;
    ticks y;
    double y_label_width;
    double x_label_height; /* of names that are turned on end for lack of room; else 0 */
} decor;

/* Before the layers' scales are known. */
INTERNAL int decor_lay_out(worker *w, const scene *s, decor *out);

/* Once they are, gives the legend just the room that it needs, unless the size is fixed. */
INTERNAL void decor_fit_legend(decor *d);

INTERNAL void decor_draw_under(const decor *d, draw_surface *surface);
INTERNAL void decor_draw_over(const decor *d, int64_t step, draw_surface *surface);

/* ---- For legend.c ---- */

INTERNAL void decor_fill_box(const decor *d, draw_surface *surface, double x, double y,
                             double width, double height, uint32_t colour);

/* The size is before the zoom. With no surface it only returns the width. */
INTERNAL double decor_write(const decor *d, draw_surface *surface, draw_text text);

/* Draws the colour bars and the swatches to the right of the area, and returns their width. With
 * no surface it only measures. */
INTERNAL double legend_draw(const decor *d, draw_surface *surface);

/* The marks of a layer's bar, with places from 0 to 1. */
INTERNAL void legend_choose_ticks(const layer *l, const colour_scale *scale, double room,
                                  ticks *out);

#endif
