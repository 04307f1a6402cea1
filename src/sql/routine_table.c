/* routine_table.c: the table arraydb_functions, whose rows are read from and written to views. */
#include "routine.h"

#include "roster.h"

/* What stands around the arguments and the body in a view's text. */
#define ROUTINE_BEFORE_ARGS " AS WITH arraydb_arguments(arraydb_count\n"
#define ROUTINE_AFTER_ARGS "\n) AS (SELECT "
#define ROUTINE_BEFORE_BODY ") SELECT (\n"
#define ROUTINE_AFTER_BODY "\n), arraydb_count FROM arraydb_arguments AS "

/* Gives the schema, the name and the text of each, in the order in which SQLite finds them. */
static int routine_list(sqlite3 *db, sqlite3_stmt **out) {
    sqlite3_str *text = sqlite3_str_new(db);
    const char *schema;
    for (int i = 0; (schema = sqlite3_db_name(db, i)) != NULL; i++) {
        if (sqlite3_stricmp(schema, "temp") == 0) continue;
        sqlite3_str_appendf(text,
                            "%sSELECT %Q, substr(name, %d), sql FROM \"%w\".sqlite_schema "
                            "WHERE type = 'view' AND name GLOB '" ROUTINE_PREFIX "*'",
                            i ? " UNION ALL " : "", schema, (int)sizeof ROUTINE_PREFIX, schema);
    }
    char *query = sqlite3_str_finish(text);
    *out = NULL;
    int rc = query ? sqlite3_prepare_v2(db, query, -1, out, NULL) : SQLITE_NOMEM;
    sqlite3_free(query);
    return rc;
}

static const char *routine_column(sqlite3_stmt *stmt, int column) {
    const char *text = (const char *)sqlite3_column_text(stmt, column);
    return text ? text : "";
}

static int routine_report(sqlite3 *db, int rc, char **message) {
    if (rc == SQLITE_OK || rc == SQLITE_DONE || rc == SQLITE_ROW) return SQLITE_OK;
    return rc == SQLITE_NOMEM ? rc : sql_fail(ARRAYDB_ERROR, sqlite3_errmsg(db), message);
}

/* Adds the text between the first `before` and the next `after`, or the last. Returns its end. */
static const char *routine_add_between(roster *rows, const char *text, const char *before,
                                       const char *after, bool to_last) {
    const char *start = strstr(text, before);
    if (start) start += strlen(before);
    const char *end = start ? strstr(start, after) : NULL;
    if (!end) {
        roster_add_text(rows, NULL);
        return text;
    }
    for (const char *later = end; to_last && later; later = strstr(later + 1, after)) {
        end = later;
    }
    if (*start == ',') start++;
    span bytes = {(const uint8_t *)start, (size_t)(end - start)};
    roster_add(rows, (query_value){.type = ARRAYDB_TEXT, .bytes = bytes});
    return end;
}

/* A stored function never takes the place of another kind, and is then only listed. */
static int routine_visit(sqlite3 *db, roster *rows, char **message) {
    sqlite3_stmt *stmt;
    int rc = routine_list(db, &stmt);
    while (rc == SQLITE_OK && (rc = sqlite3_step(stmt)) == SQLITE_ROW) {
        rc = routine_declare(db, routine_column(stmt, 1));
        if (rc == SQLITE_CONSTRAINT) rc = SQLITE_OK;
        if (rc == SQLITE_OK)
            rc = routine_provide_tables(db, routine_column(stmt, 0), routine_column(stmt, 2));
        if (!rows) continue;
        roster_add_text(rows, routine_column(stmt, 1));
        char *text = sqlite3_mprintf("%s", routine_column(stmt, 2));
        if (!text) rc = SQLITE_NOMEM;
        if (!text) break;
        routine_own_unmark(text);
        const char *rest =
            routine_add_between(rows, text, ROUTINE_BEFORE_ARGS, ROUTINE_AFTER_ARGS, false);
        routine_add_between(rows, rest, ROUTINE_BEFORE_BODY, ROUTINE_AFTER_BODY, true);
        sqlite3_free(text);
    }
    rc = routine_report(db, rc, message);
    sqlite3_finalize(stmt);
    return rc;
}

int routine_refresh(sqlite3 *db, char **message) {
    return routine_visit(db, NULL, message);
}

static int routine_fill(roster *rows, sql_connection *connection, int count,
                        sqlite3_value **arguments, char **message) {
    (void)count;
    (void)arguments;
    return routine_visit(connection->sqlite, rows, message);
}

/* ---- Writing ---- */

int routine_find(sqlite3 *db, const char *name, char **schema, char **definition, char **message) {
    sqlite3_stmt *stmt;
    *schema = NULL;
    if (definition) *definition = NULL;
    int rc = routine_list(db, &stmt);
    while (rc == SQLITE_OK && !*schema && (rc = sqlite3_step(stmt)) == SQLITE_ROW) {
        rc = SQLITE_OK;
        if (sqlite3_stricmp(routine_column(stmt, 1), name) != 0) continue;
        *schema = sqlite3_mprintf("%s", routine_column(stmt, 0));
        if (definition) *definition = sqlite3_mprintf("%s", routine_column(stmt, 2));
        if (!*schema || (definition && !*definition)) rc = SQLITE_NOMEM;
    }
    rc = routine_report(db, rc, message);
    sqlite3_finalize(stmt);
    return rc;
}

/* Where a new function goes: the first arraydb file, or else main. */
static const char *routine_home(sql_connection *connection, char **message) {
    const char *schema;
    for (int i = 0; (schema = sqlite3_db_name(connection->sqlite, i)) != NULL; i++) {
        sql_file *file = NULL;
        (void)sql_file_of_schema(connection, schema, &file, message);
        bool is_ours = file != NULL;
        sql_file_release(file);
        if (is_ours) return schema;
    }
    return "main";
}

