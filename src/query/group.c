/* group.c: grouped condensers, in one pass on all cores.
 *
 * A tile of results is computed from the box of the input that its groups lie in. C1 of condense.c
 * holds: that box is cut into chunks by place alone, and their states are merged in Z-order. */
#include "group.h"

#include "../base/pool.h"

#define GROUP_MOST_STATES (UINT64_C(2) * SOURCE_TILE_CELLS) /* in a tile of results */
#define GROUP_TILE_INPUT (UINT64_C(32) * SOURCE_TILE_CELLS) /* what such a tile should read */
#define GROUP_CHUNK_CELLS (UINT64_C(4) * SOURCE_TILE_CELLS)
#define GROUP_CELLS_PER_STATE 64 /* in a chunk, so that merging its states costs little */
#define GROUP_MOST_ROUND 256     /* chunks between two merges */

/* Below these lengths, rows and columns are too short for vectors. */
#define GROUP_LONG_ROW 32
#define GROUP_MANY_COLUMNS 16

/* ---- Reading ---- */

static void group_find_runs(period_runs runs, int64_t least, int64_t greatest, int64_t *lo,
                            int64_t *hi) {
    *hi = *lo - 1;
    bool found = false;
    for (const period_run *run = runs.items; run < runs.items + runs.count; run++) {
        if (run->label < least || run->label > greatest) continue;
        if (!found) *lo = run->first;
        *hi = run[1].first - 1;
        found = true;
    }
}

static box group_input_box(const stage *s, const box *results) {
    const group *self = (const group *)s;
    box b = s->operands[0].domain;
    for (int axis = 0; axis < b.rank; axis++) {
        const group_axis *a = &self->by.axes[axis];
        if (a->role == GROUP_REDUCED) continue;
        int64_t least = results->lo[self->result_axes[axis]];
        int64_t greatest = results->hi[self->result_axes[axis]];
        if (a->role == GROUP_KEPT) {
            b.lo[axis] = least;
            b.hi[axis] = greatest;
        } else if (a->role == GROUP_BLOCKS) {
            if (greatest < a->hi) b.hi[axis] = b.lo[axis] + (greatest + 1) * a->block - 1;
            b.lo[axis] += least * a->block;
        } else if (a->role != GROUP_LABELS) {
            group_find_runs(a->runs, least, greatest, &b.lo[axis], &b.hi[axis]);
        }
    }
    return b;
}

static int group_add_chunk(worker *w, const group *self, const box *chunk, const box *results,
                           bins into) {
    int rc = ARRAYDB_OK;
    uint64_t count = grid_part_count(&self->tiles, chunk);
    scratch_mark mark = scratch_save(w);
    for (uint64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        box tile;
        grid_part(&self->tiles, chunk, i, &tile);
        rc = worker_check_interrupt(w);
        if (rc == ARRAYDB_OK) rc = group_add_tile(w, self, tile, results, into);
        scratch_restore(w, mark);
    }
    return rc;
}

/* The chunks that are in progress for one box of results. */
typedef struct group_round {
    const group *self;
    const box *results;
    size_t width; /* the states of one chunk */
    box *chunks;
    bins bins;
} group_round;

static int group_chunk_task(worker *w, void *argument, size_t index) {
    const group_round *round = argument;
    bins own = bins_at(round->bins, index * round->width);
    bins_clear(own, round->width);
    return group_add_chunk(w, round->self, &round->chunks[index], round->results, own);
}

static int group_add_chunks(worker *w, const group *self, const box *input, const box *results,
                            bins totals) {
    group_round round = {self, results, (size_t)box_cells(results), NULL, self->bins};
    uint64_t most = BASE_MIN(grid_part_count(&self->chunks, input), GROUP_MOST_ROUND);
    most = BASE_MIN(most, worker_budget(w) / 4 / BINS_STATE_SIZE / round.width);
    size_t room = pool_available(w) > 1 && most > 1 ? (size_t)most : 1;
    round.chunks = scratch_allocate(w, room * sizeof(box));
    if (!round.chunks) return ARRAYDB_NOMEM;
    source_walk *walk = NULL;
    int rc = bins_allocate(w, &round.bins, room * round.width);
    if (rc == ARRAYDB_OK) rc = source_walk_start(w, &self->input, 1, &self->chunks, input, &walk);
    size_t count = room;
    while (count == room && rc == ARRAYDB_OK) {
        rc = source_walk_next(w, walk, round.chunks, room, &count);
        if (rc == ARRAYDB_OK) rc = pool_run(w, count, group_chunk_task, &round);
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            bins_merge(w, totals, bins_at(round.bins, i * round.width), round.width);
        }
        if (rc == ARRAYDB_OK && box_equal(results, &self->base.source.domain))
            rc = worker_report_progress(w, source_walk_progress(walk));
    }
    return rc;
}

