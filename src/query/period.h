/* period.h: the calendar's periods along a time axis: years, months, days and their cycles. */
#ifndef QUERY_PERIOD_H
#define QUERY_PERIOD_H

#include "../format/cf_time.h"
#include "coordinate.h"

typedef enum period_unit {
    PERIOD_YEAR,
    PERIOD_SEASON, /* December to February, and so on */
    PERIOD_MONTH,
    PERIOD_DAY,
    PERIOD_HOUR,
    PERIOD_MINUTE,
    PERIOD_UNITS
} period_unit;

/* A unit's places in a larger one, as in "month of year". */
typedef struct period_cycle {
    period_unit unit;
    period_unit of;
    const char *axis; /* the name of a climatology's axis */
    int least;
    int greatest;
} period_cycle;

/* PERIOD_UNITS or NULL if there is no such thing. */
INTERNAL period_unit period_unit_named(const char *name);
INTERNAL const period_cycle *period_find_cycle(period_unit unit, period_unit of);
INTERNAL const period_cycle *period_cycle_of_axis(const arraydb_axis *axis);

/* Periods are numbered in their order. */
INTERNAL int64_t period_number(cf_calendar calendar, period_unit unit, cf_instant instant);
INTERNAL cf_instant period_start(cf_calendar calendar, period_unit unit, int64_t period);
INTERNAL int period_place(cf_calendar calendar, const period_cycle *cycle, int64_t period);

/* Fails unless an axis has times that can be read as dates. */
INTERNAL bool period_units_of_axis(graph *g, const frame *f, int axis, cf_time_units *out);

/* ---- Labels for the indexes of an axis ---- */

#define PERIOD_NO_LABEL INT64_MIN

/* The indexes from `first` up to the next run's. */
typedef struct period_run {
    int64_t first;
    int64_t label;
} period_run;

/* After the last run comes one more, which only marks the end. */
typedef struct period_runs {
    period_run *items;
    size_t count;
} period_runs;

/* Labels each index of a time axis with its period's number, or a null time with none. */
INTERNAL bool period_label_axis(graph *g, const frame *f, int axis, const cf_time_units *units,
                                period_unit unit, period_runs *out);

/* Turns such labels into their places in a cycle. */
INTERNAL void period_fold(cf_calendar calendar, const period_cycle *cycle, period_runs runs);

/* The run that holds an index. */
INTERNAL const period_run *period_run_at(period_runs runs, int64_t index);

/* ---- Cutting by dates ---- */

/* The indexes whose times lie in a period, or are its instant. */
INTERNAL coordinate_run period_find_range(const coordinate_line *line, const cf_time_units *units,
                                          cf_period period);

/* What one date selects: all of a period that is longer than the axis's steps, and then it sets
 * *is_range; or else one step, or none. */
INTERNAL coordinate_run period_find_date(const coordinate_line *line, const cf_time_units *units,
                                         cf_period period, bool *is_range);

#endif
