/* test_real_climate.c: dates, weights and groups on public files give what xarray gives, in float64
 * and with areas from the cells' bounds. */
#include "sample_files.h"

typedef struct reference {
    const char *cells;
    size_t count;
    size_t missing;
    double print; /* the sum of |cell| * (offset mod 7 + 1), which also tells their order */
} reference;

static void check_reference(arraydb *db, const reference *r) {
    char text[512];
    snprintf(text, sizeof text, "select (float64) (%s)", r->cells);
    arraydb_stmt *stmt;
    double *cells = test_malloc(r->count * sizeof *cells);
    assert_ok(db, arraydb_prepare(db, text, &stmt, NULL));
    assert_int_equal(arraydb_step(stmt), ARRAYDB_ROW);
    assert_ok(db, arraydb_column_read(stmt, 0, NULL, cells, r->count * sizeof *cells, NULL));
    arraydb_finalize(stmt);
    size_t missing = 0;
    double print = 0;
    for (size_t i = 0; i < r->count; i++) {
        missing += isnan(cells[i]) != 0;
        print += isnan(cells[i]) ? 0 : fabs(cells[i]) * (double)(i % 7 + 1);
    }
    test_free(cells);
    if (missing != r->missing || !(fabs(print - r->print) <= 1e-10 * r->print))
        fail_msg("%s gives %zu and %.13g, not %zu and %.13g", text, missing, print, r->missing,
                 r->print);
}

static void import(arraydb *db, const char *file, const char *variable, const char *name) {
    arraydb_import_options options = {.variable = variable};
    assert_ok(db, arraydb_import(db, test_data_path(file), name, &options));
}

static void climate_files_give_xarrays_answers(void **state) {
    static const reference references[] = {
        {"sst[time('2008-06'), lat(-5:5), lon(-170:-120)]", 1098, 0, 1318043.197388},
        {"sst[time('2008')]", 93312, 24660, 82525691.32373},
        {"sst[time('2007-11':'2008-02')]", 31104, 8220, 27440793.35132},
        {"avg_cells(sst along lat, lon weighted by area)", 54, 0, 63465.47226001},
        {"stddev_pop(sst along lat, lon weighted by area)", 54, 0, 381.8980674056},
        {"avg_cells(sst along time by year)", 38880, 10275, 34395413.83691},
        {"max_cells(sst along time by season)", 147744, 39045, 130938704.0084},
        {"min_cells(sst along time by season of year)", 31104, 8220, 27394274.37308},
        {"var_samp(sst along time by month of year)", 93312, 24660, 160301.5600606},
        {"avg_cells(sst along time by 5)", 85536, 22605, 75692446.97036},
        {"avg_cells(sst along lat, lon by block of 4)", 29160, 5346, 28663160.34912},
        {"sst - avg_cells(sst along time by month of year)", 419904, 110970, 581500.6910385},
        {"avg_cells((sst - avg_cells(sst along time by month of year))[lat(-5:5), lon(-170:-120)] "
         "along lat, lon weighted by area)",
         54, 0, 156.8404132154},
        {"day_of_year(coord(sst, time))", 54, 0, 38876},
        {"a1b[time('2000')]", 1813, 0, 2073097.565094},
        {"a1b[time('1961':'1990-02-30')]", 52577, 0, 59972440.57007},
        {"year(coord(a1b, time))", 240, 0, 1890780},
        {"avg_cells(a1b along lat, lon weighted by area)", 240, 0, 275328.2468968},
        {"avg_cells(a1b along time by 10)", 43512, 0, 49865346.14614},
        {"avg_cells(a1b by year weighted by area)", 240, 0, 275328.2468968},
        {"avg_cells(a1b along time by div(year(coord(a1b, time)), 30))", 14504, 0, 16621782.04871},
        {"a1b - avg_cells(a1b along time by day of year)", 435120, 0, 2679363.835052},
        {"avg_cells(era_u along lat, lon weighted by area)", 6, 0, 117.2244775832},
        {"add_cells(era_u along lat, lon weighted by area)", 6, 0, 117.2244775832},
        {"var_pop(era_u along lat weighted by area)", 2880, 0, 1434311.18636},
        {"count_cells(era_u > 10 along lat, lon weighted by area)", 6, 0, 5.770297369804},
        {"era_u[month(7), level(850), lat(60:30)]", 19680, 0, 220229.0822842},
    };
    import(*state, "array/ostia_monthly.nc", "surface_temperature", "sst");
    import(*state, "array/A1B_north_america.nc", "air_temperature", "a1b");
    import(*state, "array/eraint_uvz.nc", "u", "era_u");
    for (size_t i = 0; i < BASE_COUNT(references); i++) {
        check_reference(*state, &references[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {sample_test(climate_files_give_xarrays_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
