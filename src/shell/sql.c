/* sql.c: the shell's SQLite connection, and which statements go to it. */
#include "shell.h"

#ifdef ARRAYDB_WITH_SQLITE
#include <sqlite3.h>

#define SHELL_WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static int shell_sql_is_interrupted(void *context) {
    (void)context;
    return shell_interrupted;
}

bool shell_sql_connect(const char *path, int flags, struct sqlite3 **sql, arraydb **db) {
    int mode = flags == ARRAYDB_OPEN_READONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    if (flags == ARRAYDB_OPEN_CREATE) mode |= SQLITE_OPEN_CREATE;
    char *name = strcmp(path, ":memory:") == 0
                     ? sqlite3_mprintf("file:memory?memory=1")
                     : sqlite3_mprintf("%s%s", strncmp(path, "file:", 5) ? "" : "./", path);
    *sql = NULL;
    bool ok = name && *name && arraydb_sqlite_register(NULL) == SQLITE_OK &&
              sqlite3_open_v2(name, sql, mode | SQLITE_OPEN_URI, "arraydb") == SQLITE_OK &&
              arraydb_sqlite_register(*sql) == SQLITE_OK &&
              arraydb_from_sqlite(*sql, NULL, db) == SQLITE_OK;
    sqlite3_free(name);
    if (!ok) {
        sqlite3_close(*sql);
        *sql = NULL;
        return false;
    }
    sqlite3_busy_timeout(*sql, (int)arraydb_get_option(*db, ARRAYDB_BUSY_TIMEOUT));
    return true;
}

void shell_sql_close(struct sqlite3 *sql) {
    sqlite3_close(sql);
}

bool shell_sql_is_inside_trigger(const char *text) {
    return sqlite3_strlike("%create%trigger%begin%", text, 0) == 0 && !sqlite3_complete(text);
}

/* ---- Choosing the language ---- */

static bool shell_sql_is_table(shell *sh, const char *name, size_t size) {
    char *text = sqlite3_mprintf("SELECT 1 FROM \"%.*w\"", (int)size, name);
    sqlite3_stmt *stmt = NULL;
    bool found = text && sqlite3_prepare_v2(sh->sql, text, -1, &stmt, NULL) == SQLITE_OK;
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    return found;
}

/* Whether a table follows a FROM, INTO or UPDATE before the first semicolon. */
static bool shell_sql_names_table(shell *sh, const char *text) {
    static const char *const leads[] = {"from", "into", "update"};
    for (bool follows = false; *text && *text != ';';) {
        size_t size = strspn(text, SHELL_WORD);
        if (size == 0) {
            text++;
            continue;
        }
        if (follows && shell_sql_is_table(sh, text, size)) return true;
        follows = false;
        for (size_t i = 0; i < SHELL_COUNT(leads); i++) {
            follows |= strlen(leads[i]) == size && sqlite3_strnicmp(text, leads[i], (int)size) == 0;
        }
        text += size;
    }
    return false;
}

/* Of a statement that neither language takes, the one that read further explains the fault. */
bool shell_is_sql(shell *sh, const char *text) {
    if (sh->language != SHELL_AUTO || !sh->sql) return sh->language == SHELL_SQL;
    sqlite3_stmt *stmt = NULL;
    int rc = sqlite3_prepare_v2(sh->sql, text, -1, &stmt, NULL);
    if (rc == SQLITE_OK) sqlite3_finalize(stmt);
    if (rc == SQLITE_OK) return true;
    int reached = sqlite3_error_offset(sh->sql);
    bool is_syntax = sqlite3_strglob("*syntax error", sqlite3_errmsg(sh->sql)) == 0 ||
                     sqlite3_strglob("unrecognized token*", sqlite3_errmsg(sh->sql)) == 0 ||
                     strcmp(sqlite3_errmsg(sh->sql), "incomplete input") == 0;
    if (shell_sql_names_table(sh, text)) return true;
    arraydb_stmt *parsed = NULL;
    bool parses = arraydb_prepare(sh->db, text, &parsed, NULL) == ARRAYDB_OK;
    arraydb_finalize(parsed);
    return !parses && (!is_syntax || reached > arraydb_error_offset(sh->db));
}

/* ---- Running ---- */

static bool shell_sql_fail(shell *sh, const char *text) {
    if (shell_interrupted) return shell_fail(sh, "interrupted");
    int offset = sqlite3_error_offset(sh->sql);
    shell_fail(sh, "%s", sqlite3_errmsg(sh->sql));
    if (offset >= 0 && (size_t)offset <= strlen(text)) shell_show_caret(text, text + offset);
    return false;
}

