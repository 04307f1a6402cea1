/* routine.h: stored SQL functions.
 *
 * Each is a view, which gives the body's value and the number of arguments. So SQLite keeps it in
 * the transaction, and holds it to the rules for stored views (Q3). It gets its arguments from
 * arraydb_argument(N). Results are SQLite's. */
#ifndef SQL_ROUTINE_H
#define SQL_ROUTINE_H

#include "sql.h"

#define ROUTINE_PREFIX "arraydb_function " /* of a view's name */

/* ---- routine_table.c: arraydb_functions ---- */

INTERNAL int routine_register(sql_connection *connection);

/* Makes the functions of every schema known by name. */
INTERNAL int routine_refresh(sqlite3 *db, char **message);

/* ---- routine_call.c ---- */

INTERNAL int routine_register_argument(sqlite3 *db);

/* Lets SQL call a name. It is SQLITE_CONSTRAINT if that is some other kind of function. */
INTERNAL int routine_declare(sqlite3 *db, const char *name);

#endif
