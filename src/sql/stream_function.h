/* stream_function.h: table-valued functions whose rows are a row_stream.
 *
 *     static const arraydb_column columns[] = {{"id", ARRAYDB_INT64}, {"geom", ARRAYDB_GEOMETRY}};
 *     static const stream_function f = {"hulls", {"rows", "ratio"}, 1, columns, 2, open_hulls};
 *
 * An argument may hold SQL, which runs as if the user had typed it. So by Q3 no stored view,
 * trigger or function can call one of these. */
#ifndef SQL_STREAM_FUNCTION_H
#define SQL_STREAM_FUNCTION_H

#include "sql.h"

#include "../records/row_source.h"

#define STREAM_MOST_ARGUMENTS 12
#define STREAM_MOST_COLUMNS 31

typedef struct stream_function stream_function;

/* The arena, the snapshot and the worker's scratch memory last as long as the stream. */
typedef struct stream_call {
    const stream_function *function;
    sql_file *file;
    worker *worker;
    arena *arena;
    array_txn txn;
    /* NULL for an optional one that is left out or is null. They last only for the call. */
    sqlite3_value *arguments[STREAM_MOST_ARGUMENTS];
    uint32_t used;  /* a bit for each of the function's columns that the statement names */
    uint32_t given; /* and for each argument that it gives, null or not */
} stream_call;

struct stream_function {
    const char *name;
    /* Each is also a hidden column, with an underscore before it: WHERE _radius = 5. */
    const char *arguments[STREAM_MOST_ARGUMENTS];
    int required; /* of the first arguments. If one of them is null, there are no rows. */
    /* Each shows the stream's column of that name, whatever its type, or else nulls. */
    const arraydb_column *columns;
    int column_count;
    /* The result is arraydb's, described in the call's worker. */
    int (*open)(const stream_call *call, row_stream **out);
    const void *context; /* for functions that share an `open` */
};

/* It borrows the function. The result is SQLite's. */
INTERNAL int stream_function_register(sql_connection *connection, const stream_function *function);

/* ---- Argument n, or an error that names it. An absent one leaves *out as it is. ---- */

INTERNAL int stream_argument_text(const stream_call *call, int n, const char **out); /* a copy */
INTERNAL int stream_argument_integer(const stream_call *call, int n, int64_t *out);
INTERNAL int stream_argument_real(const stream_call *call, int n, double *out);
INTERNAL int stream_argument_geometry(const stream_call *call, int n, span *out); /* a copy */
INTERNAL int stream_argument_time(const stream_call *call, int n, int64_t *out);
INTERNAL int stream_argument_rows(const stream_call *call, int n, const row_source **out);

/* ---- stream_join.c ---- */

INTERNAL int stream_join_register(sql_connection *connection);

/* ---- zonal_function.c ---- */

INTERNAL int zonal_function_register(sql_connection *connection);

#endif
