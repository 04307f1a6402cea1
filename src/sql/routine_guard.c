/* routine_guard.c: keeps the views and triggers of one database from the stored functions of
 * another, which read that one's tables and arrays (Q3).
 *
 * SQLite does not tell a function who calls it. So none runs at all while another database's
 * schema has what may be a call of it. A call from a stored function is refused as it happens. */
#include "routine.h"

#define ROUTINE_QUOTES "\"`]"
#define ROUTINE_BLANKS " \t\n\v\f\r\xef\xbb\xbf" /* SQLite takes a byte order mark for one */

static bool routine_is_in_word(char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool routine_may_open_arguments(const char *text) {
    if (*text && strchr(ROUTINE_QUOTES, *text)) text++;
    text += strspn(text, ROUTINE_BLANKS);
    return *text == '(' || strncmp(text, "--", 2) == 0 || strncmp(text, "/*", 2) == 0;
}

/* It errs on the side of yes. Past a quote, a name has more than one spelling. */
static bool routine_may_call(const char *text, const char *name) {
    static const char table[] = "CREATE TABLE ";
    int size = (int)strcspn(name, ROUTINE_QUOTES);
    /* A table's own name is no call. */
    bool is_table = strncmp(text, table, strlen(table)) == 0 && strchr(text, '(');
    for (const char *at = is_table ? strchr(text, '(') : text + (*text != 0); *at; at++) {
        if (routine_is_in_word(at[-1]) && routine_is_in_word(*at)) continue;
        if (sqlite3_strnicmp(at, name, size) != 0) continue;
        if (name[size] || routine_may_open_arguments(at + size)) return true;
    }
    return false;
}

/* An object that names a function's view could run that body outside any call. */
static int routine_guard_schema(sqlite3 *db, const char *schema, const char *name, char **message) {
    char *text = sqlite3_mprintf(
        "SELECT name, sql, instr(lower(sql), '" ROUTINE_PREFIX "') FROM \"%w\".sqlite_schema "
        "WHERE sql NOTNULL AND NOT (type = 'view' AND name GLOB '" ROUTINE_PREFIX "*')",
        schema);
    sqlite3_stmt *stmt = NULL;
    int rc = text ? sqlite3_prepare_v2(db, text, -1, &stmt, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    while (rc == SQLITE_OK && sqlite3_step(stmt) == SQLITE_ROW) {
        const char *definition = (const char *)sqlite3_column_text(stmt, 1);
        if (definition && !routine_may_call(definition, name) && !sqlite3_column_int(stmt, 2)) {
            continue;
        }
        *message = sqlite3_mprintf("%s.%s, which is in another database, may call it", schema,
                                   sqlite3_column_text(stmt, 0));
        rc = SQLITE_ERROR;
    }
    int ended = sqlite3_finalize(stmt);
    return rc == SQLITE_OK ? ended : rc;
}

int routine_guard(sqlite3 *db, const char *home, const char *name, char **message) {
    int rc = SQLITE_OK;
    const char *schema;
    for (int i = 0; rc == SQLITE_OK && (schema = sqlite3_db_name(db, i)) != NULL; i++) {
        if (strcmp(schema, home) == 0 || strcmp(schema, "temp") == 0) continue;
        rc = routine_guard_schema(db, schema, name, message);
    }
    return rc;
}
