/* zonal_tile.c: sums over the runs of a tile, or from its summary.
 *
 * A summary has the sum of a tile, not of each row. So it gives the weighted sum only where all
 * cells have one area, as on a projected grid, or one value, and the weight also where no cell is
 * null. Other tiles are read. */
#include "zonal_tile.h"

#define ZONAL_LEAST_VECTOR_RUN 8

/* ---- Areas ---- */

static int zonal_measure_axis(worker *w, arena *a, const ruler *r, double unit, bool is_latitude,
                              zonal_sizes *out) {
    *out = (zonal_sizes){r->step * unit, NULL};
    if (!r->edges && !is_latitude) return ARRAYDB_OK;
    uint64_t size = size_multiply((uint64_t)r->count, sizeof(double));
    if (size > w->runtime->budget)
        return worker_fail(w, ARRAYDB_TOOBIG, "the array has too many rows for the memory budget");
    double *each = arena_allocate(w, a, size);
    if (!each) return ARRAYDB_NOMEM;
    bool are_equal = true;
    for (int32_t i = 0; i < r->count; i++) {
        double from = ruler_edge(r, i);
        double to = ruler_edge(r, i + 1);
        each[i] = (to - from) * unit;
        /* The difference of the sines, in a form that does not cancel. */
        if (is_latitude) {
            each[i] = 2 * GEO_EARTH_RADIUS * fabs(cos((from + to) / 2 * GEO_DEGREE)) *
                      sin((to - from) / 2 * GEO_DEGREE);
        }
        are_equal &= each[i] == each[0];
    }
    *out = (zonal_sizes){each[0], are_equal ? NULL : each};
    return ARRAYDB_OK;
}

int zonal_measure_grid(worker *w, arena *a, zonal_grid *g) {
    const placing *p = &g->atlas.placing;
    double unit = p->in_degrees ? GEO_EARTH_RADIUS * GEO_DEGREE : 1;
    int rc = zonal_measure_axis(w, a, &p->x, unit, false, &g->x);
    return rc == ARRAYDB_OK ? zonal_measure_axis(w, a, &p->y, unit, p->in_degrees, &g->y) : rc;
}

static double zonal_size(const zonal_sizes *sizes, int32_t position) {
    return sizes->each ? sizes->each[position] : sizes->same;
}

static double zonal_total_size(const zonal_sizes *sizes, int32_t first, int32_t last) {
    double total = 0;
    for (int32_t i = first; i <= last; i++) {
        total += zonal_size(sizes, i);
    }
    return total;
}

/* ---- Summaries ---- */

static inline zonal_state zonal_of_summary(arraydb_type type, const summary *s, double area) {
    double sum = s->sum.real;
    if (!type_is_float(type)) {
        wide_integer whole = s->sum.integer;
        bool is_small = whole.high == ((int64_t)whole.low < 0 ? -1 : 0);
        sum =
            is_small ? (double)(int64_t)whole.low : (double)whole.high * 0x1p64 + (double)whole.low;
    }
    double count = (double)s->count;
    return (zonal_state){count,
                         sum,
                         count * area,
                         sum * area,
                         number_to_double(type, s->min),
                         number_to_double(type, s->max)};
}

static bool zonal_is_full(const placing_window *tile, const zonal_state *state) {
    return state->count == (tile->x1 - tile->x0 + 1.0) * (tile->y1 - tile->y0 + 1.0);
}

/* Returns whether the state of a whole tile is complete with that. */
static bool zonal_take_summary(const zonal_grid *g, const placing_window *tile, const summary *s,
                               zonal_state *out) {
    *out = zonal_of_summary(g->atlas.cells->type, s, g->x.same * g->y.same);
    if (s->count == 0 || g->needs == ZONAL_NO_WEIGHT || (!g->x.each && !g->y.each)) return true;
    if (!zonal_is_full(tile, out)) return false;
    out->weight =
        zonal_total_size(&g->x, tile->x0, tile->x1) * zonal_total_size(&g->y, tile->y0, tile->y1);
    out->weighted = out->weight * out->min;
    return out->min == out->max || g->needs == ZONAL_ONLY_WEIGHT;
}

/* ---- Runs ---- */

