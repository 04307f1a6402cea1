/* feed.h: the columns of a chart as doubles, from a SELECT or from the cells of an array.
 *
 * Times become seconds since 1970, and other texts the number of their first appearance. */
#ifndef PLOT_FEED_H
#define PLOT_FEED_H

#include "layer.h"

#define FEED_MAX_COLUMNS (1 + COLOUR_INKS)

typedef struct feed {
    int column_count;
    ticks_axis axes[FEED_MAX_COLUMNS];
    bool has_coordinates; /* the first column is the axis of an array */

    /* The rows that were read last. What is null or not finite is NaN. */
    size_t count;
    double *columns[FEED_MAX_COLUMNS];
    arraydb_column by_column; /* the one that --by names, which is not among them; or no name */
    arraydb_values by;
} feed;

INTERNAL int feed_open(worker *w, arena *a, const layer *base, const layer_input *input,
                       feed **out);

/* After the last rows, `count` is 0, and the next call starts again. */
INTERNAL int feed_next(worker *w, feed *f);

#endif
