/* radix.h: sorting of 128-bit numbers, on all cores. */
#ifndef RECORDS_RADIX_H
#define RECORDS_RADIX_H

#include "../base/memory.h"

typedef struct radix_entry {
    uint64_t high;
    uint64_t low;
} radix_entry;

static inline bool radix_less(radix_entry a, radix_entry b) {
    return a.high < b.high || (a.high == b.high && a.low < b.low);
}

/* `spare` has room for as many. */
INTERNAL int radix_sort(worker *w, radix_entry *entries, radix_entry *spare, size_t count);

/* The same, but it may leave stretches of up to `grain` entries in their old order. */
INTERNAL int radix_sort_roughly(worker *w, radix_entry *entries, radix_entry *spare, size_t count,
                                size_t grain);

#endif
