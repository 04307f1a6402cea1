/* star.c: a ray to the right tells which polygons hold the sector just above it. From there a sweep
 * goes once around, and each spoke of a ring enters or leaves its polygon. All tests are exact. */
#include "star.h"

#include "edges.h"
#include "orientation.h"

#include <stdlib.h>

#define STAR_MARGIN 1e-9 /* of an edge's height, around the rounded height of a crossing */
#define STAR_LINE UINT32_MAX

/* ---- Spots ---- */

/* The sign of the spot's coordinate less a value. */
static inline int star_compare(const star_spot *spot, int axis, double value) {
    double low = axis ? spot->box.ymin : spot->box.xmin;
    double high = axis ? spot->box.ymax : spot->box.xmax;
    if (value < low || value > high || low == high) return (low > value) - (high < value);
    return orientation_crossing_beyond(spot->edges[0], spot->edges[1], axis, value);
}

static int star_side(const star_spot *spot, const double *edge) {
    if (!spot->edges[0])
        return geo_orientation(edge, edge + 2, (double[]){spot->box.xmin, spot->box.ymin});
    if (edge == spot->edges[0] || edge == spot->edges[1]) return 0;
    return orientation_of_crossing(edge, edge + 2, spot->edges[0], spot->edges[1]);
}

star_spot star_crossing(const double first[4], const double second[4]) {
    geo_box a = geo_box_of(first, first + 2);
    geo_box b = geo_box_of(second, second + 2);
    star_spot spot = {geo_box_shared(&a, &b), {first, second}};

    /* A thin ray meets fewer edges. */
    double east = second[2] - second[0];
    double north = second[3] - second[1];
    double share = (east * (first[1] - second[1]) - north * (first[0] - second[0])) /
                   (north * (first[2] - first[0]) - east * (first[3] - first[1]));
    double low = first[1] + (first[3] - first[1]) * share - STAR_MARGIN * (a.ymax - a.ymin);
    double high = low + 2 * STAR_MARGIN * (a.ymax - a.ymin);
    if (low > spot.box.ymin && star_compare(&spot, 1, low) > 0) spot.box.ymin = low;
    if (high < spot.box.ymax && star_compare(&spot, 1, high) < 0) spot.box.ymax = high;
    return spot;
}

/* ---- The ray ---- */

typedef struct star_spoke {
    const double *from; /* at or behind the spot */
    const double *to;
    uint32_t polygon; /* in star.polygons, or STAR_LINE */
    int figure;
} star_spoke;

typedef struct star_figure {
    size_t covers; /* polygons that hold the sector at hand */
    bool is_on_ring;
    bool is_on_path;
    bool ends_odd_lines;
} star_figure;

typedef struct star_ray {
    worker *w;
    star *star;
    const star_spot *spot;
    int figure;
    star_figure found;
    bool is_odd; /* these two are of the polygon at hand */
    bool has_spokes;
} star_ray;

static void star_end_polygon(star_ray *r) {
    r->found.covers += r->is_odd;
    if (r->has_spokes) buffer_append(r->w, &r->star->polygons, &r->is_odd, sizeof r->is_odd);
    r->is_odd = false;
    r->has_spokes = false;
}

static void star_add_spoke(star_ray *r, const double *from, const double *to, bool is_ring) {
    uint32_t polygon = is_ring ? (uint32_t)(r->star->polygons.size / sizeof(bool)) : STAR_LINE;
    star_spoke spoke = {from, to, polygon, r->figure};
    buffer_append(r->w, &r->star->spokes, &spoke, sizeof spoke);
    r->has_spokes |= is_ring;
}

static void star_pass_edge(star_ray *r, const edges_run *run, size_t edge) {
    const double *a = edges_start(run, edge);
    const double *b = edges_end(run, edge);
    bool is_ring = run->kind >= GEO_PATH_SHELL;
    int from_a = star_compare(r->spot, 1, a[1]);
    int from_b = star_compare(r->spot, 1, b[1]);
    if (from_a * from_b > 0) return;
    if (from_a == 0 && from_b == 0) {
        from_a = star_compare(r->spot, 0, a[0]);
        from_b = star_compare(r->spot, 0, b[0]);
        if (from_a * from_b > 0) return;
    } else {
        int side = star_side(r->spot, a);
        if (side != 0) {
            r->is_odd ^= is_ring && (from_a < 0) != (from_b < 0) && (side > 0) == (b[1] > a[1]);
            return;
        }
    }
    if (from_a != 0) star_add_spoke(r, b, a, is_ring);
    if (from_b != 0) star_add_spoke(r, a, b, is_ring);
    *(is_ring ? &r->found.is_on_ring : &r->found.is_on_path) = true;
    if (run->kind != GEO_PATH_LINE) return;
    r->found.ends_odd_lines ^= from_a == 0 && run->starts_path && edge == 0;
    r->found.ends_odd_lines ^= from_b == 0 && run->ends_path && edge + 1 == run->count;
}

