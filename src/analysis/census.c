/* census.c: one walk serves tallies and histograms. It takes whole nodes where it can, and shares
 * the blocks that are left among the cores. */
#include "census.h"

#include "../base/pool.h"
#include "../records/bounds.h"
#include "../records/search_bits.h"
#include "browse.h"
#include "harvest.h"

#define CENSUS_SLICE 4096

int census_survey_rows(worker *w, const row_source *rows, census_survey *out) {
    int columns = out->ranges ? rows->table.column_count : 0;
    if (columns > 0) memset(out->ranges, 0, (size_t)columns * sizeof *out->ranges);
    out->count = 0;
    out->extent = GEO_NO_BOX;
    scratch_mark mark = scratch_save(w);
    const row_node *nodes = NULL;
    size_t count = 0;
    int rc = rows->methods->children(w, rows, NULL, &nodes, &count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        out->count += nodes[i].count;
        geo_box_extend(&out->extent, &nodes[i].box);
        for (int c = 0; c < columns && nodes[i].ranges; c++) {
            bounds_extend_range(rows->table.columns[c].type, &out->ranges[c], &nodes[i].ranges[c]);
        }
    }
    scratch_restore(w, mark);
    return rc;
}

void census_merge(arraydb_type type, census_tally *into, const census_tally *other) {
    into->count += other->count;
    into->nulls += other->nulls;
    bounds_extend_range(type, &into->range, &other->range);
}

/* ---- Bins ---- */

typedef struct census_bins {
    size_t count;
    double scale;
    double *edges;
    uint64_t *counts; /* with one before and one after, for the values outside */
    bool is_time;
} census_bins;

static inline size_t census_bin_of(const census_bins *b, double value) {
    if (value < b->edges[0]) return 0;
    if (value > b->edges[b->count]) return b->count + 1;
    double guess = (value - b->edges[0]) * b->scale;
    size_t bin = guess < (double)b->count ? (size_t)(int32_t)guess : b->count - 1;
    while (value < b->edges[bin]) {
        bin--;
    }
    while (bin + 1 < b->count && value >= b->edges[bin + 1]) {
        bin++;
    }
    return bin + 1;
}

/* ---- The walk ---- */

typedef struct census_block {
    row_node node;
    row_range range; /* one with both values and nulls tells nothing */
} census_block;

typedef struct census_share {
    census_tally tally;
    uint64_t *counts;
} census_share;

typedef struct census_job {
    browser base;
    worker *caller;
    int column;
    arraydb_type type;
    const census_bins *bins; /* NULL for a tally */
    buffer blocks;
    census_share told; /* by whole nodes */
    census_share shares[WORKER_MAX_THREADS];
} census_job;

/* Adds rows that lie in a range, if that tells enough. A tight one has values at both its ends. */
static bool census_tell(const census_job *job, const row_range *range, bool is_tight,
                        uint64_t count, census_share *into) {
    arraydb_type type = row_number_type(job->type);
    if (!range->has_values) {
        into->tally.nulls += count;
        return true;
    }
    if (range->has_nulls) return false;
    if (job->bins) {
        size_t bin = census_bin_of(job->bins, number_to_double(type, range->min));
        if (bin != census_bin_of(job->bins, number_to_double(type, range->max))) return false;
        into->counts[bin] += count;
        return true;
    }
    const row_range *known = &into->tally.range;
    if (!is_tight && type != ARRAYDB_NULL &&
        (!known->has_values || number_less(type, range->min, known->min) ||
         number_less(type, known->max, range->max))) {
        return false;
    }
    census_merge(job->type, &into->tally, &(census_tally){count, 0, *range});
    return true;
}

static bool census_enters(browser *b, const row_node *node) {
    census_job *job = (census_job *)b;
    census_block block = {*node, {.has_values = true, .has_nulls = true}};
    if (job->type == ARRAYDB_GEOMETRY) {
        block.range.has_nulls = !search_all_have_boxes(node);
    } else if (node->ranges) {
        block.range = node->ranges[job->column];
    }
    if (node->is_exact && census_tell(job, &block.range, true, node->count, &job->told))
        return false;
    block.node.ranges = NULL;
    if (node->is_block) buffer_append(job->caller, &job->blocks, &block, sizeof block);
    return !node->is_block;
}

