/* test_coordinates.c: dates, weights, groups and climatologies, on small known cases. */
#include "language.h"
#include "sample_files.h"

#define DAYS "days since 2008-01-01"

/* An int32 series whose cells are their indexes. `times` is NULL for a regular axis. */
static void add_series(arraydb *db, const char *name, arraydb_axis axis, const double *times,
                       size_t count) {
    static const arraydb_field field = {.type = ARRAYDB_INT32};
    axis.coordinates = times ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_REGULAR;
    int64_t last = (int64_t)count - 1;
    arraydb_schema schema = {{1, {0}, {last}}, {axis}, .field_count = 1, .fields = &field};
    int32_t *cells = test_malloc(count * sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        cells[i] = (int32_t)i;
    }
    assert_ok(db, arraydb_create(db, name, &schema));
    assert_ok(db, arraydb_write(db, name, NULL, cells, count * sizeof *cells, NULL));
    if (times) assert_ok(db, arraydb_write_coordinates(db, name, 0, 0, last, times));
    test_free(cells);
}

static arraydb_axis time_axis(const char *units, const char *calendar, double step) {
    return (arraydb_axis){"t", .step = step, .role = ARRAYDB_ROLE_TIME, .units = units,
                          .calendar = calendar};
}

static void add_times(arraydb *db) {
    arraydb_axis listed = time_axis(DAYS, NULL, 0);
    /* The 16th of May to July and of September, and the 1st of January to April. */
    add_series(db, "mid", listed, NUMBERS(136, 167, 197, 259));
    add_series(db, "first", listed, NUMBERS(0, 31, 60, 91));
    add_series(db, "back", listed, NUMBERS(91, 60, 31, 0));
    add_series(db, "mixed", listed, NUMBERS(0, 40, 1, NAN, 70));
    add_series(db, "daily", time_axis(DAYS, NULL, 1), NULL, 731);
    add_series(db, "hourly", time_axis(DAYS, NULL, 1.0 / 24), NULL, 72);
    add_series(db, "model", time_axis(DAYS, "360_day", 1), NULL, 731);
    add_series(db, "odd", time_axis(DAYS, "martian", 1), NULL, 3);
    add_series(db, "vague", time_axis("months since 2008-01-01", NULL, 1), NULL, 3);
    add_series(db, "aeons", time_axis(DAYS, NULL, 1e9), NULL, 3);
}

static void dates_cut_a_time_axis(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_times, {"select mid[time('2008-07')], mid[time('2008-07-01')]", "2|2"},
        {"select mid[time('2008-08')], mid[time('2008-08-01')], mid[time('1999-01')]",
         "null|null|null"},
        {"select first[time('2008-02-25')], back[time('2008-02-25T10:00:00')]", "1|2"},
        {"select mid[time('2008')], sdom(mid[time('2009')])", "[0,1,2,3]|[0:-1]"},
        {"select sdom(daily[time('2008-02')]), daily[time('2008-02-29')]", "[31:59]|59"},
        {"select daily[time('2008-02-29 23:00')], daily[time('2008-03-01T01:30:00+02:00')]",
         "59|59"},
        {"select daily[time(index 0:31)][time('2008-02')]", "[31]"},
        {"select sdom(hourly[time('2008-01-02')]), hourly[time('2008-01-02T05')]", "[24:47]|29"},
        {"select hourly[time('2008-01-01T05:20:00')], hourly[time('2008-01-05T00:00:00')]",
         "5|null"},
        {"select hourly[time('2008-01-01T05:00:00':'2008-01-01T07:00:00')]", "[5,6,7]"},
        {"select mid[time('2008-06':'2008-07')], mid[time('2008-07':'2008-06')]", "[1,2]|[1,2]"},
        {"select mid[time(*:'2008-06')], mid[time('2008-07':*)], mid[time('2008':167)]",
         "[0,1]|[2,3]|[0,1]"},
        {"select back[time('2008-02':'2008-03')], mid[time('2008-06':'2008')]", "[1,2]|[1,2,3]"},
        {"select sdom(mid[time('2008':null)])", "[0:-1]"},
        {"select model[time('2008-02-30')], sdom(model[time('2009')])", "59|[360:719]"},
        {"select mixed[time('2008-03-11')], mixed[time(39)]", "4|1"},
        {"select mixed[time('2008-01')]", "error: out of order"},
        {"select daily[time('2008-02-30')]", "error: the standard calendar has no date 2008-02-30"},
        {"select daily[time('June')]", "error: \"June\" is not a time"},
        {"select odd[time('2008')]", "error: the calendar \"martian\" is not known"},
        {"select vague[time('2008')]", "error: no one length"}, {"select vague[time(1)]", "1"},
        {"select daily - model", "error: different calendars: standard and 360_day"},
        {"select daily[time('2009-01')][367:368] - daily[1:2]", "[366,366]"});
}

