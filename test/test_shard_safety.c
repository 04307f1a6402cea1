/* test_shard_safety.c: crashes and failures in a split lose nothing, and shards need no locks. */
#include "sql_file.h"

#include "../src/api/handle.h"

#include <errno.h>

#define DATA                                                                                       \
    "SELECT * FROM arraydb_exec('create array a as marray i in [0:255, 0:511] values i[1]');"      \
    "CREATE TABLE e(id INTEGER PRIMARY KEY, v); CREATE INDEX by_v ON e(v); INSERT INTO e WITH "    \
    "RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT i, i FROM n;" \
    "CREATE VIRTUAL TABLE q USING arraydb_records(v INTEGER, geom POINT);"                         \
    "INSERT INTO q SELECT v, ST_Point(v, -v) FROM e"
#define SUMS "SELECT array_value('add_cells(a)'), (SELECT sum(v) FROM q), (SELECT sum(v) FROM e)"
#define RIGHT_SUMS "33488896|5050|5050" /* 256 times 0 + ... + 511, and 1 + ... + 100 */

static const char *const names[] = {"a", "q", "e"};

typedef struct bench {
    simulated_disk *disk;
    test_sql_disk mounted;
    test_sql sql;
} bench;

/* The folder is a real one, and the files are on the simulated disk. */
static const char *database;
static char folder[4096];

static void bench_open(bench *b, simulated_disk *disk, const char *vfs) {
    b->disk = disk;
    test_sql_mount(&b->mounted, disk, vfs);
    b->sql = test_sql_join(database, vfs);
}

static void bench_close(bench *b) {
    test_sql_leave(&b->sql);
    sqlite3_vfs_unregister(&b->mounted.vfs.base);
}

static void bench_start(bench *b, const uint8_t *bytes, size_t size) {
    simulated_disk *disk = simulated_disk_new();
    simulated_disk_put(disk, database, bytes, size);
    bench_open(b, disk, "disk");
}

static const char *split(bench *b, const char *name) {
    return test_sql_run(&b->sql, "SELECT arraydb_shard(%Q, 2, %Q)", name, folder);
}

static bool has_shard(const bench *b, const char *name, int shard) {
    char *path = sqlite3_mprintf("%s/%s-%05d.adb", folder, name, shard);
    size_t size;
    bool found = simulated_disk_bytes(b->disk, path, &size) != NULL;
    sqlite3_free(path);
    return found;
}

static void assert_sound(simulated_disk *disk) {
    bench after;
    bench_open(&after, disk, "after");
    assert_rows(&after.sql, RIGHT_SUMS, SUMS);
    assert_ok(after.sql.db, arraydb_check(after.sql.db, NULL, NULL));
    bench_close(&after);
}

static void assert_can_go_on(simulated_disk *disk, const char *name) {
    bench again;
    bench_open(&again, disk, "again");
    const char *answer = split(&again, name);
    if (strcmp(answer, "2") != 0) assert_contains(answer, "sharded already");
    assert_rows(&again.sql, RIGHT_SUMS, SUMS);
    bench_close(&again);
}

static struct {
    simulated_disk *disk;
    const uint8_t *bytes;
    size_t size;
} original;

/* One count for the handle's memory and for SQLite's. */
static struct {
    atomic_long countdown;
    arraydb_allocator own;
    sqlite3_mem_methods sqlite;
} famine;

static bool is_refused(void) {
    return atomic_fetch_sub(&famine.countdown, 1) == 1;
}

static void *allocate_own(void *context, size_t size) {
    return is_refused() ? NULL : famine.own.allocate(context, size);
}

static void *allocate_for_sqlite(int size) {
    return is_refused() ? NULL : famine.sqlite.xMalloc(size);
}

static int start(void **state) {
    (void)state;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &famine.sqlite), SQLITE_OK);
    sqlite3_mem_methods methods = famine.sqlite;
    methods.xMalloc = allocate_for_sqlite;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &methods), SQLITE_OK);
    database = test_path("lab.adb");
    (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(database, '/') - database),
                   database);
    bench b;
    bench_open(&b, simulated_disk_new(), "disk");
    assert_rows(&b.sql, RIGHT_SUMS, DATA ";" SUMS);
    bench_close(&b);
    original.disk = b.disk;
    original.bytes = simulated_disk_bytes(b.disk, database, &original.size);
    return 0;
}

