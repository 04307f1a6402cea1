/* cells.h: a view as rows of SQL, one for each cell that has a value in any field. */
#ifndef SQL_CELLS_H
#define SQL_CELLS_H

#include "instant.h"
#include "number.h"

#include "../array/lookup.h"
#include "../array/order.h"

/* ---- cells_columns.c ---- */

typedef enum cells_kind {
    CELLS_INDEX, /* also the coordinate of an axis that has none of its own */
    CELLS_COORDINATE,
    CELLS_FIELD,
    CELLS_KEY,  /* the bytes of all the indexes */
    CELLS_OTHER /* a column that no plan uses */
} cells_kind;

typedef struct cells_column {
    cells_kind kind;
    int number; /* of the axis or field */
    const char *name;
    const char *collation; /* for a time, and else NULL */
    bool is_listed;        /* a coordinate that may be in any order */
} cells_column;

typedef struct cells_columns {
    int count;
    cells_column *list;
    const char *declaration; /* for sqlite3_declare_vtab(); it differs if anything here does */
} cells_columns;

INTERNAL int cells_columns_of(worker *w, arena *a, const arraydb_schema *schema,
                              cells_columns *out);

/* ---- cells_axis.c: from coordinates to indexes. Results are arraydb's. ---- */

typedef enum cells_comparison {
    CELLS_UNUSABLE,
    CELLS_EQUAL,
    CELLS_LESS,
    CELLS_AT_MOST,
    CELLS_GREATER,
    CELLS_AT_LEAST
} cells_comparison;

typedef struct cells_axis {
    const view *view;
    arena *arena;
    int number;
    bool is_time;
    cf_time_units units;
    order_kind order; /* unknown until the first search */
    double *listed;   /* from then on, all the coordinates if they are listed and few */
} cells_axis;

INTERNAL bool cells_axis_is_time(const arraydb_axis *axis, cf_time_units *units);

/* Sets up one for each axis of the view. */
INTERNAL void cells_axes_open(const view *v, arena *a, cells_axis *axes);

INTERNAL int cells_axis_at(worker *w, const cells_axis *axis, int64_t index, double *out);

/* Cuts from a box cells whose coordinate fails a comparison, though perhaps not all of them. */
INTERNAL int cells_axis_narrow(worker *w, cells_axis *axis, cells_comparison comparison,
                               sqlite3_value *value, box *b);

/* For rows in the rising order of a coordinate: whether its indexes must fall. If the axis is not
 * sorted, *sequence lists those of the box in that order, in scratch memory. */
INTERNAL int cells_axis_order(worker *w, cells_axis *axis, const box *b, bool *falls,
                              int64_t **sequence);

/* The index that has a coordinate, but for rounding. *index is tried first if `has_guess`. */
INTERNAL int cells_axis_find(worker *w, cells_axis *axis, sqlite3_value *value, bool has_guess,
                             int64_t *index);

/* ---- cells_scan.c: the rows of a box, read a part at a time. Results are arraydb's. ---- */

/* A row whose field is not in this range, ends included, may be left out. */
typedef struct cells_range {
    int field;
    double least;
    double greatest;
} cells_range;

#define CELLS_MOST_RANGES 8

typedef struct cells_request {
    box wanted;
    int first_field;  /* the one to read first */
    bool is_ordered;  /* by the axes, the first slowest */
    unsigned falling; /* a bit for each axis */
    /* Or NULL. The first axis that is not fixed takes its indexes from here, and not in turn. */
    const int64_t *sequence;
    int sequenced_axis;
    int range_count;
    cells_range ranges[CELLS_MOST_RANGES];
} cells_request;

