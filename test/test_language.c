/* test_language.c: the core of the array language, on small cases with known answers. */
#include "language.h"

#include <math.h>

static void test_literals(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"select 7, 7.5, 7e2, 7f, .5, 0x1F, 010, true", "7|7.5|700.0|7.0|0.5|31|10|1"},
        {"SELECT -2147483648, 4294967296, 18446744073709551615",
         "-2147483648|4294967296|18446744073709551615"},
        {"select nan, null, inf, -inff", "null|null|inf|-inf"},
        {"select 'it''s', \"a \\\"b\\\"\" -- comment", "it's|a \"b\""},
        {"select 2:7, [2:7, 0:*], [4, 1], [2:5, 7:9][1].hi", "2:7|[2:7,0:*]|[4,1]|9"},
        {"select {4c, 0.5f}, struct {1, 2}.1, {1 as u, 2 as v}.u", "{4,0.5}|2|1"},
        {"select <[1:2, 0:2] 9, 8, 7; 6, 5, -4>", "[[9,8,7],[6,5,-4]]"},
        {"select <[0:2] 1, null, 2.5>, <[0:1] {1c, 2f}, {3c, 4f}>",
         "[1.0,null,2.5]|[{1,2.0},{3,4.0}]"},
        {"1 + 1; 2 + 2", "4"}, {"select 256c", "error: 256c does not fit uint8"},
        {"select <[0:1] -inf, inf>", "[-inf,inf]"}, {"select 1.5c", "error: 1.5c is not a number"},
        {"select <[0:1] {1, 2}, {3, 4}>.1, 3>.1, <[0:0] -1>>.5", "[2,4]|1|[0]"},
        {"select <[0:2] 1, 2>", "error: has 3 cells, but 2 are given"});
}

static void test_precedence(void **state) {
    (void)state;
    LANGUAGE_CHECK(NULL, {"select 2 + 3 * 4, 2 - 3 - 4, -2 * -3, 1 + 2 max 5", "14|-5|6|6"},
                   {"select not 1 = 2, true or true and false, (char) 300 + 1", "1|1|256"},
                   {"select 1 < 2 is true, null is null, 1 is not null", "1|1|1"});
}

static void test_arithmetic(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"select 7 / 2, div(7, 2), div(-7, 2), mod(-7, 2), mod(7.5, -2)", "3.5|3|-3|-1|1.5"},
        {"select 255c + 255c, 0c - 255c, 65535us * 65535us, -(3c)", "510|-255|4294836225|-3"},
        {"select 1us / 3us, 1 / 3", "0.33333334|0.3333333333333333"},
        {"select 3000000000ul + -2000000000", "1000000000"},
        {"select 3 / 0, 0.0 / 0, sqrt(-4), pow(null, 0), 1 + null", "null|null|null|null|null"},
        {"select abs(-3), round(2.5), round(-2.5), floor(-0.5), ceil(7), log(1000)",
         "3|3.0|-3.0|-1.0|7|3.0"},
        {"select bit(5, 0), bit(5, 1), bit(5c, 200), bit(-1, 0)", "1|0|0|0"},
        {"select 2147483647 + 1",
         "error: line 1, column 19: the result overflows int32; cast an operand with (int64)"},
        {"select (int64) 2147483647 + 1", "2147483648"},
        {"select 4294967295ul - 1ul", "error: overflows int32"},
        {"select 9223372036854775807 * 2", "error: overflows int64"},
        {"select div(-2147483648, -1)", "error: overflows int32"},
        {"select abs(-128o)", "error: overflows"},
        {"select mod(1, 0)", "error: integer division by zero"});
}

static void test_casts_saturate(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL,
        {"select (char) 300, (char) -4, (octet) 200c, (long) -2.9, (ulong) -1.0", "255|0|127|-2|0"},
        {"select (int64) 1e30, (uint64) inf, (int32) 3e9f",
         "9223372036854775807|18446744073709551615|2147483647"},
        {"select (long) nan, (bool) -3, (bool) 0.5, (unsigned short) 70000", "null|1|1|65535"},
        {"select (real) 1", "error: there is no type named real"});
}

