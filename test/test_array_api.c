/* test_array_api.c: handles, transactions, schemas and boxes, as a user meets them. */
#include "support.h"

#include "array_model.h"

#include <math.h>

#define assert_fails(db, call, code, text)         \
    do {                                           \
        assert_int_equal(call, code);              \
        assert_contains(arraydb_errmsg(db), text); \
    } while (0)

static arraydb_box line(int64_t lo, int64_t hi) {
    return (arraydb_box){1, {lo}, {hi}};
}

static int append(arraydb *db, const char *name, int32_t value, const double *coordinate) {
    return arraydb_append(db, name, 0, 1, &value, sizeof value, NULL, coordinate);
}

static void create_series(arraydb *db, const char *name, arraydb_axis axis) {
    arraydb_field field = {.type = ARRAYDB_INT32};
    arraydb_schema schema = {.domain = line(0, -1), .field_count = 1, .fields = &field};
    schema.axes[0] = axis;
    schema.axes[0].open = ARRAYDB_OPEN_HI;
    assert_ok(db, arraydb_create(db, name, &schema));
}

static void a_schema_comes_back_as_it_went_in(void **state) {
    (void)state;
    static char crs[100000];
    memset(crs, 'w', sizeof crs);
    const double range[2] = {-2.5, 40};
    const arraydb_attribute attributes[] = {{"crs", ARRAYDB_TEXT, sizeof crs, crs},
                                            {"valid", ARRAYDB_FLOAT64, 2, range},
                                            {"none", ARRAYDB_INT8, 0, NULL}};
    const arraydb_field fields[] = {{"u", ARRAYDB_FLOAT32, 0.01, 270}, {"ok", ARRAYDB_BOOL, 0, 0}};
    arraydb_schema given = {
        .domain = {2, {-3, 5}, {7, 4}},
        .axes = {{.name = "lat",
                  .coordinates = ARRAYDB_COORDINATES_REGULAR,
                  .origin = 60,
                  .step = -0.5,
                  .role = ARRAYDB_ROLE_LATITUDE,
                  .units = "deg",
                  .tile = 7,
                  .block = 3},
                 {.name = "t",
                  .open = ARRAYDB_OPEN_HI,
                  .coordinates = ARRAYDB_COORDINATES_LISTED,
                  .role = ARRAYDB_ROLE_TIME,
                  .units = "days since 2000-01-01",
                  .calendar = "360_day"}},
        .field_count = 2,
        .fields = fields,
        .attribute_count = 3,
        .attributes = attributes,
    };
    const char *name = "temp\xc3\xa9rature; \"x\"";
    arraydb *db = model_open("schema.adb");
    assert_ok(db, arraydb_create(db, name, &given));
    arraydb_schema *got;
    assert_ok(db, arraydb_describe(db, name, &got));
    assert_memory_equal(got->domain.lo, given.domain.lo, sizeof given.domain.lo);
    assert_memory_equal(got->domain.hi, given.domain.hi, sizeof given.domain.hi);
    assert_true(got->axes[0].origin == 60 && got->axes[0].step == -0.5 && !got->axes[0].calendar);
    assert_true(got->axes[0].tile == 7 && got->axes[0].block == 3 && got->axes[1].tile > 0);
    assert_true(got->axes[1].role == ARRAYDB_ROLE_TIME && got->axes[1].open == ARRAYDB_OPEN_HI);
    assert_string_equal(got->axes[1].units, "days since 2000-01-01");
    assert_string_equal(got->axes[1].calendar, "360_day");
    assert_string_equal(got->fields[1].name, "ok");
    assert_true(got->fields[0].scale == 0.01 && got->fields[0].offset == 270);
    assert_int_equal(strlen(got->attributes[0].value), sizeof crs);
    assert_true(((const double *)got->attributes[1].value)[0] == -2.5);
    assert_int_equal(got->attributes[2].count, 0);
    arraydb_free(db, got);
    double centres[2];
    assert_ok(db, arraydb_read_coordinates(db, name, 0, -1, 0, centres));
    assert_true(centres[0] == 60.5 && centres[1] == 60);
    assert_ok(db, arraydb_close(db));
}

