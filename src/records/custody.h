/* custody.h: record tables in a pass over all keys. A table is checked, merged or salvaged whole
 * when its name is met. Its blocks are claimed, copied or moved as their keys are. */
#ifndef RECORDS_CUSTODY_H
#define RECORDS_CUSTODY_H

#include "../catalog/upkeep.h"
#include "ledger.h"

/* It starts as all zero but for `pass`. */
typedef struct custody {
    upkeep *pass;
    arena memory;
    ledger t;         /* the table of the last key, if its id is not 0 */
    uint64_t doubted; /* the table that was last reported to have keys from old pages */
    buffer bytes;     /* blocks that wait to be written together */
    buffer links;
    buffer keys;
} custody;

INTERNAL int custody_table(worker *w, custody *c, upkeep_object object);
INTERNAL int custody_key(worker *w, custody *c, span key, span value);

/* Writes what waits if rc is ARRAYDB_OK, and frees all. */
INTERNAL int custody_end(worker *w, custody *c, int rc);

/* Reads all of a table, and reports whatever disagrees with its rows. */
INTERNAL int custody_check(worker *w, upkeep *pass, const ledger *t);

/* Loads the readable rows into a new table, and reports the rest. `has_old_state` says that there
 * may be more of a tail than the ledger knows. */
INTERNAL int custody_salvage(worker *w, upkeep *pass, const ledger *t, bool has_old_state);

#endif
