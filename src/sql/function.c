/* function.c: the SQL functions array_open(), array_value() and arraydb_refresh(). */
#include "call.h"
#include "routine.h"

/* For Q3. Without DETERMINISTIC, SQLite would still let a CHECK constraint call them. */
#define FUNCTION_FLAGS (SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC)

int sql_refresh(sql_connection *connection, char **message) {
    int rc = sql_refresh_cells(connection, message);
    return rc == SQLITE_OK ? routine_refresh(connection->sqlite, message) : rc;
}

static void function_refresh(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    (void)arguments;
    char *message = NULL;
    int rc = sql_refresh(sqlite3_user_data(context), &message);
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

/* ---- array_value(). SQLite keeps its query from row to row, until the statement ends. ---- */

typedef struct function_query {
    call_query call;
    const sql_file *current; /* the connection's, when it was prepared */
} function_query;

static void function_query_free(void *object) {
    function_query *query = object;
    call_close(&query->call);
    sqlite3_free(query);
}

static int function_run(sqlite3_context *context, call_query *query, char **message) {
    int step = arraydb_step(query->stmt);
    if (step == ARRAYDB_ROW && arraydb_column_count(query->stmt) == 1) {
        query_value value;
        int rc = call_column(query, 0, &value, message);
        if (rc != SQLITE_OK) return rc;
        call_result(context, &value);
        step = arraydb_step(query->stmt);
    }
    if (step == ARRAYDB_DONE) return SQLITE_OK;
    if (step != ARRAYDB_ROW) return sql_fail(step, arraydb_errmsg(query->file->db), message);
    return sql_fail(ARRAYDB_ERROR, "the query of array_value() gives more than one value", message);
}

static void function_array_value(sqlite3_context *context, int count, sqlite3_value **arguments) {
    sql_connection *connection = sqlite3_user_data(context);
    function_query *query = count > 0 ? sqlite3_get_auxdata(context, 0) : NULL;
    function_query *fresh = NULL;
    char *message = NULL;
    int rc = SQLITE_OK;
    if (!query || query->current != connection->current) {
        query = fresh = sqlite3_malloc64(sizeof *fresh);
        if (!fresh) {
            sqlite3_result_error_nomem(context);
            return;
        }
        fresh->current = connection->current;
        const char *text = count > 0 ? call_text(arguments[0]) : NULL;
        rc = call_open(connection, text, false, &fresh->call, &message);
    }
    if (rc == SQLITE_OK) rc = call_bind(&query->call, count - 1, arguments + 1, &message);
    if (rc == SQLITE_OK) {
        rc = function_run(context, &query->call, &message);
        arraydb_reset(query->call.stmt);
    }
    if (rc != SQLITE_OK) {
        call_fail(context, rc, message);
        if (fresh) function_query_free(fresh);
    } else if (fresh) {
        sqlite3_set_auxdata(context, 0, fresh, function_query_free); /* last: it may free at once */
    }
}

int sql_register_functions(sqlite3 *db, sql_connection *connection) {
    static const struct {
        const char *name;
        int count;
        void (*call)(sqlite3_context *context, int count, sqlite3_value **arguments);
    } functions[] = {{"array_open", 1, function_array_open},
                     {"array_value", -1, function_array_value},
                     {"arraydb_refresh", 0, function_refresh}};
    int rc = SQLITE_OK;
    for (size_t i = 0; i < BASE_COUNT(functions) && rc == SQLITE_OK; i++) {
        rc = sqlite3_create_function_v2(db, functions[i].name, functions[i].count, FUNCTION_FLAGS,
                                        sql_connection_share(connection), functions[i].call, NULL,
                                        NULL, sql_connection_release);
    }
    if (rc == SQLITE_OK) rc = assemble_register(db);
    if (rc == SQLITE_OK) rc = result_cells_register(db, connection);
    if (rc == SQLITE_OK) rc = tables_register(connection);
    return rc == SQLITE_OK ? routine_register(connection) : rc;
}
