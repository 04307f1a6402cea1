/* Tables and arrays in one file and one transaction, and the traps of a VFS over the store. */
#include "sql_file.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define TABLES "create table log(n); create table big(b)"
#define FRAMES "create array frames (t(0:*)) of int32"
/* More than the page cache holds, so that SQLite writes pages before it commits. */
#define SPILL                                                                                      \
    "pragma cache_size = 10; with recursive c(i) as (select 1 union all select i + 1 from c where" \
    " i < 99) insert into big select randomblob(3000) from c"

static test_sql start(const char *path, const char *vfs) {
    test_sql t = test_sql_join(path, vfs);
    assert_rows(&t, "", TABLES);
    assert_ok(t.db, arraydb_exec(t.db, FRAMES));
    return t;
}

static int add_frame(arraydb *db) {
    int32_t cell = 7;
    return arraydb_append(db, "frames", 0, 1, &cell, sizeof cell, NULL, NULL);
}

static void add_both(test_sql *t) {
    assert_rows(t, "", "insert into log values (1)");
    assert_ok(t->db, add_frame(t->db));
}

/* The number of rows, which must be that of frames. */
static int count_both(test_sql *t) {
    arraydb_schema *schema = NULL;
    assert_ok(t->db, arraydb_describe(t->db, "frames", &schema));
    int frames = (int)schema->domain.hi[0] + 1;
    arraydb_free(t->db, schema);
    assert_rows(t, "1 ok", "select count(*) = %d from log; pragma integrity_check", frames);
    return frames;
}

static void test_a_connection_joins_an_open_handle(void **state) {
    (void)state;
    test_sql t = {0};
    sqlite3 *second;
    assert_ok(t.db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &t.db));
    assert_ok(t.db, arraydb_exec(t.db, FRAMES));
    assert_ok(t.db, arraydb_begin(t.db, ARRAYDB_WRITE));
    assert_int_equal(arraydb_sqlite_connect(t.db, &t.connection), SQLITE_MISUSE);
    assert_ok(t.db, arraydb_rollback(t.db));
    for (int round = 1; round <= 2; round++) {
        assert_int_equal(arraydb_sqlite_connect(t.db, &t.connection), SQLITE_OK);
        assert_int_equal(arraydb_sqlite_connect(t.db, &second), SQLITE_MISUSE);
        assert_rows(&t, "", "create table if not exists log(n); begin");
        add_both(&t);
        assert_rows(&t, "", "rollback");
        add_both(&t);
        assert_int_equal(count_both(&t), round);
        assert_int_equal(sqlite3_close(t.connection), SQLITE_OK);
    }
    sqlite3_free(t.rows);
    assert_ok(t.db, add_frame(t.db));
    assert_int_equal(arraydb_close(t.db), ARRAYDB_OK);
}

static void test_connections_of_handles_share_no_cache(void **state) {
    (void)state;
    test_sql t[2] = {{0}};
    assert_int_equal(sqlite3_enable_shared_cache(true), SQLITE_OK);
    for (size_t i = 0; i < BASE_COUNT(t); i++) {
        assert_ok(t[i].db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &t[i].db));
        assert_int_equal(arraydb_sqlite_connect(t[i].db, &t[i].connection), SQLITE_OK);
        assert_rows(&t[i], "", TABLES);
    }
    assert_int_equal(sqlite3_enable_shared_cache(false), SQLITE_OK);
    test_sql_leave(&t[0]);
    test_sql_leave(&t[1]);
}

static void test_a_name_in_use_undoes_the_whole_transaction(void **state) {
    (void)state;
    static const char *const ends[] = {"commit", "release s"};
    for (size_t i = 0; i < BASE_COUNT(ends); i++) {
        test_sql t = start(test_path("clash.adb"), VFS_NAME);
        assert_rows(&t, "", "savepoint s");
        add_both(&t);
        assert_sql_fails(&t, "constraint", "create table frames(x); %s", ends[i]);
        assert_int_equal(count_both(&t), 0);
        test_sql_leave(&t);
    }
}

