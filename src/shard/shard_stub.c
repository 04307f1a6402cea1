/* shard_stub.c: what stays of a data set in the file that has its index, and how that is carried
 * to another file. Packed, it is the size of the index, the index, and then an array's schema,
 * domain and listed coordinates, or a record table's definition. */
#include "shard_make.h"

#include "../array/stored.h"
#include "../catalog/schema.h"
#include "../records/ledger.h"

static int shard_read_nothing(worker *w, const source *s, const box *b, cell_buffer *out) {
    (void)w;
    cell_buffer_set_null(s->type, (size_t)box_cells(b), out);
    return ARRAYDB_OK;
}

static int shard_narrow_to_nothing(worker *w, const source *s, box *b, bool *occupied) {
    (void)w;
    (void)s;
    (void)b;
    *occupied = false;
    return ARRAYDB_OK;
}

int shard_hollow(worker *w, arena *a, const view *v, view *out) {
    static const source_methods methods = {.read = shard_read_nothing,
                                           .narrow = shard_narrow_to_nothing};
    size_t count = (size_t)v->schema.field_count;
    source *sources = arena_allocate(w, a, count * sizeof *sources);
    const source **fields = (const source **)arena_allocate(w, a, count * sizeof(const source *));
    if (!sources || !fields) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        sources[i] = *v->fields[i];
        sources[i].methods = &methods;
        fields[i] = &sources[i];
    }
    *out = *v;
    out->fields = fields;
    out->schema.pyramid_axes = 0;
    return ARRAYDB_OK;
}

/* ---- Packing ---- */

static void shard_put_sized(worker *w, buffer *out, const buffer *part) {
    ledger_put_varint(w, out, part->size);
    buffer_append(w, out, part->bytes, part->size);
}

static int shard_pack_index(worker *w, arena *a, shard_set *set, buffer *out) {
    for (size_t i = 0; i < set->count; i++) {
        int rc = shard_check_path(w, set, i);
        if (rc != ARRAYDB_OK) return rc;
        set->entries[i].path = shard_path(w, a, set, i);
        if (!set->entries[i].path) return ARRAYDB_NOMEM;
    }
    buffer index = {0};
    int rc = shard_encode(w, set, "", &index);
    if (rc == ARRAYDB_OK) shard_put_sized(w, out, &index);
    buffer_free(w, &index);
    return rc;
}

static int shard_pack_array(worker *w, array_txn txn, arena *a, shard_set *set, buffer *out) {
    view v;
    buffer schema = {0};
    int rc = shard_view(w, txn, a, set, NULL, &v);
    if (rc != ARRAYDB_OK) return rc;
    rc = schema_encode(w, &v.schema, &schema);
    if (rc == ARRAYDB_OK) shard_put_sized(w, out, &schema);
    buffer_free(w, &schema);
    const box *domain = &v.schema.domain;
    for (int axis = 0; axis < domain->rank && rc == ARRAYDB_OK; axis++) {
        ledger_put_varint(w, out, bytes_zigzag(domain->lo[axis]));
        ledger_put_varint(w, out, bytes_zigzag(domain->hi[axis]));
    }
    for (int axis = 0; axis < domain->rank && rc == ARRAYDB_OK; axis++) {
        if (!v.coordinates[axis] || box_extent(domain, axis) == 0) continue;
        uint64_t size = size_multiply((uint64_t)box_extent(domain, axis), sizeof(double));
        double *values = arena_allocate(w, a, size);
        if (!values) return ARRAYDB_NOMEM;
        rc = view_read_coordinates(w, &v, axis, domain->lo[axis], domain->hi[axis], values);
        buffer_append(w, out, values, (size_t)size);
    }
    return rc;
}

