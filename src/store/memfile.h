/* memfile.h: the one file of a ":memory:" database. */
#ifndef STORE_MEMFILE_H
#define STORE_MEMFILE_H

#include "../base/memory.h"

/* A table whose `open` makes an empty file from `allocator`, which must outlive it. Each file is
 * private, so locks always succeed. It has no clock, and cannot rename or remove. */
INTERNAL arraydb_os memfile_os(arraydb_allocator *allocator);

#endif
