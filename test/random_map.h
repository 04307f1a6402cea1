/* random_map.h: a random array with coordinates, and random shapes on it, for twins to go through
 * cell by cell. Edges are binary fractions, so that shapes often meet them exactly. */
#ifndef TEST_RANDOM_MAP_H
#define TEST_RANDOM_MAP_H

#include "sql_file.h"
#include "trial.h"

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>

#define RANDOM_MAP_MOST 400 /* cells on an axis */

/* By rising coordinates. */
typedef struct random_ruler {
    int axis;
    int count;
    bool falls;
    double centres[RANDOM_MAP_MOST];
    double edges[RANDOM_MAP_MOST + 1];
} random_ruler;

typedef struct random_map {
    test_sql *t;
    test_random *random;
    GEOSContextHandle_t geos;
    bool is_lonlat; /* then it may lie east of 180, and shapes never do */
    random_ruler x;
    random_ruler y;
    int step_axis; /* or -1. Step k is k days after the start of 2020. */
    int steps;
    trial_array a;
} random_map;

/* Stores it as `a`, with up to `most` cells a side, and makes the table `shapes` anew, with the
 * columns geom, n and time. */
random_map random_map_start(test_sql *t, test_random *random, int most, bool may_have_steps);
void random_map_end(random_map *m);

/* Where a cell lies in an array over the map's axes, or over only x and y. */
size_t random_map_place(const random_map *m, const trial_array *a, int x, int y, int step);

/* A place on or near the map. */
void random_map_point(const random_map *m, double xy[2]);

/* The cell of a coordinate, or -1. It moves a longitude by a turn if that helps. */
int random_map_cell(const random_map *m, const random_ruler *r, double *coordinate);

/* Adds up to three polygons as one row, whose rings may cross, and returns what they cover at each
 * turn of longitude. */
GEOSGeometry *random_map_add_zone(const random_map *m, int id);

GEOSGeometry *random_map_cell_shape(const random_map *m, int x, int y);

/* Sets random threads, budget, instruction set and use of summaries. */
void random_map_vary(const random_map *m);

#endif
