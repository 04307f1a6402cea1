/* outline.h: the regions of a map that have one value, as polygons. */
#ifndef ANALYSIS_OUTLINE_H
#define ANALYSIS_OUTLINE_H

#include "sheet.h"

/* A stream's values have the array's type instead. */
static const arraydb_column outline_columns[] = {{"value", ARRAYDB_FLOAT64},
                                                 {"geom", ARRAYDB_GEOMETRY}};

/* A valid polygon for each region of equal cells that share sides. Nulls are in none. Memory goes
 * to the outlines of the regions that are not yet complete. */
INTERNAL int outline_stream(worker *w, arena *a, const view *v, row_stream **out);

/* ---- From sides to rings (outline_ring.c) ---- */

/* Between corners of cells, by column and row, with its region on the left if rows run north. */
typedef struct outline_side {
    int32_t from[2];
    int32_t to[2];
} outline_side;

/* Appends the polygon that all the sides of a region make, and reorders those. */
INTERNAL int outline_write(worker *w, const sheet *s, outline_side *sides, size_t count,
                           buffer *out);

#endif
