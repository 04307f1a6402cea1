/* call_pool.h: the queries that one statement of SQL runs for many rows. Results are SQLite's. */
#ifndef SQL_CALL_POOL_H
#define SQL_CALL_POOL_H

#include "call.h"

#include "../query/pinpoint.h"

/* A query that only reads, with all that can be kept from row to row. */
typedef struct call_kept {
    struct call_kept *next;
    const sql_file *asked; /* as given to call_kept_open() */
    call_query query;

    /* If it names one cell: its binding, and the snapshot that this was made in. */
    bool is_bound;
    pinpoint *cell;
    bool takes_point;
    store_txn *snapshot;
    arena binding;

    size_t size;
    char text[];
} call_kept;

/* `file` is NULL for the one that functions use. call_kept_free() accepts NULL. */
INTERNAL int call_kept_open(sql_connection *connection, sql_file *file, sqlite3_value *text,
                            call_kept **out, char **message);
INTERNAL void call_kept_free(call_kept *kept);
INTERNAL bool call_kept_has_text(const call_kept *kept, sqlite3_value *text);

/* Binds kept->cell in what the file holds now, if the query names one cell. */
INTERNAL int call_kept_bind_cell(call_kept *kept, char **message);

/* pinpoint_find() for values of SQL. */
INTERNAL bool call_kept_find(call_kept *kept, int count, sqlite3_value **values, int64_t *point);

/* All zero is an empty pool. */
typedef struct call_pool {
    call_kept *first; /* the latest used */
} call_pool;

/* Does the work of array_value(). */
INTERNAL void call_pool_value(call_pool *pool, sql_connection *connection, sql_file *file,
                              sqlite3_context *context, int count, sqlite3_value **arguments);
INTERNAL void call_pool_clear(call_pool *pool);

/* ---- call_gather.c: the aggregate array_gather() ---- */

INTERNAL void call_gather_step(sqlite3_context *context, int count, sqlite3_value **arguments);
INTERNAL void call_gather_final(sqlite3_context *context);

#endif
