/* cells_axis.c: finds the indexes whose coordinates meet a comparison of SQL's. */
#include "cells.h"

#include <math.h>
#include <stdlib.h>

#define CELLS_MOST_LISTED ((int64_t)1 << 16) /* that are held in memory */

/* A coordinate that is written may miss its cell's by this share of the way to the next. */
#define CELLS_TOLERANCE 1e-3

typedef struct cells_target {
    bool is_valid;
    double number;
    cf_instant instant; /* on an axis of times */
} cells_target;

bool cells_axis_is_time(const arraydb_axis *axis, cf_time_units *units) {
    cf_calendar calendar = cf_time_calendar(axis->calendar);
    return axis->coordinates != ARRAYDB_COORDINATES_NONE && axis->units &&
           calendar != CF_CALENDAR_UNKNOWN && cf_time_parse(axis->units, calendar, units);
}

void cells_axes_open(const view *v, arena *a, cells_axis *axes) {
    for (int n = 0; n < v->schema.domain.rank; n++) {
        axes[n] = (cells_axis){.view = v, .arena = a, .number = n};
        axes[n].is_time = cells_axis_is_time(&v->schema.axes[n], &axes[n].units);
    }
}

static int cells_axis_prepare(worker *w, cells_axis *axis) {
    if (axis->order != ORDER_UNKNOWN) return ARRAYDB_OK;
    const view *v = axis->view;
    int n = axis->number;
    if (!v->coordinates[n]) {
        axis->order = v->schema.axes[n].step < 0 ? ORDER_FALLING : ORDER_RISING;
        return ARRAYDB_OK;
    }
    const box *domain = &v->schema.domain;
    int64_t count = box_extent(domain, n);
    if (count > 0 && count <= CELLS_MOST_LISTED) {
        double *listed = arena_allocate(w, axis->arena, (uint64_t)count * sizeof *listed);
        if (!listed) return ARRAYDB_NOMEM;
        int rc = view_read_coordinates(w, v, n, domain->lo[n], domain->hi[n], listed);
        if (rc != ARRAYDB_OK) return rc;
        axis->listed = listed;
    }
    return order_of_coordinates(w, v->coordinates[n], &axis->order);
}

int cells_axis_at(worker *w, const cells_axis *axis, int64_t index, double *out) {
    const view *v = axis->view;
    if (!axis->listed) return view_read_coordinates(w, v, axis->number, index, index, out);
    *out = axis->listed[index - v->schema.domain.lo[axis->number]];
    return ARRAYDB_OK;
}

static int cells_axis_target(worker *w, cells_axis *axis, sqlite3_value *value, cells_target *out) {
    *out = (cells_target){0};
    if (!axis->is_time) {
        sql_number given = sql_number_of(value);
        out->is_valid = sql_number_is_valid(&given);
        out->number = given.real;
    } else if (sqlite3_value_type(value) == SQLITE_TEXT) {
        const void *text = sqlite3_value_text(value);
        int size = sqlite3_value_bytes(value);
        out->is_valid = instant_read(text, size, axis->units.calendar, &out->instant);
        if (out->is_valid) out->number = cf_time_number(&axis->units, out->instant);
    }
    return cells_axis_prepare(w, axis);
}

/* The sign of a coordinate, as it is shown, less the target. */
static int cells_axis_compare(const cells_axis *axis, double coordinate,
                              const cells_target *target) {
    cf_instant instant;
    if (axis->is_time && cf_time_instant(&axis->units, coordinate, &instant)) {
        double between = cf_time_between(instant, target->instant);
        return (between > 0) - (between < 0);
    }
    return (coordinate > target->number) - (coordinate < target->number);
}

/* On a sorted axis, the first index from lo to hi + 1 that is at the target or past it, or with
 * `is_strict` past it. */
