/* roster.c: the module behind every roster. */
#include "roster.h"

#define ROSTER_GUESSED_ROWS 25

typedef struct roster_module {
    sql_connection *connection;
    const roster_kind *kind;
} roster_module;

typedef struct roster_table {
    call_table base;
    const roster_kind *kind;
} roster_table;

struct roster {
    sqlite3_vtab_cursor base;
    call_arguments arguments;
    query_value *values;
    size_t count;
    size_t capacity;
    bool failed;
    size_t at; /* the first value of the row at hand */
};

void roster_add(roster *rows, query_value value) {
    if (!rows->failed && rows->count == rows->capacity) {
        size_t capacity = 2 * rows->capacity + ROSTER_GUESSED_ROWS;
        query_value *values = sqlite3_realloc64(rows->values, (uint64_t)capacity * sizeof *values);
        rows->failed = !values;
        if (values) rows->values = values;
        if (values) rows->capacity = capacity;
    }
    if (rows->failed) return;
    if (value.bytes.bytes) {
        uint8_t *copy = sqlite3_malloc64(value.bytes.size + 1);
        rows->failed = !copy;
        if (copy) memcpy(copy, value.bytes.bytes, value.bytes.size);
        value.bytes.bytes = copy;
    }
    rows->values[rows->count++] = value;
}

void roster_add_text(roster *rows, const char *text) {
    span bytes = {(const uint8_t *)text, text ? strlen(text) : 0};
    roster_add(rows, (query_value){.type = text ? ARRAYDB_TEXT : ARRAYDB_NULL, .bytes = bytes});
}

void roster_add_integer(roster *rows, int64_t value) {
    roster_add(rows, (query_value){.type = ARRAYDB_INT64, .number.i = value});
}

static void roster_clear(roster *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        sqlite3_free((void *)rows->values[i].bytes.bytes);
    }
    rows->count = 0;
    rows->at = 0;
    rows->failed = false;
}

static size_t roster_width(const sqlite3_vtab *table) {
    return (size_t)((const roster_table *)table)->kind->column_count;
}

static int roster_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                          sqlite3_vtab **out, char **message) {
    (void)count;
    (void)arguments;
    (void)message;
    const roster_module *module = context;
    int rc =
        call_connect(db, module->connection, module->kind->declaration, sizeof(roster_table), out);
    if (rc != SQLITE_OK) return rc;
    ((roster_table *)*out)->kind = module->kind;
    return sqlite3_vtab_config(db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
}

static int roster_best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
    int rc = call_plan_arguments(info, (int)roster_width(table), &info->idxNum);
    info->estimatedRows = ROSTER_GUESSED_ROWS;
    info->estimatedCost = info->idxNum > 0 ? 1e3 : 1e6;
    return rc;
}

static int roster_open(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
    (void)table;
    roster *rows = sqlite3_malloc64(sizeof *rows);
    if (!rows) return SQLITE_NOMEM;
    *rows = (roster){0};
    *out = &rows->base;
    return SQLITE_OK;
}

static int roster_close(sqlite3_vtab_cursor *cursor) {
    roster *rows = (roster *)cursor;
    roster_clear(rows);
    (void)call_keep_arguments(&rows->arguments, 0, NULL);
    sqlite3_free(rows->values);
    sqlite3_free(rows);
    return SQLITE_OK;
}

static int roster_filter(sqlite3_vtab_cursor *cursor, int number, const char *plan, int count,
                         sqlite3_value **values) {
    (void)number;
    (void)plan;
    roster *rows = (roster *)cursor;
    roster_table *table = (roster_table *)cursor->pVtab;
    roster_clear(rows);
    int rc = call_keep_arguments(&rows->arguments, count, values);
    if (rc != SQLITE_OK) return rc;
    rc = table->kind->fill(rows, table->base.connection, count, values, &cursor->pVtab->zErrMsg);
    return rc == SQLITE_OK && rows->failed ? SQLITE_NOMEM : rc;
}

static int roster_next(sqlite3_vtab_cursor *cursor) {
    ((roster *)cursor)->at += roster_width(cursor->pVtab);
    return SQLITE_OK;
}

static int roster_eof(sqlite3_vtab_cursor *cursor) {
    const roster *rows = (roster *)cursor;
    return rows->at >= rows->count;
}

static int roster_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column) {
    const roster *rows = (roster *)cursor;
    size_t n = (size_t)column;
    size_t width = roster_width(cursor->pVtab);
    if (n < width) {
        call_result(context, &rows->values[rows->at + n]);
    } else if (rows->arguments.values[n - width]) {
        sqlite3_result_value(context, rows->arguments.values[n - width]);
    }
    return SQLITE_OK;
}

static int roster_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    *id = (sqlite3_int64)(((roster *)cursor)->at / roster_width(cursor->pVtab));
    return SQLITE_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is SQLite's. */
static int roster_update(sqlite3_vtab *base, int count, sqlite3_value **values, sqlite3_int64 *id) {
    (void)id;
    const roster_table *table = (roster_table *)base;
    return table->kind->update(table->base.connection, count, values, &base->zErrMsg);
}

static void roster_module_free(void *context) {
    roster_module *module = context;
    sql_connection_release(module->connection);
    sqlite3_free(module);
}

#define ROSTER_METHODS                                                                            \
    .xConnect = roster_connect, .xBestIndex = roster_best_index, .xDisconnect = call_disconnect,  \
    .xOpen = roster_open, .xClose = roster_close, .xFilter = roster_filter, .xNext = roster_next, \
    .xEof = roster_eof, .xColumn = roster_column, .xRowid = roster_rowid

int roster_register(sql_connection *connection, const roster_kind *kind) {
    static const sqlite3_module fixed = {ROSTER_METHODS};
    static const sqlite3_module writable = {ROSTER_METHODS, .xUpdate = roster_update};
    roster_module *module = sqlite3_malloc64(sizeof *module);
    if (!module) return SQLITE_NOMEM;
    *module = (roster_module){sql_connection_share(connection), kind};
    return sqlite3_create_module_v2(connection->sqlite, kind->name,
                                    kind->update ? &writable : &fixed, module, roster_module_free);
}
