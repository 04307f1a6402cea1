/* test_faults.c: the Nth allocation and the Nth call to the disk fail, for every N, in a workload
 * that touches each feature. The step gives an error or its usual result, and nothing leaks. */
#include "support.h"

#include "array_model.h"
#include "failing_allocator.h"
#include "fingerprint.h"

#include <errno.h>

#define PATH "a.adb"
#define FRAME (20 * 30)
#define CELLS (8 * FRAME)

/* Each is a transaction of its own. It may add what it reads to *result. */
typedef struct step {
    int (*run)(arraydb *db, const char *text, uint64_t *result);
    const char *text;
} step;

static int16_t cells[CELLS];
static uint8_t nulls[CELLS];

static int create(arraydb *db, const char *name, uint64_t *result) {
    (void)result;
    arraydb_field field = {.type = ARRAYDB_INT16};
    arraydb_schema schema = {.domain = {3, {0}, {-1, 19, 29}}, .field_count = 1, .fields = &field};
    schema.axes[0] =
        (arraydb_axis){"time", ARRAYDB_OPEN_HI,   ARRAYDB_COORDINATES_REGULAR, 0,
                       1,      ARRAYDB_ROLE_TIME, "days since 2000-01-30",     .tile = 2};
    schema.axes[1] = (arraydb_axis){"lat", 0, ARRAYDB_COORDINATES_REGULAR,
                                    -10,   1, .role = ARRAYDB_ROLE_LATITUDE};
    schema.axes[2] = (arraydb_axis){
        "lon", 0, ARRAYDB_COORDINATES_REGULAR, 0, 12, .role = ARRAYDB_ROLE_LONGITUDE, .tile = 16};
    return arraydb_create(db, name, &schema);
}

static int append_batch(arraydb *db, const char *name, uint64_t *result) {
    (void)result;
    return arraydb_append(db, name, 0, 8, cells, sizeof cells, NULL, NULL);
}

static int append_frame(arraydb *db, const char *time, uint64_t *result) {
    (void)result;
    return arraydb_append(db, "a", 0, 1, cells, 2 * FRAME, nulls, &(double){strtod(time, NULL)});
}

static int change_with_savepoint(arraydb *db, const char *name, uint64_t *result) {
    (void)result;
    int level = 0;
    int rc = arraydb_begin(db, ARRAYDB_WRITE);
    if (rc != ARRAYDB_OK) return rc;
    rc = arraydb_write(db, name, &(arraydb_box){3, {0, 5, 5}, {2, 9, 24}}, cells, 600, nulls);
    if (rc == ARRAYDB_OK) rc = arraydb_savepoint(db, &level);
    if (rc == ARRAYDB_OK) rc = arraydb_drop(db, name);
    if (rc == ARRAYDB_OK) rc = arraydb_rollback_to(db, level);
    if (rc == ARRAYDB_OK) rc = arraydb_resize(db, name, &(arraydb_box){3, {0}, {2, 19, 29}});
    return rc == ARRAYDB_OK ? arraydb_commit(db) : rc;
}

static int append_in_group(arraydb *db, const char *time, uint64_t *result) {
    int rc = arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, INT32_MAX);
    if (rc == ARRAYDB_OK) rc = append_frame(db, time, result);
    return rc == ARRAYDB_OK ? arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, 0) : rc;
}

static int select_steps(void *context, const arraydb_schema *schema, arraydb_selection *out) {
    (void)context;
    (void)schema;
    *out = (arraydb_selection){.axes = {{0, 2, 2, NULL}, {1, 3, 6, NULL}, {0, 2, 15, NULL}},
                               .cells = cells,
                               .size = sizeof *cells * 2 * 6 * 15,
                               .nulls = nulls};
    return 0;
}

static int write_at_steps(arraydb *db, const char *name, uint64_t *result) {
    (void)result;
    return arraydb_scatter(db, name, select_steps, NULL);
}

static int mix_text(void *context, const char *text, size_t size) {
    *(uint64_t *)context = fingerprint_mix(*(uint64_t *)context, text, size);
    return 0;
}

static int statement(arraydb *db, const char *text, uint64_t *result) {
    arraydb_stmt *stmt;
    int rc = arraydb_prepare(db, text, &stmt, NULL);
    if (rc == ARRAYDB_OK && arraydb_bind_count(stmt) > 0) {
        arraydb_box frame = {2, {0}, {19, 29}};
        rc = arraydb_bind_array(stmt, 1, ARRAYDB_INT16, &frame, cells, 2 * FRAME, nulls);
    }
    while (rc == ARRAYDB_OK && (rc = arraydb_step(stmt)) == ARRAYDB_ROW) {
        rc = ARRAYDB_OK;
        for (int column = 0; column < arraydb_column_count(stmt) && rc == ARRAYDB_OK; column++) {
            rc = arraydb_column_print(stmt, column, mix_text, result);
        }
    }
    arraydb_finalize(stmt);
    return rc == ARRAYDB_DONE ? ARRAYDB_OK : rc;
}

