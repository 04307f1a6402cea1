/* The language as rasdaman's users know it, topic by topic, and where arraydb departs from it. */
#include "language.h"

static void prepare(arraydb *db) {
    assert_ok(db, arraydb_exec(db, "create array a as <[1:2,0:2] 9,8,7; 6,5,4>;"
                                   "create array line as <[0:4] 1,2,3,4,5>;"
                                   "create array grid as marray y in [0:9], x in [0:9] "
                                   "    values (long) (y * 10 + x);"
                                   "create array cube as marray p in [0:1,0:9,0:9] "
                                   "    values (long) (p[0] * 100 + p[1] * 10 + p[2]);"
                                   "create type Wind as (u float, v float)"));
}

/* ---- Result types ---- */

/* The types of a result's fields, with blanks between them. */
static const char *type_of(arraydb *db, const char *text) {
    static char names[256];
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, text, &stmt, NULL));
    if (arraydb_step(stmt) != ARRAYDB_ROW) fail_msg("%s: %s", text, arraydb_errmsg(db));
    const arraydb_schema *schema = arraydb_column_schema(stmt, 0);
    snprintf(names, sizeof names, "%s",
             arraydb_type_name(schema ? schema->fields[0].type : arraydb_column_type(stmt, 0)));
    for (int i = 1; schema && i < schema->field_count; i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, " %s",
                 arraydb_type_name(schema->fields[i].type));
    }
    arraydb_finalize(stmt);
    return names;
}

static void assert_type(arraydb *db, const char *text, const char *wanted) {
    const char *got = type_of(db, text);
    if (strcmp(got, wanted) != 0) fail_msg("%s is %s, not %s", text, got, wanted);
}

static arraydb *open_prepared(void) {
    arraydb *db;
    assert_int_equal(arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db), ARRAYDB_OK);
    prepare(db);
    return db;
}

enum {
    B,
    C,
    O,
    US,
    S,
    UL,
    L,
    F,
    D,
    TYPE_COUNT
};

static const char *const ones[] = {"true", "1c", "1o", "1us", "1s", "1ul", "1l", "1f", "1d"};
static const char *const type_names[] = {"bool",   "uint8", "int8",    "uint16", "int16",
                                         "uint32", "int32", "float32", "float64"};

/* Checks BEFORE x BETWEEN y AFTER, on single values and on an array. */
static void assert_pair(arraydb *db, const char *const form[3], int x, int y, int wanted) {
    char text[64];
    snprintf(text, sizeof text, "%s%s%s%s%s", form[0], ones[x], form[1], ones[y], form[2]);
    assert_type(db, text, type_names[wanted]);
    snprintf(text, sizeof text, "%s<[0:0] %s>%s%s%s", form[0], ones[x], form[1], ones[y], form[2]);
    assert_type(db, text, type_names[wanted]);
}

static bool is_wide(int type) {
    return type == L || type == UL || type == D;
}

static void test_the_table_of_result_types(void **state) {
    (void)state;
    static const int sums[TYPE_COUNT][TYPE_COUNT] = {
        [B] = {US, US, S, UL, L, UL, L, F, D}, [C] = {US, US, S, UL, L, UL, L, F, D},
        [O] = {S, S, S, L, L, L, L, F, D},     [US] = {UL, UL, L, UL, L, UL, L, F, D},
        [S] = {L, L, L, L, L, L, L, F, D},     [UL] = {UL, UL, L, UL, L, UL, L, D, D},
        [L] = {L, L, L, L, L, L, L, D, D},     [F] = {F, F, F, F, F, D, D, F, D},
        [D] = {D, D, D, D, D, D, D, D, D},
    };
    static const char *const like_sums[][3] = {
        {"", " + ", ""}, {"", " * ", ""}, {"div(", ", ", ")"}, {"mod(", ", ", ")"}};
    static const char *const like_ratios[][3] = {
        {"", " / ", ""}, {"pow(", ", ", ")"}, {"power(", ", ", ")"}};
    arraydb *db = open_prepared();
    for (int x = 0; x < TYPE_COUNT; x++) {
        for (int y = 0; y < TYPE_COUNT; y++) {
            int sum = sums[x][y];
            for (size_t i = 0; i < BASE_COUNT(like_sums); i++) {
                assert_pair(db, like_sums[i], x, y, sum);
            }
            for (size_t i = 0; i < BASE_COUNT(like_ratios); i++) {
                assert_pair(db, like_ratios[i], x, y, is_wide(x) || is_wide(y) ? D : F);
            }
            int difference = sum == US ? S : sum;
            assert_pair(db, (const char *[]){"", " - ", ""}, x, y, sum == UL ? L : difference);
            assert_pair(db, (const char *[]){"", " <= ", ""}, x, y, B);
        }
    }
    assert_ok(db, arraydb_close(db));
}

static void assert_applied(arraydb *db, const char *function, int type, const char *wanted) {
    char text[64];
    snprintf(text, sizeof text, "%s(<[0:1] %s, %s>)", function, ones[type], ones[type]);
    assert_type(db, text, wanted);
}

