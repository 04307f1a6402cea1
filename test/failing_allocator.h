/* failing_allocator.h: an allocator that counts, and fails on demand. Safe in any thread. */
#ifndef TEST_FAILING_ALLOCATOR_H
#define TEST_FAILING_ALLOCATOR_H

#include "support.h"

#include <stdatomic.h>

/* All zero never fails. Tests may read and set the fields at any time. */
typedef struct failing_allocator {
    atomic_size_t calls;
    atomic_size_t fail_at;     /* the call that fails, counted from 1 */
    atomic_bool keeps_failing; /* and all after it */
    atomic_size_t failures;
    atomic_size_t live_blocks;
    atomic_size_t live_bytes;
    atomic_size_t peak_bytes;
} failing_allocator;

/* `state` must outlive all that is allocated through the table. */
arraydb_allocator failing_allocator_table(failing_allocator *state);

/* Makes the Nth call from now fail, or with 0 none, and clears `failures`. */
void failing_allocator_arm(failing_allocator *state, size_t nth, bool keeps_failing);

#endif
