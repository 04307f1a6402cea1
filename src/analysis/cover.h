/* cover.h: the exact share of each cell that polygons cover.
 *
 * A place is covered if it is inside any of them, by the even-odd rule in each. So rings may cross
 * and polygons overlap. Shares are of the cell's area in x and y. */
#ifndef ANALYSIS_COVER_H
#define ANALYSIS_COVER_H

#include "footprint.h"

/* Cells of one row, by their positions, that are covered alike. */
typedef struct cover_run {
    double share; /* exactly 1 in the interior, and never 0 */
    int32_t y;
    int32_t x0;
    int32_t x1;
} cover_run;

/* Appends the runs in the rows y0 to y1, by row and from west to east. It takes time for the
 * outline, not for the area. Points and lines cover nothing. */
INTERNAL int cover_rows(worker *w, const placing *p, const footprint *f, int32_t y0, int32_t y1,
                        buffer *out);

#endif
