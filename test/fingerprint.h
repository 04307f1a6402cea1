/* fingerprint.h: one number for all that a database holds, to compare states by. */
#ifndef TEST_FINGERPRINT_H
#define TEST_FINGERPRINT_H

#include "simulated_disk.h"

#define FINGERPRINT_UNSOUND 0

uint64_t fingerprint_mix(uint64_t hash, const void *bytes, size_t size);

/* Of the names, domains, coordinates, cells and nulls. FINGERPRINT_UNSOUND if they cannot be read,
 * or if arraydb_check() fails. */
uint64_t fingerprint_of(arraydb *db);

/* The same for a file, which is opened only to read. A missing file is an empty database. */
uint64_t fingerprint_on(simulated_disk *disk, const char *path);

#endif
