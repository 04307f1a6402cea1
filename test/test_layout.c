/* test_layout.c: tilings and codecs change how cells are stored, and never the cells. */
#include "array_model.h"
#include "failing_allocator.h"
#include "language.h"

#define CLAUSE_SIZE 2048

static void assert_layout(arraydb *db, const char *name, const char *expected) {
    char *text;
    assert_ok(db, arraydb_layout(db, name, &text));
    assert_string_equal(text, expected);
    arraydb_free(db, text);
}

static void alter(arraydb *db, const char *name, const char *clause) {
    char text[CLAUSE_SIZE + 64];
    snprintf(text, sizeof text, "alter array %s %s", name, clause);
    if (arraydb_exec(db, text) != ARRAYDB_OK) fail_msg("%s: %s", text, arraydb_errmsg(db));
}

static void each_scheme_chooses_its_cuts(void **state) {
    (void)state;
    static const language_case cases[] = {
        {"tiling regular [0:9,5:24,0:0] index rc_index", "tiling regular [0:9,0:19,0:0]"},
        {"tiling regular [2,256,256] tile size 4194304", "tiling regular [0:1,0:255,0:255]"},
        {"tiling aligned [0:0,0:1,0:3] tile size 16000", "tiling regular [0:9,0:19,0:39]"},
        {"tiling aligned [0:0,0:*,0:*] tile size 20000", "tiling regular [0:0,0:49,0:199]"},
        {"tiling aligned [0:*,0:0,0:0]", "tiling regular [0:364,0:0,0:0]"},
        {"tiling directional [0,31,59,364],[*],[7] with subtiling tile size 99",
         "tiling directional [0,31,59,364],[*],[7]"},
        {"tiling area of interest [0:9,0:9,*:*],[5:59,0:9,*:3] with regroup",
         "tiling directional [0,5,10,59],[0,9],[4]"},
        {"tiling statistic [0:9,0:9,*:*] tile size 9 border threshold 3 interest threshold 0.2",
         "tiling directional [0,9],[0,9],[*]"},
        {"tiling default", ""},
        {"storage none storage compact [0:9,*:*,*:*], [20:*,*,5]",
         "storage none storage compact [0:9,*:*,*:*] storage compact [20:*,*:*,5:5]"},
        {"storage fast [*:30,*,*]",
         "storage none storage compact [20:*,*:*,5:5] storage fast [*:30,*:*,*:*]"},
        {"storage fast pyramid", "pyramid along 1, 2"},
        {"pyramid along t storage compact", "storage compact pyramid along 0"},
        {"no pyramid", "storage compact"},
    };
    arraydb *db = model_open("schemes.adb");
    assert_ok(db, arraydb_exec(db, "create array a (t(0:364), y(0:99), x(0:199)) of int16"));
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        alter(db, "a", cases[i].text);
        assert_layout(db, "a", cases[i].answer);
        char text[CLAUSE_SIZE];
        snprintf(text, sizeof text,
                 "drop array if exists b; create array b (0:364, 0:99, 0:199) of int16 %s",
                 cases[i].answer);
        assert_ok(db, arraydb_exec(db, text));
        assert_layout(db, "b", cases[i].answer);
    }
    assert_ok(db, arraydb_exec(db, "create array c as b[0:9, *:*, *:*]"));
    assert_layout(db, "c", "");
    arraydb_close(db);
}

static void wrong_layouts_are_refused(void **state) {
    (void)state;
    LANGUAGE_CHECK(
        NULL, {"create array a (0:9, 0:9) of int8", ""},
        {"alter array a tiling diagonal [0:1]", "error: expected regular, aligned, directional"},
        {"alter array a tiling regular [0:1]", "error: the tile has 1 axes, but the array has 2"},
        {"alter array a tiling regular [3:1,0:1]", "error: the box holds no cell"},
        {"alter array a tiling aligned [0:1,0:1] tile size 0", "error: must be positive, not 0"},
        {"alter array a tiling directional [0,5,2],[*]", "error: cuts must rise, but 2 follows 5"},
        {"alter array a tiling directional [0,5]", "error: the tiling has 1 axes"},
        {"alter array a index b_tree", "error: expected a kind of index"},
        {"alter array a storage lossy", "error: expected none, fast or compact"},
        {"alter array a storage compact [0:1]", "error: the box has 1 axes"},
        {"alter array a pyramid along z", "error: z"});
}

