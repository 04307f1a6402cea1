/* split_parts.h: the kinds of query, and what they share. doc/cluster-queries.md is their manual.
 */
#ifndef CLUSTER_SPLIT_PARTS_H
#define CLUSTER_SPLIT_PARTS_H

#include "split_file.h"

#include "../shard/shard.h"

/* Each works on s->job and s->query. */
typedef struct split_kind {
    const char *name;
    /* Adds the units, and leaves notes in the job. */
    void (*plan)(split *s, const split_request *request);
    void (*run)(split *s, size_t first, size_t count, split_file *partial);
    void (*merge)(split *s, split_file *result);
} split_kind;

INTERNAL const split_kind *split_array_kind(void);
INTERNAL const split_kind *split_sql_kind(void);
INTERNAL const split_kind *split_plot_kind(void);

/* The kind of a query, by the shell's rule for its language. */
INTERNAL const split_kind *split_kind_of(split *s, const char *text);

/* Writes the picture that a result holds. Returns whether it holds one. */
INTERNAL bool split_plot_collect(split_file *result);

/* The notes of a result. */
#define SPLIT_NOTE_SHOW_SQL "show in SQL"       /* a statement that prints the answer */
#define SPLIT_NOTE_SHOW_ARRAYS "show as arrays" /* or one in the array language */
#define SPLIT_NOTE_COLUMNS "columns"            /* of a table for SPLIT_ROWS, if it is rows */
#define SPLIT_NOTE_ONE_ARRAY "one array"        /* is there if the answer is SPLIT_FIRST_ARRAY */
#define SPLIT_FIRST_ARRAY "column0"

#define SPLIT_WRITES "it writes, and tasks only read; submit a select with --into NAME"
#define SPLIT_NO_SHARDS "it reads no sharded data; see .shard"
#define SPLIT_CANNOT_STORE "only one array, or a row of single numbers, can be stored under a name"

/* ---- split.c ---- */

INTERNAL void split_add_unit(split *s, split_share share, uint64_t cost, const shard_set *set,
                             size_t shard);

/* Units from `first` on, and before `end`, that continue each other, as one. Returns how many. */
INTERNAL size_t split_join_shares(const split *s, size_t first, size_t end, split_share *out);

/* Part `n` of `count` that are about equal. There are at least as many numbers as parts. */
INTERNAL split_share split_range_part(int64_t lo, int64_t hi, uint64_t n, uint64_t count);

/* How many units to make of work that reads so many shards, and has `extent` indexes to cut. */
INTERNAL uint64_t split_unit_count(size_t shards, uint64_t extent);

/* Closes the last partial result, which starts as all zero, and opens the next if there is one. */
INTERNAL bool split_next_partial(split *s, split_file *partial, size_t *first, size_t *count);

/* The definitions of columns with these names, which it makes distinct. A type may be NULL. */
INTERNAL const char *split_define_columns(split *s, const char *const *names,
                                          const char *const *types, int count);

/* ---- split_job.c ---- */

/* Whether a text of either language may name an object, be it inside a string. */
INTERNAL bool split_mentions(const char *text, const char *name);

/* Copies what a text may read, and what that may. Of a sharded data set it copies the index. */
INTERNAL void split_copy_needs(split_file *from, const char *text, split_file *job);

/* The job's data set of that name, or NULL if it is not sharded. */
INTERNAL shard_set *split_find_set(split *s, const char *name);

/* All of them, with NULL after the last. */
INTERNAL shard_set *const *split_list_sets(split *s);

/* Enters a data set under a name in a file. */
INTERNAL void split_copy_set(split_file *from, const char *name, split_file *to, const char *as);

#endif
