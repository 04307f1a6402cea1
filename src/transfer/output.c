/* output.c: writes under a temporary name, syncs, and renames. */
#include "output.h"

#include "../store/store.h"

#include <errno.h>

#define OUTPUT_NAME_TRIES 100

/* By content, so that it holds through links, and for the databases of other handles too. */
static int output_spare_database(worker *w, const char *path) {
    const arraydb_os *os = &w->runtime->os;
    void *file = NULL;
    if (os->open(os->context, path, 0, &file) != 0) return ARRAYDB_OK;
    uint8_t head[sizeof STORE_MAGIC];
    size_t size = 0;
    int error = os->read(file, head, sizeof head, 0, &size);
    os->close(file);
    if (error) return os_fail(w, error, "replace", path);
    if (size < sizeof head || memcmp(head, STORE_MAGIC, sizeof head) != 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "'%s' is a database, which an export never replaces",
                       path);
}

int output_start(worker *w, arena *a, const char *path, output *out) {
    const arraydb_os *os = &w->runtime->os;
    const char *slash = strrchr(path, '/');
    int folder_size = slash ? (int)(slash - path) + 1 : 0;
    *out = (output){.path = path};
    int rc = output_spare_database(w, path);
    if (rc != ARRAYDB_OK) return rc;

    void *handle = NULL;
    int error = EEXIST;
    for (uint64_t attempt = 0; attempt < OUTPUT_NAME_TRIES && error == EEXIST; attempt++) {
        out->temporary = arena_format(w, a, "%.*s.arraydb-%" PRIx64 ".part", folder_size, path,
                                      os->now(os->context) + attempt);
        if (!out->temporary) return ARRAYDB_NOMEM;
        error =
            os->open(os->context, out->temporary,
                     ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE | ARRAYDB_FILE_EXCLUSIVE, &handle);
    }
    if (error) return os_fail(w, error, "create", path);
    out->file = (os_file){os, handle, path};
    return ARRAYDB_OK;
}

static int output_append(worker *w, void *context, const void *bytes, size_t size) {
    output *out = context;
    out->size += size;
    return os_write(w, &out->file, bytes, size, out->size - size);
}

sink output_sink(output *out) {
    return (sink){.write = output_append, .context = out};
}

/* Opens the file again, since a library that was given its name may have made it anew. */
static int output_publish(worker *w, output *out) {
    const arraydb_os *os = &w->runtime->os;
    os_file written = {0};
    int rc = os_open(w, out->temporary, ARRAYDB_FILE_WRITE, &written);
    written.path = out->path;
    if (rc == ARRAYDB_OK) rc = os_sync(w, &written);
    os_close(&written);
    os_close(&out->file);
    int error = rc == ARRAYDB_OK ? os->rename(os->context, out->temporary, out->path) : 0;
    return error ? os_fail(w, error, "replace", out->path) : rc;
}

int output_finish(worker *w, output *out, int rc) {
    const arraydb_os *os = &w->runtime->os;
    if (rc == ARRAYDB_OK) rc = output_publish(w, out);
    os_close(&out->file);
    if (rc != ARRAYDB_OK) os->remove(os->context, out->temporary);
    return rc;
}
