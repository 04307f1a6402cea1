/* custody_check.c: computes again, from the rows, all that a table stores about them. */
#include "custody.h"

#include "../base/pool.h"
#include "locator.h"
#include "search_bits.h"
#include "sheaf.h"
#include "tail.h"

#define CUSTODY_ROUND 256 /* blocks that are checked at once */

/* What the blocks of a run add up to, and what its column of rowids must too. */
typedef struct custody_tally {
    uint64_t rows;
    uint64_t dead;
    uint64_t places; /* a sum of hashes */
} custody_tally;

static uint64_t custody_hash(int64_t id, uint64_t place) {
    uint64_t hash = ((uint64_t)id * 0x9e3779b97f4a7c15 ^ place) * 0xbf58476d1ce4e5b9;
    return (hash ^ hash >> 29) * 0x94d049bb133111eb;
}

/* ---- Blocks ---- */

static bool custody_boxes_agree(const geo_box *a, const geo_box *b, size_t count) {
    bool agree = true;
    for (size_t i = 0; i < count; i++) {
        agree &= geo_box_holds(&a[i], &b[i]) && geo_box_holds(&b[i], &a[i]);
    }
    return agree;
}

static int custody_check_bounds(worker *w, const ledger *t, const sheaf_head *head,
                                const arraydb_rows *rows, const geo_box *stored,
                                const bounds *entry) {
    const arraydb_values *g = &rows->columns[t->geometry];
    bounds *found = scratch_allocate(w, bounds_size(&t->table));
    if (!found) return ARRAYDB_NOMEM;
    for (size_t i = 0; stored && i < rows->count; i++) {
        geo_box own;
        if (bounds_of_geometry(w, g, i, &own) != ARRAYDB_OK) return ARRAYDB_CORRUPT;
        if (!custody_boxes_agree(&own, &stored[i], 1)) {
            return worker_fail(w, ARRAYDB_CORRUPT, "a geometry does not have its stored box");
        }
    }
    geo_box groups[SHEAF_GROUPS];
    bounds_of_rows(t, rows, stored, found, groups);
    if (custody_boxes_agree(groups, head->boxes, head->group_count) &&
        bounds_equal(&t->table, found, entry)) {
        return ARRAYDB_OK;
    }
    return worker_fail(w, ARRAYDB_CORRUPT, "its bounds are not those of its rows");
}

static bool custody_marks_agree(const row_sketch_axis *axis, const double *values, size_t count) {
    bool agree = true;
    for (size_t i = 0; i < count; i++) {
        agree &= floor((values[i] - axis->origin) / axis->step) == axis->marks[i];
    }
    return agree;
}

static int custody_check_sketches(worker *w, const row_sketches *sketches, const arraydb_values *g,
                                  size_t count) {
    for (size_t first = 0; first < count; first += ROW_SKETCH_ROWS) {
        const row_sketch *sketch = sketches->of[first / ROW_SKETCH_ROWS];
        size_t own = BASE_MIN(ROW_SKETCH_ROWS, count - first);
        if (sketch && !(custody_marks_agree(&sketch->axes[0], g->x + first, own) &&
                        custody_marks_agree(&sketch->axes[1], g->y + first, own))) {
            return worker_fail(w, ARRAYDB_CORRUPT, "a sketch is not that of its points");
        }
    }
    return ARRAYDB_OK;
}

static int custody_check_block(worker *w, const ledger *t, const ledger_run *run, uint64_t block,
                               custody_tally *out) {
    sheaf_head *head;
    arraydb_rows rows;
    const geo_box *boxes = NULL;
    uint8_t *entries = NULL;
    size_t count;
    sheaf_link link;
    row_sketches sketches = {0};
    int rc = sheaf_read_head(w, t, run, block, &head);
    if (rc == ARRAYDB_OK) rc = sheaf_read_rows(w, t, head, 0, head->group_count, &rows, &boxes);
    if (rc == ARRAYDB_OK)
        rc = sheaf_sketch(w, t, head, search_bits_below(head->group_count), &sketches);
    if (rc == ARRAYDB_OK) rc = sheaf_get_link(w, t, run->number, block, &link);
    if (rc != ARRAYDB_OK) return rc;
    *out = (custody_tally){rows.count, head->dead, 0};
    for (size_t i = 0; i < rows.count; i++) {
        out->places += custody_hash(rows.ids[i], block * ROW_BLOCK_MAX + i);
    }
    uint8_t *bytes = scratch_allocate(w, link.size);
    rc = bytes ? sheaf_copy(w, t, &link, bytes) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK)
        rc = custody_check_sketches(w, &sketches, &rows.columns[t->geometry], rows.count);
    if (rc == ARRAYDB_OK)
        rc = bounds_read_node(w, t, run, 0, block / BOUNDS_FANOUT, &entries, &count);
    if (rc == ARRAYDB_OK) {
        const uint8_t *entry = entries + block % BOUNDS_FANOUT * bounds_size(&t->table);
        rc = custody_check_bounds(w, t, head, &rows, boxes, (const bounds *)entry);
    }
    return sheaf_explain(w, t, run->number, block, rc);
}

