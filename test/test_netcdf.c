/* test_netcdf.c: netCDF in, from files written byte by byte, out again, and appended. */
#include "sample_files.h"

#define TEXT(name, text) \
    { name, ARRAYDB_TEXT, text, 0 }

static const arraydb_import_options appending = {.append = 1};

static void check_line(arraydb *db, sample_variable v, const char *expected) {
    sample_netcdf_file file = {{{"n", (uint32_t)v.count}}, {v}};
    assert_ok(db, arraydb_import(db, sample_netcdf("line.dat", &file), "a", NULL));
    assert_select(db, "select a", expected);
    assert_ok(db, arraydb_drop(db, "a"));
}

#define check_values(db, type, values, expected, ...) \
    check_line(db, (sample_variable){"v", "0", type, values, {__VA_ARGS__}}, expected)

static void missing_values_are_null(void **state) {
    arraydb *db = *state;
    check_values(db, ARRAYDB_FLOAT32, NUMBERS(-9999.9, 2, 4), "[null,2.0,4.0]",
                 TEXT("missing_value", "-9999.9"));
    check_values(db, ARRAYDB_FLOAT32, NUMBERS(1e20, 2), "[null,2.0]",
                 {"missing_value", ARRAYDB_FLOAT64, NUMBERS(1e20)});
    check_values(db, ARRAYDB_INT16, NUMBERS(1, 2, 3, 4), "[null,null,null,4]",
                 {"_FillValue", ARRAYDB_INT16, NUMBERS(1)},
                 {"missing_value", ARRAYDB_INT16, NUMBERS(2, 3)});
    check_values(db, ARRAYDB_INT16, NUMBERS(0, -32767), "[0,-32767]",
                 {"_FillValue", ARRAYDB_FLOAT64, NUMBERS(NAN)});
    check_values(db, ARRAYDB_INT32, NUMBERS(-1, 0, 9, 10), "[null,0,9,null]",
                 {"valid_range", ARRAYDB_INT32, NUMBERS(0, 9)});
    check_values(db, ARRAYDB_FLOAT32, NUMBERS(0.1, 0.2), "[0.1,null]",
                 {"valid_max", ARRAYDB_FLOAT64, NUMBERS(0.1)});
    check_values(db, ARRAYDB_FLOAT32, NUMBERS(9.9692099683868690e+36, 0), "[null,0.0]", {0});
    check_values(db, ARRAYDB_FLOAT32, NUMBERS(9.9692099683868690e+36, -9, 0), "[null,null,0.0]",
                 {"missing_value", ARRAYDB_FLOAT32, NUMBERS(-9)});
    check_values(db, ARRAYDB_INT8, NUMBERS(-127, 0), "[-127,0]", {0});
    check_values(db, ARRAYDB_INT8, NUMBERS(-1, -2), "[null,254]", TEXT("_Unsigned", "true"),
                 {"_FillValue", ARRAYDB_INT8, NUMBERS(-1)});
    check_values(db, ARRAYDB_INT16, NUMBERS(-1, -3), "[null,65533]", TEXT("_Unsigned", "true"),
                 {"valid_range", ARRAYDB_INT16, NUMBERS(0, -2)});
}

static void packed_values_are_unpacked(void **state) {
    arraydb *db = *state;
    const sample_attribute scale = {"scale_factor", ARRAYDB_FLOAT32, NUMBERS(-0.5)};
    const sample_attribute offset = {"add_offset", ARRAYDB_FLOAT32, NUMBERS(100)};
    check_values(db, ARRAYDB_INT16, NUMBERS(100, 0, 3), "[null,100.0,98.5]", scale, offset,
                 {"_FillValue", ARRAYDB_INT16, NUMBERS(100)});
    check_values(db, ARRAYDB_INT16, NUMBERS(-1, 0, 4, 5), "[null,100.0,98.0,null]", scale, offset,
                 {"valid_range", ARRAYDB_INT16, NUMBERS(0, 4)});
    check_values(db, ARRAYDB_INT16, NUMBERS(-1, 0, 4, 5), "[null,100.0,98.0,null]", scale, offset,
                 {"valid_range", ARRAYDB_FLOAT32, NUMBERS(98, 100)});
    check_values(db, ARRAYDB_INT16, NUMBERS(3), "[3]",
                 {"scale_factor", ARRAYDB_FLOAT32, NUMBERS(1)});
}