static void times_have_parts(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_times,
        {"select month(coord(mid, time)), day(coord(mid, time))", "[5,6,7,9]|[16,16,16,16]"},
        {"select year(max_cells(coord(daily, time))), day_of_year(coord(daily, time)[365])",
         "2009|366"},
        {"select hour(coord(hourly, time)[22:25]), month(coord(mixed, time))",
         "[22,23,0,1]|[1,2,1,null,3]"},
        {"select minute(3725, 'seconds since 2000-01-01'), second(3725, 's since 2000-01-01')",
         "2|5"},
        {"select marray i in [0:2] values month(coord(mid, time)[i + 1])", "[6,7,9]"},
        {"select iso_time(coord(model, time)[59]), iso_time(coord(mixed, time)[3])",
         "2008-02-30T00:00:00Z|null"},
        {"select iso_time(coord(mixed, time)[2:3])", "[\"2008-01-02T00:00:00Z\",null]"},
        {"select iso_time(59, '" DAYS "', 'noleap')", "2008-03-01T00:00:00Z"},
        {"create array kept as coord(model, time); select day(kept[59])", "30"},
        {"select year(daily)", "error: year needs times"});
}

/* The handle remembers that an axis is sorted, but only until it changes. */
static void long_axes_are_searched(void **state) {
    enum {
        COUNT = 100000
    };
    arraydb *db = *state;
    static double times[COUNT];
    for (int i = 0; i < COUNT; i++) {
        times[i] = 10.0 * i + i % 3;
    }
    add_series(db, "a", time_axis("seconds since 2020-01-01", NULL, 0), times, COUNT);
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, "select a[time($1)]", &stmt, NULL));
    for (int i = 0; i < COUNT; i += 997) {
        assert_ok(db, arraydb_bind_double(stmt, 1, times[i] + 3));
        assert_int_equal(arraydb_step(stmt), ARRAYDB_ROW);
        assert_int_equal(arraydb_column_int64(stmt, 0), i);
        arraydb_reset(stmt);
    }
    assert_ok(db, arraydb_bind_text(stmt, 1, "2020-01-11T00:00:00"));
    assert_int_equal(arraydb_step(stmt), ARRAYDB_ROW);
    assert_int_equal(arraydb_column_int64(stmt, 0), 86400);
    arraydb_finalize(stmt);

    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_select(db, "select a[time(505)]", "50");
    assert_ok(db, arraydb_write_coordinates(db, "a", 0, 70000, 70000, (double[]){505}));
    assert_select(db, "select a[time(505)]", "70000");
    assert_ok(db, arraydb_commit(db));
}

static void add_globes(arraydb *db) {
    arraydb_axis lat = {"lat", .role = ARRAYDB_ROLE_LATITUDE};
    add_series(db, "uneven", lat, NUMBERS(-90, -30, 30, 90));
    add_series(db, "gauss", lat, NUMBERS(50, 0, -50));
    add_series(db, "ring", (arraydb_axis){"lon", .role = ARRAYDB_ROLE_LONGITUDE},
               NUMBERS(270, 0, 90, 180));
    add_series(db, "metres", (arraydb_axis){"x", .role = ARRAYDB_ROLE_EASTING}, NUMBERS(0, 10, 40));
}

