/* test_records_model.c: record tables against their naive twin, under random changes. */
#include "record_model.h"

#include "../src/api/handle.h"

#define LEAST_BUDGET (4 << 20)

typedef struct session {
    test_random *random;
    const char *path;
    arraydb *db;
    random_table t;
    record_model model;
} session;

static int64_t pick(session *s, int64_t lo, int64_t hi) {
    return test_random_between(s->random, lo, hi);
}

static void open_handle(session *s) {
    assert_ok(s->db, arraydb_open(s->path, ARRAYDB_OPEN_CREATE, &s->db));
    assert_ok(s->db, arraydb_set_option(s->db, ARRAYDB_THREADS, pick(s, 1, 3)));
    if (pick(s, 0, 1)) assert_ok(s->db, arraydb_set_option(s->db, ARRAYDB_MEMORY, LEAST_BUDGET));
}

static void start(session *s, test_random *random, arraydb_shape shape, const char *path) {
    *s = (session){.random = random, .path = path};
    random_table_make(random, shape, pick(s, 0, 1) ? 4326 : 0, pick(s, 0, 1), &s->t);
    open_handle(s);
    assert_ok(s->db, arraydb_records_create(s->db, "t", &s->t.table));
}

static void check(session *s) {
    record_model_check(s->db, "t", s->random, &s->model);
}

static void check_copy(session *s, const char *path) {
    arraydb *copy;
    assert_ok(copy, arraydb_open(path, ARRAYDB_OPEN_READONLY, &copy));
    assert_ok(copy, arraydb_check(copy, NULL, NULL));
    record_model_check(copy, "t", s->random, &s->model);
    assert_ok(copy, arraydb_close(copy));
}

static int refuse_report(void *context, const char *text) {
    (void)context;
    fail_msg("%s", text);
    return 1;
}

static void back_up_and_recover(session *s) {
    const char *path = test_path("copy.adb");
    assert_ok(s->db, arraydb_backup(s->db, path));
    check_copy(s, path);
    arraydb *db;
    path = test_path("recovered.adb");
    assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_recover(db, s->path, refuse_report, NULL));
    assert_ok(db, arraydb_close(db));
    check_copy(s, path);
}

static void finish(session *s) {
    check(s);
    assert_ok(s->db, arraydb_check(s->db, NULL, NULL));
    assert_ok(s->db, arraydb_drop(s->db, "t"));
    assert_ok(s->db, arraydb_check(s->db, NULL, NULL));
    assert_ok(s->db, arraydb_close(s->db));
    record_model_free(&s->model);
}

static size_t pick_count(session *s) {
    static const int64_t most[] = {1, 3, 100, 400, 3000};
    return (size_t)pick(s, 1, most[pick(s, 0, BASE_COUNT(most) - 1)]);
}

static void append(session *s, size_t count, const int64_t *ids) {
    arraydb_rows rows = random_rows_make(s->random, &s->t, count);
    rows.ids = ids;
    int64_t first_id;
    assert_ok(s->db, arraydb_records_append(s->db, "t", &rows, &first_id));
    assert_int_equal(first_id, ids ? ids[0] : s->model.last_id + 1);
    record_model_append(&s->model, &s->t.table, &rows);
    random_rows_free(&s->t, &rows);
}

/* Distinct ids of the table's, in no order, and perhaps some that it lacks. */
static int64_t *pick_ids(session *s, size_t count) {
    int64_t *ids = malloc(count * sizeof *ids);
    assert_non_null(ids);
    size_t step = BASE_MAX(s->model.count / count, 1);
    size_t first = pick(s, 0, 1) ? (size_t)pick(s, 0, (int64_t)step - 1) : step - 1;
    for (size_t i = 0; i < count; i++) {
        size_t row = first + i * step;
        size_t other = (size_t)pick(s, 0, (int64_t)i);
        ids[i] = 0;
        ids[i] = ids[other];
        ids[other] = row < s->model.count ? s->model.rows[row].id
                                          : s->model.last_id + 1 + (int64_t)i * 1000003;
    }
    return ids;
}

