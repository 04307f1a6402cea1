/* cf_time.c: counts days in each calendar, and reads and writes times. */
#include "cf_time.h"

#include "cf.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#define CF_TIME_MAX_WORD 16
#define CF_TIME_REFORM 15821015 /* the first Gregorian day */
#define CF_TIME_REFORM_GAP 10   /* the days that were left out before it */
#define CF_TIME_MAX_DAYS 366e9
#define CF_TIME_MINUTE (60 * CF_TIME_SECOND)

/* ---- Calendars ---- */

static const struct {
    const char *name;
    const char *words;
    double days_in_year;
} cf_time_calendars[] = {
    [CF_CALENDAR_STANDARD] = {"standard", "standard gregorian", 365.2425},
    [CF_CALENDAR_PROLEPTIC] = {"proleptic_gregorian", "proleptic_gregorian", 365.2425},
    [CF_CALENDAR_JULIAN] = {"julian", "julian", 365.25},
    [CF_CALENDAR_365] = {"noleap", "noleap 365_day", 365},
    [CF_CALENDAR_366] = {"all_leap", "all_leap 366_day", 366},
    [CF_CALENDAR_360] = {"360_day", "360_day", 360},
};

cf_calendar cf_time_calendar(const char *name) {
    for (cf_calendar c = CF_CALENDAR_STANDARD; c <= CF_CALENDAR_360; c++) {
        if (cf_is_one_of(name ? name : "standard", cf_time_calendars[c].words)) return c;
    }
    return CF_CALENDAR_UNKNOWN;
}

int64_t cf_time_day(cf_calendar calendar, cf_date date) {
    if (calendar == CF_CALENDAR_360) return 360 * date.year + INT64_C(30) * date.month + date.day;
    if (calendar == CF_CALENDAR_STANDARD) {
        bool reformed = (date.year * 100 + date.month) * 100 + date.day >= CF_TIME_REFORM;
        calendar = reformed ? CF_CALENDAR_PROLEPTIC : CF_CALENDAR_JULIAN;
    }
    /* Years that start in March have their leap day last. */
    int64_t year = date.year - (date.month < 3);
    int64_t days = 365 * year + (153 * ((date.month + 9) % 12) + 2) / 5 + date.day;
    if (calendar == CF_CALENDAR_365) return days;
    if (calendar == CF_CALENDAR_366) return days + year;
    days += floor_divide(year, 4);
    if (calendar == CF_CALENDAR_JULIAN) return days - 2; /* so that the two agree in the year 250 */
    return days - floor_divide(year, 100) + floor_divide(year, 400);
}

static cf_date cf_time_first_of(int64_t months) {
    int64_t year = floor_divide(months, 12);
    return (cf_date){year, (int)(months - 12 * year) + 1, 1};
}

cf_instant cf_time_month_start(cf_calendar calendar, int64_t months) {
    return (cf_instant){cf_time_day(calendar, cf_time_first_of(months)), 0};
}

/* Guesses the month from the mean year, and steps to the right one. */
cf_date cf_time_date(cf_calendar calendar, int64_t day) {
    bool is_julian = calendar == CF_CALENDAR_STANDARD && day < 0;
    double year = cf_time_calendars[is_julian ? CF_CALENDAR_JULIAN : calendar].days_in_year;
    int64_t since = day - cf_time_month_start(calendar, 0).day;
    int64_t months = (int64_t)floor((double)since * 12 / year);
    while (cf_time_month_start(calendar, months).day > day) {
        months--;
    }
    while (cf_time_month_start(calendar, months + 1).day <= day) {
        months++;
    }
    cf_date date = cf_time_first_of(months);
    date.day += (int)(day - cf_time_day(calendar, date));
    bool follows_gap = calendar == CF_CALENDAR_STANDARD && date.year == 1582 && date.month == 10;
    if (follows_gap && date.day > 4) date.day += CF_TIME_REFORM_GAP;
    return date;
}

