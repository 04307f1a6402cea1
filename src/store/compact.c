/* compact.c: shrinks the file by ordinary commits, so that readers and crashes need no new rule.
 *
 * First what lies past the compact size moves into the holes below. If holes remain that were too
 * small for that, all that lies above the first of them moves to the end, and back again. */
#include "state.h"

#include "list.h"

/* Less waste than 1 part in this many is not worth copying the file twice. */
#define STORE_TOLERATED_WASTE 128

typedef struct store_compactor {
    store *store;
    store_mover move;
    void *context;
    store_txn *txn;
    uint64_t limit;
} store_compactor;

static int store_move_page(worker *w, void *context, page_ref ref, const uint8_t *page) {
    store_compactor *c = context;
    /* Any page may point to data that moves, and is to be counted in store_move_extents(). */
    bool stays = ref.offset < c->limit && c->store->space.policy != SPACE_LOWEST;
    if (stays) return ARRAYDB_OK;
    return store_changed(w, c->txn, btree_touch(w, &c->txn->tree, page_key(page, 0)));
}

static int store_move_long_value(worker *w, void *context, span cell) {
    store_compactor *c = context;
    if (!page_cell_is_long(cell)) return ARRAYDB_OK;
    size_t size;
    page_ref ref = page_cell_long_value(cell, &size);
    if (ref.offset + size <= c->limit) return ARRAYDB_OK;
    span value;
    int rc = btree_value(w, &c->txn->tree, cell, &value);
    return rc == ARRAYDB_OK ? store_put(w, c->txn, page_cell_key(cell.bytes), value) : rc;
}

/* Walks the commit that the writer started from, which its changes leave alone. */
static int store_move_tree(worker *w, store_compactor *c) {
    store *s = c->store;
    btree base = {.pager = &s->pager, .root = s->head.root, .end = s->head.size};
    btree_visitor visitor = {c, store_move_page, store_move_long_value, NULL};
    return btree_walk(w, &base, &visitor);
}

/* Begins once no reader keeps an older commit, so that all free space may be written. */
static int store_begin_alone(worker *w, store_compactor *c) {
    store *s = c->store;
    lock_patience patience = lock_patience_start(w, s->busy_timeout);
    for (;;) {
        int rc = store_sync(w, s);
        if (rc == ARRAYDB_OK) rc = store_begin(w, s, true, &c->txn);
        if (rc != ARRAYDB_OK) return rc;
        uint64_t oldest = STORE_LIST_ITEMS(s->space.snapshots, uint64_t)[0];
        if (oldest == s->head.commit) return ARRAYDB_OK;
        store_end(w, c->txn);
        c->txn = NULL;
        rc = lock_pause(w, &patience);
        if (rc == ARRAYDB_BUSY) {
            worker_describe(w, "cannot compact '%s': a reader keeps an old snapshot of it",
                            s->path);
        }
        if (rc != ARRAYDB_OK) return rc;
    }
}

/* Commits, even with no change, and begins again. That gives back a free tail. */
static int store_compact_step(worker *w, store_compactor *c) {
    space *sp = &c->store->space;
    if (sp->policy == SPACE_BY_LIFETIME) sp->policy = SPACE_LOWEST;
    sp->log_restarts = true; /* which moves the log's pages too */
    sp->moment++;
    int rc = store_commit(w, c->txn);
    c->txn = NULL;
    return rc == ARRAYDB_OK ? store_begin_alone(w, c) : rc;
}

/* The pages get the lowest holes before the data can, for the reason of space_leave_room(). */
static int store_move_extents(worker *w, store_compactor *c) {
    space *sp = &c->store->space;
    size_t count = sp->policy == SPACE_LOWEST ? c->store->node_count : 0;
    store_extent *places = memory_allocate(w, (count + 1) * sizeof *places);
    int rc = places ? ARRAYDB_OK : ARRAYDB_NOMEM;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = space_allocate(w, sp, STORE_PAGE_SIZE, STORE_SHORT_LIVED, &places[i]);
    }
    if (rc == ARRAYDB_OK) rc = c->move(w, c->context, c->txn, c->limit);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        rc = store_free_extent(w, c->txn, places[i]);
    }
    memory_free(w, places);
    return rc;
}

static int store_move_past(worker *w, store_compactor *c, uint64_t limit, space_policy policy) {
    c->limit = limit;
    c->store->space.policy = policy;
    int rc = store_move_tree(w, c);
    if (rc == ARRAYDB_OK) rc = store_move_extents(w, c);
    return rc == ARRAYDB_OK ? store_compact_step(w, c) : rc;
}

static uint64_t store_compact_size(const space *sp) {
    return page_round_up(sp->end - sp->map.bytes);
}

/* Where the waste below becomes more than is tolerated. A last free range is no waste. */
static uint64_t store_dense_size(const space *sp) {
    uint64_t tolerated = store_compact_size(sp) / STORE_TOLERATED_WASTE + STORE_PAGE_SIZE;
    uint64_t waste = 0;
    rangemap_entry hole = {0};
    while (rangemap_next(&sp->map, rangemap_end(&hole), &hole) && rangemap_end(&hole) < sp->end) {
        waste += hole.size;
        if (waste >= tolerated) return hole.offset;
    }
    return sp->end;
}

int store_compact(worker *w, store *s, store_mover move, void *context) {
    store_compactor c = {.store = s, .move = move, .context = context};
    const space *sp = &s->space;
    int rc = store_begin_alone(w, &c);
    /* A reader that idles on the newest commit shows now, before the file has grown. */
    if (rc == ARRAYDB_OK) rc = store_compact_step(w, &c);
    if (rc == ARRAYDB_OK && store_dense_size(sp) < sp->end) {
        rc = store_move_past(w, &c, store_compact_size(sp), SPACE_LOWEST);
    }
    uint64_t dense = store_dense_size(sp);
    if (rc == ARRAYDB_OK && dense < sp->end) {
        rc = store_move_past(w, &c, dense, SPACE_AT_END);
        if (rc == ARRAYDB_OK) rc = store_move_past(w, &c, dense, SPACE_LOWEST);
    }
    if (rc == ARRAYDB_OK) rc = store_compact_step(w, &c);
    store_end(w, c.txn);
    return rc;
}
