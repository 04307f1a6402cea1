/* curve.c: lines and bars.
 *
 * A long line is kept as stretches of equally many points, each with its first, lowest, highest and
 * last one. With several stretches to a pixel that looks the same, and no spike is lost. */
#include "curve.h"

#include "pen.h"

#define CURVE_STRETCHES 8192
#define CURVE_STROKE 64        /* points: Cairo is slow with long lines that cross themselves */
#define CURVE_LEAST_GAP 4      /* pixels in a bar that stands apart from the next */
#define CURVE_LOG_FLOOR (-0.3) /* where a bar of count 1 starts */
#define CURVE_WIDTH 1.5
#define CURVE_DETAIL 8192

typedef struct curve_stretch {
    double first[2]; /* y is NaN if it has no points */
    double low[2];
    double high[2];
    double last[2];
} curve_stretch;

struct curve {
    layer base;
    size_t count; /* of the stretches or the bars */

    curve_stretch *stretches;
    uint64_t span; /* points in a stretch */
    uint64_t left; /* that the last has room for */

    double *bars;
    double start;
    double step;
    double floor;
};

/* ---- Lines ---- */

static void curve_join(curve_stretch *s, const curve_stretch *next) {
    if (isnan(next->first[1])) return;
    if (isnan(s->first[1])) *s = *next;
    if (next->low[1] < s->low[1]) memcpy(s->low, next->low, sizeof s->low);
    if (next->high[1] > s->high[1]) memcpy(s->high, next->high, sizeof s->high);
    memcpy(s->last, next->last, sizeof s->last);
}

static void curve_start_stretch(curve *c) {
    if (c->count == CURVE_STRETCHES) {
        c->count /= 2;
        c->span *= 2;
        for (size_t i = 0; i < c->count; i++) {
            c->stretches[i] = c->stretches[2 * i];
            curve_join(&c->stretches[i], &c->stretches[2 * i + 1]);
        }
    }
    c->stretches[c->count++] = (curve_stretch){.first = {NAN, NAN}};
    c->left = c->span;
}

void curve_add_points(curve *c, const double *x, const double *y, size_t count) {
    for (size_t i = 0; i < count; i++, c->left--) {
        if (c->left == 0) curve_start_stretch(c);
        double up = c->base.style.is_log ? log10(y[i]) : y[i];
        if (isnan(x[i]) || !isfinite(up)) continue;
        curve_stretch point = {{x[i], up}, {x[i], up}, {x[i], up}, {x[i], up}};
        curve_join(&c->stretches[c->count - 1], &point);
    }
}

static void curve_stroke(worker *w, const curve *c, pen *p, const double *xy, size_t count) {
    double width = c->base.style.width > 0 ? c->base.style.width : c->span > 1 ? 1 : CURVE_WIDTH;
    geo_box bounds = GEO_NO_BOX;
    for (size_t i = 0; i < count; i++) {
        geo_box point = geo_box_of(xy + 2 * i, xy + 2 * i);
        geo_box_extend(&bounds, &point);
    }
    if (!geo_box_meets(&bounds, &p->reach)) return;
    size_t kept = pen_cut(w, p, xy, count, 0, &p->reach, INFINITY);
    pen_add(p, kept);
    bool is_lone = bounds.xmin == bounds.xmax && bounds.ymin == bounds.ymax;
    p->draw->paint(p->surface, 0, c->base.ink, is_lone ? width + 3 * CURVE_WIDTH : width);
}

static int curve_draw_line(worker *w, const layer *l, const viewport *v, int64_t step, canvas *to) {
    (void)step;
    const curve *c = (const curve *)l;
    pen p;
    pen_start(l, v, to, l->style.width + 2 * CURVE_WIDTH, &p);
    double xy[CURVE_STROKE + 4][2];
    size_t count = 0;
    for (const curve_stretch *s = c->stretches; s < c->stretches + c->count; s++) {
        bool is_gap = isnan(s->first[1]);
        if (is_gap || count >= CURVE_STROKE) {
            curve_stroke(w, c, &p, xy[0], count);
            if (!is_gap) memcpy(xy[0], xy[count - 1], sizeof xy[0]);
            count = !is_gap;
        }
        if (is_gap) continue;
        bool rises = (s->low[0] < s->high[0]) == (s->first[0] < s->last[0]);
        const double *points[4] = {s->first, rises ? s->low : s->high, rises ? s->high : s->low,
                                   s->last};
        for (int i = 0; i < (c->span > 1 ? 4 : 1); i++) {
            memcpy(xy[count++], points[i], sizeof xy[0]);
        }
    }
    curve_stroke(w, c, &p, xy[0], count);
    return pen_end(w, &p, worker_check_interrupt(w));
}

