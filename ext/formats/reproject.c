/* reproject.c: coordinate systems, and transforms between them. */
#include "formats.h"

#include <math.h>
#include <pthread.h>

#define REPROJECT_BATCH 1024
#define REPROJECT_SURE_MATCH 70 /* PROJ's confidence in an equal system of another name */

/* PROJ fetches grids if the environment or the host asks it to, and has one switch for the process.
 * It is off while any of our calls runs, and is then put back (T3). */
static void reproject_keep_offline(int change) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int calls;
    static bool was_online;
    pthread_mutex_lock(&lock);
    if (calls == 0) was_online = OSRGetPROJEnableNetwork();
    if (calls == 0 && was_online) OSRSetPROJEnableNetwork(FALSE);
    calls += change;
    if (calls == 0 && was_online) OSRSetPROJEnableNetwork(TRUE);
    pthread_mutex_unlock(&lock);
}

static int reproject_parse(plugin_call *call, const char *text, OGRSpatialReferenceH *crs) {
    if (formats_parse_crs(call, text, crs) == ARRAYDB_OK) return ARRAYDB_OK;
    call->error[0] = '\0';
    return formats_fail(call, ARRAYDB_ERROR,
                        "the coordinate system '%.60s' is neither a known \"EPSG:n\" nor WKT",
                        text);
}

static int reproject_own_code(OGRSpatialReferenceH crs) {
    const char *authority = OSRGetAuthorityName(crs, NULL);
    const char *code = OSRGetAuthorityCode(crs, NULL);
    if (!authority || !code) return 0;
    if (EQUAL(authority, "OGC") && EQUAL(code, "CRS84")) return 4326;
    return EQUAL(authority, "EPSG") ? (int)strtol(code, NULL, 10) : 0;
}

static int reproject_find_code(OGRSpatialReferenceH crs) {
    static const char *const any_axis_order[] = {"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES", NULL};
    int code = reproject_own_code(crs);
    if (code) return code;
    int count = 0;
    int *confidences = NULL;
    OGRSpatialReferenceH *matches = OSRFindMatches(crs, NULL, &count, &confidences);
    for (int i = 0; i < count && !code; i++) {
        if (confidences[i] >= REPROJECT_SURE_MATCH ||
            OSRIsSameEx(crs, matches[i], any_axis_order)) {
            code = reproject_own_code(matches[i]);
        }
    }
    OSRFreeSRSArray(matches);
    CPLFree(confidences);
    return code;
}

int reproject_describe_crs(plugin_call *call, const char *text, int *code, bool *is_lonlat) {
    OGRSpatialReferenceH crs = NULL;
    int rc = reproject_parse(call, text, &crs);
    if (rc != ARRAYDB_OK) return rc;
    if (code) *code = reproject_find_code(crs);
    if (is_lonlat) {
        *is_lonlat = OSRIsGeographic(crs) && !OSRIsDerivedGeographic(crs) &&
                     fabs(OSRGetAngularUnits(crs, NULL) * 180 / M_PI - 1) < 1e-6;
    }
    OSRRelease(crs);
    return rc;
}

int reproject_open_transform(plugin_call *call, const char *from, const char *to,
                             void **transform) {
    OGRSpatialReferenceH source = NULL;
    OGRSpatialReferenceH target = NULL;
    *transform = NULL;
    reproject_keep_offline(1);
    int rc = reproject_parse(call, from, &source);
    if (rc == ARRAYDB_OK) rc = reproject_parse(call, to, &target);
    if (rc == ARRAYDB_OK) *transform = OCTNewCoordinateTransformation(source, target);
    if (rc == ARRAYDB_OK && !*transform) {
        rc = formats_fail(call, ARRAYDB_ERROR, "there is no transform from %.60s to %.60s", from,
                          to);
    }
    if (source) OSRRelease(source);
    if (target) OSRRelease(target);
    reproject_keep_offline(-1);
    return rc;
}

void reproject_transform(void *transform, double *x, double *y, size_t count) {
    reproject_keep_offline(1);
    for (size_t first = 0; first < count; first += REPROJECT_BATCH) {
        int size = (int)MIN(count - first, REPROJECT_BATCH);
        int succeeded[REPROJECT_BATCH];
        memset(succeeded, 0, (size_t)size * sizeof *succeeded);
        OCTTransformEx(transform, size, x + first, y + first, NULL, succeeded);
        for (size_t i = first; i < first + (size_t)size; i++) {
            if (succeeded[i - first] && isfinite(x[i]) && isfinite(y[i])) continue;
            x[i] = NAN;
            y[i] = NAN;
        }
    }
    reproject_keep_offline(-1);
}

void reproject_close_transform(void *transform) {
    OCTDestroyCoordinateTransformation(transform);
}
