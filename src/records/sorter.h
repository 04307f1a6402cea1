/* sorter.h: makes one run of any number of rows, or of other runs, within the budget.
 *
 * Rows that overflow memory become runs in a temporary store, which are merged as any runs are. */
#ifndef RECORDS_SORTER_H
#define RECORDS_SORTER_H

#include "stratum.h"

typedef struct sorter {
    ledger *t;
    arena *memory;
    row_builder *rows; /* the caller adds rows with ids here, and then calls sorter_relieve() */
    buffer boxes;      /* of the first of those, as far as they are known */
    bool has_foreseen;
    buffer entries;
    buffer spare;
    ledger spill;
    buffer spilled; /* ledger_run */
} sorter;

/* It lives until the arena ends. */
INTERNAL int sorter_new(worker *w, arena *a, ledger *t, sorter **out);

/* Offers the box of one of its rows, which spares measuring that again. */
INTERNAL void sorter_note_box(worker *w, sorter *s, size_t row, const geo_box *b);

/* Spills the rows if memory is full. Little should be added between calls. */
INTERNAL int sorter_relieve(worker *w, sorter *s);

/* Hears what share of all rows has been added, and may make room for the rest at once. */
INTERNAL void sorter_foresee(worker *w, sorter *s, double share);

/* Both write a new run to the table's store, and leave it to the caller to list. A merge removes
 * its runs, and leaves their deleted rows out, so its result may have none. */
INTERNAL int sorter_finish(worker *w, sorter *s, ledger_run *out);
INTERNAL int sorter_merge(worker *w, sorter *s, const ledger_run *runs, size_t count,
                          ledger_run *out);

/* A store with a write transaction that no one commits. NULL is a temporary file. */
INTERNAL int sorter_open_store(worker *w, arena *a, const char *path, store_txn **out);

#endif
