/* search_shelf.h: the tree of a source, kept in memory for the side of a join or nearest search
 * that is visited again and again. Any number of workers may use it at once.
 *
 * S1. A branch is read when it is first visited, and stays. It has at most 64 slots.
 * S2. Leaves that no hand holds are dropped, the longest unused first, to stay within the budget.
 */
#ifndef RECORDS_SEARCH_SHELF_H
#define RECORDS_SEARCH_SHELF_H

#include "search_leaf.h"

#define SHELF_HAND_SIZE 8

typedef struct shelf_slot shelf_slot;

typedef struct shelf_branch {
    leaf_boxes boxes;
    uint64_t used;   /* slots */
    uint64_t placed; /* those with a box */
    shelf_slot *slots;
} shelf_branch;

struct shelf_slot {
    row_node node;
    shelf_slot *parent; /* NULL for the root */
    size_t position;    /* in the parent's branch */
    _Atomic(const shelf_branch *) branch;
    /* The rest is for a block, and under the shelf's mutex. */
    leaf *leaf;
    size_t size; /* of the leaf, when it was last counted */
    int holders;
    bool is_loading;
    bool was_dropped;
    shelf_slot *older; /* among the leaves that no hand holds */
    shelf_slot *newer;
};

typedef struct shelf {
    const row_source *rows;
    shelf_slot root; /* its node has the box and count of all rows */
    int patience;    /* of its leaves */
    thread_mutex mutex;
    thread_condition loaded;
    arena arena;
    shelf_slot idle; /* the head of their ring */
    size_t size;
    size_t limit;
} shelf;

INTERNAL int shelf_new(worker *w, arena *a, const row_source *rows, shelf **out);

/* The leaves that one worker used last, which it can use again without a lock. It starts as all
 * zero, and shelf_let_go() must follow. */
typedef struct shelf_hand {
    shelf_slot *held[SHELF_HAND_SIZE];
    size_t next;
} shelf_hand;

INTERNAL void shelf_let_go(shelf *s, shelf_hand *hand);
INTERNAL int shelf_take_leaf(worker *w, shelf *s, shelf_hand *hand, shelf_slot *slot);

/* The leaf lasts until the next call with this hand. */
static inline int shelf_leaf_of(worker *w, shelf *s, shelf_hand *hand, shelf_slot *slot,
                                leaf **out) {
    bool is_held = false;
    for (size_t i = 0; i < SHELF_HAND_SIZE; i++) {
        is_held |= hand->held[i] == slot;
    }
    int rc = is_held ? ARRAYDB_OK : shelf_take_leaf(w, s, hand, slot);
    *out = rc == ARRAYDB_OK ? slot->leaf : NULL;
    return rc;
}

/* The boxes under any slot, which are those of the groups of a leaf or else of more slots. */
typedef struct shelf_contents {
    search_boxes boxes;
    uint64_t used;
    uint64_t placed;
    leaf *leaf;
    shelf_slot *slots;
} shelf_contents;

INTERNAL int shelf_look_into(worker *w, shelf *s, shelf_hand *hand, shelf_slot *slot,
                             shelf_contents *out);

#endif
