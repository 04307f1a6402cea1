/* test_text.c: numbers and arrays as text. The expected spellings are Python's and NumPy's. */
#include "support.h"

#include "../src/format/text.h"

#include <float.h>
#include <math.h>

static const char *spelled(arraydb_type type, number value) {
    static char text[TEXT_NUMBER_SIZE];
    size_t size = text_of_number(type, value, text);
    assert_int_equal(size, strlen(text));
    return text;
}

static void known_numbers(void **state) {
    (void)state;
    static const struct {
        arraydb_type type;
        number value;
        const char *text;
    } cases[] = {
        {ARRAYDB_BOOL, {.u = 1}, "1"},
        {ARRAYDB_INT64, {.i = INT64_MIN}, "-9223372036854775808"},
        {ARRAYDB_UINT64, {.u = UINT64_MAX}, "18446744073709551615"},
        {ARRAYDB_FLOAT64, {.f = 2}, "2.0"},
        {ARRAYDB_FLOAT64, {.f = -0.0}, "-0.0"},
        {ARRAYDB_FLOAT64, {.f = 0.1 + 0.2}, "0.30000000000000004"},
        {ARRAYDB_FLOAT64, {.f = 1e15}, "1000000000000000.0"},
        {ARRAYDB_FLOAT64, {.f = 999999999999999}, "999999999999999.0"},
        {ARRAYDB_FLOAT64, {.f = 1e16}, "1e+16"},
        {ARRAYDB_FLOAT64, {.f = 1e23}, "1e+23"},
        {ARRAYDB_FLOAT64, {.f = 0.0001}, "0.0001"},
        {ARRAYDB_FLOAT64, {.f = -1.5e-5}, "-1.5e-05"},
        {ARRAYDB_FLOAT64, {.f = 0x1p-44}, "5.684341886080802e-14"},
        {ARRAYDB_FLOAT64, {.f = DBL_MAX}, "1.7976931348623157e+308"},
        {ARRAYDB_FLOAT64, {.f = DBL_TRUE_MIN}, "5e-324"},
        {ARRAYDB_FLOAT64, {.f = -INFINITY}, "-inf"},
        {ARRAYDB_FLOAT32, {.f = 0.1F}, "0.1"},
        {ARRAYDB_FLOAT32, {.f = 16777216}, "16777216.0"},
        {ARRAYDB_FLOAT32, {.f = FLT_MAX}, "3.4028235e+38"},
        {ARRAYDB_FLOAT32, {.f = FLT_TRUE_MIN}, "1e-45"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_string_equal(spelled(cases[i].type, cases[i].value), cases[i].text);
    }
}

static double read_as(arraydb_type type, const char *text) {
    return type == ARRAYDB_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL);
}

static int significant_digits(const char *text) {
    int count = 0;
    int zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        if (*text == '.') continue;
        zeros = *text == '0' ? zeros + 1 : 0;
        count++;
    }
    return count - zeros;
}

static void check_shortest(arraydb_type type, double value) {
    if (!isfinite(value) || value == 0) return;
    const char *text = spelled(type, (number){.f = value});
    double parsed = 0;
    assert_true(read_as(type, text) == value);
    assert_true(text_to_double(text, strlen(text), &parsed) && parsed == strtod(text, NULL));
    char shorter[64];
    int digits = significant_digits(text);
    snprintf(shorter, sizeof shorter, "%.*e", digits - 2, value);
    if (digits > 1 && read_as(type, shorter) == value) fail_msg("%s for %s", text, shorter);
}

static void floats_are_shortest_and_read_back(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(10000); round++) {
        uint64_t bits = test_random_bits(&random);
        double decimal = (double)(bits >> bits % 64) / pow(10, (double)(bits >> 8 & 15));
        check_shortest(ARRAYDB_FLOAT64, number_load(ARRAYDB_FLOAT64, &bits).f);
        check_shortest(ARRAYDB_FLOAT32, number_load(ARRAYDB_FLOAT32, &bits).f);
        check_shortest(ARRAYDB_FLOAT64, decimal);
        check_shortest(ARRAYDB_FLOAT32, (float)decimal);
        double power = pow(10, round % 61 - 30);
        check_shortest(ARRAYDB_FLOAT64, power * (1 - floor(round / 61.0) * DBL_EPSILON / 2));
    }
}

