/* ledger.c: record tables in the catalogue. */
#include "ledger.h"

/* The first byte of a definition. That of an array is its rank. */
#define LEDGER_MARK 'R'

#define LEDGER_MAX_CRS ((size_t)1 << 20)
#define LEDGER_MAX_BLOCKS ((uint64_t)1 << 40)

/* ---- Keys ---- */

span ledger_table_key(const ledger *t, key_kind kind, ledger_key *key) {
    key->bytes[0] = (uint8_t)kind;
    return (span){key->bytes, 1 + key_store_number(key->bytes + 1, t->id)};
}

span ledger_run_key(const ledger *t, key_kind kind, uint64_t run, ledger_key *key) {
    size_t size = ledger_table_key(t, kind, key).size;
    return (span){key->bytes, size + key_store_number(key->bytes + size, run)};
}

span ledger_item_key(const ledger *t, key_kind kind, uint64_t run, uint64_t item, ledger_key *key) {
    size_t size = ledger_run_key(t, kind, run, key).size;
    return (span){key->bytes, size + key_store_number(key->bytes + size, item)};
}

static int ledger_remove_key(worker *w, void *txn, span key, span value) {
    (void)value;
    return store_delete(w, txn, key);
}

int ledger_clear(worker *w, const ledger *t, span prefix) {
    return catalog_scan(w, t->txn.store, prefix, ledger_remove_key, t->txn.store);
}

/* ---- The definition ---- */

static int ledger_check_column(worker *w, const arraydb_column *column, int index) {
    if (!column->name || !*column->name) {
        return worker_fail(w, ARRAYDB_ERROR, "column %d has no name", index + 1);
    }
    if (strlen(column->name) > ARRAYDB_MAX_NAME) {
        return worker_fail(w, ARRAYDB_TOOBIG, "the name of column %d is longer than %d bytes",
                           index + 1, ARRAYDB_MAX_NAME);
    }
    arraydb_type type = column->type;
    if (row_number_type(type) == ARRAYDB_NULL && type != ARRAYDB_TEXT && type != ARRAYDB_BLOB &&
        type != ARRAYDB_GEOMETRY) {
        return worker_fail(w, ARRAYDB_ERROR, "column '%s' cannot be of type %s", column->name,
                           type_name(type));
    }
    return ARRAYDB_OK;
}

static int ledger_check_columns(worker *w, const arraydb_table *table) {
    if (table->column_count > RECORDS_MAX_COLUMNS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "a table of %d columns: the limit is %d",
                           table->column_count, RECORDS_MAX_COLUMNS);
    }
    int geometries = 0;
    for (int c = 0; table->columns && c < table->column_count; c++) {
        int rc = ledger_check_column(w, &table->columns[c], c);
        if (rc != ARRAYDB_OK) return rc;
        geometries += table->columns[c].type == ARRAYDB_GEOMETRY;
    }
    if (geometries == 1) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "a record table needs one geometry column, and not %d",
                       geometries);
}

static int ledger_check_table(worker *w, const arraydb_table *table) {
    int rc = ledger_check_columns(w, table);
    if (rc != ARRAYDB_OK) return rc;
    for (int c = 0; c < table->column_count; c++) {
        const char *name = table->columns[c].name;
        if (row_column_named(table, name) != c) {
            return worker_fail(w, ARRAYDB_ERROR, "two columns are named '%s'", name);
        }
    }
    if ((unsigned)table->shape > ARRAYDB_GEOMETRYCOLLECTION) {
        return worker_fail(w, ARRAYDB_ERROR, "there is no shape %d", (int)table->shape);
    }
    if (table->srid < 0) return worker_fail(w, ARRAYDB_ERROR, "there is no SRID %d", table->srid);
    if (table->crs && strlen(table->crs) > LEDGER_MAX_CRS) {
        return worker_fail(w, ARRAYDB_TOOBIG, "a coordinate system of more than %zu bytes",
                           LEDGER_MAX_CRS);
    }
    return ARRAYDB_OK;
}

static void ledger_put_text(worker *w, buffer *out, const char *text) {
    buffer_append(w, out, text, strlen(text) + 1);
}

static int ledger_put_definition(worker *w, const ledger *t) {
    buffer out = {0};
    ledger_put_varint(w, &out, LEDGER_MARK);
    ledger_put_varint(w, &out, (uint64_t)t->table.column_count);
    ledger_put_varint(w, &out, t->table.shape);
    ledger_put_varint(w, &out, (uint64_t)t->table.srid);
    ledger_put_text(w, &out, t->table.crs ? t->table.crs : "");
    for (int c = 0; c < t->table.column_count; c++) {
        ledger_put_varint(w, &out, t->table.columns[c].type);
        ledger_put_text(w, &out, t->table.columns[c].name);
    }
    int rc = buffer_status(&out);
    span definition = {out.bytes, out.size};
    if (rc == ARRAYDB_OK) rc = catalog_put_definition(w, t->txn.store, t->id, definition);
    buffer_free(w, &out);
    return rc;
}

