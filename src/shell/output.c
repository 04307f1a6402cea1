/* output.c: the commands that choose how rows look, and where they go. */
#include "shell.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const shell_layout_names[] = {
    [SHELL_LIST] = "list", [SHELL_BOX] = "box",   [SHELL_CSV] = "csv",
    [SHELL_JSON] = "json", [SHELL_LINE] = "line", [SHELL_MARKDOWN] = "markdown"};

bool shell_set_layout(shell *sh, const char *name) {
    for (size_t i = 0; i < SHELL_COUNT(shell_layout_names); i++) {
        if (strcmp(name, shell_layout_names[i]) != 0) continue;
        sh->mode.layout = (shell_layout)i;
        return true;
    }
    return false;
}

bool shell_command_mode(shell *sh, const shell_arguments *arguments) {
    if (arguments->count == 0) return puts(shell_layout_names[sh->mode.layout]) >= 0;
    const char *name = arguments->words[0];
    return shell_set_layout(sh, name) ||
           shell_fail(sh, "expected box, csv, json, line, list or markdown, not \"%s\"", name);
}

bool shell_set_mark(shell *sh, char mark[SHELL_MARK_SIZE], const char *text) {
    if (strlen(text) >= SHELL_MARK_SIZE) {
        return shell_fail(sh, "\"%s\" is longer than %d bytes", text, SHELL_MARK_SIZE - 1);
    }
    snprintf(mark, SHELL_MARK_SIZE, "%s", strcmp(text, "\\t") == 0 ? "\t" : text);
    return true;
}

bool shell_command_separator(shell *sh, const shell_arguments *arguments) {
    return shell_set_mark(sh, sh->mode.separator, arguments->words[0]);
}

bool shell_command_nullvalue(shell *sh, const shell_arguments *arguments) {
    return shell_set_mark(sh, sh->mode.null, arguments->words[0]);
}

bool shell_command_print(shell *sh, const shell_arguments *arguments) {
    (void)sh;
    for (int i = 0; i < arguments->count; i++) {
        printf("%s%s", i ? " " : "", arguments->words[i]);
    }
    putchar('\n');
    return true;
}

/* ---- Files. They take the place of standard output, so that every command follows. ---- */

bool shell_restore_output(shell *sh) {
    if (!sh->own_output) return true;
    bool ok = shell_output_ok(sh);
    dup2(sh->own_output, STDOUT_FILENO);
    close(sh->own_output);
    clearerr(stdout);
    if (isatty(STDOUT_FILENO)) setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    sh->own_output = 0;
    sh->outputs_once = false;
    return ok;
}

bool shell_end_once(shell *sh, bool was_statement) {
    if (!sh->outputs_once) return true;
    fflush(stdout);
    bool is_used = was_statement || lseek(STDOUT_FILENO, 0, SEEK_CUR) > 0;
    return !is_used || shell_restore_output(sh);
}

/* Such as a shard, or one that is attached. A pipe or a device is not read. */
static bool shell_is_any_database(const char *path) {
    static const char *const signatures[] = {"arraydb", "SQLite format 3"};
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file) return false;
    char start[sizeof "SQLite format 3"];
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    for (size_t i = 0; i < SHELL_COUNT(signatures); i++) {
        size_t with_zero = strlen(signatures[i]) + 1;
        if (size >= with_zero && memcmp(start, signatures[i], with_zero) == 0) return true;
    }
    return false;
}

static bool shell_is_own_database(const shell *sh, const char *path) {
    struct stat named;
    struct stat own;
    return strcmp(path, sh->path) == 0 ||
           (stat(path, &named) == 0 && stat(sh->path, &own) == 0 && own.st_ino != 0 &&
            named.st_ino == own.st_ino && named.st_dev == own.st_dev);
}

bool shell_command_output(shell *sh, const shell_arguments *arguments) {
    if (!shell_restore_output(sh)) return false;
    if (arguments->count == 0 || strcmp(arguments->words[0], "stdout") == 0) return true;
    const char *path = arguments->words[0];
    if (shell_is_own_database(sh, path)) return shell_fail(sh, "'%s' is the database itself", path);
    if (shell_is_any_database(path))
        return shell_fail(sh, "'%s' is a database, which output never replaces", path);
    if (*path == '|') return shell_fail(sh, "the output goes to a file, not to a program");
    FILE *file = fopen(path, "wb");
    if (!file) return shell_fail(sh, "cannot write '%s': %s", path, strerror(errno));
    fflush(stdout);
    int own = dup(STDOUT_FILENO);
    bool ok = (own > 0 && dup2(fileno(file), STDOUT_FILENO) >= 0) ||
              shell_fail(sh, "cannot write '%s': %s", path, strerror(errno));
    fclose(file);
    sh->own_output = SHELL_MAX(own, 0);
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    return ok;
}

bool shell_command_once(shell *sh, const shell_arguments *arguments) {
    if (!shell_command_output(sh, arguments)) return false;
    sh->outputs_once = sh->own_output != 0;
    return true;
}
