/* lanes_vector.h: the part of lanes.h that names its types and moves lanes within a vector. */
#ifndef CODEC_OWN
#define CODEC_PASTE(a, b, c) a##b##c
#define CODEC_JOIN(a, b, c) CODEC_PASTE(a, b, c)

/* A name that belongs to this copy of the kernels, such as codec_pack_32_64. */
#define CODEC_OWN(name) CODEC_JOIN(codec_##name##_, CODEC_BITS, CODEC_JOIN(_, CODEC_VECTOR_SIZE, ))
#define CODEC_KERNEL CODEC_TARGET static
#define CODEC_INLINE CODEC_TARGET CPU_INLINE

#define codec_lane CODEC_JOIN(uint, CODEC_BITS, _t)
#define codec_signed_lane CODEC_JOIN(int, CODEC_BITS, _t)
#define codec_vector CODEC_OWN(vector)
#define codec_signed_vector CODEC_OWN(signed_vector)
#define codec_quads CODEC_OWN(quads)
#define codec_load CODEC_OWN(load)
#define codec_store CODEC_OWN(store)
#define codec_splat CODEC_OWN(splat)
#define codec_zigzag CODEC_OWN(zigzag)
#define codec_unzigzag CODEC_OWN(unzigzag)
#define codec_halve CODEC_OWN(halve)

/* A step is a group or a vector, whichever is longer, and has CODEC_PARTS vectors. */
#define CODEC_STEP BASE_MAX(CODEC_GROUP, CODEC_LANES)
#define CODEC_PARTS (CODEC_STEP / CODEC_LANES)
#define CODEC_QUADS (CODEC_VECTOR_SIZE / sizeof(uint64_t))
#define CODEC_GROUP_SIZE (CODEC_GROUP * sizeof(codec_lane))

/* Loops over the vectors of a step, with `lane` the first lane of each. */
#define CODEC_EACH_PART(lane) CODEC_EACH_VECTOR(lane, CODEC_STEP)
#define CODEC_EACH_VECTOR(lane, count) \
    _Pragma("GCC unroll 8") for (size_t lane = 0; (lane) < (count); (lane) += CODEC_LANES)

/* f(0, n), f(1, n) and so on, for each lane. */
#define CODEC_LIST_2(f, n) f(0, n), f(1, n)
#define CODEC_LIST_4(f, n) CODEC_LIST_2(f, n), f(2, n), f(3, n)
#define CODEC_LIST_8(f, n) CODEC_LIST_4(f, n), f(4, n), f(5, n), f(6, n), f(7, n)
#define CODEC_LIST_16(f, n) \
    CODEC_LIST_8(f, n), f(8, n), f(9, n), f(10, n), f(11, n), f(12, n), f(13, n), f(14, n), f(15, n)

#define CODEC_LIST_32(f, n)                                                                    \
    CODEC_LIST_16(f, n), f(16, n), f(17, n), f(18, n), f(19, n), f(20, n), f(21, n), f(22, n), \
        f(23, n), f(24, n), f(25, n), f(26, n), f(27, n), f(28, n), f(29, n), f(30, n), f(31, n)
#define CODEC_LIST(f, n) CODEC_JOIN(CODEC_LIST_, CODEC_LANES, )(f, n)
#define CODEC_QUAD_LIST_16 CODEC_LIST_2
#define CODEC_QUAD_LIST_32 CODEC_LIST_4
#define CODEC_QUAD_LIST_64 CODEC_LIST_8
#define CODEC_QUAD_LIST(f, n) CODEC_JOIN(CODEC_QUAD_LIST_, CODEC_VECTOR_SIZE, )(f, n)

/* Picks from the lanes of `a` and then `b`, by one of the rules below. */
#ifdef __clang__
#define CODEC_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define CODEC_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif
#define CODEC_PICK(a, b, rule, n) CODEC_SHUFFLE(a, b, CODEC_LIST(rule, n))
#define CODEC_RULE_SAME(i, n) (n)
#define CODEC_RULE_FROM(i, n) (((i) + (n)) & (2 * CODEC_LANES - 1))
#define CODEC_RULE_ALTERNATE(i, n) (2 * (i) + (n))
#define CODEC_RULE_HALF_END(i, n) ((i) | (CODEC_LANES / 2 - 1))
#define CODEC_RULE_BIT(i, n) (1U << (i))

/* An x86 intrinsic for these vectors and lanes, such as _mm256_srlv_epi32. */
#define CODEC_X86_16 _mm_
#define CODEC_X86_32 _mm256_
#define CODEC_X86_64 _mm512_
#define CODEC_X86(name) CODEC_JOIN(CODEC_X86_PREFIX(CODEC_VECTOR_SIZE), name, CODEC_BITS)
#define CODEC_X86_PREFIX(size) CODEC_PASTE(CODEC_X86_, size, )
#define CODEC_X86_CALL(name, a, b) \
    (codec_vector) CODEC_X86(name)((CODEC_OWN(x86))(a), (CODEC_OWN(x86))(b))

/* Moves lanes up by n, and brings in the last n of `before`. */
#define CODEC_SLIDE(before, v, n) CODEC_PICK(before, v, CODEC_RULE_FROM, CODEC_LANES - (n))

