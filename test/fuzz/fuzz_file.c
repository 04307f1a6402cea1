/* fuzz_file.c: any bytes as a database. In a fuzzing build every checksum is 0. */
#include "harness.h"

#define MUTATED_BYTES 24
#define MOST_ARRAYS 6
#define WINDOW_BYTES 4096

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

/* An insertion would move every page, and most bytes are padding. So a mutation keeps to a small
 * window around a byte that is in use. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    test_random random = {seed};
    if (size < MUTATED_BYTES || seed % 128 == 0) return LLVMFuzzerMutate(bytes, size, capacity);
    size_t at = 0;
    for (int attempt = 0; attempt < 200 && (attempt == 0 || bytes[at] == 0); attempt++) {
        at = (size_t)test_random_between(&random, 0, (int64_t)size - 1);
    }
    size_t length = (size_t)test_random_between(&random, 1, MUTATED_BYTES);
    size_t start = BASE_MIN(at - BASE_MIN(at, length / 2), size - length);
    LLVMFuzzerMutate(bytes + start, length, length);
    return size;
}

static void add_file(simulated_disk *disk) {
    size_t size;
    const uint8_t *bytes = simulated_disk_bytes(disk, "a.adb", &size);
    harness_add_seed(bytes, size);
}

/* A tree of one page, and then one with a branch, a long value, free space and an older commit. */
void fuzz_make_seeds(void) {
    simulated_disk *disk = simulated_disk_new();
    arraydb *db;
    harness_require(harness_open(disk, "a.adb", ARRAYDB_OPEN_CREATE, &db) == ARRAYDB_OK);
    harness_fill(db);
    add_file(disk);
    static const char zeros[2100];
    for (size_t size = 1800; size <= sizeof zeros; size += 150) {
        arraydb_field field = {.type = ARRAYDB_BOOL};
        arraydb_attribute note = {"note", ARRAYDB_UINT8, size, zeros};
        arraydb_schema schema = {{1, {0}, {3}},
                                 .field_count = 1,
                                 .fields = &field,
                                 .attribute_count = 1,
                                 .attributes = &note};
        char name[32];
        snprintf(name, sizeof name, "z%zu", size);
        harness_require(arraydb_create(db, name, &schema) == ARRAYDB_OK);
    }
    add_file(disk);
    harness_close(db);
    simulated_disk_free(disk);
}

/* Reads a corner of an array, writes it back, and cuts off the rest. */
static void use_array(arraydb *db, const char *name) {
    static uint8_t cells[WINDOW_BYTES];
    static uint8_t nulls[WINDOW_BYTES];
    arraydb_schema *schema;
    if (arraydb_describe(db, name, &schema) != ARRAYDB_OK) return;
    size_t size = 0;
    for (int i = 0; i < schema->field_count; i++) {
        size += arraydb_type_size(schema->fields[i].type);
    }
    arraydb_box window = schema->domain;
    for (int axis = 0; axis < window.rank; axis++) {
        window.hi[axis] = BASE_MIN(window.hi[axis], window.lo[axis] + 2);
        size *= (size_t)(window.hi[axis] - window.lo[axis] + 1);
    }
    arraydb_free(db, schema);
    if (size > WINDOW_BYTES) return;
    arraydb_read(db, name, &window, cells, size, nulls);
    arraydb_read_coordinates(db, name, 0, window.lo[0], window.hi[0], (double[3]){0});
    arraydb_write(db, name, &window, cells, size, nulls);
    arraydb_resize(db, name, &window);
}

static void use_database(arraydb *db) {
    char **names;
    if (arraydb_list(db, &names) == ARRAYDB_OK) {
        for (int i = 0; i < MOST_ARRAYS && names[i]; i++) {
            use_array(db, names[i]);
        }
        arraydb_free(db, (void *)names);
    }
    harness_query(db, "select add_cells(a), max_cells(m * 2); select s; select b;"
                      "select avg_cells(frames[time('2000-01'), lon(-40:40)] along lat)");
    arraydb_check(db, NULL, NULL);
    arraydb_drop(db, "frames");
    arraydb_compact(db);
}

static void recover(simulated_disk *disk) {
    arraydb *db;
    harness_require(harness_open(disk, ":memory:", ARRAYDB_OPEN_CREATE, &db) == ARRAYDB_OK);
    arraydb_recover(db, "a.adb", NULL, NULL);
    harness_close(db);
}

void fuzz_run(span input) {
    simulated_disk *disk = simulated_disk_new();
    simulated_disk_put(disk, "a.adb", input.bytes, input.size);
    simulated_disk_controls(disk)->capacity = 16 << 20;
    recover(disk);
    arraydb *db;
    if (harness_open(disk, "a.adb", ARRAYDB_OPEN_READWRITE, &db) == ARRAYDB_OK) {
        arraydb_set_option(db, ARRAYDB_BUSY_TIMEOUT, 0);
        use_database(db);
    }
    harness_close(db);
    simulated_disk_free(disk);
}
