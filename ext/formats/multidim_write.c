/* multidim_write.c: arrays as netCDF-4 or Zarr under the CF conventions, with a variable for each
 * field. netCDF-4 is also how HDF5 is written: it is that, with dimension scales. */
#include "hdf5_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define NETCDF_HEADER_BYTES 1e6 /* ample for all but the cells and coordinates */

#define NETCDF_CHUNK_SIDE 512 /* of Zarr's chunks */
#define NETCDF_CHUNK_CELLS (1 << 20)

/* An axis of one of the arrays. */
typedef struct netcdf_axis {
    GDALDimensionH dimension;
    bool is_shared; /* the dimension is an earlier one's */
    GDALMDArrayH coordinates;
} netcdf_axis;

typedef struct netcdf_output {
    plugin_file base;
    GDALDatasetH dataset;
    GDALGroupH root;
    int axis_count;
    netcdf_axis *axes; /* ARRAYDB_MAX_RANK for each array */
    int variable_count;
    GDALMDArrayH *variables;
    bool has_failed;
} netcdf_output;

/* What CF says of each role of an axis. */
static const struct {
    const char *standard_name;
    const char *axis;
    const char *units;
} netcdf_roles[] = {
    [ARRAYDB_ROLE_LATITUDE] = {"latitude", "Y", "degrees_north"},
    [ARRAYDB_ROLE_LONGITUDE] = {"longitude", "X", "degrees_east"},
    [ARRAYDB_ROLE_TIME] = {"time", "T", NULL},
    [ARRAYDB_ROLE_NORTHING] = {"projection_y_coordinate", "Y", NULL},
    [ARRAYDB_ROLE_EASTING] = {"projection_x_coordinate", "X", NULL},
};

static bool netcdf_set_text(GDALMDArrayH array, const char *name, const char *text) {
    if (!text) return true;
    GDALExtendedDataTypeH type = GDALExtendedDataTypeCreateString(0);
    GDALAttributeH attribute = GDALMDArrayCreateAttribute(array, name, 0, NULL, type, NULL);
    bool done = attribute && GDALAttributeWriteString(attribute, text);
    GDALAttributeRelease(attribute);
    GDALExtendedDataTypeRelease(type);
    return done;
}

static bool netcdf_set_numbers(GDALMDArrayH array, const arraydb_attribute *numbers) {
    GDALDataType stored =
        numbers->type == ARRAYDB_BOOL ? GDT_Byte : formats_gdal_type(numbers->type);
    if (numbers->type == ARRAYDB_INT8 && stored == GDT_Byte) return false; /* before GDAL 3.7 */
    GUInt64 count = numbers->count;
    GDALExtendedDataTypeH type = GDALExtendedDataTypeCreate(stored);
    GDALAttributeH attribute =
        GDALMDArrayCreateAttribute(array, numbers->name, count > 1, &count, type, NULL);
    size_t size = numbers->count * GDALExtendedDataTypeGetSize(type);
    bool done = attribute && GDALAttributeWriteRaw(attribute, numbers->value, size);
    GDALAttributeRelease(attribute);
    GDALExtendedDataTypeRelease(type);
    return done;
}

/* One that netCDF refuses, such as for a slash in its name, is not worth losing the cells for. */
static int netcdf_set_attribute(plugin_call *call, GDALMDArrayH array,
                                const arraydb_attribute *attribute) {
    if (attribute->count == 0) return ARRAYDB_OK;
    const char *text = NULL;
    if (attribute->type == ARRAYDB_TEXT) {
        text = formats_text(call, "%.*s", (int)attribute->count, (const char *)attribute->value);
        if (!text) return ARRAYDB_NOMEM;
    }
    if (text ? netcdf_set_text(array, attribute->name, text)
             : netcdf_set_numbers(array, attribute)) {
        return ARRAYDB_OK;
    }
    call->error[0] = '\0';
    snprintf(call->warning, sizeof call->warning, "netCDF refuses the attribute '%s'",
             attribute->name);
    return ARRAYDB_OK;
}

/* Zarr's chunks: squares of the last two axes, as deep as makes about a million cells. */
static void netcdf_choose_chunks(const netcdf_axis *axes, int rank, int64_t *chunks) {
    int64_t room = NETCDF_CHUNK_CELLS;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t most = rank > 1 && axis >= rank - 2 ? NETCDF_CHUNK_SIDE : room;
        chunks[axis] = MIN((int64_t)GDALDimensionGetSize(axes[axis].dimension), most);
        room = MAX(room / chunks[axis], 1);
    }
}

