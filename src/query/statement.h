/* statement.h: the kinds of statement, each with its grammar and its effect in one place. */
#ifndef QUERY_STATEMENT_H
#define QUERY_STATEMENT_H

#include "../catalog/collection.h"
#include "declared.h"

/* One run of a statement. */
struct query {
    const statement *statement;
    graph graph;
    binder binder; /* reads the database as it was before the statement */
    array_txn txn; /* for writing */
    uint64_t rows; /* that it has given */
    void *state;   /* of its kind */
    struct rows *cursor;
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
INTERNAL const statement_kind *statement_alter_kinds(void);
INTERNAL const statement_kind *statement_update_kinds(void);
INTERNAL const statement_kind *statement_collection_kinds(void);
INTERNAL const statement_kind *statement_declare_kinds(void);
INTERNAL const statement_kind *statement_catalog_kinds(void);

/* What a select becomes if it has `into`. */
INTERNAL const statement_kind *statement_select_into_kind(void);

/* A value as a column of a result. Its cells are planned, and a single value is computed. */
INTERNAL query_value statement_column(graph *g, const value *v);

/* [if exists] NAME: the name is the first item. */
INTERNAL void statement_parse_drop(parser *p, syntax *s);

/* Adds what `parse` gives, and then its text. That is to be stored, so it may use no parameter. */
INTERNAL void statement_parse_definition(parser *p, syntax *s, syntax *(*parse)(parser *p));

/* Refuses a type whose bounds or null values are not plain numbers, or whose names clash. */
INTERNAL bool statement_check_type(binder *b, const syntax *s, declared_type *out);

/* ---- Rows: the combinations of arrays that `from` names and `where` passes ---- */

#define ROWS_MAX_SOURCES 64

/* NAME [[as] VARIABLE], as the variable's name with the collection's as its item. */
INTERNAL syntax *rows_parse_source(parser *p);

/* Adds the clauses `from` and `where`, if they are there. */
INTERNAL void rows_parse(parser *p, syntax *s);

/* Steps to the next row, and defines its variables. Each row has a graph of its own, so all that
 * the last one made is gone. A `target` clause comes before `from`, and varies slowest. */
INTERNAL bool rows_next(query *q, const syntax *s);

/* Whether there is a further row. The present one stays as it is. */
INTERNAL bool rows_has_more(query *q, const syntax *s);

/* The name of the target's array in the present row. */
INTERNAL const char *rows_target(const query *q);

/* ---- The catalogue ---- */

/* One object. Its texts last until the visitor returns. */
typedef struct statement_object {
    const char *kind; /* array, collection, type or function */
    const char *name;
    const char *definition; /* NULL for an array */
} statement_object;

/* Visits the types, functions, or arrays and collections without their members, until the graph
 * fails. `b` is only good for that visit. */
typedef void (*statement_visitor)(binder *b, const statement_object *object, void *context);
INTERNAL void statement_visit(binder *b, key_kind kind, statement_visitor visit, void *context);

/* Whether a name is that of a member, and if so of which collection. */
INTERNAL bool statement_is_member(binder *b, const char *name, uint64_t *oid,
                                  collection_member *owner);

/* The rows of a name such as RAS_TYPES, with NULL after them. NULL if it is no such name. */
INTERNAL const char **statement_catalog_rows(binder *b, const char *name);

/* ---- Cells on their way in ---- */

/* Whether the name is a collection's, and if so its type. */
INTERNAL bool assign_find_collection(binder *b, const char *name, declared_type *type);

/* Marks the type's null values, and gives the cells its fields, unless that changes a value. */
INTERNAL value *assign_convert(binder *b, const value *v, const declared_type *type);

/* Whether a domain has the rank of a type, and lies within its bounds. */
INTERNAL bool assign_check_bounds(graph *g, const box *domain, const declared_type *type);

/* Gives a member's axes the names of its type, and opens them where the type has room. */
INTERNAL void assign_axes(arraydb_schema *member, const declared_type *type);

#endif
