/* convolve.c: each cell as a weighted sum of its neighbours.
 *
 * A box is read with a margin around it. In that memory each weight is at a fixed distance from the
 * cell, so one kernel serves any rank. Weights are added in one order for every cell. */
#include "filter.h"

#include <math.h>

#define CONVOLVE_RUN_BYTES 256       /* of sums that stay in registers while all weights pass */
#define CONVOLVE_MOST_WORK (1 << 23) /* products between looks for an interruption */

typedef struct convolve {
    stage base;
    convolve_kernel k;
    size_t tap_count; /* of weights that are not 0 */
} convolve;

typedef struct convolve_tap {
    size_t distance; /* from the first corner of a cell's neighbourhood */
    double float64;
    float float32;
} convolve_tap;

typedef struct convolve_job {
    const convolve_tap *taps;
    size_t tap_count;
    size_t cell_size;
    void (*run)(const struct convolve_job *job, const void *cells, size_t count, void *out);
    size_t unchecked; /* products since the last look for an interruption */
} convolve_job;

/* ---- Kernels ---- */

#define CONVOLVE_EACH_LANE _Pragma("GCC unroll 64") for (size_t k = 0; k < lanes; k++)

/* The last run of a row overlaps the one before it. */
#define CONVOLVE_KERNEL(code, name, T)                                                         \
    CPU_INLINE void convolve_run_##name(const convolve_job *job, const T *cells, size_t lanes, \
                                        T *restrict out) {                                     \
        T sum[CONVOLVE_RUN_BYTES / sizeof(T)];                                                 \
        CONVOLVE_EACH_LANE sum[k] = 0;                                                         \
        for (size_t i = 0; i < job->tap_count; i++) {                                          \
            const T *neighbours = cells + job->taps[i].distance;                               \
            T weight = job->taps[i].name;                                                      \
            CONVOLVE_EACH_LANE sum[k] += weight * neighbours[k];                               \
        }                                                                                      \
        CONVOLVE_EACH_LANE out[k] = sum[k];                                                    \
    }                                                                                          \
    CPU_INLINE void convolve_row_##name(const convolve_job *job, const T *cells, size_t count, \
                                        T *out) {                                              \
        const size_t lanes = CONVOLVE_RUN_BYTES / sizeof(T);                                   \
        for (size_t done = 0; count < lanes && done < count; done++) {                         \
            convolve_run_##name(job, cells + done, 1, out + done);                             \
        }                                                                                      \
        for (size_t done = 0; count >= lanes && done < count; done += lanes) {                 \
            size_t start = BASE_MIN(done, count - lanes);                                      \
            convolve_run_##name(job, cells + start, lanes, out + start);                       \
        }                                                                                      \
    }                                                                                          \
    CPU_VARIANTS(void, convolve_##name,                                                        \
                 (const convolve_job *job, const void *cells, size_t count, void *out),        \
                 convolve_row_##name(job, cells, count, out))
TYPE_FLOATS(CONVOLVE_KERNEL)

static int convolve_row(worker *w, convolve_job *job, const uint8_t *cells, size_t count,
                        uint8_t *out) {
    size_t most = CONVOLVE_MOST_WORK / (job->tap_count + 1) + CONVOLVE_RUN_BYTES;
    int rc = ARRAYDB_OK;
    for (size_t done = 0; done < count && rc == ARRAYDB_OK; done += most) {
        size_t n = BASE_MIN(count - done, most);
        job->run(job, cells + done * job->cell_size, n, out + done * job->cell_size);
        job->unchecked += n * job->tap_count;
        if (job->unchecked < CONVOLVE_MOST_WORK) continue;
        job->unchecked = 0;
        rc = worker_check_interrupt(w);
    }
    return rc;
}

/* ---- The margin ---- */

/* The index in the domain that stands for one beyond it. */
static int64_t convolve_fold(const convolve *c, int axis, int64_t index) {
    int64_t lo = c->base.source.domain.lo[axis];
    int64_t hi = c->base.source.domain.hi[axis];
    if (c->k.edge == CONVOLVE_NEAREST || lo == hi) return index < lo ? lo : hi;
    int64_t repeat = c->k.edge == CONVOLVE_REFLECT;
    if (hi - lo < CONVOLVE_MOST_WEIGHTS) {
        int64_t period = c->k.edge == CONVOLVE_WRAP ? hi - lo + 1 : 2 * (hi - lo + repeat);
        index = lo + (index - lo) % period;
    }
    while (index < lo || index > hi) {
        bool is_below = index < lo;
        int64_t excess = is_below ? lo - index : index - hi;
        int64_t inward = c->k.edge == CONVOLVE_WRAP ? hi - lo + 1 - excess : excess - repeat;
        index = is_below ? lo + inward : hi - inward;
    }
    return index;
}

static int convolve_fetch(worker *w, const convolve *c, const box *b, cell_buffer *out);

/* Fills a part that lies all beyond one end of an axis, slice by slice. */
static int convolve_fill_margin(worker *w, const convolve *c, const box *part, int axis,
                                const box *frame, cell_buffer *out) {
    size_t size = type_size(c->base.source.type);
    if (c->k.edge == CONVOLVE_CONSTANT) {
        number cell;
        number_store(c->base.source.type, (number){.f = c->k.beyond}, &cell);
        box_fill(part, size, &cell, frame, out->values);
        return ARRAYDB_OK;
    }
    box origin = *part;
    origin.lo[axis] = INT64_MAX;
    origin.hi[axis] = INT64_MIN;
    for (int64_t index = part->lo[axis]; index <= part->hi[axis]; index++) {
        int64_t folded = convolve_fold(c, axis, index);
        origin.lo[axis] = BASE_MIN(origin.lo[axis], folded);
        origin.hi[axis] = BASE_MAX(origin.hi[axis], folded);
    }
    cell_buffer cells;
    int rc = convolve_fetch(w, c, &origin, &cells);
    for (int64_t index = part->lo[axis]; index <= part->hi[axis] && rc == ARRAYDB_OK; index++) {
        int64_t folded = convolve_fold(c, axis, index);
        box slice = *part;
        slice.lo[axis] = slice.hi[axis] = index;
        box moved = origin;
        moved.lo[axis] = index - (folded - origin.lo[axis]);
        moved.hi[axis] = index + (origin.hi[axis] - folded);
        box_copy(&slice, size, &moved, cells.values, frame, out->values);
    }
    return rc;
}

/* Reads a box that touches the domain into scratch memory, with what lies beyond the edges. */
static int convolve_fetch(worker *w, const convolve *c, const box *b, cell_buffer *out) {
    const source *input = c->base.operands[0].source;
    int rc = cell_buffer_allocate(w, input->type, box_cells(b), out);
    if (rc != ARRAYDB_OK) return rc;
    if (box_contains(&input->domain, b)) return source_read(w, input, b, out);
    box inside = *b;
    for (int side = 0; side < 2 * b->rank && rc == ARRAYDB_OK; side++) {
        int axis = side / 2;
        box margin = inside;
        if (side % 2 == 0) {
            inside.lo[axis] = BASE_MAX(inside.lo[axis], input->domain.lo[axis]);
            margin.hi[axis] = inside.lo[axis] - 1;
        } else {
            inside.hi[axis] = BASE_MIN(inside.hi[axis], input->domain.hi[axis]);
            margin.lo[axis] = inside.hi[axis] + 1;
        }
        scratch_mark mark = scratch_save(w);
        if (!box_is_empty(&margin)) rc = convolve_fill_margin(w, c, &margin, axis, b, out);
        scratch_restore(w, mark);
    }
    return rc == ARRAYDB_OK ? stage_read_into(w, input, &inside, source_read, b, out) : rc;
}

/* ---- The stage ---- */

/* The cells that those of a box depend on. */
static box convolve_reach(const convolve *c, const box *b) {
    box reach = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        reach.lo[axis] -= c->k.offsets.hi[axis];
        reach.hi[axis] -= c->k.offsets.lo[axis];
    }
    return reach;
}

