/* grib_unpack.c: the values of a field in simple, complex or CCSDS packing. GDAL's decoder serves
 * one thread at a time, and goes through integers, floats and doubles of the whole field. */
#include "grib.h"

#include <libaec.h>
#include <math.h>

#define GRIB_SLACK 8 /* bytes after the integers, so that one load serves any of them */

typedef struct grib_loaded {
    uint8_t *bitmap;
    uint8_t *integers;
    unsigned bits;
    uint32_t *expanded; /* in their place, if the packing is complex */
} grib_loaded;

static int grib_fetch(VSILFILE *file, uint64_t start, uint64_t size, uint8_t **out) {
    *out = size < SIZE_MAX - GRIB_SLACK ? VSIMalloc((size_t)size + GRIB_SLACK) : NULL;
    if (!*out) return ARRAYDB_NOMEM;
    memset(*out + size, 0, GRIB_SLACK);
    bool is_whole =
        VSIFSeekL(file, start, SEEK_SET) == 0 && VSIFReadL(*out, 1, (size_t)size, file) == size;
    return is_whole ? ARRAYDB_OK : ARRAYDB_ERROR;
}

static unsigned grib_bit(const uint8_t *bitmap, uint64_t point) {
    return (unsigned)bitmap[point / 8] >> (7 - point % 8) & 1;
}

/* The values of the points from `first` to before `end`. */
static uint64_t grib_count_values(const uint8_t *bitmap, uint64_t first, uint64_t end) {
    if (!bitmap) return end - first;
    uint64_t count = 0;
    while (first < end) {
        uint64_t word = 0;
        bool is_word = first % 8 == 0 && end - first >= 64;
        if (is_word) memcpy(&word, bitmap + first / 8, sizeof word);
        count += is_word ? (unsigned)__builtin_popcountll(word) : grib_bit(bitmap, first);
        first += is_word ? 64 : 1;
    }
    return count;
}

/* Leaves integers of whole bytes, as simple packing would have them. libaec trusts its settings. */
static int grib_expand_ccsds(const grib_packing *p, uint64_t count, grib_loaded *field) {
    unsigned block = p->section[22];
    unsigned interval = (unsigned)grib_number(p->section + 23, 2);
    unsigned flags = p->section[21] | AEC_DATA_MSB | AEC_DATA_3BYTE;
    if (block < 8 || block > 64 || (block & (block - 1)) || interval < 1 || interval > 4096 ||
        ((flags & AEC_RESTRICTED) && p->bits > 4)) {
        return ARRAYDB_ERROR;
    }
    unsigned bytes = (p->bits + 7) / 8;
    uint8_t *plain = count < SIZE_MAX / 8 ? VSICalloc((size_t)count + GRIB_SLACK, bytes) : NULL;
    if (!plain) return ARRAYDB_NOMEM;
    struct aec_stream stream = {.next_in = field->integers,
                                .avail_in = (size_t)p->size,
                                .next_out = plain,
                                .avail_out = (size_t)count * bytes,
                                .bits_per_sample = p->bits,
                                .block_size = block,
                                .rsi = interval,
                                .flags = flags};
    int status = aec_buffer_decode(&stream);
    VSIFree(field->integers);
    field->integers = plain;
    field->bits = 8 * bytes;
    if (status == AEC_MEM_ERROR) return ARRAYDB_NOMEM;
    return status == AEC_OK && stream.avail_out == 0 ? ARRAYDB_OK : ARRAYDB_ERROR;
}

static int grib_load_field(VSILFILE *file, const grib_packing *p, uint64_t points,
                           grib_loaded *out) {
    if (p->bitmap_start && p->bitmap_size < (points + 7) / 8) return ARRAYDB_ERROR;
    int rc = grib_fetch(file, p->start, p->size, &out->integers);
    if (rc == ARRAYDB_OK && p->bitmap_start) {
        rc = grib_fetch(file, p->bitmap_start, p->bitmap_size, &out->bitmap);
    }
    if (rc != ARRAYDB_OK) return rc;
    uint64_t count = grib_count_values(out->bitmap, 0, points);
    if (p->form == GRIB_CCSDS && p->bits > 0 && count > 0) return grib_expand_ccsds(p, count, out);
    if (p->form == GRIB_COMPLEX && count > 0) {
        out->expanded = VSIMalloc2((size_t)count, sizeof *out->expanded);
        if (!out->expanded) return ARRAYDB_NOMEM;
        return grib_expand_groups(p, out->integers, (size_t)count, out->expanded) ? ARRAYDB_OK
                                                                                  : ARRAYDB_ERROR;
    }
    return count * p->bits <= 8 * p->size ? ARRAYDB_OK : ARRAYDB_ERROR;
}

static float grib_scale(const grib_packing *p, double integer) {
    return (float)((p->reference + integer * p->binary_scale) * p->decimal_scale);
}

static void grib_scale_values(const grib_packing *p, const grib_loaded *field, uint64_t first,
                              size_t count, float *restrict out) {
    if (field->expanded) {
        const uint32_t *integers = field->expanded + first;
        for (size_t i = 0; i < count; i++) {
            float value = grib_scale(p, (int32_t)integers[i]);
            out[i] = integers[i] == GRIB_MISSING ? NAN : value;
        }
    } else if (field->bits == 16) { /* the usual width, in a loop that becomes vector code */
        const uint8_t *bytes = field->integers + 2 * first;
        for (size_t i = 0; i < count; i++) {
            out[i] = grib_scale(p, bytes[2 * i] << 8 | bytes[2 * i + 1]);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            out[i] =
                grib_scale(p, grib_bits(field->integers, (first + i) * field->bits, field->bits));
        }
    }
}

/* Moves the first `count` values of a row out to their points. */
static void grib_spread(const uint8_t *bitmap, uint64_t first, size_t width, size_t count,
                        float *row) {
    while (width > count) {
        width--;
        row[width] = grib_bit(bitmap, first + width) ? row[--count] : NAN;
    }
}

static void grib_unpack_rows(const grib_packing *p, const grib_loaded *field, const grib_window *w,
                             float *out) {
    size_t width = (size_t)(w->hi[1] - w->lo[1] + 1);
    uint64_t point = 0;
    uint64_t value = 0; /* the first at or after that point */
    for (int64_t n = 0; n <= w->hi[0] - w->lo[0]; n++) {
        int64_t y = w->is_south_first ? w->hi[0] - n : w->lo[0] + n;
        int64_t stored = w->is_south_first ? w->height - 1 - y : y;
        uint64_t first = (uint64_t)(stored * w->width + w->lo[1]);
        value += grib_count_values(field->bitmap, point, first);
        point = first + width;
        size_t count = (size_t)grib_count_values(field->bitmap, first, point);
        float *row = out + (size_t)(y - w->lo[0]) * width;
        grib_scale_values(p, field, value, count, row);
        if (field->bitmap) grib_spread(field->bitmap, first, width, count, row);
        value += count;
    }
}

int grib_unpack(const char *path, const grib_packing *packing, const grib_window *window,
                float *out) {
    VSILFILE *file = VSIFOpenL(path, "rb");
    if (!file) return ARRAYDB_CANTOPEN;
    grib_loaded field = {.bits = packing->bits};
    int rc = grib_load_field(file, packing, (uint64_t)(window->height * window->width), &field);
    VSIFCloseL(file);
    if (rc == ARRAYDB_OK) grib_unpack_rows(packing, &field, window, out);
    VSIFree(field.bitmap);
    VSIFree(field.expanded);
    VSIFree(field.integers);
    return rc;
}
