/* lookup.h: cells that are asked for by their points, one at a time or many at once. */
#ifndef ARRAY_LOOKUP_H
#define ARRAY_LOOKUP_H

#include "source.h"

#include <math.h>

typedef struct lookup_value {
    number number;
    bool is_null;
} lookup_value;

static inline lookup_value lookup_value_at(arraydb_type type, const cell_buffer *cells, size_t at) {
    if (type == ARRAYDB_FLOAT32) {
        float value = ((const float *)cells->values)[at];
        return (lookup_value){{.f = value}, isnan(value)};
    }
    number value = number_load(type, (const uint8_t *)cells->values + at * type_size(type));
    bool is_null = type_is_float(type) ? isnan(value.f) : cells->has_nulls && cells->nulls[at];
    return (lookup_value){value, is_null};
}

/* From any source. A point outside the domain is null. */
INTERNAL int lookup_cell(worker *w, const source *s, const int64_t *point, lookup_value *out);

/* Points of a stored field, kept by tile so that each tile is read once. */
typedef struct lookup_list {
    const source *field;
    size_t count;
    bool has_outside;
    arena chunks;    /* the places of the points */
    buffer tiles;    /* a lookup_tile for each that has a point */
    uint32_t *slots; /* a hash table of tile numbers, from 1 */
    size_t slot_count;
    uint64_t tiles_along[ARRAYDB_MAX_RANK]; /* or a few more */
} lookup_list;

/* lookup_free() follows either way. */
INTERNAL int lookup_start(worker *w, const source *field, lookup_list *list);

/* The points follow each other, each with an index for every axis. Many at once are quicker. */
INTERNAL int lookup_add(worker *w, lookup_list *list, const int64_t *points, size_t count);

/* Reads the cells on all cores, in the order in which they were added. */
INTERNAL int lookup_read(worker *w, const lookup_list *list, cell_buffer *out);
INTERNAL void lookup_free(worker *w, lookup_list *list);

#endif
