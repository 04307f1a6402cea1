/* records.c: adds and deletes the rows of a stored table. */
#include "records.h"

#include "ingest.h"
#include "settle.h"
#include "tail.h"

#define RECORDS_DELETE_SHARE 8 /* of the budget, for the ids that are deleted together */

/* ---- Adding ---- */

static int records_check_stream(worker *w, const ledger *t, const arraydb_table *given) {
    if (given->column_count != t->table.column_count) {
        return worker_fail(w, ARRAYDB_ERROR, "table '%s' has %d columns, and the rows have %d",
                           t->name, t->table.column_count, given->column_count);
    }
    for (int c = 0; c < given->column_count; c++) {
        const arraydb_column *own = &t->table.columns[c];
        if (given->columns[c].type == own->type) continue;
        return worker_fail(w, ARRAYDB_ERROR, "column '%s' of '%s' is of type %s, not %s", own->name,
                           t->name, type_name(own->type), type_name(given->columns[c].type));
    }
    if (given->srid == 0 || given->srid == t->table.srid) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "table '%s' has SRID %d, and the rows have SRID %d",
                       t->name, t->table.srid, given->srid);
}

int records_load(worker *w, array_txn txn, const char *name, row_stream *rows) {
    arena a = {0};
    ledger t;
    ingest in;
    int rc = ledger_open(w, txn, &a, name, &t);
    if (rc == ARRAYDB_OK) rc = records_check_stream(w, &t, &rows->table);
    if (rc == ARRAYDB_OK) rc = ingest_start(w, &a, &t, &in);
    for (bool more = true; more && rc == ARRAYDB_OK;) {
        scratch_mark mark = scratch_save(w);
        arraydb_rows some;
        rc = rows->next(w, rows, &some);
        more = rc == ARRAYDB_OK && some.count > 0;
        if (more) rc = ingest_add(w, &in, &some);
        if (more && rc == ARRAYDB_OK) sorter_foresee(w, in.sorter, rows->progress);
        if (more && rc == ARRAYDB_OK) rc = worker_report_progress(w, rows->progress);
        scratch_restore(w, mark);
    }
    if (rc == ARRAYDB_OK) rc = ingest_finish(w, &in);
    arena_free(w, &a);
    return rc;
}

int records_append(worker *w, array_txn txn, const char *name, const arraydb_rows *rows,
                   int64_t *first_id) {
    arena a = {0};
    ledger t;
    ingest in;
    int rc = ledger_open(w, txn, &a, name, &t);
    if (rc == ARRAYDB_OK) rc = ingest_start(w, &a, &t, &in);
    if (rc == ARRAYDB_OK && first_id) {
        bool has_ids = rows->ids && rows->count > 0;
        *first_id = has_ids ? rows->ids[0] : BASE_MIN(t.last_id, INT64_MAX - 1) + 1;
    }
    if (rc == ARRAYDB_OK) rc = ingest_add(w, &in, rows);
    if (rc == ARRAYDB_OK) rc = ingest_finish(w, &in);
    arena_free(w, &a);
    return rc;
}

int records_next_id(worker *w, array_txn txn, const char *name, int64_t *out) {
    arena a = {0};
    ledger t;
    int rc = ledger_open(w, txn, &a, name, &t);
    if (rc == ARRAYDB_OK && t.last_id == INT64_MAX) {
        rc = worker_fail(w, ARRAYDB_TOOBIG, "table '%s' has no rowids left", name);
    }
    *out = rc == ARRAYDB_OK ? t.last_id + 1 : 0;
    arena_free(w, &a);
    return rc;
}

/* ---- Deleting ---- */

typedef struct records_deletion {
    size_t count;
    int64_t *ids; /* which rise */
    radix_entry *entries;
    radix_entry *spare;
    locator_cursor *cursor;
} records_deletion;

/* Marks the first of some sorted places that lie in one block, and says how many those are. */
static int records_mark_block(worker *w, const ledger *t, ledger_run *run,
                              const radix_entry *places, size_t *count) {
    uint64_t block = places[0].high / ROW_BLOCK_MAX;
    scratch_mark mark = scratch_save(w);
    ledger_key room;
    span key = ledger_item_key(t, KEY_RECORD_DEAD, run->number, block, &room);
    span old;
    int rc = store_get(w, t->txn.store, key, &old);
    uint8_t bits[ROW_BLOCK_MAX / 8] = {0};
    size_t size = BASE_MIN(old.size, sizeof bits);
    if (size > 0) memcpy(bits, old.bytes, size);
    scratch_restore(w, mark);
    uint64_t before = run->dead;
    size_t i = 0;
    for (; i < *count && places[i].high / ROW_BLOCK_MAX == block; i++) {
        size_t row = places[i].high % ROW_BLOCK_MAX;
        run->dead += !(bits[row / 8] >> row % 8 & 1);
        bits[row / 8] |= (uint8_t)(1U << row % 8);
        size = BASE_MAX(size, (row / ROW_GROUP + 1) * sizeof(uint64_t));
    }
    *count = i;
    if (rc != ARRAYDB_OK || run->dead == before) return rc;
    return store_put(w, t->txn.store, key, (span){bits, size});
}

