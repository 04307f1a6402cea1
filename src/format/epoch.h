/* epoch.h: times in 64-bit integers as coordinates, which are doubles. */
#ifndef FORMAT_EPOCH_H
#define FORMAT_EPOCH_H

#include "../array/source.h"

/* Gives `times` as float64. If that would round them, it first tries a coarser unit, and then an
 * origin at the first of them, and sets axis->units to match. Where neither serves, the user is
 * told. */
INTERNAL int epoch_convert(worker *w, arena *a, const source *times, arraydb_axis *axis,
                           const source **out);

#endif
