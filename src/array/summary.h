/* summary.h: the partial state of count, minimum, maximum and sum. Tiles store one, and scans
 * compute the same one.
 *
 * M1. The float sum of a box depends only on its cells and their order: cell i goes to lane
 *     i mod SUMMARY_LANES, and the lanes are added in a fixed order, on any CPU.
 * M2. -0.0 is less than 0.0 here, so that the order of merging cannot show. */
#ifndef ARRAY_SUMMARY_H
#define ARRAY_SUMMARY_H

#include "../base/type.h"
#include "../base/worker.h"

#define SUMMARY_LANES 32

/* A 128-bit integer in two's complement. */
typedef struct wide_integer {
    uint64_t low;
    int64_t high;
} wide_integer;

static inline wide_integer wide_add(wide_integer a, wide_integer b) {
    uint64_t low = a.low + b.low;
    return (wide_integer){low, (int64_t)((uint64_t)a.high + (uint64_t)b.high + (low < a.low))};
}

static inline wide_integer wide_of_int64(int64_t value) {
    return (wide_integer){(uint64_t)value, value < 0 ? -1 : 0};
}

/* The number upper * 2^32 + lower. Vector code sums the halves of 64-bit cells apart. */
static inline wide_integer wide_of_halves(int64_t upper, int64_t lower) {
    return wide_add((wide_integer){(uint64_t)upper << 32, upper >> 32}, wide_of_int64(lower));
}

/* The bits of a float as a signed integer that sorts as the float does (M2), and back again. */
#define SUMMARY_ORDER(bits, greatest) ((bits) < 0 ? (bits) ^ (greatest) : (bits))

/* All zero is the summary of no cells. */
typedef struct summary {
    uint64_t count; /* of the cells that are not null */
    number min;     /* these two mean nothing while count is 0 */
    number max;
    union {
        wide_integer integer;
        double real;
    } sum;
} summary;

enum { /* parts of a summary besides its count */
    SUMMARY_RANGE = 1,
    SUMMARY_SUM = 2,
    SUMMARY_ALL = SUMMARY_RANGE | SUMMARY_SUM
};

/* Summarises `count` adjacent cells. `nulls` may be NULL. Parts not asked for are left 0. */
INTERNAL summary summary_of_cells(const worker *w, arraydb_type type, const void *values,
                                  const uint8_t *nulls, size_t count, int parts);

INTERNAL void summary_merge(arraydb_type type, summary *into, const summary *other);

#endif
