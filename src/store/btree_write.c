/* btree_write.c: changes to the tree.
 *
 * A change takes ownership of the path to a leaf and edits the leaf. A page that then overflows
 * or runs low shares out its cells with a sibling, which is in turn an edit of their parent. */
#include "btree.h"

#define BTREE_LOW (PAGE_CAPACITY / 4)

/* Indexed by level. */
typedef struct btree_path {
    int top;
    page_node *nodes[PAGE_MAX_LEVEL + 1];
    size_t indexes[PAGE_MAX_LEVEL + 1]; /* of the child that the path takes */
    page_edit edit;                     /* what remains to be done */
    uint8_t separator[PAGE_MAX_CELL];   /* the cell of an edit to a branch */
} btree_path;

/* The cells of up to two pages, copied out of them. */
typedef struct btree_cells {
    span cells[2 * PAGE_MAX_CELLS + 1];
    size_t count;
    size_t used; /* as page_used() counts */
    uint8_t pages[2][STORE_PAGE_SIZE];
    int page_count;
} btree_cells;

/* ---- Nodes ---- */

static page_node *btree_new_node(worker *w, const btree *tree, int level) {
    page_node *node = memory_allocate(w, sizeof *node);
    if (!node) return NULL;
    node->references = 1;
    page_fill(node->bytes, level, NULL, 0);
    ++*tree->node_count;
    return node;
}

static size_t btree_child_count(const uint8_t *page) {
    return page_level(page) > 0 ? page_count(page) : 0;
}

page_ref btree_retain(page_ref root) {
    if (root.node) root.node->references++;
    return root;
}

/* Frees a node whose children have gone elsewhere. */
static void btree_free_node(worker *w, const btree *tree, page_node *node) {
    --*tree->node_count;
    memory_free(w, node);
}

/* Frees a node that has lost its last holder, and lets go of its children. */
static void btree_discard(worker *w, const btree *tree, page_node *node) {
    for (size_t i = btree_child_count(node->bytes); i-- > 0;) {
        page_node *child = page_child(node->bytes, i).node;
        if (child && --child->references == 0) btree_discard(w, tree, child);
    }
    btree_free_node(w, tree, node);
}

void btree_release(worker *w, const btree *tree, page_ref root) {
    if (root.node && --root.node->references == 0) btree_discard(w, tree, root.node);
}

/* Makes *ref a node that no other version shares. */
static int btree_own(worker *w, btree *tree, page_ref *ref, int level) {
    if (ref->node && ref->node->references == 1) return ARRAYDB_OK;
    const uint8_t *page;
    int rc = btree_page(w, tree, *ref, level, &page);
    if (rc == ARRAYDB_OK && !ref->node) {
        rc = space_free(w, tree->space, page_ref_extent(*ref, STORE_PAGE_SIZE));
    }
    if (rc != ARRAYDB_OK) return rc;
    page_node *node = btree_new_node(w, tree, 0);
    if (!node) return ARRAYDB_NOMEM;
    memcpy(node->bytes, page, STORE_PAGE_SIZE);
    if (ref->node) {
        for (size_t i = btree_child_count(page); i-- > 0;) {
            btree_retain(page_child(page, i));
        }
        ref->node->references--;
    }
    *ref = (page_ref){.node = node};
    return ARRAYDB_OK;
}

static int btree_own_child(worker *w, btree *tree, page_node *parent, size_t index,
                           page_node **out) {
    page_ref child = page_child(parent->bytes, index);
    int rc = btree_own(w, tree, &child, page_level(parent->bytes) - 1);
    if (rc != ARRAYDB_OK) return rc;
    assert(child.node);
    page_set_child(parent->bytes, index, child);
    *out = child.node;
    return ARRAYDB_OK;
}

