/* legend.c: a colour bar for each layer that has one, then the swatches of all. */
#include "decor.h"

#define LEGEND_BAR 14
#define LEGEND_TALLEST 420
#define LEGEND_LABELS 56 /* the room for those of a bar whose range is not known yet */
#define LEGEND_MARK_ROOM 40
#define LEGEND_SWATCH 11
#define LEGEND_ROW 19
#define LEGEND_MARGIN 24 /* to the right of the area, with no legend */

void legend_choose_ticks(const layer *l, const colour_scale *scale, double room, ticks *out) {
    ticks_axis axis = l->bar;
    if (scale->is_log) axis.kind = TICKS_POWERS;
    if (axis.kind == TICKS_WHOLE && floor(scale->high) <= ceil(scale->low))
        axis.kind = TICKS_NUMBERS;
    room = ticks_ample_room(&axis, scale->low, scale->high, room, 2 * room);
    ticks_choose(&axis, scale->low, scale->high, room, out);
    int count = out->count;
    out->count = 0;
    for (int i = 0; i < count; i++) {
        ticks_mark mark = out->marks[i];
        mark.place = colour_share(scale, mark.place);
        double before = out->count > 0 ? out->marks[out->count - 1].place : -1;
        if (mark.place - before >= 0.3 / room) out->marks[out->count++] = mark;
    }
}

/* A tip shows that some values lie beyond an end. */
static void legend_draw_tip(const decor *d, draw_surface *surface, double x, double y,
                            double length, uint32_t colour) {
    double width = round(LEGEND_BAR * d->zoom);
    d->scene->draw->add_line(surface, (double[]){x, x + width / 2, x + width},
                             (double[]){y, y + length, y}, 3);
    d->scene->draw->paint(surface, colour, 0, 0);
    d->scene->draw->add_line(surface, (double[]){x - 0.5, x + width / 2, x + width + 0.5},
                             (double[]){y, y + length, y}, 3);
    d->scene->draw->paint(surface, 0, DECOR_LINE, 1);
}

static void legend_draw_colours(const decor *d, draw_surface *surface, const colour_scale *scale,
                                double x, double top, double height) {
    double width = round(LEGEND_BAR * d->zoom);
    decor_fill_box(d, surface, x - 1, top - !scale->clips_high, width + 2,
                   height + !scale->clips_high + !scale->clips_low, DECOR_LINE);
    for (int row = 0; row < (int)height; row++) {
        int index = COLOUR_STEPS - (int)((row + 0.5) / height * COLOUR_STEPS);
        decor_fill_box(d, surface, x, top + row, width, 1, scale->colours[index]);
    }
    if (scale->clips_high)
        legend_draw_tip(d, surface, x, top, -width * 0.7, scale->colours[COLOUR_STEPS]);
    if (scale->clips_low)
        legend_draw_tip(d, surface, x, top + height, width * 0.7, scale->colours[1]);
}

/* Returns where it ends. */
static double legend_draw_bar(const decor *d, draw_surface *surface, const layer *l, double x) {
    const colour_scale *scale = &l->scales[0];
    double z = d->zoom;
    double tips = round(LEGEND_SWATCH * z);
    double height = round(BASE_MIN(d->area.height, LEGEND_TALLEST * z));
    double top = d->area.y + floor((d->area.height - height) / 2) + (scale->clips_high ? tips : 0);
    height -= tips * (scale->clips_high + scale->clips_low);
    x = round(x);
    if (surface) legend_draw_colours(d, surface, scale, x, top, height);
    x += round(LEGEND_BAR * z);
    ticks marks = {0};
    double widest = l->needs_survey ? LEGEND_LABELS * z : 0;
    if (!l->needs_survey)
        legend_choose_ticks(l, scale, BASE_MAX(height / z / LEGEND_MARK_ROOM, 3), &marks);
    for (int i = 0; i < marks.count; i++) {
        double y = top + round((1 - marks.marks[i].place) * (height - 1));
        decor_fill_box(d, surface, x, y, 4 * z, z, DECOR_LINE);
        draw_text label = {marks.marks[i].label, DECOR_SMALL, 0, x + 8 * z, y + 0.5, 0, false};
        widest = fmax(widest, decor_write(d, surface, label));
    }
    x += widest + 8 * z;
    if (!l->bar.title) return x;
    decor_write(
        d, surface,
        (draw_text){l->bar.title, DECOR_MEDIUM, 0, x + 13 * z, top + height / 2, 0.5, true});
    return x + 20 * z;
}

/* A series on its own needs none. */
static bool legend_has_swatches(const decor *d, const layer *l) {
    return l->swatch_count > 0 && (l->style.by || d->scene->layer_count > 1);
}

/* Rows run down, and on into further columns. */
static double legend_draw_swatches(const decor *d, draw_surface *surface, double x) {
    double z = d->zoom;
    double end = x;
    double first = d->area.y + LEGEND_SWATCH * z / 2;
    double y = first;
    for (int i = 0; i < d->scene->layer_count; i++) {
        const layer *l = d->scene->layers[i];
        for (int k = l->style.by ? -1 : 0; legend_has_swatches(d, l) && k < l->swatch_count; k++) {
            if (y > first + d->area.height + 10 * z) {
                x = end;
                y = first;
            }
            draw_text label = {l->bar.title, DECOR_MEDIUM, 0, x + DECOR_GAP * z, y, 0, false};
            if (k >= 0) {
                double side = LEGEND_SWATCH * z;
                decor_fill_box(d, surface, label.x, y - side / 2, side, side,
                               l->swatches[k].colour);
                label = (draw_text){
                    l->swatches[k].label, DECOR_SMALL, 0, label.x + side + 6 * z, y, 0, false};
            }
            end = fmax(end, label.x + decor_write(d, surface, label));
            y += LEGEND_ROW * z;
        }
    }
    return end;
}

double legend_draw(const decor *d, draw_surface *surface) {
    double start = d->area.x + d->area.width;
    double x = start;
    for (int i = 0; i < d->scene->layer_count; i++) {
        const layer *l = d->scene->layers[i];
        if (l->has_bar) x = legend_draw_bar(d, surface, l, x + DECOR_GAP * d->zoom);
    }
    x = legend_draw_swatches(d, surface, x);
    return BASE_MAX(x - start + DECOR_SMALL * d->zoom, LEGEND_MARGIN * d->zoom);
}
