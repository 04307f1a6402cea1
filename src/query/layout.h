/* layout.h: the LAYOUT clause, which changes how an array is stored and never its cells.
 * doc/layout.md has its grammar. */
#ifndef QUERY_LAYOUT_H
#define QUERY_LAYOUT_H

#include "statement.h"

/* If `tiling`, `index`, `storage` or `pyramid` is next, adds a clause "layout" to the statement
 * and returns true. */
INTERNAL bool layout_parse(parser *p, syntax *s);

/* These take that statement, and do nothing if it has no such clause. Errors go to the graph. */

/* For a schema that is about to be created, with its domain and fields. */
INTERNAL bool layout_apply(binder *b, const syntax *s, arraydb_schema *schema);

/* For a stored array, in place. What the clause does not mention stays as it is. It is all
 * that `alter array NAME LAYOUT` does, which also gives and takes pyramids. */
INTERNAL bool layout_change(query *q, const syntax *s, const char *name);

/* Appends the clause that gives an array this layout, which for the default is empty. */
INTERNAL void layout_print(worker *w, buffer *out, const arraydb_schema *schema);

#endif
