/* mesh_stream.c: the sites of a row source, and their triangles and cells as rows. */
#include "mesh.h"

#include "../geo/orientation.h"
#include "browse.h"
#include "harvest.h"
#include "hull.h"

#define MESH_SLICE 1024

/* Four more sites, this many times the size of everything away, close all cells and take no part
 * of the extent. */
#define MESH_FENCE 4
#define MESH_FENCE_DISTANCE 4

typedef struct mesh_result {
    browser base;
    const char *function;
    mesh mesh;
    double least; /* magnitude of a coordinate that is not 0 */
    bool wants_shapes;
    geo_box extent;
    double fence; /* its distance */
    buffer wkb[WORKER_MAX_THREADS];
    frontier cells[WORKER_MAX_THREADS];
} mesh_result;

/* ---- Sites ---- */

static int mesh_add_site(worker *w, mesh_result *r, frontier_point site) {
    double x = site.xy[0];
    double y = site.xy[1];
    mesh *m = &r->mesh;
    if (m->site_count == MESH_MOST_SITES) {
        return worker_fail(w, ARRAYDB_ERROR, "%s takes at most %d points", r->function,
                           MESH_MOST_SITES);
    }
    buffer_append(w, &m->memory, &site, sizeof site);
    m->sites = (frontier_point *)m->memory.bytes;
    m->site_count++;
    geo_box_extend(&m->box, &(geo_box){x, y, x, y});
    if (x != 0) r->least = BASE_MIN(r->least, fabs(x));
    if (y != 0) r->least = BASE_MIN(r->least, fabs(y));
    return buffer_status(&m->memory);
}

static int mesh_visit(worker *w, browser *b, const row_block *block, size_t first, size_t count) {
    mesh_result *r = (mesh_result *)b;
    arraydb_values v;
    const int64_t *ids;
    int rc = browse_positions(w, b->rows, block, first, count, r->function, &v);
    if (rc == ARRAYDB_OK) rc = browse_ids(w, b->rows, block, first, count, &ids);
    for (size_t i = 0; rc == ARRAYDB_OK && browse_next_row(block, first, count, &i); i++) {
        if (isnan(v.x[i])) continue;
        rc = mesh_add_site(w, r, (frontier_point){{v.x[i], v.y[i]}, v.z ? v.z[i] : NAN, ids[i]});
    }
    return rc;
}

static void mesh_free(worker *w, void *object) {
    mesh_result *r = object;
    buffer_free(w, &r->mesh.memory);
    memory_free(w, r->mesh.weights);
    memory_free(w, r->mesh.edges);
    memory_free(w, r->mesh.outgoing);
    for (size_t i = 0; i < WORKER_MAX_THREADS; i++) {
        buffer_free(w, &r->wkb[i]);
        buffer_free(w, &r->cells[i].points);
    }
}

static int mesh_gather(worker *w, arena *a, const row_source *rows, const char *function,
                       mesh_result **out) {
    mesh_result *r = arena_allocate(w, a, sizeof *r);
    int rc = r ? arena_defer(w, a, mesh_free, r) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    r->base = (browser){.rows = rows, .visit = mesh_visit};
    r->function = function;
    r->mesh.box = GEO_NO_BOX;
    r->least = INFINITY;
    *out = r;
    return browse_rows(w, &r->base);
}

static double mesh_magnitude(const geo_box *b) {
    return fmax(fmax(-b->xmin, b->xmax), fmax(-b->ymin, b->ymax));
}

static int mesh_build(worker *w, mesh_result *r) {
    double most = mesh_magnitude(&r->mesh.box);
    if (most / ORIENTATION_CIRCLE_SPREAD <= r->least) return mesh_triangulate(w, &r->mesh);
    return worker_fail(w, ARRAYDB_ERROR,
                       "%s cannot be exact with coordinates as unlike as %g and %g", r->function,
                       r->least, most);
}

static int mesh_add_polygon(worker *w, mesh_result *r, const frontier *corners, int column,
                            row_builder *out) {
    buffer wkb = r->wkb[w->index];
    wkb.size = 0;
    int rc = hull_write(w, corners, r->base.rows->table.srid, &wkb);
    if (rc == ARRAYDB_OK) row_add(w, out, column, &(row_value){.bytes = {wkb.bytes, wkb.size}});
    r->wkb[w->index] = wkb;
    return rc;
}

/* ---- Triangles ---- */

