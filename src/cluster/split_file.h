/* split_file.h: what one step of split.h works with: its files, and its first failure.
 *
 * A failure sticks. After it, whatever is declared here does nothing, and gives false, NULL or an
 * empty text, so that a series of calls needs no checks between them. */
#ifndef CLUSTER_SPLIT_FILE_H
#define CLUSTER_SPLIT_FILE_H

#include "split.h"

#include "../sql/vfs.h"

#define SPLIT_ROWS "arraydb_rows" /* the table of a partial result or of a result */

typedef struct split split;

/* A connection to one file. Whatever reads or computes in it uses its worker and its arena. */
typedef struct split_file {
    split *split;
    sqlite3 *sql;
    sql_file *file;
    const char *schema;
    worker *w;
    arena arena;
    array_txn snapshot;
    bool is_writing;
    /* For one that is not the user's: a VFS of its own, without locks. */
    arraydb_os os;
    vfs_instance vfs;
    char vfs_name[32];
} split_file;

/* What one unit covers: a range of shards, rowids or indexes. */
typedef struct split_share {
    int64_t piece; /* of an array query */
    int64_t way;
    int64_t axis;
    int64_t lo;
    int64_t hi;
} split_share;

struct split {
    worker *caller;
    arena arena; /* the caller's worker allocates in it */
    int status;
    char message[WORKER_MESSAGE_SIZE];
    split_file *job;
    const char *query;
    struct shard_set **sets; /* the job's, once they are loaded */
    buffer shares;           /* a split_share for each unit */

    /* While planning. */
    arena *plan_arena; /* outlives the call */
    buffer units;
    size_t shards_read;
    size_t checks; /* for an interruption, by SQL in the job */

    /* While merging. */
    const char *const *partials;
    size_t partial_count;
    size_t merged_partials;
    size_t merged_units;
};

/* ---- Failures and texts ---- */

static inline bool split_ok(const split *s) {
    return s->status == ARRAYDB_OK;
}

/* These return whether all is well. */
INTERNAL bool split_fail(split *s, int code, const char *format, ...) BASE_PRINTF(3, 4);
INTERNAL bool split_refuse(split *s, const char *format, ...) BASE_PRINTF(2, 3);
INTERNAL bool split_check(split *s, const worker *w, int rc);
INTERNAL bool split_check_sql(split_file *f, int code);

INTERNAL void *split_allocate(split *s, uint64_t size); /* zeroed */
INTERNAL void split_append(split *s, buffer *b, const void *item, size_t size);

/* These take the formats of sqlite3_mprintf(). */
INTERNAL const char *split_format(split *s, const char *format, ...);

/* A list that commas part, with one more item. */
INTERNAL const char *split_extend(split *s, const char *list, const char *item);

/* ---- Files ---- */

/* One that writes does so in a single transaction. A close must follow, also after a failure. */
INTERNAL void split_open(split *s, const char *path, bool writes, split_file *out);
INTERNAL void split_borrow(split *s, sql_file *file, split_file *out);
INTERNAL void split_close(split_file *f); /* commits if all is well */

/* The file's arrays and records as of the first call. */
INTERNAL array_txn split_snapshot(split_file *f);

/* Around a write to those. split_leave() must follow either way, and says whether all is well. */
INTERNAL bool split_enter(split_file *f, api_call *call);
INTERNAL bool split_leave(split_file *f, api_call *call);

/* ---- SQL ---- */

INTERNAL sqlite3_stmt *split_prepare(split_file *f, const char *format, ...);
INTERNAL bool split_step(split_file *f, sqlite3_stmt *stmt); /* whether there is a row */
INTERNAL void split_execute(split_file *f, const char *format, ...);

/* The first value that a statement gives, as text. NULL if there is none. */
INTERNAL const char *split_ask(split_file *f, const char *format, ...);

/* The number of a statement's columns, or 0 if SQLite does not accept it, which is no failure. */
INTERNAL int split_probe(split_file *f, const char *format, ...);

/* Inserts the rows of a statement, which it finalizes, into a table with any list of columns. */
INTERNAL void split_copy_rows(split_file *from, sqlite3_stmt *rows, split_file *to,
                              const char *table);

/* Makes the table SPLIT_ROWS, whose columns c0, c1... leave values as they are. */
INTERNAL void split_create_rows(split_file *f, int width);

/* ---- Notes: the few values that one step leaves for the next ---- */

INTERNAL void split_put_bytes(split_file *f, const char *name, span value);
INTERNAL void split_put(split_file *f, const char *name, const char *text); /* nothing for NULL */
INTERNAL span split_get_bytes(split_file *f, const char *name);
INTERNAL const char *split_get(split_file *f, const char *name); /* NULL if it is missing */

#endif
