/* sql_support.h: an arraydb file, and a SQLite connection that has the extension. */
#ifndef TEST_SQL_SUPPORT_H
#define TEST_SQL_SUPPORT_H

#include "support.h"

#include <sqlite3.h>

typedef struct test_sql {
    const char *path;
    arraydb *db; /* a handle of its own, for writing */
    sqlite3 *connection;
    char *rows;
} test_sql;

/* cmocka's setup and teardown. The state is a test_sql. */
int test_sql_start(void **state);
int test_sql_stop(void **state);

#define TEST_WITH_SQL(test) cmocka_unit_test_setup_teardown(test, test_sql_start, test_sql_stop)

/* Runs statements, given as for sqlite3_mprintf(). Returns their rows as "1|a 2|", or else
 * "error: " and the message. The text lives until the next call. */
const char *test_sql_run(test_sql *t, const char *format, ...);

#define assert_rows(t, expected, ...) assert_string_equal(test_sql_run(t, __VA_ARGS__), expected)
#define assert_sql_fails(t, part, ...)                            \
    do {                                                          \
        assert_contains(test_sql_run(t, __VA_ARGS__), "error: "); \
        assert_contains((t)->rows, part);                         \
    } while (0)

#endif
