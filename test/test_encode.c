/* test_encode.c: encode and decode. GDAL is the independent reader of our PNGs. */
#include "language.h"

#include <zlib.h>

#define PARAMETERS(text) "'{\"formatParameters\": {" text "}}'"
#define SHAPE(domain, type) PARAMETERS("\"domain\": \"" domain "\", \"basetype\": \"" type "\"")

static void add_arrays(arraydb *db) {
    static const float cells[] = {1, 2, 3, 4, 5, 6};
    static const char crs[] = "EPSG:32633";
    arraydb_field field = {.type = ARRAYDB_FLOAT32};
    arraydb_attribute attribute = {"crs", ARRAYDB_TEXT, strlen(crs), crs};
    arraydb_axis y = {"y", .coordinates = ARRAYDB_COORDINATES_REGULAR, 500, -10,
                      ARRAYDB_ROLE_NORTHING};
    arraydb_axis x = {"x", .coordinates = ARRAYDB_COORDINATES_REGULAR, 100, 10,
                      ARRAYDB_ROLE_EASTING};
    arraydb_schema schema = {{2, {0, 0}, {1, 2}}, {y, x}, 1, &field, 1, .attributes = &attribute};
    assert_ok(db, arraydb_create(db, "map", &schema));
    assert_ok(db, arraydb_write(db, "map", NULL, cells, sizeof cells, NULL));
    const char *text =
        "create array m as <[0:1, 0:2] 9c, 8c, 7c; 6c, 5c, 4c>;"
        "create array holes as <[0:0, 0:1] 300us, null>;"
        "create array big as marray y in [0:299], x in [0:699] values (ushort) (y * x / 4)";
    assert_string_equal(language_answer(db, text), "");
}

static void test_encode_text(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select csv(8), encode(8, 'json'), csv(m[0, *:*]), csv({1, 0.5})", "8|8|9,8,7|\"1 0.5\""},
        {"select encode(m, 'text/csv'), encode(m, 'JSON')", "{9,8,7},{6,5,4}|[[9,8,7],[6,5,4]]"},
        {"select csv(<[0:1, 0:0, 0:1] 9, 8, 7, 6>)", "{{9,8}},{{7,6}}"},
        {"select csv(<[0:1] true, false>), encode(<[0:1] true, false>, 'json')",
         "t,f|[true,false]"},
        {"select encode(<[0:1] {1, 0.5}, {2, 1.5}>, 'json')", "[\"1 0.5\",\"2 1.5\"]"},
        {"select csv(<[0:2] 0.1f, nanf, inff>), encode(-<[0:1] nan, inf>, 'json')",
         "0.1,null,inf|[null,-9e999]"},
        {"select csv(m, " PARAMETERS("\"order\": \"inner_outer\"") ")", "{9,6},{8,5},{7,4}"},
        {"select csv(holes, '{\"transpose\": [0, 1], \"nodata\": 0}')", "{300},{0}"},
        {"select csv(m > 5, " PARAMETERS(
             "\"dimensionStart\": \"\", \"dimensionEnd\": \"\", \"dimensionSeparator\": \"/\","
             "\"valueSeparator\": \";\", \"trueValue\": 1, \"falseValue\": \"\\u00e9\"") ")",
         "1;1;1/1;\xc3\xa9;\xc3\xa9"},
        {"select csv({m, 1}[0, 0:1], " PARAMETERS(
             "\"structValueStart\": \"(\", \"structValueEnd\": \")\","
             "\"componentSeparator\": \":\", \"outerDelimiters\": true") ")",
         "{(9:1),(8:1)}"},
        {"select csv(m, '{\"colour\": 1}')", "error: no option \"colour\""},
        {"select csv(m, '{\"nodata\": 300}')", "error: needs a uint8"},
        {"select csv(m, '{\"nodata\" 3}')", "error: JSON needs a colon at character 11"},
        {"select csv(m, '{\"transpose\": [0, 2]}')", "error: two axes"},
        {"select encode(m, 'xls')", "error: not \"xls\""},
        {"select csv(extend(m, [0:99999, 0:99999]))", "error: at most 1 GB"},
        {"select encode(extend(m, [0:99999, 0:99999]), 'npy')", "error: at most 1 GB"});
}

