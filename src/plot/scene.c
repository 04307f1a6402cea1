/* scene.c: opens each layer as what its query gives, and finds the frame that they share.
 *
 * A map has the system and the extent of its first layer. A chart holds all its series. */
#include "scene.h"

#include "../base/pool.h"
#include "../format/plugin.h"
#include "../records/search_clause.h"

#define SCENE_PATCH 128     /* pixels on a side */
#define SCENE_MARGIN 0.03   /* of the extent, around shapes and series */
#define SCENE_RATIO 0.56    /* where x and y have no common unit */
#define SCENE_FLATTEST 0.25 /* ratio around shapes */
#define SCENE_FINEST 1e-11  /* of its values: doubles have too few digits for a narrower extent */
#define SCENE_TALLEST 1.6
#define SCENE_REGION 90.0 /* degrees of latitude, below which a map's middle is true to shape */
#define SCENE_LONGEST_NAME 60

/* ---- Layers ---- */

static int scene_refuse_form(worker *w, const char *what, const char *forms) {
    return worker_fail(w, ARRAYDB_ERROR, "%s can be drawn with %s", what, forms);
}

static int scene_open_array(worker *w, arena *a, scene *s, const layer *base,
                            const layer_input *input, int *count) {
    const view *v = input->array;
    style_form form = base->style.form;
    int axes[ARRAYDB_MAX_RANK];
    if (box_is_empty(&v->schema.domain)) {
        return worker_fail(w, ARRAYDB_ERROR, "a picture needs cells, and the domain %s has none",
                           box_format(&v->schema.domain).text);
    }
    if (form == STYLE_DOTS || form == STYLE_HEAT || base->style.by)
        return scene_refuse_form(w, "an array",
                                 "--image, --line, --scatter or --histogram, and no --by");
    bool is_series = v->schema.domain.rank == 1 || (layer_long_axes(v, axes) == 1 && base->draw);
    if (form == STYLE_IMAGE || (form == STYLE_ANY && !is_series))
        return gridded_open(w, a, base, v, &s->layers[base->index]);
    return chart_open(w, a, base, input, STYLE_MAX_LAYERS - base->index, s->layers + base->index,
                      count);
}

/* A short query names its layer, unless it is a SELECT. */
static int scene_name_layer(worker *w, arena *a, layer *l) {
    const char *query = l->style.query;
    bool is_name = strlen(query) <= SCENE_LONGEST_NAME && !clause_starts_select(query);
    return layer_title(w, a,
                       l->style.label ? l->style.label
                       : is_name      ? query
                                      : NULL,
                       NULL, &l->name);
}

static int scene_add(worker *w, arena *a, scene *s, const style_layer *asked, layer_input *input) {
    layer base = {.draw = s->draw, .style = *asked, .index = s->layer_count, .step_count = 1};
    if (base.index == STYLE_MAX_LAYERS)
        return worker_fail(w, ARRAYDB_TOOBIG, "a plot has at most %d layers", STYLE_MAX_LAYERS);
    size_t inks = 0;
    for (int i = 0; i < s->layer_count; i++) {
        base.is_over_data |= s->layers[i]->kind != CANVAS_INK || s->layers[i]->style.by;
        inks += s->layers[i]->has_ink && !s->layers[i]->style.by;
    }
    base.ink = colour_ink(base.is_over_data ? inks + 3 : inks);
    int rc = scene_name_layer(w, a, &base);
    if (rc == ARRAYDB_OK && input->rows &&
        row_column_of_type(&input->rows->table, ARRAYDB_GEOMETRY) >= 0)
        rc = row_source_of_stream(w, a, "the SELECT", input->rows, &input->records);
    if (rc != ARRAYDB_OK) return rc;
    int count = 1;
    if (input->array) {
        rc = scene_open_array(w, a, s, &base, input, &count);
    } else if (!input->records) {
        rc = asked->form == STYLE_IMAGE
                 ? scene_refuse_form(w, "columns", "--line, --scatter, --heat or --histogram")
                 : chart_open(w, a, &base, input, STYLE_MAX_LAYERS - base.index,
                              s->layers + base.index, &count);
    } else if (asked->form == STYLE_ANY || asked->form == STYLE_DOTS || asked->form == STYLE_HEAT) {
        rc = marks_open(w, a, &base, input->records, NULL, &s->layers[base.index]);
    } else {
        rc = scene_refuse_form(w, "shapes", "--dots or --heat; for a chart, SELECT its columns");
    }
    if (rc == ARRAYDB_OK) s->layer_count += count;
    return rc;
}

/* ---- What the layers must agree on ---- */