static int mesh_add_triangle(worker *w, const void *context, size_t triangle, row_builder *out) {
    mesh_result *r = (mesh_result *)context;
    const mesh *m = &r->mesh;
    if (mesh_is_outer(m, triangle)) return ARRAYDB_OK;
    const mesh_edge *edges = &m->edges[3 * triangle];
    int lowest = m->sites[edges[1].from].id < m->sites[edges[0].from].id;
    if (m->sites[edges[2].from].id < m->sites[edges[lowest].from].id) lowest = 2;
    frontier_point corners[3];
    for (int i = 0; i < 3; i++) {
        corners[i] = m->sites[edges[(lowest + i) % 3].from];
        harvest_integer(w, out, i, corners[i].id);
    }
    frontier shape = {.points.bytes = (uint8_t *)corners, .count = 3};
    return r->wants_shapes ? mesh_add_polygon(w, r, &shape, 3, out) : ARRAYDB_OK;
}

int mesh_delaunay(worker *w, arena *a, const row_source *rows, bool wants_shapes,
                  row_stream **out) {
    static const arraydb_column columns[] = {{"id1", ARRAYDB_INT64},
                                             {"id2", ARRAYDB_INT64},
                                             {"id3", ARRAYDB_INT64},
                                             {"geom", ARRAYDB_GEOMETRY}};
    mesh_result *r;
    int rc = mesh_gather(w, a, rows, "delaunay()", &r);
    if (rc == ARRAYDB_OK) rc = mesh_build(w, r);
    if (rc != ARRAYDB_OK) return rc;
    r->wants_shapes = wants_shapes;
    harvest_plan plan = {harvest_table(&rows->table, columns, BASE_COUNT(columns), ARRAYDB_POLYGON),
                         r->mesh.triangle_count, MESH_SLICE, mesh_add_triangle, r};
    return harvest_stream(w, a, &plan, out);
}

/* ---- Cells. Neighbours compute a corner that they share in the same way, so they fit. ---- */

/* The centre of a triangle's circle, measured from the corner between its shorter sides. */
static frontier_point mesh_centre(const mesh_result *r, size_t triangle) {
    const mesh_edge *edges = &r->mesh.edges[3 * triangle];
    const double *p[3];
    for (int i = 0; i < 3; i++) {
        p[i] = r->mesh.sites[edges[i].from].xy;
    }
    int base = 0;
    double longest = 0;
    for (int i = 0; i < 3; i++) {
        const double *from = p[(i + 1) % 3];
        const double *to = p[(i + 2) % 3];
        double side = BASE_MAX(fabs(to[0] - from[0]), fabs(to[1] - from[1]));
        if (side > longest) base = i;
        longest = BASE_MAX(side, longest);
    }
    int exponent;
    frexp(longest, &exponent);
    double unit = ldexp(1, exponent); /* squares of this many stay in range */
    const double *o = p[base];
    const double a[] = {(p[(base + 1) % 3][0] - o[0]) / unit, (p[(base + 1) % 3][1] - o[1]) / unit};
    const double b[] = {(p[(base + 2) % 3][0] - o[0]) / unit, (p[(base + 2) % 3][1] - o[1]) / unit};
    double a2 = a[0] * a[0] + a[1] * a[1];
    double b2 = b[0] * b[0] + b[1] * b[1];
    double x = b[1] * a2 - a[1] * b2;
    double y = a[0] * b2 - b[0] * a2;
    /* The area of a sliver may round to nothing, but its circle lies within the fence. */
    double least = BASE_MAX(fabs(x), fabs(y)) * (unit / r->fence / MESH_FENCE_DISTANCE);
    double divisor = 2 * (a[0] * b[1] - a[1] * b[0]);
    divisor = BASE_MAX(divisor, least);
    return (frontier_point){{o[0] + x / divisor * unit, o[1] + y / divisor * unit}, NAN, 0};
}

/* Keeps the part of a ring on one side of a line. Returns its count of corners. */
static size_t mesh_clip(const frontier_point *ring, size_t count, int axis, double limit,
                        bool keeps_greater, frontier_point *out) {
    size_t kept = 0;
    for (size_t i = 0, before = count - 1; i < count; before = i++) {
        const double *a = ring[before].xy;
        const double *b = ring[i].xy;
        const double *low = a[axis] < b[axis] ? a : b;
        const double *high = low == a ? b : a;
        if (low[axis] < limit && limit < high[axis]) {
            double share = (limit - low[axis]) / (high[axis] - low[axis]);
            out[kept] = (frontier_point){.z = NAN};
            out[kept].xy[axis] = limit;
            out[kept++].xy[!axis] = low[!axis] + share * (high[!axis] - low[!axis]);
        }
        if (keeps_greater ? b[axis] >= limit : b[axis] <= limit) out[kept++] = ring[i];
    }
    return kept;
}

