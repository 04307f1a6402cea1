/* statement.c: runs statements and prints their rows. */
#include "shell.h"

static int shell_print_column(shell *sh, shell_table *table, arraydb_stmt *stmt, int column) {
    arraydb_type type = arraydb_column_type(stmt, column);
    const arraydb_schema *array = arraydb_column_schema(stmt, column);
    if (type == ARRAYDB_BLOB) {
        size_t size = 0;
        const void *bytes = arraydb_column_blob(stmt, column, &size);
        shell_table_add_blob(table, bytes, size);
        return ARRAYDB_OK;
    }
    shell_kind kind = type <= ARRAYDB_FLOAT64 ? SHELL_NUMBER : SHELL_TEXT;
    int rc = ARRAYDB_OK;
    if (type == ARRAYDB_NULL) {
        kind = SHELL_NULL;
    } else if (array && shell_table_is_for_eyes(table) && shell_is_large(array)) {
        kind = SHELL_PREVIEW;
        rc = shell_add_preview(sh, &table->text, stmt, column);
    } else {
        if (array) shell_table_begin_array(table, array);
        rc = arraydb_column_print(stmt, column, shell_table_write, table);
    }
    if (rc == ARRAYDB_OK) shell_table_end_cell(table, kind);
    return rc;
}

static int shell_print_row(shell *sh, shell_table *table, arraydb_stmt *stmt) {
    int columns = arraydb_column_count(stmt);
    if (table->columns == 0) {
        table->columns = (size_t)columns;
        for (int column = 0; column < columns; column++) {
            shell_table_add(table, arraydb_column_name(stmt, column));
        }
    }
    int rc = ARRAYDB_OK;
    for (int column = 0; column < columns && rc == ARRAYDB_OK; column++) {
        rc = shell_print_column(sh, table, stmt, column);
    }
    return rc;
}

static bool shell_print_rows(shell *sh, arraydb_stmt *stmt, const char *text) {
    shell_table table = {.mode = sh->mode};
    int rc = shell_bind_parameters(sh, stmt);
    while (rc == ARRAYDB_OK && !shell_interrupted) {
        rc = arraydb_step(stmt);
        if (shell_table_streams_to_terminal(&table)) shell_mute_progress(sh);
        if (rc == ARRAYDB_ROW) rc = shell_print_row(sh, &table, stmt);
    }
    shell_clear_progress(sh);
    /* Only a row tells the columns, but JSON needs its brackets even with none. */
    if (table.columns == 0 && shell_accept(&(const char *){text}, "select")) table.columns = 1;
    (rc == ARRAYDB_DONE ? shell_table_finish : shell_table_abandon)(&table);
    if (rc == ARRAYDB_DONE) return true;
    if (shell_interrupted) return shell_fail(sh, "interrupted");
    return shell_output_ok(sh) && shell_check(sh, rc, text);
}

/* Prepares on the real file a statement that needs it, creating it if need be. */
static bool shell_prepare(shell *sh, const char *text, arraydb_stmt **stmt, const char **tail) {
    if (!shell_check(sh, arraydb_prepare(sh->db, text, stmt, tail), text)) return false;
    if (!sh->stand_in || !*stmt || arraydb_stmt_readonly(*stmt)) return true;
    arraydb_finalize(*stmt);
    *stmt = NULL;
    return shell_open(sh, SHELL_WRITABLE) &&
           shell_check(sh, arraydb_prepare(sh->db, text, stmt, tail), text);
}

/* SQLite rolls back all of a transaction after some failures, such as Ctrl-C during a write. */
static bool shell_run_watched_sql(shell *sh, const char *text, const char **tail) {
    bool was_inside = shell_sql_is_in_transaction(sh);
    bool ok = shell_run_sql(sh, text, tail);
    if (!ok && was_inside && !shell_sql_is_in_transaction(sh)) {
        shell_notify(sh, "the whole transaction is rolled back");
    }
    return ok;
}

static bool shell_run_first(shell *sh, const char *text, const char **tail) {
    if (!shell_open(sh, SHELL_ANY)) return false;
    if (shell_is_sql_function(text)) return shell_run_sql_function(sh, text, tail);
    if (shell_is_sql(sh, text)) return shell_run_watched_sql(sh, text, tail);
    sh->knows_cells = false;
    arraydb_stmt *stmt = NULL;
    bool ok = shell_prepare(sh, text, &stmt, tail);
    if (!stmt) *tail = text + strlen(text);
    ok = ok && (!stmt || shell_print_rows(sh, stmt, text));
    arraydb_finalize(stmt);
    return ok;
}

bool shell_run_statements(shell *sh, const char *text) {
    bool ok = true;
    while (ok && *(text += strspn(text, SHELL_SPACE))) {
        double start = shell_start_work(sh);
        const char *tail = text;
        ok = shell_run_first(sh, text, &tail);
        if (ok) shell_report_time(sh, start);
        ok = shell_end_once(sh, true) && ok;
        for (; text < tail; text++) {
            if (*text == '\n' && sh->line > 0) sh->line++;
        }
    }
    return ok;
}
