/* text_number.c: single numbers to and from decimal text.
 *
 * The C library does the hard rounding. It is never shown a decimal point, and the one that it
 * prints is passed over, so the host's locale plays no part. */
#include "text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT_EXACT_POWER 22         /* the last power of ten that a double holds exactly */
#define TEXT_DECIDING_DIGITS 800    /* later digits matter only for being zero or not */
#define TEXT_EXPONENT_LIMIT 1000000 /* far past both zero and infinity */

/* digits * 10^exponent */
typedef struct text_decimal {
    uint64_t digits;
    int exponent;
} text_decimal;

/* Whether text_scale() rounds only once, and so correctly. */
static bool text_scales_exactly(int exponent) {
    return FLT_EVAL_METHOD == 0 && abs(exponent) <= TEXT_EXACT_POWER;
}

static double text_scale(double value, int exponent) {
    static const double powers[TEXT_EXACT_POWER + 1] = {
        1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

static bool text_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static size_t text_put(char *out, const char *text, size_t size) {
    memcpy(out, text, size);
    return size;
}

static size_t text_put_unsigned(char *out, uint64_t value) {
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    return text_put(out, digits + first, sizeof digits - first);
}

/* Writes "e+07" and a zero after it. */
static size_t text_put_exponent(char *out, int exponent) {
    size_t size = text_put(out, exponent < 0 ? "e-" : "e+", 2);
    if (abs(exponent) < 10) out[size++] = '0';
    size += text_put_unsigned(out + size, (uint64_t)abs(exponent));
    out[size] = '\0';
    return size;
}

/* The decimal of `precision` digits nearest to a positive value, whose first digit is at about
 * 10^magnitude. */
static text_decimal text_round(double value, int magnitude, int precision) {
    int exponent = magnitude - precision + 1;
    if (precision <= DBL_DIG && text_scales_exactly(exponent)) {
        double digits = text_scale(value, -exponent);
        bool has_all = digits >= text_scale(1, precision - 1); /* the logarithm may round up */
        if (has_all) return (text_decimal){(uint64_t)llrint(digits), exponent};
    }
    char text[2 * TEXT_NUMBER_SIZE];
    snprintf(text, sizeof text, "%.*e", precision - 1, value);
    const char *mark = strrchr(text, 'e');
    text_decimal decimal = {0, (int)strtol(mark + 1, NULL, 10) - precision + 1};
    for (const char *c = text; c < mark; c++) {
        if (text_is_digit(*c)) decimal.digits = decimal.digits * 10 + (uint64_t)(*c - '0');
    }
    return decimal;
}

/* Rounding such a double to a float could differ from rounding the decimal behind it. */
static bool text_is_between_floats(double value) {
    const uint64_t half = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & (2 * half - 1)) == half;
}

static bool text_reads_back(arraydb_type type, text_decimal decimal, double value) {
    if (decimal.digits >> DBL_MANT_DIG == 0 && text_scales_exactly(decimal.exponent)) {
        double read = text_scale((double)decimal.digits, decimal.exponent);
        if (type == ARRAYDB_FLOAT64) return read == value;
        if (!text_is_between_floats(read)) return (float)read == value;
    }
    char text[TEXT_NUMBER_SIZE];
    text_put_exponent(text + text_put_unsigned(text, decimal.digits), decimal.exponent);
    return (type == ARRAYDB_FLOAT64 ? strtod(text, NULL) : strtof(text, NULL)) == value;
}

/* For a positive, finite value. The digits may end in zeros. */
static text_decimal text_shortest(arraydb_type type, double value) {
    bool wide = type == ARRAYDB_FLOAT64;
    int binary_exponent;
    bool power_of_two = frexp(value, &binary_exponent) == 0.5;
    int magnitude = (int)floor(log10(value));

    /* A form with fewer digits than the type keeps shows as trailing zeros, unless subnormal. */
    int precision = wide ? DBL_DIG : FLT_DIG;
    if (value < (wide ? DBL_MIN : FLT_MIN)) precision = 1;
    for (;; precision++) {
        text_decimal decimal = text_round(value, magnitude, precision);
        if (precision == DBL_DECIMAL_DIG || text_reads_back(type, decimal, value)) return decimal;

        /* Above a power of two the floats lie twice as far apart as below it. */
        decimal.digits++;
        if (power_of_two && text_reads_back(type, decimal, value)) return decimal;
    }
}

static size_t text_put_decimal(char *out, text_decimal decimal) {
    static const char zeros[] = "0000000000000000";
    for (; decimal.digits % 10 == 0; decimal.digits /= 10) {
        decimal.exponent++;
    }
    char digits[TEXT_NUMBER_SIZE];
    size_t count = text_put_unsigned(digits, decimal.digits);
    int whole = (int)count + decimal.exponent; /* digits before the point */
    bool scientific = whole < -3 || whole > 16;
    size_t before = scientific ? 1 : BASE_MIN((size_t)BASE_MAX(whole, 0), count);

    char *at = out + text_put(out, digits, before);
    if (scientific) {
        if (count > 1) *at++ = '.';
    } else if (whole <= 0) {
        at += text_put(at, "0.000", (size_t)(2 - whole));
    } else {
        at += text_put(at, zeros, (size_t)whole - before);
        at += text_put(at, ".0", before == count ? 2 : 1);
    }
    at += text_put(at, digits + before, count - before);
    if (scientific) at += text_put_exponent(at, whole - 1);
    return (size_t)(at - out);
}

static size_t text_put_float(char *out, arraydb_type type, double value) {
    if (isnan(value)) return text_put(out, "nan", 3);
    size_t size = signbit(value) ? text_put(out, "-", 1) : 0;
    if (isinf(value)) return size + text_put(out + size, "inf", 3);
    if (value == 0) return size + text_put(out + size, "0.0", 3);
    return size + text_put_decimal(out + size, text_shortest(type, fabs(value)));
}

size_t text_of_number(arraydb_type type, number value, char out[TEXT_NUMBER_SIZE]) {
    size_t size;
    if (type_is_float(type)) {
        size = text_put_float(out, type, type == ARRAYDB_FLOAT32 ? (float)value.f : value.f);
    } else if (type_is_signed(type) && value.i < 0) {
        out[0] = '-';
        size = 1 + text_put_unsigned(out + 1, 0 - value.u);
    } else {
        size = text_put_unsigned(out, value.u);
    }
    out[size] = '\0';
    return size;
}

/* Passes over a sign, and returns whether it was a minus. */
static bool text_take_sign(const char **at, const char *end) {
    if (*at == end || (**at != '-' && **at != '+')) return false;
    return *(*at)++ == '-';
}

static bool text_is_word(const char *at, const char *end, const char *word) {
    for (; at < end && *word; at++, word++) {
        if ((*at | 0x20) != *word) return false;
    }
    return at == end && !*word;
}

/* Adds an exponent such as "e-5", which must be all of the text, unless there is none. */
static bool text_add_exponent(const char *at, const char *end, int64_t *exponent) {
    if (at == end) return true;
    if ((*at++ | 0x20) != 'e') return false;
    bool negative = text_take_sign(&at, end);
    int64_t value = 0;
    const char *first = at;
    for (; at < end && text_is_digit(*at); at++) {
        if (value < INT64_MAX / 100) value = value * 10 + (*at - '0');
    }
    *exponent += negative ? -value : value;
    return at == end && at > first;
}

static bool text_to_magnitude(const char *at, const char *end, double *out) {
    char plain[TEXT_DECIDING_DIGITS + TEXT_NUMBER_SIZE] = "0";
    size_t size = 1;
    int64_t exponent = -1; /* for one digit more, which stands for those that are left out */
    bool any_digit = false;
    bool after_point = false;
    bool left_out = false;
    for (; at < end && (text_is_digit(*at) || (*at == '.' && !after_point)); at++) {
        if (*at == '.') {
            after_point = true;
            continue;
        }
        any_digit = true;
        exponent -= after_point;
        if (size == TEXT_DECIDING_DIGITS) {
            exponent++;
            left_out |= *at != '0';
        } else if (size > 1 || *at != '0') {
            plain[size++] = *at;
        }
    }
    if (!any_digit || !text_add_exponent(at, end, &exponent)) return false;
    plain[size++] = left_out ? '1' : '0';
    exponent = BASE_MAX(BASE_MIN(exponent, TEXT_EXPONENT_LIMIT), -TEXT_EXPONENT_LIMIT);
    text_put_exponent(plain + size, (int)exponent);
    *out = strtod(plain, NULL);
    return true;
}

bool text_to_double(const char *text, size_t size, double *out) {
    const char *end = text + size;
    bool negative = text_take_sign(&text, end);
    if (text_is_word(text, end, "inf") || text_is_word(text, end, "infinity")) {
        *out = INFINITY;
    } else if (text_is_word(text, end, "nan")) {
        *out = NAN;
    } else if (!text_to_magnitude(text, end, out)) {
        return false;
    }
    if (negative) *out = -*out;
    return true;
}