static char **netcdf_zarr_options(const netcdf_axis *axes, int rank) {
    int64_t chunks[ARRAYDB_MAX_RANK];
    char sizes[ARRAYDB_MAX_RANK * 24] = "";
    netcdf_choose_chunks(axes, rank, chunks);
    for (int axis = 0; axis < rank; axis++) {
        CPLStrlcat(sizes, CPLSPrintf("%s%d", axis ? "," : "", (int)chunks[axis]), sizeof sizes);
    }
    const char *known = GDALGetMetadataItem(GDALGetDriverByName("Zarr"), "COMPRESSORS", NULL);
    bool has_blosc = known && strstr(known, "blosc");
    char **options = CSLTokenizeString(has_blosc ? "COMPRESS=BLOSC" : "COMPRESS=ZLIB ZLIB_LEVEL=1");
    return CSLSetNameValue(options, "BLOCKSIZE", sizes);
}

/* GDAL would write xarray's attribute only for axes that it takes for coordinates. */
static void netcdf_name_zarr_axes(GDALMDArrayH array, const netcdf_axis *axes, int rank) {
    const char *names[ARRAYDB_MAX_RANK + 1] = {0};
    for (int axis = 0; axis < rank; axis++) {
        names[axis] = GDALDimensionGetName(axes[axis].dimension);
    }
    GDALExtendedDataTypeH type = GDALExtendedDataTypeCreateString(0);
    GDALAttributeH attribute = GDALMDArrayCreateAttribute(array, "_ARRAY_DIMENSIONS", 1,
                                                          &(GUInt64){(GUInt64)rank}, type, NULL);
    if (attribute) GDALAttributeWriteStringArray(attribute, (CSLConstList)names);
    GDALAttributeRelease(attribute);
    GDALExtendedDataTypeRelease(type);
}

/* In Zarr a name is a folder's, and must not lead elsewhere. */
static GDALMDArrayH netcdf_new_array(netcdf_output *out, const char *name, arraydb_type type,
                                     const netcdf_axis *axes, int rank) {
    if (strpbrk(name, "/\\") || name[0] == '.') return NULL;
    GDALDimensionH dimensions[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        dimensions[axis] = axes[axis].dimension;
    }
    char **options = out->base.format == PLUGIN_ZARR ? netcdf_zarr_options(axes, rank) : NULL;
    GDALExtendedDataTypeH stored = GDALExtendedDataTypeCreate(formats_gdal_type(type));
    GDALMDArrayH array =
        GDALGroupCreateMDArray(out->root, name, (size_t)rank, dimensions, stored, options);
    GDALExtendedDataTypeRelease(stored);
    if (array && options) netcdf_name_zarr_axes(array, axes, rank);
    CSLDestroy(options);
    return array;
}

static int netcdf_add_axis(plugin_call *call, netcdf_output *out, const plugin_array *array,
                           int index, netcdf_axis *own) {
    const arraydb_schema *schema = array->schema;
    const arraydb_axis *axis = &schema->axes[index];
    for (const netcdf_axis *other = out->axes; other < own; other++) {
        if (!other->dimension || strcmp(GDALDimensionGetName(other->dimension), axis->name) != 0)
            continue;
        *own = (netcdf_axis){.dimension = other->dimension, .is_shared = true};
        return ARRAYDB_OK;
    }
    GUInt64 length = (GUInt64)schema->domain.hi[index] + 1;
    own->dimension = GDALGroupCreateDimension(out->root, axis->name, NULL, NULL, length, NULL);
    bool done = own->dimension != NULL;
    if (done && axis->coordinates != ARRAYDB_COORDINATES_NONE) {
        arraydb_type type = array->has_ticks[index] ? ARRAYDB_INT64 : ARRAYDB_FLOAT64;
        GDALMDArrayH line = own->coordinates = netcdf_new_array(out, axis->name, type, own, 1);
        done = line &&
               netcdf_set_text(line, "standard_name", netcdf_roles[axis->role].standard_name) &&
               netcdf_set_text(line, "axis", netcdf_roles[axis->role].axis) &&
               netcdf_set_text(line, "units",
                               axis->units ? axis->units : netcdf_roles[axis->role].units) &&
               netcdf_set_text(line, "calendar", axis->calendar);
    }
    if (done) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "the format refuses the axis '%s'", axis->name);
}

