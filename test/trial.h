/* trial.h: arrays as plain doubles, for twins that compute a query's answer cell by cell. */
#ifndef TEST_TRIAL_H
#define TEST_TRIAL_H

#include "support.h"

#include "../src/array/box.h"

typedef struct trial_array {
    arraydb_type type;
    box domain;
    size_t count;
    double *cells; /* NaN for a null */
} trial_array;

/* A domain with about this many cells, a random shape and random bounds. */
box trial_random_domain(test_random *random, int64_t cells);

/* A new database with the array `a`, of a random type and tiling, with or without nulls and ties.
 * Its values are multiples of 1/8 below 2^30, so that their sums are exact. */
arraydb *trial_random_database(test_random *random, const box *domain, trial_array *a);

/* Selects an expression twice: at once, and in random boxes with random threads, budget,
 * instruction set, summaries and rewrites. Both must give the same cells. */
trial_array trial_select(test_random *random, arraydb *db, const char *format, ...)
    BASE_PRINTF(3, 4);

/* Fails, naming the last expression, unless a cell is null as wanted or within the tolerance. */
void trial_check(const trial_array *got, size_t place, double wanted, double tolerance);

#endif
