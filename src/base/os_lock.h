/* os_lock.h: POSIX locks that belong to an open file. Only os_posix.c includes it. */
#ifndef BASE_OS_LOCK_H
#define BASE_OS_LOCK_H

#include "base.h"

#ifndef _WIN32

#include <sys/types.h>

/* All but the first two fields are for systems whose locks belong to the process. */
typedef struct posix_file {
    int descriptor;
    bool writable;
    bool parked; /* closed by its user, but kept open for the sake of other files' locks */
    dev_t device;
    ino_t inode;
    pid_t process;
    struct posix_held *held;
    struct posix_file *next;
} posix_file;

/* A file that was closed and can serve again, or NULL. */
INTERNAL posix_file *posix_lock_reuse(const char *path, bool writable);

/* Takes over a file from calloc, whose descriptor has just been opened. A failure closes it. */
INTERNAL int posix_lock_adopt(posix_file *file);

/* As in arraydb_os. */
INTERNAL void posix_lock_close(void *handle);
INTERNAL int posix_lock(void *handle, uint64_t offset, int mode);
INTERNAL int posix_probe(void *handle, uint64_t offset, uint64_t size, int *locked);

#endif
#endif
