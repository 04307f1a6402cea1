/* overlay.c: the operations that GEOS does for us, from EWKB to EWKB. */
#include "bridge.h"

#include <stdio.h>

#ifdef ARRAYDB_WITH_GEOS

typedef struct overlay_pair {
    bridge b;
    GEOSGeometry *first;
    GEOSGeometry *second;
    int srid;
} overlay_pair;

/* overlay_end() must follow either way. */
static int overlay_begin(worker *w, span first, span second, overlay_pair *p) {
    *p = (overlay_pair){0};
    int rc = bridge_begin(w, &p->b);
    if (rc == ARRAYDB_OK) rc = bridge_read_merged(&p->b, first, &p->first);
    if (rc == ARRAYDB_OK) rc = bridge_read_merged(&p->b, second, &p->second);
    if (rc != ARRAYDB_OK) return rc;
    return geo_common_srid(w, GEOSGetSRID_r(p->b.geos, p->first),
                           GEOSGetSRID_r(p->b.geos, p->second), &p->srid);
}

static void overlay_end(overlay_pair *p) {
    bridge_free(&p->b, p->first);
    bridge_free(&p->b, p->second);
    bridge_end(&p->b);
}

/* Valid polygons that overlap, as ST_Collect leaves them, stand for their union. */
static int overlay_make_sound(bridge *b, GEOSGeometry **g) {
    if (GEOSisValid_r(b->geos, *g) == 1) return ARRAYDB_OK;
    GEOSGeometry *parts = *g;
    int rc = bridge_require_valid(b, parts);
    if (rc != ARRAYDB_OK) return rc;
    rc = bridge_take(b, GEOSUnaryUnion_r(b->geos, parts), g);
    bridge_free(b, parts);
    return rc;
}

int bridge_overlay(worker *w, bridge_overlay_kind kind, span first, span second, buffer *out) {
    static GEOSGeometry *(*const operations[])(GEOSContextHandle_t, const GEOSGeometry *,
                                               const GEOSGeometry *) = {
        GEOSIntersection_r, GEOSUnion_r, GEOSDifference_r, GEOSSymDifference_r};
    overlay_pair p;
    int rc = overlay_begin(w, first, second, &p);
    if (rc == ARRAYDB_OK) rc = overlay_make_sound(&p.b, &p.first);
    if (rc == ARRAYDB_OK) rc = overlay_make_sound(&p.b, &p.second);
    if (rc == ARRAYDB_OK) {
        GEOSGeometry *result = operations[kind](p.b.geos, p.first, p.second);
        rc = result ? bridge_write(&p.b, result, p.srid, out)
                    : bridge_fail_on(&p.b, p.first, p.second);
        bridge_free(&p.b, result);
    }
    overlay_end(&p);
    return rc;
}

int bridge_relate(worker *w, span first, span second, char matrix[10]) {
    overlay_pair p;
    int rc = overlay_begin(w, first, second, &p);
    char *text = rc == ARRAYDB_OK ? GEOSRelate_r(p.b.geos, p.first, p.second) : NULL;
    if (text) {
        snprintf(matrix, 10, "%s", text);
        GEOSFree_r(p.b.geos, text);
    } else if (rc == ARRAYDB_OK) {
        rc = bridge_fail_on(&p.b, p.first, p.second);
    }
    overlay_end(&p);
    return rc;
}