static void test_rollbacks_undo_both(void **state) {
    (void)state;
    static const char *const journals[] = {"memory", "delete", "truncate", "persist"};
    for (size_t i = 0; i < BASE_COUNT(journals); i++) {
        test_sql t = start(test_path("undo.adb"), VFS_NAME);
        assert_rows(&t, journals[i], "pragma journal_mode = %s", journals[i]);
        assert_rows(&t, "", "begin; savepoint early; savepoint late");
        add_both(&t);
        assert_rows(&t, "", "release late; " SPILL "; rollback to early");
        assert_int_equal(count_both(&t), 0);
        add_both(&t);
        int level;
        assert_ok(t.db, arraydb_savepoint(t.db, &level));
        add_both(&t);
        assert_rows(&t, "", SPILL);
        assert_ok(t.db, arraydb_rollback_to(t.db, level));
        assert_ok(t.db, arraydb_commit(t.db));
        assert_ok(t.db, arraydb_begin(t.db, ARRAYDB_WRITE));
        add_both(&t);
        assert_rows(&t, "0", SPILL "; rollback; select count(*) from big");
        assert_int_equal(count_both(&t), 1);
        test_sql_leave(&t);
    }
}

static void call_add_frame(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    assert_int_equal(add_frame(sqlite3_user_data(context)), ARRAYDB_OK);
    sqlite3_result_value(context, arguments[0]);
}

static int veto(void *context) {
    (void)context;
    return 1;
}

static void test_failed_statements_and_vetoes_undo_both(void **state) {
    (void)state;
    test_sql t = start(test_path("failed.adb"), VFS_NAME);
    sqlite3_create_function(t.connection, "frame", 1, SQLITE_UTF8, t.db, call_add_frame, 0, 0);
    assert_rows(&t, "", "create unique index once on log(n); insert into log values (frame(1))");
    assert_sql_fails(&t, "UNIQUE", "insert into log values (frame(2)), (frame(1))");
    assert_sql_fails(&t, "UNIQUE", "begin; insert into log values (frame(2)), (frame(1))");
    assert_rows(&t, "", "insert into log values (frame(3)); commit");
    sqlite3_commit_hook(t.connection, veto, NULL);
    assert_int_not_equal(add_frame(t.db), ARRAYDB_OK);
    assert_int_equal(count_both(&t), 2);
    test_sql_leave(&t);
}

static void test_others_and_stale_snapshots(void **state) {
    (void)state;
    test_sql t = start(test_path("others.adb"), VFS_NAME);
    test_sql other = test_sql_join(t.path, VFS_NAME);
    arraydb *plain;
    assert_int_equal(arraydb_open(t.path, ARRAYDB_OPEN_READWRITE, &plain), ARRAYDB_OK);
    assert_rows(&t, "0", "begin; select count(*) from log");
    add_both(&other);
    assert_int_equal(count_both(&t), 0);
    assert_sql_fails(&t, "locked", "insert into log values (1)");
    assert_int_equal(sqlite3_extended_errcode(t.connection), SQLITE_BUSY_SNAPSHOT);
    assert_rows(&t, "1", "rollback; begin; select count(*) from log");
    assert_ok(plain, add_frame(plain)); /* nothing that was read */
    assert_rows(&t, "", "insert into log values (1)");
    assert_sql_fails(&other, "locked", "insert into log values (1)");
    assert_rows(&t, "", "commit");
    assert_int_equal(count_both(&other), 2);
    long version = strtol(test_sql_run(&other, "pragma data_version"), NULL, 10);
    assert_ok(t.db, add_frame(t.db));
    assert_int_not_equal(strtol(test_sql_run(&other, "pragma data_version"), NULL, 10), version);
    assert_int_equal(arraydb_exec(plain, "create array log as <[0:0] 1>"), ARRAYDB_ERROR);
    assert_sql_fails(&t, "constraint", "create table frames(x)");
    assert_rows(&t, "the name 'frames' is already in use", "pragma arraydb_error");
    assert_rows(&t, "", "drop table log");
    assert_ok(plain, arraydb_exec(plain, "create array log as <[0:0] 1>"));
    arraydb_close(plain);
    test_sql_leave(&other);
    test_sql_leave(&t);
}

