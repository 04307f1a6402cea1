/* elementary.h: exp, ln, sin and their kin, with no branch, table or call, so that loops over them
 * become vector code that gives the same bits on any CPU.
 *
 * `precise` is a constant. With it a result is within 1 ulp of a float64. Without it, shorter
 * polynomials in plain doubles serve a float32 as well. Where the true result is a float, as that
 * of pow(10, 3) is, the error before the last rounding is too small to miss it. */
#ifndef QUERY_ELEMENTARY_H
#define QUERY_ELEMENTARY_H

#include "twofold.h"

#include <math.h>

/* Adding this leaves the nearest integer in the lowest bits. */
#define ELEMENTARY_ROUNDER 0x1.8p52

/* Up to here an angle's count of quarter turns, times a 30-bit piece of pi, is exact. */
#define ELEMENTARY_LARGEST_ANGLE 0x1p23

/* Constants as sums of pieces. */
static const double elementary_half_pi[] = {0x1.921fb54p+0, 0x1.10b46118p-30, 0x1.313198ap-61,
                                            0x1.701b839a25205p-92};
static const double elementary_pi[] = {0x1.921fb54p+1, 0x1.10b4611a62633p-29};
static const twofold elementary_quarter_pi = {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
static const twofold elementary_ln2 = {0x1.62e42fefa2p-1, 0x1.9ef35793c7673p-41};
static const twofold elementary_log10_e = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
static const twofold elementary_two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55};

/* From tools/coefficients.py. Each is what remains of a series after the terms that the code
 * spells out. */
static const double elementary_exp_terms[] = {0.5,
                                              0.1666666666666667,
                                              0.04166666666666667,
                                              0.008333333333326136,
                                              0.001388888888888375,
                                              0.00019841269874815834,
                                              2.480158732554432e-05,
                                              2.7557255406285044e-06,
                                              2.7557273647451087e-07,
                                              2.5105214474751413e-08,
                                              2.0914685161418067e-09};
static const double elementary_short_exp_terms[] = {0.5000000013463886,    0.16666666681621095,
                                                    0.041666464944505696,  0.008333310927615311,
                                                    0.0013933647862928863, 0.00019890988455544567};
static const double elementary_ln_terms[] = {0.4,
                                             0.28571428571429364,
                                             0.22222222221655907,
                                             0.181818183353876,
                                             0.15384594963074136,
                                             0.13334804663624336,
                                             0.11706237148816372,
                                             0.11723170160799075};
static const double elementary_short_ln_terms[] = {0.6666666655445466, 0.40000121874506667,
                                                   0.2855081687937602, 0.2333057432907243};
static const double elementary_sin_terms[] = {
    -0.16666666666666666,   0.008333333333333331,   -0.0001984126984126506, 2.755731921933466e-06,
    -2.505210623088241e-08, 1.6058531370931902e-10, -7.586682497157786e-13};
static const double elementary_short_sin_terms[] = {-0.16666666663877874, 0.008333332768209224,
                                                    -0.00019841086429228034, 2.753645356422207e-06,
                                                    -2.407995900547176e-08};
static const double elementary_cos_terms[] = {0.041666666666666664,  -0.0013888888888887395,
                                              2.480158729876295e-05, -2.755731727031051e-07,
                                              2.087614597263508e-09, -1.1382611119025631e-11};
static const double elementary_atan_terms[] = {
    -0.3333333333333333,  0.19999999999995513, -0.1428571428466518,  0.11111111015146714,
    -0.0909090457366906,  0.07692183087342026, -0.06664509989818045, 0.058581362519061465,
    -0.05085383488842831, 0.03922974453661223, -0.019174543572021332};
static const double elementary_short_atan_terms[] = {-0.3333333176000804, 0.19999540216937534,
                                                     -0.1426394635791234, 0.10743631627144574,
                                                     -0.06451597258952992};

