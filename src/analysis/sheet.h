/* sheet.h: one map, read band by band so that shapes can be traced on it.
 *
 * Its rows come in the array's order. Its columns run from west to east, and longitudes from -180
 * to 180 as records need: a cell across the antimeridian is two columns, and a gap is one of nulls.
 */
#ifndef ANALYSIS_SHEET_H
#define ANALYSIS_SHEET_H

#include "atlas.h"

/* Adjacent columns that come from one tile. */
typedef struct sheet_strip {
    int32_t column;
    int32_t count;
    int32_t position; /* of the first, or -1 for a gap */
} sheet_strip;

typedef struct sheet {
    atlas atlas;
    int srid;
    const char *crs; /* of a system that has no code */
    int32_t width;
    int32_t height;
    double *edges; /* of the columns */
    double *centres;
    sheet_strip *strips;
    size_t strip_count;
    int32_t first_row; /* of the band */
    int32_t end_row;
    int32_t most_rows;
    double *cells; /* of the row before the band, and then the band's; NaN for a null */
} sheet;

/* It starts with an empty band at row 0. `function` is for messages. */
INTERNAL int sheet_open(worker *w, arena *a, const view *v, const char *function, sheet *out);

/* Reads the next band, on all cores. There must be rows left. */
INTERNAL int sheet_advance(worker *w, sheet *s);

/* For a row of the band, or the one before it. */
static inline const double *sheet_row(const sheet *s, int32_t row) {
    return s->cells + (size_t)(row - s->first_row + 1) * (size_t)s->width;
}

/* The y of the edge before a row, which may be `height`, and of its centre. */
static inline double sheet_row_edge(const sheet *s, int32_t row) {
    const ruler *y = &s->atlas.placing.y;
    return ruler_edge(y, y->direction > 0 ? row : y->count - row);
}

static inline double sheet_row_centre(const sheet *s, int32_t row) {
    const ruler *y = &s->atlas.placing.y;
    return ruler_centre(y, y->direction > 0 ? row : y->count - 1 - row);
}

#endif
