/* test_geotiff.c: GeoTIFF in, from files written byte by byte, and out, as GDAL's tools see it. */
#include "sample_files.h"

#include <unistd.h>

static arraydb_schema *import_tiff(arraydb *db, const char *path) {
    arraydb_schema *schema = NULL;
    arraydb_drop(db, "a");
    assert_ok(db, arraydb_import(db, path, "a", NULL));
    assert_ok(db, arraydb_describe(db, "a", &schema));
    return schema;
}

static void check_cells(arraydb *db, const char *path, const char *expected) {
    arraydb_free(db, import_tiff(db, path));
    assert_select(db, "select a", expected);
}

static void nodata_is_null(void **state) {
    arraydb *db = *state;
    sample_tiff_file file = {ARRAYDB_FLOAT32, 3, NUMBERS(-9999.9, 2, 4), .nodata = "-9999.9"};
    check_cells(db, sample_tiff("no_extension", &file), "[[null,2.0,4.0]]");
    assert_select(db, "select avg_cells(a)", "3.0");
    file = (sample_tiff_file){ARRAYDB_UINT8, 3, NUMBERS(0, 241, 255), .nodata = "-9999"};
    check_cells(db, sample_tiff("a.tif", &file), "[[0,241,255]]");
    file = (sample_tiff_file){ARRAYDB_INT8, 3, NUMBERS(-128, -1, 127), .nodata = "-128"};
    check_cells(db, sample_tiff("a.tif", &file), "[[null,-1,127]]");
    file = (sample_tiff_file){ARRAYDB_INT64, 2, NUMBERS(0x1p53, 5), .nodata = "9007199254740993"};
    check_cells(db, sample_tiff("a.tif", &file), "[[9007199254740992,5]]");
}

static void nodata_is_tested_before_scaling(void **state) {
    arraydb *db = *state;
    sample_tiff_file file = {ARRAYDB_INT16, 3, NUMBERS(2, 0, 5), .nodata = "2"};
    file.metadata = "<GDALMetadata><Item name='SCALE' sample='0' role='scale'>0.5</Item>"
                    "<Item name='OFFSET' sample='0' role='offset'>2</Item>"
                    "<Item name='UNITTYPE' sample='0' role='unittype'>K</Item>"
                    "<Item name='sensor'>MODIS</Item></GDALMetadata>";
    arraydb_schema *schema = import_tiff(db, sample_tiff("a.tif", &file));
    assert_select(db, "select a", "[[null,2.0,4.5]]");
    assert_true(schema->fields[0].scale == 0.5 && schema->fields[0].offset == 2);
    assert_string_equal(sample_attribute_text(schema, "units"), "K");
    assert_string_equal(sample_attribute_text(schema, "sensor"), "MODIS");
    arraydb_free(db, schema);
}

static const sample_tiff_file placed = {.type = ARRAYDB_UINT8,
                                        2,
                                        NUMBERS(1, 2, 3, 0),
                                        .nodata = "0",
                                        .epsg = 32632,
                                        .x = 1000,
                                        .y = 5000,
                                        .cell_size = 30};

static void coordinates_are_cell_centres(void **state) {
    arraydb *db = *state;
    sample_tiff_file file = placed;
    for (int point = 0; point < 2; point++) {
        file.pixel_is_point = point;
        arraydb_schema *schema = import_tiff(db, sample_tiff("a.tif", &file));
        const arraydb_axis *y = &schema->axes[0];
        const arraydb_axis *x = &schema->axes[1];
        assert_true(x->origin == (point ? 1000 : 1015) && x->step == 30);
        assert_true(y->origin == (point ? 5000 : 4985) && y->step == -30);
        assert_true(y->role == ARRAYDB_ROLE_NORTHING && x->role == ARRAYDB_ROLE_EASTING);
        assert_string_equal(y->name, "y");
        assert_string_equal(x->units, "m");
        assert_contains(sample_attribute_text(schema, "crs"), "UTM zone 32N");
        arraydb_free(db, schema);
    }
    file.shear = 0.5;
    assert_ok(db, arraydb_import(db, sample_tiff("a.tif", &file), "b", NULL));
    assert_contains(sample_notices(), "rotated");
    assert_refused(db, arraydb_import(db, sample_tiff("a.tif", &placed), "a", NULL), "already");
}

