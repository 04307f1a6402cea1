/* batch.h: the cells that SQL has written to one array, held so that each tile is written once.
 *
 * B1. A file has at most one batch, and only while it has a writer.
 * B2. The batch is flushed before anything else writes an array or may read its own, before a
 *     savepoint and before a commit. So any rollback undoes all of it, and discards it.
 *
 * Results are arraydb's, described in the share's worker. */
#ifndef SQL_BATCH_H
#define SQL_BATCH_H

#include "cells.h"
#include "share.h"

/* A cell here is its fields as in arraydb_write(), and then a null byte for each. */
typedef struct sql_batch {
    cells_table *table; /* NULL once that is disconnected */
    arena arena;
    const char *array;
    array_txn before; /* a fork of the writer, without the batch */
    view view;        /* of that */
    cells_axis axes[ARRAYDB_MAX_RANK];
    box domain; /* as the batch grows it */
    size_t values_size;
    size_t cell_size;

    buffer entries; /* each a point, and then a cell */
    size_t entry_size;
    size_t count;
    uint32_t *slots; /* a hash table of entry numbers, from 1 */
    size_t slot_count;
} sql_batch;

/* The batch for a table's next write, with room for two more cells, so that putting cannot fail. */
INTERNAL int batch_open(cells_table *table, sql_batch **out);

/* Fails unless the domain holds a point or may grow to. */
INTERNAL int batch_check_point(worker *w, const sql_batch *batch, const int64_t *point);
INTERNAL int batch_get(worker *w, const sql_batch *batch, const int64_t *point, uint8_t *cell);
INTERNAL void batch_put(sql_batch *batch, const int64_t *point, const uint8_t *cell);

/* Whether it is for the array of a stored field. */
INTERNAL bool batch_holds(const sql_batch *batch, const source *field);

/* The cells may be those of earlier statements, so after a failure nothing can commit. */
INTERNAL int batch_flush(sql_share *share);
INTERNAL void batch_discard(sql_share *share);
INTERNAL void batch_forget_table(const cells_table *table);

#endif
