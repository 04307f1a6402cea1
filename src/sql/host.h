/* host.h: the row_host of a handle that belongs to a connection. */
#ifndef SQL_HOST_H
#define SQL_HOST_H

#include "share.h"

#include "../format/row.h"

/* It finds its connection through the worker, whose runtime is that of a share's handle. */
INTERNAL const row_host *host_of_connections(void);

/* Whether the connection is running a SELECT for a host, which may then reach no other file. */
INTERNAL bool host_is_selecting(const sql_connection *connection);

/* A runtime's progress callback, for a sqlite3 that is running a statement: whether
 * sqlite3_interrupt() has been called. */
INTERNAL int host_is_interrupted(void *sqlite, double share);

/* ---- What the files of the host share. Results are arraydb's. ---- */

INTERNAL int host_share(worker *w, sql_share **out);

/* Describes a failure of the connection's. */
INTERNAL int host_report(worker *w, const sql_share *share, int code);

/* One step, during which an interruption of the handle stays in force. It gives SQLite's code. */
INTERNAL int host_step(sql_share *share, sqlite3_stmt *stmt);

/* Compiles one SELECT. Its text may be from someone else's stored array function, so by Q3 it can
 * call no function that a view could not, but for those that only read the file. */
INTERNAL int host_prepare(worker *w, sql_share *share, const char *sql, sqlite3_stmt **out);

INTERNAL int host_store(worker *w, const row_host *host, const char *name, row_stream *rows,
                        bool append);

#endif
