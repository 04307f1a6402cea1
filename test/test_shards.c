/* test_shards.c: a data set gives the same answers sharded as whole, and opens only what it needs.
 */
#include "sql_file.h"

#include "../src/shard/shard_index.h"
#include "failing_allocator.h"

/* Two files that get the same data. It is split in the second, on a disk that syncs nothing. */
typedef struct twins {
    test_sql whole;
    test_sql split;
    test_random random;
    arraydb_os os;
    vfs_instance vfs;
    int splits;
} twins;

static int skip_sync(void *file) {
    (void)file;
    return 0;
}

static int skip_sync_name(void *context, const char *path) {
    (void)path;
    return skip_sync(context);
}

static int start(void **state) {
    static int serial;
    twins *t = calloc(1, sizeof *t);
    if (!t) return 1;
    char name[32];
    (void)snprintf(name, sizeof name, "%d.adb", ++serial);
    t->whole = test_sql_join("file:whole?memory=1", "arraydb");
    t->os = *arraydb_default_os();
    t->os.sync = skip_sync;
    t->os.sync_name = skip_sync_name;
    vfs_describe(&t->vfs, "unsynced", &t->os);
    sqlite3_vfs_register(&t->vfs.base, 0);
    t->split = test_sql_join(test_path(name), "unsynced");
    t->random = test_random_start();
    t->splits = serial * 100000;
    *state = t;
    return 0;
}

static int stop(void **state) {
    twins *t = *state;
    test_sql_leave(&t->whole);
    test_sql_leave(&t->split);
    sqlite3_vfs_unregister(&t->vfs.base);
    free(t);
    return 0;
}

static int pick(twins *t, int lo, int hi) {
    return (int)test_random_between(&t->random, lo, hi);
}

/* Runs SQL on both. It must succeed, and give the same rows. */
static void agree(twins *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    const char *expected = test_sql_run(&t->whole, "%s", text);
    const char *found = test_sql_run(&t->split, "%s", text);
    if (strncmp(expected, "error:", 6) == 0 || strcmp(expected, found) != 0) {
        fail_msg("%s\nwhole: %.300s\nsplit: %.300s", text, expected, found);
    }
    sqlite3_free(text);
}

/* The same for the array language. */
static void agree_on(twins *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    agree(t, "SELECT quote(value) FROM arraydb_exec(%Q)", text);
    sqlite3_free(text);
}

/* Gives the number of shards. They lie beside the database. */
static int split_like(twins *t, const char *name, int count, const char *by, const char *like) {
    char *folder = sqlite3_mprintf("%s.%d", t->split.path, t->splits++);
    const char *made = test_sql_run(&t->split, "SELECT arraydb_shard(%Q, %d, %Q, %Q, %Q)", name,
                                    count, folder, by, like);
    sqlite3_free(folder);
    long shards = strtol(made, NULL, 10);
    if (shards < 1 || shards > count) fail_msg("%s", made);
    return (int)shards;
}

static int split(twins *t, const char *name, int count, const char *by) {
    return split_like(t, name, count, by, NULL);
}

#define assert_opens(t, count, check)                                                      \
    do {                                                                                   \
        uint64_t before = shard_handle_of((t)->split.db->cache)->openings;                 \
        check;                                                                             \
        assert_int_equal(shard_handle_of((t)->split.db->cache)->openings - before, count); \
    } while (0)

/* ---- Arrays ---- */

static void make_random_array(twins *t, int y, int x) {
    static const char *const types[] = {"int16", "float32", "uint8", "float64"};
    const char *type = types[pick(t, 0, 3)];
    agree_on(t, "create array a (y(%d:%d), x(%d:%d)) of %s tiling regular [0:63, 0:63]", y, y + 299,
             x, x + 399, type);
    for (int patches = pick(t, 0, 5); patches > 0; patches--) {
        int top = y + pick(t, 0, 100);
        int left = x + pick(t, 0, 150);
        agree_on(t,
                 "update a set a assign (%s) marray i in [%d:%d, %d:%d] values case when "
                 "mod(abs(i[0] + i[1]), %d) = 1 then null else mod(abs(i[0] * i[1]), 97) end",
                 type, top, top + pick(t, 0, 199), left, left + pick(t, 0, 249), pick(t, 1, 9));
    }
}

