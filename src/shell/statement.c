/* statement.c: runs statements and prints their rows. */
#include "shell.h"

static int shell_print_column(shell_table *table, arraydb_stmt *stmt, int column) {
    arraydb_type type = arraydb_column_type(stmt, column);
    if (type == ARRAYDB_BLOB) {
        size_t size = 0;
        const void *bytes = arraydb_column_blob(stmt, column, &size);
        if (table->mode == SHELL_BOX) {
            shell_format(&table->text, "(%zu bytes)", size);
        } else if (size > 0) {
            shell_table_write(table, bytes, size);
        }
    } else if (type != ARRAYDB_NULL) {
        int rc = arraydb_column_print(stmt, column, shell_table_write, table);
        if (rc != ARRAYDB_OK && !table->cut) return rc;
    }
    shell_table_end_cell(table, type <= ARRAYDB_FLOAT64);
    return ARRAYDB_OK;
}

static int shell_print_row(shell_table *table, arraydb_stmt *stmt) {
    int columns = arraydb_column_count(stmt);
    if (table->columns == 0) {
        table->columns = (size_t)columns;
        for (int column = 0; column < columns; column++) {
            shell_table_add(table, arraydb_column_name(stmt, column));
        }
    }
    int rc = ARRAYDB_OK;
    for (int column = 0; column < columns && rc == ARRAYDB_OK; column++) {
        rc = shell_print_column(table, stmt, column);
    }
    return rc;
}

static bool shell_print_rows(shell *sh, arraydb_stmt *stmt, const char *text) {
    shell_table table = {.mode = sh->mode};
    int rc = ARRAYDB_OK;
    while (rc == ARRAYDB_OK && !shell_interrupted) {
        rc = arraydb_step(stmt);
        shell_clear_progress(sh);
        if (rc == ARRAYDB_ROW) rc = shell_print_row(&table, stmt);
    }
    shell_clear_progress(sh);
    shell_table_finish(&table);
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

static bool shell_run_first(shell *sh, const char *text, const char **tail) {
    if (!shell_open(sh, SHELL_ANY)) return false;
    if (shell_is_sql_function(text)) return shell_run_sql_function(sh, text, tail);
    if (shell_is_sql(sh, text)) return shell_run_sql(sh, text, tail);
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
        double start = shell_seconds();
        const char *tail = text;
        ok = shell_run_first(sh, text, &tail);
        if (ok) shell_report_time(sh, start);
        for (; text < tail; text++) {
            if (*text == '\n' && sh->line > 0) sh->line++;
        }
    }
    return ok;
}
