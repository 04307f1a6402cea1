/* function.c: the SQL functions array_open() and array_value(). */
#include "sql.h"

#include "../api/statement.h"

/* For Q3. Without DETERMINISTIC, SQLite would still let a CHECK constraint call them. */
#define FUNCTION_FLAGS (SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC)

static void function_fail(sqlite3_context *context, int rc, char *message) {
    if (rc == SQLITE_NOMEM || !message) {
        sqlite3_result_error_nomem(context);
    } else {
        sqlite3_result_error(context, message, -1);
    }
    sqlite3_free(message);
}

/* The value if it is text that C can hold, and else NULL. */
static const char *function_text(sqlite3_value *value) {
    if (sqlite3_value_type(value) != SQLITE_TEXT) return NULL;
    const char *text = (const char *)sqlite3_value_text(value);
    return text && strlen(text) == (size_t)sqlite3_value_bytes(value) ? text : NULL;
}

static void function_array_open(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    sql_connection *connection = sqlite3_user_data(context);
    const char *path = function_text(arguments[0]);
    /* First, so that a file that was replaced is opened anew, and so that a failure cannot leave
     * later queries answering from the wrong file. */
    sql_file_release(connection->current);
    connection->current = NULL;
    char *message = NULL;
    int rc = path ? sql_file_open(connection, path, &connection->current, &message)
                  : sql_fail(ARRAYDB_ERROR, "array_open() takes the path of a file", &message);
    if (rc == SQLITE_OK) {
        sqlite3_result_value(context, arguments[0]);
    } else {
        function_fail(context, rc, message);
    }
}

/* ---- array_value() ---- */

/* SQLite keeps this from row to row, until its statement ends. */
typedef struct function_query {
    sql_file *file;
    arraydb_stmt *stmt;
} function_query;

static void function_query_free(void *object) {
    function_query *query = object;
    arraydb_finalize(query->stmt);
    sql_file_end_reading(query->file);
    sqlite3_free(query);
}

static int function_parse(function_query *query, const char *text, char **message) {
    arraydb *db = query->file->db;
    const char *tail = NULL;
    arraydb_stmt *second = NULL;
    int rc = arraydb_prepare(db, text, &query->stmt, &tail);
    if (rc == ARRAYDB_OK) rc = arraydb_prepare(db, tail, &second, NULL);
    if (rc != ARRAYDB_OK) return sql_fail(rc, arraydb_errmsg(db), message);
    bool is_one_query =
        query->stmt && !second && query_effect_of(query->stmt->statement) == QUERY_READS;
    arraydb_finalize(second);
    if (is_one_query) return SQLITE_OK;
    return sql_fail(ARRAYDB_ERROR, "array_value() takes one expression or select", message);
}

static int function_query_new(sql_file *file, const char *text, function_query **out,
                              char **message) {
    if (!file) return sql_fail(ARRAYDB_ERROR, "no file is open: call array_open() first", message);
    if (!text) return sql_fail(ARRAYDB_ERROR, "array_value() takes a query as text", message);
    function_query *query = sqlite3_malloc64(sizeof *query);
    if (!query) return SQLITE_NOMEM;
    *query = (function_query){.file = file};
    int rc = sql_file_begin_reading(file, message);
    if (rc != SQLITE_OK) {
        sqlite3_free(query);
        return rc;
    }
    *out = query;
    return function_parse(query, text, message);
}

static int function_bind(function_query *query, int index, sqlite3_value *value, char **message) {
    arraydb_stmt *stmt = query->stmt;
    int type = sqlite3_value_type(value);
    int rc = ARRAYDB_OK;
    if (type == SQLITE_INTEGER) {
        rc = arraydb_bind_int64(stmt, index, sqlite3_value_int64(value));
    } else if (type == SQLITE_FLOAT) {
        rc = arraydb_bind_double(stmt, index, sqlite3_value_double(value));
    } else if (type == SQLITE_TEXT) {
        const char *text = function_text(value);
        if (!text) return sql_fail(ARRAYDB_ERROR, "a parameter has a zero in its text", message);
        rc = arraydb_bind_text(stmt, index, text);
    } else if (type == SQLITE_BLOB) {
        const void *bytes = sqlite3_value_blob(value);
        size_t size = (size_t)sqlite3_value_bytes(value);
        if (!bytes && size > 0) return SQLITE_NOMEM;
        rc = arraydb_bind_blob(stmt, index, bytes ? bytes : "", size);
    } else {
        rc = arraydb_bind_null(stmt, index);
    }
    return rc == ARRAYDB_OK ? SQLITE_OK : sql_fail(rc, arraydb_errmsg(query->file->db), message);
}

