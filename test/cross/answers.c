/* answers FILE: writes a database anew, and prints results whose last bits show any difference in
 * rounding. Both must be the same on every platform. */
#include "../../arraydb.h"

#include <stdio.h>

static const char *const statements[] = {
    "create array d as marray p in [1:200, 1:300] values p[0] / 7.0 + 1e9 / (p[0] * p[1] + 0.1)",
    "create array f as (float32) d * 0.1f + (float32) d / 3f",
    "create array cents as (int32) (d / 1000) / 100.0",
    "create array i as (int16) mod((int64) d, 30011)",
    "select add_cells(d), avg_cells(f), add_cells(cents), add_cells(i), stddev_pop(f)",
    "select (d * d - d / 3)[7, 1:9], (f * f + f)[9, 1:9], avg_cells(d along 0)[1:9]",
    "select add_cells(sqrt(d)), add_cells(sin(f)), add_cells(cos(cents)), add_cells(ln(d))",
    "select add_cells(exp(cents / 1000)), add_cells(pow(d, 0.3)), add_cells(arctan(f))",
    "select add_cells(scale(d, 0.37, 'bilinear')), add_cells(scale(f, 0.37, 'mean'))",
    "select 1e16 + 2.9999, 0.1f * 3f, 1e308 * 10 / 10, 5e-324 / 2, (uint64) 1.8e19",
};

static int run(arraydb *db, const char *text) {
    arraydb_stmt *stmt;
    int rc = arraydb_prepare(db, text, &stmt, NULL);
    while (rc == ARRAYDB_OK && (rc = arraydb_step(stmt)) == ARRAYDB_ROW) {
        for (int column = 0; column < arraydb_column_count(stmt); column++) {
            const char *value = arraydb_column_text(stmt, column);
            puts(value ? value : "null");
        }
        rc = ARRAYDB_OK;
    }
    arraydb_finalize(stmt);
    return rc == ARRAYDB_DONE ? ARRAYDB_OK : rc;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    remove(argv[1]);
    arraydb *db;
    int rc = arraydb_open(argv[1], ARRAYDB_OPEN_CREATE, &db);
    if (rc == ARRAYDB_OK) rc = arraydb_set_option(db, ARRAYDB_THREADS, 1); /* for one layout */
    for (size_t i = 0; i < sizeof statements / sizeof *statements && rc == ARRAYDB_OK; i++) {
        rc = run(db, statements[i]);
    }
    if (rc != ARRAYDB_OK) fprintf(stderr, "answers: %s\n", arraydb_errmsg(db));
    arraydb_close(db);
    return rc != ARRAYDB_OK;
}