static void wrong_layouts_are_refused_in_c(void **state) {
    (void)state;
    static const int64_t falling[] = {5, 5};
    arraydb_field field = {.type = ARRAYDB_INT8};
    arraydb_region flat = {.box = {.rank = 2}};
    arraydb_schema bad[6];
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        bad[i] = (arraydb_schema){.domain = {1, {0}, {9}}, .field_count = 1, .fields = &field};
    }
    bad[0].axes[0] = (arraydb_axis){.cut_count = 2, .cuts = falling};
    bad[1].axes[0].cut_count = 1;
    bad[2].axes[0].cut_step = -1;
    bad[3].codec = (arraydb_codec)3;
    bad[4].region_count = 1;
    bad[4].regions = &flat;
    bad[5].pyramid_axes = 2;
    arraydb *db = model_open("wrong.adb");
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        assert_int_not_equal(arraydb_create(db, "a", &bad[i]), ARRAYDB_OK);
        assert_contains(arraydb_errmsg(db), "cannot create 'a'");
    }
    arraydb_close(db);
}

/* ---- Random layouts ---- */

#define ADD(text, ...) snprintf((text) + strlen(text), CLAUSE_SIZE - strlen(text), __VA_ARGS__)

static void add_box(char *text, const char *before, arraydb_box box) {
    for (int axis = 0; axis < box.rank; axis++) {
        ADD(text, "%s%" PRId64 ":%" PRId64, axis ? "," : before, box.lo[axis], box.hi[axis]);
    }
    ADD(text, "]");
}

static void choose_layout(test_random *random, const arraydb_box *world, char *text) {
    static const char *const codecs[] = {"none", "fast", "compact"};
    arraydb_box shape = model_random_box(random, world);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.hi[axis] -= shape.lo[axis];
        shape.lo[axis] = 0;
    }
    int64_t scheme = test_random_between(random, 0, 4);
    text[0] = 0;
    if (scheme == 0) add_box(text, "tiling regular [", shape);
    if (scheme == 1) add_box(text, "tiling aligned [", shape);
    if (scheme == 1) ADD(text, " tile size %" PRId64, test_random_between(random, 1, 9000));
    if (scheme == 2) add_box(text, "tiling area of interest [", model_random_box(random, world));
    if (scheme == 2) add_box(text, ", [", model_random_box(random, world));
    ADD(text, " storage %s", codecs[test_random_between(random, 0, 2)]);
    if (test_random_between(random, 0, 1)) add_box(text, " [", model_random_box(random, world));
    int64_t pyramid = test_random_between(random, -3, world->rank - 1);
    if (pyramid >= -2 && pyramid < 0) ADD(text, pyramid == -1 ? " pyramid" : " no pyramid");
    if (pyramid >= 0) ADD(text, " pyramid along 0, %" PRId64, pyramid);
}

static void check_copy(const array_model *m, arraydb *db, arraydb *copy) {
    char *layout;
    assert_ok(db, arraydb_layout(db, m->name, &layout));
    assert_layout(copy, m->name, layout);
    arraydb_free(db, layout);
    model_check(m, copy);
    assert_ok(copy, arraydb_check(copy, NULL, NULL));
}

static void every_layout_gives_the_same_cells(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(60); round++) {
        simulated_disk *disk = simulated_disk_new();
        arraydb *db = model_open_on(disk, "a", NULL);
        array_model m;
        model_create(&m, &random, db, "a", round % 20 ? 3000 : 150000);
        for (int step = 0; step < 20; step++) {
            if (step % 7 == 0) {
                char clause[CLAUSE_SIZE];
                choose_layout(&random, &m.world, clause);
                alter(db, "a", clause);
                model_check(&m, db);
            }
            model_change(&m, &random, db);
            if (step % 3 == 0) assert_ok(db, arraydb_check(db, NULL, NULL));
        }
        assert_ok(db, arraydb_backup(db, "backup"));
        arraydb *copies[] = {model_open_on(disk, "backup", NULL), model_open_on(disk, "r", NULL)};
        assert_ok(copies[1], arraydb_recover(copies[1], "a", NULL, NULL));
        assert_ok(db, arraydb_compact(db));
        check_copy(&m, db, db);
        for (size_t i = 0; i < BASE_COUNT(copies); i++) {
            check_copy(&m, db, copies[i]);
            arraydb_close(copies[i]);
        }
        assert_ok(db, arraydb_drop(db, "a"));
        assert_ok(db, arraydb_check(db, NULL, NULL));
        model_free(&m);
        arraydb_close(db);
        simulated_disk_free(disk);
    }
}