bool ledger_is_definition(span definition) {
    return definition.size > 0 && definition.bytes[0] == LEDGER_MARK;
}

const char *ledger_read_text(bytes_reader *in) {
    const uint8_t *end = memchr(in->at, 0, in->left);
    return (const char *)bytes_take(in, end ? (uint64_t)(end - in->at) + 1 : UINT64_MAX);
}

/* Gives one block: the table, its columns, and the bytes in which their names lie. */
static int ledger_read_definition(worker *w, const ledger *t, arraydb_table **out) {
    span stored;
    int rc = catalog_get_definition(w, t->txn.store, t->id, &stored);
    if (rc != ARRAYDB_OK) return rc;
    bytes_reader in = {stored.bytes, stored.size, !ledger_is_definition(stored)};
    bytes_take(&in, 1);
    uint64_t count = bytes_read_varint(&in);
    uint64_t shape = bytes_read_varint(&in);
    uint64_t srid = bytes_read_varint(&in);
    if (count > RECORDS_MAX_COLUMNS || shape > ARRAYDB_GEOMETRYCOLLECTION || srid > INT32_MAX) {
        return ledger_damaged(w, t, "its definition");
    }
    arraydb_table *table =
        memory_allocate(w, sizeof *table + count * sizeof(arraydb_column) + in.left);
    if (!table) return ARRAYDB_NOMEM;
    arraydb_column *columns = (arraydb_column *)(table + 1);
    in.at = memcpy(columns + count, in.at, in.left);
    const char *crs = ledger_read_text(&in);
    *table = (arraydb_table){(int)count, columns, (arraydb_shape)shape, (int)srid,
                             crs && *crs ? crs : NULL};
    for (size_t c = 0; c < count; c++) {
        columns[c].type = (arraydb_type)bytes_read(&in, 1);
        columns[c].name = ledger_read_text(&in);
    }
    if (in.failed || in.left > 0 || ledger_check_columns(w, table) != ARRAYDB_OK) {
        memory_free(w, table);
        return ledger_damaged(w, t, "its definition");
    }
    *out = table;
    return ARRAYDB_OK;
}

/* ---- The state ---- */

static int ledger_put_state(worker *w, const ledger *t, bool with_spare) {
    uint8_t bytes[(6 + 7 * LEDGER_MAX_RUNS) * BYTES_VARINT_MAX];
    assert(t->run_count <= LEDGER_MAX_RUNS);
    uint64_t head[] = {(uint64_t)t->last_id, t->last_run,  t->tail_rows,
                       t->tail_size,         t->tail_keys, t->run_count};
    span state = {bytes, 0};
    for (size_t i = 0; i < BASE_COUNT(head); i++) {
        state.size += bytes_store_varint(bytes + state.size, head[i]);
    }
    for (const ledger_run *r = t->runs; r && r < t->runs + t->run_count; r++) {
        uint64_t fields[] = {r->number,
                             r->rows,
                             r->dead,
                             r->blocks,
                             r->size,
                             bytes_zigzag(r->least_id),
                             bytes_zigzag(r->greatest_id)};
        for (size_t i = 0; i < BASE_COUNT(fields); i++) {
            state.size += bytes_store_varint(bytes + state.size, fields[i]);
        }
    }
    int rc = catalog_put(w, t->txn.store, t->name, &(catalog_entry){CATALOG_RECORDS, t->id, state});
    if (rc != ARRAYDB_OK || !with_spare) return rc;
    ledger_key key;
    return store_put(w, t->txn.store, ledger_table_key(t, KEY_RECORD_STATE, &key), state);
}

int ledger_save(worker *w, const ledger *t) {
    return ledger_put_state(w, t, true);
}

int ledger_save_tail(worker *w, const ledger *t) {
    return ledger_put_state(w, t, false);
}

static void ledger_read_run(bytes_reader *in, ledger_run *run) {
    run->number = bytes_read_varint(in);
    run->rows = bytes_read_varint(in);
    run->dead = bytes_read_varint(in);
    run->blocks = bytes_read_varint(in);
    run->size = bytes_read_varint(in);
    run->least_id = bytes_unzigzag(bytes_read_varint(in));
    run->greatest_id = bytes_unzigzag(bytes_read_varint(in));
    if (run->blocks == 0 || run->blocks > LEDGER_MAX_BLOCKS || run->dead > run->rows ||
        run->size < run->rows) {
        in->failed = true;
    }
}

