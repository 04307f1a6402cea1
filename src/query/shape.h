/* shape.h: lines and polygons on the grid of indexes, as stages for clip.
 *
 * The line rule: from p to q, with d = q - p and n the largest |d| of any axis, point k of 0 to n
 * is p + sign(d) * floor((2 * k * |d| + n - 1) / (2 * n)). */
#ifndef QUERY_SHAPE_H
#define QUERY_SHAPE_H

#include "geometry.h"

/* The most that two vertices differ on an axis, which keeps the line rule within 64 bits. */
#define SHAPE_MAX_SPAN INT64_C(2147483647)

/* A line, or a ring that closes itself. */
typedef struct shape_path {
    int count;
    const int64_t *vertices; /* bounds.rank numbers for each */
    box bounds;
} shape_path;

/* An outer ring, and then its holes. */
typedef struct shape_polygon {
    int count;
    const shape_path *rings;
} shape_polygon;

/* The union of polygons in the plane. */
typedef struct shape {
    int count;
    const shape_polygon *polygons;
    bool is_line; /* each ring is an open line, which has no inside */
} shape;

/* Whether the shape covers a point of the plane. False after an error. */
INTERNAL bool shape_holds(graph *g, const shape *s, const int64_t *point);

/* The cells whose indexes on two axes the shape covers, and null for the others. */
INTERNAL node *shape_clip(binder *b, node *cells, const box *domain, const shape *s,
                          const int *axes);

/* Gives a node for each axis: the index of point number `variable 0` of a line, or with
 * `only_vertices` of that vertex. Returns how many points there are, or 0 after an error. */
INTERNAL int64_t shape_trace(graph *g, const shape_path *line, bool only_vertices, node **indexes);

#endif
