/* level.h: finds the level of a pyramid from which `scale` gives the same bits as from the cells.
 */
#ifndef QUERY_LEVEL_H
#define QUERY_LEVEL_H

#include "geometry.h"

/* Each takes an array and the domain that it is scaled to, and gives a smaller array to scale in
 * its place, or NULL if no level serves or rewrites are off. */

/* For nearest neighbours. The array may be a cell-wise expression. */
INTERNAL const value *level_samples(graph *g, const value *array, const box *target);

/* For means: what the sums and the counts add up to is exact as a float64. A null stands for 0. */
INTERNAL const value *level_sums(graph *g, const value *array, const box *target,
                                 const value **counts);

#endif
