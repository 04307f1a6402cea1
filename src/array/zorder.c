/* zorder.c: keys for points, and skips along the curve.
 *
 * A digit holds one bit of each index. After the digit of the signs, a small point has a long run
 * of digits that only repeat its signs. The key leaves them out, and says instead how many digits
 * follow: as 64 + n if the first of them is greater than those left out, and else as 64 - n. That
 * keeps the order in every orthant. */
#include "zorder.h"

#define ZORDER_NO_DIGITS 64

static unsigned zorder_digit(int rank, const int64_t *point, int bit) {
    unsigned digit = 0;
    for (int axis = 0; axis < rank; axis++) {
        digit = digit << 1 | (unsigned)((uint64_t)point[axis] >> bit & 1);
    }
    return digit;
}

size_t zorder_encode(int rank, const int64_t *point, uint8_t *key) {
    uint64_t significant = 0;
    for (int axis = 0; axis < rank; axis++) {
        significant |= (uint64_t)(point[axis] < 0 ? ~point[axis] : point[axis]);
    }
    int digits = significant ? 64 - __builtin_clzll(significant) : 0;
    unsigned signs = zorder_digit(rank, point, 63);
    bool greater = digits > 0 && zorder_digit(rank, point, digits - 1) > signs;
    key[0] = (uint8_t)~signs;
    key[1] = (uint8_t)(greater ? ZORDER_NO_DIGITS + digits : ZORDER_NO_DIGITS - digits);
    size_t size = 2;
    unsigned bits = 0;
    int bit_count = 0;
    for (int left = digits; left > 0; left--) {
        bits = bits << rank | zorder_digit(rank, point, left - 1);
        bit_count += rank;
        if (bit_count >= 8) {
            bit_count -= 8;
            key[size++] = (uint8_t)(bits >> bit_count);
        }
    }
    if (bit_count > 0) key[size++] = (uint8_t)(bits << (8 - bit_count));
    return size;
}

bool zorder_decode(int rank, span key, int64_t *point) {
    if (key.size < 2) return false;
    int length = key.bytes[1] - ZORDER_NO_DIGITS;
    int digits = length < 0 ? -length : length;
    if (digits > 63 || key.size != 2 + (size_t)(digits * rank + 7) / 8) return false;
    for (int axis = 0; axis < rank; axis++) {
        uint64_t index = key.bytes[0] >> (rank - 1 - axis) & 1 ? 0 : UINT64_MAX;
        for (int at = axis; at < digits * rank; at += rank) {
            index = index << 1 | (key.bytes[2 + at / 8] >> (7 - at % 8) & 1);
        }
        point[axis] = (int64_t)index;
    }
    uint8_t again[ZORDER_MAX_KEY];
    return zorder_encode(rank, point, again) == key.size && memcmp(again, key.bytes, key.size) == 0;
}

static bool zorder_is_after(int rank, const int64_t *a, const int64_t *b) {
    int deciding = 0;
    uint64_t highest = 0;
    for (int axis = 0; axis < rank; axis++) {
        uint64_t differing = (uint64_t)a[axis] ^ (uint64_t)b[axis];
        if (highest < differing && highest < (highest ^ differing)) {
            highest = differing;
            deciding = axis;
        }
    }
    return a[deciding] > b[deciding];
}

bool zorder_advance(const box *range, int64_t *point) {
    int rank = range->rank;
    if (zorder_is_after(rank, point, range->hi)) return false;
    box rest = *range; /* the answer is in it */
    while (zorder_is_after(rank, point, rest.lo)) {
        box low;
        box_bisect(&rest, &low, &rest);
        if (!zorder_is_after(rank, point, low.hi)) rest = low;
    }
    memcpy(point, rest.lo, (size_t)rank * sizeof *point);
    return true;
}
