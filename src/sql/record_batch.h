/* record_batch.h: the rows that SQL has added to a record table and deleted from it, held so that
 * any number of statements end in one bulk load.
 *
 * A file has a batch for each of a few tables, and only while it has a writer. B2 of batch.h holds
 * for these too. Results are arraydb's, described in the share's worker. */
#ifndef SQL_RECORD_BATCH_H
#define SQL_RECORD_BATCH_H

#include "record.h"
#include "record_log.h"

/* What has become of 64 adjacent rowids. One that was updated is both deleted and added. */
typedef struct record_marks {
    uint64_t key; /* 0 for an empty slot */
    uint64_t added;
    uint64_t deleted;
} record_marks;

typedef struct record_batch {
    struct record_batch *next;
    const record_table *table; /* NULL once that is disconnected */
    arena arena;
    const char *name;
    array_txn before; /* a fork of the writer, without the batch */
    const row_source *rows;
    int64_t first_id;     /* none of `rows` has this or a greater one */
    int64_t numbered_end; /* the rowids up to this were added in turn, and have no marks */
    int64_t next_id;
    bool has_own_ids; /* the added rows are not simply numbered on from `first_id` */
    record_log added;
    buffer spare; /* for the value at hand */

    record_marks *slots; /* a hash table */
    size_t slot_count;
    size_t marks_count;
} record_batch;

/* The batch for a table's next write, with room for that row's marks. */
INTERNAL int record_batch_open(const record_table *table, record_batch **out);

/* Neither can fail. A row that the batch has added cannot be deleted until after a flush. */
INTERNAL void record_batch_mark_added(record_batch *batch, int64_t id);
INTERNAL void record_batch_mark_deleted(record_batch *batch, int64_t id);

INTERNAL bool record_batch_has_added(const record_batch *batch, int64_t id);

/* Whether the table has a row, with the batch's changes. */
INTERNAL int record_batch_finds(worker *w, const record_batch *batch, int64_t id, bool *out);

INTERNAL uint64_t record_batch_count(const record_table *table); /* of the rows added */

/* For all of a file's batches. After a failure nothing can commit. */
INTERNAL int record_batch_flush(sql_share *share);
INTERNAL void record_batch_discard(sql_share *share);
INTERNAL void record_batch_forget_table(const record_table *table);

#endif
