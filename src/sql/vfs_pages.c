/* vfs_pages.c: SQLite's pages, those in the store and those that a transaction has changed. */
#include "vfs.h"

#include <stdlib.h>

#define VFS_LEAST_SLOTS 16

typedef struct vfs_slot {
    uint32_t number; /* 0 for an empty slot */
    uint32_t place;  /* in the spool, in pages */
} vfs_slot;

/* SQLite's own cache holds about so many pages, so until then none is read twice. */
#define VFS_LEAST_REREAD 500
#define VFS_KNOWN_PLACES 16384

typedef struct vfs_known {
    uint64_t stamp;
    uint32_t number;
    store_page_place place;
} vfs_known;

typedef struct vfs_key {
    uint8_t bytes[1 + KEY_NUMBER_MAX];
} vfs_key;

static span vfs_page_key(uint64_t number, vfs_key *key) {
    key->bytes[0] = KEY_SQL_PAGE;
    return (span){key->bytes, 1 + key_store_number(key->bytes + 1, number)};
}

/* ---- Reading ---- */

static vfs_slot *vfs_find_slot(vfs_slot *slots, size_t capacity, uint32_t number) {
    size_t i = (size_t)(number * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (capacity - 1);
    while (slots[i].number != 0 && slots[i].number != number) {
        i = (i + 1) & (capacity - 1);
    }
    return slots + i;
}

static int vfs_read_changed(vfs_pages *pages, const vfs_slot *slot, uint8_t *out) {
    return vfs_spool_read(&pages->share->worker, &pages->changed, out, VFS_PAGE_SIZE,
                          (uint64_t)slot->place * VFS_PAGE_SIZE);
}

static int vfs_read_stored(worker *w, store_txn *txn, uint32_t number, uint8_t *out) {
    scratch_mark mark = scratch_save(w);
    vfs_key key;
    span value;
    int rc = store_get(w, txn, vfs_page_key(number, &key), &value);
    if (rc == ARRAYDB_OK && value.size == VFS_PAGE_SIZE) {
        memcpy(out, value.bytes, VFS_PAGE_SIZE);
    } else if (rc == ARRAYDB_OK && value.bytes) {
        rc = worker_fail(w, ARRAYDB_CORRUPT, "page %" PRIu32 " of the tables is damaged", number);
    } else if (rc == ARRAYDB_OK && number == 1) {
        vfs_schema_start(out);
    } else if (rc == ARRAYDB_OK) {
        memset(out, 0, VFS_PAGE_SIZE);
    }
    scratch_restore(w, mark);
    return rc;
}

/* vfs_read_stored(), but it searches the tree only once for each page of a snapshot. */
static int vfs_read_known(vfs_pages *pages, uint32_t number, uint8_t *out) {
    worker *w = &pages->share->worker;
    store_txn *txn = pages->share->reader;
    if (!pages->known && ++pages->reads > VFS_LEAST_REREAD) {
        pages->known = memory_allocate_zeroed(w, VFS_KNOWN_PLACES * sizeof *pages->known);
        if (!pages->known) return ARRAYDB_NOMEM;
    }
    if (!pages->known) return vfs_read_stored(w, txn, number, out);
    vfs_known *known = &pages->known[number % VFS_KNOWN_PLACES];
    if (known->number != number || known->stamp != store_stamp(txn)) {
        vfs_known found = {.stamp = store_stamp(txn), .number = number};
        vfs_key key;
        int rc = store_find_page(w, txn, vfs_page_key(number, &key), &found.place);
        if (rc != ARRAYDB_OK) return rc;
        *known = found;
    }
    return known->place.offset ? store_read_page(w, txn, known->place, out)
                               : vfs_read_stored(w, txn, number, out);
}

int vfs_pages_follow(vfs_pages *pages, store_txn *txn, bool *differs) {
    *differs = false;
    if (store_stamp(txn) == pages->stamp) return ARRAYDB_OK;
    uint8_t first[VFS_PAGE_SIZE];
    int rc = vfs_read_stored(&pages->share->worker, txn, 1, first);
    if (rc != ARRAYDB_OK) return rc;
    *differs = memcmp(first, pages->first, sizeof first) != 0;
    if (txn != pages->share->reader) return ARRAYDB_OK;
    memcpy(pages->first, first, sizeof first);
    pages->stamp = store_stamp(txn);
    pages->count = vfs_load(first + VFS_AT_PAGE_COUNT, 4);
    pages->counter += 2; /* past what SQLite may recall of a commit that failed */
    return ARRAYDB_OK;
}

static void vfs_set_header(uint8_t *page, uint32_t counter, uint64_t mark) {
    vfs_store(page + VFS_AT_COUNTER, 4, counter);
    vfs_store(page + VFS_AT_VALID_FOR, 4, counter);
    bytes_store64(page + VFS_AT_MARK, mark);
}

int vfs_pages_read(vfs_pages *pages, uint32_t number, uint8_t *out) {
    if (pages->slots) {
        const vfs_slot *slot = vfs_find_slot(pages->slots, pages->capacity, number);
        if (slot->number) return vfs_read_changed(pages, slot, out);
    }
    if (number > 1) return vfs_read_known(pages, number, out);
    memcpy(out, pages->first, VFS_PAGE_SIZE);
    vfs_set_header(out, pages->counter, pages->mark);
    if (pages->is_watched) vfs_store(out + VFS_AT_PAGE_COUNT, 4, pages->count);
    return ARRAYDB_OK;
}

/* ---- Writing ---- */

static int vfs_grow_slots(vfs_pages *pages) {
    worker *w = &pages->share->worker;
    size_t capacity = BASE_MAX(2 * pages->capacity, VFS_LEAST_SLOTS);
    vfs_slot *slots = memory_allocate_zeroed(w, size_multiply(capacity, sizeof *slots));
    if (!slots) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < pages->capacity; i++) {
        vfs_slot slot = pages->slots[i];
        if (slot.number) *vfs_find_slot(slots, capacity, slot.number) = slot;
    }
    memory_free(w, pages->slots);
    pages->slots = slots;
    pages->capacity = capacity;
    return ARRAYDB_OK;
}