static void test_random_arrays(void **state) {
    twins *t = *state;
    for (int round = 0; round < test_rounds(6); round++) {
        int y = pick(t, -200, 200);
        int x = pick(t, -200, 200);
        make_random_array(t, y, x);
        split(t, "a", pick(t, 1, 12), NULL);
        agree_on(t, "select a, add_cells(a), min_cells(a), max_cells(a), count_cells(a > 40)");
        agree_on(t, "select a[%d, *:*], a[%d, %d], add_cells(a[%d:%d, *:*] * 2)",
                 y + pick(t, 0, 299), y + pick(t, 0, 299), x + pick(t, 0, 399), y + pick(t, 0, 99),
                 y + pick(t, 100, 299));
        agree(t, "SELECT count(value), sum(value * y) FROM a_cells WHERE x BETWEEN %d AND %d",
              x + pick(t, 0, 200), x + 210);
        agree_on(t, "create array b as a");
        agree_on(t, "update b set b[%d, %d] assign 1", y, x);
        agree_on(t, "select b");
        agree_on(t, "drop array a");
        agree_on(t, "drop array b");
    }
}

static void make_cube(twins *t) {
    agree_on(t, "create array a as marray i in [0:1023, 0:1023] values "
                "{mod(i[0] * i[1], 1009), (float64) i[0] / 8}");
    agree_on(t, "alter array a axis 0 set name = \"y\", coordinates = marray i in [0:1023] "
                "values i[0] * i[0]");
    agree_on(t, "alter array a set units = \"K\"");
}

static void test_an_array_opens_the_shards_that_a_box_touches(void **state) {
    twins *t = *state;
    make_cube(t);
    assert_int_equal(split(t, "a", 4, NULL), 4);
    assert_rows(&t->split, "[0:511,0:511] [0:511,512:1023] [512:1023,0:511] [512:1023,512:1023]",
                "SELECT domain FROM arraydb_shards");
    assert_opens(t, 0, agree(t, "SELECT * FROM arraydb_axes; SELECT * FROM arraydb_attributes"));
    assert_opens(t, 1, agree_on(t, "select a[600:700, 0:40].1"));
    assert_opens(t, 2, agree_on(t, "select a[y(100.0:400.0)].0"));
    assert_opens(t, 4, agree_on(t, "select add_cells(a.0)"));
    assert_sql_fails(&t->split, "sharded array",
                     "SELECT * FROM arraydb_exec('update a set a assign a')");
    assert_sql_fails(&t->split, "sharded array", "DELETE FROM a_cells WHERE y = 0");
    agree_on(t, "alter array a rename to b");
    agree_on(t, "select add_cells(b.0)");
}

static void test_a_sparse_array_is_balanced_by_its_tiles(void **state) {
    twins *t = *state;
    agree_on(t, "create array a (0:999999999999, 0:999999999999) of int32");
    for (int i = 0; i < 80; i++) {
        agree_on(t, "update a set a[%lld, %d] assign %d", 1LL << (12 + i % 20), i / 20 * 4096,
                 i + 1);
    }
    assert_int_equal(split(t, "a", 40, NULL), 40); /* more than may be open */
    assert_rows(&t->split, "80|1", "SELECT sum(count), max(count) <= 3 FROM arraydb_shards");
    agree_on(t, "select add_cells(a), max_cells(a)");
    agree(t, "SELECT sum(value * value) FROM a_cells WHERE value > 0");
}

/* ---- Record tables ---- */

static const char *const partitioners[] = {"grid", "str", "kd", "hilbert"};