/* Readers take netCDF's default fill for a null, unless they are told what is valid. */
static bool netcdf_set_all_valid(GDALMDArrayH array, arraydb_type type) {
    static const int16_t range16[] = {INT16_MIN, INT16_MAX};
    static const int32_t range32[] = {INT32_MIN, INT32_MAX};
    static const int64_t range64[] = {INT64_MIN, INT64_MAX};
    arraydb_attribute range = {.name = "valid_range", .type = type, .count = 2};
    if (type == ARRAYDB_INT16) range.value = range16;
    if (type == ARRAYDB_INT32) range.value = range32;
    if (type == ARRAYDB_INT64) range.value = range64;
    return !range.value || netcdf_set_numbers(array, &range);
}

static int netcdf_add_variable(plugin_call *call, netcdf_output *out, const plugin_array *array,
                               int index, const netcdf_axis *axes) {
    const arraydb_schema *schema = array->schema;
    const arraydb_field *field = &schema->fields[index];
    const void *nodata = array->nodata[index];
    GDALMDArrayH variable =
        netcdf_new_array(out, field->name, field->type, axes, schema->domain.rank);
    out->variables[out->variable_count++] = variable;
    bool has_default_fill = out->base.format != PLUGIN_ZARR;
    if (!variable || !(nodata ? GDALMDArraySetRawNoDataValue(variable, nodata)
                              : !has_default_fill || netcdf_set_all_valid(variable, field->type))) {
        return formats_fail(call, ARRAYDB_ERROR, "the format refuses the variable '%s'",
                            field->name);
    }
    int rc = ARRAYDB_OK;
    for (int i = 0; i < schema->attribute_count && rc == ARRAYDB_OK; i++) {
        rc = netcdf_set_attribute(call, variable, &schema->attributes[i]);
    }
    return rc;
}

/* In netCDF, GDAL makes the variable of the grid mapping for the first field, and the others point
 * to it. In Zarr each has an attribute of its own. */
static int netcdf_add_crs(plugin_call *call, const GDALMDArrayH *variables, int count,
                          const char *text) {
    OGRSpatialReferenceH crs = NULL;
    int rc = formats_parse_crs(call, text, &crs);
    if (!crs) return rc;
    char warning[PLUGIN_MESSAGE_SIZE];
    memcpy(warning, call->warning, sizeof warning);
    bool done = GDALMDArraySetSpatialRef(variables[0], crs);
    GDALAttributeH mapping = done ? GDALMDArrayGetAttribute(variables[0], "grid_mapping") : NULL;
    for (int f = 1; done && f < count; f++) {
        done = mapping ? netcdf_set_text(variables[f], "grid_mapping",
                                         GDALAttributeReadAsString(mapping))
                       : GDALMDArraySetSpatialRef(variables[f], crs);
    }
    memcpy(call->warning, warning, sizeof warning); /* GDAL frets over the names of axes */
    OSRRelease(crs);
    GDALAttributeRelease(mapping);
    return done ? ARRAYDB_OK : formats_fail(call, ARRAYDB_ERROR, "the format cannot hold the crs");
}

static int netcdf_add_array(plugin_call *call, netcdf_output *out, const plugin_array *array,
                            netcdf_axis *axes) {
    const arraydb_schema *schema = array->schema;
    const GDALMDArrayH *variables = out->variables + out->variable_count;
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < schema->domain.rank && rc == ARRAYDB_OK; axis++) {
        rc = netcdf_add_axis(call, out, array, axis, &axes[axis]);
    }
    for (int f = 0; f < schema->field_count && rc == ARRAYDB_OK; f++) {
        rc = netcdf_add_variable(call, out, array, f, axes);
    }
    return rc == ARRAYDB_OK ? netcdf_add_crs(call, variables, schema->field_count, array->crs) : rc;
}

static double netcdf_most_bytes(const arraydb_schema *schema) {
    double cells = 0;
    for (int f = 0; f < schema->field_count; f++) {
        cells += GDALGetDataTypeSizeBytes(formats_gdal_type(schema->fields[f].type));
    }
    double rest = NETCDF_HEADER_BYTES;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        double length = (double)schema->domain.hi[axis] + 1;
        cells *= length;
        if (schema->axes[axis].coordinates) rest += length * sizeof(double);
    }
    return cells + rest;
}

/* Refuses at once a file that will not fit, where the system can tell without writing. */
static int netcdf_try_room(plugin_call *call, const char *path, double size) {
    int error = 0;
#ifdef __linux__
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0) return ARRAYDB_OK;
    if (fallocate(file, 0, 0, size < 0x1p63 ? (off_t)size : INT64_MAX) != 0) error = errno;
    if (ftruncate(file, 0) != 0) error = errno;
    close(file);
#else
    (void)path;
