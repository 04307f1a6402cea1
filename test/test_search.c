/* test_search.c: searches from C and joins, with answers worked out by hand. */
#include "failing_allocator.h"
#include "search_twin.h"

#include "../src/format/wkt.h"

static const arraydb_column columns[] = {{"geom", ARRAYDB_GEOMETRY}, {"time", ARRAYDB_TIME}};

static int start(void **state) {
    return arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, (arraydb **)state);
}

static int stop(void **state) {
    return arraydb_close(*state);
}

#define IN_MEMORY(test) cmocka_unit_test_setup_teardown(test, start, stop)

/* The geometries are WKT with semicolons between, and "null". Row i is 49 * i seconds into 1970. */
static void fill(arraydb *db, const char *name, arraydb_shape shape, int srid, const char *texts) {
    assert_ok(db,
              arraydb_records_create(db, name, &(arraydb_table){2, columns, shape, srid, NULL}));
    worker *w = &db->runtime.caller;
    for (int64_t time = 49000000; *texts; time += 49000000) {
        span text = {(const uint8_t *)texts, strcspn(texts, ";")};
        uint8_t is_null = strncmp(texts, "null", 4) == 0;
        buffer wkb = {0};
        if (!is_null) assert_ok(db, wkt_read(w, text, srid, &wkb));
        uint64_t offsets[] = {0, wkb.size};
        arraydb_values values[] = {{.values = is_null ? (const void *)"" : wkb.bytes,
                                    .nulls = &is_null,
                                    .offsets = offsets},
                                   {.values = &time}};
        assert_ok(db, arraydb_records_append(db, name,
                                             &(arraydb_rows){.count = 1, .columns = values}, NULL));
        buffer_free(w, &wkb);
        texts += text.size + (texts[text.size] == ';');
    }
}

/* Row i + 1 lies at x = i % columns * step and y = i / columns * step. */
static void fill_grid(arraydb *db, const char *name, size_t count, size_t across, double step) {
    double *xy = malloc(2 * count * sizeof *xy);
    for (size_t i = 0; xy && i < count; i++) {
        size_t line = i / across;
        xy[i] = (double)(i % across) * step;
        xy[count + i] = (double)line * step;
    }
    arraydb_values values = {.x = xy, .y = xy + count};
    assert_ok(
        db, arraydb_records_create(db, name, &(arraydb_table){1, columns, ARRAYDB_POINT, 0, NULL}));
    assert_ok(db, arraydb_records_append(
                      db, name, &(arraydb_rows){.count = count, .columns = &values}, NULL));
    free(xy);
}

static char answer[WORKER_MESSAGE_SIZE];

/* The ids in their order, or the message. */
static const char *find(arraydb *db, const char *name, arraydb_search search) {
    arraydb_cursor *cursor;
    arraydb_rows rows;
    int rc = arraydb_records_search(db, name, &search, &cursor);
    size_t size = 0;
    answer[0] = '\0';
    while (cursor && (rc = arraydb_cursor_next(cursor, &rows)) == ARRAYDB_ROW) {
        for (size_t i = 0; i < rows.count; i++) {
            size += (size_t)snprintf(answer + size, sizeof answer - size, "%s%" PRId64,
                                     size ? " " : "", rows.ids[i]);
        }
    }
    assert_int_equal(arraydb_cursor_close(cursor), ARRAYDB_OK);
    return rc == ARRAYDB_DONE ? answer : arraydb_errmsg(db);
}

#define WINDOW(...) ((arraydb_search){.window = (double[]){__VA_ARGS__}})
#define AROUND(x, y, most) ((arraydb_search){.around = (double[]){x, y}, .limit = most})
#define WHERE(text) ((arraydb_search){.where = text})

/* `how` is a relation, "nearest" or "distance", and `amount` is for the last two. */
static int join(arraydb *db, const char *left, const char *right, const char *how, double amount,
                search_twin_pairs *out) {
    api_call call;
    const row_source *a;
    const row_source *b;
    row_stream *stream;
    relation_kind kind;
    *out = (search_twin_pairs){0};
    int rc = api_enter(db, ARRAYDB_READ, &call);
    worker *w = call.worker;
    if (rc == ARRAYDB_OK) rc = search_open(w, call.txn, &call.arena, left, &a);
    if (rc == ARRAYDB_OK) rc = search_open(w, call.txn, &call.arena, right, &b);
    if (rc == ARRAYDB_OK) {
        rc = relation_parse(how, &kind) ? join_relation(w, &call.arena, a, b, kind, &stream)
             : *how == 'n' ? join_nearest(w, &call.arena, a, b, (int64_t)amount, INFINITY, &stream)
                           : join_distance(w, &call.arena, a, b, amount, &stream);
    }
    if (rc == ARRAYDB_OK) rc = search_twin_read(w, stream, out);
    return api_leave(&call, rc);
}

