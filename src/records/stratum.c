/* stratum.c: sorted rows to a run. */
#include "stratum.h"

#include "../base/pool.h"
#include "hilbert.h"

#define STRATUM_MOST_BINS 128
#define STRATUM_TASK_BYTES ((uint64_t)1 << 20) /* of rows in memory, or else one block */
#define STRATUM_SHORT_LIVED_ROWS 16384

/* Bytes of text and geometry that end a block, and that end it within one group. */
#define STRATUM_BLOCK_BYTES ((uint64_t)1 << 20)
#define STRATUM_GROUP_BYTES ((uint64_t)64 << 10)

#define STRATUM_BLOCK_CELLS_BYTES ((size_t)2 << 20)
#define STRATUM_BLOCK_SHARE 32 /* of the budget */

#define STRATUM_EXTENT_BYTES ((size_t)256 << 10)

/* A block of a wide table has fewer rows, so that a merge can hold many. */
static size_t stratum_block_rows(const worker *w, const arraydb_table *table) {
    size_t most = BASE_MIN(w->runtime->budget / STRATUM_BLOCK_SHARE, STRATUM_BLOCK_CELLS_BYTES);
    size_t rows = ROW_BLOCK_MAX;
    while (rows > ROW_GROUP && rows * sizeof(number) * (size_t)table->column_count > most) {
        rows /= 2;
    }
    return rows;
}

int stratum_start(worker *w, ledger *t, bool is_indexed, const ledger_run *plan, uint64_t held,
                  stratum *out) {
    uint64_t rows = plan->rows;
    *out = (stratum){.t = t, .run.number = ++t->last_run, .is_indexed = is_indexed, .bins = 1};
    out->block_rows = stratum_block_rows(w, &t->table);
    out->lifetime = rows <= STRATUM_SHORT_LIVED_ROWS ? STORE_SHORT_LIVED : STORE_LASTING;
    while (is_indexed && t->time >= 0 && out->bins < STRATUM_MOST_BINS &&
           8 * (uint64_t)out->bins * out->bins * stratum_unit(out) <= rows &&
           (rows <= held || 8 * (uint64_t)stratum_unit(out) <= held)) {
        out->bins *= 2;
    }
    out->run.least_id = plan->least_id;
    out->run.greatest_id = plan->greatest_id;
    return is_indexed ? locator_expect(w, &out->ids, plan) : ARRAYDB_OK;
}

/* What a task has written. */
typedef struct stratum_output {
    buffer links;
    buffer bounds;
} stratum_output;

typedef struct stratum_job {
    const stratum *s;
    const arraydb_rows *rows;
    const geo_box *boxes;
    radix_entry *entries;
    radix_entry *spare;
    size_t count;
    size_t task_rows;
    bool has_long_rows; /* which may end a block early */
    stratum_output *outputs;
} stratum_job;

/* ---- Bins of time ---- */

/* Orders one stretch by bin, and within each bin as it was. */
static int stratum_bin_task(worker *w, void *context, size_t index) {
    const stratum_job *job = context;
    size_t first = index * stratum_unit(job->s);
    size_t count = BASE_MIN(stratum_unit(job->s), job->count - first);
    radix_entry *entries = job->entries + first;
    radix_entry *by_time = job->spare + first;
    radix_entry *room = scratch_allocate(w, count * sizeof *room);
    if (!room) return ARRAYDB_NOMEM;
    const arraydb_values *times = &job->rows->columns[job->s->t->time];
    for (size_t i = 0; i < count; i++) {
        uint32_t row = hilbert_row(entries[i]);
        bool is_null = times->nulls && times->nulls[row];
        by_time[i] =
            (radix_entry){is_null ? 0 : ledger_bias(((const int64_t *)times->values)[row]), i};
    }
    int rc = radix_sort(w, by_time, room, count);
    if (rc != ARRAYDB_OK) return rc;
    uint8_t *bins = (uint8_t *)room;
    for (size_t rank = 0; rank < count; rank++) {
        bins[by_time[rank].low] = (uint8_t)(rank / ROW_BLOCK_MAX);
    }
    size_t filled[STRATUM_MOST_BINS] = {0};
    const radix_entry *on_curve = memcpy(by_time, entries, count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        entries[(size_t)bins[i] * ROW_BLOCK_MAX + filled[bins[i]]++] = on_curve[i];
    }
    return ARRAYDB_OK;
}

