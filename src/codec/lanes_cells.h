/* lanes_cells.h: the part of lanes.h that treats each cell on its own. */

CODEC_KERNEL void CODEC_OWN(flag_beyond)(const void *values, size_t count, uint64_t limit,
                                         uint8_t *restrict flags) {
    const codec_lane *lanes = values;
    const codec_lane magnitude = (codec_lane)-1 >> 1;
    for (size_t i = 0; i < count; i++) {
        flags[i] = (codec_signed_lane)(lanes[i] & magnitude) > (codec_signed_lane)limit;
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

/* Takes each lane's distance from a line and shifts it down, or undoes that. */
CODEC_INLINE void CODEC_OWN(follow_line)(const codec_lane *lanes, size_t count, uint64_t base,
                                         uint64_t slope, int shift, bool undo, codec_lane *out) {
    codec_vector line = codec_splat(base - slope) + CODEC_OWN(running_sum)(codec_splat(slope));
    codec_vector beyond = codec_load(lanes + count);
    for (size_t i = 0; i < count; i += CODEC_LANES) {
        codec_vector v = codec_load(lanes + i);
        v = undo ? (v << shift) + line : (codec_vector)((codec_signed_vector)(v - line) >> shift);
        codec_store(out + i, v);
        line += codec_splat(slope * CODEC_LANES);
    }
    if (out == lanes) codec_store(out + count, beyond);
}

CODEC_KERNEL void CODEC_OWN(reduce)(void *values, size_t count, uint64_t base, uint64_t slope,
                                    unsigned shift) {
    CODEC_OWN(follow_line)(values, count, base, slope, (int)shift, false, values);
}

CODEC_KERNEL void CODEC_OWN(enlarge)(const void *values, size_t count, uint64_t base,
                                     uint64_t slope, unsigned shift, void *out) {
    CODEC_OWN(follow_line)(values, count, base, slope, (int)shift, true, out);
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
