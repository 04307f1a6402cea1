/* outline.h: the regions of a map that have one value, as polygons. */
#ifndef ANALYSIS_OUTLINE_H
#define ANALYSIS_OUTLINE_H

#include "aside.h"
#include "sheet.h"

/* A stream's values have the array's type instead. */
static const arraydb_column outline_columns[] = {{"value", ARRAYDB_FLOAT64},
                                                 {"geom", ARRAYDB_GEOMETRY}};

/* A valid polygon for each region of equal cells that share sides. Nulls are in none. */
INTERNAL int outline_stream(worker *w, arena *a, const view *v, row_stream **out);

/* ---- From sides to rings (outline_ring.c) ---- */

/* Between corners of cells, by column and row, with its region on the left if rows run north. */
typedef struct outline_side {
    int32_t from[2];
    int32_t to[2];
} outline_side;

/* Appends the polygon that all the sides of a region make, and reorders those. */
INTERNAL int outline_write(worker *w, const sheet *s, outline_side *sides, size_t count,
                           buffer *out);

/* ---- From rows of cells to the sides of regions (outline_label.c) ---- */

/* A region that is complete. */
typedef struct outline_shape {
    double value;
    size_t first_item;
    size_t item_count;
    uint64_t side_count; /* that those stand for */
} outline_shape;

typedef struct outline_labels {
    int32_t width;
    int32_t row;               /* the next */
    struct outline_run *above; /* of the row before that */
    struct outline_run *below;
    size_t above_count;
    buffer regions;
    size_t free_region;
    buffer links;
    size_t free_link;
    size_t link_count; /* in use */
    /* The caller takes these, and may empty the two buffers between rows. */
    buffer shapes;
    buffer items;        /* sides, and tokens for those that were put aside */
    uint64_t side_count; /* of all shapes so far */
    aside aside;
} outline_labels;

/* What it takes is freed with the arena. */
INTERNAL int outline_start_labels(worker *w, arena *a, int32_t width, outline_labels *out);

/* Takes a row, with the columns at which its runs of equal cells end. One of nulls, for which
 * `cells` is NULL, must follow the last. */
INTERNAL int outline_label_row(worker *w, outline_labels *o, const double *cells,
                               const int32_t *ends);

#endif
