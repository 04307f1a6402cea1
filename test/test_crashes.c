/* test_crashes.c: a loss of power at each write and sync of random calls and statements. */
#include "support.h"

#include "array_model.h"
#include "fingerprint.h"

#define PATH "a.adb"
#define HOUR 3600000
#define STEPS 30
#define ROWS 12
#define COLUMNS 20
#define MOST_FRAMES 5
#define MOST_CELLS (MOST_FRAMES * ROWS * COLUMNS)
#define MOST_OUTCOMES 1024

typedef struct workload {
    test_random random;
    test_random crash_random;
    simulated_disk *disk;
    arraydb *db;
    bool grouped;
    double time;
    uint64_t acknowledged; /* fingerprints: of what must survive, and of what the handle sees */
    uint64_t seen;
    uint64_t outcomes[MOST_OUTCOMES]; /* of the crashes during this step */
    size_t outcome_count;
    simulated_disk *wreck; /* of one of them, to go on with */
    int crashes;
    int bad_crashes;
} workload;

static int64_t pick(workload *k, int64_t lo, int64_t hi) {
    return test_random_between(&k->random, lo, hi);
}

/* ---- Changes to the array `name` ---- */

static void create_array(workload *k, const char *name) {
    arraydb_field field = {.type = ARRAYDB_INT32};
    arraydb_schema schema = {
        {3, {0}, {-1, ROWS - 1, COLUMNS - 1}}, .field_count = 1, .fields = &field};
    schema.axes[0] =
        (arraydb_axis){"time", ARRAYDB_OPEN_HI, ARRAYDB_COORDINATES_LISTED, .tile = pick(k, 0, 4)};
    schema.axes[1].tile = pick(k, 0, 1) * 3;
    schema.axes[2].tile = pick(k, 0, 1) * 7;
    assert_ok(k->db, arraydb_create(k->db, name, &schema));
}

/* Appends if `box` is NULL. */
static void write_cells(workload *k, const char *name, const arraydb_box *box) {
    int32_t cells[MOST_CELLS];
    uint8_t nulls[MOST_CELLS];
    double times[MOST_FRAMES];
    int64_t frames = pick(k, 1, 3);
    size_t count = box ? model_box_cells(box) : (size_t)frames * ROWS * COLUMNS;
    int64_t largest = pick(k, 0, 1) ? INT32_MAX : 3;
    for (size_t i = 0; i < count; i++) {
        cells[i] = (int32_t)pick(k, 0, largest);
        nulls[i] = cells[i] % 16 == 0;
    }
    for (int i = 0; i < MOST_FRAMES; i++) {
        times[i] = k->time += 0.5;
    }
    assert_ok(k->db, box ? arraydb_write(k->db, name, box, cells, 4 * count, nulls)
                         : arraydb_append(k->db, name, 0, frames, cells, 4 * count, nulls, times));
}

static void run_statement(workload *k, const char *name) {
    static const char *const statements[] = {
        "create array derived as @ / 7 + 1",
        "update @ set @[0, 2:9, *:*] assign div(@[0, 2:9, *:*], 2)",
        "update @ set @ assign div(@, 3)",
        "alter array @ tiling regular [0:2, 0:4, 0:19]",
    };
    int64_t choice = pick(k, 0, BASE_COUNT(statements) - 1);
    if (choice == 0 && arraydb_exec(k->db, "drop array derived") == ARRAYDB_OK) return;
    char text[100];
    snprintf(text, sizeof text, "%s", statements[choice]);
    for (char *at = text; (at = strchr(at, '@'));) {
        *at = *name;
    }
    assert_ok(k->db, arraydb_exec(k->db, text));
}

static void change(workload *k) {
    const char *name = pick(k, 0, 2) ? "a" : "b";
    arraydb_schema *schema;
    if (arraydb_describe(k->db, name, &schema) != ARRAYDB_OK) {
        create_array(k, name);
        return;
    }
    arraydb_box box = schema->domain;
    arraydb_free(k->db, schema);
    int64_t choice = box.hi[0] < 0 ? 0 : box.hi[0] > 12 ? 8 : pick(k, 0, 13);
    if (choice < 5) {
        write_cells(k, name, NULL);
    } else if (choice < 8) {
        box = model_random_box(&k->random, &box);
        box.hi[0] = BASE_MIN(box.hi[0], box.lo[0] + MOST_FRAMES - 1);
        write_cells(k, name, &box);
    } else if (choice == 8) {
        box.hi[0] = pick(k, -1, box.hi[0]);
        assert_ok(k->db, arraydb_resize(k->db, name, &box));
    } else if (choice == 9) {
        assert_ok(k->db, arraydb_drop(k->db, name));
    } else {
        run_statement(k, name);
    }
}

/* ---- Steps, each of which changes the content at most once ---- */

