/* draft.c: names, publishes and discards drafts of files. */
#include "draft.h"

#include "os.h"

#include <errno.h>

#define DRAFT_MOST_TRIES 100

#ifdef _WIN32
#define DRAFT_SEPARATORS "/\\:"
#else
#define DRAFT_SEPARATORS "/"
#endif

/* The name does not extend that of `path`, which may already be as long as names can be. */
int draft_start(worker *w, arena *a, const char *path, const char **draft) {
    const arraydb_os *os = &w->runtime->os;
    size_t folder_size = strlen(path);
    while (folder_size > 0 && !strchr(DRAFT_SEPARATORS, path[folder_size - 1])) {
        folder_size--;
    }
    int flags = ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE | ARRAYDB_FILE_EXCLUSIVE;
    int error = EEXIST;
    for (uint64_t attempt = 0; attempt < DRAFT_MOST_TRIES && error == EEXIST; attempt++) {
        *draft = arena_format(w, a, "%.*s.arraydb-%" PRIx64 ".part", (int)folder_size, path,
                              os->now(os->context) + attempt);
        if (!*draft) return ARRAYDB_NOMEM;
        void *file;
        error = os->open(os->context, *draft, flags, &file);
        if (!error) os->close(file);
    }
    return error ? os_fail(w, error, "create", path) : ARRAYDB_OK;
}

int draft_end(worker *w, const char *draft, const char *path, int rc) {
    const arraydb_os *os = &w->runtime->os;
    int error = rc == ARRAYDB_OK ? os->rename(os->context, draft, path) : 0;
    if (error) rc = os_fail(w, error, "replace", path);
    if (rc != ARRAYDB_OK) os->remove(os->context, draft);
    return rc;
}
