/* period.c: numbering periods, and finding them along an axis. */
#include "period.h"

#include <math.h>

/* The part of the budget that the runs of one axis may take. */
#define PERIOD_BUDGET_SHARE 4

/* Steps count as shorter than a period below this share of it, so February is still a month. */
#define PERIOD_SHORTER 0.75

/* The steps on each side of a date that show an axis's pace. */
#define PERIOD_NEIGHBOURS 2

/* ---- Units and cycles ---- */

static const struct {
    const char *name;
    int months;
    int per_day;
} period_units[PERIOD_UNITS] = {
    {"year", 12, 0}, {"season", 3, 0}, {"month", 1, 0},
    {"day", 0, 1},   {"hour", 0, 24},  {"minute", 0, 24 * 60},
};

/* The axes have xarray's names, so that its climatologies are understood too. */
static const period_cycle period_cycles[] = {
    {PERIOD_SEASON, PERIOD_YEAR, "season", 1, 4},
    {PERIOD_MONTH, PERIOD_YEAR, "month", 1, 12},
    {PERIOD_DAY, PERIOD_YEAR, "dayofyear", 1, 366},
    {PERIOD_HOUR, PERIOD_DAY, "hour", 0, 23},
};

period_unit period_unit_named(const char *name) {
    period_unit unit = PERIOD_YEAR;
    while (unit < PERIOD_UNITS && !syntax_same_word(name, period_units[unit].name)) {
        unit++;
    }
    return unit;
}

const period_cycle *period_find_cycle(period_unit unit, period_unit of) {
    for (size_t i = 0; i < BASE_COUNT(period_cycles); i++) {
        if (period_cycles[i].unit == unit && period_cycles[i].of == of) return &period_cycles[i];
    }
    return NULL;
}

const period_cycle *period_cycle_of_axis(const arraydb_axis *axis) {
    if (!axis->name || axis->role != ARRAYDB_ROLE_NONE) return NULL;
    if (axis->coordinates == ARRAYDB_COORDINATES_NONE) return NULL;
    for (size_t i = 0; i < BASE_COUNT(period_cycles); i++) {
        if (strcmp(axis->name, period_cycles[i].axis) == 0) return &period_cycles[i];
    }
    return NULL;
}

int64_t period_number(cf_calendar calendar, period_unit unit, cf_instant instant) {
    int per_day = period_units[unit].per_day;
    if (per_day) return instant.day * per_day + instant.nanosecond / (CF_TIME_DAY / per_day);
    cf_date date = cf_time_date(calendar, instant.day);
    int64_t months = 12 * date.year + date.month - 1 + (unit == PERIOD_SEASON);
    return floor_divide(months, period_units[unit].months);
}

cf_instant period_start(cf_calendar calendar, period_unit unit, int64_t period) {
    int per_day = period_units[unit].per_day;
    if (!per_day) {
        return cf_time_month_start(calendar,
                                   period * period_units[unit].months - (unit == PERIOD_SEASON));
    }
    int64_t day = floor_divide(period, per_day);
    return (cf_instant){day, (period - day * per_day) * (CF_TIME_DAY / per_day)};
}

int period_place(cf_calendar calendar, const period_cycle *cycle, int64_t period) {
    int64_t length = cycle->greatest - cycle->least + 1;
    int64_t first = floor_divide(period, length) * length;
    if (cycle->unit == PERIOD_DAY) {
        int64_t year = period_number(calendar, PERIOD_YEAR, (cf_instant){period, 0});
        first = period_start(calendar, PERIOD_YEAR, year).day;
    }
    return cycle->least + (int)(period - first);
}

bool period_units_of_axis(graph *g, const frame *f, int axis, cf_time_units *out) {
    const arraydb_axis *a = &f->axes[axis];
    const char *units = a->coordinates == ARRAYDB_COORDINATES_NONE ? NULL : a->units;
    if (g->status != ARRAYDB_OK) return false;
    if (cf_time_units_of(g->w, units, a->calendar, out) == ARRAYDB_OK) return true;
    const char *cause = graph_format(g, "%s", g->w->message);
    graph_fail(g, ARRAYDB_ERROR, "the axis %s has no dates: %s", frame_axis_label(g, f, axis),
               cause);
    return false;
}

/* ---- Labels ---- */

typedef struct period_labeller {
    coordinate_line line;
    const cf_time_units *units;
    period_unit unit;
} period_labeller;

static int64_t period_label_at(const period_labeller *labeller, int64_t index) {
    cf_instant instant;
    if (!cf_time_instant(labeller->units, coordinate_at(&labeller->line, index), &instant))
        return PERIOD_NO_LABEL;
    return period_number(labeller->units->calendar, labeller->unit, instant);
}

/* The run after this one. On a sorted axis it first tries `guess` as this run's length, then
 * strides ahead or back, and closes in. */
static period_run period_next_run(const period_labeller *labeller, period_run run, int64_t guess) {
    period_run next = {labeller->line.hi + 1, PERIOD_NO_LABEL};
    bool is_sorted = labeller->line.order != ORDER_NONE && run.label != PERIOD_NO_LABEL;
    int64_t inside = run.first;
    int64_t probe = inside + (is_sorted ? guess : 1);
    for (int64_t stride = 1; inside + 1 < next.first;) {
        if (probe <= inside || probe >= next.first) probe = inside + (next.first - inside) / 2;
        int64_t label = period_label_at(labeller, probe);
        if (label != run.label || !is_sorted) {
            next = (period_run){probe, label};
        } else {
            inside = probe;
        }
        probe += inside == probe ? stride : -stride;
        if (stride < next.first - inside) stride *= 2;
    }
    return next;
}