static int stop(void **state) {
    (void)state;
    simulated_disk_free(original.disk);
    return 0;
}

typedef struct crashes {
    test_random random;
    simulated_disk *disks[200];
    size_t count;
} crashes;

static void crash(void *context, simulated_disk *disk) {
    crashes *c = context;
    if (c->count < BASE_COUNT(c->disks))
        c->disks[c->count++] = simulated_disk_crash(disk, &c->random);
}

static void test_a_crash_at_any_point_loses_nothing(void **state) {
    (void)state;
    crashes c = {.random = test_random_start()};
    for (size_t i = 0; i < (size_t)test_rounds(1) * BASE_COUNT(names); i++) {
        bench b;
        bench_start(&b, original.bytes, original.size);
        assert_ok(b.sql.db, arraydb_set_option(b.sql.db, ARRAYDB_THREADS, 1));
        simulated_disk_controls(b.disk)->before_change = crash;
        simulated_disk_controls(b.disk)->context = &c;
        assert_string_equal(split(&b, names[i % BASE_COUNT(names)]), "2");
        crash(&c, b.disk);
        bench_close(&b);
        simulated_disk_free(b.disk);
        assert_in_range(c.count, 20, BASE_COUNT(c.disks) - 1);
        while (c.count > 0) {
            assert_sound(c.disks[--c.count]);
            assert_can_go_on(c.disks[c.count], names[i % BASE_COUNT(names)]);
            simulated_disk_free(c.disks[c.count]);
        }
    }
}

static void test_a_failure_at_any_point_loses_nothing(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (size_t i = 0; i < (size_t)test_rounds(1) * BASE_COUNT(names); i++) {
        const char *name = names[i % BASE_COUNT(names)];
        int cleaned = 0;
        bool has_failed = true;
        for (uint64_t nth = 1; has_failed; nth += (uint64_t)test_random_between(&random, 1, 4)) {
            bench b;
            bench_start(&b, original.bytes, original.size);
            simulated_disk_arm(b.disk, nth, nth % 2 ? EIO : ENOSPC, false);
            bool is_split = strcmp(split(&b, name), "2") == 0;
            has_failed = simulated_disk_controls(b.disk)->failures > 0;
            simulated_disk_arm(b.disk, 0, 0, false);
            assert_true(is_split || has_failed);
            assert_true(sqlite3_get_autocommit(b.sql.connection));
            assert_int_equal(has_shard(&b, name, 0), has_shard(&b, name, 1));
            cleaned += !has_shard(&b, name, 0);
            bench_close(&b);
            assert_sound(b.disk);
            simulated_disk_free(b.disk);
        }
        assert_true(cleaned > 10);
    }
}

/* Gives whether the Nth allocation was reached. The answer is right, or there is none. */
static bool starve(bench *b, long nth, const char *query, const char *expected) {
    famine.own = b->sql.db->runtime.allocator;
    b->sql.db->runtime.allocator.allocate = allocate_own;
    sqlite3_stmt *stmt = NULL;
    assert_int_equal(sqlite3_prepare_v2(b->sql.connection, query, -1, &stmt, NULL), SQLITE_OK);
    famine.countdown = nth;
    int code = sqlite3_step(stmt);
    bool has_failed = atomic_exchange(&famine.countdown, 0) <= 0;
    if (code == SQLITE_ROW) assert_string_equal(sqlite3_column_text(stmt, 0), expected);
    assert_true(code == SQLITE_ROW || has_failed);
    sqlite3_finalize(stmt);
    b->sql.db->runtime.allocator = famine.own;
    return has_failed;
}

static long next_allocation(test_random *random, long nth) {
    return nth + (long)test_random_between(random, 1, 1 + (20 + nth / 10) / test_rounds(1));
}

static void test_a_split_without_memory_loses_nothing(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (size_t i = 0; i < BASE_COUNT(names); i++) {
        char *query = sqlite3_mprintf("SELECT arraydb_shard(%Q, 2, %Q)", names[i], folder);
        bool has_failed = true;
        for (long nth = 1; has_failed; nth = next_allocation(&random, nth)) {
            bench b;
            bench_start(&b, original.bytes, original.size);
            has_failed = starve(&b, nth, query, "2");
            (void)test_sql_run(&b.sql, "COMMIT");
            bench_close(&b);
            assert_sound(b.disk);
            simulated_disk_free(b.disk);
        }
        sqlite3_free(query);
    }
}

