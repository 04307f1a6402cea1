/* follow FILE COUNT: prints the index, time and mean of the first COUNT frames, each as soon as
 * `acquire` has committed it. It never makes the writer wait. */
#include "../../arraydb.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PATIENCE_MILLISECONDS 60000

static int count_frames(arraydb *db, int64_t *count) {
    arraydb_schema *schema = NULL;
    int rc = arraydb_describe(db, "frames", &schema);
    *count = rc == ARRAYDB_OK ? schema->domain.hi[0] + 1 : 0;
    arraydb_free(db, schema);
    return rc == ARRAYDB_NOTFOUND ? ARRAYDB_OK : rc;
}

static int print_frame(arraydb *db, arraydb_stmt *mean, int64_t index) {
    double time;
    int rc = arraydb_read_coordinates(db, "frames", 0, index, index, &time);
    if (rc == ARRAYDB_OK) rc = arraydb_bind_int64(mean, 1, index);
    if (rc == ARRAYDB_OK) rc = arraydb_step(mean);
    if (rc != ARRAYDB_ROW) return rc;
    printf("%" PRId64 " %.3f %g\n", index, time, arraydb_column_double(mean, 0));
    fflush(stdout);
    return arraydb_reset(mean);
}

static int follow(arraydb *db, arraydb_stmt *mean, int64_t wanted) {
    int rc = ARRAYDB_OK;
    for (int64_t next = 0; next < wanted && rc == ARRAYDB_OK;) {
        int64_t present;
        rc = count_frames(db, &present);
        /* This returns at once if a commit has come since the frames were counted. */
        if (rc == ARRAYDB_OK && next >= present) rc = arraydb_wait(db, PATIENCE_MILLISECONDS);
        for (; next < present && next < wanted && rc == ARRAYDB_OK; next++) {
            rc = print_frame(db, mean, next);
        }
    }
    return rc;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: follow FILE COUNT\n", stderr);
        return 2;
    }
    arraydb *db;
    arraydb_stmt *mean = NULL;
    int rc = arraydb_open(argv[1], ARRAYDB_OPEN_READONLY, &db);
    if (rc == ARRAYDB_OK) {
        rc = arraydb_prepare(db, "select avg_cells(frames[$1, *:*, *:*])", &mean, NULL);
    }
    if (rc == ARRAYDB_OK) rc = follow(db, mean, strtoll(argv[2], NULL, 10));
    if (rc != ARRAYDB_OK) fprintf(stderr, "follow: %s\n", arraydb_errmsg(db));
    arraydb_finalize(mean);
    arraydb_close(db);
    return rc != ARRAYDB_OK;
}