static void test_comparisons_and_logic(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"select -1 < 18446744073709551615, -1 = 18446744073709551615, -1o < 200c", "1|0|1"},
        {"select <[0:3] 9007199254740991, 9007199254740992, 9007199254740993, null> > "
         "9007199254740992.0, 9007199254740993 = 9007199254740992f",
         "[0,0,1,null]|0"},
        {"select 9223372036854775807 < 9223372036854775808.0, 18446744073709551615 = "
         "18446744073709551616.0, -9007199254740992.0 > -9007199254740993, 9007199254740993 < nan",
         "1|0|1|null"},
        {"select <[0:2] 1, null, 3> > 2, <[0:2] 1f, nan, 3f> != 1", "[0,null,1]|[0,null,1]"},
        {"select <[0:2] 1c, 2c, 3c> >= 1.5, <[0:1] 0.1f, 0.2f> <= 0.1", "[0,1,1]|[0,0]"},
        {"select false and null, true and null, true or null, false or null, not null",
         "0|null|1|null|null"},
        {"select true xor true, {1, 2} = {1, 2}, {1, 2} < {1, 3}, {1, 9} max {2, 0}",
         "0|1|1|{2,0}"},
        {"select 1 and true", "error: \"and\" needs a bool, not int32"});
}

static void test_complex_numbers(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL,
        {"select complex(1, 2) * complex(3, -4), complex(1s, 2s) + 1, complex(1, 2).im",
         "{11,2}|{2,2}|2"},
        {"select complex(11, 2) / complex(3, -4), div(complex(12, 2), complex(3, -4))",
         "{1.0,2.0}|{1,2}"},
        {"select complex(1e300, 1e300) / complex(1e300, 0), abs(complex(3e-200, 0)), "
         "abs(complex(3, 4))",
         "{1.0,1.0}|3e-200|5.0"},
        {"select complex(2, 0) = 2, complex(2, 2) = 2, complex(1, 2) / 0, -complex(1, 2)",
         "1|0|{null,null}|{-1,-2}"},
        {"select add_cells(complex(<[0:1] 1f, 2f>, 0.5f)), case when false then complex(1, 2) else "
         "7 end",
         "{3.0,1.0}|{7,0}"},
        {"select condense + over i in [0:1] using complex(1, 2)", "{2.0,4.0}"},
        {"select condense * over i in [0:1] using complex(1, 2)", "error: * takes no complex"},
        {"select condense max over i in [0:1] using complex(i, 2)", "error: takes no complex"},
        {"select var_pop(<[0:0] complex(1, 2)>)", "error: var_pop takes no complex"},
        {"select median_cells(<[0:0] complex(1, 2)>)", "error: takes no complex"},
        {"select histogram(<[0:0] complex(1, 2)>, 2)", "error: takes no complex"},
        {"select complex(2000000000, 0) * 2", "error: overflows int32"},
        {"select sqrt(complex(1, 2))", "error: complex numbers only have"},
        {"select complex(1, 2) < complex(2, 2)", "error: complex numbers only have"});
}

static void test_case_guards_its_branches(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array a as <[0:3] 0, 2, null, -4>", ""},
        {"select case when a < 0 then 0c when a > 1 then 2c else 1c end", "[1,2,1,0]"},
        {"select case when false then 0.5 when true then 18446744073709551615 else -1 end",
         "1.8446744073709552e+19"},
        {"select coalesce(0.1f, 1us, 1s), case when true then 0.1f when true then 1us else 1s end",
         "0.1|0.1"},
        {"select case a when 2 then 1.5 else 0.0 end", "[0.0,1.5,0.0,0.0]"},
        {"select case when a != 0 then div(8, a) end", "[null,4,null,-2]"},
        {"select a != 0 and div(8, a) > 0", "[0,1,null,0]"},
        {"select div(8, a)[1:3], div(<[0:3] null, 8, 8, 8>, a)", "[4,null,-2]|[null,4,null,-2]"},
        {"select case when false then add_cells(div(8, a)) else 1 end", "1"},
        {"select marray i in [0:2] values case when i > 0 then add_cells(div(a, i)) else 9 end",
         "[9,-2,-1]"},
        {"select marray i in [0:2] values case i when 0 then 9 else min_cells(div(a, i)) end",
         "[9,-4,-2]"},
        {"select condense + over i in [0:2] where i != 0 using add_cells(div(a, i))", "-3"},
        {"select marray i in [0:2] values case when i < 2 then add_cells(div(a, i)) end",
         "error: integer division by zero"},
        {"select div(8, a)", "error: column 8: integer division by zero"},
        {"select coalesce(div(8, a), 0)", "error: integer division by zero"},
        {"select case when div(8, a) > 0 then 1 else 2 end", "error: integer division by zero"},
        {"select coalesce(a, 7), <[0:3] 1, 1, 1, 1> overlay a", "[0,2,7,-4]|[1,2,1,-4]"},
        {"select (a) null values [2, *:-1]", "[0,null,null,null]"});
}

