/* csv_time.c: dates and times as people spell them, at the pace of a file of millions. */
#include "csv_parts.h"

#include "cf_time.h"

#define CSV_MAX_TIME 64 /* bytes */
#define CSV_SECOND INT64_C(1000000)
#define CSV_MINUTE (60 * CSV_SECOND)
#define CSV_HOUR (60 * CSV_MINUTE)
#define CSV_DAY (24 * CSV_HOUR)

typedef struct csv_stamp {
    const uint8_t *at; /* in a copy with a zero after it */
    cf_date date;      /* with the day first, if it has an order */
    bool has_order;
    bool is_too_fine;
    int64_t clock; /* in UTC, so it may lie outside the day */
} csv_stamp;

static bool csv_stamp_accept(csv_stamp *s, char c) {
    bool found = *s->at == (uint8_t)c;
    s->at += found;
    return found;
}

static void csv_stamp_skip(csv_stamp *s, const char *characters) {
    s->at += strspn((const char *)s->at, characters);
}

/* Takes up to `most` digits, and returns how many there were. */
static int csv_stamp_number(csv_stamp *s, int most, int *value) {
    int count = 0;
    for (*value = 0; count < most && (unsigned)*s->at - '0' < 10; count++) {
        *value = *value * 10 + (*s->at++ - '0');
    }
    return count;
}

static span csv_stamp_letters(const csv_stamp *s) {
    span word = {s->at, 0};
    while ((unsigned)(s->at[word.size] | 0x20) - 'a' < 26) {
        word.size++;
    }
    return word;
}

static bool csv_stamp_word(csv_stamp *s, const char *words) {
    span word = csv_stamp_letters(s);
    if (word.size == 0 || !csv_is_one_of(word, words)) return false;
    s->at += word.size;
    return true;
}

static bool csv_stamp_month(csv_stamp *s) {
    static const char *const months[] = {"jan january ", "feb february ", "mar march ",
                                         "apr april ",   "may ",          "jun june ",
                                         "jul july ",    "aug august ",   "sep sept september ",
                                         "oct october ", "nov november ", "dec december "};
    for (int i = 0; i < 12; i++) {
        if (!csv_stamp_word(s, months[i])) continue;
        s->date.month = i + 1;
        csv_stamp_skip(s, " -/.,");
        return true;
    }
    return false;
}

static bool csv_stamp_year(csv_stamp *s) {
    int year;
    int digits = csv_stamp_number(s, 4, &year);
    s->date.year = year;
    return digits == 4;
}

/* 2024-02-01, 2024/2/1, 2024-Feb-01 or 20240201. */
static bool csv_stamp_after_year(csv_stamp *s) {
    char mark = (char)*s->at;
    cf_date *date = &s->date;
    if (mark != '-' && mark != '/' && mark != '.') {
        return csv_stamp_number(s, 2, &date->month) == 2 && csv_stamp_number(s, 2, &date->day) == 2;
    }
    s->at++;
    bool has_month =
        csv_stamp_number(s, 2, &date->month) ? csv_stamp_accept(s, mark) : csv_stamp_month(s);
    return has_month && csv_stamp_number(s, 2, &date->day);
}

/* 1 Feb 2024, 01-Feb-2024, 1.2.2024 or 1/2/2024. */
static bool csv_stamp_after_day(csv_stamp *s) {
    char mark = (char)*s->at;
    csv_stamp_skip(s, " -/.");
    if (!csv_stamp_number(s, 2, &s->date.month)) return csv_stamp_month(s) && csv_stamp_year(s);
    s->has_order = mark != '.'; /* nobody puts the month first with points */
    return mark != ' ' && csv_stamp_accept(s, mark) && csv_stamp_year(s);
}

static bool csv_stamp_date(csv_stamp *s) {
    if (*s->at > '9' && csv_stamp_word(s, "mon tue wed thu fri sat sun ")) csv_stamp_skip(s, ", ");
    int first;
    int digits = csv_stamp_number(s, 4, &first);
    if (digits == 4) {
        s->date.year = first;
        return csv_stamp_after_year(s);
    }
    if (digits > 0) {
        s->date.day = first;
        return digits <= 2 && csv_stamp_after_day(s);
    }
    if (!csv_stamp_month(s) || !csv_stamp_number(s, 2, &s->date.day)) return false;
    csv_stamp_skip(s, ", ");
    return csv_stamp_year(s);
}

static int csv_stamp_fraction(csv_stamp *s) {
    int fraction;
    for (int digits = csv_stamp_number(s, 6, &fraction); digits < 6; digits++) {
        fraction *= 10;
    }
    for (; (unsigned)*s->at - '0' < 10; s->at++) {
        s->is_too_fine |= *s->at != '0';
    }
    return fraction;
}

/* 9:05, 09:05:30.25, 090530 or 9:05 PM. */
static bool csv_stamp_clock(csv_stamp *s) {
    int hour;
    int minute;
    int second = 0;
    int fraction = 0;
    if (!csv_stamp_number(s, 2, &hour)) return false;
    bool has_colons = csv_stamp_accept(s, ':');
    if (csv_stamp_number(s, 2, &minute) != 2) return false;
    if (has_colons ? csv_stamp_accept(s, ':') : (unsigned)*s->at - '0' < 10) {
        if (csv_stamp_number(s, 2, &second) != 2) return false;
        if (csv_stamp_accept(s, '.') || csv_stamp_accept(s, ',')) fraction = csv_stamp_fraction(s);
    }
    csv_stamp_accept(s, ' ');
    if (*s->at && *s->at != 'Z') {
        bool is_late = csv_stamp_word(s, "pm ");
        bool has_half = is_late || csv_stamp_word(s, "am ");
        if (has_half && hour > 12) return false;
        if (has_half) hour = hour % 12 + (is_late ? 12 : 0);
    }
    s->clock = hour * CSV_HOUR + minute * CSV_MINUTE + second * CSV_SECOND + fraction;
    return minute < 60 && second <= 60 && (hour < 24 || s->clock == CSV_DAY);
}

