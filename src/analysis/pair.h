/* pair.h: the two rows that are closest together, and the two that are farthest apart.
 *
 * Which of several equal pairs is given depends on how the rows are stored, and on nothing else. */
#ifndef ANALYSIS_PAIR_H
#define ANALYSIS_PAIR_H

#include "../records/row_source.h"

typedef struct pair_answer {
    bool is_found;
    int64_t ids[2];
    double distance;
} pair_answer;

/* One row of `left_id`, `right_id` and `distance` with the lower id first, or none if fewer than
 * two rows have a position. The farthest are so by their vertices. */
INTERNAL int pair_stream(worker *w, arena *a, const row_source *rows, bool is_farthest,
                         row_stream **out);

/* ---- pair_search.c ---- */

/* Replaces the pair, which may be none, if there is a better one. */
INTERNAL int pair_search(worker *w, const row_source *rows, bool is_farthest, pair_answer *best);

/* ---- pair_span.c ---- */

struct leaf_row;

/* The greatest distance from a vertex of one row to a vertex of another. If that is below `least`,
 * it may give anything that is. */
INTERNAL int pair_span(worker *w, geo_metric metric, const struct leaf_row *a,
                       const struct leaf_row *b, double least, double *out);

/* ---- pair_grid.c ---- */

struct leaf;

/* Sets a bit, in a word for each group, for at least those points of a loaded leaf that have
 * another within a margin in both x and y. */
INTERNAL int pair_grid_suspects(worker *w, const struct leaf *l, const double margins[2],
                                uint64_t *suspects);

#endif
