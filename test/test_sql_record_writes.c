/* Record tables in SQL: declaring them, writing to them, and their transactions. */
#include "sql_file.h"

#include <errno.h>

#define QUAKES "create virtual table q using arraydb_records(mag real, geom point, srid=4326)"
#define ROWS "select rowid, mag from q order by 1"
#define COUNT_TO "with recursive c(i) as (select 1 union all select i + 1 from c where i < %d) "

static void create_in_c(arraydb *db, const char *name, const char *first_column) {
    const arraydb_column columns[] = {{first_column, ARRAYDB_INT32}, {"geom", ARRAYDB_GEOMETRY}};
    const int32_t n = 7;
    const double x = 1;
    const arraydb_values values[] = {{.values = &n}, {.x = &x, .y = &x}};
    assert_ok(db, arraydb_records_create(db, name, &(arraydb_table){2, columns, 0, 0, NULL}));
    assert_ok(db, arraydb_records_append(db, name, &(arraydb_rows){1, values, NULL, NULL}, NULL));
}

/* ---- Declarations ---- */

static void test_bad_declarations_leave_nothing(void **state) {
    test_sql *t = *state;
    static const char *const cases[][2] = {{"(mag, geom point)", "needs a type"},
                                           {"(mag real not null, geom point)", "no constraints"},
                                           {"(mag real)", "geometry"},
                                           {"(a point, b point)", "geometry"},
                                           {"(a real, A real, geom point)", "'A'"},
                                           {"(geom point, srid=wgs84)", "EPSG code"},
                                           {"(geom point, colour=red)", "the options are"},
                                           {"(geom point, table=x)", "give no columns"},
                                           {"", "q"}};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        assert_sql_fails(t, cases[i][1], "create virtual table q using arraydb_records%s",
                         cases[i][0]);
    }
    assert_rows(t, "", "select * from arraydb_record_tables");
    assert_ok(t->db, arraydb_exec(t->db, "create array q (x(0:1)) of int8"));
    assert_sql_fails(t, "already in use", QUAKES);
}

static void test_any_name_will_do(void **state) {
    test_sql *t = *state;
    assert_rows(t, "1|2|3|4|0.0 地震 \"x\"|где|POINT|0||когда|1|1.0|2.0|1.0|2.0",
                "create virtual table [地震 \"x\"] using arraydb_records(\"a \"\"b\" int,"
                " [it's] int, _distance int, `select` varchar(9), где point, когда timestamp);"
                "insert into '地震 \"x\"' values (1, 2, 3, 4, 'POINT(1 2)', '2020');"
                "select [a \"b], [it's], _distance, [select], _distance_ from [地震 \"x\"]"
                " where _near = 'POINT(1 2)'; select * from arraydb_record_tables");
    assert_rows(t, "1", "select count(*) from spatial_join(%Q, %Q)", "\"地震 \"\"x\"\"\"",
                "\"地震 \"\"x\"\"\" WHERE \"it's\" + 1 = 3");
}

static void test_drop_and_rename_follow_the_transaction(void **state) {
    test_sql *t = *state;
    const char *names = "select name, rows from arraydb_record_tables";
    assert_rows(t, "", "begin; " QUAKES "; insert into q(mag) values (1); rollback; %s", names);
    assert_rows(t, "q|1", QUAKES "; insert into q(mag) values (1); %s", names);
    assert_rows(t, "r|2", "begin; insert into q(mag) values (2); alter table q rename to r; %s",
                names);
    assert_rows(t, "", "savepoint s; insert into r(mag) values (3); drop table r; %s", names);
    assert_rows(t, "2", "rollback to s; select count(*) from r");
    assert_rows(t, "1|1.0", "rollback; vacuum; " ROWS);
    assert_rows(t, "q|0",
                "begin; drop table q; create table q(n); commit; begin; drop table q;" QUAKES
                "; commit; %s",
                names);
    assert_ok(t->db, arraydb_drop(t->db, "q"));
    assert_sql_fails(t, "'q'", ROWS);
    assert_rows(t, "", "drop table q");
}

