/* webmap_page.c: the page of a map: its description as JSON, and the script that reads it. */
#include "webmap.h"

#include "../format/text.h"
#include "decor.h"

#define WEBMAP_BAR_STOPS 38 /* which meet the first and the last step */
#define WEBMAP_BAR_MARKS 5

/* The policy keeps the page from reaching any other place, whatever it holds. */
static const char webmap_head[] = WEBMAP_SIGNATURE
    "<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "img-src 'self' file: data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n"
    "<title>Map</title>\n";

/* With no "<" in it, it cannot end the element that holds it. */
static void webmap_put_text(worker *w, buffer *page, const char *text) {
    buffer_format(w, page, "\"");
    for (const char *c = text; c && *c; c++) {
        if ((unsigned char)*c < ' ' || strchr("\"\\<", *c)) {
            buffer_format(w, page, "\\u%04x", (unsigned)*c);
        } else {
            buffer_append(w, page, c, 1);
        }
    }
    buffer_format(w, page, "\"");
}

static void webmap_put_number(worker *w, buffer *page, const char *before, double value) {
    char text[TEXT_NUMBER_SIZE];
    text_of_number(ARRAYDB_FLOAT64, (number){.f = isfinite(value) ? value : 0}, text);
    buffer_format(w, page, "%s%s", before, text);
}

static void webmap_put_bar(worker *w, buffer *page, const layer *l, const colour_scale *scale) {
    buffer_format(w, page, "\"colours\":[");
    for (int i = 0; i < WEBMAP_BAR_STOPS; i++) {
        uint32_t colour = scale->colours[1 + i * (COLOUR_STEPS - 1) / (WEBMAP_BAR_STOPS - 1)];
        buffer_format(w, page, "%s\"#%06" PRIx32 "\"", i ? "," : "", colour & 0xffffff);
    }
    ticks marks;
    legend_choose_ticks(l, scale, l->bar.kind == TICKS_TIMES ? 2 : WEBMAP_BAR_MARKS, &marks);
    buffer_format(w, page, "],\"ticks\":[");
    for (int i = 0; i < marks.count; i++) {
        webmap_put_number(w, page, i ? ",[" : "[", marks.marks[i].place);
        buffer_format(w, page, ",");
        webmap_put_text(w, page, marks.marks[i].label);
        buffer_format(w, page, "]");
    }
    buffer_format(w, page, "],");
}

static void webmap_put_key(worker *w, buffer *page, const layer *l, const colour_scale *scale) {
    buffer_format(w, page, "{");
    if (l->has_bar) webmap_put_bar(w, page, l, scale);
    buffer_format(w, page, "\"title\":");
    webmap_put_text(w, page, l->bar.title);
    buffer_format(w, page, ",\"swatches\":[");
    for (int i = 0; i < l->swatch_count; i++) {
        buffer_format(w, page, "%s[\"#%06" PRIx32 "\",", i ? "," : "",
                      l->swatches[i].colour & 0xffffff);
        webmap_put_text(w, page, l->swatches[i].label);
        buffer_format(w, page, "]");
    }
    buffer_format(w, page, "]}");
}

static void webmap_put_layer(worker *w, buffer *page, const webmap_layer *own) {
    const layer *l = own->layer;
    buffer_format(w, page, "{\"name\":");
    if (l->name) webmap_put_text(w, page, l->name);
    if (!l->name) buffer_format(w, page, "\"layer %d\"", l->index + 1);
    buffer_format(w, page, ",\"depth\":%d,\"hasSteps\":%d,\"isSmooth\":%d", own->depth,
                  l->step_count > 1, l->kind == CANVAS_INK);
    webmap_put_number(w, page, ",\"opacity\":", layer_opacity(l));
    buffer_format(w, page, ",\"keys\":[");
    for (int level = 0; level <= (own->scales ? own->depth : 0); level++) {
        if (level > 0) buffer_format(w, page, ",");
        webmap_put_key(w, page, l, own->scales ? &own->scales[level] : l->scales);
    }
    buffer_format(w, page, "],\"written\":\"");
    const webmap_tile *tiles = (const void *)own->written.bytes;
    for (size_t i = 0; i < own->written.size / sizeof *tiles; i++) {
        const webmap_tile *t = &tiles[i];
        buffer_format(w, page, "%s%d-%d-%d-%d", i ? " " : "", t->step, t->level, t->x, t->y);
    }
    buffer_format(w, page, "\"}");
}

/* Lengths are in pixels of level 0. */
static void webmap_put_frame(worker *w, buffer *page, const webmap *map) {
    const viewport *v = &map->native;
    webmap_put_number(w, page, ",\"width\":", ldexp(v->width, -map->native_level));
    webmap_put_number(w, page, ",\"height\":", ldexp(v->height, -map->native_level));
    webmap_put_number(w, page, ",\"left\":", v->left);
    webmap_put_number(w, page, ",\"top\":", v->top);
    webmap_put_number(w, page, ",\"dx\":", ldexp(v->dx, map->native_level));
    webmap_put_number(w, page, ",\"dy\":", ldexp(v->dy, map->native_level));
    buffer_format(w, page, ",\"isLonLat\":%d", map->scene->frame.is_lonlat);
}

int webmap_write_page(worker *w, const webmap *map, const char *folder, const char *version,
                      sink out) {
    const scene *s = map->scene;
    buffer page = {0};
    buffer_format(w, &page, "%s<style>\n%s</style>\n<body>\n", webmap_head, s->draw->styles);
    buffer_format(w, &page, "<script type=\"application/json\" id=\"data\">{\"title\":");
    webmap_put_text(w, &page, s->asked.title);
    buffer_format(w, &page, ",\"folder\":[");
    webmap_put_text(w, &page, folder);
    buffer_format(w, &page, ",\"%s\"]", version);
    webmap_put_frame(w, &page, map);
    buffer_format(w, &page, ",\"steps\":[");
    for (int64_t i = 0; s->step_labels && i < s->step_count; i++) {
        if (i > 0) buffer_format(w, &page, ",");
        webmap_put_text(w, &page, s->step_labels[i]);
    }
    buffer_format(w, &page, "],\"layers\":[");
    for (int i = 0; i < s->layer_count; i++) {
        if (i > 0) buffer_format(w, &page, ",");
        webmap_put_layer(w, &page, &map->layers[i]);
    }
    buffer_format(w, &page, "]}</script>\n<script>\n%s</script>\n", s->draw->script);
    int rc = buffer_status(&page);
    if (rc == ARRAYDB_OK) rc = out.write(w, out.context, page.bytes, page.size);
    buffer_free(w, &page);
    return rc;
}