/* `place` makes a geometry from u and v, which are spread evenly from 0 to 1. */
static void make_records(twins *t, int rows, const char *place) {
    agree(
        t,
        "CREATE VIRTUAL TABLE q USING arraydb_records(mag INTEGER, name TEXT, geom GEOMETRY);"
        "INSERT INTO q(rowid, mag, name, geom) WITH RECURSIVE n(i, u, v) AS (SELECT 0, 0, 0 UNION "
        "ALL SELECT i + 1, i * %d %% 10007 / 10007.0, i * i %% %d / 9000.0 FROM n WHERE i < %d) "
        "SELECT i * 3, nullif(i %% 9, 0), 'n' || i %% 5, %s FROM n WHERE i > 0;"
        "DELETE FROM q WHERE rowid %% 11 = 0",
        pick(t, 100, 9000), pick(t, 8000, 9000), rows, place);
}

static void compare_records(twins *t) {
    agree(t, "SELECT rowid, mag, name, hex(geom) FROM q ORDER BY rowid");
    agree(t, "SELECT count(*) FROM q; SELECT name FROM q WHERE rowid = %d", 3 * pick(t, 1, 9));
    agree(t,
          "SELECT count(*), sum(rowid) FROM q WHERE ST_Intersects(geom, "
          "ST_MakeEnvelope(0, 0.1, 0.%d, 0.6)) AND mag > %d",
          pick(t, 1, 9), pick(t, 0, 6));
    agree(t, "SELECT rowid FROM q(ST_Point(0.%d, 0.3)) LIMIT 20", pick(t, 1, 9));
}

static void test_every_partitioner_on_every_kind_of_table(void **state) {
    static const char *const places[] = {
        "ST_Point(u, v)", "ST_Point(u * u * u * u * u * u, v * v * v)", "ST_Point(0.25, 0.25)",
        ("CASE i % 7 WHEN 0 THEN NULL WHEN 1 THEN ST_Point(u, -v) ELSE "
         "ST_MakeEnvelope(u, v, u + v / 9 + 0.01, v + 0.01) END")};
    twins *t = *state;
    for (int round = 0; round < test_rounds(16); round++) {
        const char *by = partitioners[round % 4];
        int count = pick(t, 2, 7);
        make_records(t, round % 5 ? pick(t, 300, 900) : 6000, places[round / 4 % 4]);
        int made = split(t, "q", count, by);
        if (by != partitioners[0]) {
            assert_int_equal(made, count);
            assert_rows(&t->split, "1", "SELECT max(count) - min(count) <= 1 FROM arraydb_shards");
        }
        compare_records(t);
        agree(t, "DROP TABLE q");
    }
}

static void test_more_shards_than_rows(void **state) {
    twins *t = *state;
    for (int i = 0; i < 8; i++) {
        int rows = i < 4 ? 3 : 0;
        make_records(t, rows, "ST_Point(u, v)");
        assert_in_range(split(t, "q", 50, partitioners[i % 4]), 1, rows ? rows : 1);
        compare_records(t);
        agree(t, "DROP TABLE q");
    }
}

static void make_lattice(twins *t) {
    agree(t, "CREATE VIRTUAL TABLE q USING arraydb_records(mag INTEGER, name TEXT, geom POINT);"
             "INSERT INTO q WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE "
             "i < 3599) SELECT i / 60, 'n' || i, ST_Point(i / 60, i %% 60) FROM n");
}

static void test_records_open_the_shards_that_a_filter_leaves(void **state) {
    twins *t = *state;
    make_lattice(t);
    assert_int_equal(split(t, "q", 36, "str"), 36); /* more than may be open */
    assert_opens(t, 1,
                 agree(t, "SELECT sum(mag) FROM q WHERE ST_Intersects(geom, "
                          "ST_MakeEnvelope(11, 11, 18, 18))"));
    assert_opens(t, 6, agree(t, "SELECT max(name) FROM q WHERE mag = 33"));
    assert_opens(t, 0, agree(t, "SELECT max(name) FROM q WHERE mag > 60"));
    compare_records(t);
    agree(t,
          "SELECT count(*), sum(left_id * right_id) FROM spatial_join('q', 'q', 'dwithin', 1.5)");
    agree_on(t, "select density(q, [0:5, 0:5], x(0:60), y(0:60))");
    assert_sql_fails(&t->split, "is sharded", "INSERT INTO q(mag) VALUES (1)");
    assert_sql_fails(&t->split, "is sharded", "DELETE FROM q");
    agree(t, "ALTER TABLE q RENAME TO r; SELECT sum(mag) FROM r");
}

