/* selection.h: reads and writes of cells at steps and at listed points, a tile at a time. */
#ifndef ARRAY_SELECTION_H
#define ARRAY_SELECTION_H

#include "array.h"

/* arraydb_gather() for any view. */
INTERNAL int selection_read(worker *w, const view *v, const arraydb_selection *s);

/* arraydb_scatter(), where `array` is the view of that name. */
INTERNAL int selection_write(worker *w, array_txn txn, const char *name, const view *array,
                             const arraydb_selection *s);

#endif
