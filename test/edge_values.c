/* edge_values.c: random numbers of any cell type, rich in those that break arithmetic. */
#include "edge_values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

uint64_t edge_greatest(arraydb_type type) {
    if (type == ARRAYDB_BOOL) return 1;
    return UINT64_MAX >> (64 - 8 * type_size(type) + type_is_signed(type));
}

int64_t edge_least(arraydb_type type) {
    return type_is_signed(type) ? -(int64_t)edge_greatest(type) - 1 : 0;
}

number edge_wrap(arraydb_type type, number value) {
    if (type == ARRAYDB_FLOAT32) return (number){.f = (float)value.f};
    if (type == ARRAYDB_FLOAT64) return value;
    uint64_t top = edge_greatest(type);
    bool is_negative = type_is_signed(type) && (value.u & (top + 1));
    return (number){.u = is_negative ? value.u | ~top : value.u & top};
}

number edge_cast(arraydb_type from, arraydb_type to, number x) {
    bool is_signed = type_is_signed(from);
    if (type_is_float(from) && type_is_float(to)) return edge_wrap(to, x);
    if (to == ARRAYDB_FLOAT32) return (number){.f = is_signed ? (float)x.i : (float)x.u};
    if (to == ARRAYDB_FLOAT64) return (number){.f = is_signed ? (double)x.i : (double)x.u};
    if (type_is_float(from)) {
        if (x.f >= (double)edge_greatest(to)) return (number){.u = edge_greatest(to)};
        if (x.f <= (double)edge_least(to)) return (number){.i = edge_least(to)};
        return (number){.u = x.f < 0 ? (uint64_t)(int64_t)x.f : (uint64_t)x.f};
    }
    if (is_signed && x.i < 0) return (number){.i = BASE_MAX(x.i, edge_least(to))};
    return (number){.u = BASE_MIN(x.u, edge_greatest(to))};
}

static uint64_t edge_integer(test_random *random, arraydb_type type, edge_style style) {
    int64_t width = 8 * (int64_t)type_size(type);
    bool negate = type_is_signed(type) && test_random_between(random, 0, 1);
    int64_t bits = test_random_between(random, 1, width);
    uint64_t size = test_random_bits(random) >> (64 - bits);
    uint64_t nudge = (uint64_t)test_random_between(random, -2, 2);
    if (style == EDGE_SMALL) size %= 7;
    if (style == EDGE_WILD) {
        int64_t kind = test_random_between(random, 0, 3);
        if (kind == 0) return nudge;
        if (kind == 1) return edge_greatest(type) + nudge;
        if (kind == 2) size = (UINT64_C(1) << test_random_between(random, 0, width - 1)) + nudge;
    }
    return negate ? 0 - size : size;
}

static double edge_magnitude(test_random *random, arraydb_type type, edge_style style) {
    static const double specials[] = {0,       0.5,     1,       1.5,     2.5,       INFINITY, NAN,
                                      DBL_MAX, DBL_MIN, FLT_MAX, FLT_MIN, 0x1p-1074, 0x1p-149};
    if (style == EDGE_SMALL) return (double)test_random_between(random, 0, 6);
    int64_t kind = style == EDGE_WILD ? test_random_between(random, 0, 4) : 0;
    double fraction = test_random_unit(random);
    if (kind == 0) return ldexp(fraction, (int)test_random_between(random, -8, 16));
    if (kind == 1) return specials[test_random_bits(random) % BASE_COUNT(specials)];
    double power = ldexp(1, (int)test_random_between(random, -1, 65));
    if (kind == 2) return power + (double)test_random_between(random, -3, 2) / 2;
    bool is_single = type == ARRAYDB_FLOAT32;
    if (kind == 3) return is_single ? nextafterf((float)power, 0) : nextafter(power, 0);
    int64_t reach = is_single ? 150 : 1075;
    return ldexp(fraction, (int)test_random_between(random, -reach, reach));
}

number edge_value(test_random *random, arraydb_type type, edge_style style) {
    if (!type_is_float(type)) {
        return edge_wrap(type, (number){.u = edge_integer(random, type, style)});
    }
    double size = edge_magnitude(random, type, style);
    return edge_wrap(type, (number){.f = test_random_between(random, 0, 1) ? size : -size});
}

bool edge_same(arraydb_type type, number a, number b) {
    return a.u == b.u || (type_is_float(type) && isnan(a.f) && isnan(b.f));
}

const char *edge_text(arraydb_type type, number value) {
    static char texts[8][32];
    static size_t next;
    char *text = texts[next++ % BASE_COUNT(texts)];
    if (type_is_float(type)) {
        snprintf(text, sizeof *texts, "%.17g", value.f);
    } else if (type_is_signed(type)) {
        snprintf(text, sizeof *texts, "%" PRId64, value.i);
    } else {
        snprintf(text, sizeof *texts, "%" PRIu64, value.u);
    }
    return text;
}