/* The pairs, sorted, as "1-2 1-3", or the message. */
static const char *pairs(arraydb *db, const char *left, const char *right, const char *how,
                         double amount) {
    search_twin_pairs found;
    int rc = join(db, left, right, how, amount, &found);
    if (rc == ARRAYDB_OK) search_twin_sort(&found);
    answer[0] = '\0';
    for (size_t i = 0, size = 0; i < found.count; i++) {
        size += (size_t)snprintf(answer + size, sizeof answer - size, "%s%" PRId64 "-%" PRId64,
                                 size ? " " : "", found.pairs[i].left, found.pairs[i].right);
    }
    free(found.pairs);
    return rc == ARRAYDB_OK ? answer : arraydb_errmsg(db);
}

/* ---- Searches ---- */

static void a_window_spans_the_antimeridian(void **state) {
    arraydb *db = *state;
    fill(db, "p", ARRAYDB_POINT, 4326,
         "POINT(179 0);POINT(-179 0);POINT(0 0);POINT(180.00000000000006 50)");
    assert_string_equal(find(db, "p", WINDOW(170, -10, -170, 10)), "1 2");
    assert_string_equal(find(db, "p", WINDOW(170, 40, -170, 60)), "4");
    assert_string_equal(
        find(db, "p", WHERE("ST_Intersects(geom, ST_MakeEnvelope(170, -9, -170, 9))")), "1 2");
    fill(db, "l", ARRAYDB_ANY_SHAPE, 4326,
         "LINESTRING(-179 0, 179 0);LINESTRING(160 30, 179 10.5)");
    assert_string_equal(find(db, "l", WINDOW(170, -10, -170, 10)), "1");
    assert_string_equal(find(db, "l", WINDOW(5, 0, 5, 0)), "1");
    assert_string_equal(find(db, "l", WINDOW(-INFINITY, 20, INFINITY, INFINITY)), "2");
    fill(db, "flat", ARRAYDB_POINT, 0, "POINT(1 1);POINT(300 3)");
    assert_string_equal(find(db, "flat", WINDOW(5, 0, 0, 5)),
                        "flat lies in a plane, so a window cannot run from 5 back to 0");
}

static void the_nearest_on_the_sphere(void **state) {
    arraydb *db = *state;
    fill(db, "p", ARRAYDB_POINT, 4326,
         "POINT(0 61);POINT(1.5 60);POINT(179 0);POINT(-179.9 0);POINT(0 89.5);POINT(180 89.9)");
    assert_string_equal(find(db, "p", AROUND(0, 60, 2)), "2 1");
    assert_string_equal(find(db, "p", AROUND(179.9, 0, 2)), "4 3");
    assert_string_equal(find(db, "p", AROUND(0, 89.9, 2)), "6 5");
    assert_string_equal(
        find(db, "p",
             (arraydb_search){.around = (double[]){0.5, 60}, .radius = &(double){55597.1}}),
        "2");
    assert_string_equal(
        find(db, "p",
             (arraydb_search){.around = (double[]){0.5, 60}, .radius = &(double){55596.9}}),
        "");
    assert_contains(find(db, "p", AROUND(35, 139, 1)), "swapped");
}

static void the_nearest_is_exact_and_ties_go_to_the_lowest_rowid(void **state) {
    arraydb *db = *state;
    fill(db, "g", ARRAYDB_ANY_SHAPE, 0,
         "LINESTRING(-1 10, 10 -1);POINT(3 4);POINT(-4 3);POINT(0 5)");
    assert_string_equal(find(db, "g", AROUND(0, 0, 99)), "2 3 4 1");
    assert_string_equal(
        find(db, "g",
             (arraydb_search){.around = (double[]){0, 0}, .where = "rowid >= 3", .limit = 1}),
        "3");
    fill(db, "origin", ARRAYDB_POINT, 0, "POINT(0 0)");
    assert_string_equal(pairs(db, "origin", "g", "nearest", 2), "1-2 1-3");
    assert_string_equal(pairs(db, "origin", "g", "nearest", 1e18), "1-1 1-2 1-3 1-4");
    assert_string_equal(pairs(db, "origin", "g", "nearest", 0), "");
}

