/* statistics.h: histograms, quantiles and the places of extremes, as nodes. */
#ifndef QUERY_STATISTICS_H
#define QUERY_STATISTICS_H

#include "bind.h"

#define HISTOGRAM_MOST_BINS (1 << 24)
#define QUANTILE_MOST_SHARES 4096

/* Bins of equal width. Each holds its lower edge, and the last its upper edge too. */
typedef struct histogram_bins {
    int64_t first; /* the index of the first */
    int64_t count;
    double lo;
    double hi;
    /* As NumPy does for float32 cells: edges are rounded to float32, or even computed in it. */
    bool has_float32_edges;
    bool has_float32_steps;
} histogram_bins;

/* A bin for each integer in a range, which is also its index. */
INTERNAL histogram_bins histogram_of_integers(node_range range);

/* The count in each bin, as a stage of rank 1. */
INTERNAL stage *histogram_stage(graph *g, operand input, const histogram_bins *bins);

/* What bind_reduce() would give, in one pass, if it counts the cells that equal a loop's variable.
 * Otherwise NULL. */
INTERNAL node *histogram_rewrite(binder *b, aggregate_kind kind, node *cells, const box *domain,
                                 unsigned reduced);

/* A function of the axes that are kept. If `is_listed`, an axis for the shares comes first. */
INTERNAL node *quantile_node(binder *b, node *cells, const box *domain, unsigned reduced,
                             const double *shares, int count, bool is_listed);

/* The index of the first least or greatest cell along an axis, as a function of the other axes. */
INTERNAL node *extreme_along(binder *b, node *cells, const box *domain, int axis, bool largest);

/* The point of the first such cell of all, as a stage with a cell for each axis. */
INTERNAL stage *extreme_point(graph *g, operand input, bool largest);

#endif
