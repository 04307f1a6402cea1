/* quantile.c: exact quantiles, by NumPy's linear rule.
 *
 * The stage's first axis runs over the shares. Short series are taken many at once, longer ones in
 * memory one by one, and the longest in passes. */
#include "statistics.h"

#include "ranking.h"
#include "series.h"

#include <math.h>
#include <stdlib.h>

/* Bisection is quicker than partitioning while it takes no more vector steps a cell than this. */
#define QUANTILE_MOST_STEPS 12
#define QUANTILE_FEW_SERIES 8 /* leave too many lanes idle */

#define QUANTILE_ROWS_AHEAD \
    8 /* are prefetched, since rows lie too far apart for the CPU to guess */

typedef struct quantile {
    series_stage base;
    const double *shares;
    uint64_t length; /* of a series */
} quantile;

/* One tile of results. */
typedef struct quantile_job {
    const quantile *stage;
    arraydb_type type; /* of the cells */
    const double *shares;
    size_t share_count;
    size_t series_count;
    void *results;
    ranking_target *targets; /* two for each share, in order of rank */
    uint64_t present;        /* the count that they are aimed for */
} quantile_job;

/* The rank at or below a share, and the way from there to the next. */
static uint64_t quantile_rank(double share, uint64_t present, double *fraction) {
    double place = (double)(present - 1) * share;
    uint64_t rank = BASE_MIN((uint64_t)place, present - 1);
    *fraction = rank < present - 1 ? place - (double)rank : 0;
    return rank;
}

static void quantile_store(const quantile_job *job, size_t share, size_t series, uint64_t key,
                           uint64_t next_key, double fraction) {
    double result = ranking_value(job->type, key);
    if (fraction > 0 && next_key != key) {
        double next = ranking_value(job->type, next_key);
        double gap = next - result;
        result = isinf(gap)       ? result * (1 - fraction) + next * fraction
                 : fraction < 0.5 ? result + gap * fraction
                                  : next - gap * (1 - fraction);
    }
    size_t place = share * job->series_count + series;
    if (job->type == ARRAYDB_FLOAT32) {
        ((float *)job->results)[place] = (float)result;
    } else {
        ((double *)job->results)[place] = result;
    }
}

/* ---- One series at a time ---- */

static int quantile_compare_ranks(const void *a, const void *b) {
    uint64_t left = ((const ranking_target *)a)->rank;
    uint64_t right = ((const ranking_target *)b)->rank;
    return (left > right) - (left < right);
}

static void quantile_aim(void *context, uint64_t present) {
    quantile_job *job = context;
    for (size_t i = 0; i < job->share_count; i++) {
        double fraction;
        uint64_t rank = quantile_rank(job->shares[i], present, &fraction);
        job->targets[2 * i].rank = rank;
        job->targets[2 * i + 1].rank = rank + (fraction > 0);
    }
    if (job->share_count > 1)
        qsort(job->targets, 2 * job->share_count, sizeof *job->targets, quantile_compare_ranks);
    job->present = present;
}

static uint64_t quantile_find_key(const quantile_job *job, uint64_t rank) {
    const ranking_target *found =
        bsearch(&(ranking_target){rank, 0}, job->targets, 2 * job->share_count,
                sizeof *job->targets, quantile_compare_ranks);
    assert(found);
    return found->key;
}

static void quantile_store_targets(const quantile_job *job, size_t series) {
    for (size_t i = 0; i < job->share_count; i++) {
        double fraction;
        uint64_t rank = quantile_rank(job->shares[i], job->present, &fraction);
        quantile_store(job, i, series, quantile_find_key(job, rank),
                       quantile_find_key(job, rank + (fraction > 0)), fraction);
    }
}

static int quantile_in_passes(worker *w, quantile_job *job, const box *input) {
    int rc = ranking_stream(w, job->stage->base.base.operands[0].source, input, job->targets,
                            2 * job->share_count, quantile_aim, job);
    if (rc == ARRAYDB_OK && job->present > 0) quantile_store_targets(job, 0);
    return rc;
}