static void test_types_of_functions_and_condensers(void **state) {
    (void)state;
    static const char *const real[] = {"sqrt",   "exp",  "ln",   "log",  "sin",    "cos",
                                       "tan",    "sinh", "cosh", "tanh", "arcsin", "arccos",
                                       "arctan", "asin", "acos", "atan"};
    static const char *const keeping[] = {"abs",   "ceil",      "floor",
                                          "round", "min_cells", "max_cells"};
    static const char *const moments[] = {"avg_cells", "var_pop", "var_samp", "stddev_pop",
                                          "stddev_samp"};
    static const int negated[] = {S, S, S, L, L, L, L, F, D};
    /* Sums have 64 bits here. */
    static const char *const sums[] = {"uint64", "uint64", "int64",   "uint64", "int64",
                                       "uint64", "int64",  "float64", "float64"};
    arraydb *db = open_prepared();
    for (int type = 0; type < TYPE_COUNT; type++) {
        for (size_t i = 0; i < BASE_COUNT(real); i++) {
            assert_applied(db, real[i], type, type_names[is_wide(type) ? D : F]);
        }
        for (size_t i = 0; i < BASE_COUNT(keeping); i++) {
            assert_applied(db, keeping[i], type, type_names[type]);
        }
        for (size_t i = 0; i < BASE_COUNT(moments); i++) {
            assert_applied(db, moments[i], type, "float64");
        }
        assert_applied(db, "-", type, type_names[negated[type]]);
        assert_applied(db, "add_cells", type, sums[type]);
    }
    assert_ok(db, arraydb_close(db));
}

static void test_types_of_literals_casts_and_forms(void **state) {
    (void)state;
    static const language_case cases[] = {
        {"7", "int32"},
        {"7.5", "float64"},
        {"7e2", "float64"},
        {"7F", "float32"},
        {"7US", "uint16"},
        {"-3c", "int8"},
        {"inf", "float64"},
        {"inff", "float32"},
        {"<[0:0] nan>", "float64"},
        {"<[0:0] nanf>", "float32"},
        {"(bool) 1", "bool"},
        {"(char) 1", "uint8"},
        {"(octet) 1", "int8"},
        {"(short) 1", "int16"},
        {"(ushort) 1", "uint16"},
        {"(unsigned short) 1", "uint16"},
        {"(long) 1c", "int32"},
        {"(ulong) 1", "uint32"},
        {"(unsigned long) 1", "uint32"},
        {"(float) 1", "float32"},
        {"(double) 1", "float64"},
        {"{4c, 0.5f}", "uint8 float32"},
        {"struct {4c, 0.5f} + 1c", "uint16 float32"},
        {"(Wind) {1, 2}", "float32 float32"},
        {"atan2(1f, 1f)", "float32"},
        {"arctan2(1d, 1d)", "float64"},
        {"bit(5, 0)", "bool"},
        {"3c max 10c", "uint8"},
        {"complex(1s, 2s)", "int16 int16"},
        {"complex(1, 2)", "int32 int32"},
        {"complex(1f, 2f)", "float32 float32"},
        {"<[0:0] complex(1d, 2d)>", "float64 float64"},
        {"complex(1s, 2s) * complex(1s, 2s)", "int32 int32"},
        {"div(complex(4s, 2s), complex(1s, 0s))", "int32 int32"},
        {"complex(1f, 2f) - complex(1s, 2s)", "float64 float64"},
        {"complex(1, 2) / complex(1, 2)", "float64 float64"},
        {"add_cells(<[0:0] complex(1s, 2s)>)", "float64 float64"},
        {"avg_cells(<[0:0] complex(1f, 2f)>)", "float64 float64"},
        {"(CInt16) complex(1f, 2f)", "int16 int16"},
        {"count_cells(a > 0)", "uint64"},
        {"some_cells(a > 0)", "bool"},
        {"marray i in [0:1] values i", "int64"},
        {"marray i in [0:1] values 1c", "uint8"},
        {"condense + over i in [0:1] using 1c", "uint64"},
        {"condense * over i in [0:1] using 1f", "float64"},
        {"condense max over i in [0:1] using 1s", "int16"},
        {"case when true then 1c else false end", "uint8"},
        {"scale(shift(extend((char) a, [0:3,0:3]), [1,1]), 2)", "uint8"},
    };
    arraydb *db = open_prepared();
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_type(db, cases[i].text, cases[i].answer);
    }
    assert_ok(db, arraydb_close(db));
}

static void assert_predefined(arraydb *db, const char *set, int rank, const char *cells) {
    static const char *const domains[] = {"-1:0", "-1:0,0:0", "-1:0,0:0,0:0", "-1:0,0:0,0:0,0:0"};
    char text[256];
    snprintf(text, sizeof text,
             "drop collection if exists c; create collection c %s;"
             "insert into c values marray p in [%s] values %s",
             set, domains[rank - 1],
             !strchr(cells, ' ')  ? "true"
             : strstr(set, "RGB") ? "{1, 2, 3}"
                                  : "complex(1, 2)");
    assert_ok(db, arraydb_exec(db, text));
    assert_type(db, rank > 2 ? "c[x(0), y(0), z(0:0)]" : "c[x(0:0)]", cells);
}

