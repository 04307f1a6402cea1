/* wkb.h: the one reader of WKB's structure, and the pieces from which EWKB is written.
 *
 * A geometry is a byte order (1 for little-endian), a 32-bit type, the SRID if the type says so,
 * and a body: one position, a counted list of positions, of such lists, or of geometries. Z, M and
 * the SRID are flags in the type's top bits (EWKB), or Z and M are its thousands (ISO). */
#ifndef GEO_WKB_H
#define GEO_WKB_H

#include "../base/bytes.h"
#include "geo.h"

#define WKB_HAS_Z 0x80000000u
#define WKB_HAS_M 0x40000000u
#define WKB_HAS_SRID 0x20000000u
#define WKB_ISO_Z 1000u
#define WKB_REFUSAL_OF_M "M coordinates (measures) are not supported"

static inline bool wkb_has_members(arraydb_shape shape) {
    return shape >= ARRAYDB_MULTIPOINT;
}

/* Between a point, line or polygon and its multi form. Other shapes stay as they are. */
static inline arraydb_shape wkb_multi_shape(arraydb_shape shape) {
    return wkb_has_members(shape) ? shape : (arraydb_shape)(shape + 3);
}

static inline arraydb_shape wkb_member_shape(arraydb_shape shape) {
    bool is_multi = wkb_has_members(shape) && shape != ARRAYDB_GEOMETRYCOLLECTION;
    return is_multi ? (arraydb_shape)(shape - 3) : shape;
}

/* ---- Reading ---- */

/* The value, or one of its members at any depth. */
typedef struct wkb_node {
    const struct wkb_node *parent; /* NULL for the value */
    arraydb_shape shape;
    int srid;
    bool has_z;
    uint32_t position; /* among the parent's members */
    uint32_t count;    /* of its members, rings or positions: 0 for POINT EMPTY */
    span bytes;        /* its size is known only on leaving */
} wkb_node;

/* The positions of a point, a line or a ring. */
typedef struct wkb_points {
    geo_path_kind kind;
    uint32_t count;
    bool has_z;
    bool is_swapped;
    const uint8_t *bytes;
} wkb_points;

static inline double wkb_coordinate(const wkb_points *p, size_t index, size_t axis) {
    uint64_t bits = bytes_load64(p->bytes + (index * (p->has_z ? 3 : 2) + axis) * sizeof bits);
    if (p->is_swapped) bits = __builtin_bswap64(bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* z is NaN for none. */
static inline void wkb_position(const wkb_points *p, size_t index, double xyz[3]) {
    xyz[0] = wkb_coordinate(p, index, 0);
    xyz[1] = wkb_coordinate(p, index, 1);
    xyz[2] = p->has_z ? wkb_coordinate(p, index, 2) : NAN;
}

/* Any of these may be NULL. Every point and line has `points`, empty ones too. */
typedef struct wkb_visitor {
    int (*enter)(worker *w, void *context, const wkb_node *node);
    int (*points)(worker *w, void *context, const wkb_node *node, const wkb_points *points);
    int (*leave)(worker *w, void *context, const wkb_node *node);
} wkb_visitor;

/* It checks the structure of any bytes as it goes. The coordinates are for geo_inspect(). */
INTERNAL int wkb_walk(worker *w, span wkb, const wkb_visitor *visitor, void *context);

/* ---- Writing. Failures stay in the buffer. ---- */

/* Members have an SRID of 0. */
INTERNAL void wkb_put_header(worker *w, buffer *out, arraydb_shape shape, bool has_z, int srid);

/* Returns where it lies, so that wkb_set_count() can correct it. */
INTERNAL size_t wkb_put_count(worker *w, buffer *out, size_t count);
INTERNAL void wkb_set_count(buffer *out, size_t offset, size_t count);

/* The body of a point, a line or a ring. A Z that the points lack is 0. */
INTERNAL void wkb_put_points(worker *w, buffer *out, const wkb_points *points, bool has_z);
INTERNAL void wkb_put_empty(worker *w, buffer *out, arraydb_shape shape, bool has_z, int srid);

typedef struct wkb_form {
    int srid;
    bool has_z;
    bool is_iso; /* it has no SRID */
} wkb_form;

/* Appends a value that has been inspected, in another form. */
INTERNAL int wkb_rewrite(worker *w, span wkb, wkb_form form, buffer *out);

/* Appends the value in the system `srid`, with the x and y of each path as `move` leaves them.
 * Scratch memory that it takes is released. */
typedef int (*wkb_mover)(worker *w, void *context, double *x, double *y, size_t count);
INTERNAL int wkb_move(worker *w, span wkb, int srid, wkb_mover move, void *context, buffer *out);

#endif
