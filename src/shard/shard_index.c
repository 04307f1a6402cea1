/* shard_index.c: the global index as bytes, which doc/shards.md gives, and in the catalogue.
 *
 * An array keeps its own entry, schema and coordinates, and has the index as SCHEMA_SHARDS. A table
 * has it as the state of its entry. So dropping, renaming, copying and salvage know nothing of it.
 */
#include "shard_index.h"

#include "../array/stored.h"
#include "../catalog/schema.h"
#include "../records/ledger.h"

enum { /* of a column's range */
    SHARD_HAS_VALUES = 1,
    SHARD_HAS_NULLS = 2
};

int shard_reserve(worker *w, arena *a, shard_set *set, size_t more) {
    if (more > SHARD_MAX_COUNT - set->count) {
        return worker_fail(w, ARRAYDB_TOOBIG, "a data set has at most %d shards", SHARD_MAX_COUNT);
    }
    shard_entry *entries = arena_allocate(w, a, (set->count + more + 1) * sizeof *entries);
    if (!entries) return ARRAYDB_NOMEM;
    if (set->count > 0) memcpy(entries, set->entries, set->count * sizeof *entries);
    set->entries = entries;
    return ARRAYDB_OK;
}

int shard_new(worker *w, array_txn txn, arena *a, shard_kind kind, const char *name,
              size_t capacity, shard_set **out) {
    shard_set *set = arena_allocate(w, a, sizeof *set);
    const char *kept_name = arena_text(w, a, name);
    if (!set || !kept_name) return ARRAYDB_NOMEM;
    shard_handle *handle = shard_handle_of(txn.cache);
    *set = (shard_set){.kind = kind,
                       .name = kept_name,
                       .method = SHARD_ADOPTED,
                       .key = "",
                       .declaration = "",
                       .columns = "",
                       .folder = handle->folder,
                       .is_at_home = true,
                       .handle = handle};
    *out = set;
    return shard_reserve(w, a, set, capacity);
}

/* ---- Writing ---- */

static void shard_put_text(worker *w, buffer *out, const char *text) {
    buffer_append(w, out, text, strlen(text) + 1);
}

static void shard_put_signed(worker *w, buffer *out, int64_t value) {
    ledger_put_varint(w, out, bytes_zigzag(value));
}

static void shard_put_cells(worker *w, const shard_set *set, const shard_entry *e, buffer *out) {
    for (int axis = 0; axis < set->rank; axis++) {
        shard_put_signed(w, out, e->cells.lo[axis]);
        shard_put_signed(w, out, e->cells.hi[axis]);
        shard_put_signed(w, out, e->shift[axis]);
    }
    for (const summary *s = e->summaries; s < e->summaries + set->width; s++) {
        ledger_put_varint(w, out, s->count);
        ledger_put_varint(w, out, s->min.u);
        ledger_put_varint(w, out, s->max.u);
        ledger_put_varint(w, out, s->sum.integer.low);
        shard_put_signed(w, out, s->sum.integer.high);
    }
}

static void shard_put_key(worker *w, const shard_key *key, buffer *out) {
    ledger_put_varint(w, out, key->type);
    ledger_put_varint(w, out, key->number.u);
    ledger_put_varint(w, out, key->bytes.size);
    if (key->bytes.size > 0) buffer_append(w, out, key->bytes.bytes, key->bytes.size);
}

static void shard_put_rows(worker *w, const shard_set *set, const shard_entry *e, buffer *out) {
    ledger_put_varint(w, out, e->rows);
    shard_put_signed(w, out, e->least_id);
    shard_put_signed(w, out, e->greatest_id);
    shard_put_signed(w, out, e->id_shift);
    if (set->kind == SHARD_TABLE) {
        shard_put_key(w, &e->least_key, out);
        shard_put_key(w, &e->greatest_key, out);
        return;
    }
    buffer_append(w, out, &e->bounds, sizeof e->bounds);
    ledger_put_varint(w, out, e->all_boxed);
    for (const row_range *r = e->ranges; r < e->ranges + set->width; r++) {
        ledger_put_varint(w, out,
                          (r->has_values ? SHARD_HAS_VALUES : 0U) |
                              (r->has_nulls ? SHARD_HAS_NULLS : 0U));
        if (r->has_values) ledger_put_varint(w, out, r->min.u);
        if (r->has_values) ledger_put_varint(w, out, r->max.u);
    }
}