static void distances_too_small_or_large_to_square_are_in_order(void **state) {
    arraydb *db = *state;
    fill(db, "p", ARRAYDB_POINT, 0,
         "POINT(3e200 0);POINT(2e200 0);POINT(0 3e-200);POINT(2e-200 0)");
    assert_string_equal(find(db, "p", AROUND(0, 0, 9)), "4 3 2 1");
    assert_string_equal(pairs(db, "p WHERE rowid = 4", "p", "nearest", 3), "4-2 4-3 4-4");
}

static void bounds_lose_no_digit(void **state) {
    arraydb *db = *state;
    fill(db, "p", ARRAYDB_POINT, 0, "POINT(0 5000000.1);POINT(0 5000000.3)");
    assert_string_equal(find(db, "p", WINDOW(0, 5000000.0, 0, 5000000.2)), "1");
    assert_string_equal(find(db, "p", (arraydb_search){.times = (int64_t[]){49000000, 97999999}}),
                        "1");
    assert_string_equal(find(db, "p", WHERE("time > '1970-01-01T02:00:49+02:00'")), "2");
    assert_string_equal(find(db, "p", (arraydb_search){.id = &(int64_t){2}}), "2");
    assert_string_equal(find(db, "p", (arraydb_search){.id = &(int64_t){3}}), "");
}

static void null_and_empty_are_nowhere(void **state) {
    arraydb *db = *state;
    fill(db, "p", ARRAYDB_POINT, 4326, "POINT(5 5);POINT EMPTY;null");
    assert_string_equal(find(db, "p", (arraydb_search){0}), "1 2 3");
    assert_string_equal(find(db, "p", WINDOW(-180, -90, 180, 90)), "1");
    assert_string_equal(find(db, "p", AROUND(0, 0, 3)), "1");
    assert_string_equal(find(db, "p", WHERE("geom IS NULL")), "3");
    assert_string_equal(find(db, "p", WHERE("ST_Disjoint(geom, 'POINT(5 5)')")), "2");
    assert_string_equal(pairs(db, "p", "p", "disjoint", 0), "1-2 2-1 2-2");
    assert_string_equal(pairs(db, "p", "p", "equals", 0), "1-1 2-2");
    assert_string_equal(pairs(db, "p", "p", "distance", INFINITY), "1-1");
    assert_string_equal(pairs(db, "p", "p", "nearest", 3), "1-1");
}

static void mistakes_are_named(void **state) {
    arraydb *db = *state;
    fill_grid(db, "p", 4, 2, 1);
    assert_contains(find(db, "q", (arraydb_search){0}), "q");
    assert_contains(find(db, "p", WINDOW(0, 5, 1, 4)), "west, south, east and north");
    assert_contains(find(db, "p", (arraydb_search){.times = (int64_t[]){0, 1}}),
                    "no column of times");
    assert_contains(find(db, "p", (arraydb_search){.radius = &(double){1}}), "around");
    assert_contains(
        find(db, "p", (arraydb_search){.around = (double[]){0, 0}, .radius = &(double){-1}}),
        "0 or more");
    assert_contains(find(db, "p", (arraydb_search){.columns = (const char *[]){"mag", NULL}}),
                    "no column mag");
    assert_contains(find(db, "p", WHERE("rowid % 2 = 0")), "needs SQL");
    assert_contains(find(db, "p", WHERE("rowid = 1) OR (1")), "parenthesis");
    assert_contains(pairs(db, "p, p", "p", "within", 0), "expected a table");
    assert_contains(pairs(db, "p WHERE", "p", "within", 0), "expected a table");
    assert_contains(pairs(db, "select * from p", "p", "within", 0), "needs SQL");
    assert_contains(pairs(db, "p", "p", "nearest", -1), "0 or more");
    assert_contains(pairs(db, "p", "p", "distance", NAN), "0 or more");
    assert_string_equal(
        pairs(db, " \"p\" where [rowid]=1 -- one", "`p`/**/WHERE(oid<3)", "distance", 1),
        "1-1 1-2");
}

