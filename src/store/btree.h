/* btree.h: a copy-on-write B+tree. Changed pages stay in memory until btree_flush(). */
#ifndef STORE_BTREE_H
#define STORE_BTREE_H

#include "space.h"

/* One version of the tree. */
typedef struct btree {
    pager *pager;
    page_ref root;
    _Atomic uint64_t end; /* of the file that it sees; a writer's grows while others read */
    space *space;         /* NULL unless it may be changed */
    size_t *node_count;   /* of all versions */
} btree;

#define BTREE_ANY_LEVEL (-1)

/* Gives a page, which must be at `level`. It lives until the worker next uses the tree. */
INTERNAL int btree_page(worker *w, const btree *tree, page_ref ref, int level,
                        const uint8_t **page);

/* Finds the leaf cell with a key, or with `or_next` the first not less than it. The cell lives as
 * its page does, and its bytes are NULL if there is none. */
INTERNAL int btree_find(worker *w, const btree *tree, span key, bool or_next, span *cell);

/* Where the leaf for a key lies, without reading it. *leaf is empty if the tree has no branch. */
INTERNAL int btree_find_leaf(worker *w, const btree *tree, span key, page_ref *leaf);

/* Copies the value of a leaf cell to scratch memory. */
INTERNAL int btree_value(worker *w, const btree *tree, span cell, span *value);

/* A page with the keys that it may hold. end.bytes is NULL for no bound. */
typedef struct btree_place {
    page_ref ref;
    int level;
    span first;
    span end;
} btree_place;

typedef struct btree_visitor {
    void *context;
    /* Called for each page before those below it. */
    int (*page)(worker *w, void *context, page_ref ref, const uint8_t *page);
    int (*cell)(worker *w, void *context, span cell);
    /* Called in place of a page that cannot be read, with its status. */
    int (*lost)(worker *w, void *context, int rc, const btree_place *place);
} btree_visitor;

/* Visits the whole tree in key order, past the cache. Scratch memory is released after each
 * call. `page` and `lost` may be NULL; with no `lost`, damage ends the walk. */
INTERNAL int btree_walk(worker *w, const btree *tree, const btree_visitor *visitor);

/* ---- Changes (btree_write.c). After a failure the tree is only fit to be released. ---- */

/* Stores a leaf cell under its key. An empty cell deletes `key`, which must be there. */
INTERNAL int btree_change(worker *w, btree *tree, span key, span cell);

/* Has the pages on the way to a key written anew. */
INTERNAL int btree_touch(worker *w, btree *tree, span key);

/* Writes all changed pages of this version to the file. */
INTERNAL int btree_flush(worker *w, btree *tree);

/* Count the holders of a version. */
INTERNAL page_ref btree_retain(page_ref root);
INTERNAL void btree_release(worker *w, const btree *tree, page_ref root);

#endif
