/* matrix.h: the DE-9IM of any two figures, exactly. star.h says what a figure means where its
 * members overlap. The indexes need not have runs (E3). */
#ifndef GEO_MATRIX_H
#define GEO_MATRIX_H

#include "geo.h"

#define MATRIX_SIZE 9

/* As "212101212", with a zero after it. */
INTERNAL int matrix_write(worker *w, const geo_index *first, const geo_index *second,
                          char out[MATRIX_SIZE + 1]);

/* For nine of 0, 1, 2, T, F and *, in either case. It stops as soon as the answer is sure. */
INTERNAL int matrix_fits(worker *w, const geo_index *first, const geo_index *second,
                         const char *pattern, bool *out);

#endif