static void cursors_take_turns_and_keep_their_snapshots(void **state) {
    arraydb *db = *state;
    fill_grid(db, "p", 20000, 20000, 1);
    arraydb_cursor *cursors[2];
    assert_ok(db, arraydb_records_search(db, "p", NULL, &cursors[0]));
    assert_ok(db, arraydb_records_search(db, "p", &AROUND(-1, 0, 0), &cursors[1]));
    assert_ok(db, arraydb_drop(db, "p"));
    assert_int_equal(arraydb_close(db), ARRAYDB_BUSY);
    size_t counts[2] = {0};
    for (size_t turn = 0; counts[0] + counts[1] < 40000; turn = !turn) {
        arraydb_rows rows;
        assert_int_equal(arraydb_cursor_next(cursors[turn], &rows),
                         counts[turn] < 20000 ? ARRAYDB_ROW : ARRAYDB_DONE);
        for (size_t i = 0; i < rows.count; i++, counts[turn]++) {
            assert_true(rows.columns[0].x[i] == (double)(rows.ids[i] - 1));
            assert_true(turn == 0 || (rows.ids[i] == (int64_t)counts[1] + 1 &&
                                      rows.distances[i] == (double)rows.ids[i]));
        }
    }
    assert_ok(db, arraydb_cursor_close(cursors[0]));
    assert_ok(db, arraydb_cursor_close(cursors[1]));
}

/* ---- Joins ---- */

static void a_point_on_a_shared_edge(void **state) {
    arraydb *db = *state;
    fill(db, "p", ARRAYDB_POINT, 0, "POINT(1 0.5)");
    fill(db, "s", ARRAYDB_POLYGON, 0,
         "POLYGON((0 0,1 0,1 1,0 1,0 0));POLYGON((1 0,2 0,2 1,1 1,1 0))");
    assert_string_equal(pairs(db, "p", "s", "within", 0), "");
    assert_string_equal(pairs(db, "p", "s", "intersects", 0), "1-1 1-2");
    assert_string_equal(pairs(db, "s", "p", "touches", 0), "1-1 2-1");
    assert_string_equal(pairs(db, "p", "s", "distance", 0), "1-1 1-2");
    assert_string_equal(find(db, "p", WHERE("ST_Within(geom, ST_MakeEnvelope(0, 0, 1, 1))")), "");
    assert_string_equal(find(db, "p", WHERE("ST_Covers(ST_MakeEnvelope(0, 0, 1, 1), geom)")), "1");
}

static void a_bow_tie_is_its_two_triangles(void **state) {
    arraydb *db = *state;
    fill(db, "ties", ARRAYDB_POLYGON, 0,
         "POLYGON((7 7,8 7,8 8,7 7));POLYGON((0 0,4 4,4 0,0 4,0 0))");
    fill(db, "p", ARRAYDB_POINT, 0, "POINT(1 2);POINT(2 1)");
    fill(db, "s", ARRAYDB_POLYGON, 0, "POLYGON((2 2,5 2,5 5,2 5,2 2))");
    assert_string_equal(pairs(db, "p", "ties", "within", 0), "1-2");
    assert_string_equal(find(db, "ties", WINDOW(0.5, 1.9, 0.6, 2)), "2");
    assert_string_equal(find(db, "ties", WINDOW(1.9, 0, 2.1, 1)), "");
    assert_string_equal(pairs(db, "ties", "s", "overlaps", 0), "2-1");
    assert_string_equal(find(db, "ties", WHERE("ST_Touches(geom, 'LINESTRING(2 0,2 4)')")), "2");
}

static void two_systems_do_not_join(void **state) {
    arraydb *db = *state;
    fill(db, "degrees", ARRAYDB_POINT, 4326, "POINT(1 1)");
    fill(db, "metres", ARRAYDB_POINT, 3857, "");
    fill(db, "plain", ARRAYDB_POINT, 0, "POINT(1 1000)");
    assert_contains(pairs(db, "degrees", "metres", "within", 0), "SRID 4326 and SRID 3857");
    assert_contains(pairs(db, "metres", "degrees", "nearest", 1), "SRID 3857 and SRID 4326");
    assert_contains(pairs(db, "plain", "degrees", "distance", 1), "cannot join plain with degrees");
    assert_contains(
        find(db, "metres", WHERE("ST_Intersects(geom, ST_MakeEnvelope(0, 0, 1, 1, 4326))")),
        "3857");
    assert_ok(db,
              arraydb_records_create(
                  db, "own", &(arraydb_table){1, columns, ARRAYDB_POINT, 0, "LOCAL_CS[\"lab\"]"}));
    assert_contains(pairs(db, "degrees", "own", "within", 0), "SRID 4326 and LOCAL_CS[\"lab\"]");
}

