/* aggregate.h: the partial states of condensers, many side by side so that they run on vectors.
 *
 * G1. All zero is the state of no cells, and merging it changes nothing.
 * G2. A state depends only on the cells and on the order of the calls, not on the CPU, nor on how
 *     many states a call serves. */
#ifndef QUERY_AGGREGATE_H
#define QUERY_AGGREGATE_H

#include "../array/source.h"

typedef enum aggregate_kind {
    AGGREGATE_COUNT, /* of true bools */
    AGGREGATE_SUM,
    AGGREGATE_MEAN,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_PRODUCT,
    AGGREGATE_VARIANCE, /* these two take float64 */
    AGGREGATE_SAMPLE_VARIANCE
} aggregate_kind;

typedef struct aggregate {
    aggregate_kind kind;
    arraydb_type type; /* of the cells */
} aggregate;

/* One entry of each column is a state.
 *
 *     kind          first                       second
 *     float sum     the sum
 *     integer sum   its low 64 bits             its high 64 bits
 *     min, max      a key that rises with merit
 *     product       the product, in double      for integers, the product modulo 2^64
 *     variance      the mean                    the sum of squared deviations */
typedef struct aggregate_states {
    double *count; /* of the cells that are not null */
    number *first;
    number *second;
} aggregate_states;

#define AGGREGATE_STATE_SIZE (3 * sizeof(number))

static inline aggregate_states aggregate_states_at(aggregate_states s, size_t offset) {
    return (aggregate_states){s.count + offset, s.first + offset, s.second + offset};
}

#define AGGREGATE_WORDS 3

/* The states that lie in that many columns, one after the other. */
static inline aggregate_states aggregate_states_in(number *columns, size_t count) {
    return (aggregate_states){&columns->f, columns + count, columns + 2 * count};
}

INTERNAL const char *aggregate_name(aggregate_kind kind);
INTERNAL arraydb_type aggregate_result_type(aggregate a);

/* States of no cells, in scratch memory. */
INTERNAL int aggregate_allocate(worker *w, aggregate a, size_t count, aggregate_states *out);
INTERNAL void aggregate_clear(aggregate a, aggregate_states states, size_t count);

/* The cells of a matrix with `columns` adjacent in each row, from the cell `first` on. */
typedef struct aggregate_cells {
    const cell_buffer *buffer;
    size_t first;
    size_t rows;
    size_t columns;
    size_t row_stride;
} aggregate_cells;

/* Adds each column to a state, or each row. */
INTERNAL void aggregate_add_columns(const worker *w, aggregate a, aggregate_states into,
                                    const aggregate_cells *cells);
INTERNAL void aggregate_add_rows(const worker *w, aggregate a, aggregate_states into,
                                 const aggregate_cells *cells);

/* A quicker aggregate_add_columns() for sums of floats, which leaves the counts alone unless it
 * meets a null. The caller owes each of these states the number of rows, and may pay for many
 * calls at once. Returns false, having done nothing, for any other aggregate. */
INTERNAL bool aggregate_add_columns_on_credit(const worker *w, aggregate a, aggregate_states into,
                                              const aggregate_cells *cells);
INTERNAL void aggregate_pay_rows(aggregate_states states, size_t count, uint64_t rows);

/* The parts of a summary that give this aggregate, or 0 if none do. Adding the summary of some
 * cells is the same as adding them as one row. */
INTERNAL int aggregate_summary_parts(aggregate a);
INTERNAL void aggregate_add_summary(const worker *w, aggregate a, aggregate_states into,
                                    const summary *s);

INTERNAL void aggregate_merge(const worker *w, aggregate a, aggregate_states into,
                              aggregate_states from, size_t count);

/* Fails if an integer result does not fit its type. */
INTERNAL int aggregate_finish(worker *w, aggregate a, aggregate_states states, size_t count,
                              cell_buffer *out);

/* ---- For aggregate.c: the vector kernels ---- */

#define AGGREGATE_BLOCK 256       /* the most columns in one call */
#define AGGREGATE_MOST_ROWS 32768 /* so that narrow accumulators cannot overflow */

/* Writes the state of each column. `largest` picks a maximum rather than a minimum. */
typedef void (*aggregate_column_kernel)(aggregate_states out, const void *values,
                                        const uint8_t *nulls, const aggregate_cells *shape,
                                        bool largest);
typedef void (*aggregate_merge_kernel)(aggregate_states into, aggregate_states from, size_t count);

typedef struct aggregate_kernels {
    aggregate_column_kernel columns;
    aggregate_merge_kernel merge;
} aggregate_kernels;

INTERNAL aggregate_kernels aggregate_find_kernels(cpu_isa isa, aggregate a);

/* A value's key in the state of a minimum or maximum. */
static inline uint64_t aggregate_key(arraydb_type type, number value, bool largest) {
    uint64_t bits = type_is_float(type) ? (uint64_t)SUMMARY_ORDER(value.i, INT64_MAX) : value.u;
    bool has_sign = type_is_float(type) || type_is_signed(type);
    return bits ^ (has_sign ? UINT64_C(1) << 63 : 0) ^ (largest ? 0 : UINT64_MAX);
}

#endif
