/* piece.c: the encodings of numbers, points and boxes. */
#include "piece.h"

int piece_malformed(worker *w) {
    return worker_fail(w, ARRAYDB_CORRUPT, "a piece of a column is malformed");
}

/* ---- Sliced doubles ----
 *
 * Coordinates that use their whole mantissa share only their highest bits, so prediction saves
 * little, and takes a third of the time of a scan. They are stored as differences from the least,
 * in slices of 4, 2 and 1 bytes. */

#define PIECE_SLICED 0x8000  /* in the place of a stream's size, with the bytes of a value */
#define PIECE_SLICED_SLACK 4 /* slices may exceed a block by 1 part in so many */

CPU_INLINE void piece_cut_width(const uint8_t *restrict doubles, uint64_t least, size_t width,
                                size_t count, uint8_t *restrict low) {
    uint8_t *middle = low + 4 * count;
    uint8_t *last = middle + (width & 2) * count;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = bytes_load64(doubles + i * sizeof value) - least;
        bytes_store32(low + 4 * i, (uint32_t)value);
        if (width & 2) bytes_store16(middle + 2 * i, (uint16_t)(value >> 32));
        if (width & 1) last[i] = (uint8_t)(value >> 8 * (width - 1));
    }
}

/* Writes a whole stream and returns its size, or returns 0 if that would be more than `allowed`. */
CPU_INLINE size_t piece_cut(const uint8_t *doubles, size_t count, size_t allowed, uint8_t *out) {
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = bytes_load64(doubles + i * sizeof bits);
        least = BASE_MIN(least, bits);
        most = BASE_MAX(most, bits);
    }
    size_t width = (size_t)(71 - __builtin_clzll((most - least) | UINT32_MAX)) / 8;
    size_t size = sizeof(uint16_t) + sizeof least + count * width;
    if (width == sizeof least || size > allowed) return 0;
    bytes_store16(out, (uint16_t)(PIECE_SLICED | width));
    bytes_store64(out + sizeof(uint16_t), least);
    uint8_t *low = out + sizeof(uint16_t) + sizeof least;
    if (width == 4) piece_cut_width(doubles, least, 4, count, low);
    if (width == 5) piece_cut_width(doubles, least, 5, count, low);
    if (width == 6) piece_cut_width(doubles, least, 6, count, low);
    if (width == 7) piece_cut_width(doubles, least, 7, count, low);
    return size;
}

CPU_VARIANTS(size_t, piece_cut,
             (const uint8_t *doubles, size_t count, size_t allowed, uint8_t *out),
             return piece_cut(doubles, count, allowed, out))

/* Replaces a stream of `size` bytes, unless that is much shorter, and returns the new size. The
 * room that the codec asks for is enough. */
static size_t piece_try_slices(const worker *w, const void *doubles, size_t count, size_t size,
                               uint8_t *stream) {
    static size_t (*const cut[CPU_ISA_COUNT])(const uint8_t *, size_t, size_t, uint8_t *) =
        CPU_TABLE(piece_cut);
    size_t sliced = cut[w->runtime->isa](doubles, count, size + size / PIECE_SLICED_SLACK, stream);
    return sliced > 0 ? sliced : size;
}

CPU_INLINE void piece_join_width(const uint8_t *restrict low, uint64_t least, size_t width,
                                 size_t count, uint8_t *restrict out) {
    const uint8_t *middle = low + 4 * count;
    const uint8_t *last = middle + (width & 2) * count;
    for (size_t i = 0; i < count; i++) {
        uint32_t high = width & 2 ? bytes_load16(middle + 2 * i) : 0;
        if (width & 1) high |= (uint32_t)last[i] << 8 * (width & 2);
        bytes_store64(out + i * sizeof least,
                      least + ((uint64_t)high << 32 | bytes_load32(low + 4 * i)));
    }
}

CPU_INLINE void piece_join(const uint8_t *low, uint64_t least, size_t width, size_t count,
                           uint8_t *out) {
    if (width == 4) piece_join_width(low, least, 4, count, out);
    if (width == 5) piece_join_width(low, least, 5, count, out);
    if (width == 6) piece_join_width(low, least, 6, count, out);
    if (width == 7) piece_join_width(low, least, 7, count, out);
}

CPU_VARIANTS(void, piece_join,
             (const uint8_t *low, uint64_t least, size_t width, size_t count, uint8_t *out),
             piece_join(low, least, width, count, out))

static int piece_get_slices(worker *w, bytes_reader *in, size_t width, size_t count, void *out) {
    static void (*const join[CPU_ISA_COUNT])(const uint8_t *, uint64_t, size_t, size_t, uint8_t *) =
        CPU_TABLE(piece_join);
    uint64_t least = bytes_read(in, sizeof least);
    const uint8_t *slices = bytes_take(in, count * width);
    if (in->failed || width < 4 || width > 7) return piece_malformed(w);
    join[w->runtime->isa](slices, least, width, count, out);
    return ARRAYDB_OK;
}

