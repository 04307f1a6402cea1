/* sphere.c: distances on the sphere.
 *
 * An edge that is straight in longitude and latitude is a curve there, and may pass a point more
 * than once. So it is halved, dropping the halves that are too far, until its pieces are so short
 * that the distance along each has one minimum, where its slope is zero. */
#include "sphere.h"

#define SPHERE_MOST_STEPS 40
#define SPHERE_TOLERANCE 1e-12 /* of a piece's length */

static double sphere_haversine(double degrees) {
    double sine = sin(fabs(degrees) * (GEO_DEGREE / 2));
    return sine * sine;
}

static double sphere_arc(double haversine) {
    return 2 * GEO_EARTH_RADIUS * asin(sqrt(BASE_MIN(haversine, 1)));
}

static double sphere_distance_apart(double longitudes, double latitude0, double latitude1) {
    double cosines = sphere_cos(latitude0) * sphere_cos(latitude1);
    double h = sphere_haversine(latitude1 - latitude0) + cosines * sphere_haversine(longitudes);
    if (!(h > 0.5)) return isnan(h) ? h : sphere_arc(h);
    /* Near the antipode the haversine would lose half its digits. */
    h = sphere_haversine(latitude1 + latitude0) + cosines * sphere_haversine(180 - longitudes);
    return SPHERE_HALF_CIRCLE - sphere_arc(h);
}

double sphere_distance(const double a[2], const double b[2]) {
    return sphere_distance_apart(fabs(sphere_wrap(b[0] - a[0])), a[1], b[1]);
}

/* ---- Boxes ---- */

/* The least difference of longitudes, either way round. */
static double sphere_longitude_gap(const geo_box *a, const geo_box *b) {
    double gap = BASE_MAX(a->xmin - b->xmax, b->xmin - a->xmax);
    if (!(gap > 0)) return 0;
    if (gap >= 360) gap = fmod(gap, 360);
    double around = 360 - gap - (a->xmax - a->xmin) - (b->xmax - b->xmin);
    return BASE_MAX(BASE_MIN(gap, around), 0);
}

static double sphere_latitude_gap(const geo_box *a, const geo_box *b) {
    double gap = BASE_MAX(a->ymin - b->ymax, b->ymin - a->ymax);
    return BASE_MAX(gap, 0);
}

/* From a point to the latitudes of a box, on a meridian that is `gap` degrees away. */
static double sphere_to_meridian(double latitude, double gap, const geo_box *b) {
    if (gap >= 90) {
        return fmin(sphere_distance_apart(gap, latitude, b->ymin),
                    sphere_distance_apart(gap, latitude, b->ymax));
    }
    double foot = atan2(sin(latitude * GEO_DEGREE), sphere_cos(latitude) * sphere_cos(gap));
    foot /= GEO_DEGREE;
    return sphere_distance_apart(gap, latitude, BASE_MIN(BASE_MAX(foot, b->ymin), b->ymax));
}

double sphere_box_distance(const geo_box *a, const geo_box *b) {
    double gap = sphere_longitude_gap(a, b);
    if (gap == 0) return sphere_latitude_gap(a, b) * (GEO_DEGREE * GEO_EARTH_RADIUS);
    if (a->ymin == a->ymax) return sphere_to_meridian(a->ymin, gap, b);
    if (b->ymin == b->ymax) return sphere_to_meridian(b->ymin, gap, a);
    /* Two arcs of great circles are nearest at an end of one. */
    return fmin(fmin(sphere_to_meridian(a->ymin, gap, b), sphere_to_meridian(a->ymax, gap, b)),
                fmin(sphere_to_meridian(b->ymin, gap, a), sphere_to_meridian(b->ymax, gap, a)));
}

/* No more than the sine, up to 90 degrees. */
static inline double sphere_low_sine(double degrees) {
    double x = degrees * GEO_DEGREE;
    double s = x * x;
    return x * (1 - s * (1.0 / 6 - s * (1.0 / 120 - s * (1.0 / 5040))));
}

static inline double sphere_low_cos(const geo_box *b) {
    double from_pole = 90 - BASE_MAX(-b->ymin, b->ymax);
    return sphere_low_sine(BASE_MAX(from_pole, 0));
}

