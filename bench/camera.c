/* camera FILE SECONDS GROUP_MILLISECONDS: appends 512 x 512 uint16 frames with their times, one a
 * commit, at 1 kHz, and reports the latency of the appends. It removes the file afterwards.
 *
 * A frame that is due while an append is under way waits, as in a camera's buffer. */
#define _POSIX_C_SOURCE 200809L

#include "../arraydb.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define SIDE 512
#define RATE 1000
#define DISTINCT_FRAMES 61

static uint16_t frames[DISTINCT_FRAMES][SIDE][SIDE];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A drifting pattern of 12 bits, under 6 bits of noise that differs from frame to frame. */
static void make_frames(void) {
    uint64_t state = 1;
    for (int t = 0; t < DISTINCT_FRAMES; t++) {
        for (int i = 0; i < SIDE * SIDE; i++) {
            int y = i / SIDE;
            int x = i % SIDE;
            state = state * UINT64_C(6364136223846793005) + 1;
            double scene = 2048 + 1900 * sin((x + t) / 40.0) * cos(y / 55.0);
            frames[t][y][x] = (uint16_t)(scene + (double)(state >> 58));
        }
    }
}

typedef struct timings {
    double *latencies;
    size_t count;
    double most_behind; /* between a frame's being due and its append's start */
    double seconds;
} timings;

static int record(arraydb *db, double seconds, timings *t) {
    double start = now();
    int rc = ARRAYDB_OK;
    for (; rc == ARRAYDB_OK && t->count < (size_t)(seconds * RATE); t->count++) {
        double due = (double)t->count / RATE;
        double early = start + due - now();
        if (early > 0) nanosleep(&(struct timespec){.tv_nsec = (long)(early * 1e9)}, NULL);
        double before = now();
        if (before - start > seconds + 1) break;
        rc = arraydb_append(db, "frames", 0, 1, frames[t->count % DISTINCT_FRAMES],
                            sizeof frames[0], NULL, &due);
        t->latencies[t->count] = now() - before;
        t->most_behind = fmax(t->most_behind, before - start - due);
    }
    if (rc == ARRAYDB_OK) rc = arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, 0);
    t->seconds = now() - start;
    return rc;
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *path, timings *t) {
    struct stat file = {0};
    stat(path, &file);
    qsort(t->latencies, t->count, sizeof *t->latencies, compare_times);
    printf("%zu frames durable in %.2f s, in a file of %.2f GB\n", t->count, t->seconds,
           (double)file.st_size / 1e9);
    printf("append: median %.2f ms, 99%% %.2f ms, 99.9%% %.2f ms, worst %.2f ms\n",
           1e3 * t->latencies[t->count / 2], 1e3 * t->latencies[t->count * 99 / 100],
           1e3 * t->latencies[t->count * 999 / 1000], 1e3 * t->latencies[t->count - 1]);
    printf("at most %.0f frames waited\n", ceil(t->most_behind * RATE));
}

int main(int argc, char **argv) {
    double seconds = argc == 4 ? strtod(argv[2], NULL) : 0;
    if (!(seconds >= 1 && seconds <= 86400) || stat(argv[1], &(struct stat){0}) == 0) {
        fputs("usage: camera NEW_FILE SECONDS GROUP_MILLISECONDS\n", stderr);
        return 2;
    }
    make_frames();
    timings t = {.latencies = calloc((size_t)(seconds * RATE), sizeof(double))};
    if (!t.latencies) return 1;
    arraydb *db;
    int rc = arraydb_open(argv[1], ARRAYDB_OPEN_CREATE, &db);
    if (rc == ARRAYDB_OK) {
        rc = arraydb_exec(
            db, "create array frames (t(0:*) coordinates time, y(0:511), x(0:511)) of uint16");
    }
    if (rc == ARRAYDB_OK) {
        rc = arraydb_set_option(db, ARRAYDB_GROUP_COMMIT, strtoll(argv[3], NULL, 10));
    }
    if (rc == ARRAYDB_OK) rc = record(db, seconds, &t);
    if (rc == ARRAYDB_OK) report(argv[1], &t);
    if (rc != ARRAYDB_OK) fprintf(stderr, "camera: %s\n", arraydb_errmsg(db));
    arraydb_close(db);
    remove(argv[1]);
    free(t.latencies);
    return rc != ARRAYDB_OK;
}
