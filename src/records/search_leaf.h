/* search_leaf.h: the ids and geometry of a block, decoded and kept for many tests.
 *
 * Groups are decoded when they are first needed, and a line or polygon gets its index of edges
 * when that is. Both happen once, whichever workers share the leaf. */
#ifndef RECORDS_SEARCH_LEAF_H
#define RECORDS_SEARCH_LEAF_H

#include "../base/thread.h"
#include "../geo/relation.h"
#include "search_bits.h"

/* Up to 64 boxes, with room for all so that loops over them have a fixed length. */
typedef struct leaf_boxes {
    double xmin[ROW_GROUP];
    double ymin[ROW_GROUP];
    double xmax[ROW_GROUP];
    double ymax[ROW_GROUP];
} leaf_boxes;

static inline search_boxes leaf_boxes_view(const leaf_boxes *b) {
    return (search_boxes){b->xmin, b->ymin, b->xmax, b->ymax};
}

/* Returns the bit of that position, or 0 if the box is empty. */
INTERNAL uint64_t leaf_boxes_set(leaf_boxes *boxes, size_t position, const geo_box *b);

typedef struct leaf_shape {
    span wkb;
    _Atomic(const geo_index *) index;
} leaf_shape;

/* Each array has 64 entries. */
typedef struct leaf_group {
    uint64_t present; /* the rows with a geometry that is not null */
    uint64_t placed;  /* nor empty */
    search_boxes boxes;
    const int64_t *ids;
    leaf_shape *shapes; /* NULL if all are points, which their boxes then give */
} leaf_group;

typedef struct leaf {
    const row_source *rows;
    row_node node;
    uint64_t groups; /* that have rows */
    uint64_t placed; /* and a box */
    leaf_boxes boxes;
    leaf_group group[ROW_GROUP];
    _Atomic(uint64_t) loaded; /* groups */
    int patience;             /* loads of single groups, after which it loads all */
    atomic_size_t size;       /* in bytes, roughly */
    thread_mutex mutex;
    arena arena;
    struct leaf_piece *pieces;
} leaf;

/* A leaf of some groups of an open block. With no patience, it loads them at once. */
INTERNAL int leaf_new(worker *w, const row_source *rows, const row_node *node,
                      const row_block *block, uint64_t groups, int patience, leaf **out);
INTERNAL void leaf_free(worker *w, leaf *l); /* accepts NULL */

INTERNAL int leaf_load(worker *w, leaf *l, const row_block *block, uint64_t groups);

/* Makes sure that some groups are loaded. With no block, it opens that again if it must. */
static inline int leaf_need(worker *w, leaf *l, const row_block *block, uint64_t groups) {
    uint64_t loaded = atomic_load_explicit(&l->loaded, memory_order_acquire);
    return groups & ~loaded ? leaf_load(w, l, block, groups) : ARRAYDB_OK;
}

/* ---- One row of a group that is loaded ---- */

typedef struct leaf_row {
    leaf *leaf;
    leaf_shape *shape; /* NULL for a point */
    geo_box box;
    int64_t id;
} leaf_row;

static inline leaf_row leaf_row_at(leaf *l, size_t group, size_t row) {
    const leaf_group *g = &l->group[group];
    return (leaf_row){l, g->shapes ? &g->shapes[row] : NULL, search_box_at(&g->boxes, row),
                      g->ids[row]};
}

/* For a row that has a shape. `tests` is as for geo_index_new(). */
INTERNAL int leaf_index(worker *w, const leaf_row *row, uint64_t tests, const geo_index **out);

/* The distance between two rows that are placed. One with an index needs no leaf. */
INTERNAL int leaf_distance(worker *w, geo_metric metric, const leaf_row *a, const leaf_row *b,
                           double *out);

#endif
