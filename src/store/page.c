/* page.c: searching, validating and editing one page. */
#include "page.h"

/* Keys are short, so this beats a call of memcmp. */
static inline int page_order(span a, span b) {
    size_t common = BASE_MIN(a.size, b.size);
    if (common < 8) {
        for (size_t i = 0; i < common; i++) {
            if (a.bytes[i] != b.bytes[i]) return a.bytes[i] < b.bytes[i] ? -1 : 1;
        }
    } else {
        for (size_t next = 0; next < common; next += 8) {
            size_t at = BASE_MIN(next, common - 8);
            uint64_t x = __builtin_bswap64(bytes_load64(a.bytes + at));
            uint64_t y = __builtin_bswap64(bytes_load64(b.bytes + at));
            if (x != y) return x < y ? -1 : 1;
        }
    }
    return (a.size > b.size) - (a.size < b.size);
}

int page_compare(span a, span b) {
    return page_order(a, b);
}

size_t page_search(const uint8_t *page, span key, bool *equal) {
    size_t lo = 0;
    size_t hi = page_count(page);
    while (lo < hi) {
        size_t middle = (lo + hi) / 2;
        int order = page_order(page_key(page, middle), key);
        if (order == 0) {
            *equal = true;
            return middle;
        }
        lo = order < 0 ? middle + 1 : lo;
        hi = order < 0 ? hi : middle;
    }
    *equal = false;
    return lo;
}

size_t page_route(const uint8_t *page, span key) {
    bool equal;
    size_t index = page_search(page, key, &equal);
    return equal || index == 0 ? index : index - 1;
}

static bool page_cell_is_valid(span cell, int level) {
    size_t key_size = page_cell_key(cell.bytes).size;
    if (key_size > STORE_MAX_KEY || PAGE_KEY_START + key_size > cell.size) return false;
    span payload = page_cell_payload(cell);
    if (page_cell_is_long(cell)) return level == 0 && payload.size == PAGE_LONG_SIZE;
    if (level == 0) return cell.size <= PAGE_MAX_CELL;
    return payload.size == PAGE_REF_SIZE && page_ref_decode(payload.bytes).birth != 0;
}

bool page_is_valid(const uint8_t *page) {
    int level = page_level(page);
    size_t count = page_count(page);
    if (level > PAGE_MAX_LEVEL || count < (level ? 2U : 1U) || count > PAGE_MAX_CELLS) return false;
    for (size_t i = 0; i < count; i++) {
        size_t start = page_cell_start(page, i);
        if (start < PAGE_HEADER + PAGE_SLOT * count) return false;
        if (start + PAGE_KEY_START > page_cell_end(page, i)) return false;
        if (!page_cell_is_valid(page_cell(page, i), level)) return false;
        if (i > 0 && page_order(page_key(page, i - 1), page_key(page, i)) >= 0) return false;
    }
    return true;
}

void page_seal(const worker *w, uint8_t *page, uint64_t offset, uint64_t commit) {
    bytes_store32(page + PAGE_AT_SEAL, (uint32_t)(offset / STORE_PAGE_SIZE));
    bytes_store64(page + PAGE_AT_COMMIT, commit);
    bytes_store32(page + PAGE_AT_SEAL, page_inner_checksum(w, page, STORE_PAGE_SIZE));
}

bool page_is_sealed(const worker *w, uint8_t *page, uint64_t offset) {
    uint32_t found = bytes_load32(page + PAGE_AT_SEAL);
    page_seal(w, page, offset, page_commit(page));
    return bytes_load32(page + PAGE_AT_SEAL) == found;
}

span page_make_cell(uint8_t *out, span key, span payload, bool is_long) {
    bytes_store16(out, (uint16_t)(key.size | (is_long ? PAGE_LONG_FLAG : 0)));
    if (key.size) memcpy(out + PAGE_KEY_START, key.bytes, key.size);
    if (payload.size) memcpy(out + PAGE_KEY_START + key.size, payload.bytes, payload.size);
    return (span){out, PAGE_KEY_START + key.size + payload.size};
}

static uint8_t *page_slot(uint8_t *page, size_t index) {
    return page + PAGE_HEADER + PAGE_SLOT * index;
}

bool page_apply(uint8_t *page, const page_edit *edit) {
    size_t count = page_count(page);
    size_t added = edit->cell.size > 0;
    size_t later = edit->index + edit->removes; /* the first cell that only moves */
    size_t new_count = count + added - edit->removes;
    size_t bottom = page_cell_end(page, count);
    size_t old_top = page_cell_end(page, later);
    size_t end = page_cell_end(page, edit->index);
    size_t moved = old_top - bottom;
    if (PAGE_HEADER + PAGE_SLOT * new_count + moved + edit->cell.size > end) return false;

    size_t new_top = end - edit->cell.size;
    for (size_t i = later; i < count; i++) {
        bytes_store16(page_slot(page, i), (uint16_t)(page_cell_start(page, i) + new_top - old_top));
    }
    memmove(page + new_top - moved, page + bottom, moved);
    memmove(page_slot(page, edit->index + added), page_slot(page, later),
            PAGE_SLOT * (count - later));
    if (added) {
        memcpy(page + new_top, edit->cell.bytes, edit->cell.size);
        bytes_store16(page_slot(page, edit->index), (uint16_t)new_top);
    }
    bytes_store16(page + 2, (uint16_t)new_count);
    return true;
}

void page_fill(uint8_t *page, int level, const span *cells, size_t count) {
    bytes_store16(page, (uint16_t)level);
    bytes_store16(page + 2, (uint16_t)count);
    size_t start = STORE_PAGE_SIZE;
    for (size_t i = 0; i < count; i++) {
        start -= cells[i].size;
        memcpy(page + start, cells[i].bytes, cells[i].size);
        bytes_store16(page_slot(page, i), (uint16_t)start);
    }
}

void page_copy_clean(uint8_t *out, const uint8_t *page) {
    memcpy(out, page, STORE_PAGE_SIZE);
    memset(page_slot(out, page_count(page)), 0, PAGE_CAPACITY - page_used(page));
}
