/* test_csv.c: CSV as people save it, its limits, and round trips through the writer. */
#include "failing_allocator.h"

#include "../src/api/handle.h"
#include "../src/format/csv_parts.h"
#include "../src/format/vector.h"

#include <zlib.h>

#define ROWS_PAST_A_CHUNK 60000

static arraydb *db;
static worker *w;
static char notices[4096];
static arraydb_import_options options;

static void hear(void *context, const char *text) {
    (void)context;
    snprintf(notices + strlen(notices), sizeof notices - strlen(notices), "%s\n", text);
}

static int set_up(void **state) {
    (void)state;
    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    arraydb_notices(db, hear, NULL);
    w = api_start(db);
    options = (arraydb_import_options){0};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    return arraydb_close(db);
}

static const char *write_bytes(const char *name, const void *bytes, size_t size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

/* As "name type|name type/value|value/", with ~ for a null. */
static int print_rows(row_stream *s, buffer *out) {
    const arraydb_table *table = &s->table;
    for (int i = 0; i < table->column_count; i++) {
        buffer_format(w, out, "%s %s%c", table->columns[i].name, type_name(table->columns[i].type),
                      i + 1 < table->column_count ? '|' : '/');
    }
    arraydb_rows rows;
    int rc;
    while ((rc = s->next(w, s, &rows)) == ARRAYDB_OK && rows.count > 0) {
        for (size_t k = 0; k < rows.count * (size_t)table->column_count; k++) {
            int i = (int)(k % (size_t)table->column_count);
            row_value value;
            row_get(table, i, &rows.columns[i], k / (size_t)table->column_count, &value);
            if (!value.is_null) vector_append_text(w, table->columns[i].type, &value, out);
            buffer_format(w, out, "%s%c", value.is_null ? "~" : "",
                          i + 1 < table->column_count ? '|' : '/');
        }
    }
    return rc;
}

/* The table, or the message. It lasts until the next call. */
static const char *read_path(const char *path) {
    static char *shown;
    arena a = {0};
    buffer text = {0};
    csv_file *file;
    notices[0] = '\0';
    int rc = csv_open(w, &a, path, path, &options, &file);
    if (rc == ARRAYDB_OK) rc = print_rows(csv_rows(file), &text);
    free(shown);
    shown = strdup(rc == ARRAYDB_OK && text.bytes ? (const char *)text.bytes : w->message);
    buffer_free(w, &text);
    arena_free(w, &a);
    return shown;
}

static const char *read_text(const char *text) {
    return read_path(write_bytes("a.csv", text, strlen(text)));
}

#define assert_reads(text, expected) assert_string_equal(read_text(text), expected)
#define assert_says(text, part) assert_contains(read_text(text), part)

static void test_semicolons_and_decimal_commas(void **state) {
    (void)state;
    assert_reads("\xef\xbb\xbfname;lat;lon\r\n\"Pont; Nord\";45,75;4,85\r\nB;;\r\n",
                 "name text|lat float64|lon float64|geom geometry/"
                 "Pont; Nord|45.75|4.85|POINT(4.85 45.75)/B|~|~|~/");
    assert_reads("a;b\n1.234,5;2.000\n", "a float64|b int64/1234.5|2000/");
    assert_reads("a,b\n\"1,234.5\",\"2,000\"\n", "a float64|b int64/1234.5|2000/");
    assert_reads("a,list\n0.5,\"1,2\"\n", "a float64|list text/0.5|1,2/");
    assert_says("a,b\nx,\"1,234\"\n", "line 2, column 'b': \"1,234\" is ambiguous");
    assert_says("a;b\nx;1.234\n", "--decimal");
    options.decimal = ",";
    assert_reads("a,b\nx,\"1,234\"\n", "a text|b float64/x|1.234/");
}

static void test_one_table_however_it_is_saved(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "id,name,v\n1,a b,2.5\n2,c,\n",
        "id\tname\tv\r\n1\ta b\t2.5\r\n2\tc\tNA",
        "id|name|v\r1|a b|2.5\r2|c|n/a\r",
        "id , name, v \n1, \"a b\" , 25e-1\n\n   \n2, c, NaN\n,,\n",
        "\"id\",\"name\",\"v\"\n\"1\",\"a b\",\"2.5\"\n\"2\",\"c\",\"\"\n",
        "Readings of May\n\nid,name,v\n1,a b,2.5\n2,c,\n",
        "Readings,,\nmade on,2024-05-01,\n,,\nid,name,v\n1,a b,2.5\n2,c,\n",
        "# a 5\" gauge, \"new\n# more\nid,name,v\n1,a b,2.5\n2,c,\n",
        "# id,name,v\n1,a b,2.5\n2,c,\n",
        "sep=;\nid;name;v\n1;a b;2,5\n2;c;\n",
        "id,name,v,\n1,a b,2.5,\n2,c,,\n",
        "id,name,v\n1,a b,2.5,\n2,c,,\n",
        "id,name,v,\n1,a b,2.5\n2,c,\n",
        "id,name,v\n-,,-\n1,a b,2.5\n2,c,\n",
        "id,name,v\n,,[m]\n1,a b,2.5\n2,c,\n",
        "id,name,v\ncount,,deg C\n,,Avg\n1,a b,2.5\n2,c,\n",
        "id,name,v\n1,a b,2.5\n2,c,\nTotal,,2.5\n",
        "id;name;v\n1;a b;2,5\n2;c;\n;;\n;Grand Total;2,50\n\n",
    };
    for (size_t i = 0; i < BASE_COUNT(spellings); i++) {
        assert_reads(spellings[i], "id int64|name text|v float64/1|a b|2.5/2|c|~/");
    }
}

