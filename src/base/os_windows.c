/* os_windows.c: the default table on Windows. A file is its HANDLE. */
#include "base.h"

#ifdef _WIN32

#include <errno.h>
#include <stdlib.h>

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#define NOUSER
#include <windows.h>

/* Ordinary words, which the rest of the amalgamation is free to use. */
#undef near
#undef far
#undef min
#undef max

#define WINDOWS_LARGEST_TRANSFER ((size_t)1 << 30)
#define WINDOWS_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

static int windows_errno(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_NETPATH:
    case ERROR_NO_UNICODE_TRANSLATION:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        return EACCES;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_FILE_TOO_LARGE:
        return EFBIG;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES:
        return EMFILE;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_LOCK_VIOLATION:
        return EAGAIN;
    default:
        return EIO;
    }
}

static int windows_status(BOOL succeeded) {
    return succeeded ? 0 : windows_errno();
}

/* The caller frees *out, after a failure too. */
static int windows_path(const char *path, wchar_t **out) {
    *out = NULL;
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (length == 0) return windows_errno();
    *out = malloc((size_t)length * sizeof **out);
    if (!*out) return ENOMEM;
    return windows_status(MultiByteToWideChar(CP_UTF8, 0, path, -1, *out, length) != 0);
}

static int windows_open_temporary(void **file) {
    wchar_t folder[MAX_PATH + 1];
    wchar_t path[MAX_PATH];
    if (!GetTempPathW(MAX_PATH + 1, folder) || !GetTempFileNameW(folder, L"adb", 0, path)) {
        return windows_errno();
    }
    *file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS,
                        FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL);
    if (*file != INVALID_HANDLE_VALUE) return 0;
    int error = windows_errno();
    DeleteFileW(path);
    return error;
}

static int windows_open(void *context, const char *path, int flags, void **file) {
    (void)context;
    if (flags & ARRAYDB_FILE_TEMPORARY) return windows_open_temporary(file);
    DWORD access = flags ? GENERIC_READ | GENERIC_WRITE : GENERIC_READ;
    DWORD creation = flags & ARRAYDB_FILE_CREATE ? OPEN_ALWAYS : OPEN_EXISTING;
    if (flags & ARRAYDB_FILE_EXCLUSIVE) creation = CREATE_NEW;
    wchar_t *wide;
    int error = windows_path(path, &wide);
    if (!error) {
        *file = CreateFileW(wide, access, WINDOWS_SHARE_ALL, NULL, creation, FILE_ATTRIBUTE_NORMAL,
                            NULL);
        error = windows_status(*file != INVALID_HANDLE_VALUE);
    }
    free(wide);
    return error;
}

static void windows_close(void *file) {
    CloseHandle(file);
}

static OVERLAPPED windows_position(uint64_t offset) {
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

static int windows_read(void *file, void *bytes, size_t size, uint64_t offset, size_t *done) {
    for (*done = 0; *done < size;) {
        OVERLAPPED position = windows_position(offset + *done);
        DWORD wanted = (DWORD)BASE_MIN(size - *done, WINDOWS_LARGEST_TRANSFER);
        DWORD count = 0;
        BOOL succeeded = ReadFile(file, (uint8_t *)bytes + *done, wanted, &count, &position);
        if (!succeeded && GetLastError() != ERROR_HANDLE_EOF) return windows_errno();
        if (count == 0) break;
        *done += count;
    }
    return 0;
}

static int windows_write(void *file, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED position = windows_position(offset + done);
        DWORD wanted = (DWORD)BASE_MIN(size - done, WINDOWS_LARGEST_TRANSFER);
        DWORD count = 0;
        if (!WriteFile(file, (const uint8_t *)bytes + done, wanted, &count, &position)) {
            return windows_errno();
        }
        if (count == 0) return ENOSPC;
        done += count;
    }
    return 0;
}

static int windows_sync(void *file) {
    return windows_status(FlushFileBuffers(file));
}

static int windows_size(void *file, uint64_t *size) {
    LARGE_INTEGER found;
    if (!GetFileSizeEx(file, &found)) return windows_errno();
    *size = (uint64_t)found.QuadPart;
    return 0;
}

static int windows_truncate(void *file, uint64_t size) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = (LONGLONG)size};
    return windows_status(SetFileInformationByHandle(file, FileEndOfFileInfo, &end, sizeof end));
}

static int windows_lock_range(void *file, uint64_t offset, uint64_t size, int mode) {
    OVERLAPPED position = windows_position(offset);
    DWORD low = (DWORD)size;
    DWORD high = (DWORD)(size >> 32);
    if (mode == ARRAYDB_UNLOCK) return windows_status(UnlockFileEx(file, 0, low, high, &position));
    DWORD flags = LOCKFILE_FAIL_IMMEDIATELY;
    if (mode == ARRAYDB_LOCK_EXCLUSIVE) flags |= LOCKFILE_EXCLUSIVE_LOCK;
    return windows_status(LockFileEx(file, flags, 0, low, high, &position));
}

static int windows_lock(void *file, uint64_t offset, int mode) {
    return windows_lock_range(file, offset, 1, mode);
}

/* Windows has no way to ask but to try. */
static int windows_probe(void *file, uint64_t offset, uint64_t size, int *locked) {
    int error = windows_lock_range(file, offset, size, ARRAYDB_LOCK_EXCLUSIVE);
    *locked = error == EAGAIN;
    if (error) return *locked ? 0 : error;
    return windows_lock_range(file, offset, size, ARRAYDB_UNLOCK);
}

/* Flushing a file flushes its entry in the folder too. */
static int windows_sync_name(void *context, const char *path) {
    (void)context;
    (void)path;
    return 0;
}

static int windows_rename(void *context, const char *from, const char *to) {
    (void)context;
    wchar_t *wide_from;
    wchar_t *wide_to = NULL;
    int error = windows_path(from, &wide_from);
    if (!error) error = windows_path(to, &wide_to);
    DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    if (!error) error = windows_status(MoveFileExW(wide_from, wide_to, flags));
    free(wide_from);
    free(wide_to);
    return error;
}

static int windows_remove(void *context, const char *path) {
    (void)context;
    wchar_t *wide;
    int error = windows_path(path, &wide);
    if (!error) error = windows_status(DeleteFileW(wide));
    free(wide);
    return error;
}

static uint64_t windows_now(void *context) {
    (void)context;
    LARGE_INTEGER count;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)count.QuadPart;
    uint64_t per_second = (uint64_t)frequency.QuadPart;
    return ticks / per_second * 1000000 + ticks % per_second * 1000000 / per_second;
}

static void windows_sleep(void *context, uint64_t microseconds) {
    (void)context;
    Sleep((DWORD)BASE_MIN(microseconds / 1000 + (microseconds % 1000 != 0), INFINITE - 1));
}

const arraydb_os *arraydb_default_os(void) {
    static const arraydb_os table = {
        .open = windows_open,
        .close = windows_close,
        .read = windows_read,
        .write = windows_write,
        .sync = windows_sync,
        .size = windows_size,
        .truncate = windows_truncate,
        .lock = windows_lock,
        .probe = windows_probe,
        .sync_name = windows_sync_name,
        .rename = windows_rename,
        .remove = windows_remove,
        .now = windows_now,
        .sleep = windows_sleep,
    };
    return &table;
}

#endif
