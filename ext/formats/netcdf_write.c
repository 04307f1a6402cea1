/* netcdf_write.c: an array as netCDF-4 under the CF conventions, with a variable for each field. */
#include "formats.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define NETCDF_HEADER_BYTES 1e6 /* ample for all but the cells and coordinates */

typedef struct netcdf_output {
    plugin_file base;
    GDALDatasetH dataset;
    GDALGroupH root;
    GDALDimensionH dimensions[ARRAYDB_MAX_RANK];
    GDALMDArrayH coordinates[ARRAYDB_MAX_RANK];
    int variable_count;
    GDALMDArrayH *variables;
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
        GDALMDArrayCreateAttribute(array, numbers->name, 1, &count, type, NULL);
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

static GDALMDArrayH netcdf_new_array(netcdf_output *out, const char *name, arraydb_type type,
                                     int first_axis, int rank) {
    GDALExtendedDataTypeH stored = GDALExtendedDataTypeCreate(formats_gdal_type(type));
    GDALMDArrayH array = GDALGroupCreateMDArray(out->root, name, (size_t)rank,
                                                &out->dimensions[first_axis], stored, NULL);
    GDALExtendedDataTypeRelease(stored);
    return array;
}

static int netcdf_add_axis(plugin_call *call, netcdf_output *out, const arraydb_schema *schema,
                           int index) {
    const arraydb_axis *axis = &schema->axes[index];
    GUInt64 length = (GUInt64)schema->domain.hi[index] + 1;
    out->dimensions[index] =
        GDALGroupCreateDimension(out->root, axis->name, NULL, NULL, length, NULL);
    bool done = out->dimensions[index] != NULL;
    if (done && axis->coordinates != ARRAYDB_COORDINATES_NONE) {
        GDALMDArrayH array = netcdf_new_array(out, axis->name, ARRAYDB_FLOAT64, index, 1);
        out->coordinates[index] = array;
        done = array &&
               netcdf_set_text(array, "standard_name", netcdf_roles[axis->role].standard_name) &&
               netcdf_set_text(array, "axis", netcdf_roles[axis->role].axis) &&
               netcdf_set_text(array, "units",
                               axis->units ? axis->units : netcdf_roles[axis->role].units) &&
               netcdf_set_text(array, "calendar", axis->calendar);
    }
    if (done) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "netCDF refuses the axis '%s'", axis->name);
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
                               int index) {
    const arraydb_schema *schema = array->schema;
    const arraydb_field *field = &schema->fields[index];
    const void *nodata = array->nodata[index];
    GDALMDArrayH variable = netcdf_new_array(out, field->name, field->type, 0, schema->domain.rank);
    out->variables[index] = variable;
    if (!variable || !(nodata ? GDALMDArraySetRawNoDataValue(variable, nodata)
                              : netcdf_set_all_valid(variable, field->type))) {
        return formats_fail(call, ARRAYDB_ERROR, "netCDF refuses the variable '%s'", field->name);
    }
    int rc = ARRAYDB_OK;
    for (int i = 0; i < schema->attribute_count && rc == ARRAYDB_OK; i++) {
        rc = netcdf_set_attribute(call, variable, &schema->attributes[i]);
    }
    return rc;
}

