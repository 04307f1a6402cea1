/* fuzz_npy.c: any bytes as a .npy file, bound as a blob and imported. */
#include "harness.h"

#define HEADER_SIZE 118
#define DATA_SIZE 96

static void add_npy(int version, const char *type, const char *fortran, const char *shape) {
    char seed[12 + HEADER_SIZE + DATA_SIZE] = "\x93NUMPY";
    seed[6] = (char)version;
    seed[8] = HEADER_SIZE;
    char *header = seed + (version == 1 ? 10 : 12);
    int used = snprintf(header, HEADER_SIZE, "{'descr': %s, 'fortran_order': %s, 'shape': (%s), }",
                        type, fortran, shape);
    memset(header + used, ' ', (size_t)(HEADER_SIZE - used));
    header[HEADER_SIZE - 1] = '\n';
    for (int i = 0; i < DATA_SIZE; i++) {
        header[HEADER_SIZE + i] = (char)i;
    }
    harness_add_seed(seed, (size_t)(header - seed) + HEADER_SIZE + DATA_SIZE);
}

void fuzz_make_seeds(void) {
    add_npy(1, "'<f8'", "False", "3, 4");
    add_npy(1, "'>i2'", "True", "2, 4, 6");
    add_npy(2, "'|b1'", "False", "96,");
    add_npy(1, "'<f2'", "False", "48,");
    add_npy(1, "'<c8'", "True", "6, 2");
    add_npy(1, "'<M8[s]'", "False", "12,");
    add_npy(1, "'<u4'", "False", "");
    add_npy(3, "[('u', '<f4'), ('', '|V2'), ('v', '>u2')]", "False", "4, 3");
    add_npy(1, "[('p', '<i4', (2,)), ('q', [('r', '<f8')])]", "True", "2, 3");
}

void fuzz_run(span input) {
    simulated_disk *disk = simulated_disk_new();
    simulated_disk_put(disk, "a.npy", input.bytes, input.size);
    arraydb *db;
    harness_require(harness_open(disk, ":memory:", ARRAYDB_OPEN_CREATE, &db) == ARRAYDB_OK);
    arraydb_stmt *stmt;
    harness_require(arraydb_prepare(db, "select $1", &stmt, NULL) == ARRAYDB_OK);
    arraydb_bind_blob(stmt, 1, input.bytes, input.size);
    harness_drain(stmt);
    if (arraydb_import(db, "a.npy", "a", NULL) == ARRAYDB_OK) {
        harness_require(arraydb_check(db, NULL, NULL) != ARRAYDB_CORRUPT);
        arraydb_export(db, "b.npy", "a");
    }
    harness_close(db);
    simulated_disk_free(disk);
}
