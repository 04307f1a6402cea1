/* scanline_png.c: a PNG of whole bytes that is not interlaced, inflated by ISA-L.
 *
 * After 8 bytes of signature come chunks, each "length:4 type:4 bytes CRC:4". Those of the type
 * IDAT hold one zlib stream of rows, and a row starts with the number of its filter. */
#include "scanline.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#define PNG_PACKED_BYTES 65536
#define PNG_BATCH_BYTES ((size_t)256 << 10) /* ISA-L copies its window at each call */
#define PNG_LONGEST_ROW ((size_t)64 << 20)
#define PNG_WIDEST_PIXEL 8

typedef enum png_filter {
    PNG_NONE,
    PNG_SUB,
    PNG_UP,
    PNG_AVERAGE,
    PNG_PAETH
} png_filter;

typedef struct png_decoder {
    VSILFILE *file;
    size_t pixel_size;
    size_t row_size;  /* with its filter */
    size_t rows_left; /* to inflate */
    uint8_t *batch;   /* the last row of the batch before, and then `batch_rows` at most */
    size_t batch_rows;
    uint8_t *row;
    uint8_t *end;
    uint32_t chunk_left;
    uint32_t crc;
    struct inflate_state stream;
    uint8_t packed[PNG_PACKED_BYTES];
} png_decoder;

/* ---- Chunks ---- */

static bool png_read_number(png_decoder *d, uint32_t *out) {
    bool is_read = VSIFReadL(out, sizeof *out, 1, d->file) == 1;
    CPL_MSBPTR32(out);
    return is_read;
}

static bool png_find_data(png_decoder *d) {
    uint8_t type[4];
    while (png_read_number(d, &d->chunk_left) && VSIFReadL(type, sizeof type, 1, d->file) == 1) {
        d->crc = crc32_gzip_refl(0, type, sizeof type);
        if (memcmp(type, "IDAT", sizeof type) == 0) return true;
        if (VSIFSeekL(d->file, VSIFTellL(d->file) + d->chunk_left + 4, SEEK_SET) != 0) break;
    }
    return false;
}

static bool png_refill(png_decoder *d) {
    if (d->chunk_left == 0 && !png_find_data(d)) return false;
    uint32_t size = MIN(d->chunk_left, PNG_PACKED_BYTES);
    if (VSIFReadL(d->packed, 1, size, d->file) != size) return false;
    d->stream.next_in = d->packed;
    d->stream.avail_in = size;
    d->crc = crc32_gzip_refl(d->crc, d->packed, size);
    d->chunk_left -= size;
    uint32_t stated = 0;
    return d->chunk_left > 0 || (png_read_number(d, &stated) && stated == d->crc);
}

static bool png_inflate_batch(png_decoder *d) {
    size_t count = MIN(d->rows_left, d->batch_rows);
    memmove(d->batch, d->row, d->row_size);
    d->row = d->batch;
    d->end = d->batch + (count + 1) * d->row_size;
    d->rows_left -= count;
    d->stream.next_out = d->batch + d->row_size;
    d->stream.avail_out = (uint32_t)(count * d->row_size);
    for (;;) {
        if (isal_inflate(&d->stream) != ISAL_DECOMP_OK) return false;
        if (d->stream.avail_out == 0) break;
        if (d->stream.block_state == ISAL_BLOCK_FINISH) return false;
        if (d->stream.avail_in == 0 && !png_refill(d)) return false;
    }
    while (d->rows_left == 0 && d->chunk_left > 0) { /* for its CRC */
        if (!png_refill(d)) return false;
    }
    return true;
}

/* ---- Filters ---- */

/* Of the three, that nearest to left + above - corner, without branches. */
static inline int png_paeth(int left, int above, int corner) {
    int threshold = 3 * corner - left - above;
    int least = MIN(left, above);
    int greatest = MAX(left, above);
    int other = greatest <= threshold ? least : corner;
    return threshold <= least ? greatest : other;
}

