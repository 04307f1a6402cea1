/* webmap.c: walks each layer's pyramid depth first, so that few canvases are in memory at once.
 *
 * Sums are filled at the last level only, and four tiles reduce to the one above. Ink is drawn at
 * every level, since lines would fade. A scale takes a walk of its own, before the one that writes.
 */
#include "webmap.h"

#include "../base/os.h"
#include "../base/pool.h"
#include "../base/thread.h"
#include "../format/png.h"

#include <stdlib.h>

#define WEBMAP_SPLIT 3 /* the level whose tiles are the threads' tasks, if the budget allows */
#define WEBMAP_BUDGET_SHARE 4

typedef struct webmap_walk {
    const webmap *map;
    webmap_layer *own;
    const layer *layer;
    const char *folder;
    bool is_writing;
    layer_survey survey;
    thread_mutex mutex;
    double most[STYLE_MAX_DEPTH + 1]; /* of the counts at each level */
    int split;
    canvas *top;       /* all of the level above the split, into which the tasks reduce */
    bool is_top_ready; /* then the walk ends there */
} webmap_walk;

static viewport webmap_viewport(const webmap *map, int level) {
    viewport v = map->native;
    int finer = level - map->native_level;
    v.width = (int32_t)ceil(ldexp(v.width, finer));
    v.height = (int32_t)ceil(ldexp(v.height, finer));
    v.dx = ldexp(v.dx, -finer);
    v.dy = ldexp(v.dy, -finer);
    return v;
}

/* ---- One tile ---- */

static bool webmap_has_any(const uint8_t *bytes, size_t size) {
    return bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0;
}

/* The whole tile, as indexes or as pixels. */
static int webmap_colour(worker *w, const webmap_walk *walk, const colour_scale *scale,
                         const canvas *c, uint8_t *out) {
    int rc = ARRAYDB_OK;
    for (size_t y = 0; y < (size_t)c->window.height && rc == ARRAYDB_OK; y++) {
        double values[WEBMAP_TILE];
        int32_t row = c->window.y + (int32_t)y;
        if (scale) {
            layer_index_row(w, scale, c, row, values, out + y * WEBMAP_TILE);
        } else {
            rc = layer_paint_row(w, walk->layer, c, row, 1, (uint32_t *)out + y * WEBMAP_TILE);
        }
    }
    return rc;
}

static int webmap_encode(worker *w, arena *a, const colour_scale *scale, uint8_t *pixels,
                         buffer *out) {
    png_layout layout = {WEBMAP_TILE, WEBMAP_TILE, scale ? 1 : 4, 1, scale ? scale->colours : NULL,
                         false};
    png_writer *png = NULL;
    int rc = png_start(w, a, &layout, sink_to_buffer(out), &png);
    for (size_t y = 0; y < WEBMAP_TILE && rc == ARRAYDB_OK; y++) {
        rc = scale ? png_write_row(w, png, pixels + y * WEBMAP_TILE)
                   : png_write_pixels(w, png, (uint32_t *)pixels + y * WEBMAP_TILE);
    }
    return rc;
}

static int webmap_store(worker *w, arena *a, webmap_walk *walk, webmap_tile t,
                        const buffer *bytes) {
    const char *path = arena_format(w, a, "%s/%d-%d-%d-%d-%d.png", walk->folder, walk->layer->index,
                                    t.step, t.level, t.x, t.y);
    os_file file = {0};
    int rc =
        path ? os_open(w, path, ARRAYDB_FILE_WRITE | ARRAYDB_FILE_CREATE, &file) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = os_write(w, &file, bytes->bytes, bytes->size, 0);
    os_close(&file);
    if (rc != ARRAYDB_OK) return rc;
    thread_lock(&walk->mutex);
    buffer_append(w, &walk->own->written, &t, sizeof t);
    bool has_failed = walk->own->written.failed;
    thread_unlock(&walk->mutex);
    return has_failed ? worker_fail(w, ARRAYDB_NOMEM, "out of memory") : ARRAYDB_OK;
}

static int webmap_write_tile(worker *w, webmap_walk *walk, webmap_tile t, const canvas *c) {
    const colour_scale *scale =
        walk->own->scales ? &walk->own->scales[t.level] : walk->layer->scales;
    if (!layer_is_mapped(walk->layer)) scale = NULL;
    size_t size = (size_t)WEBMAP_TILE * WEBMAP_TILE * (scale ? 1 : sizeof(uint32_t));
    uint8_t *pixels = scratch_allocate(w, size);
    if (!pixels) return ARRAYDB_NOMEM;
    memset(pixels, 0, size);
    int rc = webmap_colour(w, walk, scale, c, pixels);
    if (rc != ARRAYDB_OK || !webmap_has_any(pixels, size)) return rc;
    arena a = {0};
    buffer bytes = {0};
    rc = webmap_encode(w, &a, scale, pixels, &bytes);
    if (rc == ARRAYDB_OK) rc = webmap_store(w, &a, walk, t, &bytes);
    buffer_free(w, &bytes);
    arena_free(w, &a);
    return rc;
}

