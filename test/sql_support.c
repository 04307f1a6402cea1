/* sql_support.c: runs SQL for the tests of the extension. */
#include "sql_support.h"

int test_sql_start(void **state) {
    test_sql *t = calloc(1, sizeof *t);
    *state = t;
    if (!t) return -1;
    t->path = test_path("sql.adb");
    return arraydb_open(t->path, ARRAYDB_OPEN_CREATE, &t->db) ||
           sqlite3_open(":memory:", &t->connection) || arraydb_sqlite_register(t->connection);
}

int test_sql_stop(void **state) {
    test_sql *t = *state;
    sqlite3_free(t->rows);
    int failed = sqlite3_close(t->connection) || arraydb_close(t->db);
    free(t);
    return failed;
}

static int add_row(void *rows, int count, char **values, char **names) {
    (void)names;
    if (sqlite3_str_length(rows) > 0) sqlite3_str_appendall(rows, " ");
    for (int i = 0; i < count; i++) {
        sqlite3_str_appendf(rows, "%s%s", i ? "|" : "", values[i] ? values[i] : "");
    }
    return 0;
}

const char *test_sql_run(test_sql *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    sqlite3_str *rows = sqlite3_str_new(NULL);
    if (sqlite3_exec(t->connection, text, add_row, rows, NULL) != SQLITE_OK) {
        sqlite3_str_reset(rows);
        sqlite3_str_appendf(rows, "error: %s", sqlite3_errmsg(t->connection));
    }
    sqlite3_free(text);
    sqlite3_free(t->rows);
    t->rows = sqlite3_str_finish(rows);
    return t->rows ? t->rows : "";
}
