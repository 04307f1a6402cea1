/* batch.c: a hash table of written cells, and its flush a tile at a time. */
#include "batch.h"

#include "../array/stored.h"

#include <math.h>
#include <stdlib.h>

#define BATCH_LEAST_SLOTS 64
#define BATCH_MOST_CELLS ((size_t)1 << 26)
#define BATCH_OVERHEAD 32 /* bytes for each entry, in slots and for sorting */

static int64_t *batch_point(const sql_batch *batch, size_t entry) {
    return (int64_t *)(void *)(batch->entries.bytes + entry * batch->entry_size);
}

static uint8_t *batch_cell(const sql_batch *batch, size_t entry) {
    return (uint8_t *)(batch_point(batch, entry) + batch->domain.rank);
}

/* The slot that has a point, or else the empty one where it belongs. */
static uint32_t *batch_slot(const sql_batch *batch, const int64_t *point) {
    size_t mask = batch->slot_count - 1;
    size_t size = (size_t)batch->domain.rank * sizeof *point;
    size_t at = (size_t)box_hash_point(point, batch->domain.rank) & mask;
    while (batch->slots[at] && memcmp(batch_point(batch, batch->slots[at] - 1), point, size) != 0) {
        at = (at + 1) & mask;
    }
    return &batch->slots[at];
}

static box batch_box_of(const sql_batch *batch, const int64_t *point) {
    box b = {.rank = batch->domain.rank};
    memcpy(b.lo, point, (size_t)b.rank * sizeof *point);
    memcpy(b.hi, b.lo, sizeof b.hi);
    return b;
}

/* ---- Cells ---- */

static bool batch_grow_axis(const sql_batch *batch, int axis, int64_t index, box *domain) {
    int open = batch->view.schema.axes[axis].open;
    if (open == (ARRAYDB_OPEN_LO | ARRAYDB_OPEN_HI) && box_extent(domain, axis) == 0) {
        domain->lo[axis] = domain->hi[axis] = index;
    }
    if (open & ARRAYDB_OPEN_LO) domain->lo[axis] = BASE_MIN(domain->lo[axis], index);
    if (open & ARRAYDB_OPEN_HI) domain->hi[axis] = BASE_MAX(domain->hi[axis], index);
    return index >= domain->lo[axis] && index <= domain->hi[axis];
}

int batch_check_point(worker *w, const sql_batch *batch, const int64_t *point) {
    box domain = batch->domain;
    for (int axis = 0; axis < domain.rank; axis++) {
        if (batch_grow_axis(batch, axis, point[axis], &domain)) continue;
        return worker_fail(w, ARRAYDB_RANGE,
                           "the index %" PRId64 " on axis %d is outside the domain %s of '%s'",
                           point[axis], axis, box_format(&batch->domain).text, batch->array);
    }
    return ARRAYDB_OK;
}

int batch_get(worker *w, const sql_batch *batch, const int64_t *point, uint8_t *cell) {
    uint32_t entry = *batch_slot(batch, point);
    if (entry) {
        memcpy(cell, batch_cell(batch, entry - 1), batch->cell_size);
        return ARRAYDB_OK;
    }
    const view *v = &batch->view;
    uint8_t *nulls = cell + batch->values_size;
    memset(cell, 0, batch->values_size);
    memset(nulls, 1, (size_t)v->schema.field_count);
    box b = batch_box_of(batch, point);
    if (!box_contains(&v->schema.domain, &b)) return ARRAYDB_OK;
    for (int field = 0; field < v->schema.field_count; field++) {
        arraydb_type type = v->fields[field]->type;
        number value = {0};
        cell_buffer one = {&value, &nulls[field], false};
        int rc = source_read(w, v->fields[field], &b, &one);
        if (rc != ARRAYDB_OK) return rc;
        bool is_nan = type_is_float(type) && isnan(number_load(type, &value).f);
        nulls[field] = is_nan || (one.has_nulls && nulls[field]);
        memcpy(cell, &value, type_size(type));
        cell += type_size(type);
    }
    return ARRAYDB_OK;
}

void batch_put(sql_batch *batch, const int64_t *point, const uint8_t *cell) {
    uint32_t *slot = batch_slot(batch, point);
    if (!*slot) {
        for (int axis = 0; axis < batch->domain.rank; axis++) {
            batch_point(batch, batch->count)[axis] = point[axis];
            batch_grow_axis(batch, axis, point[axis], &batch->domain);
        }
        *slot = (uint32_t)++batch->count;
    }
    memcpy(batch_cell(batch, *slot - 1), cell, batch->cell_size);
}

