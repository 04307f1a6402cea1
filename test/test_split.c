/* test_split.c: a query that is planned, run and merged gives the answer of the unsharded file. */
#include "random_query.h"
#include "sql_file.h"

#include "../src/cluster/split.h"
#include "../src/sql/share.h"

#include <math.h>

#define MOST_TASKS 7
#define LAYOUTS 2
#define QUERIES_PER_WORLD 25

static test_sql_disk disk;
static test_sql plain;
static test_sql sharded[LAYOUTS];

/* %d is the seed. */
static const char tables[] =
    "CREATE TEMP TABLE dice AS WITH RECURSIVE r(i, x) AS (SELECT 1, %d UNION ALL SELECT i + 1, "
    "  x * 48271 %% 2147483647 FROM r WHERE i < 1500) "
    "  SELECT i, x %% 1009 AS a, x / 1009 %% 1013 AS b, x / 7 %% 997 AS c FROM r;"
    "CREATE VIRTUAL TABLE quakes USING arraydb_records(mag REAL, place TEXT, geom POINT, "
    "  time TIME, srid=4326);"
    "INSERT INTO quakes SELECT nullif(c %% 70, 3) / 10.0, nullif('p' || (c %% 9), 'p0'), "
    "  iif(i %% 97, ST_SetSRID(ST_Point(a * 48 / 1009.0, b * 32 / 1013.0), 4326), NULL), "
    "  strftime('%%Y-%%m-%%dT%%H:%%M:%%f', 1.6e9 + c * 40000.25, 'unixepoch') FROM dice;"
    "CREATE VIRTUAL TABLE towns USING arraydb_records(name TEXT, geom POINT, srid=4326);"
    "INSERT INTO towns SELECT 't' || i, ST_SetSRID(ST_Point(b / 22.0, c / 32.0), 4326) FROM dice "
    "LIMIT 20;"
    "CREATE VIRTUAL TABLE zones USING arraydb_records(name TEXT, geom POLYGON, srid=4326);"
    "INSERT INTO zones SELECT 'z' || i, ST_MakeEnvelope(a / 20.0, b / 30.0, a / 20.0 + 9.3, "
    "  b / 30.0 + 7.7, 4326) FROM dice LIMIT 12;"
    "CREATE VIRTUAL TABLE lots USING arraydb_records(geom POLYGON, srid=4326);"
    "INSERT INTO lots SELECT ST_MakeEnvelope(a %% 20, b %% 20, a %% 20 + 2, b %% 20 + 2, 4326) "
    "FROM dice LIMIT 60;"
    "CREATE TABLE events(id INTEGER PRIMARY KEY, run INTEGER, tag TEXT COLLATE NOCASE, code TEXT, "
    "energy REAL);"
    "INSERT INTO events SELECT i, a %% 7, substr('aAbBc', b %% 5 + 1, 1), c %% 4, nullif(c, c / 11 "
    "* 11) / 3.0 "
    "  FROM dice LIMIT 400;"
    "UPDATE events SET energy = iif(id = 1, 9e999, -9e999), run = 9 WHERE id < 3;"
    "CREATE TABLE tracks(event INTEGER, pt REAL);"
    "INSERT INTO tracks SELECT nullif(a %% 420, 5), b / 10.0 FROM dice;"
    "CREATE TABLE names(name TEXT); CREATE TABLE words(word TEXT COLLATE NOCASE);"
    "INSERT INTO names VALUES ('1'), ('10'), ('9'), ('A'), ('B'), ('a'), ('b'), (NULL);"
    "INSERT INTO words SELECT * FROM names;"
    "CREATE TABLE runs(run INTEGER PRIMARY KEY, beam TEXT);"
    "INSERT INTO runs VALUES (1, 'p'), (2, 'Pb'), (3, 'p'), (40, 'e');"
    "CREATE VIEW hot AS SELECT id, energy FROM events WHERE energy > 100;"
    "INSERT INTO arraydb_functions VALUES ('hardest', 'e', 'SELECT max(pt) FROM tracks WHERE event "
    "= e'),"
    "  ('passes', 'e, least', 'hardest(e) > least');"
    "DROP TABLE dice";

/* The files here need not outlive a crash. */
static int skip_sync(void *file) {
    (void)file;
    return 0;
}

static int skip_sync_name(void *context, const char *path) {
    (void)context;
    (void)path;
    return 0;
}

static void execute(test_sql *t, const char *text) {
    if (strncmp(test_sql_run(t, "%s", text), "error", 5) == 0) fail_msg("%s: %s", text, t->rows);
}

