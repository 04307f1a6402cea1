/* kernel_math.c: the loops over the functions of floats. */
#include "kernel.h"

#include "elementary.h"

#ifdef CPU_X86_VARIANTS
#include <immintrin.h>
#endif

#define KERNEL_MATH_RUN 512
#define KERNEL_HUGE_ANGLE (fabs(x) > ELEMENTARY_LARGEST_ANGLE)

/* X(operation, name, value, whether the operands are beyond its reach, the value for those) */
#define KERNEL_MATH(X)                                                                   \
    X(ATAN2, atan2, elementary_atan2(x, y, precise),                                     \
      elementary_atan2_is_rare(x) || elementary_atan2_is_rare(y), atan2(x, y))           \
    X(ATAN, atan, elementary_atan2(x, 1, precise), elementary_atan2_is_rare(x), atan(x)) \
    X(TAN, tan, elementary_tan(x, precise), KERNEL_HUGE_ANGLE, tan(x))                   \
    X(REMAINDER, fmod, fmod(x, y), false, 0)                                             \
    X(ABS, abs, fabs(x), false, 0)                                                       \
    X(CEIL, ceil, -elementary_floor(-x), false, 0)                                       \
    X(FLOOR, floor, elementary_floor(x), false, 0)                                       \
    X(ROUND, round, elementary_round(x), false, 0)                                       \
    X(LN, ln, elementary_ln(x, precise), false, 0)                                       \
    X(LOG10, log10, elementary_log10(x, precise), false, 0)                              \
    X(SINH, sinh, elementary_sinh(x, precise), false, 0)                                 \
    X(COSH, cosh, elementary_cosh(x, precise), false, 0)                                 \
    X(TANH, tanh, elementary_tanh(x, precise), false, 0)                                 \
    X(ASIN, asin, elementary_asin(x, precise), false, 0)                                 \
    X(ACOS, acos, elementary_acos(x, precise), false, 0)

#define KERNEL_MATH_OPERANDS(T)                                               \
    __attribute__((unused)) const bool precise = sizeof(T) == sizeof(double); \
    __attribute__((unused)) double x = xs[i];                                 \
    __attribute__((unused)) double y = ys[i]

#define KERNEL_MATH_VARIANTS(name)                                     \
    CPU_VARIANTS(bool, name, KERNEL_PARAMETERS, (void)zs; (void)flags; \
                 name##_loop(out, xs, ys, count); return false)

/* Rare cells are computed again, one at a time. */
#define KERNEL_MATH_LOOP(name, T, value, is_rare, rare_value)                              \
    CPU_INLINE void name##_loop(T *restrict out, const T *xs, const T *ys, size_t count) { \
        uint64_t any_rare = 0;                                                             \
        for (size_t i = 0; i < count; i++) {                                               \
            KERNEL_MATH_OPERANDS(T);                                                       \
            out[i] = (T)(value);                                                           \
            any_rare |= twofold_bits((is_rare) ? 1 : 0);                                   \
        }                                                                                  \
        for (size_t i = 0; any_rare && i < count; i++) {                                   \
            KERNEL_MATH_OPERANDS(T);                                                       \
            if (is_rare) out[i] = (T)(rare_value);                                         \
        }                                                                                  \
    }

