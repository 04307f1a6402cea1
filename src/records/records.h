/* records.h: stored record tables, by name. Each call that writes needs a write transaction, and
 * leaves it for the caller to roll back after a failure. */
#ifndef RECORDS_RECORDS_H
#define RECORDS_RECORDS_H

#include "../array/array.h"
#include "row_source.h"

#define RECORDS_MAX_COLUMNS 1000
#define RECORDS_MAX_ROW ((uint64_t)512 << 20) /* bytes of text, blobs and geometry */

INTERNAL int records_create(worker *w, array_txn txn, const char *name, const arraydb_table *table);
INTERNAL int records_drop(worker *w, array_txn txn, const char *name);
INTERNAL int records_rename(worker *w, array_txn txn, const char *from, const char *to);

/* The names in byte order, with NULL after them. */
INTERNAL int records_list(worker *w, array_txn txn, arena *a, const char ***names, size_t *count);

/* The table's definition, as one block for memory_free(). */
INTERNAL int records_describe(worker *w, array_txn txn, const char *name, arraydb_table **out);

/* For worker 0. A source that reads through the transaction, so it must not be used after that ends
 * or writes to this table: open it on a store_fork() if it may. A missing name is ARRAYDB_NOTFOUND.
 * A block has a `detail` only if its parts lie in the source's memory, and not in scratch. */
INTERNAL int records_open(worker *w, array_txn txn, arena *a, const char *name,
                          const row_source **out);

/* Adds the rows of a stream that has the table's columns, be they one or a billion, on all cores
 * and within the budget. Rows without ids get those after the greatest that the table ever had.
 * An id in use, or a bad value, is an error that names the row. */
INTERNAL int records_load(worker *w, array_txn txn, const char *name, row_stream *rows);

/* The same for rows in memory. *first_id, unless NULL, is that of the first. */
INTERNAL int records_append(worker *w, array_txn txn, const char *name, const arraydb_rows *rows,
                            int64_t *first_id);

/* The id that the next row without one would get. */
INTERNAL int records_next_id(worker *w, array_txn txn, const char *name, int64_t *out);

/* What loading asks of a geometry: the table's shape and system, and bounds that it can hold. */
INTERNAL int records_check_geometry(worker *w, const arraydb_table *table, span wkb);

/* Ids that the table lacks are passed over. An update is this, then an append with the same ids. */
INTERNAL int records_delete(worker *w, array_txn txn, const char *name, const int64_t *ids,
                            size_t count);

#endif
