/* explain.h: the planner's reports to an `explain` that is running. Otherwise they do nothing. */
#ifndef QUERY_EXPLAIN_H
#define QUERY_EXPLAIN_H

#include "stage.h"

/* What is planned until the matching explain_leave() stands under it. */
INTERNAL void explain_enter_node(graph *g, const node *n, const box *domain);
INTERNAL void explain_enter_stage(graph *g, const stage *s);
INTERNAL void explain_leave(graph *g);

/* A line about a choice that the planner made. */
INTERNAL void explain_remark(graph *g, const char *format, ...) BASE_PRINTF(2, 3);

/* Tells of a stored array that the statement names. */
INTERNAL void explain_array(graph *g, const char *name);

#endif
