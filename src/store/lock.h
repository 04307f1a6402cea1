/* lock.h: the kernel's locks, by which handles know of each other (doc/transactions.md). */
#ifndef STORE_LOCK_H
#define STORE_LOCK_H

#include "meta.h"

/* The pauses of a loop that waits for another handle. */
typedef struct lock_patience {
    uint64_t start;
    uint64_t limit; /* in microseconds */
} lock_patience;

/* Negative milliseconds are no limit. */
INTERNAL lock_patience lock_patience_start(const worker *w, int64_t milliseconds);

/* Sleeps a little. ARRAYDB_BUSY, for the caller to describe, once the time is up. */
INTERNAL int lock_pause(worker *w, const lock_patience *patience);

/* Shows, until the file is closed, that this handle may come to write to it. */
INTERNAL int lock_presence(worker *w, const os_file *file);

INTERNAL int lock_writer(worker *w, const os_file *file, int64_t milliseconds);
INTERNAL void lock_release_writer(const os_file *file);
INTERNAL bool lock_has_waiter(const os_file *file);

/* `holds` counts this handle's readers of each snapshot. The first takes the lock. */
INTERNAL int lock_snapshot(worker *w, const os_file *file, buffer *holds, uint64_t commit);
INTERNAL void lock_release_snapshot(const os_file *file, buffer *holds, uint64_t commit);

/* Adds to a list of uint64_t the snapshots before `end` that any handle holds. Then sorts it. */
INTERNAL int lock_list_snapshots(worker *w, const os_file *file, const buffer *holds, uint64_t end,
                                 buffer *list);

#endif
