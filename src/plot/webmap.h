/* webmap.h: a scene as a pyramid of tiles, and a page that shows them.
 *
 * Level 0 is one tile, and each further level has pixels of half the size. */
#ifndef PLOT_WEBMAP_H
#define PLOT_WEBMAP_H

#include "../format/sink.h"
#include "scene.h"

#define WEBMAP_TILE 256

/* What every page starts with. */
#define WEBMAP_SIGNATURE "<!DOCTYPE html>\n<meta name=\"generator\" content=\"arraydb\">\n"

typedef struct webmap_tile {
    int32_t step;
    int32_t level;
    int32_t x;
    int32_t y;
} webmap_tile;

typedef struct webmap_layer {
    layer *layer;
    int depth;            /* its last level */
    buffer written;       /* webmap_tiles */
    colour_scale *scales; /* for each level, where counts grow from one to the next; else NULL */
} webmap_layer;

typedef struct webmap {
    const scene *scene;
    viewport native; /* that of one level, from which the others follow */
    int native_level;
    webmap_layer layers[STYLE_MAX_LAYERS];
} webmap;

/* Writes the tiles that are not empty into a folder that exists. The result lives in the arena. */
INTERNAL int webmap_write_tiles(worker *w, arena *a, const scene *s, const char *folder,
                                webmap **out);

/* The tiles lie in `version`, in `folder`, beside the page. */
INTERNAL int webmap_write_page(worker *w, const webmap *map, const char *folder,
                               const char *version, sink out);

#endif
