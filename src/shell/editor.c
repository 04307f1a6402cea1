/* editor.c: reads what the user types: through libedit, with history and completion, or plainly.
 *
 * It writes to a stream of its own, since .output may have taken standard output. */
#include "shell.h"

#include <unistd.h>

#define SHELL_PROMPT "arraydb> "
#define SHELL_NEXT_PROMPT "    ...> "

static FILE *shell_open_console(void) {
    FILE *console = fdopen(dup(isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO), "w");
    return console ? console : stderr;
}

static void shell_close_console(FILE *console) {
    if (console != stderr) fclose(console);
}

#ifdef ARRAYDB_WITH_LIBEDIT

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <poll.h>
#include <sys/stat.h>

#define SHELL_HISTORY_SIZE 2000
#define SHELL_MOST_LISTED 120 /* completions */

struct shell_editor {
    shell *sh;
    FILE *console;
    EditLine *line;
    History *history;
    shell_string history_path; /* empty for a user with no home */
    const char *pending;
};

static shell_editor *shell_editor_of(EditLine *line) {
    void *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static char *shell_editor_prompt(EditLine *line) {
    return shell_editor_of(line)->pending ? SHELL_NEXT_PROMPT : SHELL_PROMPT;
}

/* ---- Keys ---- */

static bool shell_await_input(int milliseconds) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) > 0;
}

bool shell_editor_has_input(void) {
    return shell_await_input(0);
}

static volatile sig_atomic_t shell_is_resumed; /* after Ctrl-Z, so the line must be drawn anew */

static void shell_on_resume(int signal_number) {
    (void)signal_number;
    shell_is_resumed = 1;
}

/* libedit's own reader would miss a Ctrl-C that comes just before it waits. */
static int shell_editor_read_key(EditLine *line, wchar_t *key) {
    const int patience = 250;
    mbstate_t state = {0};
    *key = L'\0';
    while (!shell_interrupted) {
        if (shell_is_resumed) el_set(line, EL_REFRESH);
        shell_is_resumed = 0;
        if (!shell_await_input(patience)) continue;
        char byte = 0;
        ssize_t size = read(STDIN_FILENO, &byte, 1);
        if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (size <= 0) return (int)size;
        size_t used = mbrtowc(key, &byte, 1, &state);
        if (used <= 1) return 1;
        if (used == (size_t)-1) state = (mbstate_t){0};
    }
    errno = EINTR;
    return -1;
}

/* ---- Completion ---- */

static void shell_editor_list(FILE *console, const shell_words *words, size_t hidden) {
    size_t count = SHELL_MIN(words->count, SHELL_MOST_LISTED);
    size_t widest = 0;
    for (size_t i = 0; i < count; i++) {
        const char *word = words->items[i] + hidden;
        widest = SHELL_MAX(widest, shell_width(word, strlen(word)));
    }
    size_t across = SHELL_MAX(shell_terminal_width(console) / (widest + 2), 1);
    for (size_t i = 0; i < count; i++) {
        const char *word = words->items[i] + hidden;
        size_t padding = widest + 2 - shell_width(word, strlen(word));
        fprintf(console, "%s%s%*s", i % across ? "" : "\n", word,
                (i + 1) % across ? (int)padding : 0, "");
    }
    if (count < words->count) fprintf(console, "\nand %zu more", words->count - count);
    fputc('\n', console);
}

static unsigned char shell_editor_complete(EditLine *line, wint_t key) {
    (void)key;
    shell_editor *editor = shell_editor_of(line);
    const LineInfo *info = el_line(line);
    shell_string text = {0};
    shell_format(&text, "%s%s", editor->pending ? editor->pending : "",
                 editor->pending ? "\n" : "");
    size_t cursor = text.size + (size_t)(info->cursor - info->buffer);
    shell_append(&text, info->buffer, (size_t)(info->lastchar - info->buffer));
    shell_completion found = {0};
    /* A tab in pasted text, or one that indents, asks for nothing. */
    if (shell_editor_has_input() || info->buffer + strspn(info->buffer, " \t") >= info->cursor) {
        shell_format(&found.replacement, "\t");
    } else {
        shell_complete(editor->sh, text.bytes, cursor, &found);
    }
    unsigned char outcome = CC_REFRESH_BEEP;
    if (found.replacement.size > found.typed) {
        int characters = 0;
        for (size_t i = cursor - found.typed; i < cursor; i++) {
            characters += shell_starts_character(text.bytes[i]);
        }
        el_deletestr(line, characters);
        el_insertstr(line, found.replacement.bytes);
        outcome = CC_REFRESH;
    } else if (found.words.count > 1) {
        shell_editor_list(editor->console, &found.words, found.folder);
        outcome = CC_REDISPLAY;
    }
    shell_free_words(&found.words);
    free(found.replacement.bytes);
    free(text.bytes);
    return outcome;
}

/* ---- History ---- */

