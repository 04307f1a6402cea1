/* vector_twin.c: reads a Shapefile on two cores. While the reader takes one stretch of features, a
 * twin with a dataset of its own takes the next.
 *
 * T1. If the twin meets any fault, the reader goes on alone from where the twin began. So rows and
 *     errors are those of one reader. */
#include "vector.h"

#include <pthread.h>

#define VECTOR_TWIN_AFTER 1024  /* features, since a query may want only the first few */
#define VECTOR_TWIN_LEAST 16384 /* features that pay for opening the file again */

typedef struct vector_twin {
    vector_reader reader;
    plugin_call call;
    pthread_t thread;
    int field_count;
    bool is_reading;
    size_t most;
    arraydb_rows rows;
    int rc;
} vector_twin;

/* ---- On the twin's thread ---- */

/* The file may have been replaced since the reader opened it. */
static bool vector_twin_opens(vector_twin *twin) {
    vector_reader *r = &twin->reader;
    if (vector_open_dataset(&twin->call, r, r->open_path) != ARRAYDB_OK) return false;
    twin->call.warning[0] = '\0'; /* the reader has given it */
    r->layer = GDALDatasetGetLayer(r->dataset, 0);
    if (!r->layer || OGR_L_GetFeatureCount(r->layer, FALSE) != r->count) return false;
    OGRFeatureDefnH definition = OGR_L_GetLayerDefn(r->layer);
    bool is_same = OGR_FD_GetFieldCount(definition) == twin->field_count;
    for (int i = 0; i < twin->field_count && is_same; i++) {
        is_same = OGR_Fld_GetType(OGR_FD_GetFieldDefn(definition, i)) == r->field_types[i];
    }
    return is_same;
}

static void *vector_twin_read(void *argument) {
    vector_twin *twin = argument;
    vector_reader *r = &twin->reader;
    vector_enter(&twin->call, NULL);
    CPLSetThreadLocalConfigOption("USE_OSR_FIND_MATCHES", "NO"); /* the system is of no use here */
    bool is_ready = (r->layer || vector_twin_opens(twin)) &&
                    OGR_L_SetNextByIndex(r->layer, r->next_id) == OGRERR_NONE;
    int rc = is_ready ? vector_read_batch(&twin->call, r, twin->most, &twin->rows) : ARRAYDB_ERROR;
    twin->rc = vector_leave(&twin->call, rc);
    return NULL;
}

/* ---- On the reader's ---- */

static vector_twin *vector_new_twin(const vector_reader *r) {
    vector_twin *twin = VSICalloc(1, sizeof *twin);
    if (!twin) return NULL;
    twin->field_count = OGR_FD_GetFieldCount(OGR_L_GetLayerDefn(r->layer));
    vector_reader *own = &twin->reader;
    *own = *r;
    own->dataset = NULL;
    own->layer = NULL;
    for (int side = 0; side < 2; side++) {
        own->ids[side] = (vector_bytes){0};
        own->piles[side] = VSICalloc((size_t)r->table.column_count, sizeof(vector_pile));
        own->values[side] = VSICalloc((size_t)r->table.column_count, sizeof(arraydb_values));
        if (!own->piles[side] || !own->values[side]) own->table.column_count = 0;
    }
    return twin;
}

static void vector_start_twin(vector_reader *r, size_t most) {
    if (!r->twin) r->twin = vector_new_twin(r);
    vector_twin *twin = r->twin;
    r->may_have_twin = twin && twin->reader.table.column_count > 0;
    if (!r->may_have_twin) return;
    twin->call = (plugin_call){0};
    twin->most = most;
    twin->reader.passed = 0;
    twin->reader.next_id = r->next_id + (int64_t)most;
    twin->is_reading = pthread_create(&twin->thread, NULL, vector_twin_read, twin) == 0;
    if (twin->is_reading) r->end_id = r->next_id + (int64_t)most;
}

/* Gives no rows after a fault, or at the end. */
static int vector_take_from_twin(plugin_call *call, vector_reader *r, arraydb_rows *out) {
    vector_twin *twin = r->twin;
    pthread_join(twin->thread, NULL);
    twin->is_reading = false;
    r->end_id = INT64_MAX;
    r->may_have_twin = twin->rc == ARRAYDB_OK && twin->rows.count > 0; /* T1 */
    if (r->may_have_twin) {
        *out = twin->rows;
        r->passed += twin->reader.passed;
        r->next_id = twin->reader.next_id;
        if (!call->warning[0]) memcpy(call->warning, twin->call.warning, sizeof call->warning);
    }
    r->has_ended = r->next_id >= r->count;
    if (r->has_ended || OGR_L_SetNextByIndex(r->layer, r->next_id) == OGRERR_NONE)
        return ARRAYDB_OK;
    return formats_fail(call, ARRAYDB_ERROR, "it cannot be read after %lld features",
                        (long long)r->passed);
}

int vector_read_with_twin(plugin_call *call, vector_reader *r, size_t most, arraydb_rows *out) {
    bool is_due = r->next_id >= VECTOR_TWIN_AFTER && r->end_id == INT64_MAX && call->threads > 1 &&
                  r->count - r->next_id > (int64_t)most + (r->twin ? 0 : VECTOR_TWIN_LEAST);
    if (is_due) vector_start_twin(r, most);
    bool has_filled = r->next_id < r->end_id;
    int rc = has_filled ? vector_read_batch(call, r, most, out) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK || out->count > 0 || r->has_ended || !r->twin) return rc;
    if (has_filled) r->side = !r->side; /* so that the batch given last stays whole */
    rc = vector_take_from_twin(call, r, out);
    return rc != ARRAYDB_OK || out->count > 0 ? rc : vector_read_batch(call, r, most, out);
}

void vector_stop_twin(vector_reader *r) {
    vector_twin *twin = r->twin;
    if (!twin) return;
    if (twin->is_reading) pthread_join(twin->thread, NULL);
    if (twin->reader.dataset) GDALClose(twin->reader.dataset);
    vector_free_batches(&twin->reader);
    for (int side = 0; side < 2; side++) {
        VSIFree(twin->reader.piles[side]);
        VSIFree(twin->reader.values[side]);
    }
    VSIFree(twin);
    r->twin = NULL;
}
