/* table.c: the plug-in's one exported name, and the frame around each call.
 *
 * T1. GDAL never prints: during a call, its messages on that thread go to the call.
 * T2. GDAL sees only local paths, and opens them only with the driver that we name. Whatever
 *     it would fetch from an address during a call is refused.
 * T3. Nothing that a host program's own use of GDAL depends on is changed. */
#include "hdf5_file.h"

#include <cpl_http.h>
#include <gdal_frmts.h>
#include <pthread.h>

static void table_set_up(void) {
    /* Through pointers, so that a GDAL without these drivers fails to load instead of crashing. */
    static void (*const volatile drivers[])(void) = {
        GDALRegister_GTiff, GDALRegister_netCDF, GDALRegister_PNG,
        GDALRegister_JPEG,  GDALRegister_GIF,    GDALRegister_BMP,
        GDALRegister_GRIB,  GDALRegister_Zarr,   GDALRegister_COG};
    for (size_t i = 0; i < sizeof drivers / sizeof drivers[0]; i++) {
        drivers[i]();
    }
    void (*add_jpeg2000)(void); /* for GRIB that is packed so */
    formats_find_function("GDALRegister_JP2OpenJPEG", (void *)&add_jpeg2000);
    if (add_jpeg2000) add_jpeg2000();
}

/* Said of any GeoPackage from a newer GDAL, and of a time there that names no zone. */
static bool table_is_idle_talk(const char *warning) {
    return strstr(warning, "may only be partially supported") ||
           strstr(warning, ", successfully parsed");
}

static void CPL_STDCALL table_hear(CPLErr level, CPLErrorNum number, const char *text) {
    (void)number;
    plugin_call *call = CPLGetErrorHandlerUserData();
    if (level == CE_Warning && table_is_idle_talk(text)) return;
    char *kept = level >= CE_Failure ? call->error : call->warning;
    if (level >= CE_Warning && !kept[0]) snprintf(kept, PLUGIN_MESSAGE_SIZE, "%s", text);
}

static CPLHTTPResult *table_refuse_fetch(const char *address, CSLConstList options,
                                         GDALProgressFunc progress, void *progress_context,
                                         CPLHTTPFetchWriteFunc write, void *write_context,
                                         void *asked) {
    (void)address;
    (void)progress;
    (void)progress_context;
    (void)write;
    (void)write_context;
    CPLHTTPResult *result = CPLCalloc(1, sizeof *result);
    if (CSLFetchNameValue(options, "CLOSE_PERSISTENT")) return result;
    result->nStatus = 1;
    if (asked) *(bool *)asked = true;
    return result;
}

void table_enter_watching(plugin_call *call, bool *asked) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CPLPushErrorHandlerEx(table_hear, call);
    CPLHTTPPushFetchCallback(table_refuse_fetch, asked);
    pthread_once(&once, table_set_up);
}

static void table_enter(plugin_call *call) {
    table_enter_watching(call, NULL);
}

int table_leave(plugin_call *call, int rc) {
    CPLHTTPPopFetchCallback();
    CPLPopErrorHandler();
    if (rc == ARRAYDB_NOMEM) snprintf(call->error, sizeof call->error, "out of memory");
    return rc;
}

/* The same for a call that a driver answers. */
static void table_enter_driver(plugin_call *call, const formats_driver *driver) {
    table_enter(call);
    if (driver->uses_hdf5) hdf5_lock();
}

static int table_leave_driver(plugin_call *call, const formats_driver *driver, int rc) {
    if (driver->uses_hdf5) hdf5_unlock();
    return table_leave(call, rc);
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
    if (!path && driver == &multidim_writer) {
        rc = memory_file_on_disk(call, &file->path); /* GDAL writes netCDF nowhere else */
    } else {
        file->path = path ? table_local_path(call, path) : memory_file_name(call);
        if (!file->path) rc = ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_OK) *out = file;
    return rc;
}

/* netCDF-4 is HDF5 too, and its library would follow what leads to other files. */
static int table_survey_hdf5(plugin_call *call, const plugin_file *file, bool *is_netcdf) {
    hdf5_survey survey;
    hdf5_lock();
    int rc = hdf5_take_survey(call, file, &survey);
    hdf5_unlock();
    *is_netcdf = survey.is_netcdf && !survey.leads_outside;
    return rc;
}

