/* shard_table.c: declares, renames and drops a sharded table, and keeps its connections. */
#include "shard_table.h"

#include "../catalog/catalog.h"

enum { /* of xConnect's arguments */
    SHARD_ARGUMENT_SCHEMA = 1,
    SHARD_ARGUMENT_NAME
};

int shard_table_status(shard_table *table, int rc) {
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    return sql_fail(rc, shard_table_worker(table)->message, &table->base.zErrMsg);
}

static int shard_table_load(worker *w, const shard_table *table, arena *a, shard_set **out) {
    arena peeking = {0};
    array_txn txn;
    int rc = sql_file_peek(w, table->file, &peeking, &txn);
    if (rc == ARRAYDB_OK) rc = shard_load(w, txn, a, table->name, out);
    arena_free(w, &peeking);
    if (rc != ARRAYDB_OK || (*out)->kind == SHARD_TABLE) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "'%s' is not an ordinary table", table->name);
}

/* ---- While cursors are open ---- */

static void shard_line_free(worker *w, shard_line *line) {
    sqlite3_finalize(line->spare);
    arena_free(w, &line->arena);
    memory_free(w, line);
}

int shard_table_enter(shard_table *table) {
    if (table->cursors++ > 0) return ARRAYDB_OK;
    worker *w = shard_table_worker(table);
    int rc = shard_table_load(w, table, &table->reading, &table->set);
    if (rc == ARRAYDB_OK && strcmp(table->set->declaration, table->declaration) != 0) {
        rc = worker_fail(w, ARRAYDB_ERROR, "'%s' now has other columns: open the database again",
                         table->name);
    }
    return rc == ARRAYDB_OK ? shard_confinement(w, table->set, &table->allowed) : rc;
}

void shard_table_leave(shard_table *table) {
    if (--table->cursors > 0) return;
    worker *w = shard_table_worker(table);
    while (table->lines) {
        shard_line *line = table->lines;
        table->lines = line->next;
        shard_line_free(w, line);
    }
    arena_free(w, &table->reading);
}

static int shard_line_open(worker *w, const shard_table *table, shard_line *line) {
    const shard_set *set = table->set;
    int rc = shard_check_path(w, set, line->shard);
    if (rc != ARRAYDB_OK) return rc;
    const char *path = shard_path(w, &line->arena, set, line->shard);
    if (!path) return ARRAYDB_NOMEM;
    set->handle->openings++;
    store_identity found;
    rc = shard_link_open(w, &line->arena, table->file, path, &found, &line->db);
    if (rc != ARRAYDB_OK) return shard_blame(w, set, line->shard, rc);
    return shard_check_identity(w, set, line->shard, found);
}

/* Takes the line of a shard out of the list, if it is there, and else makes room for it. */
static shard_line *shard_table_take_line(shard_table *table, size_t shard) {
    shard_line **idle = NULL;
    size_t count = 0;
    for (shard_line **at = &table->lines; *at; at = &(*at)->next, count++) {
        shard_line *line = *at;
        if (line->shard == shard) {
            *at = line->next;
            return line;
        }
        if (line->holders == 0) idle = at;
    }
    if (idle && count >= SHARD_MOST_OPEN) {
        shard_line *oldest = *idle;
        *idle = oldest->next;
        shard_line_free(shard_table_worker(table), oldest);
    }
    return NULL;
}

int shard_table_hold(shard_table *table, size_t shard, shard_line **out) {
    worker *w = shard_table_worker(table);
    shard_line *line = shard_table_take_line(table, shard);
    if (!line) {
        line = memory_allocate_zeroed(w, sizeof *line);
        if (!line) return ARRAYDB_NOMEM;
        line->shard = shard;
        int rc = shard_line_open(w, table, line);
        if (rc != ARRAYDB_OK) {
            shard_line_free(w, line);
            return rc;
        }
    }
    line->next = table->lines;
    line->holders++;
    *out = table->lines = line;
    return ARRAYDB_OK;
}

/* ---- Connecting ---- */

static int shard_table_disconnect(sqlite3_vtab *base) {
    shard_table *table = (shard_table *)base;
    sql_connection *connection = table->file->connection;
    arena_free(shard_table_worker(table), &table->arena);
    sql_file_release(table->file);
    sql_connection_release(connection);
    sqlite3_free(base->zErrMsg);
    sqlite3_free(table);
    return SQLITE_OK;
}

