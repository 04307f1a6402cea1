/* hint.c: what follows an error's message: a caret, and a guess at what the user meant. */
#include "shell.h"

#include <ctype.h>
#include <strings.h>

#define SHELL_CARET_CONTEXT 60 /* bytes of a long line shown on each side of an error */
#define SHELL_LONGEST_GUESS 64

void shell_show_caret(const char *text, const char *place) {
    const char *start = place;
    while (start > text && start[-1] != '\n' &&
           (place - start < SHELL_CARET_CONTEXT || !shell_starts_character(*start))) {
        start--;
    }
    const char *end = place;
    while (*end && *end != '\n' && *end != '\r' &&
           (end - place < SHELL_CARET_CONTEXT || !shell_starts_character(*end))) {
        end++;
    }
    shell_string line = {0};
    shell_append_visible(&line, start, (size_t)(place - start), "\t");
    size_t indent = shell_width(line.bytes, line.size);
    shell_append_visible(&line, place, (size_t)(end - place), "\t");
    for (char *tab = line.bytes; (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    fprintf(stderr, "  %s\n  %*s^\n", line.bytes, (int)indent, "");
    free(line.bytes);
}

/* ---- Spelling ---- */

static bool shell_same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest letters to add, drop, change or swap, whatever their case. */
static size_t shell_edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t cost[SHELL_LONGEST_GUESS + 1][SHELL_LONGEST_GUESS + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            size_t changed = cost[i - 1][j - 1] + !shell_same_letter(a[i - 1], b[j - 1]);
            cost[i][j] = SHELL_MIN(changed, SHELL_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && shell_same_letter(a[i - 1], b[j - 2]) &&
                shell_same_letter(a[i - 2], b[j - 1])) {
                cost[i][j] = SHELL_MIN(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[a_size][b_size];
}

static const char *shell_nearest_word(const shell_words *words, shell_token typed) {
    const char *nearest = NULL;
    size_t limit = typed.size < 3 ? 1 : typed.size < 6 ? 2 : 3; /* which is too far */
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < words->count && typed.size <= SHELL_LONGEST_GUESS; i++) {
        const char *word = words->items[i];
        size_t size = strlen(word);
        if (size > SHELL_LONGEST_GUESS) continue;
        size_t distance = shell_edit_distance(typed.start, typed.size, word, size);
        /* Of two that are as near, one that the user broke off is the likelier. */
        bool is_begun = strncasecmp(word, typed.start, typed.size) == 0;
        size_t score = 2 * distance + !is_begun;
        if (distance >= limit || score >= best) continue;
        best = score;
        nearest = word;
    }
    return nearest;
}

bool shell_guess(const shell_words *words, shell_token typed) {
    const char *nearest = shell_nearest_word(words, typed);
    bool is_other =
        nearest && (strlen(nearest) != typed.size || memcmp(nearest, typed.start, typed.size) != 0);
    if (is_other) fprintf(stderr, "Did you mean %s?\n", nearest);
    return is_other;
}

static bool shell_hint_spelling(shell *sh, shell_token typed, unsigned kinds, const char *text) {
    shell_words words = {0};
    shell_gather_words(sh, kinds, text, &words);
    bool has_guess = shell_guess(&words, typed);
    shell_free_words(&words);
    return has_guess;
}

/* ---- Names that are unknown ---- */

/* Sets *name to the one that a message misses, and returns the kinds of words that it could be. */
static unsigned shell_missing_name(const char *message, shell_token *name) {
    static const struct {
        const char *before;
        unsigned kinds;
    } forms[] = {
        {"no such array: ", SHELL_OBJECTS},
        {"no such array or collection: ", SHELL_OBJECTS},
        {"no such collection: ", SHELL_OBJECTS},
        {"no such table: ", SHELL_OBJECTS | SHELL_TABLES},
        {"no such column: ", SHELL_MEMBERS | SHELL_OBJECTS},
        {"no column named ", SHELL_MEMBERS},
        {"there is no field ", SHELL_MEMBERS},
        {"there is no axis ", SHELL_MEMBERS},
        {"there is no type named ", SHELL_KEYWORDS | SHELL_OBJECTS},
        {"there is no function named ", SHELL_ARRAY_FUNCTIONS},
        {"no such function: ", SHELL_SQL_FUNCTIONS | SHELL_ARRAY_FUNCTIONS},
    };
    for (size_t i = 0; i < SHELL_COUNT(forms); i++) {
        const char *rest = strstr(message, forms[i].before);
        if (!rest) continue;
        rest += strlen(forms[i].before);
        rest += *rest == '\'';
        do {
            *name = shell_next_token(&rest);
        } while (shell_accept(&rest, "."));
        return forms[i].kinds;
    }
    return 0;
}

static const char *shell_find_word(const char *text, shell_token word) {
    for (shell_token token; (token = shell_next_token(&text)).size > 0;) {
        if (token.size == word.size && memcmp(token.start, word.start, word.size) == 0) {
            return token.start;
        }
    }
    return NULL;
}

static bool shell_is_array(shell *sh, shell_token name) {
    shell_string text = {0};
    arraydb_schema *schema = NULL;
    shell_append(&text, name.start, name.size);
    bool found = arraydb_describe(sh->db, text.bytes, &schema) == ARRAYDB_OK;
    arraydb_free(sh->db, schema);
    free(text.bytes);
    return found;
}

/* For a statement that takes an array for a table. */
static bool shell_hint_cells(shell *sh, const char *text) {
    for (shell_token token; sh->sql && (token = shell_next_token(&text)).size > 0;) {
        if (!shell_token_is(token, "from") && !shell_token_is(token, "join")) continue;
        shell_token name = shell_next_token(&text);
        if (!shell_is_array(sh, name)) continue;
        int size = (int)name.size;
        fprintf(stderr, "Did you mean %.*s_cells, with a row for each cell? Or: select %.*s;\n",
                size, name.start, size, name.start);
        return true;
    }
    return false;
}

/* For one that takes a table for an array, or gives an array a table's LIMIT. */
static bool shell_hint_bare_name(shell *sh, const char *message, const char *text) {
    if (!shell_accept(&text, "select")) return false;
    shell_token name = shell_next_token(&text);
    if (shell_accept(&text, "limit") && shell_is_array(sh, name)) {
        fputs("An array is cut with brackets, as in a[0:9, *:*].\n", stderr);
        return true;
    }
    if (!shell_accept(&text, "") || !strstr(message, "table, not an array")) return false;
    fprintf(stderr, "Did you mean select * from %.*s?\n", (int)name.size, name.start);
    return true;
}

/* For a function of SQL or NumPy that is given an array, as in mean(sst). */
static bool shell_hint_condenser(shell *sh, const char *text) {
    static const char *const pairs[][2] = {
        {"avg", "avg_cells"}, {"mean", "avg_cells"}, {"sum", "add_cells"},     {"min", "min_cells"},
        {"max", "max_cells"}, {"std", "stddev_pop"}, {"count", "count_cells"}, {"shape", "sdom"}};
    for (shell_token token; (token = shell_next_token(&text)).size > 0;) {
        for (size_t i = 0; i < SHELL_COUNT(pairs); i++) {
            const char *rest = text;
            if (!shell_token_is(token, pairs[i][0]) || !shell_accept(&rest, "(")) continue;
            if (!shell_is_array(sh, shell_next_token(&rest)) || shell_accept(&rest, ",")) continue;
            fprintf(stderr, "Did you mean %s?\n", pairs[i][1]);
            return true;
        }
    }
    return false;
}

/* ---- Faults of syntax ---- */

/* For what other shells take. */
static bool shell_hint_habit(const char *text) {
    static const char *const habits[][2] = {{"show", ".list"},        {"describe", ".schema NAME"},
                                            {"desc", ".schema NAME"}, {"help", ".help"},
                                            {"quit", ".quit"},        {"exit", ".quit"},
                                            {"import", ".import"},    {"plot", ".plot"}};
    shell_token first = shell_next_token(&text);
    for (size_t i = 0; i < SHELL_COUNT(habits); i++) {
        if (!shell_token_is(first, habits[i][0])) continue;
        fprintf(stderr, "Did you mean %s?\n", habits[i][1]);
        return true;
    }
    return false;
}

static bool shell_lacks_semicolon(const char *text, const char *place) {
    static const char *const verbs[] = {"select", "create", "insert", "update", "delete",
                                        "drop",   "alter",  "begin",  "commit", "explain"};
    const char *line = place;
    while (line > text && strchr(" \t", line[-1])) {
        line--;
    }
    if (line == text || line[-1] != '\n') return false;
    for (size_t i = 0; i < SHELL_COUNT(verbs); i++) {
        if (shell_accept(&place, verbs[i])) return true;
    }
    return shell_starts_with_command(place);
}

/* As NumPy leaves one out, in a[:, 5:]. */
static bool shell_lacks_bound(const char *message, const char *text, const char *place) {
    return strstr(message, "expected an expression") && strchr(text, '[') &&
           (*place == ':' || (place > text && place[-1] == ':'));
}

static bool shell_is_known(const shell_words *words, shell_token token) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (strlen(word) == token.size && strncasecmp(word, token.start, token.size) == 0) {
            return true;
        }
    }
    return false;
}

/* A misspelt keyword may pass for an alias, and then the fault shows a word later. */
static void shell_hint_keyword(shell *sh, const char *text, const char *place) {
    shell_token suspects[2] = {0};
    const char *rest = text;
    for (shell_token token; (token = shell_next_token(&rest)).size > 0 && token.start <= place;) {
        suspects[1] = suspects[0];
        suspects[0] = token;
    }
    shell_words known = {0};
    shell_gather_words(sh, SHELL_ALL_WORDS, text, &known);
    for (size_t i = 0; i < SHELL_COUNT(suspects); i++) {
        shell_token word = suspects[i];
        if (word.size == 0 || !isalpha((unsigned char)*word.start)) continue;
        if (!shell_is_known(&known, word) && shell_hint_spelling(sh, word, SHELL_KEYWORDS, text)) {
            break;
        }
    }
    shell_free_words(&known);
}

/* For a message such as ".import has no option --apend". */
static void shell_hint_option(const char *message) {
    static const char before[] = " has no option ";
    const char *end = strstr(message, before);
    if (!end) return;
    bool is_plot = strncmp(message, "a plot ", strlen("a plot ")) == 0;
    const shell_command *command = is_plot ? shell_find_command(".plot", strlen(".plot"))
                                           : shell_find_command(message, (size_t)(end - message));
    if (!command) return;
    const char *typed = end + strlen(before);
    shell_words options = {0};
    shell_gather_options(command, &options);
    shell_guess(&options, (shell_token){typed, strcspn(typed, " ;,")});
    shell_free_words(&options);
}

void shell_explain(shell *sh, const char *message, const char *text, int offset) {
    if (sh->is_quiet || shell_interrupted) return;
    const char *place = offset >= 0 && (size_t)offset <= strlen(text) ? text + offset : NULL;
    shell_token name = {0};
    unsigned kinds = shell_missing_name(message, &name);
    if (!place && kinds) place = shell_find_word(text, name);
    if (place) shell_show_caret(text, place);
    shell_hint_option(message);
    if (shell_hint_habit(text)) return;
    if (place && shell_hint_bare_name(sh, message, text)) return;
    if (kinds && shell_hint_cells(sh, text)) return;
    if (place && shell_hint_condenser(sh, text)) return;
    if (kinds) {
        (void)shell_hint_spelling(sh, name, kinds, text);
    } else if (place && shell_lacks_bound(message, text, place)) {
        fputs("An open bound is *, as in a[0, 5:*, *:*]. An interval includes both ends.\n",
              stderr);
    } else if (place && shell_lacks_semicolon(text, place)) {
        fputs("Is a semicolon missing before that line?\n", stderr);
    } else if (place && (strstr(message, "syntax error") || strstr(message, "expected "))) {
        shell_hint_keyword(sh, text, place);
    }
}