static int convolve_start_job(worker *w, const convolve *c, const box *reach, convolve_job *job) {
    typedef void (*const runs[CPU_ISA_COUNT])(const convolve_job *, const void *, size_t, void *);
    static runs kernels[] = {CPU_TABLE(convolve_float32), CPU_TABLE(convolve_float64)};
    arraydb_type type = c->base.source.type;
    convolve_tap *taps = scratch_allocate(w, c->tap_count * sizeof *taps);
    if (!taps) return ARRAYDB_NOMEM;
    *job = (convolve_job){taps, c->tap_count, type_size(type),
                          kernels[type == ARRAYDB_FLOAT64][w->runtime->isa], 0};
    box at = c->k.offsets;
    const double *weight = c->k.weights;
    do {
        int64_t point[ARRAYDB_MAX_RANK];
        for (int axis = 0; axis < at.rank; axis++) {
            point[axis] = reach->lo[axis] + (at.hi[axis] - at.lo[axis]);
        }
        if (*weight != 0)
            *taps++ = (convolve_tap){box_offset(reach, point), *weight, (float)*weight};
        weight++;
    } while (box_next_point(&c->k.offsets, at.lo));
    return ARRAYDB_OK;
}

/* `corners` is the memory of the reach, indexed by the cell whose neighbourhood starts there. */
static int convolve_by_rows(worker *w, convolve_job *job, const box *b, const box *corners,
                            const uint8_t *cells, const box *frame, uint8_t *out) {
    int last = b->rank - 1;
    box starts = *b;
    starts.hi[last] = starts.lo[last];
    box at = starts;
    int rc;
    do {
        rc = convolve_row(w, job, cells + box_offset(corners, at.lo) * job->cell_size,
                          (size_t)box_extent(b, last),
                          out + box_offset(frame, at.lo) * job->cell_size);
    } while (rc == ARRAYDB_OK && box_next_point(&starts, at.lo));
    return rc;
}

