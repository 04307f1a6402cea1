/* split.h: one query as units of work, whose partial results merge into its answer.
 *
 * The user's process plans and collects. Tasks, which may be on other hosts, run and merge. Who
 * runs what, and when, is the matter of job.h.
 *
 * U1. A task sees only the job file, the shards and the partial results. It opens them sealed,
 *     without locks, and changes none of them.
 * U2. However the units are cut into ranges, and however often a range is run, the answer is that
 *     of the query on one file. Float sums agree to rounding.
 * U3. Each file that is written here is an ordinary arraydb file. Its path names an empty file, as
 *     from draft_start(), which is synced and closed on success. The caller renames or removes it.
 * U4. ARRAYDB_IOERR, _FULL, _NOMEM, _BUSY and _INTERRUPT mean that another attempt may succeed. Any
 *     other failure is final. The message names the shard, if one is the cause.
 *
 * Results are arraydb's, described in `w`. Paths are absolute. */
#ifndef CLUSTER_SPLIT_H
#define CLUSTER_SPLIT_H

#include "../sql/sql.h"

typedef struct split_request {
    const char *query; /* one SELECT of either language, or ".plot FILE QUERY" */
    const char *merge; /* SQL over the rows of all tasks, which are the table `partials`; or NULL */
    const char *into;  /* the name under which split_collect() will store the answer, or NULL */
} split_request;

typedef struct split_unit {
    uint64_t cost;     /* the bytes that it reads, roughly */
    const char *shard; /* the path of the shard that it reads most of, for messages */
} split_unit;

typedef struct split_units {
    size_t count; /* 0 if every shard is pruned; the merge of nothing then gives the answer */
    const split_unit *units; /* neighbours in this order are best run together */
    size_t shards_read;
    size_t shards_in_all; /* of the data sets that the query names, before pruning */
} split_units;

/* Refuses the request with the reason, or prunes, and writes to `job` all that tasks need: the
 * request, the units, the global indexes, stored functions, and whatever else the query reads that
 * is not sharded. It only reads `file`, and opens a shard only for a
 * value that the form of the query depends on. A plot's path is made absolute here. */
INTERNAL int split_plan(worker *w, sql_file *file, arena *a, const split_request *request,
                        const char *job, split_units *out);

/* Runs `count` units from `first` on, with the threads and the budget of `w`. It verifies the
 * shards that it is known to read before and after, and any other as it opens it. */
INTERNAL int split_run(worker *w, const char *job, size_t first, size_t count, const char *partial);

/* The ranges of `partials` follow each other, and it fails unless they hold each unit once. The
 * result needs no other file. */
INTERNAL int split_merge(worker *w, const char *job, const char *const *partials, size_t count,
                         const char *result);

/* A statement that prints the answer as the query would have, when it is run on the result. */
typedef struct split_display {
    const char *statement; /* NULL if the answer has been stored or drawn instead */
    bool is_sql;
} split_display;

/* Stores the answer in `file`, all or nothing and in the connection's transaction, if `into` is not
 * NULL; or writes the plot; or else tells how to show it. */
INTERNAL int split_collect(worker *w, sql_file *file, arena *a, const char *result,
                           const char *into, split_display *out);

#endif
