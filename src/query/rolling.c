/* rolling.c: sums over windows of any length along an axis, which starts at 0 here.
 *
 * The axis is cut into chunks. A window's sum has three parts: its head, from the start of the
 * chunk in which it ends; a middle of whole chunks; and the tail before those. Heads grow forwards
 * and tails backwards, a cell at a time. The middles are windows over the totals of the chunks, and
 * are computed beforehand in the same way.
 *
 * R1. Nothing is ever subtracted, so a cell affects only the windows that hold it.
 * R2. The order of a window's additions depends only on its place, not on the box that is read.
 * R3. -0.0 stands for no cell: it changes no sum, and a sum is -0.0 only if all its terms are. */
#include "filter.h"

#include <math.h>

#define ROLLING_CHUNK 64 /* a window below twice this is its own chunk, and has no middle */
#define ROLLING_WIDE 32  /* series that are summed side by side */
#define ROLLING_NARROW 4

typedef struct rolling {
    stage base;
    int axis;
    int64_t chunk;
    int64_t length; /* of a window, which is indexed by its last cell */
    bool has_tail;  /* it has none if all windows start before the axis */
    bool skips_nulls;
    stage *middles;     /* by their last chunk; or NULL */
    const source *held; /* those that the expected reads need */
} rolling;

/* Cells as a stack of matrices, whose rows follow the axis from `lo` to `hi`. */
typedef struct rolling_rows {
    double *cells;
    int64_t lo;
    int64_t hi;
} rolling_rows;

typedef struct rolling_job {
    const rolling *stage;
    size_t outer;
    size_t inner;
    rolling_rows heads;
    rolling_rows tails;
    rolling_rows middles;
    rolling_rows out;
} rolling_job;

static int64_t rolling_middle_chunks(const rolling *r) {
    return r->length / r->chunk - 1;
}

/* ---- Kernels ---- */

#define ROLLING_EACH_LANE _Pragma("GCC unroll 32") for (size_t k = 0; k < lanes; k++)

CPU_INLINE double *rolling_at(rolling_rows rows, size_t inner, size_t matrix, int64_t row) {
    size_t height = (size_t)(rows.hi - rows.lo + 1);
    return rows.cells + (matrix * height + (size_t)(row - rows.lo)) * inner;
}

/* The windows that end in one chunk, for some columns of one matrix. */
CPU_INLINE void rolling_sum_chunk(const rolling_job *job, size_t matrix, int64_t chunk,
                                  size_t column, size_t lanes) {
    const rolling *r = job->stage;
    size_t inner = job->inner;
    int64_t start = chunk * r->chunk;
    int64_t first = BASE_MAX(start, job->out.lo);
    int64_t last = BASE_MIN(start + r->chunk - 1, job->out.hi);
    double sum[ROLLING_WIDE];
    ROLLING_EACH_LANE sum[k] = -0.0;
    int64_t next = start;
    const double *cell = rolling_at(job->heads, inner, matrix, next) + column;
    double *restrict out = rolling_at(job->out, inner, matrix, first) + column;
    for (; next <= last; next++, cell += inner) {
        ROLLING_EACH_LANE sum[k] += cell[k];
        if (next >= first) ROLLING_EACH_LANE out[(size_t)(next - first) * inner + k] = sum[k];
    }
    const double *middle =
        job->middles.cells ? rolling_at(job->middles, inner, matrix, chunk - 1) + column : NULL;
    ROLLING_EACH_LANE sum[k] = -0.0;
    if (middle) ROLLING_EACH_LANE sum[k] = middle[k];
    next = r->has_tail ? start - rolling_middle_chunks(r) * r->chunk - 1 : INT64_MIN;
    for (int64_t end = last; end >= first; end--) {
        for (; next > end - r->length; next--) {
            cell = rolling_at(job->tails, inner, matrix, next) + column;
            ROLLING_EACH_LANE sum[k] += cell[k];
        }
        ROLLING_EACH_LANE out[(size_t)(end - first) * inner + k] += sum[k];
    }
}

