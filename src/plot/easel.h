/* easel.h: draws a scene as one picture, or as one for each step. */
#ifndef PLOT_EASEL_H
#define PLOT_EASEL_H

#include "../format/sink.h"
#include "scene.h"

typedef struct easel easel;

/* Lays the picture out, and focuses the layers on its viewport. It reads no data. */
INTERNAL int easel_new(worker *w, arena *a, scene *s, easel **out);

/* The pixels of the data, which a layer's `finished` canvas covers. */
INTERNAL const viewport *easel_viewport(const easel *e);

/* Each fills the canvases that are not finished, chooses the scales, and draws. */
INTERNAL int easel_write_png(worker *w, easel *e, sink out);
INTERNAL int easel_write_gif(worker *w, easel *e, sink out);

#endif
