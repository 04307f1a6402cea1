/* test_ticks.c: the labels along axes. */
#include "support.h"

#include "../src/plot/ticks.h"

static const char *labels(ticks_kind kind, double low, double high, double room) {
    static char text[1024];
    ticks found;
    ticks_choose(&(ticks_axis){.kind = kind, .time = ticks_seconds(CF_CALENDAR_PROLEPTIC)}, low,
                 high, room, &found);
    int size = 0;
    for (int i = 0; i < found.count; i++) {
        size += snprintf(text + size, sizeof text - (size_t)size, "%s%s", i ? "|" : "",
                         found.marks[i].label);
    }
    return text;
}

static void numbers_are_round(void **state) {
    (void)state;
    assert_string_equal(labels(TICKS_NUMBERS, -0.1, 0.3, 4), "−0.1|0|0.1|0.2|0.3");
    assert_string_equal(labels(TICKS_NUMBERS, 273.11, 273.16, 3), "273.12|273.14|273.16");
    assert_string_equal(labels(TICKS_NUMBERS, 0, 3e-30, 3), "0|1e-30|2e-30|3e-30");
    assert_string_equal(labels(TICKS_NUMBERS, 7, 7, 3), "7");
    assert_string_equal(labels(TICKS_WHOLE, -0.5, 2.5, 10), "0|1|2");
    assert_string_equal(labels(TICKS_POWERS, -1, 1, 6), "0.1|0.2|0.5|1|2|5|10");
    assert_string_equal(labels(TICKS_POWERS, 0, 8, 2), "10⁰|10⁴|10⁸");
    assert_string_equal(labels(TICKS_POWERS, -12, -11, 3), "10⁻¹²|2×10⁻¹²|5×10⁻¹²|10⁻¹¹");
}

static void degrees_have_sides(void **state) {
    (void)state;
    assert_string_equal(labels(TICKS_LONGITUDES, 0, 360, 4), "0°|90°E|180°|90°W|0°");
    assert_string_equal(labels(TICKS_LONGITUDES, 359.75, 359.95, 3), "0.2°W|0.1°W");
    assert_string_equal(labels(TICKS_LATITUDES, -35, 35, 3), "30°S|0°|30°N");
}

static void times_fall_on_the_calendar(void **state) {
    (void)state;
    const double start = 1577836800; /* of 2020 */
    const double day = 86400;
    assert_string_equal(labels(TICKS_TIMES, start - 3700 * day, start, 3), "2010|2015|2020");
    assert_string_equal(labels(TICKS_TIMES, start - day, start + 65 * day, 3),
                        "2020-01|2020-02|2020-03");
    assert_string_equal(labels(TICKS_TIMES, start - day / 2, start + day / 2, 2),
                        "2019-12-31 12:00|2020-01-01|12:00");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_round),
        cmocka_unit_test(degrees_have_sides),
        cmocka_unit_test(times_fall_on_the_calendar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