static int btree_own_path(worker *w, btree *tree, span key, btree_path *path) {
    if (page_ref_is_empty(tree->root)) {
        tree->root = (page_ref){.node = btree_new_node(w, tree, 0)};
        if (!tree->root.node) return ARRAYDB_NOMEM;
    }
    int rc = btree_own(w, tree, &tree->root, BTREE_ANY_LEVEL);
    if (rc != ARRAYDB_OK) return rc;
    path->top = page_level(tree->root.node->bytes);
    path->nodes[path->top] = tree->root.node;
    for (int level = path->top; level > 0 && rc == ARRAYDB_OK; level--) {
        page_node *node = path->nodes[level];
        path->indexes[level] = page_route(node->bytes, key);
        rc = btree_own_child(w, tree, node, path->indexes[level], &path->nodes[level - 1]);
    }
    return rc;
}

/* ---- Sharing out cells ---- */

static btree_cells *btree_new_cells(worker *w) {
    btree_cells *list = scratch_allocate(w, sizeof *list);
    if (!list) return NULL;
    list->count = 0;
    list->used = 0;
    list->page_count = 0;
    return list;
}

static void btree_add_cell(btree_cells *list, span cell) {
    list->cells[list->count++] = cell;
    list->used += PAGE_SLOT + cell.size;
}

/* Adds the cells of a page, as they are after `edit`, if that is given. */
static void btree_gather(btree_cells *list, const uint8_t *original, const page_edit *edit) {
    const uint8_t *page = memcpy(list->pages[list->page_count++], original, STORE_PAGE_SIZE);
    for (size_t i = 0; i <= page_count(page); i++) {
        bool edited = edit && edit->index == i;
        if (edited) btree_add_cell(list, edit->cell);
        if (i < page_count(page) && !(edited && edit->removes))
            btree_add_cell(list, page_cell(page, i));
    }
}

/* How many cells go to the left of two pages, so that it holds nearest to `wanted` bytes and
 * both obey P2. Returns 0 if they do not fit. */
static size_t btree_cut(const btree_cells *list, int level, size_t wanted) {
    size_t least = level > 0 ? 2 : 1;
    size_t best = 0;
    size_t best_distance = SIZE_MAX;
    size_t left = 0;
    for (size_t cut = 1; cut + least <= list->count; cut++) {
        left += PAGE_SLOT + list->cells[cut - 1].size;
        if (left > PAGE_CAPACITY) break;
        size_t distance = left > wanted ? left - wanted : wanted - left;
        if (cut >= least && list->used - left <= PAGE_CAPACITY && distance < best_distance) {
            best = cut;
            best_distance = distance;
        }
    }
    return best;
}

static span btree_branch_cell(uint8_t *out, span key, page_node *child) {
    uint8_t ref[PAGE_REF_SIZE];
    page_ref_encode(ref, (page_ref){.node = child});
    return page_make_cell(out, key, (span){ref, sizeof ref}, false);
}

/* Fills two siblings, and leaves in the path's edit the parent's cell for the right one. */
static void btree_share(btree_path *path, const btree_cells *list, size_t cut, page_node *left,
                        page_node *right) {
    int level = page_level(left->bytes);
    page_fill(left->bytes, level, list->cells, cut);
    page_fill(right->bytes, level, list->cells + cut, list->count - cut);
    span key = page_key(right->bytes, 0);
    if (level == 0) { /* the shortest start of the key that tells the leaves apart will do */
        span before = page_key(left->bytes, cut - 1);
        size_t same = 0;
        while (same < before.size && same < key.size && before.bytes[same] == key.bytes[same]) {
            same++;
        }
        key.size = BASE_MIN(key.size, same + 1);
    }
    path->edit.cell = btree_branch_cell(path->separator, key, right);
}

static int btree_grow(worker *w, btree *tree, btree_path *path) {
    if (path->top == PAGE_MAX_LEVEL)
        return pager_damaged(w, tree->pager, "the tree is too deep", 0);
    page_node *root = btree_new_node(w, tree, path->top + 1);
    if (!root) return ARRAYDB_NOMEM;
    uint8_t bytes[PAGE_KEY_START + PAGE_REF_SIZE];
    span cell = btree_branch_cell(bytes, (span){0}, tree->root.node);
    page_fill(root->bytes, ++path->top, &cell, 1);
    path->nodes[path->top] = root;
    path->indexes[path->top] = 0;
    tree->root = (page_ref){.node = root};
    return ARRAYDB_OK;
}

/* Makes room by filling up the left sibling, if that has space worth using. So keys that ascend,
 * anywhere in the tree, leave full pages behind them. */
