/* png.c: the chunks of a PNG, and its one stream of deflated rows.
 *
 * The stream is made of pieces, which all cores deflate. Where they are cut depends only on the
 * length of a row, so the bytes do not depend on the threads. */
#include "png.h"

#include "../base/bytes.h"
#include "../base/pool.h"

#include <zlib.h>

#define PNG_PIECE_BYTES ((size_t)256 << 10)
#define PNG_PIECES_A_THREAD 4
#define PNG_BUDGET_SHARE 4
#define PNG_SUM_BYTES 4
#define PNG_LEVEL 4 /* means nothing to Z_RLE */
#define PNG_WITH_PALETTE 3
#define PNG_FILTER_UP 2 /* pays because neighbours are similar, in our palettes too */

static const uint8_t png_zlib_header[] = {0x78, 0x5e};

typedef struct png_piece {
    uint8_t *rows; /* filtered */
    size_t size;
    uint8_t *deflated; /* after room for the stream's header */
    size_t deflated_size;
    uLong adler;
} png_piece;

struct png_writer {
    sink out;
    uint32_t row_size;
    uint32_t rows_left;
    uint8_t *above;
    int strategy;
    png_piece *pieces; /* that are deflated at once */
    size_t piece_count;
    size_t piece_size;
    size_t filling; /* the piece that takes the next row */
    bool has_data;
    uLong adler;
};

/* With room for the empty block that ends a piece. */
static size_t png_most_deflated(size_t size) {
    return deflateBound(NULL, (uLong)size) + 16;
}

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

/* ---- Pieces ---- */

static voidpf png_allocate(voidpf w, uInt count, uInt size) {
    return memory_allocate(w, size_multiply(count, size));
}

static void png_release(voidpf w, voidpf memory) {
    memory_free(w, memory);
}

/* A piece ends on a whole byte, so the next can follow it. Only the last of all ends the stream. */
static int png_deflate_piece(worker *w, void *writer, size_t index) {
    const png_writer *p = writer;
    png_piece *piece = &p->pieces[index];
    z_stream stream = {.zalloc = png_allocate, .zfree = png_release, .opaque = w};
    if (deflateInit2(&stream, PNG_LEVEL, Z_DEFLATED, -MAX_WBITS, 8, p->strategy) != Z_OK)
        return worker_fail(w, ARRAYDB_NOMEM, "out of memory");
    stream.next_in = piece->rows;
    stream.avail_in = (uInt)piece->size;
    stream.next_out = piece->deflated + sizeof png_zlib_header;
    stream.avail_out = (uInt)png_most_deflated(piece->size);
    deflate(&stream, p->rows_left == 0 && index == p->filling ? Z_FINISH : Z_SYNC_FLUSH);
    assert(stream.avail_in == 0 && stream.avail_out > 0);
    piece->deflated_size = stream.total_out;
    piece->adler = adler32(1, piece->rows, (uInt)piece->size);
    deflateEnd(&stream);
    return ARRAYDB_OK;
}

static int png_put_piece(worker *w, png_writer *p, png_piece *piece, bool is_last) {
    uint8_t *start = piece->deflated + sizeof png_zlib_header;
    uint8_t *end = start + piece->deflated_size;
    if (!p->has_data) start = memcpy(piece->deflated, png_zlib_header, sizeof png_zlib_header);
    p->has_data = true;
    p->adler = adler32_combine(p->adler, piece->adler, (z_off_t)piece->size);
    piece->size = 0;
    if (is_last) png_store(end, (uint32_t)p->adler);
    int rc =
        png_put_chunk(w, p, "IDAT", start, (size_t)(end - start) + (is_last ? PNG_SUM_BYTES : 0));
    return rc == ARRAYDB_OK && is_last ? png_put_chunk(w, p, "IEND", "", 0) : rc;
}

static int png_flush(worker *w, png_writer *p) {
    int rc = pool_run(w, p->filling + 1, png_deflate_piece, p);
    for (size_t i = 0; i <= p->filling && rc == ARRAYDB_OK; i++) {
        rc = png_put_piece(w, p, &p->pieces[i], p->rows_left == 0 && i == p->filling);
    }
    p->filling = 0;
    return rc;
}

/* ---- Rows ---- */

static int png_make_pieces(worker *w, arena *a, png_writer *p) {
    size_t line = (size_t)p->row_size + 1;
    size_t rows = BASE_MIN((PNG_PIECE_BYTES + line - 1) / line, p->rows_left);
    p->piece_size = rows * line;
    size_t threads = (size_t)pool_available(w);
    size_t affordable = worker_budget(w) / PNG_BUDGET_SHARE / (2 * p->piece_size) * threads;
    size_t count = BASE_MIN(threads > 1 ? PNG_PIECES_A_THREAD * threads : 1, affordable);
    p->piece_count = BASE_MAX(BASE_MIN(count, (p->rows_left + rows - 1) / rows), 1);
    p->pieces = arena_allocate(w, a, p->piece_count * sizeof *p->pieces);
    size_t room = sizeof png_zlib_header + png_most_deflated(p->piece_size) + PNG_SUM_BYTES;
    for (size_t i = 0; p->pieces && i < p->piece_count; i++) {
        p->pieces[i].rows = arena_allocate(w, a, p->piece_size + room);
        if (!p->pieces[i].rows) return ARRAYDB_NOMEM;
        p->pieces[i].deflated = p->pieces[i].rows + p->piece_size;
    }
    return p->pieces ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int png_start(worker *w, arena *a, const png_layout *layout, sink out, png_writer **writer) {
    size_t row_size = layout->width * layout->channels * layout->sample_size;
    png_writer *p = *writer = arena_allocate(w, a, sizeof *p);
    uint8_t *above = arena_allocate(w, a, row_size);
    if (!p || !above) return ARRAYDB_NOMEM;
    *p = (png_writer){.out = out,
                      .row_size = (uint32_t)row_size,
                      .rows_left = layout->height,
                      .above = above,
                      .strategy = layout->is_thorough ? Z_DEFAULT_STRATEGY : Z_RLE,
                      .adler = 1};
    int rc = png_make_pieces(w, a, p);
    return rc == ARRAYDB_OK ? png_put_header(w, p, layout) : rc;
}

int png_write_row(worker *w, png_writer *p, const uint8_t *pixels) {
    png_piece *piece = &p->pieces[p->filling];
    uint8_t *restrict filtered = piece->rows + piece->size;
    uint8_t *above = p->above;
    size_t size = p->row_size;
    filtered[0] = PNG_FILTER_UP;
    for (size_t x = 0; x < size; x++) {
        filtered[x + 1] = (uint8_t)(pixels[x] - above[x]);
    }
    memcpy(above, pixels, size);
    piece->size += size + 1;
    bool is_full = piece->size == p->piece_size;
    if (--p->rows_left == 0 || (is_full && p->filling + 1 == p->piece_count))
        return png_flush(w, p);
    p->filling += is_full;
    return ARRAYDB_OK;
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
