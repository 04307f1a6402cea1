/* page.h: the layout of a page of the B+tree (doc/format.md).
 *
 *     level | count | seal | commit | where each cell starts |  ...  | cell 2 | cell 1 | cell 0
 *
 * P1. Cells are packed down from the end of the page, in key order.
 * P2. A leaf has at least one cell and a branch at least two.
 * P3. The first key of a branch is its own key in its parent, and empty on the left edge.
 * P4. No cell takes more than half a page, so a page that overflows by one fits in two. */
#ifndef STORE_PAGE_H
#define STORE_PAGE_H

#include "store.h"

#include "../base/bytes.h"

#define PAGE_AT_SEAL 4
#define PAGE_AT_COMMIT 8
#define PAGE_HEADER 16
#define PAGE_SLOT 2
#define PAGE_CAPACITY (STORE_PAGE_SIZE - PAGE_HEADER)
#define PAGE_MAX_CELL (PAGE_CAPACITY / 2 - PAGE_SLOT)
#define PAGE_MAX_CELLS (PAGE_CAPACITY / (PAGE_SLOT + PAGE_KEY_START))
#define PAGE_MAX_LEVEL 40
#define PAGE_KEY_START 2
#define PAGE_LONG_FLAG 0x8000
#define PAGE_REF_SIZE 20
#define PAGE_LONG_SIZE (PAGE_REF_SIZE + 4)

/* A changed page, which has no place in the file yet. The writer, its savepoints and its forks
 * share such pages, and one that is shared is never changed. */
typedef struct page_node {
    size_t references;
    uint8_t bytes[STORE_PAGE_SIZE];
} page_node;

/* A pointer to a node if that is set, else to bytes in the file. All zero points to nothing. */
typedef struct page_ref {
    uint64_t offset;
    uint64_t birth;
    uint32_t checksum;
    page_node *node;
} page_ref;

/* Removes the cell at `index`, or inserts one there, or both. */
typedef struct page_edit {
    size_t index;
    bool removes;
    span cell; /* empty for none */
} page_edit;

static inline page_ref page_ref_decode(const uint8_t *at) {
    return (page_ref){bytes_load64(at), bytes_load64(at + 8), bytes_load32(at + 16), NULL};
}

/* A node is held as its address with a birth of 0, which no valid page of the file has. */
static inline void page_ref_encode(uint8_t *at, page_ref ref) {
    bytes_store64(at, ref.offset);
    bytes_store64(at + 8, ref.birth);
    bytes_store32(at + 16, ref.checksum);
    if (ref.node) memcpy(at, &ref.node, sizeof(void *));
}

static inline bool page_ref_is_empty(page_ref ref) {
    return !ref.node && ref.offset == 0;
}

static inline uint64_t page_round_up(uint64_t size) {
    return (size + STORE_PAGE_SIZE - 1) / STORE_PAGE_SIZE * STORE_PAGE_SIZE;
}

static inline store_extent page_ref_extent(page_ref ref, uint64_t size) {
    return (store_extent){ref.offset, page_round_up(size), ref.birth};
}

/* 0 for a leaf. */
static inline int page_level(const uint8_t *page) {
    return bytes_load16(page);
}

static inline size_t page_count(const uint8_t *page) {
    return bytes_load16(page + 2);
}

/* The commit that wrote a page of the file. */
static inline uint64_t page_commit(const uint8_t *page) {
    return bytes_load64(page + PAGE_AT_COMMIT);
}

static inline size_t page_cell_start(const uint8_t *page, size_t index) {
    return bytes_load16(page + PAGE_HEADER + PAGE_SLOT * index);
}

static inline size_t page_cell_end(const uint8_t *page, size_t index) {
    return index == 0 ? STORE_PAGE_SIZE : page_cell_start(page, index - 1);
}

static inline span page_cell(const uint8_t *page, size_t index) {
    size_t start = page_cell_start(page, index);
    return (span){page + start, page_cell_end(page, index) - start};
}

/* The part of PAGE_CAPACITY that is taken. */
static inline size_t page_used(const uint8_t *page) {
    size_t count = page_count(page);
    return PAGE_SLOT * count + STORE_PAGE_SIZE - page_cell_end(page, count);
}

static inline span page_cell_key(const uint8_t *cell) {
    return (span){cell + PAGE_KEY_START, bytes_load16(cell) & (PAGE_LONG_FLAG - 1)};
}

static inline span page_key(const uint8_t *page, size_t index) {
    return page_cell_key(page + page_cell_start(page, index));
}

/* What follows the key: a value, the pointer to a long value, or the pointer to a child. */
static inline span page_cell_payload(span cell) {
    size_t skipped = PAGE_KEY_START + page_cell_key(cell.bytes).size;
    return (span){cell.bytes + skipped, cell.size - skipped};
}

static inline bool page_cell_is_long(span cell) {
    return (bytes_load16(cell.bytes) & PAGE_LONG_FLAG) != 0;
}

static inline page_ref page_cell_long_value(span cell, size_t *size) {
    const uint8_t *payload = page_cell_payload(cell).bytes;
    *size = bytes_load32(payload + PAGE_REF_SIZE);
    return page_ref_decode(payload);
}

static inline page_ref page_cell_child(span cell) {
    const uint8_t *at = cell.bytes + cell.size - PAGE_REF_SIZE;
    page_ref ref = page_ref_decode(at);
    if (ref.birth != 0) return ref;
    ref.offset = 0;
    memcpy(&ref.node, at, sizeof(void *));
    return ref;
}

static inline page_ref page_child(const uint8_t *page, size_t index) {
    return page_cell_child(page_cell(page, index));
}

static inline void page_set_child(uint8_t *page, size_t index, page_ref child) {
    page_ref_encode(page + page_cell_end(page, index) - PAGE_REF_SIZE, child);
}

INTERNAL int page_compare(span a, span b);

/* The index of the first cell whose key is not less than `key`. */
INTERNAL size_t page_search(const uint8_t *page, span key, bool *equal);

/* The index of the child of a branch under which `key` belongs. */
INTERNAL size_t page_route(const uint8_t *page, span key);

/* Whether bytes from the file are a page that the functions here can be trusted with. */
INTERNAL bool page_is_valid(const uint8_t *page);

/* A checksum to keep among bytes that are under another. With a plain CRC inside them, the outer
 * one would be blind to what the inner one covers. */
static inline uint32_t page_inner_checksum(const worker *w, const uint8_t *bytes, size_t size) {
    return store_checksum(w, bytes, size) * UINT32_C(0x9e3779b1);
}

/* A seal lets salvage know a page at its offset without the pointer to it. */
INTERNAL void page_seal(const worker *w, uint8_t *page, uint64_t offset, uint64_t commit);
INTERNAL bool page_is_sealed(const worker *w, uint8_t *page, uint64_t offset);

/* Builds a cell in `out`, which has room for PAGE_MAX_CELL bytes. */
INTERNAL span page_make_cell(uint8_t *out, span key, span payload, bool is_long);

/* Returns false, and changes nothing, if the result would not fit. */
INTERNAL bool page_apply(uint8_t *page, const page_edit *edit);

/* Makes a page of cells that fit, and that lie elsewhere. */
INTERNAL void page_fill(uint8_t *page, int level, const span *cells, size_t count);

/* Copies a page, with zeros in its unused middle. */
INTERNAL void page_copy_clean(uint8_t *out, const uint8_t *page);

#endif
