/* record_model.h: the naive twin of a record table: a hash of each row, by rowid. */
#ifndef TEST_RECORD_MODEL_H
#define TEST_RECORD_MODEL_H

#include "random_table.h"

#include "../src/records/records.h"

typedef struct record_model_row {
    int64_t id;
    uint64_t hash;
} record_model_row;

/* All zero is an empty one. */
typedef struct record_model {
    size_t count;
    record_model_row *rows; /* by id */
    int64_t last_id;
} record_model;

void record_model_append(record_model *m, const arraydb_table *table, const arraydb_rows *rows);
void record_model_delete(record_model *m, const int64_t *ids, size_t count);
const record_model_row *record_model_find(const record_model *m, int64_t id);
bool record_model_equal(const record_model *a, const record_model *b);
record_model record_model_copy(const record_model *m);
void record_model_free(record_model *m);

/* Reads all rows of a source, in fetches of random sizes, and fails the test unless all bounds hold
 * and some rows are found by their ids. An error of the source is returned. */
int record_model_read_source(worker *w, const row_source *s, test_random *random,
                             record_model *out);
int record_model_read(arraydb *db, const char *name, test_random *random, record_model *out);

/* Fails unless the table has just the model's rows. */
void record_model_check(arraydb *db, const char *name, test_random *random, const record_model *m);

#endif
