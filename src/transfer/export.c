/* export.c: chooses a format by a file's extension, and writes a query's array in it. */
#include "transfer.h"

#include "../format/cf.h"
#include "../format/foreign.h"
#include "../format/npy.h"
#include "../format/picture.h"
#include "../format/tabulate.h"
#include "../query/query.h"
#include "output.h"
#include "rows.h"

#define EXPORT_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct export_job export_job;

typedef struct export_format {
    const char *ending;
    int (*write)(export_job *job); /* NULL for Zarr, which is a folder */
    plugin_format foreign;
    bool takes_several;
} export_format;

struct export_job {
    worker *w;
    arena *arena;
    const export_format *format;
    foreign_array *arrays;
    int count;
    output file;
};

static int export_npy(export_job *job) {
    return npy_write_file(job->w, job->arrays->cells, &job->file.file);
}

static int export_png(export_job *job) {
    int rc = picture_stream(job->w, job->arena, job->arrays->cells, true, output_sink(&job->file),
                            output_rewind);
    if (rc == ARRAYDB_ERROR) worker_add_context(job->w, "unlike .plot, .export keeps the values");
    return rc;
}

static int export_csv(export_job *job) {
    const foreign_array *array = job->arrays;
    return tabulate_csv(job->w, job->arena, array->cells, array->name, output_sink(&job->file));
}

static int export_json(export_job *job) {
    const foreign_array *array = job->arrays;
    return tabulate_json(job->w, job->arena, array->cells, array->name, output_sink(&job->file));
}

static int export_foreign(export_job *job) {
    return foreign_write(job->w, job->arena, job->format->foreign, job->file.temporary, job->arrays,
                         job->count);
}

/* A column's own name, or the array's if it is a part of one; else data, data_2 and so on. */
static const char *export_name(const export_job *job, int index, const char *text) {
    size_t size = strspn(text, EXPORT_NAME_LETTERS);
    const char *rest = text + size + (text[size] == '[' ? strcspn(text + size, "]") : 0);
    bool is_name = size > 0 && !rest[strspn(rest, "]")];
    const char *name = is_name ? arena_copy(job->w, job->arena, text, size) : "data";
    for (int i = 0; name && i < index; i++) {
        if (strcmp(job->arrays[i].name, name) != 0) continue;
        return arena_format(job->w, job->arena, "%s_%d", name, index + 1);
    }
    return name;
}

static int export_run_query(export_job *job, array_txn txn, const char *text) {
    query_row row = {0};
    int rc = query_arrays(job->w, job->arena, txn, text, &row);
    if (rc != ARRAYDB_OK) return rc;
    if (row.count > 1 && !job->format->takes_several) {
        return worker_fail(
            job->w, ARRAYDB_ERROR,
            "the query must give one array; only netCDF, HDF5 and Zarr hold several");
    }
    job->count = row.count;
    job->arrays = arena_allocate(job->w, job->arena, (size_t)row.count * sizeof *job->arrays);
    for (int i = 0; job->arrays && i < row.count; i++) {
        job->arrays[i] = (foreign_array){row.values[i].array, export_name(job, i, row.names[i])};
        if (!job->arrays[i].name) return ARRAYDB_NOMEM;
    }
    return job->arrays ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int export_run(worker *w, arena *a, array_txn txn, const char *path, const char *text,
                      const export_format *format) {
    export_job job = {.w = w, .arena = a, .format = format};
    int rc = export_run_query(&job, txn, text);
    if (rc != ARRAYDB_OK) return rc;
    if (!format->write) return foreign_write_folder(w, a, path, job.arrays, job.count);
    rc = output_start(w, a, path, &job.file);
    return rc == ARRAYDB_OK ? output_finish(w, &job.file, format->write(&job)) : rc;
}

static const export_format *export_find_format(const char *path) {
    static const export_format formats[] = {
        {".npy", .write = export_npy},
        {".png", .write = export_png},
        {".csv", .write = export_csv},
        {".json", .write = export_json},
        {".cog", export_foreign, PLUGIN_COG, false},
        {".cog.tif", export_foreign, PLUGIN_COG, false},
        {".cog.tiff", export_foreign, PLUGIN_COG, false},
        {".tif", export_foreign, PLUGIN_GEOTIFF, false},
        {".tiff", export_foreign, PLUGIN_GEOTIFF, false},
        {".nc", export_foreign, PLUGIN_NETCDF, true},
        {".nc4", export_foreign, PLUGIN_NETCDF, true},
        {".cdf", export_foreign, PLUGIN_NETCDF, true},
        {".h5", export_foreign, PLUGIN_HDF5, true},
        {".hdf5", export_foreign, PLUGIN_HDF5, true},
        {".zarr", NULL, PLUGIN_ZARR, true},
    };
    size_t length = strlen(path);
    for (size_t i = 0; i < BASE_COUNT(formats); i++) {
        size_t size = strlen(formats[i].ending);
        if (size <= length && cf_same_word(path + length - size, formats[i].ending))
            return &formats[i];
    }
    return NULL;
}

int transfer_export(worker *w, arena *a, array_txn txn, const char *path, const char *text) {
    bool has_rows = false;
    int rc = transfer_export_rows(w, a, txn, path, text, &has_rows);
    if (rc != ARRAYDB_OK || has_rows) return rc;
    const export_format *format = export_find_format(path);
    if (format) return export_run(w, a, txn, path, text, format);
    return worker_fail(w, ARRAYDB_ERROR,
                       "the format goes by the extension, and for an array '%s' does not end in "
                       ".npy, .tif, .cog.tif, .nc, .h5, .zarr, .png, .csv or .json, nor for rows "
                       "in .csv, .tsv, .json, .geojson, .shp, .shp.zip, .gpkg, .fgb, .gpx or .kml",
                       path);
}
