/* lanes_widths.h: the part of lanes.h that finds the widths of groups, and reads them back. */

/* The OR of each of CODEC_QUADS groups, in a quad each. */
CODEC_INLINE codec_quads CODEC_OWN(or_groups)(const codec_lane *lanes) {
    enum {
        LEAVES = CODEC_QUADS * CODEC_GROUP / CODEC_STEP
    };
    codec_quads tree[2 * LEAVES - 1]; /* with its root last */
#pragma GCC unroll 8
    for (size_t i = 0; i < LEAVES; i++) {
        codec_vector all = {0};
        CODEC_EACH_PART(lane) {
            all |= codec_load(lanes + i * CODEC_STEP + lane);
        }
        tree[i] = (codec_quads)all;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < LEAVES - 1; i++) {
        tree[LEAVES + i] = CODEC_OWN(or_pairs)(tree[2 * i], tree[2 * i + 1]);
    }
    codec_quads all = tree[2 * LEAVES - 2];
    if (CODEC_BITS <= 32) all |= all << 32;
    if (CODEC_BITS <= 16) all |= all << 16;
    return all >> (64 - CODEC_BITS);
}

/* For quads below 2^51: the exponent of 2 * quad + 1, as a double. */
CODEC_INLINE codec_quads CODEC_OWN(bit_lengths)(codec_quads quads) {
    typedef double doubles __attribute__((vector_size(CODEC_VECTOR_SIZE)));
    const codec_quads two_to_52 = (codec_quads){0} + 0x4330000000000000;
    doubles odd = (doubles)((quads + quads) | (two_to_52 + 1)) - (doubles)two_to_52;
    return ((codec_quads)odd >> 52) - 1023;
}

CODEC_KERNEL void CODEC_OWN(measure)(const void *values, size_t groups, uint8_t *widths) {
    for (size_t first = 0; first < groups; first += CODEC_QUADS) {
        codec_quads ors = CODEC_OWN(or_groups)((const codec_lane *)values + first * CODEC_GROUP);
        codec_quads lengths = CODEC_OWN(bit_lengths)(CODEC_BITS > 32 ? ors >> 32 : ors);
        if (CODEC_BITS > 32) {
            /* If the high half has any bits, the low half counts as full. */
            lengths += CODEC_OWN(bit_lengths)((ors << 32 | -lengths) >> 32);
        }
#if CODEC_VECTOR_SIZE == 64
        _mm_storel_epi64((__m128i *)(widths + first), _mm512_cvtepi64_epi8((__m512i)lengths));
#else
#pragma GCC unroll 4
        for (size_t i = 0; i < CODEC_QUADS; i++) {
            widths[first + i] = (uint8_t)lengths[i];
        }
#endif
    }
}

#if CODEC_VECTOR_SIZE == 64
/* Unpacking waits for the first widths, and BMI2 gives them sooner than vectors can. Some CPUs
 * without AVX-512 are very slow at it. */
CODEC_KERNEL size_t CODEC_OWN(read_widths)(const uint8_t *in, unsigned bits, unsigned least,
                                           size_t groups, uint8_t *widths) {
    const uint64_t places = (((uint64_t)1 << bits) - 1) * CODEC_EACH_BYTE;
    for (size_t first = 0; first < groups; first += sizeof(uint64_t), in += bits) {
        bytes_store64(widths + first,
                      _pdep_u64(bytes_load64(in), places) + least * CODEC_EACH_BYTE);
    }
    __m512i sums = _mm512_setzero_si512();
    uint64_t too_wide = 0;
    for (size_t first = 0; first < groups; first += CODEC_VECTOR_SIZE) {
        uint64_t present = _bzhi_u64(UINT64_MAX, (unsigned)BASE_MIN(groups - first, 64));
        __m512i v = _mm512_maskz_loadu_epi8(present, widths + first);
        too_wide |= _mm512_cmpgt_epu8_mask(v, _mm512_set1_epi8(CODEC_BITS));
        sums += _mm512_sad_epu8(v, _mm512_setzero_si512());
    }
    return too_wide ? SIZE_MAX : (size_t)_mm512_reduce_add_epi64(sums);
}
#else
/* Each quad takes eight codes from `bits` bits each to a byte each, in three steps. */
CODEC_KERNEL size_t CODEC_OWN(read_widths)(const uint8_t *in, unsigned bits, unsigned least,
                                           size_t groups, uint8_t *widths) {
#define CODEC_RULE_CODES(i, n) bytes_load64(in + (size_t)(i)*bits)
#define CODEC_RULE_PLACES(i, n) (0x0706050403020100 + (i)*8 * CODEC_EACH_BYTE)
    const codec_quads places = {CODEC_QUAD_LIST(CODEC_RULE_PLACES, 0)};
    const uint64_t fours = ((uint64_t)1 << 4 * bits) - 1;
    const uint64_t twos = (((uint64_t)1 << 2 * bits) - 1) * 0x0000000100000001;
    const uint64_t ones = (((uint64_t)1 << bits) - 1) * 0x0001000100010001;
    codec_quads too_wide = {0};
    codec_quads sums = {0};
    for (size_t first = 0; first < groups; first += CODEC_VECTOR_SIZE, in += CODEC_QUADS * bits) {
        codec_quads v = {CODEC_QUAD_LIST(CODEC_RULE_CODES, 0)};
        v = (v & fours) | (v >> 4 * bits & fours) << 32;
        v = (v & twos) | (v >> 2 * bits & twos) << 16;
        v = (v & ones) | (v >> bits & ones) << 8;
        v += least * CODEC_EACH_BYTE;
        if (groups - first < CODEC_VECTOR_SIZE) {
            codec_quads past =
                (places + (0x80 - (groups - first)) * CODEC_EACH_BYTE) & CODEC_TOP_BITS;
            v &= ~(past | (past - (past >> 7)));
        }
        codec_store(widths + first, (codec_vector)v);
        too_wide |= v | (v + (0x7f - CODEC_BITS) * CODEC_EACH_BYTE);
        sums += (v + (v >> 8)) & 0x00ff00ff00ff00ff;
    }
#undef CODEC_RULE_PLACES
#undef CODEC_RULE_CODES
    /* No sum reaches 2^16, so a fault can ride along above it. */
    too_wide &= CODEC_TOP_BITS;
    sums += sums >> 32;
    sums = ((sums + (sums >> 16)) & UINT16_MAX) | (too_wide | -too_wide) >> 63 << 16;
    uint64_t total = 0;
    for (size_t i = 0; i < CODEC_QUADS; i++) {
        total += sums[i];
    }
    return (size_t)total;
}
#endif
