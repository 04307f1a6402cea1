/* ingest.h: checks the rows that come into a table, numbers them, and hands them to a sorter. */
#ifndef RECORDS_INGEST_H
#define RECORDS_INGEST_H

#include "sorter.h"

typedef struct ingest {
    ledger *t;
    arena *memory;
    sorter *sorter;
    uint64_t count;  /* of the rows so far */
    int64_t last_id; /* with them */
    bool ids_rise;   /* so none came twice */
    /* For ids that the table may have. */
    int64_t *tail_ids;
    locator_cursor *cursors; /* for each run */
} ingest;

INTERNAL int ingest_start(worker *w, arena *a, ledger *t, ingest *out);
INTERNAL int ingest_add(worker *w, ingest *in, const arraydb_rows *rows);

/* Puts the rows in the table, and saves it. */
INTERNAL int ingest_finish(worker *w, ingest *in);

/* Whether a row of the table had this id when the ingest started. */
INTERNAL int ingest_has_id(worker *w, ingest *in, int64_t id, bool *out);

#endif
