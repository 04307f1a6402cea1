/* sorter.c: a merge reads the blocks of all its runs in the order of their least keys. Whenever
 * memory is full it sorts, and writes the rows that no unread block can come before. So merging is
 * the same work, on all cores, as sorting. */
#include "sorter.h"

#include "../base/pool.h"
#include "hilbert.h"

#include <stdlib.h>

#define SORTER_MOST_MEMORY ((uint64_t)384 << 20) /* keeps a batch below HILBERT_MAX_ROWS */
#define SORTER_WAVE 32                           /* blocks that are decoded at once, at most */

/* Order matters little within a group of a table, and not at all within a block that is spilled. */
#define SORTER_GRAIN 12
#define SORTER_SPILL_GRAIN 1024

/* So many bytes of the first rows tell the size of all, to within this factor. */
#define SORTER_SAMPLE_BYTES ((size_t)256 << 10)
#define SORTER_LEEWAY 1.25

static uint64_t sorter_capacity(const worker *w) {
    return BASE_MIN(w->runtime->budget / 16 * 5, SORTER_MOST_MEMORY);
}

/* A builder's buffers may be half empty, as may the boxes, which points mostly do without. */
static uint64_t sorter_cost(const sorter *s, uint64_t rows, uint64_t size) {
    size_t box_size = s->t->table.shape == ARRAYDB_POINT ? 0 : sizeof(geo_box);
    return 2 * size + 2 * (sizeof(radix_entry) + box_size) * rows;
}

static void sorter_free(worker *w, void *object) {
    sorter *s = object;
    buffer_free(w, &s->boxes);
    buffer_free(w, &s->entries);
    buffer_free(w, &s->spare);
    buffer_free(w, &s->spilled);
}

int sorter_new(worker *w, arena *a, ledger *t, sorter **out) {
    sorter *s = arena_allocate(w, a, sizeof *s);
    *out = s;
    if (!s) return ARRAYDB_NOMEM;
    s->t = t;
    s->memory = a;
    int rc = arena_defer(w, a, sorter_free, s);
    return rc == ARRAYDB_OK ? row_builder_new(w, a, &t->table, &s->rows) : rc;
}

static void sorter_close_store(worker *w, void *s) {
    (void)store_close(w, s); /* only a grouped commit can fail it */
}

static void sorter_end_transaction(worker *w, void *txn) {
    store_end(w, txn);
}

int sorter_open_store(worker *w, arena *a, const char *path, store_txn **out) {
    store *s;
    int rc = store_open(w, path, ARRAYDB_OPEN_CREATE, &s);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, sorter_close_store, s);
    if (rc == ARRAYDB_OK) rc = store_begin(w, s, true, out);
    return rc == ARRAYDB_OK ? arena_defer(w, a, sorter_end_transaction, *out) : rc;
}

/* ---- A batch in memory ---- */

typedef struct sorter_batch {
    arraydb_rows rows;
    geo_box *boxes; /* NULL for coordinates */
    radix_entry *entries;
    radix_entry *spare;
} sorter_batch;

/* Its contents are not kept, so the old memory goes before the new comes. */
static void *sorter_reserve(worker *w, buffer *b, size_t size) {
    if (size > b->capacity) {
        buffer_free(w, b);
        size += size / 16;
    }
    b->size = 0;
    return buffer_extend(w, b, size);
}

void sorter_note_box(worker *w, sorter *s, size_t row, const geo_box *b) {
    if (row == s->boxes.size / sizeof *b) buffer_append(w, &s->boxes, b, sizeof *b);
}

static void sorter_clear(sorter *s) {
    row_builder_clear(s->rows);
    s->boxes.size = 0;
}

typedef struct sorter_measuring {
    const arraydb_values *geometry;
    geo_box *boxes;
    size_t first;
    size_t end;
} sorter_measuring;

static int sorter_measure_task(worker *w, void *context, size_t index) {
    const sorter_measuring *job = context;
    size_t first = job->first + index * ROW_BLOCK_MAX;
    int rc = ARRAYDB_OK;
    for (size_t i = first; i < BASE_MIN(first + ROW_BLOCK_MAX, job->end) && rc == ARRAYDB_OK; i++) {
        rc = bounds_of_geometry(w, job->geometry, i, &job->boxes[i]);
    }
    return rc;
}

