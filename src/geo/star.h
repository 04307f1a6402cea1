/* star.h: what two figures look like in the smallest surroundings of a spot.
 *
 * The edges through a spot are its spokes, and between them lie sectors. The spot, each spoke and
 * each sector has one place in each figure, so together they give some cells of the DE-9IM.
 *
 * A figure is the union of its members. What polygons surround is inside, whatever rings run there;
 * a ring counts before a line, and a line before a point. A spot at which an odd number of lines
 * end is on the boundary. */
#ifndef GEO_STAR_H
#define GEO_STAR_H

#include "geo.h"

/* A vertex, or the crossing of two edges, which no pair of doubles need hold. */
typedef struct star_spot {
    geo_box box;            /* that holds it */
    const double *edges[2]; /* each x and y of both ends; NULL for a vertex */
} star_spot;

static inline star_spot star_vertex(const double xy[2]) {
    return (star_spot){geo_box_of(xy, xy), {NULL, NULL}};
}

/* For edges that cross at one point inside both. */
INTERNAL star_spot star_crossing(const double first[4], const double second[4]);

/* A set of cells of the DE-9IM, each with its dimension and all lower ones. */
typedef uint32_t star_cells;

static inline star_cells star_cell(geo_place first, geo_place second, int dimension) {
    return ((1u << (dimension + 1)) - 1) << 3 * (3 * first + second);
}

/* Memory for one spot after another. It starts as all zero. */
typedef struct star {
    buffer spokes;
    buffer polygons; /* for each that has spokes, whether the sector at hand is in it */
} star;

INTERNAL void star_free(worker *w, star *s);

/* Adds the cells that the spot shows. The second figure may be NULL, for an empty one. */
INTERNAL int star_survey(worker *w, star *s, const geo_index *const figures[2],
                         const star_spot *spot, star_cells *cells);

/* For a point that geo_locate() finds on a ring: makes it GEO_INSIDE if polygons surround it. */
INTERNAL int star_refine_place(worker *w, const geo_index *index, double x, double y,
                               geo_place *place);

#endif