static void test_decode_text(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select decode('{1, 2},\r\n{null, 4.0}', 'csv', " SHAPE("[0:1,-1:0]", "short") ")",
         "[[1,2],[null,4]]"},
        {"select decode('[\"1 t\", \"2e1 false\"]', 'json', " SHAPE(
             "[0:1]", "struct { float u, bool v }") ").u",
         "[1.0,20.0]"},
        {"select decode('\xef\xbb\xbf-9223372036854775808 9223372036854775807', 'csv', " SHAPE(
             "[0:1]", "int64") ")",
         "[-9223372036854775808,9223372036854775807]"},
        {"select decode(encode(<[0:1] inf, 0.1>, 'json'), 'json', " SHAPE("[0:1]", "double") ")",
         "[inf,0.1]"},
        {"select decode('1 256', 'csv', " SHAPE("[0:1]", "char") ")",
         "error: value 2, \"256\", does not fit uint8"},
        {"select decode('-1', 'csv', " SHAPE("[0:0]", "unsigned long") ")",
         "error: does not fit uint32"},
        {"select decode('1.5', 'csv', " SHAPE("[0:0]", "long") ")", "error: does not fit int32"},
        {"select decode('1 2 3', 'csv', " SHAPE("[0:1]", "long") ")",
         "error: needs 2 values, and the text has 3"},
        {"select decode('1', 'csv', " SHAPE("[0:999999999999]", "long") ")",
         "error: and the text has 1"},
        {"select decode('1', 'csv', " SHAPE("[0]", "long") ")", "error: \"domain\" is written"},
        {"select decode('1', 'csv', " SHAPE("[0:0]", "real") ")", "error: \"basetype\" is written"},
        {"select decode('1', 'csv')", "error: text needs options"},
        {"select decode('1')", "error: these bytes are not"},
        {"select decode(m)", "error: text or a blob"});
}

static void test_pictures(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select decode(encode(m, 'png')), decode(encode(m > 6, 'png'))[*:*, 0]",
         "[[9,8,7],[6,5,4]]|[255,0]"},
        {"select all_cells(decode(encode(big, 'image/png')) = big)", "1"},
        {"select decode(encode({m, 1c, 2c}, 'png'))[1, 2], decode(encode({m, 1c, 2c, 3c}, "
         "'png'))[0, 0]",
         "{4,1,2}|{9,1,2,3}"},
        {"select decode(encode(<[0:0, 0:0, 0:2] 1us, 2us, 258us>, 'png'))", "[[{1,2,258}]]"},
        {"select decode(encode(holes, 'png'))", "[[{300,65535},{0,0}]]"},
        {"select decode(encode(holes, 'png', '{\"nodata\": 7}'), 'png', '{\"nodata\": [7]}')",
         "[[300,null]]"},
        {"select decode(encode(m, 'bmp')), decode(encode(m, 'gif'))",
         "[[9,8,7],[6,5,4]]|[[9,8,7],[6,5,4]]"},
        {"select max_cells(abs(decode(encode(m, 'jpeg')) - m)) <= 2", "1"},
        {"select encode(big, 'jpeg')", "error: a JPEG has 1 or 3 channels of uint8"},
        {"select encode(map, 'png')", "error: these have float32; cast them"},
        {"select encode(m[0, *:*], 'png')", "error: a picture"});
}

static void test_grids(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_arrays,
        {"select decode(encode(map, 'npy')), decode(encode(holes, 'npy'))",
         "[[1.0,2.0,3.0],[4.0,5.0,6.0]]|[[300.0,null]]"},
        {"select decode(encode(map, 'tiff'))[y(490), x(110)], decode(encode(holes, 'tiff'))",
         "5.0|[[300,null]]"},
        {"select decode(encode(map, 'netcdf'))[y(490), x(110)], decode(encode(holes, 'netcdf'))",
         "5.0|[[300,null]]"},
        {"select decode(encode(m, 'tiff', '{\"nodata\": 8}'))[0, *:*]", "[9,null,7]"},
        {"select regrid(decode(encode(map, 'tiff')), map)[1, 2]", "6.0"},
        {"select regrid(decode(encode(map, 'tiff', '{\"metadata\": {\"crs\": \"EPSG:3857\"}}')), "
         "map)",
         "error: Pseudo-Mercator"},
        {"select decode(encode({m as u, 2 * m as v}, 'nc'), 'nc', '{\"variable\": \"v\"}')[0, 0]",
         "18"},
        {"select decode(encode({m as u, m as v}, 'nc'))", "error: one of the file's: u, v"});
}

