/* multidim_read.c: the variables of a netCDF file, through GDAL's multidimensional API. */
#include "formats.h"

#include <pthread.h>

#define MULTIDIM_CACHE_BYTES 4096
#define MULTIDIM_MAX_DEPTH 32 /* of groups within groups */

typedef struct multidim_input {
    plugin_file base;
    pthread_mutex_t mutex; /* GDAL's arrays serve one thread at a time */
    GDALDatasetH dataset;
    int count;
    int capacity;
    plugin_variable *variables;
} multidim_input;

static const char *const multidim_show_all[] = {"SHOW_ALL=YES", NULL};

bool multidim_transfer(GDALRWFlag direction, GDALMDArrayH array, const arraydb_box *box,
                       void *values) {
    GUInt64 start[ARRAYDB_MAX_RANK] = {0};
    size_t count[ARRAYDB_MAX_RANK] = {0};
    for (int axis = 0; axis < box->rank; axis++) {
        start[axis] = (GUInt64)box->lo[axis];
        count[axis] = (size_t)(box->hi[axis] - box->lo[axis] + 1);
    }
    GDALExtendedDataTypeH type = GDALMDArrayGetDataType(array);
    int done = direction == GF_Read
                   ? GDALMDArrayRead(array, start, count, NULL, NULL, type, values, NULL, 0)
                   : GDALMDArrayWrite(array, start, count, NULL, NULL, type, values, NULL, 0);
    GDALExtendedDataTypeRelease(type);
    return done != 0;
}

/* Releases the type. */
static arraydb_type multidim_type(GDALExtendedDataTypeH type) {
    GDALExtendedDataTypeClass kind = GDALExtendedDataTypeGetClass(type);
    GDALDataType number = GDALExtendedDataTypeGetNumericDataType(type);
    GDALExtendedDataTypeRelease(type);
    if (kind == GEDTC_STRING) return ARRAYDB_TEXT;
    return kind == GEDTC_NUMERIC ? formats_type_of(number) : ARRAYDB_NULL;
}

/* Several strings become the lines of one text. */
static void multidim_add_strings(formats_list *list, GDALAttributeH attribute) {
    char **strings = GDALAttributeReadAsStringArray(attribute);
    size_t size = 0;
    for (char **line = strings; line && *line; line++) {
        size += strlen(*line) + 1;
    }
    char *text = VSICalloc(size + 1, 1);
    if (!text) list->rc = ARRAYDB_NOMEM;
    size_t used = 0;
    for (char **line = strings; text && line && *line; line++) {
        used += (size_t)snprintf(text + used, size + 1 - used, "%s%s", used ? "\n" : "", *line);
    }
    formats_add_text(list, GDALAttributeGetName(attribute), text);
    VSIFree(text);
    CSLDestroy(strings);
}

static void multidim_add_numbers(formats_list *list, GDALAttributeH attribute, arraydb_type type) {
    size_t size = 0;
    GByte *values = GDALAttributeReadAsRaw(attribute, &size);
    if (!values) return;
    size_t count = (size_t)GDALAttributeGetTotalElementsCount(attribute);
    formats_add(list, GDALAttributeGetName(attribute), type, count, values);
    GDALAttributeFreeRawResult(attribute, values, size);
}

/* Releases the attributes. */
static int multidim_attributes(plugin_call *call, GDALAttributeH *attributes, size_t count,
                               plugin_attributes *out) {
    formats_list list = {.call = call};
    for (size_t i = 0; i < count; i++) {
        if (GDALAttributeGetTotalElementsCount(attributes[i]) == 0) continue;
        arraydb_type type = multidim_type(GDALAttributeGetDataType(attributes[i]));
        if (type == ARRAYDB_TEXT) {
            multidim_add_strings(&list, attributes[i]);
        } else if (type != ARRAYDB_NULL) {
            multidim_add_numbers(&list, attributes[i], type);
        }
    }
    GDALReleaseAttributes(attributes, count);
    return formats_end_list(&list, out);
}

static const char *multidim_path(plugin_call *call, const char *full_name) {
    return formats_text(call, "%s", full_name + (full_name[0] == '/'));
}

