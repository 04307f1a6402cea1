/* canvas.c: each task sums the cells of one patch of pixels, so that nothing has to be merged. */
#include "canvas.h"

#include "../base/pool.h"
#include "../format/convert.h"
#include "../format/slab.h"

#include <math.h>

/* A patch's side: many tiles, since those at its edge are read twice, but not too many pixels. */
#define CANVAS_PATCH_CELLS 1024
#define CANVAS_LEAST_PATCH 64
#define CANVAS_MOST_PATCH 256

#define CANVAS_RUN 1024 /* columns that are summed at a time */

typedef struct canvas_job {
    const canvas *canvas;
    const box *pixels;
    grid patches;
    size_t patch_count;
    double *means;
} canvas_job;

/* One patch. Its sums are kept in place of its means. */
typedef struct canvas_patch {
    const canvas_job *job;
    box pixels;
    double *counts;
} canvas_patch;

typedef struct canvas_columns {
    double values[CANVAS_RUN];
    double sums[CANVAS_RUN];
    double counts[CANVAS_RUN];
} canvas_columns;

CPU_INLINE void canvas_add_row_body(canvas_columns *restrict c, size_t count) {
    for (size_t x = 0; x < count; x++) {
        double value = c->values[x];
        c->sums[x] += value == value ? value : 0;
        c->counts[x] += value == value ? 1 : 0;
    }
}

CPU_VARIANTS(void, canvas_add_row, (canvas_columns * c, size_t count),
             canvas_add_row_body(c, count))

/* Adds cells that lie in one row of pixels: first down the columns, then across. */
static void canvas_add_strip(const worker *w, const canvas_patch *patch, const box *strip,
                             const box *part, const cell_buffer *cells) {
    static void (*const add_row[])(canvas_columns *, size_t) = CPU_TABLE(canvas_add_row);
    const canvas *c = patch->job->canvas;
    arraydb_type type = c->cells->type;
    size_t width = (size_t)box_extent(strip, 1);
    canvas_columns columns;
    memset(columns.sums, 0, width * sizeof(double));
    memset(columns.counts, 0, width * sizeof(double));
    size_t offset = box_offset(part, strip->lo);
    for (int64_t y = strip->lo[0]; y <= strip->hi[0]; y++, offset += (size_t)box_extent(part, 1)) {
        convert_to_doubles(type, (const uint8_t *)cells->values + offset * type_size(type), width,
                           columns.values);
        if (cells->has_nulls) {
            convert_fill(ARRAYDB_FLOAT64, (number){.f = NAN}, cells->nulls + offset, width,
                         columns.values);
        }
        add_row[w->runtime->isa](&columns, width);
    }

    int64_t first = strip->lo[1] - c->cells->domain.lo[1];
    int64_t pixel[2] = {(strip->lo[0] - c->cells->domain.lo[0]) / c->block[0], first / c->block[1]};
    double *sum = patch->job->means + box_offset(patch->job->pixels, pixel);
    double *count = patch->counts + box_offset(&patch->pixels, pixel);
    int64_t left = c->block[1] - first % c->block[1];
    for (size_t x = 0; x < width; sum++, count++, left = c->block[1]) {
        double block_sum = 0;
        double block_count = 0;
        for (; left > 0 && x < width; left--, x++) {
            block_sum += columns.sums[x];
            block_count += columns.counts[x];
        }
        *sum += block_sum;
        *count += block_count;
    }
}

static int canvas_add_part(worker *w, const canvas_patch *patch, box part) {
    const canvas *c = patch->job->canvas;
    bool occupied = false;
    cell_buffer cells;
    int rc = source_narrow(w, c->cells, &part, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;
    rc = cell_buffer_allocate(w, c->cells->type, box_cells(&part), &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, c->cells, &part, &cells);
    if (rc != ARRAYDB_OK) return rc;
    grid strips = {{c->cells->domain.lo[0], part.lo[1]}, {c->block[0], CANVAS_RUN}};
    for (uint64_t n = 0, count = grid_part_count(&strips, &part); n < count; n++) {
        box strip;
        grid_part(&strips, &part, n, &strip);
        canvas_add_strip(w, patch, &strip, &part, &cells);
    }
    return worker_check_interrupt(w);
}

static int canvas_add_cells(worker *w, const canvas_patch *patch) {
    const canvas *c = patch->job->canvas;
    const box *domain = &c->cells->domain;
    grid blocks = {{domain->lo[0], domain->lo[1]}, {c->block[0], c->block[1]}};
    grid tiles = slab_tiles(w, c->cells);
    box within;
    grid_cells(&blocks, &patch->pixels, domain, &within);
    source_walk *walk = NULL;
    int rc = source_walk_start(w, &c->cells, 1, &tiles, &within, &walk);
    while (rc == ARRAYDB_OK) {
        box part;
        size_t found = 0;
        rc = source_walk_next(w, walk, &part, 1, &found);
        if (rc != ARRAYDB_OK || found == 0) break;
        scratch_mark mark = scratch_save(w);
        rc = canvas_add_part(w, patch, part);
        scratch_restore(w, mark);
    }
    return rc;
}

static int canvas_fill_patch(worker *w, void *argument, size_t index) {
    static const double zero = 0;
    const canvas_job *job = argument;
    canvas_patch patch = {.job = job};
    grid_part(&job->patches, job->pixels, index, &patch.pixels);
    size_t size = (size_t)box_cells(&patch.pixels) * sizeof(double);
    patch.counts = scratch_allocate(w, size);
    if (!patch.counts) return ARRAYDB_NOMEM;
    memset(patch.counts, 0, size);
    box_fill(&patch.pixels, sizeof zero, &zero, job->pixels, job->means);
    int rc = canvas_add_cells(w, &patch);
    if (rc != ARRAYDB_OK) return rc;

    size_t width = (size_t)box_extent(&patch.pixels, 1);
    const double *counts = patch.counts;
    for (int64_t y = patch.pixels.lo[0]; y <= patch.pixels.hi[0]; y++, counts += width) {
        double *row = job->means + box_offset(job->pixels, (int64_t[]){y, patch.pixels.lo[1]});
        for (size_t x = 0; x < width; x++) {
            row[x] = counts[x] > 0 ? row[x] / counts[x] : NAN;
        }
    }
    return worker_report_progress(w, (double)index / (double)job->patch_count);
}

int canvas_fill(worker *w, const canvas *c, const box *pixels, double *means) {
    canvas_job job = {.canvas = c, .pixels = pixels, .means = means};
    for (int axis = 0; axis < 2; axis++) {
        int64_t side = BASE_MAX(CANVAS_PATCH_CELLS / c->block[axis], CANVAS_LEAST_PATCH);
        job.patches.step[axis] = BASE_MIN(side, CANVAS_MOST_PATCH);
    }
    job.patch_count = (size_t)grid_part_count(&job.patches, pixels);
    return pool_run(w, job.patch_count, canvas_fill_patch, &job);
}
