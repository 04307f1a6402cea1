/* parser.c: looking at tokens and building syntax, with the first error kept. */
#include "parser.h"

#include <stdio.h>

#define PARSER_MAX_KEYWORD 32

parser parser_start(worker *w, arena *a, const char *text) {
    return (parser){.w = w, .arena = a, .text = text, .cursor = {.line = 1, .column = 1}};
}

syntax *parser_fail(parser *p, position at, const char *format, ...) {
    if (p->status != ARRAYDB_OK) return NULL;
    p->status = ARRAYDB_ERROR;
    va_list arguments;
    va_start(arguments, format);
    syntax_describe(p->w, at, format, arguments);
    va_end(arguments);
    return NULL;
}

syntax *parser_expected(parser *p, const char *what) {
    const token *next = parser_peek(p, 0);
    if (next->kind == TOKEN_END) {
        return parser_fail(p, next->at, "expected %s, but the statement ends", what);
    }
    return parser_fail(p, next->at, "expected %s, but found \"%.60s\"", what, next->text);
}

const token *parser_peek(parser *p, int distance) {
    static const token end = {.kind = TOKEN_END, .text = ""};
    assert(distance < PARSER_LOOKAHEAD);
    while (p->ahead_count <= distance) {
        /* What follows a semicolon may be another statement, whose errors are its own. */
        const token *last = p->ahead_count > 0 ? &p->ahead[p->ahead_count - 1] : &end;
        if (last->kind == TOKEN_SYMBOL && last->text[0] == ';') return &end;
        p->ahead[p->ahead_count] = lexer_read(p);
        p->ahead_count++;
    }
    return p->status == ARRAYDB_OK ? &p->ahead[distance] : &end;
}

token parser_take(parser *p) {
    token taken = *parser_peek(p, 0);
    p->taken_end = taken.at.offset + taken.size;
    p->ahead_count--;
    memmove(p->ahead, p->ahead + 1, (size_t)p->ahead_count * sizeof taken);
    return taken;
}

bool parser_sees(parser *p, int distance, const char *words) {
    for (;; distance++) {
        const token *next = parser_peek(p, distance);
        if (next->kind != TOKEN_WORD && next->kind != TOKEN_SYMBOL) return false;
        if ((next->text[0] | 0x20) != (words[0] | 0x20)) return false;
        char word[PARSER_MAX_KEYWORD] = {0};
        size_t size = strcspn(words, " ");
        assert(size < sizeof word);
        memcpy(word, words, size);
        if (!syntax_same_word(next->text, word)) return false;
        if (!words[size]) return true;
        words += size + 1;
    }
}

bool parser_accept(parser *p, const char *words) {
    if (!parser_sees(p, 0, words)) return false;
    for (const char *word = words; word; word = strchr(word + 1, ' ')) {
        parser_take(p);
    }
    return true;
}

void parser_expect(parser *p, const char *words) {
    if (parser_accept(p, words)) return;
    char quoted[2 * PARSER_MAX_KEYWORD];
    snprintf(quoted, sizeof quoted, "\"%s\"", words);
    parser_expected(p, quoted);
}

static void *parser_allocate(parser *p, size_t size) {
    if (p->status == ARRAYDB_OK) p->status = worker_check_interrupt(p->w);
    void *memory = p->status == ARRAYDB_OK ? arena_allocate(p->w, p->arena, size) : NULL;
    if (!memory && p->status == ARRAYDB_OK) p->status = ARRAYDB_NOMEM;
    return memory;
}

syntax *parser_make(parser *p, syntax_kind kind, const char *text) {
    position at = parser_peek(p, 0)->at;
    syntax *s = parser_allocate(p, sizeof *s);
    if (s) *s = (syntax){.kind = kind, .at = at, .text = text};
    return s;
}

syntax *parser_make_text(parser *p, int start, int end) {
    char *text = parser_allocate(p, (size_t)(end - start) + 1);
    return text ? parser_make(p, SYNTAX_TEXT, memcpy(text, p->text + start, (size_t)(end - start)))
                : NULL;
}

syntax *parser_add(parser *p, syntax *parent, syntax *item) {
    if (!parent || !item || p->status != ARRAYDB_OK) return NULL;
    size_t count = (size_t)parent->count;
    bool full = (count & (count - 1)) == 0; /* the room doubles */
    if (full) {
        syntax **items = parser_allocate(p, BASE_MAX(2 * count, 1) * sizeof(syntax *));
        if (!items) return NULL;
        if (count > 0) memcpy(items, parent->items, count * sizeof(syntax *));
        parent->items = items;
    }
    parent->items[parent->count++] = item;
    parent->depth = BASE_MAX(parent->depth, item->depth + 1);
    if (parent->depth <= SYNTAX_MAX_DEPTH) return parent;
    return parser_too_deep(p, parent->at);
}

syntax *parser_too_deep(parser *p, position at) {
    if (p->status != ARRAYDB_OK) return NULL;
    parser_fail(p, at, "the expression is nested more than %d deep", SYNTAX_MAX_DEPTH);
    p->status = ARRAYDB_TOOBIG;
    return NULL;
}

syntax *parser_name(parser *p, const char *what) {
    token_kind kind = parser_peek(p, 0)->kind;
    if (kind != TOKEN_WORD && kind != TOKEN_QUOTED_NAME && kind != TOKEN_TEXT) {
        return parser_expected(p, what);
    }
    syntax *name = parser_make(p, SYNTAX_NAME, parser_peek(p, 0)->text);
    parser_take(p);
    return name;
}

bool parser_clause(parser *p, syntax *parent, const char *keywords, syntax *(*parse)(parser *p)) {
    if (!parser_sees(p, 0, keywords)) return false;
    syntax *clause = parser_make(p, SYNTAX_CLAUSE, keywords);
    parser_accept(p, keywords);
    parser_add(p, parent, parse ? parser_add(p, clause, parse(p)) : clause);
    return true;
}