static bool scene_has_system(const layer_frame *f) {
    return f->system.srid > 0 || f->system.crs;
}

static bool scene_axes_agree(const ticks_axis *a, const ticks_axis *b) {
    if (a->kind == TICKS_NAMES || b->kind == TICKS_NAMES)
        return a->names == b->names && a->kind == b->kind;
    if (a->kind == TICKS_TIMES && b->kind == TICKS_TIMES) {
        return a->time.calendar == b->time.calendar ||
               BASE_MAX(a->time.calendar, b->time.calendar) <= CF_CALENDAR_PROLEPTIC;
    }
    return a->kind != TICKS_TIMES && b->kind != TICKS_TIMES &&
           (a->kind == TICKS_POWERS) == (b->kind == TICKS_POWERS);
}

static int scene_match_steps(worker *w, scene *s, const layer *l) {
    if (l->step_count == 1) return ARRAYDB_OK;
    if (s->step_count == 1) {
        s->step_count = l->step_count;
        s->step_labels = l->step_labels;
    }
    bool is_same = l->step_count == s->step_count;
    for (int64_t i = 0; is_same && i < s->step_count; i++) {
        is_same = strcmp(l->step_labels[i], s->step_labels[i]) == 0;
    }
    if (is_same) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "layer %d has other steps than the cube before it",
                       l->index + 1);
}

static int scene_match(worker *w, scene *s, const layer *l) {
    layer_frame *all = &s->frame;
    const layer_frame *own = &l->frame;
    const char *cause = NULL;
    if (own->is_chart != all->is_chart) {
        cause = "one is a chart and the other a map or an image";
    } else if (all->is_chart &&
               !(scene_axes_agree(&all->x, &own->x) && scene_axes_agree(&all->y, &own->y))) {
        cause = "their axes differ in times, calendars, names or --log";
    } else if (all->is_indexes && scene_has_system(own)) {
        cause = "the first has no coordinates";
    }
    if (cause && l->index > 0)
        return worker_fail(w, ARRAYDB_ERROR, "layer %d has no place on layer 1: %s", l->index + 1,
                           cause);
    if (all->is_chart || geo_box_is_empty(&all->bounds)) geo_box_extend(&all->bounds, &own->bounds);
    if (all->x.kind == TICKS_WHOLE && all->is_chart) all->x.kind = own->x.kind;
    if (all->y.kind == TICKS_WHOLE && all->is_chart) all->y.kind = own->y.kind;
    all->stands_on_floor &= own->stands_on_floor;
    return scene_match_steps(w, s, l);
}

