/* row.h: rows in columns, and the stream through which they flow in order. A CSV file, a layer of
 * a vector file, a record table and the result of a SELECT are all streams. */
#ifndef FORMAT_ROW_H
#define FORMAT_ROW_H

#include "../base/type.h"
#include "../geo/geo.h"

/* The first column of a type, or the column of a name in any case; -1 if there is none. */
INTERNAL int row_column_of_type(const arraydb_table *table, arraydb_type type);
INTERNAL int row_column_named(const arraydb_table *table, const char *name);

/* Ignores the case of ASCII letters, as SQL does. */
INTERNAL bool row_same_name(const char *a, const char *b);

/* The cell type that holds a column's values, or ARRAYDB_NULL if they are bytes. */
static inline arraydb_type row_number_type(arraydb_type type) {
    if (type == ARRAYDB_TIME) return ARRAYDB_INT64;
    return type_is_cell(type) ? type : ARRAYDB_NULL;
}

/* ---- One value ---- */

typedef struct row_value {
    bool is_null;
    number number;                     /* of a cell type or a time */
    span bytes;                        /* of the rest; a geometry is EWKB */
    uint8_t point[GEO_POINT_SIZE_MAX]; /* where `bytes` may lie, so the value must not move */
} row_value;

/* A column that is all zero gives nulls. */
INTERNAL void row_get(const arraydb_table *table, int column, const arraydb_values *values,
                      size_t row, row_value *out);

/* Whether these bytes are a point that coordinates can stand for in a table of that system. */
INTERNAL bool row_plain_point(span wkb, int srid, double xyz[3]);

/* ---- Times: microseconds since 1970, and ISO 8601 ---- */

#define ROW_TIME_SIZE 40

INTERNAL int row_time_read(worker *w, span text, int64_t *out);

/* Its quick part, which takes only the forms that programs write, and no leap day. */
INTERNAL bool row_time_scan_usual(span text, int64_t *out);

/* Writes it in UTC, as cf_time_format() does, with a zero after it. Returns the length. */
INTERNAL size_t row_time_write(int64_t time, char out[ROW_TIME_SIZE]);

/* ---- Collecting rows. Failures stick, and row_builder_rows() reports them. ---- */

typedef struct row_builder row_builder;

/* It borrows the table, and lives until the arena ends. */
INTERNAL int row_builder_new(worker *w, arena *a, const arraydb_table *table, row_builder **out);

/* Each adds to one column. Plain points stay coordinates until another shape comes. */
INTERNAL void row_add(worker *w, row_builder *b, int column, const row_value *value);

/* Adds values[picks[0]], values[picks[1]] and so on, or with NULL the first `count`. */
INTERNAL void row_add_picked(worker *w, row_builder *b, int column, const arraydb_values *values,
                             const uint32_t *picks, size_t count);
INTERNAL void row_add_ids(worker *w, row_builder *b, const int64_t *ids, const uint32_t *picks,
                          size_t count);

INTERNAL size_t row_builder_size(const row_builder *b); /* in bytes */

/* The rows so far, until the next change. A column that got nothing is all zero. */
INTERNAL int row_builder_rows(worker *w, row_builder *b, arraydb_rows *out);
INTERNAL void row_builder_clear(row_builder *b);

/* Makes room for so many times the rows that it has, of the same sizes. */
INTERNAL void row_builder_reserve(worker *w, row_builder *b, double times);

/* ---- Streams ---- */

typedef struct row_stream row_stream;

/* The first member of each kind of stream. It lives in an arena, and is for worker 0. */
struct row_stream {
    arraydb_table table;
    /* Gives rows that last until the next call, and none only at the end. */
    int (*next)(worker *w, row_stream *s, arraydb_rows *out);
    double progress; /* the share given so far, if it knows */
};

/* SQL, for the layers that cannot call it. A handle that belongs to a connection has this in its
 * runtime. */
typedef struct row_host row_host;

struct row_host {
    /* Runs a statement that only reads. The type of a column is its declared one, or else one that
     * holds all its values. */
    int (*select)(worker *w, const row_host *host, arena *a, const char *sql, row_stream **out);
    /* The same for the rowids of those rows of the file's record table that meet a condition. */
    int (*select_ids)(worker *w, const row_host *host, arena *a, const char *name,
                      const char *condition, row_stream **out);
    /* Stores rows as an ordinary table, a new one unless it may `append`. */
    int (*store)(worker *w, const row_host *host, const char *name, row_stream *rows, bool append);
};

#endif
