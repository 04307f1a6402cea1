/* stream_cursor.h: the part of a cursor that walks a row_stream. Results are SQLite's. */
#ifndef SQL_STREAM_CURSOR_H
#define SQL_STREAM_CURSOR_H

#include "record_value.h"

typedef struct stream_cursor {
    sqlite3_vtab_cursor base;
    arraydb_rows rows;
    size_t at;
    row_stream *stream; /* or NULL */
    arena arena;        /* the stream's */
    sql_file *file;     /* NULL until it attaches */
    bool has_pin;
    worker *worker;
    array_txn txn;
} stream_cursor;

/* Takes the file's snapshot. `is_locked` says that the statement holds that already, as it does for
 * a table in the file's own schema. A detach must follow either way, and accepts a cursor that is
 * all zero. */
INTERNAL int stream_cursor_attach(stream_cursor *cursor, sql_file *file, bool is_locked, worker *w);
INTERNAL void stream_cursor_detach(stream_cursor *cursor);

/* Frees the stream, and leaves the cursor at its end. */
INTERNAL void stream_cursor_clear(stream_cursor *cursor);

/* Moves to the first of the stream's next rows. */
INTERNAL int stream_cursor_fill(stream_cursor *cursor);

/* Turns a result of arraydb's, described in the cursor's worker, into one of SQLite's. */
INTERNAL int stream_cursor_report(stream_cursor *cursor, int rc);

INTERNAL int stream_cursor_eof(sqlite3_vtab_cursor *base);

#endif
