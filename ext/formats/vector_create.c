/* vector_create.c: writes one layer, as the library has designed it. */
#include "vector.h"

#include <time.h>

struct vector_writer {
    vector_format format;
    arraydb_table table;
    GDALDatasetH dataset;
    OGRLayerH layer;
    int *fields; /* of each column */
    bool has_transaction;
    bool lifts; /* every geometry must have Z */
    int64_t passed;
};

static bool vector_is_shapefile(vector_format format) {
    return format == VECTOR_SHAPEFILE || format == VECTOR_ZIP;
}

static bool vector_has_geometry(const arraydb_table *table) {
    return table->columns[table->column_count - 1].type == ARRAYDB_GEOMETRY;
}

/* ---- The layer ---- */

static OGRFieldType vector_field_type(vector_format format, arraydb_type type) {
    switch (type) {
    case ARRAYDB_BOOL:
    case ARRAYDB_INT32:
        return OFTInteger;
    case ARRAYDB_INT64:
        return OFTInteger64;
    case ARRAYDB_FLOAT64:
        return OFTReal;
    case ARRAYDB_BLOB:
        return OFTBinary;
    case ARRAYDB_TIME:
        return vector_is_shapefile(format) ? OFTDate : OFTDateTime;
    default:
        return OFTString;
    }
}

/* GDAL warns of each name that it shortens. The user hears of them all at once. */
static void vector_note_name(char *list, size_t size, const char *wanted, const char *given) {
    if (EQUAL(wanted, given)) return;
    CPLStrlcat(list, CPLSPrintf("%s %.100s is %.100s", list[0] ? "," : "", wanted, given), size);
}

static int vector_create_fields(plugin_call *call, vector_writer *v, const vector_design *design) {
    OGRFeatureDefnH definition = OGR_L_GetLayerDefn(v->layer);
    char renamed[PLUGIN_MESSAGE_SIZE - 64] = "";
    for (int i = 0; i < v->table.column_count - vector_has_geometry(&v->table); i++) {
        const arraydb_column *column = &v->table.columns[i];
        OGRFieldDefnH field =
            OGR_Fld_Create(column->name, vector_field_type(v->format, column->type));
        if (column->type == ARRAYDB_BOOL) OGR_Fld_SetSubType(field, OFSTBoolean);
        if (vector_is_shapefile(v->format)) {
            OGR_Fld_SetWidth(field, design->rooms[i].width);
            OGR_Fld_SetPrecision(field, design->rooms[i].decimals);
        }
        int count = OGR_FD_GetFieldCount(definition);
        OGRErr error = OGR_L_CreateField(v->layer, field, TRUE);
        OGR_Fld_Destroy(field);
        bool is_new = OGR_FD_GetFieldCount(definition) > count; /* GPX has some of its own */
        v->fields[i] = is_new ? count : OGR_FD_GetFieldIndex(definition, column->name);
        if (error != OGRERR_NONE || v->fields[i] < 0) {
            return formats_fail(call, ARRAYDB_ERROR, "cannot make the field '%s'", column->name);
        }
        vector_note_name(renamed, sizeof renamed, column->name,
                         OGR_Fld_GetNameRef(OGR_FD_GetFieldDefn(definition, v->fields[i])));
    }
    if (renamed[0])
        snprintf(call->warning, sizeof call->warning, "the format limits names, so%s", renamed);
    return ARRAYDB_OK;
}

/* A name for GeoPackage's own key that no column has. */
static const char *vector_key_name(const arraydb_table *table) {
    const char *name = "fid";
    for (int i = 0, tries = 1; i < table->column_count; i++) {
        if (!EQUAL(table->columns[i].name, name)) continue;
        name = CPLSPrintf("fid_%d", ++tries);
        i = -1;
    }
    return name;
}