static void test_rows_that_only_look_like_totals_or_units(void **state) {
    (void)state;
    assert_reads("firm,v\nShell,2\nEni,3\nTotal,4\n", "firm text|v int64/Shell|2/Eni|3/Total|4/");
    assert_contains(notices, "line 4 is named like totals but sums no column");
    assert_reads("k,v\nOslo,unknown\nRome,2\n", "k text|v text/Oslo|unknown/Rome|2/");
    assert_reads("k,v\nOslo,NA\nRome,2\n", "k text|v int64/Oslo|~/Rome|2/");
    assert_reads("n,k,v\n,Oslo,soon\n1,Rome,2\n", "n int64|k text|v text/~|Oslo|soon/1|Rome|2/");
    assert_reads("k,v\n,NA\nRome,2\n", "k text|v int64/~|~/Rome|2/");
    buffer text = {0};
    buffer_format(w, &text, "k,v\n");
    for (int i = 0; i < 3 * ROWS_PAST_A_CHUNK; i++) {
        buffer_append(w, &text, "1,2\n", 4);
    }
    buffer_format(w, &text, "SUM,%d", 6 * ROWS_PAST_A_CHUNK);
    assert_int_equal(strlen(read_text((const char *)text.bytes)),
                     strlen("k int64|v int64/") + 3 * ROWS_PAST_A_CHUNK * strlen("1|2/"));
    assert_contains(notices, "line 180002 holds the totals");
    buffer_free(w, &text);
}

static void test_blanks_between_fields_and_digits(void **state) {
    (void)state;
    static const char table[] = "n int64|name text|v float64/1|a b|2.5/2|c|3.0/";
    assert_reads("  n  name   v \n  1 \"a b\" 2.5\n  2  c    3e0  \n  \n", table);
    assert_reads("# n name v\n1 \"a b\" 2.5\n2 c 3\n", table);
    assert_reads("100 200\n300 400\n", "c1 int64|c2 int64/100|200/300|400/");
    assert_reads("full name\nAda King\n", "full name text/Ada King/");
    assert_reads("n\n100 200\n300 400\n", "n int64/100200/300400/");
    assert_reads("a;b;c;d\n1 234 567;1\xc2\xa0"
                 "234,5;-12\xe2\x80\xaf"
                 "345,123456789012345678;1'234\n",
                 "a int64|b float64|c float64|d int64/1234567|1234.5|-12345.123456789011|1234/");
    assert_reads("a,b,c\n114 55,012 345,+34 612 345 678\n1,1,1\n",
                 "a text|b text|c text/114 55|012 345|+34 612 345 678/1|1|1/");
}

