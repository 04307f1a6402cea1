/* Random work with SQLite's whole interface on a file that has arrays, and the same on an ordinary
 * database. The VFS watches for copies, which must change no other result. */
#include "sql_file.h"

#define STEPS 150
#define BLOB_SIZE 9000

typedef struct side {
    test_sql t;
    const char *vfs;
    sqlite3_stmt *unfinished;
    sqlite3_blob *blob;
} side;

/* Gives a text to compare. `n` is the same random number on both sides. */
typedef const char *step_function(side *s, int n);

static const char *const statements[] = {
    "create table t(id integer primary key, b)",
    "create table t(id integer primary key, b); insert into t values (1, zeroblob(9000))",
    "insert or replace into t values (%d %% 3, zeroblob(9000))",
    "insert into t(b) values (printf('%%.900c', 'x') || %d)",
    "delete from t where id %% 4 = %d %% 4",
    "select id, length(b), hex(substr(b, 8000, 4)) from t",
    "create index i on t(length(b))",
    "create view v as select '%05000d'",
    "alter table t add column c%d",
    "drop table t",
    "drop view v",
    "drop table if exists t; drop view if exists v; drop table if exists sqlite_stat1; vacuum",
    "analyze",
    "vacuum",
    "select * from absent",
    "select count(*) from dbstat where name = 't' and pagetype = 'overflow'",
    "pragma user_version = %d",
    "pragma user_version",
    "pragma cache_size = 2",
    "pragma writable_schema = reset",
    "pragma integrity_check",
    "begin",
    "begin immediate",
    "commit",
    "commit",
    "rollback",
    "savepoint s",
    "rollback to s",
    "release s",
};

static test_sql join(const char *path, const char *vfs) {
    test_sql t = test_sql_join(path, vfs);
    assert_rows(&t, "", "pragma synchronous = off");
    return t;
}

static const char *run_sql(test_sql *t, int n) {
    return test_sql_run(t, statements[n % (int)BASE_COUNT(statements)], n);
}

static bool is_idle(const side *s) {
    return sqlite3_get_autocommit(s->t.connection) && !s->unfinished && !s->blob;
}

static const char *step_sql(side *s, int n) {
    return run_sql(&s->t, n);
}

static const char *step_another_commits(side *s, int n) {
    if (!is_idle(s)) return "";
    test_sql other = join(s->t.path, s->vfs);
    (void)run_sql(&other, n);
    test_sql_leave(&other);
    return "";
}

static const char *step_write_an_array(side *s, int n) {
    int32_t cell = n;
    if (s->t.db && is_idle(s)) {
        assert_ok(s->t.db, arraydb_append(s->t.db, "frames", 0, 1, &cell, sizeof cell, NULL, NULL));
    }
    /* The write has reloaded a stale schema, so the twin must too. */
    return test_sql_run(&s->t, "select 1 from sqlite_schema where 0");
}

static const char *step_blob(side *s, int n) {
    int rc;
    if (s->blob) {
        int32_t was = 0;
        rc = sqlite3_blob_read(s->blob, &was, sizeof was, BLOB_SIZE - 1001);
        was += n;
        if (rc == SQLITE_OK) rc = sqlite3_blob_write(s->blob, &was, sizeof was, BLOB_SIZE - 1001);
        (void)sqlite3_blob_close(s->blob);
        s->blob = NULL;
    } else {
        rc = sqlite3_blob_open(s->t.connection, "main", "t", "b", n % 3, n % 2, &s->blob);
    }
    return sqlite3_errstr(rc);
}

static const char *step_leave_unfinished(side *s, int n) {
    static const char *const queries[] = {"values (1), (2)", "select 1 from t"};
    sqlite3_finalize(s->unfinished);
    s->unfinished = NULL;
    if (n % 4 > 1) return "";
    int rc = sqlite3_prepare_v2(s->t.connection, queries[n % 4], -1, &s->unfinished, NULL);
    return sqlite3_errstr(rc == SQLITE_OK ? sqlite3_step(s->unfinished) : rc);
}

static const char *step_describe(side *s, int n) {
    return sqlite3_errstr(sqlite3_table_column_metadata(
        s->t.connection, NULL, "t", n % 2 ? "b" : "absent", NULL, NULL, NULL, NULL, NULL));
}

