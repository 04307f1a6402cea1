/* test_array_upkeep.c: check, backup, compact and recover, on sound files. */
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

static void a_backup_replaces_only_a_database_at_rest(void **state) {
    (void)state;
    simulated_disk *disk = simulated_disk_new();
    arraydb *db = model_open_on(disk, "a.adb", NULL);
    arraydb *idle = model_open_on(disk, "b.adb", NULL);
    assert_int_equal(arraydb_backup(db, "b.adb"), ARRAYDB_BUSY);
    assert_ok(idle, arraydb_close(idle));
    assert_ok(db, arraydb_backup(db, "b.adb"));

    simulated_disk_put(disk, "notes.txt", "precious", 8);
    assert_int_equal(arraydb_backup(db, "notes.txt"), ARRAYDB_ERROR);
    assert_contains(arraydb_errmsg(db), "not an arraydb file");
    assert_int_equal(model_size_on(disk, "notes.txt"), 8);
    assert_ok(db, arraydb_close(db));
    simulated_disk_free(disk);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_compaction_keep_every_cell),
        cmocka_unit_test(a_backup_is_a_snapshot_and_spares_its_own_file),
        cmocka_unit_test(a_backup_replaces_only_a_database_at_rest),
        cmocka_unit_test(compaction_spares_a_readers_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