static void test_select_left_open(void **state) {
    (void)state;
    test_sql t = start(test_path("open.adb"), VFS_NAME);
    add_both(&t);
    sqlite3_stmt *stmt;
    sqlite3_prepare_v2(t.connection, "select n from log", -1, &stmt, NULL);
    assert_int_equal(sqlite3_step(stmt), SQLITE_ROW);
    assert_rows(&t, "", SPILL);
    add_both(&t);
    assert_rows(&t, "", "begin; delete from big");
    add_both(&t);
    assert_rows(&t, "99", "rollback; select count(*) from big");
    assert_int_equal(count_both(&t), 2);
    sqlite3_finalize(stmt);
    test_sql_leave(&t);
}

static void test_unsafe_settings_are_refused(void **state) {
    (void)state;
    test_sql t = start(test_path("refuse.adb"), VFS_NAME);
    assert_sql_fails(&t, "cannot have", "pragma journal_mode = wal");
    assert_sql_fails(&t, "cannot have", "pragma journal_mode = of");
    assert_sql_fails(&t, "cannot have", "pragma locking_mode = exclusive");
    assert_sql_fails(&t, "cannot have", "pragma page_size = 512");
    assert_sql_fails(&t, "unable to open", "attach 'file:%q?nolock=1' as x", t.path);
    assert_sql_fails(&t, "unable to open", "attach 'file:%q?immutable=1' as x", t.path);
    assert_sql_fails(&t, "exists", "vacuum into %Q", test_path("vacuum.adb"));
    assert_sql_fails(&t, "constraint", "drop table arraydb_file");
    test_sql_leave(&t);
}

static int back_up(test_sql *from, test_sql *to) {
    sqlite3_backup *b = sqlite3_backup_init(to->connection, "main", from->connection, "main");
    for (int steps = 0; sqlite3_backup_step(b, 1) == SQLITE_OK; steps++) {
        assert_true(steps < 100); /* or it is restarting */
    }
    return sqlite3_backup_finish(b);
}

static void test_copies_that_would_lack_arrays_fail(void **state) {
    (void)state;
    static const char *const tables[] = {"", TABLES, "drop table log; drop table big; vacuum"};
    test_sql t = test_sql_join(test_path("copied.adb"), VFS_NAME);
    test_sql plain = test_sql_join(test_path("copy.db"), NULL);
    assert_int_equal(back_up(&t, &plain), SQLITE_OK); /* it has no arrays yet */
    assert_rows(&plain, "", "create table kept(x)");
    assert_ok(t.db, arraydb_exec(t.db, FRAMES));
    for (size_t i = 0; i < BASE_COUNT(tables); i++) {
        assert_rows(&t, "ok", "%s; pragma integrity_check", tables[i]); /* all is cached */
        assert_int_equal(back_up(&t, &plain), SQLITE_AUTH);
        assert_rows(&plain, "0", "select count(*) from kept");
        assert_rows(&t, SHARE_NO_COPIES, "pragma arraydb_error");
        assert_sql_fails(&t, "denied", "/**/ Vacuum into 'file:%q?vfs=unix'", test_path("into.db"));
        assert_sql_fails(&t, "would lack", "select * from arraydb_file");
        assert_sql_fails(&t, "no such table", "select * from absent");
        assert_rows(&t, i == 1 ? "3 ok" : "1 ok", "pragma page_count; pragma integrity_check");
    }
    assert_rows(&plain, "", "attach 'file:%q?vfs=arraydb' as lab", t.path);
    assert_sql_fails(&plain, "denied", "vacuum lab into %Q", test_path("into.db"));
    assert_rows(&plain, "", "vacuum into %Q; vacuum lab", test_path("into.db"));
    assert_sql_fails(&plain, "denied", "-- all\n vacuum \"lab\" into ':memory:'");
    assert_rows(&plain, "", "attach %Q as vacuum_db; begin", test_path("into.db"));
    assert_rows(&plain, "",
                "with v as (select 1 from vacuum_db.sqlite_schema) insert into kept"
                " select 1 from v, lab.sqlite_schema");
    test_sql_leave(&plain);
    test_sql_leave(&t);
}

