/* cells_table.c: the virtual table over a stored array.
 *
 *     CREATE VIRTUAL TABLE cells USING arraydb('climate.adb', 'sst');
 *     SELECT lat, lon, value FROM cells WHERE time_index = 5 AND lat_index BETWEEN 10 AND 20; */
#include "cells.h"

typedef struct cells_table {
    sqlite3_vtab base;
    sql_file *file;
    arena arena;
    char *array;
    cells_columns columns;
    /* As last seen: the domain for estimates, and the snapshot in which the columns were right. */
    box domain;
    uint64_t stamp;
} cells_table;

typedef struct cells_cursor {
    sqlite3_vtab_cursor base;
    arena arena;
    array_txn txn;
    view view;
    cells_scan scan;
} cells_cursor;

static cells_table *cells_table_of(const cells_cursor *cursor) {
    return (cells_table *)cursor->base.pVtab;
}

/* Turns a result of arraydb's into one of SQLite's. */
static int cells_report(cells_cursor *cursor, int rc) {
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    return sql_fail(rc, cursor->scan.worker.message, &cursor->base.pVtab->zErrMsg);
}

/* ---- Cursors ---- */

static int cells_close(sqlite3_vtab_cursor *base) {
    cells_cursor *cursor = (cells_cursor *)base;
    worker *w = &cursor->scan.worker;
    arena_free(w, &cursor->arena);
    store_end(w, cursor->txn.store);
    scratch_free(w);
    sql_file_end_reading(cells_table_of(cursor)->file);
    sqlite3_free(cursor);
    return SQLITE_OK;
}

/* The first cursor gives the table its columns, and later ones check that they still hold. */
static int cells_learn_columns(cells_table *table, cells_cursor *cursor) {
    worker *w = &cursor->scan.worker;
    const arraydb_schema *schema = &cursor->view.schema;
    uint64_t stamp = store_stamp(cursor->txn.store);
    int rc = ARRAYDB_OK;
    if (!table->columns.declaration) {
        rc = cells_columns_of(w, &table->arena, schema, &table->columns);
    } else if (stamp != table->stamp) {
        cells_columns now;
        rc = cells_columns_of(w, &cursor->arena, schema, &now);
        if (rc == ARRAYDB_OK && strcmp(now.declaration, table->columns.declaration) != 0) {
            rc = worker_fail(w, ARRAYDB_ERROR,
                             "the array %s now has other axes or fields: create its table again",
                             table->array);
        }
    }
    if (rc != ARRAYDB_OK) return rc;
    table->domain = schema->domain;
    table->stamp = stamp;
    return ARRAYDB_OK;
}

static int cells_open_array(cells_table *table, cells_cursor *cursor) {
    arraydb *db = table->file->db;
    worker *w = &cursor->scan.worker;
    int rc = api_snapshot(db, &cursor->txn);
    if (rc != ARRAYDB_OK) return worker_fail(w, rc, "%s", arraydb_errmsg(db));
    rc = array_open(w, cursor->txn, &cursor->arena, table->array, &cursor->view);
    if (rc == ARRAYDB_OK) rc = cells_learn_columns(table, cursor);
    if (rc == ARRAYDB_OK) cells_scan_open(&cursor->scan, &cursor->view);
    return rc;
}

static int cells_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
    cells_table *table = (cells_table *)base;
    cells_cursor *cursor = sqlite3_malloc64(sizeof *cursor);
    if (!cursor) return SQLITE_NOMEM;
    *cursor = (cells_cursor){.base.pVtab = base, .scan.worker.runtime = &table->file->db->runtime};
    int rc = sql_file_begin_reading(table->file, &base->zErrMsg);
    if (rc != SQLITE_OK) {
        sqlite3_free(cursor);
        return rc;
    }
    rc = cells_report(cursor, cells_open_array(table, cursor));
    if (rc != SQLITE_OK) {
        cells_close(&cursor->base);
        return rc;
    }
    *out = &cursor->base;
    return SQLITE_OK;
}

static int cells_filter(sqlite3_vtab_cursor *base, int first_field, const char *plan, int count,
                        sqlite3_value **values) {
    (void)count;
    cells_cursor *cursor = (cells_cursor *)base;
    box wanted = cursor->view.schema.domain;
    int rc = cells_apply_plan(plan, values, &wanted);
    if (rc != SQLITE_OK) return rc;
    return cells_report(cursor, cells_scan_start(&cursor->scan, &wanted, first_field));
}