static void side_files_and_masks_count(void **state) {
    arraydb *db = *state;
    const char *plain =
        sample_tiff("w.tif", &(sample_tiff_file){.type = ARRAYDB_UINT8, 2, NUMBERS(7, 0)});
    const char *world = "10\n0\n0\n-10\n105\n205\n";
    const char *notes = "<PAMDataset><PAMRasterBand band='1'><NoDataValue>7</NoDataValue>"
                        "</PAMRasterBand></PAMDataset>";
    sample_bytes("w.tfw", world, strlen(world));
    sample_bytes("w.tif.aux.xml", notes, strlen(notes));
    arraydb_schema *schema = import_tiff(db, plain);
    assert_true(schema->axes[1].origin == 105 && schema->axes[0].origin == 205);
    arraydb_free(db, schema);
    assert_select(db, "select a", "[[null,0]]");
    for (int inside = 0; inside < 2; inside++) {
        const char *masked = test_path(inside ? "inside.tif" : "beside.tif");
        sample_run(
            "gdal_translate -q --config GDAL_TIFF_INTERNAL_MASK %d -a_nodata none -mask 1 %s %s",
            inside, plain, masked);
        check_cells(db, masked, "[[7,null]]");
    }
}

/* Whatever opened the pipe would wait for a writer, until the alarm ends the test. */
static void what_a_file_names_is_not_opened(void **state) {
    arraydb *db = *state;
    const char *pipe = test_path("pipe");
    char metadata[512];
    sample_run("mkfifo %s", pipe);
    snprintf(metadata, sizeof metadata,
             "<GDALMetadata><Item name='OVERVIEW_FILE' domain='OVERVIEWS'>%s</Item></GDALMetadata>",
             pipe);
    sample_tiff_file file = {ARRAYDB_UINT8, 1, NUMBERS(1), .metadata = metadata};
    alarm(30);
    check_cells(db, sample_tiff("names.tif", &file), "[[1]]");
    arraydb_field field = {.type = ARRAYDB_UINT8};
    arraydb_attribute crs = {"crs", ARRAYDB_TEXT, strlen(pipe), pipe};
    arraydb_schema schema = {{2, {0, 0}, {0, 0}}, .field_count = 1, &field, 1, &crs};
    assert_ok(db, arraydb_create(db, "b", &schema));
    assert_refused(db, arraydb_export(db, test_path("b.nc"), "b"), "neither WKT");
    alarm(0);
}

static void truncated_files_are_refused(void **state) {
    arraydb *db = *state;
    size_t size = 0;
    uint8_t *bytes = sample_load(sample_tiff("a.tif", &placed), &size);
    const size_t cuts[] = {4, 9, 60, 270, 1000, size - 1};
    for (size_t i = 0; i < BASE_COUNT(cuts); i++) {
        const char *path = sample_bytes("cut.tif", bytes, cuts[i]);
        assert_refused(db, arraydb_import(db, path, "a", NULL), "truncated");
    }
    free(bytes);
    const char *sparse = test_path("sparse.tif");
    sample_run("gdal_create -q -outsize 500000 500000 -co SPARSE_OK=YES -co TILED=YES "
               "-co BLOCKXSIZE=16384 -co BLOCKYSIZE=16384 %s",
               sparse);
    assert_refused(db, arraydb_import(db, sparse, "a", NULL), "absurd");
    assert_int_equal(arraydb_drop(db, "a"), ARRAYDB_NOTFOUND);
}

static void gdal_reads_what_is_exported(void **state) {
    arraydb *db = *state;
    const char *path = test_path("out.TIF");
    assert_ok(db, arraydb_import(db, sample_tiff("a.tif", &placed), "a", NULL));
    assert_ok(db, arraydb_export(db, path, "a[0:1, 1:1]"));
    const char *info = sample_run("gdalinfo %s", path);
    assert_contains(info, "ID[\"EPSG\",32632]");
    assert_contains(info, "NoData Value=0");
    assert_string_equal(sample_run("gdal_translate -q -of XYZ %s /vsistdout/", path),
                        "1045 4985 2\n1045 4955 0\n");
}