static void test_a_case_guards_operators_on_whole_arrays(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array b as <[0:7] 1, 2, 0, 4, 6, 3, 0, 1>", ""},
        {"create array i as marray x in [0:7] values x", ""},
        {"create array m as <[0:2, 0:2] 1, 2, 3; 0, 1, 2; 4, 4, 2>", ""},
        {"select case when i < 2 then running_sum(div(12, b)) else -1 end",
         "[12,18,-1,-1,-1,-1,-1,-1]"},
        {"select case when i < 3 then running_sum(div(12, b)) end",
         "error: column 41: integer division by zero"},
        {"select case when i = 1 or i = 4 or i = 5 then rolling_sum(div(12, b), 2) else -1 end",
         "[-1,18,-1,-1,5,6,-1,-1]"},
        {"select case when i = 3 then rolling_sum(div(12, b), 2) end", "error: division by zero"},
        {"select (int32) case when i = 0 or i = 4 then convolve(div(12, b), <[-1:1] 1, 1, 1>) "
         "else -1 end",
         "[30,-1,-1,-1,9,-1,-1,-1]"},
        {"select case when i = 5 then convolve(div(12, b), <[-1:1] 1, 1, 1>) end",
         "error: division by zero"},
        {"select (case when scale(b, [0:15]) != 0 then scale(div(12, b), [0:15]) end)[2:7]",
         "[6,6,null,null,3,3]"},
        {"select case when min_cells(m along 1) > 0 then add_cells(div(12, m) along 1) end",
         "[22,null,12]"},
        {"select case when min_cells(m along 1) > 0 then median_cells(div(12, m) along 1) end",
         "[6.0,null,3.0]"},
        {"select case when <[0:1] true, false> then "
         "add_cells(<[0:1, 0:1] 1l, 2l; 9223372036854775807, 5l> along 1) end",
         "[3,null]"},
        {"select add_cells(div(12, m) along 1) * <[0:2] 1, null, 2>", "[22,null,24]"},
        {"select add_cells(div(12, m) along 1) * <[0:2] null, 1, 2>", "error: division by zero"},
        /* Broadcast, as neighbours in one window, and at computed indexes. */
        {"select marray y in [0:2], x in [0:1] values case when y != 1 then "
         "add_cells(div(12, m) along 1)[y] + x end",
         "[[22,23],[null,null],[12,13]]"},
        {"select marray y in [0:2], x in [0:1] values case when y != 1 or x = 1 then "
         "add_cells(div(12, m) along 1)[y] + x end",
         "error: integer division by zero"},
        {"select marray y in [1:1] values case when m[y, 0] = 0 then add_cells(div(12, m) along 1)"
         "[y - 1] else add_cells(div(12, m) along 1)[y] end",
         "[22]"},
        {"select marray x in [0:7] values case when x < 2 then div(12, b)[mod(x * 3, 8)] end",
         "[12,3,null,null,null,null,null,null]"},
        /* Many tiles, with one faulty row in seven: the others have 300 times div(60, row mod 7).
         */
        {"create array big as marray y in [0:699], x in [0:299] values (int32) mod(y, 7)", ""},
        {"select add_cells(case when min_cells(big along 1) > 0 then "
         "add_cells(div(60, big) along 1) end)",
         "4410000"},
        {"select add_cells(marray x in [0:9], y in [0:699] values case when mod(y, 7) > 0 then "
         "add_cells(div(60, big) along 1)[y] end)",
         "44100000"});
}