static int export(arraydb *db, const char *query, uint64_t *result) {
    (void)result;
    return arraydb_export(db, "out.npy", query);
}

static int plot(arraydb *db, const char *query, uint64_t *result) {
    (void)result;
    return arraydb_plot(db, "out.png", query);
}

static int import(arraydb *db, const char *name, uint64_t *result) {
    (void)result;
    return arraydb_import(db, "out.npy", name, NULL);
}

static int count_report(void *context, const char *text) {
    (void)text;
    ++*(uint64_t *)context;
    return 0;
}

static int look_after(arraydb *db, const char *task, uint64_t *result) {
    if (strcmp(task, "compact") == 0) return arraydb_compact(db);
    if (strcmp(task, "backup") == 0) return arraydb_backup(db, "copy.adb");
    if (strcmp(task, "check") == 0) return arraydb_check(db, count_report, result);
    return arraydb_recover(db, task, count_report, result);
}

static const step steps[] = {
    {create, "a"},
    {create, "b"},
    {append_batch, "b"},
    {append_frame, "0"},
    {append_frame, "1.5"},
    {append_frame, "3"},
    {append_frame, "4"},
    {change_with_savepoint, "a"},
    {append_in_group, "7"},
    {write_at_steps, "a"},
    {statement,
     "select add_cells(a * 2.0 + b[0:3, *:*, *:*]), max_cells(b), a[1, 2:4, 3] + $1[0, 0]"},
    {statement, "select avg_cells(a[time(2:7), lon(-30:30)] along lat, lon weighted by area)"},
    {statement, "select marray p in [1:3] values condense + over q in [-1:1] using b[0, 0, p + q]"},
    {statement, "select case when $1 > 9 then sqrt($1) else div($1, 7) end"},
    {statement, "select scale(concat $1 with (flip $1 along 0) along 1, 0.5, 'mean')"},
    {statement, "select clip($1, polygon((1 1, 1 9, 9 1))), sort $1 along 0 as r by $1[r[0], 0]"},
    {statement, "select regrid(a[0, *:*, *:*], scale(b[0, *:*, *:*], 0.3), 'bilinear')"},
    {statement, "select b - avg_cells(b along time by month of year) > 0 and b < median_cells(b)"},
    {statement, "select histogram($1, 4), convolve($1, <[0:1, 0:1] 1, 2; 3, 4>), argmax($1)"},
    {statement, "select rolling_sum(b[*:*, 0, 0], 3), add_cells(decode(encode($1 / 2, 'npy')))"},
    {statement, "create function twice(x) as 2 * x"},
    {statement, "update a set a[1, *:*, *:*] assign (int16) (twice($1) / 3)"},
    {statement, "alter array b tiling regular [0:3, 0:9, 0:9]"},
    {statement, "alter array b set units = 'K'"},
    {statement, "create collection scans set (int16 mdarray [y, x])"},
    {statement, "insert into scans values $1"},
    {statement, "select add_cells(s) from scans as s"},
    {statement, "drop collection scans"},
    {statement, "explain select count_cells(b > 100)"},
    {statement, "create array c as {a / 2, a > 5}"},
    {export, "b[2:5, *:*, *:*] / 3"},
    {import, "d"},
    {plot, "a[0, *:*, *:*]"},
    {statement, "drop array b"},
    {look_after, "compact"},
    {look_after, "backup"},
    {look_after, "check"},
    {statement, "drop array a"},
    {statement, "drop array c"},
    {statement, "drop array d"},
    {look_after, "cut.adb"},
};

/* ---- The files before and after a step ---- */

static const char *const paths[] = {PATH, "copy.adb", "out.npy", "out.png", "cut.adb"};

static simulated_disk *copy_disk(simulated_disk *disk) {
    simulated_disk *copy = simulated_disk_new();
    for (size_t i = 0; i < BASE_COUNT(paths); i++) {
        size_t size;
        const uint8_t *bytes = simulated_disk_bytes(disk, paths[i], &size);
        if (bytes) simulated_disk_put(copy, paths[i], bytes, size);
    }
    return copy;
}

static uint64_t fingerprint_files(simulated_disk *disk) {
    uint64_t hash = fingerprint_on(disk, PATH) ^ 3 * fingerprint_on(disk, "copy.adb");
    for (size_t i = 2; i < 4; i++) {
        size_t size;
        const uint8_t *bytes = simulated_disk_bytes(disk, paths[i], &size);
        hash = fingerprint_mix(hash, bytes, size);
    }
    return hash;
}

