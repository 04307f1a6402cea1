/* write.h: a view into a stored array, on all cores. */
#ifndef ARRAY_WRITE_H
#define ARRAY_WRITE_H

#include "stored.h"

/* array_write() for an array that is open. */
INTERNAL int write_view(worker *w, stored_array *array, const view *cells);

/* Writes a source that lies inside the field's domain. */
INTERNAL int write_field(worker *w, const source *field, const source *cells);

#endif
