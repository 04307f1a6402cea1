/* test_cf_time.c: dates in every calendar, against known ones and against counting day by day. */
#include "../src/format/cf_time.h"
#include "support.h"

#include <math.h>

static runtime rt;

static int start(void **state) {
    runtime_init(&rt, NULL, arraydb_default_os());
    *state = &rt.caller;
    return 0;
}

static int stop(void **state) {
    (void)state;
    runtime_destroy(&rt);
    return 0;
}

static void numbers_and_texts_agree(void **state) {
    static const struct {
        const char *units;
        const char *calendar;
        double time;
        const char *text;
    } cases[] = {
        {"days since 2000-01-01", NULL, 59, "2000-02-29T00:00:00Z"},
        {"days since 2000-01-01", "noleap", 59, "2000-03-01T00:00:00Z"},
        {"days since 2000-01-01", "360_day", 59, "2000-02-30T00:00:00Z"},
        {"days since 1900-01-01", "julian", 59, "1900-02-29T00:00:00Z"},
        {"days since 2001-1-1", "all_leap", 59, "2001-02-29T00:00:00Z"},
        {"days since 1582-10-04", "gregorian", 1, "1582-10-15T00:00:00Z"},
        {"days since 1582-10-04", "proleptic_gregorian", 1, "1582-10-05T00:00:00Z"},
        {"hours since 1-1-1 00:00:0.0", NULL, 17067072, "1948-01-01T00:00:00Z"},
        {"hour since 0000-01-01 00:00:00", NULL, 1826.97, "0000-03-17T02:58:12Z"},
        {"days since 0000-01-01", "noleap", -1, "-0001-12-31T00:00:00Z"},
        {"months since 1960-01-01", "360_day", 13.5, "1961-02-16T00:00:00Z"},
        {"seconds since 1970-01-01T00:00:00Z", NULL, 1700000000.25, "2023-11-14T22:13:20.250Z"},
        {"seconds since 1970-01-01", NULL, -1e-6, "1969-12-31T23:59:59.999999Z"},
        {"ns since 2020-01-01", NULL, 1, "2020-01-01T00:00:00.000000001Z"},
        {"seconds since 1992-10-8 15:15:42.5 -6:00", NULL, 0, "1992-10-08T21:15:42.500Z"},
        {"days since 2000-01-01", NULL, 5.0 / 24, "2000-01-01T05:00:00Z"},
        {"days since 2000-01-01", NULL, 5.0F / 24, "2000-01-01T05:00:00Z"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        cf_time_units units;
        cf_period period;
        assert_int_equal(cf_time_units_of(*state, cases[i].units, cases[i].calendar, &units), 0);
        assert_string_equal(cf_time_format(&units, cases[i].time).text, cases[i].text);
        assert_int_equal(cf_time_read(*state, cases[i].text, units.calendar, &period), 0);
        assert_true(fabs(cf_time_number(&units, period.start) - cases[i].time) < 1e-8);
        assert_string_equal(cf_time_format(&units, NAN).text, "");
        assert_string_equal(cf_time_format(&units, 1e300).text, "");
    }
}

static void a_partial_date_is_a_period(void **state) {
    static const struct {
        const char *text;
        double start; /* in hours since 2024 */
        double end;
    } cases[] = {
        {"2024", 0, 366 * 24},
        {"2024-02", 31 * 24, 60 * 24},
        {"2023-12", -31 * 24, 0},
        {" 2024-01-02 ", 24, 48},
        {"2024-01-02T03", 27, 28},
        {"2024-01-02 03:30:00", 27.5, 27.5},
        {"2024-01-01T24:00:00", 24, 24},
        {"2024-01-01T01:30:00+02:00", -0.5, -0.5},
        {"2024-01-01T01:00:00,000-0130", 2.5, 2.5},
    };
    cf_time_units units;
    assert_true(cf_time_parse("hours since 2024-01-01", CF_CALENDAR_STANDARD, &units));
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        cf_period period;
        assert_int_equal(cf_time_read(*state, cases[i].text, units.calendar, &period), 0);
        assert_true(cf_time_number(&units, period.start) == cases[i].start);
        assert_true(cf_time_number(&units, period.end) == cases[i].end);
    }
}

static void nothing_is_guessed(void **state) {
    worker *w = *state;
    static const char *const texts[] = {
        "",           "June",          "20080616",         "08-06-16",   "2008-13",
        "2008-06-31", "2007-02-29",    "1582-10-10",       "2008-06-00", "2008-06-16T",
        "2008-06-",   "2008-06-16T25", "2008-06-16T12:60", "2008/06/16", "2008-06-16 12:00 CET"};
    cf_period period;
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        assert_int_equal(cf_time_read(w, texts[i], CF_CALENDAR_STANDARD, &period), ARRAYDB_ERROR);
        assert_contains(w->message, texts[i]);
    }
    static const char *const axes[][3] = {
        {"days since 2000-01-01", "martian", "the calendar \"martian\" is not known"},
        {"months since 2000-01-01", NULL, "no one length in the standard calendar"},
        {"days since 2000-02-30", NULL, "are not like"},
        {"metres", NULL, "are not like"},
        {NULL, NULL, "no units"},
    };
    cf_time_units units;
    for (size_t i = 0; i < BASE_COUNT(axes); i++) {
        assert_int_equal(cf_time_units_of(w, axes[i][0], axes[i][1], &units), ARRAYDB_ERROR);
        assert_contains(w->message, axes[i][2]);
    }
}

static int month_length(cf_calendar calendar, cf_date date) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (calendar == CF_CALENDAR_360) return 30;
    bool is_julian =
        calendar == CF_CALENDAR_JULIAN || (calendar == CF_CALENDAR_STANDARD && date.year < 1582);
    bool leaps = date.year % 4 == 0 && (is_julian || date.year % 100 != 0 || date.year % 400 == 0);
    if (calendar == CF_CALENDAR_365 || calendar == CF_CALENDAR_366)
        leaps = calendar == CF_CALENDAR_366;
    return lengths[date.month - 1] + (date.month == 2 && leaps);
}

static cf_date next_day(cf_calendar calendar, cf_date date) {
    if (calendar == CF_CALENDAR_STANDARD && date.year == 1582 && date.month == 10 && date.day == 4)
        return (cf_date){1582, 10, 15};
    if (date.day < month_length(calendar, date))
        return (cf_date){date.year, date.month, date.day + 1};
    return date.month < 12 ? (cf_date){date.year, date.month + 1, 1}
                           : (cf_date){date.year + 1, 1, 1};
}

static void days_follow_each_other(void **state) {
    (void)state;
    static const int64_t years[] = {-100002, -3, 1498, 1580, 1898, 1998, 999998};
    for (cf_calendar c = CF_CALENDAR_STANDARD; c <= CF_CALENDAR_360; c++) {
        for (size_t i = 0; i < BASE_COUNT(years); i++) {
            cf_date date = {years[i], 1, 1};
            for (int64_t day = cf_time_day(c, date); date.year < years[i] + 6; day++) {
                cf_date found = cf_time_date(c, day);
                assert_true(found.year == date.year && found.month == date.month &&
                            found.day == date.day && cf_time_day(c, date) == day);
                date = next_day(c, date);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_and_texts_agree),
        cmocka_unit_test(a_partial_date_is_a_period),
        cmocka_unit_test(nothing_is_guessed),
        cmocka_unit_test(days_follow_each_other),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
