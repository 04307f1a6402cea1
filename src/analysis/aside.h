/* aside.h: where the points or sides of unfinished shapes wait, so that they neither outgrow the
 * budget nor are copied again and again. What memory has no room for goes to a temporary file.
 *
 * An item has 16 bytes. Some that are put aside are stood for by a token, which is an item too, and
 * may be put aside in turn. Its bytes 4 to 7 are all ones, and those of no other item may be: as
 * doubles it starts with a NaN, and as int32s its second is -1. */
#ifndef ANALYSIS_ASIDE_H
#define ANALYSIS_ASIDE_H

#include "../base/memory.h"
#include "../base/os.h"

#define ASIDE_ITEM_SIZE 16

/* All zero is an empty one. */
typedef struct aside {
    os_file file;
    uint64_t written; /* bytes */
    buffer rest;      /* that follow those */
} aside;

/* Writes the token last, so it may lie among the items. */
INTERNAL int aside_put(worker *w, aside *a, const void *items, size_t count, void *token);

/* Appends items in order, with what each token stands for in its place. Any number of workers may
 * do so at once. */
INTERNAL int aside_expand(worker *w, const aside *a, const void *items, size_t count, buffer *out);

INTERNAL void aside_free(worker *w, aside *a);

#endif
