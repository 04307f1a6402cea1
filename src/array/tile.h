/* tile.h: the tiles of one stored field, as keys and values of the tree.
 *
 * T1. A tile is a list of runs, each a box inside the tile and the domain. A later run overrides
 *     the earlier ones, nulls included, and a cell in no run is null.
 * T2. Its summary is that of the runs' bounding box. A float sum may be left out.
 * T3. A tile whose cells are all blank has no key. Blank is null, and for floats the usual NaN.
 * T4. Each run owns its extent, and is the only one to. */
#ifndef ARRAY_TILE_H
#define ARRAY_TILE_H

#include "../catalog/key.h"
#include "array.h"
#include "tiling.h"
#include "zorder.h"

#define TILE_MAX_RUNS 12
#define TILE_MAX_INLINE 256 /* a run of up to so many bytes always lies in the tile's value */

/* The listed coordinates of an axis are stored as the field with this number plus the axis. */
#define TILE_COORDINATES ARRAYDB_MAX_FIELDS

/* The codecs of a field, as in arraydb_schema. */
typedef struct tile_storage {
    arraydb_codec codec;
    int region_count;
    const arraydb_region *regions;
} tile_storage;

/* One field of a stored array, a layer of its pyramid, or the listed coordinates of an axis. */
typedef struct stored_field {
    source base;
    array_txn txn;
    const char *array_name;
    uint64_t array_id;
    int number;
    tiling tiling;
    uint8_t open[ARRAYDB_MAX_RANK]; /* as in arraydb_axis */
    double scale;
    double offset;
    tile_storage storage;
    int layer; /* as in pyramid.h */
    unsigned pyramid_axes;
    const struct stored_field *layers; /* NULL without a pyramid */
} stored_field;

typedef struct tile_run {
    box cells;
    span directory;      /* the size and checksum of each block that the box touches */
    store_extent extent; /* with the offset 0 if the blocks are at `bytes` */
    const uint8_t *bytes;
    span encoded; /* the whole run, as it stands in the tile's value */
} tile_run;

/* It points into the value that it was parsed from. */
typedef struct tile {
    int64_t index[ARRAYDB_MAX_RANK];
    box frame;
    summary summary;
    bool has_sum;
    box bounds;    /* of the runs, if there are any */
    int run_count; /* 0 for a tile with no key */
    tile_run runs[TILE_MAX_RUNS];
} tile;

typedef struct tile_key {
    uint8_t bytes[2 + 2 * KEY_NUMBER_MAX + ZORDER_MAX_KEY + 1]; /* with room for a successor */
} tile_key;

/* The key of a tile, or with no index what the keys of the field's tiles start with. */
INTERNAL span tile_make_key(const stored_field *field, const int64_t *index, tile_key *key);

/* This and a search leave the tile's value in scratch memory. */
INTERNAL int tile_load(worker *w, const stored_field *field, const int64_t *index, tile *out);

/* Steps through the stored tiles in a range of indexes, skipping along the curve. */
typedef struct tile_search {
    const stored_field *field;
    box range;
    int64_t index[ARRAYDB_MAX_RANK];
    bool after;
    bool finished;
} tile_search;

INTERNAL void tile_search_start(tile_search *search, const stored_field *field, const box *cells);

/* Makes one seek, which finds the next tile or else sets out->run_count to 0. */
INTERNAL int tile_search_step(worker *w, tile_search *search, tile *out);

/* For a key and value that were found some other way. */
INTERNAL int tile_parse(worker *w, const stored_field *field, span key, span value, tile *out);

/* A value is written as a head, then each run: its opening, and last where its bytes are. */
INTERNAL void tile_put_head(worker *w, arraydb_type type, const summary *s, bool has_sum,
                            int run_count, buffer *value);
INTERNAL void tile_put_run(worker *w, const box *frame, const box *cells, span directory,
                           buffer *value);
INTERNAL void tile_put_extent(worker *w, store_extent extent, buffer *value);
INTERNAL void tile_put_inline(worker *w, span bytes, buffer *value);

/* Before the message of a failure, names the array and the cells that it concerns. */
INTERNAL void tile_add_context(worker *w, const stored_field *field, const box *cells);

#endif
