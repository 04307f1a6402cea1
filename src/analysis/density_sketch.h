/* density_sketch.h: the cells of points of which only a sketch has been read. */
#ifndef ANALYSIS_DENSITY_SKETCH_H
#define ANALYSIS_DENSITY_SKETCH_H

#include "../records/search_bits.h"
#include "placing.h"

#define DENSITY_NOWHERE (-1) /* as the offset of a cell in a window */

/* Gives the offsets that ruler_cell() would, for some groups of a sketch on two regular axes. It
 * returns false if a point lies too near to an edge to tell. */
INTERNAL bool density_place_sketch(const worker *w, const placing *p, const placing_window *v,
                                   double shift, const row_sketch *sketch, search_run groups,
                                   int32_t *out);

#endif
