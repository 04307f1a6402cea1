/* scan.c: reads every page of a file, and lays the leaves that it finds over each other. */
#include "scan.h"

#include "list.h"

#include <stdlib.h>

#define SCAN_CHUNK ((size_t)64 * STORE_PAGE_SIZE)

typedef struct scan_reader {
    scan *found;
    const pager *pager;
    const meta_record *record;
    const rangemap *free_space; /* NULL if it is unreadable */
} scan_reader;

void scan_free(worker *w, scan *s) {
    arena_free(w, &s->keys);
    buffer_free(w, &s->leaves);
    buffer_free(w, &s->bounds);
    rangemap_free(w, &s->owners);
}

/* ---- Reading ---- */

static int scan_page(worker *w, const scan_reader *r, uint8_t *page, uint64_t offset) {
    if (page_level(page) != 0 || !page_is_valid(page) || !page_is_sealed(w, page, offset) ||
        page_commit(page) > r->record->commit) {
        return ARRAYDB_OK;
    }
    span first = page_key(page, 0);
    span last = page_key(page, page_count(page) - 1);
    scan_leaf leaf = {
        .ref = {offset, 2 * page_commit(page), store_checksum(w, page, STORE_PAGE_SIZE), NULL},
        .is_current = r->free_space && !rangemap_overlaps(r->free_space, offset, STORE_PAGE_SIZE),
        .first = {arena_copy(w, &r->found->keys, first.bytes, first.size), first.size},
        .end = {arena_copy(w, &r->found->keys, last.bytes, last.size), last.size + 1},
    };
    if (!leaf.first.bytes || !leaf.end.bytes) return ARRAYDB_NOMEM;
    return store_list_add(w, &r->found->leaves, &leaf, sizeof leaf);
}

/* Where the disk fails a read, it is asked for each page alone. */
static int scan_range(worker *w, const scan_reader *r, uint8_t *bytes, uint64_t offset,
                      size_t size) {
    size_t done = 0;
    int rc = os_read_some(w, &r->pager->file, bytes, size, offset, &done);
    bool failed = rc == ARRAYDB_IOERR;
    if (failed) {
        r->found->has_failed_read = true;
        done = size > STORE_PAGE_SIZE ? size : 0;
        rc = ARRAYDB_OK;
    }
    for (size_t at = 0; at + STORE_PAGE_SIZE <= done && rc == ARRAYDB_OK; at += STORE_PAGE_SIZE) {
        rc = failed ? scan_range(w, r, bytes, offset + at, STORE_PAGE_SIZE)
                    : scan_page(w, r, bytes + at, offset + at);
    }
    return rc;
}

static int scan_pages(worker *w, const scan_reader *r) {
    uint64_t end = 0;
    scratch_mark mark = scratch_save(w);
    uint8_t *bytes = scratch_allocate(w, SCAN_CHUNK);
    int rc = bytes ? os_size(w, &r->pager->file, &end) : ARRAYDB_NOMEM;
    end = BASE_MIN(end, r->record->size);
    for (uint64_t at = META_HEADER_SIZE; at < end && rc == ARRAYDB_OK; at += SCAN_CHUNK) {
        rc = worker_report_progress(w, 0);
        if (rc == ARRAYDB_OK)
            rc = scan_range(w, r, bytes, at, (size_t)BASE_MIN(end - at, SCAN_CHUNK));
    }
    scratch_restore(w, mark);
    return rc;
}

/* ---- Laying the leaves over each other ---- */

static int scan_compare_leaves(const void *a, const void *b) {
    const scan_leaf *x = a;
    const scan_leaf *y = b;
    if (x->is_current != y->is_current) return x->is_current ? 1 : -1;
    if (x->ref.birth != y->ref.birth) return x->ref.birth > y->ref.birth ? 1 : -1;
    return (x->ref.offset > y->ref.offset) - (x->ref.offset < y->ref.offset);
}

static int scan_compare_keys(const void *a, const void *b) {
    return page_compare(*(const span *)a, *(const span *)b);
}

/* The number of bounds that are not greater than a key. */
static size_t scan_rank(const scan *s, span key) {
    size_t lo = 0;
    size_t hi = STORE_LIST_COUNT(s->bounds, span);
    while (lo < hi) {
        size_t middle = (lo + hi) / 2;
        if (page_compare(STORE_LIST_ITEMS(s->bounds, span)[middle], key) <= 0) {
            lo = middle + 1;
        } else {
            hi = middle;
        }
    }
    return lo;
}

static int scan_overlay(worker *w, scan *s) {
    scan_leaf *leaves = STORE_LIST_ITEMS(s->leaves, scan_leaf);
    size_t count = STORE_LIST_COUNT(s->leaves, scan_leaf);
    if (count == 0) return ARRAYDB_OK;
    span *bounds = buffer_extend(w, &s->bounds, 2 * (uint64_t)count * sizeof *bounds);
    if (!bounds) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count; i++) {
        bounds[2 * i] = leaves[i].first;
        bounds[2 * i + 1] = leaves[i].end;
    }
    qsort(bounds, 2 * count, sizeof *bounds, scan_compare_keys);
    qsort(leaves, count, sizeof *leaves, scan_compare_leaves);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        size_t rank = scan_rank(s, leaves[i].first);
        rangemap_entry entry = {
            .offset = rank, .size = scan_rank(s, leaves[i].end) - rank, .birth = i, .death = 1};
        rc = rangemap_set(w, &s->owners, entry);
    }
    return rc;
}

int scan_file(worker *w, const pager *p, const meta_record *record, scan *out) {
    *out = (scan){0};
    space sp = {.pager = p};
    int rc = space_log_load(w, &sp, record);
    scan_reader reader = {out, p, record, rc == ARRAYDB_OK ? &sp.map : NULL};
    if (rc == ARRAYDB_OK || pager_is_damage(rc)) rc = scan_pages(w, &reader);
    space_destroy(w, &sp);
    return rc == ARRAYDB_OK ? scan_overlay(w, out) : rc;
}

const scan_leaf *scan_find(const scan *s, span key, span *end) {
    *end = (span){0};
    size_t rank = scan_rank(s, key);
    rangemap_entry entry;
    if (!rangemap_next(&s->owners, rank, &entry)) return NULL;
    bool inside = entry.offset <= rank;
    *end = STORE_LIST_ITEMS(s->bounds, span)[(inside ? rangemap_end(&entry) : entry.offset) - 1];
    return inside ? STORE_LIST_ITEMS(s->leaves, scan_leaf) + entry.birth : NULL;
}
