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
