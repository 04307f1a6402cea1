/* sql.c: the shell's SQLite connection, and which statements go to it. */
#include "shell.h"

#ifdef ARRAYDB_WITH_SQLITE
#include <ctype.h>
#include <sqlite3.h>

#define SHELL_UNSAFE "*unsafe use of *" /* SQLite's words for what a stored view may not use */

static sqlite3 *_Atomic shell_running_sql;

void shell_sql_interrupt(void) {
    sqlite3 *sql = shell_running_sql;
    if (sql) sqlite3_interrupt(sql);
}

static int shell_sql_on_progress(void *context) {
    shell *sh = context;
    return shell_on_progress(sh, sh->progress.share);
}

void shell_sql_watch(shell *sh) {
    const int period = 10000; /* steps of SQLite's machine */
    if (sh->sql) sqlite3_progress_handler(sh->sql, period, shell_sql_on_progress, sh);
}

void shell_sql_keywords(shell_words *words) {
    for (int i = 0; i < sqlite3_keyword_count(); i++) {
        const char *name = NULL;
        int size = 0;
        sqlite3_keyword_name(i, &name, &size);
        shell_add_word(words, name, (size_t)size);
        for (char *p = words->items[words->count - 1]; *p; p++) {
            *p = (char)tolower((unsigned char)*p);
        }
    }
}

bool shell_sql_connect(const char *path, int flags, struct sqlite3 **sql, arraydb **db) {
    return arraydb_sqlite_open(path, flags, sql, db) == SQLITE_OK;
}

void shell_sql_close(struct sqlite3 *sql) {
    sqlite3_close(sql);
}

bool shell_sql_is_in_transaction(shell *sh) {
    return sh->sql && !sqlite3_get_autocommit(sh->sql);
}

bool shell_sql_is_inside_trigger(const char *text) {
    return sqlite3_strlike("%create%trigger%begin%", text, 0) == 0 && !sqlite3_complete(text);
}

static bool shell_sql_execute(shell *sh, const char *text) {
    return sqlite3_exec(sh->sql, text, NULL, NULL, NULL) == SQLITE_OK;
}

/* ---- The tables NAME_cells ---- */

/* With a parenthesis after it, such a name is a function's, as in avg_cells(x). */
static bool shell_sql_names_cells(const char *text) {
    static const char suffix[] = "_cells";
    const size_t size = sizeof suffix - 1;
    bool follows_into = false;
    for (shell_token token; (token = shell_next_token(&text)).size > 0;) {
        const char *end = text - (strchr("'\"`", *token.start) != NULL);
        if (token.size > size && shell_token_is((shell_token){end - size, size}, suffix) &&
            (follows_into || !shell_accept(&text, "("))) {
            return true;
        }
        follows_into = shell_token_is(token, "into") || shell_token_is(token, ".");
    }
    return false;
}

/* A file that is busy or damaged says so when it is used. */
static void shell_sql_refresh(shell *sh) {
    sh->knows_cells = shell_sql_execute(sh, "SELECT arraydb_refresh()");
    sh->offers_records = true;
}

void shell_sql_offer_cells(shell *sh, const char *text) {
    if (sh->sql && !sh->knows_cells && shell_sql_names_cells(text)) shell_sql_refresh(sh);
}

/* ---- Record tables, of which SQL learns one at a time ---- */

/* Whether SQL has now learned of one. It also forgets those that have changed. */
static bool shell_sql_learns(shell *sh, const char *name) {
    char *text = sqlite3_mprintf("SELECT 1 WHERE arraydb_refresh(%Q)", name);
    sqlite3_stmt *stmt = NULL;
    bool learns = text && sqlite3_prepare_v2(sh->sql, text, -1, &stmt, NULL) == SQLITE_OK &&
                  sqlite3_step(stmt) == SQLITE_ROW;
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    sh->offers_records |= learns;
    return learns;
}

static int shell_sql_prepare(shell *sh, const char *text, sqlite3_stmt **stmt, const char **tail) {
    static const char missing[] = "no such table: ";
    int rc = sqlite3_prepare_v2(sh->sql, text, -1, stmt, tail);
    for (bool learns = true; rc != SQLITE_OK && learns;) {
        const char *cause = sqlite3_errmsg(sh->sql);
        if (strncmp(cause, missing, strlen(missing)) != 0) break;
        learns = shell_sql_learns(sh, cause + strlen(missing));
        rc = sqlite3_prepare_v2(sh->sql, text, -1, stmt, tail);
    }
    return rc;
}

/* ---- Choosing the language ---- */