static void test_subsets(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array m as <[1:2, 0:2] 1, 2, 3; 4, 5, 6>", ""},
        {"select m[2, *:*], m[*:*, 1:1], m[1, 2], m[3, 0], sdom(m[*:*, 1:*])",
         "[4,5,6]|[[2],[5]]|3|null|[1:2,1:2]"},
        {"select (m * 2)[2, 1:2][2], (m is null)[9, 9], m[sdom(m)[0].lo, sdom(m)[1]]",
         "12|null|[1,2,3]"},
        {"select m[1, 1:2] - m[1, 0:1], sdom(m[1, 1:2] - m[1, 0:1])", "[1,1]|[1:2]"},
        {"select m + m[1, *:*]", "[[2,4,6],[5,7,9]]"},
        {"select m + m[*:*, 0]", "error: do not match: [1:2,0:2] and [1:2]"},
        {"select m[0:1, *:*]", "error: the interval 0:1 is not inside axis 0 of [1:2,0:2]"},
        {"select m[3, *:*]", "error: the index 3 is not inside"},
        {"select m[2:1, 0]", "error: runs backwards"},
        {"select m[1]", "error: the subset has 1 axes, but the array has 2"},
        {"select m[1, *]", "error: * can only be one bound"},
        {"select m[1.5, 0]", "error: must be a whole number"});
}

static void test_condensers(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array m as <[0:1, 0:2] 1c, 2c, null; 4c, 8c, null>", ""},
        {"select add_cells(m), avg_cells(m), min_cells(m), max_cells(m), count_cells(m > 1)",
         "15|3.75|1|8|3"},
        {"select add_cells(m along 0), avg_cells(m along 1), count_cells(m > 1 along 0)",
         "[5,10,null]|[1.5,6.0]|[1,2,0]"},
        {"select some_cells(m > 7), all_cells(m > 1), all_cells(m > 0 along 0)", "1|0|[1,1,null]"},
        {"select var_pop(m), var_samp(m along 1), stddev_samp(m[0:0, 0:0])",
         "7.1875|[0.5,8.0]|0.0"},
        {"select m - avg_cells(m along 0), max_cells({m, -m})",
         "[[-1.5,-3.0,null],[1.5,3.0,null]]|{8,-1}"},
        {"select avg_cells(<[0:1] 9223372036854775807, 9223372036854775807>)",
         "9.223372036854776e+18"},
        {"select add_cells(<[0:1] 9223372036854775807, 1>)", "error: the sum overflows int64"},
        {"select add_cells(1)", "error: must be an array, not a single int32"},
        {"select count_cells(m)", "error: count_cells needs a bool"},
        {"select add_cells(m along 2)", "error: there is no axis 2"});
}

static void test_nulls_never_become_numbers(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL,
        {"create array nir as <[0:2] 100us, 40000us, 0us>; create array red as <[0:2] 300us, "
         "30000us, 0us>",
         ""},
        {"select (nir - red) / (nir + red)", "[-0.5,0.14285714285714285,null]"},
        {"select (nir - red) / (nir + red) > 0.1, (nir - red) / (nir + red) <= -0.5",
         "[0,1,null]|[1,0,null]"},
        {"create array a as <[0:2] 4, nan, 9>; create array b as <[0:2] nan, 9, 4>; create array c "
         "as <[0:2] 9, 4, nan>",
         ""},
        {"select min_cells(a), max_cells(a), min_cells(b), max_cells(b), min_cells(c), "
         "max_cells(c)",
         "4.0|9.0|4.0|9.0|4.0|9.0"},
        {"create array none as <[0:1] nan, nan>; select min_cells(none), add_cells(none)",
         "null|null"},
        {"create array sixes as <[0:2] 6, nan, 6>; select count_cells(sixes = 6)", "2"},
        {"create array rain as <[0:2] 0, 0, 6>; select avg_cells(rain)", "2.0"},
        {"select <[0:0] 5> null values [0] - <[0:0] 5> null values [0]", "[0]"},
        {"select add_cells(<[0:1] 1, null> + <[0:1] 10, 20>), avg_cells(<[0:1] 1, null> + <[0:1] "
         "10, 20>)",
         "11|11.0"});
}

static void test_float_sums_are_carried_in_double(void **state) {
    (void)state;
    static const float cells[] = {16777216, 1, 1, 1, 1};
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (int axis = 0; axis < 3; axis++) {
        for (int64_t tile = 0; tile <= 5; tile++) {
            arraydb_field field = {.type = ARRAYDB_FLOAT32};
            arraydb_schema schema = {.domain.rank = 3, .field_count = 1, .fields = &field};
            schema.domain.hi[axis] = 4;
            schema.axes[axis].tile = tile;
            assert_ok(db, arraydb_create(db, "a", &schema));
            assert_ok(db, arraydb_write(db, "a", NULL, cells, sizeof cells, NULL));
            char text[100];
            snprintf(text, sizeof text, "select add_cells(a), add_cells(a along %d)", axis);
            assert_string_equal(language_answer(db, text), "16777220.0|[[16777220.0]]");
            assert_ok(db, arraydb_drop(db, "a"));
        }
    }
    assert_ok(db, arraydb_close(db));
}

