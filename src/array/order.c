/* order.c: passes over an axis's coordinates. */
#include "order.h"

#include "cache.h"
#include "stored.h"

#include <math.h>

#define ORDER_BATCH 4096
#define ORDER_SHORT_BATCH 64

static int order_scan(worker *w, const source *s, order_kind *out) {
    scratch_mark mark = scratch_save(w);
    double *values = scratch_allocate(w, (ORDER_BATCH + 1) * sizeof *values);
    int rc = values ? ARRAYDB_OK : ARRAYDB_NOMEM;
    bool rises = true;
    bool falls = true;
    for (int64_t lo = s->domain.lo[0]; lo <= s->domain.hi[0] && rc == ARRAYDB_OK;) {
        int64_t count = BASE_MIN(ORDER_BATCH, s->domain.hi[0] - lo + 1);
        rc = source_read(w, s, &(box){1, {lo}, {lo + count - 1}},
                         &(cell_buffer){.values = values + 1});
        if (rc != ARRAYDB_OK) break;
        if (lo == s->domain.lo[0]) values[0] = values[1];
        for (int64_t i = 0; i < count; i++) {
            rises &= values[i] <= values[i + 1];
            falls &= values[i] >= values[i + 1];
        }
        if (!rises && !falls) break;
        values[0] = values[count];
        lo += count;
        rc = worker_check_interrupt(w);
    }
    scratch_restore(w, mark);
    *out = rises ? ORDER_RISING : falls ? ORDER_FALLING : ORDER_NONE;
    return rc;
}

int order_of_coordinates(worker *w, const source *s, order_kind *out) {
    const stored_field *field = s->methods == field_methods() ? (const stored_field *)s : NULL;
    int axis = field ? field->number - TILE_COORDINATES : -1;
    cache_schema *cached = axis >= 0 ? cache_find_schema(field->txn, field->array_name) : NULL;
    *out = cached ? cached->orders[axis] : ORDER_UNKNOWN;
    int rc = *out == ORDER_UNKNOWN ? order_scan(w, s, out) : ARRAYDB_OK;
    if (cached && rc == ARRAYDB_OK) cached->orders[axis] = *out;
    cache_release_schema(w, cached);
    return rc;
}

/* ---- What may follow ---- */

static double order_sign(double from, double to) {
    return (to > from) - (to < from);
}

static int order_read(worker *w, const source *s, int64_t lo, int64_t hi, double *out) {
    int rc = worker_check_interrupt(w);
    if (rc != ARRAYDB_OK) return rc;
    scratch_mark mark = scratch_save(w);
    rc = source_read(w, s, &(box){1, {lo}, {hi}}, &(cell_buffer){.values = out});
    scratch_restore(w, mark);
    return rc;
}

int order_find_trend(worker *w, const source *s, arraydb_role role, order_trend *out) {
    double ends[2] = {NAN, NAN}; /* the last, and the one before it */
    int found = 0;
    box rest = s->domain;
    bool occupied = !box_is_empty(&rest);
    int rc = ARRAYDB_OK;
    for (int64_t count = 2; occupied && found < 2 && rc == ARRAYDB_OK; count = ORDER_SHORT_BATCH) {
        double batch[ORDER_SHORT_BATCH];
        int64_t lo = BASE_MAX(rest.lo[0], rest.hi[0] - count + 1);
        rc = order_read(w, s, lo, rest.hi[0], batch);
        if (rc != ARRAYDB_OK) break;
        for (int64_t i = rest.hi[0] - lo; i >= 0 && found < 2; i--) {
            if (!isnan(batch[i])) ends[found++] = batch[i];
        }
        rest.hi[0] = lo - 1;
        occupied = !box_is_empty(&rest);
        if (occupied && found < 2) rc = source_narrow(w, s, &rest, &occupied);
    }
    *out = (order_trend){ends[0], order_sign(ends[1], ends[0])};
    if (out->direction == 0 && found > 0 && role == ARRAYDB_ROLE_TIME) out->direction = 1;
    return rc;
}

bool order_continues(const order_trend *trend, double next) {
    return next != trend->last && order_sign(trend->last, next) * trend->direction >= 0;
}

int order_follow(worker *w, order_trend *trend, double next) {
    if (!isfinite(next)) return worker_fail(w, ARRAYDB_ERROR, "a new coordinate is %g", next);
    if (!order_continues(trend, next)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the coordinate %.15g does not come after %.15g, which is already there",
                           next, trend->last);
    }
    *trend = (order_trend){next, order_sign(trend->last, next)};
    return ARRAYDB_OK;
}

int order_check_growth(worker *w, const source *own, arraydb_role role, const source *given) {
    box rest = given->domain;
    rest.lo[0] = BASE_MAX(rest.lo[0], own->domain.hi[0] + 1);
    if (rest.lo[0] > rest.hi[0]) return ARRAYDB_OK;
    order_trend trend;
    int rc = order_find_trend(w, own, role, &trend);
    bool occupied = !isnan(trend.last);
    while (rc == ARRAYDB_OK && occupied && !box_is_empty(&rest)) {
        rc = source_narrow(w, given, &rest, &occupied);
        if (rc != ARRAYDB_OK || !occupied) break;
        double batch[ORDER_SHORT_BATCH];
        int64_t count = BASE_MIN(ORDER_SHORT_BATCH, box_extent(&rest, 0));
        rc = order_read(w, given, rest.lo[0], rest.lo[0] + count - 1, batch);
        for (int64_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
            if (!isnan(batch[i])) rc = order_follow(w, &trend, batch[i]);
        }
        rest.lo[0] += count;
    }
    return rc;
}
