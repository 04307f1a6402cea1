/* words.c: splits a text of SQL into words. */
#include "words.h"

static bool sql_is_letter(char c) {
    return (uint8_t)c >= 0x80 || c == '_' || c == '$' || (c >= '0' && c <= '9') ||
           ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static const char *sql_skip_past(const char *text, const char *end) {
    const char *found = strstr(text, end);
    return found ? found + strlen(end) : text + strlen(text);
}

sql_word sql_take_word(const char **text) {
    const char *at = *text;
    while (*at && !sql_is_letter(*at) && !strchr("\"`[", *at)) {
        if (*at == '\'') {
            at = sql_skip_past(at + 1, "'");
        } else if (strncmp(at, "--", 2) == 0) {
            at = sql_skip_past(at, "\n");
        } else {
            at = strncmp(at, "/*", 2) == 0 ? sql_skip_past(at + 2, "*/") : at + 1;
        }
    }
    if (!*at) return (sql_word){0};
    sql_word word = {at, at, 0};
    if (!sql_is_letter(*at)) word = (sql_word){at + 1, at + 1, *at == '[' ? ']' : *at};
    while (*word.end && (word.quote || sql_is_letter(*word.end))) {
        bool is_quote = *word.end == word.quote;
        if (is_quote && (word.quote == ']' || word.end[1] != word.quote)) break;
        word.end += 1 + is_quote;
    }
    *text = word.end + (word.quote && *word.end);
    return word;
}

bool sql_is_keyword(sql_word word, const char *keyword) {
    size_t size = strlen(keyword);
    return word.start && !word.quote && (size_t)(word.end - word.start) == size &&
           sqlite3_strnicmp(word.start, keyword, (int)size) == 0;
}

char *sql_spell_word(sql_word word) {
    sqlite3_str *name = sqlite3_str_new(NULL);
    for (const char *at = word.start; at < word.end; at += 1 + (*at == word.quote)) {
        sqlite3_str_appendchar(name, 1, *at);
    }
    return sqlite3_str_finish(name);
}
