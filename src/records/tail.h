/* tail.h: a table's newest rows, unsorted, in the store's tree. Adding one rewrites one value.
 * Changes show in the ledger, which the caller saves. */
#ifndef RECORDS_TAIL_H
#define RECORDS_TAIL_H

#include "ledger.h"

/* Whoever opens the table reads all of the tail, so it is small. */
#define TAIL_MOST_ROWS 256
#define TAIL_MOST_SIZE ((uint64_t)64 << 10)

/* `size` is that of the rows in memory. */
static inline bool tail_has_room(const ledger *t, uint64_t rows, uint64_t size) {
    return t->tail_rows + rows <= TAIL_MOST_ROWS && t->tail_size + size <= TAIL_MOST_SIZE;
}

INTERNAL span tail_key(const ledger *t, uint64_t index, ledger_key *key);

/* The rows have ids. */
INTERNAL int tail_append(worker *w, ledger *t, const arraydb_rows *rows);

/* Add all rows to a builder, or those under one key. */
INTERNAL int tail_read(worker *w, const ledger *t, row_builder *to);
INTERNAL int tail_read_key(worker *w, const ledger *t, uint64_t index, row_builder *to);

/* Gives tail_rows ids. */
INTERNAL int tail_read_ids(worker *w, const ledger *t, int64_t ids[TAIL_MOST_ROWS]);

/* Removes the rows whose ids are among some that rise. */
INTERNAL int tail_delete(worker *w, ledger *t, const int64_t *ids, size_t count);
INTERNAL int tail_clear(worker *w, ledger *t);

#endif
