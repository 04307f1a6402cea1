/* convert.c: runs of cells to and from doubles. */
#include "convert.h"

#define CONVERT_CASE(code, From, To)                        \
    case code:                                              \
        for (size_t i = 0; i < count; i++) {                \
            ((To *)out)[i] = (To)((const From *)values)[i]; \
        }                                                   \
        break;
#define CONVERT_TO(code, name, T) CONVERT_CASE(code, T, double)
#define CONVERT_FROM(code, name, T) CONVERT_CASE(code, double, T)

void convert_to_doubles(arraydb_type type, const void *values, size_t count, double *out) {
    switch (type_storage(type)) {
        TYPE_NUMBERS(CONVERT_TO)
    default:
        break;
    }
}

void convert_from_doubles(arraydb_type type, const double *values, size_t count, void *out) {
    switch (type_storage(type)) {
        TYPE_NUMBERS(CONVERT_FROM)
    default:
        break;
    }
}

number convert_greatest(arraydb_type type) {
    return (number){.u = UINT64_MAX >> (64 - 8 * type_size(type) + type_is_signed(type))};
}

number convert_least(arraydb_type type) {
    return (number){.i = type_is_signed(type) ? -convert_greatest(type).i - 1 : 0};
}

#define CONVERT_FILL(code, name, T)                                                      \
    static void convert_fill_##name(T mark, const uint8_t *restrict nulls, size_t count, \
                                    T *restrict values) {                                \
        for (size_t i = 0; i < count; i++) {                                             \
            T value = values[i];                                                         \
            values[i] = nulls[i] ? mark : value;                                         \
        }                                                                                \
    }
TYPE_UNSIGNED(CONVERT_FILL)
#undef CONVERT_FILL

void convert_fill(arraydb_type type, number fill, const uint8_t *nulls, size_t count,
                  void *values) {
    uint64_t bits = 0;
    number_store(type, fill, &bits);
#define CONVERT_FILL(code, name, T) \
    if (type_size(type) == sizeof(T)) convert_fill_##name((T)bits, nulls, count, values);
    TYPE_UNSIGNED(CONVERT_FILL)
#undef CONVERT_FILL
}