static int mesh_clip_cell(worker *w, const geo_box *extent, buffer *ring) {
    const double limits[] = {extent->xmin, extent->ymin, extent->xmax, extent->ymax};
    int rc = buffer_status(ring);
    for (int side = 0; side < 4 && rc == ARRAYDB_OK; side++) {
        size_t count = ring->size / sizeof(frontier_point);
        frontier_point *kept = scratch_allocate(w, 2 * (uint64_t)ring->size);
        if (!kept) return ARRAYDB_NOMEM;
        count =
            mesh_clip((frontier_point *)ring->bytes, count, side % 2, limits[side], side < 2, kept);
        ring->size = 0;
        buffer_append(w, ring, kept, count * sizeof *kept);
        rc = buffer_status(ring);
    }
    return rc;
}

static int mesh_add_cell(worker *w, const void *context, size_t site, row_builder *out) {
    mesh_result *r = (mesh_result *)context;
    const mesh *m = &r->mesh;
    if (m->weights[site] == 0) return ARRAYDB_OK;
    frontier cell = {.points = r->cells[w->index].points};
    cell.points.size = 0;
    uint32_t edge = m->outgoing[site];
    do {
        frontier_point centre = mesh_centre(r, edge / 3);
        buffer_append(w, &cell.points, &centre, sizeof centre);
        edge = m->edges[mesh_previous(edge)].twin;
    } while (edge != m->outgoing[site]);
    /* Where sites share a circle, rounding could twist a ring, but not its hull. */
    frontier_rule rule = hull_rule();
    int rc = mesh_clip_cell(w, &r->extent, &cell.points);
    if (rc == ARRAYDB_OK) rc = frontier_reduce(w, &rule, &cell);
    r->cells[w->index] = cell;
    if (rc != ARRAYDB_OK || cell.count < 3) return rc;
    harvest_integer(w, out, 0, m->sites[site].id);
    harvest_integer(w, out, 1, m->weights[site]);
    return mesh_add_polygon(w, r, &cell, 2, out);
}

static geo_box mesh_usual_extent(const geo_box *b, int srid) {
    double margin = fmax(b->xmax - b->xmin, b->ymax - b->ymin) / 2;
    if (margin == 0) margin = fmax(1, mesh_magnitude(b) * 1e-9);
    geo_box e = {b->xmin - margin, b->ymin - margin, b->xmax + margin, b->ymax + margin};
    if (geo_metric_of(srid) == GEO_PLANE) return e;
    return (geo_box){fmax(e.xmin, -180), fmax(e.ymin, -90), fmin(e.xmax, 180), fmin(e.ymax, 90)};
}

static int mesh_build_fenced(worker *w, mesh_result *r) {
    geo_box all = r->extent;
    geo_box_extend(&all, &r->mesh.box);
    r->fence = MESH_FENCE_DISTANCE * fmax(all.xmax - all.xmin, all.ymax - all.ymin);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < MESH_FENCE && rc == ARRAYDB_OK; i++) {
        double x = i % 2 ? all.xmax + r->fence : all.xmin - r->fence;
        double y = i / 2 ? all.ymax + r->fence : all.ymin - r->fence;
        rc = mesh_add_site(w, r, (frontier_point){{x, y}, NAN, 0});
    }
    if (rc != ARRAYDB_OK) return rc;
    if (!isfinite(r->fence * MESH_FENCE_DISTANCE * MESH_FENCE_DISTANCE +
                  mesh_magnitude(&r->mesh.box)))
        return worker_fail(w, ARRAYDB_ERROR, "the coordinates are too large for voronoi()");
    return mesh_build(w, r);
}

int mesh_voronoi(worker *w, arena *a, const row_source *rows, const geo_box *extent,
                 row_stream **out) {
    static const arraydb_column columns[] = {
        {"id", ARRAYDB_INT64}, {"count", ARRAYDB_INT64}, {"geom", ARRAYDB_GEOMETRY}};
    if (extent && !(extent->xmin < extent->xmax && extent->ymin < extent->ymax))
        return worker_fail(w, ARRAYDB_ERROR, "the extent of voronoi() has no area");
    mesh_result *r;
    int rc = mesh_gather(w, a, rows, "voronoi()", &r);
    if (rc != ARRAYDB_OK) return rc;
    harvest_plan plan = {harvest_table(&rows->table, columns, BASE_COUNT(columns), ARRAYDB_POLYGON),
                         r->mesh.site_count, MESH_SLICE, mesh_add_cell, r};
    if (plan.count > 0) {
        r->extent = extent ? *extent : mesh_usual_extent(&r->mesh.box, rows->table.srid);
        rc = mesh_build_fenced(w, r);
    }
    return rc == ARRAYDB_OK ? harvest_stream(w, a, &plan, out) : rc;
}
