/* plot_file.c: runs the queries of a plot, and writes it in the format of a file's extension. */
#include "transfer.h"

#include "../catalog/catalog.h"
#include "../format/cf.h"
#include "../plot/easel.h"
#include "../plot/webmap.h"
#include "../query/query.h"
#include "../records/search.h"
#include "../records/search_clause.h"
#include "output.h"
#include "rows.h"

#include <errno.h>

#define PLOT_FOLDER_ENDING "_tiles"

/* ---- Queries ---- */

/* Several arrays of one domain are the fields of one. */
static int plot_join_arrays(worker *w, arena *a, const query_row *row, const view **out) {
    size_t count = (size_t)row->count;
    view *joined = arena_copy(w, a, row->values[0].array, sizeof *joined);
    arraydb_field *fields = arena_allocate(w, a, count * sizeof *fields);
    const source **sources = (const source **)arena_allocate(w, a, count * sizeof(const source *));
    if (!joined || !fields || !sources) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        const view *v = row->values[i].array;
        if (v->schema.field_count > 1 || !box_equal(&v->schema.domain, &joined->schema.domain)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "the arrays of one layer need one domain and one field each; \";\" "
                               "parts layers");
        }
        fields[i] = (arraydb_field){.name = row->names[i], .type = v->fields[0]->type};
        sources[i] = v->fields[0];
    }
    joined->schema.field_count = row->count;
    joined->schema.fields = fields;
    joined->fields = sources;
    const char *crs = NULL; /* the one attribute that holds for all */
    int rc = cf_schema_text(w, a, &joined->schema, "crs", &crs);
    arraydb_attribute system = {"crs", ARRAYDB_TEXT, crs ? strlen(crs) : 0, crs};
    joined->schema.attribute_count = crs != NULL;
    joined->schema.attributes = arena_copy(w, a, &system, sizeof system);
    *out = joined;
    return joined->schema.attributes ? rc : ARRAYDB_NOMEM;
}

static int plot_open_arrays(worker *w, arena *a, array_txn txn, const char *text,
                            layer_input *out) {
    query_row row = {0};
    int rc = query_arrays(w, a, txn, text, &row);
    if (rc != ARRAYDB_OK) return rc;
    *out = (layer_input){.array = row.values[0].array};
    return row.count > 1 ? plot_join_arrays(w, a, &row, &out->array) : ARRAYDB_OK;
}

/* Both languages have SELECT. What SQLite refuses is the other's, if it takes it or is meant. */
static int plot_open_select(worker *w, arena *a, array_txn txn, const char *text, const char *sql,
                            layer_input *out) {
    const row_host *host = w->runtime->host;
    out->sql = sql;
    int rc = host->select(w, host, a, sql, &out->rows);
    if (rc != ARRAYDB_ERROR) return rc;
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    rc = plot_open_arrays(w, a, txn, text, out);
    /* Of a bare name, the array language says best what is wrong. */
    bool is_meant = text != sql && strstr(cause, "no such table");
    if ((rc != ARRAYDB_ERROR && rc != ARRAYDB_NOTFOUND) || is_meant) return rc;
    int found = transfer_names_array(w, txn, text, &is_meant);
    if (found != ARRAYDB_OK || is_meant) return found != ARRAYDB_OK ? found : rc;
    w->error_offset = -1;
    return worker_fail(w, ARRAYDB_ERROR, "%s", cause);
}

static int plot_resolve(worker *w, arena *a, void *context, const char *text, layer_input *out) {
    array_txn txn = *(const array_txn *)context;
    const row_host *host = w->runtime->host;
    if (host && clause_starts_select(text)) return plot_open_select(w, a, txn, text, text, out);
    clause_token first = clause_first(text);
    clause_token second = first;
    clause_advance(&second);
    bool is_name = (first.kind == CLAUSE_WORD || first.kind == CLAUSE_QUOTED) &&
                   (second.kind == CLAUSE_END || clause_is(&second, "where"));
    if (!is_name) return plot_open_arrays(w, a, txn, text, out);
    const char *name = clause_unquote(w, a, &first);
    catalog_entry entry = {0};
    int rc = name ? catalog_find(w, txn.store, name, &entry) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    if (catalog_is_records(entry.kind)) return search_open(w, txn, a, text, &out->records);
    if (entry.kind != CATALOG_NOTHING || !host) return plot_open_arrays(w, a, txn, text, out);
    const char *sql = arena_format(w, a, "SELECT * FROM %s", text);
    return sql ? plot_open_select(w, a, txn, text, sql, out) : ARRAYDB_NOMEM;
}

/* ---- Maps ---- */

static int plot_spare_page(worker *w, const char *path, bool *exists) {
    char start[sizeof WEBMAP_SIGNATURE - 1];
    size_t size = 0;
    os_file file = {0};
    int rc = os_open(w, path, 0, &file);
    if (rc == ARRAYDB_CANTOPEN) return ARRAYDB_OK;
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
    s->draw->folder_end(&folder, rc == ARRAYDB_OK);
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

int transfer_open_scene(worker *w, arena *a, array_txn txn, const char *text, scene **out) {
    return scene_open(w, a, text, plot_resolve, &txn, out);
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