static star_figure star_cast(star_ray r, const geo_index *index) {
    geo_box window = r.spot->box;
    if (!index || !geo_box_meets(&index->figure->facts.box, &window)) return r.found;
    if (index->dimension == 2) window.xmax = INFINITY;
    uint32_t polygon = 0;
    edges_cursor c;
    for (edges_open(&c, index, &window); edges_next(&c);) {
        if (c.run->polygon != polygon) star_end_polygon(&r);
        polygon = c.run->polygon;
        for (size_t edge = 0; edge < c.run->count; edge++) {
            star_pass_edge(&r, c.run, edge);
        }
    }
    star_end_polygon(&r);
    return r.found;
}

/* ---- The sweep ---- */

/* Whether its angle is above 180 degrees, and up to 360. */
static bool star_is_late(const star_spoke *s) {
    return s->to[1] == s->from[1] ? s->to[0] > s->from[0] : s->to[1] < s->from[1];
}

static int star_compare_spokes(const void *first, const void *second) {
    const star_spoke *a = first;
    const star_spoke *b = second;
    int halves = star_is_late(a) - star_is_late(b);
    return halves ? halves : -geo_orientation(a->from, a->to, b->to);
}

static geo_place star_place(bool is_surrounded, bool is_on_ring, bool is_on_path) {
    if (is_surrounded) return GEO_INSIDE;
    return is_on_ring ? GEO_BOUNDARY : is_on_path ? GEO_INSIDE : GEO_OUTSIDE;
}

static star_cells star_sector(const star_figure f[2]) {
    return star_cell(f[0].covers ? GEO_INSIDE : GEO_OUTSIDE, f[1].covers ? GEO_INSIDE : GEO_OUTSIDE,
                     2);
}

/* Passes spokes that lie on each other, and gives their cell. */
static star_cells star_pass_spokes(const star_spoke *spokes, size_t count, bool *polygons,
                                   star_figure f[2]) {
    bool was_covered[] = {f[0].covers > 0, f[1].covers > 0};
    bool has_ring[] = {false, false};
    bool has_line[] = {false, false};
    for (const star_spoke *s = spokes; s < spokes + count; s++) {
        (s->polygon == STAR_LINE ? has_line : has_ring)[s->figure] = true;
        if (s->polygon == STAR_LINE) continue;
        polygons[s->polygon] = !polygons[s->polygon];
        f[s->figure].covers += polygons[s->polygon] ? 1 : SIZE_MAX;
    }
    return star_cell(star_place(was_covered[0] && f[0].covers, has_ring[0], has_line[0]),
                     star_place(was_covered[1] && f[1].covers, has_ring[1], has_line[1]), 1);
}

static star_cells star_sweep(star *s, star_figure f[2]) {
    star_spoke *spokes = (void *)s->spokes.bytes;
    size_t count = s->spokes.size / sizeof *spokes;
    if (count > 1) qsort(spokes, count, sizeof *spokes, star_compare_spokes);
    bool is_surrounded[] = {f[0].covers > 0, f[1].covers > 0};
    star_cells cells = star_sector(f);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (end++; end < count && star_compare_spokes(&spokes[first], &spokes[end]) == 0;) {
            end++;
        }
        cells |= star_pass_spokes(&spokes[first], end - first, (void *)s->polygons.bytes, f);
        cells |= star_sector(f);
        is_surrounded[0] &= f[0].covers > 0;
        is_surrounded[1] &= f[1].covers > 0;
    }
    geo_place places[2];
    for (int i = 0; i < 2; i++) {
        places[i] =
            star_place(is_surrounded[i], f[i].is_on_ring || f[i].ends_odd_lines, f[i].is_on_path);
    }
    return cells | star_cell(places[0], places[1], 0);
}

int star_survey(worker *w, star *s, const geo_index *const figures[2], const star_spot *spot,
                star_cells *cells) {
    s->spokes.size = 0;
    s->polygons.size = 0;
    star_figure found[2];
    for (int i = 0; i < 2; i++) {
        found[i] = star_cast((star_ray){.w = w, .star = s, .spot = spot, .figure = i}, figures[i]);
    }
    if (s->spokes.failed || s->polygons.failed) return ARRAYDB_NOMEM;
    *cells |= star_sweep(s, found);
    return ARRAYDB_OK;
}

void star_free(worker *w, star *s) {
    buffer_free(w, &s->spokes);
    buffer_free(w, &s->polygons);
}

int star_refine_place(worker *w, const geo_index *index, double x, double y, geo_place *place) {
    star s = {0};
    star_spot spot = star_vertex((double[]){x, y});
    star_cells cells = 0;
    int rc = star_survey(w, &s, (const geo_index *const[]){index, NULL}, &spot, &cells);
    star_free(w, &s);
    if (cells == star_cell(GEO_INSIDE, GEO_OUTSIDE, 2)) *place = GEO_INSIDE;
    return rc;
}