/* The cells that were read of a tile. */
typedef struct zonal_cells {
    const zonal_grid *grid;
    arraydb_type type;
    placing_window window;
    cell_buffer buffer;
} zonal_cells;

static summary zonal_summarise(const worker *w, const zonal_cells *c, ptrdiff_t at, size_t count) {
    const uint8_t *values = c->buffer.values;
    return summary_of_cells(w, c->type, values + (size_t)at * type_size(c->type),
                            c->buffer.has_nulls ? c->buffer.nulls + at : NULL, count, SUMMARY_ALL);
}

#define ZONAL_LOAD(code, name, T) \
    case code:                    \
        return (double)((const T *)c->buffer.values)[at];

static inline double zonal_value(const zonal_cells *c, ptrdiff_t at) {
    if (c->buffer.has_nulls && c->buffer.nulls[at]) return NAN;
    switch (type_storage(c->type)) {
        TYPE_NUMBERS(ZONAL_LOAD)
    default:
        return NAN;
    }
}
#undef ZONAL_LOAD

/* As if it were covered wholly, and its row had the size 1. */
static zonal_state zonal_of_run(const worker *w, const zonal_cells *c, const cover_run *run,
                                ptrdiff_t at) {
    const zonal_sizes *sizes = &c->grid->x;
    ptrdiff_t stride = c->window.x_stride;
    int32_t length = run->x1 - run->x0 + 1;
    if (length >= ZONAL_LEAST_VECTOR_RUN && !sizes->each && (stride == 1 || stride == -1)) {
        summary s = zonal_summarise(w, c, stride == 1 ? at : at - (length - 1), (size_t)length);
        return zonal_of_summary(c->type, &s, sizes->same);
    }
    zonal_state state = {.min = INFINITY, .max = -INFINITY};
    for (int32_t x = run->x0; x <= run->x1; x++, at += stride) {
        double value = zonal_value(c, at);
        if (isnan(value)) continue;
        double size = zonal_size(sizes, x);
        state.count += 1;
        state.sum += value;
        state.weight += size;
        state.weighted += size * value;
        state.min = BASE_MIN(state.min, value);
        state.max = BASE_MAX(state.max, value);
    }
    return state;
}

static zonal_state zonal_of_runs(const worker *w, const zonal_cells *c, const cover_run *runs,
                                 size_t count, ptrdiff_t start) {
    zonal_state all = {.min = INFINITY, .max = -INFINITY};
    for (const cover_run *run = runs; run < runs + count; run++) {
        zonal_state own =
            zonal_of_run(w, c, run, start + placing_offset(&c->window, run->x0, run->y));
        if (own.count == 0) continue;
        double height = run->share * zonal_size(&c->grid->y, run->y);
        all.count += own.count * run->share;
        all.sum += own.sum * run->share;
        all.weight += own.weight * height;
        all.weighted += own.weighted * height;
        all.min = BASE_MIN(all.min, own.min);
        all.max = BASE_MAX(all.max, own.max);
    }
    return all;
}

/* ---- Tiles ---- */

static bool zonal_is_whole(const zonal_tile *t, const zonal_patch *patch,
                           const placing_window *tile) {
    if (patch->run_count != (size_t)(tile->y1 - tile->y0) + 1) return false;
    const cover_run *runs = t->runs + patch->first_run;
    for (size_t i = 0; i < patch->run_count; i++) {
        if (runs[i].share != 1 || runs[i].x0 != tile->x0 || runs[i].x1 != tile->x1) return false;
    }
    return true;
}

static void zonal_include(const zonal_tile *t, const zonal_patch *patch, placing_window *wanted) {
    const cover_run *runs = t->runs + patch->first_run;
    wanted->y0 = BASE_MIN(wanted->y0, runs[0].y);
    wanted->y1 = BASE_MAX(wanted->y1, runs[patch->run_count - 1].y);
    for (size_t i = 0; i < patch->run_count; i++) {
        wanted->x0 = BASE_MIN(wanted->x0, runs[i].x0);
        wanted->x1 = BASE_MAX(wanted->x1, runs[i].x1);
    }
}

/* What is known of a tile that has one step, for the zones that hold all of it. */
typedef struct zonal_whole {
    placing_window tile;
    summary summary;
    bool is_known;
    bool is_complete;
    zonal_state state;
} zonal_whole;

