/* placing.h: where an array's cells lie on the map, and how records get there.
 *
 * P1. Longitudes and latitudes are one system, whatever the ellipsoid or sphere.
 * P2. A grid or a table that states no system takes the other's.
 * P3. Longitudes that differ by a turn are one place. */
#ifndef ANALYSIS_PLACING_H
#define ANALYSIS_PLACING_H

#include "../geo/geo.h"
#include "ruler.h"

/* Once made, it serves any number of workers at once. */
typedef struct placing {
    box domain;
    ruler x;
    ruler y;
    int step_axis;   /* the one other axis that is longer than 1, or else time or any, or -1 */
    bool in_degrees; /* x and y are angles, about the true pole or a rotated one */
    bool is_lonlat;
    const char *crs; /* or NULL */
    bool records_are_lonlat;
    struct placing_transforms *transforms; /* NULL if records need none */
} placing;

/* Finds the axes of the map. The view needs no fields. `records` may be NULL. */
INTERNAL int placing_of_view(worker *w, arena *a, const view *v, const arraydb_table *records,
                             placing *out);

/* Tells just that, without asking more of the axes. */
INTERNAL int placing_find_axes(worker *w, const arraydb_schema *schema, int *x_axis, int *y_axis);

/* Gives a schema with two axes or more the records' system, and the coordinates that make its last
 * two axes span an extent, north up. An extent without width or height is widened. */
INTERNAL int placing_span(worker *w, arena *a, const arraydb_table *records, geo_box extent,
                          arraydb_schema *schema);

static inline geo_box placing_bounds(const placing *p) {
    return (geo_box){p->x.least, p->y.least, p->x.greatest, p->y.greatest};
}

/* From the records' system to the grid's, in place. What that cannot hold becomes NaN. */
INTERNAL int placing_transform(worker *w, const placing *p, double *x, double *y, size_t count);

/* The same for coordinates that must stay as they are: it points to copies in scratch memory. */
INTERNAL int placing_transform_copy(worker *w, const placing *p, const double **x, const double **y,
                                    size_t count);

/* What a point's x needs added to come into the grid: 0 or some turns. It never rises with x. */
INTERNAL double placing_shift(const placing *p, double x);

/* The turns, from *first to *last, that make a box of longitudes meet a window. If they do not
 * wrap, that is at most the turn 0. Returns whether there is any. */
INTERNAL bool placing_turns(bool wraps, const geo_box *b, const geo_box *window, int *first,
                            int *last);

/* ---- The part of the map that some cells in memory hold ---- */

typedef struct placing_window {
    int32_t x0; /* positions, with both ends included */
    int32_t x1;
    int32_t y0;
    int32_t y1;
    ptrdiff_t corner; /* where the cell at x0, y0 lies among them */
    ptrdiff_t x_stride;
    ptrdiff_t y_stride;
    ptrdiff_t step_stride;
} placing_window;

INTERNAL placing_window placing_window_of(const placing *p, const box *cells);

static inline ptrdiff_t placing_offset(const placing_window *v, int32_t x, int32_t y) {
    return v->corner + (x - v->x0) * v->x_stride + (y - v->y0) * v->y_stride;
}

static inline bool placing_window_has(const placing_window *v, int32_t x, int32_t y) {
    return x >= v->x0 && x <= v->x1 && y >= v->y0 && y <= v->y1;
}

/* What its cells span, with a margin for rounding. */
INTERNAL geo_box placing_window_bounds(const placing *p, const placing_window *v);

/* The cells at a window's positions, with all the steps. It needs no strides. */
INTERNAL box placing_box(const placing *p, const placing_window *v);

/* A box in the records' system that holds whatever can come into some cells. */
INTERNAL int placing_reach(worker *w, const placing *p, const box *cells, geo_box *out);

/* Whether records within a box can meet that reach. */
INTERNAL bool placing_meets(const placing *p, const geo_box *reach, const geo_box *b);

#endif