static void delete_or_update(session *s) {
    size_t count = pick_count(s);
    int64_t *ids = pick_ids(s, count);
    assert_ok(s->db, arraydb_records_delete(s->db, "t", ids, count));
    record_model_delete(&s->model, ids, count);
    if (pick(s, 0, 1)) append(s, count, ids);
    free(ids);
}

static void change(session *s) {
    if (pick(s, 0, 2)) {
        append(s, pick_count(s), NULL);
    } else {
        delete_or_update(s);
    }
}

/* The same runs and blocks come again with other rows, after the cache has seen the first. */
static void change_and_roll_back(session *s) {
    record_model before = record_model_copy(&s->model);
    assert_ok(s->db, arraydb_begin(s->db, ARRAYDB_WRITE));
    int level;
    assert_ok(s->db, arraydb_savepoint(s->db, &level));
    for (int turn = 0; turn < 2; turn++) {
        append(s, 300, NULL);
        change(s);
        check(s);
        assert_ok(s->db, turn ? arraydb_rollback(s->db) : arraydb_rollback_to(s->db, level));
        record_model_free(&s->model);
        s->model = record_model_copy(&before);
    }
    record_model_free(&before);
}

static void change_under_a_fork(session *s) {
    worker *w = &s->db->runtime.caller;
    assert_ok(s->db, arraydb_begin(s->db, ARRAYDB_WRITE));
    change(s);
    record_model before = record_model_copy(&s->model);
    array_txn fork;
    arena a = {0};
    const row_source *source;
    assert_ok(s->db, api_snapshot(s->db, &fork));
    assert_ok(s->db, records_open(w, fork, &a, "t", &source));
    change(s);
    check(s);
    assert_ok(s->db, arraydb_commit(s->db));
    record_model found;
    assert_ok(s->db, record_model_read_source(w, source, s->random, &found));
    assert_true(record_model_equal(&found, &before));
    arena_free(w, &a);
    store_end(w, fork.store);
    record_model_free(&found);
    record_model_free(&before);
}

static void change_through_another_handle(session *s) {
    arraydb *own = s->db;
    check(s);
    open_handle(s);
    change(s);
    assert_ok(s->db, arraydb_close(s->db));
    s->db = own;
    check(s);
}

static void take_step(session *s) {
    switch (pick(s, 0, 19)) {
    case 0:
        change_and_roll_back(s);
        break;
    case 1:
        change_under_a_fork(s);
        break;
    case 2:
        change_through_another_handle(s);
        break;
    case 3:
        assert_ok(s->db, arraydb_close(s->db));
        open_handle(s);
        break;
    case 4:
        check(s);
        break;
    case 5:
        assert_ok(s->db, arraydb_check(s->db, NULL, NULL));
        assert_ok(s->db, arraydb_compact(s->db));
        break;
    default:
        change(s);
    }
}

static void random_changes_match_the_twin(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(10); round++) {
        session s;
        arraydb_shape shape =
            round % 10 > ARRAYDB_GEOMETRYCOLLECTION ? ARRAYDB_POINT : (arraydb_shape)(round % 10);
        start(&s, &random, shape, test_path("model.adb"));
        for (int step = 0; step < 25; step++) {
            take_step(&s);
        }
        back_up_and_recover(&s);
        finish(&s);
    }
}

/* With the least budget these take several levels of merging, and their ids a file. */
static void loads_past_the_budget_match_the_twin(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(3); round++) {
        session s;
        bool has_points = round % 3 < 2;
        start(&s, &random, has_points ? ARRAYDB_POINT : ARRAYDB_ANY_SHAPE, test_path("load.adb"));
        int64_t budget = round % 3 == 1 ? 8 * LEAST_BUDGET : LEAST_BUDGET;
        assert_ok(s.db, arraydb_set_option(s.db, ARRAYDB_MEMORY, budget));
        append(&s, has_points ? 150000 : 20000, NULL);
        delete_or_update(&s);
        finish(&s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_match_the_twin),
        cmocka_unit_test(loads_past_the_budget_match_the_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