CPU_INLINE void rolling_sum_body(const rolling_job *job) {
    int64_t first_chunk = job->out.lo / job->stage->chunk;
    int64_t last_chunk = job->out.hi / job->stage->chunk;
    for (size_t matrix = 0; matrix < job->outer; matrix++) {
        for (int64_t chunk = first_chunk; chunk <= last_chunk; chunk++) {
            size_t column = 0;
            for (; column + ROLLING_WIDE <= job->inner; column += ROLLING_WIDE) {
                rolling_sum_chunk(job, matrix, chunk, column, ROLLING_WIDE);
            }
            for (; column + ROLLING_NARROW <= job->inner; column += ROLLING_NARROW) {
                rolling_sum_chunk(job, matrix, chunk, column, ROLLING_NARROW);
            }
            for (; column < job->inner; column++) {
                rolling_sum_chunk(job, matrix, chunk, column, 1);
            }
        }
    }
}
CPU_VARIANTS(void, rolling_sum, (const rolling_job *job), rolling_sum_body(job))

/* Turns nulls into -0.0 (R3), or back. */
CPU_INLINE void rolling_recode_body(double *cells, size_t count, bool back) {
    for (size_t i = 0; !back && i < count; i++) {
        cells[i] = isnan(cells[i]) ? -0.0 : cells[i] + 0.0;
    }
    for (size_t i = 0; back && i < count; i++) {
        number cell = {.f = cells[i]};
        cells[i] = cell.i == INT64_MIN ? (double)NAN : cell.f;
    }
}
CPU_VARIANTS(void, rolling_recode, (double *cells, size_t count, bool back),
             rolling_recode_body(cells, count, back))

static void rolling_recode(const worker *w, double *cells, const box *b, bool back) {
    static void (*const kernels[CPU_ISA_COUNT])(double *, size_t, bool) = CPU_TABLE(rolling_recode);
    kernels[w->runtime->isa](cells, (size_t)box_cells(b), back);
}

/* ---- Reading ---- */

static rolling_job rolling_start_job(const rolling *r, const box *b, cell_buffer *out) {
    rolling_job job = {r, 1, 1, .out = {out->values, b->lo[r->axis], b->hi[r->axis]}};
    for (int axis = 0; axis < b->rank; axis++) {
        if (axis < r->axis) job.outer *= (size_t)box_extent(b, axis);
        if (axis > r->axis) job.inner *= (size_t)box_extent(b, axis);
    }
    return job;
}

/* Reads the rows across a box into scratch memory, with no cells outside the source. */
static int rolling_fetch(worker *w, const rolling *r, const source *s, box b, rolling_rows *rows) {
    static const double nothing = -0.0;
    b.lo[r->axis] = rows->lo;
    b.hi[r->axis] = rows->hi;
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, ARRAYDB_FLOAT64, box_cells(&b), &cells);
    rows->cells = cells.values;
    if (rc != ARRAYDB_OK || box_is_empty(&b)) return rc;
    bool recodes = r->skips_nulls && s == r->base.operands[0].source;
    box inside;
    if (recodes || box_contains(&s->domain, &b)) {
        rc = stage_read_padded(w, s, &b, &cells);
    } else {
        box_fill(&b, sizeof nothing, &nothing, &b, cells.values);
        if (box_intersect(&b, &s->domain, &inside))
            rc = stage_read_into(w, s, &inside, source_read, &b, &cells);
    }
    if (rc == ARRAYDB_OK && recodes) rolling_recode(w, rows->cells, &b, false);
    return rc;
}

/* Finds the middles that the windows of a box need. Returns whether there are any. */
static bool rolling_find_middles(const rolling *r, const box *b, box *needed) {
    *needed = *b;
    needed->lo[r->axis] = b->lo[r->axis] / r->chunk - 1;
    needed->hi[r->axis] = b->hi[r->axis] / r->chunk - 1;
    return r->middles && box_intersect(needed, &r->middles->source.domain, needed);
}

