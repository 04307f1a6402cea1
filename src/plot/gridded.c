/* gridded.c: an array as a layer: which axes are the picture's, its channels and its steps. */
#include "layer.h"

#include "../format/cf.h"
#include "../format/spacing.h"
#include "caption.h"
#include "plane.h"

#define GRIDDED_MAX_STEPS 10000
#define GRIDDED_SQUARE_RATIO 8 /* the cells of a longer array are not kept square */
#define GRIDDED_RISING_NAMES "y z height altitude alt elevation frequency freq energy"

typedef struct gridded {
    layer base;
    view view;
    view map; /* its schema, with only the picture's axes, named so that placing.h finds them */
    int x_axis;
    int y_axis;
    int step_axis; /* these two may be -1 */
    int channel_axis;
    placing placing;
} gridded;

static plane gridded_plane(const gridded *g, int channel, int64_t step) {
    plane p = {g->view.fields[g->channel_axis < 0 ? channel : 0], &g->placing,
               g->map.schema.domain};
    if (g->step_axis >= 0) p.at.hi[g->step_axis] = p.at.lo[g->step_axis] += step;
    if (g->channel_axis >= 0) p.at.hi[g->channel_axis] = p.at.lo[g->channel_axis] += channel;
    return p;
}

static int gridded_fill(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c) {
    int rc = ARRAYDB_OK;
    for (int i = 0; i < canvas_channels(c->kind) && rc == ARRAYDB_OK; i++) {
        plane p = gridded_plane((const gridded *)l, i, step);
        rc = plane_fill(w, &p, v, c->window, canvas_sums(c, i), canvas_weights(c, i));
    }
    return rc;
}

static int gridded_probe(worker *w, const layer *l, const viewport *v, draw_window window,
                         int64_t step, bool *is_reached) {
    plane p = gridded_plane((const gridded *)l, 0, step);
    return plane_probe(w, &p, v, window, is_reached);
}

static int gridded_measure(worker *w, arena *a, gridded *g, const arraydb_table *system) {
    int rc = placing_of_view(w, a, &g->map, system, &g->placing);
    if (rc == ARRAYDB_OK && g->placing.in_degrees) ruler_keep_one_turn(&g->placing.x);
    return rc;
}

static int gridded_place(worker *w, arena *a, layer *l, const layer_frame *frame) {
    gridded *g = (gridded *)l;
    int rc = l->index > 0 ? gridded_measure(w, a, g, &frame->system) : ARRAYDB_OK;
    geo_box own = placing_bounds(&g->placing);
    if (rc == ARRAYDB_OK && g->placing.transforms)
        rc = placing_reach(w, &g->placing, &g->placing.domain, &own);
    if (rc != ARRAYDB_OK) return rc;
    double share = (own.xmax - own.xmin) / (frame->bounds.xmax - frame->bounds.xmin);
    l->detail = g->placing.x.count / (isfinite(share) ? share : 1);
    return ARRAYDB_OK;
}

/* ---- Axes ---- */

/* NumPy keeps a colour image with its channels last. */
static int gridded_find_channels(worker *w, gridded *g, const int *axes, int *count) {
    const arraydb_schema *schema = &g->view.schema;
    int64_t channels = schema->field_count;
    g->channel_axis = -1;
    if (channels == 1 && *count >= 3) {
        int last = axes[*count - 1];
        int64_t extent = box_extent(&schema->domain, last);
        bool is_bare = schema->axes[last].coordinates == ARRAYDB_COORDINATES_NONE &&
                       !cf_is_one_of(schema->axes[last].name, "x y z t time lon lat");
        if (is_bare && (extent == 3 || extent == 4)) {
            g->channel_axis = axes[--*count];
            channels = extent;
        }
    }
    bool has_alpha = channels == 4 && (g->channel_axis >= 0 ||
                                       cf_is_one_of(schema->fields[3].name, "a alpha opacity"));
    g->base.kind = has_alpha ? CANVAS_RGBA : channels == 3 ? CANVAS_RGB : CANVAS_MEANS;
    if (channels == canvas_channels(g->base.kind)) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "a picture shows one field, or three as red, green and blue, and the cells "
                       "have %d: pick one, as in x.%s, or three, as in x.%s, x.%s, x.%s",
                       schema->field_count, schema->fields[0].name,
                       schema->fields[BASE_MIN(schema->field_count - 1, 2)].name,
                       schema->fields[1].name, schema->fields[0].name);
}

