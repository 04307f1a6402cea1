/* bridge.c: contexts of GEOS, its errors, and values to and from its geometries. */
#include "bridge.h"

#include "wkb.h"

#include <stdio.h>

int bridge_missing(worker *w, const char *what) {
    return worker_fail(w, ARRAYDB_ERROR,
                       "%s needs GEOS, and a library that is built with -DARRAYDB_WITH_GEOS", what);
}

#ifdef ARRAYDB_WITH_GEOS

/* GEOS has one interruption callback for the process, and gives it no argument. */
static _Thread_local bridge *bridge_innermost;
static GEOSInterruptCallback *_Atomic bridge_host_callback;

/* GEOS_interruptRequest() would stop whichever thread looks next, which may be another handle's or
 * the host's. This is what GEOS then calls, geos::util::Interrupt::interrupt(), and it stops only
 * its caller. Where it cannot be linked, a call of GEOS runs to its end. */
#ifdef __ELF__
extern void bridge_throw(void) __asm__("_ZN4geos4util9Interrupt9interruptEv")
    __attribute__((weak, visibility("default")));
#else
static void (*const bridge_throw)(void) = NULL;
#endif

static void bridge_poll(void) {
    const bridge *b = bridge_innermost;
    GEOSInterruptCallback *host = bridge_host_callback;
    if (b && bridge_throw && worker_check_interrupt(b->w) != ARRAYDB_OK) bridge_throw();
    if (!b && host) host();
}

static void bridge_hear(const char *message, void *context) {
    bridge *b = context;
    snprintf(b->message, sizeof b->message, "%.*s", (int)strcspn(message, "\n"), message);
}

int bridge_begin(worker *w, bridge *b) {
    static atomic_bool is_polling;
    if (!is_polling && !atomic_exchange(&is_polling, true)) {
        bridge_host_callback = GEOS_interruptRegisterCallback(bridge_poll);
    }
    *b = (bridge){.geos = GEOS_init_r(), .w = w, .outer = bridge_innermost};
    bridge_innermost = b;
    if (!b->geos) return worker_fail(w, ARRAYDB_NOMEM, "out of memory in GEOS");
    GEOSContext_setErrorMessageHandler_r(b->geos, bridge_hear, b);
    return ARRAYDB_OK;
}

void bridge_end(bridge *b) {
    bridge_innermost = b->outer;
    if (b->geos) GEOS_finish_r(b->geos);
}

int bridge_fail(bridge *b) {
    int rc = worker_check_interrupt(b->w);
    if (rc != ARRAYDB_OK) return rc;
    if (strstr(b->message, "bad_alloc")) {
        return worker_fail(b->w, ARRAYDB_NOMEM, "out of memory in GEOS");
    }
    return worker_fail(b->w, ARRAYDB_ERROR, "GEOS failed: %s", b->message);
}

int bridge_take(bridge *b, GEOSGeometry *result, GEOSGeometry **out) {
    *out = result;
    return result ? ARRAYDB_OK : bridge_fail(b);
}

void bridge_free(bridge *b, GEOSGeometry *g) {
    if (g) GEOSGeom_destroy_r(b->geos, g);
}

int bridge_require_valid(bridge *b, const GEOSGeometry *g) {
    int type = GEOSGeomTypeId_r(b->geos, g);
    int rc = ARRAYDB_OK;
    if (type == GEOS_MULTIPOLYGON || type == GEOS_GEOMETRYCOLLECTION) {
        int count = GEOSGetNumGeometries_r(b->geos, g);
        for (int i = 0; rc == ARRAYDB_OK && i < count; i++) {
            rc = bridge_require_valid(b, GEOSGetGeometryN_r(b->geos, g, i));
        }
    }
    if (type != GEOS_POLYGON || GEOSisValid_r(b->geos, g) == 1) return rc;
    char *reason = GEOSisValidReason_r(b->geos, g);
    if (!reason) return bridge_fail(b);
    worker_describe(b->w, "a polygon is not valid: %s; repair it with ST_MakeValid", reason);
    GEOSFree_r(b->geos, reason);
    return ARRAYDB_ERROR;
}

/* ---- Reading ---- */

int bridge_read(bridge *b, span wkb, GEOSGeometry **out) {
    geo_facts facts;
    *out = NULL;
    int rc = geo_inspect(b->w, wkb, &facts);
    if (rc != ARRAYDB_OK) return rc;
    GEOSWKBReader *reader = GEOSWKBReader_create_r(b->geos);
    if (!reader) return bridge_fail(b);
    rc = bridge_take(b, GEOSWKBReader_read_r(b->geos, reader, wkb.bytes, wkb.size), out);
    GEOSWKBReader_destroy_r(b->geos, reader);
    if (rc == ARRAYDB_OK) GEOSSetSRID_r(b->geos, *out, facts.srid);
    return rc;
}

