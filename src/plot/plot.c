/* plot.c: lays a picture out, and paints it band by band.
 *
 * The canvas is gone over twice, for the range and then for the colours. Usually it is one band,
 * and is computed only once. */
#include "plot.h"

#include "../format/cf.h"
#include "../array/reshape.h"
#include "../format/spacing.h"
#include "canvas.h"
#include "colour.h"

#include <math.h>

/* In pixels. */
#define PLOT_LARGEST 2048  /* a longer side is reduced by a whole factor */
#define PLOT_ENLARGED 1024 /* a side is enlarged by a whole factor, as far as this allows */
#define PLOT_THINNEST 64   /* the shorter side of a long, thin array is kept about this wide */

#define PLOT_SAMPLE 32768
#define PLOT_BUDGET_SHARE 4

/* The picture's rows, or its columns. */
typedef struct plot_side {
    int axis;
    bool reversed;
    double cell_size; /* on the ground; 0 if it has none */
    int64_t zoom;
} plot_side;

typedef struct plot_job {
    canvas canvas;
    plot_side down;
    plot_side across;
    int64_t band_rows;
    box band; /* the pixels that `means` holds */
    double *means;
    colour_scale scale;
} plot_job;

/* North is up, and all else grows to the right or, as an index does, down. */
static int plot_orient(worker *w, const view *v, int axis, plot_side *side) {
    arraydb_role role = v->schema.axes[axis].role;
    bool on_map = spacing_runs_north(role) || spacing_runs_east(role);
    *side = (plot_side){.axis = axis};
    if (!on_map || v->schema.axes[axis].coordinates == ARRAYDB_COORDINATES_NONE) return ARRAYDB_OK;
    spacing found;
    int rc = spacing_measure(w, v, axis, &found);
    if (rc != ARRAYDB_OK || !found.finite) return rc;

    /* Longitudes that pass the date line or the prime meridian jump back by a whole turn. */
    double second = found.first;
    int64_t next = BASE_MIN(v->schema.domain.lo[axis] + 1, v->schema.domain.hi[axis]);
    rc = view_read_coordinates(w, v, axis, next, next, &second);
    bool wraps = role == ARRAYDB_ROLE_LONGITUDE && found.deviation > 90;
    double step = wraps ? remainder(second - found.first, 360) : found.step;
    side->reversed = step < 0;
    side->cell_size = fabs(step);
    return rc;
}

static int64_t plot_divide_up(int64_t a, int64_t divisor) {
    return (a - 1) / divisor + 1;
}

/* Cells keep their shape on the ground as nearly as whole factors allow. */
static void plot_choose_sizes(plot_job *job) {
    const box *domain = &job->canvas.cells->domain;
    plot_side *sides[2] = {&job->down, &job->across};
    bool on_map = job->down.cell_size > 0 && job->across.cell_size > 0;
    double longest = 0; /* in units of the ground */
    for (int i = 0; i < 2; i++) {
        if (!on_map) sides[i]->cell_size = 1;
        longest = fmax(longest, (double)box_extent(domain, sides[i]->axis) * sides[i]->cell_size);
    }
    double finest = fmin(job->down.cell_size, job->across.cell_size);
    double cells = longest / finest;
    double pixel = cells > PLOT_ENLARGED ? finest * ceil(cells / PLOT_LARGEST)
                                         : finest / floor(PLOT_ENLARGED / cells);
    for (int i = 0; i < 2; i++) {
        int axis = sides[i]->axis;
        int64_t extent = box_extent(domain, axis);
        double cells_per_pixel = fmin(pixel / sides[i]->cell_size, (double)extent / PLOT_THINNEST);
        int64_t block = BASE_MAX(llround(cells_per_pixel), plot_divide_up(extent, PLOT_LARGEST));
        job->canvas.block[axis] = block;
        job->canvas.size[axis] = plot_divide_up(extent, block);
        int64_t zoom = llround(fmin(1 / cells_per_pixel, PLOT_LARGEST));
        sides[i]->zoom = BASE_MAX(BASE_MIN(zoom, PLOT_LARGEST / job->canvas.size[axis]), 1);
    }
}

