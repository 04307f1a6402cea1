/* split_graph.h: a bound array query as a graph of stages, and the pieces that tasks compute.
 *
 * A piece is a stage whose work is cut into slabs along one axis. The merge puts its cells in the
 * stage's place, and computes what lies above as any query does.
 *
 * P1. Each step binds the same text against the same job file, and so numbers the vertices alike.
 * P2. Estimates choose the pieces, and never bear on an answer. */
#ifndef CLUSTER_SPLIT_GRAPH_H
#define CLUSTER_SPLIT_GRAPH_H

#include "split_parts.h"

#include "../analysis/placing.h"
#include "../query/statement.h"

#define SPLIT_REGION_BOXES 4
#define SPLIT_MOST_STATES (UINT64_C(1) << 20) /* of one piece, which lie in memory */

typedef enum split_way {
    SPLIT_IN_MERGE,  /* from its operands */
    SPLIT_BY_RESULT, /* a task computes the cells of a slab of it */
    SPLIT_BY_OPERAND /* a task gathers its partial states over a slab of its operands */
} split_way;

/* A sharded data set, as one stage reads it. */
typedef struct split_origin {
    struct split_origin *next;
    const stage *stage;
    shard_set *set;
    bool *matches;       /* for records: the shards that their condition leaves */
    const placing *grid; /* for points */
} split_origin;

typedef struct split_edge {
    const node *leaf;
    int operand;
    struct split_vertex *to;
} split_edge;

/* A stage that depends on shards. */
typedef struct split_vertex {
    stage *stage;
    size_t number; /* greater than those of the vertices under it */
    const split_origin *origin;
    size_t edge_count;
    split_edge *edges;

    bool is_needed;
    box needed; /* holds all of its cells that the query reads */

    int box_count; /* what the latest spread reads of it */
    box boxes[SPLIT_REGION_BOXES];

    split_way way;
    int axis;
    double time; /* in cells, until the merge has it */
    int uses;    /* by columns, and by vertices that the merge computes */
} split_vertex;

typedef struct split_graph {
    bind_watcher watcher;
    split *split;
    arena arena;
    query *query;
    graph *g;
    split_origin *origins;
    bool is_binding;
    atomic_uint_least64_t cells_read; /* of shards, while binding */

    bool has_row;
    int column_count;
    const char **names;
    value **columns; /* a field that depends on shards is the whole stage of a vertex */
    size_t count;
    split_vertex **vertices;
} split_graph;

/* ---- split_graph.c ---- */

/* Binds one select. It must not move, and a close must follow, also after a failure. */
INTERNAL bool split_graph_open(split *s, const char *text, split_graph *out);
INTERNAL void split_graph_close(split_graph *sg);

/* Takes on the failure of the query's graph. Returns whether all is well. */
INTERNAL bool split_graph_check(split_graph *sg);

/* NULL unless the answer is just that. */
INTERNAL const value *split_graph_one_array(const split_graph *sg);

/* The vertex of a column's field, or NULL. */
INTERNAL split_vertex *split_graph_root(const split_graph *sg, const node *field);

/* What a box of a stage reads of an operand: certainly no more, or else by estimate. */
INTERNAL box split_graph_reach(const stage *s, int operand, const box *results, bool is_certain);

/* The box that a piece cuts into slabs, and one of those. */
INTERNAL box split_graph_whole(const split_vertex *v, split_way way);
INTERNAL box split_graph_slab(const split_vertex *v, const split_share *share);

/* Sets the boxes of all vertices to what a slab reads. */
INTERNAL void split_graph_spread(split_graph *sg, split_vertex *v, split_way way, const box *slab,
                                 bool is_certain);

/* The vertex of a share, or NULL after a failure. */
INTERNAL split_vertex *split_graph_piece(split_graph *sg, const split_share *share);

/* Plans just what a share needs, once in the graph's life. By the result it gives that slab, and
 * by the operand the stage. */
INTERNAL const source *split_graph_plan(split_graph *sg, const split_share *share);

/* ---- split_choice.c ---- */

/* Chooses the pieces, and adds their units. */
INTERNAL void split_choose_pieces(split_graph *sg);

/* The same for one vertex, which is cut by its result into at least one unit. */
INTERNAL void split_choose_slabs(split_graph *sg, split_vertex *v);

/* Fails with the name of a shard that a share reads, if that is missing or has changed. */
INTERNAL void split_verify_share(split_graph *sg, const split_share *share);

#endif