int shard_encode(worker *w, const shard_set *set, const char *home, buffer *out) {
    uint64_t numbers[] = {set->kind, (uint64_t)set->axis, (uint64_t)set->rank, (uint64_t)set->width,
                          set->count};
    for (size_t i = 0; i < BASE_COUNT(numbers); i++) {
        ledger_put_varint(w, out, numbers[i]);
    }
    shard_put_text(w, out, home);
    shard_put_text(w, out, set->method);
    shard_put_text(w, out, set->key);
    shard_put_text(w, out, set->declaration);
    shard_put_text(w, out, set->columns);
    for (const shard_entry *e = set->entries; e < set->entries + set->count; e++) {
        shard_put_text(w, out, e->path);
        shard_put_text(w, out, e->object);
        ledger_put_varint(w, out, e->identity.commit);
        ledger_put_varint(w, out, e->identity.size);
        ledger_put_varint(w, out, e->identity.checksum);
        ledger_put_varint(w, out, e->weight);
        (set->kind == SHARD_ARRAY ? shard_put_cells : shard_put_rows)(w, set, e, out);
    }
    return buffer_status(out);
}

static int shard_put_state(worker *w, array_txn txn, const shard_set *set, span index) {
    static const uint8_t definition[] = {'S'};
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, set->name, &entry);
    if (rc == ARRAYDB_OK && set->kind == SHARD_TABLE && entry.kind != CATALOG_SHARDED_TABLE) {
        rc = catalog_reserve(w, txn.store, set->name, &entry.id);
        if (rc == ARRAYDB_OK) {
            rc = catalog_put_definition(w, txn.store, entry.id,
                                        (span){definition, sizeof definition});
        }
    } else if (rc == ARRAYDB_OK && entry.kind == CATALOG_RECORDS) {
        ledger_key key;
        ledger emptied = {.id = entry.id};
        rc = store_delete(w, txn.store, ledger_table_key(&emptied, KEY_RECORD_STATE, &key));
    }
    entry.kind = set->kind == SHARD_TABLE ? CATALOG_SHARDED_TABLE : CATALOG_SHARDED_RECORDS;
    entry.state = index;
    return rc == ARRAYDB_OK ? catalog_put(w, txn.store, set->name, &entry) : rc;
}

int shard_save(worker *w, array_txn txn, const shard_set *set) {
    scratch_mark mark = scratch_save(w);
    buffer bytes = {0};
    int rc = shard_encode(w, set, cache_external_of(txn.cache)->home, &bytes);
    span index = {bytes.bytes, bytes.size};
    if (rc == ARRAYDB_OK) {
        rc = set->kind == SHARD_ARRAY ? array_set_shards(w, txn, set->name, index)
                                      : shard_put_state(w, txn, set, index);
    }
    buffer_free(w, &bytes);
    scratch_restore(w, mark);
    return rc;
}

int shard_drop_table(worker *w, array_txn txn, const char *name) {
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc != ARRAYDB_OK || entry.kind != CATALOG_SHARDED_TABLE) return rc;
    return catalog_remove(w, txn.store, name, entry.id);
}

/* ---- Reading ---- */

static int64_t shard_read_signed(bytes_reader *in) {
    return bytes_unzigzag(bytes_read_varint(in));
}

static int64_t shard_read_index(bytes_reader *in, int64_t limit) {
    int64_t value = shard_read_signed(in);
    in->failed |= value < -limit || value > limit;
    return value;
}

static void shard_read_cells(bytes_reader *in, const shard_set *set, summary *summaries,
                             shard_entry *e) {
    e->cells.rank = set->rank;
    for (int axis = 0; axis < set->rank; axis++) {
        e->cells.lo[axis] = shard_read_index(in, ARRAYDB_MAX_INDEX + 1);
        e->cells.hi[axis] = shard_read_index(in, ARRAYDB_MAX_INDEX + 1);
        e->shift[axis] = shard_read_index(in, 2 * ARRAYDB_MAX_INDEX);
    }
    e->summaries = summaries;
    for (summary *s = summaries; s < summaries + set->width; s++) {
        s->count = bytes_read_varint(in);
        s->min.u = bytes_read_varint(in);
        s->max.u = bytes_read_varint(in);
        s->sum.integer.low = bytes_read_varint(in);
        s->sum.integer.high = shard_read_signed(in);
    }
}

