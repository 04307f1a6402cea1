/* lanes_pack.h: the part of lanes.h that packs bits.
 *
 * Each of the 16 lanes is a string of bits of its own, and a group adds the same number to each.
 * So all lanes shift alike, and nothing moves between them. A "word" is one lane's worth of bits
 * from each. The last word, if it is partly used, is stored as planes of 16 bytes, so that the
 * unused ones can be left off. */

#ifndef CODEC_BY_BITS
/* Defines a function that gives rule(bits, 0) in every lane, for 0 to 64 bits. It reads a table
 * of quads, since one of those is the quickest thing to copy into a vector. */
#define CODEC_BY_BITS(name, rule)                                                         \
    CODEC_INLINE codec_vector CODEC_OWN(name)(size_t bits) {                              \
        static const uint64_t table[] = {CODEC_LIST_32(rule, 0), CODEC_LIST_32(rule, 32), \
                                         rule(0, 64)};                                    \
        return (codec_vector)((codec_quads){0} + table[bits]);                            \
    }
#define CODEC_ONES(bits) ((bits) ? UINT64_MAX >> (-(bits)&63) : 0)
#define CODEC_IN_EACH_LANE(value) ((value) * (UINT64_MAX / CODEC_ONES(CODEC_BITS)))
#define CODEC_RULE_LOW_BITS(i, n) CODEC_IN_EACH_LANE(CODEC_ONES((i) + (n)))
#endif

CODEC_BY_BITS(low_bits, CODEC_RULE_LOW_BITS)

/* x86 shifts all lanes by one count at half the rate at which it multiplies 16-bit lanes, or
 * shifts wider ones by a count each. */
#if defined(CPU_X86_VARIANTS) && CODEC_BITS == 16
#define CODEC_RULE_FACTOR(i, n) CODEC_IN_EACH_LANE(1U << (i) % 16)
CODEC_BY_BITS(factor, CODEC_RULE_FACTOR)
#elif CODEC_VECTOR_SIZE > 16
#define CODEC_RULE_COUNT(i, n) CODEC_IN_EACH_LANE((i) + (n))
CODEC_BY_BITS(count, CODEC_RULE_COUNT)
#endif

/* Shifts up by less than a lane, and gives the bits that fall out in `spill`. */
CODEC_INLINE codec_vector CODEC_OWN(shift_out)(codec_vector v, size_t bits, codec_vector *spill) {
#if defined(CPU_X86_VARIANTS) && CODEC_BITS == 16
    *spill = CODEC_X86_CALL(mulhi_epu, v, CODEC_OWN(factor)(bits));
    return v * CODEC_OWN(factor)(bits);
#elif CODEC_VECTOR_SIZE > 16
    *spill = CODEC_X86_CALL(srlv_epi, v, CODEC_BITS - CODEC_OWN(count)(bits));
    return CODEC_X86_CALL(sllv_epi, v, CODEC_OWN(count)(bits));
#else
    *spill = v >> 1 >> (int)(CODEC_BITS - 1 - bits);
    return v << (int)bits;
#endif
}

/* A byte into each lane. */
CODEC_INLINE codec_vector CODEC_OWN(load_bytes)(const uint8_t *at) {
#if CODEC_VECTOR_SIZE > 16
    uint64_t few = 0;
    memcpy(&few, at, BASE_MIN(CODEC_LANES, sizeof few));
    __m128i bytes =
        CODEC_LANES > 8 ? _mm_loadu_si128((const __m128i *)at) : _mm_cvtsi64_si128((long long)few);
    return (codec_vector)CODEC_X86(cvtepu8_epi)(bytes);
#else
    typedef uint8_t bytes __attribute__((vector_size(CODEC_LANES)));
    bytes narrow;
    memcpy(&narrow, at, sizeof narrow);
    return __builtin_convertvector(narrow, codec_vector);
#endif
}

/* Writes a whole last word, however little of it is used. */
CODEC_KERNEL void CODEC_OWN(pack)(const void *values, const uint8_t *widths, size_t groups,
                                  uint8_t *out) {
    const codec_lane *lanes = values;
    codec_vector word[CODEC_PARTS] = {{0}};
    size_t position = 0;
    for (size_t group = 0; group < groups; group++, lanes += CODEC_GROUP) {
        uint8_t *to = out + position / CODEC_BITS * CODEC_GROUP_SIZE;
        size_t used = position % CODEC_BITS;
        size_t width = widths[group];
        codec_vector mask = CODEC_OWN(low_bits)(width);
        codec_vector filled = CODEC_OWN(low_bits)((used + width) & CODEC_BITS);
        position += width;
        CODEC_EACH_PART(lane) {
            codec_vector *bits = &word[lane / CODEC_LANES];
            codec_vector spill;
            codec_vector added =
                CODEC_OWN(shift_out)(codec_load(lanes + lane) & mask, used, &spill);
            codec_store(to + lane * sizeof(codec_lane), *bits | added);
            *bits = (*bits & ~filled) ^ ((added & ~filled) | spill);
        }
    }
    out += position / CODEC_BITS * CODEC_GROUP_SIZE;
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

/* Reads up to a word past the packed bits. Each group loads only the word that holds its last bit,
 * since words lie across cache lines, and takes its other bits from the rest of the word before. */
CODEC_KERNEL void CODEC_OWN(unpack)(const uint8_t *in, const uint8_t *widths, size_t groups,
                                    size_t total_width, void *values) {
    size_t whole_bits = total_width / CODEC_BITS * CODEC_BITS;
    const uint8_t *planes = in + whole_bits / CODEC_BITS * CODEC_GROUP_SIZE;
    codec_vector ending[CODEC_PARTS] = {{0}};
    CODEC_EACH_PART(lane) {
#pragma GCC unroll 8
        for (size_t plane = 0; plane < sizeof(codec_lane); plane++) {
            ending[lane / CODEC_LANES] |= CODEC_OWN(load_bytes)(planes + plane * CODEC_GROUP + lane)
                                          << (int)(8 * plane);
        }
    }
    codec_lane *out = values;
    codec_vector rest[CODEC_PARTS] = {{0}};
    size_t rest_bits = 0;
    size_t last_bit = SIZE_MAX; /* before the first bit, any word will do */
#pragma GCC unroll 4
    for (size_t group = 0; group < groups; group++, out += CODEC_GROUP) {
        size_t width = widths[group];
        last_bit += width;
        size_t word_end = last_bit | (CODEC_BITS - 1);
        size_t start = (word_end - (CODEC_BITS - 1)) * (CODEC_GROUP / 8);
        bool is_whole = __builtin_expect(last_bit < whole_bits, true);
        codec_vector mask = CODEC_OWN(low_bits)(width);
        CODEC_EACH_PART(lane) {
            codec_vector *kept = &rest[lane / CODEC_LANES];
            codec_vector word = is_whole ? codec_load(in + start + lane * sizeof(codec_lane))
                                         : ending[lane / CODEC_LANES];
            codec_vector spill;
            codec_store(out + lane, (*kept | CODEC_OWN(shift_out)(word, rest_bits, &spill)) & mask);
            CODEC_OWN(shift_out)(word, word_end - last_bit, kept);
        }
        rest_bits = word_end - last_bit;
    }
}
