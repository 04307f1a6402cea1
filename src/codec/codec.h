/* codec.h: blocks of numbers to bytes and back, without loss.
 *
 * The bytes depend only on the cells, the format, the codec and its zlib: never on the CPU or the
 * strides. */
#ifndef CODEC_CODEC_H
#define CODEC_CODEC_H

#include "../base/memory.h"
#include "../base/type.h"

#define CODEC_MAX_CELLS 8192

/* The decoder may read this far past its input, so that much more must be addressable. What is
 * there does not matter. */
#define CODEC_PADDING 128

/* What the owner of a block knows of it, and need not store in it. */
typedef struct codec_format {
    arraydb_type type;
    uint32_t planes; /* each at least 1, and their product at most CODEC_MAX_CELLS */
    uint32_t rows;
    uint32_t columns;
    double scale; /* as in arraydb_field */
    double offset;
} codec_format;

/* Where a block lies inside a larger box. Strides count cells, and serve the nulls too. The
 * cells of a row are adjacent. Values are aligned to their type.
 *
 * A float's null is any NaN, and comes back with the same bits; floats have no `nulls`. For the
 * other types it is a byte for each cell, 0 or 1. A value under a null is ignored, and comes
 * back as 0. A bool is 0 or 1. */
typedef struct codec_cells {
    void *values;
    uint8_t *nulls;
    size_t row_stride;
    size_t plane_stride;
} codec_cells;

/* The room that codec_encode() needs. A block never takes more than 2^17 bytes. */
INTERNAL size_t codec_bound(const codec_format *format);

/* Encodes into at least one byte. cells->nulls may be NULL. The cells are only read. */
INTERNAL int codec_encode_as(worker *w, arraydb_codec codec, const codec_format *format,
                             const codec_cells *cells, uint8_t *out, size_t *size);

static inline int codec_encode(worker *w, const codec_format *format, const codec_cells *cells,
                               uint8_t *out, size_t *size) {
    return codec_encode_as(w, ARRAYDB_CODEC_FAST, format, cells, out, size);
}

/* Whether decoding this block would write to `nulls`. Never so for floats. */
INTERNAL bool codec_has_nulls(const codec_format *format, span block);

/* Writes every value of the block and nothing beside it, and every byte of its `nulls` if
 * codec_has_nulls(). Any bytes are safe to pass: they give some cells, or ARRAYDB_CORRUPT. */
INTERNAL int codec_decode(worker *w, const codec_format *format, span block,
                          const codec_cells *cells);

/* Whether a block is coded one column after another, as short rows are. Then it also decodes in
 * the format `out`, whose planes are those columns, and more quickly so. */
INTERNAL bool codec_split_channels(const codec_format *format, codec_format *out);

#endif
