/* measure.c: lengths and areas, of edges that are straight in x and y (G1). */
#include "sphere.h"

#define MEASURE_STEP 2.0 /* degrees of latitude for one round of quadrature */

/* The integral of the distance along the edge, by Gauss's rule of three points. */
static double measure_edge_on_sphere(const double *a, const double *b) {
    static const double places[] = {0.1127016653792583, 0.5, 0.8872983346207417};
    static const double weights[] = {5.0 / 18, 8.0 / 18, 5.0 / 18};
    double east = b[0] - a[0];
    double north = b[1] - a[1];
    /* Near a pole the integrand bends within as many degrees as the edge is steep. */
    bool is_polar = fmax(fabs(a[1]), fabs(b[1])) > 80 && fabs(east) > MEASURE_STEP;
    int steps = 1 + (int)(fmin(fabs(north), 180) / MEASURE_STEP);
    if (is_polar) steps *= 16;
    double sum = 0;
    for (int step = 0; step < steps; step++) {
        for (size_t i = 0; i < BASE_COUNT(places); i++) {
            double across = east * sphere_cos(a[1] + north * (step + places[i]) / steps);
            sum += weights[i] * sqrt(across * across + north * north);
        }
    }
    return sum / steps * (GEO_DEGREE * GEO_EARTH_RADIUS);
}

static double measure_paths(geo_metric metric, const geo_figure *f, bool of_rings) {
    double sum = 0;
    for (const geo_path *path = f->paths; path < f->paths + f->path_count; path++) {
        if ((path->kind >= GEO_PATH_SHELL) != of_rings) continue;
        for (const double *a = path->xy; a < path->xy + 2 * (path->count - 1); a += 2) {
            sum += metric == GEO_SPHERE ? measure_edge_on_sphere(a, a + 2)
                                        : geo_distance_points(metric, a[0], a[1], a[2], a[3]);
        }
    }
    return sum;
}

double geo_length(geo_metric metric, const geo_figure *f) {
    return measure_paths(metric, f, false);
}

double geo_perimeter(geo_metric metric, const geo_figure *f) {
    return measure_paths(metric, f, true);
}

/* The mean sine of the latitude along an edge, less the sine of `base`, with no digits lost. */
static double measure_mean_sine(double from, double to, double base) {
    double half = (to - from) * (GEO_DEGREE / 2);
    double rise = ((from - base) + (to - base)) * (GEO_DEGREE / 2);
    double square = half * half;
    double shortfall = square < 1e-4 ? square * (1.0 / 6 - square / 120) : 1 - sin(half) / half;
    base *= GEO_DEGREE;
    return 2 * cos(base + rise / 2) * sin(rise / 2) - sin(base + rise) * shortfall;
}

static double measure_ring(geo_metric metric, const geo_path *ring) {
    double base = ring->xy[1];
    double sum = 0;
    for (const double *a = ring->xy; a < ring->xy + 2 * (ring->count - 1); a += 2) {
        double height = metric == GEO_SPHERE ? measure_mean_sine(a[1], a[3], base)
                                             : ((a[1] - base) + (a[3] - base)) / 2;
        sum += (a[2] - a[0]) * height;
    }
    return fabs(sum) *
           (metric == GEO_SPHERE ? GEO_DEGREE * GEO_EARTH_RADIUS * GEO_EARTH_RADIUS : 1);
}

double geo_area(geo_metric metric, const geo_figure *f) {
    double sum = 0;
    for (const geo_path *path = f->paths; path < f->paths + f->path_count; path++) {
        if (path->kind == GEO_PATH_SHELL) sum += measure_ring(metric, path);
        if (path->kind == GEO_PATH_HOLE) sum -= measure_ring(metric, path);
    }
    return sum;
}
