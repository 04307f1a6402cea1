/* vector_layer.c: describes a layer as a table, and chooses which of its features are read. */
#include "vector.h"

#define VECTOR_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:.-"
#define VECTOR_SAMPLED_IDS 256

/* ---- Columns ---- */

static arraydb_type vector_type_of(OGRFieldDefnH field) {
    switch (OGR_Fld_GetType(field)) {
    case OFTInteger:
        return OGR_Fld_GetSubType(field) == OFSTBoolean ? ARRAYDB_BOOL : ARRAYDB_INT64;
    case OFTInteger64:
        return ARRAYDB_INT64;
    case OFTReal:
        return ARRAYDB_FLOAT64;
    case OFTDate:
    case OFTDateTime:
        return ARRAYDB_TIME;
    case OFTBinary:
        return ARRAYDB_BLOB;
    default:
        return ARRAYDB_TEXT;
    }
}

static bool vector_ids_only_count(OGRLayerH layer) {
    bool only_count = true;
    for (int i = 0; i < VECTOR_SAMPLED_IDS && only_count; i++) {
        OGRFeatureH feature = OGR_L_GetNextFeature(layer);
        if (!feature) break;
        only_count = OGR_F_GetFID(feature) == i;
        OGR_F_Destroy(feature);
    }
    OGR_L_ResetReading(layer);
    return only_count;
}

/* The name of a column for the features' ids, or NULL if they only count the features. */
static const char *vector_id_name(vector_reader *r) {
    const char *name = r->format == VECTOR_GEOJSON ? "id" : OGR_L_GetFIDColumn(r->layer);
    bool is_field = OGR_FD_GetFieldIndex(OGR_L_GetLayerDefn(r->layer), name) >= 0;
    r->ids_only_count = r->format == VECTOR_GEOJSON && !is_field && vector_ids_only_count(r->layer);
    return !name[0] || is_field || r->ids_only_count || STARTS_WITH_CI(name, "fid") ? NULL : name;
}

/* Without what a driver has put before it, or NULL for a field that is no column. */
static const char *vector_column_name(const vector_reader *r, const char *name) {
    if (r->format == VECTOR_GPX && STARTS_WITH(name, "ogr_")) return name + strlen("ogr_");
    if (!EQUAL(GDALGetDriverShortName(GDALGetDatasetDriver(r->dataset)), "LIBKML")) return name;
    if (STARTS_WITH(name, VECTOR_KML_LOOK)) return NULL;
    if (!STARTS_WITH(name, VECTOR_KML_TIME)) return name;
    const char *bare = name + strlen(VECTOR_KML_TIME);
    return OGR_FD_GetFieldIndex(OGR_L_GetLayerDefn(r->layer), bare) < 0 ? bare : name;
}

static bool vector_add_column(plugin_call *call, vector_reader *r, arraydb_column *columns,
                              const char *name, arraydb_type type, int field) {
    int index = r->table.column_count++;
    columns[index] = (arraydb_column){formats_text(call, "%s", name), type};
    r->fields[index] = field;
    return columns[index].name;
}

