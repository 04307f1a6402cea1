/* node.h: cell-wise expressions, as a graph of typed nodes.
 *
 * A node is a function of index variables, and has no domain of its own. Variables 0 to 7 are the
 * axes of the array that it describes; the rest belong to enclosing `marray` and `condense` loops.
 * A scalar uses none of the first eight, so it needs no broadcasting. A trim leaves a node as it
 * is, and slices, shifts, transposes and broadcasts are all substitutions of variables, which
 * end up in the indexes of the leaves: so subsets are always pushed down.
 *
 * The first error sticks in the graph. After it, whatever makes a node returns NULL, and all of
 * them accept NULL, so formulas need no checks between their steps. */
#ifndef QUERY_NODE_H
#define QUERY_NODE_H

#include "../array/source.h"
#include "strip.h"
#include "syntax.h"

#define NODE_FIRST_LOOP ARRAYDB_MAX_RANK
#define NODE_VARIABLES (2 * ARRAYDB_MAX_RANK)
#define NODE_AXIS_VARIABLES ((1u << NODE_FIRST_LOOP) - 1)
#define NODE_MAX_COUNT 1000000
#define NODE_MAX_DEPTH 4000
#define NODE_STAGE_DEPTH \
    20 /* what a stage counts for, since reading through one takes more stack */

/* constant + the sum of factor[v] * variable v. Its terms may wrap as long as its value fits. */
typedef struct affine {
    int64_t constant;
    int64_t factor[NODE_VARIABLES];
} affine;

INTERNAL affine affine_variable(int variable, int64_t offset);

/* Adds `factor` times `term`. */
INTERNAL void affine_add(affine *sum, const affine *term, int64_t factor);

/* A bit for each variable that it uses. */
INTERNAL unsigned affine_variables(const affine *a);

/* Its value at a point, and its least and greatest over a box, which hold all its variables. */
INTERNAL int64_t affine_at(const affine *a, int rank, const int64_t *point);
INTERNAL void affine_range(const affine *a, const box *b, int64_t *least, int64_t *greatest);

/* What each variable becomes. */
typedef struct substitution {
    affine of[NODE_VARIABLES];
} substitution;

INTERNAL void substitution_reset(substitution *s); /* each stays itself */

typedef enum node_kind {
    NODE_CONSTANT,
    NODE_INDEX, /* the int64 value of index[0] */
    NODE_CELLS, /* the cell of a stage at `index`, or null outside its domain */
    NODE_APPLY
} node_kind;

typedef struct stage stage;

/* Bounds on a node's integer values. Past 2^53 they are approximate. */
typedef struct node_range {
    double least;
    double greatest;
} node_range;

typedef struct node {
    node_kind kind;
    arraydb_type type;
    number value; /* of a constant */
    bool is_null;
    stage *stage;
    const affine *index; /* `count` of them */
    operation op;
    int count;
    struct node *operands[3]; /* past `count` the last is repeated, as strip_apply() wants */
    const char *fault;        /* the message, if the operation can fault */
    position at;

    /* These follow from the above. */
    node_range range;
    unsigned variables;
    bool can_fault; /* here or in an operand */
    bool is_sparse; /* null wherever its stages are, so their holes can be skipped */
    int depth;
    int programs; /* the most that can lie one within another, in the stages that it reads */

    /* For whoever walks the graph. */
    unsigned visit;
    struct node *image;
    int step;
    struct node *same_hash;
    stage *as_stage; /* stages that were made of it, to be shared */
    struct condense *condensers;
} node;

#define GRAPH_FIRST_BUCKETS 32

/* Makes and owns nodes. Constants are folded, and with rewrites on equal nodes are one node. */
typedef struct graph {
    worker *w;
    arena *arena;
    int status;
    position at; /* of what is being built, for messages */
    node **buckets;
    size_t bucket_count;
    size_t node_count;
    unsigned visit;
    uint64_t stage_count; /* that are planned */
    uint64_t passes;      /* over stages that the source being planned makes for each box */
    uint64_t held_bytes;  /* of results that are kept in memory to be read again */
} graph;

/* These return NULL, for the caller to return. */
INTERNAL void *graph_fail(graph *g, int code, const char *format, ...) BASE_PRINTF(3, 4);

/* Takes on the status of a call that has described its own error. Returns whether all is well. */
INTERNAL bool graph_check(graph *g, int rc);

INTERNAL void *graph_allocate(graph *g, uint64_t size); /* zeroed */
INTERNAL void *graph_copy(graph *g, const void *bytes, size_t size);

/* Text for a message or a name. After a failure it is empty. */
INTERNAL const char *graph_format(graph *g, const char *format, ...) BASE_PRINTF(2, 3);

INTERNAL node_range node_type_range(arraydb_type type);

/* Whether every integer in the range is certain to fit the type. */
INTERNAL bool node_range_fits(node_range range, arraydb_type type);

INTERNAL node *node_constant(graph *g, arraydb_type type, number value);
INTERNAL node *node_integer(graph *g, int64_t value); /* an int64 */
INTERNAL node *node_real(graph *g, double value);     /* a float64 */
INTERNAL node *node_bool(graph *g, bool value);
INTERNAL node *node_null(graph *g, arraydb_type type);

INTERNAL node *node_index(graph *g, const affine *index, node_range range);

/* A variable itself, which runs from lo to hi. */
INTERNAL node *node_variable(graph *g, int variable, int64_t lo, int64_t hi);

/* `index` has an entry for each axis of the stage, or is NULL for variables 0, 1 and so on. */
INTERNAL node *node_cells(graph *g, stage *s, const affine *index);

/* The operands must have the types that the kernel wants: cellwise.h sees to that. `range` may be
 * NULL for that of the type. */
INTERNAL node *node_apply(graph *g, operation op, arraydb_type type, int count,
                          node *const *operands, const node_range *range, const char *fault);

/* Whether a program that cannot read a leaf's stage goes on, and finds out if the result needs the
 * faulty cells. */
INTERNAL bool node_puts_off_faults(const node *leaf);

/* Whether, over this domain, it is nothing but a stage with all its cells in their places. */
INTERNAL bool node_is_whole_stage(const node *n, const box *domain);

INTERNAL strip_operation node_operation(const node *n, cpu_isa isa);

/* Whether it is an integer that is affine in the variables, which a constant is too. */
INTERNAL bool node_as_affine(const node *n, affine *out);

/* Each variable must keep to the range that it had, since nodes rely on that. */
INTERNAL node *node_substitute(graph *g, node *n, const substitution *s);

#endif
