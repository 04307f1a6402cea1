/* bins.h: the partial states of aggregate.h, with weights, and for cells that each have a state of
 * their own. G1 and G2 of aggregate.h hold here too. */
#ifndef QUERY_BINS_H
#define QUERY_BINS_H

#include "aggregate.h"

/* Many states. Only means and variances, of float64, are weighted; their `count` is then the sum of
 * the weights. */
typedef struct bins {
    aggregate aggregate;
    bool is_weighted;
    aggregate_states states;
    double *squared_weights; /* their sum, if weighted */
} bins;

#define BINS_STATE_SIZE (AGGREGATE_STATE_SIZE + sizeof(double))

static inline bins bins_at(bins t, size_t offset) {
    t.states = aggregate_states_at(t.states, offset);
    if (t.is_weighted) t.squared_weights += offset;
    return t;
}

/* Gives `t` states of no cells, in scratch memory. */
INTERNAL int bins_allocate(worker *w, bins *t, size_t count);
INTERNAL void bins_clear(bins t, size_t count);

/* `weights` lie as the buffer's cells do, and are NULL unless the bins are weighted. */
INTERNAL void bins_add_columns(const worker *w, bins into, const aggregate_cells *cells,
                               const double *weights);
INTERNAL void bins_add_rows(const worker *w, bins into, const aggregate_cells *cells,
                            const double *weights);

/* Adds each cell to the state at its place, or leaves it out if that is negative. Not for
 * products. */
INTERNAL void bins_scatter(bins into, const cell_buffer *cells, const double *weights,
                           const int32_t *places, size_t count);

INTERNAL void bins_merge(const worker *w, bins into, bins from, size_t count);
INTERNAL int bins_finish(worker *w, bins t, size_t count, cell_buffer *out);

#endif
