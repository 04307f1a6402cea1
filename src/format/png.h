/* png.h: writes a PNG with a palette, a row at a time. */
#ifndef FORMAT_PNG_H
#define FORMAT_PNG_H

#include "sink.h"

typedef struct png_palette {
    uint8_t colours[256][3]; /* red, green, blue; colour 0 is transparent */
} png_palette;

typedef struct png_writer png_writer;

/* The writer lives in the arena. */
INTERNAL int png_start(worker *w, arena *a, uint32_t width, uint32_t height,
                       const png_palette *palette, sink out, png_writer **writer);

/* Rows go from the top down, with a byte for each pixel. The last ends the file. */
INTERNAL int png_write_row(worker *w, png_writer *p, const uint8_t *pixels);

#endif
