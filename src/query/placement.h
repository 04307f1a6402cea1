/* placement.h: where the cells of an update go. */
#ifndef QUERY_PLACEMENT_H
#define QUERY_PLACEMENT_H

#include "bind.h"

/* The cells in the target's axes, over the box that they are to fill, with the listed coordinates
 * that they bring for new indexes. `subset` is a list, or NULL for the whole. A slice gives the
 * cells an axis. A trim must hold an array, and is filled by a single value. */
INTERNAL const value *placement_of(binder *b, const value *target, const syntax *subset,
                                   const value *cells);

#endif