static int cells_next(sqlite3_vtab_cursor *base) {
    cells_cursor *cursor = (cells_cursor *)base;
    return cells_report(cursor, cells_scan_next(&cursor->scan));
}

static int cells_eof(sqlite3_vtab_cursor *base) {
    return ((cells_cursor *)base)->scan.done;
}

static int cells_column_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int n) {
    cells_cursor *cursor = (cells_cursor *)base;
    const cells_column *column = &cells_table_of(cursor)->columns.list[n];
    return cells_report(cursor, cells_scan_column(&cursor->scan, column, context));
}

/* ---- Tables ---- */

static int cells_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    cells_table *table = (cells_table *)base;
    return cells_plan(&table->columns, &table->domain, info);
}

static int cells_disconnect(sqlite3_vtab *base) {
    cells_table *table = (cells_table *)base;
    if (table->file) arena_free(&table->file->db->runtime.caller, &table->arena);
    sql_file_release(table->file);
    sqlite3_free(table->array);
    sqlite3_free(base->zErrMsg);
    sqlite3_free(table);
    return SQLITE_OK;
}

/* A copy of a module's argument, without the quotes that it may have. */
static char *cells_unquote(const char *argument) {
    char *text = sqlite3_mprintf("%s", argument);
    char quote = argument[0];
    size_t size = strlen(argument);
    if (!text || size < 2 || !strchr("'\"`", quote) || argument[size - 1] != quote) return text;
    char *out = text;
    for (size_t i = 1; i < size - 1; i++) {
        *out++ = argument[i];
        if (argument[i] == quote) i++;
    }
    *out = '\0';
    return text;
}

static int cells_declare(sqlite3 *db, sql_connection *connection, const char *const *arguments,
                         cells_table *table) {
    char **message = &table->base.zErrMsg;
    int rc = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY); /* Q3 */
    if (rc != SQLITE_OK) return rc;
    table->array = cells_unquote(arguments[1]);
    char *path = cells_unquote(arguments[0]);
    rc = path && table->array ? sql_file_open(connection, path, &table->file, message)
                              : SQLITE_NOMEM;
    sqlite3_free(path);
    sqlite3_vtab_cursor *cursor = NULL;
    if (rc == SQLITE_OK) rc = cells_open(&table->base, &cursor);
    if (rc != SQLITE_OK) return rc;
    cells_close(cursor);
    rc = sqlite3_declare_vtab(db, table->columns.declaration);
    return rc == SQLITE_OK ? rc : sql_fail(rc, sqlite3_errmsg(db), message);
}

static int cells_connect(sqlite3 *db, void *connection, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message) {
    const int own = 3; /* the module, the schema and the table come first */
    if (count != own + 2) return sql_fail(ARRAYDB_ERROR, "expected arraydb(FILE, ARRAY)", message);
    cells_table *table = sqlite3_malloc64(sizeof *table);
    if (!table) return SQLITE_NOMEM;
    *table = (cells_table){0};
    int rc = cells_declare(db, connection, arguments + own, table);
    if (rc == SQLITE_OK) {
        *out = &table->base;
        return SQLITE_OK;
    }
    *message = table->base.zErrMsg;
    table->base.zErrMsg = NULL;
    cells_disconnect(&table->base);
    return rc;
}

/* Were it cells_connect() itself, the module would also be a table named "arraydb". */
static int cells_create(sqlite3 *db, void *connection, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
    return cells_connect(db, connection, count, arguments, out, message);
}

int sql_register_cells(sqlite3 *db, sql_connection *connection) {
    static const sqlite3_module module = {
        .xCreate = cells_create,
        .xConnect = cells_connect,
        .xBestIndex = cells_best_index,
        .xDisconnect = cells_disconnect,
        .xDestroy = cells_disconnect,
        .xOpen = cells_open,
        .xClose = cells_close,
        .xFilter = cells_filter,
        .xNext = cells_next,
        .xEof = cells_eof,
        .xColumn = cells_column_value,
    };
    return sqlite3_create_module_v2(db, "arraydb", &module, sql_connection_share(connection),
                                    sql_connection_release);
}
