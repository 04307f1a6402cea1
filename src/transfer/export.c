/* export.c: chooses a format by a file's extension, and writes a query's array in it. */
#include "transfer.h"

#include "../format/cf.h"
#include "../format/foreign.h"
#include "../format/npy.h"
#include "../plot/plot.h"
#include "../query/query.h"
#include "output.h"
#include "rows.h"

typedef struct export_job {
    worker *w;
    arena *arena;
    const char *text;
    const view *array;
    output file;
} export_job;

typedef int (*export_writer)(export_job *job);

static int export_npy(export_job *job) {
    return npy_write_file(job->w, job->array, &job->file.file);
}

static int export_png(export_job *job) {
    return plot_png(job->w, job->arena, job->array, output_sink(&job->file));
}

/* The array's name, if the query is no more than that or a part of it. */
static int export_foreign(export_job *job, plugin_format format) {
    const char *text = job->text + strspn(job->text, " \t\n");
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    const char *rest = text + size + (text[size] == '[' ? strcspn(text + size, "]") : 0);
    rest += strspn(rest, "]; \t\n");
    const char *name = size > 0 && !*rest ? arena_copy(job->w, job->arena, text, size) : "data";
    if (!name) return ARRAYDB_NOMEM;
    return foreign_write(job->w, job->arena, format, job->file.temporary, job->array, name);
}

static int export_geotiff(export_job *job) {
    return export_foreign(job, PLUGIN_GEOTIFF);
}

static int export_netcdf(export_job *job) {
    return export_foreign(job, PLUGIN_NETCDF);
}

static int export_run(worker *w, arena *a, array_txn txn, const char *path, const char *text,
                      export_writer writer) {
    export_job job = {.w = w, .arena = a, .text = text};
    int rc = query_array(w, a, txn, text, &job.array);
    if (rc == ARRAYDB_OK) rc = output_start(w, a, path, &job.file);
    return rc == ARRAYDB_OK ? output_finish(w, &job.file, writer(&job)) : rc;
}

int transfer_export(worker *w, arena *a, array_txn txn, const char *path, const char *text) {
    static const struct {
        const char *extensions;
        export_writer writer;
    } formats[] = {
        {".npy", export_npy},
        {".tif .tiff", export_geotiff},
        {".nc .nc4 .cdf", export_netcdf},
    };
    bool has_rows = false;
    int rc = transfer_export_rows(w, a, txn, path, text, &has_rows);
    if (rc != ARRAYDB_OK || has_rows) return rc;
    for (size_t i = 0; i < BASE_COUNT(formats); i++) {
        if (!cf_is_one_of(strrchr(path, '.'), formats[i].extensions)) continue;
        return export_run(w, a, txn, path, text, formats[i].writer);
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "the format goes by the extension, and '%s' does not end in .npy, .tif or "
                       ".nc; a .png is for plots",
                       path);
}

int transfer_plot(worker *w, arena *a, array_txn txn, const char *path, const char *text) {
    if (cf_is_one_of(strrchr(path, '.'), ".png"))
        return export_run(w, a, txn, path, text, export_png);
    return worker_fail(w, ARRAYDB_ERROR, "a plot is a PNG, and '%s' does not end in .png", path);
}