static int btree_shift_left(worker *w, btree *tree, btree_path *path, int level, bool *done) {
    page_node *parent = path->nodes[level + 1];
    size_t index = path->indexes[level + 1];
    if (index == 0) return ARRAYDB_OK;
    const uint8_t *page;
    int rc = btree_page(w, tree, page_child(parent->bytes, index - 1), level, &page);
    if (rc != ARRAYDB_OK || page_used(page) > PAGE_CAPACITY - PAGE_CAPACITY / 8) return rc;
    btree_cells *list = btree_new_cells(w);
    if (!list) return ARRAYDB_NOMEM;
    btree_gather(list, page, NULL);
    btree_gather(list, path->nodes[level]->bytes, &path->edit);
    size_t cut = btree_cut(list, level, PAGE_CAPACITY);
    if (cut == 0) return ARRAYDB_OK;
    page_node *left;
    rc = btree_own_child(w, tree, parent, index - 1, &left);
    if (rc != ARRAYDB_OK) return rc;
    path->edit = (page_edit){.index = index, .removes = true};
    btree_share(path, list, cut, left, path->nodes[level]);
    *done = true;
    return ARRAYDB_OK;
}

static int btree_split(worker *w, btree *tree, btree_path *path, int level) {
    btree_cells *list = btree_new_cells(w);
    page_node *right = list ? btree_new_node(w, tree, level) : NULL;
    if (!right) return ARRAYDB_NOMEM;
    btree_gather(list, path->nodes[level]->bytes, &path->edit);
    path->edit = (page_edit){.index = path->indexes[level + 1] + 1};
    btree_share(path, list, btree_cut(list, level, list->used / 2), path->nodes[level], right);
    return ARRAYDB_OK;
}

/* Carries out an edit that does not fit in its page. */
static int btree_overflow(worker *w, btree *tree, btree_path *path, int level) {
    bool done = false;
    int rc = level == path->top ? btree_grow(w, tree, path)
                                : btree_shift_left(w, tree, path, level, &done);
    if (rc == ARRAYDB_OK && !done) rc = btree_split(w, tree, path, level);
    bool orphaned = rc != ARRAYDB_OK && level > 0 && !path->edit.removes;
    if (orphaned) btree_release(w, tree, page_cell_child(path->edit.cell));
    return rc;
}

/* Merges a page that has run low with a sibling, or evens them out. */
static int btree_underflow(worker *w, btree *tree, btree_path *path, int level) {
    page_node *parent = path->nodes[level + 1];
    size_t index = BASE_MAX(path->indexes[level + 1], 1);
    page_node *left;
    page_node *right;
    btree_cells *list = btree_new_cells(w);
    int rc = list ? btree_own_child(w, tree, parent, index - 1, &left) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = btree_own_child(w, tree, parent, index, &right);
    if (rc != ARRAYDB_OK) return rc;
    btree_gather(list, left->bytes, NULL);
    btree_gather(list, right->bytes, NULL);
    path->edit = (page_edit){.index = index, .removes = true};
    if (list->used > PAGE_CAPACITY) {
        btree_share(path, list, btree_cut(list, level, list->used / 2), left, right);
    } else {
        page_fill(left->bytes, level, list->cells, list->count);
        btree_free_node(w, tree, right);
    }
    return ARRAYDB_OK;
}

/* Removes a root that breaks P2. */
static void btree_shrink(worker *w, btree *tree, page_node *root) {
    bool is_leaf = page_level(root->bytes) == 0;
    if (page_count(root->bytes) >= (is_leaf ? 1U : 2U)) return;
    tree->root = is_leaf ? (page_ref){0} : page_child(root->bytes, 0);
    btree_free_node(w, tree, root);
}

static int btree_edit_path(worker *w, btree *tree, btree_path *path) {
    int rc = ARRAYDB_OK;
    for (int level = 0; rc == ARRAYDB_OK; level++) {
        uint8_t *page = path->nodes[level]->bytes;
        size_t before = page_used(page);
        if (!page_apply(page, &path->edit)) {
            rc = btree_overflow(w, tree, path, level);
        } else if (level == path->top) {
            btree_shrink(w, tree, path->nodes[level]);
            break;
        } else if (page_used(page) < BASE_MIN(before, BTREE_LOW)) {
            rc = btree_underflow(w, tree, path, level);
        } else {
            break;
        }
    }
    return rc;
}

