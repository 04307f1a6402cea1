/* split_select.h: a SELECT of SQL, taken apart and rewritten for tasks and for their merge.
 *
 * One source of its FROM, the driver, is divided among the tasks. Whatever else it reads, be it the
 * same table again, each task sees whole. So the rows of FROM and WHERE are exactly those of all
 * tasks together, and only the clauses after them need a merge.
 *
 * Tokens give no more than the clauses. What a name or an expression is, SQLite is asked. */
#ifndef CLUSTER_SPLIT_SELECT_H
#define CLUSTER_SPLIT_SELECT_H

#include "split_parts.h"

#include "../records/search_clause.h"

#define SPLIT_PART "arraydb_part"             /* the driver's shards, as far as a task has them */
#define SPLIT_ZONAL_PART "arraydb_zonal_part" /* zonal_stats() of a task's slab */
#define SPLIT_GATHERED "arraydb_gathered"     /* the rows of all tasks */

/* ---- split_select.c: texts. None ends in a comment. ---- */

typedef struct split_list {
    int count;
    const char **items;
} split_list;

/* A clause that is absent is NULL, or an empty list. */
typedef struct split_select {
    const char *with; /* all before SELECT, which may be empty */
    bool is_distinct;
    bool is_compound;
    bool has_window;
    const char *head; /* all before FROM */
    split_list columns;
    const char *from;
    const char *where;
    const char *tail; /* all after those two, which may be empty */
    const char *group;
    const char *having;
    const char *order;
    const char *limit;
} split_select;

/* Passes a token, or all that a parenthesis holds. Returns the end of what it passed. */
INTERNAL const char *split_pass(clause_token *t);
INTERNAL const char *split_cut(split *s, const char *start, const char *end);
INTERNAL const char *split_unquote(split *s, const clause_token *t);
INTERNAL bool split_is_one_of(const clause_token *t, const char *words); /* each ends in a blank */
INTERNAL bool split_has_word(const char *text, const char *word);

/* The same outside its subqueries, and after the token `before` unless that is NULL. */
INTERNAL bool split_has_own_word(const char *text, const char *before, const char *word);

/* Whether it is a nearest search, whose rows have an order of their own. */
static inline bool split_is_near(const split_select *select) {
    return split_has_own_word(select->where, NULL, "_near") ||
           split_has_own_word(select->from, NULL, "_near");
}

/* Whether a token is a parenthesis around a SELECT. */
INTERNAL bool split_opens_select(const clause_token *t);

/* The items between commas, up to a parenthesis that the text does not open. It may be NULL. */
INTERNAL split_list split_parse_list(split *s, const char *text);

/* For a statement that SQLite accepts, up to such a parenthesis or a semicolon. */
INTERNAL split_select split_parse_select(split *s, const char *text);

/* The statement as it is now. */
INTERNAL const char *split_compose(split *s, const split_select *select);

/* A result column without its name. *alias is NULL if it is given none. */
INTERNAL const char *split_strip_alias(split *s, const split_select *select, const char *column,
                                       const char **alias);
INTERNAL bool split_is_star(const char *column);

/* Whether SQLite computes an expression from one row of FROM: it has no aggregate or window. */
INTERNAL bool split_is_rowwise(split *s, const split_select *select, const char *expression);

/* ---- split_driver.c ---- */

typedef enum split_driver_kind {
    SPLIT_SHARDS, /* it reads SPLIT_PART */
    SPLIT_RANGE,  /* it takes the rowids or indexes from ?1 to ?2 */
    SPLIT_ZONES   /* it merges SPLIT_GATHERED, so the merge runs all of the statement */
} split_driver_kind;

typedef struct split_driver {
    split_driver_kind kind;
    shard_set *set;
    const char *name;      /* by which the statement's own clauses know it, or NULL */
    const char *condition; /* that all its rows must meet to count, or NULL */
    int64_t lo;            /* of a range */
    int64_t hi;
    const char *array; /* the arguments of zonal_stats() */
    const char *zones;
    /* For a function of all rows: a task's call of it, and the call as it was. The statement is
     * then the merge, as for SPLIT_ZONES. */
    const char *task_call;
    const char *whole_call;
} split_driver;

/* Rewrites the FROM and the WHERE of `select`, or refuses. It looks into subqueries whose rows are
 * those of their FROM, or with `looks_anywhere` into all. */
INTERNAL bool split_find_driver(split *s, split_select *select, bool looks_anywhere,
                                split_driver *out);

/* ---- split_prune.c: clears the flags of the shards that the driver's condition rules out ---- */

INTERNAL void split_prune(split *s, const split_driver *driver, bool *chosen);

/* ---- split_chance.c ---- */

/* Whether a text calls random() or randomblob(), be it through views and stored functions. */
INTERNAL bool split_draws(split *s, const char *text);

/* Refuses a statement with a draw that all tasks would have to share. */
INTERNAL void split_check_chance(split *s, const split_select *select);

/* ---- split_rewrite.c ---- */

typedef struct split_statements {
    const char *task;
    const char *model; /* as many columns, with the affinities and collations that they stand for */
    const char *names; /* of those columns, in parentheses; or empty for the model's own */
    const char *merge; /* over SPLIT_GATHERED; NULL if the tasks' rows are the answer */
} split_statements;

/* `divided` is `whole` with its driver. */
INTERNAL void split_rewrite(split *s, const split_select *whole, const split_select *divided,
                            const split_driver *driver, split_statements *out);

/* ---- split_zonal.c ---- */

/* What stands for zonal_stats() in the merge. */
INTERNAL const char *split_zonal_merge(void);
INTERNAL bool split_zonal_divides(split *s, const char *array);
INTERNAL void split_zonal_plan(split *s, const split_driver *driver);
INTERNAL void split_zonal_run(split *s, const split_share *share, bool is_first,
                              split_file *partial);

#endif
