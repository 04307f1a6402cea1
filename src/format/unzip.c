/* unzip.c: takes what the plug-in unpacks to a buffer or a file. */
#include "unzip.h"

#include "cf.h"

typedef struct unzip_target {
    worker *w;
    int rc;
    uint64_t size; /* so far */
    uint64_t enough;
    buffer *bytes; /* either may be NULL */
    const os_file *file;
} unzip_target;

int unzip_open(worker *w, arena *a, const char *path, unzip_archive *out) {
    *out = (unzip_archive){.path = path};
    int rc = plugin_load_for(w, "a zip or .npz file", &out->table);
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    rc = out->table->list_zip(plugin_enter(w, a, &frame), path, &out->members, &out->count);
    return plugin_leave(&frame, rc);
}

bool unzip_has_extension(const plugin_member *member, const char *extensions) {
    const char *name = member->name;
    bool is_fork = strncmp(name, "._", 2) == 0 || strstr(name, "/._");
    return !is_fork && cf_is_one_of(strrchr(name, '.'), extensions);
}

static bool unzip_take(void *context, plugin_bytes part) {
    unzip_target *t = context;
    if (t->bytes) {
        buffer_append(t->w, t->bytes, part.data, part.size);
        t->rc = buffer_status(t->bytes);
    }
    if (t->file) t->rc = os_write(t->w, t->file, part.data, part.size, t->size);
    if (t->rc == ARRAYDB_OK) t->rc = worker_report_progress(t->w, 0);
    t->size += part.size;
    return t->rc == ARRAYDB_OK && t->size < t->enough;
}

static int unzip_read(const unzip_archive *zip, const plugin_member *member, unzip_target t) {
    arena a = {0};
    plugin_frame frame;
    int rc = zip->table->unzip(plugin_enter(t.w, &a, &frame), zip->path, member, unzip_take, &t);
    arena_free(t.w, &a);
    return t.rc == ARRAYDB_OK ? plugin_leave(&frame, rc) : t.rc;
}

int unzip_peek(worker *w, const unzip_archive *zip, const plugin_member *member, size_t size,
               buffer *out) {
    return unzip_read(zip, member, (unzip_target){.w = w, .enough = size, .bytes = out});
}

int unzip_unpack(worker *w, const unzip_archive *zip, const plugin_member *member,
                 const os_file *file) {
    return unzip_read(zip, member, (unzip_target){.w = w, .enough = UINT64_MAX, .file = file});
}