/* The two arrays are cut into tiles at different cells, so their sums round differently. */
static void test_float_sums_ignore_rewrites(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array a as <[-1:2] 1e16, 1, 1, 1>; create array b as shift(a, [1])", ""},
        {"select add_cells(case when 1 > 2 then b else a end) = add_cells(a)", "1"},
        {"select add_cells(case when 1 > 2 then a else b end) = add_cells(b)", "1"},
        {"select add_cells(a + 0 * b) = add_cells(b + 0 * a)", "1"});
}

static void add_line(arraydb *db, const char *name, arraydb_axis axis, const double *coordinates) {
    static const int32_t cells[] = {1, 2, 3, 4};
    arraydb_field field = {.type = ARRAYDB_INT32};
    arraydb_schema schema = {{1, {0}, {3}}, {axis}, 1, .fields = &field};
    schema.axes[0].coordinates =
        coordinates ? ARRAYDB_COORDINATES_LISTED : ARRAYDB_COORDINATES_REGULAR;
    assert_ok(db, arraydb_create(db, name, &schema));
    assert_ok(db, arraydb_write(db, name, NULL, cells, sizeof cells, NULL));
    if (coordinates) assert_ok(db, arraydb_write_coordinates(db, name, 0, 0, 3, coordinates));
}

static void add_lines(arraydb *db) {
    arraydb_axis latitude = {.name = "y", .role = ARRAYDB_ROLE_LATITUDE};
    arraydb_axis longitude = {.name = "x", .role = ARRAYDB_ROLE_LONGITUDE};
    add_line(db, "listed", latitude, (const double[]){60, 30, 0, -30});
    add_line(db, "uneven", longitude, (const double[]){0, 100, 180, 300});
    add_line(db, "closed", longitude, (const double[]){0, 120, 240, 360});
    add_line(db, "westward", longitude, (const double[]){270, 180, 90, 0});
    latitude.origin = 60;
    latitude.step = -30;
    longitude.step = 90;
    add_line(db, "regular", latitude, NULL);
    add_line(db, "world", longitude, NULL);
}

static void test_coordinates(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_lines,
        {"select regular[lat(0:30)], regular[lat(30:0)], regular[y(*:10)]", "[2,3]|[2,3]|[3,4]"},
        {"select listed[lat(0:30)], listed[lat(30:0)], listed[y(10:*)]", "[2,3]|[2,3]|[1,2]"},
        {"select regular[lat(14)], regular[lat(15)], regular[lat(75)], regular[lat(76)]",
         "3|2|1|null"},
        {"select listed[lat(14)], listed[lat(15)], listed[lat(-45)], listed[lat(-46)]",
         "3|2|4|null"},
        {"select regular[lat(index 1:2)], regular[lat(1:2)], avg_cells(listed[lat(1:2)])",
         "[2,3]|[]|null"},
        {"select world[lon(-90:90)], coord(world[lon(-90:90)], lon), world[lon(-90)], "
         "world[lon(350)]",
         "[4,1,2]|[-90.0,0.0,90.0]|4|1"},
        {"select world[lon(170:-80)], world[lon(-180:180)], world[lon(0:360)]",
         "[3,4]|[3,4,1,2]|[1,2,3,4]"},
        {"select uneven[lon(-90:110)], coord(uneven[lon(-90:110)], x)",
         "[4,1,2]|[-60.0,0.0,100.0]"},
        {"select closed[lon(-130:130)], closed[lon(0:360)]", "[3,4,2]|[1,2,3,4]"},
        {"select westward[lon(-90:90)], coord(westward[lon(-90:90)], x)",
         "[3,4,1]|[90.0,0.0,-90.0]"},
        {"create array copy as listed[1:3] + regular[1:3]; select coord(copy, lat), copy[lat(0)]",
         "[30.0,0.0,-30.0]|6"},
        {"select listed[0:1] + regular[1:2]", "error: different grids along y; use regrid"},
        {"select regular[depth(0)]", "error: there is no axis depth in (y) [0:3]"},
        {"select regular[y(0), lat(0)]", "error: named twice"});
}

