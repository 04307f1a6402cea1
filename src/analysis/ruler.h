/* ruler.h: the cells of one axis, in the order of rising coordinates.
 *
 * A position counts cells from 0 in that order, whichever way the indexes run. A cell reaches half
 * way to its neighbours, holds its lower edge, and if it is the last its upper edge too. */
#ifndef ANALYSIS_RULER_H
#define ANALYSIS_RULER_H

#include "../array/view.h"

#include <math.h>

#define RULER_MAX_CELLS (INT32_MAX - 2)
#define RULER_TURN 360.0
#define RULER_POLE 90.0

typedef enum ruler_kind {
    RULER_PLAIN,
    RULER_KILOMETRES, /* it measures in metres */
    RULER_LONGITUDE,  /* listed coordinates may jump by a turn */
    RULER_LATITUDE    /* cells end at the poles */
} ruler_kind;

typedef struct ruler {
    int axis;
    int32_t count;
    int64_t first; /* the index at position 0 */
    int direction; /* 1 or -1: from there to the next */
    double start;  /* the edge at position k is start + k * step, unless they are listed */
    double step;
    double inverse; /* of the step */
    double slack;   /* the share of a cell by which rounding may put a point below its edge */
    double least;   /* the outer edges */
    double greatest;
    const double *edges; /* these two are NULL for a regular axis */
    const double *centres;
} ruler;

/* An axis without coordinates has its indexes for them. The view needs no fields. */
INTERNAL int ruler_of_axis(worker *w, arena *a, const view *v, int axis, ruler_kind kind,
                           ruler *out);

static inline int64_t ruler_index(const ruler *r, int32_t position) {
    return r->first + r->direction * (int64_t)position;
}

static inline int32_t ruler_position(const ruler *r, int64_t index) {
    return (int32_t)((index - r->first) * r->direction);
}

/* The lower edge of a position from 0 to `count`. */
static inline double ruler_edge(const ruler *r, int32_t position) {
    if (position == 0) return r->least;
    if (position == r->count) return r->greatest;
    return r->edges ? r->edges[position] : r->start + position * r->step;
}

static inline double ruler_centre(const ruler *r, int32_t position) {
    return r->centres ? r->centres[position] : r->start + (position + 0.5) * r->step;
}

/* The last position whose lower edge, or centre, is at most x: from -1 on. Past the upper edge of
 * the last cell, ruler_find() gives `count`. */
INTERNAL int32_t ruler_search_edges(const ruler *r, double x);
INTERNAL int32_t ruler_find_centre(const ruler *r, double x);

static inline int32_t ruler_find(const ruler *r, double x) {
    double estimate = (x - r->start) * r->inverse;
    if (!r->edges && estimate >= 1 && estimate < r->count - 1) {
        double whole = (int32_t)estimate;
        if (r->start + whole * r->step <= x && x < r->start + (whole + 1) * r->step)
            return (int32_t)whole;
    }
    return ruler_search_edges(r, x);
}

/* On a regular axis, a number whose whole part is the position of the cell that holds x. */
static inline double ruler_scale(const ruler *r, double x) {
    return (x - r->start) * r->inverse + r->slack;
}

/* Where that number leaves a cell. The last may have been stretched to close a turn. */
static inline double ruler_scale_end(const ruler *r, int32_t position) {
    if (position < r->count - 1) return position + 1;
    return BASE_MAX(r->count, (r->greatest - r->start) * r->inverse) + 2 * r->slack;
}

/* The cell that holds a point, forgiving rounding, so that 0.3 starts the fourth cell of 0.1. It is
 * -1 below the first and for a NaN, and `count` above the last. It never falls as x rises. */
INTERNAL int32_t ruler_cell(const ruler *r, double x);

static inline bool ruler_has(const ruler *r, int32_t position) {
    return position >= 0 && position < r->count;
}

/* The edge that x misses only by rounding, or else x. */
INTERNAL double ruler_snap(const ruler *r, double x);

/* Leaves out the longitudes that repeat the first ones, a turn later. */
INTERNAL void ruler_keep_one_turn(ruler *r);

/* Whether longitudes go all the way round. */
static inline bool ruler_is_closed(const ruler *r) {
    return r->greatest - r->least >= RULER_TURN - r->step / 1000;
}

#endif
