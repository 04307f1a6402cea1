/* vector_batch.c: reads features into columns. Two batches take turns, so that one can be filled
 * while the library stores the other. */
#include "vector.h"

#define VECTOR_BATCH_BYTES ((size_t)4 << 20)

static void *vector_grow(vector_bytes *b, size_t size) {
    if (size >= b->capacity - b->size) {
        size_t capacity = b->size + size + b->capacity / 2 + 64;
        uint8_t *data = capacity > size ? VSIRealloc(b->data, capacity) : NULL;
        if (!data) return NULL;
        b->data = data;
        b->capacity = capacity;
    }
    b->size += size;
    return b->data + b->size - size;
}

bool vector_push(vector_bytes *b, const void *bytes, size_t size) {
    void *end = vector_grow(b, size);
    if (end && size > 0) memcpy(end, bytes, size);
    return end;
}

void vector_free_batches(vector_reader *r) {
    vector_stop_twin(r);
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < r->table.column_count; i++) {
            VSIFree(r->piles[side][i].fixed.data);
            VSIFree(r->piles[side][i].bytes.data);
        }
        VSIFree(r->ids[side].data);
        r->ids[side] = (vector_bytes){0};
    }
    r->table.column_count = 0;
}

/* ---- Fields ---- */

static bool vector_push_quoted(vector_bytes *out, const char *text) {
    bool ok = vector_push(out, "\"", 1);
    for (; *text && ok; text++) {
        const char *escape = NULL;
        if (*text == '"' || *text == '\\') escape = CPLSPrintf("\\%c", *text);
        if ((unsigned char)*text < ' ') escape = CPLSPrintf("\\u%04x", *text);
        ok = escape ? vector_push(out, escape, strlen(escape)) : vector_push(out, text, 1);
    }
    return ok && vector_push(out, "\"", 1);
}

static const char *vector_list_number(const OGRField *field, OGRFieldType type, int index) {
    if (type == OFTIntegerList) return CPLSPrintf("%d", field->IntegerList.paList[index]);
    if (type == OFTInteger64List)
        return CPLSPrintf(CPL_FRMT_GIB, field->Integer64List.paList[index]);
    double value = field->RealList.paList[index];
    const char *text = CPLSPrintf("%.15g", value);
    return CPLAtof(text) == value ? text : CPLSPrintf("%.17g", value);
}

/* As a JSON array, which SQLite's json_each() takes apart. */
static bool vector_push_list(vector_bytes *out, const OGRField *field, OGRFieldType type) {
    bool ok = vector_push(out, "[", 1);
    for (int i = 0; i < field->IntegerList.nCount && ok; i++) {
        if (i > 0) ok = vector_push(out, ",", 1);
        if (type == OFTStringList) {
            ok = ok && vector_push_quoted(out, field->StringList.paList[i]);
        } else {
            const char *text = vector_list_number(field, type, i);
            ok = ok && vector_push(out, text, strlen(text));
        }
    }
    return ok && vector_push(out, "]", 1);
}

static bool vector_take_field(OGRFeatureH feature, int index, OGRFieldType type, vector_pile *pile,
                              size_t row) {
    const OGRField *field = OGR_F_GetRawFieldRef(feature, index);
    int64_t *wholes = (int64_t *)(void *)pile->fixed.data;
    const char *text;
    switch (type) {
    case OFTInteger:
        wholes[row] = field->Integer;
        return true;
    case OFTInteger64:
    case OFTReal:
        memcpy(&wholes[row], field, sizeof *wholes);
        return true;
    case OFTDate:
    case OFTDateTime:
        wholes[row] = vector_time_of(field);
        return true;
    case OFTBinary:
        return vector_push(&pile->bytes, field->Binary.paData, (size_t)field->Binary.nCount);
    case OFTIntegerList:
    case OFTInteger64List:
    case OFTRealList:
    case OFTStringList:
        return vector_push_list(&pile->bytes, field, type);
    default:
        text = type == OFTString ? field->String : OGR_F_GetFieldAsString(feature, index);
        return vector_push(&pile->bytes, text, strlen(text));
    }
}

/* ---- Geometry ---- */

