/* test_processes.c: writers that are killed beside live readers, and children of fork(). */
#include "support.h"

#include "array_model.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define READERS 4
#define SIDE 24
#define FRAME (SIDE * SIDE)
#define PATIENCE_SECONDS 120

/* In a child, where cmocka's assertions would go on with the parent's tests. */
#define require(db, condition) \
    ((condition) ? (void)0     \
                 : (fprintf(stderr, "%s: %s\n", #condition, arraydb_errmsg(db)), _exit(1)))

static void assert_exits_well(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

static void create_frames(arraydb *db) {
    assert_ok(db, arraydb_exec(
                      db, "create array a (t(0:*) coordinates time, y(0:23), x(0:23)) of int32"));
}

static int32_t frame_cell(int64_t frame, int i) {
    return (int32_t)frame + i * i * 79 % 1000;
}

static int append_frame(arraydb *db, int64_t frame) {
    int32_t cells[FRAME];
    for (int i = 0; i < FRAME; i++) {
        cells[i] = frame_cell(frame, i);
    }
    return arraydb_append(db, "a", 0, 1, cells, sizeof cells, NULL, &(double){(double)frame / 4});
}

static int64_t count_frames(arraydb *db) {
    arraydb_schema *schema;
    require(db, arraydb_describe(db, "a", &schema) == ARRAYDB_OK);
    int64_t count = schema->domain.hi[0] + 1;
    arraydb_free(db, schema);
    return count;
}

/* ---- Kills ---- */

typedef struct board {
    _Atomic int64_t acknowledged; /* frames */
    _Atomic int64_t snapshots;    /* that the readers have verified */
    atomic_bool writing;
    atomic_bool finished;
} board;

static void check_frame(arraydb *db, int64_t frame) {
    int32_t cells[FRAME];
    double time;
    arraydb_box box = {3, {frame}, {frame, SIDE - 1, SIDE - 1}};
    require(db, arraydb_read(db, "a", &box, cells, sizeof cells, NULL) == ARRAYDB_OK);
    require(db, arraydb_read_coordinates(db, "a", 0, frame, frame, &time) == ARRAYDB_OK);
    require(db, time == (double)frame / 4);
    for (int i = 0; i < FRAME; i++) {
        require(db, cells[i] == frame_cell(frame, i));
    }
}

/* Each keeps its snapshot for another time, while the writer reuses space around it. */
static void run_reader(const char *path, board *shared, int number) {
    test_random random = {(uint64_t)number};
    arraydb *db;
    require(db, arraydb_open(path, ARRAYDB_OPEN_READONLY, &db) == ARRAYDB_OK);
    for (pid_t parent = getppid(); !shared->finished && getppid() == parent; shared->snapshots++) {
        int64_t least = shared->acknowledged;
        require(db, arraydb_begin(db, ARRAYDB_READ) == ARRAYDB_OK);
        int64_t count = count_frames(db);
        require(db, count >= least);
        usleep((useconds_t)number * 3000);
        if (count > 0) check_frame(db, count - 1);
        if (count > 0) check_frame(db, test_random_between(&random, 0, count - 1));
        require(db, arraydb_commit(db) == ARRAYDB_OK);
        int rc = arraydb_wait(db, 20);
        require(db, rc == ARRAYDB_OK || rc == ARRAYDB_BUSY);
    }
    _exit(0);
}

/* The time to its death counts from when it has made `warm_up` appends. */
static void run_writer(const char *path, board *shared, bool grouped, int64_t warm_up) {
    arraydb *db;
    alarm(PATIENCE_SECONDS);
    require(db, arraydb_open(path, ARRAYDB_OPEN_READWRITE, &db) == ARRAYDB_OK);
    require(db, arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, grouped) == ARRAYDB_OK);
    int64_t first = count_frames(db);
    for (int64_t frame = first;; frame++) {
        if (frame == first + warm_up) shared->writing = true;
        require(db, append_frame(db, frame) == ARRAYDB_OK);
        if (!grouped) shared->acknowledged = frame + 1;
    }
}

static void kill_a_writer(const char *path, board *shared, bool grouped, int64_t microseconds) {
    shared->writing = false;
    pid_t writer = fork();
    assert_true(writer >= 0);
    if (writer == 0) run_writer(path, shared, grouped, microseconds % 4);
    int status;
    while (!shared->writing) {
        assert_int_equal(waitpid(writer, &status, WNOHANG), 0);
        usleep(100);
    }
    usleep((useconds_t)microseconds);
    kill(writer, SIGKILL);
    assert_int_equal(waitpid(writer, &status, 0), writer);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void an_appending_writer_is_killed_while_four_read(void **state) {
    (void)state;
    test_random random = test_random_start();
    const char *path = test_path("killed.adb");
    arraydb *db = model_open("killed.adb");
    create_frames(db);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 1));
    board *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared != MAP_FAILED);
    pid_t readers[READERS];
    for (int i = 0; i < READERS; i++) {
        readers[i] = fork();
        assert_true(readers[i] >= 0);
        if (readers[i] == 0) run_reader(path, shared, i);
    }
    for (int round = 0; round < test_rounds(40); round++) {
        bool grouped = round % 4 == 3;
        kill_a_writer(path, shared, grouped, test_random_between(&random, 0, 4000));
        int64_t count = model_length(db, "a");
        assert_in_range(count, shared->acknowledged,
                        grouped ? INT32_MAX : shared->acknowledged + 1);
        shared->acknowledged = count;
        assert_ok(db, arraydb_check(db, NULL, NULL));
    }
    shared->finished = true;
    for (int i = 0; i < READERS; i++) {
        assert_exits_well(readers[i]);
    }
    for (int64_t frame = 0; frame < shared->acknowledged; frame++) {
        check_frame(db, frame);
    }
    print_message("%d kills, %d frames, %d snapshots\n", test_rounds(40), (int)shared->acknowledged,
                  (int)shared->snapshots);
    munmap(shared, sizeof *shared);
    assert_ok(db, arraydb_close(db));
}

/* ---- Forks ---- */

static const char long_query[] =
    "select add_cells(marray p in [0:999, 0:1999] values sin(p[0]) * p[1])";

static void use_inherited(const char *path, arraydb *db, arraydb_stmt *stmt, bool commits) {
    alarm(PATIENCE_SECONDS);
    int32_t cells[FRAME];
    require(db, arraydb_column_read(stmt, 0, NULL, cells, sizeof cells, NULL) == ARRAYDB_MISUSE);
    require(db, append_frame(db, 2) == ARRAYDB_MISUSE);
    require(db, strstr(arraydb_errmsg(db), "before a fork"));
    require(db, arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, 0) == ARRAYDB_MISUSE);
    require(db, !commits || arraydb_commit(db) == ARRAYDB_MISUSE);
    require(db, !commits || arraydb_wait(db, -1) == ARRAYDB_MISUSE);
    require(db, !commits || arraydb_compact(db) == ARRAYDB_MISUSE);
    arraydb_finalize(stmt);
    require(NULL, arraydb_close(db) == ARRAYDB_OK);
    require(db, arraydb_open(path, ARRAYDB_OPEN_READWRITE, &db) == ARRAYDB_OK);
    require(db, arraydb_set_option(db, ARRAYDB_BUSY_TIMEOUT, 0) == ARRAYDB_OK);
    require(db, arraydb_begin(db, ARRAYDB_WRITE) == ARRAYDB_BUSY);
    _exit(0);
}

