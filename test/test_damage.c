/* test_damage.c: flipped bytes, cut files and lost pages, through the public API. A file gives the
 * right answer or an error, and a recovery gives each cell rightly or says that it does not. */
#include "support.h"

#include "array_model.h"

#define PAGE ((size_t)4096)
#define HEADER (4 * PAGE)
#define MOST_CELLS ((size_t)1 << 20)

/* A square array 'a', whose rows from `changed` on were overwritten by the last commit. */
typedef struct sample {
    simulated_disk *disk;
    int64_t side;
    size_t count;
    size_t changed;
    const uint8_t *bytes; /* of the sound file */
    size_t size;
} sample;

static int32_t first_cell(size_t i) {
    return (int32_t)((uint32_t)i * (uint32_t)i * 2654435761U >> 8);
}

static int32_t sample_cell(const sample *s, size_t i) {
    return i < s->changed ? first_cell(i) : first_cell(i + 1);
}

static int32_t cells[MOST_CELLS];
static uint8_t nulls[MOST_CELLS];

static void write_rows(const sample *s, arraydb *db, size_t first) {
    for (size_t i = first; i < s->count; i++) {
        cells[i] = sample_cell(s, i);
    }
    arraydb_box rows = {2, {(int64_t)first / s->side, 0}, {s->side - 1, s->side - 1}};
    assert_ok(db, arraydb_write(db, "a", &rows, cells + first, 4 * (s->count - first), NULL));
}

/* With no changed rows, the file has one commit. */
static sample sample_make(int64_t side, int64_t tile, int64_t changed_rows) {
    size_t count = (size_t)(side * side);
    sample s = {simulated_disk_new(), side, count, .changed = count};
    arraydb_field field = {.type = ARRAYDB_INT32};
    arraydb_schema schema = {{2, {0}, {side - 1, side - 1}}, .field_count = 1, .fields = &field};
    schema.axes[0] = schema.axes[1] = (arraydb_axis){.tile = tile, .block = tile / 2};
    arraydb *db = model_open_on(s.disk, "sound.adb", NULL);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 4 << 20));
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_ok(db, arraydb_create(db, "a", &schema));
    write_rows(&s, db, 0);
    assert_ok(db, arraydb_commit(db));
    s.changed -= (size_t)(changed_rows * side);
    if (changed_rows > 0) write_rows(&s, db, s.changed);
    assert_ok(db, arraydb_close(db));
    s.bytes = simulated_disk_bytes(s.disk, "sound.adb", &s.size);
    return s;
}

static uint8_t *copy_to_damage(const sample *s, size_t size) {
    simulated_disk_put(s->disk, "damaged.adb", s->bytes, size);
    return simulated_disk_bytes(s->disk, "damaged.adb", &size);
}

/* Reading gives the newest cells or an error, which a check then finds too. Returns the status. */
static int read_damaged(const sample *s) {
    arraydb_os os = simulated_disk_os(s->disk);
    arraydb *db;
    int rc = arraydb_open_with("damaged.adb", ARRAYDB_OPEN_READONLY, NULL, &os, &db);
    if (rc == ARRAYDB_OK) {
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
        rc = arraydb_read(db, "a", NULL, cells, 4 * s->count, NULL);
        if (rc != ARRAYDB_OK) assert_int_equal(arraydb_check(db, NULL, NULL), ARRAYDB_CORRUPT);
    }
    assert_true(rc == ARRAYDB_OK || rc == ARRAYDB_CORRUPT);
    for (size_t i = 0; i < s->count && rc == ARRAYDB_OK; i++) {
        if (cells[i] != sample_cell(s, i)) fail_msg("cell %zu is wrong", i);
    }
    assert_ok(db, arraydb_close(db));
    return rc;
}

/* ---- Recovery ---- */

enum {
    SAID_LOST = 1,
    SAID_OLD = 2
};

typedef struct recovery {
    const sample *sample;
    bool domain_is_lost;
    bool commit_is_lost;
    int reports;
    size_t right; /* cells */
    size_t old;
} recovery;

static uint8_t said[MOST_CELLS];

static int hear_report(void *context, const char *text) {
    static const char start[] = "array 'a', cells [";
    recovery *r = context;
    r->reports++;
    r->domain_is_lost |= strstr(text, "array 'a': its domain is lost") != NULL;
    r->commit_is_lost |= strstr(text, "perhaps the last commit") != NULL;
    if (strncmp(text, start, strlen(start)) != 0) return 0;
    long bounds[4];
    char *end = (char *)text + strlen(start) - 1;
    for (int i = 0; i < 4; i++) {
        bounds[i] = strtol(end + 1, &end, 10);
    }
    uint8_t what = strstr(text, "out of date") ? SAID_OLD : SAID_LOST;
    for (long y = bounds[0]; y <= bounds[1]; y++) {
        for (long x = bounds[2]; x <= bounds[3]; x++) {
            said[y * r->sample->side + x] |= what;
        }
    }
    return 0;
}

