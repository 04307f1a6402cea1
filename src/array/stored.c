/* stored.c: arrays in the catalogue. An array's state there is its domain. */
#include "stored.h"

#include "../catalog/catalog.h"
#include "../catalog/schema.h"
#include "cache.h"
#include "pyramid.h"

/* Listed coordinates have one tiling, whatever their array's. */
#define STORED_COORDINATE_TILE 65536
#define STORED_COORDINATE_BLOCK 4096

int stored_first_layer(const stored_array *array, int field) {
    return array->view.schema.field_count + array->view.schema.domain.rank + field * PYRAMID_LAYERS;
}

int stored_field_count(const stored_array *array) {
    const arraydb_schema *schema = &array->view.schema;
    return stored_first_layer(array, schema->pyramid_axes ? schema->field_count : 0);
}

const stored_field *stored_field_at(const stored_array *array, int position) {
    const view *v = &array->view;
    int layer = position - stored_first_layer(array, 0);
    if (layer >= 0) {
        const stored_field *field = (const stored_field *)v->fields[layer / PYRAMID_LAYERS];
        return pyramid_layer(field, layer % PYRAMID_LAYERS + 1);
    }
    int axis = position - v->schema.field_count;
    return (const stored_field *)(axis < 0 ? v->fields[position] : v->coordinates[axis]);
}

static int stored_make_coordinates(worker *w, stored_array *array, const stored_field *first,
                                   int axis) {
    stored_field *listed = arena_copy(w, array->a, first, sizeof *first);
    if (!listed) return ARRAYDB_NOMEM;
    const box *domain = &first->base.domain;
    listed->tiling = (tiling){{.step = {STORED_COORDINATE_TILE}}, {STORED_COORDINATE_BLOCK}, NULL};
    listed->base.type = ARRAYDB_FLOAT64;
    listed->base.domain = (box){1, {domain->lo[axis]}, {domain->hi[axis]}};
    listed->base.tiles = listed->tiling.tiles;
    listed->number = TILE_COORDINATES + axis;
    listed->open[0] = first->open[axis];
    listed->scale = 0;
    listed->offset = 0;
    listed->storage = (tile_storage){0};
    listed->layers = NULL;
    array->view.coordinates[axis] = &listed->base;
    return ARRAYDB_OK;
}

/* Makes the sources for the view's schema. */
static int stored_make_fields(worker *w, stored_array *array) {
    view *v = &array->view;
    const arraydb_schema *schema = &v->schema;
    size_t count = (size_t)schema->field_count;
    v->fields = (const source **)arena_allocate(w, array->a, count * sizeof(const source *));
    stored_field *fields = arena_allocate(w, array->a, count * sizeof *fields);
    if (!v->fields || !fields) return ARRAYDB_NOMEM;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        fields->open[axis] = (uint8_t)schema->axes[axis].open;
    }
    int rc = tiling_of_schema(w, array->a, schema, &fields->tiling);
    fields->storage = (tile_storage){schema->codec, schema->region_count, schema->regions};
    fields->pyramid_axes = schema->pyramid_axes;
    fields->base.methods = field_methods();
    fields->base.domain = schema->domain;
    fields->base.tiles = fields->tiling.tiles;
    fields->txn = array->txn;
    fields->array_name = array->name;
    fields->array_id = array->id;
    for (size_t i = 0; i < count; i++) {
        if (i > 0) fields[i] = fields[0];
        fields[i].base.type = schema->fields[i].type;
        fields[i].number = (int)i;
        fields[i].scale = schema->fields[i].scale;
        fields[i].offset = schema->fields[i].offset;
        v->fields[i] = &fields[i].base;
        if (rc == ARRAYDB_OK && schema->pyramid_axes) {
            rc = pyramid_make_layers(w, array->a, &fields[i]);
        }
    }
    for (int axis = 0; axis < ARRAYDB_MAX_RANK && rc == ARRAYDB_OK; axis++) {
        v->coordinates[axis] = NULL;
        if (axis < schema->domain.rank &&
            schema->axes[axis].coordinates == ARRAYDB_COORDINATES_LISTED) {
            rc = stored_make_coordinates(w, array, fields, axis);
        }
    }
    return rc;
}