static int rolling_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    static void (*const kernels[CPU_ISA_COUNT])(const rolling_job *) = CPU_TABLE(rolling_sum);
    const rolling *r = (const rolling *)s;
    const source *input = r->base.operands[0].source;
    rolling_job job = rolling_start_job(r, b, out);
    int64_t first_chunk = job.out.lo / r->chunk;
    int64_t last_chunk = job.out.hi / r->chunk;
    job.heads = (rolling_rows){NULL, first_chunk * r->chunk, job.out.hi};
    job.tails = (rolling_rows){NULL, job.out.lo - r->length + 1,
                               (last_chunk - rolling_middle_chunks(r)) * r->chunk - 1};
    job.middles = (rolling_rows){NULL, first_chunk - 1, last_chunk - 1};
    bool is_one_read = r->has_tail && job.tails.hi + 1 >= job.heads.lo;
    if (is_one_read) job.heads.lo = job.tails.lo;
    scratch_mark mark = scratch_save(w);
    int rc = rolling_fetch(w, r, input, *b, &job.heads);
    if (is_one_read) job.tails = job.heads;
    if (rc == ARRAYDB_OK && r->has_tail && !is_one_read)
        rc = rolling_fetch(w, r, input, *b, &job.tails);
    box needed;
    if (rc == ARRAYDB_OK && rolling_find_middles(r, b, &needed)) {
        bool is_held = r->held && box_contains(&r->held->domain, &needed);
        rc = rolling_fetch(w, r, is_held ? r->held : r->middles->ready, *b, &job.middles);
    }
    if (rc == ARRAYDB_OK) kernels[w->runtime->isa](&job);
    if (rc == ARRAYDB_OK && r->skips_nulls) rolling_recode(w, out->values, b, true);
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

static int rolling_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_piece(w, s, b, rolling_read_tile, out);
}

static int rolling_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const rolling *r = (const rolling *)s;
    const source *input = r->base.operands[0].source;
    box cells = *b;
    cells.lo[r->axis] -= r->length - 1;
    *occupied = box_intersect(&cells, &input->domain, &cells);
    int rc = *occupied ? source_narrow(w, input, &cells, occupied) : ARRAYDB_OK;
    cells.hi[r->axis] += r->length - 1;
    if (rc == ARRAYDB_OK && *occupied) *occupied = box_intersect(b, &cells, b);
    return rc;
}

/* Tiles of whole chunks, long enough that tails add little to what they read. */
static void rolling_fit_tiles(const stage *s, size_t budget, grid *tiles) {
    const rolling *r = (const rolling *)s;
    const source *input = s->operands[0].source;
    int64_t least_step = r->has_tail ? 4 * r->chunk : r->chunk;
    *tiles = input->tiles;
    plan_fit_tiles(tiles, &input->domain);
    while (tiles->step[r->axis] < least_step) {
        tiles->step[r->axis] *= 2;
    }
    uint64_t most = BASE_MIN(SOURCE_TILE_CELLS, budget / 64);
    plan_shrink_tiles(tiles, &input->domain, 1u << r->axis, most);
}

static int rolling_prepare(graph *g, stage *s) {
    stage_choose_tiles(g->w, s, rolling_fit_tiles);
    plan_stage(g, ((rolling *)s)->middles);
    return g->status;
}

/* The first part gets just what it needs. If another needs more, all are computed. */
static void rolling_expect(graph *g, stage *s, const box *part) {
    rolling *r = (rolling *)s;
    box inside;
    box needed;
    if (!box_intersect(part, &s->source.domain, &inside)) return;
    if (!rolling_find_middles(r, &inside, &needed)) return;
    if (r->held && box_contains(&r->held->domain, &needed)) return;
    r->held = plan_hold(g, r->middles, r->held ? &r->middles->source.domain : &needed);
    /* The cell at fault may be one that no window is asked for. */
    if (g->status == ARRAYDB_ERROR) g->status = ARRAYDB_OK;
}

/* ---- The totals of whole chunks ---- */

static int rolling_read_totals_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const rolling *r = (const rolling *)s;
    rolling_job job = rolling_start_job(r, b, out);
    rolling_rows rows = {NULL, job.out.lo * ROLLING_CHUNK, (job.out.hi + 1) * ROLLING_CHUNK - 1};
    scratch_mark mark = scratch_save(w);
    int rc = rolling_fetch(w, r, r->base.operands[0].source, *b, &rows);
    size_t count = rc == ARRAYDB_OK ? job.outer * (size_t)box_extent(b, r->axis) : 0;
    for (size_t i = 0; i < count; i++) {
        const double *cell = rows.cells + i * ROLLING_CHUNK * job.inner;
        double *restrict total = job.out.cells + i * job.inner;
        double alone = cell[0];
        for (size_t row = 1; job.inner == 1 && row < ROLLING_CHUNK; row++) {
            alone += cell[row];
        }
        memcpy(total, job.inner == 1 ? &alone : cell, job.inner * sizeof *total);
        for (size_t row = 1; job.inner > 1 && row < ROLLING_CHUNK; row++) {
            for (size_t k = 0; k < job.inner; k++) {
                total[k] += cell[row * job.inner + k];
            }
        }
    }
    scratch_restore(w, mark);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