static void shard_read_key(bytes_reader *in, shard_key *key) {
    key->type = (arraydb_type)bytes_read(in, 1);
    key->number.u = bytes_read_varint(in);
    uint64_t size = bytes_read_varint(in);
    key->bytes = (span){bytes_take(in, size), (size_t)size};
}

static void shard_read_rows(bytes_reader *in, const shard_set *set, row_range *ranges,
                            shard_entry *e) {
    e->rows = bytes_read_varint(in);
    e->least_id = shard_read_signed(in);
    e->greatest_id = shard_read_signed(in);
    e->id_shift = shard_read_signed(in);
    if (set->kind == SHARD_TABLE) {
        shard_read_key(in, &e->least_key);
        shard_read_key(in, &e->greatest_key);
        return;
    }
    const uint8_t *bounds = bytes_take(in, sizeof e->bounds);
    if (bounds) memcpy(&e->bounds, bounds, sizeof e->bounds);
    e->all_boxed = bytes_read(in, 1) != 0;
    e->ranges = ranges;
    for (row_range *r = ranges; r < ranges + set->width; r++) {
        uint64_t flags = bytes_read(in, 1);
        r->has_values = flags & SHARD_HAS_VALUES;
        r->has_nulls = flags & SHARD_HAS_NULLS;
        if (r->has_values) r->min.u = bytes_read_varint(in);
        if (r->has_values) r->max.u = bytes_read_varint(in);
    }
}

static int shard_read_entries(worker *w, arena *a, bytes_reader *in, shard_set *set) {
    bool is_array = set->kind == SHARD_ARRAY;
    size_t size = (size_t)set->width * (is_array ? sizeof(summary) : sizeof(row_range));
    uint8_t *room = arena_allocate(w, a, size_multiply(size, set->count) + 1);
    if (!room) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < set->count && !in->failed; i++) {
        shard_entry *e = &set->entries[i];
        e->path = ledger_read_text(in);
        e->object = ledger_read_text(in);
        e->identity.commit = bytes_read_varint(in);
        e->identity.size = bytes_read_varint(in);
        e->identity.checksum = (uint32_t)bytes_read_varint(in);
        e->weight = bytes_read_varint(in);
        if (is_array) {
            shard_read_cells(in, set, (summary *)(room + i * size), e);
        } else {
            shard_read_rows(in, set, (row_range *)(room + i * size), e);
        }
    }
    return ARRAYDB_OK;
}

static int shard_index_damaged(worker *w, const char *name) {
    return worker_fail(w, ARRAYDB_CORRUPT, "the index of the shards of '%s' is damaged", name);
}

int shard_decode(worker *w, array_txn txn, arena *a, const char *name, span bytes,
                 shard_set **out) {
    bytes_reader in = {bytes.bytes, bytes.size, false};
    uint64_t kind = bytes_read_varint(&in);
    uint64_t axis = bytes_read_varint(&in);
    uint64_t rank = bytes_read_varint(&in);
    uint64_t width = bytes_read_varint(&in);
    uint64_t count = bytes_read_varint(&in);
    if (kind < SHARD_ARRAY || kind > SHARD_TABLE || axis >= ARRAYDB_MAX_RANK ||
        rank > ARRAYDB_MAX_RANK || count < 1 || count > SHARD_MAX_COUNT ||
        size_multiply(size_add(width, 1), count) > in.left) {
        return shard_index_damaged(w, name);
    }
    int rc = shard_new(w, txn, a, (shard_kind)kind, name, (size_t)count, out);
    if (rc != ARRAYDB_OK) return rc;
    shard_set *set = *out;
    set->axis = (int)axis;
    set->rank = (int)rank;
    set->width = (int)width;
    set->count = (size_t)count;
    const char *home = ledger_read_text(&in);
    set->is_at_home =
        set->handle->is_trusting || (home && strcmp(home, cache_external_of(txn.cache)->home) == 0);
    set->method = ledger_read_text(&in);
    set->key = ledger_read_text(&in);
    set->declaration = ledger_read_text(&in);
    set->columns = ledger_read_text(&in);
    rc = shard_read_entries(w, a, &in, set);
    return rc == ARRAYDB_OK && (in.failed || in.left > 0) ? shard_index_damaged(w, name) : rc;
}