static void no_real_cell_becomes_nodata(void **state) {
    arraydb *db = *state;
    static const struct {
        uint8_t cells[3];
        arraydb_type type;
        const char *text;
    } cases[] = {
        {{0, 254}, ARRAYDB_UINT8, "[[0,254,null]]"},
        {{1, 255}, ARRAYDB_UINT8, "[[1,255,null]]"},
        {{0, 255}, ARRAYDB_INT16, "[[0,255,null]]"},
    };
    arraydb_field field = {.type = ARRAYDB_UINT8};
    arraydb_schema schema = {.domain = {2, {0, 0}, {0, 2}}, .field_count = 1, .fields = &field};
    assert_ok(db, arraydb_create(db, "b", &schema));
    for (size_t i = 0; i < 2 * BASE_COUNT(cases); i++) {
        const char *path = test_path(i % 2 ? "out.nc" : "out.tif");
        assert_ok(db, arraydb_write(db, "b", NULL, cases[i / 2].cells, 3, (uint8_t[]){0, 0, 1}));
        assert_ok(db, arraydb_export(db, path, "b"));
        arraydb_schema *back = import_tiff(db, path);
        assert_int_equal(back->fields[0].type, cases[i / 2].type);
        assert_select(db, "select a", cases[i / 2].text);
        arraydb_free(db, back);
    }
}

/* Three bands that are larger than the budget, in each way that GDAL can lay them out. */
static void every_layout_gives_the_same_cells(void **state) {
    arraydb *db = *state;
    enum {
        HEIGHT = 700,
        WIDTH = 1100,
        COUNT = HEIGHT * WIDTH * 3
    };
    static uint16_t cells[COUNT];
    static uint16_t back[COUNT];
    static const char *const layouts[] = {
        "-co INTERLEAVE=PIXEL", "-co INTERLEAVE=BAND -co ENDIANNESS=BIG -co BIGTIFF=YES",
        "-co INTERLEAVE=PIXEL -co TILED=YES -co BLOCKXSIZE=96 -co BLOCKYSIZE=48",
        "-co INTERLEAVE=PIXEL -co BLOCKYSIZE=700 -co COMPRESS=PACKBITS"};
    for (size_t i = 0; i < COUNT; i++) {
        cells[i] = (uint16_t)(i / 3 + i % 3 * 1000);
    }
    const arraydb_field fields[] = {{.name = "red", ARRAYDB_UINT16},
                                    {.name = "green", ARRAYDB_UINT16},
                                    {.name = "nir", ARRAYDB_UINT16}};
    arraydb_schema schema = {
        .domain = {2, {-5, 9}, {HEIGHT - 6, WIDTH + 8}}, .field_count = 3, .fields = fields};
    const char *first = test_path("first.tif");
    const char *other = test_path("other.tif");
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 8 << 20));
    assert_ok(db, arraydb_create(db, "b", &schema));
    assert_ok(db, arraydb_write(db, "b", NULL, cells, sizeof cells, NULL));
    assert_ok(db, arraydb_export(db, first, "b"));
    for (size_t i = 0; i < BASE_COUNT(layouts); i++) {
        sample_run("gdal_translate -q %s %s %s", layouts[i], first, other);
        arraydb_schema *found = import_tiff(db, other);
        assert_string_equal(found->fields[2].name, "nir");
        arraydb_free(db, found);
        assert_ok(db, arraydb_read(db, "a", NULL, back, sizeof back, NULL));
        assert_int_equal(memcmp(back, cells, sizeof cells), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sample_test(nodata_is_null),
        sample_test(nodata_is_tested_before_scaling),
        sample_test(coordinates_are_cell_centres),
        sample_test(side_files_and_masks_count),
        sample_test(what_a_file_names_is_not_opened),
        sample_test(truncated_files_are_refused),
        sample_test(gdal_reads_what_is_exported),
        sample_test(no_real_cell_becomes_nodata),
        sample_test(every_layout_gives_the_same_cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
