/* result_cells.c: array_cells(QUERY, VALUE...), the cells of a computed array as rows. */
#include "call.h"
#include "cells.h"

enum { /* columns */
    RESULT_CELLS_COORDINATES = ARRAYDB_MAX_RANK,
    RESULT_CELLS_VALUE = 2 * ARRAYDB_MAX_RANK,
    RESULT_CELLS_ARGUMENTS,
    RESULT_CELLS_KEY = RESULT_CELLS_ARGUMENTS + CALL_MOST_ARGUMENTS
};

typedef struct result_cells_cursor {
    sqlite3_vtab_cursor base;
    call_arguments arguments;
    call_query query;
    char *text; /* of the query, which is prepared again only if that changes */
    arena arena;
    cells_scan scan;
} result_cells_cursor;

static int result_cells_connect(sqlite3 *db, void *connection, int count,
                                const char *const *arguments, sqlite3_vtab **out, char **message) {
    (void)count;
    (void)arguments;
    (void)message;
    return call_connect(
        db, connection,
        "CREATE TABLE x(i0 INTEGER, i1 INTEGER, i2 INTEGER, i3 INTEGER, i4 INTEGER, i5 INTEGER, "
        "i6 INTEGER, i7 INTEGER, c0 COLLATE instant, c1 COLLATE instant, c2 COLLATE instant, "
        "c3 COLLATE instant, c4 COLLATE instant, c5 COLLATE instant, c6 COLLATE instant, "
        "c7 COLLATE instant, value, " CALL_ARGUMENT_COLUMNS
        ", _cell HIDDEN, PRIMARY KEY(_cell)) WITHOUT ROWID",
        sizeof(call_table), out);
}

static int result_cells_best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    cells_column list[RESULT_CELLS_KEY + 1];
    cells_columns columns = {(int)BASE_COUNT(list), list, NULL};
    for (int i = 0; i < columns.count; i++) {
        list[i] =
            (cells_column){.kind = i < ARRAYDB_MAX_RANK ? CELLS_INDEX : CELLS_OTHER, .number = i};
    }
    int count;
    int rc = call_plan_arguments(info, RESULT_CELLS_ARGUMENTS, &count);
    if (rc == SQLITE_OK) rc = cells_plan(&columns, NULL, count, info);
    info->idxNum = count; /* the plan's own number is 0, with no order and one field */
    if (count == 0) info->estimatedCost = 1e50;
    return rc;
}

static int result_cells_open(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
    (void)table;
    result_cells_cursor *cursor = sqlite3_malloc64(sizeof *cursor);
    if (!cursor) return SQLITE_NOMEM;
    *cursor = (result_cells_cursor){.scan.done = true};
    *out = &cursor->base;
    return SQLITE_OK;
}

static void result_cells_reset(result_cells_cursor *cursor, bool keeps_query) {
    cursor->scan.done = true;
    if (cursor->scan.worker.runtime) {
        arena_free(&cursor->scan.worker, &cursor->arena);
        scratch_free(&cursor->scan.worker);
        cursor->scan.worker.runtime = NULL;
    }
    if (keeps_query) {
        arraydb_reset(cursor->query.stmt);
        return;
    }
    call_close(&cursor->query);
    sqlite3_free(cursor->text);
    cursor->text = NULL;
}

static int result_cells_close(sqlite3_vtab_cursor *base) {
    result_cells_cursor *cursor = (result_cells_cursor *)base;
    result_cells_reset(cursor, false);
    (void)call_keep_arguments(&cursor->arguments, 0, NULL);
    sqlite3_free(cursor);
    return SQLITE_OK;
}

static int result_cells_report(result_cells_cursor *cursor, int rc) {
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    return sql_fail(rc, cursor->scan.worker.message, &cursor->base.pVtab->zErrMsg);
}

static int result_cells_prepare(result_cells_cursor *cursor, int count, sqlite3_value **values) {
    call_table *table = (call_table *)cursor->base.pVtab;
    char **message = &table->base.zErrMsg;
    const char *text = count > 0 ? call_text(values[0]) : NULL;
    int skipped = 1;
    if (count > 0 && sqlite3_value_type(values[0]) == SQLITE_BLOB) {
        text = "$1";
        skipped = 0;
    }
    result_cells_reset(cursor, text && cursor->text && strcmp(text, cursor->text) == 0);
    if (!cursor->text) {
        int rc = call_open(table->connection, text, false, &cursor->query, message);
        if (rc != SQLITE_OK) return rc;
        cursor->text = sqlite3_mprintf("%s", text);
    }
    return call_bind(&cursor->query, count - skipped, values + skipped, message);
}

