/* weave.h: joins a few fields of one size into struct cells, on vectors. */
#ifndef ARRAY_WEAVE_H
#define ARRAY_WEAVE_H

#include "../base/worker.h"

#define WEAVE_MAX_FIELDS 4

/* Interleaves 2 to WEAVE_MAX_FIELDS arrays of `count` values of 1, 2, 4 or 8 bytes. */
INTERNAL void weave(const worker *w, const void *const *fields, int field_count, size_t size,
                    size_t count, void *out);

#endif
