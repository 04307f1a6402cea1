/* ranking.h: finding the cells of given ranks without sorting.
 *
 * Cells are compared as keys: unsigned integers of their type's width that sort as they do. */
#ifndef QUERY_RANKING_H
#define QUERY_RANKING_H

#include "../array/source.h"

/* The key of a null. The greatest 64-bit integer shares the key below, as it does its double. */
#define RANKING_NULL UINT64_MAX

#define RANKING_LANES 32
#define RANKING_MOST_ROWS 8192

/* Writes the keys of `count` cells, from the cell `first` on and `stride` apart. Returns how many
 * are not null. */
INTERNAL size_t ranking_keys(const worker *w, arraydb_type type, const cell_buffer *cells,
                             size_t first, size_t stride, size_t count, uint64_t *keys);
INTERNAL double ranking_value(arraydb_type type, uint64_t key);

/* A rank, counted from 0, and its key once that is found. */
typedef struct ranking_target {
    uint64_t rank;
    uint64_t key;
} ranking_target;

/* Finds targets, which are in the order of their ranks, among keys that it reorders. */
INTERNAL void ranking_select(uint64_t *keys, size_t count, ranking_target *targets,
                             size_t target_count);

/* ---- Many short series at once, one in each lane of a vector ---- */

typedef struct ranking_block {
    size_t rows;
    uint64_t *keys; /* `rows` of RANKING_LANES, for the caller to fill */
    void *offsets;  /* room for as many, which get each key's distance from its lane's least */
    size_t offset_size;
    uint64_t least[RANKING_LANES];
    uint64_t spread[RANKING_LANES];
    uint64_t present[RANKING_LANES];
} ranking_block;

/* Works out the rest from the keys. */
INTERNAL void ranking_block_prepare(const worker *w, ranking_block *block);

/* The key of a rank in each lane, and that of the next rank if there is one. */
INTERNAL void ranking_block_select(const worker *w, const ranking_block *block,
                                   const uint64_t *ranks, uint64_t *keys, uint64_t *next_keys);

/* ---- One series of any length, in a few passes ---- */

/* Sets the ranks of the targets, in rising order, once the cells that are not null are counted. */
typedef void (*ranking_aim)(void *context, uint64_t present);

/* The most keys that a worker with this budget holds in memory at once. */
INTERNAL size_t ranking_capacity(size_t budget);

/* Finds targets among the cells of a box. It calls `aim` unless all are null. */
INTERNAL int ranking_stream(worker *w, const source *s, const box *b, ranking_target *targets,
                            size_t target_count, ranking_aim aim, void *context);

#endif