#define KERNEL_MATH_DEFINE(op, name, value, is_rare, rare_value)                  \
    KERNEL_MATH_LOOP(kernel_##name##_float32, float, value, is_rare, rare_value)  \
    KERNEL_MATH_LOOP(kernel_##name##_float64, double, value, is_rare, rare_value) \
    KERNEL_MATH_VARIANTS(kernel_##name##_float32)                                 \
    KERNEL_MATH_VARIANTS(kernel_##name##_float64)
KERNEL_MATH(KERNEL_MATH_DEFINE)

/* A float32 takes two short loops, since the CPU overlaps more of their turns than of a long one.
 */
#define KERNEL_SINE(name, is_cosine, precise_value)                                              \
    CPU_INLINE void kernel_##name##_float32_loop(float *restrict out, const float *xs,           \
                                                 const float *ys, size_t count) {                \
        (void)ys;                                                                                \
        uint32_t any_rare = 0;                                                                   \
        for (size_t done = 0; done < count; done += KERNEL_MATH_RUN) {                           \
            _Alignas(64) double folded[KERNEL_MATH_RUN];                                         \
            size_t n = BASE_MIN(count - done, KERNEL_MATH_RUN);                                  \
            for (size_t i = 0; i < n; i++) {                                                     \
                folded[i] = elementary_fold_angle(xs[done + i], is_cosine);                      \
                any_rare |= fabsf(xs[done + i]) > (float)ELEMENTARY_LARGEST_ANGLE;               \
            }                                                                                    \
            for (size_t i = 0; i < n; i++) {                                                     \
                out[done + i] = (float)elementary_short_sin(folded[i]);                          \
            }                                                                                    \
        }                                                                                        \
        for (size_t i = 0; any_rare && i < count; i++) {                                         \
            double x = xs[i];                                                                    \
            if (KERNEL_HUGE_ANGLE) out[i] = (float)name(x);                                      \
        }                                                                                        \
    }                                                                                            \
    KERNEL_MATH_LOOP(kernel_##name##_float64, double, precise_value, KERNEL_HUGE_ANGLE, name(x)) \
    KERNEL_MATH_VARIANTS(kernel_##name##_float32)                                                \
    KERNEL_MATH_VARIANTS(kernel_##name##_float64)
KERNEL_SINE(sin, false, elementary_sin(x))
KERNEL_SINE(cos, true, elementary_circular(x).cos.hi)

CPU_INLINE void kernel_exp_float32_loop(float *restrict out, const float *xs, const float *ys,
                                        size_t count) {
    (void)ys;
    for (size_t done = 0; done < count; done += KERNEL_MATH_RUN) {
        _Alignas(64) float shifted[KERNEL_MATH_RUN];
        size_t n = BASE_MIN(count - done, KERNEL_MATH_RUN);
        for (size_t i = 0; i < n; i++) {
            out[done + i] = elementary_single_reduce(xs[done + i], &shifted[i]);
        }
        for (size_t i = 0; i < n; i++) {
            out[done + i] = elementary_single_exp(out[done + i], shifted[i]);
        }
    }
}
KERNEL_MATH_LOOP(kernel_exp_float64, double, elementary_exp((twofold){x, 0}, true), false, 0)
KERNEL_MATH_VARIANTS(kernel_exp_float32)
KERNEL_MATH_VARIANTS(kernel_exp_float64)

/* Most powers are squares, which need no logarithm. */
#define KERNEL_POWER(code, name, T)                                                     \
    KERNEL_MATH_LOOP(kernel_any_pow_##name, T, elementary_pow(x, y, precise),           \
                     elementary_pow_is_rare(x, y), isunordered(x, y) ? NAN : pow(x, y)) \
    CPU_INLINE void kernel_pow_##name##_loop(T *restrict out, const T *xs, const T *ys, \
                                             size_t count) {                            \
        KERNEL_MASK_TYPE(T) squares = 0;                                                \
        for (size_t i = 0; i < count; i++) {                                            \
            out[i] = xs[i] * xs[i];                                                     \
            squares += ys[i] == 2;                                                      \
        }                                                                               \
        if (squares < count) kernel_any_pow_##name##_loop(out, xs, ys, count);          \
    }                                                                                   \
    KERNEL_MATH_VARIANTS(kernel_pow_##name)
TYPE_FLOATS(KERNEL_POWER)

/* ---- Square roots. Since sqrt() may set errno, compilers do not vectorise it. ---- */

#define KERNEL_ROOT(name, target, T, lanes, vector_root)              \
    target static bool name KERNEL_PARAMETERS {                       \
        (void)ys, (void)zs, (void)flags;                              \
        const T *x = xs;                                              \
        T *root = out;                                                \
        size_t i = 0;                                                 \
        for (; (lanes) > 0 && i + (lanes) <= count; i += (lanes)) {   \
            vector_root;                                              \
        }                                                             \
        for (; i < count; i++) {                                      \
            root[i] = (T)sqrt(x[i] < 0 ? (double)NAN : (double)x[i]); \
        }                                                             \
        return false;                                                 \
    }

#ifdef CPU_X86_VARIANTS
#define KERNEL_ROOTS(isa, target, mm, bytes)                                  \
    KERNEL_ROOT(kernel_sqrt_float32_##isa, target, float, (bytes) / 4,        \
                mm##_storeu_ps(root + i, mm##_sqrt_ps(mm##_loadu_ps(x + i)))) \
    KERNEL_ROOT(kernel_sqrt_float64_##isa, target, double, (bytes) / 8,       \
                mm##_storeu_pd(root + i, mm##_sqrt_pd(mm##_loadu_pd(x + i))))
KERNEL_ROOTS(baseline, , _mm, 16)
KERNEL_ROOTS(avx2, CPU_TARGET_AVX2, _mm256, 32)
KERNEL_ROOTS(avx512, CPU_TARGET_AVX512, _mm512, 64)
#else
KERNEL_ROOT(kernel_sqrt_float32_baseline, , float, 0, (void)0)
KERNEL_ROOT(kernel_sqrt_float64_baseline, , double, 0, (void)0)
#endif

#define KERNEL_MATH_ENTRY(op, name, ...) \
    [OPERATION_##op] = {CPU_TABLE(kernel_##name##_float32), CPU_TABLE(kernel_##name##_float64)},

kernel kernel_find_math(cpu_isa isa, operation op, arraydb_type type) {
    static const kernel kernels[OPERATION_COUNT][2][CPU_ISA_COUNT] = {
        KERNEL_MATH(KERNEL_MATH_ENTRY) KERNEL_MATH_ENTRY(SIN, sin, 0) KERNEL_MATH_ENTRY(COS, cos, 0)
            KERNEL_MATH_ENTRY(EXP, exp, 0) KERNEL_MATH_ENTRY(POWER, pow, 0)
                KERNEL_MATH_ENTRY(SQRT, sqrt, 0)};
    return type_is_float(type) ? kernels[op][type == ARRAYDB_FLOAT64][isa] : NULL;
}
