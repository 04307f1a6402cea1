/* anchor.c: the virtual table arraydb_file, which has two jobs.
 *
 * SQLite tells only virtual tables of savepoints. A share joins one by a DELETE that names it and
 * matches nothing, and hears of them from then on. An ordinary database has the table by the
 * module's name alone.
 *
 * A file of the VFS has it in its schema from the start, and so has any copy that SQLite makes of
 * the tables. There, reading it says that the arrays are missing. Reading it in a file that has
 * arrays fails too, which stops a program that copies one table after another. */
#include "vfs.h"

typedef struct anchor_table {
    sqlite3_vtab base;
    sqlite3 *connection;
    sql_share *enlisted;
    char schema[];
} anchor_table;

typedef struct anchor_cursor {
    sqlite3_vtab_cursor base;
    bool done;
} anchor_cursor;

static int anchor_connect(sqlite3 *connection, void *context, int count,
                          const char *const *arguments, sqlite3_vtab **out, char **message) {
    (void)context;
    (void)count;
    (void)message;
    int rc = sqlite3_declare_vtab(connection, "CREATE TABLE x(note)");
    if (rc == SQLITE_OK) rc = sqlite3_vtab_config(connection, SQLITE_VTAB_DIRECTONLY);
    if (rc != SQLITE_OK) return rc;
    size_t size = strlen(arguments[1]) + 1;
    anchor_table *table = sqlite3_malloc64(sizeof *table + size);
    if (!table) return SQLITE_NOMEM;
    *table = (anchor_table){.connection = connection};
    memcpy(table->schema, arguments[1], size);
    *out = &table->base;
    return SQLITE_OK;
}

static int anchor_disconnect(sqlite3_vtab *table) {
    sqlite3_free(table);
    return SQLITE_OK;
}

static bool anchor_has_arrays(const anchor_table *table) {
    sql_share *share = NULL;
    return share_of_schema(table->connection, table->schema, &share) == SQLITE_OK && share;
}

static int anchor_destroy(sqlite3_vtab *base) {
    const anchor_table *table = (anchor_table *)base;
    return table->enlisted || anchor_has_arrays(table) ? SQLITE_CONSTRAINT
                                                       : anchor_disconnect(base);
}

static int anchor_refuse(sqlite3_vtab *table) {
    return sql_fail(ARRAYDB_ERROR, SHARE_ANCHOR " cannot be changed", &table->zErrMsg);
}

static int anchor_rename(sqlite3_vtab *table, const char *name) {
    (void)name;
    return anchor_refuse(table);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is SQLite's. */
static int anchor_update(sqlite3_vtab *table, int count, sqlite3_value **row, sqlite3_int64 *id) {
    (void)count;
    (void)row;
    (void)id;
    return anchor_refuse(table);
}

/* ---- Its one row ---- */

static int anchor_best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    if (info->nConstraint > 0 && info->aConstraint[0].usable) {
        info->aConstraintUsage[0].argvIndex = 1;
    }
    info->estimatedCost = 1;
    return SQLITE_OK;
}

static int anchor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
    (void)table;
    *out = sqlite3_malloc64(sizeof(anchor_cursor));
    return *out ? SQLITE_OK : SQLITE_NOMEM;
}

static int anchor_close(sqlite3_vtab_cursor *cursor) {
    sqlite3_free(cursor);
    return SQLITE_OK;
}

static void anchor_enlist(anchor_table *table, sql_share *share) {
    if (share->is_enlisted) return;
    share->is_enlisted = true;
    share->references++;
    share->next_enlisted = table->enlisted;
    table->enlisted = share;
    /* A file that was opened by its path must be found again while it has changes. */
    if (!share->schema) share->file->references++;
}

static int anchor_check_reading(anchor_table *table) {
    char **message = &table->base.zErrMsg;
    sql_share *share = NULL;
    (void)share_of_schema(table->connection, table->schema, &share);
    if (!share) {
        return sql_fail(
            ARRAYDB_ERROR,
            "this is not an arraydb file: a copy that SQLite makes of one lacks the arrays",
            message);
    }
    bool holds = false;
    int rc =
        share->db->txn ? vfs_holds_objects(&share->worker, share->db->txn, &holds) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return sql_fail(rc, share->worker.message, message);
    return holds ? sql_fail(ARRAYDB_ERROR, SHARE_NO_COPIES, message) : SQLITE_OK;
}

