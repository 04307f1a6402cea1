/* syntax.h: the parsed form of a statement: one kind of tree for every construct. */
#ifndef QUERY_SYNTAX_H
#define QUERY_SYNTAX_H

#include "../base/memory.h"
#include "../base/type.h"

#include <stdarg.h>

#define SYNTAX_MAX_DEPTH 500
#define SYNTAX_MAX_TEXT (64 << 20)
#define SYNTAX_MAX_PARAMETER 999

/* A place in a statement's text. Lines and columns count characters from 1. */
typedef struct position {
    int offset;
    int line;
    int column;
    const char *function; /* the stored one that is called there, if the cause lies inside it */
} position;

typedef enum syntax_kind {
    SYNTAX_NUMBER,    /* type, number */
    SYNTAX_NULL,      /* null */
    SYNTAX_TEXT,      /* "text" */
    SYNTAX_NAME,      /* text */
    SYNTAX_PARAMETER, /* $number */
    SYNTAX_STAR,      /* * as a bound */
    SYNTAX_INTERVAL,  /* 0:1, where these numbers stand for the items */
    SYNTAX_LIST,      /* [0, 1, ...] */
    SYNTAX_STRUCT,    /* {0, 1, ...}, each of which may be an `as` clause */
    SYNTAX_ARRAY,     /* <0 1, 2, ...> */
    SYNTAX_CAST,      /* (text) 0 */
    SYNTAX_FIELD,     /* 0.text, or 0.number if text is NULL */
    SYNTAX_SUBSET,    /* 0 1, where 1 is a list */
    SYNTAX_ROWS,      /* 0 where 1 2 ...: a table, and the texts and parameters of some SQL */
    SYNTAX_CALL,      /* text(0, 1, ...): a function, an operator or a form such as `case` */
    SYNTAX_CLAUSE     /* text 0, 1, ...: a part that a keyword introduces */
} syntax_kind;

typedef struct syntax {
    syntax_kind kind;
    position at;
    const char *text;
    arraydb_type type;
    number number;
    int count;
    struct syntax **items;
    int depth;
} syntax;

/* Whether two words are equal but for the case of ASCII letters. */
INTERNAL bool syntax_same_word(const char *a, const char *b);

/* The first item that is a clause with this keyword, or NULL. */
INTERNAL const syntax *syntax_clause(const syntax *s, const char *keyword);

/* The number of items before the first clause. */
INTERNAL int syntax_argument_count(const syntax *s);

/* The cell type of a name such as "ushort" or "uint16", or 0. */
INTERNAL arraydb_type syntax_type_named(const char *name);

/* Describes an error as "line 1, column 9: cause". */
INTERNAL void syntax_describe(worker *w, position at, const char *format, va_list arguments)
    BASE_PRINTF(3, 0);

/* Puts the position before the present message, unless that has one. */
INTERNAL void syntax_locate(worker *w, position at);

#endif
