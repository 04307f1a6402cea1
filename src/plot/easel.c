/* easel.c: paints a picture band by band, within the budget.
 *
 * The canvases are gone over twice, for the scales and then for the colours. Those of a usual
 * picture fit the budget whole, and are filled only once. */
#include "easel.h"

#include "../format/png.h"
#include "decor.h"
#include "pen.h"

#define EASEL_KEPT_SHARE 4 /* of the budget, for whole canvases */
#define EASEL_BAND_SHARE 8
#define EASEL_MEMO_BITS 12
#define EASEL_BEHIND_NULLS 0xffc6c6c6U /* in an animation */
#define EASEL_FRAME_SECONDS 0.4
#define EASEL_FILM_SECONDS 20.0 /* unless it has so many steps that they would flicker */
#define EASEL_SHORTEST_FRAME 0.05

struct easel {
    scene *scene;
    arena *arena;
    decor decor;
    int32_t band_rows;
    uint32_t background; /* of the area */

    /* Where the rows go. */
    int (*write_row)(worker *w, easel *e, uint32_t *pixels);
    png_writer *png;
    draw_gif *gif;
    uint8_t *indexes;
    uint8_t *frame; /* the indexes that show */
    uint8_t *next_row;
    uint32_t palette[256];
    struct {
        uint32_t pixel;
        uint8_t index;
    } memo[1 << EASEL_MEMO_BITS];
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
    if (rc != ARRAYDB_OK) return rc;
    decor_fit_legend(&e->decor);
    e->indexes = arena_allocate(w, e->arena, (size_t)e->decor.width);
    return e->indexes ? ARRAYDB_OK : ARRAYDB_NOMEM;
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

static int easel_paint_layer(worker *w, const easel *e, const layer *l, int64_t step,
                             draw_window band, uint32_t *pixels) {
    const draw_window *area = &e->decor.area;
    int32_t first = BASE_MAX(band.y - area->y, 0);
    int32_t end = BASE_MIN(band.y + band.height - area->y, area->height);
    if (first >= end) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    canvas c;
    int rc = easel_canvas(w, e, l, step, first, end, &c);
    for (int32_t row = first; row < end && rc == ARRAYDB_OK; row++) {
        size_t start = (size_t)(area->y + row - band.y) * (size_t)band.width + (size_t)area->x;
        rc = layer_paint_row(w, l, &c, row, layer_opacity(l), pixels + start);
    }
    scratch_restore(w, mark);
    return rc;
}

static int easel_paint_band(worker *w, easel *e, int64_t step, draw_window band) {
    canvas c;
    int rc = canvas_new(w, NULL, CANVAS_INK, band, &c);
    if (rc != ARRAYDB_OK) return rc;
    easel_clear(e, band, c.pixels);
    rc = easel_decorate(w, e, false, step, band, c.pixels);
    for (int i = 0; i < e->scene->layer_count && rc == ARRAYDB_OK; i++) {
        rc = easel_paint_layer(w, e, e->scene->layers[i], step, band, c.pixels);
    }
    if (rc == ARRAYDB_OK) rc = easel_decorate(w, e, true, step, band, c.pixels);
    for (int32_t row = 0; row < band.height && rc == ARRAYDB_OK; row++) {
        rc = e->write_row(w, e, (uint32_t *)c.pixels + (size_t)row * (size_t)band.width);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    return rc;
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

/* The memo starts as all zero, which rightly gives a clear pixel the index 0. */
static void easel_index_row(easel *e, const uint32_t *pixels) {
    for (int32_t x = 0; x < e->decor.width; x++) {
        uint32_t slot = pixels[x] * 0x9e3779b1U >> (32 - EASEL_MEMO_BITS);
        if (e->memo[slot].pixel != pixels[x]) {
            e->memo[slot].pixel = pixels[x];
            e->memo[slot].index = pixels[x] ? easel_nearest(e->palette, pixels[x]) : 0;
        }
        e->indexes[x] = e->memo[slot].index;
    }
}

/* ---- PNG ---- */

static int easel_write_indexed(worker *w, easel *e, uint32_t *pixels) {
    easel_index_row(e, pixels);
    return png_write_row(w, e->png, e->indexes);
}

static int easel_write_direct(worker *w, easel *e, uint32_t *pixels) {
    return png_write_pixels(w, e->png, pixels);
}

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
    e->write_row = is_indexed ? easel_write_indexed : easel_write_direct;
    rc = png_start(w, e->arena, &layout, out, &e->png);
    return rc == ARRAYDB_OK ? easel_paint(w, e, 0) : rc;
}

/* ---- GIF ---- */

typedef struct easel_film {
    worker *w;
    sink out;
    buffer bytes; /* giflib gives a few at a time */
} easel_film;

static bool easel_take_bytes(void *context, const void *bytes, size_t size) {
    easel_film *film = context;
    buffer_append(film->w, &film->bytes, bytes, size);
    return !film->bytes.failed;
}

static int easel_flush(easel_film *film, bool is_sound) {
    if (!is_sound || film->bytes.failed)
        return worker_fail(film->w, ARRAYDB_NOMEM, "out of memory");
    size_t size = film->bytes.size;
    film->bytes.size = 0;
    return film->out.write(film->w, film->out.context, film->bytes.bytes, size);
}

static int easel_write_film_row(worker *w, easel *e, uint32_t *pixels) {
    easel_index_row(e, pixels);
    for (int32_t x = 0; x < e->decor.width; x++, e->next_row++) {
        uint8_t index = e->indexes[x];
        if (index == *e->next_row) e->indexes[x] = 0;
        *e->next_row = index;
    }
    if (e->scene->draw->gif_write_row(e->gif, e->indexes)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
}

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
    if (rc != ARRAYDB_OK) return rc;
    e->frame = arena_allocate(w, e->arena, (uint64_t)e->decor.width * (uint64_t)e->decor.height);
    if (!e->frame) return ARRAYDB_NOMEM;
    easel_choose_film_palette(e);
    uint8_t colours[256][3];
    png_split_colours(e->palette, colours);
    e->background = s->layers[0]->frame.columns > 0 ? EASEL_BEHIND_NULLS : COLOUR_WHITE;
    e->write_row = easel_write_film_row;
    double seconds = BASE_MIN(EASEL_FILM_SECONDS / (double)s->step_count, EASEL_FRAME_SECONDS);
    seconds = s->asked.frame_seconds > 0 ? s->asked.frame_seconds
                                         : BASE_MAX(seconds, EASEL_SHORTEST_FRAME);

    easel_film film = {.w = w, .out = out};
    e->gif =
        s->draw->gif_open(e->decor.width, e->decor.height, colours[0], easel_take_bytes, &film);
    rc = easel_flush(&film, e->gif);
    for (int64_t step = 0; step < s->step_count && rc == ARRAYDB_OK; step++) {
        rc = easel_flush(&film, s->draw->gif_start_frame(e->gif, (int)lround(100 * seconds)));
        e->next_row = e->frame;
        if (rc == ARRAYDB_OK) rc = easel_paint(w, e, step);
    }
    bool is_closed = e->gif && s->draw->gif_close(e->gif);
    if (rc == ARRAYDB_OK) rc = easel_flush(&film, is_closed);
    buffer_free(w, &film.bytes);
    return rc;
}
