/* pager.c: checked reads, and set-associative caches of validated pages.
 *
 * A page is found by its whole pointer, and committed bytes never change under one offset and
 * birth. So the caches need no word of what other handles do. */
#include "pager.h"

#include "../base/pool.h"

#define PAGER_WAYS 4
#define PAGER_MANY 32
#define PAGER_MAX_SETS ((size_t)1 << 14)

/* The entries of a set are kept with the latest used first. */
typedef struct pager_entry {
    uint64_t offset; /* 0 if it holds no page */
    uint64_t birth;
    uint32_t checksum;
    uint8_t *page;
} pager_entry;

void pager_describe_damage(worker *w, const pager *p, const char *what, uint64_t offset) {
    worker_describe(w, "'%s' is damaged: %s at byte %" PRIu64, p->file.path, what, offset);
}

int pager_check_range(worker *w, const pager *p, uint64_t end, uint64_t offset, uint64_t size) {
    if (offset >= META_HEADER_SIZE && size_add(offset, size) <= end) return ARRAYDB_OK;
    return pager_damaged(w, p, "a pointer leads outside its data,", offset);
}

int pager_read(worker *w, const pager *p, uint64_t end, page_ref ref, size_t size, void *out) {
    int rc = pager_check_range(w, p, end, ref.offset, size);
    if (rc == ARRAYDB_OK) rc = os_read(w, &p->file, out, size, ref.offset);
    if (rc != ARRAYDB_OK || store_checksum(w, out, size) == ref.checksum) return rc;
    return pager_damaged(w, p, "wrong checksum", ref.offset);
}

int pager_read_page(worker *w, const pager *p, uint64_t end, page_ref ref, uint8_t *out) {
    int rc = pager_read(w, p, end, ref, STORE_PAGE_SIZE, out);
    if (rc != ARRAYDB_OK || page_is_valid(out)) return rc;
    return pager_damaged(w, p, "malformed page", ref.offset);
}

static size_t pager_set_start(const pager *p, uint64_t offset) {
    uint64_t hash = offset / STORE_PAGE_SIZE * UINT64_C(0x9e3779b97f4a7c15);
    return ((size_t)(hash >> 40) & (p->cache_sets - 1)) * PAGER_WAYS;
}

/* Moves to the front of its set, and returns, the entry for an offset or else the one to reuse. */
static inline pager_entry *pager_find(worker *w, pager *p, uint64_t offset) {
    pager_entry **cache = &p->caches[w->index];
    if (!*cache) *cache = memory_allocate_zeroed(w, p->cache_sets * PAGER_WAYS * sizeof **cache);
    if (!*cache) return NULL;
    pager_entry *set = *cache + pager_set_start(p, offset);
    for (size_t way = 1; way < PAGER_WAYS && set->offset != offset; way++) {
        pager_entry displaced = *set;
        *set = set[way];
        set[way] = displaced;
    }
    if (!set->page) set->page = memory_allocate(w, STORE_PAGE_SIZE);
    return set->page ? set : NULL;
}

int pager_load(worker *w, pager *p, uint64_t end, page_ref ref, const uint8_t **page) {
    pager_entry *entry = pager_find(w, p, ref.offset);
    if (!entry) return ARRAYDB_NOMEM;
    *page = entry->page;
    bool same =
        entry->offset == ref.offset && entry->birth == ref.birth && entry->checksum == ref.checksum;
    if (same && entry->offset != 0) return ARRAYDB_OK;
    entry->offset = 0;
    int rc = pager_read_page(w, p, end, ref, entry->page);
    if (rc == ARRAYDB_OK) *entry = (pager_entry){ref.offset, ref.birth, ref.checksum, entry->page};
    return rc;
}

int pager_remember(worker *w, pager *p, page_ref ref, const uint8_t *page) {
    /* Within a transaction, one offset and birth can come to hold another page. */
    for (int i = 0; i < WORKER_MAX_THREADS; i++) {
        if (!p->caches[i]) continue;
        pager_entry *set = p->caches[i] + pager_set_start(p, ref.offset);
        for (size_t way = 0; way < PAGER_WAYS; way++) {
            if (set[way].offset == ref.offset) set[way].birth = 0;
        }
    }
    pager_entry *entry = pager_find(w, p, ref.offset);
    if (!entry) return ARRAYDB_NOMEM;
    memcpy(entry->page, page, STORE_PAGE_SIZE);
    *entry = (pager_entry){ref.offset, ref.birth, ref.checksum, entry->page};
    return ARRAYDB_OK;
}

void pager_drop_caches(worker *w, pager *p) {
    for (int i = 0; i < WORKER_MAX_THREADS; i++) {
        if (!p->caches[i]) continue;
        for (size_t j = 0; j < p->cache_sets * PAGER_WAYS; j++) {
            memory_free(w, p->caches[i][j].page);
        }
        memory_free(w, p->caches[i]);
        p->caches[i] = NULL;
    }
}

void pager_fit(worker *w, pager *p) {
    size_t pages = pager_budget(w) / (size_t)pool_width(w->runtime);
    if (p->is_one_of_many) pages /= PAGER_MANY;
    size_t sets = 1;
    while (2 * sets * PAGER_WAYS <= pages && sets < PAGER_MAX_SETS) {
        sets *= 2;
    }
    if (sets != p->cache_sets) pager_drop_caches(w, p);
    p->cache_sets = sets;
}