static void judge_cells(recovery *r, arraydb *db) {
    const sample *s = r->sample;
    arraydb_box whole = {2, {0}, {s->side - 1, s->side - 1}};
    if (r->domain_is_lost) assert_ok(db, arraydb_resize(db, "a", &whole));
    assert_ok(db, arraydb_read(db, "a", &whole, cells, 4 * s->count, nulls));
    for (size_t i = 0; i < s->count; i++) {
        bool is_right = !nulls[i] && cells[i] == sample_cell(s, i);
        bool is_old = !nulls[i] && !is_right && cells[i] == first_cell(i);
        bool holds = is_right ? !(said[i] & SAID_LOST)
                     : is_old ? (said[i] & SAID_OLD) || r->commit_is_lost
                              : nulls[i] && ((said[i] & SAID_LOST) || r->domain_is_lost);
        if (!holds) fail_msg("cell %zu is not as reported", i);
        r->right += is_right;
        r->old += is_old;
    }
}

static recovery recover_damaged(const sample *s) {
    recovery r = {.sample = s};
    memset(said, 0, s->count);
    arraydb *db = model_open_on(s->disk, ":memory:", NULL);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    assert_ok(db, arraydb_recover(db, "damaged.adb", hear_report, &r));
    assert_ok(db, arraydb_check(db, NULL, NULL));
    arraydb_schema *schema = NULL;
    if (arraydb_describe(db, "a", &schema) == ARRAYDB_OK) judge_cells(&r, db);
    assert_true(r.right == s->count || r.reports > 0);
    arraydb_free(db, schema);
    assert_ok(db, arraydb_close(db));
    return r;
}

/* ---- Tests ---- */

/* A soak takes every byte. */
static size_t next_place(test_random *random, size_t at) {
    return at + (size_t)test_random_between(random, 1, test_rounds(1) > 1 ? 1 : 200);
}

static void a_flipped_byte_never_gives_a_wrong_answer(void **state) {
    (void)state;
    test_random random = test_random_start();
    sample s = sample_make(64, 10, 5);
    size_t places = 0;
    size_t errors = 0;
    for (size_t at = 0; at < s.size; at = next_place(&random, at), places++) {
        copy_to_damage(&s, s.size)[at] ^= (uint8_t)test_random_between(&random, 1, 255);
        bool fails = read_damaged(&s) != ARRAYDB_OK;
        assert_true(at >= HEADER || !fails);
        assert_true(recover_damaged(&s).right >= (fails ? 1 : s.count));
        errors += fails;
    }
    print_message("%zu of %zu bytes flipped, %zu with an error\n", places, s.size, errors);
    assert_true(errors > 0);
    simulated_disk_free(s.disk);
}

static void a_cut_file_is_refused(void **state) {
    (void)state;
    test_random random = test_random_start();
    sample s = sample_make(64, 10, 5);
    size_t places = 0;
    for (size_t at = sizeof "arraydb"; at < s.size; at = next_place(&random, at), places++) {
        copy_to_damage(&s, at);
        assert_int_equal(read_damaged(&s), ARRAYDB_CORRUPT);
        if (at >= HEADER) recover_damaged(&s);
    }
    print_message("%zu cuts of %zu bytes\n", places, s.size);
    simulated_disk_free(s.disk);
}

static void assert_cuts_cost_their_share(const sample *s) {
    for (size_t percent = 40; percent < 100; percent += 29) {
        copy_to_damage(s, s->size / 100 * percent);
        assert_in_range(100 * recover_damaged(s).right / s->count, percent - 15, percent + 3);
    }
}

static void a_cut_costs_about_what_was_cut(void **state) {
    (void)state;
    sample s = sample_make(1024, 32, 0);
    assert_cuts_cost_their_share(&s);
    arraydb *db = model_open_on(s.disk, "sound.adb", NULL);
    write_rows(&s, db, s.count / 4);
    assert_ok(db, arraydb_compact(db));
    assert_ok(db, arraydb_close(db));
    s.bytes = simulated_disk_bytes(s.disk, "sound.adb", &s.size);
    assert_cuts_cost_their_share(&s);
    simulated_disk_free(s.disk);
}

