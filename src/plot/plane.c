/* plane.c: reads the tiles under a window one by one, and adds each to the pixels that it reaches.
 */
#include "plane.h"

#include "../format/convert.h"
#include "../format/slab.h"
#include "layer.h"

#define PLANE_NOWHERE INT64_MIN

/* The indexes that one row or column of pixels takes. */
typedef struct plane_span {
    int64_t lo;
    int64_t hi;
} plane_span;

typedef struct plane_side {
    int axis;
    size_t count;
    size_t stride; /* between its pixels */
    plane_span *spans;
} plane_side;

/* The inner side is the one along which cells lie together. */
typedef struct plane_job {
    const plane *plane;
    plane_side outer;
    plane_side inner;
    const int64_t *picks; /* in place of the spans: an outer and an inner index for each pixel */
    double *sums;
    double *weights;
} plane_job;

/* The part of a span that lies in a box, counted from its start. */
typedef struct plane_run {
    uint32_t first;
    uint32_t count;
    size_t pixel;
} plane_run;

/* ---- Adding one part ---- */

CPU_INLINE void plane_add_row_body(const double *restrict row, size_t count, double *restrict sums,
                                   double *restrict weights) {
    for (size_t x = 0; x < count; x++) {
        double value = row[x];
        sums[x] += value == value ? value : 0;
        weights[x] += value == value ? 1 : 0;
    }
}

CPU_VARIANTS(void, plane_add_row, (const double *row, size_t count, double *sums, double *weights),
             plane_add_row_body(row, count, sums, weights))

static size_t plane_find_runs(const plane_side *side, const box *part, plane_run *runs) {
    size_t count = 0;
    int64_t start = part->lo[side->axis];
    for (size_t i = 0; i < side->count; i++) {
        int64_t lo = BASE_MAX(side->spans[i].lo, start);
        int64_t hi = BASE_MIN(side->spans[i].hi, part->hi[side->axis]);
        if (lo > hi) continue;
        runs[count++] =
            (plane_run){(uint32_t)(lo - start), (uint32_t)(hi - lo + 1), i * side->stride};
    }
    return count;
}

/* Whether each cell of a row has a pixel of its own, side by side. */
static bool plane_is_direct(const plane_run *runs, size_t count, size_t width) {
    bool is_direct = count == width;
    for (size_t i = 0; is_direct && i < count; i++) {
        is_direct = runs[i].first == i && runs[i].count == 1 && runs[i].pixel == runs[0].pixel + i;
    }
    return is_direct;
}

static void plane_add_across(const plane_run *runs, size_t count, const double *columns,
                             double *pixels) {
    for (size_t i = 0; i < count; i++) {
        double total = 0;
        for (size_t x = runs[i].first; x < runs[i].first + runs[i].count; x++) {
            total += columns[x];
        }
        pixels[runs[i].pixel] += total;
    }
}

static void plane_read_doubles(const source *s, const cell_buffer *cells, size_t first,
                               size_t count, double *out) {
    convert_to_doubles(s->type, (const uint8_t *)cells->values + first * type_size(s->type), count,
                       out);
    if (cells->has_nulls)
        convert_fill(ARRAYDB_FLOAT64, (number){.f = NAN}, cells->nulls + first, count, out);
}

/* First down the columns of each row of pixels, then across. */
static int plane_add_spans(worker *w, const plane_job *job, const box *part,
                           const cell_buffer *cells) {
    static void (*const add_row[])(const double *, size_t, double *, double *) =
        CPU_TABLE(plane_add_row);
    size_t width = (size_t)box_extent(part, job->inner.axis);
    plane_run *down = scratch_allocate(w, (job->outer.count + job->inner.count) * sizeof *down);
    double *row = scratch_allocate(w, 3 * (uint64_t)width * sizeof *row);
    if (!down || !row) return ARRAYDB_NOMEM;
    plane_run *across = down + job->outer.count;
    size_t down_count = plane_find_runs(&job->outer, part, down);
    size_t across_count = plane_find_runs(&job->inner, part, across);
    bool is_direct = job->weights && plane_is_direct(across, across_count, width);
    for (const plane_run *run = down; run < down + down_count; run++) {
        double *sums = is_direct ? job->sums + run->pixel + across->pixel : row + width;
        double *weights = is_direct ? job->weights + run->pixel + across->pixel : sums + width;
        if (!is_direct) memset(sums, 0, 2 * width * sizeof *sums);
        for (size_t y = run->first; y < run->first + run->count; y++) {
            plane_read_doubles(job->plane->cells, cells, y * width, width, row);
            add_row[w->runtime->isa](row, width, sums, weights);
        }
        if (is_direct) continue;
        plane_add_across(across, across_count, sums, job->sums + run->pixel);
        if (job->weights)
            plane_add_across(across, across_count, weights, job->weights + run->pixel);
    }
    return ARRAYDB_OK;
}

