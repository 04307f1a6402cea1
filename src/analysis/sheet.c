/* sheet.c: the columns of a map in order, and its bands. */
#include "sheet.h"

#include "../base/pool.h"
#include "../format/projection.h"

/* The height of a band does not depend on the budget, since it sets the order of the shapes. */
#define SHEET_MOST_ROWS 64
#define SHEET_BAND_CELLS (1 << 20)
#define SHEET_MAX_WIDTH (1 << 24)
#define SHEET_WGS84 4326
#define SHEET_EXACT 0x1p53

static void sheet_add_column(sheet *s, int32_t position, double centre, double east) {
    const atlas *m = &s->atlas;
    sheet_strip *last = s->strip_count ? &s->strips[s->strip_count - 1] : NULL;
    if (last && last->position >= 0 && position == last->position + last->count &&
        atlas_tile_at(m, &m->placing.x, position).first < position) {
        last->count++;
    } else {
        s->strips[s->strip_count++] = (sheet_strip){s->width, 1, position};
    }
    s->centres[s->width++] = centre;
    s->edges[s->width] = east;
}

/* Adds the cells that lie within `limit` of 0 when they are moved by `shift`. */
static void sheet_add_columns(sheet *s, double shift, double limit) {
    const ruler *x = &s->atlas.placing.x;
    double slack = x->step / 1000;
    for (int32_t i = 0; i < x->count; i++) {
        double west = fmax(ruler_edge(x, i) + shift, -limit);
        double east = fmin(ruler_edge(x, i + 1) + shift, limit);
        if (west >= limit - slack || east <= slack - limit) continue;
        if (s->width == 0) s->edges[0] = west;
        if (west > s->edges[s->width] + slack) sheet_add_column(s, -1, west, west);
        sheet_add_column(s, i, fmin(fmax(ruler_centre(x, i) + shift, west), east), east);
    }
}

static int sheet_lay_columns(worker *w, arena *a, sheet *s) {
    const placing *p = &s->atlas.placing;
    if (p->x.count > SHEET_MAX_WIDTH)
        return worker_fail(w, ARRAYDB_TOOBIG, "shapes are traced on at most 2^24 columns");
    size_t most = (size_t)p->x.count + 3; /* with a cell cut in two, a gap, and the last edge */
    s->edges = arena_allocate(w, a, most * sizeof *s->edges);
    s->centres = arena_allocate(w, a, most * sizeof *s->centres);
    s->strips = arena_allocate(w, a, most * sizeof *s->strips);
    if (!s->edges || !s->centres || !s->strips) return ARRAYDB_NOMEM;
    if (!p->is_lonlat) {
        sheet_add_columns(s, 0, INFINITY);
        return ARRAYDB_OK;
    }
    double shift = -RULER_TURN * floor((p->x.least + RULER_TURN / 2) / RULER_TURN);
    sheet_add_columns(s, shift - RULER_TURN, RULER_TURN / 2);
    sheet_add_columns(s, shift, RULER_TURN / 2);
    return ARRAYDB_OK;
}

static int sheet_find_system(worker *w, sheet *s) {
    const placing *p = &s->atlas.placing;
    int rc = p->crs ? projection_srid_of(w, p->crs, &s->srid) : ARRAYDB_OK;
    if (p->is_lonlat && geo_metric_of(s->srid) != GEO_SPHERE) s->srid = SHEET_WGS84;
    if (s->srid == 0) s->crs = p->crs;
    return rc;
}

int sheet_open(worker *w, arena *a, const view *v, const char *function, sheet *out) {
    *out = (sheet){0};
    int rc = atlas_open(w, a, v, NULL, function, &out->atlas);
    if (rc == ARRAYDB_OK && out->atlas.step_count != 1) {
        return worker_fail(w, ARRAYDB_ERROR, "%s takes one map, so slice the other axis of %s",
                           function, box_format(&v->schema.domain).text);
    }
    if (rc == ARRAYDB_OK) rc = sheet_lay_columns(w, a, out);
    if (rc == ARRAYDB_OK) rc = sheet_find_system(w, out);
    if (rc != ARRAYDB_OK) return rc;
    out->height = out->atlas.placing.y.count;
    out->most_rows = SHEET_MOST_ROWS;
    while (out->most_rows > 1 && out->width > SHEET_BAND_CELLS / out->most_rows) {
        out->most_rows /= 2;
    }
    size_t rows = (size_t)BASE_MIN(out->most_rows, out->height) + 1;
    out->cells = arena_allocate(w, a, rows * (size_t)out->width * sizeof *out->cells);
    return out->cells ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int sheet_read_strip(worker *w, void *job, size_t index) {
    const sheet *s = job;
    const placing *p = &s->atlas.placing;
    const sheet_strip *strip = &s->strips[index];
    double *to = s->cells + s->width + strip->column;
    int32_t rows = s->end_row - s->first_row;
    if (strip->position < 0) {
        for (int32_t row = 0; row < rows; row++, to += s->width) {
            *to = NAN;
        }
        return ARRAYDB_OK;
    }
    int32_t y0 = p->y.direction > 0 ? s->first_row : s->height - s->end_row;
    placing_window v = {.x0 = strip->position,
                        .x1 = strip->position + strip->count - 1,
                        .y0 = y0,
                        .y1 = y0 + rows - 1};
    box b = atlas_box(&s->atlas, &v, (atlas_span){0, 0});
    v = placing_window_of(p, &b);
    double *cells = scratch_allocate(w, box_cells(&b) * sizeof *cells);
    int rc = cells ? atlas_read_doubles(w, &s->atlas, &b, cells) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    for (int32_t row = 0; row < rows; row++, to += s->width) {
        const double *from =
            cells + placing_offset(&v, v.x0, p->y.direction > 0 ? v.y0 + row : v.y1 - row);
        if (v.x_stride == 1) memcpy(to, from, (size_t)strip->count * sizeof *to);
        for (int32_t i = 0; v.x_stride != 1 && i < strip->count; i++) {
            to[i] = from[i * v.x_stride];
        }
    }
    arraydb_type type = s->atlas.cells->type;
    if (type_is_float(type) || type_size(type) < sizeof(int64_t)) return ARRAYDB_OK;
    bool is_exact = true;
    for (size_t i = 0, count = (size_t)box_cells(&b); i < count; i++) {
        is_exact &= !(fabs(cells[i]) >= SHEET_EXACT);
    }
    if (is_exact) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "shapes are traced only on integers below 2^53");
}

int sheet_advance(worker *w, sheet *s) {
    if (s->end_row > 0)
        memcpy(s->cells, sheet_row(s, s->end_row - 1), (size_t)s->width * sizeof *s->cells);
    s->first_row = s->end_row;
    /* Bands end where blocks usually do. */
    int64_t index = s->atlas.placing.domain.lo[s->atlas.placing.y.axis] + s->first_row;
    int64_t rows = (floor_divide(index, s->most_rows) + 1) * s->most_rows - index;
    s->end_row = (int32_t)BASE_MIN(s->first_row + rows, s->height);
    return pool_run(w, s->strip_count, sheet_read_strip, s);
}