static void run_transaction(workload *k) {
    assert_ok(k->db, arraydb_begin(k->db, ARRAYDB_WRITE));
    for (int64_t left = pick(k, 1, 4); left > 0; left--) {
        int level;
        assert_ok(k->db, arraydb_savepoint(k->db, &level));
        change(k);
        if (pick(k, 0, 3) == 0) {
            assert_ok(k->db, arraydb_rollback_to(k->db, (int)pick(k, 0, level)));
        }
    }
    assert_ok(k->db, pick(k, 0, 5) ? arraydb_commit(k->db) : arraydb_rollback(k->db));
}

static void open_database(workload *k) {
    k->db = model_open_on(k->disk, PATH, NULL);
    k->grouped = false;
    assert_ok(k->db, arraydb_set_option(k->db, ARRAYDB_THREADS, 1));
}

/* Returns whether all commits are now acknowledged as durable. */
static bool run_step(workload *k) {
    int64_t choice = k->db ? pick(k, 0, 19) : 0;
    if (choice == 0) {
        assert_int_equal(arraydb_close(k->db), ARRAYDB_OK);
        open_database(k);
    } else if (choice == 1) {
        assert_ok(k->db, arraydb_compact(k->db));
    } else if (choice < 5) {
        k->grouped = pick(k, 0, 1);
        assert_ok(k->db, arraydb_set_option(k->db, ARRAYDB_GROUP_COMMIT, k->grouped ? HOUR : 0));
    } else if (choice < 10) {
        run_transaction(k);
    } else {
        change(k);
    }
#ifdef ARRAYDB_NO_THREADS
    k->grouped = false; /* such a build syncs every commit */
#endif
    return choice < 5 || !k->grouped;
}

/* ---- Crashes ---- */

static void cut_power(void *context, simulated_disk *disk) {
    workload *k = context;
    assert_true(k->outcome_count < MOST_OUTCOMES);
    simulated_disk *after = simulated_disk_crash(disk, &k->crash_random);
    k->outcomes[k->outcome_count++] = fingerprint_on(after, PATH);
    bool keeps = test_random_between(&k->crash_random, 1, (int64_t)k->outcome_count) == 1;
    simulated_disk *spare = keeps ? k->wreck : after;
    if (keeps) k->wreck = after;
    if (spare) simulated_disk_free(spare);
}

static void judge_outcomes(workload *k, uint64_t in_flight) {
    for (size_t i = 0; i < k->outcome_count; i++) {
        k->crashes++;
        k->bad_crashes += k->outcomes[i] != k->acknowledged && k->outcomes[i] != in_flight;
    }
    k->outcome_count = 0;
}

static void use_disk(workload *k, simulated_disk *disk) {
    k->disk = disk;
    k->db = NULL;
    k->acknowledged = fingerprint_on(disk, PATH);
    simulated_disk_controls(disk)->before_change = cut_power;
    simulated_disk_controls(disk)->context = k;
}

static void abandon_disk(workload *k) {
    simulated_disk_controls(k->disk)->before_change = NULL;
    assert_int_equal(arraydb_close(k->db), ARRAYDB_OK);
    simulated_disk_free(k->disk);
}

/* At times the work goes on from what a crash has left. Syncs from `skipped` on, at that period,
 * do nothing. */
static void run_workload(workload *k, uint64_t skipped) {
    use_disk(k, simulated_disk_new());
    simulated_disk_controls(k->disk)->skip_sync = skipped;
    simulated_disk_controls(k->disk)->skip_period = 2;
    for (int step = 0; step < STEPS && k->bad_crashes == 0; step++) {
        bool is_durable = run_step(k);
        k->seen = fingerprint_of(k->db);
        assert_int_not_equal(k->seen, FINGERPRINT_UNSOUND);
        judge_outcomes(k, k->seen);
        if (is_durable) k->acknowledged = k->seen;
        cut_power(k, k->disk);
        judge_outcomes(k, k->acknowledged);
        if (!skipped && pick(k, 0, 9) == 0) {
            abandon_disk(k);
            use_disk(k, k->wreck);
            k->wreck = NULL;
        }
    }
    abandon_disk(k);
    if (k->wreck) simulated_disk_free(k->wreck);
    k->wreck = NULL;
}

static void a_crash_leaves_the_acknowledged_commit_or_the_one_in_flight(void **state) {
    (void)state;
    workload k = {.random = test_random_start()};
    k.crash_random.state = test_random_bits(&k.random);
    while (k.crashes < test_rounds(4000)) {
        run_workload(&k, 0);
        assert_int_equal(k.bad_crashes, 0);
    }
    print_message("%d crash points\n", k.crashes);
}

/* Creation takes syncs 1 and 2. Each commit then syncs its data, and its record. */
static void that_test_fails_without_either_sync(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (uint64_t skipped = 3; skipped <= 4; skipped++) {
        workload k = {.random = {test_random_bits(&random)}};
        for (int round = 0; round < 20 && k.bad_crashes == 0; round++) {
            run_workload(&k, skipped);
        }
        print_message("without sync %d: caught within %d crash points\n", (int)skipped, k.crashes);
        assert_true(k.bad_crashes > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_leaves_the_acknowledged_commit_or_the_one_in_flight),
        cmocka_unit_test(that_test_fails_without_either_sync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