static const sample_netcdf_file climate = {
    {{"T", 2}, {"GRID_Y", 3}, {"GRID_X", 2}},
    {
        {"T",
         "0",
         ARRAYDB_INT32,
         NUMBERS(15, 45),
         {TEXT("units", "days since 2000-01-01"), TEXT("calendar", "360_day"),
          TEXT("bounds", "T_bounds")}},
        {"T_bounds", "02", ARRAYDB_INT32, NUMBERS(0, 30, 30, 60), {{0}}},
        {"GRID_Y", "1", ARRAYDB_FLOAT32, NUMBERS(0.1, 0.2, 0.3), {TEXT("units", "degrees_N")}},
        {"GRID_X", "2", ARRAYDB_FLOAT32, NUMBERS(10, 12.5), {TEXT("units", "degrees_east")}},
        {"sphere",
         "",
         ARRAYDB_INT32,
         NUMBERS(0),
         {TEXT("grid_mapping_name", "latitude_longitude"),
          {"earth_radius", ARRAYDB_FLOAT64, NUMBERS(6371229)}}},
        {"rain",
         "012",
         ARRAYDB_INT16,
         NUMBERS(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, -1),
         {TEXT("units", "mm"),
          TEXT("grid_mapping", "sphere"),
          {"_FillValue", ARRAYDB_INT16, NUMBERS(-1)}}},
        {"land-share",
         "12",
         ARRAYDB_INT16,
         NUMBERS(0, 0, 1, 1, 0, -32767),
         {{"valid_min", ARRAYDB_INT16, NUMBERS(-32768)}}},
    },
};

static void check_rain(arraydb *db, const char *name) {
    arraydb_schema *schema = NULL;
    assert_ok(db, arraydb_describe(db, name, &schema));
    const arraydb_axis *axes = schema->axes;
    assert_string_equal(axes[1].name, "GRID_Y");
    assert_int_equal(axes[0].role, ARRAYDB_ROLE_TIME);
    assert_int_equal(axes[1].role, ARRAYDB_ROLE_LATITUDE);
    assert_int_equal(axes[2].role, ARRAYDB_ROLE_LONGITUDE);
    assert_string_equal(axes[0].units, "days since 2000-01-01");
    assert_string_equal(axes[0].calendar, "360_day");
    assert_int_equal(axes[1].coordinates, ARRAYDB_COORDINATES_LISTED);
    assert_true(axes[2].coordinates == ARRAYDB_COORDINATES_REGULAR && axes[2].origin == 10 &&
                axes[2].step == 2.5);
    assert_string_equal(sample_attribute_text(schema, "units"), "mm");
    assert_contains(sample_attribute_text(schema, "crs"), "6371229");
    arraydb_free(db, schema);
    double latitudes[3];
    assert_ok(db, arraydb_read_coordinates(db, name, 1, 0, 2, latitudes));
    assert_true(latitudes[0] == 0.1F && latitudes[1] == 0.2F && latitudes[2] == 0.3F);
    char statement[64];
    snprintf(statement, sizeof statement, "select %s", name);
    assert_select(db, statement, "[[[1,2],[3,4],[5,6]],[[7,8],[9,10],[11,null]]]");
}

static void variables_become_arrays(void **state) {
    arraydb *db = *state;
    const char *path = sample_netcdf("climate.nc", &climate);
    assert_ok(db, arraydb_import(db, path, "c", NULL));
    char **names = NULL;
    assert_ok(db, arraydb_list(db, &names));
    assert_string_equal(names[0], "c_land_share");
    assert_string_equal(names[1], "c_rain");
    assert_null(names[2]);
    arraydb_free(db, (void *)names);
    check_rain(db, "c_rain");

    assert_ok(db, arraydb_import(db, path, "b", &(arraydb_import_options){.variable = "T_bounds"}));
    assert_select(db, "select b", "[[0,30],[30,60]]");
    assert_refused(db, arraydb_import(db, path, "d", &(arraydb_import_options){.variable = "snow"}),
                   "no variable is named 'snow'; the file has rain, land-share");
    assert_ok(db, arraydb_drop(db, "c_rain"));
    assert_refused(db, arraydb_import(db, path, "c", NULL), "c_land_share");
    assert_int_equal(arraydb_drop(db, "c_rain"), ARRAYDB_NOTFOUND);
}

