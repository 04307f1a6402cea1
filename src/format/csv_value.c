/* csv_value.c: what a field can mean, and its value as a number or a truth. */
#include "csv_parts.h"

#include "raw.h"
#include "text.h"

#define CSV_MAX_NUMBER 400  /* bytes */
#define CSV_EXACT_DIGITS 19 /* that 64 bits always hold */
#define CSV_SIGNED_DIGITS 6 /* after a plus sign; more are a telephone number */
#define CSV_EXACT_WHOLE (UINT64_C(1) << 53)

/* digits * 10^exponent, if it has no more than CSV_EXACT_DIGITS. */
typedef struct csv_decimal {
    uint64_t digits;
    int count; /* without the zeros before the first */
    int exponent;
    bool is_negative;
    bool is_whole;
    unsigned traits;
    const uint8_t *first; /* after the sign */
} csv_decimal;

static bool csv_is_digit(uint8_t c) {
    return (unsigned)c - '0' < 10;
}

bool csv_is_one_of(span text, const char *words) {
    for (const char *end; (end = strchr(words, ' ')); words = end + 1) {
        if ((size_t)(end - words) != text.size) continue;
        size_t same = 0;
        for (; same < text.size; same++) {
            int c = text.bytes[same];
            if ((c >= 'A' && c <= 'Z' ? c | 0x20 : c) != words[same]) break;
        }
        if (same == text.size) return true;
    }
    return false;
}

bool csv_is_missing(span text) {
    if (text.size > 4) return false;
    return text.size == 0 || csv_is_one_of(text, "na n/a nan -nan null none nil #n/a <na> n.a. nat "
                                                 "\\n - -- . ? ");
}

/* ---- Numbers ---- */

static const uint8_t *csv_take_digits(const uint8_t *at, const uint8_t *end, csv_decimal *d) {
    while (d->count == 0 && at < end && *at == '0') {
        at++;
    }
    const uint8_t *start = at;
    uint64_t digits = d->digits;
    for (; at < end && csv_is_digit(*at); at++) {
        digits = digits * 10 + (*at - '0');
    }
    d->digits = digits;
    d->count += (int)(at - start);
    return at;
}

static unsigned csv_trait_of_mark(uint8_t mark) {
    return mark == '.' ? CSV_HAS_POINT : CSV_HAS_COMMA;
}

/* The size of what may stand between groups of digits: the other mark, an apostrophe, or a space
 * that is plain, unbreakable or thin. */
static size_t csv_gap_size(const uint8_t *at, const uint8_t *end, uint8_t other_mark) {
    span rest = {at, (size_t)(end - at)};
    if (rest.size < 4) return 0;
    if (*at == other_mark || *at == ' ' || *at == '\'') return 1;
    if (*at < 0x80) return 0;
    if (raw_has(rest, 0, "\xc2\xa0", 2)) return 2;
    return raw_has(rest, 0, "\xe2\x80", 2) && (at[2] == 0xaf || at[2] == 0x89) ? 3 : 0;
}

/* Takes groups of three digits, as in 1,234,567 or 1 234 567. */
static const uint8_t *csv_take_groups(const uint8_t *at, const uint8_t *end, size_t gap_size,
                                      csv_decimal *d) {
    const uint8_t *gap = at;
    if (at == d->first || at - d->first > 3 || *d->first == '0') return NULL;
    if (*gap == '.' || *gap == ',') d->traits |= csv_trait_of_mark(*gap);
    while ((size_t)(end - at) > gap_size && memcmp(at, gap, gap_size) == 0) {
        const uint8_t *next = csv_take_digits(at + gap_size, end, d);
        if (next != at + gap_size + 3) return NULL;
        at = next;
    }
    return at;
}

static bool csv_take_exponent(const uint8_t *at, const uint8_t *end, csv_decimal *d) {
    if ((*at | 0x20) != 'e' || end - at < 2) return false;
    bool has_sign = at[1] == '-' || at[1] == '+';
    csv_decimal power = {0};
    const uint8_t *first = at + 1 + has_sign;
    if (first == end || csv_take_digits(first, end, &power) != end || power.count > 3) return false;
    d->exponent += at[1] == '-' ? -(int)power.digits : (int)power.digits;
    bool is_like_code = d->is_whole && *at == 'E' && !has_sign;
    d->traits |= is_like_code ? CSV_LIKE_CODE : 0;
    d->is_whole = false;
    return true;
}

