/* geo.h: geometry values, which are EWKB, and what is computed of them without GEOS.
 *
 * G1. Edges are straight in x and y, also where x is longitude and y latitude.
 * G2. Point tests are exact, and hold for invalid polygons too, by the even-odd rule in each.
 * G3. On the sphere, distances, lengths and areas are in metres. */
#ifndef GEO_GEO_H
#define GEO_GEO_H

#include "../base/memory.h"

#include <math.h>

#define GEO_EARTH_RADIUS 6371008.8
#define GEO_PI 3.14159265358979323846
#define GEO_DEGREE (GEO_PI / 180)
#define GEO_DEGREE_SLACK 1e-6 /* by which files overshoot 180 and 90 */
#define GEO_MAX_DEPTH 32      /* of collections in collections */
#define GEO_POINT_SIZE_MAX 33 /* bytes of EWKB, with a system and Z */

/* ---- Boxes, with their edges. One that is empty meets nothing, and adds nothing to a union. */

typedef struct geo_box {
    double xmin;
    double ymin;
    double xmax;
    double ymax;
} geo_box;

#define GEO_NO_BOX ((geo_box){INFINITY, INFINITY, -INFINITY, -INFINITY})

static inline bool geo_box_is_empty(const geo_box *b) {
    return !(b->xmin <= b->xmax);
}

static inline bool geo_box_meets(const geo_box *a, const geo_box *b) {
    return a->xmin <= b->xmax && b->xmin <= a->xmax && a->ymin <= b->ymax && b->ymin <= a->ymax;
}

static inline bool geo_box_holds(const geo_box *outer, const geo_box *inner) {
    return outer->xmin <= inner->xmin && inner->xmax <= outer->xmax && outer->ymin <= inner->ymin &&
           inner->ymax <= outer->ymax;
}

static inline void geo_box_extend(geo_box *b, const geo_box *other) {
    b->xmin = BASE_MIN(other->xmin, b->xmin);
    b->ymin = BASE_MIN(other->ymin, b->ymin);
    b->xmax = BASE_MAX(other->xmax, b->xmax);
    b->ymax = BASE_MAX(other->ymax, b->ymax);
}

/* For boxes that meet. */
static inline geo_box geo_box_shared(const geo_box *a, const geo_box *b) {
    return (geo_box){BASE_MAX(a->xmin, b->xmin), BASE_MAX(a->ymin, b->ymin),
                     BASE_MIN(a->xmax, b->xmax), BASE_MIN(a->ymax, b->ymax)};
}

/* The box of an edge, or of one point given twice. */
static inline geo_box geo_box_of(const double a[2], const double b[2]) {
    return (geo_box){BASE_MIN(a[0], b[0]), BASE_MIN(a[1], b[1]), BASE_MAX(a[0], b[0]),
                     BASE_MAX(a[1], b[1])};
}

/* The coordinate that lies a share of the way between two. Shares of 0 and 1 give those exactly. */
static inline double geo_between(double from, double to, double share) {
    return share == 1 ? to : from + share * (to - from);
}

/* ---- Coordinate systems, by EPSG code. 0 is a plain plane. ---- */

typedef enum geo_metric {
    GEO_PLANE,
    GEO_SPHERE
} geo_metric;

INTERNAL geo_metric geo_metric_of(int srid);

/* The system of an operation on two values. One with no system takes the other's. Two systems
 * that differ are an error that names both. */
INTERNAL int geo_common_srid(worker *w, int first, int second, int *out);

/* Whether longitudes lie within 180 degrees of 0 and latitudes within 90, but for the slack. */
INTERNAL bool geo_box_fits_sphere(const geo_box *b);

/* Refuses a box that the system cannot hold, as when latitude and longitude are swapped. */
INTERNAL int geo_check_bounds(worker *w, int srid, const geo_box *b);

/* ---- Values ---- */

typedef struct geo_facts {
    arraydb_shape shape;
    int srid;
    bool has_z;
    geo_box box;
    size_t point_count;
} geo_facts;

/* As in WKT: "MULTIPOINT". Any shape is "GEOMETRY". */
INTERNAL const char *geo_shape_name(arraydb_shape shape);

/* Checks any bytes as WKB or EWKB, in either byte order, without allocating. It refuses M, curves,
 * open rings and coordinates that are not finite, by name. */
INTERNAL int geo_inspect(worker *w, span wkb, geo_facts *out);

/* Appends the same geometry as little-endian EWKB in the system `srid`. */
INTERNAL int geo_write_canonical(worker *w, span wkb, int srid, buffer *out);

/* Whether the bytes are a sound little-endian point that is not empty. z is NaN for none. */
INTERNAL bool geo_read_point(span wkb, double xyz[3], int *srid);

/* Returns the size. z is NaN for none, and x and y both are for an empty point. */
INTERNAL size_t geo_write_point(double x, double y, double z, int srid,
                                uint8_t out[GEO_POINT_SIZE_MAX]);

