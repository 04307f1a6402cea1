/* png.h: writes a PNG, a row at a time. */
#ifndef FORMAT_PNG_H
#define FORMAT_PNG_H

#include "sink.h"

typedef struct png_palette {
    uint8_t colours[256][3]; /* red, green, blue; colour 0 is transparent */
} png_palette;

#define PNG_MAX_SIDE 1000000 /* the most that libpng reads unless it is told otherwise */

typedef struct png_layout {
    uint32_t width;
    uint32_t height;
    size_t channels;            /* grey, grey and alpha, RGB or RGBA */
    size_t sample_size;         /* 1 or 2 bytes, the high one first */
    const png_palette *palette; /* NULL, or the colours of one channel of bytes */
} png_layout;

typedef struct png_writer png_writer;

/* The writer lives in the arena. */
INTERNAL int png_start(worker *w, arena *a, const png_layout *layout, sink out,
                       png_writer **writer);

/* Rows go from the top down. The last ends the file. */
INTERNAL int png_write_row(worker *w, png_writer *p, const uint8_t *pixels);

#endif
