/* kernel_math.c: functions of floats. A float32 is computed in double, and then rounded. */
#include "kernel.h"

#include <math.h>

/* X(operation, name, expression) */
#define KERNEL_MATH(X)                                 \
    X(REMAINDER, fmod, fmod(x, y))                     \
    X(POWER, pow, isunordered(x, y) ? NAN : pow(x, y)) \
    X(ATAN2, atan2, atan2(x, y))                       \
    X(ABS, abs, fabs(x))                               \
    X(CEIL, ceil, ceil(x))                             \
    X(FLOOR, floor, floor(x))                          \
    X(ROUND, round, round(x))                          \
    X(SQRT, sqrt, sqrt(x))                             \
    X(EXP, exp, exp(x))                                \
    X(LN, ln, log(x))                                  \
    X(LOG10, log10, log10(x))                          \
    X(SIN, sin, sin(x))                                \
    X(COS, cos, cos(x))                                \
    X(TAN, tan, tan(x))                                \
    X(SINH, sinh, sinh(x))                             \
    X(COSH, cosh, cosh(x))                             \
    X(TANH, tanh, tanh(x))                             \
    X(ASIN, asin, asin(x))                             \
    X(ACOS, acos, acos(x))                             \
    X(ATAN, atan, atan(x))

#define KERNEL_MATH_DEFINE(op, name, value)                                       \
    CPU_INLINE double kernel_math_##name(double x, double y) {                    \
        (void)y;                                                                  \
        return value;                                                             \
    }                                                                             \
    KERNEL_PLAIN(kernel_##name##_float32, float, float, kernel_math_##name(x, y)) \
    KERNEL_PLAIN(kernel_##name##_float64, double, double, kernel_math_##name(x, y))
KERNEL_MATH(KERNEL_MATH_DEFINE)

#define KERNEL_MATH_ENTRY(op, name, value) \
    [OPERATION_##op] = {CPU_TABLE(kernel_##name##_float32), CPU_TABLE(kernel_##name##_float64)},

kernel kernel_find_math(cpu_isa isa, operation op, arraydb_type type) {
    static const kernel kernels[OPERATION_COUNT][2][CPU_ISA_COUNT] = {
        KERNEL_MATH(KERNEL_MATH_ENTRY)};
    return type_is_float(type) ? kernels[op][type == ARRAYDB_FLOAT64][isa] : NULL;
}
