/* density.c: each box of cells is filled from the blocks that reach it, so threads share nothing.
 */
#include "density.h"

#include "../format/convert.h"
#include "browse.h"
#include "density_sketch.h"

#define DENSITY_TILE_SIDE 256
#define DENSITY_LEAST_TILE_SIDE 16
#define DENSITY_LEAST_TILES 32 /* since the points may crowd into a few */
#define DENSITY_TILE_STEPS 16
#define DENSITY_FEW_CELLS 32 /* under a block, of which many groups then lie in one each */

typedef struct density {
    source base;
    density_request request;
} density;

/* One read. */
typedef struct density_fill {
    browser base;
    const density_request *request;
    placing_window window;
    geo_box reach;
    const int64_t *starts; /* of the steps in the box, or NULL */
    size_t step_count;
    uint64_t *counts; /* these two as the kind needs */
    double *values;
} density_fill;

/* ---- Whole nodes and groups ---- */

/* The step of a time, which must lie within them. */
static size_t density_step(const density_fill *f, int64_t time) {
    size_t low = 0;
    for (size_t left = f->step_count; left > 1; left -= left / 2) {
        if (f->starts[low + left / 2] <= time) low += left / 2;
    }
    return low;
}

/* Counts rows without looking at them, if their bounds put them all in one cell. */
static bool density_count_whole(density_fill *f, const row_node *node, const geo_box *b,
                                uint64_t count) {
    const placing *p = &f->request->placing;
    const row_source *rows = f->base.rows;
    if (!(b->xmax - b->xmin < p->x.step && b->ymax - b->ymin < p->y.step)) return false;
    if (f->values || f->request->column >= 0 || p->transforms) return false;
    if (!(node->is_exact || node->was_exact) || rows->table.shape != ARRAYDB_POINT) return false;
    int32_t y = ruler_cell(&p->y, b->ymin);
    if (y != ruler_cell(&p->y, b->ymax)) return false;
    double shift = placing_shift(p, b->xmin);
    int32_t x = ruler_cell(&p->x, b->xmin + shift);
    if (shift != placing_shift(p, b->xmax) || x != ruler_cell(&p->x, b->xmax + shift)) return false;
    if (!placing_window_has(&f->window, x, y)) return true;
    ptrdiff_t offset = placing_offset(&f->window, x, y);
    if (f->starts) {
        const row_range *times = node->ranges ? &node->ranges[rows->time] : NULL;
        if (!times || times->has_nulls || times->min.i < f->starts[0]) return false;
        size_t step = density_step(f, times->min.i);
        if (times->max.i >= f->starts[step + 1]) return false;
        offset += (ptrdiff_t)step * f->window.step_stride;
    }
    f->counts[offset] += count;
    return true;
}

static bool density_wants(browser *b, const row_block *block, size_t group) {
    density_fill *f = (density_fill *)b;
    const geo_box *bounds = &block->boxes[group];
    return placing_meets(&f->request->placing, &f->reach, bounds) &&
           !density_count_whole(f, &block->node, bounds, search_bits_count(block->live[group]));
}

/* Whether the boxes of a block's groups may spare enough of them to pay for the look. */
static bool density_may_spare_groups(const density_fill *f, const geo_box *b) {
    const placing *p = &f->request->placing;
    double cells = (b->xmax - b->xmin) * p->x.inverse * (b->ymax - b->ymin) * p->y.inverse;
    return cells < DENSITY_FEW_CELLS || !geo_box_holds(&f->reach, b);
}

static bool density_enters(browser *b, const row_node *node) {
    density_fill *f = (density_fill *)b;
    if (!placing_meets(&f->request->placing, &f->reach, &node->box)) return false;
    if (f->starts && node->ranges) {
        const row_range *times = &node->ranges[b->rows->time];
        if (!times->has_values || times->max.i < f->starts[0]) return false;
        if (times->min.i >= f->starts[f->step_count]) return false;
    }
    b->wants = density_may_spare_groups(f, &node->box) ? density_wants : NULL;
    return !node->is_exact || !density_count_whole(f, node, &node->box, node->count);
}

/* ---- The cells of single rows, as offsets or DENSITY_NOWHERE ---- */