static void make_cube(test_sql *t, test_random random) {
    static float cells[24][32][48];
    for (size_t i = 0; i < sizeof cells / sizeof(float); i++) {
        bool is_land = i / 48 % 32 < 9 && i % 48 < 20;
        cells[i / 48 / 32][i / 48 % 32][i % 48] =
            is_land ? NAN : (float)(30 * test_random_unit(&random));
    }
    arraydb_field field = {.type = ARRAYDB_FLOAT32};
    arraydb_schema schema = {
        .domain = {3, {0, 0, 0}, {23, 31, 47}}, .field_count = 1, .fields = &field};
    schema.axes[0] = (arraydb_axis){.name = "time",
                                    .role = ARRAYDB_ROLE_TIME,
                                    .units = "days since 2000-01-01",
                                    .origin = 15,
                                    .step = 30.4,
                                    .tile = 4};
    schema.axes[1] = (arraydb_axis){.name = "lat",
                                    .role = ARRAYDB_ROLE_LATITUDE,
                                    .units = "degrees_north",
                                    .origin = 0.5,
                                    .step = 1,
                                    .tile = 8};
    schema.axes[2] = (arraydb_axis){.name = "lon",
                                    .role = ARRAYDB_ROLE_LONGITUDE,
                                    .units = "degrees_east",
                                    .origin = 0.5,
                                    .step = 1,
                                    .tile = 16};
    for (int axis = 0; axis < 3; axis++) {
        schema.axes[axis].coordinates = ARRAYDB_COORDINATES_REGULAR;
    }
    assert_ok(t->db, arraydb_create(t->db, "sst", &schema));
    assert_ok(t->db, arraydb_write(t->db, "sst", &schema.domain, cells, sizeof cells, NULL));
    assert_ok(
        t->db,
        arraydb_exec(
            t->db,
            "create array dem as case when sst[0, *:*, *:*] > 2 then (int16) (sst[1, *:*, "
            "*:*] * 9) else null end tiling regular [0:7, 0:7];"
            "create array wind as {sst[2, *:*, *:*] as u, dem as v} tiling regular [0:7, 0:7];"
            "create array ring as (int32) (coalesce(sst[4, *:*, *:*], 0) / 5);"
            "create array mask as sst[3, *:*, *:*] > 10;"
            "create array holes (y(0:999), x(0:999)) of int32 tiling regular [0:15, 0:15];"
            "update holes set holes[0:31, 0:47] assign dem;"
            "create function anomaly(a) as a - avg_cells(a along time by month of year)"));
}

/* The connection holds on to its sql_file until leave(). */
static test_sql join(const char *path) {
    test_sql t = {.path = path};
    sql_file *file = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    assert_int_equal(sqlite3_open_v2(path, &t.connection, flags, "unsynced"), SQLITE_OK);
    assert_int_equal(sql_register_main(t.connection, &file), SQLITE_OK);
    assert_int_equal(arraydb_from_sqlite(t.connection, NULL, &t.db), SQLITE_OK);
    return t;
}

static sql_file *file_of(const test_sql *t) {
    return ((sql_share *)t->db->owner_context)->file;
}

static void leave(test_sql *t) {
    sql_file_release(file_of(t));
    test_sql_leave(t);
}

static test_sql make_file(const char *name, test_random random) {
    test_sql t = join(test_path(name));
    execute(&t, "BEGIN");
    make_cube(&t, random);
    char *text = sqlite3_mprintf(tables, (int)test_random_between(&random, 1, 1 << 30));
    execute(&t, text);
    sqlite3_free(text);
    execute(&t, "COMMIT; SELECT arraydb_refresh()");
    return t;
}

static void shard(test_sql *t, const char *name, int count, const char *by, const char *like) {
    char *text = sqlite3_mprintf("SELECT arraydb_shard(%Q, %d, %Q || '.parts', %Q, %Q)", name,
                                 count, t->path, by, like);
    execute(t, text);
    sqlite3_free(text);
}

static int start(void **state) {
    (void)state;
    disk.os = *arraydb_default_os();
    disk.os.sync = skip_sync;
    disk.os.sync_name = skip_sync_name;
    vfs_describe(&disk.vfs, "unsynced", &disk.os);
    sqlite3_vfs_register(&disk.vfs.base, 0);
    test_random random = test_random_start();
    plain = make_file("plain.adb", random);
    for (int i = 0; i < LAYOUTS; i++) {
        test_sql *t = &sharded[i];
        *t = make_file(i ? "many.adb" : "few.adb", random);
        int count = i ? 9 : 3;
        static const char *const names[] = {"sst", "dem", "wind", "holes", "lots", "events"};
        for (size_t n = 0; n < BASE_COUNT(names); n++) {
            shard(t, names[n], n == 0 || n == 5 ? count : 3, NULL, NULL);
        }
        shard(t, "quakes", count, i ? "grid" : "hilbert", NULL);
        shard(t, "names", 3, "name", NULL);
        shard(t, "words", 3, "word", NULL);
        shard(t, "tracks", count, "event", "events");
    }
    return 0;
}

static int stop(void **state) {
    (void)state;
    leave(&plain);
    for (int i = 0; i < LAYOUTS; i++) {
        leave(&sharded[i]);
    }
    return 0;
}

/* ---- A submission ---- */

typedef struct submission {
    runtime runtime;
    worker *w;
    arena arena;
    sql_file *file;
    const char *job;
    const char *result;
    const char *partials[MOST_TASKS];
    size_t task_count;
    split_units units;
    split_display display;
} submission;

static const char *empty_file(const char *name) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fclose(file);
    return path;
}

static int plan(submission *s, test_sql *t, split_request request) {
    *s = (submission){.w = &s->runtime.caller, .job = empty_file("job")};
    runtime_init(&s->runtime, NULL, &disk.os);
    s->runtime.threads = 2;
    s->file = file_of(t);
    return split_plan(s->w, s->file, &s->arena, &request, s->job, &s->units);
}

