/* complete.c: what the Tab key offers. */
#include "shell.h"

#include <ctype.h>
#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>

static int shell_compare_words(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Keeps the words that start as typed, in order and each once. */
static void shell_keep_matches(shell_words *words, const char *typed, bool ignores_case) {
    if (words->count == 0) return;
    qsort((void *)words->items, words->count, sizeof *words->items, shell_compare_words);
    size_t kept = 0;
    for (size_t i = 0; i < words->count; i++) {
        char *word = words->items[i];
        bool matches = (ignores_case ? strncasecmp : strncmp)(word, typed, strlen(typed)) == 0;
        if (matches && (kept == 0 || strcmp(words->items[kept - 1], word) != 0)) {
            words->items[kept++] = word;
        } else {
            free(word);
        }
    }
    words->count = kept;
}

/* Proposes what all the words start with. `ending` follows a word that is the only one. */
static void shell_propose(shell_completion *out, const char *ending) {
    const shell_words *words = &out->words;
    if (words->count == 0) return;
    const char *first = words->items[0];
    size_t size = strlen(first);
    for (size_t i = 1; i < words->count; i++) {
        size_t same = 0;
        while (same < size && first[same] == words->items[i][same]) {
            same++;
        }
        size = same;
    }
    while (size > 0 && !shell_starts_character(first[size])) {
        size--;
    }
    shell_append(&out->replacement, first, size);
    bool is_folder = size > 0 && first[size - 1] == '/';
    if (words->count == 1 && !is_folder) shell_format(&out->replacement, "%s", ending);
}

/* ---- Paths ---- */

static void shell_gather_paths(const char *typed, shell_completion *out) {
    const char *slash = strrchr(typed, '/');
    const char *name = slash ? slash + 1 : typed;
    out->folder = (size_t)(name - typed);
    shell_string path = {0};
    shell_append_path(&path, typed);
    size_t folder_size = path.size - strlen(name);
    path.bytes[folder_size] = '\0';
    DIR *folder = opendir(slash ? path.bytes : ".");
    shell_string word = {0};
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, strlen(name)) != 0) continue;
        if (entry->d_name[0] == '.' && !*name) continue;
        path.size = folder_size;
        shell_format(&path, "%s", entry->d_name);
        struct stat status;
        bool is_folder = stat(path.bytes, &status) == 0 && S_ISDIR(status.st_mode);
        word.size = 0;
        shell_format(&word, "%.*s%s%s", (int)out->folder, typed, entry->d_name,
                     is_folder ? "/" : "");
        shell_add_word(&out->words, word.bytes, word.size);
    }
    if (folder) closedir(folder);
    free(word.bytes);
    free(path.bytes);
}

/* ---- Statements ---- */

/* SQLite lists its keywords and functions in one case, and the user may prefer the other. */
static void shell_follow_case(shell_words *words, const char *typed) {
    bool is_upper = isupper((unsigned char)*typed);
    for (const char *p = typed; *p; p++) {
        is_upper = is_upper && !islower((unsigned char)*p);
    }
    for (size_t i = 0; i < words->count; i++) {
        for (char *p = words->items[i]; is_upper && *p; p++) {
            *p = (char)toupper((unsigned char)*p);
        }
        if (strncasecmp(words->items[i], typed, strlen(typed)) == 0) {
            memcpy(words->items[i], typed, strlen(typed));
        }
    }
}

/* Which kinds of words may come after `before`, which is the statement so far. */
static unsigned shell_kinds_after(const char **text, const char *before) {
    shell_token last = {0};
    for (const char *rest = before; *rest;) {
        shell_token token = shell_next_token(&rest);
        if (token.size > 0) last = token;
        if (token.size == 0 && *rest) {
            *text += ++rest - before; /* a semicolon: the statement starts after it */
            before = rest;
            last = (shell_token){0};
        }
    }
    if (last.size == 0) return SHELL_KEYWORDS | SHELL_OBJECTS | SHELL_ARRAY_FUNCTIONS;
    if (shell_token_is(last, ".") || shell_token_is(last, "along")) return SHELL_MEMBERS;
    if (shell_token_is(last, "from") || shell_token_is(last, "join") ||
        shell_token_is(last, "into") || shell_token_is(last, "update")) {
        return SHELL_OBJECTS | SHELL_TABLES;
    }
    return SHELL_ALL_WORDS & ~(unsigned)SHELL_TABLES;
}

