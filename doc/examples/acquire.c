/* acquire FILE COUNT: appends frames from a pretend camera, each with its time, at about 100 Hz.
 * Each is durable when its append returns, so the program may be killed and run again. */
#define _POSIX_C_SOURCE 200809L

#include "../../arraydb.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ROWS 48
#define COLUMNS 64

static int create_frames(arraydb *db) {
    arraydb_field field = {.type = ARRAYDB_UINT16};
    arraydb_schema schema = {
        .domain = {.rank = 3, .hi = {-1, ROWS - 1, COLUMNS - 1}}, /* no frames yet */
        .axes = {{.name = "time",
                  .open = ARRAYDB_OPEN_HI,
                  .coordinates = ARRAYDB_COORDINATES_LISTED,
                  .role = ARRAYDB_ROLE_TIME,
                  .units = "seconds since 1970-01-01"},
                 {.name = "y"},
                 {.name = "x"}},
        .field_count = 1,
        .fields = &field,
    };
    arraydb_schema *present = NULL;
    int rc = arraydb_describe(db, "frames", &present);
    arraydb_free(db, present);
    return rc == ARRAYDB_NOTFOUND ? arraydb_create(db, "frames", &schema) : rc;
}

/* Returns the time of the exposure. */
static double expose(long number, uint16_t frame[ROWS][COLUMNS]) {
    nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    for (int y = 0; y < ROWS; y++) {
        for (int x = 0; x < COLUMNS; x++) {
            frame[y][x] = (uint16_t)(number + x + y);
        }
    }
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: acquire FILE COUNT\n", stderr);
        return 2;
    }
    long count = strtol(argv[2], NULL, 10);
    arraydb *db;
    int rc = arraydb_open(argv[1], ARRAYDB_OPEN_CREATE, &db);
    if (rc == ARRAYDB_OK) rc = create_frames(db);
    for (long number = 0; number < count && rc == ARRAYDB_OK; number++) {
        uint16_t frame[ROWS][COLUMNS];
        double time = expose(number, frame);
        rc = arraydb_append(db, "frames", 0, 1, frame, sizeof frame, NULL, &time);
    }
    if (rc != ARRAYDB_OK) fprintf(stderr, "acquire: %s\n", arraydb_errmsg(db));
    return arraydb_close(db) != ARRAYDB_OK || rc != ARRAYDB_OK;
}
