/* condense.h: an aggregate over some or all axes, as a stage. */
#ifndef QUERY_CONDENSE_H
#define QUERY_CONDENSE_H

#include "aggregate.h"
#include "stage.h"

/* Reduces the axes that have a bit in `reduced`. The stage keeps the others, in their order. */
INTERNAL stage *condense_stage(graph *g, aggregate_kind kind, operand input, unsigned reduced);

#endif