static int group_add_box(worker *w, const group *self, const box *b, bins totals) {
    box input = group_input_box(&self->base, b);
    if (box_is_empty(&input)) return ARRAYDB_OK;
    return grid_part_count(&self->chunks, &input) == 1
               ? group_add_chunk(w, self, &input, b, totals)
               : group_add_chunks(w, self, &input, b, totals);
}

static int group_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const group *self = (const group *)s;
    bins totals = self->bins;
    scratch_mark mark = scratch_save(w);
    int rc = bins_allocate(w, &totals, (size_t)box_cells(b));
    if (rc == ARRAYDB_OK) rc = group_add_box(w, self, b, totals);
    if (rc == ARRAYDB_OK) rc = bins_finish(w, totals, (size_t)box_cells(b), out);
    scratch_restore(w, mark);
    if (rc == ARRAYDB_ERROR) syntax_locate(w, self->base.at);
    return rc;
}

static int group_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_tile(w, s, b, group_read_tile, out);
}

static int group_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const group *self = (const group *)s;
    if (self->bins.aggregate.kind == AGGREGATE_COUNT) return ARRAYDB_OK;
    box input = group_input_box(&self->base, b);
    *occupied = !box_is_empty(&input);
    int rc = *occupied ? source_narrow(w, self->input, &input, occupied) : ARRAYDB_OK;
    for (int axis = 0; axis < input.rank && rc == ARRAYDB_OK && *occupied; axis++) {
        const group_axis *a = &self->by.axes[axis];
        if (a->role != GROUP_KEPT && a->role != GROUP_BLOCKS) continue;
        int64_t first = a->role == GROUP_KEPT ? 0 : self->input->domain.lo[axis];
        int64_t block = a->role == GROUP_KEPT ? 1 : a->block;
        b->lo[self->result_axes[axis]] = (input.lo[axis] - first) / block;
        b->hi[self->result_axes[axis]] = (input.hi[axis] - first) / block;
    }
    return rc;
}

/* ---- In parts ---- */

static bins group_bins_in(const stage *s, number *columns, size_t count) {
    bins t = ((const group *)s)->bins;
    t.states = aggregate_states_in(columns, count);
    t.squared_weights = &columns[AGGREGATE_WORDS * count].f;
    return t;
}

static int group_gather(worker *w, const stage *s, const box *b, number *states) {
    return group_add_box(w, (const group *)s, b, group_bins_in(s, states, (size_t)box_cells(b)));
}

static void group_merge(const worker *w, const stage *s, number *into, number *from, size_t count) {
    bins_merge(w, group_bins_in(s, into, count), group_bins_in(s, from, count), count);
}

static int group_finish(worker *w, const stage *s, const box *b, number *states, cell_buffer *out) {
    size_t count = (size_t)box_cells(b);
    return bins_finish(w, group_bins_in(s, states, count), count, out);
}

/* ---- Planning ---- */

/* About how many cells of the input one tile of results needs. */
static double group_tile_input(const group *self) {
    const source *s = &self->base.source;
    return (double)box_cells(&self->input->domain) / (double)BASE_MAX(box_cells(&s->domain), 1) *
           (double)grid_tile_cells(&s->tiles, &s->domain);
}

/* A tile of results holds all the groups that recur, or at least those of one tile of the input,
 * so that nothing is read twice. */
static void group_grow_tiles(group *self) {
    source *s = &self->base.source;
    const box *input = &self->input->domain;
    for (int axis = 0; axis < input->rank; axis++) {
        int own = self->result_axes[axis];
        if (own < 0) continue;
        group_role role = self->by.axes[axis].role;
        int64_t extent = BASE_MAX(box_extent(&s->domain, own), 1);
        int64_t per_group = BASE_MAX(box_extent(input, axis) / extent, 1);
        bool recurs = role == GROUP_CYCLE || role == GROUP_LABELS;
        s->tiles.step[own] = recurs ? extent : (self->tiles.step[axis] - 1) / per_group + 1;
        s->tiles.origin[own] = role == GROUP_KEPT ? self->tiles.origin[axis] : s->domain.lo[own];
    }
    for (int axis = input->rank - 1; axis >= 0; axis--) {
        int own = self->result_axes[axis];
        if (own < 0 || self->by.axes[axis].role == GROUP_KEPT) continue;
        while (s->tiles.step[own] < box_extent(&s->domain, own) &&
               grid_tile_cells(&s->tiles, &s->domain) <= SOURCE_TILE_CELLS / 2 &&
               group_tile_input(self) <= (double)GROUP_TILE_INPUT) {
            s->tiles.step[own] *= 2;
        }
    }
}

