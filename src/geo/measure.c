/* measure.c: lengths and areas, of edges that are straight in x and y (G1). */
#include "sphere.h"

#define MEASURE_STEP 2.0 /* degrees of latitude for one round of quadrature */
#define MEASURE_MOST_STEPS 60
#define MEASURE_TOLERANCE 1e-13 /* of an edge's length */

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

double geo_edge_length(geo_metric metric, const double a[2], const double b[2]) {
    if (metric == GEO_SPHERE) return measure_edge_on_sphere(a, b);
    return geo_distance_points(metric, a[0], a[1], b[0], b[1]);
}

/* On the sphere by Newton's method, which halves instead where a step would leave the bracket. */
double geo_edge_share(geo_metric metric, const double a[2], const double b[2], double length,
                      double whole) {
    if (length <= 0 || length >= whole) return length > 0;
    double share = length / whole;
    double bracket[] = {0, 1};
    for (int step = 0; metric == GEO_SPHERE && step < MEASURE_MOST_STEPS; step++) {
        double at[] = {geo_between(a[0], b[0], share), geo_between(a[1], b[1], share)};
        double excess = measure_edge_on_sphere(a, at) - length;
        if (fabs(excess) <= MEASURE_TOLERANCE * whole) break;
        bracket[excess > 0] = share;
        double pace = hypot((b[0] - a[0]) * sphere_cos(at[1]), b[1] - a[1]);
        share -= excess / (pace * (GEO_DEGREE * GEO_EARTH_RADIUS));
        if (!(share > bracket[0] && share < bracket[1])) share = (bracket[0] + bracket[1]) / 2;
    }
    return share;
}

static double measure_paths(geo_metric metric, const geo_figure *f, bool of_rings) {
    double sum = 0;
    for (const geo_path *path = f->paths; path < f->paths + f->path_count; path++) {
        if ((path->kind >= GEO_PATH_SHELL) != of_rings) continue;
        for (const double *a = path->xy; a < path->xy + 2 * (path->count - 1); a += 2) {
            sum += geo_edge_length(metric, a, a + 2);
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
