/* record_batch.c: a log of added rows, and bits for the rowids that were added and deleted. */
#include "record_batch.h"

#include "../records/records.h"

#define RECORD_MOST_BATCHES 6
#define RECORD_LEAST_SLOTS 16
#define RECORD_MARKS_SHARE 16 /* of the memory budget */

/* ---- Marks ---- */

static uint64_t record_key(int64_t id) {
    return ((uint64_t)id >> 6) + 1;
}

static uint64_t record_bit(int64_t id) {
    return UINT64_C(1) << ((uint64_t)id & 63);
}

/* The slot that has a key, or else the empty one where it belongs. */
static record_marks *record_slot(const record_batch *batch, uint64_t key) {
    size_t mask = batch->slot_count - 1;
    uint64_t hash = key * UINT64_C(0x9e3779b97f4a7c15);
    size_t at = (size_t)(hash ^ hash >> 32) & mask;
    while (batch->slots[at].key != 0 && batch->slots[at].key != key) {
        at = (at + 1) & mask;
    }
    return &batch->slots[at];
}

static record_marks *record_marks_for(record_batch *batch, int64_t id) {
    record_marks *marks = record_slot(batch, record_key(id));
    batch->marks_count += marks->key == 0;
    marks->key = record_key(id);
    return marks;
}

void record_batch_mark_added(record_batch *batch, int64_t id) {
    batch->has_own_ids |= id != batch->next_id;
    if (batch->has_own_ids) {
        record_marks_for(batch, id)->added |= record_bit(id);
    } else {
        batch->numbered_end = id + 1;
    }
    if (id >= batch->next_id) batch->next_id = id + 1;
}

void record_batch_mark_deleted(record_batch *batch, int64_t id) {
    record_marks_for(batch, id)->deleted |= record_bit(id);
}

bool record_batch_has_added(const record_batch *batch, int64_t id) {
    return (id >= batch->first_id && id < batch->numbered_end) ||
           (record_slot(batch, record_key(id))->added & record_bit(id));
}

int record_batch_finds(worker *w, const record_batch *batch, int64_t id, bool *out) {
    *out = record_batch_has_added(batch, id);
    if (*out || id >= batch->first_id ||
        (record_slot(batch, record_key(id))->deleted & record_bit(id)))
        return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    row_block block;
    size_t row = SIZE_MAX;
    int rc = batch->rows->methods->find(w, batch->rows, id, &block, &row);
    scratch_restore(w, mark);
    *out = row != SIZE_MAX;
    return rc;
}

static bool record_has_room(const record_batch *batch) {
    return 2 * (batch->marks_count + 2) <= batch->slot_count;
}

static int record_grow(worker *w, record_batch *batch) {
    record_marks *old = batch->slots;
    size_t old_count = batch->slot_count;
    size_t count = BASE_MAX(2 * old_count, RECORD_LEAST_SLOTS);
    record_marks *slots = memory_allocate_zeroed(w, (uint64_t)count * sizeof *slots);
    if (!slots) return ARRAYDB_NOMEM;
    batch->slots = slots;
    batch->slot_count = count;
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].key != 0) *record_slot(batch, old[i].key) = old[i];
    }
    memory_free(w, old);
    return ARRAYDB_OK;
}

/* ---- Flushing ---- */

/* Deletes as many at once as the budget allows, since each call may touch every block. */
static int record_write_deletions(worker *w, const record_batch *batch, array_txn txn) {
    buffer ids = {0};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < batch->slot_count && rc == ARRAYDB_OK; i++) {
        const record_marks *marks = &batch->slots[i];
        for (uint64_t bits = marks->deleted; bits != 0; bits &= bits - 1) {
            uint64_t id = (marks->key - 1) << 6 | (uint64_t)__builtin_ctzll(bits);
            buffer_append(w, &ids, &id, sizeof id);
        }
        rc = buffer_status(&ids);
        bool is_due =
            i + 1 == batch->slot_count || ids.size > w->runtime->budget / RECORD_MARKS_SHARE;
        if (rc != ARRAYDB_OK || !is_due || ids.size == 0) continue;
        rc = records_delete(w, txn, batch->name, (const void *)ids.bytes,
                            ids.size / sizeof(int64_t));
        ids.size = 0;
    }
    buffer_free(w, &ids);
    return rc;
}