static void exports_come_back_the_same(void **state) {
    arraydb *db = *state;
    const char *path = test_path("out.nc");
    assert_ok(db, arraydb_import(db, sample_netcdf("climate.nc", &climate), "c", NULL));
    assert_ok(db, arraydb_export(db, path, "c_rain"));
    assert_ok(db,
              arraydb_import(db, path, "back", &(arraydb_import_options){.variable = "c_rain"}));
    check_rain(db, "back");
    assert_contains(sample_run("gdalmdiminfo %s", path), "\"nodata_value\": -32768");
    assert_ok(db, arraydb_export(db, path, "c_land_share"));
    assert_ok(db, arraydb_import(db, path, "land", NULL));
    assert_select(db, "select land", "[[0,0],[1,1],[0,-32767]]");
    assert_refused(db, arraydb_export(db, test_path("cube.tif"), "c_rain"), "two axes");
}

static void truncated_files_are_refused(void **state) {
    arraydb *db = *state;
    const char *paths[] = {sample_netcdf("climate.nc", &climate), test_path("four.nc")};
    assert_ok(db, arraydb_import(db, paths[0], "c", NULL));
    assert_ok(db, arraydb_export(db, paths[1], "c_rain"));
    for (size_t i = 0; i < BASE_COUNT(paths); i++) {
        size_t size = 0;
        uint8_t *bytes = sample_load(paths[i], &size);
        for (size_t lost = 1; lost < size - 8; lost += size / 40) {
            const char *cut = sample_bytes("cut.nc", bytes, size - lost);
            assert_refused(db, arraydb_import(db, cut, "a", NULL), "truncated");
        }
        free(bytes);
    }
}

/* ---- Appending ---- */

typedef struct step {
    double time;
    const char *units;
    const char *calendar;
    double scale;
    double offset;
    double longitude;
    bool is_frame; /* with its time as a single coordinate */
} step;

/* A file of one cell, whose stored number is 100. */
static int append_step(arraydb *db, step s, const arraydb_import_options *options) {
    sample_netcdf_file file = {
        {{"lon", 1}, {s.is_frame ? NULL : "time", 1}},
        {
            {"time",
             s.is_frame ? "" : "1",
             ARRAYDB_FLOAT64,
             NUMBERS(s.time),
             {TEXT("units", s.units), TEXT(s.calendar ? "calendar" : NULL, s.calendar)}},
            {"lon", "0", ARRAYDB_FLOAT64, NUMBERS(s.longitude), {{0}}},
            {"v",
             s.is_frame ? "0" : "10",
             ARRAYDB_INT16,
             NUMBERS(100),
             {{"scale_factor", ARRAYDB_FLOAT64, NUMBERS(s.scale > 0 ? s.scale : 1)},
              {"add_offset", ARRAYDB_FLOAT64, NUMBERS(s.offset)},
              TEXT("coordinates", "time")}},
        },
    };
    return arraydb_import(db, sample_netcdf("step.nc", &file), "a", options);
}

static double last_time(arraydb *db) {
    arraydb_schema *schema = NULL;
    double time = NAN;
    assert_ok(db, arraydb_describe(db, "a", &schema));
    int64_t last = schema->domain.hi[0];
    arraydb_free(db, schema);
    assert_ok(db, arraydb_read_coordinates(db, "a", 0, last, last, &time));
    return time;
}

static void each_file_keeps_its_own_packing(void **state) {
    arraydb *db = *state;
    const char *days = "days since 2000-01-01";
    assert_ok(db, append_step(db, (step){0, days, .scale = 0.01, .offset = 270}, &appending));
    assert_ok(db, append_step(db, (step){1, days, .scale = 0.02, .offset = 700}, &appending));
    assert_select(db, "select a", "[[271.0],[702.0]]");
    assert_refused(db, append_step(db, (step){2, .units = days}, &appending), "int16");
    assert_refused(db, append_step(db, (step){1, days, .scale = 2}, &appending), "already there");
    assert_refused(db, append_step(db, (step){2, days, .scale = 2, .longitude = 5}, &appending),
                   "grid");
    assert_refused(db, append_step(db, (step){2, days, "noleap", .scale = 2}, &appending),
                   "noleap");
    assert_contains(arraydb_errmsg(db), "step.nc");
    assert_select(db, "select a", "[[271.0],[702.0]]");
}