CPU_INLINE void density_locate_all(const density_fill *f, double shift, const double *restrict x,
                                   const double *restrict y, size_t count, int32_t *restrict out) {
    const ruler across = f->request->placing.x;
    const ruler up = f->request->placing.y;
    const placing_window v = f->window;
    double x_end = ruler_scale_end(&across, v.x1);
    double y_end = ruler_scale_end(&up, v.y1);
    for (size_t i = 0; i < count; i++) {
        double column = ruler_scale(&across, x[i] + shift);
        double row = ruler_scale(&up, y[i]);
        bool is_inside = (column >= v.x0) & (column < x_end) & (row >= v.y0) & (row < y_end);
        column = is_inside ? BASE_MIN(column, v.x1) : v.x0;
        row = is_inside ? BASE_MIN(row, v.y1) : v.y0;
        int32_t offset = (int32_t)v.corner + ((int32_t)column - v.x0) * (int32_t)v.x_stride +
                         ((int32_t)row - v.y0) * (int32_t)v.y_stride;
        out[i] = is_inside ? offset : DENSITY_NOWHERE;
    }
}

CPU_VARIANTS(void, density_locate_regular,
             (const density_fill *f, double shift, const double *x, const double *y, size_t count,
              int32_t *out),
             density_locate_all(f, shift, x, y, count, out))

static void density_locate_each(const density_fill *f, const double *x, const double *y,
                                size_t count, int32_t *out) {
    const placing *p = &f->request->placing;
    for (size_t i = 0; i < count; i++) {
        int32_t column = ruler_cell(&p->x, x[i] + placing_shift(p, x[i]));
        int32_t row = ruler_cell(&p->y, y[i]);
        bool is_inside = placing_window_has(&f->window, column, row);
        out[i] = is_inside ? (int32_t)placing_offset(&f->window, column, row) : DENSITY_NOWHERE;
    }
}

/* Whether one formula places all rows of a block, after their x is shifted. */
static bool density_is_regular(const placing *p, const row_block *block, double *shift) {
    *shift = placing_shift(p, block->node.box.xmin);
    return !p->transforms && !p->x.edges && !p->y.edges &&
           *shift == placing_shift(p, block->node.box.xmax);
}

static int density_locate_exactly(worker *w, const density_fill *f, const row_block *block,
                                  search_run run, int32_t *out) {
    static void (*const kernels[CPU_ISA_COUNT])(const density_fill *, double, const double *,
                                                const double *, size_t, int32_t *) =
        CPU_TABLE(density_locate_regular);
    const placing *p = &f->request->placing;
    size_t size = browse_row_count(block, run.first, run.count);
    const double *x;
    const double *y;
    int rc = browse_points(w, f->base.rows, block, run.first, run.count, NULL, &x, &y);
    if (rc == ARRAYDB_OK) rc = placing_transform_copy(w, p, &x, &y, size);
    if (rc != ARRAYDB_OK) return rc;
    double shift;
    if (density_is_regular(p, block, &shift)) {
        kernels[w->runtime->isa](f, shift, x, y, size, out);
    } else {
        density_locate_each(f, x, y, size, out);
    }
    return ARRAYDB_OK;
}

/* Takes the groups that it has placed out of *groups. */
static int density_locate_by_sketches(worker *w, const density_fill *f, const row_block *block,
                                      size_t first, uint64_t *groups, int32_t *out) {
    const placing *p = &f->request->placing;
    double shift;
    if (!density_is_regular(p, block, &shift)) return ARRAYDB_OK;
    row_sketches sketches;
    int rc = row_source_sketch(w, f->base.rows, block, *groups, &sketches);
    for (size_t i = 0; i < BASE_COUNT(sketches.of) && rc == ARRAYDB_OK; i++) {
        if (!sketches.of[i]) continue;
        size_t start = i * ROW_SKETCH_GROUPS;
        uint64_t own = *groups >> start & search_bits_below(ROW_SKETCH_GROUPS);
        search_run run = {search_bits_first(own), search_bits_end(own) - search_bits_first(own)};
        if (density_place_sketch(w, p, &f->window, shift, sketches.of[i], run,
                                 out + (start + run.first - first) * ROW_GROUP)) {
            *groups &= ~(own << start);
        }
    }
    return rc;
}

