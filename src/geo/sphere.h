/* sphere.h: distances in metres between positions, edges and boxes in degrees. */
#ifndef GEO_SPHERE_H
#define GEO_SPHERE_H

#include "geo.h"

#define SPHERE_HALF_CIRCLE (GEO_PI * GEO_EARTH_RADIUS)
#define SPHERE_PIECE 1.0 /* degrees, along which a distance has one minimum */

/* Exactly 0 at the poles. */
static inline double sphere_cos(double latitude) {
    return sin(fabs(90 - fabs(latitude)) * GEO_DEGREE);
}

/* A difference of longitudes, from -180 to 180. */
static inline double sphere_wrap(double degrees) {
    return fabs(degrees) <= 180 ? degrees : remainder(degrees, 360);
}

INTERNAL double sphere_distance(const double a[2], const double b[2]);

/* The least distance between two boxes, but for rounding. */
INTERNAL double sphere_box_distance(const geo_box *a, const geo_box *b);

/* No more than that, close to it for small boxes, and several times as quick. */
INTERNAL double sphere_box_bound(const geo_box *a, const geo_box *b);

/* geo_narrow_gap(), for edges that are straight in x and y. */
INTERNAL void sphere_narrow_gap(const double a[2], const double b[2], const double c[2],
                                const double d[2], geo_gap *least);

/* The share of the way from a to b, at most SPHERE_PIECE in x and in y, that is nearest to xy. */
INTERNAL double sphere_nearest_share(const double a[2], const double b[2], const double xy[2]);

/* ---- The azimuthal equidistant map about a centre, in metres east and north ---- */

typedef struct sphere_map {
    double longitude;
    double sine; /* these two are of the latitude */
    double cosine;
} sphere_map;

INTERNAL sphere_map sphere_map_about(const double degrees[2]);
INTERNAL void sphere_to_map(const sphere_map *map, const double degrees[2], double metres[2]);

/* The longitude lies within 180 degrees of the centre's. */
INTERNAL void sphere_from_map(const sphere_map *map, const double metres[2], double degrees[2]);

#endif