static GEOSGeometry *overlay_derive(GEOSContextHandle_t geos, bridge_derivation kind,
                                    const GEOSGeometry *g, double tolerance) {
    switch (kind) {
    case BRIDGE_UNARY_UNION:
        return GEOSUnaryUnion_r(geos, g);
    case BRIDGE_CONVEX_HULL:
        return GEOSConvexHull_r(geos, g);
    case BRIDGE_CENTROID:
        return GEOSGetCentroid_r(geos, g);
    case BRIDGE_POINT_ON_SURFACE:
        return GEOSPointOnSurface_r(geos, g);
    case BRIDGE_BOUNDARY:
        return GEOSBoundary_r(geos, g);
    case BRIDGE_MAKE_VALID:
        return GEOSMakeValid_r(geos, g);
    case BRIDGE_LINE_MERGE:
        return GEOSLineMerge_r(geos, g);
    case BRIDGE_REVERSE:
        return GEOSReverse_r(geos, g);
    case BRIDGE_SIMPLIFY:
        return GEOSSimplify_r(geos, g, tolerance);
    case BRIDGE_SIMPLIFY_KEEPING_TOPOLOGY:
        return GEOSTopologyPreserveSimplify_r(geos, g, tolerance);
    case BRIDGE_NORMALIZE:
        break;
    }
    GEOSGeometry *copy = GEOSGeom_clone_r(geos, g);
    if (!copy || GEOSNormalize_r(geos, copy) == 0) return copy;
    GEOSGeom_destroy_r(geos, copy);
    return NULL;
}

int bridge_derive(worker *w, bridge_derivation kind, span wkb, double tolerance, buffer *out) {
    GEOSGeometry *g = NULL;
    GEOSGeometry *result = NULL;
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = bridge_read(&b, wkb, &g);
    if (rc == ARRAYDB_OK && kind == BRIDGE_UNARY_UNION) rc = bridge_require_valid(&b, g);
    if (rc == ARRAYDB_OK) rc = bridge_take(&b, overlay_derive(b.geos, kind, g, tolerance), &result);
    if (rc == ARRAYDB_OK) rc = bridge_write(&b, result, GEOSGetSRID_r(b.geos, g), out);
    bridge_free(&b, result);
    bridge_free(&b, g);
    bridge_end(&b);
    return rc;
}

int bridge_buffer_flat(worker *w, span wkb, double distance, const bridge_style *style,
                       buffer *out) {
    GEOSGeometry *g = NULL;
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = bridge_read(&b, wkb, &g);
    if (rc == ARRAYDB_OK) {
        GEOSGeometry *result = GEOSBufferWithStyle_r(b.geos, g, distance, style->quarter_segments,
                                                     style->cap, style->join, style->mitre_limit);
        rc = result ? bridge_write(&b, result, GEOSGetSRID_r(b.geos, g), out) : bridge_fail(&b);
        bridge_free(&b, result);
    }
    bridge_free(&b, g);
    bridge_end(&b);
    return rc;
}

int bridge_validity(worker *w, span wkb, char reason[BRIDGE_MESSAGE_SIZE]) {
    GEOSGeometry *g = NULL;
    bridge b;
    reason[0] = '\0';
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = bridge_read(&b, wkb, &g);
    if (rc == ARRAYDB_OK && GEOSisValid_r(b.geos, g) != 1) {
        char *text = GEOSisValidReason_r(b.geos, g);
        if (text) {
            snprintf(reason, BRIDGE_MESSAGE_SIZE, "%s", text);
            GEOSFree_r(b.geos, text);
        } else {
            rc = bridge_fail(&b);
        }
    }
    bridge_free(&b, g);
    bridge_end(&b);
    return rc;
}

#else

int bridge_overlay(worker *w, bridge_overlay_kind kind, span first, span second, buffer *out) {
    (void)kind, (void)first, (void)second, (void)out;
    return bridge_missing(w, "an overlay");
}

int bridge_relate(worker *w, span first, span second, char matrix[10]) {
    (void)first, (void)second;
    matrix[0] = '\0';
    return bridge_missing(w, "the matrix of a relation");
}

int bridge_derive(worker *w, bridge_derivation kind, span wkb, double tolerance, buffer *out) {
    (void)kind, (void)wkb, (void)tolerance, (void)out;
    return bridge_missing(w, "this operation on geometry");
}

int bridge_buffer_flat(worker *w, span wkb, double distance, const bridge_style *style,
                       buffer *out) {
    (void)wkb, (void)distance, (void)style, (void)out;
    return bridge_missing(w, "a buffer");
}

int bridge_validity(worker *w, span wkb, char reason[BRIDGE_MESSAGE_SIZE]) {
    (void)wkb;
    reason[0] = '\0';
    return bridge_missing(w, "a test of validity");
}

#endif
