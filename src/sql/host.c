/* host.c: a SELECT as a stream. The types of its columns depend on all their values, so it runs to
 * its end before the first row is given. */
#include "host.h"

#include "host_column.h"
#include "record_log.h"

#include <stddef.h>

#define HOST_ROWS_UNCHECKED 4096

/* SQLite 3.40 has no call that tells, but its tokenizer looks at each blank. */
int host_is_interrupted(void *sqlite, double share) {
    (void)share;
    sqlite3_stmt *none = NULL;
    return sqlite3_prepare_v2(sqlite, " ", -1, &none, NULL) == SQLITE_INTERRUPT;
}

int host_share(worker *w, sql_share **out) {
    const arraydb *db = (const void *)((const char *)w->runtime - offsetof(arraydb, runtime));
    *out = db->owner_context;
    if (db->owner && (*out)->connection) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "the file's SQLite connection is closed");
}

int host_report(worker *w, const sql_share *share, int code) {
    int rc = code & 0xff;
    if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE) return ARRAYDB_OK;
    if (rc == SQLITE_NOMEM) return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    if (worker_check_interrupt(w) != ARRAYDB_OK) return ARRAYDB_INTERRUPT;
    static const char ours[] = "arraydb: ";
    const char *cause = sqlite3_errmsg(share->connection);
    if (strncmp(cause, ours, strlen(ours)) == 0) cause += strlen(ours);
    bool is_common = rc == SQLITE_BUSY || (rc >= SQLITE_READONLY && rc <= SQLITE_CORRUPT);
    return worker_fail(w, is_common || rc == SQLITE_FULL ? rc : ARRAYDB_ERROR, "%s", cause);
}

int host_step(sql_share *share, sqlite3_stmt *stmt) {
    bool was_in_script = share->db->in_script;
    share->db->in_script = true;
    int rc = sqlite3_step(stmt);
    share->db->in_script = was_in_script;
    return rc;
}

bool host_is_selecting(const sql_connection *connection) {
    for (const sql_file *file = connection->files; file; file = file->next) {
        if (file->share->selects > 0) return true;
    }
    return false;
}

/* ---- Running ---- */

typedef struct host_result {
    record_log log;
    arraydb_table table;
    arraydb_column *columns;
    host_column *seen;
} host_result;

static void host_result_free(worker *w, void *object) {
    record_log_free(w, &((host_result *)object)->log);
}

static int host_result_new(worker *w, arena *a, sqlite3_stmt *stmt, host_result **out) {
    int count = sqlite3_column_count(stmt);
    host_result *result = arena_allocate(w, a, sizeof *result);
    arraydb_column *columns = arena_allocate(w, a, (size_t)count * sizeof *columns);
    host_column *seen = arena_allocate(w, a, (size_t)count * sizeof *seen);
    if (!result || !columns || !seen) return ARRAYDB_NOMEM;
    *result = (host_result){
        .table = {.column_count = count, .columns = columns}, .columns = columns, .seen = seen};
    for (int i = 0; i < count; i++) {
        const char *name = sqlite3_column_name(stmt, i);
        if (!name) return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
        columns[i].name = arena_text(w, a, name);
        if (!columns[i].name) return ARRAYDB_NOMEM;
        host_column_start(&seen[i], columns[i].name, sqlite3_column_decltype(stmt, i));
    }
    *out = result;
    return arena_defer(w, a, host_result_free, result);
}

static int host_keep_row(worker *w, sqlite3_stmt *stmt, host_result *result) {
    int rc = record_log_start_row(w, &result->log, 0);
    for (int i = 0; rc == ARRAYDB_OK && i < result->table.column_count; i++) {
        record_cell cell;
        rc = record_cell_of(w, sqlite3_column_value(stmt, i), &cell);
        if (rc != ARRAYDB_OK) break;
        record_log_put(w, &result->log, &cell);
        host_column_see(w, &result->seen[i], &cell);
    }
    return record_log_end_row(&result->log, 0, rc);
}

/* The first step may prepare the statement anew, with other columns. */
static int host_run(worker *w, sql_share *share, arena *a, sqlite3_stmt *stmt, host_result **out) {
    int code = host_step(share, stmt);
    int rc = host_report(w, share, code);
    if (rc == ARRAYDB_OK) rc = host_result_new(w, a, stmt, out);
    while (rc == ARRAYDB_OK && code == SQLITE_ROW) {
        rc = host_keep_row(w, stmt, *out);
        if (rc == ARRAYDB_OK && (*out)->log.count % HOST_ROWS_UNCHECKED == 0)
            rc = worker_check_interrupt(w);
        if (rc != ARRAYDB_OK) break;
        code = host_step(share, stmt);
        rc = host_report(w, share, code);
    }
    return rc;
}

/* A table has one geometry, so any later ones are blobs. */
static int host_choose_types(worker *w, host_result *result) {
    arraydb_table *table = &result->table;
    bool has_geometry = false;
    for (int i = 0; i < table->column_count; i++) {
        const host_column *seen = &result->seen[i];
        arraydb_type type = host_column_type(seen);
        result->columns[i].type = type == ARRAYDB_GEOMETRY && has_geometry ? ARRAYDB_BLOB : type;
        if (result->columns[i].type != ARRAYDB_GEOMETRY) continue;
        has_geometry = true;
        table->shape = seen->shape;
        int rc = geo_common_srid(w, seen->srid, seen->other_srid, &table->srid);
        if (rc != ARRAYDB_OK) {
            worker_add_context(w, "column %s", table->columns[i].name);
            return rc;
        }
    }
    w->message[0] = '\0'; /* of the values that were no time or geometry */
    return ARRAYDB_OK;
}

static int host_select(worker *w, const row_host *host, arena *a, const char *sql,
                       row_stream **out) {
    (void)host;
    *out = NULL;
    sql_share *share;
    int rc = host_share(w, &share);
    if (rc != ARRAYDB_OK) return rc;
    if (share->selects == SHARE_MOST_SELECTS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "SELECTs in texts are nested more than %d deep",
                           SHARE_MOST_SELECTS);
    }
    sqlite3_stmt *stmt = NULL;
    host_result *result = NULL;
    share->selects++;
    rc = host_prepare(w, share, sql, &stmt);
    if (rc == ARRAYDB_OK) rc = host_run(w, share, a, stmt, &result);
    sqlite3_finalize(stmt);
    share->selects--;
    if (rc == ARRAYDB_OK) rc = host_choose_types(w, result);
    return rc == ARRAYDB_OK ? record_log_stream(w, a, &result->log, &result->table, false, out)
                            : rc;
}

/* The schema's name keeps a table of another database from standing in. A file that is no schema
 * has only tables that are offered, which SQLite finds under any. */
static int host_select_ids(worker *w, const row_host *host, arena *a, const char *name,
                           const char *condition, row_stream **out) {
    sql_share *share;
    int rc = host_share(w, &share);
    if (rc != ARRAYDB_OK) return rc;
    char *sql =
        sqlite3_mprintf("SELECT _rowid_ FROM \"%w\".\"%w\" WHERE (%s\n)", /* after a comment */
                        share->schema ? share->schema : "temp", name, condition);
    rc = sql ? host_select(w, host, a, sql, out) : worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    sqlite3_free(sql);
    return rc;
}

const row_host *host_of_connections(void) {
    static const row_host host = {host_select, host_select_ids, host_store};
    return &host;
}
