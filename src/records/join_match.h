/* join_match.h: the pairs of one inner row with the rows of an outer leaf, by relation or distance.
 */
#ifndef RECORDS_JOIN_MATCH_H
#define RECORDS_JOIN_MATCH_H

#include "join.h"

typedef struct join_rule {
    join_stream join;
    bool is_by_distance;
    double distance;
    relation_kind relation; /* of the outer row to the inner one */
    bool is_inverse;        /* the pairs are those for which it does not hold */
} join_rule;

/* One run of a task. */
typedef struct join_visit {
    worker *w;
    const join_rule *rule;
    join_task *pairs;
    row_block block;
    leaf *outer;
} join_visit;

/* Where the partners of what lies in a box must reach. */
INTERNAL search_area join_reach(const join_rule *rule, const geo_box *b);

/* The groups of the outer leaf that meet an area. */
INTERNAL uint64_t join_groups_meeting(const join_visit *v, const search_area *area);

/* Adds the pairs of an inner row whose geometry is not null. */
INTERNAL int join_match(join_visit *v, const leaf_row *inner);

#endif