bool batch_holds(const sql_batch *batch, const source *field) {
    const stored_field *own = (const stored_field *)batch->view.fields[0];
    return own->array_id == ((const stored_field *)field)->array_id;
}

/* ---- Flushing ---- */

typedef struct batch_place {
    uint32_t part; /* a hash: parts that share one are written in more pieces */
    uint32_t entry;
} batch_place;

static box batch_part_of(const sql_batch *batch, const grid *parts, size_t entry) {
    box point = batch_box_of(batch, batch_point(batch, entry));
    box part;
    grid_cover(parts, &point, &part);
    return part;
}

static int batch_compare_places(const void *a, const void *b) {
    uint32_t first = ((const batch_place *)a)->part;
    uint32_t second = ((const batch_place *)b)->part;
    return (first > second) - (first < second);
}

/* Writes the box around some entries, with the cells between them as they are. */
static int batch_write_box(worker *w, const sql_batch *batch, array_txn txn, arena *a, const box *b,
                           const batch_place *places, size_t count) {
    arraydb_schema schema = batch->view.schema;
    size_t fields = (size_t)schema.field_count;
    size_t cells = (size_t)box_cells(b);
    uint8_t *values = scratch_allocate(w, cells * batch->cell_size);
    if (!values) return ARRAYDB_NOMEM;
    uint8_t *nulls = values + cells * batch->values_size;
    view v;
    if (count < cells) {
        int rc = array_open(w, txn, a, batch->array, &v);
        if (rc == ARRAYDB_OK) rc = view_read(w, &v, b, values, cells * batch->values_size, nulls);
        if (rc != ARRAYDB_OK) return rc;
    }
    for (size_t i = 0; i < count; i++) {
        size_t at = box_offset(b, batch_point(batch, places[i].entry));
        const uint8_t *cell = batch_cell(batch, places[i].entry);
        memcpy(values + at * batch->values_size, cell, batch->values_size);
        memcpy(nulls + at * fields, cell + batch->values_size, fields);
    }
    schema.domain = *b;
    int rc = view_of_memory(w, a, &schema, values, nulls, &v);
    return rc == ARRAYDB_OK ? array_write(w, txn, batch->array, &v) : rc;
}

/* Writes the first entries, as far as they are in one part, and says how many they were. */
static int batch_write_part(worker *w, const sql_batch *batch, array_txn txn, const grid *parts,
                            const batch_place *places, size_t *count) {
    box part = batch_part_of(batch, parts, places[0].entry);
    grid_cells(parts, &part, &batch->domain, &part);
    box around = batch_box_of(batch, batch_point(batch, places[0].entry));
    size_t taken = 1;
    for (; taken < *count; taken++) {
        box point = batch_box_of(batch, batch_point(batch, places[taken].entry));
        if (!box_contains(&part, &point)) break;
        box_include(&around, &point);
    }
    *count = taken;
    scratch_mark mark = scratch_save(w);
    arena a = {0};
    int rc = batch_write_box(w, batch, txn, &a, &around, places, taken);
    arena_free(w, &a);
    scratch_restore(w, mark);
    return rc;
}

static int batch_write(worker *w, const sql_batch *batch, array_txn txn) {
    batch_place *places = memory_allocate(w, (uint64_t)batch->count * sizeof *places);
    if (!places) return ARRAYDB_NOMEM;
    grid parts = cells_parts_of(w, &batch->view);
    for (size_t i = 0; i < batch->count; i++) {
        box part = batch_part_of(batch, &parts, i);
        places[i] = (batch_place){(uint32_t)box_hash_point(part.lo, part.rank), (uint32_t)i};
    }
    qsort(places, batch->count, sizeof *places, batch_compare_places);
    bool has_grown = !box_equal(&batch->domain, &batch->view.schema.domain);
    int rc = has_grown ? array_resize(w, txn, batch->array, &batch->domain) : ARRAYDB_OK;
    for (size_t done = 0; done < batch->count && rc == ARRAYDB_OK;) {
        size_t count = batch->count - done;
        rc = batch_write_part(w, batch, txn, &parts, places + done, &count);
        done += count;
    }
    memory_free(w, places);
    return rc;
}

