/* test_npy.c: .npy files in and out, against bytes that follow NumPy's description of them. */
#include "failing_allocator.h"
#include "sample_files.h"

#define CELLS(text) text, sizeof(text) - 1

static const char *npy_file(const char *descr, bool fortran, const char *shape, const void *cells,
                            size_t size) {
    char header[512];
    snprintf(header, sizeof header, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr,
             fortran ? "True" : "False", shape);
    return sample_npy("in.npy", 1, header, cells, size);
}

static void check_import(arraydb *db, const char *path, const char *expected) {
    assert_ok(db, arraydb_import(db, path, "a", NULL));
    assert_select(db, "select a", expected);
    assert_ok(db, arraydb_drop(db, "a"));
}

static void orders_and_types(void **state) {
    arraydb *db = *state;
    check_import(db, npy_file("'|u1'", true, "(2, 3)", CELLS("\1\4\2\5\3\6")), "[[1,2,3],[4,5,6]]");
    check_import(db, npy_file("'>i2'", false, "(2,)", CELLS("\0\1\1\x2c")), "[1,300]");
    check_import(db, npy_file("'|b1'", false, "(3,)", CELLS("\0\1\7")), "[0,1,1]");
    check_import(db, npy_file("'>f8'", false, "(1,)", CELLS("\xc0\4\0\0\0\0\0\0")), "[-2.5]");
    check_import(db, npy_file("'<f4'", false, "(2, 0)", CELLS("")), "[]");
    check_import(db,
                 npy_file("'<f2'", false, "(6,)", CELLS("\0\x3c\0\xc1\xff\x7b\1\0\0\xfc\0\x7e")),
                 "[1.0,-2.5,65504.0,5.9604645e-08,-inf,null]");
}

static void structs_and_versions(void **state) {
    arraydb *db = *state;
    const char *padded = "[('n', '|u1'), ('', '|V1'), (('a title', 'x'), '>i2'), ('', '|V2')]";
    check_import(db, npy_file(padded, false, "(2,)", CELLS("\1?\0\2??\3?\xff\xfc??")),
                 "[{1,2},{3,-4}]");
    check_import(db,
                 sample_npy("old.npy", 1,
                            "{\"shape\":(1L,2L),u'descr':'<u1','fortran_order':False}",
                            CELLS("\1\2")),
                 "[[1,2]]");
    for (int version = 2; version <= 3; version++) {
        char header[128];
        snprintf(header, sizeof header,
                 "{'descr': [('%s', '|i1')], 'fortran_order': False, 'shape': (1,)}",
                 version == 2 ? "\xe9" : "\xc3\xa9");
        assert_ok(db,
                  arraydb_import(db, sample_npy("new.npy", version, header, "\1", 1), "a", NULL));
        arraydb_schema *schema = NULL;
        assert_ok(db, arraydb_describe(db, "a", &schema));
        assert_string_equal(schema->fields[0].name, "\xc3\xa9");
        assert_int_equal(schema->axes[0].open, ARRAYDB_OPEN_HI);
        arraydb_free(db, schema);
        assert_ok(db, arraydb_drop(db, "a"));
    }
}

