/* pager.h: checked reads of the file, and a cache of pages for each worker. */
#ifndef STORE_PAGER_H
#define STORE_PAGER_H

#include "meta.h"

typedef struct pager {
    os_file file;
    size_t cache_sets;   /* in each cache: a power of two */
    bool is_one_of_many; /* so it gets a small share of the budget */
    struct pager_entry *caches[WORKER_MAX_THREADS];
} pager;

/* Whether a status means that some bytes of the file cannot be had. */
static inline bool pager_is_damage(int rc) {
    return rc == ARRAYDB_CORRUPT || rc == ARRAYDB_IOERR;
}

/* Describes damage to the file, and returns ARRAYDB_CORRUPT. */
#define pager_damaged(w, p, what, offset) \
    (pager_describe_damage(w, p, what, offset), ARRAYDB_CORRUPT)
INTERNAL void pager_describe_damage(worker *w, const pager *p, const char *what, uint64_t offset);

/* Fails unless a range lies between the header and `end`, the size of the snapshot's file. */
INTERNAL int pager_check_range(worker *w, const pager *p, uint64_t end, uint64_t offset,
                               uint64_t size);

/* Reads what a pointer into the file points to, and verifies its checksum. */
INTERNAL int pager_read(worker *w, const pager *p, uint64_t end, page_ref ref, size_t size,
                        void *out);

/* The same for a page of the tree, which is validated too. */
INTERNAL int pager_read_page(worker *w, const pager *p, uint64_t end, page_ref ref, uint8_t *out);

/* The same through the worker's cache. The page lives until that worker's next call here. */
INTERNAL int pager_load(worker *w, pager *p, uint64_t end, page_ref ref, const uint8_t **page);

/* The rest is for worker 0, while no other is in the store. */

/* Tells the caches of a page that has just been written. */
INTERNAL int pager_remember(worker *w, pager *p, page_ref ref, const uint8_t *page);

/* Fits the caches to the present budget and number of threads. */
INTERNAL void pager_fit(worker *w, pager *p);
INTERNAL void pager_drop_caches(worker *w, pager *p);

/* The pages that the caches may hold in all, and as many again for a writer's changes. */
static inline size_t pager_budget(const worker *w) {
    return w->runtime->budget / 16 / STORE_PAGE_SIZE;
}

#endif
