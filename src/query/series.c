/* series.c: arranging and scanning the input of a statistic. */
#include "series.h"

#include "../base/pool.h"

#define SERIES_MOST_ROUND 512 /* parts that are handed to the threads at once */

bool series_arrange(binder *b, node *cells, const box *domain, unsigned reduced, bool reduced_last,
                    int leading, series_layout *out) {
    bind_lifted lifted;
    if (!cells || !bind_lift(b, cells->variables, domain, &lifted)) return false;
    int rank = lifted.domain.rank;
    int kept_count = rank - __builtin_popcount(reduced);
    *out = (series_layout){.input.domain.rank = rank,
                           .first_kept = reduced_last ? 0 : rank - kept_count,
                           .leading = leading,
                           .results.rank = leading};
    int next_reduced = reduced_last ? kept_count : 0;
    int next_own = 0;
    for (int axis = 0; axis < rank; axis++) {
        unsigned variable = affine_variables(&lifted.index[axis]);
        int result = out->results.rank;
        int place = variable & reduced ? next_reduced++ : out->first_kept + result - leading;
        lifted.substitution.of[__builtin_ctz(variable)] = affine_variable(place, 0);
        out->input.domain.lo[place] = lifted.domain.lo[axis];
        out->input.domain.hi[place] = lifted.domain.hi[axis];
        if (variable & reduced) continue;
        out->results.lo[result] = lifted.domain.lo[axis];
        out->results.hi[result] = lifted.domain.hi[axis];
        out->results.rank++;
        out->index[result] =
            axis < lifted.loop_count ? lifted.index[axis] : affine_variable(next_own++, 0);
    }
    out->input.node = node_substitute(b->graph, cells, &lifted.substitution);
    return out->input.node != NULL;
}

static box series_reach(const stage *s, const box *results) {
    return series_input_box((const series_stage *)s, results);
}

void *series_new(graph *g, size_t size, const stage_kind *kind, arraydb_type type,
                 const series_layout *layout) {
    static const stage_division division = {.reach = series_reach};
    series_stage *s = stage_new(g, size, kind, type, &layout->results, 1);
    if (!s) return NULL;
    s->base.operands[0] = layout->input;
    s->base.is_dense = !layout->input.node->is_sparse;
    s->base.division = &division;
    s->first_kept = layout->first_kept;
    s->leading = layout->leading;
    return s;
}

static int series_input_axis(const series_stage *s, int axis) {
    return s->first_kept + axis - s->leading;
}

box series_input_box(const series_stage *s, const box *results) {
    box b = s->base.operands[0].domain;
    for (int axis = s->leading; axis < results->rank; axis++) {
        b.lo[series_input_axis(s, axis)] = results->lo[axis];
        b.hi[series_input_axis(s, axis)] = results->hi[axis];
    }
    return b;
}

int series_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const series_stage *self = (const series_stage *)s;
    box input = series_input_box(self, b);
    int rc = source_narrow(w, self->base.operands[0].source, &input, occupied);
    for (int axis = self->leading; axis < b->rank && rc == ARRAYDB_OK && *occupied; axis++) {
        b->lo[axis] = input.lo[series_input_axis(self, axis)];
        b->hi[axis] = input.hi[series_input_axis(self, axis)];
    }
    return rc;
}

int series_prepare(graph *g, stage *s) {
    (void)g;
    const series_stage *self = (const series_stage *)s;
    grid tiles = s->operands[0].source->tiles;
    plan_fit_tiles(&tiles, &s->operands[0].domain);
    for (int axis = 0; axis < s->source.domain.rank; axis++) {
        if (axis < self->leading) {
            s->source.tiles.step[axis] = BASE_MAX(box_extent(&s->source.domain, axis), 1);
            continue;
        }
        s->source.tiles.origin[axis] = tiles.origin[series_input_axis(self, axis)];
        s->source.tiles.step[axis] = tiles.step[series_input_axis(self, axis)];
    }
    return ARRAYDB_OK;
}

/* ---- Scanning ---- */

typedef struct series_round {
    const source *s;
    const box *parts;
    bool is_shared;
    series_visitor visit;
    void *job;
} series_round;

static int series_visit_part(worker *w, void *argument, size_t index) {
    const series_round *round = argument;
    box filled = round->parts[index];
    bool occupied;
    int rc = source_narrow(w, round->s, &filled, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;
    return round->visit(w, round->job, round->is_shared ? (size_t)w->index : 0, &filled);
}

int series_scan(worker *w, const source *s, const box *b, size_t slots, series_visitor visit,
                void *job) {
    if (box_is_empty(b)) return ARRAYDB_OK;
    grid tiles = s->tiles;
    plan_fit_tiles(&tiles, &s->domain);
    size_t capacity =
        slots > 1 ? (size_t)BASE_MIN(grid_part_count(&tiles, b), SERIES_MOST_ROUND) : 1;
    scratch_mark mark = scratch_save(w);
    box *parts = scratch_allocate(w, capacity * sizeof *parts);
    series_round round = {s, parts, slots > 1, visit, job};
    source_walk *walk = NULL;
    int rc = parts ? source_walk_start(w, &s, 1, &tiles, b, &walk) : ARRAYDB_NOMEM;
    for (size_t count = capacity; count == capacity && rc == ARRAYDB_OK;) {
        rc = source_walk_next(w, walk, parts, capacity, &count);
        if (rc == ARRAYDB_OK) rc = pool_run(w, count, series_visit_part, &round);
        if (rc != ARRAYDB_OK) break;
        rc = box_equal(b, &s->domain) ? worker_report_progress(w, source_walk_progress(walk))
                                      : worker_check_interrupt(w);
    }
    scratch_restore(w, mark);
    return rc;
}

int series_fetch(worker *w, const source *s, const box *b, cell_buffer *out) {
    int rc = cell_buffer_allocate(w, s->type, box_cells(b), out);
    return rc == ARRAYDB_OK ? source_read(w, s, b, out) : rc;
}

const void *series_keep(graph *g, stage *s, const uint8_t **nulls) {
    cell_buffer cells;
    if (!plan_fits_memory(g, &s->source)) return NULL;
    if (!plan_read_all(g, &s->source, "a result", &cells)) {
        if (g->status == ARRAYDB_ERROR) g->status = ARRAYDB_OK;
        return NULL;
    }
    if (nulls) *nulls = cells.nulls;
    return cells.values;
}
