/* command.c: the dot commands. A new one is a function, a line in shell_commands, and a topic in
 * help.c if its summary leaves something to say. */
#include "shell.h"

#include <inttypes.h>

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

static bool shell_command_headers(shell *sh, const shell_arguments *arguments) {
    return shell_choose(sh, arguments->words[0], "off", "on", &sh->mode.has_headers);
}

static bool shell_whole_number(shell *sh, const char *word, int64_t *out) {
    char *end = NULL;
    *out = strtoll(word, &end, 10);
    return (end > word && !*end && *out >= 0 && *out <= INT32_MAX) ||
           shell_fail(sh, "expected a whole number from 0 to %d, not \"%s\"", INT32_MAX, word);
}

static bool shell_command_maxrows(shell *sh, const shell_arguments *arguments) {
    int64_t rows = 0;
    if (!shell_whole_number(sh, arguments->words[0], &rows)) return false;
    sh->mode.most_rows = (uint64_t)rows;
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
    int64_t value = 0;
    if (!shell_whole_number(sh, arguments->words[0], &value)) return false;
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

static const shell_command shell_commands[] = {
    {".backup", "FILE", "Write a compact copy, while others go on writing", shell_command_backup, 1,
     1, SHELL_TIMED},
    {".cancel", "JOB", "Stop a job, and remove its files", shell_command_cancel, 1, 1, 0},
    {".check", "", "Verify the whole file, and print each problem or \"ok\"", shell_command_check,
     0, 0, SHELL_TIMED},
    {".collect", "[--wait] [--into NAME] JOB", "Show or store the result of a job",
     shell_command_collect, 1, 4, SHELL_TIMED},
    {".compact", "", "Shrink the file in place", shell_command_compact, 0, 0, SHELL_TIMED},
    {".exit", "", "Leave the shell", shell_command_quit, 0, 0, 0},
    {".export", "FILE QUERY", "Write a result, in the format of the file's extension",
     shell_command_export, 1, 1, SHELL_TAKES_QUERY | SHELL_TIMED},
    {".headers", "on|off", "Print the columns' names above a list or CSV", shell_command_headers, 1,
     1, 0},
    {".help", "[TOPIC]", "List the commands, or explain one with examples", shell_command_help, 0,
     1, 0},
    {".import", "[OPTIONS] FILE... NAME", "Store files as one array or table", shell_command_import,
     2, INT32_MAX, SHELL_TIMED},
    {".jobs", "[JOB]", "List jobs, and submit again what they have lost", shell_command_jobs, 0, 1,
     0},
    {".language", "array|sql|auto", "Choose the language of statements", shell_command_language, 1,
     1, 0},
    {".list", "", "List the arrays and tables", shell_command_list, 0, 0, 0},
    {".maxrows", "N", "Set how many rows a box shows on a terminal; 0 is all",
     shell_command_maxrows, 1, 1, 0},
    {".memory", "[MIB]", "Show or set the memory budget", shell_command_memory, 0, 1, 0},
    {".mode", "[box|csv|json|line|list|markdown]", "Show or choose how rows are printed",
     shell_command_mode, 0, 1, 0},
    {".nullvalue", "TEXT", "Print this for a null", shell_command_nullvalue, 1, 1, 0},
    {".once", "FILE", "Send the next result to a file", shell_command_once, 1, 1, 0},
    {".open", "FILE", "Close the database, and open another", shell_command_open, 1, 1, 0},
    {".output", "[FILE]", "Send results to a file, or back to the screen", shell_command_output, 0,
     1, 0},
    {".param", "[set|file|unset|clear|list] ...", "Give values to $1, :name and other parameters",
     shell_command_param, 0, 2, SHELL_TAKES_REST},
    {".plot", "FILE QUERY[; ...]", "Draw layers as a .png, .gif or .html", shell_command_plot, 1, 1,
     SHELL_TAKES_QUERY | SHELL_TIMED},
    {".print", "TEXT...", "Print a line", shell_command_print, 0, INT32_MAX, 0},
    {".quit", "", "Leave the shell", shell_command_quit, 0, 0, 0},
    {".read", "FILE", "Run the commands and statements in a file", shell_command_read, 1, 1, 0},
    {".recover", "FILE", "Copy what is readable to a new file, and list losses",
     shell_command_recover, 1, 1, SHELL_TIMED},
    {".schema", "[NAME]", "Describe one array or table, or all", shell_command_schema, 0, 1, 0},
    {".separator", "TEXT", "Put this between the columns of a list or CSV", shell_command_separator,
     1, 1, 0},
    {".shard", "[--by HOW] [--like TABLE] NAME COUNT DIRECTORY",
     "Split an array or table into files, or adopt files", shell_command_shard, 2, INT32_MAX,
     SHELL_TIMED},
    {".submit", "[OPTIONS] QUERY", "Run a query over shards as a job on Slurm",
     shell_command_submit, 0, 0, SHELL_TAKES_QUERY | SHELL_TIMED},
    {".tables", "", "The same as .list", shell_command_list, 0, 0, 0},
    {".threads", "[N]", "Show or set the number of threads; 0 is one a core", shell_command_threads,
     0, 1, 0},
    {".timer", "on|off", "Show how long each command takes", shell_command_timer, 1, 1, 0},
    {0},
};

const shell_command *shell_all_commands(void) {
    return shell_commands;
}

const shell_command *shell_find_command(const char *name, size_t size) {
    for (const shell_command *command = shell_commands; command->name; command++) {
        if (strlen(command->name) == size && memcmp(command->name, name, size) == 0) return command;
    }
    return NULL;
}

bool shell_starts_with_command(const char *text) {
    return shell_find_command(text, strcspn(text, SHELL_SPACE ";")) != NULL;
}

bool shell_takes_paths(const shell_command *command) {
    return strstr(command->usage, "FILE") || strstr(command->usage, "DIRECTORY");
}

void shell_gather_commands(shell_words *words) {
    for (const shell_command *command = shell_commands; command->name; command++) {
        shell_add_word(words, command->name, strlen(command->name));
    }
}

bool shell_fail_unknown(shell *sh, const char *noun, const char *word, shell_words *known) {
    shell_fail(sh, "there is no %s %s; .help lists them", noun, word);
    shell_guess(known, (shell_token){word, strlen(word)});
    shell_free_words(known);
    return false;
}

/* ---- Running ---- */

/* As in sqlite3, the start of a name will do if only one has it. */
static const shell_command *shell_choose_command(shell *sh, const char *name) {
    const shell_command *chosen = shell_find_command(name, strlen(name));
    if (chosen) return chosen;
    int count = 0;
    for (const shell_command *command = shell_commands; command->name; command++) {
        if (strncmp(command->name, name, strlen(name)) != 0) continue;
        chosen = command;
        count++;
    }
    if (count == 1) return chosen;
    shell_words known = {0};
    shell_gather_commands(&known);
    shell_fail_unknown(sh, "command", name, &known);
    return NULL;
}

bool shell_next_word(shell *sh, char **text, char **word) {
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

/* No array is a lone string, so quotes around a whole query are only the user's habit. */
char *shell_unquote_query(char *text) {
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (!closing || closing[1]) return text;
    *closing = '\0';
    return text + 1;
}

static bool shell_split(shell *sh, const shell_command *command, char *text,
                        shell_arguments *arguments) {
    arguments->words = shell_resize(NULL, (strlen(text) + 1) * sizeof *arguments->words);
    while (*text && arguments->count < command->most) {
        if (!shell_next_word(sh, &text, &arguments->words[arguments->count++])) return false;
    }
    arguments->query = text;
    if (command->flags & SHELL_TAKES_REST) return true;
    bool takes_query = command->flags & SHELL_TAKES_QUERY;
    if (arguments->count < command->least || takes_query != (*text != '\0')) {
        return shell_fail(sh, "usage: %s %s", command->name, command->usage);
    }
    arguments->query = shell_unquote_query(text);
    return true;
}

/* Runs a command with the home folder in place of each ~/ that starts a word. */
static bool shell_run_expanded(shell *sh, const shell_command *command,
                               shell_arguments *arguments) {
    size_t count = (size_t)arguments->count;
    shell_string *paths = shell_resize(NULL, (count + 1) * sizeof *paths);
    for (size_t i = 0; i < count; i++) {
        paths[i] = (shell_string){0};
        if (*arguments->words[i] != '~' || !shell_takes_paths(command)) continue;
        shell_append_path(&paths[i], arguments->words[i]);
        arguments->words[i] = paths[i].bytes;
    }
    bool ok = command->run(sh, arguments);
    for (size_t i = 0; i < count; i++) {
        free(paths[i].bytes);
    }
    free(paths);
    return ok;
}

bool shell_run_command(shell *sh, char *line) {
    for (size_t size = strlen(line); size > 0 && strchr(SHELL_SPACE ";", line[size - 1]); size--) {
        line[size - 1] = '\0';
    }
    char *name = line;
    if (!shell_next_word(sh, &line, &name)) return false;
    const shell_command *command = shell_choose_command(sh, name);
    if (!command) return false;
    sh->knows_cells = false;
    shell_arguments arguments = {0};
    double start = shell_start_work(sh);
    bool ok =
        shell_split(sh, command, line, &arguments) && shell_run_expanded(sh, command, &arguments);
    if (ok && command->flags & SHELL_TIMED) shell_report_time(sh, start);
    shell_clear_progress(sh);
    free(arguments.words);
    return shell_end_once(sh, false) && ok;
}