static int multidim_dimensions(plugin_call *call, plugin_variable *v) {
    size_t rank = 0;
    size_t chunk_count = 0;
    GDALDimensionH *dimensions = GDALMDArrayGetDimensions(v->handle, &rank);
    GUInt64 *chunks = GDALMDArrayGetBlockSize(v->handle, &chunk_count);
    int rc = ARRAYDB_OK;
    v->rank = (int)rank;
    for (size_t axis = 0; axis < rank && rank <= ARRAYDB_MAX_RANK; axis++) {
        GUInt64 length = GDALDimensionGetSize(dimensions[axis]);
        GUInt64 chunk = axis < chunk_count ? chunks[axis] : 0;
        v->dimensions[axis] = (plugin_dimension){
            .path = multidim_path(call, GDALDimensionGetFullName(dimensions[axis])),
            .length = length > INT64_MAX ? INT64_MAX : (int64_t)length,
            .chunk = (int64_t)(chunk & INT64_MAX),
        };
        if (!v->dimensions[axis].path) rc = ARRAYDB_NOMEM;
    }
    CPLFree(chunks);
    GDALReleaseDimensions(dimensions, rank);
    return rc;
}

static int multidim_describe(plugin_call *call, plugin_variable *v) {
    plugin_band *band = formats_allocate(call, 1, sizeof *band);
    v->path = multidim_path(call, GDALMDArrayGetFullName(v->handle));
    if (!band || !v->path) return ARRAYDB_NOMEM;
    v->type = multidim_type(GDALMDArrayGetDataType(v->handle));
    if (v->type == ARRAYDB_TEXT) v->type = ARRAYDB_NULL;
    v->band_count = 1;
    v->bands = band;
    v->has_default_fill = true;
    size_t count = 0;
    GDALAttributeH *attributes =
        GDALMDArrayGetAttributes(v->handle, &count, (CSLConstList)multidim_show_all);
    int rc = multidim_attributes(call, attributes, count, &band->attributes);
    return rc == ARRAYDB_OK ? multidim_dimensions(call, v) : rc;
}

static int multidim_add_variable(plugin_call *call, multidim_input *in, GDALGroupH group,
                                 const char *name) {
    if (in->count == in->capacity) {
        int capacity = 2 * in->capacity + 8;
        plugin_variable *grown = VSIRealloc(in->variables, (size_t)capacity * sizeof *grown);
        if (!grown) return ARRAYDB_NOMEM;
        in->variables = grown;
        in->capacity = capacity;
    }
    GDALMDArrayH array = GDALGroupOpenMDArray(group, name, NULL);
    if (!array) return formats_fail(call, ARRAYDB_ERROR, "cannot open the variable '%s'", name);
    in->variables[in->count] = (plugin_variable){.handle = array};
    return multidim_describe(call, &in->variables[in->count++]);
}

static int multidim_add_group(plugin_call *call, multidim_input *in, GDALGroupH group, int depth) {
    if (depth > MULTIDIM_MAX_DEPTH) {
        return formats_fail(call, ARRAYDB_TOOBIG, "groups are nested more than %d deep",
                            MULTIDIM_MAX_DEPTH);
    }
    int rc = ARRAYDB_OK;
    char **names = GDALGroupGetMDArrayNames(group, (CSLConstList)multidim_show_all);
    for (char **name = names; name && *name && rc == ARRAYDB_OK; name++) {
        rc = multidim_add_variable(call, in, group, *name);
    }
    CSLDestroy(names);
    names = GDALGroupGetGroupNames(group, NULL);
    for (char **name = names; name && *name && rc == ARRAYDB_OK; name++) {
        GDALGroupH inner = GDALGroupOpenGroup(group, *name, NULL);
        rc = inner ? multidim_add_group(call, in, inner, depth + 1)
                   : formats_fail(call, ARRAYDB_ERROR, "cannot open the group '%s'", *name);
        GDALGroupRelease(inner);
    }
    CSLDestroy(names);
    return rc;
}

/* The netCDF library would keep 16 MiB of chunks for each variable until the file is closed, and
 * our own cache makes that needless. It takes the size, as it opens a file, from a global setting
 * that GDAL gives no way to. */