static void test_ordinary_work_keeps_the_cache(void **state) {
    (void)state;
    test_sql t = start(test_path("cached.adb"), VFS_NAME);
    int misses;
    int most;
    for (int round = 0; round < 2; round++) {
        add_both(&t);
        assert_rows(&t, "", "create table t%d(x); select * from big", round);
        sqlite3_db_status(t.connection, SQLITE_DBSTATUS_CACHE_MISS, &misses, &most, true);
    }
    assert_int_equal(misses, 0);
    test_sql_leave(&t);
}

static void test_a_statement_outlives_its_connection(void **state) {
    (void)state;
    test_sql t = start(test_path("zombie.adb"), VFS_NAME);
    sqlite3 *connection;
    sqlite3_stmt *stmt;
    add_both(&t);
    assert_int_equal(sqlite3_open_v2(t.path, &connection, SQLITE_OPEN_READONLY, VFS_NAME), 0);
    assert_int_equal(sqlite3_prepare_v2(connection, "select n from log", -1, &stmt, NULL), 0);
    assert_int_equal(sqlite3_close_v2(connection), SQLITE_OK);
    assert_int_equal(sqlite3_step(stmt), SQLITE_ROW);
    sqlite3_finalize(stmt);
    test_sql_leave(&t);
}

/* Under a lock that was taken before, a backup looks like any other reading. */
static void test_a_copy_in_a_transaction_says_what_it_lacks(void **state) {
    (void)state;
    test_sql t = start(test_path("locked.adb"), VFS_NAME);
    test_sql other = test_sql_join(test_path("copy.adb"), VFS_NAME);
    test_sql plain = test_sql_join(test_path("copy.db"), NULL);
    assert_rows(&t, "", "begin; select * from log");
    assert_int_equal(back_up(&t, &other), SQLITE_IOERR_WRITE);
    assert_sql_fails(&other, "no such table", "select * from log");
    assert_int_equal(back_up(&t, &plain), SQLITE_OK);
    assert_sql_fails(&plain, "lacks the arrays", "select * from arraydb_file");
    test_sql_leave(&plain);
    test_sql_leave(&other);
    test_sql_leave(&t);
}

static void test_restoring_into_a_file_without_tables(void **state) {
    (void)state;
    static const char *const tables[] = {"pragma user_version = 1", "create table a(x)", TABLES};
    test_sql source = test_sql_join(test_path("source.db"), NULL);
    for (size_t i = 0; i < BASE_COUNT(tables); i++) {
        test_sql t = test_sql_join(test_path("bare.adb"), VFS_NAME);
        assert_ok(t.db, arraydb_exec(t.db, FRAMES));
        assert_rows(&source, "", "%s", tables[i]);
        assert_int_equal(back_up(&source, &t), SQLITE_OK);
        assert_rows(&t, "1 ok", "select page_count = %d from pragma_page_count; pragma quick_check",
                    1 << i);
        assert_ok(t.db, add_frame(t.db));
        test_sql_leave(&t);
    }
    test_sql_leave(&source);
}

static void test_attached(void **state) {
    (void)state;
    test_sql t = start(test_path("attached.adb"), VFS_NAME);
    test_sql host = test_sql_join(test_path("host.db"), NULL);
    assert_rows(&host, "", "create table own(x); attach 'file:%q?vfs=arraydb' as lab", t.path);
    assert_int_equal(arraydb_from_sqlite(host.connection, "lab", &host.db), SQLITE_OK);
    assert_rows(&host, "", "begin immediate; insert into own values (1)");
    add_both(&host);
    assert_rows(&host, "", "commit; attach %Q as third; begin immediate", test_path("third.db"));
    add_both(&host);
    assert_sql_fails(&host, "more than one ordinary", "commit");
    assert_int_equal(count_both(&t), 1);
    test_sql_leave(&host);
    test_sql_leave(&t);
}

static test_sql attach(const char *path) {
    test_sql host = test_sql_join(test_path("host.db"), NULL);
    assert_rows(&host, "", "attach 'file:%q?vfs=arraydb' as lab", path);
    assert_int_equal(arraydb_from_sqlite(host.connection, "lab", &host.db), SQLITE_OK);
    return host;
}