static int gridded_find_axis(const gridded *g, bool (*has_role)(arraydb_role), const char *names) {
    const arraydb_schema *schema = &g->view.schema;
    int found = -1;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        if (has_role(schema->axes[axis].role)) return axis;
        if (cf_is_one_of(schema->axes[axis].name, names)) found = axis;
    }
    return found;
}

/* Returns whether they are those of a map. Else they are the last two, with time across. */
static bool gridded_choose_axes(gridded *g, const int *axes, int count) {
    const arraydb_schema *schema = &g->view.schema;
    const box *domain = &schema->domain;
    int x = gridded_find_axis(g, spacing_runs_east, "x lon longitude");
    int y = gridded_find_axis(g, spacing_runs_north, "y lat latitude");
    bool is_map = x >= 0 && y >= 0 && x != y;
    if (is_map)
        is_map = (box_extent(domain, x) > 1) + (box_extent(domain, y) > 1) >= BASE_MIN(count, 2);
    if (!is_map) {
        x = count >= 2 ? axes[count - 1] : domain->rank - 1;
        y = count >= 2 ? axes[count - 2] : count == 1 && axes[0] != x ? axes[0] : x - 1;
        bool is_turned =
            spacing_runs_east(schema->axes[y].role) || cf_is_one_of(schema->axes[y].name, "x") ||
            cf_is_one_of(schema->axes[x].name, "z") ||
            (schema->axes[y].role == ARRAYDB_ROLE_TIME && !spacing_runs_east(schema->axes[x].role));
        int first = y;
        y = is_turned ? x : first;
        x = is_turned ? first : x;
    }
    g->x_axis = x;
    g->y_axis = y;
    g->step_axis = -1;
    for (int i = 0; i < count; i++) {
        if (axes[i] != x && axes[i] != y) g->step_axis = axes[i];
    }
    return is_map;
}

static void gridded_make_map(gridded *g, bool is_map) {
    g->map = g->view;
    arraydb_schema *schema = &g->map.schema;
    if (!is_map) schema->attribute_count = 0;
    for (int i = 0; i < schema->domain.rank; i++) {
        arraydb_axis *axis = &schema->axes[i];
        axis->name = i == g->x_axis ? "x" : i == g->y_axis ? "y" : NULL;
        if (!axis->name) schema->domain.hi[i] = schema->domain.lo[i];
        if (is_map && axis->name) continue;
        axis->role = ARRAYDB_ROLE_NONE;
        axis->units = NULL;
    }
}

/* Coordinates that give its cells no order or size leave an array with its indexes. */
static int gridded_measure_or_index(worker *w, arena *a, gridded *g) {
    int rc = gridded_measure(w, a, g, NULL);
    if (rc != ARRAYDB_ERROR) return rc;
    char cause[WORKER_MESSAGE_SIZE];
    memcpy(cause, w->message, sizeof cause);
    worker_notice(w, "the array is drawn by its indexes, since %s", cause);
    g->view.schema.axes[g->x_axis] = (arraydb_axis){.name = g->view.schema.axes[g->x_axis].name};
    g->view.schema.axes[g->y_axis] = (arraydb_axis){.name = g->view.schema.axes[g->y_axis].name};
    gridded_make_map(g, false);
    return gridded_measure(w, a, g, NULL);
}

