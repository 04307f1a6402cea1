/* type.c: names of number types, and single values of them. */
#include "type.h"

const char *type_name(arraydb_type type) {
#define TYPE_NAME(code, name, T) [code] = #name,
    static const char *const names[] = {
        [ARRAYDB_BOOL] = "bool",         [ARRAYDB_TEXT] = "text",   [ARRAYDB_BLOB] = "blob",
        [ARRAYDB_NULL] = "null",         [ARRAYDB_ARRAY] = "array", [ARRAYDB_TIME] = "time",
        [ARRAYDB_GEOMETRY] = "geometry", TYPE_NUMBERS(TYPE_NAME)};
#undef TYPE_NAME
    return type >= ARRAYDB_BOOL && type <= ARRAYDB_GEOMETRY ? names[type] : "unknown";
}

#define TYPE_LOAD(code, T, member, W)          \
    case code: {                               \
        T narrow;                              \
        memcpy(&narrow, value, sizeof narrow); \
        return (number){.member = (W)narrow};  \
    }
#define TYPE_LOAD_SIGNED(code, name, T) TYPE_LOAD(code, T, i, int64_t)
#define TYPE_LOAD_UNSIGNED(code, name, T) TYPE_LOAD(code, T, u, uint64_t)
#define TYPE_LOAD_FLOAT(code, name, T) TYPE_LOAD(code, T, f, double)

number number_load(arraydb_type type, const void *value) {
    switch (type_storage(type)) {
        TYPE_SIGNED(TYPE_LOAD_SIGNED)
        TYPE_UNSIGNED(TYPE_LOAD_UNSIGNED)
        TYPE_FLOATS(TYPE_LOAD_FLOAT)
    default:
        return (number){0};
    }
}

#define TYPE_STORE(code, T, member)          \
    case code: {                             \
        T narrow = (T)value.member;          \
        memcpy(out, &narrow, sizeof narrow); \
        break;                               \
    }
#define TYPE_STORE_INTEGER(code, name, T) TYPE_STORE(code, T, u)
#define TYPE_STORE_FLOAT(code, name, T) TYPE_STORE(code, T, f)

void number_store(arraydb_type type, number value, void *out) {
    switch (type_storage(type)) {
        TYPE_INTEGERS(TYPE_STORE_INTEGER)
        TYPE_FLOATS(TYPE_STORE_FLOAT)
    default:
        break;
    }
}

double number_to_double(arraydb_type type, number value) {
    if (type_is_float(type)) return value.f;
    return type_is_signed(type) ? (double)value.i : (double)value.u;
}

bool number_less(arraydb_type type, number a, number b) {
    if (type_is_float(type)) return a.f < b.f;
    return type_is_signed(type) ? a.i < b.i : a.u < b.u;
}