static void test_loops(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array a as <[0:4] 3, 1, null, 0, 2>", ""},
        {"select marray p in [0:1, 1:3] values p[0] * 10 + p[1]", "[[1,2,3],[11,12,13]]"},
        {"select marray i in [0:1], j in [1:2] values {i, j[0]}", "[[{0,1},{0,2}],[{1,1},{1,2}]]"},
        {"select marray i in [0:3] values a[4 - 2 * i], marray i in sdom(a) values a[a[i]]",
         "[2,null,3,null]|[0,1,null,3,null]"},
        {"select condense + over p in sdom(a) where a[p] > 1 using a[p] * 2", "10"},
        {"select condense * over i in [1:20] using i, condense + over i in [0:4] where false using "
         "1",
         "2432902008176640000|0"},
        {"select condense * over i in [1:21] using i", "error: the product overflows int64"},
        {"select condense max over i in [0:1] using a[i:i + 2]", "[3,1,0]"},
        {"select condense xor over i in [0:2] using true, condense min over i in [0:2] using "
         "{mod(i, 2), -i}",
         "1|{0,-2}"},
        {"select marray i in [0:4] values condense + over k in [-1:1] using a[i + k]",
         "[4,4,1,2,2]"},
        {"select marray i in [0:4] values condense max over k in [-1:1] using (a * 0.5)[i + k]",
         "[1.5,1.5,0.5,1.0,1.0]"},
        {"select marray i in [0:2] values avg_cells(a[i:i + 2]), marray i in [0:4] values "
         "add_cells(a[0:i])",
         "[2.0,0.5,1.0]|[3,4,4,4,6]"},
        {"select condense + over i in [0:2] using scale(a[i:i + 1], [0:3])", "[4,4,1,1]"},
        {"select marray i in [0:1] values a[i * i * 2:i * i * 2 + 1]", "[[3,1],[null,0]]"},
        {"select condense + over i in [0:1] using a[0:i]", "error: the same extents"},
        {"select marray i in [0:999] values add_cells((marray j in [0:999] values sdom(a[0:mod(j, "
         "5)])[0].hi)[0:i])",
         "error: 50000 points in all"},
        {"select marray n in [0:3] values count_cells(a = n)", "[1,1,1,1]"},
        {"select marray i in [0:2] values sdom(a[i:i + 1])[0].lo", "[0,1,2]"},
        {"select marray i in [1:1000000000], j in [1:1000000000] values 1",
         "error: more than 2^50 cells"});
}

static void add_two_far_cells(arraydb *db) {
    assert_ok(db, arraydb_exec(db, "create array far (y(*:*), x(*:*)) of int32"));
    for (int32_t cell = 1; cell <= 2; cell++) {
        int64_t at = (cell - 1) * INT64_C(1000000000);
        assert_ok(db, arraydb_write(db, "far", &(arraydb_box){2, {at, at}, {at, at}}, &cell,
                                    sizeof cell, NULL));
    }
}

static void test_holes_take_no_time(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        add_two_far_cells,
        {"select add_cells(far), avg_cells(far * 2 + far), count_cells(far > 1)", "3|4.5|1"},
        {"select max_cells(add_cells(far along x)), var_pop(far), add_cells(far[5:*, 5:*])",
         "2|0.25|2"},
        {"create array twice as far * 2; select add_cells(twice), sdom(twice)",
         "6|[0:1000000000,0:1000000000]"},
        {"select count_cells(far is not null), count_cells(far / 2 is not null), "
         "count_cells(far > 1 is not null), count_cells((uint64) far is not null)",
         "2|2|2|2"},
        {"select count_cells(<[0:2] -inf, nan, 0> is not null), "
         "count_cells(<[0:1] -9223372036854775808, null> is not null)",
         "2|1"},
        {"select count_cells(far is null)", "error: the limit is 2^50"});
}

/* Written out, these would be 16^5 terms. They are the integers from p on. */
static void test_nested_stencils_stay_small(void **state) {
    (void)state;
    LANGUAGE_CHECK(NULL, {"select marray p in [0:1] values condense + over a in [0:15] using "
                          "condense + over b in [0:15] using condense + over c in [0:15] using "
                          "condense + over d in [0:15] using condense + over e in [0:15] using "
                          "abs(p + a + 16 * b + 256 * c + 4096 * d + 65536 * e)",
                          "[549755289600,549756338176]"});
}