/* ---- Ordinary tables ---- */

static const char *random_value(twins *t) {
    static const char *const values[] = {
        "NULL",  "7",  "'7'",   "CAST(7 AS INTEGER)",    "12.5", "'k3'", "'K3'",
        "x'01'", "40", "'007'", "CAST('12' AS NUMERIC)", "-1",   "''",   "1e300"};
    return values[pick(t, 0, BASE_COUNT(values) - 1)];
}

static void test_random_tables(void **state) {
    static const char *const types[] = {"", "INTEGER", "TEXT", "TEXT COLLATE NOCASE", "REAL"};
    static const char *const operators[] = {"=", "<", "<=", ">", ">=", "IS", "!="};
    static const char *const columns[] = {"k", "k", "v", "id", "k COLLATE NOCASE"};
    twins *t = *state;
    for (int round = 0; round < test_rounds(10); round++) {
        bool has_rowids = pick(t, 0, 2);
        agree(
            t,
            "CREATE TABLE e(id INTEGER PRIMARY KEY, k %s, v, \"a \"\"b\" AS (id * 2)) %s;"
            "CREATE INDEX by_v ON e(v); INSERT INTO e WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL "
            "SELECT i + 1 FROM n WHERE i < %d) SELECT i * 2, CASE i %% 7 WHEN 0 THEN NULL WHEN 1 "
            "THEN 'k' || (i %% 5) WHEN 2 THEN 'K' || (i %% 5) WHEN 3 THEN '00' || (i %% 9) WHEN 4 "
            "THEN i / 2.0 ELSE i %% 13 END, iif(i %% 4, i %% 50, x'01') FROM n",
            types[round % 5], has_rowids ? "" : "WITHOUT ROWID", pick(t, 1, 300));
        const char *by = round % 4 == 3 ? NULL : "k";
        split(t, "e", pick(t, 1, 6), by);
        agree(t, "SELECT id, quote(k), quote(v), \"a \"\"b\" FROM e ORDER BY id");
        if (has_rowids) agree(t, "SELECT rowid FROM e WHERE rowid BETWEEN 9 AND 60 ORDER BY 1");
        for (int i = 0; i < 20; i++) {
            agree(t, "SELECT count(*), sum(id) FROM e WHERE %s %s %s %s %s %s %s",
                  columns[pick(t, 0, 4)], operators[pick(t, 0, 6)], random_value(t),
                  i % 2 ? "OR" : "AND", columns[pick(t, 0, 4)], operators[pick(t, 0, 6)],
                  random_value(t));
        }
        agree(t, "SELECT count(*), sum(a.id * b.id) FROM e AS a JOIN e AS b ON a.k = b.k");
        agree(t, "SELECT count(*), sum(a.id * b.id) FROM e AS a JOIN e AS b ON a.k = b.id");
        agree(t, "DROP TABLE e");
    }
}

static void test_tables_of_events_are_split_alike(void **state) {
    twins *t = *state;
    agree(t, "CREATE TABLE events(id INTEGER PRIMARY KEY, run); CREATE TABLE tracks(event INT, e);"
             "INSERT INTO events WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
             "WHERE i < 400) SELECT i, i %% 3 FROM n; INSERT INTO tracks SELECT a.id, b.id FROM "
             "events AS a, events AS b WHERE b.id <= a.id %% 7 AND a.id NOT BETWEEN 101 AND 200;"
             "CREATE VIEW energy AS SELECT id, sum(e) AS e FROM events, tracks WHERE id = event "
             "GROUP BY id");
    assert_int_equal(split(t, "EVENTS", 4, NULL), 4);
    assert_int_equal(split_like(t, "tracks", 4, "event", "events"), 4);
    assert_rows(&t->split, "1|100 | 201|300 302|400",
                "SELECT least_key, greatest_key FROM arraydb_shards WHERE name = 'tracks'");
    assert_opens(t, 1, agree(t, "SELECT * FROM events WHERE id = '250'"));
    assert_opens(t, 2, agree(t, "SELECT count(*) FROM tracks WHERE event > 250"));
    assert_opens(t, 2, agree(t, "SELECT * FROM events WHERE id IN (1, 2, 399) ORDER BY id"));
    assert_opens(t, 7, agree(t, "SELECT * FROM energy ORDER BY id"));
    assert_sql_fails(&t->split, "is sharded", "UPDATE events SET run = 1");
    agree(t, "DROP VIEW energy; ALTER TABLE tracks RENAME TO hits; SELECT sum(e) FROM hits");
}

