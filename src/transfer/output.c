/* output.c: writes an export to a draft, and syncs it. */
#include "output.h"

#include "../base/draft.h"
#include "../store/store.h"

static int output_spare_database(worker *w, const char *path) {
    store_occupant occupant;
    int rc = store_inspect(w, path, &occupant);
    if (rc != ARRAYDB_OK || occupant == STORE_NOTHING || occupant == STORE_OTHER_FILE) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "'%s' is a database, which an export never replaces",
                       path);
}

int output_start(worker *w, arena *a, const char *path, output *out) {
    *out = (output){.path = path};
    int rc = output_spare_database(w, path);
    if (rc == ARRAYDB_OK) rc = draft_start(w, a, path, &out->temporary);
    if (rc != ARRAYDB_OK) return rc;
    rc = os_open(w, out->temporary, ARRAYDB_FILE_WRITE, &out->file);
    out->file.path = path;
    return rc == ARRAYDB_OK ? rc : draft_end(w, out->temporary, path, rc);
}

static int output_append(worker *w, void *context, const void *bytes, size_t size) {
    output *out = context;
    out->size += size;
    return os_write(w, &out->file, bytes, size, out->size - size);
}

sink output_sink(output *out) {
    return (sink){.write = output_append, .context = out};
}

int output_rewind(worker *w, void *context) {
    output *out = context;
    out->size = 0;
    return os_truncate(w, &out->file, 0);
}

/* Opens the file again, since a library that was given its name may have made it anew. */
static int output_sync(worker *w, const output *out) {
    os_file written = {0};
    int rc = os_open(w, out->temporary, ARRAYDB_FILE_WRITE, &written);
    written.path = out->path;
    if (rc == ARRAYDB_OK) rc = os_sync(w, &written);
    os_close(&written);
    return rc;
}

int output_finish(worker *w, output *out, int rc) {
    if (rc == ARRAYDB_OK) rc = output_sync(w, out);
    os_close(&out->file);
    out->may_be_in_place = rc == ARRAYDB_OK;
    return draft_end(w, out->temporary, out->path, rc);
}
