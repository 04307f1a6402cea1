/* scanline.h: a JPEG of one scan, in grey or colour, decoded row by row by libjpeg. GDAL describes
 * the file and reads its other forms, but takes each row of each band through its cache. */
#ifndef FORMATS_SCANLINE_H
#define FORMATS_SCANLINE_H

#include "formats.h"

typedef struct scanline_reader scanline_reader;

/* NULL if the file is left to GDAL. A reader serves one thread at a time. */
scanline_reader *scanline_open(const plugin_file *file, const plugin_variable *v);
void scanline_close(scanline_reader *r); /* accepts NULL */

/* Gives a box of one band after another. To go back, it starts the file again. */
bool scanline_read(scanline_reader *r, int first_band, int band_count, const arraydb_box *box,
                   uint8_t *values);

#endif
