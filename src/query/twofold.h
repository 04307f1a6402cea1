/* twofold.h: arithmetic on numbers that are the sum of two doubles, in code that vectorises. */
#ifndef QUERY_TWOFOLD_H
#define QUERY_TWOFOLD_H

#include "../base/cpu.h"

typedef struct twofold {
    double hi;
    double lo;
} twofold;

CPU_INLINE uint64_t twofold_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

CPU_INLINE double twofold_from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* a + b exactly, where a is 0 or at least as large as b. */
CPU_INLINE twofold twofold_ordered_sum(double a, double b) {
    double sum = a + b;
    return (twofold){sum, (a - sum) + b};
}

/* a + b exactly. */
CPU_INLINE twofold twofold_sum(double a, double b) {
    double sum = a + b;
    double from_b = sum - a;
    return (twofold){sum, (a - (sum - from_b)) + (b - from_b)};
}

/* a * b to some 104 bits, from halves whose products are exact. */
CPU_INLINE twofold twofold_product(double a, double b) {
    const uint64_t upper_half = UINT64_MAX << 27;
    double a_hi = twofold_from_bits(twofold_bits(a) & upper_half);
    double b_hi = twofold_from_bits(twofold_bits(b) & upper_half);
    double a_lo = a - a_hi;
    double b_lo = b - b_hi;
    double product = a * b;
    return (twofold){product, (a_hi * b_hi - product) + a_hi * b_lo + a_lo * b_hi + a_lo * b_lo};
}

CPU_INLINE twofold twofold_add(twofold a, twofold b) {
    twofold sum = twofold_sum(a.hi, b.hi);
    return twofold_ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

CPU_INLINE twofold twofold_multiply(twofold a, twofold b) {
    twofold product = twofold_product(a.hi, b.hi);
    return (twofold){product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi)};
}

CPU_INLINE twofold twofold_divide(twofold a, twofold b) {
    double inverse = 1 / b.hi;
    double quotient = a.hi * inverse;
    twofold back = twofold_product(quotient, b.hi);
    return (twofold){quotient, ((a.hi - back.hi) - back.lo + (a.lo - quotient * b.lo)) * inverse};
}

/* Exact if the factor is 0 or plus or minus a power of two. */
CPU_INLINE twofold twofold_scale(twofold a, double factor) {
    return (twofold){a.hi * factor, a.lo * factor};
}

CPU_INLINE twofold twofold_select(bool condition, twofold yes, twofold no) {
    return (twofold){condition ? yes.hi : no.hi, condition ? yes.lo : no.lo};
}

CPU_INLINE double twofold_round(twofold a) {
    return a.hi + a.lo;
}

#endif