static History *shell_load_history(const shell_string *path) {
    History *entries = history_init();
    HistEvent event;
    if (!entries) shell_out_of_memory();
    history(entries, &event, H_SETSIZE, SHELL_HISTORY_SIZE);
    history(entries, &event, H_SETUNIQUE, 1);
    if (path->bytes) history(entries, &event, H_LOAD, path->bytes);
    return entries;
}

/* Queries may hold secrets, so the file is never open to others. One that is a link to a device,
 * as to /dev/null, is left alone. */
static FILE *shell_open_history(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) return NULL;
    struct stat status;
    bool is_private = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                      fchmod(descriptor, S_IRUSR | S_IWUSR) == 0;
    FILE *file = is_private ? fdopen(descriptor, "w") : NULL;
    if (!file) close(descriptor);
    return file;
}

/* The file is read again each time, so that it keeps what other shells have added. */
void shell_editor_remember(shell_editor *editor, const char *text) {
    HistEvent event;
    history(editor->history, &event, H_ENTER, text);
    FILE *file = editor->history_path.bytes ? shell_open_history(editor->history_path.bytes) : NULL;
    if (!file) return;
    History *all = shell_load_history(&editor->history_path);
    history(all, &event, H_ENTER, text);
    if (ftruncate(fileno(file), 0) == 0) history(all, &event, H_SAVE_FP, file);
    history_end(all);
    fclose(file);
}

/* ---- The editor ---- */

static void shell_editor_bind(EditLine *line) {
    static const char *const keys[][2] = {{"^I", "complete"},
                                          {"^R", "em-inc-search-prev"},
                                          {"^W", "ed-delete-prev-word"},
                                          {"\\e[3~", "ed-delete-next-char"},
                                          {"\\e[1~", "ed-move-to-beg"},
                                          {"\\e[4~", "ed-move-to-end"},
                                          {"\\e[1;5C", "em-next-word"},
                                          {"\\e[1;5D", "ed-prev-word"}};
    el_set(line, EL_EDITOR, "emacs");
    /* el_set() would leak its copies of these texts. */
    el_wset(line, EL_ADDFN, L"complete", L"Complete a word", shell_editor_complete);
    for (size_t i = 0; i < SHELL_COUNT(keys); i++) {
        el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
    }
    el_source(line, NULL); /* ~/.editrc */
}

shell_editor *shell_editor_open(shell *sh) {
    shell_use_utf8();
    shell_editor *editor = shell_resize(NULL, sizeof *editor);
    *editor = (shell_editor){.sh = sh, .console = shell_open_console()};
    const char *home = getenv("HOME");
    if (home && *home) shell_format(&editor->history_path, "%s/.arraydb_history", home);
    editor->history = shell_load_history(&editor->history_path);
    editor->line = el_init("arraydb", stdin, editor->console, stderr);
    if (!editor->line) shell_out_of_memory();
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_PROMPT, shell_editor_prompt);
    el_set(editor->line, EL_HIST, history, editor->history);
    el_set(editor->line, EL_SIGNAL, 1);
    el_set(editor->line, EL_GETCFN, shell_editor_read_key);
    shell_editor_bind(editor->line);
    struct sigaction action = {.sa_handler = shell_on_resume, .sa_flags = SA_RESTART};
    sigaction(SIGCONT, &action, NULL);
    return editor;
}

bool shell_editor_read(shell_editor *editor, const char *pending, shell_string *entry) {
    editor->pending = pending;
    shell_is_resumed = 0;
    el_resize(editor->line);
    el_set(editor->line, EL_PREP_TERM, 1); /* before the prompt shows, so that no key is echoed */
    int size = 0;
    const char *text = el_gets(editor->line, &size);
    if (!text || size <= 0 || shell_interrupted) {
        fputs(shell_interrupted ? "^C\n" : "\n", editor->console);
        fflush(editor->console);
        return false;
    }
    entry->size = 0;
    shell_append(entry, text, (size_t)size - (text[size - 1] == '\n'));
    return true;
}

void shell_editor_close(shell_editor *editor) {
    el_end(editor->line);
    history_end(editor->history);
    shell_close_console(editor->console);
    free(editor->history_path.bytes);
    free(editor);
}

#else /* the minimal build */

struct shell_editor {
    FILE *console;
};

shell_editor *shell_editor_open(shell *sh) {
    (void)sh;
    shell_editor *editor = shell_resize(NULL, sizeof *editor);
    editor->console = shell_open_console();
    return editor;
}

bool shell_editor_read(shell_editor *editor, const char *pending, shell_string *entry) {
    fputs(pending ? SHELL_NEXT_PROMPT : SHELL_PROMPT, editor->console);
    fflush(editor->console);
    if (shell_read_line(stdin, entry)) return true;
    fputc('\n', editor->console);
    return false;
}

bool shell_editor_has_input(void) {
    return false;
}

void shell_editor_remember(shell_editor *editor, const char *text) {
    (void)editor;
    (void)text;
}

void shell_editor_close(shell_editor *editor) {
    shell_close_console(editor->console);
    free(editor);
}

#endif
