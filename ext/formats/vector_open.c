/* vector_open.c: opens a file of features with its own driver alone, and lists its layers.
 *
 * V1. No driver that follows names in a file, such as VRT or GML, is ever asked.
 * V2. An address that GDAL wants to fetch during a call, as for a GeoJSON "crs", is refused. */
#include "vector.h"

#include <pthread.h>

#define VECTOR_MAX_LAYERS 10000
#define VECTOR_DBF_HEAD 12

/* The KML of Google's library, where GDAL has it, is the only one that reads attributes. */
static void vector_set_up(void) {
    static const char *const drivers[] = {
        "RegisterOGRShape",      "RegisterOGRGeoJSON", "RegisterOGRGeoJSONSeq",
        "RegisterOGRGeoPackage", "RegisterOGRGPX",     "RegisterOGRLIBKML",
        "RegisterOGRFlatGeobuf", "RegisterOGRKML",     "RegisterOGROSM"};
    for (size_t i = 0; i < sizeof drivers / sizeof drivers[0]; i++) {
        void (*add)(void);
        formats_find_function(drivers[i], (void *)&add);
        if (add) add();
    }
}

/* The reader of KML has fields of its own, which would swallow the user's of the same names. */
static void vector_rename_kml_fields(bool renames) {
    static const char *const names[][2] = {
        {"LIBKML_TIMESTAMP_FIELD", VECTOR_KML_TIME "timestamp"},
        {"LIBKML_BEGIN_FIELD", VECTOR_KML_TIME "begin"},
        {"LIBKML_END_FIELD", VECTOR_KML_TIME "end"},
        {"LIBKML_ID_FIELD", VECTOR_KML_LOOK "id"},
        {"LIBKML_ALTITUDEMODE_FIELD", VECTOR_KML_LOOK "altitudeMode"},
        {"LIBKML_TESSELLATE_FIELD", VECTOR_KML_LOOK "tessellate"},
        {"LIBKML_EXTRUDE_FIELD", VECTOR_KML_LOOK "extrude"},
        {"LIBKML_VISIBILITY_FIELD", VECTOR_KML_LOOK "visibility"},
        {"LIBKML_DRAWORDER_FIELD", VECTOR_KML_LOOK "drawOrder"},
        {"LIBKML_ICON_FIELD", VECTOR_KML_LOOK "icon"}};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        CPLSetThreadLocalConfigOption(names[i][0], renames ? names[i][1] : NULL);
    }
}

void vector_enter(plugin_call *call, bool *asked) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    table_enter_watching(call, asked);
    pthread_once(&once, vector_set_up);
    vector_rename_kml_fields(true);
}

int vector_leave(plugin_call *call, int rc) {
    vector_rename_kml_fields(false);
    return table_leave(call, rc);
}

const char *vector_driver_name(vector_format format) {
    static const char *const names[] = {"ESRI Shapefile",
                                        "ESRI Shapefile",
                                        "GeoJSON",
                                        "GPKG",
                                        "FlatGeobuf",
                                        "GPX",
                                        "KML",
                                        "OSM",
                                        "OSM"};
    return names[format];
}

/* ---- Datasets ---- */

static VSILFILE *vector_open_dbf(const char *path) {
    VSILFILE *file = VSIFOpenL(CPLResetExtension(path, "dbf"), "rb");
    return file ? file : VSIFOpenL(CPLResetExtension(path, "DBF"), "rb");
}

/* GDAL takes a .dbf that it cannot read, or that is of other shapes, for no attributes at all. */
static int vector_check_dbf(plugin_call *call, const char *path, OGRLayerH layer) {
    VSILFILE *file = vector_open_dbf(path);
    if (!file) {
        CPLError(CE_Warning, CPLE_AppDefined, "%s has no .dbf beside it, and so no attributes",
                 CPLGetFilename(path));
        return ARRAYDB_OK;
    }
    uint8_t head[VECTOR_DBF_HEAD] = {0};
    bool has_head = VSIFReadL(head, sizeof head, 1, file) == 1 && VSIFSeekL(file, 0, SEEK_END) == 0;
    uint64_t size = VSIFTellL(file);
    VSIFCloseL(file);
    uint64_t count = CPL_LSBUINT32PTR(head + 4);
    if (!has_head || size < CPL_LSBUINT16PTR(head + 8) + count * CPL_LSBUINT16PTR(head + 10)) {
        return formats_fail(call, ARRAYDB_ERROR, "its .dbf is truncated or damaged");
    }
    GIntBig shapes = OGR_L_GetFeatureCount(layer, TRUE);
    if (shapes == (GIntBig)count) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "it has %lld shapes, but its .dbf has %lld rows",
                        (long long)shapes, (long long)count);
}

static char **vector_open_options(const vector_reader *r, vector_format format) {
    /* Editors and servers write XML whose nodes are in no order. */
    if (format == VECTOR_OSM_XML) return CSLSetNameValue(NULL, "USE_CUSTOM_INDEXING", "NO");
    if (r->text_times) return CSLSetNameValue(NULL, "DATE_AS_STRING", "YES");
    bool is_encoded = format == VECTOR_SHAPEFILE && r->encoding;
    return is_encoded ? CSLSetNameValue(NULL, "ENCODING", r->encoding) : NULL;
}