static void plane_add_picks(const plane_job *job, const box *part, const cell_buffer *cells) {
    int outer = job->outer.axis;
    int inner = job->inner.axis;
    for (size_t i = 0; i < job->outer.count * job->inner.count; i++) {
        int64_t y = job->picks[2 * i];
        int64_t x = job->picks[2 * i + 1];
        if (y < part->lo[outer] || y > part->hi[outer]) continue;
        if (x < part->lo[inner] || x > part->hi[inner]) continue;
        double value;
        int64_t offset = (y - part->lo[outer]) * box_extent(part, inner) + x - part->lo[inner];
        plane_read_doubles(job->plane->cells, cells, (size_t)offset, 1, &value);
        if (isnan(value)) continue;
        job->sums[i] += value;
        if (job->weights) job->weights[i]++;
    }
}

static int plane_add_part(worker *w, const plane_job *job, box part) {
    const source *s = job->plane->cells;
    bool occupied = false;
    cell_buffer cells;
    int rc = source_narrow(w, s, &part, &occupied);
    if (rc != ARRAYDB_OK || !occupied) return rc;
    rc = cell_buffer_allocate(w, s->type, box_cells(&part), &cells);
    if (rc == ARRAYDB_OK) rc = source_read(w, s, &part, &cells);
    if (rc == ARRAYDB_OK && job->picks) plane_add_picks(job, &part, &cells);
    if (rc == ARRAYDB_OK && !job->picks) rc = plane_add_spans(w, job, &part, &cells);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

static int plane_add_cells(worker *w, const plane_job *job, const box *within) {
    if (box_is_empty(within)) return ARRAYDB_OK;
    grid tiles = slab_tiles(w, job->plane->cells);
    source_walk *walk = NULL;
    int rc = source_walk_start(w, &job->plane->cells, 1, &tiles, within, &walk);
    while (rc == ARRAYDB_OK) {
        box part;
        size_t found = 0;
        rc = source_walk_next(w, walk, &part, 1, &found);
        if (rc != ARRAYDB_OK || found == 0) break;
        scratch_mark mark = scratch_save(w);
        rc = plane_add_part(w, job, part);
        scratch_restore(w, mark);
    }
    return rc;
}

/* ---- The cells of each pixel ---- */

static plane_span plane_span_between(const ruler *r, double from, double to) {
    int32_t first = ruler_find_centre(r, BASE_MIN(from, to)) + 1;
    int32_t last = ruler_find_centre(r, BASE_MAX(from, to));
    if (first > last) first = last = ruler_find(r, from / 2 + to / 2);
    if (!ruler_has(r, first)) return (plane_span){1, 0};
    int64_t a = ruler_index(r, first);
    int64_t b = ruler_index(r, last);
    return (plane_span){BASE_MIN(a, b), BASE_MAX(a, b)};
}

static void plane_reach(box *within, int axis, plane_span indexes) {
    bool is_first = within->lo[axis] > within->hi[axis];
    if (indexes.lo > indexes.hi) return;
    within->lo[axis] = is_first ? indexes.lo : BASE_MIN(within->lo[axis], indexes.lo);
    within->hi[axis] = is_first ? indexes.hi : BASE_MAX(within->hi[axis], indexes.hi);
}

static box plane_no_cells(const plane *p) {
    box none = p->at;
    none.lo[p->placing->x.axis] = none.lo[p->placing->y.axis] = 1;
    none.hi[p->placing->x.axis] = none.hi[p->placing->y.axis] = 0;
    return none;
}

static void plane_measure(const ruler *r, double start, double step, int32_t first,
                          plane_side *side, box *within) {
    for (size_t i = 0; i < side->count; i++) {
        double pixel = first + (double)i;
        side->spans[i] = plane_span_between(r, start + pixel * step, start + (pixel + 1) * step);
        plane_reach(within, r->axis, side->spans[i]);
    }
}

static int plane_fill_aligned(worker *w, plane_job *job, const viewport *v, draw_window window) {
    const placing *p = job->plane->placing;
    plane_side *x = job->inner.axis == p->x.axis ? &job->inner : &job->outer;
    plane_side *y = job->inner.axis == p->x.axis ? &job->outer : &job->inner;
    x->spans = scratch_allocate(w, (x->count + y->count) * sizeof *x->spans);
    if (!x->spans) return ARRAYDB_NOMEM;
    y->spans = x->spans + x->count;
    geo_box own = placing_bounds(p);
    geo_box shown = layer_window_bounds(v, window, 0);
    int first;
    int last;
    if (!placing_turns(p->in_degrees, &own, &shown, &first, &last)) return ARRAYDB_OK;
    int rc = ARRAYDB_OK;
    for (int turn = first; turn <= last && rc == ARRAYDB_OK; turn++) {
        box within = plane_no_cells(job->plane);
        plane_measure(&p->x, v->left - turn * RULER_TURN, v->dx, window.x, x, &within);
        plane_measure(&p->y, v->top, v->dy, window.y, y, &within);
        rc = plane_add_cells(w, job, &within);
    }
    return rc;
}

static int plane_fill_warped(worker *w, plane_job *job, const viewport *v, draw_window window) {
    const placing *p = job->plane->placing;
    size_t width = (size_t)window.width;
    int64_t *picks = scratch_allocate(w, 2 * width * (size_t)window.height * sizeof *picks);
    double *x = scratch_allocate(w, 2 * width * sizeof *x);
    if (!picks || !x) return ARRAYDB_NOMEM;
    double *y = x + width;
    int x_place = job->inner.axis == p->x.axis;
    box within = plane_no_cells(job->plane);
    job->picks = picks;
    for (int32_t row = window.y; row < window.y + window.height; row++) {
        for (size_t i = 0; i < width; i++) {
            x[i] = v->left + (window.x + (double)i + 0.5) * v->dx;
            y[i] = v->top + (row + 0.5) * v->dy;
        }
        int rc = placing_transform(w, p, x, y, width);
        if (rc != ARRAYDB_OK) return rc;
        for (size_t i = 0; i < width; i++, picks += 2) {
            int32_t across = ruler_cell(&p->x, x[i] + placing_shift(p, x[i]));
            int32_t up = ruler_cell(&p->y, y[i]);
            picks[0] = picks[1] = PLANE_NOWHERE;
            if (!ruler_has(&p->x, across) || !ruler_has(&p->y, up)) continue;
            picks[x_place] = ruler_index(&p->x, across);
            picks[!x_place] = ruler_index(&p->y, up);
            plane_reach(&within, job->outer.axis, (plane_span){picks[0], picks[0]});
            plane_reach(&within, job->inner.axis, (plane_span){picks[1], picks[1]});
        }
    }
    return plane_add_cells(w, job, &within);
}

int plane_fill(worker *w, const plane *p, const viewport *v, draw_window window, double *sums,
               double *weights) {
    plane_side x = {p->placing->x.axis, (size_t)window.width, 1, NULL};
    plane_side y = {p->placing->y.axis, (size_t)window.height, (size_t)window.width, NULL};
    plane_job job = {
        .plane = p, .outer = x.axis > y.axis ? y : x, .inner = x.axis > y.axis ? x : y};
    job.sums = sums;
    job.weights = weights;
    scratch_mark mark = scratch_save(w);
    int rc = p->placing->transforms ? plane_fill_warped(w, &job, v, window)
                                    : plane_fill_aligned(w, &job, v, window);
    scratch_restore(w, mark);
    return rc;
}

int plane_probe(worker *w, const plane *p, const viewport *v, draw_window window,
                bool *is_reached) {
    const placing *map = p->placing;
    geo_box shown = layer_window_bounds(v, window, 0);
    geo_box own = placing_bounds(map);
    int first;
    int last;
    if (map->transforms) {
        int rc = placing_reach(w, map, &map->domain, &own);
        *is_reached = placing_meets(map, &own, &shown);
        return rc;
    }
    *is_reached = false;
    if (!placing_turns(map->in_degrees, &own, &shown, &first, &last)) return ARRAYDB_OK;
    int rc = ARRAYDB_OK;
    for (int turn = first; turn <= last && rc == ARRAYDB_OK && !*is_reached; turn++) {
        const ruler *rulers[2] = {&map->x, &map->y};
        double ends[2][2] = {{shown.xmin - turn * RULER_TURN, shown.xmax - turn * RULER_TURN},
                             {shown.ymin, shown.ymax}};
        box within = plane_no_cells(p);
        for (int i = 0; i < 4; i++) {
            const ruler *r = rulers[i / 2];
            int32_t position = ruler_find(r, ends[i / 2][i % 2]);
            int64_t index = ruler_index(r, BASE_MIN(BASE_MAX(position, 0), r->count - 1));
            plane_reach(&within, r->axis, (plane_span){index, index});
        }
        rc = source_narrow(w, p->cells, &within, is_reached);
    }
    return rc;
}
