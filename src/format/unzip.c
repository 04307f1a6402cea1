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

static void unzip_close(worker *w, void *object) {
    (void)w;
    const unzip_archive *zip = object;
    zip->table->close_zip(&zip->contents);
}

int unzip_open(worker *w, arena *a, const char *path, const unzip_archive **out) {
    unzip_archive *zip = arena_allocate(w, a, sizeof *zip);
    *out = zip;
    int rc = zip ? plugin_load_for(w, "a zip or .npz file", &zip->table) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, unzip_close, zip);
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    return plugin_leave(&frame,
                        zip->table->open_zip(plugin_enter(w, a, &frame), path, &zip->contents));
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
    plugin_frame frame;
    plugin_call *call = plugin_enter(t.w, NULL, &frame);
    int rc = zip->table->unzip(call, &zip->contents, member, unzip_take, &t);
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