/* Runs a join with much memory on one thread, and with little on three. */
static search_twin_pairs join_both_ways(arraydb *db, const char *left, const char *right,
                                        const char *how, double amount) {
    search_twin_pairs found[2];
    for (int tight = 0; tight < 2; tight++) {
        assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, tight ? 3 : 1));
        assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, tight ? 12 << 20 : 1 << 30));
        assert_ok(db, join(db, left, right, how, amount, &found[tight]));
    }
    assert_int_equal(found[0].count, found[1].count);
    assert_true(memcmp(found[0].pairs, found[1].pairs, found[0].count * sizeof *found[0].pairs) ==
                0);
    free(found[1].pairs);
    return found[0];
}

static void all_rows_at_one_point_give_each_pair_once(void **state) {
    arraydb *db = *state;
    fill_grid(db, "many", 5000, 100, 0);
    fill_grid(db, "few", 70, 100, 0);
    static const char *const ways[] = {"intersects", "distance", "nearest"};
    for (size_t way = 0; way < BASE_COUNT(ways); way++) {
        search_twin_pairs found = join_both_ways(db, "few", "many", ways[way], 5000);
        assert_int_equal(found.count, 70 * 5000);
        search_twin_sort(&found);
        for (size_t i = 0; i < found.count; i++) {
            assert_true(found.pairs[i].left == (int64_t)(i / 5000 + 1) &&
                        found.pairs[i].right == (int64_t)(i % 5000 + 1));
        }
        free(found.pairs);
    }
    assert_string_equal(pairs(db, "few WHERE rowid = 9", "many", "nearest", 3), "9-1 9-2 9-3");
}

/* A grid too large for the least budget, so that its leaves are dropped and read again. */
static void neighbours_on_a_large_grid(void **state) {
    arraydb *db = *state;
    fill_grid(db, "fine", 200000, 500, 1);
    fill_grid(db, "coarse", 8000, 100, 5);
    search_twin_pairs found = join_both_ways(db, "coarse", "fine", "nearest", 5);
    assert_int_equal(found.count, 5 * 8000);
    for (const search_twin_pair *p = found.pairs; p < found.pairs + found.count; p += 5) {
        int64_t x = (p->left - 1) % 100 * 5;
        int64_t y = (p->left - 1) / 100 * 5;
        int64_t same = y * 500 + x + 1;
        int64_t expected[] = {same, same - 500, same - 1, same + 1, same + 500};
        for (size_t i = 0; i < (x > 0 && y > 0 ? 5 : 1); i++) {
            assert_true(p[i].left == p->left && p[i].right == expected[i] &&
                        p[i].distance == (i > 0));
        }
    }
    free(found.pairs);
    found = join_both_ways(db, "coarse", "fine", "distance", 1);
    assert_int_equal(found.count, 5 * 8000 - 100 - 80);
    free(found.pairs);
}

static void one_huge_polygon_among_tiny_ones(void **state) {
    arraydb *db = *state;
    worker *w = &db->runtime.caller;
    buffer text = {0};
    for (int i = 0; i < 300; i++) {
        buffer_format(w, &text, "POLYGON((%d 0,%d.5 0,%d 1,%d 0));", i, i, i, i);
    }
    fill(db, "tiny", ARRAYDB_POLYGON, 0, (char *)text.bytes);
    buffer_format(w, &text, "POLYGON((-1 -1,199.75 -1");
    for (int i = 19975; i > -100; i--) {
        buffer_format(w, &text, ",%de-2 %d", i, 50 + (i & 1));
    }
    buffer_format(w, &text, ",-1 -1))");
    fill(db, "mixed", ARRAYDB_POLYGON, 0, (char *)text.bytes);
    buffer_free(w, &text);
    fill_grid(db, "grid", 30000, 300, 1);
    search_twin_pairs found = join_both_ways(db, "tiny", "mixed", "within", 0);
    assert_int_equal(found.count, 300 + 200);
    free(found.pairs);
    found = join_both_ways(db, "mixed", "grid", "contains", 0);
    assert_int_equal(found.count, 200 * 50); /* those at y = 50 are on its vertices */
    free(found.pairs);
}