static bool shell_sql_is_table(shell *sh, shell_token name) {
    if (*name.start == '(') return false;
    char *text = sqlite3_mprintf("SELECT 1 FROM %.*s", (int)name.size, name.start);
    sqlite3_stmt *stmt = NULL;
    bool found = text && (shell_sql_prepare(sh, text, &stmt, NULL) == SQLITE_OK ||
                          sqlite3_strglob(SHELL_UNSAFE, sqlite3_errmsg(sh->sql)) == 0);
    sqlite3_finalize(stmt);
    sqlite3_free(text);
    return found;
}

/* Whether a table follows a FROM, INTO or UPDATE in the first statement. */
static bool shell_sql_names_table(shell *sh, const char *text) {
    bool follows = false;
    for (shell_token token; (token = shell_next_token(&text)).size > 0;) {
        if (follows && shell_sql_is_table(sh, token)) return true;
        follows = shell_token_is(token, "from") || shell_token_is(token, "into") ||
                  shell_token_is(token, "update");
    }
    return false;
}

/* Whether it has "* FROM" or "count(*)", which the array language has only as an argument. */
static bool shell_sql_has_star(const char *text) {
    int depth = 0;
    for (shell_token token; (token = shell_next_token(&text)).size > 0;) {
        if (shell_token_is(token, "*") && shell_accept(&text, "from")) return true;
        depth += shell_token_is(token, "(") - shell_token_is(token, ")");
        const char *rest = text;
        if (depth == 0 && shell_token_is(token, "count") && shell_accept(&rest, "(") &&
            shell_accept(&rest, "*")) {
            return true;
        }
    }
    return false;
}

/* Whether a message is `start` and then the name of an array. */
static bool shell_sql_misses_array(shell *sh, const char *message, const char *start) {
    if (strncmp(message, start, strlen(start)) != 0) return false;
    arraydb_schema *schema = NULL;
    bool found = arraydb_describe(sh->db, message + strlen(start), &schema) == ARRAYDB_OK;
    arraydb_free(sh->db, schema);
    return found;
}

/* Of a statement that neither language takes, the one that read further explains the fault. */
bool shell_is_sql(shell *sh, const char *text) {
    if (!sh->sql || sh->language == SHELL_ARRAYS) return sh->language == SHELL_SQL;
    shell_sql_offer_cells(sh, text);
    const char *verb = text;
    if (sh->offers_records && !shell_accept(&verb, "insert")) (void)shell_sql_learns(sh, "");
    if (sh->language == SHELL_SQL) return true;
    sqlite3_stmt *stmt = NULL;
    int rc = shell_sql_prepare(sh, text, &stmt, NULL);
    if (rc == SQLITE_OK) sqlite3_finalize(stmt);
    if (rc == SQLITE_OK) return true;
    if (sqlite3_strlike("no such function: ST\\_%", sqlite3_errmsg(sh->sql), '\\') == 0)
        return true;
    int reached = sqlite3_error_offset(sh->sql);
    bool is_syntax = sqlite3_strglob("*syntax error", sqlite3_errmsg(sh->sql)) == 0 ||
                     sqlite3_strglob("unrecognized token*", sqlite3_errmsg(sh->sql)) == 0 ||
                     strcmp(sqlite3_errmsg(sh->sql), "incomplete input") == 0;
    /* SQLite takes a subset after an array's name for an alias, however wrong it is. */
    bool is_subset = strchr(text, '[') &&
                     shell_sql_misses_array(sh, sqlite3_errmsg(sh->sql), "no such column: ");
    if (shell_sql_names_table(sh, text) || (!is_syntax && shell_sql_has_star(text))) return true;
    arraydb_stmt *parsed = NULL;
    bool parses = arraydb_prepare(sh->db, text, &parsed, NULL) == ARRAYDB_OK;
    arraydb_finalize(parsed);
    return !parses && !is_subset && (!is_syntax || reached > arraydb_error_offset(sh->db));
}

/* ---- Running ---- */

/* What SQLite's message leaves out, since it knows nothing of arrays. */
static const char *shell_sql_advice(shell *sh, const char *message) {
    if (shell_sql_misses_array(sh, message, "no such table: ")) {
        return "; it is an array, whose table is its name with _cells";
    }
    if (shell_sql_misses_array(sh, message, "no such column: ")) {
        return "; it is an array, which SQL reaches with array_value('QUERY')";
    }
    if (sqlite3_strglob(SHELL_UNSAFE, message) == 0) {
        return "; stored SQL reaches an array only through CREATE VIRTUAL TABLE t USING "
               "arraydb(ARRAY), and a record table through CREATE VIRTUAL TABLE NAME USING "
               "arraydb_records";
    }
    if (sqlite3_strglob("unable to open database: *", message) == 0) {
        return "; an ordinary database is attached as 'file:PATH?vfs=unix'";
    }
    return "";
}

