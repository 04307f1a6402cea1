/* function.c: the SQL functions array_open(), array_value() and arraydb_refresh(). */
#include "call_pool.h"
#include "routine.h"
#include "share.h"

/* For Q3. Without DETERMINISTIC, SQLite would still let a CHECK constraint call them. */
#define FUNCTION_FLAGS (SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC)

/* Data under a negative number lasts for the statement, whatever the arguments. */
#define FUNCTION_AUXDATA (-0x616463)

int sql_refresh(sql_connection *connection, char **message) {
    share_choose_journals(connection->sqlite);
    int rc = sql_refresh_cells(connection, message);
    return rc == SQLITE_OK ? routine_refresh(connection->sqlite, message) : rc;
}

static void function_refresh(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    (void)arguments;
    char *message = NULL;
    sql_connection *connection = sqlite3_user_data(context);
    routine_forget_tables(connection->sqlite);
    int rc = sql_refresh(connection, &message);
    if (rc != SQLITE_OK) call_fail(context, rc, message);
}

static void function_refresh_one(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    const char *name = call_text(arguments[0]);
    bool learned = false;
    char *message = NULL;
    int rc = sql_refresh_table(sqlite3_user_data(context), name ? name : "", &learned, &message);
    sqlite3_result_int(context, learned);
    if (rc != SQLITE_OK) call_fail(context, rc, message);
}

static void function_array_open(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    sql_connection *connection = sqlite3_user_data(context);
    const char *path = call_text(arguments[0]);
    /* First, so that a file that was replaced is opened anew, and so that a failure cannot leave
     * later queries answering from the wrong file. */
    sql_file_release(connection->current);
    connection->current = NULL;
    char *message = NULL;
    int rc = sql_refresh_cells(connection, &message);
    if (!path) rc = sql_fail(ARRAYDB_ERROR, "array_open() takes the path of a file", &message);
    if (rc == SQLITE_OK) rc = sql_file_open(connection, path, &connection->current, &message);
    if (rc == SQLITE_OK) rc = sql_refresh_cells(connection, &message);
    if (rc == SQLITE_OK) {
        sqlite3_result_value(context, arguments[0]);
    } else {
        call_fail(context, rc, message);
    }
}

static void function_pool_free(void *pool) {
    call_pool_clear(pool);
    sqlite3_free(pool);
}

static void function_array_value(sqlite3_context *context, int count, sqlite3_value **arguments) {
    sql_connection *connection = sqlite3_user_data(context);
    call_pool *known = sqlite3_get_auxdata(context, FUNCTION_AUXDATA);
    call_pool *pool = known ? known : sqlite3_malloc64(sizeof *pool);
    if (!pool) {
        sqlite3_result_error_nomem(context);
        return;
    }
    if (!known) *pool = (call_pool){0};
    call_pool_value(pool, connection, connection->current, context, count, arguments);
    /* Last, since it may free the pool at once. */
    if (!known) sqlite3_set_auxdata(context, FUNCTION_AUXDATA, pool, function_pool_free);
}

int sql_register_functions(sqlite3 *db, sql_connection *connection) {
    static const struct {
        const char *name;
        int count;
        void (*call)(sqlite3_context *context, int count, sqlite3_value **arguments);
    } functions[] = {{"array_open", 1, function_array_open},
                     {"array_value", -1, function_array_value},
                     {"arraydb_refresh", 0, function_refresh},
                     {"arraydb_refresh", 1, function_refresh_one}};
    int rc = SQLITE_OK;
    for (size_t i = 0; i < BASE_COUNT(functions) && rc == SQLITE_OK; i++) {
        rc = sqlite3_create_function_v2(db, functions[i].name, functions[i].count, FUNCTION_FLAGS,
                                        sql_connection_share(connection), functions[i].call, NULL,
                                        NULL, sql_connection_release);
    }
    if (rc == SQLITE_OK) {
        rc = sqlite3_create_function_v2(db, "array_gather", -1, FUNCTION_FLAGS,
                                        sql_connection_share(connection), NULL, call_gather_step,
                                        call_gather_final, sql_connection_release);
    }
    if (rc == SQLITE_OK) rc = assemble_register(db);
    if (rc == SQLITE_OK) rc = result_cells_register(db, connection);
    if (rc == SQLITE_OK) rc = tables_register(connection);
    return rc == SQLITE_OK ? routine_register(connection) : rc;
}
