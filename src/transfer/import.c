/* import.c: sends files to the importer that their content calls for. */
#include "transfer.h"

#include "external.h"
#include "intake.h"
#include "rows.h"
#include "stack.h"

static int import_check_grid_options(worker *w, const arraydb_import_options *options) {
    if (!options->x && !options->y && !options->time && !options->srid && !options->where) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "--x, --y, --time, --srid and --where are for rows, and this is a grid");
}

static int import_grids(worker *w, array_txn txn, const wildcard_list *files, const char *name,
                        const arraydb_import_options *options) {
    int rc = import_check_grid_options(w, options);
    if (rc != ARRAYDB_OK) return rc;
    if (!options->external) return stack_import(w, txn, files, name, options);
    if (files->count > 1 || options->append || options->along) {
        return worker_fail(w, ARRAYDB_ERROR, "an external array is one file, and cannot grow");
    }
    return external_register(w, txn, files->paths[0], name, options);
}

/* What is taken for neither is refused as a grid. */
static int import_has_rows(worker *w, const char *path, bool *has_rows) {
    bool is_grid = false;
    int rc = intake_recognise(w, path, &is_grid);
    return rc != ARRAYDB_OK || is_grid ? rc : transfer_recognise_rows(w, path, has_rows);
}

/* The first file decides. */
static int import_by_content(worker *w, array_txn txn, const wildcard_list *files, const char *name,
                             const arraydb_import_options *options) {
    bool has_rows = false;
    int rc = options->raw ? ARRAYDB_OK : import_has_rows(w, files->paths[0], &has_rows);
    if (rc == ARRAYDB_ERROR) worker_add_context(w, "cannot import '%s'", files->paths[0]);
    if (rc != ARRAYDB_OK) return rc;
    return (has_rows ? transfer_import_rows : import_grids)(w, txn, files, name, options);
}

int transfer_import(worker *w, array_txn txn, const char *const *paths, size_t count,
                    const char *name, const arraydb_import_options *options) {
    static const arraydb_import_options defaults = {0};
    arena a = {0};
    wildcard_list files;
    int rc = wildcard_expand(w, &a, paths, count, &files);
    if (rc == ARRAYDB_OK)
        rc = import_by_content(w, txn, &files, name, options ? options : &defaults);
    arena_free(w, &a);
    return rc;
}

int transfer_inspect(worker *w, arena *a, const char *path, arraydb_reporter report,
                     void *context) {
    intake *in = NULL;
    bool has_rows = false;
    int rc = import_has_rows(w, path, &has_rows);
    if (rc == ARRAYDB_OK && has_rows) rc = transfer_inspect_rows(w, a, path, report, context);
    if (rc == ARRAYDB_OK && !has_rows) rc = intake_open(w, a, path, NULL, &in);
    if (rc == ARRAYDB_OK && !has_rows) rc = intake_list(w, a, in, report, context);
    if (rc == ARRAYDB_ERROR) worker_add_context(w, "cannot list '%s'", path);
    return rc;
}