static bool csv_stamp_zone(csv_stamp *s) {
    csv_stamp_accept(s, ' ');
    if (!csv_stamp_accept(s, 'Z') && *s->at) csv_stamp_word(s, "z utc gmt ");
    int sign = *s->at == '-' ? -1 : 1;
    if (!csv_stamp_accept(s, '+') && !csv_stamp_accept(s, '-')) return true;
    int hours;
    int minutes;
    if (!csv_stamp_number(s, 2, &hours)) return false;
    csv_stamp_accept(s, ':');
    int digits = csv_stamp_number(s, 2, &minutes);
    s->clock -= sign * (hours * CSV_HOUR + minutes * CSV_MINUTE);
    return digits != 1 && hours <= 14 && minutes < 60;
}

static bool csv_scan_stamp(span text, csv_stamp *s) {
    if (text.size < strlen("1.2.2024") || text.size >= CSV_MAX_TIME) return false;
    uint8_t copy[CSV_MAX_TIME];
    memcpy(copy, text.bytes, text.size);
    copy[text.size] = '\0';
    *s = (csv_stamp){.at = copy};
    bool is_good = csv_stamp_date(s);
    if (is_good && *s->at) {
        const uint8_t *end_of_date = s->at;
        if (!csv_stamp_accept(s, 'T')) csv_stamp_skip(s, ", t");
        is_good = s->at > end_of_date && csv_stamp_clock(s) && csv_stamp_zone(s);
    }
    is_good = is_good && s->at == copy + text.size;
    s->at = NULL;
    return is_good;
}

static bool csv_is_date(cf_date date) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1) return false;
    if (date.day <= lengths[date.month - 1]) return true;
    bool is_leap = date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
    return date.month == 2 && date.day == 29 && is_leap;
}

static cf_date csv_date_in_order(const csv_stamp *s, unsigned order) {
    bool is_swapped = s->has_order && order == CSV_MONTH_FIRST;
    return is_swapped ? (cf_date){s->date.year, s->date.day, s->date.month} : s->date;
}

static bool csv_place_time(cf_date date, int64_t clock, int64_t *out) {
    if (!csv_is_date(date)) return false;
    int64_t day = cf_time_day(CF_CALENDAR_PROLEPTIC, date);
    *out = (day - cf_time_day(CF_CALENDAR_PROLEPTIC, (cf_date){1970, 1, 1})) * CSV_DAY + clock;
    return true;
}

csv_meaning csv_classify_time(span text) {
    csv_meaning m = {0};
    csv_stamp s;
    if (!csv_scan_stamp(text, &s)) return m;
    if (csv_is_date(csv_date_in_order(&s, CSV_DAY_FIRST))) m.readings |= CSV_DAY_FIRST;
    if (csv_is_date(csv_date_in_order(&s, CSV_MONTH_FIRST))) m.readings |= CSV_MONTH_FIRST;
    if (s.has_order && s.date.day != s.date.month) m.traits |= CSV_HAS_ORDER;
    if (s.is_too_fine) m.traits |= CSV_IS_TOO_FINE;
    return m;
}

bool csv_read_time(span text, unsigned order, int64_t *out) {
    csv_stamp s;
    return csv_scan_stamp(text, &s) && csv_place_time(csv_date_in_order(&s, order), s.clock, out);
}

/* Hours and minutes are whole, but for the last of the parts. */
static bool csv_join_clock(const span *parts, int count, char mark, int64_t *out) {
    static const int64_t units[] = {CSV_HOUR, CSV_MINUTE, CSV_SECOND};
    static const double limits[] = {24, 60, 61};
    *out = 0;
    if (count > (int)BASE_COUNT(units)) return false;
    for (int i = 0; i < count; i++) {
        double value;
        if (!csv_read_real(parts[i], mark, &value) || value < 0 || value > limits[i]) return false;
        if (i + 1 < count && value != floor(value)) return false;
        *out += llrint(value * (double)units[i]);
    }
    return true;
}

static bool csv_join_numbers(const span *parts, int count, char mark, int64_t *out) {
    double values[3] = {0, 1, 1};
    int date_parts = BASE_MIN(count, 3);
    for (int i = 0; i < date_parts; i++) {
        if (!csv_read_real(parts[i], mark, &values[i])) return false;
        if (values[i] != floor(values[i]) || values[i] < 1 || values[i] > 9999) return false;
    }
    if (parts[0].size < 4) return false; /* a year of two digits has no century */
    cf_date date = {(int64_t)values[0], (int)values[1], (int)values[2]};
    int64_t clock;
    return csv_join_clock(parts + date_parts, count - date_parts, mark, &clock) &&
           csv_place_time(date, clock, out);
}

bool csv_join_time(const span *parts, int count, unsigned order, char mark, int64_t *out) {
    if (!csv_read_time(parts[0], order, out)) return csv_join_numbers(parts, count, mark, out);
    int64_t clock;
    if (csv_join_clock(parts + 1, count - 1, mark, &clock)) {
        *out += clock;
        return true;
    }
    uint8_t joined[CSV_MAX_TIME];
    size_t size = parts[0].size + 1 + parts[1].size;
    if (count != 2 || size > sizeof joined) return false;
    memcpy(joined, parts[0].bytes, parts[0].size);
    joined[parts[0].size] = ' ';
    memcpy(joined + parts[0].size + 1, parts[1].bytes, parts[1].size);
    return csv_read_time((span){joined, size}, order, out);
}