/* GDAL makes the variable of the grid mapping for the first field, and the others point to it. */
static int netcdf_add_crs(plugin_call *call, netcdf_output *out, const char *text) {
    OGRSpatialReferenceH crs = NULL;
    int rc = formats_parse_crs(call, text, &crs);
    if (!crs) return rc;
    char warning[PLUGIN_MESSAGE_SIZE];
    memcpy(warning, call->warning, sizeof warning);
    bool done = GDALMDArraySetSpatialRef(out->variables[0], crs);
    memcpy(call->warning, warning, sizeof warning); /* GDAL frets over the names of axes */
    OSRRelease(crs);
    GDALAttributeH mapping =
        done ? GDALMDArrayGetAttribute(out->variables[0], "grid_mapping") : NULL;
    for (int f = 1; mapping && done && f < out->variable_count; f++) {
        done =
            netcdf_set_text(out->variables[f], "grid_mapping", GDALAttributeReadAsString(mapping));
    }
    GDALAttributeRelease(mapping);
    return done ? ARRAYDB_OK : formats_fail(call, ARRAYDB_ERROR, "netCDF cannot hold the crs");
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

/* HDF5 cannot close a file that has run out of room, and then crashes when the program exits. So
 * the room is tried first, where the system can do that without writing. */
static int netcdf_check_room(plugin_call *call, const char *path, double size) {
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
    return formats_fail(call, ARRAYDB_FULL, "no room for a netCDF file of %.0f MB: %s", size / 1e6,
                        VSIStrerror(error));
}

static int netcdf_create(plugin_call *call, plugin_file *file, const plugin_array *array,
                         int64_t *chunks) {
    static const char *const options[] = {"FORMAT=NC4", "CONVENTIONS=CF-1.9", NULL};
    netcdf_output *out = (netcdf_output *)file;
    const arraydb_schema *schema = array->schema;
    memset(chunks, 0, ARRAYDB_MAX_RANK * sizeof *chunks);
    int rc = netcdf_check_room(call, file->path, netcdf_most_bytes(schema));
    if (rc != ARRAYDB_OK) return rc;
    out->variables = formats_allocate(call, (size_t)schema->field_count, sizeof *out->variables);
    if (!out->variables) return ARRAYDB_NOMEM;
    out->variable_count = schema->field_count;
    out->dataset = GDALCreateMultiDimensional(GDALGetDriverByName("netCDF"), file->path, NULL,
                                              (CSLConstList)options);
    out->root = out->dataset ? GDALDatasetGetRootGroup(out->dataset) : NULL;
    if (!out->root) return formats_fail(call, ARRAYDB_IOERR, "cannot start the netCDF file");
    for (int axis = 0; axis < schema->domain.rank && rc == ARRAYDB_OK; axis++) {
        rc = netcdf_add_axis(call, out, schema, axis);
    }
    for (int f = 0; f < schema->field_count && rc == ARRAYDB_OK; f++) {
        rc = netcdf_add_variable(call, out, array, f);
    }
    return rc == ARRAYDB_OK ? netcdf_add_crs(call, out, array->crs) : rc;
}

static int netcdf_put(plugin_call *call, GDALMDArrayH array, const arraydb_box *box,
                      const void *values) {
    if (multidim_transfer(GF_Write, array, box, (void *)values)) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_IOERR, "cannot write the netCDF file; the disk may be full");
}

static int netcdf_write(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                        const void *values) {
    return netcdf_put(call, ((netcdf_output *)file)->variables[field], box, values);
}

static int netcdf_write_coordinates(plugin_call *call, plugin_file *file, int axis,
                                    const arraydb_box *box, const void *values) {
    return netcdf_put(call, ((netcdf_output *)file)->coordinates[axis], box, values);
}

static int netcdf_close(plugin_call *call, plugin_file *file) {
    (void)call;
    netcdf_output *out = (netcdf_output *)file;
    for (int f = 0; f < out->variable_count; f++) {
        GDALMDArrayRelease(out->variables[f]);
    }
    for (int axis = 0; axis < ARRAYDB_MAX_RANK; axis++) {
        GDALMDArrayRelease(out->coordinates[axis]);
        GDALDimensionRelease(out->dimensions[axis]);
    }
    GDALGroupRelease(out->root);
    if (out->dataset) GDALClose(out->dataset);
    return ARRAYDB_OK;
}

const formats_driver netcdf_writer = {
    .file_size = sizeof(netcdf_output),
    .create = netcdf_create,
    .write = netcdf_write,
    .write_coordinates = netcdf_write_coordinates,
    .close = netcdf_close,
};
