/* zonal.h: statistics of an array's cells within each of some polygons.
 *
 * Z1. A cell counts by the share of it that a zone covers. Its weight is that share of its area.
 * Z2. A zone takes its tiles in one order, so results do not depend on threads, on the budget or on
 *     whether summaries are used. */
#ifndef ANALYSIS_ZONAL_H
#define ANALYSIS_ZONAL_H

#include "../base/bytes.h"
#include "../records/row_source.h"
#include "atlas.h"

/* A partial state, over cells that are not null. All zero is that of none. */
typedef struct zonal_state {
    double count;    /* the sum of the shares */
    double sum;      /* of share * value */
    double weight;   /* of share * area */
    double weighted; /* of share * area * value */
    double min;      /* these two mean nothing while count is 0 */
    double max;
} zonal_state;

INTERNAL void zonal_merge(zonal_state *into, const zonal_state *other);

/* The states of some zones in some steps, which are counted from 0. A zone's lie together. */
typedef struct zonal_results {
    size_t zone_count;
    const int64_t *ids;
    atlas_span steps;
    const zonal_state *states;
} zonal_results;

/* A run over all zones, on all cores. It lives in an arena, and is for worker 0. */
typedef struct zonal zonal;

/* What must be complete in the states. Where cells differ in area, the less that is, the more tiles
 * their summaries answer. */
typedef enum zonal_needs {
    ZONAL_NO_WEIGHT,
    ZONAL_ONLY_WEIGHT,
    ZONAL_WEIGHTED_TOO
} zonal_needs;

INTERNAL int zonal_start(worker *w, arena *a, const view *v, const row_source *zones,
                         zonal_needs needs, zonal **out);
INTERNAL const atlas *zonal_atlas(const zonal *z);
INTERNAL double zonal_progress(const zonal *z);

/* Gives results that last until the next call, and no zone only at the end. */
INTERNAL int zonal_next(worker *w, zonal *z, zonal_results *out);

/* ---- As rows (zonal_rows.c) ---- */

enum {
    ZONAL_ID,
    ZONAL_COUNT,
    ZONAL_SUM,
    ZONAL_MEAN,
    ZONAL_MIN,
    ZONAL_MAX,
    ZONAL_WEIGHT,
    ZONAL_STEP,
    ZONAL_TIME,
    ZONAL_COLUMNS
};

static const arraydb_column zonal_columns[ZONAL_COLUMNS] = {
    {"zone_id", ARRAYDB_INT64},  {"count", ARRAYDB_FLOAT64}, {"sum", ARRAYDB_FLOAT64},
    {"mean", ARRAYDB_FLOAT64},   {"min", ARRAYDB_FLOAT64},   {"max", ARRAYDB_FLOAT64},
    {"weight", ARRAYDB_FLOAT64}, {"step", ARRAYDB_INT64},    {"time", ARRAYDB_TEXT}};

/* Adds the columns before ZONAL_STEP of one such row. */
INTERNAL void zonal_add_row(worker *w, row_builder *b, int64_t id, const zonal_state *state);

/* A row for each zone and step. */
INTERNAL int zonal_stream(worker *w, arena *a, zonal *z, row_stream **out);

#endif
