/* coordinate.h: finding places along one axis by its coordinates. Errors stick in the graph. */
#ifndef QUERY_COORDINATE_H
#define QUERY_COORDINATE_H

#include "../array/order.h"
#include "value.h"

/* An axis with coordinates. A sorted one is bisected, and any other is scanned. */
typedef struct coordinate_line {
    graph *g;
    const frame *frame;
    int axis;
    const source *listed; /* NULL if they are regular */
    order_kind order;
    int64_t lo;
    int64_t hi;
    double first; /* the coordinates at lo and hi, if it has cells */
    double last;
} coordinate_line;

/* Indexes. It is empty if last < first. */
typedef struct coordinate_run {
    int64_t first;
    int64_t last;
} coordinate_run;

INTERNAL bool coordinate_open(graph *g, const frame *f, int axis, coordinate_line *out);

INTERNAL double coordinate_at(const coordinate_line *line, int64_t index);

/* The mean distance between neighbours. */
INTERNAL double coordinate_spacing(const coordinate_line *line);

/* How far a coordinate may miss a bound, by rounding, and still meet it. */
INTERNAL double coordinate_slack(const coordinate_line *line, double bound);

/* Tells whether a coordinate is below a range (-1), in it (0) or above it (1). */
typedef int (*coordinate_test)(const void *range, double coordinate);

/* The indexes in a range. It is an error if they are not in one piece. */
INTERNAL coordinate_run coordinate_find(const coordinate_line *line, coordinate_test test,
                                        const void *range);
INTERNAL coordinate_run coordinate_find_range(const coordinate_line *line, double least,
                                              double greatest);

/* The index of the nearest coordinate, or lo - 1 if there is none. A tie goes to the greater. */
INTERNAL int64_t coordinate_find_nearest(const coordinate_line *line, double wanted);

/* The same, but lo - 1 beyond the edge: the outer cells reach as far outward as inward. */
INTERNAL int64_t coordinate_find_cell(const coordinate_line *line, double wanted);

/* The cell that a subset takes for one number or, unless it is NULL, date (bind_coordinate.c).
 * Returns false if that fails, or is a range. */
INTERNAL bool bind_coordinate_cell(const coordinate_line *line, double wanted, const char *date,
                                   int64_t *out);

#endif
