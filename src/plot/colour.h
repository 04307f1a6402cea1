/* colour.h: colour maps, and scales that spread one over a range. A colour is 0xAARRGGBB. */
#ifndef PLOT_COLOUR_H
#define PLOT_COLOUR_H

#include "style.h"
#include "survey.h"

/* Index 0 is for nulls. The map takes those up to COLOUR_STEPS, and greys for text the rest, so a
 * picture of one layer needs only one palette. */
#define COLOUR_STEPS 223
#define COLOUR_INKS 12

#define COLOUR_WHITE 0xffffffffU
#define COLOUR_OF_NULLS 0xffbdbdbdU /* for a shape whose column is null */

/* Values from `low` to `middle` take the first half of the map, and the rest the second. */
typedef struct colour_scale {
    uint32_t colours[256];
    bool is_log; /* then these three are logarithms to base 10 */
    double low;
    double middle;
    double high;
    bool clips_low; /* some values lie beyond */
    bool clips_high;
} colour_scale;

/* Whether a name, which may be NULL, is that of one colour, such as "red" or "#1f78b4". */
INTERNAL bool colour_of_name(const char *name, uint32_t *out);

/* The colours that tell categories and series apart. They repeat. */
INTERNAL uint32_t colour_ink(size_t index);

/* A share of the way from one colour to another. */
INTERNAL uint32_t colour_mix(uint32_t from, uint32_t to, double share);

/* Refuses a name that is neither a map's nor a colour's. */
INTERNAL int colour_check_name(worker *w, const char *name);

/* `units` may be NULL. */
INTERNAL void colour_choose(const style_layer *asked, const survey_range *range, const char *units,
                            colour_scale *out);
INTERNAL void colour_choose_for_counts(const style_layer *asked, double most, colour_scale *out);

/* For a channel of a colour image, whose indexes are its levels. */
INTERNAL void colour_stretch(double low, double high, bool is_log, colour_scale *out);

/* The indexes of values, which it may overwrite. */
INTERNAL void colour_apply(const worker *w, const colour_scale *scale, double *values, size_t count,
                           uint8_t *indexes);

/* Where a value, or its logarithm, lies in the map: from 0 to 1 within the range. */
INTERNAL double colour_share(const colour_scale *scale, double value);

/* A palette with the same greys, for any colours. */
INTERNAL void colour_general_palette(uint32_t colours[256]);

#endif