static void wrong_schemas_and_names_are_refused(void **state) {
    (void)state;
    arraydb *db = model_open("refused.adb");
    const arraydb_field fields[] = {{.name = "u", ARRAYDB_INT8}, {.name = "u", ARRAYDB_INT8}};
    const arraydb_schema good = {.domain = {2, {0, 0}, {9, 9}}, .field_count = 1, .fields = fields};
    arraydb_schema bad[9];
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        bad[i] = good;
    }
    bad[0].domain.rank = 9;
    bad[1].domain.hi[1] = -2;
    bad[2].domain.hi[0] = INT64_MAX;
    bad[3].field_count = 2;
    bad[4].fields = &(arraydb_field){.type = ARRAYDB_TEXT};
    bad[5].axes[0].name = bad[5].axes[1].name = "x";
    bad[6].axes[1].coordinates = ARRAYDB_COORDINATES_REGULAR;
    bad[7].axes[0].block = bad[7].axes[1].block = 100;
    bad[8].axes[0].tile = INT64_MAX;
    const char *causes[] = {
        "1 to 8 axes",     "ends before it starts", "from 0", "field is named 'u'",
        "not a cell type", "axis is named 'x'",     "step 0", "a block of 10000 cells",
        "a tile of"};
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        assert_int_not_equal(arraydb_create(db, "a", &bad[i]), ARRAYDB_OK);
        assert_contains(arraydb_errmsg(db), causes[i]);
    }
    char name[ARRAYDB_MAX_NAME + 2] = {0};
    memset(name, 'n', ARRAYDB_MAX_NAME + 1);
    assert_fails(db, arraydb_create(db, name, &good), ARRAYDB_TOOBIG, "256 bytes");
    assert_fails(db, arraydb_drop(db, name), ARRAYDB_NOTFOUND, "no such array");
    assert_fails(db, arraydb_create(db, "", &good), ARRAYDB_ERROR, "empty");
    assert_fails(db, arraydb_create(db, "caf\xe9", &good), ARRAYDB_ERROR, "UTF-8");
    assert_fails(db, arraydb_create(db, "\xc0\x80", &good), ARRAYDB_ERROR, "UTF-8");
    assert_fails(db, arraydb_create(db, NULL, &good), ARRAYDB_MISUSE, "NULL");
    assert_ok(db, arraydb_create(db, name + 1, &good));
    assert_ok(db, arraydb_create(db, "b", &good));
    assert_ok(db, arraydb_create(db, "B", &good));
    assert_fails(db, arraydb_create(db, "b", &good), ARRAYDB_ERROR, "'b' is already in use");
    char **names;
    assert_ok(db, arraydb_list(db, &names));
    assert_string_equal(names[0], "B");
    assert_string_equal(names[1], "b");
    assert_string_equal(names[2], name + 1);
    assert_null(names[3]);
    arraydb_free(db, (void *)names);
    assert_ok(db, arraydb_close(db));
}

static void wrong_boxes_are_refused_and_change_nothing(void **state) {
    (void)state;
    arraydb *db = model_open("boxes.adb");
    model_create_plain(db, "a", ARRAYDB_INT32, line(0, 3), ARRAYDB_OPEN_HI);
    int32_t cells[2] = {7, 8};
    arraydb_box b = line(1, 2);
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_ok(db, arraydb_write(db, "a", &b, cells, sizeof cells, NULL));
    assert_fails(db, arraydb_write(db, "b", &b, cells, 8, NULL), ARRAYDB_NOTFOUND, "'b'");
    assert_fails(db, arraydb_write(db, "a", &b, cells, 4, NULL), ARRAYDB_MISUSE, "take 8 bytes");
    assert_fails(db, arraydb_write(db, "a", &b, NULL, 8, NULL), ARRAYDB_MISUSE, "NULL");
    b = line(-1, 0);
    assert_fails(db, arraydb_write(db, "a", &b, cells, 8, NULL), ARRAYDB_RANGE, "not open");
    assert_fails(db, arraydb_read(db, "a", &b, cells, 8, NULL), ARRAYDB_RANGE, "domain [0:3]");
    b = (arraydb_box){2, {0, 0}, {0, 1}};
    assert_fails(db, arraydb_read(db, "a", &b, cells, 8, NULL), ARRAYDB_RANGE, "has 2 axes");
    assert_fails(db, arraydb_resize(db, "a", &b), ARRAYDB_RANGE, "has 2 axes");
    b = line(2, 3);
    assert_fails(db, arraydb_read(db, "a", &b, cells, 8, NULL), ARRAYDB_ERROR, "[3:3] is null");
    assert_fails(db, arraydb_read_coordinates(db, "a", 0, 0, 0, &(double){0}), ARRAYDB_ERROR,
                 "no coordinates");
    assert_ok(db, arraydb_commit(db));

    int32_t all[4];
    uint8_t nulls[4];
    assert_ok(db, arraydb_read(db, "a", NULL, all, sizeof all, nulls));
    assert_memory_equal(all, ((int32_t[]){0, 7, 8, 0}), sizeof all);
    assert_memory_equal(nulls, ((uint8_t[]){1, 0, 0, 1}), sizeof nulls);
    assert_ok(db, arraydb_close(db));
}

