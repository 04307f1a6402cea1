/* nearest_keys.h: cheap numbers that order 64 boxes or points by their distance.
 *
 * A key is the bits of a double that grows with the distance: its square in the plane, and its
 * haversine on the sphere. Its lowest six bits are replaced by a position, so that keys differ, and
 * the least of them tells where it came from.
 *
 * K1. Nothing in a box is nearer than its key says, and a point is just as near as its key says,
 *     both within an error that nearest_reach() allows for. Keys only choose what to measure. */
#ifndef RECORDS_NEAREST_KEYS_H
#define RECORDS_NEAREST_KEYS_H

#include "search_bits.h"

#define NEAREST_POSITION 63                    /* its bits in a key */
#define NEAREST_NO_KEY (INT64_C(0x7ff8) << 48) /* beyond every reach */
#define NEAREST_MOST_ESTIMATED 16

typedef struct nearest_kernels {
    /* Gives NEAREST_NO_KEY where a bit of `placed` is clear, and returns the least key. */
    int64_t (*keys)(geo_metric metric, const search_boxes *boxes, uint64_t placed,
                    const geo_box *from, int64_t keys[ROW_GROUP]);
    /* The same from a point to points. It returns the bits of those within reach. */
    uint64_t (*point_keys)(geo_metric metric, const search_boxes *points, uint64_t placed,
                           const geo_box *from, int64_t reach, int64_t keys[ROW_GROUP]);
    /* The least key that is greater than another. */
    int64_t (*next)(const int64_t keys[ROW_GROUP], int64_t last);
    uint64_t (*within)(const int64_t keys[ROW_GROUP], int64_t reach);
    /* A key that k of them do not pass, for k up to NEAREST_MOST_ESTIMATED. */
    int64_t (*estimate)(const int64_t keys[ROW_GROUP], size_t k);
    /* Sorts the first `count`, and overwrites the rest. */
    void (*sort)(int64_t keys[ROW_GROUP], size_t count);
} nearest_kernels;

INTERNAL const nearest_kernels *nearest_kernels_of(const worker *w);

/* The greatest key that anything may have which is as near as a key or a distance says. */
static inline int64_t nearest_reach(geo_metric metric, int64_t key) {
    /* A few parts in a million more, and at least what rounding makes of a distance near 0: that
     * is 2^-56, or 5 cm, on the sphere, and 2^-959 in the plane. */
    int64_t least = (metric == GEO_SPHERE ? INT64_C(1023) - 56 : 64) << 52;
    return BASE_MAX(key + (INT64_C(1) << 34), least);
}

INTERNAL int64_t nearest_reach_of_distance(geo_metric metric, double distance);

#endif
