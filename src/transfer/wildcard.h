/* wildcard.h: the files that patterns stand for. */
#ifndef TRANSFER_WILDCARD_H
#define TRANSFER_WILDCARD_H

#include "../base/memory.h"

typedef struct wildcard_list {
    const char *const *paths;
    size_t count;
} wildcard_list;

/* Replaces each pattern by its files in natural order, in which "f2" comes before "f10". A path at
 * which there is a file is no pattern, whatever its characters. */
INTERNAL int wildcard_expand(worker *w, arena *a, const char *const *paths, size_t count,
                             wildcard_list *out);

#endif