/* Appends a polygon. If xmin is east of xmax it appends two that meet at the antimeridian, provided
 * that the system is on the sphere, or that there is none and the numbers could be degrees. */
INTERNAL int geo_write_envelope(worker *w, const geo_box *b, int srid, buffer *out);

typedef enum geo_path_kind {
    GEO_PATH_POINT,
    GEO_PATH_LINE,
    GEO_PATH_SHELL, /* starts a polygon */
    GEO_PATH_HOLE
} geo_path_kind;

typedef struct geo_path {
    geo_path_kind kind;
    size_t count;
    const double *xy; /* pairs; a ring ends with its first */
} geo_path;

/* Whether it is a shell of four sides along the axes, with an area. If so, *out is that. */
INTERNAL bool geo_path_is_rectangle(const geo_path *path, geo_box *out);

/* A value as a flat list of its points, lines and rings, without the empty ones and without Z. */
typedef struct geo_figure {
    geo_facts facts;
    span wkb;
    size_t path_count;
    const geo_path *paths;
} geo_figure;

/* The figure borrows `wkb`, and lives in the arena, or with NULL in scratch memory. */
INTERNAL int geo_parse(worker *w, arena *a, span wkb, geo_figure *out);

/* 0 for points, 1 for lines, 2 for polygons: the highest of its paths, or -1 if it has none. */
INTERNAL int geo_dimension(const geo_figure *f);

/* Appends the paths as one value of that shape, which must be able to hold them. */
INTERNAL int geo_write_paths(worker *w, arraydb_shape shape, const geo_path *paths, size_t count,
                             int srid, buffer *out);

/* ---- A figure with an index of its edges, which any number of workers may use at once ---- */

typedef struct geo_index geo_index;

typedef enum geo_place {
    GEO_OUTSIDE,
    GEO_INSIDE,
    GEO_BOUNDARY /* of a box: it may lie partly inside, or on the boundary */
} geo_place;

/* `tests` is about how many are to come, which sets how fine an index pays. It borrows the figure,
 * and lives in the arena, or with NULL in scratch memory. */
INTERNAL int geo_index_new(worker *w, arena *a, const geo_figure *f, uint64_t tests,
                           const geo_index **out);
INTERNAL const geo_figure *geo_index_figure(const geo_index *index);

/* As in the DE-9IM, for any shape, except that a seam between two polygons is a boundary. A NaN is
 * outside. */
INTERNAL geo_place geo_locate(const geo_index *index, double x, double y);
INTERNAL void geo_locate_points(const worker *w, const geo_index *index, const double *x,
                                const double *y, size_t count, uint8_t *places);
INTERNAL geo_place geo_locate_box(const geo_index *index, const geo_box *b);

/* The exact sign of the turn from a through b to c: positive to the left. */
INTERNAL int geo_orientation(const double a[2], const double b[2], const double c[2]);

/* ---- Distances. That to an empty geometry is infinite. ---- */

INTERNAL double geo_distance_points(geo_metric metric, double x0, double y0, double x1, double y1);
INTERNAL double geo_distance_to_point(geo_metric metric, const geo_index *index, double x,
                                      double y);
INTERNAL double geo_distance(geo_metric metric, const geo_index *index, const geo_figure *other);

/* Whether geo_distance() is at most `limit`, which is often known much sooner. */
INTERNAL bool geo_is_within_distance(geo_metric metric, const geo_index *index,
                                     const geo_figure *other, double limit);

/* Two points and the distance between them. */
typedef struct geo_gap {
    double distance;
    double ends[2][2];
} geo_gap;

/* A point of each at the least distance, the index's first. Neither may be empty. */
INTERNAL geo_gap geo_least_gap(geo_metric metric, const geo_index *index, const geo_figure *other);

/* The same for the edges from a to b and from c to d, which may have no length, and do not cross.
 * It replaces *least if they are nearer than that. */
INTERNAL void geo_narrow_gap(geo_metric metric, const double a[2], const double b[2],
                             const double c[2], const double d[2], geo_gap *least);

/* No distance that those give between points of the two boxes is less, or greater. */
INTERNAL double geo_least_distance(geo_metric metric, const geo_box *a, const geo_box *b);
INTERNAL double geo_greatest_distance(geo_metric metric, const geo_box *a, const geo_box *b);

/* Boxes that hold all within a distance of a box. Returns how many: two across the antimeridian,
 * which do not meet, and none for an empty box or a negative distance. */
INTERNAL int geo_box_reach(geo_metric metric, const geo_box *b, double distance, geo_box out[2]);

INTERNAL double geo_edge_length(geo_metric metric, const double a[2], const double b[2]);

/* The share of the way from a to b at which the edge has come `length` of its `whole` length. */
INTERNAL double geo_edge_share(geo_metric metric, const double a[2], const double b[2],
                               double length, double whole);

INTERNAL double geo_length(geo_metric metric, const geo_figure *f);    /* of its lines */
INTERNAL double geo_perimeter(geo_metric metric, const geo_figure *f); /* of its rings */
INTERNAL double geo_area(geo_metric metric, const geo_figure *f);

#endif