static int density_locate(worker *w, const density_fill *f, const row_block *block, size_t first,
                          size_t count, int32_t *out) {
    uint64_t groups = search_live_groups(block->live + first, count) << first;
    int rc = density_locate_by_sketches(w, f, block, first, &groups, out);
    while (groups && rc == ARRAYDB_OK) {
        search_run run = search_take_groups(f->base.rows, f->base.rows->geometry, &groups);
        rc = density_locate_exactly(w, f, block, run, out + (run.first - first) * ROW_GROUP);
    }
    for (size_t group = 0; group < count; group++, out += ROW_GROUP) {
        uint64_t live = block->live[first + group];
        for (size_t i = 0; !live && i < ROW_GROUP; i++) {
            out[i] = DENSITY_NOWHERE;
        }
        for (uint64_t dead = live ? ~live : 0; dead; dead &= dead - 1) {
            out[__builtin_ctzll(dead)] = DENSITY_NOWHERE;
        }
    }
    return rc;
}

static void density_drop_nulls(const uint8_t *nulls, size_t count, int32_t *offsets) {
    for (size_t i = 0; nulls && i < count; i++) {
        if (nulls[i]) offsets[i] = DENSITY_NOWHERE;
    }
}

static void density_add_steps(const density_fill *f, const arraydb_values *column, size_t count,
                              int32_t *offsets) {
    const int64_t *times = column->values;
    density_drop_nulls(column->nulls, count, offsets);
    for (size_t i = 0; i < count; i++) {
        if (times[i] < f->starts[0] || times[i] >= f->starts[f->step_count])
            offsets[i] = DENSITY_NOWHERE;
        if (offsets[i] == DENSITY_NOWHERE) continue;
        offsets[i] += (int32_t)density_step(f, times[i]) * (int32_t)f->window.step_stride;
    }
}

/* ---- Adding rows to cells ---- */

static int density_add_values(worker *w, const density_fill *f, const arraydb_values *column,
                              size_t count, int32_t *offsets) {
    arraydb_type type = f->base.rows->table.columns[f->request->column].type;
    density_drop_nulls(column->nulls, count, offsets);
    if (!type_is_cell(type)) return ARRAYDB_OK;
    double *values = scratch_allocate(w, count * sizeof *values);
    if (!values) return ARRAYDB_NOMEM;
    convert_to_doubles(type, column->values, count, values);
    density_kind kind = f->request->kind;
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i])) offsets[i] = DENSITY_NOWHERE;
        if (offsets[i] == DENSITY_NOWHERE || !f->values) continue;
        double *cell = &f->values[offsets[i]];
        if (kind == DENSITY_MIN) {
            *cell = BASE_MIN(*cell, values[i]);
        } else if (kind == DENSITY_MAX) {
            *cell = BASE_MAX(*cell, values[i]);
        } else {
            *cell += values[i];
        }
    }
    return ARRAYDB_OK;
}

/* Neighbours on the curve mostly share a cell, and each addition to it would wait for the last. */
CPU_INLINE void density_count_runs(const int32_t *offsets, size_t groups, uint64_t *counts) {
    for (; groups > 0; groups--, offsets += ROW_GROUP) {
        uint32_t halves[2] = {0, 0};
        for (int half = 0; half < 2; half++) {
            const int32_t *own = offsets + half * 32;
            for (uint32_t i = 0; i < 32; i++) {
                halves[half] |= (uint32_t)(own[i] != own[i + 1]) << i;
            }
        }
        uint64_t ends = halves[0] | (uint64_t)halves[1] << 32 | UINT64_C(1) << (ROW_GROUP - 1);
        for (int before = -1; ends; ends &= ends - 1) {
            int last = __builtin_ctzll(ends);
            if (offsets[last] != DENSITY_NOWHERE)
                counts[offsets[last]] += (uint64_t)(last - before);
            before = last;
        }
    }
}

CPU_VARIANTS(void, density_count, (const int32_t *offsets, size_t groups, uint64_t *counts),
             density_count_runs(offsets, groups, counts))