typedef struct fault {
    size_t nth; /* 0 for none */
    bool in_memory;
    bool persists;
    int threads;
} fault;

typedef struct outcome {
    int status;
    bool failed;
    uint64_t result;
    uint64_t files;
} outcome;

/* Opens the database, runs the step and closes it. */
static outcome run_step(simulated_disk *disk, const step *s, fault f) {
    failing_allocator memory = {0};
    arraydb_allocator allocator = failing_allocator_table(&memory);
    arraydb_os os = simulated_disk_os(disk);
    int error = f.persists ? EIO : ENOSPC;
    failing_allocator_arm(&memory, f.in_memory ? f.nth : 0, f.persists);
    simulated_disk_arm(disk, f.in_memory ? 0 : f.nth, error, f.persists);
    arraydb *db;
    outcome o = {.status = arraydb_open_with(PATH, ARRAYDB_OPEN_CREATE, &allocator, &os, &db)};
    if (o.status == ARRAYDB_OK) o.status = arraydb_set_option(db, ARRAYDB_THREADS, f.threads);
    if (o.status == ARRAYDB_OK) o.status = s->run(db, s->text, &o.result);
    const char *cause = f.in_memory ? "out of memory" : strerror(error);
    int expected = f.in_memory ? ARRAYDB_NOMEM : f.persists ? ARRAYDB_IOERR : ARRAYDB_FULL;
    if (o.status != ARRAYDB_OK && (o.status != expected || !strstr(arraydb_errmsg(db), cause))) {
        fail_msg("%s, call %zu: status %d: %s", s->text, f.nth, o.status, arraydb_errmsg(db));
    }
    arraydb_close(db);
    o.failed = memory.failures + simulated_disk_controls(disk)->failures > 0;
    if (memory.live_blocks != 0) fail_msg("%s, call %zu: a leak", s->text, f.nth);
    simulated_disk_arm(disk, 0, 0, false);
    o.files = fingerprint_files(disk);
    return o;
}

/* A commit whose last sync fails may have happened. A recovery takes an unreadable part as lost,
 * and must then say more than usual. */
static bool is_acceptable(const step *s, fault f, outcome o, uint64_t before, outcome usual) {
    bool recovers = strcmp(s->text, "cut.adb") == 0;
    if (o.status == ARRAYDB_OK && recovers && !f.in_memory && o.result > 0) return true;
    if (o.status == ARRAYDB_OK) return o.files == usual.files && o.result == usual.result;
    return o.files == before || (!f.in_memory && o.files == usual.files);
}

static size_t fail_each_call(simulated_disk *disk, const step *s, fault f, outcome usual) {
    uint64_t before = fingerprint_files(disk);
    for (f.nth = 1;; f.nth++) {
        simulated_disk *copy = copy_disk(disk);
        outcome o = run_step(copy, s, f);
        simulated_disk_free(copy);
        if (!is_acceptable(s, f, o, before, usual)) {
            fail_msg("%s, call %zu: status %d with a wrong result", s->text, f.nth, o.status);
        }
        if (!o.failed) return f.nth - 1;
    }
}

/* The backup, without its last page and with a damaged header, so that recovery must scan. */
static void make_cut_file(simulated_disk *disk) {
    size_t size;
    const uint8_t *bytes = simulated_disk_bytes(disk, "copy.adb", &size);
    if (!bytes) return;
    simulated_disk_put(disk, "cut.adb", bytes, size - 4096);
    memset(simulated_disk_bytes(disk, "cut.adb", &size), 0, 16384);
}

/* Each failure is tried once and for good; in a soak, with one thread and with two. */
static void fail_in_each_step(bool in_memory) {
    for (int i = 0; i < CELLS; i++) {
        cells[i] = (int16_t)(i * i % 30011);
        nulls[i] = i % 97 == 1;
    }
    simulated_disk *disk = simulated_disk_new();
    size_t failures = 0;
    for (size_t i = 0; i < BASE_COUNT(steps); i++) {
        simulated_disk *after = copy_disk(disk);
        outcome usual = run_step(after, &steps[i], (fault){.threads = 1});
        for (int variant = 0; variant < BASE_MIN(test_rounds(2), 4); variant++) {
            fault f = {0, in_memory, variant % 2, 1 + variant / 2};
            failures += fail_each_call(disk, &steps[i], f, usual);
        }
        simulated_disk_free(disk);
        disk = after;
        make_cut_file(disk);
    }
    print_message("%zu failures in %zu steps\n", failures, BASE_COUNT(steps));
    simulated_disk_free(disk);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    fail_in_each_step(true);
}

static void any_call_to_the_disk_may_fail(void **state) {
    (void)state;
    fail_in_each_step(false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(any_call_to_the_disk_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
