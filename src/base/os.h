/* os.h: files through the handle's table, with failures turned into codes and messages. */
#ifndef BASE_OS_H
#define BASE_OS_H

#include "worker.h"

/* An open file. All zero is a closed one. */
typedef struct os_file {
    const arraydb_os *os;
    void *handle;
    const char *path; /* for messages; borrowed */
} os_file;

/* Describes an errno value as "cannot ACTION 'PATH': cause". Returns ARRAYDB_FULL for a full disk
 * or quota, ARRAYDB_NOMEM for ENOMEM, ARRAYDB_CANTOPEN for a missing or forbidden file, and else
 * ARRAYDB_IOERR. A NULL path is a temporary file. */
INTERNAL int os_fail(worker *w, int error, const char *action, const char *path);

/* Opens through the worker's table, with the flags of arraydb_os.open. `path` must outlive the
 * file. A failure leaves it closed. */
INTERNAL int os_open(worker *w, const char *path, int flags, os_file *file);
INTERNAL void os_close(os_file *file); /* accepts a closed file */

/* Reads exactly `size` bytes. A file that ends before them is ARRAYDB_CORRUPT. */
INTERNAL int os_read(worker *w, const os_file *file, void *bytes, size_t size, uint64_t offset);

/* *done is less than `size` only at the end of the file. */
INTERNAL int os_read_some(worker *w, const os_file *file, void *bytes, size_t size, uint64_t offset,
                          size_t *done);

/* Whether the worker's latest reads waited for the disk, so that hints are worth their cost. One
 * slow read alone may only have lost its core. */
static inline bool os_is_cold(const worker *w) {
    return w->slow_reads >= 2;
}

/* The same for its last few hundred reads, which hints may have made quick since. */
static inline bool os_was_cold(const worker *w) {
    return w->wary_reads > 0;
}

INTERNAL void os_expect_cold(worker *w);

/* A file in memory does not, and has no clock either. A worker may come to it from a cold one. */
static inline bool os_takes_hints(const os_file *file) {
    return file->os->read_ahead != NULL;
}

INTERNAL void os_read_ahead(const os_file *file, uint64_t offset, uint64_t size);

/* The size of a huge page. A hint at so many bytes from a multiple of it is the cheapest way to
 * get them into the system's cache, but may wait for the disk. The file must take hints. */
#define OS_REGION_SIZE ((uint64_t)2 << 20)
INTERNAL void os_read_region(worker *w, const os_file *file, uint64_t offset);

INTERNAL int os_write(worker *w, const os_file *file, const void *bytes, size_t size,
                      uint64_t offset);
INTERNAL void os_write_back(const os_file *file, uint64_t offset, uint64_t size);
INTERNAL int os_sync(worker *w, const os_file *file);
INTERNAL int os_size(worker *w, const os_file *file, uint64_t *size);
INTERNAL int os_truncate(worker *w, const os_file *file, uint64_t size);

#endif