static cf_instant cf_time_add(cf_instant instant, int64_t nanoseconds) {
    int64_t sum = instant.nanosecond + nanoseconds;
    int64_t days = floor_divide(sum, CF_TIME_DAY);
    return (cf_instant){instant.day + days, sum - days * CF_TIME_DAY};
}

double cf_time_between(cf_instant a, cf_instant b) {
    return (double)(a.day - b.day) * (double)CF_TIME_DAY + (double)(a.nanosecond - b.nanosecond);
}

/* ---- Reading dates ---- */

static bool cf_time_accept(const char **at, const char *characters) {
    if (!**at || !strchr(characters, **at)) return false;
    (*at)++;
    return true;
}

/* Takes up to `most` digits, and returns how many there were. */
static int cf_time_digits(const char **at, int most, int *value) {
    int count = 0;
    for (*value = 0; count < most && **at >= '0' && **at <= '9'; count++) {
        *value = *value * 10 + (*(*at)++ - '0');
    }
    return count;
}

/* Takes a separator and the number after it, or neither. */
static bool cf_time_field(const char **at, const char *separators, int *value) {
    const char *next = *at;
    int found;
    if (!cf_time_accept(&next, separators) || !cf_time_digits(&next, 2, &found)) return false;
    *at = next;
    *value = found;
    return true;
}

static bool cf_time_word(const char **at, const char *words) {
    char word[CF_TIME_MAX_WORD] = {0};
    const char *start = *at + strspn(*at, " ");
    size_t size = strcspn(start, " ");
    memcpy(word, start, BASE_MIN(size, sizeof word - 1));
    if (!cf_is_one_of(word, words)) return false;
    *at = start + size + strspn(start + size, " ");
    return true;
}

/* A date and time as they were written. */
typedef struct cf_time_stamp {
    cf_date date;
    int year_digits;
    int months;         /* the period's length, if it is a year or a month */
    int64_t length;     /* or else in nanoseconds */
    int64_t nanosecond; /* in UTC, so it may lie outside the day */
} cf_time_stamp;

/* Takes as much of hh:mm:ss.fff as there is. */
static bool cf_time_scan_clock(const char **at, cf_time_stamp *out) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    int fraction = 0;
    if (!cf_time_digits(at, 2, &hour)) return false;
    out->length = cf_time_field(at, ":", &minute) ? CF_TIME_MINUTE : CF_TIME_HOUR;
    if (cf_time_field(at, ":", &second)) out->length = 0;
    if (out->length == 0 && cf_time_accept(at, ".,")) {
        for (int digits = cf_time_digits(at, 9, &fraction); digits < 9; digits++) {
            fraction *= 10;
        }
        *at += strspn(*at, "0123456789");
    }
    out->nanosecond = hour * CF_TIME_HOUR + minute * CF_TIME_MINUTE + second * CF_TIME_SECOND;
    out->nanosecond += fraction;
    return minute < 60 && second <= 60 && (hour < 24 || out->nanosecond == CF_TIME_DAY);
}

/* UDUNITS lets an offset go without its plus sign. */
static bool cf_time_scan_zone(const char **at, cf_time_stamp *out) {
    *at += strspn(*at, " ");
    if (!**at || cf_time_word(at, "Z UTC GMT")) return true;
    int sign = **at == '-' ? -1 : 1;
    int hours;
    int minutes = 0;
    cf_time_accept(at, "+-");
    if (!cf_time_digits(at, 2, &hours)) return false;
    if (!cf_time_field(at, ":", &minutes)) cf_time_digits(at, 2, &minutes);
    out->nanosecond -= sign * (hours * CF_TIME_HOUR + minutes * CF_TIME_MINUTE);
    return hours < 24 && minutes < 60;
}

