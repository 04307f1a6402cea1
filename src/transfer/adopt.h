/* adopt.h: arrays in other arraydb files as the shards of one. Both need a transaction that
 * writes, and leave it for the caller to roll back after a failure. */
#ifndef TRANSFER_ADOPT_H
#define TRANSFER_ADOPT_H

#include "../shard/shard_adopt.h"

INTERNAL int adopt_arrays(worker *w, array_txn txn, const shard_adoption *adoption);

/* Joins the shards of an adopted array anew, as they now are. It keeps the attributes that they
 * lack. */
INTERNAL int adopt_again(worker *w, array_txn txn, arena *a, shard_set *set);

#endif
