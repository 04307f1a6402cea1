/* chart.c: chooses how columns are shown: as lines, as a scatter, or as a histogram or bars. */
#include "curve.h"
#include "feed.h"

#define CHART_LEAST_BINS 8
#define CHART_MOST_BINS 100

typedef struct chart {
    worker *w;
    arena *arena;
    layer base;
    const char *name; /* its label or its query, which tells it from other parts of one array */
    feed *feed;
    layer **layers;
    int count; /* of the series */
} chart;

/* The layer that a series starts from, once the feed has been read and knows its axes. */
static layer chart_series(const chart *c, int series, const ticks_axis *x, const ticks_axis *y) {
    layer l = c->base;
    l.index += series;
    if (c->count > 1 || !colour_of_name(l.style.colours, &l.ink))
        l.ink = colour_ink((size_t)l.index);
    l.frame = (layer_frame){.x = *x, .y = *y, .is_chart = true};
    if (l.style.is_log && !l.style.by) l.frame.y.kind = TICKS_POWERS;
    const ticks_axis *own = y->title && c->feed->column_count > 1 ? y : x;
    l.swatch_count = !l.style.by;
    l.swatches[0] = (layer_swatch){c->count == 1 && c->name ? c->name : own->title, l.ink};
    if (c->count > 1) l.frame.y.title = l.units;
    if (!l.swatches[0].label) l.swatch_count = 0;
    return l;
}

/* ---- Histograms and bars ---- */

static int chart_measure(const chart *c, int column, survey_range *range, uint64_t *count,
                         bool *is_whole) {
    feed *f = c->feed;
    survey *s = NULL;
    int rc = survey_new(c->w, c->arena, false, &s);
    *is_whole = true;
    while (rc == ARRAYDB_OK && (rc = feed_next(c->w, f)) == ARRAYDB_OK && f->count > 0) {
        double *values = f->columns[column];
        for (size_t i = 0; i < f->count && *is_whole; i++) {
            *is_whole = isnan(values[i]) || values[i] == floor(values[i]);
        }
        survey_add(s, values, f->count, *count);
        *count += f->count;
    }
    if (rc == ARRAYDB_OK) *range = survey_finish(s);
    return rc;
}

/* Bins of a round width, about as many as the square root of the count. */
static int chart_new_bins(const chart *c, int column, const layer *base, const survey_range *range,
                          uint64_t count, bool is_whole, curve **out) {
    const style_layer *asked = &base->style;
    const ticks_axis *axis = &c->feed->axes[column];
    if (axis->kind == TICKS_NAMES)
        return curve_new_bars(c->w, c->arena, base, -0.5, 1, axis->name_count, out);
    double low = asked->has_range ? asked->low : range->least;
    double high = asked->has_range ? asked->high : range->greatest;
    double bins = floor(asked->bins);
    double step = high / bins - low / bins;
    if (bins == 0 || low == high) {
        bins = BASE_MIN(BASE_MAX(2 * sqrt((double)count), CHART_LEAST_BINS), CHART_MOST_BINS);
        step = low < high ? ticks_round_step(high / bins - low / bins) : 1;
        if (is_whole) step = BASE_MAX(step, 1);
        low = floor(low / step) * step - (is_whole && step == 1 ? 0.5 : 0);
        bins = asked->has_range ? ceil(high / step - low / step)
                                : floor(high / step - low / step + 1e-9) + 1;
    }
    if (!(step > 0 && bins >= 1 && bins <= 2 * BASE_MAX(asked->bins, CHART_MOST_BINS)))
        return worker_fail(c->w, ARRAYDB_ERROR, "the values lie too close together for bins");
    return curve_new_bars(c->w, c->arena, base, low, step, (size_t)bins, out);
}

/* `heights` is the column that is summed in each bar, or -1 to count. */
static int chart_open_bars(chart *c, int series, int column, int heights) {
    static const ticks_axis counts = {.kind = TICKS_WHOLE, .title = "count"};
    feed *f = c->feed;
    survey_range range;
    uint64_t count = 0;
    bool is_whole;
    curve *bars = NULL;
    int rc = chart_measure(c, column, &range, &count, &is_whole);
    if (rc != ARRAYDB_OK) return rc;
    layer base =
        chart_series(c, series, &f->axes[column], heights < 0 ? &counts : &f->axes[heights]);
    if (c->count > 1) {
        base.swatches[0].label = f->axes[column].title;
        base.frame.x.title = base.units;
        base.frame.y.title = counts.title;
    }
    if (base.style.opacity == 0 && (c->count > 1 || base.index > 0)) base.style.opacity = 0.6;
    rc = chart_new_bins(c, column, &base, &range, count, is_whole, &bars);
    while (rc == ARRAYDB_OK && (rc = feed_next(c->w, f)) == ARRAYDB_OK && f->count > 0) {
        curve_add_to_bars(bars, f->columns[column], heights < 0 ? NULL : f->columns[heights],
                          f->count);
    }
    if (rc != ARRAYDB_OK) return rc;
    c->layers[series] = curve_finish(bars);
    if (range.is_empty) {
        layer_notice_blank(c->w, &base);
        c->layers[series]->frame.bounds = GEO_NO_BOX;
    }
    c->layers[series]->style.has_range &= heights >= 0; /* it was that of the bins */
    return ARRAYDB_OK;
}

/* ---- Scatters, which are points in a plane ---- */

typedef struct chart_points {
    row_stream base;
    feed *feed;
    int column;
    bool is_log;
    arraydb_column columns[2];
    arraydb_values values[2];
} chart_points;

