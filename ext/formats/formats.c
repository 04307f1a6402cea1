/* formats.c: messages, memory, types, attributes and coordinate systems, for every format. */
#include "formats.h"

#include <dlfcn.h>
#include <stdarg.h>

static const struct {
    arraydb_type ours;
    GDALDataType theirs;
} formats_types[] = {
#if FORMATS_HAS_INT8
    {ARRAYDB_INT8, GDT_Int8},
#endif
    {ARRAYDB_UINT8, GDT_Byte},    {ARRAYDB_INT16, GDT_Int16},     {ARRAYDB_UINT16, GDT_UInt16},
    {ARRAYDB_INT32, GDT_Int32},   {ARRAYDB_UINT32, GDT_UInt32},   {ARRAYDB_INT64, GDT_Int64},
    {ARRAYDB_UINT64, GDT_UInt64}, {ARRAYDB_FLOAT32, GDT_Float32}, {ARRAYDB_FLOAT64, GDT_Float64},
    {ARRAYDB_INT8, GDT_Byte}, /* before GDAL 3.7, with PIXELTYPE=SIGNEDBYTE */
};

arraydb_type formats_type_of(GDALDataType type) {
    for (size_t i = 0; i < sizeof formats_types / sizeof formats_types[0]; i++) {
        if (formats_types[i].theirs == type) return formats_types[i].ours;
    }
    return ARRAYDB_NULL;
}

GDALDataType formats_gdal_type(arraydb_type type) {
    for (size_t i = 0; i < sizeof formats_types / sizeof formats_types[0]; i++) {
        if (formats_types[i].ours == type) return formats_types[i].theirs;
    }
    return GDT_Unknown;
}

size_t formats_type_size(arraydb_type type) {
    if (type == ARRAYDB_TEXT || type == ARRAYDB_BOOL) return 1;
    return (size_t)GDALGetDataTypeSizeBytes(formats_gdal_type(type));
}

const char *formats_driver_name(plugin_format format) {
    if (format == PLUGIN_HDF5) return "netCDF"; /* which writes HDF5 with dimension scales */
    return format == PLUGIN_GEOTIFF ? "GTiff" : plugin_format_name(format);
}

void formats_find_function(const char *name, void *pointer) {
    void *function = dlsym(RTLD_DEFAULT, name);
    memcpy(pointer, (void *)&function, sizeof function);
}

void formats_describe(plugin_call *call, const char *format, ...) {
    char theirs[PLUGIN_MESSAGE_SIZE];
    memcpy(theirs, call->error, sizeof theirs);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->error, sizeof call->error, format, arguments);
    va_end(arguments);
    if (!theirs[0]) return;
    CPLStrlcat(call->error, ": ", sizeof call->error);
    CPLStrlcat(call->error, theirs, sizeof call->error);
}

void *formats_allocate(plugin_call *call, size_t count, size_t size) {
    return count < SIZE_MAX / size ? call->allocate(call->context, count * size + 1) : NULL;
}