/* Only sqlite3_backup brings a first page with another file's mark. */
static int vfs_check_first(vfs_pages *pages, const uint8_t *page) {
    worker *w = &pages->share->worker;
    uint64_t mark = bytes_load64(page + VFS_AT_MARK);
    if (mark != 0 && mark != pages->mark) {
        return worker_fail(w, ARRAYDB_READONLY, SHARE_NO_COPIES);
    }
    if (vfs_load(page + VFS_AT_PAGE_SIZE, 2) == VFS_PAGE_SIZE) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_READONLY, "the page size must be %d", VFS_PAGE_SIZE);
}

int vfs_pages_write(vfs_pages *pages, uint32_t number, const uint8_t *bytes) {
    uint32_t used = (uint32_t)(pages->changed.size / VFS_PAGE_SIZE);
    int rc = number == 1 ? vfs_check_first(pages, bytes) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK && used >= pages->capacity / 2) rc = vfs_grow_slots(pages);
    if (rc != ARRAYDB_OK) return rc;
    vfs_slot *slot = vfs_find_slot(pages->slots, pages->capacity, number);
    uint32_t place = slot->number ? slot->place : used;
    rc = vfs_spool_write(&pages->share->worker, &pages->changed, (span){bytes, VFS_PAGE_SIZE},
                         (uint64_t)place * VFS_PAGE_SIZE);
    if (rc != ARRAYDB_OK) return rc;
    *slot = (vfs_slot){number, place};
    pages->count = BASE_MAX(pages->count, number);
    return ARRAYDB_OK;
}

/* ---- Ending a transaction ---- */

void vfs_pages_abort(vfs_pages *pages) {
    worker *w = &pages->share->worker;
    share_abort(pages->share);
    vfs_spool_free(w, &pages->changed);
    memory_free(w, pages->slots);
    pages->slots = NULL;
    pages->capacity = 0;
    pages->count = vfs_load(pages->first + VFS_AT_PAGE_COUNT, 4);
}

static int vfs_compare_slots(const void *a, const void *b) {
    uint32_t left = ((const vfs_slot *)a)->number;
    uint32_t right = ((const vfs_slot *)b)->number;
    return (left > right) - (left < right);
}

