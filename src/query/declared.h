/* declared.h: the types and functions that statements declare, which the file keeps as text.
 *
 *     TYPE = NAME | (FIELD NAME, ...) | TYPE mdarray [AXES] | set (TYPE [null values [...]])
 *
 * In syntax, the name of a type is always a SYNTAX_CAST, so one search finds all its uses. */
#ifndef QUERY_DECLARED_H
#define QUERY_DECLARED_H

#include "../catalog/catalog.h"
#include "bind.h"
#include "parser.h"

/* How many parts a function's body may have once the functions that it calls are put in. */
#define DECLARED_MAX_PARTS 100000
#define DECLARED_MAX_ARGUMENTS 255
#define DECLARED_MAX_DEPTH 64 /* of a type */

typedef enum declared_level {
    DECLARED_CELL,
    DECLARED_ARRAY,
    DECLARED_SET
} declared_level;

typedef struct declared_type {
    declared_level level;
    arraydb_schema schema;     /* a cell type has only its fields; bounds count where not open */
    const syntax *null_values; /* a list, or NULL */
} declared_type;

INTERNAL syntax *declared_parse_type(parser *p);
INTERNAL syntax *declared_parse_function(parser *p); /* (a, b) as BODY: names, then a clause */

/* (t(0:*) coordinates time, y(0:511), 0:511), or the same in square brackets. */
INTERNAL syntax *declared_parse_axes(parser *p);
INTERNAL bool declared_bind_axes(binder *b, const syntax *axes, arraydb_schema *schema);

INTERNAL bool declared_bind_type(binder *b, const syntax *s, declared_type *out);
INTERNAL bool declared_need_level(graph *g, const declared_type *type, declared_level level);

/* The definition of a type or function, stored or predefined. NULL is no error. */
INTERNAL const char *declared_find(binder *b, key_kind kind, const char *name);

/* Parses a definition that was stored. All its parts lie at the graph's present position. */
INTERNAL syntax *declared_parse(graph *g, const char *text, syntax *(*parse)(parser *p));
INTERNAL void declared_place(syntax *s, position at);

typedef struct declared_predefined {
    const char *name;
    const char *definition;
} declared_predefined;

INTERNAL const declared_predefined *declared_predefined_types(void); /* ends with a NULL name */

/* A name, and a cell type, as the parser reads them back. */
INTERNAL void declared_print_name(worker *w, buffer *out, const char *name);
INTERNAL void declared_print_cell_type(worker *w, buffer *out, const arraydb_schema *schema);

/* Moves the text of a buffer into the graph. After a failure it is empty. */
INTERNAL const char *declared_keep_text(graph *g, buffer *text);

/* Whether a stored function has this name. It fails if that calls itself or is too large. */
INTERNAL bool declared_has_function(binder *b, const char *name);
INTERNAL const value *declared_call(binder *b, const syntax *call);

/* Each table of built-in functions in turn, and then NULL. */
INTERNAL const bind_function *bind_function_table(size_t number);

#endif
