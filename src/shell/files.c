/* files.c: the commands that move data between files, and that look after the database's own. */
#include "shell.h"

#include <errno.h>
#include <unistd.h>

/* Found out first, a mistyped name creates no database and wastes no work. */
static bool shell_require_file(shell *sh, const char *path) {
    return access(path, R_OK) == 0 || shell_fail(sh, "cannot open '%s': %s", path, strerror(errno));
}

/* Moves the words that are not options to the front, and counts them. */
static bool shell_import_options(shell *sh, const shell_arguments *arguments,
                                 arraydb_import_options *options, int *count) {
    char **words = arguments->words;
    for (int i = 0; i < arguments->count; i++) {
        const char **value = NULL;
        if (strcmp(words[i], "--append") == 0) {
            options->append = 1;
        } else if (strcmp(words[i], "--var") == 0) {
            value = &options->variable;
        } else if (strcmp(words[i], "--along") == 0) {
            value = &options->along;
        } else if (strncmp(words[i], "--", 2) == 0) {
            return shell_fail(sh, ".import has no option %s", words[i]);
        } else {
            words[(*count)++] = words[i];
        }
        if (!value) continue;
        if (i + 1 == arguments->count) return shell_fail(sh, "%s needs a value", words[i]);
        *value = words[++i];
    }
    return *count >= 2 || shell_fail(sh, ".import needs a file and a name for the array");
}

/* Files after the first are appended to it. */
static bool shell_import_files(shell *sh, char **files, int count, const char *name,
                               arraydb_import_options options) {
    for (int i = 0; i < count; i++) {
        if (shell_interrupted) return shell_fail(sh, "interrupted");
        if (!shell_check(sh, arraydb_import(sh->db, files[i], name, &options), NULL)) return false;
        options.append = 1;
    }
    return true;
}

bool shell_command_import(shell *sh, const shell_arguments *arguments) {
    arraydb_import_options options = {0};
    int count = 0;
    if (!shell_import_options(sh, arguments, &options, &count)) return false;
    char **files = arguments->words;
    const char *name = files[--count];
    if (strpbrk(name, "./") && access(name, F_OK) == 0) {
        return shell_fail(sh, "'%s' is a file: give a name for the array after the files", name);
    }
    for (int i = 0; i < count; i++) {
        if (!shell_require_file(sh, files[i])) return false;
    }
    if (!shell_open(sh, SHELL_WRITABLE)) return false;
    int savepoint = -1; /* takes the place of a transaction inside the user's own */
    int rc = arraydb_begin(sh->db, ARRAYDB_WRITE);
    if (rc == ARRAYDB_MISUSE) rc = arraydb_savepoint(sh->db, &savepoint);
    if (!shell_check(sh, rc, NULL)) return false;
    bool ok = shell_import_files(sh, files, count, name, options);
    if (savepoint < 0) {
        rc = ok ? arraydb_commit(sh->db) : arraydb_rollback(sh->db);
    } else {
        if (!ok) rc = arraydb_rollback_to(sh->db, savepoint);
        if (rc == ARRAYDB_OK) rc = arraydb_release(sh->db, savepoint);
    }
    return ok && shell_check(sh, rc, NULL);
}

bool shell_command_export(shell *sh, const shell_arguments *arguments) {
    const char *query = arguments->query;
    return shell_open(sh, SHELL_ANY) &&
           shell_check(sh, arraydb_export(sh->db, arguments->words[0], query), query);
}

bool shell_command_plot(shell *sh, const shell_arguments *arguments) {
    const char *query = arguments->query;
    return shell_open(sh, SHELL_ANY) &&
           shell_check(sh, arraydb_plot(sh->db, arguments->words[0], query), query);
}

/* ---- Looking after the file ---- */

static int shell_print_finding(void *sh, const char *text) {
    shell_clear_progress(sh);
    return puts(text) < 0;
}

static void shell_print_table_problem(void *count, const char *text) {
    if (strcmp(text, "ok") == 0) return;
    puts(text);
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
    shell copy = {.path = named, .interactive = sh->interactive, .line = sh->line};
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
    bool is_left_empty = !ok && copy.db; /* and would be in the way of a second try */
    ok = shell_close(&copy) && ok;
    if (is_left_empty) (void)remove(named);
    return ok;
}