static bool csv_scan_decimal(span text, char mark, csv_decimal *d) {
    const uint8_t *at = text.bytes;
    const uint8_t *end = at + text.size;
    if (text.size == 0 || text.size > CSV_MAX_NUMBER) return false;
    *d = (csv_decimal){.is_whole = true, .is_negative = *at == '-'};
    at += *at == '-' || *at == '+';
    if (*text.bytes == 0xe2 && text.size > 3 && memcmp(at, "\xe2\x88\x92", 3) == 0) {
        d->is_negative = true; /* the typographer's minus */
        at += 3;
    }
    d->first = at;
    at = csv_take_digits(at, end, d);
    if (at - d->first > 1 && *d->first == '0') d->traits |= CSV_IS_CODE;
    size_t gap_size = csv_gap_size(at, end, mark == '.' ? ',' : '.');
    if (gap_size > 0) at = csv_take_groups(at, end, gap_size, d);
    if (!at) return false;
    bool has_digit = at > d->first;
    if (at < end && *at == (uint8_t)mark) {
        const uint8_t *fraction = at + 1;
        at = csv_take_digits(fraction, end, d);
        has_digit |= at > fraction;
        d->exponent = -(int)(at - fraction);
        d->is_whole = false;
        d->traits |= csv_trait_of_mark((uint8_t)mark);
    }
    return has_digit && (at == end || csv_take_exponent(at, end, d));
}

static bool csv_fits_integer(const csv_decimal *d) {
    return d->count <= CSV_EXACT_DIGITS && d->digits <= (uint64_t)INT64_MAX + d->is_negative;
}

