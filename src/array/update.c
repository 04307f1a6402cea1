/* update.c: decides when a write adds a run to a tile and when it merges runs, and keeps the
 * tile's summary true. */
#include "update.h"

#include "run.h"

/* The cells of the tile's runs may reach this many halves of their bounding box. */
#define UPDATE_MOST_HALVES 3

typedef struct update_plan {
    box run;       /* the new one, which hides and so replaces those inside it */
    box bounds;    /* of all runs afterwards */
    bool overlaps; /* whether the write touches an older run */
    store_lifetime lifetime;
} update_plan;

/* The cells of a new run and of those that it leaves. */
static uint64_t update_stored_cells(const tile *t, const box *run, int *run_count) {
    uint64_t cells = box_cells(run);
    *run_count = 1;
    for (int i = 0; i < t->run_count; i++) {
        if (box_contains(run, &t->runs[i].cells)) continue;
        cells += box_cells(&t->runs[i].cells);
        ++*run_count;
    }
    return cells;
}

/* Whether the domain ends inside the tile where it is open, so that appends may follow. */
static bool update_is_filling(const stored_field *field, const box *frame) {
    const box *domain = &field->base.domain;
    for (int axis = 0; axis < frame->rank; axis++) {
        int open = field->open[axis];
        if ((open & ARRAYDB_OPEN_LO) && domain->lo[axis] > frame->lo[axis]) return true;
        if ((open & ARRAYDB_OPEN_HI) && domain->hi[axis] < frame->hi[axis]) return true;
    }
    return false;
}

/* Whether the part is the last frames that appending along some axis can add to the tile. */
static bool update_completes(const box *frame, const box *inside, const box *before,
                             const box *part) {
    for (int axis = 0; axis < part->rank; axis++) {
        box frames = *inside;
        frames.lo[axis] = part->lo[axis];
        frames.hi[axis] = part->hi[axis];
        bool ends_high = part->hi[axis] > before->hi[axis] && part->hi[axis] == frame->hi[axis];
        bool ends_low = part->lo[axis] < before->lo[axis] && part->lo[axis] == frame->lo[axis];
        if ((ends_high || ends_low) && box_equal(&frames, part)) return true;
    }
    return false;
}

/* Takes in the newest run, and those before it as long as they are of a like size. So a cell that
 * is appended is rewritten a few times, and not each time the list is full. */
static void update_merge_tier(const tile *t, box *run) {
    for (int i = t->run_count - 1; i >= 0; i--) {
        if (i < t->run_count - 1 && box_cells(&t->runs[i].cells) > 2 * box_cells(run)) return;
        box_include(run, &t->runs[i].cells);
    }
}

static update_plan update_choose(const stored_field *field, const tile *t, const box *before,
                                 const box *part) {
    update_plan plan = {.run = *part, .bounds = *part};
    for (int i = 0; i < t->run_count; i++) {
        box both;
        plan.overlaps = plan.overlaps || box_intersect(&t->runs[i].cells, part, &both);
    }
    if (t->run_count > 0) box_include(&plan.bounds, &t->bounds);
    box inside;
    box_intersect(&t->frame, &field->base.domain, &inside);
    bool filling = update_is_filling(field, &t->frame);
    bool completes = update_completes(&t->frame, &inside, before, part);
    int run_count;
    uint64_t stored = update_stored_cells(t, part, &run_count);
    if (completes || (!filling && !plan.overlaps && stored >= box_cells(&inside))) {
        box_include(&plan.bounds, &inside);
        plan.run = plan.bounds;
    } else if (run_count > TILE_MAX_RUNS) {
        update_merge_tier(t, &plan.run);
    }
    stored = update_stored_cells(t, &plan.run, &run_count);
    if (2 * stored >= UPDATE_MOST_HALVES * box_cells(&plan.bounds)) plan.run = plan.bounds;
    bool is_final = completes || (!filling && box_equal(&plan.run, &inside));
    plan.lifetime = is_final ? STORE_LASTING : STORE_SHORT_LIVED;
    return plan;
}

static int update_remove(worker *w, spool *s, const stored_field *field, const tile *t) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < t->run_count && rc == ARRAYDB_OK; i++) {
        rc = spool_free_run(w, s, &t->runs[i]);
    }
    if (rc != ARRAYDB_OK || t->run_count == 0) return rc;
    tile_key key;
    return spool_delete_tile(w, s, tile_make_key(field, t->index, &key));
}

/* What a tile becomes: the old runs that it keeps, and a new one whose cells are in a frame. */
typedef struct update_result {
    summary summary;
    bool has_sum;
    bool keeps_runs; /* those that the new one does not hide */
    const box *run;
    const box *frame;
    const cell_buffer *cells;
    store_lifetime lifetime;
} update_result;

