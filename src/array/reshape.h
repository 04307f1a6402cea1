/* reshape.h: the same cells at other indexes, or with axes of one cell put in or taken out. */
#ifndef ARRAY_RESHAPE_H
#define ARRAY_RESHAPE_H

#include "view.h"

/* Moves the cells to a domain of the same shape, and leaves their coordinates behind. */
INTERNAL int reshape_move(worker *w, arena *a, const view *v, const box *domain, view *out);

/* Puts in a plain axis with the one index 0. The rank must be below ARRAYDB_MAX_RANK. */
INTERNAL int reshape_add_axis(worker *w, arena *a, const view *v, int axis, view *out);

/* Takes out axes of one cell until two are left. If that cannot be done, the message says that
 * `product`, such as "a picture", has two axes. An empty view is an error too. */
INTERNAL int reshape_to_plane(worker *w, arena *a, const view *v, const char *product, view *out);

#endif
