/* canvas.c: merges, reduces and serialises canvases.
 *
 * The bytes are little-endian: the kind and the window's x, y, width and height in 32 bits each,
 * then the planes one after another, row by row. */
#include "canvas.h"

#include "../base/bytes.h"

#include <math.h>

#define CANVAS_HEADER_WORDS 5

static int canvas_planes(canvas_kind kind) {
    return kind == CANVAS_COUNTS ? 1 : 2 * canvas_channels(kind);
}

size_t canvas_pixel_size(canvas_kind kind) {
    return kind == CANVAS_INK ? sizeof(uint32_t) : (size_t)canvas_planes(kind) * sizeof(double);
}

int canvas_new(worker *w, arena *a, canvas_kind kind, draw_window window, canvas *out) {
    *out = (canvas){.kind = kind, .window = window};
    uint64_t size = size_multiply(canvas_area(out), canvas_pixel_size(kind));
    out->pixels = a ? arena_allocate(w, a, size) : scratch_allocate(w, size);
    if (!out->pixels) return ARRAYDB_NOMEM;
    if (!a) memset(out->pixels, 0, (size_t)size);
    return ARRAYDB_OK;
}

static size_t canvas_offset(const canvas *c, int plane, int32_t x, int32_t y) {
    return (size_t)plane * canvas_area(c) + (size_t)(y - c->window.y) * (size_t)c->window.width +
           (size_t)(x - c->window.x);
}

static void canvas_add(double *restrict to, const double *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] += from[i];
    }
}

static void canvas_cover(uint32_t *restrict to, const uint32_t *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = canvas_over(from[i], to[i]);
    }
}

void canvas_merge(canvas *whole, const canvas *part) {
    assert(whole->kind == part->kind);
    const draw_window *a = &whole->window;
    const draw_window *b = &part->window;
    int32_t x = BASE_MAX(a->x, b->x);
    int32_t count = BASE_MIN(a->x + a->width, b->x + b->width) - x;
    int32_t end = BASE_MIN(a->y + a->height, b->y + b->height);
    int planes = whole->kind == CANVAS_INK ? 1 : canvas_planes(whole->kind);
    for (int plane = 0; plane < planes && count > 0; plane++) {
        for (int32_t y = BASE_MAX(a->y, b->y); y < end; y++) {
            size_t to = canvas_offset(whole, plane, x, y);
            size_t from = canvas_offset(part, plane, x, y);
            if (whole->kind == CANVAS_INK) {
                canvas_cover((uint32_t *)whole->pixels + to, (uint32_t *)part->pixels + from,
                             (size_t)count);
            } else {
                canvas_add((double *)whole->pixels + to, (double *)part->pixels + from,
                           (size_t)count);
            }
        }
    }
}

static void canvas_add_pairs(double *restrict to, const double *restrict from, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        to[i] += from[2 * i] + from[2 * i + 1];
    }
    if (count % 2) to[count / 2] += from[count - 1];
}

void canvas_reduce(canvas *whole, const canvas *part) {
    assert(whole->kind == part->kind && part->kind != CANVAS_INK);
    const draw_window *b = &part->window;
    for (int plane = 0; plane < canvas_planes(whole->kind); plane++) {
        for (int32_t y = b->y; y < b->y + b->height; y++) {
            canvas_add_pairs((double *)whole->pixels + canvas_offset(whole, plane, b->x / 2, y / 2),
                             (double *)part->pixels + canvas_offset(part, plane, b->x, y),
                             (size_t)b->width);
        }
    }
}

void canvas_values(const canvas *c, int channel, int32_t row, double *restrict out) {
    const double *sums = (double *)c->pixels + canvas_offset(c, 2 * channel, c->window.x, row);
    size_t width = (size_t)c->window.width;
    if (c->kind == CANVAS_COUNTS) {
        for (size_t x = 0; x < width; x++) {
            out[x] = sums[x] > 0 ? sums[x] : NAN;
        }
        return;
    }
    const double *weights = sums + canvas_area(c);
    for (size_t x = 0; x < width; x++) {
        out[x] = sums[x] / weights[x]; /* 0 / 0 where it is blank */
    }
}

/* ---- Bytes ---- */

/* Between our own byte order and little-endian, either way. */
static void canvas_copy_words(canvas_kind kind, const uint8_t *from, uint8_t *to, size_t size) {
    for (size_t at = 0; kind == CANVAS_INK && at < size; at += sizeof(uint32_t)) {
        uint32_t word = bytes_load32(from + at);
        memcpy(to + at, &word, sizeof word);
    }
    for (size_t at = 0; kind != CANVAS_INK && at < size; at += sizeof(uint64_t)) {
        uint64_t word = bytes_load64(from + at);
        memcpy(to + at, &word, sizeof word);
    }
}

int canvas_save(worker *w, const canvas *c, buffer *out) {
    const int32_t header[CANVAS_HEADER_WORDS] = {(int32_t)c->kind, c->window.x, c->window.y,
                                                 c->window.width, c->window.height};
    size_t size = canvas_area(c) * canvas_pixel_size(c->kind);
    uint8_t *bytes = buffer_extend(w, out, sizeof header + (uint64_t)size);
    if (!bytes) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < CANVAS_HEADER_WORDS; i++) {
        bytes_store32(bytes + i * sizeof *header, (uint32_t)header[i]);
    }
    canvas_copy_words(c->kind, c->pixels, bytes + sizeof header, size);
    return ARRAYDB_OK;
}

int canvas_load(worker *w, arena *a, span bytes, canvas *out) {
    uint32_t header[CANVAS_HEADER_WORDS] = {0};
    bool is_sound = bytes.size >= sizeof header;
    for (size_t i = 0; is_sound && i < CANVAS_HEADER_WORDS; i++) {
        header[i] = bytes_load32(bytes.bytes + i * sizeof *header);
        is_sound = header[i] <= (i == 0 ? CANVAS_RGBA : INT32_MAX / 2);
    }
    canvas_kind kind = is_sound ? (canvas_kind)header[0] : CANVAS_INK;
    uint64_t size = size_multiply(size_multiply(header[3], header[4]), canvas_pixel_size(kind));
    if (!is_sound || size != bytes.size - sizeof header)
        return worker_fail(w, ARRAYDB_CORRUPT, "the bytes of a canvas are damaged");
    draw_window window = {(int32_t)header[1], (int32_t)header[2], (int32_t)header[3],
                          (int32_t)header[4]};
    int rc = canvas_new(w, a, kind, window, out);
    if (rc == ARRAYDB_OK)
        canvas_copy_words(kind, bytes.bytes + sizeof header, out->pixels, (size_t)size);
    return rc;
}