typedef struct cells_scan {
    /* Scans take turns with each other, so each has a stack of scratch memory to itself. */
    worker worker;
    const view *view;
    cells_axis axes[ARRAYDB_MAX_RANK];
    grid parts;
    cells_request request;
    scratch_mark empty;
    scratch_mark after_walk;
    source_walk *walk; /* for any order; NULL if no part is left */
    box *ahead;        /* for the others: a stack of boxes, with the next on top */
    size_t ahead_count;
    int64_t sequence_done;
    uint64_t next_part_size; /* small at first, for a LIMIT */

    /* The part at hand. What is NULL here has not been needed yet. */
    box part;
    size_t part_cells;
    cell_buffer *fields;
    double *coordinates[ARRAYDB_MAX_RANK];

    size_t cell;
    int64_t point[ARRAYDB_MAX_RANK];
    bool done;
    size_t run_end; /* the cells before this are rows, and follow along the last axis */

    bool is_point; /* and so it has no part */

    /* The field that is read first, which most queries want of every row. */
    bool has_first; /* it is not null */
    arraydb_type first_type;
    const uint8_t *first_values; /* of the part, or NULL for a point */
    number first_value;          /* of the point */

    /* The last time that was shown, which many rows share. */
    const cells_axis *time_axis;
    double time;
    cf_time_text time_text;
} cells_scan;

/* A view's tiles, unless those are too large to hold with all their fields. */
INTERNAL grid cells_parts_of(const worker *w, const view *v);

/* The scan's worker is set up before, and its scratch memory freed after, by the caller. */
INTERNAL void cells_scan_open(cells_scan *scan, arena *a, const view *v);
INTERNAL int cells_scan_start(cells_scan *scan);       /* on its request */
INTERNAL int cells_scan_start_point(cells_scan *scan); /* on its point and first field */
INTERNAL int cells_scan_leave_run(cells_scan *scan);

static inline int cells_scan_next(cells_scan *scan) {
    if (scan->cell + 1 >= scan->run_end) return cells_scan_leave_run(scan);
    scan->cell++;
    scan->point[scan->part.rank - 1]++;
    return ARRAYDB_OK;
}

/* If scan->has_first. */
static inline number cells_scan_first(const cells_scan *scan) {
    arraydb_type type = scan->first_type;
    if (!scan->first_values) return scan->first_value;
    const void *cell = scan->first_values + scan->cell * type_size(type);
    return type == ARRAYDB_FLOAT32 ? (number){.f = *(const float *)cell} : number_load(type, cell);
}

INTERNAL int cells_scan_column(cells_scan *scan, const cells_column *column,
                               sqlite3_context *context);

/* ---- cells_plan.c ---- */

/* xBestIndex, for a table whose xFilter has `taken` arguments of its own first. `domain` is NULL
 * if it is not known yet. */
INTERNAL int cells_plan(const cells_columns *columns, const box *domain, int taken,
                        sqlite3_index_info *info);

/* Starts a scan on what xFilter was given. The result is arraydb's. */
INTERNAL int cells_start_plan(cells_scan *scan, int number, const char *plan,
                              sqlite3_value **values);

/* ---- cells_table.c ---- */

typedef struct cells_table {
    sqlite3_vtab base;
    sqlite3 *sqlite;
    sql_file *file;
    arena arena;
    char *array;
    cells_columns columns;
    /* As last seen: the domain for estimates, and the snapshot in which the columns were right. */
    box domain;
    uint64_t stamp;
    struct cells_named *named;  /* if it is a table NAME_cells, and still goes by that name */
    sql_file *const *permitted; /* unless NULL, it can be read only while that is its file */
} cells_table;

/* That of the tables NAME_cells, or else of those that are created. */
INTERNAL const sqlite3_module *cells_module(bool is_named);
INTERNAL const sqlite3_module *cells_module_for_routines(void); /* it cannot write */

/* An xConnect. It takes over the reference to the file. */
INTERNAL int cells_connect_to(sqlite3 *db, sql_file *file, const char *array, cells_table **out,
                              char **message);

/* Opens the table's array, and fails if that no longer has its columns. The result is arraydb's. */
INTERNAL int cells_open_view(worker *w, cells_table *table, array_txn txn, arena *a, view *out);

/* ---- cells_named.c ---- */

INTERNAL int cells_named_connect(sqlite3 *db, void *context, int count,
                                 const char *const *arguments, sqlite3_vtab **out, char **message);
INTERNAL void cells_named_disconnect(struct cells_named *named); /* accepts NULL */

/* Stops offering a record table that has gone from a file. */
INTERNAL int cells_named_withdraw(sql_connection *connection, const sql_file *file,
                                  const char *name);

/* ---- cells_write.c ---- */

INTERNAL int cells_update(sqlite3_vtab *base, int count, sqlite3_value **values,
                          sqlite3_int64 *rowid);

#endif
