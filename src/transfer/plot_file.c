/* plot_file.c: writes a plot in the format of a file's extension. */
#include "transfer.h"

#include "../format/cf.h"
#include "../plot/easel.h"
#include "../plot/webmap.h"
#include "output.h"

#include <errno.h>

#define PLOT_FOLDER_ENDING "_tiles"

/* ---- Maps ---- */

static int plot_spare_page(worker *w, const char *path, bool *exists) {
    char start[sizeof WEBMAP_SIGNATURE - 1];
    size_t size = 0;
    os_file file = {0};
    int rc = os_open(w, path, 0, &file);
    if (rc == ARRAYDB_CANTOPEN) return ARRAYDB_OK; /* output_start() refuses a forbidden one */
    if (rc == ARRAYDB_OK) rc = os_read_some(w, &file, start, sizeof start, 0, &size);
    os_close(&file);
    *exists = size > 0;
    if (rc != ARRAYDB_OK || size == 0) return rc;
    if (size == sizeof start && memcmp(start, WEBMAP_SIGNATURE, size) == 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "'%s' is no map of arraydb's, so it is not replaced",
                       path);
}

static int plot_start_folder(worker *w, const scene *s, draw_folder *folder) {
    int error = s->draw->folder_start(folder);
    if (error == EAGAIN)
        return worker_fail(w, ARRAYDB_BUSY, "another map is being written to '%s'", folder->path);
    if (error == ENOTEMPTY) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the tiles go to '%s', which is taken by something else", folder->path);
    }
    return error ? os_fail(w, error, "create", folder->path) : ARRAYDB_OK;
}

static int plot_fill_map(worker *w, arena *a, const scene *s, const draw_folder *folder,
                         sink page) {
    const char *slash = strrchr(folder->path, '/');
    const char *name = slash ? slash + 1 : folder->path;
    const char *tiles = arena_format(w, a, "%s/%s", folder->path, folder->version);
    webmap *map = NULL;
    int rc = tiles ? webmap_write_tiles(w, a, s, tiles, &map) : ARRAYDB_NOMEM;
    return rc == ARRAYDB_OK ? webmap_write_page(w, map, name, folder->version, page) : rc;
}

/* The page names its version of the tiles, so renaming the page replaces the whole map. */
static int plot_write_map(worker *w, arena *a, const scene *s, const char *path) {
    int stem = (int)(strrchr(path, '.') - path);
    draw_folder folder = {.path = arena_format(w, a, "%.*s" PLOT_FOLDER_ENDING, stem, path)};
    bool has_old = false;
    int rc = folder.path ? layer_require_plugin(w, s->layers[0], "a map") : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK && s->frame.is_chart)
        rc = worker_fail(w, ARRAYDB_ERROR, "a chart is no map: write it as a .png");
    if (rc == ARRAYDB_OK) rc = plot_spare_page(w, path, &has_old);
    if (rc == ARRAYDB_OK) rc = plot_start_folder(w, s, &folder);
    if (rc != ARRAYDB_OK) return rc;
    output page;
    rc = output_start(w, a, path, &page);
    if (rc == ARRAYDB_OK) {
        rc = plot_fill_map(w, a, s, &folder, output_sink(&page));
        int error = rc == ARRAYDB_OK && has_old ? s->draw->folder_sync(&folder) : 0;
        rc = output_finish(w, &page, error ? os_fail(w, error, "sync", folder.path) : rc);
    }
    draw_kept after_failure = page.may_be_in_place ? DRAW_KEEP_ALL : DRAW_KEEP_OLD;
    s->draw->folder_end(&folder, rc == ARRAYDB_OK ? DRAW_KEEP_NEW : after_failure);
    return rc;
}

/* ---- Files ---- */

static int plot_write_picture(worker *w, arena *a, scene *s, const char *path, bool is_gif) {
    easel *e = NULL;
    output file;
    int rc = easel_new(w, a, s, &e);
    if (rc == ARRAYDB_OK) rc = output_start(w, a, path, &file);
    if (rc != ARRAYDB_OK) return rc;
    rc = (is_gif ? easel_write_gif : easel_write_png)(w, e, output_sink(&file));
    return output_finish(w, &file, rc);
}

int transfer_plot(worker *w, arena *a, array_txn txn, const char *path, const char *text) {
    const char *extension = strrchr(path, '.');
    if (!cf_is_one_of(extension, ".png .gif .html")) {
        return worker_fail(w, ARRAYDB_ERROR, "'%s' does not end in .png, .gif or .html%s", path,
                           path[0] == '-' ? "; options follow the file's name" : "");
    }
    scene *s = NULL;
    int rc = transfer_open_scene(w, a, txn, text, &s);
    if (rc != ARRAYDB_OK) return rc;
    if (cf_same_word(extension, ".html")) return plot_write_map(w, a, s, path);
    return plot_write_picture(w, a, s, path, cf_same_word(extension, ".gif"));
}
