/* test_array_upkeep.c: check, backup, compact and recover, on sound and on damaged files. */
#include "support.h"

#include "array_model.h"

#include <unistd.h>

static void check_models(const array_model *models, size_t count, arraydb *db) {
    for (size_t i = 0; i < count; i++) {
        model_check(&models[i], db);
    }
    assert_ok(db, arraydb_check(db, NULL, NULL));
}

static int refuse_reports(void *context, const char *text) {
    (void)context;
    print_error("%s\n", text);
    return 1;
}

static void copies_and_compaction_keep_every_cell(void **state) {
    (void)state;
    static const char *const names[] = {"c", "a", "b"};
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(12); round++) {
        simulated_disk *disk = simulated_disk_new();
        arraydb *db = model_open_on(disk, "a.adb", NULL);
        array_model models[BASE_COUNT(names)];
        for (size_t i = 0; i < BASE_COUNT(names); i++) {
            model_create(&models[i], &random, db, names[i], 20000);
        }
        for (int step = 0; step < 40; step++) {
            model_change(&models[(size_t)step % BASE_COUNT(names)], &random, db);
        }
        assert_ok(db, arraydb_backup(db, "copy.adb"));
        arraydb *other = model_open_on(disk, "copy.adb", NULL);
        check_models(models, BASE_COUNT(names), other);
        assert_ok(other, arraydb_close(other));

        other = model_open_on(disk, "recovered.adb", NULL);
        model_create_plain(other, "own", ARRAYDB_BOOL, (arraydb_box){1, {0}, {0}}, 0);
        assert_ok(other, arraydb_recover(other, "a.adb", refuse_reports, NULL));
        check_models(models, BASE_COUNT(names), other);
        assert_int_equal(arraydb_recover(other, "a.adb", NULL, NULL), ARRAYDB_ERROR);
        assert_contains(arraydb_errmsg(other), "already in use");
        assert_ok(other, arraydb_close(other));

        assert_ok(db, arraydb_compact(db));
        check_models(models, BASE_COUNT(names), db);
        assert_in_range(model_size_on(disk, "a.adb"), 0,
                        model_size_on(disk, "copy.adb") / 20 * 21 + 65536);
        for (size_t i = 0; i < BASE_COUNT(names); i++) {
            model_free(&models[i]);
        }
        assert_ok(db, arraydb_close(db));
        simulated_disk_free(disk);
    }
}

static void a_backup_is_a_snapshot_and_spares_its_own_file(void **state) {
    (void)state;
    const char *path = test_path("live.adb");
    const char *copy = test_path("copy.adb");
    const char *alias = test_path("alias.adb");
    arraydb *writer = model_open("live.adb");
    arraydb *reader;
    model_create_plain(writer, "a", ARRAYDB_UINT8, (arraydb_box){1, {0}, {-1}}, ARRAYDB_OPEN_HI);
    assert_ok(writer, arraydb_append(writer, "a", 0, 2, "ab", 2, NULL, NULL));
    assert_ok(reader, arraydb_open(path, ARRAYDB_OPEN_READONLY, &reader));
    assert_ok(writer, arraydb_begin(writer, ARRAYDB_WRITE));
    assert_ok(writer, arraydb_append(writer, "a", 0, 1, "c", 1, NULL, NULL));
    assert_ok(reader, arraydb_backup(reader, copy));
    assert_ok(reader, arraydb_close(reader));

    assert_int_equal(link(path, alias), 0);
    assert_int_equal(arraydb_backup(writer, alias), ARRAYDB_BUSY);
    assert_ok(writer, arraydb_commit(writer));
    assert_int_equal(arraydb_backup(writer, path), ARRAYDB_BUSY);
    assert_contains(arraydb_errmsg(writer), "in use");
    assert_int_equal(arraydb_backup(writer, test_path("missing/copy.adb")), ARRAYDB_CANTOPEN);
    assert_ok(writer, arraydb_close(writer));

    assert_ok(reader, arraydb_open(copy, ARRAYDB_OPEN_READONLY, &reader));
    assert_int_equal(model_length(reader, "a"), 2);
    assert_ok(reader, arraydb_close(reader));
}

