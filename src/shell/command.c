/* command.c: the dot commands. A new one is a function and a line in shell_commands. */
#include "shell.h"

#include <inttypes.h>

typedef struct shell_command {
    const char *name;
    const char *usage;
    const char *summary;
    bool (*run)(shell *sh, const shell_arguments *arguments);
    int least; /* words */
    int most;
    int flags;
} shell_command;

enum {
    SHELL_TAKES_QUERY = 1,
    SHELL_TIMED = 2
};

/* ---- Settings ---- */

/* Sets *second to whether the word is the second of two choices. */
static bool shell_choose(shell *sh, const char *word, const char *one, const char *other,
                         bool *second) {
    if (strcmp(word, one) != 0 && strcmp(word, other) != 0) {
        return shell_fail(sh, "expected %s or %s, not \"%s\"", one, other, word);
    }
    *second = strcmp(word, other) == 0;
    return true;
}

static bool shell_command_timer(shell *sh, const shell_arguments *arguments) {
    return shell_choose(sh, arguments->words[0], "off", "on", &sh->timer);
}

static bool shell_command_mode(shell *sh, const shell_arguments *arguments) {
    bool box = false;
    if (!shell_choose(sh, arguments->words[0], "list", "box", &box)) return false;
    sh->mode = box ? SHELL_BOX : SHELL_LIST;
    return true;
}

static bool shell_command_language(shell *sh, const shell_arguments *arguments) {
    static const char *const names[] = {
        [SHELL_AUTO] = "auto", [SHELL_ARRAYS] = "array", [SHELL_SQL] = "sql"};
    for (size_t i = 0; i < SHELL_COUNT(names); i++) {
        if (strcmp(arguments->words[0], names[i]) != 0) continue;
        sh->language = (shell_language)i;
        return true;
    }
    return shell_fail(sh, "expected array, sql or auto, not \"%s\"", arguments->words[0]);
}

/* Shows or sets an option of the handle, in multiples of `unit`, and keeps it for a later one. */
static bool shell_option(shell *sh, const shell_arguments *arguments, arraydb_option option,
                         int64_t unit, int64_t *kept) {
    if (!shell_open(sh, SHELL_ANY)) return false;
    if (arguments->count == 0) {
        printf("%" PRId64 "\n", arraydb_get_option(sh->db, option) / unit);
        return true;
    }
    const char *word = arguments->words[0];
    char *end = NULL;
    long long value = strtoll(word, &end, 10);
    if (end == word || *end || value < 0 || value > INT32_MAX) {
        return shell_fail(sh, "expected a whole number from 0 to %d, not \"%s\"", INT32_MAX, word);
    }
    if (!shell_check(sh, arraydb_set_option(sh->db, option, value * unit), NULL)) return false;
    *kept = value * unit;
    return true;
}

static bool shell_command_threads(shell *sh, const shell_arguments *arguments) {
    return shell_option(sh, arguments, ARRAYDB_THREADS, 1, &sh->threads);
}

static bool shell_command_memory(shell *sh, const shell_arguments *arguments) {
    return shell_option(sh, arguments, ARRAYDB_MEMORY, 1 << 20, &sh->memory);
}

static bool shell_command_quit(shell *sh, const shell_arguments *arguments) {
    (void)arguments;
    sh->quit = true;
    return true;
}

/* ---- The table ---- */

static bool shell_command_help(shell *sh, const shell_arguments *arguments);