/* Writes may be refused, but exactly those that were acknowledged must last. */
static void test_pragmas_that_name_no_schema(void **state) {
    (void)state;
    static const char *const lockings[] = {"normal", "exclusive"};
    static const char *const journals[] = {"delete", "persist", "off", "wal"};
    for (size_t i = 0; i < BASE_COUNT(lockings) * BASE_COUNT(journals); i++) {
        test_sql t = start(test_path("pragma.adb"), VFS_NAME);
        test_sql host = attach(t.path);
        (void)test_sql_run(&host, "pragma locking_mode = %s; pragma journal_mode = %s",
                           lockings[i % 2], journals[i / 2]);
        int frames = 0;
        int rows = 0;
        for (int round = 0; round < 3; round++) {
            frames += add_frame(host.db) == ARRAYDB_OK;
            (void)test_sql_run(&host, "begin; insert into log values (0); " SPILL);
            (void)add_frame(host.db);
            (void)test_sql_run(&host, "rollback");
            rows += !*test_sql_run(&host, "insert into log values (1)");
        }
        test_sql_leave(&host);
        bool is_exclusive = i % 2 == 1;
        assert_true(is_exclusive || rows == 3);
        assert_int_equal(frames, is_exclusive || strcmp(journals[i / 2], "off") == 0 ? 0 : 3);
        assert_rows(
            &t, "1|1|0 ok",
            "select count(*) = %d, (select cells = %d from arraydb_arrays), (select count(*)"
            " from big) from log; pragma integrity_check",
            rows, frames);
        test_sql_leave(&t);
    }
}

static void test_restoring_keeps_the_arrays(void **state) {
    (void)state;
    static const char *const journals[] = {"delete", "wal"};
    for (size_t i = 0; i < BASE_COUNT(journals); i++) {
        test_sql t = start(test_path("restored.adb"), VFS_NAME);
        add_both(&t);
        test_sql source = test_sql_join(test_path(journals[i]), NULL);
        assert_rows(&source, journals[i], "pragma journal_mode = %s", journals[i]);
        assert_rows(&source, "", TABLES "; insert into log values (5)");
        sqlite3_backup *b = sqlite3_backup_init(t.connection, "main", source.connection, "main");
        sqlite3_backup_step(b, -1);
        assert_int_equal(sqlite3_backup_finish(b), SQLITE_OK);
        assert_rows(&t, "5", "select n from log");
        assert_rows(&t, "", "begin; savepoint s");
        assert_ok(t.db, add_frame(t.db));
        assert_rows(&t, "", "rollback to s");
        add_both(&t);
        assert_rows(&t, "", "commit");
        test_sql other = test_sql_join(t.path, VFS_NAME);
        assert_int_equal(count_both(&other), 2);
        test_sql_leave(&other);
        test_sql_leave(&source);
        test_sql_leave(&t);
    }
}

static void test_one_file_attached_twice(void **state) {
    (void)state;
    test_sql t = start(test_path("twice.adb"), VFS_NAME);
    assert_rows(&t, "", "attach %Q as again; insert into again.log values (1)", t.path);
    assert_ok(t.db, add_frame(t.db));
    assert_rows(&t, "", "begin");
    add_both(&t);
    assert_sql_fails(&t, "locked", "insert into again.log values (1)");
    assert_rows(&t, "2", "commit; select count(*) from again.log");
    assert_int_equal(count_both(&t), 2);
    test_sql_leave(&t);
}

static void test_a_super_journal_is_refused_for_tables_alone(void **state) {
    (void)state;
    test_sql t = start(test_path("super.adb"), VFS_NAME);
    test_sql host = attach(t.path);
    assert_rows(&host, "", "attach %Q as third; create table a(x); create table third.b(x)",
                test_path("third.db"));
    assert_sql_fails(&host, "constraint",
                     "begin; insert into a values (1); insert into b values (1);"
                     "insert into log values (1); commit");
    assert_rows(&host, "", "select * from a; select * from b");
    assert_int_equal(count_both(&t), 0);
    test_sql_leave(&host);
    test_sql_leave(&t);
}

