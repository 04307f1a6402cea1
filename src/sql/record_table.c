/* record_table.c: creates, connects, renames and drops the virtual table over a record table.
 *
 * SQLite does not tell a table when its CREATE or DROP is undone. The anchor hears of that, by Q4,
 * so these change the file at once. */
#include "record_batch.h"

#include "cells.h"

#include "../catalog/catalog.h"
#include "../records/records.h"

enum { /* of xConnect's arguments */
    RECORD_AT_SCHEMA = 1,
    RECORD_AT_NAME,
    RECORD_AT_OWN
};

/* ---- The rows ---- */

int record_check_file(record_table *table) {
    if (table->file) return SQLITE_OK;
    return sql_fail(ARRAYDB_ERROR,
                    "this is not an arraydb file, so a record table needs file='PATH'; a copy that "
                    "SQLite makes of one lacks the records",
                    &table->base.zErrMsg);
}

static bool record_same_columns(const arraydb_table *a, const arraydb_table *b) {
    bool same = a->column_count == b->column_count;
    for (int i = 0; same && i < a->column_count; i++) {
        same = a->columns[i].type == b->columns[i].type &&
               strcmp(a->columns[i].name, b->columns[i].name) == 0;
    }
    return same;
}

int record_open_source(worker *w, const record_table *table, array_txn txn, arena *a,
                       const row_source **out) {
    int rc = search_open_name(w, txn, a, table->name, out);
    if (rc != ARRAYDB_OK || record_same_columns(&(*out)->table, &table->table)) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "the record table %s now has other columns: %s",
                       table->name,
                       table->named ? "call arraydb_refresh()" : "open the database again");
}

/* ---- Connecting ---- */

static int record_disconnect(sqlite3_vtab *base) {
    record_table *table = (record_table *)base;
    cells_named_disconnect(table->named);
    st_state_release(table->functions);
    if (table->file) {
        record_batch_forget_table(table);
        arena_free(&table->file->share->worker, &table->arena);
        sql_file_release(table->file);
    }
    sql_connection_release(table->connection);
    sqlite3_free(table->name);
    sqlite3_free(base->zErrMsg);
    sqlite3_free(table);
    return SQLITE_OK;
}

/* Takes over the reference to the file. */
static record_table *record_table_new(sql_connection *connection, sql_file *file,
                                      const char *name) {
    record_table *table = sqlite3_malloc64(sizeof *table);
    char *copy = sqlite3_mprintf("%s", name);
    if (table && copy) {
        *table = (record_table){
            .connection = sql_connection_share(connection), .file = file, .name = copy};
        return table;
    }
    sqlite3_free(table);
    sqlite3_free(copy);
    sql_file_release(file);
    return NULL;
}

static int record_keep_columns(worker *w, record_table *table, const arraydb_table *from) {
    size_t count = (size_t)from->column_count;
    arraydb_column *columns = arena_copy(w, &table->arena, from->columns, count * sizeof *columns);
    table->survey.ranges = arena_allocate(w, &table->arena, count * sizeof(row_range));
    if (!columns || !table->survey.ranges) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        columns[i].name = arena_text(w, &table->arena, columns[i].name);
        if (!columns[i].name) return ARRAYDB_NOMEM;
    }
    table->table = (arraydb_table){from->column_count, columns, from->shape, from->srid, NULL};
    return ARRAYDB_OK;
}

/* `otherwise`, unless NULL, stands in for rows that are gone, since SQLite can drop only a table
 * that connects. */
static int record_learn_columns(record_table *table, const arraydb_table *otherwise) {
    worker *w = &table->file->share->worker;
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    array_txn txn;
    const row_source *rows = NULL;
    int rc = sql_file_peek(w, table->file, &a, &txn);
    if (rc == ARRAYDB_OK) rc = search_open_name(w, txn, &a, table->name, &rows);
    if (rc == ARRAYDB_OK) {
        rc = record_keep_columns(w, table, &rows->table);
    } else if (rc == ARRAYDB_NOTFOUND && otherwise) {
        rc = record_keep_columns(w, table, otherwise);
    }
    arena_free(w, &a);
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? SQLITE_OK : sql_fail(rc, w->message, &table->base.zErrMsg);
}