static bool cf_time_scan(const char *text, cf_time_stamp *out) {
    const char **at = &text;
    *out = (cf_time_stamp){.date = {0, 1, 1}, .months = 12};
    text += strspn(text, " ");
    int sign = *text == '-' ? -1 : 1;
    int year;
    cf_time_accept(at, "+-");
    out->year_digits = cf_time_digits(at, 9, &year);
    out->date.year = (int64_t)sign * year;
    if (cf_time_field(at, "-", &out->date.month)) out->months = 1;
    if (cf_time_field(at, "-", &out->date.day)) {
        out->months = 0;
        out->length = CF_TIME_DAY;
        text += strspn(text, " ");
        bool has_clock = cf_time_accept(at, "Tt") || (*text >= '0' && *text <= '9');
        if (has_clock && !cf_time_scan_clock(at, out)) return false;
        if (!cf_time_scan_zone(at, out)) return false;
    }
    return out->year_digits > 0 && text[strspn(text, " ")] == '\0';
}

static bool cf_time_place(const cf_time_stamp *stamp, cf_calendar calendar, cf_instant *out) {
    if (calendar == CF_CALENDAR_UNKNOWN || stamp->date.month < 1 || stamp->date.month > 12)
        return false;
    int64_t day = cf_time_day(calendar, stamp->date);
    *out = cf_time_add((cf_instant){day, 0}, stamp->nanosecond);
    cf_date back = cf_time_date(calendar, day);
    return back.month == stamp->date.month && back.day == stamp->date.day;
}

int cf_time_read(worker *w, const char *text, cf_calendar calendar, cf_period *out) {
    cf_time_stamp stamp;
    /* Neither 20080616 nor 08-06-16 should pass for a year. */
    if (!cf_time_scan(text, &stamp) || stamp.year_digits < 4 ||
        (stamp.year_digits > 4 && stamp.months == 12)) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "\"%.60s\" is not a time such as 2008-06 or 2008-06-16T12:30:00", text);
    }
    if (calendar == CF_CALENDAR_UNKNOWN)
        return worker_fail(w, ARRAYDB_ERROR, "the calendar of \"%.60s\" is not known", text);
    if (!cf_time_place(&stamp, calendar, &out->start)) {
        return worker_fail(w, ARRAYDB_ERROR, "the %s calendar has no date %.60s",
                           cf_time_calendars[calendar].name, text);
    }
    int64_t next_month = 12 * stamp.date.year + stamp.date.month - 1 + stamp.months;
    out->end = stamp.months > 0 ? cf_time_month_start(calendar, next_month)
                                : cf_time_add(out->start, stamp.length);
    return ARRAYDB_OK;
}

/* ---- Units ---- */

/* In nanoseconds, or 0. */
static double cf_time_unit(const char **at, cf_calendar calendar) {
    static const struct {
        double nanoseconds;
        const char *words;
        cf_calendar only_in;
    } units[] = {
        {360 * 86400e9, "years year yr", CF_CALENDAR_360},
        {365 * 86400e9, "years year yr common_years common_year", CF_CALENDAR_365},
        {366 * 86400e9, "years year yr", CF_CALENDAR_366},
        {30 * 86400e9, "months month", CF_CALENDAR_360},
        {604800e9, "weeks week", 0},
        {86400e9, "days day d", 0},
        {3600e9, "hours hour hrs hr h", 0},
        {60e9, "minutes minute mins min", 0},
        {1e9, "seconds second secs sec s", 0},
        {1e6, "milliseconds millisecond msec ms", 0},
        {1e3, "microseconds microsecond us", 0},
        {1, "nanoseconds nanosecond ns", 0},
    };
    for (size_t i = 0; i < BASE_COUNT(units); i++) {
        if (units[i].only_in && units[i].only_in != calendar) continue;
        if (cf_time_word(at, units[i].words)) return units[i].nanoseconds;
    }
    return 0;
}

bool cf_time_parse(const char *text, cf_calendar calendar, cf_time_units *out) {
    cf_time_stamp stamp;
    out->calendar = calendar;
    out->nanoseconds = cf_time_unit(&text, calendar);
    return out->nanoseconds > 0 && cf_time_word(&text, "since") && cf_time_scan(text, &stamp) &&
           (stamp.months < 12 || stamp.year_digits <= 4) &&
           cf_time_place(&stamp, calendar, &out->origin);
}