static int vector_describe_columns(plugin_call *call, vector_reader *r) {
    OGRFeatureDefnH definition = OGR_L_GetLayerDefn(r->layer);
    int count = OGR_FD_GetFieldCount(definition);
    size_t room = (size_t)count + 2;
    arraydb_column *columns = formats_allocate(call, room, sizeof *columns);
    r->table = (arraydb_table){.columns = columns};
    r->fields = formats_allocate(call, room, sizeof *r->fields);
    r->field_types = formats_allocate(call, room, sizeof *r->field_types);
    bool ok = columns && r->fields && r->field_types;
    for (int side = 0; side < 2; side++) {
        r->piles[side] = formats_allocate(call, room, sizeof(vector_pile));
        r->values[side] = formats_allocate(call, room, sizeof(arraydb_values));
        ok = ok && r->piles[side] && r->values[side];
    }
    const char *id = vector_id_name(r);
    if (ok && id) ok = vector_add_column(call, r, columns, id, ARRAYDB_INT64, VECTOR_FEATURE_ID);
    for (int i = 0; i < count && ok; i++) {
        OGRFieldDefnH field = OGR_FD_GetFieldDefn(definition, i);
        const char *name = vector_column_name(r, OGR_Fld_GetNameRef(field));
        bool is_time = name && CSLFindStringCaseSensitive(r->text_times, name) >= 0;
        r->field_types[i] = OGR_Fld_GetType(field);
        if (!name) continue;
        arraydb_type type = is_time ? ARRAYDB_TIME : vector_type_of(field);
        ok = vector_add_column(call, r, columns, name, type, i);
    }
    if (ok && OGR_L_GetGeomType(r->layer) != wkbNone) {
        ok = vector_add_column(call, r, columns, "geom", ARRAYDB_GEOMETRY, VECTOR_GEOMETRY);
    }
    return ok ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* Shapefiles mix single and multiple shapes, and GeoPackages often do despite what they declare. */
static arraydb_shape vector_shape_of(const vector_reader *r) {
    OGRwkbGeometryType type = wkbFlatten(OGR_L_GetGeomType(r->layer));
    bool is_loose =
        r->format == VECTOR_SHAPEFILE || r->format == VECTOR_ZIP || r->format == VECTOR_GEOPACKAGE;
    bool is_sure = type == wkbPoint || (!is_loose && type < wkbGeometryCollection);
    return is_sure ? (arraydb_shape)type : ARRAYDB_ANY_SHAPE;
}

/* ---- The coordinate system ---- */

static int vector_describe_system(plugin_call *call, vector_reader *r, vector_layer *out) {
    if (OGR_L_GetGeomType(r->layer) == wkbNone) return ARRAYDB_OK;
    OGRSpatialReferenceH crs = r->asked_for_address ? NULL : OGR_L_GetSpatialRef(r->layer);
    const char *name = crs && OSRGetName(crs) ? OSRGetName(crs) : "";
    out->names_remote_system = r->asked_for_address;
    if (EQUAL(name, "Undefined Cartesian SRS")) {
        r->table.srid = -1;
    } else if (!crs || STARTS_WITH_CI(name, "Undefined ")) {
        OGREnvelope e = {INFINITY, -INFINITY, INFINITY, -INFINITY};
        (void)OGR_L_GetExtent(r->layer, &e, TRUE);
        memcpy(out->bounds, (double[]){e.MinX, e.MinY, e.MaxX, e.MaxY}, sizeof out->bounds);
    } else {
        const char *authority = OSRGetAuthorityName(crs, NULL);
        const char *code = OSRGetAuthorityCode(crs, NULL);
        if (code && (EQUAL(code, "CRS84") || EQUAL(code, "4979"))) {
            r->table.srid = 4326; /* with heights, as GeoJSON may have */
        } else if (code && authority && EQUAL(authority, "EPSG")) {
            r->table.srid = (int)strtol(code, NULL, 10);
        } else {
            return formats_crs_text(call, crs, &r->table.crs);
        }
    }
    return ARRAYDB_OK;
}

/* ---- The features ---- */

/* "highway" and "highway=primary" are tags. The rest is SQL, as "name = 'Peru'" is. */
static bool vector_is_tag(const char *where, size_t key_size) {
    const char *rest = where + key_size;
    if (key_size == 0 || (*rest && *rest != '=')) return false;
    return !*rest || (rest[1] && !strchr("'\" =", rest[1]) && !strcasestr(rest, " and ") &&
                      !strcasestr(rest, " or "));
}

static int vector_choose_features(plugin_call *call, vector_reader *r, const char *where) {
    size_t key_size = where ? strspn(where, VECTOR_KEY_CHARACTERS) : 0;
    bool is_tag = where && vector_is_tag(where, key_size);
    r->tag = (vector_tag){0};
    if (OGR_L_SetAttributeFilter(r->layer, is_tag ? NULL : where) != OGRERR_NONE) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "--where is neither KEY=VALUE nor a condition on the layer's fields");
    }
    r->has_condition = where && !is_tag;
    r->checks_count &= !r->has_condition;
    if (!is_tag) return ARRAYDB_OK;
    OGRFeatureDefnH definition = OGR_L_GetLayerDefn(r->layer);
    vector_tag *tag = &r->tag;
    tag->key = formats_text(call, "%.*s", (int)key_size, where);
    if (!tag->key) return ARRAYDB_NOMEM;
    if (where[key_size] && strcmp(where + key_size, "=*") != 0) tag->value = where + key_size + 1;
    tag->pair = formats_text(call, "\"%s\"=>\"%s%s", tag->key, tag->value ? tag->value : "",
                             tag->value ? "\"" : "");
    if (!tag->pair) return ARRAYDB_NOMEM;
    tag->field = OGR_FD_GetFieldIndex(definition, tag->key);
    tag->other_tags = OGR_FD_GetFieldIndex(definition, "other_tags");
    if (tag->field >= 0 || tag->other_tags >= 0) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "--where names the field '%s', which the layer lacks",
                        tag->key);
}