/* ---- What layouts promise ---- */

/* The cells outside are told by their value, and all blocks that hold any are then damaged. */
static void check_isolation(const char *tiling) {
    uint8_t outside[64]; /* longer than the minimum and maximum in a summary */
    memset(outside, 0x2a, sizeof outside);
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a", NULL);
    char text[CLAUSE_SIZE] = "";
    ADD(text,
        "create array a as marray p in [0:599, 0:599] values case when p[0] >= 210 and "
        "p[0] < 420 and p[1] >= 150 and p[1] < 300 then 1 else 3038287259199220266 end "
        "tiling %s storage none",
        tiling);
    assert_ok(db, arraydb_exec(db, text));
    size_t size;
    uint8_t *bytes = simulated_disk_bytes(disk, "a", &size);
    for (size_t i = 0; i + sizeof outside <= size; i++) {
        if (memcmp(bytes + i, outside, sizeof outside) == 0) memset(bytes + i, 0, sizeof outside);
    }
    assert_ok(db, arraydb_set_option(db, ARRAYDB_SUMMARIES, 0));
    assert_string_equal(language_answer(db, "add_cells(a[210:419, 150:299])"), "31500");
    assert_contains(language_answer(db, "max_cells(a[210:419, 150:300])"), "checksum");
    arraydb_close(db);
    simulated_disk_free(disk);
}

static void a_read_between_cuts_decodes_nothing_else(void **state) {
    (void)state;
    check_isolation("area of interest [210:419, 150:299], [0:9, 0:9]");
    check_isolation("directional [0, 210, 420, 599], [150, 299]");
    check_isolation("regular [0:209, 0:149]");
}

