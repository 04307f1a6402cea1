/* host_column.h: finds the type that holds all the values in a column of a SELECT. SQLite holds no
 * column to its declared type, so that counts only if the values agree. */
#ifndef SQL_HOST_COLUMN_H
#define SQL_HOST_COLUMN_H

#include "record_value.h"

typedef struct host_column {
    arraydb_type declared; /* or ARRAYDB_NULL */
    unsigned kinds;        /* a bit for each of SQLite's that it has, but for null */
    bool misfits;          /* some number is not of the declared type */
    bool has_long_integer; /* which a double would round */
    bool has_plain_text;   /* which is no time */
    bool has_plain_blob;   /* which is no geometry */
    uint64_t geometry_count;
    arraydb_shape shape;
    int srid;
    int other_srid; /* or 0 */
} host_column;

INTERNAL void host_column_start(host_column *column, const char *name, const char *declared);

/* It may overwrite the worker's message. */
INTERNAL void host_column_see(worker *w, host_column *column, const record_cell *cell);
INTERNAL arraydb_type host_column_type(const host_column *column);

#endif
