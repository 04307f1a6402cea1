/* density.h: points counted, or a column of theirs aggregated, in the cells of a grid.
 *
 * A cell takes its rows in the order of their tree, so its value does not depend on the box that
 * is read. A line or polygon is at its ST_PointOnSurface. Grids of parts of a table merge cell by
 * cell: a mean as its sum and its count. */
#ifndef ANALYSIS_DENSITY_H
#define ANALYSIS_DENSITY_H

#include "../records/row_source.h"
#include "placing.h"

typedef enum density_kind {
    DENSITY_COUNT, /* as uint64; the rest are float64, and null where there is no value */
    DENSITY_SUM,
    DENSITY_MEAN,
    DENSITY_MIN,
    DENSITY_MAX
} density_kind;

typedef struct density_request {
    const row_source *rows;
    placing placing;
    density_kind kind;
    int column; /* of numbers; a count takes any, or -1 for all rows */
    /* With a step axis: the rising times at which its steps start, and then the last one ends. */
    const int64_t *starts;
} density_request;

/* The source lives in the arena, and reads on the worker that asks. */
INTERNAL int density_source(worker *w, arena *a, const density_request *request,
                            const source **out);

#endif
