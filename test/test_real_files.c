/* test_real_files.c: public files give the answers that NumPy gives in float64. */
#include "sample_files.h"

#include <glob.h>

typedef struct reference {
    const char *file;
    const char *cells; /* an expression, after the file is imported as `a` */
    int64_t count;
    int64_t missing;
    double min;
    double max;
    double mean;
} reference;

static void check_number(arraydb *db, const char *function, const char *cells, double expected) {
    char statement[256];
    snprintf(statement, sizeof statement, "select (float64) %s(%s)", function, cells);
    double found = strtod(sample_select(db, statement), NULL);
    if (!(fabs(found - expected) <= 5e-9 * fabs(expected))) {
        fail_msg("%s is %.12g, not %.12g", statement, found, expected);
    }
}

static void check_reference(arraydb *db, const reference *r) {
    char test[256];
    check_number(db, "min_cells", r->cells, r->min);
    check_number(db, "max_cells", r->cells, r->max);
    check_number(db, "avg_cells", r->cells, r->mean);
    snprintf(test, sizeof test, "(%s) is null", r->cells);
    check_number(db, "count_cells", test, (double)r->missing);
    snprintf(test, sizeof test, "(%s) is not null", r->cells);
    check_number(db, "count_cells", test, (double)(r->count - r->missing));
}

static void grids_give_their_reference_answers(void **state) {
    static const reference references[] = {
        {"array/dem_srtm_int16.tif", "a", 1442385, 112, 1, 1005, 376.0545666},
        {"array/landsat8_3band_uint16.tif", "a.b1", 615410, 199756, 5984, 40888, 9277.366242},
        {"array/landsat7_rgb_uint8.tif", "a.b1", 567938, 185162, 1, 255, 44.43447865},
        {"array/eraint_uvz.nc", "a_z", 694080, 0, 10303.25, 123347.75, 61179.39046},
        {"array/oisst_packed.nc", "a_sst", 16200, 4448, -1.79999996, 32.9699993, 12.99408412},
        {"array/ostia_monthly.nc", "a", 419904, 110970, 289.152344, 304.350433, 300.8084382},
        {"array/A1B_north_america.nc", "a", 435120, 0, 257.318817, 306.073303, 286.4776363},
        {"array/fMRI_MB_asc_25.nii", "a", 532512, 0, 0, 2078, 223.21712},
        {"array/gc_2mass_k.fits", "a", 519120, 0, 458.967864, 3000, 569.2284326},
        {"array/scan101.nxs", "a", 537600, 0, 0, 4059649, 32917.60583},
        {"array/chopper.nxs", "a", 111000, 0, 0, 6252, 24.02623423},
        /* Its stored numbers, before the slope in its header. */
        {"array/spm152.nii.gz", "a / 0.36295640468597412", 11393280, 0, 0, 250, 67.44656587},
    };
    arraydb *db = *state;
    for (size_t i = 0; i < BASE_COUNT(references); i++) {
        arraydb_drop(db, "a");
        assert_ok(db, arraydb_import(db, test_data_path(references[i].file), "a", NULL));
        check_reference(db, &references[i]);
    }
}

static void two_bands_give_their_ndvi(void **state) {
    static const reference ndvi = {NULL,         "((float64) nir - red) / ((float64) nir + red)",
                                   378081,       0,
                                   -0.274572102, 0.556690938,
                                   0.2938098135};
    arraydb *db = *state;
    assert_ok(db, arraydb_import(db, test_data_path("array/landsat8_red_B4.tif"), "red", NULL));
    assert_ok(db, arraydb_import(db, test_data_path("array/landsat8_nir_B5.tif"), "nir", NULL));
    check_reference(db, &ndvi);
}

static void ferret_data_sets_import_with_their_maps(void **state) {
    arraydb *db = *state;
    glob_t files;
    if (glob("/usr/share/ferret-vis/data/*", 0, NULL, &files) != 0) skip();
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char **names = NULL;
        assert_ok(db, arraydb_import(db, files.gl_pathv[i], "a", NULL));
        assert_ok(db, arraydb_list(db, &names));
        for (char **name = names; *name; name++) {
            arraydb_schema *schema = NULL;
            assert_ok(db, arraydb_describe(db, *name, &schema));
            assert_in_range(schema->domain.rank, 2, 4);
            assert_int_equal(schema->axes[schema->domain.rank - 2].role, ARRAYDB_ROLE_LATITUDE);
            assert_int_equal(schema->axes[schema->domain.rank - 1].role, ARRAYDB_ROLE_LONGITUDE);
            arraydb_free(db, schema);
            assert_ok(db, arraydb_drop(db, *name));
        }
        arraydb_free(db, (void *)names);
    }
    globfree(&files);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sample_test(grids_give_their_reference_answers),
        sample_test(two_bands_give_their_ndvi),
        sample_test(ferret_data_sets_import_with_their_maps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
