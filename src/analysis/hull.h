/* hull.h: the convex hull, with edges straight in x and y, by exact tests of orientation. */
#ifndef ANALYSIS_HULL_H
#define ANALYSIS_HULL_H

#include "frontier.h"

/* Its frontier is the corners, counterclockwise from the least. No three lie on a line. */
INTERNAL frontier_rule hull_rule(void);

/* Appends a polygon, or for fewer than three corners a line, a point or nothing. It has Z if all
 * its corners do. */
INTERNAL int hull_write(worker *w, const frontier *hull, int srid, buffer *out);

/* One row of `geom`, which is null if no row has a position. */
INTERNAL int hull_stream(worker *w, arena *a, const row_source *rows, row_stream **out);

#endif
