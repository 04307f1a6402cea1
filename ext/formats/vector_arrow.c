/* vector_arrow.c: reads points in Arrow's columns, from the drivers that fill those without making
 * an object of each feature.
 *
 * Lines and polygons come one by one, since Arrow's batches have no limit in bytes. So do layers
 * with times or truths, which GDAL 3.6 gets wrong there. */
#include "vector.h"

#include <ogr_recordbatch.h>

#define VECTOR_ARROW_FIELDS 100 /* GeoPackage's driver hands them all to one function of SQLite */
#define VECTOR_POINT_BYTES 21

/* Its columns are the features' ids, the fields, and the geometry. */
typedef struct vector_arrow {
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    struct ArrowArray batch;
    size_t next; /* row of the batch */
} vector_arrow;

/* The rows of one column that are wanted. */
typedef struct vector_slice {
    const struct ArrowArray *column;
    char format;
    size_t first;
    size_t count;
} vector_slice;

void vector_stop_arrow(vector_reader *r) {
    vector_arrow *arrow = r->arrow;
    if (!arrow) return;
    if (arrow->batch.release) arrow->batch.release(&arrow->batch);
    if (arrow->schema.release) arrow->schema.release(&arrow->schema);
    if (arrow->stream.release) arrow->stream.release(&arrow->stream);
    VSIFree(arrow);
    r->arrow = NULL;
}

static bool vector_has_plain_columns(const struct ArrowSchema *schema, int fields) {
    bool is_plain = schema->n_children == fields + 2;
    for (int i = 0; is_plain && i < schema->n_children; i++) {
        const struct ArrowSchema *column = schema->children[i];
        is_plain = strchr(i > fields ? "z" : "silfgu", column->format[0]) && !column->dictionary;
    }
    return is_plain;
}

/* Otherwise GeoPackage's driver reads on a thread of its own, whose errors it prints. */
static bool vector_has_dense_keys(const vector_reader *r) {
    char *name = CPLEscapeString(OGR_L_GetName(r->layer), -1, CPLES_SQLI);
    char *key = CPLEscapeString(OGR_L_GetFIDColumn(r->layer), -1, CPLES_SQLI);
    const char *sql = CPLSPrintf("SELECT (SELECT min(\"%s\") FROM \"%s\") = 1 AND "
                                 "(SELECT max(\"%s\") FROM \"%s\") = %lld",
                                 key, name, key, name, (long long)r->count);
    OGRLayerH answer = key[0] ? GDALDatasetExecuteSQL(r->dataset, sql, NULL, NULL) : NULL;
    OGRFeatureH row = answer ? OGR_L_GetNextFeature(answer) : NULL;
    bool is_dense = row && OGR_F_GetFieldAsInteger(row, 0) == 1;
    if (row) OGR_F_Destroy(row);
    if (answer) GDALDatasetReleaseResultSet(r->dataset, answer);
    CPLFree(name);
    CPLFree(key);
    return is_dense;
}

void vector_start_arrow(vector_reader *r) {
    static const char *const options[] = {"MAX_FEATURES_IN_BATCH=8192", NULL};
    int fields = OGR_FD_GetFieldCount(OGR_L_GetLayerDefn(r->layer));
    if (r->table.shape != ARRAYDB_POINT || fields > VECTOR_ARROW_FIELDS) return;
    if (!OGR_L_TestCapability(r->layer, OLCFastGetArrowStream)) return;
    if (r->format == VECTOR_GEOPACKAGE && !vector_has_dense_keys(r)) return;
    vector_arrow *arrow = r->arrow = VSICalloc(1, sizeof *arrow);
    bool suits = arrow && OGR_L_GetArrowStream(r->layer, &arrow->stream, (char **)options) &&
                 arrow->stream.get_schema(&arrow->stream, &arrow->schema) == 0 &&
                 vector_has_plain_columns(&arrow->schema, fields);
    r->checks_count |= suits;
    if (!suits) vector_stop_arrow(r);
}

static bool vector_bit(const uint8_t *bits, size_t index) {
    return bits[index / 8] >> (index % 8) & 1;
}

static void vector_copy_nulls(const vector_slice *s, vector_pile *pile) {
    const uint8_t *valid = s->column->buffers[0];
    pile->has_nulls = valid && s->column->null_count != 0;
    for (size_t i = 0; i < s->count; i++) {
        pile->nulls[i] = pile->has_nulls && !vector_bit(valid, s->first + i);
    }
}