static int run(submission *s, size_t tasks) {
    size_t units = s->units.count;
    s->task_count = BASE_MIN(tasks, units);
    int rc = ARRAYDB_OK;
    for (size_t i = 0; i < s->task_count && rc == ARRAYDB_OK; i++) {
        size_t first = i * units / s->task_count;
        s->partials[i] = empty_file((char[]){'p', (char)('0' + i), 0});
        rc =
            split_run(s->w, s->job, first, (i + 1) * units / s->task_count - first, s->partials[i]);
    }
    return rc;
}

static int merge(submission *s) {
    s->result = empty_file("result");
    return split_merge(s->w, s->job, s->partials, s->task_count, s->result);
}

static void finish(submission *s) {
    arena_free(s->w, &s->arena);
    runtime_destroy(&s->runtime);
}

static void submit(submission *s, test_sql *t, split_request request, size_t tasks) {
    int rc = plan(s, t, request);
    if (rc == ARRAYDB_OK) rc = run(s, tasks);
    if (rc == ARRAYDB_OK) rc = merge(s);
    if (rc == ARRAYDB_OK)
        rc = split_collect(s->w, s->file, &s->arena, s->result, request.into, &s->display);
    if (rc != ARRAYDB_OK) fail_msg("%s: %s", request.query, s->w->message);
}

/* ---- Answers as text, with the names of their columns ---- */

static int add_text(void *text, const char *bytes, size_t size) {
    sqlite3_str_append(text, bytes, (int)size);
    return 0;
}

static char *ask_arrays(test_sql *t, const char *query) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    arraydb_stmt *stmt = NULL;
    assert_ok(t->db, arraydb_prepare(t->db, query, &stmt, NULL));
    int rc = arraydb_step(stmt);
    if (rc != ARRAYDB_ROW && rc != ARRAYDB_DONE) fail_msg("%s: %s", query, arraydb_errmsg(t->db));
    sqlite3_str_appendall(text, "row");
    for (int i = 0; rc == ARRAYDB_ROW && i < arraydb_column_count(stmt); i++) {
        arraydb_type type = arraydb_column_type(stmt, i);
        sqlite3_str_appendf(text, "|%s is of type %d: ", arraydb_column_name(stmt, i), type);
        if (type != ARRAYDB_NULL) assert_ok(t->db, arraydb_column_print(stmt, i, add_text, text));
    }
    arraydb_finalize(stmt);
    return sqlite3_str_finish(text);
}