typedef struct custody_round {
    const ledger *t;
    const ledger_run *run;
    uint64_t first;
    custody_tally tallies[CUSTODY_ROUND];
    bool is_damaged[CUSTODY_ROUND];
} custody_round;

static int custody_block_task(worker *w, void *job, size_t index) {
    custody_round *r = job;
    int rc = custody_check_block(w, r->t, r->run, r->first + index, &r->tallies[index]);
    r->is_damaged[index] = rc == ARRAYDB_CORRUPT;
    return r->is_damaged[index] ? ARRAYDB_OK : rc;
}

/* A damaged block is read again, since only the caller's thread may report. */
static int custody_check_blocks(worker *w, upkeep *pass, const ledger *t, const ledger_run *run,
                                custody_tally *total) {
    custody_round r = {.t = t, .run = run};
    int rc = ARRAYDB_OK;
    for (; r.first < run->blocks && rc == ARRAYDB_OK; r.first += CUSTODY_ROUND) {
        size_t count = (size_t)BASE_MIN(CUSTODY_ROUND, run->blocks - r.first);
        rc = pool_run(w, count, custody_block_task, &r);
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            scratch_mark mark = scratch_save(w);
            if (r.is_damaged[i]) rc = custody_check_block(w, t, run, r.first + i, &r.tallies[i]);
            rc = upkeep_absorb(w, pass, rc);
            scratch_restore(w, mark);
            total->rows += r.tallies[i].rows;
            total->dead += r.tallies[i].dead;
            total->places += r.tallies[i].places;
        }
    }
    return rc;
}

/* ---- The tree ---- */

/* An entry above level 0 is the union of a node's. */
static int custody_check_entry(worker *w, const ledger *t, const ledger_run *run, unsigned level,
                               uint64_t index) {
    size_t size = bounds_size(&t->table);
    bounds *sum = scratch_allocate(w, size);
    if (!sum) return ARRAYDB_NOMEM;
    uint8_t *entries;
    size_t count;
    int rc = bounds_read_node(w, t, run, level - 1, index, &entries, &count);
    bounds_clear(&t->table, sum);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        bounds_extend(&t->table, sum, (const bounds *)(entries + i * size));
    }
    if (rc == ARRAYDB_OK)
        rc = bounds_read_node(w, t, run, level, index / BOUNDS_FANOUT, &entries, &count);
    if (rc != ARRAYDB_OK) return rc;
    const bounds *entry = (const bounds *)(entries + index % BOUNDS_FANOUT * size);
    return bounds_equal(&t->table, sum, entry) ? rc : ledger_damaged(w, t, "its tree of bounds");
}

static int custody_check_tree(worker *w, const ledger *t, const ledger_run *run) {
    int rc = ARRAYDB_OK;
    for (unsigned level = 1; level <= bounds_top_level(run); level++) {
        for (uint64_t index = 0; index < bounds_level_size(run, level) && rc == ARRAYDB_OK;
             index++) {
            scratch_mark mark = scratch_save(w);
            rc = custody_check_entry(w, t, run, level, index);
            scratch_restore(w, mark);
        }
    }
    return rc;
}

/* ---- Rowids ---- */

typedef struct custody_ids {
    const ledger *t;
    locator_cursor *cursors; /* for each run, and one more */
    size_t run;
    custody_tally tally;
    int64_t last;
} custody_ids;

/* L2, among the runs before `end`. */
static int custody_check_id(worker *w, const custody_ids *c, size_t end, int64_t id, int live) {
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < end && rc == ARRAYDB_OK && (live > 0 || i + 1 < end); i++) {
        uint64_t place;
        rc = locator_find_live(w, c->t, &c->t->runs[i], &c->cursors[i], id, &place);
        live += place != LOCATOR_NOWHERE;
    }
    if (rc != ARRAYDB_OK || (live <= 1 && id <= c->t->last_id)) return rc;
    return worker_fail(w, ARRAYDB_CORRUPT, "table '%s': the rowid %" PRId64 " %s", c->t->name, id,
                       live > 1 ? "has two rows" : "was never given out");
}

