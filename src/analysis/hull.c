/* hull.c: the hull as two monotone chains (Andrew, 1979). */
#include "hull.h"

#include "../geo/wkb.h"
#include "harvest.h"

/* Adds a point to the chain that starts at `base`, and returns its new end. */
static size_t hull_push(frontier_point *chain, size_t base, size_t end, const frontier_point *p) {
    while (end >= base + 2 && geo_orientation(chain[end - 2].xy, chain[end - 1].xy, p->xy) <= 0) {
        end--;
    }
    chain[end] = *p;
    return end + 1;
}

static int hull_reduce(worker *w, frontier *f, size_t count) {
    frontier_point *points = frontier_points(f);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++) {
        const double *last = points[distinct - 1].xy;
        if (points[i].xy[0] != last[0] || points[i].xy[1] != last[1])
            points[distinct++] = points[i];
    }
    scratch_mark mark = scratch_save(w);
    frontier_point *ring = scratch_allocate(w, 2 * (uint64_t)distinct * sizeof *ring);
    if (!ring) return ARRAYDB_NOMEM;
    size_t end = 0;
    for (size_t i = 0; i < distinct; i++) {
        end = hull_push(ring, 0, end, &points[i]);
    }
    f->turn = end - 1;
    for (size_t i = distinct - 1; i-- > 0;) {
        end = hull_push(ring, f->turn, end, &points[i]);
    }
    f->count = BASE_MAX(end - 1, 1);
    memcpy(points, ring, f->count * sizeof *ring);
    scratch_restore(w, mark);
    return ARRAYDB_OK;
}

/* Whether a point within the hull's range of x is on the inner side of one chain, or on it. */
static bool hull_chain_holds(const frontier *f, bool is_upper, double x, double y) {
    const frontier_point *p = frontier_points(f);
    size_t low = is_upper ? f->turn + 1 : 1;
    size_t high = is_upper ? f->count : f->turn;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (is_upper ? p[middle].xy[0] > x : p[middle].xy[0] < x) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return geo_orientation(p[low - 1].xy, p[low < f->count ? low : 0].xy, (double[]){x, y}) >= 0;
}

static bool hull_covers(const frontier *f, const geo_box *b) {
    if (f->count == 0) return false;
    const frontier_point *p = frontier_points(f);
    geo_box ends = geo_box_of(p[0].xy, p[f->turn].xy);
    if (ends.xmin == ends.xmax) return geo_box_holds(&ends, b);
    if (b->xmin < ends.xmin || b->xmax > ends.xmax) return false;
    if (!hull_chain_holds(f, false, b->xmin, b->ymin)) return false;
    if (!hull_chain_holds(f, true, b->xmin, b->ymax)) return false;
    return b->xmin == b->xmax || (hull_chain_holds(f, false, b->xmax, b->ymin) &&
                                  hull_chain_holds(f, true, b->xmax, b->ymax));
}

/* How far out a box reaches, as a share of the extent. Corners of that count most. */
static double hull_promise(const geo_box *b, const geo_box *extent) {
    double x = BASE_MIN(b->xmin - extent->xmin, extent->xmax - b->xmax);
    double y = BASE_MIN(b->ymin - extent->ymin, extent->ymax - b->ymax);
    double inward = x / (extent->xmax - extent->xmin) + y / (extent->ymax - extent->ymin);
    return isfinite(inward) ? -inward : 0;
}

frontier_rule hull_rule(void) {
    return (frontier_rule){{1, 1}, hull_reduce, hull_covers, hull_promise};
}

int hull_write(worker *w, const frontier *hull, int srid, buffer *out) {
    static const arraydb_shape shapes[] = {ARRAYDB_POINT, ARRAYDB_LINESTRING, ARRAYDB_POLYGON};
    if (hull->count == 0) return ARRAYDB_OK;
    const frontier_point *corners = frontier_points(hull);
    bool has_z = true;
    for (size_t i = 0; has_z && i < hull->count; i++) {
        has_z = !isnan(corners[i].z);
    }
    size_t dimension = BASE_MIN(hull->count - 1, 2);
    size_t count = hull->count + (dimension == 2);
    wkb_put_header(w, out, shapes[dimension], has_z, srid);
    if (dimension == 2) wkb_put_count(w, out, 1);
    if (dimension > 0) wkb_put_count(w, out, count);
    size_t size = (has_z ? 3 : 2) * sizeof(double);
    uint8_t *to = buffer_extend(w, out, (uint64_t)count * size);
    for (size_t i = 0; to && i < count; i++, to += size) {
        const frontier_point *p = &corners[i < hull->count ? i : 0];
        memcpy(to, p->xy, sizeof p->xy);
        if (has_z) memcpy(to + sizeof p->xy, &p->z, sizeof p->z);
    }
    return buffer_status(out);
}

int hull_stream(worker *w, arena *a, const row_source *rows, row_stream **out) {
    frontier_rule rule = hull_rule();
    frontier hull;
    buffer wkb = {0};
    int rc = frontier_search(w, rows, &rule, &hull);
    if (rc == ARRAYDB_OK) rc = hull_write(w, &hull, rows->table.srid, &wkb);
    if (rc == ARRAYDB_OK)
        rc = harvest_geometry(w, a, &rows->table, (span){wkb.bytes, wkb.size}, out);
    buffer_free(w, &wkb);
    buffer_free(w, &hull.points);
    return rc;
}
