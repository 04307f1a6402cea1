/* histogram.c: counting cells by bin. Each thread has counts of its own, which add up. */
#include "statistics.h"

#include "../base/pool.h"
#include "series.h"

#include <math.h>

/* Neighbours often fall in one bin. Spreading them over copies of a small table keeps each count
 * from waiting for the last. */
#define HISTOGRAM_COPIES 4
#define HISTOGRAM_MOST_COPIED 1024

typedef struct histogram {
    stage base;
    histogram_bins bins;
    const uint64_t *kept;
} histogram;

/* The count of some adjacent bins. Place 0 is for what lies below them or is null, and the last
 * place for what lies above. Cells of 8 and 16 bits are counted by value, and binned afterwards. */
typedef struct histogram_job {
    const source *input;
    size_t bin_count;
    double *edges; /* the least value of each place, and then a NaN */
    double scale;
    size_t width;     /* of a table */
    size_t copy_step; /* from one copy of it to the next, or 0 */
    size_t slot_step;
    uint64_t *tables;
} histogram_job;

histogram_bins histogram_of_integers(node_range range) {
    return (histogram_bins){.first = (int64_t)range.least,
                            .count = (int64_t)(range.greatest - range.least) + 1,
                            .lo = range.least - 0.5,
                            .hi = range.greatest + 0.5};
}

/* Step by step as numpy.linspace. */
static double histogram_edge(const histogram_bins *bins, int64_t n) {
    if (bins->has_float32_steps && n < bins->count) {
        float step = (float)(bins->hi - bins->lo) / (float)bins->count;
        float distance = (float)n * step;
        return (float)(distance + (float)bins->lo);
    }
    double step = (bins->hi - bins->lo) / (double)bins->count;
    double distance = (double)n * step;
    double edge = n < bins->count ? distance + bins->lo : bins->hi;
    return bins->has_float32_edges ? (float)edge : edge;
}

static int histogram_make_edges(worker *w, const histogram_bins *bins, const box *b,
                                histogram_job *job) {
    size_t count = job->bin_count;
    double *edges = job->edges = scratch_allocate(w, (count + 3) * sizeof *edges);
    if (!edges) return ARRAYDB_NOMEM;
    edges[0] = -INFINITY;
    for (size_t i = 0; i <= count; i++) {
        edges[i + 1] = histogram_edge(bins, b->lo[0] - bins->first + (int64_t)i);
        if (edges[i + 1] > edges[i]) continue;
        return worker_fail(w, ARRAYDB_ERROR,
                           "the range from %.17g to %.17g is too narrow for %" PRId64 " bins",
                           bins->lo, bins->hi, bins->count);
    }
    job->scale = (double)count / (edges[count + 1] - edges[1]);
    if (b->hi[0] - bins->first == bins->count - 1)
        edges[count + 1] = nextafter(edges[count + 1], INFINITY);
    edges[count + 2] = NAN;
    return ARRAYDB_OK;
}

/* ---- Kernels ---- */

/* The place by arithmetic, which rounding can put on the wrong side of an edge. */
CPU_INLINE int32_t histogram_guess(double x, double lo, double scale, double last) {
    double place = (x - lo) * scale + 1;
    place = place > 0 ? place : 0;
    return (int32_t)(place < last ? place : last);
}

CPU_INLINE size_t histogram_settle(const double *edges, double x, size_t place) {
    while (__builtin_expect(x < edges[place], 0)) {
        place--;
    }
    while (__builtin_expect(x >= edges[place + 1], 0)) {
        place++;
    }
    return place;
}

/* Runs a statement for each i below `count`, with the copy of the table that it is to use. */
#define HISTOGRAM_EACH(count, statement)                                        \
    for (size_t start = 0; start < (count); start += HISTOGRAM_COPIES) {        \
        _Pragma("GCC unroll 4") for (size_t k = 0; k < HISTOGRAM_COPIES; k++) { \
            size_t i = start + k;                                               \
            uint64_t *copy = table + k * job.copy_step;                         \
            if (i < (count)) statement;                                         \
        }                                                                       \
    }

