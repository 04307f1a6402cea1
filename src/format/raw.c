/* raw.c: reads boxes of uncompressed cells, in few and large reads.
 *
 * Within this file boxes are in the order of the input, so that the last axis is the fastest. */
#include "raw.h"

#include "../base/bytes.h"
#include "slab.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define RAW_GAP_BYTES 2048    /* reading this much in vain costs less than another read */
#define RAW_PIECE_BYTES 65536 /* read at once, when the wanted bytes have to be picked out */
#define RAW_TRANSPOSE_ROWS 16

typedef struct raw_reader {
    source base;
    raw_input input;
    raw_layout layout;
    raw_field field;
    size_t value_size;                  /* in the input */
    uint64_t strides[ARRAYDB_MAX_RANK]; /* bytes */
} raw_reader;

static void raw_input_close(worker *w, void *file) {
    (void)w;
    os_close(file);
}

int raw_input_open(worker *w, arena *a, const char *path, raw_input *out) {
    os_file *file = arena_allocate(w, a, sizeof *file);
    *out = (raw_input){.file = file};
    int rc = file ? os_open(w, path, 0, file) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, raw_input_close, file);
    return rc == ARRAYDB_OK ? os_size(w, file, &out->size) : rc;
}

static void raw_remove(worker *w, void *path) {
    (void)w;
    (void)unlink(path);
}

/* Only its owner can open it, since the folder is everyone's. */
static int raw_make_named(worker *w, arena *a, const char **out) {
    const char *folder = getenv("TMPDIR");
    char *path = arena_format(w, a, "%s/arraydb-XXXXXX", folder ? folder : "/tmp");
    if (!path) return ARRAYDB_NOMEM;
    int made = mkstemp(path);
    if (made < 0) return os_fail(w, errno, "create", path);
    close(made);
    *out = path;
    return arena_defer(w, a, raw_remove, path);
}

int raw_make_temporary(worker *w, arena *a, bool needs_name, os_file **out) {
    const char *path = NULL;
    *out = arena_allocate(w, a, sizeof **out);
    if (!*out) return ARRAYDB_NOMEM;
    int rc = needs_name ? raw_make_named(w, a, &path) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK) return rc;
    rc = os_open(w, path, ARRAYDB_FILE_WRITE | (path ? 0 : ARRAYDB_FILE_TEMPORARY), *out);
    return rc == ARRAYDB_OK ? arena_defer(w, a, raw_input_close, *out) : rc;
}

int raw_input_read(worker *w, const raw_input *in, uint64_t offset, size_t size, void *out) {
    if (in->file) return os_read(w, in->file, out, size, offset);
    memcpy(out, in->bytes + offset, size);
    return ARRAYDB_OK;
}

static box raw_reversed(const box *b) {
    box reversed = {.rank = b->rank};
    for (int axis = 0; axis < b->rank; axis++) {
        reversed.lo[axis] = b->lo[b->rank - 1 - axis];
        reversed.hi[axis] = b->hi[b->rank - 1 - axis];
    }
    return reversed;
}

CPU_INLINE void raw_pick_sized(uint8_t *to, const uint8_t *from, size_t stride, size_t count,
                               size_t size) {
    for (size_t i = 0; i < count; i++) {
        memcpy(to + i * size, from + i * stride, size);
    }
}

/* Packs values that lie `stride` bytes apart. */
static void raw_pick(uint8_t *to, const uint8_t *from, size_t stride, size_t count, size_t size) {
    if (stride == size) {
        memcpy(to, from, count * size);
    } else if (size == 1) {
        raw_pick_sized(to, from, stride, count, 1);
    } else if (size == 2) {
        raw_pick_sized(to, from, stride, count, 2);
    } else if (size == 4) {
        raw_pick_sized(to, from, stride, count, 4);
    } else {
        raw_pick_sized(to, from, stride, count, 8);
    }
}

/* Packs a box whose first value is at `from`. */
static void raw_gather(const raw_reader *r, const box *b, const uint8_t *from, uint8_t *to) {
    int last = b->rank - 1;
    size_t row = (size_t)box_extent(b, last);
    int64_t index[ARRAYDB_MAX_RANK] = {0};
    size_t offset = 0;
    for (int axis = 0; axis >= 0; to += row * r->value_size) {
        raw_pick(to, from + offset, (size_t)r->strides[last], row, r->value_size);
        for (axis = last - 1; axis >= 0; axis--) {
            offset += (size_t)r->strides[axis];
            if (++index[axis] < box_extent(b, axis)) break;
            offset -= (size_t)index[axis] * (size_t)r->strides[axis];
            index[axis] = 0;
        }
    }
}

