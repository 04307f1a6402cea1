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

/* Gives back all the memory that the cache holds, as when the budget has changed. */
INTERNAL void array_cache_clear(worker *w, array_cache *cache);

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
 * and the array have. Rank and types must match. The domain grows where it is open, and
 * coordinates past its end must continue the old ones. It runs on all cores within the budget, and
 * takes no time or space for the holes of a sparse view. */
INTERNAL int array_write(worker *w, array_txn txn, const char *name, const view *cells);

/* Creates an array with a view's schema, and writes the view to it. */
INTERNAL int array_create_as(worker *w, array_txn txn, const char *name, const view *cells);

/* Writes a view after the end of an axis, and opens that end if it is closed. The view has the
 * array's extents and coordinates on the other axes. On this one, its coordinates must continue
 * the array's strictly monotonically, in the same units and calendar. Regular ones stay so only if
 * the view's agree with them, and else become listed. */
INTERNAL int array_append(worker *w, array_txn txn, const char *name, int axis, const view *cells);

/* Sets the domain, whether its axes are open or not. The cells cut off are forgotten. */
INTERNAL int array_resize(worker *w, array_txn txn, const char *name, const box *domain);

/* Gives an array the tiling, codecs and pyramid of a schema that is otherwise its own, and rewrites
 * the cells that this concerns. */
INTERNAL int array_set_layout(worker *w, array_txn txn, const char *name,
                              const arraydb_schema *schema);

/* Adds or replaces an attribute, or with the type ARRAYDB_NULL removes it. */
INTERNAL int array_set_attribute(worker *w, array_txn txn, const char *name,
                                 const arraydb_attribute *attribute);

/* Gives an array that has no cells an index of shards, or with no bytes takes that away. */
INTERNAL int array_set_shards(worker *w, array_txn txn, const char *name, span index);

/* Writes a float64 source of rank 1 to the listed coordinates of an axis, inside the domain. */
INTERNAL int array_write_coordinates(worker *w, array_txn txn, const char *name, int axis,
                                     const source *coordinates);

/* The schema with its present domain, as one block for memory_free(). */
INTERNAL int array_describe(worker *w, array_txn txn, const char *name, arraydb_schema **out);

#endif