static void compaction_spares_a_readers_snapshot(void **state) {
    (void)state;
    test_random random = test_random_start();
    simulated_disk *disk = simulated_disk_new();
    arraydb *writer = model_open_on(disk, "a.adb", NULL);
    arraydb *reader = model_open_on(disk, "a.adb", NULL);
    array_model m;
    model_create(&m, &random, writer, "a", 50000);
    for (int step = 0; step < 30; step++) {
        model_change(&m, &random, writer);
    }
    assert_ok(reader, arraydb_begin(reader, ARRAYDB_READ));
    assert_ok(writer, arraydb_set_option(writer, ARRAYDB_BUSY_TIMEOUT, 1));
    assert_int_equal(arraydb_compact(writer), ARRAYDB_BUSY);
    model_check(&m, reader);
    assert_ok(reader, arraydb_commit(reader));
    assert_ok(writer, arraydb_compact(writer));
    check_models(&m, 1, reader);
    model_free(&m);
    assert_ok(reader, arraydb_close(reader));
    assert_ok(writer, arraydb_close(writer));
    simulated_disk_free(disk);
}

/* ---- Damage ---- */

enum {
    SIDE = 160,
    CELLS = SIDE * SIDE
};

static int32_t sample_cell(size_t i) {
    return (int32_t)(i * i * 2654435761U >> 8 & 0xffffff);
}

/* One commit with enough tiles for several pages of the tree. */
static void write_sample(simulated_disk *disk) {
    static int32_t cells[CELLS];
    for (size_t i = 0; i < CELLS; i++) {
        cells[i] = sample_cell(i);
    }
    arraydb_field field = {.type = ARRAYDB_INT32};
    arraydb_schema schema = {{2, {0}, {SIDE - 1, SIDE - 1}}, .field_count = 1, .fields = &field};
    schema.axes[0] = schema.axes[1] = (arraydb_axis){.tile = 12, .block = 6};
    arraydb *db = model_open_on(disk, "sound.adb", NULL);
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_ok(db, arraydb_create(db, "a", &schema));
    assert_ok(db, arraydb_write(db, "a", NULL, cells, sizeof cells, NULL));
    assert_ok(db, arraydb_write(db, "a", &(arraydb_box){2, {1, 0}, {1, SIDE - 1}}, cells + SIDE,
                                SIDE * sizeof cells[0], NULL));
    assert_ok(db, arraydb_commit(db));
    assert_ok(db, arraydb_close(db));
}

typedef struct losses {
    int count;
    uint8_t named[CELLS];
} losses;

static int note_loss(void *context, const char *text) {
    static const char start[] = "array 'a', cells [";
    losses *lost = context;
    lost->count++;
    if (strncmp(text, start, strlen(start)) != 0) return 0;
    long bounds[4];
    char *end = (char *)text + strlen(start) - 1;
    for (int i = 0; i < 4; i++) {
        bounds[i] = strtol(end + 1, &end, 10);
    }
    for (long y = bounds[0]; y <= bounds[1]; y++) {
        memset(lost->named + y * SIDE + bounds[2], 1, (size_t)(bounds[3] - bounds[2] + 1));
    }
    return 0;
}

/* Reading gives the right cells or an error, which a check then finds too. */
static void check_damaged_file(simulated_disk *disk) {
    static int32_t cells[CELLS];
    arraydb_os os = simulated_disk_os(disk);
    arraydb *db;
    int rc = arraydb_open_with("damaged.adb", ARRAYDB_OPEN_READONLY, NULL, &os, &db);
    if (rc == ARRAYDB_OK) {
        rc = arraydb_read(db, "a", NULL, cells, sizeof cells, NULL);
        if (rc != ARRAYDB_OK) assert_int_equal(arraydb_check(db, NULL, NULL), ARRAYDB_CORRUPT);
    }
    assert_true(rc == ARRAYDB_OK || rc == ARRAYDB_CORRUPT);
    for (size_t i = 0; i < CELLS && rc == ARRAYDB_OK; i++) {
        if (cells[i] != sample_cell(i)) fail_msg("cell %zu is wrong", i);
    }
    assert_ok(db, arraydb_close(db));
}

