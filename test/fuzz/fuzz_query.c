/* fuzz_query.c: any text as statements, which run on a tiny database. */
#include "harness.h"

static simulated_disk *prepared;

/* The Makefile adds the statements of the tests as seeds. */
void fuzz_make_seeds(void) {
    prepared = simulated_disk_new();
    arraydb *db;
    harness_require(harness_open(prepared, "a.adb", ARRAYDB_OPEN_CREATE, &db) == ARRAYDB_OK);
    harness_fill(db);
    harness_close(db);
}

void fuzz_run(span input) {
    size_t size;
    const uint8_t *bytes = simulated_disk_bytes(prepared, "a.adb", &size);
    simulated_disk *disk = simulated_disk_new();
    simulated_disk_put(disk, "a.adb", bytes, size);
    simulated_disk_controls(disk)->capacity = 16 << 20;
    char *text = strndup((const char *)input.bytes, input.size);
    arraydb *db;
    harness_require(text && harness_open(disk, "a.adb", ARRAYDB_OPEN_READWRITE, &db) == ARRAYDB_OK);
    harness_query(db, text);
    if (simulated_disk_controls(disk)->writes > 0) {
        harness_require(arraydb_check(db, NULL, NULL) != ARRAYDB_CORRUPT);
    }
    harness_close(db);
    free(text);
    simulated_disk_free(disk);
}
