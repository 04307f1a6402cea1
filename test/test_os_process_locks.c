/* test_os_process_locks.c: the same tests with the locks that macOS gets. */
#define ARRAYDB_PROCESS_LOCKS
#include "../src/base/os_lock.c" /* NOLINT(bugprone-suspicious-include) */
#include "test_os.c"             /* NOLINT(bugprone-suspicious-include) */
