/* fits_file.h: what the readers of FITS's images and tables share. All are called with its lock. */
#ifndef FORMATS_FITS_FILE_H
#define FORMATS_FITS_FILE_H

#include "formats.h"

#include <fitsio.h>

/* The handle of a variable. */
typedef struct sky_handle {
    int unit;     /* the number of its header */
    int code;     /* of an image's values */
    double zero;  /* what cfitsio adds to those, to make integers of the other signedness */
    int *columns; /* NULL for an image; else the number of each band's */
} sky_handle;

/* These read a card of the unit at hand. The second gives NULL if it is missing or empty. */
double sky_number(fitsfile *file, const char *key, double usual);
const char *sky_text(fitsfile *file, const char *key, char text[FLEN_VALUE]);

/* Adds the variables of the table at hand. */
int sky_add_table(plugin_call *call, fitsfile *file, const char *name, formats_variables *all);
void sky_read_column(fitsfile *file, const plugin_variable *v, int band, const arraydb_box *box,
                     void *values, int *status);

#endif
