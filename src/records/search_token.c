/* search_token.c: cuts SQL into tokens, as SQLite does. */
#include "search_clause.h"

static bool clause_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool clause_is_in_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || clause_is_digit(c) || c == '_' ||
           c == '$' || (unsigned char)c >= 0x80;
}

static const char *clause_skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\n\f\r");
        if (at[0] == '-' && at[1] == '-') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static clause_token clause_quotation(const char *start) {
    bool is_bracket = *start == '[';
    int closer = is_bracket ? ']' : *start;
    const char *end = strchr(start + 1, closer);
    while (end && !is_bracket && end[1] == closer) {
        end = strchr(end + 2, closer);
    }
    if (!end) return (clause_token){CLAUSE_SYMBOL, start, strlen(start)};
    return (clause_token){closer == '\'' ? CLAUSE_STRING : CLAUSE_QUOTED, start,
                          (size_t)(end + 1 - start)};
}

/* It takes in any letters too, so 0x1f is one token, though not one that we read. */
static size_t clause_number_size(const char *text) {
    size_t size = 1;
    for (;; size++) {
        char c = text[size];
        bool after_e = text[size - 1] == 'e' || text[size - 1] == 'E';
        if (!clause_is_in_word(c) && c != '.' && !(after_e && (c == '+' || c == '-'))) return size;
    }
}

clause_token clause_first(const char *text) {
    static const char pairs[][3] = {"<=", ">=", "==", "<>", "!=", "<<", ">>", "->"};
    const char *at = clause_skip_blanks(text);
    if (!*at) return (clause_token){CLAUSE_END, at, 0};
    if (strchr("'\"`[", *at)) return clause_quotation(at);
    if (clause_is_digit(at[*at == '.'])) {
        return (clause_token){CLAUSE_NUMBER, at, clause_number_size(at)};
    }
    size_t size = 0;
    while (clause_is_in_word(at[size])) {
        size++;
    }
    if (size > 0) return (clause_token){CLAUSE_WORD, at, size};
    for (size_t i = 0; i < BASE_COUNT(pairs); i++) {
        if (strncmp(at, pairs[i], 2) == 0) return (clause_token){CLAUSE_SYMBOL, at, 2};
    }
    return (clause_token){CLAUSE_SYMBOL, at, 1};
}

void clause_advance(clause_token *t) {
    *t = clause_first(t->text + t->size);
}

bool clause_is(const clause_token *t, const char *text) {
    if (strlen(text) != t->size) return false;
    for (size_t i = 0; i < t->size; i++) {
        char c = t->text[i];
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != text[i]) return false;
    }
    return true;
}

bool clause_accept(clause_token *t, const char *text) {
    if (!clause_is(t, text)) return false;
    clause_advance(t);
    return true;
}

bool clause_starts_select(const char *text) {
    clause_token first = clause_first(text);
    return clause_is(&first, "select") || clause_is(&first, "with") || clause_is(&first, "values");
}

char *clause_unquote(worker *w, arena *a, const clause_token *t) {
    char *text = arena_copy(w, a, t->text, t->size);
    if (!text || t->kind == CLAUSE_WORD) return text;
    size_t size = 0;
    for (size_t i = 1; i + 1 < t->size; i++) {
        text[size++] = t->text[i];
        if (t->text[i] == t->text[t->size - 1]) i++;
    }
    text[size] = '\0';
    return text;
}
