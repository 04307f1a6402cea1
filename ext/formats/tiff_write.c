/* tiff_write.c: an array of rank 2 as a tiled, deflated GeoTIFF with a band for each field.
 *
 * A COG has its overviews before its cells, so it is copied from a plain GeoTIFF beside it. */
#include "formats.h"

#include <limits.h>

#define TIFF_TILE 256

/* GDAL moves metadata of more than 32,000 bytes of XML to a second file. */
#define TIFF_METADATA_BYTES 24000
#define TIFF_ITEM_BYTES 32 /* the XML around one item */

typedef struct tiff_output {
    plugin_file base;
    GDALDatasetH dataset;
    const char *path; /* of the dataset */
    bool is_whole;    /* its last cell has been written */
} tiff_output;

static bool tiff_takes_predictor(GDALDataType type) {
    return GDALDataTypeIsFloating(type) || GDALGetDataTypeSizeBytes(type) < 8;
}

static char **tiff_options(const plugin_call *call, const arraydb_schema *schema, bool deflates) {
    arraydb_type type = schema->fields[0].type;
    GDALDataType stored = formats_gdal_type(type);
    bool is_colour = type == ARRAYDB_UINT8 && schema->field_count == 3;
    char **options = CSLTokenizeString("TILED=YES INTERLEAVE=BAND BIGTIFF=IF_SAFER");
    options = CSLAppendPrintf(options, "NUM_THREADS=%d", call->threads);
    options = CSLSetNameValue(options, "PHOTOMETRIC", is_colour ? "RGB" : "MINISBLACK");
    if (deflates) options = CSLAddString(CSLAddString(options, "COMPRESS=DEFLATE"), "ZLEVEL=1");
    if (deflates && tiff_takes_predictor(stored)) {
        options = CSLAppendPrintf(options, "PREDICTOR=%d", GDALDataTypeIsFloating(stored) ? 3 : 2);
    }
    if (type == ARRAYDB_INT8 && stored == GDT_Byte) {
        options = CSLAddString(options, "PIXELTYPE=SIGNEDBYTE");
    }
    return options;
}

static double tiff_number(arraydb_type type, const void *values, size_t index) {
    if (type == ARRAYDB_INT8 || type == ARRAYDB_BOOL) return ((const int8_t *)values)[index];
    GDALDataType stored = formats_gdal_type(type);
    const char *at = (const char *)values + index * (size_t)GDALGetDataTypeSizeBytes(stored);
    double value = 0;
    GDALCopyWords(at, stored, 0, &value, GDT_Float64, 0, 1);
    return value;
}

static CPLErr tiff_set_nodata(GDALRasterBandH band, arraydb_type type, const void *nodata) {
    if (type == ARRAYDB_INT64)
        return GDALSetRasterNoDataValueAsInt64(band, *(const int64_t *)nodata);
    if (type == ARRAYDB_UINT64)
        return GDALSetRasterNoDataValueAsUInt64(band, *(const uint64_t *)nodata);
    return GDALSetRasterNoDataValue(band, tiff_number(type, nodata, 0));
}

/* Gives an attribute as text, cut off at the end of the room. */
static void tiff_attribute_text(const arraydb_attribute *attribute, char *text, size_t room) {
    text[0] = '\0';
    if (attribute->type == ARRAYDB_TEXT) {
        int length = (int)(attribute->count < room ? attribute->count : room);
        if (length > 0) snprintf(text, room, "%.*s", length, (const char *)attribute->value);
        return;
    }
    for (size_t i = 0, size = 0; i < attribute->count && size < room; i++) {
        double value = tiff_number(attribute->type, attribute->value, i);
        size += (size_t)CPLsnprintf(text + size, room - size, "%s%.17g", i > 0 ? " " : "", value);
    }
}

static void tiff_set_attributes(plugin_call *call, GDALDatasetH dataset,
                                const arraydb_schema *schema) {
    char text[TIFF_METADATA_BYTES];
    size_t room = TIFF_METADATA_BYTES;
    for (int i = 0; i < schema->attribute_count; i++) {
        const char *name = schema->attributes[i].name;
        tiff_attribute_text(&schema->attributes[i], text, sizeof text);
        size_t size = strlen(name) + strlen(text) + TIFF_ITEM_BYTES;
        if (strcmp(name, "units") == 0) {
            for (int f = 0; f < schema->field_count; f++) {
                GDALSetRasterUnitType(GDALGetRasterBand(dataset, f + 1), text);
            }
        } else if (size <= room) {
            GDALSetMetadataItem(dataset, name, text, NULL);
            room -= size;
        } else {
            snprintf(call->warning, sizeof call->warning,
                     "a GeoTIFF has no room for the attribute '%s'", name);
        }
    }
}

static int tiff_set_place(plugin_call *call, GDALDatasetH dataset, const plugin_array *array) {
    if (!array->transform) return ARRAYDB_OK;
    OGRSpatialReferenceH crs = NULL;
    int rc = formats_parse_crs(call, array->crs, &crs);
    if (rc != ARRAYDB_OK) return rc;
    bool set = GDALSetGeoTransform(dataset, (double *)array->transform) == CE_None &&
               (!crs || GDALSetSpatialRef(dataset, crs) == CE_None);
    if (crs) OSRRelease(crs);
    return set ? ARRAYDB_OK : formats_fail(call, ARRAYDB_ERROR, "cannot place the grid");
}

