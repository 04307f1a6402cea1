/* files.c: the commands that move data between files, and that look after the database's own. */
#include "shell.h"

#include <errno.h>
#include <unistd.h>

/* Found out first, a mistyped name creates no database and wastes no work. */
static bool shell_require_file(shell *sh, const char *path) {
    return access(path, R_OK) == 0 || shell_fail(sh, "cannot open '%s': %s", path, strerror(errno));
}

static int shell_print_finding(void *sh, const char *text) {
    shell_clear_progress(sh);
    shell_print_line(stdout, text);
    return ferror(stdout);
}

bool shell_command_import(shell *sh, const shell_arguments *arguments) {
    arraydb_import_command command;
    if (arraydb_import_parse(arguments->words, arguments->count, &command) != ARRAYDB_OK) {
        shell_fail(sh, "%s", command.error);
        shell_explain(sh, command.error, "", -1);
        return false;
    }
    const char *const *paths = command.paths;
    const char *name = command.name;
    if (!name) {
        return shell_open(sh, SHELL_ANY) &&
               shell_check(sh, arraydb_inspect(sh->db, paths[0], shell_print_finding, sh), NULL);
    }
    if (strpbrk(name, "./") && access(name, F_OK) == 0) {
        return shell_fail(sh, "'%s' is a file: give a name for the array after the files", name);
    }
    for (size_t i = 0; i < command.path_count; i++) {
        if (!strpbrk(paths[i], "*?[") && !shell_require_file(sh, paths[i])) return false;
    }
    if (!shell_open(sh, SHELL_WRITABLE)) return false;
    int rc = arraydb_import_files(sh->db, paths, command.path_count, name, &command.options);
    return shell_check(sh, rc, NULL);
}

typedef int shell_file_writer(arraydb *db, const char *path, const char *query);

static bool shell_write_query(shell *sh, const shell_arguments *arguments,
                              shell_file_writer *writer) {
    const char *query = arguments->query;
    if (!shell_open(sh, SHELL_ANY)) return false;
    shell_sql_offer_cells(sh, query);
    return shell_check(sh, writer(sh->db, arguments->words[0], query), query);
}

bool shell_command_export(shell *sh, const shell_arguments *arguments) {
    return shell_write_query(sh, arguments, arraydb_export);
}

bool shell_command_plot(shell *sh, const shell_arguments *arguments) {
    return shell_write_query(sh, arguments, arraydb_plot);
}

static bool shell_is_in_transaction(shell *sh) {
    int rc = sh->db ? arraydb_begin(sh->db, ARRAYDB_READ) : ARRAYDB_CANTOPEN;
    if (rc == ARRAYDB_OK) (void)arraydb_rollback(sh->db);
    return rc == ARRAYDB_MISUSE || rc == ARRAYDB_ERROR;
}

/* The present file stays if the other does not open. */
bool shell_command_open(shell *sh, const shell_arguments *arguments) {
    if (shell_is_in_transaction(sh)) return shell_fail(sh, "commit or roll back first");
    shell trial = {.path = arguments->words[0],
                   .readonly = sh->readonly,
                   .line = sh->line,
                   .script = sh->script};
    bool opens = shell_open(&trial, SHELL_ANY);
    if (!shell_close(&trial) || !opens || !shell_close(sh)) return false;
    shell_string path = {0};
    shell_format(&path, "%s", trial.path);
    free(sh->opened);
    sh->path = sh->opened = path.bytes;
    if (!shell_open(sh, SHELL_ANY)) return false;
    if (sh->stand_in && sh->interactive) {
        shell_notify(sh, "that file is new: the first command that writes will create it");
    }
    return true;
}

/* ---- Looking after the file ---- */

static void shell_print_table_problem(void *count, const char *text) {
    if (strcmp(text, "ok") == 0) return;
    shell_print_line(stdout, text);
    ++*(int *)count;
}

bool shell_command_check(shell *sh, const shell_arguments *arguments) {
    (void)arguments;
    bool ok = shell_open(sh, SHELL_EXISTING) &&
              shell_check(sh, arraydb_check(sh->db, shell_print_finding, sh), NULL);
    int problems = 0;
    ok = ok && shell_sql_visit(sh, "PRAGMA main.integrity_check", NULL, shell_print_table_problem,
                               &problems);
    if (problems > 0) return shell_fail(sh, "the tables are damaged");
    if (ok) shell_print_finding(sh, "ok");
    return ok;
}

bool shell_command_backup(shell *sh, const shell_arguments *arguments) {
    return shell_open(sh, SHELL_EXISTING) &&
           shell_check(sh, arraydb_backup(sh->db, arguments->words[0]), NULL);
}

bool shell_command_compact(shell *sh, const shell_arguments *arguments) {
    (void)arguments;
    return shell_open(sh, SHELL_EXISTING) && shell_check(sh, arraydb_compact(sh->db), NULL);
}

/* Of the shell's file and the one named, one is damaged and the other is made. So whichever way
 * round the user gives them, the damaged one is never written. */
bool shell_command_recover(shell *sh, const shell_arguments *arguments) {
    const char *named = arguments->words[0];
    shell copy = {.path = named,
                  .interactive = sh->interactive,
                  .line = sh->line,
                  .script = sh->script,
                  .shows_progress = sh->shows_progress,
                  .progress = sh->progress};
    bool own_is_damaged = access(sh->path, F_OK) == 0;
    const char *damaged = own_is_damaged ? sh->path : named;
    shell *target = own_is_damaged ? &copy : sh;
    if (own_is_damaged && access(named, F_OK) == 0) {
        return shell_fail(sh, "both '%s' and '%s' exist, but .recover makes a new file", sh->path,
                          named);
    }
    bool ok = shell_require_file(sh, damaged) && shell_open(target, SHELL_WRITABLE) &&
              shell_check(target, arraydb_recover(target->db, damaged, shell_print_finding, target),
                          NULL);
    shell_clear_progress(&copy);
    bool is_left_empty = !ok && copy.db; /* and would be in the way of a second try */
    ok = shell_close(&copy) && ok;
    if (is_left_empty) (void)remove(named);
    return ok;
}
