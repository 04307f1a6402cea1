/* draft.c: names, publishes and discards drafts of files. */
#include "draft.h"

#include "os.h"

#include <errno.h>

/* Other writers of the same path, and those that crashed, hold the names before ours. */
#define DRAFT_MOST_TRIES 1000

int draft_start(worker *w, arena *a, const char *path, const char **draft) {
    const arraydb_os *os = &w->runtime->os;
    int flags = ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE | ARRAYDB_FILE_EXCLUSIVE;
    int error = EEXIST;
    for (int n = 1; n <= DRAFT_MOST_TRIES && error == EEXIST; n++) {
        *draft = arena_format(w, a, "%s.draft%d", path, n);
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
    if (error) rc = os_fail(w, error, "write", path);
    if (rc != ARRAYDB_OK) os->remove(os->context, draft);
    return rc;
}