int vector_open_dataset(plugin_call *call, vector_reader *r, const char *path) {
    vector_stop_arrow(r);
    if (r->dataset) GDALClose(r->dataset);
    vector_format format = r->format;
    if (format == VECTOR_ZIP)
        format = EQUAL(CPLGetExtension(path), "kml") ? VECTOR_KML : VECTOR_SHAPEFILE;
    const char *drivers[] = {vector_driver_name(format), NULL, NULL};
    if (format == VECTOR_GEOJSON) drivers[1] = "GeoJSONSeq";
    if (format == VECTOR_KML) drivers[0] = "LIBKML";
    char **options = vector_open_options(r, format);
    r->dataset = GDALOpenEx(path, GDAL_OF_VECTOR | GDAL_OF_INTERNAL, drivers,
                            (const char *const *)options, NULL);
    r->open_path = path;
    r->layer = NULL;
    CSLDestroy(options);
    /* GDAL itself refuses a system whose name is a file or an address, and says so like this. */
    r->asked_for_address |= strstr(call->error, "_ACCESS=NO") || strstr(call->error, "as a URL");
    if (r->dataset && r->asked_for_address) call->error[0] = '\0';
    if (!r->dataset || call->error[0]) {
        const char *more = format == VECTOR_SHAPEFILE ? ", is not named .shp, or lacks its .shx"
                                                      : ", or is something else";
        return formats_fail(call, ARRAYDB_ERROR, "it starts like %s, but is truncated or damaged%s",
                            vector_format_name(format), more);
    }
    bool has_dbf = format == VECTOR_SHAPEFILE && GDALDatasetGetLayerCount(r->dataset) > 0;
    return has_dbf ? vector_check_dbf(call, path, GDALDatasetGetLayer(r->dataset, 0)) : ARRAYDB_OK;
}

/* ---- Layers ---- */

/* Folders of KML, and files in the folders of a zip file, may share a name. */
static const char *vector_free_name(plugin_call *call, const char *name,
                                    const vector_contents *contents) {
    for (int i = 0; i < contents->layer_count; i++) {
        if (!EQUAL(contents->names[i], name)) continue;
        return formats_text(call, "%s #%d", name, contents->layer_count + 1);
    }
    return formats_text(call, "%s", name);
}

static int vector_list_dataset(plugin_call *call, vector_reader *r, const char *path,
                               const char **names, vector_contents *contents) {
    int rc = path ? vector_open_dataset(call, r, path) : ARRAYDB_NOMEM;
    for (int i = 0; rc == ARRAYDB_OK && i < GDALDatasetGetLayerCount(r->dataset); i++) {
        if (contents->layer_count == VECTOR_MAX_LAYERS) {
            return formats_fail(call, ARRAYDB_TOOBIG, "it has over %d layers", VECTOR_MAX_LAYERS);
        }
        const char *name = OGR_L_GetName(GDALDatasetGetLayer(r->dataset, i));
        r->places[contents->layer_count] = (vector_place){path, i};
        names[contents->layer_count] = vector_free_name(call, name, contents);
        if (!names[contents->layer_count++]) rc = ARRAYDB_NOMEM;
    }
    return rc;
}

static int vector_list_archive(plugin_call *call, vector_reader *r, const char *path,
                               const char **names, vector_contents *contents) {
    const char *folder = formats_text(call, "/vsizip/{%s}", path);
    if (!folder) return ARRAYDB_NOMEM;
    char **members = VSIReadDirRecursive(folder);
    int rc = members ? ARRAYDB_OK
                     : formats_fail(call, ARRAYDB_ERROR, "the zip file is truncated or damaged");
    for (char **member = members; rc == ARRAYDB_OK && *member; member++) {
        const char *extension = CPLGetExtension(*member);
        if (!EQUAL(extension, "shp") && !EQUAL(extension, "kml")) continue;
        if (STARTS_WITH(CPLGetFilename(*member), "._") || strstr(*member, "../")) continue;
        rc = vector_list_dataset(call, r, formats_text(call, "%s/%s", folder, *member), names,
                                 contents);
    }
    CSLDestroy(members);
    if (rc != ARRAYDB_OK || contents->layer_count > 0) return rc;
    return formats_fail(call, ARRAYDB_ERROR,
                        "it is a zip file with no Shapefile, KML or CSV in it: unpack it first");
}

static int vector_open_file(plugin_call *call, vector_format format, const char *path,
                            const char *encoding, vector_reader **out, vector_contents *contents) {
    vector_reader *r = formats_allocate(call, 1, sizeof *r);
    const char **names = formats_allocate(call, VECTOR_MAX_LAYERS, sizeof *names);
    vector_place *places = formats_allocate(call, VECTOR_MAX_LAYERS, sizeof *places);
    const char *local = table_local_path(call, path);
    vector_enter(call, r ? &r->asked_for_address : NULL);
    if (!r || !names || !places || !local) return vector_leave(call, ARRAYDB_NOMEM);
    *r = (vector_reader){.format = format, .encoding = encoding, .places = places};
    *out = r;
    *contents = (vector_contents){.names = names};
    int rc = format == VECTOR_ZIP ? vector_list_archive(call, r, local, names, contents)
                                  : vector_list_dataset(call, r, local, names, contents);
    if (rc == ARRAYDB_OK && contents->layer_count == 0) {
        rc = formats_fail(call, ARRAYDB_ERROR, "it has no layer of features");
    }
    if (rc == ARRAYDB_OK) rc = vector_keep_fine_times(call, r);
    return vector_leave(call, rc);
}

static void vector_close_file(plugin_call *call, vector_reader *r) {
    vector_enter(call, NULL);
    vector_stop_arrow(r);
    if (r->dataset) GDALClose(r->dataset);
    CSLDestroy(r->text_times);
    vector_free_batches(r);
    vector_leave(call, ARRAYDB_OK);
}

const vector_table vector_functions = {
    .open = vector_open_file,
    .start = vector_start_layer,
    .read = vector_read_features,
    .close = vector_close_file,
    .create = vector_create_file,
    .write = vector_write_features,
    .finish = vector_finish_file,
};
