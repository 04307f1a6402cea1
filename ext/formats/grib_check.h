/* grib_check.h: what GDAL does not tell of a GRIB file. */
#ifndef FORMATS_GRIB_CHECK_H
#define FORMATS_GRIB_CHECK_H

#include "formats.h"

#define GRIB_MOST_GRIDS 32
#define GRIB_GRID_BYTES 72 /* of a grid's section, which say where its points are */

/* GDAL gives the gaps of edition 2 as 9999, so only a field's bitmap tells them from that value. */
typedef struct grib_bitmap {
    struct grib_bitmap *next;
    int64_t field;  /* from 0, among its grid's */
    uint64_t start; /* of its bits, in the original file */
} grib_bitmap;

/* The messages of one edition on one grid. GDAL reads only one such from a file. */
typedef struct grib_grid {
    int edition;
    uint8_t section[GRIB_GRID_BYTES];
    int gaussian; /* the parallels from pole to equator, or 0 if the grid is not Gaussian */
    double north; /* the latitude of its northern row, if it is Gaussian */
    int scanning; /* in edition 2, the flags that give the order of its points */
    int64_t field_count;
    grib_bitmap *bitmaps;
    const char *flaw;  /* why GDAL cannot read them, or NULL */
    const char *name;  /* by which GDAL can open these and nothing else */
    const char *draft; /* their copy, if they need one; for memory_file_end() */
} grib_grid;

typedef struct grib_facts {
    int count;
    grib_grid grids[GRIB_MOST_GRIDS];
} grib_facts;

/* Fails unless all messages are whole. There may be drafts to remove even then. */
int grib_check(plugin_call *call, const char *path, grib_facts *out);

/* The place in a bitmap of the cell that GDAL has in row y from the north, and column x. */
int64_t grib_point_of_cell(const grib_grid *grid, int64_t height, int64_t width, int64_t y,
                           int64_t x);

/* The latitude of a Gaussian grid's row, counted from its northern one. */
double grib_gaussian_latitude(const grib_grid *grid, int64_t row);

#endif
