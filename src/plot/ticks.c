/* ticks.c: round numbers, degrees and dates. */
#include "ticks.h"

#include "../format/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TICKS_SLACK 1e-9 /* of a step, by which a mark may miss the axis */
#define TICKS_MINUS "\342\210\222"
#define TICKS_TIMES_SIGN "\303\227"
#define TICKS_PLAIN_POWER 5
#define TICKS_DEGREE "\302\260"
#define TICKS_DAY_SECONDS 86400.0
#define TICKS_MONTH_DAYS 30.0
#define TICKS_DIGITS 6
#define TICKS_AMPLE 3
#define TICKS_LONG_STEP 5e6        /* from which zeros are too many to count */
#define TICKS_CLIMATOLOGY_DAYS 400 /* a year, with its margins */

/* ---- Labels ---- */

/* Dividing by a power of ten gives the double nearest to 0.3, where multiplying by 0.1 does not. */
static double ticks_round(double value, double exponent) {
    double power = pow(10, fabs(exponent));
    double rounded = exponent < 0 ? round(value * power) / power : round(value / power) * power;
    return isfinite(rounded) ? rounded + 0.0 : value;
}

static void ticks_write_digits(double value, const char *suffix, char out[TICKS_LABEL_SIZE]) {
    char digits[TEXT_NUMBER_SIZE];
    /* Where powers of ten are not exact, a float hides what that does to the last digits. */
    double size = fabs(value);
    bool is_inexact = (size < 1e-20 || size > 1e20) && size > 1e-37 && size < 1e38;
    size_t length = is_inexact ? text_of_number(ARRAYDB_FLOAT32, (number){.f = (float)size}, digits)
                               : text_of_number(ARRAYDB_FLOAT64, (number){.f = size}, digits);
    if (length > 2 && strcmp(digits + length - 2, ".0") == 0) digits[length - 2] = '\0';
    snprintf(out, TICKS_LABEL_SIZE, "%s%s%s", value < 0 ? TICKS_MINUS : "", digits, suffix);
}

void ticks_write_number(double value, char out[TICKS_LABEL_SIZE]) {
    double exponent = value == 0 ? 0 : floor(log10(fabs(value))) - (TICKS_DIGITS - 1);
    ticks_write_digits(ticks_round(value, BASE_MIN(exponent, 0)), "", out);
}

const char *ticks_raised_digit(int digit) {
    static const char *const raised[] = {
        "\342\201\260", "\302\271",     "\302\262",     "\302\263",     "\342\201\264",
        "\342\201\265", "\342\201\266", "\342\201\267", "\342\201\270", "\342\201\271"};
    return raised[digit];
}

void ticks_write_time(const cf_time_units *units, double time, double apart,
                      char out[TICKS_LABEL_SIZE]) {
    cf_time_text text = cf_time_format(units, time);
    char *clock = strchr(text.text, 'T');
    double days = apart / (double)CF_TIME_DAY;
    out[0] = '\0';
    if (!clock) return;
    *clock = ' ';
    clock[days >= 360                    ? -(ptrdiff_t)strlen("-01-01")
          : days >= 27.5                 ? -(ptrdiff_t)strlen("-01")
          : days >= 1                    ? 0
          : apart >= 60 * CF_TIME_SECOND ? (ptrdiff_t)strlen(" 00:00")
                                         : (ptrdiff_t)strcspn(clock, "Z")] = '\0';
    if (strncmp(text.text, "0000-", strlen("0000-")) != 0) {
        snprintf(out, TICKS_LABEL_SIZE, "%s", text.text);
        return;
    }

    /* The year 0 is that of a climatology. */
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    ptrdiff_t month = (clock[-5] - '0') * 10 + clock[-4] - '1';
    const char *day = clock[-3] ? clock - 2 + (clock[-2] == '0') : "";
    snprintf(out, TICKS_LABEL_SIZE, "%.3s%s%.32s", months + 3 * month, *day ? " " : "", day);
}

cf_time_units ticks_seconds(cf_calendar calendar) {
    return (cf_time_units){
        (double)CF_TIME_SECOND, {cf_time_day(calendar, (cf_date){1970, 1, 1}), 0}, calendar};
}

/* ---- Steps ---- */

double ticks_round_step(double least) {
    double power = pow(10, floor(log10(least)));
    double share = least / power * (1 - TICKS_SLACK);
    return power * (share <= 1 ? 1 : share <= 2 ? 2 : share <= 5 ? 5 : 10);
}

/* The first of some steps, which end with 0, that is at least so long; else 0. */
static double ticks_listed_step(const double *steps, double least) {
    while (*steps > 0 && *steps < least) {
        steps++;
    }
    return *steps;
}

