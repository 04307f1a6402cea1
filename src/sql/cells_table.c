/* cells_table.c: the virtual table over a stored array.
 *
 *     CREATE VIRTUAL TABLE cells USING arraydb('climate.adb', 'sst');
 *     SELECT lat, lon, value FROM cells WHERE time_index = 5 AND lat_index BETWEEN 10 AND 20; */
#include "batch.h"
#include "routine.h"

typedef struct cells_cursor {
    sqlite3_vtab_cursor base;
    const cells_column *columns;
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

/* The first call gives the table its columns. */
int cells_open_view(worker *w, cells_table *table, array_txn txn, arena *a, view *out) {
    int rc = array_open(w, txn, a, table->array, out);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t stamp = store_stamp(txn.store);
    if (!table->columns.declaration) {
        rc = cells_columns_of(w, &table->arena, &out->schema, &table->columns);
    } else if (stamp != table->stamp) {
        cells_columns now;
        rc = cells_columns_of(w, a, &out->schema, &now);
        if (rc == ARRAYDB_OK && strcmp(now.declaration, table->columns.declaration) != 0) {
            rc = worker_fail(w, ARRAYDB_ERROR, "the array %s now has other axes or fields: %s",
                             table->array,
                             table->named || table->permitted ? "call arraydb_refresh()"
                                                              : "create its table again");
        }
    }
    if (rc != ARRAYDB_OK) return rc;
    table->domain = out->schema.domain;
    table->stamp = stamp;
    return ARRAYDB_OK;
}

static int cells_open_array(cells_table *table, cells_cursor *cursor) {
    arraydb *db = table->file->db;
    worker *w = &cursor->scan.worker;
    sql_share *share = table->file->share;
    share->spares_batch = share->batch && strcmp(share->batch->array, table->array) != 0;
    int rc = api_snapshot(db, &cursor->txn);
    share->spares_batch = false;
    if (rc != ARRAYDB_OK) return worker_fail(w, rc, "%s", arraydb_errmsg(db));
    rc = cells_open_view(w, table, cursor->txn, &cursor->arena, &cursor->view);
    if (rc == ARRAYDB_OK) cells_scan_open(&cursor->scan, &cursor->arena, &cursor->view);
    return rc;
}

static int cells_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
    cells_table *table = (cells_table *)base;
    if (table->permitted && *table->permitted != table->file) {
        return sql_fail(ARRAYDB_ERROR, "that table is for the stored functions of another file",
                        &base->zErrMsg);
    }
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
    cursor->columns = table->columns.list;
    *out = &cursor->base;
    return SQLITE_OK;
}

static int cells_filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                        sqlite3_value **values) {
    (void)count;
    cells_cursor *cursor = (cells_cursor *)base;
    return cells_report(cursor, cells_start_plan(&cursor->scan, number, plan, values));
}

static int cells_next(sqlite3_vtab_cursor *base) {
    cells_cursor *cursor = (cells_cursor *)base;
    return cells_report(cursor, cells_scan_next(&cursor->scan));
}

static int cells_eof(sqlite3_vtab_cursor *base) {
    return ((cells_cursor *)base)->scan.done;
}

/* Out of line, so that the most frequent call of all saves no registers. */
__attribute__((noinline)) static int
cells_other_value(cells_cursor *cursor, const cells_column *column, sqlite3_context *context) {
    cells_scan *scan = &cursor->scan;
    /* An UPDATE keeps such a column bit for bit. */
    if (column->kind != CELLS_KEY && sqlite3_vtab_nochange(context)) return SQLITE_OK;
    if (column->kind == CELLS_FIELD && column->number == scan->request.first_field &&
        scan->has_first) {
        sql_result_number(context, scan->first_type, cells_scan_first(scan));
        return SQLITE_OK;
    }
    return cells_report(cursor, cells_scan_column(scan, column, context));
}

static int cells_column_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int n) {
    cells_cursor *cursor = (cells_cursor *)base;
    const cells_column *column = &cursor->columns[n];
    if (column->kind != CELLS_INDEX) return cells_other_value(cursor, column, context);
    sqlite3_result_int64(context, cursor->scan.point[column->number]);
    return SQLITE_OK;
}

/* ---- Tables ---- */

static int cells_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    cells_table *table = (cells_table *)base;
    return cells_plan(&table->columns, &table->domain, 0, info);
}