static void test_predefined_types(void **state) {
    (void)state;
    static const char *const families[] = {"Bool",  "Grey", "Octet", "UShort", "Short",
                                           "ULong", "Long", "Float", "Double", "RGB"};
    static const char *const arrays[] = {"String", "Image", "Cube"};
    static const char *const sets[] = {"Set1", "Set", "Set3"};
    arraydb *db = open_prepared();
    for (size_t i = 0; i < BASE_COUNT(families); i++) {
        const char *cells = i < TYPE_COUNT ? type_names[i] : "uint8 uint8 uint8";
        for (int rank = 1; rank <= 3; rank++) {
            char set[64];
            snprintf(set, sizeof set, "%s%s", families[i], sets[rank - 1]);
            assert_predefined(db, set, rank, cells);
            snprintf(set, sizeof set, "set (%s%s)", families[i], arrays[rank - 1]);
            assert_predefined(db, set, rank, cells);
        }
    }
    assert_string_equal(language_answer(db, "c[0,0,0].red, c[0,0,0].green, c[0,0,0].blue"),
                        "1|2|3");
    assert_predefined(db, "FloatSet4", 4, "float32");
    assert_predefined(db, "Gauss1Set", 2, "float32 float32");
    assert_predefined(db, "Gauss2Set", 2, "float64 float64");
    assert_predefined(db, "CInt16Set", 2, "int16 int16");
    assert_predefined(db, "CInt32Set", 2, "int32 int32");
    assert_string_equal(language_answer(db, "(c * c)[0,0].re, c[0,0].im"), "-3|2");
    assert_ok(db, arraydb_close(db));
}

/* ---- Values ---- */

static void test_tokens_and_literals(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"SeLeCt SDOM(a) FROM a", "[1:2,0:2]"}, {"A", "error: no such array"},
        {"1 -- + 1\n + 2 // + 4", "3"}, {"1 <> 2", "1"}, {"0x1F, 010", "31|10"}, {"{4, 5}.1", "5"},
        {"\"a\\\"b\"", "a\"b"}, {"-3c", "-3"}, {"complex(3, -2).re, complex(3, -2).im", "3|-2"},
        {"csv({1, {2, 3}})", "\"1 2 3\""}, {"a", "[[9,8,7],[6,5,4]]"},
        {"<[0:1,0:1] 1; 2, 3; 4>", "[[1,2],[3,4]]"}, {"<[0:2] 1,2>", "error: has 3 cells"},
        {"<[0:0] a>", "error: plain numbers"}, {"(<[0:1] {1c, 2s}, {3c, 4s}>).1", "[2,4]"},
        {"<[0:1] complex(1, -2), complex(3, 4)>.im", "[-2,4]"},
        {"2:7, [2:7,0:3], [4,1]", "2:7|[2:7,0:3]|[4,1]"},
        {"version()", "arraydb " ARRAYDB_VERSION});
}

static void test_statements(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare,
        {"create type WindCube as Wind mdarray [t(0:*), x(0:359), y];"
         "create type Pairs as (a char, b long) mdarray [i];"
         "create type WindSet as set (WindCube null values [-999]);"
         "create type PairSet as set (Pairs); create collection w WindSet;"
         "create collection p PairSet; create collection c GreySet1",
         ""},
        {"insert into w values <[0:1,0:0,-5:-5] {1f, 2f}, {-999f, 4f}>;"
         "select (long) v[x(0), y(-5)].u from w as v",
         "[1,null]"},
        {"insert into w values <[0:0,360:360,0:0] {1f, 2f}>", "error: passes 359"},
        {"insert into w values <[-1:-1,0:0,0:0] {1f, 2f}>", "error: passes 0"},
        {"insert into w values <[0:0] {1f, 2f}>", "error: has 1 axes"},
        {"insert into w values <[0:0,0:0,0:0] {0.1, 2f}>", "error: cast"},
        {"insert into p values <[0:0] {1c as b, 2 as a}>; select p.a, p.b from p", "[1]|[2]"},
        {"insert into c values <[0:0] 1c>; insert into c values <[0:1] true, false>;"
         "insert into c values <[0:0] 3c>; select c from c",
         "[1]\n[1,0]\n[3]"},
        {"select x[0] * 10 + y[0] from c as x, c y where x[0] != y[0]", "13\n13\n31\n31"},
        {"select c from c where c", "error: single bool"},
        {"select c[0:0] * 2c into doubled from c where c[0] > 0; select d from doubled d",
         "[2]\n[2]\n[6]"},
        {"insert into doubled values <[-9:-9] 65535us>; delete from doubled as d where d[0] = 2;"
         "select d from doubled d",
         "[6]\n[65535]"},
        {"create array last as select marray i in [0:0] values oid(c) from c where c[0] = 3;"
         "delete from c; insert into c values <[0:0] 3c>; select oid(c) > last[0] from c",
         "1"},
        {"select oid(c + 1) from c", "error: needs a stored array"},
        {"create type Marked as set (GreyString null values [3]);"
         "alter collection c set type Marked; insert into c values <[0:1] 3c, 4c>; select c from c",
         "[null]\n[null,4]"},
        {"alter collection c set type GreySet", "error: as many axes"},
        {"alter collection c set type ShortSet1", "error: same cells"},
        {"alter collection c set type set (char mdarray [x(0:*)])", "error: narrower"},
        {"alter collection w set type set (Wind mdarray [t, x, y]);"
         "update w set w assign <[-1:-1,400:400,0:0] {1f, 2f}>; sdom(w)",
         "[-1:1,0:400,-5:0]"},
        {"drop type Marked", "error: in use"}, {"drop type Pairs", "error: in use"},
        {"drop collection p; drop type PairSet; drop type Pairs; select p from p",
         "error: no such array or collection"},
        {"select n from RAS_COLLECTIONNAMES as n", "a\nc\ncube\ndoubled\ngrid\nlast\nline\nw"});
}