/* Sets the places only. */
static void ticks_space(double low, double high, double step, ticks *out) {
    double first = ceil(low / step - TICKS_SLACK);
    for (int i = 0; i < TICKS_MOST && first + i <= high / step + TICKS_SLACK; i++) {
        double place = ticks_round((first + i) * step, floor(log10(step) + TICKS_SLACK));
        if (out->count == 0 || place > out->marks[out->count - 1].place)
            out->marks[out->count++].place = place;
    }
}

static void ticks_write_power(int exponent, char *out, size_t room) {
    int size = abs(exponent);
    snprintf(out, room, "10%s%s%s%s", exponent < 0 ? TICKS_RAISED_MINUS : "",
             size >= 100 ? ticks_raised_digit(size / 100) : "",
             size >= 10 ? ticks_raised_digit(size / 10 % 10) : "", ticks_raised_digit(size % 10));
}

static void ticks_of_numbers(double low, double high, double step, ticks *out) {
    ticks_space(low, high, step, out);
    for (int i = 0; i < out->count; i++) {
        double place = out->marks[i].place;
        char *label = out->marks[i].label;
        if (step < TICKS_LONG_STEP || place == 0) {
            ticks_write_digits(place, "", label);
            continue;
        }
        double exponent = floor(log10(fabs(place)) + TICKS_SLACK);
        double last = BASE_MIN(floor(log10(step) + TICKS_SLACK) - exponent, 0);
        ticks_write_digits(ticks_round(place / pow(10, exponent), last), TICKS_TIMES_SIGN, label);
        size_t used = strlen(label);
        ticks_write_power((int)exponent, label + used, TICKS_LABEL_SIZE - used);
    }
}

static void ticks_of_degrees(bool is_longitude, double low, double high, double least, ticks *out) {
    static const double steps[] = {10, 20, 30, 60, 90, 180, 0};
    double step = least > 5 && least <= 180 ? ticks_listed_step(steps, least) : 0;
    step = step > 0 ? step : ticks_round_step(least);
    ticks_space(low, high, step, out);
    for (int i = 0; i < out->count; i++) {
        double place = out->marks[i].place;
        double angle = ticks_round(remainder(place, 360), floor(log10(step) + TICKS_SLACK));
        const char *east = angle > 0 ? TICKS_DEGREE "E" : TICKS_DEGREE "W";
        const char *north = angle > 0 ? TICKS_DEGREE "N" : TICKS_DEGREE "S";
        bool has_side = angle != 0 && fabs(angle) != 180;
        const char *side = is_longitude ? east : north;
        ticks_write_digits(fabs(angle), has_side ? side : TICKS_DEGREE, out->marks[i].label);
    }
}

/* The mark of factor x 10^exponent, which is written so where some marks would have many zeros. */
static void ticks_add_power(int factor, int exponent, double low, double high, ticks *out) {
    double place = log10(factor) + exponent;
    if (place < low - TICKS_SLACK || place > high + TICKS_SLACK || out->count == TICKS_MOST) return;
    ticks_mark *mark = &out->marks[out->count++];
    mark->place = place;
    if (low > -TICKS_PLAIN_POWER && high < TICKS_PLAIN_POWER) {
        ticks_write_number(factor * pow(10, exponent), mark->label);
        return;
    }
    int used =
        factor > 1 ? snprintf(mark->label, sizeof mark->label, "%d" TICKS_TIMES_SIGN, factor) : 0;
    ticks_write_power(exponent, mark->label + used, sizeof mark->label - (size_t)used);
}

static void ticks_of_powers(double low, double high, double room, ticks *out) {
    if (high - low < 1) {
        double from = pow(10, low);
        double to = pow(10, high);
        ticks_of_numbers(from, to, ticks_round_step((to - from) / room), out);
        for (int i = 0; i < out->count; i++) {
            out->marks[i].place = log10(out->marks[i].place);
        }
        return;
    }
    int step = (int)ceil((high - low) / room);
    for (int exponent = (int)floor(low / step) * step; exponent <= high + 1; exponent += step) {
        ticks_add_power(1, exponent, low, high, out);
        if (3 * (high - low) > room + 1) continue;
        ticks_add_power(2, exponent, low, high, out);
        ticks_add_power(5, exponent, low, high, out);
    }
}

/* ---- Times ---- */

static void ticks_add_time(const cf_time_units *units, cf_instant when, double apart, double low,
                           double high, ticks *out) {
    double place = cf_time_number(units, when);
    if (place < low || place > high || out->count == TICKS_MOST) return;
    ticks_mark *mark = &out->marks[out->count++];
    mark->place = place;
    bool starts_day = when.nanosecond == 0;
    ticks_write_time(units, place, starts_day ? BASE_MAX(apart, CF_TIME_DAY) : apart, mark->label);

    /* The date stands only where it is new. */
    const char *clock = starts_day ? NULL : strrchr(mark->label, ' ');
    if (clock && out->count > 1) memmove(mark->label, clock + 1, strlen(clock));
}