static void weights_skip_nulls(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_globes,
        {"create array a as <[0:1] 1, 0> null values [0]; create array b as <[0:1] 10, 20>;"
         "select avg_cells(a weighted by b), add_cells(a weighted by b), avg_cells(b weighted by "
         "a)",
         "1.0|10.0|10.0"},
        {"select count_cells(b > 15 weighted by b), count_cells(b > 15 weighted by null)",
         "20.0|0.0"},
        {"select avg_cells(b weighted by 0), add_cells(b weighted by 0)", "null|0.0"},
        {"select var_pop(b weighted by <[0:1] 0.25, 0.75>), var_samp(b weighted by 0.125)",
         "18.75|50.0"},
        {"select var_samp(a weighted by 0.1), var_pop(b weighted by a)", "0.0|0.0"},
        {"select avg_cells(<[0:1,0:1] 1, 5; 2, 10> along 1 weighted by <[0:1] 3, 1>)", "[2.0,4.0]"},
        {"select marray i in [0:1] values avg_cells(b * 3 weighted by b - 10 * i)", "[50.0,60.0]"},
        {"select var_pop(b weighted by -1)", "error: negative weight"},
        {"select max_cells(b weighted by b)", "error: max_cells takes no \"weighted by\""},
        {"select avg_cells(b weighted by <[0:2] 1, 2, 3>)", "error: do not match"},
        /* (1 - sin 60) / 2 at the poles. */
        {"select round(1e4 * cell_area(uneven)), round(1e4 * cell_area(uneven[1:1]))",
         "[670.0,4330.0,4330.0,670.0]|[4330.0]"},
        {"select round(1e12 * add_cells(cell_area(gauss))) ", "1000000000000.0"},
        {"select cell_area(ring), cell_area(metres)", "[0.25,0.25,0.25,0.25]|[10.0,20.0,30.0]"},
        {"select add_cells(metres weighted by area)", "80.0"},
        {"select avg_cells(b weighted by area)", "error: cell areas need coordinates"},
        {"create array area as <[0:2] 1, 1, 1>;"
         "select add_cells(metres weighted by area), add_cells(metres weighted by "
         "cell_area(metres))",
         "3.0|80.0"});
}

static void condensers_group(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_times, {"select add_cells(mid along time by month)", "[0,1,2,null,3]"},
        {"select count_cells(daily >= 0 by year), count_cells(model >= 0 by year)",
         "[366,365]|[360,360,11]"},
        {"select min_cells(daily[0:200] by season), max_cells(hourly by day)",
         "[0,60,152]|[23,47,71]"},
        {"select coord(max_cells(mid by month), time), coord(max_cells(hourly by day), time)",
         "[121.0,152.0,182.0,213.0,244.0]|[0.0,1.0,2.0]"},
        {"select max_cells(daily by month)[time('2008-02')]", "59"},
        {"select add_cells(back by month), add_cells(mixed by month)", "[3,2,1,0]|[2,1,4]"},
        {"select sdom(add_cells(mid[time('1999')] by month))", "[0:-1]"},
        {"select add_cells(mid by 3), coord(add_cells(mid by block of 2), time)",
         "[3,3]|[151.5,228.0]"},
        {"select coord(add_cells(daily[1:6] by 3), time)", "[2.0,5.0]"},
        {"select sdom(min_cells(daily by day of year)), sdom(min_cells(model by day of year))",
         "[1:366]|[1:360]"},
        {"select add_cells(hourly by hour of day)[hour(1)], min_cells(daily by season of year)",
         "75|[0,60,152,244]"},
        {"create array ring as <[0:3] -1, 2, 9, 2> null values [9];"
         "select add_cells(mid by ring), sdom(add_cells(mid by ring)), add_cells(mid by "
         "ring)[ring(2)]",
         "[0,null,null,4]|[-1:2]|4"},
        {"select add_cells({mid, 2 * mid} by mid > 1).1", "[2,10]"},
        {"select marray i in [1:2] values add_cells(i * mid by 2)[1]", "[5,10]"},
        {"select add_cells(mid by mid * 100000000)", "error: span at most 16777216 values"},
        {"select add_cells(aeons by month)", "error: the limit is"},
        {"select add_cells(mid by mid / 2)", "error: groups need an array of integers"},
        {"select add_cells(mid by 0)", "error: at least 1"},
        {"select add_cells(mid by year of month)", "error: the cycles are"},
        {"select add_cells(ring by month)", "error: the axis 0 has no dates"},
        {"create array far (y(0:1000000000), x(0:1000000000)) of int8;"
         "update far set far[999999999:999999999, 5:6] assign <[999999999:999999999, 5:6] 3, 4>;"
         "select max_cells(add_cells(far by 10)), avg_cells(7 * far weighted by far)",
         "7|25.0"});
}

