/* draw.h: the parts of arraydb_draw.so. src/plot/draw_table.h says what each does. */
#ifndef DRAW_DRAW_H
#define DRAW_DRAW_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "../../src/plot/draw_table.h"

#pragma GCC visibility push(hidden)

draw_surface *surface_open(uint32_t *pixels, draw_window window);
bool surface_close(draw_surface *s);
void surface_add_line(draw_surface *s, const double *x, const double *y, size_t count);
void surface_add_circle(draw_surface *s, double x, double y, double radius);
void surface_paint(draw_surface *s, uint32_t fill, uint32_t outline, double width);
void surface_write(draw_surface *s, const draw_text *text);
double surface_measure(const char *text, double size);

bool gif_write_start(const draw_film *film, draw_writer write, void *context);
bool gif_write_frame(const draw_film *film, uint8_t *indexes, draw_writer write, void *context);

int folder_start(draw_folder *folder);
int folder_sync(const draw_folder *folder);
void folder_end(draw_folder *folder, draw_kept kept);

/* Files that the build embeds, with tools/embed.sh. */
extern const char asset_font[];
extern const size_t asset_font_size;
extern const char asset_styles[];
extern const char asset_script[];

#pragma GCC visibility pop

#endif
