/* search_clause.h: reads as much of SQL as the index can serve without SQLite. */
#ifndef RECORDS_SEARCH_CLAUSE_H
#define RECORDS_SEARCH_CLAUSE_H

#include "search.h"

/* ---- SQL's tokens ---- */

typedef enum clause_kind {
    CLAUSE_END,
    CLAUSE_WORD,
    CLAUSE_QUOTED, /* a name in "", `` or [] */
    CLAUSE_STRING,
    CLAUSE_NUMBER,
    CLAUSE_SYMBOL /* or a quotation that does not end */
} clause_kind;

/* A token, in a text that ends with a zero. */
typedef struct clause_token {
    clause_kind kind;
    const char *text;
    size_t size;
} clause_token;

/* The first token of a text, past blanks and comments. */
INTERNAL clause_token clause_first(const char *text);
INTERNAL void clause_advance(clause_token *t);

/* For a word or a symbol, which is given in lower case. Accepting it advances. */
INTERNAL bool clause_is(const clause_token *t, const char *text);
INTERNAL bool clause_accept(clause_token *t, const char *text);

/* Whether a text starts as a SELECT does. */
INTERNAL bool clause_starts_select(const char *text);

/* What a word, name or string stands for, in the arena. */
INTERNAL char *clause_unquote(worker *w, arena *a, const clause_token *t);

/* ---- Conditions ---- */

/* Moves to what ends a term: AND, OR, a parenthesis that it did not open, or the end. */
INTERNAL void clause_skip_term(clause_token *t);

/* Appends search_conditions that follow from a WHERE clause, and tells whether they say all that it
 * does. What they point to is in the arena. */
INTERNAL int clause_parse(worker *w, arena *a, const row_source *rows, const char *text,
                          buffer *conditions, bool *is_complete);

typedef enum clause_operator { /* bits, so that <= is two of them */
    CLAUSE_LESS = 1,
    CLAUSE_EQUAL = 2,
    CLAUSE_GREATER = 4
} clause_operator;

/* The range of all values of a type, and its part that compares so with a literal, which is an
 * ARRAYDB_INT64 or an ARRAYDB_FLOAT64. As in SQLite, integers and floats compare exactly. Narrowing
 * returns false if it cannot tell what SQLite would. */
INTERNAL search_condition clause_whole_range(int column, arraydb_type type);
INTERNAL bool clause_narrow(search_condition *range, arraydb_type type, unsigned comparison,
                            arraydb_type literal_type, number literal);

#endif
