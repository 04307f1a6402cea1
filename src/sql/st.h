/* st.h: the ST_ functions, and what a virtual table needs of them. */
#ifndef SQL_ST_H
#define SQL_ST_H

#include "sql.h"

#include "../geo/relation.h"

/* With the connection, which may be NULL, a failure names the row of a record table. */
INTERNAL int st_register(sqlite3 *db, sql_connection *connection);

/* What the functions of one connection share: a worker, and the geometries that are prepared. */
typedef struct st_state st_state;

/* A table that overloads functions makes one for itself. NULL is a lack of memory. */
INTERNAL st_state *st_state_new(sqlite3 *db, sql_connection *connection);
INTERNAL void st_state_release(void *shared); /* accepts NULL */

typedef struct st_overload {
    void (*function)(sqlite3_context *context, int count, sqlite3_value **values);
    void *argument;         /* its user data, which lives as long as the state */
    relation_kind relation; /* of its first argument to its second */
    bool is_distance;       /* ST_DWithin, which has no relation */
} st_overload;

/* For xFindFunction: whether a name, in any case, is a predicate of two arguments or ST_DWithin of
 * three. */
INTERNAL bool st_find_predicate(st_state *state, const char *name, int count, st_overload *out);

/* Reads a blob as (E)WKB or text as (E)WKT, and inspects it. The bytes are the value's own, or for
 * text are appended to `spare`. NULL gives NULL bytes. The result is an arraydb status. */
INTERNAL int st_read_geometry(worker *w, sqlite3_value *value, buffer *spare, span *wkb,
                              geo_facts *facts);

/* These copy what they are given. */
INTERNAL void st_result_geometry(sqlite3_context *context, span wkb);
INTERNAL void st_result_point(sqlite3_context *context, double x, double y, double z, int srid);

#endif
