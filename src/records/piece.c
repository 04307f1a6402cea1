/* piece.c: the encodings of numbers, points and boxes. */
#include "piece.h"

#define PIECE_SLICED_SLACK 4 /* slices may exceed a block by 1 part in so many */

int piece_malformed(worker *w) {
    return worker_fail(w, ARRAYDB_CORRUPT, "a piece of a column is malformed");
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
    size_t allowed = size + size / PIECE_SLICED_SLACK;
    size_t sliced = type == ARRAYDB_FLOAT64 ? piece_put_slices(w, values, count, allowed, at) : 0;
    out->size = start + (sliced > 0 ? sliced : size);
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
int piece_put_lanes(worker *w, const piece_lanes *lanes, size_t first, size_t count, buffer *out,
                    buffer *sketch) {
    size_t start = out->size;
    const uint8_t *nulls = lanes->nulls ? lanes->nulls + first : NULL;
    const uint8_t *own_nulls = type_is_float(lanes->type) ? NULL : nulls;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < lanes->count && rc == ARRAYDB_OK; i++) {
        const uint8_t *values = lanes->values[i] + first * type_size(lanes->type);
        rc = piece_put_stream(w, lanes->type, values, own_nulls, count, out);
        if (rc != ARRAYDB_OK || i != 1 || !sketch) continue;
        piece_try_sketch(w, lanes, first, count, start, out, sketch);
        rc = buffer_status(sketch);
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
