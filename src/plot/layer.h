/* layer.h: one thing in a plot: an array, some records or a series.
 *
 * A layer is opened, placed in the scene's frame and focused on a viewport. From then on any number
 * of workers may have it fill canvases. */
#ifndef PLOT_LAYER_H
#define PLOT_LAYER_H

#include "../analysis/placing.h"
#include "../records/row_source.h"
#include "canvas.h"
#include "colour.h"
#include "ticks.h"

/* What a layer's query gives: one of the three. */
typedef struct layer_input {
    const view *array;
    const row_source *records;
    const char *sql;
    row_stream *rows; /* a first run of `sql`, which has not been read */
} layer_input;

/* The coordinates that a layer lies in. */
typedef struct layer_frame {
    geo_box bounds;
    ticks_axis x;
    ticks_axis y;
    arraydb_table system; /* only its srid and crs */
    bool is_chart;
    bool is_lonlat;
    bool in_degrees; /* about the true pole or a rotated one */
    bool is_indexes; /* an array that has no coordinates */
    bool is_equal;   /* a unit of x is as long as one of y */
    bool is_blank;   /* a chart with no values, whose bounds mean nothing */
    bool runs_down;
    bool stands_on_floor; /* bars, which need no margin below them */
    int32_t columns;      /* of an array; else 0 */
    int32_t rows;
} layer_frame;

/* An entry of the legend. */
typedef struct layer_swatch {
    const char *label;
    uint32_t colour;
} layer_swatch;

typedef struct layer layer;

/* Only `fill` is required. */
typedef struct layer_methods {
    /* Readies it for the scene's frame, and sets `detail`. */
    int (*place)(worker *w, arena *a, layer *l, const layer_frame *frame);
    /* Readies it for the finest viewport that it will fill. */
    int (*focus)(worker *w, arena *a, layer *l, const layer_frame *frame, const viewport *v);
    /* Clears *is_reached, which starts true, if it has nothing for a window. */
    int (*probe)(worker *w, const layer *l, const viewport *v, draw_window window, int64_t step,
                 bool *is_reached);
    /* Draws on a blank canvas. It may leave scratch memory. */
    int (*fill)(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c);
} layer_methods;

/* The first member of each kind of layer. */
struct layer {
    const layer_methods *methods;
    const draw_table *draw; /* NULL without the plug-in */
    style_layer style;
    layer_frame frame;
    canvas_kind kind;
    int index;         /* in the scene */
    bool is_over_data; /* an array lies under it */
    double detail;     /* the pixels across the scene that show all it has */
    const char *name;  /* these three may be NULL */
    const char *units;
    const char *part; /* the query, if it cuts the array that the name is of */
    uint32_t ink;     /* for what has one colour */
    bool has_ink;     /* it shows that, where polygons by default show only greys */
    int64_t step_count;
    const char **step_labels; /* NULL if there is just one */

    bool needs_survey;      /* of its canvases, for `scales` */
    bool has_bar;           /* scales[0] is in the legend */
    ticks_axis bar;         /* and is labelled so */
    colour_scale scales[4]; /* for each channel */
    int swatch_count;
    layer_swatch swatches[COLOUR_INKS];

    /* NULL, or all of its canvas. Whoever has merged one from parts sets it, and the layer is then
     * drawn without being read. */
    const canvas *finished;
};

/* ---- The kinds. Each copies `base`, which has its style, its index and the plug-in. ---- */

/* The axes of a view that are longer than one cell. */
INTERNAL int layer_long_axes(const view *v, int axes[ARRAYDB_MAX_RANK]);

INTERNAL int gridded_open(worker *w, arena *a, const layer *base, const view *v, layer **out);

/* `frame` is NULL, or stands for that of the rows' own system. */
INTERNAL int marks_open(worker *w, arena *a, const layer *base, const row_source *rows,
                        const layer_frame *frame, layer **out);

/* It gives a layer for each series. `room` is how many `out` can take. */
INTERNAL int chart_open(worker *w, arena *a, const layer *base, const layer_input *input, int room,
                        layer **out, int *count);

/* ---- What they share ---- */

/* Says that some of a plot needs the plug-in, if the layer has none. */
INTERNAL int layer_require_plugin(worker *w, const layer *l, const char *what);

/* Tells the user that the layer shows nothing. */
INTERNAL void layer_notice_blank(worker *w, const layer *l);

/* "name (units)" in the arena. Either may be NULL, and *out is if both are. */
INTERNAL int layer_title(worker *w, arena *a, const char *name, const char *units,
                         const char **out);

/* The array's long name unless the layer has a label, and its units. */
INTERNAL int layer_describe(worker *w, arena *a, const arraydb_schema *schema, layer *l);

/* The kind and title of an array's axis. */
INTERNAL int layer_describe_axis(worker *w, arena *a, const arraydb_axis *axis, ticks_axis *out);

/* What a window spans, with a margin of some pixels. */
INTERNAL geo_box layer_window_bounds(const viewport *v, draw_window window, double margin);

/* A grid of so many cells over some bounds in a frame, for records in any system. */
INTERNAL int layer_make_grid(worker *w, arena *a, const layer_frame *frame, const geo_box *bounds,
                             int32_t columns, int32_t rows, const arraydb_table *records,
                             placing *out);

/* ---- From canvases to colours ---- */

/* A survey for each channel, from which the scales follow. */
typedef struct layer_survey {
    survey *channels[4];
} layer_survey;

INTERNAL int layer_survey_new(worker *w, arena *a, const layer *l, layer_survey *out);
INTERNAL int layer_survey_add(worker *w, const layer_survey *s, const canvas *c, int64_t step);
INTERNAL void layer_survey_finish(worker *w, const layer_survey *s, layer *l);

static inline double layer_opacity(const layer *l) {
    return l->style.opacity > 0 ? l->style.opacity : 1;
}

/* Whether each pixel is one of the colours of scales[0]. */
static inline bool layer_is_mapped(const layer *l) {
    return l->kind == CANVAS_COUNTS || l->kind == CANVAS_MEANS;
}

/* The indexes of a row of a canvas, in a scale. `values` is room for the row. */
INTERNAL void layer_index_row(const worker *w, const colour_scale *scale, const canvas *c,
                              int32_t row, double *values, uint8_t *out);

/* Lays a row of a canvas over some pixels. */
INTERNAL int layer_paint_row(worker *w, const layer *l, const canvas *c, int32_t row,
                             double opacity, uint32_t *pixels);

#endif
