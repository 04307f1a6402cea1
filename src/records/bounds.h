/* bounds.h: the bounds of rows, and the tree of them over a run's blocks.
 *
 * Level 0 of the tree has an entry for each block. A node holds BOUNDS_FANOUT entries of one level,
 * and has an entry in the next. The top level has one entry. */
#ifndef RECORDS_BOUNDS_H
#define RECORDS_BOUNDS_H

#include "ledger.h"

#define BOUNDS_FANOUT 16
#define BOUNDS_LEVELS 16

/* An entry in memory. They lie bounds_size() apart. */
typedef struct bounds {
    geo_box box;
    uint64_t count;
    bool all_boxed;
    row_range ranges[];
} bounds;

static inline size_t bounds_size(const arraydb_table *table) {
    return sizeof(bounds) + (size_t)table->column_count * sizeof(row_range);
}

/* Of one value, or of points that are NaN if they are null. */
INTERNAL int bounds_of_geometry(worker *w, const arraydb_values *values, size_t row, geo_box *out);
INTERNAL geo_box bounds_of_points(const double *x, const double *y, size_t count, bool *all_boxed);

/* Of the rows of a block, and of each of its groups. `boxes` is as in row_part. */
INTERNAL void bounds_of_rows(const ledger *t, const arraydb_rows *rows, const geo_box *boxes,
                             bounds *out, geo_box *groups);

/* Of text and the like it tells only whether there are values and nulls. */
INTERNAL row_range bounds_of_column(arraydb_type type, const arraydb_values *values, size_t count);
INTERNAL void bounds_extend_range(arraydb_type column_type, row_range *r, const row_range *more);

INTERNAL void bounds_clear(const arraydb_table *table, bounds *out);
INTERNAL void bounds_extend(const arraydb_table *table, bounds *b, const bounds *other);
INTERNAL bool bounds_equal(const arraydb_table *table, const bounds *a, const bounds *b);

/* ---- The tree ---- */

static inline uint64_t bounds_blocks_under(unsigned level) {
    return (uint64_t)1 << 4 * level;
}

static inline uint64_t bounds_level_size(const ledger_run *run, unsigned level) {
    return (run->blocks - 1) / bounds_blocks_under(level) + 1;
}

INTERNAL unsigned bounds_top_level(const ledger_run *run);

/* The entries of a node, in scratch memory. */
INTERNAL int bounds_read_node(worker *w, const ledger *t, const ledger_run *run, unsigned level,
                              uint64_t index, uint8_t **entries, size_t *count);

/* Builds a tree from its blocks' entries, in order. It starts as all zero. */
typedef struct bounds_tree {
    buffer waiting[BOUNDS_LEVELS];
    uint64_t nodes[BOUNDS_LEVELS];
} bounds_tree;

INTERNAL int bounds_tree_add(worker *w, const ledger *t, uint64_t run, bounds_tree *tree,
                             const bounds *block);
INTERNAL int bounds_tree_finish(worker *w, const ledger *t, const ledger_run *run,
                                bounds_tree *tree);
INTERNAL void bounds_tree_free(worker *w, bounds_tree *tree);

#endif
