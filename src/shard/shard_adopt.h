/* shard_adopt.h: enters files that exist in an index. Each call needs a transaction that writes,
 * and leaves it for the caller to roll back after a failure. Arrays, whose coordinates must be
 * fitted together, are adopted by transfer/adopt.h. */
#ifndef SHARD_SHARD_ADOPT_H
#define SHARD_SHARD_ADOPT_H

#include "shard_make.h"

typedef struct shard_adoption {
    const char *name;
    const char *const *paths;
    size_t count;
    const char *object; /* its name in the files */
    const char *by;     /* the axis of arrays or the key of ordinary tables; NULL for the default */
} shard_adoption;

/* Does what shard_survey() does for an ordinary table, which takes SQL. The first file gives an
 * empty set its columns, and later ones must agree with them. */
typedef struct shard_surveyor {
    int (*survey)(worker *w, void *context, arena *a, shard_set *set, const char *path,
                  shard_entry *e);
    void *context;
} shard_surveyor;

/* Of the data set if it exists, and else of the first file's object. */
INTERNAL int shard_adoption_kind(worker *w, array_txn txn, const shard_adoption *adoption,
                                 shard_kind *out);

/* The data set, or a new one, with room for the files. */
INTERNAL int shard_adoption_start(worker *w, array_txn txn, arena *a, shard_kind kind,
                                  const shard_adoption *adoption, shard_set **out);

/* Refuses a file that is there twice, and saves the index. */
INTERNAL int shard_adoption_finish(worker *w, array_txn txn, const shard_set *set);

/* For tables of either kind. */
INTERNAL int shard_adopt_tables(worker *w, array_txn txn, shard_kind kind,
                                const shard_adoption *adoption, const shard_surveyor *sql);

/* Surveys the shards that have changed, and counts them. With a directory, all are looked for there
 * under their file names. An array's shard must have kept its domain, unless the array is adopted:
 * then its entry is left for the caller to make anew. */
INTERNAL int shard_refresh(worker *w, array_txn txn, arena *a, shard_set *set,
                           const char *directory, const shard_surveyor *sql, size_t *changed);

#endif
