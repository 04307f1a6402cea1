/* cells.h: a view as rows of SQL, one for each cell that has a value in any field. */
#ifndef SQL_CELLS_H
#define SQL_CELLS_H

#include "sql.h"

/* ---- cells_columns.c ---- */

typedef enum cells_kind {
    CELLS_INDEX, /* also the coordinate of an axis that has none of its own */
    CELLS_COORDINATE,
    CELLS_FIELD
} cells_kind;

typedef struct cells_column {
    cells_kind kind;
    int number; /* of the axis or field */
    const char *name;
} cells_column;

typedef struct cells_columns {
    int count;
    cells_column *list;
    const char *declaration; /* for sqlite3_declare_vtab(); it differs if anything here does */
} cells_columns;

INTERNAL int cells_columns_of(worker *w, arena *a, const arraydb_schema *schema,
                              cells_columns *out);

/* ---- cells_plan.c: constraints on indexes become a box ---- */

/* xBestIndex. The plan names in idxNum the field to read first, and the bounds in idxStr. */
INTERNAL int cells_plan(const cells_columns *columns, const box *domain, sqlite3_index_info *info);

/* Cuts a box down to exactly the cells that meet the plan's constraints. */
INTERNAL int cells_apply_plan(const char *plan, sqlite3_value **values, box *b);

/* ---- cells_scan.c: the rows of a box, read a tile at a time. Results are arraydb's. ---- */

typedef struct cells_scan {
    /* Scans take turns with each other, so each has a stack of scratch memory to itself. */
    worker worker;
    const view *view;
    grid parts;
    box wanted;
    scratch_mark empty;
    scratch_mark after_walk;
    source_walk *walk; /* NULL if no part is left */
    int first_field;

    /* The part at hand. What is NULL here has not been needed yet. */
    box part;
    size_t part_cells;
    cell_buffer *fields;
    double *coordinates[ARRAYDB_MAX_RANK];

    size_t cell;
    int64_t point[ARRAYDB_MAX_RANK];
    bool done;
} cells_scan;

/* The scan's worker is set up before, and its scratch memory freed after, by the caller. */
INTERNAL void cells_scan_open(cells_scan *scan, const view *v);
INTERNAL int cells_scan_start(cells_scan *scan, const box *wanted, int first_field);
INTERNAL int cells_scan_next(cells_scan *scan);
INTERNAL int cells_scan_column(cells_scan *scan, const cells_column *column,
                               sqlite3_context *context);

#endif