int cf_time_units_of(worker *w, const char *units, const char *calendar, cf_time_units *out) {
    cf_calendar known = cf_time_calendar(calendar);
    if (!units) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "there are no units such as \"days since 2000-01-01\"");
    }
    if (known == CF_CALENDAR_UNKNOWN)
        return worker_fail(w, ARRAYDB_ERROR, "the calendar \"%.60s\" is not known", calendar);
    if (cf_time_parse(units, known, out)) return ARRAYDB_OK;
    const char *rest = units;
    if (cf_time_word(&rest, "months month years year yr") && cf_time_word(&rest, "since")) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "the units \"%.60s\" have no one length in the %s calendar", units,
                           cf_time_calendars[known].name);
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "the units \"%.60s\" are not like \"days since 2000-01-01\"", units);
}

/* ---- Numbers ---- */

/* Hours and days are often kept as float32, which misses most whole minutes by a little. */
static double cf_time_round(double nanoseconds, double time, double unit) {
    bool is_coarse = unit >= (double)CF_TIME_MINUTE;
    double blur = fabs(time) * unit * (FLT_EPSILON / 2);
    if (is_coarse && blur < 10.0 * CF_TIME_SECOND && (double)(float)time == time) {
        double whole = round(nanoseconds / (double)CF_TIME_MINUTE) * (double)CF_TIME_MINUTE;
        if (fabs(whole - nanoseconds) <= blur) return whole;
    }
    double grain = is_coarse ? 1e6 : 1;
    while (grain < fabs(time) * unit * DBL_EPSILON && grain < (double)CF_TIME_SECOND) {
        grain *= 10;
    }
    return round(nanoseconds / grain) * grain;
}

bool cf_time_instant(const cf_time_units *units, double time, cf_instant *out) {
    double unit = fmin(units->nanoseconds, (double)CF_TIME_DAY);
    double count = time * (units->nanoseconds / unit);
    double per_day = (double)CF_TIME_DAY / unit;
    if (!(fabs(count / per_day) < CF_TIME_MAX_DAYS)) return false;
    double days = floor(count / per_day);
    double rest = cf_time_round(fma(-days, per_day, count) * unit, time, units->nanoseconds);
    *out = cf_time_add(units->origin, (int64_t)rest);
    out->day += (int64_t)days;
    return true;
}

double cf_time_number(const cf_time_units *units, cf_instant instant) {
    cf_time_units seconds = {(double)CF_TIME_SECOND, instant, units->calendar};
    return cf_time_convert(0, &seconds, units);
}

/* Counts in the finer unit, in which whole times stay exact, and rounds once at the end. */
double cf_time_convert(double time, const cf_time_units *from, const cf_time_units *to) {
    double fine = BASE_MIN(from->nanoseconds, to->nanoseconds);
    double seconds = 86400 * (double)(from->origin.day - to->origin.day) +
                     (double)(from->origin.nanosecond - to->origin.nanosecond) / 1e9;
    double shift = fine < 1e9 ? seconds * (1e9 / fine) : seconds / (fine / 1e9);
    return (time * (from->nanoseconds / fine) + shift) / (to->nanoseconds / fine);
}

cf_time_text cf_time_format(const cf_time_units *units, double time) {
    cf_time_text out = {{0}};
    cf_instant instant;
    if (!cf_time_instant(units, time, &instant)) return out;
    cf_date date = cf_time_date(units->calendar, instant.day);
    int second = (int)(instant.nanosecond / CF_TIME_SECOND);
    int fraction = (int)(instant.nanosecond % CF_TIME_SECOND);
    int decimals = 9;
    for (; decimals > 0 && fraction % 1000 == 0; decimals -= 3) {
        fraction /= 1000;
    }
    int size = snprintf(out.text, sizeof out.text, "%.4" PRId64 "-%02d-%02dT%02d:%02d:%02d%s%.*dZ",
                        date.year, date.month, date.day, second / 3600, second / 60 % 60,
                        second % 60, decimals > 0 ? "." : "", decimals, fraction);
    return size > 0 ? out : (cf_time_text){{0}};
}
