/* test_sql_two_copies.c: a program that links the library, and has loaded the extension first. */
#include "sql_support.h"

#include "../src/sql/share.h"

static int load_extension_first(void **state) {
    (void)state;
    sqlite3 *connection = NULL;
    int rc = sqlite3_open(":memory:", &connection);
    if (rc == SQLITE_OK) rc = sqlite3_enable_load_extension(connection, 1);
    if (rc == SQLITE_OK)
        rc = sqlite3_load_extension(connection, TEST_BUILD_FOLDER "/arraydb", NULL, NULL);
    sqlite3_close(connection);
    return rc;
}

static void a_handle_shares_the_transaction_of_its_connection(void **state) {
    test_sql *t = *state;
    test_sql joined = {.db = t->db};
    assert_int_equal(arraydb_sqlite_connect(t->db, &joined.connection), SQLITE_OK);
    assert_rows(&joined, "", "BEGIN; CREATE TABLE t(x)");
    assert_ok(t->db, arraydb_exec(t->db, "create array a as marray i in [0:3] values i"));
    assert_rows(&joined, "6", "SELECT array_value('add_cells(a)')");
    assert_rows(&joined, "0", "ROLLBACK; SELECT count(*) FROM arraydb_arrays");
    sqlite3_free(joined.rows);
    assert_int_equal(sqlite3_close(joined.connection), SQLITE_OK);
}

static void another_version_gets_no_share(void **state) {
    test_sql *t = *state;
    sqlite3 *connection = NULL;
    assert_int_equal(sqlite3_open_v2(t->path, &connection, SQLITE_OPEN_READWRITE, "arraydb"),
                     SQLITE_OK);
    share_request requests[] = {{ARRAYDB_VERSION ".1", NULL}, {ARRAYDB_VERSION, NULL}};
    for (size_t i = 0; i < BASE_COUNT(requests); i++) {
        (void)sqlite3_file_control(connection, "main", SHARE_FILE_CONTROL, &requests[i]);
    }
    assert_null(requests[0].share);
    assert_non_null(requests[1].share);
    assert_int_equal(sqlite3_close(connection), SQLITE_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_WITH_SQL(a_handle_shares_the_transaction_of_its_connection),
        TEST_WITH_SQL(another_version_gets_no_share),
    };
    return cmocka_run_group_tests(tests, load_extension_first, NULL);
}
