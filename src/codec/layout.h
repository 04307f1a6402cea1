/* layout.h: a block's cells in the order that they are coded, and copies to and from it. */
#ifndef CODEC_LAYOUT_H
#define CODEC_LAYOUT_H

#include "codec.h"

/* Cells are coded 16 at a time, whatever the CPU's vectors hold. */
#define CODEC_GROUP 16

typedef struct codec_shape {
    size_t planes;
    size_t rows;
    size_t columns;
} codec_shape;

/* In cells. */
typedef struct codec_strides {
    size_t plane;
    size_t row;
    size_t column;
} codec_strides;

/* The block's axes, reordered so that rows are long enough to fill vectors. */
typedef struct codec_layout {
    codec_shape shape;
    codec_strides strides; /* of the caller's cells */
    size_t count;
} codec_layout;

static inline size_t codec_groups(size_t count) {
    return (count + CODEC_GROUP - 1) / CODEC_GROUP;
}

static inline codec_strides codec_dense_strides(const codec_shape *shape) {
    return (codec_strides){shape->rows * shape->columns, shape->columns, 1};
}

INTERNAL void codec_arrange(const codec_format *format, const codec_cells *cells,
                            codec_layout *layout);

/* Copy cells of `size` bytes between the caller's box and a dense array, at any alignment. */
INTERNAL void codec_gather(cpu_isa isa, const codec_layout *layout, size_t size, const void *box,
                           void *dense);
INTERNAL void codec_scatter(cpu_isa isa, const codec_layout *layout, size_t size, const void *dense,
                            void *box);

/* The same for a dense array of one row, which goes to every row of the box. */
INTERNAL void codec_repeat_row(cpu_isa isa, const codec_layout *layout, size_t size,
                               const void *row, void *box);

#endif
