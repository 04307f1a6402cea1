/* pyramid.h: reduced copies of a stored array, which every change keeps current.
 *
 * Each level is PYRAMID_STEP times coarser than the one before on the pyramid's axes, so cell i of
 * level n stands for the cells from i * PYRAMID_STEP^n up to those of cell i + 1.
 *
 * P1. Its sample is the first of them, or null if that lies outside the domain.
 * P2. Its sum and count are those of the ones that are not null, exactly. A 0 is kept as a null, so
 *     that holes take no room. Floats have neither, nor have integers whose sums could overflow. */
#ifndef ARRAY_PYRAMID_H
#define ARRAY_PYRAMID_H

#include "stored.h"

#define PYRAMID_SHIFT 2
#define PYRAMID_STEP (1 << PYRAMID_SHIFT)
#define PYRAMID_LEVELS 3

typedef enum pyramid_part {
    PYRAMID_SAMPLES,
    PYRAMID_SUMS,
    PYRAMID_COUNTS,
    PYRAMID_PARTS
} pyramid_part;

/* A field has a layer for each part of each level. Layer 0 is the field itself. */
#define PYRAMID_LAYERS (PYRAMID_LEVELS * PYRAMID_PARTS)

/* A bit for each of the last two axes that are neither time nor colours. */
INTERNAL unsigned pyramid_usual_axes(const arraydb_schema *schema);

/* Gives a field, whose pyramid_axes are set, its layers. */
INTERNAL int pyramid_make_layers(worker *w, arena *a, stored_field *field);

/* A layer from 1 to PYRAMID_LAYERS, or NULL if the field has no such one. */
INTERNAL const stored_field *pyramid_layer(const stored_field *field, int layer);

/* A part of a level from 1 to PYRAMID_LEVELS, if the source is a stored field that has it; else
 * NULL. *axes receives the pyramid's. */
INTERNAL const source *pyramid_find(const source *s, int level, pyramid_part part, unsigned *axes);

/* Computes anew all that stands for a box of cells. It takes no time for holes. */
INTERNAL int pyramid_refresh(worker *w, const stored_array *array, const box *changed);

/* Refreshes the edges at which the domain has shrunk. */
INTERNAL int pyramid_refresh_edges(worker *w, const stored_array *array, const box *before);

/* Verifies P1 and P2. */
INTERNAL int pyramid_check(worker *w, const stored_array *array);

#endif