static int ledger_read_state(worker *w, arena *a, span state, ledger *t) {
    bytes_reader in = {state.bytes, state.size, false};
    t->last_id = (int64_t)bytes_read_varint(&in);
    t->last_run = bytes_read_varint(&in);
    t->tail_rows = bytes_read_varint(&in);
    t->tail_size = bytes_read_varint(&in);
    t->tail_keys = bytes_read_varint(&in);
    uint64_t count = bytes_read_varint(&in);
    if (count > LEDGER_MAX_RUNS || t->last_id < 0) return ledger_damaged(w, t, "its state");
    t->run_count = (size_t)count;
    t->runs = arena_allocate(w, a, (count + 1) * sizeof *t->runs);
    if (!t->runs) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        ledger_read_run(&in, &t->runs[i]);
    }
    return in.failed || in.left > 0 ? ledger_damaged(w, t, "its state") : ARRAYDB_OK;
}

/* ---- Opening ---- */

/* A table in other files has no state of ours, so it is found only if `state` is NULL. */
static int ledger_find(worker *w, array_txn txn, const char *name, ledger *t, span *state) {
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc != ARRAYDB_OK) return rc;
    if (entry.kind == CATALOG_ARRAY) {
        return worker_fail(w, ARRAYDB_NOTFOUND, "'%s' is an array, not a record table", name);
    }
    if (!catalog_is_records(entry.kind)) {
        return worker_fail(w, ARRAYDB_NOTFOUND, "no such record table: '%s'", name);
    }
    if (entry.kind != CATALOG_RECORDS && state) {
        return worker_fail(w, ARRAYDB_READONLY, "the table '%s' is %s, and only read", name,
                           entry.kind == CATALOG_SHARDED_RECORDS ? "sharded" : "external");
    }
    *t = (ledger){.txn = txn, .name = name, .id = entry.id};
    if (state) *state = entry.state;
    return ARRAYDB_OK;
}

static int ledger_complete(worker *w, arena *a, span state, ledger *t) {
    arraydb_table *table = NULL;
    int rc = ledger_read_definition(w, t, &table);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, memory_free, table);
    if (rc != ARRAYDB_OK) return rc;
    t->table = *table;
    t->geometry = row_column_of_type(table, ARRAYDB_GEOMETRY);
    t->time = row_column_of_type(table, ARRAYDB_TIME);
    t->name = arena_text(w, a, t->name);
    return t->name ? ledger_read_state(w, a, state, t) : ARRAYDB_NOMEM;
}

int ledger_open(worker *w, array_txn txn, arena *a, const char *name, ledger *out) {
    scratch_mark mark = scratch_save(w);
    span state;
    int rc = ledger_find(w, txn, name, out, &state);
    if (rc == ARRAYDB_OK) rc = ledger_complete(w, a, state, out);
    scratch_restore(w, mark);
    return rc;
}

int ledger_open_spare(worker *w, array_txn txn, arena *a, uint64_t id, const char *name,
                      ledger *out) {
    scratch_mark mark = scratch_save(w);
    *out = (ledger){.txn = txn, .name = name, .id = id};
    ledger_key key;
    span state;
    int rc = store_get(w, txn.store, ledger_table_key(out, KEY_RECORD_STATE, &key), &state);
    if (rc == ARRAYDB_OK && !state.bytes) rc = ledger_damaged(w, out, "its state");
    if (rc == ARRAYDB_OK) rc = ledger_complete(w, a, state, out);
    scratch_restore(w, mark);
    return rc;
}

/* ---- What records.h asks of the catalogue ---- */

static int ledger_define(worker *w, ledger *t) {
    int rc = ledger_check_table(w, &t->table);
    if (rc == ARRAYDB_OK) rc = catalog_reserve(w, t->txn.store, t->name, &t->id);
    return rc == ARRAYDB_OK ? ledger_put_definition(w, t) : rc;
}

int records_create(worker *w, array_txn txn, const char *name, const arraydb_table *table) {
    ledger t = {.txn = txn, .name = name, .table = *table};
    int rc = ledger_define(w, &t);
    return rc == ARRAYDB_OK ? ledger_save(w, &t) : rc;
}

int ledger_create_external(worker *w, array_txn txn, const char *name, const arraydb_table *table,
                           span reference) {
    ledger t = {.txn = txn, .name = name, .table = *table};
    int rc = ledger_define(w, &t);
    catalog_entry entry = {CATALOG_EXTERNAL_RECORDS, t.id, reference};
    return rc == ARRAYDB_OK ? catalog_put(w, txn.store, name, &entry) : rc;
}

int records_describe(worker *w, array_txn txn, const char *name, arraydb_table **out) {
    scratch_mark mark = scratch_save(w);
    ledger t;
    *out = NULL;
    int rc = ledger_find(w, txn, name, &t, NULL);
    if (rc == ARRAYDB_OK) rc = ledger_read_definition(w, &t, out);
    scratch_restore(w, mark);
    return rc;
}

int records_rename(worker *w, array_txn txn, const char *from, const char *to) {
    scratch_mark mark = scratch_save(w);
    ledger t;
    int rc = ledger_find(w, txn, from, &t, NULL);
    if (rc == ARRAYDB_OK) rc = catalog_rename(w, txn.store, from, to);
    scratch_restore(w, mark);
    return rc;
}