static int rolling_read_totals(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_piece(w, s, b, rolling_read_totals_tile, out);
}

static void rolling_fit_totals(const stage *s, size_t budget, grid *tiles) {
    int axis = ((const rolling *)s)->axis;
    rolling_fit_tiles(s, budget, tiles);
    tiles->origin[axis] /= ROLLING_CHUNK;
    tiles->step[axis] /= ROLLING_CHUNK;
}

static int rolling_prepare_totals(graph *g, stage *s) {
    stage_choose_tiles(g->w, s, rolling_fit_totals);
    return ARRAYDB_OK;
}

/* ---- Making the stages ---- */

static rolling *rolling_new(graph *g, const stage_kind *kind, operand input, int axis,
                            const box *domain) {
    rolling *r = stage_new(g, sizeof *r, kind, ARRAYDB_FLOAT64, domain, 1);
    if (!r) return NULL;
    r->base.operands[0] = input;
    r->base.is_dense = true;
    r->axis = axis;
    return r;
}

/* The windows that end from `first` to `last`. */
static rolling *rolling_windows(graph *g, const stage_kind *kind, operand input, int axis,
                                int64_t length, bool skips_nulls, int64_t first, int64_t last) {
    static const stage_kind totalling = {
        "totals of chunks", {.read = rolling_read_totals}, rolling_prepare_totals};
    static const stage_kind middling = {"sums of chunks", {.read = rolling_read}, rolling_prepare};
    box domain = input.domain;
    domain.lo[axis] = first;
    domain.hi[axis] = last;
    bool has_tail = length <= last;
    int64_t chunk = has_tail && length < 2 * ROLLING_CHUNK ? length : ROLLING_CHUNK;
    int64_t middle_chunks = has_tail ? length / chunk - 1 : last / chunk;
    rolling *r = rolling_new(g, kind, input, axis, &domain);
    if (!r) return NULL;
    r->chunk = chunk;
    r->length = has_tail ? length : last + 1;
    r->has_tail = has_tail;
    r->skips_nulls = skips_nulls;
    if (middle_chunks == 0) return r;
    domain.lo[axis] = 0;
    domain.hi[axis] = last / chunk - 1;
    rolling *totals = rolling_new(g, &totalling, input, axis, &domain);
    if (!totals) return NULL;
    totals->chunk = ROLLING_CHUNK;
    totals->skips_nulls = skips_nulls;
    operand chunks = {.node = node_cells(g, &totals->base, NULL), .domain = domain};
    rolling *middles =
        rolling_windows(g, &middling, chunks, axis, middle_chunks, false, 0, domain.hi[axis]);
    if (!middles) return NULL;
    r->middles = &middles->base;
    r->base.expect = rolling_expect;
    return r;
}

node *rolling_node(graph *g, operand input, rolling_window window) {
    static const stage_kind kind = {
        "rolling sum", {.read = rolling_read, .narrow = rolling_narrow}, rolling_prepare};
    int axis = window.axis;
    int64_t lo = input.domain.lo[axis];
    int64_t extent = box_extent(&input.domain, axis);
    if ((uint64_t)extent > STAGE_MAX_DENSE_CELLS)
        return graph_fail(g, ARRAYDB_TOOBIG, "the axis of a window may have at most 2^50 cells");
    int64_t after = BASE_MIN(window.after, extent);
    int64_t length = BASE_MIN(window.before, extent) + 1 + after;
    if (!window.skips_nulls && length > extent) return node_null(g, ARRAYDB_FLOAT64);
    substitution s;
    substitution_reset(&s);
    s.of[axis].constant = lo;
    input.node = node_substitute(g, input.node, &s);
    input.domain.lo[axis] = 0;
    input.domain.hi[axis] = extent - 1;
    if (!input.node || box_is_empty(&input.domain)) return node_null(g, ARRAYDB_FLOAT64);
    int64_t first = window.skips_nulls ? after : length - 1;
    int64_t last = extent - 1 + (window.skips_nulls ? after : 0);
    rolling *r = rolling_windows(g, &kind, input, axis, length, window.skips_nulls, first, last);
    if (!r) return NULL;
    r->base.is_dense = !input.node->is_sparse;
    s.of[axis].constant = after - lo;
    return node_cells(g, &r->base, s.of);
}
