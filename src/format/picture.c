/* picture.c: turns rows of cells into rows of samples. */
#include "picture.h"

#include "png.h"
#include "../array/reshape.h"
#include "slab.h"

#define PICTURE_MOST_CHANNELS 4

/* No error: a null was met, so the picture starts again with alpha. */
#define PICTURE_NEEDS_ALPHA (-1)

typedef struct picture {
    view cells;
    arraydb_type type;
    size_t channels; /* of the cells */
    bool shows_nulls;
    bool adds_alpha;
    png_writer *png;
    size_t length; /* the values in a row of cells */
    size_t filled;
    uint8_t *values;
    uint8_t *nulls;
    uint8_t *samples;
} picture;

/* Samples have their high byte first. */
static void picture_make_samples(const picture *p, bool has_nulls) {
    size_t size = type_size(p->type);
    size_t channels = p->channels + p->adds_alpha;
    uint8_t *out = p->samples;
    for (size_t first = 0; first < p->length; first += p->channels) {
        bool is_clear = has_nulls && memchr(p->nulls + first, 1, p->channels);
        for (size_t i = 0; i < channels; i++) {
            uint16_t sample = UINT16_MAX;
            if (i < p->channels && size == 2) memcpy(&sample, p->values + 2 * (first + i), 2);
            if (i < p->channels && size == 1) sample = p->values[first + i];
            if (p->type == ARRAYDB_BOOL && sample) sample = UINT8_MAX;
            if (is_clear && i + 1 == channels) sample = 0;
            if (size == 2) *out++ = (uint8_t)(sample >> 8);
            *out++ = (uint8_t)sample;
        }
    }
}

static int picture_end_row(worker *w, picture *p) {
    p->filled = 0;
    bool has_nulls = p->shows_nulls && memchr(p->nulls, 1, p->length);
    if (has_nulls && p->channels % 2 == 1 && !p->adds_alpha) return PICTURE_NEEDS_ALPHA;
    bool is_ready = p->type == ARRAYDB_UINT8 && !has_nulls && !p->adds_alpha;
    if (!is_ready) picture_make_samples(p, has_nulls);
    int rc = png_write_row(w, p->png, is_ready ? p->values : p->samples);
    return rc == ARRAYDB_OK ? worker_check_interrupt(w) : rc;
}

static int picture_add_slab(worker *w, void *context, const slab *part) {
    picture *p = context;
    size_t size = type_size(p->type);
    size_t count = part->count * (size_t)p->cells.schema.field_count;
    int rc = ARRAYDB_OK;
    for (size_t done = 0; done < count && rc == ARRAYDB_OK;) {
        size_t taken = BASE_MIN(count - done, p->length - p->filled);
        memcpy(p->values + p->filled * size, part->cells + done * size, taken * size);
        memcpy(p->nulls + p->filled, part->nulls + done, taken);
        done += taken;
        p->filled += taken;
        if (p->filled == p->length) rc = picture_end_row(w, p);
    }
    return rc;
}

static int picture_take_cells(worker *w, arena *a, const view *v, picture *p) {
    const arraydb_schema *schema = &v->schema;
    const box *domain = &schema->domain;
    bool has_channel_axis = domain->rank == 3 && schema->field_count == 1 &&
                            !box_is_empty(domain) && box_extent(domain, 2) <= PICTURE_MOST_CHANNELS;
    p->cells = *v;
    p->channels = (size_t)(has_channel_axis ? box_extent(domain, 2) : schema->field_count);
    p->type = schema->fields[0].type;
    if (p->channels > PICTURE_MOST_CHANNELS) {
        return worker_fail(w, ARRAYDB_ERROR, "a picture has at most %d channels, not %zu",
                           PICTURE_MOST_CHANNELS, p->channels);
    }
    for (int i = 0; i < schema->field_count; i++) {
        arraydb_type type = schema->fields[i].type;
        if (type == p->type && (type_storage(type) == ARRAYDB_UINT8 || type == ARRAYDB_UINT16))
            continue;
        return worker_fail(
            w, ARRAYDB_ERROR,
            "a picture's cells are all uint8 or all uint16, and these have %s; cast them",
            type_name(type));
    }
    return has_channel_axis ? ARRAYDB_OK : reshape_to_plane(w, a, v, "a picture", &p->cells);
}

int picture_stream(worker *w, arena *a, const view *v, bool shows_nulls, sink out,
                   int (*rewind)(worker *w, void *context)) {
    picture p = {.shows_nulls = shows_nulls};
    int rc = picture_take_cells(w, a, v, &p);
    if (rc != ARRAYDB_OK) return rc;
    int64_t height = box_extent(&p.cells.schema.domain, 0);
    int64_t width = box_extent(&p.cells.schema.domain, 1);
    if (BASE_MAX(width, height) > PNG_MAX_SIDE)
        return worker_fail(w, ARRAYDB_TOOBIG, "a picture's side has at most %d cells",
                           PNG_MAX_SIDE);
    size_t size = type_size(p.type);
    p.length = (size_t)width * p.channels;
    p.values = arena_allocate(w, a, p.length * size);
    p.nulls = arena_allocate(w, a, p.length);
    p.samples = arena_allocate(w, a, (size_t)width * PICTURE_MOST_CHANNELS * size);
    if (!p.values || !p.nulls || !p.samples) return ARRAYDB_NOMEM;
    do {
        png_layout layout = {
            (uint32_t)width, (uint32_t)height, p.channels + p.adds_alpha, size, NULL, false};
        rc = p.adds_alpha ? rewind(w, out.context) : ARRAYDB_OK;
        if (rc == ARRAYDB_OK) rc = png_start(w, a, &layout, out, &p.png);
        if (rc == ARRAYDB_OK)
            rc = slab_each(w, &p.cells, SLAB_IN_ORDER | SLAB_WITH_NULLS, picture_add_slab, &p);
        p.adds_alpha = true;
    } while (rc == PICTURE_NEEDS_ALPHA);
    return rc;
}

static int picture_empty_buffer(worker *w, void *out) {
    (void)w;
    ((buffer *)out)->size = 0;
    return ARRAYDB_OK;
}

int picture_write(worker *w, arena *a, const view *v, bool shows_nulls, buffer *out) {
    assert(out->size == 0);
    return picture_stream(w, a, v, shows_nulls, sink_to_buffer(out), picture_empty_buffer);
}
