/* grib_check.h: what GDAL does not tell of a GRIB file. */
#ifndef FORMATS_GRIB_CHECK_H
#define FORMATS_GRIB_CHECK_H

#include "formats.h"

#define GRIB_MOST_GRIDS 32
#define GRIB_GRID_BYTES 72 /* of a grid's section, which say where its points are */

/* The messages of one edition on one grid. GDAL reads only one such from a file. */
typedef struct grib_grid {
    int edition;
    uint8_t section[GRIB_GRID_BYTES];
    int gaussian; /* the parallels from pole to equator, or 0 if the grid is not Gaussian */
    double north; /* the latitude of its northern row, if it is Gaussian */
    int64_t field_count;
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

/* The latitude of a Gaussian grid's row, counted from its northern one. */
double grib_gaussian_latitude(const grib_grid *grid, int64_t row);

#endif
