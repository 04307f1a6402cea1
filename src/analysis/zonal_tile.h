/* zonal_tile.h: the statistics of the zones that touch one tile. */
#ifndef ANALYSIS_ZONAL_TILE_H
#define ANALYSIS_ZONAL_TILE_H

#include "cover.h"
#include "zonal.h"

/* A cell's area is the product of its sizes along the two axes. */
typedef struct zonal_sizes {
    double same; /* of all cells, if `each` is NULL */
    const double *each;
} zonal_sizes;

typedef struct zonal_grid {
    atlas atlas;
    zonal_sizes x;
    zonal_sizes y;
    zonal_needs needs;
} zonal_grid;

INTERNAL int zonal_measure_grid(worker *w, arena *a, zonal_grid *g);

/* What one zone covers of one tile. */
typedef struct zonal_patch {
    size_t zone;
    int32_t x; /* where the tile starts */
    size_t first_run;
    size_t run_count;
} zonal_patch;

typedef struct zonal_tile {
    int32_t y; /* any of its rows */
    atlas_span steps;
    const zonal_patch *patches;
    size_t patch_count;
    const cover_run *runs;
    zonal_state *states; /* for each patch, for each step */
} zonal_tile;

INTERNAL int zonal_sum_tile(worker *w, const zonal_grid *g, const zonal_tile *t);

#endif