static void large_tiles_and_retiling_keep_to_the_budget(void **state) {
    (void)state;
    failing_allocator memory = {0};
    arraydb_allocator allocator = failing_allocator_table(&memory);
    arraydb *db;
    assert_ok(
        db, arraydb_open_with(test_path("budget.adb"), ARRAYDB_OPEN_CREATE, &allocator, NULL, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    assert_ok(db, arraydb_exec(db, "create array a as marray p in [0:2047, 0:1023] values "
                                   "(int32) (p[0] * p[1]) tiling regular [0:1023, 0:1023]"));
    alter(db, "a", "tiling aligned [0:*, 0:0] pyramid");
    alter(db, "a", "tiling aligned [0:0, 0:0]");
    assert_string_equal(language_answer(db, "add_cells(a * 1L)"), "1097901539328");
    assert_in_range(memory.peak_bytes, 1, 4 << 20);

    arraydb_field field = {.type = ARRAYDB_INT8};
    arraydb_schema asked = {.domain = {2, {0}, {4999, 4999}}, .field_count = 1, .fields = &field};
    asked.axes[0].tile = asked.axes[1].tile = 2000;
    assert_ok(db, arraydb_create(db, "b", &asked));
    assert_layout(db, "b", "tiling regular [0:1999,0:1999]");
    arraydb_close(db);
}

static void retiling_keeps_coordinates_and_attributes(void **state) {
    (void)state;
    static const double times[] = {1, 2, 4};
    static const int8_t cells[] = {7, 8, 9};
    arraydb *db = model_open("kept.adb");
    assert_ok(db, arraydb_exec(db, "create array a (t(0:*) coordinates) of int8;"
                                   "alter array a set units = 'K'"));
    assert_ok(db, arraydb_append(db, "a", 0, 3, cells, sizeof cells, NULL, times));
    assert_ok(db, arraydb_exec(db, "begin; alter array a tiling directional [1]; rollback"));
    assert_layout(db, "a", "");
    alter(db, "a", "tiling directional [1]");
    assert_string_equal(language_answer(db, "select a[t(4)], a[t(1)]"), "9|7");
    arraydb_schema *schema;
    assert_ok(db, arraydb_describe(db, "a", &schema));
    assert_int_equal(schema->axes[0].open, ARRAYDB_OPEN_HI);
    assert_string_equal(schema->attributes[0].value, "K");
    arraydb_free(db, schema);
    arraydb_close(db);
}

/* The size of a copy, in which frames that were appended one by one have been merged. */
static size_t size_with(const char *before, const char *after) {
    enum {
        SIDE = 128,
        FRAMES = 18
    };
    test_random random = {1};
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a", NULL);
    assert_ok(db, arraydb_exec(db, "create array a (0:*, 0:127, 0:127) of int16"));
    alter(db, "a", before);
    static int16_t frame[SIDE * SIDE];
    for (int i = 0; i < FRAMES; i++) {
        for (size_t cell = 0; cell < BASE_COUNT(frame); cell++) {
            frame[cell] = (int16_t)(test_random_between(&random, 0, 2) * 111);
        }
        assert_ok(db, arraydb_append(db, "a", 0, 1, frame, sizeof frame, NULL, NULL));
    }
    alter(db, "a", after);
    assert_ok(db, arraydb_compact(db));
    arraydb *copy = model_open_on(disk, "copy", NULL);
    assert_ok(copy, arraydb_recover(copy, "a", NULL, NULL));
    assert_ok(copy, arraydb_backup(copy, "backup"));
    size_t size = model_size_on(disk, "backup");
    arraydb_close(copy);
    arraydb_close(db);
    simulated_disk_free(disk);
    return size;
}

static void codecs_hold_for_their_regions(void **state) {
    (void)state;
    static const char nothing[] = "index d_index";
    size_t none = size_with("storage none", nothing);
    size_t fast = size_with(nothing, nothing);
    size_t compact = size_with("storage compact", nothing);
    size_t half = size_with("storage compact [0:7, *, *]", nothing);
    assert_true(none > 18 * 128 * 128 * 2 && fast < none * 6 / 10 && compact < fast / 2);
    assert_true(compact < half && half < fast);
    assert_int_equal(size_with(nothing, "storage compact"), compact);
    assert_int_equal(size_with(nothing, "storage compact [0:7, *, *]"), half);
    assert_int_equal(size_with("storage compact [0:7, *, *]", "storage fast"), fast);
}

static void a_failed_change_of_layout_changes_nothing(void **state) {
    (void)state;
    failing_allocator memory = {0};
    arraydb_allocator allocator = failing_allocator_table(&memory);
    simulated_disk *disk = simulated_disk_new();
    int rc = ARRAYDB_NOMEM;
    for (size_t nth = 1; rc != ARRAYDB_OK; nth++) {
        arraydb *db = model_open_on(disk, "a", &allocator);
        if (nth == 1) {
            assert_ok(db, arraydb_exec(db, "create array a as marray p in [0:39, 0:39] "
                                           "values (int32) mod(p[0] * p[1], 7) * 100"));
        }
        failing_allocator_arm(&memory, nth, false);
        rc = arraydb_exec(db, "alter array a tiling regular [0:29, 0:29] storage compact pyramid");
        failing_allocator_arm(&memory, 0, false);
        if (rc != ARRAYDB_OK) assert_int_equal(rc, ARRAYDB_NOMEM);
        if (rc != ARRAYDB_OK) assert_layout(db, "a", "");
        assert_string_equal(language_answer(db, "count_cells(a > 0)"), "1156");
        assert_ok(db, arraydb_check(db, NULL, NULL));
        arraydb_close(db);
        assert_int_equal(memory.live_blocks, 0);
    }
    simulated_disk_free(disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_scheme_chooses_its_cuts),
        cmocka_unit_test(wrong_layouts_are_refused),
        cmocka_unit_test(wrong_layouts_are_refused_in_c),
        cmocka_unit_test(every_layout_gives_the_same_cells),
        cmocka_unit_test(a_read_between_cuts_decodes_nothing_else),
        cmocka_unit_test(large_tiles_and_retiling_keep_to_the_budget),
        cmocka_unit_test(retiling_keeps_coordinates_and_attributes),
        cmocka_unit_test(codecs_hold_for_their_regions),
        cmocka_unit_test(a_failed_change_of_layout_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
