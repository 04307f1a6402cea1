/* codec_twin.h: a plain decoder, written from doc/format-codec.md. It shares no code with the
 * real one. */
#ifndef TEST_CODEC_TWIN_H
#define TEST_CODEC_TWIN_H

#include "../src/codec/codec.h"

/* What a block makes use of. */
typedef enum twin_feature {
    TWIN_RAW,
    TWIN_CONSTANT,
    TWIN_PACKED,
    TWIN_EMPTY,
    TWIN_MASK,
    TWIN_NAN,
    TWIN_PAYLOADS,
    TWIN_NARROW,
    TWIN_ERRORS,
    TWIN_SHIFT,
    TWIN_SLOPE,
    TWIN_PLANE_BASES,
    TWIN_PATCHES,
    TWIN_TURNED, /* axes were reordered */
    TWIN_BITS,
    TWIN_ROTATED,
    TWIN_BINARY,
    TWIN_DECIMAL,
    TWIN_SCALED,
    TWIN_ORIGIN,
    TWIN_LEFT,
    TWIN_ABOVE,
    TWIN_BOTH,
    TWIN_AVERAGE,
    TWIN_DEEP_LEFT,
    TWIN_DEEP_ABOVE,
    TWIN_DEEP_BOTH,
    TWIN_DEEP_AVERAGE,
    TWIN_FEATURE_COUNT
} twin_feature;

#define TWIN_BIT(feature) ((uint32_t)1 << (feature))

/* Cells in the caller's row-major order. A float is never flagged as null. */
typedef struct twin_cells {
    uint64_t bits[CODEC_MAX_CELLS];
    uint8_t nulls[CODEC_MAX_CELLS];
} twin_cells;

/* Returns the block's features, or 0 if it is malformed. */
uint32_t twin_decode(const codec_format *format, span bytes, twin_cells *cells);

/* Between a number and its bits as a float of `size` bytes. */
uint64_t twin_float_bits(double value, size_t size);
double twin_float_value(uint64_t bits, size_t size);

/* The low `size` bytes of a number. */
uint64_t twin_cut(uint64_t bits, size_t size);

#endif
