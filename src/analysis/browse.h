/* browse.h: going through a row source by its index, and what is asked of its blocks. */
#ifndef ANALYSIS_BROWSE_H
#define ANALYSIS_BROWSE_H

#include "../records/row_source.h"

typedef struct browser browser;

/* The first member of each kind of browser. */
struct browser {
    const row_source *rows;
    /* Whether to go below a node, or to open a block. It may deal with the node itself. */
    bool (*enters)(browser *b, const row_node *node);
    /* Whether to fetch a group that has rows. It may deal with the group itself. */
    bool (*wants)(browser *b, const row_block *block, size_t group);
    /* Gets adjacent groups, of which the first and the last were wanted. Those that were not have
     * no live row. Scratch memory is released afterwards. */
    int (*visit)(worker *w, browser *b, const row_block *block, size_t first, size_t count);
};

/* In the tree's order, on one worker. `enters` and `wants` may be NULL, to take all. */
INTERNAL int browse_rows(worker *w, browser *b);
INTERNAL int browse_block(worker *w, browser *b, const row_node *node);

/* Steps through the rows of such groups, counted from the first of the first. Start with 0, and
 * add 1 for the next. It returns false when none is left. */
static inline bool browse_next_row(const row_block *block, size_t first, size_t count,
                                   size_t *row) {
    for (; *row < count * ROW_GROUP; *row = (*row / ROW_GROUP + 1) * ROW_GROUP) {
        uint64_t ahead = block->live[first + *row / ROW_GROUP] >> *row % ROW_GROUP;
        if (!ahead) continue;
        *row += (size_t)__builtin_ctzll(ahead);
        return true;
    }
    return false;
}

/* The rows of such groups, up to the last one that is live. */
static inline size_t browse_row_count(const row_block *block, size_t first, size_t count) {
    return count * ROW_GROUP - (size_t)__builtin_clzll(block->live[first + count - 1]);
}

/* The x, y and any z of their points, which the caller must not change, with NaN for a null or
 * empty one. Any other shape is an error that names its row and `function`; or, if that is NULL,
 * gives its ST_PointOnSurface. */
INTERNAL int browse_positions(worker *w, const row_source *rows, const row_block *block,
                              size_t first, size_t count, const char *function,
                              arraydb_values *out);

/* The same without z. */
INTERNAL int browse_points(worker *w, const row_source *rows, const row_block *block, size_t first,
                           size_t count, const char *function, const double **x, const double **y);

/* Their rowids. */
INTERNAL int browse_ids(worker *w, const row_source *rows, const row_block *block, size_t first,
                        size_t count, const int64_t **ids);

typedef struct browse_extent {
    geo_box box;
    int64_t first_time; /* greater than the last if there is none */
    int64_t last_time;
} browse_extent;

/* The exact bounds of the geometries, or of the times of the rows that have one, or both. It reads
 * only blocks whose bounds reach beyond what it has found. */
INTERNAL int browse_measure(worker *w, const row_source *rows, bool wants_box, bool wants_times,
                            browse_extent *out);

#endif
