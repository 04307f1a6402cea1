/* film.c: keeps what changes from frame to frame, until it has a few frames for each core. */
#include "film.h"

#include "../base/pool.h"

#define FILM_FRAMES_A_THREAD 2
#define FILM_BUDGET_SHARE 8

typedef struct film_frame {
    worker *w;        /* that packs it */
    uint8_t *changes; /* 0 where the frame before has the same */
    buffer bytes;
} film_frame;

struct film {
    const draw_table *draw;
    draw_film layout;
    sink out;
    int64_t frames_left;
    uint8_t *shown;
    film_frame *frames; /* that are packed at once */
    size_t capacity;
    size_t filling; /* the frame that takes the next row */
    int row;
};

static bool film_take_bytes(void *context, const void *bytes, size_t size) {
    film_frame *frame = context;
    buffer_append(frame->w, &frame->bytes, bytes, size);
    return !frame->bytes.failed;
}

static int film_check(worker *w, const film_frame *frame, bool is_sound) {
    if (is_sound && !frame->bytes.failed) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
}

static int film_send(worker *w, const film *f, film_frame *frame) {
    size_t size = frame->bytes.size;
    frame->bytes.size = 0;
    return f->out.write(w, f->out.context, frame->bytes.bytes, size);
}

static int film_pack_frame(worker *w, void *writer, size_t index) {
    const film *f = writer;
    film_frame *frame = &f->frames[index];
    frame->w = w;
    return film_check(w, frame,
                      f->draw->gif_write_frame(&f->layout, frame->changes, film_take_bytes, frame));
}

static int film_flush(worker *w, film *f) {
    int rc = pool_run(w, f->filling, film_pack_frame, f);
    for (size_t i = 0; i < f->filling && rc == ARRAYDB_OK; i++) {
        rc = film_send(w, f, &f->frames[i]);
    }
    f->filling = 0;
    if (rc != ARRAYDB_OK || f->frames_left > 0) return rc;
    return f->out.write(w, f->out.context, DRAW_GIF_END, strlen(DRAW_GIF_END));
}

static void film_free(worker *w, void *writer) {
    const film *f = writer;
    for (size_t i = 0; i < f->capacity; i++) {
        buffer_free(w, &f->frames[i].bytes);
    }
}

int film_start(worker *w, arena *a, const draw_table *draw, const draw_film *layout,
               int64_t frame_count, sink out, film **writer) {
    uint64_t area = (uint64_t)layout->width * (uint64_t)layout->height;
    uint64_t capacity = BASE_MIN((uint64_t)pool_available(w) * FILM_FRAMES_A_THREAD,
                                 w->runtime->budget / FILM_BUDGET_SHARE / area);
    capacity = BASE_MAX(BASE_MIN(capacity, (uint64_t)frame_count), 1);
    film *f = *writer = arena_allocate(w, a, sizeof *f);
    film_frame *frames = arena_allocate(w, a, capacity * sizeof *frames);
    uint8_t *indexes = arena_allocate(w, a, (capacity + 1) * area);
    if (!f || !frames || !indexes) return ARRAYDB_NOMEM;
    *f = (film){draw, *layout, out, frame_count, indexes, frames, .capacity = (size_t)capacity};
    for (size_t i = 0; i < f->capacity; i++) {
        frames[i] = (film_frame){.w = w, .changes = indexes + (i + 1) * (size_t)area};
    }
    int rc = arena_defer(w, a, film_free, f);
    if (rc == ARRAYDB_OK)
        rc = film_check(w, frames, draw->gif_write_start(layout, film_take_bytes, frames));
    return rc == ARRAYDB_OK ? film_send(w, f, frames) : rc;
}

int film_write_row(worker *w, film *f, const uint8_t *indexes) {
    size_t width = (size_t)f->layout.width;
    uint8_t *shown = f->shown + (size_t)f->row * width;
    uint8_t *restrict changes = f->frames[f->filling].changes + (size_t)f->row * width;
    for (size_t x = 0; x < width; x++) {
        changes[x] = (uint8_t)(indexes[x] * (indexes[x] != shown[x]));
    }
    memcpy(shown, indexes, width);
    if (++f->row < f->layout.height) return ARRAYDB_OK;
    f->row = 0;
    f->filling++;
    return --f->frames_left == 0 || f->filling == f->capacity ? film_flush(w, f) : ARRAYDB_OK;
}
