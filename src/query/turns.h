/* turns.h: one value from the bodies of a loop that was bound once for each point. */
#ifndef QUERY_TURNS_H
#define QUERY_TURNS_H

#include "value.h"

/* The bodies use no loop variable, and are in the order of the points of `loop`. The result is a
 * function of the variables from `first` on, in the frame of the first body. */
INTERNAL const value *turns_join(graph *g, const value *const *bodies, const box *loop, int first);

#endif
