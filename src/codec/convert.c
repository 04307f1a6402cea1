/* convert.c: conversions, as plain loops for the compiler to vectorise. */
#include "convert.h"

/* The codec's buffers hold lanes at one time and floats at another. */
typedef float codec_float __attribute__((may_alias));
typedef double codec_double __attribute__((may_alias));

typedef struct codec_conversion {
    const void *in;
    void *out;
    size_t count;
} codec_conversion;

#define CODEC_CONVERT(job, From, To, expression)   \
    do {                                           \
        const From *restrict from = (job).in;      \
        __typeof__(To) *restrict to = (job).out;   \
        for (size_t i = 0; i < (job).count; i++) { \
            From value = from[i];                  \
            to[i] = (To)(expression);              \
        }                                          \
    } while (0)

/* Like CPU_VARIANTS, with a baseline that rounds as the others do, and their table. */
#define CODEC_VARIANTS(result, name, parameters, body)              \
    CODEC_TARGET_BASELINE static result name##_baseline parameters; \
    CPU_VARIANTS(result, name, parameters, body)                    \
    static __typeof__(name##_baseline) *const name##_table[] = CPU_TABLE(name)

CODEC_TARGET_BASELINE CPU_INLINE size_t codec_round_cells(codec_rounding rounding, bool doubles,
                                                          codec_conversion job) {
    uint32_t *restrict integers = job.out;
    uint64_t misses = 0;
    for (size_t i = 0; i < job.count; i++) {
        double value =
            doubles ? ((const codec_double *)job.in)[i] : ((const codec_float *)job.in)[i];
        union {
            double sum;
            uint64_t bits;
        } rounded = {(value - rounding.offset) * rounding.inverse + CODEC_ROUNDER};
        integers[i] = (uint32_t)rounded.bits;
        misses += codec_misses(rounding, value) ? 1 : 0;
    }
    return (size_t)misses;
}

CODEC_VARIANTS(size_t, codec_round,
               (const codec_rounding *rounding, size_t size, const codec_conversion *job),
               return size == sizeof(double) ? codec_round_cells(*rounding, true, *job)
                                             : codec_round_cells(*rounding, false, *job));

size_t codec_floats_to_integers(cpu_isa isa, const codec_rounding *rounding, size_t size,
                                const void *floats, size_t count, uint32_t *integers) {
    return codec_round_table[isa](rounding, size, &(codec_conversion){floats, integers, count});
}

CODEC_TARGET_BASELINE CPU_INLINE void codec_scale_cells(codec_grid grid, size_t size,
                                                        codec_conversion job) {
    if (size == sizeof(float) && grid.step != 0) {
        CODEC_CONVERT(job, int32_t, codec_float, (float)value * grid.step);
    } else if (size == sizeof(float)) {
        CODEC_CONVERT(job, int32_t, codec_float, value * grid.scale + grid.offset);
    } else if (grid.divisor == 0) {
        CODEC_CONVERT(job, int32_t, codec_double, value * grid.scale + grid.offset);
    } else {
        CODEC_CONVERT(job, int32_t, codec_double, value / grid.divisor);
    }
}

CODEC_VARIANTS(void, codec_scale,
               (const codec_grid *grid, size_t size, const codec_conversion *job),
               codec_scale_cells(*grid, size, *job));

void codec_integers_to_floats(cpu_isa isa, const codec_grid *grid, size_t size,
                              const int32_t *integers, size_t count, void *floats) {
    codec_scale_table[isa](grid, size, &(codec_conversion){integers, floats, count});
}

CODEC_TARGET_BASELINE CPU_INLINE void codec_cast_cells(codec_cast cast, codec_conversion job) {
    switch (cast) {
    case CODEC_INT8_TO_LANES:
        CODEC_CONVERT(job, uint8_t, uint16_t, (value ^ 0x80) - 0x80);
        break;
    case CODEC_UINT8_TO_LANES:
        CODEC_CONVERT(job, uint8_t, uint16_t, value);
        break;
    case CODEC_LANES_TO_BYTES:
        CODEC_CONVERT(job, uint16_t, uint8_t, value);
        break;
    case CODEC_LANES_TO_BOOLS:
        CODEC_CONVERT(job, uint16_t, uint8_t, value & 1);
        break;
    case CODEC_DOUBLES_TO_FLOATS:
        CODEC_CONVERT(job, codec_double, codec_float, value);
        break;
    case CODEC_FLOATS_TO_DOUBLES:
        CODEC_CONVERT(job, codec_float, codec_double, value);
        break;
    }
}

CODEC_VARIANTS(void, codec_recast, (codec_cast cast, const codec_conversion *job),
               codec_cast_cells(cast, *job));

void codec_convert(cpu_isa isa, codec_cast cast, const void *in, size_t count, void *out) {
    codec_recast_table[isa](cast, &(codec_conversion){in, out, count});
}