static void test_create_and_drop(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array frames (t(0:*) coordinates time, y(0:1), x(0:2)) of uint16", ""},
        {"select sdom(frames), add_cells(frames), count_cells(frames > 0), frames",
         "[0:-1,0:1,0:2]|null|0|[]"},
        {"create array `wind speed` (0:1) of (u float32, v unsigned short); select `wind speed`",
         "[{null,null},{null,null}]"},
        {"create array size as <[0:1] 1, 2>; create array index as size; select size + index",
         "[2,4]"},
        {"create array size as index", "error: already"},
        {"create array bad as div(1, size - 2)", "error: integer division by zero"},
        {"select bad", "error: line 1, column 8"},
        {"create array one as 1", "error: must be an array"},
        {"begin; drop array size; rollback; select size", "[1,2]"},
        {"drop array size; drop array if exists size; drop array size", "error: size"});
}

static void test_errors_name_their_place(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL,
        {"select 1 +\n  (2 * )",
         "error: line 2, column 8: expected an expression, but found \")\""},
        {"select 'é' + nope(1)", "error: line 1, column 14: there is no function named nope"},
        {"select sqrt(1, 2)", "error: sqrt takes 1 argument, not 2"},
        {"select 'abc", "error: column 8: this quote is never closed"},
        {"selct 1", "error: column 1: expected a statement"},
        {"select 1 2", "error: column 10: expected an operator"},
        {"select 1 # 2", "error: the character # has no meaning"},
        {"select $1", "error: $1 has no value"},
        {"select 'a' + 1", "error: must be a number or an array, not text"});
}

static void test_deep_nesting_is_refused(void **state) {
    (void)state;
    static const char *const levels[] = {"(", "-", "1+", "sqrt(", "{", "[", "not ", "(char)"};
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    for (size_t i = 0; i < BASE_COUNT(levels); i++) {
        static char text[100000];
        size_t size = 0;
        for (int depth = 0; depth < 10000; depth++) {
            size += (size_t)sprintf(text + size, "%s ", levels[i]);
        }
        assert_int_equal(arraydb_exec(db, text), ARRAYDB_TOOBIG);
        assert_contains(arraydb_errmsg(db), "nested more than 500 deep");
    }
    assert_ok(db, arraydb_close(db));
}

static void test_parameters_and_columns(void **state) {
    (void)state;
    arraydb *db;
    arraydb_stmt *stmt;
    static const int16_t cells[] = {5, -6, 7};
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    assert_ok(db, arraydb_prepare(db, "select $1 * $2 as scaled, $1[$3], $4", &stmt, NULL));
    assert_int_equal(arraydb_bind_count(stmt), 4);
    assert_ok(db, arraydb_bind_array(stmt, 1, ARRAYDB_INT16, &(arraydb_box){1, {1}, {3}}, cells,
                                     sizeof cells, NULL));
    assert_ok(db, arraydb_bind_double(stmt, 2, 0.5));
    assert_ok(db, arraydb_bind_text(stmt, 4, "x"));
    assert_int_equal(arraydb_bind_null(stmt, 5), ARRAYDB_RANGE);
    for (int64_t index = 1; index <= 3; index++) {
        assert_ok(db, arraydb_bind_int64(stmt, 3, index));
        assert_int_equal(arraydb_step(stmt), ARRAYDB_ROW);
        assert_string_equal(arraydb_column_name(stmt, 0), "scaled");
        assert_string_equal(arraydb_column_name(stmt, 1), "$1[$3]");
        assert_int_equal(arraydb_column_type(stmt, 1), ARRAYDB_INT16);
        assert_int_equal(arraydb_column_int64(stmt, 1), cells[index - 1]);
        assert_string_equal(arraydb_column_text(stmt, 0), "[2.5,-3.0,3.5]");
        assert_string_equal(arraydb_column_text(stmt, 2), "x");
        assert_true(isnan(arraydb_column_double(stmt, 7)));
        double read = 0;
        assert_ok(db, arraydb_column_read(stmt, 0, &(arraydb_box){1, {index}, {index}}, &read,
                                          sizeof read, NULL));
        assert_true(read == cells[index - 1] * 0.5);
        assert_int_equal(arraydb_bind_null(stmt, 2), ARRAYDB_MISUSE);
        assert_int_equal(arraydb_step(stmt), ARRAYDB_DONE);
    }
    assert_int_equal(arraydb_close(db), ARRAYDB_BUSY);
    assert_ok(db, arraydb_finalize(stmt));
    assert_ok(db, arraydb_close(db));
}

