/* convert.h: runs of cells to and from doubles. */
#ifndef FORMAT_CONVERT_H
#define FORMAT_CONVERT_H

#include "../base/type.h"

INTERNAL void convert_to_doubles(arraydb_type type, const void *values, size_t count, double *out);

/* Each value must be in the type's range. */
INTERNAL void convert_from_doubles(arraydb_type type, const double *values, size_t count,
                                   void *out);

/* Puts `fill` under each null. */
INTERNAL void convert_fill(arraydb_type type, number fill, const uint8_t *nulls, size_t count,
                           void *values);

/* The ends of an integer type's range. */
INTERNAL number convert_least(arraydb_type type);
INTERNAL number convert_greatest(arraydb_type type);

#endif
