/* salvage.c: visits all keys that a damaged file still has, and names the ranges that it lacks. */
#include "state.h"

typedef struct salvage_walk {
    const store_txn *txn;
    const store_salvage_hooks *hooks;
} salvage_walk;

/* A part of the tree that cannot be reached, as far as it has been dealt with. */
typedef struct salvage_gap {
    const btree_place *place;
    char cause[WORKER_MESSAGE_SIZE];
    uint8_t next_bytes[STORE_MAX_KEY + 1];
    span next; /* the keys before it are visited or reported */
} salvage_gap;

static span salvage_successor(span key, uint8_t *bytes) {
    memcpy(bytes, key.bytes, key.size);
    bytes[key.size] = 0;
    return (span){bytes, key.size + 1};
}

static bool salvage_precedes(span key, span end) {
    return !end.bytes || page_compare(key, end) < 0;
}

static int salvage_visit(worker *w, const salvage_walk *walk, span cell, bool doubtful) {
    const store_salvage_hooks *hooks = walk->hooks;
    span key = page_cell_key(cell.bytes);
    span value;
    int rc = btree_value(w, &walk->txn->tree, cell, &value);
    if (rc == ARRAYDB_OK) return hooks->visit(w, hooks->context, key, value, doubtful);
    if (!pager_is_damage(rc)) return rc;
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, strlen(w->message) + 1);
    uint8_t bytes[STORE_MAX_KEY + 1];
    return hooks->lost(w, hooks->context, key, salvage_successor(key, bytes), cause);
}

static int salvage_cell(worker *w, void *context, span cell) {
    return salvage_visit(w, context, cell, false);
}

static int salvage_skip_to(worker *w, const salvage_walk *walk, const salvage_gap *gap, span end) {
    if (!salvage_precedes(gap->next, end)) return ARRAYDB_OK;
    return walk->hooks->lost(w, walk->hooks->context, gap->next, end, gap->cause);
}

/* Visits a leaf's keys from `first` up to `end`. An old leaf may lack keys between its own. */
static int salvage_leaf(worker *w, const salvage_walk *walk, salvage_gap *gap,
                        const scan_leaf *leaf, span first, span end) {
    /* A write that never reached the disk leaves an old page where the tree expects a new one. */
    const btree_place *place = gap->place;
    bool doubtful = !leaf->is_current || place->level == 0 || leaf->ref.offset == place->ref.offset;
    const btree *tree = &walk->txn->tree;
    uint8_t *page = scratch_allocate(w, STORE_PAGE_SIZE);
    int rc = page ? pager_read_page(w, tree->pager, tree->end, leaf->ref, page) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return pager_is_damage(rc) ? ARRAYDB_OK : rc;
    size_t start = page_search(page, first, &(bool){false});
    for (size_t i = start; i < page_count(page) && rc == ARRAYDB_OK; i++) {
        span key = page_key(page, i);
        if (!salvage_precedes(key, end)) break;
        scratch_mark mark = scratch_save(w);
        if (doubtful || i == start) rc = salvage_skip_to(w, walk, gap, key);
        if (rc == ARRAYDB_OK) rc = salvage_visit(w, walk, page_cell(page, i), doubtful);
        gap->next = salvage_successor(key, gap->next_bytes);
        scratch_restore(w, mark);
    }
    return rc;
}

static int salvage_unreachable(worker *w, void *context, int rc, const btree_place *place) {
    const salvage_walk *walk = context;
    if (!pager_is_damage(rc)) return rc;
    salvage_gap gap = {.place = place, .next = place->first};
    memcpy(gap.cause, w->message, strlen(w->message) + 1);
    for (span at = place->first; at.bytes && salvage_precedes(at, place->end);) {
        span end;
        const scan_leaf *leaf = scan_find(walk->txn->scan, at, &end);
        if (!end.bytes || !salvage_precedes(end, place->end)) end = place->end;
        scratch_mark mark = scratch_save(w);
        rc = worker_check_interrupt(w);
        if (rc == ARRAYDB_OK && leaf) rc = salvage_leaf(w, walk, &gap, leaf, at, end);
        scratch_restore(w, mark);
        if (rc != ARRAYDB_OK) return rc;
        at = end;
    }
    return salvage_skip_to(w, walk, &gap, place->end);
}

static int salvage_pass_over(worker *w, void *context, span cell) {
    (void)w;
    (void)context;
    (void)cell;
    return ARRAYDB_OK;
}

/* The scan comes first, since a visitor may look up keys that lie ahead. */
int store_salvage(worker *w, store_txn *txn, const store_salvage_hooks *hooks) {
    int rc = store_check_readable(w, txn);
    if (rc != ARRAYDB_OK) return rc;
    scan found = {0};
    rc = btree_walk(w, &txn->tree, &(btree_visitor){.cell = salvage_pass_over});
    if (pager_is_damage(rc)) rc = scan_file(w, txn->tree.pager, &txn->store->head, &found);
    salvage_walk walk = {txn, hooks};
    btree_visitor visitor = {&walk, NULL, salvage_cell, salvage_unreachable};
    txn->scan = &found;
    if (rc == ARRAYDB_OK) rc = btree_walk(w, &txn->tree, &visitor);
    txn->scan = NULL;
    scan_free(w, &found);
    return rc;
}

int store_find_scanned(worker *w, const store_txn *txn, span key, int failure, span *cell) {
    const scan_leaf *leaf = scan_find(txn->scan, key, &(span){0});
    if (!leaf) return failure;
    btree alone = {.pager = txn->tree.pager, .root = leaf->ref, .end = txn->tree.end};
    int rc = btree_find(w, &alone, key, false, cell);
    return rc == ARRAYDB_OK && !cell->bytes ? failure : rc;
}