static int record_write_batch(worker *w, record_batch *batch, array_txn txn) {
    int rc = record_write_deletions(w, batch, txn);
    if (rc != ARRAYDB_OK || batch->added.count == 0) return rc;
    row_stream *rows = NULL;
    rc = record_log_stream(w, &batch->arena, &batch->added, &batch->rows->table, batch->has_own_ids,
                           &rows);
    return rc == ARRAYDB_OK ? records_load(w, txn, batch->name, rows) : rc;
}

static void record_drop_first(sql_share *share) {
    worker *w = &share->worker;
    record_batch *batch = share->record_batches;
    share->record_batches = batch->next;
    arena_free(w, &batch->arena);
    store_end(w, batch->before.store);
    record_log_free(w, &batch->added);
    buffer_free(w, &batch->spare);
    memory_free(w, batch->slots);
    memory_free(w, batch);
}

int record_batch_flush(sql_share *share) {
    worker *w = &share->worker;
    int rc = ARRAYDB_OK;
    while (share->record_batches) {
        scratch_mark mark = scratch_save(w);
        array_txn txn = {share->writer, share->db->cache};
        if (rc == ARRAYDB_OK) rc = record_write_batch(w, share->record_batches, txn);
        record_drop_first(share);
        scratch_restore(w, mark);
        scratch_trim(w);
        share->has_lost_cells |= rc != ARRAYDB_OK;
    }
    return rc;
}

void record_batch_discard(sql_share *share) {
    while (share->record_batches) {
        record_drop_first(share);
    }
}

/* ---- Opening ---- */

static record_batch *record_batch_of(const record_table *table) {
    record_batch *batch = table->file->share->record_batches;
    while (batch && batch->table != table) {
        batch = batch->next;
    }
    return batch;
}

uint64_t record_batch_count(const record_table *table) {
    const record_batch *batch = record_batch_of(table);
    return batch ? batch->added.count : 0;
}

void record_batch_forget_table(const record_table *table) {
    record_batch *batch = record_batch_of(table);
    if (batch) batch->table = NULL;
}

/* Joins the statement's transaction, and flushes, unless the batch can stand beside the others. */
static int record_join(sql_share *share, const record_table *table) {
    int count = 0;
    bool is_held = false;
    for (const record_batch *batch = share->record_batches; batch; batch = batch->next) {
        is_held |= strcmp(batch->name, table->name) == 0;
        count++;
    }
    bool has_joined = share->savepoints.size > 0 && !share->has_lost_cells;
    if (has_joined && !is_held && count < RECORD_MOST_BATCHES) {
        if (share->pins == 0) (void)api_start(share->db); /* any interruption is an old one */
        return ARRAYDB_OK;
    }
    api_call call;
    int rc = api_leave(&call, api_enter(share->db, ARRAYDB_WRITE, &call));
    if (rc != ARRAYDB_OK) return worker_fail(&share->worker, rc, "%s", arraydb_errmsg(share->db));
    if (share->writer) return ARRAYDB_OK;
    return worker_fail(&share->worker, ARRAYDB_ERROR, "the file was detached");
}

static int record_start(sql_share *share, const record_table *table) {
    worker *w = &share->worker;
    record_batch *batch = memory_allocate(w, sizeof *batch);
    if (!batch) return ARRAYDB_NOMEM;
    *batch = (record_batch){
        .next = share->record_batches, .table = table, .before.cache = share->db->cache};
    share->record_batches = batch;
    scratch_mark mark = scratch_save(w);
    batch->name = arena_text(w, &batch->arena, table->name);
    int rc = batch->name ? store_fork(w, share->writer, &batch->before.store) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = records_next_id(w, batch->before, table->name, &batch->first_id);
    if (rc == ARRAYDB_OK)
        rc = record_open_source(w, table, batch->before, &batch->arena, &batch->rows);
    scratch_restore(w, mark);
    batch->next_id = batch->first_id;
    batch->numbered_end = batch->first_id;
    if (rc != ARRAYDB_OK) record_drop_first(share);
    return rc;
}

int record_batch_open(const record_table *table, record_batch **out) {
    sql_share *share = table->file->share;
    worker *w = &share->worker;
    *out = record_batch_of(table);
    if (*out && record_has_room(*out)) return ARRAYDB_OK;
    size_t most = w->runtime->budget / RECORD_MARKS_SHARE / sizeof(record_marks);
    if (!*out || 2 * (*out)->slot_count > most) {
        int rc = record_join(share, table);
        if (rc == ARRAYDB_OK) rc = record_start(share, table);
        if (rc != ARRAYDB_OK) return rc;
        *out = share->record_batches;
    }
    return record_grow(w, *out);
}