/* Each cell is recovered or else named as lost. Returns how many are lost. */
static size_t recover_damaged_file(simulated_disk *disk) {
    static int32_t cells[CELLS];
    static uint8_t nulls[CELLS];
    static losses lost;
    memset(&lost, 0, sizeof lost);
    arraydb *db = model_open_on(disk, ":memory:", NULL);
    assert_ok(db, arraydb_recover(db, "damaged.adb", note_loss, &lost));
    assert_ok(db, arraydb_check(db, NULL, NULL));
    int rc = arraydb_read(db, "a", NULL, cells, sizeof cells, nulls);
    assert_true(rc == ARRAYDB_OK || (rc == ARRAYDB_NOTFOUND && lost.count > 0));
    size_t missing = rc == ARRAYDB_OK ? 0 : CELLS;
    for (size_t i = 0; i < CELLS && rc == ARRAYDB_OK; i++) {
        if (nulls[i] != lost.named[i] || (!nulls[i] && cells[i] != sample_cell(i))) {
            fail_msg("cell %zu is wrong", i);
        }
        missing += nulls[i];
    }
    assert_ok(db, arraydb_close(db));
    return missing;
}

static void damage_is_found_and_the_rest_is_recovered(void **state) {
    (void)state;
    test_random random = test_random_start();
    simulated_disk *disk = simulated_disk_new();
    write_sample(disk);
    size_t size;
    const uint8_t *sound = simulated_disk_bytes(disk, "sound.adb", &size);
    int lost_a_block = 0;
    int lost_a_page = 0;
    for (int round = 0; round < test_rounds(300); round++) {
        bool cuts = round % 10 == 0;
        size_t at = (size_t)test_random_between(&random, cuts ? 16384 : 0, (int64_t)size - 1);
        simulated_disk_put(disk, "damaged.adb", sound, cuts ? at : size);
        if (!cuts) simulated_disk_bytes(disk, "damaged.adb", &(size_t){0})[at] ^= 0x10;
        check_damaged_file(disk);
        size_t missing = recover_damaged_file(disk);
        lost_a_block += missing > 0 && missing <= 36;
        lost_a_page += missing > 144 && missing < CELLS;
    }
    assert_true(lost_a_block > 0 && lost_a_page > 0);
    simulated_disk_free(disk);
}

static void an_array_whose_name_is_lost_is_recovered_without_it(void **state) {
    (void)state;
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "damaged.adb", NULL);
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    for (uint8_t i = 1; i <= 60; i++) {
        char name[201];
        snprintf(name, sizeof name, "%0200d", i);
        model_create_plain(db, name, ARRAYDB_UINT8, (arraydb_box){1, {0}, {9}}, 0);
        assert_ok(db, arraydb_write(db, name, &(arraydb_box){1, {7}, {7}}, &i, 1, NULL));
    }
    assert_ok(db, arraydb_commit(db));
    assert_ok(db, arraydb_close(db));
    size_t size;
    uint8_t *bytes = simulated_disk_bytes(disk, "damaged.adb", &size);
    uint8_t *name = memmem(bytes, size, "00000030", 8);
    assert_non_null(name);
    *name = '1';

    db = model_open_on(disk, ":memory:", NULL);
    static losses lost;
    assert_ok(db, arraydb_recover(db, "damaged.adb", note_loss, &lost));
    uint8_t value;
    assert_ok(db, arraydb_read(db, "recovered_30", &(arraydb_box){1, {7}, {7}}, &value, 1, NULL));
    assert_true(value == 30 && lost.count > 1);
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
    simulated_disk_free(disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_compaction_keep_every_cell),
        cmocka_unit_test(a_backup_is_a_snapshot_and_spares_its_own_file),
        cmocka_unit_test(compaction_spares_a_readers_snapshot),
        cmocka_unit_test(damage_is_found_and_the_rest_is_recovered),
        cmocka_unit_test(an_array_whose_name_is_lost_is_recovered_without_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
