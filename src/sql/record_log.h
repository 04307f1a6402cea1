/* record_log.h: rows that SQLite hands over one at a time, kept until they can flow as a stream.
 * Past a share of the budget they lie in a temporary file. Results are arraydb's. */
#ifndef SQL_RECORD_LOG_H
#define SQL_RECORD_LOG_H

#include "record_value.h"
#include "vfs.h"

/* All zero is an empty one. */
typedef struct record_log {
    vfs_spool spool;
    uint64_t spooled;
    buffer chunk; /* the newest rows */
    size_t row_start;
    int64_t last_id;
    uint64_t count;
} record_log;

/* A row is a start, a put for each column, and an end. That keeps the row if rc is ARRAYDB_OK, and
 * else leaves the log as it was. */
INTERNAL int record_log_start_row(worker *w, record_log *log, int64_t id);
INTERNAL void record_log_put(worker *w, record_log *log, const record_cell *cell);
INTERNAL int record_log_end_row(record_log *log, int64_t id, int rc);

/* Each cell takes its column's type: a number may become a float or text, and text a time. The
 * stream borrows the log, which must not change meanwhile. */
INTERNAL int record_log_stream(worker *w, arena *a, record_log *log, const arraydb_table *table,
                               bool has_ids, row_stream **out);

INTERNAL void record_log_free(worker *w, record_log *log);

#endif
