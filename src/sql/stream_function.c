/* stream_function.c: the module behind every function over a stream. */
#include "stream_function.h"

#include "call.h"
#include "stream_cursor.h"

#include "../analysis/harvest.h"
#include "../records/search.h"

#include <stdlib.h>

/* So costly that SQLite calls a function once, and looks rows up by what it gives. */
#define STREAM_COST 1e6
#define STREAM_GUESSED_ROWS 1000

typedef struct stream_module {
    sql_connection *connection;
    const stream_function *function;
} stream_module;

typedef struct stream_table {
    call_table base;
    const stream_function *function;
} stream_table;

typedef struct stream_scan {
    stream_cursor cursor;
    const stream_function *function;
    int places[STREAM_MOST_COLUMNS]; /* of the function's columns in the stream, or -1 */
    int64_t passed;                  /* rows before those at hand */
    sqlite3_value *arguments[STREAM_MOST_ARGUMENTS];
    worker worker; /* its own, since scans take turns and a stream may keep scratch memory */
} stream_scan;

/* ---- Arguments ---- */

static int stream_name_argument(const stream_call *call, int n, int rc) {
    const stream_function *f = call->function;
    if (rc != ARRAYDB_OK) worker_add_context(call->worker, "%s(), %s", f->name, f->arguments[n]);
    return rc;
}

/* The cell is null for an absent argument. Its bytes are copied to the arena. */
static int stream_argument(const stream_call *call, int n, arraydb_type type, record_cell *out) {
    worker *w = call->worker;
    *out = (record_cell){.kind = SQLITE_NULL};
    if (!call->arguments[n]) return ARRAYDB_OK;
    buffer spare = {0};
    int rc = record_convert(w, call->arguments[n], type, &spare, out);
    if (rc == ARRAYDB_OK && out->kind == SQLITE_NULL)
        rc = worker_fail(w, ARRAYDB_ERROR, "'' is not a valid %s", type_name(type));
    if (rc == ARRAYDB_OK && row_number_type(type) == ARRAYDB_NULL) {
        out->bytes.bytes = arena_copy(w, call->arena, out->bytes.bytes, out->bytes.size);
        if (!out->bytes.bytes) rc = ARRAYDB_NOMEM;
    }
    buffer_free(w, &spare);
    if (rc != ARRAYDB_OK) out->kind = SQLITE_NULL;
    return stream_name_argument(call, n, rc);
}

int stream_argument_text(const stream_call *call, int n, const char **out) {
    record_cell cell;
    int rc = stream_argument(call, n, ARRAYDB_TEXT, &cell);
    if (cell.kind == SQLITE_NULL) return rc;
    *out = (const char *)cell.bytes.bytes;
    if (strlen(*out) == cell.bytes.size) return ARRAYDB_OK;
    return stream_name_argument(call, n,
                                worker_fail(call->worker, ARRAYDB_ERROR, "the text has a zero"));
}

static int stream_argument_whole(const stream_call *call, int n, arraydb_type type, int64_t *out) {
    record_cell cell;
    int rc = stream_argument(call, n, type, &cell);
    if (cell.kind != SQLITE_NULL) *out = cell.number.i;
    return rc;
}

int stream_argument_integer(const stream_call *call, int n, int64_t *out) {
    return stream_argument_whole(call, n, ARRAYDB_INT64, out);
}

int stream_argument_time(const stream_call *call, int n, int64_t *out) {
    return stream_argument_whole(call, n, ARRAYDB_TIME, out);
}

int stream_argument_real(const stream_call *call, int n, double *out) {
    record_cell cell;
    int rc = stream_argument(call, n, ARRAYDB_FLOAT64, &cell);
    if (cell.kind != SQLITE_NULL) *out = cell.number.f;
    return rc;
}

int stream_argument_geometry(const stream_call *call, int n, span *out) {
    record_cell cell;
    int rc = stream_argument(call, n, ARRAYDB_GEOMETRY, &cell);
    if (cell.kind == SQLITE_NULL) return rc;
    *out = cell.bytes;
    geo_facts facts;
    return stream_name_argument(call, n, geo_inspect(call->worker, cell.bytes, &facts));
}

