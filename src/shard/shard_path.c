/* shard_path.c: where shards lie. The index has a path relative to the database's folder, unless
 * the two share only the root, and with slashes on every system. */
#include "shard_index.h"

#include "../base/os.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARD_PATH_SIZE 4096

#ifdef _WIN32
#define SHARD_SEPARATORS "/\\"
#define SHARD_RESOLVE(path, out) _fullpath(out, path, SHARD_PATH_SIZE)
#define SHARD_MKDIR(path) mkdir(path)
#else
#define SHARD_SEPARATORS "/"
#define SHARD_RESOLVE(path, out) realpath(path, out)
#define SHARD_MKDIR(path) mkdir(path, 0777)
#endif

static bool shard_is_absolute(const char *path) {
#ifdef _WIN32
    if (strchr(path, ':')) return true;
#endif
    return strspn(path, SHARD_SEPARATORS) > 0;
}

/* A path that the system cannot resolve may still be one of the caller's own table of calls. */
static char *shard_resolve(worker *w, arena *a, const char *path) {
    char resolved[SHARD_PATH_SIZE];
    char *text = NULL;
    if (SHARD_RESOLVE(path, resolved)) {
        text = arena_text(w, a, resolved);
    } else if (!shard_is_absolute(path) && SHARD_RESOLVE(".", resolved)) {
        text = arena_format(w, a, "%s/%s", resolved, path);
    } else {
        text = arena_text(w, a, path);
    }
    for (char *at = text; at && (at = strpbrk(at, SHARD_SEPARATORS)) != NULL; at++) {
        *at = '/';
    }
    return text;
}

int shard_locate(worker *w, shard_handle *handle, const char *database) {
    bool is_file = strcmp(database, ":memory:") != 0;
    const char *whole = is_file ? shard_resolve(w, &handle->arena, database) : "";
    if (!whole) return ARRAYDB_NOMEM;
    const char *slash = strrchr(whole, '/');
    handle->file = slash ? slash + 1 : whole;
    handle->folder = arena_copy(w, &handle->arena, whole, (size_t)(handle->file - whole));
    return handle->folder ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

const char *shard_stored_path(worker *w, arena *a, const shard_set *set, const char *path) {
    const char *whole = shard_resolve(w, a, path);
    if (!whole) return NULL;
    size_t shared = 0;
    size_t shared_folders = 0;
    for (size_t i = 0; set->folder[i] && set->folder[i] == whole[i]; i++) {
        if (whole[i] != '/') continue;
        shared = i + 1;
        shared_folders++;
    }
    if (shared_folders < 2 && set->folder[shared]) return whole;
    const char *relative = whole + shared;
    for (const char *at = set->folder + shared; *at && relative; at++) {
        if (*at == '/') relative = arena_format(w, a, "../%s", relative);
    }
    return relative;
}

/* The folder has no links in it, so a step up from it is a matter of text. */
const char *shard_path(worker *w, arena *a, const shard_set *set, size_t shard) {
    const char *path = set->entries[shard].path;
    size_t size = shard_is_absolute(path) ? 0 : strlen(set->folder);
    for (; size > 1 && strncmp(path, "../", 3) == 0; path += 3) {
        do {
            size--;
        } while (size > 0 && set->folder[size - 1] != '/');
    }
    return arena_format(w, a, "%.*s%s", (int)size, set->folder, path);
}

int shard_check_path(worker *w, const shard_set *set, size_t shard) {
    const char *path = set->entries[shard].path;
    bool leaves = shard_is_absolute(path) || !set->folder[0];
    for (const char *at = path; *at && !leaves; at += strspn(at, SHARD_SEPARATORS)) {
        size_t size = strcspn(at, SHARD_SEPARATORS);
        leaves = size == 2 && strncmp(at, "..", size) == 0;
        at += size;
    }
    if (!leaves || set->is_at_home) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "'%s' was indexed in another copy of the database or by another user, so "
                       "its shard '%s', which lies outside the database's folder, is not read; "
                       ".shard --refresh indexes it here",
                       set->name, path);
}

int shard_make_folder(worker *w, arena *a, const char *path) {
    const arraydb_os *os = &w->runtime->os;
    char *part = arena_text(w, a, path);
    if (!part) return ARRAYDB_NOMEM;
    for (size_t end = 0; path[end];) {
        end += strspn(path + end, SHARD_SEPARATORS);
        end += strcspn(path + end, SHARD_SEPARATORS);
        part[end] = '\0';
        struct stat status;
        int error = 0;
        if (stat(part, &status) != 0) {
            error = SHARD_MKDIR(part) == 0 ? os->sync_name(os->context, part) : errno;
        }
        if (error && error != EEXIST) return os_fail(w, error, "create", part);
        part[end] = path[end];
    }
    return ARRAYDB_OK;
}