/* ---- Failures ---- */

static int work(arraydb *db, int which) {
    static const char *const ways[] = {"intersects", "distance", "nearest"};
    if (which >= 3) {
        arraydb_search search = {.where =
                                     "ST_DWithin(geom, 'LINESTRING(0 0, 3 3)', 1) AND rowid > 1",
                                 .around = which == 4 ? (double[]){0, 0} : NULL};
        const char *found = find(db, "grid", search);
        return found == answer           ? ARRAYDB_OK
               : strstr(found, "memory") ? ARRAYDB_NOMEM
                                         : ARRAYDB_ERROR;
    }
    search_twin_pairs found;
    int rc = join(db, "shapes", "grid WHERE rowid < 4000", ways[which], 2, &found);
    free(found.pairs);
    return rc;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    failing_allocator memory = {0};
    arraydb_allocator allocator = failing_allocator_table(&memory);
    arraydb *db;
    assert_int_equal(arraydb_open_with(":memory:", ARRAYDB_OPEN_CREATE, &allocator, NULL, &db),
                     ARRAYDB_OK);
    fill_grid(db, "grid", 5000, 100, 1);
    fill(db, "shapes", ARRAYDB_ANY_SHAPE, 0,
         "POLYGON((0 0,60 0,0 40,0 0));LINESTRING(5 5,9 9);POINT(3 3)");
    for (int which = 0; which < 5; which++) {
        for (size_t nth = 1; nth == 1 || memory.failures > 0; nth++) {
            failing_allocator_arm(&memory, nth, false);
            int rc = work(db, which);
            assert_int_equal(rc, memory.failures > 0 ? ARRAYDB_NOMEM : ARRAYDB_OK);
        }
    }
    failing_allocator_arm(&memory, 0, false);
    assert_int_equal(arraydb_close(db), ARRAYDB_OK);
    assert_int_equal(memory.live_blocks, 0);
}

static void a_join_stays_within_the_budget_and_can_be_interrupted(void **state) {
    (void)state;
    failing_allocator memory = {0};
    arraydb_allocator allocator = failing_allocator_table(&memory);
    arraydb *db;
    assert_int_equal(
        arraydb_open_with(test_path("join.adb"), ARRAYDB_OPEN_CREATE, &allocator, NULL, &db),
        ARRAYDB_OK);
    fill_grid(db, "p", 400000, 1000, 0);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_MEMORY, 8 << 20));
    memory.peak_bytes = 0;
    api_call call;
    row_stream *stream;
    arraydb_rows rows;
    assert_ok(db, api_enter(db, ARRAYDB_READ, &call));
    const row_source *p = search_twin_open(&call, "p");
    assert_ok(db, join_relation(call.worker, &call.arena, p, p, RELATION_INTERSECTS, &stream));
    for (size_t count = 0; count < 20000000; count += rows.count) {
        assert_ok(db, stream->next(call.worker, stream, &rows));
        assert_true(rows.count > 0);
    }
    assert_true(memory.peak_bytes < 8 << 20);
    arraydb_interrupt(db);
    assert_int_equal(api_leave(&call, stream->next(call.worker, stream, &rows)), ARRAYDB_INTERRUPT);
    assert_int_equal(arraydb_close(db), ARRAYDB_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_MEMORY(a_window_spans_the_antimeridian),
        IN_MEMORY(the_nearest_on_the_sphere),
        IN_MEMORY(the_nearest_is_exact_and_ties_go_to_the_lowest_rowid),
        IN_MEMORY(distances_too_small_or_large_to_square_are_in_order),
        IN_MEMORY(bounds_lose_no_digit),
        IN_MEMORY(null_and_empty_are_nowhere),
        IN_MEMORY(mistakes_are_named),
        IN_MEMORY(cursors_take_turns_and_keep_their_snapshots),
        IN_MEMORY(a_point_on_a_shared_edge),
        IN_MEMORY(a_bow_tie_is_its_two_triangles),
        IN_MEMORY(two_systems_do_not_join),
        IN_MEMORY(all_rows_at_one_point_give_each_pair_once),
        IN_MEMORY(neighbours_on_a_large_grid),
        IN_MEMORY(one_huge_polygon_among_tiny_ones),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_join_stays_within_the_budget_and_can_be_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
