/* kernel_cast.c: every number type to every other. */
#include "kernel.h"

/* X(from..., code, name, type, least, greatest, the greatest float32 and float64 that it holds) */
#define KERNEL_CAST_INTEGERS(X, ...)                                                              \
    X(__VA_ARGS__, ARRAYDB_INT8, int8, int8_t, INT8_MIN, INT8_MAX, 127.0f, 127.0)                 \
    X(__VA_ARGS__, ARRAYDB_UINT8, uint8, uint8_t, 0, UINT8_MAX, 255.0f, 255.0)                    \
    X(__VA_ARGS__, ARRAYDB_INT16, int16, int16_t, INT16_MIN, INT16_MAX, 32767.0f, 32767.0)        \
    X(__VA_ARGS__, ARRAYDB_UINT16, uint16, uint16_t, 0, UINT16_MAX, 65535.0f, 65535.0)            \
    X(__VA_ARGS__, ARRAYDB_INT32, int32, int32_t, INT32_MIN, INT32_MAX, 0x1.fffffep30f,           \
      2147483647.0)                                                                               \
    X(__VA_ARGS__, ARRAYDB_UINT32, uint32, uint32_t, 0, UINT32_MAX, 0x1.fffffep31f, 4294967295.0) \
    X(__VA_ARGS__, ARRAYDB_INT64, int64, int64_t, INT64_MIN, INT64_MAX, 0x1.fffffep62f,           \
      0x1.fffffffffffffp62)                                                                       \
    X(__VA_ARGS__, ARRAYDB_UINT64, uint64, uint64_t, 0, UINT64_MAX, 0x1.fffffep63f,               \
      0x1.fffffffffffffp63)

#define KERNEL_CAST_IS_SIGNED(T) ((T)-1 < (T)1)
#define KERNEL_CAST_GREATEST(T) (UINT64_MAX >> (64 - 8 * sizeof(T) + KERNEL_CAST_IS_SIGNED(T)))

/* The bounds are first brought into the operand's type, so that all lanes have one width. */
#define KERNEL_CAST_INTEGER(from, F, code, name, T, least, greatest, top32, top64) \
    CPU_INLINE T kernel_saturate_##from##_##name(F x) {                            \
        bool both_signed = KERNEL_CAST_IS_SIGNED(F) && KERNEL_CAST_IS_SIGNED(T);   \
        F high = (F)BASE_MIN((uint64_t)(greatest), KERNEL_CAST_GREATEST(F));       \
        F low = both_signed ? (F)~high : 0;                                        \
        F raised = BASE_MAX(x, low);                                               \
        return (T)BASE_MIN(raised, high);                                          \
    }                                                                              \
    KERNEL_PLAIN(kernel_cast_##from##_##name, T, F, kernel_saturate_##from##_##name(x))

/* A NaN fails the first comparison, and so never reaches the conversion. */
#define KERNEL_CAST_FLOAT(from, F, code, name, T, least, greatest, top32, top64) \
    CPU_INLINE T kernel_saturate_##from##_##name(F x) {                          \
        F high = sizeof(F) == 4 ? (F)(top32) : (F)(top64);                       \
        F raised = x > (F)(least) ? x : (F)(least);                              \
        T inside = (T)(raised < high ? raised : high);                           \
        return (T)high != (greatest) && x > high ? (greatest) : inside;          \
    }                                                                            \
    KERNEL_FLAGGING(kernel_cast_##from##_##name, T, F, kernel_saturate_##from##_##name(x), x != x)

#define KERNEL_CAST_TO_FLOATS(code, from, F)                \
    KERNEL_PLAIN(kernel_cast_##from##_float32, float, F, x) \
    KERNEL_PLAIN(kernel_cast_##from##_float64, double, F, x)
#define KERNEL_CAST_FROM_INTEGER(code, from, F) KERNEL_CAST_INTEGERS(KERNEL_CAST_INTEGER, from, F)
#define KERNEL_CAST_FROM_FLOAT(code, from, F) KERNEL_CAST_INTEGERS(KERNEL_CAST_FLOAT, from, F)

TYPE_NUMBERS(KERNEL_CAST_TO_FLOATS)
TYPE_INTEGERS(KERNEL_CAST_FROM_INTEGER)
TYPE_FLOATS(KERNEL_CAST_FROM_FLOAT)

#define KERNEL_CAST_ENTRY(from_code, from, code, name, ...) \
    [from_code][code] = CPU_TABLE(kernel_cast_##from##_##name),
#define KERNEL_CAST_ENTRIES(code, from, F)                     \
    KERNEL_CAST_INTEGERS(KERNEL_CAST_ENTRY, code, from)        \
    KERNEL_CAST_ENTRY(code, from, ARRAYDB_FLOAT32, float32, ~) \
    KERNEL_CAST_ENTRY(code, from, ARRAYDB_FLOAT64, float64, ~)

kernel kernel_find_cast(cpu_isa isa, arraydb_type from, arraydb_type to) {
    static const kernel kernels[TYPE_LIMIT][TYPE_LIMIT][CPU_ISA_COUNT] = {
        TYPE_NUMBERS(KERNEL_CAST_ENTRIES)};
    return kernels[type_storage(from)][type_storage(to)][isa];
}
