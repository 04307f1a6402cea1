/* nearest_keys.c: the vector loops of nearest searches. None of them branches on its data. */
#include "nearest_keys.h"

#define NEAREST_LANES 8

/* Within these bounds, the short series err by less than 2 parts in 10 million. */
#define NEAREST_SERIES_DEGREES 2.0
#define NEAREST_SERIES_LATITUDE 85.0

CPU_INLINE int64_t nearest_bits_of(double measure) {
    int64_t bits;
    memcpy(&bits, &measure, sizeof bits);
    return bits;
}

int64_t nearest_reach_of_distance(geo_metric metric, double distance) {
    if (metric == GEO_SPHERE) {
        double angle = BASE_MIN(distance / (2 * GEO_EARTH_RADIUS), GEO_PI / 2);
        distance = angle < 0.01 ? angle : sin(angle);
    }
    return nearest_reach(metric, nearest_bits_of(distance * distance));
}

/* Of an angle up to a quarter turn, to 6 parts in 100 million. */
CPU_INLINE double nearest_sine(double degrees) {
    double x = degrees * GEO_DEGREE;
    double s = x * x;
    return x * (1 + s * (-1.0 / 6 +
                         s * (1.0 / 120 +
                              s * (-1.0 / 5040 + s * (1.0 / 362880 + s * (-1.0 / 39916800))))));
}

/* The least cosine of the latitudes in a range. */
CPU_INLINE double nearest_least_cosine(double south, double north) {
    double to_pole = 90 - BASE_MAX(-south, north);
    return nearest_sine(BASE_MAX(to_pole, 0));
}

CPU_INLINE double nearest_gap(double low, double high, double other_low, double other_high) {
    double gap = BASE_MAX(low - other_high, other_low - high);
    return BASE_MAX(gap, 0);
}

CPU_INLINE double nearest_measure(geo_metric metric, geo_box b, geo_box from, double from_cosine) {
    double dx = nearest_gap(b.xmin, b.xmax, from.xmin, from.xmax);
    double dy = nearest_gap(b.ymin, b.ymax, from.ymin, from.ymax);
    if (metric == GEO_PLANE) return dx * dx + dy * dy;
    /* Longitudes may pass 180 by a little, and two points are then that far apart. */
    double around = 360 - (BASE_MAX(b.xmax, from.xmax) - BASE_MIN(b.xmin, from.xmin));
    around = BASE_MAX(around, dx - 360);
    around = BASE_MAX(around, 0);
    double east = nearest_sine(BASE_MIN(dx, around) / 2);
    double north = nearest_sine(dy / 2);
    return north * north + from_cosine * nearest_least_cosine(b.ymin, b.ymax) * (east * east);
}

CPU_INLINE int64_t nearest_key_of(double measure, uint64_t placed, int64_t position) {
    int64_t key = placed >> position & 1 ? nearest_bits_of(measure) : NEAREST_NO_KEY;
    return (key & ~(int64_t)NEAREST_POSITION) | position;
}

CPU_INLINE int64_t nearest_keys_loop(geo_metric metric, search_boxes boxes, uint64_t placed,
                                     geo_box from, int64_t *restrict keys) {
    double cosine = metric == GEO_SPHERE ? nearest_least_cosine(from.ymin, from.ymax) : 1;
    int64_t width = (int64_t)search_bits_width(placed);
    int64_t least = NEAREST_NO_KEY;
    for (int64_t i = 0; i < ROW_GROUP; i++) {
        keys[i] = NEAREST_NO_KEY;
    }
    for (int64_t i = 0; i < width; i++) {
        geo_box b = {boxes.xmin[i], boxes.ymin[i], boxes.xmax[i], boxes.ymax[i]};
        keys[i] = nearest_key_of(nearest_measure(metric, b, from, cosine), placed, i);
        least = BASE_MIN(keys[i], least);
    }
    return least;
}

/* The haversine from a point to those that lie near it, away from the poles, by short series. */
typedef struct nearest_series {
    double cosines[4]; /* the product of the latitudes' cosines, by powers of their difference */
} nearest_series;

CPU_INLINE nearest_series nearest_series_at(double latitude) {
    double cosine = nearest_least_cosine(latitude, latitude);
    double square = cosine * cosine;
    double product = cosine * nearest_sine(latitude);
    return (nearest_series){{square, -product * GEO_DEGREE, -square * (GEO_DEGREE * GEO_DEGREE / 2),
                             product * (GEO_DEGREE * GEO_DEGREE * GEO_DEGREE / 6)}};
}

CPU_INLINE double nearest_small_haversine(double degrees) {
    const double scale = GEO_DEGREE * GEO_DEGREE / 4;
    double square = degrees * degrees;
    return square * (scale - square * (scale * scale / 3));
}

CPU_INLINE double nearest_series_measure(const nearest_series *s, double dx, double dy) {
    const double *c = s->cosines;
    return nearest_small_haversine(dy) +
           (c[0] + dy * (c[1] + dy * (c[2] + dy * c[3]))) * nearest_small_haversine(dx);
}

CPU_INLINE uint64_t nearest_within_loop(const int64_t *keys, int64_t reach) {
    uint64_t bits = 0;
    for (uint64_t i = 0; i < ROW_GROUP; i++) {
        bits |= (uint64_t)(keys[i] <= reach) << i;
    }
    return bits;
}