static int density_visit(worker *w, browser *b, const row_block *block, size_t first,
                         size_t count) {
    static void (*const counters[CPU_ISA_COUNT])(const int32_t *, size_t, uint64_t *) =
        CPU_TABLE(density_count);
    const density_fill *f = (const density_fill *)b;
    const row_source *rows = b->rows;
    size_t size = browse_row_count(block, first, count);
    int32_t *offsets = scratch_allocate(w, (count * ROW_GROUP + 1) * sizeof *offsets);
    if (!offsets) return ARRAYDB_NOMEM;
    offsets[count * ROW_GROUP] = DENSITY_NOWHERE; /* for the last row to be compared with */
    int rc = density_locate(w, f, block, first, count, offsets);
    row_part part;
    if (rc == ARRAYDB_OK && f->starts) {
        rc = rows->methods->fetch(w, rows, block, rows->time, first, count, &part);
        if (rc == ARRAYDB_OK) density_add_steps(f, &part.values, size, offsets);
    }
    if (rc == ARRAYDB_OK && f->request->column >= 0) {
        rc = rows->methods->fetch(w, rows, block, f->request->column, first, count, &part);
        if (rc == ARRAYDB_OK) rc = density_add_values(w, f, &part.values, size, offsets);
    }
    if (rc == ARRAYDB_OK) counters[w->runtime->isa](offsets, count, f->counts);
    return rc;
}

/* ---- The source ---- */

static void density_start(const density_fill *f, size_t count) {
    density_kind kind = f->request->kind;
    double start = kind == DENSITY_MIN ? INFINITY : kind == DENSITY_MAX ? -INFINITY : 0;
    memset(f->counts, 0, count * sizeof *f->counts);
    for (size_t i = 0; f->values && i < count; i++) {
        f->values[i] = start;
    }
}

static void density_finish(const density_fill *f, size_t count) {
    for (size_t i = 0; f->values && i < count; i++) {
        if (f->counts[i] == 0) {
            f->values[i] = NAN;
        } else if (f->request->kind == DENSITY_MEAN) {
            f->values[i] /= (double)f->counts[i];
        }
    }
}

static int density_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const density_request *request = &((const density *)s)->request;
    const placing *p = &request->placing;
    if (box_cells(b) > INT32_MAX)
        return worker_fail(w, ARRAYDB_TOOBIG, "density gives fewer than 2^31 cells at once");
    size_t count = (size_t)box_cells(b);
    density_fill f = {.base = {request->rows, density_enters, density_wants, density_visit},
                      .request = request,
                      .window = placing_window_of(p, b),
                      .counts = out->values};
    if (request->starts) {
        f.starts = request->starts + (b->lo[p->step_axis] - p->domain.lo[p->step_axis]);
        f.step_count = (size_t)box_extent(b, p->step_axis);
    }
    scratch_mark mark = scratch_save(w);
    if (request->kind != DENSITY_COUNT) {
        f.values = out->values;
        f.counts = scratch_allocate(w, size_multiply(count, sizeof *f.counts));
    }
    int rc = f.counts ? placing_reach(w, p, b, &f.reach) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) {
        density_start(&f, count);
        rc = browse_rows(w, &f.base);
        density_finish(&f, count);
    }
    scratch_restore(w, mark);
    out->has_nulls = false;
    return rc;
}

static grid density_choose_tiles(const placing *p) {
    grid tiles = {0};
    int64_t side = DENSITY_TILE_SIDE;
    if (p->step_axis >= 0) {
        tiles.step[p->step_axis] = DENSITY_TILE_STEPS;
        side /= 4;
    }
    for (;; side /= 2) {
        tiles.step[p->x.axis] = tiles.step[p->y.axis] = side;
        if (side == DENSITY_LEAST_TILE_SIDE || box_is_empty(&p->domain)) return tiles;
        if (grid_part_count(&tiles, &p->domain) >= DENSITY_LEAST_TILES) return tiles;
    }
}

int density_source(worker *w, arena *a, const density_request *request, const source **out) {
    static const source_methods methods = {.read = density_read};
    const placing *p = &request->placing;
    assert(p->domain.rank == (request->starts ? 3 : 2));
    density *d = arena_allocate(w, a, sizeof *d);
    if (!d) return ARRAYDB_NOMEM;
    arraydb_type type = request->kind == DENSITY_COUNT ? ARRAYDB_UINT64 : ARRAYDB_FLOAT64;
    *d = (density){{&methods, type, p->domain, density_choose_tiles(p)}, *request};
    *out = &d->base;
    return ARRAYDB_OK;
}