static void test_tables_from_c_appear_by_name(void **state) {
    test_sql *t = *state;
    create_in_c(t->db, "Made", "n");
    create_in_c(t->db, "spatial_join", "n");
    assert_rows(t, "1 0 0",
                "select arraydb_refresh('main.made'); select arraydb_refresh('Made');"
                "select arraydb_refresh('spatial_join')");
    assert_rows(t, "7 8", "insert into made(n) values (8); select n from Made order by 1");
    assert_rows(t, "1",
                "select arraydb_refresh(); select count(*) from spatial_join('Made', 'Made')");
    assert_rows(t, "", "create view v as select n from Made");
    assert_sql_fails(t, "unsafe use", "select * from v");
    assert_sql_fails(t, "", "create table Made(n)");
    assert_rows(t, "15", "create virtual table Made using arraydb_records; select sum(n) from v");
    assert_rows(
        t, "7 spatial_join",
        "create virtual table other using arraydb_records(table=spatial_join);"
        "alter table other rename to alias; select n from alias; drop table alias;"
        "drop table Made; drop table if exists Made; select name from arraydb_record_tables");
    create_in_c(t->db, "again", "n");
    assert_rows(t, "7", "select arraydb_refresh(); select n from again");
    assert_ok(t->db, arraydb_drop(t->db, "again"));
    create_in_c(t->db, "again", "m");
    assert_sql_fails(t, "call arraydb_refresh()", "select n from again");
    assert_rows(t, "1 7", "select arraydb_refresh('again'); select m from again");
}

static void test_an_ordinary_database_names_the_file(void **state) {
    test_sql *t = *state;
    assert_sql_fails(t, "needs file=", QUAKES);
    const char *path = test_path("new.adb");
    assert_rows(t, "1|5.0",
                "create virtual table q using arraydb_records(mag real, geom point, file=%Q);"
                "insert into q(mag) values (5); begin; delete from q; rollback;" ROWS,
                path);
    assert_rows(t, "5.0 5.0",
                "create virtual table b using arraydb_records(file=%Q, table=q); select mag from b;"
                "drop table b; select mag from q",
                path);
    assert_rows(t, "", "create view v as select * from q");
    assert_sql_fails(t, "unsafe use", "select * from v");
    assert_rows(t, "1 0",
                "drop table q; select array_open(%Q) > '';"
                "select count(*) from arraydb_record_tables",
                path);
    create_in_c(t->db, "made", "n");
    assert_rows(t, "1 7 1",
                "select array_open(%Q) > ''; select n from made; select count(*) from"
                " spatial_join('made where abs(n) = 7', 'made')",
                t->path);
}

static void test_no_other_table_stands_in(void **state) {
    test_sql *t = *state;
    create_in_c(t->db, "made", "n");
    const char *join = "select count(*) from spatial_join('made where abs(n) = 7', 'made')";
    assert_rows(t, "1 1", "create table made(n); select array_open(%Q) > ''; %s", t->path, join);
    arraydb *other = NULL;
    const char *path = test_path("other.adb");
    assert_ok(other, arraydb_open(path, ARRAYDB_OPEN_CREATE, &other));
    create_in_c(other, "made", "m");
    assert_ok(other, arraydb_close(other));
    assert_sql_fails(t, "two files have",
                     "attach 'file:%q?vfs=arraydb' as b; select arraydb_refresh();"
                     "select * from b.made",
                     path);
    assert_rows(t, "7", "create virtual table b.made using arraydb_records; select m from b.made");
    assert_rows(t, "1", "drop table b.made; select arraydb_refresh(); %s", join);
}

/* ---- Values ---- */

static void test_what_converts_without_loss_is_taken(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table v using arraydb_records(i integer, r real, s text,"
                " b blob, tiny int8, flag boolean, f float32, u uint64, t time, g polygon)");
    static const char *const taken[][3] = {{"i", "'12'", "12"},
                                           {"i", "3.0", "3"},
                                           {"i", "''", "NULL"},
                                           {"r", "' 1e3 '", "1000.0"},
                                           {"r", "2", "2.0"},
                                           {"s", "0.1 + 0.2", "'0.30000000000000004'"},
                                           {"s", "''", "''"},
                                           {"b", "'a'", "X'61'"},
                                           {"b", "x''", "X''"},
                                           {"tiny", "-128", "-128"},
                                           {"flag", "'true'", "1"},
                                           {"f", "0.5", "0.5"},
                                           {"t", "'-0044-03-15'", "'-0044-03-15T00:00:00Z'"}};
    for (size_t i = 0; i < BASE_COUNT(taken); i++) {
        assert_rows(t, taken[i][2],
                    "delete from v; insert into v(%s) values (%s); select quote(%s) from v",
                    taken[i][0], taken[i][1], taken[i][0]);
    }
    static const char *const refused[][3] = {{"i", "1.5", "'1.5' is not a valid int64"},
                                             {"i", "'x'", "'x' is not"},
                                             {"r", "9007199254740993", "not a valid float64"},
                                             {"s", "x'00'", "a blob is not"},
                                             {"b", "1", "not a valid blob"},
                                             {"tiny", "128", "int8"},
                                             {"flag", "2", "bool"},
                                             {"f", "1e39", "float32"},
                                             {"u", "-1", "uint64"},
                                             {"t", "1600000000", "text such as"},
                                             {"t", "'2023-02-29'", "no date"},
                                             {"g", "'POINT(1 1)'", ""},
                                             {"g", "'POLYGON((0 0'", ""},
                                             {"g", "x'0103'", ""},
                                             {"g", "5", "not a valid geometry"}};
    for (size_t i = 0; i < BASE_COUNT(refused); i++) {
        assert_sql_fails(t, refused[i][2], "insert into v(%s) values (null), (%s)", refused[i][0],
                         refused[i][1]);
        char place[40];
        sqlite3_snprintf(sizeof place, place, "v, row 15, column %s: ", refused[i][0]);
        assert_contains(t->rows, place);
    }
    assert_rows(t, "1", "select count(*) from v");
    assert_sql_fails(t, "for searches", "insert into v(_radius) values (1)");
}

