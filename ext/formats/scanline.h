/* scanline.h: the usual forms of PNG and JPEG, decoded row by row. GDAL describes these files and
 * reads their other forms, but inflates with zlib, and takes each row of each band through its
 * cache. */
#ifndef FORMATS_SCANLINE_H
#define FORMATS_SCANLINE_H

#include "formats.h"

/* What GDAL says of the picture. */
typedef struct scanline_shape {
    size_t height;
    size_t width;
    size_t channels;
    size_t sample_size;
} scanline_shape;

typedef struct scanline_format {
    size_t decoder_size;
    /* Starts a zeroed decoder. Returns false if the file has another form, or memory ran out. */
    bool (*start)(void *decoder, VSILFILE *file, const scanline_shape *shape);
    /* The next row's pixels, with the high byte of a sample first, or NULL if it is damaged. */
    const uint8_t *(*next)(void *decoder);
    void (*end)(void *decoder);
} scanline_format;

extern const scanline_format scanline_png;
extern const scanline_format scanline_jpeg;

typedef struct scanline_reader scanline_reader;

/* NULL if the file is left to GDAL. A reader serves one thread at a time. */
scanline_reader *scanline_open(const plugin_file *file, const plugin_variable *v);
void scanline_close(scanline_reader *r); /* accepts NULL */

/* Gives a box of one band after another. To go back, it starts the file again. */
bool scanline_read(scanline_reader *r, int first_band, int band_count, const arraydb_box *box,
                   void *values);

#endif
