/* distance.c: distances between points, boxes and figures, in the plane and on the sphere. */
#include "edges.h"

#include "sphere.h"

#include <float.h>

/* By these a bound allows for the rounding of the distances that it bounds. */
#define DISTANCE_SHARE 1e-13
#define DISTANCE_METRES 1e-7
#define DISTANCE_SAMPLES 16

static inline double distance_of_sides(double dx, double dy) {
    double square = dx * dx + dy * dy;
    bool is_in_range = (square > 1e-290 && square < 1e290) || (dx == 0 && dy == 0);
    return is_in_range ? sqrt(square) : hypot(dx, dy);
}

double geo_distance_points(geo_metric metric, double x0, double y0, double x1, double y1) {
    if (isnan(x0) || isnan(x1)) return INFINITY;
    if (metric == GEO_PLANE) return distance_of_sides(x1 - x0, y1 - y0);
    return sphere_distance((double[]){x0, y0}, (double[]){x1, y1});
}

/* ---- Boxes ---- */

static inline double distance_between_boxes(const geo_box *a, const geo_box *b) {
    double dx = BASE_MAX(a->xmin - b->xmax, b->xmin - a->xmax);
    double dy = BASE_MAX(a->ymin - b->ymax, b->ymin - a->ymax);
    return distance_of_sides(BASE_MAX(dx, 0), BASE_MAX(dy, 0));
}

static double distance_allow_for_rounding(double metres) {
    double less = metres * (1 - DISTANCE_SHARE) - DISTANCE_METRES;
    return BASE_MAX(less, 0);
}

double geo_least_distance(geo_metric metric, const geo_box *a, const geo_box *b) {
    if (geo_box_is_empty(a) || geo_box_is_empty(b)) return INFINITY;
    if (metric == GEO_PLANE) return distance_between_boxes(a, b);
    return distance_allow_for_rounding(sphere_box_distance(a, b));
}

double geo_greatest_distance(geo_metric metric, const geo_box *a, const geo_box *b) {
    if (geo_box_is_empty(a) || geo_box_is_empty(b)) return INFINITY;
    if (metric == GEO_PLANE) {
        return distance_of_sides(BASE_MAX(a->xmax - b->xmin, b->xmax - a->xmin),
                                 BASE_MAX(a->ymax - b->ymin, b->ymax - a->ymin));
    }
    geo_box antipodes = {b->xmin + 180, -b->ymax, b->xmax + 180, -b->ymin};
    return SPHERE_HALF_CIRCLE - geo_least_distance(metric, a, &antipodes) + DISTANCE_METRES;
}

static int distance_reach_on_sphere(const geo_box *b, double distance, geo_box out[2]) {
    const double east_end = 180 + GEO_DEGREE_SLACK;
    const double pole = 90 + GEO_DEGREE_SLACK;
    double angle = (distance * (1 + 1e-12) + DISTANCE_METRES) / GEO_EARTH_RADIUS;
    double degrees = angle / GEO_DEGREE;
    out[0] = (geo_box){-east_end, fmax(b->ymin - degrees, -pole), east_end,
                       fmin(b->ymax + degrees, pole)};
    if (fmax(-out[0].ymin, out[0].ymax) >= 90 - GEO_DEGREE_SLACK) return 1;

    double sine = fmin(sin(angle) / sphere_cos(fmax(-b->ymin, b->ymax)), 1);
    double west = b->xmin - asin(sine) / GEO_DEGREE;
    double east = b->xmax + asin(sine) / GEO_DEGREE;
    bool wraps_west = west + 360 <= east_end;
    bool wraps_east = east - 360 >= -east_end;
    if ((wraps_west && wraps_east) || east - west >= 360 - GEO_DEGREE_SLACK) return 1;
    out[1] = out[0];
    if (!wraps_west && !wraps_east) {
        out[0].xmin = west;
        out[0].xmax = east;
        return 1;
    }
    out[0].xmin = wraps_west ? west + 360 : west;
    out[1].xmax = wraps_west ? east : east - 360;
    return 2;
}

int geo_box_reach(geo_metric metric, const geo_box *b, double distance, geo_box out[2]) {
    out[0] = GEO_NO_BOX;
    if (geo_box_is_empty(b) || !(distance >= 0)) return 0;
    if (metric == GEO_SPHERE) return distance_reach_on_sphere(b, distance, out);
    distance *= 1 + DISTANCE_SHARE;
    out[0] =
        (geo_box){b->xmin - distance, b->ymin - distance, b->xmax + distance, b->ymax + distance};
    return 1;
}