/* The reader holds no lock, so the writer soon overwrites what it has not read yet. */
static void test_a_commit_during_a_query_never_gives_a_mixture(void **state) {
    twins *t = *state;
    agree(t, "CREATE TABLE e(v); INSERT INTO e WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT "
             "i + 1 FROM n WHERE i < 9000) SELECT 7 FROM n");
    split(t, "e", 1, NULL);
    test_sql shard =
        test_sql_join(test_sql_run(&t->split, "SELECT path FROM arraydb_shards"), "unsynced");
    sqlite3_stmt *rows = NULL;
    sqlite3_prepare_v2(t->split.connection, "SELECT v FROM e", -1, &rows, NULL);
    assert_int_equal(sqlite3_step(rows), SQLITE_ROW);
    assert_rows(&shard, "", "UPDATE e SET v = 8; UPDATE e SET v = 9; UPDATE e SET v = 10");
    int rc;
    while ((rc = sqlite3_step(rows)) == SQLITE_ROW) {
        assert_int_equal(sqlite3_column_int(rows, 0), 7);
    }
    assert_int_equal(rc, SQLITE_ERROR);
    assert_contains(sqlite3_errmsg(t->split.connection), "e-00000.adb' of 'e' has changed");
    sqlite3_finalize(rows);
    test_sql_leave(&shard);
}

/* ---- For tasks ---- */

