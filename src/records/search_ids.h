/* search_ids.h: collects rowids in any order. Many that lie close together take a bit for each id
 * of their span, and others are listed. */
#ifndef RECORDS_SEARCH_IDS_H
#define RECORDS_SEARCH_IDS_H

#include "search.h"

/* It starts as all zero. */
typedef struct search_ids {
    buffer listed;
    uint64_t *bits;
    uint64_t first_word; /* of 64 biased ids */
    size_t word_count;
    uint64_t count;
    size_t patience; /* listed ids, up to which it does not try to make bits of them */
} search_ids;

INTERNAL int search_ids_add(worker *w, search_ids *s, const int64_t *ids, size_t count);

/* The condition points into the set. */
INTERNAL int search_ids_finish(worker *w, search_ids *s, search_condition *out);
INTERNAL void search_ids_free(worker *w, search_ids *s);

#endif