static uint64_t raw_offset(const raw_reader *r, const int64_t *point) {
    uint64_t offset = r->layout.start + r->field.offset;
    for (int axis = 0; axis < r->base.domain.rank; axis++) {
        offset += (uint64_t)point[axis] * r->strides[axis];
    }
    return offset;
}

/* Cuts a box into pieces that are each worth one read. */
static grid raw_pieces(const raw_reader *r, const box *b) {
    grid pieces;
    uint64_t reach = r->value_size;
    bool adjacent = true;
    bool growing = true;
    for (int axis = b->rank - 1; axis >= 0; axis--) {
        uint64_t stride = r->strides[axis];
        uint64_t step = (uint64_t)box_extent(b, axis);
        adjacent = adjacent && (stride == reach || step == 1);
        if (!growing) {
            step = 1;
        } else if (!adjacent) {
            uint64_t fitting = stride - reach <= RAW_GAP_BYTES ? RAW_PIECE_BYTES / stride : 1;
            step = BASE_MIN(step, BASE_MAX(fitting, 1));
        }
        growing = growing && step == (uint64_t)box_extent(b, axis);
        reach += (step - 1) * stride;
        pieces.origin[axis] = b->lo[axis];
        pieces.step[axis] = (int64_t)step;
    }
    return pieces;
}

static int raw_fetch(worker *w, const raw_reader *r, const box *b, uint8_t *to) {
    if (!r->input.file) {
        raw_gather(r, b, r->input.bytes + raw_offset(r, b->lo), to);
        return ARRAYDB_OK;
    }
    uint8_t *room = scratch_allocate(w, RAW_PIECE_BYTES);
    if (!room) return ARRAYDB_NOMEM;
    grid pieces = raw_pieces(r, b);
    uint64_t count = grid_part_count(&pieces, b);
    for (uint64_t n = 0; n < count; n++) {
        box piece;
        grid_part(&pieces, b, n, &piece);
        uint64_t offset = raw_offset(r, piece.lo);
        size_t reach = (size_t)(raw_offset(r, piece.hi) - offset) + r->value_size;
        size_t size = (size_t)box_cells(&piece) * r->value_size;
        int rc = os_read(w, r->input.file, reach == size ? to : room, reach, offset);
        if (rc != ARRAYDB_OK) return rc;
        if (reach != size) raw_gather(r, &piece, room, to);
        to += size;
    }
    return ARRAYDB_OK;
}

/* Copies the cells of a box so that its first axis becomes the fastest. It takes a few indexes
 * of that axis at a time, so that both sides use whole cache lines. */
static void raw_transpose(const box *b, size_t size, const uint8_t *from, uint8_t *to) {
    size_t length = (size_t)box_extent(b, 0);
    size_t lines = (size_t)box_cells(b) / length;
    size_t strides[ARRAYDB_MAX_RANK] = {size}; /* in `to` */
    for (int axis = 1; axis < b->rank; axis++) {
        strides[axis] = strides[axis - 1] * (size_t)box_extent(b, axis - 1);
    }
    for (size_t first = 0; first < length; first += RAW_TRANSPOSE_ROWS) {
        size_t count = BASE_MIN(length - first, RAW_TRANSPOSE_ROWS);
        int64_t index[ARRAYDB_MAX_RANK] = {0};
        size_t offset = first * size;
        for (size_t line = 0; line < lines; line++) {
            raw_pick(to + offset, from + (first * lines + line) * size, lines * size, count, size);
            for (int axis = b->rank - 1; axis > 0; axis--) {
                offset += strides[axis];
                if (++index[axis] < box_extent(b, axis)) break;
                offset -= (size_t)index[axis] * strides[axis];
                index[axis] = 0;
            }
        }
    }
}

static int raw_fetch_transposed(worker *w, const raw_reader *r, const box *b, uint8_t *to) {
    uint8_t *fetched = scratch_allocate(w, box_cells(b) * r->value_size);
    if (!fetched) return ARRAYDB_NOMEM;
    int rc = raw_fetch(w, r, b, fetched);
    if (rc == ARRAYDB_OK) raw_transpose(b, r->value_size, fetched, to);
    return rc;
}

