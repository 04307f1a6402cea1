/* order.h: whether listed coordinates are sorted, and what may follow them. */
#ifndef ARRAY_ORDER_H
#define ARRAY_ORDER_H

#include "source.h"

typedef enum order_kind {
    ORDER_UNKNOWN,
    ORDER_RISING, /* equal neighbours are allowed */
    ORDER_FALLING,
    ORDER_NONE /* a null breaks any order */
} order_kind;

/* For a float64 source of rank 1. The handle remembers the answer for a stored axis until the
 * file changes. Only worker 0 may call it. */
INTERNAL int order_of_coordinates(worker *w, const source *s, order_kind *out);

/* The last coordinate so far, or NaN, and the sign of the next step, or 0 if that is open. */
typedef struct order_trend {
    double last;
    double direction;
} order_trend;

/* From the last two coordinates that are not null, since frames that were written by index have
 * none. Time runs forward unless it is known not to. */
INTERNAL int order_find_trend(worker *w, const source *s, arraydb_role role, order_trend *out);

INTERNAL bool order_continues(const order_trend *trend, double next);

/* Takes a coordinate into the trend, or refuses it. */
INTERNAL int order_follow(worker *w, order_trend *trend, double next);

/* Checks that those of `given` that lie past the end of `own` continue it, unless they are null. */
INTERNAL int order_check_growth(worker *w, const source *own, arraydb_role role,
                                const source *given);

#endif
