/* record.h: record tables as virtual tables. doc/records.md is their manual.
 *
 * A table is either declared, by CREATE VIRTUAL TABLE, or offered under its name by cells_named.c.
 * Either way its columns are those that the file has, and it only mirrors them. */
#ifndef SQL_RECORD_H
#define SQL_RECORD_H

#include "st.h"
#include "stream_cursor.h"

#include "../analysis/census.h"
#include "../records/search.h"
#include "../records/search_point.h"

#define RECORD_MODULE "arraydb_records"
#define RECORD_NOTED_PLANS 32
#define RECORD_NOTED_COLUMNS 8

/* The hidden columns. SQLite has them first, where colUsed tells each apart. Here they are counted
 * on from the end of the table's own. */
enum {
    RECORD_NEAR,
    RECORD_RADIUS,
    RECORD_DISTANCE,
    RECORD_HIDDEN_COUNT
};

#define RECORD_LAST_BIT (63 - RECORD_HIDDEN_COUNT) /* it stands for all later columns too */

/* Our number for a column of SQLite's. */
static inline int record_column_of(const arraydb_table *table, int column) {
    if (column < 0) return ROW_IDS;
    return column < RECORD_HIDDEN_COUNT ? table->column_count + column
                                        : column - RECORD_HIDDEN_COUNT;
}

/* The columns that a plan left out, and SQLite then asked for. See record_scan.c. */
typedef struct record_note {
    uint32_t plan;
    int count; /* past the list's length, it stands for all */
    int columns[RECORD_NOTED_COLUMNS];
} record_note;

/* See record_points.c. All zero is nothing. */
typedef struct record_points {
    uint64_t stamp; /* of the snapshot that the rest is for */
    int searches;
    arena arena;
    array_txn txn;
    search_pointer *pointer;
    struct record_memo *memos; /* or NULL */
} record_points;

typedef struct record_table {
    sqlite3_vtab base;
    sql_connection *connection;
    sql_file *file; /* NULL in an ordinary database that has a copy of a file's schema */
    char *name;     /* in the file */
    bool is_own;    /* that file is the table's database */
    bool owns_rows; /* so that DROP and RENAME reach them */
    bool is_alias;  /* it has another name in SQL */
    arena arena;
    arraydb_table table;
    st_state *functions; /* or NULL */
    census_survey survey;
    uint64_t survey_stamp;
    int cursor_count;
    record_points points;
    uint32_t plan_count;
    record_note notes[RECORD_NOTED_PLANS]; /* by a plan's number */
    struct cells_named *named;             /* if it is offered, and still goes by that name */
} record_table;

/* ---- record_table.c ---- */

/* That of the tables that are offered, or else of those that are declared. */
INTERNAL const sqlite3_module *record_module(bool is_named);
INTERNAL int record_register(sql_connection *connection);

/* An xConnect for a table that is offered. It takes over the reference to the file. */
INTERNAL int record_connect_to(sql_connection *connection, sql_file *file, const char *name,
                               record_table **out, char **message);

/* Fails for a table that has no file. The result is SQLite's. */
INTERNAL int record_check_file(record_table *table);

/* Opens the table's rows, and fails if they no longer have its columns. The result is arraydb's. */
INTERNAL int record_open_source(worker *w, const record_table *table, array_txn txn, arena *a,
                                const row_source **out);

/* ---- record_arguments.c: what follows USING arraydb_records. Results are SQLite's. ---- */

typedef struct record_arguments {
    arraydb_table table; /* it may have no columns */
    arraydb_column *columns;
    char *file; /* these may be NULL */
    char *name;
    char *crs;
} record_arguments;

/* A free must follow either way. */
INTERNAL int record_arguments_parse(int count, const char *const *texts, record_arguments *out,
                                    char **message);
INTERNAL void record_arguments_free(record_arguments *arguments);

/* ---- record_plan.c and record_cost.c ---- */

#define RECORD_MOST_TERMS 16 /* as many as SQLite will leave to a table */

/* One constraint, whose value is the argument of xFilter with the same number. */
typedef struct record_term {
    int column; /* or ROW_IDS */
    int op;     /* SQLite's; a predicate's is SQLITE_INDEX_CONSTRAINT_FUNCTION plus its kind */
    bool is_list;
} record_term;

