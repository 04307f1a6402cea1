/* convert.h: loops from one type of number to another. Inputs and outputs never overlap. */
#ifndef CODEC_CONVERT_H
#define CODEC_CONVERT_H

#include "kernel.h"

/* Evenly spaced floats: integer * scale + offset, or integer / divisor if that is not 0. */
typedef struct codec_grid {
    double scale;
    double offset;
    double divisor;
    float step; /* if not 0, integer * step gives the same floats sooner */
} codec_grid;

/* How to find the integers of floats: (value - offset) * inverse, rounded. One that was further
 * than `tolerance` from an integer, or is out of range, is a miss. */
typedef struct codec_rounding {
    double offset;
    double inverse;
    double tolerance;
} codec_rounding;

/* Adding this leaves a small double's nearest integer in the low bits of the sum. */
#define CODEC_ROUNDER 0x1.8p52

CODEC_TARGET_BASELINE CPU_INLINE bool codec_misses(codec_rounding rounding, double value) {
    double exact = (value - rounding.offset) * rounding.inverse;
    double error = exact - ((exact + CODEC_ROUNDER) - CODEC_ROUNDER);
    return (__builtin_fabs(error) > rounding.tolerance) | (__builtin_fabs(exact) > INT32_MAX);
}

/* `size` is that of the floats. The first returns the number of misses. */
INTERNAL size_t codec_floats_to_integers(cpu_isa isa, const codec_rounding *rounding, size_t size,
                                         const void *floats, size_t count, uint32_t *integers);
INTERNAL void codec_integers_to_floats(cpu_isa isa, const codec_grid *grid, size_t size,
                                       const int32_t *integers, size_t count, void *floats);

typedef enum codec_cast {
    CODEC_INT8_TO_LANES,
    CODEC_UINT8_TO_LANES,
    CODEC_LANES_TO_BYTES,
    CODEC_LANES_TO_BOOLS,
    CODEC_DOUBLES_TO_FLOATS,
    CODEC_FLOATS_TO_DOUBLES
} codec_cast;

INTERNAL void codec_convert(cpu_isa isa, codec_cast cast, const void *in, size_t count, void *out);

#endif
