/* spool.h: gathers the new runs of many tiles into large extents, and their keys into rounds.
 *
 * Any worker adds to a spool, and writes an extent of up to about a megabyte. The tree changes
 * only between rounds, on worker 0, so a tile may be added only once in a round. */
#ifndef ARRAY_SPOOL_H
#define ARRAY_SPOOL_H

#include "tile.h"

typedef struct spool spool;

/* The spool lives in scratch memory. spool_end() must follow, and drops an unfinished round. */
INTERNAL int spool_start(worker *w, array_txn txn, spool **out);
INTERNAL void spool_end(worker *w, spool *s); /* accepts NULL */

/* The tiles of a field that one round should hold, to stay within the budget. */
INTERNAL size_t spool_round_size(const worker *w, const stored_field *field);

/* Where a worker writes one tile: the blocks of its last run go after what is in `bytes`, and its
 * value, up to the place of those, in `value`. `directory` is empty, for its own use. */
typedef struct spool_tile {
    buffer *bytes;
    buffer *value;
    buffer *directory;
    size_t start;
    store_lifetime lifetime;
} spool_tile;

INTERNAL int spool_open_tile(worker *w, spool *s, store_lifetime lifetime, spool_tile *out);
INTERNAL int spool_close_tile(worker *w, spool *s, const spool_tile *opened, span key);

INTERNAL int spool_delete_tile(worker *w, spool *s, span key);
INTERNAL int spool_free_run(worker *w, spool *s, const tile_run *run);

/* Writes what is left, and changes the tree. */
INTERNAL int spool_finish_round(worker *w, spool *s);

#endif
