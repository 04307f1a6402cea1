/* search.h: filters, windows, nearest searches and joins, for any row source. */
#ifndef RECORDS_SEARCH_H
#define RECORDS_SEARCH_H

#include "../array/array.h"
#include "../geo/relation.h"
#include "row_source.h"

/* ---- Filters ---- */

typedef enum search_test {
    SEARCH_RANGE, /* low <= column <= high, in the column's own type; ROW_IDS too */
    SEARCH_BYTES, /* the column's text or blob is `bytes` */
    SEARCH_NULL,  /* the column is null */
    SEARCH_NOT_NULL,
    SEARCH_WINDOW,   /* the geometry meets `box`, which may span the antimeridian */
    SEARCH_RELATION, /* the geometry stands in `relation` to `bytes` */
    SEARCH_DISTANCE, /* the geometry is within `distance` of `bytes` */
    SEARCH_IDS       /* the rowid is among `ids`, which rise, or among `id_bits` */
} search_test;

typedef struct search_condition {
    search_test test;
    int column;
    number low;
    number high;
    span bytes;
    geo_box box;
    relation_kind relation;
    double distance;
    const int64_t *ids;
    size_t id_count;
    const uint64_t *id_bits; /* if not NULL, a bit for each rowid from low to high */
} search_condition;

/* The rows that meet all conditions, which it copies. Its tree leaves out what cannot match, its
 * boxes shrink to a window, and it tests no row where bounds tell. */
INTERNAL int search_filter(worker *w, arena *a, const row_source *rows,
                           const search_condition *conditions, size_t count,
                           const row_source **out);

/* The rows that a text names: `quakes`, `quakes WHERE mag > 4`, or a SELECT with a geometry. The
 * condition is SQL's. What the index cannot take of it goes to the runtime's row_host. */
INTERNAL int search_open(worker *w, array_txn txn, arena *a, const char *text,
                         const row_source **out);

/* Its two halves: a table of any kind by its bare name, and a condition on that. */
INTERNAL int search_open_name(worker *w, array_txn txn, arena *a, const char *name,
                              const row_source **out);
INTERNAL int search_where(worker *w, arena *a, const row_source *rows, const char *condition,
                          const row_source **out);

/* ---- Cursors. They keep no scratch memory between calls, so any number may take turns. ---- */

/* All rows, with their ids. `wanted` has a flag for each column, or is NULL for all. */
INTERNAL int search_stream(worker *w, arena *a, const row_source *rows, const bool *wanted,
                           row_stream **out);

/* The same with distances, nearest first and then by id, for as long as it is asked, up to a
 * radius that may be infinite. Rows with a null or empty geometry are left out. */
INTERNAL int search_nearest(worker *w, arena *a, const row_source *rows, const bool *wanted,
                            span geometry, double radius, row_stream **out);

/* ---- Joins, on all cores. Streams of left_id, right_id and, if it is measured, distance. ---- */

INTERNAL int join_relation(worker *w, arena *a, const row_source *left, const row_source *right,
                           relation_kind relation, row_stream **out);
INTERNAL int join_distance(worker *w, arena *a, const row_source *left, const row_source *right,
                           double distance, row_stream **out);

/* For each left row, the k nearest right ones within the radius, in order. */
INTERNAL int join_nearest(worker *w, arena *a, const row_source *left, const row_source *right,
                          int64_t k, double radius, row_stream **out);

#endif