static int sorter_measure(worker *w, sorter *s, sorter_batch *b) {
    const arraydb_values *geometry = &b->rows.columns[s->t->geometry];
    b->boxes = NULL;
    if (!geometry->offsets) return ARRAYDB_OK;
    size_t known = s->boxes.size / sizeof *b->boxes;
    size_t left = b->rows.count - known;
    if (!buffer_extend(w, &s->boxes, left * sizeof *b->boxes)) return ARRAYDB_NOMEM;
    b->boxes = (geo_box *)s->boxes.bytes;
    sorter_measuring job = {geometry, b->boxes, known, b->rows.count};
    return pool_run(w, (left + ROW_BLOCK_MAX - 1) / ROW_BLOCK_MAX, sorter_measure_task, &job);
}

static int sorter_sort(worker *w, sorter *s, const ledger *to, sorter_batch *out) {
    int rc = row_builder_rows(w, s->rows, &out->rows);
    if (rc == ARRAYDB_OK) rc = sorter_measure(w, s, out);
    if (rc != ARRAYDB_OK) return rc;
    size_t count = out->rows.count;
    out->entries = sorter_reserve(w, &s->entries, count * sizeof(radix_entry));
    out->spare = sorter_reserve(w, &s->spare, count * sizeof(radix_entry));
    if (!out->entries || !out->spare) return ARRAYDB_NOMEM;
    rc = hilbert_keys(w, &out->rows.columns[s->t->geometry], out->boxes, count, out->entries);
    size_t grain = to == s->t ? SORTER_GRAIN : SORTER_SPILL_GRAIN;
    return rc == ARRAYDB_OK ? radix_sort_roughly(w, out->entries, out->spare, count, grain) : rc;
}

static int sorter_write_all(worker *w, sorter *s, ledger *to, ledger_run *out) {
    sorter_batch b;
    int rc = sorter_sort(w, s, to, &b);
    if (rc != ARRAYDB_OK) return rc;
    ledger_run plan = {.rows = b.rows.count, .least_id = INT64_MAX, .greatest_id = INT64_MIN};
    for (size_t i = 0; i < b.rows.count; i++) {
        plan.least_id = BASE_MIN(plan.least_id, b.rows.ids[i]);
        plan.greatest_id = BASE_MAX(plan.greatest_id, b.rows.ids[i]);
    }
    stratum run;
    rc = stratum_start(w, to, to == s->t, &plan, plan.rows, &run);
    if (rc == ARRAYDB_OK)
        rc = stratum_add(w, &run, &b.rows, b.boxes, b.entries, b.spare, b.rows.count);
    rc = stratum_end(w, &run, rc);
    sorter_clear(s);
    *out = run.run;
    return rc;
}

static int sorter_spill(worker *w, sorter *s) {
    if (!s->spill.txn.store) {
        s->spill = *s->t;
        s->spill.txn = (array_txn){NULL, NULL};
        int rc = sorter_open_store(w, s->memory, NULL, &s->spill.txn.store);
        if (rc != ARRAYDB_OK) return rc;
    }
    ledger_run *run = buffer_extend(w, &s->spilled, sizeof *run);
    return run ? sorter_write_all(w, s, &s->spill, run) : ARRAYDB_NOMEM;
}

int sorter_relieve(worker *w, sorter *s) {
    arraydb_rows rows;
    int rc = row_builder_rows(w, s->rows, &rows);
    bool is_full = sorter_cost(s, rows.count, row_builder_size(s->rows)) >= sorter_capacity(w);
    return rc == ARRAYDB_OK && is_full ? sorter_spill(w, s) : rc;
}

/* Buffers that double are copied, and touch twice the memory. */
void sorter_foresee(worker *w, sorter *s, double share) {
    if (s->has_foreseen || !(share > 0) || row_builder_size(s->rows) < SORTER_SAMPLE_BYTES) return;
    s->has_foreseen = true;
    arraydb_rows rows;
    if (s->spilled.size > 0 || row_builder_rows(w, s->rows, &rows) != ARRAYDB_OK) return;
    double most =
        (double)sorter_capacity(w) / (double)sorter_cost(s, rows.count, row_builder_size(s->rows));
    row_builder_reserve(w, s->rows, BASE_MIN(SORTER_LEEWAY / share, most));
}

/* ---- Merging ---- */

