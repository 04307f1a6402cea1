/* bind_group.h: a condenser's clauses: `along`, `weighted by`, `by` and `of`. */
#ifndef QUERY_BIND_GROUP_H
#define QUERY_BIND_GROUP_H

#include "bind.h"
#include "group.h"

typedef struct bind_groups {
    const value *array; /* broadcast against the weights and labels */
    unsigned along;
    bool is_grouped;
    grouping by;
    frame *result; /* with the units, if they were to be kept */
} bind_groups;

INTERNAL bool bind_condenser_clauses(binder *b, const syntax *call, const value *array,
                                     bool keep_units, bind_groups *out);

/* The aggregate of one field, as a function of the result's variables. */
INTERNAL node *bind_reduce_groups(binder *b, aggregate_kind kind, node *cells,
                                  const bind_groups *groups);

#endif
