/* search_gather.h: copying the rows that a search has found. */
#ifndef RECORDS_SEARCH_GATHER_H
#define RECORDS_SEARCH_GATHER_H

#include "row_source.h"

/* The flags of the columns to decode, in the arena. NULL stays NULL, for all. */
INTERNAL int search_copy_wanted(worker *w, arena *a, const row_source *rows, const bool *wanted,
                                const bool **out);

/* Adds the ids and wanted columns of the rows whose bits are set in `live`, in their order. */
INTERNAL int search_gather(worker *w, const row_source *rows, const bool *wanted,
                           const row_block *block, const uint64_t *live, row_builder *into);

/* A copy of the ids and the geometry alone, with an index of its own. */
INTERNAL int search_index_places(worker *w, arena *a, const row_source *rows,
                                 const row_source **out);

#endif
