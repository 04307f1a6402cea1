/* table.c: the plug-in's one exported name, and the frame around each call.
 *
 * T1. GDAL never prints: during a call, its messages on that thread go to the call.
 * T2. GDAL sees only local paths, and opens them only with the driver that we name.
 * T3. Nothing that a host program's own use of GDAL depends on is changed. */
#include "formats.h"

#include <gdal_frmts.h>
#include <pthread.h>

/* HDF5 prints its errors unless each thread tells it not to, and netCDF tells it for only one. */
typedef int (*table_hdf5_printer)(int64_t stack, void *function, void *data);
static table_hdf5_printer table_set_hdf5_printer;

static void table_set_up(void) {
    /* Through pointers, so that a GDAL without these drivers fails to load instead of crashing. */
    static void (*const volatile drivers[])(void) = {GDALRegister_GTiff, GDALRegister_netCDF,
                                                     GDALRegister_PNG,   GDALRegister_JPEG,
                                                     GDALRegister_GIF,   GDALRegister_BMP};
    for (size_t i = 0; i < sizeof drivers / sizeof drivers[0]; i++) {
        drivers[i]();
    }
    formats_find_function("H5Eset_auto2", (void *)&table_set_hdf5_printer);
}

static void CPL_STDCALL table_hear(CPLErr level, CPLErrorNum number, const char *text) {
    (void)number;
    plugin_call *call = CPLGetErrorHandlerUserData();
    char *kept = level >= CE_Failure ? call->error : call->warning;
    if (level >= CE_Warning && !kept[0]) snprintf(kept, PLUGIN_MESSAGE_SIZE, "%s", text);
}

void table_enter(plugin_call *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CPLPushErrorHandlerEx(table_hear, call);
    pthread_once(&once, table_set_up);
    if (table_set_hdf5_printer) table_set_hdf5_printer(0, NULL, NULL);
}

int table_leave(plugin_call *call, int rc) {
    CPLPopErrorHandler();
    if (rc == ARRAYDB_NOMEM) snprintf(call->error, sizeof call->error, "out of memory");
    return rc;
}

/* GDAL gives meaning to prefixes such as "/vsicurl/", "http:" and "NETCDF:". */
const char *table_local_path(plugin_call *call, const char *path) {
    const char *prefix = path[0] != '/' ? "./" : STARTS_WITH(path, "/vsi") ? "/." : "";
    return formats_text(call, "%s%s", prefix, path);
}

static int table_new_file(plugin_call *call, const formats_driver *driver, plugin_format format,
                          const char *path, plugin_file **out) {
    plugin_file *file = formats_allocate(call, 1, driver->file_size);
    *out = NULL;
    if (!file) return ARRAYDB_NOMEM;
    *file = (plugin_file){.driver = driver, .format = format, .is_ours = !path};
    int rc = ARRAYDB_OK;
    if (!path && driver == &netcdf_writer) {
        rc = memory_file_on_disk(call, &file->path); /* GDAL writes netCDF nowhere else */
    } else {
        file->path = path ? table_local_path(call, path) : memory_file_name(call);
        if (!file->path) rc = ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_OK) *out = file;
    return rc;
}

static int table_open(plugin_call *call, plugin_format format, const char *path, plugin_bytes bytes,
                      plugin_file **file, plugin_contents *contents) {
    bool is_netcdf = format == PLUGIN_NETCDF || format == PLUGIN_HDF5;
    const formats_driver *driver = is_netcdf ? &multidim_reader : &tiff_reader;
    table_enter(call);
    int rc = table_new_file(call, driver, format, path, file);
    if (rc == ARRAYDB_OK && !path) {
        (*file)->lent = bytes;
        rc = memory_file_lend(call, (*file)->path, bytes);
    }
    return table_leave(call, rc == ARRAYDB_OK ? driver->open(call, *file, contents) : rc);
}

static int table_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                     const char **wkt) {
    table_enter(call);
    return table_leave(call, file->driver->crs(call, file, v, wkt));
}

static int table_read(plugin_call *call, plugin_file *file, const plugin_variable *v,
                      int first_band, int band_count, const arraydb_box *box, void *values) {
    table_enter(call);
    int rc = file->driver->read(call, file, v, first_band, band_count, box, values);
    return table_leave(call, rc);
}

static int table_create(plugin_call *call, plugin_format format, const char *path,
                        const plugin_array *array, plugin_file **file,
                        int64_t chunks[ARRAYDB_MAX_RANK]) {
    const formats_driver *driver = format == PLUGIN_GEOTIFF ? &tiff_writer : &netcdf_writer;
    table_enter(call);
    int rc = table_new_file(call, driver, format, path, file);
    return table_leave(call, rc == ARRAYDB_OK ? driver->create(call, *file, array, chunks) : rc);
}

static int table_write(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                       const void *values) {
    table_enter(call);
    return table_leave(call, file->driver->write(call, file, field, box, values));
}

static int table_write_coordinates(plugin_call *call, plugin_file *file, int axis,
                                   const arraydb_box *box, const void *values) {
    table_enter(call);
    return table_leave(call, file->driver->write_coordinates(call, file, axis, box, values));
}

static int table_same_crs(plugin_call *call, const char *first, const char *second, bool *same) {
    OGRSpatialReferenceH a = NULL;
    OGRSpatialReferenceH b = NULL;
    table_enter(call);
    int rc = formats_parse_crs(call, first, &a);
    if (rc == ARRAYDB_OK) rc = formats_parse_crs(call, second, &b);
    *same = rc == ARRAYDB_OK && OSRIsSame(a, b);
    if (a) OSRRelease(a);
    if (b) OSRRelease(b);
    return table_leave(call, rc);
}

static int table_describe_crs(plugin_call *call, const char *crs, int *code, bool *is_lonlat,
                              const char **wkt) {
    table_enter(call);
    return table_leave(call, reproject_describe_crs(call, crs, code, is_lonlat, wkt));
}

static int table_open_transform(plugin_call *call, const char *from, const char *to,
                                void **transform) {
    table_enter(call);
    return table_leave(call, reproject_open_transform(call, from, to, transform));
}

static int table_transform(plugin_call *call, void *transform, double *x, double *y, size_t count) {
    table_enter(call);
    reproject_transform(transform, x, y, count);
    return table_leave(call, ARRAYDB_OK);
}

static int table_close(plugin_call *call, plugin_file *file, plugin_bytes *written) {
    table_enter(call);
    int rc = file->driver->close(call, file);
    if (rc == ARRAYDB_OK && call->error[0]) {
        rc = formats_fail(call, ARRAYDB_IOERR, "the file could not be finished");
    }
    if (file->is_ours) rc = memory_file_end(call, file->path, rc, written);
    return table_leave(call, rc);
}

static int table_convert(plugin_call *call, plugin_bytes png, plugin_format format,
                         plugin_bytes *out) {
    table_enter(call);
    return table_leave(call, memory_file_convert(call, png, format, out));
}

ARRAYDB_API const plugin_table arraydb_formats = {
    .version = PLUGIN_VERSION,
    .open = table_open,
    .crs = table_crs,
    .read = table_read,
    .create = table_create,
    .write = table_write,
    .write_coordinates = table_write_coordinates,
    .same_crs = table_same_crs,
    .describe_crs = table_describe_crs,
    .open_transform = table_open_transform,
    .transform = table_transform,
    .close_transform = reproject_close_transform,
    .close = table_close,
    .convert = table_convert,
    .vectors = &vector_functions,
};
