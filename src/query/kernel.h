/* kernel.h: the loops that compute cells, for each operation, type and instruction set.
 *
 * K1. A kernel is defined for any bits in its operands, since it also runs over nulls.
 * K2. Every instruction set gives the same bits, but for the payload of a NaN.
 * K3. A float kernel gives NaN if an operand is NaN. */
#ifndef QUERY_KERNEL_H
#define QUERY_KERNEL_H

#include "../base/cpu.h"
#include "../base/type.h"

/* Operands are x, y and z. Those of one operation have one type, unless it says otherwise. */
typedef enum operation {
    OPERATION_CAST, /* saturates, and truncates a float; flags a NaN that becomes an integer */

    /* On integers these wrap, so they serve where the operands' ranges rule out overflow. Those of
     * 8 and 16 bits may give a result that is twice as wide. */
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_ADD_PRESENT, /* a null counts as absent, and two give null */
    /* On integers of 32 and 64 bits. These flag an overflow. */
    OPERATION_ADD_CHECKED,
    OPERATION_SUBTRACT_CHECKED,
    OPERATION_MULTIPLY_CHECKED,
    OPERATION_QUOTIENT,  /* likewise; a divisor of 0 counts as 1 */
    OPERATION_REMAINDER, /* on those and on floats, with the sign of x */
    OPERATION_MIN,
    OPERATION_MAX,
    OPERATION_BIT, /* on unsigned integers: bit y of x, as a bool */

    /* On floats. */
    OPERATION_DIVIDE, /* NaN if y is 0 */
    OPERATION_POWER,
    OPERATION_ATAN2,
    OPERATION_ABS,
    OPERATION_CEIL,
    OPERATION_FLOOR,
    OPERATION_ROUND,
    OPERATION_SQRT,
    OPERATION_EXP,
    OPERATION_LN,
    OPERATION_LOG10,
    OPERATION_SIN,
    OPERATION_COS,
    OPERATION_TAN,
    OPERATION_SINH,
    OPERATION_COSH,
    OPERATION_TANH,
    OPERATION_ASIN,
    OPERATION_ACOS,
    OPERATION_ATAN,

    /* These give bools, and flag a NaN. */
    OPERATION_EQUAL,
    OPERATION_NOT_EQUAL,
    OPERATION_LESS,
    OPERATION_LESS_EQUAL,
    /* On int32: x / y > p / q, or >=, as x * q > y * p, which must not overflow. z is the constant
     * uint64 with p in its low half and q in its high one. These flag where y is 0. */
    OPERATION_RATIO_ABOVE,
    OPERATION_RATIO_FROM,
    /* On uint16, and exact: x * q > y * p, or >=, with z as above and p and q of 16 bits. That is a
     * bound on (x - y) / (x + y), so these flag where both are 0. */
    OPERATION_CONTRAST_ABOVE,
    OPERATION_CONTRAST_FROM,
    OPERATION_IS_NULL, /* the kernel is for floats, and flags nothing */

    /* On bools, and so on masks. */
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_AND_NOT, /* x and not y */

    OPERATION_SELECT,  /* y if the bool x holds, else z */
    OPERATION_REQUIRE, /* x; flags where the bool y does not hold */
    OPERATION_COUNT
} operation;

/* Computes `count` cells into `out`, which overlaps no operand, and returns whether it would flag
 * any. If `flags` is given it instead writes there which cells those are, and nothing else. */
typedef bool (*kernel)(void *restrict out, const void *x, const void *y, const void *z,
                       size_t count, uint8_t *restrict flags);

INTERNAL const char *kernel_name(operation op);

/* `type` is that of the operands that are not bools by definition. NULL if there is none. */
INTERNAL kernel kernel_find(cpu_isa isa, operation op, arraydb_type type);
INTERNAL kernel kernel_find_widening(cpu_isa isa, operation op, arraydb_type type);
INTERNAL kernel kernel_find_math(cpu_isa isa, operation op, arraydb_type type);
INTERNAL kernel kernel_find_cast(cpu_isa isa, arraydb_type from, arraydb_type to);

#define KERNEL_PARAMETERS                                                              \
    (void *restrict out, const void *xs, const void *ys, const void *zs, size_t count, \
     uint8_t *restrict flags)

/* Defines a kernel from an expression in x, y and z, whose types are X, Y and Z. `flagged` may
 * also use the result r, of type R. `can_flag` is a constant. */
#define KERNEL_DEFINE(name, R, X, Y, Z, value, can_flag, flagged)                       \
    CPU_INLINE bool name##_loop(R *restrict out, const X *xs, const Y *ys, const Z *zs, \
                                size_t count, uint8_t *restrict flags) {                \
        if ((can_flag) && flags) {                                                      \
            for (size_t i = 0; i < count; i++) {                                        \
                KERNEL_CELL(R, X, Y, Z, value);                                         \
                flags[i] = (bool)(flagged);                                             \
            }                                                                           \
            return true;                                                                \
        }                                                                               \
        KERNEL_MASK_TYPE(X) any = 0;                                                    \
        for (size_t i = 0; i < count; i++) {                                            \
            KERNEL_CELL(R, X, Y, Z, value);                                             \
            out[i] = r;                                                                 \
            any = (KERNEL_MASK_TYPE(X))(any | (KERNEL_MASK_TYPE(X))(flagged));          \
        }                                                                               \
        return any != 0;                                                                \
    }                                                                                   \
    CPU_VARIANTS(bool, name, KERNEL_PARAMETERS, return name##_loop(out, xs, ys, zs, count, flags))

#define KERNEL_CELL(R, X, Y, Z, value)   \
    __attribute__((unused)) X x = xs[i]; \
    __attribute__((unused)) Y y = ys[i]; \
    __attribute__((unused)) Z z = zs[i]; \
    __attribute__((unused)) R r = (R)(value)

/* An integer as wide as T, so that collecting flags needs no packing of lanes. */
#define KERNEL_MASK_TYPE(T) \
    __typeof__(_Generic((T)0, float : (uint32_t)0, double : (uint64_t)0, default : (T)0))

/* A caller passes x in place of the operands that an operation lacks. */
#define KERNEL_PLAIN(name, R, T, value) KERNEL_DEFINE(name, R, T, T, T, value, false, false)
#define KERNEL_FLAGGING(name, R, T, value, flagged) \
    KERNEL_DEFINE(name, R, T, T, T, value, true, flagged)

#endif