static char **vector_layer_options(const vector_writer *v) {
    if (vector_is_shapefile(v->format)) return CSLSetNameValue(NULL, "ENCODING", "UTF-8");
    /* An index would put the features in its own order. */
    if (v->format == VECTOR_FLATGEOBUF) return CSLSetNameValue(NULL, "SPATIAL_INDEX", "NO");
    if (v->format != VECTOR_GEOPACKAGE) return NULL;
    char **options = CSLSetNameValue(NULL, "FID", vector_key_name(&v->table));
    const char *last = v->table.columns[v->table.column_count - 1].name;
    return vector_has_geometry(&v->table) ? CSLSetNameValue(options, "GEOMETRY_NAME", last)
                                          : options;
}

static int vector_create_layer(plugin_call *call, vector_writer *v, const vector_design *design) {
    const arraydb_table *table = &v->table;
    const char *system = table->srid > 0 ? CPLSPrintf("EPSG:%d", table->srid) : table->crs;
    if (!system && v->format == VECTOR_GEOPACKAGE) system = "LOCAL_CS[\"Undefined Cartesian SRS\"]";
    OGRwkbGeometryType type =
        vector_has_geometry(table) ? (OGRwkbGeometryType)table->shape : wkbNone;
    OGRSpatialReferenceH crs = NULL;
    int rc = formats_parse_crs(call, type == wkbNone ? NULL : system, &crs);
    if (rc != ARRAYDB_OK) return rc;
    if (design->has_z) type = OGR_GT_SetZ(type);
    char **options = vector_layer_options(v);
    v->layer = GDALDatasetCreateLayer(v->dataset, design->name, crs, type, options);
    CSLDestroy(options);
    if (crs) OSRRelease(crs);
    if (!v->layer) return formats_fail(call, ARRAYDB_ERROR, "cannot make the layer");
    v->lifts = design->has_z && v->format == VECTOR_FLATGEOBUF;
    return vector_create_fields(call, v, design);
}

int vector_create_file(plugin_call *call, vector_format format, const char *path,
                       const vector_design *design, vector_writer **out) {
    static const char *const gpx_options[] = {"GPX_USE_EXTENSIONS=YES", NULL};
    vector_writer *v = formats_allocate(call, 1, sizeof *v);
    int *fields = formats_allocate(call, (size_t)design->table.column_count, sizeof *fields);
    const char *local = table_local_path(call, path);
    vector_enter(call, NULL);
    if (!v || !fields || !local) return vector_leave(call, ARRAYDB_NOMEM);
    *v = (vector_writer){.format = format, .table = design->table, .fields = fields};
    GDALDriverH driver = GDALGetDriverByName(vector_driver_name(format));
    CSLConstList options = format == VECTOR_GPX ? (CSLConstList)gpx_options : NULL;
    v->dataset = driver ? GDALCreate(driver, local, 0, 0, 0, GDT_Unknown, options) : NULL;
    if (!v->dataset) {
        return vector_leave(call,
                            formats_fail(call, ARRAYDB_CANTOPEN, "GDAL cannot make the file"));
    }
    *out = v;
    v->has_transaction = format == VECTOR_GEOPACKAGE &&
                         GDALDatasetStartTransaction(v->dataset, FALSE) == OGRERR_NONE;
    return vector_leave(call, vector_create_layer(call, v, design));
}

/* ---- Features ---- */

static void vector_set_time(OGRFeatureH feature, int field, int64_t time) {
    int64_t milliseconds = (time / 1000 % 1000 + 1000) % 1000;
    struct tm t;
    time_t seconds = (time_t)((time / 1000 - milliseconds) / 1000);
    gmtime_r(&seconds, &t);
    OGR_F_SetFieldDateTimeEx(feature, field, t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_hour,
                             t.tm_min, (float)t.tm_sec + (float)milliseconds / 1000,
                             VECTOR_DATE_IN_UTC);
}

static bool vector_set_bytes(OGRFeatureH feature, int field, arraydb_type type,
                             const arraydb_values *values, size_t row) {
    size_t size = (size_t)(values->offsets[row + 1] - values->offsets[row]);
    const char *bytes = size > 0 ? (const char *)values->values + values->offsets[row] : "";
    if (size > INT_MAX) return false;
    if (type == ARRAYDB_BLOB) {
        OGR_F_SetFieldBinary(feature, field, (int)size, bytes);
        return true;
    }
    char *text = strndup(bytes, size);
    if (!text) return false;
    OGR_F_SetFieldString(feature, field, text);
    free(text);
    return true;
}