/* ---- Loading ---- */

/* Reads an array's definition, and its domain from `state`. With no state, that is all indexes. */
static int stored_load_schema(worker *w, store_txn *txn, uint64_t id, span state,
                              arraydb_schema **out) {
    span definition;
    int rc = catalog_get_definition(w, txn, id, &definition);
    if (rc == ARRAYDB_OK) rc = schema_decode(w, definition, out);
    if (rc != ARRAYDB_OK) return rc;
    box *domain = &(*out)->domain;
    const arraydb_axis *axes = (*out)->axes;
    bytes_reader in = {state.bytes, state.size, false};
    for (int axis = 0; axis < domain->rank; axis++) {
        domain->lo[axis] =
            state.bytes ? bytes_unzigzag(bytes_read_varint(&in)) : -ARRAYDB_MAX_INDEX;
        domain->hi[axis] = state.bytes ? bytes_unzigzag(bytes_read_varint(&in)) : ARRAYDB_MAX_INDEX;
        if (axes[axis].block < 1 || axes[axis].block > axes[axis].tile) in.failed = true;
    }
    if (!in.failed && in.left == 0 && box_check(w, domain) == ARRAYDB_OK &&
        tiling_check(w, domain->rank, axes) == ARRAYDB_OK) {
        return ARRAYDB_OK;
    }
    memory_free(w, *out);
    *out = NULL;
    return worker_fail(w, ARRAYDB_CORRUPT, "the domain or the tiling is damaged");
}

static int stored_load(worker *w, store_txn *txn, const char *name, uint64_t *id,
                       arraydb_schema **out) {
    scratch_mark mark = scratch_save(w);
    catalog_entry entry;
    *out = NULL;
    int rc = catalog_find(w, txn, name, &entry);
    if (rc == ARRAYDB_OK && entry.kind != CATALOG_ARRAY)
        rc = catalog_fail_no_array(w, txn, name, "array");
    if (rc == ARRAYDB_OK) rc = stored_load_schema(w, txn, entry.id, entry.state, out);
    if (rc == ARRAYDB_CORRUPT) worker_add_context(w, "array '%s'", name);
    *id = entry.id;
    scratch_restore(w, mark);
    return rc;
}

int array_describe(worker *w, array_txn txn, const char *name, arraydb_schema **out) {
    uint64_t id;
    int rc = stored_load(w, txn.store, name, &id, out);
    if (*out) schema_remove_attribute(*out, SCHEMA_SHARDS);
    return rc;
}

int stored_open(worker *w, array_txn txn, arena *a, const char *name, stored_array *out) {
    cache_schema *cached = cache_find_schema(txn, name);
    if (!cached) {
        uint64_t id;
        arraydb_schema *schema;
        int rc = stored_load(w, txn.store, name, &id, &schema);
        if (rc != ARRAYDB_OK) return rc;
        cached = cache_add_schema(w, txn, name, id, schema);
        if (!cached) return ARRAYDB_NOMEM;
    }
    int rc = arena_defer(w, a, cache_release_schema, cached);
    if (rc != ARRAYDB_OK) return rc;
    *out = (stored_array){txn, a, cached->name, cached->id, {.schema = *cached->schema}};
    return stored_make_fields(w, out);
}

int stored_open_by_id(worker *w, array_txn txn, arena *a, uint64_t id, const char *name,
                      stored_array *out) {
    scratch_mark mark = scratch_save(w);
    arraydb_schema *schema = NULL;
    int rc = stored_load_schema(w, txn.store, id, (span){NULL, 0}, &schema);
    scratch_restore(w, mark);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, memory_free, schema);
    if (rc != ARRAYDB_OK) return rc;
    *out = (stored_array){txn, a, name, id, {.schema = *schema}};
    return stored_make_fields(w, out);
}