/* ---- Blocks ---- */

/* The bytes of text and geometry in some adjacent rows. */
static uint64_t stratum_bytes_of(const stratum_job *job, size_t first, size_t count) {
    uint64_t size = 0;
    for (int c = 0; c < job->s->t->table.column_count; c++) {
        const uint64_t *offsets = job->rows->columns[c].offsets;
        if (offsets) size += offsets[first + count] - offsets[first];
    }
    return size;
}

static bool stratum_has_long_rows(const stratum_job *job) {
    uint64_t longest = 0;
    for (int c = 0; c < job->s->t->table.column_count; c++) {
        const uint64_t *offsets = job->rows->columns[c].offsets;
        uint64_t own = 0;
        for (size_t i = 0; offsets && i < job->rows->count; i++) {
            own = BASE_MAX(own, offsets[i + 1] - offsets[i]);
        }
        longest += own;
    }
    return longest > BASE_MIN(STRATUM_BLOCK_BYTES / ROW_BLOCK_MAX, STRATUM_GROUP_BYTES / ROW_GROUP);
}

/* Picks the rows of the block that starts at `first`. None crosses the end of a bin. */
static size_t stratum_pick(const stratum_job *job, size_t first, size_t end, uint32_t *picks) {
    size_t count = BASE_MIN(end - first, job->s->block_rows - first % job->s->block_rows);
    uint64_t block = 0;
    uint64_t group = 0;
    for (size_t i = 0; i < count; i++) {
        picks[i] = hilbert_row(job->entries[first + i]);
        if (!job->has_long_rows) continue;
        uint64_t size = stratum_bytes_of(job, picks[i], 1);
        block += size;
        group = i % ROW_GROUP ? group + size : size;
        if (i > 0 && (block > STRATUM_BLOCK_BYTES || group > STRATUM_GROUP_BYTES)) return i;
    }
    return count;
}

/* Encodes a block, and leaves the ids of its rows in their entries. */
static int stratum_encode(worker *w, const stratum_job *job, size_t first, const uint32_t *picks,
                          size_t count, buffer *bytes, stratum_output *out) {
    const ledger *t = job->s->t;
    sheaf_link *link = buffer_extend(w, &out->links, sizeof *link);
    bounds *entry = buffer_extend(w, &out->bounds, bounds_size(&t->table));
    if (!link || !entry) return ARRAYDB_NOMEM;
    int rc = sheaf_encode(w, t, job->rows, job->boxes, picks, count, bytes, link,
                          job->s->is_indexed ? entry : NULL);
    link->least_key = job->entries[first];
    for (size_t i = first + 1; i < first + count; i++) {
        if (radix_less(job->entries[i], link->least_key)) link->least_key = job->entries[i];
    }
    link->least_key.low &= ~(uint64_t)(HILBERT_MAX_ROWS - 1);
    for (size_t i = 0; i < count && job->s->is_indexed; i++) {
        job->entries[first + i] = locator_entry(job->rows->ids[picks[i]], i);
    }
    return rc;
}

static int stratum_block_task(worker *w, void *context, size_t index) {
    const stratum_job *job = context;
    stratum_output *out = &job->outputs[index];
    size_t end = BASE_MIN(job->count, (index + 1) * job->task_rows);
    uint32_t *picks = scratch_allocate(w, ROW_BLOCK_MAX * sizeof *picks);
    int rc = picks ? ARRAYDB_OK : ARRAYDB_NOMEM;
    buffer bytes = {0};
    size_t enough = BASE_MIN(worker_budget(w) / 32, STRATUM_EXTENT_BYTES);
    size_t unwritten = 0;
    for (size_t first = index * job->task_rows; first < end && rc == ARRAYDB_OK;) {
        size_t count = stratum_pick(job, first, end, picks);
        rc = stratum_encode(w, job, first, picks, count, &bytes, out);
        first += count;
        unwritten++;
        if (rc != ARRAYDB_OK || (first < end && bytes.size < enough)) continue;
        sheaf_link *links = (sheaf_link *)(out->links.bytes + out->links.size) - unwritten;
        rc = sheaf_write(w, job->s->t->txn.store, (span){bytes.bytes, bytes.size}, job->s->lifetime,
                         links, unwritten);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
        bytes.size = 0;
        unwritten = 0;
    }
    buffer_free(w, &bytes);
    return rc;
}

