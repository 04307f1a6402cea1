/* call.c: runs a statement of the array language with values from SQL. */
#include "call.h"

void call_fail(sqlite3_context *context, int rc, char *message) {
    if (rc == SQLITE_NOMEM) {
        sqlite3_result_error_nomem(context);
    } else {
        sqlite3_result_error(context, message ? message : sqlite3_errstr(rc), -1);
    }
    sqlite3_free(message);
}

const char *call_text(sqlite3_value *value) {
    if (sqlite3_value_type(value) != SQLITE_TEXT) return NULL;
    const char *text = (const char *)sqlite3_value_text(value);
    return text && strlen(text) == (size_t)sqlite3_value_bytes(value) ? text : NULL;
}

int call_file(sql_connection *connection, sql_file **out, char **message) {
    int rc = sql_file_of_schema(connection, NULL, out, message);
    if (rc != SQLITE_OK || *out) return rc;
    return sql_fail(ARRAYDB_ERROR, "no file is open: call array_open() first", message);
}

void call_close(call_query *query) {
    arraydb_finalize(query->stmt);
    if (query->is_reading) sql_file_end_reading(query->file);
    sql_file_release(query->file);
    *query = (call_query){0};
}

static int call_parse(call_query *query, const char *text, bool may_write, char **message) {
    arraydb *db = query->file->db;
    const char *tail = NULL;
    arraydb_stmt *second = NULL;
    int rc = arraydb_prepare(db, text, &query->stmt, &tail);
    if (rc == ARRAYDB_OK) rc = arraydb_prepare(db, tail, &second, NULL);
    if (rc != ARRAYDB_OK) return sql_fail(rc, arraydb_errmsg(db), message);
    bool is_one =
        query->stmt && !second &&
        query_effect_of(query->stmt->statement) <= (may_write ? QUERY_WRITES : QUERY_READS);
    arraydb_finalize(second);
    if (is_one) return SQLITE_OK;
    return sql_fail(ARRAYDB_ERROR,
                    may_write ? "expected one statement; transactions are those of SQL"
                              : "expected one expression or select",
                    message);
}

int call_open_in(sql_file *file, const char *text, bool may_write, call_query *out,
                 char **message) {
    *out = (call_query){.file = file};
    file->references++;
    if (!text) return sql_fail(ARRAYDB_ERROR, "expected a query as text", message);
    int rc = may_write ? SQLITE_OK : sql_file_begin_reading(file, message);
    out->is_reading = !may_write && rc == SQLITE_OK;
    return rc == SQLITE_OK ? call_parse(out, text, may_write, message) : rc;
}

int call_open(sql_connection *connection, const char *text, bool may_write, call_query *out,
              char **message) {
    *out = (call_query){0};
    sql_file *file = NULL;
    int rc = call_file(connection, &file, message);
    if (file) rc = call_open_in(file, text, may_write, out, message);
    sql_file_release(file);
    return rc;
}

