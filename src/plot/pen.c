/* pen.c: cuts lines down to a window, since Cairo counts pixels in 24 bits. */
#include "pen.h"

#define PEN_FAR 30000.0 /* pixels */
#define PEN_MOST_PARTS 256

void pen_start(const layer *l, const viewport *v, canvas *c, double margin, pen *out) {
    *out = (pen){.draw = l->draw, .reach = layer_window_bounds(v, c->window, margin)};
    out->surface = l->draw->open(c->pixels, (draw_window){0, 0, c->window.width, c->window.height});
    out->viewport = *v;
    out->viewport.left += c->window.x * v->dx;
    out->viewport.top += c->window.y * v->dy;
}

int pen_close_surface(worker *w, const draw_table *draw, draw_surface *surface, int rc) {
    bool is_sound = draw->close(surface);
    return rc == ARRAYDB_OK && !is_sound ? worker_fail(w, ARRAYDB_NOMEM, "out of memory") : rc;
}

int pen_end(worker *w, pen *p, int rc) {
    if (rc == ARRAYDB_OK && (p->x.failed || p->y.failed)) rc = ARRAYDB_NOMEM;
    buffer_free(w, &p->x);
    buffer_free(w, &p->y);
    return pen_close_surface(w, p->draw, p->surface, rc);
}

static void pen_put(worker *w, pen *p, double x, double y) {
    buffer_append(w, &p->x, &x, sizeof x);
    buffer_append(w, &p->y, &y, sizeof y);
}

/* Goes to the point of the box that is nearest to x and y. */
static void pen_go(worker *w, pen *p, const geo_box *b, double longest, double x, double y) {
    x = BASE_MIN(BASE_MAX(x, b->xmin), b->xmax);
    y = BASE_MIN(BASE_MAX(y, b->ymin), b->ymax);
    size_t count = BASE_MIN(p->x.size, p->y.size) / sizeof x;
    if (count > 0) {
        double from_x = ((const double *)p->x.bytes)[count - 1];
        double from_y = ((const double *)p->y.bytes)[count - 1];
        double length = BASE_MAX(fabs(x - from_x), fabs(y - from_y));
        if (length == 0) return;
        int parts = length > longest ? (int)BASE_MIN(ceil(length / longest), PEN_MOST_PARTS) : 1;
        for (int i = 1; i < parts; i++) {
            pen_put(w, p, from_x + (x - from_x) * i / parts, from_y + (y - from_y) * i / parts);
        }
    }
    pen_put(w, p, x, y);
}

/* The shares of an edge at which it crosses the lines through the box's sides, in order. */
static int pen_find_crossings(const double from[2], const double to[2], const geo_box *b,
                              double shares[4]) {
    const double sides[4] = {b->xmin, b->ymin, b->xmax, b->ymax};
    int count = 0;
    for (int i = 0; i < 4; i++) {
        if ((from[i % 2] < sides[i]) == (to[i % 2] < sides[i])) continue;
        double share = (sides[i] - from[i % 2]) / (to[i % 2] - from[i % 2]);
        int place = count++;
        for (; place > 0 && shares[place - 1] > share; place--) {
            shares[place] = shares[place - 1];
        }
        shares[place] = share;
    }
    return count;
}

size_t pen_cut(worker *w, pen *p, const double *xy, size_t count, double shift, const geo_box *b,
               double longest) {
    p->x.size = p->y.size = 0;
    double from[2] = {0, 0};
    for (size_t i = 0; i < count; i++) {
        double to[2] = {xy[2 * i] + shift, xy[2 * i + 1]};
        double shares[4];
        int crossings = i > 0 ? pen_find_crossings(from, to, b, shares) : 0;
        for (int k = 0; k < crossings; k++) {
            pen_go(w, p, b, longest, from[0] + (to[0] - from[0]) * shares[k],
                   from[1] + (to[1] - from[1]) * shares[k]);
        }
        pen_go(w, p, b, longest, to[0], to[1]);
        memcpy(from, to, sizeof to);
    }
    return p->x.failed || p->y.failed ? 0 : p->x.size / sizeof(double);
}

void pen_add(pen *p, size_t count) {
    double *x = (double *)p->x.bytes;
    double *y = (double *)p->y.bytes;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        double column = viewport_column(&p->viewport, x[i]);
        double row = viewport_row(&p->viewport, y[i]);
        if (isnan(column) || isnan(row)) continue;
        x[kept] = BASE_MIN(BASE_MAX(column, -PEN_FAR), PEN_FAR);
        y[kept++] = BASE_MIN(BASE_MAX(row, -PEN_FAR), PEN_FAR);
    }
    p->draw->add_line(p->surface, x, y, kept);
}