/* The mean is 8 MB, which a budget of 4 MB cannot keep in memory while it is broadcast. */
static void test_large_operands_spill(void **state) {
    (void)state;
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
    assert_ok(
        db, arraydb_exec(
                db, "create array a as marray p in [0:2, 0:999, 0:999] values p[0] + p[1] * p[2]"));
    assert_string_equal(language_answer(db, "select add_cells(abs(a - avg_cells(a along 0)))"),
                        "2000000.0");
    assert_ok(db, arraydb_close(db));
}

/* The table is too large to keep, so the scattered cells are fetched group by group. */
static void test_gathers_from_a_large_table(void **state) {
    (void)state;
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
    assert_ok(db, arraydb_exec(db, "create array a as marray y in [-500:499], x in [0:999] values "
                                   "case when x != 9 then 1000 * y + x end"));
    assert_string_equal(
        language_answer(db, "select all_cells(marray i in [0:4999] values coalesce(a[mod(i * 7919, "
                            "1100) - 550, mod(i * i, 1000)], -1) = case when abs(mod(i * 7919, "
                            "1100) - 549.5) < 500 and mod(i * i, 1000) != 9 then 1000 * (mod(i * "
                            "7919, 1100) - 550) + mod(i * i, 1000) else -1 end)"),
        "1");
    assert_ok(db, arraydb_close(db));
}

/* An allocator that interrupts its handle once it has given out so many bytes. */
typedef struct tripwire {
    arraydb *db;
    size_t given;
    size_t trips_at;
} tripwire;

static void *tripwire_allocate(void *context, size_t size) {
    tripwire *wire = context;
    wire->given += size;
    if (wire->given > wire->trips_at) arraydb_interrupt(wire->db);
    return malloc(size);
}

static void tripwire_release(void *context, void *memory) {
    (void)context;
    free(memory);
}

/* Neither statement reads a cell, and each needs many megabytes. */
static void test_parsing_and_binding_can_be_interrupted(void **state) {
    (void)state;
    static char literal[300000] = "sdom(<[0:100000] 1";
    size_t size = strlen(literal);
    for (int i = 0; i < 100000; i++) {
        size += (size_t)sprintf(literal + size, ",1");
    }
    memcpy(literal + size, ">)", 3);
    const char *texts[] = {literal, "sdom(marray p in [0:9] values condense + over a in [0:63] "
                                    "using condense + over b in [0:63] using sin(p + a + 64 * b))"};
    for (size_t i = 0; i < BASE_COUNT(texts); i++) {
        tripwire wire = {.trips_at = SIZE_MAX};
        arraydb_allocator allocator = {&wire, tripwire_allocate, tripwire_release};
        assert_int_equal(
            arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, &allocator, NULL, &wire.db),
            ARRAYDB_OK);
        wire.trips_at = wire.given + (1 << 20);
        assert_int_equal(arraydb_exec(wire.db, texts[i]), ARRAYDB_INTERRUPT);
        assert_true(wire.given < wire.trips_at + (2 << 20));
        assert_ok(wire.db, arraydb_close(wire.db));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_literals),
        cmocka_unit_test(test_precedence),
        cmocka_unit_test(test_arithmetic),
        cmocka_unit_test(test_casts_saturate),
        cmocka_unit_test(test_comparisons_and_logic),
        cmocka_unit_test(test_complex_numbers),
        cmocka_unit_test(test_case_guards_its_branches),
        cmocka_unit_test(test_a_case_guards_operators_on_whole_arrays),
        cmocka_unit_test(test_subsets),
        cmocka_unit_test(test_condensers),
        cmocka_unit_test(test_nulls_never_become_numbers),
        cmocka_unit_test(test_float_sums_are_carried_in_double),
        cmocka_unit_test(test_float_sums_ignore_rewrites),
        cmocka_unit_test(test_coordinates),
        cmocka_unit_test(test_loops),
        cmocka_unit_test(test_holes_take_no_time),
        cmocka_unit_test(test_nested_stencils_stay_small),
        cmocka_unit_test(test_create_and_drop),
        cmocka_unit_test(test_errors_name_their_place),
        cmocka_unit_test(test_deep_nesting_is_refused),
        cmocka_unit_test(test_parameters_and_columns),
        cmocka_unit_test(test_large_operands_spill),
        cmocka_unit_test(test_gathers_from_a_large_table),
        cmocka_unit_test(test_parsing_and_binding_can_be_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
