/* update.h: changes to one tile. Any worker may make them, and they land in a spool. */
#ifndef ARRAY_UPDATE_H
#define ARRAY_UPDATE_H

#include "spool.h"

/* Writes the cells of a part of one tile. `before` is the domain before this write grew it. */
INTERNAL int update_write(worker *w, spool *s, const stored_field *field, const box *before,
                          const box *part, const cell_buffer *cells);

/* Replaces the runs of a tile by one that holds `cells`. With an empty box it removes the tile. */
INTERNAL int update_replace(worker *w, spool *s, const stored_field *field, const tile *t,
                            const box *part, const cell_buffer *cells);

/* Merges a tile into one run, without what lies outside the field's domain. */
INTERNAL int update_merge(worker *w, spool *s, const stored_field *field, const tile *t);

/* Reads a part of a tile into new scratch memory. */
INTERNAL int update_read(worker *w, const stored_field *field, const tile *t, const box *part,
                         cell_buffer *out);

#endif
