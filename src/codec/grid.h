/* grid.h: floats that are really integers, times a step. */
#ifndef CODEC_GRID_H
#define CODEC_GRID_H

#include "convert.h"

/* What the lanes of a packed block hold. */
typedef enum codec_form {
    CODEC_FORM_BITS,
    CODEC_FORM_ROTATED, /* floats with the sign moved last, so that crossing 0 is a small step */
    CODEC_FORM_BINARY,  /* integers, times 2 to the exponent */
    CODEC_FORM_DECIMAL, /* integers, over 10 to the exponent */
    CODEC_FORM_SCALED,  /* integers, under the format's scale and offset */
    CODEC_FORM_COUNT
} codec_form;

#define CODEC_MAX_DECIMALS 22 /* the last power of 10 that a double holds exactly */

/* For a form of integers, and floats of `size` bytes. Returns false for a bad exponent. */
INTERNAL bool codec_grid_of(const codec_format *format, codec_form form, int exponent, size_t size,
                            codec_grid *grid);

/* Floats without NaNs, and room for as many integers. */
typedef struct codec_floats {
    cpu_isa isa;
    const void *values;
    size_t size;
    size_t count;
    uint32_t *integers;
} codec_floats;

/* These write the integers if nearly all the floats lie on or next to a grid: the format's own,
 * or one that they find. The second returns CODEC_FORM_BITS if it finds none. */
INTERNAL bool codec_grid_try_scaled(const codec_floats *floats, const codec_format *format);
INTERNAL codec_form codec_grid_search(const codec_floats *floats, int *exponent);

#endif