static void census_add_values(const census_job *job, const row_part *part, uint64_t rows,
                              census_share *into) {
    arraydb_type type = row_number_type(job->type);
    if (!job->bins) {
        uint8_t is_absent[ROW_GROUP];
        size_t count = search_bits_end(rows);
        for (size_t i = 0; i < count; i++) {
            is_absent[i] = !(rows >> i & 1);
        }
        arraydb_values values = {.values = part->values.values, .nulls = is_absent};
        census_tally own = {search_bits_count(rows), 0,
                            bounds_of_column(job->type, &values, count)};
        census_merge(job->type, &into->tally, &own);
        return;
    }
    const uint8_t *bytes = part->values.values;
    while (rows) {
        size_t i = search_bits_take(&rows);
        double value = type == ARRAYDB_FLOAT64
                           ? ((const double *)bytes)[i]
                           : number_to_double(type, number_load(type, bytes + i * type_size(type)));
        into->counts[census_bin_of(job->bins, value)]++;
    }
}

static int census_decode(worker *w, const census_job *job, const row_block *block,
                         census_share *into) {
    const row_source *rows = job->base.rows;
    for (uint64_t groups = search_live_groups(block->live, block->group_count); groups;) {
        search_run run = search_take_groups(rows, job->column, &groups);
        row_part part;
        int rc = rows->methods->fetch(w, rows, block, job->column, run.first, run.count, &part);
        if (rc != ARRAYDB_OK) return rc;
        for (size_t g = 0; g < run.count; g++) {
            uint64_t live = block->live[run.first + g];
            if (!live) continue;
            row_part group = search_part_from(&part, job->type, g * ROW_GROUP);
            uint64_t nulls = live & search_bits_null(&group, job->type, search_bits_end(live));
            into->tally.nulls += search_bits_count(nulls);
            if (live != nulls) census_add_values(job, &group, live & ~nulls, into);
        }
    }
    return ARRAYDB_OK;
}

static int census_run_task(worker *w, void *context, size_t index) {
    census_job *job = context;
    const census_block *task = &((const census_block *)job->blocks.bytes)[index];
    census_share own = job->shares[w->index];
    if (job->bins && !own.counts) {
        own.counts = memory_allocate_zeroed(w, (job->bins->count + 2) * sizeof *own.counts);
        if (!own.counts) return ARRAYDB_NOMEM;
    }
    bounds_extend_range(job->type, &own.tally.range, &job->told.tally.range);
    row_block block;
    int rc = job->base.rows->methods->open(w, job->base.rows, &task->node, &block);
    uint64_t count = 0;
    for (size_t g = 0; rc == ARRAYDB_OK && g < block.group_count; g++) {
        count += search_bits_count(block.live[g]);
    }
    if (count > 0 && !census_tell(job, &task->range, false, count, &own))
        rc = census_decode(w, job, &block, &own);
    job->shares[w->index] = own;
    return rc;
}

static int census_walk(worker *w, const row_source *rows, int column, const census_bins *bins,
                       census_tally *out) {
    census_job *job = memory_allocate_zeroed(w, sizeof *job);
    if (!job) return ARRAYDB_NOMEM;
    job->base = (browser){.rows = rows, .enters = census_enters};
    job->caller = w;
    job->column = column;
    job->type = rows->table.columns[column].type;
    job->bins = bins;
    job->told.counts = bins ? bins->counts : NULL;
    int rc = browse_rows(w, &job->base);
    if (rc == ARRAYDB_OK) rc = buffer_status(&job->blocks);
    if (rc == ARRAYDB_OK)
        rc = pool_run(w, job->blocks.size / sizeof(census_block), census_run_task, job);
    *out = job->told.tally;
    for (const census_share *s = job->shares; s < job->shares + WORKER_MAX_THREADS; s++) {
        census_merge(job->type, out, &s->tally);
        for (size_t i = 0; bins && s->counts && i < bins->count + 2; i++) {
            bins->counts[i] += s->counts[i];
        }
        memory_free(w, s->counts);
    }
    buffer_free(w, &job->blocks);
    memory_free(w, job);
    return rc;
}

int census_count(worker *w, const row_source *rows, int column, census_tally *out) {
    int rc = census_walk(w, rows, column, NULL, out);
    if (rc != ARRAYDB_OK) return rc;
    out->range.has_nulls = out->nulls > 0;
    if (type_is_float(rows->table.columns[column].type)) { /* -0 might have come first, or not */
        out->range.min.f += 0.0;
        out->range.max.f += 0.0;
    }
    return ARRAYDB_OK;
}