static int routine_count_arguments(const char *args) {
    int count = args[strspn(args, " \t\r\n")] != '\0';
    char quote = 0;
    for (; *args; args++) {
        if (quote) {
            if (*args == quote) quote = 0;
        } else if (strchr("\"'`[", *args)) {
            quote = (char)(*args == '[' ? ']' : *args);
        } else {
            count += *args == ',';
        }
    }
    return count;
}

static char *routine_definition(const char *schema, const char *prefix, const char *name,
                                const char *args, const char *body) {
    int count = routine_count_arguments(args);
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(
        text, "CREATE VIEW \"%w\".\"%w%w\"" ROUTINE_BEFORE_ARGS "%s%s" ROUTINE_AFTER_ARGS "%d",
        schema, prefix, name, count ? "," : "", args, count);
    for (int n = 1; n <= count; n++) {
        sqlite3_str_appendf(text, ", arraydb_argument(%d)", n);
    }
    sqlite3_str_appendf(text, ROUTINE_BEFORE_BODY "%s" ROUTINE_AFTER_BODY "\"%w\"", body, name);
    return sqlite3_str_finish(text);
}

/* Takes over the text, which must be one statement whatever a body holds. */
static int routine_execute(sqlite3 *db, char *text, bool only_checks, char **message) {
    sqlite3_stmt *stmt = NULL;
    const char *tail = "";
    int rc = text ? sqlite3_prepare_v2(db, text, -1, &stmt, &tail) : SQLITE_NOMEM;
    if (rc == SQLITE_OK && *tail) {
        rc = sql_fail(ARRAYDB_ERROR, "the body of a function is one expression or SELECT", message);
    } else {
        rc = routine_report(db, rc == SQLITE_OK && !only_checks ? sqlite3_step(stmt) : rc, message);
    }
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    return rc;
}

static int routine_drop(sqlite3 *db, const char *name, char **message) {
    char *schema;
    int rc = routine_find(db, name, &schema, NULL, message);
    if (rc != SQLITE_OK || !schema) return rc;
    char *text = sqlite3_mprintf("DROP VIEW \"%w\".\"" ROUTINE_PREFIX "%w\"", schema, name);
    sqlite3_free(schema);
    return routine_execute(db, text, false, message);
}

static int routine_check_name(sqlite3 *db, const char *old, const char *name, char **message) {
    int rc = routine_declare(db, name);
    if (rc == SQLITE_CONSTRAINT) {
        return sql_fail(ARRAYDB_ERROR, "that name is not free for a stored function", message);
    }
    if (rc != SQLITE_OK || sqlite3_stricmp(old, name) == 0) return rc;
    char *schema;
    rc = routine_find(db, name, &schema, NULL, message);
    if (schema && sqlite3_vtab_on_conflict(db) != SQLITE_REPLACE) {
        (void)sql_fail(ARRAYDB_ERROR, "a stored function has that name: use OR REPLACE", message);
        rc = SQLITE_CONSTRAINT;
    }
    sqlite3_free(schema);
    return rc;
}

/* All is checked before anything is dropped, since a statement of one row has no savepoint. */
static int routine_store(sqlite3 *db, const sql_file *file, const char *schema, const char *old,
                         sqlite3_value **row, char **message) {
    const char *name = call_text(row[0]);
    const char *args = sqlite3_value_type(row[1]) == SQLITE_NULL ? "" : call_text(row[1]);
    const char *body = call_text(row[2]);
    if (!name || !args || !body) {
        return sql_fail(ARRAYDB_ERROR, "a function's name, args and body are text", message);
    }
    char *trial = routine_definition(schema, "arraydb_trial ", name, args, body);
    int rc = routine_execute(db, trial, true, message);
    if (rc == SQLITE_OK) rc = routine_check_name(db, old, name, message);
    if (rc == SQLITE_OK && old) rc = routine_drop(db, old, message);
    if (rc == SQLITE_OK) rc = routine_drop(db, name, message);
    if (rc != SQLITE_OK) return rc;
    char *marked = routine_own_mark(file, schema, body);
    char *text = marked ? routine_definition(schema, ROUTINE_PREFIX, name, args, marked) : NULL;
    if (text) rc = routine_provide_tables(db, schema, marked);
    sqlite3_free(marked);
    if (rc == SQLITE_OK) return routine_execute(db, text, false, message);
    sqlite3_free(text);
    return rc;
}

static int routine_update(sql_connection *connection, int count, sqlite3_value **values,
                          char **message) {
    sqlite3 *db = connection->sqlite;
    const char *old = call_text(values[0]);
    if (count == 1) return routine_drop(db, old, message);
    char *own = NULL;
    int rc = old ? routine_find(db, old, &own, NULL, message) : SQLITE_OK;
    const char *schema = own ? own : routine_home(connection, message);
    sql_file *file = NULL;
    if (rc == SQLITE_OK) rc = sql_file_of_schema(connection, schema, &file, message);
    if (rc == SQLITE_OK) rc = routine_store(db, file, schema, old, values + 2, message);
    sql_file_release(file);
    sqlite3_free(own);
    return rc;
}

int routine_register(sql_connection *connection) {
    static const roster_kind kind = {
        "arraydb_functions",
        "CREATE TABLE x(name TEXT COLLATE NOCASE PRIMARY KEY, args TEXT, body TEXT) WITHOUT ROWID",
        3, routine_fill, routine_update};
    int rc = routine_register_calls(connection);
    return rc == SQLITE_OK ? roster_register(connection, &kind) : rc;
}