/* Rows that are too short for vectors are computed as one, along with what lies between them. */
static int convolve_as_one_row(worker *w, convolve_job *job, const box *b, const box *corners,
                               const uint8_t *cells, const box *frame, uint8_t *out) {
    size_t count = box_offset(corners, b->hi) + 1;
    uint8_t *sums = scratch_allocate(w, count * job->cell_size);
    int rc = sums ? convolve_row(w, job, cells, count, sums) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) box_copy(b, job->cell_size, corners, sums, frame, out);
    return rc;
}

static int convolve_place_tile(worker *w, const convolve *c, const box *b, const box *frame,
                               void *out) {
    box reach = convolve_reach(c, b);
    box corners = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        corners.hi[axis] += box_extent(&c->k.offsets, axis) - 1;
    }
    scratch_mark mark = scratch_save(w);
    cell_buffer cells;
    convolve_job job;
    int rc = convolve_fetch(w, c, &reach, &cells);
    if (rc == ARRAYDB_OK) rc = convolve_start_job(w, c, &reach, &job);
    if (rc == ARRAYDB_OK) {
        bool is_short = (size_t)box_extent(b, b->rank - 1) < CONVOLVE_RUN_BYTES / job.cell_size &&
                        box_offset(&corners, b->hi) / 16 < box_cells(b);
        rc = (is_short ? convolve_as_one_row : convolve_by_rows)(w, &job, b, &corners, cells.values,
                                                                 frame, out);
    }
    scratch_restore(w, mark);
    return rc;
}

static int convolve_place(worker *w, const source *s, const box *b, const box *frame,
                          cell_buffer *out) {
    const convolve *c = (const convolve *)s;
    int rc = ARRAYDB_OK;
    uint64_t count = grid_part_count(&c->base.pieces, b);
    for (uint64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        box tile;
        grid_part(&c->base.pieces, b, i, &tile);
        rc = convolve_place_tile(w, c, &tile, frame, out->values);
    }
    out->has_nulls = false;
    return rc;
}

static int convolve_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    return convolve_place(w, s, b, b, out);
}

static int convolve_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_piece(w, s, b, convolve_read_tile, out);
}

/* A reflection is no further from a cell than the place that it stands for. */
static box convolve_widen(const convolve *c, const box *b) {
    box wide = *b;
    for (int axis = 0; axis < b->rank; axis++) {
        wide.lo[axis] += c->k.offsets.lo[axis];
        wide.hi[axis] -= c->k.offsets.lo[axis];
    }
    return wide;
}

static int convolve_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const convolve *c = (const convolve *)s;
    box near = convolve_widen(c, b);
    bool brings_values =
        c->k.edge == CONVOLVE_WRAP || (c->k.edge == CONVOLVE_CONSTANT && !isnan(c->k.beyond));
    if (c->tap_count == 0 || (brings_values && !box_contains(&s->domain, &near))) return ARRAYDB_OK;
    box_intersect(&near, &s->domain, &near);
    int rc = source_narrow(w, c->base.operands[0].source, &near, occupied);
    if (rc != ARRAYDB_OK || !*occupied) return rc;
    near = convolve_widen(c, &near);
    *occupied = box_intersect(b, &near, b);
    return ARRAYDB_OK;
}

/* A margin costs whole blocks of the input, so tiles grow on the axes that have one. */
static void convolve_fit_tiles(const stage *s, size_t budget, grid *tiles) {
    const convolve *c = (const convolve *)s;
    const box *domain = &s->source.domain;
    *tiles = s->operands[0].source->tiles;
    plan_fit_tiles(tiles, domain);
    uint64_t most = BASE_MIN(2 * SOURCE_TILE_CELLS, budget / 32);
    unsigned with_margin = 0;
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        int64_t width = box_extent(&c->k.offsets, axis);
        if (width == 1) continue;
        with_margin |= 1u << axis;
        while (tiles->step[axis] < BASE_MIN(BASE_MAX(2 * width, 128), box_extent(domain, axis))) {
            tiles->step[axis] *= 2;
        }
    }
    plan_shrink_tiles(tiles, domain, with_margin, most);
    plan_shrink_tiles(tiles, domain, 0, most);
}

static int convolve_prepare(graph *g, stage *s) {
    stage_choose_tiles(g->w, s, convolve_fit_tiles);
    return ARRAYDB_OK;
}

stage *convolve_stage(graph *g, operand input, const convolve_kernel *k) {
    static const stage_kind kind = {
        "convolve",
        {.read = convolve_read, .narrow = convolve_narrow, .place = convolve_place},
        convolve_prepare};
    convolve *c =
        input.node ? stage_new(g, sizeof *c, &kind, input.node->type, &input.domain, 1) : NULL;
    if (!c) return NULL;
    c->base.operands[0] = input;
    c->k = *k;
    for (size_t i = (size_t)box_cells(&k->offsets); i-- > 0;) {
        c->tap_count += k->weights[i] != 0;
    }
    c->base.is_dense = !input.node->is_sparse || c->tap_count == 0;
    return &c->base;
}