static void test_the_catalogue(void **state) {
    (void)state;
    static const char *const definitions[][2] = {
        {"RAS_STRUCT_TYPES", "create type Wind as (u float, v float)"},
        {"RAS_MARRAY_TYPES", "create type GreyImage as char mdarray [x, y]"},
        {"RAS_SET_TYPES", "create type GreySet as set (GreyImage)"},
    };
    arraydb *db = open_prepared();
    for (size_t i = 0; i < BASE_COUNT(definitions); i++) {
        assert_contains(language_answer(db, "select t from RAS_TYPES t"), definitions[i][1]);
        char text[64];
        snprintf(text, sizeof text, "select t from %s as t", definitions[i][0]);
        for (size_t k = 0; k < BASE_COUNT(definitions); k++) {
            assert_int_equal(strstr(language_answer(db, text), definitions[k][1]) != NULL, i == k);
        }
    }
    const char *json = language_answer(db, "select dbinfo(v) from a as v");
    assert_contains(json, "\"baseType\":\"int32\",\"domain\":\"[1:2,0:2]\",");
    assert_contains(json, "\"tile\":[");
    assert_contains(json, "\"index\":");
    assert_ok(db, arraydb_close(db));
}

static void test_precedence(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"-a[1,0]", "-9"}, {"(char) 300 + 1", "256"}, {"(char) {300, 1}.0", "255"},
        {"1 + 2 * 3, 8 - 2 - 1", "7|5"}, {"2 * 3 max 5", "6"}, {"10 + 2 min 5", "12"},
        {"1 + 1 = 2", "1"}, {"1 = 2 is false", "1"}, {"1 + null is null", "1"},
        {"not null is null", "0"}, {"not false and false", "0"}, {"true or true and false", "1"},
        {"true or true xor true", "0"}, {"true overlay false and false", "1"},
        {"line[0 overlay 1:2 + 1]", "[2,3,4]"}, {"line + line null values [1]", "[null,4,6,8,10]"},
        {"marray i in [0:1] values i + 1", "[1,2]"},
        {"condense + over i in [1:3] where i > 1 and i < 3 using i + 1", "3"});
}

static void test_induced_operations(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"a + 1", "[[10,9,8],[7,6,5]]"},
        {"<[0:1] 1,2> + <[5:6] 10,20>, sdom(<[0:1] 1,2> + <[5:6] 10,20>)", "[11,22]|[0:1]"},
        {"sdom(line[0:1] > line[2:3]), sdom(line[0:1] >= line[2:3])", "[2:3]|[2:3]"},
        {"sdom(line[0:1] overlay line[2:3]), sdom(line[0:1] < line[2:3])", "[2:3]|[0:1]"},
        {"line[0:1] + line", "error: do not match"}, {"7 / 2", "3.5"}, {"pow(2, 3) = 8", "1"},
        {"div(-7, 2), mod(-7, 2), mod(7, -2)", "-3|-1|1"}, {"div(1, 0)", "error: by zero"},
        {"mod(1, 0)", "error: by zero"}, {"div(7.0, 2)", "3.5"},
        {"log(1000) = 3, ln(1) = 0", "1|1"},
        {"(long) round(2.5), (long) round(-2.5), ceil(3), (long) floor(-0.5)", "3|-3|3|-1"},
        {"abs(-3s)", "3"}, {"atan2(1d, 0d) = 2 * atan(1d)", "1"}, {"1ul > -1, 0.5f < 1c", "1|1"},
        {"1 and true", "error: needs a bool"}, {"not 1", "error: needs a bool"},
        {"true is true, true xor true", "1|0"}, {"(char) line max 3c", "[3,3,3,4,5]"},
        {"<[0:2] 1,2,3> overlay <[0:2] 0,null,9>", "[1,2,9]"},
        {"bit(5, 0), bit(5, 1), bit(true, 0), bit(-1, 0)", "1|0|1|0"},
        {"csv(complex(1, 2) * complex(3, 4))", "(-5,10)"},
        {"csv(complex(1, 2) + complex(3, 4) - complex(1, 1))", "(3,5)"},
        {"csv(complex(3, -4) / complex(2, 0))", "(1.5,-2)"},
        {"complex(1, 2) = complex(1s, 2s), complex(1f, 2f) != complex(1d, 2d)", "1|0"},
        {"sqrt(complex(1, 2))", "error: complex"},
        {"complex(1, 2) < complex(1, 3)", "error: complex"},
        {"(char) 300, (char) -4, (octet) -1.9, (short) 1e9, (long) inf",
         "255|0|-1|32767|2147483647"});
}