/* Divides with one rounding, where that can be done in integers or in a double. */
static bool csv_divide_exactly(const csv_decimal *d, double *out) {
    static const double powers[CSV_EXACT_DIGITS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                                        1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                                        1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    if (d->count > CSV_EXACT_DIGITS || d->exponent > 0 || d->exponent < -CSV_EXACT_DIGITS) {
        return false;
    }
    if (d->digits <= CSV_EXACT_WHOLE) {
        *out = (double)d->digits / powers[-d->exponent];
        return true;
    }
#ifdef __SIZEOF_INT128__
    /* A quotient of 62 or 63 bits, whose lowest says whether anything remains. */
    uint64_t divisor = (uint64_t)powers[-d->exponent];
    int shift = 62 + __builtin_clzll(d->digits) - __builtin_clzll(divisor);
    if (shift < 0) return false;
    __uint128_t dividend = (__uint128_t)d->digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    uint64_t scale_bits = (uint64_t)(1023 - shift) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    *out = (double)(int64_t)(quotient | ((__uint128_t)quotient * divisor != dividend)) * scale;
    return true;
#else
    return false;
#endif
}

static bool csv_is_infinity(span text) {
    return text.size >= 3 && csv_is_one_of(text, "inf +inf -inf infinity +infinity -infinity ");
}

bool csv_read_real(span text, char mark, double *out) {
    csv_decimal d;
    if (!csv_scan_decimal(text, mark, &d)) {
        return csv_is_infinity(text) && text_to_double((const char *)text.bytes, text.size, out);
    }
    if (!csv_divide_exactly(&d, out)) {
        char plain[CSV_MAX_NUMBER];
        size_t size = 0;
        for (const uint8_t *at = d.first; at < text.bytes + text.size; at++) {
            if (*at == (uint8_t)mark) plain[size++] = '.';
            if (csv_is_digit(*at) || strchr("eE+-", *at)) plain[size++] = (char)*at;
        }
        if (!text_to_double(plain, size, out)) return false;
    }
    if (d.is_negative) *out = -*out;
    return true;
}

bool csv_read_whole(span text, char mark, int64_t *out) {
    csv_decimal d;
    if (!csv_scan_decimal(text, mark, &d) || !d.is_whole || !csv_fits_integer(&d)) return false;
    *out = (int64_t)(d.is_negative ? 0 - d.digits : d.digits);
    return true;
}

/* Adds what a number means with one decimal mark. */
static void csv_add_number(span text, const csv_decimal *d, unsigned whole, unsigned real,
                           csv_meaning *m) {
    m->readings |= d->is_whole ? whole | real : real;
    m->traits |= d->traits;
    if (d->count + d->exponent > 308) m->traits |= CSV_IS_CODE; /* as the hash 12e345 is */
    if (!d->is_whole) return;
    bool is_telephone = text.bytes[0] == '+' && d->count > CSV_SIGNED_DIGITS;
    if (is_telephone || !csv_fits_integer(d)) m->traits |= CSV_IS_CODE;
    if (d->digits > CSV_EXACT_WHOLE) m->traits |= CSV_IS_LONG;
}

static csv_meaning csv_classify_number(span text) {
    csv_meaning m = {0};
    csv_decimal d;
    if (csv_scan_decimal(text, '.', &d)) {
        csv_add_number(text, &d, CSV_WHOLE_POINT, CSV_REAL_POINT, &m);
        if (!(d.traits & (CSV_HAS_POINT | CSV_HAS_COMMA))) {
            m.readings |= m.readings << 1; /* it is the same with a comma */
            return m;
        }
        if (d.exponent != -3 && !d.is_whole) return m;
    }
    if (csv_scan_decimal(text, ',', &d)) {
        csv_add_number(text, &d, CSV_WHOLE_COMMA, CSV_REAL_COMMA, &m);
    }
    return m;
}

/* ---- Other values ---- */

bool csv_read_truth(span text, bool *out) {
    *out = text.size == strlen("true");
    return (*out || text.size == strlen("false")) && csv_is_one_of(text, "true false ");
}

static span csv_take_letters(span *text) {
    size_t size = 0;
    while (size < text->size && (unsigned)(text->bytes[size] | 0x20) - 'a' < 26) {
        size++;
    }
    span word = {text->bytes, size};
    while (size < text->size && text->bytes[size] == ' ') {
        size++;
    }
    *text = (span){text->bytes + size, text->size - size};
    return word;
}

/* "POINT (", but not "Point Barrow". */
static bool csv_starts_like_shape(span text) {
    if (text.size < strlen("POINT(1)") || !strchr("GLMPS", text.bytes[0] & ~0x20)) return false;
    span word = csv_take_letters(&text);
    if (csv_is_one_of(word, "srid ")) return text.size > 0 && text.bytes[0] == '=';
    if (!csv_is_one_of(word, "point linestring polygon multipoint multilinestring multipolygon "
                             "geometrycollection ")) {
        return false;
    }
    word = csv_take_letters(&text);
    if (csv_is_one_of(word, "z m zm ")) word = csv_take_letters(&text);
    if (word.size > 0) return text.size == 0 && csv_is_one_of(word, "empty ");
    return text.size > 0 && text.bytes[0] == '(';
}

/* As PostGIS dumps it: the byte order, a type from 1 to 7, and any flags. */
static bool csv_starts_like_wkb(span text) {
    return text.size >= 18 && memcmp(text.bytes, "010", 3) == 0 && text.bytes[3] >= '1' &&
           text.bytes[3] <= '7' &&
           csv_is_one_of((span){text.bytes + 4, 6}, "000000 000020 000080 0000a0 ");
}

csv_meaning csv_classify(span text) {
    if (csv_starts_like_wkb(text)) return (csv_meaning){CSV_SHAPE, 0};
    csv_meaning m = csv_classify_number(text);
    if (m.readings) return m;
    bool truth;
    if (csv_is_missing(text)) return (csv_meaning){CSV_ANY_READING, CSV_IS_MISSING};
    if (csv_read_truth(text, &truth)) return (csv_meaning){CSV_TRUTH, 0};
    if (text.size <= 9 && csv_is_infinity(text)) return (csv_meaning){CSV_NUMBER, 0};
    if (csv_starts_like_shape(text)) return (csv_meaning){CSV_SHAPE, 0};
    return csv_classify_time(text);
}
