/* locate.c: where points and boxes lie in a figure. The grid answers for most; the rest count the
 * edges that a ray to the right crosses. */
#include "edges.h"

#define LOCATE_LONGEST_ROW 48 /* of runs; the tree is quicker for more */
#define LOCATE_MOST_CELLS 512 /* that are read for a box */
#define LOCATE_BATCH 256

/* ---- One ray ---- */

typedef struct locate_ray {
    double xy[2];
    uint32_t polygon; /* the one at hand, of which the next two speak */
    bool is_odd;
    bool is_on_ring;
    bool is_in_area;
    bool is_on_area;
    bool is_on_path;
    bool ends_odd_lines;
} locate_ray;

static inline void locate_end_polygon(locate_ray *r) {
    r->is_in_area |= r->is_odd & !r->is_on_ring;
    r->is_on_area |= r->is_on_ring;
    r->is_odd = false;
    r->is_on_ring = false;
}

static bool locate_is_on_edge(const double *a, const double *b, const double *xy) {
    geo_box box = geo_box_of(a, b);
    geo_box point = geo_box_of(xy, xy);
    return geo_box_holds(&box, &point) && geo_orientation(a, b, xy) == 0;
}

static bool locate_is_at(const double *a, const double *xy) {
    return a[0] == xy[0] && a[1] == xy[1];
}

static void locate_along_path(locate_ray *r, const edges_run *run) {
    for (size_t i = 0; i < run->count; i++) {
        r->is_on_path |= locate_is_on_edge(edges_start(run, i), edges_end(run, i), r->xy);
    }
    if (run->kind != GEO_PATH_LINE) return;
    r->ends_odd_lines ^= run->starts_path && locate_is_at(run->xy, r->xy);
    r->ends_odd_lines ^= run->ends_path && locate_is_at(edges_end(run, run->count - 1u), r->xy);
}

static inline void locate_across_ring(locate_ray *r, const edges_run *run) {
    unsigned above = 0;
    unsigned level = 0;
    for (size_t i = 0; i <= run->count; i++) {
        above |= (unsigned)(run->xy[2 * i + 1] > r->xy[1]) << i;
        level |= (unsigned)(run->xy[2 * i + 1] == r->xy[1]) << i;
    }
    unsigned all = (1u << run->count) - 1;
    unsigned straddling = (above ^ above >> 1) & all;
    for (unsigned grazing = (level | level >> 1) & all; grazing; grazing &= grazing - 1) {
        const double *a = run->xy + 2 * __builtin_ctz(grazing);
        r->is_on_ring |= locate_is_on_edge(a, a + 2, r->xy);
    }
    for (; straddling; straddling &= straddling - 1) {
        const double *a = run->xy + 2 * __builtin_ctz(straddling);
        int side = geo_orientation(a, a + 2, r->xy);
        r->is_on_ring |= side == 0;
        r->is_odd ^= (side > 0) == (a[3] > a[1]);
    }
}

/* For a run whose box meets the ray. */
static inline void locate_pass_run(locate_ray *r, const edges_run *run, const geo_box *box) {
    bool is_beyond = box->xmin > r->xy[0];
    if (run->kind < GEO_PATH_SHELL) {
        if (!is_beyond) locate_along_path(r, run);
        return;
    }
    if (run->polygon != r->polygon) locate_end_polygon(r);
    r->polygon = run->polygon;
    if (is_beyond) {
        r->is_odd ^= (run->xy[1] > r->xy[1]) != (run->xy[2 * run->count + 1] > r->xy[1]);
    } else {
        locate_across_ring(r, run);
    }
}

/* `row` is that of the grid, or -1. */
static geo_place locate_by_ray(const geo_index *index, double x, double y, int32_t row) {
    locate_ray r = {.xy = {x, y}};
    geo_box window = {x, y, index->dimension == 2 ? INFINITY : x, y};
    const uint32_t *starts = row < 0 ? NULL : index->grid.row_starts + row;
    if (starts && starts[1] - starts[0] <= LOCATE_LONGEST_ROW) {
        const uint32_t *runs = index->grid.row_runs + starts[0];
        const geo_box *boxes = index->levels[0].boxes;
        uint64_t met = 0;
        for (uint32_t i = 0; i < starts[1] - starts[0]; i++) {
            const geo_box *b = &boxes[runs[i]];
            met |= (uint64_t)((b->ymin <= y) & (y <= b->ymax) & (x <= b->xmax)) << i;
        }
        for (; met; met &= met - 1) {
            uint32_t run = runs[__builtin_ctzll(met)];
            locate_pass_run(&r, &index->runs[run], &boxes[run]);
        }
    } else {
        edges_cursor c;
        for (edges_open(&c, index, &window); edges_next(&c);) {
            locate_pass_run(&r, c.run, c.box);
        }
    }
    locate_end_polygon(&r);
    if (r.is_in_area) return GEO_INSIDE;
    if (r.is_on_area || r.ends_odd_lines) return GEO_BOUNDARY;
    return r.is_on_path ? GEO_INSIDE : GEO_OUTSIDE;
}

