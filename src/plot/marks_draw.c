/* marks_draw.c: dots, lines and polygons, from the blocks that reach a window. */
#include "marks.h"

#include "../analysis/browse.h"
#include "pen.h"

#include <zlib.h>

#define MARKS_LAND 0xffebe8e1U
#define MARKS_BORDER 0xffa6a29aU
#define MARKS_DARK 0xff262626U
#define MARKS_HALO 0xb3ffffffU
#define MARKS_CASING 0x59ffffffU /* under a dark outline, which dark cells would swallow */
#define MARKS_CASING_WIDTH 1.4   /* beyond the outline's */
#define MARKS_SEAM 0x66303030U
#define MARKS_THIN 0.6
#define MARKS_SEAM_SLACK 2e-3  /* degrees */
#define MARKS_LEAST_OUTLINED 5 /* pixels: the outline of a smaller polygon would hide it */
#define MARKS_CURVE_PARTS 32   /* across the reach, when a straight edge bends */
#define MARKS_FEW 2000         /* more dots are smaller */

typedef struct marks_job {
    browser base;
    const marks *marks;
    pen pen;
    geo_box reach;
    bool wraps;
} marks_job;

/* ---- Colours ---- */

static uint32_t marks_colour(const worker *w, const marks *m, const arraydb_values *column,
                             size_t row) {
    if (m->by < 0) return m->base.ink;
    span text;
    double value = marks_value(m, column, row, &text);
    if (m->base.has_bar) {
        uint8_t index;
        colour_apply(w, &m->base.scales[0], &value, 1, &index);
        return index ? m->base.scales[0].colours[index] : COLOUR_OF_NULLS;
    }
    if (!text.bytes) return COLOUR_OF_NULLS;
    for (int i = 0; i < m->base.swatch_count; i++) {
        const span *own = &m->categories[i];
        if (own->size == text.size && memcmp(own->bytes, text.bytes, text.size) == 0)
            return m->base.swatches[i].colour;
    }
    return marks_category_colour(m, crc32(0, text.bytes, (uInt)text.size));
}

/* Of polygons. 0 is no colour. */
typedef struct marks_look {
    uint32_t fill;
    uint32_t outline;
    double width;
    bool has_casing;
} marks_look;

static marks_look marks_polygon_look(const marks *m, uint32_t colour, bool is_tiny) {
    const style_layer *asked = &m->base.style;
    bool is_coloured = m->by >= 0 || m->has_own_ink;
    bool is_filled =
        !asked->is_outlined && (asked->is_filled || m->by >= 0 || !m->base.is_over_data);
    marks_look look = {MARKS_LAND, MARKS_BORDER, MARKS_THIN, false};
    if (is_coloured) look = (marks_look){colour, is_tiny ? colour : MARKS_SEAM, MARKS_THIN, false};
    if (!is_filled) {
        bool has_casing = !is_coloured && !is_tiny && m->base.is_over_data;
        look = (marks_look){0, is_coloured ? colour : MARKS_DARK,
                            is_coloured || has_casing ? 1 : MARKS_THIN, has_casing};
    }
    if (asked->width > 0) look.width = asked->width;
    return look;
}

/* ---- Shapes ---- */

/* Brings the longitudes of a transformed line to the window, without a jump. */
static void marks_unwrap(const marks_job *job, double *x, size_t count) {
    double near = job->pen.reach.xmin / 2 + job->pen.reach.xmax / 2;
    for (size_t i = 0; job->marks->placing.in_degrees && i < count; i++) {
        if (isnan(x[i])) continue;
        near = x[i] += RULER_TURN * round((near - x[i]) / RULER_TURN);
    }
}