/* Returns false if a point is too far for the series. */
CPU_INLINE bool nearest_points_loop(geo_metric metric, const double *x, const double *y,
                                    uint64_t placed, geo_box from, int64_t *restrict keys) {
    nearest_series series = nearest_series_at(from.ymin);
    int64_t farthest = 0;
    for (int64_t i = 0; i < ROW_GROUP; i++) {
        double dx = x[i] - from.xmin;
        double dy = y[i] - from.ymin;
        double flat = dx * dx + dy * dy;
        keys[i] = nearest_key_of(
            metric == GEO_PLANE ? flat : nearest_series_measure(&series, dx, dy), placed, i);
        farthest = BASE_MAX(nearest_bits_of(flat), farthest);
    }
    return farthest <= nearest_bits_of(NEAREST_SERIES_DEGREES * NEAREST_SERIES_DEGREES);
}

CPU_INLINE uint64_t nearest_point_keys_loop(geo_metric metric, const search_boxes *points,
                                            uint64_t placed, const geo_box *from, int64_t reach,
                                            int64_t *keys) {
    if (metric == GEO_PLANE) {
        nearest_points_loop(GEO_PLANE, points->xmin, points->ymin, placed, *from, keys);
    } else if (fabs(from->ymin) > NEAREST_SERIES_LATITUDE ||
               !nearest_points_loop(GEO_SPHERE, points->xmin, points->ymin, placed, *from, keys)) {
        nearest_keys_loop(GEO_SPHERE, *points, placed, *from, keys);
    }
    return nearest_within_loop(keys, reach);
}

CPU_INLINE int64_t nearest_next_loop(const int64_t *keys, int64_t last) {
    /* Those up to the last wrap around, to come after all others. */
    uint64_t first = (uint64_t)last + 1;
    uint64_t least = (uint64_t)INT64_MAX - first;
    for (size_t i = 0; i < ROW_GROUP; i++) {
        uint64_t ahead = (uint64_t)keys[i] - first;
        least = BASE_MIN(ahead, least);
    }
    return (int64_t)(least + first);
}

/* The place of each key in their order is the number of lesser ones. `room` is a multiple of the
 * lanes, and the keys from `count` up to it are greater than the others. */
CPU_INLINE void nearest_sort_loop(int64_t *keys, size_t count, size_t room) {
    int64_t unsorted[ROW_GROUP];
    for (size_t first = 0; first < room; first += NEAREST_LANES) {
        memcpy(&unsorted[first], &keys[first], NEAREST_LANES * sizeof *keys);
    }
    for (size_t first = 0; first < room; first += NEAREST_LANES) {
        int64_t lesser[NEAREST_LANES] = {0};
        for (size_t other = 0; other < BASE_MIN(count, room); other++) {
#pragma GCC unroll 1
            for (size_t i = 0; i < NEAREST_LANES; i++) {
                lesser[i] += unsorted[other] < unsorted[first + i];
            }
        }
        for (size_t i = 0; i < NEAREST_LANES; i++) {
            keys[lesser[i]] = unsorted[first + i];
        }
    }
}

CPU_INLINE void nearest_sort_padded(int64_t *keys, size_t count) {
    size_t room = (count + NEAREST_LANES - 1) / NEAREST_LANES * NEAREST_LANES;
    for (size_t i = count; i < room; i++) {
        keys[i] = INT64_MAX;
    }
    nearest_sort_loop(keys, count, room);
}

/* Rows that are near each other are near in the group too, so the least of every sixteenth key are
 * mostly the sixteen least. */
CPU_INLINE int64_t nearest_estimate_loop(const int64_t *keys, size_t k) {
    int64_t least[NEAREST_MOST_ESTIMATED];
    for (size_t i = 0; i < NEAREST_MOST_ESTIMATED; i++) {
        int64_t early = BASE_MIN(keys[i], keys[i + 16]);
        int64_t late = BASE_MIN(keys[i + 32], keys[i + 48]);
        least[i] = BASE_MIN(early, late);
    }
    nearest_sort_loop(least, NEAREST_MOST_ESTIMATED, NEAREST_MOST_ESTIMATED);
    return least[k - 1];
}

CPU_VARIANTS(int64_t, nearest_keys,
             (geo_metric metric, const search_boxes *boxes, uint64_t placed, const geo_box *from,
              int64_t *keys),
             return metric == GEO_PLANE
                        ? nearest_keys_loop(GEO_PLANE, *boxes, placed, *from, keys)
                        : nearest_keys_loop(GEO_SPHERE, *boxes, placed, *from, keys))
CPU_VARIANTS(uint64_t, nearest_point_keys,
             (geo_metric metric, const search_boxes *points, uint64_t placed, const geo_box *from,
              int64_t reach, int64_t *keys),
             return nearest_point_keys_loop(metric, points, placed, from, reach, keys))
CPU_VARIANTS(int64_t, nearest_next, (const int64_t *keys, int64_t last),
             return nearest_next_loop(keys, last))
CPU_VARIANTS(uint64_t, nearest_within, (const int64_t *keys, int64_t reach),
             return nearest_within_loop(keys, reach))
CPU_VARIANTS(int64_t, nearest_estimate, (const int64_t *keys, size_t k),
             return nearest_estimate_loop(keys, k))
CPU_VARIANTS(void, nearest_sort, (int64_t * keys, size_t count), nearest_sort_padded(keys, count))

#define NEAREST_KERNELS(isa)                                                                    \
    {                                                                                           \
        nearest_keys_##isa, nearest_point_keys_##isa, nearest_next_##isa, nearest_within_##isa, \
            nearest_estimate_##isa, nearest_sort_##isa                                          \
    }

const nearest_kernels *nearest_kernels_of(const worker *w) {
    static const nearest_kernels kernels[] = {
        NEAREST_KERNELS(baseline),
#ifdef CPU_X86_VARIANTS
        NEAREST_KERNELS(avx2),
        NEAREST_KERNELS(avx512),
#endif
    };
    return &kernels[BASE_MIN((size_t)w->runtime->isa, BASE_COUNT(kernels) - 1)];
}