static int quantile_in_memory(worker *w, quantile_job *job, const cell_buffer *cells) {
    size_t length = (size_t)job->stage->length;
    bool are_rows = job->stage->base.first_kept == 0;
    uint64_t *keys = scratch_allocate(w, length * sizeof *keys);
    int rc = keys ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (size_t series = 0; series < job->series_count && rc == ARRAYDB_OK; series++) {
        size_t present = ranking_keys(w, job->type, cells, are_rows ? series * length : series,
                                      are_rows ? 1 : job->series_count, length, keys);
        if (present == 0) continue;
        if (present != job->present) quantile_aim(job, present);
        ranking_select(keys, length, job->targets, 2 * job->share_count);
        quantile_store_targets(job, series);
        rc = worker_check_interrupt(w);
    }
    return rc;
}

/* ---- Many at once ---- */

static bool quantile_suits_lanes(const worker *w, const quantile_job *job) {
    uint64_t length = job->stage->length;
    size_t size = BASE_MAX(type_size(job->type), 2);
    size_t vector_size = (size_t)16 << w->runtime->isa;
    size_t steps = job->share_count * 8 * size * size / vector_size;
    return job->stage->base.first_kept > 0 && job->series_count >= QUANTILE_FEW_SERIES &&
           length <=
               BASE_MIN(RANKING_MOST_ROWS, ranking_capacity(worker_budget(w)) / RANKING_LANES) &&
           steps <= QUANTILE_MOST_STEPS;
}

static void quantile_of_block(const worker *w, const quantile_job *job, const ranking_block *block,
                              size_t first, size_t lanes) {
    for (size_t share = 0; share < job->share_count; share++) {
        uint64_t ranks[RANKING_LANES] = {0};
        double fractions[RANKING_LANES];
        for (size_t k = 0; k < lanes; k++) {
            ranks[k] =
                quantile_rank(job->shares[share], BASE_MAX(block->present[k], 1), &fractions[k]);
        }
        uint64_t keys[RANKING_LANES];
        uint64_t next_keys[RANKING_LANES];
        ranking_block_select(w, block, ranks, keys, next_keys);
        for (size_t k = 0; k < lanes; k++) {
            if (block->present[k] == 0) continue;
            quantile_store(job, share, first + k, keys[k], next_keys[k], fractions[k]);
        }
    }
}

static int quantile_in_lanes(worker *w, const quantile_job *job, const cell_buffer *cells) {
    ranking_block block = {.rows = (size_t)job->stage->length};
    size_t size = block.rows * RANKING_LANES * sizeof *block.keys;
    block.keys = scratch_allocate(w, size);
    block.offsets = scratch_allocate(w, size);
    int rc = block.keys && block.offsets ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (size_t first = 0; first < job->series_count && rc == ARRAYDB_OK; first += RANKING_LANES) {
        size_t lanes = BASE_MIN(job->series_count - first, RANKING_LANES);
        if (lanes < RANKING_LANES) memset(block.keys, 0, size);
        for (size_t row = 0; row < block.rows; row++) {
            size_t ahead = BASE_MIN(row + QUANTILE_ROWS_AHEAD, block.rows - 1);
            const char *coming = (const char *)cells->values +
                                 (ahead * job->series_count + first) * type_size(job->type);
            for (size_t byte = 0; byte < lanes * type_size(job->type); byte += SCRATCH_ALIGNMENT) {
                __builtin_prefetch(coming + byte);
            }
            ranking_keys(w, job->type, cells, row * job->series_count + first, 1, lanes,
                         block.keys + row * RANKING_LANES);
        }
        ranking_block_prepare(w, &block);
        quantile_of_block(w, job, &block, first, lanes);
        rc = worker_check_interrupt(w);
    }
    return rc;
}

/* ---- The stage ---- */

