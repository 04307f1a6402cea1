/* epoch.c: chooses the unit and the origin in which integer times stay exact. */
#include "epoch.h"

#include "cf_time.h"

#include <math.h>

#define EPOCH_RUN 1024
#define EPOCH_EXACT (INT64_C(1) << 53)

static const struct {
    const char *name;
    int64_t nanoseconds;
} epoch_units[] = {{"seconds", CF_TIME_SECOND},
                   {"milliseconds", 1000000},
                   {"microseconds", 1000},
                   {"nanoseconds", 1}};

/* Each coordinate is (time - shift) / divisor. */
typedef struct epoch_source {
    source base;
    const source *times;
    int64_t shift;
    int64_t divisor;
} epoch_source;

typedef struct epoch_range {
    int64_t least;
    int64_t greatest;
    int64_t divisor; /* the greatest power of 1,000 that divides all, up to a second */
} epoch_range;

/* The least integer is NumPy's NaT, which xarray writes with no _FillValue. */
static bool epoch_is_null(const cell_buffer *cells, size_t i) {
    return (cells->has_nulls && cells->nulls[i]) ||
           ((const int64_t *)cells->values)[i] == INT64_MIN;
}

static int epoch_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const epoch_source *e = (const epoch_source *)s;
    size_t count = (size_t)box_cells(b);
    scratch_mark mark = scratch_save(w);
    cell_buffer stored;
    int rc = cell_buffer_allocate(w, ARRAYDB_INT64, count, &stored);
    if (rc == ARRAYDB_OK) rc = source_read(w, e->times, b, &stored);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        bool is_null = epoch_is_null(&stored, i);
        int64_t steps = is_null ? 0 : (((const int64_t *)stored.values)[i] - e->shift) / e->divisor;
        ((double *)out->values)[i] = is_null ? NAN : (double)steps;
    }
    out->has_nulls = false;
    scratch_restore(w, mark);
    return rc;
}

static int epoch_measure(worker *w, const source *times, epoch_range *range) {
    int64_t values[EPOCH_RUN];
    uint8_t nulls[EPOCH_RUN];
    int rc = ARRAYDB_OK;
    for (int64_t at = 0; at <= times->domain.hi[0] && rc == ARRAYDB_OK; at += EPOCH_RUN) {
        box run = {1, {at}, {BASE_MIN(at + EPOCH_RUN - 1, times->domain.hi[0])}};
        cell_buffer cells = {values, nulls, false};
        rc = source_read(w, times, &run, &cells);
        for (int64_t i = 0; i < box_extent(&run, 0) && rc == ARRAYDB_OK; i++) {
            if (epoch_is_null(&cells, (size_t)i)) continue;
            range->least = BASE_MIN(range->least, values[i]);
            range->greatest = BASE_MAX(range->greatest, values[i]);
            while (values[i] % range->divisor != 0) {
                range->divisor /= 1000;
            }
        }
        if (rc == ARRAYDB_OK) rc = worker_check_interrupt(w);
    }
    return rc;
}

static bool epoch_is_exact(const epoch_range *range, int64_t shift, int64_t divisor) {
    int64_t ends[2];
    return !__builtin_sub_overflow(range->least, shift, &ends[0]) &&
           !__builtin_sub_overflow(range->greatest, shift, &ends[1]) &&
           ends[0] / divisor >= -EPOCH_EXACT && ends[1] / divisor <= EPOCH_EXACT;
}

/* `per_second` of the file's units make a second. */
static int epoch_choose(worker *w, arena *a, const cf_time_units *units, int64_t per_second,
                        epoch_source *e, arraydb_axis *axis) {
    epoch_range range = {INT64_MAX, INT64_MIN, per_second};
    int rc = epoch_measure(w, e->times, &range);
    if (rc != ARRAYDB_OK || range.least > range.greatest || epoch_is_exact(&range, 0, 1)) return rc;
    int64_t seconds = epoch_is_exact(&range, 0, range.divisor) ? 0 : range.least / per_second;
    if (!epoch_is_exact(&range, seconds * per_second, range.divisor)) {
        worker_notice(w, "the times of axis %s need more than 53 bits, and are rounded",
                      axis->name);
        return ARRAYDB_OK;
    }

    /* The finest unit that serves is the likeliest to hold the times of the next file too. */
    while (range.divisor > 1 &&
           epoch_is_exact(&range, seconds * per_second, range.divisor / 1000)) {
        range.divisor /= 1000;
    }
    cf_time_units in_seconds = {(double)CF_TIME_SECOND, units->origin, units->calendar};
    cf_time_text origin = cf_time_format(&in_seconds, (double)seconds);
    const char *since = seconds ? origin.text : strstr(axis->units, " since ") + strlen(" since ");
    for (size_t i = 0; i < BASE_COUNT(epoch_units) && since[0]; i++) {
        if (epoch_units[i].nanoseconds != CF_TIME_SECOND / per_second * range.divisor) continue;
        e->shift = seconds * per_second;
        e->divisor = range.divisor;
        axis->units = arena_format(w, a, "%s since %s", epoch_units[i].name, since);
        if (!axis->units) return ARRAYDB_NOMEM;
    }
    return ARRAYDB_OK;
}

int epoch_convert(worker *w, arena *a, const source *times, arraydb_axis *axis,
                  const source **out) {
    static const source_methods methods = {.read = epoch_read};
    epoch_source *e = arena_allocate(w, a, sizeof *e);
    if (!e) return ARRAYDB_NOMEM;
    *e = (epoch_source){{&methods, ARRAYDB_FLOAT64, times->domain, times->tiles}, times, 0, 1};
    *out = &e->base;
    cf_time_units units;
    if (!axis->units || !strstr(axis->units, " since ") ||
        !cf_time_parse(axis->units, cf_time_calendar(axis->calendar), &units)) {
        return ARRAYDB_OK;
    }
    for (size_t i = 0; i < BASE_COUNT(epoch_units); i++) {
        if (units.nanoseconds != (double)epoch_units[i].nanoseconds) continue;
        return epoch_choose(w, a, &units, CF_TIME_SECOND / epoch_units[i].nanoseconds, e, axis);
    }
    return ARRAYDB_OK;
}
