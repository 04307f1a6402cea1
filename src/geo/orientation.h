/* orientation.h: the exact side of a circle on which a point lies. That of a line is in geo.h. */
#ifndef GEO_ORIENTATION_H
#define GEO_ORIENTATION_H

#include "geo.h"

/* It is exact while coordinates that are not 0 differ by no more than this factor. */
#define ORIENTATION_CIRCLE_SPREAD 1e120

/* Positive if d is inside the circle through a, b and c, which run counterclockwise. */
INTERNAL int orientation_in_circle(const double a[2], const double b[2], const double c[2],
                                   const double d[2]);

#endif
