/* input.c: gathers lines into statements, from arguments, scripts and the prompt. */
#include "shell.h"

#include <errno.h>

#define SHELL_MOST_SCRIPTS 32 /* that read one another */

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
    bool ok = shell_scan_is_blank(&pending->scan) || shell_run_statements(sh, pending->text.bytes);
    shell_discard(pending);
    return ok && shell_output_ok(sh);
}

/* Adds a line, and tells whether that ends a statement. */
static bool shell_add_line(shell_pending *pending, const char *line) {
    if (pending->text.bytes) shell_append(&pending->text, "\n", 1);
    shell_append(&pending->text, line, strlen(line));
    shell_scan_line(&pending->scan, line);
    return shell_scan_is_complete(&pending->scan) &&
           !shell_sql_is_inside_trigger(pending->text.bytes);
}

/* Takes a line without its end, and runs whatever that completes. `number` is as shell.line. */
static bool shell_take_line(shell *sh, shell_pending *pending, char *line, long number) {
    if (shell_scan_is_blank(&pending->scan)) {
        shell_discard(pending);
        pending->first_line = number;
        sh->line = number;
        char *start = line + strspn(line, SHELL_SPACE);
        if (*start == '.') return shell_run_command(sh, start) && shell_output_ok(sh);
    }
    return !shell_add_line(pending, line) || shell_flush(sh, pending);
}

/* Cuts the first line off a text, which becomes NULL after its last. */
static char *shell_cut_line(char **text) {
    char *line = *text;
    *text = strchr(line, '\n');
    if (*text) *(*text)++ = '\0';
    return line;
}

bool shell_run_argument(shell *sh, char *text) {
    shell_pending pending = {0};
    bool ok = true;
    while (ok && text && !sh->quit) {
        ok = shell_interrupted ? shell_fail(sh, "interrupted")
                               : shell_take_line(sh, &pending, shell_cut_line(&text), 0);
    }
    ok = ok && shell_flush(sh, &pending);
    shell_discard(&pending);
    return ok;
}

/* ---- Scripts ---- */

bool shell_read_line(FILE *file, shell_string *line) {
    line->size = 0;
    shell_append(line, "", 0);
    int byte = 0;
    while (!shell_interrupted && (byte = getc(file)) != EOF && byte != '\n') {
        shell_append(line, &(char){(char)byte}, 1);
    }
    return !shell_interrupted && !ferror(file) && (byte == '\n' || line->size > 0);
}

bool shell_run_script(shell *sh, FILE *file) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    shell_pending pending = {0};
    shell_string line = {0};
    bool ok = true;
    for (long number = 1; ok && !sh->quit && shell_read_line(file, &line); number++) {
        bool marked = number == 1 && strncmp(line.bytes, byte_order_mark, 3) == 0;
        sh->line = number;
        if (strlen(line.bytes) < line.size) {
            ok = shell_fail(sh, "the input has a zero byte, so it is not UTF-8 text");
        } else {
            ok = shell_take_line(sh, &pending, line.bytes + (marked ? 3 : 0), number);
        }
    }
    if (ok && shell_interrupted) ok = shell_fail(sh, "interrupted");
    if (ok && ferror(file)) ok = shell_fail(sh, "cannot read the input: %s", strerror(errno));
    ok = ok && shell_flush(sh, &pending);
    shell_discard(&pending);
    free(line.bytes);
    return ok;
}

bool shell_run_file(shell *sh, const char *path) {
    if (sh->script_depth == SHELL_MOST_SCRIPTS) {
        return shell_fail(sh, "scripts read one another more than %d deep", SHELL_MOST_SCRIPTS);
    }
    FILE *file = fopen(path, "rb");
    if (!file) return shell_fail(sh, "cannot open '%s': %s", path, strerror(errno));
    const char *outer_script = sh->script;
    long outer_line = sh->line;
    sh->script = path;
    sh->script_depth++;
    bool ok = shell_run_script(sh, file);
    sh->script_depth--;
    sh->script = outer_script;
    sh->line = outer_line;
    fclose(file);
    return ok;
}

bool shell_command_read(shell *sh, const shell_arguments *arguments) {
    return shell_run_file(sh, arguments->words[0]);
}

/* ---- The prompt ---- */

static bool shell_is_between_words(const shell_scan *scan) {
    return !scan->quote && !scan->comment;
}

/* Alone on a line, these are meant as the dot commands. */
static const char *shell_bare_command(const char *line) {
    static const char *const commands[] = {".help", ".quit", ".exit"};
    shell_token word = shell_next_token(&line);
    for (size_t i = 0; i < SHELL_COUNT(commands); i++) {
        if (shell_token_is(word, commands[i] + 1) && !*line) return commands[i];
    }
    return NULL;
}

static void shell_prompt_drop(shell_editor *editor, shell_pending *pending) {
    if (!shell_scan_is_blank(&pending->scan)) shell_editor_remember(editor, pending->text.bytes);
    shell_discard(pending);
}

static void shell_prompt_command(shell *sh, shell_editor *editor, const char *command) {
    shell_string copy = {0};
    shell_format(&copy, "%s", command);
    shell_editor_remember(editor, command);
    if (shell_run_command(sh, copy.bytes)) (void)shell_output_ok(sh);
    free(copy.bytes);
}

static void shell_prompt_line(shell *sh, shell_editor *editor, shell_pending *pending,
                              const char *line) {
    const char *start = line + strspn(line, SHELL_SPACE);
    bool is_new = shell_scan_is_blank(&pending->scan);
    if (!is_new && shell_is_between_words(&pending->scan) && shell_starts_with_command(start)) {
        shell_notify(sh, "the statement before had no semicolon, so it only went to the history");
        is_new = true;
    }
    if (is_new) shell_prompt_drop(editor, pending);
    const char *command = *start == '.' ? start : shell_bare_command(start);
    if (is_new && command) {
        shell_prompt_command(sh, editor, command);
    } else if (shell_add_line(pending, line)) {
        shell_editor_remember(editor, pending->text.bytes);
        (void)shell_flush(sh, pending);
    } else if (!is_new && !*start && !shell_editor_has_input()) {
        shell_notify(sh, shell_is_between_words(&pending->scan)
                             ? "a statement ends with a semicolon; Ctrl-C drops it"
                             : "a quote or comment is still open; Ctrl-C drops the statement");
    }
}

void shell_run_prompt(shell *sh) {
    shell_editor *editor = shell_editor_open(sh);
    shell_pending pending = {0};
    shell_string entry = {0};
    while (!sh->quit) {
        shell_interrupted = 0;
        shell_mute_progress(sh);
        fflush(stdout);
        clearerr(stdin);
        clearerr(stdout);
        bool is_new = shell_scan_is_blank(&pending.scan);
        if (shell_editor_read(editor, is_new ? NULL : pending.text.bytes, &entry)) {
            /* What comes from the history may have several lines. */
            for (char *rest = entry.bytes; rest && !sh->quit && !shell_interrupted;) {
                shell_prompt_line(sh, editor, &pending, shell_cut_line(&rest));
            }
        } else {
            shell_prompt_drop(editor, &pending);
            sh->quit = !shell_interrupted;
        }
    }
    shell_discard(&pending);
    free(entry.bytes);
    shell_editor_close(editor);
}