static int shard_table_learn(worker *w, shard_table *table, const char *name) {
    arena a = {0};
    shard_set *set = NULL;
    table->name = arena_text(w, &table->arena, name);
    int rc = table->name ? shard_table_load(w, table, &a, &set) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = shard_parse_columns(w, &table->arena, set, &table->columns);
    if (rc == ARRAYDB_OK) {
        table->declaration = arena_text(w, &table->arena, set->declaration);
        if (!table->declaration) rc = ARRAYDB_NOMEM;
        table->shards = (double)set->count;
        for (size_t i = 0; i < set->count; i++) {
            table->rows += (double)set->entries[i].rows;
        }
    }
    arena_free(w, &a);
    return rc;
}

static int shard_table_connect(sqlite3 *db, void *connection, int count, const char *const *texts,
                               sqlite3_vtab **out, char **message) {
    (void)count;
    sql_file *file = NULL;
    int rc = sql_file_of_schema(connection, texts[SHARD_ARGUMENT_SCHEMA], &file, message);
    if (rc != SQLITE_OK) return rc;
    if (!file) return sql_fail(ARRAYDB_ERROR, "only an arraydb file has sharded tables", message);
    shard_table *table = sqlite3_malloc64(sizeof *table);
    if (!table) {
        sql_file_release(file);
        return SQLITE_NOMEM;
    }
    *table = (shard_table){.file = file};
    (void)sql_connection_share(connection);
    worker *w = shard_table_worker(table);
    rc = shard_table_learn(w, table, texts[SHARD_ARGUMENT_NAME]);
    if (rc == ARRAYDB_OK)
        rc = shard_sql_status(w, db, sqlite3_declare_vtab(db, table->declaration));
    if (rc != ARRAYDB_OK) {
        rc = sql_fail(rc, w->message, message);
        shard_table_disconnect(&table->base);
        return rc;
    }
    *out = &table->base;
    (void)sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS); /* by D3 */
    return SQLITE_OK;
}

/* A function of its own, since SQLite makes a module eponymous if the two are the same. */
static int shard_table_create(sqlite3 *db, void *connection, int count, const char *const *texts,
                              sqlite3_vtab **out, char **message) {
    if (count > SHARD_ARGUMENT_NAME + 1) {
        return sql_fail(ARRAYDB_ERROR, SHARD_MODULE " takes no arguments", message);
    }
    return shard_table_connect(db, connection, count, texts, out, message);
}

/* ---- Changing ---- */

static int shard_table_finish(shard_table *table, api_call *call, int rc) {
    rc = api_leave(call, rc);
    return rc == ARRAYDB_OK ? SQLITE_OK
                            : sql_fail(rc, arraydb_errmsg(call->db), &table->base.zErrMsg);
}

static int shard_table_destroy(sqlite3_vtab *base) {
    shard_table *table = (shard_table *)base;
    api_call call;
    int rc = api_enter(table->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = shard_drop_table(call.worker, call.txn, table->name);
    rc = shard_table_finish(table, &call, rc);
    return rc == SQLITE_OK ? shard_table_disconnect(base) : rc;
}

/* SQLite has found the name free, but a table that was just dropped would keep its claim. */
static int shard_table_rename(sqlite3_vtab *base, const char *name) {
    shard_table *table = (shard_table *)base;
    api_call call;
    int rc = api_enter(table->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK)
        rc = catalog_put_text(call.worker, call.txn.store, KEY_SQL_NAME, name, NULL);
    if (rc == ARRAYDB_OK) rc = catalog_rename(call.worker, call.txn.store, table->name, name);
    return shard_table_finish(table, &call, rc);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is SQLite's. */
static int shard_table_update(sqlite3_vtab *base, int count, sqlite3_value **row,
                              sqlite3_int64 *id) {
    (void)count;
    (void)row;
    (void)id;
    shard_table *table = (shard_table *)base;
    worker_describe(shard_table_worker(table), "the table '%s' is sharded, and only read",
                    table->name);
    return shard_table_status(table, ARRAYDB_READONLY);
}

int shard_table_register(sql_connection *connection) {
    static const sqlite3_module module = {.xCreate = shard_table_create,
                                          .xConnect = shard_table_connect,
                                          .xBestIndex = shard_scan_plan,
                                          .xDisconnect = shard_table_disconnect,
                                          .xDestroy = shard_table_destroy,
                                          .xOpen = shard_scan_open,
                                          .xClose = shard_scan_close,
                                          .xFilter = shard_scan_filter,
                                          .xNext = shard_scan_next,
                                          .xEof = shard_scan_eof,
                                          .xColumn = shard_scan_column,
                                          .xRowid = shard_scan_rowid,
                                          .xUpdate = shard_table_update,
                                          .xRename = shard_table_rename};
    return sqlite3_create_module_v2(connection->sqlite, SHARD_MODULE, &module,
                                    sql_connection_share(connection), sql_connection_release);
}
