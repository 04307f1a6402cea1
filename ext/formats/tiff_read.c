/* tiff_read.c: a GeoTIFF or a picture as one variable: its pages, y and x, and its bands. */
#include "scanline.h"

#include <float.h>
#include <math.h>
#include <pthread.h>

#define TIFF_MAX_COLOURS 256
#define TIFF_MAX_SIDE_FILES 12

/* A dataset serves one thread at a time, and one page. */
typedef struct tiff_lane {
    GDALDatasetH dataset;
    int64_t page;
} tiff_lane;

typedef struct tiff_input {
    plugin_file base;
    const char *side_files[TIFF_MAX_SIDE_FILES + 1];
    int lane_count;
    tiff_lane *lanes;
    pthread_mutex_t mutex; /* of a picture's lane and its scanlines */
    scanline_reader *scanlines;
    tiff_pages pages;
    bool is_rotated;
    bool has_band_axis;
    plugin_variable image;
    plugin_variable mask;
} tiff_input;

/* A picture can only be decoded from its start, so all threads share one lane. */
static bool tiff_is_picture(const tiff_input *in) {
    return in->base.format != PLUGIN_GEOTIFF;
}

static int tiff_refuse(plugin_call *call, const tiff_input *in) {
    plugin_format format = in->base.format;
    return formats_fail(call, ARRAYDB_ERROR, "the %s is damaged or truncated",
                        format == PLUGIN_GEOTIFF ? "TIFF" : plugin_format_name(format));
}

/* GDAL looks only at the files beside the image that are listed here. It would open overviews
 * and masks with any driver, and some drivers follow addresses. */
