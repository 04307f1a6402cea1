/* canvas.h: what one layer has put on a window of pixels, before any colour scale is chosen.
 *
 * A canvas is a partial state. Those of other windows, of other rows and of other files merge into
 * it, four reduce to one of the level above, and it goes to bytes and back.
 *
 * C1. Sums merge in any order, to rounding. Ink that is merged later lies on top.
 * C2. All zero is blank. */
#ifndef PLOT_CANVAS_H
#define PLOT_CANVAS_H

#include "../base/memory.h"
#include "draw_table.h"

/* Where pixels lie in the picture's coordinates. dy is negative when north is up. */
typedef struct viewport {
    int32_t width;
    int32_t height;
    double left;
    double top;
    double dx;
    double dy;
} viewport;

static inline double viewport_column(const viewport *v, double x) {
    return (x - v->left) / v->dx;
}

static inline double viewport_row(const viewport *v, double y) {
    return (y - v->top) / v->dy;
}

typedef enum canvas_kind {
    CANVAS_INK,    /* pixels in their final colours */
    CANVAS_COUNTS, /* a plane of sums */
    CANVAS_MEANS,  /* a plane of sums, and one of weights */
    CANVAS_RGB,    /* such means for each of three channels */
    CANVAS_RGBA
} canvas_kind;

typedef struct canvas {
    canvas_kind kind;
    draw_window window;
    void *pixels;
} canvas;

static inline size_t canvas_area(const canvas *c) {
    return (size_t)c->window.width * (size_t)c->window.height;
}

static inline int canvas_channels(canvas_kind kind) {
    return kind == CANVAS_RGBA ? 4 : kind == CANVAS_RGB ? 3 : 1;
}

static inline double *canvas_sums(const canvas *c, int channel) {
    return (double *)c->pixels + 2 * (size_t)channel * canvas_area(c);
}

static inline double *canvas_weights(const canvas *c, int channel) {
    return canvas_sums(c, channel) + canvas_area(c);
}

/* One pixel on top of another. */
static inline uint32_t canvas_over(uint32_t top, uint32_t below) {
    uint32_t through = 255 - (top >> 24);
    uint32_t even = (below & 0xff00ff) * through + 0x800080;
    uint32_t odd = (below >> 8 & 0xff00ff) * through + 0x800080;
    return top + ((even + (even >> 8 & 0xff00ff)) >> 8 & 0xff00ff) +
           ((odd + (odd >> 8 & 0xff00ff)) & 0xff00ff00);
}

INTERNAL size_t canvas_pixel_size(canvas_kind kind);

/* A blank one, in the arena or with NULL in scratch memory. */
INTERNAL int canvas_new(worker *w, arena *a, canvas_kind kind, draw_window window, canvas *out);

/* Adds what `part` has within the window of `whole`. Workers may add parts that do not meet at the
 * same time. */
INTERNAL void canvas_merge(canvas *whole, const canvas *part);

/* The same for a part that has pixels of half the size, starts at even ones, and is not ink. It
 * must lie within `whole`. */
INTERNAL void canvas_reduce(canvas *whole, const canvas *part);

/* One row, counted as the window is, with NaN where nothing fell. */
INTERNAL void canvas_values(const canvas *c, int channel, int32_t row, double *out);

/* Bytes that are the same on every machine. Loading checks them, and makes the canvas as
 * canvas_new() does. */
INTERNAL int canvas_save(worker *w, const canvas *c, buffer *out);
INTERNAL int canvas_load(worker *w, arena *a, span bytes, canvas *out);

#endif
