/* locator.h: the packed column that leads from the rowids of a run to its rows. */
#ifndef RECORDS_LOCATOR_H
#define RECORDS_LOCATOR_H

#include "../base/os.h"
#include "ledger.h"
#include "radix.h"

#define LOCATOR_NOWHERE UINT64_MAX
#define LOCATOR_CHUNK 2048 /* entries under one key, at most */

/* A row's place is its block's number times ROW_BLOCK_MAX, plus its index there. */
static inline radix_entry locator_entry(int64_t id, uint64_t place) {
    return (radix_entry){ledger_bias(id), place};
}

/* Takes entries in any order, and sorts them out of core if it must. It starts as all zero. */
typedef struct locator {
    uint32_t *direct; /* for ids that lie close together: 1 plus the place of each, or 0 */
    size_t direct_count;
    uint64_t direct_first;
    buffer entries;
    buffer spare;
    os_file file;
    buffer batches; /* in the file */
    uint64_t spilled;
    uint64_t written;
    uint64_t last; /* the id last written */
} locator;

/* Spares the sort, if the ids that are to come lie close enough together. */
INTERNAL int locator_expect(worker *w, locator *l, const ledger_run *plan);
INTERNAL int locator_add(worker *w, locator *l, const radix_entry *entries, size_t count);

/* Stores the column, and sets the run's least and greatest id. An id that came twice is an error.
 */
INTERNAL int locator_finish(worker *w, locator *l, const ledger *t, ledger_run *run);
INTERNAL void locator_free(worker *w, locator *l);

/* The chunk of a run that was last looked at, so that ids in order are quick. It starts with a
 * count of 0. */
typedef struct locator_cursor {
    size_t count;
    int64_t from; /* it answers for the ids from this to its last */
    int64_t ids[LOCATOR_CHUNK];
    uint64_t places[LOCATOR_CHUNK];
} locator_cursor;

INTERNAL int locator_decode(worker *w, const ledger *t, span value, locator_cursor *out);

/* The first finds deleted rows too. */
INTERNAL int locator_find(worker *w, const ledger *t, const ledger_run *run, locator_cursor *c,
                          int64_t id, uint64_t *place);
INTERNAL int locator_find_live(worker *w, const ledger *t, const ledger_run *run, locator_cursor *c,
                               int64_t id, uint64_t *place);

/* The error for an id that came twice. */
INTERNAL int locator_refuse_twin(worker *w, int64_t id);

#endif
