/* cf_time.h: times as the CF conventions give them, counts of a unit since a date, and as ISO 8601
 * text. Every calendar has a year 0, as in ISO 8601, and none has leap seconds. */
#ifndef FORMAT_CF_TIME_H
#define FORMAT_CF_TIME_H

#include "../base/worker.h"

#define CF_TIME_SECOND INT64_C(1000000000) /* in nanoseconds */
#define CF_TIME_HOUR (3600 * CF_TIME_SECOND)
#define CF_TIME_DAY (24 * CF_TIME_HOUR)

typedef enum cf_calendar {
    CF_CALENDAR_UNKNOWN,
    CF_CALENDAR_STANDARD, /* Julian until 4 October 1582, then Gregorian */
    CF_CALENDAR_PROLEPTIC,
    CF_CALENDAR_JULIAN,
    CF_CALENDAR_365,
    CF_CALENDAR_366,
    CF_CALENDAR_360
} cf_calendar;

typedef struct cf_date {
    int64_t year;
    int month; /* from 1, as the day is */
    int day;
} cf_date;

typedef struct cf_instant {
    int64_t day;        /* counted from some day that the calendar fixes */
    int64_t nanosecond; /* of that day, in UTC */
} cf_instant;

/* What a text such as "2008-06" stands for: from `start` up to, but without, `end`. A text with
 * seconds is an instant, and then the two are equal. */
typedef struct cf_period {
    cf_instant start;
    cf_instant end;
} cf_period;

typedef struct cf_time_units {
    double nanoseconds; /* in one unit */
    cf_instant origin;
    cf_calendar calendar;
} cf_time_units;

/* ---- Calendars ---- */

/* NULL is the standard calendar. */
INTERNAL cf_calendar cf_time_calendar(const char *name);

/* The number of a day, and back. The month must be from 1 to 12. */
INTERNAL int64_t cf_time_day(cf_calendar calendar, cf_date date);
INTERNAL cf_date cf_time_date(cf_calendar calendar, int64_t day);

/* The start of a month, counted from January of the year 0. */
INTERNAL cf_instant cf_time_month_start(cf_calendar calendar, int64_t months);

/* a - b in nanoseconds. Its sign is exact. */
INTERNAL double cf_time_between(cf_instant a, cf_instant b);

/* ---- An axis's numbers ---- */

/* Understands texts such as "hours since 1970-01-01 00:00:00". Months and years are units only in
 * the calendars where they have one length. */
INTERNAL bool cf_time_parse(const char *text, cf_calendar calendar, cf_time_units *out);

/* The same for an axis's units and calendar, either of which may be NULL, with the cause of a
 * failure described. */
INTERNAL int cf_time_units_of(worker *w, const char *units, const char *calendar,
                              cf_time_units *out);

/* Rounds away what the number is too coarse to mean, so that 5/24 of a day is 05:00. It fails for
 * a NaN, and past a billion years. */
INTERNAL bool cf_time_instant(const cf_time_units *units, double time, cf_instant *out);
INTERNAL double cf_time_number(const cf_time_units *units, cf_instant instant);

INTERNAL double cf_time_convert(double time, const cf_time_units *from, const cf_time_units *to);

/* ---- ISO 8601 ---- */

/* Takes "2008", "2008-06", and so on to "2008-06-16T12:30:00.25+02:00", where a blank may stand
 * for the T. A time with no offset is in UTC. A date that the calendar lacks is an error. */
INTERNAL int cf_time_read(worker *w, const char *text, cf_calendar calendar, cf_period *out);

typedef struct cf_time_text {
    char text[64];
} cf_time_text;

/* As "2008-06-16T12:30:00Z", with 3, 6 or 9 decimals if it needs them. It is empty where
 * cf_time_instant() fails. */
INTERNAL cf_time_text cf_time_format(const cf_time_units *units, double time);

#endif