static int cells_axis_bisect(worker *w, const cells_axis *axis, const cells_target *target,
                             bool is_strict, int64_t lo, int64_t hi, int64_t *out) {
    int direction = axis->order == ORDER_FALLING ? -1 : 1;
    while (lo <= hi) {
        int64_t middle = lo + (hi - lo) / 2;
        double coordinate;
        int rc = cells_axis_at(w, axis, middle, &coordinate);
        if (rc != ARRAYDB_OK) return rc;
        if (direction * cells_axis_compare(axis, coordinate, target) >= (int)is_strict) {
            hi = middle - 1;
        } else {
            lo = middle + 1;
        }
    }
    *out = lo;
    return ARRAYDB_OK;
}

/* On an axis that is not sorted, trims the ends that lie on an excluded side of the target. */
static void cells_axis_trim(const cells_axis *axis, const cells_target *target, int excluded,
                            int64_t *lo, int64_t *hi) {
    int64_t first = axis->view->schema.domain.lo[axis->number];
    while (*lo <= *hi && cells_axis_compare(axis, axis->listed[*lo - first], target) == excluded) {
        ++*lo;
    }
    while (*lo <= *hi && cells_axis_compare(axis, axis->listed[*hi - first], target) == excluded) {
        --*hi;
    }
}

/* Cuts off the coordinates below the target, or with `side` 1 those above it. */
static int cells_axis_exclude(worker *w, const cells_axis *axis, const cells_target *target,
                              int side, box *b) {
    int64_t *lo = &b->lo[axis->number];
    int64_t *hi = &b->hi[axis->number];
    if (axis->order == ORDER_NONE) {
        if (axis->listed) cells_axis_trim(axis, target, side, lo, hi);
        return ARRAYDB_OK;
    }
    bool cuts_end = (side > 0) == (axis->order == ORDER_RISING);
    int64_t found;
    int rc = cells_axis_bisect(w, axis, target, cuts_end, *lo, *hi, &found);
    if (rc == ARRAYDB_OK && cuts_end) *hi = found - 1;
    if (rc == ARRAYDB_OK && !cuts_end) *lo = found;
    return rc;
}

int cells_axis_narrow(worker *w, cells_axis *axis, cells_comparison comparison,
                      sqlite3_value *value, box *b) {
    if (sqlite3_value_type(value) == SQLITE_NULL) b->hi[axis->number] = b->lo[axis->number] - 1;
    if (box_is_empty(b)) return ARRAYDB_OK;
    cells_target target;
    int rc = cells_axis_target(w, axis, value, &target);
    if (rc != ARRAYDB_OK || !target.is_valid) return rc;
    if (comparison != CELLS_LESS && comparison != CELLS_AT_MOST) {
        rc = cells_axis_exclude(w, axis, &target, -1, b);
    }
    if (rc == ARRAYDB_OK && comparison != CELLS_GREATER && comparison != CELLS_AT_LEAST) {
        rc = cells_axis_exclude(w, axis, &target, 1, b);
    }
    return rc;
}

/* ---- Order ---- */

typedef struct cells_ranked {
    double coordinate;
    int64_t index;
} cells_ranked;

/* SQL puts nulls first. */
static int cells_compare_ranked(const void *a, const void *b) {
    double left = ((const cells_ranked *)a)->coordinate;
    double right = ((const cells_ranked *)b)->coordinate;
    if (isnan(left) || isnan(right)) return !isnan(left) - !isnan(right);
    return (left > right) - (left < right);
}

int cells_axis_order(worker *w, cells_axis *axis, const box *b, bool *falls, int64_t **sequence) {
    int rc = cells_axis_prepare(w, axis);
    *falls = axis->order == ORDER_FALLING;
    *sequence = NULL;
    if (rc != ARRAYDB_OK || axis->order != ORDER_NONE || box_is_empty(b)) return rc;
    uint64_t count = (uint64_t)box_extent(b, axis->number);
    int64_t *indexes = scratch_allocate(w, size_multiply(count, sizeof *indexes));
    cells_ranked *ranked = scratch_allocate(w, size_multiply(count, sizeof *ranked));
    if (!indexes || !ranked) return ARRAYDB_NOMEM;
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        ranked[i].index = b->lo[axis->number] + (int64_t)i;
        rc = cells_axis_at(w, axis, ranked[i].index, &ranked[i].coordinate);
    }
    if (rc != ARRAYDB_OK) return rc;
    qsort(ranked, (size_t)count, sizeof *ranked, cells_compare_ranked);
    for (size_t i = 0; i < count; i++) {
        indexes[i] = ranked[i].index;
    }
    *sequence = indexes;
    return ARRAYDB_OK;
}