/* A hidden column gives way to one of the table's, by underscores after its name. */
static void record_declare_hidden(sqlite3_str *out, const arraydb_table *columns,
                                  const char *name) {
    char unique[ARRAYDB_MAX_NAME + 1] = {0};
    size_t size = strlen(name);
    memcpy(unique, name, size);
    while (size < ARRAYDB_MAX_NAME && row_column_named(columns, unique) >= 0) {
        unique[size++] = '_';
    }
    sqlite3_str_appendf(out, "%s HIDDEN, ", unique);
}

static int record_declare_table(record_table *table, const arraydb_table *columns) {
    sqlite3 *db = table->connection->sqlite;
    sqlite3_str *text = sqlite3_str_new(db);
    sqlite3_str_appendall(text, "CREATE TABLE x(");
    record_declare_hidden(text, columns, "_near");
    record_declare_hidden(text, columns, "_radius");
    record_declare_hidden(text, columns, "_distance");
    record_declare(text, columns->columns, columns->column_count);
    sqlite3_str_appendall(text, columns->column_count > 0 ? ")" : "x)");
    char *declaration = sqlite3_str_finish(text);
    if (!declaration) return SQLITE_NOMEM;
    /* Q3. A table that is offered may be named from any database's schema, so it is never own. */
    int rc =
        sqlite3_vtab_config(db, table->is_own ? SQLITE_VTAB_INNOCUOUS : SQLITE_VTAB_DIRECTONLY);
    if (rc == SQLITE_OK) rc = sqlite3_vtab_config(db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
    if (rc == SQLITE_OK) rc = sqlite3_declare_vtab(db, declaration);
    sqlite3_free(declaration);
    return rc == SQLITE_OK ? rc : sql_fail(rc, sqlite3_errmsg(db), &table->base.zErrMsg);
}

static int record_finish_connecting(record_table *table, int rc, record_table **out,
                                    char **message) {
    if (rc == SQLITE_OK) {
        *out = table;
        return rc;
    }
    *message = table->base.zErrMsg;
    table->base.zErrMsg = NULL;
    record_disconnect(&table->base);
    return rc;
}

int record_connect_to(sql_connection *connection, sql_file *file, const char *name,
                      record_table **out, char **message) {
    record_table *table = record_table_new(connection, file, name);
    if (!table) return SQLITE_NOMEM;
    int rc = record_learn_columns(table, NULL);
    if (rc == SQLITE_OK) rc = record_declare_table(table, &table->table);
    return record_finish_connecting(table, rc, out, message);
}

/* ---- Changing the file ---- */

static int record_leave(record_table *table, api_call *call, int rc) {
    rc = api_leave(call, rc);
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    return sql_fail(rc, arraydb_errmsg(call->db), &table->base.zErrMsg);
}

/* SQLite has found the name free, but a table that was just dropped would keep its claim. */
static int record_free_name(const record_table *table, api_call *call, const char *name) {
    if (!table->is_own || strlen(name) > ARRAYDB_MAX_NAME) return ARRAYDB_OK;
    return catalog_put_text(call->worker, call->txn.store, KEY_SQL_NAME, name, NULL);
}

static int record_create_rows(record_table *table, const arraydb_table *columns) {
    api_call call;
    int rc = api_enter(table->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = record_free_name(table, &call, table->name);
    if (rc == ARRAYDB_OK) rc = records_create(call.worker, call.txn, table->name, columns);
    return record_leave(table, &call, rc);
}

static int record_destroy(sqlite3_vtab *base) {
    record_table *table = (record_table *)base;
    if (!table->file || !table->owns_rows) return record_disconnect(base);
    api_call call;
    int rc = api_enter(table->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = records_drop(call.worker, call.txn, table->name);
    rc = record_leave(table, &call, rc == ARRAYDB_NOTFOUND ? ARRAYDB_OK : rc);
    if (rc == SQLITE_OK) rc = cells_named_withdraw(table->connection, table->file, table->name);
    return rc == SQLITE_OK ? record_disconnect(base) : rc;
}

static int record_rename(sqlite3_vtab *base, const char *name) {
    record_table *table = (record_table *)base;
    if (!table->file || table->is_alias) return SQLITE_OK;
    if (!table->owns_rows) {
        return sql_fail(ARRAYDB_ERROR,
                        "this table finds its rows by its name: declare another, with table='NAME'",
                        &base->zErrMsg);
    }
    api_call call;
    int rc = api_enter(table->file->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) rc = record_free_name(table, &call, name);
    if (rc == ARRAYDB_OK) rc = records_rename(call.worker, call.txn, table->name, name);
    rc = record_leave(table, &call, rc);
    return rc == SQLITE_OK ? cells_named_withdraw(table->connection, table->file, table->name) : rc;
}

/* ---- Tables that are declared ---- */

static int record_start_declared(record_table *table, const record_arguments *given, bool is_new) {
    bool has_columns = given->table.column_count > 0;
    table->is_own = !given->file;
    table->is_alias = given->name != NULL;
    table->owns_rows = has_columns || (table->is_own && !table->is_alias);
    if (!table->file)
        return is_new ? record_check_file(table) : record_declare_table(table, &given->table);
    int rc = is_new && has_columns ? record_create_rows(table, &given->table) : SQLITE_OK;
    if (rc == SQLITE_OK) rc = record_learn_columns(table, is_new ? NULL : &given->table);
    return rc == SQLITE_OK ? record_declare_table(table, &table->table) : rc;
}

static int record_attach(sql_connection *connection, int count, const char *const *texts,
                         bool is_new, record_table **out, char **message) {
    record_arguments given;
    sql_file *file = NULL;
    int rc = record_arguments_parse(count - RECORD_AT_OWN, texts + RECORD_AT_OWN, &given, message);
    if (rc == SQLITE_OK && given.file) {
        bool creates = is_new && given.table.column_count > 0;
        rc = (creates ? sql_file_create : sql_file_open)(connection, given.file, &file, message);
    } else if (rc == SQLITE_OK) {
        rc = sql_file_of_schema(connection, texts[RECORD_AT_SCHEMA], &file, message);
    }
    if (rc == SQLITE_OK) {
        const char *name = given.name ? given.name : texts[RECORD_AT_NAME];
        record_table *table = record_table_new(connection, file, name);
        rc = table ? record_start_declared(table, &given, is_new) : SQLITE_NOMEM;
        if (table) rc = record_finish_connecting(table, rc, out, message);
    }
    record_arguments_free(&given);
    return rc;
}

static int record_create(sqlite3 *db, void *connection, int count, const char *const *texts,
                         sqlite3_vtab **out, char **message) {
    (void)db;
    record_table *table = NULL;
    int rc = record_attach(connection, count, texts, true, &table, message);
    *out = (sqlite3_vtab *)table;
    return rc;
}

static int record_connect(sqlite3 *db, void *connection, int count, const char *const *texts,
                          sqlite3_vtab **out, char **message) {
    (void)db;
    record_table *table = NULL;
    int rc = record_attach(connection, count, texts, false, &table, message);
    *out = (sqlite3_vtab *)table;
    return rc;
}

#define RECORD_METHODS                                                                       \
    .xBestIndex = record_best_index, .xDisconnect = record_disconnect, .xOpen = record_open, \
    .xClose = record_close, .xFilter = record_filter, .xNext = record_next,                  \
    .xEof = stream_cursor_eof, .xColumn = record_column, .xRowid = record_rowid,             \
    .xUpdate = record_update, .xFindFunction = record_find_function

const sqlite3_module *record_module(bool is_named) {
    static const sqlite3_module declared = {.xCreate = record_create,
                                            .xConnect = record_connect,
                                            .xDestroy = record_destroy,
                                            .xRename = record_rename,
                                            RECORD_METHODS};
    static const sqlite3_module named = {.xConnect = cells_named_connect, RECORD_METHODS};
    return is_named ? &named : &declared;
}

int record_register(sql_connection *connection) {
    return sqlite3_create_module_v2(connection->sqlite, RECORD_MODULE, record_module(false),
                                    sql_connection_share(connection), sql_connection_release);
}