static int chart_next_points(worker *w, row_stream *stream, arraydb_rows *out) {
    chart_points *p = (chart_points *)stream;
    feed *f = p->feed;
    int rc = feed_next(w, f);
    double *x = f->columns[0];
    double *y = f->columns[p->column];
    for (size_t i = 0; rc == ARRAYDB_OK && i < f->count; i++) {
        if (p->is_log) y[i] = log10(y[i]);
        if (!isfinite(x[i]) || !isfinite(y[i])) x[i] = y[i] = NAN;
    }
    p->values[0] = (arraydb_values){.x = x, .y = y};
    p->values[1] = f->by;
    *out = (arraydb_rows){.count = f->count, .columns = p->values};
    return rc;
}

static int chart_open_scatter(chart *c, int series) {
    feed *f = c->feed;
    chart_points *p = arena_allocate(c->w, c->arena, sizeof *p);
    if (!p) return ARRAYDB_NOMEM;
    *p = (chart_points){.base.next = chart_next_points,
                        .feed = f,
                        .column = 1 + series,
                        .is_log = c->base.style.is_log && !c->base.style.by,
                        .columns = {{"(point)", ARRAYDB_GEOMETRY}, f->by_column}};
    p->base.table = (arraydb_table){f->by_column.name ? 2 : 1, p->columns, ARRAYDB_POINT, 0, NULL};
    const row_source *rows = NULL;
    int rc = row_source_of_stream(c->w, c->arena, "the query", &p->base, &rows);
    if (rc != ARRAYDB_OK) return rc;
    layer base = chart_series(c, series, &f->axes[0], &f->axes[1 + series]);
    if (c->count > 1) base.style.form = STYLE_DOTS;
    if (p->is_log) base.style.is_log = false;
    return marks_open(c->w, c->arena, &base, rows, &base.frame, &c->layers[series]);
}

/* ---- Lines ---- */

/* Also tells whether x always rises or always falls, without which lines make no sense. */
static int chart_open_lines(chart *c, bool *is_ordered) {
    feed *f = c->feed;
    curve *lines[COLOUR_INKS] = {0};
    int rc = ARRAYDB_OK;
    for (int i = 0; i < c->count && rc == ARRAYDB_OK; i++) {
        rc = curve_new_line(c->w, c->arena, &c->base, &lines[i]);
    }
    double last = NAN;
    bool may_rise = true;
    bool may_fall = true;
    while (rc == ARRAYDB_OK && (rc = feed_next(c->w, f)) == ARRAYDB_OK && f->count > 0) {
        for (size_t i = 0; i < f->count; i++) {
            may_rise &= !(f->columns[0][i] <= last);
            may_fall &= !(f->columns[0][i] >= last);
            if (!isnan(f->columns[0][i])) last = f->columns[0][i];
        }
        for (int i = 0; i < c->count; i++) {
            curve_add_points(lines[i], f->columns[0], f->columns[1 + i], f->count);
        }
    }
    *is_ordered = may_rise || may_fall;
    for (int i = 0; i < c->count && rc == ARRAYDB_OK; i++) {
        layer *l = c->layers[i] = curve_finish(lines[i]);
        layer described = chart_series(c, i, &f->axes[0], &f->axes[1 + i]);
        described.methods = l->methods;
        described.detail = l->detail;
        described.frame.bounds = l->frame.bounds;
        *l = described;
    }
    return rc;
}

static int chart_open_series(chart *c) {
    const feed *f = c->feed;
    style_form form = c->base.style.form;
    bool is_scatter =
        form == STYLE_SCATTER || form == STYLE_DOTS || form == STYLE_HEAT || c->base.style.by;
    int rc = ARRAYDB_OK;
    if (!is_scatter) {
        bool is_ordered = false;
        rc = chart_open_lines(c, &is_ordered);
        bool is_free = rc == ARRAYDB_OK && form != STYLE_LINE && !f->has_coordinates;
        if (is_free && f->axes[0].kind == TICKS_NAMES && c->count == 1 && is_ordered)
            return chart_open_bars(c, 0, 0, 1);
        is_scatter = is_free && !is_ordered;
    }
    for (int i = 0; i < c->count && rc == ARRAYDB_OK; i++) {
        if (is_scatter) {
            rc = chart_open_scatter(c, i);
        } else if (geo_box_is_empty(&c->layers[i]->frame.bounds)) {
            layer_notice_blank(c->w, c->layers[i]);
        }
    }
    return rc;
}

int chart_open(worker *w, arena *a, const layer *base, const layer_input *input, int room,
               layer **out, int *count) {
    chart c = {.w = w, .arena = a, .base = *base, .name = base->name, .layers = out};
    int rc = layer_require_plugin(w, base, "a chart");
    if (rc == ARRAYDB_OK && input->array) rc = layer_describe(w, a, &input->array->schema, &c.base);
    feed *columns = NULL;
    if (rc == ARRAYDB_OK) rc = feed_open(w, a, &c.base, input, &columns);
    if (rc != ARRAYDB_OK) return rc;
    c.feed = columns;
    style_form form = base->style.form;
    bool is_histogram = form == STYLE_HISTOGRAM || c.feed->column_count == 1;
    if (is_histogram && ((form != STYLE_ANY && form != STYLE_HISTOGRAM) || base->style.by))
        return worker_fail(w, ARRAYDB_ERROR, "a line or a scatter takes two columns, x and y");
    *count = c.count = c.feed->column_count - !is_histogram;
    if (c.count > room)
        return worker_fail(w, ARRAYDB_TOOBIG, "a plot has at most %d layers", STYLE_MAX_LAYERS);
    if (!is_histogram) return chart_open_series(&c);
    for (int i = 0; i < c.count && rc == ARRAYDB_OK; i++) {
        rc = chart_open_bars(&c, i, i, -1);
    }
    return rc;
}
