/* cellwise.h: the language's cell-wise operators: their result types, and the nodes they become.
 *
 * Each takes nodes of any types and NULL, as node.h describes. A result type depends only on the
 * operands' types. Their ranges only decide which checks and conversions are needed. */
#ifndef QUERY_CELLWISE_H
#define QUERY_CELLWISE_H

#include "node.h"

/* As the language's cast: it saturates, and a bool is x != 0. */
INTERNAL node *cellwise_cast(graph *g, node *x, arraydb_type type);

/* An integer's cast that fails rather than saturate. */
INTERNAL node *cellwise_convert(graph *g, node *x, arraydb_type type);

/* The narrowest type that holds the values of both, or float64. */
INTERNAL arraydb_type cellwise_common_type(arraydb_type a, arraydb_type b);

/* ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER, POWER, ATAN2, MIN or MAX. */
INTERNAL node *cellwise_arithmetic(graph *g, operation op, node *x, node *y);

/* ABS to ATAN, and IS_NULL. */
INTERNAL node *cellwise_function(graph *g, operation op, node *x);
INTERNAL node *cellwise_negate(graph *g, node *x);

/* EQUAL, NOT_EQUAL, LESS or LESS_EQUAL. */
INTERNAL node *cellwise_compare(graph *g, operation op, node *x, node *y);

/* AND or OR. These and the rest need bools where the name says so. */
INTERNAL node *cellwise_logic(graph *g, operation op, node *x_bool, node *y_bool);
INTERNAL node *cellwise_not(graph *g, node *x_bool);

/* A null condition picks `no`. */
INTERNAL node *cellwise_select(graph *g, node *condition_bool, node *yes, node *no);
INTERNAL node *cellwise_null_unless(graph *g, node *condition_bool, node *x);
INTERNAL node *cellwise_coalesce(graph *g, node *x, node *otherwise);

/* x, but an error with this message where it is needed and the condition is false. */
INTERNAL node *cellwise_require(graph *g, node *x, node *condition_bool, const char *fault);

INTERNAL node *cellwise_bit(graph *g, node *x, node *place);

/* Whether it is a bool; if not, it fails and names the operator. */
INTERNAL bool cellwise_check_bool(graph *g, const node *x, const char *name);

/* A quicker equal of a comparison with a constant, or NULL if none is known. */
INTERNAL node *rewrite_comparison(graph *g, operation op, node *x, node *y);

#endif