static void test_names_and_quotes(void **state) {
    (void)state;
    assert_reads("a,A,,a_2\nw,x,y,z\n", "a text|A_3 text|c3 text|a_2 text/w|x|y|z/");
    assert_reads("1,2.5\n3,4\n", "c1 int64|c2 float64/1|2.5/3|4.0/");
    assert_contains(notices, "no header");
    assert_reads("land,2019,2020\nPeru,1,2\n", "land text|2019 int64|2020 int64/Peru|1|2/");
    assert_reads("geom,x,y\na,1,2\n",
                 "geom_2 text|x float64|y float64|geom geometry/a|1.0|2.0|POINT(1 2)/");
    assert_reads("a,b\n\"1\r\n\"\"2\"\"\",5\" pipe\n\"Big\" Bob,\"\"\n",
                 "a text|b text/1\r\n\"2\"|5\" pipe/\"Big\" Bob|/");
    assert_says("a,b\n\"x\ny\",1\nz\n1,2\n", "line 4 has 1 field, but the header has 2");
    assert_says("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 fields, but the header has 2");
    assert_says("a,b\n1,2\n\"open,3\n4,5\n", "line 3 opens a quote that never closes");
    assert_says("a,b\n\"open,3\n\"x\",5\n", "line 2 opens a quote");
    assert_says("<?xml version=\"1.0\"?>\n<a>1,2</a>\n", "XML");
    assert_contains(read_path(write_bytes("a.tif", "Not found\n", 10)), "no table");
}

static void test_types_come_from_every_value(void **state) {
    (void)state;
    assert_reads("a,b,c,d\n0E8,007,1E5,+4915112345\n12,12,2.5,1\n",
                 "a text|b text|c float64|d text/0E8|007|100000.0|+4915112345/12|12|2.5|1/");
    assert_reads("a,b,c\nNA,NA,TRUE\n1,Oslo,false\n",
                 "a int64|b text|c bool/~|NA|true/1|Oslo|false/");
    assert_reads(
        "a,b,c\n-9223372036854775808,9223372036854775808,9007199254740993\n1,1,0.5\n",
        "a int64|b text|c text/-9223372036854775808|9223372036854775808|9007199254740993/1|1|0.5/");
    assert_reads("a,b\n\xe2\x88\x92"
                 "2,-inf\n",
                 "a int64|b float64/-2|-inf/");
    assert_reads("n,zip\n1,\"12\"\n", "n int64|zip text/1|12/");
}

static void test_a_bad_value_in_row_one_million(void **state) {
    (void)state;
    buffer text = {0};
    buffer_format(w, &text, "v,w\n");
    for (int i = 1; i < 1000000; i++) {
        buffer_append(w, &text, "1,2\n", 4);
    }
    buffer_format(w, &text, "3,oops\n");
    const char *shown = read_text((const char *)text.bytes);
    assert_int_equal(strlen(shown), strlen("v int64|w text/3|oops/") + 999999 * strlen("1|2/"));
    assert_string_equal(shown + strlen(shown) - 11, "1|2/3|oops/");
    assert_contains(notices, "'w' is text, since \"oops\" in line 1000001 is no number");
    options.x = "v";
    options.y = "W";
    memcpy(text.bytes + 4 * ROWS_PAST_A_CHUNK * 2, "3,x", 3);
    text.bytes[4 * ROWS_PAST_A_CHUNK * 3] = '\0';
    assert_says((const char *)text.bytes, "line 120001, column 'w': \"x\" is not a number");
    buffer_free(w, &text);
}

static void test_times(void **state) {
    (void)state;
    static const char *const spellings[] = {"2024-02-29T23:30:00Z",
                                            "2024-03-01T01:30:00+02:00",
                                            "2024-02-29 18:00-0530",
                                            "2024/2/29 23:30",
                                            "29.02.2024 23:30:00",
                                            "29/02/2024 23:30",
                                            "2/29/2024 11:30 PM",
                                            "29-Feb-2024 23:30 UTC",
                                            "\"February 29, 2024 11:30:00 pm\"",
                                            "20240229T233000Z",
                                            "\"Thu, 29 Feb 2024 23:30:00 GMT\""};
    for (size_t i = 0; i < BASE_COUNT(spellings); i++) {
        char text[100];
        snprintf(text, sizeof text, "n,t\n1,%s\n", spellings[i]);
        assert_reads(text, "n int64|t time/1|2024-02-29T23:30:00Z/");
    }
    assert_reads("t\n01/02/2024\n01/13/2024\n",
                 "t time/2024-01-02T00:00:00Z/2024-01-13T00:00:00Z/");
    assert_says("n,t\n1,01/02/2024\n", "line 2, column 't': the date \"01/02/2024\" is ambiguous");
    assert_says("time\n1906-04-18\n1906-04-19\n2023-02-29\n",
                "line 4, column 'time': \"2023-02-29\" is not a time");
    options.dates = "dmy";
    assert_reads("n,t\n1,01/02/2024\n", "n int64|t time/1|2024-02-01T00:00:00Z/");
    options.time = "Y,m,d,h";
    assert_reads("y,m,d,h\n1975,06,27,6.5\n1975,6,NA,0\n",
                 "y int64|m text|d int64|h float64|time "
                 "time/1975|06|27|6.5|1975-06-27T06:30:00Z/1975|6|~|0.0|~/");
    assert_says("y,m,d,h\n1975,6,31,0\n", "line 2: the columns Y,m,d,h do not make a time");
    options.time = "day,time";
    assert_reads("day,time\n2024-02-29,23:30\n",
                 "time time|day time|time_2 text/2024-02-29T23:30:00Z|2024-02-29T00:00:00Z|23:30/");
    options.time = "b";
    assert_reads("a,b\n2024-01-01,20240229\n",
                 "b time|a time/2024-02-29T00:00:00Z|2024-01-01T00:00:00Z/");
    options.time = "c";
    assert_says("a,b\n1,2\n", "--time names the column 'c', which the file lacks");
}