/* ---- Changes ---- */

int btree_change(worker *w, btree *tree, span key, span cell) {
    btree_path path;
    int rc = btree_own_path(w, tree, key, &path);
    if (rc != ARRAYDB_OK) return rc;
    const uint8_t *leaf = path.nodes[0]->bytes;
    path.edit.cell = cell;
    path.edit.index = page_search(leaf, key, &path.edit.removes);
    if (path.edit.removes && page_cell_is_long(page_cell(leaf, path.edit.index))) {
        size_t size;
        page_ref value = page_cell_long_value(page_cell(leaf, path.edit.index), &size);
        rc = space_free(w, tree->space, page_ref_extent(value, size));
    }
    scratch_mark mark = scratch_save(w);
    if (rc == ARRAYDB_OK) rc = btree_edit_path(w, tree, &path);
    scratch_restore(w, mark);
    return rc;
}

int btree_touch(worker *w, btree *tree, span key) {
    btree_path path;
    return btree_own_path(w, tree, key, &path);
}

/* Pages that lie side by side in the file, and wait to be written at once. */
typedef struct btree_outbox {
    uint64_t offset;
    size_t size;
    uint8_t bytes[16 * STORE_PAGE_SIZE];
} btree_outbox;

static int btree_send(worker *w, const btree *tree, btree_outbox *outbox) {
    size_t size = outbox->size;
    outbox->size = 0;
    return size ? os_write(w, &tree->pager->file, outbox->bytes, size, outbox->offset) : ARRAYDB_OK;
}

static int btree_post(worker *w, const btree *tree, btree_outbox *outbox, uint64_t offset,
                      const uint8_t *page) {
    bool follows = offset == outbox->offset + outbox->size && outbox->size < sizeof outbox->bytes;
    int rc = follows ? ARRAYDB_OK : btree_send(w, tree, outbox);
    if (!follows) outbox->offset = offset;
    memcpy(outbox->bytes + outbox->size, page, STORE_PAGE_SIZE);
    outbox->size += STORE_PAGE_SIZE;
    return rc;
}

/* Writes a copy of a node, since other versions may share it. */
static int btree_write_node(worker *w, btree *tree, btree_outbox *outbox, const page_node *node,
                            page_ref *out) {
    scratch_mark mark = scratch_save(w);
    uint8_t *page = scratch_allocate(w, STORE_PAGE_SIZE);
    if (!page) return ARRAYDB_NOMEM;
    page_copy_clean(page, node->bytes);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < btree_child_count(page) && rc == ARRAYDB_OK; i++) {
        page_ref child = page_child(page, i);
        if (child.node) rc = btree_write_node(w, tree, outbox, child.node, &child);
        page_set_child(page, i, child);
    }
    if (rc == ARRAYDB_OK) rc = space_place_page(w, tree->space, page, true, out);
    if (rc == ARRAYDB_OK) rc = btree_post(w, tree, outbox, out->offset, page);
    if (rc == ARRAYDB_OK) rc = pager_remember(w, tree->pager, *out, page);
    scratch_restore(w, mark);
    return rc;
}

int btree_flush(worker *w, btree *tree) {
    if (!tree->root.node) return ARRAYDB_OK;
    page_ref written;
    scratch_mark mark = scratch_save(w);
    btree_outbox *outbox = scratch_allocate(w, sizeof *outbox);
    if (!outbox) return ARRAYDB_NOMEM;
    outbox->offset = 0;
    outbox->size = 0;
    int rc = btree_write_node(w, tree, outbox, tree->root.node, &written);
    if (rc == ARRAYDB_OK) rc = btree_send(w, tree, outbox);
    scratch_restore(w, mark);
    if (rc != ARRAYDB_OK) return rc;
    btree_release(w, tree, tree->root);
    tree->root = written;
    tree->end = tree->space->end;
    return ARRAYDB_OK;
}