static int tiff_list_side_files(plugin_call *call, tiff_input *in) {
    static const char *const world_files[] = {"tfw",  "TFW", "tifw", "pgw",
                                              "pngw", "jgw", "jpgw", "wld"};
    const char *name = CPLGetFilename(in->base.path);
    const char *mask = formats_text(call, "%s.msk", in->base.path);
    if (!mask) return ARRAYDB_NOMEM;
    size_t count = 0;
    in->side_files[count++] = name;
    for (size_t i = 0; i < sizeof world_files / sizeof world_files[0]; i++) {
        VSIStatBufL status;
        if (VSIStatL(CPLResetExtension(in->base.path, world_files[i]), &status) != 0) continue;
        in->side_files[count++] = formats_text(call, "%s", CPLResetExtension(name, world_files[i]));
    }
    in->side_files[count++] = formats_text(call, "%s.aux.xml", name);
    if (GDALIdentifyDriver(mask, NULL) ==
        GDALGetDriverByName(formats_driver_name(PLUGIN_GEOTIFF))) {
        in->side_files[count++] = CPLGetFilename(mask);
    }
    for (size_t i = 0; i < count; i++) {
        if (!in->side_files[i]) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

static int tiff_dataset(plugin_call *call, tiff_input *in, int64_t page, GDALDatasetH *out) {
    const unsigned flags =
        GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR | GDAL_OF_INTERNAL | GDAL_OF_HASHSET_BLOCK_ACCESS;
    const char *const drivers[] = {formats_driver_name(in->base.format), NULL};
    tiff_lane *own = &in->lanes[tiff_is_picture(in) ? 0 : call->thread];
    if (!own->dataset || own->page != page) {
        if (own->dataset) GDALClose(own->dataset);
        *own = (tiff_lane){NULL, page};
        char map[64];
        char mapped[sizeof map + sizeof "/vsisparse/"];
        snprintf(map, sizeof map, "/vsimem/arraydb-page-%p", (void *)own);
        snprintf(mapped, sizeof mapped, "/vsisparse/%s", map);
        if (page == 0 || tiff_map_page(&in->pages, page, map)) {
            const char *name = page == 0 ? in->base.path : mapped;
            own->dataset = GDALOpenEx(name, flags, drivers, NULL, in->side_files);
        }
        if (page > 0) VSIUnlink(map);
    }
    *out = own->dataset;
    return *out ? ARRAYDB_OK : tiff_refuse(call, in);
}

/* Metadata that GDAL has applied already, or that is left over from a file before this one. */
static bool tiff_is_stale(const char *key) {
    static const char *const keys[] = {"AREA_OR_POINT", "_FillValue",   "missing_value",
                                       "scale_factor",  "add_offset",   "valid_range",
                                       "valid_min",     "valid_max",    "_Unsigned",
                                       "coordinates",   "grid_mapping", NULL};
    return STARTS_WITH(key, "STATISTICS_") || CSLFindString((CSLConstList)keys, key) >= 0;
}

static void tiff_add_metadata(formats_list *list, GDALMajorObjectH object) {
    for (CSLConstList item = (CSLConstList)GDALGetMetadata(object, NULL); item && *item; item++) {
        const char *equals = strchr(*item, '=');
        if (!equals || equals - *item > ARRAYDB_MAX_NAME / 2) continue;
        char key[ARRAYDB_MAX_NAME];
        snprintf(key, sizeof key, "%.*s", (int)(equals - *item), *item);
        if (!tiff_is_stale(key)) formats_add_text(list, key, equals + 1);
    }
}

static void tiff_add_nodata(formats_list *list, GDALRasterBandH band) {
    /* A PNG's one transparent colour says nothing of each channel by itself. */
    GDALDatasetH dataset = GDALGetBandDataset(band);
    bool is_png = EQUAL(GDALGetDriverShortName(GDALGetDatasetDriver(dataset)), "PNG");
    if (is_png && GDALGetRasterCount(dataset) > 1) return;
    int present = 0;
    if (GDALGetRasterDataType(band) == GDT_Int64) {
        int64_t value = GDALGetRasterNoDataValueAsInt64(band, &present);
        if (present) formats_add(list, "_FillValue", ARRAYDB_INT64, 1, &value);
    } else if (GDALGetRasterDataType(band) == GDT_UInt64) {
        uint64_t value = GDALGetRasterNoDataValueAsUInt64(band, &present);
        if (present) formats_add(list, "_FillValue", ARRAYDB_UINT64, 1, &value);
    } else {
        double value = GDALGetRasterNoDataValue(band, &present);
        if (present) formats_add(list, "_FillValue", ARRAYDB_FLOAT64, 1, &value);

        /* Many files give the end of float32's range in six digits. */
        bool is_end =
            GDALGetRasterDataType(band) == GDT_Float32 && fabs(fabs(value) / FLT_MAX - 1) < 2e-6;
        float end = value < 0 ? -FLT_MAX : FLT_MAX;
        if (present && is_end) formats_add(list, "missing_value", ARRAYDB_FLOAT32, 1, &end);
    }
}

/* Red, green, blue and alpha for each index. */
static void tiff_add_palette(formats_list *list, GDALRasterBandH band) {
    GDALColorTableH table = GDALGetRasterColorTable(band);
    int count = table ? GDALGetColorEntryCount(table) : 0;
    uint8_t colours[TIFF_MAX_COLOURS][4];
    if (count == 0 || count > TIFF_MAX_COLOURS) return;
    for (int i = 0; i < count; i++) {
        const GDALColorEntry *c = GDALGetColorEntry(table, i);
        uint8_t colour[] = {(uint8_t)c->c1, (uint8_t)c->c2, (uint8_t)c->c3, (uint8_t)c->c4};
        memcpy(colours[i], colour, sizeof colour);
    }
    formats_add(list, "palette", ARRAYDB_UINT8, (size_t)count * sizeof colours[0], colours);
}

static int tiff_describe_band(plugin_call *call, GDALRasterBandH band, plugin_band *out) {
    const char *description = GDALGetDescription(band);
    if (description[0]) {
        out->name = formats_text(call, "%s", description);
        if (!out->name) return ARRAYDB_NOMEM;
    }
    formats_list list = {.call = call};
    double scale = GDALGetRasterScale(band, NULL);
    double offset = GDALGetRasterOffset(band, NULL);
    formats_add(&list, "scale_factor", ARRAYDB_FLOAT64, 1, &scale);
    formats_add(&list, "add_offset", ARRAYDB_FLOAT64, 1, &offset);
    formats_add_text(&list, "units", GDALGetRasterUnitType(band));
    tiff_add_nodata(&list, band);
    tiff_add_palette(&list, band);
    tiff_add_metadata(&list, band);
    return formats_end_list(&list, &out->attributes);
}

static int tiff_name_axes(plugin_call *call, OGRSpatialReferenceH crs, arraydb_axis *y,
                          arraydb_axis *x) {
    const double degree = M_PI / 180;
    bool in_degrees = crs && OSRIsGeographic(crs) && !OSRIsDerivedGeographic(crs) &&
                      fabs(OSRGetAngularUnits(crs, NULL) / degree - 1) < 1e-6;
    y->role = in_degrees ? ARRAYDB_ROLE_LATITUDE : ARRAYDB_ROLE_NORTHING;
    x->role = in_degrees ? ARRAYDB_ROLE_LONGITUDE : ARRAYDB_ROLE_EASTING;
    if (in_degrees) {
        y->units = "degrees_north";
        x->units = "degrees_east";
    } else if (crs && OSRIsProjected(crs)) {
        char *name = NULL;
        y->units = OSRGetLinearUnits(crs, &name) == 1 ? "m" : formats_text(call, "%s", name);
        x->units = y->units;
        if (!x->units) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

static bool tiff_is_rotated(GDALDatasetH dataset) {
    const double negligible = 1e-6; /* of a cell, over the whole image */
    double t[6];
    return GDALGetGeoTransform(dataset, t) == CE_None &&
           (fabs(t[2]) * GDALGetRasterYSize(dataset) > negligible * fabs(t[1]) ||
            fabs(t[4]) * GDALGetRasterXSize(dataset) > negligible * fabs(t[5]));
}

/* GDAL's transform always starts at the corner of a cell, for PixelIsPoint too. */
int tiff_describe_axes(plugin_call *call, GDALDatasetH dataset, plugin_dimension *plane) {
    double t[6];
    if (GDALGetGeoTransform(dataset, t) != CE_None) {
        if (GDALGetGCPCount(dataset) == 0) return ARRAYDB_OK;
        snprintf(call->warning, sizeof call->warning,
                 "the image is placed by control points, which are left out: gdalwarp makes a "
                 "grid of it");
        return ARRAYDB_OK;
    }
    plugin_dimension *y = &plane[0];
    plugin_dimension *x = &plane[1];
    if (tiff_is_rotated(dataset)) {
        y->path = "row";
        x->path = "column";
        y->axis = x->axis = (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR,
                                           .origin = 0.5,
                                           .step = 1,
                                           .units = "pixels"};
        snprintf(call->warning, sizeof call->warning,
                 "the grid is rotated, so its coordinates are pixels, and the attribute "
                 "geotransform places them: gdalwarp turns it north up");
        return ARRAYDB_OK;
    }
    y->axis = (arraydb_axis){
        .coordinates = ARRAYDB_COORDINATES_REGULAR, .origin = t[3] + t[5] / 2, .step = t[5]};
    x->axis = (arraydb_axis){
        .coordinates = ARRAYDB_COORDINATES_REGULAR, .origin = t[0] + t[1] / 2, .step = t[1]};
    return tiff_name_axes(call, GDALGetSpatialRef(dataset), &y->axis, &x->axis);
}

static plugin_variable tiff_variable(GDALRasterBandH band) {
    int chunk_width = 0;
    int chunk_height = 0;
    GDALGetBlockSize(band, &chunk_width, &chunk_height);
    static const plugin_band plain = {0};
    return (plugin_variable){
        .path = "image",
        .type = formats_type_of(GDALGetRasterDataType(band)),
        .rank = 2,
        .dimensions = {{.path = "y", .length = GDALGetRasterBandYSize(band), .chunk = chunk_height},
                       {.path = "x", .length = GDALGetRasterBandXSize(band), .chunk = chunk_width}},
        .band_count = 1,
        .bands = &plain,
    };
}

static bool tiff_structure_is(GDALMajorObjectH object, const char *key, const char *value) {
    const char *found = GDALGetMetadataItem(object, key, "IMAGE_STRUCTURE");
    return found && EQUAL(found, value);
}

static bool tiff_bands_are_alike(const plugin_variable *v) {
    static const char *const names[] = {"scale_factor", "add_offset", "_FillValue"};
    for (int i = 0; i < 3 * v->band_count; i++) {
        const arraydb_attribute *first = formats_find(v->bands[0].attributes, names[i % 3]);
        const arraydb_attribute *own = formats_find(v->bands[i / 3].attributes, names[i % 3]);
        if (!first != !own || (own && memcmp(first->value, own->value, sizeof(double)) != 0)) {
            return false;
        }
    }
    return true;
}

/* More bands than a cell has fields, as in years of daily maps, lie along an axis. */
static void tiff_stack_bands(tiff_input *in, plugin_band *first) {
    plugin_variable *v = &in->image;
    in->has_band_axis = v->band_count > ARRAYDB_MAX_FIELDS && in->pages.count == 1 && !v->mask &&
                        tiff_bands_are_alike(v);
    if (!in->has_band_axis) return;
    memmove(v->dimensions + 1, v->dimensions, 2 * sizeof *v->dimensions);
    v->dimensions[0] = (plugin_dimension){.path = "band",
                                          .length = v->band_count,
                                          .chunk = v->bands_share_chunks ? v->band_count : 1};
    v->rank = 3;
    v->band_count = 1;
    v->remark = "its many bands lie along the axis 'band', with the metadata of the first alone";
    first->name = NULL;
}

static int tiff_describe_image(plugin_call *call, GDALDatasetH dataset, tiff_input *in) {
    GDALRasterBandH first = GDALGetRasterBand(dataset, 1);
    plugin_variable *image = &in->image;
    *image = tiff_variable(first);
    if (tiff_structure_is(first, "PIXELTYPE", "SIGNEDBYTE")) image->type = ARRAYDB_INT8;
    image->band_count = GDALGetRasterCount(dataset);
    image->bands_share_chunks = tiff_structure_is(dataset, "INTERLEAVE", "PIXEL");
    image->is_stream = tiff_is_picture(in);
    if (image->is_stream) image->dimensions[0].chunk = image->dimensions[0].length;

    /* To look for a mask, GDAL would first open whatever this item names. */
    bool names_overviews = GDALGetMetadataItem(dataset, "OVERVIEW_FILE", "OVERVIEWS") != NULL;
    if (!names_overviews && in->pages.count == 1 && GDALGetMaskFlags(first) == GMF_PER_DATASET) {
        in->mask = tiff_variable(GDALGetMaskBand(first));
        image->mask = &in->mask;
    }
    plugin_band *bands = formats_allocate(call, (size_t)image->band_count, sizeof *bands);
    image->bands = bands;
    int rc = bands ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (int i = 0; i < image->band_count && rc == ARRAYDB_OK; i++) {
        rc = tiff_describe_band(call, GDALGetRasterBand(dataset, i + 1), &bands[i]);
    }
    if (rc == ARRAYDB_OK) rc = tiff_describe_axes(call, dataset, image->dimensions);
    tiff_add_page_axes(&in->pages, dataset, image);
    if (rc == ARRAYDB_OK) tiff_stack_bands(in, bands);
    return rc;
}

/* Its system does not go by the name crs, which would be taken for that of the coordinates. */
static void tiff_add_rotation(formats_list *list, GDALDatasetH dataset) {
    double transform[6];
    const char *wkt = NULL;
    GDALGetGeoTransform(dataset, transform);
    formats_add(list, "geotransform", ARRAYDB_FLOAT64, 6, transform);
    if (list->rc == ARRAYDB_OK) {
        list->rc = formats_crs_text(list->call, GDALGetSpatialRef(dataset), &wkt);
    }
    formats_add_text(list, "geotransform_crs", wkt);
}

static int tiff_open(plugin_call *call, plugin_file *file, plugin_contents *contents) {
    tiff_input *in = (tiff_input *)file;
    pthread_mutex_init(&in->mutex, NULL);
    in->lanes = formats_allocate(call, (size_t)call->threads, sizeof *in->lanes);
    if (!in->lanes) return ARRAYDB_NOMEM;
    in->lane_count = call->threads;
    GDALDatasetH dataset = NULL;
    int rc = tiff_list_side_files(call, in);
    if (rc == ARRAYDB_OK) rc = tiff_dataset(call, in, 0, &dataset);
    if (rc != ARRAYDB_OK) return rc;

    /* Where a tag lies past the end of the file, the TIFF library only warns. */
    if (strstr(call->warning, "IO error") || GDALGetRasterCount(dataset) == 0) {
        return formats_fail(call, ARRAYDB_ERROR, "the TIFF is truncated: %s", call->warning);
    }
    call->error[0] = '\0';
    rc = tiff_find_pages(call, file->path, dataset, &in->pages);
    if (rc == ARRAYDB_OK) rc = tiff_describe_image(call, dataset, in);
    if (rc == ARRAYDB_OK) in->scanlines = scanline_open(file, &in->image);
    formats_list list = {.call = call, .rc = rc};
    in->is_rotated = tiff_is_rotated(dataset);
    if (in->is_rotated) tiff_add_rotation(&list, dataset);
    tiff_add_metadata(&list, dataset);
    *contents = (plugin_contents){.variable_count = 1, .variables = &in->image};
    return formats_end_list(&list, &contents->attributes);
}

static int tiff_crs(plugin_call *call, plugin_file *file, const plugin_variable *v,
                    const char **wkt) {
    (void)v;
    GDALDatasetH dataset = NULL;
    if (((tiff_input *)file)->is_rotated) return ARRAYDB_OK;
    int rc = tiff_dataset(call, (tiff_input *)file, 0, &dataset);
    return rc == ARRAYDB_OK ? formats_crs_text(call, GDALGetSpatialRef(dataset), wkt) : rc;
}

/* The library keeps what it will need again, so GDAL's copy is dropped once a chunk is used up. */
static bool tiff_ends_chunk(const plugin_variable *v, const arraydb_box *box) {
    const plugin_dimension *y = &v->dimensions[v->rank - 2];
    int64_t end = box->hi[v->rank - 2] + 1;
    return v->is_stream || end == y->length || end % y->chunk == 0;
}

/* libjpeg only warns, and fills in grey. */
static bool tiff_hides_damage(const plugin_call *call, const tiff_input *in) {
    return in->base.format == PLUGIN_JPEG && call->warning[0];
}

static int tiff_open_page(plugin_call *call, tiff_input *in, int64_t page, GDALDatasetH *out) {
    const plugin_variable *v = &in->image;
    int rc = tiff_dataset(call, in, page, out);
    if (rc != ARRAYDB_OK || page == 0) return rc;
    if (GDALGetRasterYSize(*out) == v->dimensions[v->rank - 2].length &&
        GDALGetRasterXSize(*out) == v->dimensions[v->rank - 1].length &&
        GDALGetRasterCount(*out) == v->band_count &&
        GDALGetRasterDataType(GDALGetRasterBand(*out, 1)) == formats_gdal_type(v->type)) {
        return ARRAYDB_OK;
    }
    return formats_fail(call, ARRAYDB_ERROR,
                        "page %lld has %d by %d pixels in %d bands, and differs from the first in "
                        "that or in its type",
                        (long long)page + 1, GDALGetRasterYSize(*out), GDALGetRasterXSize(*out),
                        GDALGetRasterCount(*out));
}

static int tiff_read_band(plugin_call *call, tiff_input *in, GDALRasterBandH band,
                          const plugin_variable *v, const arraydb_box *box, void *values) {
    const int64_t *lo = &box->lo[v->rank - 2];
    int height = (int)(box->hi[v->rank - 2] - lo[0] + 1);
    int width = (int)(box->hi[v->rank - 1] - lo[1] + 1);
    if (v == &in->mask) band = GDALGetMaskBand(band);
    if (GDALRasterIO(band, GF_Read, (int)lo[1], (int)lo[0], width, height, values, width, height,
                     formats_gdal_type(v->type), 0, 0) != CE_None ||
        tiff_hides_damage(call, in)) {
        return tiff_refuse(call, in);
    }
    if (tiff_ends_chunk(v, box)) GDALFlushRasterCache(band);
    return ARRAYDB_OK;
}

static int tiff_read_planes(plugin_call *call, tiff_input *in, const plugin_variable *v,
                            int first_band, int band_count, const arraydb_box *box, void *values) {
    int64_t planes = formats_count_planes(box);
    size_t plane_size = formats_type_size(v->type);
    for (int axis = v->rank - 2; axis < v->rank; axis++) {
        plane_size *= (size_t)(box->hi[axis] - box->lo[axis] + 1);
    }
    int rc = ARRAYDB_OK;
    for (int64_t n = 0; n < planes && rc == ARRAYDB_OK; n++) {
        GDALDatasetH dataset = NULL;
        int64_t plane = formats_find_plane(v, box, n);
        if (in->has_band_axis) first_band = (int)plane;
        rc = tiff_open_page(call, in, in->has_band_axis ? 0 : plane, &dataset);
        for (int i = 0; i < band_count && rc == ARRAYDB_OK; i++) {
            rc = tiff_read_band(call, in, GDALGetRasterBand(dataset, first_band + i + 1), v, box,
                                (char *)values + (size_t)(i * planes + n) * plane_size);
        }
    }
    if (in->pages.count > 1) call->warning[0] = '\0'; /* the same again for each page */
    return rc;
}

static int tiff_read(plugin_call *call, plugin_file *file, const plugin_variable *v, int first_band,
                     int band_count, const arraydb_box *box, void *values) {
    tiff_input *in = (tiff_input *)file;
    int rc = ARRAYDB_OK;
    if (tiff_is_picture(in)) pthread_mutex_lock(&in->mutex);
    if (!in->scanlines || v == &in->mask) {
        rc = tiff_read_planes(call, in, v, first_band, band_count, box, values);
    } else if (!scanline_read(in->scanlines, first_band, band_count, box, values)) {
        rc = tiff_refuse(call, in);
    }
    if (tiff_is_picture(in)) pthread_mutex_unlock(&in->mutex);
    return rc;
}

static int tiff_close_input(plugin_call *call, plugin_file *file) {
    (void)call;
    tiff_input *in = (tiff_input *)file;
    for (int i = 0; i < in->lane_count; i++) {
        if (in->lanes[i].dataset) GDALClose(in->lanes[i].dataset);
    }
    scanline_close(in->scanlines);
    pthread_mutex_destroy(&in->mutex);
    return ARRAYDB_OK;
}

const formats_driver tiff_reader = {
    .file_size = sizeof(tiff_input),
    .open = tiff_open,
    .crs = tiff_crs,
    .read = tiff_read,
    .close = tiff_close_input,
};
