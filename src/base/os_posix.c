/* os_posix.c: the default table on Linux, macOS and other POSIX systems. */
#include "os_lock.h"

#ifndef _WIN32

#include "os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* macOS refuses a transfer of 2 GiB or more. */
#define POSIX_LARGEST_TRANSFER ((size_t)1 << 30)
#define POSIX_PATH_SIZE 4096

static int posix_descriptor(void *file) {
    return ((posix_file *)file)->descriptor;
}

static int posix_open_temporary(int *descriptor) {
    const char *folder = getenv("TMPDIR");
    char path[POSIX_PATH_SIZE];
    int length = snprintf(path, sizeof path, "%s/arraydb-XXXXXX", folder ? folder : "/tmp");
    if (length < 0 || (size_t)length >= sizeof path) return ENAMETOOLONG;
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0) return errno;
    unlink(path);
    return 0;
}

static int posix_open_named(const char *path, int flags, int *descriptor) {
    int mode = O_CLOEXEC | (flags & (ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE) ? O_RDWR : O_RDONLY);
    if (flags & ARRAYDB_FILE_CREATE) mode |= O_CREAT;
    if (flags & ARRAYDB_FILE_EXCLUSIVE) mode |= O_EXCL;
    do {
        *descriptor = open(path, mode, 0666);
    } while (*descriptor < 0 && errno == EINTR);
    return *descriptor < 0 ? errno : 0;
}

/* In a program that has closed its standard streams, a stray printf must not land in our file. */
static int posix_avoid_streams(int *descriptor) {
    if (*descriptor > STDERR_FILENO) return 0;
    int low = *descriptor;
    *descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = *descriptor < 0 ? errno : 0;
    close(low);
    return error;
}

static int posix_open(void *context, const char *path, int flags, void **out) {
    (void)context;
    bool writable = flags != 0;
    bool is_new = (flags & (ARRAYDB_FILE_EXCLUSIVE | ARRAYDB_FILE_TEMPORARY)) != 0;
    *out = is_new ? NULL : posix_lock_reuse(path, writable);
    if (*out) return 0;
    posix_file *file = calloc(1, sizeof *file);
    if (!file) return ENOMEM;
    file->writable = writable;
    int error = flags & ARRAYDB_FILE_TEMPORARY ? posix_open_temporary(&file->descriptor)
                                               : posix_open_named(path, flags, &file->descriptor);
    if (!error) error = posix_avoid_streams(&file->descriptor);
    if (error) {
        free(file);
        return error;
    }
    error = posix_lock_adopt(file);
    if (!error) *out = file;
    return error;
}

static int posix_read(void *file, void *bytes, size_t size, uint64_t offset, size_t *done) {
    *done = 0;
    while (*done < size) {
        ssize_t count =
            pread(posix_descriptor(file), (uint8_t *)bytes + *done,
                  BASE_MIN(size - *done, POSIX_LARGEST_TRANSFER), (off_t)(offset + *done));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) *done += (size_t)count;
    }
    return 0;
}

static int posix_write(void *file, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pwrite(posix_descriptor(file), (const uint8_t *)bytes + done,
                   BASE_MIN(size - done, POSIX_LARGEST_TRANSFER), (off_t)(offset + done));
        if (count == 0) return ENOSPC;
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) done += (size_t)count;
    }
    return 0;
}