static int gridded_make_frame(worker *w, arena *a, gridded *g, bool is_map) {
    const placing *p = &g->placing;
    arraydb_axis x = g->view.schema.axes[g->x_axis];
    arraydb_axis y = g->view.schema.axes[g->y_axis];
    bool has_y = y.coordinates != ARRAYDB_COORDINATES_NONE;
    bool has_x = x.coordinates != ARRAYDB_COORDINATES_NONE;
    bool is_squat =
        BASE_MAX(p->x.count, p->y.count) / GRIDDED_SQUARE_RATIO <= BASE_MIN(p->x.count, p->y.count);
    bool has_one_unit = x.units && y.units && strcmp(x.units, y.units) == 0;
    bool rises = is_map || spacing_runs_north(y.role) || cf_is_one_of(y.name, GRIDDED_RISING_NAMES);
    layer_frame *frame = &g->base.frame;
    *frame = (layer_frame){.bounds = placing_bounds(p),
                           .system = {.srid = p->is_lonlat ? 4326 : 0, .crs = p->crs},
                           .is_lonlat = p->is_lonlat,
                           .in_degrees = p->in_degrees,
                           .is_indexes = !has_x && !has_y,
                           .is_equal = has_x && has_y ? is_map || has_one_unit
                                                      : !has_x && !has_y && is_squat,
                           .runs_down = !has_y || !rises,
                           .columns = p->x.count,
                           .rows = p->y.count};
    if (p->is_lonlat) {
        x.role = ARRAYDB_ROLE_LONGITUDE;
        y.role = ARRAYDB_ROLE_LATITUDE;
    } else if (p->crs && cf_is_one_of(x.units, "km kilometer kilometers kilometre kilometres") &&
               !strstr(p->crs, "ilomet")) {
        x.units = y.units = "m"; /* as the rulers have them */
    }
    int rc = layer_describe_axis(w, a, &x, &frame->x);
    return rc == ARRAYDB_OK ? layer_describe_axis(w, a, &y, &frame->y) : rc;
}

/* ---- Steps ---- */

/* The coarsest spacing, in nanoseconds, at which each time is written unlike the one before it. */
static double gridded_time_grain(const cf_time_units *units, const double *places, size_t count) {
    double apart = INFINITY;
    for (size_t i = 1; i < count; i++) {
        apart = fmin(apart, fabs(places[i] - places[i - 1]) * units->nanoseconds);
    }
    for (size_t i = 1; i < count && apart > (double)CF_TIME_DAY; i++) {
        char texts[2][TICKS_LABEL_SIZE];
        ticks_write_time(units, places[i - 1], apart, texts[0]);
        ticks_write_time(units, places[i], apart, texts[1]);
        if (strcmp(texts[0], texts[1]) == 0) apart = (double)CF_TIME_DAY;
    }
    return apart;
}

static int gridded_label_steps(worker *w, arena *a, gridded *g) {
    const arraydb_axis *axis = &g->view.schema.axes[g->step_axis];
    const box *domain = &g->view.schema.domain;
    int64_t first = domain->lo[g->step_axis];
    size_t count = (size_t)g->base.step_count;
    bool is_bare = axis->coordinates == ARRAYDB_COORDINATES_NONE;
    const char **labels = (const char **)arena_allocate(w, a, count * sizeof *labels);
    double *places = arena_allocate(w, a, count * sizeof *places);
    const char *units = NULL;
    ticks_axis kind;
    int rc = labels && places ? layer_describe_axis(w, a, axis, &kind) : ARRAYDB_NOMEM;
    if (rc == ARRAYDB_OK && !is_bare) rc = caption_of_units(w, a, axis->units, &units);
    if (rc == ARRAYDB_OK && !is_bare)
        rc = view_read_coordinates(w, &g->view, g->step_axis, first, domain->hi[g->step_axis],
                                   places);
    if (rc != ARRAYDB_OK) return rc;
    double apart = kind.kind == TICKS_TIMES ? gridded_time_grain(&kind.time, places, count) : 0;
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        char text[TICKS_LABEL_SIZE];
        const char *label = text;
        if (kind.kind == TICKS_TIMES) {
            ticks_write_time(&kind.time, places[i], apart, text);
        } else {
            ticks_write_number(is_bare ? (double)(first + (int64_t)i) : places[i], text);
            label = arena_format(w, a, "%s = %s%s%s", axis->name ? axis->name : "step", text,
                                 units ? " " : "", units ? units : "");
        }
        rc = label ? layer_title(w, a, label, NULL, &labels[i]) : ARRAYDB_NOMEM;
    }
    g->base.step_labels = labels;
    return rc;
}

