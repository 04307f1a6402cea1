/* array_model.h: a random array, kept both in a database and, cell by cell, in plain memory. It
 * uses only the public API. */
#ifndef TEST_ARRAY_MODEL_H
#define TEST_ARRAY_MODEL_H

#include "simulated_disk.h"

#define MODEL_MAX_FIELDS 5

typedef struct array_model {
    const char *name;
    arraydb_schema schema; /* with the present domain */
    arraydb_field fields[MODEL_MAX_FIELDS];
    size_t cell_size;
    arraydb_box world; /* the domain never leaves it */
    uint8_t *cells;    /* those of the world, as arraydb_read() should give them */
    uint8_t *nulls;
} array_model;

/* Chooses a rank, types, bounds and a tiling for about `cells` cells, and creates the array. */
void model_create(array_model *m, test_random *random, arraydb *db, const char *name, int cells);
void model_free(array_model *m);

/* Makes one random change to both: a write, an append or a resize. */
void model_change(array_model *m, test_random *random, arraydb *db);

arraydb_box model_random_box(test_random *random, const arraydb_box *within);
size_t model_box_cells(const arraydb_box *box);

/* Fail the test unless a box, or the domain and all cells, read as the model has them. */
void model_check_box(const array_model *m, arraydb *db, const arraydb_box *box);
void model_check(const array_model *m, arraydb *db);

/* Open a new file among the test's own, or any file on a simulated disk. */
arraydb *model_open(const char *file_name);
arraydb *model_open_on(simulated_disk *disk, const char *path, const arraydb_allocator *allocator);
size_t model_size_on(simulated_disk *disk, const char *path);

/* Creates an array of one field that has the default tiling, with `open` for its first axis. */
void model_create_plain(arraydb *db, const char *name, arraydb_type type, arraydb_box domain,
                        int open);

/* The extent of an array's first axis. */
int64_t model_length(arraydb *db, const char *name);

#endif
