/* png.c: the chunks of a PNG, and its one stream of deflated rows. */
#include "png.h"

#include "../base/bytes.h"

#include <zlib.h>

#define PNG_CHUNK_BYTES 65536
#define PNG_LEVEL 4 /* means nothing to Z_RLE */
#define PNG_WITH_PALETTE 3
#define PNG_FILTER_UP 2 /* pays because neighbours are similar, in our palettes too */

struct png_writer {
    sink out;
    uint32_t row_size;
    uint32_t rows_left;
    uint8_t *above;
    uint8_t *filtered;
    z_stream stream;
    uint8_t deflated[PNG_CHUNK_BYTES];
};

static void png_store(uint8_t *at, uint32_t value) {
    bytes_store32(at, __builtin_bswap32(value));
}

static int png_put_chunk(worker *w, png_writer *p, const char *type, const void *data,
                         size_t size) {
    uint8_t head[8];
    uint8_t tail[4];
    png_store(head, (uint32_t)size);
    memcpy(head + 4, type, 4);
    png_store(tail, (uint32_t)crc32(crc32(0, head + 4, 4), data, (uInt)size));
    int rc = p->out.write(w, p->out.context, head, sizeof head);
    if (rc == ARRAYDB_OK) rc = p->out.write(w, p->out.context, data, size);
    return rc == ARRAYDB_OK ? p->out.write(w, p->out.context, tail, sizeof tail) : rc;
}

void png_split_colours(const uint32_t *palette, uint8_t out[256][3]) {
    for (int i = 0; i < 256; i++) {
        for (int channel = 0; channel < 3; channel++) {
            out[i][channel] = (uint8_t)(palette[i] >> (16 - 8 * channel));
        }
    }
}

static int png_put_header(worker *w, png_writer *p, const png_layout *layout) {
    static const uint8_t colour_types[] = {[1] = 0, [2] = 4, [3] = 2, [4] = 6}; /* by channels */
    const uint32_t *palette = layout->palette;
    static const uint8_t signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
    static const uint8_t first_alpha = 0;
    uint8_t header[13] = {[8] = (uint8_t)(8 * layout->sample_size),
                          [9] = palette ? PNG_WITH_PALETTE : colour_types[layout->channels]};
    png_store(header, layout->width);
    png_store(header + 4, p->rows_left);
    int rc = p->out.write(w, p->out.context, signature, sizeof signature);
    if (rc == ARRAYDB_OK) rc = png_put_chunk(w, p, "IHDR", header, sizeof header);
    if (!palette) return rc;
    uint8_t colours[256][3];
    png_split_colours(palette, colours);
    if (rc == ARRAYDB_OK) rc = png_put_chunk(w, p, "PLTE", colours, sizeof colours);
    return rc == ARRAYDB_OK ? png_put_chunk(w, p, "tRNS", &first_alpha, 1) : rc;
}

static voidpf png_allocate(voidpf w, uInt count, uInt size) {
    return memory_allocate(w, size_multiply(count, size));
}

static void png_release(voidpf w, voidpf memory) {
    memory_free(w, memory);
}

static void png_end_stream(worker *w, void *stream) {
    (void)w;
    deflateEnd(stream);
}

int png_start(worker *w, arena *a, const png_layout *layout, sink out, png_writer **writer) {
    size_t row_size = layout->width * layout->channels * layout->sample_size;
    png_writer *p = arena_allocate(w, a, sizeof *p);
    uint8_t *rows = arena_allocate(w, a, 2 * (uint64_t)row_size + 1);
    if (!p || !rows) return ARRAYDB_NOMEM;
    p->out = out;
    p->row_size = (uint32_t)row_size;
    p->rows_left = layout->height;
    p->above = rows;
    p->filtered = rows + row_size;
    p->stream = (z_stream){.zalloc = png_allocate, .zfree = png_release, .opaque = w};
    int strategy = layout->is_thorough ? Z_DEFAULT_STRATEGY : Z_RLE;
    if (deflateInit2(&p->stream, PNG_LEVEL, Z_DEFLATED, MAX_WBITS, 8, strategy) != Z_OK) {
        return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    }
    p->stream.next_out = p->deflated;
    p->stream.avail_out = sizeof p->deflated;
    *writer = p;
    int rc = arena_defer(w, a, png_end_stream, &p->stream);
    return rc == ARRAYDB_OK ? png_put_header(w, p, layout) : rc;
}

static int png_deflate(worker *w, png_writer *p, bool last) {
    for (;;) {
        bool ended = deflate(&p->stream, last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_END;
        if (!ended && p->stream.avail_out > 0) return ARRAYDB_OK;
        int rc = png_put_chunk(w, p, "IDAT", p->deflated, sizeof p->deflated - p->stream.avail_out);
        if (rc != ARRAYDB_OK) return rc;
        if (ended) return png_put_chunk(w, p, "IEND", "", 0);
        p->stream.next_out = p->deflated;
        p->stream.avail_out = sizeof p->deflated;
    }
}

int png_write_row(worker *w, png_writer *p, const uint8_t *pixels) {
    uint8_t *filtered = p->filtered;
    uint8_t *above = p->above;
    size_t size = p->row_size;
    filtered[0] = PNG_FILTER_UP;
    for (size_t x = 0; x < size; x++) {
        filtered[x + 1] = (uint8_t)(pixels[x] - above[x]);
    }
    memcpy(above, pixels, size);
    p->stream.next_in = filtered;
    p->stream.avail_in = p->row_size + 1;
    return png_deflate(w, p, --p->rows_left == 0);
}

int png_write_pixels(worker *w, png_writer *p, uint32_t *pixels) {
    for (size_t x = 0; x < p->row_size / sizeof *pixels; x++) {
        uint32_t alpha = pixels[x] >> 24;
        uint32_t colour = pixels[x] << 8;
        if (alpha > 0 && alpha < 255) {
            colour = 0;
            for (int shift = 0; shift < 24; shift += 8) {
                uint32_t level = ((pixels[x] >> shift & 0xff) * 255 + alpha / 2) / alpha;
                colour |= BASE_MIN(level, 255) << (shift + 8);
            }
        }
        png_store((uint8_t *)&pixels[x], colour | alpha);
    }
    return png_write_row(w, p, (const uint8_t *)pixels);
}
