/* burn.h: geometries as cells.
 *
 * A polygon takes the cells whose centres are inside it or on its boundary, by the even-odd rule. A
 * line or a point takes those that hold any of it. Where rows overlap, the greatest rowid wins. */
#ifndef ANALYSIS_BURN_H
#define ANALYSIS_BURN_H

#include "../records/row_source.h"
#include "placing.h"

/* The source has a column of numbers, or with -1 the rowids, and is null where no row lies. The
 * placing has two axes. It lives in the arena, and reads on the worker that asks. */
INTERNAL int burn_source(worker *w, arena *a, const row_source *rows, const placing *p, int column,
                         const source **out);

/* The cells of such a source that the bounds of its geometries reach. They may be none. */
INTERNAL int burn_bounds(worker *w, const source *base, box *out);

#endif
