/* orientation.h: exact tests beyond geo_orientation(), for circles and for crossings. */
#ifndef GEO_ORIENTATION_H
#define GEO_ORIENTATION_H

#include "geo.h"

/* They are exact while coordinates that are not 0 differ by no more than this factor. */
#define ORIENTATION_CIRCLE_SPREAD 1e120

/* Positive if d is inside the circle through a, b and c, which run counterclockwise. */
INTERNAL int orientation_in_circle(const double a[2], const double b[2], const double c[2],
                                   const double d[2]);

/* These are for the point at which two edges cross, inside both. An edge is x and y of each end.
 * They give geo_orientation(a, b, point), and the sign of its coordinate less a value. */
INTERNAL int orientation_of_crossing(const double a[2], const double b[2], const double first[4],
                                     const double second[4]);
INTERNAL int orientation_crossing_beyond(const double first[4], const double second[4], int axis,
                                         double value);

#endif
