/* resample.c: finds the parts of the operand that a box of results needs, and reads only those.
 *
 * R1. A result adds up its taps tile by tile of the operand, in Z-order, and inside a tile axis by
 *     axis in a fixed order. So it is the same whatever box is asked for, and memory does not grow
 *     with the number of taps. */
#include "resample.h"

#include "resample_part.h"

#include <math.h>

/* Asking whether fewer tiles than this are empty would cost more than it could save. */
#define RESAMPLE_LEAST_NARROWED 17

/* A tile of results spans this many of the operand's on an axis, so few blocks are read twice. */
#define RESAMPLE_TILES_SPANNED 4

/* A block is at most this share of a tile's side, so a wider gap between taps is worth a read. */
#define RESAMPLE_BLOCKS_A_SIDE 4

/* Each cell along a side has its taps, so a side is kept short of a usual tile. */
#define RESAMPLE_LONGEST_SIDE 8192

/* Each tile reads all along a shuffled axis, so those are as large as the budget allows. */
#define RESAMPLE_MOST_SHUFFLED_CELLS (4 * SOURCE_TILE_CELLS)
#define RESAMPLE_BYTES_A_CELL 64

typedef struct resample {
    stage base;
    resample_method method;
    const resample_map *maps[ARRAYDB_MAX_RANK];
    int order[ARRAYDB_MAX_RANK];
    int pass_count;
    grid chunks; /* the operand's tiles, at a size that fits the cache */
} resample;

typedef struct resample_job {
    const resample *self;
    const source *input;
    resample_target target;
} resample_job;

/* Keeps the members that have a tap between lo and hi, and shrinks the part to those taps. */
static int resample_cut(worker *w, resample_part *part, int axis, int64_t lo, int64_t hi) {
    resample_line *line = &part->lines[axis];
    uint32_t *kept = scratch_allocate(w, line->count * sizeof *kept);
    if (!kept) return ARRAYDB_NOMEM;
    size_t count = 0;
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    for (size_t i = 0; i < line->count; i++) {
        uint32_t member = line->members ? line->members[i] : (uint32_t)i;
        int64_t first = BASE_MAX(line->taps[member].first, lo);
        int64_t last = BASE_MIN(line->taps[member].last, hi);
        if (last < first) continue;
        kept[count++] = member;
        least = BASE_MIN(least, first);
        greatest = BASE_MAX(greatest, last);
    }
    line->members = kept;
    line->count = count;
    part->box.lo[axis] = count ? least : lo;
    part->box.hi[axis] = count ? greatest : lo - 1;
    return ARRAYDB_OK;
}

/* Whether `least` indexes with no tap lie between a member and the one before. They end at *start.
 */
static bool resample_has_gap(const resample_line *line, size_t member, int64_t least,
                             int64_t *start) {
    const resample_taps *a = &line->taps[line->members[member - 1]];
    const resample_taps *b = &line->taps[line->members[member]];
    *start = BASE_MAX(a->first, b->first);
    bool is_empty = *start - BASE_MIN(a->last, b->last) > least;
    for (size_t i = 0; is_empty && i < line->count; i++) {
        const resample_taps *other = &line->taps[line->members[i]];
        is_empty = other->first >= *start || other->last < *start - least;
    }
    return is_empty;
}

/* An axis on which the part has a gap between taps, or -1. Unless any will do, it must be in the
 * middle and may save a block. */
static int resample_find_gap(const resample *self, const resample_part *part, bool any,
                             int64_t *start) {
    for (int axis = 0; axis < part->box.rank; axis++) {
        const resample_line *line = &part->lines[axis];
        if (!line->map || line->count < 2) continue;
        int64_t least =
            any ? 1 : BASE_MAX(2 * self->chunks.step[axis] / RESAMPLE_BLOCKS_A_SIDE - 1, 1);
        size_t tries = any ? line->count : !line->map->needs;
        for (size_t i = 0; i < tries; i++) {
            size_t member = (line->count / 2 + i) % line->count;
            if (member > 0 && resample_has_gap(line, member, least, start)) return axis;
        }
    }
    return -1;
}

