/* shard_link.h: ordinary tables in shards. SQLite reads and writes each through a connection of its
 * own, which has the functions of geometry and none that reach files.
 *
 * Results are arraydb's, described in the worker. */
#ifndef SQL_SHARD_LINK_H
#define SQL_SHARD_LINK_H

#include "../shard/shard_adopt.h"
#include "call.h"

#define SHARD_MODULE "arraydb_sharded"

/* shard_set.columns has for each column '0' plus these bits, and then its name in double quotes. */
enum {
    SHARD_INDEXED = 1,
    SHARD_NUMERIC = 2,    /* in its affinity */
    SHARD_IDENTIFIES = 4, /* it is in the primary key of a table without rowids */
    SHARD_GENERATED = 8
};

typedef struct shard_column {
    int traits;
    const char *quoted;
    bool is_key;
} shard_column;

typedef struct shard_columns {
    int count;
    shard_column *each;
    bool has_rowids;
} shard_columns;

/* ---- shard_link.c ---- */

/* Describes a connection's failure unless `code` is a success. */
INTERNAL int shard_sql_status(worker *w, sqlite3 *db, int code);

/* Both take one statement, given as for sqlite3_mprintf(). The arena finalizes it. */
INTERNAL int shard_sql_prepare(worker *w, arena *a, sqlite3 *db, sqlite3_stmt **out,
                               const char *format, ...);
INTERNAL int shard_sql_run(worker *w, sqlite3 *db, const char *format, ...);

/* Sets *has_row, which may be NULL. */
INTERNAL int shard_sql_step(worker *w, sqlite3_stmt *stmt, bool *has_row);

/* The key borrows the value's bytes. */
INTERNAL shard_key shard_key_of(sqlite3_value *value);

/* Connects to a file through the VFS of `home`, until the arena ends. With `identity` it reads one
 * snapshot without locks, and else it writes. */
INTERNAL int shard_link_open(worker *w, arena *a, const sql_file *home, const char *path,
                             store_identity *identity, sqlite3 **out);

/* ---- shard_describe.c ---- */

/* Gives a set the declaration and columns of a table, and settles its key, which may be empty. */
INTERNAL int shard_describe(worker *w, arena *a, sqlite3 *db, const char *schema, const char *table,
                            shard_set *set);
INTERNAL int shard_parse_columns(worker *w, arena *a, const shard_set *set, shard_columns *out);

/* The set's key in SQL. */
INTERNAL const char *shard_key_text(const shard_columns *columns);

/* A shard_surveyor, whose context is the sql_file of the index. */
INTERNAL int shard_survey_link(worker *w, void *home, arena *a, shard_set *set, const char *path,
                               shard_entry *e);

/* ---- shard_divide.c ---- */

/* In a transaction of SQL's that the caller rolls back after a failure. */
INTERNAL int shard_divide(worker *w, sql_file *home, const shard_request *request);

/* ---- Results are SQLite's. ---- */

INTERNAL int shard_register(sql_connection *connection);
INTERNAL int shard_table_register(sql_connection *connection);

#endif
