/* kernel.h: the codec's vector loops, for lanes of 16, 32 and 64 bits on each instruction set.
 *
 * K1. Kernels work in whole groups, so every array of lanes has CODEC_SLACK bytes of room on
 *     both sides, and room for a multiple of 8 groups. What is in that room never reaches a result.
 * K2. A mask has a 16-bit word for each group, with a bit set for each null. Bits past the last
 *     cell are clear, and one more word follows. */
#ifndef CODEC_KERNEL_H
#define CODEC_KERNEL_H

#include "layout.h"

#define CODEC_SLACK (CODEC_GROUP * sizeof(uint64_t))
#define CODEC_EACH_BYTE ((uint64_t)0x0101010101010101)
#define CODEC_TOP_BITS (0x80 * CODEC_EACH_BYTE)
#define CODEC_MAX_GROUPS (CODEC_MAX_CELLS / CODEC_GROUP)

/* The x87 unit rounds twice, which would change decoded floats, and it has no vectors. */
#if defined(__i386__) && defined(__clang__)
#define CODEC_TARGET_BASELINE __attribute__((target("sse2")))
#elif defined(__i386__)
#define CODEC_TARGET_BASELINE __attribute__((target("sse2,fpmath=sse")))
#else
#define CODEC_TARGET_BASELINE
#endif

/* What a cell is predicted from, within its plane. */
typedef enum codec_planar {
    CODEC_FROM_ORIGIN,
    CODEC_FROM_LEFT,
    CODEC_FROM_ABOVE,
    CODEC_FROM_BOTH,
    CODEC_FROM_AVERAGE, /* a running average of the cells above, which evens out noise */
    CODEC_PLANAR_COUNT
} codec_planar;

typedef struct codec_predictor {
    codec_planar planar;
    bool deep; /* works on each plane's difference from the one before */
    uint64_t origin;
} codec_predictor;

typedef struct codec_survey {
    uint64_t varying; /* the bits that differ between cells */
    uint64_t least;   /* taking cells as signed distances from the first */
    bool beyond;      /* whether a cell, without its top bit, is above the limit */
} codec_survey;

typedef struct codec_kernels {
    size_t size; /* of a lane */

    /* Bit packing. measure() and read_widths() write up to 64 widths too many. The
     * second returns their sum, or more than UINT16_MAX if one is wider than a lane. */
    void (*measure)(const void *values, size_t groups, uint8_t *widths);
    size_t (*read_widths)(const uint8_t *in, unsigned bits, unsigned least, size_t groups,
                          uint8_t *widths);
    void (*pack)(const void *values, const uint8_t *widths, size_t groups, uint8_t *out);
    void (*unpack)(const uint8_t *in, const uint8_t *widths, size_t groups, size_t total_width,
                   void *values);

    /* Outliers, in one group. narrow() gives the cheapest width if the lanes that do not fit it
     * are patched, and outliers() a bit for each of those. */
    unsigned (*narrow)(const void *group, unsigned width);
    unsigned (*outliers)(const void *group, unsigned width);

    /* Prediction. `mask` may be NULL, and `row` is room for one row. predict() changes the
     * values under nulls. If rows are whole groups, restore() can work in place, and otherwise
     * it writes past their ends. */
    void (*choose)(const codec_shape *shape, const void *values, const uint16_t *mask,
                   uint64_t least, codec_predictor *predictor);
    void (*predict)(const codec_shape *shape, const codec_predictor *predictor, void *values,
                    const uint16_t *mask, void *row, void *residuals);
    void (*restore)(const codec_shape *shape, const codec_predictor *predictor,
                    const void *residuals, void *row, void *values, const codec_strides *strides);

    /* Nulls. compact() works in place; expand() leaves zeros under the nulls. */
    void (*flag_beyond)(const void *values, size_t count, uint64_t limit, uint8_t *flags);
    void (*compact)(void *values, const uint16_t *mask, size_t groups);
    void (*expand)(const void *live, const uint16_t *mask, size_t groups, void *values);
    void (*bridge_nulls)(void *values, const uint16_t *mask, size_t groups, uint64_t first);
    void (*set_nulls)(void *values, const uint16_t *mask, size_t groups, uint64_t value);

    /* Cell by cell, in place. reduce() and enlarge() change no lane past `count`. The latter
     * may write to another `out`, if `count` is a multiple of two groups. */
    void (*survey)(const void *values, size_t count, uint64_t limit, codec_survey *survey);
    void (*fill)(void *values, size_t count, uint64_t value);
    void (*rotate)(void *values, size_t count, unsigned left);
    void (*reduce)(void *values, size_t count, uint64_t base, uint64_t slope, unsigned shift);
    void (*enlarge)(const void *values, size_t count, uint64_t base, uint64_t slope, unsigned shift,
                    void *out);

    /* Turns `guesses` into zigzagged errors and tells if there are any; and adds them back. */
    bool (*find_errors)(const void *values, void *guesses, size_t count);
    void (*add_errors)(void *guesses, const void *errors, size_t count);
} codec_kernels;

/* Cells of one byte are worked on in lanes of two. */
INTERNAL const codec_kernels *codec_kernels_for(cpu_isa isa, size_t cell_size);

static inline unsigned codec_bit_length(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* Unlike the builtin, this is never a call, and a loop of it becomes vector code. */
static inline uint16_t codec_count_bits(uint16_t bits) {
    bits = (uint16_t)(bits - (bits >> 1 & 0x5555));
    bits = (uint16_t)((bits & 0x3333) + (bits >> 2 & 0x3333));
    bits = (uint16_t)((bits + (bits >> 4)) & 0x0f0f);
    return (bits + (bits >> 8)) & 0x1f;
}

/* The sum of eight bytes, each below 128. */
static inline unsigned codec_sum_bytes(uint64_t bytes) {
    uint64_t pairs = (bytes + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    return (unsigned)(pairs * 0x0001000100010001 >> 48);
}

/* The 16 bits of a mask that start at any cell. */
static inline unsigned codec_mask_at(const uint16_t *mask, size_t cell) {
    uint32_t pair;
    memcpy(&pair, mask + cell / CODEC_GROUP, sizeof pair);
    return (pair >> cell % CODEC_GROUP) & UINT16_MAX;
}

/* The bits of a group's mask that lie within the next `cells` cells. */
static inline unsigned codec_mask_within(size_t cells) {
    return cells < CODEC_GROUP ? (1U << cells) - 1 : UINT16_MAX;
}

/* Reads 8 bytes, which K1 allows. */
static inline uint64_t codec_lane_get(const void *lanes, size_t size, size_t index) {
    uint64_t value;
    memcpy(&value, (const uint8_t *)lanes + index * size, sizeof value);
    return value & (UINT64_MAX >> (64 - 8 * size));
}

static inline void codec_lane_set(void *lanes, size_t size, size_t index, uint64_t value) {
    if (size == sizeof(uint16_t)) {
        ((uint16_t *)lanes)[index] = (uint16_t)value;
    } else if (size == sizeof(uint32_t)) {
        ((uint32_t *)lanes)[index] = (uint32_t)value;
    } else {
        ((uint64_t *)lanes)[index] = value;
    }
}

/* The low `size` bytes of a value, as a signed number. */
static inline int64_t codec_lane_signed(uint64_t value, size_t size) {
    return (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

#endif
