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
