/* easel.c: paints a picture band by band, within the budget.
 *
 * The canvases are gone over twice, for the scales and then for the colours. Those of a usual
 * picture fit the budget whole, and are filled only once. */
#include "easel.h"

#include "../base/pool.h"
#include "../format/png.h"
#include "decor.h"
#include "film.h"
#include "pen.h"

#define EASEL_KEPT_SHARE 4 /* of the budget, for whole canvases */
#define EASEL_BAND_SHARE 8
#define EASEL_MEMO_BITS 12
#define EASEL_TASK_ROWS 32
#define EASEL_BEHIND_NULLS 0xffc6c6c6U /* in an animation */
#define EASEL_FRAME_SECONDS 0.4
#define EASEL_FILM_SECONDS 20.0 /* unless it has so many steps that they would flicker */
#define EASEL_SHORTEST_FRAME 0.05

typedef struct easel_memo {
    uint32_t pixels[1 << EASEL_MEMO_BITS];
    uint8_t indexes[1 << EASEL_MEMO_BITS];
} easel_memo;

struct easel {
    scene *scene;
    arena *arena;
    decor decor;
    int32_t band_rows;
    uint32_t background; /* of the area */

    /* Where the rows go: to the film if there is one. */
    png_writer *png;
    film *film;
    uint32_t palette[256];
    easel_memo *memos; /* for each thread, if the rows go as indexes of the palette */
};

int easel_new(worker *w, arena *a, scene *s, easel **out) {
    easel *e = *out = arena_allocate(w, a, sizeof *e);
    if (!e) return ARRAYDB_NOMEM;
    e->scene = s;
    e->arena = a;
    int rc = decor_lay_out(w, s, &e->decor);
    size_t pixel_size = 0;
    for (int i = 0; i < s->layer_count && rc == ARRAYDB_OK; i++) {
        pixel_size = BASE_MAX(pixel_size, canvas_pixel_size(s->layers[i]->kind));
        rc = scene_focus(w, a, s, s->layers[i], &e->decor.viewport);
    }
    if (rc != ARRAYDB_OK) return rc;
    size_t row_size = (pixel_size + sizeof(uint32_t)) * (size_t)e->decor.width;
    size_t rows = w->runtime->budget / EASEL_BAND_SHARE / row_size;
    e->band_rows = (int32_t)BASE_MIN(BASE_MAX(rows, 1), STYLE_MAX_SIDE);
    return ARRAYDB_OK;
}

const viewport *easel_viewport(const easel *e) {
    return &e->decor.viewport;
}

/* ---- Canvases ---- */

/* One that has some rows of the viewport at least, in scratch memory unless it is finished. */
static int easel_canvas(worker *w, const easel *e, const layer *l, int64_t step, int32_t first,
                        int32_t end, canvas *out) {
    const viewport *v = &e->decor.viewport;
    if (l->finished) {
        *out = *l->finished;
        return ARRAYDB_OK;
    }
    int rc = canvas_new(w, NULL, l->kind, (draw_window){0, first, v->width, end - first}, out);
    return rc == ARRAYDB_OK ? scene_fill(w, l, v, step, out) : rc;
}

static int easel_finish_canvas(worker *w, const easel *e, layer *l, uint64_t *room) {
    const viewport *v = &e->decor.viewport;
    uint64_t size = (uint64_t)v->width * (uint64_t)v->height * canvas_pixel_size(l->kind);
    if (l->finished || l->step_count > 1 || size > *room) return ARRAYDB_OK;
    *room -= size;
    canvas *c = arena_allocate(w, e->arena, sizeof *c);
    if (!c) return ARRAYDB_NOMEM;
    int rc = canvas_new(w, e->arena, l->kind, (draw_window){0, 0, v->width, v->height}, c);
    l->finished = c;
    return rc == ARRAYDB_OK ? scene_fill(w, l, v, 0, c) : rc;
}