/* The parent has threads, a group that waits, a write transaction and a statement under way. */
static void a_child_cannot_use_or_harm_its_parents_handle(void **state) {
    (void)state;
    const char *path = test_path("forked.adb");
    arraydb *db = model_open("forked.adb");
    create_frames(db);
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 3));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, INT32_MAX));
    assert_ok(db, append_frame(db, 0));
    assert_ok(db, arraydb_begin(db, ARRAYDB_WRITE));
    assert_ok(db, append_frame(db, 1));
    arraydb_stmt *stmt;
    assert_ok(db, arraydb_prepare(db, "select a[1, *:*, *:*]", &stmt, NULL));
    assert_int_equal(arraydb_step(stmt), ARRAYDB_ROW);
    for (int round = 0; round < 4; round++) {
        assert_ok(db, arraydb_exec(db, long_query));
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) use_inherited(path, db, stmt, round % 2);
        assert_exits_well(child);
    }
    arraydb_finalize(stmt);
    assert_ok(db, arraydb_commit(db));
    assert_ok(db, arraydb_close(db));
    assert_ok(db, arraydb_open(path, ARRAYDB_OPEN_READONLY, &db));
    check_frame(db, 1);
    assert_ok(db, arraydb_check(db, NULL, NULL));
    assert_ok(db, arraydb_close(db));
}

static void a_child_has_its_own_copy_of_a_database_in_memory(void **state) {
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* it does not support new threads in a child */
#endif
    arraydb *db;
    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    assert_ok(db, arraydb_set_option(db, ARRAYDB_THREADS, 3));
    create_frames(db);
    assert_ok(db, arraydb_exec(db, long_query));
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        require(db, arraydb_exec(db, long_query) == ARRAYDB_OK);
        require(db, append_frame(db, 0) == ARRAYDB_OK);
        _exit(arraydb_close(db));
    }
    assert_exits_well(child);
    assert_int_equal(model_length(db, "a"), 0);
    assert_ok(db, arraydb_close(db));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_appending_writer_is_killed_while_four_read),
        cmocka_unit_test(a_child_cannot_use_or_harm_its_parents_handle),
        cmocka_unit_test(a_child_has_its_own_copy_of_a_database_in_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
