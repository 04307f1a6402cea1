/* access.c: keys, values and extents, as a transaction sees and changes them. */
#include "state.h"

/* A longer value is data rather than part of the index, and is placed as such. */
#define STORE_SHORT_LIVED_VALUE ((size_t)4 * STORE_PAGE_SIZE)

/* For less, starting the disk early costs more than it saves. */
#define STORE_LEAST_WRITE_BACK ((size_t)64 << 10)

int store_check_readable(worker *w, const store_txn *txn) {
    if (!txn->unreadable) return store_check_process(w, txn->store);
    if (txn->tree.space) return store_check_writer(w, txn);
    return worker_fail(w, ARRAYDB_ABORT, "the changes that were being read have been rolled back");
}

/* ---- Extents ---- */

int store_read(worker *w, store_txn *txn, uint64_t offset, size_t size, void *out) {
    int rc = store_check_readable(w, txn);
    if (rc != ARRAYDB_OK || size == 0) return rc;
    rc = pager_check_range(w, txn->tree.pager, txn->tree.end, offset, size);
    if (rc != ARRAYDB_OK) return rc;
    store_range range = {offset, offset + size};
    foresight_before_read(w, &txn->store->foresight, range, txn->tree.end);
    return os_read(w, &txn->tree.pager->file, out, size, offset);
}

/* Writing whole pages spares the kernel from reading the last, and leaves no old data in it. */
static int store_write_padded(worker *w, const os_file *file, span bytes, uint64_t offset) {
    size_t rest = bytes.size % STORE_PAGE_SIZE;
    size_t whole = bytes.size - rest;
    int rc = whole ? os_write(w, file, bytes.bytes, whole, offset) : ARRAYDB_OK;
    if (rc != ARRAYDB_OK || rest == 0) return rc;
    uint8_t last[STORE_PAGE_SIZE];
    memcpy(last, bytes.bytes + whole, rest);
    memset(last + rest, 0, sizeof last - rest);
    return os_write(w, file, last, sizeof last, offset + whole);
}

static int store_reserve(worker *w, store_txn *txn, size_t size, store_lifetime lifetime,
                         store_extent *out) {
    store *s = txn->store;
    thread_lock(&s->writer.mutex);
    int rc = store_check_writer(w, txn);
    if (rc == ARRAYDB_ABORT) {
        rc = worker_fail(w, s->writer.failure, "%s", s->writer.cause); /* as its fellow tasks do */
    } else if (rc == ARRAYDB_OK && size > 0) {
        s->space.unwritten_pages = s->node_count + s->writer.expected / PAGE_CAPACITY;
        rc = store_note_failure(w, s, space_allocate(w, &s->space, size, lifetime, out));
        txn->tree.end = s->space.end;
    }
    thread_unlock(&s->writer.mutex);
    return rc;
}

static int store_fill(worker *w, store *s, span bytes, store_lifetime lifetime, uint64_t offset) {
    int rc = store_write_padded(w, &s->pager.file, bytes, offset);
    if (rc != ARRAYDB_OK) {
        thread_lock(&s->writer.mutex);
        store_note_failure(w, s, rc);
        thread_unlock(&s->writer.mutex);
        return rc;
    }
    /* What dies within a group of commits need never reach the disk. */
    bool will_be_synced = lifetime == STORE_LASTING || !s->publisher.has_thread;
    if (will_be_synced && bytes.size >= STORE_LEAST_WRITE_BACK) {
        os_write_back(&s->pager.file, offset, page_round_up(bytes.size));
    }
    return ARRAYDB_OK;
}

int store_write_extent(worker *w, store_txn *txn, span bytes, store_lifetime lifetime,
                       store_extent *out) {
    *out = (store_extent){0};
    int rc = store_reserve(w, txn, bytes.size, lifetime, out);
    return rc == ARRAYDB_OK ? store_fill(w, txn->store, bytes, lifetime, out->offset) : rc;
}

static size_t store_room_for(size_t key_size, size_t value_size) {
    size_t size = PAGE_KEY_START + key_size + value_size;
    return size > PAGE_MAX_CELL ? (size_t)page_round_up(value_size) : PAGE_SLOT + size;
}

void store_expect_put(store_txn *txn, size_t key_size, size_t value_size) {
    txn->store->writer.expected += store_room_for(key_size, value_size);
}

int store_free_extent(worker *w, store_txn *txn, store_extent extent) {
    int rc = store_check_writer(w, txn);
    if (rc != ARRAYDB_OK || extent.size == 0) return rc;
    return store_note_failure(w, txn->store, space_free(w, &txn->store->space, extent));
}

/* ---- Keys and values ---- */

int store_get(worker *w, store_txn *txn, span key, span *value) {
    *value = (span){0};
    span cell;
    int rc = store_check_readable(w, txn);
    if (rc == ARRAYDB_OK) rc = btree_find(w, &txn->tree, key, false, &cell);
    if (txn->scan && pager_is_damage(rc)) rc = store_find_scanned(w, txn, key, rc, &cell);
    if (rc != ARRAYDB_OK || !cell.bytes) return rc;
    return btree_value(w, &txn->tree, cell, value);
}

