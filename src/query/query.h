/* query.h: the array language, from text to rows of values. */
#ifndef QUERY_QUERY_H
#define QUERY_QUERY_H

#include "../array/array.h"

/* A parameter, or a column of a result. All zero is a parameter that has no value. */
typedef struct query_value {
    arraydb_type type; /* as arraydb_column_type() */
    number number;     /* for a cell type */
    span bytes;        /* for text, which has a zero after it, and for a blob */
    const view *array;
} query_value;

typedef struct query_row {
    int count;
    const char *const *names;
    const query_value *values;
} query_row;

/* A parsed statement. It does not depend on the database, and can run many times. */
typedef struct statement statement;

/* One run of a statement. */
typedef struct query query;

/* Parses the first statement into the arena, as arraydb_prepare() does. */
INTERNAL int query_parse(worker *w, arena *a, const char *text, statement **out, const char **tail);

/* What running a statement takes. The caller carries out those from QUERY_BEGINS_READING on itself.
 */
typedef enum query_effect {
    QUERY_READS,
    QUERY_WRITES,
    QUERY_BEGINS_READING,
    QUERY_BEGINS_WRITING,
    QUERY_COMMITS,
    QUERY_ROLLS_BACK,
    QUERY_SETS_SAVEPOINT,
    QUERY_RELEASES_SAVEPOINT,
    QUERY_ROLLS_BACK_TO_SAVEPOINT
} query_effect;

INTERNAL query_effect query_effect_of(const statement *s);
INTERNAL const char *query_savepoint_name(const statement *s);
INTERNAL int query_parameter_count(const statement *s);

/* Starts a run, which lives in the arena. It reads from `before` and writes to `txn`; for a
 * statement that writes, `before` is a fork of `txn`, and the writing is over on return. */
INTERNAL int query_start(worker *w, arena *a, const statement *s, const query_value *parameters,
                         array_txn before, array_txn txn, query **out);

/* Returns ARRAYDB_ROW, ARRAYDB_DONE or an error. A row lives until the next call. */
INTERNAL int query_step(query *q, query_row *row);

/* The one row of arrays that a select or a list of expressions gives. Anything else is an error. */
INTERNAL int query_arrays(worker *w, arena *a, array_txn txn, const char *text, query_row *out);

/* The one array that an expression or a select gives. Anything else is an error. */
INTERNAL int query_array(worker *w, arena *a, array_txn txn, const char *text, const view **out);

/* The same for a text that has just `count` parameters. The values must last as long as the array.
 */
INTERNAL int query_array_with(worker *w, arena *a, array_txn txn, const char *text,
                              const query_value *parameters, int count, const view **out);

#endif