static int records_delete_from_run(worker *w, const ledger *t, ledger_run *run,
                                   const records_deletion *d) {
    size_t found = 0;
    int rc = worker_check_interrupt(w);
    d->cursor->count = 0;
    for (size_t i = 0; i < d->count && rc == ARRAYDB_OK; i++) {
        uint64_t place;
        rc = locator_find(w, t, run, d->cursor, d->ids[i], &place);
        if (place != LOCATOR_NOWHERE) d->entries[found++] = (radix_entry){place, 0};
    }
    if (rc == ARRAYDB_OK) rc = radix_sort(w, d->entries, d->spare, found);
    for (size_t first = 0; first < found && rc == ARRAYDB_OK;) {
        size_t count = found - first;
        rc = records_mark_block(w, t, run, d->entries + first, &count);
        first += count;
    }
    return rc;
}

static int records_delete_some(worker *w, ledger *t, const int64_t *ids, size_t count) {
    records_deletion d = {count, scratch_allocate(w, count * sizeof *d.ids),
                          scratch_allocate(w, count * sizeof *d.entries),
                          scratch_allocate(w, count * sizeof *d.spare),
                          scratch_allocate(w, sizeof *d.cursor)};
    if (!d.ids || !d.entries || !d.spare || !d.cursor) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        d.entries[i] = locator_entry(ids[i], 0);
    }
    int rc = radix_sort(w, d.entries, d.spare, count);
    for (size_t i = 0; i < count; i++) {
        d.ids[i] = ledger_unbias(d.entries[i].high);
    }
    if (rc == ARRAYDB_OK) rc = tail_delete(w, t, d.ids, count);
    for (size_t i = 0; i < t->run_count && rc == ARRAYDB_OK; i++) {
        rc = records_delete_from_run(w, t, &t->runs[i], &d);
    }
    return rc;
}

int records_delete(worker *w, array_txn txn, const char *name, const int64_t *ids, size_t count) {
    size_t most =
        w->runtime->budget / RECORDS_DELETE_SHARE / (sizeof *ids + 2 * sizeof(radix_entry));
    most = BASE_MIN(most, INT32_MAX);
    arena a = {0};
    ledger t;
    int rc = ledger_open(w, txn, &a, name, &t);
    for (size_t first = 0; first < count && rc == ARRAYDB_OK; first += most) {
        scratch_mark mark = scratch_save(w);
        rc = records_delete_some(w, &t, ids + first, BASE_MIN(most, count - first));
        scratch_restore(w, mark);
    }
    sorter *s = NULL;
    if (rc == ARRAYDB_OK) rc = sorter_new(w, &a, &t, &s);
    if (rc == ARRAYDB_OK && count > 0) rc = settle_runs(w, s);
    arena_free(w, &a);
    return rc;
}

int records_drop(worker *w, array_txn txn, const char *name) {
    catalog_entry entry;
    int rc = catalog_find(w, txn.store, name, &entry);
    if (rc != ARRAYDB_OK) return rc;
    if (catalog_is_records(entry.kind) && entry.kind != CATALOG_RECORDS) {
        return catalog_remove(w, txn.store, name, entry.id);
    }
    arena a = {0};
    ledger t = {0};
    rc = ledger_open(w, txn, &a, name, &t);
    for (size_t i = 0; rc == ARRAYDB_OK && i < t.run_count; i++) {
        rc = stratum_remove(w, &t, t.runs[i].number);
    }
    ledger_key key;
    if (rc == ARRAYDB_OK) rc = tail_clear(w, &t);
    if (rc == ARRAYDB_OK)
        rc = store_delete(w, txn.store, ledger_table_key(&t, KEY_RECORD_STATE, &key));
    if (rc == ARRAYDB_OK) rc = catalog_remove(w, txn.store, name, t.id);
    arena_free(w, &a);
    return rc;
}

int records_list(worker *w, array_txn txn, arena *a, const char ***names, size_t *count) {
    return catalog_list(w, txn.store, CATALOG_RECORDS, a, names, count);
}
