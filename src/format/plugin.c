/* plugin.c: loads a plug-in from beside our own binary, or from the folder that the build names
 * as ARRAYDB_PLUGIN_FOLDER. It never searches, so the working directory plays no part.
 *
 * A plug-in stays loaded: GDAL cannot be unloaded safely. */
#include "plugin.h"

#include "../base/pool.h"

#define PLUGIN_FILE "arraydb_formats.so"
#define PLUGIN_LONGEST_FILE 64

#ifdef ARRAYDB_WITH_PLUGINS

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#ifdef __linux__
#include <link.h>
#endif

/* Written before any thread can call us, and constant from then on. */
static char plugin_own_folder[PATH_MAX];

static const char *plugin_own_file(void) {
    Dl_info info;
#ifdef __GLIBC__
    /* For the main program dladdr() gives argv[0], which need not be a path to it. */
    struct link_map *map = NULL;
    if (!dladdr1(plugin_own_folder, &info, (void **)&map, RTLD_DL_LINKMAP)) return NULL;
    return map->l_name[0] ? map->l_name : "/proc/self/exe";
#else
    bool found = dladdr(plugin_own_folder, &info) && strchr(info.dli_fname, '/');
    return found ? info.dli_fname : NULL;
#endif
}

/* Runs as we are loaded, since a relative path means something else after a chdir(). */
__attribute__((constructor)) static void plugin_find_own_folder(void) {
    const char *file = plugin_own_file();
    char *slash =
        file && realpath(file, plugin_own_folder) ? strrchr(plugin_own_folder, '/') : NULL;
    *(slash ? slash : plugin_own_folder) = '\0';
}

static bool plugin_find(const char *file, char *path, size_t size) {
    static const char *const folders[] = {
        plugin_own_folder,
#ifdef ARRAYDB_PLUGIN_FOLDER
        ARRAYDB_PLUGIN_FOLDER,
#endif
    };
    for (size_t i = 0; i < BASE_COUNT(folders); i++) {
        snprintf(path, size, "%s/%s", folders[i], file);
        struct stat status;
        if (folders[i][0] == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

bool plugin_exists(const char *file) {
    char path[PATH_MAX + PLUGIN_LONGEST_FILE];
    return plugin_find(file, path, sizeof path);
}

int plugin_find_shell(worker *w, arena *a, const char **out) {
    char path[PATH_MAX + PLUGIN_LONGEST_FILE];
    if (!plugin_find("arraydb", path, sizeof path)) {
        return worker_fail(w, ARRAYDB_ERROR, "tasks need the shell arraydb, which is not in '%s'",
                           plugin_own_folder);
    }
    *out = arena_text(w, a, path);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int plugin_open(worker *w, const plugin_identity *which, const char *task, const void **table) {
    char path[PATH_MAX + PLUGIN_LONGEST_FILE];
    *table = NULL;
    if (!plugin_find(which->file, path, sizeof path)) {
        return worker_fail(w, ARRAYDB_ERROR, "%s needs the plug-in %s, which is not in '%s'", task,
                           which->file, plugin_own_folder);
    }
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        return worker_fail(w, ARRAYDB_ERROR, "%s needs a plug-in that does not load: %s", task,
                           dlerror());
    }
    const int *version = dlsym(library, which->symbol);
    if (!version || *version != which->version) {
        return worker_fail(w, ARRAYDB_ERROR, "the plug-in '%s' is not for arraydb " ARRAYDB_VERSION,
                           path);
    }
    *table = version;
    return ARRAYDB_OK;
}

#else

bool plugin_exists(const char *file) {
    (void)file;
    return false;
}

int plugin_find_shell(worker *w, arena *a, const char **out) {
    (void)a;
    *out = NULL;
    return worker_fail(w, ARRAYDB_ERROR,
                       "to find the shell, jobs need a library built with -DARRAYDB_WITH_PLUGINS");
}

int plugin_open(worker *w, const plugin_identity *which, const char *task, const void **table) {
    *table = NULL;
    return worker_fail(w, ARRAYDB_ERROR,
                       "%s needs the plug-in %s, which uses %s, and a library that is built with "
                       "-DARRAYDB_WITH_PLUGINS",
                       task, which->file, which->uses);
}

#endif

int plugin_load_for(worker *w, const char *name, const plugin_table **out) {
    static const plugin_identity formats = {PLUGIN_FILE, PLUGIN_SYMBOL, PLUGIN_VERSION, "GDAL"};
    const void *table;
    int rc = plugin_open(w, &formats, name, &table);
    *out = table;
    return rc;
}

int plugin_load(worker *w, plugin_format format, const plugin_table **out) {
    return plugin_load_for(w, plugin_format_name(format), out);
}

static void *plugin_allocate(void *context, size_t size) {
    plugin_frame *frame = context;
    return arena_allocate(frame->worker, frame->arena, size);
}

plugin_call *plugin_enter(worker *w, arena *a, plugin_frame *frame) {
    *frame = (plugin_frame){
        .call = {.thread = w->index,
                 .threads = pool_width(w->runtime),
                 .allocate = a ? plugin_allocate : NULL,
                 .context = frame},
        .worker = w,
        .arena = a,
    };
    return &frame->call;
}

int plugin_leave(const plugin_frame *frame, int rc) {
    worker *w = frame->worker;
    if (rc != ARRAYDB_OK) return worker_fail(w, rc, "%s", frame->call.error);
    if (frame->call.warning[0] && w->index == 0) worker_notice(w, "%s", frame->call.warning);
    return ARRAYDB_OK;
}

int plugin_same_crs(worker *w, const char *first, const char *second, bool *same) {
    *same = strcmp(first, second) == 0;
    if (*same) return ARRAYDB_OK;
    const plugin_table *table = NULL;
    int rc = plugin_load(w, PLUGIN_GEOTIFF, &table);
    if (rc != ARRAYDB_OK) {
        worker_add_context(w, "cannot compare the coordinate systems %.*s and %.*s",
                           (int)strcspn(first, ","), first, (int)strcspn(second, ","), second);
        return rc;
    }
    plugin_frame frame;
    return plugin_leave(&frame,
                        table->same_crs(plugin_enter(w, NULL, &frame), first, second, same));
}