/* ---- By name ---- */

/* The bytes last as long as both the arena and the caller's scratch memory. */
static int shard_find(worker *w, array_txn txn, arena *a, const char *name, shard_kind *kind,
                      span *index) {
    *kind = SHARD_NONE;
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc != ARRAYDB_OK) return rc;
    *index = entry.state;
    if (entry.kind == CATALOG_SHARDED_RECORDS) *kind = SHARD_RECORDS;
    if (entry.kind == CATALOG_SHARDED_TABLE) *kind = SHARD_TABLE;
    if (entry.kind != CATALOG_ARRAY) return ARRAYDB_OK;
    stored_array array;
    rc = stored_open(w, txn, a, name, &array);
    if (rc != ARRAYDB_OK) return rc;
    const arraydb_attribute *found = schema_attribute(&array.view.schema, SCHEMA_SHARDS);
    if (!found) return ARRAYDB_OK;
    *kind = SHARD_ARRAY;
    *index = (span){found->value, found->count};
    return ARRAYDB_OK;
}

int shard_kind_of(worker *w, array_txn txn, const char *name, shard_kind *out) {
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    span index;
    int rc = shard_find(w, txn, &a, name, out, &index);
    arena_free(w, &a);
    scratch_restore(w, mark);
    return rc;
}

int shard_load(worker *w, array_txn txn, arena *a, const char *name, shard_set **out) {
    scratch_mark mark = scratch_save(w);
    shard_kind kind;
    span index = {0};
    int rc = shard_find(w, txn, a, name, &kind, &index);
    if (rc == ARRAYDB_OK && kind == SHARD_NONE) {
        rc = worker_fail(w, ARRAYDB_NOTFOUND, "no sharded data set is named '%s'", name);
    }
    if (rc == ARRAYDB_OK) index.bytes = arena_copy(w, a, index.bytes, index.size);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    rc = index.bytes ? shard_decode(w, txn, a, name, index, out) : ARRAYDB_NOMEM;
    return rc == ARRAYDB_OK && (*out)->kind != kind ? shard_index_damaged(w, name) : rc;
}

typedef struct shard_listing {
    array_txn txn;
    arena *a;
    buffer names;
} shard_listing;

static int shard_list_name(worker *w, void *context, span key, span value) {
    (void)value;
    shard_listing *listing = context;
    const char *name = arena_copy(w, listing->a, key.bytes + 1, key.size - 1);
    shard_kind kind = SHARD_NONE;
    int rc = name ? shard_kind_of(w, listing->txn, name, &kind) : ARRAYDB_NOMEM;
    if (kind != SHARD_NONE) buffer_append(w, &listing->names, (const void *)&name, sizeof name);
    return rc;
}

int shard_list(worker *w, array_txn txn, arena *a, const char ***names, size_t *count) {
    static const uint8_t prefix[] = {KEY_NAME};
    static const char *const end = NULL;
    shard_listing listing = {.txn = txn, .a = a};
    int rc = catalog_scan(w, txn.store, (span){prefix, sizeof prefix}, shard_list_name, &listing);
    *count = rc == ARRAYDB_OK ? listing.names.size / sizeof end : 0;
    buffer_append(w, &listing.names, (const void *)&end, sizeof end);
    if (rc == ARRAYDB_OK) rc = buffer_status(&listing.names);
    if (rc == ARRAYDB_OK) {
        *names = (const char **)arena_copy(w, a, listing.names.bytes, listing.names.size);
        if (!*names) rc = ARRAYDB_NOMEM;
    }
    buffer_free(w, &listing.names);
    return rc;
}