static int easel_survey(worker *w, const easel *e, layer *l) {
    int32_t height = e->decor.viewport.height;
    int32_t rows = l->finished ? height : e->band_rows;
    arena a = {0};
    layer_survey found;
    int rc = layer_survey_new(w, &a, l, &found);
    for (int64_t step = 0; step < l->step_count && rc == ARRAYDB_OK; step++) {
        for (int32_t first = 0; first < height && rc == ARRAYDB_OK; first += rows) {
            scratch_mark mark = scratch_save(w);
            canvas c;
            rc = easel_canvas(w, e, l, step, first, BASE_MIN(first + rows, height), &c);
            if (rc == ARRAYDB_OK) rc = layer_survey_add(w, &found, &c, step);
            scratch_restore(w, mark);
        }
    }
    if (rc == ARRAYDB_OK) layer_survey_finish(w, &found, l);
    arena_free(w, &a);
    return rc;
}

static int easel_prepare(worker *w, easel *e) {
    uint64_t room = w->runtime->budget / EASEL_KEPT_SHARE;
    int rc = ARRAYDB_OK;
    for (int i = 0; i < e->scene->layer_count && rc == ARRAYDB_OK; i++) {
        layer *l = e->scene->layers[i];
        rc = easel_finish_canvas(w, e, l, &room);
        if (rc == ARRAYDB_OK && l->needs_survey) rc = easel_survey(w, e, l);
    }
    if (rc == ARRAYDB_OK) decor_fit_legend(&e->decor);
    return rc;
}

/* ---- Palettes ---- */

static uint8_t easel_nearest(const uint32_t palette[256], uint32_t pixel) {
    int best = 1;
    int least = INT32_MAX;
    for (int i = 1; i < 256; i++) {
        int distance = 0;
        for (int shift = 0; shift < 24; shift += 8) {
            int difference = (int)(palette[i] >> shift & 0xff) - (int)(pixel >> shift & 0xff);
            distance += difference * difference;
        }
        if (distance < least) best = i;
        least = BASE_MIN(least, distance);
    }
    return (uint8_t)best;
}

/* A memo starts as all zero, which rightly gives a clear pixel the index 0. */
static void easel_index_row(const easel *e, easel_memo *memo, const uint32_t *pixels,
                            uint8_t *restrict indexes) {
    for (int32_t x = 0; x < e->decor.width; x++) {
        uint32_t slot = pixels[x] * 0x9e3779b1U >> (32 - EASEL_MEMO_BITS);
        if (memo->pixels[slot] != pixels[x]) {
            memo->pixels[slot] = pixels[x];
            memo->indexes[slot] = pixels[x] ? easel_nearest(e->palette, pixels[x]) : 0;
        }
        indexes[x] = memo->indexes[slot];
    }
}