#endif
    if (error != ENOSPC && error != EDQUOT && error != EFBIG) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_FULL, "no room for a file of %.0f MB: %s", size / 1e6,
                        VSIStrerror(error));
}

static int netcdf_start(plugin_call *call, netcdf_output *out, double size) {
    static const char *const options[] = {"FORMAT=NC4", "CONVENTIONS=CF-1.9", NULL};
    const plugin_file *file = &out->base;
    bool is_zarr = file->format == PLUGIN_ZARR;
    if (is_zarr) VSIUnlink(file->path); /* an empty file has kept the name */
    int rc = is_zarr ? ARRAYDB_OK : netcdf_try_room(call, file->path, size);
    if (rc != ARRAYDB_OK) return rc;
    out->dataset =
        GDALCreateMultiDimensional(GDALGetDriverByName(formats_driver_name(file->format)),
                                   file->path, NULL, is_zarr ? NULL : (CSLConstList)options);
    out->root = out->dataset ? GDALDatasetGetRootGroup(out->dataset) : NULL;
    return out->root
               ? ARRAYDB_OK
               : formats_fail(call, ARRAYDB_IOERR, "cannot start the file; the disk may be full");
}

static int netcdf_create(plugin_call *call, plugin_file *file, const plugin_array *first,
                         int64_t *chunks) {
    netcdf_output *out = (netcdf_output *)file;
    size_t arrays = 0;
    size_t fields = 0;
    double size = 0;
    for (const plugin_array *array = first; array; array = array->next, arrays++) {
        fields += (size_t)array->schema->field_count;
        size += netcdf_most_bytes(array->schema);
    }
    out->variables = formats_allocate(call, fields, sizeof *out->variables);
    out->axes = formats_allocate(call, arrays * ARRAYDB_MAX_RANK, sizeof *out->axes);
    int rc = out->variables && out->axes ? netcdf_start(call, out, size) : ARRAYDB_NOMEM;
    for (const plugin_array *array = first; array && rc == ARRAYDB_OK; array = array->next) {
        netcdf_axis *axes = out->axes + out->axis_count;
        rc = netcdf_add_array(call, out, array, axes);
        if (rc == ARRAYDB_OK && file->format == PLUGIN_ZARR) {
            netcdf_choose_chunks(axes, array->schema->domain.rank, chunks + out->axis_count);
        }
        out->axis_count += ARRAYDB_MAX_RANK;
    }
    out->has_failed = rc != ARRAYDB_OK;
    return rc;
}

static int netcdf_fail_to_write(plugin_call *call) {
    return formats_fail(call, ARRAYDB_IOERR, "cannot write the file; the disk may be full");
}

static int netcdf_put(plugin_call *call, netcdf_output *out, GDALMDArrayH array,
                      const arraydb_box *box, const void *values) {
    if (multidim_transfer(GF_Write, array, box, (void *)values)) return ARRAYDB_OK;
    out->has_failed = true;
    return netcdf_fail_to_write(call);
}

static int netcdf_write(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                        const void *values) {
    netcdf_output *out = (netcdf_output *)file;
    return netcdf_put(call, out, out->variables[field], box, values);
}

static int netcdf_write_coordinates(plugin_call *call, plugin_file *file, int axis,
                                    const arraydb_box *box, const void *values) {
    netcdf_output *out = (netcdf_output *)file;
    return netcdf_put(call, out, out->axes[axis].coordinates, box, values);
}

static int netcdf_close(plugin_call *call, plugin_file *file) {
    netcdf_output *out = (netcdf_output *)file;
    bool is_file = file->format != PLUGIN_ZARR && out->dataset;
    bool is_sound = !is_file || hdf5_prepare_to_close(file->path, out->has_failed);
    for (int f = 0; f < out->variable_count; f++) {
        GDALMDArrayRelease(out->variables[f]);
    }
    for (int axis = 0; axis < out->axis_count; axis++) {
        GDALMDArrayRelease(out->axes[axis].coordinates);
        if (!out->axes[axis].is_shared) GDALDimensionRelease(out->axes[axis].dimension);
    }
    GDALGroupRelease(out->root);
    if (out->dataset) GDALClose(out->dataset);
    return is_sound ? ARRAYDB_OK : netcdf_fail_to_write(call);
}

const formats_driver multidim_writer = {
    .file_size = sizeof(netcdf_output),
    .uses_hdf5 = true,
    .create = netcdf_create,
    .write = netcdf_write,
    .write_coordinates = netcdf_write_coordinates,
    .close = netcdf_close,
};
