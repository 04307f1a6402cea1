/* layer.c: what the kinds of layers share, and the way from their canvases to colours. */
#include "layer.h"

#include "../format/cf.h"
#include "../format/projection.h"
#include "caption.h"

int layer_long_axes(const view *v, int axes[ARRAYDB_MAX_RANK]) {
    int count = 0;
    for (int axis = 0; axis < v->schema.domain.rank; axis++) {
        if (box_extent(&v->schema.domain, axis) != 1) axes[count++] = axis;
    }
    return count;
}

int layer_require_plugin(worker *w, const layer *l, const char *what) {
    if (l->draw) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "%s needs the plug-in " DRAW_FILE " beside a library that is built with "
                       "-DARRAYDB_WITH_PLUGINS",
                       what);
}

void layer_notice_blank(worker *w, const layer *l) {
    worker_notice(w, "layer %d is blank: it has no %svalues in view", l->index + 1,
                  l->style.is_log ? "positive " : "");
}

/* ---- Words ---- */

int layer_title(worker *w, arena *a, const char *name, const char *units, const char **out) {
    const char *text = name ? name : units;
    *out = NULL;
    if (!text) return ARRAYDB_OK;
    if (name && units) text = arena_format(w, a, "%s (%s)", name, units);
    *out = text ? style_caption(w, a, text, strlen(text)) : NULL;
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int layer_describe(worker *w, arena *a, const arraydb_schema *schema, layer *l) {
    const char *name = NULL;
    const char *units = NULL;
    int rc = caption_of_array(w, a, schema, &name);
    if (rc == ARRAYDB_OK) rc = cf_schema_text(w, a, schema, "units", &units);
    if (name && !l->style.label) {
        l->part = l->name && strchr(l->name, '[') ? l->name : NULL;
        l->name = name;
    }
    return rc == ARRAYDB_OK ? caption_of_units(w, a, units, &l->units) : rc;
}

int layer_describe_axis(worker *w, arena *a, const arraydb_axis *axis, ticks_axis *out) {
    *out = (ticks_axis){.kind = TICKS_NUMBERS};
    if (axis->coordinates == ARRAYDB_COORDINATES_NONE) {
        out->kind = TICKS_WHOLE;
        return layer_title(w, a, axis->name, NULL, &out->title);
    }
    if (axis->role == ARRAYDB_ROLE_LONGITUDE) out->kind = TICKS_LONGITUDES;
    if (axis->role == ARRAYDB_ROLE_LATITUDE) out->kind = TICKS_LATITUDES;
    if (axis->units && cf_time_parse(axis->units, cf_time_calendar(axis->calendar), &out->time))
        out->kind = TICKS_TIMES;
    if (out->kind != TICKS_NUMBERS) return ARRAYDB_OK;
    const char *units = NULL;
    int rc = caption_of_units(w, a, axis->units, &units);
    return rc == ARRAYDB_OK ? layer_title(w, a, axis->name, units, &out->title) : rc;
}

/* ---- Places ---- */

geo_box layer_window_bounds(const viewport *v, draw_window window, double margin) {
    double first[2] = {v->left + (window.x - margin) * v->dx, v->top + (window.y - margin) * v->dy};
    double last[2] = {v->left + (window.x + window.width + margin) * v->dx,
                      v->top + (window.y + window.height + margin) * v->dy};
    return geo_box_of(first, last);
}

static arraydb_axis layer_grid_axis(const char *name, double least, double greatest,
                                    int32_t count) {
    double step = (greatest - least) / count;
    return (arraydb_axis){.name = name,
                          .coordinates = ARRAYDB_COORDINATES_REGULAR,
                          .origin = least + step / 2,
                          .step = step};
}

int layer_make_grid(worker *w, arena *a, const layer_frame *frame, const geo_box *bounds,
                    int32_t columns, int32_t rows, const arraydb_table *records, placing *out) {
    char name[PROJECTION_NAME_SIZE];
    const arraydb_table *system = &frame->system;
    const char *crs = system->srid > 0 ? projection_name(system->srid, name) : system->crs;
    arraydb_attribute attribute = {"crs", ARRAYDB_TEXT, crs ? strlen(crs) : 0, crs};
    view v = {.schema = {.domain = {2, {0, 0}, {rows - 1, columns - 1}},
                         .attribute_count = crs != NULL,
                         .attributes = &attribute}};
    arraydb_axis *y = &v.schema.axes[0];
    arraydb_axis *x = &v.schema.axes[1];
    *y = layer_grid_axis("y", bounds->ymin, bounds->ymax, rows);
    *x = layer_grid_axis("x", bounds->xmin, bounds->xmax, columns);
    if (crs) x->role = frame->is_lonlat ? ARRAYDB_ROLE_LONGITUDE : ARRAYDB_ROLE_EASTING;
    if (frame->in_degrees) x->units = "degrees";
    return placing_of_view(w, a, &v, records, out);
}

/* ---- Surveys ---- */

int layer_survey_new(worker *w, arena *a, const layer *l, layer_survey *out) {
    int rc = ARRAYDB_OK;
    *out = (layer_survey){0};
    for (int i = 0; i < BASE_MIN(canvas_channels(l->kind), 3) && rc == ARRAYDB_OK; i++) {
        rc = survey_new(w, a, l->style.is_log, &out->channels[i]);
    }
    return rc;
}

int layer_survey_add(worker *w, const layer_survey *s, const canvas *c, int64_t step) {
    scratch_mark mark = scratch_save(w);
    double *values = scratch_allocate(w, (size_t)c->window.width * sizeof *values);
    for (int i = 0; values && s->channels[i]; i++) {
        for (int32_t row = c->window.y; row < c->window.y + c->window.height; row++) {
            canvas_values(c, i, row, values);
            survey_add(s->channels[i], values, (size_t)c->window.width,
                       box_hash_point((int64_t[]){step, row, c->window.x}, 3));
        }
    }
    scratch_restore(w, mark);
    return values ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

void layer_survey_finish(worker *w, const layer_survey *s, layer *l) {
    for (int i = 0; s->channels[i]; i++) {
        survey_range range = survey_finish(s->channels[i]);
        if (range.is_empty && i == 0) {
            layer_notice_blank(w, l);
            l->has_bar = false;
        }
        if (l->kind == CANVAS_COUNTS) {
            colour_choose_for_counts(&l->style, range.greatest, &l->scales[i]);
        } else if (l->kind == CANVAS_MEANS) {
            colour_choose(&l->style, &range, l->units, &l->scales[i]);
        } else {
            bool is_flat = range.bulk_low == range.bulk_high;
            colour_stretch(is_flat ? range.least : range.bulk_low,
                           is_flat ? range.greatest : range.bulk_high,
                           l->style.is_log && !range.is_empty, &l->scales[i]);
        }
    }
    l->needs_survey = false;
}

/* ---- Colours ---- */

void layer_index_row(const worker *w, const colour_scale *scale, const canvas *c, int32_t row,
                     double *values, uint8_t *out) {
    canvas_values(c, 0, row, values);
    colour_apply(w, scale, values, (size_t)c->window.width, out);
}

static uint32_t layer_fade(uint32_t pixel, uint32_t alpha) {
    return canvas_over((255 - alpha) << 24, pixel) - ((255 - alpha) << 24);
}

/* A pixel is null only if all its colours are, since a band's nodata is often its darkest value. */
static void layer_mix_channels(const layer *l, const canvas *c, int32_t row, double *values,
                               uint32_t *out) {
    size_t width = (size_t)c->window.width;
    memset(out, 0, width * sizeof *out);
    for (int channel = 0; channel < canvas_channels(c->kind); channel++) {
        const colour_scale *scale = &l->scales[channel];
        double factor = scale->high > scale->low ? 255 / (scale->high - scale->low) : 0;
        canvas_values(c, channel, row, values);
        for (size_t x = 0; x < width; x++) {
            double level = ((scale->is_log ? log10(values[x]) : values[x]) - scale->low) * factor;
            uint32_t byte = level > 0 ? (uint32_t)(BASE_MIN(level, 255) + 0.5) : 0;
            if (channel == 3) {
                out[x] = layer_fade(out[x], byte);
            } else if (!isnan(values[x])) {
                out[x] |= 0xff000000U | byte << (16 - 8 * channel);
            }
        }
    }
}

int layer_paint_row(worker *w, const layer *l, const canvas *c, int32_t row, double opacity,
                    uint32_t *pixels) {
    size_t width = (size_t)c->window.width;
    scratch_mark mark = scratch_save(w);
    double *values = scratch_allocate(w, width * (sizeof(double) + sizeof(uint32_t) + 1));
    if (!values) return ARRAYDB_NOMEM;
    uint32_t *colours = (uint32_t *)(values + width);
    if (c->kind == CANVAS_INK) {
        colours = (uint32_t *)c->pixels + (size_t)(row - c->window.y) * width;
    } else if (layer_is_mapped(l)) {
        uint8_t *indexes = (uint8_t *)(colours + width);
        layer_index_row(w, &l->scales[0], c, row, values, indexes);
        for (size_t x = 0; x < width; x++) {
            colours[x] = l->scales[0].colours[indexes[x]];
        }
    } else {
        layer_mix_channels(l, c, row, values, colours);
    }
    uint32_t alpha = (uint32_t)lround(255 * opacity);
    for (size_t x = 0; x < width; x++) {
        pixels[x] =
            canvas_over(alpha < 255 ? layer_fade(colours[x], alpha) : colours[x], pixels[x]);
    }
    scratch_restore(w, mark);
    return ARRAYDB_OK;
}