static const char *step_flush(side *s, int n) {
    sqlite3 *connection = s->t.connection;
    return sqlite3_errstr(n % 2 ? sqlite3_db_cacheflush(connection)
                                : sqlite3_db_release_memory(connection));
}

/* Takes so many steps of a page, which may leave the copy unfinished. */
static int copy_pages(test_sql *from, test_sql *to, int steps) {
    sqlite3_backup *b = sqlite3_backup_init(to->connection, "main", from->connection, "main");
    int rc = b ? SQLITE_OK : SQLITE_ERROR;
    for (int i = 0; i < steps && rc == SQLITE_OK; i++) {
        rc = sqlite3_backup_step(b, 1);
    }
    (void)sqlite3_backup_finish(b);
    return rc;
}

static const char *step_back_up(side *s, int n) {
    test_sql target = test_sql_join(":memory:", NULL);
    int steps = n % 4 ? 1000 : 1;
    int rc = copy_pages(&s->t, &target, steps);
    if (s->vfs && is_idle(s)) assert_int_equal(rc, steps > 1 ? SQLITE_AUTH : SQLITE_OK);
    test_sql_leave(&target);
    return "";
}

static const char *step_restore(side *s, int n) {
    if (!is_idle(s)) return "";
    test_sql source = test_sql_join(":memory:", NULL);
    assert_rows(&source, "", "pragma auto_vacuum = %d; pragma user_version = 1", n % 3);
    for (int i = 0; i < n % 5; i++) {
        (void)test_sql_run(&source, statements[1 + i], n);
    }
    int rc = copy_pages(&source, &s->t, n % 7 ? 1000 : 1);
    test_sql_leave(&source);
    return sqlite3_errstr(rc);
}

static void finish(side *s) {
    sqlite3_finalize(s->unfinished);
    (void)sqlite3_blob_close(s->blob);
    test_sql_leave(&s->t);
}

static const char *step_reopen(side *s, int n) {
    (void)n;
    finish(s);
    *s = (side){.t = join(s->t.path, s->vfs), .vfs = s->vfs};
    return "";
}

static void take_step(side *ours, side *plain, step_function *step, int n) {
    const char *expected = step(plain, n);
    assert_string_equal(step(ours, n), expected);
}

static const char *step_check(side *s, int n) {
    (void)n;
    return test_sql_run(&s->t, "pragma integrity_check; pragma user_version; select sql from"
                               " sqlite_schema where name != 'arraydb_file' order by name;"
                               " select id, hex(b) from t");
}

static void test_random_work_gives_what_sqlite_gives(void **state) {
    (void)state;
    static step_function *const steps[] = {
        step_another_commits, step_write_an_array,   step_blob,     step_blob,
        step_back_up,         step_leave_unfinished, step_describe, step_flush,
        step_restore,         step_reopen,           step_check};
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(30); round++) {
        simulated_disk *disk = simulated_disk_new();
        test_sql_disk mounted;
        test_sql_mount(&mounted, disk, "simulated");
        side ours = {.t = join("/lab.adb", "simulated"), .vfs = "simulated"};
        side plain = {.t = join(test_path("plain.db"), NULL)};
        assert_ok(ours.t.db, arraydb_exec(ours.t.db, "create array frames (t(0:*)) of int32"));
        for (int i = 0; i < STEPS; i++) {
            size_t pick = (size_t)test_random_between(&random, 0, 2 * BASE_COUNT(steps));
            int n = (int)test_random_between(&random, 0, 99999);
            take_step(&ours, &plain, pick < BASE_COUNT(steps) ? steps[pick] : step_sql, n);
        }
        take_step(&ours, &plain, step_reopen, 0);
        take_step(&ours, &plain, step_check, 0);
        assert_rows(&ours.t, "ok", "pragma integrity_check");
        assert_ok(ours.t.db, arraydb_check(ours.t.db, NULL, NULL));
        finish(&ours);
        finish(&plain);
        sqlite3_vfs_unregister(&mounted.vfs.base);
        simulated_disk_free(disk);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_work_gives_what_sqlite_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