static int zonal_ask_summary(worker *w, const zonal_grid *g, const zonal_tile *t,
                             zonal_whole *whole) {
    const source *s = g->atlas.cells;
    if (!w->runtime->use_summaries || !s->methods->summarise) return ARRAYDB_OK;
    box b = atlas_box(&g->atlas, &whole->tile, t->steps);
    int rc = s->methods->summarise(w, s, &b, SUMMARY_ALL, &whole->summary, &whole->is_known);
    if (rc == ARRAYDB_OK && whole->is_known)
        whole->is_complete = zonal_take_summary(g, &whole->tile, &whole->summary, &whole->state);
    return rc;
}

/* The same bits as with the stored summary, which is that of all the cells in their order. */
static void zonal_complete(const worker *w, const zonal_cells *c, const cover_run *runs,
                           size_t count, zonal_whole *whole) {
    const placing_window *tile = &whole->tile;
    if (!whole->is_known) {
        whole->summary = zonal_summarise(w, c, 0, count * (size_t)(tile->x1 - tile->x0 + 1));
        whole->is_complete = zonal_take_summary(c->grid, tile, &whole->summary, &whole->state);
    }
    if (whole->is_complete) return;
    zonal_state by_row = zonal_of_runs(w, c, runs, count, 0);
    if (!zonal_is_full(tile, &whole->state)) whole->state.weight = by_row.weight;
    whole->state.weighted = by_row.weighted;
    whole->is_known = whole->is_complete = true;
}

static int zonal_read(worker *w, const zonal_tile *t, const placing_window *wanted,
                      zonal_cells *c) {
    const atlas *m = &c->grid->atlas;
    box b = atlas_box(m, wanted, t->steps);
    c->window = placing_window_of(&m->placing, &b);
    int rc = cell_buffer_allocate(w, c->type, box_cells(&b), &c->buffer);
    return rc == ARRAYDB_OK ? source_read(w, m->cells, &b, &c->buffer) : rc;
}

int zonal_sum_tile(worker *w, const zonal_grid *g, const zonal_tile *t) {
    const atlas *m = &g->atlas;
    atlas_span across = atlas_tile_at(m, &m->placing.x, t->patches->x);
    atlas_span up = atlas_tile_at(m, &m->placing.y, t->y);
    zonal_whole whole = {.tile = {.x0 = (int32_t)across.first,
                                  .x1 = (int32_t)across.last,
                                  .y0 = (int32_t)up.first,
                                  .y1 = (int32_t)up.last}};
    ptrdiff_t steps = (ptrdiff_t)(t->steps.last - t->steps.first + 1);
    placing_window wanted = {.x0 = INT32_MAX, .y0 = INT32_MAX};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; rc == ARRAYDB_OK && i < t->patch_count; i++) {
        bool is_whole = steps == 1 && zonal_is_whole(t, &t->patches[i], &whole.tile);
        if (is_whole && !whole.is_known) rc = zonal_ask_summary(w, g, t, &whole);
        if (!is_whole || !whole.is_complete) zonal_include(t, &t->patches[i], &wanted);
    }
    zonal_cells c = {.grid = g, .type = m->cells->type};
    if (rc == ARRAYDB_OK && wanted.x0 > wanted.x1) {
        for (size_t i = 0; i < t->patch_count; i++) {
            t->states[i] = whole.state;
        }
        return ARRAYDB_OK;
    }
    if (rc == ARRAYDB_OK) rc = zonal_read(w, t, &wanted, &c);
    zonal_state *state = t->states;
    for (size_t i = 0; rc == ARRAYDB_OK && i < t->patch_count; i++) {
        const zonal_patch *patch = &t->patches[i];
        const cover_run *runs = t->runs + patch->first_run;
        if (steps == 1 && zonal_is_whole(t, patch, &whole.tile)) {
            if (!whole.is_complete) zonal_complete(w, &c, runs, patch->run_count, &whole);
            *state++ = whole.state;
            continue;
        }
        for (ptrdiff_t step = 0; step < steps; step++) {
            *state++ = zonal_of_runs(w, &c, runs, patch->run_count, step * c.window.step_stride);
        }
    }
    return rc;
}
