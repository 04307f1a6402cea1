/* decor.c: sizes a picture, and draws its title and axes. Lengths are pixels before the zoom. */
#include "decor.h"

#define DECOR_WIDTH 1000 /* the most, unless a size is given */
#define DECOR_HEIGHT 760
#define DECOR_ZOOM_FROM 1200.0
#define DECOR_THINNEST 48 /* of the area */
#define DECOR_LARGE 16
#define DECOR_SHORT 2 /* letters, which stay upright */
#define DECOR_TICK 4
#define DECOR_X_ROOM 75 /* between marks */
#define DECOR_Y_ROOM 45
#define DECOR_LEAST_ROOM 18 /* that an axis with few marks may ask for */
#define DECOR_GRID 0xffe6e6e6U

/* A bare array is reduced by a whole factor to the first, or enlarged by one to the second. */
#define DECOR_BARE_LARGEST 2048
#define DECOR_BARE_ENLARGED 1024

/* ---- Marks ---- */

void decor_fill_box(const decor *d, draw_surface *surface, double x, double y, double width,
                    double height, uint32_t colour) {
    if (!surface) return;
    x = round(x);
    y = round(y);
    double right = x + round(width);
    double bottom = y + round(height);
    d->scene->draw->add_line(surface, (double[]){x, right, right, x},
                             (double[]){y, y, bottom, bottom}, 4);
    d->scene->draw->paint(surface, colour, 0, 0);
}

static size_t decor_count_letters(const char *text) {
    size_t count = 0;
    for (; *text; text++) {
        count += (*text & 0xc0) != 0x80;
    }
    return count;
}

double decor_write(const decor *d, draw_surface *surface, draw_text text) {
    if (!text.text || !text.text[0]) return 0;
    text.size *= d->zoom;
    text.runs_up &= decor_count_letters(text.text) > DECOR_SHORT;
    if (!text.colour) text.colour = DECOR_TEXT;
    if (surface) d->scene->draw->write(surface, &text);
    return d->scene->draw->measure(text.text, text.size);
}

static double decor_widest(const decor *d, const ticks *t) {
    double widest = 0;
    for (int i = 0; i < t->count; i++) {
        widest =
            fmax(widest,
                 decor_write(d, NULL, (draw_text){.text = t->marks[i].label, .size = DECOR_SMALL}));
    }
    return widest;
}

static bool decor_has_title(const ticks_axis *axis) {
    return axis->title && axis->title[0];
}

/* ---- The layout ---- */

static int32_t decor_side(double pixels) {
    return (int32_t)BASE_MIN(BASE_MAX(round(pixels), 1), STYLE_MAX_SIDE);
}

static void decor_lay_out_bare(decor *d) {
    const scene *s = d->scene;
    double width = scene_native_width(s);
    double longest = width * BASE_MAX(s->ratio, 1);
    if (s->asked.width > 0) {
        width = s->asked.width;
    } else if (width == 0) {
        width = DECOR_BARE_ENLARGED / BASE_MAX(s->ratio, 1);
    } else if (longest > DECOR_BARE_ENLARGED) {
        width /= ceil(longest / DECOR_BARE_LARGEST);
    } else {
        width *= floor(DECOR_BARE_ENLARGED / longest);
    }
    d->width = decor_side(width);
    d->height = s->asked.height > 0 ? s->asked.height : decor_side(width * s->ratio);
    d->area = (draw_window){0, 0, d->width, d->height};
    d->viewport = scene_viewport(s, d->width, d->height);
}

static bool decor_x_labels_fit(const decor *d) {
    if (d->x.count < 2) return true;
    double apart = (d->x.marks[1].place - d->x.marks[0].place) / d->viewport.dx;
    return apart > decor_widest(d, &d->x) + DECOR_SMALL * d->zoom;
}

/* A bar means nothing without its name, so names are turned rather than left out. */
static void decor_choose_names(decor *d) {
    const layer_frame *f = &d->scene->frame;
    int32_t height = d->scene->asked.height ? d->scene->asked.height : DECOR_HEIGHT;
    ticks_choose(&f->x, f->bounds.xmin, f->bounds.xmax, d->area.width / d->zoom / DECOR_SMALL,
                 &d->x);
    d->x_label_height = decor_x_labels_fit(d) ? 0 : fmin(decor_widest(d, &d->x), height / 3.0);
}

static void decor_choose_places(decor *d) {
    const layer_frame *f = &d->scene->frame;
    const geo_box *b = &f->bounds;
    double width = d->area.width / d->zoom;
    double ample = ticks_ample_room(&f->x, b->xmin, b->xmax, floor(width / DECOR_X_ROOM),
                                    width / DECOR_LEAST_ROOM);
    for (int room = (int)ample;; room = room * 4 / 5) {
        ticks_choose(&f->x, b->xmin, b->xmax, room, &d->x);
        if (room <= 1 || decor_x_labels_fit(d)) break;
    }
}

