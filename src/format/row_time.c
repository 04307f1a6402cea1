/* row_time.c: the times of records as ISO 8601, in the proleptic Gregorian calendar. */
#include "row.h"

#include "cf_time.h"

#include <stdio.h>

#define ROW_TIME_SECOND INT64_C(1000000)
#define ROW_TIME_DAY (86400 * ROW_TIME_SECOND)
#define ROW_TIME_EPOCH 719469 /* cf_time_day() of 1970-01-01 */
#define ROW_TIME_DATE_SIZE 10
#define ROW_TIME_CLOCK_END 19
#define ROW_TIME_LONGEST 80

/* Two digits, or a number too great for any field. */
static int row_time_pair(const uint8_t *at) {
    unsigned tens = at[0] - (unsigned)'0';
    unsigned ones = at[1] - (unsigned)'0';
    return tens < 10 && ones < 10 ? (int)(10 * tens + ones) : 100;
}

static bool row_time_scan_date(const uint8_t *at, int64_t *out) {
    static const uint8_t lengths[13] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int century = row_time_pair(at);
    int year = row_time_pair(at + 2);
    cf_date date = {100 * century + year, row_time_pair(at + 5), row_time_pair(at + 8)};
    if (century > 99 || year > 99 || at[4] != '-' || at[7] != '-') return false;
    if (date.month > 12 || date.day < 1 || date.day > lengths[date.month]) return false;
    *out = (cf_time_day(CF_CALENDAR_PROLEPTIC, date) - ROW_TIME_EPOCH) * ROW_TIME_DAY;
    return true;
}

/* Adds what follows the seconds: a fraction, and Z or an offset such as +02:00. */
static bool row_time_scan_rest(const uint8_t *at, const uint8_t *end, int64_t *time) {
    if (at < end && *at == '.') {
        int64_t weight = ROW_TIME_SECOND;
        for (at++; at < end && *at >= '0' && *at <= '9'; at++) {
            weight /= 10;
            *time += weight * (*at - '0');
        }
    }
    if (at == end || (end - at == 1 && *at == 'Z')) return true;
    if (end - at != 6 || (*at != '+' && *at != '-') || at[3] != ':') return false;
    int hours = row_time_pair(at + 1);
    int minutes = row_time_pair(at + 4);
    *time -= (*at == '-' ? -60 : 60) * ROW_TIME_SECOND * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

bool row_time_scan_usual(span text, int64_t *out) {
    const uint8_t *at = text.bytes;
    if (text.size < ROW_TIME_DATE_SIZE || !row_time_scan_date(at, out)) return false;
    if (text.size == ROW_TIME_DATE_SIZE) return true;
    if (text.size < ROW_TIME_CLOCK_END || (at[10] != 'T' && at[10] != ' ')) return false;
    int hour = row_time_pair(at + 11);
    int minute = row_time_pair(at + 14);
    int second = row_time_pair(at + 17);
    if (at[13] != ':' || at[16] != ':' || hour > 23 || minute > 59 || second > 59) return false;
    *out += ROW_TIME_SECOND * (3600 * hour + 60 * minute + second);
    return row_time_scan_rest(at + ROW_TIME_CLOCK_END, at + text.size, out);
}

int row_time_read(worker *w, span text, int64_t *out) {
    if (row_time_scan_usual(text, out)) return ARRAYDB_OK;
    *out = 0;
    char copy[ROW_TIME_LONGEST + 1] = {0};
    if (text.size > 0) memcpy(copy, text.bytes, BASE_MIN(text.size, ROW_TIME_LONGEST));
    if (strlen(copy) < text.size)
        return worker_fail(w, ARRAYDB_ERROR, "\"%.60s...\" is not a time", copy);
    cf_period period;
    int rc = cf_time_read(w, copy, CF_CALENDAR_PROLEPTIC, &period);
    if (rc != ARRAYDB_OK) return rc;
    int64_t midnight;
    if (__builtin_mul_overflow(period.start.day - ROW_TIME_EPOCH, ROW_TIME_DAY, &midnight) ||
        __builtin_add_overflow(midnight, period.start.nanosecond / 1000, out))
        return worker_fail(w, ARRAYDB_ERROR, "the time %.60s is over 290,000 years away", copy);
    return ARRAYDB_OK;
}

static char *row_time_put(char *at, char before, uint32_t value, int digits) {
    if (before) *at++ = before;
    for (int i = digits - 1; i >= 0; i--) {
        at[i] = (char)('0' + value % 10);
        value /= 10;
    }
    return at + digits;
}

size_t row_time_write(int64_t time, char out[ROW_TIME_SIZE]) {
    int64_t day = floor_divide(time, ROW_TIME_DAY);
    int64_t rest = time % ROW_TIME_DAY;
    if (rest < 0) rest += ROW_TIME_DAY;
    uint32_t second = (uint32_t)(rest / ROW_TIME_SECOND);
    uint32_t fraction = (uint32_t)(rest % ROW_TIME_SECOND);
    cf_date date = cf_time_date(CF_CALENDAR_PROLEPTIC, day + ROW_TIME_EPOCH);
    char *at = date.year >= 0 && date.year <= 9999
                   ? row_time_put(out, 0, (uint32_t)date.year, 4)
                   : out + snprintf(out, ROW_TIME_SIZE, "%.4d", (int)date.year);
    at = row_time_put(at, '-', (uint32_t)date.month, 2);
    at = row_time_put(at, '-', (uint32_t)date.day, 2);
    at = row_time_put(at, 'T', second / 3600, 2);
    at = row_time_put(at, ':', second / 60 % 60, 2);
    at = row_time_put(at, ':', second % 60, 2);
    if (fraction % 1000 != 0) {
        at = row_time_put(at, '.', fraction, 6);
    } else if (fraction != 0) {
        at = row_time_put(at, '.', fraction / 1000, 3);
    }
    *at++ = 'Z';
    *at = '\0';
    return (size_t)(at - out);
}