int store_find_page(worker *w, store_txn *txn, span key, store_page_place *out) {
    *out = (store_page_place){0};
    span cell;
    int rc = store_check_readable(w, txn);
    if (rc == ARRAYDB_OK) rc = btree_find(w, &txn->tree, key, false, &cell);
    if (rc != ARRAYDB_OK || !cell.bytes || !page_cell_is_long(cell)) return rc;
    size_t size;
    page_ref ref = page_cell_long_value(cell, &size);
    if (size == STORE_PAGE_SIZE) *out = (store_page_place){ref.offset, ref.checksum};
    return ARRAYDB_OK;
}

int store_read_page(worker *w, store_txn *txn, store_page_place place, uint8_t *out) {
    int rc = store_check_readable(w, txn);
    if (rc != ARRAYDB_OK) return rc;
    page_ref ref = {.offset = place.offset, .checksum = place.checksum};
    return pager_read(w, txn->tree.pager, txn->tree.end, ref, STORE_PAGE_SIZE, out);
}

int store_seek(worker *w, store_txn *txn, span key, span *found, span *value) {
    *found = (span){0};
    if (value) *value = (span){0};
    span cell;
    int rc = store_check_readable(w, txn);
    if (rc == ARRAYDB_OK) rc = btree_find(w, &txn->tree, key, true, &cell);
    if (rc != ARRAYDB_OK || !cell.bytes) return rc;
    span next = page_cell_key(cell.bytes);
    uint8_t *copy = scratch_allocate(w, next.size);
    if (!copy) return ARRAYDB_NOMEM;
    *found = (span){memcpy(copy, next.bytes, next.size), next.size};
    return value ? btree_value(w, &txn->tree, cell, value) : ARRAYDB_OK;
}

/* Enters a value that has been written outside the tree. */
static int store_put_pointer(worker *w, store_txn *txn, span key, span value, store_extent extent) {
    uint8_t pointer[PAGE_LONG_SIZE];
    uint32_t checksum = store_checksum(w, value.bytes, value.size);
    page_ref_encode(pointer, (page_ref){extent.offset, extent.birth, checksum, NULL});
    bytes_store32(pointer + PAGE_REF_SIZE, (uint32_t)value.size);
    uint8_t bytes[PAGE_MAX_CELL];
    span cell = page_make_cell(bytes, key, (span){pointer, sizeof pointer}, true);
    return store_changed(w, txn, btree_change(w, &txn->tree, key, cell));
}

int store_put(worker *w, store_txn *txn, span key, span value) {
    int rc = store_check_writer(w, txn);
    if (rc != ARRAYDB_OK) return rc;
    if (key.size > STORE_MAX_KEY || value.size > STORE_MAX_VALUE) {
        return worker_fail(
            w, ARRAYDB_TOOBIG,
            "cannot store a key of %zu bytes with a value of %zu: the limits are %d and %zu",
            key.size, value.size, STORE_MAX_KEY, STORE_MAX_VALUE);
    }
    atomic_size_t *expected = &txn->store->writer.expected;
    if (*expected > 0) *expected -= BASE_MIN(*expected, store_room_for(key.size, value.size));
    if (PAGE_KEY_START + key.size + value.size > PAGE_MAX_CELL) {
        store_lifetime lifetime =
            value.size <= STORE_SHORT_LIVED_VALUE ? STORE_SHORT_LIVED : STORE_LASTING;
        store_extent extent;
        rc = store_write_extent(w, txn, value, lifetime, &extent);
        return rc == ARRAYDB_OK ? store_put_pointer(w, txn, key, value, extent) : rc;
    }
    uint8_t bytes[PAGE_MAX_CELL];
    span cell = page_make_cell(bytes, key, value, false);
    return store_changed(w, txn, btree_change(w, &txn->tree, key, cell));
}

/* Each page finds its own place, so that single holes are used again. */
int store_put_pages(worker *w, store_txn *txn, const span *keys, size_t count,
                    const uint8_t *pages) {
    assert(count <= STORE_MOST_PUT_PAGES);
    store_extent extents[STORE_MOST_PUT_PAGES] = {0};
    int rc = store_check_writer(w, txn);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = store_reserve(w, txn, STORE_PAGE_SIZE, STORE_SHORT_LIVED, &extents[i]);
    }
    for (size_t first = 0, end = 1; first < count && rc == ARRAYDB_OK; end++) {
        if (end < count && extents[end].offset == extents[end - 1].offset + STORE_PAGE_SIZE)
            continue;
        span run = {pages + first * STORE_PAGE_SIZE, (end - first) * STORE_PAGE_SIZE};
        rc = store_fill(w, txn->store, run, STORE_SHORT_LIVED, extents[first].offset);
        first = end;
    }
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        assert(keys[i].size <= STORE_MAX_KEY);
        span value = {pages + i * STORE_PAGE_SIZE, STORE_PAGE_SIZE};
        rc = store_put_pointer(w, txn, keys[i], value, extents[i]);
    }
    return rc;
}

int store_delete(worker *w, store_txn *txn, span key) {
    span cell;
    int rc = store_check_writer(w, txn);
    if (rc == ARRAYDB_OK) rc = btree_find(w, &txn->tree, key, false, &cell);
    if (rc != ARRAYDB_OK || !cell.bytes) return rc;
    return store_changed(w, txn, btree_change(w, &txn->tree, key, (span){0}));
}
