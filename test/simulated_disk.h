/* simulated_disk.h: files in memory, on a disk that can lose power, fill up and fail.
 *
 * It has locks, so several handles can share a file, and is safe in any thread. Its clock is the
 * real one. */
#ifndef TEST_SIMULATED_DISK_H
#define TEST_SIMULATED_DISK_H

#include "support.h"

typedef struct simulated_disk simulated_disk;

/* Tests may read and set these while no other thread uses the disk. 0 turns each setting off. */
typedef struct simulated_controls {
    /* Counts. `calls` has all that can fail. */
    uint64_t calls;
    uint64_t reads;
    uint64_t writes;
    uint64_t syncs;
    uint64_t bytes_read;
    uint64_t bytes_written;
    uint64_t failures;

    /* The call, counted from 1, that fails with `error`. A write that fails is half done. A sync
     * that fails forgets its writes, as Linux does: they can be read, but a crash loses them. */
    uint64_t fail_at;
    bool keeps_failing; /* so do all later calls, other than unlocking */
    int error;          /* EIO if 0 */

    uint64_t capacity; /* a file that would grow past this gets ENOSPC */
    bool read_only;    /* opening to write gets EROFS */

    /* The sync, counted from 1, that does nothing; and each `skip_period` after it. */
    uint64_t skip_sync;
    uint64_t skip_period;

    /* Called before each write, resize, sync and rename: the places to simulate a crash. */
    void (*before_change)(void *context, simulated_disk *disk);
    void *context;
} simulated_controls;

simulated_disk *simulated_disk_new(void);
void simulated_disk_free(simulated_disk *disk); /* its files must be closed */

arraydb_os simulated_disk_os(simulated_disk *disk);
simulated_controls *simulated_disk_controls(simulated_disk *disk);

/* Makes the Nth call from now fail, or with 0 none, and clears `failures`. */
void simulated_disk_arm(simulated_disk *disk, uint64_t nth, int error, bool keeps_failing);

/* A new disk with what a loss of power now might leave. Each change since a file's last sync is
 * dropped, kept or torn, in any order, and a file whose name was not synced may be missing. */
simulated_disk *simulated_disk_crash(simulated_disk *disk, test_random *random);

/* A file's bytes, to read or to damage, until it next changes. NULL if it is missing. */
uint8_t *simulated_disk_bytes(simulated_disk *disk, const char *path, size_t *size);

/* Makes or replaces a file, durably. */
void simulated_disk_put(simulated_disk *disk, const char *path, const void *bytes, size_t size);

#endif
