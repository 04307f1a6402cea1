/* run.h: the cells of a tile's runs, block by block through the codec. */
#ifndef ARRAY_RUN_H
#define ARRAY_RUN_H

#include "tile.h"

/* Where the cells of one read go: `cells` holds a frame around the box that is being read. */
typedef struct run_target {
    const box *whole;
    const box *frame;
    cell_buffer *cells; /* has_nulls starts false; nulls may be NULL */
} run_target;

/* Reads the part of the target's box that lies in a tile. It fetches only the blocks for that. */
INTERNAL int run_read_tile(worker *w, const stored_field *field, const tile *t, const box *part,
                           const run_target *target);

/* Hints at the bytes that such a read will fetch. */
INTERNAL int run_foresee_tile(worker *w, const stored_field *field, const tile *t, const box *part,
                              store_hints *hints);

/* Appends the blocks of a new run to `bytes`, and their entries to `directory`. */
INTERNAL int run_encode(worker *w, const stored_field *field, const tile *t, const box *run,
                        const box *frame, const cell_buffer *cells, buffer *directory,
                        buffer *bytes);

/* Appends the blocks of a stored run to `bytes` as they are, after verifying their checksums. */
INTERNAL int run_copy(worker *w, const stored_field *field, const tile *t, const tile_run *run,
                      buffer *bytes);

/* The bytes of a run's extent that its blocks take. The rest is padding. */
INTERNAL uint64_t run_used_size(const tile_run *run);

/* Whether a part of a frame is what reading gives for cells that were never written. */
INTERNAL bool run_is_blank(arraydb_type type, const box *part, const box *frame,
                           const cell_buffer *cells);

#endif
