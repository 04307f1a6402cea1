/* shard_link.c: connections to shards, and statements whose failures a worker describes. */
#include "shard_link.h"

#include "st.h"
#include "vfs.h"

int shard_sql_status(worker *w, sqlite3 *db, int code) {
    int rc = code & 0xff;
    if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE) return ARRAYDB_OK;
    bool is_common = rc == SQLITE_BUSY || (rc >= SQLITE_NOMEM && rc <= SQLITE_FULL);
    const char *cause = rc == SQLITE_NOMEM ? "out of memory" : sqlite3_errmsg(db);
    return worker_fail(w, is_common ? rc : ARRAYDB_ERROR, "%s", cause);
}

/* Only the first statement is taken, since the text may be from someone else's schema. */
static int shard_sql_compile(worker *w, sqlite3 *db, sqlite3_stmt **out, const char *format,
                             va_list arguments) {
    *out = NULL;
    char *text = sqlite3_vmprintf(format, arguments);
    int code = text ? sqlite3_prepare_v2(db, text, -1, out, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return shard_sql_status(w, db, code);
}

static void shard_sql_finalize(worker *w, void *stmt) {
    (void)w;
    sqlite3_finalize(stmt);
}

int shard_sql_prepare(worker *w, arena *a, sqlite3 *db, sqlite3_stmt **out, const char *format,
                      ...) {
    va_list arguments;
    va_start(arguments, format);
    int rc = shard_sql_compile(w, db, out, format, arguments);
    va_end(arguments);
    return rc == ARRAYDB_OK ? arena_defer(w, a, shard_sql_finalize, *out) : rc;
}

int shard_sql_step(worker *w, sqlite3_stmt *stmt, bool *has_row) {
    int code = sqlite3_step(stmt);
    if (has_row) *has_row = code == SQLITE_ROW;
    return code == SQLITE_ROW ? ARRAYDB_OK : shard_sql_status(w, sqlite3_db_handle(stmt), code);
}

int shard_sql_run(worker *w, sqlite3 *db, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sqlite3_stmt *stmt;
    int rc = shard_sql_compile(w, db, &stmt, format, arguments);
    va_end(arguments);
    if (rc == ARRAYDB_OK) rc = shard_sql_step(w, stmt, NULL);
    sqlite3_finalize(stmt);
    return rc;
}

shard_key shard_key_of(sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL) return (shard_key){.type = ARRAYDB_NULL};
    if (type == SQLITE_INTEGER)
        return (shard_key){ARRAYDB_INT64, .number.i = sqlite3_value_int64(value)};
    if (type == SQLITE_FLOAT)
        return (shard_key){ARRAYDB_FLOAT64, .number.f = sqlite3_value_double(value)};
    const void *bytes = type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
    return (shard_key){type == SQLITE_TEXT ? ARRAYDB_TEXT : ARRAYDB_BLOB,
                       .bytes = {bytes, bytes ? (size_t)sqlite3_value_bytes(value) : 0}};
}

/* ---- Connections ---- */

static void shard_link_close(worker *w, void *db) {
    (void)w;
    sqlite3_close(db);
}

static int shard_link_is_interrupted(void *rt) {
    return atomic_load(&((runtime *)rt)->interrupted);
}

static int shard_link_connect(const sql_file *home, const char *path, bool writes, sqlite3 **out) {
    sqlite3_vfs *vfs = NULL;
    if (home->share->schema) {
        (void)sqlite3_file_control(home->connection->sqlite, home->share->schema,
                                   SQLITE_FCNTL_VFS_POINTER, (void *)&vfs);
    }
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "file:");
    for (const char *p = path; *p; p++) {
        sqlite3_str_appendf(text, "%%%02x", (unsigned char)*p);
    }
    sqlite3_str_appendf(text, "?" VFS_SEALED "=%d", !writes);
    char *uri = sqlite3_str_finish(text);
    int flags = (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_URI |
                SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
    int code = uri ? sqlite3_open_v2(uri, out, flags, vfs ? vfs->zName : vfs_name()) : SQLITE_NOMEM;
    sqlite3_free(uri);
    return code == SQLITE_OK ? st_register(*out, NULL) : code;
}

int shard_link_open(worker *w, arena *a, const sql_file *home, const char *path,
                    store_identity *identity, sqlite3 **out) {
    const int period = 100000; /* steps of SQLite's machine */
    *out = NULL;
    int code = shard_link_connect(home, path, !identity, out);
    sqlite3 *db = *out;
    sql_share *share = NULL;
    if (code == SQLITE_OK) code = share_of_schema(db, "main", &share);
    int rc = shard_sql_status(w, db, code);
    int deferred = arena_defer(w, a, shard_link_close, db);
    if (rc != ARRAYDB_OK || deferred != ARRAYDB_OK) return rc != ARRAYDB_OK ? rc : deferred;
    if (!share) return worker_fail(w, ARRAYDB_NOTADB, "it is not an arraydb file");
    sqlite3_progress_handler(db, period, shard_link_is_interrupted, w->runtime);
    share->db->runtime.budget =
        BASE_MAX(w->runtime->budget / (identity ? SHARD_MOST_OPEN : 2), WORKER_LEAST_BUDGET);
    if (!identity) rc = shard_sql_run(w, db, "PRAGMA foreign_keys = OFF");
    if (rc == ARRAYDB_OK) rc = shard_sql_run(w, db, "BEGIN");
    if (rc == ARRAYDB_OK) rc = shard_sql_run(w, db, "PRAGMA schema_version");
    if (rc == ARRAYDB_OK && identity) *identity = store_identify(share->reader);
    return rc;
}