static void test_pages_spill_past_the_budget(void **state) {
    (void)state;
    test_sql t = start(test_path("spill.adb"), VFS_NAME);
    test_sql other = test_sql_join(t.path, VFS_NAME);
    assert_ok(t.db, arraydb_set_option(t.db, ARRAYDB_MEMORY, 4 << 20));
    assert_rows(&t, "delete", "pragma journal_mode; begin; " SPILL "; " SPILL);
    add_both(&t);
    assert_rows(&other, "0", "select count(*) from big");
    assert_rows(&t, "", "update big set b = printf('%%03000d', rowid); commit");
    assert_rows(&t, "", "begin; savepoint s; update big set b = randomblob(3000); rollback to s");
    assert_rows(&t, "", "commit");
    assert_rows(&other, "198", "select count(*) from big where b = printf('%%03000d', rowid)");
    assert_int_equal(count_both(&other), 1);
    test_sql_leave(&other);
    test_sql_leave(&t);
}

static void test_commits_need_no_sync_from_sqlite(void **state) {
    (void)state;
    test_sql t = start(test_path("unsynced.adb"), VFS_NAME);
    test_sql other = test_sql_join(t.path, VFS_NAME);
    assert_rows(&t, "", "pragma synchronous = off; begin; " SPILL);
    add_both(&t);
    assert_rows(&t, "", "commit; delete from big; vacuum");
    assert_int_equal(count_both(&other), 1);
    test_sql_leave(&other);
    test_sql_leave(&t);
}

/* A reader of the ordinary database holds the commit up after our xSync, which then repeats. */
static void test_a_busy_commit_goes_on(void **state) {
    (void)state;
    test_sql t = start(test_path("busy.adb"), VFS_NAME);
    test_sql host = attach(t.path);
    test_sql reader = test_sql_join(sqlite3_db_filename(host.connection, "main"), NULL);
    assert_rows(&host, "", "create table own(x)");
    assert_rows(&reader, "", "begin; select * from own");
    assert_rows(&host, "", "begin; insert into own values (1)");
    add_both(&host);
    assert_sql_fails(&host, "locked", "commit");
    assert_int_equal(count_both(&t), 0);
    add_both(&host);
    test_sql_leave(&reader);
    assert_rows(&host, "", "commit");
    assert_int_equal(count_both(&t), 2);
    test_sql_leave(&host);
    test_sql_leave(&t);
}

int sqlite3_arraydb_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

static void test_as_an_automatic_extension(void **state) {
    (void)state;
    test_sql t = start(test_path("automatic.adb"), VFS_NAME);
    add_both(&t);
    assert_int_equal(sqlite3_auto_extension((void (*)(void))sqlite3_arraydb_init), SQLITE_OK);
    test_sql other = {0};
    int rc = sqlite3_open_v2(t.path, &other.connection, SQLITE_OPEN_READONLY, VFS_NAME);
    sqlite3_reset_auto_extension();
    assert_int_equal(rc, SQLITE_OK);
    assert_rows(&other, "1|7", "select n, value from log, frames_cells");
    test_sql_leave(&other);
    test_sql_leave(&t);
}

static void test_upkeep_covers_tables(void **state) {
    (void)state;
    test_sql t = start(test_path("upkeep.adb"), VFS_NAME);
    add_both(&t);
    assert_rows(&t, "", SPILL "; delete from big where rowid > 9; vacuum");
    assert_ok(t.db, arraydb_compact(t.db));
    assert_ok(t.db, arraydb_check(t.db, NULL, NULL));
    const char *path = test_path("backup.adb");
    assert_ok(t.db, arraydb_backup(t.db, path));
    test_sql copy = test_sql_join(test_path("recovered.adb"), VFS_NAME);
    assert_rows(&copy, "1", "select count(*) from sqlite_schema");
    assert_ok(copy.db, arraydb_recover(copy.db, path, NULL, NULL));
    assert_int_equal(count_both(&copy), 1);
    assert_rows(&copy, "9", "select count(*) from big");
    test_sql_leave(&copy);
    test_sql_leave(&t);
}

