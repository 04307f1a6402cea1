/* sql_file.c: opens files through the VFS for the tests. */
#include "sql_file.h"

test_sql test_sql_join(const char *path, const char *vfs) {
    test_sql t = {.path = path};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI;
    assert_int_equal(arraydb_sqlite_register(NULL), SQLITE_OK);
    assert_int_equal(sqlite3_open_v2(path, &t.connection, flags, vfs), SQLITE_OK);
    assert_int_equal(arraydb_sqlite_register(t.connection), SQLITE_OK);
    (void)arraydb_from_sqlite(t.connection, NULL, &t.db);
    return t;
}

void test_sql_leave(test_sql *t) {
    sqlite3_free(t->rows);
    assert_int_equal(sqlite3_close(t->connection), SQLITE_OK);
    assert_int_equal(arraydb_close(t->db), ARRAYDB_OK);
}

int test_sql_start_file(void **state) {
    test_sql *t = malloc(sizeof *t);
    if (t) *t = test_sql_join("file:tables?memory=1", "arraydb");
    *state = t;
    return !t;
}

int test_sql_stop_file(void **state) {
    test_sql_leave(*state);
    free(*state);
    return 0;
}

void test_sql_mount(test_sql_disk *d, simulated_disk *disk, const char *name) {
    d->os = simulated_disk_os(disk);
    vfs_describe(&d->vfs, name, &d->os);
    sqlite3_vfs_register(&d->vfs.base, 0);
}

void test_sql_lose_power(void *context, simulated_disk *disk) {
    test_sql_crashes *c = context;
    simulated_disk *left = simulated_disk_crash(disk, &c->random);
    test_sql_disk d;
    test_sql_mount(&d, left, "crashed");
    test_sql t = test_sql_join("/lab.adb", "crashed");
    assert_in_range(c->count(&t), c->committed, c->committed + 1);
    test_sql_leave(&t);
    sqlite3_vfs_unregister(&d.vfs.base);
    simulated_disk_free(left);
}