static void only_whole_numbers_parse(void **state) {
    (void)state;
    static const char *const good[] = {"0",      "-.5",   "+5.",      "001.50e2",
                                       "1E-400", "1e999", "-Infinity"};
    static const char *const bad[] = {"",      "-",   ".",  "1e",   "1e+",
                                      "1.2.3", "1,5", " 1", "0x10", "in"};
    double value = 0;
    for (size_t i = 0; i < BASE_COUNT(good); i++) {
        assert_true(text_to_double(good[i], strlen(good[i]), &value));
        assert_true(value == strtod(good[i], NULL));
    }
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        assert_false(text_to_double(bad[i], strlen(bad[i]), &value));
    }
    char above_a_tie[2048];
    snprintf(above_a_tie, sizeof above_a_tie, "9007199254740993.%02000d", 1);
    assert_true(text_to_double(above_a_tie, strlen(above_a_tie), &value));
    assert_true(value == 9007199254740994.0);
}

static void check_array(arraydb_schema schema, const void *cells, const uint8_t *nulls,
                        const char *expected) {
    runtime rt;
    runtime_init(&rt, NULL, arraydb_default_os());
    rt.budget = WORKER_LEAST_BUDGET;
    arena a = {0};
    buffer text = {0};
    view v;
    assert_int_equal(view_of_memory(&rt.caller, &a, &schema, cells, nulls, &v), ARRAYDB_OK);
    assert_int_equal(text_write_view(&rt.caller, &v, sink_to_buffer(&text)), ARRAYDB_OK);
    assert_int_equal(text.size, strlen(expected));
    assert_memory_equal(text.bytes, expected, text.size);
    buffer_free(&rt.caller, &text);
    arena_free(&rt.caller, &a);
    runtime_destroy(&rt);
}

static void arrays_are_nested_lists(void **state) {
    (void)state;
    static const arraydb_field plain = {.type = ARRAYDB_INT8};
    static const arraydb_field pair[] = {{.name = "n", .type = ARRAYDB_UINT8},
                                         {.name = "x", .type = ARRAYDB_FLOAT32}};
    arraydb_schema schema = {.domain = {2, {-1, 5}, {0, 6}}, .field_count = 1, .fields = &plain};
    check_array(schema, "\1\2\3\4", (const uint8_t[]){0, 0, 0, 1}, "[[1,2],[3,null]]");
    schema.domain.hi[1] = 4;
    check_array(schema, NULL, NULL, "[]");
    schema = (arraydb_schema){.field_count = 2, .fields = pair};
    check_array(schema, "\1\0\0\x20\x40", NULL, "{1,2.5}");
}

static void long_rows_cross_slabs(void **state) {
    (void)state;
    enum {
        LENGTH = 600000
    };
    static const arraydb_field plain = {.type = ARRAYDB_UINT8};
    static uint8_t cells[2 * LENGTH];
    static char expected[4 * LENGTH + 8] = "[[";
    char *at = expected + 2;
    for (int i = 0; i < 2 * LENGTH; i++) {
        cells[i] = (uint8_t)(i % 7);
        *at++ = (char)('0' + i % 7);
        at = stpcpy(at, i == LENGTH - 1 ? "],[" : i == 2 * LENGTH - 1 ? "]]" : ",");
    }
    arraydb_schema schema = {
        .domain = {2, {0, 0}, {1, LENGTH - 1}}, .field_count = 1, .fields = &plain};
    check_array(schema, cells, NULL, expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_numbers),
        cmocka_unit_test(floats_are_shortest_and_read_back),
        cmocka_unit_test(only_whole_numbers_parse),
        cmocka_unit_test(arrays_are_nested_lists),
        cmocka_unit_test(long_rows_cross_slabs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
