/* filter.h: sums over moving windows, and convolution, as nodes. */
#ifndef QUERY_FILTER_H
#define QUERY_FILTER_H

#include "stage.h"

#define CONVOLVE_MOST_WEIGHTS (1 << 18)

/* The cells from `before` places back to `after` places ahead on an axis. */
typedef struct rolling_window {
    int axis;
    int64_t before;
    int64_t after;
    bool skips_nulls; /* and gives null if none is left; otherwise a null or an edge gives null */
} rolling_window;

/* The sum of each cell's window, in float64. The cells must be float64 too. */
INTERNAL node *rolling_node(graph *g, operand input, rolling_window window);

/* What lies beyond the edge of `a b c`. */
typedef enum convolve_edge {
    CONVOLVE_REFLECT, /* c b a */
    CONVOLVE_MIRROR,  /* b a */
    CONVOLVE_NEAREST, /* c c c */
    CONVOLVE_WRAP,    /* a b c */
    CONVOLVE_CONSTANT
} convolve_edge;

typedef struct convolve_kernel {
    box offsets; /* of the weights from the centre, on each axis of the input */
    const double *weights;
    convolve_edge edge;
    double beyond; /* the constant, which may be NaN */
} convolve_kernel;

/* The cells must be floats, and are multiplied and added in their own type. */
INTERNAL stage *convolve_stage(graph *g, operand input, const convolve_kernel *k);

#endif
