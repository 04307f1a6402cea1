/* search_check.h: one condition of a filter, made ready to judge nodes, groups and rows. */
#ifndef RECORDS_SEARCH_CHECK_H
#define RECORDS_SEARCH_CHECK_H

#include "search.h"
#include "search_bits.h"

typedef struct search_check {
    search_condition condition; /* a copy, perhaps as a cheaper test that means the same */
    arraydb_type type;          /* of the column that it reads */
    geo_metric metric;
    bool has_area; /* no geometry that has a box matches unless it meets `area` */
    search_area area;
    bool takes_empty; /* an empty geometry matches */
    const geo_index *index;
} search_check;

INTERNAL int search_check_prepare(worker *w, arena *a, const row_source *rows,
                                  const search_condition *condition, search_check *out);

static inline bool search_check_is_spatial(const search_check *c) {
    search_test test = c->condition.test;
    return test == SEARCH_WINDOW || test == SEARCH_RELATION || test == SEARCH_DISTANCE;
}

INTERNAL relation_verdict search_check_node(const search_check *c, const row_node *node);

/* For a spatial check. */
INTERNAL relation_verdict search_check_box(const search_check *c, const geo_box *b,
                                           bool all_have_boxes);

/* Clears the bits of the rows of a group that fail. */
INTERNAL int search_check_rows(worker *w, const search_check *c, const row_part *group,
                               uint64_t *live);

/* Parses and indexes a geometry to search with, in the arena. Its system must suit the rows. */
INTERNAL int search_index_operand(worker *w, arena *a, const row_source *rows, span geometry,
                                  const geo_index **out, geo_metric *metric);

#endif
