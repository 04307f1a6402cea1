/* film.h: writes a GIF, a row at a time, and packs its frames on all cores. */
#ifndef PLOT_FILM_H
#define PLOT_FILM_H

#include "../format/sink.h"
#include "draw_table.h"

typedef struct film film;

/* The film lives in the arena. */
INTERNAL int film_start(worker *w, arena *a, const draw_table *draw, const draw_film *layout,
                        int64_t frame_count, sink out, film **writer);

/* Rows of indexes, none of them 0, go from the top down. The last frame's last ends the file. */
INTERNAL int film_write_row(worker *w, film *f, const uint8_t *indexes);

#endif