static void test_an_update_keeps_other_columns_exactly(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table v using arraydb_records(u uint64, n int, geom point);"
                "insert into v values ('18446744073709551613', 1, 'POINT Z(1 2 3)');"
                "update v set n = 2");
    arraydb_cursor *cursor = NULL;
    arraydb_rows rows;
    assert_ok(t->db, arraydb_records_search(t->db, "v", &(arraydb_search){0}, &cursor));
    assert_int_equal(arraydb_cursor_next(cursor, &rows), ARRAYDB_ROW);
    assert_int_equal(*(const uint64_t *)rows.columns[0].values, UINT64_MAX - 2);
    arraydb_cursor_close(cursor);
    assert_rows(t, "2|3.0", "select n, ST_Z(geom) from v");
}

/* ---- Rowids and statements ---- */

static void test_rowids_and_conflicts(void **state) {
    test_sql *t = *state;
    assert_rows(
        t, "2 10 11",
        QUAKES
        "; begin; insert into q(mag) values (1), (2);"
        "select last_insert_rowid(); insert into q(rowid, mag) values (10, 3);"
        "select last_insert_rowid(); insert into q(mag) values (4); select last_insert_rowid()");
    assert_sql_fails(t, "q already has the rowid 11", "insert into q(rowid) values (11)");
    assert_int_equal(sqlite3_errcode(t->connection), SQLITE_CONSTRAINT);
    assert_sql_fails(t, "rowid 1", "insert into q(rowid) values (-5), (1)");
    assert_sql_fails(t, "rowid 1", "insert or fail into q(rowid) values (5), (1), (6)");
    assert_rows(t, "1",
                "insert or ignore into q(rowid, mag) values (2, 9), (7, 9); select changes()");
    assert_rows(t, "1|8.0 2|2.0 5| 7|9.0 10|3.0 11|4.0",
                "replace into q(rowid, mag) values (1, 7), (1, 8);" ROWS);
    assert_sql_fails(t, "rowid 2", "update q set rowid = 2 where rowid = 1");
    assert_sql_fails(t, "cannot be null", "update q set rowid = null");
    assert_rows(t, "2|8.0 12|",
                "update or replace q set rowid = 2 where rowid = 1; delete from q where rowid > 2;"
                "insert into q default values; commit;" ROWS);
    assert_sql_fails(t, "rowid 2",
                     "begin; delete from q where rowid = 12;"
                     "insert or rollback into q(rowid) values (2)");
    assert_true(sqlite3_get_autocommit(t->connection));
    assert_rows(t, "2|8.0 12|", ROWS);
}

static void test_reads_in_the_middle_of_writes(void **state) {
    test_sql *t = *state;
    assert_rows(t, "1|1.0 2|2.0 3|11.0 4|12.0",
                QUAKES "; insert into q(mag) values (1), (2);"
                       "insert into q(mag) select mag + 10 from q order by 1;" ROWS);
    assert_rows(
        t, "5 6 7",
        "create table log(n); create trigger g after insert on log begin"
        " insert into q(mag) select count(*) + 1 from q; end;"
        "insert into log values (1), (2), (3); select cast(mag as int) from q where rowid > 4"
        " order by 1");
    sqlite3_stmt *scan = NULL;
    assert_int_equal(sqlite3_prepare_v2(t->connection, "select rowid from q", -1, &scan, NULL), 0);
    int count = 0;
    for (; sqlite3_step(scan) == SQLITE_ROW; count++) {
        assert_rows(t, "", "delete from q where rowid = %d; insert into q(mag) values (0)",
                    sqlite3_column_int(scan, 0));
    }
    assert_int_equal(sqlite3_finalize(scan), SQLITE_OK);
    assert_int_equal(count, 7);
    assert_rows(t, "7|8", "select count(*), min(rowid) from q");
}

