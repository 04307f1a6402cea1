/* tally.h: a record of which stored tiles were read, and which only had their summary looked at.
 * While a runtime has one, every stored field reports to it. */
#ifndef ARRAY_TALLY_H
#define ARRAY_TALLY_H

#include "../base/thread.h"
#include "tile.h"

typedef enum tally_use {
    TALLY_SKIPPED,
    TALLY_SUMMARISED,
    TALLY_READ,
    TALLY_USE_COUNT
} tally_use;

typedef struct tally {
    thread_mutex mutex;
    uint64_t *slots; /* a hash of a tile's key, with its use in the lowest two bits; 0 is free */
    size_t capacity;
    size_t count;
} tally;

INTERNAL void tally_start(worker *w, tally *t);
INTERNAL void tally_stop(worker *w, tally *t);

INTERNAL int tally_note(worker *w, const stored_field *field, const tile *t, tally_use use);

/* Adds to `counts` the use of each stored tile of a source. Does nothing if it is not stored. */
INTERNAL int tally_count(worker *w, const source *s, uint64_t counts[TALLY_USE_COUNT]);

#endif