static int easel_use_palette(worker *w, easel *e) {
    e->memos = arena_allocate(w, e->arena, (size_t)pool_available(w) * sizeof *e->memos);
    return e->memos ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* ---- Bands ---- */

static void easel_clear(const easel *e, draw_window band, uint32_t *pixels) {
    const draw_window *area = &e->decor.area;
    for (int32_t y = band.y; y < band.y + band.height; y++, pixels += band.width) {
        bool has_area = y >= area->y && y < area->y + area->height;
        for (int32_t x = 0; x < band.width; x++) {
            bool is_inside = has_area && x >= area->x && x < area->x + area->width;
            pixels[x] = is_inside ? e->background : COLOUR_WHITE;
        }
    }
}

static int easel_decorate(worker *w, const easel *e, bool is_over, int64_t step, draw_window band,
                          uint32_t *pixels) {
    if (e->decor.is_bare) return ARRAYDB_OK;
    draw_surface *surface = e->scene->draw->open(pixels, band);
    if (is_over) {
        decor_draw_over(&e->decor, step, surface);
    } else {
        decor_draw_under(&e->decor, surface);
    }
    return pen_close_surface(w, e->scene->draw, surface, ARRAYDB_OK);
}

/* Work on some rows of a band, which all cores share. */
typedef struct easel_job {
    const easel *easel;
    draw_window band;
    uint32_t *pixels;
    int32_t first; /* rows of the band */
    int32_t end;
    int (*do_row)(worker *w, const struct easel_job *job, int32_t row);
    const layer *layer;
    const canvas *canvas;
    uint8_t *indexes;
    bool is_shared; /* else it runs within a task, whose worker may have any index */
} easel_job;

static int easel_run_task(worker *w, void *argument, size_t index) {
    const easel_job *job = argument;
    int32_t first = job->first + (int32_t)index * EASEL_TASK_ROWS;
    int32_t end = BASE_MIN(first + EASEL_TASK_ROWS, job->end);
    int rc = ARRAYDB_OK;
    for (int32_t row = first; row < end && rc == ARRAYDB_OK; row++) {
        rc = job->do_row(w, job, row);
    }
    return rc;
}

static int easel_run(worker *w, easel_job *job) {
    job->is_shared = pool_available(w) > 1;
    size_t count = (size_t)(job->end - job->first + EASEL_TASK_ROWS - 1) / EASEL_TASK_ROWS;
    return pool_run(w, count, easel_run_task, job);
}

static int easel_paint_row(worker *w, const easel_job *job, int32_t row) {
    const draw_window *area = &job->easel->decor.area;
    uint32_t *pixels = job->pixels + (size_t)row * (size_t)job->band.width + area->x;
    return layer_paint_row(w, job->layer, job->canvas, job->band.y + row - area->y,
                           layer_opacity(job->layer), pixels);
}

static int easel_paint_layer(worker *w, easel_job job, const layer *l, int64_t step) {
    const draw_window *area = &job.easel->decor.area;
    int32_t top = area->y - job.band.y;
    job.first = BASE_MAX(top, 0);
    job.end = BASE_MIN(top + area->height, job.band.height);
    if (job.first >= job.end) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    canvas c;
    job.do_row = easel_paint_row;
    job.layer = l;
    job.canvas = &c;
    int rc = easel_canvas(w, job.easel, l, step, job.first - top, job.end - top, &c);
    if (rc == ARRAYDB_OK) rc = easel_run(w, &job);
    scratch_restore(w, mark);
    return rc;
}

static int easel_reduce_row(worker *w, const easel_job *job, int32_t row) {
    size_t start = (size_t)row * (size_t)job->band.width;
    easel_index_row(job->easel, &job->easel->memos[job->is_shared ? w->index : 0],
                    job->pixels + start, job->indexes + start);
    return ARRAYDB_OK;
}

static int easel_write_band(worker *w, easel_job job) {
    const easel *e = job.easel;
    size_t width = (size_t)job.band.width;
    int rc = ARRAYDB_OK;
    if (e->memos) {
        job.do_row = easel_reduce_row;
        job.indexes = scratch_allocate(w, width * (size_t)job.band.height);
        rc = job.indexes ? easel_run(w, &job) : ARRAYDB_NOMEM;
    }
    for (size_t row = 0; row < (size_t)job.band.height && rc == ARRAYDB_OK; row++) {
        if (!job.indexes) {
            rc = png_write_pixels(w, e->png, job.pixels + row * width);
        } else if (e->film) {
            rc = film_write_row(w, e->film, job.indexes + row * width);
        } else {
            rc = png_write_row(w, e->png, job.indexes + row * width);
        }
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    return rc;
}

static int easel_paint_band(worker *w, const easel *e, int64_t step, draw_window band) {
    canvas c;
    int rc = canvas_new(w, NULL, CANVAS_INK, band, &c);
    if (rc != ARRAYDB_OK) return rc;
    easel_job job = {.easel = e, .band = band, .pixels = c.pixels, .end = band.height};
    easel_clear(e, band, c.pixels);
    rc = easel_decorate(w, e, false, step, band, c.pixels);
    for (int i = 0; i < e->scene->layer_count && rc == ARRAYDB_OK; i++) {
        rc = easel_paint_layer(w, job, e->scene->layers[i], step);
    }
    if (rc == ARRAYDB_OK) rc = easel_decorate(w, e, true, step, band, c.pixels);
    return rc == ARRAYDB_OK ? easel_write_band(w, job) : rc;
}

static int easel_paint(worker *w, easel *e, int64_t step) {
    const decor *d = &e->decor;
    int rc = ARRAYDB_OK;
    for (int32_t y = 0; y < d->height && rc == ARRAYDB_OK; y += e->band_rows) {
        scratch_mark mark = scratch_save(w);
        rc = easel_paint_band(w, e, step,
                              (draw_window){0, y, d->width, BASE_MIN(e->band_rows, d->height - y)});
        scratch_restore(w, mark);
    }
    return rc;
}

/* ---- PNG ---- */

int easel_write_png(worker *w, easel *e, sink out) {
    const scene *s = e->scene;
    const layer *first = s->layers[0];
    if (s->step_count > 1) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "a PNG has two axes, and the array has %" PRId64 " steps along a third: "
                           "take a slice of it, or write a .gif or an .html",
                           s->step_count);
    }
    int rc = easel_prepare(w, e);
    if (rc != ARRAYDB_OK) return rc;
    bool is_indexed = s->layer_count == 1 && layer_is_mapped(first) && layer_opacity(first) == 1;
    png_layout layout = {(uint32_t)e->decor.width,
                         (uint32_t)e->decor.height,
                         is_indexed ? 1 : 4,
                         1,
                         is_indexed ? e->palette : NULL,
                         !is_indexed};
    memcpy(e->palette, first->scales[0].colours, sizeof e->palette);
    e->background = e->decor.is_bare || first->frame.columns > 0 ? 0 : COLOUR_WHITE;
    if (is_indexed) rc = easel_use_palette(w, e);
    if (rc == ARRAYDB_OK) rc = png_start(w, e->arena, &layout, out, &e->png);
    return rc == ARRAYDB_OK ? easel_paint(w, e, 0) : rc;
}

