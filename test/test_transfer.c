/* test_transfer.c: an import or export that fails leaves nothing behind, and loses nothing. */
#include "failing_allocator.h"
#include "sample_files.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>

static const char *const exports[] = {"out.npy", "out.tif", "out.nc", "out.png"};

static const char *scene(void) {
    sample_tiff_file file = {ARRAYDB_UINT8, 2, NUMBERS(1, 2, 3, 0), "0", .epsg = 32632,
                             .cell_size = 1};
    return sample_tiff("scene.tif", &file);
}

static int write_out(arraydb *db, const char *path, const char *query) {
    return strstr(path, ".png") ? arraydb_plot(db, path, query) : arraydb_export(db, path, query);
}

static void assert_untouched(const char *path) {
    size_t size = 0;
    char *bytes = (char *)sample_load(path, &size);
    assert_string_equal(bytes, "old");
    free(bytes);
    glob_t found;
    assert_int_equal(glob(test_path(".arraydb*"), 0, NULL, &found), GLOB_NOMATCH);
    globfree(&found);
}

static void a_failed_query_keeps_the_old_file(void **state) {
    arraydb *db = *state;
    assert_ok(db, arraydb_import(db, scene(), "a", NULL));
    for (size_t i = 0; i < BASE_COUNT(exports); i++) {
        const char *path = sample_bytes(exports[i], "old", 3);
        assert_refused(db, write_out(db, path, "(float32) div(a, a - a)"), "zero");
        assert_untouched(path);
    }
    assert_refused(db, arraydb_export(db, test_path("out.xls"), "a"), "extension");
    assert_refused(db, arraydb_plot(db, test_path("out.jpg"), "a"), ".png");
    assert_refused(db, arraydb_export(db, test_path("nowhere/out.npy"), "a"), "nowhere/out.npy");
}

static int refuse_sync(void *file) {
    (void)file;
    return ENOSPC;
}

static void a_full_disk_keeps_the_old_file(void **state) {
    (void)state;
    const char *database = test_path("full.adb");
    arraydb *db = NULL;
    assert_ok(db, arraydb_open(database, ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_import(db, scene(), "a", NULL));
    arraydb_close(db);
    arraydb_os os = *arraydb_default_os();
    os.sync = refuse_sync;
    assert_ok(db, arraydb_open_with(database, ARRAYDB_OPEN_READONLY, NULL, &os, &db));
    for (size_t i = 0; i < BASE_COUNT(exports); i++) {
        const char *path = sample_bytes(exports[i], "old", 3);
        assert_int_equal(write_out(db, path, "a"), ARRAYDB_FULL);
        assert_untouched(path);
    }
    arraydb_close(db);
}

/* Without the check, HDF5 crashes this program when it exits. */
static void netcdf_is_not_started_without_room(void **state) {
    arraydb *db = *state;
    const char *path = sample_bytes("large.nc", "old", 3);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000000, usual.rlim_max}), 0);
    int rc = arraydb_export(db, path, "marray x in [0:999999] values x[0] / 2");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(rc, ARRAYDB_FULL);
    assert_contains(arraydb_errmsg(db), "no room");
    assert_untouched(path);
}

static void a_database_is_never_replaced(void **state) {
    (void)state;
    const char *path = test_path("database.nc");
    arraydb *db = NULL;
    assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_import(db, scene(), "a", NULL));
    assert_refused(db, arraydb_export(db, path, "a"), "is a database");
    arraydb_close(db);
    assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_READONLY, &db));
    assert_select(db, "select a", "[[1,2],[3,null]]");
    arraydb_close(db);
}

/* Fails each allocation in turn, of an export if there is no `name`, and else of an import. */
static void fail_each_allocation(const char *path, const char *name) {
    for (size_t nth = 1, failures = 1; failures > 0; nth++) {
        failing_allocator counted = {0};
        arraydb_allocator allocator = failing_allocator_table(&counted);
        arraydb *db = NULL;
        assert_ok(db, arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, &allocator, NULL, &db));
        assert_ok(db, arraydb_import(db, scene(), "a", NULL));
        failing_allocator_arm(&counted, nth, false);
        int rc = name ? arraydb_import(db, path, name, NULL) : write_out(db, path, "a");
        failures = counted.failures;
        failing_allocator_arm(&counted, 0, false);
        if (rc != ARRAYDB_OK) assert_int_equal(rc, ARRAYDB_NOMEM);
        if (name) assert_int_equal(arraydb_drop(db, name), rc ? ARRAYDB_NOTFOUND : ARRAYDB_OK);
        arraydb_close(db);
        assert_int_equal(counted.live_blocks, 0);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (size_t i = 0; i < BASE_COUNT(exports); i++) {
        const char *path = test_path(exports[i]);
        fail_each_allocation(path, NULL);
        if (!strstr(path, ".png")) fail_each_allocation(path, "b");
    }
}

/* A copy of this program runs in the plug-in's folder, under a name that points there too. */
static void the_working_directory_is_not_searched(void **state) {
    (void)state;
    char folder[PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", folder));
    const char *copy = test_path("copy");
    sample_run("cp '%s' %s", folder, copy);
    *strrchr(folder, '/') = '\0';
    assert_contains(sample_run("cd '%s' && bash -c 'exec -a ./copy %s %s'", folder, copy, scene()),
                    "GeoTIFF needs the plug-in arraydb_formats.so");
}

static int print_import_message(const char *path) {
    void *db = NULL;
    sample_open(&db);
    arraydb_import(db, path, "a", NULL);
    puts(arraydb_errmsg(db));
    return sample_close(&db);
}

int main(int count, char **arguments) {
    if (count > 1) return print_import_message(arguments[1]);
    const struct CMUnitTest tests[] = {
        sample_test(a_failed_query_keeps_the_old_file),
        cmocka_unit_test(a_full_disk_keeps_the_old_file),
        sample_test(netcdf_is_not_started_without_room),
        cmocka_unit_test(a_database_is_never_replaced),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(the_working_directory_is_not_searched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