static void carry(twins *t, test_sql *job, const char *name) {
    buffer packed = {0};
    api_call call;
    int rc = api_enter(t->split.db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = shard_pack(call.worker, call.txn, name, &packed);
    assert_ok(t->split.db, api_leave(&call, rc));
    rc = api_enter(job->db, ARRAYDB_WRITE, &call);
    if (rc == ARRAYDB_OK) {
        rc = shard_unpack(call.worker, call.txn, name, (span){packed.bytes, packed.size});
    }
    if (rc == ARRAYDB_OK) {
        static const bool last[] = {false, false, false, true};
        rc = shard_confine(call.worker, call.txn.cache, name, last, BASE_COUNT(last));
    }
    buffer_free(call.worker, &packed);
    assert_ok(job->db, api_leave(&call, rc));
}

static void assert_prunes_rows(twins *t, const char *text, const bool expected[4]) {
    bool chosen[] = {true, true, true, true};
    shard_set *set = NULL;
    const row_source *rows = NULL;
    api_call call;
    int rc = api_enter(t->split.db, ARRAYDB_READ, &call);
    if (rc == ARRAYDB_OK) rc = shard_load(call.worker, call.txn, &call.arena, "q", &set);
    if (rc == ARRAYDB_OK) rc = search_open(call.worker, call.txn, &call.arena, text, &rows);
    if (rc == ARRAYDB_OK) rc = shard_prune_rows(call.worker, set, rows, chosen);
    if (rc == ARRAYDB_OK) rc = shard_verify(call.worker, set, chosen);
    assert_ok(t->split.db, api_leave(&call, rc));
    assert_memory_equal(chosen, expected, sizeof chosen);
}

static void test_a_job_file_reads_a_subset(void **state) {
    twins *t = *state;
    make_cube(t);
    make_lattice(t);
    agree(t, "CREATE TABLE e AS SELECT mag FROM q ORDER BY mag");
    test_sql job = test_sql_join("file:job?memory=1", "arraydb");
    for (const char *name = "a\0q\0e\0"; *name; name += 2) {
        assert_int_equal(split(t, name, 4, NULL), 4);
        carry(t, &job, name);
    }
    assert_opens(t, 0, assert_prunes_rows(t, "q WHERE mag > 40", (bool[]){0, 0, 1, 1}));
    assert_rows(&job, "900|45",
                "CREATE VIRTUAL TABLE e USING arraydb_sharded; SELECT count(*), min(mag) FROM e");
    test_sql_run(&job, "SELECT arraydb_refresh()");
    assert_rows(&job, "900|30.0", "SELECT count(*), min(ST_Y(geom)) FROM q");
    assert_rows(&job, "64.0|75.0",
                "SELECT array_value('min_cells(a.1)'), array_value('max_cells(a[y(360000.0)].1)')");
    test_sql_leave(&job);
}

static void test_a_table_is_not_taken_for_a_missing_array(void **state) {
    twins *t = *state;
    assert_rows(&t->split, "",
                "CREATE TABLE plain(a); CREATE TABLE parted(a);"
                "INSERT INTO parted VALUES (1), (2)");
    split(t, "parted", 2, NULL);
    test_sql_run(&t->split, "SELECT arraydb_claim_names()");
    arraydb *db = t->split.db;
    assert_int_equal(arraydb_exec(db, "select plain"), ARRAYDB_NOTFOUND);
    assert_contains(arraydb_errmsg(db), "it takes SQL");
    assert_int_equal(arraydb_exec(db, "select 1 from parted"), ARRAYDB_NOTFOUND);
    assert_contains(arraydb_errmsg(db), "it takes SQL");
}

static void test_many_data_sets_keep_within_one_budget(void **state) {
    enum {
        USES = 12,
        BUDGET = 16 << 20
    };
    twins *t = *state;
    arraydb *db = t->split.db;
    assert_ok(db, arraydb_exec(db, "create array a as marray i in [0:1023, 0:1023] values "
                                   "i[0] * 0.5 + i[1]"));
    split(t, "a", 2, NULL);
    static failing_allocator memory;
    arraydb_allocator allocator = failing_allocator_table(&memory);
    assert_ok(db, arraydb_open_with(t->split.path, ARRAYDB_OPEN_READONLY, &allocator, NULL, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, BUDGET));
    arraydb_stmt *uses[USES];
    for (int i = 0; i < USES; i++) {
        assert_ok(db, arraydb_prepare(db, "select a", &uses[i], NULL));
        assert_int_equal(arraydb_step(uses[i]), ARRAYDB_ROW);
    }
    for (int64_t place = 0; place < (int64_t)USES * 256; place++) {
        int64_t y = place / 16 % 16 * 64;
        int64_t x = place % 16 * 64;
        double cell;
        assert_ok(db, arraydb_column_read(uses[place / 256], 0, &(arraydb_box){2, {y, x}, {y, x}},
                                          &cell, sizeof cell, NULL));
        assert_true(cell == (double)y * 0.5 + (double)x);
    }
    assert_in_range(memory.peak_bytes, 0, BUDGET);
    for (int i = 0; i < USES; i++) {
        arraydb_finalize(uses[i]);
    }
    assert_ok(db, arraydb_close(db));
}

int main(void) {
#define WITH_TWINS(test) cmocka_unit_test_setup_teardown(test, start, stop)
    const struct CMUnitTest tests[] = {
        WITH_TWINS(test_random_arrays),
        WITH_TWINS(test_an_array_opens_the_shards_that_a_box_touches),
        WITH_TWINS(test_a_sparse_array_is_balanced_by_its_tiles),
        WITH_TWINS(test_every_partitioner_on_every_kind_of_table),
        WITH_TWINS(test_more_shards_than_rows),
        WITH_TWINS(test_records_open_the_shards_that_a_filter_leaves),
        WITH_TWINS(test_random_tables),
        WITH_TWINS(test_tables_of_events_are_split_alike),
        WITH_TWINS(test_a_commit_during_a_query_never_gives_a_mixture),
        WITH_TWINS(test_a_table_is_not_taken_for_a_missing_array),
        WITH_TWINS(test_many_data_sets_keep_within_one_budget),
        WITH_TWINS(test_a_job_file_reads_a_subset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