/* A float goes through the array language's printer, so that both show it alike. */
static void shell_sql_print_float(shell *sh, shell_table *table, double value) {
    if (!sh->float_printer) (void)arraydb_prepare(sh->db, "select $1", &sh->float_printer, NULL);
    arraydb_bind_double(sh->float_printer, 1, value);
    if (arraydb_step(sh->float_printer) == ARRAYDB_ROW) {
        (void)arraydb_column_print(sh->float_printer, 0, shell_table_write, table);
    }
    arraydb_reset(sh->float_printer);
}

static void shell_sql_print_row(shell *sh, shell_table *table, sqlite3_stmt *stmt) {
    for (int column = 0; column < (int)table->columns; column++) {
        int type = sqlite3_column_type(stmt, column);
        if (type == SQLITE_FLOAT) {
            shell_sql_print_float(sh, table, sqlite3_column_double(stmt, column));
        } else if (type == SQLITE_BLOB && table->mode == SHELL_BOX) {
            shell_format(&table->text, "(%d bytes)", sqlite3_column_bytes(stmt, column));
        } else {
            const char *bytes = sqlite3_column_blob(stmt, column);
            if (bytes) shell_table_write(table, bytes, (size_t)sqlite3_column_bytes(stmt, column));
        }
        shell_table_end_cell(table, type == SQLITE_INTEGER || type == SQLITE_FLOAT);
    }
}

static bool shell_sql_print_rows(shell *sh, sqlite3_stmt *stmt) {
    shell_table table = {.mode = sh->mode, .columns = (size_t)sqlite3_column_count(stmt)};
    for (int column = 0; column < (int)table.columns; column++) {
        shell_table_add(&table, sqlite3_column_name(stmt, column));
    }
    const int period = 10000; /* steps of SQLite's machine */
    sqlite3_progress_handler(sh->sql, period, shell_sql_is_interrupted, NULL);
    int rc;
    while ((rc = sqlite3_step(stmt)) == SQLITE_ROW && !ferror(stdout)) {
        shell_clear_progress(sh);
        shell_sql_print_row(sh, &table, stmt);
    }
    sqlite3_progress_handler(sh->sql, 0, NULL, NULL);
    shell_table_finish(&table);
    return rc == SQLITE_DONE || (shell_output_ok(sh) && shell_sql_fail(sh, ""));
}

bool shell_run_sql(shell *sh, const char *text, const char **tail) {
    sqlite3_stmt *stmt = NULL;
    if (sqlite3_prepare_v2(sh->sql, text, -1, &stmt, tail)) return shell_sql_fail(sh, text);
    if (!stmt) return true;
    /* What gives no rows, such as BEGIN or ATTACH, would be lost with the stand-in. */
    if (sh->stand_in && (!sqlite3_stmt_readonly(stmt) || sqlite3_column_count(stmt) == 0)) {
        sqlite3_finalize(stmt);
        return shell_open(sh, SHELL_WRITABLE) && shell_run_sql(sh, text, tail);
    }
    bool ok = shell_sql_print_rows(sh, stmt);
    sqlite3_finalize(stmt);
    return ok;
}

bool shell_sql_visit(shell *sh, const char *query, const char *name, shell_row_visitor *visit,
                     void *context) {
    sqlite3_stmt *stmt = NULL;
    if (!sh->sql) return true;
    int rc = sqlite3_prepare_v2(sh->sql, query, -1, &stmt, NULL);
    if (rc == SQLITE_OK && name) rc = sqlite3_bind_text(stmt, 1, name, -1, SQLITE_STATIC);
    while ((rc == SQLITE_OK || rc == SQLITE_ROW) && (rc = sqlite3_step(stmt)) == SQLITE_ROW) {
        for (int column = 0; column < sqlite3_column_count(stmt); column++) {
            const char *text = (const char *)sqlite3_column_text(stmt, column);
            visit(context, text ? text : "");
        }
    }
    bool ok = rc == SQLITE_DONE || shell_sql_fail(sh, "");
    sqlite3_finalize(stmt);
    return ok;
}

#else /* the minimal build */

bool shell_sql_connect(const char *path, int flags, struct sqlite3 **sql, arraydb **db) {
    (void)path;
    (void)flags;
    (void)db;
    *sql = NULL;
    return false;
}

void shell_sql_close(struct sqlite3 *sql) {
    (void)sql;
}

bool shell_sql_is_inside_trigger(const char *text) {
    (void)text;
    return false;
}

bool shell_is_sql(shell *sh, const char *text) {
    return sh->language == SHELL_SQL || strncmp(text, "create table ", 13) == 0 ||
           strncmp(text, "CREATE TABLE ", 13) == 0;
}

bool shell_run_sql(shell *sh, const char *text, const char **tail) {
    *tail = text;
    return shell_fail(sh, "SQL needs a build with -DARRAYDB_WITH_SQLITE and -lsqlite3");
}

bool shell_sql_visit(shell *sh, const char *query, const char *name, shell_row_visitor *visit,
                     void *context) {
    (void)sh;
    (void)query;
    (void)name;
    (void)visit;
    (void)context;
    return true;
}

#endif