double sphere_box_bound(const geo_box *a, const geo_box *b) {
    double along = sphere_low_sine(sphere_latitude_gap(a, b) / 2);
    double across = sphere_low_sine(sphere_longitude_gap(a, b) / 2);
    return sphere_arc(along * along + sphere_low_cos(a) * sphere_low_cos(b) * across * across);
}

/* ---- Short pieces of edges ---- */

typedef struct sphere_piece {
    const double *from;
    const double *to;
    int end; /* of a gap, that lies on it */
} sphere_piece;

static bool sphere_is_point(sphere_piece p) {
    return p.from[0] == p.to[0] && p.from[1] == p.to[1];
}

static void sphere_interpolate(sphere_piece p, double t, double out[2]) {
    for (int axis = 0; axis < 2; axis++) {
        out[axis] = geo_between(p.from[axis], p.to[axis], t);
    }
}

/* How the haversine to a fixed point grows, as `at` moves along the piece. */
static double sphere_slope(sphere_piece p, const double at[2], const double fixed[2]) {
    double longitudes = sphere_wrap(at[0] - fixed[0]);
    double cosine = sphere_cos(fixed[1]);
    double northward = sin((at[1] - fixed[1]) * GEO_DEGREE) -
                       2 * sin(at[1] * GEO_DEGREE) * cosine * sphere_haversine(longitudes);
    double eastward = sphere_cos(at[1]) * cosine * sin(longitudes * GEO_DEGREE);
    return eastward * (p.to[0] - p.from[0]) + northward * (p.to[1] - p.from[1]);
}

static double sphere_approach(sphere_piece p, sphere_piece target, double nearest[2]);

/* The same for the distance to a target, which is that to its nearest point. */
static double sphere_slope_at(sphere_piece p, double t, sphere_piece target) {
    double at[2];
    double fixed[] = {target.from[0], target.from[1]};
    sphere_interpolate(p, t, at);
    if (!sphere_is_point(target)) sphere_approach(target, (sphere_piece){at, at, 0}, fixed);
    return sphere_slope(p, at, fixed);
}

/* Where a slope that rises through zero is zero, by false position with the Illinois rule. */
static double sphere_find_level(sphere_piece p, sphere_piece target, double slopes[2]) {
    double ends[] = {0, 1};
    double t = -1;
    int last_side = -1;
    for (int step = 0; step < SPHERE_MOST_STEPS; step++) {
        double before = t;
        t = ends[0] + (ends[1] - ends[0]) * slopes[0] / (slopes[0] - slopes[1]);
        if (fabs(t - before) < SPHERE_TOLERANCE) break;
        double slope = sphere_slope_at(p, t, target);
        if (slope == 0) break;
        int side = slope > 0;
        ends[side] = t;
        slopes[side] = slope;
        if (side == last_side) slopes[!side] /= 2;
        last_side = side;
    }
    return t;
}

/* Finds the point of a piece that is nearest to a target. */
static double sphere_approach(sphere_piece p, sphere_piece target, double nearest[2]) {
    double slopes[] = {sphere_slope_at(p, 0, target), sphere_slope_at(p, 1, target)};
    double t;
    if (slopes[0] < 0 && slopes[1] > 0) {
        t = sphere_find_level(p, target, slopes);
    } else if (slopes[0] * slopes[1] > 0) {
        t = slopes[0] < 0;
    } else {
        t = sphere_distance(p.to, target.from) < sphere_distance(p.from, target.from);
    }
    sphere_interpolate(p, t, nearest);
    return t;
}

double sphere_nearest_share(const double a[2], const double b[2], const double xy[2]) {
    double nearest[2];
    return sphere_approach((sphere_piece){a, b, 0}, (sphere_piece){xy, xy, 1}, nearest);
}

static void sphere_narrow_to_point(sphere_piece p, const double xy[2], geo_gap *least) {
    double nearest[] = {p.from[0], p.from[1]};
    if (!sphere_is_point(p)) sphere_approach(p, (sphere_piece){xy, xy, !p.end}, nearest);
    double distance = sphere_distance(nearest, xy);
    if (!(distance < least->distance)) return;
    least->distance = distance;
    memcpy(least->ends[p.end], nearest, sizeof nearest);
    memcpy(least->ends[!p.end], xy, sizeof nearest);
}