static void test_structs_and_case(void **state) {
    (void)state;
    LANGUAGE_CHECK(prepare, {"{line, 7}.1, {line, 7}.line", "[7,7,7,7,7]|[1,2,3,4,5]"},
                   {"{line, line[0:1]}", "error: do not match"},
                   {"csv({1, 2} * {3, 4} + 1)", "\"4 9\""},
                   {"csv(abs({-1, 2})), csv(not {true, false})", "\"1 2\"|\"f t\""},
                   {"csv(bit({1, 2}, 0)), csv({1, 2} overlay {0, 5})", "\"t f\"|\"1 5\""},
                   {"csv((char) {300, -1})", "\"255 0\""},
                   {"{1, 2} + {1, 2, 3}", "error: does not pair"}, {"((Wind) {1, 2.5}).v", "2.5"},
                   {"{1, 2} = {1, 2}, {1, 2} is {1, 3}, {1, 2} != {1, 3}", "1|0|1"},
                   {"{1, 9} < {2, 0}, {1, 2} <= {1, 1}, {2, 0} > {1, 9}", "1|0|1"},
                   {"{1, 2} < 3", "error: against a struct"},
                   {"csv({1, 9} max {2, 0}), csv({1, 9} min {2, 0})", "\"2 0\"|\"1 9\""},
                   {"create array v as <[0:2] -1,50,100>;"
                    "case when v < 0 then 0c when v > 99 then 2c else 1c end",
                    "[0,1,2]"},
                   {"case 3 when 3 then 1.5 else 0.0 end", "1.5"},
                   {"case when true then 1 when true then 2 else 3 end", "1"},
                   {"case when line != 3 then div(6, line - 3) else 0 end", "[-3,-6,0,6,3]"});
}

static void test_domains_and_subsets(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"sdom(a), sdom(a)[0], sdom(a)[0].lo, [2:5,7:9][1].hi", "[1:2,0:2]|1:2|1|9"},
        {"sdom(cube[0:1, 4, *:7]), sdom(cube[0:1, 4:4, 8:*])", "[0:1,0:7]|[0:1,4:4,8:9]"},
        {"a[1]", "error: has 1 axes"}, {"a[1 + 1, 2 - 1:2]", "[5,4]"},
        {"grid[sdom(a)[0], 3], grid[sdom(a)]", "[13,23]|[[10,11,12],[20,21,22]]"},
        {"a[*, 0]", "error: * can only"}, {"line[3:5]", "error: not inside"},
        {"line[7:9]", "error: not inside"}, {"line[3:1]", "error: backwards"}, {"a[2, 1]", "5"},
        {"sdom(a[2, 1])", "error: must be an array"},
        {"create collection c LongSet3; insert into c values cube; c[z(3), x(0:1), y(2)]",
         "[23,123]"},
        {"sdom(c[y(3), x(0:0)])", "[0:0,0:9]"},
        {"c[y(3), 0, 0]", "error: all of its axes, or none"},
        {"c[y(3), y(4)]", "error: named twice"}, {"c[w(3)]", "error: no axis w"});
}

static void test_geometric_operations(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"sdom(shift(a, [5,-2])), shift(a, [5,-2])[6,-2]", "[6:7,-2:0]|9"},
        {"sdom(extend(a, [0:99,0:49])), extend(line, [3:6])", "[0:99,0:49]|[4,5,null,null]"},
        {"extend(line, [8:9])", "[null,null]"},
        {"sdom(scale(grid, 0.25)), sdom(scale(a, [3,2]))", "[0:1,0:1]|[3:8,0:5]"},
        {"sdom(scale(a, [0:63,0:63]))", "[0:63,0:63]"}, {"scale(line, [0:1])", "[1,3]"},
        {"scale(line[0:1] null values [2], 2)", "[1,1,null,null]"},
        {"sdom(scale(line, 0.1)), sdom(scale(shift(line, [21]), 0.1))", "[-1:-1]|[2:2]"},
        {"concat a with a[*:*, 0:0] with a[*:*, 2:2] along 1", "[[9,8,7,9,7],[6,5,4,6,4]]"},
        {"sdom(concat a with a along 0)", "[1:4,0:2]"}, {"concat a with grid along 0", "error: "},
        {"flip a along 0, sdom(flip a along 0)", "[[6,5,4],[9,8,7]]|[1:2,0:2]"},
        {"flip a along 2", "error: no axis 2"}, {"flip a along t", "error: no axis t"},
        {"create collection c LongSet; insert into c values a; flip c along y",
         "[[7,8,9],[4,5,6]]"},
        {"sort a along 0 as r by add_cells(a[r[0], *:*])", "[[6,5,4],[9,8,7]]"},
        {"sort c along y as r asc by c[1, r]", "[[7,8,9],[4,5,6]]"},
        {"sort line along 0 as r desc by mod(line[r], 2)", "[1,3,5,2,4]"},
        {"sdom(sort a along 0 as r by -r)", "[1:2,0:2]"},
        {"sort a along 0 as r by a[r, *:*]", "error: single number"});
}