/* OpenStreetMap's layers come mixed, and the driver builds only those that it is told of. */
static void vector_choose_osm_layer(vector_reader *r) {
    const char *command = CPLSPrintf("SET interest_layers = %s", OGR_L_GetName(r->layer));
    OGRLayerH result = GDALDatasetExecuteSQL(r->dataset, command, NULL, NULL);
    if (result) GDALDatasetReleaseResultSet(r->dataset, result);
}

static int vector_start_reading(plugin_call *call, vector_reader *r, const vector_request *request,
                                vector_layer *out) {
    const vector_place *place = &r->places[request->layer];
    bool is_spent = vector_is_osm(r->format) && r->layer;
    int rc = place->path != r->open_path || is_spent ? vector_open_dataset(call, r, place->path)
                                                     : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    vector_stop_arrow(r);
    vector_free_batches(r);
    r->layer = GDALDatasetGetLayer(r->dataset, place->index);
    if (!r->layer) return formats_fail(call, ARRAYDB_ERROR, "the file has changed");
    OGR_L_SetSpatialFilter(r->layer, NULL);
    (void)OGR_L_SetAttributeFilter(r->layer, NULL);
    bool is_counted =
        OGR_L_TestCapability(r->layer, OLCFastFeatureCount) || r->format == VECTOR_GEOPACKAGE;
    r->count = out->count = is_counted ? OGR_L_GetFeatureCount(r->layer, FALSE) : -1;
    r->checks_count = r->count > 0 && !request->window &&
                      (r->format == VECTOR_FLATGEOBUF || r->format == VECTOR_GEOJSON);
    r->wants_ids = request->wants_ids;
    r->interrupted = request->interrupted;
    r->passed = 0;
    r->has_ended = false;
    r->next_id = 0;
    r->end_id = INT64_MAX;
    r->may_have_twin = r->format == VECTOR_SHAPEFILE && !request->window && !request->where;
    rc = vector_describe_columns(call, r);
    if (rc == ARRAYDB_OK) rc = vector_describe_system(call, r, out);
    if (rc == ARRAYDB_OK) rc = vector_choose_features(call, r, request->where);
    if (rc != ARRAYDB_OK) return rc;
    r->table.shape = vector_shape_of(r);
    out->table = r->table;
    const double *window = request->window;
    if (window) OGR_L_SetSpatialFilterRect(r->layer, window[0], window[1], window[2], window[3]);
    if (vector_is_osm(r->format)) {
        vector_choose_osm_layer(r);
    } else {
        OGR_L_ResetReading(r->layer);
    }
    if (!window && !request->where && !request->wants_ids) vector_start_arrow(r);
    if (!call->error[0]) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "%s",
                        STARTS_WITH(call->error, "PROJ")
                            ? "its coordinate system cannot be looked up"
                            : "it is truncated or damaged");
}

int vector_start_layer(plugin_call *call, vector_reader *r, const vector_request *request,
                       vector_layer *out) {
    *out = (vector_layer){0};
    vector_enter(call, &r->asked_for_address);
    return vector_leave(call, vector_start_reading(call, r, request, out));
}
