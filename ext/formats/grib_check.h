/* grib_check.h: what GDAL does not tell of a GRIB file. */
#ifndef FORMATS_GRIB_CHECK_H
#define FORMATS_GRIB_CHECK_H

#include "formats.h"

typedef struct grib_facts {
    uint64_t end; /* of the last message */
    int gaussian; /* the parallels from pole to equator, or 0 if the grid is not Gaussian */
} grib_facts;

/* Fails unless all messages are whole, and on one grid with rows of one length. */
int grib_check(plugin_call *call, const char *path, grib_facts *out);

/* The latitude of a Gaussian grid that is nearest to another. */
double grib_gaussian_latitude(int parallels, double near);

#endif