char *formats_text(plugin_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = formats_allocate(call, size, 1);
    va_start(arguments, format);
    if (text) vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

static bool formats_make_room(formats_list *list) {
    if (list->count < list->capacity) return true;
    int capacity = 2 * list->capacity + 8;
    arraydb_attribute *items = formats_allocate(list->call, (size_t)capacity, sizeof *items);
    if (!items) return false;
    if (list->count > 0) memcpy(items, list->items, (size_t)list->count * sizeof *items);
    list->items = items;
    list->capacity = capacity;
    return true;
}

void formats_add(formats_list *list, const char *name, arraydb_type type, size_t count,
                 const void *value) {
    if (list->rc != ARRAYDB_OK || !name[0]) return;
    size_t size = formats_type_size(type);
    const char *kept_name = formats_text(list->call, "%s", name);
    void *kept_value = formats_allocate(list->call, count, size);
    if (!kept_name || !kept_value || !formats_make_room(list)) {
        list->rc = ARRAYDB_NOMEM;
        return;
    }
    memcpy(kept_value, value, count * size);
    list->items[list->count++] = (arraydb_attribute){kept_name, type, count, kept_value};
}

void formats_add_text(formats_list *list, const char *name, const char *text) {
    if (text && text[0]) formats_add(list, name, ARRAYDB_TEXT, strlen(text), text);
}

int formats_end_list(const formats_list *list, plugin_attributes *out) {
    *out = (plugin_attributes){list->count, list->items};
    return list->rc;
}

const arraydb_attribute *formats_find(plugin_attributes list, const char *name) {
    for (int i = 0; i < list.count; i++) {
        if (strcmp(list.items[i].name, name) == 0) return &list.items[i];
    }
    return NULL;
}

const char *formats_find_text(plugin_attributes list, const char *name) {
    const arraydb_attribute *found = formats_find(list, name);
    return found && found->type == ARRAYDB_TEXT ? found->value : NULL;
}

plugin_variable *formats_add_variable(plugin_call *call, formats_variables *list,
                                      const char *path) {
    static const plugin_band plain = {0};
    if (list->count == list->capacity) {
        int capacity = 2 * list->capacity + 8;
        plugin_variable *grown = VSIRealloc(list->items, (size_t)capacity * sizeof *grown);
        if (!grown) return NULL;
        list->items = grown;
        list->capacity = capacity;
    }
    const char *kept = formats_text(call, "%s", path);
    if (!kept) return NULL;
    list->items[list->count] =
        (plugin_variable){.path = kept, .type = ARRAYDB_NULL, .band_count = 1, .bands = &plain};
    return &list->items[list->count++];
}

int64_t formats_count_planes(const arraydb_box *box) {
    int64_t count = 1;
    for (int axis = 0; axis < box->rank - 2; axis++) {
        count *= box->hi[axis] - box->lo[axis] + 1;
    }
    return count;
}

int64_t formats_find_plane(const plugin_variable *v, const arraydb_box *box, int64_t n) {
    int64_t plane = 0;
    int64_t stride = 1;
    for (int axis = box->rank - 3; axis >= 0; axis--) {
        int64_t extent = box->hi[axis] - box->lo[axis] + 1;
        plane += (box->lo[axis] + n % extent) * stride;
        stride *= v->dimensions[axis].length;
        n /= extent;
    }
    return plane;
}

int formats_stated_crs(plugin_call *call, const char *text, const char **wkt) {
    OGRSpatialReferenceH crs = NULL;
    *wkt = NULL;
    if (formats_parse_crs(call, text, &crs) != ARRAYDB_OK) {
        snprintf(call->warning, sizeof call->warning,
                 "the coordinate system '%.60s' is not understood, so the array has no crs", text);
        return ARRAYDB_OK;
    }
    int rc = formats_crs_text(call, crs, wkt);
    if (crs) OSRRelease(crs);
    return rc;
}

int formats_crs_text(plugin_call *call, OGRSpatialReferenceH crs, const char **wkt) {
    static const char *const options[] = {"FORMAT=WKT2_2019", "MULTILINE=NO", NULL};
    *wkt = NULL;
    if (!crs) return ARRAYDB_OK;
    char *text = NULL;
    bool exported = OSRExportToWktEx(crs, &text, options) == OGRERR_NONE;
    if (exported) *wkt = formats_text(call, "%s", text);
    CPLFree(text);
    if (!exported) return formats_fail(call, ARRAYDB_ERROR, "the coordinate system is unreadable");
    return *wkt ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* OSRSetFromUserInput() would follow a text that names a file or an address. */
int formats_parse_crs(plugin_call *call, const char *text, OGRSpatialReferenceH *crs) {
    *crs = NULL;
    if (!text) return ARRAYDB_OK;
    *crs = OSRNewSpatialReference(NULL);
    char *rest = (char *)text;
    OGRErr error = STARTS_WITH_CI(text, "EPSG:")
                       ? OSRImportFromEPSG(*crs, (int)strtol(text + strlen("EPSG:"), NULL, 10))
                       : OSRImportFromWkt(*crs, &rest);
    OSRSetAxisMappingStrategy(*crs, OAMS_TRADITIONAL_GIS_ORDER);
    if (error == OGRERR_NONE) return ARRAYDB_OK;
    OSRRelease(*crs);
    *crs = NULL;
    return formats_fail(call, ARRAYDB_ERROR, "the attribute crs is neither WKT nor \"EPSG:n\"");
}