static int call_bind_one(call_query *query, int index, sqlite3_value *value, char **message) {
    arraydb_stmt *stmt = query->stmt;
    int type = sqlite3_value_type(value);
    int rc = ARRAYDB_OK;
    if (type == SQLITE_INTEGER) {
        rc = arraydb_bind_int64(stmt, index, sqlite3_value_int64(value));
    } else if (type == SQLITE_FLOAT) {
        rc = arraydb_bind_double(stmt, index, sqlite3_value_double(value));
    } else if (type == SQLITE_TEXT) {
        const char *text = call_text(value);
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

int call_bind(call_query *query, int count, sqlite3_value **parameters, char **message) {
    if (count != arraydb_bind_count(query->stmt)) {
        sqlite3_free(*message);
        *message = sqlite3_mprintf("arraydb: parameters in the query: %d, values after it: %d",
                                   arraydb_bind_count(query->stmt), count);
        return SQLITE_ERROR;
    }
    int rc = SQLITE_OK;
    for (int i = 0; i < count && rc == SQLITE_OK; i++) {
        rc = call_bind_one(query, i + 1, parameters[i], message);
    }
    return rc;
}

/* An array that SQLite would refuse is refused before it is computed. */
static bool call_array_fits(const call_query *query, const arraydb_schema *schema) {
    int limit = sqlite3_limit(query->file->connection->sqlite, SQLITE_LIMIT_LENGTH, -1);
    return size_multiply(box_cells(&schema->domain), view_cell_size(schema)) <= (uint64_t)limit;
}

int call_column(call_query *query, int column, query_value *out, char **message) {
    arraydb_stmt *stmt = query->stmt;
    *out = (query_value){.type = arraydb_column_type(stmt, column)};
    if (type_is_cell(out->type)) out->number = stmt->row.values[column].number;
    if (type_is_cell(out->type) || out->type == ARRAYDB_NULL) return SQLITE_OK;
    if (out->type == ARRAYDB_ARRAY &&
        !call_array_fits(query, arraydb_column_schema(stmt, column))) {
        return sql_fail(ARRAYDB_TOOBIG, "the array is larger than a blob may be", message);
    }
    out->bytes.bytes = arraydb_column_blob(stmt, column, &out->bytes.size);
    if (out->bytes.bytes) return SQLITE_OK;
    return sql_fail(ARRAYDB_ERROR, arraydb_errmsg(query->file->db), message);
}

void call_result(sqlite3_context *context, const query_value *value) {
    const span *bytes = &value->bytes;
    if (type_is_cell(value->type)) {
        sql_result_number(context, value->type, value->number);
    } else if (value->type == ARRAYDB_TEXT) {
        sqlite3_result_text64(context, (const char *)bytes->bytes, bytes->size, SQLITE_TRANSIENT,
                              SQLITE_UTF8);
    } else if (bytes->bytes) {
        sqlite3_result_blob64(context, bytes->bytes, bytes->size, SQLITE_TRANSIENT);
    }
}

int call_plan_arguments(sqlite3_index_info *info, int first, int *count) {
    for (*count = 0;; ++*count) {
        int usable = -1;
        bool is_given = false;
        bool has_later = false;
        for (int i = 0; i < info->nConstraint; i++) {
            const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
            if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
            if (constraint->iColumn >= first + CALL_MOST_ARGUMENTS) continue;
            has_later |= constraint->iColumn > first + *count;
            if (constraint->iColumn != first + *count) continue;
            is_given = true;
            if (constraint->usable && usable < 0) usable = i;
        }
        if (usable < 0) return is_given || has_later ? SQLITE_CONSTRAINT : SQLITE_OK;
        info->aConstraintUsage[usable].argvIndex = *count + 1;
        info->aConstraintUsage[usable].omit = 1;
    }
}

int call_keep_arguments(call_arguments *kept, int count, sqlite3_value **values) {
    for (int i = 0; i < CALL_MOST_ARGUMENTS; i++) {
        sqlite3_value_free(kept->values[i]);
        kept->values[i] = i < count ? sqlite3_value_dup(values[i]) : NULL;
        if (i < count && !kept->values[i]) return SQLITE_NOMEM;
    }
    return SQLITE_OK;
}

int call_connect(sqlite3 *db, void *connection, const char *declaration, size_t size,
                 sqlite3_vtab **out) {
    int rc = sqlite3_declare_vtab(db, declaration);
    if (rc == SQLITE_OK) rc = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY); /* Q3 */
    if (rc != SQLITE_OK) return rc;
    call_table *table = sqlite3_malloc64(size);
    if (!table) return SQLITE_NOMEM;
    *table = (call_table){.connection = sql_connection_share(connection)};
    *out = &table->base;
    return SQLITE_OK;
}

int call_disconnect(sqlite3_vtab *table) {
    sql_connection_release(((call_table *)table)->connection);
    sqlite3_free(table->zErrMsg);
    sqlite3_free(table);
    return SQLITE_OK;
}