static bool vector_is_points(const vector_reader *r, int column) {
    return r->fields[column] == VECTOR_GEOMETRY && r->table.shape == ARRAYDB_POINT;
}

static void vector_take_point(OGRGeometryH geometry, vector_pile *pile, size_t most, size_t row) {
    double *x = (double *)(void *)pile->fixed.data + row;
    x[0] = x[most] = x[2 * most] = NAN;
    if (!geometry || OGR_G_IsEmpty(geometry)) return;
    bool has_z = OGR_G_Is3D(geometry);
    OGR_G_GetPoint(geometry, 0, x, x + most, has_z ? x + 2 * most : NULL);
    pile->has_z |= has_z;
}

static int vector_take_shape(OGRGeometryH geometry, vector_pile *pile) {
    OGRwkbGeometryType type = wkbFlatten(OGR_G_GetGeometryType(geometry));
    OGRGeometryH made = NULL;
    if (OGR_G_HasCurveGeometry(geometry, FALSE)) {
        CPLError(CE_Warning, CPLE_AppDefined, "curves are stored as lines, in steps of 4 degrees");
        made = OGR_G_GetLinearGeometry(geometry, 4, NULL);
    } else if (type > wkbGeometryCollection) { /* triangles and surfaces of them */
        made = OGR_G_ForceTo(OGR_G_Clone(geometry), wkbMultiPolygon, NULL);
    }
    if (made) geometry = made;
    OGR_G_CloseRings(geometry);
    uint8_t *wkb = vector_grow(&pile->bytes, OGR_G_WkbSizeEx(geometry));
    bool ok = wkb && OGR_G_ExportToWkb(geometry, wkbNDR, wkb) == OGRERR_NONE;
    if (made) OGR_G_DestroyGeometry(made);
    return ok ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int vector_take_geometry(plugin_call *call, const vector_reader *r, OGRGeometryH geometry,
                         vector_pile *pile, size_t most, size_t row) {
    if (geometry && OGR_G_IsMeasured(geometry)) {
        return formats_fail(call, ARRAYDB_ERROR,
                            "feature %lld has M values, which are not stored: drop them first, as "
                            "with ogr2ogr -dim XYZ or -dim XY",
                            (long long)r->passed);
    }
    if (r->table.shape != ARRAYDB_POINT)
        return geometry ? vector_take_shape(geometry, pile) : ARRAYDB_OK;
    if (geometry && wkbFlatten(OGR_G_GetGeometryType(geometry)) != wkbPoint) {
        return formats_fail(call, ARRAYDB_ERROR, "feature %lld is a %s in a layer of points",
                            (long long)r->passed, OGR_G_GetGeometryName(geometry));
    }
    vector_take_point(geometry, pile, most, row);
    return ARRAYDB_OK;
}

/* ---- Features ---- */

static bool vector_has_offsets(const vector_reader *r, int column) {
    arraydb_type type = r->table.columns[column].type;
    return type == ARRAYDB_TEXT || type == ARRAYDB_BLOB ||
           (type == ARRAYDB_GEOMETRY && !vector_is_points(r, column));
}

static void vector_take_null(const vector_reader *r, int column, size_t row) {
    size_t size = r->table.columns[column].type == ARRAYDB_BOOL ? 1 : sizeof(int64_t);
    if (!vector_has_offsets(r, column))
        memset(r->piles[r->side][column].fixed.data + row * size, 0, size);
}

/* Adds the bytes of its texts and shapes to *size. */
static int vector_take_feature(plugin_call *call, vector_reader *r, OGRFeatureH feature,
                               size_t most, size_t row, size_t *size) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < r->table.column_count && rc == ARRAYDB_OK; i++) {
        vector_pile *pile = &r->piles[r->side][i];
        int64_t *wholes = (int64_t *)(void *)pile->fixed.data;
        int field = r->fields[i];
        size_t before = pile->bytes.size;
        bool is_null = false;
        if (field == VECTOR_GEOMETRY) {
            OGRGeometryH geometry = OGR_F_GetGeometryRef(feature);
            is_null = !geometry;
            rc = vector_take_geometry(call, r, geometry, pile, most, row);
        } else if (field == VECTOR_FEATURE_ID) {
            wholes[row] = OGR_F_GetFID(feature);
        } else if (!OGR_F_IsFieldSetAndNotNull(feature, field)) {
            is_null = true;
            vector_take_null(r, i, row);
        } else if (r->table.columns[i].type == ARRAYDB_BOOL) {
            pile->fixed.data[row] = OGR_F_GetFieldAsInteger(feature, field) != 0;
        } else if (r->table.columns[i].type == ARRAYDB_TIME && r->field_types[field] == OFTString) {
            is_null = !vector_parse_time(OGR_F_GetFieldAsString(feature, field), &wholes[row]);
        } else if (!vector_take_field(feature, field, r->field_types[field], pile, row)) {
            rc = ARRAYDB_NOMEM;
        }
        if (vector_has_offsets(r, i)) wholes[row + 1] = (int64_t)pile->bytes.size;
        *size += pile->bytes.size - before;
        pile->nulls[row] = is_null;
        pile->has_nulls |= is_null;
    }
    if (rc != ARRAYDB_OK || !r->wants_ids) return rc;
    int64_t id = (int64_t)((uint64_t)OGR_F_GetFID(feature) + (r->format != VECTOR_GEOPACKAGE));
    return vector_push(&r->ids[r->side], &id, sizeof id) ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static bool vector_has_tag(const vector_reader *r, OGRFeatureH feature) {
    const vector_tag *tag = &r->tag;
    if (!tag->key) return true;
    if (tag->field < 0) return strstr(OGR_F_GetFieldAsString(feature, tag->other_tags), tag->pair);
    if (!OGR_F_IsFieldSetAndNotNull(feature, tag->field)) return false;
    if (!tag->value) return true;
    if (r->field_types[tag->field] != OFTReal) {
        return strcmp(OGR_F_GetFieldAsString(feature, tag->field), tag->value) == 0;
    }
    char *end;
    return CPLStrtod(tag->value, &end) == OGR_F_GetFieldAsDouble(feature, tag->field) && !*end;
}

