/* png.h: writes a PNG, a row at a time. */
#ifndef FORMAT_PNG_H
#define FORMAT_PNG_H

#include "sink.h"

#define PNG_MAX_SIDE 1000000 /* the most that libpng reads unless it is told otherwise */

typedef struct png_layout {
    uint32_t width;
    uint32_t height;
    size_t channels;    /* grey, grey and alpha, RGB or RGBA */
    size_t sample_size; /* 1 or 2 bytes, the high one first */
    /* NULL, or 256 colours as 0xRRGGBB for one channel of bytes. The first is transparent. */
    const uint32_t *palette;
    bool is_thorough; /* looks for repeats of more than one byte, which takes longer */
} png_layout;

typedef struct png_writer png_writer;

/* The writer lives in the arena. */
INTERNAL int png_start(worker *w, arena *a, const png_layout *layout, sink out,
                       png_writer **writer);

/* Rows go from the top down. The last ends the file. */
INTERNAL int png_write_row(worker *w, png_writer *p, const uint8_t *pixels);

/* The same for RGBA bytes, from 0xAARRGGBB with the alpha multiplied in, which it overwrites. */
INTERNAL int png_write_pixels(worker *w, png_writer *p, uint32_t *pixels);

/* A palette as red, green and blue bytes. */
INTERNAL void png_split_colours(const uint32_t *palette, uint8_t out[256][3]);

#endif
