/* colour.h: chooses the colours for some values, and the range that they span. */
#ifndef PLOT_COLOUR_H
#define PLOT_COLOUR_H

#include "../format/png.h"

/* Values from `low` to `middle` take the first half of the palette, and the rest the second. */
typedef struct colour_scale {
    png_palette palette;
    double low;
    double middle;
    double high;
} colour_scale;

/* From a sample of finite values, which it reorders. `units` may be NULL. */
INTERNAL void colour_choose(double *sample, size_t count, const char *units, colour_scale *out);

/* Gives the colour of each value, which is 0 for NaN. */
INTERNAL void colour_apply(const colour_scale *scale, const double *values, size_t stride,
                           size_t count, uint8_t *colours);

#endif
