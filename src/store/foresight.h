/* foresight.h: fetches whole regions of a cold file, while most of each turns out to be read.
 *
 * The system brings a region at a fraction of the cost of its pieces, and its own read-ahead is
 * blind to threads that take them out of order. */
#ifndef STORE_FORESIGHT_H
#define STORE_FORESIGHT_H

#include "store.h"

#include "../base/os.h"
#include "../base/thread.h"

#define FORESIGHT_REGIONS 64

typedef enum foresight_state {
    FORESIGHT_UNTOUCHED,
    FORESIGHT_IN_PIECES,
    FORESIGHT_QUEUED,
    FORESIGHT_WHOLE
} foresight_state;

typedef struct foresight_region {
    uint64_t number;
    uint64_t pieces; /* a bit for each 64th that was read or announced */
    foresight_state state;
    uint64_t ticket; /* its place in the queue */
} foresight_region;

typedef struct foresight {
    const os_file *file;
    thread_mutex mutex; /* which workers take only while the file seems cold */
    int region_count;   /* of those that have pieces */
    int piece_count;
    foresight_region regions[FORESIGHT_REGIONS];
    uint64_t tickets;
    /* A fetch waits for the disk, so a thread does those that are queued, and then ends. */
    atomic_bool is_fetching;
    bool has_thread;
    thread_handle thread;
} foresight;

/* `f` must be all zero. */
INTERNAL void foresight_init(foresight *f, const os_file *file);

/* Both are for when no other worker is in the store. The file may be closed after the second. */
INTERNAL void foresight_forget(foresight *f);
INTERNAL void foresight_destroy(foresight *f);

/* Precedes a read from the file, of which the snapshot has `end` bytes. */
INTERNAL void foresight_before_read(worker *w, foresight *f, store_range range, uint64_t end);

#endif