/* ---- Histograms ---- */

/* Leaves them NaN if there are no values to take them from. */
static int census_choose_ends(worker *w, const row_source *rows, int column, double ends[2]) {
    if (!isnan(ends[0]) && !isnan(ends[1])) return ARRAYDB_OK;
    arraydb_type type = row_number_type(rows->table.columns[column].type);
    census_tally tally;
    int rc = census_count(w, rows, column, &tally);
    if (rc != ARRAYDB_OK || tally.count == 0) return rc;
    if (isnan(ends[0])) ends[0] = fmin(number_to_double(type, tally.range.min), ends[1]);
    if (isnan(ends[1])) ends[1] = fmax(number_to_double(type, tally.range.max), ends[0]);
    return ARRAYDB_OK;
}

static int census_make_bins(worker *w, arena *a, double low, double high, census_bins *b) {
    if (!(low <= high) || !isfinite(high - low)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "a histogram cannot reach from %g to %g; give a finite low and high",
                           low, high);
    }
    b->edges = arena_allocate(w, a, (b->count + 1) * sizeof *b->edges);
    b->counts = arena_allocate(w, a, (b->count + 2) * sizeof *b->counts);
    if (!b->edges || !b->counts) return ARRAYDB_NOMEM;
    b->scale = (double)b->count / (high - low);
    double step = (high - low) / (double)b->count;
    for (size_t i = 0; i < b->count; i++) {
        double edge = fmin((double)i * step + low, high);
        b->edges[i] = b->is_time ? ceil(edge) : edge;
    }
    b->edges[b->count] = high;
    return ARRAYDB_OK;
}

static int census_add_bin(worker *w, const void *context, size_t bin, row_builder *out) {
    const census_bins *b = context;
    harvest_integer(w, out, 0, (int64_t)bin);
    for (int side = 0; side < 2; side++) {
        double edge = b->edges[bin + (size_t)side];
        if (b->is_time) {
            harvest_integer(w, out, 1 + side, edge < 0x1p63 ? (int64_t)edge : INT64_MAX);
        } else {
            harvest_real(w, out, 1 + side, edge);
        }
    }
    harvest_integer(w, out, 3, (int64_t)b->counts[bin + 1]);
    return ARRAYDB_OK;
}

int census_histogram(worker *w, arena *a, const row_source *rows, int column, int64_t bins,
                     const double ends[2], row_stream **out) {
    const arraydb_column *own = &rows->table.columns[column];
    if (row_number_type(own->type) == ARRAYDB_NULL) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "a histogram is of numbers or times, and %s has neither", own->name);
    }
    if (bins < 1 || bins > CENSUS_MOST_BINS) {
        return worker_fail(w, ARRAYDB_ERROR, "a histogram has 1 to %d bins, not %" PRId64,
                           CENSUS_MOST_BINS, bins);
    }
    bool is_time = own->type == ARRAYDB_TIME;
    arraydb_type edge = is_time ? ARRAYDB_TIME : ARRAYDB_FLOAT64;
    const arraydb_column columns[] = {
        {"bin", ARRAYDB_INT64}, {"low", edge}, {"high", edge}, {"count", ARRAYDB_INT64}};
    arraydb_table table = {.column_count = BASE_COUNT(columns),
                           .columns = arena_copy(w, a, columns, sizeof columns)};
    census_bins *b = arena_allocate(w, a, sizeof *b);
    if (!b || !table.columns) return ARRAYDB_NOMEM;
    double range[] = {ends[0], ends[1]};
    int rc = census_choose_ends(w, rows, column, range);
    if (rc == ARRAYDB_OK && !isnan(range[0]) && !isnan(range[1])) {
        *b = (census_bins){.count = range[0] == range[1] ? 1 : (size_t)bins, .is_time = is_time};
        census_tally unused;
        rc = census_make_bins(w, a, range[0], range[1], b);
        if (rc == ARRAYDB_OK) rc = census_walk(w, rows, column, b, &unused);
    }
    harvest_plan plan = {table, b->count, CENSUS_SLICE, census_add_bin, b};
    return rc == ARRAYDB_OK ? harvest_stream(w, a, &plan, out) : rc;
}