/* ---- Streams ---- */

int piece_put_stream(worker *w, arraydb_type type, const void *values, const uint8_t *nulls,
                     size_t count, buffer *out) {
    codec_format format = {type, 1, 1, (uint32_t)count, 0, 0};
    size_t start = out->size;
    uint8_t *at = buffer_extend(w, out, sizeof(uint16_t) + codec_bound(&format));
    if (!at) return ARRAYDB_NOMEM;
    codec_cells cells = {(void *)values, (uint8_t *)nulls, count, count};
    size_t size = 0;
    int rc = codec_encode(w, &format, &cells, at + sizeof(uint16_t), &size);
    assert(size < PIECE_SLICED);
    bytes_store16(at, (uint16_t)size);
    size += sizeof(uint16_t);
    if (type == ARRAYDB_FLOAT64) size = piece_try_slices(w, values, count, size, at);
    out->size = start + size;
    return rc;
}

int piece_get_stream(worker *w, bytes_reader *in, arraydb_type type, size_t count, void *values,
                     uint8_t *nulls, bool *has_nulls) {
    codec_format format = {type, 1, 1, (uint32_t)count, 0, 0};
    span block = {.size = (size_t)bytes_read(in, sizeof(uint16_t))};
    if (block.size >= PIECE_SLICED && type == ARRAYDB_FLOAT64) {
        return piece_get_slices(w, in, block.size - PIECE_SLICED, count, values);
    }
    block.bytes = bytes_take(in, block.size);
    if (in->failed) return piece_malformed(w);
    if (nulls) *has_nulls = codec_has_nulls(&format, block);
    return codec_decode(w, &format, block, &(codec_cells){values, nulls, count, count});
}

/* An empty box is stored as nulls, since infinities would spoil the packing. */
int piece_put_boxes(worker *w, const geo_box *boxes, size_t count, buffer *out) {
    double sides[4][PIECE_ROWS];
    for (size_t i = 0; i < count; i++) {
        geo_box b = geo_box_is_empty(&boxes[i]) ? (geo_box){NAN, NAN, NAN, NAN} : boxes[i];
        sides[0][i] = b.xmin;
        sides[1][i] = b.ymin;
        sides[2][i] = b.xmax;
        sides[3][i] = b.ymax;
    }
    int rc = ARRAYDB_OK;
    for (size_t side = 0; side < 4 && rc == ARRAYDB_OK; side++) {
        rc = piece_put_stream(w, ARRAYDB_FLOAT64, sides[side], NULL, count, out);
    }
    return rc;
}

int piece_get_boxes(worker *w, bytes_reader *in, size_t count, geo_box *out) {
    double sides[4][PIECE_ROWS];
    for (size_t side = 0; side < 4; side++) {
        int rc = piece_get_stream(w, in, ARRAYDB_FLOAT64, count, sides[side], NULL, NULL);
        if (rc != ARRAYDB_OK) return rc;
    }
    for (size_t i = 0; i < count; i++) {
        geo_box b = {sides[0][i], sides[1][i], sides[2][i], sides[3][i]};
        out[i] = geo_box_is_empty(&b) ? GEO_NO_BOX : b;
    }
    return ARRAYDB_OK;
}

/* ---- Numbers and points ---- */

/* NaN is an empty point, so the nulls among points have a stream of their own. */
int piece_put_lanes(worker *w, const piece_lanes *lanes, size_t first, size_t count, buffer *out) {
    const uint8_t *nulls = lanes->nulls ? lanes->nulls + first : NULL;
    const uint8_t *own_nulls = type_is_float(lanes->type) ? NULL : nulls;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < lanes->count && rc == ARRAYDB_OK; i++) {
        const uint8_t *values = lanes->values[i] + first * type_size(lanes->type);
        rc = piece_put_stream(w, lanes->type, values, own_nulls, count, out);
    }
    if (rc != ARRAYDB_OK || lanes->count == 1 || !nulls || !memchr(nulls, 1, count)) return rc;
    return piece_put_stream(w, ARRAYDB_BOOL, nulls, NULL, count, out);
}

int piece_get_lanes(worker *w, bytes_reader *in, const piece_lanes *lanes, size_t first,
                    size_t count, bool *has_nulls) {
    uint8_t *nulls = lanes->nulls + first;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < lanes->count && rc == ARRAYDB_OK; i++) {
        uint8_t *values = lanes->values[i] + first * type_size(lanes->type);
        rc = piece_get_stream(w, in, lanes->type, count, values, nulls, has_nulls);
    }
    if (rc != ARRAYDB_OK || lanes->count == 1 || in->left == 0) return rc;
    *has_nulls = true;
    return piece_get_stream(w, in, ARRAYDB_BOOL, count, nulls, NULL, NULL);
}