static bool shell_sql_fail(shell *sh, const char *text) {
    if (shell_interrupted) return shell_fail(sh, "interrupted");
    int offset = sqlite3_error_offset(sh->sql);
    shell_string message = {0}; /* a copy, since looking for an array may run SQL */
    shell_format(&message, "%s", sqlite3_errmsg(sh->sql));
    shell_fail(sh, "%s%s", message.bytes, shell_sql_advice(sh, message.bytes));
    shell_explain(sh, message.bytes, text, offset);
    free(message.bytes);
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

/* Whether a blob was a geometry, and is printed as WKT. */
static bool shell_sql_print_geometry(shell *sh, shell_table *table, sqlite3_value *blob,
                                     sqlite3_stmt **printer) {
    const int least = 9; /* bytes, of which the first is the byte order */
    const unsigned char *bytes = sqlite3_value_blob(blob);
    if (!bytes || sqlite3_value_bytes(blob) < least || bytes[0] > 1) return false;
    if (!*printer && sqlite3_prepare_v2(sh->sql, "SELECT ST_AsText(?)", -1, printer, NULL))
        return false;
    sqlite3_bind_value(*printer, 1, blob);
    const unsigned char *text =
        sqlite3_step(*printer) == SQLITE_ROW ? sqlite3_column_text(*printer, 0) : NULL;
    if (text) shell_table_write(table, (const char *)text, strlen((const char *)text));
    sqlite3_reset(*printer);
    return text != NULL;
}

static void shell_sql_print_row(shell *sh, shell_table *table, sqlite3_stmt *stmt,
                                sqlite3_stmt **printer) {
    for (int column = 0; column < (int)table->columns; column++) {
        int type = sqlite3_column_type(stmt, column);
        shell_kind kind = type == SQLITE_TEXT || type == SQLITE_BLOB ? SHELL_TEXT : SHELL_NUMBER;
        if (type == SQLITE_NULL) {
            kind = SHELL_NULL;
        } else if (type == SQLITE_FLOAT) {
            shell_sql_print_float(sh, table, sqlite3_column_double(stmt, column));
        } else if (type != SQLITE_BLOB) {
            const char *text = (const char *)sqlite3_column_text(stmt, column);
            if (text) shell_table_write(table, text, (size_t)sqlite3_column_bytes(stmt, column));
        } else if (!shell_sql_print_geometry(sh, table, sqlite3_column_value(stmt, column),
                                             printer)) {
            const void *bytes = sqlite3_column_blob(stmt, column);
            shell_table_add_blob(table, bytes, (size_t)sqlite3_column_bytes(stmt, column));
            continue;
        }
        shell_table_end_cell(table, kind);
    }
}

static bool shell_sql_print_rows(shell *sh, sqlite3_stmt *stmt) {
    shell_table table = {.mode = sh->mode};
    sqlite3_stmt *printer = NULL;
    shell_running_sql = sh->sql;
    int rc = sqlite3_step(stmt);
    if (shell_table_streams_to_terminal(&table)) shell_mute_progress(sh);
    if (rc == SQLITE_ROW || rc == SQLITE_DONE) table.columns = (size_t)sqlite3_column_count(stmt);
    for (int column = 0; column < (int)table.columns; column++) {
        shell_table_add(&table, sqlite3_column_name(stmt, column));
    }
    for (; rc == SQLITE_ROW && !ferror(stdout) && !shell_interrupted; rc = sqlite3_step(stmt)) {
        shell_sql_print_row(sh, &table, stmt, &printer);
    }
    shell_running_sql = NULL;
    shell_clear_progress(sh);
    (rc == SQLITE_DONE ? shell_table_finish : shell_table_abandon)(&table);
    bool ok =
        rc == SQLITE_DONE || (shell_interrupted ? shell_fail(sh, "interrupted")
                                                : shell_output_ok(sh) && shell_sql_fail(sh, ""));
    sqlite3_finalize(printer); /* last, since it would clear the message */
    return ok;
}

static int shell_sql_bind_one(sqlite3_stmt *stmt, int index, const shell_parameter *p) {
    switch (p->type) {
    case ARRAYDB_INT64:
        return sqlite3_bind_int64(stmt, index, p->integer);
    case ARRAYDB_FLOAT64:
        return sqlite3_bind_double(stmt, index, p->real);
    case ARRAYDB_TEXT:
        return sqlite3_bind_text(stmt, index, p->text.bytes, -1, SQLITE_STATIC);
    case ARRAYDB_BLOB:
        return sqlite3_bind_blob64(stmt, index, p->text.bytes, p->text.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(stmt, index);
    }
}

/* A parameter has no name if it is a bare ?, or only a gap below a numbered one. */
static bool shell_sql_bind(shell *sh, sqlite3_stmt *stmt) {
    int count = sqlite3_bind_parameter_count(stmt);
    const char *last = sqlite3_bind_parameter_name(stmt, count);
    for (int i = 1; i <= count; i++) {
        char number[16];
        snprintf(number, sizeof number, "?%d", i);
        const char *name = sqlite3_bind_parameter_name(stmt, i);
        bool may_be_gap = !name && last && *last == '?';
        name = name ? name : number;
        const shell_parameter *p =
            (may_be_gap ? shell_find_parameter : shell_need_parameter)(sh, name);
        if (!p && !may_be_gap) return false;
        if (p && shell_sql_bind_one(stmt, i, p) != SQLITE_OK) return shell_sql_fail(sh, "");
    }
    return true;
}

/* Runs a prepared statement, and finalizes it. */
static bool shell_sql_finish(shell *sh, sqlite3_stmt *stmt) {
    bool ok = shell_sql_bind(sh, stmt) && shell_sql_print_rows(sh, stmt);
    sqlite3_finalize(stmt);
    return ok;
}

/* Refuses at once a table with an array's name, which otherwise only the commit would. */
static bool shell_sql_define(shell *sh, const char *text, const char **tail) {
    bool is_alone = sqlite3_get_autocommit(sh->sql);
    if (!shell_sql_execute(sh, "SAVEPOINT arraydb_shell")) return shell_sql_fail(sh, "");
    sqlite3_stmt *stmt = NULL;
    bool ok = (!shell_needs_declarations(text) || shell_declare_records(sh, text)) &&
              (shell_sql_prepare(sh, text, &stmt, tail) == SQLITE_OK || shell_sql_fail(sh, text)) &&
              shell_sql_finish(sh, stmt) &&
              (shell_sql_execute(sh, "SELECT arraydb_claim_names(); RELEASE arraydb_shell") ||
               shell_sql_fail(sh, ""));
    const char *undo = is_alone ? "ROLLBACK" : "ROLLBACK TO arraydb_shell; RELEASE arraydb_shell";
    if (!ok) (void)shell_sql_execute(sh, undo);
    return ok;
}

bool shell_run_sql(shell *sh, const char *text, const char **tail) {
    bool knew_cells = sh->knows_cells;
    sh->knows_cells = false;
    const char *rest = text;
    shell_token verb = shell_next_token(&rest);
    bool defines = shell_token_is(verb, "create") || shell_token_is(verb, "alter") ||
                   shell_token_is(verb, "drop");
    if (defines && !sh->stand_in) return shell_sql_define(sh, text, tail);
    sqlite3_stmt *stmt = NULL;
    if (shell_sql_prepare(sh, text, &stmt, tail)) return shell_sql_fail(sh, text);
    if (!stmt) return true;
    /* What gives no rows, such as BEGIN or ATTACH, would be lost with the stand-in. */
    bool writes = !sqlite3_stmt_readonly(stmt);
    if (sh->stand_in && (writes || sqlite3_column_count(stmt) == 0)) {
        sqlite3_finalize(stmt);
        return shell_open(sh, SHELL_WRITABLE) && shell_run_sql(sh, text, tail);
    }
    bool ok = shell_sql_finish(sh, stmt);
    if (ok && shell_token_is(verb, "attach")) shell_sql_refresh(sh); /* for its functions */
    /* The inserts of a transaction need no refresh between them. */
    sh->knows_cells = knew_cells && ok && writes && !sqlite3_get_autocommit(sh->sql);
    return ok;
}

bool shell_sql_change(shell *sh, const char *statement, const shell_string *values, int *changes) {
    if (!sh->sql) return shell_fail(sh, "SQLite cannot open '%s'", sh->path);
    sh->knows_cells = false;
    sqlite3_stmt *stmt = NULL;
    int rc = sqlite3_prepare_v2(sh->sql, statement, -1, &stmt, NULL);
    for (int i = 0; rc == SQLITE_OK && i < sqlite3_bind_parameter_count(stmt); i++) {
        rc = sqlite3_bind_text(stmt, i + 1, values[i].bytes, -1, SQLITE_STATIC);
    }
    bool ok = (rc == SQLITE_OK && sqlite3_step(stmt) == SQLITE_DONE) || shell_sql_fail(sh, "");
    *changes = sqlite3_changes(sh->sql);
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

void shell_sql_interrupt(void) {
}

void shell_sql_close(struct sqlite3 *sql) {
    (void)sql;
}

bool shell_sql_is_in_transaction(shell *sh) {
    (void)sh;
    return false;
}

void shell_sql_watch(shell *sh) {
    (void)sh;
}

void shell_sql_keywords(shell_words *words) {
    (void)words;
}

void shell_sql_offer_cells(shell *sh, const char *text) {
    (void)sh;
    (void)text;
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

bool shell_sql_change(shell *sh, const char *statement, const shell_string *values, int *changes) {
    (void)values;
    *changes = 0;
    return shell_run_sql(sh, statement, &statement);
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
