/* os.c: files through the handle's table, with failures turned into codes and messages. */
#include "os.h"

#include <errno.h>

/* A read from the system's cache takes less than this, and one from a disk more. A long copy
 * is now and then slower, so the first slow read must be so by a wide margin. */
#define OS_CACHED_MICROSECONDS 15
#define OS_CACHED_REGION_MICROSECONDS 60
#define OS_CACHED_BYTES_PER_MICROSECOND 4096
#define OS_FIRST_SLOW_BYTES_PER_MICROSECOND 512

/* A shorter read is of the header, which says nothing about the rest of a file. */
#define OS_LEAST_TIMED_READ 256
#define OS_WARY_READS 512

static int os_error_code(int error) {
    switch (error) {
    case ENOSPC:
    case EFBIG:
#ifdef EDQUOT
    case EDQUOT:
#endif
        return ARRAYDB_FULL;
    case ENOMEM:
        return ARRAYDB_NOMEM;
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case EEXIST:
    case EACCES:
    case EPERM:
    case EROFS:
    case ELOOP:
    case ENAMETOOLONG:
    case EMFILE:
    case ENFILE:
        return ARRAYDB_CANTOPEN;
    default:
        return ARRAYDB_IOERR;
    }
}

int os_fail(worker *w, int error, const char *action, const char *path) {
    if (path) {
        worker_describe(w, "cannot %s '%s': %s", action, path, strerror(error));
    } else {
        worker_describe(w, "cannot %s a temporary file: %s", action, strerror(error));
    }
    return os_error_code(error);
}

static int os_status(worker *w, const os_file *file, int error, const char *action) {
    return error ? os_fail(w, error, action, file->path) : ARRAYDB_OK;
}

int os_open(worker *w, const char *path, int flags, os_file *file) {
    const arraydb_os *os = &w->runtime->os;
    void *handle = NULL;
    *file = (os_file){0};
    int error = os->open(os->context, path, flags, &handle);
    if (error) return os_fail(w, error, "open", path);
    *file = (os_file){os, handle, path};
    return ARRAYDB_OK;
}

void os_close(os_file *file) {
    if (file->os) file->os->close(file->handle);
    *file = (os_file){0};
}

void os_expect_cold(worker *w) {
    w->wary_reads = OS_WARY_READS;
}

static void os_note_read(worker *w, size_t size, uint64_t microseconds) {
    size_t rate =
        w->slow_reads ? OS_CACHED_BYTES_PER_MICROSECOND : OS_FIRST_SLOW_BYTES_PER_MICROSECOND;
    w->slow_reads = microseconds > OS_CACHED_MICROSECONDS + size / rate ? w->slow_reads + 1 : 0;
    if (w->wary_reads > 0) w->wary_reads--;
    if (os_is_cold(w)) os_expect_cold(w);
}

int os_read_some(worker *w, const os_file *file, void *bytes, size_t size, uint64_t offset,
                 size_t *done) {
    const arraydb_os *os = file->os;
    *done = 0;
    bool is_telling = size >= OS_LEAST_TIMED_READ;
    bool is_timed = is_telling && os_takes_hints(file);
    uint64_t start = is_timed ? os->now(os->context) : 0;
    int error = os->read(file->handle, bytes, size, offset, done);
    if (is_telling) os_note_read(w, size, is_timed ? os->now(os->context) - start : 0);
    return os_status(w, file, error, "read");
}

void os_read_region(worker *w, const os_file *file, uint64_t offset) {
    const arraydb_os *os = file->os;
    uint64_t start = os->now(os->context);
    os_read_ahead(file, offset, OS_REGION_SIZE);
    if (os->now(os->context) - start > OS_CACHED_REGION_MICROSECONDS) os_expect_cold(w);
}

void os_read_ahead(const os_file *file, uint64_t offset, uint64_t size) {
    if (os_takes_hints(file)) file->os->read_ahead(file->handle, offset, size);
}

int os_read(worker *w, const os_file *file, void *bytes, size_t size, uint64_t offset) {
    size_t done;
    int rc = os_read_some(w, file, bytes, size, offset, &done);
    if (rc != ARRAYDB_OK || done == size) return rc;
    return worker_fail(w, ARRAYDB_CORRUPT, "'%s' is truncated: it ends before byte %" PRIu64,
                       file->path ? file->path : "(temporary file)", offset + size);
}

int os_write(worker *w, const os_file *file, const void *bytes, size_t size, uint64_t offset) {
    return os_status(w, file, file->os->write(file->handle, bytes, size, offset), "write");
}

void os_write_back(const os_file *file, uint64_t offset, uint64_t size) {
    if (file->os->write_back) file->os->write_back(file->handle, offset, size);
}

int os_sync(worker *w, const os_file *file) {
    return os_status(w, file, file->os->sync(file->handle), "sync");
}

int os_size(worker *w, const os_file *file, uint64_t *size) {
    *size = 0;
    return os_status(w, file, file->os->size(file->handle, size), "get the size of");
}

int os_truncate(worker *w, const os_file *file, uint64_t size) {
    return os_status(w, file, file->os->truncate(file->handle, size), "resize");
}