static int webmap_survey_tile(worker *w, webmap_walk *walk, webmap_tile t, const canvas *c) {
    if (c->kind != CANVAS_COUNTS) {
        return t.level == walk->own->depth ? layer_survey_add(w, &walk->survey, c, t.step)
                                           : ARRAYDB_OK;
    }
    const double *counts = canvas_sums(c, 0);
    double most = 0;
    for (size_t i = 0; i < canvas_area(c); i++) {
        most = BASE_MAX(most, counts[i]);
    }
    thread_lock(&walk->mutex);
    walk->most[t.level] = BASE_MAX(walk->most[t.level], most);
    thread_unlock(&walk->mutex);
    return ARRAYDB_OK;
}

/* ---- The walk ---- */

static bool webmap_reduces(const webmap_walk *walk) {
    canvas_kind kind = walk->layer->kind;
    return kind == CANVAS_COUNTS || (walk->is_writing && kind != CANVAS_INK);
}

/* Does a tile and all below it, and reduces it into `parent`, which may be NULL. */
static int webmap_visit(worker *w, webmap_walk *walk, webmap_tile t, canvas *parent) {
    const layer *l = walk->layer;
    viewport v = webmap_viewport(walk->map, t.level);
    draw_window window = {t.x * WEBMAP_TILE, t.y * WEBMAP_TILE, 0, 0};
    window.width = BASE_MIN(v.width - window.x, WEBMAP_TILE);
    window.height = BASE_MIN(v.height - window.y, WEBMAP_TILE);
    bool is_reached = window.width > 0 && window.height > 0;
    bool is_last = t.level == (walk->is_top_ready ? walk->split - 1 : walk->own->depth);
    scratch_mark mark = scratch_save(w);
    int rc = worker_check_interrupt(w);
    if (rc == ARRAYDB_OK && is_reached && l->methods->probe)
        rc = l->methods->probe(w, l, &v, window, t.step, &is_reached);
    canvas c = {0};
    if (rc == ARRAYDB_OK && is_reached) rc = canvas_new(w, NULL, l->kind, window, &c);
    for (int32_t i = 0; i < 4 && is_reached && !is_last && rc == ARRAYDB_OK; i++) {
        webmap_tile child = {t.step, t.level + 1, 2 * t.x + i % 2, 2 * t.y + i / 2};
        rc = webmap_visit(w, walk, child, &c);
    }
    if (rc == ARRAYDB_OK && is_reached) {
        if (l->kind == CANVAS_INK || t.level == walk->own->depth) {
            rc = l->methods->fill(w, l, &v, t.step, &c);
        } else if (is_last) {
            canvas_merge(&c, walk->top);
        }
        if (rc == ARRAYDB_OK)
            rc = walk->is_writing ? webmap_write_tile(w, walk, t, &c)
                                  : webmap_survey_tile(w, walk, t, &c);
        if (parent && webmap_reduces(walk)) canvas_reduce(parent, &c);
    }
    scratch_restore(w, mark);
    return rc;
}

static int webmap_run_task(worker *w, void *argument, size_t index) {
    webmap_walk *walk = argument;
    size_t side = (size_t)1 << walk->split;
    webmap_tile t = {(int32_t)(index / side / side), walk->split, (int32_t)(index % side),
                     (int32_t)(index / side % side)};
    int rc = webmap_visit(w, walk, t, walk->top);
    double share = (double)index / (double)(side * side) / (double)walk->layer->step_count;
    return rc == ARRAYDB_OK ? worker_report_progress(w, share) : rc;
}

/* The steps of a cube are tasks enough. */
static int webmap_choose_split(const worker *w, const webmap_walk *walk) {
    int split = walk->layer->step_count > 1 ? 0 : BASE_MIN(walk->own->depth, WEBMAP_SPLIT);
    size_t tile_size = (size_t)WEBMAP_TILE * WEBMAP_TILE * canvas_pixel_size(walk->layer->kind);
    while (split > 0 && tile_size << 2 * (split - 1) > w->runtime->budget / WEBMAP_BUDGET_SHARE) {
        split--;
    }
    return split;
}

static int webmap_run(worker *w, webmap_walk *walk) {
    scratch_mark mark = scratch_save(w);
    canvas top;
    int rc = ARRAYDB_OK;
    walk->split = webmap_choose_split(w, walk);
    walk->top = walk->split > 0 ? &top : NULL;
    walk->is_top_ready = false;
    if (walk->top) {
        viewport v = webmap_viewport(walk->map, walk->split - 1);
        rc = canvas_new(w, NULL, walk->layer->kind, (draw_window){0, 0, v.width, v.height}, &top);
    }
    size_t count = (size_t)walk->layer->step_count << 2 * walk->split;
    if (rc == ARRAYDB_OK) rc = pool_run(w, count, webmap_run_task, walk);
    walk->is_top_ready = true;
    if (rc == ARRAYDB_OK && walk->top) rc = webmap_visit(w, walk, (webmap_tile){0}, NULL);
    walk->top = NULL;
    scratch_restore(w, mark);
    return rc;
}