static int compare_rows(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *ask_sql(test_sql *t, const char *query, bool is_ordered) {
    static char *rows[20000];
    size_t count = 0;
    sqlite3_stmt *stmt = NULL;
    int rc = sqlite3_prepare_v2(t->connection, query, -1, &stmt, NULL);
    while (stmt && (rc = sqlite3_step(stmt)) == SQLITE_ROW && count < BASE_COUNT(rows)) {
        char *row = NULL;
        for (int i = 0; i < sqlite3_column_count(stmt); i++) {
            int type = sqlite3_column_type(stmt, i);
            const unsigned char *bytes = sqlite3_column_text(stmt, i);
            row = sqlite3_mprintf("%z|%c %s", row, "?irtbn"[type],
                                  type == SQLITE_BLOB ? NULL : bytes);
            for (int k = 0; type == SQLITE_BLOB && k < sqlite3_column_bytes(stmt, i); k++) {
                row = sqlite3_mprintf("%z%c%c", row, 'p' - bytes[k] / 16, 'p' - bytes[k] % 16);
            }
        }
        rows[count++] = row;
    }
    if (rc != SQLITE_DONE) fail_msg("%s: %s", query, sqlite3_errmsg(t->connection));
    if (!is_ordered) qsort((void *)rows, count, sizeof *rows, compare_rows);
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (int i = 0; i < sqlite3_column_count(stmt); i++) {
        sqlite3_str_appendf(text, "|%s", sqlite3_column_name(stmt, i));
    }
    for (size_t i = 0; i < count; i++) {
        sqlite3_str_appendf(text, "\n%z", rows[i]);
    }
    sqlite3_finalize(stmt);
    return sqlite3_str_finish(text);
}

/* Frees both. Numbers but small whole ones may differ by rounding. */
static void assert_alike(const char *query, char *expected, char *actual) {
    const char *a = expected;
    const char *b = actual;
    while (*a || *b) {
        char *a_end = NULL;
        char *b_end = NULL;
        bool are_numbers = *a >= '0' && *a <= '9' && *b >= '0' && *b <= '9';
        double x = are_numbers ? strtod(a, &a_end) : 0;
        double y = are_numbers ? strtod(b, &b_end) : 0;
        bool is_whole = x == floor(x) && y == floor(y) && x < 1e6;
        if (are_numbers ? x != y && (is_whole || fabs(x - y) > 1e-6 * fmax(x, 1)) : *a != *b)
            fail_msg("%s gives\n%.200s\nand not\n%.200s", query, b - BASE_MIN(b - actual, 60),
                     a - BASE_MIN(a - expected, 60));
        a = are_numbers ? a_end : a + 1;
        b = are_numbers ? b_end : b + 1;
    }
    sqlite3_free(expected);
    sqlite3_free(actual);
}

/* `twin` is what gives the answer on one file. */
static void check_request(split_request request, const char *twin, bool is_sql) {
    static const size_t task_counts[] = {2, MOST_TASKS, 3, 1, 4};
    static size_t turn;
    bool is_ordered = strstr(twin, "ORDER BY") || strstr(twin, "_near");
    for (int round = 0; round < test_rounds(LAYOUTS); round++) {
        submission s;
        submit(&s, &sharded[round % LAYOUTS], request,
               task_counts[turn++ % BASE_COUNT(task_counts)]);
        assert_int_equal(s.display.is_sql, is_sql);
        test_sql result = test_sql_join(s.result, "arraydb");
        if (is_sql) {
            assert_alike(request.query, ask_sql(&plain, twin, is_ordered),
                         ask_sql(&result, s.display.statement, is_ordered));
        } else {
            assert_alike(request.query, ask_arrays(&plain, twin),
                         ask_arrays(&result, s.display.statement));
        }
        test_sql_leave(&result);
        finish(&s);
    }
}

static void check_arrays(const char *query) {
    check_request((split_request){.query = query}, query, false);
}

static void check_sql(const char *query) {
    check_request((split_request){.query = query}, query, true);
}

static void check_refusal(split_request request, const char *reason) {
    submission s;
    if (plan(&s, &sharded[0], request) == ARRAYDB_OK) fail_msg("%s is accepted", request.query);
    assert_contains(s.w->message, reason);
    finish(&s);
}

#define assert_refused(text, reason) check_refusal((split_request){.query = (text)}, reason)

/* ---- The array language ---- */

static void expressions_and_stencils(void **state) {
    (void)state;
    check_arrays("dem");
    check_arrays("select sst[2:5, *:*, *:*] * mask + dem as `a``b`, wind, dem[30, 40], sdom(dem)");
    check_arrays(
        "marray y in [1:30], x in [1:46] values dem[y - 1, x] + dem[y + 1, x] - 2 * dem[y, x + 1]");
    check_arrays("select convolve(dem, <[0:2, 0:2] 1, 0, -1; 2, 0, -2; 1, 0, -1>)[3:28, 5:40], "
                 "rolling_mean(sst, 7 along time)[*:*, 10:12, *:*], running_sum(dem along lon)");
    check_arrays("select scale(dem, [0:9, 0:9]), marray i in [0:30] values dem[mod(i * 7, 32), i]");
    check_arrays("select anomaly(sst)[*:*, 8:10, *:*], dem - avg_cells(dem * dem)");
    check_arrays("sort sst[*:*, 9:10, 0:3] along time as t by avg_cells(sst[t, *:*, *:*])");
    check_arrays("select holes[20:40, 30:60], holes[900:902, 900:902], wind[20, 30]");
    check_arrays("select avg_cells(a) from dem as a where max_cells(a) > 5");
    check_arrays("select avg_cells(a) from dem as a where max_cells(a) < 5");
}

static void condensers(void **state) {
    (void)state;
    check_arrays(
        "select add_cells(sst), avg_cells(sst), min_cells(dem), max_cells(sst), add_cells(dem), "
        "count_cells(sst > 3), stddev_pop(sst), var_samp(dem), some_cells(dem > 260), "
        "all_cells(dem > 0)");
    check_arrays("select (max_cells(sst) - dem[20, 20]) / avg_cells(sst * sst), avg_cells(wind), "
                 "avg_cells(sst[*:*, 0:8, 0:19]), count_cells(holes is null), add_cells(holes)");
    check_arrays("select avg_cells(sst along time), max_cells(sst along lat, lon)[3:9], "
                 "add_cells(dem along lat)");
    check_arrays(
        "select avg_cells(sst weighted by area), avg_cells(sst along lat, lon weighted by area), "
        "stddev_samp(sst weighted by dem)");
    check_arrays("select avg_cells(sst along time by year), max_cells(sst along time by month of "
                 "year)[*:*, 9, 9], "
                 "add_cells(dem along lat, lon by 5), avg_cells(sst along lat, lon by ring)");
    check_arrays(
        "select max_cells(avg_cells(sst along time)), avg_cells(anomaly(sst) * anomaly(sst)), "
        "count_cells(sst > avg_cells(sst)), median_cells(avg_cells(sst along lat, lon))");
    check_arrays("select histogram(sst, 7, 0, 30), histogram(dem, 5), max_cells(histogram(dem))");
    check_arrays("select argmax(sst), argmin(dem), argmax(sst along time), median_cells(dem), "
                 "quantile_cells(sst, [0.1, 0.9] along time)");
}

static void records_on_grids(void **state) {
    (void)state;
    check_arrays(
        "select density(quakes where mag > 4, [0:15, 0:23]), density(quakes, dem, avg(mag))");
    check_arrays("select density(quakes, [0:3, 0:3] by month), add_cells(density(quakes, dem)), "
                 "rasterize(lots, dem)");
    check_arrays("avg_cells(case when rasterize(zones where name < 'z4', dem) is not null then dem "
                 "else null end)");
}

static bool has_answer(arraydb *db, const char *query) {
    arraydb_stmt *stmt = NULL;
    sqlite3_str *text = sqlite3_str_new(NULL);
    bool has = arraydb_prepare(db, query, &stmt, NULL) == ARRAYDB_OK &&
               arraydb_step(stmt) == ARRAYDB_ROW &&
               (arraydb_column_type(stmt, 0) == ARRAYDB_NULL ||
                arraydb_column_print(stmt, 0, add_text, text) == ARRAYDB_OK);
    arraydb_finalize(stmt);
    sqlite3_free(sqlite3_str_finish(text));
    return has;
}

/* Returns whether it names a sharded array. */
static bool check_random_query(test_sql *whole, test_sql *parts, const char *query, size_t tasks) {
    submission s;
    int rc = plan(&s, parts, (split_request){.query = query});
    bool is_refused = rc != ARRAYDB_OK && strstr(s.w->message, "reads no sharded");
    if (rc == ARRAYDB_OK) rc = run(&s, tasks);
    if (rc == ARRAYDB_OK) rc = merge(&s);
    if (rc == ARRAYDB_OK) rc = split_collect(s.w, s.file, &s.arena, s.result, NULL, &s.display);
    if (rc != ARRAYDB_OK && !is_refused) fail_msg("%s: %s", query, s.w->message);
    if (!is_refused) {
        test_sql result = test_sql_join(s.result, "arraydb");
        assert_alike(query, ask_arrays(whole, query), ask_arrays(&result, s.display.statement));
        test_sql_leave(&result);
    }
    finish(&s);
    return !is_refused;
}

static int check_world(worker *w, test_random *random, int number) {
    twin t = {.w = w};
    world arrays;
    world_create(&arrays, random, &t, test_random_between(random, 30, 2000));
    char name[32];
    snprintf(name, sizeof name, "world%d.adb", number);
    const char *path = test_path(name);
    assert_ok(arrays.db, arraydb_backup(arrays.db, path));
    test_sql whole = {.db = arrays.db};
    test_sql parts = join(path);
    for (int i = 1; i < WORLD_ARRAYS; i++) {
        shard(&parts, arrays.arrays[i]->text, (int)test_random_between(random, 1, 5), NULL, NULL);
    }
    int checked = 0;
    for (int i = 0; i < QUERIES_PER_WORLD; i++) {
        scratch_mark mark = scratch_save(w);
        const char *query = random_query(&arrays, random, &t)->text;
        size_t tasks = (size_t)test_random_between(random, 1, 4);
        checked += has_answer(arrays.db, query) && check_random_query(&whole, &parts, query, tasks);
        scratch_restore(w, mark);
    }
    leave(&parts);
    assert_ok(arrays.db, arraydb_close(arrays.db));
    scratch_free(w);
    return checked;
}

static void random_expressions(void **state) {
    (void)state;
    runtime rt;
    runtime_init(&rt, NULL, NULL);
    test_random random = test_random_start();
    int checked = 0;
    for (int round = 0; round < test_rounds(4); round++) {
        checked += check_world(&rt.caller, &random, round);
    }
    runtime_destroy(&rt);
    print_message("%d expressions\n", checked);
    assert_true(checked > QUERIES_PER_WORLD);
}

/* ---- SQL ---- */

static void selections(void **state) {
    (void)state;
    check_sql("SELECT rowid, * FROM quakes WHERE ST_Intersects(geom, ST_MakeEnvelope(3, 3, 20, "
              "12)) AND mag > 2");
    check_sql("select id, hardest(id) h from main.Events where passes(id, 80) -- the cut");
    check_sql("SELECT e.*, beam FROM runs JOIN events AS e USING (run) WHERE (SELECT count(*) FROM "
              "tracks WHERE event = id) > 4;");
    check_sql(
        "SELECT DISTINCT upper(tag), run % 2 FROM events ORDER BY 2 DESC, upper(tag) LIMIT 2, 3");
    check_sql("SELECT id, -energy energy FROM events ORDER BY tag DESC, energy NULLS LAST, id "
              "LIMIT 20 OFFSET 5");
    check_sql("SELECT time FROM quakes ORDER BY time DESC LIMIT 50");
    check_sql("SELECT id FROM events WHERE energy > (SELECT avg(energy) FROM events WHERE id > 2)");
    check_sql("SELECT a.id, b.id FROM events a JOIN events b ON b.id = 401 - a.id WHERE b.id < 30 "
              "AND a.run IS DISTINCT FROM 2");
    check_sql("SELECT beam, id FROM runs LEFT OUTER JOIN events e ON e.run = runs.run AND id < 40");
    check_sql("SELECT id, pt FROM events LEFT JOIN tracks ON event = id AND pt > 99 WHERE id "
              "BETWEEN 100 AND 200");
    check_sql("SELECT id FROM hot WHERE id % 2");
    check_sql("SELECT name, array_value('avg_cells(sst[lat($1), lon($2)])', ST_Y(geom), "
              "ST_X(geom)) FROM towns");
}

static void aggregates(void **state) {
    (void)state;
    check_sql("SELECT count(*), count(mag), sum(mag), total(mag), avg(mag), min(time), max(place), "
              "5 FROM quakes");
    check_sql("SELECT count(*), sum(run), avg(run), max(id), 'none' FROM events WHERE id > 9999");
    check_sql("SELECT tag, max(id) FROM events WHERE id % 400 = 399");
    check_sql("SELECT tag, count(*) FROM events WHERE id + 0 = 399");
    check_sql("SELECT run, sum(energy), avg(energy), total(energy), sum(id) FILTER (WHERE id > "
              "300) FROM events GROUP BY 1");
    check_sql("SELECT count(*) AS n, upper(min(tag)) FROM events GROUP BY tag HAVING tag <> 'B' "
              "ORDER BY n DESC, 2");
    check_sql("SELECT code, run + 1 \"r r\", round(avg(id) + run, 2) FROM events e GROUP BY "
              "e.code, \"r r\" "
              "HAVING code = 2 AND count(*) > (SELECT count(*) FROM runs) ORDER BY -\"r r\", "
              "sum(id) LIMIT 4");
    check_sql("SELECT place, ST_Area(ST_ConvexHullAgg(geom)), ST_Extent(geom) FROM quakes GROUP BY "
              "place");
    check_sql(
        "WITH chosen AS (SELECT id, run r FROM events WHERE passes(id, 50)) "
        "SELECT beam, count(*) FROM (SELECT * FROM chosen) JOIN runs ON r = run GROUP BY beam");
    check_sql("SELECT lat, avg(value), count(*) FROM sst_cells WHERE lon < 30 GROUP BY lat");
}

static void searches_and_joins(void **state) {
    (void)state;
    check_sql("SELECT rowid, _distance FROM quakes WHERE _near = ST_Point(20, 16) AND mag > 4 "
              "ORDER BY _distance LIMIT 9");
    check_sql(
        "SELECT place FROM quakes q WHERE _near = ST_Point(5, 5) AND _radius = 300000 LIMIT 5");
    check_sql("SELECT name, count(*) FROM towns t JOIN quakes q ON q._near = t.geom AND q._radius "
              "= 200000 GROUP BY name ORDER BY name");
    check_sql("SELECT * FROM spatial_join('quakes WHERE place = ''p2''', 'zones', 'within')");
    check_sql("SELECT name, count(*) FROM spatial_join('zones', 'quakes', 'contains') JOIN zones "
              "ON zones.rowid = left_id GROUP BY name");
    check_sql("SELECT * FROM spatial_join('quakes', 'quakes', 'dwithin', 30000) WHERE left_id < "
              "right_id");
    check_sql("SELECT * FROM nearest_join('quakes WHERE mag > 6', 'towns', 2)");
    check_sql(
        "SELECT * FROM nearest_join('towns WHERE name <> ''t3''', 'quakes WHERE mag > 4', 3)");
    check_sql("SELECT * FROM array_sample('dem', 'towns')");
    check_sql("SELECT rowid FROM quakes WHERE mag = (SELECT mag FROM quakes WHERE _near = "
              "ST_Point(9, 9) LIMIT 1) ORDER BY 1");
}

static void analyses(void **state) {
    (void)state;
    check_sql("SELECT * FROM zonal_stats('dem', 'zones')");
    check_sql("SELECT name, time, mean, rank() OVER (PARTITION BY name ORDER BY max, step) "
              "FROM zonal_stats('sst[0:5, *:*, *:*] + 1', 'zones') z JOIN zones ON zones.rowid = "
              "z.zone_id ORDER BY 1, 2");
    check_sql("SELECT geom FROM convex_hull('quakes WHERE mag > 3')");
    check_sql("SELECT geom FROM convex_hull('quakes WHERE mag > 99')");
    check_sql("SELECT * FROM skyline('quakes WHERE mag > 1', 'sw')");
    check_sql("SELECT ST_Area(geom), ST_NumGeometries(geom) FROM polygon_union('lots')");
    check_sql("SELECT * FROM column_histogram('quakes', 'mag', 4, 1, 6)");
}

static void merges_of_the_user(void **state) {
    (void)state;
    check_request((split_request){"SELECT DISTINCT tag FROM events",
                                  "SELECT count(DISTINCT tag) AS n FROM partials", NULL},
                  "SELECT count(DISTINCT tag) AS n FROM events", true);
    check_request(
        (split_request){"SELECT * FROM (SELECT run, count(*) n FROM events GROUP BY run)",
                        "SELECT beam, sum(n) n FROM partials JOIN runs USING (run) GROUP BY beam",
                        NULL},
        "SELECT beam, count(*) n FROM events JOIN runs USING (run) GROUP BY beam", true);
}

/* ---- Pruning, storing and drawing ---- */

static size_t shards_read(const char *query) {
    submission s;
    assert_int_equal(plan(&s, &sharded[1], (split_request){.query = query}), ARRAYDB_OK);
    finish(&s);
    return s.units.shards_read;
}

static void pruning(void **state) {
    (void)state;
    assert_int_equal(shards_read("avg_cells(sst)"), 9);
    assert_int_equal(shards_read("avg_cells(sst[20:21, 20:21, 40:41] * 2)"), 1);
    assert_int_equal(shards_read("SELECT * FROM events e WHERE e.id = 7"), 1);
    assert_int_equal(shards_read("SELECT * FROM events WHERE id IN (1, 400) AND run > 1"), 2);
    assert_int_equal(shards_read("SELECT * FROM events WHERE id > 400.5"), 0);
    assert_int_equal(shards_read("SELECT * FROM events WHERE id = 7 OR run = 1"), 9);
    assert_int_equal(shards_read("SELECT * FROM events WHERE id < '7'"), 9);
    assert_int_equal(shards_read("SELECT * FROM names WHERE name = 'b'"), 1);
    check_sql("SELECT * FROM names WHERE name > 5");
    check_sql("SELECT * FROM words WHERE word = 'a'");
    assert_int_equal(shards_read("SELECT * FROM quakes WHERE mag > 99"), 0);
    assert_int_equal(
        shards_read("SELECT * FROM quakes WHERE ST_Within(geom, ST_MakeEnvelope(1, 1, 4, 4))"), 1);
    assert_int_equal(
        shards_read("SELECT * FROM quakes WHERE _near = ST_Point(4, 4) AND _radius = 9000"), 1);
}

static void storing(void **state) {
    (void)state;
    test_sql *t = &sharded[0];
    static const split_request requests[] = {
        {"avg_cells(sst along time by year)", NULL, "yearly"},
        {"select max_cells(dem) as top, avg_cells(sst[0, 0:1, 0:1]) as land", NULL, "numbers"},
        {"SELECT id, code, run AS ID FROM events WHERE id > 390", NULL, "it's last"}};
    for (size_t i = 0; i < BASE_COUNT(requests); i++) {
        submission s;
        submit(&s, t, requests[i], 3);
        assert_null(s.display.statement);
        assert_int_not_equal(
            split_collect(s.w, s.file, &s.arena, s.result, requests[i].into, &s.display),
            ARRAYDB_OK);
        finish(&s);
    }
    assert_alike(
        "yearly",
        ask_arrays(&plain,
                   "select avg_cells(sst along time by year)[time(\"2001\"), lat(10:20)] as a"),
        ask_arrays(t, "select yearly[time(\"2001\"), lat(10:20)] as a"));
    assert_alike("numbers",
                 ask_sql(&plain, "SELECT max(value) AS top, NULL AS land FROM dem_cells", true),
                 ask_sql(t, "SELECT * FROM numbers", true));
    assert_alike("last",
                 ask_sql(&plain,
                         "SELECT id, run AS \"ID:1\" FROM events WHERE id > 390 AND code = 2",
                         false),
                 ask_sql(t, "SELECT id, \"ID:1\" FROM \"it's last\" WHERE code = 2", false));
    check_refusal((split_request){"dem", NULL, "runs"}, "runs");
    check_refusal((split_request){"select dem, dem", NULL, "two"}, "only one array");
}

static char *read_picture(const char *path, size_t *size) {
    char *bytes = malloc(1 << 20);
    FILE *file = fopen(path, "rb");
    assert_true(bytes && file);
    *size = fread(bytes, 1, 1 << 20, file);
    fclose(file);
    return bytes;
}

static void plots(void **state) {
    (void)state;
    static const char *const layers[] = {"--bare --size 96 max_cells(sst along time)",
                                         "--bare --size 90 --heat quakes where mag > 2"};
    const char *paths[] = {test_path("one file.png"), test_path("in parts.png")};
    for (size_t i = 0; i < BASE_COUNT(layers); i++) {
        assert_ok(plain.db, arraydb_plot(plain.db, paths[0], layers[i]));
        char *command = sqlite3_mprintf(".plot \"%s\" %s", paths[1], layers[i]);
        submission s;
        submit(&s, &sharded[1], (split_request){.query = command}, 5);
        finish(&s);
        sqlite3_free(command);
        size_t sizes[2];
        char *pictures[] = {read_picture(paths[0], &sizes[0]), read_picture(paths[1], &sizes[1])};
        assert_int_equal(sizes[0], sizes[1]);
        assert_memory_equal(pictures[0], pictures[1], sizes[0]);
        free(pictures[0]);
        free(pictures[1]);
    }
}

/* ---- Failures ---- */

static void refusals(void **state) {
    (void)state;
    assert_refused("avg_cells(mask * 1)", "no sharded data");
    assert_refused("SELECT * FROM runs", "no sharded data");
    assert_refused("create array b as dem", "it writes");
    assert_refused("select dem into pile", "it writes");
    assert_refused("DELETE FROM events", "it writes");
    assert_refused("WITH e AS (SELECT 1 FROM events) DELETE FROM runs", "it writes");
    assert_refused("explain select dem", "one select");
    assert_refused("SELECT id FROM events; SELECT 2", "one SELECT");
    assert_refused("SELECT typo FROM events", "no such column: typo");
    assert_refused("SELECT id FROM events WHERE id = ?", "parameters");
    assert_refused("encode(dem, \"npy\")", "only arrays and numbers");
    assert_refused("SELECT id FROM events UNION SELECT event FROM tracks", "compound");
    assert_refused("SELECT * FROM events RIGHT JOIN runs USING (run)", "RIGHT or FULL");
    assert_refused("SELECT sum(energy) OVER (ORDER BY id) FROM events", "window");
    assert_refused("SELECT count(DISTINCT run) FROM events", "DISTINCT");
    assert_refused("SELECT group_concat(tag) FROM events", "group_concat");
    assert_refused("SELECT 1 FROM events GROUP BY run HAVING ST_Collect(NULL) IS NULL",
                   "ST_Collect");
    assert_refused("SELECT max(code COLLATE NOCASE) FROM events", "COLLATE");
    assert_refused("SELECT (SELECT count(events.id)) FROM events", "correlated");
    assert_refused("SELECT DISTINCT run FROM events ORDER BY id", "DISTINCT");
    assert_refused("SELECT max(n) FROM (SELECT count(*) n FROM events)", "nothing to divide");
    assert_refused("SELECT count(*) FROM (SELECT id FROM events LIMIT 5)", "nothing to divide");
    assert_refused("WITH events(id) AS (SELECT 1) SELECT id FROM events", "nothing to divide");
    assert_refused("SELECT * FROM delaunay('quakes')", "nothing to divide");
    assert_refused("SELECT * FROM column_histogram('quakes', 'mag', 4, NULL, 6)",
                   "nothing to divide");
    assert_refused("SELECT name FROM towns, quakes WHERE quakes._near = towns.geom LIMIT 3",
                   "ORDER BY");
    assert_refused("SELECT * FROM events, arraydb_exec('drop array mask')", "arraydb_exec");
    assert_refused(".export a.npy dem", "only .plot");
    assert_refused(".plot a.gif sst", "only a .png");
    assert_refused(".plot a.png sst", "slice");
    assert_refused(".plot a.png avg_cells(sst along lat, lon)", "a chart");
    assert_refused(".plot a.png SELECT id, energy FROM events", "each task would run");
    check_refusal((split_request){"dem", "SELECT 1", NULL}, "--merge is for SQL");
    check_refusal((split_request){"SELECT id FROM events", "SELECT run FROM partials", NULL},
                  "no such column");
    check_refusal((split_request){"SELECT id FROM events", "DROP TABLE runs", NULL}, "one SELECT");
    execute(&sharded[0], "CREATE TEMP TABLE runs(run)");
    assert_refused("SELECT * FROM events JOIN runs USING (run)", "temporary");
    execute(&sharded[0], "DROP TABLE temp.runs");
}

static void tasks_share_no_random_draw(void **state) {
    (void)state;
    execute(&sharded[0], "CREATE VIEW tickets AS SELECT id, random() AS lot FROM events;"
                         "CREATE VIEW winners AS SELECT id FROM tickets WHERE lot > 0;"
                         "INSERT INTO arraydb_functions(name, args, body) "
                         "VALUES ('coin', 'x', 'iif(random() > 0, x, NULL)')");
    assert_refused("SELECT id FROM events WHERE id IN (SELECT id FROM events ORDER BY random() "
                   "LIMIT 9)",
                   "random()");
    assert_refused("SELECT id FROM events WHERE id IN winners", "random()");
    assert_refused("SELECT id FROM events WHERE id > (SELECT coin(5))", "random()");
    assert_refused("WITH c AS MATERIALIZED (SELECT id, randomblob(4) AS r FROM events) "
                   "SELECT count(*) FROM c JOIN c AS d USING (id, r)",
                   "random()");
    assert_refused("SELECT * FROM spatial_join('quakes', 'towns WHERE random() > 0')", "random()");
    assert_refused("SELECT avg(coin(5)) FROM events", "random() twice");
    execute(&sharded[0], "DROP VIEW winners; DROP VIEW tickets;"
                         "DELETE FROM arraydb_functions WHERE name = 'coin'");
    check_sql("SELECT count(*) FROM events WHERE random() IS NOT NULL");
}

static void planning_reads_little(void **state) {
    (void)state;
    test_sql *t = &sharded[0];
    assert_ok(t->db,
              arraydb_exec(t->db, "create array big as marray x in [0:4199, 0:4199] values 2f"));
    shard(t, "big", 2, NULL, NULL);
    assert_refused("histogram(sqrt(big), 4)", "submit that first");
}

static void a_merge_takes_each_unit_once(void **state) {
    (void)state;
    submission s;
    assert_int_equal(plan(&s, &sharded[0], (split_request){.query = "avg_cells(sst)"}), ARRAYDB_OK);
    assert_int_equal(run(&s, 3), ARRAYDB_OK);
    s.task_count = 2;
    assert_int_equal(merge(&s), ARRAYDB_ERROR);
    assert_contains(s.w->message, "of the job's");
    s.task_count = 3;
    s.partials[2] = s.partials[1];
    assert_int_equal(merge(&s), ARRAYDB_ERROR);
    assert_contains(s.w->message, "starts at unit");
    submission other;
    assert_int_equal(plan(&other, &sharded[0], (split_request){.query = "avg_cells(sst)"}),
                     ARRAYDB_OK);
    assert_int_equal(merge(&s), ARRAYDB_ERROR);
    assert_contains(s.w->message, "not a partial result of this job");
    finish(&other);
    finish(&s);
}

static void a_missing_shard_is_named(void **state) {
    (void)state;
    static const char *const queries[] = {"max_cells(sst)", "SELECT count(*) FROM events"};
    const char *aside = test_path("aside");
    for (size_t i = 0; i < BASE_COUNT(queries); i++) {
        submission s;
        assert_int_equal(plan(&s, &sharded[0], (split_request){.query = queries[i]}), ARRAYDB_OK);
        const char *path = s.units.units[s.units.count - 1].shard;
        assert_int_equal(rename(path, aside), 0);
        assert_int_not_equal(run(&s, 2), ARRAYDB_OK);
        assert_contains(s.w->message, strrchr(path, '/') + 1);
        assert_int_equal(rename(aside, path), 0);
        assert_int_equal(run(&s, 2), ARRAYDB_OK);
        finish(&s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_and_stencils),
        cmocka_unit_test(condensers),
        cmocka_unit_test(records_on_grids),
        cmocka_unit_test(random_expressions),
        cmocka_unit_test(selections),
        cmocka_unit_test(aggregates),
        cmocka_unit_test(searches_and_joins),
        cmocka_unit_test(analyses),
        cmocka_unit_test(merges_of_the_user),
        cmocka_unit_test(pruning),
        cmocka_unit_test(storing),
        cmocka_unit_test(plots),
        cmocka_unit_test(refusals),
        cmocka_unit_test(tasks_share_no_random_draw),
        cmocka_unit_test(planning_reads_little),
        cmocka_unit_test(a_merge_takes_each_unit_once),
        cmocka_unit_test(a_missing_shard_is_named),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