static int tiff_create(plugin_call *call, plugin_file *file, const plugin_array *array,
                       int64_t *chunks) {
    tiff_output *out = (tiff_output *)file;
    const arraydb_schema *schema = array->schema;
    arraydb_type type = schema->fields[0].type;
    if (schema->domain.hi[0] >= INT_MAX || schema->domain.hi[1] >= INT_MAX) {
        return formats_fail(call, ARRAYDB_TOOBIG, "a side of a GeoTIFF has at most %d cells",
                            INT_MAX);
    }
    bool is_cog = file->format == PLUGIN_COG;
    out->path = is_cog ? formats_text(call, "%s.plain", file->path) : file->path;
    if (!out->path) return ARRAYDB_NOMEM;
    char **options = tiff_options(call, schema, !is_cog);
    out->dataset = GDALCreate(GDALGetDriverByName("GTiff"), out->path,
                              (int)schema->domain.hi[1] + 1, (int)schema->domain.hi[0] + 1,
                              schema->field_count, formats_gdal_type(type), options);
    CSLDestroy(options);
    if (!out->dataset) return formats_fail(call, ARRAYDB_IOERR, "cannot start the GeoTIFF");
    chunks[0] = TIFF_TILE;
    chunks[1] = TIFF_TILE;
    for (int f = 0; f < schema->field_count; f++) {
        GDALRasterBandH band = GDALGetRasterBand(out->dataset, f + 1);
        if (array->is_struct) GDALSetDescription(band, schema->fields[f].name);
        if (array->nodata[f] && tiff_set_nodata(band, type, array->nodata[f]) != CE_None) {
            return formats_fail(call, ARRAYDB_ERROR, "cannot set the nodata value");
        }
    }
    tiff_set_attributes(call, out->dataset, schema);
    return tiff_set_place(call, out->dataset, array);
}

static int tiff_write(plugin_call *call, plugin_file *file, int field, const arraydb_box *box,
                      const void *values) {
    tiff_output *out = (tiff_output *)file;
    GDALRasterBandH band = GDALGetRasterBand(out->dataset, field + 1);
    int height = (int)(box->hi[0] - box->lo[0] + 1);
    int width = (int)(box->hi[1] - box->lo[1] + 1);
    CPLErr error = GDALRasterIO(band, GF_Write, (int)box->lo[1], (int)box->lo[0], width, height,
                                (void *)values, width, height, GDALGetRasterDataType(band), 0, 0);
    if (error == CE_None) error = GDALFlushRasterCache(band);
    if (error != CE_None || call->error[0]) {
        return formats_fail(call, ARRAYDB_IOERR, "cannot write the GeoTIFF");
    }
    out->is_whole = field + 1 == GDALGetRasterCount(out->dataset) &&
                    box->hi[0] + 1 == GDALGetRasterYSize(out->dataset) &&
                    box->hi[1] + 1 == GDALGetRasterXSize(out->dataset);
    return ARRAYDB_OK;
}

/* Integers may be classes, which have no mean. */
static int tiff_copy_to_cog(plugin_call *call, const tiff_output *out) {
    GDALDataType type = GDALGetRasterDataType(GDALGetRasterBand(out->dataset, 1));
    char **options = CSLTokenizeString("COMPRESS=DEFLATE LEVEL=1 BIGTIFF=IF_SAFER");
    options = CSLAppendPrintf(options, "NUM_THREADS=%d", call->threads);
    options = CSLSetNameValue(options, "PREDICTOR", tiff_takes_predictor(type) ? "YES" : "NO");
    options = CSLSetNameValue(options, "RESAMPLING",
                              GDALDataTypeIsFloating(type) ? "AVERAGE" : "NEAREST");
    GDALDatasetH copy = GDALCreateCopy(GDALGetDriverByName("COG"), out->base.path, out->dataset,
                                       FALSE, options, NULL, NULL);
    CSLDestroy(options);
    if (!copy) return formats_fail(call, ARRAYDB_IOERR, "cannot write the COG");
    GDALClose(copy);
    return ARRAYDB_OK;
}

static int tiff_close_output(plugin_call *call, plugin_file *file) {
    tiff_output *out = (tiff_output *)file;
    bool is_cog = file->format == PLUGIN_COG && out->path;
    int rc = is_cog && out->is_whole ? tiff_copy_to_cog(call, out) : ARRAYDB_OK;
    if (out->dataset) GDALClose(out->dataset);
    if (is_cog) {
        VSIUnlink(out->path);
        VSIUnlink(CPLSPrintf("%s.aux.xml", out->path));
    }
    if (VSIUnlink(CPLSPrintf("%s.aux.xml", file->path)) != 0) return rc;
    return formats_fail(call, ARRAYDB_ERROR,
                        "a GeoTIFF cannot hold this coordinate system or so many attributes: "
                        "export to netCDF");
}

const formats_driver tiff_writer = {
    .file_size = sizeof(tiff_output),
    .create = tiff_create,
    .write = tiff_write,
    .close = tiff_close_output,
};
