/* array.h: stored arrays, by name. Each call that writes needs a write transaction, and leaves
 * it for the caller to roll back after a failure. */
#ifndef ARRAY_ARRAY_H
#define ARRAY_ARRAY_H

#include "../store/store.h"
#include "view.h"

/* What a handle remembers of its arrays between calls: schemas and decoded blocks. */
typedef struct array_cache array_cache;

INTERNAL int array_cache_new(worker *w, array_cache **out);
INTERNAL void array_cache_free(worker *w, array_cache *cache); /* accepts NULL */

/* The arrays of one transaction. */
typedef struct array_txn {
    store_txn *store;
    array_cache *cache;
} array_txn;

/* Checks the schema, and chooses the tiling where it is 0. */
INTERNAL int array_create(worker *w, array_txn txn, const char *name, const arraydb_schema *schema);
INTERNAL int array_drop(worker *w, array_txn txn, const char *name);

/* The names in byte order. */
INTERNAL int array_list(worker *w, array_txn txn, arena *a, const char ***names, size_t *count);

/* A view that reads through the transaction, so it must not be used after that ends or writes to
 * this array: open it on a store_fork() if it may. A missing name is ARRAYDB_NOTFOUND. */
INTERNAL int array_open(worker *w, array_txn txn, arena *a, const char *name, view *out);

/* Writes the cells of a view at the view's own indexes, and the listed coordinates that both it
 * and the array have. Rank and types must match. The domain grows where it is open. It runs on
 * all cores within the budget, and takes no time or space for the holes of a sparse view. */
INTERNAL int array_write(worker *w, array_txn txn, const char *name, const view *cells);

/* Creates an array with a view's schema, and writes the view to it. */
INTERNAL int array_create_as(worker *w, array_txn txn, const char *name, const view *cells);

#endif