static void ticks_of_times(const cf_time_units *units, double low, double high, double room,
                           ticks *out) {
    static const double seconds[] = {1,     2,     5,      10,     15,     30,      60,    120,
                                     300,   600,   900,    1800,   3600,   7200,    10800, 21600,
                                     43200, 86400, 172800, 345600, 604800, 1209600, 0};
    static const double months[] = {1, 2, 3, 6, 0};
    cf_instant start;
    cf_instant end;
    if (!cf_time_instant(units, low, &start) || !cf_time_instant(units, high, &end)) return;
    double least = cf_time_between(end, start) / (double)CF_TIME_SECOND / room;
    double step =
        least < 1 ? ticks_round_step(BASE_MAX(least, 1e-6)) : ticks_listed_step(seconds, least);
    if (step > 0) {
        int64_t length = llround(step * (double)CF_TIME_SECOND);
        for (int64_t i = 0; i < TICKS_MOST; i++) {
            int64_t after = (start.nanosecond / length + i) * length;
            cf_instant when = {start.day + after / CF_TIME_DAY, after % CF_TIME_DAY};
            ticks_add_time(units, when, (double)length, low, high, out);
        }
        return;
    }
    least /= TICKS_DAY_SECONDS * TICKS_MONTH_DAYS;
    step = ticks_listed_step(months, least);
    int64_t count = llround(step > 0 ? step : 12 * ticks_round_step(BASE_MAX(least / 12.2, 1)));
    cf_date date = cf_time_date(units->calendar, start.day);
    int64_t first = floor_divide(date.year * 12 + date.month - 1, count);

    /* A climatology's month is a name for its values, and so stands in their middle. */
    bool is_climatology = end.day - start.day < TICKS_CLIMATOLOGY_DAYS &&
                          cf_time_date(units->calendar, start.day / 2 + end.day / 2).year == 0;
    for (int64_t i = 0; i < TICKS_MOST; i++) {
        cf_instant when = cf_time_month_start(units->calendar, (first + i) * count);
        if (is_climatology) when.day += (int64_t)TICKS_MONTH_DAYS / 2;
        ticks_add_time(units, when, (double)count * TICKS_MONTH_DAYS * (double)CF_TIME_DAY, low,
                       high, out);
    }
}

static void ticks_of_names(const ticks_axis *axis, double low, double high, double least,
                           ticks *out) {
    size_t step = (size_t)BASE_MIN(ceil(least), (double)axis->name_count);
    for (size_t at = 0; at < axis->name_count && out->count < TICKS_MOST; at += step) {
        if ((double)at < low || (double)at > high) continue;
        int i = out->count++;
        const char *name = axis->names[at];
        out->marks[i].place = (double)at;
        size_t size = BASE_MIN(strlen(name), TICKS_LABEL_SIZE - 1);
        while ((name[size] & 0xc0) == 0x80) { /* not inside a character */
            size--;
        }
        memcpy(out->marks[i].label, name, size);
        out->marks[i].label[size] = '\0';
    }
}

void ticks_choose(const ticks_axis *axis, double low, double high, double room, ticks *out) {
    room = BASE_MIN(BASE_MAX(room, 1), TICKS_MOST - 4);
    double least = high / room - low / room;
    out->count = 0;
    if (!(least > 0 && isfinite(least))) {
        out->marks[out->count++].place = low;
        ticks_write_number(axis->kind == TICKS_POWERS ? pow(10, low) : low, out->marks[0].label);
    } else if (axis->kind == TICKS_LONGITUDES || axis->kind == TICKS_LATITUDES) {
        ticks_of_degrees(axis->kind == TICKS_LONGITUDES, low, high, least, out);
    } else if (axis->kind == TICKS_POWERS) {
        ticks_of_powers(BASE_MAX(low, -308), BASE_MIN(high, 308), room, out);
    } else if (axis->kind == TICKS_TIMES) {
        ticks_of_times(&axis->time, low, high, room, out);
    } else if (axis->kind == TICKS_NAMES) {
        ticks_of_names(axis, low, high, least, out);
    } else {
        least = axis->kind == TICKS_WHOLE ? BASE_MAX(least, 1) : least;
        ticks_of_numbers(low, high, ticks_round_step(least), out);
    }
}

double ticks_ample_room(const ticks_axis *axis, double low, double high, double room, double most) {
    ticks marks;
    for (int more = 0; room + more <= BASE_MIN(most, TICKS_MOST); more++) {
        ticks_choose(axis, low, high, room + more, &marks);
        if (marks.count >= TICKS_AMPLE) return room + more;
    }
    return room;
}