typedef struct record_plan {
    uint32_t number;
    uint64_t used;   /* a bit for each of the table's own columns that the statement names */
    uint64_t unsure; /* those of them that it may never ask for */
    bool names_near;
    bool lacks_near;
    int count;
    record_term terms[RECORD_MOST_TERMS];
} record_plan;

INTERNAL int record_best_index(sqlite3_vtab *base, sqlite3_index_info *info);
INTERNAL int record_find_function(sqlite3_vtab *base, int count, const char *name,
                                  void (**function)(sqlite3_context *, int, sqlite3_value **),
                                  void **argument);

/* From the text that xFilter gets. */
INTERNAL void record_plan_read(const char *text, record_plan *out);

static inline bool record_has_column(uint64_t columns, int column) {
    return columns >> BASE_MIN(column, RECORD_LAST_BIT) & 1;
}

/* Sets the estimates. There is a literal, or NULL, for each term. */
INTERNAL void record_estimate(record_table *table, const record_plan *plan,
                              sqlite3_value *const *literals, sqlite3_index_info *info);

/* ---- record_compare.c: SQL's comparisons as conditions ---- */

typedef enum record_match {
    RECORD_NO_ROWS,
    RECORD_CONDITION,
    RECORD_ANY_ROWS /* it depends on affinities that only SQLite knows */
} record_match;

/* The rows for which `column OP value` holds. The condition may borrow the value's bytes. */
INTERNAL record_match record_compare(const arraydb_table *table, int column, int op,
                                     sqlite3_value *value, search_condition *out);

/* ---- record_request.c: a plan with its values. Results are arraydb's. ---- */

#define RECORD_MOST_CHOICES 16

typedef struct record_request {
    bool is_empty;
    size_t count;
    search_condition conditions[RECORD_MOST_TERMS + 1];
    /* For a short IN list: there is a search for each, with that as one more condition. */
    size_t choice_count;
    search_condition choices[RECORD_MOST_CHOICES];
    span near; /* or no bytes */
    double radius;
} record_request;

/* What it points to lives in the arena. `skipped` is a term to leave out, or -1. */
INTERNAL int record_request_of(worker *w, arena *a, const arraydb_table *table,
                               const record_plan *plan, sqlite3_value **values, int skipped,
                               record_request *out);

/* For rowids in any order, which it copies to the arena. */
INTERNAL int record_ids_condition(worker *w, arena *a, const int64_t *ids, size_t count,
                                  search_condition *out);

/* ---- record_points.c ---- */

/* Whether it may pay to ask here for the rows that stand in a relation to a value. */
INTERNAL bool record_points_suit(const record_table *table, const record_term *term,
                                 sqlite3_value *value, double xyz[3]);

/* The rowids for such a term, until the next call. *ids is NULL while a plain search is cheaper.
 * This and the next give arraydb's results. */
INTERNAL int record_points_find(worker *w, record_table *table, array_txn txn,
                                const record_term *term, const double xyz[3], const int64_t **ids,
                                size_t *count);

/* A value of one of those rows. It lasts until the next call, and may lie in scratch memory. */
INTERNAL int record_points_value(worker *w, record_table *table, array_txn txn,
                                 const row_source *rows, int64_t id, int column, row_value *out);
INTERNAL void record_points_clear(record_table *table);

/* ---- record_scan.c and record_write.c: the methods of the module ---- */

/* If a cursor of the connection stands on a row with this geometry, the message gets that row. */
INTERNAL void record_blame(worker *w, const sql_connection *connection, span wkb);

INTERNAL int record_open(sqlite3_vtab *base, sqlite3_vtab_cursor **out);
INTERNAL int record_close(sqlite3_vtab_cursor *base);
INTERNAL int record_filter(sqlite3_vtab_cursor *base, int unused, const char *text, int count,
                           sqlite3_value **values);
INTERNAL int record_next(sqlite3_vtab_cursor *base);
INTERNAL int record_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int declared);
INTERNAL int record_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id);
INTERNAL int record_update(sqlite3_vtab *base, int count, sqlite3_value **values,
                           sqlite3_int64 *rowid);

#endif
