/* statement.h: the kinds of statement, each with its grammar and its effect in one place. */
#ifndef QUERY_STATEMENT_H
#define QUERY_STATEMENT_H

#include "bind.h"
#include "parser.h"

/* One run of a statement. */
struct query {
    const statement *statement;
    graph graph;
    binder binder; /* reads the database as it was before the statement */
    array_txn txn; /* for writing */
    uint64_t rows; /* that it has given */
    void *state;   /* of its kind */
};

typedef struct statement_kind {
    const char *words; /* that it starts with */
    query_effect effect;
    /* Adds what follows the words to `s`. NULL if nothing does. */
    void (*parse)(parser *p, syntax *s);
    /* Either may be NULL. Errors go to the query's graph. */
    void (*run)(query *q, const syntax *s);
    bool (*next_row)(query *q, const syntax *s, query_row *row);
} statement_kind;

struct statement {
    const statement_kind *kind;
    const syntax *syntax;
    int parameter_count;
};

/* Each file's table ends with NULL words, and is listed in statement.c. */
INTERNAL const statement_kind *statement_select_kinds(void);
INTERNAL const statement_kind *statement_array_kinds(void);
INTERNAL const statement_kind *statement_explain_kinds(void);

/* A value as a column of a result. Its cells are planned, and a single value is computed. */
INTERNAL query_value statement_column(graph *g, const value *v);

/* (t(0:*) coordinates time, y(0:511), 0:511), or the same in square brackets. */
INTERNAL syntax *statement_parse_axes(parser *p);
INTERNAL bool statement_bind_axes(binder *b, const syntax *axes, arraydb_schema *schema);

/* uint16, or (u float32, v float32). */
INTERNAL syntax *statement_parse_cell_type(parser *p);
INTERNAL bool statement_bind_cell_type(binder *b, const syntax *type, arraydb_schema *schema);

#endif
