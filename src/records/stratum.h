/* stratum.h: writes and removes a run: blocks in order, with their tree and column of rowids.
 *
 * Where the table has a time, each stretch of the curve is cut by time into bins of one block. So
 * the bins suit any span and any unit of time. Their number, about the square root of the run's
 * blocks, is what a narrow range of times saves, and what a window with no such range pays. */
#ifndef RECORDS_STRATUM_H
#define RECORDS_STRATUM_H

#include "locator.h"
#include "sheaf.h"

typedef struct stratum {
    const ledger *t;
    ledger_run run;
    bool is_indexed; /* if not, it is only a step in a sort, and has nothing but blocks */
    size_t bins;
    size_t block_rows;
    store_lifetime lifetime;
    bounds_tree tree;
    locator ids;
} stratum;

/* For a run with about the rows and ids of `plan`, of which memory holds `held` rows at a time.
 * stratum_end() must follow either way. */
INTERNAL int stratum_start(worker *w, ledger *t, bool is_indexed, const ledger_run *plan,
                           uint64_t held, stratum *out);

/* The rows that are best added together. */
static inline size_t stratum_unit(const stratum *s) {
    return s->bins * ROW_BLOCK_MAX;
}

/* Adds the rows of sorted entries, on all cores. It overwrites them and as much of `spare`. `boxes`
 * has one for each row of WKB, and is NULL for coordinates. */
INTERNAL int stratum_add(worker *w, stratum *s, const arraydb_rows *rows, const geo_box *boxes,
                         radix_entry *entries, radix_entry *spare, size_t count);

/* Completes the run if rc is ARRAYDB_OK, and frees the writer. A run with no rows has no keys. */
INTERNAL int stratum_end(worker *w, stratum *s, int rc);

INTERNAL int stratum_remove(worker *w, const ledger *t, uint64_t run);

#endif