static void climatologies_meet_their_dates(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_times, {"select (daily - avg_cells(daily by month of year))[90:91]", "[-167.5,-197.0]"},
        {"create array clim as min_cells(daily by month of year); select clim + 0 * mid",
         "[121,152,182,244]"},
        {"select mid - clim[month(6:7)], case when back > 0 then clim end",
         "[null,-151,-180,null]|[null,60,31,0]"},
        {"select 0 * mixed + clim, sdom(clim - clim)", "[0,31,0,null,60]|[1:12]"},
        {"select max_cells(hourly - min_cells(hourly by hour of day) by day)", "[0,24,48]"},
        {"select (daily - min_cells(daily by day of year))[364:367]", "[0,0,366,366]"},
        {"select daily - min_cells(model by day of year)", "error: different calendars"});
}

/* ---- What a result carries ---- */

static void import_map(arraydb *db, const char *name, int epsg) {
    sample_tiff_file file = {ARRAYDB_UINT8,  4,         NUMBERS(1, 2, 3, 4, 5, 6, 7, 8),
                             .epsg = epsg,   .x = 1000, .y = 5000,
                             .cell_size = 30};
    assert_ok(db, arraydb_import(db, sample_tiff("map.tif", &file), name, NULL));
}

static void check_attribute(arraydb *db, const char *array, const char *name, const char *part) {
    arraydb_schema *schema;
    assert_ok(db, arraydb_describe(db, array, &schema));
    if (*part) assert_contains(sample_attribute_text(schema, name), part);
    if (!*part) assert_string_equal(sample_attribute_text(schema, name), "");
    arraydb_free(db, schema);
}

static void results_stay_on_the_map(void **state) {
    arraydb *db = *state;
    import_map(db, "a", 32633);
    import_map(db, "b", 32634);
    assert_contains(language_answer(db, "select a - b"), "different coordinate systems");
    assert_select(db, "select add_cells(a weighted by area)", "32400.0");
    assert_ok(db,
              arraydb_exec(
                  db, "alter array a set units = 'mm'; create array c as avg_cells(a by 2);"
                      "create array row as a[0, *:*]; create array sums as add_cells(a along y)"));
    check_attribute(db, "row", "crs", "");
    check_attribute(db, "row", "units", "mm");
    check_attribute(db, "sums", "crs", "");
    static const char *const files[] = {"c.tif", "c.nc"};
    for (size_t i = 0; i < BASE_COUNT(files); i++) {
        const char *path = test_path(files[i]);
        assert_ok(db, arraydb_export(db, path, i ? "c" : "avg_cells(a by 2)"));
        assert_ok(db, arraydb_import(db, path, "back", NULL));
        check_attribute(db, "back", "crs", "33N");
        check_attribute(db, "back", "units", "mm");
        assert_string_equal(
            language_answer(db, "select back, coord(back, x), coord(back, y), back - c"),
            "[[3.5,5.5]]|[1030.0,1090.0]|[4970.0]|[[0.0,0.0]]");
        assert_ok(db, arraydb_drop(db, "back"));
    }
}

static void dates_survive_netcdf(void **state) {
    arraydb *db = *state;
    add_times(db);
    const char *path = test_path("dates.nc");
    assert_ok(db, arraydb_export(db, path, "max_cells(model by month)"));
    assert_ok(db, arraydb_import(db, path, "months", NULL));
    assert_select(db, "select months[time('2008-02-30')]", "59");
    path = test_path("cycle.nc");
    assert_ok(db, arraydb_export(db, path, "min_cells(daily by month of year)"));
    assert_ok(db, arraydb_import(db, path, "clim", NULL));
    assert_string_equal(language_answer(db, "select 0 * mid + clim"), "[121,152,182,244]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_cut_a_time_axis), cmocka_unit_test(times_have_parts),
        sample_test(long_axes_are_searched),     cmocka_unit_test(weights_skip_nulls),
        cmocka_unit_test(condensers_group),      cmocka_unit_test(climatologies_meet_their_dates),
        sample_test(results_stay_on_the_map),    sample_test(dates_survive_netcdf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