/* The expected times are those of Python's cftime. */
static void times_are_converted(void **state) {
    arraydb *db = *state;
    static const struct {
        const char *calendar;
        const char *own;
        const char *given;
        double time;
        double expected;
    } cases[] = {
        {"gregorian", "days since 2000-01-01", "hours since 2000-03-01T00:00:00Z", 12, 60.5},
        {"noleap", "days since 2000-01-01", "days since 2000-3-1 0:0:0.0", 0, 59},
        {"all_leap", "days since 2001-01-01", "days since 2002-03-01", 0, 426},
        {"360_day", "days since 2000-01-01", "days since 2001-02-30", 1, 420},
        {"julian", "days since 1900-01-01", "days since 1900-03-01", 0, 60},
        {"standard", "days since 1582-10-04", "days since 1582-10-15", 0, 1},
        {"standard", "hours since 1-1-1 00:00:0.0", "days since 1948-01-01", 0, 17067072},
        {"proleptic_gregorian", "days since 1582-10-04", "days since 1582-10-15", 0, 11},
        {"standard", "seconds since 1970-01-01", "minutes since 1970-01-01 00:00 -06:30", 1, 23460},
        {"standard", "milliseconds since 2020-01-01 UTC", "seconds since 2020-01-01 00:00:01.5", 2,
         3500},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        arraydb_drop(db, "a");
        assert_ok(db,
                  append_step(db, (step){0, cases[i].own, .calendar = cases[i].calendar}, NULL));
        assert_ok(db, append_step(
                          db, (step){cases[i].time, cases[i].given, .calendar = cases[i].calendar},
                          &appending));
        if (last_time(db) != cases[i].expected)
            fail_msg("%s: %.17g", cases[i].given, last_time(db));
    }
    assert_refused(db, append_step(db, (step){9, .units = "months since 2020-01-01"}, &appending),
                   "cannot be converted");
    assert_refused(db,
                   append_step(db, (step){3.5, .units = "seconds since 2020-01-01"}, &appending),
                   "already there");
}

static void frames_stack_along_a_new_axis(void **state) {
    arraydb *db = *state;
    const arraydb_import_options stacking = {.append = 1, .along = "time"};
    assert_ok(db, append_step(db, (step){5, "days since 2000-01-01", .is_frame = true}, &stacking));
    assert_ok(db,
              append_step(db, (step){0, "days since 2000-02-01", .is_frame = true}, &appending));
    assert_select(db, "select a", "[[100],[100]]");
    assert_true(last_time(db) == 31);

    const char *header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2)}";
    const char *row = sample_npy("row.npy", 1, header, "\1\2", 2);
    assert_ok(db, arraydb_import(db, row, "b", &appending));
    assert_ok(db,
              arraydb_import(db, row, "b", &(arraydb_import_options){.append = 1, .along = "1"}));
    assert_select(db, "select b", "[[1,2,1,2]]");
    assert_refused(db, arraydb_import(db, row, "b", &appending), "do not fit");
    assert_refused(db, arraydb_import(db, row, "b", &stacking), "no axis 'time'");

    sample_tiff_file scene = {ARRAYDB_UINT8, 2, NUMBERS(1, 2), .epsg = 32632, .cell_size = 30};
    assert_ok(db, arraydb_import(db, sample_tiff("scene.tif", &scene), "c", &stacking));
    assert_ok(db, arraydb_import(db, sample_tiff("scene.tif", &scene), "c", &stacking));
    assert_select(db, "select c", "[[[1,2]],[[1,2]]]");
    scene.epsg++;
    assert_refused(db, arraydb_import(db, sample_tiff("scene.tif", &scene), "c", &stacking), "33N");
}

static void a_number_that_the_files_dispute_is_dropped(void **state) {
    arraydb *db = *state;
    for (int height = 2; height <= 10; height += 8) {
        sample_netcdf_file file = {
            {{"step", 1}},
            {{"v",
              "0",
              ARRAYDB_INT16,
              NUMBERS(1),
              {{"height", ARRAYDB_FLOAT64, NUMBERS(height)}, {"run", ARRAYDB_INT32, NUMBERS(7)}}}},
        };
        const char *path = sample_netcdf("level.nc", &file);
        assert_ok(db, arraydb_import(db, path, "a", &(arraydb_import_options){.append = 1}));
    }
    assert_contains(sample_notices(), "differ in 'height'");
    arraydb_schema *schema = NULL;
    assert_ok(db, arraydb_describe(db, "a", &schema));
    assert_int_equal(schema->attribute_count, 1);
    assert_string_equal(schema->attributes[0].name, "run");
    arraydb_free(db, schema);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sample_test(missing_values_are_null),
        sample_test(packed_values_are_unpacked),
        sample_test(variables_become_arrays),
        sample_test(exports_come_back_the_same),
        sample_test(truncated_files_are_refused),
        sample_test(each_file_keeps_its_own_packing),
        sample_test(times_are_converted),
        sample_test(frames_stack_along_a_new_axis),
        sample_test(a_number_that_the_files_dispute_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