static bool scene_same_text(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* An axis may not claim the first series' units for one that has others. The legend then has them.
 */
static int scene_match_units(worker *w, arena *a, scene *s) {
    const char *first = s->layers[0]->units;
    bool differ = false;
    for (int i = 1; i < s->layer_count && s->frame.is_chart; i++) {
        differ |= s->layers[i]->units && !scene_same_text(first, s->layers[i]->units);
    }
    if (!differ) return ARRAYDB_OK;
    if (scene_same_text(s->frame.x.title, first)) s->frame.x.title = NULL;
    if (scene_same_text(s->frame.y.title, first)) s->frame.y.title = NULL;
    int rc = ARRAYDB_OK;
    for (int i = 0; i < s->layer_count && rc == ARRAYDB_OK; i++) {
        layer *l = s->layers[i];
        if (l->swatch_count != 1 || scene_same_text(l->swatches[0].label, l->units)) continue;
        rc = layer_title(w, a, l->swatches[0].label, l->units, &l->swatches[0].label);
    }
    return rc;
}

/* ---- The extent ---- */

static void scene_widen(double *low, double *high, double share) {
    double size = BASE_MAX(fabs(*low), fabs(*high));
    double margin = BASE_MAX(*high * share - *low * share, size * SCENE_FINEST);
    if (*low == *high) margin = BASE_MAX(margin, 0.5);
    *low -= margin;
    *high += margin;
}

/* How much shorter a unit of x is drawn than one of y. */
static double scene_squeeze(const layer_frame *f) {
    const geo_box *b = &f->bounds;
    if (!f->is_lonlat || b->ymax - b->ymin >= SCENE_REGION ||
        b->xmax - b->xmin > 2.5 * SCENE_REGION)
        return 1;
    return BASE_MAX(cos((b->ymin + b->ymax) / 2 * GEO_DEGREE), 0.2);
}

static double scene_ratio(const layer_frame *f) {
    const geo_box *b = &f->bounds;
    return f->is_equal ? (b->ymax - b->ymin) / (b->xmax - b->xmin) / scene_squeeze(f) : SCENE_RATIO;
}

static void scene_add_margins(layer_frame *f) {
    geo_box *b = &f->bounds;
    if (geo_box_is_empty(b))
        *b = f->is_lonlat ? (geo_box){-180, -90, 180, 90} : (geo_box){0, 0, 1, 1};
    double floor = b->ymin;
    scene_widen(&b->xmin, &b->xmax, f->is_chart ? SCENE_MARGIN / 2 : SCENE_MARGIN);
    scene_widen(&b->ymin, &b->ymax, f->is_chart ? 2 * SCENE_MARGIN : SCENE_MARGIN);
    if (f->stands_on_floor) b->ymin = floor;
    double ratio = scene_ratio(f);
    if (ratio < SCENE_FLATTEST) scene_widen(&b->ymin, &b->ymax, (SCENE_FLATTEST / ratio - 1) / 2);
    if (ratio > SCENE_TALLEST) scene_widen(&b->xmin, &b->xmax, (ratio / SCENE_TALLEST - 1) / 2);
    if (!f->is_lonlat) return;
    b->ymin = BASE_MAX(b->ymin, -RULER_POLE);
    b->ymax = BASE_MIN(b->ymax, RULER_POLE);
    if (b->xmax - b->xmin <= RULER_TURN) return;
    b->xmin = -RULER_TURN / 2;
    b->xmax = RULER_TURN / 2;
}

static int scene_choose_extent(worker *w, scene *s) {
    layer_frame *f = &s->frame;
    geo_box *b = &f->bounds;
    bool is_log = f->y.kind == TICKS_POWERS;
    f->is_blank = f->is_chart && geo_box_is_empty(b) && !s->asked.has_extent;
    if (f->columns == 0) scene_add_margins(f);
    if (s->asked.has_extent) {
        *b = s->asked.extent;
        if (f->in_degrees && b->xmax < b->xmin) b->xmax += RULER_TURN;
        b->ymin = is_log ? log10(b->ymin) : b->ymin;
        b->ymax = is_log ? log10(b->ymax) : b->ymax;
    }
    for (int i = 0; f->is_chart && i < s->layer_count; i++) {
        const style_layer *asked = &s->layers[i]->style;
        if (!asked->has_range || s->layers[i]->has_bar) continue;
        b->ymin = is_log ? log10(asked->low) : asked->low;
        b->ymax = is_log ? log10(asked->high) : asked->high;
    }
    s->ratio = scene_ratio(f);
    double width = b->xmax - b->xmin;
    bool is_sound =
        width > 0 && b->ymin < b->ymax && isfinite(width) && isfinite(b->ymax - b->ymin);
    if (f->in_degrees && s->asked.has_extent)
        is_sound &= width <= RULER_TURN && BASE_MAX(-b->ymin, b->ymax) <= RULER_POLE;
    if (is_sound && s->ratio > 0 && isfinite(s->ratio)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "the extent %g:%g,%g:%g cannot be drawn%s", b->xmin,
                       b->xmax, b->ymin, b->ymax,
                       f->in_degrees ? ": it takes longitudes, at most a turn apart, then latitudes"
                                     : "");
}

static int scene_arrange(worker *w, arena *a, scene *s) {
    const layer *first = s->layers[0];
    s->frame = first->frame;
    int rc = scene_match_units(w, a, s);
    s->frame.runs_down ^= s->asked.is_flipped;
    if (s->asked.x_title) s->frame.x.title = s->asked.x_title;
    if (s->asked.y_title) s->frame.y.title = s->asked.y_title;
    for (int i = 0; i < s->layer_count && rc == ARRAYDB_OK; i++) {
        rc = scene_match(w, s, s->layers[i]);
    }
    if (rc == ARRAYDB_OK) rc = scene_choose_extent(w, s);
    for (int i = 0; i < s->layer_count && rc == ARRAYDB_OK; i++) {
        layer *l = s->layers[i];
        if (l->methods->place) rc = l->methods->place(w, a, l, &s->frame);
    }
    return rc;
}

/* The layer that the colour bar explains is what the picture is about, or else a name that all
 * have. */
static void scene_choose_title(scene *s) {
    const layer *first = s->layers[0];
    const layer *chief = s->layer_count == 1 ? first : NULL;
    const char *shared = first->name;
    for (int i = 0; i < s->layer_count && !chief; i++) {
        if (s->layers[i]->has_bar || s->layers[i]->kind != CANVAS_INK) chief = s->layers[i];
        if (!scene_same_text(shared, s->layers[i]->name)) shared = NULL;
    }
    s->title = s->asked.title ? s->asked.title : chief ? chief->name : shared;
    s->subtitle = chief && !s->asked.title ? chief->part : NULL;
    if (s->title && !s->title[0]) s->title = NULL;
}

/* Without the plug-in there are still plain pictures. */
static int scene_load_plugin(worker *w, scene *s) {
    const void *table = NULL;
    if (!plugin_exists(DRAW_FILE)) return ARRAYDB_OK;
    int rc = plugin_open(w, &(plugin_identity){DRAW_FILE, DRAW_SYMBOL, DRAW_VERSION, "Cairo"},
                         "a plot", &table);
    s->draw = table;
    return rc;
}

int scene_open(worker *w, arena *a, const char *text, scene_resolver resolve, void *context,
               scene **out) {
    scene *s = *out = arena_allocate(w, a, sizeof *s);
    style *asked = arena_allocate(w, a, sizeof *asked);
    int rc = s && asked ? style_parse(w, a, text, asked) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK) rc = scene_load_plugin(w, s);
    if (rc != ARRAYDB_OK) return rc;
    s->asked = asked->picture;
    s->step_count = 1;
    for (int i = 0; i < asked->layer_count; i++) {
        const style_layer *l = &asked->layers[i];
        layer_input input = {0};
        rc = colour_check_name(w, l->colours);
        if (rc == ARRAYDB_OK) rc = resolve(w, a, context, l->in_place, &input);
        if (rc == ARRAYDB_OK) rc = scene_add(w, a, s, l, &input);
        if (rc == ARRAYDB_ERROR && asked->layer_count > 1 && w->error_offset < 0)
            worker_add_context(w, "layer %d", i + 1);
        if (rc != ARRAYDB_OK) return rc;
    }
    rc = scene_arrange(w, a, s);
    if (rc == ARRAYDB_OK) scene_choose_title(s);
    return rc;
}

