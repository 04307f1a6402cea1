/* block.h: what the encoder and the decoder share: a block's header, and their working memory.
 * doc/format-codec.md gives the bytes. */
#ifndef CODEC_BLOCK_H
#define CODEC_BLOCK_H

#include "grid.h"
#include "mask.h"

/* The first byte. */
enum {
    CODEC_RAW = 0,
    CODEC_CONSTANT = 1,
    CODEC_PACKED = 2,
    CODEC_EMPTY = 3, /* every cell is null */
    CODEC_MODE_BITS = 0x03,
    CODEC_HAS_MASK = 0x04,
    CODEC_HAS_NAN = 0x08,      /* a NaN other than the usual one */
    CODEC_HAS_PAYLOADS = 0x10, /* NaNs that differ from each other */
    CODEC_IS_NARROW = 0x20,    /* doubles that are coded as floats */
    CODEC_HAS_LINE = 0x40,
    CODEC_HAS_ERRORS = 0x80
};

/* The method byte of a packed block. */
enum {
    CODEC_PLANAR_BITS = 0x07,
    CODEC_IS_DEEP = 0x08,
    CODEC_FORM_SHIFT = 4
};

/* The first byte of a line, above its shift. */
#define CODEC_LINE_BY_PLANE 0x80

/* Planes may each have a base of their own, if there are no more than this. */
#define CODEC_MAX_BASES 16

/* The block falls into as many equal parts as there are bases: one, or one for each plane.
 * Lane i of a part stands for (lane << shift) + base + i * slope. */
typedef struct codec_line {
    unsigned shift;
    uint64_t slope;
    size_t parts;
    uint64_t bases[CODEC_MAX_BASES];
} codec_line;

typedef struct codec_block {
    const codec_format *format;
    cpu_isa isa;
    size_t size;                  /* of a cell */
    const codec_kernels *kernels; /* for cells of that size */
    codec_layout layout;
    size_t groups;

    unsigned flags;
    codec_form form;
    int exponent;
    codec_line line;
    codec_predictor predictor;

    /* Arrays for as many lanes as cells, as in K1. Steps that cannot work in place go from
     * `values` to `spare`, and then the two change places. */
    void *values;
    void *spare;
    void *extra;
    void *row;
    codec_mask mask; /* its words are set only if it has nulls */
} codec_block;

/* Takes scratch memory, which the caller restores. */
INTERNAL int codec_block_start(worker *w, const codec_format *format, const codec_cells *cells,
                               codec_block *block);

static inline void codec_block_swap(codec_block *block) {
    void *values = block->spare;
    block->spare = block->values;
    block->values = values;
}

static inline void codec_block_convert(codec_block *block, codec_cast cast) {
    codec_convert(block->isa, cast, block->values, block->layout.count, block->spare);
    codec_block_swap(block);
}

/* The size of the floats that a form works on. */
static inline size_t codec_block_inner_size(const codec_block *block) {
    return block->flags & CODEC_IS_NARROW ? sizeof(float) : block->size;
}

/* The kernels for the lanes that are predicted and packed. */
static inline const codec_kernels *codec_block_lanes(const codec_block *block) {
    bool integers = block->form >= CODEC_FORM_BINARY;
    return codec_kernels_for(block->isa,
                             integers ? sizeof(int32_t) : codec_block_inner_size(block));
}

static inline uint64_t codec_infinity(size_t size) {
    return size == sizeof(float) ? 0x7f800000 : 0x7ff0000000000000;
}

static inline uint64_t codec_usual_nan(size_t size) {
    return size == sizeof(float) ? 0x7fc00000 : 0x7ff8000000000000;
}

#endif
