/* spacing.c: compares listed coordinates with a regular grid. */
#include "spacing.h"

#include <math.h>

#define SPACING_RUN 2048

static int spacing_compare(worker *w, const view *v, int axis, spacing *s) {
    int64_t lo = v->schema.domain.lo[axis];
    int64_t length = box_extent(&v->schema.domain, axis);
    double run[SPACING_RUN];
    for (int64_t start = 0; start < length && s->finite; start += SPACING_RUN) {
        int64_t count = BASE_MIN(length - start, SPACING_RUN);
        int rc = view_read_coordinates(w, v, axis, lo + start, lo + start + count - 1, run);
        if (rc != ARRAYDB_OK) return rc;
        for (int64_t i = 0; i < count; i++) {
            double distance = fabs(run[i] - (s->first + (double)(start + i) * s->step));
            s->deviation = BASE_MAX(s->deviation, distance);
            s->finite &= isfinite(run[i]) != 0;
        }
    }
    return ARRAYDB_OK;
}

int spacing_measure(worker *w, const view *v, int axis, spacing *out) {
    int64_t lo = v->schema.domain.lo[axis];
    int64_t hi = v->schema.domain.hi[axis];
    *out = (spacing){.step = v->schema.axes[axis].step, .finite = true};
    int rc = view_read_coordinates(w, v, axis, lo, lo, &out->first);
    if (rc == ARRAYDB_OK) rc = view_read_coordinates(w, v, axis, hi, hi, &out->last);
    if (rc != ARRAYDB_OK || v->schema.axes[axis].coordinates == ARRAYDB_COORDINATES_REGULAR) {
        return rc;
    }
    out->step = hi > lo ? (out->last - out->first) / (double)(hi - lo) : 0;
    return spacing_compare(w, v, axis, out);
}
