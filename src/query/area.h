/* area.h: the sizes of an array's cells, from its coordinates. */
#ifndef QUERY_AREA_H
#define QUERY_AREA_H

#include "value.h"

/* Each cell's share of the sphere, or on a projected grid its size in the axes' units, as float64
 * and a function of the frame's variables. */
INTERNAL node *area_of_cells(graph *g, const frame *f);

#endif