static void test_geometry(void **state) {
    (void)state;
    assert_reads(
        "n,shape\n1,POINT(5 5)\n2,POINT EMPTY\n3,\n4,\"LINESTRING Z (0 0 1, 1 1 2)\"\n",
        "n int64|geom geometry/1|POINT(5 5)/2|POINT EMPTY/3|~/4|LINESTRING Z (0 0 1,1 1 2)/");
    assert_says("n,wkt\n1,POINT(5 5)\n2,POINT(5)\n", "line 3, column 'wkt'");
    assert_reads("place\nPoint Barrow\n", "place text/Point Barrow/");
    assert_says("LATITUDE (deg),Longitude (deg)\n1,2\n", "POINT(2 1)");
    assert_says("Station lat,Station lon\n1,2\n", "POINT(2 1)");
    assert_says("lat,lon\n1,2\ninf,2\n", "line 3, column 'lat': \"inf\" is not a coordinate");
    assert_reads("x,y\nleft,1\n", "x text|y int64/left|1/");
}

static void test_encodings_and_gzip(void **state) {
    (void)state;
    static const char expected[] = "a text|b int64/\xc3\xa9\xe2\x82\xac|1/";
    static const char little[] = "\xff\xfe"
                                 "a\0\t\0b\0\n\0\xe9\0\xac\x20\t\0"
                                 "1\0";
    static const char big[] = "\xfe\xff\0a\0,\0b\0\n\0\xe9\x20\xac\0,\0"
                              "1";
    assert_string_equal(read_path(write_bytes("a.csv", little, sizeof little - 1)), expected);
    assert_string_equal(read_path(write_bytes("a.csv", big, sizeof big - 1)), expected);
    assert_contains(read_path(write_bytes("a.csv", big, sizeof big - 2)), "not valid UTF-16");
    assert_says("a,b\n\xe9\x80,1\n", "line 2 is not UTF-8, at the byte 0xE9");
    options.encoding = "windows-1252";
    assert_reads("a,b\n\xe9\x80,1\n", expected);
    const char *path = test_path("a.csv.gz");
    for (int member = 0; member < 2; member++) {
        gzFile file = gzopen(path, "ab");
        gzputs(file, member ? "\x80,1\n" : "a,b\n\xe9");
        gzclose(file);
    }
    assert_string_equal(read_path(path), expected);
    uint8_t packed[100];
    FILE *file = fopen(path, "rb");
    size_t size = fread(packed, 1, sizeof packed, file);
    fclose(file);
    assert_contains(read_path(write_bytes("b.csv.gz", packed, size - 3)), "truncated");
    options.encoding = "klingon";
    assert_says("a,b\n1,2\n", "the encoding 'klingon' is not known");
}

static void test_numbers_round_as_strtod_does(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int i = 0; i < test_rounds(100000); i++) {
        char text[64];
        uint64_t digits = test_random_bits(&random) >> test_random_between(&random, 0, 20);
        int size =
            snprintf(text, sizeof text, "%" PRIu64, i % 3 ? digits : digits / 1024 * 1024 + 512);
        int point = (int)test_random_between(&random, 0, size);
        memmove(text + point + 1, text + point, (size_t)(size - point) + 1);
        text[point] = '.';
        if (i % 4 == 0)
            snprintf(text + size + 1, 8, "e%d", (int)test_random_between(&random, -30, 30));
        double value;
        assert_true(csv_read_real((span){(const uint8_t *)text, strlen(text)}, '.', &value));
        if (value != strtod(text, NULL)) fail_msg("%s gives %.17g", text, value);
    }
}

/* ---- Round trips ---- */

typedef struct given_once {
    row_stream stream;
    arraydb_rows rows;
    bool is_given;
} given_once;

