/* contour.h: the lines along which a map has given values. */
#ifndef ANALYSIS_CONTOUR_H
#define ANALYSIS_CONTOUR_H

#include "sheet.h"

#define CONTOUR_MAX_LEVELS 100000 /* between two neighbouring cells */

/* `count` finite values that rise, or with none every base + k * interval. */
typedef struct contour_levels {
    const double *values;
    size_t count;
    double interval;
    double base;
} contour_levels;

static const arraydb_column contour_columns[] = {{"level", ARRAYDB_FLOAT64},
                                                 {"geom", ARRAYDB_GEOMETRY}};

/* A row for each line. Lines are straight between the crossings of the links between centres, and
 * end at nulls and infinities. A cell that equals a level counts as above it. */
INTERNAL int contour_stream(worker *w, arena *a, const view *v, const contour_levels *levels,
                            row_stream **out);

#endif