bool period_label_axis(graph *g, const frame *f, int axis, const cf_time_units *units,
                       period_unit unit, period_runs *out) {
    period_labeller labeller = {.units = units, .unit = unit};
    if (!coordinate_open(g, f, axis, &labeller.line)) return false;
    period_run run = {labeller.line.lo, PERIOD_NO_LABEL};
    if (run.first <= labeller.line.hi) run.label = period_label_at(&labeller, run.first);
    buffer list = {0};
    buffer_append(g->w, &list, &run, sizeof run);
    for (int64_t length = 1; run.first <= labeller.line.hi && g->status == ARRAYDB_OK;) {
        period_run next =
            period_next_run(&labeller, run, BASE_MIN(length, labeller.line.hi + 1 - run.first));
        length = next.first - run.first;
        run = next;
        buffer_append(g->w, &list, &run, sizeof run);
        graph_check(g, list.failed ? ARRAYDB_NOMEM : worker_check_interrupt(g->w));
        if (list.size <= g->w->runtime->budget / PERIOD_BUDGET_SHARE) continue;
        graph_fail(g, ARRAYDB_TOOBIG, "the axis %s has too many %ss for the memory budget",
                   frame_axis_label(g, f, axis), period_units[unit].name);
    }
    if (graph_check(g, buffer_status(&list)))
        *out = (period_runs){graph_copy(g, list.bytes, list.size), list.size / sizeof run - 1};
    buffer_free(g->w, &list);
    return g->status == ARRAYDB_OK;
}

void period_fold(cf_calendar calendar, const period_cycle *cycle, period_runs runs) {
    for (size_t i = 0; i < runs.count; i++) {
        int64_t *label = &runs.items[i].label;
        if (*label != PERIOD_NO_LABEL) *label = period_place(calendar, cycle, *label);
    }
}

const period_run *period_run_at(period_runs runs, int64_t index) {
    const period_run *run = runs.items;
    for (size_t count = runs.count; count > 1; count -= count / 2) {
        if (run[count / 2].first <= index) run += count / 2;
    }
    return run;
}

/* ---- Cutting by dates ---- */

typedef struct period_range {
    const cf_time_units *units;
    cf_period period;
} period_range;

/* Compares instants, not numbers, so that a time is found in the period that it prints in. */
static int period_test(const void *argument, double time) {
    const period_range *range = argument;
    cf_instant instant;
    if (!cf_time_instant(range->units, time, &instant)) return time < 0 ? -1 : 1;
    double since = cf_time_between(instant, range->period.start);
    if (since <= 0) return since < 0 ? -1 : 0;
    return cf_time_between(instant, range->period.end) >= 0;
}

coordinate_run period_find_range(const coordinate_line *line, const cf_time_units *units,
                                 cf_period period) {
    return coordinate_find(line, period_test, &(period_range){units, period});
}

/* The shortest step near a time, in nanoseconds; infinite if the axis has none. */
static double period_pace(const coordinate_line *line, const cf_time_units *units, double time) {
    if (!line->listed) return coordinate_spacing(line) * units->nanoseconds;
    int64_t nearest = coordinate_find_nearest(line, time);
    int64_t last = BASE_MIN(nearest + PERIOD_NEIGHBOURS, line->hi);
    double pace = INFINITY;
    for (int64_t i = BASE_MAX(nearest - PERIOD_NEIGHBOURS, line->lo); i < last; i++) {
        pace = fmin(pace, fabs(coordinate_at(line, i + 1) - coordinate_at(line, i)));
    }
    return pace * units->nanoseconds;
}

/* The period that each step stands for, wherever in it the step is stamped; or PERIOD_UNITS. */
static period_unit period_of_pace(double nanoseconds) {
    double days = nanoseconds / (double)CF_TIME_DAY;
    if (days > 359.9 && days < 366.1) return PERIOD_YEAR;
    if (days > 27.9 && days < 31.1) return PERIOD_MONTH;
    return fabs(days - 1) < 1e-4 ? PERIOD_DAY : PERIOD_UNITS;
}

coordinate_run period_find_date(const coordinate_line *line, const cf_time_units *units,
                                cf_period period, bool *is_range) {
    double length = cf_time_between(period.end, period.start);
    double middle = cf_time_number(units, period.start) + length / 2 / units->nanoseconds;
    double pace = period_pace(line, units, middle);
    coordinate_run run = period_find_range(line, units, period);
    *is_range = length > 0 && (run.first < run.last || pace < PERIOD_SHORTER * length);
    if (*is_range) return run;
    if (run.first <= run.last) return (coordinate_run){run.first, run.first};
    if (length >= PERIOD_SHORTER * pace) return run; /* a step that is missing */

    period_unit unit = period_of_pace(pace);
    if (unit != PERIOD_UNITS) {
        int64_t around = period_number(units->calendar, unit, period.start);
        run = period_find_range(line, units,
                                (cf_period){period_start(units->calendar, unit, around),
                                            period_start(units->calendar, unit, around + 1)});
        if (run.first >= run.last) return run;
    }
    int64_t cell = coordinate_find_cell(line, middle);
    return (coordinate_run){BASE_MAX(cell, line->lo), cell};
}
