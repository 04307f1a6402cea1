/* share.h: a handle whose transactions are those of a SQLite connection.
 *
 * H1. The handle's transaction is the writer if there is one, and else the reader, if any.
 * H2. For a schema, the VFS moves both by SQLite's locks, and commits pages and arrays at once. A
 *     file that was opened by its path commits just before SQLite does, and so not atomically.
 * H3. Arrays are written only while the anchor tells the share of SQLite's savepoints, or in a
 *     transaction that lasts for one call. */
#ifndef SQL_SHARE_H
#define SQL_SHARE_H

#include "sql.h"

/* The virtual table through which a share hears of savepoints, and its module. */
#define SHARE_ANCHOR "arraydb_file"
#define SHARE_MOST_SELECTS 16
#define SHARE_POINTER "arraydb_share"
#define SHARE_FILE_CONTROL 0x61646201 /* takes a share_request */
#define SHARE_TOO_MANY_FILES "cannot commit together with more than one ordinary database"
#define SHARE_NO_COPIES "a copy by SQLite would lack the arrays and records: use .backup in arraydb"

/* A file of the VFS gives its share only to the same version, since another may be loaded too. */
typedef struct share_request {
    const char *version;
    struct sql_share *share;
} share_request;

typedef struct sql_share {
    arraydb *db;
    worker worker; /* for SQLite's callbacks, which may come in the middle of a call of the API */
    char cause[WORKER_MESSAGE_SIZE]; /* of the last failure in the VFS */
    int references;
    sqlite3 *connection; /* NULL until the handle is first asked for */
    char *schema;        /* NULL for a file that was opened by its path */
    sql_file *file;      /* or NULL */

    store_txn *reader;
    store_txn *writer;
    bool arrays_were_read; /* through `reader`, so that no later commit can take its place */
    bool only_reads;       /* the transaction is from arraydb_begin(ARRAYDB_READ) */
    bool has_chosen_journal;
    int pins;
    sqlite3_stmt *pin; /* a statement in progress, which keeps SQLite's lock on the schema */

    bool is_enlisted;
    struct sql_share *next_enlisted;
    buffer savepoints;

    struct sql_batch *batch; /* or NULL */
    bool spares_batch;       /* set around a read that cannot be of the batch's array */
    bool has_lost_cells;     /* or rows, so that the writer can only abort */
    struct record_batch *record_batches;
    int selects; /* that the handle's row_host is running */
} sql_share;

/* ---- share.c. Results are arraydb's codes, described in the share's worker. ---- */

/* `os` may be NULL. A failure is described in *message, which is for sqlite3_free(). */
INTERNAL int share_open(const char *path, int flags, const arraydb_os *os, sql_share **out,
                        char **message);

/* Borrows a handle that is open. NULL if memory ran out. */
INTERNAL sql_share *share_borrow(arraydb *db);
INTERNAL void share_release(sql_share *share);

/* Leaves the handle to its borrowers as an ordinary one. */
INTERNAL void share_disown(sql_share *share);

INTERNAL int share_begin_reading(sql_share *share);
INTERNAL void share_end_reading(sql_share *share);

/* Becomes the file's writer, on the newest commit. *is_stale tells whether the reader is on
 * another. The caller then either aborts or catches up. */
INTERNAL int share_reserve(sql_share *share, bool *is_stale);
INTERNAL int share_catch_up(sql_share *share);

/* Writes the cells and the rows that batches hold. */
INTERNAL int share_flush(sql_share *share);

/* Both end the writer, if any. After a commit, a reader sees exactly what was committed. */
INTERNAL int share_publish(sql_share *share);
INTERNAL void share_abort(sql_share *share);

/* By SQLite's levels, among which -1 is the start of the transaction. */
INTERNAL int share_savepoint(sql_share *share, int level);
INTERNAL int share_rollback_to(sql_share *share, int level);
INTERNAL int share_release_savepoint(sql_share *share, int level);

/* ---- share_owner.c ---- */

INTERNAL const api_owner *share_owner(void);

/* Gives a code of SQLite's. *out is NULL if the schema is not a file of the VFS. */
INTERNAL int share_of_schema(sqlite3 *connection, const char *schema, sql_share **out);

/* SQLite starts a file of the VFS with its journal in memory, however large. This moves each to a
 * journal that spills, once, so that the user can still choose. */
INTERNAL void share_choose_journals(sqlite3 *connection);

/* Keeps one snapshot between them. They nest. A failure is described in the handle. */
INTERNAL int share_pin(sql_share *share);
INTERNAL void share_unpin(sql_share *share);

/* ---- anchor.c ---- */

INTERNAL int anchor_register(sqlite3 *connection);

#endif