/* ---- Writing. GEOS's own writer would give Z to only some members, and NaN for a Z. ---- */

static int bridge_write_points(bridge *b, const GEOSGeometry *g, geo_path_kind kind, bool has_z,
                               buffer *out) {
    const GEOSCoordSequence *sequence = g ? GEOSGeom_getCoordSeq_r(b->geos, g) : NULL;
    unsigned count = 0;
    if (!sequence || !GEOSCoordSeq_getSize_r(b->geos, sequence, &count)) return bridge_fail(b);
    scratch_mark mark = scratch_save(b->w);
    double *xyz = scratch_allocate(b->w, (uint64_t)count * 3 * sizeof *xyz);
    int rc = xyz ? ARRAYDB_OK : ARRAYDB_NOMEM;
    if (xyz && count && !GEOSCoordSeq_copyToBuffer_r(b->geos, sequence, xyz, has_z, false)) {
        rc = bridge_fail(b);
    }
    for (size_t i = 0; rc == ARRAYDB_OK && has_z && i < count; i++) {
        if (isnan(xyz[3 * i + 2])) xyz[3 * i + 2] = 0;
    }
    wkb_points points = {kind, count, has_z, false, (const uint8_t *)xyz};
    if (rc == ARRAYDB_OK) wkb_put_points(b->w, out, &points, has_z);
    scratch_restore(b->w, mark);
    return rc;
}

static int bridge_write_rings(bridge *b, const GEOSGeometry *g, bool has_z, buffer *out) {
    int holes = GEOSGetNumInteriorRings_r(b->geos, g);
    wkb_put_count(b->w, out, (size_t)holes + 1);
    int rc = bridge_write_points(b, GEOSGetExteriorRing_r(b->geos, g), GEO_PATH_SHELL, has_z, out);
    for (int i = 0; rc == ARRAYDB_OK && i < holes; i++) {
        const GEOSGeometry *hole = GEOSGetInteriorRingN_r(b->geos, g, i);
        rc = bridge_write_points(b, hole, GEO_PATH_HOLE, has_z, out);
    }
    return rc;
}

static int bridge_write_node(bridge *b, const GEOSGeometry *g, bool has_z, int srid, buffer *out) {
    static const arraydb_shape shapes[] = {ARRAYDB_POINT,        ARRAYDB_LINESTRING,
                                           ARRAYDB_LINESTRING,   ARRAYDB_POLYGON,
                                           ARRAYDB_MULTIPOINT,   ARRAYDB_MULTILINESTRING,
                                           ARRAYDB_MULTIPOLYGON, ARRAYDB_GEOMETRYCOLLECTION};
    int type = GEOSGeomTypeId_r(b->geos, g);
    if (type < 0 || type > GEOS_GEOMETRYCOLLECTION) return bridge_fail(b);
    arraydb_shape shape = shapes[type];
    if (GEOSisEmpty_r(b->geos, g)) {
        wkb_put_empty(b->w, out, shape, has_z, srid);
        return ARRAYDB_OK;
    }
    wkb_put_header(b->w, out, shape, has_z, srid);
    if (shape == ARRAYDB_POINT) return bridge_write_points(b, g, GEO_PATH_POINT, has_z, out);
    if (shape == ARRAYDB_LINESTRING) return bridge_write_points(b, g, GEO_PATH_LINE, has_z, out);
    if (shape == ARRAYDB_POLYGON) return bridge_write_rings(b, g, has_z, out);
    int count = GEOSGetNumGeometries_r(b->geos, g);
    wkb_put_count(b->w, out, (size_t)count);
    int rc = ARRAYDB_OK;
    for (int i = 0; rc == ARRAYDB_OK && i < count; i++) {
        rc = bridge_write_node(b, GEOSGetGeometryN_r(b->geos, g, i), has_z, 0, out);
    }
    return rc;
}

static bool bridge_has_z(bridge *b, const GEOSGeometry *g) {
    if (GEOSGeomTypeId_r(b->geos, g) < GEOS_MULTIPOINT) return GEOSHasZ_r(b->geos, g) == 1;
    int count = GEOSGetNumGeometries_r(b->geos, g);
    for (int i = 0; i < count; i++) {
        if (bridge_has_z(b, GEOSGetGeometryN_r(b->geos, g, i))) return true;
    }
    return false;
}

int bridge_write(bridge *b, const GEOSGeometry *g, int srid, buffer *out) {
    int rc = bridge_write_node(b, g, bridge_has_z(b, g), srid, out);
    return rc == ARRAYDB_OK ? buffer_status(out) : rc;
}

#endif
