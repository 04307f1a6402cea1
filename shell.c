/* shell.c: the shell's arguments and main loop. doc/shell.md is its manual. */
#include "src/shell/shell.h"

#include <errno.h>
#include <unistd.h>

static const char shell_usage[] =
    "Usage: arraydb [OPTIONS] FILE [COMMAND...]\n"
    "\n"
    "Runs each COMMAND, which is a dot command or statements, on the database FILE.\n"
    "With none it reads standard input. The first command that writes creates FILE.\n"
    "\n"
    "  --readonly   never write to FILE\n"
    "  --version    show the version\n"
    "  --help       show this text; the command .help lists the dot commands\n";

/* The lines of statements that have not been ended yet. */
typedef struct shell_pending {
    shell_string text;
    shell_scan scan;
    long first_line;
} shell_pending;

static void shell_discard(shell_pending *pending) {
    free(pending->text.bytes);
    *pending = (shell_pending){0};
}

static bool shell_flush(shell *sh, shell_pending *pending) {
    sh->line = pending->first_line;
    bool ok = !pending->text.bytes || shell_run_statements(sh, pending->text.bytes);
    shell_discard(pending);
    return ok && shell_output_ok(sh);
}

/* Takes a line without its end, and runs whatever that completes. `number` is as shell.line. */
static bool shell_take_line(shell *sh, shell_pending *pending, char *line, long number) {
    if (shell_scan_is_blank(&pending->scan)) {
        shell_discard(pending);
        pending->first_line = number;
        sh->line = number;
        char *start = line + strspn(line, SHELL_SPACE);
        if (*start == '.') return shell_run_command(sh, start) && shell_output_ok(sh);
    } else {
        shell_append(&pending->text, "\n", 1);
    }
    shell_append(&pending->text, line, strlen(line));
    shell_scan_line(&pending->scan, line);
    return !shell_scan_is_complete(&pending->scan) ||
           shell_sql_is_inside_trigger(pending->text.bytes) || shell_flush(sh, pending);
}

static bool shell_run_argument(shell *sh, char *text) {
    shell_pending pending = {0};
    bool ok = true;
    while (ok && text && !sh->quit) {
        char *next = strchr(text, '\n');
        if (next) *next++ = '\0';
        ok = shell_interrupted ? shell_fail(sh, "interrupted")
                               : shell_take_line(sh, &pending, text, 0);
        text = next;
    }
    ok = ok && shell_flush(sh, &pending);
    shell_discard(&pending);
    return ok;
}

/* Returns false at the end of the input, after an error and after Ctrl-C. */
static bool shell_read_line(shell_string *line) {
    line->size = 0;
    shell_append(line, "", 0);
    int byte = 0;
    while (!shell_interrupted && (byte = getchar()) != EOF && byte != '\n') {
        shell_append(line, &(char){(char)byte}, 1);
    }
    return !shell_interrupted && !ferror(stdin) && (byte == '\n' || line->size > 0);
}

static bool shell_run_script(shell *sh) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    shell_pending pending = {0};
    shell_string line = {0};
    bool ok = true;
    for (long number = 1; ok && !sh->quit && shell_read_line(&line); number++) {
        bool marked = number == 1 && strncmp(line.bytes, byte_order_mark, 3) == 0;
        sh->line = number;
        if (strlen(line.bytes) < line.size) {
            ok = shell_fail(sh, "the input has a zero byte, so it is not UTF-8 text");
        } else {
            ok = shell_take_line(sh, &pending, line.bytes + (marked ? 3 : 0), number);
        }
    }
    if (ok && shell_interrupted) ok = shell_fail(sh, "interrupted");
    if (ok && ferror(stdin)) ok = shell_fail(sh, "cannot read the input: %s", strerror(errno));
    ok = ok && shell_flush(sh, &pending);
    shell_discard(&pending);
    free(line.bytes);
    return ok;
}

/* Neither an error nor Ctrl-C ends this loop. */
static void shell_run_prompt(shell *sh) {
    printf("arraydb %s. Enter .help for help.\n", arraydb_version());
    if (sh->stand_in)
        printf("%s is new: the first command that writes will create it.\n", sh->path);
    shell_pending pending = {0};
    shell_string line = {0};
    while (!sh->quit) {
        shell_interrupted = 0;
        clearerr(stdin);
        clearerr(stdout);
        shell_clear_progress(sh);
        fputs(shell_scan_is_blank(&pending.scan) ? "arraydb> " : "    ...> ", stdout);
        fflush(stdout);
        if (shell_read_line(&line)) {
            shell_take_line(sh, &pending, line.bytes, 0);
        } else {
            putchar('\n');
            shell_discard(&pending);
            sh->quit = !shell_interrupted;
        }
    }
    shell_discard(&pending);
    free(line.bytes);
}

/* As in sqlite3, an option takes one dash or two. */
static bool shell_is_option(const char *argument, const char *name) {
    return argument[0] == '-' && strcmp(argument + 1 + (argument[1] == '-'), name) == 0;
}

/* Sets the file and the options, and moves the commands to the front of `arguments`. */
static bool shell_read_arguments(shell *sh, char **arguments, int *command_count) {
    for (char **next = arguments; *next && !sh->quit; next++) {
        if (shell_is_option(*next, "readonly")) {
            sh->readonly = true;
        } else if (shell_is_option(*next, "help") || shell_is_option(*next, "h")) {
            fputs(shell_usage, stdout);
            sh->quit = true;
        } else if (shell_is_option(*next, "version")) {
            printf("arraydb %s\n", arraydb_version());
            sh->quit = true;
        } else if (sh->path) {
            arguments[(*command_count)++] = *next;
        } else if (**next == '-') {
            return shell_fail(sh, "there is no option %s; --help lists them", *next);
        } else {
            sh->path = *next;
        }
    }
    return sh->path || sh->quit ||
           shell_fail(sh, "name a database file, or :memory:; --help tells more");
}

static bool shell_run(shell *sh, char **commands, int count) {
    sh->interactive = count == 0 && isatty(STDIN_FILENO);
    sh->mode = sh->interactive ? SHELL_BOX : SHELL_LIST;
    shell_catch_interrupts();
    /* Commands open the file when they need it, so that .recover works on one that does not open.
     */
    bool ok = !sh->interactive || shell_open(sh, SHELL_ANY);
    if (ok && sh->interactive) {
        shell_run_prompt(sh);
    } else if (ok && count == 0) {
        ok = shell_run_script(sh);
    }
    for (int i = 0; ok && i < count && !sh->quit; i++) {
        ok = shell_run_argument(sh, commands[i]);
    }
    sh->line = 0;
    return shell_close(sh) && ok;
}

int main(int argc, char **argv) {
    shell sh = {0};
    int count = 0;
    char **arguments = argv + (argc > 0);
    bool ok = shell_read_arguments(&sh, arguments, &count);
    if (ok && !sh.quit) ok = shell_run(&sh, arguments, count);
    return ok && shell_output_ok(&sh) ? EXIT_SUCCESS : EXIT_FAILURE;
}
