/* shard.h: a data set over many files, and the global index that the file which was split keeps.
 *
 * A sharded array or record table opens by name like any other, through array_open() and
 * search_open(). An ordinary table is the virtual table of sql/shard_table.c.
 *
 * D1. Each cell or row lies in exactly one shard. The boxes of an array's shards do not overlap.
 * D2. A shard is read without locks, and only if it has the identity that the index gives. Every
 *     byte is under a checksum that leads back to that identity, so a commit to a shard during a
 *     query gives the indexed data or an error that names the shard, never a mixture.
 * D3. A database may come from anyone. To know a shard's identity its author must have had the
 *     shard, or its index. Beyond that, a path that leads out of the database's folder is followed
 *     only in the very file that indexed it, or after shard_trust(). */
#ifndef SHARD_SHARD_H
#define SHARD_SHARD_H

#include "../records/search.h"

#define SHARD_MAX_COUNT 100000
#define SHARD_MOST_OPEN 32      /* files of one data set, besides one for each thread */
#define SHARD_ROWID "_rowid_"   /* the key of an ordinary table that has no other */
#define SHARD_ADOPTED "adopted" /* the method of files that were made apart */

typedef enum shard_kind {
    SHARD_NONE,
    SHARD_ARRAY,
    SHARD_RECORDS,
    SHARD_TABLE
} shard_kind;

/* A value of SQL. They sort as in SQLite with the collation BINARY. */
typedef struct shard_key {
    arraydb_type type; /* ARRAYDB_NULL, _INT64, _FLOAT64, _TEXT or _BLOB */
    number number;
    span bytes;
} shard_key;

INTERNAL int shard_key_compare(const shard_key *a, const shard_key *b);

/* What the index knows of one shard. */
typedef struct shard_entry {
    const char *path;   /* as it is stored: see shard_path() */
    const char *object; /* the name of the array or table in that file */
    store_identity identity;
    uint64_t weight; /* the bytes that a scan of it reads, roughly: for balancing work */

    /* Of an array. Cell i of the shard's own array is cell i + shift of the data set. */
    box cells;
    int64_t shift[ARRAYDB_MAX_RANK];
    const summary *summaries; /* for each field */

    /* Of a table of either kind. The rowids are the data set's: the shard's own plus id_shift. */
    uint64_t rows;
    int64_t least_id;
    int64_t greatest_id;
    int64_t id_shift;

    /* Of a record table. */
    geo_box bounds;
    bool all_boxed;
    const row_range *ranges; /* for each column */

    /* Of an ordinary table. A null is the least key. */
    shard_key least_key;
    shard_key greatest_key;
} shard_entry;

/* The global index. It lives in an arena, and needs no transaction once it is loaded. */
typedef struct shard_set {
    shard_kind kind;
    const char *name;
    const char *method;      /* "tiles", "grid", "str", "kd", "hilbert", "key" or "adopted" */
    const char *key;         /* the column of an ordinary table's keys, or empty */
    const char *declaration; /* an ordinary table's, for sqlite3_declare_vtab() */
    const char *columns;     /* an ordinary table's, as sql/shard_link.h gives them */
    int axis;                /* along which arrays were adopted; one that lacks it is a frame */
    int rank;                /* of an array */
    int width;               /* the fields of an array, or the columns of a record table */
    size_t count;
    shard_entry *entries;
    const char *folder; /* of the database, absolute, with a separator at its end */
    bool is_at_home;    /* D3 */
    struct shard_handle *handle;
} shard_set;

/* Wherever these take `chosen`, it has a flag for each shard, or is NULL for all. */

/* ---- The index ---- */

/* SHARD_NONE for a name that is missing or not sharded. */
INTERNAL int shard_kind_of(worker *w, array_txn txn, const char *name, shard_kind *out);

/* The sharded data sets of a file, in byte order, with NULL after them. */
INTERNAL int shard_list(worker *w, array_txn txn, arena *a, const char ***names, size_t *count);

/* Opens no shard. A name that is not sharded is ARRAYDB_NOTFOUND. */
INTERNAL int shard_load(worker *w, array_txn txn, arena *a, const char *name, shard_set **out);

/* The absolute path of a shard, or NULL if memory ran out. */
INTERNAL const char *shard_path(worker *w, arena *a, const shard_set *set, size_t shard);

/* Appends all that another file needs to have the data set: its schema, its coordinates, and its
 * index with absolute paths. */
INTERNAL int shard_pack(worker *w, array_txn txn, const char *name, buffer *out);

/* Enters it under a free name. An ordinary table must then be declared too, by
 * CREATE VIRTUAL TABLE name USING arraydb_sharded. */
INTERNAL int shard_unpack(worker *w, array_txn txn, const char *name, span packed);

/* ---- Pruning. Each clears the flags of shards that cannot match, and opens none. ---- */

/* `rows` is from shard_rows() or search_open(), with any filters on it. */
INTERNAL int shard_prune_rows(worker *w, const shard_set *set, const row_source *rows,
                              bool *chosen);

/* Keys from `low` to `high`, both included. Either may be NULL for no bound. */
INTERNAL void shard_prune_keys(const shard_set *set, const shard_key *low, const shard_key *high,
                               bool *chosen);

/* ---- Reading. Any worker may read these, and opens a shard when it first needs it. ---- */

/* The whole domain, with nulls where the other shards are. `txn` gives the coordinates. */
INTERNAL int shard_view(worker *w, array_txn txn, arena *a, shard_set *set, const bool *chosen,
                        view *out);

/* The `part` of a node that lies in one shard is that shard's number. */
INTERNAL int shard_rows(worker *w, array_txn txn, arena *a, shard_set *set, const bool *chosen,
                        const row_source **out);

/* Opens each chosen shard anew by its path, and fails with the name of the first that is missing
 * or has changed. It reads one header for each. A task calls it before and after its work. */
INTERNAL int shard_verify(worker *w, const shard_set *set, const bool *chosen);

/* ---- Handles ---- */

/* Lets a handle's cache open sharded data sets, given the path by which its file was opened. */
INTERNAL int shard_enable(worker *w, array_cache *cache, const char *database);

/* For a job file, which the user's own process wrote: its paths are followed on any host. */
INTERNAL void shard_trust(array_cache *cache);

/* From now on the handle sees only the chosen shards under this name, in SQL and in the array
 * language, for all three kinds. It copies the flags. NULL lifts the limit. */
INTERNAL int shard_confine(worker *w, array_cache *cache, const char *name, const bool *chosen,
                           size_t count);

#endif
