/* overlay.c: the operations that GEOS does for us, from EWKB to EWKB. */
#include "bridge.h"

#include <stdio.h>

#ifdef ARRAYDB_WITH_GEOS

/* Members that overlap, as ST_Collect leaves them, stand for their union. */
static int overlay_read(bridge *b, span wkb, GEOSGeometry **out, int *srid) {
    int rc = bridge_read(b, wkb, out);
    if (rc == ARRAYDB_OK) rc = geo_common_srid(b->w, *srid, GEOSGetSRID_r(b->geos, *out), srid);
    if (rc != ARRAYDB_OK) return rc;
    GEOSGeometry *parts = *out;
    bool is_collection = GEOSGeomTypeId_r(b->geos, parts) == GEOS_GEOMETRYCOLLECTION;
    if (!is_collection && GEOSisValid_r(b->geos, parts) == 1) return ARRAYDB_OK;
    rc = bridge_require_valid(b, parts);
    if (rc != ARRAYDB_OK) return rc;
    rc = bridge_take(b, GEOSUnaryUnion_r(b->geos, parts), out);
    bridge_free(b, parts);
    return rc;
}

int bridge_overlay(worker *w, bridge_overlay_kind kind, span first, span second, buffer *out) {
    static GEOSGeometry *(*const operations[])(GEOSContextHandle_t, const GEOSGeometry *,
                                               const GEOSGeometry *) = {
        GEOSIntersection_r, GEOSUnion_r, GEOSDifference_r, GEOSSymDifference_r};
    GEOSGeometry *left = NULL;
    GEOSGeometry *right = NULL;
    GEOSGeometry *result = NULL;
    int srid = 0;
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = overlay_read(&b, first, &left, &srid);
    if (rc == ARRAYDB_OK) rc = overlay_read(&b, second, &right, &srid);
    if (rc == ARRAYDB_OK) rc = bridge_take(&b, operations[kind](b.geos, left, right), &result);
    if (rc == ARRAYDB_OK) rc = bridge_write(&b, result, srid, out);
    bridge_free(&b, result);
    bridge_free(&b, right);
    bridge_free(&b, left);
    bridge_end(&b);
    return rc;
}

int bridge_check_polygons(worker *w, span wkb) {
    GEOSGeometry *g = NULL;
    bridge b;
    int rc = bridge_begin(w, &b);
    if (rc == ARRAYDB_OK) rc = bridge_read(&b, wkb, &g);
    if (rc == ARRAYDB_OK) rc = bridge_require_valid(&b, g);
    bridge_free(&b, g);
    bridge_end(&b);
    return rc;
}

static GEOSGeometry *overlay_derive(GEOSContextHandle_t geos, bridge_derivation kind,
                                    const GEOSGeometry *g, double tolerance) {
    switch (kind) {
    case BRIDGE_UNARY_UNION:
    case BRIDGE_CHECKED_UNION:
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

int bridge_check_polygons(worker *w, span wkb) {
    (void)wkb;
    return bridge_missing(w, "this operation on geometry");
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
