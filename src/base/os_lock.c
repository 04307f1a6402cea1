/* os_lock.c: locks of open file descriptions where the system has them, and else an imitation.
 *
 * Classic POSIX locks belong to the process: its files do not exclude each other, and closing any
 * descriptor of a file drops all locks on it. So there the process keeps a list of its files, and
 * puts off closing one while another has a lock. ARRAYDB_PROCESS_LOCKS chooses that anywhere. */
#include "os_lock.h"

#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(F_OFD_SETLK) && !defined(__APPLE__) && !defined(ARRAYDB_PROCESS_LOCKS)
#define POSIX_OWN_LOCKS 1
#define POSIX_SET_LOCK F_OFD_SETLK
#define POSIX_GET_LOCK F_OFD_GETLK
#else
#define POSIX_SET_LOCK F_SETLK
#define POSIX_GET_LOCK F_GETLK
#endif

static int posix_kernel_lock(const posix_file *file, uint64_t offset, int mode) {
    static const short types[] = {F_UNLCK, F_RDLCK, F_WRLCK};
    struct flock range = {
        .l_type = types[mode], .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = 1};
    if (fcntl(file->descriptor, POSIX_SET_LOCK, &range) == 0) return 0;
    return errno == EACCES ? EAGAIN : errno;
}

static int posix_kernel_probe(const posix_file *file, uint64_t offset, uint64_t size, int *locked) {
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = (off_t)size};
    if (fcntl(file->descriptor, POSIX_GET_LOCK, &range) != 0) return errno;
    *locked = range.l_type != F_UNLCK;
    return 0;
}

static void posix_destroy(posix_file *file) {
    close(file->descriptor);
    free(file);
}

#ifdef POSIX_OWN_LOCKS

posix_file *posix_lock_reuse(const char *path, bool writable) {
    (void)path;
    (void)writable;
    return NULL;
}

int posix_lock_adopt(posix_file *file) {
    (void)file;
    return 0;
}

void posix_lock_close(void *handle) {
    posix_destroy(handle);
}

int posix_lock(void *handle, uint64_t offset, int mode) {
    return posix_kernel_lock(handle, offset, mode);
}

int posix_probe(void *handle, uint64_t offset, uint64_t size, int *locked) {
    return posix_kernel_probe(handle, offset, size, locked);
}

#else

typedef struct posix_held {
    struct posix_held *next;
    uint64_t offset;
    int mode;
} posix_held;

/* A spin lock, since a build without threads may still be called from several. It holds the id of
 * the process, so that a child is not kept waiting by a thread of its parent. */
static _Atomic pid_t posix_files_user;
static posix_file *posix_files;

static void posix_enter(void) {
    pid_t process = getpid();
    while (atomic_exchange(&posix_files_user, process) == process) {
        sched_yield();
    }
}

static void posix_leave(void) {
    atomic_store(&posix_files_user, 0);
}

/* A forked child has its parent's list, but none of its locks. */
static bool posix_same_file(const posix_file *a, const posix_file *b) {
    return a->device == b->device && a->inode == b->inode && a->process == b->process;
}

static void posix_identify(posix_file *file, const struct stat *status) {
    file->device = status->st_dev;
    file->inode = status->st_ino;
    file->process = getpid();
}

/* The strongest lock in a range that this process holds through another open of the file. */
static int posix_held_by_others(const posix_file *file, uint64_t offset, uint64_t size) {
    int mode = ARRAYDB_UNLOCK;
    for (const posix_file *other = posix_files; other; other = other->next) {
        if (other == file || !posix_same_file(other, file)) continue;
        for (const posix_held *held = other->held; held; held = held->next) {
            if (held->offset >= offset && held->offset - offset < size)
                mode = BASE_MAX(mode, held->mode);
        }
    }
    return mode;
}

/* Closes the parked opens of a file once no lock depends on them. */
static void posix_close_parked(posix_file identity) {
    if (posix_held_by_others(&identity, 0, UINT64_MAX) != ARRAYDB_UNLOCK) return;
    for (posix_file **link = &posix_files; *link;) {
        posix_file *file = *link;
        if (file->parked && posix_same_file(file, &identity)) {
            *link = file->next;
            posix_destroy(file);
        } else {
            link = &file->next;
        }
    }
}

posix_file *posix_lock_reuse(const char *path, bool writable) {
    struct stat status;
    if (stat(path, &status) != 0) return NULL;
    posix_file wanted;
    posix_identify(&wanted, &status);
    posix_enter();
    posix_file *file = posix_files;
    while (file &&
           !(file->parked && file->writable == writable && posix_same_file(file, &wanted))) {
        file = file->next;
    }
    if (file) file->parked = false;
    posix_leave();
    return file;
}

int posix_lock_adopt(posix_file *file) {
    struct stat status;
    if (fstat(file->descriptor, &status) != 0) {
        int error = errno;
        posix_destroy(file);
        return error;
    }
    posix_identify(file, &status);
    posix_enter();
    file->next = posix_files;
    posix_files = file;
    posix_leave();
    return 0;
}

static int posix_release(posix_file *file, posix_held **link) {
    posix_held *held = *link;
    uint64_t offset = held->offset;
    *link = held->next;
    free(held);
    if (posix_held_by_others(file, offset, 1) != ARRAYDB_UNLOCK) return 0;
    return posix_kernel_lock(file, offset, ARRAYDB_UNLOCK);
}

void posix_lock_close(void *handle) {
    posix_file *file = handle;
    posix_enter();
    file->process = getpid(); /* closing an inherited file would drop a child's own locks too */
    while (file->held) {
        posix_release(file, &file->held);
    }
    file->parked = true;
    posix_close_parked(*file);
    posix_leave();
}

static int posix_acquire(posix_file *file, uint64_t offset, int mode) {
    int others = posix_held_by_others(file, offset, 1);
    if (others != ARRAYDB_UNLOCK && BASE_MAX(others, mode) == ARRAYDB_LOCK_EXCLUSIVE) return EAGAIN;
    posix_held *held = malloc(sizeof *held);
    int error = held ? posix_kernel_lock(file, offset, mode) : ENOMEM;
    if (error) {
        free(held);
        return error;
    }
    *held = (posix_held){file->held, offset, mode};
    file->held = held;
    return 0;
}

int posix_lock(void *handle, uint64_t offset, int mode) {
    posix_file *file = handle;
    posix_enter();
    int error = 0;
    if (mode == ARRAYDB_UNLOCK) {
        posix_held **link = &file->held;
        while (*link && (*link)->offset != offset) {
            link = &(*link)->next;
        }
        if (*link) error = posix_release(file, link);
        posix_close_parked(*file);
    } else {
        error = posix_acquire(file, offset, mode);
    }
    posix_leave();
    return error;
}

int posix_probe(void *handle, uint64_t offset, uint64_t size, int *locked) {
    posix_enter();
    *locked = posix_held_by_others(handle, offset, size) != ARRAYDB_UNLOCK;
    posix_leave();
    return *locked ? 0 : posix_kernel_probe(handle, offset, size, locked);
}

#endif
#endif
