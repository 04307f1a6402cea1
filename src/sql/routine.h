/* routine.h: stored SQL functions.
 *
 * Each is a view, which gives the body's value and the number of arguments. So SQLite keeps it in
 * the transaction, and holds it to the rules for stored views (Q3). It gets its arguments from
 * arraydb_argument(N). Results are SQLite's. */
#ifndef SQL_ROUTINE_H
#define SQL_ROUTINE_H

#include "call_pool.h"

#define ROUTINE_PREFIX "arraydb_function " /* of a view's name */

/* ---- routine_table.c: arraydb_functions ---- */

INTERNAL int routine_register(sql_connection *connection);

/* Makes the functions of every schema known by name. */
INTERNAL int routine_refresh(sqlite3 *db, char **message);

/* A function's schema and, if asked for, the text of its view. Both are for sqlite3_free(), and
 * NULL if no function has the name. */
INTERNAL int routine_find(sqlite3 *db, const char *name, char **schema, char **definition,
                          char **message);

/* ---- routine_guard.c ---- */

/* Fails if anything in a schema other than `home` may call the function. */
INTERNAL int routine_guard(sqlite3 *db, const char *home, const char *name, char **message);

/* ---- routine_own.c ---- */

/* One for a connection. */
typedef struct routine_own {
    sql_connection *connection;
    sql_file *file;     /* of the function that is running, if it reads arrays, and else NULL */
    call_pool *queries; /* of the outermost statement */
    struct routine_twin *twins;
} routine_own;

/* A body as it is stored, for sqlite3_free(). `file` is the schema's, or NULL. */
INTERNAL char *routine_own_mark(const sql_file *file, const char *schema, const char *body);
INTERNAL void routine_own_unmark(char *text);

/* Makes the tables that a stored definition names, which last until they are forgotten. */
INTERNAL int routine_own_provide(routine_own *own, const char *schema, const char *definition,
                                 bool *reads_arrays);
INTERNAL void routine_own_forget(routine_own *own, bool is_closing);

INTERNAL void routine_own_value(sqlite3_context *context, int count, sqlite3_value **arguments);
INTERNAL int routine_own_connect(sqlite3 *db, void *context, int count,
                                 const char *const *arguments, sqlite3_vtab **out, char **message);

/* ---- routine_call.c ---- */

INTERNAL int routine_register_calls(sql_connection *connection);

/* routine_own_provide() ahead of any call. */
INTERNAL int routine_provide_tables(sqlite3 *db, const char *schema, const char *definition);

/* Has bodies connect to their arrays anew. */
INTERNAL void routine_forget_tables(sqlite3 *db);

/* Lets SQL call a name. It is SQLITE_CONSTRAINT if that is some other kind of function. */
INTERNAL int routine_declare(sqlite3 *db, const char *name);

#endif
