/* lexer.c: text to tokens. */
#include "parser.h"

#include "../format/text.h"

static bool lexer_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Any character beyond ASCII counts as a letter. */
static bool lexer_is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80);
}

static void lexer_advance(parser *p, size_t size) {
    if (size > (size_t)(SYNTAX_MAX_TEXT - p->cursor.offset)) {
        parser_fail(p, p->cursor, "a statement may be at most %d MiB long", SYNTAX_MAX_TEXT >> 20);
        p->status = ARRAYDB_TOOBIG;
        return;
    }
    for (; size > 0; size--) {
        char c = p->text[p->cursor.offset++];
        bool continues_character = (c & 0xc0) == 0x80;
        p->cursor.line += c == '\n';
        p->cursor.column = c == '\n' ? 1 : p->cursor.column + !continues_character;
    }
}

/* The size of the white space or comment at `at`, or 0. */
static size_t lexer_blank_size(parser *p, const char *at) {
    if (strncmp(at, "--", 2) == 0 || strncmp(at, "//", 2) == 0) return strcspn(at, "\n");
    if (strncmp(at, "/*", 2) == 0) {
        const char *end = strstr(at + 2, "*/");
        if (!end) parser_fail(p, p->cursor, "this comment is never closed");
        return end ? (size_t)(end - at) + 2 : 0;
    }
    /* Editors and web pages leave byte-order marks and no-break spaces. */
    if (strncmp(at, "\xef\xbb\xbf", 3) == 0) return 3;
    if (strncmp(at, "\xc2\xa0", 2) == 0) return 2;
    return strspn(at, " \t\r\n\f\v");
}

static const char *lexer_copy(parser *p, const char *text, size_t size) {
    const char *copy = arena_copy(p->w, p->arena, text, size);
    if (!copy) p->status = ARRAYDB_NOMEM;
    return copy ? copy : "";
}

static size_t lexer_word_size(const char *at) {
    size_t size = 0;
    while ((lexer_is_letter(at[size]) || lexer_is_digit(at[size])) &&
           strncmp(at + size, "\xc2\xa0", 2) != 0) {
        size++;
    }
    return size;
}

/* A quote inside is doubled as in SQL, or follows a backslash as in rasql. */
static bool lexer_is_escape(const char *at, char quote) {
    if (at[0] == '\\') return at[1] == quote || at[1] == '\\' || at[1] == 'n';
    return at[0] == quote && at[1] == quote;
}

static size_t lexer_quoted(parser *p, const char *at, token *out) {
    char quote = at[0];
    size_t end = 1;
    while (at[end] && (at[end] != quote || lexer_is_escape(at + end, quote))) {
        end += lexer_is_escape(at + end, quote) ? 2 : 1;
    }
    if (!at[end]) parser_fail(p, p->cursor, "this quote is never closed");
    char *text = p->status == ARRAYDB_OK ? arena_allocate(p->w, p->arena, end) : NULL;
    if (!text) {
        if (p->status == ARRAYDB_OK) p->status = ARRAYDB_NOMEM;
        return 0;
    }
    out->kind = quote == '`' ? TOKEN_QUOTED_NAME : TOKEN_TEXT;
    out->text = text;
    for (size_t i = 1; i < end; i++) {
        bool escaped = lexer_is_escape(at + i, quote);
        i += escaped;
        *text++ = escaped && at[i] == 'n' ? (char)'\n' : at[i];
    }
    return end + 1;
}

static arraydb_type lexer_suffix_type(const char *suffix) {
    static const char *const suffixes[TYPE_LIMIT] = {
        [ARRAYDB_INT8] = "o",    [ARRAYDB_UINT8] = "c",    [ARRAYDB_INT16] = "s",
        [ARRAYDB_UINT16] = "us", [ARRAYDB_INT32] = "l",    [ARRAYDB_UINT32] = "ul",
        [ARRAYDB_INT64] = "ll",  [ARRAYDB_UINT64] = "ull", [ARRAYDB_FLOAT32] = "f",
        [ARRAYDB_FLOAT64] = "d",
    };
    for (arraydb_type type = ARRAYDB_INT8; type < TYPE_LIMIT; type++) {
        if (syntax_same_word(suffix, suffixes[type])) return type;
    }
    return (arraydb_type)0;
}

/* Returns false if it needs more than 64 bits. */
static bool lexer_integer(const char *digits, size_t size, uint64_t base, uint64_t *out) {
    *out = 0;
    for (size_t i = 0; i < size; i++) {
        int digit = lexer_is_digit(digits[i]) ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10;
        if (__builtin_mul_overflow(*out, base, out)) return false;
        if (__builtin_add_overflow(*out, (uint64_t)digit, out)) return false;
    }
    return true;
}

static size_t lexer_digits(const char *at) {
    return strspn(at, "0123456789");
}

/* The size of the fraction and exponent at `at`. */
static size_t lexer_float_tail(const char *at) {
    size_t size = at[0] == '.' && lexer_is_digit(at[1]) ? 1 + lexer_digits(at + 1) : 0;
    if (at[size] != 'e' && at[size] != 'E') return size;
    size_t exponent = size + 1 + (at[size + 1] == '+' || at[size + 1] == '-');
    return lexer_is_digit(at[exponent]) ? exponent + lexer_digits(at + exponent) : size;
}

