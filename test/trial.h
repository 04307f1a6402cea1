/* trial.h: arrays as plain doubles, for twins that compute a query's answer cell by cell. */
#ifndef TEST_TRIAL_H
#define TEST_TRIAL_H

#include "language.h"

#include "../src/array/box.h"
#include "../src/base/type.h"

typedef struct trial_array {
    arraydb_type type;
    box domain;
    size_t count;
    double *cells; /* NaN for a null */
} trial_array;

/* A domain with about this many cells, a random shape and random bounds. */
box trial_random_domain(test_random *random, int64_t cells);

/* A domain with some negative bounds, and up to about `cells` cells. */
box trial_domain_of_rank(test_random *random, int rank, int cells);

/* Stores random cells within 100 of 0, in the place of any array of that name. It has a random type
 * and tiling, and perhaps nulls. `axes` may be NULL. */
trial_array trial_store(arraydb *db, const char *name, test_random *random, const box *domain,
                        const arraydb_axis *axes);

/* NaN outside the domain. */
double trial_at(const trial_array *a, const int64_t *point);

/* A new database with the array `a`, of a random type and tiling, with or without nulls and ties.
 * Its values are multiples of 1/8 below 2^30, so that their sums are exact. */
arraydb *trial_random_database(test_random *random, const box *domain, trial_array *a);

/* Selects an expression twice: at once, and in random boxes with random threads, budget,
 * instruction set, summaries and rewrites. Both must give the same cells. */
trial_array trial_select(test_random *random, arraydb *db, const char *format, ...)
    BASE_PRINTF(3, 4);

/* Fails, naming the last expression, unless a cell is null as wanted or within the tolerance. */
void trial_check(const trial_array *got, size_t place, double wanted, double tolerance);

typedef double (*trial_twin)(const void *context, const int64_t *point);

/* Selects an expression as above, and compares its domain and cells with a twin's. */
void trial_compare(arraydb *db, test_random *random, const char *expression, const box *domain,
                   trial_twin twin, const void *context, double tolerance);

/* Appends to a text of TRIAL_TEXT_SIZE bytes. */
#define TRIAL_TEXT_SIZE 4096
void trial_print(char *text, const char *format, ...) BASE_PRINTF(2, 3);

#endif
