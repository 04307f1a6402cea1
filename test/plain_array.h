/* plain_array.h: arrays of doubles, as naive twins of the operators that move cells. */
#ifndef TEST_PLAIN_ARRAY_H
#define TEST_PLAIN_ARRAY_H

#include "../src/array/box.h"
#include "../src/base/type.h"
#include "language.h"

/* A null is NaN. */
typedef struct plain_array {
    box domain;
    double *cells;
} plain_array;

/* A domain with some negative bounds, and up to about `cells` cells. */
box plain_domain(test_random *random, int rank, int cells);

/* Stores random cells, with a random type and tiling, and perhaps nulls. `axes` may be NULL. */
plain_array plain_store(arraydb *db, const char *name, test_random *random, const box *domain,
                        const arraydb_axis *axes);

/* NaN outside the domain. */
double plain_at(const plain_array *a, const int64_t *point);

typedef double (*plain_twin)(const void *context, const int64_t *point);

/* Compares an expression's domain and cells with a twin's. Then it reads a random part on one
 * thread with no vectors and no rewrites, which must give the same bits. */
void plain_check(arraydb *db, test_random *random, const char *expression, const box *domain,
                 plain_twin twin, const void *context, double tolerance);

/* Appends to a text of PLAIN_TEXT_SIZE bytes. */
#define PLAIN_TEXT_SIZE 4096
void plain_print(char *text, const char *format, ...) BASE_PRINTF(2, 3);

#endif