static void handles_say_how_they_are_misused(void **state) {
    (void)state;
    arraydb *db;
    const char *path = test_path("handle.adb");
    assert_fails(db, arraydb_open(path, ARRAYDB_OPEN_READWRITE, &db), ARRAYDB_CANTOPEN, path);
    assert_fails(db, arraydb_drop(db, "a"), ARRAYDB_MISUSE, "failed to open");
    assert_ok(db, arraydb_close(db));
    assert_fails(db, arraydb_open(path, 0, &db), ARRAYDB_MISUSE, "flags");
    assert_ok(db, arraydb_close(db));
    assert_int_equal(arraydb_drop(NULL, "a"), ARRAYDB_MISUSE);

    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    create_series(db, "a", (arraydb_axis){0});
    assert_fails(db, arraydb_commit(db), ARRAYDB_MISUSE, "no transaction");
    assert_ok(db, arraydb_begin(db, ARRAYDB_READ));
    assert_fails(db, arraydb_begin(db, ARRAYDB_READ), ARRAYDB_MISUSE, "inside a transaction");
    assert_fails(db, arraydb_drop(db, "a"), ARRAYDB_READONLY, "read transaction");
    assert_fails(db, arraydb_compact(db), ARRAYDB_MISUSE, "inside a transaction");
    assert_ok(db, arraydb_commit(db));
    assert_fails(db, arraydb_set_option(db, ARRAYDB_MEMORY, 1000), ARRAYDB_RANGE, "4194304");
    assert_fails(db, arraydb_set_option(db, (arraydb_option)99, 0), ARRAYDB_MISUSE, "99");
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 3));
    assert_int_equal(arraydb_get_option(db, ARRAYDB_THREADS), 3);
    assert_string_equal(arraydb_errmsg(db), "not an error");
    assert_ok(db, arraydb_close(db));
}

static void savepoints_nest(void **state) {
    (void)state;
    arraydb *db = model_open("savepoints.adb");
    create_series(db, "a", (arraydb_axis){0});
    int outer;
    int inner;
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_ok(db, append(db, "a", 1, NULL));
    assert_ok(db, arraydb_savepoint(db, &outer));
    assert_ok(db, append(db, "a", 2, NULL));
    assert_ok(db, arraydb_savepoint(db, &inner));
    assert_ok(db, arraydb_drop(db, "a"));
    assert_ok(db, arraydb_rollback_to(db, inner));
    assert_int_equal(model_length(db, "a"), 2);
    assert_ok(db, arraydb_rollback_to(db, outer));
    assert_fails(db, arraydb_release(db, inner), ARRAYDB_RANGE, "no savepoint 1");
    assert_ok(db, append(db, "a", 3, NULL));
    assert_ok(db, arraydb_release(db, outer));
    assert_ok(db, arraydb_commit(db));
    int32_t cells[2];
    assert_ok(db, arraydb_read(db, "a", NULL, cells, sizeof cells, NULL));
    assert_true(cells[0] == 1 && cells[1] == 3);
    assert_ok(db, arraydb_close(db));
}

