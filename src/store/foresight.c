/* foresight.c: tells the system what is about to be read from a cold file. */
#include "foresight.h"

#include "state.h"

#include <stdlib.h>

#define FORESIGHT_PIECE (OS_REGION_SIZE / 64)

/* Fewer regions say too little about the next. */
#define FORESIGHT_LEAST_REGIONS 4

/* The disk brings so many bytes in the time that a request costs. */
#define FORESIGHT_LARGEST_GAP ((uint64_t)12 << 10)

void foresight_forget(foresight *f) {
    if (f->region_count == 0) return;
    f->region_count = 0;
    f->piece_count = 0;
    memset(f->regions, 0, sizeof f->regions);
}

/* The part of a range that lies in its first region. */
static store_range foresight_first_part(store_range range) {
    uint64_t region_end = (range.start / OS_REGION_SIZE + 1) * OS_REGION_SIZE;
    return (store_range){range.start, BASE_MIN(range.end, region_end)};
}

/* Counts the pieces of a range inside one region. The mutex is held. */
static foresight_region *foresight_count(foresight *f, store_range part) {
    uint64_t number = part.start / OS_REGION_SIZE;
    foresight_region *region = &f->regions[number % FORESIGHT_REGIONS];
    f->region_count += region->pieces == 0;
    f->piece_count -= __builtin_popcountll(region->pieces);
    if (region->number != number) *region = (foresight_region){.number = number};
    uint64_t first = part.start % OS_REGION_SIZE / FORESIGHT_PIECE;
    uint64_t last = (part.end - 1) % OS_REGION_SIZE / FORESIGHT_PIECE;
    region->pieces |= (UINT64_MAX << first) & (UINT64_MAX >> (63 - last));
    f->piece_count += __builtin_popcountll(region->pieces);
    return region;
}

/* Fetches the region around a part if it is new, and half of the recent ones was wanted. */
static bool foresight_widen(worker *w, foresight *f, const os_file *file, store_range part) {
    thread_lock(&f->mutex);
    foresight_region *region = foresight_count(f, part);
    bool widens = !region->is_settled && f->region_count >= FORESIGHT_LEAST_REGIONS &&
                  f->piece_count >= 32 * f->region_count;
    region->is_settled = true;
    thread_unlock(&f->mutex);
    if (widens) os_read_region(w, file, part.start / OS_REGION_SIZE * OS_REGION_SIZE);
    return widens;
}

void foresight_before_read(worker *w, foresight *f, const os_file *file, uint64_t offset,
                           size_t size) {
    if (!os_was_cold(w)) return;
    for (store_range rest = {offset, offset + size}; rest.start < rest.end;) {
        store_range part = foresight_first_part(rest);
        foresight_widen(w, f, file, part);
        rest.start = part.end;
    }
}

/* ---- Hints ---- */

static int foresight_compare(const void *a, const void *b) {
    uint64_t first = ((const store_range *)a)->start;
    uint64_t second = ((const store_range *)b)->start;
    return (first > second) - (first < second);
}

static void foresight_join_neighbours(store_hints *hints) {
    qsort(hints->ranges, hints->count, sizeof hints->ranges[0], foresight_compare);
    store_range *last = hints->ranges;
    for (size_t i = 1; i < hints->count; i++) {
        store_range next = hints->ranges[i];
        if (next.start > last->end + FORESIGHT_LARGEST_GAP) *++last = next;
        last->end = BASE_MAX(last->end, next.end);
    }
    hints->count = (size_t)(last - hints->ranges) + 1;
}

static void foresight_count_all(foresight *f, const store_hints *hints) {
    thread_lock(&f->mutex);
    for (size_t i = 0; i < hints->count; i++) {
        for (store_range rest = hints->ranges[i]; rest.start < rest.end;) {
            store_range part = foresight_first_part(rest);
            foresight_count(f, part);
            rest.start = part.end;
        }
    }
    thread_unlock(&f->mutex);
}

void store_send_hints(worker *w, store_hints *hints) {
    if (hints->count == 0) return;
    store *s = hints->txn->store;
    foresight_join_neighbours(hints);
    foresight_count_all(&s->foresight, hints);
    for (size_t i = 0; i < hints->count; i++) {
        for (store_range rest = hints->ranges[i]; rest.start < rest.end;) {
            store_range part = foresight_first_part(rest);
            if (!foresight_widen(w, &s->foresight, &s->pager.file, part)) {
                os_read_ahead(&s->pager.file, part.start, part.end - part.start);
            }
            rest.start = part.end;
        }
    }
    hints->count = 0;
}

void store_hint_read(worker *w, store_txn *txn, uint64_t offset, size_t size, store_hints *hints) {
    if (size == 0 || size_add(offset, size) > txn->tree.end) return;
    if (hints->txn != txn || hints->count == BASE_COUNT(hints->ranges)) store_send_hints(w, hints);
    hints->txn = txn;
    hints->ranges[hints->count++] = (store_range){offset, offset + size};
}

int store_hint_get(worker *w, store_txn *txn, span key, store_hints *hints) {
    page_ref leaf = {0};
    int rc = store_check_readable(w, txn);
    if (rc == ARRAYDB_OK) rc = btree_find_leaf(w, &txn->tree, key, &leaf);
    if (rc == ARRAYDB_OK && leaf.offset != 0) {
        store_hint_read(w, txn, leaf.offset, STORE_PAGE_SIZE, hints);
    }
    return rc;
}