static int shard_pack_records(worker *w, array_txn txn, const char *name, buffer *out) {
    catalog_entry entry;
    span definition;
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc == ARRAYDB_OK) rc = catalog_get_definition(w, txn.store, entry.id, &definition);
    if (rc == ARRAYDB_OK) buffer_append(w, out, definition.bytes, definition.size);
    return rc;
}

int shard_pack(worker *w, array_txn txn, const char *name, buffer *out) {
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    shard_set *set = NULL;
    int rc = shard_load(w, txn, &a, name, &set);
    if (rc == ARRAYDB_OK) rc = shard_pack_index(w, &a, set, out);
    if (rc == ARRAYDB_OK && set->kind == SHARD_ARRAY) rc = shard_pack_array(w, txn, &a, set, out);
    if (rc == ARRAYDB_OK && set->kind == SHARD_RECORDS) rc = shard_pack_records(w, txn, name, out);
    arena_free(w, &a);
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? buffer_status(out) : rc;
}

/* ---- Unpacking ---- */

static span shard_take_sized(bytes_reader *in) {
    uint64_t size = bytes_read_varint(in);
    const uint8_t *bytes = bytes_take(in, size);
    return (span){bytes, bytes ? (size_t)size : 0};
}

static int shard_unpack_array(worker *w, array_txn txn, arena *a, const char *name,
                              bytes_reader *in) {
    arraydb_schema *schema = NULL;
    int rc = schema_decode(w, shard_take_sized(in), &schema);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, memory_free, schema);
    if (rc != ARRAYDB_OK) return rc;
    box *domain = &schema->domain;
    for (int axis = 0; axis < domain->rank; axis++) {
        domain->lo[axis] = bytes_unzigzag(bytes_read_varint(in));
        domain->hi[axis] = bytes_unzigzag(bytes_read_varint(in));
    }
    rc = array_create(w, txn, name, schema);
    for (int axis = 0; axis < domain->rank && rc == ARRAYDB_OK; axis++) {
        box line = {1, {domain->lo[axis]}, {domain->hi[axis]}};
        if (schema->axes[axis].coordinates != ARRAYDB_COORDINATES_LISTED || box_is_empty(&line)) {
            continue;
        }
        const uint8_t *values = bytes_take(in, size_multiply(box_cells(&line), sizeof(double)));
        if (!values) return worker_fail(w, ARRAYDB_CORRUPT, "the coordinates are cut short");
        const source *listed = NULL;
        rc = source_of_memory(w, a, ARRAYDB_FLOAT64, &line, values, NULL, &listed);
        if (rc == ARRAYDB_OK) rc = array_write_coordinates(w, txn, name, axis, listed);
    }
    return rc;
}

static int shard_unpack_records(worker *w, array_txn txn, const char *name, span definition) {
    catalog_entry entry = {CATALOG_SHARDED_RECORDS, 0, {definition.bytes, 0}};
    int rc = catalog_reserve(w, txn.store, name, &entry.id);
    if (rc == ARRAYDB_OK) rc = catalog_put_definition(w, txn.store, entry.id, definition);
    return rc == ARRAYDB_OK ? catalog_put(w, txn.store, name, &entry) : rc;
}

int shard_unpack(worker *w, array_txn txn, const char *name, span packed) {
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    bytes_reader in = {packed.bytes, packed.size, false};
    shard_set *set = NULL;
    int rc = catalog_check_free(w, txn.store, name);
    if (rc == ARRAYDB_OK) rc = shard_decode(w, txn, &a, name, shard_take_sized(&in), &set);
    if (rc == ARRAYDB_OK && set->kind == SHARD_ARRAY)
        rc = shard_unpack_array(w, txn, &a, name, &in);
    if (rc == ARRAYDB_OK && set->kind == SHARD_RECORDS) {
        rc = shard_unpack_records(w, txn, name, (span){in.at, in.left});
    }
    if (rc == ARRAYDB_OK) rc = shard_save(w, txn, set);
    arena_free(w, &a);
    scratch_restore(w, mark);
    return rc;
}