/* The axis on which the part should be cut in two, and the second half's start; or -1. */
static int resample_find_cut(const resample *self, const resample_part *part, const box *chunks,
                             int64_t *start) {
    if (box_cells(chunks) == 1) return resample_find_gap(self, part, false, start);
    box low;
    box high;
    box_bisect(chunks, &low, &high);
    int axis = 0;
    while (low.lo[axis] == high.lo[axis]) {
        axis++;
    }
    grid_cells(&self->chunks, &high, &part->box, &low);
    *start = low.lo[axis];
    return axis;
}

static int resample_read_part(worker *w, const resample_job *job, const resample_part *part) {
    scratch_mark mark = scratch_save(w);
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, job->input->type, box_cells(&part->box), &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, job->input, &part->box, &cells);
    if (rc == ARRAYDB_OK)
        rc = (job->target.sums ? resample_add : resample_copy)(w, &job->target, part, &cells);
    scratch_restore(w, mark);
    return rc;
}

static int resample_visit(worker *w, const resample_job *job, const resample_part *part) {
    if (box_is_empty(&part->box)) return ARRAYDB_OK;
    box chunks;
    grid_cover(&job->self->chunks, &part->box, &chunks);
    bool occupied = true;
    int rc = worker_check_interrupt(w);
    bool skips_holes = job->self->method != RESAMPLE_BILINEAR; /* where a null has to be seen */
    if (rc == ARRAYDB_OK && skips_holes && box_cells(&chunks) >= RESAMPLE_LEAST_NARROWED) {
        box filled = part->box;
        rc = source_narrow(w, job->input, &filled, &occupied);
    }
    if (rc != ARRAYDB_OK || !occupied) return rc;
    int64_t start = 0;
    int axis = resample_find_cut(job->self, part, &chunks, &start);
    if (axis < 0) {
        rc = resample_read_part(w, job, part);
        /* The cell at fault may be one that no tap names. */
        if (rc == ARRAYDB_ERROR) axis = resample_find_gap(job->self, part, true, &start);
        if (axis < 0) return rc;
        rc = ARRAYDB_OK;
    }
    for (int second = 0; second < 2 && rc == ARRAYDB_OK; second++) {
        scratch_mark mark = scratch_save(w);
        resample_part half = *part;
        rc = resample_cut(w, &half, axis, second ? start : part->box.lo[axis],
                          second ? part->box.hi[axis] : start - 1);
        if (rc == ARRAYDB_OK) rc = resample_visit(w, job, &half);
        scratch_restore(w, mark);
    }
    return rc;
}

/* Finds the taps of a box of results, and the part that holds them all. */
static int resample_start(worker *w, const resample_job *job, const box *b, resample_part *part) {
    part->box = job->input->domain;
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < b->rank && rc == ARRAYDB_OK; axis++) {
        const resample_map *map = job->self->maps[axis];
        size_t count = (size_t)box_extent(b, axis);
        resample_taps *taps = scratch_allocate(w, count * sizeof *taps);
        if (!taps) return ARRAYDB_NOMEM;
        for (size_t i = 0; !map && i < count; i++) {
            taps[i] = (resample_taps){b->lo[axis] + (int64_t)i, b->lo[axis] + (int64_t)i, 1, 1};
        }
        if (map) rc = map->find(w, map, b->lo[axis], count, taps);
        part->lines[axis] = (resample_line){map, taps, NULL, count};
        if (rc == ARRAYDB_OK)
            rc = resample_cut(w, part, axis, part->box.lo[axis], part->box.hi[axis]);
    }
    return rc;
}

static double *resample_zeros(worker *w, size_t count) {
    double *zeros = scratch_allocate(w, count * sizeof *zeros);
    return zeros ? memset(zeros, 0, count * sizeof *zeros) : NULL;
}

/* Makes null the results that have no taps. */
static void resample_mark_outside(const resample_target *target, const resample_part *all) {
    static const double null = NAN;
    const box *b = target->box;
    for (int axis = 0; axis < b->rank; axis++) {
        const resample_line *line = &all->lines[axis];
        if (line->count == (size_t)box_extent(b, axis)) continue;
        box slice = *b;
        for (int64_t i = 0; i < box_extent(b, axis); i++) {
            slice.lo[axis] = slice.hi[axis] = b->lo[axis] + i;
            if (line->taps[i].last < line->taps[i].first)
                box_fill(&slice, sizeof null, &null, b, target->sums);
        }
    }
}

