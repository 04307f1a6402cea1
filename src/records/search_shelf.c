/* search_shelf.c: reads branches and leaves on demand, and drops leaves again. */
#include "search_shelf.h"

#define SHELF_SHARE 4 /* of the budget */

/* Points are quick to decode, and memory that is used again is quicker than fresh memory. So their
 * shelf starts this small, and grows only when a leaf that it dropped is wanted again. */
#define SHELF_FIRST_POINTS_LIMIT ((size_t)8 << 20)

/* ---- Branches ---- */

/* Too many nodes for one branch go into branches under it. */
static int shelf_fill(worker *w, shelf *s, shelf_slot *parent, const row_node *nodes,
                      size_t count) {
    size_t each = 1;
    while (each * ROW_GROUP < count) {
        each *= ROW_GROUP;
    }
    size_t slot_count = (count + each - 1) / each;
    shelf_branch *branch = arena_allocate(w, &s->arena, sizeof *branch);
    shelf_slot *slots = arena_allocate(w, &s->arena, slot_count * sizeof *slots);
    if (!branch || !slots) return ARRAYDB_NOMEM;
    branch->slots = slots;
    branch->used = search_bits_below(slot_count);
    for (size_t i = 0; i < slot_count; i++) {
        shelf_slot *slot = &slots[i];
        const row_node *own = &nodes[i * each];
        size_t own_count = BASE_MIN(each, count - i * each);
        slot->parent = parent;
        slot->position = i;
        slot->node = each == 1 ? *own : (row_node){.box = GEO_NO_BOX};
        slot->node.ranges = NULL;
        for (size_t n = 0; each > 1 && n < own_count; n++) {
            geo_box_extend(&slot->node.box, &own[n].box);
            slot->node.count += own[n].count;
        }
        int rc = each == 1 ? ARRAYDB_OK : shelf_fill(w, s, slot, own, own_count);
        if (rc != ARRAYDB_OK) return rc;
        branch->placed |= leaf_boxes_set(&branch->boxes, i, &slot->node.box);
    }
    atomic_store_explicit(&parent->branch, branch, memory_order_release);
    return ARRAYDB_OK;
}

static int shelf_branch_of(worker *w, shelf *s, shelf_slot *slot, const shelf_branch **out) {
    *out = atomic_load_explicit(&slot->branch, memory_order_acquire);
    if (*out) return ARRAYDB_OK;
    scratch_mark mark = scratch_save(w);
    const row_node *nodes;
    size_t count;
    int rc =
        s->rows->methods->children(w, s->rows, slot->parent ? &slot->node : NULL, &nodes, &count);
    thread_lock(&s->mutex);
    if (rc == ARRAYDB_OK && !slot->branch) rc = shelf_fill(w, s, slot, nodes, count);
    thread_unlock(&s->mutex);
    scratch_restore(w, mark);
    *out = slot->branch;
    return rc;
}

/* ---- Leaves. All but shelf_load() are under the mutex. ---- */

static void shelf_unlink(shelf_slot *slot) {
    slot->older->newer = slot->newer;
    slot->newer->older = slot->older;
}

static void shelf_release(shelf *s, shelf_slot *slot) {
    if (!slot) return;
    size_t size = slot->leaf->size;
    s->size += size - slot->size;
    slot->size = size;
    if (--slot->holders > 0) return;
    slot->newer = &s->idle;
    slot->older = s->idle.older;
    slot->older->newer = slot;
    s->idle.older = slot;
}

static void shelf_drop_down_to(worker *w, shelf *s, size_t limit) {
    while (s->size > limit && s->idle.newer != &s->idle) {
        shelf_slot *oldest = s->idle.newer;
        shelf_unlink(oldest);
        leaf_free(w, oldest->leaf);
        oldest->leaf = NULL;
        oldest->was_dropped = true;
        s->size -= oldest->size;
    }
}

