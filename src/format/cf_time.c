/* cf_time.c: parses units of time, and counts days in each calendar. */
#include "cf_time.h"

#include "cf.h"

#define CF_TIME_MAX_WORD 16
#define CF_TIME_REFORM 15821015 /* the first Gregorian day */

cf_calendar cf_time_calendar(const char *name) {
    static const char *const names[] = {
        [CF_CALENDAR_STANDARD] = "standard gregorian",
        [CF_CALENDAR_PROLEPTIC] = "proleptic_gregorian",
        [CF_CALENDAR_JULIAN] = "julian",
        [CF_CALENDAR_365] = "noleap 365_day",
        [CF_CALENDAR_366] = "all_leap 366_day",
        [CF_CALENDAR_360] = "360_day",
    };
    for (cf_calendar c = CF_CALENDAR_STANDARD; c <= CF_CALENDAR_360; c++) {
        if (cf_is_one_of(name ? name : "standard", names[c])) return c;
    }
    return CF_CALENDAR_UNKNOWN;
}

static int64_t cf_time_day(cf_calendar calendar, int64_t year, int64_t month, int64_t day) {
    if (calendar == CF_CALENDAR_360) return 360 * year + 30 * month + day;
    if (calendar == CF_CALENDAR_STANDARD) {
        bool reformed = year * 10000 + month * 100 + day >= CF_TIME_REFORM;
        calendar = reformed ? CF_CALENDAR_PROLEPTIC : CF_CALENDAR_JULIAN;
    }
    /* Years that start in March have their leap day last. */
    year -= month < 3;
    int64_t days = 365 * year + (153 * ((month + 9) % 12) + 2) / 5 + day;
    if (calendar == CF_CALENDAR_365) return days;
    if (calendar == CF_CALENDAR_366) return days + year;
    days += floor_divide(year, 4);
    if (calendar == CF_CALENDAR_JULIAN) return days - 2; /* so that the two agree in the year 250 */
    return days - floor_divide(year, 100) + floor_divide(year, 400);
}

static bool cf_time_accept(const char **at, const char *characters) {
    if (!**at || !strchr(characters, **at)) return false;
    (*at)++;
    return true;
}

/* Takes up to `most` digits, and returns how many there were. */
static int cf_time_digits(const char **at, int most, int64_t *value) {
    int count = 0;
    for (*value = 0; count < most && cf_time_accept(at, "0123456789"); count++) {
        *value = *value * 10 + ((*at)[-1] - '0');
    }
    return count;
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

static double cf_time_unit(const char **at) {
    static const struct {
        double nanoseconds;
        const char *words;
    } units[] = {
        {604800e9, "weeks week"},
        {86400e9, "days day d"},
        {3600e9, "hours hour hrs hr h"},
        {60e9, "minutes minute mins min"},
        {1e9, "seconds second secs sec s"},
        {1e6, "milliseconds millisecond msec ms"},
        {1e3, "microseconds microsecond us"},
        {1, "nanoseconds nanosecond ns"},
    };
    for (size_t i = 0; i < BASE_COUNT(units); i++) {
        if (cf_time_word(at, units[i].words)) return units[i].nanoseconds;
    }
    return 0;
}

/* Takes as much of hh:mm:ss.fff as there is. */
static double cf_time_clock(const char **at) {
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;
    int64_t fraction = 0;
    double divisor = 1;
    cf_time_digits(at, 2, &hours);
    cf_time_accept(at, ":");
    cf_time_digits(at, 2, &minutes);
    if (cf_time_accept(at, ":")) cf_time_digits(at, 2, &seconds);
    for (int n = cf_time_accept(at, ".") ? cf_time_digits(at, 15, &fraction) : 0; n > 0; n--) {
        divisor *= 10;
    }
    return (double)(3600 * hours + 60 * minutes + seconds) + (double)fraction / divisor;
}

bool cf_time_parse(const char *text, cf_calendar calendar, cf_time_units *out) {
    const char **at = &text;
    int64_t year = 0;
    int64_t month = 0;
    int64_t day = 0;
    out->nanoseconds = cf_time_unit(at);
    bool dated = out->nanoseconds > 0 && cf_time_word(at, "since") &&
                 cf_time_digits(at, 6, &year) && cf_time_accept(at, "-") &&
                 cf_time_digits(at, 2, &month) && cf_time_accept(at, "-") &&
                 cf_time_digits(at, 2, &day);
    if (!dated || month < 1 || month > 12 || day < 1 || day > 31) return false;
    out->day = cf_time_day(calendar, year, month, day);
    text += strspn(text, " T");
    out->seconds = cf_time_clock(at);
    text += strspn(text, " ");
    if (cf_time_accept(at, "-")) {
        out->seconds += cf_time_clock(at);
    } else if (!cf_time_word(at, "Z UTC GMT")) {
        cf_time_accept(at, "+");
        out->seconds -= cf_time_clock(at);
    }
    return calendar != CF_CALENDAR_UNKNOWN && text[strspn(text, " ")] == '\0';
}

/* Counts in the finer unit, in which whole times stay exact, and rounds once at the end. */
double cf_time_convert(double time, const cf_time_units *from, const cf_time_units *to) {
    double fine = BASE_MIN(from->nanoseconds, to->nanoseconds);
    double seconds = 86400 * (double)(from->day - to->day) + (from->seconds - to->seconds);
    double shift = fine < 1e9 ? seconds * (1e9 / fine) : seconds / (fine / 1e9);
    return (time * (from->nanoseconds / fine) + shift) / (to->nanoseconds / fine);
}