static void test_clip(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"sdom(clip(grid, polygon((1 1, 8 2, 4 9))))", "[1:8,1:9]"},
        {"sdom(clip(grid, polygon((5 5, 20 5, 5 (10 + 10)))))", "[5:9,5:9]"},
        {"clip(grid, polygon((0 0, 2 0, 0 2)))", "[[0,1,2],[10,11,null],[20,null,null]]"},
        {"count_cells(clip(grid, polygon((0 0, 0 6, 6 6, 6 0), (1 1, 1 5, 5 5, 5 1))) is null)",
         "9"},
        {"clip(grid, polygon((0 0, 0 3, 3 3, 3 0), (5 5, 5 7, 7 7)))", "error: "},
        {"clip(grid, multipolygon(((0 0, 0 1, 1 1)), ((1 3, 0 3, 1 2)), ((50 50, 50 60, 60 60))))",
         "[[0,1,null,3],[null,11,12,13]]"},
        {"clip(grid, multipolygon(((50 50, 50 60, 60 60))))", "error: "},
        {"clip(grid, linestring(0 0, 6 2, 6 9))", "[0,10,21,31,41,52,62,63,64,65,66,67,68,69]"},
        {"clip(grid, linestring(0 0, 2 1)), clip(grid, linestring(2 1, 0 0))",
         "[0,10,21]|[21,11,0]"},
        {"clip(grid, linestring(9 8, 9 8, 9 10))", "[98,99,null]"},
        {"clip(cube, linestring(0 0 0, 1 1 1))", "[0,111]"},
        {"csv(clip(grid, linestring(1 2, 1 3)) with coordinates)", "\"1 2 12\",\"1 3 13\""},
        {"(clip(grid, linestring(1 2, 1 3)) with coordinates).d2", "[2,3]"},
        {"clip(cube, curtain(projection(1,2), polygon((0 0, 1 0, 0 1))))",
         "[[[0,1],[10,null]],[[100,101],[110,null]]]"},
        {"clip(cube, curtain(projection(1,2), linestring(0 0, 1 1)))",
         "[[[0,null],[null,11]],[[100,null],[null,111]]]"},
        {"clip(cube, corridor(projection(1,2), linestring(0 0 0, 1 1 1), "
         "polygon((0 0, 0 1, 1 1, 1 0))))",
         "[[[0,1],[10,11]],[[111,112],[121,122]]]"},
        {"sdom(clip(cube, corridor(projection(1,2), linestring(0 0 0, 1 5 5), "
         "polygon((0 0, 0 1, 1 1, 1 0)), discrete)))[0]",
         "0:1"},
        {"clip(cube, corridor(projection(1,2), linestring(0 7 7, 1 8 8), polygon((0 0, 0 1, 1 "
         "1))))",
         "error: "},
        {"add_cells(clip(cube, subspace(0 0 0, 1 1 1)))", "111"},
        {"clip(grid, linestring(0 0))", "error: "},
        {"clip(grid, linestring(0 0, 1 1 1))", "error: "},
        {"clip(cube, linestring(0 0, 1 1))", "error: "});
}

static void test_condensers_and_constructors(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"count_cells(a > 5), some_cells(a > 8), all_cells(a > 4)", "4|1|0"},
        {"add_cells(a), avg_cells(a), min_cells(a), max_cells(a)", "39|6.5|4|9"},
        {"var_pop(line) = 2, var_samp(line), stddev_pop(line) = sqrt(2)", "1|2.5|1"},
        {"stddev_samp(line) = sqrt(2.5), var_samp(line[0:0]) = 0, stddev_samp(line[0:0]) = 0",
         "1|1|1"},
        {"add_cells(1)", "error: must be an array"},
        {"csv(add_cells({line, -line})), csv(min_cells({line, -line}))", "\"15 -15\"|\"1 -5\""},
        {"avg_cells(extend(line, [0:99])) = 3", "1"},
        {"(marray p in [0:3,1:5] values p[0] * 10 + p[1])[3, *:*]", "[31,32,33,34,35]"},
        {"(marray i in [0:3], j in [1:5] values i * 10 + j)[*:*, 5]", "[5,15,25,35]"},
        {"condense + over p in sdom(a) where a[p] > 6 using a[p] * 2", "48"},
        {"condense max over t in [0:1] using cube[t[0], 0:0, 0:1]", "[[100,101]]"},
        {"sdom(marray p in [sdom(a)[1], 0:3] values 1)", "[0:2,0:3]"},
        {"marray i in [1:3] values condense * over k in [1:i] using k", "[1,2,6]"},
        {"(marray i in [0:1] values {i, 5}).0", "[0,1]"},
        {"csv(condense max over i in [0:2] using {mod(i, 2), i})", "\"1 1\""},
        {"condense + over i in [0:1] where false using i", "0"},
        {"condense * over i in [0:1] where false using i", "1"},
        {"condense and over i in [0:1] where false using i > 0", "1"},
        {"condense or over i in [0:1] where false using i > 0", "0"},
        {"condense min over i in [2:4] using i", "2"},
        {"condense and over i in [0:1] using i > 0", "0"},
        {"condense or over i in [0:1] using i > 0", "1"},
        {"condense xor over i in [0:2] using i > 0", "0"},
        {"condense and over i in [0:1] using i", "error: bool"});
}