static int CPL_STDCALL vector_goes_on(double share, const char *message, void *reader) {
    (void)share;
    (void)message;
    return !atomic_load(((const vector_reader *)reader)->interrupted);
}

static OGRFeatureH vector_next_feature(vector_reader *r) {
    if (!vector_is_osm(r->format)) return OGR_L_GetNextFeature(r->layer);
    for (;;) {
        OGRLayerH layer = NULL;
        OGRFeatureH feature =
            GDALDatasetGetNextFeature(r->dataset, &layer, &r->progress, vector_goes_on, r);
        if (!feature || layer == r->layer) return feature;
        OGR_F_Destroy(feature);
    }
}

/* ---- Batches ---- */

static int vector_start_batch(vector_reader *r, size_t most) {
    r->side = !r->side;
    r->ids[r->side].size = 0;
    for (int i = 0; i < r->table.column_count; i++) {
        vector_pile *pile = &r->piles[r->side][i];
        size_t size = (vector_is_points(r, i) ? 3 * most : most + 1) * sizeof(int64_t);
        pile->fixed.size = pile->bytes.size = 0;
        if (!vector_grow(&pile->fixed, size + most) || !vector_grow(&pile->bytes, 0))
            return ARRAYDB_NOMEM;
        memset(pile->fixed.data, 0, sizeof(int64_t));
        pile->nulls = pile->fixed.data + size;
        pile->has_nulls = pile->has_z = false;
    }
    return ARRAYDB_OK;
}

static void vector_end_batch(vector_reader *r, size_t most, arraydb_rows *out) {
    for (int i = 0; i < r->table.column_count; i++) {
        const vector_pile *pile = &r->piles[r->side][i];
        const void *fixed = pile->fixed.data;
        arraydb_values *values = &r->values[r->side][i];
        *values = (arraydb_values){.nulls = pile->has_nulls ? pile->nulls : NULL};
        if (vector_is_points(r, i)) {
            values->x = fixed;
            values->y = values->x + most;
            values->z = pile->has_z ? values->y + most : NULL;
        } else if (vector_has_offsets(r, i)) {
            values->values = pile->bytes.data;
            values->offsets = fixed;
        } else {
            values->values = fixed;
        }
    }
    out->columns = r->values[r->side];
    out->ids = r->wants_ids ? (const void *)r->ids[r->side].data : NULL;
}