static int anchor_filter(sqlite3_vtab_cursor *cursor, int number, const char *plan, int count,
                         sqlite3_value **values) {
    (void)number;
    (void)plan;
    anchor_table *table = (anchor_table *)cursor->pVtab;
    sql_share *share = count > 0 ? sqlite3_value_pointer(values[0], SHARE_POINTER) : NULL;
    ((anchor_cursor *)cursor)->done = share != NULL;
    if (!share) return anchor_check_reading(table);
    anchor_enlist(table, share);
    return SQLITE_OK;
}

static int anchor_next(sqlite3_vtab_cursor *cursor) {
    ((anchor_cursor *)cursor)->done = true;
    return SQLITE_OK;
}

static int anchor_eof(sqlite3_vtab_cursor *cursor) {
    return ((anchor_cursor *)cursor)->done;
}

static int anchor_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column) {
    (void)cursor;
    (void)column;
    sqlite3_result_text(context, "arraydb " ARRAYDB_VERSION, -1, SQLITE_STATIC);
    return SQLITE_OK;
}

static int anchor_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    (void)cursor;
    *id = 1;
    return SQLITE_OK;
}

/* ---- Transactions ---- */

static int anchor_tell(sqlite3_vtab *base, int (*tell)(sql_share *share, int level), int level) {
    for (sql_share *share = ((anchor_table *)base)->enlisted; share; share = share->next_enlisted) {
        int rc = tell(share, level);
        if (rc != ARRAYDB_OK) return sql_fail(rc, share->worker.message, &base->zErrMsg);
    }
    return SQLITE_OK;
}

static int anchor_savepoint(sqlite3_vtab *table, int level) {
    return anchor_tell(table, share_savepoint, level);
}

static int anchor_release(sqlite3_vtab *table, int level) {
    return anchor_tell(table, share_release_savepoint, level);
}

static int anchor_rollback_to(sqlite3_vtab *table, int level) {
    return anchor_tell(table, share_rollback_to, level);
}

static int anchor_begin(sqlite3_vtab *table) {
    (void)table;
    return SQLITE_OK;
}

/* Two ordinary files commit through a super-journal, and SQLite then ignores a failure of ours. */
static bool anchor_has_super_journal(sqlite3 *connection) {
    int count = 0;
    const char *name;
    for (int i = 0; (name = sqlite3_db_name(connection, i)) != NULL; i++) {
        const char *path = sqlite3_db_filename(connection, name);
        sql_share *share = NULL;
        (void)share_of_schema(connection, name, &share);
        count += !share && path && *path && sqlite3_txn_state(connection, name) == SQLITE_TXN_WRITE;
    }
    return count > 1;
}

static int anchor_sync_share(sql_share *share, int level) {
    (void)level;
    int flushed = share_flush(share);
    if (flushed != ARRAYDB_OK) return flushed;
    if (!share->schema) return share_publish(share); /* H2 */
    if (!anchor_has_super_journal(share->connection)) return ARRAYDB_OK;
    return worker_fail(&share->worker, ARRAYDB_ERROR, SHARE_TOO_MANY_FILES);
}

static int anchor_sync(sqlite3_vtab *table) {
    return anchor_tell(table, anchor_sync_share, 0);
}

/* Whatever was committed is published by now. A writer that is left is that of a rollback, which
 * the VFS does not see under an exclusive locking mode. */
static int anchor_end(sqlite3_vtab *base) {
    anchor_table *table = (anchor_table *)base;
    while (table->enlisted) {
        sql_share *share = table->enlisted;
        table->enlisted = share->next_enlisted;
        share->is_enlisted = false;
        share_abort(share);
        if (!share->schema) sql_file_release(share->file);
        share_release(share);
    }
    return SQLITE_OK;
}

int anchor_register(sqlite3 *connection) {
    static const sqlite3_module module = {
        .iVersion = 2,
        .xCreate = anchor_connect,
        .xConnect = anchor_connect,
        .xBestIndex = anchor_best_index,
        .xDisconnect = anchor_disconnect,
        .xDestroy = anchor_destroy,
        .xOpen = anchor_open,
        .xClose = anchor_close,
        .xFilter = anchor_filter,
        .xNext = anchor_next,
        .xEof = anchor_eof,
        .xColumn = anchor_column,
        .xRowid = anchor_rowid,
        .xUpdate = anchor_update,
        .xBegin = anchor_begin,
        .xSync = anchor_sync,
        .xCommit = anchor_end,
        .xRollback = anchor_end,
        .xRename = anchor_rename,
        .xSavepoint = anchor_savepoint,
        .xRelease = anchor_release,
        .xRollbackTo = anchor_rollback_to,
    };
    return sqlite3_create_module(connection, SHARE_ANCHOR, &module, NULL);
}