/* ---- Changing ---- */

int stored_check_writable(worker *w, const stored_array *array) {
    bool is_sharded = schema_attribute(&array->view.schema, SCHEMA_SHARDS);
    if (!is_sharded && !schema_attribute(&array->view.schema, SCHEMA_EXTERNAL)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_READONLY, "'%s' is %s array, which is only read", array->name,
                       is_sharded ? "a sharded" : "an external");
}

int stored_set_domain(worker *w, stored_array *array, const box *domain) {
    uint8_t state[2 * ARRAYDB_MAX_RANK * BYTES_VARINT_MAX];
    size_t size = 0;
    for (int axis = 0; axis < domain->rank; axis++) {
        size += bytes_store_varint(state + size, bytes_zigzag(domain->lo[axis]));
        size += bytes_store_varint(state + size, bytes_zigzag(domain->hi[axis]));
    }
    array->view.schema.domain = *domain;
    catalog_entry entry = {CATALOG_ARRAY, array->id, {state, size}};
    int rc = catalog_put(w, array->txn.store, array->name, &entry);
    return rc == ARRAYDB_OK ? stored_make_fields(w, array) : rc;
}

static int stored_put_definition(worker *w, const stored_array *array) {
    buffer bytes = {0};
    int rc = schema_encode(w, &array->view.schema, &bytes);
    span definition = {bytes.bytes, bytes.size};
    if (rc == ARRAYDB_OK) rc = catalog_put_definition(w, array->txn.store, array->id, definition);
    buffer_free(w, &bytes);
    return rc;
}

int stored_set_schema(worker *w, stored_array *array, const arraydb_schema *schema) {
    array->view.schema = *schema;
    int rc = schema_check(w, schema);
    if (rc == ARRAYDB_OK) rc = stored_put_definition(w, array);
    return rc == ARRAYDB_OK ? stored_make_fields(w, array) : rc;
}

static int stored_choose_tiling(worker *w, arraydb_schema *schema) {
    int rank = schema->domain.rank;
    int rc = tiling_check(w, rank, schema->axes);
    if (rc != ARRAYDB_OK) return rc;
    tiling chosen = tiling_choose(&schema->domain, schema->axes, tiling_value_size(schema));
    if (tiling_is_oversized(&chosen, rank)) {
        for (int axis = 0; axis < rank; axis++) {
            arraydb_axis *own = &schema->axes[axis];
            if (own->cut_step == 0) own->cut_step = own->tile;
            own->tile = 0;
        }
        chosen = tiling_choose(&schema->domain, schema->axes, tiling_value_size(schema));
    }
    for (int axis = 0; axis < rank; axis++) {
        schema->axes[axis].tile = chosen.tiles.step[axis];
        schema->axes[axis].block = chosen.block[axis];
    }
    return tiling_check(w, rank, schema->axes);
}

int stored_create(worker *w, array_txn txn, arena *a, const char *name,
                  const arraydb_schema *schema, stored_array *out) {
    *out = (stored_array){txn, a, name, 0, {.schema = *schema}};
    scratch_mark mark = scratch_save(w);
    int rc = schema_check(w, schema);
    if (rc == ARRAYDB_OK) rc = box_check(w, &schema->domain);
    if (rc == ARRAYDB_OK) rc = stored_choose_tiling(w, &out->view.schema);
    if (rc != ARRAYDB_OK) worker_add_context(w, "cannot create '%s'", name);
    if (rc == ARRAYDB_OK) rc = catalog_reserve(w, txn.store, name, &out->id);
    if (rc == ARRAYDB_OK) rc = stored_put_definition(w, out);
    if (rc == ARRAYDB_OK) rc = stored_set_domain(w, out, &schema->domain);
    scratch_restore(w, mark);
    return rc;
}