#define HISTOGRAM_PARAMETERS \
    (const histogram_job *job, const cell_buffer *cells, size_t count, uint64_t *table)

#define HISTOGRAM_FLOATS(code, name, T)                                                      \
    CPU_INLINE void histogram_strip_##name(histogram_job job, const T *x, size_t count,      \
                                           uint64_t *table) {                                \
        int32_t guesses[STRIP_CELLS];                                                        \
        double lo = job.edges[1];                                                            \
        for (size_t i = 0; i < count; i++) {                                                 \
            guesses[i] = histogram_guess(x[i], lo, job.scale, (double)job.bin_count + 1);    \
        }                                                                                    \
        HISTOGRAM_EACH(count, copy[histogram_settle(job.edges, x[i], (size_t)guesses[i])]++) \
    }                                                                                        \
    CPU_VARIANTS(void, histogram_add_##name, HISTOGRAM_PARAMETERS,                           \
                 for (size_t done = 0; done < count; done += STRIP_CELLS)                    \
                     histogram_strip_##name(*job, (const T *)cells->values + done,           \
                                            BASE_MIN(count - done, STRIP_CELLS), table))
TYPE_FLOATS(HISTOGRAM_FLOATS)

#define HISTOGRAM_VALUES(name, T)                                                               \
    static void histogram_add_##name(histogram_job job, const cell_buffer *cells, size_t count, \
                                     uint64_t *table) {                                         \
        const T *x = cells->values;                                                             \
        const uint8_t *nulls = cells->nulls;                                                    \
        if (cells->has_nulls) {                                                                 \
            HISTOGRAM_EACH(count, copy[x[i]] += !nulls[i])                                      \
        } else {                                                                                \
            HISTOGRAM_EACH(count, copy[x[i]]++)                                                 \
        }                                                                                       \
    }
HISTOGRAM_VALUES(uint8, uint8_t)
HISTOGRAM_VALUES(uint16, uint16_t)

static int histogram_add_part(worker *w, void *argument, size_t slot, const box *part) {
    typedef void(*const adders[CPU_ISA_COUNT]) HISTOGRAM_PARAMETERS;
    static adders floats[] = {CPU_TABLE(histogram_add_float32), CPU_TABLE(histogram_add_float64)};
    const histogram_job *job = argument;
    arraydb_type type = job->input->type;
    cell_buffer cells;
    int rc = series_fetch(w, job->input, part, &cells);
    if (rc != ARRAYDB_OK) return rc;
    size_t count = (size_t)box_cells(part);
    uint64_t *table = job->tables + slot * job->slot_step;
    if (type_is_float(type)) {
        floats[type == ARRAYDB_FLOAT64][w->runtime->isa](job, &cells, count, table);
    } else if (type_size(type) == 1) {
        histogram_add_uint8(*job, &cells, count, table);
    } else {
        histogram_add_uint16(*job, &cells, count, table);
    }
    return ARRAYDB_OK;
}

/* ---- The stage ---- */

/* The place of the small integer with these bits. */
static size_t histogram_place_of_bits(const histogram_job *job, size_t bits) {
    bool is_negative = type_is_signed(job->input->type) && bits >= job->width / 2;
    double x = (double)bits - (is_negative ? (double)job->width : 0);
    int32_t guess = histogram_guess(x, job->edges[1], job->scale, (double)job->bin_count + 1);
    return histogram_settle(job->edges, x, (size_t)guess);
}

static void histogram_add_up(const histogram_job *job, size_t table_count, uint64_t *counts) {
    uint64_t *total = job->tables;
    for (size_t table = 1; table < table_count; table++) {
        for (size_t i = 0; i < job->width; i++) {
            total[i] += job->tables[table * job->width + i];
        }
    }
    memset(counts, 0, job->bin_count * sizeof *counts);
    for (size_t i = 0; i < job->width; i++) {
        if (total[i] == 0) continue;
        size_t place = type_is_float(job->input->type) ? i : histogram_place_of_bits(job, i);
        if (place >= 1 && place <= job->bin_count) counts[place - 1] += total[i];
    }
}

