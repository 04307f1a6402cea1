/* foresight.c: tells the system what is about to be read from a cold file. */
#include "foresight.h"

#include "state.h"

#include <stdlib.h>

#define FORESIGHT_PIECE (OS_REGION_SIZE / 64)

/* Fewer regions say too little about the next. */
#define FORESIGHT_LEAST_REGIONS 4

/* The disk brings so many bytes in the time that a request costs. */
#define FORESIGHT_LARGEST_GAP ((uint64_t)12 << 10)

/* The regions that are fetched after one that a scan has reached. */
#define FORESIGHT_REGIONS_AHEAD 4

void foresight_init(foresight *f, const os_file *file) {
    f->file = file;
    thread_mutex_init(&f->mutex);
}

void foresight_forget(foresight *f) {
    if (f->region_count == 0) return;
    thread_lock(&f->mutex);
    f->region_count = 0;
    f->piece_count = 0;
    memset(f->regions, 0, sizeof f->regions);
    thread_unlock(&f->mutex);
}

void foresight_destroy(foresight *f) {
    foresight_forget(f);
    if (f->has_thread) thread_join(f->thread);
    thread_mutex_destroy(&f->mutex);
}

/* The part of a range that lies in its first region. */
static store_range foresight_first_part(store_range range) {
    uint64_t region_end = (range.start / OS_REGION_SIZE + 1) * OS_REGION_SIZE;
    return (store_range){range.start, BASE_MIN(range.end, region_end)};
}

/* ---- With the mutex held ---- */

static foresight_region *foresight_find(foresight *f, uint64_t number) {
    foresight_region *region = &f->regions[number % FORESIGHT_REGIONS];
    if (region->number == number) return region;
    f->region_count -= region->pieces != 0;
    f->piece_count -= __builtin_popcountll(region->pieces);
    *region = (foresight_region){.number = number};
    return region;
}

/* Counts the pieces of a range inside a region. */
static void foresight_count(foresight *f, foresight_region *region, store_range part) {
    uint64_t first = part.start % OS_REGION_SIZE / FORESIGHT_PIECE;
    uint64_t last = (part.end - 1) % OS_REGION_SIZE / FORESIGHT_PIECE;
    uint64_t pieces = (UINT64_MAX << first) & (UINT64_MAX >> (63 - last));
    f->region_count += region->pieces == 0;
    f->piece_count += __builtin_popcountll(pieces & ~region->pieces);
    region->pieces |= pieces;
}

/* Whether half of the recent regions was wanted. */
static bool foresight_is_dense(const foresight *f) {
    return f->region_count >= FORESIGHT_LEAST_REGIONS && f->piece_count >= 32 * f->region_count;
}

static foresight_region *foresight_next_queued(foresight *f) {
    foresight_region *next = NULL;
    for (foresight_region *region = f->regions; region < f->regions + FORESIGHT_REGIONS; region++) {
        if (region->state != FORESIGHT_QUEUED) continue;
        if (!next || region->ticket < next->ticket) next = region;
    }
    return next;
}

static void *foresight_run(void *argument) {
    foresight *f = argument;
    thread_lock(&f->mutex);
    for (foresight_region *next; (next = foresight_next_queued(f)) != NULL;) {
        next->state = FORESIGHT_WHOLE;
        uint64_t offset = next->number * OS_REGION_SIZE;
        thread_unlock(&f->mutex);
        os_read_ahead(f->file, offset, OS_REGION_SIZE);
        thread_lock(&f->mutex);
    }
    f->is_fetching = false;
    thread_unlock(&f->mutex);
    return NULL;
}

/* With no thread, a region stays queued until it is read. */
static void foresight_queue(const worker *w, foresight *f, foresight_region *region) {
    if (region->state != FORESIGHT_UNTOUCHED) return;
    region->state = FORESIGHT_QUEUED;
    region->ticket = f->tickets++;
    if (f->is_fetching || w->runtime->threads == 1) return;
    if (f->has_thread) thread_join(f->thread);
    f->has_thread = thread_start(&f->thread, foresight_run, f);
    f->is_fetching = f->has_thread;
}

/* ---- Reads ---- */

static void foresight_before_part(worker *w, foresight *f, store_range part, uint64_t end) {
    uint64_t number = part.start / OS_REGION_SIZE;
    thread_lock(&f->mutex);
    foresight_region *region = foresight_find(f, number);
    bool is_unannounced = region->pieces == 0;
    foresight_count(f, region, part);
    bool is_dense = foresight_is_dense(f);
    bool fetches =
        region->state == FORESIGHT_QUEUED || (region->state == FORESIGHT_UNTOUCHED && is_dense);
    if (region->state == FORESIGHT_UNTOUCHED) region->state = FORESIGHT_IN_PIECES;
    if (fetches) region->state = FORESIGHT_WHOLE;
    uint64_t last = BASE_MIN(number + FORESIGHT_REGIONS_AHEAD, (end - 1) / OS_REGION_SIZE);
    for (uint64_t later = number + 1; is_unannounced && is_dense && later <= last; later++) {
        foresight_queue(w, f, foresight_find(f, later));
    }
    thread_unlock(&f->mutex);
    if (fetches) os_read_region(w, f->file, number * OS_REGION_SIZE);
}

void foresight_before_read(worker *w, foresight *f, store_range range, uint64_t end) {
    if ((!os_was_cold(w) && !f->is_fetching) || !os_takes_hints(f->file)) return;
    while (range.start < range.end) {
        store_range part = foresight_first_part(range);
        foresight_before_part(w, f, part, end);
        range.start = part.end;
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
            foresight_count(f, foresight_find(f, part.start / OS_REGION_SIZE), part);
            rest.start = part.end;
        }
    }
    thread_unlock(&f->mutex);
}

static void foresight_send_part(const worker *w, foresight *f, store_range part) {
    thread_lock(&f->mutex);
    foresight_region *region = foresight_find(f, part.start / OS_REGION_SIZE);
    if (foresight_is_dense(f)) foresight_queue(w, f, region);
    if (region->state == FORESIGHT_UNTOUCHED) region->state = FORESIGHT_IN_PIECES;
    bool is_in_pieces = region->state == FORESIGHT_IN_PIECES;
    thread_unlock(&f->mutex);
    if (is_in_pieces) os_read_ahead(f->file, part.start, part.end - part.start);
}

void store_send_hints(worker *w, store_hints *hints) {
    if (hints->count == 0) return;
    store *s = hints->txn->store;
    os_expect_cold(w);
    foresight_join_neighbours(hints);
    foresight_count_all(&s->foresight, hints);
    for (size_t i = 0; i < hints->count; i++) {
        for (store_range rest = hints->ranges[i]; rest.start < rest.end;) {
            store_range part = foresight_first_part(rest);
            foresight_send_part(w, &s->foresight, part);
            rest.start = part.end;
        }
    }
    hints->count = 0;
}

void store_hint_read(worker *w, store_txn *txn, uint64_t offset, size_t size, store_hints *hints) {
    if (!os_takes_hints(txn->store->foresight.file)) return;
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
