/* foresight.h: fetches whole regions of a cold file, while most of each turns out to be read.
 *
 * The system brings a region at a fraction of the cost of its pieces, and its own read-ahead is
 * blind to threads that take them out of order. */
#ifndef STORE_FORESIGHT_H
#define STORE_FORESIGHT_H

#include "../base/os.h"
#include "../base/thread.h"

#define FORESIGHT_REGIONS 64

typedef struct foresight_region {
    uint64_t number;
    uint64_t pieces; /* a bit for each 64th that was read or announced */
    bool is_settled; /* it was fetched, whole or in pieces */
} foresight_region;

typedef struct foresight {
    thread_mutex mutex; /* which only workers that lately waited for the disk take */
    int region_count;   /* of those that have pieces */
    int piece_count;
    foresight_region regions[FORESIGHT_REGIONS];
} foresight;

/* For when no other worker is in the store. */
INTERNAL void foresight_forget(foresight *f);

/* Precedes a read from a file. */
INTERNAL void foresight_before_read(worker *w, foresight *f, const os_file *file, uint64_t offset,
                                    size_t size);

#endif