/* The root and the catalogue's page are among them, and old pages lie beside the new. */
static void no_one_page_costs_much(void **state) {
    (void)state;
    for (int64_t changed_rows = 0; changed_rows <= 40; changed_rows += 40) {
        sample s = sample_make(160, 12, changed_rows);
        size_t old = 0;
        for (size_t at = HEADER; at < s.size; at += PAGE) {
            memset(copy_to_damage(&s, s.size) + at, 0, PAGE);
            read_damaged(&s);
            recovery r = recover_damaged(&s);
            assert_in_range(r.right, s.count / 2, s.count);
            old += r.old;
        }
        assert_int_equal(old > 0, changed_rows > 0);
        simulated_disk_free(s.disk);
    }
}

static const uint8_t *newest_slot(const sample *s) {
    return s->bytes[2 * PAGE + 64] > s->bytes[64] ? s->bytes + 2 * PAGE : s->bytes;
}

static size_t root_offset(const sample *s) {
    uint64_t offset;
    memcpy(&offset, newest_slot(s) + 80, sizeof offset);
    return (size_t)offset;
}

static void a_lost_root_or_header_costs_no_cell(void **state) {
    (void)state;
    for (int64_t changed_rows = 0; changed_rows <= 40; changed_rows += 40) {
        sample s = sample_make(160, 12, changed_rows);
        copy_to_damage(&s, s.size)[root_offset(&s) + 100] ^= 1;
        assert_int_equal(recover_damaged(&s).right, s.count);
        assert_null(memchr(said, SAID_OLD, s.count));
        memset(copy_to_damage(&s, s.size), 0, HEADER);
        assert_int_equal(recover_damaged(&s).right, s.count);
        simulated_disk_free(s.disk);
    }
}

static void damage_to_both_copies_of_a_header_is_not_taken_for_a_crash(void **state) {
    (void)state;
    test_random random = test_random_start();
    sample s = sample_make(64, 10, 5);
    size_t slot = (size_t)(newest_slot(&s) - s.bytes);
    for (int round = 0; round < test_rounds(200); round++) {
        uint8_t *bytes = copy_to_damage(&s, s.size) + slot;
        int64_t last = round % 2 ? 160 : (int64_t)PAGE - 1;
        bytes[test_random_between(&random, 0, last)] ^= 4;
        bytes[PAGE + (size_t)test_random_between(&random, 0, last)] ^= 4;
        if (read_damaged(&s) != ARRAYDB_OK) assert_true(recover_damaged(&s).commit_is_lost);
    }
    simulated_disk_free(s.disk);
}

static void a_lost_name_comes_back_from_its_spare(void **state) {
    (void)state;
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "damaged.adb", NULL);
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    char name[201];
    for (uint8_t i = 60; i > 0; i--) {
        snprintf(name, sizeof name, "%0200d", i);
        model_create_plain(db, name, ARRAYDB_UINT8, (arraydb_box){1, {0}, {9}}, 0);
        assert_ok(db, arraydb_write(db, name, &(arraydb_box){1, {7}, {7}}, &i, 1, NULL));
    }
    assert_ok(db, arraydb_commit(db));
    assert_ok(db, arraydb_close(db));
    size_t size;
    uint8_t *bytes = simulated_disk_bytes(disk, "damaged.adb", &size);
    const char *expected[] = {name, "recovered_60"};
    for (size_t i = 0; i < BASE_COUNT(expected); i++) {
        uint8_t *at = bytes;
        while (memcmp(at, name, strlen(name)) != 0) {
            at++;
        }
        *at = '1';
        db = model_open_on(disk, ":memory:", NULL);
        assert_ok(db, arraydb_recover(db, "damaged.adb", NULL, NULL));
        uint8_t value;
        assert_ok(db, arraydb_read(db, expected[i], &(arraydb_box){1, {7}, {7}}, &value, 1, NULL));
        assert_int_equal(value, 1);
        assert_ok(db, arraydb_check(db, NULL, NULL));
        assert_ok(db, arraydb_close(db));
    }
    simulated_disk_free(disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_byte_never_gives_a_wrong_answer),
        cmocka_unit_test(a_cut_file_is_refused),
        cmocka_unit_test(a_cut_costs_about_what_was_cut),
        cmocka_unit_test(no_one_page_costs_much),
        cmocka_unit_test(a_lost_root_or_header_costs_no_cell),
        cmocka_unit_test(damage_to_both_copies_of_a_header_is_not_taken_for_a_crash),
        cmocka_unit_test(a_lost_name_comes_back_from_its_spare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