#endif

#if CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 2
#define CODEC_LANES 2
#elif CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 4
#define CODEC_LANES 4
#elif CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 8
#define CODEC_LANES 8
#elif CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 16
#define CODEC_LANES 16
#else
#define CODEC_LANES 32
#endif

typedef codec_lane codec_vector __attribute__((vector_size(CODEC_VECTOR_SIZE)));
typedef codec_signed_lane codec_signed_vector __attribute__((vector_size(CODEC_VECTOR_SIZE)));
typedef uint64_t codec_quads __attribute__((vector_size(CODEC_VECTOR_SIZE)));

typedef long long CODEC_OWN(x86) __attribute__((vector_size(CODEC_VECTOR_SIZE)));

CODEC_INLINE codec_vector codec_load(const void *at) {
    codec_vector v;
    memcpy(&v, at, sizeof v);
    return v;
}

CODEC_INLINE void codec_store(void *at, codec_vector v) {
    memcpy(at, &v, sizeof v);
}

CODEC_INLINE codec_vector codec_splat(uint64_t value) {
    return (codec_vector){0} + (codec_lane)value;
}

CODEC_INLINE codec_vector codec_zigzag(codec_vector v) {
    return (v + v) ^ (codec_vector)((codec_signed_vector)v >> (CODEC_BITS - 1));
}

CODEC_INLINE codec_vector codec_unzigzag(codec_vector v) {
    return (v >> 1) ^ -(v & 1);
}

CODEC_INLINE codec_vector codec_halve(codec_vector v) {
    return (codec_vector)((codec_signed_vector)v >> 1);
}

CODEC_INLINE unsigned CODEC_OWN(count_bits)(unsigned bits) {
    return CODEC_VECTOR_SIZE > 16 ? (unsigned)__builtin_popcount(bits)
                                  : codec_count_bits((uint16_t)bits);
}

CODEC_INLINE codec_vector CODEC_OWN(splat_first)(codec_vector v) {
    return CODEC_PICK(v, v, CODEC_RULE_SAME, 0);
}

CODEC_INLINE codec_vector CODEC_OWN(splat_last)(codec_vector v) {
    return CODEC_PICK(v, v, CODEC_RULE_SAME, CODEC_LANES - 1);
}

/* Each lane's left neighbour, where the vector `before` comes first. */
CODEC_INLINE codec_vector CODEC_OWN(left_of)(codec_vector before, codec_vector v) {
#if CODEC_VECTOR_SIZE == 16
    /* SSE2 can only slide zeros in. */
    const codec_vector zero = {0};
    return CODEC_SLIDE(zero, v, 1) | CODEC_SLIDE(before, zero, 1);
#else
    return CODEC_SLIDE(before, v, 1);
#endif
}

/* Each lane plus all those before it. */
CODEC_INLINE codec_vector CODEC_OWN(running_sum)(codec_vector v) {
    const codec_vector zero = {0};
#if CODEC_VECTOR_SIZE == 32
    /* AVX2 is slow across its halves, so each is summed on its own first. */
    v += (codec_vector)_mm256_slli_si256((__m256i)v, 8);
    if (CODEC_LANES > 4) v += (codec_vector)_mm256_slli_si256((__m256i)v, 4);
    if (CODEC_LANES > 8) v += (codec_vector)_mm256_slli_si256((__m256i)v, 2);
    v += CODEC_SLIDE(zero, CODEC_PICK(v, v, CODEC_RULE_HALF_END, 0), CODEC_LANES / 2);
#elif CODEC_VECTOR_SIZE == 64 && CODEC_BITS == 32
    /* Each upper half gains the end of its lower half, which is quicker than sliding. */
    const codec_vector ends = {3, 3, 3, 3, 3, 3, 3, 3, 11, 11, 11, 11, 11, 11, 11, 11};
    v += (codec_vector)((codec_quads)v << 32);
    v += (codec_vector)_mm512_maskz_shuffle_epi32(0xcccc, (__m512i)v, _MM_PERM_BBBB);
    v += (codec_vector)_mm512_maskz_permutexvar_epi32(0xf0f0, (__m512i)ends, (__m512i)v);
    v += (codec_vector)_mm512_maskz_permutexvar_epi32(0xff00, (__m512i)(zero + 7), (__m512i)v);
#else
    v += CODEC_SLIDE(zero, v, 1);
    if (CODEC_LANES > 2) v += CODEC_SLIDE(zero, v, 2);
    if (CODEC_LANES > 4) v += CODEC_SLIDE(zero, v, 4);
    if (CODEC_LANES > 8) v += CODEC_SLIDE(zero, v, 8);
    if (CODEC_LANES > 16) v += CODEC_SLIDE(zero, v, 16);
#endif
    return v;
}

/* The OR of each pair of neighbours in `a`, then in `b`. */
CODEC_INLINE codec_quads CODEC_OWN(or_pairs)(codec_quads a, codec_quads b) {
    return CODEC_SHUFFLE(a, b, CODEC_QUAD_LIST(CODEC_RULE_ALTERNATE, 0)) |
           CODEC_SHUFFLE(a, b, CODEC_QUAD_LIST(CODEC_RULE_ALTERNATE, 1));
}
