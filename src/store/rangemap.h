/* rangemap.h: disjoint ranges of bytes in order, with the searches that free space needs. Every
 * call takes logarithmic time for each range that it touches. */
#ifndef STORE_RANGEMAP_H
#define STORE_RANGEMAP_H

#include "store.h"

typedef struct rangemap_entry {
    uint64_t offset;
    uint64_t size;
    uint64_t birth;
    uint64_t death;          /* 0, with birth and pin, if the range may be written */
    uint64_t pin;            /* the oldest snapshot known to need it */
    store_lifetime lifetime; /* of what a writable range held last */
} rangemap_entry;

/* All zero is an empty map. After a failure it is sound, but the change may be half made. */
typedef struct rangemap {
    buffer nodes;
    uint32_t root;
    uint32_t spare; /* the head of a list of unused nodes */
    size_t count;
    uint64_t bytes;       /* in all ranges */
    uint64_t writable[2]; /* in those that may be written, by lifetime */
    bool journaling;      /* while set, changes can be undone */
    buffer journal;
} rangemap;

static inline uint64_t rangemap_end(const rangemap_entry *entry) {
    return entry->offset + entry->size;
}

INTERNAL void rangemap_free(worker *w, rangemap *map);
INTERNAL void rangemap_reset(rangemap *map); /* empties it and keeps its memory */

/* Finds the first range that ends after `offset`. */
INTERNAL bool rangemap_next(const rangemap *map, uint64_t offset, rangemap_entry *out);
INTERNAL bool rangemap_overlaps(const rangemap *map, uint64_t offset, uint64_t size);

/* Finds the lowest writable range of a lifetime that holds `size` bytes in whole pages. */
INTERNAL bool rangemap_first_fit(const rangemap *map, store_lifetime lifetime, uint64_t size,
                                 rangemap_entry *out);

/* Finds the first range that starts at or after `offset` with a pin of at least `pin`. */
INTERNAL bool rangemap_next_pinned(const rangemap *map, uint64_t offset, uint64_t pin,
                                   rangemap_entry *out);

/* Takes bytes out of whatever ranges hold them. */
INTERNAL int rangemap_clear(worker *w, rangemap *map, uint64_t offset, uint64_t size);

/* Adds a range in place of what was there. It merges with neighbours of the same birth and
 * death, and the larger gives the lifetime. */
INTERNAL int rangemap_set(worker *w, rangemap *map, rangemap_entry entry);

/* Takes the map back to when its journal had `journal_size` bytes. */
INTERNAL void rangemap_undo(rangemap *map, size_t journal_size);

#endif