static int histogram_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const histogram *self = (const histogram *)s;
    const source *input = self->base.operands[0].source;
    histogram_job job = {.input = input, .bin_count = (size_t)box_cells(b)};
    job.width =
        type_is_float(input->type) ? job.bin_count + 2 : (size_t)1 << 8 * type_size(input->type);
    size_t copies = job.width <= HISTOGRAM_MOST_COPIED + 2 ? HISTOGRAM_COPIES : 1;
    job.copy_step = copies > 1 ? job.width : 0;
    job.slot_step = copies * job.width;
    size_t slots = (size_t)pool_available(w);
    scratch_mark mark = scratch_save(w);
    job.tables = scratch_allocate(w, slots * job.slot_step * sizeof *job.tables);
    int rc = job.tables ? histogram_make_edges(w, &self->bins, b, &job) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) {
        memset(job.tables, 0, slots * job.slot_step * sizeof *job.tables);
        rc = series_scan(w, input, &input->domain, slots, histogram_add_part, &job);
    }
    if (rc == ARRAYDB_OK) histogram_add_up(&job, slots * copies, out->values);
    if (rc == ARRAYDB_ERROR) syntax_locate(w, self->base.at);
    scratch_restore(w, mark);
    return rc;
}

static int histogram_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const histogram *self = (const histogram *)s;
    if (!self->kept) return stage_read_by_piece(w, s, b, histogram_read_tile, out);
    box_copy(b, sizeof *self->kept, &s->domain, self->kept, b, out->values);
    return ARRAYDB_OK;
}

/* A bin's partial state is its count. */
static int histogram_gather(worker *w, const stage *s, const box *b, number *states) {
    return histogram_read(w, &s->source, b, &(cell_buffer){.values = states});
}

static void histogram_merge(const worker *w, const stage *s, number *into, number *from,
                            size_t count) {
    (void)w;
    (void)s;
    for (size_t i = 0; i < count; i++) {
        into[i].u += from[i].u;
    }
}

static int histogram_finish(worker *w, const stage *s, const box *b, number *states,
                            cell_buffer *out) {
    (void)w;
    (void)s;
    memcpy(out->values, states, (size_t)box_cells(b) * sizeof *states);
    out->has_nulls = false;
    return ARRAYDB_OK;
}

/* More bins than the budget holds take several passes. */
static void histogram_fit_tiles(const stage *s, size_t budget, grid *tiles) {
    tiles->origin[0] = s->source.domain.lo[0];
    tiles->step[0] = (int64_t)BASE_MAX(budget / 32, SOURCE_TILE_CELLS);
}

static int histogram_prepare(graph *g, stage *s) {
    stage_choose_tiles(g->w, s, histogram_fit_tiles);
    ((histogram *)s)->kept = series_keep(g, s, NULL);
    return g->status;
}

stage *histogram_stage(graph *g, operand input, const histogram_bins *bins) {
    static const stage_kind kind = {"histogram", {.read = histogram_read}, histogram_prepare};
    static const stage_division division = {stage_reach_all, 1, histogram_gather, histogram_merge,
                                            histogram_finish};
    if (!input.node) return NULL;
    size_t size = type_size(input.node->type);
    bool by_value = size == 1 || (size == 2 && box_cells(&input.domain) > UINT16_MAX);
    if (!by_value && !type_is_float(input.node->type))
        input.node = cellwise_cast(g, input.node, ARRAYDB_FLOAT64);
    box domain = {1, {bins->first}, {bins->first + bins->count - 1}};
    histogram *self = stage_new(g, sizeof *self, &kind, ARRAYDB_UINT64, &domain, 1);
    if (!self) return NULL;
    self->base.operands[0] = input;
    self->base.is_dense = true;
    self->base.division = &division;
    self->bins = *bins;
    return &self->base;
}
