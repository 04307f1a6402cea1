/* bind.h: from syntax to values: names are looked up, and types and domains are checked.
 *
 * Binding computes only what a domain depends on. A value inside `marray` or `condense` may be a
 * function of the loop variables, and so stands for every turn of the loop at once. Where that
 * cannot be, as for the bounds of a domain, bind_need_fixed() unwinds to the loop, which then binds
 * its body once for each point. */
#ifndef QUERY_BIND_H
#define QUERY_BIND_H

#include "aggregate.h"
#include "query.h"
#include "value.h"

/* The graph's status while it unwinds. It never leaves the binder. */
#define BIND_UNWINDING (-1)

typedef struct bind_name {
    const char *name;
    const value *value;
    const struct bind_name *outer;
} bind_name;

struct placing;
struct row_source;

/* Hears of the stored data that a statement reads. Errors go to the graph. */
typedef struct bind_watcher {
    /* Takes the place of value_of_view(). */
    const value *(*array)(struct bind_watcher *self, graph *g, const char *name, view *stored);
    /* A stage that puts rows on a grid, which is given if the rows are points. */
    void (*rows)(struct bind_watcher *self, graph *g, stage *s, const struct row_source *rows,
                 const struct placing *grid);
} bind_watcher;

typedef struct binder {
    graph *graph;
    array_txn txn;
    const query_value *parameters;
    const bind_name *names;  /* variables, the innermost first */
    const bind_name *arrays; /* those that were opened, so that two mentions are one stage */
    box loops;               /* the ranges of the loop variables, from NODE_FIRST_LOOP on */
    node *guard;             /* the turns of those loops that need what is being bound, or NULL */
    unsigned unwinding;      /* the variables that must be fixed */
    uint64_t stencil_terms;  /* of the largest stencil so far in the present loop's body */
    uint64_t turns;          /* at which a body was bound anew */
    int depth;
    int type_depth;
    struct declared_function *functions; /* the stored ones that were parsed */
    bind_watcher *watcher;               /* or NULL */
} binder;

/* These return NULL after an error, as node.h describes. */
INTERNAL const value *bind_expression(binder *b, const syntax *s);

/* Makes a name stand for a value, until the caller restores b->names. */
INTERNAL bool bind_define(binder *b, const char *name, const value *v);

/* A stored array, or the one array in a collection. */
INTERNAL const value *bind_array(binder *b, const char *name);

/* From now on, only the turns in which a condition holds need what is bound, so a condenser must
 * not fail in the others. The caller restores b->guard. */
INTERNAL void bind_guard(binder *b, node *condition, bool holds);

/* Whether no loop variable is among these. If one is, it unwinds. */
INTERNAL bool bind_need_fixed(binder *b, unsigned variables);

/* An array that is the same in every turn of the loops around it, as most stages need. */
INTERNAL const value *bind_fixed_array(binder *b, const syntax *s, const char *what);

/* These compute a value now. `what` names it in messages. An index is within the limit. */
INTERNAL bool bind_node_to_index(binder *b, node *n, const char *what, int64_t *out);
INTERNAL bool bind_index(binder *b, const syntax *s, const char *what, int64_t *out);
INTERNAL bool bind_real(binder *b, const syntax *s, const char *what, double *out);
INTERNAL bool bind_domain(binder *b, const syntax *s, const char *what, box *out);

/* An axis by name or number, or -1. */
INTERNAL int bind_axis(binder *b, const syntax *s, const frame *f);

/* ---- Functions, operators and forms ---- */

typedef struct bind_function bind_function;
struct bind_function {
    const char *name;
    int least_arguments;
    int most_arguments;
    const char *clauses; /* those that it takes, each followed by a comma; or NULL */
    const value *(*bind)(binder *b, const syntax *call, const bind_function *self);
    int variant; /* for a `bind` that serves several */
};