/* ---- Edges in the plane ---- */

/* Shortens or lengthens a direction whose products could leave the range of a double. Returns the
 * number by which it has divided it. */
static inline double distance_moderate(double *dx, double *dy) {
    double size = fabs(*dx) + fabs(*dy);
    if ((size > 1e-50 && size < 1e50) || size == 0) return 1;
    *dx /= size;
    *dy /= size;
    return size;
}

static double distance_to_edge(const double *a, const double *b, const double *xy) {
    double dx = b[0] - a[0];
    double dy = b[1] - a[1];
    distance_moderate(&dx, &dy);
    double to_start = distance_of_sides(xy[0] - a[0], xy[1] - a[1]);
    double to_end = distance_of_sides(xy[0] - b[0], xy[1] - b[1]);
    double to_ends = BASE_MIN(to_start, to_end);
    if ((xy[0] - a[0]) * dx + (xy[1] - a[1]) * dy <= 0 ||
        (xy[0] - b[0]) * dx + (xy[1] - b[1]) * dy >= 0) {
        return to_ends;
    }
    double to_line = fabs((xy[0] - a[0]) * dy - (xy[1] - a[1]) * dx) / distance_of_sides(dx, dy);
    return BASE_MIN(to_line, to_ends);
}

/* The point `xy` is that end of the gap, and the other lies on the edge. */
static void distance_narrow_to_point(const double *a, const double *b, const double *xy, int end,
                                     geo_gap *least) {
    double distance = distance_to_edge(a, b, xy);
    if (!(distance < least->distance)) return;
    double dx = b[0] - a[0];
    double dy = b[1] - a[1];
    double scale = distance_moderate(&dx, &dy);
    double share = ((xy[0] - a[0]) * dx + (xy[1] - a[1]) * dy) / (dx * dx + dy * dy) / scale;
    share = fmin(fmax(share, 0), 1); /* NaN, for an edge of no length, gives 0 */
    least->distance = distance;
    for (int axis = 0; axis < 2; axis++) {
        least->ends[end][axis] = xy[axis];
        least->ends[!end][axis] = geo_between(a[axis], b[axis], share);
    }
}

void geo_narrow_gap(geo_metric metric, const double a[2], const double b[2], const double c[2],
                    const double d[2], geo_gap *least) {
    if (metric == GEO_SPHERE) {
        sphere_narrow_gap(a, b, c, d, least);
        return;
    }
    distance_narrow_to_point(a, b, c, 1, least);
    if (c == d) return;
    distance_narrow_to_point(a, b, d, 1, least);
    distance_narrow_to_point(c, d, a, 0, least);
    distance_narrow_to_point(c, d, b, 0, least);
}

/* ---- The nearest edge of an index ---- */

typedef struct distance_search {
    geo_metric metric;
    const geo_index *index;
    geo_gap least;
    double enough; /* it ends once the least is no more than this */
    const edges_run *run;
    const geo_box *box; /* of that run, which is the other figure's */
} distance_search;

static inline double distance_bound(const distance_search *s, const geo_box *a, const geo_box *b) {
    if (s->metric == GEO_PLANE) return distance_between_boxes(a, b);
    return distance_allow_for_rounding(sphere_box_bound(a, b));
}

static void distance_visit_edge(distance_search *s, const double *a, const double *b) {
    geo_box own = geo_box_of(a, b);
    for (size_t i = 0; i < s->run->count; i++) {
        const double *c = edges_start(s->run, i);
        const double *d = edges_end(s->run, i);
        geo_box box = geo_box_of(c, d);
        double bound = distance_bound(s, &own, &box);
        if (bound >= s->least.distance) continue;
        geo_narrow_gap(s->metric, a, b, c, d, &s->least);
        /* Rounding must not take a distance below its bound. */
        s->least.distance = BASE_MAX(s->least.distance, bound);
    }
}

/* Visits the siblings from `first` on, nearest first. The level below 0 is that of a run's edges,
 * and `first` is then the run. */
