/* rangemap.c: an AVL tree of ranges, in which each node sums up its subtree. Nodes are numbered,
 * and node 0, all zero, stands for none. */
#include "rangemap.h"

#include "list.h"
#include "page.h"

typedef struct rangemap_node {
    rangemap_entry entry;
    uint64_t best_fit[2]; /* the most bytes in whole pages of one writable range, by lifetime */
    uint64_t last_pin;
    uint32_t child[2];
    int height;
} rangemap_node;

typedef struct rangemap_change {
    rangemap_entry entry;
    bool inserted;
} rangemap_change;

static rangemap_node *rangemap_at(const rangemap *map, uint32_t index) {
    return STORE_LIST_ITEMS(map->nodes, rangemap_node) + index;
}

static uint64_t rangemap_fit(const rangemap_entry *entry, store_lifetime lifetime) {
    if (entry->death != 0 || entry->lifetime != lifetime) return 0;
    uint64_t start = page_round_up(entry->offset);
    uint64_t end = rangemap_end(entry) / STORE_PAGE_SIZE * STORE_PAGE_SIZE;
    return end > start ? end - start : 0;
}

/* ---- The tree ---- */

static void rangemap_sum_up(rangemap *map, uint32_t index) {
    rangemap_node *node = rangemap_at(map, index);
    const rangemap_node *left = rangemap_at(map, node->child[0]);
    const rangemap_node *right = rangemap_at(map, node->child[1]);
    node->height = 1 + BASE_MAX(left->height, right->height);
    uint64_t pin_below = BASE_MAX(left->last_pin, right->last_pin);
    node->last_pin = BASE_MAX(node->entry.pin, pin_below);
    for (int lifetime = 0; lifetime < 2; lifetime++) {
        uint64_t own = rangemap_fit(&node->entry, (store_lifetime)lifetime);
        uint64_t below = BASE_MAX(left->best_fit[lifetime], right->best_fit[lifetime]);
        node->best_fit[lifetime] = BASE_MAX(own, below);
    }
}

/* Lifts a child into its parent's place, and returns it. */
static uint32_t rangemap_rotate(rangemap *map, uint32_t index, int side) {
    rangemap_node *node = rangemap_at(map, index);
    uint32_t lifted = node->child[side];
    node->child[side] = rangemap_at(map, lifted)->child[!side];
    rangemap_at(map, lifted)->child[!side] = index;
    rangemap_sum_up(map, index);
    rangemap_sum_up(map, lifted);
    return lifted;
}

/* How much taller one side of a node is than the other. */
static int rangemap_lean(const rangemap *map, uint32_t index, int side) {
    const rangemap_node *node = rangemap_at(map, index);
    return rangemap_at(map, node->child[side])->height -
           rangemap_at(map, node->child[!side])->height;
}

static uint32_t rangemap_balance(rangemap *map, uint32_t index) {
    for (int side = 0; side < 2; side++) {
        if (rangemap_lean(map, index, side) < 2) continue;
        uint32_t *child = &rangemap_at(map, index)->child[side];
        if (rangemap_lean(map, *child, side) < 0) *child = rangemap_rotate(map, *child, !side);
        return rangemap_rotate(map, index, side);
    }
    rangemap_sum_up(map, index);
    return index;
}

static uint32_t rangemap_link(rangemap *map, uint32_t index, uint32_t added) {
    if (!index) return rangemap_balance(map, added);
    rangemap_node *node = rangemap_at(map, index);
    int side = rangemap_at(map, added)->entry.offset > node->entry.offset;
    node->child[side] = rangemap_link(map, node->child[side], added);
    return rangemap_balance(map, index);
}

static uint32_t rangemap_unlink(rangemap *map, uint32_t index, uint64_t offset) {
    rangemap_node *node = rangemap_at(map, index);
    if (offset != node->entry.offset) {
        int side = offset > node->entry.offset;
        node->child[side] = rangemap_unlink(map, node->child[side], offset);
        return rangemap_balance(map, index);
    }
    if (!node->child[0] || !node->child[1]) {
        uint32_t only = node->child[0] | node->child[1];
        node->child[0] = map->spare;
        map->spare = index;
        return only;
    }
    const rangemap_node *next = rangemap_at(map, node->child[1]);
    while (next->child[0]) {
        next = rangemap_at(map, next->child[0]);
    }
    node->entry = next->entry;
    node->child[1] = rangemap_unlink(map, node->child[1], node->entry.offset);
    return rangemap_balance(map, index);
}

/* ---- Changes ---- */

/* An insertion needs a spare node. */
static void rangemap_perform(rangemap *map, const rangemap_entry *entry, bool insert) {
    if (insert) {
        uint32_t index = map->spare;
        map->spare = rangemap_at(map, index)->child[0];
        *rangemap_at(map, index) = (rangemap_node){.entry = *entry};
        map->root = rangemap_link(map, map->root, index);
    } else {
        map->root = rangemap_unlink(map, map->root, entry->offset);
    }
    uint64_t change = insert ? entry->size : 0 - entry->size;
    map->count = insert ? map->count + 1 : map->count - 1;
    map->bytes += change;
    if (entry->death == 0) map->writable[entry->lifetime] += change;
}

