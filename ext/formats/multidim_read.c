/* multidim_read.c: the variables of a netCDF file or a Zarr store, through GDAL's multidimensional
 * API. */
#include "hdf5_file.h"

#define MULTIDIM_CACHE_BYTES 4096
#define MULTIDIM_MAX_DEPTH 32 /* of groups within groups */

/* GDAL's arrays serve one thread at a time, so each has its own of a Zarr store. */
typedef struct multidim_lane {
    GDALDatasetH dataset;
    const plugin_variable *variable;
    GDALMDArrayH array;
} multidim_lane;

typedef struct multidim_input {
    plugin_file base;
    GDALDatasetH dataset;
    hdf5_file under; /* netCDF-4 as HDF5, for the ways to its cells that use all cores */
    formats_variables variables;
    int lane_count;
    multidim_lane *lanes;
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

/* Adds them to the list, and releases them. */
static int multidim_attributes(formats_list list, GDALAttributeH *attributes, size_t count,
                               plugin_attributes *out) {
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

/* GDAL takes these out of a Zarr array's attributes. Its fill value is a null by xarray's
 * convention, which also names the axes; by zarr's own it is a number like any other. */
static void multidim_describe_zarr(formats_list *list, plugin_variable *v) {
    int has_scale = 0;
    int has_offset = 0;
    double scale = GDALMDArrayGetScale(v->handle, &has_scale);
    double offset = GDALMDArrayGetOffset(v->handle, &has_offset);
    if (has_scale) formats_add(list, "scale_factor", ARRAYDB_FLOAT64, 1, &scale);
    if (has_offset) formats_add(list, "add_offset", ARRAYDB_FLOAT64, 1, &offset);
    formats_add_text(list, "units", GDALMDArrayGetUnit(v->handle));
    bool has_names = false;
    for (int axis = 0; axis < v->rank && v->rank <= ARRAYDB_MAX_RANK; axis++) {
        plugin_dimension *d = &v->dimensions[axis];
        if (strcmp(CPLGetFilename(d->path), CPLSPrintf("dim%d", axis)) == 0) d->path = NULL;
        has_names |= d->path != NULL;
    }
    const void *fill = GDALMDArrayGetRawNoDataValue(v->handle);
    if (fill && has_names && v->type != ARRAYDB_NULL)
        formats_add(list, "_FillValue", v->type, 1, fill);
}

static int multidim_describe(plugin_call *call, multidim_input *in, plugin_variable *v) {
    plugin_band *band = formats_allocate(call, 1, sizeof *band);
    int rc = band ? multidim_dimensions(call, v) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    v->type = multidim_type(GDALMDArrayGetDataType(v->handle));
    if (v->type == ARRAYDB_TEXT) v->type = ARRAYDB_NULL;
    v->bands = band;
    v->has_default_fill = in->base.format != PLUGIN_ZARR;
    if (in->under.id > 0 && v->rank > 1 && v->type != ARRAYDB_NULL) {
        hdf5_find_plain(hdf5_data_set(&in->under, v->path), v, band);
    }
    formats_list list = {.call = call};
    if (in->base.format == PLUGIN_ZARR) multidim_describe_zarr(&list, v);
    size_t count = 0;
    GDALAttributeH *attributes =
        GDALMDArrayGetAttributes(v->handle, &count, (CSLConstList)multidim_show_all);
    return multidim_attributes(list, attributes, count, &band->attributes);
}

static int multidim_add_variable(plugin_call *call, multidim_input *in, GDALGroupH group,
                                 const char *name) {
    const char *parent = GDALGroupGetFullName(group) + 1;
    const char *path = formats_text(call, "%s%s%s", parent, parent[0] ? "/" : "", name);
    plugin_variable *v = path ? formats_add_variable(call, &in->variables, path) : NULL;
    if (!v) return ARRAYDB_NOMEM;
    call->error[0] = '\0';
    v->handle = GDALGroupOpenMDArray(group, name, NULL);
    if (v->handle) return multidim_describe(call, in, v);
    v->rank = 1;
    v->remark = formats_text(call, "GDAL cannot open it: %s", call->error);
    return v->remark ? ARRAYDB_OK : ARRAYDB_NOMEM;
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
    int (*get)(size_t *, size_t *, float *) = NULL;
    int (*set)(size_t, size_t, float) = NULL;
    formats_find_function("nc_get_chunk_cache", (void *)&get);
    formats_find_function("nc_set_chunk_cache", (void *)&set);
    size_t size = 0;
    size_t slots = 0;
    float preemption = 0;
    bool lowered = get && set && get(&size, &slots, &preemption) == 0 &&
                   set(MULTIDIM_CACHE_BYTES, slots, preemption) == 0;
    GDALDatasetH dataset = GDALOpenEx(name, GDAL_OF_MULTIDIM_RASTER | GDAL_OF_INTERNAL, netcdf_only,
                                      NULL, no_side_files);
    if (lowered) set(size, slots, preemption);
    return dataset;
}

static GDALDatasetH multidim_open_zarr(const char *path) {
    static const char *const zarr_only[] = {"Zarr", NULL};
    return GDALOpenEx(path, GDAL_OF_MULTIDIM_RASTER | GDAL_OF_INTERNAL, zarr_only, NULL, NULL);
}

static int multidim_open_store(plugin_call *call, multidim_input *in, plugin_contents *contents) {
    const char *path = in->base.path;
    int rc = zarr_measure(call, path, &contents->folder_size);
    if (rc != ARRAYDB_OK) return rc;
    in->lanes = formats_allocate(call, (size_t)call->threads, sizeof *in->lanes);
    if (!in->lanes) return ARRAYDB_NOMEM;
    in->lane_count = call->threads;
    VSIStatBufL status;
    if (GDAL_VERSION_NUM < GDAL_COMPUTE_VERSION(3, 8, 0) &&
        VSIStatL(CPLFormFilename(path, "zarr.json", NULL), &status) == 0) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "it is Zarr version 3, which needs GDAL 3.8, and this is %s: save it "
                            "with zarr_format=2",
                            GDAL_RELEASE_NAME);
    }
    in->dataset = multidim_open_zarr(path);
    return ARRAYDB_OK;
}