static void test_memory_does_not_grow_with_an_update(void **state) {
    (void)state;
    test_sql t = start(test_path("update.adb"), VFS_NAME);
    for (int i = 0; i < 12; i++) {
        assert_rows(&t, "", SPILL);
    }
    assert_rows(&t, "", "begin; savepoint s");
    sqlite3_int64 before = sqlite3_memory_used();
    assert_rows(&t, "", "update big set b = printf('%%03000d', rowid)");
    assert_true(sqlite3_memory_used() - before < 1 << 20); /* of a journal of 4.8 MB */
    /* Each commit moves pages whose places were remembered. */
    for (int n = 0; n < 3; n++) {
        assert_rows(&t, "1188",
                    "commit; select count(*) from big where b = printf('%%03000d', rowid + %d);"
                    "begin; update big set b = printf('%%03000d', rowid + %d)",
                    n, n + 1);
    }
    assert_rows(&t, "", "rollback");
    assert_ok(t.db, arraydb_check(t.db, NULL, NULL));
    test_sql_leave(&t);
}

/* ---- Crashes and failures ---- */

static void test_power_loss_leaves_both_or_neither(void **state) {
    (void)state;
    test_sql_crashes c = {test_random_start(), count_both, 0};
    simulated_disk *disk = simulated_disk_new();
    test_sql_disk d;
    test_sql_mount(&d, disk, "simulated");
    test_sql t = start("/lab.adb", "simulated");
    simulated_disk_controls(disk)->before_change = test_sql_lose_power;
    simulated_disk_controls(disk)->context = &c;
    for (; c.committed < test_rounds(40); c.committed++) {
        assert_rows(&t, "", "begin");
        add_both(&t);
        assert_rows(&t, "", "commit");
    }
    simulated_disk_controls(disk)->before_change = NULL;
    test_sql_leave(&t);
    sqlite3_vfs_unregister(&d.vfs.base);
    simulated_disk_free(disk);
}

static void test_a_failed_commit_is_reported(void **state) {
    (void)state;
    for (uint64_t nth = 1, failures = 1; failures > 0; nth++) {
        simulated_disk *disk = simulated_disk_new();
        test_sql_disk d;
        test_sql_mount(&d, disk, "simulated");
        test_sql t = start("/lab.adb", "simulated");
        assert_rows(&t, "", "begin");
        add_both(&t);
        simulated_disk_arm(disk, nth, 0, false);
        bool succeeded = !*test_sql_run(&t, "commit");
        failures = simulated_disk_controls(disk)->failures;
        simulated_disk_arm(disk, 0, 0, false);
        assert_true(sqlite3_get_autocommit(t.connection));
        sqlite3_free(t.rows);
        sqlite3_close(t.connection);
        arraydb_close(t.db);
        t = test_sql_join("/lab.adb", "simulated");
        assert_in_range(count_both(&t), succeeded, 1);
        test_sql_leave(&t);
        sqlite3_vfs_unregister(&d.vfs.base);
        simulated_disk_free(disk);
    }
}

static void test_cells_that_were_lost_cannot_commit(void **state) {
    (void)state;
    simulated_disk *disk = simulated_disk_new();
    test_sql_disk d;
    test_sql_mount(&d, disk, "simulated");
    test_sql t = start("/lab.adb", "simulated");
    assert_rows(&t, "",
                "select arraydb_refresh(); begin; insert into log values (1);"
                "with n(i) as (select 0 union all select i + 1 from n where i < 999)"
                "insert into frames_cells(t, value) select i, random() >> 32 from n");
    simulated_disk_arm(disk, 1, 0, true);
    assert_sql_fails(&t, "arraydb: ", "select array_value('frames[0]')");
    assert_true(simulated_disk_controls(disk)->failures > 0);
    simulated_disk_arm(disk, 0, 0, false);
    assert_sql_fails(&t, "must be rolled back", "commit");
    (void)test_sql_run(&t, "rollback");
    assert_int_equal(count_both(&t), 0);
    add_both(&t);
    assert_int_equal(count_both(&t), 1);
    test_sql_leave(&t);
    sqlite3_vfs_unregister(&d.vfs.base);
    simulated_disk_free(disk);
}

static int note_loss(void *count, const char *text) {
    *(int *)count += strstr(text, "table") != NULL;
    return 0;
}

