/* write.h: a view into a stored array, on all cores. */
#ifndef ARRAY_WRITE_H
#define ARRAY_WRITE_H

#include "stored.h"

/* array_write() for an array that is open. */
INTERNAL int write_view(worker *w, stored_array *array, const view *cells);

/* Writes a source that lies inside the field's domain. */
INTERNAL int write_field(worker *w, const source *field, const source *cells);

/* Boxes inside the domain, each within one tile. Any worker makes them, and may read the array. */
typedef struct write_pieces {
    size_t count;
    bool one_at_a_time; /* and each then sees those before it, so they may share tiles */
    int (*make)(worker *w, const void *context, size_t number, arena *a, view *out);
    const void *context;
} write_pieces;

/* Leaves the pyramid to the caller. */
INTERNAL int write_each(worker *w, const stored_array *array, const write_pieces *pieces);

#endif
