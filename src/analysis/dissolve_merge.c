/* dissolve_merge.c: the union of some polygons, without an overlay where they only share edges.
 *
 * With its inside to the left of its edges, a valid polygon winds once round just its own points.
 * Opposite edges cancel, and what is left winds round a point once for each polygon that covers it.
 *
 * D1. So a valid multipolygon that has exactly the edges that are left is the union. That is
 *     checked, and anything else goes to the overlay. */
#include "dissolve.h"

#ifdef ARRAYDB_WITH_GEOS

int dissolve_append(bridge *b, buffer *list, GEOSGeometry *g) {
    if (!g) return bridge_fail(b);
    buffer_append(b->w, list, (const void *)&g, sizeof(GEOSGeometry *));
    if (list->failed) bridge_free(b, g);
    return buffer_status(list);
}

void dissolve_clear(bridge *b, buffer *list) {
    for (size_t i = 0; i < dissolve_count(list); i++) {
        bridge_free(b, dissolve_items(list)[i]);
    }
    buffer_free(b->w, list);
}

int dissolve_collect(bridge *b, buffer *list, int type, GEOSGeometry **out) {
    unsigned count = (unsigned)dissolve_count(list);
    list->size = 0;
    return bridge_take(b, GEOSGeom_createCollection_r(b->geos, type, dissolve_items(list), count),
                       out);
}

/* ---- Edges, in a hash table in scratch memory ---- */

typedef struct dissolve_edge {
    double ends[4]; /* x and y of the lesser end, then of the greater */
    double z[2];    /* of those, in the first ring that had them; NaN for none */
    int64_t turns;  /* how many run that way, less how many run back */
} dissolve_edge;

typedef struct dissolve_edges {
    dissolve_edge *edges;
    size_t count;
    uint32_t *slots; /* edges, counted from 1 */
    size_t mask;
    size_t open;    /* edges that have not cancelled */
    size_t added;   /* in all */
    bool is_closed; /* to new edges */
} dissolve_edges;

static int dissolve_edges_start(worker *w, size_t most, dissolve_edges *e) {
    uint64_t slots = 16;
    while (slots < 2 * (uint64_t)most) {
        slots *= 2;
    }
    *e = (dissolve_edges){.edges = scratch_allocate(w, (uint64_t)most * sizeof *e->edges),
                          .slots = scratch_allocate(w, slots * sizeof *e->slots),
                          .mask = (size_t)slots - 1};
    if (!e->edges || !e->slots) return ARRAYDB_NOMEM;
    memset(e->slots, 0, (size_t)slots * sizeof *e->slots);
    return ARRAYDB_OK;
}

static void dissolve_add_edge(dissolve_edges *e, const double *a, const double *b, int turns) {
    if (a[0] == b[0] && a[1] == b[1]) return;
    if (b[0] < a[0] || (b[0] == a[0] && b[1] < a[1])) {
        dissolve_add_edge(e, b, a, -turns);
        return;
    }
    /* Adding 0 leaves no -0. */
    dissolve_edge own = {{a[0] + 0.0, a[1] + 0.0, b[0] + 0.0, b[1] + 0.0}, {a[2], b[2]}, 0};
    uint64_t words[4];
    memcpy(words, own.ends, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < BASE_COUNT(words); i++) {
        hash ^= words[i];
        hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    }
    size_t slot = (size_t)(hash >> 32) & e->mask;
    while (e->slots[slot] &&
           memcmp((void *)e->edges[e->slots[slot] - 1].ends, words, sizeof words) != 0) {
        slot = (slot + 1) & e->mask;
    }
    e->added++;
    if (!e->slots[slot] && e->is_closed) {
        e->open++;
        return;
    }
    if (!e->slots[slot]) {
        e->edges[e->count++] = own;
        e->slots[slot] = (uint32_t)e->count;
    }
    dissolve_edge *edge = &e->edges[e->slots[slot] - 1];
    e->open -= edge->turns != 0;
    edge->turns += turns;
    e->open += edge->turns != 0;
}

static int dissolve_add_ring(bridge *b, dissolve_edges *e, const GEOSGeometry *ring, int turns) {
    const GEOSCoordSequence *sequence = ring ? GEOSGeom_getCoordSeq_r(b->geos, ring) : NULL;
    unsigned count = 0;
    char is_counterclockwise = 0;
    if (!sequence || !GEOSCoordSeq_getSize_r(b->geos, sequence, &count) ||
        !GEOSCoordSeq_isCCW_r(b->geos, sequence, &is_counterclockwise)) {
        return bridge_fail(b);
    }
    scratch_mark mark = scratch_save(b->w);
    double *xyz = scratch_allocate(b->w, 3 * (uint64_t)count * sizeof *xyz);
    int rc = xyz ? ARRAYDB_OK : ARRAYDB_NOMEM;
    if (xyz && !GEOSCoordSeq_copyToBuffer_r(b->geos, sequence, xyz, true, false))
        rc = bridge_fail(b);
    for (size_t i = 1; rc == ARRAYDB_OK && i < count; i++) {
        dissolve_add_edge(e, &xyz[3 * i - 3], &xyz[3 * i], is_counterclockwise ? turns : -turns);
    }
    scratch_restore(b->w, mark);
    return rc;
}

