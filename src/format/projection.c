/* projection.c: asks the plug-in about coordinate systems, and has it transform points. */
#include "projection.h"

#include "../geo/wkb.h"
#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>

#define PROJECTION_TASK "reprojection"
#define PROJECTION_PREFIX "EPSG:"
#define PROJECTION_BATCH 4096 /* points between looks for an interruption */

struct projection {
    const plugin_table *table;
    void *transform;
};

const char *projection_name(int srid, char out[PROJECTION_NAME_SIZE]) {
    snprintf(out, PROJECTION_NAME_SIZE, PROJECTION_PREFIX "%d", srid);
    return out;
}

static int projection_code_between(const char *text, const char *before, const char *after) {
    if (strncmp(text, before, strlen(before)) != 0) return 0;
    char *end = NULL;
    long code = strtol(text + strlen(before), &end, 10);
    return code > 0 && code < INT32_MAX && strcmp(end, after) == 0 ? (int)code : 0;
}

/* Just two brackets close the identifier of the whole system. More close that of a part. */
int projection_named_code(const char *crs) {
    int code = projection_code_between(crs, PROJECTION_PREFIX, "");
    for (const char *at = crs; !code && (at = strchr(at, ',')); at++) {
        code = projection_code_between(at, ",ID[\"EPSG\",", "]]");
        if (!code) code = projection_code_between(at, ",AUTHORITY[\"EPSG\",\"", "\"]]");
    }
    return code;
}

static int projection_describe(worker *w, const char *crs, int *code, bool *is_lonlat) {
    const plugin_table *table = NULL;
    int rc = plugin_load_for(w, "reading a coordinate system", &table);
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    rc = table->describe_crs(plugin_enter(w, NULL, &frame), crs, code, is_lonlat);
    return plugin_leave(&frame, rc);
}

int projection_srid_of(worker *w, const char *crs, int *srid) {
    *srid = projection_named_code(crs);
    return *srid ? ARRAYDB_OK : projection_describe(w, crs, srid, NULL);
}

int projection_is_lonlat(worker *w, const char *crs, bool *is_lonlat) {
    int srid = projection_named_code(crs);
    *is_lonlat = geo_metric_of(srid) == GEO_SPHERE;
    return srid ? ARRAYDB_OK : projection_describe(w, crs, NULL, is_lonlat);
}

static void projection_close(worker *w, void *object) {
    (void)w;
    const projection *p = object;
    p->table->close_transform(p->transform);
}

int projection_new(worker *w, arena *a, const char *from, const char *to, projection **out) {
    *out = NULL;
    projection *p = arena_allocate(w, a, sizeof *p);
    int rc = p ? plugin_load_for(w, PROJECTION_TASK, &p->table) : ARRAYDB_NOMEM;
    if (rc != ARRAYDB_OK) return rc;
    plugin_frame frame;
    rc = p->table->open_transform(plugin_enter(w, NULL, &frame), from, to, &p->transform);
    rc = plugin_leave(&frame, rc);
    if (rc == ARRAYDB_OK) rc = arena_defer(w, a, projection_close, p);
    if (rc == ARRAYDB_OK) *out = p;
    return rc;
}

int projection_apply(worker *w, projection *p, double *x, double *y, size_t count) {
    int rc = ARRAYDB_OK;
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i += PROJECTION_BATCH) {
        plugin_frame frame;
        rc = p->table->transform(plugin_enter(w, NULL, &frame), p->transform, x + i, y + i,
                                 BASE_MIN(count - i, PROJECTION_BATCH));
        rc = plugin_leave(&frame, rc);
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    return rc;
}

static int projection_move(worker *w, void *context, double *x, double *y, size_t count) {
    double *before = scratch_allocate(w, (uint64_t)count * 2 * sizeof *before);
    if (!before) return ARRAYDB_NOMEM;
    memcpy(before, x, count * sizeof *x);
    memcpy(before + count, y, count * sizeof *y);
    int rc = projection_apply(w, context, x, y, count);
    for (size_t i = 0; rc == ARRAYDB_OK && i < count; i++) {
        if (!isnan(x[i])) continue;
        rc = worker_fail(w, ARRAYDB_ERROR, "the point (%.15g %.15g) has no place in the new system",
                         before[i], before[count + i]);
    }
    return rc;
}

int projection_apply_wkb(worker *w, projection *p, span wkb, int srid, buffer *out) {
    return wkb_move(w, wkb, srid, projection_move, p, out);
}