static int resample_compute(worker *w, const resample *self, const box *b, cell_buffer *out) {
    const source *input = self->base.operands[0].source;
    arraydb_type type = self->base.source.type;
    resample_job job = {self, input, {b, input->type, self->order, self->pass_count, .out = out}};
    resample_target *target = &job.target;
    size_t count = (size_t)box_cells(b);
    resample_part all;
    int rc = resample_start(w, &job, b, &all);
    if (rc != ARRAYDB_OK) return rc;
    if (self->method == RESAMPLE_NEAREST) {
        cell_buffer_set_null(type, count, out);
        rc = resample_visit(w, &job, &all);
        out->has_nulls = out->has_nulls && memchr(out->nulls, 1, count);
        return rc;
    }
    target->sums = resample_zeros(w, count);
    target->divides = self->method == RESAMPLE_MEAN;
    if (self->method >= RESAMPLE_MEAN) target->weights = resample_zeros(w, count);
    if (!target->sums || (self->method >= RESAMPLE_MEAN && !target->weights)) return ARRAYDB_NOMEM;
    resample_mark_outside(target, &all);
    rc = resample_visit(w, &job, &all);
    resample_finish(w, target, type);
    out->has_nulls = false;
    return rc;
}

static int resample_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    scratch_mark mark = scratch_save(w);
    int rc = resample_compute(w, (const resample *)s, b, out);
    scratch_restore(w, mark);
    return rc;
}

static int resample_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_piece(w, s, b, resample_read_tile, out);
}

static int resample_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const resample *self = (const resample *)s;
    const source *input = self->base.operands[0].source;
    box needed = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        const resample_map *map = self->maps[axis];
        if (!map) continue;
        resample_taps first = {.first = input->domain.lo[axis]};
        resample_taps last = {.last = input->domain.hi[axis]};
        int rc = map->is_ordered ? map->find(w, map, b->lo[axis], 1, &first) : ARRAYDB_OK;
        if (rc == ARRAYDB_OK && map->is_ordered) rc = map->find(w, map, b->hi[axis], 1, &last);
        if (rc != ARRAYDB_OK) return rc;
        needed.lo[axis] = first.first;
        needed.hi[axis] = last.last;
    }
    return source_narrow(w, input, &needed, occupied);
}

/* ---- Planning ---- */

/* Axes that shrink go first and those that grow last, so that no pass makes more cells than it
 * must. The last axis, whose pass has no long vectors, comes where the cells are fewest. */
static void resample_order_passes(resample *self) {
    int rank = self->base.source.domain.rank;
    for (int axis = 0; axis < rank; axis++) {
        if (self->maps[axis] && self->maps[axis]->stride >= 1)
            self->order[self->pass_count++] = axis;
    }
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (self->maps[axis] && self->maps[axis]->stride < 1)
            self->order[self->pass_count++] = axis;
    }
}

/* Halves the longest side, but that of a shuffled axis last. */
static void resample_halve_tiles(const resample *self, grid *tiles, const box *domain) {
    int longest = 0;
    int64_t most = 0;
    for (int axis = 0; axis < domain->rank; axis++) {
        int64_t side = BASE_MIN(tiles->step[axis], box_extent(domain, axis));
        if (self->maps[axis] && self->maps[axis]->needs) side = BASE_MIN(side, 16);
        if (side <= most) continue;
        most = side;
        longest = axis;
    }
    tiles->step[longest] = (BASE_MIN(tiles->step[longest], box_extent(domain, longest)) + 1) / 2;
}

