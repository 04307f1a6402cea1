/* footprint.h: a geometry laid on a grid: in the grid's system, at each turn of longitude at which
 * it meets the grid, and cut into stretches that are quickly passed over. */
#ifndef ANALYSIS_FOOTPRINT_H
#define ANALYSIS_FOOTPRINT_H

#include "browse.h"
#include "placing.h"

/* Some adjacent vertices of a path. It starts with the last of the stretch before. */
typedef struct footprint_stretch {
    geo_box box;
    size_t count;
    const double *xy;
} footprint_stretch;

/* A point, a line, or a polygon with its holes. */
typedef struct footprint_part {
    geo_path_kind kind; /* of its first path */
    geo_box box;
    size_t stretch_count;
    const footprint_stretch *stretches;
} footprint_part;

/* It has only the parts that may meet the grid. */
typedef struct footprint {
    int64_t id;
    geo_box box;
    size_t part_count;
    const footprint_part *parts;
    size_t size; /* in bytes */
} footprint;

/* `reach` is placing_reach() of the whole domain. The footprint lives in the arena. An edge is
 * straight in the records' system, and a transform bends it to within a thousandth of a cell. */
INTERNAL int footprint_lay(worker *w, arena *a, const placing *p, const geo_box *reach, span wkb,
                           int64_t id, footprint *out);

/* The x at which an edge that is not level reaches y, which is exact at its ends. */
static inline double footprint_x_at(const double low[2], const double high[2], double y) {
    if (y <= low[1]) return low[0];
    if (y >= high[1]) return high[0];
    double x = low[0] + (y - low[1]) * (high[0] - low[0]) / (high[1] - low[1]);
    return low[0] < high[0] ? BASE_MIN(x, high[0]) : BASE_MAX(x, high[0]);
}

/* ---- The footprints of rows ---- */

typedef struct footprint_browser footprint_browser;

/* The first member of each kind. footprint_browser_of() fills it, for browse_rows(). */
struct footprint_browser {
    browser base;
    const placing *placing;
    const geo_box *reach;  /* of the whole domain */
    const geo_box *nearby; /* what rows must meet; with NULL even those with no geometry come */
    arena *arena;          /* with NULL, a footprint lasts only while it is taken */
    int column;            /* of numbers, whose value comes with each; or -1 for the rowid */
    int (*take)(worker *w, footprint_browser *b, const footprint *f, const row_value *value);
};

INTERNAL footprint_browser footprint_browser_of(const row_source *rows, const placing *p,
                                                const geo_box *reach, const geo_box *nearby);

/* ---- Paths that change their system (footprint_bend.c) ---- */

/* Appends the vertices of a path, moved by `shift`, cut to the reach and then transformed. */
INTERNAL int footprint_bend(worker *w, const placing *p, const geo_box *reach, const geo_path *path,
                            double shift, buffer *out);

#endif
