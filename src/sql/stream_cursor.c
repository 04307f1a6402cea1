/* stream_cursor.c: a snapshot, and a place in a stream. */
#include "stream_cursor.h"

#include "host.h"

int stream_cursor_report(stream_cursor *cursor, int rc) {
    if (rc == ARRAYDB_OK) return SQLITE_OK;
    return sql_fail(rc, cursor->worker->message, &cursor->base.pVtab->zErrMsg);
}

int stream_cursor_attach(stream_cursor *cursor, sql_file *file, bool is_locked, worker *w) {
    char **message = &cursor->base.pVtab->zErrMsg;
    cursor->worker = w;
    if (file->share->pins == 0) (void)api_start(file->db); /* any interruption is an old one */
    int rc = is_locked ? SQLITE_OK : sql_file_begin_reading(file, message);
    if (rc != SQLITE_OK) return rc;
    cursor->file = file;
    cursor->has_pin = !is_locked;
    rc = api_snapshot(file->db, &cursor->txn);
    return rc == ARRAYDB_OK ? SQLITE_OK : sql_fail(rc, arraydb_errmsg(file->db), message);
}

void stream_cursor_clear(stream_cursor *cursor) {
    arena_free(cursor->worker, &cursor->arena);
    cursor->stream = NULL;
    cursor->rows.count = 0;
    cursor->at = 0;
}

void stream_cursor_detach(stream_cursor *cursor) {
    if (!cursor->file) return;
    stream_cursor_clear(cursor);
    store_end(cursor->worker, cursor->txn.store);
    if (cursor->has_pin) sql_file_end_reading(cursor->file);
    cursor->txn.store = NULL;
    cursor->file = NULL;
}

/* The next rows may be long in coming, and SQLite looks for an interruption only between rows. */
static int stream_cursor_wait(stream_cursor *cursor) {
    runtime *rt = cursor->worker->runtime;
    bool listens = !rt->progress;
    if (listens) {
        rt->progress = host_is_interrupted;
        rt->progress_context = cursor->file->connection->sqlite;
    }
    int rc = cursor->stream->next(cursor->worker, cursor->stream, &cursor->rows);
    if (listens) rt->progress = NULL;
    return rc;
}

int stream_cursor_fill(stream_cursor *cursor) {
    row_stream *stream = cursor->stream;
    int rc = stream ? stream_cursor_wait(cursor) : ARRAYDB_OK;
    cursor->at = 0;
    if (!stream || rc != ARRAYDB_OK) cursor->rows.count = 0;
    return stream_cursor_report(cursor, rc);
}

int stream_cursor_eof(sqlite3_vtab_cursor *base) {
    const stream_cursor *cursor = (stream_cursor *)base;
    return cursor->at >= cursor->rows.count;
}