#define ELEMENTARY_SERIES(name, x) \
    elementary_polynomial(elementary_##name##_terms, BASE_COUNT(elementary_##name##_terms), x)

/* Odd and even terms apart, which halves the chain of dependent steps. */
CPU_INLINE double elementary_polynomial(const double *terms, int count, double x) {
    double square = x * x;
    double last = terms[count - 1];
    double other = terms[count - 2];
#pragma GCC unroll 8
    for (int i = count - 3; i >= 0; i -= 2) {
        last = last * square + terms[i];
        if (i > 0) other = other * square + terms[i - 1];
    }
    return count % 2 ? last + x * other : other + x * last;
}

/* ---- Rounding ---- */

/* For x within 2^51 of 0. */
CPU_INLINE double elementary_nearest(double x) {
    double shifted = x + ELEMENTARY_ROUNDER;
    return shifted - ELEMENTARY_ROUNDER;
}

/* x with its sign flipped if the integer n is odd. */
CPU_INLINE double elementary_flip_if_odd(double x, double n) {
    return twofold_from_bits(twofold_bits(x) ^ twofold_bits(n + ELEMENTARY_ROUNDER) << 63);
}

CPU_INLINE double elementary_floor(double x) {
    double rounder = fabs(x) < 0x1p52 ? copysign(0x1p52, x) : 0;
    double shifted = x + rounder;
    double nearest = shifted - rounder;
    return copysign(nearest > x ? nearest - 1 : nearest, x);
}

/* Halves go away from 0. */
CPU_INLINE double elementary_round(double x) {
    double below = elementary_floor(fabs(x));
    return copysign(fabs(x) - below >= 0.5 ? below + 1 : below, x);
}

/* ---- Exponentials ---- */

CPU_INLINE double elementary_power_of_two(double n) {
    return twofold_from_bits(twofold_bits(n + (ELEMENTARY_ROUNDER + 1023)) << 52);
}

/* x * 2^n. A float64 takes two steps, since 2^n alone may be out of range. */
CPU_INLINE double elementary_scale(double x, double n, bool precise) {
    if (!precise) return x * elementary_power_of_two(n);
    double half = elementary_nearest(0.5 * n);
    return x * elementary_power_of_two(half) * elementary_power_of_two(n - half);
}

/* e^x as 2^n times the result, which is near 1. */
CPU_INLINE twofold elementary_exp_parts(twofold x, double *n, bool precise) {
    double limit = precise ? 1000 : 200;
    bool is_beyond = fabs(x.hi) > limit;
    double power = is_beyond ? copysign(limit, x.hi) : x.hi;
    *n = elementary_nearest(power * M_LOG2E);
    if (!precise) {
        double r = power - *n * M_LN2;
        return (twofold){(1 + r) + r * r * ELEMENTARY_SERIES(short_exp, r), 0};
    }
    double head = power - *n * elementary_ln2.hi;
    double tail = (is_beyond ? 0 : x.lo) - *n * elementary_ln2.lo;
    double r = head + tail;
    twofold start = twofold_ordered_sum(1, head);
    return twofold_ordered_sum(start.hi, (start.lo + tail) + r * r * ELEMENTARY_SERIES(exp, r));
}

CPU_INLINE double elementary_exp(twofold x, bool precise) {
    double n;
    double near_one = elementary_exp_parts(x, &n, precise).hi;
    return elementary_scale(near_one, n, precise);
}

CPU_INLINE float elementary_single_power_of_two(uint32_t biased_exponent) {
    uint32_t bits = biased_exponent << 23;
    float power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Adding this leaves the nearest integer plus two biases in the lowest bits of a float32. */
#define ELEMENTARY_SINGLE_ROUNDER (0x1.8p23f + 2 * 127)
#define ELEMENTARY_SINGLE_LN2 0x1.62e4p-1f

/* The one function that keeps within 1 ulp in float32 arithmetic, which has twice the lanes. It
 * comes in two steps. The first takes n times most of ln 2 from x, and gives n plus the rounder. */
CPU_INLINE float elementary_single_reduce(float x, float *shifted) {
    float power = fabsf(x) > 110 ? copysignf(110, x) : x;
    *shifted = power * (float)M_LOG2E + ELEMENTARY_SINGLE_ROUNDER;
    return power - (*shifted - ELEMENTARY_SINGLE_ROUNDER) * ELEMENTARY_SINGLE_LN2;
}

CPU_INLINE float elementary_single_exp(float head, float shifted) {
    float tail = (shifted - ELEMENTARY_SINGLE_ROUNDER) * (float)(ELEMENTARY_SINGLE_LN2 - M_LN2);
    float r = head + tail;
    const double *terms = elementary_short_exp_terms;
    float z = r * r;
    float even = ((float)terms[4] * z + (float)terms[2]) * z + (float)terms[0];
    float odd = ((float)terms[5] * z + (float)terms[3]) * z + (float)terms[1];
    float near_one = 1 + (head + (tail + z * (even + r * odd)));
    uint32_t both;
    memcpy(&both, &shifted, sizeof both);
    both &= 0x1ff;
    return near_one * elementary_single_power_of_two(both / 2) *
           elementary_single_power_of_two(both - both / 2);
}

/* sinh and cosh of |x|, each divided by 2^n. */
typedef struct elementary_hyperbola {
    twofold sinh;
    twofold cosh;
    double n;
} elementary_hyperbola;

CPU_INLINE elementary_hyperbola elementary_hyperbolic(double x, bool precise) {
    double n;
    twofold up = elementary_exp_parts((twofold){fabs(x), 0}, &n, precise);
    double shrink = elementary_power_of_two(n < 60 ? -2 * n : -120);
    if (!precise) {
        double down = shrink / up.hi;
        return (elementary_hyperbola){{up.hi - down, 0}, {up.hi + down, 0}, n - 1};
    }
    twofold down = twofold_divide((twofold){shrink, 0}, up);
    return (elementary_hyperbola){twofold_add(up, twofold_scale(down, -1)), twofold_add(up, down),
                                  n - 1};
}

/* An odd function that starts as x does, from its value at |x|. */
CPU_INLINE double elementary_odd(double x, double size, bool precise) {
    return fabs(x) < (precise ? 0x1p-28 : 0x1p-14) ? x : copysign(size, x);
}

CPU_INLINE double elementary_sinh(double x, bool precise) {
    elementary_hyperbola h = elementary_hyperbolic(x, precise);
    return elementary_odd(x, elementary_scale(h.sinh.hi, h.n, precise), precise);
}

CPU_INLINE double elementary_cosh(double x, bool precise) {
    elementary_hyperbola h = elementary_hyperbolic(x, precise);
    return elementary_scale(h.cosh.hi, h.n, precise);
}

CPU_INLINE double elementary_tanh(double x, bool precise) {
    elementary_hyperbola h = elementary_hyperbolic(x, precise);
    double size = precise ? twofold_round(twofold_divide(h.sinh, h.cosh)) : h.sinh.hi / h.cosh.hi;
    return elementary_odd(x, size, precise);
}

/* ---- Logarithms and powers ---- */

/* x as 2^n times the result, which lies between the square roots of 1/2 and 2. */
CPU_INLINE double elementary_split(double x, double *n, bool precise) {
    bool is_subnormal = precise && x < 0x1p-1022;
    uint64_t least = twofold_bits(M_SQRT1_2);
    uint64_t bits = twofold_bits(is_subnormal ? x * 0x1p54 : x) + (twofold_bits(1) - least);
    double biased = twofold_from_bits(bits >> 52 | twofold_bits(0x1p52));
    *n = biased - (is_subnormal ? 0x1p52 + 1023 + 54 : 0x1p52 + 1023);
    return twofold_from_bits((bits & (UINT64_MAX >> 12)) + least);
}

/* For a finite x > 0, from ln(m) = 2 atanh((m - 1) / (m + 1)). `for_power` gives 12 more bits. */
CPU_INLINE twofold elementary_ln_parts(double x, bool precise, bool for_power) {
    double n;
    double excess = elementary_split(x, &n, precise) - 1;
    if (!precise) {
        double s = excess / (2 + excess);
        return (twofold){n * M_LN2 + s * (2 + s * s * ELEMENTARY_SERIES(short_ln, s * s)), 0};
    }
    twofold s = twofold_divide((twofold){excess, 0}, twofold_ordered_sum(2, excess));
    double z = s.hi * s.hi;
    twofold factor = twofold_ordered_sum(elementary_two_thirds.hi, z * ELEMENTARY_SERIES(ln, z));
    twofold sum = twofold_ordered_sum(n * elementary_ln2.hi, 2 * s.hi);
    sum.lo += n * elementary_ln2.lo + 2 * s.lo;
    if (!for_power) return twofold_ordered_sum(sum.hi, sum.lo + s.hi * z * factor.hi);
    factor.lo += elementary_two_thirds.lo;
    return twofold_add(sum, twofold_multiply(twofold_multiply(twofold_multiply(s, s), s), factor));
}

CPU_INLINE double elementary_log_limits(double x, double usual) {
    double not_positive = x == 0 ? -(double)INFINITY : (double)NAN;
    double positive = x < (double)INFINITY ? usual : x;
    return x > 0 ? positive : not_positive;
}

CPU_INLINE double elementary_ln(double x, bool precise) {
    return elementary_log_limits(x, elementary_ln_parts(x, precise, false).hi);
}

CPU_INLINE double elementary_log10(double x, bool precise) {
    twofold ln = elementary_ln_parts(x, precise, false);
    return elementary_log_limits(
        x, precise ? twofold_round(twofold_multiply(ln, elementary_log10_e)) : ln.hi * M_LOG10E);
}

CPU_INLINE bool elementary_pow_is_rare(double x, double y) {
    return (fabs(x) == (double)INFINITY) | (fabs(y) > 0x1p50);
}

CPU_INLINE double elementary_pow(double x, double y, bool precise) {
    twofold ln = elementary_ln_parts(fabs(x), precise, true);
    twofold power = precise ? twofold_multiply(ln, (twofold){y, 0}) : (twofold){ln.hi * y, 0};
    double of_zero = y == 0 ? 0 : y * -(double)INFINITY;
    double size =
        elementary_exp((twofold){x == 0 ? of_zero : power.hi, x == 0 ? 0 : power.lo}, precise);
    double if_whole = copysign(1, x) < 0 ? elementary_flip_if_odd(size, y) : size;
    double if_fraction = x < 0 ? (double)NAN : size;
    double result = elementary_nearest(y) == y ? if_whole : if_fraction;
    double square = x * x;
    return ((y == 2) | (x != x)) ? square : result;
}

/* ---- Sines and tangents, up to ELEMENTARY_LARGEST_ANGLE ---- */

/* The angle within pi / 2 of 0 whose sine is that of x, or its cosine. */
CPU_INLINE double elementary_fold_angle(double x, bool is_cosine) {
    double shifted = (is_cosine ? x * M_1_PI + 0.5 : x * M_1_PI) + ELEMENTARY_ROUNDER;
    double n = shifted - ELEMENTARY_ROUNDER;
    double turns = is_cosine ? n - 0.5 : n;
    double r = (x - turns * elementary_pi[0]) - turns * elementary_pi[1];
    return twofold_from_bits(twofold_bits(r) ^ twofold_bits(shifted) << 63);
}

CPU_INLINE double elementary_short_sin(double folded) {
    double z = folded * folded;
    return folded * (1 + z * ELEMENTARY_SERIES(short_sin, z));
}

typedef struct elementary_circle {
    twofold sin;
    twofold cos;
} elementary_circle;

CPU_INLINE elementary_circle elementary_circular(double x) {
    double n = elementary_nearest(x * M_2_PI);
    twofold first = twofold_sum(x - n * elementary_half_pi[0], -n * elementary_half_pi[1]);
    twofold r = twofold_sum(first.hi, -n * elementary_half_pi[2]);
    r.lo += first.lo - n * elementary_half_pi[3];
    twofold square = twofold_product(r.hi, r.hi);
    double z = square.hi;
    twofold start = twofold_ordered_sum(1, -0.5 * z);
    twofold sine =
        twofold_ordered_sum(r.hi, r.lo * start.hi + r.hi * z * ELEMENTARY_SERIES(sin, z));
    double slip = start.lo - (0.5 * square.lo + sine.hi * r.lo);
    twofold cosine = twofold_ordered_sum(start.hi, slip + z * z * ELEMENTARY_SERIES(cos, z));
    double half_turns = elementary_nearest(0.5 * n - 0.25);
    bool swaps = n != 2 * half_turns;
    double sign = elementary_flip_if_odd(1, half_turns);
    return (elementary_circle){
        twofold_scale(twofold_select(swaps, cosine, sine), sign),
        twofold_scale(twofold_select(swaps, twofold_scale(sine, -1), cosine), sign)};
}

CPU_INLINE double elementary_sin(double x) {
    double sine = elementary_circular(x).sin.hi;
    return x == 0 ? x : sine;
}

CPU_INLINE double elementary_tan(double x, bool precise) {
    if (!precise) {
        return elementary_short_sin(elementary_fold_angle(x, false)) /
               elementary_short_sin(elementary_fold_angle(x, true));
    }
    elementary_circle c = elementary_circular(x);
    double tangent = twofold_round(twofold_divide(c.sin, c.cos));
    return x == 0 ? x : tangent;
}

/* ---- Their inverses ---- */

CPU_INLINE bool elementary_atan2_is_rare(double x) {
    return (fabs(x) > 0x1p450) | ((fabs(x) < 0x1p-450) & (x != 0));
}

/* The angle of a point with x, y >= 0, or of its mirror image on the left. It is measured from
 * the nearest multiple of pi / 4. */
CPU_INLINE double elementary_angle(twofold y, twofold x, bool is_left, bool precise) {
    bool is_steep = y.hi > x.hi;
    twofold rise = twofold_select(is_steep, x, y);
    twofold run = twofold_select(is_steep, y, x);
    run.hi = run.hi == 0 ? 1 : run.hi;
    double diagonal = rise.hi > (M_SQRT2 - 1) * run.hi ? 1 : 0;
    double eighths = is_steep ? 2 - diagonal : diagonal;
    double direction = is_steep ? -1 : 1;
    eighths = is_left ? 4 - eighths : eighths;
    direction = is_left ? -direction : direction;
    if (!precise) {
        double t = direction * (rise.hi - diagonal * run.hi) / (run.hi + diagonal * rise.hi);
        return eighths * M_PI_4 + t * (1 + t * t * ELEMENTARY_SERIES(short_atan, t * t));
    }
    twofold t = twofold_divide(twofold_add(rise, twofold_scale(run, -diagonal)),
                               twofold_add(run, twofold_scale(rise, diagonal)));
    t = twofold_scale(t, direction);
    double z = t.hi * t.hi;
    twofold start = twofold_ordered_sum(eighths * elementary_quarter_pi.hi, t.hi);
    double rest = t.lo * (1 - z) + t.hi * z * ELEMENTARY_SERIES(atan, z);
    return start.hi + (start.lo + eighths * elementary_quarter_pi.lo + rest);
}

CPU_INLINE double elementary_atan2(double y, double x, bool precise) {
    twofold up = {fabs(y), 0};
    twofold across = {fabs(x), 0};
    return copysign(elementary_angle(up, across, copysign(1, x) < 0, precise), y);
}

/* The root of 1 - x * x. Newton's steps refine a guess that halves the exponent. */
CPU_INLINE twofold elementary_other_side(double x, bool precise) {
    twofold square =
        precise ? twofold_add((twofold){1, 0}, twofold_product(-x, x)) : (twofold){1 - x * x, 0};
    double inverse = twofold_from_bits(twofold_bits(0x1.6fp511) - (twofold_bits(square.hi) >> 1));
#pragma GCC unroll 3
    for (int step = 0; step < 3; step++) {
        inverse *= 1.5 - 0.5 * square.hi * inverse * inverse;
    }
    double root = square.hi * inverse;
    root = fabs(x) <= 1 ? root : (double)NAN;
    if (!precise) return (twofold){root, 0};
    twofold back = twofold_product(root, root);
    return twofold_ordered_sum(root, ((square.hi - back.hi) - back.lo + square.lo) * 0.5 * inverse);
}

CPU_INLINE double elementary_asin(double x, bool precise) {
    twofold up = {fabs(x), 0};
    return copysign(elementary_angle(up, elementary_other_side(x, precise), false, precise), x);
}

CPU_INLINE double elementary_acos(double x, bool precise) {
    twofold across = {fabs(x), 0};
    return elementary_angle(elementary_other_side(x, precise), across, x < 0, precise);
}

#endif