static int update_store(worker *w, spool *s, const stored_field *field, const tile *t,
                        const update_result *result) {
    spool_tile out;
    int rc = spool_open_tile(w, s, result->lifetime, &out);
    if (rc != ARRAYDB_OK) return rc;
    int run_count = 1;
    if (result->keeps_runs) update_stored_cells(t, result->run, &run_count);
    tile_put_head(w, field->base.type, &result->summary, result->has_sum, run_count, out.value);
    for (int i = 0; i < t->run_count && rc == ARRAYDB_OK; i++) {
        const tile_run *old = &t->runs[i];
        if (result->keeps_runs && !box_contains(result->run, &old->cells)) {
            buffer_append(w, out.value, old->encoded.bytes, old->encoded.size);
        } else {
            rc = spool_free_run(w, s, old);
        }
    }
    if (rc != ARRAYDB_OK) return rc;
    rc = run_encode(w, field, t, result->run, result->frame, result->cells, out.directory,
                    out.bytes);
    if (rc != ARRAYDB_OK) return rc;
    span directory = {out.directory->bytes, out.directory->size};
    tile_put_run(w, &t->frame, result->run, directory, out.value);
    tile_key key;
    return spool_close_tile(w, s, &out, tile_make_key(field, t->index, &key));
}

int update_read(worker *w, const stored_field *field, const tile *t, const box *part,
                cell_buffer *out) {
    int rc = cell_buffer_allocate(w, field->base.type, box_cells(part), out);
    return rc == ARRAYDB_OK ? run_read_tile(w, field, t, part, &(run_target){part, part, out}) : rc;
}

/* Reads a frame in a tile as it will be with the part written. */
static int update_overlay(worker *w, const stored_field *field, const tile *t, const box *part,
                          const cell_buffer *cells, const box *frame, cell_buffer *out) {
    static const uint8_t zero = 0;
    box both;
    bool adjoins = t->run_count > 0 && box_contains(frame, &t->bounds) &&
                   !box_intersect(&t->bounds, part, &both) &&
                   box_cells(&t->bounds) + box_cells(part) == box_cells(frame);
    const box *old = adjoins ? &t->bounds : frame;
    int rc = cell_buffer_allocate(w, field->base.type, box_cells(frame), out);
    if (rc == ARRAYDB_OK) rc = run_read_tile(w, field, t, old, &(run_target){frame, frame, out});
    if (rc != ARRAYDB_OK) return rc;
    box_copy(part, type_size(field->base.type), part, cells->values, frame, out->values);
    if (cells->has_nulls) {
        if (!out->has_nulls) memset(out->nulls, 0, (size_t)box_cells(frame));
        out->has_nulls = true;
        box_copy(part, 1, part, cells->nulls, frame, out->nulls);
    } else if (out->has_nulls) {
        box_fill(part, 1, &zero, frame, out->nulls);
        out->has_nulls = memchr(out->nulls, 1, (size_t)box_cells(frame)) != NULL;
    }
    return ARRAYDB_OK;
}

int update_write(worker *w, spool *s, const stored_field *field, const box *before, const box *part,
                 const cell_buffer *cells) {
    arraydb_type type = field->base.type;
    box index;
    tiling_cover(&field->tiling, part, &index);
    tile t;
    int rc = tile_load(w, field, index.lo, &t);
    if (rc != ARRAYDB_OK) return rc;
    update_plan plan = update_choose(field, &t, before, part);
    bool sums_merge = t.has_sum && !type_is_float(type);
    bool is_whole = box_equal(&plan.run, &plan.bounds);
    bool rescans = plan.overlaps || (is_whole && !(sums_merge && t.summary.count > 0));
    update_result result = {
        .has_sum = rescans || sums_merge,
        .keeps_runs = true,
        .run = &plan.run,
        .frame = rescans ? &plan.bounds : &plan.run,
        .cells = cells,
        .lifetime = plan.lifetime,
    };
    cell_buffer merged;
    if (!box_equal(result.frame, part)) {
        rc = update_overlay(w, field, &t, part, cells, result.frame, &merged);
        if (rc != ARRAYDB_OK) return rc;
        result.cells = &merged;
    }
    if (rescans) {
        if (run_is_blank(type, &plan.bounds, &plan.bounds, result.cells)) {
            return update_remove(w, s, field, &t);
        }
        result.summary = cell_buffer_summarise(w, type, &plan.bounds, result.cells, SUMMARY_ALL);
    } else {
        result.summary = cell_buffer_summarise(w, type, part, cells, SUMMARY_ALL);
        summary_merge(type, &result.summary, &t.summary);
    }
    return update_store(w, s, field, &t, &result);
}

int update_replace(worker *w, spool *s, const stored_field *field, const tile *t, const box *part,
                   const cell_buffer *cells) {
    arraydb_type type = field->base.type;
    if (box_is_empty(part) || run_is_blank(type, part, part, cells)) {
        return update_remove(w, s, field, t);
    }
    update_result result = {
        .summary = cell_buffer_summarise(w, type, part, cells, SUMMARY_ALL),
        .has_sum = true,
        .run = part,
        .frame = part,
        .cells = cells,
        .lifetime = STORE_LASTING,
    };
    return update_store(w, s, field, t, &result);
}

int update_merge(worker *w, spool *s, const stored_field *field, const tile *t) {
    box kept;
    cell_buffer cells = {0};
    int rc = ARRAYDB_OK;
    if (box_intersect(&t->bounds, &field->base.domain, &kept)) {
        rc = update_read(w, field, t, &kept, &cells);
    }
    return rc == ARRAYDB_OK ? update_replace(w, s, field, t, &kept, &cells) : rc;
}