typedef struct sorter_block {
    radix_entry least_key;
    const ledger_run *run;
    uint64_t number;
    uint64_t cost;
} sorter_block;

typedef struct sorter_merger {
    sorter *s;
    ledger from;
    buffer blocks; /* in the order of their least keys */
    const sorter_block *next;
    const sorter_block *end;
    uint64_t cost; /* of the rows in memory */
    arena memory;
    row_builder *lanes[SORTER_WAVE];
    stratum to;
} sorter_merger;

static int sorter_compare_blocks(const void *left, const void *right) {
    const sorter_block *a = left;
    const sorter_block *b = right;
    if (radix_less(a->least_key, b->least_key)) return -1;
    if (radix_less(b->least_key, a->least_key)) return 1;
    if (a->run != b->run) return a->run < b->run ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static int sorter_list_blocks(worker *w, sorter_merger *m, const ledger_run *runs, size_t count) {
    int rc = ARRAYDB_OK;
    for (const ledger_run *run = runs; run < runs + count; run++) {
        for (uint64_t number = 0; number < run->blocks && rc == ARRAYDB_OK; number++) {
            scratch_mark mark = scratch_save(w);
            sheaf_link link;
            rc = sheaf_get_link(w, &m->from, run->number, number, &link);
            scratch_restore(w, mark);
            if (rc != ARRAYDB_OK) break;
            sorter_block block = {link.least_key, run, number,
                                  sorter_cost(m->s, link.count, link.memory)};
            buffer_append(w, &m->blocks, &block, sizeof block);
            rc = buffer_status(&m->blocks);
        }
    }
    if (rc != ARRAYDB_OK) return rc;
    size_t total = m->blocks.size / sizeof *m->next;
    qsort(m->blocks.bytes, total, sizeof *m->next, sorter_compare_blocks);
    m->next = (const sorter_block *)m->blocks.bytes;
    m->end = m->next + total;
    return ARRAYDB_OK;
}

static int sorter_read_task(worker *w, void *context, size_t index) {
    const sorter_merger *m = context;
    sheaf_head *head;
    arraydb_rows rows;
    int rc = sheaf_read_head(w, &m->from, m->next[index].run, m->next[index].number, &head);
    if (rc == ARRAYDB_OK)
        rc = sheaf_add_live(w, &m->from, head, 0, head->group_count, m->lanes[index]);
    return rc == ARRAYDB_OK ? row_builder_rows(w, m->lanes[index], &rows) : rc;
}

/* Moves what a builder holds to the batch. */
static int sorter_absorb(worker *w, sorter *s, row_builder *from) {
    arraydb_rows rows;
    int rc = row_builder_rows(w, from, &rows);
    if (rc == ARRAYDB_OK) sheaf_add_rows(w, &s->t->table, s->rows, &rows, NULL, rows.count);
    row_builder_clear(from);
    return rc;
}

static int sorter_read_wave(worker *w, sorter_merger *m) {
    uint64_t limit = m->cost + sorter_capacity(w) / 16;
    size_t count = 0;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && count < SORTER_WAVE && m->next + count < m->end && m->cost < limit) {
        row_builder **lane = &m->lanes[count];
        if (!*lane) rc = row_builder_new(w, &m->memory, &m->from.table, lane);
        m->cost += m->next[count++].cost;
    }
    if (rc == ARRAYDB_OK) rc = pool_run(w, count, sorter_read_task, m);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = sorter_absorb(w, m->s, m->lanes[i]);
    }
    m->next += count;
    return rc;
}

/* The rows to write now. If the runs overlap too much for memory, order gives way. */
static size_t sorter_count_ready(const sorter_merger *m, const sorter_batch *b) {
    size_t count = b->rows.count;
    if (m->next == m->end) return count;
    radix_entry limit = {m->next->least_key.high, m->next->least_key.low | (HILBERT_MAX_ROWS - 1)};
    size_t ready = (count + 3) / 4;
    for (size_t end = count; ready < end;) {
        size_t middle = ready + (end - ready) / 2;
        if (radix_less(limit, b->entries[middle])) {
            end = middle;
        } else {
            ready = middle + 1;
        }
    }
    size_t unit = ready >= stratum_unit(&m->to) ? stratum_unit(&m->to) : ROW_BLOCK_MAX;
    return ready >= unit ? ready - ready % unit : ready;
}