static bool vector_set_geometry(const vector_writer *v, OGRFeatureH feature,
                                const arraydb_values *values, size_t row) {
    OGRGeometryH geometry = NULL;
    if (!values->x) {
        const uint8_t *wkb = (const uint8_t *)values->values + values->offsets[row];
        size_t size = (size_t)(values->offsets[row + 1] - values->offsets[row]);
        if (OGR_G_CreateFromWkbEx(wkb, NULL, &geometry, size) != OGRERR_NONE) return false;
    } else {
        geometry = OGR_G_CreateGeometry(wkbPoint);
        if (values->z && !isnan(values->z[row])) {
            OGR_G_SetPoint(geometry, 0, values->x[row], values->y[row], values->z[row]);
        } else if (!isnan(values->x[row])) {
            OGR_G_SetPoint_2D(geometry, 0, values->x[row], values->y[row]);
        }
    }
    if (!vector_keeps_empty(v->format) && OGR_G_IsEmpty(geometry)) {
        OGR_G_DestroyGeometry(geometry);
        return true;
    }
    if (v->lifts) OGR_G_Set3D(geometry, TRUE);
    return OGR_F_SetGeometryDirectly(feature, geometry) == OGRERR_NONE;
}

static bool vector_set_column(const vector_writer *v, OGRFeatureH feature, int column,
                              const arraydb_values *values, size_t row) {
    arraydb_type type = v->table.columns[column].type;
    int field = v->fields[column];
    const void *all = values->values;
    bool is_null = (values->nulls && values->nulls[row]) ||
                   (type == ARRAYDB_FLOAT64 && isnan(((const double *)all)[row]));
    if (is_null) return true;
    switch (type) {
    case ARRAYDB_BOOL:
        OGR_F_SetFieldInteger(feature, field, ((const uint8_t *)all)[row] != 0);
        return true;
    case ARRAYDB_INT32:
        OGR_F_SetFieldInteger(feature, field, ((const int32_t *)all)[row]);
        return true;
    case ARRAYDB_INT64:
        OGR_F_SetFieldInteger64(feature, field, ((const int64_t *)all)[row]);
        return true;
    case ARRAYDB_FLOAT64:
        OGR_F_SetFieldDouble(feature, field, ((const double *)all)[row]);
        return true;
    case ARRAYDB_TIME:
        vector_set_time(feature, field, ((const int64_t *)all)[row]);
        return true;
    case ARRAYDB_GEOMETRY:
        return vector_set_geometry(v, feature, values, row);
    default:
        return vector_set_bytes(feature, field, type, values, row);
    }
}

int vector_write_features(plugin_call *call, vector_writer *writer, const arraydb_rows *rows) {
    vector_enter(call, NULL);
    bool ok = true;
    for (size_t row = 0; row < rows->count && ok; row++) {
        OGRFeatureH feature = OGR_F_Create(OGR_L_GetLayerDefn(writer->layer));
        for (int i = 0; i < writer->table.column_count && ok; i++) {
            ok = vector_set_column(writer, feature, i, &rows->columns[i], row);
        }
        ok = ok && OGR_L_CreateFeature(writer->layer, feature) == OGRERR_NONE && !call->error[0];
        OGR_F_Destroy(feature);
        writer->passed++;
    }
    if (ok) return vector_leave(call, ARRAYDB_OK);
    formats_describe(call, "cannot write row %lld", (long long)writer->passed);
    return vector_leave(call, ARRAYDB_ERROR);
}

int vector_finish_file(plugin_call *call, vector_writer *writer) {
    vector_enter(call, NULL);
    bool ok =
        !writer->has_transaction || GDALDatasetCommitTransaction(writer->dataset) == OGRERR_NONE;
    GDALClose(writer->dataset);
    if (ok && !call->error[0]) return vector_leave(call, ARRAYDB_OK);
    return vector_leave(call, formats_fail(call, ARRAYDB_IOERR, "the file could not be finished"));
}
