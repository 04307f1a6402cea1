/* mesh.h: the Delaunay triangulation of points and their Voronoi cells, in the plane of x and y.
 *
 * Triangle t has the half-edges 3t, 3t + 1 and 3t + 2, counterclockwise.
 *
 * M1. Beyond each edge of the hull lies a triangle with the corner MESH_BEYOND, so every half-edge
 *     has a twin.
 * M2. No site lies strictly inside the circle of a triangle. The tests are exact.
 * M3. Inserting site s adds the triangles 2s and 2s + 1. Those that no site adds have only the
 *     corner MESH_BEYOND, and no twins. */
#ifndef ANALYSIS_MESH_H
#define ANALYSIS_MESH_H

#include "frontier.h"

#define MESH_BEYOND UINT32_MAX
#define MESH_MOST_SITES 500000000

typedef struct mesh_edge {
    uint32_t from; /* a site */
    uint32_t twin;
} mesh_edge;

typedef struct mesh {
    buffer memory; /* of the sites */
    frontier_point *sites;
    size_t site_count;
    geo_box box;
    /* The rows at each site. Of those at one place, one site counts all and has the lowest id. */
    uint32_t *weights;
    uint32_t *outgoing; /* a half-edge from each site that has a weight */
    mesh_edge *edges;
    size_t triangle_count;
} mesh;

static inline uint32_t mesh_next(uint32_t edge) {
    return edge % 3 == 2 ? edge - 2 : edge + 1;
}

static inline uint32_t mesh_previous(uint32_t edge) {
    return edge % 3 == 0 ? edge + 2 : edge - 1;
}

static inline bool mesh_is_outer(const mesh *m, size_t triangle) {
    const mesh_edge *e = &m->edges[3 * triangle];
    return e[0].from == MESH_BEYOND || e[1].from == MESH_BEYOND || e[2].from == MESH_BEYOND;
}

/* ---- mesh.c ---- */

/* Fills in the rest, which the caller frees either way. It is quickest if sites that are close
 * mostly lie close in their list. Sites on one line have no triangles. */
INTERNAL int mesh_triangulate(worker *w, mesh *m);

/* ---- mesh_stream.c. Both hold all points in memory. ---- */

/* Rows of `id1`, `id2`, `id3` and `geom`, counterclockwise from the lowest id. */
INTERNAL int mesh_delaunay(worker *w, arena *a, const row_source *rows, bool wants_shapes,
                           row_stream **out);

/* Rows of `id`, `count` and `geom`, for the cells that have an area within a box. With NULL that is
 * the box of the points, widened all round by half its longer side. */
INTERNAL int mesh_voronoi(worker *w, arena *a, const row_source *rows, const geo_box *extent,
                          row_stream **out);

#endif