/* ---- Layers ---- */

static int webmap_choose_scales(worker *w, arena *a, webmap_walk *walk) {
    webmap_layer *own = walk->own;
    layer *l = own->layer;
    if (l->style.has_range && l->kind == CANVAS_MEANS) {
        colour_choose(&l->style, &(survey_range){.is_empty = true}, l->units, l->scales);
        return ARRAYDB_OK;
    }
    int rc = layer_survey_new(w, a, l, &walk->survey);
    if (rc == ARRAYDB_OK) rc = webmap_run(w, walk);
    if (rc != ARRAYDB_OK) return rc;
    if (l->kind != CANVAS_COUNTS) {
        layer_survey_finish(w, &walk->survey, l);
        return ARRAYDB_OK;
    }
    own->scales = arena_allocate(w, a, (size_t)(own->depth + 1) * sizeof *own->scales);
    for (int level = 0; own->scales && level <= own->depth; level++) {
        colour_choose_for_counts(&l->style, walk->most[level], &own->scales[level]);
    }
    return own->scales ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int webmap_compare_tiles(const void *first, const void *second) {
    const webmap_tile *a = first;
    const webmap_tile *b = second;
    if (a->step != b->step) return a->step - b->step;
    if (a->level != b->level) return a->level - b->level;
    return a->x != b->x ? a->x - b->x : a->y - b->y;
}

/* The first level that has so many pixels across. */
static int webmap_level_for(const webmap *map, double width) {
    int level = 0;
    while (level < STYLE_MAX_DEPTH &&
           ldexp(map->native.width, level - map->native_level) < width - 0.5) {
        level++;
    }
    return level;
}

static int webmap_write_layer(worker *w, arena *a, const webmap *map, const char *folder,
                              webmap_layer *own) {
    layer *l = own->layer;
    bool sets_native = l->index == 0 && l->frame.columns > 0;
    double detail =
        l->frame.columns > 0 ? 2 * l->detail : l->detail / BASE_MAX(map->scene->ratio, 1);
    own->depth = l->style.levels > 0 ? (int)l->style.levels - 1
                 : sets_native       ? map->native_level
                                     : webmap_level_for(map, detail);
    viewport v = webmap_viewport(map, own->depth);
    webmap_walk walk = {.map = map, .own = own, .layer = l, .folder = folder};
    thread_mutex_init(&walk.mutex);
    int rc = scene_focus(w, a, map->scene, l, &v);
    if (rc == ARRAYDB_OK && l->needs_survey) rc = webmap_choose_scales(w, a, &walk);
    walk.is_writing = true;
    if (rc == ARRAYDB_OK) rc = webmap_run(w, &walk);
    thread_mutex_destroy(&walk.mutex);
    if (own->written.size > 0) {
        qsort(own->written.bytes, own->written.size / sizeof(webmap_tile), sizeof(webmap_tile),
              webmap_compare_tiles);
    }
    return rc;
}

/* One level gives each cell of the first array a pixel, or a whole number of them. */
static void webmap_choose_native(webmap *map) {
    const scene *s = map->scene;
    double largest = ldexp(WEBMAP_TILE, STYLE_MAX_DEPTH);
    double width = scene_native_width(s);
    if (width == 0) width = WEBMAP_TILE / BASE_MAX(s->ratio, 1);
    width = BASE_MAX(floor(BASE_MIN(width, largest / BASE_MAX(s->ratio, 1))), 1);
    double height = BASE_MIN(BASE_MAX(round(width * s->ratio), 1), largest);
    while (BASE_MAX(width, height) <= WEBMAP_TILE / 2.0) {
        width *= 2;
        height *= 2;
    }
    while (BASE_MAX(width, height) > ldexp(WEBMAP_TILE, map->native_level)) {
        map->native_level++;
    }
    map->native = scene_viewport(s, (int32_t)width, (int32_t)height);
}

static void webmap_free(worker *w, void *object) {
    webmap *map = object;
    for (int i = 0; i < STYLE_MAX_LAYERS; i++) {
        buffer_free(w, &map->layers[i].written);
    }
}

int webmap_write_tiles(worker *w, arena *a, const scene *s, const char *folder, webmap **out) {
    webmap *map = *out = arena_allocate(w, a, sizeof *map);
    int rc = map ? arena_defer(w, a, webmap_free, map) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    map->scene = s;
    webmap_choose_native(map);
    for (int i = 0; i < s->layer_count && rc == ARRAYDB_OK; i++) {
        map->layers[i].layer = s->layers[i];
        rc = webmap_write_layer(w, a, map, folder, &map->layers[i]);
    }
    return rc;
}