static void shell_complete_statement(shell *sh, const char *text, size_t cursor,
                                     shell_completion *out) {
    const unsigned names = SHELL_MEMBERS | SHELL_OBJECTS | SHELL_TABLES;
    while (out->typed < cursor && shell_is_in_word(text[cursor - out->typed - 1])) {
        out->typed++;
    }
    shell_string before = {0};
    shell_string typed = {0};
    shell_append(&before, text, cursor - out->typed);
    shell_append(&typed, text + before.size, out->typed);
    unsigned kinds = shell_kinds_after(&text, before.bytes);
    if (out->typed == 0) kinds &= names;
    shell_gather_words(sh, kinds & ~names, text, &out->words);
    shell_follow_case(&out->words, typed.bytes);
    shell_gather_words(sh, kinds & names & ~(unsigned)SHELL_TABLES, text, &out->words);
    shell_keep_matches(&out->words, typed.bytes, true);
    if (out->words.count == 0) { /* last, or sst_cells would stand in the way of sst */
        shell_gather_words(sh, kinds & SHELL_TABLES, text, &out->words);
        shell_keep_matches(&out->words, typed.bytes, true);
    }
    shell_propose(out, "");
    free(before.bytes);
    free(typed.bytes);
}

/* ---- Dot commands ---- */

/* The word that the cursor is in. */
typedef struct shell_place {
    const char *start; /* after any quote */
    char quote;
    const char *after_file; /* the end of the first word that looks like a file's name, or NULL */
} shell_place;

static shell_place shell_find_place(const char *text, const char *cursor) {
    shell_place place = {.start = text};
    for (const char *p = text; p < cursor; p++) {
        if (p == place.start && !place.quote && strchr("'\"", *p)) {
            place.quote = *p;
            place.start++;
        } else if (place.quote ? *p == place.quote : strchr(SHELL_SPACE, *p) != NULL) {
            const char *dot = memchr(place.start, '.', (size_t)(p - place.start));
            bool is_file = dot && place.start > text && isalpha((unsigned char)dot[1]);
            if (is_file && !place.after_file) place.after_file = p + 1;
            place.quote = 0;
            place.start = p + 1;
        }
    }
    return place;
}

/* The options, or else the choices, that a command's usage and help spell out. */
static void shell_gather_spelled(const char *text, bool wants_options, shell_words *words) {
    while (text && *(text += strspn(text, " \n[]|,.;:()"))) {
        size_t size = strcspn(text, " \n[]|,.;:()");
        bool is_option = size > 2 && strncmp(text, "--", 2) == 0;
        if (wants_options ? is_option : islower((unsigned char)*text)) {
            shell_add_word(words, text, size);
        }
        text += size;
    }
}

void shell_gather_options(const shell_command *command, shell_words *words) {
    shell_gather_spelled(command->usage, true, words);
    shell_gather_spelled(shell_topic_text(command->name + 1), true, words);
}

static void shell_gather_arguments(shell *sh, const shell_command *command, const char *typed,
                                   shell_completion *out) {
    if (*typed == '-') {
        shell_gather_options(command, &out->words);
        return;
    }
    shell_gather_spelled(command->usage, false, &out->words);
    if (strstr(command->usage, "TOPIC")) shell_gather_topics(&out->words);
    if (shell_takes_paths(command)) shell_gather_paths(typed, out);
    if (strstr(command->usage, "NAME") && !strchr(typed, '/')) {
        shell_gather_words(sh, SHELL_OBJECTS, "", &out->words);
    }
}

static void shell_complete_command(shell *sh, const char *text, const char *cursor,
                                   shell_completion *out) {
    shell_place place = shell_find_place(text, cursor);
    const shell_command *command = shell_find_command(text, strcspn(text, SHELL_SPACE));
    if (command && strstr(command->usage, "QUERY") && place.start > text &&
        strncmp(place.start, "--", 2) != 0 &&
        (place.after_file || !strstr(command->usage, "FILE"))) {
        const char *query = place.after_file ? place.after_file : text + strlen(command->name);
        shell_complete_statement(sh, query, (size_t)(cursor - query), out);
        return;
    }
    shell_string typed = {0};
    shell_append(&typed, place.start, (size_t)(cursor - place.start));
    out->typed = typed.size;
    if (place.start == text) {
        shell_gather_commands(&out->words);
    } else if (command) {
        shell_gather_arguments(sh, command, typed.bytes, out);
    }
    shell_keep_matches(&out->words, typed.bytes, false);
    for (size_t i = 0; !place.quote && i < out->words.count; i++) {
        if (!strchr(out->words.items[i], ' ')) continue;
        place.quote = '"';
        shell_format(&out->replacement, "\"");
    }
    shell_propose(out, place.quote ? (char[]){place.quote, ' ', '\0'} : " ");
    free(typed.bytes);
}

void shell_complete(shell *sh, const char *text, size_t cursor, shell_completion *out) {
    const char *start = text + strspn(text, SHELL_SPACE);
    if (*start == '.' && start < text + cursor) {
        shell_complete_command(sh, start, text + cursor, out);
    } else {
        shell_complete_statement(sh, text, cursor, out);
    }
}