/* ---- Pixels ---- */

viewport scene_viewport(const scene *s, int32_t width, int32_t height) {
    const geo_box *b = &s->frame.bounds;
    double dy = (b->ymax - b->ymin) / height;
    return (viewport){width,
                      height,
                      b->xmin,
                      s->frame.runs_down ? b->ymin : b->ymax,
                      (b->xmax - b->xmin) / width,
                      s->frame.runs_down ? dy : -dy};
}

double scene_native_width(const scene *s) {
    const layer_frame *first = &s->layers[0]->frame;
    const geo_box *own = &first->bounds;
    const geo_box *all = &s->frame.bounds;
    if (first->columns == 0) return 0;
    double columns = first->columns * (all->xmax - all->xmin) / (own->xmax - own->xmin);
    double rows = first->rows * (all->ymax - all->ymin) / (own->ymax - own->ymin);
    return BASE_MAX(round(BASE_MAX(columns, rows / s->ratio)), 1);
}

int scene_focus(worker *w, arena *a, const scene *s, layer *l, const viewport *v) {
    return l->methods->focus ? l->methods->focus(w, a, l, &s->frame, v) : ARRAYDB_OK;
}

typedef struct scene_job {
    const layer *layer;
    const viewport *viewport;
    int64_t step;
    canvas *whole;
    box pixels;
    grid patches;
} scene_job;

static int scene_fill_patch(worker *w, void *argument, size_t index) {
    const scene_job *job = argument;
    box b;
    grid_part(&job->patches, &job->pixels, index, &b);
    draw_window window = {(int32_t)b.lo[1], (int32_t)b.lo[0], (int32_t)box_extent(&b, 1),
                          (int32_t)box_extent(&b, 0)};
    canvas patch;
    int rc = canvas_new(w, NULL, job->layer->kind, window, &patch);
    if (rc == ARRAYDB_OK)
        rc = job->layer->methods->fill(w, job->layer, job->viewport, job->step, &patch);
    if (rc == ARRAYDB_OK) canvas_merge(job->whole, &patch);
    double done = (double)index / (double)grid_part_count(&job->patches, &job->pixels);
    double share = ((double)job->step + done) / (double)job->layer->step_count;
    return rc == ARRAYDB_OK ? worker_report_progress(w, share) : rc;
}

int scene_fill(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c) {
    const draw_window *at = &c->window;
    scene_job job = {l,
                     v,
                     l->step_count > 1 ? step : 0,
                     c,
                     {2, {at->y, at->x}, {at->y + at->height - 1, at->x + at->width - 1}},
                     {{0, 0}, {SCENE_PATCH, SCENE_PATCH}}};
    return pool_run(w, (size_t)grid_part_count(&job.patches, &job.pixels), scene_fill_patch, &job);
}
