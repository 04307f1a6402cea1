/* search_point.h: the lines and polygons at one point after another, as a loop in SQL asks for
 * them. Each shape is decoded and indexed once, where a filter would do that for every point. */
#ifndef RECORDS_SEARCH_POINT_H
#define RECORDS_SEARCH_POINT_H

#include "../geo/relation.h"
#include "row_source.h"

/* It lives in an arena, and is for one worker at a time. */
typedef struct search_pointer search_pointer;

INTERNAL int search_pointer_new(worker *w, arena *a, const row_source *rows, search_pointer **out);

/* The rowids, in no order, of the rows that stand in a relation to a point. That cannot be
 * RELATION_DISJOINT, nor the point empty. They last until the next call. */
INTERNAL int search_pointer_find(worker *w, search_pointer *p, relation_kind relation, double x,
                                 double y, const int64_t **ids, size_t *count);

#endif
