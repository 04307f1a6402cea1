/* group.h: an aggregate over groups of cells, with or without weights, as a stage. */
#ifndef QUERY_GROUP_H
#define QUERY_GROUP_H

#include "period.h"
#include "bins.h"

/* Each axis of the input but a reduced one gives an axis of the result. */
typedef enum group_role {
    GROUP_KEPT,
    GROUP_REDUCED,
    GROUP_BLOCKS,  /* so many indexes at a time, from the first on */
    GROUP_PERIODS, /* runs, whose labels are the result's indexes and tend one way */
    GROUP_CYCLE,   /* runs, whose labels recur */
    GROUP_LABELS   /* reduced, and the cells' labels take its place */
} group_role;

typedef struct group_axis {
    group_role role;
    int64_t lo; /* of the result, unless the axis is kept or reduced */
    int64_t hi;
    int64_t block;
    period_runs runs;
} group_axis;

typedef struct grouping {
    group_axis axes[ARRAYDB_MAX_RANK];
    node *labels;  /* int32, if an axis has GROUP_LABELS */
    node *weights; /* float64, or NULL; for a mean or variance of float64 */
} grouping;

INTERNAL stage *group_stage(graph *g, aggregate_kind kind, operand input, const grouping *by);

/* ---- For group.c and group_tile.c ---- */

/* How the last axes of a tile are added. It is the same for all tiles, so that the bits are. */
typedef enum group_shape {
    GROUP_COLUMNS, /* they are kept, so a vector of cells goes to a vector of states */
    GROUP_ROWS,    /* they are reduced, so it goes to one state */
    GROUP_SCATTERED
} group_shape;

typedef struct group {
    stage base;
    grouping by;
    bins bins;                         /* with no states */
    int result_axes[ARRAYDB_MAX_RANK]; /* for each of the input's; -1 if it is reduced */
    const source *input;
    const source *labels;
    const source *weights;
    grid tiles; /* of the input, as the chunks are */
    grid chunks;
    group_shape shape;
    int outer; /* the axes before those last ones */
} group;

/* Adds a part of one tile of the input to the states of a box of results, which has the same
 * indexes on the kept axes. It leaves scratch memory for the caller to release. */
INTERNAL int group_add_tile(worker *w, const group *self, box tile, const box *results, bins into);

#endif