/* ---- Bars ---- */

void curve_add_to_bars(curve *c, const double *x, const double *y, size_t count) {
    double end = (double)c->count;
    for (size_t i = 0; i < count; i++) {
        double place = (x[i] - c->start) / c->step + 1e-9; /* so that 0.3 starts a bar of 0.1 */
        if (!(place >= 0 && place <= end + 1e-6) || (y && isnan(y[i]))) continue;
        c->bars[(size_t)BASE_MIN(place, end - 1)] += y ? y[i] : 1;
    }
}

static int curve_draw_bars(worker *w, const layer *l, const viewport *v, int64_t step, canvas *to) {
    (void)step;
    const curve *c = (const curve *)l;
    pen p;
    pen_start(l, v, to, 2, &p);
    double pixels = c->step / v->dx;
    double gap = l->frame.x.kind == TICKS_NAMES ? round(pixels / 10) : 0;
    for (size_t i = 0; i < c->count; i++) {
        /* Edges on whole pixels are crisp. */
        double first = round(viewport_column(v, c->start + (double)i * c->step)) + gap;
        double end = round(viewport_column(v, c->start + (double)(i + 1) * c->step)) - gap;
        double left = v->left + first * v->dx;
        double right = v->left + BASE_MAX(end - (pixels >= CURVE_LEAST_GAP), first + 1) * v->dx;
        double top = c->bars[i];
        if (!isfinite(top) || right < p.reach.xmin || left > p.reach.xmax) continue;
        const double ring[] = {left, c->floor, left,     top,  right,
                               top,  right,    c->floor, left, c->floor};
        pen_add(&p, pen_cut(w, &p, ring, BASE_COUNT(ring) / 2, 0, &p.reach, INFINITY));
        p.draw->paint(p.surface, l->ink, 0, 0);
    }
    return pen_end(w, &p, ARRAYDB_OK);
}

/* ---- Both ---- */

static int curve_new(worker *w, arena *a, const layer *base, const layer_methods *methods,
                     curve **out) {
    curve *c = *out = arena_allocate(w, a, sizeof *c);
    if (!c) return ARRAYDB_NOMEM;
    c->base = *base;
    c->base.methods = methods;
    c->base.detail = CURVE_DETAIL;
    return ARRAYDB_OK;
}

int curve_new_line(worker *w, arena *a, const layer *base, curve **out) {
    static const layer_methods methods = {.fill = curve_draw_line};
    int rc = curve_new(w, a, base, &methods, out);
    if (rc != ARRAYDB_OK) return rc;
    (*out)->span = 1;
    (*out)->stretches = arena_allocate(w, a, CURVE_STRETCHES * sizeof(curve_stretch));
    return (*out)->stretches ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int curve_new_bars(worker *w, arena *a, const layer *base, double start, double step, size_t count,
                   curve **out) {
    static const layer_methods methods = {.fill = curve_draw_bars};
    int rc = curve_new(w, a, base, &methods, out);
    if (rc != ARRAYDB_OK) return rc;
    curve *c = *out;
    c->start = start;
    c->step = step;
    c->count = count;
    c->bars = arena_allocate(w, a, (count + 1) * sizeof *c->bars);
    return c->bars ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

layer *curve_finish(curve *c) {
    geo_box *bounds = &c->base.frame.bounds;
    *bounds = GEO_NO_BOX;
    for (size_t i = 0; c->stretches && i < c->count; i++) {
        const curve_stretch *s = &c->stretches[i];
        if (isnan(s->first[1])) continue;
        geo_box ends = geo_box_of(s->first, s->last);
        geo_box extremes = geo_box_of(s->low, s->high);
        geo_box_extend(bounds, &ends);
        geo_box_extend(bounds, &extremes);
    }
    if (!c->bars) return &c->base;
    bool is_log = c->base.style.is_log;
    c->floor = is_log ? CURVE_LOG_FLOOR : 0;
    double top = c->floor;
    double bottom = c->floor;
    for (size_t i = 0; i < c->count; i++) {
        if (is_log) c->bars[i] = log10(c->bars[i]);
        if (!isfinite(c->bars[i])) continue;
        top = BASE_MAX(top, c->bars[i]);
        bottom = BASE_MIN(bottom, c->bars[i] + c->floor);
    }
    if (is_log) c->floor = bottom;
    *bounds = (geo_box){c->start, bottom, c->start + (double)c->count * c->step, top};
    c->base.frame.stands_on_floor = bottom == c->floor;
    return &c->base;
}