static void test_null_values(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare,
        {"<[0:5] 0,1,250,255,-1000,-999> null values [0, 250:255, *:-1000, nan]",
         "[null,1,null,null,null,-999]"},
        {"({line, line + 1} null values [2]).1", "[null,3,4,5,6]"},
        {"create array n as <[0:2] 1,9,4> null values [9]; n * 2", "[2,null,8]"},
        {"-n, flip n along 0, n[1]", "[-1,null,-4]|[4,null,1]|null"},
        {"n + line[0:2] null values [3], n max 2", "[2,null,null]|[2,null,4]"},
        {"n is null, n is not null", "[0,1,0]|[1,0,1]"},
        {"add_cells(n), avg_cells(n), min_cells(n), max_cells(n), var_pop(n)", "5|2.5|1|4|2.25"},
        {"count_cells(n > 0), count_cells(n != 1)", "2|1"},
        {"condense + over i in [1:2] using n * i", "[3,null,12]"},
        {"condense + over i in [1:2] using line[0:1] null values [i]", "[1,2]"});
}

static void test_partial_update(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare,
        {"create collection w set (long mdarray [t(0:9), x]); insert into w values <[0:0,0:0] 1>",
         ""},
        {"update w as v set v assign shift(<[0:0,0:1] 2,3>, [1,-1]); w", "[[null,1],[2,3]]"},
        {"update w as v set v[3, *:*] assign <[0:0] 4>; w",
         "[[null,1],[2,3],[null,null],[null,4]]"},
        {"update w as v set v[10, *:*] assign <[0:0] 4>", "error: passes 9"},
        {"update w as v set v[0, 0:49] assign <[0:0] 5>; w[0, *:*]", "[null,5]"},
        {"update w as v set v[0, 1:49] assign <[0:0] 5>", "error: do not lie inside"},
        {"update w as v set v[0:0, 0:0] assign <[0:0] 5>", "error: have 1 axes"},
        {"update w as v set v assign <[0:0,0:0] 0.5>", "error: cast"},
        {"update w as v set v[1, *:*] assign v[1, 0:0] * o[1:1] from line as o where o[0] = 1;"
         "w[1, *:*]",
         "[2,6]"},
        {"create collection m set (LongString null values [7]); insert into m values line;"
         "update m set m assign <[0:1] 7,8>; m",
         "[null,8,3,4,5]"});
}

static void test_layout_never_changes_a_result(void **state) {
    (void)state;
    static const char *const layouts[] = {
        "tiling regular [0:255,0:255]",
        "tiling regular [0:1,0:2] tile size 24 index rc_index",
        "tiling aligned [0:0,0:*] tile size 64",
        "tiling directional [0,3,5,9],[*]",
        "tiling directional [0,3,9],[0,4,9] with subtiling tile size 32",
        "tiling area of interest [0:1,0:1],[4:5,0:9]",
        "tiling area of interest [0:1,0:1] with no_limit",
        "tiling area of interest [0:1,0:1] with regroup tile size 64",
        "tiling area of interest [0:1,0:1] with subtiling tile size 64",
        "tiling area of interest [0:1,0:1] with regroup_and_subtiling tile size 64",
        "tiling statistic [0:5,0:9],[2:7,0:9] tile size 64",
        "tiling statistic [0:5,0:9],[2:7,0:9] border threshold 2 interest threshold 0.2",
        "index rpt_index",
        "index d_index",
        "index a_index",
        "index rd_index",
        "index rrpt_index",
        "index tc_index",
        "index it_index",
    };
    arraydb *db = open_prepared();
    assert_ok(db, arraydb_exec(db, "create collection c LongSet; insert into c values grid"));
    for (size_t i = 0; i < BASE_COUNT(layouts); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "insert into c values grid + 1 %s; update c as v %s where v[0,0] = 0;"
                 "select count_cells(c - c[0,0] = grid) from c",
                 layouts[i], layouts[i]);
        assert_string_equal(language_answer(db, text), "100\n100");
        assert_ok(db, arraydb_exec(db, "delete from c where c[0,0] = 1"));
    }
    assert_contains(language_answer(db, "update c tiling regular [0:1,0:4]; dbinfo(c)"),
                    "tiling regular [0:1,0:4]");
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

#define OPTIONS(text) "'{\"formatParameters\":{" text "}}'"

