/* kernel.c: arithmetic, comparisons, logic and selection. */
#include "kernel.h"

#include <math.h>

/* Operations that ignore the sign are defined once for each size. X(bits, type to compute in) */
#define KERNEL_SIZES(X) X(8, uint32_t) X(16, uint32_t) X(32, uint32_t) X(64, uint64_t)

#define KERNEL_FOR_SIZE(bits, W)                                                                 \
    KERNEL_PLAIN(kernel_add_##bits, uint##bits##_t, uint##bits##_t, (W)x + (W)y)                 \
    KERNEL_PLAIN(kernel_subtract_##bits, uint##bits##_t, uint##bits##_t, (W)x - (W)y)            \
    KERNEL_PLAIN(kernel_multiply_##bits, uint##bits##_t, uint##bits##_t, (W)x *(W)y)             \
    KERNEL_PLAIN(kernel_bit_##bits, uint8_t, uint##bits##_t,                                     \
                 ((W)x >> (y % (bits))) & (y < (bits)))                                          \
    KERNEL_PLAIN(kernel_equal_##bits, uint8_t, uint##bits##_t, x == y)                           \
    KERNEL_PLAIN(kernel_not_equal_##bits, uint8_t, uint##bits##_t, x != y)                       \
    KERNEL_DEFINE(kernel_select_##bits, kernel_bits##bits, uint8_t, kernel_bits##bits,           \
                  kernel_bits##bits, x ? y : z, false, false)                                    \
    KERNEL_DEFINE(kernel_require_##bits, kernel_bits##bits, kernel_bits##bits, uint8_t, uint8_t, \
                  x, true, !y)

/* Selection moves floats as their bits. */
typedef uint8_t kernel_bits8;
typedef uint16_t kernel_bits16;
typedef uint32_t __attribute__((may_alias)) kernel_bits32;
typedef uint64_t __attribute__((may_alias)) kernel_bits64;
KERNEL_SIZES(KERNEL_FOR_SIZE)

#define KERNEL_FOR_INTEGER(code, name, T)                 \
    KERNEL_PLAIN(kernel_min_##name, T, T, BASE_MIN(x, y)) \
    KERNEL_PLAIN(kernel_max_##name, T, T, BASE_MAX(x, y)) \
    KERNEL_PLAIN(kernel_less_##name, uint8_t, T, x < y)   \
    KERNEL_PLAIN(kernel_less_equal_##name, uint8_t, T, x <= y)
TYPE_INTEGERS(KERNEL_FOR_INTEGER)

#define KERNEL_FOR_FLOAT(code, name, T)                                              \
    KERNEL_PLAIN(kernel_add_##name, T, T, x + y)                                     \
    KERNEL_PLAIN(kernel_add_present_##name, T, T, x != x ? y : x + (y != y ? 0 : y)) \
    KERNEL_PLAIN(kernel_subtract_##name, T, T, x - y)                                \
    KERNEL_PLAIN(kernel_multiply_##name, T, T, (x) * (y))                            \
    KERNEL_PLAIN(kernel_divide_##name, T, T, x / (y == 0 ? (T)NAN : y))              \
    KERNEL_PLAIN(kernel_min_##name, T, T, ((x <= y) | (x != x)) ? x : y)             \
    KERNEL_PLAIN(kernel_max_##name, T, T, ((x >= y) | (x != x)) ? x : y)             \
    KERNEL_PLAIN(kernel_is_null_##name, uint8_t, T, x != x)                          \
    KERNEL_FLAGGING(kernel_equal_##name, uint8_t, T, x == y, isunordered(x, y))      \
    KERNEL_FLAGGING(kernel_not_equal_##name, uint8_t, T, x != y, isunordered(x, y))  \
    KERNEL_FLAGGING(kernel_less_##name, uint8_t, T, x < y, isunordered(x, y))        \
    KERNEL_FLAGGING(kernel_less_equal_##name, uint8_t, T, x <= y, isunordered(x, y))
TYPE_FLOATS(KERNEL_FOR_FLOAT)

/* ---- Integers that may overflow ---- */

#define KERNEL_CHECKED_SUMS(bits)                                                                \
    KERNEL_FLAGGING(kernel_add_checked_int##bits, int##bits##_t, int##bits##_t,                  \
                    (uint##bits##_t)x + (uint##bits##_t)y, ((x ^ r) & (y ^ r)) < 0)              \
    KERNEL_FLAGGING(kernel_subtract_checked_int##bits, int##bits##_t, int##bits##_t,             \
                    (uint##bits##_t)x - (uint##bits##_t)y, ((x ^ y) & (x ^ r)) < 0)              \
    KERNEL_FLAGGING(kernel_add_checked_uint##bits, uint##bits##_t, uint##bits##_t, x + y, r < x) \
    KERNEL_FLAGGING(kernel_subtract_checked_uint##bits, uint##bits##_t, uint##bits##_t, x - y,   \
                    x < y)
KERNEL_CHECKED_SUMS(32)
KERNEL_CHECKED_SUMS(64)

/* Doubles, which have vector instructions, are exact enough for 32 bits: a product that fits is
 * exact, and a quotient is never rounded up to the next integer. */
#define KERNEL_QUOTIENT_32(T, x, y) ((T)((double)(x) / (double)(y)))
#define KERNEL_QUOTIENT_64(T, x, y) ((x) / (y))
#define KERNEL_PRODUCT_OVERFLOWS_32(x, y, r) ((double)(x) * (double)(y) != (double)(r))
#define KERNEL_PRODUCT_OVERFLOWS_64(x, y, r) __builtin_mul_overflow(x, y, &(r))

/* Dividing the least signed value by -1 would trap, so that divisor is replaced too. */
#define KERNEL_CHECKED_PRODUCTS(name, T, U, bits, least)                            \
    CPU_INLINE T kernel_divisor_##name(T x, T y) {                                  \
        return (y == 0) | (((least) != 0) & (x == (least)) & (y == (T)-1)) ? 1 : y; \
    }                                                                               \
    KERNEL_FLAGGING(kernel_multiply_checked_##name, T, T, (U)x *(U)y,               \
                    KERNEL_PRODUCT_OVERFLOWS_##bits(x, y, r))                       \
    KERNEL_FLAGGING(kernel_quotient_##name, T, T,                                   \
                    KERNEL_QUOTIENT_##bits(T, x, kernel_divisor_##name(x, y)),      \
                    (y != 0) & (y != kernel_divisor_##name(x, y)))                  \
    KERNEL_PLAIN(kernel_remainder_##name, T, T,                                     \
                 x - kernel_divisor_##name(x, y) *                                  \
                         KERNEL_QUOTIENT_##bits(T, x, kernel_divisor_##name(x, y)))
KERNEL_CHECKED_PRODUCTS(int32, int32_t, uint32_t, 32, INT32_MIN)
KERNEL_CHECKED_PRODUCTS(uint32, uint32_t, uint32_t, 32, 0)
KERNEL_CHECKED_PRODUCTS(int64, int64_t, uint64_t, 64, INT64_MIN)
KERNEL_CHECKED_PRODUCTS(uint64, uint64_t, uint64_t, 64, 0)

#define KERNEL_RATIO_GAP ((uint32_t)x * (uint32_t)(zs[0] >> 32) - (uint32_t)y * (uint32_t)zs[0])
KERNEL_DEFINE(kernel_ratio_above, uint8_t, int32_t, int32_t, uint64_t,
              (int32_t)KERNEL_RATIO_GAP > 0, true, y == 0)
KERNEL_DEFINE(kernel_ratio_from, uint8_t, int32_t, int32_t, uint64_t,
              (int32_t)KERNEL_RATIO_GAP >= 0, true, y == 0)

/* Compares the products by their halves, which keeps to lanes of 16 bits. */
CPU_INLINE bool kernel_outweighs(uint16_t x, uint16_t x_weight, uint16_t y, uint16_t y_weight) {
    uint16_t x_high = (uint16_t)((uint32_t)x * x_weight >> 16);
    uint16_t y_high = (uint16_t)((uint32_t)y * y_weight >> 16);
    bool low_wins = (uint16_t)((uint32_t)x * x_weight) > (uint16_t)((uint32_t)y * y_weight);
    return (x_high > y_high) | ((x_high == y_high) & low_wins);
}
KERNEL_DEFINE(kernel_contrast_above, uint8_t, uint16_t, uint16_t, uint64_t,
              kernel_outweighs(x, (uint16_t)(zs[0] >> 32), y, (uint16_t)zs[0]), true, (x | y) == 0)
KERNEL_DEFINE(kernel_contrast_from, uint8_t, uint16_t, uint16_t, uint64_t,
              !kernel_outweighs(y, (uint16_t)zs[0], x, (uint16_t)(zs[0] >> 32)), true, (x | y) == 0)

KERNEL_PLAIN(kernel_and, uint8_t, uint8_t, (x) & (y))
KERNEL_PLAIN(kernel_or, uint8_t, uint8_t, x | y)
KERNEL_PLAIN(kernel_and_not, uint8_t, uint8_t, (x) & (y ^ 1))

/* ---- Narrow integers, whose results are twice as wide. X(code, name, type, result) ---- */

#define KERNEL_NARROW(X)                       \
    X(ARRAYDB_INT8, int8, int8_t, uint16_t)    \
    X(ARRAYDB_UINT8, uint8, uint8_t, uint16_t) \
    X(ARRAYDB_INT16, int16, int16_t, uint32_t) \
    X(ARRAYDB_UINT16, uint16, uint16_t, uint32_t)

#define KERNEL_WIDENING(code, name, T, R)                  \
    KERNEL_PLAIN(kernel_add_wide_##name, R, T, x + y)      \
    KERNEL_PLAIN(kernel_subtract_wide_##name, R, T, x - y) \
    KERNEL_PLAIN(kernel_multiply_wide_##name, R, T, (uint32_t)x *(uint32_t)y)
KERNEL_NARROW(KERNEL_WIDENING)

/* ---- The tables ---- */

#define KERNEL_ENTRY(op, code, name) [OPERATION_##op][code] = CPU_TABLE(kernel_##name),

#define KERNEL_SIZE_ENTRIES(code, bits)             \
    KERNEL_ENTRY(ADD, code, add_##bits)             \
    KERNEL_ENTRY(ADD_PRESENT, code, add_##bits)     \
    KERNEL_ENTRY(SUBTRACT, code, subtract_##bits)   \
    KERNEL_ENTRY(MULTIPLY, code, multiply_##bits)   \
    KERNEL_ENTRY(BIT, code, bit_##bits)             \
    KERNEL_ENTRY(EQUAL, code, equal_##bits)         \
    KERNEL_ENTRY(NOT_EQUAL, code, not_equal_##bits) \
    KERNEL_MOVE_ENTRIES(code, bits)
#define KERNEL_MOVE_ENTRIES(code, bits)       \
    KERNEL_ENTRY(SELECT, code, select_##bits) \
    KERNEL_ENTRY(REQUIRE, code, require_##bits)
#define KERNEL_INTEGER_ENTRIES(bits, W)          \
    KERNEL_SIZE_ENTRIES(ARRAYDB_INT##bits, bits) \
    KERNEL_SIZE_ENTRIES(ARRAYDB_UINT##bits, bits)
#define KERNEL_ORDER_ENTRIES(code, name, T) \
    KERNEL_ENTRY(MIN, code, min_##name)     \
    KERNEL_ENTRY(MAX, code, max_##name)     \
    KERNEL_ENTRY(LESS, code, less_##name)   \
    KERNEL_ENTRY(LESS_EQUAL, code, less_equal_##name)
#define KERNEL_FLOAT_ENTRIES(code, name, T)             \
    KERNEL_ENTRY(ADD, code, add_##name)                 \
    KERNEL_ENTRY(ADD_PRESENT, code, add_present_##name) \
    KERNEL_ENTRY(SUBTRACT, code, subtract_##name)       \
    KERNEL_ENTRY(MULTIPLY, code, multiply_##name)       \
    KERNEL_ENTRY(DIVIDE, code, divide_##name)           \
    KERNEL_ENTRY(EQUAL, code, equal_##name)             \
    KERNEL_ENTRY(NOT_EQUAL, code, not_equal_##name)     \
    KERNEL_ENTRY(IS_NULL, code, is_null_##name)
#define KERNEL_CHECKED_ENTRIES(code, name)                        \
    KERNEL_ENTRY(ADD_CHECKED, code, add_checked_##name)           \
    KERNEL_ENTRY(SUBTRACT_CHECKED, code, subtract_checked_##name) \
    KERNEL_ENTRY(MULTIPLY_CHECKED, code, multiply_checked_##name) \
    KERNEL_ENTRY(QUOTIENT, code, quotient_##name)                 \
    KERNEL_ENTRY(REMAINDER, code, remainder_##name)

kernel kernel_find(cpu_isa isa, operation op, arraydb_type type) {
    /* clang-format off */
    static const kernel kernels[OPERATION_COUNT][TYPE_LIMIT][CPU_ISA_COUNT] = {
        KERNEL_SIZES(KERNEL_INTEGER_ENTRIES)
        TYPE_NUMBERS(KERNEL_ORDER_ENTRIES)
        TYPE_FLOATS(KERNEL_FLOAT_ENTRIES)
        KERNEL_MOVE_ENTRIES(ARRAYDB_FLOAT32, 32)
        KERNEL_MOVE_ENTRIES(ARRAYDB_FLOAT64, 64)
        KERNEL_CHECKED_ENTRIES(ARRAYDB_INT32, int32)
        KERNEL_CHECKED_ENTRIES(ARRAYDB_UINT32, uint32)
        KERNEL_CHECKED_ENTRIES(ARRAYDB_INT64, int64)
        KERNEL_CHECKED_ENTRIES(ARRAYDB_UINT64, uint64)
        KERNEL_ENTRY(RATIO_ABOVE, ARRAYDB_INT32, ratio_above)
        KERNEL_ENTRY(RATIO_FROM, ARRAYDB_INT32, ratio_from)
        KERNEL_ENTRY(CONTRAST_ABOVE, ARRAYDB_UINT16, contrast_above)
        KERNEL_ENTRY(CONTRAST_FROM, ARRAYDB_UINT16, contrast_from)
        KERNEL_ENTRY(AND, ARRAYDB_UINT8, and)
        KERNEL_ENTRY(OR, ARRAYDB_UINT8, or)
        KERNEL_ENTRY(AND_NOT, ARRAYDB_UINT8, and_not)
    };
    /* clang-format on */
    kernel found = kernels[op][type_storage(type)][isa];
    return found ? found : kernel_find_math(isa, op, type);
}

#define KERNEL_WIDENING_ENTRIES(code, name, T, R)      \
    KERNEL_ENTRY(ADD, code, add_wide_##name)           \
    KERNEL_ENTRY(SUBTRACT, code, subtract_wide_##name) \
    KERNEL_ENTRY(MULTIPLY, code, multiply_wide_##name)

kernel kernel_find_widening(cpu_isa isa, operation op, arraydb_type type) {
    static const kernel kernels[OPERATION_MULTIPLY + 1][TYPE_LIMIT][CPU_ISA_COUNT] = {
        KERNEL_NARROW(KERNEL_WIDENING_ENTRIES)};
    return op <= OPERATION_MULTIPLY ? kernels[op][type_storage(type)][isa] : NULL;
}

const char *kernel_name(operation op) {
    static const char *const names[OPERATION_COUNT] = {
        [OPERATION_CAST] = "cast",
        [OPERATION_ADD] = "add",
        [OPERATION_SUBTRACT] = "subtract",
        [OPERATION_MULTIPLY] = "multiply",
        [OPERATION_ADD_PRESENT] = "add_present",
        [OPERATION_ADD_CHECKED] = "add_checked",
        [OPERATION_SUBTRACT_CHECKED] = "subtract_checked",
        [OPERATION_MULTIPLY_CHECKED] = "multiply_checked",
        [OPERATION_QUOTIENT] = "quotient",
        [OPERATION_REMAINDER] = "remainder",
        [OPERATION_MIN] = "min",
        [OPERATION_MAX] = "max",
        [OPERATION_BIT] = "bit",
        [OPERATION_DIVIDE] = "divide",
        [OPERATION_POWER] = "power",
        [OPERATION_ATAN2] = "atan2",
        [OPERATION_ABS] = "abs",
        [OPERATION_CEIL] = "ceil",
        [OPERATION_FLOOR] = "floor",
        [OPERATION_ROUND] = "round",
        [OPERATION_SQRT] = "sqrt",
        [OPERATION_EXP] = "exp",
        [OPERATION_LN] = "ln",
        [OPERATION_LOG10] = "log10",
        [OPERATION_SIN] = "sin",
        [OPERATION_COS] = "cos",
        [OPERATION_TAN] = "tan",
        [OPERATION_SINH] = "sinh",
        [OPERATION_COSH] = "cosh",
        [OPERATION_TANH] = "tanh",
        [OPERATION_ASIN] = "asin",
        [OPERATION_ACOS] = "acos",
        [OPERATION_ATAN] = "atan",
        [OPERATION_EQUAL] = "equal",
        [OPERATION_NOT_EQUAL] = "not_equal",
        [OPERATION_LESS] = "less",
        [OPERATION_LESS_EQUAL] = "less_equal",
        [OPERATION_RATIO_ABOVE] = "ratio_above",
        [OPERATION_RATIO_FROM] = "ratio_from",
        [OPERATION_CONTRAST_ABOVE] = "contrast_above",
        [OPERATION_CONTRAST_FROM] = "contrast_from",
        [OPERATION_IS_NULL] = "is_null",
        [OPERATION_AND] = "and",
        [OPERATION_OR] = "or",
        [OPERATION_AND_NOT] = "and_not",
        [OPERATION_SELECT] = "select",
        [OPERATION_REQUIRE] = "require",
    };
    return names[op];
}
