/* marks.c: records as a layer: their colours, and many points as a heat map. */
#include "marks.h"

#include "../analysis/browse.h"
#include "../analysis/density.h"
#include "plane.h"

#define MARKS_MOST_DOTS 20000
#define MARKS_GRID 4096   /* cells on a side of the grid that transforms go by */
#define MARKS_DETAIL 4096 /* pixels across a zoomable map of shapes */
#define MARKS_HEAT_DETAIL 8192
#define MARKS_LARGEST_BIN 8 /* pixels */
#define MARKS_MICROSECONDS 1e6

/* ---- Going through the rows ---- */

typedef struct marks_tally {
    browser base;
    marks *marks;
    arena *arena;
    const placing *placing;
    geo_box reach;
    uint64_t count;
    survey *survey;
    bool has_many; /* categories */
} marks_tally;

static bool marks_count_node(browser *b, const row_node *node) {
    if (node->is_exact) ((marks_tally *)b)->count += node->count;
    return !node->is_exact;
}

static bool marks_count_group(browser *b, const row_block *block, size_t group) {
    ((marks_tally *)b)->count += (uint64_t)__builtin_popcountll(block->live[group]);
    return false;
}

static bool marks_seek_node(browser *b, const row_node *node) {
    const marks_tally *t = (const marks_tally *)b;
    return t->count == 0 && placing_meets(t->placing, &t->reach, &node->box);
}

static bool marks_seek_group(browser *b, const row_block *block, size_t group) {
    marks_tally *t = (marks_tally *)b;
    t->count += placing_meets(t->placing, &t->reach, &block->boxes[group]);
    return false;
}

int marks_reach(worker *w, const marks *m, const viewport *v, draw_window window, geo_box *out) {
    const placing *p = &m->placing;
    *out = layer_window_bounds(v, window, m->base.kind == CANVAS_INK ? marks_margin(m) : 1);
    if (!p->transforms) return ARRAYDB_OK;
    const double ends[4] = {out->xmin, out->xmax, out->ymin, out->ymax};
    int32_t at[4];
    for (int i = 0; i < 4; i++) {
        int32_t position = ruler_find(i < 2 ? &p->x : &p->y, ends[i]);
        at[i] = BASE_MIN(BASE_MAX(position, 0), MARKS_GRID - 1);
    }
    box cells =
        placing_box(p, &(placing_window){.x0 = at[0], .x1 = at[1], .y0 = at[2], .y1 = at[3]});
    return placing_reach(w, p, &cells, out);
}

static int marks_probe(worker *w, const layer *l, const viewport *v, draw_window window,
                       int64_t step, bool *is_reached) {
    (void)step;
    const marks *m = (const marks *)l;
    marks_tally t = {.base = {m->rows, marks_seek_node, marks_seek_group, NULL},
                     .placing = &m->placing};
    int rc = marks_reach(w, m, v, window, &t.reach);
    if (rc == ARRAYDB_OK) rc = browse_rows(w, &t.base);
    *is_reached = t.count > 0;
    return rc;
}

static int marks_place(worker *w, arena *a, layer *l, const layer_frame *frame) {
    marks *m = (marks *)l;
    return layer_make_grid(w, a, frame, &frame->bounds, MARKS_GRID, MARKS_GRID, &m->rows->table,
                           &m->placing);
}

/* ---- Heat maps ---- */

static int marks_focus_heat(worker *w, arena *a, layer *l, const layer_frame *frame,
                            const viewport *v) {
    marks *m = (marks *)l;
    double bin =
        l->style.width > 0 ? l->style.width : BASE_MIN(v->width / l->detail, MARKS_LARGEST_BIN);
    bin = BASE_MAX(round(bin), 1);
    int32_t columns = (int32_t)ceil(v->width / bin);
    int32_t rows = (int32_t)ceil(v->height / bin);
    geo_box bounds = layer_window_bounds(v, (draw_window){0, 0, v->width, v->height}, 0);
    density_request request = {.rows = m->rows, .kind = DENSITY_COUNT, .column = m->by};
    int rc =
        layer_make_grid(w, a, frame, &bounds, columns, rows, &m->rows->table, &request.placing);
    if (rc == ARRAYDB_OK) rc = density_source(w, a, &request, &m->counts);
    request.kind = DENSITY_SUM;
    if (rc == ARRAYDB_OK && m->by >= 0) rc = density_source(w, a, &request, &m->sums);
    m->bins = request.placing;
    m->bins.transforms = NULL; /* the bins lie in the scene's system */
    m->bins.in_degrees = false;
    return rc;
}

