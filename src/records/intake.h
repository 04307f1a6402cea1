/* intake.h: checks the rows that come into a table, numbers them, and hands them to a sorter. */
#ifndef RECORDS_INTAKE_H
#define RECORDS_INTAKE_H

#include "sorter.h"

typedef struct intake {
    ledger *t;
    arena *memory;
    sorter *sorter;
    uint64_t count;  /* of the rows so far */
    int64_t last_id; /* with them */
    bool ids_rise;   /* so none came twice */
    /* For ids that the table may have. */
    int64_t *tail_ids;
    locator_cursor *cursors; /* for each run */
} intake;

INTERNAL int intake_start(worker *w, arena *a, ledger *t, intake *out);
INTERNAL int intake_add(worker *w, intake *in, const arraydb_rows *rows);

/* Puts the rows in the table, and saves it. */
INTERNAL int intake_finish(worker *w, intake *in);

/* Whether a row of the table had this id when the intake started. */
INTERNAL int intake_has_id(worker *w, intake *in, int64_t id, bool *out);

#endif