#define RAW_SWAP(bits)                                                            \
    for (size_t i = 0; size * 8 == (bits) && i < count; i++) {                    \
        uint8_t *value = values + i * ((bits) / 8);                               \
        bytes_store##bits(value, __builtin_bswap##bits(bytes_load##bits(value))); \
    }

CPU_INLINE void raw_swap_body(uint8_t *values, size_t size,
                              size_t count){RAW_SWAP(16) RAW_SWAP(32) RAW_SWAP(64)}
#undef RAW_SWAP

CPU_VARIANTS(void, raw_swap, (uint8_t * values, size_t size, size_t count),
             raw_swap_body(values, size, count))

    static void raw_widen_halves(const uint8_t *restrict halves, float *restrict out,
                                 size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t half = bytes_load16(halves + 2 * i);
        uint32_t magnitude = half & 0x7fff;
        float subnormal = (float)(int32_t)magnitude * 0x1p-24F;
        uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000U : 0x38000000U);
        if (magnitude < 0x400) bits = bytes_load32(&subnormal);
        bytes_store32(&out[i], bits | (half & 0x8000) << 16);
    }
}

static int raw_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    static void (*const swap[])(uint8_t *, size_t, size_t) = CPU_TABLE(raw_swap);
    const raw_reader *r = (const raw_reader *)s;
    size_t count = (size_t)box_cells(b);
    box reversed = raw_reversed(b);
    out->has_nulls = false;

    scratch_mark mark = scratch_save(w);
    uint8_t *values = r->field.half ? scratch_allocate(w, count * r->value_size) : out->values;
    if (!values) return ARRAYDB_NOMEM;
    int rc = r->layout.first_axis_fastest ? raw_fetch_transposed(w, r, &reversed, values)
                                          : raw_fetch(w, r, b, values);
    if (rc == ARRAYDB_OK) {
        if (r->field.big_endian) swap[w->runtime->isa](values, r->value_size, count);
        if (r->field.half) raw_widen_halves(values, out->values, count);
        for (size_t i = 0; r->field.type == ARRAYDB_BOOL && i < count; i++) {
            values[i] = values[i] != 0;
        }
    }
    scratch_restore(w, mark);
    return rc;
}

/* Runs of the input, of a usual tile's size. */
static grid raw_tiles(const box *stored, bool reverse) {
    grid runs = slab_single_cells();
    if (!box_is_empty(stored)) runs = slab_grid(stored, &runs, SOURCE_TILE_CELLS);
    grid tiles = runs;
    for (int axis = 0; reverse && axis < stored->rank; axis++) {
        tiles.step[axis] = runs.step[stored->rank - 1 - axis];
    }
    return tiles;
}

static raw_reader raw_make_reader(const raw_input *in, const raw_layout *layout,
                                  const raw_field *field) {
    static const source_methods methods = {.read = raw_read};
    box stored = layout->first_axis_fastest ? raw_reversed(&layout->domain) : layout->domain;
    raw_reader r = {
        .base = {&methods, field->type, layout->domain,
                 raw_tiles(&stored, layout->first_axis_fastest)},
        .input = *in,
        .layout = *layout,
        .field = *field,
        .value_size = field->half ? 2 : type_size(field->type),
    };
    uint64_t stride = layout->cell_size;
    for (int axis = stored.rank - 1; axis >= 0; axis--) {
        r.strides[axis] = stride;
        stride *= (uint64_t)box_extent(&stored, axis);
    }
    r.strides[0] = BASE_MAX(r.strides[0], layout->frame_stride);
    return r;
}

int raw_read_box(worker *w, const raw_input *in, const raw_layout *layout, const raw_field *field,
                 const box *b, void *values) {
    raw_reader r = raw_make_reader(in, layout, field);
    return raw_read(w, &r.base, b, &(cell_buffer){.values = values});
}

int raw_source(worker *w, arena *a, const raw_input *in, const raw_layout *layout,
               const raw_field *field, const source **out) {
    uint64_t size = size_multiply(box_cells(&layout->domain), layout->cell_size);
    if (size_add(layout->start, size) > in->size) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the file is truncated: it has %" PRIu64 " bytes, too few for the "
                           "cells %s that its header announces",
                           in->size, box_format(&layout->domain).text);
    }
    raw_reader *r = arena_allocate(w, a, sizeof *r);
    if (!r) return ARRAYDB_NOMEM;
    *r = raw_make_reader(in, layout, field);
    *out = &r->base;
    return ARRAYDB_OK;
}
