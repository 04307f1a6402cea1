/* mend.c: what checking, copying and salvage do to one tile. */
#include "mend.h"

#include "run.h"
#include "update.h"

#include <math.h>

static bool mend_summary_holds(arraydb_type type, const tile *t, const summary *found) {
    const summary *stored = &t->summary;
    if (stored->count != found->count) return false;
    if (found->count == 0) return true;
    if (stored->min.u != found->min.u || stored->max.u != found->max.u) return false;
    if (!t->has_sum) return true;
    if (!type_is_float(type)) {
        return stored->sum.integer.low == found->sum.integer.low &&
               stored->sum.integer.high == found->sum.integer.high;
    }
    return stored->sum.real == found->sum.real ||
           (isnan(stored->sum.real) && isnan(found->sum.real));
}

int mend_check(worker *w, const stored_field *field, const tile *t) {
    int rc = ARRAYDB_OK;
    buffer bytes = {0};
    for (int i = 0; i + 1 < t->run_count && rc == ARRAYDB_OK; i++) {
        bytes.size = 0;
        rc = run_copy(w, field, t, &t->runs[i], &bytes); /* for the blocks that are hidden */
    }
    buffer_free(w, &bytes);
    cell_buffer cells;
    if (rc == ARRAYDB_OK) rc = update_read(w, field, t, &t->bounds, &cells);
    if (rc != ARRAYDB_OK) return rc;
    summary found = cell_buffer_summarise(w, field->base.type, &t->bounds, &cells, SUMMARY_ALL);
    if (mend_summary_holds(field->base.type, t, &found)) return ARRAYDB_OK;
    worker_describe(w, "the tile's summary is not that of its cells");
    tile_add_context(w, field, &t->bounds);
    return ARRAYDB_CORRUPT;
}

/* Stores the cells of a tile's bounds. A copy in another store has no runs to free. */
static int mend_store(worker *w, spool *s, const stored_field *from, const stored_field *to,
                      const tile *t, const cell_buffer *cells) {
    tile old = *t;
    if (from->txn.store != to->txn.store) old.run_count = 0;
    return update_replace(w, s, to, &old, &t->bounds, cells);
}

int mend_copy(worker *w, spool *s, const stored_field *from, const stored_field *to, const tile *t,
              bool *unreadable) {
    *unreadable = false;
    if (t->run_count > 1) {
        cell_buffer cells;
        int rc = update_read(w, from, t, &t->bounds, &cells);
        *unreadable = rc != ARRAYDB_OK;
        return *unreadable ? rc : mend_store(w, s, from, to, t, &cells);
    }
    const tile_run *run = &t->runs[0];
    spool_tile out;
    int rc = spool_open_tile(w, s, STORE_LASTING, &out);
    if (rc != ARRAYDB_OK) return rc;
    rc = run_copy(w, from, t, run, out.bytes);
    *unreadable = rc != ARRAYDB_OK;
    if (*unreadable) out.bytes->size = out.start;
    if (rc == ARRAYDB_OK && from->txn.store == to->txn.store) rc = spool_free_run(w, s, run);
    if (rc != ARRAYDB_OK) return rc;
    tile_put_head(w, to->base.type, &t->summary, t->has_sum, 1, out.value);
    tile_put_run(w, &t->frame, &run->cells, run->directory, out.value);
    tile_key key;
    return spool_close_tile(w, s, &out, tile_make_key(to, t->index, &key));
}

/* Reads a tile block by block, with nulls for the unreadable ones. It reports each of those, or
 * with `quietly` only finds whether any block is readable. */
static int mend_read_blocks(worker *w, upkeep *pass, const stored_field *field, const tile *t,
                            bool quietly, cell_buffer *cells, bool *any_readable) {
    tiling_cursor c;
    tiling_cursor_start(&c, &field->tiling, &t->frame, &t->bounds, &t->bounds);
    cells->has_nulls = cells->nulls != NULL;
    if (cells->nulls) memset(cells->nulls, 0, (size_t)box_cells(&t->bounds));
    *any_readable = false;
    int rc = ARRAYDB_OK;
    for (bool more = true; more && rc == ARRAYDB_OK; more = tiling_cursor_next(&c)) {
        box block = c.block;
        rc = run_read_tile(w, field, t, &block, &(run_target){&block, &t->bounds, cells});
        *any_readable = *any_readable || rc == ARRAYDB_OK;
        if (!upkeep_tolerates(pass, rc)) continue;
        cell_buffer_fill_null(field->base.type, &block, &t->bounds, cells);
        rc = quietly ? ARRAYDB_OK : upkeep_absorb(w, pass, rc);
    }
    return rc;
}

int mend_salvage(worker *w, upkeep *pass, spool *s, const stored_field *from,
                 const stored_field *to, const tile *t) {
    cell_buffer cells;
    bool any_readable = false;
    int rc = cell_buffer_allocate(w, from->base.type, box_cells(&t->bounds), &cells);
    if (rc == ARRAYDB_OK) rc = mend_read_blocks(w, pass, from, t, true, &cells, &any_readable);
    if (rc != ARRAYDB_OK) return rc;
    if (any_readable) {
        rc = mend_read_blocks(w, pass, from, t, false, &cells, &any_readable);
    } else {
        rc = update_read(w, from, t, &t->bounds, &cells);
        if (rc != ARRAYDB_OK) return upkeep_absorb(w, pass, rc); /* one report for the whole */
    }
    return rc == ARRAYDB_OK ? mend_store(w, s, from, to, t, &cells) : rc;
}

int mend_report_keys(worker *w, upkeep *pass, const stored_field *field, span first, span end,
                     const char *cause) {
    if (box_is_empty(&field->base.domain)) return ARRAYDB_OK;
    box *ahead = scratch_allocate(w, (64 * (size_t)field->base.domain.rank + 1) * sizeof *ahead);
    if (!ahead) return ARRAYDB_NOMEM;
    tiling_cover(&field->tiling, &field->base.domain, &ahead[0]);
    int rc = ARRAYDB_OK;
    for (size_t depth = 1; depth > 0 && rc == ARRAYDB_OK;) {
        box *range = &ahead[--depth];
        tile_key keys[2];
        span lo = tile_make_key(field, range->lo, &keys[0]);
        span hi = tile_make_key(field, range->hi, &keys[1]);
        if (first.bytes && key_compare(hi, first) < 0) continue;
        if (end.bytes && key_compare(lo, end) >= 0) continue;
        if ((first.bytes && key_compare(lo, first) < 0) ||
            (end.bytes && key_compare(hi, end) >= 0)) {
            box_bisect(range, range + 1, range);
            depth += 2;
            continue;
        }
        box cells;
        grid_cells(&field->base.tiles, range, &field->base.domain, &cells);
        worker_describe(w, "%s", cause);
        tile_add_context(w, field, &cells);
        rc = upkeep_report(w, pass, w->message);
    }
    return rc;
}