/* *out is NULL if the query gives no row, or a null. */
static int result_cells_view(result_cells_cursor *cursor, const view **out) {
    arraydb_stmt *stmt = cursor->query.stmt;
    char **message = &cursor->base.pVtab->zErrMsg;
    *out = NULL;
    int step = arraydb_step(stmt);
    if (step == ARRAYDB_DONE) return SQLITE_OK;
    if (step != ARRAYDB_ROW) return sql_fail(step, arraydb_errmsg(stmt->db), message);
    const query_value *value = stmt->row.values;
    if (stmt->row.count == 1 && value->type == ARRAYDB_NULL) return SQLITE_OK;
    if (stmt->row.count == 1 && value->type == ARRAYDB_ARRAY &&
        value->array->schema.field_count == 1 && value->array->schema.domain.rank > 0) {
        *out = value->array;
        return SQLITE_OK;
    }
    return sql_fail(ARRAYDB_ERROR, "array_cells() takes one array, with one field", message);
}

/* At the end of the rows, since a further step takes the view away. */
static int result_cells_finish(result_cells_cursor *cursor) {
    arraydb_stmt *stmt = cursor->query.stmt;
    if (!cursor->scan.done || !stmt->query) return SQLITE_OK;
    int step = arraydb_step(stmt);
    if (step == ARRAYDB_DONE) return SQLITE_OK;
    const char *cause = step == ARRAYDB_ROW ? "the query of array_cells() gives several rows"
                                            : arraydb_errmsg(stmt->db);
    return sql_fail(step, cause, &cursor->base.pVtab->zErrMsg);
}

static int result_cells_filter(sqlite3_vtab_cursor *base, int given, const char *plan, int count,
                               sqlite3_value **values) {
    (void)count;
    result_cells_cursor *cursor = (result_cells_cursor *)base;
    const view *v = NULL;
    int rc = call_keep_arguments(&cursor->arguments, given, values);
    if (rc == SQLITE_OK) rc = result_cells_prepare(cursor, given, values);
    if (rc == SQLITE_OK) rc = result_cells_view(cursor, &v);
    if (rc == SQLITE_OK && v) {
        cursor->scan.worker.runtime = &cursor->query.file->db->runtime;
        cells_scan_open(&cursor->scan, &cursor->arena, v);
        rc = result_cells_report(cursor, cells_start_plan(&cursor->scan, 0, plan, values + given));
    }
    return rc == SQLITE_OK ? result_cells_finish(cursor) : rc;
}

static int result_cells_next(sqlite3_vtab_cursor *base) {
    result_cells_cursor *cursor = (result_cells_cursor *)base;
    int rc = result_cells_report(cursor, cells_scan_next(&cursor->scan));
    return rc == SQLITE_OK ? result_cells_finish(cursor) : rc;
}

static int result_cells_eof(sqlite3_vtab_cursor *base) {
    return ((result_cells_cursor *)base)->scan.done;
}

static int result_cells_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int n) {
    result_cells_cursor *cursor = (result_cells_cursor *)base;
    if (n >= RESULT_CELLS_ARGUMENTS && n != RESULT_CELLS_KEY) {
        sqlite3_value *argument = cursor->arguments.values[n - RESULT_CELLS_ARGUMENTS];
        if (argument) sqlite3_result_value(context, argument);
        return SQLITE_OK;
    }
    const arraydb_schema *schema = &cursor->scan.view->schema;
    cells_column column = {.kind = n == RESULT_CELLS_KEY ? CELLS_KEY : CELLS_FIELD};
    if (n < RESULT_CELLS_VALUE) {
        column.number = n % ARRAYDB_MAX_RANK;
        if (column.number >= schema->domain.rank) return SQLITE_OK;
        bool has_own = schema->axes[column.number].coordinates != ARRAYDB_COORDINATES_NONE;
        column.kind = n >= RESULT_CELLS_COORDINATES && has_own ? CELLS_COORDINATE : CELLS_INDEX;
    }
    return result_cells_report(cursor, cells_scan_column(&cursor->scan, &column, context));
}

int result_cells_register(sqlite3 *db, sql_connection *connection) {
    static const sqlite3_module module = {
        .xConnect = result_cells_connect,
        .xBestIndex = result_cells_best_index,
        .xDisconnect = call_disconnect,
        .xOpen = result_cells_open,
        .xClose = result_cells_close,
        .xFilter = result_cells_filter,
        .xNext = result_cells_next,
        .xEof = result_cells_eof,
        .xColumn = result_cells_column,
    };
    return sqlite3_create_module_v2(db, "array_cells", &module, sql_connection_share(connection),
                                    sql_connection_release);
}
