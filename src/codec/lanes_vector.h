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

#define CODEC_PARTS (CODEC_GROUP / CODEC_LANES)
#define CODEC_GROUP_SIZE (CODEC_GROUP * sizeof(codec_lane))

/* Loops over the vectors of a group, with `lane` the first lane of each. */
#define CODEC_EACH_PART(lane) \
    _Pragma("GCC unroll 8") for (size_t lane = 0; (lane) < CODEC_GROUP; (lane) += CODEC_LANES)

/* f(0, n), f(1, n) and so on, for each lane. */
#define CODEC_LIST_2(f, n) f(0, n), f(1, n)
#define CODEC_LIST_4(f, n) CODEC_LIST_2(f, n), f(2, n), f(3, n)
#define CODEC_LIST_8(f, n) CODEC_LIST_4(f, n), f(4, n), f(5, n), f(6, n), f(7, n)
#define CODEC_LIST_16(f, n) \
    CODEC_LIST_8(f, n), f(8, n), f(9, n), f(10, n), f(11, n), f(12, n), f(13, n), f(14, n), f(15, n)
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
#define CODEC_RULE_BIT(i, n) (1U << (i))

/* Moves lanes up by n, and brings in the last n of `before`. */
#define CODEC_SLIDE(before, v, n) CODEC_PICK(before, v, CODEC_RULE_FROM, CODEC_LANES - (n))
#endif

#if CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 2
#define CODEC_LANES 2
#elif CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 4
#define CODEC_LANES 4
#elif CODEC_VECTOR_SIZE * 8 == CODEC_BITS * 8
#define CODEC_LANES 8
#else
#define CODEC_LANES 16
#endif

typedef codec_lane codec_vector __attribute__((vector_size(CODEC_VECTOR_SIZE)));
typedef codec_signed_lane codec_signed_vector __attribute__((vector_size(CODEC_VECTOR_SIZE)));
typedef uint64_t codec_quads __attribute__((vector_size(CODEC_VECTOR_SIZE)));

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

/* All ones in the lanes whose bit is set. */
CODEC_INLINE codec_vector CODEC_OWN(select)(unsigned bits) {
    const codec_vector each = {CODEC_LIST(CODEC_RULE_BIT, 0)};
    return (codec_vector)((codec_splat(bits) & each) == each);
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
    v += CODEC_SLIDE(zero, v, 1);
    if (CODEC_LANES > 2) v += CODEC_SLIDE(zero, v, 2);
    if (CODEC_LANES > 4) v += CODEC_SLIDE(zero, v, 4);
    if (CODEC_LANES > 8) v += CODEC_SLIDE(zero, v, 8);
    return v;
}

/* The OR of each pair of neighbours in `a`, then in `b`. */
CODEC_INLINE codec_quads CODEC_OWN(or_pairs)(codec_quads a, codec_quads b) {
    return CODEC_SHUFFLE(a, b, CODEC_QUAD_LIST(CODEC_RULE_ALTERNATE, 0)) |
           CODEC_SHUFFLE(a, b, CODEC_QUAD_LIST(CODEC_RULE_ALTERNATE, 1));
}