static void test_a_scan_keeps_its_snapshot_while_another_commits(void **state) {
    (void)state;
    const char *path = test_path("shared.adb");
    test_sql reader = test_sql_join(path, "arraydb");
    test_sql writer = test_sql_join(path, "arraydb");
    assert_rows(&writer, "", QUAKES "; insert into q(mag) values (1), (2)");
    sqlite3_stmt *scan = NULL;
    const char *query = "select (select count(*) from q b where b.mag > -a.mag) from q a";
    assert_int_equal(sqlite3_prepare_v2(reader.connection, query, -1, &scan, NULL), SQLITE_OK);
    while (sqlite3_step(scan) == SQLITE_ROW) {
        assert_int_equal(sqlite3_column_int(scan, 0), 2);
        assert_rows(&writer, "", "insert into q(mag) values (3)");
    }
    assert_int_equal(sqlite3_finalize(scan), SQLITE_OK);
    assert_rows(&reader, "4", "begin; select count(*) from q");
    assert_rows(&writer, "", "delete from q");
    assert_sql_fails(&reader, "locked", "insert into q(mag) values (4)");
    assert_rows(&reader, "0", "rollback; select count(*) from q");
    test_sql_leave(&reader);
    test_sql_leave(&writer);
}

/* Gives the bytes that were written. */
static uint64_t load_on_disk(const char *statement, int times) {
    simulated_disk *disk = simulated_disk_new();
    test_sql_disk d;
    test_sql_mount(&d, disk, "loads");
    test_sql t = test_sql_join("/lab.adb", "loads");
    assert_rows(&t, "", "begin;" QUAKES);
    for (int i = 1; i <= times; i++) {
        assert_rows(&t, "", statement, i, i);
    }
    assert_rows(&t, "5000", "commit; select count(*) from q");
    test_sql_leave(&t);
    sqlite3_vfs_unregister(&d.vfs.base);
    uint64_t written = simulated_disk_controls(disk)->bytes_written;
    simulated_disk_free(disk);
    return written;
}

static void test_single_inserts_are_one_bulk_load(void **state) {
    (void)state;
    assert_int_equal(
        load_on_disk("insert into q values (%d, ST_Point(%d %% 90, 0))", 5000),
        load_on_disk(
            "with recursive c(i) as (select %d union all select i + %d from c where i < 5000)"
            " insert into q select i, ST_Point(i %% 90, 0) from c",
            1));
}

/* With so small a budget the rows wait in a file, and the marks of scattered rowids overflow. */
static void test_more_rows_than_memory_holds(void **state) {
    test_sql *t = *state;
    assert_ok(t->db, arraydb_set_option(t->db, ARRAYDB_MEMORY, 4 << 20));
    assert_rows(t, "30000|450015000.0",
                QUAKES ";" COUNT_TO "insert into q(rowid, mag, geom) select"
                       " i * 7919 %% 30011 * 100, i, ST_Point(i %% 90, 0) from c;"
                       "select count(*), sum(mag) from q",
                30000);
    assert_rows(t, "70000",
                "begin;" COUNT_TO "insert into q select i, ST_Point(0, i %% 90) from c;"
                "select count(*) from q",
                40000);
    assert_sql_fails(t, "column geom",
                     COUNT_TO "insert into q select i, ST_Point(0, 91 * (i / 40000)) from c",
                     40000);
    assert_rows(t, "70000", "commit; select count(*) from q");
}

static arraydb_allocator usual_allocator;
static _Atomic int allocations_left;

static void *allocate_but_once(void *context, size_t size) {
    return --allocations_left == 0 ? NULL : usual_allocator.allocate(context, size);
}

static void test_any_allocation_may_fail(void **state) {
    test_sql *t = *state;
    assert_rows(t, "",
                "create virtual table z using arraydb_records(name text, geom geometry);"
                "insert into z values ('a', 'POLYGON((0 0,9 0,0 9,0 0))')");
    usual_allocator = t->db->runtime.allocator;
    t->db->runtime.allocator.allocate = allocate_but_once;
    for (int nth = 1; allocations_left <= 0; nth++) {
        allocations_left = nth;
        const char *rows = test_sql_run(
            t,
            "begin; replace into z(rowid, name, geom) values"
            " (1, 1.5, 'POLYGON((0 0,5 0,0 5,0 0))'), (7, 'b', 'POINT(1 1)');" COUNT_TO
            "select count(*) from c cross join z on ST_Contains(geom, ST_Point(i, 1))"
            " where name in ('1.5', 'c');"
            "select count(*) from spatial_join('z where length(name) = 1', 'select geom from z');"
            "select rowid from z where _near = 'POINT(8 8)' limit 1",
            6);
        if (strcmp(rows, "3 2 1") != 0) assert_contains(rows, "memory");
        int left = allocations_left;
        allocations_left = -1;
        (void)test_sql_run(t, "rollback");
        assert_rows(t, "a", "select name from z");
        allocations_left = left;
    }
    t->db->runtime.allocator = usual_allocator;
}

