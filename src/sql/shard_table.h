/* shard_table.h: the virtual table over an ordinary table's shards. Results are SQLite's.
 *
 * G1. SQLite tests every condition again, so what is passed to a shard may keep too many rows.
 * G2. The index and the connections to shards last while any cursor is open, so each statement
 *     finds the files as they are then. */
#ifndef SQL_SHARD_TABLE_H
#define SQL_SHARD_TABLE_H

#include "shard_link.h"
#include "share.h"

/* A connection to one shard. */
typedef struct shard_line {
    struct shard_line *next; /* the latest used is first */
    arena arena;
    size_t shard;
    sqlite3 *db;
    sqlite3_stmt *spare; /* the last statement that a cursor has finished with */
    int holders;
} shard_line;

typedef struct shard_table {
    sqlite3_vtab base;
    sql_file *file;
    arena arena;
    const char *name;
    const char *declaration;
    shard_columns columns;
    double rows; /* as of when it connected, for planning */
    double shards;

    int cursors; /* G2, for the rest */
    arena reading;
    shard_set *set;
    const bool *allowed;
    shard_line *lines;
} shard_table;

static inline worker *shard_table_worker(const shard_table *table) {
    return &table->file->share->worker;
}

/* For the result of a call of arraydb's. */
INTERNAL int shard_table_status(shard_table *table, int rc);

/* ---- shard_scan.c ---- */

INTERNAL int shard_scan_plan(sqlite3_vtab *base, sqlite3_index_info *info);
INTERNAL int shard_scan_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out);
INTERNAL int shard_scan_close(sqlite3_vtab_cursor *base);
INTERNAL int shard_scan_filter(sqlite3_vtab_cursor *base, int unused, const char *plan, int count,
                               sqlite3_value **values);
INTERNAL int shard_scan_next(sqlite3_vtab_cursor *base);
INTERNAL int shard_scan_eof(sqlite3_vtab_cursor *base);
INTERNAL int shard_scan_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column);
INTERNAL int shard_scan_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id);

/* ---- shard_table.c, for a cursor. Results are arraydb's. ---- */

/* shard_table_leave() must follow either way. */
INTERNAL int shard_table_enter(shard_table *table);
INTERNAL void shard_table_leave(shard_table *table);

/* The caller lets go by lowering `holders`. */
INTERNAL int shard_table_hold(shard_table *table, size_t shard, shard_line **out);

#endif