static void bad_files_name_their_fault(void **state) {
    arraydb *db = *state;
    static const char *const cases[][3] = {
        {"'|O'", "(1,)", "Python objects"},
        {"'<c8'", "(1,)", "complex"},
        {"'<U3'", "(1,)", "strings"},
        {"'<M8[ns]'", "(1,)", "dates"},
        {"[('p', '<f4', (2,))]", "(1,)", "'p' is itself an array"},
        {"[('p', [('q', '<f4')])]", "(1,)", "'p' is itself a struct"},
        {"[('p', '|u1'), ('p', '|u1')]", "(1,)", "'p'"},
        {"[]", "(1,)", "no type"},
        {"'<f4'", "()", "single value"},
        {"'<f4'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "more than 8 axes"},
        {"'<f4'", "(3,)", "truncated"},
        {"'<f4'", "(4294967296, 4294967296, 4)", "truncated"},
        {"'<f4'", "(99999999999999999999999,)", "absurd"},
        {"'<f4'", "(-1,)", "malformed at \"-1"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        const char *path = npy_file(cases[i][0], false, cases[i][1], CELLS("12345678"));
        assert_refused(db, arraydb_import(db, path, "a", NULL), cases[i][2]);
        assert_contains(arraydb_errmsg(db), "in.npy");
    }
    const char *huge = sample_bytes("huge.npy", CELLS("\x93NUMPY\2\0\xff\xff\xff\xff{}"));
    assert_refused(db, arraydb_import(db, huge, "a", NULL), "absurd");
    assert_refused(db, arraydb_import(db, sample_npy("v9.npy", 9, "{}", "", 0), "a", NULL),
                   "version 9");
    assert_refused(db, arraydb_import(db, sample_bytes("e.npy", "", 0), "a", NULL), "empty");
    assert_refused(db, arraydb_import(db, sample_bytes("t.npy", "\1\0\2\0", 4), "a", NULL),
                   "not a .npy");
    assert_int_equal(arraydb_import(db, test_path("missing.npy"), "a", NULL), ARRAYDB_CANTOPEN);
    assert_int_equal(arraydb_drop(db, "a"), ARRAYDB_NOTFOUND);
}

static void damaged_files_never_crash(void **state) {
    arraydb *db = *state;
    size_t size = 0;
    uint8_t *bytes = sample_load(
        npy_file("[('a', '<u2'), ('b', '>f2')]", true, "(2, 1)", CELLS("12345678")), &size);
    for (size_t cut = 0; cut < size; cut++) {
        assert_int_not_equal(arraydb_import(db, sample_bytes("cut.npy", bytes, cut), "a", NULL),
                             ARRAYDB_OK);
    }
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(500); round++) {
        size_t at = (size_t)test_random_between(&random, 0, (int64_t)size - 1);
        uint8_t was = bytes[at];
        bytes[at] = (uint8_t) "\0\1\xff'\\()[],:0189<>Vfb"[test_random_between(&random, 0, 19)];
        int rc = arraydb_import(db, sample_bytes("bad.npy", bytes, size), "a", NULL);
        assert_int_equal(arraydb_drop(db, "a"), rc == ARRAYDB_OK ? ARRAYDB_OK : ARRAYDB_NOTFOUND);
        bytes[at] = was;
    }
    free(bytes);
}

static void check_export(arraydb *db, const char *query, const char *header, const void *cells,
                         size_t cell_bytes) {
    const char *path = test_path("out.npy");
    assert_ok(db, arraydb_export(db, path, query));
    size_t size = 0;
    uint8_t *bytes = sample_load(path, &size);
    size_t start = 10 + bytes[8] + 256U * bytes[9];
    assert_memory_equal(bytes, "\x93NUMPY\1\0", 8);
    assert_contains((char *)bytes + 10, header);
    assert_int_equal(start % 64, 0);
    assert_int_equal(bytes[start - 1], '\n');
    assert_int_equal(size - start, cell_bytes);
    assert_memory_equal(bytes + start, cells, cell_bytes);
    free(bytes);
}

/* Stores two cells, the second of them null. */
static void store_with_null(arraydb *db, int64_t value) {
    arraydb_field field = {.type = ARRAYDB_INT64};
    arraydb_schema schema = {.domain = {1, {0}, {1}}, .field_count = 1, .fields = &field};
    arraydb_drop(db, "a");
    assert_ok(db, arraydb_create(db, "a", &schema));
    assert_ok(db, arraydb_write(db, "a", NULL, (int64_t[]){value, 0}, 16, (uint8_t[]){0, 1}));
}

static void nulls_become_the_smallest_exact_float(void **state) {
    arraydb *db = *state;
    store_with_null(db, -16777216);
    check_export(db, "a", "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }",
                 (float[]){-16777216, NAN}, 8);
    assert_contains(sample_notices(), "float32");
    store_with_null(db, 16777217);
    check_export(db, "a", "'<f8'", (double[]){16777217, NAN}, 16);
    assert_contains(sample_notices(), "float64");
    store_with_null(db, (INT64_C(1) << 53) + 1);
    assert_refused(db, arraydb_export(db, test_path("no.npy"), "a"), "2^53");
    check_export(db, "a[0:0]", "'<i8'", (int64_t[]){(INT64_C(1) << 53) + 1}, 8);
    assert_string_equal(sample_notices(), "");
}

static void structs_are_written_packed(void **state) {
    arraydb *db = *state;
    const char *descr = "[('it\\'s', '|b1'), ('x', '<u2')]";
    assert_ok(db,
              arraydb_import(db, npy_file(descr, false, "(1, 2)", CELLS("\1ab\0cd")), "a", NULL));
    check_export(db, "a", descr, CELLS("\1ab\0cd"));
}

/* A value for each cell that tells it from its neighbours. */
static uint32_t cell_value(uint64_t place) {
    return (uint32_t)(place * 7 + place / 1000);
}

/* Writes cell_value() of each cell's place in C order, with `padding` values after it. */
static const char *counting_file(const int64_t *shape, int rank, bool fortran, size_t padding) {
    char text[256] = "(";
    size_t count = 1;
    size_t strides[ARRAYDB_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        snprintf(text + strlen(text), 32, "%" PRId64 ",%s", shape[axis],
                 axis == rank - 1 ? ")" : "");
        strides[rank - 1 - axis] = count;
        count *= (size_t)shape[rank - 1 - axis];
    }
    uint32_t *cells = calloc(count * (1 + padding), sizeof *cells);
    assert_non_null(cells);
    int64_t index[ARRAYDB_MAX_RANK] = {0};
    for (size_t i = 0, place = 0; i < count; i++) {
        cells[i * (1 + padding)] = cell_value(fortran ? place : i);
        for (int axis = 0; axis < rank; axis++) {
            place += strides[axis];
            if (++index[axis] < shape[axis]) break;
            place -= strides[axis] * (size_t)shape[axis];
            index[axis] = 0;
        }
    }
    char descr[64] = "'<u4'";
    if (padding) snprintf(descr, sizeof descr, "[('v', '<u4'), ('', '|V%zu')]", 4 * padding);
    const char *path = npy_file(descr, fortran, text, cells, count * (1 + padding) * sizeof *cells);
    free(cells);
    return path;
}

static void check_counting_export(arraydb *db, size_t count) {
    const char *path = test_path("out.npy");
    assert_ok(db, arraydb_export(db, path, "a"));
    size_t size = 0;
    uint8_t *bytes = sample_load(path, &size);
    const uint32_t *cells = (const void *)(bytes + 10 + bytes[8]);
    assert_int_equal(size, 10 + bytes[8] + count * sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        if (cells[i] != cell_value(i)) fail_msg("cell %zu is %u", i, cells[i]);
    }
    free(bytes);
}

static void random_shapes_come_back(void **state) {
    arraydb *db = *state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(60); round++) {
        int rank = (int)test_random_between(&random, 1, ARRAYDB_MAX_RANK);
        size_t padding = (size_t[]){0, 0, 1, 600}[round / 2 % 4];
        double most = padding > 1 ? 2000 : 400000;
        int64_t shape[ARRAYDB_MAX_RANK];
        size_t count = 1;
        for (int axis = 0; axis < rank; axis++) {
            double share = axis == rank - 1 ? 1 : test_random_unit(&random) * 2 / (rank - axis);
            shape[axis] = (int64_t)pow(most / (double)count, share);
            count *= (size_t)shape[axis];
        }
        assert_ok(db,
                  arraydb_import(db, counting_file(shape, rank, round % 2, padding), "a", NULL));
        check_counting_export(db, count);
        assert_ok(db, arraydb_drop(db, "a"));
    }
}

