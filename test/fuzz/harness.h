/* harness.h: what the libFuzzer targets share: seeds, limits of time and memory, and a database. */
#ifndef TEST_FUZZ_HARNESS_H
#define TEST_FUZZ_HARNESS_H

#include "../simulated_disk.h"

/* ---- Each target defines these ---- */

/* Passes well-formed inputs to harness_add_seed(). */
void fuzz_make_seeds(void);
void fuzz_run(span input);

/* ---- For the targets ---- */

#define harness_require(condition) ((condition) ? (void)0 : harness_fail(#condition))
_Noreturn void harness_fail(const char *what);

void harness_add_seed(const void *bytes, size_t size);

/* Opens with one thread and the least budget. Long work on it is interrupted, and a huge
 * allocation refused. *db must go to harness_close() after a failure too. */
int harness_open(simulated_disk *disk, const char *path, int flags, arraydb **db);
void harness_close(arraydb *db);

/* Runs a statement, and prints the start of each column to nowhere. Accepts NULL. */
void harness_drain(arraydb_stmt *stmt);
void harness_query(arraydb *db, const char *text);

/* Creates a few small arrays of different kinds, named a, b, m, s and frames. */
void harness_fill(arraydb *db);

#endif
