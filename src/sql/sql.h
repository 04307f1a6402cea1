/* sql.h: what the parts of the SQLite extension share.
 *
 * Q1. A connection has one handle for each file, whatever tables and functions use it.
 * Q2. While any of a connection's statements reads a file, all of them see one snapshot of it.
 * Q3. Nothing stored in a database's schema (a view, trigger, CHECK or index) can read another
 * file. Q4. A file's handle follows the connection. Any write through it, be it an arraydb_* call
 * or between api_enter(ARRAYDB_WRITE) and api_leave(), joins the transaction or the writing
 *     statement in progress, and is undone with it or with a savepoint; else it commits at once.
 *     So a virtual table needs no xBegin, xSync or xSavepoint for the sake of arrays. SQLite sets
 *     no savepoint for a statement that writes one row, so an xUpdate must be all or nothing.
 *     The first write runs SQL on the connection, so it must not come from xSync or later. */
#ifndef SQL_SQL_H
#define SQL_SQL_H

#include "../api/handle.h"

#ifdef ARRAYDB_SQLITE_LOADABLE
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

#define SQL_NAMED_LISTS 1024

typedef struct sql_file {
    struct sql_file *next;
    struct sql_connection *connection;
    arraydb *db;
    int references;
    struct sql_share *share;
    char path[]; /* absolute; empty for a schema of the connection */
} sql_file;

/* Each registered function and module holds a reference. SQLite may let go of a module before its
 * last table, so this lives on until its files are closed too. */
typedef struct sql_connection {
    int references;
    sqlite3 *sqlite;
    sql_file *files;
    sql_file *current;                          /* of array_open(), or NULL */
    struct record_scan *scans;                  /* the open cursors of record tables */
    struct cells_named *named[SQL_NAMED_LISTS]; /* the tables on offer, by a hash of the name */
} sql_connection;

/* Here and below, results are SQLite's codes, and *message is for sqlite3_free(). */
INTERNAL int sql_file_open(sql_connection *connection, const char *path, sql_file **out,
                           char **message);

INTERNAL int sql_file_create(sql_connection *connection, const char *path, sql_file **out,
                             char **message); /* if it is missing */

/* The file that is the database `schema`, through the VFS. NULL asks for the one that functions
 * use: that of array_open(), or else the first such schema. *out is NULL if there is none. */
INTERNAL int sql_file_of_schema(sql_connection *connection, const char *schema, sql_file **out,
                                char **message);
INTERNAL void sql_file_release(sql_file *file); /* accepts NULL */

/* Around a statement's use of the file, for Q2. */
INTERNAL int sql_file_begin_reading(sql_file *file, char **message);
INTERNAL void sql_file_end_reading(sql_file *file);

/* The file as of now, but for what batches hold, with no SQL run and none of SQLite's locks taken.
 * It is for describing, lives in the arena, and must not outlast a write. The result is arraydb's.
 */
INTERNAL int sql_file_peek(worker *w, const sql_file *file, arena *a, array_txn *out);

/* Replaces *message, and returns the code for SQLite. */
static inline int sql_fail(int rc, const char *cause, char **message) {
    sqlite3_free(*message);
    *message = sqlite3_mprintf("arraydb: %s", cause);
    /* Any other code would be taken as a fact about SQLite's own file or transaction. */
    return rc == ARRAYDB_NOMEM ? SQLITE_NOMEM : SQLITE_ERROR;
}

static inline void sql_result_number(sqlite3_context *context, arraydb_type type, number value) {
    if (type_is_float(type)) {
        sqlite3_result_double(context, value.f);
    } else if (type == ARRAYDB_UINT64 && value.u > INT64_MAX) {
        sqlite3_result_double(context, (double)value.u); /* as SQL reads such a literal */
    } else {
        sqlite3_result_int64(context, value.i);
    }
}

/* Whoever is given the connection calls this once, as SQLite does with a destructor. */
INTERNAL void *sql_connection_share(sql_connection *connection);
INTERNAL void sql_connection_release(void *shared);

/* Brings the tables NAME_cells and the record tables up to date with the files, and with
 * sql_refresh() the names of stored functions too. */
INTERNAL int sql_refresh_cells(sql_connection *connection, char **message);
INTERNAL int sql_refresh(sql_connection *connection, char **message);

/* Learns of one table, named as SQL may name it, and forgets record tables that have changed. */
INTERNAL int sql_refresh_table(sql_connection *connection, const char *name, bool *learned,
                               char **message);

/* Cuts the next word, which may be in quotes, out of a command. NULL if none is left. */
INTERNAL char *tables_next_word(char **rest);

/* arraydb_sqlite_register() for a connection whose main database is of the VFS, which it gives. */
INTERNAL int sql_register_main(sqlite3 *db, sql_file **out);

INTERNAL int sql_register_functions(sqlite3 *db, sql_connection *connection);
INTERNAL int sql_register_cells(sqlite3 *db, sql_connection *connection);
INTERNAL int sql_register_jobs(sql_connection *connection); /* in cluster/ */

#endif