static void test_a_damaged_page_of_a_table(void **state) {
    (void)state;
    test_sql t = start(test_path("damaged.adb"), VFS_NAME);
    add_both(&t);
    assert_rows(&t, "", "insert into big values (printf('%%.3000c', '@'))");
    test_sql_leave(&t);
    static char bytes[1 << 18];
    FILE *file = fopen(t.path, "r+b");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes - 1, file);
    size_t at = 0;
    while (at < size && strspn(bytes + at, "@") < 3000) {
        at++;
    }
    assert_int_equal(fseek(file, (long)at, SEEK_SET), 0);
    assert_int_equal(fputc('!', file), '!');
    assert_int_equal(fclose(file), 0);

    t = test_sql_join(t.path, VFS_NAME);
    assert_sql_fails(&t, "", "select b from big");
    assert_rows(&t, "1|7", "select n, array_value('frames[0]') from log");
    assert_int_equal(arraydb_check(t.db, NULL, NULL), ARRAYDB_CORRUPT);
    test_sql copy = test_sql_join(test_path("mended.adb"), VFS_NAME);
    int losses = 0;
    assert_ok(copy.db, arraydb_recover(copy.db, t.path, note_loss, &losses));
    assert_true(losses > 0);
    assert_rows(&copy, "1|7", "select n, array_value('frames[0]') from log");
    assert_sql_fails(&copy, "malformed", "select b from big");
    assert_ok(copy.db, arraydb_check(copy.db, NULL, NULL));
    test_sql_leave(&copy);
    test_sql_leave(&t);
}

static void write_until_killed(const char *path) {
    test_sql t = test_sql_join(path, VFS_NAME);
    while (!*test_sql_run(&t, "begin; insert into log values (1)") && !add_frame(t.db) &&
           !arraydb_commit(t.db)) {
    }
    _exit(EXIT_FAILURE);
}

static void test_kills_leave_both_or_neither(void **state) {
    (void)state;
    test_random random = test_random_start();
    test_sql t = start(test_path("killed.adb"), VFS_NAME);
    const arraydb_os *os = arraydb_default_os();
    for (int round = 0, seen = 0; round < test_rounds(10); round++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) write_until_killed(t.path);
        int waited = arraydb_wait(t.db, 60000);
        os->sleep(os->context, (uint64_t)test_random_between(&random, 0, 3000));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        assert_int_equal(waited, ARRAYDB_OK);
        int count = count_both(&t);
        assert_true(count > seen);
        seen = count;
    }
    test_sql_leave(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_connection_joins_an_open_handle),
        cmocka_unit_test(test_connections_of_handles_share_no_cache),
        cmocka_unit_test(test_a_name_in_use_undoes_the_whole_transaction),
        cmocka_unit_test(test_rollbacks_undo_both),
        cmocka_unit_test(test_failed_statements_and_vetoes_undo_both),
        cmocka_unit_test(test_others_and_stale_snapshots),
        cmocka_unit_test(test_select_left_open),
        cmocka_unit_test(test_unsafe_settings_are_refused),
        cmocka_unit_test(test_copies_that_would_lack_arrays_fail),
        cmocka_unit_test(test_ordinary_work_keeps_the_cache),
        cmocka_unit_test(test_a_statement_outlives_its_connection),
        cmocka_unit_test(test_a_copy_in_a_transaction_says_what_it_lacks),
        cmocka_unit_test(test_restoring_into_a_file_without_tables),
        cmocka_unit_test(test_attached),
        cmocka_unit_test(test_pragmas_that_name_no_schema),
        cmocka_unit_test(test_restoring_keeps_the_arrays),
        cmocka_unit_test(test_one_file_attached_twice),
        cmocka_unit_test(test_a_super_journal_is_refused_for_tables_alone),
        cmocka_unit_test(test_pages_spill_past_the_budget),
        cmocka_unit_test(test_commits_need_no_sync_from_sqlite),
        cmocka_unit_test(test_a_busy_commit_goes_on),
        cmocka_unit_test(test_as_an_automatic_extension),
        cmocka_unit_test(test_upkeep_covers_tables),
        cmocka_unit_test(test_memory_does_not_grow_with_an_update),
        cmocka_unit_test(test_cells_that_were_lost_cannot_commit),
        cmocka_unit_test(test_a_damaged_page_of_a_table),
        cmocka_unit_test(test_power_loss_leaves_both_or_neither),
        cmocka_unit_test(test_kills_leave_both_or_neither),
        cmocka_unit_test(test_a_failed_commit_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
