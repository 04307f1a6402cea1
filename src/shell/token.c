/* token.c: the words of SQL, as far as the shell must know them. */
#include "shell.h"

#include <ctype.h>

#define SHELL_QUOTES "'\"`"

bool shell_is_in_word(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static const char *shell_skip_blanks(const char *p) {
    for (;;) {
        p += strspn(p, SHELL_SPACE);
        if (strncmp(p, "--", 2) == 0) {
            p += strcspn(p, "\n");
        } else if (strncmp(p, "/*", 2) == 0) {
            const char *end = strstr(p + 2, "*/");
            p = end ? end + 2 : p + strlen(p);
        } else {
            return p;
        }
    }
}

static const char *shell_token_end(const char *p) {
    if (!*p || *p == ';') return p;
    if (strchr(SHELL_QUOTES, *p)) {
        const char *end = strchr(p + 1, *p);
        while (end && end[1] == *p) {
            end = strchr(end + 2, *p);
        }
        return end ? end + 1 : p + strlen(p);
    }
    if (!shell_is_in_word(*p)) return p + 1;
    while (shell_is_in_word(*p)) {
        p++;
    }
    return p;
}

shell_token shell_next_token(const char **text) {
    const char *start = shell_skip_blanks(*text);
    *text = shell_token_end(start);
    return (shell_token){start, (size_t)(*text - start)};
}

bool shell_token_is(shell_token token, const char *lower_case) {
    if (token.size != strlen(lower_case)) return false;
    for (size_t i = 0; i < token.size; i++) {
        if (tolower((unsigned char)token.start[i]) != lower_case[i]) return false;
    }
    return true;
}

bool shell_accept(const char **text, const char *lower_case) {
    const char *after = *text;
    if (!shell_token_is(shell_next_token(&after), lower_case)) return false;
    *text = after;
    return true;
}

bool shell_token_name(shell_token token, shell_string *name) {
    char first = *token.start;
    if (shell_is_in_word(first)) {
        shell_append(name, token.start, token.size);
        return true;
    }
    if (token.size < 3 || token.start[token.size - 1] != first) return false;
    for (size_t i = 1; i < token.size - 1; i += token.start[i] == first ? 2 : 1) {
        shell_append(name, token.start + i, 1);
    }
    return true;
}

bool shell_mentions(const char *text, const char *name) {
    bool mentions = false;
    shell_string word = {0};
    for (shell_token token; !mentions && (token = shell_next_token(&text)).size > 0;) {
        word.size = 0;
        const char *end = *token.start == '[' ? strchr(text, ']') : NULL;
        if (end) {
            shell_append(&word, text, (size_t)(end - text));
            text = end + 1;
        } else if (!shell_token_name(token, &word)) {
            continue;
        }
        mentions = word.size == strlen(name);
        for (size_t i = 0; mentions && i < word.size; i++) {
            mentions = tolower((unsigned char)word.bytes[i]) == tolower((unsigned char)name[i]);
        }
    }
    free(word.bytes);
    return mentions;
}
