/* test_plot_words.c: the names, units and marks that stand around a picture. */
#include "support.h"

#include "../src/plot/caption.h"
#include "../src/plot/ticks.h"

static void units_are_written_as_symbols(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"METERS", "m"},
        {"Deg C", "°C"},
        {"degree_C", "°C"},
        {"M/S", "m/s"},
        {"W/M2", "W/m²"},
        {"m**2 s**-2", "m² s⁻²"},
        {"m^3/s", "m³/s"},
        {"kg m-2 s-1", "kg m⁻² s⁻¹"},
        {"mm day-1", "mm day⁻¹"},
        {"kg CO2", "kg CO2"},
        {"1e-3", "1e-3"},
        {"Bq Cs-137", "Bq Cs-137"},
        {"m^0.5", "m^0.5"},
        {"MW", "MW"},
        {"LOG10 #OBS", "LOG10 #OBS"},
        {"m^", "m^"},
        {"s**-", "s**-"},
        {"1", NULL},
    };
    runtime rt;
    runtime_init(&rt, NULL, arraydb_default_os());
    arena a = {0};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        const char *units = NULL;
        assert_int_equal(caption_of_units(&rt.caller, &a, cases[i][0], &units), ARRAYDB_OK);
        assert_string_equal(units ? units : "none", cases[i][1] ? cases[i][1] : "none");
    }
    arena_free(&rt.caller, &a);
    runtime_destroy(&rt);
}

static void titles_do_not_shout(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"long_name", "SEA-AIR TEMPERATURE DIFFERENCE", "Sea-air temperature difference"},
        {"long_name", "DATA DENSITY OF SST", "Data density of SST"},
        {"long_name", "CO2 FLUX", "CO2 flux"},
        {"long_name", "MODIS NDVI", "MODIS NDVI"},
        {"long_name", "ERA wind_speed", "ERA wind_speed"},
        {"standard_name", "air_temperature", "air temperature"},
    };
    runtime rt;
    runtime_init(&rt, NULL, arraydb_default_os());
    arena a = {0};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        arraydb_attribute given = {cases[i][0], ARRAYDB_TEXT, strlen(cases[i][1]), cases[i][1]};
        arraydb_schema schema = {.attribute_count = 1, .attributes = &given};
        const char *name = NULL;
        assert_int_equal(caption_of_array(&rt.caller, &a, &schema, &name), ARRAYDB_OK);
        assert_string_equal(name, cases[i][2]);
    }
    arena_free(&rt.caller, &a);
    runtime_destroy(&rt);
}

static void assert_labels(const ticks *marks, const char *expected) {
    char all[256] = "";
    for (int i = 0; i < marks->count; i++) {
        size_t size = strlen(all);
        snprintf(all + size, sizeof all - size, "%s%s", i ? "," : "", marks->marks[i].label);
    }
    assert_string_equal(all, expected);
}

static void a_climatology_has_no_year(void **state) {
    (void)state;
    ticks_axis axis = {.kind = TICKS_TIMES};
    ticks marks;
    assert_true(cf_time_parse("days since 0000-01-01", cf_time_calendar("noleap"), &axis.time));
    ticks_choose(&axis, 10, 355, 12, &marks);
    assert_labels(&marks, "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec");
    assert_true(marks.marks[1].place == 31 + 15);
    ticks_choose(&axis, 30, 32, 2, &marks);
    assert_labels(&marks, "Jan 31,Feb 1,Feb 2");
    ticks_choose(&axis, 30.5, 31.5, 2, &marks);
    assert_labels(&marks, "Jan 31 12:00,Feb 1,12:00");
    ticks_choose(&axis, 365 * 2000 + 30.5, 365 * 2000 + 31.5, 2, &marks);
    assert_labels(&marks, "2000-01-31 12:00,2000-02-01,12:00");
}

static void a_short_axis_has_three_marks(void **state) {
    (void)state;
    ticks_axis axis = {.kind = TICKS_NUMBERS};
    ticks marks;
    ticks_choose(&axis, -76, 76, ticks_ample_room(&axis, -76, 76, 3, 10), &marks);
    assert_labels(&marks, "−50,0,50");
}

static void large_numbers_have_powers_of_ten(void **state) {
    (void)state;
    ticks marks;
    ticks_choose(&(ticks_axis){.kind = TICKS_NUMBERS}, -5e8, 1.5e9, 4, &marks);
    assert_labels(&marks, "−5×10⁸,0,5×10⁸,1×10⁹,1.5×10⁹");
    ticks_choose(&(ticks_axis){.kind = TICKS_POWERS}, -11, -10, 4, &marks);
    assert_labels(&marks, "10⁻¹¹,2×10⁻¹¹,5×10⁻¹¹,10⁻¹⁰");
}

static void marks_of_names_are_evenly_spaced_and_exist(void **state) {
    (void)state;
    const char *names[200];
    for (size_t count = 1; count <= BASE_COUNT(names); count++) {
        names[count - 1] = "name";
        ticks_axis axis = {.kind = TICKS_NAMES, .names = names, .name_count = count};
        for (int room = 1; room < 70; room += 3) {
            ticks marks;
            ticks_choose(&axis, -0.6, (double)count - 0.4, room, &marks);
            assert_true(marks.count > 0 && marks.marks[marks.count - 1].place < (double)count);
            for (int i = 1; i < marks.count; i++) {
                assert_true(marks.marks[i].place == i * marks.marks[1].place);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_are_written_as_symbols),
        cmocka_unit_test(titles_do_not_shout),
        cmocka_unit_test(a_climatology_has_no_year),
        cmocka_unit_test(a_short_axis_has_three_marks),
        cmocka_unit_test(large_numbers_have_powers_of_ten),
        cmocka_unit_test(marks_of_names_are_evenly_spaced_and_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
