/* scene.h: the layers of a plot in one frame, and the filling of their canvases on all cores. */
#ifndef PLOT_SCENE_H
#define PLOT_SCENE_H

#include "layer.h"

typedef struct scene {
    style_picture asked;
    const draw_table *draw; /* NULL without the plug-in */
    const char *title;      /* or NULL */
    const char *subtitle;   /* or NULL */
    layer_frame frame;
    double ratio; /* of its height to its width, where it has one of its own; else a usual one */
    int layer_count;
    layer *layers[STYLE_MAX_LAYERS];
    int64_t step_count;
    const char **step_labels; /* NULL if there is just one */
} scene;

/* Runs a layer's query. */
typedef int (*scene_resolver)(worker *w, arena *a, void *context, const char *query,
                              layer_input *out);

/* From the text of a plot. The scene lives in the arena. */
INTERNAL int scene_open(worker *w, arena *a, const char *text, scene_resolver resolve,
                        void *context, scene **out);

/* The whole frame, in so many pixels. */
INTERNAL viewport scene_viewport(const scene *s, int32_t width, int32_t height);

/* The pixels across the frame that give each cell of the first layer one, if that is an array. */
INTERNAL double scene_native_width(const scene *s);

/* Readies a layer for a viewport and any coarser ones. */
INTERNAL int scene_focus(worker *w, arena *a, const scene *s, layer *l, const viewport *v);

/* Adds a layer to a canvas: its patches are filled on all cores, and merged. */
INTERNAL int scene_fill(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c);

#endif
