/* custody_salvage.c: loads what can be read of a table, which needs neither its tree nor its column
 * of rowids. A bitmap from an old page may bring back a row that was replaced, so the newest rows
 * go first, and each rowid is taken once. */
#include "custody.h"

#include "ingest.h"
#include "piece.h"
#include "tail.h"

#define CUSTODY_PIECE_GROUPS (PIECE_ROWS / ROW_GROUP)

typedef struct custody_rescue {
    upkeep *pass;
    const ledger *from;
    ledger to;
    row_builder *found;
    row_builder *kept;
    arena loading;
    ingest in;
} custody_rescue;

static int custody_start_load(worker *w, custody_rescue *r) {
    return ingest_start(w, &r->loading, &r->to, &r->in);
}

static int custody_end_load(worker *w, custody_rescue *r, int rc) {
    if (rc == ARRAYDB_OK) rc = ingest_finish(w, &r->in);
    arena_free(w, &r->loading);
    return rc;
}

/* Loads the rows that were found, but for those whose ids the new table has. */
static int custody_keep(worker *w, custody_rescue *r) {
    arraydb_rows rows;
    int rc = row_builder_rows(w, r->found, &rows);
    uint32_t *picks = scratch_allocate(w, rows.count * sizeof *picks);
    if (rc == ARRAYDB_OK && !picks) rc = ARRAYDB_NOMEM;
    size_t count = 0;
    for (uint32_t i = 0; i < rows.count && rc == ARRAYDB_OK; i++) {
        bool is_taken;
        rc = ingest_has_id(w, &r->in, rows.ids[i], &is_taken);
        if (!is_taken) picks[count++] = i;
    }
    if (rc != ARRAYDB_OK) return rc;
    sheaf_add_rows(w, &r->to.table, r->kept, &rows, picks, count);
    rc = row_builder_rows(w, r->kept, &rows);
    if (rc == ARRAYDB_OK) rc = ingest_add(w, &r->in, &rows);
    row_builder_clear(r->found);
    row_builder_clear(r->kept);
    return rc;
}

/* ---- The tail ---- */

static int custody_count_tail_keys(worker *w, const custody_rescue *r, uint64_t *count) {
    for (*count = 0;; ++*count) {
        scratch_mark mark = scratch_save(w);
        ledger_key key;
        span value;
        int rc = store_get(w, r->from->txn.store, tail_key(r->from, *count, &key), &value);
        scratch_restore(w, mark);
        if (upkeep_tolerates(r->pass, rc)) {
            ++*count; /* to be reported */
            return ARRAYDB_OK;
        }
        if (rc != ARRAYDB_OK || !value.bytes) return rc;
    }
}

static int custody_rescue_tail_key(worker *w, custody_rescue *r, uint64_t index) {
    int rc = tail_read_key(w, r->from, index, r->found);
    if (upkeep_tolerates(r->pass, rc)) {
        row_builder_clear(r->found);
        worker_add_context(w, "table '%s': some of its newest rows are lost", r->from->name);
        return upkeep_report(w, r->pass, w->message);
    }
    if (rc == ARRAYDB_OK) rc = custody_start_load(w, r);
    if (rc == ARRAYDB_OK) rc = custody_keep(w, r);
    return custody_end_load(w, r, rc);
}

/* ---- Runs ---- */

static int custody_report_groups(worker *w, custody_rescue *r, const sheaf_head *head, size_t first,
                                 size_t count) {
    geo_box b = GEO_NO_BOX;
    int rows = 0;
    for (size_t g = first; g < first + count; g++) {
        geo_box_extend(&b, &head->boxes[g]);
        rows += __builtin_popcountll(head->live[g]);
    }
    worker_add_context(w, "%d rows from (%g %g) to (%g %g) are lost", rows, b.xmin, b.ymin, b.xmax,
                       b.ymax);
    return upkeep_report(w, r->pass, w->message);
}

static int custody_rescue_block(worker *w, custody_rescue *r, const ledger_run *run,
                                uint64_t block) {
    sheaf_head *head;
    int rc = sheaf_read_head(w, r->from, run, block, &head);
    if (upkeep_tolerates(r->pass, rc)) {
        worker_add_context(w, "up to %d rows are lost", ROW_BLOCK_MAX);
        return upkeep_report(w, r->pass, w->message);
    }
    for (size_t first = 0; rc == ARRAYDB_OK && first < head->group_count;) {
        size_t count = BASE_MIN(CUSTODY_PIECE_GROUPS, head->group_count - first);
        rc = sheaf_add_live(w, r->from, head, first, count, r->found);
        if (upkeep_tolerates(r->pass, rc)) rc = custody_report_groups(w, r, head, first, count);
        first += count;
    }
    return rc == ARRAYDB_OK ? custody_keep(w, r) : rc;
}

static int custody_rescue_run(worker *w, custody_rescue *r, const ledger_run *run) {
    int rc = custody_start_load(w, r);
    for (uint64_t block = 0; block < run->blocks && rc == ARRAYDB_OK; block++) {
        scratch_mark mark = scratch_save(w);
        rc = worker_check_interrupt(w);
        if (rc == ARRAYDB_OK) rc = custody_rescue_block(w, r, run, block);
        scratch_restore(w, mark);
    }
    return custody_end_load(w, r, rc);
}

static int custody_rescue_rows(worker *w, custody_rescue *r, bool has_old_state) {
    uint64_t keys = r->from->tail_keys;
    int rc = ARRAYDB_OK;
    if (has_old_state) {
        worker_describe(w, "table '%s': its entry is lost, and its name is a guess", r->from->name);
        rc = upkeep_report(w, r->pass, w->message);
        if (rc == ARRAYDB_OK) rc = custody_count_tail_keys(w, r, &keys);
    }
    while (rc == ARRAYDB_OK && keys-- > 0) {
        rc = custody_rescue_tail_key(w, r, keys);
    }
    for (size_t i = r->from->run_count; rc == ARRAYDB_OK && i-- > 0;) {
        rc = custody_rescue_run(w, r, &r->from->runs[i]);
    }
    return rc;
}

int custody_salvage(worker *w, upkeep *pass, const ledger *t, bool has_old_state) {
    arena a = {0};
    array_txn to = {pass->to, NULL};
    custody_rescue r = {.pass = pass, .from = t};
    int rc = records_create(w, to, t->name, &t->table);
    if (rc == ARRAYDB_OK) rc = ledger_open(w, to, &a, t->name, &r.to);
    if (rc == ARRAYDB_OK) {
        r.to.runs = arena_allocate(w, &a, (LEDGER_MAX_RUNS + 1) * sizeof *r.to.runs);
        rc = r.to.runs ? row_builder_new(w, &a, &t->table, &r.found) : ARRAYDB_NOMEM;
    }
    if (rc == ARRAYDB_OK) rc = row_builder_new(w, &a, &t->table, &r.kept);
    if (rc == ARRAYDB_OK) rc = custody_rescue_rows(w, &r, has_old_state);
    r.to.last_id = BASE_MAX(r.to.last_id, t->last_id);
    if (rc == ARRAYDB_OK) rc = ledger_save(w, &r.to);
    arena_free(w, &a);
    return rc;
}
