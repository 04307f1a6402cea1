/* lanes_pack.h: the part of lanes.h that packs bits.
 *
 * Each of the 16 lanes is a string of bits of its own, and a group adds the same number to each.
 * So all lanes shift alike, and nothing moves between them. A "word" is one lane's worth of bits
 * from each. The last word, if it is partly used, is stored as planes of 16 bytes, so that the
 * unused ones can be left off. */

CODEC_INLINE codec_vector CODEC_OWN(low_bits)(size_t width) {
#define CODEC_LOW(i, n) (codec_lane)(((uint64_t)2 << ((i) + (n))) - 1)
    static const codec_lane masks[] = {0, CODEC_LIST_16(CODEC_LOW, 0), CODEC_LIST_16(CODEC_LOW, 16),
                                       CODEC_LIST_16(CODEC_LOW, 32), CODEC_LIST_16(CODEC_LOW, 48)};
#undef CODEC_LOW
    return codec_splat(masks[width]);
}

/* Takes as many groups at once as a vector has 64-bit quads, and ORs each down to one. */
CODEC_KERNEL void CODEC_OWN(measure)(const void *values, size_t groups, uint8_t *widths) {
    enum {
        BATCH = CODEC_VECTOR_SIZE / sizeof(uint64_t)
    };
    const codec_lane *lanes = values;
    for (size_t first = 0; first < groups; first += BATCH) {
        codec_quads ors[2 * BATCH - 1]; /* a tree, with its root last */
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            const codec_lane *group = lanes + BASE_MIN(first + i, groups - 1) * CODEC_GROUP;
            codec_vector all = {0};
            CODEC_EACH_PART(lane) {
                all |= codec_load(group + lane);
            }
            ors[i] = (codec_quads)all;
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH - 1; i++) {
            ors[BATCH + i] = CODEC_OWN(or_pairs)(ors[2 * i], ors[2 * i + 1]);
        }
        codec_quads all = ors[2 * BATCH - 2];
        if (CODEC_BITS <= 32) all |= all >> 32;
        if (CODEC_BITS <= 16) all |= all >> 16;
        uint64_t each[BATCH];
        memcpy(each, &all, sizeof each);
#pragma GCC unroll 8
        for (size_t i = 0; i < BATCH; i++) {
            widths[first + i] = (uint8_t)codec_bit_length((codec_lane)each[i]);
        }
    }
}

/* Writes a whole last word, however little of it is used. */
CODEC_KERNEL void CODEC_OWN(pack)(const void *values, const uint8_t *widths, size_t groups,
                                  uint8_t *out) {
    const codec_lane *lanes = values;
    codec_vector word[CODEC_PARTS] = {{0}};
    size_t used = 0;
    for (size_t group = 0; group < groups; group++, lanes += CODEC_GROUP) {
        size_t width = widths[group];
        size_t filled = (used + width) / CODEC_BITS;
        codec_vector mask = CODEC_OWN(low_bits)(width);
        codec_vector keep = codec_splat((uint64_t)filled - 1);
        CODEC_EACH_PART(lane) {
            codec_vector v = codec_load(lanes + lane) & mask;
            codec_vector bits = word[lane / CODEC_LANES] | v << (int)used;
            codec_store(out + lane * sizeof(codec_lane), bits);
            word[lane / CODEC_LANES] = (bits & keep) | v >> 1 >> (int)(CODEC_BITS - 1 - used);
        }
        out += filled * CODEC_GROUP_SIZE;
        used = (used + width) % CODEC_BITS;
    }
    codec_lane last[CODEC_GROUP];
    CODEC_EACH_PART(lane) {
        codec_store(last + lane, word[lane / CODEC_LANES]);
    }
    for (size_t plane = 0; plane < sizeof(codec_lane); plane++) {
        for (size_t lane = 0; lane < CODEC_GROUP; lane++) {
            out[plane * CODEC_GROUP + lane] = (uint8_t)(last[lane] >> 8 * plane);
        }
    }
}

CODEC_INLINE void CODEC_OWN(unpack_words)(const uint8_t *words, size_t position,
                                          const uint8_t *widths, size_t groups, codec_lane *out) {
    for (size_t group = 0; group < groups; group++, out += CODEC_GROUP) {
        /* At the start of a word these are the same word, which spares a shift by all its bits. */
        const uint8_t *low = words + position / CODEC_BITS * CODEC_GROUP_SIZE;
        const uint8_t *high = words + (position + CODEC_BITS - 1) / CODEC_BITS * CODEC_GROUP_SIZE;
        int down = (int)(position % CODEC_BITS);
        int up = (int)(-position % CODEC_BITS);
        codec_vector mask = CODEC_OWN(low_bits)(widths[group]);
        position += widths[group];
        CODEC_EACH_PART(lane) {
            size_t at = lane * sizeof(codec_lane);
            codec_store(out + lane,
                        (codec_load(low + at) >> down | codec_load(high + at) << up) & mask);
        }
    }
}

/* Reads up to a word past the packed bits. */
CODEC_KERNEL void CODEC_OWN(unpack)(const uint8_t *in, const uint8_t *widths, size_t groups,
                                    size_t total_width, void *values) {
    size_t words = total_width / CODEC_BITS;
    const uint8_t *planes = in + words * CODEC_GROUP_SIZE;
    codec_lane ending[3][CODEC_GROUP] = {{0}};
    if (words > 0) memcpy(ending[0], planes - CODEC_GROUP_SIZE, CODEC_GROUP_SIZE);
    for (size_t lane = 0; lane < CODEC_GROUP; lane++) {
        codec_lane bits = 0;
#pragma GCC unroll 8
        for (size_t plane = 0; plane < sizeof(codec_lane); plane++) {
            bits |= (codec_lane)((codec_lane)planes[plane * CODEC_GROUP + lane] << 8 * plane);
        }
        ending[1][lane] = bits;
    }

    size_t early = groups;
    size_t position = total_width;
    while (position > words * CODEC_BITS) {
        position -= widths[--early];
    }
    codec_lane *out = values;
    CODEC_OWN(unpack_words)(in, 0, widths, early, out);
    CODEC_OWN(unpack_words)
    ((const uint8_t *)ending, position + CODEC_BITS - words * CODEC_BITS, widths + early,
     groups - early, out + early * CODEC_GROUP);
}