/* Numbers a task's blocks, and enters them in the run. `ids` are those of their rows. */
static int stratum_enter(worker *w, stratum *s, const stratum_output *out, radix_entry *ids) {
    const sheaf_link *links = (const sheaf_link *)out->links.bytes;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < out->links.size / sizeof *links && rc == ARRAYDB_OK; i++) {
        uint64_t block = s->run.blocks++;
        s->run.rows += links[i].count;
        s->run.size += links[i].memory;
        ledger_key room;
        span key = ledger_item_key(s->t, KEY_RECORD_BLOCK, s->run.number, block, &room);
        rc = sheaf_put_link(w, s->t->txn.store, key, &links[i]);
        if (rc != ARRAYDB_OK || !s->is_indexed) continue;
        for (size_t row = 0; row < links[i].count; row++) {
            ids[row].low += block * ROW_BLOCK_MAX;
        }
        const uint8_t *entry = out->bounds.bytes + i * bounds_size(&s->t->table);
        rc = bounds_tree_add(w, s->t, s->run.number, &s->tree, (const bounds *)entry);
        if (rc == ARRAYDB_OK) rc = locator_add(w, &s->ids, ids, links[i].count);
        ids += links[i].count;
    }
    return rc;
}

int stratum_add(worker *w, stratum *s, const arraydb_rows *rows, const geo_box *boxes,
                radix_entry *entries, radix_entry *spare, size_t count) {
    stratum_job job = {s, rows, boxes, entries, spare, count, s->block_rows, false, NULL};
    job.has_long_rows = stratum_has_long_rows(&job);
    uint64_t row_size = stratum_bytes_of(&job, 0, rows->count) / BASE_MAX(rows->count, 1) +
                        sizeof(number) * (size_t)(s->t->table.column_count + 2);
    job.task_rows *= (size_t)BASE_MAX(STRATUM_TASK_BYTES / (row_size * s->block_rows), 1);
    size_t stretches = s->bins > 1 ? (count + stratum_unit(s) - 1) / stratum_unit(s) : 0;
    int rc = pool_run(w, stretches, stratum_bin_task, &job);
    if (rc != ARRAYDB_OK) return rc;
    size_t tasks = (count + job.task_rows - 1) / job.task_rows;
    job.outputs = memory_allocate_zeroed(w, tasks * sizeof *job.outputs);
    if (!job.outputs) return ARRAYDB_NOMEM;
    rc = pool_run(w, tasks, stratum_block_task, &job);
    for (size_t i = 0; i < tasks; i++) {
        if (rc == ARRAYDB_OK)
            rc = stratum_enter(w, s, &job.outputs[i], entries + i * job.task_rows);
        buffer_free(w, &job.outputs[i].links);
        buffer_free(w, &job.outputs[i].bounds);
    }
    memory_free(w, job.outputs);
    return rc;
}

int stratum_end(worker *w, stratum *s, int rc) {
    if (s->is_indexed && s->run.rows > 0) {
        if (rc == ARRAYDB_OK) rc = bounds_tree_finish(w, s->t, &s->run, &s->tree);
        if (rc == ARRAYDB_OK) rc = locator_finish(w, &s->ids, s->t, &s->run);
    }
    bounds_tree_free(w, &s->tree);
    locator_free(w, &s->ids);
    return rc;
}

/* ---- Removing ---- */

static int stratum_remove_block(worker *w, void *context, span key, span value) {
    const ledger *t = context;
    sheaf_link link;
    int rc = sheaf_parse_link(w, t, value, &link);
    if (rc == ARRAYDB_OK) rc = store_free_extent(w, t->txn.store, link.extent);
    return rc == ARRAYDB_OK ? store_delete(w, t->txn.store, key) : rc;
}

int stratum_remove(worker *w, const ledger *t, uint64_t run) {
    static const key_kind plain[] = {KEY_RECORD_NODE, KEY_RECORD_IDS, KEY_RECORD_DEAD};
    ledger_key key;
    int rc = catalog_scan(w, t->txn.store, ledger_run_key(t, KEY_RECORD_BLOCK, run, &key),
                          stratum_remove_block, (void *)t);
    for (size_t i = 0; i < BASE_COUNT(plain) && rc == ARRAYDB_OK; i++) {
        rc = ledger_clear(w, t, ledger_run_key(t, plain[i], run, &key));
    }
    return rc;
}