/* With a constant filter and pixel size, the pixel to the left stays in registers. */
static inline __attribute__((always_inline)) void png_undo(png_filter filter, size_t pixel_size,
                                                           const uint8_t *restrict above,
                                                           uint8_t *restrict row, size_t size) {
    uint8_t left[PNG_WIDEST_PIXEL] = {0};
    uint8_t corner[PNG_WIDEST_PIXEL] = {0};
    for (size_t at = 0; at < size; at += pixel_size) {
#pragma GCC unroll 4
        for (size_t i = 0; i < pixel_size; i++) {
            int guess = left[i];
            if (filter == PNG_AVERAGE) guess = (left[i] + above[at + i]) / 2;
            if (filter == PNG_PAETH) guess = png_paeth(left[i], above[at + i], corner[i]);
            left[i] = row[at + i] = (uint8_t)(row[at + i] + guess);
            corner[i] = above[at + i];
        }
    }
}

static inline __attribute__((always_inline)) void
png_undo_any_size(png_filter filter, const png_decoder *d, const uint8_t *above, uint8_t *row) {
    size_t size = d->row_size - 1;
    switch (d->pixel_size) {
    case 1:
        png_undo(filter, 1, above, row, size);
        break;
    case 2:
        png_undo(filter, 2, above, row, size);
        break;
    case 3:
        png_undo(filter, 3, above, row, size);
        break;
    case 4:
        png_undo(filter, 4, above, row, size);
        break;
    default:
        png_undo(filter, d->pixel_size, above, row, size);
    }
}

static void png_add_above(const uint8_t *restrict above, uint8_t *restrict row, size_t size) {
    for (size_t i = 0; i < size; i++) {
        row[i] = (uint8_t)(row[i] + above[i]);
    }
}

static const uint8_t *png_next(void *decoder) {
    png_decoder *d = decoder;
    if (d->row + d->row_size == d->end && !png_inflate_batch(d)) return NULL;
    const uint8_t *above = d->row + 1;
    d->row += d->row_size;
    uint8_t filter = d->row[0];
    uint8_t *row = d->row + 1;
    if (filter == PNG_SUB) png_undo_any_size(PNG_SUB, d, above, row);
    if (filter == PNG_UP) png_add_above(above, row, d->row_size - 1);
    if (filter == PNG_AVERAGE) png_undo_any_size(PNG_AVERAGE, d, above, row);
    if (filter == PNG_PAETH) png_undo_any_size(PNG_PAETH, d, above, row);
    return filter <= PNG_PAETH ? row : NULL;
}

/* ---- The file ---- */

static bool png_start(void *decoder, VSILFILE *file, const scanline_shape *shape) {
    png_decoder *d = decoder;
    uint8_t head[33]; /* the signature and the chunk IHDR, which GDAL has checked */
    if (VSIFReadL(head, sizeof head, 1, file) != 1) return false;
    bool has_whole_bytes = head[24] == 8 * shape->sample_size;
    bool is_interlaced = head[28] != 0;
    d->file = file;
    d->pixel_size = shape->channels * shape->sample_size;
    if (!has_whole_bytes || is_interlaced || shape->width > PNG_LONGEST_ROW / d->pixel_size) {
        return false;
    }
    d->row_size = shape->width * d->pixel_size + 1;
    d->rows_left = shape->height;
    d->batch_rows = PNG_BATCH_BYTES / d->row_size + 1;
    d->batch = d->row = VSICalloc(d->batch_rows + 1, d->row_size);
    if (!d->batch) return false;
    d->end = d->batch + d->row_size;
    isal_inflate_init(&d->stream);
    d->stream.crc_flag = ISAL_ZLIB;
    return true;
}

static void png_end(void *decoder) {
    VSIFree(((png_decoder *)decoder)->batch);
}

const scanline_format scanline_png = {sizeof(png_decoder), png_start, png_next, png_end};