static int quantile_compute(worker *w, quantile_job *job, const box *input) {
    const source *s = job->stage->base.base.operands[0].source;
    box filled = *input;
    bool occupied;
    int rc = source_narrow(w, s, &filled, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;
    job->targets = scratch_allocate(w, 2 * job->share_count * sizeof *job->targets);
    if (!job->targets) return ARRAYDB_NOMEM;
    if (job->series_count == 1 && job->stage->length > ranking_capacity(worker_budget(w)))
        return quantile_in_passes(w, job, &filled);
    cell_buffer cells;
    rc = series_fetch(w, s, input, &cells);
    if (rc != ARRAYDB_OK) return rc;
    return quantile_suits_lanes(w, job) ? quantile_in_lanes(w, job, &cells)
                                        : quantile_in_memory(w, job, &cells);
}

static int quantile_read_tile(worker *w, const source *s, const box *b, cell_buffer *out) {
    const quantile *self = (const quantile *)s;
    quantile_job job = {
        .stage = self,
        .type = self->base.base.operands[0].source->type,
        .shares = self->shares + b->lo[0],
        .share_count = (size_t)box_extent(b, 0),
        .series_count = (size_t)(box_cells(b) / (uint64_t)box_extent(b, 0)),
        .results = out->values,
    };
    cell_buffer_set_null(s->type, (size_t)box_cells(b), out);
    box input = series_input_box(&self->base, b);
    scratch_mark mark = scratch_save(w);
    int rc = quantile_compute(w, &job, &input);
    scratch_restore(w, mark);
    return rc;
}

static int quantile_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    return stage_read_by_piece(w, s, b, quantile_read_tile, out);
}

/* A tile has as many series as memory holds, and few enough results that no reader cuts it. */
static void quantile_fit_tiles(const stage *s, size_t budget, grid *tiles) {
    const quantile *self = (const quantile *)s;
    uint64_t shares = (uint64_t)tiles->step[0];
    uint64_t series_size = size_multiply(self->length, type_size(s->operands[0].node->type) + 1);
    uint64_t most = budget / 3 / BASE_MAX(series_size, 1);
    most = BASE_MIN(most, 2 * SOURCE_TILE_CELLS / shares);
    if (most == 0 || self->length > ranking_capacity(budget)) most = 1;
    plan_shrink_tiles(tiles, &s->source.domain, 1u << 0, most * shares);
}

static int quantile_prepare(graph *g, stage *s) {
    series_prepare(g, s);
    stage_choose_tiles(g->w, s, quantile_fit_tiles);
    return ARRAYDB_OK;
}

node *quantile_node(binder *b, node *cells, const box *domain, unsigned reduced,
                    const double *shares, int count, bool is_listed) {
    static const stage_kind kind = {
        "quantile", {.read = quantile_read, .narrow = series_narrow}, quantile_prepare};
    uint64_t length = 1;
    for (int axis = 0; axis < domain->rank; axis++) {
        if (reduced >> axis & 1) length = size_multiply(length, (uint64_t)box_extent(domain, axis));
    }
    bool reduced_last = reduced >> (domain->rank - 1) && length > RANKING_MOST_ROWS;
    series_layout layout;
    if (!series_arrange(b, cells, domain, reduced, reduced_last, 1, &layout)) return NULL;
    layout.results.hi[0] = count - 1;
    arraydb_type type = cells->type == ARRAYDB_FLOAT32 ? ARRAYDB_FLOAT32 : ARRAYDB_FLOAT64;
    quantile *self = series_new(b->graph, sizeof *self, &kind, type, &layout);
    if (!self) return NULL;
    self->shares = shares;
    self->length = length;
    for (int axis = 1; is_listed && axis < layout.results.rank; axis++) {
        int variable = __builtin_ctz(affine_variables(&layout.index[axis]));
        if (variable < NODE_FIRST_LOOP) layout.index[axis] = affine_variable(variable + 1, 0);
    }
    if (is_listed) layout.index[0] = affine_variable(0, 0);
    return node_cells(b->graph, &self->base.base, layout.index);
}
