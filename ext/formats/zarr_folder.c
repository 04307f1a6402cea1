/* zarr_folder.c: a Zarr store as a whole: its size, and putting a new one under its name. */
#include "formats.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZARR_MAX_DEPTH 48

/* Is called for what is in a folder before the folder itself, and returns an errno value. */
typedef int (*zarr_visitor)(int parent, const char *name, const struct stat *status, void *context);

/* It follows no link. */
static int zarr_walk(int parent, const char *name, int depth, zarr_visitor visit, void *context) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return errno;
    if (!S_ISDIR(status.st_mode)) return visit(parent, name, &status, context);
    if (depth > ZARR_MAX_DEPTH) return ELOOP;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = folder >= 0 ? fdopendir(folder) : NULL;
    if (!entries) {
        int error = errno;
        if (folder >= 0) close(folder);
        return error;
    }
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        error = zarr_walk(folder, entry->d_name, depth + 1, visit, context);
    }
    closedir(entries);
    return error ? error : visit(parent, name, &status, context);
}

/* A link could lead to any of the user's files, and reading a pipe would never end. */
static int zarr_add_size(int parent, const char *name, const struct stat *status, void *size) {
    (void)parent;
    (void)name;
    if (S_ISREG(status->st_mode)) *(uint64_t *)size += (uint64_t)status->st_size;
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) ? 0 : EMLINK;
}

int zarr_measure(plugin_call *call, const char *path, uint64_t *size) {
    const char *inside = formats_text(call, "%s/.", path);
    if (!inside) return ARRAYDB_NOMEM;
    int error = zarr_walk(AT_FDCWD, inside, 0, zarr_add_size, size);
    if (error == EMLINK) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "the Zarr folder has links to other files, which are never opened");
    }
    if (!error) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_IOERR, "cannot read the folder: %s", VSIStrerror(error));
}

static int zarr_remove(int parent, const char *name, const struct stat *status, void *context) {
    (void)context;
    return unlinkat(parent, name, S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0) == 0 ? 0 : errno;
}

/* Rewrites a JSON text with escapes for all but ASCII, which is all that zarr-python 2 reads. */
static int zarr_escape(FILE *in, FILE *out) {
    for (int c; (c = getc(in)) != EOF;) {
        if (c < 0x80) {
            (void)putc(c, out);
            continue;
        }
        int trailing = (c >= 0xc0) + (c >= 0xe0) + (c >= 0xf0);
        unsigned point = (unsigned)c & (0x3fU >> trailing);
        for (; trailing > 0 && ((c = getc(in)) & 0xc0) == 0x80; trailing--) {
            point = point << 6 | ((unsigned)c & 0x3f);
        }
        if (trailing > 0) (void)ungetc(c, in);
        if (trailing > 0 || point < 0x80 || point > 0x10ffff) point = 0xfffd;
        if (point > 0xffff) (void)fprintf(out, "\\u%04x", 0xd7c0 + (point >> 10));
        (void)fprintf(out, "\\u%04x", point > 0xffff ? 0xdc00 + (point & 0x3ff) : point);
    }
    return ferror(in) || fflush(out) != 0 ? errno : 0;
}

static FILE *zarr_open_stream(int parent, const char *name, int flags) {
    int file = openat(parent, name, flags | O_CLOEXEC, 0666);
    FILE *stream = file >= 0 ? fdopen(file, flags == O_RDONLY ? "r" : "w") : NULL;
    if (file >= 0 && !stream) close(file);
    return stream;
}

static int zarr_make_ascii(int parent, const char *name, const struct stat *status, void *context) {
    (void)status;
    (void)context;
    if (strcmp(name, ".zattrs") != 0 && strcmp(name, ".zmetadata") != 0) return 0;
    FILE *in = zarr_open_stream(parent, name, O_RDONLY);
    bool is_moved = in && unlinkat(parent, name, 0) == 0;
    FILE *out = is_moved ? zarr_open_stream(parent, name, O_WRONLY | O_CREAT | O_EXCL) : NULL;
    int error = out ? zarr_escape(in, out) : errno;
    if (in) (void)fclose(in);
    if (out && fclose(out) != 0) error = errno;
    return error;
}

static int zarr_sync(int parent, const char *name, const struct stat *status, void *context) {
    (void)status;
    (void)context;
    int file = openat(parent, name, O_RDONLY | O_CLOEXEC);
    int error = file < 0 || fsync(file) != 0 ? errno : 0;
    if (file >= 0) close(file);
    return error;
}

static bool zarr_is_store(const char *path) {
    static const char *const marks[] = {".zgroup", ".zarray", "zarr.json"};
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode)) return false;
    for (size_t i = 0; i < sizeof marks / sizeof marks[0]; i++) {
        if (lstat(CPLFormFilename(path, marks[i], NULL), &status) == 0) return true;
    }
    return false;
}

/* Leaves the old store under the name of the draft. */
static int zarr_exchange(const char *draft, const char *path) {
#ifdef RENAME_EXCHANGE
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0) return 0;
#endif
    const char *aside = CPLSPrintf("%s.old", draft);
    if (rename(path, aside) != 0) return errno;
    int error = rename(draft, path) == 0 ? 0 : errno;
    (void)rename(aside, error ? path : draft);
    return error;
}

int zarr_publish(plugin_call *call, const char *draft, const char *path) {
    int error = path ? zarr_walk(AT_FDCWD, draft, 0, zarr_make_ascii, NULL) : 0;
    if (path && !error) error = zarr_walk(AT_FDCWD, draft, 0, zarr_sync, NULL);
    if (path && !error) {
        error = zarr_is_store(path) ? zarr_exchange(draft, path) : rename(draft, path) ? errno : 0;
    }
    if (path && !error) error = zarr_sync(AT_FDCWD, CPLGetDirname(path), NULL, NULL);
    zarr_walk(AT_FDCWD, draft, 0, zarr_remove, NULL);
    if (!error) return ARRAYDB_OK;
    bool is_taken = error == ENOTDIR || error == ENOTEMPTY || error == EEXIST;
    return formats_fail(call, error == ENOSPC ? ARRAYDB_FULL : ARRAYDB_IOERR,
                        "cannot replace '%s': %s", path,
                        is_taken ? "it is no Zarr store" : VSIStrerror(error));
}