static void distance_visit(distance_search *s, int level, size_t first) {
    const edges_run *run = level < 0 ? &s->index->runs[first] : NULL;
    size_t count = run ? run->count : BASE_MIN(s->index->levels[level].count - first, EDGES_FANOUT);
    double bounds[BASE_MAX(EDGES_FANOUT, EDGES_PER_RUN + 1)] = {INFINITY};
    for (size_t i = 0; i < count; i++) {
        geo_box box = run ? geo_box_of(edges_start(run, i), edges_end(run, i))
                          : s->index->levels[level].boxes[first + i];
        bounds[i] = distance_bound(s, &box, s->box);
    }
    while (s->least.distance > s->enough) {
        size_t nearest = 0;
        for (size_t i = 1; i < count; i++) {
            if (bounds[i] < bounds[nearest]) nearest = i;
        }
        if (!(bounds[nearest] < s->least.distance)) return;
        bounds[nearest] = INFINITY;
        if (run) {
            distance_visit_edge(s, edges_start(run, nearest), edges_end(run, nearest));
        } else {
            distance_visit(s, level - 1, (first + nearest) * (level ? EDGES_FANOUT : 1));
        }
    }
}

static void distance_visit_run(distance_search *s, const edges_run *run, const geo_box *box) {
    if (distance_bound(s, &s->index->figure->facts.box, box) >= s->least.distance) return;
    s->run = run;
    s->box = box;
    distance_visit(s, s->index->level_count - 1, 0);
    s->run = NULL;
    s->box = NULL;
}

static void distance_visit_point(distance_search *s, const double xy[2]) {
    geo_box box = geo_box_of(xy, xy);
    distance_visit_run(s, &(edges_run){.xy = xy, .count = 1, .kind = GEO_PATH_POINT}, &box);
}

double geo_distance_to_point(geo_metric metric, const geo_index *index, double x, double y) {
    const geo_figure *f = index->figure;
    if (f->path_count == 0 || isnan(x) || isnan(y)) return INFINITY;
    if (f->facts.point_count == 1) {
        return geo_distance_points(metric, f->paths->xy[0], f->paths->xy[1], x, y);
    }
    if (geo_locate(index, x, y) != GEO_OUTSIDE) return 0;
    distance_search s = {.metric = metric, .index = index, .least.distance = INFINITY};
    distance_visit_point(&s, (double[]){x, y});
    return s.least.distance;
}

/* A long path that draws ever nearer would otherwise narrow the gap with every edge. */
static void distance_sample(distance_search *s, const geo_figure *other) {
    size_t stride = other->facts.point_count / DISTANCE_SAMPLES;
    size_t next = 0;
    for (size_t i = 0; stride > EDGES_PER_RUN && i < other->path_count; i++) {
        for (; next < other->paths[i].count; next += stride) {
            distance_visit_point(s, other->paths[i].xy + 2 * next);
        }
        next -= other->paths[i].count;
    }
}

static double distance_to_figure(distance_search *s, const geo_figure *other) {
    if (s->index->figure->path_count == 0 || other->path_count == 0) return INFINITY;
    geo_index walked;
    edges_borrow(other, &walked);
    if (edges_intersect(s->index, &walked, s->least.ends[0])) {
        memcpy(s->least.ends[1], s->least.ends[0], sizeof s->least.ends[0]);
        return 0;
    }
    if (distance_bound(s, &s->index->figure->facts.box, &other->facts.box) >= s->least.distance) {
        return s->least.distance;
    }
    distance_sample(s, other);
    edges_cursor c;
    for (edges_open(&c, &walked, &other->facts.box);
         s->least.distance > s->enough && edges_next(&c);) {
        distance_visit_run(s, c.run, c.box);
    }
    return s->least.distance;
}

double geo_distance(geo_metric metric, const geo_index *index, const geo_figure *other) {
    return distance_to_figure(&(distance_search){metric, index, .least.distance = INFINITY}, other);
}

geo_gap geo_least_gap(geo_metric metric, const geo_index *index, const geo_figure *other) {
    const double *own = index->figure->paths->xy;
    const double *xy = other->paths->xy;
    distance_search s = {metric, index, .least = {INFINITY, {{own[0], own[1]}, {xy[0], xy[1]}}}};
    s.least.distance = distance_to_figure(&s, other);
    return s.least;
}

bool geo_is_within_distance(geo_metric metric, const geo_index *index, const geo_figure *other,
                            double limit) {
    limit = BASE_MIN(DBL_MAX, limit); /* an empty figure is within no distance */
    distance_search s = {metric, index, .least.distance = nextafter(limit, INFINITY),
                         .enough = limit};
    return limit >= 0 && distance_to_figure(&s, other) <= limit;
}