static void posix_write_back(void *file, uint64_t offset, uint64_t size) {
#ifdef SYNC_FILE_RANGE_WRITE
    /* With no WAIT flag, an error is left for the sync to report. */
    sync_file_range(posix_descriptor(file), (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
#else
    (void)file;
    (void)offset;
    (void)size;
#endif
}

/* Linux caches what an advised mapping asks for as one huge page, in a quarter of the processor
 * time that small ones take. Nothing touches the mapping, so a failure cannot become a signal.
 * A forked child must not get it, since it would keep the file's locks alive. */
static bool posix_fetch_region(void *file, uint64_t offset) {
#if defined(MADV_HUGEPAGE) && defined(MADV_POPULATE_READ)
    void *region =
        mmap(NULL, OS_REGION_SIZE, PROT_READ, MAP_SHARED, posix_descriptor(file), (off_t)offset);
    if (region == MAP_FAILED) return false;
    bool fetched = madvise(region, OS_REGION_SIZE, MADV_DONTFORK) == 0 &&
                   madvise(region, OS_REGION_SIZE, MADV_HUGEPAGE) == 0 &&
                   madvise(region, 1, MADV_POPULATE_READ) == 0;
    munmap(region, OS_REGION_SIZE);
    return fetched;
#else
    (void)file;
    (void)offset;
    return false;
#endif
}

static void posix_read_ahead(void *file, uint64_t offset, uint64_t size) {
    bool is_region = size == OS_REGION_SIZE && offset % OS_REGION_SIZE == 0;
    if (is_region && posix_fetch_region(file, offset)) return;
#ifdef POSIX_FADV_WILLNEED
    (void)posix_fadvise(posix_descriptor(file), (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
#else
    (void)file;
    (void)offset;
    (void)size;
#endif
}

static int posix_sync_descriptor(int descriptor, bool is_folder) {
    int result;
    do {
#ifdef F_FULLFSYNC
        /* On macOS fsync leaves the bytes in the drive's cache. Some file systems have no more. */
        (void)is_folder;
        result = fcntl(descriptor, F_FULLFSYNC);
        bool lacking = result != 0 && (errno == ENOTSUP || errno == ENOTTY || errno == EINVAL);
        if (lacking) result = fsync(descriptor);
#else
        result = is_folder ? fsync(descriptor) : fdatasync(descriptor);
#endif
    } while (result != 0 && errno == EINTR);
    return result == 0 ? 0 : errno;
}

static int posix_sync(void *file) {
    return posix_sync_descriptor(posix_descriptor(file), false);
}

static int posix_size(void *file, uint64_t *size) {
    struct stat status;
    if (fstat(posix_descriptor(file), &status) != 0) return errno;
    if (S_ISDIR(status.st_mode)) return EISDIR;
    *size = (uint64_t)status.st_size;
    return 0;
}

static int posix_truncate(void *file, uint64_t size) {
    while (ftruncate(posix_descriptor(file), (off_t)size) != 0) {
        if (errno != EINTR) return errno;
    }
    return 0;
}

static int posix_sync_name(void *context, const char *path) {
    (void)context;
    char folder[POSIX_PATH_SIZE] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) {
        size_t length = (size_t)(slash - path) + 1;
        if (length >= sizeof folder) return ENAMETOOLONG;
        memcpy(folder, path, length);
        folder[length] = '\0';
    }
    int descriptor;
    int error = posix_open_named(folder, 0, &descriptor);
    if (!error) {
        error = posix_sync_descriptor(descriptor, true);
        close(descriptor);
    }
    /* A folder that may not be listed, or whose file system does not sync folders, offers no
     * more than we have done. */
    return error == EACCES || error == EINVAL ? 0 : error;
}

static int posix_rename(void *context, const char *from, const char *to) {
    return rename(from, to) == 0 ? posix_sync_name(context, to) : errno;
}

static int posix_remove(void *context, const char *path) {
    (void)context;
    return unlink(path) == 0 ? 0 : errno;
}

static uint64_t posix_now(void *context) {
    (void)context;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void posix_sleep(void *context, uint64_t microseconds) {
    (void)context;
    struct timespec length = {.tv_sec = (time_t)(microseconds / 1000000),
                              .tv_nsec = (long)(microseconds % 1000000 * 1000)};
    nanosleep(&length, NULL);
}

const arraydb_os *arraydb_default_os(void) {
    static const arraydb_os table = {
        .open = posix_open,
        .close = posix_lock_close,
        .read = posix_read,
        .write = posix_write,
        .write_back = posix_write_back,
        .read_ahead = posix_read_ahead,
        .sync = posix_sync,
        .size = posix_size,
        .truncate = posix_truncate,
        .lock = posix_lock,
        .probe = posix_probe,
        .sync_name = posix_sync_name,
        .rename = posix_rename,
        .remove = posix_remove,
        .now = posix_now,
        .sleep = posix_sleep,
    };
    return &table;
}

#endif
