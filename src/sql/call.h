/* call.h: what the functions and table-valued functions share. Results are SQLite's. */
#ifndef SQL_CALL_H
#define SQL_CALL_H

#include "sql.h"

#include "../api/statement.h"

/* Frees the message, which may be NULL. */
INTERNAL void call_fail(sqlite3_context *context, int rc, char *message);

/* The value if it is text that C can hold, and else NULL. */
INTERNAL const char *call_text(sqlite3_value *value);

/* The file that functions use, for the caller to release. It is an error if there is none. */
INTERNAL int call_file(sql_connection *connection, sql_file **out, char **message);

/* ---- One statement of the array language ---- */

typedef struct call_query {
    sql_file *file;
    arraydb_stmt *stmt;
    bool is_reading; /* it holds the file's snapshot */
} call_query;

/* call_close() must follow either way. It accepts a query that is all zero, and leaves one. */
INTERNAL int call_open(sql_connection *connection, const char *text, bool may_write,
                       call_query *out, char **message);
INTERNAL int call_open_in(sql_file *file, const char *text, bool may_write, call_query *out,
                          char **message);
INTERNAL void call_close(call_query *query);
INTERNAL int call_bind(call_query *query, int count, sqlite3_value **parameters, char **message);

/* A column of the row at hand, with an array as .npy bytes. It lives until the next step. */
INTERNAL int call_column(call_query *query, int column, query_value *out, char **message);
INTERNAL void call_result(sqlite3_context *context, const query_value *value);

/* ---- Table-valued functions ---- */

/* The hidden columns of one that takes a query and its parameters. */
#define CALL_MOST_ARGUMENTS 16
#define CALL_ARGUMENT_COLUMNS                                                                      \
    "_query HIDDEN, _1 HIDDEN, _2 HIDDEN, _3 HIDDEN, _4 HIDDEN, _5 HIDDEN, _6 HIDDEN, _7 HIDDEN, " \
    "_8 HIDDEN, _9 HIDDEN, _10 HIDDEN, _11 HIDDEN, _12 HIDDEN, _13 HIDDEN, _14 HIDDEN, _15 HIDDEN"

typedef struct call_table {
    sqlite3_vtab base;
    sql_connection *connection;
} call_table;

/* SQLite may read the hidden columns back, to test the arguments against them. */
typedef struct call_arguments {
    sqlite3_value *values[CALL_MOST_ARGUMENTS];
} call_arguments;

/* `size` is that of a struct that starts with a call_table. */
INTERNAL int call_connect(sqlite3 *db, void *connection, const char *declaration, size_t size,
                          sqlite3_vtab **out);
INTERNAL int call_disconnect(sqlite3_vtab *table);

/* Makes the arguments, whose columns start at `first`, the first values that xFilter gets. */
INTERNAL int call_plan_arguments(sqlite3_index_info *info, int first, int *count);

/* Replaces the copies. With a count of 0 it frees them. */
INTERNAL int call_keep_arguments(call_arguments *kept, int count, sqlite3_value **values);

/* ---- The parts that sql_register_functions() adds ---- */

INTERNAL int assemble_register(sqlite3 *db);
INTERNAL int result_cells_register(sqlite3 *db, sql_connection *connection);
INTERNAL int tables_register(sql_connection *connection);

#endif