static void test_output(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"encode(8, \"csv\"), encode(8, \"json\")", "8|8"},
        {"encode(<[0:2] 8,6,4>, \"text/csv\"), encode(<[0:2] 8,6,4>, \"json\")", "8,6,4|[8,6,4]"},
        {"csv(a), encode(a, \"json\")", "{9,8,7},{6,5,4}|[[9,8,7],[6,5,4]]"},
        {"csv(<[0:1,0:0,0:1] 9,8,7,6>), encode(<[0:1,0:0,0:1] 9,8,7,6>, \"json\")",
         "{{9,8}},{{7,6}}|[[[9,8]],[[7,6]]]"},
        {"csv(line[0:1] = 1), encode(line[0:1] = 1, \"json\")", "t,f|[true,false]"},
        {"csv(<[0:1] {1, 0.5}, {2, 1.5}>), encode(<[0:1] {1, 0.5}, {2, 1.5}>, \"json\")",
         "\"1 0.5\",\"2 1.5\"|[\"1 0.5\",\"2 1.5\"]"},
        {"csv(<[0:3] 12d, 2.5e-7, inf, -0d>), csv(<[0:1] 65c, 66c>)", "12,2.5e-07,inf,-0|65,66"},
        {"encode(a, \"csv\", \"{\\\"formatParameters\\\":{\\\"order\\\":\\\"inner_outer\\\"}}\")",
         "{9,6},{8,5},{7,4}"},
        {"encode(a > 6, 'csv', " OPTIONS("\"trueValue\":\"Y\",\"falseValue\":\"N\","
                                         "\"dimensionStart\":\"<\",\"dimensionEnd\":\">\","
                                         "\"dimensionSeparator\":\";\",\"valueSeparator\":\" \","
                                         "\"outerDelimiters\":true") ")",
         "<<Y Y Y>;<N N N>>"},
        {"encode({line[0:0], 2}, 'csv', " OPTIONS("\"componentSeparator\":\"/\","
                                                  "\"structValueStart\":\"(\","
                                                  "\"structValueEnd\":\")\"") ")",
         "(1/2)"},
        {"encode(a, 'json', '{\"transpose\":[0,1]}')", "[[9,6],[8,5],[7,4]]"},
        {"decode('{1, 2} [3 \"4\"]', 'csv', " OPTIONS(
             "\"domain\":\"[0:1,0:1]\",\"basetype\":\"short\"") ")",
         "[[1,2],[3,4]]"},
        {"decode('[\"1 0.5\"]', 'json', " OPTIONS(
             "\"domain\":\"[0:0]\",\"basetype\":\"struct { float u, float v }\"") ").v",
         "[0.5]"},
        {"decode('1,2,3', 'csv', " OPTIONS("\"domain\":\"[0:1]\",\"basetype\":\"short\"") ")",
         "error: "},
        {"encode((char) line, \"png\")", "error: "}, {"select 1 +", "error: line 1, column 11"});
}

static void test_departures(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        prepare, {"2147483647 + line", "error: overflows int32; cast an operand with (int64)"},
        {"add_cells(<[0:1] 2147483647, 2147483647>)", "4294967294"},
        {"add_cells(<[0:2] 16777216f, 1f, 1f>) = 16777218", "1"},
        {"line[4:4] null values [0] - 5", "[0]"},
        {"create array n as <[0:2] 1,9,4> null values [9]; n = 1, n != 1, (char) n",
         "[1,null,0]|[0,null,1]|[1,null,4]"},
        {"nan is null, nan = nan, sqrt(-4), 3 / 0", "1|null|null|null"},
        {"add_cells(n[1:1]), max_cells(n[1:1]), count_cells(n[1:1] > 0)", "null|null|0"},
        {"line[9]", "null"}, {"update line set line assign n; line", "[1,null,4,4,5]"},
        {"(bool) -3, (bool) 0.5, mod(5.5, 2)", "1|1|1.5"},
        {"create array g as a; alter array g axis 0 set role = 'latitude', origin = 0, step = 1;"
         "g[1:1, *:*] + g[2:2, *:*]",
         "error: regrid"},
        {"create array size as a; create array index as a; sdom(size + index)", "[1:2,0:2]"},
        {"select 1, 2", "1|2"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_table_of_result_types),
        cmocka_unit_test(test_types_of_functions_and_condensers),
        cmocka_unit_test(test_types_of_literals_casts_and_forms),
        cmocka_unit_test(test_predefined_types),
        cmocka_unit_test(test_tokens_and_literals),
        cmocka_unit_test(test_statements),
        cmocka_unit_test(test_the_catalogue),
        cmocka_unit_test(test_precedence),
        cmocka_unit_test(test_induced_operations),
        cmocka_unit_test(test_structs_and_case),
        cmocka_unit_test(test_domains_and_subsets),
        cmocka_unit_test(test_geometric_operations),
        cmocka_unit_test(test_clip),
        cmocka_unit_test(test_condensers_and_constructors),
        cmocka_unit_test(test_null_values),
        cmocka_unit_test(test_partial_update),
        cmocka_unit_test(test_layout_never_changes_a_result),
        cmocka_unit_test(test_output),
        cmocka_unit_test(test_departures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