/* An array that SQLite would refuse is refused before it is computed. */
static bool function_array_fits(sqlite3_context *context, const arraydb_schema *schema) {
    int limit = sqlite3_limit(sqlite3_context_db_handle(context), SQLITE_LIMIT_LENGTH, -1);
    return size_multiply(box_cells(&schema->domain), view_cell_size(schema)) <= (uint64_t)limit;
}

static int function_result(sqlite3_context *context, function_query *query, char **message) {
    arraydb_stmt *stmt = query->stmt;
    arraydb_type type = arraydb_column_type(stmt, 0);
    if (type_is_cell(type)) {
        sql_result_number(context, type, stmt->row.values[0].number);
        return SQLITE_OK;
    }
    if (type == ARRAYDB_NULL) return SQLITE_OK;
    if (type == ARRAYDB_ARRAY && !function_array_fits(context, arraydb_column_schema(stmt, 0))) {
        return sql_fail(ARRAYDB_TOOBIG, "the array is larger than a blob may be", message);
    }
    size_t size = 0;
    const void *bytes = arraydb_column_blob(stmt, 0, &size);
    if (!bytes) return sql_fail(ARRAYDB_ERROR, arraydb_errmsg(query->file->db), message);
    if (type == ARRAYDB_TEXT) {
        sqlite3_result_text64(context, bytes, size, SQLITE_TRANSIENT, SQLITE_UTF8);
    } else {
        sqlite3_result_blob64(context, bytes, size, SQLITE_TRANSIENT);
    }
    return SQLITE_OK;
}

static int function_run(sqlite3_context *context, function_query *query, int count,
                        sqlite3_value **parameters, char **message) {
    if (count != arraydb_bind_count(query->stmt)) {
        *message = sqlite3_mprintf("arraydb: parameters in the query: %d, values after it: %d",
                                   arraydb_bind_count(query->stmt), count);
        return SQLITE_ERROR;
    }
    for (int i = 0; i < count; i++) {
        int rc = function_bind(query, i + 1, parameters[i], message);
        if (rc != SQLITE_OK) return rc;
    }
    int step = arraydb_step(query->stmt);
    if (step == ARRAYDB_ROW && arraydb_column_count(query->stmt) == 1) {
        int rc = function_result(context, query, message);
        if (rc != SQLITE_OK) return rc;
        step = arraydb_step(query->stmt);
    }
    if (step == ARRAYDB_DONE) return SQLITE_OK;
    if (step != ARRAYDB_ROW) return sql_fail(step, arraydb_errmsg(query->file->db), message);
    return sql_fail(ARRAYDB_ERROR, "the query of array_value() gives more than one value", message);
}

static void function_array_value(sqlite3_context *context, int count, sqlite3_value **arguments) {
    sql_file *file = ((sql_connection *)sqlite3_user_data(context))->current;
    function_query *query = count > 0 ? sqlite3_get_auxdata(context, 0) : NULL;
    function_query *fresh = NULL;
    char *message = NULL;
    int rc = SQLITE_OK;
    if (!query || query->file != file) {
        const char *text = count > 0 ? function_text(arguments[0]) : NULL;
        rc = function_query_new(file, text, &fresh, &message);
        query = fresh;
    }
    if (rc == SQLITE_OK) {
        rc = function_run(context, query, count - 1, arguments + 1, &message);
        arraydb_reset(query->stmt);
    }
    if (rc != SQLITE_OK) {
        function_fail(context, rc, message);
        if (fresh) function_query_free(fresh);
    } else if (fresh) {
        sqlite3_set_auxdata(context, 0, fresh, function_query_free); /* last: it may free at once */
    }
}

int sql_register_functions(sqlite3 *db, sql_connection *connection) {
    int rc = sqlite3_create_function_v2(db, "array_open", 1, FUNCTION_FLAGS,
                                        sql_connection_share(connection), function_array_open, NULL,
                                        NULL, sql_connection_release);
    if (rc != SQLITE_OK) return rc;
    return sqlite3_create_function_v2(db, "array_value", -1, FUNCTION_FLAGS,
                                      sql_connection_share(connection), function_array_value, NULL,
                                      NULL, sql_connection_release);
}
