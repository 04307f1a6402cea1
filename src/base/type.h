/* type.h: the one list of number types, from which every kernel is instantiated. */
#ifndef BASE_TYPE_H
#define BASE_TYPE_H

#include "base.h"

/* X(code, name, C type) */
#define TYPE_SIGNED(X)               \
    X(ARRAYDB_INT8, int8, int8_t)    \
    X(ARRAYDB_INT16, int16, int16_t) \
    X(ARRAYDB_INT32, int32, int32_t) \
    X(ARRAYDB_INT64, int64, int64_t)
#define TYPE_UNSIGNED(X)                \
    X(ARRAYDB_UINT8, uint8, uint8_t)    \
    X(ARRAYDB_UINT16, uint16, uint16_t) \
    X(ARRAYDB_UINT32, uint32, uint32_t) \
    X(ARRAYDB_UINT64, uint64, uint64_t)
#define TYPE_FLOATS(X)                 \
    X(ARRAYDB_FLOAT32, float32, float) \
    X(ARRAYDB_FLOAT64, float64, double)
#define TYPE_INTEGERS(X) TYPE_SIGNED(X) TYPE_UNSIGNED(X)
#define TYPE_NUMBERS(X) TYPE_INTEGERS(X) TYPE_FLOATS(X)

/* The length of a table that is indexed by cell type. */
#define TYPE_LIMIT (ARRAYDB_FLOAT64 + 1)

/* One value of any cell type, widened: `f` for floats, `i` for signed integers, else `u`. */
typedef union number {
    int64_t i;
    uint64_t u;
    double f;
} number;

static inline bool type_is_cell(arraydb_type type) {
    return type >= ARRAYDB_BOOL && type <= ARRAYDB_FLOAT64;
}

static inline bool type_is_float(arraydb_type type) {
    return type == ARRAYDB_FLOAT32 || type == ARRAYDB_FLOAT64;
}

static inline bool type_is_signed(arraydb_type type) {
    return type == ARRAYDB_INT8 || type == ARRAYDB_INT16 || type == ARRAYDB_INT32 ||
           type == ARRAYDB_INT64;
}

static inline size_t type_size(arraydb_type type) {
    static const uint8_t sizes[TYPE_LIMIT] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    return sizes[type];
}

/* The integer type of 1, 2, 4 or 8 bytes. */
static inline arraydb_type type_integer(size_t size, bool is_signed) {
    int doublings = __builtin_ctz((unsigned)size);
    return (arraydb_type)((is_signed ? ARRAYDB_INT8 : ARRAYDB_UINT8) + 2 * doublings);
}

/* The type whose kernels serve this one: a bool is a uint8 that holds 0 or 1. */
static inline arraydb_type type_storage(arraydb_type type) {
    return type == ARRAYDB_BOOL ? ARRAYDB_UINT8 : type;
}

INTERNAL const char *type_name(arraydb_type type);

/* Move one value between memory, which need not be aligned, and its widened form. */
INTERNAL number number_load(arraydb_type type, const void *value);
INTERNAL void number_store(arraydb_type type, number value, void *out);

INTERNAL double number_to_double(arraydb_type type, number value);
INTERNAL bool number_less(arraydb_type type, number a, number b);

#endif
