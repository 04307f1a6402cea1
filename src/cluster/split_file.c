/* split_file.c: connections without locks, and calls whose first failure sticks. */
#include "split_file.h"

#include "../shard/shard.h"
#include "../sql/host.h"

#include <stdio.h>

#define SPLIT_NOTES "arraydb_notes"
#define SPLIT_STEPS_UNCHECKED 100000 /* of SQLite's virtual machine */
#define SPLIT_MOST_PLANNING_CHECKS 1000

/* ---- Failures and texts ---- */

bool split_fail(split *s, int code, const char *format, ...) {
    if (!split_ok(s)) return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(s->message, sizeof s->message, format, arguments);
    va_end(arguments);
    s->status = code;
    return false;
}

bool split_refuse(split *s, const char *format, ...) {
    char reason[WORKER_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return split_fail(s, ARRAYDB_ERROR, "cannot split the query: %s", reason);
}

bool split_check(split *s, const worker *w, int rc) {
    return rc == ARRAYDB_OK ? split_ok(s) : split_fail(s, rc, "%s", w->message);
}

bool split_check_sql(split_file *f, int code) {
    if (!split_ok(f->split)) return false;
    return split_check(f->split, f->w, host_report(f->w, f->file->share, code));
}

void *split_allocate(split *s, uint64_t size) {
    void *memory = split_ok(s) ? arena_allocate(s->caller, &s->arena, size) : NULL;
    if (!memory) split_fail(s, ARRAYDB_NOMEM, "out of memory");
    return memory;
}

void split_append(split *s, buffer *b, const void *item, size_t size) {
    buffer_append(s->caller, b, item, size);
    split_check(s, s->caller, buffer_status(b));
}

static const char *split_keep(split *s, const void *bytes, size_t size) {
    char *copy = split_allocate(s, size + 1);
    if (copy && size > 0) memcpy(copy, bytes, size);
    return copy ? copy : "";
}

static const char *split_format_list(split *s, const char *format, va_list arguments) {
    char *text = sqlite3_vmprintf(format, arguments);
    if (!text) split_fail(s, ARRAYDB_NOMEM, "out of memory");
    const char *kept = text ? split_keep(s, text, strlen(text)) : "";
    sqlite3_free(text);
    return kept;
}

const char *split_format(split *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = split_format_list(s, format, arguments);
    va_end(arguments);
    return text;
}

const char *split_extend(split *s, const char *list, const char *item) {
    return split_format(s, "%s%s%s", list, *list ? ", " : "", item);
}

/* ---- Files ---- */

static int split_forward_progress(void *context, double share) {
    return worker_report_progress(((split *)context)->caller, share) != ARRAYDB_OK;
}

/* SQL that planning must run, each task must run too. */
static int split_forward_interrupt(void *context) {
    split_file *f = context;
    split *s = f->split;
    if (s->plan_arena && f == s->job && ++s->checks > SPLIT_MOST_PLANNING_CHECKS) {
        return !split_refuse(s,
                             "each task would run a condition or a SELECT of a text over all rows; "
                             "submit that first, with --into");
    }
    return worker_check_interrupt(f->w) != ARRAYDB_OK;
}

static void split_take_settings(split_file *f) {
    const runtime *caller = f->split->caller->runtime;
    runtime *own = f->w->runtime;
    own->threads = caller->threads;
    own->budget = caller->budget;
    arraydb_progress(f->file->db, split_forward_progress, f->split);
    sqlite3_progress_handler(f->sql, SPLIT_STEPS_UNCHECKED, split_forward_interrupt, f);
    shard_trust(f->file->db->cache);
}

/* SQLite has only a code for a file that does not open. */
static void split_explain_opening(split_file *f, const char *path, int code) {
    arraydb *db = NULL;
    int rc = arraydb_open_with(path, ARRAYDB_OPEN_READONLY, NULL, &f->os, &db);
    if (rc != ARRAYDB_OK) split_fail(f->split, rc, "%s", arraydb_errmsg(db));
    arraydb_close(db);
    split_fail(f->split, code == SQLITE_NOMEM ? ARRAYDB_NOMEM : ARRAYDB_IOERR,
               "cannot open '%s': %s", path, sqlite3_errstr(code));
}

static int split_connect(split_file *f, const char *path, bool writes) {
    f->os = store_os_without_locks(&f->split->caller->runtime->os);
    snprintf(f->vfs_name, sizeof f->vfs_name, "arraydb-%p", (void *)f);
    vfs_describe(&f->vfs, f->vfs_name, &f->os);
    int mode = writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    int code = sqlite3_vfs_register(&f->vfs.base, 0);
    if (code == SQLITE_OK)
        code = sqlite3_open_v2(path, &f->sql, mode | SQLITE_OPEN_NOMUTEX, f->vfs_name);
    if (code == SQLITE_OK) code = sql_register_main(f->sql, &f->file);
    return code;
}

void split_open(split *s, const char *path, bool writes, split_file *out) {
    *out = (split_file){.split = s, .schema = "main"};
    if (!split_ok(s)) return;
    int code = split_connect(out, path, writes);
    if (code != SQLITE_OK) {
        split_explain_opening(out, path, code);
        return;
    }
    out->w = &out->file->db->runtime.caller;
    split_take_settings(out);
    out->is_writing = writes;
    if (writes) {
        split_execute(out, "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS " SPLIT_NOTES
                           "(name TEXT PRIMARY KEY, value) WITHOUT ROWID");
    }
}

void split_borrow(split *s, sql_file *file, split_file *out) {
    *out = (split_file){.split = s,
                        .sql = file->connection->sqlite,
                        .file = file,
                        .schema = file->share->schema ? file->share->schema : "main",
                        .w = &file->db->runtime.caller};
}

void split_close(split_file *f) {
    if (f->w) {
        arena_free(f->w, &f->arena);
        store_end(f->w, f->snapshot.store);
    }
    if (f->vfs_name[0]) {
        if (f->is_writing) split_execute(f, "COMMIT");
        sql_file_release(f->file);
        sqlite3_close(f->sql);
        sqlite3_vfs_unregister(&f->vfs.base);
    }
    *f = (split_file){.split = f->split};
}

array_txn split_snapshot(split_file *f) {
    if (split_ok(f->split) && !f->snapshot.store)
        split_check(f->split, f->w, api_snapshot(f->file->db, &f->snapshot));
    return f->snapshot;
}

bool split_enter(split_file *f, api_call *call) {
    *call = (api_call){0};
    if (!split_ok(f->split)) return false;
    return split_check(f->split, f->w, api_enter(f->file->db, ARRAYDB_WRITE, call));
}

bool split_leave(split_file *f, api_call *call) {
    return split_check(f->split, f->w, api_leave(call, f->split->status));
}

/* ---- SQL ---- */

static int split_prepare_list(split_file *f, sqlite3_stmt **out, const char *format,
                              va_list arguments) {
    *out = NULL;
    if (!split_ok(f->split)) return SQLITE_ABORT;
    char *text = sqlite3_vmprintf(format, arguments);
    int code = text ? sqlite3_prepare_v2(f->sql, text, -1, out, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return code;
}

sqlite3_stmt *split_prepare(split_file *f, const char *format, ...) {
    sqlite3_stmt *stmt;
    va_list arguments;
    va_start(arguments, format);
    split_check_sql(f, split_prepare_list(f, &stmt, format, arguments));
    va_end(arguments);
    return stmt;
}

bool split_step(split_file *f, sqlite3_stmt *stmt) {
    if (!split_ok(f->split)) return false;
    int code = host_step(f->file->share, stmt);
    if (code != SQLITE_ROW) split_check_sql(f, code);
    return code == SQLITE_ROW;
}

void split_execute(split_file *f, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = split_format_list(f->split, format, arguments);
    va_end(arguments);
    if (split_ok(f->split)) split_check_sql(f, sqlite3_exec(f->sql, text, NULL, NULL, NULL));
}

/* Finalizes the statement. */
static span split_first_value(split_file *f, sqlite3_stmt *stmt) {
    span value = {0};
    if (split_step(f, stmt) && sqlite3_column_type(stmt, 0) != SQLITE_NULL) {
        const void *bytes = sqlite3_column_blob(stmt, 0);
        size_t size = (size_t)sqlite3_column_bytes(stmt, 0);
        value = (span){(const uint8_t *)split_keep(f->split, bytes, size), size};
    }
    sqlite3_finalize(stmt);
    return split_ok(f->split) ? value : (span){0};
}

const char *split_ask(split_file *f, const char *format, ...) {
    sqlite3_stmt *stmt;
    va_list arguments;
    va_start(arguments, format);
    split_check_sql(f, split_prepare_list(f, &stmt, format, arguments));
    va_end(arguments);
    return (const char *)split_first_value(f, stmt).bytes;
}

int split_probe(split_file *f, const char *format, ...) {
    sqlite3_stmt *stmt;
    va_list arguments;
    va_start(arguments, format);
    int code = split_prepare_list(f, &stmt, format, arguments);
    va_end(arguments);
    if (code != SQLITE_ERROR) split_check_sql(f, code);
    int count = sqlite3_column_count(stmt);
    sqlite3_finalize(stmt);
    return count;
}

void split_copy_rows(split_file *from, sqlite3_stmt *rows, split_file *to, const char *table) {
    split *s = from->split;
    int width = sqlite3_column_count(rows);
    const char *marks = "?";
    for (int i = 1; i < width; i++) {
        marks = split_format(s, "%s, ?", marks);
    }
    sqlite3_stmt *insert = split_prepare(to, "INSERT INTO %s VALUES (%s)", table, marks);
    while (split_step(from, rows)) {
        int code = SQLITE_OK;
        for (int i = 0; i < width && code == SQLITE_OK; i++) {
            code = sqlite3_bind_value(insert, i + 1, sqlite3_column_value(rows, i));
        }
        if (code == SQLITE_OK) code = sqlite3_step(insert);
        if (code != SQLITE_DONE) split_check_sql(to, code);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    sqlite3_finalize(rows);
}

void split_create_rows(split_file *f, int width) {
    const char *columns = "c0";
    for (int i = 1; i < width; i++) {
        columns = split_format(f->split, "%s, c%d", columns, i);
    }
    split_execute(f, "CREATE TABLE " SPLIT_ROWS "(%s)", columns);
}

/* ---- Notes ---- */

void split_put_bytes(split_file *f, const char *name, span value) {
    sqlite3_stmt *stmt = split_prepare(f, "INSERT INTO " SPLIT_NOTES " VALUES (%Q, ?)", name);
    const void *bytes = value.size > 0 ? (const void *)value.bytes : "";
    if (stmt && split_check_sql(f, sqlite3_bind_blob64(stmt, 1, bytes, value.size, SQLITE_STATIC)))
        split_step(f, stmt);
    sqlite3_finalize(stmt);
}

void split_put(split_file *f, const char *name, const char *text) {
    if (text) split_execute(f, "INSERT INTO " SPLIT_NOTES " VALUES (%Q, %Q)", name, text);
}

span split_get_bytes(split_file *f, const char *name) {
    return split_first_value(
        f, split_prepare(f, "SELECT value FROM main." SPLIT_NOTES " WHERE name = %Q", name));
}

const char *split_get(split_file *f, const char *name) {
    return (const char *)split_get_bytes(f, name).bytes;
}