static int vfs_put_some(vfs_pages *pages, const vfs_slot *slots, size_t count, uint8_t *bytes) {
    worker *w = &pages->share->worker;
    vfs_key rooms[STORE_MOST_PUT_PAGES];
    span keys[STORE_MOST_PUT_PAGES];
    int rc = ARRAYDB_OK;
    for (size_t first = 0, i = 0; i < count && rc == ARRAYDB_OK; i++) {
        keys[i] = vfs_page_key(slots[i].number, &rooms[i]);
        if (i + 1 < count && slots[i + 1].place == slots[i].place + 1) continue;
        rc = vfs_spool_read(w, &pages->changed, bytes + first * VFS_PAGE_SIZE,
                            (i + 1 - first) * VFS_PAGE_SIZE,
                            (uint64_t)slots[first].place * VFS_PAGE_SIZE);
        first = i + 1;
    }
    return rc == ARRAYDB_OK ? store_put_pages(w, pages->share->writer, keys, count, bytes) : rc;
}

/* In order, so that a scan reads the file forwards. It leaves the slots fit only to be freed. */
static int vfs_put_changed(vfs_pages *pages) {
    worker *w = &pages->share->worker;
    size_t count = 0;
    for (size_t i = 0; i < pages->capacity; i++) {
        vfs_slot slot = pages->slots[i];
        if (slot.number > 1 && slot.number <= pages->count) pages->slots[count++] = slot;
    }
    qsort(pages->slots, count, sizeof *pages->slots, vfs_compare_slots);
    scratch_mark mark = scratch_save(w);
    uint8_t *bytes = scratch_allocate(w, BASE_MIN(count + 1, STORE_MOST_PUT_PAGES) * VFS_PAGE_SIZE);
    int rc = bytes ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (size_t done = 0; done < count && rc == ARRAYDB_OK; done += STORE_MOST_PUT_PAGES) {
        size_t some = BASE_MIN(count - done, STORE_MOST_PUT_PAGES);
        rc = vfs_put_some(pages, pages->slots + done, some, bytes);
    }
    scratch_restore(w, mark);
    return rc;
}

static int vfs_delete_tail(vfs_pages *pages) {
    worker *w = &pages->share->worker;
    bool more = pages->count < vfs_load(pages->first + VFS_AT_PAGE_COUNT, 4);
    vfs_key key;
    span past = vfs_page_key((uint64_t)pages->count + 1, &key);
    int rc = ARRAYDB_OK;
    while (more && rc == ARRAYDB_OK) {
        scratch_mark mark = scratch_save(w);
        span found;
        rc = store_seek(w, pages->share->writer, past, &found, NULL);
        more = rc == ARRAYDB_OK && key_has_prefix(found, (span){key.bytes, 1});
        if (more) rc = store_delete(w, pages->share->writer, found);
        scratch_restore(w, mark);
    }
    return rc;
}

/* Gives page 1 as it was stored, and the counter that SQLite put in it. */
static int vfs_put_all(vfs_pages *pages, uint8_t *first, uint32_t *counter) {
    int rc = vfs_pages_read(pages, 1, first);
    if (rc != ARRAYDB_OK) return rc;
    *counter = vfs_load(first + VFS_AT_COUNTER, 4);
    /* A restore may bring the mark of WAL. SQLite must then drop its own copy of the page. */
    if (vfs_load(first + VFS_AT_VERSIONS, 2) != 0x0101) ++*counter;
    vfs_set_header(first, vfs_load(pages->first + VFS_AT_COUNTER, 4) + 1, 0);
    vfs_store(first + VFS_AT_PAGE_COUNT, 4, pages->count);
    vfs_store(first + VFS_AT_VERSIONS, 2, 0x0101);
    vfs_key key;
    rc = store_put(&pages->share->worker, pages->share->writer, vfs_page_key(1, &key),
                   (span){first, VFS_PAGE_SIZE});
    if (rc == ARRAYDB_OK) rc = vfs_put_changed(pages);
    return rc == ARRAYDB_OK ? vfs_delete_tail(pages) : rc;
}

int vfs_pages_publish(vfs_pages *pages) {
    sql_share *share = pages->share;
    if (!share->writer) return ARRAYDB_OK;
    uint8_t first[VFS_PAGE_SIZE];
    uint32_t counter = pages->counter;
    bool has_changes = pages->slots != NULL;
    int rc = has_changes ? vfs_put_all(pages, first, &counter) : ARRAYDB_OK;
    if (rc == ARRAYDB_OK) rc = share_publish(share);
    if (rc == ARRAYDB_OK) {
        if (has_changes) memcpy(pages->first, first, sizeof first);
        pages->counter = counter;
        pages->stamp = store_stamp(share->reader);
    }
    vfs_pages_abort(pages);
    return rc;
}