static int dissolve_add_polygons(bridge *b, dissolve_edges *e, const GEOSGeometry *g, int turns) {
    int rc = ARRAYDB_OK;
    for (int i = 0; rc == ARRAYDB_OK && i < GEOSGetNumGeometries_r(b->geos, g); i++) {
        const GEOSGeometry *polygon = GEOSGetGeometryN_r(b->geos, g, i);
        rc = dissolve_add_ring(b, e, GEOSGetExteriorRing_r(b->geos, polygon), turns);
        for (int h = 0; rc == ARRAYDB_OK && h < GEOSGetNumInteriorRings_r(b->geos, polygon); h++) {
            rc = dissolve_add_ring(b, e, GEOSGetInteriorRingN_r(b->geos, polygon, h), -turns);
        }
    }
    return rc;
}

/* ---- The union ---- */

/* The polygons that the open edges bound, or NULL if GEOS makes none of them. */
static int dissolve_polygonize(bridge *b, const dissolve_edges *e, GEOSGeometry **out) {
    buffer lines = {0};
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < e->count && rc == ARRAYDB_OK; i++) {
        const dissolve_edge *edge = &e->edges[i];
        if (edge->turns == 0) continue;
        const double *xy = edge->ends;
        const double xyz[] = {xy[0], xy[1], edge->z[0], xy[2], xy[3], edge->z[1]};
        bool has_z = !isnan(edge->z[0]);
        GEOSCoordSequence *ends =
            GEOSCoordSeq_copyFromBuffer_r(b->geos, has_z ? xyz : xy, 2, has_z, false);
        rc = dissolve_append(b, &lines, ends ? GEOSGeom_createLineString_r(b->geos, ends) : NULL);
    }
    if (rc == ARRAYDB_OK) {
        *out = GEOSPolygonize_valid_r(b->geos, (const GEOSGeometry *const *)lines.bytes,
                                      (unsigned)dissolve_count(&lines));
    }
    dissolve_clear(b, &lines);
    return rc;
}

/* Gives the union by D1, which may be `all` itself, or else NULL. */
static int dissolve_cancel(bridge *b, GEOSGeometry *all, GEOSGeometry **out) {
    scratch_mark mark = scratch_save(b->w);
    dissolve_edges e;
    GEOSGeometry *g = NULL;
    int rc = dissolve_edges_start(b->w, (size_t)GEOSGetNumCoordinates_r(b->geos, all), &e);
    if (rc == ARRAYDB_OK) rc = dissolve_add_polygons(b, &e, all, 1);
    if (rc == ARRAYDB_OK && e.open == e.added) {
        g = all;
        e.open = 0;
    } else if (rc == ARRAYDB_OK) {
        rc = dissolve_polygonize(b, &e, &g);
        e.is_closed = true;
        int type = g && !GEOSisEmpty_r(b->geos, g) ? GEOSGeomTypeId_r(b->geos, g) : -1;
        if (type == GEOS_POLYGON || type == GEOS_MULTIPOLYGON)
            rc = dissolve_add_polygons(b, &e, g, -1);
    }
    scratch_restore(b->w, mark);
    *out = rc == ARRAYDB_OK && g && e.open == 0 && GEOSisValid_r(b->geos, g) == 1 ? g : NULL;
    if (g != *out && g != all) bridge_free(b, g);
    return rc == ARRAYDB_OK ? worker_check_interrupt(b->w) : rc;
}

int dissolve_merge(bridge *b, buffer *polygons, buffer *out) {
    if (dissolve_count(polygons) == 0) return ARRAYDB_OK;
    GEOSGeometry *all = NULL;
    GEOSGeometry *merged = NULL;
    int rc = dissolve_collect(b, polygons, GEOS_MULTIPOLYGON, &all);
    if (rc == ARRAYDB_OK) rc = dissolve_cancel(b, all, &merged);
    if (rc == ARRAYDB_OK && !merged) rc = bridge_take(b, GEOSUnaryUnion_r(b->geos, all), &merged);
    for (int i = 0; rc == ARRAYDB_OK && i < GEOSGetNumGeometries_r(b->geos, merged); i++) {
        const GEOSGeometry *member = GEOSGetGeometryN_r(b->geos, merged, i);
        if (GEOSGeomTypeId_r(b->geos, member) != GEOS_POLYGON || GEOSisEmpty_r(b->geos, member))
            continue;
        rc = dissolve_append(b, out, GEOSGeom_clone_r(b->geos, member));
    }
    if (merged != all) bridge_free(b, merged);
    bridge_free(b, all);
    return rc;
}

#endif
