/* host_store.c: a stream as an ordinary table, in the file's own database if it is one, and else in
 * the connection's main one. */
#include "host.h"

#include "savepoint.h"
#include "record_value.h"

#include "../catalog/catalog.h"

static const char *host_schema(const sql_share *share) {
    return share->schema ? share->schema : "main";
}

/* Frees the text. */
static int host_compile(worker *w, sql_share *share, sqlite3_str *text, sqlite3_stmt **out) {
    char *sql = sqlite3_str_finish(text);
    int code = sql ? sqlite3_prepare_v2(share->connection, sql, -1, out, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return host_report(w, share, code);
}

static int host_create(worker *w, sql_share *share, const char *name, const arraydb_table *table,
                       bool append) {
    if (share->schema && share->writer && !append) { /* else only the commit would refuse it */
        scratch_mark mark = scratch_save(w);
        int rc = catalog_check_free(w, share->writer, name);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK) return rc;
    }
    sqlite3_str *text = sqlite3_str_new(share->connection);
    sqlite3_str_appendf(text, "CREATE TABLE %s\"%w\".\"%w\"(", append ? "IF NOT EXISTS " : "",
                        host_schema(share), name);
    record_declare(text, table->columns, table->column_count);
    sqlite3_str_appendall(text, ")");
    sqlite3_stmt *stmt = NULL;
    int rc = host_compile(w, share, text, &stmt);
    if (rc == ARRAYDB_OK) rc = host_report(w, share, host_step(share, stmt));
    sqlite3_finalize(stmt);
    return rc;
}

static int host_compile_insert(worker *w, sql_share *share, const char *name,
                               const arraydb_table *table, sqlite3_stmt **out) {
    sqlite3_str *text = sqlite3_str_new(share->connection);
    sqlite3_str_appendf(text, "INSERT INTO \"%w\".\"%w\"", host_schema(share), name);
    for (int i = 0; i < table->column_count; i++) {
        sqlite3_str_appendf(text, "%s\"%w\"", i == 0 ? "(" : ", ", table->columns[i].name);
    }
    for (int i = 0; i < table->column_count; i++) {
        sqlite3_str_appendall(text, i == 0 ? ") VALUES (?" : ", ?");
    }
    sqlite3_str_appendall(text, ")");
    return host_compile(w, share, text, out);
}

static int host_insert_rows(worker *w, sql_share *share, sqlite3_stmt *stmt,
                            const arraydb_table *table, const arraydb_rows *rows, uint64_t before) {
    for (size_t row = 0; row < rows->count; row++) {
        int code = SQLITE_OK;
        for (int i = 0; i < table->column_count && code == SQLITE_OK; i++) {
            code = record_bind(stmt, table, i, &rows->columns[i], row);
        }
        int rc = host_report(w, share, code == SQLITE_OK ? host_step(share, stmt) : code);
        sqlite3_reset(stmt);
        if (rc != ARRAYDB_OK) {
            worker_add_context(w, "row %" PRIu64, before + row + 1);
            return rc;
        }
    }
    return ARRAYDB_OK;
}

static int host_insert(worker *w, sql_share *share, const char *name, row_stream *stream) {
    sqlite3_stmt *stmt = NULL;
    int rc = host_compile_insert(w, share, name, &stream->table, &stmt);
    arraydb_rows rows = {0};
    for (uint64_t done = 0; rc == ARRAYDB_OK; done += rows.count) {
        rc = stream->next(w, stream, &rows);
        if (rc != ARRAYDB_OK || rows.count == 0) break;
        rc = host_insert_rows(w, share, stmt, &stream->table, &rows, done);
        if (rc == ARRAYDB_OK) rc = worker_report_progress(w, stream->progress);
    }
    sqlite3_finalize(stmt);
    return rc;
}

int host_store(worker *w, const row_host *host, const char *name, row_stream *rows, bool append) {
    (void)host;
    sql_share *share;
    int rc = host_share(w, &share);
    if (rc != ARRAYDB_OK) return rc;
    /* SQLite refuses a savepoint inside a statement that writes, but undoes that if this fails. */
    sql_savepoint point;
    int code = savepoint_begin(share, share->connection, &point);
    bool has_savepoint = code == SQLITE_OK;
    if (!has_savepoint && code != SQLITE_BUSY) return host_report(w, share, code);
    rc = host_create(w, share, name, &rows->table, append);
    if (rc == ARRAYDB_OK) rc = host_insert(w, share, name, rows);
    if (!has_savepoint) return rc;
    if (rc == ARRAYDB_OK) rc = host_report(w, share, savepoint_release(&point));
    savepoint_end(&point, rc == ARRAYDB_OK);
    return rc;
}
