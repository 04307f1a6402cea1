/* order.h: whether listed coordinates are sorted, so that a lookup may bisect them. */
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

#endif
