/* harness.c: libFuzzer's entry points. Time is CPU time, so a busy machine changes no verdict. */
#include "harness.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <time.h>

#define HARNESS_TICK_MICROSECONDS 20000
#define HARNESS_TICKS_TO_INTERRUPT 2
#define HARNESS_TICKS_TO_HANG 500
#define HARNESS_LARGEST_ALLOCATION ((size_t)64 << 20)
#define HARNESS_MOST_TEXT 2000
#define HARNESS_MOST_ROWS 20

static _Atomic(arraydb *) open_handles[2];
static atomic_int ticks; /* since the input began */
static double allowed_seconds;

void harness_fail(const char *what) {
    fprintf(stderr, "this does not hold: %s\n", what);
    abort();
}

static void on_tick(int number) {
    (void)number;
    if (++ticks > HARNESS_TICKS_TO_HANG) abort(); /* work that cannot be interrupted */
    for (size_t i = 0; i < BASE_COUNT(open_handles) && ticks >= HARNESS_TICKS_TO_INTERRUPT; i++) {
        arraydb_interrupt(open_handles[i]);
    }
}

void harness_add_seed(const void *bytes, size_t size) {
    static int count;
    const char *folder = getenv("ARRAYDB_FUZZ_CORPUS");
    if (!folder) return;
    char path[1024];
    snprintf(path, sizeof path, "%s/seed%d", folder, ++count);
    FILE *file = fopen(path, "wb");
    harness_require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    const char *seconds = getenv("ARRAYDB_FUZZ_SECONDS");
    allowed_seconds = seconds ? strtod(seconds, NULL) : 0;
    fuzz_make_seeds();
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    harness_require(sigaction(SIGVTALRM, &action, NULL) == 0);
    return 0;
}

static void set_ticking(suseconds_t microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_VIRTUAL, &timer, NULL);
    ticks = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    set_ticking(HARNESS_TICK_MICROSECONDS);
    fuzz_run((span){bytes, size});
    set_ticking(0);
    if (allowed_seconds > 0 && (double)clock() / CLOCKS_PER_SEC > allowed_seconds) {
        raise(SIGUSR1); /* libFuzzer's request to finish */
    }
    return 0;
}

/* ---- Databases ---- */

static void *allocate_modestly(void *context, size_t size) {
    (void)context;
    return size <= HARNESS_LARGEST_ALLOCATION ? malloc(size) : NULL;
}

static void release(void *context, void *memory) {
    (void)context;
    free(memory);
}

int harness_open(simulated_disk *disk, const char *path, int flags, arraydb **db) {
    arraydb_os os = simulated_disk_os(disk);
    arraydb_allocator allocator = {NULL, allocate_modestly, release};
    int rc = arraydb_open_with(path, flags, &allocator, &os, db);
    if (rc == ARRAYDB_OK) rc = arraydb_set_option(*db, ARRAYDB_THREADS, 1);
    if (rc == ARRAYDB_OK) rc = arraydb_set_option(*db, ARRAYDB_MEMORY, 4 << 20);
    open_handles[open_handles[0] != NULL] = *db;
    return rc;
}

void harness_close(arraydb *db) {
    open_handles[open_handles[0] != db] = NULL;
    harness_require(arraydb_close(db) == ARRAYDB_OK);
}

static int count_text(void *context, const char *text, size_t size) {
    (void)text;
    size_t *total = context;
    *total += size;
    return *total > HARNESS_MOST_TEXT;
}

void harness_drain(arraydb_stmt *stmt) {
    for (int row = 0; stmt && row < HARNESS_MOST_ROWS && arraydb_step(stmt) == ARRAYDB_ROW; row++) {
        for (int column = 0; column < arraydb_column_count(stmt); column++) {
            arraydb_column_print(stmt, column, count_text, &(size_t){0});
        }
    }
    arraydb_finalize(stmt);
}

void harness_query(arraydb *db, const char *text) {
    arraydb_stmt *stmt;
    while (arraydb_prepare(db, text, &stmt, &text) == ARRAYDB_OK && stmt) {
        harness_drain(stmt);
    }
}

static void fill_frames(arraydb *db) {
    enum {
        CELLS = 9 * 10
    };
    arraydb_field field = {.type = ARRAYDB_UINT16};
    arraydb_attribute units = {"units", ARRAYDB_TEXT, 1, "K"};
    arraydb_schema schema = {{3, {0}, {-1, 8, 9}},
                             .field_count = 1,
                             .fields = &field,
                             .attribute_count = 1,
                             .attributes = &units};
    schema.axes[0] = (arraydb_axis){"time", ARRAYDB_OPEN_HI, ARRAYDB_COORDINATES_LISTED,
                                    .role = ARRAYDB_ROLE_TIME, .units = "days since 2000-01-01"};
    schema.axes[1] = (arraydb_axis){"lat", 0,  ARRAYDB_COORDINATES_REGULAR,
                                    -80,   20, .role = ARRAYDB_ROLE_LATITUDE};
    schema.axes[2] = (arraydb_axis){"lon", 0,  ARRAYDB_COORDINATES_REGULAR,
                                    0,     36, .role = ARRAYDB_ROLE_LONGITUDE};
    schema.axes[0].tile = 2;
    harness_require(arraydb_create(db, "frames", &schema) == ARRAYDB_OK);
    for (int t = 0; t < 3; t++) {
        uint16_t cells[CELLS];
        uint8_t nulls[CELLS];
        for (int i = 0; i < CELLS; i++) {
            cells[i] = (uint16_t)(i * i * i * (t + 77));
            nulls[i] = i % 31 == t;
        }
        int rc = arraydb_append(db, "frames", 0, 1, cells, sizeof cells, nulls, &(double){t * 20});
        harness_require(rc == ARRAYDB_OK);
    }
}

void harness_fill(arraydb *db) {
    static const char text[] =
        "create array a as <[0:3] -1, 0, null, 4>;"
        "create array b as marray p in [-2:5] values p[0] / 4.0;"
        "create array m as marray p in [0:5, 0:6] values (uint8) (p[0] * 10 + p[1]);"
        "create array s (x(0:2)) of (u float32, v int64)";
    harness_require(arraydb_begin(db, ARRAYDB_WRITE) == ARRAYDB_OK);
    if (arraydb_exec(db, text) != ARRAYDB_OK) harness_fail(arraydb_errmsg(db));
    const uint8_t cells[3 * 12] = {1, 2, 3, 4, 5};
    harness_require(arraydb_write(db, "s", NULL, cells, sizeof cells, NULL) == ARRAYDB_OK);
    fill_frames(db);
    harness_require(arraydb_commit(db) == ARRAYDB_OK);
}
