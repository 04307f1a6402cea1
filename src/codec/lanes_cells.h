/* lanes_cells.h: the part of lanes.h that handles nulls, and cells one by one. */

CODEC_KERNEL void CODEC_OWN(flag_beyond)(const void *values, size_t count, uint64_t limit,
                                         uint8_t *restrict flags) {
    const codec_lane *lanes = values;
    const codec_lane magnitude = (codec_lane)-1 >> 1;
    for (size_t i = 0; i < count; i++) {
        flags[i] = (codec_signed_lane)(lanes[i] & magnitude) > (codec_signed_lane)limit;
    }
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
        live += CODEC_GROUP - __builtin_popcount(mask[group]);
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
        next += CODEC_GROUP - __builtin_popcount(mask[group]);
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

CODEC_KERNEL void CODEC_OWN(survey)(const void *values, size_t count, uint64_t limit,
                                    codec_survey *survey) {
    const codec_lane *lanes = values;
    const codec_lane first = lanes[0];
    const codec_lane magnitude = (codec_lane)-1 >> 1;
    codec_lane varying = 0;
    codec_lane margins = 0;
    codec_signed_lane least = 0;
    for (size_t i = 0; i < count; i++) {
        codec_signed_lane distance = (codec_signed_lane)(lanes[i] - first);
        if (distance < least) least = distance;
        varying |= lanes[i] ^ first;
        margins |= (codec_lane)((codec_lane)limit - (lanes[i] & magnitude));
    }
    *survey = (codec_survey){varying, (codec_lane)(first + (codec_lane)least), margins > magnitude};
}

CODEC_KERNEL void CODEC_OWN(fill)(void *values, size_t count, uint64_t value) {
    codec_lane *lanes = values;
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_store(lanes + i, codec_splat(value));
    }
}

CODEC_KERNEL void CODEC_OWN(rotate)(void *values, size_t count, unsigned left) {
    codec_lane *lanes = values;
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_vector v = codec_load(lanes + i);
        codec_store(lanes + i, v << (int)left | v >> (int)(CODEC_BITS - left));
    }
}

/* base, base + slope, base + 2 * slope... */
CODEC_INLINE codec_vector CODEC_OWN(line)(uint64_t base, uint64_t slope) {
    return codec_splat(base - slope) + CODEC_OWN(running_sum)(codec_splat(slope));
}

CODEC_KERNEL void CODEC_OWN(reduce)(void *values, size_t count, uint64_t base, uint64_t slope,
                                    unsigned shift) {
    codec_lane *lanes = values;
    codec_vector line = CODEC_OWN(line)(base, slope);
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_signed_vector distance = (codec_signed_vector)(codec_load(lanes + i) - line);
        codec_store(lanes + i, (codec_vector)(distance >> (int)shift));
        line += codec_splat(slope * CODEC_LANES);
    }
}

CODEC_KERNEL void CODEC_OWN(enlarge)(void *values, size_t count, uint64_t base, uint64_t slope,
                                     unsigned shift) {
    codec_lane *lanes = values;
    codec_vector line = CODEC_OWN(line)(base, slope);
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_store(lanes + i, (codec_load(lanes + i) << (int)shift) + line);
        line += codec_splat(slope * CODEC_LANES);
    }
}

CODEC_KERNEL bool CODEC_OWN(find_errors)(const void *values, void *guesses, size_t count) {
    if (memcmp(values, guesses, count * sizeof(codec_lane)) == 0) return false;
    const codec_lane *lanes = values;
    codec_lane *errors = guesses;
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_store(errors + i, codec_zigzag(codec_load(lanes + i) - codec_load(errors + i)));
    }
    return true;
}

CODEC_KERNEL void CODEC_OWN(add_errors)(void *guesses, const void *errors, size_t count) {
    codec_lane *lanes = guesses;
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_vector error = codec_unzigzag(codec_load((const codec_lane *)errors + i));
        codec_store(lanes + i, codec_load(lanes + i) + error);
    }
}