int stream_argument_rows(const stream_call *call, int n, const row_source **out) {
    if (call->arguments[n] && sqlite3_value_type(call->arguments[n]) == SQLITE_BLOB) {
        span wkb = {0};
        int rc = stream_argument_geometry(call, n, &wkb);
        return rc == ARRAYDB_OK ? harvest_source_of_geometry(call->worker, call->arena, wkb, out)
                                : rc;
    }
    const char *text = NULL;
    int rc = stream_argument_text(call, n, &text);
    if (rc != ARRAYDB_OK || !text) return rc;
    return stream_name_argument(call, n,
                                search_open(call->worker, call->txn, call->arena, text, out));
}

/* ---- Plans. The number has a bit for each argument given, and the text one for each column. ----
 */

static int stream_plan_argument(sqlite3_index_info *info, int column, int *count) {
    bool is_given = false;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn != column || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
        is_given = true;
        if (!constraint->usable) continue;
        info->aConstraintUsage[i].argvIndex = ++*count;
        info->aConstraintUsage[i].omit = 1;
        return SQLITE_OK;
    }
    return is_given ? SQLITE_CONSTRAINT : SQLITE_NOTFOUND;
}

static int stream_best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    const stream_function *f = ((stream_table *)base)->function;
    int count = 0;
    info->idxNum = 0;
    for (int n = 0; n < STREAM_MOST_ARGUMENTS && f->arguments[n]; n++) {
        int rc = stream_plan_argument(info, f->column_count + n, &count);
        if (rc == SQLITE_CONSTRAINT) return rc;
        if (rc == SQLITE_OK) info->idxNum |= 1 << n;
    }
    uint64_t used = info->colUsed & ((UINT64_C(1) << f->column_count) - 1);
    info->idxStr = sqlite3_mprintf("%llu", (unsigned long long)used);
    info->needToFreeIdxStr = 1;
    info->estimatedCost = STREAM_COST;
    info->estimatedRows = STREAM_GUESSED_ROWS;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

/* ---- Scans ---- */

static int stream_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
    stream_scan *scan = sqlite3_malloc64(sizeof *scan);
    if (!scan) return SQLITE_NOMEM;
    *scan = (stream_scan){.function = ((stream_table *)base)->function};
    *out = &scan->cursor.base;
    return SQLITE_OK;
}

static void stream_reset(stream_scan *scan) {
    if (scan->cursor.file) {
        stream_cursor_clear(&scan->cursor);
        scratch_restore(&scan->worker, (scratch_mark){0});
    }
    for (int n = 0; n < STREAM_MOST_ARGUMENTS; n++) {
        sqlite3_value_free(scan->arguments[n]);
        scan->arguments[n] = NULL;
    }
    scan->passed = 0;
}

static int stream_close(sqlite3_vtab_cursor *base) {
    stream_scan *scan = (stream_scan *)base;
    stream_reset(scan);
    scratch_free(&scan->worker);
    stream_cursor_detach(&scan->cursor);
    sqlite3_free(scan);
    return SQLITE_OK;
}

static int stream_attach(stream_scan *scan) {
    if (scan->cursor.file) return SQLITE_OK;
    call_table *table = (call_table *)scan->cursor.base.pVtab;
    sql_file *file = NULL;
    int rc = call_file(table->connection, &file, &table->base.zErrMsg);
    if (rc != SQLITE_OK) return rc;
    scan->worker.runtime = &file->db->runtime;
    rc = stream_cursor_attach(&scan->cursor, file, false, &scan->worker);
    sql_file_release(file);
    return rc;
}

static int stream_start(stream_scan *scan, int given, const stream_call *call) {
    const stream_function *f = scan->function;
    bool has_null = false;
    for (int n = 0; n < f->required; n++) {
        if (!(given >> n & 1)) {
            return worker_fail(call->worker, ARRAYDB_ERROR, "%s() needs its argument %d, %s",
                               f->name, n + 1, f->arguments[n]);
        }
        has_null |= !call->arguments[n];
    }
    row_stream *stream = NULL;
    int rc = has_null ? ARRAYDB_OK : f->open(call, &stream);
    if (rc != ARRAYDB_OK || !stream) return rc;
    for (int i = 0; i < f->column_count; i++) {
        scan->places[i] = row_column_named(&stream->table, f->columns[i].name);
    }
    scan->cursor.stream = stream;
    return ARRAYDB_OK;
}

