/* tube.h: the rows that a moving point passes. */
#ifndef ANALYSIS_TUBE_H
#define ANALYSIS_TUBE_H

#include "../records/row_source.h"

/* Rows of `id`, `distance` and `time`, for each row that the track comes within the radius of, no
 * more than `slack` microseconds from the row's time if it has one. They give the least distance,
 * and the first time at which it is reached. */
INTERNAL int tube_stream(worker *w, arena *a, const row_source *rows, const row_source *track,
                         double radius, int64_t slack, row_stream **out);

/* ---- tube_track.c ---- */

/* Part of the way from one fix to the next, which is straight in x and y and in time. On the sphere
 * it is short, and does not cross the antimeridian. */
typedef struct tube_piece {
    double from[2];
    double to[2];
    double shares[2]; /* of the way, at which it starts and ends */
    int64_t times[2]; /* of the fixes */
} tube_piece;

typedef struct tube_bounds {
    geo_box box;
    int64_t times[2];
} tube_bounds;

/* Pieces in the order of time, under a binary tree: node n has the nodes 2n and 2n + 1 below it,
 * and node `leaves + i` is piece i. */
typedef struct tube_track {
    const tube_piece *pieces;
    tube_bounds *nodes;
    size_t leaves;
} tube_track;

/* Fixes are the rows that have both a point and a time, by time and then id. */
INTERNAL int tube_track_read(worker *w, arena *a, const row_source *rows, geo_metric metric,
                             tube_track *out);

/* Between a time that lies on a piece's way and the share of that way. */
static inline double tube_share_at(const tube_piece *p, int64_t time) {
    uint64_t start = (uint64_t)p->times[0];
    return (double)((uint64_t)time - start) / (double)((uint64_t)p->times[1] - start);
}

static inline int64_t tube_time_at(const tube_piece *p, double share) {
    uint64_t duration = (uint64_t)p->times[1] - (uint64_t)p->times[0];
    double passed = round(share * (double)duration);
    return (int64_t)((uint64_t)p->times[0] +
                     (passed < (double)duration ? (uint64_t)passed : duration));
}

static inline double tube_between(double from, double to, double share) {
    return share >= 1 ? to : from + share * (to - from);
}

#endif