static void vector_copy_numbers(const vector_slice *s, void *to) {
    const void *from = s->column->buffers[1];
    if (s->format == 'l' || s->format == 'g') {
        memcpy(to, (const int64_t *)from + s->first, s->count * sizeof(int64_t));
        return;
    }
    for (size_t i = 0, at = s->first; i < s->count; i++, at++) {
        if (s->format == 's') ((int64_t *)to)[i] = ((const int16_t *)from)[at];
        if (s->format == 'i') ((int64_t *)to)[i] = ((const int32_t *)from)[at];
        if (s->format == 'f') ((double *)to)[i] = ((const float *)from)[at];
    }
}

static bool vector_copy_texts(const vector_slice *s, vector_pile *pile) {
    const int32_t *from = (const int32_t *)s->column->buffers[1] + s->first;
    int64_t *offsets = (int64_t *)(void *)pile->fixed.data;
    for (size_t i = 0; i <= s->count; i++) {
        offsets[i] = from[i] - from[0];
    }
    const uint8_t *bytes = s->column->buffers[2];
    return offsets[s->count] == 0 ||
           vector_push(&pile->bytes, bytes + from[0], (size_t)offsets[s->count]);
}

/* What is not a flat point takes the way of a single feature. */
static int vector_copy_points(plugin_call *call, vector_reader *r, const vector_slice *s,
                              vector_pile *pile, size_t most) {
    const int32_t *offsets = (const int32_t *)s->column->buffers[1] + s->first;
    const uint8_t *bytes = s->column->buffers[2];
    double *x = (double *)(void *)pile->fixed.data;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < s->count && rc == ARRAYDB_OK; i++) {
        size_t size = (size_t)(offsets[i + 1] - offsets[i]);
        r->passed++;
        if (size == VECTOR_POINT_BYTES && memcmp(bytes + offsets[i], "\1\1\0\0\0", 5) == 0) {
            memcpy(&x[i], bytes + offsets[i] + 5, sizeof *x);
            memcpy(&x[most + i], bytes + offsets[i] + 5 + sizeof *x, sizeof *x);
            x[2 * most + i] = NAN;
            continue;
        }
        OGRGeometryH geometry = NULL;
        if (!pile->nulls[i] &&
            OGR_G_CreateFromWkbEx(bytes + offsets[i], NULL, &geometry, size) != OGRERR_NONE) {
            return formats_fail(call, ARRAYDB_ERROR, "the geometry of feature %lld is damaged",
                                (long long)r->passed);
        }
        rc = vector_take_geometry(call, r, geometry, pile, most, i);
        OGR_G_DestroyGeometry(geometry);
    }
    return rc;
}

static void vector_next_arrow(vector_reader *r) {
    vector_arrow *arrow = r->arrow;
    if (arrow->batch.release) arrow->batch.release(&arrow->batch);
    arrow->batch = (struct ArrowArray){0};
    arrow->next = 0;
    char **settings = CPLGetThreadLocalConfigOptions();
    CPLSetThreadLocalConfigOption("GDAL_NUM_THREADS", "1");
    CPLSetThreadLocalConfigOption("OGR_GPKG_NUM_THREADS", "1");
    int error = arrow->stream.get_next(&arrow->stream, &arrow->batch);
    CPLSetThreadLocalConfigOptions((const char *const *)settings);
    CSLDestroy(settings);
    if (error) {
        CPLError(CE_Failure, CPLE_AppDefined, "a batch of features cannot be read");
        arrow->batch.length = 0;
    }
    r->has_ended = !arrow->batch.release || arrow->batch.length == 0;
}

int vector_read_arrow(plugin_call *call, vector_reader *r, size_t most, size_t *count) {
    vector_arrow *arrow = r->arrow;
    if (!r->has_ended && arrow->next == (size_t)arrow->batch.length) vector_next_arrow(r);
    if (r->has_ended || call->error[0]) return ARRAYDB_OK;
    *count = MIN(most, (size_t)arrow->batch.length - arrow->next);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < r->table.column_count && rc == ARRAYDB_OK; i++) {
        vector_pile *pile = &r->piles[r->side][i];
        int64_t index =
            r->fields[i] == VECTOR_GEOMETRY ? arrow->batch.n_children - 1 : r->fields[i] + 1;
        const struct ArrowArray *column = arrow->batch.children[index];
        vector_slice slice = {column, arrow->schema.children[index]->format[0],
                              (size_t)column->offset + arrow->next, *count};
        vector_copy_nulls(&slice, pile);
        if (slice.format == 'z') {
            rc = vector_copy_points(call, r, &slice, pile, most);
        } else if (slice.format != 'u') {
            vector_copy_numbers(&slice, pile->fixed.data);
        } else if (!vector_copy_texts(&slice, pile)) {
            rc = ARRAYDB_NOMEM;
        }
    }
    arrow->next += *count;
    return rc;
}
