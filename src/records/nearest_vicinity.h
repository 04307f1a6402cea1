/* nearest_vicinity.h: the groups around some places that lie close together, found once for the
 * searches from all of them. Most of those then need no descent of the tree.
 *
 * N1. A row that is in none of its groups lies in one of its four boxes of the outside. */
#ifndef RECORDS_NEAREST_VICINITY_H
#define RECORDS_NEAREST_VICINITY_H

#include "search_shelf.h"

#define VICINITY_SIDES 4

typedef struct vicinity {
    leaf_boxes boxes; /* the outside first, and then the groups */
    size_t count;     /* 0 if it is of no use */
    shelf_slot *blocks[ROW_GROUP];
    uint8_t groups[ROW_GROUP];
} vicinity;

/* Lists the groups within a distance of a box, unless there are too many. */
INTERNAL int vicinity_find(worker *w, shelf *s, shelf_hand *hand, geo_metric metric,
                           const geo_box *places, double distance, vicinity *out);

INTERNAL bool vicinity_has(const vicinity *v, const shelf_slot *block, size_t group);

#endif