static int plot_lay_out(worker *w, arena *a, const view *v, plot_job *job) {
    const arraydb_axis *axes = v->schema.axes;
    bool turned = spacing_runs_east(axes[0].role) || spacing_runs_north(axes[1].role);
    job->canvas.cells = v->fields[0];
    int rc = plot_orient(w, v, turned, &job->down);
    if (rc == ARRAYDB_OK) rc = plot_orient(w, v, !turned, &job->across);
    if (rc != ARRAYDB_OK) return rc;
    if (job->down.cell_size > 0) job->down.reversed = !job->down.reversed;
    plot_choose_sizes(job);

    size_t row_size = (size_t)job->canvas.size[job->across.axis] * sizeof(double);
    int64_t rows = (int64_t)(w->runtime->budget / PLOT_BUDGET_SHARE / row_size);
    job->band_rows = BASE_MIN(rows, job->canvas.size[job->down.axis]);
    job->means = arena_allocate(w, a, (size_t)job->band_rows * row_size);
    return job->means ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* Gives a row of the canvas, as values `stride` apart, and computes its band if need be. */
static int plot_row(worker *w, plot_job *job, int64_t row, const double **values, size_t *stride) {
    int down = job->down.axis;
    box *band = &job->band;
    int rc = ARRAYDB_OK;
    if (band->rank == 0 || row < band->lo[down] || row > band->hi[down]) {
        *band = (box){2, {0, 0}, {job->canvas.size[0] - 1, job->canvas.size[1] - 1}};
        band->lo[down] = row - row % job->band_rows;
        band->hi[down] = BASE_MIN(band->hi[down], band->lo[down] + job->band_rows - 1);
        rc = canvas_fill(w, &job->canvas, band, job->means);
    }
    int64_t first[2] = {0, 0};
    first[down] = row;
    *values = job->means + box_offset(band, first);
    *stride = down == 0 ? 1 : (size_t)box_extent(band, 1);
    return rc;
}

/* Keeps every n-th value. When it is full, it drops every second one and doubles n. */
typedef struct plot_sample {
    size_t count;
    size_t interval;
    size_t to_skip;
    double least;
    double greatest;
    double values[PLOT_SAMPLE + 2];
} plot_sample;

static void plot_sample_add(plot_sample *s, double value) {
    s->least = BASE_MIN(s->least, value);
    s->greatest = BASE_MAX(s->greatest, value);
    if (s->to_skip-- > 0) return;
    if (s->count == PLOT_SAMPLE) {
        s->count /= 2;
        s->interval *= 2;
        for (size_t i = 0; i < s->count; i++) {
            s->values[i] = s->values[2 * i];
        }
    }
    s->values[s->count++] = value;
    s->to_skip = s->interval & ~(size_t)1; /* an odd step, which does not stay in one column */
}

static int plot_choose_colours(worker *w, arena *a, const view *v, plot_job *job) {
    plot_sample *sample = arena_allocate(w, a, sizeof *sample);
    const char *units = NULL;
    int rc = sample ? cf_schema_text(w, a, &v->schema, "units", &units) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    sample->interval = 1;
    sample->least = INFINITY;
    sample->greatest = -INFINITY;
    for (int64_t row = 0; row < job->canvas.size[job->down.axis]; row++) {
        const double *values = NULL;
        size_t stride = 0;
        rc = plot_row(w, job, row, &values, &stride);
        if (rc != ARRAYDB_OK) return rc;
        for (size_t x = 0; x < (size_t)job->canvas.size[job->across.axis]; x++) {
            if (isfinite(values[x * stride])) plot_sample_add(sample, values[x * stride]);
        }
    }
    if (sample->interval > 1) {
        sample->values[sample->count++] = sample->least;
        sample->values[sample->count++] = sample->greatest;
    }
    if (sample->count == 0) worker_notice(w, "every cell is null, so the picture is blank");
    colour_choose(sample->values, sample->count, units, &job->scale);
    return ARRAYDB_OK;
}

static int plot_paint(worker *w, arena *a, plot_job *job, sink out) {
    int64_t rows = job->canvas.size[job->down.axis];
    size_t columns = (size_t)job->canvas.size[job->across.axis];
    size_t zoom = (size_t)job->across.zoom;
    png_writer *png = NULL;
    png_layout layout = {(uint32_t)(columns * zoom), (uint32_t)(rows * job->down.zoom), 1, 1,
                         &job->scale.palette};
    int rc = png_start(w, a, &layout, out, &png);
    for (int64_t y = 0; y < rows && rc == ARRAYDB_OK; y++) {
        const double *values = NULL;
        size_t stride = 0;
        uint8_t colours[PLOT_LARGEST];
        uint8_t pixels[PLOT_LARGEST];
        rc = plot_row(w, job, job->down.reversed ? rows - 1 - y : y, &values, &stride);
        if (rc != ARRAYDB_OK) return rc;
        colour_apply(&job->scale, values, stride, columns, colours);
        for (size_t copy = 0; copy < zoom; copy++) {
            for (size_t x = 0; x < columns; x++) {
                pixels[x * zoom + copy] = colours[job->across.reversed ? columns - 1 - x : x];
            }
        }
        for (int64_t copy = 0; copy < job->down.zoom && rc == ARRAYDB_OK; copy++) {
            rc = png_write_row(w, png, pixels);
        }
    }
    return rc;
}

int plot_png(worker *w, arena *a, const view *v, sink out) {
    if (v->schema.field_count > 1) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "a picture shows one field, and the cells have %d: pick one, as in x.%s",
                           v->schema.field_count, v->schema.fields[0].name);
    }
    view plane;
    plot_job job = {0};
    int rc = reshape_to_plane(w, a, v, "a picture", &plane);
    if (rc == ARRAYDB_OK) rc = plot_lay_out(w, a, &plane, &job);
    if (rc == ARRAYDB_OK) rc = plot_choose_colours(w, a, &plane, &job);
    return rc == ARRAYDB_OK ? plot_paint(w, a, &job, out) : rc;
}