/* At a fault a driver may stop, or go on with a feature that lacks its geometry. */
static int vector_check_reading(plugin_call *call, const vector_reader *r) {
    if (atomic_load(r->interrupted)) {
        call->error[0] = '\0';
        return formats_fail(call, ARRAYDB_INTERRUPT, "interrupted");
    }
    if (call->error[0] && r->has_condition && r->passed == 0) {
        return formats_fail(call, ARRAYDB_ERROR, "no feature can be read with this --where");
    }
    if (call->warning[0] &&
        strstr(call->warning, "parsed incompletely")) { /* as a long integer in GPX is */
        return formats_fail(call, ARRAYDB_ERROR, "GDAL would change a value: %s", call->warning);
    }
    if (call->error[0]) {
        return formats_fail(call, ARRAYDB_ERROR, "it is truncated or damaged after %lld features",
                            (long long)r->passed);
    }
    if (!r->has_ended || !r->checks_count || r->passed >= r->count) return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "it is truncated: it has %lld of its %lld features",
                        (long long)r->passed, (long long)r->count);
}

/* GeoJSON's ids are a column only if the first few do more than count the features. */
static void vector_watch_id(const vector_reader *r, OGRFeatureH feature) {
    if (!r->ids_only_count || r->has_condition || OGR_F_GetFID(feature) == r->passed) return;
    CPLError(CE_Warning, CPLE_AppDefined,
             "the features' ids are left out, since the first %lld only count them from 0",
             (long long)r->passed);
}

/* Returns false for a feature that is the twin's. */
static bool vector_pass_id(vector_reader *r, OGRFeatureH feature) {
    int64_t id = OGR_F_GetFID(feature);
    r->next_id = MIN(id + 1, r->end_id);
    return id < r->end_id;
}

static int vector_read_singly(plugin_call *call, vector_reader *r, size_t most, size_t *count) {
    int rc = ARRAYDB_OK;
    size_t size = 0;
    while (rc == ARRAYDB_OK && !r->has_ended && *count < most && size < VECTOR_BATCH_BYTES) {
        OGRFeatureH feature = vector_next_feature(r);
        r->has_ended = !feature;
        rc = vector_check_reading(call, r);
        if (!feature) break;
        if (r->may_have_twin && !vector_pass_id(r, feature)) {
            OGR_F_Destroy(feature);
            break;
        }
        vector_watch_id(r, feature);
        r->passed++;
        if (rc == ARRAYDB_OK && vector_has_tag(r, feature)) {
            rc = vector_take_feature(call, r, feature, most, (*count)++, &size);
        }
        OGR_F_Destroy(feature);
    }
    return rc;
}

int vector_read_batch(plugin_call *call, vector_reader *r, size_t most, arraydb_rows *out) {
    *out = (arraydb_rows){0};
    int rc = vector_start_batch(r, most);
    if (rc == ARRAYDB_OK) {
        rc = (r->arrow ? vector_read_arrow : vector_read_singly)(call, r, most, &out->count);
    }
    if (rc == ARRAYDB_OK) rc = vector_check_reading(call, r);
    if (rc == ARRAYDB_OK) vector_end_batch(r, most, out);
    return rc;
}

int vector_read_features(plugin_call *call, vector_reader *r, size_t most, arraydb_rows *out,
                         double *progress) {
    size_t affordable = VECTOR_BATCH_BYTES / sizeof(int64_t) / (size_t)(r->table.column_count + 1);
    most = MIN(most, affordable + 1);
    *out = (arraydb_rows){0};
    vector_enter(call, NULL);
    int rc = (r->may_have_twin ? vector_read_with_twin : vector_read_batch)(call, r, most, out);
    *progress = r->count > 0 ? (double)r->passed / (double)r->count : r->progress;
    return vector_leave(call, rc);
}
