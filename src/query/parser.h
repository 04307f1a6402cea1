/* parser.h: tokens, and the steps from which each part of the grammar is built.
 *
 * The first error sticks. After it every token is the end of the text, and whatever makes syntax
 * returns NULL and accepts it, so the grammar needs no checks between its steps.
 *
 * Few words are reserved: a keyword is a word that stands where the grammar looks for it. */
#ifndef QUERY_PARSER_H
#define QUERY_PARSER_H

#include "syntax.h"

typedef enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME, /* in backticks, so never a keyword */
    TOKEN_TEXT,
    TOKEN_NUMBER,
    TOKEN_PARAMETER,
    TOKEN_SYMBOL
} token_kind;

typedef struct token {
    token_kind kind;
    position at;
    int size;         /* in the statement's text */
    const char *text; /* without quotes and escapes */
    arraydb_type type;
    bool typed; /* whether a suffix gave a number its type */
    number number;
    bool closes_operand; /* a closing bracket, so that a point after it selects a field */
} token;

#define PARSER_LOOKAHEAD 5

typedef struct parser {
    worker *w;
    arena *arena;
    int status;
    const char *text;
    position cursor; /* after the last token that was read */
    token last_read;
    token ahead[PARSER_LOOKAHEAD];
    int ahead_count;
    int taken_end; /* the offset after the last token that was taken */
    int depth;
    int parameter_count;
} parser;

INTERNAL parser parser_start(worker *w, arena *a, const char *text);
INTERNAL syntax *parser_fail(parser *p, position at, const char *format, ...) BASE_PRINTF(3, 4);

/* Fails with "expected WHAT, but found" and the next token. */
INTERNAL syntax *parser_expected(parser *p, const char *what);
INTERNAL syntax *parser_too_deep(parser *p, position at);

/* The next token, or a later one. It lives until a token is taken. */
INTERNAL const token *parser_peek(parser *p, int distance);
INTERNAL token parser_take(parser *p);

/* `words` is one keyword or symbol, or several with a blank between them. */
INTERNAL bool parser_sees(parser *p, int distance, const char *words);
INTERNAL bool parser_accept(parser *p, const char *words);
INTERNAL void parser_expect(parser *p, const char *words);

/* New syntax at the next token. */
INTERNAL syntax *parser_make(parser *p, syntax_kind kind, const char *text);

/* Text that holds the statement's own between two offsets. */
INTERNAL syntax *parser_make_text(parser *p, int start, int end);

/* Returns `parent`. */
INTERNAL syntax *parser_add(parser *p, syntax *parent, syntax *item);

/* A name that is being defined or looked up: a word, or anything in quotes. */
INTERNAL syntax *parser_name(parser *p, const char *what);

/* If the keywords are next, adds a clause of that name to `parent`, with the item that `parse`
 * gives, if it is not NULL. */
INTERNAL bool parser_clause(parser *p, syntax *parent, const char *keywords,
                            syntax *(*parse)(parser *p));

/* Reads the token after p->cursor. */
INTERNAL token lexer_read(parser *p);

/* Passes over SQL, up to a parameter, the end of the statement, or outside brackets a comma or a
 * closing one. *depth counts the open brackets. No token may have been peeked at. */
INTERNAL void lexer_skip_sql(parser *p, int *depth);

INTERNAL syntax *parse_expression(parser *p);
INTERNAL syntax *parse_parameter(parser *p); /* which is the next token */

/* An operand with its signs, casts and subsets, but no operator between two. */
INTERNAL syntax *parse_operand(parser *p);

/* Whether the token there can start an operand and cannot continue an expression. */
INTERNAL bool parse_sees_operand(parser *p, int distance);

/* A name that is applied to arguments, or a form such as `case` or `marray`; else just a name. */
INTERNAL syntax *parse_form(parser *p);

/* The name of a type, in which "unsigned short" and "unsigned long" become one word. */
INTERNAL syntax *parse_type_name(parser *p);

#endif
