/* bytes.h: numbers in the file's byte order, which is little-endian, and a reader that cannot
 * run past its input. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include "base.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "arraydb needs a little-endian machine"
#endif

#define BYTES_VARINT_MAX 10

#define BYTES_ACCESSORS(bits)                                              \
    static inline uint##bits##_t bytes_load##bits(const void *at) {        \
        uint##bits##_t value;                                              \
        memcpy(&value, at, sizeof value);                                  \
        return value;                                                      \
    }                                                                      \
    static inline void bytes_store##bits(void *at, uint##bits##_t value) { \
        memcpy(at, &value, sizeof value);                                  \
    }
BYTES_ACCESSORS(16)
BYTES_ACCESSORS(32)
BYTES_ACCESSORS(64)
#undef BYTES_ACCESSORS

/* Seven bits a byte, lowest first, with the top bit set on all but the last. Returns the size. */
static inline size_t bytes_store_varint(uint8_t *at, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        at[size++] = (uint8_t)(value | 0x80);
    }
    at[size] = (uint8_t)value;
    return size + 1;
}

/* 0, -1, 1, -2... as 0, 1, 2, 3..., so that small numbers of either sign make short varints. */
static inline uint64_t bytes_zigzag(int64_t value) {
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t bytes_unzigzag(uint64_t value) {
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Past the end it gives zeros and sets `failed`, so a parser reads freely and checks once. */
typedef struct bytes_reader {
    const uint8_t *at;
    size_t left;
    bool failed;
} bytes_reader;

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *bytes_take(bytes_reader *reader, uint64_t size) {
    if (size > reader->left) {
        reader->left = 0;
        reader->failed = true;
        return NULL;
    }
    const uint8_t *bytes = reader->at;
    reader->at += size;
    reader->left -= (size_t)size;
    return bytes;
}

/* Reads an unsigned number of 1 to 8 bytes. */
static inline uint64_t bytes_read(bytes_reader *reader, size_t size) {
    uint64_t value = 0;
    const uint8_t *bytes = bytes_take(reader, size);
    if (bytes) memcpy(&value, bytes, size);
    return value;
}

static inline uint64_t bytes_read_varint(bytes_reader *reader) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = bytes_read(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    reader->failed = true;
    return 0;
}

#endif
