/* cf_time.h: times as the CF conventions give them: counts of a unit since a date. */
#ifndef FORMAT_CF_TIME_H
#define FORMAT_CF_TIME_H

#include "../base/base.h"

typedef enum cf_calendar {
    CF_CALENDAR_UNKNOWN,
    CF_CALENDAR_STANDARD, /* Julian until 4 October 1582, then Gregorian */
    CF_CALENDAR_PROLEPTIC,
    CF_CALENDAR_JULIAN,
    CF_CALENDAR_365,
    CF_CALENDAR_366,
    CF_CALENDAR_360
} cf_calendar;

typedef struct cf_time_units {
    double nanoseconds; /* in one unit */
    int64_t day;        /* of the date, counted from some day that the calendar fixes */
    double seconds;     /* into that day, in UTC */
} cf_time_units;

/* NULL is the standard calendar. */
INTERNAL cf_calendar cf_time_calendar(const char *name);

/* Understands texts such as "hours since 1970-01-01 00:00:00", but not months or years, which
 * have no one length. */
INTERNAL bool cf_time_parse(const char *text, cf_calendar calendar, cf_time_units *out);

INTERNAL double cf_time_convert(double time, const cf_time_units *from, const cf_time_units *to);

#endif
