/* weave.h: interleaves a few fields or channels of one size, on vectors. */
#ifndef CODEC_WEAVE_H
#define CODEC_WEAVE_H

#include "../base/cpu.h"

#define WEAVE_MAX_FIELDS 4

/* Interleaves 2 to WEAVE_MAX_FIELDS arrays of `count` values of 1, 2, 4 or 8 bytes, which are
 * aligned to that size. */
INTERNAL void weave(cpu_isa isa, const void *const *fields, int field_count, size_t size,
                    size_t count, void *out);

/* The reverse. */
INTERNAL void weave_apart(cpu_isa isa, void *const *fields, int field_count, size_t size,
                          size_t count, const void *in);

#endif
