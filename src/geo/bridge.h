/* bridge.h: the way to GEOS, for overlays, buffers and validity.
 *
 * WKT, EWKT and GeoJSON need no GEOS, which would lose Z and digits: see format/wkt.h. */
#ifndef GEO_BRIDGE_H
#define GEO_BRIDGE_H

#include "geo.h"

/* ---- From EWKB to EWKB, which is appended. Without GEOS, each says that it needs it. ---- */

typedef enum bridge_overlay_kind {
    BRIDGE_INTERSECTION,
    BRIDGE_UNION,
    BRIDGE_DIFFERENCE,
    BRIDGE_SYMMETRIC_DIFFERENCE
} bridge_overlay_kind;

/* It refuses a polygon that is not valid. */
INTERNAL int bridge_overlay(worker *w, bridge_overlay_kind kind, span first, span second,
                            buffer *out);

typedef enum bridge_derivation {
    BRIDGE_UNARY_UNION,   /* it refuses a polygon that is not valid; members may overlap */
    BRIDGE_CHECKED_UNION, /* the same, for polygons that are known to be valid */
    BRIDGE_CONVEX_HULL,
    BRIDGE_CENTROID,
    BRIDGE_POINT_ON_SURFACE,
    BRIDGE_BOUNDARY,
    BRIDGE_MAKE_VALID,
    BRIDGE_LINE_MERGE,
    BRIDGE_NORMALIZE,
    BRIDGE_REVERSE,
    BRIDGE_SIMPLIFY, /* this and the next take a tolerance, in the units of x and y */
    BRIDGE_SIMPLIFY_KEEPING_TOPOLOGY
} bridge_derivation;

INTERNAL int bridge_derive(worker *w, bridge_derivation kind, span wkb, double tolerance,
                           buffer *out);

typedef struct bridge_style {
    int quarter_segments;
    int cap;  /* 1 round, 2 flat, 3 square */
    int join; /* 1 round, 2 mitre, 3 bevel */
    double mitre_limit;
} bridge_style;

#define BRIDGE_ROUND_STYLE ((bridge_style){8, 1, 1, 5})

/* On the sphere the distance is in metres, and the result is cut at the antimeridian. Unless the
 * distance is 0, it refuses a polygon that is not valid. */
INTERNAL int bridge_buffer(worker *w, span wkb, double distance, const bridge_style *style,
                           buffer *out);

/* In the units of x and y, whatever the system, and with no test of validity. */
INTERNAL int bridge_buffer_flat(worker *w, span wkb, double distance, const bridge_style *style,
                                buffer *out);

#define BRIDGE_MESSAGE_SIZE 256

/* The reason is empty if the value is valid, and else as "Self-intersection[2 2]". */
INTERNAL int bridge_validity(worker *w, span wkb, char reason[BRIDGE_MESSAGE_SIZE]);

/* Fails, with the reason and the remedy, if one of its polygons is not valid. */
INTERNAL int bridge_check_polygons(worker *w, span wkb);

/* Describes the lack of GEOS, as "`what` needs GEOS...", and returns the code. */
INTERNAL int bridge_missing(worker *w, const char *what);

/* ---- GEOS itself ---- */

#ifdef ARRAYDB_WITH_GEOS

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>

/* A context for one worker, on its stack:
 *
 *     bridge b;
 *     int rc = bridge_begin(w, &b);
 *     if (rc == ARRAYDB_OK) rc = bridge_read(&b, wkb, &g);
 *     if (rc == ARRAYDB_OK) rc = bridge_take(&b, GEOSConvexHull_r(b.geos, g), &hull);
 *     ...
 *     bridge_end(&b);
 *
 * In between, an interruption of the handle stops GEOS on this thread. It is cheap, and it nests.
 * A geometry may outlive the context that made it, and pass to another thread. GEOS has its own
 * allocator. */
typedef struct bridge {
    GEOSContextHandle_t geos;
    worker *w;
    struct bridge *outer;
    char message[BRIDGE_MESSAGE_SIZE];
} bridge;

/* bridge_end() must follow either way. */
INTERNAL int bridge_begin(worker *w, bridge *b);
INTERNAL void bridge_end(bridge *b);

/* Makes the last error of GEOS ours, and returns its code. */
INTERNAL int bridge_fail(bridge *b);

/* Stores what GEOS returned, and fails if that is NULL. */
INTERNAL int bridge_take(bridge *b, GEOSGeometry *result, GEOSGeometry **out);
INTERNAL void bridge_free(bridge *b, GEOSGeometry *g); /* accepts NULL */

/* Checks any bytes as geo_inspect() does. The geometry is the caller's, and has their SRID. */
INTERNAL int bridge_read(bridge *b, span wkb, GEOSGeometry **out);
INTERNAL int bridge_write(bridge *b, const GEOSGeometry *g, int srid, buffer *out);

/* As bridge_check_polygons(). */
INTERNAL int bridge_require_valid(bridge *b, const GEOSGeometry *g);

#endif

#endif
