/* lanes_outliers.h: the part of lanes.h that finds the few lanes that make a group wide. */

#ifndef CODEC_PATCH_COST
/* In bits: two bytes at least, and a charge for the decoder's time. */
#define CODEC_PATCH_COST 20
#define CODEC_MAX_GROUP_PATCHES 3
#endif

/* A bit for each lane that is not 0. */
CODEC_INLINE unsigned CODEC_OWN(nonzero)(codec_vector v) {
#if CODEC_VECTOR_SIZE == 64
    return CODEC_JOIN(_mm512_test_epi, CODEC_BITS, _mask)((__m512i)v, (__m512i)v);
#elif CODEC_VECTOR_SIZE == 32 && CODEC_BITS == 16
    __m256i set = (__m256i)(v != 0);
    __m128i bytes = _mm_packs_epi16(_mm256_castsi256_si128(set), _mm256_extracti128_si256(set, 1));
    return (unsigned)_mm_movemask_epi8(bytes);
#elif CODEC_VECTOR_SIZE == 32 && CODEC_BITS == 32
    return (unsigned)_mm256_movemask_ps((__m256)(v != 0));
#else
    const codec_vector each = {CODEC_LIST(CODEC_RULE_BIT, 0)};
    codec_quads quads = (codec_quads)((codec_vector)(v != 0) & each);
    uint64_t bits = 0;
    for (size_t i = 0; i < CODEC_QUADS; i++) {
        bits |= quads[i];
    }
    bits |= bits >> 32;
    return (uint16_t)(bits | bits >> 16);
#endif
}

CODEC_INLINE unsigned CODEC_OWN(too_wide)(const codec_lane *group, unsigned width) {
    codec_vector high = ~CODEC_OWN(low_bits)(width);
    unsigned lanes = 0;
    CODEC_EACH_PART(lane) {
        lanes |= CODEC_OWN(nonzero)(codec_load(group + lane) & high) << lane;
    }
    return lanes;
}

CODEC_KERNEL unsigned CODEC_OWN(outliers)(const void *group, unsigned width) {
    return CODEC_OWN(too_wide)(group, width);
}

CODEC_KERNEL unsigned CODEC_OWN(narrow)(const void *group, unsigned width) {
    /* Sparse cells would take the loop through every width. */
    unsigned present = CODEC_OWN(count_bits)(CODEC_OWN(too_wide)(group, 0));
    if (present <= CODEC_MAX_GROUP_PATCHES && width >= 2 * present) return 0;
    unsigned best = 0; /* the bits saved, and below them the bits dropped from each lane */
    for (unsigned dropped = 2; dropped <= width; dropped++) {
        unsigned patches = CODEC_OWN(count_bits)(CODEC_OWN(too_wide)(group, width - dropped));
        if (patches > CODEC_MAX_GROUP_PATCHES) break;
        unsigned cost = patches * (CODEC_PATCH_COST + dropped / 8 * 8);
        unsigned saved = BASE_MAX(dropped * CODEC_GROUP, cost) - cost;
        best = BASE_MAX(best, saved ? saved << 8 | dropped : 0);
    }
    return width - (best & UINT8_MAX);
}
