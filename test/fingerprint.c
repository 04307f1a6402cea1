/* fingerprint.c: reads a whole database through the public API, into an FNV-1a hash. */
#include "fingerprint.h"

#include "array_model.h"

#define FINGERPRINT_EMPTY UINT64_C(0xcbf29ce484222325)

uint64_t fingerprint_mix(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

static int mix_axis(arraydb *db, const char *name, const arraydb_schema *schema, int axis,
                    uint64_t *hash) {
    const int64_t *lo = &schema->domain.lo[axis];
    const int64_t *hi = &schema->domain.hi[axis];
    *hash = fingerprint_mix(fingerprint_mix(*hash, lo, sizeof *lo), hi, sizeof *hi);
    if (schema->axes[axis].coordinates == ARRAYDB_COORDINATES_NONE) return ARRAYDB_OK;
    size_t size = (size_t)(*hi - *lo + 1) * sizeof(double);
    double *coordinates = test_malloc(size);
    int rc = arraydb_read_coordinates(db, name, axis, *lo, *hi, coordinates);
    *hash = fingerprint_mix(*hash, coordinates, size);
    test_free(coordinates);
    return rc;
}

static int mix_array(arraydb *db, const char *name, uint64_t *hash) {
    arraydb_schema *schema;
    int rc = arraydb_describe(db, name, &schema);
    if (rc != ARRAYDB_OK) return rc;
    *hash = fingerprint_mix(*hash, name, strlen(name) + 1);
    for (int axis = 0; axis < schema->domain.rank && rc == ARRAYDB_OK; axis++) {
        rc = mix_axis(db, name, schema, axis, hash);
    }
    size_t count = model_box_cells(&schema->domain);
    size_t size = 0;
    for (int i = 0; i < schema->field_count; i++) {
        size += count * arraydb_type_size(schema->fields[i].type);
    }
    size_t with_nulls = size + count * (size_t)schema->field_count;
    uint8_t *bytes = test_malloc(with_nulls);
    if (rc == ARRAYDB_OK) rc = arraydb_read(db, name, NULL, bytes, size, bytes + size);
    *hash = fingerprint_mix(*hash, bytes, with_nulls);
    test_free(bytes);
    arraydb_free(db, schema);
    return rc;
}

uint64_t fingerprint_of(arraydb *db) {
    uint64_t hash = FINGERPRINT_EMPTY;
    char **names = NULL;
    int rc = arraydb_check(db, NULL, NULL);
    if (rc == ARRAYDB_OK) rc = arraydb_list(db, &names);
    for (size_t i = 0; rc == ARRAYDB_OK && names[i]; i++) {
        rc = mix_array(db, names[i], &hash);
    }
    arraydb_free(db, (void *)names);
    return rc == ARRAYDB_OK ? hash : FINGERPRINT_UNSOUND;
}

uint64_t fingerprint_on(simulated_disk *disk, const char *path) {
    if (!simulated_disk_bytes(disk, path, &(size_t){0})) return FINGERPRINT_EMPTY;
    arraydb_os os = simulated_disk_os(disk);
    arraydb *db;
    int rc = arraydb_open_with(path, ARRAYDB_OPEN_READONLY, NULL, &os, &db);
    if (rc == ARRAYDB_OK) rc = arraydb_set_option(db, ARRAYDB_THREADS, 1);
    uint64_t hash = rc == ARRAYDB_OK ? fingerprint_of(db) : FINGERPRINT_UNSOUND;
    assert_ok(db, arraydb_close(db));
    return hash;
}