/* Without the prefix, the driver goes by the file's extension. */
static int multidim_open_netcdf(plugin_call *call, multidim_input *in) {
    const char *name = formats_text(call, "NETCDF:\"%s\"", in->base.path);
    if (!name) return ARRAYDB_NOMEM;
    in->dataset = multidim_open_uncached(name);
    if (in->dataset && in->base.format == PLUGIN_HDF5) hdf5_open(&in->base, &in->under);
    return ARRAYDB_OK;
}

static int multidim_open(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    multidim_input *in = (multidim_input *)file;
    bool is_zarr = file->format == PLUGIN_ZARR;
    int rc = is_zarr ? multidim_open_store(call, in, contents) : multidim_open_netcdf(call, in);
    if (rc != ARRAYDB_OK) return rc;
    GDALGroupH root = in->dataset ? GDALDatasetGetRootGroup(in->dataset) : NULL;
    if (!root) {
        return formats_fail(call, ARRAYDB_ERROR, "the file is damaged, truncated or not %s",
                            is_zarr ? "Zarr that GDAL reads" : "netCDF");
    }
    size_t count = 0;
    GDALAttributeH *attributes = GDALGroupGetAttributes(root, &count, NULL);
    rc =
        multidim_attributes((formats_list){.call = call}, attributes, count, &contents->attributes);
    if (rc == ARRAYDB_OK) rc = multidim_add_group(call, in, root, 0);
    GDALGroupRelease(root);
    contents->variable_count = in->variables.count;
    contents->variables = in->variables.items;
    call->warning[0] = '\0'; /* GDAL's guesses at the axes, which are not used */
    return rc;
}