/* Each file's table ends with a NULL name, and is listed in functions.c. */
INTERNAL const bind_function *bind_arrange_functions(void);
INTERNAL const bind_function *bind_catalog_functions(void);
INTERNAL const bind_function *bind_cellwise_functions(void);
INTERNAL const bind_function *bind_clip_functions(void);
INTERNAL const bind_function *bind_condense_functions(void);
INTERNAL const bind_function *bind_decode_functions(void);
INTERNAL const bind_function *bind_domain_functions(void);
INTERNAL const bind_function *bind_encode_functions(void);
INTERNAL const bind_function *bind_filter_functions(void);
INTERNAL const bind_function *bind_loop_functions(void);
INTERNAL const bind_function *bind_records_functions(void);
INTERNAL const bind_function *bind_regrid_functions(void);
INTERNAL const bind_function *bind_scale_functions(void);
INTERNAL const bind_function *bind_smooth_functions(void);
INTERNAL const bind_function *bind_sort_functions(void);
INTERNAL const bind_function *bind_statistics_functions(void);
INTERNAL const bind_function *bind_time_functions(void);

INTERNAL const bind_function *bind_find_function(const char *name);
INTERNAL const value *bind_call(binder *b, const syntax *call);

/* ---- The kinds of syntax that have files of their own ---- */

INTERNAL const value *bind_array_literal(binder *b, const syntax *s);
INTERNAL const value *bind_struct(binder *b, const syntax *s);
INTERNAL const value *bind_cast(binder *b, const syntax *s);
INTERNAL const value *bind_field(binder *b, const syntax *s);
INTERNAL const value *bind_subset(binder *b, const syntax *s);

/* Gives cells the names of a type's fields, by position. A plain value fills every field, but for
 * the imaginary part of a complex number. */
INTERNAL value *bind_spread(graph *g, const value *v, const arraydb_schema *type);

/* Makes null the cells that equal a number in a list, or lie in one of its intervals. */
INTERNAL const value *bind_null_values(graph *g, const value *v, const value *list);

/* Whether an entry of a subset is like `lat(-5:5)`. Its axis, or -1, which is added to `named`. */
INTERNAL bool bind_names_axis(binder *b, const syntax *entry, const frame *f);
INTERNAL int bind_named_axis(binder *b, const syntax *entry, const frame *f, unsigned *named);

/* An index or an interval of them. It returns `array`. */
INTERNAL const value *bind_index_entry(binder *b, const value *array, const syntax *s,
                                       value_bounds *out);

/* Turns the coordinates in an entry such as `lat(-5:5)` into indexes. A range of longitudes may
 * wrap around, and then gives another array in which it is whole. */
INTERNAL const value *bind_coordinate_entry(binder *b, const value *array, int axis,
                                            const syntax *entry, value_bounds *out);

/* The cells of a stage at indexes that are not affine. */
INTERNAL node *gather_node(binder *b, stage *table, node *const *indexes, const box *domain);

/* A node as the operand of a stage: the loop variables that it uses become its first axes. */
typedef struct bind_lifted {
    box domain; /* those loops, and then the node's own axes */
    int loop_count;
    affine index[ARRAYDB_MAX_RANK]; /* the variable that each of these axes was */
    substitution substitution;
} bind_lifted;

/* Unwinds if loops and axes are more than an array can have. */
INTERNAL bool bind_lift(binder *b, unsigned variables, const box *domain, bind_lifted *out);

/* A bit for each axis in a call's `along` clause, or for all if it has none; 0 after an error. */
INTERNAL unsigned bind_along(binder *b, const syntax *call, const frame *f);

/* The frame without those axes. */
INTERNAL frame *bind_reduced_frame(graph *g, const frame *f, unsigned reduced, bool keep_units);

/* An aggregate over those of a node's variables that have a bit in `reduced`. The result is a
 * function of the others, with the remaining axes numbered from 0. */
INTERNAL node *bind_reduce(binder *b, aggregate_kind kind, node *cells, const box *domain,
                           unsigned reduced);

#endif
