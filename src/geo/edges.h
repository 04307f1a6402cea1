/* edges.h: the inside of a geo_index.
 *
 * A figure's edges are cut into runs of neighbours, and the boxes of the runs are gathered, in the
 * order in which they come, into a tree. That takes one pass. Where many points are to be located,
 * a grid over the figure answers for the cells that no edge touches.
 *
 * E1. The runs of one polygon come together, so a ray can count its crossings a polygon at a time.
 * E2. A point is an edge of no length.
 * E3. An index with nothing but its figure is valid: a cursor then makes the runs as it goes. */
#ifndef GEO_EDGES_H
#define GEO_EDGES_H

#include "geo.h"

#define EDGES_PER_RUN 8
#define EDGES_FANOUT 8
#define EDGES_MAX_LEVELS 11 /* for 2^32 runs */

typedef struct edges_run {
    const double *xy;
    uint32_t polygon; /* the number of its shell's path */
    uint8_t count;    /* of edges */
    uint8_t kind;     /* of its path */
    bool starts_path;
    bool ends_path;
} edges_run;

static inline const double *edges_start(const edges_run *run, size_t edge) {
    return run->xy + 2 * edge;
}

static inline const double *edges_end(const edges_run *run, size_t edge) {
    return run->xy + 2 * edge + (run->kind == GEO_PATH_POINT ? 0 : 2);
}

/* geo_box_meets() with no branch to mispredict. */
static inline bool edges_boxes_meet(const geo_box *a, const geo_box *b) {
    return (a->xmin <= b->xmax) & (b->xmin <= a->xmax) & (a->ymin <= b->ymax) &
           (b->ymin <= a->ymax);
}

typedef struct edges_level {
    size_t count;
    const geo_box *boxes; /* of runs at level 0; above, each of EDGES_FANOUT boxes below */
} edges_level;

/* The outermost cells lie outside the figure, and stand for all beyond them. */
typedef struct edges_grid {
    const uint8_t *places; /* NULL without a grid; GEO_BOUNDARY where an edge may touch a cell */
    int32_t size[2];
    double origin[2];
    double scale[2];
    const uint32_t *row_starts; /* in row_runs, for each row and one more */
    const uint32_t *row_runs;   /* the runs that reach each row, in order */
} edges_grid;

/* A coordinate in cells. The figure starts a quarter into the second cell. */
CPU_INLINE double edges_grid_position(const edges_grid *g, int axis, double value) {
    return (value - g->origin[axis]) * g->scale[axis] + 1.25;
}

/* The column or the row of any coordinate. That of NaN is 0. */
CPU_INLINE int32_t edges_cell(const edges_grid *g, int axis, double value) {
    double position = edges_grid_position(g, axis, value);
    double last = g->size[axis] - 1;
    position = position > 0 ? position : 0;
    return (int32_t)(position < last ? position : last);
}

struct geo_index {
    const geo_figure *figure;
    int dimension;
    int level_count;
    const edges_run *runs;
    edges_grid grid;
    edges_level levels[EDGES_MAX_LEVELS];
};

/* An index that costs nothing (E3). */
INTERNAL void edges_borrow(const geo_figure *f, geo_index *out);

/* Gives the index a grid, if that many tests repay one. */
INTERNAL int locate_build_grid(worker *w, arena *a, geo_index *index, uint64_t tests);

/* geo_locate() by the rows of the grid, without a look at its places. */
INTERNAL geo_place locate_in_row(const geo_index *index, double x, double y);

/* From the arena, or with NULL from scratch memory. */
INTERNAL void *edges_allocate(worker *w, arena *a, uint64_t size);

/* ---- The runs whose boxes meet a window, in order ---- */

typedef struct edges_cursor {
    const edges_run *run;
    const geo_box *box;

    const geo_index *index;
    geo_box window;
    int level;
    size_t first[EDGES_MAX_LEVELS];     /* of the siblings at hand */
    unsigned waiting[EDGES_MAX_LEVELS]; /* a bit for each of them */
    size_t path;                        /* without a tree */
    size_t edge;
    edges_run made_run;
    geo_box made_box;
} edges_cursor;

INTERNAL void edges_open(edges_cursor *c, const geo_index *index, const geo_box *window);
INTERNAL bool edges_next(edges_cursor *c);

/* ---- Two figures ---- */

typedef struct edges_pair {
    const double *ends[2][2]; /* of each edge */
} edges_pair;

/* Whether an edge of one meets an edge of the other; if so, *met is those. The second figure is
 * walked, the first searched. */
INTERNAL bool edges_touch(const geo_index *index, const geo_index *other, edges_pair *met);

/* The start of some path of `paths` that lies in `area`, if that has polygons; or NULL. */
INTERNAL const double *edges_start_inside(const geo_index *paths, const geo_index *area);

/* Whether the figures have a point in common. If so, `shared`, unless it is NULL, is one. */
INTERNAL bool edges_intersect(const geo_index *index, const geo_index *other, double shared[2]);

#endif