/* A file that is cut short gives an error, and never a sum. */
static void test_truncated_files(void **state) {
    (void)state;
    static const char *const formats[] = {"npy", "png", "jpeg", "gif", "bmp", "tiff", "netcdf"};
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    add_arrays(db);
    for (size_t i = 0; i < BASE_COUNT(formats); i++) {
        arraydb_stmt *writer;
        assert_ok(db, arraydb_prepare(db, "encode((char) mod(big, 251), $1)", &writer, NULL));
        assert_ok(db, arraydb_bind_text(writer, 1, formats[i]));
        assert_int_equal(arraydb_step(writer), ARRAYDB_ROW);
        assert_int_equal(arraydb_column_type(writer, 0), ARRAYDB_BLOB);
        size_t size;
        const void *bytes = arraydb_column_blob(writer, 0, &size);
        for (size_t quarters = 0; quarters <= 4; quarters++) {
            arraydb_stmt *reader;
            assert_ok(db, arraydb_prepare(db, "add_cells(decode($1))", &reader, NULL));
            assert_ok(db, arraydb_bind_blob(reader, 1, bytes, quarters ? size * quarters / 4 : 12));
            bool is_read = arraydb_step(reader) == ARRAYDB_ROW;
            if (is_read != (quarters == 4))
                fail_msg("%zu/4 of %s: %s", quarters, formats[i], arraydb_errmsg(db));
            arraydb_finalize(reader);
        }
        arraydb_finalize(writer);
    }
    assert_ok(db, arraydb_close(db));
}

/* Made with h5py and deflated: external storage, an external link and a virtual data set. */
static void test_other_files_are_not_opened(void **state) {
    (void)state;
    static const char *const files[] = {
        ("78daebf47071e3e592e26200010e0e061606010664f01f0a76b0a2f261f209509a114a7740e9154c307146b0"
         "9c04545c106a3ebaba9020575790eaff6800664f010b84e6601805231178b83a0680e808281f964a4f30a1aa"
         "2b434b8f1e14dacbc8c006318b11c687a4644646461477c06866208b11ca67444ab1ac401ac4676262020bb3"
         "336880f98cd03c6280237dc3cce580dacbcc08cb1902682a13e81a0f0a68ee0b604155579458ae979499078f"
         "0798ba603f7f17907f61fe54601e4ddbe40000701a396c"),
        ("78daebf47071e3e592e26200010e0e061606010664f01f0a2ad851f930f90428cd08a53ba0f40a2698382358"
         "4e022a2e08351f5d5d4890ab2b48f57f3400b3e7012b84e6601805231178b83a0680e808281f964a4f30a1aa"
         "4b474b8f1e14dacb08cc11c8e957006ab306343f043020a75f069ce977148ca65fe4f40b2bc73a58d1d31b6a"
         "baa21404fbf9bb804a60987d0acc68f903cacf601d8d237c80095e0260cfe15cc010664452cf0655cfc8e1c0"
         "58c6c3c05090939899a79761ca50069107009b7a54e8"),
        ("78daebf47071e3e592e26200010e0e061606010664f01f0a1824d0f8509000a519a17407945ec104136704cb"
         "41b5330842cd47571712e4ea0a52fd1f0dc0ec316081d01c0ca36024020f57c700101d01e5c352e909265475"
         "6568e9d183427b1919d8206631c2f89094ccc8081180264b38cd0c741923d47d8c482996154883f84ccc4c8c"
         "1051880f589861491aa25a08ca05f1be9cb6c846e494c10182fdfc5d40391a960f159847d3e62818054315b8"
         "3bfbfb302215a818e5264ca0202731334f2fc31458c2322309830013121f56ee31c2cb430606e1bdeab3606a"
         "67f08f86f9281805a360148c8251300a46c1281805a360148c8251406f000064ef3557"),
    };
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (size_t i = 0; i < BASE_COUNT(files); i++) {
        uint8_t deflated[512];
        uint8_t bytes[8192];
        size_t count = strlen(files[i]) / 2;
        for (size_t k = 0; k < count; k++) {
            deflated[k] =
                (uint8_t)strtoul((char[]){files[i][2 * k], files[i][2 * k + 1], 0}, NULL, 16);
        }
        uLongf size = sizeof bytes;
        assert_int_equal(uncompress(bytes, &size, deflated, count), Z_OK);
        arraydb_stmt *stmt;
        assert_ok(db, arraydb_prepare(db, "decode($1)", &stmt, NULL));
        assert_ok(db, arraydb_bind_blob(stmt, 1, bytes, size));
        assert_int_equal(arraydb_step(stmt), ARRAYDB_ERROR);
        assert_contains(arraydb_errmsg(db), "takes data from other files");
        arraydb_finalize(stmt);
    }
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_encode_text),     cmocka_unit_test(test_decode_text),
        cmocka_unit_test(test_pictures),        cmocka_unit_test(test_grids),
        cmocka_unit_test(test_truncated_files), cmocka_unit_test(test_other_files_are_not_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