static int custody_visit_ids(worker *w, void *context, span key, span value) {
    custody_ids *c = context;
    const ledger_run *run = &c->t->runs[c->run];
    locator_cursor *chunk = &c->cursors[c->t->run_count];
    int rc = locator_decode(w, c->t, value, chunk);
    bool is_sound = true;
    for (size_t i = 0; i < chunk->count && rc == ARRAYDB_OK; i++) {
        is_sound &= c->tally.rows++ > 0 ? chunk->ids[i] > c->last : chunk->ids[i] == run->least_id;
        c->last = chunk->ids[i];
        c->tally.places += custody_hash(c->last, chunk->places[i]);
        rc = custody_check_id(w, c, c->run + 1, c->last, 0);
    }
    ledger_key room;
    span own = ledger_item_key(c->t, KEY_RECORD_IDS, run->number, ledger_bias(c->last), &room);
    if (rc != ARRAYDB_OK || (is_sound && key_compare(own, key) == 0)) return rc;
    return ledger_damaged(w, c->t, "its column of rowids");
}

static int custody_check_run(worker *w, upkeep *pass, custody_ids *c) {
    const ledger *t = c->t;
    const ledger_run *run = &t->runs[c->run];
    custody_tally blocks = {0};
    uint64_t problems = pass->problem_count;
    int rc = custody_check_blocks(w, pass, t, run, &blocks);
    if (rc == ARRAYDB_OK) rc = custody_check_tree(w, t, run);
    ledger_key room;
    span prefix = ledger_run_key(t, KEY_RECORD_IDS, run->number, &room);
    c->tally = (custody_tally){0};
    if (rc == ARRAYDB_OK) rc = catalog_scan(w, t->txn.store, prefix, custody_visit_ids, c);
    if (rc != ARRAYDB_OK || pass->problem_count > problems) return rc;
    if (blocks.rows != run->rows || blocks.dead != run->dead) {
        return ledger_damaged(w, t, "its count of rows");
    }
    bool agrees = c->tally.rows == blocks.rows && c->tally.places == blocks.places &&
                  c->last == run->greatest_id;
    return agrees ? ARRAYDB_OK : ledger_damaged(w, t, "its column of rowids");
}

/* ---- The rest ---- */

static int custody_check_tail(worker *w, arena *a, const custody_ids *c) {
    const ledger *t = c->t;
    row_builder *builder;
    arraydb_rows rows = {0};
    int rc = row_builder_new(w, a, &t->table, &builder);
    if (rc == ARRAYDB_OK) rc = tail_read(w, t, builder);
    if (rc == ARRAYDB_OK) rc = row_builder_rows(w, builder, &rows);
    if (rc == ARRAYDB_OK && rows.count != t->tail_rows) return ledger_damaged(w, t, "its tail");
    for (size_t i = 0; i < rows.count && rc == ARRAYDB_OK; i++) {
        geo_box b;
        rc = bounds_of_geometry(w, &rows.columns[t->geometry], i, &b) == ARRAYDB_OK
                 ? custody_check_id(w, c, t->run_count, rows.ids[i], 1)
                 : ledger_damaged(w, t, "its tail");
    }
    return rc;
}

static int custody_check_spare(worker *w, arena *a, const ledger *t) {
    ledger spare;
    int rc = ledger_open_spare(w, t->txn, a, t->id, t->name, &spare);
    if (rc != ARRAYDB_OK) return rc;
    bool agrees = spare.run_count == t->run_count &&
                  memcmp(spare.runs, t->runs, t->run_count * sizeof *t->runs) == 0;
    return agrees ? ARRAYDB_OK : ledger_damaged(w, t, "the spare of its state");
}

int custody_check(worker *w, upkeep *pass, const ledger *t) {
    arena a = {0};
    custody_ids c = {.t = t};
    c.cursors = arena_allocate(w, &a, (t->run_count + 1) * sizeof *c.cursors);
    int rc = c.cursors ? upkeep_absorb(w, pass, custody_check_spare(w, &a, t)) : ARRAYDB_NOMEM;
    for (; c.run < t->run_count && rc == ARRAYDB_OK; c.run++) {
        rc = upkeep_absorb(w, pass, custody_check_run(w, pass, &c));
    }
    if (rc == ARRAYDB_OK) rc = upkeep_absorb(w, pass, custody_check_tail(w, &a, &c));
    arena_free(w, &a);
    return rc;
}