static int stream_filter(sqlite3_vtab_cursor *base, int given, const char *used, int count,
                         sqlite3_value **values) {
    (void)count;
    stream_scan *scan = (stream_scan *)base;
    stream_cursor *cursor = &scan->cursor;
    stream_reset(scan);
    int rc = stream_attach(scan);
    if (rc != SQLITE_OK) return rc;
    stream_call call = {
        scan->function,          cursor->file, cursor->worker,
        &cursor->arena,          cursor->txn,  .used = (uint32_t)strtoul(used, NULL, 10),
        .given = (uint32_t)given};
    for (int n = 0; n < STREAM_MOST_ARGUMENTS; n++) {
        sqlite3_value *value = given >> n & 1 ? *values++ : NULL;
        if (!value || sqlite3_value_type(value) == SQLITE_NULL) continue;
        call.arguments[n] = value;
        scan->arguments[n] = sqlite3_value_dup(value);
        if (!scan->arguments[n]) return SQLITE_NOMEM;
    }
    rc = stream_cursor_report(cursor, stream_start(scan, given, &call));
    return rc == SQLITE_OK ? stream_cursor_fill(cursor) : rc;
}

static int stream_next(sqlite3_vtab_cursor *base) {
    stream_scan *scan = (stream_scan *)base;
    if (++scan->cursor.at < scan->cursor.rows.count) return SQLITE_OK;
    scan->passed += (int64_t)scan->cursor.at;
    return stream_cursor_fill(&scan->cursor);
}

static int stream_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    const stream_scan *scan = (stream_scan *)base;
    const stream_cursor *cursor = &scan->cursor;
    int argument = column - scan->function->column_count;
    if (argument >= 0) {
        if (scan->arguments[argument]) sqlite3_result_value(context, scan->arguments[argument]);
    } else if (scan->places[column] >= 0) {
        int place = scan->places[column];
        record_result(context, &cursor->stream->table, place, &cursor->rows.columns[place],
                      cursor->at);
    }
    return SQLITE_OK;
}

static int stream_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    const stream_scan *scan = (stream_scan *)base;
    *id = scan->passed + (int64_t)scan->cursor.at + 1;
    return SQLITE_OK;
}

/* ---- Modules ---- */

static int stream_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                          sqlite3_vtab **out, char **message) {
    (void)count;
    (void)arguments;
    (void)message;
    const stream_module *module = context;
    const stream_function *f = module->function;
    sqlite3_str *text = sqlite3_str_new(db);
    sqlite3_str_appendall(text, "CREATE TABLE x(");
    record_declare(text, f->columns, f->column_count);
    for (int n = 0; n < STREAM_MOST_ARGUMENTS && f->arguments[n]; n++) {
        sqlite3_str_appendf(text, ", \"_%w\" HIDDEN", f->arguments[n]);
    }
    sqlite3_str_appendall(text, ")");
    char *declaration = sqlite3_str_finish(text);
    if (!declaration) return SQLITE_NOMEM;
    int rc = call_connect(db, module->connection, declaration, sizeof(stream_table), out);
    if (rc == SQLITE_OK) ((stream_table *)*out)->function = f;
    sqlite3_free(declaration);
    return rc;
}

static void stream_module_free(void *context) {
    stream_module *module = context;
    sql_connection_release(module->connection);
    sqlite3_free(module);
}

int stream_function_register(sql_connection *connection, const stream_function *function) {
    static const sqlite3_module methods = {.xConnect = stream_connect,
                                           .xBestIndex = stream_best_index,
                                           .xDisconnect = call_disconnect,
                                           .xOpen = stream_open,
                                           .xClose = stream_close,
                                           .xFilter = stream_filter,
                                           .xNext = stream_next,
                                           .xEof = stream_cursor_eof,
                                           .xColumn = stream_column,
                                           .xRowid = stream_rowid};
    assert(function->column_count <= STREAM_MOST_COLUMNS);
    stream_module *module = sqlite3_malloc64(sizeof *module);
    if (!module) return SQLITE_NOMEM;
    *module = (stream_module){sql_connection_share(connection), function};
    return sqlite3_create_module_v2(connection->sqlite, function->name, &methods, module,
                                    stream_module_free);
}
