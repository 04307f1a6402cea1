/* style.h: the text of a plot: layers parted by ";", each with options before its query. */
#ifndef PLOT_STYLE_H
#define PLOT_STYLE_H

#include "../geo/geo.h"

#define STYLE_MAX_LAYERS 32
#define STYLE_MIN_SIDE 16
#define STYLE_MAX_SIDE 16384
#define STYLE_MAX_DEPTH 22 /* of a map, whose pixels are counted in 32 bits */

typedef enum style_form {
    STYLE_ANY,
    STYLE_IMAGE,
    STYLE_DOTS,
    STYLE_HEAT,
    STYLE_LINE,
    STYLE_SCATTER,
    STYLE_HISTOGRAM
} style_form;

/* What is zero was not given. */
typedef struct style_picture {
    int32_t width;
    int32_t height;
    const char *title;
    const char *x_title;
    const char *y_title;
    bool has_extent;
    geo_box extent;
    bool is_bare;
    bool is_flipped;
    double frame_seconds;
} style_picture;

typedef struct style_layer {
    const char *query;
    const char *in_place; /* the same after blanks, so that errors point into the whole text */
    style_form form;
    const char *label;
    const char *by;
    const char *colours;
    bool has_range;
    double low;
    double high;
    bool is_log;
    bool is_linear;
    bool is_filled;
    bool is_outlined;
    double width;
    double opacity;
    double bins;
    double levels;
} style_layer;

typedef struct style {
    style_picture picture;
    int layer_count;
    style_layer layers[STYLE_MAX_LAYERS];
} style;

INTERNAL int style_parse(worker *w, arena *a, const char *text, style *out);

/* Anyone's bytes as one short line of sound UTF-8, in the arena. */
INTERNAL const char *style_caption(worker *w, arena *a, const void *bytes, size_t size);

#endif