static int rangemap_make(worker *w, rangemap *map, rangemap_entry entry, bool insert) {
    while (insert && !map->spare) { /* the first node added is node 0, and so no spare */
        size_t index = STORE_LIST_COUNT(map->nodes, rangemap_node);
        if (index >= UINT32_MAX) return worker_fail(w, ARRAYDB_TOOBIG, "too many free ranges");
        const rangemap_node unused = {0};
        int rc = store_list_add(w, &map->nodes, &unused, sizeof unused);
        if (rc != ARRAYDB_OK) return rc;
        map->spare = (uint32_t)index;
    }
    if (map->journaling) {
        rangemap_change change = {entry, insert};
        int rc = store_list_add(w, &map->journal, &change, sizeof change);
        if (rc != ARRAYDB_OK) return rc;
    }
    rangemap_perform(map, &entry, insert);
    return ARRAYDB_OK;
}

/* Nodes are never given back, so there are enough for any earlier state. */
void rangemap_undo(rangemap *map, size_t journal_size) {
    while (map->journal.size > journal_size) {
        rangemap_change change;
        map->journal.size -= sizeof change;
        memcpy(&change, map->journal.bytes + map->journal.size, sizeof change);
        rangemap_perform(map, &change.entry, !change.inserted);
    }
}

int rangemap_clear(worker *w, rangemap *map, uint64_t offset, uint64_t size) {
    uint64_t end = offset + size;
    rangemap_entry old;
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && rangemap_next(map, offset, &old) && old.offset < end) {
        rc = rangemap_make(w, map, old, false);
        rangemap_entry rest = old;
        if (rc == ARRAYDB_OK && old.offset < offset) {
            rest.size = offset - old.offset;
            rc = rangemap_make(w, map, rest, true);
        }
        if (rc == ARRAYDB_OK && rangemap_end(&old) > end) {
            rest.offset = end;
            rest.size = rangemap_end(&old) - end;
            rc = rangemap_make(w, map, rest, true);
        }
    }
    return rc;
}

/* Merges into `entry` the range that holds a byte next to it, if they are alike. */
static int rangemap_absorb(worker *w, rangemap *map, rangemap_entry *entry, uint64_t byte) {
    rangemap_entry other;
    if (!rangemap_next(map, byte, &other) || other.offset > byte) return ARRAYDB_OK;
    if (other.birth != entry->birth || other.death != entry->death) return ARRAYDB_OK;
    if (other.size > entry->size) entry->lifetime = other.lifetime;
    entry->offset = BASE_MIN(entry->offset, other.offset);
    entry->size += other.size;
    return rangemap_make(w, map, other, false);
}

int rangemap_set(worker *w, rangemap *map, rangemap_entry entry) {
    int rc = rangemap_clear(w, map, entry.offset, entry.size);
    if (rc == ARRAYDB_OK) rc = rangemap_absorb(w, map, &entry, entry.offset - 1);
    if (rc == ARRAYDB_OK) rc = rangemap_absorb(w, map, &entry, rangemap_end(&entry));
    return rc == ARRAYDB_OK ? rangemap_make(w, map, entry, true) : rc;
}

void rangemap_reset(rangemap *map) {
    *map = (rangemap){.nodes = map->nodes, .journal = map->journal};
    map->nodes.size = 0;
    map->journal.size = 0;
}

void rangemap_free(worker *w, rangemap *map) {
    buffer_free(w, &map->nodes);
    buffer_free(w, &map->journal);
    rangemap_reset(map);
}

/* ---- Searches ---- */

bool rangemap_next(const rangemap *map, uint64_t offset, rangemap_entry *out) {
    const rangemap_entry *found = NULL;
    for (uint32_t index = map->root; index;) {
        const rangemap_node *node = rangemap_at(map, index);
        bool ends_after = rangemap_end(&node->entry) > offset;
        if (ends_after) found = &node->entry;
        index = node->child[!ends_after];
    }
    if (found) *out = *found;
    return found != NULL;
}

bool rangemap_overlaps(const rangemap *map, uint64_t offset, uint64_t size) {
    rangemap_entry next;
    return rangemap_next(map, offset, &next) && next.offset < offset + size;
}

bool rangemap_first_fit(const rangemap *map, store_lifetime lifetime, uint64_t size,
                        rangemap_entry *out) {
    for (uint32_t index = map->root; index;) {
        const rangemap_node *node = rangemap_at(map, index);
        bool fits_lower = rangemap_at(map, node->child[0])->best_fit[lifetime] >= size;
        if (!fits_lower && rangemap_fit(&node->entry, lifetime) >= size) {
            *out = node->entry;
            return true;
        }
        index = node->child[!fits_lower];
    }
    return false;
}

static const rangemap_entry *rangemap_find_pinned(const rangemap *map, uint32_t index,
                                                  uint64_t offset, uint64_t pin) {
    if (!index || rangemap_at(map, index)->last_pin < pin) return NULL;
    const rangemap_node *node = rangemap_at(map, index);
    if (node->entry.offset >= offset) {
        const rangemap_entry *lower = rangemap_find_pinned(map, node->child[0], offset, pin);
        if (lower) return lower;
        if (node->entry.pin >= pin) return &node->entry;
    }
    return rangemap_find_pinned(map, node->child[1], offset, pin);
}

bool rangemap_next_pinned(const rangemap *map, uint64_t offset, uint64_t pin, rangemap_entry *out) {
    const rangemap_entry *found = rangemap_find_pinned(map, map->root, offset, pin);
    if (found) *out = *found;
    return found != NULL;
}
