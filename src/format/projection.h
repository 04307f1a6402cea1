/* projection.h: coordinate systems and the transforms between them, through the plug-in.
 *
 * A system is given as text: WKT or "EPSG:n". x is always longitude or easting, and the network is
 * never used. */
#ifndef FORMAT_PROJECTION_H
#define FORMAT_PROJECTION_H

#include "../geo/geo.h"

#define PROJECTION_NAME_SIZE 20

/* Writes "EPSG:n", and returns it. */
INTERNAL const char *projection_name(int srid, char out[PROJECTION_NAME_SIZE]);

/* The code that a text gives for itself, as "EPSG:n" or at the end of its WKT; else 0. */
INTERNAL int projection_named_code(const char *crs);

/* The EPSG code of a system, or 0 if none matches. One that names its code needs no plug-in. */
INTERNAL int projection_srid_of(worker *w, const char *crs, int *srid);

/* Whether x and y are longitude and latitude in degrees, on any ellipsoid or sphere. A rotated pole
 * is not. One that names its code needs no plug-in. */
INTERNAL int projection_is_lonlat(worker *w, const char *crs, bool *is_lonlat);

/* A transform takes milliseconds to make, and is for one worker at a time. */
typedef struct projection projection;

/* It lives until the arena ends. */
INTERNAL int projection_new(worker *w, arena *a, const char *from, const char *to,
                            projection **out);

/* In place. A point that the target cannot hold becomes NaN, and NaN stays NaN. */
INTERNAL int projection_apply(worker *w, projection *p, double *x, double *y, size_t count);

/* Appends the value with its vertices transformed, Z as it was, and `srid` as its system. A vertex
 * that the target cannot hold is an error. */
INTERNAL int projection_apply_wkb(worker *w, projection *p, span wkb, int srid, buffer *out);

#endif