static const shell_command shell_commands[] = {
    {".backup", "FILE", "Write a compact copy, while others go on writing", shell_command_backup, 1,
     1, SHELL_TIMED},
    {".check", "", "Verify the whole file, and print each problem or \"ok\"", shell_command_check,
     0, 0, SHELL_TIMED},
    {".compact", "", "Shrink the file in place", shell_command_compact, 0, 0, SHELL_TIMED},
    {".exit", "", "Leave the shell", shell_command_quit, 0, 0, 0},
    {".export", "FILE QUERY", "Write an array or rows to a file, in the format of its extension",
     shell_command_export, 1, 1, SHELL_TAKES_QUERY | SHELL_TIMED},
    {".help", "", "Show this list", shell_command_help, 0, 0, 0},
    {".import", "[OPTIONS] FILE... NAME",
     "Store files as one array or table; --list FILE shows what is in one", shell_command_import, 2,
     INT32_MAX, SHELL_TIMED},
    {".language", "array|sql|auto", "Choose the language of statements", shell_command_language, 1,
     1, 0},
    {".list", "", "List the arrays and tables", shell_command_list, 0, 0, 0},
    {".memory", "[MIB]", "Show or set the memory budget", shell_command_memory, 0, 1, 0},
    {".mode", "list|box", "Print rows plainly, or in boxes", shell_command_mode, 1, 1, 0},
    {".plot", "FILE QUERY[; ...]", "Draw layers as a .png, .gif or .html", shell_command_plot, 1, 1,
     SHELL_TAKES_QUERY | SHELL_TIMED},
    {".quit", "", "Leave the shell", shell_command_quit, 0, 0, 0},
    {".recover", "FILE", "Copy what is readable to a new FILE, and print what is lost",
     shell_command_recover, 1, 1, SHELL_TIMED},
    {".schema", "[NAME]", "Describe one array or table, or all", shell_command_schema, 0, 1, 0},
    {".shard", "[--by HOW] [--like TABLE] NAME COUNT DIRECTORY",
     "Split into files; or --adopt FILE... NAME, or --refresh NAME", shell_command_shard, 2,
     INT32_MAX, SHELL_TIMED},
    {".threads", "[N]", "Show or set the number of threads; 0 is one for each core",
     shell_command_threads, 0, 1, 0},
    {".timer", "on|off", "Show how long each command takes", shell_command_timer, 1, 1, 0},
};

static bool shell_command_help(shell *sh, const shell_arguments *arguments) {
    (void)sh;
    (void)arguments;
    const int indent = 24;
    for (size_t i = 0; i < SHELL_COUNT(shell_commands); i++) {
        const shell_command *command = &shell_commands[i];
        int width = printf("%s %s", command->name, command->usage);
        if (width >= indent) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", indent - width, "", command->summary);
    }
    puts("Anything else is SQL or the array language, and ends with a semicolon.");
    return true;
}

/* Cuts the next word off the text. Either quote holds a word with spaces in it. */
static bool shell_next_word(shell *sh, char **text, char **word) {
    char *start = *text;
    char *end = NULL;
    if (*start == '"' || *start == '\'') {
        end = strchr(start + 1, *start);
        if (!end) return shell_fail(sh, "the quote in %s is not closed", start);
        start++;
    } else {
        end = start + strcspn(start, SHELL_SPACE);
    }
    *word = start;
    if (*end) *end++ = '\0';
    *text = end + strspn(end, SHELL_SPACE);
    return true;
}

static bool shell_split(shell *sh, const shell_command *command, char *text,
                        shell_arguments *arguments) {
    arguments->words = shell_resize(NULL, (strlen(text) + 1) * sizeof *arguments->words);
    while (*text && arguments->count < command->most) {
        if (!shell_next_word(sh, &text, &arguments->words[arguments->count++])) return false;
    }
    bool takes_query = command->flags & SHELL_TAKES_QUERY;
    if (arguments->count < command->least || takes_query != (*text != '\0')) {
        return shell_fail(sh, "usage: %s %s", command->name, command->usage);
    }
    /* No array is a lone string, so quotes around a whole query are only the user's habit. */
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (closing && !closing[1]) {
        *closing = '\0';
        text++;
    }
    arguments->query = text;
    return true;
}

bool shell_run_command(shell *sh, char *line) {
    for (size_t size = strlen(line); size > 0 && strchr(SHELL_SPACE ";", line[size - 1]); size--) {
        line[size - 1] = '\0';
    }
    char *name = line;
    if (!shell_next_word(sh, &line, &name)) return false;
    const shell_command *command = NULL;
    for (size_t i = 0; i < SHELL_COUNT(shell_commands); i++) {
        if (strcmp(name, shell_commands[i].name) == 0) command = &shell_commands[i];
    }
    if (!command) return shell_fail(sh, "there is no command %s; .help lists them", name);
    sh->knows_cells = false;
    shell_arguments arguments = {0};
    double start = shell_seconds();
    bool ok = shell_split(sh, command, line, &arguments) && command->run(sh, &arguments);
    if (ok && command->flags & SHELL_TIMED) shell_report_time(sh, start);
    free(arguments.words);
    return ok;
}
