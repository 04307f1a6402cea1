/* shard_partition.h: gives each row of a record table to one shard, by the centre of its box.
 *
 * Every partitioner is a binary tree of cuts. A cut that is taken from the sample breaks ties by
 * rowid, so rows at one point are shared out too. */
#ifndef SHARD_SHARD_PARTITION_H
#define SHARD_SHARD_PARTITION_H

#include "shard.h"

typedef struct shard_partition shard_partition;

/* `by` is "grid", "str", "kd" or "hilbert". The blocks are all of the table's. */
INTERNAL int shard_partition_new(worker *w, arena *a, const row_source *rows,
                                 const row_node *blocks, size_t block_count, const char *by,
                                 size_t parts, const shard_partition **out);

/* Sets parts[row] for the rows of a block that lie in some groups. Any worker may call it. */
INTERNAL int shard_partition_assign(worker *w, const shard_partition *p, const row_block *block,
                                    uint64_t groups, uint32_t *parts);

#endif