static int shelf_load(worker *w, const shelf *s, const row_node *node, leaf **out) {
    scratch_mark mark = scratch_save(w);
    row_block block;
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK) rc = s->rows->methods->open(w, s->rows, node, &block);
    if (rc == ARRAYDB_OK) rc = leaf_new(w, s->rows, node, &block, UINT64_MAX, s->patience, out);
    scratch_restore(w, mark);
    return rc;
}

static int shelf_hold(worker *w, shelf *s, shelf_slot *slot) {
    while (slot->is_loading) {
        thread_wait(&s->loaded, &s->mutex);
    }
    if (slot->leaf) {
        if (slot->holders++ == 0) shelf_unlink(slot);
        return ARRAYDB_OK;
    }
    if (slot->was_dropped)
        s->limit = BASE_MIN(s->limit + slot->size, w->runtime->budget / SHELF_SHARE);
    shelf_drop_down_to(w, s, s->limit); /* S2 */
    slot->is_loading = true;
    thread_unlock(&s->mutex);
    leaf *loaded = NULL;
    int rc = shelf_load(w, s, &slot->node, &loaded);
    thread_lock(&s->mutex);
    slot->is_loading = false;
    slot->leaf = loaded;
    slot->size = 0;
    slot->holders = loaded != NULL;
    thread_wake_all(&s->loaded);
    return rc;
}

int shelf_take_leaf(worker *w, shelf *s, shelf_hand *hand, shelf_slot *slot) {
    shelf_slot **place = &hand->held[hand->next++ % SHELF_HAND_SIZE];
    thread_lock(&s->mutex);
    shelf_release(s, *place);
    int rc = shelf_hold(w, s, slot);
    thread_unlock(&s->mutex);
    *place = rc == ARRAYDB_OK ? slot : NULL;
    return rc;
}

void shelf_let_go(shelf *s, shelf_hand *hand) {
    thread_lock(&s->mutex);
    for (size_t i = 0; i < SHELF_HAND_SIZE; i++) {
        shelf_release(s, hand->held[i]);
    }
    thread_unlock(&s->mutex);
    *hand = (shelf_hand){0};
}

/* ---- The shelf ---- */

int shelf_look_into(worker *w, shelf *s, shelf_hand *hand, shelf_slot *slot, shelf_contents *out) {
    if (slot->node.is_block) {
        leaf *l;
        int rc = shelf_leaf_of(w, s, hand, slot, &l);
        if (rc != ARRAYDB_OK) return rc;
        *out = (shelf_contents){leaf_boxes_view(&l->boxes), l->groups, l->placed, l, NULL};
        return ARRAYDB_OK;
    }
    const shelf_branch *b;
    int rc = shelf_branch_of(w, s, slot, &b);
    if (rc != ARRAYDB_OK) return rc;
    *out = (shelf_contents){leaf_boxes_view(&b->boxes), b->used, b->placed, NULL, b->slots};
    return ARRAYDB_OK;
}

static void shelf_free(worker *w, void *object) {
    shelf *s = object;
    shelf_drop_down_to(w, s, 0);
    arena_free(w, &s->arena);
    thread_condition_destroy(&s->loaded);
    thread_mutex_destroy(&s->mutex);
}

int shelf_new(worker *w, arena *a, const row_source *rows, shelf **out) {
    shelf *s = arena_allocate(w, a, sizeof *s);
    if (!s) return ARRAYDB_NOMEM;
    s->rows = rows;
    s->idle.older = &s->idle;
    s->idle.newer = &s->idle;
    s->limit = w->runtime->budget / SHELF_SHARE;
    if (rows->table.shape == ARRAYDB_POINT) s->limit = BASE_MIN(s->limit, SHELF_FIRST_POINTS_LIMIT);
    thread_mutex_init(&s->mutex);
    thread_condition_init(&s->loaded);
    *out = s;
    int rc = arena_defer(w, a, shelf_free, s);
    return rc == ARRAYDB_OK ? search_survey(w, rows, &s->root.node) : rc;
}