static void decor_choose_ticks(decor *d) {
    const layer_frame *f = &d->scene->frame;
    const geo_box *b = &f->bounds;
    if (f->is_blank) return;
    (f->x.kind == TICKS_NAMES ? decor_choose_names : decor_choose_places)(d);
    double height = d->area.height / d->zoom;
    double ample = ticks_ample_room(&f->y, b->ymin, b->ymax, BASE_MAX(height / DECOR_Y_ROOM, 4),
                                    height / DECOR_LEAST_ROOM);
    ticks_choose(&f->y, b->ymin, b->ymax, ample, &d->y);
    d->y_label_width = decor_widest(d, &d->y);
}

/* Fits the area into what the margins leave. Returns false if that is next to nothing. */
static bool decor_fit_area(decor *d) {
    const scene *s = d->scene;
    const style_picture *asked = &s->asked;
    double left = ceil(d->y_label_width + d->zoom * (decor_has_title(&s->frame.y) ? 44 : 22));
    double top = round(d->zoom * (s->title || s->step_labels ? 42 : 18));
    double bottom = round(d->x_label_height + d->zoom * (decor_has_title(&s->frame.x) ? 54 : 34));
    double right = ceil(legend_draw(d, NULL));
    double most_width = (asked->width ? asked->width : DECOR_WIDTH) - left - right;
    double tallest = asked->width ? STYLE_MAX_SIDE : DECOR_HEIGHT;
    double most_height = (asked->height ? asked->height : tallest) - top - bottom;
    if (!asked->width) most_width = BASE_MAX(most_width, DECOR_WIDTH / 2.0);
    if (most_width < STYLE_MIN_SIDE || most_height < STYLE_MIN_SIDE) return false;
    double ratio = !s->frame.is_equal && asked->height ? most_height / most_width : s->ratio;
    double width = BASE_MIN(most_width, most_height / ratio);
    double thinnest = BASE_MIN(DECOR_THINNEST, BASE_MIN(most_width, most_height));
    d->area.width = decor_side(BASE_MAX(width, thinnest));
    d->area.height = decor_side(BASE_MAX(width * ratio, thinnest));
    d->area.x = (int32_t)(left + (asked->width ? (most_width - d->area.width) / 2 : 0));
    d->area.y = (int32_t)(top + (asked->height ? (most_height - d->area.height) / 2 : 0));
    d->width = asked->width ? asked->width : (int32_t)(left + d->area.width + right);
    d->height = asked->height ? asked->height : (int32_t)(top + d->area.height + bottom);
    d->viewport = scene_viewport(s, d->area.width, d->area.height);
    return true;
}

int decor_lay_out(worker *w, const scene *s, decor *out) {
    *out = (decor){.scene = s, .is_bare = s->asked.is_bare || !s->draw};
    double size = s->asked.height ? BASE_MIN(s->asked.width, 2 * s->asked.height) : s->asked.width;
    out->zoom = BASE_MAX(round(size / DECOR_ZOOM_FROM * 2) / 2, 1);
    if (out->is_bare) {
        decor_lay_out_bare(out);
        return ARRAYDB_OK;
    }

    /* The labels depend on the area, and the area on the labels. */
    out->area.height = DECOR_HEIGHT / 2;
    for (int round = 0; round < 3; round++) {
        if (!decor_fit_area(out)) {
            return worker_fail(w, ARRAYDB_ERROR,
                               "the size leaves no room between the axes and the legend: give a "
                               "larger one, or --bare");
        }
        decor_choose_ticks(out);
    }
    return ARRAYDB_OK;
}

static const char *decor_step_label(const decor *d, int64_t step) {
    return d->scene->step_labels ? d->scene->step_labels[step] : NULL;
}

void decor_fit_legend(decor *d) {
    if (d->is_bare || d->scene->asked.width) return;
    double heading =
        decor_write(d, NULL, (draw_text){.text = d->scene->title, .size = DECOR_LARGE}) +
        decor_write(d, NULL, (draw_text){.text = decor_step_label(d, 0), .size = DECOR_LARGE});
    d->width =
        d->area.x + (int32_t)fmax(d->area.width + legend_draw(d, NULL), heading + 2 * DECOR_GAP);
}

/* ---- Drawing ---- */

static double decor_x_of(const decor *d, int mark) {
    double column = floor(viewport_column(&d->viewport, d->x.marks[mark].place) + 1e-6);
    return d->area.x + (column < 0.5 ? -1 : BASE_MIN(column, d->area.width));
}

