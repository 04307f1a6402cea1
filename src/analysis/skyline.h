/* skyline.h: the vertices that no other beats: none is as far in both of two directions, and
 * farther in one. */
#ifndef ANALYSIS_SKYLINE_H
#define ANALYSIS_SKYLINE_H

#include "frontier.h"

/* Rows of `id` and `geom`, from north to south or the reverse, starting with the farthest. They
 * also have those ids as their own, so that the skyline of several skylines keeps them. */
INTERNAL int skyline_stream(worker *w, arena *a, const row_source *rows, bool is_north,
                            bool is_east, row_stream **out);

#endif