static void appended_times_must_go_on(void **state) {
    (void)state;
    arraydb *db = model_open("times.adb");
    create_series(
        db, "a",
        (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_LISTED, .role = ARRAYDB_ROLE_TIME});
    assert_ok(db, append(db, "a", 1, &(double){10}));
    assert_fails(db, append(db, "a", 2, &(double){10}), ARRAYDB_ERROR, "already there");
    assert_fails(db, append(db, "a", 2, &(double){9}), ARRAYDB_ERROR, "does not come after 10");
    assert_fails(db, append(db, "a", 2, &(double){NAN}), ARRAYDB_ERROR, "nan");
    assert_fails(db, append(db, "a", 2, NULL), ARRAYDB_ERROR, "have none");
    const int32_t cells[3] = {2, 3, 4};
    assert_int_equal(arraydb_append(db, "a", 0, 3, cells, 12, NULL, (double[]){11, 13, 12}),
                     ARRAYDB_ERROR);
    assert_int_equal(model_length(db, "a"), 1);
    assert_ok(db, arraydb_append(db, "a", 0, 3, cells, 12, NULL, (double[]){11, 12, 14}));

    arraydb_box shorter = line(0, 1);
    assert_ok(db, arraydb_resize(db, "a", &shorter));
    assert_ok(db, append(db, "a", 5, &(double){11.5}));
    arraydb_box longer = line(0, 4);
    assert_ok(db, arraydb_resize(db, "a", &longer));
    assert_ok(db, arraydb_write_coordinates(db, "a", 0, 4, 4, &(double){20}));
    assert_int_equal(arraydb_write_coordinates(db, "a", 0, 5, 5, &(double){21}), ARRAYDB_RANGE);
    double times[5];
    assert_ok(db, arraydb_read_coordinates(db, "a", 0, 0, 4, times));
    assert_true(times[1] == 11 && times[2] == 11.5 && isnan(times[3]) && times[4] == 20);

    arraydb_box far = line(1000000000000, 1000000000000);
    assert_ok(db, arraydb_write(db, "a", &far, cells, sizeof *cells, NULL));
    assert_fails(db, append(db, "a", 6, &(double){11}), ARRAYDB_ERROR, "does not come after 20");
    assert_ok(db, append(db, "a", 6, &(double){21}));
    assert_ok(db, arraydb_close(db));
}

static void regular_coordinates_become_listed_when_they_must(void **state) {
    (void)state;
    arraydb *db = model_open("regular.adb");
    create_series(
        db, "a",
        (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_REGULAR, .origin = 1, .step = -0.1});
    assert_ok(db, append(db, "a", 1, NULL));
    assert_ok(db, append(db, "a", 2, &(double){0.9}));
    assert_fails(db, arraydb_write_coordinates(db, "a", 0, 0, 0, &(double){2}), ARRAYDB_ERROR,
                 "regular");
    assert_fails(db, append(db, "a", 3, &(double){0.95}), ARRAYDB_ERROR, "does not come after");
    assert_ok(db, append(db, "a", 3, &(double){0.5}));
    double got[3];
    assert_ok(db, arraydb_read_coordinates(db, "a", 0, 0, 2, got));
    assert_true(got[0] == 1 && got[1] == 0.9 && got[2] == 0.5);
    assert_ok(db, arraydb_close(db));
}