static int cells_disconnect(sqlite3_vtab *base) {
    cells_table *table = (cells_table *)base;
    cells_named_disconnect(table->named);
    batch_forget_table(table);
    arena_free(&table->file->db->runtime.caller, &table->arena);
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

static int cells_declare(cells_table *table) {
    sqlite3_vtab_cursor *cursor = NULL;
    int rc = table->array ? cells_open(&table->base, &cursor) : SQLITE_NOMEM;
    if (rc != SQLITE_OK) return rc;
    cells_close(cursor);
    rc = sqlite3_vtab_config(table->sqlite, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
    if (rc == SQLITE_OK) rc = sqlite3_declare_vtab(table->sqlite, table->columns.declaration);
    return rc == SQLITE_OK ? rc : sql_fail(rc, sqlite3_errmsg(table->sqlite), &table->base.zErrMsg);
}

int cells_connect_to(sqlite3 *db, sql_file *file, const char *array, cells_table **out,
                     char **message) {
    cells_table *table = sqlite3_malloc64(sizeof *table);
    if (!table) {
        sql_file_release(file);
        return SQLITE_NOMEM;
    }
    *table = (cells_table){.sqlite = db, .file = file, .array = sqlite3_mprintf("%s", array)};
    int rc = cells_declare(table);
    if (rc == SQLITE_OK) {
        *out = table;
        return SQLITE_OK;
    }
    *message = table->base.zErrMsg;
    table->base.zErrMsg = NULL;
    cells_disconnect(&table->base);
    return rc;
}

static int cells_open_other_file(sql_connection *connection, const char *argument, sql_file **out,
                                 char **message) {
    int rc = sqlite3_vtab_config(connection->sqlite, SQLITE_VTAB_DIRECTONLY); /* Q3 */
    char *path = cells_unquote(argument);
    if (rc == SQLITE_OK) rc = path ? sql_file_open(connection, path, out, message) : SQLITE_NOMEM;
    sqlite3_free(path);
    return rc;
}

static int cells_connect(sqlite3 *db, void *connection, int count, const char *const *arguments,
                         sqlite3_vtab **out, char **message) {
    const int own = 3; /* the module, the schema and the table come first */
    sql_file *file = NULL;
    int rc = SQLITE_OK;
    if (count == own + 2) {
        rc = cells_open_other_file(connection, arguments[own], &file, message);
    } else if (count == own + 1) {
        rc = sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS); /* it reaches only its own file */
        if (rc == SQLITE_OK) rc = sql_file_of_schema(connection, arguments[1], &file, message);
    }
    if (rc != SQLITE_OK) return rc;
    if (!file) {
        return sql_fail(ARRAYDB_ERROR,
                        "expected arraydb(FILE, ARRAY), or in an arraydb file arraydb(ARRAY)",
                        message);
    }
    char *array = cells_unquote(arguments[count - 1]);
    cells_table *table = NULL;
    if (!array) sql_file_release(file);
    rc = array ? cells_connect_to(db, file, array, &table, message) : SQLITE_NOMEM;
    sqlite3_free(array);
    *out = (sqlite3_vtab *)table;
    return rc;
}

/* Were it cells_connect() itself, the module would also be a table named "arraydb". */
static int cells_create(sqlite3 *db, void *connection, int count, const char *const *arguments,
                        sqlite3_vtab **out, char **message) {
    return cells_connect(db, connection, count, arguments, out, message);
}

#define CELLS_METHODS                                                                              \
    .xBestIndex = cells_best_index, .xDisconnect = cells_disconnect, .xDestroy = cells_disconnect, \
    .xOpen = cells_open, .xClose = cells_close, .xFilter = cells_filter, .xNext = cells_next,      \
    .xEof = cells_eof, .xColumn = cells_column_value

const sqlite3_module *cells_module(bool is_named) {
    static const sqlite3_module created = {
        .xCreate = cells_create, .xConnect = cells_connect, CELLS_METHODS, .xUpdate = cells_update};
    static const sqlite3_module named = {
        .xConnect = cells_named_connect, CELLS_METHODS, .xUpdate = cells_update};
    return is_named ? &named : &created;
}

const sqlite3_module *cells_module_for_routines(void) {
    static const sqlite3_module module = {.xConnect = routine_own_connect, CELLS_METHODS};
    return &module;
}

int sql_register_cells(sqlite3 *db, sql_connection *connection) {
    int rc = instant_register(db);
    if (rc != SQLITE_OK) return rc;
    return sqlite3_create_module_v2(db, "arraydb", cells_module(false),
                                    sql_connection_share(connection), sql_connection_release);
}