static int give_once(worker *unused, row_stream *s, arraydb_rows *out) {
    (void)unused;
    given_once *given = (given_once *)s;
    *out = given->is_given ? (arraydb_rows){0} : given->rows;
    given->is_given = !given->is_given;
    return ARRAYDB_OK;
}

static void add_random_row(test_random *random, row_builder *b) {
    static const char alphabet[] = "\"\"',;|\t\r\n  =+-@#01aN.";
    for (int i = 0; i < 5; i++) {
        uint8_t text[8];
        row_value value = {.is_null = test_random_between(random, 0, 3) == 0};
        value.bytes = (span){text, (size_t)test_random_between(random, 0, sizeof text)};
        for (size_t k = 0; k < value.bytes.size; k++) {
            text[k] = (uint8_t)alphabet[test_random_between(random, 0, sizeof alphabet - 2)];
        }
        value.number.i = test_random_between(random, -(INT64_C(1) << 55), INT64_C(1) << 55);
        if (i == 2) value.number.f = (double)value.number.i * 1e-17;
        row_add(w, b, i, &value);
    }
}

static void test_what_is_written_reads_back(void **state) {
    (void)state;
    static const arraydb_column columns[] = {{"=a", ARRAYDB_TEXT},
                                             {"n", ARRAYDB_INT64},
                                             {"v,w", ARRAYDB_FLOAT64},
                                             {"t", ARRAYDB_TIME},
                                             {"b", ARRAYDB_TEXT}};
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(2); round++) {
        arena a = {0};
        buffer file = {0};
        buffer expected = {0};
        given_once given = {.stream = {.table = {5, columns, 0, 0, NULL}, .next = give_once}};
        row_builder *b;
        assert_ok(db, row_builder_new(w, &a, &given.stream.table, &b));
        for (int i = 0; i < ROWS_PAST_A_CHUNK / 4; i++) {
            add_random_row(&random, b);
        }
        assert_ok(db, row_builder_rows(w, b, &given.rows));
        assert_ok(db, print_rows(&given.stream, &expected));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1 + 2 * (round % 2)));
        assert_ok(db, csv_write(w, &given.stream, round % 2 ? '\t' : ',', sink_to_buffer(&file)));
        assert_memory_equal(file.bytes, "'=a", 3);
        assert_true(strcmp(read_path(write_bytes("a.csv", file.bytes, file.size)),
                           (const char *)expected.bytes) == 0);
        buffer_free(w, &file);
        buffer_free(w, &expected);
        arena_free(w, &a);
    }
}

static void test_any_allocation_may_fail(void **state) {
    (void)state;
    static const char first[] = "name,v,lon,lat\na,1,2,3\n";
    static const char second[] = "V,wkt\n1.5,POINT(1 2)\n";
    const char *paths[] = {write_bytes("a.csv", first, strlen(first)),
                           write_bytes("b.csv", second, strlen(second))};
    failing_allocator allocator = {0};
    arraydb_allocator table = failing_allocator_table(&allocator);
    int rc = ARRAYDB_NOMEM;
    for (size_t nth = 1; rc != ARRAYDB_OK; nth++) {
        arraydb *own;
        assert_int_equal(arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, &table, NULL, &own),
                         ARRAYDB_OK);
        assert_ok(own, arraydb_set_option(own, ARRAYDB_THREADS, 1));
        failing_allocator_arm(&allocator, nth, false);
        rc = arraydb_import_files(own, paths, 2, "t", NULL);
        if (rc != ARRAYDB_OK && rc != ARRAYDB_NOMEM) fail_msg("%zu: %s", nth, arraydb_errmsg(own));
        failing_allocator_arm(&allocator, 0, false);
        assert_int_equal(arraydb_drop(own, "t"), rc == ARRAYDB_OK ? ARRAYDB_OK : ARRAYDB_NOTFOUND);
        assert_int_equal(arraydb_close(own), ARRAYDB_OK);
        assert_int_equal(allocator.live_blocks, 0);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_semicolons_and_decimal_commas),
        TEST(test_one_table_however_it_is_saved),
        TEST(test_rows_that_only_look_like_totals_or_units),
        TEST(test_blanks_between_fields_and_digits),
        TEST(test_names_and_quotes),
        TEST(test_types_come_from_every_value),
        TEST(test_a_bad_value_in_row_one_million),
        TEST(test_times),
        TEST(test_geometry),
        TEST(test_encodings_and_gzip),
        TEST(test_numbers_round_as_strtod_does),
        TEST(test_what_is_written_reads_back),
        TEST(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