/* As xarray leaves it in a Zarr store, where GDAL does not look. */
static const char *multidim_mapping_text(const multidim_input *in, const char *mapping) {
    for (int i = 0; mapping && i < in->variables.count; i++) {
        const plugin_variable *v = &in->variables.items[i];
        if (strcmp(CPLGetFilename(v->path), mapping) != 0) continue;
        return formats_find_text(v->bands[0].attributes, "crs_wkt");
    }
    return NULL;
}

static int multidim_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                        const char **wkt) {
    const char *mapping = formats_find_text(v->bands[0].attributes, "grid_mapping");
    bool may_have_one = mapping || file->format == PLUGIN_ZARR;
    OGRSpatialReferenceH crs = may_have_one ? GDALMDArrayGetSpatialRef(v->handle) : NULL;
    const char *stated = multidim_mapping_text((const multidim_input *)file, mapping);
    int rc = crs ? formats_crs_text(call, crs, wkt) : formats_stated_crs(call, stated, wkt);
    call->warning[0] = '\0';
    if (mapping && !*wkt) {
        snprintf(call->warning, sizeof call->warning,
                 "the grid mapping of '%s' is not understood, so the array has no crs", v->path);
    }
    if (crs) OSRRelease(crs);
    return rc;
}

static GDALMDArrayH multidim_own_array(const plugin_call *call, multidim_input *in,
                                       const plugin_variable *v) {
    if (call->thread == 0) return v->handle;
    multidim_lane *lane = &in->lanes[call->thread];
    if (lane->variable == v) return lane->array;
    if (!lane->dataset) lane->dataset = multidim_open_zarr(in->base.path);
    GDALGroupH root = lane->dataset ? GDALDatasetGetRootGroup(lane->dataset) : NULL;
    const char *name = CPLSPrintf("/%s", v->path);
    GDALMDArrayRelease(lane->array);
    lane->array = root ? GDALGroupOpenMDArrayFromFullname(root, name, NULL) : NULL;
    lane->variable = v;
    GDALGroupRelease(root);
    return lane->array;
}

static int multidim_read(plugin_call *call, plugin_file *file, const plugin_variable *v,
                         int first_band, int band_count, const arraydb_box *box, void *values) {
    (void)first_band;
    (void)band_count;
    multidim_input *in = (multidim_input *)file;
    bool done = in->under.id > 0 && hdf5_inflate_box(&in->under, v, box, values);
    if (file->format == PLUGIN_ZARR) {
        GDALMDArrayH array = multidim_own_array(call, in, v);
        done = array && multidim_transfer(GF_Read, array, box, values);
    } else if (!done) {
        hdf5_lock();
        done = multidim_transfer(GF_Read, v->handle, box, values);
        hdf5_unlock();
    }
    call->warning[0] = '\0';
    if (done) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR,
                        "the cells of '%s' are damaged, or compressed in a way that the format's "
                        "library lacks",
                        v->path);
}

static int multidim_close(plugin_call *call, plugin_file *file) {
    (void)call;
    multidim_input *in = (multidim_input *)file;
    for (int i = 0; i < in->lane_count; i++) {
        GDALMDArrayRelease(in->lanes[i].array);
        if (in->lanes[i].dataset) GDALClose(in->lanes[i].dataset);
    }
    for (int i = 0; i < in->variables.count; i++) {
        GDALMDArrayRelease(in->variables.items[i].handle);
    }
    VSIFree(in->variables.items);
    hdf5_close(&in->under);
    if (in->dataset) GDALClose(in->dataset);
    return ARRAYDB_OK;
}

const formats_driver multidim_reader = {
    .file_size = sizeof(multidim_input),
    .uses_hdf5 = true,
    .open = multidim_open,
    .crs = multidim_crs,
    .read = multidim_read,
    .close = multidim_close,
};