static GDALDatasetH multidim_open_uncached(const char *name) {
    static const char *const netcdf_only[] = {"netCDF", NULL};
    static const char *const no_side_files[] = {NULL};
    static pthread_mutex_t setting = PTHREAD_MUTEX_INITIALIZER;
    int (*get)(size_t *, size_t *, float *) = NULL;
    int (*set)(size_t, size_t, float) = NULL;
    formats_find_function("nc_get_chunk_cache", (void *)&get);
    formats_find_function("nc_set_chunk_cache", (void *)&set);
    size_t size = 0;
    size_t slots = 0;
    float preemption = 0;
    pthread_mutex_lock(&setting);
    bool lowered = get && set && get(&size, &slots, &preemption) == 0 &&
                   set(MULTIDIM_CACHE_BYTES, slots, preemption) == 0;
    GDALDatasetH dataset = GDALOpenEx(name, GDAL_OF_MULTIDIM_RASTER | GDAL_OF_INTERNAL, netcdf_only,
                                      NULL, no_side_files);
    if (lowered) set(size, slots, preemption);
    pthread_mutex_unlock(&setting);
    return dataset;
}

static int multidim_open(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    multidim_input *in = (multidim_input *)file;
    pthread_mutex_init(&in->mutex, NULL);
    int rc = hdf5_guard(call, file);
    if (rc != ARRAYDB_OK) return rc;

    /* Without the prefix, the driver goes by the file's extension. */
    const char *name = formats_text(call, "NETCDF:\"%s\"", file->path);
    if (!name) return ARRAYDB_NOMEM;
    in->dataset = multidim_open_uncached(name);
    GDALGroupH root = in->dataset ? GDALDatasetGetRootGroup(in->dataset) : NULL;
    if (!root) {
        return formats_fail(call, ARRAYDB_ERROR, "the file is damaged, truncated or not netCDF");
    }
    size_t count = 0;
    GDALAttributeH *attributes = GDALGroupGetAttributes(root, &count, NULL);
    rc = multidim_attributes(call, attributes, count, &contents->attributes);
    if (rc == ARRAYDB_OK) rc = multidim_add_group(call, in, root, 0);
    GDALGroupRelease(root);
    contents->variable_count = in->count;
    contents->variables = in->variables;
    call->warning[0] = '\0'; /* GDAL's guesses at the axes, which are not used */
    return rc;
}

static int multidim_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                        const char **wkt) {
    (void)file;
    GDALAttributeH mapping = GDALMDArrayGetAttribute(v->handle, "grid_mapping");
    OGRSpatialReferenceH crs = mapping ? GDALMDArrayGetSpatialRef(v->handle) : NULL;
    int rc = formats_crs_text(call, crs, wkt);
    call->warning[0] = '\0';
    if (mapping && !crs) {
        snprintf(call->warning, sizeof call->warning,
                 "the grid mapping of '%s' is not understood, so the array has no crs", v->path);
    }
    if (crs) OSRRelease(crs);
    GDALAttributeRelease(mapping);
    return rc;
}

static int multidim_read(plugin_call *call, plugin_file *file, const plugin_variable *v,
                         int first_band, int band_count, const arraydb_box *box, void *values) {
    (void)first_band;
    (void)band_count;
    multidim_input *in = (multidim_input *)file;
    pthread_mutex_lock(&in->mutex);
    bool done = multidim_transfer(GF_Read, v->handle, box, values);
    pthread_mutex_unlock(&in->mutex);
    if (done) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR,
                        "the cells of '%s' are damaged, or compressed in a way that the netCDF "
                        "library lacks",
                        v->path);
}

static int multidim_close(plugin_call *call, plugin_file *file) {
    (void)call;
    multidim_input *in = (multidim_input *)file;
    for (int i = 0; i < in->count; i++) {
        GDALMDArrayRelease(in->variables[i].handle);
    }
    VSIFree(in->variables);
    if (in->dataset) GDALClose(in->dataset);
    pthread_mutex_destroy(&in->mutex);
    return ARRAYDB_OK;
}

const formats_driver multidim_reader = {
    .file_size = sizeof(multidim_input),
    .open = multidim_open,
    .crs = multidim_crs,
    .read = multidim_read,
    .close = multidim_close,
};