/* ---- GIF ---- */

/* That of the one layer with a colour bar, if the rest only outline it; else a general one. */
static void easel_choose_film_palette(easel *e) {
    const layer *only = NULL;
    int coloured = 0;
    for (int i = 0; i < e->scene->layer_count; i++) {
        const layer *l = e->scene->layers[i];
        coloured += l->kind != CANVAS_INK || l->style.by || l->has_ink;
        if (l->has_bar) only = l;
    }
    colour_general_palette(e->palette);
    if (!only) return;

    /* Beside other colours, the map has every second step and they have the rest. */
    for (int i = 1; i <= COLOUR_STEPS; i++) {
        const uint32_t *map = only->scales[0].colours;
        int spare = i / 2 - 1;
        bool is_ink = spare < e->scene->layer_count;
        if (coloured == 1 || i % 2) {
            e->palette[i] = map[i];
        } else if (is_ink || spare < e->scene->layer_count + COLOUR_INKS) {
            e->palette[i] = is_ink ? e->scene->layers[spare]->ink : colour_ink((size_t)spare);
        }
    }
}

int easel_write_gif(worker *w, easel *e, sink out) {
    const scene *s = e->scene;
    int rc = layer_require_plugin(w, s->layers[0], "a GIF");
    if (rc == ARRAYDB_OK) rc = easel_prepare(w, e);
    if (rc == ARRAYDB_OK) rc = easel_use_palette(w, e);
    if (rc != ARRAYDB_OK) return rc;
    easel_choose_film_palette(e);
    e->background = s->layers[0]->frame.columns > 0 ? EASEL_BEHIND_NULLS : COLOUR_WHITE;
    double seconds = BASE_MIN(EASEL_FILM_SECONDS / (double)s->step_count, EASEL_FRAME_SECONDS);
    seconds = s->asked.frame_seconds > 0 ? s->asked.frame_seconds
                                         : BASE_MAX(seconds, EASEL_SHORTEST_FRAME);
    draw_film layout = {e->decor.width, e->decor.height, .hundredths = (int)lround(100 * seconds)};
    png_split_colours(e->palette, layout.colours);
    rc = film_start(w, e->arena, s->draw, &layout, s->step_count, out, &e->film);
    for (int64_t step = 0; step < s->step_count && rc == ARRAYDB_OK; step++) {
        rc = easel_paint(w, e, step);
    }
    return rc;
}
