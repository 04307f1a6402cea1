/* btree.c: lookups and walks. */
#include "btree.h"

static uint64_t btree_end(const btree *tree) {
    return atomic_load_explicit(&tree->end, memory_order_relaxed);
}

/* Levels fall by one, so no damage can make a descent endless. */
static int btree_check_level(worker *w, const btree *tree, page_ref ref, const uint8_t *page,
                             int level) {
    if (level == BTREE_ANY_LEVEL || page_level(page) == level) return ARRAYDB_OK;
    return pager_damaged(w, tree->pager, "a page is at the wrong level", ref.offset);
}

int btree_page(worker *w, const btree *tree, page_ref ref, int level, const uint8_t **page) {
    if (ref.node) {
        *page = ref.node->bytes;
        return ARRAYDB_OK;
    }
    int rc = pager_load(w, tree->pager, btree_end(tree), ref, page);
    return rc == ARRAYDB_OK ? btree_check_level(w, tree, ref, *page, level) : rc;
}

static int btree_out_of_order(worker *w, const btree *tree, page_ref ref) {
    return pager_damaged(w, tree->pager, "keys are out of order", ref.offset);
}

/* Finds the first cell of a subtree, all of whose keys must follow `key`. */
static int btree_first(worker *w, const btree *tree, page_ref ref, int level, span key,
                       span *cell) {
    for (;; level--) {
        const uint8_t *page;
        int rc = btree_page(w, tree, ref, level, &page);
        if (rc != ARRAYDB_OK) return rc;
        if (page_compare(page_key(page, 0), key) <= 0) return btree_out_of_order(w, tree, ref);
        if (level == 0) {
            *cell = page_cell(page, 0);
            return ARRAYDB_OK;
        }
        ref = page_child(page, 0);
    }
}

int btree_find(worker *w, const btree *tree, span key, bool or_next, span *cell) {
    *cell = (span){0};
    if (page_ref_is_empty(tree->root)) return ARRAYDB_OK;
    page_ref next = {0}; /* the nearest subtree to the right of the path */
    int next_level = -1;
    const uint8_t *page;
    int rc = btree_page(w, tree, tree->root, BTREE_ANY_LEVEL, &page);
    while (rc == ARRAYDB_OK && page_level(page) > 0) {
        size_t index = page_route(page, key);
        int below = page_level(page) - 1;
        if (or_next && index + 1 < page_count(page)) {
            next = page_child(page, index + 1);
            next_level = below;
        }
        rc = btree_page(w, tree, page_child(page, index), below, &page);
    }
    if (rc != ARRAYDB_OK) return rc;
    bool equal;
    size_t index = page_search(page, key, &equal);
    if (equal || (or_next && index < page_count(page))) {
        *cell = page_cell(page, index);
        return ARRAYDB_OK;
    }
    return next_level < 0 ? ARRAYDB_OK : btree_first(w, tree, next, next_level, key, cell);
}

int btree_find_leaf(worker *w, const btree *tree, span key, page_ref *leaf) {
    *leaf = (page_ref){0};
    if (page_ref_is_empty(tree->root)) return ARRAYDB_OK;
    const uint8_t *page;
    int rc = btree_page(w, tree, tree->root, BTREE_ANY_LEVEL, &page);
    while (rc == ARRAYDB_OK && page_level(page) > 1) {
        page_ref child = page_child(page, page_route(page, key));
        rc = btree_page(w, tree, child, page_level(page) - 1, &page);
    }
    if (rc == ARRAYDB_OK && page_level(page) == 1) *leaf = page_child(page, page_route(page, key));
    return rc;
}

int btree_value(worker *w, const btree *tree, span cell, span *value) {
    span payload = page_cell_payload(cell);
    size_t size = payload.size;
    page_ref ref = {0};
    if (page_cell_is_long(cell)) {
        ref = page_cell_long_value(cell, &size);
        int rc = pager_check_range(w, tree->pager, btree_end(tree), ref.offset, size);
        if (rc != ARRAYDB_OK) return rc;
    }
    uint8_t *bytes = scratch_allocate(w, size);
    if (!bytes) return ARRAYDB_NOMEM;
    if (page_cell_is_long(cell)) {
        int rc = pager_read(w, tree->pager, btree_end(tree), ref, size, bytes);
        if (rc != ARRAYDB_OK) return rc;
    } else {
        memcpy(bytes, payload.bytes, size);
    }
    *value = (span){bytes, size};
    return ARRAYDB_OK;
}

/* ---- Walks ---- */

/* Checking the bounds also ensures that no page is visited twice. */
static int btree_read_place(worker *w, const btree *tree, const btree_place *place, uint8_t *page) {
    if (place->ref.node) {
        memcpy(page, place->ref.node->bytes, STORE_PAGE_SIZE);
        return ARRAYDB_OK;
    }
    int rc = pager_read_page(w, tree->pager, btree_end(tree), place->ref, page);
    if (rc == ARRAYDB_OK) rc = btree_check_level(w, tree, place->ref, page, place->level);
    if (rc != ARRAYDB_OK) return rc;
    int order = page_compare(page_key(page, 0), place->first);
    bool starts_well = page_level(page) == 0 ? order >= 0 : order == 0; /* P3 */
    span last = page_key(page, page_count(page) - 1);
    bool ends_well = !place->end.bytes || page_compare(last, place->end) < 0;
    return starts_well && ends_well ? ARRAYDB_OK : btree_out_of_order(w, tree, place->ref);
}

static int btree_walk_place(worker *w, const btree *tree, const btree_place *place,
                            const btree_visitor *visitor) {
    uint8_t *page = scratch_allocate(w, STORE_PAGE_SIZE);
    int rc = page ? worker_check_interrupt(w) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    rc = btree_read_place(w, tree, place, page);
    if (rc != ARRAYDB_OK) return visitor->lost ? visitor->lost(w, visitor->context, rc, place) : rc;
    if (visitor->page) rc = visitor->page(w, visitor->context, place->ref, page);
    size_t count = page_count(page);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        scratch_mark mark = scratch_save(w);
        if (page_level(page) == 0) {
            rc = visitor->cell(w, visitor->context, page_cell(page, i));
        } else {
            btree_place child = {page_child(page, i), page_level(page) - 1, page_key(page, i),
                                 i + 1 < count ? page_key(page, i + 1) : place->end};
            rc = btree_walk_place(w, tree, &child, visitor);
        }
        scratch_restore(w, mark);
    }
    return rc;
}

int btree_walk(worker *w, const btree *tree, const btree_visitor *visitor) {
    if (page_ref_is_empty(tree->root)) return ARRAYDB_OK;
    btree_place root = {tree->root, BTREE_ANY_LEVEL, {(const uint8_t *)"", 0}, {NULL, 0}};
    scratch_mark mark = scratch_save(w);
    int rc = btree_walk_place(w, tree, &root, visitor);
    scratch_restore(w, mark);
    return rc;
}