static void a_long_series_grows_one_value_at_a_time(void **state) {
    (void)state;
    enum {
        COUNT = 9000
    };
    arraydb *db = model_open("series.adb");
    create_series(db, "a", (arraydb_axis){.coordinates = ARRAYDB_COORDINATES_LISTED, .tile = 5000});
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    for (int32_t i = 0; i < COUNT; i++) {
        assert_ok(db, append(db, "a", i * i, &(double){sqrt(i)}));
    }
    assert_ok(db, arraydb_commit(db));
    static int32_t cells[COUNT];
    static double roots[COUNT];
    assert_ok(db, arraydb_read(db, "a", NULL, cells, sizeof cells, NULL));
    assert_ok(db, arraydb_read_coordinates(db, "a", 0, 0, COUNT - 1, roots));
    for (int32_t i = 0; i < COUNT; i++) {
        assert_true(cells[i] == i * i && roots[i] == (double)sqrt(i));
    }
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

static int stop_at_once(void *context, double share) {
    *(double *)context = share;
    return 1;
}

static void an_interrupted_write_leaves_nothing(void **state) {
    (void)state;
    arraydb *db = model_open("interrupted.adb");
    model_create_plain(db, "a", ARRAYDB_UINT8, line(0, -1), ARRAYDB_OPEN_HI);
    static uint8_t cells[1 << 20];
    double share = -1;
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    arraydb_progress(db, stop_at_once, &share);
    assert_fails(db, arraydb_append(db, "a", 0, sizeof cells, cells, sizeof cells, NULL, NULL),
                 ARRAYDB_INTERRUPT, "interrupted");
    assert_true(share >= 0 && share < 1);
    assert_int_equal(model_length(db, "a"), 0);
    assert_ok(db, arraydb_close(db));
}

static arraydb *interrupted_by_sync;

static int sync_and_interrupt(void *file) {
    arraydb_interrupt(interrupted_by_sync);
    return arraydb_default_os()->sync(file);
}

static void an_interruption_during_a_commit_stops_a_script(void **state) {
    (void)state;
    arraydb_os os = *arraydb_default_os();
    os.sync = sync_and_interrupt;
    arraydb *db;
    assert_ok(db, arraydb_open_with(test_path("script.adb"), ARRAYDB_OPEN_CREATE, NULL, &os, &db));
    interrupted_by_sync = db;
    assert_fails(db, arraydb_exec(db, "create array a (0:1) of int8; drop array a"),
                 ARRAYDB_INTERRUPT, "interrupted");
    assert_int_equal(model_length(db, "a"), 2);
    assert_ok(db, arraydb_exec(db, "select add_cells(a); select sdom(a)"));
    assert_ok(db, arraydb_close(db));
}

static void a_follower_waits_for_commits(void **state) {
    (void)state;
    const char *path = test_path("follow.adb");
    arraydb *writer;
    arraydb *reader;
    assert_ok(writer, arraydb_open(path, ARRAYDB_OPEN_CREATE, &writer));
    create_series(writer, "a", (arraydb_axis){0});
    assert_ok(reader, arraydb_open(path, ARRAYDB_OPEN_READONLY, &reader));
    assert_int_equal(model_length(reader, "a"), 0);
    assert_int_equal(arraydb_wait(reader, 1), ARRAYDB_BUSY);
    assert_ok(writer, append(writer, "a", 1, NULL));
    assert_ok(reader, arraydb_wait(reader, -1));
    assert_int_equal(model_length(reader, "a"), 1);
    assert_int_equal(arraydb_wait(reader, 0), ARRAYDB_BUSY);
    assert_int_equal(append(reader, "a", 2, NULL), ARRAYDB_READONLY);
    assert_ok(reader, arraydb_close(reader));
    assert_ok(writer, arraydb_close(writer));
}

static void an_empty_axis_takes_the_coordinates_of_its_first_frames(void **state) {
    (void)state;
    arraydb *db;
    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_exec(db, "create array a (t(0:*), x(0:1)) of uint8;"
                                   "create array b (t(0:*), x(0:1)) of uint8"));
    const uint8_t frame[] = {1, 2};
    const double times[] = {0.25, 0.75};
    for (int i = 0; i < 2; i++) {
        assert_ok(db, arraydb_append(db, "a", 0, 1, frame, sizeof frame, NULL, &times[i]));
    }
    double found[2];
    assert_ok(db, arraydb_read_coordinates(db, "a", 0, 0, 1, found));
    assert_memory_equal(found, times, sizeof times);
    assert_ok(db, arraydb_append(db, "b", 0, 1, frame, sizeof frame, NULL, NULL));
    assert_fails(db, arraydb_append(db, "b", 0, 1, frame, sizeof frame, NULL, times), ARRAYDB_ERROR,
                 "would be lost");
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_axis_takes_the_coordinates_of_its_first_frames),
        cmocka_unit_test(a_schema_comes_back_as_it_went_in),
        cmocka_unit_test(wrong_schemas_and_names_are_refused),
        cmocka_unit_test(wrong_boxes_are_refused_and_change_nothing),
        cmocka_unit_test(handles_say_how_they_are_misused),
        cmocka_unit_test(savepoints_nest),
        cmocka_unit_test(appended_times_must_go_on),
        cmocka_unit_test(regular_coordinates_become_listed_when_they_must),
        cmocka_unit_test(a_long_series_grows_one_value_at_a_time),
        cmocka_unit_test(an_interrupted_write_leaves_nothing),
        cmocka_unit_test(an_interruption_during_a_commit_stops_a_script),
        cmocka_unit_test(a_follower_waits_for_commits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
