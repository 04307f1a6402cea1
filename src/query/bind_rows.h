/* bind_rows.h: records as the argument of a function, and the grids that they are put on. */
#ifndef QUERY_BIND_ROWS_H
#define QUERY_BIND_ROWS_H

#include "../analysis/placing.h"
#include "../records/row_source.h"
#include "bind.h"

/* A table, `table where ...`, text for search_open(), or a geometry as a blob. NULL on failure. */
INTERNAL const row_source *bind_rows(binder *b, const syntax *s);

/* A column by its name, or -1 after an error. */
INTERNAL int bind_rows_column(binder *b, const row_source *rows, const syntax *s,
                              bool needs_numbers);

/* The two axes of an array's map, in the array's order, with its CRS. */
INTERNAL frame *bind_rows_map(graph *g, const frame *array, int axes[2]);

/* The grid of argument 1 of a call: an array's map, or a domain over the rows' extent. Later
 * arguments such as lon(-10:30) state that extent, and *other is the one that does not, or NULL. */
INTERNAL frame *bind_rows_grid(binder *b, const syntax *call, const row_source *rows,
                               const syntax **other);

INTERNAL bool bind_rows_place(graph *g, const frame *f, const row_source *rows, placing *out);

/* The cells of a source that reads on one worker, computed tile by tile on all of them. */
INTERNAL node *bind_rows_node(graph *g, const char *name, const source *cells, bool is_dense);

/* clip() by records. */
INTERNAL const value *bind_clip_by_rows(binder *b, const value *array, const syntax *s);

#endif
