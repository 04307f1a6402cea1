/* shard_make.h: makes shards and indexes them. Each call that takes a transaction needs one that
 * writes, and leaves it for the caller to roll back after a failure.
 *
 * K1. A shard's file is made only where there is none, and is whole and durable before the
 *     transaction that enters it can commit. So a crash leaves at worst files that nothing names.
 * K2. A split that fails removes the files that it made.
 * K3. A shard is written as a draft, whose name holds the mark of the database's file. No index
 *     names a draft, and the file has one writer, so a split may remove those that it finds. It
 *     never removes a file with a shard's name, which an index anywhere may hold. */
#ifndef SHARD_SHARD_MAKE_H
#define SHARD_SHARD_MAKE_H

#include "../array/tile.h"
#include "shard_pool.h"

typedef struct shard_request {
    const char *name;
    size_t count;
    const char *directory;
    const char *by;   /* a partitioner, or the column of an ordinary table; NULL for the default */
    const char *like; /* an ordinary table whose cuts to take, or NULL */
} shard_request;

/* Both may make fewer shards than were asked for, and say so. */
INTERNAL int shard_split_array(worker *w, array_txn txn, const shard_request *request);
INTERNAL int shard_split_records(worker *w, array_txn txn, const shard_request *request);

/* ---- shard_make.c: the files of a split ---- */

typedef struct shard_maker {
    arena arena;
    const shard_request *request;
    shard_set *set;
    const char *home;   /* the mark of the database's file */
    const char **paths; /* of the drafts */
    size_t made;        /* the drafts that exist or did */
    const char **names; /* their final paths, as the user would name them */
    size_t named;       /* the files that have those */
} shard_maker;

/* Checks the request's count. shard_maker_end() must follow either way. */
INTERNAL int shard_maker_start(worker *w, array_txn txn, shard_kind kind,
                               const shard_request *request, shard_maker *out);

/* Makes so many empty drafts, and their entries with only the objects' names. */
INTERNAL int shard_maker_claim(worker *w, shard_maker *m, size_t count);

/* Removes those after the first `count`. */
INTERNAL void shard_maker_keep(worker *w, shard_maker *m, size_t count);

/* Gives the drafts, which are whole, the first names that are free, and their entries those. */
INTERNAL int shard_maker_publish(worker *w, shard_maker *m);

/* Has `fill` write each shard's array or record table, and commits, surveys and publishes them. */
typedef int (*shard_filler)(worker *w, void *context, array_txn to, size_t shard);
INTERNAL int shard_maker_fill(worker *w, shard_maker *m, shard_filler fill, void *context);

/* K2. Returns `rc`. */
INTERNAL int shard_maker_end(worker *w, shard_maker *m, int rc);

/* ---- shard_survey.c: what the index says of a file ---- */

/* A file by itself, with a cache of its own, until the arena ends. */
INTERNAL int shard_visit_file(worker *w, arena *a, const char *path, array_txn *out);

/* Sets all of an entry of an array or record table but its path and object, with no shift. It
 * keeps what that points to in the arena. */
INTERNAL int shard_survey(worker *w, arena *a, array_txn file, shard_kind kind, shard_entry *e);

/* Visits the tiles of a stored field in Z-order, each with its stored size. */
typedef int (*shard_tile_visitor)(worker *w, void *context, const tile *t, uint64_t size);
INTERNAL int shard_visit_tiles(worker *w, const source *field, shard_tile_visitor visit,
                               void *context);

/* ---- shard_stub.c: an array that has only a schema and coordinates ---- */

/* The same view with no cells. */
INTERNAL int shard_hollow(worker *w, arena *a, const view *v, view *out);

#endif