int batch_flush(sql_share *share) {
    if (share->has_lost_cells) {
        return worker_fail(
            &share->worker, ARRAYDB_ABORT,
            "cells or rows could not be written: the transaction must be rolled back");
    }
    const sql_batch *batch = share->batch;
    if (!batch) return ARRAYDB_OK;
    array_txn txn = {share->writer, share->db->cache};
    int rc = batch->count > 0 ? batch_write(&share->worker, batch, txn) : ARRAYDB_OK;
    share->has_lost_cells = rc != ARRAYDB_OK;
    batch_discard(share);
    return rc;
}

/* ---- Opening and closing ---- */

void batch_discard(sql_share *share) {
    sql_batch *batch = share->batch;
    if (!batch) return;
    worker *w = &share->worker;
    share->batch = NULL;
    arena_free(w, &batch->arena);
    store_end(w, batch->before.store);
    buffer_free(w, &batch->entries);
    memory_free(w, batch->slots);
    memory_free(w, batch);
}

void batch_forget_table(const cells_table *table) {
    sql_batch *batch = table->file->share->batch;
    if (batch && batch->table == table) batch->table = NULL;
}

static int batch_start(sql_share *share, cells_table *table) {
    worker *w = &share->worker;
    sql_batch *batch = memory_allocate_zeroed(w, sizeof *batch);
    if (!batch) return ARRAYDB_NOMEM;
    share->batch = batch;
    batch->table = table;
    batch->before.cache = share->db->cache;
    batch->array = arena_text(w, &batch->arena, table->array);
    int rc = batch->array ? store_fork(w, share->writer, &batch->before.store) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK)
        rc = cells_open_view(w, table, batch->before, &batch->arena, &batch->view);
    if (rc != ARRAYDB_OK) {
        batch_discard(share);
        return rc;
    }
    const arraydb_schema *schema = &batch->view.schema;
    cells_axes_open(&batch->view, &batch->arena, batch->axes);
    batch->domain = schema->domain;
    batch->values_size = view_cell_size(schema);
    batch->cell_size = batch->values_size + (size_t)schema->field_count;
    size_t words = (batch->cell_size + sizeof(int64_t) - 1) / sizeof(int64_t);
    batch->entry_size = ((size_t)schema->domain.rank + words) * sizeof(int64_t);
    return ARRAYDB_OK;
}

static int batch_make_room(worker *w, sql_batch *batch) {
    size_t needed = batch->count + 2;
    if (batch->entries.size < needed * batch->entry_size) {
        batch->entries.failed = false;
        if (!buffer_extend(w, &batch->entries, 2 * batch->entry_size)) return ARRAYDB_NOMEM;
    }
    if (2 * needed <= batch->slot_count) return ARRAYDB_OK;
    size_t slot_count = BASE_MAX(2 * batch->slot_count, BATCH_LEAST_SLOTS);
    uint32_t *slots = memory_allocate_zeroed(w, (uint64_t)slot_count * sizeof *slots);
    if (!slots) return ARRAYDB_NOMEM;
    memory_free(w, batch->slots);
    batch->slots = slots;
    batch->slot_count = slot_count;
    for (size_t i = 0; i < batch->count; i++) {
        *batch_slot(batch, batch_point(batch, i)) = (uint32_t)i + 1;
    }
    return ARRAYDB_OK;
}

static bool batch_is_full(const worker *w, const sql_batch *batch) {
    size_t most = w->runtime->budget / 4 / (batch->entry_size + BATCH_OVERHEAD);
    return batch->count >= BASE_MIN(most, BATCH_MOST_CELLS);
}

int batch_open(cells_table *table, sql_batch **out) {
    sql_share *share = table->file->share;
    worker *w = &share->worker;
    if (!share->batch || share->batch->table != table || batch_is_full(w, share->batch)) {
        api_call call; /* joins the statement's transaction, and flushes */
        int rc = api_leave(&call, api_enter(share->db, ARRAYDB_WRITE, &call));
        if (rc != ARRAYDB_OK) return worker_fail(w, rc, "%s", arraydb_errmsg(share->db));
        if (!share->writer) return worker_fail(w, ARRAYDB_ERROR, "the file was detached");
        rc = batch_start(share, table);
        if (rc != ARRAYDB_OK) return rc;
    }
    *out = share->batch;
    return batch_make_room(w, *out);
}