/* An integer keeps its magnitude in number.u. The grammar knows its sign, and checks its range. */
static size_t lexer_number(parser *p, const char *at, token *out) {
    size_t hex =
        at[0] == '0' && (at[1] | 0x20) == 'x' ? strspn(at + 2, "0123456789abcdefABCDEF") : 0;
    size_t whole = hex ? hex + 2 : lexer_digits(at);
    bool is_field = p->last_read.kind == TOKEN_SYMBOL && p->last_read.text[0] == '.';
    size_t size = whole + (hex || is_field ? 0 : lexer_float_tail(at + whole));
    size_t suffix = lexer_word_size(at + size);
    out->kind = TOKEN_NUMBER;
    out->text = lexer_copy(p, at, size + suffix);
    out->typed = suffix > 0;
    out->type = size > whole ? ARRAYDB_FLOAT64 : ARRAYDB_UINT64;
    if (p->status != ARRAYDB_OK) return 0;
    if (out->typed) out->type = lexer_suffix_type(out->text + size);
    if (!out->type || (size > whole && !type_is_float(out->type))) {
        parser_fail(p, p->cursor, "%s is not a number", out->text);
    } else if (type_is_float(out->type)) {
        text_to_double(at, size, &out->number.f);
        if (out->type == ARRAYDB_FLOAT32) out->number.f = (float)out->number.f;
    } else if (!lexer_integer(hex ? at + 2 : at, hex ? hex : size, hex ? 16 : 10, &out->number.u)) {
        parser_fail(p, p->cursor, "%s needs more than 64 bits; add .0 for a float", out->text);
    }
    return size + suffix;
}

static size_t lexer_parameter(parser *p, const char *at, token *out) {
    size_t size = lexer_digits(at + 1);
    out->kind = TOKEN_PARAMETER;
    out->text = lexer_copy(p, at, size + 1);
    bool fits = lexer_integer(at + 1, size, 10, &out->number.u);
    if (!fits || out->number.u < 1 || out->number.u > SYNTAX_MAX_PARAMETER) {
        parser_fail(p, p->cursor, "parameters are $1 to $%d", SYNTAX_MAX_PARAMETER);
    }
    return size + 1;
}

static size_t lexer_symbol(parser *p, const char *at, token *out) {
    static const char *const symbols[] = {"<=", ">=", "!=", "<>", "==", "(", ")", "[",
                                          "]",  "{",  "}",  ",",  ";",  ":", ".", "+",
                                          "-",  "*",  "/",  "=",  "<",  ">"};
    for (size_t i = 0; i < BASE_COUNT(symbols); i++) {
        if (symbols[i][0] != at[0] || (symbols[i][1] && symbols[i][1] != at[1])) continue;
        out->kind = TOKEN_SYMBOL;
        out->text = symbols[i];
        out->closes_operand = strchr(")]}", at[0]) != NULL;
        return strlen(symbols[i]);
    }
    if (at[0] > ' ' && at[0] <= '~') {
        parser_fail(p, p->cursor, "the character %c has no meaning here", at[0]);
    }
    parser_fail(p, p->cursor, "the control character %d has no meaning here", at[0]);
    return 0;
}

/* In `a.1` the point selects a field, and in `a * .1` it starts a number. */
static bool lexer_starts_number(const parser *p, const char *at) {
    if (at[0] != '.' || !lexer_is_digit(at[1])) return lexer_is_digit(at[0]);
    const token *last = &p->last_read;
    bool touches_last = last->size > 0 && last->at.offset + last->size == p->cursor.offset;
    return !touches_last || (last->kind == TOKEN_SYMBOL && !last->closes_operand);
}

token lexer_read(parser *p) {
    size_t blank = 1;
    while (blank > 0 && p->status == ARRAYDB_OK) {
        blank = lexer_blank_size(p, p->text + p->cursor.offset);
        lexer_advance(p, blank);
    }
    const char *at = p->text + p->cursor.offset;
    token end = {.kind = TOKEN_END, .at = p->cursor, .text = ""};
    if (!*at || p->status != ARRAYDB_OK) return end;

    token out = end;
    size_t size;
    if (lexer_is_letter(*at)) {
        size = lexer_word_size(at);
        out.kind = TOKEN_WORD;
        out.text = lexer_copy(p, at, size);
    } else if (lexer_starts_number(p, at)) {
        size = lexer_number(p, at, &out);
    } else if (strchr("\"'`", *at)) {
        size = lexer_quoted(p, at, &out);
    } else if (*at == '$') {
        size = lexer_parameter(p, at, &out);
    } else {
        size = lexer_symbol(p, at, &out);
    }
    lexer_advance(p, size);
    out.size = (int)size;
    p->last_read = out;
    return p->status == ARRAYDB_OK ? out : end;
}

/* The size of the quoted text, the comment or else the character at `at`. */
static size_t lexer_sql_size(parser *p, const char *at) {
    if (*at == '-' || (at[0] == '/' && at[1] == '*')) return BASE_MAX(lexer_blank_size(p, at), 1);
    if (!strchr("'\"`[", *at)) return 1;
    const char *end = strchr(at + 1, *at == '[' ? ']' : *at);
    if (!end) parser_fail(p, p->cursor, "this quote is never closed");
    return end ? (size_t)(end - at) + 1 : 0;
}

void lexer_skip_sql(parser *p, int *depth) {
    assert(p->ahead_count == 0);
    while (p->status == ARRAYDB_OK) {
        const char *at = p->text + p->cursor.offset;
        if (!*at || *at == ';' || (*at == '$' && lexer_is_digit(at[1]))) return;
        if (*depth == 0 && (*at == ',' || *at == ')')) return;
        *depth += (*at == '(') - (*at == ')');
        lexer_advance(p, lexer_sql_size(p, at));
    }
}
