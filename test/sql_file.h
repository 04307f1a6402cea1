/* sql_file.h: a connection whose database is an arraydb file, on a real disk or a simulated one. */
#ifndef TEST_SQL_FILE_H
#define TEST_SQL_FILE_H

#include "../src/sql/vfs.h"
#include "simulated_disk.h"
#include "sql_support.h"

/* Its handle shares the connection's transactions. */
test_sql test_sql_join(const char *path, const char *vfs);
void test_sql_leave(test_sql *t);

/* cmocka's setup and teardown, with a file in memory. The state is a test_sql. */
int test_sql_start_file(void **state);
int test_sql_stop_file(void **state);

#define TEST_IN_SQL_FILE(test) \
    cmocka_unit_test_setup_teardown(test, test_sql_start_file, test_sql_stop_file)

typedef struct test_sql_disk {
    arraydb_os os;
    vfs_instance vfs;
} test_sql_disk;

/* Registers a VFS of that name, for the caller to unregister. */
void test_sql_mount(test_sql_disk *d, simulated_disk *disk, const char *name);

/* What "/lab.adb" must hold after a loss of power: `count` gives its transactions, which are those
 * that were committed, and perhaps the one under way. */
typedef struct test_sql_crashes {
    test_random random;
    int (*count)(test_sql *t);
    int committed;
} test_sql_crashes;

/* A disk's before_change, with a test_sql_crashes as its context. */
void test_sql_lose_power(void *context, simulated_disk *disk);

#endif