/* Halves the longest kept axis while there is one, since that costs no second pass. */
static void group_shrink_tiles(group *self) {
    source *s = &self->base.source;
    while (grid_tile_cells(&s->tiles, &s->domain) > GROUP_MOST_STATES) {
        int chosen = 0;
        int64_t longest = 1;
        bool is_kept = false;
        for (int axis = 0; axis < self->input->domain.rank; axis++) {
            int own = self->result_axes[axis];
            int64_t step = own < 0 ? 1 : BASE_MIN(s->tiles.step[own], box_extent(&s->domain, own));
            bool keeps = self->by.axes[axis].role == GROUP_KEPT;
            if (step == 1 || keeps < is_kept || (keeps == is_kept && step <= longest)) continue;
            chosen = axis;
            longest = step;
            is_kept = keeps;
        }
        s->tiles.step[self->result_axes[chosen]] = (longest + 1) / 2;
        if (is_kept) self->tiles.step[chosen] = (longest + 1) / 2;
    }
}

static void group_choose_chunks(group *self) {
    const box *domain = &self->input->domain;
    const source *s = &self->base.source;
    uint64_t wanted = GROUP_CELLS_PER_STATE * grid_tile_cells(&s->tiles, &s->domain);
    self->chunks = self->tiles;
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        while (self->by.axes[axis].role != GROUP_KEPT &&
               self->chunks.step[axis] < box_extent(domain, axis) &&
               grid_tile_cells(&self->chunks, domain) < BASE_MAX(wanted, GROUP_CHUNK_CELLS)) {
            self->chunks.step[axis] *= 2;
        }
    }
}

static void group_choose_shape(group *self) {
    const box *domain = &self->input->domain;
    unsigned labelled = self->by.labels ? self->by.labels->variables : 0;
    bool is_kept = self->by.axes[domain->rank - 1].role == GROUP_KEPT;
    int64_t cells = 1;
    for (self->outer = domain->rank; self->outer > 0; self->outer--) {
        int axis = self->outer - 1;
        group_role role = self->by.axes[axis].role;
        bool is_reduced = role == GROUP_REDUCED || role == GROUP_LABELS;
        if (labelled >> axis & 1 || !(is_kept ? role == GROUP_KEPT : is_reduced)) break;
        cells *= BASE_MIN(self->tiles.step[axis], box_extent(domain, axis));
    }
    self->shape = is_kept ? GROUP_COLUMNS : GROUP_ROWS;
    if (cells >= (is_kept ? GROUP_MANY_COLUMNS : GROUP_LONG_ROW)) return;
    self->shape = GROUP_SCATTERED;
    self->outer = domain->rank;
}

static int group_prepare(graph *g, stage *s) {
    (void)g;
    group *self = (group *)s;
    self->input = s->operands[0].source;
    self->labels = self->by.labels ? s->operands[1].source : NULL;
    self->weights = self->by.weights ? s->operands[s->operand_count - 1].source : NULL;
    self->tiles = self->input->tiles;
    plan_fit_tiles(&self->tiles, &self->input->domain);
    group_grow_tiles(self);
    group_shrink_tiles(self);
    group_choose_chunks(self);
    group_choose_shape(self);
    return ARRAYDB_OK;
}

stage *group_stage(graph *g, aggregate_kind kind, operand input, const grouping *by) {
    static const stage_kind grouper = {
        "group", {.read = group_read, .narrow = group_narrow}, group_prepare};
    static const stage_division division = {group_input_box, AGGREGATE_WORDS + 1, group_gather,
                                            group_merge, group_finish};
    if (g->status != ARRAYDB_OK) return NULL;
    aggregate a = {kind, input.node->type};
    int count = 1 + (by->labels != NULL) + (by->weights != NULL);
    group *self = stage_new(g, sizeof *self, &grouper, aggregate_result_type(a), &(box){0}, count);
    if (!self) return NULL;
    box *domain = &self->base.source.domain;
    for (int axis = 0; axis < input.domain.rank; axis++) {
        const group_axis *own = &by->axes[axis];
        self->result_axes[axis] = own->role == GROUP_REDUCED ? -1 : domain->rank;
        if (own->role == GROUP_REDUCED) continue;
        domain->lo[domain->rank] = own->role == GROUP_KEPT ? input.domain.lo[axis] : own->lo;
        domain->hi[domain->rank++] = own->role == GROUP_KEPT ? input.domain.hi[axis] : own->hi;
    }
    self->base.operands[0] = input;
    if (by->labels) self->base.operands[1] = (operand){by->labels, input.domain, NULL};
    if (by->weights) self->base.operands[count - 1] = (operand){by->weights, input.domain, NULL};
    self->base.is_dense = kind == AGGREGATE_COUNT || !input.node->is_sparse;
    self->base.division = &division;
    self->by = *by;
    self->bins = (bins){.aggregate = a, .is_weighted = by->weights != NULL};
    return &self->base;
}
