/* nearest.h: the k rows nearest to a geometry, in order of distance and then of rowid.
 *
 * A search can start after any row in that order. So a cursor or a join that wants more than fits
 * in memory asks again, and keeps nothing in between but the last row. */
#ifndef RECORDS_NEAREST_H
#define RECORDS_NEAREST_H

#include "nearest_vicinity.h"

typedef struct nearest_row {
    double distance;
    int64_t id;
    const shelf_slot *block;
    size_t row; /* in the block */
} nearest_row;

#define NEAREST_START ((nearest_row){.distance = -1})

/* Leaves whose groups are loaded one by one so often suit searches that lie far apart. */
#define NEAREST_PATIENCE 6

typedef struct nearest_query {
    shelf *shelf;
    shelf_hand *hand;
    geo_metric metric;
    double radius;
    leaf_row from; /* it must be placed */
    nearest_row after;
    const vicinity *vicinity; /* may be NULL */
} nearest_query;

/* `rows` has room for k, which is not 0. Fewer are found only if there are no more. */
INTERNAL int nearest_find(worker *w, const nearest_query *query, size_t k, nearest_row *rows,
                          size_t *count);

/* Refuses one that is negative or NaN. */
INTERNAL int nearest_check_radius(worker *w, double radius);

#endif
