/* surface.c: curves and text, by Cairo.
 *
 * The font is embedded, so that a picture looks the same on a machine that has no fonts. */
#include "draw.h"

#include <cairo-ft.h>
#include <math.h>
#include <pthread.h>

#define SURFACE_CAPITAL_HEIGHT 0.73 /* of the font's size */

/* Made once, and kept for the life of the process. */
static cairo_font_face_t *surface_font;

static void surface_load_font(void) {
    FT_Library library;
    FT_Face face;
    if (FT_Init_FreeType(&library) != 0) return;
    if (FT_New_Memory_Face(library, (const FT_Byte *)asset_font, (FT_Long)asset_font_size, 0,
                           &face) == 0) {
        surface_font = cairo_ft_font_face_create_for_ft_face(face, FT_LOAD_TARGET_LIGHT);
    }
}

static void surface_set_font(cairo_t *c, double size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, surface_load_font);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_SLIGHT);
    cairo_set_font_options(c, options);
    cairo_font_options_destroy(options);
    cairo_set_font_face(c, surface_font);
    cairo_set_font_size(c, size);
}

static void surface_set_colour(cairo_t *c, uint32_t colour) {
    cairo_set_source_rgba(c, (colour >> 16 & 0xff) / 255.0, (colour >> 8 & 0xff) / 255.0,
                          (colour & 0xff) / 255.0, (colour >> 24) / 255.0);
}

draw_surface *surface_open(uint32_t *pixels, draw_window window) {
    cairo_surface_t *image =
        cairo_image_surface_create_for_data((unsigned char *)pixels, CAIRO_FORMAT_ARGB32,
                                            window.width, window.height, window.width * 4);
    cairo_t *c = cairo_create(image);
    cairo_surface_destroy(image);
    cairo_translate(c, -window.x, -window.y);
    cairo_set_fill_rule(c, CAIRO_FILL_RULE_EVEN_ODD);
    cairo_set_line_cap(c, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(c, CAIRO_LINE_JOIN_ROUND);
    return (draw_surface *)c;
}

bool surface_close(draw_surface *s) {
    cairo_t *c = (cairo_t *)s;
    bool is_sound = cairo_status(c) == CAIRO_STATUS_SUCCESS;
    cairo_destroy(c);
    return is_sound;
}

void surface_add_line(draw_surface *s, const double *x, const double *y, size_t count) {
    cairo_t *c = (cairo_t *)s;
    if (count == 0) return;
    cairo_move_to(c, x[0], y[0]);
    for (size_t i = count > 1; i < count; i++) { /* a lone point is a line of no length */
        cairo_line_to(c, x[i], y[i]);
    }
}

void surface_add_circle(draw_surface *s, double x, double y, double radius) {
    cairo_t *c = (cairo_t *)s;
    cairo_new_sub_path(c);
    cairo_arc(c, x, y, radius, 0, 2 * M_PI);
}

void surface_paint(draw_surface *s, uint32_t fill, uint32_t outline, double width) {
    cairo_t *c = (cairo_t *)s;
    if (fill) {
        surface_set_colour(c, fill);
        cairo_fill_preserve(c);
    }
    if (outline) {
        surface_set_colour(c, outline);
        cairo_set_line_width(c, width);
        cairo_stroke(c);
    }
    cairo_new_path(c);
}

double surface_measure(const char *text, double size) {
    cairo_surface_t *nothing = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, 0, 0);
    cairo_t *c = cairo_create(nothing);
    cairo_text_extents_t extents = {0};
    surface_set_font(c, size);
    cairo_text_extents(c, text, &extents);
    cairo_destroy(c);
    cairo_surface_destroy(nothing);
    return extents.x_advance;
}

void surface_write(draw_surface *s, const draw_text *text) {
    cairo_t *c = (cairo_t *)s;
    double width = surface_measure(text->text, text->size);
    cairo_save(c);
    cairo_translate(c, round(text->x), round(text->y));
    if (text->runs_up) cairo_rotate(c, -M_PI / 2);
    surface_set_font(c, text->size);
    surface_set_colour(c, text->colour);
    cairo_move_to(c, round(-text->align * width), round(text->size * SURFACE_CAPITAL_HEIGHT / 2));
    cairo_show_text(c, text->text);
    cairo_new_path(c);
    cairo_restore(c);
}