static int gridded_find_steps(worker *w, arena *a, gridded *g) {
    if (g->step_axis < 0) return ARRAYDB_OK;
    g->base.step_count = box_extent(&g->view.schema.domain, g->step_axis);
    if (g->base.step_count <= GRIDDED_MAX_STEPS) return gridded_label_steps(w, a, g);
    return worker_fail(w, ARRAYDB_TOOBIG, "a plot has at most %d steps, and the array has %" PRId64,
                       GRIDDED_MAX_STEPS, g->base.step_count);
}

/* ---- Colours ---- */

/* Bytes are shown as they are, and other channels are stretched. */
static void gridded_choose_scales(gridded *g) {
    layer *l = &g->base;
    bool is_bytes = !l->style.is_log;
    for (int i = 0; i < g->view.schema.field_count; i++) {
        is_bytes &= g->view.fields[i]->type == ARRAYDB_UINT8;
    }
    l->has_bar = l->kind == CANVAS_MEANS;
    l->needs_survey = l->has_bar || !(is_bytes || l->style.has_range);
    for (int i = 0; i < 3; i++) {
        colour_stretch(l->style.has_range ? l->style.low : 0,
                       l->style.has_range ? l->style.high : 255,
                       l->style.is_log && l->style.has_range, &l->scales[i]);
    }
    arraydb_type alpha = g->view.fields[g->view.schema.field_count - 1]->type;
    double opaque = type_is_float(alpha) ? 1 : type_size(alpha) == 2 ? UINT16_MAX : UINT8_MAX;
    colour_stretch(0, opaque, false, &l->scales[3]);
    if (!type_is_float(g->view.fields[0]->type)) l->bar.kind = TICKS_WHOLE;
}

int gridded_open(worker *w, arena *a, const layer *base, const view *v, layer **out) {
    static const layer_methods methods = {
        .place = gridded_place, .probe = gridded_probe, .fill = gridded_fill};
    const box *domain = &v->schema.domain;
    gridded *g = arena_allocate(w, a, sizeof *g);
    if (!g) return ARRAYDB_NOMEM;
    *g = (gridded){.base = *base, .view = *v};
    g->base.methods = &methods;
    *out = &g->base;
    int axes[ARRAYDB_MAX_RANK] = {0};
    int count = layer_long_axes(v, axes);
    int rc = gridded_find_channels(w, g, axes, &count);
    if (rc != ARRAYDB_OK) return rc;
    if (domain->rank < 2 || count > 3) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "an image has two axes, and one more for its steps, but the domain is "
                           "%s%s",
                           box_format(domain).text, count > 3 ? ": take a slice of it" : "");
    }
    bool is_map = gridded_choose_axes(g, axes, count);
    gridded_make_map(g, is_map);
    gridded_choose_scales(g);
    rc = layer_describe(w, a, &v->schema, &g->base);
    g->base.bar.title = g->base.units;
    if (rc == ARRAYDB_OK) rc = gridded_measure_or_index(w, a, g);
    if (rc == ARRAYDB_OK) rc = gridded_make_frame(w, a, g, is_map);
    return rc == ARRAYDB_OK ? gridded_find_steps(w, a, g) : rc;
}