static void sphere_narrow_pieces(sphere_piece p, sphere_piece q, geo_gap *least) {
    if (sphere_is_point(q)) {
        sphere_narrow_to_point(p, q.from, least);
        return;
    }
    sphere_narrow_to_point(q, p.from, least);
    if (sphere_is_point(p)) return;
    sphere_narrow_to_point(q, p.to, least);
    sphere_narrow_to_point(p, q.from, least);
    sphere_narrow_to_point(p, q.to, least);
    double nearest[2];
    double t = sphere_approach(p, q, nearest); /* curves may be nearest between their ends */
    if (t > 0 && t < 1) sphere_narrow_to_point(q, nearest, least);
}

/* ---- Whole edges ---- */

static double sphere_extent(sphere_piece p) {
    return BASE_MAX(fabs(p.to[0] - p.from[0]), fabs(p.to[1] - p.from[1]));
}

static double sphere_piece_bound(sphere_piece p, sphere_piece q) {
    geo_box a = geo_box_of(p.from, p.to);
    geo_box b = geo_box_of(q.from, q.to);
    return sphere_box_bound(&a, &b);
}

static void sphere_halve(sphere_piece p, sphere_piece q, geo_gap *least) {
    if (sphere_extent(q) > sphere_extent(p)) {
        sphere_halve(q, p, least);
        return;
    }
    if (sphere_extent(p) <= SPHERE_PIECE) {
        sphere_narrow_pieces(p, q, least);
        return;
    }
    double middle[2];
    sphere_interpolate(p, 0.5, middle);
    sphere_piece halves[] = {{p.from, middle, p.end}, {middle, p.to, p.end}};
    double bounds[] = {sphere_piece_bound(halves[0], q), sphere_piece_bound(halves[1], q)};
    int nearer = bounds[1] < bounds[0];
    if (bounds[nearer] < least->distance) sphere_halve(halves[nearer], q, least);
    if (bounds[!nearer] < least->distance) sphere_halve(halves[!nearer], q, least);
}

void sphere_narrow_gap(const double a[2], const double b[2], const double c[2], const double d[2],
                       geo_gap *least) {
    sphere_piece p = {a, b, 0};
    sphere_piece q = {c, d, 1};
    if (fmax(sphere_extent(p), sphere_extent(q)) <= 720) {
        sphere_halve(p, q, least);
    } else {
        /* These are no degrees, and their pieces would be past counting. */
        sphere_narrow_to_point((sphere_piece){a, a, 0}, c, least);
    }
}

/* ---- The map ---- */

sphere_map sphere_map_about(const double degrees[2]) {
    return (sphere_map){degrees[0], sin(degrees[1] * GEO_DEGREE), sphere_cos(degrees[1])};
}

void sphere_to_map(const sphere_map *map, const double degrees[2], double metres[2]) {
    double turn = sphere_wrap(degrees[0] - map->longitude) * GEO_DEGREE;
    double sine = sin(degrees[1] * GEO_DEGREE);
    double east = sphere_cos(degrees[1]) * sin(turn);
    double outward = sphere_cos(degrees[1]) * cos(turn);
    double north = map->cosine * sine - map->sine * outward;
    double up = map->sine * sine + map->cosine * outward;
    double aside = hypot(east, north);
    double scale = aside > 0 ? GEO_EARTH_RADIUS * atan2(aside, up) / aside : 0;
    metres[0] = east * scale;
    metres[1] = north * scale;
}

void sphere_from_map(const sphere_map *map, const double metres[2], double degrees[2]) {
    double radius = hypot(metres[0], metres[1]);
    double angle = radius / GEO_EARTH_RADIUS;
    double scale = radius > 0 ? sin(angle) / radius : 0;
    double east = metres[0] * scale;
    double outward = map->cosine * cos(angle) - map->sine * metres[1] * scale;
    double polar = map->sine * cos(angle) + map->cosine * metres[1] * scale;
    degrees[0] = map->longitude + atan2(east, outward) / GEO_DEGREE;
    degrees[1] = atan2(polar, hypot(outward, east)) / GEO_DEGREE;
}