static double decor_y_of(const decor *d, int mark) {
    double row = floor(viewport_row(&d->viewport, d->y.marks[mark].place) + 1e-6);
    return d->area.y + (row < 0.5 ? -1 : BASE_MIN(row, d->area.height));
}

void decor_draw_under(const decor *d, draw_surface *surface) {
    const layer_frame *f = &d->scene->frame;
    const draw_window *a = &d->area;
    if (!f->is_chart) return;
    for (int i = 0; i < d->x.count && !f->stands_on_floor; i++) {
        decor_fill_box(d, surface, decor_x_of(d, i), a->y, d->zoom, a->height, DECOR_GRID);
    }
    for (int i = 0; i < d->y.count; i++) {
        decor_fill_box(d, surface, a->x, decor_y_of(d, i), a->width, d->zoom, DECOR_GRID);
    }
}

static void decor_draw_frame(const decor *d, draw_surface *surface) {
    const draw_window *a = &d->area;
    double line = round(d->zoom);
    double width = a->width + 2 * line;
    decor_fill_box(d, surface, a->x - line, a->y, line, a->height, DECOR_LINE);
    decor_fill_box(d, surface, a->x - line, a->y + a->height, width, line, DECOR_LINE);
    if (d->scene->frame.is_chart) return;
    decor_fill_box(d, surface, a->x + a->width, a->y, line, a->height, DECOR_LINE);
    decor_fill_box(d, surface, a->x - line, a->y - line, width, line, DECOR_LINE);
}

static void decor_draw_axes(const decor *d, draw_surface *surface) {
    const draw_window *a = &d->area;
    const layer_frame *f = &d->scene->frame;
    double z = d->zoom;
    double tick = (DECOR_TICK + 1) * z;
    double bottom = a->y + a->height;
    for (int i = 0; i < d->x.count; i++) {
        draw_text label = {d->x.marks[i].label, DECOR_SMALL, 0,    decor_x_of(d, i),
                           bottom + 15 * z,     0.5,         false};
        decor_fill_box(d, surface, label.x, bottom, z, tick, DECOR_LINE);
        double half = decor_write(d, NULL, label) / 2 + 2;
        label.runs_up = d->x_label_height > 0;
        if (label.runs_up) label.y = bottom + 8 * z + half;
        if (!label.runs_up) label.x = BASE_MIN(BASE_MAX(label.x, half), d->width - half);
        decor_write(d, surface, label);
    }
    for (int i = 0; i < d->y.count; i++) {
        double y = decor_y_of(d, i);
        decor_fill_box(d, surface, a->x - tick, y, tick, z, DECOR_LINE);
        decor_write(
            d, surface,
            (draw_text){d->y.marks[i].label, DECOR_SMALL, 0, a->x - 9 * z, y + 0.5, 1, false});
    }
    decor_write(d, surface,
                (draw_text){f->x.title, DECOR_MEDIUM, 0, a->x + a->width / 2.0,
                            bottom + d->x_label_height + 36 * z, 0.5, false});
    decor_write(d, surface,
                (draw_text){f->y.title, DECOR_MEDIUM, 0, a->x - d->y_label_width - 25 * z,
                            a->y + a->height / 2.0, 0.5, true});
}

/* A title that is too long for its room is written smaller, and a subtitle left out. */
static void decor_draw_heading(const decor *d, int64_t step, draw_surface *surface) {
    const draw_window *a = &d->area;
    draw_text title = {d->scene->title, DECOR_LARGE, 0, a->x, a->y - 19 * d->zoom, 0, false};
    draw_text when = {
        decor_step_label(d, step), DECOR_LARGE - 2, 0, a->x + a->width, title.y, 1, false};
    double gap = DECOR_GAP * d->zoom;
    double width = decor_write(d, NULL, title);
    double when_width = decor_write(d, NULL, when);
    if (width + gap + when_width > a->width) when.x = d->width - gap / 2;
    double room = when.x - when_width - (when.text ? gap : 0) - a->x;
    if (width > room) title.size = BASE_MAX(floor(title.size * room / width), DECOR_SMALL - 3);
    decor_write(d, surface, title);
    decor_write(d, surface, when);
    draw_text part = {
        d->scene->subtitle, DECOR_SMALL, DECOR_LINE, a->x + a->width, title.y, 1, false};
    if (!when.text && width + gap + decor_write(d, NULL, part) <= a->width)
        decor_write(d, surface, part);
}

void decor_draw_over(const decor *d, int64_t step, draw_surface *surface) {
    decor_draw_frame(d, surface);
    decor_draw_axes(d, surface);
    decor_draw_heading(d, step, surface);
    legend_draw(d, surface);
}
