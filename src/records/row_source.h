/* row_source.h: rows under a tree of bounds, through which all spatial work reads.
 *
 * A stored table, the part of one that a filter keeps, rows in memory and a sharded data set are
 * each a row source. It lives in an arena, and any number of workers may call it at once.
 *
 * The tree's leaves are blocks. The rows of a block lie in groups, which have boxes of their own.
 * Bounds may be too wide, never too narrow. A null or empty geometry is in no box. */
#ifndef RECORDS_ROW_SOURCE_H
#define RECORDS_ROW_SOURCE_H

#include "../format/row.h"

#define ROW_GROUP 64 /* rows, so that one word has a bit for each */
#define ROW_BLOCK_MAX 4096
#define ROW_IDS (-1) /* as a column: the rowids, as int64 */

/* Of the values in a column of numbers or times. */
typedef struct row_range {
    number min; /* these two mean nothing unless has_values */
    number max;
    bool has_values;
    bool has_nulls;
} row_range;

/* A copy stays good as long as its source, but for `ranges`. */
typedef struct row_node {
    geo_box box;
    uint64_t count; /* of the rows under it, at most */
    bool is_exact;  /* there are just that many, and each has a box */
    bool was_exact; /* before a filter took rows away, so each still has a box */
    bool is_block;
    const row_range *ranges; /* for each column, in scratch memory */
    uint32_t part;           /* for a source that is made of others */
    uint64_t place[4];       /* for the source that made it */
} row_node;

typedef struct row_block {
    row_node node;
    size_t group_count;
    const geo_box *boxes; /* of each group */
    /* Bit i of live[g] is set if row g * ROW_GROUP + i is a row of the source. */
    const uint64_t *live;
    const void *detail; /* the source's own */
} row_block;

/* A column for some adjacent groups, from the first row of the first. */
typedef struct row_part {
    arraydb_values values;
    const geo_box *boxes; /* of each geometry that is not given as x and y */
} row_part;

/* The highest bits of the points of four groups, which cost a third as much to read. No point is
 * null or empty. A coordinate's mark is the whole part of (coordinate - origin) / step, in which
 * nothing is rounded. */
#define ROW_SKETCH_GROUPS 4
#define ROW_SKETCH_ROWS ((size_t)ROW_SKETCH_GROUPS * ROW_GROUP)

typedef struct row_sketch_axis {
    uint16_t marks[ROW_SKETCH_ROWS];
    double origin;
    double step;
} row_sketch_axis;

typedef struct row_sketch {
    row_sketch_axis axes[2];
} row_sketch;

typedef struct row_sketches {
    const row_sketch *of[ROW_BLOCK_MAX / ROW_SKETCH_ROWS];
} row_sketches;

typedef struct row_source row_source;

/* What these give lasts until the caller releases its scratch memory. */
typedef struct row_source_methods {
    /* The nodes under one that is not a block, or with NULL the topmost. */
    int (*children)(worker *w, const row_source *s, const row_node *parent, const row_node **out,
                    size_t *count);
    int (*open)(worker *w, const row_source *s, const row_node *node, row_block *out);
    /* Decodes little more than these groups of this column. */
    int (*fetch)(worker *w, const row_source *s, const row_block *block, int column,
                 size_t first_group, size_t group_count, row_part *out);
    /* The block of a rowid, and its row there, which is SIZE_MAX if the source has no such row. */
    int (*find)(worker *w, const row_source *s, int64_t id, row_block *out, size_t *row);
    /* NULL, or gives a source in the arena that is cheaper, and has all rows that meet a box. */
    int (*narrow)(worker *w, arena *a, const row_source *s, const geo_box *box,
                  const row_source **out);
    /* NULL, or sets those sketches of some groups that exist. */
    int (*sketch)(worker *w, const row_source *s, const row_block *block, uint64_t groups,
                  row_sketches *out);
} row_source_methods;

/* The first member of each kind of source. */
struct row_source {
    const row_source_methods *methods;
    const char *name; /* for messages */
    arraydb_table table;
    int geometry; /* its column */
    int time;     /* the first column of times, or -1 */
};

/* A sketch is NULL if it does not exist, or is of none of the groups. */
static inline int row_source_sketch(worker *w, const row_source *s, const row_block *block,
                                    uint64_t groups, row_sketches *out) {
    *out = (row_sketches){0};
    return s->methods->sketch ? s->methods->sketch(w, s, block, groups, out) : ARRAYDB_OK;
}

/* The blocks, in the tree's order, under the nodes that `wants` accepts, which may be NULL. They
 * are row_nodes without `ranges`, appended to a buffer: the tasks for a pool_run(). */
typedef bool (*row_node_test)(const void *context, const row_node *node);
INTERNAL int row_source_blocks(worker *w, const row_source *s, row_node_test wants,
                               const void *context, buffer *out);

/* Reads a stream that has a geometry into an index of its own, in memory as far as the budget
 * goes and else in a temporary file. Rows that have no ids are numbered from 1. */
INTERNAL int row_source_of_stream(worker *w, arena *a, const char *name, row_stream *rows,
                                  const row_source **out);

#endif