/* ---- A row, a frame and a record together ---- */

static test_sql start_lab(const char *vfs) {
    test_sql t = test_sql_join("/lab.adb", vfs);
    assert_rows(&t, "", "create table log(n);" QUAKES);
    assert_ok(t.db, arraydb_exec(t.db, "create array frames (t(0:*)) of int32"));
    return t;
}

static bool add_all(test_sql *t) {
    const int32_t cell = 7;
    return !*test_sql_run(t, "insert into log values (1)") &&
           arraydb_append(t->db, "frames", 0, 1, &cell, sizeof cell, NULL, NULL) == ARRAYDB_OK &&
           !*test_sql_run(t, "update q set mag = mag + 1; insert into q values (1, 'POINT(1 1)')");
}

static int count_all(test_sql *t) {
    arraydb_schema *schema = NULL;
    assert_ok(t->db, arraydb_describe(t->db, "frames", &schema));
    int count = (int)schema->domain.hi[0] + 1;
    arraydb_free(t->db, schema);
    assert_rows(t, "1 1|1",
                "select count(*) = %d from log; select count(*) = %d, total(mag) = %d from q"
                " where ST_Intersects(geom, 'POINT(1 1)')",
                count, count, count * (count + 1) / 2);
    return count;
}

static void test_crashes_and_failures_leave_all_or_none(void **state) {
    (void)state;
    test_sql_crashes l = {test_random_start(), count_all, 0};
    simulated_disk *disk = simulated_disk_new();
    simulated_controls *controls = simulated_disk_controls(disk);
    test_sql_disk d;
    test_sql_mount(&d, disk, "lab");
    test_sql t = start_lab("lab");
    controls->before_change = test_sql_lose_power;
    controls->context = &l;
    for (; l.committed < test_rounds(12); l.committed++) {
        assert_rows(&t, "", "begin");
        assert_true(add_all(&t));
        assert_rows(&t, "", "rollback; begin");
        assert_true(add_all(&t));
        assert_rows(&t, "", "savepoint s");
        assert_true(add_all(&t));
        assert_rows(&t, "", "rollback to s; commit");
    }
    controls->before_change = NULL;
    for (uint64_t nth = 1; nth == 1 || controls->failures > 0; nth++) {
        test_sql_leave(&t);
        simulated_disk_arm(disk, 0, 0, false);
        t = test_sql_join("/lab.adb", "lab");
        int count = count_all(&t);
        assert_in_range(count, l.committed, l.committed + 1);
        simulated_disk_arm(disk, nth, EIO, false);
        bool commits = !*test_sql_run(&t, "begin") && add_all(&t) && !*test_sql_run(&t, "commit");
        l.committed = count + commits;
    }
    test_sql_leave(&t);
    sqlite3_vfs_unregister(&d.vfs.base);
    simulated_disk_free(disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SQL_FILE(test_bad_declarations_leave_nothing),
        TEST_IN_SQL_FILE(test_any_name_will_do),
        TEST_IN_SQL_FILE(test_drop_and_rename_follow_the_transaction),
        TEST_IN_SQL_FILE(test_tables_from_c_appear_by_name),
        TEST_WITH_SQL(test_an_ordinary_database_names_the_file),
        TEST_WITH_SQL(test_no_other_table_stands_in),
        TEST_IN_SQL_FILE(test_what_converts_without_loss_is_taken),
        TEST_IN_SQL_FILE(test_an_update_keeps_other_columns_exactly),
        TEST_IN_SQL_FILE(test_rowids_and_conflicts),
        TEST_IN_SQL_FILE(test_reads_in_the_middle_of_writes),
        TEST_IN_SQL_FILE(test_more_rows_than_memory_holds),
        TEST_IN_SQL_FILE(test_any_allocation_may_fail),
        cmocka_unit_test(test_a_scan_keeps_its_snapshot_while_another_commits),
        cmocka_unit_test(test_single_inserts_are_one_bulk_load),
        cmocka_unit_test(test_crashes_and_failures_leave_all_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
