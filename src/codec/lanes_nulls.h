/* lanes_nulls.h: the part of lanes.h that moves cells around the nulls. */

/* All ones in the lanes whose bit is set. */
CODEC_INLINE codec_vector CODEC_OWN(select)(unsigned bits) {
    const codec_vector each = {CODEC_LIST(CODEC_RULE_BIT, 0)};
    return (codec_vector)((codec_splat(bits) & each) == each);
}

/* `live` may overlap the group from below. */
CODEC_INLINE void CODEC_OWN(compact_group)(const codec_lane *group, unsigned nulls,
                                           codec_lane *live) {
#if CODEC_VECTOR_SIZE == 64 && CODEC_BITS == 32
    __m512i kept = _mm512_maskz_compress_epi32((__mmask16)~nulls, (__m512i)codec_load(group));
    codec_store(live, (codec_vector)kept);
#else
    if (nulls == 0) {
        CODEC_EACH_PART(lane) {
            codec_store(live + lane, codec_load(group + lane));
        }
    } else if (nulls != UINT16_MAX) {
#pragma GCC unroll 16
        for (size_t lane = 0; lane < CODEC_GROUP; lane++) {
            *live = group[lane];
            live += ~nulls >> lane & 1;
        }
    }
#endif
}

CODEC_KERNEL void CODEC_OWN(compact)(void *values, const uint16_t *mask, size_t groups) {
    const codec_lane *lanes = values;
    codec_lane *live = values;
    for (size_t group = 0; group < groups; group++) {
        CODEC_OWN(compact_group)(lanes + group * CODEC_GROUP, mask[group], live);
        live += CODEC_GROUP - CODEC_OWN(count_bits)(mask[group]);
    }
}

CODEC_INLINE void CODEC_OWN(expand_group)(const codec_lane *live, unsigned nulls,
                                          codec_lane *group) {
#if CODEC_VECTOR_SIZE == 64 && CODEC_BITS == 32
    __m512i spread = _mm512_maskz_expand_epi32((__mmask16)~nulls, (__m512i)codec_load(live));
    codec_store(group, (codec_vector)spread);
#else
    codec_vector whole = codec_splat(nulls == 0 ? UINT64_MAX : 0);
    CODEC_EACH_PART(lane) {
        codec_store(group + lane, codec_load(live + lane) & whole);
    }
    if (nulls == 0) return;
    for (unsigned left = nulls ^ UINT16_MAX; left; left &= left - 1) {
        group[__builtin_ctz(left)] = *live++;
    }
#endif
}

CODEC_KERNEL void CODEC_OWN(expand)(const void *live, const uint16_t *mask, size_t groups,
                                    void *values) {
    const codec_lane *next = live;
    codec_lane *lanes = values;
    for (size_t group = 0; group < groups; group++) {
        CODEC_OWN(expand_group)(next, mask[group], lanes + group * CODEC_GROUP);
        next += CODEC_GROUP - CODEC_OWN(count_bits)(mask[group]);
    }
}

/* Gives each null the value before it, so that it widens no range and makes no jump. */
CODEC_KERNEL void CODEC_OWN(bridge_nulls)(void *values, const uint16_t *mask, size_t groups,
                                          uint64_t first) {
    codec_lane *lanes = values;
    lanes[-1] = (codec_lane)first;
    for (size_t group = 0; group < groups; group++, lanes += CODEC_GROUP) {
        if (mask[group] == UINT16_MAX) {
            codec_vector before = codec_splat(lanes[-1]);
            CODEC_EACH_PART(lane) {
                codec_store(lanes + lane, before);
            }
            continue;
        }
        for (unsigned nulls = mask[group]; nulls; nulls &= nulls - 1) {
            codec_lane *null = lanes + __builtin_ctz(nulls);
            null[0] = null[-1];
        }
    }
}

CODEC_KERNEL void CODEC_OWN(set_nulls)(void *values, const uint16_t *mask, size_t groups,
                                       uint64_t value) {
    codec_lane *lanes = values;
    codec_vector null = codec_splat(value);
    for (size_t group = 0; group < groups; group++, lanes += CODEC_GROUP) {
        unsigned nulls = mask[group];
        CODEC_EACH_PART(lane) {
            codec_vector chosen = CODEC_OWN(select)(nulls >> lane);
            codec_store(lanes + lane, (codec_load(lanes + lane) & ~chosen) | (null & chosen));
        }
    }
}