static int table_choose_reader(plugin_call *call, plugin_format format, const char *path,
                               plugin_bytes bytes, const formats_driver **out) {
    static const formats_driver *const readers[PLUGIN_BMP + 1] = {
        [PLUGIN_NETCDF] = &multidim_reader, [PLUGIN_ZARR] = &multidim_reader,
        [PLUGIN_GRIB] = &grib_reader,       [PLUGIN_FITS] = &sky_reader,
        [PLUGIN_NIFTI] = &brain_reader,
    };
    *out = readers[format] ? readers[format] : &tiff_reader;
    if (format != PLUGIN_HDF5) return ARRAYDB_OK;
    plugin_file probe = {.path = path ? table_local_path(call, path) : memory_file_name(call),
                         .lent = path ? (plugin_bytes){0} : bytes};
    bool is_netcdf = false;
    int rc = probe.path ? table_survey_hdf5(call, &probe, &is_netcdf) : ARRAYDB_NOMEM;
    *out = is_netcdf ? &multidim_reader : &hdf5_reader;
    return rc;
}

static int table_open(plugin_call *call, plugin_format format, const char *path, plugin_bytes bytes,
                      plugin_file **file, plugin_contents *contents) {
    const formats_driver *driver = NULL;
    int rc = table_choose_reader(call, format, path, bytes, &driver);
    table_enter_driver(call, driver);
    if (rc == ARRAYDB_OK) rc = table_new_file(call, driver, format, path, file);
    if (rc == ARRAYDB_OK && !path) {
        (*file)->lent = bytes;
        rc = memory_file_lend(call, (*file)->path, bytes);
    }
    if (rc == ARRAYDB_OK) rc = driver->open(call, *file, contents);
    return table_leave_driver(call, driver, rc);
}

static int table_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                     const char **wkt) {
    *wkt = NULL;
    if (!file->driver->crs) return ARRAYDB_OK;
    table_enter_driver(call, file->driver);
    return table_leave_driver(call, file->driver, file->driver->crs(call, file, v, wkt));
}

static int table_read(plugin_call *call, plugin_file *file, const plugin_variable *v,
                      int first_band, int band_count, const arraydb_box *box, void *values) {
    table_enter(call);
    int rc = file->driver->read(call, file, v, first_band, band_count, box, values);
    return table_leave(call, rc);
}

static int table_create(plugin_call *call, plugin_format format, const char *path,
                        const plugin_array *array, plugin_file **file, int64_t *chunks) {
    bool is_tiff = format == PLUGIN_GEOTIFF || format == PLUGIN_COG;
    const formats_driver *driver = is_tiff ? &tiff_writer : &multidim_writer;
    table_enter_driver(call, driver);
    int rc = table_new_file(call, driver, format, path, file);
    if (rc == ARRAYDB_OK) rc = driver->create(call, *file, array, chunks);
    return table_leave_driver(call, driver, rc);
}

static int table_write(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                       const void *values) {
    table_enter_driver(call, file->driver);
    int rc = file->driver->write(call, file, field, box, values);
    return table_leave_driver(call, file->driver, rc);
}

static int table_write_coordinates(plugin_call *call, plugin_file *file, int axis,
                                   const arraydb_box *box, const void *values) {
    table_enter_driver(call, file->driver);
    int rc = file->driver->write_coordinates(call, file, axis, box, values);
    return table_leave_driver(call, file->driver, rc);
}

static int table_publish_folder(plugin_call *call, const char *draft, const char *path) {
    table_enter(call);
    return table_leave(call, zarr_publish(call, draft, path));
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

static int table_describe_crs(plugin_call *call, const char *crs, int *code, bool *is_lonlat) {
    table_enter(call);
    return table_leave(call, reproject_describe_crs(call, crs, code, is_lonlat));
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
    table_enter_driver(call, file->driver);
    int rc = file->driver->close ? file->driver->close(call, file) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && call->error[0]) {
        rc = formats_fail(call, ARRAYDB_IOERR, "the file could not be finished");
    }
    if (file->is_ours) rc = memory_file_end(call, file->path, rc, written);
    return table_leave_driver(call, file->driver, rc);
}

static int table_convert(plugin_call *call, plugin_bytes png, plugin_format format,
                         plugin_bytes *out) {
    table_enter(call);
    return table_leave(call, memory_file_convert(call, png, format, out));
}

static int table_open_zip(plugin_call *call, const char *path, plugin_zip *out) {
    table_enter(call);
    return table_leave(call, member_open_zip(call, path, out));
}

static int table_unzip(plugin_call *call, const plugin_zip *zip, const plugin_member *member,
                       plugin_taker take, void *context) {
    table_enter(call);
    return table_leave(call, member_read(call, zip, member, take, context));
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
    .publish_folder = table_publish_folder,
    .convert = table_convert,
    .open_zip = table_open_zip,
    .unzip = table_unzip,
    .close_zip = member_close_zip,
    .vectors = &vector_functions,
};