/* ---- One coordinate, for a write ---- */

static int cells_axis_matches(worker *w, const cells_axis *axis, const cells_target *target,
                              int64_t index, bool *matches) {
    int64_t lo = axis->view->schema.domain.lo[axis->number];
    int64_t hi = axis->view->schema.domain.hi[axis->number];
    *matches = false;
    if (index < lo || index > hi) return ARRAYDB_OK;
    double own;
    int rc = cells_axis_at(w, axis, index, &own);
    if (rc != ARRAYDB_OK || isnan(own)) return rc;
    *matches = cells_axis_compare(axis, own, target) == 0;
    if (*matches || axis->is_time || axis->order == ORDER_NONE) return ARRAYDB_OK;
    double before = NAN;
    double after = NAN;
    if (index > lo) rc = cells_axis_at(w, axis, index - 1, &before);
    if (index < hi && rc == ARRAYDB_OK) rc = cells_axis_at(w, axis, index + 1, &after);
    double gap = fmin(fabs(own - before), fabs(own - after));
    *matches = fabs(own - target->number) <= gap * CELLS_TOLERANCE;
    return rc;
}

static int cells_axis_search(worker *w, const cells_axis *axis, const cells_target *target,
                             int64_t *index, bool *found) {
    int64_t lo = axis->view->schema.domain.lo[axis->number];
    int64_t hi = axis->view->schema.domain.hi[axis->number];
    int rc = ARRAYDB_OK;
    if (axis->order != ORDER_NONE) {
        rc = cells_axis_bisect(w, axis, target, false, lo, hi, &hi);
        lo = hi - 1;
    }
    for (int64_t i = hi; i >= lo && rc == ARRAYDB_OK && !*found; i--) {
        *index = i;
        rc = cells_axis_matches(w, axis, target, i, found);
    }
    return rc;
}

/* Regular coordinates go on beyond the domain, which an open axis may grow to. */
static bool cells_axis_extrapolate(const cells_axis *axis, const cells_target *target,
                                   int64_t *index) {
    const arraydb_axis *own = &axis->view->schema.axes[axis->number];
    double place = (target->number - own->origin) / own->step;
    if (!(fabs(place) < 0x1p53 && fabs(place - round(place)) <= CELLS_TOLERANCE)) return false;
    *index = (int64_t)round(place);
    double coordinate = own->origin + round(place) * own->step;
    return !axis->is_time || cells_axis_compare(axis, coordinate, target) == 0;
}

int cells_axis_find(worker *w, cells_axis *axis, sqlite3_value *value, bool has_guess,
                    int64_t *index) {
    cells_target target;
    bool found = false;
    int rc = cells_axis_target(w, axis, value, &target);
    if (rc != ARRAYDB_OK) return rc;
    if (target.is_valid && !axis->view->coordinates[axis->number]) {
        found = cells_axis_extrapolate(axis, &target, index);
    } else if (target.is_valid) {
        if (has_guess) rc = cells_axis_matches(w, axis, &target, *index, &found);
        if (rc == ARRAYDB_OK && !found) rc = cells_axis_search(w, axis, &target, index, &found);
    }
    if (rc != ARRAYDB_OK || found) return rc;
    const char *text = (const char *)sqlite3_value_text(value);
    return worker_fail(w, ARRAYDB_ERROR, "no cell has the coordinate '%s'", text ? text : "");
}