static int sorter_write_ready(worker *w, sorter_merger *m) {
    sorter *s = m->s;
    sorter_batch b;
    int rc = sorter_sort(w, s, m->to.t, &b);
    if (rc != ARRAYDB_OK) return rc;
    size_t ready = sorter_count_ready(m, &b);
    rc = stratum_add(w, &m->to, &b.rows, b.boxes, b.entries, b.spare, ready);
    size_t left = b.rows.count - ready;
    uint32_t *picks = (uint32_t *)b.spare;
    for (size_t i = 0; i < left; i++) {
        picks[i] = hilbert_row(b.entries[ready + i]);
    }
    sheaf_add_rows(w, &s->t->table, m->lanes[0], &b.rows, picks, left);
    sorter_clear(s);
    m->cost = sorter_cost(s, left, row_builder_size(m->lanes[0]));
    return rc == ARRAYDB_OK ? sorter_absorb(w, s, m->lanes[0]) : rc;
}

static ledger_run sorter_sum(const ledger_run *runs, size_t count) {
    ledger_run sum = {.least_id = INT64_MAX, .greatest_id = INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        sum.rows += runs[i].rows;
        sum.size += runs[i].size;
        sum.least_id = BASE_MIN(sum.least_id, runs[i].least_id);
        sum.greatest_id = BASE_MAX(sum.greatest_id, runs[i].greatest_id);
    }
    return sum;
}

static int sorter_merge_runs(worker *w, sorter *s, const ledger *from, const ledger_run *runs,
                             size_t count, ledger *to, ledger_run *out) {
    sorter_merger m = {.s = s, .from = *from};
    m.from.txn.cache = NULL;
    ledger_run plan = sorter_sum(runs, count);
    uint64_t held = sorter_capacity(w) / sorter_cost(s, 1, plan.size / BASE_MAX(plan.rows, 1));
    int rc = stratum_start(w, to, to == s->t, &plan, held, &m.to);
    if (rc == ARRAYDB_OK) rc = sorter_list_blocks(w, &m, runs, count);
    while (rc == ARRAYDB_OK && m.next < m.end) {
        rc = sorter_read_wave(w, &m);
        bool is_due = m.cost >= sorter_capacity(w) || m.next == m.end;
        if (rc == ARRAYDB_OK && is_due) rc = sorter_write_ready(w, &m);
    }
    arena_free(w, &m.memory);
    buffer_free(w, &m.blocks);
    rc = stratum_end(w, &m.to, rc);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = stratum_remove(w, from, runs[i].number);
    }
    *out = m.to.run;
    return rc;
}

int sorter_merge(worker *w, sorter *s, const ledger_run *runs, size_t count, ledger_run *out) {
    return sorter_merge_runs(w, s, s->t, runs, count, s->t, out);
}

/* How many of the first runs have a block each in half of memory. */
static size_t sorter_fan_in(const worker *w, const sorter *s, const ledger_run *runs,
                            size_t count) {
    uint64_t cost = 0;
    for (size_t i = 0; i < count; i++) {
        cost += sorter_cost(s, runs[i].rows, runs[i].size) / runs[i].blocks;
        if (i >= 2 && cost > sorter_capacity(w) / 2) return i;
    }
    return count;
}

int sorter_finish(worker *w, sorter *s, ledger_run *out) {
    if (s->spilled.size == 0) return sorter_write_all(w, s, s->t, out);
    int rc = row_builder_size(s->rows) > 0 ? sorter_spill(w, s) : ARRAYDB_OK;
    for (size_t first = 0; rc == ARRAYDB_OK;) {
        const ledger_run *runs = (const ledger_run *)s->spilled.bytes + first;
        size_t left = s->spilled.size / sizeof *runs - first;
        size_t count = sorter_fan_in(w, s, runs, left);
        if (count == left) return sorter_merge_runs(w, s, &s->spill, runs, count, s->t, out);
        count = BASE_MIN(count, left - count + 1); /* no more than leaves one full merge */
        ledger_run merged;
        rc = sorter_merge_runs(w, s, &s->spill, runs, count, &s->spill, &merged);
        buffer_append(w, &s->spilled, &merged, sizeof merged);
        if (rc == ARRAYDB_OK) rc = buffer_status(&s->spilled);
        first += count;
    }
    return rc;
}