static long steps_left;

static int interrupt_in_time(void *context, int action, const char *first, const char *second,
                             const char *schema, const char *view) {
    (void)action;
    (void)first;
    (void)second;
    (void)schema;
    (void)view;
    if (--steps_left == 0) sqlite3_interrupt(context);
    return SQLITE_OK;
}

/* The authorizer hears of each step. The host then commits whatever it finds open. */
static void test_an_interrupted_split_loses_nothing(void **state) {
    (void)state;
    int closed = 0;
    for (long nth = 1, left = 0; left <= 0; nth++) {
        bench b;
        bench_start(&b, original.bytes, original.size);
        sqlite3_set_authorizer(b.sql.connection, interrupt_in_time, b.sql.connection);
        steps_left = nth;
        (void)split(&b, "e");
        left = steps_left;
        steps_left = 0;
        closed += sqlite3_get_autocommit(b.sql.connection);
        (void)test_sql_run(&b.sql, "COMMIT");
        bench_close(&b);
        assert_sound(b.disk);
        simulated_disk_free(b.disk);
    }
    assert_true(closed > 100);
}

static void test_a_scan_without_memory_is_right_or_fails(void **state) {
    (void)state;
    test_random random = test_random_start();
    bench b;
    bench_start(&b, original.bytes, original.size);
    for (size_t i = 0; i < BASE_COUNT(names); i++) {
        assert_string_equal(split(&b, names[i]), "2");
    }
    const char *query = "SELECT array_value('add_cells(a * 1)') + (SELECT sum(v) FROM q) + "
                        "(SELECT sum(v) FROM e WHERE id > 0)";
    for (long nth = 1; starve(&b, nth, query, "33498996");) {
        nth = next_allocation(&random, nth);
    }
    bench_close(&b);
    simulated_disk_free(b.disk);
}

static void test_a_rollback_brings_the_data_back(void **state) {
    (void)state;
    bench b;
    bench_start(&b, original.bytes, original.size);
    assert_rows(&b.sql, "", "BEGIN");
    for (size_t i = 0; i < BASE_COUNT(names); i++) {
        assert_string_equal(split(&b, names[i]), "2");
    }
    assert_rows(&b.sql, RIGHT_SUMS " 0 " RIGHT_SUMS,
                SUMS "; ROLLBACK; SELECT count(*) FROM arraydb_shards;" SUMS);
    assert_string_equal(split(&b, "e"), "2");
    assert_true(has_shard(&b, "e", 0) && has_shard(&b, "e.2", 0));
    bench_close(&b);
    assert_sound(b.disk);
    simulated_disk_free(b.disk);
}

static int (*real_lock)(void *file, uint64_t offset, int mode);
static void *own_file;

static int lock_only_the_first_file(void *file, uint64_t offset, int mode) {
    if (!own_file) own_file = file;
    return file == own_file ? real_lock(file, offset, mode) : ENOLCK;
}

static void test_shards_are_read_without_locks(void **state) {
    (void)state;
    bench b;
    bench_start(&b, original.bytes, original.size);
    for (size_t i = 0; i < BASE_COUNT(names); i++) {
        assert_string_equal(split(&b, names[i]), "2");
    }
    test_sql_leave(&b.sql);
    real_lock = b.mounted.os.lock;
    b.mounted.os.lock = lock_only_the_first_file;
    b.sql = test_sql_join(database, "disk");
    assert_rows(&b.sql, RIGHT_SUMS, SUMS);
    bench_close(&b);
    simulated_disk_free(b.disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_crash_at_any_point_loses_nothing),
        cmocka_unit_test(test_a_failure_at_any_point_loses_nothing),
        cmocka_unit_test(test_a_split_without_memory_loses_nothing),
        cmocka_unit_test(test_an_interrupted_split_loses_nothing),
        cmocka_unit_test(test_a_scan_without_memory_is_right_or_fails),
        cmocka_unit_test(test_a_rollback_brings_the_data_back),
        cmocka_unit_test(test_shards_are_read_without_locks),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