static int marks_add_path(worker *w, marks_job *job, const geo_path *path, double shift) {
    const placing *p = &job->marks->placing;
    const geo_box *reach = &job->reach;
    double side = BASE_MIN(reach->xmax - reach->xmin, reach->ymax - reach->ymin);
    double longest = p->transforms ? side / MARKS_CURVE_PARTS : INFINITY;
    size_t count = pen_cut(w, &job->pen, path->xy, path->count, shift, reach, longest);
    double *x = (double *)job->pen.x.bytes;
    int rc = placing_transform(w, p, x, (double *)job->pen.y.bytes, count);
    if (p->transforms) marks_unwrap(job, x, count);
    if (rc == ARRAYDB_OK) pen_add(&job->pen, count);
    return rc;
}

static int marks_draw_dot(worker *w, marks_job *job, double x, double y, uint32_t colour) {
    const marks *m = job->marks;
    const pen *p = &job->pen;
    if (!geo_box_meets(&job->reach, &(geo_box){x, y, x, y})) return ARRAYDB_OK;
    int rc = placing_transform(w, &m->placing, &x, &y, 1);
    if (m->placing.transforms) marks_unwrap(job, &x, 1);
    if (rc != ARRAYDB_OK || !geo_box_meets(&p->reach, &(geo_box){x, y, x, y})) return rc;
    double width = m->base.style.width;
    if (width == 0) width = m->count <= MARKS_FEW / 10 ? 7 : m->count <= MARKS_FEW ? 5 : 3;
    p->draw->add_circle(p->surface, viewport_column(&p->viewport, x), viewport_row(&p->viewport, y),
                        width / 2);
    p->draw->paint(p->surface, colour, width >= 5 ? MARKS_HALO : 0, MARKS_THIN);
    return ARRAYDB_OK;
}

/* Whether an edge runs along the antimeridian or a pole, where a polygon is only cut open. */
static bool marks_is_seam(const double from[2], const double to[2]) {
    const double ends[2] = {RULER_TURN / 2 - MARKS_SEAM_SLACK, RULER_POLE - MARKS_SEAM_SLACK};
    for (int i = 0; i < 2; i++) {
        if (BASE_MIN(from[i], to[i]) >= ends[i] || BASE_MAX(from[i], to[i]) <= -ends[i])
            return true;
    }
    return false;
}

static int marks_add_outline(worker *w, marks_job *job, const geo_path *ring, double shift) {
    geo_path run = {GEO_PATH_LINE, 1, ring->xy};
    int rc = ARRAYDB_OK;
    for (size_t i = 1; i <= ring->count && rc == ARRAYDB_OK; i++, run.count++) {
        const double *at = ring->xy + 2 * i;
        bool is_cut = i == ring->count || (job->wraps && marks_is_seam(at - 2, at));
        if (!is_cut) continue;
        if (run.count > 1) rc = marks_add_path(w, job, &run, shift);
        run = (geo_path){GEO_PATH_LINE, 0, at};
    }
    return rc;
}

static int marks_draw_polygon(worker *w, marks_job *job, const geo_path *rings, size_t count,
                              double shift, marks_look look) {
    const pen *p = &job->pen;
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < count && look.fill && rc == ARRAYDB_OK; i++) {
        rc = marks_add_path(w, job, &rings[i], shift);
    }
    p->draw->paint(p->surface, look.fill, 0, 0);
    for (int under = look.has_casing; under >= 0; under--) {
        for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            rc = marks_add_outline(w, job, &rings[i], shift);
        }
        p->draw->paint(p->surface, 0, under ? MARKS_CASING : look.outline,
                       look.width + under * MARKS_CASING_WIDTH);
    }
    return rc;
}

