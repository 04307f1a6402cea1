/* shell.c: the shell's arguments, and what it does with them. doc/shell.md is its manual. */
#include "src/shell/shell.h"

#include <unistd.h>

#define SHELL_USUAL_ROWS 40

static const char shell_usage[] =
    "Usage: arraydb [OPTIONS] FILE [COMMAND...]\n"
    "\n"
    "Runs each COMMAND, which is a dot command or statements, on the database FILE.\n"
    "With none it reads standard input. The first command that writes creates FILE.\n"
    "\n"
    "  --box --csv --json --line --list --markdown\n"
    "                     print rows in this mode\n"
    "  --header           print the columns' names above a list or CSV\n"
    "  --separator TEXT   put this between their columns\n"
    "  --nullvalue TEXT   print this for a null\n"
    "  --init FILE        run this script first\n"
    "  --cmd COMMAND      run this first, and go on to read standard input\n"
    "  --batch            read a terminal as a script\n"
    "  --readonly         never write to FILE\n"
    "  --version          show the version\n"
    "  --help             show this text; the command .help lists the dot commands\n";

/* What the arguments ask for, apart from settings. Each list has room for all of them. */
typedef struct shell_plan {
    const char *init;
    char **first; /* from --cmd */
    int first_count;
    char **commands;
    int command_count;
    bool is_batch;
    bool has_layout;
} shell_plan;

static bool shell_read_flag(shell *sh, shell_plan *plan, const char *name) {
    if (strcmp(name, "readonly") == 0) {
        sh->readonly = true;
    } else if (strcmp(name, "help") == 0 || strcmp(name, "h") == 0) {
        fputs(shell_usage, stdout);
        sh->quit = true;
    } else if (strcmp(name, "version") == 0) {
        printf("arraydb %s\n", arraydb_version());
        sh->quit = true;
    } else if (strcmp(name, "header") == 0 || strcmp(name, "headers") == 0) {
        sh->mode.has_headers = true;
    } else if (strcmp(name, "noheader") == 0) {
        sh->mode.has_headers = false;
    } else if (strcmp(name, "batch") == 0) {
        plan->is_batch = true;
    } else if (shell_set_layout(sh, name)) {
        plan->has_layout = true;
    } else {
        return strcmp(name, "bail") == 0; /* a script always stops at an error */
    }
    return true;
}

static bool shell_takes_value(const char *name) {
    return strcmp(name, "separator") == 0 || strcmp(name, "nullvalue") == 0 ||
           strcmp(name, "init") == 0 || strcmp(name, "cmd") == 0;
}

static bool shell_read_valued(shell *sh, shell_plan *plan, const char *name, char *value) {
    if (!value) return shell_fail(sh, "--%s needs a value", name);
    if (strcmp(name, "separator") == 0) return shell_set_mark(sh, sh->mode.separator, value);
    if (strcmp(name, "nullvalue") == 0) return shell_set_mark(sh, sh->mode.null, value);
    if (strcmp(name, "init") == 0) {
        plan->init = value;
    } else {
        plan->first[plan->first_count++] = value;
    }
    return true;
}

/* As in sqlite3, an option takes one dash or two, and may follow the file. */
static bool shell_read_arguments(shell *sh, shell_plan *plan, char **arguments) {
    for (char **next = arguments; *next && !sh->quit; next++) {
        const char *name = **next == '-' ? *next + 1 + ((*next)[1] == '-') : "";
        if (shell_read_flag(sh, plan, name)) continue;
        /* A command may start with a comment, or be a negative number. */
        bool is_word = *name >= 'a' && *name <= 'z' && !strpbrk(name, SHELL_SPACE "([");
        if (shell_takes_value(name)) {
            if (!shell_read_valued(sh, plan, name, *++next)) return false;
        } else if (**next == '-' && (!sh->path || is_word)) {
            return shell_fail(sh, "there is no option %s; --help lists them", *next);
        } else if (sh->path) {
            plan->commands[plan->command_count++] = *next;
        } else {
            sh->path = *next;
        }
    }
    sh->interactive = plan->command_count == 0 && !plan->is_batch && isatty(STDIN_FILENO);
    if (!sh->path && sh->interactive) sh->path = ":memory:";
    return sh->path || sh->quit ||
           shell_fail(sh, "name a database file, or :memory:; --help tells more");
}

static bool shell_run_each(shell *sh, char **commands, int count) {
    bool ok = true;
    for (int i = 0; ok && i < count && !sh->quit; i++) {
        ok = shell_run_argument(sh, commands[i]);
    }
    return ok;
}

static void shell_greet(const shell *sh) {
    printf("arraydb %s. Enter .help for help, or .help start for a tour.\n", arraydb_version());
    if (sh->stand_in) {
        printf("%s is new: the first command that writes will create it.\n", sh->path);
    } else if (strcmp(sh->path, ":memory:") == 0) {
        puts("This database is in memory, and ends with the shell. .open FILE opens a file.");
    }
}

static bool shell_run(shell *sh, const shell_plan *plan) {
    if (sh->interactive && !plan->has_layout) sh->mode.layout = SHELL_BOX;
    /* At the end of a pipe there may be a pager, which has the screen. */
    sh->shows_progress =
        !plan->is_batch && isatty(STDERR_FILENO) && (sh->interactive || isatty(STDOUT_FILENO));
    shell_catch_interrupts();
    /* Otherwise commands open the file when they need it, so that .recover works on one that does
     * not open. */
    if (sh->interactive && !shell_open(sh, SHELL_ANY)) return false;
    if (sh->interactive) shell_greet(sh);
    if (plan->init && !shell_run_file(sh, plan->init)) return false;
    if (!shell_run_each(sh, plan->first, plan->first_count)) return false;
    if (plan->command_count > 0) return shell_run_each(sh, plan->commands, plan->command_count);
    if (!sh->interactive) return shell_run_script(sh, stdin);
    shell_run_prompt(sh);
    return true;
}

int main(int argc, char **argv) {
    if (shell_is_task(argv + 1, argc - 1))
        return shell_run_task(argv + 1) ? EXIT_SUCCESS : EXIT_FAILURE;
    shell sh = {.mode.most_rows = SHELL_USUAL_ROWS};
    size_t room = ((size_t)argc + 1) * sizeof *argv;
    shell_plan plan = {.first = shell_resize(NULL, room), .commands = shell_resize(NULL, room)};
    bool ok = shell_read_arguments(&sh, &plan, argv + (argc > 0));
    if (ok && !sh.quit) ok = shell_run(&sh, &plan);
    sh.line = 0;
    ok = shell_close(&sh) && ok;
    ok = ok && shell_restore_output(&sh) && shell_output_ok(&sh);
    shell_clear_parameters(&sh);
    free(sh.opened);
    free((void *)plan.first);
    free((void *)plan.commands);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
