/* key.h: how the kinds of object share the store's one tree. */
#ifndef CATALOG_KEY_H
#define CATALOG_KEY_H

#include "../base/bytes.h"

/* The first byte of each key. */
typedef enum key_kind {
    KEY_LAST_ID = 1,
    KEY_NAME = 2,       /* then the name */
    KEY_DEFINITION = 3, /* then the object's id */
    KEY_TILE = 4,       /* then the array's id, field, pyramid level and tile index */
    KEY_TYPE = 5,       /* then the name */
    KEY_FUNCTION = 6,   /* then the name */
    KEY_SQL_NAME = 16,  /* then the name of a table or view */
    KEY_SQL_PAGE = 17,  /* then the number of a page of SQLite's */
    /* Those of a record table go on with its id. */
    KEY_RECORD_STATE = 32,
    KEY_RECORD_BLOCK = 33, /* then the run and the block */
    KEY_RECORD_NODE = 34,  /* then the run, and the node's level and index */
    KEY_RECORD_IDS = 35,   /* then the run and a rowid */
    KEY_RECORD_DEAD = 36,  /* then the run and the block */
    KEY_RECORD_TAIL = 37,  /* then 0, and a number */
    KEY_SPARE = 255, /* then the object's id, and KEY_NAME or KEY_DEFINITION for what it copies */
    KEY_KIND_LIMIT
} key_kind;

#define KEY_NUMBER_MAX 9

/* Stores a number so that the bytes sort as the numbers do: below 128 as itself, and else as
 * 128 + n before its n bytes, highest first. Returns the size. */
static inline size_t key_store_number(uint8_t *at, uint64_t value) {
    if (value < 0x80) {
        at[0] = (uint8_t)value;
        return 1;
    }
    size_t size = (size_t)(71 - __builtin_clzll(value)) / 8;
    at[0] = (uint8_t)(0x80 + size);
    for (size_t i = 0; i < size; i++) {
        at[size - i] = (uint8_t)(value >> (8 * i));
    }
    return size + 1;
}

static inline uint64_t key_read_number(bytes_reader *reader) {
    uint64_t first = bytes_read(reader, 1);
    if (first < 0x80) return first;
    uint64_t value = 0;
    for (uint64_t i = 0x80; i < first; i++) {
        value = value << 8 | bytes_read(reader, 1);
    }
    return value;
}

static inline bool key_has_prefix(span key, span prefix) {
    return key.bytes && key.size >= prefix.size &&
           memcmp(key.bytes, prefix.bytes, prefix.size) == 0;
}

/* The order of the store. */
static inline int key_compare(span a, span b) {
    int order = memcmp(a.bytes, b.bytes, BASE_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

#endif
