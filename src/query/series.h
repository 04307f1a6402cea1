/* series.h: what stages share that turn each series of cells along some axes into a statistic. */
#ifndef QUERY_SERIES_H
#define QUERY_SERIES_H

#include "bind.h"

/* An operand with its reduced axes side by side, before or after the kept ones. */
typedef struct series_layout {
    operand input;
    int first_kept; /* among the axes of the input */
    int leading;    /* axes that the result has before the kept ones */
    box results;
    affine index[ARRAYDB_MAX_RANK]; /* of the result's cells */
} series_layout;

/* The first member of such a stage. */
typedef struct series_stage {
    stage base;
    int first_kept;
    int leading;
} series_stage;

/* The loops that the node uses are kept axes too. The leading axes are left for the caller. */
INTERNAL bool series_arrange(binder *b, node *cells, const box *domain, unsigned reduced,
                             bool reduced_last, int leading, series_layout *out);
INTERNAL void *series_new(graph *g, size_t size, const stage_kind *kind, arraydb_type type,
                          const series_layout *layout);

/* The cells that a box of results depends on. */
INTERNAL box series_input_box(const series_stage *s, const box *results);

/* As a stage's `narrow` and `prepare`. The tiles are those of the input's kept axes. */
INTERNAL int series_narrow(worker *w, const source *s, box *b, bool *occupied);
INTERNAL int series_prepare(graph *g, stage *s);

/* Visits each tile's part of a box, but for those that are known to be null. `slots` is
 * pool_available(), or 1 to visit them in Z-order. Visits that run at once differ in their `slot`,
 * which is below that. Scratch memory is released after each. */
typedef int (*series_visitor)(worker *w, void *job, size_t slot, const box *part);
INTERNAL int series_scan(worker *w, const source *s, const box *b, size_t slots,
                         series_visitor visit, void *job);

/* Reads a box into scratch memory. */
INTERNAL int series_fetch(worker *w, const source *s, const box *b, cell_buffer *out);

/* For `prepare`: computes a small result once, since each read of it would scan all the input.
 * Returns NULL if it is too large, or has an error, which then waits until a cell is wanted. */
INTERNAL const void *series_keep(graph *g, stage *s, const uint8_t **nulls);

#endif