geo_place locate_in_row(const geo_index *index, double x, double y) {
    return locate_by_ray(index, x, y, edges_cell(&index->grid, 1, y));
}

/* ---- Points ---- */

CPU_INLINE int32_t locate_cell(const edges_grid *g, double x, double y) {
    return edges_cell(g, 1, y) * g->size[0] + edges_cell(g, 0, x);
}

geo_place geo_locate(const geo_index *index, double x, double y) {
    if (!geo_box_holds(&index->figure->facts.box, &(geo_box){x, y, x, y})) return GEO_OUTSIDE;
    if (!index->grid.places) return locate_by_ray(index, x, y, -1);
    geo_place place = (geo_place)index->grid.places[locate_cell(&index->grid, x, y)];
    return place == GEO_BOUNDARY ? locate_in_row(index, x, y) : place;
}

CPU_INLINE void locate_cells(edges_grid g, const double *x, const double *y, size_t count,
                             int32_t *restrict cells) {
    for (size_t i = 0; i < count; i++) {
        cells[i] = locate_cell(&g, x[i], y[i]);
    }
}

CPU_VARIANTS(void, locate_cells,
             (const edges_grid *g, const double *x, const double *y, size_t count, int32_t *cells),
             locate_cells(*g, x, y, count, cells))

static void locate_batch(cpu_isa isa, const geo_index *index, const double *x, const double *y,
                         size_t count, uint8_t *places) {
    static void (*const find_cells[])(const edges_grid *, const double *, const double *, size_t,
                                      int32_t *) = CPU_TABLE(locate_cells);
    const uint8_t *known = index->grid.places;
    int32_t cells[LOCATE_BATCH];
    uint16_t unsure[LOCATE_BATCH];
    size_t unsure_count = 0;
    find_cells[isa](&index->grid, x, y, count, cells);
    for (size_t i = 0; i < count; i++) {
        uint8_t place = known[cells[i]];
        places[i] = place;
        unsure[unsure_count] = (uint16_t)i;
        unsure_count += place == GEO_BOUNDARY;
    }
    for (size_t k = 0; k < unsure_count; k++) {
        size_t i = unsure[k];
        places[i] = (uint8_t)locate_in_row(index, x[i], y[i]);
    }
}

void geo_locate_points(const worker *w, const geo_index *index, const double *x, const double *y,
                       size_t count, uint8_t *places) {
    if (!index->grid.places) {
        for (size_t i = 0; i < count; i++) {
            places[i] = (uint8_t)geo_locate(index, x[i], y[i]);
        }
        return;
    }
    for (size_t i = 0; i < count; i += LOCATE_BATCH) {
        locate_batch(w->runtime->isa, index, x + i, y + i, BASE_MIN(count - i, LOCATE_BATCH),
                     places + i);
    }
}

/* ---- Boxes ---- */

/* GEO_BOUNDARY if the grid cannot tell at little cost. */
static geo_place locate_box_in_grid(const edges_grid *g, const geo_box *b) {
    int32_t west = edges_cell(g, 0, b->xmin);
    int32_t south = edges_cell(g, 1, b->ymin);
    int32_t width = edges_cell(g, 0, b->xmax) - west + 1;
    int32_t height = edges_cell(g, 1, b->ymax) - south + 1;
    if (width * height > LOCATE_MOST_CELLS) return GEO_BOUNDARY;
    const uint8_t *row = g->places + south * g->size[0] + west;
    geo_place place = (geo_place)row[0];
    for (int32_t i = 0; i < height; i++, row += g->size[0]) {
        if (memchr(row, GEO_BOUNDARY, (size_t)width)) return GEO_BOUNDARY;
    }
    return place;
}

static bool locate_edge_meets_box(const double *from, const double *to, const geo_box *b) {
    geo_box own = geo_box_of(from, to);
    if (!edges_boxes_meet(&own, b)) return false;
    bool rises = (to[0] > from[0]) == (to[1] > from[1]);
    const double west[] = {b->xmin, rises ? b->ymax : b->ymin}; /* the corners farthest from it */
    const double east[] = {b->xmax, rises ? b->ymin : b->ymax};
    return geo_orientation(from, to, west) * geo_orientation(from, to, east) <= 0;
}

geo_place geo_locate_box(const geo_index *index, const geo_box *b) {
    const geo_box *all = &index->figure->facts.box;
    if (geo_box_is_empty(b) || geo_box_is_empty(all) || !geo_box_meets(all, b)) return GEO_OUTSIDE;
    geo_place place = index->grid.places ? locate_box_in_grid(&index->grid, b) : GEO_BOUNDARY;
    if (place != GEO_BOUNDARY) return place;
    geo_box shared = geo_box_shared(b, all);
    edges_cursor c;
    for (edges_open(&c, index, &shared); edges_next(&c);) {
        if (geo_box_holds(&shared, c.box)) return GEO_BOUNDARY;
        for (size_t i = 0; i < c.run->count; i++) {
            if (locate_edge_meets_box(edges_start(c.run, i), edges_end(c.run, i), &shared)) {
                return GEO_BOUNDARY;
            }
        }
    }
    return geo_locate(index, b->xmax, b->ymax);
}