static int marks_draw_paths(worker *w, marks_job *job, const geo_figure *f, double shift,
                            uint32_t colour) {
    const pen *p = &job->pen;
    const geo_box *b = &f->facts.box;
    double width = job->marks->base.style.width;
    double share =
        BASE_MAX(b->xmax - b->xmin, b->ymax - b->ymin) / (job->reach.xmax - job->reach.xmin);
    bool is_tiny = share * (p->reach.xmax - p->reach.xmin) / p->viewport.dx < MARKS_LEAST_OUTLINED;
    int rc = ARRAYDB_OK;
    for (size_t i = 0, count; i < f->path_count && rc == ARRAYDB_OK; i += count) {
        const geo_path *path = &f->paths[i];
        for (count = 1; i + count < f->path_count && path[count].kind == GEO_PATH_HOLE;) {
            count++;
        }
        if (path->kind == GEO_PATH_POINT) {
            rc = marks_draw_dot(w, job, path->xy[0] + shift, path->xy[1], colour);
        } else if (path->kind == GEO_PATH_LINE) {
            rc = marks_add_path(w, job, path, shift);
            p->draw->paint(p->surface, 0, colour, width > 0 ? width : 1);
        } else {
            rc = marks_draw_polygon(w, job, path, count, shift,
                                    marks_polygon_look(job->marks, colour, is_tiny));
        }
    }
    return rc;
}

static int marks_draw_row(worker *w, marks_job *job, const row_part *shapes,
                          const arraydb_values *by, size_t row) {
    const arraydb_values *values = &shapes->values;
    if (values->nulls && values->nulls[row]) return ARRAYDB_OK;
    geo_box b = values->x
                    ? (geo_box){values->x[row], values->y[row], values->x[row], values->y[row]}
                    : shapes->boxes[row];
    int first;
    int last;
    if (geo_box_is_empty(&b) || !placing_turns(job->wraps, &b, &job->reach, &first, &last))
        return ARRAYDB_OK;
    uint32_t colour = marks_colour(w, job->marks, by, row);
    scratch_mark mark = scratch_save(w);
    geo_figure figure = {0};
    int rc = ARRAYDB_OK;
    if (!values->x) {
        row_value value;
        row_get(&job->base.rows->table, job->base.rows->geometry, values, row, &value);
        rc = geo_parse(w, NULL, value.bytes, &figure);
    }
    for (int turn = first; turn <= last && rc == ARRAYDB_OK; turn++) {
        rc = values->x ? marks_draw_dot(w, job, b.xmin + turn * RULER_TURN, b.ymin, colour)
                       : marks_draw_paths(w, job, &figure, turn * RULER_TURN, colour);
    }
    scratch_restore(w, mark);
    return rc;
}

/* ---- Rows ---- */

static bool marks_job_meets(const marks_job *job, const geo_box *b) {
    int first;
    int last;
    return placing_turns(job->wraps, b, &job->reach, &first, &last);
}

static bool marks_job_enters(browser *b, const row_node *node) {
    return marks_job_meets((marks_job *)b, &node->box);
}

static bool marks_job_wants(browser *b, const row_block *block, size_t group) {
    return marks_job_meets((marks_job *)b, &block->boxes[group]);
}

static int marks_job_visit(worker *w, browser *b, const row_block *block, size_t first,
                           size_t count) {
    marks_job *job = (marks_job *)b;
    const row_source *rows = b->rows;
    row_part shapes;
    row_part by = {0};
    int rc = rows->methods->fetch(w, rows, block, rows->geometry, first, count, &shapes);
    if (rc == ARRAYDB_OK && job->marks->by >= 0)
        rc = rows->methods->fetch(w, rows, block, job->marks->by, first, count, &by);
    for (size_t row = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &row); row++) {
        rc = marks_draw_row(w, job, &shapes, &by.values, row);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    return rc;
}

int marks_draw(worker *w, const layer *l, const viewport *v, int64_t step, canvas *c) {
    (void)step;
    const marks *m = (const marks *)l;
    marks_job job = {.base = {m->rows, marks_job_enters, marks_job_wants, marks_job_visit},
                     .marks = m,
                     .wraps = m->placing.records_are_lonlat};
    int rc = marks_reach(w, m, v, c->window, &job.reach);
    if (rc != ARRAYDB_OK) return rc;
    if (job.wraps && isinf(job.reach.xmin)) job.wraps = false;
    pen_start(l, v, c, marks_margin(m), &job.pen);
    return pen_end(w, &job.pen, browse_rows(w, &job.base));
}