static void ten_budgets_pass_through_one(void **state) {
    (void)state;
    enum {
        BUDGET = 4 << 20,
        COUNT = 10 * BUDGET / 4
    };
    static const int64_t shapes[][3] = {{2, 1, COUNT / 2}, {160, 256, 256}, {1, 2048, 5120}};
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT; i++) {
        sum += cell_value(i);
    }
    for (size_t i = 0; i < BASE_COUNT(shapes); i++) {
        failing_allocator counted = {0};
        arraydb_allocator allocator = failing_allocator_table(&counted);
        arraydb *db = NULL;
        assert_ok(db, arraydb_open_with(test_path("big.adb"), ARRAYDB_OPEN_CREATE, &allocator, NULL,
                                        &db));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, BUDGET));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, 0));
        assert_ok(db, arraydb_import(db, counting_file(shapes[i], 3, i == 1, 0), "a", NULL));
        assert_in_range(counted.peak_bytes, 1, BUDGET);
        assert_int_equal(strtoull(sample_select(db, "select add_cells(a)"), NULL, 10), sum);
        assert_in_range(counted.peak_bytes, 1, BUDGET);
        check_counting_export(db, COUNT);
        assert_in_range(counted.peak_bytes, 1, BUDGET);
        if (i != 1) assert_ok(db, arraydb_plot(db, test_path("big.png"), "a"));
        assert_in_range(counted.peak_bytes, 1, BUDGET);
        assert_int_equal(arraydb_close(db), ARRAYDB_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sample_test(orders_and_types),
        sample_test(structs_and_versions),
        sample_test(bad_files_name_their_fault),
        sample_test(damaged_files_never_crash),
        sample_test(nulls_become_the_smallest_exact_float),
        sample_test(structs_are_written_packed),
        sample_test(random_shapes_come_back),
        cmocka_unit_test(ten_budgets_pass_through_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
