/* zorder.h: points in the Z-order of box_bisect(), and keys that sort in it. */
#ifndef ARRAY_ZORDER_H
#define ARRAY_ZORDER_H

#include "box.h"

#define ZORDER_MAX_KEY (2 + 8 * ARRAYDB_MAX_RANK)

/* Returns the size, which is two bytes and the significant bits of the indexes. */
INTERNAL size_t zorder_encode(int rank, const int64_t *point, uint8_t *key);

/* Returns false unless zorder_encode() gives exactly these bytes. */
INTERNAL bool zorder_decode(int rank, span key, int64_t *point);

/* Moves a point on to the first one of a box that does not come before it, if there is one. */
INTERNAL bool zorder_advance(const box *range, int64_t *point);

#endif