static void resample_fit_tiles(const stage *s, size_t budget, grid *tiles) {
    const resample *self = (const resample *)s;
    const box *domain = &s->source.domain;
    uint64_t most = SOURCE_TILE_CELLS;
    *tiles = self->chunks;
    for (int axis = 0; axis < domain->rank; axis++) {
        const resample_map *map = self->maps[axis];
        double step = (double)self->chunks.step[axis];
        if (map) step *= RESAMPLE_TILES_SPANNED / map->stride;
        if (map) tiles->origin[axis] = domain->lo[axis];
        tiles->step[axis] = (int64_t)fmin(fmax(round(step), 1), RESAMPLE_LONGEST_SIDE);
        if (!map || !map->needs) continue;
        most = BASE_MIN(RESAMPLE_MOST_SHUFFLED_CELLS, budget / RESAMPLE_BYTES_A_CELL);
        tiles->step[axis] = (int64_t)most;
    }
    while (grid_tile_cells(tiles, domain) > most) {
        resample_halve_tiles(self, tiles, domain);
    }
}

static int resample_prepare(graph *g, stage *s) {
    resample *self = (resample *)s;
    const source *input = s->operands[0].source;
    for (int axis = 0; axis < s->source.domain.rank; axis++) {
        if (self->maps[axis]) plan_stage(g, self->maps[axis]->needs);
    }
    self->chunks = input->tiles;
    plan_fit_tiles(&self->chunks, &input->domain);
    resample_order_passes(self);
    stage_choose_tiles(g->w, s, resample_fit_tiles);
    return g->status;
}

/* ---- Binding ---- */

arraydb_type resample_result_type(arraydb_type type, resample_method method) {
    if (method == RESAMPLE_NEAREST || type_is_float(type)) return type;
    return type_size(type) <= sizeof(int16_t) ? ARRAYDB_FLOAT32 : ARRAYDB_FLOAT64;
}

node *resample_node(binder *b, node *cells, const box *domain, const resample_map *const *maps,
                    resample_method method) {
    static const stage_kind kind = {
        "resample", {.read = resample_read, .narrow = resample_narrow}, resample_prepare};
    graph *g = b->graph;
    bind_lifted lifted;
    if (!cells || !bind_lift(b, cells->variables, domain, &lifted)) return NULL;
    arraydb_type type = resample_result_type(cells->type, method);
    box own = *domain;
    bool changes = false;
    for (int axis = 0; axis < own.rank; axis++) {
        if (!maps[axis]) continue;
        own.lo[axis] = maps[axis]->lo;
        own.hi[axis] = maps[axis]->hi;
        changes = true;
    }
    if (!changes) return cellwise_cast(g, cells, type);
    if (box_is_empty(domain) || box_is_empty(&own)) return node_null(g, type);
    box result = geometry_lift_box(&lifted, &own);
    resample *self = stage_new(g, sizeof *self, &kind, type, &result, 1);
    if (!self) return NULL;
    self->method = method;
    for (int axis = 0; axis < own.rank; axis++) {
        self->maps[lifted.loop_count + axis] = maps[axis];
    }
    self->base.operands[0] =
        (operand){.node = node_substitute(g, cells, &lifted.substitution), .domain = lifted.domain};
    self->base.is_dense = !cells->is_sparse || box_cells(&own) > box_cells(domain);
    return node_cells(g, &self->base, lifted.index);
}

const value *resample_value(binder *b, const value *array, frame *f,
                            const resample_map *const *maps, resample_method method) {
    graph *g = b->graph;
    bool copies = method == RESAMPLE_NEAREST;
    if (!copies) frame_keep_attributes(g, f, true);
    value *v = copies ? geometry_like(g, array, f) : value_like(g, array, f);
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node =
            resample_node(b, array->fields[i].node, &array->frame->domain, maps, method);
    }
    return value_done(g, v);
}

resample_method resample_bind_method(binder *b, const syntax *call, resample_method usual) {
    static const char *const names[] = {"nearest", "bilinear", "mean"};
    if (call->count < 3) return usual;
    const char *name = value_need_text(b->graph, bind_expression(b, call->items[2]), "the method");
    if (!name) return usual;
    for (size_t i = 0; i < BASE_COUNT(names); i++) {
        if (syntax_same_word(name, names[i])) return (resample_method)i;
    }
    graph_fail(b->graph, ARRAYDB_ERROR,
               "the method is \"nearest\", \"bilinear\" or \"mean\", not \"%s\"", name);
    return usual;
}