static int marks_fill_heat(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c) {
    (void)step;
    const marks *m = (const marks *)l;
    plane p = {m->counts, &m->bins, m->bins.domain};
    double *counts = m->sums ? canvas_weights(c, 0) : canvas_sums(c, 0);
    int rc = plane_fill(w, &p, v, c->window, counts, NULL);
    p.cells = m->sums;
    return rc == ARRAYDB_OK && m->sums ? plane_fill(w, &p, v, c->window, canvas_sums(c, 0), NULL)
                                       : rc;
}

/* ---- Colours from a column ---- */

double marks_value(const marks *m, const arraydb_values *column, size_t row, span *text) {
    arraydb_type type = m->rows->table.columns[m->by].type;
    row_value value;
    row_get(&m->rows->table, m->by, column, row, &value);
    *text = (span){0};
    if (value.is_null) return NAN;
    if (type == ARRAYDB_TIME) return (double)value.number.i / MARKS_MICROSECONDS;
    if (type != ARRAYDB_TEXT) return number_to_double(type, value.number);
    *text = value.bytes.size > 0 ? value.bytes : (span){(const uint8_t *)"", 0};
    return NAN;
}

static int marks_compare_texts(span a, span b) {
    int order = memcmp(a.bytes, b.bytes, BASE_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Keeps them in order, so that their colours do not depend on that of the rows. */
static int marks_add_category(worker *w, marks_tally *t, span text) {
    span *known = t->marks->categories;
    int *count = &t->marks->base.swatch_count;
    int place = 0;
    while (place < *count && marks_compare_texts(known[place], text) < 0) {
        place++;
    }
    if (place < *count && marks_compare_texts(known[place], text) == 0) return ARRAYDB_OK;
    t->has_many = *count == COLOUR_INKS;
    if (t->has_many) return ARRAYDB_OK;
    memmove(known + place + 1, known + place, (size_t)((*count)++ - place) * sizeof *known);
    known[place] = (span){arena_copy(w, t->arena, text.bytes, text.size), text.size};
    return known[place].bytes ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static bool marks_survey_node(browser *b, const row_node *node) {
    (void)node;
    return !((marks_tally *)b)->has_many;
}

static int marks_survey_rows(worker *w, browser *b, const row_block *block, size_t first,
                             size_t count) {
    marks_tally *t = (marks_tally *)b;
    row_part part;
    double *values = scratch_allocate(w, count * ROW_GROUP * sizeof *values);
    if (!values) return ARRAYDB_NOMEM;
    size_t found = 0;
    int rc = b->rows->methods->fetch(w, b->rows, block, t->marks->by, first, count, &part);
    for (size_t row = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &row); row++) {
        span text;
        values[found++] = marks_value(t->marks, &part.values, row, &text);
        if (text.bytes && !t->has_many) rc = marks_add_category(w, t, text);
    }
    survey_add(t->survey, values, found, t->count++);
    return rc;
}

static int marks_choose_colours(worker *w, arena *a, marks *m) {
    layer *l = &m->base;
    marks_tally t = {
        .base = {m->rows, marks_survey_node, NULL, marks_survey_rows}, .marks = m, .arena = a};
    int rc = survey_new(w, a, l->style.is_log, &t.survey);
    if (rc == ARRAYDB_OK) rc = browse_rows(w, &t.base);
    if (rc != ARRAYDB_OK) return rc;
    survey_range range = survey_finish(t.survey);
    l->has_bar = !range.is_empty;
    colour_choose(&l->style, &range, NULL, &l->scales[0]);
    if (t.has_many) {
        l->swatch_count = 0;
        worker_notice(w, "%s has more than %d values, so their colours repeat and have no legend",
                      l->bar.title, COLOUR_INKS);
    }
    for (int i = 0; i < l->swatch_count; i++) {
        const span *text = &m->categories[i];
        l->swatches[i] = (layer_swatch){style_caption(w, a, text->bytes, text->size),
                                        marks_category_colour(m, (size_t)i)};
        if (!l->swatches[i].label) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

static int marks_find_column(worker *w, arena *a, marks *m) {
    layer *l = &m->base;
    const arraydb_table *table = &m->rows->table;
    m->by = l->style.by ? row_column_named(table, l->style.by) : -1;
    if (!l->style.by) return ARRAYDB_OK;
    if (m->by < 0) {
        return worker_fail(w, ARRAYDB_ERROR, "--by names a column, and %s has no \"%s\"",
                           m->rows->name, l->style.by);
    }
    arraydb_type type = table->columns[m->by].type;
    if (row_number_type(type) == ARRAYDB_NULL && type != ARRAYDB_TEXT) {
        return worker_fail(w, ARRAYDB_ERROR, "--by takes numbers, times or text, and %s has none",
                           l->style.by);
    }
    l->bar.kind = type == ARRAYDB_TIME ? TICKS_TIMES : TICKS_NUMBERS;
    l->bar.time = ticks_seconds(CF_CALENDAR_PROLEPTIC);
    return layer_title(w, a, table->columns[m->by].name, NULL, &l->bar.title);
}

/* ---- Opening ---- */

static int marks_choose_form(worker *w, const marks *m, bool *is_heat) {
    const arraydb_table *table = &m->rows->table;
    style_form form = m->base.style.form;
    bool has_mean = m->by < 0 || type_is_cell(table->columns[m->by].type);
    bool has_many = m->count > MARKS_MOST_DOTS || !m->base.draw;
    *is_heat = form == STYLE_HEAT ||
               (form != STYLE_DOTS && table->shape == ARRAYDB_POINT && has_many && has_mean);
    if (*is_heat && !has_mean)
        return worker_fail(w, ARRAYDB_ERROR, "with --heat, --by takes a column of numbers");
    return *is_heat ? ARRAYDB_OK : layer_require_plugin(w, &m->base, "drawing shapes");
}

static bool marks_peek_node(browser *b, const row_node *node) {
    return ((marks_tally *)b)->count == 0 && !geo_box_is_empty(&node->box);
}

static int marks_peek_rows(worker *w, browser *b, const row_block *block, size_t first,
                           size_t count) {
    marks_tally *t = (marks_tally *)b;
    const row_source *rows = b->rows;
    row_part part;
    int rc = rows->methods->fetch(w, rows, block, rows->geometry, first, count, &part);
    for (size_t row = 0;
         rc == ARRAYDB_OK && t->count == 0 && browse_next_row(block, first, count, &row); row++) {
        row_value value;
        geo_figure figure;
        row_get(&rows->table, rows->geometry, &part.values, row, &value);
        if (value.is_null) continue;
        rc = geo_parse(w, NULL, value.bytes, &figure);
        t->count += rc == ARRAYDB_OK && figure.path_count > 0;
        t->marks->has_polygons = t->count > 0 && geo_dimension(&figure) == 2;
    }
    return rc;
}

static int marks_open_shapes(worker *w, arena *a, marks *m) {
    layer *l = &m->base;
    marks_tally t = {.base = {m->rows, marks_peek_node, NULL, marks_peek_rows}, .marks = m};
    int rc = browse_rows(w, &t.base);
    l->has_ink = m->has_own_ink || !m->has_polygons;
    l->detail = MARKS_DETAIL;
    if (rc == ARRAYDB_OK && t.count == 0)
        worker_notice(w, "layer %d is blank: it has nothing to draw", l->index + 1);
    return rc == ARRAYDB_OK && m->by >= 0 ? marks_choose_colours(w, a, m) : rc;
}

int marks_open(worker *w, arena *a, const layer *base, const row_source *rows,
               const layer_frame *frame, layer **out) {
    static const layer_methods shapes = {marks_place, NULL, marks_probe, marks_draw};
    static const layer_methods heat = {marks_place, marks_focus_heat, marks_probe, marks_fill_heat};
    marks *m = arena_allocate(w, a, sizeof *m);
    if (!m) return ARRAYDB_NOMEM;
    *m = (marks){.base = *base, .rows = rows};
    layer *l = *out = &m->base;
    m->has_own_ink = colour_of_name(l->style.colours, &l->ink);
    marks_tally t = {.base = {rows, marks_count_node, marks_count_group, NULL}};
    bool is_heat = false;
    int rc = browse_rows(w, &t.base);
    m->count = t.count;
    if (rc == ARRAYDB_OK) rc = marks_find_column(w, a, m);
    if (rc == ARRAYDB_OK) rc = marks_choose_form(w, m, &is_heat);
    if (rc == ARRAYDB_OK) rc = marks_make_frame(w, m, frame);
    if (rc != ARRAYDB_OK) return rc;
    l->methods = is_heat ? &heat : &shapes;
    if (!is_heat) return marks_open_shapes(w, a, m);
    l->kind = m->by >= 0 ? CANVAS_MEANS : CANVAS_COUNTS;
    l->detail = BASE_MIN(2 * sqrt((double)m->count + 1), MARKS_HEAT_DETAIL);
    l->needs_survey = l->has_bar = true;
    l->swatch_count = 0;
    if (m->by < 0) l->bar = (ticks_axis){.kind = TICKS_WHOLE, .title = "count"};
    return ARRAYDB_OK;
}
