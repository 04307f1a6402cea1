/* pinpoint.h: a statement that names one cell of a stored array by its parameters, such as
 * a[$1, $2] or sst[time($1), lat($2), lon(140)].u, bound once for any number of runs. */
#ifndef QUERY_PINPOINT_H
#define QUERY_PINPOINT_H

#include "query.h"

#define PINPOINT_MOST_PARAMETERS ARRAYDB_MAX_RANK

typedef struct pinpoint pinpoint;

/* NULL if it is no such statement, or if it fails: running it in the usual way says why. */
INTERNAL pinpoint *pinpoint_open(worker *w, arena *a, array_txn txn, const statement *s);

INTERNAL const source *pinpoint_field(const pinpoint *p);

/* Whether the parameters are the point's indexes in order, as in a[$1, $2]. */
INTERNAL bool pinpoint_takes_point(const pinpoint *p);

/* Finds the point, which is outside the domain if the cell is null for that reason. Returns false
 * if the parameters need the usual way: they are wrong, or a date spans several cells. */
INTERNAL bool pinpoint_find(pinpoint *p, const query_value *parameters, int64_t *point);

/* Whether any statement that only reads could read an array. */
INTERNAL bool pinpoint_may_read(worker *w, array_txn txn, const statement *s, const char *array);

#endif
